//! Findings are data: a rule says what is wrong and at which key, and lines are looked up last.

mod rule;

pub use crate::syntax::key_path::{KeyPath, Segment};
pub use rule::Rule;

use crate::syntax::source::At;
use crate::syntax::{secrets, text, unknown};

/// About one text. Nobody reads more, and a huge file must not take minutes.
pub const MOST_FINDINGS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl Severity {
    /// An error if the fault is certain, and else a warning.
    pub fn error_if(is_certain: bool) -> Self {
        if is_certain { Self::Error } else { Self::Warning }
    }

    pub fn id(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// The cause, and its consequence on the node.
    pub message: String,
    /// The fix.
    pub help: String,
    pub field: Option<KeyPath>,
    /// The line within the field's text, from 0.
    pub line: Option<usize>,
    /// For a finding about a file that is not a preset. Boxed, as findings travel in `Result`s.
    pub place: Option<Box<At>>,
}

impl Finding {
    pub fn error(rule: Rule, message: impl AsRef<str>) -> Self {
        Self::new(rule, Severity::Error, message)
    }

    pub fn warning(rule: Rule, message: impl AsRef<str>) -> Self {
        Self::new(rule, Severity::Warning, message)
    }

    pub fn note(rule: Rule, message: impl AsRef<str>) -> Self {
        Self::new(rule, Severity::Note, message)
    }

    pub fn new(rule: Rule, severity: Severity, message: impl AsRef<str>) -> Self {
        let message = safe_to_show(message.as_ref());
        Self { rule, severity, message, help: String::new(), field: None, line: None, place: None }
    }

    pub fn help(self, help: impl AsRef<str>) -> Self {
        Self { help: safe_to_show(help.as_ref()), ..self }
    }

    pub fn at(self, field: impl Into<KeyPath>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub fn on_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn there(self, place: Option<At>) -> Self {
        Self { place: place.map(Box::new), ..self }
    }

    /// The same, no graver than `severity`.
    pub fn at_most(self, severity: Severity) -> Self {
        Self { severity: self.severity.max(severity), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether the finding is about `path`, or about something inside it.
    pub fn is_about(&self, path: &KeyPath) -> bool {
        self.field.as_ref().is_some_and(|field| field.starts_with(path))
    }
}

/// Messages quote the operator's text, so every one is cleaned here rather than by each rule.
pub fn safe_to_show(message: &str) -> String {
    text::printable(&secrets::mask(&unknown::reveal(message)))
}

/// A value that breaks a rule of its own, such as a subnet id that is not one.
pub fn invalid(value: &str, expected: &str, help: &str) -> Finding {
    let value = text::excerpt(value);
    Finding::error(Rule::InvalidValue, format!("`{value}` is not {expected}")).help(help)
}

pub fn secret(kind: &str) -> Finding {
    let message = format!(
        "this looks like {kind}, and anyone who can describe the instance or its launch template can read user data"
    );
    Finding::warning(Rule::Secret, message)
        .help("keep it in SSM, and read it at boot: env = { NAME = { ssm = \"/path\" } }")
}
