//! What a tool does with a key that ends up in user data. Each tool's file lists its inputs.

use crate::eks::AmiMode::{self, Managed, SelfManaged};
use crate::eks::{Os, Target};
use crate::finding::{Finding, Rule, StaticMessage, Term, short, static_message};
use crate::preset::Key;
use Handling::{Dropped, Early, Read, Refused};
use Promise::ClusterDetail;

/// What an input's name leads the operator to expect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    Before,
    After,
    Setting,
    /// A value of the cluster, which the tool copies into its own part of the user data.
    ClusterDetail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    Read,
    /// It runs, but before the kubelet.
    Early,
    Dropped,
    Refused,
}

pub struct Input {
    pub tool: Target,
    /// A key, a dotted path of keys, or the name of a stage.
    pub name: &'static str,
    pub promise: Promise,
    /// `Managed` means that the tool leaves the bootstrap to EKS.
    pub(super) handling: fn(Os, AmiMode) -> Handling,
    /// The help for a cell in which it is not read.
    pub(super) instead: StaticMessage,
}

pub(super) const AFTER_JOIN: StaticMessage = static_message!([
    Term::Import,
    " makes it a ",
    short(Key::Post),
    " stage, which runs after the join"
]);

impl Input {
    pub(super) const fn always_read(tool: Target, name: &'static str, promise: Promise) -> Self {
        Self {
            tool,
            name,
            promise,
            handling: |_, _| Read,
            instead: static_message!(""),
        }
    }

    /// An input that holds the operator's text or settings. Where two tools use one name, they
    /// handle it alike.
    pub fn named(name: &str) -> Option<&'static Self> {
        let mut inputs = Target::ALL.iter().flat_map(|tool| Self::of(*tool));
        inputs.find(|input| input.name == name && input.promise != ClusterDetail)
    }

    /// Whether the tool does what the input of this name promises, in this cell.
    pub fn is_read(name: &str, os: Os, mode: AmiMode) -> bool {
        Self::named(name).is_some_and(|input| input.handling(os, mode) == Read)
    }

    pub fn handling(&self, os: Os, mode: AmiMode) -> Handling {
        (self.handling)(os, mode)
    }

    pub fn finding(&self, os: Os, mode: AmiMode) -> Option<Finding> {
        let (Self { tool, name, .. }, system) = (self, os.name());
        let terms = if self.handling(os, SelfManaged) == self.handling(os, mode) {
            ""
        } else if mode == Managed {
            " when EKS bootstraps the node"
        } else {
            " in this kind of group"
        };
        let finding = match self.handling(os, mode) {
            Read => return None,
            Early => Finding::error(
                Rule::WrongOrder,
                format!(
                    "on {system}{terms}, {name} runs before the bootstrap starts the kubelet, not after the node joins"
                ),
            ),
            Dropped => Finding::error(
                Rule::DroppedInput,
                format!(
                    "{tool} drops {name} on {system}{terms} without a word, so it never reaches the node"
                ),
            ),
            Refused => Finding::error(
                Rule::Unsupported,
                format!("{tool} refuses {name} on {system}{terms}"),
            ),
        };
        Some(finding.help(self.instead).pointing_at(self.name))
    }
}
