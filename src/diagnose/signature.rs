//! The type of a row in the table of signatures, and the functions that build one.

use super::milestone::Milestone;
use crate::finding::{Rule, StaticMessage};
use crate::preset::Key;

/// One known line of a log, with what it means and what to do about it.
pub struct Signature {
    pub role: SignatureRole,
    /// The line matches this regular expression. `message` and `harmless_message` refer to its
    /// groups as `${name}`. The group `subject` holds the flag, label or name that the line is
    /// about. The groups `script` and `line` say where one of our scripts failed.
    pub pattern: &'static str,
    pub message: &'static str,
    pub fix: StaticMessage,
    pub documented_at: &'static str,
    /// The boot cannot reach this milestone while the error lasts. Reaching it later resolves the
    /// error.
    pub blocks: Milestone,
    /// The line shows that the boot did reach this milestone.
    pub proves: Option<Milestone>,
    /// The line is a report by EKS, Karpenter or the API server that the node failed. The milestone
    /// in `proves` then replaces the log's progress, even if earlier lines showed a later one.
    pub overrules_progress: bool,
    /// The line reports a failure without its reason, which is in the output above it.
    pub explained_by: Option<EarlierOutput>,
    /// This rule of `check` finds the same fault before a launch.
    pub rule: Option<Rule>,
    /// These keys of a preset can cause the error. The likeliest comes first.
    pub suspect_keys: &'static [Key],
    /// Any one of these conditions makes the line harmless.
    pub harmless_if: &'static [HarmlessIf],
    /// This is said in place of `message` if the line is harmless (always, or by `harmless_if`) or
    /// resolved.
    pub harmless_message: &'static str,
}

/// What a line says about a failed join. The role that explains most comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignatureRole {
    /// The line names the cause, and says more than any cause that the log shows before it.
    RootCause,
    Cause,
    /// The line shows a failure, which is blamed only if no other row explains it.
    UnexplainedFailure,
    /// A unit that the join needs has failed, and its program's last error is known.
    FailedUnit,
    /// A script failed.
    FailedScript,
    /// Most other faults lead to this line too, so it is blamed only if nothing else failed.
    LastResortCause,
    /// The line shows a failure that does not keep the node from joining, or that may not be a
    /// failure.
    NonBlockingFailure,
    /// The line is fatal to some program. It is shown only if no cause is known.
    FatalLine,
    /// The line is an error. Healthy nodes write many, so it is shown only if something else says
    /// that the node is in trouble.
    ErrorLine,
    /// The line warns of a failure. It is shown only if an excerpt has nothing else to go by.
    WarningLine,
    /// The line follows from a cause, so it only shows where to look.
    Symptom,
    Harmless,
}

/// Whose output holds the reason for a failure that systemd or cloud-init reports.
#[derive(Clone, Copy)]
pub enum EarlierOutput {
    /// The output is that of a script of the user data.
    Script,
    /// The output is that of a program whose name starts with one of these. An empty list stands
    /// for whichever program wrote last.
    Programs(&'static [&'static str]),
}

/// A circumstance in which an alarming line does not keep the node from joining.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HarmlessIf {
    OnAl2023,
    OnAnUnknownOs,
    /// The same boot had come this far before the line.
    After(Milestone),
    /// systemd gave up on no other unit.
    NothingDependsOnIt,
    /// The error has not gone on for minutes since the node registered.
    Brief,
    /// The node had registered before the line, and the error has not gone on for minutes.
    BriefOnAJoinedNode,
}

impl SignatureRole {
    /// Says whether a log line with this role can be blamed for a failed join. That holds for the
    /// variants from `RootCause` to `LastResortCause`, which are declared first.
    pub fn is_a_cause(self) -> bool {
        self <= Self::LastResortCause
    }

    /// Says whether this role is for a line that merely looks like a fatal error, an error or a
    /// warning, as one logged at the level `ERROR` does, and matches no specific known failure.
    pub fn is_generic(self) -> bool {
        matches!(self, Self::FatalLine | Self::ErrorLine | Self::WarningLine)
    }
}

/// Starts an entry of the table of known log lines. A line that matches `pattern` is an error that
/// keeps the boot from reaching the milestone `blocks`. Builder methods fill in the rest.
pub const fn cause(blocks: Milestone, pattern: &'static str) -> Signature {
    Signature {
        role: SignatureRole::Cause,
        pattern,
        message: "",
        fix: StaticMessage::Words(""),
        documented_at: "",
        blocks,
        proves: None,
        overrules_progress: false,
        explained_by: None,
        rule: None,
        suspect_keys: &[],
        harmless_if: &[],
        harmless_message: "a later line shows that the node got past this error",
    }
}

/// Starts an entry of the table of known log lines, for a line that is only the result of some
/// other error. The boot has not reached the milestone `blocks`.
pub const fn symptom(blocks: Milestone, pattern: &'static str) -> Signature {
    cause(blocks, pattern).role(SignatureRole::Symptom)
}

/// Starts an entry of the table of known log lines, for systemd's report that a unit failed. The
/// unit runs one of `programs`, whose last error is the reason.
pub const fn failed_unit(
    blocks: Milestone,
    pattern: &'static str,
    programs: &'static [&'static str],
) -> Signature {
    Signature {
        role: SignatureRole::FailedUnit,
        explained_by: Some(EarlierOutput::Programs(programs)),
        ..cause(blocks, pattern)
    }
}

/// Builds an entry of the table of known log lines, for a line that looks alarming but is not.
/// `why` explains that to the operator, and `source` is where the line is documented.
pub const fn harmless(pattern: &'static str, why: &'static str, source: &'static str) -> Signature {
    // Every entry must name a milestone that it blocks. A harmless line blocks none, so the last
    // milestone stands in.
    cause(Milestone::Ready, pattern)
        .role(SignatureRole::Harmless)
        .harmless_message(why)
        .documented_at(source)
}

impl Signature {
    /// Sets what a matching log line counts as in a diagnosis, such as a root cause or a symptom.
    pub const fn role(self, role: SignatureRole) -> Self {
        Self { role, ..self }
    }

    /// Sets the message that is reported for a matching log line, and the advice on how to `fix`
    /// it.
    pub const fn says(self, message: &'static str, fix: &'static str) -> Self {
        self.says_in_parts(message, StaticMessage::Words(fix))
    }

    /// Sets the message and the advice, as [`Self::says`] does. Here the advice is a
    /// `static_message!`, so that it can name a preset's field or a nodesmith command.
    pub const fn says_in_parts(self, message: &'static str, fix: StaticMessage) -> Self {
        Self {
            message,
            fix,
            ..self
        }
    }

    /// Names where the log line is documented, so that a finding can cite it.
    pub const fn documented_at(self, documented_at: &'static str) -> Self {
        Self {
            documented_at,
            ..self
        }
    }

    /// Records that the line shows that the boot reached `milestone`.
    pub const fn proves(self, milestone: Milestone) -> Self {
        Self {
            proves: Some(milestone),
            ..self
        }
    }

    /// Marks a known log line as a report by EKS, Karpenter or the API server that the node failed,
    /// such as "Kubelet stopped posting". The milestone that the line proves then replaces any
    /// progress that earlier lines showed.
    pub const fn overrules_progress(self) -> Self {
        Self {
            overrules_progress: true,
            ..self
        }
    }

    /// Records that the reason for the failure is in what a script printed above the line.
    pub const fn explained_by_script_output(self) -> Self {
        Self {
            explained_by: Some(EarlierOutput::Script),
            ..self
        }
    }

    /// Names the rule of `nodesmith check` that finds the same mistake before a node is launched.
    pub const fn caught_by(self, rule: Rule) -> Self {
        Self {
            rule: Some(rule),
            ..self
        }
    }

    /// Names the keys of a preset that can cause the error, the likeliest first.
    pub const fn suspect_keys(self, suspect_keys: &'static [Key]) -> Self {
        Self {
            suspect_keys,
            ..self
        }
    }

    /// Lists the circumstances that make the line harmless.
    pub const fn harmless_if(self, harmless_if: &'static [HarmlessIf]) -> Self {
        Self {
            harmless_if,
            ..self
        }
    }

    /// Sets the message for a matching line that turns out to be harmless, because a `harmless_if`
    /// condition holds or a later line shows that the boot got past it.
    pub const fn harmless_message(self, harmless_message: &'static str) -> Self {
        Self {
            harmless_message,
            ..self
        }
    }
}
