//! The preview pane: the export itself, its target and its size.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Scrollbar, ScrollbarOrientation, ScrollbarState};

use super::{MARK, clean, highlighted, inside, lines, pane, wrapped};
use crate::eks::{Target, USER_DATA_LIMIT};
use crate::export::Export;
use crate::finding::Rule;
use crate::tui::app::App;
use crate::tui::mouse::Hit;
use crate::tui::theme::{Role, Theme};

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let (theme, export, preview) = (&app.theme, app.session.export(), &app.preview);
    let (title, text) =
        (if preview.compares { "Changes" } else { "Preview" }, preview.text(&app.session));
    let tabs = targets(theme, export.target(), usize::from(area.width).saturating_sub(14));
    let block = pane(theme, title, app.shows_preview_alone)
        .title(tabs.iter().map(|(_, tab)| tab.clone()).collect::<Line>());
    let inner = inside(frame, area, block.title_bottom(meter(theme, export).right_aligned()));
    app.hits.add(area, Hit::Preview);
    let tabs = tabs.iter().map(|(target, tab)| (tab.width(), Hit::Target(*target)));
    // The corner, the title between its spaces, and the gap after it.
    app.hits.add_along(area, [(title.len() + 4, Hit::Preview)].into_iter().chain(tabs));
    if text.is_empty() {
        let why = export.findings.first().map(|finding| {
            format!("Nothing to show: {}.\nFix: {}.", finding.message, finding.help)
        });
        let why = why.filter(|_| export.has_errors());
        let why = why
            .as_deref()
            .unwrap_or("No user data is needed yet: EKS supplies all that these nodes are to do.");
        let inner = inner.inner(Margin::new(2, 1));
        return lines(frame, inner, wrapped(why, inner.width, theme.get(Role::Muted)));
    }

    let (width, height) =
        (usize::from(inner.width).saturating_sub(1).max(1), usize::from(inner.height));
    let rows_of = |line: &str| {
        let tabs = line.bytes().filter(|byte| *byte == b'\t').count();
        (line.chars().count() + 3 * tabs).div_ceil(width).max(1)
    };
    let mut total = 0;
    let start_of = |line| {
        let start = total;
        total += rows_of(line);
        start
    };
    let starts: Vec<usize> = text.lines().map(start_of).collect();
    let mut top = preview.top.get();
    if let Some(wanted) = preview
        .wanted
        .take()
        .and_then(|line| starts.get(line))
        .filter(|row| !(top..top + height.saturating_sub(2)).contains(row))
    {
        top = wanted.saturating_sub(height / 3);
    }
    top = top.min(total.saturating_sub(height));
    preview.top.set(top);
    preview.height.set(height);

    let first = starts.partition_point(|start| *start <= top).saturating_sub(1);
    let rows = text.lines().enumerate().skip(first).flat_map(|(number, line)| {
        let gutter = Span::styled(
            if preview.marked.contains(&number) { MARK } else { " " },
            theme.get(Role::Accent),
        );
        let spans = if preview.compares {
            vec![Span::styled(clean(line), theme.get(role_of_change(line)))]
        } else if export.target() == Target::UserDataBase64 {
            vec![Span::raw(clean(line))]
        } else {
            highlighted(theme, line)
        };
        fold(spans, width)
            .into_iter()
            .map(move |row| [gutter.clone()].into_iter().chain(row).collect::<Line>())
    });
    lines(frame, inner, rows.skip(top - starts[first]));
    if total > height {
        let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight)
            .begin_symbol(None)
            .end_symbol(None)
            .track_symbol(None)
            .thumb_symbol("┃");
        let mut state =
            ScrollbarState::new(total - height + 1).position(top).viewport_content_length(height);
        frame.render_stateful_widget(bar, area.inner(Margin::new(0, 1)), &mut state);
    }
}

fn role_of_change(line: &str) -> Role {
    match line.chars().next() {
        Some('+') => Role::Success,
        Some('-') => Role::Error,
        Some('@') => Role::Muted,
        Some(' ') => Role::Base,
        _ => Role::Warning,
    }
}

/// Breaks a line into rows of `width` characters, so that no byte of the export is out of sight.
fn fold(spans: Vec<Span<'static>>, width: usize) -> Vec<Vec<Span<'static>>> {
    let (mut rows, mut row, mut room) = (Vec::new(), Vec::new(), width);
    for span in spans {
        if span.content.len() <= room {
            room -= span.content.chars().count();
            row.push(span);
            continue;
        }
        let mut rest = span.content.as_ref();
        while let Some((cut, _)) = rest.char_indices().nth(room) {
            row.push(Span::styled(rest[..cut].to_owned(), span.style));
            rows.push(std::mem::take(&mut row));
            (rest, room) = (&rest[cut..], width);
        }
        room -= rest.chars().count();
        row.push(Span::styled(rest.to_owned(), span.style));
    }
    rows.push(row);
    rows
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
        true => Span::styled(format!("[{target}]"), theme.on_border(Role::Accent)),
        false => Span::styled(format!(" {target} "), theme.on_border(Role::Muted)),
    };
    Target::ALL[first..end.unwrap_or(position + 1)]
        .iter()
        .map(|target| (*target, tab(target)))
        .collect()
}

fn meter(theme: &Theme, export: &Export) -> Line<'static> {
    const CELLS: usize = 8;
    let bytes = export.size.bytes;
    let filled = (bytes * CELLS).div_ceil(USER_DATA_LIMIT).min(CELLS);
    let role = match export.findings.iter().find(|finding| finding.rule == Rule::TooLarge) {
        Some(finding) if finding.is_error() => Role::Error,
        Some(_) => Role::Warning,
        None => Role::Muted,
    };
    let about = if export.size.is_estimate { "~" } else { "" };
    let text = format!(
        " {}{} {about}{:.1} of 16 KB ",
        "■".repeat(filled),
        "·".repeat(CELLS - filled),
        bytes as f64 / 1024.0
    );
    Line::styled(text, theme.on_border(role))
}
