//! The preview pane: the export itself, its target and its size.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Scrollbar, ScrollbarOrientation, ScrollbarState};

use super::draw::{Focus, cells, pane, put_lines, put_pane, wrapped};
use super::listing;
use crate::eks::{Target, USER_DATA_LIMIT};
use crate::export::Export;
use crate::finding::Rule;
use crate::syntax::scan;
use crate::tui::app::App;
use crate::tui::fold::{Folded, Spot};
use crate::tui::hits::Hit;
use crate::tui::theme::{StyleRole, Theme};

/// Stands beside the lines that the focused field made.
const MARK: &str = "▌";

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let (theme, export, preview) = (&app.theme, app.session.export(), &app.preview);
    let (title, text) =
        (if preview.compares { "Changes" } else { "Preview" }, preview.text(&app.session));
    let tabs = targets(theme, export.target(), usize::from(area.width).saturating_sub(14));
    let taken = cells(title.len() + 4).min(area.width);
    let top = Rect { x: area.x + taken, width: area.width - taken, ..area };
    app.hits.add(area, Hit::Preview);
    app.hits.add_along(top, tabs.iter().map(|(target, tab)| (tab.width(), Hit::Target(*target))));
    let block = pane(theme, title, Focus::here_if(app.shows_preview_alone))
        .title(Line::from_iter(tabs.into_iter().map(|(_, tab)| tab)))
        .title_bottom(meter(theme, export).into_right_aligned_line());
    let inner = put_pane(frame, area, block);
    if text.is_empty() {
        let why = export.findings.first().map(|finding| {
            format!("Nothing to show: {}.\nFix: {}.", finding.message, finding.help)
        });
        let why = why.filter(|_| export.has_errors());
        let why = why
            .as_deref()
            .unwrap_or("No user data is needed yet: EKS supplies all that these nodes are to do.");
        let inner = inner.inner(Margin::new(2, 1));
        return put_lines(frame, inner, wrapped(why, inner.width, theme.get(StyleRole::Muted)));
    }

    let folded = Folded::new(scan::lines(text), inner.width.saturating_sub(1).into());
    let (total, height) = (folded.rows.len(), usize::from(inner.height));
    let wanted = preview.wanted.take().map(|line| folded.position_of(Spot { line, offset: 0 }).0);
    let top = preview.scroll_to(wanted, total, height);
    let gutter = |Spot { line, .. }| {
        let mark = if preview.marked.binary_search(&line).is_ok() { MARK } else { " " };
        Span::styled(mark, theme.get(StyleRole::Accent))
    };
    let paint = |line| match export.target() {
        _ if preview.compares => vec![(theme.get(role_of_change(line)), line)],
        Target::UserDataBase64 => vec![(Style::new(), line)],
        _ => listing::highlighted(theme, line),
    };
    put_lines(frame, inner, listing::rows(&folded, top, gutter, paint));
    if total > height {
        let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
            .begin_symbol(None)
            .end_symbol(None)
            .track_symbol(None)
            .thumb_symbol("┃");
        let mut state =
            ScrollbarState::new(total - height + 1).position(top).viewport_content_length(height);
        let edge = Rect { x: inner.right(), width: 1, ..inner };
        frame.render_stateful_widget(bar, edge, &mut state);
    }
}

fn role_of_change(line: &str) -> StyleRole {
    match line.chars().next() {
        Some('+') => StyleRole::Success,
        Some('-') => StyleRole::Error,
        Some('@') => StyleRole::Muted,
        Some(' ') => StyleRole::Base,
        _ => StyleRole::Warning,
    }
}

/// The current target among as many of its neighbours as fit.
fn targets(theme: &Theme, current: Target, room: usize) -> Vec<(Target, Span<'static>)> {
    let width = |shown: &[Target]| shown.iter().map(|target| target.id().len() + 2).sum::<usize>();
    let position = current as usize;
    let last = (position + 1).min(Target::ALL.len() - 1);
    let first =
        (0..position).find(|first| width(&Target::ALL[*first..=last]) <= room).unwrap_or(position);
    let end = (position + 1..=Target::ALL.len())
        .rev()
        .find(|end| width(&Target::ALL[first..*end]) <= room);
    let tab = |target: &Target| match *target == current {
        true => Span::styled(format!("[{target}]"), theme.on_border(StyleRole::Accent)),
        false => Span::styled(format!(" {target} "), theme.on_border(StyleRole::Muted)),
    };
    Target::ALL[first..end.unwrap_or(position + 1)]
        .iter()
        .map(|target| (*target, tab(target)))
        .collect()
}

fn meter(theme: &Theme, export: &Export) -> Span<'static> {
    const CELLS: usize = 8;
    let bytes = export.size.bytes;
    let filled = (bytes * CELLS).div_ceil(USER_DATA_LIMIT).min(CELLS);
    let role = match export.findings.iter().find(|finding| finding.rule == Rule::TooLarge) {
        Some(finding) if finding.is_error() => StyleRole::Error,
        Some(_) => StyleRole::Warning,
        None => StyleRole::Muted,
    };
    let about = if export.size.is_estimate { "~" } else { "" };
    let text = format!(
        " {}{} {about}{:.1} of 16 KB ",
        "■".repeat(filled),
        "·".repeat(CELLS - filled),
        bytes as f64 / 1024.0
    );
    Span::styled(text, theme.on_border(role))
}
