//! The panes of the Commands step: an editor for each stage.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};

use super::draw::{Focus, at_most, cells, fitted, highlighted, pane, put_lines, put_pane, wrapped};
use super::{editor, field};
use crate::eks::Os;
use crate::finding::Finding;
use crate::preset::{Key, Stage};
use crate::syntax::text;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::form::FormRow;
use crate::tui::hits::ClickTarget;
use crate::tui::theme::{StyleRole, symbol};
use crate::tui::typing::Typing;

/// A pane with one line in it.
const LEAST: u16 = 3;
const LEAST_IN_FOCUS: u16 = 5;

const IN_A_CONTAINER: &str = "Runs before the kubelet, in a bootstrap container. The host's files are under /.bottlerocket/rootfs.";

/// The panes, each with its row and the height that it would like.
pub struct Stages(Vec<(usize, Key, u16)>);

impl Stages {
    pub fn new(app: &App, room: Rect) -> Self {
        let most_lines = usize::from(room.height / 7).max(1);
        let least_in_focus = (room.height / 4).max(LEAST_IN_FOCUS);
        let stage = |(index, row): (usize, &FormRow)| {
            let key = row.stage()?;
            let count = app.session.document().text(key).lines().count();
            let height = match &app.typing {
                _ if index != app.form.focus && count == 0 => LEAST + 1,
                _ if index != app.form.focus => cells(count.clamp(1, most_lines) + 2),
                Some(typing) => field::pane_height(&typing.editor, room.width).max(least_in_focus),
                None => cells(count + 3).max(least_in_focus),
            };
            Some((index, key, height))
        };
        Self(app.form.rows.iter().enumerate().filter_map(stage).collect())
    }

    pub fn height(&self) -> u16 {
        self.0
            .iter()
            .fold(0, |sum, (.., height)| sum.saturating_add(*height))
    }

    /// Returns what is left of `area` for the form, which would like `form_height`. Where room is
    /// short, the pane in focus gets what the others can spare, and at last all of it.
    pub fn view(self, frame: &mut Frame, area: Rect, app: &App, form_height: u16) -> Rect {
        let is_short = self.height().saturating_add(form_height) > area.height;
        let is_cramped = area.height < LEAST * cells(self.0.len()) + LEAST_IN_FOCUS + 2;
        let constraint = |has_focus: bool, wanted: u16, least: u16| match has_focus {
            _ if !is_short => Constraint::Length(wanted),
            true => Constraint::Fill(1),
            false => Constraint::Length(if is_cramped { 0 } else { least }),
        };
        let panes = self
            .0
            .iter()
            .map(|(index, _, height)| constraint(*index == app.form.focus, *height, LEAST));
        let form = constraint(
            app.form.row().stage().is_none(),
            form_height,
            form_height.min(LEAST + 1),
        );
        let areas = Layout::vertical(panes.chain([form])).split(area);
        for ((index, key, _), area) in self.0.iter().zip(areas.iter()) {
            script(frame, *area, app, *index, *key);
        }
        areas[self.0.len()]
    }
}

fn script(frame: &mut Frame, area: Rect, app: &App, index: usize, key: Key) {
    let (theme, preset) = (&app.theme, &app.session.export().preset);
    let has_focus = index == app.form.focus;
    let policy = match (key, preset.commands.stops()) {
        (Key::Pre, true) => "a failure stops the join",
        (_, true) => "stops at a failure",
        (_, false) => "goes on after a failure",
    };
    let pointer = if has_focus { "▸ " } else { "" };
    let name = key.path();
    let state = after_which_bases(app, key).unwrap_or(policy.to_owned());
    let title = format!(
        "{pointer}{} ({}) · {state}",
        key.field().label,
        name.last_key()
    );
    let findings = app.findings_at(&key.path());
    let mut block = pane(
        theme,
        &title,
        Focus::here_if(has_focus && app.dialog.is_none()),
    );
    if let Some(&&Finding { severity, .. }) = findings.first() {
        let style = theme
            .on_border(StyleRole::Base)
            .patch(theme.of_severity(severity));
        block = block.title_bottom(Span::styled(format!(" {} ", symbol(severity)), style));
    }
    let script = app.session.document().text(key);
    let count = script.lines().count();
    if count > block.inner(area).height.into() {
        let total = Span::styled(
            format!(" {count} lines "),
            theme.on_border(StyleRole::Muted),
        );
        block = block.title_bottom(total.into_right_aligned_line());
    }
    let typing = app.typing.as_ref().filter(|_| has_focus);
    if let Some(way_on) = typing
        .filter(|_| app.dialog.is_none())
        .and_then(|typing| way_on(app, typing))
    {
        block = block.title_bottom(
            Span::styled(way_on, theme.on_border(StyleRole::Muted)).into_right_aligned_line(),
        );
    }
    let inner = put_pane(frame, area, block);

    if let Some(typing) = typing {
        let language = if preset.os == Os::Windows {
            "PowerShell"
        } else {
            "bash"
        };
        let hint = format!("Type or paste {language}, or press Enter to go on.");
        editor::script(frame, inner, app, &typing.editor, &hint, &findings);
        if typing.editor.widget().is_empty() && inner.height > 1 {
            about(
                frame,
                Rect {
                    y: inner.y + 1,
                    height: inner.height - 1,
                    ..inner
                },
                app,
                key,
            );
        }
        return;
    }
    app.hits.add(area, ClickTarget::Row(index));
    if script.trim().is_empty() {
        return about(frame, inner, app, key);
    }
    let digits = count.to_string().len();
    let numbered = script.lines().enumerate().map(|(number, line)| {
        let pieces = highlighted(
            theme,
            &fitted(line, inner.width.saturating_sub(cells(digits + 2))),
        );
        Line::from_iter(
            [editor::number(theme, number, digits, &findings)]
                .into_iter()
                .chain(pieces),
        )
    });
    put_lines(frame, inner, numbered);
}

/// The pane holds only this preset's script, and those of its bases run first.
fn after_which_bases(app: &App, key: Key) -> Option<String> {
    let stage = Stage::holding(&key.path())?;
    let scripts = app.session.export().preset.commands.of(stage);
    let files = text::join(
        scripts.filter_map(|script| field::base_of(app, &script.source)),
        ", ",
    );
    (!files.is_empty()).then(|| format!("after {files}"))
}

/// Enter has two meanings in a script that holds text, so the pane says which one holds.
fn way_on(app: &App, typing: &Typing) -> Option<String> {
    if typing.takes_enter() {
        Some(format!(" {}, then Enter, goes on ", app.key(Action::Leave)))
    } else {
        (!typing.editor.widget().is_empty())
            .then(|| " Enter goes on; typing adds a line ".to_owned())
    }
}

/// What the stage is for, or why it cannot be used here.
fn about(frame: &mut Frame, area: Rect, app: &App, key: Key) {
    let (text, role) = match app.form.obstacle(FormRow::Field(key.into())) {
        Some(reason) => (
            format!("Not here: {}.", app.say(reason)),
            StyleRole::Warning,
        ),
        None if app.session.export().preset.os == Os::Bottlerocket => {
            (IN_A_CONTAINER.to_owned(), StyleRole::Muted)
        }
        None => (app.say(key.field().help), StyleRole::Muted),
    };
    let (area, style) = (area.inner(Margin::new(1, 0)), app.theme.get(role));
    put_lines(
        frame,
        area,
        at_most(
            area.height.into(),
            wrapped(&text, area.width, style),
            area.width,
        ),
    );
}
