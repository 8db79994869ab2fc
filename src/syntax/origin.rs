//! Where a piece of rendered text came from.

use super::key_path::KeyPath;
use super::template::Template;

#[derive(Clone, Debug)]
pub enum TextOrigin<H> {
    Scaffolding(Purpose),
    /// The value of these fields. It may be a part of a line.
    Value(Vec<KeyPath>),
    /// The whole text of this field, as it was typed.
    Script(KeyPath),
    Wrapper(Wrapper<H>),
}

/// What some scaffolding is for.
#[derive(Clone, Debug)]
pub struct Purpose {
    pub phrase: String,
    /// The fields that made it, or that shape it.
    pub keys: Vec<KeyPath>,
}

/// Whole lines that carry another text, as a here-document does.
#[derive(Clone, Debug)]
pub struct Wrapper<H> {
    pub purpose: Purpose,
    pub inside: Template<H>,
    pub packing: Packing,
    /// The number of spaces before each line of `inside`.
    pub indent: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Each line of the text is a line of its wrapper.
    Readable,
    Encoded,
}

impl Purpose {
    pub fn new(phrase: impl Into<String>, keys: Vec<KeyPath>) -> Self {
        Self {
            phrase: phrase.into(),
            keys,
        }
    }
}

impl From<&str> for Purpose {
    fn from(phrase: &str) -> Self {
        Self::new(phrase, Vec::new())
    }
}

impl<H> TextOrigin<H> {
    pub fn wrapper(purpose: impl Into<Purpose>, inside: Template<H>, packing: Packing) -> Self {
        Self::Wrapper(Wrapper {
            purpose: purpose.into(),
            inside,
            packing,
            indent: 0,
        })
    }

    pub fn keys(&self) -> &[KeyPath] {
        match self {
            Self::Scaffolding(purpose) => &purpose.keys,
            Self::Value(keys) => keys,
            Self::Script(key) => std::slice::from_ref(key),
            Self::Wrapper(wrapper) => &wrapper.purpose.keys,
        }
    }
}
