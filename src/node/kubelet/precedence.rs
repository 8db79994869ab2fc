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
pub enum Precedence {
    /// How a node merges what its user data gives it.
    Kubelet,
    /// How a preset's keys are merged into the one value that an export writes.
    #[default]
    Preset,
}

impl Precedence {
    /// Whether `stronger` adds to `weaker`, a value of the same setting. If not, it replaces it.
    pub fn adds(self, weaker: &Setting, stronger: &Setting) -> bool {
        match self {
            Self::Kubelet => the_kubelet_adds(weaker, stronger),
            Self::Preset => a_preset_adds(weaker, stronger),
        }
    }
}

/// <https://kubernetes.io/docs/tasks/administer-cluster/kubelet-config-file/>
fn the_kubelet_adds(weaker: &Setting, stronger: &Setting) -> bool {
    if weaker.is(LABELS) || weaker.is(FEATURE_GATES) {
        return true;
    }

    // The flag and the config key are one list, which each flag replaces: see
    // `RegisterWithTaintsVar.Set` in Kubernetes' pkg/util/flag/flags.go.
    if weaker.is(TAINTS) {
        return are_the_groups_taints(weaker) || are_the_groups_taints(stronger);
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

/// A tool applies the taints of its group whatever the user data says.
fn are_the_groups_taints(taints: &Setting) -> bool {
    taints.via == Via::Field && taints.names.config.is_none()
}

fn a_preset_adds(weaker: &Setting, stronger: &Setting) -> bool {
    if weaker.is(TAINTS) || weaker.is(LABELS) || weaker.is_a_table() {
        return true;
    }
    // The option `cluster-dns-ip` travels as this flag, and has to replace one that was typed.
    if weaker.is(CLUSTER_DNS) {
        return false;
    }
    weaker.is_a_list() && weaker.is_a_flag() && stronger.is_a_flag()
}

/// For each of `settings`, which go from the weakest to the strongest, the one with which the
/// kubelet replaces it, if that loses anything.
pub fn winners(settings: &[Setting]) -> Vec<Option<&Setting>> {
    let mut strongest = HashMap::new();
    for setting in settings {
        strongest.insert(&setting.name, setting);
    }

    let mut winners = Vec::new();
    for setting in settings {
        let rival = strongest.get(&setting.name).copied();
        winners.push(rival.filter(|rival| loses_to(setting, rival)));
    }
    winners
}

fn loses_to(setting: &Setting, strongest: &Setting) -> bool {
    if std::ptr::eq(strongest, setting)
        || unknown::is_in(&strongest.value)
        || the_kubelet_adds(setting, strongest)
    {
        return false;
    }

    let is_repeated = |item| strongest.items().any(|kept| kept == item);
    !setting.items().all(is_repeated)
}

/// Something of a weaker value that a stronger one has changed.
#[derive(Debug, PartialEq, Eq)]
pub struct ChangedValue {
    /// What was changed, such as "`cpu` of --kube-reserved".
    pub subject: String,
    pub new_value: String,
}

/// Merges `stronger` into `setting` by [`Precedence::Preset`], and returns what that changed.
pub fn merge_as_a_preset(setting: &mut Setting, stronger: Setting) -> Vec<ChangedValue> {
    let adds = a_preset_adds(setting, &stronger);
    let mut data = setting.data().clone();

    let clashes = match (&mut data, stronger.data()) {
        (Value::Object(entries), Value::Object(more)) if adds => {
            add_entries(entries, more, &stronger.typed_name())
        }
        (Value::Array(taints), Value::Array(more)) if setting.is(TAINTS) => {
            add_taints(taints, more)
        }
        (Value::Array(items), Value::Array(more)) if adds => {
            for item in more {
                move_to_the_end(items, item);
            }
            Vec::new()
        }
        (old, new) if old == new => Vec::new(),
        (old, new) => {
            *old = new.clone();
            setting.sources.clear();
            vec![ChangedValue {
                subject: stronger.typed_name(),
                new_value: stronger.names.shape.spell(new),
            }]
        }
    };

    setting.set_data(data);
    setting.via = setting.via.max(stronger.via);
    setting.sources.extend(stronger.sources);
    clashes
}

fn add_entries(entries: &mut Table, more: &Table, name: &str) -> Vec<ChangedValue> {
    let mut clashes = Vec::new();
    for (key, value) in more {
        let old = entries.insert(key.clone(), value.clone());
        if old.is_some_and(|old| old != *value) {
            clashes.push(ChangedValue {
                subject: format!("`{key}` of {name}"),
                new_value: json::bare(value),
            });
        }
    }
    clashes
}

/// A taint takes the place of one with its key and effect, since the kubelet refuses both.
fn add_taints(taints: &mut Vec<Value>, more: &[Value]) -> Vec<ChangedValue> {
    let mut clashes = Vec::new();
    for taint in more {
        let count = taints.len();
        taints.retain(|old| old == taint || !collide(old, taint));
        if taints.len() < count {
            clashes.push(ChangedValue {
                subject: "a taint".to_owned(),
                new_value: json::bare(taint),
            });
        }
        move_to_the_end(taints, taint);
    }
    clashes
}

fn collide(first: &Value, second: &Value) -> bool {
    let first = TaintText::of_item(first).parse();
    let second = TaintText::of_item(second).parse();
    matches!((first, second), (Ok(first), Ok(second)) if first.collides_with(&second))
}

fn move_to_the_end(items: &mut Vec<Value>, item: &Value) {
    items.retain(|old| old != item);
    items.push(item.clone());
}
