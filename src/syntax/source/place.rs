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
    /// The offset in `text` at which each line begins.
    line_starts: Vec<usize>,
    /// The text with its secrets masked. It is masked as a whole, since one line of a private key
    /// does not show what it is.
    masked: OnceLock<String>,
}

/// How the text of a [`SourceFile`] relates to the bytes that the operator saved.
enum Storage {
    /// The text is those bytes.
    Plain,
    /// The file has other line ends, a byte order mark or UTF-16.
    Converted {
        /// The text with the line ends that it was saved with.
        text: String,
        /// The number of bytes in the byte order mark.
        mark_length: usize,
        is_utf16: bool,
    },
    /// The text was base64 or gzip, at this place or as the whole file.
    Encoded(Option<Place>),
    /// The text is the value of this key of a preset.
    PresetValue(KeyPath),
    /// The text is one line of the file. This is the saved span that was worked out before the rest
    /// of the file was let go.
    SingleLine(Option<Range<usize>>),
}

/// A line that the operator would edit, or a part of one.
#[derive(Clone)]
pub struct Place {
    pub file: Arc<SourceFile>,
    /// The number of the line. Lines are counted from 0.
    pub line: usize,
    /// The input of a tool that the line was given to, or "" if there is none.
    pub tool_input: &'static str,
    /// Terraform renders the line as a template, as `templatefile()` does, so `${` is not text
    /// there.
    pub is_in_terraform_template: bool,
    /// The bytes of the line that are meant. `None` means the whole line.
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
    /// Makes a file whose `text` is exactly the bytes that were saved.
    pub fn new(name: &str, text: String) -> Arc<Self> {
        Self::with_storage(name, text, Storage::Plain)
    }

    /// Decodes a file's bytes and turns its line ends into LF. The error says why the bytes are not
    /// text.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Arc<Self>, String> {
        let saved = encoding::decode(bytes)?;
        let text = text::unix_lines(&saved);
        if text.as_bytes() == bytes {
            return Ok(Self::new(name, text));
        }

        // A UTF-8 file ends with exactly the decoded text, so any other file was UTF-16.
        let is_utf16 = !bytes.ends_with(saved.as_bytes());
        // The bytes that the text does not account for are the byte order mark.
        let mark_length = bytes.len().saturating_sub(saved_length(&saved, is_utf16));
        let storage = Storage::Converted {
            text: saved,
            mark_length,
            is_utf16,
        };
        Ok(Self::with_storage(name, text, storage))
    }

    /// Makes a source file of `text` that was decoded from base64 or gzip. `outer` is the place of
    /// the encoded value, or `None` if the whole file was encoded.
    pub fn decoded(name: &str, text: String, outer: Option<&Place>) -> Arc<Self> {
        Self::with_storage(name, text, Storage::Encoded(outer.cloned()))
    }

    /// Wraps the value of a preset's `key`, such as a script, as a source file, so that findings
    /// can point at its lines. The wizard's preset may not be saved in any real file yet.
    pub fn of_value(key: KeyPath, text: &str) -> Arc<Self> {
        Self::with_storage("", text.to_owned(), Storage::PresetValue(key))
    }

    /// Makes a source file, and indexes its lines. `storage` records how `text` relates to the
    /// bytes on disk.
    fn with_storage(name: &str, text: String, storage: Storage) -> Arc<Self> {
        let line_starts = line_starts(&text).collect();
        Arc::new(Self {
            name: name.to_owned(),
            text,
            storage,
            line_starts,
            masked: OnceLock::new(),
        })
    }

    /// Returns the preset's key if this "file" is really the value of one, as made by
    /// [`Self::of_value`].
    pub fn preset_key(&self) -> Option<&KeyPath> {
        if let Storage::PresetValue(key) = &self.storage {
            Some(key)
        } else {
            None
        }
    }

    /// Says whether the text was decoded from base64 or gzip, in which case its line numbers do not
    /// match the file on disk.
    pub fn is_decoded(&self) -> bool {
        matches!(self.storage, Storage::Encoded(_))
    }

    /// Returns the line with this number, counted from 0, without its newline. Past the end it is
    /// "".
    pub fn line(&self, line: usize) -> &str {
        self.text[self.start_of(line)..]
            .lines()
            .next()
            .unwrap_or_default()
    }

    /// Returns the lines from number `first` on, each with its number.
    pub fn lines_from(&self, first: usize) -> impl Iterator<Item = (usize, &str)> {
        (first..).zip(self.text[self.start_of(first)..].lines())
    }

    /// Returns the offset at which the line with this number starts, or the text's length past the
    /// end.
    pub fn start_of(&self, line: usize) -> usize {
        // A file that keeps only one line has it first, whatever its number is.
        let is_one_line = matches!(self.storage, Storage::SingleLine(_));
        let index = if is_one_line { 0 } else { line };
        self.line_starts
            .get(index)
            .copied()
            .unwrap_or(self.text.len())
    }

    /// Returns the place of the whole line that holds `offset`.
    pub fn at(self: &Arc<Self>, offset: usize) -> Place {
        let line = self
            .line_starts
            .partition_point(|start| *start <= offset)
            .saturating_sub(1);
        Place {
            file: self.clone(),
            line,
            tool_input: "",
            is_in_terraform_template: false,
            part: None,
        }
    }

    /// Returns the place of the bytes `span`, cut off at the end of the line on which they start.
    pub fn at_span(self: &Arc<Self>, span: Range<usize>) -> Place {
        let place = self.at(span.start);
        let line_start = self.start_of(place.line);
        let line = place.text();

        let start = line.floor_char_boundary(span.start.saturating_sub(line_start));
        let end = line.floor_char_boundary(span.end.saturating_sub(line_start));
        place.with_part(start..end.max(start))
    }

    /// Returns the file's whole text in a form in which each line remembers its file and line
    /// number, even after the text is cut up or joined with another.
    pub fn to_mapped_text(self: &Arc<Self>) -> MappedText {
        MappedText::from_lines(self.text.clone(), |line| Some(self.at(0).lines_below(line)))
    }
}

/// Returns the number of bytes that `text` takes in a file, in UTF-16 or else in UTF-8.
fn saved_length(text: &str, is_utf16: bool) -> usize {
    if is_utf16 {
        2 * text.encode_utf16().count()
    } else {
        text.len()
    }
}

/// Returns the offset at which line number `line` starts, in text whose lines end in LF, CRLF or
/// CR.
fn start_in_saved(saved: &str, line: usize) -> usize {
    if line == 0 {
        return 0;
    }

    // The CR of a CRLF does not end the line yet.
    let mut line_ends = saved
        .match_indices(['\n', '\r'])
        .map(|(offset, _)| offset)
        .filter(|offset| !saved[*offset..].starts_with("\r\n"));
    line_ends.nth(line - 1).map_or(saved.len(), |end| end + 1)
}

/// A line that is safe to print, with the part of it that a finding is about.
pub struct MarkedLine {
    pub text: String,
    /// These bytes of `text` are meant.
    pub marked: Range<usize>,
}

impl Place {
    /// A line is cut after this many characters when it is shown.
    pub const LONGEST_SHOWN: usize = 130;

    /// Makes a place from just one line's number and `text`, for a file that is never held in
    /// memory whole, such as a log.
    pub fn of_line(file: &str, line: usize, text: String) -> Self {
        Self {
            file: SourceFile::with_storage(file, text, Storage::SingleLine(None)),
            line,
            tool_input: "",
            is_in_terraform_template: false,
            part: None,
        }
    }

    /// Makes a place that refers to the whole value of a preset's key, and to no line in it.
    pub fn of_key(key: impl Into<KeyPath>) -> Self {
        SourceFile::of_value(key.into(), "").at(0)
    }

    /// Says whether this is a position in a preset. Only such a position has a TOML key.
    pub fn is_in_a_preset(&self) -> bool {
        self.file.preset_key().is_some()
    }

    /// Returns the place of the whole line that is `lines` further down.
    pub fn lines_below(&self, lines: usize) -> Self {
        Self {
            line: self.line + lines,
            part: None,
            ..self.clone()
        }
    }

    /// Returns a hashable id of this line, which stays the same if the file is loaded again.
    pub fn line_id(&self) -> LineId {
        LineId {
            file: self.file.name.clone(),
            key: self.file.preset_key().cloned(),
            line: self.line,
        }
    }

    /// Returns the whole line, with no secret masked.
    pub fn text(&self) -> &str {
        self.file.line(self.line)
    }

    /// Narrows the place to an occurrence of the text `wanted`: the first if `skipped` is 0, the
    /// second if it is 1, and so on. The columns that the place covers now are searched first, and
    /// then its whole line. If neither has that occurrence, the place stays as it is.
    pub fn narrowed(self, wanted: &str, skipped: usize) -> Self {
        let span = self.columns();
        let inside = self.text().get(span.clone()).unwrap_or_default();

        let start = if let Some((offset, _)) = inside.match_indices(wanted).nth(skipped) {
            span.start + offset
        } else if let Some((offset, _)) = self.text().match_indices(wanted).nth(skipped) {
            offset
        } else {
            return self;
        };
        self.with_part(start..start + wanted.len())
    }

    /// Narrows the place to the text `wanted`, which is expected at the byte `column` of the line.
    /// It may be further right, since the parser may have seen the line without its indent or
    /// escapes. If it is not found, the place stays as it is.
    pub(super) fn narrowed_near(self, wanted: &str, column: usize) -> Self {
        /// A parser calls this for every value, so searching a long line would take quadratic time.
        const LONGEST_SEARCHED: usize = 1000;

        let line_start = self.file.start_of(self.line);
        let line_end = self.file.start_of(self.line + 1);
        let Some(rest) = self.file.text.get(line_start + column..line_end) else {
            return self;
        };
        let distance = if rest.starts_with(wanted) {
            Some(0)
        } else if rest.len() <= LONGEST_SEARCHED {
            rest.find(wanted)
        } else {
            None
        };

        let Some(distance) = distance else {
            return self;
        };
        let start = column + distance;
        self.with_part(start..start + wanted.len())
    }

    /// Narrows the place to `word`, if its line has that as a whole word. Among several occurrences
    /// it prefers one inside the current span, then the nearest one before it (usually the key of a
    /// value), and then the first.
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

    /// Narrows the place to these `bytes` of its line. Offsets are stored as `u32`, so past 4 GiB
    /// the place covers the whole line.
    fn with_part(self, bytes: Range<usize>) -> Self {
        let part = match (u32::try_from(bytes.start), u32::try_from(bytes.end)) {
            (Ok(start), Ok(end)) => Some(start..end),
            _ => None,
        };
        Self { part, ..self }
    }

    /// Returns the byte range that this place covers in its line. If it was never narrowed, that is
    /// the whole line without leading and trailing white space.
    pub fn columns(&self) -> Range<usize> {
        if let Some(part) = &self.part {
            return part.start as usize..part.end as usize;
        }
        let indent = self.text().len() - self.text().trim_start().len();
        indent..indent + self.text().trim().len()
    }

    /// Returns this place as a byte range of the file on disk, allowing for CRLF, a byte order mark
    /// and UTF-16. For text decoded from base64 or gzip, it is the range of the encoded value.
    /// Returns `None` if no such range is known, as for a value in an unsaved preset.
    pub fn span_on_disk(&self) -> Option<Range<usize>> {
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
                let up_to_start = text.get(..line_start + columns.start)?;
                let up_to_end = text.get(..line_start + columns.end)?;
                let start = mark_length + saved_length(up_to_start, *is_utf16);
                let end = mark_length + saved_length(up_to_end, *is_utf16);
                Some(start..end)
            }
            Storage::Encoded(outer) => outer.as_ref()?.span_on_disk(),
            Storage::PresetValue(_) => None,
            Storage::SingleLine(span) => span.clone(),
        }
    }

    /// Returns the same place with only its own line, for a report that must not keep the whole
    /// file in memory.
    pub fn without_rest_of_file(&self) -> Self {
        let storage = Storage::SingleLine(self.span_on_disk());
        Self {
            file: SourceFile::with_storage(&self.file.name, self.masked_line().to_owned(), storage),
            ..self.clone()
        }
    }

    /// Returns the whole line with its secrets masked, byte for byte.
    fn masked_line(&self) -> &str {
        let masked = self
            .file
            .masked
            .get_or_init(|| secrets::mask(&self.file.text));
        let rest = masked
            .get(self.file.start_of(self.line)..)
            .unwrap_or_default();
        rest.lines().next().unwrap_or_default()
    }

    /// Returns this place's line for display, with secrets masked and control characters replaced.
    /// The result also has the byte range to underline in that displayed line.
    pub fn excerpt(&self) -> MarkedLine {
        let masked = self.masked_line();
        let columns = self.columns();
        // A long line is cut, unless that would hide the text to underline.
        let shown = if columns.start < Self::LONGEST_SHOWN {
            self.line_for_display()
        } else {
            text::printable(masked)
        };

        // If the line was cut, an offset past the cut becomes the end of the line.
        let start = shown.floor_char_boundary(printed_offset(masked, columns.start));
        let end = shown.floor_char_boundary(printed_offset(masked, columns.end));
        MarkedLine {
            text: shown,
            marked: start..end,
        }
    }

    /// Returns the line with secrets masked and control characters replaced. A long line is cut,
    /// and ends in `...`.
    pub fn line_for_display(&self) -> String {
        let masked = self.masked_line();
        let mut start: String = masked.chars().take(Self::LONGEST_SHOWN).collect();
        if start.len() < masked.len() {
            start.push_str("...");
        }
        text::printable(&start)
    }
}

/// Converts a byte `offset` in `line` to the matching offset in `text::printable(line)`. The two
/// differ because control characters are replaced with symbols of more bytes.
fn printed_offset(line: &str, offset: usize) -> usize {
    let before = &line[..line.floor_char_boundary(offset)];
    text::printable(before).len()
}

/// Two places are equal if they are on the same line of the same loaded file, or of the same preset
/// key's value. Columns are ignored.
impl PartialEq for Place {
    /// Two places are equal if they are on the same line of the same loaded file, or of the value
    /// of the same preset key. Their columns do not count.
    fn eq(&self, other: &Self) -> bool {
        let is_one_value =
            self.file.preset_key().is_some() && self.file.preset_key() == other.file.preset_key();
        self.line == other.line && (Arc::ptr_eq(&self.file, &other.file) || is_one_value)
    }
}

impl Eq for Place {}

/// Writes the name of the file or the key, and the number of the line, counted from 1.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file.preset_key() {
            Some(key) => write!(f, "{key}:{}", self.line + 1),
            None => write!(f, "{}:{}", self.file.name, self.line + 1),
        }
    }
}

/// Writes the same as `Display`, because a derived form would show the whole file.
impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    /// Checks that the place of `reboot` is on the third line, and covers `saved_word` in the file.
    #[track_caller]
    fn assert_reboot_is_saved_as(file: &[u8], saved_word: &[u8]) {
        let text = SourceFile::from_bytes("f", file).unwrap().to_mapped_text();
        let start = text.find("reboot").unwrap();
        let place = text.place_of(start..start + "reboot".len()).unwrap();

        assert_eq!(place.line, 2);
        assert_eq!(&file[place.span_on_disk().unwrap()], saved_word);
    }

    #[test]
    fn saved_span_allows_for_line_ends_a_byte_order_mark_and_utf16() {
        assert_reboot_is_saved_as(b"a\n\n  x; reboot\n", b"reboot");
        assert_reboot_is_saved_as(b"a\r\r  x; reboot", b"reboot");

        let windows = "\u{feff}é\r\n\r\n  x; reboot\r\n";
        assert_reboot_is_saved_as(windows.as_bytes(), b"reboot");
        assert_reboot_is_saved_as(&utf16(windows), &utf16("reboot"));
    }
}
