//! An export that has a file to itself.

use std::path::Path;

use super::effect::{self, Verdict};
use super::record::Records;
use super::stamp::{Author, Stamp, Wording};
use super::{FileChange, GroupChange, WriteOptions, WriteRequest, loss};
use crate::eks::is_signature;
use crate::export::{self, Export};
use crate::finding::{Finding, Remedy, Rule, message};
use crate::preset::{Key, Origin};
use crate::read;
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::{diff, encoding, text};
use crate::system::files;

/// The first line of every export for a tool, which has the preset's name.
const SIGNATURE_LINE: Wording = Wording {
    before: "# Written by nodesmith from the preset ",
    after: ". Edit the preset, not this text.",
};

/// The line that a file gets below that.
const STAMP_LINE: Wording = Wording {
    before: "# The preset is ",
    after: ".",
};

/// The first line of a script is its shebang or its tag, so the signature may be the second.
const SIGNATURE_LINES: usize = 2;

/// A file as it is saved, taken apart.
pub struct SavedExport {
    /// Its text with LF line ends, since a checkout on Windows changes those and nothing else.
    text: String,
    /// The same without the line of the stamp.
    content: String,
    pub stamp: Option<Stamp>,
}

impl SavedExport {
    pub fn of(saved: &str) -> Self {
        let text = text::unix_lines(saved);
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        let stamp_on = |number: usize, wording| Stamp::read(lines.get(number)?.trim_end(), wording);

        let mut stamp = stamp_on(0, &SIGNATURE_LINE);
        if let Some(full) = stamp.as_ref().and_then(|_| read_stamp_line(lines.get(1)?)) {
            stamp = Some(full);
            lines.remove(1);
        }
        let content = lines.concat();
        Self {
            text,
            content,
            stamp,
        }
    }

    /// The lines that `new` lacks, other than those of our own header.
    fn lines_lost_in(&self, new: &str, path: &Path) -> Vec<Place> {
        // base64 is one line, which would differ as a whole.
        let readable = |text: &str| read::text_of(text.as_bytes()).unwrap_or_else(|_| text.into());
        let (old, new) = (readable(&self.text), readable(new));

        let name = path.display().to_string();
        let file = if old == self.text {
            SourceFile::new(&name, old)
        } else {
            SourceFile::decoded(&name, old, None)
        };
        let removed = loss::removed_lines(&text::with_final_newline(&file.text), &new);

        let header = file
            .text
            .lines()
            .take_while(|line| line.starts_with('#'))
            .count();
        let is_ours = |at: &Place| {
            at.line < header
                && (export::is_header_line(at.text()) || read_stamp_line(at.text()).is_some())
        };
        let places = removed.into_iter().map(|line| file.at(0).down(line));
        places
            .filter(|at| !at.text().trim().is_empty() && !is_ours(at))
            .collect()
    }
}

/// A line with anything more on it was edited by hand, and counts as a part of the text.
fn read_stamp_line(line: &str) -> Option<Stamp> {
    let stamp = Stamp::read(line.trim_end(), &STAMP_LINE)?;
    (stamp.digest.is_some() && stamp.comment(&STAMP_LINE) == line.trim_end()).then_some(stamp)
}

pub fn plan(
    path: &Path,
    export: Export,
    origin: &Origin,
    options: &WriteOptions,
    records: &mut Records,
) -> FileChange {
    let name = export.preset.group.name.clone();
    let mut group = GroupChange::unchanged(export, name);
    let new_stamp = Stamp::new(origin, path, &group.export.text, options.home.as_ref());
    let is_raw = group.export.target().is_raw();

    // A pipe or a device holds nothing that could be lost, and must not be read.
    let saved = if path.is_file() {
        files::read(path).ok()
    } else {
        None
    };
    let before = saved
        .as_deref()
        .and_then(|bytes| encoding::decode(bytes).ok());
    let mut earlier = before.as_deref().map(SavedExport::of);
    if let Some(earlier) = earlier.as_mut().filter(|earlier| earlier.stamp.is_none()) {
        earlier.stamp = records.stamp_of(path, &earlier.content);
    }

    group.is_stale = earlier
        .as_ref()
        .is_none_or(|earlier| earlier.content != group.export.text);
    if path.is_dir() {
        let finding = Finding::error(Rule::Conflict, format!("{} is a folder", path.display()));
        group.refuse(finding.help("name a file").at_key(Key::Output));
    } else if group.is_stale && !group.export.has_errors() {
        group.verdict = match &earlier {
            Some(earlier) => effect::between_exports(&earlier.content, &group.export),
            None => Verdict::created(),
        };
        let objection = objection(path, earlier.as_ref(), &group.export, origin);
        group.object_to(Vec::from_iter(objection), options);
    }

    let old_stamp = earlier.and_then(|earlier| earlier.stamp);
    let keeps_its_stamp = !group.is_stale
        && old_stamp
            .is_some_and(|stamp| stamp.stays(origin, path) || stamp == new_stamp && !is_raw);
    let before = before.unwrap_or_default();
    let after = match (group.is_stale, is_raw) {
        (true, true) => group.export.text.clone(),
        (true, false) => with_stamp(&group.export.text, &new_stamp),
        (false, false) if !keeps_its_stamp => with_stamp(&before, &new_stamp),
        (false, _) => before.clone(),
    };

    let recorded_stamp = (is_raw && !keeps_its_stamp).then_some(new_stamp);
    FileChange {
        path: path.to_owned(),
        before,
        after,
        groups: vec![group],
        is_whole: true,
        saved,
        recorded_stamp,
    }
}

/// Why the file should not be replaced without force. `earlier` is missing if it cannot be read.
fn objection(
    path: &Path,
    earlier: Option<&SavedExport>,
    export: &Export,
    origin: &Origin,
) -> Option<Finding> {
    if !path.is_file() {
        return None;
    }
    let file = path.display().to_string();
    let foreign = |ending: &str, lost: &[Place]| {
        let help = message![
            "name another file; for one group of a file of yours use ",
            Key::Into,
            "; or ",
            Remedy::Force
        ];
        loss::of_lines(
            &format!("{file} was not written by nodesmith{ending}"),
            lost,
            help,
        )
    };
    let Some(earlier) = earlier else {
        return Some(foreign("", &[]).at_key(Key::Output));
    };
    if earlier.text.trim().is_empty() {
        return None;
    }

    let lost = earlier.lines_lost_in(&export.text, path);
    let author = match &earlier.stamp {
        Some(stamp) => stamp.author(&earlier.content, origin, path),
        None if is_signed(&earlier.text) => Author::NotKnown,
        None if lost.is_empty() => return Some(foreign("", &[]).at_key(Key::Output)),
        None => return Some(foreign(", and writing would remove these lines", &lost)),
    };
    let finding = loss::of_overwriting(&file, &author, &lost)?;
    Some(if lost.is_empty() {
        finding.at_key(Key::Output)
    } else {
        finding
    })
}

/// The export with the stamp as its second line, in place of any that it had.
fn with_stamp(export: &str, stamp: &Stamp) -> String {
    let mut lines: Vec<_> = export.split_inclusive('\n').collect();
    if lines
        .get(1)
        .is_some_and(|line| read_stamp_line(line).is_some())
    {
        lines.remove(1);
    }

    let is_crlf = lines.first().is_some_and(|line| line.ends_with("\r\n"));
    let stamp_line = stamp.comment(&STAMP_LINE) + if is_crlf { "\r\n" } else { "\n" };
    lines.insert(lines.len().min(1), &stamp_line);
    lines.concat()
}

/// For a file that one preset wants whole, and another writes too.
pub fn contested(path: &Path, requests: &[WriteRequest]) -> FileChange {
    let presets = text::join(
        requests
            .iter()
            .map(|request| request.document.origin.label()),
        ", ",
    );
    let message = format!(
        "another preset writes to {} too; they are {presets}",
        path.display()
    );
    let help = message!["give each ", Key::Output, " a file of its own"];
    FileChange::refused(
        path,
        requests,
        &Finding::error(Rule::Conflict, message).help(help),
    )
}

/// The hunks in which a saved export differs from `export`, with the effect of applying those.
/// Nothing if it is current.
pub fn difference_from(saved: &str, export: &Export) -> Option<(String, Verdict)> {
    let earlier = SavedExport::of(saved).content;
    if earlier == export.text {
        return None;
    }
    Some((
        diff::unified(&earlier, &export.text),
        effect::between_exports(&earlier, export),
    ))
}

/// Whether the whole file is an export of ours, or is empty.
pub fn is_an_export(path: &Path) -> bool {
    files::read_text(path).is_ok_and(|file| file.trim().is_empty() || is_signed(&file))
}

fn is_signed(file: &str) -> bool {
    let decoded = encoding::from_base64(file.trim());
    let decoded = decoded.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    decoded
        .as_deref()
        .unwrap_or(file)
        .lines()
        .take(SIGNATURE_LINES)
        .any(is_signature)
}
