//! A definition holds all of one rule: its id, its checks, its examples and its sources. The
//! examples are the rule's tests, and are shown in its entry in the manual.

use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node};

pub struct Definition {
    pub rule: Rule,
    /// The summary names the fault in one line.
    pub summary: &'static str,
    /// The explanation says what the fault leads to, and how to fix it.
    pub explanation: &'static str,
    /// These links lead to the upstream code or reports that prove the rule. A rule about
    /// nodesmith's own work has none.
    pub sources: &'static [&'static str],
    pub(super) checks: &'static [Check],
    pub examples: &'static [Example],
}

pub(super) enum Check {
    /// This check looks at the whole node, and gives each finding its place.
    Node(fn(&Node) -> Vec<Finding>),
    /// This check is called for each of the operator's commands, and its finding points there.
    EachCommand(fn(&Node, Invocation) -> Option<Finding>),
    /// This check is called for each command too, but a fault that takes several commands is
    /// reported only at the first.
    EachCommandReportedOnce(fn(&Node, Invocation) -> Option<Finding>),
}

/// An example pairs a text that breaks a rule with one that passes. A text of several lines starts
/// with a newline, which is not a part of it.
pub struct Example {
    pub kind: ExampleKind,
    pub(super) faulty: &'static str,
    pub(super) sound: &'static str,
}

/// This says what kind of input an example's text is. The first three kinds can stand in a preset
/// and in a file alike.
#[derive(Clone, Copy, Debug)]
pub enum ExampleKind {
    /// The text is commands that run before the kubelet.
    Commands(Os),
    /// The text is the `spec` of a NodeConfig, on Kubernetes 1.34.
    NodeConfig,
    /// The text is Bottlerocket's TOML.
    BottlerocketSettings,
    Preset,
    /// The text is a file for `nodesmith check`, which is run with these flags.
    FileToCheck(&'static str),
    /// The text is a file for `nodesmith import`, which is run with these flags.
    FileToImport(&'static str),
    /// The text is a log for `nodesmith diagnose`.
    Log,
}

impl Example {
    /// Returns the example text that breaks the rule, without the newline that starts its literal.
    pub fn faulty(&self) -> &'static str {
        self.faulty.trim_start_matches('\n')
    }

    /// Returns the example text that obeys the rule, without the newline that starts its literal.
    pub fn sound(&self) -> &'static str {
        self.sound.trim_start_matches('\n')
    }
}

impl ExampleKind {
    /// Returns the caption to print above a rule's example, which says what kind of input it is.
    pub fn describe(self) -> String {
        match self {
            Self::Commands(os) => format!("Commands before the kubelet, on {}", os.name()),
            Self::NodeConfig => "The `spec` of a NodeConfig, on Kubernetes 1.34".to_owned(),
            Self::BottlerocketSettings => "Bottlerocket's settings".to_owned(),
            Self::Preset => "A preset".to_owned(),
            Self::FileToCheck("") => "A file".to_owned(),
            Self::FileToCheck(flags) => format!("A file, checked with `{flags}`"),
            Self::Log => "A log".to_owned(),
            Self::FileToImport(flags) => format!("A file, imported with `{flags}`"),
        }
    }
}
