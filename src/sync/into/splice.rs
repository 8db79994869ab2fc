//! Makes the new text of a file: it inserts the generated keys, and removes the hand-written keys
//! that they replace.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use super::Edit;
use super::block::{self, Comment, END, FileLanguage, GroupBlock, KeyInFile};
use super::keys::KeysToWrite;
use super::text_file::{LineEdit, TextFile, indent_of, line_ending_of};
use crate::sync::stamp::Stamp;
use crate::syntax::hcl;

/// This ends a `replace(` call around a heredoc. Terraform keeps the CR of a heredoc's lines, and a
/// script with those fails on Linux.
const TO_UNIX_LINES: &str = r#", "\r\n", "\n")"#;

/// The text that one file has after a write.
pub struct NewText {
    pub file: Rc<TextFile>,
    pub text: String,
}

/// One step of making a file's new text.
enum Splice<'e> {
    /// The step writes the keys of a group.
    Keys(&'e Edit<'e>),
    Lines(&'e LineEdit),
}

/// The keys of one group, and the lines of its block at the moment when they are written.
struct KeyEdit<'e> {
    block: GroupBlock,
    keys: KeysToWrite,
    body: &'e [String],
    stamp: Option<&'e Stamp>,
}

impl KeyEdit<'_> {
    /// Returns whether the edit removes line `number`, which it does if the line belongs to a
    /// replaced hand-written key, or to the old generated keys or their marker comments.
    fn removes_line(&self, number: usize) -> bool {
        self.keys.replaced_entry_at(number).is_some() || self.block.is_generated_line(number)
    }
}

impl NewText {
    /// Returns the text of each of the files with the given lines left empty, so that all other
    /// lines keep their numbers.
    pub fn with_lines_blanked(ranges: &[(Rc<TextFile>, Range<usize>)]) -> Vec<Self> {
        let mut by_path = BTreeMap::new();
        for (file, range) in ranges {
            let (_, lines) = by_path
                .entry(&file.path)
                .or_insert_with(|| (file, file.saved_lines()));
            blank_out(lines, range);
        }

        let texts = by_path.into_values().map(|(file, lines)| Self {
            file: file.clone(),
            text: lines.concat(),
        });
        texts.collect()
    }
}

impl Splice<'_> {
    fn file(&self) -> &Rc<TextFile> {
        match self {
            Self::Keys(edit) => &edit.block.file,
            Self::Lines(edit) => &edit.file,
        }
    }

    fn first_line(&self) -> usize {
        match self {
            Self::Keys(edit) => edit.block.lines.start,
            Self::Lines(edit) => edit.lines.start,
        }
    }
}

/// Returns the new text of each file that the edits touch.
pub fn apply(edits: &[&Edit]) -> Vec<NewText> {
    let mut splices = Vec::new();
    for edit in edits {
        // Generated keys that are up to date are included, since their BEGIN comment may not be.
        let has_keys_to_write = edit.block.generated_lines.is_some() || !edit.keys_are_current;
        if has_keys_to_write && !edit.keys_are_written_by_another {
            splices.push(Splice::Keys(edit));
        }
        splices.extend(
            edit.sections
                .edits
                .iter()
                .map(|section| Splice::Lines(&section.edit)),
        );
    }
    apply_splices(splices)
}

/// Returns the new text of each file that these edits of lines touch.
pub fn apply_line_edits(edits: &[LineEdit]) -> Vec<NewText> {
    apply_splices(edits.iter().map(Splice::Lines).collect())
}

/// Returns the new text of each file that the `splices` touch. A splice replaces some lines, or
/// writes the keys of one group.
fn apply_splices(splices: Vec<Splice>) -> Vec<NewText> {
    let mut by_path: BTreeMap<Box<Path>, Vec<Splice>> = BTreeMap::new();
    for splice in splices {
        by_path
            .entry(splice.file().path.as_path().into())
            .or_default()
            .push(splice);
    }
    by_path.into_values().map(apply_to_one_file).collect()
}

/// Empties the `lines` in `range`. A marker comment may follow the dash that starts its group's
/// YAML list item, as in `- # BEGIN nodesmith`, so such a dash stays on the first line.
fn blank_out(lines: &mut [String], range: &Range<usize>) {
    for number in range.clone() {
        let line = &lines[number];
        let starts_an_item = number == range.start && line.trim_start().starts_with('-');
        let before_the_comment = line.split('#').next().unwrap_or_default();
        let kept = if starts_an_item {
            before_the_comment
        } else {
            ""
        };
        lines[number] = format!("{kept}\n");
    }
}

/// Returns the new text of one file after the `splices`, each of which replaces some lines or
/// writes a group's keys. There is at least one splice, and all are for the same file.
fn apply_to_one_file(mut splices: Vec<Splice>) -> NewText {
    let file = splices[0].file().clone();
    let mut file_lines = file.saved_lines();

    // The edits are made from the bottom up, so that the lines above keep their numbers. An edit of
    // lines that starts on a group's first line is inside that group, so it is made before the
    // group's keys are written (`false` sorts before `true`).
    splices.sort_by_key(|splice| {
        let writes_keys = matches!(splice, Splice::Keys(_));
        (Reverse(splice.first_line()), writes_keys)
    });
    let mut applied_edits: Vec<&LineEdit> = Vec::new();
    for splice in splices {
        match splice {
            // Several presets may want the same edit of a text that their groups share.
            Splice::Lines(edit) if repeats_the_last(edit, &applied_edits) => {}
            Splice::Lines(edit) => {
                replace_lines(&mut file_lines, edit);
                applied_edits.push(edit);
            }
            Splice::Keys(edit) => write_keys(&mut file_lines, edit, &applied_edits),
        }
    }

    let text = file.with_its_byte_order_mark(file_lines.concat());
    NewText { file, text }
}

/// Returns whether `edit` makes the same change as the last of the `applied_edits`.
fn repeats_the_last(edit: &LineEdit, applied_edits: &[&LineEdit]) -> bool {
    applied_edits
        .last()
        .is_some_and(|last| last.lines == edit.lines && last.new_lines == edit.new_lines)
}

/// Makes one edit in `file_lines`, each of which has its line ending.
fn replace_lines(file_lines: &mut Vec<String>, edit: &LineEdit) {
    let ending = edit.file.line_ending_at(edit.lines.start);
    // Text that goes below the last line of a file needs that line to have an ending.
    if let Some(above) = file_lines[..edit.lines.start].last_mut()
        && !above.ends_with('\n')
    {
        above.push_str(ending);
    }

    // Replacing a key's line may change how `terraform fmt` pads the `=` of its neighbours.
    let mut paragraph = paragraph_around(file_lines, &edit.lines);
    let replaces_an_hcl_key =
        !edit.lines.is_empty() && edit.file.is_hcl() && is_a_key(&file_lines[edit.lines.start]);
    let was_aligned = replaces_an_hcl_key && is_aligned(&file_lines[paragraph.clone()]);

    let new_lines = edit.new_lines.iter().map(|line| format!("{line}{ending}"));
    file_lines.splice(edit.lines.clone(), new_lines);

    if was_aligned {
        paragraph.end = edit.line_number_after_edit(paragraph.end);
        hcl::align(&mut file_lines[paragraph]);
    }
}

/// Returns whether a line of HCL starts with a key and its `=`.
fn is_a_key(line: &str) -> bool {
    line.split_once('=')
        .is_some_and(|(key, _)| hcl::is_name(key.trim().trim_matches('"')))
}

/// Writes the generated keys of `edit` into `file_lines`, or only updates the BEGIN comment if the
/// keys are up to date.
///
/// `applied_edits` were already made, from the bottom of the file up, and none is above the group.
/// If one of them has added two lines to the group's script, for example, the keys below that
/// script are now two lines further down than `edit` says.
fn write_keys(file_lines: &mut Vec<String>, edit: &Edit, applied_edits: &[&LineEdit]) {
    let mut key_edit = KeyEdit {
        block: edit.block.clone(),
        keys: edit.keys.clone(),
        body: &edit.new_generated_lines,
        stamp: edit.stamp.as_ref(),
    };

    // `applied_edits` starts with the edits below the group, which have moved none of its lines.
    // The rest are inside the group's values.
    let count_below =
        applied_edits.partition_point(|other| other.lines.start > edit.block.lines.end);
    for inside in &applied_edits[count_below..] {
        key_edit.block.renumber_lines_after(inside);
        for entry in &mut key_edit.keys.replaced_entries {
            entry.lines = inside.line_range_after_edit(&entry.lines);
        }
    }

    if !edit.keys_are_current {
        rewrite_group_keys(file_lines, &key_edit);
    } else if let (Some(marked), Some(stamp)) = (&key_edit.block.generated_lines, key_edit.stamp) {
        restamp(&mut file_lines[marked.start], stamp);
    }
}

/// Returns the lines to put between `# BEGIN nodesmith` and `# END nodesmith`, indented for the
/// group and without line endings. HCL is aligned as `terraform fmt` would align it.
pub fn lines_between_markers(block: &GroupBlock, keys: &KeysToWrite) -> Vec<String> {
    let mut lines: Vec<_> = keys.text.lines().map(str::to_owned).collect();
    let mut is_heredoc_text = vec![false; lines.len()];

    if block.language == FileLanguage::Hcl {
        if must_remove_crs(block) {
            lines = with_crs_removed_from_heredocs(&lines);
        }
        hcl::align(&mut lines);
        is_heredoc_text = hcl::in_heredocs(&lines);
    }

    // An indent would change the text of a heredoc, so only the other lines get one.
    for (line, is_heredoc_text) in lines.iter_mut().zip(is_heredoc_text) {
        if !is_heredoc_text && !line.is_empty() {
            line.insert_str(0, &block.indent);
        }
    }
    lines
}

/// Returns whether the generated heredocs of `block` need a `replace` call that removes their CRs,
/// as they do in a CRLF file. An existing call is kept, so that a checkout with other line endings
/// causes no change.
fn must_remove_crs(block: &GroupBlock) -> bool {
    let mut generated_lines = block.generated_lines.clone().into_iter().flatten();
    let has_the_call = generated_lines.any(|line| block.file.line(line).contains(TO_UNIX_LINES));
    has_the_call || block.file.line_ending_at(block.lines.start) == "\r\n"
}

/// Rewrites the `# BEGIN nodesmith` comment on `line` with the preset path and checksum of `stamp`.
/// The indent, any remark that the user added and the line ending are kept.
fn restamp(line: &mut String, stamp: &Stamp) {
    let start = line.find('#').unwrap_or_default();
    let end = line.trim_end_matches(['\r', '\n']).len();
    let marker = block::begin_marker(stamp) + block::remark_after_the_stamp(line);
    line.replace_range(start..end, &marker);
}

/// Replaces one group's lines in `file_lines` with lines that have the generated keys of `edit`.
/// Each line has its line ending. No line above the group moves.
fn rewrite_group_keys(file_lines: &mut Vec<String>, edit: &KeyEdit) {
    let block_range = edit.block.lines.clone();
    let line_above = &file_lines[block_range.start.saturating_sub(1)];
    let line_ending = line_ending_of(line_above);

    // Removing a key changes how `terraform fmt` pads the `=` of its neighbours. If they were
    // aligned before the edit, they are aligned again after it.
    let mut paragraph = paragraph_around(file_lines, &block_range);
    let was_aligned =
        edit.block.language == FileLanguage::Hcl && is_aligned(&file_lines[paragraph.clone()]);
    let old_length = file_lines.len();

    let new_lines = rebuilt_block(file_lines, block_range.clone(), edit, line_ending);
    file_lines.splice(block_range, new_lines);

    // The end of the paragraph moves by as many lines as the file grew or shrank.
    paragraph.end = paragraph.end + file_lines.len() - old_length;
    if was_aligned {
        hcl::align(&mut file_lines[paragraph]);
    }
}

/// Widens `range`, a range of indices into `file_lines`, to include the HCL assignments directly
/// above and below it, whose `=` signs `terraform fmt` aligns together. It stops at a line that
/// opens a heredoc, so that the result takes in no part of a heredoc.
///
/// For the lines `a = 1`, `b = 2`, a blank line and `c = 3`, the range `1..2` widens to `0..2`.
pub fn paragraph_around(file_lines: &[String], range: &Range<usize>) -> Range<usize> {
    let is_an_assignment =
        |line: &&String| hcl::takes_part_in_alignment(line) && hcl::opened_heredoc(line).is_none();
    let lines_above = file_lines[..range.start].iter().rev();
    let lines_below = file_lines[range.end..].iter();

    let start = range.start - lines_above.take_while(is_an_assignment).count();
    let end = range.end + lines_below.take_while(is_an_assignment).count();
    start..end
}

/// Returns whether the `=` signs of these lines are padded as `terraform fmt` would pad them.
pub fn is_aligned(lines: &[String]) -> bool {
    let mut aligned = lines.to_vec();
    hcl::align(&mut aligned);
    aligned == lines
}

/// Returns the lines that an edit inserts: the user's comments from the lines that it removes, and
/// then the generated keys between `# BEGIN nodesmith` and `# END nodesmith`.
fn inserted_lines(file_lines: &[String], edit: &KeyEdit, line_ending: &str) -> Vec<String> {
    let indent = &edit.block.indent;
    let mut inserted = rescued_comments(file_lines, edit, line_ending);

    // The keys get no markers if there is no stamp, which means that no preset keeps them up to
    // date. Markers around no keys at all would only be clutter.
    match edit.stamp {
        Some(stamp) if !edit.body.is_empty() => {
            inserted.push(format!("{indent}{}", block::begin_marker(stamp)));
            inserted.extend(edit.body.iter().cloned());
            inserted.push(format!("{indent}{END}"));
        }
        _ => inserted.extend(edit.body.iter().cloned()),
    }
    inserted
        .into_iter()
        .map(|line| line + line_ending)
        .collect()
}

/// Returns the user's comments from those of the `file_lines` that `edit` removes, each with the
/// group's indent. `line_ending` is used only inside a comment that spans several lines.
fn rescued_comments(file_lines: &[String], edit: &KeyEdit, line_ending: &str) -> Vec<String> {
    let mut rescued = Vec::new();
    for comment in &edit.block.comments {
        if edit.removes_line(comment.line) {
            let text = comment_naming_its_key(comment, &file_lines[comment.line])
                .replace('\n', line_ending);
            rescued.push(format!("{}{text}", edit.block.indent));
        }
    }
    rescued
}

/// Returns the text of a comment that is being moved off `line`. A trailing comment gets the name
/// of its key, so `a = 1 # why` gives `# why (about a)`.
fn comment_naming_its_key(comment: &Comment, line: &str) -> String {
    let code = line.split_once(&comment.text).map_or("", |(code, _)| code);
    let key = code.split_once(['=', ':']).map_or("", |(key, _)| key);
    let key = key.trim_matches([' ', '\t', '-', '"', '\'']);

    let has_no_simple_key = key.is_empty() || key.contains(' ');
    // Text that is added to a `/* */` comment would land outside it.
    let is_a_block_comment = comment.text.starts_with("/*");
    if has_no_simple_key || is_a_block_comment {
        return comment.text.clone();
    }
    format!("{} (about {key})", comment.text)
}

/// Wraps each heredoc among `lines` in a `replace` call that turns its CRLFs into LFs.
/// `key = <<EOT` becomes `key = replace(<<EOT`, and the line `, "\r\n", "\n")` follows the closing
/// `EOT`.
fn with_crs_removed_from_heredocs(lines: &[String]) -> Vec<String> {
    let mut wrapped = Vec::new();
    // This holds the end of the `replace` call until the heredoc is over.
    let mut pending_call_end: Option<String> = None;

    for (line, is_heredoc_text) in lines.iter().zip(hcl::in_heredocs(lines)) {
        let closes_an_outer_call = line.trim_start().starts_with(')');
        if is_heredoc_text {
            wrapped.push(line.clone());
        } else if closes_an_outer_call && let Some(call_end) = pending_call_end.take() {
            // The heredoc is inside another call, so both calls are closed on one line.
            wrapped.push(format!("{call_end}{}", line.trim_start()));
        } else if let Some(opening) = with_replace_call_opened(line) {
            wrapped.extend(pending_call_end.take());
            wrapped.push(opening);
            pending_call_end = Some(format!("{}{TO_UNIX_LINES}", indent_of(line)));
        } else {
            wrapped.extend(pending_call_end.take());
            wrapped.push(line.clone());
        }
    }
    wrapped.extend(pending_call_end);
    wrapped
}

/// Turns a line such as `key = <<EOT` into `key = replace(<<EOT`, the start of a call that removes
/// the heredoc's CRs. Returns `None` if the line opens no heredoc.
fn with_replace_call_opened(line: &str) -> Option<String> {
    hcl::opened_heredoc(line)?;
    // `key = f(<<EOT` splits into `key `, ` f(` and `EOT`.
    let (before, delimiter) = line.rsplit_once("<<")?;
    let (key, value) = before.split_once('=').unwrap_or((before, ""));
    Some(format!("{} ={value}replace(<<{delimiter}", key.trim_end()))
}

/// Returns what takes the place of a group's lines, which are `file_lines[block_range]`. The
/// replaced hand-written keys and the old generated keys are removed, and the new generated keys
/// are inserted.
fn rebuilt_block(
    file_lines: &[String],
    block_range: Range<usize>,
    edit: &KeyEdit,
    line_ending: &str,
) -> Vec<String> {
    let block = &edit.block;
    // `append` empties this list, so its lines are inserted only once.
    let mut to_insert = inserted_lines(file_lines, edit, line_ending);
    let insert_at = insertion_line(file_lines, edit).unwrap_or(block_range.end);

    let mut new_lines = Vec::new();
    for number in block_range.clone() {
        if number == insert_at {
            new_lines.append(&mut to_insert);
        } else if needs_a_gap_at(number, file_lines, edit) {
            new_lines.push(line_ending.to_owned());
        }

        let line = &file_lines[number];
        let may_have_a_dash = number == block_range.start && block.language == FileLanguage::Yaml;
        if !edit.removes_line(number) {
            new_lines.push(line.clone());
        } else if may_have_a_dash {
            keep_dash(line, block, &mut new_lines, line_ending);
        }
    }

    // If the new lines were not inserted above, they go at the end of the group.
    append_on_new_lines(&mut new_lines, to_insert, line_ending);
    new_lines
}

/// Keeps the dash that starts a group's YAML list item when `removed_line`, the first line of its
/// `block`, is removed. The dash moves into the indent of the first of the `new_lines` that take
/// that line's place. If there are none, it gets a line to itself.
///
/// For example, if `- labels:` is removed, the new first line may become `- # BEGIN nodesmith`.
fn keep_dash(
    removed_line: &str,
    block: &GroupBlock,
    new_lines: &mut Vec<String>,
    line_ending: &str,
) {
    let Some(dash) = dash_of(removed_line, block) else {
        return;
    };
    match new_lines.first_mut() {
        Some(first) => first.replace_range(..dash.len(), dash),
        None => new_lines.push(format!("{}{line_ending}", dash.trim_end())),
    }
}

/// Appends `added` to `lines`. If there is anything to add, the line before it first gets a
/// `line_ending` where it lacks one.
fn append_on_new_lines(lines: &mut Vec<String>, added: Vec<String>, line_ending: &str) {
    if added.is_empty() {
        return;
    }
    if let Some(last) = lines.last_mut()
        && !last.ends_with('\n')
    {
        last.push_str(line_ending);
    }
    lines.extend(added);
}

/// Returns whether an empty line has to take the place of the replaced key that starts at line
/// `number`. For example, removing a multi-line list from between `a = 1` and `long_name = 2` would
/// make those two neighbours, and `terraform fmt` would then pad `a` to align their `=` signs.
fn needs_a_gap_at(number: usize, file_lines: &[String], edit: &KeyEdit) -> bool {
    let Some(entry) = edit.keys.replaced_entry_at(number) else {
        return false;
    };
    let starts_a_multi_line_value =
        entry.lines.start == number && !hcl::takes_part_in_alignment(&file_lines[number]);
    starts_a_multi_line_value && is_between_aligned_keys(entry, file_lines, edit)
}

/// Returns the line at which the generated keys go, or `None` for the end of the group.
///
/// They stay where they are if the group has generated keys already. Otherwise they go on the line
/// that a template's conditions require, or else in place of the first replaced key where they
/// would not split a run of aligned HCL keys.
fn insertion_line(file_lines: &[String], edit: &KeyEdit) -> Option<usize> {
    if let Some(marked) = &edit.block.generated_lines {
        return Some(marked.start);
    }
    if edit.block.insertion_line.is_some() {
        return edit.block.insertion_line;
    }

    for entry in &edit.keys.replaced_entries {
        let would_split_aligned_keys = is_between_aligned_keys(entry, file_lines, edit)
            && hcl::takes_part_in_alignment(&file_lines[entry.lines.start]);
        if !would_split_aligned_keys {
            return Some(entry.lines.start);
        }
    }
    None
}

/// Returns whether the HCL keys directly above and below `entry` both survive the edit, and both
/// have an `=` that `terraform fmt` aligns. Always returns false for YAML.
fn is_between_aligned_keys(entry: &KeyInFile, file_lines: &[String], edit: &KeyEdit) -> bool {
    let Some(line_above) = entry.lines.start.checked_sub(1) else {
        return false;
    };
    let line_below = entry.lines.end;
    edit.block.language == FileLanguage::Hcl
        && is_in_a_kept_aligned_key(line_above, file_lines, edit)
        && is_in_a_kept_aligned_key(line_below, file_lines, edit)
}

/// Returns whether line `number` is part of a hand-written key that survives the edit, and whose
/// `=` is one that `terraform fmt` aligns with its neighbours.
fn is_in_a_kept_aligned_key(number: usize, file_lines: &[String], edit: &KeyEdit) -> bool {
    for entry in edit.block.handwritten_entries() {
        let is_replaced = edit
            .keys
            .replaced_entries
            .iter()
            .any(|replaced| replaced.lines == entry.lines);
        if !is_replaced && entry.lines.contains(&number) {
            return hcl::takes_part_in_alignment(&file_lines[entry.lines.start]);
        }
    }
    false
}

/// Returns the text before the key, such as `  - `, if `line` starts an item of a YAML list. The
/// dash stands within the columns that are the indent of the other keys of `block`.
fn dash_of<'a>(line: &'a str, block: &GroupBlock) -> Option<&'a str> {
    line.get(..block.indent.len())
        .filter(|start| start.contains('-'))
}
