//! The kubelet settings that an import has taken so far, which a later value is weighed against.

use std::collections::HashMap;

use crate::finding::KeyPath;
use crate::node::kubelet::{Precedence, Via};
use crate::preset::Key;
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;

#[derive(Default)]
pub struct Taken {
    /// How the source merges its settings. User data follows the kubelet, and a preset that is
    /// migrated keeps the preset's way.
    pub precedence: Precedence,
    /// The way by which each value of the draft came in, by its path.
    ways: HashMap<KeyPath, Via>,
    /// The taints of the last `--register-with-taints`, if there was one.
    pub taints_of_the_flag: Option<Vec<Tree>>,
    /// The group's own taints, which its tool applies whatever the flags say.
    pub taints_of_the_group: Vec<String>,
}

impl Taken {
    pub fn of(group: &NodeGroup) -> Self {
        let taints = group.field(Key::Taints).each().iter();
        Self {
            precedence: Precedence::Kubelet,
            taints_of_the_group: taints.map(|taint| taint.str().to_owned()).collect(),
            ..Self::default()
        }
    }

    pub fn way_of(&self, path: &KeyPath) -> Option<Via> {
        self.ways.get(path).copied()
    }

    pub fn record(&mut self, path: &KeyPath, via: Via) {
        self.ways.insert(path.clone(), via);
    }
}
