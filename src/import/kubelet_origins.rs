//! Remembers how the kubelet settings of an import were given, to weigh later values against them.

use std::collections::HashMap;

use crate::finding::KeyPath;
use crate::node::kubelet::{MergeRules, Via};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;

#[derive(Default)]
pub struct KubeletOrigins {
    /// This says how the input combines two values of one setting: as the kubelet does if it is
    /// user data, and as a preset does if it is a preset that is being migrated.
    pub merge_rules_of_input: MergeRules,
    /// This says, by path, whether a value came from a flag, the config or a tool's field.
    by_path: HashMap<KeyPath, Via>,
    /// These are the taints of the last `--register-with-taints`, if there was one.
    pub taints_of_last_flag: Option<Vec<Tree>>,
    /// The group's tool applies these taints, whatever the flags say.
    pub taints_of_the_group: Vec<String>,
}

impl KubeletOrigins {
    /// Starts the record for an import of `group`. It notes the group's own taints, and that
    /// repeated settings in its user data combine by the kubelet's rules.
    pub fn of(group: &NodeGroup) -> Self {
        let taints = group.field(Key::Taints).as_items().iter();
        Self {
            merge_rules_of_input: MergeRules::Kubelet,
            taints_of_the_group: taints.map(|taint| taint.str().to_owned()).collect(),
            ..Self::default()
        }
    }

    /// Returns where the kubelet setting at `path` came from: a flag, the config file or a tool's
    /// field. Returns `None` if that was not recorded.
    pub fn origin_of(&self, path: &KeyPath) -> Option<Via> {
        self.by_path.get(path).copied()
    }

    /// Records whether the kubelet setting at `path` came from a flag, the config file or a tool's
    /// field.
    pub fn record(&mut self, path: &KeyPath, via: Via) {
        self.by_path.insert(path.clone(), via);
    }
}
