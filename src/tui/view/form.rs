//! Draws the pane of a step: its rows, the help for the focused row, and the buttons that end it.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Block;
use unicode_width::UnicodeWidthStr;

use super::columns::Columns;
use super::draw::{
    BORDER_SIZE, Focus, draw_lines, draw_pane, pane, to_u16, truncated, with_side_margins,
};
use super::rows::{self, Density};
use super::{editor, field, help};
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::{Choices, FormRow};
use crate::tui::hits::{ClickTarget, ClickableLine};
use crate::tui::step::WizardStep;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::typing::{FirstInput, OpenFieldEditor, has_numbered_lines};

/// Most help fits into three rows, below its rule.
const USUAL_HELP_HEIGHT: u16 = 4;

/// Holds the content of a step's pane. It is laid out before the screen is divided, so that its
/// height is known by then.
pub struct FormPage {
    columns: Columns,
    lines: Vec<ClickableLine>,
    /// These lines have to be in sight. There are none if the focus is on a script or on a button
    /// in the border.
    focused_lines: Option<Range<usize>>,
    /// In the review, the heading above the findings has this index.
    first_finding_line: Option<usize>,
    help: Vec<Line<'static>>,
}

impl FormPage {
    /// Lays out the current form. It uses the roomy layout, with an explanation below each answer,
    /// if that fits the height of `area`, and otherwise the compact one.
    pub fn new(app: &App, area: Rect) -> Self {
        let roomy = Self::with_density(app, area, Density::Roomy);
        if roomy.height() <= area.height {
            roomy
        } else {
            Self::with_density(app, area, Density::Tight)
        }
    }

    /// Builds the form's lines and help text at one density, and records which lines have the
    /// focus.
    fn with_density(app: &App, area: Rect, density: Density) -> Self {
        let columns = Columns::new(app, area.width.saturating_sub(BORDER_SIZE));

        let mut lines = Vec::new();
        let mut focused_lines = None;
        let mut first_finding_line = None;
        for (row_index, row) in app.form.rows.iter().enumerate() {
            let start = lines.len();
            lines.extend(rows::lines(app, row_index, columns, density));

            if matches!(row, FormRow::Finding(_) | FormRow::FileFinding(_)) {
                // The line above the first finding is its heading, which belongs in sight too.
                first_finding_line.get_or_insert(start.saturating_sub(1));
            }

            let lines_of_row = start..lines.len();
            if row_index == app.form.focus && !lines_of_row.is_empty() {
                focused_lines = Some(lines_to_keep_in_sight(app, lines_of_row, density));
            }
        }

        // The help has a margin of one column on each side.
        let help_width = columns.width.saturating_sub(2);
        Self {
            columns,
            lines,
            focused_lines,
            first_finding_line,
            help: help::lines(app, help_width, density),
        }
    }

    /// Returns the rows that the help text needs, including the separator line above it. One line
    /// of help gets two rows, so that the pane rarely changes height as the focus moves.
    fn help_height(&self) -> u16 {
        if self.help.is_empty() {
            0
        } else {
            to_u16(self.help.len().max(2) + 1)
        }
    }

    /// Returns the rows that the whole pane needs, with its border.
    pub fn height(&self) -> u16 {
        to_u16(self.lines.len() + usize::from(BORDER_SIZE)).saturating_add(self.help_height())
    }

    /// Returns the pane's height with a fixed allowance for the help text. Unlike [`Self::height`],
    /// it does not follow the focused row's help, so the pane below does not jump.
    pub fn steady_height(&self) -> u16 {
        to_u16(self.lines.len() + usize::from(BORDER_SIZE)).saturating_add(USUAL_HELP_HEIGHT)
    }

    /// Draws the form's pane: the border with its buttons and scroll arrows, the help text, the
    /// visible rows, and the editor of the field that is being typed in.
    pub fn draw(self, frame: &mut Frame, area: Rect, app: &App) {
        let theme = &app.theme;
        // A script is one of the form's rows, but has a pane of its own.
        let is_on_a_script = app.form.focused_row().script_key().is_some();
        let has_focus = !is_on_a_script && app.dialog.is_none();
        let border = pane(theme, pane_title(app), Focus::here_if(has_focus));

        let [list_area, help_area] = self.split_list_and_help(border.inner(area));
        let list_height = usize::from(list_area.height);
        let top = self.update_scroll(app, list_height);
        let focused_area = self.area_of_focused_row(list_area, top);

        let border = self
            .with_scroll_arrows(border, theme, top..top + list_height)
            .title_bottom(border_buttons(app, area).right_aligned());
        draw_pane(frame, area, border);
        draw_help(frame, help_area, theme, self.help);

        let visible_lines = self.lines.into_iter().skip(top);
        for (row_area, ClickableLine { line, target }) in list_area.rows().zip(visible_lines) {
            app.click_map.add(row_area, target);
            frame.render_widget(line, row_area);
        }

        if let Some(typing) = &app.field_editor
            && let Some(field_area) = focused_area
        {
            draw_field_editor(frame, field_area, app, typing, self.columns);
        }
    }

    /// Adds `↑` to the pane's `border` if the list has lines above `lines_in_sight`, and `↓` if it
    /// has lines below them.
    fn with_scroll_arrows(
        &self,
        mut border: Block<'static>,
        theme: &Theme,
        lines_in_sight: Range<usize>,
    ) -> Block<'static> {
        let arrow_style = theme.on_border(StyleRole::Accent);
        if lines_in_sight.start > 0 {
            border = border.title(Line::styled(" ↑ ", arrow_style).right_aligned());
        }
        if lines_in_sight.end < self.lines.len() {
            border = border.title_bottom(Span::styled(" ↓ ", arrow_style));
        }
        border
    }

    /// Returns the part of `list_area` that shows the focused row, when the list is scrolled down
    /// by `top` lines. Returns `None` if that row is drawn elsewhere, such as in the border.
    fn area_of_focused_row(&self, list_area: Rect, top: usize) -> Option<Rect> {
        let focused_lines = self.focused_lines.as_ref()?;
        let row_area = Rect {
            y: list_area.y + to_u16(focused_lines.start.saturating_sub(top)),
            height: to_u16(focused_lines.len()),
            ..list_area
        };
        Some(row_area.intersection(list_area))
    }

    /// Divides the inside of the pane between the list and the help. If they do not both fit, the
    /// help gets the rows that the list can spare, or half of the pane if that is more.
    fn split_list_and_help(&self, inner: Rect) -> [Rect; 2] {
        let spare_height = inner.height.saturating_sub(to_u16(self.lines.len()));
        let help_height = self.help_height().min(spare_height.max(inner.height / 2));
        Layout::vertical([Constraint::Fill(1), Constraint::Length(help_height)]).areas(inner)
    }

    /// Scrolls a list of `height` rows so that the focus is in sight, with a line to spare on each
    /// side if there is room. Returns the first line to show, and remembers it for the next frame.
    fn update_scroll(&self, app: &App, height: usize) -> usize {
        let top_of_last_page = self.lines.len().saturating_sub(height);

        let mut top = app.form.first_visible_line.get();
        if let Some(focused) = &self.focused_lines {
            let has_room_for_margins = height >= focused.len() + 2;
            let margin = if has_room_for_margins { 1 } else { 0 };
            // Scroll down until the focused row's end is in sight, and then up until its start is.
            top = top.max((focused.end + margin).saturating_sub(height));
            top = top.min(focused.start.saturating_sub(margin));
        } else if matches!(app.form.focused_row(), FormRow::DeliveryButton(_)) {
            // The focus is on one of the review's buttons, which are in the border. The list then
            // shows its findings, or else its end, which says how to apply the export.
            top = self.first_finding_line.unwrap_or(top_of_last_page);
        }

        top = top.min(top_of_last_page);
        app.form.first_visible_line.set(top);
        top
    }
}

/// Returns the part of the focused row's lines that must stay visible when the form scrolls. That
/// is all of them, except in a compact multiple-choice list, where it is the selected answer's
/// line.
fn lines_to_keep_in_sight(app: &App, lines_of_row: Range<usize>, density: Density) -> Range<usize> {
    match app.form.focused_row() {
        FormRow::Question(key) if density == Density::Tight => {
            let choices = Choices::for_field(key.into(), app.session.document());
            let chosen_line = lines_of_row.start + choices.chosen.unwrap_or(0);
            chosen_line..chosen_line + 1
        }
        _ => lines_of_row,
    }
}

/// Returns the title of the form's pane: the name of the open set-up item, or else what the step is
/// about.
fn pane_title(app: &App) -> &'static str {
    let form = &app.form;
    match form.open_item {
        Some(item) => item.label(),
        // For Karpenter this step has no question about the AMI mode, only the fields that pick the
        // AMI.
        None if form.step == WizardStep::AmiMode && !app.asks_for_the_ami_mode() => {
            "Which AMI do the nodes run?"
        }
        None => form.step.about(),
    }
}

/// Draws the editor of the field that is being typed, over the blank room in `field_area`.
fn draw_field_editor(
    frame: &mut Frame,
    field_area: Rect,
    app: &App,
    typing: &OpenFieldEditor,
    columns: Columns,
) {
    let address = typing.address;
    let area = field::editor_area(address, field_area, columns);
    let placeholder = field::placeholder(app, address);

    if has_numbered_lines(address) {
        let findings = app.findings_at(&address.path());
        editor::draw_script(frame, area, app, typing, &placeholder, &findings);
        return;
    }

    editor::draw_plain(frame, area, app, &typing.editor, &placeholder);
    // The value looks selected for as long as typing would replace it.
    if typing.first_input == FirstInput::ReplacesText {
        let width = to_u16(typing.editor.text().width());
        let value_area = Rect { width, ..area }.intersection(area);
        frame
            .buffer_mut()
            .set_style(value_area, app.theme.get(StyleRole::Selected));
    }
}

/// Draws a separator line, and the `help` for the form's focused row below it.
fn draw_help(frame: &mut Frame, area: Rect, theme: &Theme, help: Vec<Line<'static>>) {
    let separator = "─".repeat(area.width.into());
    let mut lines = vec![Line::styled(separator, theme.get(StyleRole::Border))];
    lines.extend(help);
    draw_lines(frame, with_side_margins(area), lines);
}

/// Builds the buttons for the right end of the pane's bottom border, and makes them clickable.
fn border_buttons(app: &App, pane_area: Rect) -> Line<'static> {
    // The two corners and the arrow that says "more below" share the border with the buttons.
    let room = pane_area.width.saturating_sub(5);
    let mut buttons = labelled_buttons(app, LabelLength::Long, pane_area.width);
    if total_width(&buttons) > room {
        buttons = labelled_buttons(app, LabelLength::Short, pane_area.width);
    }

    let width = total_width(&buttons);
    let buttons_area = Rect {
        x: pane_area.right().saturating_sub(width + 1),
        y: pane_area.bottom().saturating_sub(1),
        width,
        height: 1,
    };
    app.click_map
        .add_side_by_side(buttons_area.intersection(pane_area), buttons)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LabelLength {
    Long,
    Short,
}

/// Builds the buttons of the form's bottom border, such as Continue or Save, with labels of the
/// given `length`.
fn labelled_buttons(app: &App, length: LabelLength, pane_width: u16) -> Vec<ClickableLine> {
    let mut buttons = Vec::new();
    for (row_index, row) in app.form.rows.iter().enumerate() {
        if let Some(label) = border_button_label(app, *row, length, pane_width) {
            let line = border_button(app, &label, row_index == app.form.focus);
            buttons.push(ClickableLine::new(line, ClickTarget::Row(row_index)));
        }
    }
    buttons
}

fn total_width(buttons: &[ClickableLine]) -> u16 {
    to_u16(buttons.iter().map(|button| button.line.width()).sum())
}

/// Returns the label of a row that is a button in the pane's border, or `None` for any other row.
fn border_button_label(
    app: &App,
    row: FormRow,
    length: LabelLength,
    pane_width: u16,
) -> Option<String> {
    let label = match row {
        FormRow::Continue if app.form.open_item.is_some() => "Done",
        FormRow::Continue => "Continue",
        FormRow::DeliveryButton(Action::Copy) => "Copy",
        FormRow::DeliveryButton(Action::Write) => {
            return Some(write_button_label(app, length, pane_width));
        }
        // The only remaining button is Save.
        FormRow::DeliveryButton(_) => match length {
            LabelLength::Long if app.session.group_in_place().is_some() => "Save a preset",
            LabelLength::Long => "Save the preset",
            LabelLength::Short => "Save",
        },
        _ => return None,
    };
    Some(label.to_owned())
}

/// Returns the label of the review's Write button, which says what will be written.
fn write_button_label(app: &App, length: LabelLength, pane_width: u16) -> String {
    if let Some(group) = app.session.group_in_place() {
        let file = group
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let verb = match length {
            LabelLength::Long => "Write the change into",
            LabelLength::Short => "Write",
        };
        return format!("{verb} {}", truncated(&file, pane_width / 4));
    }

    let is_a_base = app.session.is_a_base();
    let has_destination = app.session.export().preset.export.destination.is_some();
    let label = match length {
        LabelLength::Long if is_a_base => "Save, and sync its groups",
        LabelLength::Long if has_destination => "Write its file",
        LabelLength::Long => "Write a file",
        LabelLength::Short if is_a_base => "Save and sync",
        LabelLength::Short => "Write",
    };
    label.to_owned()
}

/// Builds a button for the pane's border, such as `[ Continue ]`, with a `▸` if it has the focus.
fn border_button(app: &App, label: &str, has_focus: bool) -> Line<'static> {
    let pointer = if has_focus { "▸" } else { " " };
    let role = if has_focus {
        StyleRole::Selected
    } else {
        StyleRole::Base
    };

    Span::styled(pointer, app.theme.on_border(StyleRole::Accent))
        + Span::styled(format!("[ {label} ]"), app.theme.on_border(role))
        + Span::raw(" ")
}
