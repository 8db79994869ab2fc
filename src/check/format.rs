//! Whether the OS can read the user data at all.

use super::Review;
use crate::eks::{AmiMode, Os, USER_DATA_LIMIT};
use crate::finding::{Finding, Remedy, Rule, Term, message};
use crate::node::{Piece, PieceKind};
use crate::read::{self, UserDataForm};
use crate::syntax::multipart::Flaw;
use crate::syntax::{tree, unknown};

/// The bytes in which cloud-init looks for a MIME header: `convert_string` in its `user_data.py`.
const SNIFFED_BY_CLOUD_INIT: usize = 4096;

/// Returns whether it can.
pub fn review(review: &mut Review) -> bool {
    if !review.os.has_mode(review.mode) {
        let message = message![
            "EKS has no Ubuntu AMI of its own, so such a group is never ",
            AmiMode::Managed
        ];
        review.error(Rule::Unsupported, None, message, Remedy::StateCustomAmi);
    }
    let size = review.group.data.size();
    if size > USER_DATA_LIMIT {
        let message =
            format!("the user data is {size} bytes, and EC2 refuses more than {USER_DATA_LIMIT}");
        // What EKS merged in has been through EC2 already.
        review.findings.extend((!review.group.is_merged).then(|| {
            Finding::error(Rule::TooLarge, message)
                .help("fetch the largest pieces at boot, or bake them into the AMI")
        }));
    }
    match review.os {
        Os::Bottlerocket => bottlerocket(review),
        Os::Windows => windows(review),
        _ => linux(review),
    }
}

/// The first piece that is written for another OS.
fn foreign<'a>(review: &Review<'a>, native: &[PieceKind]) -> Option<&'a Piece> {
    let is_foreign = |piece: &&Piece| {
        !native.contains(&piece.kind)
            && !matches!(piece.kind, PieceKind::Opaque | PieceKind::Inert)
            && !piece.is_inner
    };
    review.group.data.pieces.iter().find(is_foreign)
}

fn wrong_format(review: &mut Review, piece: &Piece, reads: &str, outcome: &str) {
    let is_mime = review.group.data.form == UserDataForm::Mime;
    let (wrapper, at) = if is_mime && !review.os.has_cloud_init() {
        ("MIME with ", review.group.data.text.near(0))
    } else {
        ("", piece.at())
    };
    let message = format!(
        "{} reads {reads}, and this is {wrapper}{}, so {outcome}",
        review.os.name(),
        piece.kind.name()
    );
    let help = message!["write it for this OS, or convert it with ", Term::Migrate];
    review.error(Rule::WrongFormat, at, message, help);
}

fn bottlerocket(review: &mut Review) -> bool {
    let data = &review.group.data;
    let other = foreign(review, &[PieceKind::Settings]).or(data
        .pieces
        .first()
        .filter(|_| data.form == UserDataForm::Mime));
    if let Some(piece) = other {
        wrong_format(review, piece, "only TOML", "the boot stops");
        return false;
    }
    let Some(piece) = data
        .of_kind(PieceKind::Inert)
        .find(|piece| !unknown::is_in(&piece.text))
    else {
        return true;
    };
    match tree::from_toml(&piece.text) {
        Ok(_) => review.error(
            Rule::MissingWrapper,
            piece.at(),
            "this TOML has no `settings` table, so Bottlerocket stops the boot",
            "start each header with `settings.`",
        ),
        Err(fault) => review.error(
            Rule::WrongFormat,
            fault.at,
            format!(
                "Bottlerocket reads only TOML, and this is none ({}), so the boot stops",
                fault.cause
            ),
            "write settings under [settings.kubernetes]",
        ),
    }
    false
}

fn windows(review: &mut Review) -> bool {
    let data = &review.group.data;
    if let Some(piece) = foreign(review, &[PieceKind::PowerShell, PieceKind::Batch]).or(data
        .pieces
        .first()
        .filter(|_| data.form == UserDataForm::Mime))
    {
        wrong_format(review, piece, "a <powershell> block", "nothing runs");
        return false;
    }
    if let Some(piece) = data.of_kind(PieceKind::Inert).next() {
        let message = "without <powershell> tags the launch agent runs none of this";
        let help = "put it between <powershell> and </powershell>";
        review.error(Rule::MissingWrapper, piece.at(), message, help);
        return false;
    }
    if data.is_gzipped {
        let message = "the launch agent does not unpack gzip, so nothing runs";
        review.error(Rule::WrongFormat, None, message, "pass plain base64");
    }
    for (_, at) in data
        .flaws
        .iter()
        .filter(|(flaw, _)| *flaw == Flaw::NotClosed)
    {
        let message = "this <powershell> tag is never closed, so nothing runs";
        review.error(
            Rule::MissingWrapper,
            at.clone(),
            message,
            "end the script with </powershell>",
        );
    }
    let blocks: Vec<_> = data.of_kind(PieceKind::PowerShell).collect();
    if let Some(second) = blocks.get(1) {
        let message = "with two <powershell> blocks the launch agent of Server 2019 runs neither";
        review.warning(
            Rule::WrongFormat,
            second.at(),
            message,
            "merge them into one",
        );
    }
    let lower = data.text.to_ascii_lowercase();
    if data.form == UserDataForm::Tags
        && blocks.len() == 1
        && lower.matches("</powershell>").count() > 1
    {
        let at = lower
            .find("</powershell>")
            .and_then(|offset| data.text.near(offset));
        let message = "the launch agent ends the script at this first </powershell>, so what follows never runs";
        review.error(
            Rule::WrongFormat,
            at,
            message,
            "remove the tags inside the block",
        );
    }
    true
}

fn linux(review: &mut Review) -> bool {
    let (data, is_al2023) = (&review.group.data, review.os == Os::Al2023);
    let native = [
        PieceKind::Shell,
        PieceKind::Program,
        PieceKind::Boothook,
        PieceKind::CloudConfig,
        PieceKind::NodeConfig,
    ];
    if let Some(piece) = foreign(review, &native) {
        wrong_format(
            review,
            piece,
            "MIME, a script or cloud-config",
            "nothing runs",
        );
        return false;
    }
    if let Some(piece) = data
        .of_kind(PieceKind::NodeConfig)
        .find(|piece| !is_al2023 && !piece.is_inner)
    {
        wrong_format(
            review,
            piece,
            "scripts, and has no nodeadm",
            "none of its settings apply",
        );
    }
    let Some(piece) = data
        .pieces
        .first()
        .filter(|piece| data.form == UserDataForm::Bare && piece.kind != PieceKind::Opaque)
    else {
        return true;
    };
    if review.is_left_to_eks() {
        let message = format!(
            "EKS takes only MIME multipart for a managed group on its own AMI, and refuses {} alone",
            piece.kind.name()
        );
        let help = "wrap it in a MIME part, or set an AMI id if it bootstraps the node itself";
        review.error(Rule::MissingWrapper, piece.at(), message, help);
    } else if piece.kind == PieceKind::Inert && read::is_base64(&piece.text) {
        let message = "the user data is base64 twice over, which not every cloud-init decodes";
        review.warning(Rule::MissingWrapper, piece.at(), message, "encode it once");
        return false;
    } else if piece.kind == PieceKind::Inert {
        let message = "with no shebang on its first line cloud-init does not take this for a script, so none of it runs";
        review.error(
            Rule::MissingWrapper,
            piece.at(),
            message,
            "start it with #!/bin/bash",
        );
    } else if let Some(offset) = piece.text[..piece.text.floor_char_boundary(SNIFFED_BY_CLOUD_INIT)]
        .to_ascii_lowercase()
        .find("mime-version:")
    {
        let message = "cloud-init takes any user data with these words near its start for MIME, so the script may not run";
        let help = "put the script in a MIME part";
        review.warning(Rule::MimeStructure, piece.text.near(offset), message, help);
    }
    true
}
