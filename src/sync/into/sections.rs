//! Keeps generated text inside user data that the user wrote by hand.
//!
//! Such a *section* holds the preset's added scripts, or its added settings. It stands between two
//! comments, which are comments of the script, the NodeConfig or the TOML, and so reach the node.
//! This file finds, updates and removes sections. `placement` chooses where a new one goes, with
//! `terraform_value` for the inputs of a module. `frames` has the lines that make a section a list
//! item or a MIME part.

mod frames;
mod placement;
mod terraform_value;

pub use terraform_value::HclOutline;

use std::ops::Range;
use std::rc::Rc;

use super::additions::NewScriptPosition;
use super::block::END;
use super::dialect::TemplateDialect;
use super::text_file::{LineEdit, TextFile, indent_of};
use super::user_file::UserFile;
use crate::eks::{Os, names_nodesmith_as_author, nodeconfig};
use crate::finding::Finding;
use crate::node::{Piece, PieceKind};
use crate::preset::PresetOrigin;
use crate::read::NodeGroup;
use crate::sync::loss;
use crate::sync::stamp::{Stamp, StampWording};
use crate::syntax::hcl::Expressions;
use crate::syntax::script::isolation;
use crate::syntax::shell;
use crate::syntax::source::{MappedText, Place};
use crate::system::home::Home;

const BEGIN_WORDING: StampWording = StampWording {
    before: "# BEGIN nodesmith: the preset ",
    after: " writes these lines. Edit it, not them.",
};

/// This stands in for commands that may come to follow a section, and are not known yet.
const SOME_COMMAND: &str = "true\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    Script,
    /// The section holds the `spec` of a NodeConfig, or Bottlerocket's settings.
    Settings,
}

/// Generated text that has to go inside the hand-written user data.
#[derive(Clone)]
pub struct WantedSection {
    pub kind: SectionKind,
    /// This is the text as an export has it, with its shebang or its NodeConfig header.
    pub text: String,
}

/// A section that is in the user's files already.
pub struct ExistingSection<'a> {
    kind: SectionKind,
    /// The section is a part of this script or document.
    enclosing_piece: &'a Piece,
    /// The text of `enclosing_piece` has the section in these bytes.
    span: Range<usize>,
    begin_marker: Place,
    stamp: Stamp,
    pub file: Rc<TextFile>,
    /// These lines of the file run from the first marker to the last, and include both.
    pub lines: Range<usize>,
}

/// Holds the edits that bring a group's sections up to date.
#[derive(Default)]
pub struct SectionChanges {
    pub edits: Vec<SectionEdit>,
    /// The group's user data has to hold each of these texts after the write.
    pub expected_texts: Vec<String>,
}

#[derive(Clone)]
pub struct SectionEdit {
    pub edit: LineEdit,
    /// The edit overwrites lines that this preset did not write, as this error says.
    pub overwrite_error: Option<Finding>,
}

/// Writes the sections of one preset into the user data of one group.
pub struct SectionWriter<'a> {
    pub file: &'a UserFile,
    pub group: &'a NodeGroup,
    pub os: Os,
    /// The placeholders in the sections stand for this Terraform code.
    pub expressions: &'a Expressions,
    pub origin: &'a PresetOrigin,
    pub home: Option<&'a Home>,
    /// New sections get no marker comments, because no preset will keep them up to date.
    pub leaves_no_marker: bool,
    pub new_script_position: &'a NewScriptPosition,
}

/// Parses the preset's path and the checksum from the comment that opens a section. Returns `None`
/// for any other line.
pub fn stamp_on(line: &str) -> Option<Stamp> {
    Stamp::read(line.trim(), &BEGIN_WORDING)
}

/// Returns whether the line is the BEGIN or END comment around text that nodesmith has put inside
/// hand-written user data.
pub fn is_a_marker(line: &str) -> bool {
    line.trim() == END || stamp_on(line).is_some()
}

/// Returns the stamp (preset path and checksum) of each BEGIN comment inside hand-written user data
/// in `text`, with its line, counted from 0.
pub fn section_stamps_in(text: &str) -> Vec<(usize, Stamp)> {
    let lines = text.lines().enumerate();
    lines
        .filter_map(|(number, line)| Some((number, stamp_on(line)?)))
        .collect()
}

/// Returns the lines of a group's user data that are not between nodesmith's BEGIN and END
/// comments.
pub fn rows_outside_sections(group: &NodeGroup) -> Vec<MappedText> {
    let mut rows = Vec::new();
    for piece in &group.user_data.pieces {
        let mut start = 0;
        for span in marked_spans(&piece.text) {
            rows.extend(piece.text.slice(start..span.start).rows());
            start = span.end;
        }
        rows.extend(piece.text.after(start).rows());
    }
    rows
}

/// Returns the sections in the user data of `group`. A section is text that nodesmith has put
/// inside a hand-written script or document, between BEGIN and END comments.
pub fn find<'a>(file: &UserFile, group: &'a NodeGroup) -> Vec<ExistingSection<'a>> {
    let mut sections = Vec::new();
    for piece in &group.user_data.pieces {
        // A piece is one script or document. No section is put into one that is inside another.
        if piece.is_embedded {
            continue;
        }
        for span in marked_spans(&piece.text) {
            sections.extend(ExistingSection::at(file, piece, span));
        }
    }
    sections
}

/// Returns the bytes of each generated section in `text`, from the start of its `# BEGIN nodesmith`
/// line to the end of its `# END nodesmith` line.
fn marked_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let end = offset + line.len();
        if stamp_on(line).is_some() {
            // The span stays empty until an END line is found for it.
            spans.push(offset..offset);
        } else if line.trim() == END
            && let Some(open) = spans.last_mut()
        {
            // The script inside a section may itself contain an END line, so the last one counts.
            open.end = end;
        }
        offset = end;
    }

    // A section that has lost its END line counts as hand-written text.
    spans.retain(|span| !span.is_empty());
    spans
}

impl<'a> ExistingSection<'a> {
    /// Returns the section in the bytes `span` of `enclosing_piece`, or `None` if its lines are not
    /// lines of a file that can be edited, as when they are in base64.
    fn at(file: &UserFile, enclosing_piece: &'a Piece, span: Range<usize>) -> Option<Self> {
        let begin_marker = enclosing_piece.text.place_at(span.start)?;
        let end_marker = enclosing_piece.text.place_at(span.end - 1)?;
        let stamp = stamp_on(begin_marker.text())?;

        let text_file = file.editable_file_of(&begin_marker)?;
        let lines = begin_marker.line..text_file.line_of(&end_marker)? + 1;
        let kind = if enclosing_piece.is_script() {
            SectionKind::Script
        } else {
            SectionKind::Settings
        };
        Some(Self {
            kind,
            enclosing_piece,
            span,
            begin_marker,
            stamp,
            file: text_file,
            lines,
        })
    }

    fn indent(&self) -> &str {
        indent_of(self.file.line(self.lines.start))
    }

    /// Returns the lines between the markers as the file has them, without their common indent.
    pub fn content(&self) -> String {
        let mut content = String::new();
        let between_markers = self.lines.start + 1..self.lines.end - 1;
        for number in between_markers {
            let line = self.file.line(number);
            content += line
                .strip_prefix(self.indent())
                .unwrap_or(line.trim_start());
            content.push('\n');
        }
        content
    }

    /// Returns the text of the script or document before the section, and the text after it.
    fn surroundings(&self) -> Surroundings<'_> {
        Surroundings {
            before: &self.enclosing_piece.text[..self.span.start],
            after: &self.enclosing_piece.text[self.span.end..],
        }
    }

    /// Returns the hand-written text before and after this generated section, to decide whether the
    /// section needs a subshell. A reference such as `${var.script}` after it counts as a command
    /// even if it is empty today, because it may hold commands later.
    fn assumed_surroundings(&self) -> Surroundings<'_> {
        let mut around = self.surroundings();
        let is_last = around.after.trim().is_empty();
        let next_line = self.file.line(self.lines.end);
        if is_last && next_line.trim_start().starts_with("${") {
            around.after = SOME_COMMAND;
        }
        around
    }

    /// Returns an error if replacing the section by `new_content` would overwrite lines that the
    /// preset at `origin` did not write, such as a hand edit.
    pub fn error_if_lines_are_lost(
        &self,
        new_content: &str,
        origin: &PresetOrigin,
    ) -> Option<Finding> {
        let content = self.content();
        let first_content_line = self.lines.start + 1;
        let mut removed = Vec::new();
        for offset in loss::removed_lines(&content, new_content) {
            removed.push(self.file.place_of_line(first_content_line + offset));
        }
        removed.retain(|place| !place.text().trim().is_empty());

        let subject =
            "the section between `# BEGIN nodesmith` and `# END nodesmith` in this user data";
        let author = self.stamp.author(&content, origin, &self.file.path);
        let error = loss::overwrite_error(subject, &author, &removed)?;
        // With no removed line to point at, the error points at the BEGIN comment.
        if removed.is_empty() {
            return Some(error.at_place(Some(self.begin_marker.clone())));
        }
        Some(error)
    }
}

/// The hand-written text on either side of a section, in the script or document that they share.
#[derive(Clone, Copy, Default)]
struct Surroundings<'a> {
    before: &'a str,
    after: &'a str,
}

impl SectionWriter<'_> {
    /// Works out the edits after which the group's user data has the `wanted` sections and no
    /// others. Returns `Ok(None)` if the user data has no room for one of them, as when it is a
    /// string on one line. Fails if a text cannot be escaped for its file.
    pub fn changes_for(&self, wanted: &[WantedSection]) -> Result<Option<SectionChanges>, Finding> {
        let mut changes = SectionChanges::default();
        let mut unplaced = wanted.to_vec();

        for existing in find(self.file, self.group) {
            match unplaced.iter().position(|new| new.kind == existing.kind) {
                Some(position) => {
                    self.update(&existing, &unplaced.remove(position), &mut changes)?
                }
                // The preset no longer has a text of this kind, so the section is removed.
                None => {
                    let new_content = "";
                    changes.edits.push(SectionEdit {
                        edit: frames::removal_with_frame(&existing.file, existing.lines.clone()),
                        overwrite_error: existing.error_if_lines_are_lost(new_content, self.origin),
                    });
                }
            }
        }

        if unplaced.is_empty() {
            return Ok(Some(changes));
        }
        let found_room = self.try_insert_sections(&unplaced, &mut changes)?;
        Ok(found_room.then_some(changes))
    }

    /// Adds to `changes` the edit that gives an `existing` section (generated text inside
    /// hand-written user data) the `wanted` text, if it differs. In either case, the text is added
    /// to `changes.expected_texts`, so that the edited user data is later checked for it.
    fn update(
        &self,
        existing: &ExistingSection,
        wanted: &WantedSection,
        changes: &mut SectionChanges,
    ) -> Result<(), Finding> {
        let dialect = self.file.dialect_at(&existing.begin_marker, self.group);
        let text = self.text_adapted_to(wanted, existing.assumed_surroundings());
        let content = dialect.escape(&text, self.expressions)?;
        changes.expected_texts.push(text);

        // The BEGIN comment is part of the user data, and changing it would replace nodes. So an
        // outdated preset path in it is no reason to write.
        if content == existing.content() {
            return Ok(());
        }
        changes.edits.push(SectionEdit {
            edit: LineEdit {
                file: existing.file.clone(),
                lines: existing.lines.clone(),
                new_lines: indented(
                    existing.indent(),
                    &self.with_marker_comments(&content, &existing.file),
                ),
            },
            overwrite_error: existing.error_if_lines_are_lost(&content, self.origin),
        });
        Ok(())
    }

    /// Returns `text` as the lines of a new generated section in `file`: escaped for `dialect`,
    /// between its marker comments, and without indent. Also adds the text to
    /// `changes.expected_texts`, so that the edited user data is later checked for it.
    fn new_section(
        &self,
        text: String,
        file: &TextFile,
        dialect: &TemplateDialect,
        changes: &mut SectionChanges,
    ) -> Result<Vec<String>, Finding> {
        let content = dialect.escape(&text, self.expressions)?;
        changes.expected_texts.push(text);
        Ok(self.with_marker_comments(&content, file))
    }

    /// Returns the lines of `content` with a BEGIN comment above them and an END comment below, for
    /// `file`. The comments are left out if no preset will keep the lines up to date
    /// (`leaves_no_marker`).
    fn with_marker_comments(&self, content: &str, file: &TextFile) -> Vec<String> {
        let mut lines: Vec<_> = content.lines().map(str::to_owned).collect();
        if !self.leaves_no_marker {
            let stamp = Stamp::new(self.origin, &file.path, content, self.home);
            lines.insert(0, stamp.comment(&BEGIN_WORDING));
            lines.push(END.to_owned());
        }
        lines
    }

    /// Returns the `wanted` text, adapted to the hand-written script or document that it is put
    /// into. `around` is the hand-written text before and after it.
    fn text_adapted_to(&self, wanted: &WantedSection, around: Surroundings) -> String {
        let text = match (wanted.kind, self.os) {
            (SectionKind::Settings, Os::Bottlerocket) => toml_adapted_to(&wanted.text, around),
            // The NodeConfig's header is written above the section, outside its markers.
            (SectionKind::Settings, _) => wanted.text.replacen(nodeconfig::HEADER, "", 1),
            // PowerShell's `& { }` stops the script's variables from leaking into later commands.
            (SectionKind::Script, Os::Windows) => format!("& {{\n{}}}\n", wanted.text),
            (SectionKind::Script, _) => script_adapted_to(&wanted.text, around),
        };

        // Editors and formatters strip a line of only white space, which would look like an edit.
        with_blank_lines_emptied(&text)
    }
}

/// Adapts a generated `script` to run inside a hand-written one, so that neither disturbs the
/// other. `around` is the hand-written text before and after it.
fn script_adapted_to(script: &str, around: Surroundings) -> String {
    let body = script.strip_prefix("#!/bin/bash\n").unwrap_or(script);
    let has_commands_after_it = !around.after.trim().is_empty();
    let has_its_own_interpreter = shell::shebang(body).is_some();
    // `isolated` wraps the script in a subshell, or passes it to its interpreter, if it needs that.
    let text = if has_commands_after_it || has_its_own_interpreter {
        isolation::isolated(MappedText::from(body), around.after).to_string()
    } else {
        body.to_owned()
    };

    // The generated script does not expect the hand-written script's shell options, such as `-e`,
    // so they are switched off while it runs. A script that says "Written by nodesmith" is left
    // alone: it sets its own options, and may need `-e` to stop the bootstrap.
    let options = shell_options_after(around.before);
    if options.is_empty() || names_nodesmith_as_author(script) {
        return text;
    }
    format!("set +{options}\n{text}set -{options}\n")
}

/// Returns which of the shell options `e`, `u` and `x` are on after the `first_lines` of a script.
/// For `#!/bin/bash -ex` followed by `set +x -u`, the result is `eu`.
fn shell_options_after(first_lines: &str) -> String {
    let option_lines = first_lines
        .lines()
        .filter(|line| line.starts_with("#!") || line.starts_with("set "));
    let words = option_lines.flat_map(str::split_whitespace);

    let mut letters = String::new();
    // The letters of a long option, such as `--noprofile`, are not options themselves.
    for word in words.filter(|word| !word.starts_with("--")) {
        if let Some(switched_on) = word.strip_prefix('-') {
            letters += switched_on;
        } else if let Some(switched_off) = word.strip_prefix('+') {
            letters.retain(|letter| !switched_off.contains(letter));
        }
    }
    // `-e` and `-u` can stop the commands that follow, and `-x` prints them.
    "eux"
        .chars()
        .filter(|letter| letters.contains(*letter))
        .collect()
}

/// Adapts generated Bottlerocket settings to follow the hand-written TOML in `around.before`. If
/// that ends inside the table that `settings` starts with, such as `[settings.kubernetes]`, the
/// header is left out, since TOML forbids repeating it.
fn toml_adapted_to(settings: &str, around: Surroundings) -> String {
    let open_table = around.before.lines().rfind(|line| is_a_toml_header(line));
    match settings.split_once('\n') {
        Some((header, rest)) if open_table.map(str::trim) == Some(header) => rest.to_owned(),
        _ => settings.to_owned(),
    }
}

/// Returns whether the line opens a table of Bottlerocket's settings, such as
/// `[settings.kubernetes]`.
fn is_a_toml_header(line: &str) -> bool {
    line.trim_start().starts_with("[settings")
}

/// Puts `indent` in front of each line that is not empty.
fn indented(indent: &str, lines: &[String]) -> Vec<String> {
    let with_indent = lines.iter().map(|line| {
        if line.is_empty() {
            String::new()
        } else {
            format!("{indent}{line}")
        }
    });
    with_indent.collect()
}

/// Returns `text` with each line of only white space made empty, and with no blank lines at its
/// end. Every line of the result ends with a newline.
fn with_blank_lines_emptied(text: &str) -> String {
    let mut tidied = String::new();
    for line in text.trim_end().lines() {
        if !line.trim().is_empty() {
            tidied += line;
        }
        tidied.push('\n');
    }
    tidied
}

/// Returns whether a piece of user data is a script that runs once, at the first boot. A Windows
/// batch script (`<script>`) is left out: it runs before the PowerShell script wherever it stands,
/// and cannot take PowerShell commands.
fn runs_once(piece: &Piece) -> bool {
    piece.is_script() && piece.kind != PieceKind::Batch && !piece.is_every_boot()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_that_is_switched_off_again_is_not_on() {
        assert_eq!(
            shell_options_after("#!/bin/bash -x\nset -eu\nset +e\n"),
            "ux"
        );
    }
}
