//! A rule as one unit: its id, its checks, its examples and its sources. The examples are its tests
//! and its entry in the manual.

use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node};

pub struct Definition {
    pub rule: Rule,
    /// The fault, in one line.
    pub summary: &'static str,
    /// Its consequence and its fix.
    pub explanation: &'static str,
    /// The upstream code or reports that prove it. A rule about nodesmith's own work has none.
    pub sources: &'static [&'static str],
    pub(super) checks: &'static [Check],
    pub examples: &'static [Example],
}

pub(super) enum Check {
    /// Places its findings itself.
    Node(fn(&Node) -> Vec<Finding>),
    /// Judges each of the operator's commands.
    EachCommand(fn(&Node, Invocation) -> Option<Finding>),
    /// The same, for a fault that takes several commands, and is told at the first.
    EachEdit(fn(&Node, Invocation) -> Option<Finding>),
}

/// A text of several lines starts with a newline, which is not a part of it.
pub struct Example {
    pub input: Sample,
    pub(super) faulty: &'static str,
    pub(super) sound: &'static str,
}

/// What an example's text is. The first three can stand in a preset and in a file alike.
#[derive(Clone, Copy, Debug)]
pub enum Sample {
    /// Commands that run before the kubelet.
    Commands(Os),
    /// The `spec` of a NodeConfig, on Kubernetes 1.34.
    NodeConfig,
    /// Bottlerocket's TOML.
    Settings,
    Preset,
    /// A file for `nodesmith check`, with its flags.
    File(&'static str),
    /// A file for `nodesmith import`, with its flags.
    Import(&'static str),
    /// A log for `nodesmith diagnose`.
    Log,
}

impl Example {
    pub fn faulty(&self) -> &'static str {
        self.faulty.trim_start_matches('\n')
    }

    pub fn sound(&self) -> &'static str {
        self.sound.trim_start_matches('\n')
    }
}

impl Sample {
    pub fn describe(self) -> String {
        match self {
            Self::Commands(os) => format!("Commands before the kubelet, on {}", os.name()),
            Self::NodeConfig => "The `spec` of a NodeConfig, on Kubernetes 1.34".to_owned(),
            Self::Settings => "Bottlerocket's settings".to_owned(),
            Self::Preset => "A preset".to_owned(),
            Self::File("") => "A file".to_owned(),
            Self::File(flags) => format!("A file, checked with `{flags}`"),
            Self::Log => "A log".to_owned(),
            Self::Import(flags) => format!("A file, imported with `{flags}`"),
        }
    }
}
