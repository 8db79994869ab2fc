//! A badge that says whether letters are typed, and the keys that matter most right now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::draw::put_lines;
use crate::finding::Rule;
use crate::tui::action::Action::{self, *};
use crate::tui::app::App;
use crate::tui::dialog::{Dialog, PromptTopic};
use crate::tui::form::FormRow;
use crate::tui::hits::ClickTarget;
use crate::tui::keys::KeyMode;
use crate::tui::theme::StyleRole;
use crate::tui::typing::Typing;

type KeyHints = &'static [(Action, &'static str)];

/// A key that stands for its pair, and how the two are shown.
const PAIRS: [(&str, &str); 4] = [("Down", "↑↓"), ("Right", "←→"), ("<", "<>"), ("J", "J/K")];

/// These follow the row's own, as far as there is room.
#[rustfmt::skip]
const IN_ANY_STEP: KeyHints = &[
    (Copy, "copy"), (Save, "save"), (TogglePreview, "preview"), (Palette, "commands"),
    (Undo, "undo"), (NextTarget, "target"), (Quit, "quit"),
];

/// In a text field, a plain "copy" would be taken to mean its text.
const IN_ANY_FIELD: KeyHints = &[(Copy, "copy export")];

#[rustfmt::skip]
fn hints(app: &App) -> Vec<KeyHints> {
    match (&app.dialog, &app.start, &app.typing) {
        (Some(Dialog::Prompt(prompt)), ..) if prompt.topic == PromptTopic::Find => vec![&[(Choose, "next"), (Leave, "done")]],
        (Some(Dialog::Prompt(prompt)), ..) if prompt.topic.takes_a_path() => vec![&[(Choose, "confirm"), (NextField, "complete"), (Leave, "cancel")]],
        (Some(Dialog::Prompt(_)), ..) => vec![&[(Choose, "confirm"), (Leave, "cancel")]],
        (Some(Dialog::Menu(_)), ..) => vec![&[(Down, "move"), (Choose, "choose"), (Leave, "close")]],
        (_, Some(_), _) => vec![&[(Down, "move"), (Choose, "open"), (Open, "open a file"), (Theme, "theme"), (Quit, "quit")]],
        (.., Some(typing)) => vec![while_typing(typing), IN_ANY_FIELD, IN_ANY_STEP],
        _ if app.shows_preview_alone => vec![&[(Leave, "back"), (Down, "scroll"), (ExactText, "exact"), (NextTarget, "target"), (Diff, "diff")], IN_ANY_STEP],
        _ => vec![on_row(app), IN_ANY_STEP],
    }
}

#[rustfmt::skip]
fn while_typing(typing: &Typing) -> KeyHints {
    match (typing.takes_enter(), typing.is_script()) {
        _ if typing.editor.has_selection() => &[(Cut, "cut"), (CopyText, "copy"), (Paste, "paste")],
        _ if typing.is_path() => &[(NextField, "complete"), (Choose, "next"), (Leave, "stop typing")],
        (true, true) => &[(Leave, "done"), (Find, "find"), (ExternalEditor, "$EDITOR")],
        (true, false) => &[(Choose, "new line"), (NextField, "next")],
        (false, true) => &[(Choose, "next"), (ExternalEditor, "$EDITOR"), (Leave, "stop typing")],
        (false, false) => &[(Choose, "next"), (Down, "move"), (Leave, "stop typing")],
    }
}

#[rustfmt::skip]
fn on_row(app: &App) -> KeyHints {
    match app.form.row() {
        FormRow::Question(_) if app.form.rows.len() > 2 => &[(Down, "choose"), (Choose, "next"), (NextField, "more"), (NextStep, "steps")],
        FormRow::Question(_) => &[(Down, "choose"), (Choose, "next"), (NextStep, "steps")],
        row @ FormRow::Field(_) if row.typed_address().is_some() => &[(Choose, "next"), (Edit, "type"), (Clear, "clear"), (NextStep, "steps")],
        FormRow::Entry(_) if app.form.is_just_done => &[(Choose, "next"), (Down, "add more"), (Clear, "remove")],
        FormRow::Entry(entry) if !app.session.document().has(entry) => &[(Choose, "tick"), (Down, "move"), (NextStep, "steps")],
        FormRow::Field(_) | FormRow::ContentFrom(_) => &[(NextStep, "change"), (Choose, "next"), (Down, "move")],
        FormRow::Entry(_) => &[(Choose, "open"), (Down, "move"), (Clear, "remove"), (SwitchOff, "on/off"), (MoveUp, "reorder"), (Add, "add")],
        row if row.finding(&app.session).is_some_and(|finding| finding.rule == Rule::NeedsYou) => {
            &[(Choose, "go to it"), (Clear, "tick off"), (Down, "move")]
        }
        FormRow::Finding(_) | FormRow::Summary(_) => &[(Choose, "go to it"), (Down, "move"), (Write, "write")],
        FormRow::Deliver(_) => &[(Choose, "press"), (Down, "move"), (Write, "write"), (Diff, "diff")],
        FormRow::Continue => &[(Choose, "continue"), (Down, "move"), (NextStep, "steps")],
        FormRow::More | FormRow::Unavailable => &[(Choose, "open or close"), (Down, "move"), (NextStep, "steps")],
        _ => &[(Choose, "choose"), (Down, "move")],
    }
}

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let is_in_form = app.dialog.is_none() && app.start.is_none();
    let badge = match app.key_mode() {
        _ if !is_in_form => Span::raw(""),
        KeyMode::Typing => Span::styled(" TYPING ", app.theme.get(StyleRole::Accent).reversed()),
        KeyMode::Commands => Span::styled("  KEYS  ", app.theme.get(StyleRole::Muted).reversed()),
    };
    let help = hint(app, Help, "help").filter(|_| app.dialog.is_none());
    let room = usize::from(area.width).saturating_sub(help.as_ref().map_or(0, Line::width));
    let mut shown = vec![(Line::from(badge), ClickTarget::Blank)];
    for (action, label) in hints(app).concat() {
        let used: usize = shown.iter().map(|(line, _)| line.width()).sum();
        let is_new = shown
            .iter()
            .all(|(_, hit)| *hit != ClickTarget::Action(action));
        let fitting = hint(app, action, label).filter(|hint| is_new && used + hint.width() <= room);
        shown.extend(fitting.map(|hint| (hint, ClickTarget::Action(action))));
    }
    shown.extend(help.map(|help| (help, ClickTarget::Action(Help))));
    app.hits
        .add_along(area, shown.iter().map(|(line, hit)| (line.width(), *hit)));
    put_lines(
        frame,
        area,
        [shown.into_iter().flat_map(|(line, _)| line).collect()],
    );
}

/// None if no key does that now.
fn hint(app: &App, action: Action, label: &str) -> Option<Line<'static>> {
    // The keys that move work in a text field too.
    let mode = if action.is_a_move() {
        KeyMode::Commands
    } else {
        app.key_mode()
    };
    let key = Some(app.settings.keys.of(action, mode)).filter(|key| !key.is_empty())?;
    let shown = PAIRS
        .iter()
        .find(|(one, _)| *one == key)
        .map_or(key, |(_, both)| both);
    Some(
        Span::styled(format!(" {shown}"), app.theme.get(StyleRole::Accent))
            + Span::styled(format!(" {label} "), app.theme.get(StyleRole::Muted)),
    )
}
