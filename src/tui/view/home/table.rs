//! Draws the list of the home screen, in columns that fit its width.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::eks::{Kubernetes, Os};
use crate::finding::Severity;
use crate::read::Completeness;
use crate::repository::RowKind;
use crate::syntax::text;
use crate::tui::app::App;
use crate::tui::hits::ClickTarget;
use crate::tui::home_screen::{HomeRow, HomeScreen, Section, details};
use crate::tui::theme::{StyleRole, Theme, severity_role, severity_symbol};
use crate::tui::view::draw::{
    draw_lines, draw_scrollbar, padded, to_u16, truncated_at_start, with_side_margins, wrapped,
};

const TITLES: [&str; 7] = [
    "GROUP",
    "CLUSTER",
    "OS",
    "K8S",
    "DEFINED IN",
    "FINDINGS",
    "APPLYING",
];
const NAME: usize = 0;
const CLUSTER: usize = 1;
const KUBERNETES: usize = 3;
const PLACE: usize = 4;
const APPLYING: usize = 6;

/// While the columns are too wide, each of these in turn shrinks as far as the given width. A
/// column with no width is left out.
#[rustfmt::skip]
const SHRINKING: [(usize, u16); 9] = [
    (NAME, 28), (PLACE, 24), (CLUSTER, 10), (NAME, 12), (PLACE, 12), (CLUSTER, 0), (KUBERNETES, 0), (PLACE, 0), (APPLYING, 0),
];

/// The pointer and the mark take these columns before a row's name.
const POINTER_WIDTH: u16 = 4;
/// The columns stand at most this far apart, however wide the list is.
const WIDEST_GAP: u16 = 4;
const USUAL_EFFECT_WIDTH: u16 = 15;
/// A draft or a built-in preset has these widths for its name and its OS.
const PLAIN_NAME_WIDTH: u16 = 22;
const PLAIN_OS_WIDTH: u16 = 14;

/// One column of one row.
type Cell = (String, StyleRole);

#[derive(Clone, Copy)]
enum ListLine<'a> {
    Heading(Section),
    /// The row has this position among those that are shown.
    Row(usize, &'a HomeRow),
}

/// Holds the width of each column, with the gap after it.
struct ColumnWidths {
    widths: [u16; TITLES.len()],
    gap: u16,
}

/// Draws the visible part of the home screen's list, and makes its rows clickable. `inner` is the
/// area inside the pane's border.
pub fn draw(frame: &mut Frame, inner: Rect, app: &App) {
    let theme = &app.theme;
    let home = &app.home_screen;
    let lines = list_lines(home);
    if lines.is_empty() {
        let area = with_side_margins(inner);
        let (sentence, role) = why_empty(home);
        draw_lines(frame, area, wrapped(&sentence, area.width, theme.get(role)));
        return;
    }

    let height = usize::from(inner.height);
    let top = update_scroll(home, &lines, height);
    let columns = ColumnWidths::new(home, inner.width);

    for (offset, (area, line)) in inner.rows().zip(&lines[top..]).enumerate() {
        let text = match *line {
            ListLine::Heading(section) => heading(theme, section, &columns),
            // In a scrolled list, the section's heading covers the top row, to stay in sight.
            ListLine::Row(_, row) if offset == 0 && top > 0 => {
                heading(theme, row.section, &columns)
            }
            ListLine::Row(position, row) => {
                app.click_map.add(area, ClickTarget::Item(position));
                row_line(app, row, position == home.selected, &columns, area.width)
            }
        };
        frame.render_widget(text, area);
    }
    if lines.len() > height {
        draw_scrollbar(frame, inner, top, lines.len());
    }
}

/// Returns a line for each row that is shown, and a heading wherever a section begins.
fn list_lines(home: &HomeScreen) -> Vec<ListLine<'_>> {
    let mut lines = Vec::new();
    // The list starts with commands such as "New node group", whose section gets no heading.
    let mut section = Section::Start;
    for (position, row) in home.shown_rows().enumerate() {
        if row.section != section {
            section = row.section;
            lines.push(ListLine::Heading(section));
        }
        lines.push(ListLine::Row(position, row));
    }
    lines
}

/// Scrolls the list in a pane of `height` rows so that the selected row is in sight, along with the
/// lines above and below it. Returns the first line to show, and remembers it for the next frame.
fn update_scroll(home: &HomeScreen, lines: &[ListLine], height: usize) -> usize {
    let selected_line = lines
        .iter()
        .position(|line| matches!(line, ListLine::Row(position, _) if *position == home.selected))
        .unwrap_or(0);
    let line_above = selected_line.saturating_sub(1);
    let line_below = selected_line + 1;
    let top_that_ends_with_line_below = (line_below + 1).saturating_sub(height);
    let top_of_last_page = lines.len().saturating_sub(height);

    // Scroll down until the line below is in sight, and then up until the line above is.
    let mut top = home.first_visible_line.get();
    top = top.max(top_that_ends_with_line_below);
    top = top.min(line_above);
    top = top.min(top_of_last_page);

    home.first_visible_line.set(top);
    home.height.set(height);
    top
}

/// Returns the sentence, and its colour, to show in place of an empty list. Either the filter
/// matches nothing, or another Kubernetes version is being tried and has caused no new finding so
/// far.
fn why_empty(home: &HomeScreen) -> (String, StyleRole) {
    let trial = match &home.kubernetes_trial {
        Some(trial) if home.filter.is_empty() => trial,
        _ => return ("No row matches the filter.".to_owned(), StyleRole::Muted),
    };
    if !trial.has_a_result() {
        let sentence = format!("Checking every group for Kubernetes {}.", trial.version);
        return (sentence, StyleRole::Muted);
    }

    describe_trial_without_findings(home, trial.version)
}

/// Returns the sentence, and its colour, that says that Kubernetes `version` would cause no new
/// error or warning. It warns if some groups could not be read in full.
fn describe_trial_without_findings(home: &HomeScreen, version: Kubernetes) -> (String, StyleRole) {
    let found_rows = home
        .all_rows()
        .iter()
        .filter_map(|row| row.inventory_row.as_ref());
    let (fully_read, not_fully_read): (Vec<_>, Vec<_>) = found_rows
        // A base preset defines no node group of its own.
        .filter(|found| found.kind != RowKind::Base)
        .partition(|found| found.group.completeness == Completeness::Complete);
    if fully_read.is_empty() && not_fully_read.is_empty() {
        let sentence = format!("There is no node group here to try on Kubernetes {version}.");
        return (sentence, StyleRole::Warning);
    }

    let checked = text::count_with_noun(fully_read.len(), "group");
    let sentence =
        format!("With Kubernetes {version}, nodesmith finds no new error or warning in {checked}.");
    if not_fully_read.is_empty() {
        return (format!("✓ {sentence}"), StyleRole::Success);
    }

    let others = text::count_with_noun(not_fully_read.len(), "other group");
    (
        format!("{sentence} It could not fully read {others}."),
        StyleRole::Warning,
    )
}

impl ColumnWidths {
    /// Gives each column the room that its widest cell needs, and then shrinks them to fit `width`.
    /// A column with nothing in it is left out.
    fn new(home: &HomeScreen, width: u16) -> Self {
        let mut widths = widths_of_widest_cells(home);

        // The APPLYING column, such as "rolls the nodes", is filled in last by the background
        // search. Its room is set aside, so that the other columns do not move then.
        if widths[APPLYING] > 0 {
            widths[APPLYING] = widths[APPLYING].max(USUAL_EFFECT_WIDTH);
        }

        let mut columns = Self { widths, gap: 1 };
        columns.shrink_to_fit(width);

        // Any spare width is shared among the gaps between the columns.
        let spare_width = width.saturating_sub(columns.total());
        columns.gap = WIDEST_GAP.min(1 + spare_width / to_u16(TITLES.len()));
        columns
    }

    /// Narrows or hides columns, in the order of [`SHRINKING`], until the table fits in `width`.
    fn shrink_to_fit(&mut self, width: u16) {
        for (column, least_width) in SHRINKING {
            let excess = self.total().saturating_sub(width);
            if excess == 0 {
                return;
            }

            let width_now = self.widths[column];
            if least_width == 0 {
                // Such a column is hidden as a whole, and not cut to a useless stub.
                self.widths[column] = 0;
            } else if width_now > least_width {
                self.widths[column] = width_now.saturating_sub(excess).max(least_width);
            }
        }
    }

    /// Returns the width of a whole row: the pointer, and each visible column with the gap after
    /// it.
    fn total(&self) -> u16 {
        let used = self.widths.iter().filter(|width| **width > 0);
        used.fold(POINTER_WIDTH, |total, width| {
            total.saturating_add(*width).saturating_add(self.gap)
        })
    }

    /// Pads or cuts `text` to the width of a column, and adds the gap after it. A hidden column
    /// gives an empty string, and the column of file paths is cut at its start.
    fn fit(&self, column: usize, text: &str) -> String {
        match self.widths[column] {
            0 => String::new(),
            width if column == PLACE => padded(&truncated_at_start(text, width), width + self.gap),
            width => padded(text, width) + &" ".repeat(self.gap.into()),
        }
    }
}

/// Says whether the row is laid out in the table's columns. Others, such as drafts, have a shorter
/// layout of their own.
fn has_all_columns(row: &HomeRow) -> bool {
    matches!(
        row.section,
        Section::Groups | Section::Bases | Section::Saved
    )
}

/// Returns, for each column of the home screen's table, the width of its widest cell or of its
/// title. A column whose cells are all empty gets 0.
fn widths_of_widest_cells(home: &HomeScreen) -> [u16; TITLES.len()] {
    let mut widths = [0; TITLES.len()];
    for row in home.all_rows().iter().filter(|row| has_all_columns(row)) {
        for (column, (text, _)) in cells(home, row).iter().enumerate() {
            if !text.is_empty() {
                let needed = to_u16(text.width().max(TITLES[column].len()));
                widths[column] = widths[column].max(needed);
            }
        }
    }
    widths
}

/// Builds the line above a section of the list. The node groups get the column titles, and other
/// sections get their name.
fn heading(theme: &Theme, section: Section, columns: &ColumnWidths) -> Line<'static> {
    let text = match section {
        Section::Start => String::new(),
        Section::Groups => {
            let titles = TITLES.iter().enumerate();
            titles
                .map(|(column, title)| columns.fit(column, title))
                .collect()
        }
        Section::Drafts => "DRAFTS".to_owned(),
        Section::Bases => "BASES THAT PRESETS EXTEND".to_owned(),
        Section::Saved => "YOUR SAVED PRESETS".to_owned(),
        Section::BuiltIn => "BUILT-IN PRESETS TO START FROM".to_owned(),
    };
    let indent = " ".repeat(POINTER_WIDTH.into());
    Line::styled(indent + &text, theme.get(StyleRole::Muted).bold())
}

/// Builds one row of the home screen's list: the selection pointer, a `+` for a command or a `●`
/// for a marked row, and then the cells.
fn row_line(
    app: &App,
    row: &HomeRow,
    is_selected: bool,
    columns: &ColumnWidths,
    width: u16,
) -> Line<'static> {
    let theme = &app.theme;
    let home = &app.home_screen;
    let pointer = if is_selected { '▸' } else { ' ' };
    let mark = match row.section {
        Section::Start => '+',
        _ if home.is_marked(row) => '●',
        _ => ' ',
    };

    let mut fitted_cells = vec![(format!("{pointer} {mark} "), StyleRole::Accent)];
    if has_all_columns(row) {
        for (column, (text, role)) in cells(home, row).into_iter().enumerate() {
            fitted_cells.push((columns.fit(column, &text), role));
        }
    } else {
        fitted_cells.extend(plain_cells(row, width));
    }

    let mut line = Line::default();
    for (text, role) in fitted_cells {
        line.push_span(Span::styled(text, style_of_cell(theme, role, is_selected)));
    }
    if is_selected {
        line = line.style(theme.get(StyleRole::Selected));
    }
    line
}

/// Returns the style of a table cell. In the selected row a cell keeps its colour only if the theme
/// highlights that row with a background. If the theme reverses the row instead, each colour would
/// become a background.
fn style_of_cell(theme: &Theme, role: StyleRole, is_selected: bool) -> Style {
    let selected = theme.get(StyleRole::Selected);
    if !is_selected {
        theme.get(role)
    } else if selected.bg.is_none() || matches!(role, StyleRole::Base | StyleRole::Muted) {
        selected
    } else {
        selected.patch(theme.get(role))
    }
}

/// Returns the cells of a row that has been checked, in the order of [`TITLES`].
fn cells(home: &HomeScreen, row: &HomeRow) -> [Cell; TITLES.len()] {
    // AL2 is past its end of support.
    let os_role = if row.os == Os::Al2.name() {
        StyleRole::Warning
    } else {
        StyleRole::Base
    };
    let (applying, applying_role) = details::applying_column(home, row);
    [
        (row.name.clone(), StyleRole::Title),
        (row.cluster.clone(), StyleRole::Base),
        (row.os.to_owned(), os_role),
        (row.kubernetes.clone(), StyleRole::Base),
        (row.place.clone(), StyleRole::Muted),
        findings_cell(home, row),
        (applying.to_owned(), applying_role),
    ]
}

/// Returns the cells of a row that does not use the table's columns, fitted to `width`. That is a
/// command such as "New node group", a draft or a built-in preset.
fn plain_cells(row: &HomeRow, width: u16) -> Vec<Cell> {
    if row.section == Section::Start {
        return vec![(row.name.clone(), StyleRole::Title)];
    }

    // One more column goes to the space after the name, and one to the right margin.
    let place_width = width.saturating_sub(POINTER_WIDTH + PLAIN_NAME_WIDTH + PLAIN_OS_WIDTH + 2);
    // For a draft, `place` is a path and an age, whose end says the most. For a built-in preset, it
    // is a description.
    let place = match row.section {
        Section::Drafts => truncated_at_start(&row.place, place_width),
        _ => padded(&row.place, place_width),
    };
    vec![
        (padded(&row.name, PLAIN_NAME_WIDTH) + " ", StyleRole::Base),
        (padded(row.os, PLAIN_OS_WIDTH), StyleRole::Base),
        (place, StyleRole::Muted),
    ]
}

/// Returns the text and the colour of a row's FINDINGS column: its numbers of errors and warnings,
/// as in `✗ 1 ! 2`. If it has none, the text says how much of the group could be read, and only a
/// group that was read in full gets a tick.
fn findings_cell(home: &HomeScreen, row: &HomeRow) -> Cell {
    let Some(found) = &row.inventory_row else {
        return (String::new(), StyleRole::Muted);
    };
    let findings = home.findings_of(row);

    let mut counts = Vec::new();
    for severity in [Severity::Error, Severity::Warning] {
        let of_this_severity = findings
            .iter()
            .filter(|located| located.finding.severity == severity);
        let count = of_this_severity.count();
        if count > 0 {
            counts.push(format!("{} {count}", severity_symbol(severity)));
        }
    }
    if !counts.is_empty() {
        // The findings are sorted with the most severe first.
        let worst_severity = findings[0].finding.severity;
        return (counts.join(" "), severity_role(worst_severity));
    }

    match found.group.completeness {
        Completeness::NotChecked => ("not read".to_owned(), StyleRole::Muted),
        Completeness::Complete => ("✓".to_owned(), StyleRole::Success),
        Completeness::Partial => ("in part".to_owned(), StyleRole::Muted),
    }
}
