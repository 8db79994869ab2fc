//! The sentences of a finding.

use std::fmt;

use super::safe_to_show;

/// A sentence for the operator. Code passes it on or shows it, and never reads it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Message {
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    Words(String),
}

/// Joins words and other messages into one message.
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        $crate::finding::Message::default()$(.then($part))+
    };
}

pub(crate) use message;

impl Message {
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.parts.extend(more.into().parts);
        self
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    #[cfg(test)]
    pub fn contains(&self, words: &str) -> bool {
        self.to_string().contains(words)
    }
}

impl From<&str> for Message {
    fn from(words: &str) -> Self {
        let mut parts = Vec::new();
        if !words.is_empty() {
            parts.push(Part::Words(safe_to_show(words)));
        }
        Self { parts }
    }
}

impl From<String> for Message {
    fn from(words: String) -> Self {
        words.as_str().into()
    }
}

impl From<&String> for Message {
    fn from(words: &String) -> Self {
        words.as_str().into()
    }
}

impl From<&Message> for Message {
    fn from(message: &Message) -> Self {
        message.clone()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Part::Words(words) in &self.parts {
            f.write_str(words)?;
        }
        Ok(())
    }
}
