//! Chooses where new sections go in hand-written user data.
//!
//! A script gets a list item or a MIME part to itself wherever the user data has those. Otherwise
//! it goes to the top of the first hand-written script. Settings go last, where they win.

use std::rc::Rc;

use super::frames::{self, Frame};
use super::terraform_value::{InputValue, ValueForm};
use super::{
    SOME_COMMAND, SectionChanges, SectionEdit, SectionKind, SectionWriter, Surroundings,
    WantedSection, indented, is_a_toml_header, runs_once,
};
use crate::eks::{Os, Target};
use crate::finding::Finding;
use crate::node::{Piece, PieceKind};
use crate::read::UserDataKey;
use crate::sync::into::additions::NewScriptPosition;
use crate::sync::into::dialect::TemplateDialect;
use crate::sync::into::text_file::{LineEdit, TextFile, indent_of};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::{multipart, unknown};
use crate::tools::eksctl::PRE_COMMANDS;
use crate::tools::terraform_aws_eks::{PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM, TEMPLATE_PATH};

/// nodesmith uses this boundary when it turns one bare script or NodeConfig into MIME.
const BOUNDARY: &str = "//";

/// The edits that place some sections. `Ok(None)` means that this way of placing them does not fit
/// the user data, and an error that their text cannot be escaped.
type Placement = Result<Option<Vec<LineEdit>>, Finding>;

/// A line of the user data that is also a whole line of a file, so that lines can go beside it.
struct AnchorLine {
    file: Rc<TextFile>,
    number: usize,
    /// The file indents all lines of this user data by this much.
    indent: String,
    dialect: TemplateDialect,
}

impl AnchorLine {
    fn insertion_above(&self, lines: &[String]) -> LineEdit {
        LineEdit::insertion(&self.file, self.number, indented(&self.indent, lines))
    }

    fn insertion_below(&self, lines: &[String]) -> LineEdit {
        LineEdit::insertion(&self.file, self.number + 1, indented(&self.indent, lines))
    }
}

impl SectionWriter<'_> {
    /// Adds to `changes` the edits that put the `new` sections (generated texts) into the group's
    /// hand-written user data. Returns false if it has no room for them. That is always so for
    /// instance-manager, whose user data nodesmith only replaces as a whole.
    pub(super) fn try_insert_sections(
        &self,
        new: &[WantedSection],
        changes: &mut SectionChanges,
    ) -> Result<bool, Finding> {
        // Without a custom template, terraform-aws-eks builds the user data from several inputs,
        // and the sections have to go into one of those.
        let uses_the_modules_templates =
            self.group.tool == Target::TerraformAwsEks && self.key_named(TEMPLATE_PATH).is_none();

        let edits = match (self.group.tool, self.os) {
            (Target::InstanceManager, _) => None,
            (Target::Eksctl, _) => self.insert_as_eksctl_command(new, changes)?,
            (_, Os::Bottlerocket) => self.insert_in_toml(new, changes)?,
            (_, Os::Al2023) if uses_the_modules_templates => {
                self.insert_as_module_parts(new, changes)?
            }
            _ if uses_the_modules_templates => self.insert_in_the_modules_script(new, changes)?,
            _ => self.insert_in_whole_user_data(new, changes)?,
        };
        let Some(edits) = edits else {
            return Ok(false);
        };

        // A new section overwrites nothing.
        let edits = edits.into_iter().map(|edit| SectionEdit {
            edit,
            overwrite_error: None,
        });
        changes.edits.extend(edits);
        Ok(true)
    }

    /// Returns the edit that makes the `new` script the first item of eksctl's
    /// `preBootstrapCommands`. Returns `Ok(None)` if `new` has settings, or the list has no room.
    fn insert_as_eksctl_command(
        &self,
        new: &[WantedSection],
        changes: &mut SectionChanges,
    ) -> Placement {
        let (Some(script), Some(first_item)) = (script_if_alone(new), self.first_eksctl_command())
        else {
            return Ok(None);
        };

        let text = self.text_adapted_to(script, Surroundings::default());
        let section = self.new_section(text, &first_item.file, &first_item.dialect, changes)?;
        Ok(Some(vec![
            first_item.insertion_above(&Frame::yaml_item().around(&section)),
        ]))
    }

    /// Returns the line above which a new first item of `preBootstrapCommands` goes, with the
    /// indent of the list's dashes. Returns `None` if the list is written between brackets.
    fn first_eksctl_command(&self) -> Option<AnchorLine> {
        let key = self.key_named(PRE_COMMANDS)?.at.as_ref()?;
        let file = self.file.editable_file_of(key)?;
        let key_line = line_above_the_value(&file, key)?;

        let first_item = (key_line + 1..file.line_count())
            .map(|line| file.line(line))
            .find(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))?;
        let is_between_brackets = file.line(key_line).contains('[');
        if is_between_brackets || !first_item.trim_start().starts_with('-') {
            return None;
        }
        Some(AnchorLine {
            number: key_line + 1,
            indent: indent_of(first_item).to_owned(),
            dialect: self.file.dialect_at(key, self.group),
            file,
        })
    }

    /// Returns the edits that add each `new` section to the `cloudinit_pre_nodeadm` list of
    /// terraform-aws-eks: a script as its first part, and settings as its last. Returns `Ok(None)`
    /// if the list cannot be edited.
    fn insert_as_module_parts(
        &self,
        new: &[WantedSection],
        changes: &mut SectionChanges,
    ) -> Placement {
        let Some(list) = self.input_that_can_take_a_heredoc(PRE_NODEADM) else {
            return Ok(None);
        };
        // If the new script has to run after other parts, it cannot be the list's first part. It
        // goes at the top of the hand-written pre-bootstrap script instead.
        if let NewScriptPosition::JustBeforePre { .. } = self.new_script_position {
            return self.insert_at_top_of_script(new, changes);
        }

        let mut script = None;
        let mut settings = None;
        for wanted in new {
            let text = self.text_adapted_to(wanted, Surroundings::default());
            let section =
                self.new_section(text, &list.file, &TemplateDialect::NEW_HEREDOC, changes)?;
            match wanted.kind {
                SectionKind::Script => script = Some(section),
                SectionKind::Settings => settings = Some(section),
            }
        }
        Ok(Some(list.edits_for_parts(script, settings)))
    }

    /// Returns the edit that puts the `new` script at the top of the `pre_bootstrap_user_data`
    /// input of terraform-aws-eks.
    fn insert_in_the_modules_script(
        &self,
        new: &[WantedSection],
        changes: &mut SectionChanges,
    ) -> Placement {
        let value = self.input_that_can_take_a_heredoc(PRE_BOOTSTRAP_USER_DATA);
        let computed = value.filter(|value| value.extent.form == ValueForm::Computed);
        // A computed value, such as `local.script`, has no lines to insert between, so it is
        // wrapped in a heredoc. On Windows it is not: it may have its own <powershell> tags, and
        // commands in front of those would not run.
        match (computed, script_if_alone(new)) {
            (Some(value), Some(script)) if self.os != Os::Windows => {
                self.insert_above_computed_script(&value, script, changes)
            }
            _ => self.insert_at_top_of_script(new, changes),
        }
    }

    /// Returns the edit that turns a computed `value`, such as `local.script`, into a heredoc that
    /// has `script` and then `${local.script}`. The local or file itself is not changed, because
    /// other groups may use it.
    fn insert_above_computed_script(
        &self,
        value: &InputValue,
        script: &WantedSection,
        changes: &mut SectionChanges,
    ) -> Placement {
        // `host` is the script that the value gives today, which may be no script at all.
        let empty = Piece::default();
        let host = self.group.user_data.pieces.first().unwrap_or(&empty);
        let (before, after) = host.text.split_at(start_of_commands(host));
        // A value that is empty today may hold commands later.
        let after = if after.trim().is_empty() {
            SOME_COMMAND
        } else {
            after
        };
        let text = self.text_adapted_to(script, Surroundings { before, after });
        let mut lines =
            self.new_section(text, &value.file, &TemplateDialect::NEW_HEREDOC, changes)?;

        // If the computed script starts with a shebang, that line is repeated above the section,
        // because a shebang counts only on the first line.
        let is_typed_shebang = host.text.starts_with("#!") && starts_in_a_users_file(&host.text);
        if is_typed_shebang {
            lines.insert(0, host.text.lines().next().unwrap_or_default().to_owned());
        }
        Ok(value.edit_for_a_heredoc(&lines).map(|edit| vec![edit]))
    }

    /// Returns the edits that put the `new` sections into user data that is hand-written as one
    /// text, as in a launch template. It tries a new part of an existing MIME message, then the top
    /// of a script, and then a new MIME message. Returns `Ok(None)` if none of these fits.
    fn insert_in_whole_user_data(
        &self,
        new: &[WantedSection],
        changes: &mut SectionChanges,
    ) -> Placement {
        let is_mime = multipart::is_multipart(&self.group.user_data.text);
        if is_mime && let Some(edits) = self.insert_as_mime_parts(new, changes)? {
            return Ok(Some(edits));
        }
        if let Some(edits) = self.insert_at_top_of_script(new, changes)? {
            return Ok(Some(edits));
        }
        // It is cloud-init that runs the scripts of a MIME message.
        if !is_mime && self.os.has_cloud_init() {
            return self.insert_by_wrapping_in_mime(new, changes);
        }
        Ok(None)
    }

    /// Returns the edits that add each `new` section as a part of the hand-written MIME message.
    /// A part is inserted directly above one of the message's boundary lines.
    ///
    /// Returns `Ok(None)` if any section has no suitable boundary line, for example because the
    /// message is in a quoted string, where no lines can be inserted.
    fn insert_as_mime_parts(
        &self,
        new: &[WantedSection],
        changes: &mut SectionChanges,
    ) -> Placement {
        let rows: Vec<_> = self.group.user_data.text.rows().collect();
        let mut trimmed_rows = rows.iter().map(|row| row.trim());
        // The first line that starts with two dashes is the boundary above the first part.
        let Some(boundary) = trimmed_rows.find(|row| row.starts_with("--")) else {
            return Ok(None);
        };

        // All the boundary lines are found first, so that `changes` is untouched if one is missing.
        let mut boundary_lines = Vec::new();
        for wanted in new {
            let Some(line) = self.boundary_to_insert_above(wanted.kind, &rows, boundary) else {
                return Ok(None);
            };
            boundary_lines.push(line);
        }

        let mut edits = Vec::new();
        for (wanted, line) in new.iter().zip(boundary_lines) {
            let text = self.text_adapted_to(wanted, Surroundings::default());
            let section = self.new_section(text, &line.file, &line.dialect, changes)?;
            let part = Frame::mime_part(wanted.kind, boundary).around(&section);
            edits.push(line.insertion_above(&part));
        }
        Ok(Some(edits))
    }

    /// Chooses the `boundary` line above which a new part of this `kind` is inserted. `rows` are
    /// the lines of the MIME message. Returns `None` if no boundary line suits the part, or if the
    /// chosen line cannot be edited.
    fn boundary_to_insert_above(
        &self,
        kind: SectionKind,
        rows: &[MappedText],
        boundary: &str,
    ) -> Option<AnchorLine> {
        let row = match kind {
            SectionKind::Script => self.boundary_for_a_script(rows, boundary)?,
            // Settings become the last part, since later settings override earlier ones.
            SectionKind::Settings => {
                let closing = format!("{boundary}--");
                rows.iter().rfind(|row| row.trim() == closing)?
            }
        };
        self.editable_line_of(row)
    }

    /// Chooses the `boundary` line above which a new script is inserted as a part. `rows` are the
    /// lines of the MIME message. Returns `None` if the headers of an existing script give it a
    /// file name, since the order of the parts then does not decide when they run.
    fn boundary_for_a_script<'r>(
        &self,
        rows: &'r [MappedText],
        boundary: &str,
    ) -> Option<&'r MappedText> {
        // cloud-init runs scripts in the order of their file names, and numbers only unnamed ones.
        let mut pieces = self.group.user_data.pieces.iter();
        if pieces.any(|piece| runs_once(piece) && has_a_file_name(piece)) {
            return None;
        }

        let is_a_boundary = |row: &&MappedText| row.trim() == boundary;
        match self.new_script_position {
            NewScriptPosition::BeforeEveryScript => rows.iter().find(is_a_boundary),
            NewScriptPosition::JustBeforePre { start_of_pre } => {
                // The new part goes just above the part of the hand-written pre-bootstrap script.
                let first_row_of_pre = rows
                    .iter()
                    .position(|row| has_text_from_line(row, start_of_pre))?;
                rows[..first_row_of_pre].iter().rfind(is_a_boundary)
            }
        }
    }

    /// Returns the edit that puts the `new` script at the top of a hand-written script (the host),
    /// below its shebang. Returns `Ok(None)` if `new` is anything but a single script, if no
    /// hand-written script can take commands, or if the top of the host cannot be edited.
    fn insert_at_top_of_script(
        &self,
        new: &[WantedSection],
        changes: &mut SectionChanges,
    ) -> Placement {
        let host = self
            .script_to_insert_into()
            .filter(|host| can_take_commands(host));
        let (Some(script), Some(host)) = (script_if_alone(new), host) else {
            return Ok(None);
        };

        // The section goes directly below the shebang, because the first command may be inside a
        // condition of a template. If the user typed no shebang, it goes above the first command.
        let commands_start = start_of_commands(host);
        let shebang_line = self.last_line_before(&host.text, commands_start);
        let command_line = self.first_line_from(&host.text, commands_start);
        let Some(line) = shebang_line.as_ref().or(command_line.as_ref()) else {
            return Ok(None);
        };

        let (before, after) = host.text.split_at(commands_start);
        let text = self.text_adapted_to(script, Surroundings { before, after });
        let section = self.new_section(text, &line.file, &line.dialect, changes)?;
        let edit = if shebang_line.is_some() {
            line.insertion_below(&section)
        } else {
            line.insertion_above(&section)
        };
        Ok(Some(vec![edit]))
    }

    /// Returns where the last line of `text` before `offset` was typed, if it is a line of a file
    /// that can be edited.
    fn last_line_before(&self, text: &MappedText, offset: usize) -> Option<AnchorLine> {
        let row = text.slice(0..offset).rows().last()?;
        self.editable_line_of(&row)
    }

    /// Returns where the first non-blank line of `text` from `offset` on was typed, if it is a line
    /// of a file that can be edited.
    fn first_line_from(&self, text: &MappedText, offset: usize) -> Option<AnchorLine> {
        let rest = text.after(offset);
        let row = rest.rows().find(|row| !row.trim().is_empty())?;
        self.editable_line_of(&row)
    }

    /// Returns the edits that turn one bare script, NodeConfig or cloud-config into a MIME message.
    /// Each `new` section gets a part: a script above the hand-written text, and settings below it.
    /// Returns `Ok(None)` if that text is of another kind, or lines cannot be put around it.
    fn insert_by_wrapping_in_mime(
        &self,
        new: &[WantedSection],
        changes: &mut SectionChanges,
    ) -> Placement {
        let Some(piece) = self.group.user_data.pieces.first() else {
            return Ok(None);
        };
        let Some(content_type) = content_type_of(piece) else {
            return Ok(None);
        };
        let (Some(first), Some(last)) = self.first_and_last_lines(&piece.text) else {
            return Ok(None);
        };

        let boundary = format!("--{BOUNDARY}");
        let mut above = message_headers();
        // An empty line ends the part that holds the hand-written text.
        let mut below = vec![String::new()];
        for wanted in new {
            let text = self.text_adapted_to(wanted, Surroundings::default());
            let section = self.new_section(text, &first.file, &first.dialect, changes)?;
            let part = Frame::mime_part(wanted.kind, &boundary).around(&section);
            match wanted.kind {
                SectionKind::Script => above.extend(part),
                SectionKind::Settings => below.extend(part),
            }
        }
        above.extend(frames::part_headers(content_type, &boundary));
        below.push(format!("{boundary}--"));

        Ok(Some(vec![
            first.insertion_above(&above),
            last.insertion_below(&below),
        ]))
    }

    /// Returns the edit that adds Bottlerocket settings to hand-written TOML. Returns `Ok(None)` if
    /// `new` is not exactly one section, or if no lines can be inserted into the TOML, as when it
    /// is in a quoted string.
    fn insert_in_toml(&self, new: &[WantedSection], changes: &mut SectionChanges) -> Placement {
        let ([settings], Some(toml)) = (new, self.group.user_data.pieces.first()) else {
            return Ok(None);
        };
        let Some(line) = self.line_to_insert_settings_below(&toml.text, &settings.text) else {
            return Ok(None);
        };

        let around = Surroundings {
            before: text_through_line(&toml.text, &line),
            after: "",
        };
        let text = self.text_adapted_to(settings, around);
        let section = self.new_section(text, &line.file, &line.dialect, changes)?;
        Ok(Some(vec![line.insertion_below(&section)]))
    }

    /// Chooses the line of the hand-written `toml` below which the new `settings` are inserted. If
    /// the user typed the header of their table, such as `[settings.kubernetes]`, that header is
    /// chosen, and otherwise the last line. Returns `None` if the chosen line cannot be edited.
    fn line_to_insert_settings_below(
        &self,
        toml: &MappedText,
        settings: &str,
    ) -> Option<AnchorLine> {
        let headers: Vec<_> = settings
            .lines()
            .filter(|line| is_a_toml_header(line))
            .collect();

        // Settings can go below a hand-written header only if they have just that one table. A
        // second header would capture the hand-written keys that follow the section.
        if let [header] = headers[..]
            && let Some(row) = toml.rows().find(|row| row.trim() == header)
            && starts_in_a_users_file(&row)
        {
            return self.editable_line_of(&row);
        }
        let (_, last_line) = self.first_and_last_lines(toml);
        last_line
    }

    /// Returns the hand-written script at whose top new commands go. Only scripts that run once
    /// count, since the new commands must not run at every boot.
    fn script_to_insert_into(&self) -> Option<&Piece> {
        let mut scripts = self.group.user_data.scripts();
        scripts.retain(|piece| runs_once(piece) && piece.is_user_written());

        match self.new_script_position {
            NewScriptPosition::BeforeEveryScript => scripts.first().copied(),
            NewScriptPosition::JustBeforePre { start_of_pre } => scripts
                .into_iter()
                .find(|script| has_text_from_line(&script.text, start_of_pre)),
        }
    }

    /// Returns the group's last user data key called `name` whose value is not null.
    fn key_named(&self, name: &str) -> Option<&UserDataKey> {
        let mut keys = self.group.user_data_keys.iter();
        keys.rfind(|key| key.name == name && !key.is_null)
    }

    /// Returns the value of the group's input `name`, or `None` if a heredoc cannot be added to it.
    fn input_that_can_take_a_heredoc(&self, name: &str) -> Option<InputValue> {
        let key = self.key_named(name)?.at.as_ref()?;
        let file = self.file.editable_file_of(key)?;
        // Terraform keeps the CR of each line in a heredoc, and a script with those fails on Linux.
        if file.line_ending_at(key.line) == "\r\n" {
            return None;
        }

        let extent = self.file.outline_of(&file).value_on(key.line)?;
        Some(InputValue { file, extent })
    }

    /// Returns where the first and the last non-blank line of `text` were typed. Either is `None`
    /// if it is not a line of a file that can be edited.
    fn first_and_last_lines(&self, text: &MappedText) -> (Option<AnchorLine>, Option<AnchorLine>) {
        let rows: Vec<_> = text.rows().filter(|row| !row.trim().is_empty()).collect();
        let first = rows.first().and_then(|row| self.editable_line_of(row));
        let last = rows.last().and_then(|row| self.editable_line_of(row));
        (first, last)
    }

    /// Returns the line of the user's file on which `row`, one line of the user data, was typed.
    /// Returns `None` if that file cannot be edited, or if the row does not start its line there. A
    /// row in a heredoc starts its line, but a row in a quoted string does not.
    fn editable_line_of(&self, row: &MappedText) -> Option<AnchorLine> {
        let place = row.place_at(0)?;
        let file = self.file.editable_file_of(&place)?;
        let in_the_file = file.line(place.line);

        if !starts_like(in_the_file, row.split_whitespace().next()?) {
            return None;
        }

        // The file's indent comes on top of the one that the row has within the user data.
        let indent = indent_of(in_the_file).strip_suffix(indent_of(row))?;
        Some(AnchorLine {
            number: place.line,
            indent: indent.to_owned(),
            dialect: self.file.dialect_at(&place, self.group),
            file,
        })
    }
}

/// Returns whether any part of `text` was read from the line of a file that `place` is on.
fn has_text_from_line(text: &MappedText, place: &Place) -> bool {
    text.places().any(|at| at.line_id() == place.line_id())
}

/// Returns whether the start of `text` was read from one of the user's files. Text that a tool
/// such as terraform-aws-eks generates was not.
fn starts_in_a_users_file(text: &MappedText) -> bool {
    text.place_at(0).is_some()
}

/// Returns the script among the `new` sections, if there is nothing else.
fn script_if_alone(new: &[WantedSection]) -> Option<&WantedSection> {
    match new {
        [only] if only.kind == SectionKind::Script => Some(only),
        _ => None,
    }
}

/// Returns whether commands can be inserted into this piece of user data. It has to be a shell or
/// PowerShell script that is not nested inside another piece.
fn can_take_commands(piece: &Piece) -> bool {
    matches!(piece.kind, PieceKind::Shell | PieceKind::PowerShell) && !piece.is_embedded
}

/// Returns whether this piece of user data is a MIME part whose headers give it a file name.
fn has_a_file_name(piece: &Piece) -> bool {
    let part = piece.mime_part.as_ref();
    part.is_some_and(|part| part.file_name.is_some())
}

/// Returns the `Content-Type` for a MIME part that holds this piece of user data, or `None` if
/// nodesmith does not wrap such a piece in MIME.
fn content_type_of(piece: &Piece) -> Option<&'static str> {
    match piece.kind {
        PieceKind::Shell | PieceKind::NonShellScript => {
            Some(frames::content_type(SectionKind::Script))
        }
        PieceKind::NodeConfig => Some(frames::content_type(SectionKind::Settings)),
        PieceKind::CloudConfig => Some("text/cloud-config"),
        _ => None,
    }
}

/// Returns the headers of a new multipart MIME message, with the empty line after them.
fn message_headers() -> Vec<String> {
    vec![
        "MIME-Version: 1.0".to_owned(),
        format!("Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\""),
        String::new(),
    ]
}

/// Returns whether the `line` of a file may start with `word` once its template is filled in.
///
/// Where `word` has a placeholder for an unknown value, the file has a template tag such as
/// `${name}`. So only the text before the first placeholder is compared. If there is no such text,
/// the line has to start with a template tag.
fn starts_like(line: &str, word: &str) -> bool {
    let literal_start = match unknown::placeholders_in(word).next() {
        Some(placeholder) => &word[..placeholder.span.start],
        None => word,
    };
    if literal_start.is_empty() {
        line.trim_start().starts_with(['$', '{'])
    } else {
        line.trim_start().starts_with(literal_start)
    }
}

/// Returns the line of `file` below which the value of the YAML key at `key` is written. That is
/// the key's own line or, if its value is an alias such as `*commands`, the line of `&commands`.
fn line_above_the_value(file: &TextFile, key: &Place) -> Option<usize> {
    let Some((_, alias)) = key.text().split_once(": *") else {
        return Some(key.line);
    };
    let anchor = format!("&{}", alias.split_whitespace().next()?);
    (0..key.line).rfind(|line| {
        file.line(*line)
            .split_whitespace()
            .any(|word| word == anchor)
    })
}

/// Returns the offset in a script at which its commands start: below its shebang, and below the
/// lines that a tool has put in front of the user's.
fn start_of_commands(script: &Piece) -> usize {
    let mut offset = 0;
    for row in script.text.rows() {
        let is_a_shebang = offset == 0 && row.starts_with("#!");
        // Of the lines that the tool generated, only `set` lines are skipped, since new commands
        // must stay above its bootstrap call.
        let is_the_tools_opening = !starts_in_a_users_file(&row) && row.starts_with("set ");
        if !is_a_shebang && !is_the_tools_opening {
            break;
        }
        offset += row.len();
    }
    offset
}

/// Returns `text` from its start to the end of the row that was typed on `line`.
fn text_through_line<'t>(text: &'t MappedText, line: &AnchorLine) -> &'t str {
    let mut end = 0;
    for row in text.rows() {
        end += row.len();
        let typed_on = row.place_at(0).and_then(|at| line.file.line_of(&at));
        if typed_on == Some(line.number) {
            break;
        }
    }
    &text.as_str()[..end]
}
