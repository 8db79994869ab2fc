//! Works out the edits that change scripts line by line, where those lines are typed.

use std::ops::Range;

use serde_json::Value;

use super::layout;
use super::members::{self, Member, MemberInFile};
use super::snapshot::GroupSnapshot;
use super::text_edits::TextEdit;
use super::tokens::{EditableLine, Quoting, for_double_quotes, yaml_scalar};
use crate::sync::into::text_file::indent_of;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::syntax::{diff, unknown};

/// A script of the group, with the place of each of its lines.
struct ScriptInFile<'a> {
    snapshot: &'a GroupSnapshot,
    text: &'a str,
    rows: Vec<MappedText>,
}

/// A line of a script that is also a whole line of a file.
struct RowOnItsOwnLine {
    editable_line: EditableLine,
    /// The file indents the script by this much.
    margin: String,
}

/// Returns the edits that turn the `old` scripts into the `new` ones. `typed` says where each of
/// the `old` scripts stands in the files. Returns `None` if a change cannot be made there.
pub fn edits(
    snapshot: &GroupSnapshot,
    typed: &[Tree],
    old: &[Value],
    new: &[Value],
) -> Option<Vec<TextEdit>> {
    let scripts = scripts_in_files(snapshot, typed, old)?;

    // The diff compares lines, so each script is written as one line: a JSON string, in which line
    // breaks are escaped.
    let old_list: String = old.iter().map(|script| format!("{script}\n")).collect();
    let new_list: String = new.iter().map(|script| format!("{script}\n")).collect();

    let mut edits = Vec::new();
    for hunk in diff::hunks(&old_list, &new_list) {
        // In each run of differences, old and new scripts are paired in order and edited. The rest
        // are removed or added.
        let pair_count = hunk.old.len().min(hunk.new.len());
        let (changed, removed) = scripts[hunk.old.clone()].split_at(pair_count);
        let (replacements, added) = new[hunk.new].split_at(pair_count);

        for (script, text) in changed.iter().zip(replacements) {
            edits.extend(script.edits_to_become(text.as_str()?)?);
        }
        for script in removed {
            edits.extend(script.removal()?);
        }
        for text in added {
            edits.push(new_list_item(&scripts, hunk.old.end, text.as_str()?)?);
        }
    }
    Some(edits)
}

/// Pairs the text of each script in `texts` with the places of its lines, from the tree at the same
/// position in `typed`. Returns `None` if a script has no tree, or is not a string.
fn scripts_in_files<'a>(
    snapshot: &'a GroupSnapshot,
    typed: &[Tree],
    texts: &'a [Value],
) -> Option<Vec<ScriptInFile<'a>>> {
    if typed.len() < texts.len() {
        return None;
    }

    let mut scripts = Vec::new();
    for (tree, text) in typed.iter().zip(texts) {
        // `text` has lost the blank lines at its start, so their places are skipped too.
        let rows = tree
            .text()
            .rows()
            .skip_while(|row| row.as_str() == "\n")
            .collect();
        scripts.push(ScriptInFile {
            snapshot,
            text: text.as_str()?,
            rows,
        });
    }
    Some(scripts)
}

/// Returns the edit that inserts the script `text` at `position` in the YAML list of `scripts`.
/// Returns `None` if the neighbouring script is not an item with a dash, or the text cannot be
/// escaped.
fn new_list_item(scripts: &[ScriptInFile], position: usize, text: &str) -> Option<TextEdit> {
    let neighbour = scripts.get(position).or(scripts.last())?;
    let editable_line = neighbour.line_containing_row(0)?;
    // A block script starts on a line of its own, below its `- |`. Any other script shares its line
    // with the dash, as in `- echo hi`.
    let is_a_block_script = neighbour.row_on_its_own_line(0).is_some();
    let dash_line = if is_a_block_script {
        layout::line_above(editable_line.file_text(), editable_line.line.start)?
    } else {
        editable_line.line.clone()
    };
    let opening = &editable_line.file_text()[dash_line.clone()];
    if !layout::is_a_dashed_item(opening) {
        return None;
    }

    let lines = list_item_lines(&editable_line, indent_of(opening), text)?;
    let goes_last = position >= scripts.len();
    if goes_last {
        let end_of_neighbour = layout::end_of_block(editable_line.file_text(), dash_line.start);
        return Some(editable_line.insertion_below(end_of_neighbour, &lines));
    }
    Some(editable_line.insertion_above(dash_line.start, &lines))
}

/// Writes the script `text` as an item of a YAML list with this `indent`: as `- text` if it fits on
/// one line, and otherwise as a `- |` block. Returns `None` if it cannot be escaped for
/// `editable_line`.
fn list_item_lines(editable_line: &EditableLine, indent: &str, text: &str) -> Option<Vec<String>> {
    if let Some(scalar) = yaml_scalar(text) {
        return Some(vec![format!(
            "{indent}- {}",
            editable_line.escape(&scalar)?
        )]);
    }
    let mut lines = vec![format!("{indent}- |")];
    lines.extend(escaped_and_indented(
        editable_line,
        &format!("{indent}  "),
        text.lines(),
    )?);
    Some(lines)
}

/// Escapes the `lines` of a script for `editable_line`, and puts `margin` before each that is not
/// empty.
fn escaped_and_indented<'t>(
    editable_line: &EditableLine,
    margin: &str,
    lines: impl IntoIterator<Item = &'t str>,
) -> Option<Vec<String>> {
    let mut indented = Vec::new();
    for line in lines {
        let margin = if line.is_empty() { "" } else { margin };
        indented.push(format!("{margin}{}", editable_line.escape(line)?));
    }
    Some(indented)
}

/// Says whether the `line` of a file may start with `word` once its template is filled in. A
/// template may fill in any part of the line, so only the first character is compared, and a line
/// that starts with `${` always matches.
fn may_start_with_word(line: &str, word: &str) -> bool {
    let line = line.trim_start();
    if line.starts_with("${") {
        return true;
    }

    // If the word starts with a value that the template fills in, the line has to start with `${`,
    // and this one does not.
    let first_placeholder = unknown::placeholders_in(word).next();
    if first_placeholder.is_some_and(|placeholder| placeholder.span.start == 0) {
        return false;
    }
    word.chars()
        .next()
        .is_some_and(|first| line.starts_with(first))
}

impl ScriptInFile<'_> {
    /// Returns the line of the file that contains the script's line `number`, counted from 0. It
    /// may contain more than that, as `- echo hi` and `script = "a\nb"` do.
    fn line_containing_row(&self, number: usize) -> Option<EditableLine> {
        EditableLine::at(self.snapshot, &self.rows.get(number)?.place_at(0)?)
    }

    /// Returns where the script's line `number` is typed. Returns `None` unless it starts a line of
    /// a file, as it does in a heredoc but not in a quoted string.
    fn row_on_its_own_line(&self, number: usize) -> Option<RowOnItsOwnLine> {
        let editable_line = self.line_containing_row(number)?;
        let row = &self.rows[number];
        let line = editable_line.line_text();

        let Some(first_word) = row.split_whitespace().next() else {
            // A blank line does not show the margin, so it takes that of a line with text.
            let margin = self
                .row_on_its_own_line(self.nearest_row_with_text(number)?)?
                .margin;
            return line.trim().is_empty().then_some(RowOnItsOwnLine {
                editable_line,
                margin,
            });
        };

        if !may_start_with_word(line, first_word) {
            return None;
        }
        // The margin is the indent that the file adds to the script's own.
        let margin = indent_of(line).strip_suffix(indent_of(row))?.to_owned();
        Some(RowOnItsOwnLine {
            editable_line,
            margin,
        })
    }

    /// Returns the number of the script's last line above line `number` that is not blank, or else
    /// of the first such line from there on.
    fn nearest_row_with_text(&self, number: usize) -> Option<usize> {
        let upwards = (0..number).rev();
        let downwards = number..self.rows.len();
        upwards
            .chain(downwards)
            .find(|other| !self.rows[*other].trim().is_empty())
    }

    /// Says whether the script is typed as one string, such as `"a\nb"`, and not as a heredoc or a
    /// YAML block. None of its lines then starts a line of the file.
    fn is_one_string(&self) -> bool {
        (0..self.rows.len()).all(|number| self.row_on_its_own_line(number).is_none())
    }

    /// Returns the edits that turn the script into `new`, or `None` if a changed line cannot be
    /// edited where it is typed.
    fn edits_to_become(&self, new: &str) -> Option<Vec<TextEdit>> {
        if self.is_one_string() {
            return self.edits_to_change_string(new);
        }
        let old_lines: Vec<_> = self.text.lines().collect();
        let new_lines: Vec<_> = new.lines().collect();

        let mut edits = Vec::new();
        for hunk in diff::hunks(&format!("{}\n", self.text), &format!("{new}\n")) {
            // In each run of differences, old and new lines are paired in order and edited. The
            // rest are removed or added.
            let pair_count = hunk.old.len().min(hunk.new.len());
            for (old_number, new_number) in hunk.old.clone().zip(hunk.new.clone()) {
                let row = self.row_on_its_own_line(old_number)?;
                edits.push(
                    row.edit_to_change(old_lines.get(old_number)?, new_lines.get(new_number)?)?,
                );
            }
            for removed_number in hunk.old.clone().skip(pair_count) {
                edits.push(self.row_on_its_own_line(removed_number)?.removal());
            }

            let added = &new_lines.get(hunk.new)?[pair_count..];
            if !added.is_empty() {
                edits.push(self.insertion(hunk.old.end, added)?);
            }
        }
        Some(edits)
    }

    /// Returns the edit that puts `lines` before the script's line `number`. They go below the
    /// previous line if that is a line of a file, and otherwise above line `number` itself. Returns
    /// `None` if neither is, or if the lines cannot be escaped.
    fn insertion(&self, number: usize, lines: &[&str]) -> Option<TextEdit> {
        let row_above = number
            .checked_sub(1)
            .and_then(|above| self.row_on_its_own_line(above));
        if let Some(RowOnItsOwnLine {
            editable_line,
            margin,
        }) = row_above
        {
            let lines = escaped_and_indented(&editable_line, &margin, lines.iter().copied())?;
            return Some(editable_line.insertion_below(editable_line.line.start, &lines));
        }

        let RowOnItsOwnLine {
            editable_line,
            margin,
        } = self.row_on_its_own_line(number)?;
        let lines = escaped_and_indented(&editable_line, &margin, lines.iter().copied())?;
        Some(editable_line.insertion_above(editable_line.line.start, &lines))
    }

    /// Returns the edits that turn a script that is typed as one string into `new`.
    fn edits_to_change_string(&self, new: &str) -> Option<Vec<TextEdit>> {
        let editable_line = self.line_containing_row(0)?;
        let token = editable_line.find_in(self.text, editable_line.line.clone())?;
        // The script is a part of a longer string, which is taken to have double quotes.
        if token.quoting == Quoting::Embedded {
            let escaped = editable_line.escape(&for_double_quotes(new))?;
            return Some(vec![editable_line.edit(token.span, escaped)]);
        }

        // A one-line YAML string that gains lines becomes a `|` block.
        let span = token.outer_span();
        let ends_a_line_of_yaml = !editable_line.is_terraform_code()
            && layout::without_comment(editable_line.rest_of_line(span.end)).is_empty();
        let gains_lines = new.contains('\n') && !self.text.contains('\n');
        if ends_a_line_of_yaml && gains_lines {
            let margin = format!("{}  ", indent_of(editable_line.line_text()));
            let block = editable_line.insertion_below(
                span.end,
                &escaped_and_indented(&editable_line, &margin, new.lines())?,
            );
            return Some(vec![editable_line.edit(span, "|"), block]);
        }

        let edit = editable_line.edit_to_replace_value(&token, &self.text.into(), &new.into())?;
        Some(vec![edit])
    }

    /// Returns the edits that remove the whole script, and its MIME part if it has one to itself.
    fn removal(&self) -> Option<Vec<TextEdit>> {
        if self.is_one_string() {
            return self.removal_of_the_string();
        }

        let mut edits = Vec::new();
        for number in 0..self.rows.len() {
            edits.push(self.row_on_its_own_line(number)?.removal());
        }

        let are_lines_adjacent = edits
            .windows(2)
            .all(|pair| pair[0].span.end == pair[1].span.start);
        let editable_line = self.line_containing_row(0)?;
        let lines = edits.first()?.span.start..edits.last()?.span.end;
        if are_lines_adjacent && let Some(part) = mime_part_around(editable_line.file_text(), lines)
        {
            return Some(vec![editable_line.edit(part, "")]);
        }
        Some(edits)
    }

    /// Returns the edits that remove a script that is typed as one string, with its key if it has
    /// one.
    fn removal_of_the_string(&self) -> Option<Vec<TextEdit>> {
        // The string in the file may or may not end with a line break.
        let spellings = [Value::from(format!("{}\n", self.text)), self.text.into()];
        let member = spellings.iter().find_map(|text| {
            MemberInFile::locate(Member::Item(text), self.line_containing_row(0)?)
        })?;
        Some(members::removals(vec![member.with_its_key()]))
    }
}

impl RowOnItsOwnLine {
    /// Returns the edit that deletes this line from its file.
    fn removal(&self) -> TextEdit {
        self.editable_line.edit(
            layout::whole_lines(self.editable_line.file_text(), &self.editable_line.line),
            "",
        )
    }

    /// Returns the edit that turns this line of the script from `old` into `new`.
    ///
    /// A template may spell a part of the line in another way, such as by the name of its variable.
    /// So if the line is not in the file as it is, only its changed words are replaced.
    fn edit_to_change(&self, old: &str, new: &str) -> Option<TextEdit> {
        let editable_line = &self.editable_line;
        let typed = editable_line
            .line_text()
            .strip_prefix(&self.margin)
            .unwrap_or_default();
        let has_no_words_to_keep = old.trim().is_empty() || new.is_empty();
        let is_typed_literally = editable_line.escape(old).as_deref() == Some(typed);
        if has_no_words_to_keep || is_typed_literally {
            let new_line = escaped_and_indented(editable_line, &self.margin, [new])?.concat();
            return Some(editable_line.edit(editable_line.line.clone(), new_line));
        }

        self.edit_to_change_words(typed, old, new)
    }

    /// Returns the edit that replaces only the words in which the line `new` differs from `old`.
    /// `typed` is that line as the file spells it. Returns `None` if the words cannot be found
    /// there.
    fn edit_to_change_words(&self, typed: &str, old: &str, new: &str) -> Option<TextEdit> {
        let editable_line = &self.editable_line;
        let old_words: Vec<_> = words_and_separators(old).collect();
        let new_words: Vec<_> = words_and_separators(new).collect();
        let (same_at_start, same_at_end) = count_same_at_each_end(&old_words, &new_words);
        let old_changed = same_at_start..old_words.len() - same_at_end;
        let new_changed = same_at_start..new_words.len() - same_at_end;

        let as_in_the_file = |words: &[&str]| editable_line.escape(&words.concat());
        let old_middle = as_in_the_file(&old_words[old_changed.clone()])?;
        let new_middle = as_in_the_file(&new_words[new_changed])?;
        let before = as_in_the_file(&old_words[..old_changed.start]);
        let after = as_in_the_file(&old_words[old_changed.end..]);

        let offset = offset_of_words(typed, &old_middle, before.as_deref(), after.as_deref())?;
        let start_of_typed = editable_line.line.end - typed.len();
        let start = start_of_typed + offset;
        Some(editable_line.edit(start..start + old_middle.len(), new_middle))
    }
}

/// Counts the words that the two lists share at their start, and then those that the rest of them
/// share at their end.
fn count_same_at_each_end(old_words: &[&str], new_words: &[&str]) -> (usize, usize) {
    let same_at_start = old_words
        .iter()
        .zip(new_words)
        .take_while(|(old, new)| old == new)
        .count();
    let ends = old_words[same_at_start..]
        .iter()
        .rev()
        .zip(new_words[same_at_start..].iter().rev());
    let same_at_end = ends.take_while(|(old, new)| old == new).count();
    (same_at_start, same_at_end)
}

/// Returns the offset of `words` in `line`. `before` and `after` are the texts expected on each
/// side of them, if known. A template may spell either side differently, so it is enough that one
/// side matches. If neither does, the words have to be in the line exactly once.
fn offset_of_words(
    line: &str,
    words: &str,
    before: Option<&str>,
    after: Option<&str>,
) -> Option<usize> {
    if let Some(before) = before
        && line.starts_with(&format!("{before}{words}"))
    {
        return Some(before.len());
    }
    if let Some(after) = after
        && let Some(rest) = line.strip_suffix(&format!("{words}{after}"))
    {
        return Some(rest.len());
    }
    if line.matches(words).count() == 1 {
        return line.find(words);
    }
    None
}

/// Cuts a line into words and the single characters between them: `a=b c` gives `a`, `=`, `b`, a
/// space and `c`. A placeholder for a template's value stays in one word.
fn words_and_separators(line: &str) -> impl Iterator<Item = &str> {
    const BETWEEN_WORDS: [char; 8] = [' ', '\t', '"', '\'', '/', ':', '=', ','];

    line.split_inclusive(BETWEEN_WORDS).flat_map(|piece| {
        let word = piece.strip_suffix(BETWEEN_WORDS).unwrap_or(piece);
        let separator = &piece[word.len()..];
        [word, separator]
            .into_iter()
            .filter(|part| !part.is_empty())
    })
}

/// Widens the `lines` of a script to its MIME part, from its boundary up to the next. Returns
/// `None` unless the script is all that such a part holds.
fn mime_part_around(text: &str, lines: Range<usize>) -> Option<Range<usize>> {
    // Below the script, the next text has to be a boundary.
    let below = text[lines.end..].trim_start();
    if !below.starts_with("--") {
        return None;
    }
    let next_boundary = layout::line_at(text, text.len() - below.len());

    // Above it, only headers and blank lines may come before the part's own boundary.
    let mut above = layout::line_above(text, lines.start)?;
    loop {
        let line = text[above.clone()].trim().to_lowercase();
        if line.starts_with("--") {
            return Some(above.start..next_boundary.start);
        }
        let is_a_header = line.starts_with("content-") || line.starts_with("mime-");
        if !line.is_empty() && !is_a_header {
            return None;
        }
        above = layout::line_above(text, above.start)?;
    }
}
