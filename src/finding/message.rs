//! Holds the sentences of a finding as parts, which each front end words for itself.
//!
//! A front end does so with a [`Vocabulary`]. The command line's is in `command_line`, and the
//! wizard has another.

mod command_line;

pub use command_line::CommandLine;

use std::fmt;

use super::{Choice, KeyPath, Remedy, Segment, Term};
use crate::syntax::{secrets, text, unknown};

/// A sentence for the operator. Code passes it on or shows it, and never reads it.
///
/// The parts may hold secrets. The only way to get text out is [`Self::render_masked`], which masks
/// them.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Message {
    parts: Vec<MessagePart>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum MessagePart {
    Words(String),
    /// The operator wrote this text, so it is shown in backticks.
    Typed(String),
    /// This part names a field of the preset, or a value inside one.
    Field(KeyPath),
    /// This part names a field by its last key, where that is enough to tell which is meant.
    ShortField(KeyPath),
    Choice(&'static Choice),
    Term(Term),
    Remedy(Remedy),
    /// These are ways out of a fault, of which the operator needs one.
    OneOf(Vec<Message>),
    /// The wizard leaves these words out.
    CommandLineOnly(Message),
}

/// How one front end says the parts that are not plain words.
pub trait Vocabulary {
    fn field(&self, path: &KeyPath) -> String;

    fn short_field(&self, path: &KeyPath) -> String;

    fn choice(&self, choice: &Choice) -> String;

    fn term(&self, term: Term) -> String;

    /// Returns each way in which the operator can apply `remedy` in this front end. There may be
    /// none.
    fn ways(&self, remedy: &Remedy) -> Vec<String>;

    /// Says whether messages include their hints for the command line, such as a flag to pass or
    /// the TOML to write in a preset.
    fn shows_command_line_hints(&self) -> bool;
}

/// Joins words, fields, choices, terms, remedies and other messages into one message.
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        $crate::finding::Message::default()$(.then($part))+
    };
}

pub(crate) use message;

/// Makes a message part that quotes the operator's own text in backticks. Long text is cut short.
pub fn typed(text: &str) -> Message {
    MessagePart::Typed(text::excerpt(text)).into()
}

/// Makes a message part that names a preset's field by its last key alone: `pre`, and not
/// `commands.pre`.
pub fn short_field_name(field: impl Into<KeyPath>) -> Message {
    MessagePart::ShortField(field.into()).into()
}

/// Makes a message that lists alternative fixes as "a, b, or c". The command line and the wizard
/// each leave out those that they do not offer.
macro_rules! one_of {
    ($($way:expr),+ $(,)?) => {
        $crate::finding::Message::alternatives(vec![$($way.into()),+])
    };
}

pub(crate) use one_of;

/// Marks words for the wizard to leave out. They help only someone who writes the preset's
/// file or types the command.
pub fn command_line_only(words: impl Into<Message>) -> Message {
    MessagePart::CommandLineOnly(words.into()).into()
}

impl Message {
    /// Returns this message with `ending` after it.
    pub fn then(mut self, ending: impl Into<Self>) -> Self {
        self.parts.extend(ending.into().parts);
        self
    }

    /// Makes a message that lists alternative fixes as "a, b, or c". Callers use the [`one_of`]
    /// macro, which converts each alternative to a message first.
    pub fn alternatives(ways: Vec<Self>) -> Self {
        MessagePart::OneOf(ways).into()
    }

    pub fn join(items: impl IntoIterator<Item = impl Into<Self>>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                joined = joined.then(separator);
            }
            joined = joined.then(item);
        }
        joined
    }

    /// Says whether the message already shows the full path of the preset's field `path`, so that
    /// the caller need not print the path again.
    pub fn names_field(&self, path: &KeyPath) -> bool {
        // A short field or a quoted word is the whole path only if the path has a single key.
        self.parts.iter().any(|part| match (part, path.segments()) {
            (MessagePart::Field(field), _) => field == path,
            (MessagePart::ShortField(field), [_]) => field == path,
            (MessagePart::Typed(text), [Segment::Key(key)]) => text == key,
            _ => false,
        })
    }

    /// Says whether the message begins with the name of the preset's field at `path`.
    pub fn starts_with_field(&self, path: &KeyPath) -> bool {
        match self.parts.first() {
            Some(MessagePart::Field(field) | MessagePart::ShortField(field)) => field == path,
            _ => false,
        }
    }

    /// Renders the message as text, with secrets masked and control characters replaced.
    /// `vocabulary` supplies the command line's or the wizard's names for fields, commands and
    /// fixes.
    pub fn render_masked(&self, vocabulary: &dyn Vocabulary) -> String {
        text::printable(&join_and_mask(&self.unmasked_pieces(vocabulary)))
    }

    /// Renders each part of the message as text, with the command line's or the wizard's
    /// `vocabulary`. The caller must still mask secrets.
    fn unmasked_pieces(&self, vocabulary: &dyn Vocabulary) -> Vec<String> {
        let mut pieces = Vec::new();
        for part in &self.parts {
            match part {
                MessagePart::Words(words) => pieces.push(unknown::restore_source_code(words)),
                MessagePart::Typed(text) => pieces.push(format!("`{text}`")),
                MessagePart::Field(path) => {
                    pieces.push(unknown::restore_source_code(&vocabulary.field(path)))
                }
                MessagePart::ShortField(path) => pieces.push(vocabulary.short_field(path)),
                MessagePart::Choice(choice) => pieces.push(vocabulary.choice(choice)),
                MessagePart::Term(term) => pieces.push(vocabulary.term(*term)),
                MessagePart::Remedy(remedy) => pieces.push(join_with_or(vocabulary.ways(remedy))),
                MessagePart::OneOf(alternatives) => {
                    pieces.push(join_with_or(distinct_ways(alternatives, vocabulary)));
                }
                MessagePart::CommandLineOnly(words) if vocabulary.shows_command_line_hints() => {
                    pieces.extend(words.unmasked_pieces(vocabulary));
                }
                // The wizard leaves this part out.
                MessagePart::CommandLineOnly(_) => {}
            }
        }
        pieces
    }

    /// Renders this message as entries for a list of alternative fixes ("a, b, or c"). Most
    /// messages give one entry, and an empty one gives none. A lone [`Remedy`] gives one for each
    /// way in which the command line or the wizard offers it.
    fn render_as_alternatives(&self, vocabulary: &dyn Vocabulary) -> Vec<String> {
        if let [MessagePart::Remedy(remedy)] = self.parts.as_slice() {
            return vocabulary.ways(remedy);
        }

        let way = join_and_mask(&self.unmasked_pieces(vocabulary));
        if way.is_empty() {
            return Vec::new();
        }
        vec![way]
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    #[cfg(test)]
    pub fn contains(&self, words: &str) -> bool {
        self.to_string().contains(words)
    }
}

/// Renders each of the alternative fixes as text, and drops duplicates: two different fixes may be
/// the same key press in the wizard.
fn distinct_ways(alternatives: &[Message], vocabulary: &dyn Vocabulary) -> Vec<String> {
    let mut ways = Vec::new();
    for way in alternatives
        .iter()
        .flat_map(|alternative| alternative.render_as_alternatives(vocabulary))
    {
        if !ways.contains(&way) {
            ways.push(way);
        }
    }
    ways
}

/// Joins the ways as "a, b, or c".
fn join_with_or(mut ways: Vec<String>) -> String {
    let last = ways.pop().unwrap_or_default();
    if ways.is_empty() {
        return last;
    }
    format!("{}, or {last}", ways.join(", "))
}

/// Joins the pieces of a message and masks its secrets.
///
/// Secrets are searched for both in the joined text and in each piece alone, and a byte is masked
/// if either search masks it. `PASSWORD=` and its value may be two pieces, while an AWS key is
/// recognised only if no other text touches it.
fn join_and_mask(pieces: &[String]) -> String {
    let together = secrets::mask(&pieces.concat());
    if pieces.len() == 1 {
        return together;
    }

    // Masking keeps the length of a text, so the two results can be compared byte by byte.
    let apart: String = pieces.iter().map(|piece| secrets::mask(piece)).collect();
    let mut bytes = Vec::with_capacity(together.len());
    for (byte_together, byte_apart) in together.bytes().zip(apart.bytes()) {
        bytes.push(if byte_together == b'*' {
            b'*'
        } else {
            byte_apart
        });
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A message in a constant table, where its parts cannot be put together yet.
#[derive(Clone, Copy, Debug)]
pub enum StaticMessage {
    Words(&'static str),
    Parts(fn() -> Message),
}

/// Makes a [`StaticMessage`] from a string, or from a list of parts as [`message`] takes them.
macro_rules! static_message {
    ($words:literal) => {
        $crate::finding::StaticMessage::Words($words)
    };
    ([$($part:expr),+ $(,)?]) => {
        $crate::finding::StaticMessage::Parts(|| $crate::finding::message![$($part),+])
    };
}

pub(crate) use static_message;

impl StaticMessage {
    /// Builds the [`Message`] that this constant describes, from its fixed words or by calling its
    /// function.
    pub fn message(self) -> Message {
        match self {
            Self::Words(words) => words.into(),
            Self::Parts(build) => build(),
        }
    }
}

impl From<StaticMessage> for Message {
    fn from(message: StaticMessage) -> Self {
        message.message()
    }
}

impl From<MessagePart> for Message {
    fn from(part: MessagePart) -> Self {
        Self { parts: vec![part] }
    }
}

impl From<String> for Message {
    fn from(words: String) -> Self {
        if words.is_empty() {
            return Self::default();
        }
        MessagePart::Words(words).into()
    }
}

impl From<&str> for Message {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl From<&String> for Message {
    fn from(words: &String) -> Self {
        words.clone().into()
    }
}

impl From<&Message> for Message {
    fn from(message: &Message) -> Self {
        message.clone()
    }
}

impl From<KeyPath> for Message {
    fn from(path: KeyPath) -> Self {
        MessagePart::Field(path).into()
    }
}

impl From<&KeyPath> for Message {
    fn from(path: &KeyPath) -> Self {
        path.clone().into()
    }
}

impl From<&'static Choice> for Message {
    fn from(choice: &'static Choice) -> Self {
        MessagePart::Choice(choice).into()
    }
}

impl From<Term> for Message {
    fn from(term: Term) -> Self {
        MessagePart::Term(term).into()
    }
}

impl From<Remedy> for Message {
    fn from(remedy: Remedy) -> Self {
        MessagePart::Remedy(remedy).into()
    }
}

/// A message is displayed in the command line's words, which JSON and the comments in a preset
/// use too.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render_masked(&CommandLine))
    }
}

/// A derived `Debug` would show the secrets in the parts.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_displayed_with_key_paths_and_command_line_flags() {
        let path = KeyPath::dotted("commands.pre");
        let help = one_of![
            message![
                "move ",
                typed("a b"),
                " from ",
                &path,
                " to ",
                short_field_name(&path)
            ],
            Remedy::LoadCluster,
            Remedy::Force,
        ];
        assert_eq!(
            help.to_string(),
            "move `a b` from `commands.pre` to `pre`, load it from `aws eks describe-cluster` \
             (--cluster-file), or pass --force"
        );
    }

    #[test]
    fn a_secret_that_spans_two_parts_is_masked() {
        let by_its_name = message!["DB_PASSWORD=", "hunter2hunter2", " is set twice"];
        assert_eq!(
            by_its_name.to_string(),
            "DB_PASSWORD=************** is set twice"
        );

        let cut_in_two = message!["the key AKIAQ3EGUZ", "7XK2LMNP4R"];
        assert_eq!(cut_in_two.to_string(), "the key AKIA****************");
        assert_eq!(
            format!("{cut_in_two:?}"),
            "\"the key AKIA****************\""
        );
    }

    #[test]
    fn a_secret_in_one_part_is_masked_even_if_other_parts_touch_it() {
        // In the joined text, the `x` keeps the key from being recognised as a word.
        let message = message!["x", "AKIAQ3EGUZ7XK2LMNP4R", "y"];
        assert_eq!(message.to_string(), "xAKIA****************y");
    }

    #[test]
    fn names_field_ignores_quoted_text_and_short_names_for_a_dotted_path() {
        let path = KeyPath::dotted("group.name");
        assert!(message![&path, " is not set"].names_field(&path));
        assert!(!message![typed("group.name"), " is not a region"].names_field(&path));
        assert!(!message![short_field_name(&path), " is not set"].names_field(&path));
    }
}
