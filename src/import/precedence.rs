//! Which of two values of one kubelet setting an import keeps.
//!
//! A preset ranks its keys in its own way, and merges tables and taints from all of them. The kubelet
//! lets a flag beat its config file, and replaces a table or the taints whole. So a value that lost in
//! the source is taken out, or it would apply for the first time.
//! <https://kubernetes.io/docs/tasks/administer-cluster/kubelet-config-file/>

use std::collections::HashMap;

use super::draft::Draft;
use crate::eks::kubelet::Names;
use crate::eks::shape::Shape;
use crate::eks::{AmiMode, Target};
use crate::finding::KeyPath;
use crate::node::kubelet::Via;
use crate::preset::Key;
use crate::read::Group;
use crate::syntax::text;
use crate::syntax::tree::Tree;

#[derive(Default)]
pub struct Precedence {
    /// The values come from user data. Those of a preset that is migrated keep the preset's ranking.
    is_the_kubelets: bool,
    /// The way by which each value of the draft came in, by its path.
    ways: HashMap<String, Via>,
    /// The taints of the last `--register-with-taints`, if there was one.
    taints_of_the_flag: Option<Vec<Tree>>,
    /// The group's own taints, which its tool applies whatever the flags say.
    taints_of_the_group: Vec<String>,
}

impl Precedence {
    pub fn of(group: &Group) -> Self {
        let taints = group.field(Key::Taints).each().iter();
        Self {
            is_the_kubelets: true,
            taints_of_the_group: taints.map(|taint| taint.str().to_owned()).collect(),
            ..Self::default()
        }
    }

    fn came_as_a_flag(&self, path: &KeyPath) -> bool {
        self.ways.get(&path.to_string()) == Some(&Via::Flag)
    }
}

/// Takes the value of `max-pods` or of `cluster-dns-ip`.
pub fn put_option(draft: &mut Draft, key: Key, value: Tree, via: Via) {
    let earlier = draft.get(key).clone();

    // The addresses of a repeated `--cluster-dns` add up.
    let repeats_the_flag = via == Via::Flag && draft.precedence.came_as_a_flag(&key.path());
    if key == Key::ClusterDnsIp && repeats_the_flag && earlier.is_set() {
        draft.take(key);
        let is_listed = earlier
            .str()
            .split(',')
            .any(|address| address == value.str());
        let all = if is_listed {
            earlier.str().to_owned()
        } else {
            format!("{},{}", earlier.str(), value.str())
        };
        return draft.set(key, &all, value.at);
    }

    if wins(draft, &key.path(), &earlier, &value, via) {
        draft.put(key, value);
    }
}

pub fn put_labels(draft: &mut Draft, labels: Tree, via: Via) {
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
fn wins(draft: &mut Draft, path: &KeyPath, earlier: &Tree, value: &Tree, via: Via) -> bool {
    if !value.is_set() && value.at.is_none() {
        return false;
    }
    let earlier_way = draft
        .precedence
        .ways
        .get(&path.to_string())
        .copied()
        .unwrap_or(Via::Flag);
    if earlier.is_null() || via >= earlier_way {
        draft.precedence.ways.insert(path.to_string(), via);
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

/// Takes one `--register-with-taints`, which replaces the taints of any earlier one.
/// See `TaintsVar.Set` in <https://github.com/kubernetes/kubernetes>.
pub fn put_taint_flag(draft: &mut Draft, taints: Vec<Tree>) {
    let earlier = draft.precedence.taints_of_the_flag.replace(taints.clone());
    if draft.precedence.is_the_kubelets {
        for taint in earlier.unwrap_or_default() {
            let is_given_again = taints.iter().any(|later| later.str() == taint.str());
            let is_the_groups = draft
                .precedence
                .taints_of_the_group
                .iter()
                .any(|kept| kept == taint.str());
            if !is_given_again && !is_the_groups {
                draft.remove_items(Key::Taints, |item| item == taint.str());
                let why =
                    "a later --register-with-taints replaced this taint, so the nodes never had it";
                draft.needs_you_for(&Key::Taints, &taint, why);
            }
        }
    }

    for taint in taints {
        draft.push(Key::Taints, taint);
    }
}

/// Takes any other flag. The last of its kind wins, so one that is repeated moves to the end.
pub fn push_flag(draft: &mut Draft, flag: Tree) {
    draft.remove_items(Key::KubeletArgs, |earlier| earlier == flag.str());
    draft.push(Key::KubeletArgs, flag);
}

/// Takes out the tables and the taints of the kubelet's config that a flag replaced.
pub fn drop_replaced_config(draft: &mut Draft) {
    if !draft.precedence.is_the_kubelets {
        return;
    }

    let mut replaced = Vec::new();
    for flag in draft.get(Key::KubeletArgs).items() {
        let name = flag
            .str()
            .trim_start_matches(['\'', '-'])
            .split('=')
            .next()
            .unwrap_or_default();
        let names = Names::of_flag(name);
        // The kubelet merges the feature gates of the two, as a preset does.
        if matches!(names.shape, Shape::Map(..)) && name != "feature-gates" {
            replaced.extend(names.config.map(|key| (key, name.to_owned())));
        }
    }
    if draft.precedence.taints_of_the_flag.is_some() {
        replaced.push((
            "registerWithTaints".to_owned(),
            "register-with-taints".to_owned(),
        ));
    }

    for (key, flag) in replaced {
        let why = format!(
            "the flag --{flag} replaced this key of the kubelet's config whole, so it never applied; add what you want of it to the flag"
        );
        draft.set_aside(&Key::KubeletConfig.path().key(&key), &why);
    }
}

/// In plain Terraform the group's labels and taints stay in another resource than the user data. On
/// a custom AMI the node registers with those of its flags, so the preset keeps such a flag although
/// the group says the same.
pub fn keep_flags_that_repeat_the_group(draft: &mut Draft, group: &Group) {
    if !draft.stays_in_its_file || group.tool != Target::Terraform || draft.mode == AmiMode::Managed
    {
        return;
    }

    let mut labels = Vec::new();
    for (name, value) in draft.get(Key::Labels).entries() {
        let is_the_groups = group.field(Key::Labels).key(name).at.is_some();
        if is_the_groups
            && draft
                .precedence
                .came_as_a_flag(&Key::Labels.path().key(name))
        {
            labels.push(format!("{name}={}", value.str()));
        }
    }

    let mut taints = Vec::new();
    if group.field(Key::Taints).is_set() {
        let of_the_flag = draft.precedence.taints_of_the_flag.iter().flatten();
        taints.extend(of_the_flag.filter_map(Tree::known).map(str::to_owned));
    }

    for (flag, items) in [("node-labels", labels), ("register-with-taints", taints)] {
        if !items.is_empty() {
            draft.push(
                Key::KubeletArgs,
                Tree::string(format!("--{flag}={}", items.join(",")), None),
            );
        }
    }
}
