//! Says what a tool does with a key that ends up in user data. Each tool's file lists its inputs.

use crate::eks::AmiMode::{self, Managed, SelfManaged};
use crate::eks::{Os, Target};
use crate::finding::{Finding, Rule, StaticMessage, Term, short_field_name, static_message};
use crate::preset::Key;
use InputHandling::{Dropped, Honoured, Refused, RunTooEarly};
use InputPurpose::ClusterDetail;

/// What an input's name leads the operator to expect, such as when its commands run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputPurpose {
    /// The input holds commands that run before the bootstrap.
    CommandsBeforeBootstrap,
    /// The input holds commands that run after the node has joined.
    CommandsAfterJoin,
    /// The input holds settings, or the user data as a whole.
    Setting,
    /// The input is a value of the cluster, which the tool copies into its part of the user data.
    ClusterDetail,
}

/// Says what a tool really does with an input, for one OS and AMI mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputHandling {
    /// The tool does what the input promises.
    Honoured,
    /// The commands run before the kubelet starts, although the input promises to run them later.
    RunTooEarly,
    /// The tool ignores the input, and reports nothing.
    Dropped,
    /// The tool fails with an error.
    Refused,
}

/// An input is a key of a tool whose value ends up in user data.
pub struct UserDataInput {
    pub tool: Target,
    /// The name is a key, a dotted path of keys, or the name of a stage.
    pub name: &'static str,
    pub purpose: InputPurpose,
    /// The mode `Managed` means here that the tool leaves the bootstrap to EKS.
    pub(super) handling: fn(Os, AmiMode) -> InputHandling,
    /// This help says what to use instead where the tool does not read the input.
    pub(super) help_if_not_honoured: StaticMessage,
}

pub(super) const AFTER_JOIN: StaticMessage = static_message!([
    Term::Import,
    " can convert these commands to a ",
    short_field_name(Key::Post),
    " stage, which runs after the node joins"
]);

impl UserDataInput {
    /// Describes a tool's user data key `name` that works on every OS and in every AMI mode.
    /// `purpose` tells what the key is for, such as commands before the bootstrap.
    pub(super) const fn always_honoured(
        tool: Target,
        name: &'static str,
        purpose: InputPurpose,
    ) -> Self {
        Self {
            tool,
            name,
            purpose,
            handling: |_, _| Honoured,
            help_if_not_honoured: static_message!(""),
        }
    }

    /// Finds the user data key `name`, such as `preBootstrapCommands`, among those of all tools.
    /// Keys that only describe the cluster, such as `cluster_endpoint`, are skipped. Two tools that
    /// share a name handle it alike, so the first match will do.
    pub fn named(name: &str) -> Option<&'static Self> {
        let mut inputs = Target::ALL.iter().flat_map(|tool| Self::of(*tool));
        inputs.find(|input| input.name == name && input.purpose != ClusterDetail)
    }

    /// Returns whether the user data key `name`, such as `post_bootstrap_user_data`, works as its
    /// name suggests on this OS and in this AMI mode. Returns false for an unknown key.
    pub fn is_honoured(name: &str, os: Os, mode: AmiMode) -> bool {
        Self::named(name).is_some_and(|input| input.handling(os, mode) == Honoured)
    }

    /// Returns whether the tool uses, drops or rejects this key, or runs its commands too early, on
    /// this OS and in this AMI mode.
    pub fn handling(&self, os: Os, mode: AmiMode) -> InputHandling {
        (self.handling)(os, mode)
    }

    /// Returns the error for setting this user data key on this OS and in this AMI mode, or `None`
    /// if the key works there.
    pub fn error_if_not_honoured(&self, os: Os, mode: AmiMode) -> Option<Finding> {
        let Self { tool, name, .. } = self;
        let system = os.name();
        let condition = self.ami_mode_clause(os, mode);

        let finding = match self.handling(os, mode) {
            Honoured => return None,
            RunTooEarly => Finding::error(
                Rule::WrongOrder,
                format!(
                    "on {system}{condition}, {name} runs before the bootstrap starts the kubelet, not after the node joins"
                ),
            ),
            Dropped => Finding::error(
                Rule::DroppedInput,
                format!(
                    "{tool} silently drops {name} on {system}{condition}, so its value never reaches the node"
                ),
            ),
            Refused => Finding::error(
                Rule::Unsupported,
                format!("{tool} refuses {name} on {system}{condition}"),
            ),
        };
        Some(
            finding
                .help(self.help_if_not_honoured)
                .pointing_at(self.name),
        )
    }

    /// Returns the words, with a leading space, that limit a message about this key to groups in
    /// the AMI `mode`. They are empty if a self-managed group handles the key in the same way.
    fn ami_mode_clause(&self, os: Os, mode: AmiMode) -> &'static str {
        if self.handling(os, mode) == self.handling(os, SelfManaged) {
            ""
        } else if mode == Managed {
            " when EKS bootstraps the node"
        } else {
            " in a managed group with a custom AMI"
        }
    }
}
