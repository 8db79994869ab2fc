//! The draft of a group that was read from a file.

use anyhow::{Result, bail};

use super::draft::{Draft, Render};
use super::report::Disposition;
use super::{configs, init, options, own, scripts};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, Rule, Severity};
use crate::node::Kind;
use crate::preset::Key;
use crate::read::{Cell, Form, Group};
use crate::syntax::multipart::Flaw;
use crate::syntax::text;
use crate::syntax::tree::Tree;

/// The systems to choose from, where the group does not show its own. A call of `bootstrap.sh`
/// means AL2.
pub fn open_systems(group: &Group) -> Vec<Os> {
    let cells = group.cells();
    let systems: Vec<_> = Os::ALL
        .iter()
        .copied()
        .filter(|os| cells.iter().any(|cell| cell.0 == *os && cell.1 == cells[0].1))
        .collect();
    if systems.len() < 2 || systems == [Os::Al2, Os::Ubuntu] { Vec::new() } else { systems }
}

pub fn draft(group: &Group, render: Render) -> Result<Draft> {
    let (open, cells) = (open_systems(group), group.cells());
    let (Some(&cell), true) = (cells.first(), open.is_empty()) else {
        bail!("it does not show its OS, which may be {}; pass --os", text::join(open, " or "));
    };
    let mut draft = Draft::of_group(group, cell);
    assume(&mut draft, &cells);
    let configs = group
        .data
        .pieces
        .iter()
        .chain(&group.dropped)
        .filter(|piece| !piece.is_inner && (piece.is_typed() || piece.is_from_eks));
    configs.for_each(|piece| configs::import(&mut draft, piece));
    options::fields(&mut draft, group);
    scripts::import(&mut draft, group);
    init::import(&mut draft, group);
    options::tidy(&mut draft, group);

    let is_news = |finding: &&Finding| {
        matches!(finding.rule, Rule::DroppedInput | Rule::WrongOrder | Rule::Unsupported)
    };
    let help = "see where the preset has it: that takes effect from the first apply";
    draft.findings.extend(
        group
            .findings
            .iter()
            .filter(is_news)
            .map(|finding| finding.clone().at_most(Severity::Warning).help(help)),
    );
    if !group.other_keys.is_empty() {
        let message = format!(
            "these keys of the group are not in the preset: {}",
            text::join(&group.other_keys, ", ")
        );
        let help = "to keep them, export with --fragment into the group that you have";
        draft
            .findings
            .push(Finding::note(Rule::Advice, message).help(help).there(group.at.clone()));
    }
    if group.data.pieces.iter().any(own::is_ours) {
        own::verify(&mut draft, group, render);
    }
    let message = "the preset renders other user data than this file, so the first apply will replace the nodes";
    let message = if group.is_our_export() {
        "if the user data differs by a byte, the first apply will replace the nodes"
    } else {
        message
    };
    draft.findings.push(
        Finding::note(Rule::Advice, message).help("compare first, with `nodesmith export --check`"),
    );
    Ok(draft)
}

/// Says what was taken for granted.
fn assume(draft: &mut Draft, cells: &[Cell]) {
    let (os, mode) = (draft.os, draft.mode);
    let why = if mode == AmiMode::Managed {
        "it leaves the bootstrap to EKS"
    } else {
        "it bootstraps the node itself"
    };
    let assumed = [
        (
            cells.iter().any(|cell| cell.0 != os && cell.1 == mode),
            format!("the file does not show its OS; it is taken for {os}"),
            "--os",
        ),
        (
            cells.iter().any(|cell| cell.1 != mode),
            format!("the file does not show its AMI mode; it is taken for {mode}, since {why}"),
            "--ami-mode",
        ),
    ];
    for (_, message, flag) in assumed.into_iter().filter(|(is_open, ..)| *is_open) {
        let help = format!("if that is wrong, pass {flag} or change it in the preset");
        draft.findings.push(Finding::note(Rule::Undecided, message).help(help));
    }
}

impl Draft {
    fn of_group(group: &Group, (os, mode): Cell) -> Self {
        let mut draft = Self::new(Tree::default(), (os, mode));
        draft.tool = group.tool;
        draft.set(Key::Os, os.id(), None);
        draft.set(Key::AmiMode, mode.id(), None);
        if group.tool != Target::UserData {
            draft.set(Key::To, group.tool.id(), None);
        }
        if matches!(group.data.form, Form::Mime | Form::Tags) {
            let why = "the export writes its own MIME and tags";
            draft.report.mark(group.data.text.places(), Disposition::Framing, why);
        }
        for piece in group.data.pieces.iter().chain(&group.dropped) {
            let lines =
                piece.text.places().cloned().chain(piece.documents.iter().flat_map(Tree::places));
            draft.report.mark(lines.collect::<Vec<_>>().iter(), Disposition::Carried, "");
            if piece.is_from_eks {
                draft.report.mark(
                    piece.text.places(),
                    Disposition::Rewritten,
                    "EKS adds this part itself",
                );
            } else if piece.kind == Kind::Opaque || piece.fault.is_some() {
                let why = piece
                    .fault
                    .as_ref()
                    .map_or("nodesmith cannot see what this holds".to_owned(), |fault| {
                        format!("this does not parse: {}", fault.cause)
                    });
                draft.needs_you(&piece.text.typed(), &why);
            }
        }
        let skipped = group.data.flaws.iter().filter(|(flaw, _)| *flaw == Flaw::TextAfterClose);
        for at in skipped.filter_map(|(_, at)| at.as_ref()) {
            let rest =
                group.data.text.rows().skip_while(|row| row.at(0).as_ref() != Some(at)).collect();
            draft.needs_you(&rest, "this stood after the closing boundary, and never ran");
        }
        draft
    }
}
