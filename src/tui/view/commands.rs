//! The Commands step: an editor for each stage, above the options that they share.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::draw::{Focus, cells, fitted, pane, put_lines, put_pane, wrapped};
use super::{editor, form, listing};
use crate::finding::{Finding, Severity};
use crate::preset::Key;
use crate::tui::app::App;
use crate::tui::fold::clean;
use crate::tui::hits::Hit;
use crate::tui::theme::{StyleRole, symbol};

const SCRIPTS: [Key; 3] = [Key::Pre, Key::Post, Key::EveryBoot];
const ROOMY: u16 = 26;
/// With fewer rows than this, the pane in focus stands alone.
const SHARED: u16 = 18;

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let on_script = app.focus < SCRIPTS.len();
    let (is_roomy, is_alone) = (area.height >= ROOMY, area.height < SHARED);
    let script_height = |(index, key): (usize, &Key)| {
        if index == app.focus {
            return Constraint::Fill(1);
        }
        let most = if is_roomy { 4 } else { 1 };
        let shown = app.session.document().text(*key).lines().take(most).count().max(1);
        Constraint::Length(if is_alone { 0 } else { cells(shown + 2) })
    };
    // On a small screen the editor takes the room of the options.
    let options = match (on_script, is_alone || app.typing.is_some() && !is_roomy) {
        (false, _) => Constraint::Fill(1),
        (true, true) => Constraint::Length(0),
        (true, false) => Constraint::Length(cells(app.rows.len() - SCRIPTS.len() + 2)),
    };
    let areas = Layout::vertical(SCRIPTS.iter().enumerate().map(script_height).chain([options]))
        .split(area);
    for (index, key) in SCRIPTS.iter().enumerate() {
        script(frame, areas[index], app, index, *key);
    }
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
    let mut block = pane(theme, &title, Focus::here_if(has_focus && app.dialog.is_none()));
    if let Some(&&Finding { severity, .. }) = findings.first() {
        let style = theme.on_border(StyleRole::Base).patch(theme.of_severity(severity));
        block = block.title(Span::styled(format!("{} ", symbol(severity)), style));
    }
    let script = app.session.document().text(key);
    let count = script.lines().count();
    if count > block.inner(area).height.into() {
        let total = Span::styled(format!(" {count} lines "), theme.on_border(StyleRole::Muted));
        block = block.title_bottom(total.into_right_aligned_line());
    }
    let inner = put_pane(frame, area, block);
    if !(has_focus && app.typing.is_some()) {
        app.hits.add(area, Hit::Row(index));
    }
    if let Some(typing) = app.typing.as_ref().filter(|_| has_focus) {
        return editor::script(frame, inner, app, &typing.editor, key.field().help, &findings);
    }

    if script.trim().is_empty() {
        let (hint, role) = match form::obstacle(app, index) {
            Some(reason) => (format!("Not here: {reason}."), StyleRole::Warning),
            None if has_focus => {
                (format!("Press Enter to type, or paste. {}", key.field().help), StyleRole::Muted)
            }
            None => (key.field().help.to_owned(), StyleRole::Muted),
        };
        let inner = inner.inner(Margin::new(1, 0));
        let text = if inner.height > 1 {
            wrapped(&hint, inner.width, theme.get(role))
        } else {
            vec![Line::styled(fitted(&hint, inner.width), theme.get(role))]
        };
        return put_lines(frame, inner, text);
    }
    let digits = count.to_string().len();
    let numbered = script.lines().enumerate().map(|(number, line)| {
        let pieces = listing::highlighted(theme, line).into_iter();
        let pieces = pieces.map(|(style, piece)| Span::styled(clean(piece), style));
        Line::from_iter(
            [editor::number(theme, number, digits, &findings)].into_iter().chain(pieces),
        )
    });
    put_lines(frame, inner, numbered);
}
