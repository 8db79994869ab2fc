//! The lines of user data that stand between its pieces: MIME headers, boundaries and tags.

use std::collections::HashSet;

use super::draft::PresetBuilder;
use super::report::{Disposition, ReportLineId, line_id};
use crate::read::{UserData, UserDataForm};
use crate::syntax::multipart::Flaw;
use crate::syntax::source::MappedText;

/// How the lines of MIME start that the export has its own version of, in lower case.
const MIME_STARTS: [&str; 10] = [
    "--",
    "mime-version:",
    "content-type:",
    "content-transfer-encoding:",
    "content-disposition:",
    "number-attachments:",
    "boundary=",
    "charset=",
    "filename=",
    "this is a multi-part message",
];

/// The tags that the export has its own version of. `<persist>` becomes the `every-boot` stage.
const TAGS: [&str; 6] = [
    "<powershell>",
    "</powershell>",
    "<script>",
    "</script>",
    "<persist>true</persist>",
    "<persist>false</persist>",
];

pub fn import(draft: &mut PresetBuilder, data: &UserData) {
    draft.report.expect(data.text.places());
    let in_pieces: HashSet<_> = data
        .pieces
        .iter()
        .flat_map(|piece| piece.text.places())
        .map(line_id)
        .collect();
    let has_base64 = data
        .pieces
        .iter()
        .any(|piece| piece.part.as_ref().is_some_and(|part| part.is_base64));
    let after_close = data
        .flaws
        .iter()
        .find(|(flaw, _)| *flaw == Flaw::TextAfterClose)
        .and_then(|(_, at)| at.clone());
    let mut is_closed = false;
    for row in data.text.rows() {
        is_closed |= after_close.is_some() && row.at(0) == after_close;
        let line = row.trim().to_ascii_lowercase();
        if is_closed {
            draft.needs_you(&row, "this stood after the closing boundary, and never ran");
        } else if data.form == UserDataForm::Tags {
            outside_blocks(draft, &row, &in_pieces);
        } else if !is_in(&row, &in_pieces) && (is_mime(&line) || (has_base64 && is_base64(&line))) {
            mark(draft, &row);
        }
    }
}

/// A tag may share its line with commands, and with text that the launch agent passes over.
fn outside_blocks(draft: &mut PresetBuilder, row: &MappedText, in_pieces: &HashSet<ReportLineId>) {
    let line = row.trim().to_ascii_lowercase();
    let outside = if is_in(row, in_pieces) {
        let before = line
            .split_once("<powershell>")
            .map_or("", |(before, _)| before);
        let after = line
            .rsplit_once("</powershell>")
            .map_or("", |(_, after)| after);
        format!("{before}{after}")
    } else {
        line
    };
    if outside.is_empty() {
        return;
    }
    if TAGS
        .iter()
        .fold(outside.replace(' ', ""), |rest, tag| rest.replace(tag, ""))
        .is_empty()
    {
        mark(draft, row);
    } else {
        draft.needs_you(
            &row.typed(),
            "the export writes nothing outside its <powershell> block",
        );
    }
}

fn mark(draft: &mut PresetBuilder, row: &MappedText) {
    draft.report.mark(
        row.places(),
        Disposition::Framing,
        "the export writes its own MIME and tags",
    );
}

fn is_in(row: &MappedText, lines: &HashSet<ReportLineId>) -> bool {
    row.places().any(|at| lines.contains(&line_id(at)))
}

fn is_mime(line: &str) -> bool {
    MIME_STARTS.iter().any(|start| line.starts_with(start))
}

/// The decoded text is accounted for by its own lines.
fn is_base64(line: &str) -> bool {
    line.chars()
        .all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
}
