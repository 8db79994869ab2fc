//! Builds the rows of the Review step: a summary of each step, the findings, and how to apply the
//! export.

use ratatui::text::{Line, Span};

use super::draw::{SYMBOL_INDENT, indented, truncated, with_leading_symbol, wrapped};
use super::{columns, header, page, status};
use crate::export::ApplyInstructions;
use crate::finding::Severity;
use crate::preset::{Document, FieldScope, Key, SetupItem, Stage};
use crate::sync::InPlaceGroup;
use crate::syntax::{secrets, text};
use crate::system::files;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::{Choices, is_set};
use crate::tui::page::PageLine;
use crate::tui::step::WizardStep;
use crate::tui::theme::{StyleRole, severity_role, severity_symbol};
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
    let parts = describe_values_of_step(app, step);
    if parts.is_empty() && app.session.is_a_base() && step.question().is_some() {
        let text = truncated("left to the presets that extend this one", width);
        return Span::styled(text, app.theme.get(StyleRole::Muted).italic());
    }
    if parts.is_empty() {
        return Span::styled("nothing set", app.theme.get(StyleRole::Muted).italic());
    }
    let summary = secrets::mask(&parts.join(" · "));
    Span::styled(truncated(&summary, width), app.theme.get(StyleRole::Base))
}

/// Returns a short description of each value that is set in `step`: the answer to its opening
/// question, then its fields, and then any set-up items.
fn describe_values_of_step(app: &App, step: WizardStep) -> Vec<String> {
    let document = app.session.document();

    let mut parts = Vec::new();
    // For Karpenter the wizard does not ask for the AMI mode, so the summary leaves it out too.
    let is_asked = step != WizardStep::AmiMode || app.asks_for_the_ami_mode();
    if let Some(key) = step.question()
        && is_asked
        && !document.field_text(key).is_empty()
    {
        parts.push(describe_field(document, key));
    }
    for key in step.keys() {
        // Of the cluster's fields, only the name, region and version (those in `SELF_EVIDENT`) are
        // listed. Details such as its endpoint are long, and they follow from its name.
        let is_cluster_detail = key.scope() == FieldScope::Cluster && !SELF_EVIDENT.contains(&key);
        if is_set(key.into(), document) && !is_cluster_detail {
            parts.push(describe_field(document, key));
        }
    }
    if step == WizardStep::Setup {
        parts.extend(describe_setup(document));
    }
    parts
}

/// Returns the symbol of the worst finding in `step`, or a tick if it has no error and no warning.
pub fn step_mark(app: &App, step: WizardStep) -> Span<'static> {
    match header::worst_severity_in(step, &app.visible_findings()) {
        Some(severity) => Span::styled(
            format!(" {} ", severity_symbol(severity)),
            app.theme.severity_style(severity),
        ),
        None => Span::styled(" ✓ ", app.theme.get(StyleRole::Success)),
    }
}

/// Describes the value at `key` in a few words, such as `Max pods 110`. The field's label is left
/// out where the value speaks for itself.
fn describe_field(document: &Document, key: Key) -> String {
    let typed = document.field_text(key);
    if let Some(description) = describe_script(document, key, &typed) {
        return description;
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

/// Describes the script field at `key`, whose text is `typed`, as in "3 lines of pre commands" or
/// "pre commands in setup.sh". Returns `None` if the field holds no script.
fn describe_script(document: &Document, key: Key, typed: &str) -> Option<String> {
    // A field such as `commands.earlier.pre` lists the scripts that come from base presets.
    for stage in Stage::ALL {
        if stage.key_of_preceding_scripts() == key {
            return Some(format!("inherited {stage} commands"));
        }
    }

    let path = key.path();
    let stage = Stage::containing(&path)?;
    if let Some(file) = document.get(&path).and_then(|script| script.get("file")) {
        return Some(format!(
            "{stage} commands in {}",
            file.as_str().unwrap_or_default()
        ));
    }
    let length = text::count_with_noun(typed.lines().count(), "line");
    Some(format!("{length} of {stage} commands"))
}

/// Returns a short description of each set-up item that is switched on. A `[[setup]]` block is left
/// out, because the items in it are listed themselves.
fn describe_setup(document: &Document) -> Vec<String> {
    let mut descriptions = Vec::new();
    for item in document.setup_items() {
        if matches!(item, SetupItem::Block(_)) || document.is_left_out(item) {
            continue;
        }
        descriptions.push(match item {
            SetupItem::Recipe(_) => item.label().to_owned(),
            _ => format!(
                "{} {}",
                item.label(),
                document.field_text(item.main_field_address()).trim()
            ),
        });
    }
    descriptions
}

/// Builds the lines for the finding at `row_index`: its whole message, and then its advice.
pub fn finding_lines(app: &App, row_index: usize, width: u16) -> Vec<Line<'static>> {
    let Some(finding) = app.form.rows[row_index].finding(&app.session) else {
        return Vec::new();
    };
    let worded = WordedFinding::new(finding, app.keys_now());
    let advice = if row_index == app.form.focus {
        status::advice_with_fix_key(app, finding, &worded)
    } else {
        worded.advice()
    };

    let headline = status::headline(finding, &worded.message);
    finding_row(app, row_index, finding.severity, headline, advice, width)
}

/// Builds the Review step's row at `row_index` for a finding about the node group as it stands on
/// disk. `finding_index` is the finding's position in `Session::file_findings`.
pub fn file_finding_lines(
    app: &App,
    row_index: usize,
    finding_index: usize,
    width: u16,
) -> Vec<Line<'static>> {
    let findings = app.session.file_findings();
    let Some(finding) = findings.get(finding_index) else {
        return Vec::new();
    };

    let worded = WordedFinding::new(finding, app.keys_now());
    let headline = match finding.place() {
        Some(place) => {
            let place = place.to_string();
            format!(
                "{}: {}",
                app.home_screen.path_from_folder(&place),
                worded.message
            )
        }
        None => worded.message.clone(),
    };
    finding_row(
        app,
        row_index,
        finding.severity,
        headline,
        worded.advice(),
        width,
    )
}

/// Lays out a finding in the review: its symbol and its headline, and below them the advice.
fn finding_row(
    app: &App,
    row_index: usize,
    severity: Severity,
    headline: String,
    advice: String,
    width: u16,
) -> Vec<Line<'static>> {
    let has_focus = row_index == app.form.focus;
    let role = severity_role(severity);
    let advice_role = if has_focus {
        StyleRole::Base
    } else {
        StyleRole::Muted
    };

    let parts = [
        PageLine::labelled(
            format!("{} ", severity_symbol(severity)),
            role,
            headline,
            role,
        ),
        PageLine::indented(advice, advice_role),
    ];
    let rows = page::all_rows(&app.theme, &parts, width);

    let mut lines: Vec<_> = indented(columns::POINTER_WIDTH.into(), rows).collect();
    if has_focus && let Some(first_line) = lines.first_mut() {
        // The focus pointer takes the place of the indent.
        first_line.spans[0] = Span::styled(" ▸ ", app.theme.get(StyleRole::Accent));
    }
    lines
}

/// Builds the Review step's lines that explain what applying the export does, and which commands to
/// run.
pub fn how_to_apply(app: &App, width: u16) -> Vec<Line<'static>> {
    if let Some(group) = app.session.group_in_place() {
        return about_the_in_place_edit(app, group, width);
    }

    let theme = &app.theme;
    let write_key = app.key_for(Action::Write);
    if app.session.is_a_base() {
        let text = format!(
            "Other presets extend this base preset, and it writes no file of its own. Press {write_key} to save it and see what changes in their node groups."
        );
        return wrapped(&text, width, theme.get(StyleRole::Base));
    }
    if let Some(destination) = &app.session.export().preset.export.destination {
        let path = files::for_display(destination.file());
        let file = path.display();
        let text = format!(
            "Press {write_key} to preview the changes to {file} and to the nodes. You can then write the file and save the preset."
        );
        return wrapped(&text, width, theme.get(StyleRole::Base));
    }

    steps_to_apply(app, width)
}

/// Builds the Review step's lines for a preset that names no file to write: what applying its
/// export does, and then each command to run after a `$`.
fn steps_to_apply(app: &App, width: u16) -> Vec<Line<'static>> {
    let theme = &app.theme;
    let ApplyInstructions {
        effect,
        file,
        commands,
    } = app.session.export().apply_instructions();

    let mut lines = wrapped(&effect, width, theme.get(StyleRole::Base));
    if !commands.is_empty() {
        let introduction = format!("Write the export to {file}, then run:");
        lines.extend(wrapped(&introduction, width, theme.get(StyleRole::Muted)));
    }
    for command in commands {
        let command_lines = wrapped(
            &command,
            width.saturating_sub(SYMBOL_INDENT),
            theme.get(StyleRole::Title),
        );
        lines.extend(with_leading_symbol("$", command_lines));
    }
    lines
}

/// Builds the Review step's lines for a node group that is edited in its own file, with no preset.
/// They say whether there is anything to write, and how many of the group's lines the wizard does
/// not show.
fn about_the_in_place_edit(app: &App, group: &InPlaceGroup, width: u16) -> Vec<Line<'static>> {
    let file = group.path().display();
    let write_key = app.key_for(Action::Write);
    let state = if app.session.is_unsaved() {
        format!(
            "Press {write_key} to preview how your edit changes {file} and the nodes. You can then write the file."
        )
    } else if group.has_a_fault_to_mend() {
        format!(
            "Because of a mistake in {file}, the nodes do not get everything shown here. Press {write_key} to see nodesmith's fix."
        )
    } else {
        format!(
            "{file} is up to date. If you edit a field, press {write_key} to write just that edit into the file."
        )
    };
    let mut lines = wrapped(&state, width, app.theme.get(StyleRole::Base));

    if let Some(file_and_line_number) = group.lines_not_shown().first() {
        let number_of_lines = text::count_with_noun(group.lines_not_shown().len(), "line");
        let remark = format!(
            "The node group's definition has {number_of_lines} that this wizard does not show and will leave unchanged. The first such line is at {file_and_line_number}."
        );
        lines.extend(wrapped(&remark, width, app.theme.get(StyleRole::Muted)));
    }
    lines
}
