//! Builds the lines of a field in a form: its value, its choices, or blank room for its editor.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::columns::{Columns, POINTER_WIDTH};
use super::draw::{to_u16, truncated};
use crate::eks::instance::{InstanceType, Networking};
use crate::eks::{Os, Target};
use crate::finding::{Finding, KeyPath};
use crate::preset::{FieldAddress, FieldKind, Key, Preset};
use crate::syntax::text;
use crate::tui::app::App;
use crate::tui::editor::{Editor, LineMode};
use crate::tui::form::{Choices, FormRow};
use crate::tui::step::{WizardStep, line_sets_path};
use crate::tui::theme::StyleRole;
use crate::tui::typing::has_numbered_lines;

/// A value that is not being typed takes at most this many lines of the form.
const MAX_VALUE_LINES: usize = 4;
const EMPTY_FIELD_WIDTH: u16 = 28;
const MAX_EDITOR_ROWS: usize = 12;
/// A text with more lines than this fills any pane, so the rest need not be measured.
const TALLEST_SCREEN: usize = 120;

/// Builds the form's lines for the field at `address`: blank room for its editor if it is being
/// edited, and otherwise its value or default. `head` is the pointer and label before the value.
pub fn lines(
    app: &App,
    head: Line<'static>,
    address: FieldAddress,
    columns: Columns,
) -> Vec<Line<'static>> {
    if let Some(typing) = &app.field_editor
        && typing.address == address
    {
        return room_for_editor(head, address, &typing.editor, columns);
    }

    let row = FormRow::Field(address);
    if row.text_field_address().is_none() {
        return vec![choice_line(app, head, row, columns)];
    }

    let value = app.session.document().field_text(address);
    if value.trim().is_empty() {
        let default = default_text(app, address);
        let mut line = head;
        line.extend(empty_field(app, &default, columns.value_width()));
        return vec![line];
    }

    // The value's first line follows the label, and the others are indented to start below it.
    let mut lines = Vec::new();
    let mut line_start = head;
    for span in value_spans(app, address, &value, columns.value_width()) {
        lines.push(line_start + span);
        line_start = Line::raw(" ".repeat(columns.value_start().into()));
    }
    lines
}

/// Returns the field's `head`, which is its pointer and label, followed by the blank lines over
/// which its editor will be drawn.
fn room_for_editor(
    head: Line<'static>,
    address: FieldAddress,
    editor: &Editor,
    columns: Columns,
) -> Vec<Line<'static>> {
    let rows_below_head = if has_numbered_lines(address) {
        // This editor lies below the label, and has at least two rows. The line numbers and the
        // margin take about four columns.
        let text_width = columns.width.saturating_sub(POINTER_WIDTH + 4);
        editor_rows(editor, text_width).max(2)
    } else {
        // This editor's first row lies beside the label.
        editor_rows(editor, columns.value_width()) - 1
    };

    let blank_lines = std::iter::repeat_n(Line::default(), rows_below_head.min(MAX_EDITOR_ROWS));
    let mut lines = vec![head];
    lines.extend(blank_lines);
    lines
}

/// Returns one span for each line of a field's `value`. For a long value, the last span says how
/// many lines are left out.
fn value_spans(app: &App, address: FieldAddress, value: &str, width: u16) -> Vec<Span<'static>> {
    let line_count = value.lines().count();
    let shown_count = if line_count > MAX_VALUE_LINES {
        // The last line is kept for the remark "and N more lines".
        MAX_VALUE_LINES - 1
    } else {
        line_count
    };
    let findings = app.findings_at(&address.path());

    let mut spans = Vec::new();
    for line in value.lines().take(shown_count) {
        let mut span = value_span(app, line, &path_of_line(address, line), width);
        if let Some(finding) = finding_about_line(&findings, line) {
            span = span.style(app.theme.severity_style(finding.severity));
        }
        spans.push(span);
    }

    if line_count > shown_count {
        let remark = format!(
            "and {}",
            text::count_with_noun(line_count - shown_count, "more line")
        );
        spans.push(Span::styled(remark, app.theme.get(StyleRole::Muted)));
    }
    spans
}

/// Returns the preset key path for one line of a field's text. For a map, that is the entry's path:
/// the label `team=data` gives `bootstrap.labels.team`. Otherwise it is the field's own path.
fn path_of_line(address: FieldAddress, line: &str) -> KeyPath {
    match address.kind() {
        FieldKind::Map | FieldKind::Env => {
            let name = line.split('=').next().unwrap_or(line);
            address.path().key(name)
        }
        _ => address.path(),
    }
}

/// Returns the first finding about the label or variable that the `NAME=value` line sets.
fn finding_about_line<'a>(findings: &[&'a Finding], line: &str) -> Option<&'a Finding> {
    findings
        .iter()
        .copied()
        .find(|finding| finding.key().is_some_and(|path| line_sets_path(path, line)))
}

/// Builds the line of a row whose value is picked from a list. The focused row shows the options,
/// and any other row only its value. `head` is the pointer and label before the value.
pub fn choice_line(
    app: &App,
    mut head: Line<'static>,
    row: FormRow,
    columns: Columns,
) -> Line<'static> {
    let document = app.session.document();
    let width = columns.value_width();
    let Some(choices) = app.form.choices(row, document) else {
        return head;
    };

    let has_focus = row == app.form.focused_row();
    if has_focus && choices.current().is_some() {
        head.extend(choice_picker(app, &choices, width));
        return head;
    }

    head + selected_value(app, row, &choices, width)
}

/// Returns the value of a row that is picked from a list of `choices`, cut to `width`. A value that
/// the preset does not set is styled as a default.
fn selected_value(app: &App, row: FormRow, choices: &Choices, width: u16) -> Span<'static> {
    let document = app.session.document();
    // Some rows, such as "Content from", are not fields, and so have no value in the preset.
    let stored_value = row.address().map(|address| document.field_text(address));
    let text = match (choices.current(), row.address()) {
        // The preset holds something that is none of the choices.
        (None, _) => stored_value.as_deref().unwrap_or_default(),
        // The choice without an id is "Not set", which shows the field's default.
        (Some(choice), Some(address)) if choice.id.is_empty() => {
            address.field().default_description
        }
        (Some(choice), _) => choice.label,
    };

    let is_unset = stored_value.as_deref() == Some("");
    if is_unset {
        default_span(app, text, width)
    } else {
        value_span(app, text, &row.path().unwrap_or_default(), width)
    }
}

/// Builds the options of the focused row, as `● Yes  ○ No` if they all fit in `width`, and
/// otherwise as `‹ Yes ›  1 of 2`.
fn choice_picker(app: &App, choices: &Choices, width: u16) -> Line<'static> {
    let bright = app.theme.get(StyleRole::Title);
    let muted = app.theme.get(StyleRole::Muted);

    let mut every_choice = Line::default();
    for (position, choice) in choices.all.iter().enumerate() {
        every_choice.push_span(if choices.chosen == Some(position) {
            Span::styled(format!("● {}  ", choice.label), bright)
        } else {
            Span::styled(format!("○ {}  ", choice.label), muted)
        });
    }
    // The two spaces after the last choice need not fit.
    if every_choice.width() <= usize::from(width) + 2 {
        return every_choice;
    }

    let label = choices.current().map_or("", |choice| choice.label);
    let number = choices.chosen.unwrap_or(0) + 1;
    let counter = format!(" ›  {number} of {}", choices.all.len());
    Span::styled("‹ ", muted) + Span::styled(label, bright) + Span::styled(counter, muted)
}

/// Builds what an empty text field shows: its `default`, if it has one, and then underscores.
fn empty_field(app: &App, default: &str, width: u16) -> Line<'static> {
    let mut default = default_span(app, default, width);
    let mut blank_width = usize::from(width.min(EMPTY_FIELD_WIDTH));
    if default.width() > 0 {
        default.content.to_mut().push(' ');
        blank_width = blank_width.saturating_sub(default.width());
    }
    default + Span::styled("_".repeat(blank_width), app.theme.get(StyleRole::Border))
}

/// Styles the default that is shown for a field with no value, dim and in italics.
fn default_span(app: &App, text: &str, width: u16) -> Span<'static> {
    Span::styled(
        truncated(text, width),
        app.theme.get(StyleRole::Muted).italic(),
    )
}

/// Styles the `value` that is set at `path`, and cuts it to `width`. A value that is inherited from
/// a base preset is dim, and is followed by that preset's file name.
fn value_span(app: &App, value: &str, path: &KeyPath, width: u16) -> Span<'static> {
    let Some(base_file) = app.session.document().lineage.base_file_name(path) else {
        // Strings are green in most themes, and in the review green means that all is well.
        let role = match app.form.step {
            WizardStep::Review => StyleRole::Base,
            _ => StyleRole::String,
        };
        return Span::styled(truncated(value, width), app.theme.get(role));
    };

    // However long the file's name is, the value keeps half of the width.
    let suffix = format!(" · {base_file}");
    let value_width = width.saturating_sub(to_u16(suffix.width())).max(width / 2);
    let text = truncated(value, value_width) + &suffix;
    Span::styled(truncated(&text, width), app.theme.get(StyleRole::Muted))
}

/// Returns the number of rows that the editor's text takes when it wraps at `width` columns.
pub fn editor_rows(editor: &Editor, width: u16) -> usize {
    if editor.line_mode == LineMode::OneLine {
        return 1;
    }

    // The last column is kept for the cursor.
    let text_width = usize::from(width).max(2) - 1;
    editor
        .lines()
        .iter()
        .take(TALLEST_SCREEN)
        .map(|line| line.width().div_ceil(text_width).max(1))
        .sum()
}

/// Returns where a field's editor is drawn within `field_area`: below the label, or in the value
/// column beside it.
pub fn editor_area(address: FieldAddress, field_area: Rect, columns: Columns) -> Rect {
    let mut shifted = field_area;
    if has_numbered_lines(address) {
        // The gutter's first column, which holds a finding's symbol, lies left of the label.
        shifted.x += POINTER_WIDTH - 1;
        shifted.y += 1;
    } else {
        shifted.x += columns.value_start();
    }
    shifted.intersection(field_area)
}

/// Returns the text that describes the default of the field at `address`, for when it is left
/// empty.
fn default_text(app: &App, address: FieldAddress) -> String {
    default_for_this_preset(&app.session.export().preset, address)
        .unwrap_or_else(|| address.field().default_description.to_owned())
}

/// Returns the default to show for a field whose default depends on the rest of the preset, such as
/// the pod limit of its instance types. Returns `None` if the field's general default will do.
fn default_for_this_preset(preset: &Preset, address: FieldAddress) -> Option<String> {
    match address {
        FieldAddress::Key(Key::GroupName) => {
            Some(format!("{} (the preset's name)", preset.group.name))
        }
        FieldAddress::Key(Key::MaxPods) => pod_limit_of_the_instance_types(preset),
        FieldAddress::Key(Key::Role) if preset.export.target == Target::Karpenter => {
            let cluster = preset.cluster.name.as_deref().unwrap_or("CLUSTER");
            Some(format!("KarpenterNodeRole-{cluster}"))
        }
        FieldAddress::Key(Key::Subnets) if preset.export.target == Target::Karpenter => {
            Some("those tagged for Karpenter".to_owned())
        }
        FieldAddress::Key(Key::DiskSize) => Some(preset.group.disk_size.to_string()),
        _ => None,
    }
}

/// Returns the lowest pod limit among the preset's instance types, as in "29, the limit of
/// m5.large". Returns `None` if none of the types is known.
fn pod_limit_of_the_instance_types(preset: &Preset) -> Option<String> {
    let networking = Networking {
        windows: preset.os == Os::Windows,
        ..Networking::default()
    };
    let names = preset.group.instance_types.iter();
    let smallest = names
        .filter_map(|name| InstanceType::named(name))
        .min_by_key(|instance| instance.max_pods(networking))?;
    Some(format!(
        "{}, the limit of {}",
        smallest.max_pods(networking),
        smallest.name
    ))
}

/// Returns the text that an empty field shows while it has the focus: its default if that depends
/// on the preset or is one of the group's sizes, and otherwise an example value.
pub fn placeholder(app: &App, address: FieldAddress) -> String {
    // The private CA field takes either of two kinds of input, which an example could not show.
    if address == Key::Certificates.into() {
        return "Type the path of a PEM file, or paste its text.".to_owned();
    }
    if let Some(default) = default_for_this_preset(&app.session.export().preset, address) {
        return default;
    }
    if matches!(
        address,
        FieldAddress::Key(Key::MinSize | Key::DesiredSize | Key::MaxSize)
    ) {
        return default_text(app, address);
    }

    let example = address.field().example;
    match address.kind() {
        FieldKind::Map => format!("e.g. {example}; separate several with commas"),
        _ => format!("e.g. {example}"),
    }
}
