//! Builds the lines for each kind of row in a form.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::columns::{Columns, POINTER_WIDTH, row_label, with_pointer};
use super::draw::{indented, padded, to_u16, truncated, wrapped};
use super::{field, review, setup_item};
use crate::finding::{Choice, Severity};
use crate::preset::{Key, SetupItem};
use crate::syntax::{secrets, text};
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::{Choices, Form, FormRow, TARGETS, family_of};
use crate::tui::hits::{ClickTarget, ClickableLine};
use crate::tui::step::WizardStep;
use crate::tui::theme::{StyleRole, severity_symbol};

/// An explanation below a row is indented by this many columns.
const EXPLANATION_INDENT: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Density {
    /// Each answer to a question is explained below it, and blank lines separate the sections.
    Roomy,
    /// Each answer takes one line, and there are no blank lines.
    Tight,
}

/// Returns the lines of the form's row at `row_index`, each with what a click on it reaches.
pub fn lines(
    app: &App,
    row_index: usize,
    columns: Columns,
    density: Density,
) -> Vec<ClickableLine> {
    if let FormRow::Question(key) = app.form.rows[row_index] {
        return question_lines(app, row_index, key, columns, density);
    }

    let mut lines = Vec::new();
    if density == Density::Roomy && starts_a_section(&app.form, row_index) {
        lines.push(ClickableLine::new(Line::default(), ClickTarget::Blank));
    }
    for line in text_of_row(app, row_index, columns) {
        lines.push(ClickableLine::new(line, ClickTarget::Row(row_index)));
    }
    lines
}

/// Says whether a blank line should separate the row at `row_index` from the row above.
fn starts_a_section(form: &Form, row_index: usize) -> bool {
    if row_index == 0 {
        return false;
    }
    match form.rows[row_index] {
        FormRow::Heading(_) | FormRow::OptionalFieldsToggle => {
            // A script is drawn in another pane, so there is nothing above to be separated from.
            let follows_a_script = form.rows[row_index - 1].script_key().is_some();
            !follows_a_script
        }
        // The unavailable fields share a section with the optional ones, if there are any.
        FormRow::UnavailableFieldsToggle => form.optional_rows.is_empty(),
        _ => false,
    }
}

/// Builds the lines of the form's row at `row_index`. Returns none for a row that is drawn
/// elsewhere.
fn text_of_row(app: &App, row_index: usize, columns: Columns) -> Vec<Line<'static>> {
    let row = app.form.rows[row_index];
    // The text lies between the focus pointer and a right margin of one column.
    let width = columns.width.saturating_sub(POINTER_WIDTH + 1);

    match row {
        // A script has a pane of its own, and these buttons are drawn in the border.
        FormRow::Field(_) if row.script_key().is_some() => Vec::new(),
        FormRow::Continue | FormRow::DeliveryButton(_) => Vec::new(),
        // The answers to a question are clicked one by one, so `question_lines` builds them.
        FormRow::Question(_) => Vec::new(),

        FormRow::Heading(text) => {
            vec![Line::styled(
                format!(" {text}"),
                app.theme.get(StyleRole::Title),
            )]
        }
        FormRow::Field(address) => {
            field::lines(app, row_head(app, row_index, columns), address, columns)
        }
        FormRow::InheritedScript(index) => {
            vec![inherited_script_line(app, row_index, index, width)]
        }
        FormRow::ContentFrom(_) | FormRow::SuggestedSetting(_) => {
            let head = row_head(app, row_index, columns);
            vec![field::choice_line(app, head, row, columns)]
        }
        FormRow::Summary(step) => {
            vec![step_summary_line(app, row_index, step, columns)]
        }
        FormRow::Finding(_) => review::finding_lines(app, row_index, width),
        FormRow::FileFinding(index) => review::file_finding_lines(app, row_index, index, width),
        FormRow::HowToApply => {
            indented(POINTER_WIDTH.into(), review::how_to_apply(app, width)).collect()
        }
        FormRow::AddFile => vec![with_pointer(app, row_index, "Add a file…", StyleRole::Base)],
        FormRow::SetupItem(item) => vec![setup_item_line(app, row_index, item, columns)],
        FormRow::Button(action) => vec![button_line(app, row_index, action)],
        FormRow::OptionalFieldsToggle => vec![optional_fields_line(app, row_index, width)],
        FormRow::UnavailableFieldsToggle => unavailable_fields_lines(app, row_index, width),
    }
}

/// Builds the Review step's line about another `step`: its name, a tick or the symbol of its worst
/// finding, and a summary of what the operator set there.
fn step_summary_line(
    app: &App,
    row_index: usize,
    step: WizardStep,
    columns: Columns,
) -> Line<'static> {
    let summary = review::step_summary(app, step, columns.value_width());
    let label = padded(app.name_of_step(step), columns.label_width);
    let head = with_pointer(app, row_index, &label, StyleRole::Base);
    head + review::step_mark(app, step) + summary
}

/// Builds the part of a row before its value: the focus pointer, the label and any finding's
/// symbol.
fn row_head(app: &App, row_index: usize, columns: Columns) -> Line<'static> {
    let row = app.form.rows[row_index];
    let label = padded(&row_label(app, row), columns.label_width);
    with_pointer(app, row_index, &label, StyleRole::Base) + finding_symbol(app, row)
}

/// Returns the symbol of the worst finding about the row, or blank space of the same width.
fn finding_symbol(app: &App, row: FormRow) -> Span<'static> {
    if let Some(path) = row.path()
        && let Some(worst) = app.findings_at(&path).first()
    {
        let text = format!(" {} ", severity_symbol(worst.severity));
        return Span::styled(text, app.theme.severity_style(worst.severity));
    }
    Span::raw("   ")
}

/// Builds an item's line in the Set-up list, with its name and a summary. If the item is inherited
/// from a base preset, the summary is dim and is followed by that file's name.
fn setup_item_line(
    app: &App,
    row_index: usize,
    item: SetupItem,
    columns: Columns,
) -> Line<'static> {
    let mut line = row_head(app, row_index, columns);
    let Some(base_file) = app.session.document().lineage.base_file_name(&item.path()) else {
        line.extend(setup_item::summary(app, item, columns.value_width()));
        return line;
    };

    let muted = app.theme.get(StyleRole::Muted);
    let suffix = format!(" · {base_file}");
    let summary_width = columns.value_width().saturating_sub(to_u16(suffix.width()));
    for span in setup_item::summary(app, item, summary_width) {
        line.push_span(span.style(muted));
    }
    line + Span::styled(suffix, muted)
}

/// Builds the form's line for a script that is inherited from a base preset: its boot stage, the
/// base's file name, and its first three commands.
fn inherited_script_line(
    app: &App,
    row_index: usize,
    script_index: usize,
    width: u16,
) -> Line<'static> {
    let scripts = &app.session.export().preset.commands.scripts;
    let Some(script) = scripts.get(script_index) else {
        return Line::default();
    };
    let base_file = app
        .session
        .document()
        .lineage
        .base_path_that_set(&script.source);
    let base = app
        .home_screen
        .path_from_folder(base_file.as_deref().unwrap_or_default());
    let label = truncated(&format!("{} of {base}  ", script.stage), width);

    let commands = script
        .text
        .lines()
        .filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    let excerpt = secrets::mask(&text::join(commands.take(3), "; "));
    let excerpt = truncated(&excerpt, width.saturating_sub(to_u16(label.width())));
    with_pointer(app, row_index, &label, StyleRole::Base)
        + Span::styled(excerpt, app.theme.get(StyleRole::Muted))
}

/// Builds the line of a button in the list, with the key that does the same.
fn button_line(app: &App, row_index: usize, action: Action) -> Line<'static> {
    let key = Span::styled(
        format!("  {}", app.key_for(action)),
        app.theme.get(StyleRole::Muted),
    );
    with_pointer(app, row_index, button_label(action), StyleRole::Base) + key
}

fn button_label(action: Action) -> &'static str {
    match action {
        Action::AskAws => "Pick the cluster with the aws CLI…",
        Action::LoadCluster => "Load the cluster from a file…",
        Action::InstanceTypes => "Pick instance types from a list…",
        Action::Migrate => "AL2 is past its end of support. Move to another OS…",
        Action::Add => "Add a package, a service, a user or more…",
        _ => action.binding().about,
    }
}

/// Lists the answers to the multiple-choice question about `key`, as `● chosen` and `○ other`. The
/// roomy layout explains each answer below it. A click on an answer chooses that answer.
fn question_lines(
    app: &App,
    row_index: usize,
    key: Key,
    columns: Columns,
    density: Density,
) -> Vec<ClickableLine> {
    let choices = Choices::for_field(key.into(), app.session.document());

    let mut lines = Vec::new();
    for (position, choice) in choices.all.iter().enumerate() {
        let is_chosen = choices.chosen == Some(position);
        let mut answer = answer_line(app, row_index, choice, is_chosen);
        // An export target has a column for its tool, such as "Terraform", on its left.
        let tool_column = tool_column_of_answer(app, key, position);
        let indent = EXPLANATION_INDENT + tool_column.width();
        answer.spans.insert(0, tool_column);

        let mut explanation = Vec::new();
        if density == Density::Roomy {
            let width = columns.width.saturating_sub(to_u16(indent + 1));
            explanation = explain_answer(app, choice, width);
        } else if app.form.why_answer_unavailable(choice).is_some() {
            let style = app.theme.get(StyleRole::Muted).italic();
            answer.push_span(Span::styled("  not available", style));
        }

        let target = ClickTarget::Choice(key, choice);
        lines.push(ClickableLine::new(answer, target));
        for line in indented(indent, explanation) {
            lines.push(ClickableLine::new(line, target));
        }
    }
    lines
}

/// Builds the line of one answer to the question in the form's row at `row_index`. The chosen
/// answer gets a `●` and, while the question has the focus, the focus pointer. Any other gets a
/// `○`.
fn answer_line(app: &App, row_index: usize, choice: &Choice, is_chosen: bool) -> Line<'static> {
    if is_chosen {
        let text = format!("● {}", choice.label);
        with_pointer(app, row_index, &text, StyleRole::Title)
    } else {
        Line::raw(format!("   ○ {}", choice.label))
    }
}

/// Returns the column to the left of the answer at `position` in the question about `key`. The
/// export targets are grouped by tool, and the first target of each group has the tool's name
/// there, such as "Terraform". For any other question the span is empty.
fn tool_column_of_answer(app: &App, key: Key, position: usize) -> Span<'static> {
    if key != Key::To {
        return Span::raw("");
    }
    let tool = family_of(TARGETS[position]);
    let starts_a_group = position == 0 || family_of(TARGETS[position - 1]) != tool;
    let label = if starts_a_group { tool } else { "" };
    Span::styled(format!(" {label:10}"), app.theme.get(StyleRole::Title))
}

/// Builds the lines below one answer of a multiple-choice question: its description, and a warning
/// if the preset cannot use that answer.
fn explain_answer(app: &App, choice: &Choice, width: u16) -> Vec<Line<'static>> {
    let mut lines = wrapped(choice.about, width, app.theme.get(StyleRole::Muted));
    if let Some(reason) = app.form.why_answer_unavailable(choice) {
        let warning = format!(
            "{} {}",
            severity_symbol(Severity::Warning),
            app.render_message(reason)
        );
        lines.extend(wrapped(&warning, width, app.theme.get(StyleRole::Warning)));
    }
    lines
}

/// Builds the row that toggles the optional fields: `+ 2 more: …` with their labels while they are
/// hidden, and `− fewer` while they are shown.
fn optional_fields_line(app: &App, row_index: usize, width: u16) -> Line<'static> {
    let form = &app.form;
    if form.shows_optional_rows {
        return with_pointer(app, row_index, "− fewer", StyleRole::Muted);
    }

    let text = format!(
        "+ {} more: {}",
        form.optional_rows.len(),
        list_labels(&form.optional_rows)
    );
    with_pointer(app, row_index, &truncated(&text, width), StyleRole::Muted)
}

/// Builds the row that lists the fields that this preset cannot use, as `+ 2 not available: …`.
/// When the row is expanded, the reasons follow below it.
fn unavailable_fields_lines(app: &App, row_index: usize, width: u16) -> Vec<Line<'static>> {
    let form = &app.form;
    let summary = format!("{} not available", form.unavailable_rows.len());
    if !form.shows_why_unavailable {
        let text = format!("+ {summary}: {}", list_labels(&form.unavailable_rows));
        let text = truncated(&text, width);
        return vec![with_pointer(app, row_index, &text, StyleRole::Muted)];
    }

    let text = format!("− {summary}");
    let mut lines = vec![with_pointer(app, row_index, &text, StyleRole::Muted)];

    // Neighbouring fields with the same reason share one explanation.
    let rows_by_reason = form
        .unavailable_rows
        .chunk_by(|above, below| form.why_unavailable(*above) == form.why_unavailable(*below));
    let muted = app.theme.get(StyleRole::Muted);
    for rows in rows_by_reason {
        let reason = match form.why_unavailable(rows[0]) {
            Some(reason) => app.render_message(reason),
            None => String::new(),
        };
        let text = format!("{}: {reason}.", list_labels(rows));
        let explanation = wrapped(&text, width.saturating_sub(2), muted);
        lines.extend(indented(EXPLANATION_INDENT, explanation));
    }
    lines
}

/// Joins the labels of the fields and set-up items among `rows` with commas.
fn list_labels(rows: &[FormRow]) -> String {
    let labels = rows.iter().filter_map(|row| match row {
        FormRow::SetupItem(item) => Some(item.label()),
        _ => row.address().map(|address| address.field().label),
    });
    text::join(labels, ", ")
}
