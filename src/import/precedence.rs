//! Decides which of two values of one kubelet setting an import keeps.
//!
//! The source merges its values by one [`MergeRules`], and the preset will by its own. So a value
//! that lost in the source is taken out, or it would apply for the first time.

use super::builder::PresetBuilder;
use crate::eks::kubelet::{
    self, CLUSTER_DNS, KubeletArgument, KubeletNames, LABELS, MAX_PODS, TAINTS, TAINTS_IN_CONFIG,
};
use crate::eks::label::Label;
use crate::eks::{AmiMode, Target};
use crate::finding::KeyPath;
use crate::node::kubelet::{MergeRules, Setting, Via};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::text;
use crate::syntax::tree::Tree;

/// Imports a value of `max-pods` or `cluster-dns-ip`, unless an earlier value takes precedence.
/// `via` says where the value was set: a flag beats a tool's field, which beats the kubelet's
/// config.
pub fn put_option(builder: &mut PresetBuilder, key: Key, value: Tree, via: Via) {
    // The kubelet may use both values, as with two `--cluster-dns` flags. The combined list
    // includes the earlier value, so overwriting that value loses nothing.
    if let Some(combined) = combined_with_earlier(builder, key, &value, via) {
        builder.overwrite_silently(key, &combined, value.at);
        return;
    }

    let earlier = builder.get(key).clone();
    let new_value_wins = try_to_override_earlier(builder, &key.path(), &earlier, &value, via);
    if new_value_wins {
        builder.put(key, value);
    }
}

/// Returns the earlier value of the field `key` (`max-pods` or `cluster-dns-ip`) and the new
/// `value` as one comma-separated list, if the kubelet would use both, as with two `--cluster-dns`
/// flags. Returns `None` if there is no earlier value, or if one value replaces the other. `via`
/// says whether `value` was set by a flag, the kubelet's config or a tool's field.
fn combined_with_earlier(
    builder: &PresetBuilder,
    key: Key,
    value: &Tree,
    via: Via,
) -> Option<String> {
    let earlier = builder.get(key);
    if !earlier.is_set() {
        return None;
    }
    let earlier_origin = builder.kubelet_origins.origin_of(&key.path())?;

    let flag = if key == Key::MaxPods {
        MAX_PODS
    } else {
        CLUSTER_DNS
    };
    let old = Setting::of_text(flag, earlier.str(), earlier_origin);
    let new = Setting::of_text(flag, value.str(), via);
    let kubelet_uses_both = MergeRules::Kubelet.combines(&old, &new);
    kubelet_uses_both.then(|| joined(&old, &new))
}

/// Joins the items of two list settings without repeats: `a,b` and `b,c` give `a,b,c`.
fn joined(first: &Setting, second: &Setting) -> String {
    let mut items: Vec<_> = first.items().collect();
    for item in second.items() {
        if !items.contains(&item) {
            items.push(item);
        }
    }
    items.join(",")
}

/// Imports each of the `labels`, unless an earlier value of that label takes precedence. `via` says
/// where the labels were set: a flag beats a tool's field, which beats a config file.
pub fn put_labels(builder: &mut PresetBuilder, labels: Tree, via: Via) {
    // The value is empty, unknown or not a table, and `put` handles each of those.
    if labels.entries().is_empty() {
        builder.put(Key::Labels, labels);
        return;
    }

    builder.report.mark_carried(&labels.at);
    for (name, value) in labels.entries() {
        let earlier = builder.get(Key::Labels).key(name).clone();
        let path = Key::Labels.path().key(name);
        let new_value_wins = try_to_override_earlier(builder, &path, &earlier, value, via);
        if new_value_wins {
            builder.put(Key::Labels, value.clone().wrapped_in_key(name));
        }
    }
}

/// Decides between two values of the kubelet setting at `path`, and returns true if the new `value`
/// beats `earlier`. A flag beats a tool's field, which beats the config, and the later value wins a
/// tie. `via` says how `value` was set, and is recorded if it wins. If it loses and differs, it
/// gets a `NEEDS YOU` comment.
fn try_to_override_earlier(
    builder: &mut PresetBuilder,
    path: &KeyPath,
    earlier: &Tree,
    value: &Tree,
    via: Via,
) -> bool {
    // Callers also pass the empty value of a key that the input does not have, which cannot win.
    let is_absent_from_the_input = !value.is_set() && value.at.is_none();
    if is_absent_from_the_input {
        return false;
    }

    // A value with no recorded origin, such as one in a preset that is being migrated, ranks
    // highest.
    let earlier_origin = builder.kubelet_origins.origin_of(path).unwrap_or(Via::Flag);
    let ranks_at_least_as_high = via >= earlier_origin;
    if earlier.is_null() || ranks_at_least_as_high {
        builder.kubelet_origins.record(path, via);
        return true;
    }

    let value_as_text = text::join(value.as_items().iter().map(Tree::str), ",");
    if value_as_text == earlier.str() {
        builder.report.mark_carried(&value.places());
    } else {
        builder.leave_value_to_operator(
            path,
            value,
            "your file gives this setting twice, and the preset keeps the other value, not this one; check that the kept value is the one you want",
        );
    }
    false
}

/// Imports the `taints` of one `--register-with-taints` flag. If this flag overrode an earlier one,
/// the taints that only the earlier flag had are moved into `NEEDS YOU` comments.
pub fn put_taint_flag(builder: &mut PresetBuilder, taints: Vec<Tree>) {
    let origins = &mut builder.kubelet_origins;
    let earlier = origins.taints_of_last_flag.take();
    origins.taints_of_last_flag = Some(taints.clone());

    if let Some(earlier) = earlier
        && is_overridden_only_in_the_input(builder, &taint_flag(&earlier), &taint_flag(&taints))
    {
        drop_replaced_taints(builder, &earlier, &taints);
    }

    for taint in taints {
        builder.push(Key::Taints, taint);
    }
}

/// Builds the kubelet setting `--register-with-taints=...` from these taints.
fn taint_flag(taints: &[Tree]) -> Setting {
    let list = text::join(taints.iter().map(Tree::str), ",");
    Setting::of_text(TAINTS, &list, Via::Flag)
}

/// Moves the taints of the `earlier` `--register-with-taints` flag from the preset into `NEEDS YOU`
/// comments, because the `later` flag overrode them. A taint stays if the later flag or the node
/// group has it too.
fn drop_replaced_taints(builder: &mut PresetBuilder, earlier: &[Tree], later: &[Tree]) {
    for taint in earlier {
        let is_given_again = later.iter().any(|again| again.str() == taint.str());
        let group_taints = &builder.kubelet_origins.taints_of_the_group;
        if is_given_again || group_taints.iter().any(|kept| kept == taint.str()) {
            continue;
        }

        builder.remove_items(Key::Taints, |item| item == taint.str());
        let why = "the nodes never had this taint, because a later --register-with-taints replaced it; add it to the preset if you want it";
        builder.leave_value_to_operator(&Key::Taints, taint, why);
    }
}

/// Says whether the kubelet setting `weaker` was overridden by `stronger` in the imported file,
/// although a preset would combine the two, as with two `--register-with-taints` flags. If so,
/// importing both would make `weaker` apply for the first time.
fn is_overridden_only_in_the_input(
    builder: &PresetBuilder,
    weaker: &Setting,
    stronger: &Setting,
) -> bool {
    let input_rules = builder.kubelet_origins.merge_rules_of_input;
    MergeRules::Preset.combines(weaker, stronger) && !input_rules.combines(weaker, stronger)
}

/// Appends a kubelet flag to `kubelet-args`. The kubelet lets later flags override earlier ones, so
/// an identical flag that is already in the list is moved to the end.
pub fn push_flag(builder: &mut PresetBuilder, flag: Tree) {
    builder.remove_items(Key::KubeletArgs, |earlier| earlier == flag.str());
    builder.push(Key::KubeletArgs, flag);
}

/// Moves the keys of the kubelet's config that never applied into `NEEDS YOU` comments. For
/// example, the kubelet ignores all of `kubeReserved` if there is a `--kube-reserved` flag. A
/// preset would merge that key with the flag, and so make it apply for the first time. This
/// concerns only tables and the list of taints.
pub fn drop_replaced_config(builder: &mut PresetBuilder) {
    for flag in flags_of(builder) {
        let key = match &flag.names.config {
            Some(key) => key,
            None if flag.has_flag_name(TAINTS) => TAINTS_IN_CONFIG,
            // This flag has no counterpart in the config.
            None => continue,
        };
        let value = builder.get(Key::KubeletConfig).key(key);
        let config = Setting::of_tree(KubeletNames::of_config(key), value, Via::ConfigFile);

        if is_overridden_only_in_the_input(builder, &config, &flag) {
            let why = format!(
                "this key of the kubelet's config never applied, because the flag --{} overrides the whole key; copy any entries that you need into that flag",
                flag.name
            );
            builder.move_to_needs_you_comment(&Key::KubeletConfig.path().key(key), &why);
        }
    }
}

/// Returns the kubelet flags imported so far: those in `kubelet-args`, and the last
/// `--register-with-taints`.
fn flags_of(builder: &PresetBuilder) -> Vec<Setting> {
    let mut words = Vec::new();
    for item in builder.get(Key::KubeletArgs).items() {
        // A flag with a space or a quote in it was quoted for the shell.
        let word = item.str().trim_matches('\'').to_owned();
        // `pair_flags_with_values` takes each word with its origin, which is not needed here.
        let no_origin = ();
        words.push((no_origin, word));
    }

    let mut flags = Vec::new();
    for argument in kubelet::pair_flags_with_values(&words) {
        if let KubeletArgument::Flag { name, value, .. } = argument {
            let value = value.unwrap_or_default();
            flags.push(Setting::of_text(&name, value, Via::Flag));
        }
    }
    if let Some(taints) = &builder.kubelet_origins.taints_of_last_flag {
        flags.push(taint_flag(taints));
    }
    flags
}

/// Copies labels and taints that came from the kubelet's `--node-labels` and
/// `--register-with-taints` back into `kubelet-args`, so that those flags stay in the user data. A
/// label is copied if the node group resource sets it too. The taints are copied if that resource
/// has any taints.
///
/// This applies only to a preset that is written back into plain Terraform, for an AMI that EKS
/// does not manage. The group's labels and taints are then in a different resource from the user
/// data, and the node registers only with those in its flags.
pub fn keep_flags_that_repeat_the_group(builder: &mut PresetBuilder, group: &NodeGroup) {
    let is_written_back_to_plain_terraform =
        builder.writes_back_into_input_file() && group.tool == Target::Terraform;
    if !is_written_back_to_plain_terraform || builder.mode == AmiMode::Managed {
        return;
    }

    let labels = labels_in_flag_and_group(builder, group);
    let mut taints = Vec::new();
    if group.field(Key::Taints).is_set() {
        let flag_taints = builder.kubelet_origins.taints_of_last_flag.iter().flatten();
        taints.extend(flag_taints.filter_map(Tree::known_str).map(str::to_owned));
    }

    for (flag, items) in [(LABELS, labels), (TAINTS, taints)] {
        if !items.is_empty() {
            builder.push(
                Key::KubeletArgs,
                Tree::string(format!("--{flag}={}", items.join(",")), None),
            );
        }
    }
}

/// Returns, as `key=value`, the imported labels that came from `--node-labels` and whose key the
/// node group resource sets too.
fn labels_in_flag_and_group(builder: &PresetBuilder, group: &NodeGroup) -> Vec<String> {
    let mut labels = Vec::new();
    for (key, value) in builder.get(Key::Labels).entries() {
        let is_on_the_group = group.field(Key::Labels).key(key).at.is_some();
        let origin = builder
            .kubelet_origins
            .origin_of(&Key::Labels.path().key(key));
        if is_on_the_group && origin == Some(Via::Flag) {
            let value = value.str();
            labels.push(Label { key, value }.to_string());
        }
    }
    labels
}
