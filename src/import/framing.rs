//! Accounts for the lines of user data that stand between its pieces: MIME headers, boundaries and
//! tags.

use std::collections::HashSet;

use super::builder::PresetBuilder;
use super::report::{Disposition, ReportLineId, line_id};
use crate::read::{UserData, UserDataForm};
use crate::syntax::multipart::Flaw;
use crate::syntax::source::{MappedText, Place};

/// A line that starts with one of these, in lower case, is MIME that the export writes anew.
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

/// The export writes these tags anew. `<persist>` becomes the `every-boot` stage.
const TAGS: [&str; 6] = [
    "<powershell>",
    "</powershell>",
    "<script>",
    "</script>",
    "<persist>true</persist>",
    "<persist>false</persist>",
];

/// Records in the import report the lines of user data that are outside its scripts and configs:
/// MIME headers, boundaries and Windows tags. The export writes its own, so they are not copied.
pub fn import(builder: &mut PresetBuilder, data: &UserData) {
    // A line that nothing below accounts for ends up as a `NEEDS YOU` comment.
    builder.report.track(data.text.places());
    let piece_lines = lines_of_pieces(data);
    let has_base64 = data
        .pieces
        .iter()
        .any(|piece| piece.mime_part.as_ref().is_some_and(|part| part.is_base64));
    let text_after_close = place_after_closing_boundary(data);

    let mut is_after_closing_boundary = false;
    for row in data.text.rows() {
        if text_after_close.is_some() && row.place_at(0) == text_after_close {
            is_after_closing_boundary = true;
        }

        if is_after_closing_boundary {
            builder.leave_to_operator(&row, "these lines were left out, because they came after the closing MIME boundary and never ran; add them to the preset if they should run");
        } else if data.form == UserDataForm::WindowsTags {
            report_text_outside_scripts(builder, &row, &piece_lines);
        } else if !is_on_any_of(&row, &piece_lines) && is_mime_framing(&row, has_base64) {
            mark_as_framing(builder, &row);
        }
    }
}

/// Returns the lines of the input file that hold the scripts and configs of the user data.
fn lines_of_pieces(data: &UserData) -> HashSet<ReportLineId> {
    data.pieces
        .iter()
        .flat_map(|piece| piece.text.places())
        .map(line_id)
        .collect()
}

/// Says whether `row` is a MIME header, a boundary, or a line of an encoded part. `has_base64` says
/// that the user data has a part in base64, whose decoded text is imported instead.
fn is_mime_framing(row: &str, has_base64: bool) -> bool {
    let line = row.trim().to_ascii_lowercase();
    let is_encoded_body = has_base64 && is_base64(&line);
    is_mime(&line) || is_encoded_body
}

/// Returns where the text after the closing MIME boundary starts, if the user data has such text.
fn place_after_closing_boundary(data: &UserData) -> Option<Place> {
    let mut flaws = data.flaws.iter();
    flaws
        .find(|placed| placed.flaw == Flaw::TextAfterClose)?
        .at
        .clone()
}

/// Reports the part of one line of Windows user data that is outside the scripts. Known tags such
/// as `<powershell>` need no action, and other text gets a `NEEDS YOU` comment. `piece_lines` are
/// the lines that hold script text, which a tag may share.
fn report_text_outside_scripts(
    builder: &mut PresetBuilder,
    row: &MappedText,
    piece_lines: &HashSet<ReportLineId>,
) {
    let line = row.trim().to_ascii_lowercase();
    let outside = if is_on_any_of(row, piece_lines) {
        text_outside_powershell_tags(&line)
    } else {
        line
    };

    if outside.is_empty() {
        return;
    }

    let mut without_tags = outside.replace(' ', "");
    for tag in TAGS {
        without_tags = without_tags.replace(tag, "");
    }
    if without_tags.is_empty() {
        mark_as_framing(builder, row);
    } else {
        builder.leave_to_operator(
            &row.without_generated_text(),
            "these lines were left out, because they are outside the <powershell> block; add them to the preset's commands if they should run",
        );
    }
}

/// Returns the text of `line` before `<powershell>` and after `</powershell>`. For example,
/// `a<powershell>b` gives `a`, and a line with neither tag gives an empty string.
fn text_outside_powershell_tags(line: &str) -> String {
    let before = line
        .split_once("<powershell>")
        .map_or("", |(before, _)| before);
    let after = line
        .rsplit_once("</powershell>")
        .map_or("", |(_, after)| after);
    format!("{before}{after}")
}

/// Reports that a line is a MIME header, a boundary or a tag, which the export writes itself.
fn mark_as_framing(builder: &mut PresetBuilder, row: &MappedText) {
    builder.report.mark(
        row.places(),
        Disposition::Framing,
        "the preset does not hold MIME headers, boundaries or Windows tags, because nodesmith generates them",
    );
}

/// Says whether any part of `row` comes from one of these `lines` of the input file.
fn is_on_any_of(row: &MappedText, lines: &HashSet<ReportLineId>) -> bool {
    row.places().any(|at| lines.contains(&line_id(at)))
}

/// Says whether a line, which must be in lower case, is a MIME header or boundary.
fn is_mime(line: &str) -> bool {
    MIME_STARTS.iter().any(|start| line.starts_with(start))
}

/// Says whether a line has only the characters of base64.
fn is_base64(line: &str) -> bool {
    line.chars()
        .all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
}
