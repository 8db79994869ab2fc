//! Writes the pane about the selected row: its findings, its boot order and its diff.

use super::{HomeRow, HomeScreen, Section};
use crate::boot::{Actor, Step};
use crate::export;
use crate::finding::Severity;
use crate::preset::{self, locate::LocatedFinding};
use crate::read::Completeness;
use crate::repository::{InventoryRow, RowKind, SyncStatus};
use crate::syntax::{secrets, text};
use crate::tui::action::Action;
use crate::tui::dialog::MenuCommand;
use crate::tui::keys::KeyMapInMode;
use crate::tui::page::{self, PageLine, effect_name, effect_role};
use crate::tui::theme::StyleRole;

/// The pane shows one part first, and the others after it as far as there is room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DetailPart {
    #[default]
    Findings,
    BootOrder,
    Diff,
}

impl DetailPart {
    pub const ALL: [Self; 3] = [Self::Findings, Self::BootOrder, Self::Diff];

    /// Returns the part that comes `offset` places later. The first part follows the last.
    pub fn after(self, offset: usize) -> Self {
        Self::ALL[(self as usize + offset) % Self::ALL.len()]
    }

    /// Returns the part before this one. The last part comes before the first.
    pub fn previous(self) -> Self {
        self.after(Self::ALL.len() - 1)
    }

    /// Returns the heading of this part of the details pane for a row of `kind`. A base preset
    /// boots no node, so in place of a boot order it lists the groups that extend it.
    pub fn title(self, kind: RowKind) -> &'static str {
        match self {
            Self::Findings => "Findings",
            Self::BootOrder if kind == RowKind::Base => "Groups built on it",
            Self::BootOrder => "Boot order",
            Self::Diff => "Diff",
        }
    }
}

/// Returns the details pane's lines for `row`: its findings, boot order and diff, starting with the
/// part whose tab is selected. That part needs no heading, because the tab names it.
pub fn lines(home: &HomeScreen, row: &HomeRow, keys: KeyMapInMode) -> Vec<PageLine> {
    let Some(found) = &row.inventory_row else {
        return introduction(row, keys);
    };

    let mut lines = Vec::new();
    for offset in 0..DetailPart::ALL.len() {
        let part = home.selected_detail_tab.after(offset);
        let lines_of_part = match part {
            DetailPart::Findings => findings(home, row, found, keys),
            DetailPart::BootOrder if found.kind == RowKind::Base => groups_built_on(home, found),
            DetailPart::BootOrder => boot_order(found),
            DetailPart::Diff => diff(home, row, found, keys),
        };
        if offset > 0 {
            lines.extend([PageLine::Blank, PageLine::heading(part.title(found.kind))]);
        }
        lines.extend(lines_of_part);
    }
    lines
}

/// Returns the text and the colour of a row's APPLYING column, which says what syncing its preset
/// would do to the nodes, such as "rolls the nodes". The text is "…" until the preset has been
/// compared with its file, and empty if there is nothing to compare.
pub fn applying_column(home: &HomeScreen, row: &HomeRow) -> (&'static str, StyleRole) {
    let found = match &row.inventory_row {
        Some(found) if found.kind == RowKind::Preset => found,
        _ => return ("", StyleRole::Muted),
    };
    let Some(standing) = home.sync_status_of(row) else {
        let awaits_comparison = home.sync_statuses.is_none() && found.document.is_some();
        return (if awaits_comparison { "…" } else { "" }, StyleRole::Muted);
    };

    let effect = standing.verdict.effect;
    match standing.status {
        SyncStatus::Refused => ("cannot be written", StyleRole::Error),
        SyncStatus::LosesText => ("would lose lines", StyleRole::Error),
        SyncStatus::UpToDate | SyncStatus::OutOfDate => (effect_name(effect), effect_role(effect)),
    }
}

/// Returns the details pane's lines for a row that has no check results, such as a draft or a
/// built-in preset: what the row is for, and then the preset's text.
fn introduction(row: &HomeRow, keys: KeyMapInMode) -> Vec<PageLine> {
    let enter = keys.key_for(Action::Choose);
    let sentence = match (&row.command, row.section) {
        (MenuCommand::NewPreset, _) => return welcome(keys),
        (MenuCommand::ReturnToWizard, _) => format!("Press {enter} to go back to this preset in the wizard."),
        (_, Section::Start) => "Open a preset or a node's log, or import user data or an eksctl, Terraform, CloudFormation or Karpenter file. You can also paste the text of any of these here.".to_owned(),
        (_, Section::Drafts) => format!(
            "This draft holds unsaved work on {}. Press {enter} to resume it, or {} to delete it.",
            row.place,
            keys.key_for(Action::Clear)
        ),
        // For a built-in preset, `place` holds its description.
        (_, Section::BuiltIn) => format!("{}. Press {enter} to start a new node group from this preset.", row.place),
        _ => "This preset has not been checked.".to_owned(),
    };

    let mut lines = vec![
        PageLine::wrapped_text(sentence, StyleRole::Base),
        PageLine::Blank,
    ];
    lines.extend(page::code_lines(&row.preset_text));
    lines
}

/// Returns the details pane's lines for the "New node group" row: what nodesmith does, and the main
/// keys.
fn welcome(keys: KeyMapInMode) -> Vec<PageLine> {
    let promise = "Your commands run on the node in the order shown. If a command cannot run, nodesmith tells you why.";
    let mut lines = vec![
        PageLine::wrapped_text(
            "Build the user data of Amazon EKS worker nodes.",
            StyleRole::Title,
        ),
        PageLine::wrapped_text(promise, StyleRole::Base),
        PageLine::Blank,
    ];

    #[rustfmt::skip]
    let first_steps = [
        (Action::Choose, "Build a node group's user data by answering a few questions."),
        (Action::Sync, "Preview the changes, then write the listed presets into their files."),
        (Action::Migrate, "Move the listed Amazon Linux 2 groups to another OS."),
        (Action::TryKubernetes, "See what another Kubernetes version would break."),
        (Action::ReadLog, "Read a node's log to find out why the node did not join."),
    ];
    for (action, purpose) in first_steps {
        let key = format!("{:>5}  ", keys.key_for(action));
        lines.push(PageLine::labelled(
            key,
            StyleRole::Accent,
            purpose,
            StyleRole::Muted,
        ));
    }
    lines
}

/// Returns the details pane's lines for the row's findings, below a summary of the check. If one
/// finding is selected, its number replaces the summary and the findings before it are left out, so
/// that it is at the top of the pane.
fn findings(
    home: &HomeScreen,
    row: &HomeRow,
    found: &InventoryRow,
    keys: KeyMapInMode,
) -> Vec<PageLine> {
    let findings = home.findings_of(row);
    let mut lines = Vec::new();
    match home.selected_finding {
        Some(index) => {
            let position = format!("Finding {} of {}", index + 1, findings.len());
            lines.push(PageLine::Banner(position, StyleRole::Accent));
        }
        None => lines.extend(summary_of_check(found, findings)),
    }

    for located in findings.iter().skip(home.selected_finding.unwrap_or(0)) {
        let place = describe_place(home, located, &found.group.file);
        lines.extend(page::finding_lines(located, &place, keys));
    }
    lines
}

/// Returns the line above a row's `findings`: why its group could not be checked in full, or else
/// that all is well. Returns `None` for a fully checked group that has errors or warnings.
fn summary_of_check(found: &InventoryRow, findings: &[LocatedFinding]) -> Option<PageLine> {
    if let Some(reason) = &found.group.why_incomplete {
        let extent = match found.group.completeness {
            Completeness::NotChecked => "Not checked",
            Completeness::Partial | Completeness::Complete => "Only partly checked",
        };
        return Some(PageLine::wrapped_text(
            format!("{extent}: {reason}."),
            StyleRole::Warning,
        ));
    }

    let has_only_notes = findings
        .iter()
        .all(|located| located.finding.severity == Severity::Note);
    has_only_notes.then(|| PageLine::wrapped_text("✓ No errors or warnings.", StyleRole::Success))
}

/// Says where a finding is, as the start of its headline: `line 3: ` in the row's own file, or
/// `base.toml:3: ` in another. The text is empty for a finding without a line.
fn describe_place(home: &HomeScreen, located: &LocatedFinding, file_of_the_row: &str) -> String {
    let Some(line) = located.finding.line().map(|index| index + 1) else {
        return String::new();
    };
    if located.file == file_of_the_row {
        format!("line {line}: ")
    } else {
        format!("{}:{line}: ", home.path_from_folder(&located.file))
    }
}

/// Lists what runs when a node of this group boots, as numbered steps.
fn boot_order(found: &InventoryRow) -> Vec<PageLine> {
    let steps = match &found.document {
        Some(document) => export::export_without_linting(document).boot_order,
        None => found.group.boot_order.clone(),
    };
    if steps.is_empty() {
        let sentence = "The boot order is unknown, because the file does not show the OS and the AMI mode (EKS's AMI, your own AMI, or self-managed).";
        return vec![PageLine::wrapped_text(sentence, StyleRole::Muted)];
    }
    steps
        .iter()
        .zip(1..)
        .map(|(step, number)| step_line(step, number))
        .collect()
}

/// Builds one numbered line of the boot order. The operator's own step ends with its details, with
/// secrets masked, and any other step ends with who runs it.
fn step_line(step: &Step, number: usize) -> PageLine {
    let (remark, role) = match step.actor {
        Actor::Operator => (secrets::mask(&step.detail), StyleRole::Base),
        actor => (actor.name().to_owned(), StyleRole::Muted),
    };
    let mut text = step.what.clone();
    if !remark.is_empty() {
        text += &format!(" · {remark}");
    }
    PageLine::labelled(format!("{number} "), StyleRole::Accent, text, role)
}

/// Lists the presets that extend `base`, each with what applying it would do.
fn groups_built_on(home: &HomeScreen, base: &InventoryRow) -> Vec<PageLine> {
    // This fits the longest effect, "destroys the group", and a space.
    const EFFECT_WIDTH: usize = 19;

    let mut lines = Vec::new();
    for row in home.presets_extending(base) {
        let (effect, role) = applying_column(home, row);
        lines.push(PageLine::labelled(
            format!("{effect:EFFECT_WIDTH$}"),
            role,
            &row.place,
            StyleRole::Base,
        ));
    }
    if lines.is_empty() {
        let sentence = "No preset in this folder extends this base.";
        lines.push(PageLine::wrapped_text(sentence, StyleRole::Muted));
    }
    lines
}

/// Returns the details pane's Diff part: any errors, the effect on the nodes, and the lines that
/// would change if the row's preset were written into its file.
fn diff(
    home: &HomeScreen,
    row: &HomeRow,
    found: &InventoryRow,
    keys: KeyMapInMode,
) -> Vec<PageLine> {
    let Some(standing) = home.sync_status_of(row) else {
        return vec![PageLine::wrapped_text(
            why_no_diff(home, found, keys),
            StyleRole::Muted,
        )];
    };

    let mut lines = Vec::new();
    for error in &standing.errors {
        let text = format!("{}\nFix: {}", error.message, error.help);
        lines.push(PageLine::labelled(
            "✗ ",
            StyleRole::Error,
            text,
            StyleRole::Error,
        ));
    }
    // A write that is refused has no effect on the nodes to describe.
    if standing.status != SyncStatus::Refused {
        let verdict = &standing.verdict;
        lines.push(PageLine::wrapped_text(
            verdict.reason.to_string(),
            effect_role(verdict.effect),
        ));
    }
    let has_a_diff = matches!(
        standing.status,
        SyncStatus::OutOfDate | SyncStatus::LosesText
    );
    if has_a_diff {
        lines.extend(page::diff_lines(&standing.diff));
    }
    lines
}

/// Returns the sentence that the details pane shows in place of a diff, for a row that has not been
/// compared with a file.
fn why_no_diff(home: &HomeScreen, found: &InventoryRow, keys: KeyMapInMode) -> String {
    let writes_a_file = found
        .document
        .as_ref()
        .and_then(preset::destination)
        .is_some();
    match found.kind {
        RowKind::Base => format!(
            "Press {} to see what a sync would change in the {} built on this base.",
            keys.key_for(Action::Sync),
            text::count_with_noun(home.presets_extending(found).count(), "group")
        ),
        RowKind::Preset if writes_a_file => {
            "The preset has not been compared with its file yet.".to_owned()
        }
        RowKind::Preset => {
            "The preset names no file to write, so there is nothing to compare.".to_owned()
        }
        RowKind::Group | RowKind::FileWithoutGroups => format!(
            "No preset manages this group, so there is nothing to sync. Press {} to open it and see whether nodesmith can edit it in its file.",
            keys.key_for(Action::Choose)
        ),
    }
}
