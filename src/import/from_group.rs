//! The draft of a group that was read from a file.

use anyhow::{Result, bail};

use super::draft::PresetBuilder;
use super::precedence;
use super::taken::Taken;
use super::{configs, framing, group_keys, init, options, our_export, scripts, tool_defaults};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{
    Finding, Remedy, Rule, Severity, command_line_only, message, one_of, safe_to_show,
};
use crate::node::{Piece, PieceKind};
use crate::preset::{Document, Key};
use crate::read::{Cell, NodeGroup};
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

/// The systems to choose from, where the group does not show its own. A call of `bootstrap.sh`
/// means AL2.
pub fn open_systems(group: &NodeGroup) -> Vec<Os> {
    let cells = group.cells();
    let systems: Vec<_> = Os::ALL
        .iter()
        .copied()
        .filter(|os| {
            cells
                .iter()
                .any(|cell| cell.0 == *os && cell.1 == cells[0].1)
        })
        .collect();
    if systems.len() < 2 || systems == [Os::Al2, Os::Ubuntu] {
        Vec::new()
    } else {
        systems
    }
}

pub fn draft(group: &NodeGroup, stays_in_its_file: bool) -> Result<PresetBuilder> {
    if let Some(unread) = &group.unread {
        bail!("{}; {}", safe_to_show(&unread.reason), unread.help);
    }
    let (open, cells) = (open_systems(group), group.cells());
    let (Some(&cell), true) = (cells.first(), open.is_empty()) else {
        bail!(
            "it does not show its OS, which may be {}; pass --os",
            text::join(open, " or ")
        );
    };
    let mut draft = start(group, cell);
    draft.stays_in_its_file = stays_in_its_file;
    tell_assumptions(&mut draft, group, &cells);

    framing::import(&mut draft, &group.data);
    for piece in group.data.pieces.iter().chain(&group.dropped) {
        draft.report.expect(piece.text.places());
        if let Some(why) = why_unreadable(piece) {
            draft.needs_you(&piece.text.typed(), &why);
        } else if !piece.is_inner && (piece.is_typed() || piece.is_from_eks) {
            configs::import(&mut draft, piece);
        }
    }
    group_fields(&mut draft, group);
    scripts::import(&mut draft, group);
    init::import(&mut draft, group);
    options::tidy(&mut draft, group);
    precedence::drop_replaced_config(&mut draft);
    precedence::keep_flags_that_repeat_the_group(&mut draft, group);

    // The file is the lowest layer of a preset that writes into it.
    let base = if stays_in_its_file {
        super::stated(group)
    } else {
        Document::blank()
    };
    our_export::restore_recipes(&mut draft, group, &base);
    tell_of_changed_inputs(&mut draft, group);
    our_export::verify(&mut draft, group, &base);
    let message = if draft.is_of_our_export {
        "if the user data differs by a byte, the first apply will replace the nodes"
    } else {
        "the preset renders other user data than this file, so the first apply will replace the nodes"
    };
    let command = if stays_in_its_file {
        "sync --check --diff"
    } else {
        "export --check"
    };
    let help = format!("compare first, with `nodesmith {command}`");
    draft
        .findings
        .push(Finding::note(Rule::Advice, message).help(help));
    Ok(draft)
}

pub fn start(group: &NodeGroup, cell: Cell) -> PresetBuilder {
    let mut draft = PresetBuilder::new(Tree::default(), cell);
    (draft.tool, draft.is_of_our_export) = (group.tool, group.is_our_export());
    draft.kubelet = Taken::of(group);
    draft.set(Key::Os, draft.os.id(), None);
    draft.set(Key::AmiMode, draft.mode.id(), None);
    if group.tool != Target::UserData {
        draft.set(Key::To, group.tool.id(), None);
    }
    draft
}

pub fn group_fields(draft: &mut PresetBuilder, group: &NodeGroup) {
    draft.is_at_the_group = true;
    options::fields(draft, group);
    draft.is_at_the_group = false;

    if draft.stays_in_its_file {
        let message = "the preset holds what makes the user data; the group's sizes, disks, AMI and other keys stay in this file";
        let help = "change them there, as you did before";
        draft.findings.push(
            Finding::note(Rule::Advice, message)
                .help(help)
                .at_place(group.at.clone()),
        );
        return;
    }
    group_keys::import(draft, group);
    tool_defaults::import(draft, group);
}

fn why_unreadable(piece: &Piece) -> Option<String> {
    match &piece.fault {
        Some(fault) => Some(format!("this cannot be read: {}", fault.cause)),
        None if piece.kind == PieceKind::Opaque && unknown::is_in(&piece.text) => Some(
            "this user data comes from a reference, which a preset cannot hold; if every use of the group gives it the same text, put that text in the preset".into(),
        ),
        None if piece.kind == PieceKind::Opaque => Some("nodesmith cannot see what this holds".into()),
        None => None,
    }
}

/// An input that the tool dropped or ran at the wrong time works differently in the preset.
fn tell_of_changed_inputs(draft: &mut PresetBuilder, group: &NodeGroup) {
    let help = "what the preset has of it takes effect from the first apply; add the rest yourself";
    for finding in &group.findings {
        if matches!(
            finding.rule,
            Rule::DroppedInput | Rule::WrongOrder | Rule::Unsupported
        ) {
            draft
                .findings
                .push(finding.clone().at_most(Severity::Warning).help(help));
        }
    }
}

fn tell_assumptions(draft: &mut PresetBuilder, group: &NodeGroup, cells: &[Cell]) {
    let (os, mode) = (draft.os, draft.mode);
    if let Some(premise) = &group.premise {
        let message = format!("the preset is this group only {premise}");
        let help = one_of![
            command_line_only("give the real values with --var-file or --var"),
            "compare the preset with the real values"
        ];
        draft
            .findings
            .push(Finding::warning(Rule::Undecided, message).help(help));
    }
    if cells.iter().any(|cell| cell.0 != os && cell.1 == mode) {
        assume(
            draft,
            &format!("the file does not show its OS; it is taken for {os}"),
            Remedy::StateOs,
        );
    }
    let why = if group.is_merged && group.tool.is_raw() {
        "it holds what EKS adds to a managed group"
    } else if cells.iter().all(|cell| cell.1 == mode) {
        return;
    } else if mode == AmiMode::Managed {
        "it leaves the bootstrap to EKS"
    } else {
        "it bootstraps the node itself"
    };
    let message =
        format!("the file does not show its AMI mode; it is taken for {mode}, since {why}");
    assume(draft, &message, Remedy::StateAmiMode);
}

fn assume(draft: &mut PresetBuilder, message: &str, remedy: Remedy) {
    let help = message!["if that is wrong, ", remedy];
    draft
        .findings
        .push(Finding::note(Rule::Undecided, message).help(help));
}
