//! The Commands step: an editor for each stage, above the options that they share.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::{cells, editor, fitted, form, highlighted, inside, lines, pane, symbol, wrapped};
use crate::finding::{Finding, Severity};
use crate::preset::Key;
use crate::tui::app::App;
use crate::tui::mouse::Hit;
use crate::tui::theme::Role;

const SCRIPTS: [Key; 3] = [Key::Pre, Key::Post, Key::EveryBoot];
const ROOMY: u16 = 26;

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let on_script = app.focus < SCRIPTS.len();
    let is_roomy = area.height >= ROOMY;
    let script_height = |(index, key): (usize, &Key)| {
        let written = app.session.document().text(*key).lines().count();
        let shown = if is_roomy { written.clamp(1, 4) } else { 1 };
        if index == app.focus { Constraint::Fill(1) } else { Constraint::Length(cells(shown + 2)) }
    };
    // On a small screen the editor takes the room of the options.
    let options = match (on_script, app.typing.is_some() && !is_roomy) {
        (false, _) => Constraint::Fill(1),
        (true, true) => Constraint::Length(0),
        (true, false) => Constraint::Length(cells(app.rows.len() - SCRIPTS.len() + 2)),
    };
    let areas = Layout::vertical(SCRIPTS.iter().enumerate().map(script_height).chain([options]))
        .split(area);
    SCRIPTS
        .iter()
        .enumerate()
        .for_each(|(index, key)| script(frame, areas[index], app, index, *key));
    form::view(frame, areas[SCRIPTS.len()], app, SCRIPTS.len());
}

fn script(frame: &mut Frame, area: Rect, app: &App, index: usize, key: Key) {
    let (theme, export) = (&app.theme, app.session.export());
    let has_focus = index == app.focus;
    let policy = match (key, export.preset.commands.stops()) {
        (Key::Pre, true) => "a failure stops the join",
        (_, true) => "stops at a failure",
        (_, false) => "goes on after a failure",
    };
    let title = format!("{}{} · {policy}", if has_focus { "▸ " } else { "" }, key.field().label);
    let mut findings = app.findings();
    findings.retain(|finding| finding.severity != Severity::Note && finding.is_about(&key.path()));
    let mark = findings.first().map(|finding| {
        Span::styled(
            format!("{} ", symbol(finding.severity)),
            theme.on_border(Role::Base).patch(theme.of_severity(finding.severity)),
        )
    });
    let inner = inside(
        frame,
        area,
        pane(theme, &title, has_focus && app.dialog.is_none()).title(mark.unwrap_or_default()),
    );
    if !(has_focus && app.typing.is_some()) {
        app.hits.add(area, Hit::Row(index));
    }
    if let Some(typing) = app.typing.as_ref().filter(|_| has_focus) {
        editor(frame, inner, app, &typing.editor, key.field().help);
        return mark_lines(frame, inner, app, &findings, typing.editor.gutter());
    }

    let script = app.session.document().text(key);
    if script.trim().is_empty() {
        let (hint, role) = match form::obstacle(app, index) {
            Some(reason) => (format!("Not here: {reason}."), Role::Warning),
            None if has_focus => {
                (format!("Press Enter to type, or paste. {}", key.field().help), Role::Muted)
            }
            None => (key.field().help.to_owned(), Role::Muted),
        };
        let inner = inner.inner(Margin::new(1, 0));
        let text = if inner.height > 1 {
            wrapped(&hint, inner.width, theme.get(role))
        } else {
            vec![Line::styled(fitted(&hint, inner.width), theme.get(role))]
        };
        return lines(frame, inner, text);
    }
    let count = script.lines().count();
    let digits = count.to_string().len();
    let numbered = script.lines().enumerate().map(|(number, line)| {
        let finding = findings.iter().find(|finding| finding.line == Some(number));
        let style =
            finding.map_or(theme.get(Role::Muted), |finding| theme.of_severity(finding.severity));
        let gutter = format!(
            "{}{:digits$} ",
            finding.map_or(" ", |finding| symbol(finding.severity)),
            number + 1
        );
        [Span::styled(gutter, style)].into_iter().chain(highlighted(theme, line)).collect::<Line>()
    });
    lines(frame, inner, numbered);
    if count > inner.height.into() {
        let total =
            Line::from(Span::styled(format!(" {count} lines "), theme.on_border(Role::Muted)))
                .right_aligned();
        frame.render_widget(
            total,
            Rect { y: inner.bottom(), height: 1, ..inner }.intersection(area),
        );
    }
}

/// Puts each finding's symbol beside the number that the editor drew for its line.
fn mark_lines(frame: &mut Frame, area: Rect, app: &App, findings: &[&Finding], gutter: usize) {
    let buffer = frame.buffer_mut();
    for row in area.intersection(buffer.area).rows() {
        let number: String =
            row.positions().take(gutter).map(|position| buffer[position].symbol()).collect();
        let line = number.trim().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        if let Some(finding) =
            findings.iter().find(|finding| line.is_some() && finding.line == line)
        {
            buffer[row.as_position()]
                .set_symbol(symbol(finding.severity))
                .set_style(app.theme.of_severity(finding.severity).not_dim());
        }
    }
}
