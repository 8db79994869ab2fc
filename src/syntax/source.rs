//! Text that remembers where each of its lines was typed, through any cutting and joining.
//!
//! A [`SourceFile`] holds the text of a file, and a [`Place`] is a line of one, or a part of a
//! line. A [`MappedText`] is a string that knows the place of each of its lines. Readers pass it on
//! in place of a `String`, so that a fault deep inside a template can be shown where it was typed.

mod place;

pub use place::{LineId, Place, SourceFile};

use std::ops::Range;

/// A string that knows where each of its lines was typed. It dereferences to `str`.
#[derive(Clone, Debug, Default)]
pub struct MappedText {
    text: String,
    /// The marks are sorted by their offsets. Each covers the text up to the next.
    marks: Vec<PlaceMark>,
}

/// Says where the text from one offset on comes from.
#[derive(Clone, Debug)]
struct PlaceMark {
    start: usize,
    /// This is `None` for text that a tool added.
    place: Option<Place>,
}

/// Returns the offset at which each line starts. A final newline starts no further line.
fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let later = text.match_indices('\n').map(|(offset, _)| offset + 1);
    [0].into_iter()
        .chain(later)
        .filter(|start| *start < text.len())
}

impl MappedText {
    /// Makes a text that remembers where each of its lines came from. `place_of_line` gets each
    /// line's number, counted from 0, and returns its spot in a source file, or `None` for
    /// generated text.
    pub fn from_lines(text: String, mut place_of_line: impl FnMut(usize) -> Option<Place>) -> Self {
        let marks = line_starts(&text)
            .enumerate()
            .map(|(line, start)| PlaceMark {
                start,
                place: place_of_line(line),
            })
            .collect();
        Self { text, marks }
    }

    /// Makes a text all of whose lines come from the one spot `at` in a source file, as for a
    /// one-line string with `\n` escapes. `None` marks the text as generated.
    pub fn with_place(text: impl Into<String>, at: Option<Place>) -> Self {
        Self::from_lines(text.into(), |_| at.clone())
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns the index of the last entry of `marks` that starts at or before `offset`. That entry
    /// records where the byte came from.
    fn mark_index(&self, offset: usize) -> usize {
        self.marks
            .partition_point(|mark| mark.start <= offset)
            .saturating_sub(1)
    }

    /// Returns the line of the source file that the byte at `offset` came from, or `None` if that
    /// byte was generated (by a Terraform module, for example).
    pub fn place_at(&self, offset: usize) -> Option<Place> {
        self.marks.get(self.mark_index(offset))?.place.clone()
    }

    /// Returns the line of the source file that the byte at `offset` came from. For a generated
    /// byte, which has none, it returns the source line of the nearest text before it, or else
    /// after it.
    pub fn place_near(&self, offset: usize) -> Option<Place> {
        // Each mark gives the source line of one piece of the text, if it has one.
        let count_up_to_offset = self.marks.len().min(self.mark_index(offset) + 1);
        let (up_to_offset, after_offset) = self.marks.split_at(count_up_to_offset);
        let mut by_preference = up_to_offset.iter().rev().chain(after_offset);
        by_preference.find_map(|mark| mark.place.clone())
    }

    /// Returns the spot in the source file that the bytes `range` of this text came from. If their
    /// first line appears verbatim there, the place covers exactly that text, and otherwise the
    /// whole line.
    pub fn place_of(&self, range: Range<usize>) -> Option<Place> {
        let line = self.place_near(range.start)?;
        let wanted = self.first_line_of(range.clone()).trim_ascii_end();
        if wanted.is_empty() {
            return Some(line);
        }

        // The same text may occur earlier in the line, and those occurrences must be skipped.
        let earlier_in_line = self.text[..range.start]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        Some(line.narrowed(wanted, earlier_in_line.matches(wanted).count()))
    }

    /// Returns the text of `range` up to its first line end, or "" if the range is not valid.
    fn first_line_of(&self, range: Range<usize>) -> &str {
        let text = self.text.get(range).unwrap_or_default();
        text.lines().next().unwrap_or_default()
    }

    /// Narrows `line`, a line of the source file, to the columns that hold the bytes `range` of
    /// this text. If those cannot be found, `line` is returned as it is. Unlike [`Self::place_of`],
    /// this is cheap enough for a parser to call for every value.
    pub fn narrow(&self, line: Option<Place>, range: Range<usize>) -> Option<Place> {
        let line = line?;
        let wanted = self.first_line_of(range.clone()).trim_end();
        let Some(mark) = self.marks.get(self.mark_index(range.start)) else {
            return Some(line);
        };
        if wanted.is_empty() {
            return Some(line);
        }

        // `mark` is where the text from that source line begins, which gives the likely column.
        let column = range.start.saturating_sub(mark.start);
        Some(line.narrowed_near(wanted, column))
    }

    /// Chooses which bytes a finding about a `key = value` entry should underline: the value if it
    /// is entirely on the key's line, and otherwise the key.
    pub fn span_of_entry(&self, key: Range<usize>, value: Option<Range<usize>>) -> Range<usize> {
        let Some(value) = value else {
            return key;
        };
        let after_key = self.text.get(key.end..value.end);
        let is_beside_key = after_key.is_some_and(|text| !text.contains('\n'));
        if is_beside_key && !value.is_empty() {
            value
        } else {
            key
        }
    }

    /// Returns the source location of each piece of this text that came from a file, in order. A
    /// location may be repeated.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.marks.iter().filter_map(|mark| mark.place.as_ref())
    }

    /// Returns the bytes `range` of this text, which still know the lines of the source file that
    /// they came from. A range that is not valid gives an empty text.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let text = self.text.get(range.clone()).unwrap_or_default();
        if text.is_empty() {
            return Self::default();
        }

        let first = self.mark_index(range.start);
        let last = self.mark_index(range.end - 1);
        let marks = self.marks[first..=last].iter().map(|mark| PlaceMark {
            start: mark.start.saturating_sub(range.start),
            place: mark.place.clone(),
        });
        Self {
            text: text.to_owned(),
            marks: marks.collect(),
        }
    }

    /// Returns the text from `offset` to the end, keeping its source locations.
    pub fn after(&self, offset: usize) -> Self {
        self.slice(offset..self.len())
    }

    /// Returns the text without the white space at either end, keeping its source locations.
    pub fn trimmed(&self) -> Self {
        let start = self.len() - self.trim_start().len();
        let end = self.trim_end().len();
        self.slice(start..end)
    }

    /// Splits the text into lines. Each keeps its newline, and still knows where it came from.
    pub fn rows(&self) -> impl Iterator<Item = Self> {
        line_starts(&self.text).map(|start| {
            let end = match self.text[start..].find('\n') {
                Some(distance) => start + distance + 1,
                None => self.len(),
            };
            self.slice(start..end)
        })
    }

    /// Returns only the pieces of this text that came from the operator's files. Generated pieces,
    /// such as the lines that a Terraform module adds around a script, are left out.
    pub fn without_generated_text(&self) -> Self {
        let mut typed = Self::default();
        for (index, mark) in self.marks.iter().enumerate() {
            if mark.place.is_some() {
                let end = self
                    .marks
                    .get(index + 1)
                    .map_or(self.len(), |next| next.start);
                typed.push(self.slice(mark.start..end));
            }
        }
        typed
    }

    /// Appends `suffix`, keeping track of where it came from. A plain string counts as generated
    /// text, with no source location.
    pub fn push(&mut self, suffix: impl Into<Self>) {
        let suffix = suffix.into();
        let shift = self.len();

        self.marks
            .extend(suffix.marks.into_iter().map(|mark| PlaceMark {
                start: mark.start + shift,
                place: mark.place,
            }));
        self.text.push_str(&suffix.text);
    }

    /// Returns this text with `suffix` appended.
    pub fn then(mut self, suffix: impl Into<Self>) -> Self {
        self.push(suffix);
        self
    }

    /// Wraps this text in `before` and `after`, which count as generated text with no source
    /// location.
    pub fn between(self, before: &str, after: &str) -> Self {
        Self::with_place(before, None).then(self).then(after)
    }

    /// Joins the `items` with `separator`. Each separator gets the source location of the text
    /// before it.
    pub fn join(items: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        items
            .into_iter()
            .reduce(|all, item| all.with_suffix_at_last_place(separator).then(item))
            .unwrap_or_default()
    }

    /// Adds a newline, unless the text is empty or ends in one.
    pub fn with_final_newline(self) -> Self {
        if self.is_empty() || self.ends_with('\n') {
            self
        } else {
            self.with_suffix_at_last_place("\n")
        }
    }

    /// Appends `suffix`, giving it the same source location as the end of this text.
    fn with_suffix_at_last_place(self, suffix: &str) -> Self {
        let at = self.place_at(self.len());
        self.then(Self::with_place(suffix, at))
    }

    /// Replaces each line, newline included, with what `change` returns for it. Each new line keeps
    /// the source location of the old one.
    pub fn map_rows(&self, change: impl Fn(&str) -> String) -> Self {
        self.rows()
            .map(|row| Self::with_place(change(&row), row.place_near(0)))
            .collect()
    }

    /// Tags every source location in this text with the name of the tool's `input` that the text
    /// was passed to, such as eksctl's `preBootstrapCommands`.
    pub fn tagged_with_input(mut self, input: &'static str) -> Self {
        for mark in &mut self.marks {
            if let Some(place) = &mut mark.place {
                place.tool_input = input;
            }
        }
        self
    }

    /// Tags every source location in this text as a part of a template that Terraform renders.
    pub fn tagged_as_terraform_template(mut self) -> Self {
        for place in self.marks.iter_mut().filter_map(|mark| mark.place.as_mut()) {
            place.is_in_terraform_template = true;
        }
        self
    }
}

impl std::ops::Deref for MappedText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl From<&str> for MappedText {
    fn from(text: &str) -> Self {
        Self::with_place(text, None)
    }
}

impl From<String> for MappedText {
    fn from(text: String) -> Self {
        Self::with_place(text, None)
    }
}

impl FromIterator<Self> for MappedText {
    fn from_iter<I: IntoIterator<Item = Self>>(pieces: I) -> Self {
        pieces.into_iter().fold(Self::default(), Self::then)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_its_place_through_cutting_and_joining() {
        let typed = SourceFile::new("f", "a\nbé\nc".to_owned()).to_mapped_text();
        // This cuts the text just before `é`, and puts generated text on both sides.
        let wrapped = typed.after(3).between("tool\n", "tool");
        let lines: Vec<_> = wrapped
            .rows()
            .map(|row| row.place_at(0).map(|at| at.line))
            .collect();
        assert_eq!(lines, [None, Some(1), Some(2)]);
        assert_eq!(wrapped.without_generated_text().as_str(), "é\nc");
        assert_eq!(wrapped.place_near(wrapped.len()).unwrap().text(), "c");
    }
}
