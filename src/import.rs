//! From a group that was read to a preset, and from one OS to another, with an account of every
//! line.

mod assignments;
mod draft;
mod idioms;
mod init;
mod jq;
mod migrate;
mod options;
mod own;
mod report;
mod scripts;
mod split;
#[cfg(test)]
mod tests;

pub use migrate::{migrate, migrate_preset};
pub use report::Report;

use anyhow::{Result, bail};

use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, Rule, Severity};
use crate::node::Kind;
use crate::preset::{self, Document, Key, Scope};
use crate::read::{Cell, Contents, Form, Group};
use crate::syntax::multipart::Flaw;
use crate::syntax::text;
use crate::syntax::tree::Tree;
use draft::Draft;
use report::Disposition;

/// Exports a preset: its text, and its findings. An import is judged by what it exports to.
pub type Render<'a> = &'a dyn Fn(&Document) -> (String, Vec<Finding>);

pub struct Imported {
    pub document: Document,
    /// What the operator should know, apart from the disposition of each line.
    pub findings: Vec<Finding>,
    pub report: Report,
}

/// The group of that name, or the only one.
pub fn choose<'a>(contents: &'a Contents, wanted: Option<&str>) -> Result<&'a Group> {
    let names = || contents.groups.iter().map(|group| group.name.as_str());
    let listed = text::join(names(), ", ");
    match (contents.groups.as_slice(), wanted) {
        ([], _) if let Some(fault) = contents.findings.first() => {
            bail!(
                "{}{}",
                fault.place().map(|at| format!("{at:?}: ")).unwrap_or_default(),
                fault.message
            )
        }
        ([], _) => bail!("it holds no EKS node group; name the file that declares one"),
        ([only], None) => Ok(only),
        (_, None) => bail!("it holds several groups: {listed}; choose one with --group NAME"),
        (groups, Some(wanted)) => match groups
            .iter()
            .find(|group| group.name == wanted || group.field(Key::GroupName).str() == wanted)
        {
            Some(group) => Ok(group),
            None => bail!("it holds no group named `{wanted}`; its groups are: {listed}"),
        },
    }
}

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

pub fn import(group: &Group, render: Render) -> Result<Imported> {
    Ok(finish(draft(group, render)?, Document::blank(), group.name.as_str()))
}

fn draft(group: &Group, render: Render) -> Result<Draft> {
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
    configs.for_each(|piece| options::data(&mut draft, piece));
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

/// Writes the draft into `document`. A value of the group that a preset cannot hold is left out.
fn finish(mut draft: Draft, mut document: Document, name: &str) -> Imported {
    if !name.is_empty() {
        document.origin.name =
            name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    }
    let (_, findings) = preset::lower(&draft.written(&document));
    for finding in findings.into_iter().rev().filter(Finding::is_error) {
        let path = finding.key().cloned().unwrap_or_default();
        let Some(key) = Key::holding(&path).filter(|key| draft.has_changed(*key)) else { continue };
        if key.scope() == Scope::Node {
            let at = draft.tree.toward(&path).at.clone();
            draft.findings.push(finding.at_most(Severity::Warning).there(at));
        } else {
            draft.set_aside(&path, &finding.message);
        }
    }
    let mut document = draft.written(&document);
    document.append_comment(&draft.comment());
    draft.findings.dedup();
    Imported { document, findings: draft.findings, report: draft.report }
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
