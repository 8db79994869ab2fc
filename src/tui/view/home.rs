//! Draws the home screen: a line about the folder, the list of its groups, and a pane about the
//! selected row.

mod table;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::draw::{Focus, draw_lines, draw_pane, pane, to_u16, truncated, with_side_margins};
use super::page;
use crate::finding::Severity;
use crate::repository::RowKind;
use crate::syntax::text;
use crate::system::files;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::hits::{ClickTarget, ClickableLine};
use crate::tui::home_screen::details::{self, DetailPart};
use crate::tui::home_screen::{HomeRow, HomeScreen, Section};
use crate::tui::theme::{StyleRole, Theme};

/// From this width on, the details are drawn beside the list.
const SIDE_BY_SIDE_WIDTH: u16 = 160;
/// A lower screen has room for the list alone.
const MIN_HEIGHT_FOR_DETAILS: u16 = 14;

/// Draws the home screen: a heading, the list of node groups, and the selected row's details beside
/// or below the list if there is room.
pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    let heights = [Constraint::Length(1), Constraint::Fill(1)];
    let [heading_area, body] = Layout::vertical(heights).areas(area);
    draw_heading(frame, with_side_margins(heading_area), app);

    // The panes share the screen in a fixed way, so that nothing moves as the rows arrive.
    let shares = [Constraint::Percentage(56), Constraint::Fill(1)];
    let [list_area, details_area] = if body.width >= SIDE_BY_SIDE_WIDTH {
        Layout::horizontal(shares).areas(body)
    } else if body.height >= MIN_HEIGHT_FOR_DETAILS {
        Layout::vertical(shares).areas(body)
    } else {
        [body, Rect::ZERO]
    };
    draw_list(frame, list_area, app);
    draw_details(frame, details_area, app);
}

/// Draws the name of the folder on the left, and the counts or the progress on the right.
fn draw_heading(frame: &mut Frame, area: Rect, app: &App) {
    let theme = &app.theme;
    let home = &app.home_screen;

    let summary = match &home.scan {
        Some(scan) => Line::styled(scan.describe_progress(), theme.get(StyleRole::Accent)),
        None => counts(theme, home),
    };
    let widths = [
        Constraint::Fill(1),
        Constraint::Length(to_u16(summary.width())),
    ];
    let [title_area, summary_area] = Layout::horizontal(widths).spacing(2).areas(area);

    let folder = files::resolved(&home.folder);
    let name = folder.file_name().unwrap_or(folder.as_os_str());
    let title = Span::styled("nodesmith  ", theme.get(StyleRole::Accent))
        + Span::styled(
            truncated(&name.to_string_lossy(), area.width),
            theme.get(StyleRole::Title),
        );
    draw_lines(frame, title_area, [title]);
    draw_lines(frame, summary_area, [summary]);
}

/// Counts the groups of the folder, and those among them that need attention.
fn counts(theme: &Theme, home: &HomeScreen) -> Line<'static> {
    let rows = home.all_rows().iter();
    let groups: Vec<_> = rows.filter(|row| row.section == Section::Groups).collect();
    let total = match groups.len() {
        0 => "no node group found here".to_owned(),
        count => text::count_with_noun(count, "group"),
    };
    let faulty_count = groups.iter().filter(|row| has_errors(row)).count();
    let stale_count = home.count_out_of_date();

    let muted = theme.get(StyleRole::Muted);
    let mut line = Line::from(Span::styled(total, muted));
    for (count, words, role) in [
        (faulty_count, "with errors", StyleRole::Error),
        (stale_count, "out of date", StyleRole::Warning),
    ] {
        if count > 0 {
            line.push_span(Span::styled(" · ", muted));
            line.push_span(Span::styled(format!("{count} {words}"), theme.get(role)));
        }
    }
    line
}

fn has_errors(row: &HomeRow) -> bool {
    let found = row.inventory_row.as_ref();
    found.is_some_and(|found| found.count_of(Severity::Error) > 0)
}

/// Draws the home screen's list of node groups, with the filter and the number of marked rows in
/// its border. While another Kubernetes version is being tried, the title names that version.
fn draw_list(frame: &mut Frame, area: Rect, app: &App) {
    let theme = &app.theme;
    let home = &app.home_screen;

    let title = match &home.kubernetes_trial {
        Some(trial) => format!("What would newly break on Kubernetes {}", trial.version),
        None => "Node groups".to_owned(),
    };
    let has_focus = app.dialog.is_none() && home.selected_finding.is_none();
    let mut border = pane(theme, &title, Focus::here_if(has_focus));
    // The title about another Kubernetes version is long, so the filter joins it only when in use.
    if home.kubernetes_trial.is_none() || !home.filter.is_empty() {
        border = border.title(filter_label(app, area.width / 2).right_aligned());
    }

    let marked_count = home.marked_rows().count();
    if marked_count > 0 {
        let label = format!(" {marked_count} marked ");
        border = border.title_bottom(Span::styled(label, theme.on_border(StyleRole::Accent)));
    }

    app.click_map.add(area, ClickTarget::Blank);
    let inner = draw_pane(frame, area, border);
    table::draw(frame, inner, app);
}

/// Builds the text in the list's border: the filter, or else the key that starts one.
fn filter_label(app: &App, width: u16) -> Line<'static> {
    let theme = &app.theme;
    let home = &app.home_screen;
    let accent = theme.on_border(StyleRole::Accent);

    if home.filter.is_empty() && !home.is_typing_filter {
        let key = format!(" {}", app.keys_in_command_mode().key_for(Action::Find));
        return Span::styled(key, accent)
            + Span::styled(" filter ", theme.on_border(StyleRole::Muted));
    }

    let filter = truncated(&home.filter, width);
    let mut label =
        Span::styled(" / ", accent) + Span::styled(filter, theme.on_border(StyleRole::Title));
    if home.is_typing_filter {
        let cursor = Span::styled(" ", theme.on_border(StyleRole::Base).reversed());
        label.push_span(cursor);
    }
    label + Span::raw(" ")
}

/// Draws the pane about the home screen's selected row, or a hint if the list is empty.
fn draw_details(frame: &mut Frame, area: Rect, app: &App) {
    let theme = &app.theme;
    let home = &app.home_screen;
    let Some(row) = home.selected_row() else {
        let inner = draw_pane(frame, area, pane(theme, "Details", Focus::Elsewhere));
        let leave_key = app.key_for(Action::Leave);
        let hint = format!("The list is empty. Press {leave_key} to show all node groups again.");
        let line = Line::styled(hint, theme.get(StyleRole::Muted));
        draw_lines(frame, with_side_margins(inner), [line]);
        return;
    };
    app.click_map.add(area, ClickTarget::Page);

    let tabs = match &row.inventory_row {
        Some(found) => detail_tabs(app, area, found.kind),
        None => Line::default(),
    };
    let title = match &row.inventory_row {
        Some(_) => format!("{} · {}", row.name, row.place),
        None => row.name.clone(),
    };
    // The corners, the spaces around the title and a gap before the tabs take six columns.
    let title = truncated(&title, area.width.saturating_sub(to_u16(tabs.width()) + 6));

    let has_focus = app.dialog.is_none() && home.selected_finding.is_some();
    let border = pane(theme, &title, Focus::here_if(has_focus)).title(tabs.right_aligned());
    let inner = draw_pane(frame, area, border);

    let lines = details::lines(home, row, app.keys_in_command_mode());
    page::draw(frame, inner, theme, &lines, &home.detail_scroll);
}

/// Builds a tab for each part of the details, for the right end of the pane's border.
fn detail_tabs(app: &App, pane_area: Rect, kind: RowKind) -> Line<'static> {
    let mut tabs = Vec::new();
    for part in DetailPart::ALL {
        let role = if part == app.home_screen.selected_detail_tab {
            StyleRole::Selected
        } else {
            StyleRole::Muted
        };
        let label = Span::styled(format!(" {} ", part.title(kind)), app.theme.on_border(role));
        tabs.push(ClickableLine::new(
            label.into(),
            ClickTarget::DetailTab(part),
        ));
    }

    let width = to_u16(tabs.iter().map(|tab| tab.line.width()).sum());
    let x = pane_area.right().saturating_sub(width + 1);
    let tabs_area = Rect::new(x, pane_area.y, width, 1).intersection(pane_area);
    app.click_map.add_side_by_side(tabs_area, tabs)
}
