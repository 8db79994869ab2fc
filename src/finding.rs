//! Findings are data: a rule id, a severity, a location, the consequence and what to do about it.
//!
//! A [`Message`] is a list of parts, which become text only when a front end shows them with its
//! [`Vocabulary`]. A finding that knows the right value carries it as a [`Fix`]. Two findings are
//! the same fault if they have the same [`FindingIdentity`]. `waiver` reads the comments that
//! silence a [`Rule`], and `enums` declares the enums whose values the operator types.

mod choice;
mod enums;
mod fix;
mod identity;
mod location;
mod message;
mod remedy;
mod rule;
mod waiver;

pub use crate::syntax::key_path::{KeyPath, Segment};
pub use choice::Choice;
pub(crate) use enums::choices;
pub use enums::pick;
pub use fix::Fix;
pub use identity::{FindingIdentity, remove_repeats, remove_repeats_at_any_place};
pub use location::Location;
pub use message::{
    CommandLine, Message, StaticMessage, Vocabulary, command_line_only, short_field_name, typed,
};
pub(crate) use message::{message, one_of, static_message};
pub use remedy::{Remedy, Term};
pub use rule::Rule;
pub use waiver::may_have_waivers;

use crate::syntax::source::{Place, SourceFile};
use crate::syntax::{secrets, spelling, text, unknown};

/// One group or preset shows at most this many findings. Nobody reads more, and a huge file must
/// not take minutes.
const MOST_FINDINGS: usize = 500;

/// How grave a finding is. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    /// Returns `Error` if the fault is certain, and otherwise `Warning`.
    pub fn error_if(is_certain: bool) -> Self {
        if is_certain {
            Self::Error
        } else {
            Self::Warning
        }
    }

    pub fn id(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// A problem to tell the operator about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// The message gives the cause, and its consequence on the node.
    pub message: Message,
    /// The help says what to do about the problem.
    pub help: Message,
    /// This edit mends the problem, if nodesmith knows one. It is boxed, since findings travel in
    /// `Result`s.
    pub fix: Option<Box<Fix>>,
    pub location: Location,
}

impl Finding {
    pub fn error(rule: Rule, message: impl Into<Message>) -> Self {
        Self::new(rule, Severity::Error, message)
    }

    pub fn warning(rule: Rule, message: impl Into<Message>) -> Self {
        Self::new(rule, Severity::Warning, message)
    }

    pub fn note(rule: Rule, message: impl Into<Message>) -> Self {
        Self::new(rule, Severity::Note, message)
    }

    pub fn new(rule: Rule, severity: Severity, message: impl Into<Message>) -> Self {
        Self {
            rule,
            severity,
            message: message.into(),
            help: Message::default(),
            fix: None,
            location: Location::default(),
        }
    }

    /// Sets the line of advice that is shown below the message, replacing any earlier one.
    pub fn help(self, help: impl Into<Message>) -> Self {
        Self {
            help: help.into(),
            ..self
        }
    }

    /// Attaches an automatic fix, which is an edit to the preset that resolves the finding.
    pub fn fix(self, fix: Fix) -> Self {
        Self {
            fix: Some(Box::new(fix)),
            ..self
        }
    }

    /// Adds a spelling suggestion for the word `wrong` in a value: the help becomes "did you mean
    /// `meant`?", the automatic fix replaces the word, and the word is underlined.
    pub fn suggesting(self, wrong: &str, meant: &str) -> Self {
        self.help(did_you_mean(meant))
            .fix(Fix::replace(wrong, meant))
            .pointing_at(wrong)
    }

    /// Adds a spelling suggestion for the key `wrong`: the help becomes "did you mean `meant`?",
    /// the automatic fix renames the key, and the key is underlined.
    pub fn suggesting_key(self, wrong: &str, meant: &str) -> Self {
        self.help(did_you_mean(meant))
            .fix(Fix::Rename(meant.to_owned()))
            .pointing_at(wrong)
    }

    /// Underlines the misspelt value `wrong`, and suggests the most similar of the `known` values
    /// in its place. If none is similar enough, the existing help is kept.
    pub fn suggesting_nearest<'a>(
        self,
        wrong: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        match spelling::nearest(wrong, known) {
            Some(meant) => self.suggesting(wrong, meant),
            None => self.pointing_at(wrong),
        }
    }

    /// Underlines the misspelt key `wrong`, and suggests renaming it to the most similar of the
    /// `known` keys. If none is similar enough, the existing help is kept.
    pub fn suggesting_nearest_key<'a>(
        self,
        wrong: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        match spelling::nearest(wrong, known) {
            Some(meant) => self.suggesting_key(wrong, meant),
            None => self.pointing_at(wrong),
        }
    }

    /// Underlines only the text `culprit` in the finding's line. This also works if the line is set
    /// later.
    pub fn pointing_at(mut self, culprit: &str) -> Self {
        self.location.point_at(culprit);
        self
    }

    /// Points the finding at a key of a preset, such as `commands.pre`. If it already points at
    /// that key, it is left alone, so that a more exact line inside the key's value is not lost.
    pub fn at_key(mut self, key: impl Into<KeyPath>) -> Self {
        let key = key.into();
        if self.key() != Some(&key) {
            self.location.move_to_key(key);
        }
        self
    }

    /// Points the finding at one line inside the value of a preset's `key`, such as a script.
    /// `text` is that value, and the line is the one that contains the byte `offset`.
    pub fn at_line_in_value(self, key: impl Into<KeyPath>, text: &str, offset: usize) -> Self {
        self.at_place(Some(SourceFile::of_value(key.into(), text).at(offset)))
    }

    /// Places the finding at a spot in a file. With `None` it is about the input as a whole.
    pub fn at_place(mut self, place: Option<Place>) -> Self {
        self.location.move_to(place);
        self
    }

    pub fn is_one_of(&self, rules: &[Rule]) -> bool {
        rules.contains(&self.rule)
    }

    /// Returns the key of the preset that the finding is about, if it is about one.
    pub fn key(&self) -> Option<&KeyPath> {
        self.location.key.as_ref()
    }

    pub fn place(&self) -> Option<&Place> {
        self.location.place.as_deref()
    }

    /// Returns the finding's line in its file, or in the text of its key. Lines are counted from 0.
    pub fn line(&self) -> Option<usize> {
        self.place().map(|place| place.line)
    }

    /// Caps the finding's severity: `at_most(Warning)` turns an error into a warning, and leaves a
    /// note as it is.
    pub fn at_most(self, severity: Severity) -> Self {
        // A milder severity sorts later.
        Self {
            severity: self.severity.max(severity),
            ..self
        }
    }

    /// Marks a finding that is true only under an assumption: appends `premise` to the message in
    /// parentheses, and lowers an error to a warning.
    pub fn assuming(self, premise: &str) -> Self {
        let message = message![&self.message, format!(" ({premise})")];
        Self {
            message,
            ..self.at_most(Severity::Warning)
        }
    }

    /// Replaces the finding's reference to its whole source file with a copy of just its line, so
    /// that the file can be freed.
    pub fn release_source_file(&mut self) {
        if let Some(place) = &mut self.location.place {
            **place = place.without_rest_of_file();
        }
    }

    /// Puts more words at the end of the message.
    pub fn append(&mut self, ending: impl Into<Message>) {
        self.message = message![&self.message, ending];
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Says whether the finding is about `path`, or about something inside it.
    pub fn is_about(&self, path: &KeyPath) -> bool {
        self.key().is_some_and(|key| key.starts_with(path))
    }
}

/// Cuts a list of more than [`MOST_FINDINGS`] findings down to the most severe ones, and adds a
/// warning that the rest were left out.
pub fn truncate_to_most_severe(findings: &mut Vec<Finding>) {
    if findings.len() <= MOST_FINDINGS {
        return;
    }

    let total = findings.len();
    findings.sort_by_key(|finding| finding.severity);
    findings.truncate(MOST_FINDINGS);

    let message = format!("only the {MOST_FINDINGS} most severe of {total} findings are shown");
    findings.push(
        Finding::warning(Rule::NotChecked, message)
            .help("fix these findings, then run the check again to see the rest"),
    );
}

/// Makes text that may quote the operator's files safe to print: masks secrets, replaces control
/// characters, and turns our placeholders for unknown values back into expressions such as
/// `${var.name}`. A [`Message`] does this by itself.
pub fn safe_to_show(message: &str) -> String {
    text::printable(&secrets::mask(&unknown::restore_source_code(message)))
}

/// Returns the error "`value` is not `expected`", for a value that is wrong in itself, such as a
/// malformed subnet id.
pub fn invalid_value_error(value: &str, expected: &str, help: impl Into<Message>) -> Finding {
    Finding::error(
        Rule::InvalidValue,
        message![typed(value), " is not ", expected],
    )
    .help(help)
    .pointing_at(value)
}

pub fn did_you_mean(meant: &str) -> Message {
    format!("did you mean `{meant}`?").into()
}
