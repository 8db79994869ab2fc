//! Checks whether the OS can read the user data at all.

use super::Review;
use crate::eks::{AmiMode, Os, USER_DATA_LIMIT};
use crate::finding::{Finding, Remedy, Rule, Term, message};
use crate::node::{Piece, PieceKind};
use crate::read::{self, UserDataForm};
use crate::syntax::multipart::{Flaw, PlacedFlaw};
use crate::syntax::{tree, unknown};

/// cloud-init looks for a MIME header in this many bytes: see `convert_string` in `user_data.py`.
const SNIFFED_BY_CLOUD_INIT: usize = 4096;

/// Reports an AMI mode that the OS does not have, and faults in the size and the format of the user
/// data. Returns whether the OS can read the user data, so that its contents are worth checking.
pub fn review(review: &mut Review) -> bool {
    // The only combination that does not exist is Ubuntu in the AMI mode `managed`.
    if !review.os.has_mode(review.mode) {
        let message = message![
            "EKS has no Ubuntu AMI of its own, so the AMI mode of an Ubuntu group cannot be ",
            AmiMode::Managed
        ];
        review.error(Rule::Unsupported, None, message, Remedy::StateCustomAmi);
    }

    let size = review.group.user_data.size();
    // User data that includes EKS's additions comes from a node, so EC2 has accepted its size.
    if size > USER_DATA_LIMIT && !review.group.has_eks_additions {
        let message = format!(
            "the user data is {size} bytes, and EC2 refuses more than {USER_DATA_LIMIT} bytes"
        );
        let help = "download the largest scripts and files at boot, or bake them into the AMI";
        review
            .findings
            .push(Finding::error(Rule::TooLarge, message).help(help));
    }

    match review.os {
        Os::Bottlerocket => check_bottlerocket_can_read(review),
        Os::Windows => check_written_for_windows(review),
        Os::Al2023 | Os::Al2 | Os::Ubuntu => check_cloud_init_can_read(review),
    }
}

/// Returns the first top-level script or document in the user data whose format is not in `native`,
/// the formats that the OS reads. Text in an unrecognised format is skipped.
fn first_foreign_piece<'a>(review: &Review<'a>, native: &[PieceKind]) -> Option<&'a Piece> {
    review.group.user_data.pieces.iter().find(|piece| {
        let has_a_known_format =
            !matches!(piece.kind, PieceKind::Opaque | PieceKind::IgnoredByNode);
        has_a_known_format && !piece.is_embedded && !native.contains(&piece.kind)
    })
}

/// Returns the first script or document that Bottlerocket or Windows cannot read. `native` lists
/// the formats that the OS reads. Neither OS reads MIME, so in MIME user data even a part in a
/// native format is unreadable.
fn first_foreign_piece_or_part<'a>(review: &Review<'a>, native: &[PieceKind]) -> Option<&'a Piece> {
    if let Some(piece) = first_foreign_piece(review, native) {
        return Some(piece);
    }

    let data = &review.group.user_data;
    if data.form == UserDataForm::Mime {
        data.pieces.first()
    } else {
        None
    }
}

/// Reports a script or document (`piece`) that the OS cannot read. `expected` names the formats
/// that the OS does read, and `outcome` says what happens to the node.
fn report_wrong_format(review: &mut Review, piece: &Piece, expected: &str, outcome: &str) {
    let data = &review.group.user_data;
    let is_unreadable_mime = data.form == UserDataForm::Mime && !review.os.has_cloud_init();
    let wrapper = if is_unreadable_mime {
        "MIME that holds "
    } else {
        ""
    };
    let at = if is_unreadable_mime {
        data.text.place_near(0)
    } else {
        piece.at()
    };

    let os = review.os.name();
    let kind = piece.kind.name();
    let message =
        format!("{os} reads {expected}, but this user data is {wrapper}{kind}, so {outcome}");
    let help = message![
        "rewrite the user data in the format that the nodes' OS reads, or convert it with ",
        Term::Migrate
    ];
    review.error(Rule::WrongFormat, at, message, help);
}

/// Reports user data that is not Bottlerocket's TOML. Returns whether Bottlerocket can read it.
fn check_bottlerocket_can_read(review: &mut Review) -> bool {
    if let Some(piece) = first_foreign_piece_or_part(review, &[PieceKind::BottlerocketSettings]) {
        report_wrong_format(review, piece, "only TOML", "the boot stops");
        return false;
    }

    // `IgnoredByNode` is text in no recognised format. If it has a variable, it may become valid
    // settings once that is filled in.
    let mut unrecognised = review.group.user_data.of_kind(PieceKind::IgnoredByNode);
    let Some(piece) = unrecognised.find(|piece| !unknown::has_placeholder(&piece.text)) else {
        return true;
    };

    match tree::from_toml(&piece.text) {
        Ok(_) => {
            let message = "this TOML has no `settings` table, so Bottlerocket stops the boot";
            let help = "start each table header with `settings.`, as in [settings.kubernetes]";
            review.error(Rule::MissingWrapper, piece.at(), message, help);
        }
        Err(fault) => {
            let message = format!(
                "Bottlerocket reads only TOML, but this user data is not valid TOML ({}), so the boot stops",
                fault.cause
            );
            let help = "write the user data as TOML, with settings under headers such as [settings.kubernetes]";
            review.error(Rule::WrongFormat, fault.at, message, help);
        }
    }
    false
}

/// Reports user data that Windows' launch agent would not run. Returns whether it is written for
/// Windows at all.
fn check_written_for_windows(review: &mut Review) -> bool {
    let data = &review.group.user_data;
    let native = [PieceKind::PowerShell, PieceKind::Batch];
    if let Some(piece) = first_foreign_piece_or_part(review, &native) {
        report_wrong_format(review, piece, "a <powershell> block", "nothing runs");
        return false;
    }
    // `IgnoredByNode` is text in no recognised format, which here means a script without tags.
    if let Some(piece) = data.of_kind(PieceKind::IgnoredByNode).next() {
        let message =
            "the user data has no <powershell> tags, so Windows' launch agent runs none of it";
        let help = "put the script between <powershell> and </powershell>";
        review.error(Rule::MissingWrapper, piece.at(), message, help);
        return false;
    }

    if data.is_gzipped {
        let message = "the user data is compressed with gzip, which Windows' launch agent does not unpack, so nothing runs";
        review.error(
            Rule::WrongFormat,
            None,
            message,
            "encode the user data as base64 without gzip",
        );
    }
    check_powershell_tags(review);
    true
}

/// Checks that there is only one `<powershell>` block, and that it is closed exactly once.
fn check_powershell_tags(review: &mut Review) {
    let data = &review.group.user_data;
    for PlacedFlaw { flaw, at } in &data.flaws {
        if *flaw == Flaw::NotClosed {
            let message = "this <powershell> tag is never closed, so nothing runs";
            let help = "end the script with </powershell>";
            review.error(Rule::MissingWrapper, at.clone(), message, help);
        }
    }

    let blocks: Vec<_> = data.of_kind(PieceKind::PowerShell).collect();
    if let Some(second) = blocks.get(1) {
        let message = "the user data has two <powershell> blocks, and the launch agent of Windows Server 2019 then runs neither";
        let help = "merge the blocks into one";
        review.warning(Rule::WrongFormat, second.at(), message, help);
    }

    let is_one_block = data.form == UserDataForm::WindowsTags && blocks.len() == 1;
    let lower_case = data.text.to_ascii_lowercase();
    if is_one_block && lower_case.matches("</powershell>").count() > 1 {
        let at = lower_case
            .find("</powershell>")
            .and_then(|offset| data.text.place_near(offset));
        let message = "Windows' launch agent ends the script at this first </powershell>, so what follows never runs";
        let help = "remove the inner <powershell> and </powershell> tags";
        review.error(Rule::WrongFormat, at, message, help);
    }
}

/// Reports user data that a Linux with cloud-init would not run. Returns whether its contents are
/// still worth checking.
fn check_cloud_init_can_read(review: &mut Review) -> bool {
    let native = [
        PieceKind::Shell,
        PieceKind::NonShellScript,
        PieceKind::Boothook,
        PieceKind::CloudConfig,
        PieceKind::NodeConfig,
    ];
    if let Some(piece) = first_foreign_piece(review, &native) {
        let expected = "MIME, a script or cloud-config";
        report_wrong_format(review, piece, expected, "nothing runs");
        return false;
    }

    report_node_config_without_nodeadm(review);
    report_boothooks_without_shebang(review);

    // `Bare` user data is a single script or document, with no MIME around it.
    let data = &review.group.user_data;
    if data.form == UserDataForm::Bare
        && let Some(piece) = data.pieces.first()
        && piece.kind != PieceKind::Opaque
    {
        return check_user_data_without_mime(review, piece);
    }
    true
}

/// Reports a NodeConfig in the user data of any OS but AL2023, which alone has nodeadm to read it.
/// A NodeConfig that a script writes to a file (`is_embedded`) is not reported.
fn report_node_config_without_nodeadm(review: &mut Review) {
    if review.os == Os::Al2023 {
        return;
    }

    let mut node_configs = review.group.user_data.of_kind(PieceKind::NodeConfig);
    if let Some(piece) = node_configs.find(|piece| !piece.is_embedded) {
        // The message starts with the OS, as in "AL2 reads scripts and has no nodeadm".
        let expected = "scripts and has no nodeadm";
        let outcome = "none of the NodeConfig's settings apply";
        report_wrong_format(review, piece, expected, outcome);
    }
}

/// Reports each boothook that AL2023 cannot execute. Its cloud-init runs the file directly, whereas
/// that of AL2 goes through a shell: see `handlers/boot_hook.py` in cloud-init 22.2.
fn report_boothooks_without_shebang(review: &mut Review) {
    if review.os != Os::Al2023 {
        return;
    }

    let data = &review.group.user_data;
    for piece in data.of_kind(PieceKind::Boothook) {
        let script = piece
            .text
            .trim_start()
            .trim_start_matches("#cloud-boothook");
        let first_line = script.trim_start().lines().next().unwrap_or_default();
        // An embedded boothook is cloud-config's `bootcmd`, which cloud-init gives to a shell. A
        // variable on the first line may expand to the shebang.
        if piece.is_embedded || first_line.starts_with("#!") || unknown::has_placeholder(first_line)
        {
            continue;
        }

        let message = "this boothook has no shebang, so cloud-init on AL2023 cannot execute it, and none of it runs";
        let help = "put #!/bin/bash before its first command";
        review.error(Rule::WrongFormat, piece.at(), message, help);
    }
}

/// Checks Linux user data that is a single script or document with no MIME wrapper. Returns whether
/// its contents are still worth checking, which they are unless they are base64 themselves.
fn check_user_data_without_mime(review: &mut Review, piece: &Piece) -> bool {
    let is_in_no_known_format = piece.kind == PieceKind::IgnoredByNode;

    if review.will_eks_add_its_bootstrap() {
        let message = format!(
            "a managed group with no AMI id needs MIME multipart user data, so EKS refuses {} that is not wrapped in MIME",
            piece.kind.name()
        );
        let help = "wrap the user data in a MIME part, or set an AMI id if the user data bootstraps the node itself";
        review.error(Rule::MissingWrapper, piece.at(), message, help);
    } else if is_in_no_known_format && read::is_base64(&piece.text) {
        let message = "the user data is base64-encoded twice, which some versions of cloud-init cannot decode";
        let help = "encode the user data only once";
        review.warning(Rule::MissingWrapper, piece.at(), message, help);
        return false;
    } else if is_in_no_known_format {
        let message = "the user data has no shebang on its first line, so cloud-init does not run it as a script";
        let help = "start the script with #!/bin/bash";
        review.error(Rule::MissingWrapper, piece.at(), message, help);
    } else if let Some(offset) = find_mime_header(&piece.text) {
        let message = "the text `MIME-Version:` appears near the start of this script, so cloud-init mistakes the script for a MIME document and may not run it";
        let help = "put the script in a MIME part";
        let at = piece.text.place_near(offset);
        review.warning(Rule::MimeStructure, at, message, help);
    }
    true
}

/// Returns the offset of a `MIME-Version:` that is near enough to the start for cloud-init to see.
fn find_mime_header(text: &str) -> Option<usize> {
    let sniffed = &text[..text.floor_char_boundary(SNIFFED_BY_CLOUD_INIT)];
    sniffed.to_ascii_lowercase().find("mime-version:")
}
