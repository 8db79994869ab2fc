//! A step's rows, with help for the one in focus.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::draw::{Focus, cells, fitted, pane, put_lines, put_pane, wrapped};
use super::{editor, entry};
use crate::finding::{Choice, KeyPath, Severity};
use crate::preset::{Entry, FieldKind, Key, Place};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::hits::Hit;
use crate::tui::step::Row;
use crate::tui::theme::{StyleRole, symbol};

/// Where values start.
const VALUE_COLUMN: u16 = 27;
const ABOUT_SETUP: &str = "Declare a proxy, a CA, files, packages or services, in place of scripting them. Recipes run first, then blocks, then the stage's commands.";
const SHOWN_LINES: usize = 4;

/// Shows the rows from `first` on.
pub fn view(frame: &mut Frame, area: Rect, app: &App, first: usize) {
    let has_focus = app.focus >= first;
    let title = app.opened.map_or(app.step.about(), Entry::label);
    let block = pane(&app.theme, title, Focus::here_if(has_focus && app.dialog.is_none()));
    let inner = block.inner(area);
    let list = if has_focus { help_below(frame, inner, app) } else { inner };

    let blocks: Vec<_> = (0..app.rows.len()).map(|index| row(app, index, list)).collect();
    let mut top = app.first_row.get().min(app.focus.saturating_sub(1)).max(first);
    let reach = (app.focus + 1).min(blocks.len() - 1);
    while top < app.focus
        && blocks[top..=reach].iter().map(Vec::len).sum::<usize>() > list.height.into()
    {
        top += 1;
    }
    app.first_row.set(top);

    let mut rest = list;
    let mut is_cut = false;
    for (index, block) in blocks.into_iter().enumerate().skip(top) {
        let own;
        is_cut |= block.len() > rest.height.into();
        [own, rest] =
            Layout::vertical([Constraint::Length(cells(block.len())), Constraint::Fill(1)])
                .areas(rest);
        put_lines(frame, own, block);
        app.hits.add(own, Hit::Row(index));
        if let Some(typing) = app.typing.as_ref().filter(|_| index == app.focus) {
            let (down, right) =
                if typing.place.kind().is_multiline() { (1, 3) } else { (0, VALUE_COLUMN) };
            let field = Rect {
                x: own.x + right,
                y: own.y + down,
                width: own.width.saturating_sub(right + 1),
                height: own.height.saturating_sub(down),
            };
            let example = typing.place.field().example;
            editor::plain(frame, field.intersection(own), app, &typing.editor, example);
        }
    }
    let arrow = |text| Line::styled(text, app.theme.on_border(StyleRole::Accent)).right_aligned();
    let block = if top > first { block.title(arrow(" ↑ more ")) } else { block };
    put_pane(frame, area, if is_cut { block.title_bottom(arrow(" ↓ more ")) } else { block });
}

/// Draws at the bottom of `area`, in at most half of it, and returns what is left.
fn help_below(frame: &mut Frame, area: Rect, app: &App) -> Rect {
    let help = help(app, area.width.saturating_sub(2));
    if help.is_empty() {
        return area;
    }
    let height = cells(help.len().max(2) + 1).min(area.height / 2);
    let [rest, own] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(area);
    let rule = Line::styled("─".repeat(own.width.into()), app.theme.get(StyleRole::Border));
    put_lines(frame, own.inner(Margin::new(1, 0)), [rule].into_iter().chain(help));
    rest
}

fn help(app: &App, width: u16) -> Vec<Line<'static>> {
    let muted = app.theme.get(StyleRole::Muted);
    match (app.row(), obstacle(app, app.focus)) {
        (Row::Choice(Key::Os | Key::AmiMode, _), _) | (Row::Heading(_), _) => Vec::new(),
        (_, Some(reason)) => {
            wrapped(&format!("Not here: {reason}."), width, app.theme.get(StyleRole::Warning))
        }
        (Row::Choice(_, choice), _) => wrapped(choice.about, width, muted),
        (Row::Field(place), _) => wrapped(place.field().help, width, muted),
        (Row::Entry(entry), _) => wrapped(entry.about(), width, muted),
        (Row::Button(Action::Add), _) => wrapped(ABOUT_SETUP, width, muted),
        (Row::Button(action), _) => {
            let about = match action {
                Action::LoadCluster => "Make the file with: aws eks describe-cluster --name NAME. ",
                Action::AskAws => "It uses your AWS credentials, and only reads. ",
                _ => "",
            };
            wrapped(&format!("{about}From any step, press {}.", app.key(action)), width, muted)
        }
    }
}

pub fn obstacle(app: &App, index: usize) -> Option<&str> {
    app.obstacles.get(index)?.as_deref()
}

fn row(app: &App, index: usize, list: Rect) -> Vec<Line<'static>> {
    let theme = &app.theme;
    let has_focus = index == app.focus;
    let pointer = Span::styled(if has_focus { " ▸ " } else { "   " }, theme.get(StyleRole::Accent));
    let label = |text: String| {
        Span::styled(text, theme.get(if has_focus { StyleRole::Accent } else { StyleRole::Base }))
    };
    match app.rows[index] {
        Row::Heading(text) => {
            let gap = (!matches!(app.rows.first(), Some(Row::Choice(Key::AmiMode, _))))
                .then(Line::default);
            gap.into_iter()
                .chain([Line::styled(format!(" {text}"), theme.get(StyleRole::Title))])
                .collect()
        }
        Row::Button(action) => {
            let key = Span::styled(format!("  {}", app.key(action)), theme.get(StyleRole::Muted));
            vec![Line::from(vec![pointer, label(action.binding().about.to_owned()), key])]
        }
        Row::Choice(key, choice) => {
            let dot = if app.is_chosen(app.rows[index]) { "●" } else { "○" };
            let head = Line::from(vec![pointer, label(format!("{dot} {:22}", choice.label))]);
            choice_lines(app, head, key, choice, obstacle(app, index), list)
        }
        Row::Field(place) => {
            let head = Line::from(vec![
                pointer,
                label(format!("{:22}", place.field().label)),
                mark(app, &place.path()),
            ]);
            field_lines(app, head, place, index, list)
        }
        Row::Entry(entry) => {
            let (name, summary) =
                entry::describe(app, entry, list.width.saturating_sub(VALUE_COLUMN + 1));
            vec![
                [vec![pointer, label(format!("{name:22}")), mark(app, &entry.path())], summary]
                    .concat()
                    .into(),
            ]
        }
    }
}

fn mark(app: &App, path: &KeyPath) -> Span<'static> {
    let findings = &app.session.export().findings;
    let worst = findings
        .iter()
        .find(|finding| finding.severity != Severity::Note && finding.is_about(path));
    worst.map_or(Span::raw("  "), |finding| {
        Span::styled(
            format!("{} ", symbol(finding.severity)),
            app.theme.of_severity(finding.severity),
        )
    })
}

fn choice_lines(
    app: &App,
    mut head: Line<'static>,
    key: Key,
    choice: &Choice,
    obstacle: Option<&str>,
    list: Rect,
) -> Vec<Line<'static>> {
    let (muted, warning) = (app.theme.get(StyleRole::Muted), app.theme.get(StyleRole::Warning));
    let obstacle = obstacle.map(|reason| format!("{} {reason}", symbol(Severity::Error)));
    if key == Key::To {
        let style = if obstacle.is_some() { warning } else { muted };
        head.push_span(Span::styled(
            fitted(
                obstacle.as_deref().unwrap_or(choice.about),
                list.width.saturating_sub(VALUE_COLUMN + 1),
            ),
            style,
        ));
        return vec![head];
    }
    let width = list.width.saturating_sub(6);
    let text = [
        wrapped(choice.about, width, muted),
        wrapped(&obstacle.unwrap_or_default(), width, warning),
    ]
    .concat();
    let indented = text.into_iter().map(|line| Line::styled(format!("     {line}"), line.style));
    let gap = (list.height >= 20).then(Line::default);
    [head].into_iter().chain(indented).chain(gap).collect()
}

fn field_lines(
    app: &App,
    mut head: Line<'static>,
    place: Place,
    index: usize,
    list: Rect,
) -> Vec<Line<'static>> {
    if let Some(typing) = app.typing.as_ref().filter(|_| index == app.focus) {
        let wanted = typing.editor.lines().len() + 1;
        let height = if typing.place.kind().is_multiline() {
            wanted.max(3).min(usize::from(list.height).saturating_sub(2).max(1))
        } else {
            0
        };
        return [vec![head], vec![Line::default(); height]].concat();
    }
    let width = list.width.saturating_sub(VALUE_COLUMN + 1);
    let typed = app.session.document().text(place);
    if typed.trim().is_empty() {
        let instead = obstacle(app, index).map_or(place.field().default, |_| "not here");
        head.push_span(Span::styled(
            fitted(instead, width),
            app.theme.get(StyleRole::Muted).italic(),
        ));
        return vec![head];
    }
    let typed = match place.kind() {
        FieldKind::Choice(choices) => choices
            .iter()
            .find(|choice| choice.id == typed)
            .map_or(typed, |choice| choice.label.to_owned()),
        _ => typed,
    };
    let mut values: Vec<_> = typed
        .lines()
        .map(|line| Span::styled(fitted(line, width), app.theme.get(StyleRole::String)))
        .collect();
    if values.len() > SHOWN_LINES {
        let hidden = values.split_off(SHOWN_LINES - 1).len();
        values.push(Span::styled(
            format!("and {}", text::count(hidden, "more line")),
            app.theme.get(StyleRole::Muted),
        ));
    }
    let heads =
        [head].into_iter().chain(std::iter::repeat(Line::raw(" ".repeat(VALUE_COLUMN.into()))));
    heads.zip(values).map(|(head, value)| head + value).collect()
}
