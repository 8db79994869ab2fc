//! A line of the operator's, as a key for sets and maps.

use std::fmt;

use crate::finding::KeyPath;
use crate::syntax::source::At;

/// Two places give the same value if they are on one line of one file or of one preset's value, even
/// if that was read twice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    file: String,
    key: Option<KeyPath>,
    line: usize,
}

impl SourceLine {
    pub fn of(at: &At) -> Self {
        Self {
            file: at.file.name.clone(),
            key: at.file.key().cloned(),
            line: at.line,
        }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{key}:{}", self.line + 1),
            None => write!(f, "{}:{}", self.file, self.line + 1),
        }
    }
}
