//! Checks the structure of MIME, and what cloud-init makes of each part.

use super::Review;
use crate::eks::{AmiMode, Os, Target, nodeconfig};
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Piece, PieceKind};
use crate::read::UserDataForm;
use crate::syntax::multipart::{Flaw, PlacedFlaw};
use crate::syntax::source::Place;
use crate::syntax::{text, unknown};

/// Reports the faults of the MIME document and of its parts, on an OS that has cloud-init.
pub fn review(review: &mut Review) {
    if !review.os.has_cloud_init() {
        return;
    }
    let data = &review.group.user_data;

    check_structure(review);
    for piece in &data.pieces {
        // Generated parts are skipped, and so are scripts nested in another part, which have no
        // MIME headers of their own.
        if !piece.is_user_written() || piece.is_embedded {
            continue;
        }
        check_shebang(review, piece);
        if piece.mime_part.is_some() {
            check_content_type(review, piece);
            check_ascii(review, piece);
        }
    }
    check_order(review);

    if data.is_gzipped && review.will_eks_add_its_bootstrap() {
        let message = "EKS may refuse this gzip-compressed user data, because in a managed group it has to read the MIME parts to add its own";
        let help = "encode the user data as base64 without gzip";
        review.warning(Rule::MissingWrapper, None, message, help);
    }
}

/// Reports the flaws that the MIME parser found in the document's headers and boundaries.
fn check_structure(review: &mut Review) {
    let data = &review.group.user_data;
    for PlacedFlaw { flaw, at } in &data.flaws {
        if may_be_mended_by_a_template(&data.text, *flaw, at.as_ref()) {
            continue;
        }
        if let Some(finding) = structure_fault(review, *flaw) {
            review.add(finding, at.clone());
        }
    }
}

/// Says whether a MIME error at `at` may disappear once the user data's template is rendered. A
/// variable that fills a whole line could supply a missing header or boundary.
fn may_be_mended_by_a_template(user_data: &str, flaw: Flaw, at: Option<&Place>) -> bool {
    // Nothing that is filled in can undo a closing boundary.
    if flaw == Flaw::TextAfterClose {
        return false;
    }
    // Template syntax such as `${name}` or `{{ name }}` has a brace.
    let is_at_a_placeholder = at.is_some_and(|at| at.text().contains('{'));
    let mut lines = user_data.lines();
    is_at_a_placeholder && lines.any(|line| unknown::is_one_placeholder(line.trim()))
}

/// Returns the end of a message that says what malformed MIME causes when Karpenter or nodeadm
/// parses it. Returns `None` if only cloud-init parses it, which tolerates most errors.
fn outcome_with_a_strict_parser(review: &Review) -> Option<&'static str> {
    let group = review.group;
    let karpenter_merges_the_parts =
        group.tool == Target::Karpenter && group.user_data.form == UserDataForm::AssembledByTool;
    if karpenter_merges_the_parts {
        Some("Karpenter refuses the whole document and launches no node")
    } else if review.os == Os::Al2023 {
        Some("nodeadm refuses the whole document and the node never joins")
    } else {
        None
    }
}

/// Makes the finding for a flaw in the MIME structure, or returns `None` if it does no harm here.
fn structure_fault(review: &Review, flaw: Flaw) -> Option<Finding> {
    // This is `None` when only the lenient cloud-init parses the MIME, so an arm that uses
    // `strict_outcome?` then reports nothing.
    let strict_outcome = outcome_with_a_strict_parser(review);

    let finding = match flaw {
        Flaw::LeadingSpace => structure_error(
            "a blank line or a space comes before the MIME headers",
            strict_outcome.unwrap_or("cloud-init sees no parts"),
        )
        .help("remove the empty lines or spaces before the first header"),
        Flaw::NoVersion => missing_version_fault(review)?,
        Flaw::NoBoundary => structure_error(
            "the MIME boundary that the Content-Type header names is never used",
            "the user data has no parts",
        )
        .help("start each MIME part with a line of two hyphens and the boundary, as in --BOUNDARY"),
        Flaw::NoBlankLine => structure_error(
            "the MIME headers have no empty line before the first boundary",
            strict_outcome?,
        )
        .help("add a blank line above this one"),
        Flaw::NoBlankLineInPart => structure_error(
            "the empty line after the headers of this MIME part is missing",
            strict_outcome?,
        )
        .help("add a blank line above this one"),
        Flaw::BadParameter => structure_error(
            "a parameter of this Content-Type header is malformed",
            strict_outcome?,
        )
        .help("write each parameter as name=\"value\""),
        Flaw::NotClosed => {
            let help = "end the user data with the boundary between two pairs of hyphens, as in --BOUNDARY--";
            structure_error("the closing MIME boundary is missing", strict_outcome?).help(help)
        }
        Flaw::MistypedClosingBoundary => mistyped_closing_boundary_fault(strict_outcome),
        Flaw::TextAfterClose => structure_error(
            "this text comes after the closing MIME boundary",
            "it is skipped",
        )
        .help("remove the trailing `--` from every MIME boundary line except the last"),
        Flaw::WrongBoundary => structure_error(
            "this line does not match the MIME boundary that the Content-Type header names",
            "no part starts here",
        )
        .help("copy the boundary exactly from the Content-Type header, with two hyphens before it and no indent"),
    };
    Some(finding)
}

/// Makes the error for a missing `MIME-Version` header, or returns `None` if it does no harm here.
/// cloud-init needs the header to find the scripts, so user data without scripts can omit it. So
/// can a managed group, because EKS rewrites its MIME document.
fn missing_version_fault(review: &Review) -> Option<Finding> {
    let data = &review.group.user_data;
    let has_scripts = data.form == UserDataForm::Mime && !data.scripts().is_empty();
    if !has_scripts || review.mode == AmiMode::Managed {
        return None;
    }

    let finding = structure_error(
        "the header MIME-Version is missing",
        "cloud-init runs no script",
    );
    Some(finding.help("start the user data with `MIME-Version: 1.0`"))
}

/// Makes the finding for a line that is almost the closing MIME boundary. `strict_outcome` says
/// what Karpenter or nodeadm does with such a document, and is `None` if only cloud-init parses it.
fn mistyped_closing_boundary_fault(strict_outcome: Option<&str>) -> Finding {
    let cause = "this line resembles the closing MIME boundary, but does not match it exactly";
    let lenient_outcome = "the line becomes the last line of the MIME part above it, and fails there if that part is a script";
    let help = "write the closing MIME boundary as in --BOUNDARY--, alone on its line, with no indent and nothing after it";

    let finding = match strict_outcome {
        Some(outcome) => structure_error(cause, outcome),
        None => structure_error(cause, lenient_outcome).at_most(Severity::Warning),
    };
    finding.help(help)
}

fn structure_error(cause: &str, outcome: &str) -> Finding {
    Finding::error(Rule::MimeStructure, format!("{cause}, so {outcome}"))
}

/// Reports a script that does not start with `#!`. AL2 is exempt: its cloud-init passes scripts to
/// a shell, while the other systems execute them directly.
fn check_shebang(review: &mut Review, piece: &Piece) {
    let is_executed =
        review.os != Os::Al2 && matches!(piece.kind, PieceKind::Shell | PieceKind::NonShellScript);
    if !is_executed || piece.text.starts_with("#!") || piece.text.trim().is_empty() {
        return;
    }
    // A value that is filled in at the very start may bring the shebang.
    let first_unknown = unknown::placeholders_in(&piece.text).next();
    if first_unknown.is_some_and(|unknown| unknown.span.start == 0) {
        return;
    }

    let cause;
    let help;
    if piece.text.trim_start().starts_with("#!") {
        cause = "a blank line or a space comes before the shebang";
        help = "remove the empty lines or spaces before #!";
    } else if piece.text.trim_start().starts_with("# !/") {
        cause = "a space between # and ! turns the shebang into a comment";
        help = "remove the space";
    } else {
        cause = "this script has no shebang";
        help = "start the script with #!/bin/bash";
    }
    let message = format!("{cause}, so the script fails with an exec format error");
    review.error(Rule::MissingWrapper, piece.at(), message, help);
}

/// Reports a MIME part that the node ignores or misreads because of its Content-Type.
fn check_content_type(review: &mut Review, piece: &Piece) {
    let Some(part) = &piece.mime_part else { return };

    // `IgnoredByNode` means that nothing on the node acts on the part. That is no fault in an empty
    // part, or in one that only holds other parts.
    let is_ignored = piece.kind == PieceKind::IgnoredByNode
        && !piece.text.trim().is_empty()
        && !part.content_type.contains("multipart");
    if is_ignored {
        let finding = ignored_part_fault(&part.content_type, &piece.text);
        review.add(finding, part.at.clone().or(piece.at()));
    }

    if piece.kind == PieceKind::Shell && PieceKind::of_text(&piece.text) == PieceKind::NodeConfig {
        let message = "this NodeConfig is labelled as a script by its MIME content type, so nodeadm never reads it";
        let help = "set the part's content type to application/node.eks.aws";
        review.error(Rule::DroppedInput, piece.at(), message, help);
    }
}

/// Builds the error for a MIME part that neither cloud-init nor nodeadm processes, with the reason
/// and the fix.
fn ignored_part_fault(content_type: &str, body: &str) -> Finding {
    let first_line = body.trim_start().lines().next().unwrap_or_default();
    let has_headers_in_its_body =
        content_type.is_empty() && first_line.to_lowercase().starts_with("content-");
    if has_headers_in_its_body {
        let message = "a blank line ends the MIME headers before Content-Type, so what follows has no type and is dropped";
        let help = "remove the blank line above the Content-Type header";
        return Finding::error(Rule::DroppedInput, message).help(help);
    }

    // MIME gives a default type to a part that names none.
    let content_type = if content_type.is_empty() {
        "text/plain"
    } else {
        content_type
    };
    let (cause, help) = why_the_type_is_ignored(content_type, body);
    let message = format!("{cause}, so the part is dropped");
    Finding::error(Rule::DroppedInput, message).help(help)
}

/// Returns the cause and the advice for a MIME part that the node ignores, from the part's
/// `content_type` and `body`.
fn why_the_type_is_ignored(content_type: &str, body: &str) -> (String, &'static str) {
    if content_type == nodeconfig::CONTENT_TYPE {
        // A part of the right type is ignored only where it is nested.
        (
            "nodeadm does not read a MIME document that is nested in another".to_owned(),
            "move the NodeConfig part to the outer MIME document",
        )
    } else if PieceKind::of_text(body) == PieceKind::NodeConfig {
        (
            format!("nodeadm does not read a NodeConfig from a MIME part of type {content_type}"),
            "set the part's content type to application/node.eks.aws",
        )
    } else {
        (
            format!("cloud-init does not run this MIME part of type {content_type}"),
            "set the part's content type to text/x-shellscript, and start the script with #!/bin/bash",
        )
    }
}

/// Reports a non-ASCII character in a MIME part that is not base64-encoded. A character up to
/// U+00FF makes cloud-init drop the script, which is an error. cloud-init turns a higher one into
/// text such as `\u2014`, which gets a warning unless it is in a comment line.
fn check_ascii(review: &mut Review, piece: &Piece) {
    let is_encoded = piece.mime_part.as_ref().is_some_and(|part| part.is_base64);
    // cloud-init runs neither a NodeConfig, which nodeadm reads, nor text in no known format
    // (`IgnoredByNode`).
    if is_encoded || matches!(piece.kind, PieceKind::NodeConfig | PieceKind::IgnoredByNode) {
        return;
    }

    let mut non_ascii = piece.text.char_indices().filter(|(_, c)| !c.is_ascii());
    let help = "use only ASCII in the MIME part, or base64-encode the part and give it the header `Content-Transfer-Encoding: base64`";

    if let Some((offset, character)) = non_ascii.clone().find(|(_, c)| *c <= '\u{ff}') {
        let message = format!(
            "the non-ASCII character {} in a MIME part makes cloud-init drop the whole script",
            text::describe_character(character)
        );
        review.error(Rule::NonAscii, piece.text.place_near(offset), message, help);
        return;
    }

    let outside_comments =
        non_ascii.find(|(offset, _)| !is_in_a_comment_line(&piece.text, *offset));
    if let Some((offset, character)) = outside_comments {
        let message = format!(
            "cloud-init turns the non-ASCII character {} in a MIME part into the text \\u{:04x}",
            text::describe_character(character),
            u32::from(character)
        );
        review.warning(Rule::NonAscii, piece.text.place_near(offset), message, help);
    }
}

/// Says whether the byte at `offset` is on a line that starts with `#`.
fn is_in_a_comment_line(script: &str, offset: usize) -> bool {
    let line_so_far = script[..offset].rsplit('\n').next().unwrap_or_default();
    line_so_far.trim_start().starts_with('#')
}

/// Reports scripts that do not run in the order in which they are written, since cloud-init runs
/// them in the order of their file names.
fn check_order(review: &mut Review) {
    let pieces = &review.group.user_data.pieces;
    let scripts: Vec<_> = pieces
        .iter()
        .filter(|piece| is_run_by_file_name(piece))
        .collect();

    for (index, script) in scripts.iter().enumerate() {
        if let Some(finding) = order_fault(review, script, &scripts[index + 1..]) {
            let part_place = script.mime_part.as_ref().and_then(|part| part.at.clone());
            review.add(finding, part_place.or(script.at()));
        }
    }
}

/// Says whether this part of the user data is a first-boot script that the user wrote, as a MIME
/// part or as `runcmd`. cloud-init runs those in the order of their file names.
fn is_run_by_file_name(piece: &Piece) -> bool {
    // A MIME part that a tool generated has no position in the user's file.
    let is_a_user_written_part = piece
        .mime_part
        .as_ref()
        .is_some_and(|part| part.at.is_some());
    piece.is_script() && !piece.is_every_boot() && (is_a_user_written_part || piece.is_runcmd())
}

/// Reports a script part that cloud-init overwrites or runs out of order because of its file name.
/// `later_scripts` are the parts below it in the user data.
fn order_fault(review: &Review, script: &Piece, later_scripts: &[&Piece]) -> Option<Finding> {
    // A script's `label` is its file name.
    let name = &script.label;

    // An embedded script is cloud-config's `runcmd`. It is not a MIME part, so no part replaces it.
    if !script.is_embedded && later_scripts.iter().any(|later| later.label == *name) {
        let message =
            format!("a later MIME part also has the file name {name}, so it replaces this part");
        let help = "give each part a different file name, or remove the file names";
        return Some(Finding::error(Rule::DroppedInput, message).help(help));
    }

    // A `runcmd` that runs too late has a check of its own, `late_runcmd`.
    if !script.is_runcmd()
        && let Some(overtaker) = later_scripts.iter().find(|later| later.label < *name)
    {
        let message = format!(
            "cloud-init runs scripts in the order of their file names, so {name} runs after {}, which is written below it",
            overtaker.label
        );
        let help =
            "rename the parts so that they sort in the order written, or remove the file names";
        return Some(Finding::warning(Rule::WrongOrder, message).help(help));
    }
    note_if_after_eks_bootstrap(review, name)
}

/// Returns a note if a script with the file `name` may run after the bootstrap script that EKS adds
/// on AL2. That script has no file name, so cloud-init calls it `part-` and a number.
fn note_if_after_eks_bootstrap(review: &Review, name: &str) -> Option<Finding> {
    let eks_adds_a_script = review.os == Os::Al2 && review.will_eks_add_its_bootstrap();
    let sorts_after_unnamed_parts = name > "part-999";
    if !eks_adds_a_script || !sorts_after_unnamed_parts {
        return None;
    }

    let message = format!(
        "cloud-init runs scripts in the order of their file names, so {name} may run after the bootstrap script that EKS adds"
    );
    let help =
        "to run before the bootstrap, put the commands in a script part that has no file name";
    Some(Finding::note(Rule::WrongOrder, message).help(help))
}
