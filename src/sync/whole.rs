//! Plans the write of an export that has a file to itself.

use std::path::Path;
use std::sync::Arc;

use super::effect::{self, Verdict};
use super::record::LockFiles;
use super::stamp::{Author, Stamp, StampWording};
use super::{FileChange, GroupChange, WriteOptions, WriteRequest, loss, read_regular_file};
use crate::eks::is_signature;
use crate::export::{self, Export};
use crate::finding::{Finding, Remedy, Rule, message};
use crate::preset::{Key, PresetOrigin};
use crate::read;
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::{diff, encoding, text};
use crate::system::files;

/// Every export for a tool starts with this line, which has the preset's name.
const SIGNATURE_LINE: StampWording = StampWording {
    before: "# Written by nodesmith from the preset ",
    after: ". Edit the preset, not this text.",
};

/// An export that is written to a file gets this second line, with the preset's path and the
/// digest.
const STAMP_LINE: StampWording = StampWording {
    before: "# The preset is ",
    after: ".",
};

/// The first line of a script is its shebang or its tag, so the signature may be the second.
const SIGNATURE_LINES: usize = 2;

/// A saved file, taken apart into its stamp and the rest of its text.
pub struct SavedExport {
    /// The text has LF line ends, since a checkout on Windows changes those and nothing else.
    text: String,
    /// The content is the text without the line of the stamp.
    text_without_stamp: String,
    pub stamp: Option<Stamp>,
}

impl SavedExport {
    /// Splits a saved file into its stamp (the header comment with the preset and checksum) and the
    /// rest of its text. The stamp is `None` if the file does not start with nodesmith's header.
    pub fn parse(saved: &str) -> Self {
        let text = text::unix_lines(saved);
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();

        // The first line has only the preset's name. The second adds its path and the digest.
        let mut stamp = lines
            .first()
            .and_then(|line| Stamp::read(line.trim_end(), &SIGNATURE_LINE));
        if stamp.is_some()
            && let Some(second_line) = lines.get(1)
            && let Some(full_stamp) = read_stamp_line(second_line)
        {
            stamp = Some(full_stamp);
            lines.remove(1);
        }

        let text_without_stamp = lines.concat();
        Self {
            text,
            text_without_stamp,
            stamp,
        }
    }

    /// Splits `saved`, the text of the file at `path`, into its stamp (preset and checksum) and its
    /// content. Raw user data has no stamp in its text, so a missing one is looked up in the
    /// `.nodesmith.lock` files.
    fn parse_with_lock_files(saved: &str, path: &Path, records: &mut LockFiles) -> Self {
        let mut export = Self::parse(saved);
        if export.stamp.is_none() {
            export.stamp = records.stamp_of(path, &export.text_without_stamp);
        }
        export
    }

    /// Works out who last changed this file at `path`: the preset at `origin`, another preset, or
    /// someone by hand. Returns `None` if nodesmith did not write the file.
    fn author(&self, origin: &PresetOrigin, path: &Path) -> Option<Author> {
        match &self.stamp {
            Some(stamp) => Some(stamp.author(&self.text_without_stamp, origin, path)),
            // nodesmith wrote the file, but there is no checksum to rule out a hand edit.
            None if has_nodesmith_header(&self.text) => Some(Author::NotKnown),
            None => None,
        }
    }

    /// Returns the lines of the saved file at `path` that overwriting it with `new_text` would
    /// remove. Blank lines and nodesmith's header comments are left out.
    fn lines_lost_in(&self, new_text: &str, path: &Path) -> Vec<Place> {
        // base64 is one line, which would differ as a whole, so the decoded texts are compared.
        let file = self.decoded_source(path);
        let new_text = decoded_if_possible(new_text);
        let header_length = file
            .text
            .lines()
            .take_while(|line| line.starts_with('#'))
            .count();

        let mut lost_lines = Vec::new();
        for line in loss::removed_lines(&text::with_final_newline(&file.text), &new_text) {
            let place = file.at(0).lines_below(line);
            let is_blank = place.text().trim().is_empty();
            let is_our_header = place.line < header_length && is_generated_comment(place.text());
            if !is_blank && !is_our_header {
                lost_lines.push(place);
            }
        }
        lost_lines
    }

    /// Returns the text of this file at `path`, decoded if it is base64, as a source that errors
    /// can point into.
    fn decoded_source(&self, path: &Path) -> Arc<SourceFile> {
        let name = path.display().to_string();
        let decoded = decoded_if_possible(&self.text);
        if decoded == self.text {
            SourceFile::new(&name, decoded)
        } else {
            SourceFile::decoded(&name, decoded, None)
        }
    }
}

/// Returns the text inside any base64 and gzip, or `text` itself if it cannot be decoded.
fn decoded_if_possible(text: &str) -> String {
    read::text_of(text.as_bytes()).unwrap_or_else(|_| text.to_owned())
}

/// Returns whether a line is one of the comments that nodesmith puts at the top of a file.
fn is_generated_comment(line: &str) -> bool {
    export::is_header_line(line) || read_stamp_line(line).is_some()
}

/// Parses the second header line of an export, `# The preset is PATH. Digest: CHECKSUM`. Returns
/// `None` unless the line is exactly that, so that a hand edit of the line counts as content.
fn read_stamp_line(line: &str) -> Option<Stamp> {
    let line = line.trim_end();
    let stamp = Stamp::read(line, &STAMP_LINE)?;
    if stamp.digest.is_none() || stamp.comment(&STAMP_LINE) != line {
        return None;
    }
    Some(stamp)
}

/// Works out the change that replaces the file at `path` with `export`, which comes from the preset
/// at `origin`.
pub fn plan(
    path: &Path,
    export: Export,
    origin: &PresetOrigin,
    options: &WriteOptions,
    records: &mut LockFiles,
) -> FileChange {
    let name = export.preset.group.name.clone();
    let mut group = GroupChange::unchanged(export, name);

    let saved_bytes = read_regular_file(path);
    let before = saved_bytes
        .as_deref()
        .and_then(|bytes| encoding::decode(bytes).ok());
    let earlier = before
        .as_deref()
        .map(|text| SavedExport::parse_with_lock_files(text, path, records));

    group.is_stale = earlier
        .as_ref()
        .is_none_or(|earlier| earlier.text_without_stamp != group.export.text);
    report_on_replacing(&mut group, path, earlier.as_ref(), origin, options);

    let old_stamp = earlier.and_then(|earlier| earlier.stamp);
    let new_stamp = stamp_to_save(&group, old_stamp, path, origin, options);
    let before = before.unwrap_or_default();
    let (after, stamp_for_lock_file) = text_and_lock_entry(&group, &before, new_stamp);

    FileChange {
        path: path.to_owned(),
        before,
        after,
        other_files: Vec::new(),
        groups: vec![group],
        is_whole_file_export: true,
        saved_bytes,
        stamp_for_lock_file,
    }
}

/// Returns the stamp (preset and checksum) to save with the export of `group`, which the preset at
/// `origin` writes to `path`. Returns `None` if the file keeps its `old_stamp`.
fn stamp_to_save(
    group: &GroupChange,
    old_stamp: Option<Stamp>,
    path: &Path,
    origin: &PresetOrigin,
    options: &WriteOptions,
) -> Option<Stamp> {
    let new_stamp = Stamp::new(origin, path, &group.export.text, options.home.as_ref());
    if group.is_stale {
        return Some(new_stamp);
    }
    let Some(old_stamp) = old_stamp else {
        return Some(new_stamp);
    };

    // Another preset that still exists renders the same text, so the file goes on naming it.
    if old_stamp.belongs_to_another_live_preset(origin, path) {
        return None;
    }
    // The stamp of raw user data is returned even if it is unchanged, because the writer may choose
    // another lock file for it.
    let needs_saving = old_stamp != new_stamp || group.export.target().is_raw_user_data();
    needs_saving.then_some(new_stamp)
}

/// Returns the text that a file has after the export of `group` is written over the text `before`,
/// and the stamp (preset and checksum) to record in a lock file, if any. `new_stamp` is `None` if
/// the file keeps its old stamp.
fn text_and_lock_entry(
    group: &GroupChange,
    before: &str,
    new_stamp: Option<Stamp>,
) -> (String, Option<Stamp>) {
    let text = if group.is_stale {
        &group.export.text
    } else {
        before
    };
    match new_stamp {
        None => (text.to_owned(), None),
        // Raw user data cannot hold a stamp, so its stamp goes into a lock file.
        Some(stamp) if group.export.target().is_raw_user_data() => (text.to_owned(), Some(stamp)),
        Some(stamp) => (with_stamp(text, &stamp), None),
    }
}

/// Records in `group` what replacing the file at `path` with its export does to the nodes, and any
/// error that stops the write. `earlier` is the file's current content, or `None` if it has none
/// that can be read. `origin` is the preset that makes the export.
fn report_on_replacing(
    group: &mut GroupChange,
    path: &Path,
    earlier: Option<&SavedExport>,
    origin: &PresetOrigin,
    options: &WriteOptions,
) {
    if path.is_dir() {
        let message = format!(
            "cannot write the export to {}, which is a folder",
            path.display()
        );
        let finding = Finding::error(Rule::Conflict, message);
        group.refuse(finding.help("give the path of a file").at_key(Key::Output));
        return;
    }
    // Nothing is replaced if the file is up to date, or if the export has failed.
    if !group.is_stale || group.export.has_errors() {
        return;
    }

    group.verdict = match earlier {
        Some(earlier) => {
            effect::verdict_between_exports(&earlier.text_without_stamp, &group.export)
        }
        None => Verdict::created(),
    };
    if let Some(error) = overwrite_error(path, earlier, &group.export, origin) {
        group.add_loss_errors(vec![error], options);
    }
}

/// Returns an error if overwriting the file at `path` with `export` needs `--force`, because the
/// preset at `origin` may not have written all of it. `earlier` is the file's current content, or
/// `None` if it cannot be read as text.
fn overwrite_error(
    path: &Path,
    earlier: Option<&SavedExport>,
    export: &Export,
    origin: &PresetOrigin,
) -> Option<Finding> {
    // A missing or empty file has nothing to lose, and neither has a pipe or a device.
    let is_empty = earlier.is_some_and(|earlier| earlier.text.trim().is_empty());
    if !path.is_file() || is_empty {
        return None;
    }
    let file = path.display().to_string();
    let Some(earlier) = earlier else {
        return Some(foreign_file_error(&file, &[]).at_key(Key::Output));
    };

    let lost_lines = earlier.lines_lost_in(&export.text, path);
    let error = match earlier.author(origin, path) {
        Some(author) => loss::overwrite_error(&file, &author, &lost_lines)?,
        None => foreign_file_error(&file, &lost_lines),
    };

    // With no line to point at, the error points at the preset's field that names the file.
    if lost_lines.is_empty() {
        return Some(error.at_key(Key::Output));
    }
    Some(error)
}

/// Returns the error for replacing a file that nodesmith did not write.
fn foreign_file_error(file: &str, lost_lines: &[Place]) -> Finding {
    let mut headline = format!("{file} was not written by nodesmith");
    if !lost_lines.is_empty() {
        headline.push_str(", and writing would remove these lines");
    }

    let help = message![
        "choose another file, or use ",
        Key::Into,
        " to update only one node group in this file; to overwrite the whole file, ",
        Remedy::Force
    ];
    loss::error_listing_lines(&headline, lost_lines, help)
}

/// Returns the export's text with the comment for `stamp` (preset path and checksum) as its second
/// line, replacing any such comment that it had.
fn with_stamp(export: &str, stamp: &Stamp) -> String {
    let mut lines: Vec<_> = export.split_inclusive('\n').collect();
    let has_a_stamp = lines
        .get(1)
        .is_some_and(|line| read_stamp_line(line).is_some());
    if has_a_stamp {
        lines.remove(1);
    }

    let is_crlf = lines.first().is_some_and(|line| line.ends_with("\r\n"));
    let line_end = if is_crlf { "\r\n" } else { "\n" };
    let stamp_line = stamp.comment(&STAMP_LINE) + line_end;
    let below_the_first_line = if lines.is_empty() { 0 } else { 1 };
    lines.insert(below_the_first_line, &stamp_line);
    lines.concat()
}

/// Returns a change that only reports an error, for when several presets write to `path` and one of
/// them would replace the whole file.
pub fn refuse_shared_file(path: &Path, requests: &[WriteRequest]) -> FileChange {
    let labels = requests
        .iter()
        .map(|request| request.document.origin.label());
    let presets = text::join(labels, ", ");

    let message = format!(
        "one preset replaces all of {}, but another preset also writes to that file (presets: {presets})",
        path.display()
    );
    let help = message![
        "set ",
        Key::Output,
        " to a file that no other preset writes to"
    ];
    let error = Finding::error(Rule::Conflict, message).help(help);
    FileChange::refused(path, requests, &error)
}

/// Returns the diff from a saved export to `export`, and what applying it does to nodes. Returns
/// `None` if the saved export is up to date.
pub fn difference_from(saved: &str, export: &Export) -> Option<(String, Verdict)> {
    let earlier = SavedExport::parse(saved).text_without_stamp;
    if earlier == export.text {
        return None;
    }

    let hunks = diff::unified(&earlier, &export.text);
    let verdict = effect::verdict_between_exports(&earlier, export);
    Some((hunks, verdict))
}

/// Returns whether nodesmith generated the whole file at `path`. An empty file counts too, since it
/// has nothing of the user's to keep.
pub fn is_an_export(path: &Path) -> bool {
    files::read_text(path).is_ok_and(|text| text.trim().is_empty() || has_nodesmith_header(&text))
}

/// Returns whether a text, which may be base64, has the "Written by nodesmith" comment at its top.
fn has_nodesmith_header(text: &str) -> bool {
    let decoded = encoding::from_base64(text.trim());
    let plain_text = match &decoded {
        Some(bytes) => String::from_utf8_lossy(bytes),
        None => text.into(),
    };
    plain_text.lines().take(SIGNATURE_LINES).any(is_signature)
}
