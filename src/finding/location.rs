//! Where a finding is.

use super::KeyPath;
use crate::syntax::source::At;

/// A span of a file, and the key path where there is one. With neither, the input as a whole is
/// meant.
///
/// The wizard's preset is not in a file, so a finding about a preset starts with a span of its
/// key's own text. `preset::locate` turns that into a span of the saved file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub key: Option<KeyPath>,
    /// Boxed, since findings travel in `Result`s.
    pub place: Option<Box<At>>,
}

impl From<KeyPath> for Location {
    fn from(key: KeyPath) -> Self {
        Self {
            key: Some(key),
            place: None,
        }
    }
}

impl From<At> for Location {
    fn from(at: At) -> Self {
        match at.file.key() {
            Some(key) if at.file.text.is_empty() => key.clone().into(),
            key => Self {
                key: key.cloned(),
                place: Some(Box::new(at)),
            },
        }
    }
}
