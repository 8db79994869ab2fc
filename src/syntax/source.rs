//! Text that remembers where each of its lines was typed, through any cutting and joining.

mod place;

pub use place::{LineId, Place, SourceFile};

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct MappedText {
    text: String,
    /// Where the text from each offset on comes from. What a tool adds comes from nowhere.
    marks: Vec<(usize, Option<Place>)>,
}

fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let later = text.match_indices('\n').map(|(offset, _)| offset + 1);
    [0].into_iter()
        .chain(later)
        .filter(|start| *start < text.len())
}

impl MappedText {
    pub fn from_lines(text: String, mut place: impl FnMut(usize) -> Option<Place>) -> Self {
        let marks = line_starts(&text)
            .enumerate()
            .map(|(line, start)| (start, place(line)));
        Self {
            marks: marks.collect(),
            text,
        }
    }

    /// Text that was typed on one line, however many it has.
    pub fn on(text: impl Into<String>, at: Option<Place>) -> Self {
        Self::from_lines(text.into(), |_| at.clone())
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn mark(&self, offset: usize) -> usize {
        self.marks
            .partition_point(|(start, _)| *start <= offset)
            .saturating_sub(1)
    }

    pub fn at(&self, offset: usize) -> Option<Place> {
        self.marks.get(self.mark(offset))?.1.clone()
    }

    /// The place of `offset`, or else of the last typed text before it, or else of any.
    pub fn near(&self, offset: usize) -> Option<Place> {
        let (before, after) = self
            .marks
            .split_at(self.marks.len().min(self.mark(offset) + 1));
        before
            .iter()
            .rev()
            .chain(after)
            .find_map(|(_, at)| at.clone())
    }

    /// The place of the first line of `range`, narrowed to that text where the file has it as it
    /// stands here.
    pub fn place_of(&self, range: Range<usize>) -> Option<Place> {
        let at = self.near(range.start)?;
        let wanted = self
            .text
            .get(range.clone())
            .and_then(|text| text.lines().next());
        let Some(wanted) = wanted
            .map(str::trim_ascii_end)
            .filter(|wanted| !wanted.is_empty())
        else {
            return Some(at);
        };
        let before = self.text[..range.start]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        Some(at.narrowed(wanted, before.matches(wanted).count()))
    }

    /// For a parser: narrows the line `at` to the first line of `range`.
    pub fn narrow(&self, at: Option<Place>, range: Range<usize>) -> Option<Place> {
        let written = self.text.get(range.clone()).unwrap_or_default();
        let wanted = written.lines().next().unwrap_or_default().trim_end();
        let Some((line_start, _)) = self.marks.get(self.mark(range.start)) else {
            return at;
        };
        if wanted.is_empty() {
            return at;
        }
        Some(at?.narrowed_near(wanted, range.start.saturating_sub(*line_start)))
    }

    /// The bytes that stand for an entry of a map: its value if that is all on the line of its key,
    /// and else the key.
    pub fn span_of_entry(&self, key: Range<usize>, value: Option<Range<usize>>) -> Range<usize> {
        let is_beside_the_key = |value: &Range<usize>| {
            let rest = self.text.get(key.end..value.end);
            !value.is_empty() && rest.is_some_and(|rest| !rest.contains('\n'))
        };
        value.filter(is_beside_the_key).unwrap_or(key)
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.marks.iter().filter_map(|(_, at)| at.as_ref())
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let Some(text) = self.text.get(range.clone()).filter(|text| !text.is_empty()) else {
            return Self::default();
        };
        let marks = &self.marks[self.mark(range.start)..=self.mark(range.end - 1)];
        let moved =
            |(start, at): &(usize, Option<Place>)| (start.saturating_sub(range.start), at.clone());
        Self {
            text: text.to_owned(),
            marks: marks.iter().map(moved).collect(),
        }
    }

    pub fn after(&self, offset: usize) -> Self {
        self.slice(offset..self.len())
    }

    pub fn trimmed(&self) -> Self {
        self.slice(self.len() - self.trim_start().len()..self.trim_end().len())
    }

    /// Each line with its newline.
    pub fn rows(&self) -> impl Iterator<Item = Self> {
        let row = |start: usize| {
            let length = self.text[start..]
                .find('\n')
                .map_or(self.len() - start, |end| end + 1);
            self.slice(start..start + length)
        };
        line_starts(&self.text).map(row)
    }

    /// The text, less what a tool added.
    pub fn typed(&self) -> Self {
        let ends = self
            .marks
            .iter()
            .skip(1)
            .map(|(start, _)| *start)
            .chain([self.len()]);
        let runs = self
            .marks
            .iter()
            .zip(ends)
            .filter(|((_, at), _)| at.is_some());
        runs.map(|((start, _), end)| self.slice(*start..end))
            .collect()
    }

    pub fn push(&mut self, more: impl Into<Self>) {
        let (more, shift) = (more.into(), self.len());
        self.marks.extend(
            more.marks
                .into_iter()
                .map(|(start, at)| (start + shift, at)),
        );
        self.text.push_str(&more.text);
    }

    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.push(more);
        self
    }

    pub fn between(self, before: &str, after: &str) -> Self {
        Self::on(before, None).then(self).then(after)
    }

    /// A separator counts as typed with the item before it.
    pub fn join(items: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        items
            .into_iter()
            .reduce(|all, item| all.extended(separator).then(item))
            .unwrap_or_default()
    }

    pub fn with_final_newline(self) -> Self {
        if self.is_empty() || self.ends_with('\n') {
            self
        } else {
            self.extended("\n")
        }
    }

    fn extended(self, more: &str) -> Self {
        let at = self.at(self.len());
        self.then(Self::on(more, at))
    }

    /// Changes each line on its own.
    pub fn map_rows(&self, change: impl Fn(&str) -> String) -> Self {
        self.rows()
            .map(|row| Self::on(change(&row), row.near(0)))
            .collect()
    }

    pub fn given_to(mut self, input: &'static str) -> Self {
        self.marks
            .iter_mut()
            .flat_map(|(_, at)| at)
            .for_each(|at| at.input = input);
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
        Self::on(text, None)
    }
}

impl From<String> for MappedText {
    fn from(text: String) -> Self {
        Self::on(text, None)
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
        let typed = SourceFile::new("f", "a\nbé\nc".to_owned()).mapped();
        let wrapped = typed.after(3).between("tool\n", "tool");
        let lines: Vec<_> = wrapped
            .rows()
            .map(|row| row.at(0).map(|at| at.line))
            .collect();
        assert_eq!(lines, [None, Some(1), Some(2)]);
        assert_eq!(wrapped.typed().as_str(), "é\nc");
        assert_eq!(wrapped.near(wrapped.len()).unwrap().text(), "c");
    }
}
