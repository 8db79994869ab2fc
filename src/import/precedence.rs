//! Which of two values of one kubelet setting an import keeps.
//!
//! The source merges its values by one [`Precedence`], and the preset will by its own. So a value
//! that lost in the source is taken out, or it would apply for the first time.

use super::draft::PresetBuilder;
use crate::eks::kubelet::{self, CLUSTER_DNS, LABELS, MAX_PODS, Names, TAINTS, TAINTS_IN_CONFIG};
use crate::eks::label::Label;
use crate::eks::{AmiMode, Target};
use crate::finding::KeyPath;
use crate::node::kubelet::{Precedence, Setting, Via};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::text;
use crate::syntax::tree::Tree;

/// Takes the value of `max-pods` or of `cluster-dns-ip`.
pub fn put_option(draft: &mut PresetBuilder, key: Key, value: Tree, via: Via) {
    let flag = if key == Key::MaxPods {
        MAX_PODS
    } else {
        CLUSTER_DNS
    };
    let earlier = draft.get(key).clone();

    if earlier.is_set()
        && let Some(earlier_way) = draft.kubelet.way_of(&key.path())
    {
        let weaker = Setting::of_text(flag, earlier.str(), earlier_way);
        let stronger = Setting::of_text(flag, value.str(), via);
        // A preset has one key for the option, so the values that add up are joined here.
        if Precedence::Kubelet.adds(&weaker, &stronger) {
            draft.take(key);
            return draft.set(key, &joined(&weaker, &stronger), value.at);
        }
    }

    if wins(draft, &key.path(), &earlier, &value, via) {
        draft.put(key, value);
    }
}

/// The items of two lists, each once.
fn joined(first: &Setting, second: &Setting) -> String {
    let mut items: Vec<_> = first.items().collect();
    for item in second.items() {
        if !items.contains(&item) {
            items.push(item);
        }
    }
    items.join(",")
}

pub fn put_labels(draft: &mut PresetBuilder, labels: Tree, via: Via) {
    if labels.entries().is_empty() {
        return draft.put(Key::Labels, labels);
    }

    draft.report.carried(&labels.at);
    for (name, value) in labels.entries() {
        let earlier = draft.get(Key::Labels).key(name).clone();
        if wins(draft, &Key::Labels.path().key(name), &earlier, value, via) {
            draft.put(Key::Labels, value.clone().keyed(name));
        }
    }
}

/// Whether `value` is to replace `earlier`. If not, it is accounted for.
fn wins(draft: &mut PresetBuilder, path: &KeyPath, earlier: &Tree, value: &Tree, via: Via) -> bool {
    if !value.is_set() && value.at.is_none() {
        return false;
    }

    let earlier_way = draft.kubelet.way_of(path).unwrap_or(Via::Flag);
    if earlier.is_null() || via >= earlier_way {
        draft.kubelet.record(path, via);
        return true;
    }

    let items = text::join(value.each().iter().map(Tree::str), ",");
    if items == earlier.str() {
        draft.report.carried(&value.places());
    } else {
        draft.needs_you_for(
            path,
            value,
            "this is given twice, and the preset has the other value",
        );
    }
    false
}

/// Takes one `--register-with-taints`.
pub fn put_taint_flag(draft: &mut PresetBuilder, taints: Vec<Tree>) {
    let earlier = draft.kubelet.taints_of_the_flag.replace(taints.clone());
    if let Some(earlier) = earlier
        && is_lost_only_in_the_source(draft, &taint_flag(&earlier), &taint_flag(&taints))
    {
        drop_replaced_taints(draft, &earlier, &taints);
    }

    for taint in taints {
        draft.push(Key::Taints, taint);
    }
}

fn taint_flag(taints: &[Tree]) -> Setting {
    let list = text::join(taints.iter().map(Tree::str), ",");
    Setting::of_text(TAINTS, &list, Via::Flag)
}

fn drop_replaced_taints(draft: &mut PresetBuilder, earlier: &[Tree], later: &[Tree]) {
    for taint in earlier {
        let is_given_again = later.iter().any(|again| again.str() == taint.str());
        let of_the_group = &draft.kubelet.taints_of_the_group;
        if is_given_again || of_the_group.iter().any(|kept| kept == taint.str()) {
            continue;
        }

        draft.remove_items(Key::Taints, |item| item == taint.str());
        let why = "a later --register-with-taints replaced this taint, so the nodes never had it";
        draft.needs_you_for(&Key::Taints, taint, why);
    }
}

/// Whether the source replaces `weaker`, where a preset would add `stronger` to it.
fn is_lost_only_in_the_source(draft: &PresetBuilder, weaker: &Setting, stronger: &Setting) -> bool {
    Precedence::Preset.adds(weaker, stronger) && !draft.kubelet.precedence.adds(weaker, stronger)
}

/// Takes any other flag. The last of its kind wins, so one that is repeated moves to the end.
pub fn push_flag(draft: &mut PresetBuilder, flag: Tree) {
    draft.remove_items(Key::KubeletArgs, |earlier| earlier == flag.str());
    draft.push(Key::KubeletArgs, flag);
}

/// Takes out the tables and the taints of the kubelet's config that a flag replaced.
pub fn drop_replaced_config(draft: &mut PresetBuilder) {
    for flag in flags_of(draft) {
        let key = match &flag.names.config {
            Some(key) => key,
            None if flag.is(TAINTS) => TAINTS_IN_CONFIG,
            None => continue,
        };
        let value = draft.get(Key::KubeletConfig).key(key);
        let config = Setting::of_tree(Names::of_config(key), value, Via::Config);

        if is_lost_only_in_the_source(draft, &config, &flag) {
            let why = format!(
                "the flag --{} replaced this key of the kubelet's config whole, so it never applied; add what you want of it to the flag",
                flag.name
            );
            draft.set_aside(&Key::KubeletConfig.path().key(key), &why);
        }
    }
}

/// The flags that the draft has in `kubelet-args`, and the one that gave it taints.
fn flags_of(draft: &PresetBuilder) -> Vec<Setting> {
    let mut words = Vec::new();
    for item in draft.get(Key::KubeletArgs).items() {
        // A flag with a space or a quote in it was quoted for the shell.
        words.push(((), item.str().trim_matches('\'').to_owned()));
    }

    let mut flags = Vec::new();
    for (_, name, value) in kubelet::pair_up(&words).into_iter().flatten() {
        flags.push(Setting::of_text(
            &name,
            value.unwrap_or_default(),
            Via::Flag,
        ));
    }
    flags.extend(draft.kubelet.taints_of_the_flag.as_deref().map(taint_flag));
    flags
}

/// In plain Terraform the group's labels and taints stay in another resource than the user data. On
/// a custom AMI the node registers with those of its flags, so the preset keeps such a flag although
/// the group says the same.
pub fn keep_flags_that_repeat_the_group(draft: &mut PresetBuilder, group: &NodeGroup) {
    if !draft.stays_in_its_file || group.tool != Target::Terraform || draft.mode == AmiMode::Managed
    {
        return;
    }

    let mut labels = Vec::new();
    for (key, value) in draft.get(Key::Labels).entries() {
        let is_the_groups = group.field(Key::Labels).key(key).at.is_some();
        let way = draft.kubelet.way_of(&Key::Labels.path().key(key));
        if is_the_groups && way == Some(Via::Flag) {
            let value = value.str();
            labels.push(Label { key, value }.to_string());
        }
    }

    let mut taints = Vec::new();
    if group.field(Key::Taints).is_set() {
        let of_the_flag = draft.kubelet.taints_of_the_flag.iter().flatten();
        taints.extend(of_the_flag.filter_map(Tree::known).map(str::to_owned));
    }

    for (flag, items) in [(LABELS, labels), (TAINTS, taints)] {
        if !items.is_empty() {
            draft.push(
                Key::KubeletArgs,
                Tree::string(format!("--{flag}={}", items.join(",")), None),
            );
        }
    }
}
