//! Builds the rows of the Review step: a summary of each step, the findings, and how to apply the
//! export.

use ratatui::text::{Line, Span};

use super::draw::{after_symbol, truncated, wrapped};
use super::{columns, status};
use crate::export::Applying;
use crate::preset::{Document, Key, Scope, SetupItem, Stage};
use crate::sync::InPlaceGroup;
use crate::syntax::{secrets, text};
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::{Choices, is_set};
use crate::tui::step::WizardStep;
use crate::tui::theme::{StyleRole, symbol};
use crate::tui::vocabulary::WordedFinding;

/// The values of these keys are understood without their labels.
const SELF_EVIDENT: [Key; 8] = [
    Key::To,
    Key::Os,
    Key::AmiMode,
    Key::AmiId,
    Key::ClusterName,
    Key::Region,
    Key::Kubernetes,
    Key::InstanceTypes,
];

/// Builds the Review step's one-line summary of what the operator set in `step`, such as
/// `prod · us-east-1`.
pub fn step_summary(app: &App, step: WizardStep, width: u16) -> Span<'static> {
    let document = app.session.document();

    let mut parts = Vec::new();
    if let Some(key) = step.question() {
        parts.push(describe_field(document, key));
    }
    for key in step.keys() {
        // The cluster's other values are long, and they follow from its name.
        let is_cluster_detail = key.scope() == Scope::Cluster && !SELF_EVIDENT.contains(&key);
        if is_set(key.into(), document) && !is_cluster_detail {
            parts.push(describe_field(document, key));
        }
    }
    if step == WizardStep::Setup {
        parts.extend(describe_setup(document));
    }

    if parts.is_empty() {
        return Span::styled("nothing set", app.theme.get(StyleRole::Muted).italic());
    }
    let summary = secrets::mask(&parts.join(" · "));
    Span::styled(truncated(&summary, width), app.theme.get(StyleRole::String))
}

/// Describes the value at `key` in a few words. A script is described by its length.
fn describe_field(document: &Document, key: Key) -> String {
    let typed = document.text(key);
    if let Some(stage) = Stage::holding(&key.path()) {
        let length = text::count(typed.lines().count(), "line");
        return format!("{length} of {stage} commands");
    }

    let value = match Choices::for_field(key.into(), document).current() {
        Some(choice) => choice.label.to_owned(),
        None => text::join(typed.lines(), ", "),
    };
    if SELF_EVIDENT.contains(&key) {
        value
    } else {
        format!("{} {value}", key.field().label)
    }
}

/// Returns a short description of each set-up item that is switched on. A `[[setup]]` block is left
/// out, because the items in it are listed themselves.
fn describe_setup(document: &Document) -> Vec<String> {
    let mut descriptions = Vec::new();
    for item in document.setup_items() {
        if matches!(item, SetupItem::Block(_)) || document.is_off(item) {
            continue;
        }
        descriptions.push(match item {
            SetupItem::Recipe(_) => item.label().to_owned(),
            _ => format!(
                "{} {}",
                item.label(),
                document.text(item.main_address()).trim()
            ),
        });
    }
    descriptions
}

/// Builds the one line for the finding at `row_index`. A long message is cut off, because the
/// status lines show all of it while the row has the focus.
pub fn finding_line(app: &App, row_index: usize, width: u16) -> Line<'static> {
    let Some(finding) = app.form.rows[row_index].finding(&app.session) else {
        return Line::default();
    };

    let message = WordedFinding::new(finding, app.keys_now()).message;
    let headline = status::headline(finding, &message);
    let text = format!("{} {headline}", symbol(finding.severity));

    columns::with_pointer(app, row_index, "", StyleRole::Base)
        + Span::styled(
            truncated(&text, width),
            app.theme.severity_style(finding.severity),
        )
}

/// Builds the Review step's lines that explain what applying the export does, and which commands to
/// run.
pub fn how_to_apply(app: &App, width: u16) -> Vec<Line<'static>> {
    if let Some(group) = app.session.group_in_place() {
        return about_the_edit(app, group, width);
    }

    let theme = &app.theme;
    let Applying {
        effect,
        file,
        commands,
    } = app.session.export().applying();

    let mut lines = wrapped(&effect, width, theme.get(StyleRole::Base));
    if !commands.is_empty() {
        let introduction = format!("Write the export to {file}, then run:");
        lines.extend(wrapped(&introduction, width, theme.get(StyleRole::Muted)));
    }
    for command in commands {
        let command_lines = wrapped(
            &command,
            width.saturating_sub(2),
            theme.get(StyleRole::Title),
        );
        lines.extend(after_symbol("$", command_lines));
    }
    lines
}

/// Builds the Review step's lines for a group that is edited in place: whether there is anything to
/// write, and what the wizard does not show of the group.
fn about_the_edit(app: &App, group: &InPlaceGroup, width: u16) -> Vec<Line<'static>> {
    let file = group.path().display();
    let write_key = app.key_for(Action::Write);
    let state = if app.session.is_unsaved() {
        format!(
            "{write_key} shows what your change does to the nodes and to {file}, and then writes it."
        )
    } else if group.has_a_fault_to_mend() {
        format!(
            "{file} has a fault, so the nodes do not get all that is shown here. {write_key} shows how nodesmith mends it."
        )
    } else {
        format!("{file} is up to date. Change something, and {write_key} writes only that.")
    };
    let mut lines = wrapped(&state, width, app.theme.get(StyleRole::Base));

    if let [first, ..] = group.lines_not_shown() {
        let count = text::count(group.lines_not_shown().len(), "line");
        let remark =
            format!("Not shown here, and left alone: {count} of the group, from {first} on.");
        lines.extend(wrapped(&remark, width, app.theme.get(StyleRole::Muted)));
    }
    lines
}
