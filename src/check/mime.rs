//! The structure of MIME, and what cloud-init makes of each part.

use super::Review;
use crate::eks::{AmiMode, Os, Target, nodeconfig};
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind};
use crate::read::UserDataForm;
use crate::syntax::multipart::Flaw;
use crate::syntax::{text, unknown};

pub fn review(review: &mut Review) {
    let data = &review.group.data;
    if !review.os.has_cloud_init() {
        return;
    }
    for (flaw, at) in &data.flaws {
        // An unknown of whole lines may hold the very thing that is missing.
        let is_hidden = *flaw != Flaw::TextAfterClose
            && data.text.lines().any(|line| unknown::is_whole(line.trim()))
            && at.as_ref().is_some_and(|at| at.text().contains('{'));
        if let Some(finding) = structure(review, *flaw).filter(|_| !is_hidden) {
            review.add(finding, at.clone());
        }
    }
    for piece in data
        .pieces
        .iter()
        .filter(|piece| piece.is_typed() && !piece.is_inner)
    {
        shebang(review, piece);
        if piece.part.is_some() {
            content_type(review, piece);
            outside_ascii(review, piece);
        }
    }
    order(review);
    if data.is_gzipped && review.is_left_to_eks() {
        let message = "EKS has to read the MIME of a managed group, and may refuse it in gzip";
        review.warning(Rule::MissingWrapper, None, message, "pass plain base64");
    }
}

fn structure(review: &Review, flaw: Flaw) -> Option<Finding> {
    let strict = match review.os {
        _ if review.group.tool == Target::Karpenter
            && review.group.data.form == UserDataForm::Assembled =>
        {
            Some("Karpenter refuses the whole document and launches no node")
        }
        Os::Al2023 => Some("nodeadm refuses the whole document and the node never joins"),
        _ => None,
    };
    let has_scripts =
        review.group.data.form == UserDataForm::Mime && !review.group.data.scripts().is_empty();
    let (cause, outcome, help) = match flaw {
        Flaw::LeadingSpace => (
            "the MIME headers do not start at the first byte",
            strict.unwrap_or("cloud-init sees no parts"),
            "remove the empty lines or spaces before them",
        ),
        Flaw::NoVersion if has_scripts && review.mode != AmiMode::Managed => (
            "the header MIME-Version is missing",
            "cloud-init runs no script",
            "start with MIME-Version: 1.0",
        ),
        Flaw::NoVersion => return None,
        Flaw::NoBoundary => (
            "no line opens a part with the boundary that the Content-Type header names",
            "there are no parts",
            "start each part with two hyphens and that boundary",
        ),
        Flaw::NoBlankLine => (
            "no empty line ends the headers before the first boundary",
            strict?,
            "add a blank line above this one",
        ),
        Flaw::NoBlankLineInPart => (
            "no empty line ends the headers of this part",
            strict?,
            "add a blank line above this one",
        ),
        Flaw::BadParameter => (
            "a parameter of this Content-Type header is malformed",
            strict?,
            "write name=\"value\"",
        ),
        Flaw::NotClosed => (
            "the closing boundary is missing",
            strict?,
            "end with the boundary between two pairs of hyphens",
        ),
        Flaw::TextAfterClose => (
            "this stands after the closing boundary",
            "it is skipped",
            "take the two final hyphens off every boundary but the last",
        ),
        Flaw::WrongBoundary => (
            "this is not the boundary that the Content-Type header names",
            "no part starts here",
            "copy the boundary exactly, with two hyphens before it and no indent",
        ),
    };
    Some(Finding::error(Rule::MimeStructure, format!("{cause}, so {outcome}")).help(help))
}

/// AL2's cloud-init hands a script to a shell, and the others execute it.
fn shebang(review: &mut Review, piece: &Piece) {
    if review.os == Os::Al2
        || !matches!(piece.kind, PieceKind::Shell | PieceKind::Program)
        || piece.text.starts_with("#!")
        || piece.text.trim().is_empty()
    {
        return;
    }
    if unknown::all(&piece.text)
        .next()
        .is_some_and(|first| first.span.start == 0)
    {
        return;
    }
    let (cause, help) = match piece.text.trim_start().starts_with("#!") {
        true => (
            "the shebang is not the very first thing in this script",
            "remove the empty lines or spaces before #!",
        ),
        false => ("this script has no shebang", "start it with #!/bin/bash"),
    };
    let message = format!("{cause}, so it fails with an exec format error");
    review.error(Rule::MissingWrapper, piece.at(), message, help);
}

fn content_type(review: &mut Review, piece: &Piece) {
    let Some(part) = &piece.part else { return };
    if piece.kind == PieceKind::Inert
        && !piece.text.trim().is_empty()
        && !part.content_type.contains("multipart")
    {
        let given = if part.content_type.is_empty() {
            "text/plain"
        } else {
            &part.content_type
        };
        let (cause, help) = match PieceKind::of_text(&piece.text) {
            _ if given == nodeconfig::CONTENT_TYPE => (
                "nodeadm does not look inside a nested multipart".to_owned(),
                "move the part to the outer document",
            ),
            PieceKind::NodeConfig => (
                format!("nodeadm reads no part of type {given}"),
                "set its content type to application/node.eks.aws",
            ),
            _ => (
                format!("cloud-init does nothing with this part of type {given}"),
                "set its content type to text/x-shellscript, and start it with #!/bin/bash",
            ),
        };
        let message = format!("{cause}, so it is dropped");
        review.error(
            Rule::DroppedInput,
            part.at.clone().or(piece.at()),
            message,
            help,
        );
    }
    if piece.kind == PieceKind::Shell && PieceKind::of_text(&piece.text) == PieceKind::NodeConfig {
        let message = "this NodeConfig is labelled a script, so nodeadm never reads it";
        let help = "set its content type to application/node.eks.aws";
        review.error(Rule::DroppedInput, piece.at(), message, help);
    }
}

fn outside_ascii(review: &mut Review, piece: &Piece) {
    let is_encoded = piece.part.as_ref().is_some_and(|part| part.is_base64);
    if is_encoded || matches!(piece.kind, PieceKind::NodeConfig | PieceKind::Inert) {
        return;
    }
    let is_comment = |offset: usize| {
        piece.text[..offset]
            .rsplit('\n')
            .next()
            .is_some_and(|line| line.trim_start().starts_with('#'))
    };
    let mut others = piece.text.char_indices().filter(|(_, c)| !c.is_ascii());
    let help = "use ASCII, or give the part `Content-Transfer-Encoding: base64`";
    if let Some((offset, character)) = others.clone().find(|(_, c)| *c <= '\u{ff}') {
        let message = format!(
            "the non-ASCII character {} in a MIME part makes cloud-init drop the whole script",
            text::describe(character)
        );
        review.error(Rule::NonAscii, piece.text.near(offset), message, help);
    } else if let Some((offset, character)) = others.find(|(offset, _)| !is_comment(*offset)) {
        let message = format!(
            "cloud-init turns the non-ASCII character {} in a MIME part into the text \\u{:04x}",
            text::describe(character),
            u32::from(character)
        );
        review.warning(Rule::NonAscii, piece.text.near(offset), message, help);
    }
}

/// cloud-init runs scripts in the order of their file names.
fn order(review: &mut Review) {
    let data = &review.group.data;
    let is_sorted = |piece: &&Piece| {
        piece.is_script()
            && !piece.is_every_boot()
            && (piece.part.as_ref().is_some_and(|part| part.at.is_some()) || piece.is_runcmd())
    };
    let written: Vec<_> = data.pieces.iter().filter(is_sorted).collect();
    for (position, piece) in written.iter().enumerate() {
        let at = piece
            .part
            .as_ref()
            .and_then(|part| part.at.clone())
            .or(piece.at());
        let mut later = written[position + 1..].iter();
        if later
            .clone()
            .any(|later| later.label == piece.label && !piece.is_inner)
        {
            let message = format!(
                "a later part has the file name {} too, and replaces this one",
                piece.label
            );
            let help = "give each part a name of its own, or none";
            review.error(Rule::DroppedInput, at, message, help);
        } else if let Some(first) =
            later.find(|later| later.label < piece.label && !piece.is_runcmd())
        {
            let message = format!(
                "cloud-init runs scripts in the order of their file names, so {} runs after {}, which is written below it",
                piece.label, first.label
            );
            let help = "name the parts so that they sort as written, or name none";
            review.warning(Rule::WrongOrder, at, message, help);
        } else if review.os == Os::Al2
            && review.is_left_to_eks()
            && piece.label.as_str() > "part-999"
        {
            let message = format!(
                "{} sorts after EKS's own part, so it may run after the bootstrap",
                piece.label
            );
            let help = "to run before it, use a script part with no file name";
            review.add(Finding::note(Rule::WrongOrder, message).help(help), at);
        }
    }
}
