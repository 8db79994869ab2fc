//! The type of a row in the table of signatures, and the functions that build one.

use super::milestone::Milestone;
use crate::finding::{Rule, StaticMessage};
use crate::preset::Key;

/// One known line of a log, with what it means and what to do about it.
pub struct Signature {
    pub role: SignatureRole,
    /// The line matches this regular expression. `message` and `otherwise` refer to its groups as
    /// `${name}`. The group `subject` holds the flag, label or name that the line is about. The
    /// groups `script` and `line` say where one of our scripts failed.
    pub pattern: &'static str,
    pub message: &'static str,
    pub fix: StaticMessage,
    pub source: &'static str,
    /// The boot cannot reach this milestone while the error lasts. Reaching it later resolves the
    /// error.
    pub blocks: Milestone,
    /// The line shows that the boot did reach this milestone.
    pub proves: Option<Milestone>,
    /// This rule of `check` finds the same fault before a launch.
    pub rule: Option<Rule>,
    /// These keys of a preset can cause the error. The likeliest comes first.
    pub keys: &'static [Key],
    /// Any one of these excuses makes the line harmless.
    pub unless: &'static [Excuse],
    /// This is said in place of `message` if the line is harmless, excused or resolved.
    pub otherwise: &'static str,
}

/// What a line says about a failed join. The role that explains most comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignatureRole {
    /// The line names the cause, and says more than any cause that the log shows before it.
    RootCause,
    Cause,
    /// The line shows a failure, which is blamed only if no other row explains it.
    Unexplained,
    /// A script failed. This is blamed last, and its reason is in the output just above the line.
    FailedScript,
    /// The line shows a failure that does not keep the node from joining, or that may not be a
    /// failure.
    Trouble,
    /// The line follows from a cause, so it only shows where to look.
    Symptom,
    Harmless,
}

/// A circumstance in which an alarming line does not keep the node from joining.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excuse {
    OnAl2023,
    OnAnUnknownOs,
    /// The same boot had come this far before the line.
    After(Milestone),
    /// systemd gave up on no other unit.
    NothingDependsOnIt,
    /// The error has not gone on for minutes since the node registered.
    Brief,
}

impl SignatureRole {
    /// Says whether a line with this role can be blamed for a failed join.
    pub fn is_a_cause(self) -> bool {
        self <= Self::FailedScript
    }
}

/// Starts a row for an error that keeps the boot from reaching the milestone `blocks`.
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
        otherwise: "a later line shows that the node got past this error",
    }
}

/// Starts a row for a line that only follows from some other error.
pub const fn symptom(blocks: Milestone, pattern: &'static str) -> Signature {
    cause(blocks, pattern).role(SignatureRole::Symptom)
}

/// Builds a row for a line that looks alarming, and does no harm for the reason `why`.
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

    /// Sets what the finding says, and its advice.
    pub const fn says(self, message: &'static str, fix: &'static str) -> Self {
        self.says_in_parts(message, StaticMessage::Words(fix))
    }

    /// Sets what the finding says, with advice that names a preset's field or one of our commands.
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

    /// Records that the line shows that the boot reached `milestone`.
    pub const fn proves(self, milestone: Milestone) -> Self {
        Self {
            proves: Some(milestone),
            ..self
        }
    }

    /// Names the rule of `check` that finds the same fault before a launch.
    pub const fn caught_by(self, rule: Rule) -> Self {
        Self {
            rule: Some(rule),
            ..self
        }
    }

    /// Names the keys of a preset that can cause the error, the likeliest first.
    pub const fn keys(self, keys: &'static [Key]) -> Self {
        Self { keys, ..self }
    }

    /// Lists the circumstances that make the line harmless.
    pub const fn unless(self, unless: &'static [Excuse]) -> Self {
        Self { unless, ..self }
    }

    /// Sets what is said of the line if it is excused or resolved.
    pub const fn otherwise(self, otherwise: &'static str) -> Self {
        Self { otherwise, ..self }
    }
}
