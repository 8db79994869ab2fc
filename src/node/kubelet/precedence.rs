//! What becomes of a setting that is given twice, on a node and in a preset.

use std::collections::HashMap;

use serde_json::Value;

use super::setting::{Setting, Via};
use crate::eks::kubelet::{CLUSTER_DNS, FEATURE_GATES, LABELS, TAINTS};
use crate::eks::label::TaintText;
use crate::syntax::json::{self, Table};
use crate::syntax::unknown;

/// The two ways of merging. They differ in these cases:
///
/// | Given | The kubelet | A preset |
/// |---|---|---|
/// | A table in the config, and its flag | Takes the flag's, but merges feature gates | Merges them |
/// | Taints in the config or a flag, and another flag | Takes the last flag's | Adds them up |
/// | `--cluster-dns` twice | Adds them up | Takes the last, with a warning |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MergeRules {
    /// A node merges the values in its user data this way.
    Kubelet,
    /// A preset's keys are merged this way into the one value that an export writes.
    #[default]
    Preset,
}

impl MergeRules {
    /// Says whether two values of one kubelet setting are combined. If not, `stronger`, which has
    /// the higher precedence, replaces `weaker`.
    pub fn combines(self, weaker: &Setting, stronger: &Setting) -> bool {
        match self {
            Self::Kubelet => the_kubelet_combines(weaker, stronger),
            Self::Preset => a_preset_combines(weaker, stronger),
        }
    }
}

/// Says whether the kubelet combines two values of one setting. If not, `stronger`, which has the
/// higher precedence, replaces `weaker`.
/// <https://kubernetes.io/docs/tasks/administer-cluster/kubelet-config-file/>
fn the_kubelet_combines(weaker: &Setting, stronger: &Setting) -> bool {
    if weaker.has_flag_name(LABELS) || weaker.has_flag_name(FEATURE_GATES) {
        return true;
    }

    // The flag and the config key are one list, which each flag replaces: see
    // `RegisterWithTaintsVar.Set` in Kubernetes' pkg/util/flag/flags.go.
    if weaker.has_flag_name(TAINTS) {
        return are_node_group_taints(weaker) || are_node_group_taints(stronger);
    }

    // A table's flag clears the table only the first time: see `MapStringString.Set` in
    // k8s.io/component-base. Config files merge their tables too.
    if weaker.is_a_table() {
        return weaker.is_a_flag() == stronger.is_a_flag();
    }

    // A list's flag is a `StringSliceVar` of pflag, which appends when it is repeated. A config
    // file replaces a list.
    weaker.is_a_list() && weaker.is_a_flag() && stronger.is_a_flag()
}

/// Says whether the taints come from the node group's own field, such as eksctl's `taints`, and not
/// from a kubelet flag or `registerWithTaints`. A tool applies those whatever the user data says.
fn are_node_group_taints(taints: &Setting) -> bool {
    taints.via == Via::ToolField && taints.names.config.is_none()
}

/// Says whether a nodesmith preset combines two values of one kubelet setting. If not, `stronger`,
/// which has the higher precedence, replaces `weaker`.
fn a_preset_combines(weaker: &Setting, stronger: &Setting) -> bool {
    if weaker.has_flag_name(TAINTS) || weaker.has_flag_name(LABELS) || weaker.is_a_table() {
        return true;
    }
    // The preset's `cluster-dns-ip` is exported as this flag, and has to replace one in
    // `kubelet-args`.
    if weaker.has_flag_name(CLUSTER_DNS) {
        return false;
    }
    weaker.is_a_list() && weaker.is_a_flag() && stronger.is_a_flag()
}

/// Finds the kubelet settings that are overridden. `settings` are in rising precedence. The result
/// has one entry for each: the setting that overrides it, or `None` if all of it takes effect.
pub fn overrider_of_each(settings: &[Setting]) -> Vec<Option<&Setting>> {
    let mut strongest_by_name = HashMap::new();
    for setting in settings {
        strongest_by_name.insert(&setting.name, setting);
    }

    let mut winners = Vec::new();
    for setting in settings {
        let strongest = strongest_by_name.get(&setting.name).copied();
        winners.push(strongest.filter(|strongest| loses_to(setting, strongest)));
    }
    winners
}

/// Says whether the kubelet is sure to drop some of `setting` in favour of `strongest`, the value
/// of the same setting that has the highest precedence.
fn loses_to(setting: &Setting, strongest: &Setting) -> bool {
    let is_the_strongest = std::ptr::eq(strongest, setting);
    // A value that is filled in later, such as `${var.max_pods}`, may turn out to be the same.
    let is_filled_in_later = unknown::has_placeholder(&strongest.flag_value);
    if is_the_strongest || is_filled_in_later || the_kubelet_combines(setting, strongest) {
        return false;
    }

    // Nothing is lost if the strongest value repeats every item.
    !setting
        .items()
        .all(|item| strongest.items().any(|kept| kept == item))
}

/// A kubelet setting, or one entry of it, that a value with higher precedence has overwritten.
#[derive(Debug, PartialEq, Eq)]
pub struct ChangedValue {
    /// These words name what was changed, such as "`cpu` of --kube-reserved".
    pub subject: String,
    pub new_value: String,
}

/// Merges `stronger`, a value with higher precedence, into the kubelet `setting` by a preset's
/// rules: tables, taints and repeated list flags are combined, and anything else is replaced.
/// Returns the values that were overwritten.
pub fn merge_as_a_preset(setting: &mut Setting, stronger: Setting) -> Vec<ChangedValue> {
    let changes = merge_data(setting, &stronger);
    // The result counts as given in the stronger of the two ways: a flag beats a config file.
    setting.via = setting.via.max(stronger.via);
    setting.sources.extend(stronger.sources);
    changes
}

/// Adds the value of `stronger` to that of the kubelet `setting`, or replaces it if a preset does
/// not combine the two. Returns the values that were overwritten.
fn merge_data(setting: &mut Setting, stronger: &Setting) -> Vec<ChangedValue> {
    let are_combined = a_preset_combines(setting, stronger);
    let mut data = setting.config_value().clone();

    let mut changes = Vec::new();
    match (&mut data, stronger.config_value()) {
        (Value::Object(entries), Value::Object(added)) if are_combined => {
            changes = add_entries(entries, added, &stronger.name_as_written());
        }
        (Value::Array(taints), Value::Array(added)) if setting.has_flag_name(TAINTS) => {
            changes = add_taints(taints, added);
        }
        (Value::Array(items), Value::Array(added)) if are_combined => {
            for item in added {
                move_to_the_end(items, item);
            }
        }
        (old, new) if old == new => {}
        (old, new) => {
            *old = new.clone();
            // Nothing is left of the old value, so its preset keys are no longer sources.
            setting.sources.clear();
            changes.push(ChangedValue {
                subject: stronger.name_as_written(),
                new_value: stronger.names.shape.format_flag_value(new),
            });
        }
    }

    setting.set_config_value(data);
    changes
}

/// Adds entries to the table of the setting `name`, and returns those that got another value.
fn add_entries(entries: &mut Table, added: &Table, name: &str) -> Vec<ChangedValue> {
    let mut changes = Vec::new();
    for (key, value) in added {
        let old = entries.insert(key.clone(), value.clone());
        if old.is_some_and(|old| old != *value) {
            changes.push(ChangedValue {
                subject: format!("`{key}` of {name}"),
                new_value: json::to_unquoted_string(value),
            });
        }
    }
    changes
}

/// Appends the `added` taints to `taints`. Each replaces any old taint with the same key and
/// effect, since the kubelet refuses to have both. Returns a record of each such replacement.
fn add_taints(taints: &mut Vec<Value>, added: &[Value]) -> Vec<ChangedValue> {
    let mut changes = Vec::new();
    for taint in added {
        let count_before = taints.len();
        // An identical taint stays for now, so that it does not count as replaced.
        taints.retain(|old| old == taint || !taints_collide(old, taint));
        let replaces_another = taints.len() < count_before;
        if replaces_another {
            changes.push(ChangedValue {
                subject: "a taint".to_owned(),
                new_value: json::to_unquoted_string(taint),
            });
        }
        move_to_the_end(taints, taint);
    }
    changes
}

/// Says whether both values are valid taints with the same key and effect.
fn taints_collide(first: &Value, second: &Value) -> bool {
    let first = TaintText::from_item(first).parse();
    let second = TaintText::from_item(second).parse();
    matches!((first, second), (Ok(first), Ok(second)) if first.collides_with(&second))
}

/// Appends `item`, and removes any earlier copy of it.
fn move_to_the_end(items: &mut Vec<Value>, item: &Value) {
    items.retain(|old| old != item);
    items.push(item.clone());
}
