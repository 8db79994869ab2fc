//! The shape of a row of the table of signatures.

use super::milestone::Milestone;
use crate::finding::{Rule, StaticMessage};
use crate::preset::Key;

pub struct Signature {
    pub role: SignatureRole,
    /// A regular expression. `message` and `otherwise` refer to its groups as `${name}`.
    pub pattern: &'static str,
    pub message: &'static str,
    pub fix: StaticMessage,
    pub source: &'static str,
    /// What the boot cannot reach while this stands. Reaching it later makes the line good.
    pub blocks: Milestone,
    /// What the line shows that the boot did reach.
    pub proves: Option<Milestone>,
    /// The rule of `check` that finds the same fault before a launch.
    pub rule: Option<Rule>,
    /// The keys of a preset that can cause it, the likeliest first.
    pub keys: &'static [Key],
    /// Any of these makes the line harmless.
    pub unless: &'static [Excuse],
    /// What is said of the line when it is excused or made good.
    pub otherwise: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignatureRole {
    /// A cause that says more than any that the log shows before it.
    RootCause,
    Cause,
    /// A failure that is named only if no other row explains it.
    Unexplained,
    /// The same, with its reason in the output just above it.
    FailedScript,
    /// A failure that does not keep the node from joining, or may not be one.
    Trouble,
    /// It follows from a cause, so it only shows where to look.
    Symptom,
    Harmless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excuse {
    OnAl2023,
    OnAnUnknownOs,
    /// The same boot had come this far before the line.
    After(Milestone),
    /// systemd gave up on no other unit.
    NothingDependsOnIt,
    /// It has not gone on for minutes since the node registered.
    Brief,
}

impl SignatureRole {
    pub fn is_a_cause(self) -> bool {
        self <= Self::FailedScript
    }
}

pub const fn cause(blocks: Milestone, pattern: &'static str) -> Signature {
    Signature {
        role: SignatureRole::Cause,
        pattern,
        message: "",
        fix: StaticMessage::Words(""),
        source: "",
        blocks,
        proves: None,
        rule: None,
        keys: &[],
        unless: &[],
        otherwise: "a later success made this error good",
    }
}

pub const fn symptom(blocks: Milestone, pattern: &'static str) -> Signature {
    cause(blocks, pattern).role(SignatureRole::Symptom)
}

pub const fn harmless(pattern: &'static str, why: &'static str, source: &'static str) -> Signature {
    cause(Milestone::Ready, pattern)
        .role(SignatureRole::Harmless)
        .otherwise(why)
        .source(source)
}

impl Signature {
    pub const fn role(self, role: SignatureRole) -> Self {
        Self { role, ..self }
    }

    pub const fn says(self, message: &'static str, fix: &'static str) -> Self {
        self.says_in_parts(message, StaticMessage::Words(fix))
    }

    /// For a fix that names a field or one of our commands.
    pub const fn says_in_parts(self, message: &'static str, fix: StaticMessage) -> Self {
        Self {
            message,
            fix,
            ..self
        }
    }

    pub const fn source(self, source: &'static str) -> Self {
        Self { source, ..self }
    }

    pub const fn proves(self, milestone: Milestone) -> Self {
        Self {
            proves: Some(milestone),
            ..self
        }
    }

    pub const fn caught_by(self, rule: Rule) -> Self {
        Self {
            rule: Some(rule),
            ..self
        }
    }

    pub const fn keys(self, keys: &'static [Key]) -> Self {
        Self { keys, ..self }
    }

    pub const fn unless(self, unless: &'static [Excuse]) -> Self {
        Self { unless, ..self }
    }

    pub const fn otherwise(self, otherwise: &'static str) -> Self {
        Self { otherwise, ..self }
    }
}
