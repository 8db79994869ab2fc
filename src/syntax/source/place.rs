//! Files, and places in them.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{MappedText, line_starts};
use crate::syntax::key_path::KeyPath;
use crate::syntax::{encoding, secrets, spelling, text};

/// A file's text with LF line ends, or the text of one value in a file.
pub struct SourceFile {
    pub name: String,
    pub text: String,
    storage: Storage,
    starts: Vec<usize>,
    /// Masked as a whole, since one line of a private key does not show what it is.
    masked: OnceLock<String>,
}

/// How the text of a [`SourceFile`] relates to the bytes that the operator saved.
enum Storage {
    /// The text is those bytes.
    Plain,
    /// The file has other line ends, a byte order mark or UTF-16.
    Converted {
        text: String,
        mark_length: usize,
        is_utf16: bool,
    },
    /// The text was base64 or gzip, at this place or as the whole file.
    Encoded(Option<Place>),
    /// The text is the value of this key of a preset.
    Value(KeyPath),
    /// The text is one line of the file, whose place was worked out before the rest was let go.
    Line(Option<Range<usize>>),
}

/// A line that the operator would edit, or a part of one.
#[derive(Clone)]
pub struct Place {
    pub file: Arc<SourceFile>,
    /// From 0.
    pub line: usize,
    /// The input of a tool that the line was given to, if any.
    pub input: &'static str,
    /// The bytes of the line that are meant, if not all of them.
    part: Option<Range<u32>>,
}

/// A line, in a form that is equal for every reading of its file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LineId {
    file: String,
    key: Option<KeyPath>,
    line: usize,
}

impl SourceFile {
    pub fn new(name: &str, text: String) -> Arc<Self> {
        Self::stored(name, text, Storage::Plain)
    }

    /// The error says why the bytes are not text.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Arc<Self>, String> {
        let saved = encoding::decode(bytes)?;
        let text = text::unix_lines(&saved);
        if text.as_bytes() == bytes {
            return Ok(Self::new(name, text));
        }
        let is_utf16 = !bytes.ends_with(saved.as_bytes());
        let length = if is_utf16 {
            utf16_length(&saved)
        } else {
            saved.len()
        };
        let mark_length = bytes.len().saturating_sub(length);
        Ok(Self::stored(
            name,
            text,
            Storage::Converted {
                text: saved,
                mark_length,
                is_utf16,
            },
        ))
    }

    /// Text that was base64 or gzip, in the value at `outer` or else as the whole file.
    pub fn decoded(name: &str, text: String, outer: Option<&Place>) -> Arc<Self> {
        Self::stored(name, text, Storage::Encoded(outer.cloned()))
    }

    /// The value of a key of a preset, which may not be in any file yet.
    pub fn of_value(key: KeyPath, text: &str) -> Arc<Self> {
        Self::stored("", text.to_owned(), Storage::Value(key))
    }

    fn stored(name: &str, text: String, storage: Storage) -> Arc<Self> {
        let starts = line_starts(&text).collect();
        Arc::new(Self {
            name: name.to_owned(),
            text,
            storage,
            starts,
            masked: OnceLock::new(),
        })
    }

    /// The preset's key, if this is the text of its value.
    pub fn key(&self) -> Option<&KeyPath> {
        if let Storage::Value(key) = &self.storage {
            Some(key)
        } else {
            None
        }
    }

    /// Whether its lines are not those of the file that it is named for.
    pub fn is_decoded(&self) -> bool {
        matches!(self.storage, Storage::Encoded(_))
    }

    pub fn line(&self, line: usize) -> &str {
        self.text[self.start_of(line)..]
            .lines()
            .next()
            .unwrap_or_default()
    }

    /// The lines from this one on, each with its number.
    pub fn lines_from(&self, first: usize) -> impl Iterator<Item = (usize, &str)> {
        (first..).zip(self.text[self.start_of(first)..].lines())
    }

    fn start_of(&self, line: usize) -> usize {
        let line = if matches!(self.storage, Storage::Line(_)) {
            0
        } else {
            line
        };
        self.starts.get(line).copied().unwrap_or(self.text.len())
    }

    /// The line that holds `offset`.
    pub fn at(self: &Arc<Self>, offset: usize) -> Place {
        let line = self
            .starts
            .partition_point(|start| *start <= offset)
            .saturating_sub(1);
        Place {
            file: self.clone(),
            line,
            input: "",
            part: None,
        }
    }

    /// The bytes of `span` that are on its first line.
    pub fn at_span(self: &Arc<Self>, span: Range<usize>) -> Place {
        let at = self.at(span.start);
        let (start, line) = (self.start_of(at.line), at.text());
        let column = |offset: usize| line.floor_char_boundary(offset.saturating_sub(start));
        let part = column(span.start)..column(span.end.max(span.start));
        at.with_part(part)
    }

    pub fn mapped(self: &Arc<Self>) -> MappedText {
        MappedText::from_lines(self.text.clone(), |line| Some(self.at(0).down(line)))
    }
}

fn utf16_length(text: &str) -> usize {
    2 * text.encode_utf16().count()
}

/// Where a line starts in text whose lines end in LF, CRLF or CR.
fn start_in_saved(saved: &str, line: usize) -> usize {
    let ends = saved.match_indices(['\n', '\r']).map(|(offset, _)| offset);
    let ends = ends.filter(|offset| !saved[*offset..].starts_with("\r\n"));
    [0].into_iter()
        .chain(ends.map(|end| end + 1))
        .nth(line)
        .unwrap_or(saved.len())
}

impl Place {
    pub const LONGEST_SHOWN: usize = 130;

    /// One line of a file that is never held whole.
    pub fn of_line(file: &str, line: usize, text: String) -> Self {
        Self {
            file: SourceFile::stored(file, text, Storage::Line(None)),
            line,
            input: "",
            part: None,
        }
    }

    /// A key of a preset as a whole.
    pub fn of_key(key: impl Into<KeyPath>) -> Self {
        SourceFile::of_value(key.into(), "").at(0)
    }

    pub fn down(&self, lines: usize) -> Self {
        Self {
            line: self.line + lines,
            part: None,
            ..self.clone()
        }
    }

    pub fn line_id(&self) -> LineId {
        LineId {
            file: self.file.name.clone(),
            key: self.file.key().cloned(),
            line: self.line,
        }
    }

    /// The whole line.
    pub fn text(&self) -> &str {
        self.file.line(self.line)
    }

    /// The same line, at `wanted` after `skipped` earlier occurrences, if the line has it. The
    /// present span is searched first.
    pub fn narrowed(self, wanted: &str, skipped: usize) -> Self {
        let span = self.columns();
        let inside = self.text().get(span.clone()).unwrap_or_default();
        let start = match inside.match_indices(wanted).nth(skipped) {
            Some((start, _)) => Some(span.start + start),
            None => self
                .text()
                .match_indices(wanted)
                .nth(skipped)
                .map(|(start, _)| start),
        };

        match start {
            Some(start) => self.with_part(start..start + wanted.len()),
            None => self,
        }
    }

    /// The same line at `wanted`, which is at `column` unless the line lost its indent or its
    /// escapes on the way to the parser.
    pub(super) fn narrowed_near(self, wanted: &str, column: usize) -> Self {
        /// A parser asks for every value, so a file that is one long line must not be searched.
        const LONGEST_SEARCHED: usize = 1000;

        let line = self.file.start_of(self.line)..self.file.start_of(self.line + 1);
        let Some(rest) = self.file.text.get(line.start + column..line.end) else {
            return self;
        };
        let distance = if rest.starts_with(wanted) {
            Some(0)
        } else if rest.len() <= LONGEST_SEARCHED {
            rest.find(wanted)
        } else {
            None
        };

        match distance {
            Some(distance) => self.with_part(column + distance..column + distance + wanted.len()),
            None => self,
        }
    }

    /// The same line at `word`, if the line has it. One inside the present span is preferred, and
    /// else the nearest one before it, which is where the key of a value stands.
    pub fn narrowed_to_word(self, word: &str) -> Self {
        let span = self.columns();
        let starts: Vec<_> = spelling::whole_words(self.text(), word).collect();
        let inside = starts.iter().find(|start| span.contains(start));
        let before = starts.iter().rfind(|start| **start < span.start);

        match inside.or(before).or(starts.first()) {
            Some(&start) => self.with_part(start..start + word.len()),
            None => self,
        }
    }

    fn with_part(self, part: Range<usize>) -> Self {
        let bounds = u32::try_from(part.start)
            .ok()
            .zip(u32::try_from(part.end).ok());
        Self {
            part: bounds.map(|(start, end)| start..end),
            ..self
        }
    }

    /// The bytes of the line that are meant. By default that is all but its indent.
    pub fn columns(&self) -> Range<usize> {
        if let Some(part) = &self.part {
            return part.start as usize..part.end as usize;
        }
        let indent = self.text().len() - self.text().trim_start().len();
        indent..indent + self.text().trim().len()
    }

    /// The bytes of the file as it was saved. Encoded text has those of its whole value.
    pub fn saved_span(&self) -> Option<Range<usize>> {
        let columns = self.columns();
        match &self.file.storage {
            Storage::Plain => {
                let start = self.file.start_of(self.line);
                Some(start + columns.start..start + columns.end)
            }
            Storage::Converted {
                text,
                mark_length,
                is_utf16,
            } => {
                let line_start = start_in_saved(text, self.line);
                let offset = |column: usize| {
                    let before = text.get(..line_start + column)?;
                    Some(
                        mark_length
                            + if *is_utf16 {
                                utf16_length(before)
                            } else {
                                before.len()
                            },
                    )
                };
                Some(offset(columns.start)?..offset(columns.end)?)
            }
            Storage::Encoded(outer) => outer.as_ref()?.saved_span(),
            Storage::Value(_) => None,
            Storage::Line(span) => span.clone(),
        }
    }

    /// The same place, for a report that must not keep the whole file in memory.
    pub fn detached(&self) -> Self {
        let storage = Storage::Line(self.saved_span());
        Self {
            file: SourceFile::stored(&self.file.name, self.masked().to_owned(), storage),
            ..self.clone()
        }
    }

    /// The whole line with its secrets masked, byte for byte.
    fn masked(&self) -> &str {
        let masked = self
            .file
            .masked
            .get_or_init(|| secrets::mask(&self.file.text));
        let rest = masked
            .get(self.file.start_of(self.line)..)
            .unwrap_or_default();
        rest.lines().next().unwrap_or_default()
    }

    /// The line, safe to print, and the bytes of it that are meant.
    pub fn excerpt(&self) -> (String, Range<usize>) {
        let (masked, columns) = (self.masked(), self.columns());
        let shown = if columns.start < Self::LONGEST_SHOWN {
            self.shown()
        } else {
            text::printable(masked)
        };
        // A control character is shown as a longer one.
        let position = |column: usize| {
            let before = &masked[..masked.floor_char_boundary(column)];
            shown.floor_char_boundary(text::printable(before).len())
        };
        let marked = position(columns.start)..position(columns.end);
        (shown, marked)
    }

    /// The start of the line, safe to print.
    pub fn shown(&self) -> String {
        let line: String = self.masked().chars().take(Self::LONGEST_SHOWN).collect();
        text::printable(&if line.len() < self.masked().len() {
            line + "..."
        } else {
            line
        })
    }
}

/// Two places are the same if they are on one line of one text.
impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        let is_one_value = self.file.key().is_some() && self.file.key() == other.file.key();
        self.line == other.line && (Arc::ptr_eq(&self.file, &other.file) || is_one_value)
    }
}

impl Eq for Place {}

/// The name of the file or the key, and the number of the line.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file.key() {
            Some(key) => write!(f, "{key}:{}", self.line + 1),
            None => write!(f, "{}:{}", self.file.name, self.line + 1),
        }
    }
}

/// A derived form would show the whole file.
impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_that_of_the_bytes_as_they_were_saved() {
        let windows = "\u{feff}é\r\n\r\n  x; reboot\r\n";
        let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        let forms = [
            (b"a\n\n  x; reboot\n".to_vec(), b"reboot".to_vec()),
            (b"a\r\r  x; reboot".to_vec(), b"reboot".to_vec()),
            (windows.as_bytes().to_vec(), b"reboot".to_vec()),
            (utf16(windows), utf16("reboot")),
        ];
        for (bytes, wanted) in forms {
            let text = SourceFile::from_bytes("f", &bytes).unwrap().mapped();
            let start = text.find("reboot").unwrap();
            let at = text.place_of(start..start + "reboot".len()).unwrap();
            assert_eq!(
                (at.line, &bytes[at.saved_span().unwrap()]),
                (2, &wanted[..])
            );
        }
    }
}
