//! Draws the last line of the screen. It has a badge that says whether letters are typed or run
//! as commands, and then the keys that matter most right now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::draw::draw_lines;
use crate::finding::Rule;
use crate::tui::action::Action::{self, *};
use crate::tui::action::Screen;
use crate::tui::app::App;
use crate::tui::dialog::Dialog;
use crate::tui::form::FormRow;
use crate::tui::hits::{ClickTarget, ClickableLine};
use crate::tui::home_screen::{HomeScreen, Section};
use crate::tui::keys::KeyMode;
use crate::tui::pending_write::ConsentNeeded;
use crate::tui::theme::StyleRole;
use crate::tui::typing::OpenFieldEditor;

/// Each hint is an action and the words that follow its key. The most useful hint comes first.
type KeyHints = &'static [(Action, &'static str)];

/// These hints follow those of the focused row, as far as there is room.
#[rustfmt::skip]
const IN_ANY_STEP: KeyHints = &[
    (Leave, "home"), (Copy, "copy"), (Save, "save"), (TogglePreview, "preview"), (Palette, "search"),
    (Undo, "undo"), (NextTarget, "target"), (Quit, "quit"),
];

/// In a text field, a plain "copy" would seem to refer to the field's text.
const IN_ANY_FIELD: KeyHints = &[(Copy, "copy export")];

#[rustfmt::skip]
const ON_THE_HOME_SCREEN: KeyHints = &[
    (Sync, "sync"), (Migrate, "migrate"), (TryKubernetes, "try a version"), (ReadLog, "read a log"),
    (Quit, "quit"), (Find, "filter"), (Mark, "mark"), (NextField, "details"), (Open, "open a file"), (Theme, "theme"),
];

#[rustfmt::skip]
const IN_THE_FULL_PREVIEW: KeyHints = &[
    (Leave, "back"), (Down, "move"), (Choose, "open or go to"), (Find, "find"), (ExactText, "exact"), (NextTarget, "target"), (Diff, "diff"),
];

/// Draws the footer: the mode badge, as many clickable key hints as fit, and the hint for the help.
pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    // The hint for the help comes last, and its room is set aside first.
    let offers_help = app.dialog.is_none() && app.pending_write.is_none();
    let help_hint = if offers_help {
        key_hint(app, Help, "help")
    } else {
        None
    };
    let help_width = help_hint.as_ref().map_or(0, Line::width);

    let mut parts = badge_and_hints(app, usize::from(area.width).saturating_sub(help_width));
    if let Some(hint) = help_hint {
        parts.push(ClickableLine::new(hint, ClickTarget::Action(Help)));
    }

    let footer = app.click_map.add_side_by_side(area, parts);
    draw_lines(frame, area, [footer]);
}

/// Returns the footer's mode badge, followed by each key hint that still fits in `width` columns.
fn badge_and_hints(app: &App, width: usize) -> Vec<ClickableLine> {
    let badge = ClickableLine::new(mode_badge(app).into(), ClickTarget::Blank);
    let mut used_width = badge.line.width();
    let mut parts = vec![badge];

    for (action, label) in current_hints(app) {
        let target = ClickTarget::Action(action);
        // An action can be in several lists of hints, and the first one wins.
        if parts.iter().any(|part| part.target == target) {
            continue;
        }
        if let Some(hint) = key_hint(app, action, label)
            && used_width + hint.width() <= width
        {
            used_width += hint.width();
            parts.push(ClickableLine::new(hint, target));
        }
    }
    parts
}

/// Returns the footer's badge that says whether letter keys type text (TYPING) or run commands
/// (KEYS). It is empty outside the form.
fn mode_badge(app: &App) -> Span<'static> {
    if !app.is_in_the_form() {
        return Span::raw("");
    }
    match app.key_mode() {
        KeyMode::Typing => Span::styled(" TYPING ", app.theme.get(StyleRole::Accent).reversed()),
        KeyMode::Commands => Span::styled("  KEYS  ", app.theme.get(StyleRole::Muted).reversed()),
    }
}

/// Returns the footer's key hints for the dialog, screen or row that has the focus, with the most
/// useful first.
fn current_hints(app: &App) -> Vec<(Action, &'static str)> {
    if let Some(dialog) = &app.dialog {
        hints_in_dialog(dialog).to_vec()
    } else if let Some(write) = &app.pending_write {
        hints_before_a_write(&write.consent_needed).to_vec()
    } else if app.screen == Screen::Home {
        hints_on_the_home_screen(&app.home_screen)
    } else if let Some(typing) = &app.field_editor {
        [hints_while_typing(typing), IN_ANY_FIELD, IN_ANY_STEP].concat()
    } else if app.shows_preview_alone {
        [IN_THE_FULL_PREVIEW, IN_ANY_STEP].concat()
    } else {
        [hints_on_focused_row(app), IN_ANY_STEP].concat()
    }
}

/// Returns the footer's key hints for the "Before you write" page. The key that writes is left out
/// if nothing can be written.
#[rustfmt::skip]
fn hints_before_a_write(consent: &ConsentNeeded) -> KeyHints {
    match consent {
        ConsentNeeded::WriteImpossible => &[(Leave, "back"), (Down, "scroll")],
        _ => &[(Write, "write"), (Leave, "back, and write nothing"), (Down, "scroll"), (ScrollDown, "page")],
    }
}

/// Returns the footer's key hints for the home screen, starting with those for whatever has the
/// focus.
#[rustfmt::skip]
fn hints_on_the_home_screen(home: &HomeScreen) -> Vec<(Action, &'static str)> {
    if home.is_typing_filter {
        return vec![(Choose, "keep the filter"), (Down, "move"), (Leave, "clear it")];
    }
    if home.selected_finding.is_some() {
        return vec![(Choose, "read the rule"), (ExternalEditor, "open the line in $EDITOR"), (Down, "move"), (Leave, "back")];
    }

    let of_the_row: KeyHints = match home.selected_row() {
        Some(row) if !home.findings_of(row).is_empty() => &[(Choose, "edit"), (Findings, "findings")],
        Some(row) if row.inventory_row.is_some() => &[(Choose, "edit")],
        Some(row) if row.section == Section::Drafts => &[(Choose, "resume"), (Clear, "delete")],
        Some(_) => &[(Choose, "start")],
        None => &[],
    };
    let is_narrowed = home.kubernetes_trial.is_some() || !home.filter.is_empty();
    let way_back: KeyHints = if is_narrowed { &[(Leave, "show all")] } else { &[] };
    [of_the_row, way_back, ON_THE_HOME_SCREEN].concat()
}

/// Returns the footer's key hints for the open dialog.
#[rustfmt::skip]
fn hints_in_dialog(dialog: &Dialog) -> KeyHints {
    let prompt = match dialog {
        Dialog::Menu(_) => return &[(Down, "move"), (Choose, "choose"), (Leave, "close")],
        Dialog::Page(_) => return &[(Down, "scroll"), (Leave, "close")],
        Dialog::Prompt(prompt) => prompt,
    };

    if prompt.topic.is_a_search() {
        &[(Choose, "next"), (Leave, "done")]
    } else if prompt.topic.asks_for_a_path() {
        &[(Choose, "confirm"), (NextField, "complete"), (Leave, "cancel")]
    } else {
        &[(Choose, "confirm"), (Leave, "cancel")]
    }
}

/// Returns the footer's key hints for the text field that is being edited.
#[rustfmt::skip]
fn hints_while_typing(typing: &OpenFieldEditor) -> KeyHints {
    if typing.editor.has_selection() {
        return &[(Cut, "cut"), (CopyText, "copy"), (Paste, "paste")];
    }
    if typing.suggestions.is_some() {
        return &[(NextField, "complete"), (Down, "choose"), (Leave, "stop typing")];
    }
    if typing.is_path() {
        return &[(NextField, "complete"), (Choose, "next"), (Leave, "stop typing")];
    }

    let enter_adds_a_line = typing.enter_adds_a_line();
    if typing.is_script() && enter_adds_a_line {
        &[(NextField, "next"), (Leave, "stop typing"), (Find, "find"), (ExternalEditor, "$EDITOR")]
    } else if typing.is_script() {
        &[(Choose, "next"), (ExternalEditor, "$EDITOR"), (Leave, "stop typing")]
    } else if enter_adds_a_line {
        &[(Choose, "new line"), (NextField, "next"), (Leave, "stop typing")]
    } else {
        &[(Choose, "next"), (Down, "move"), (Leave, "stop typing")]
    }
}

/// Returns the footer's key hints for the focused row of the form, while no editor is open.
#[rustfmt::skip]
fn hints_on_focused_row(app: &App) -> KeyHints {
    let row = app.form.focused_row();
    // The shortest step has two rows: its question and the Continue button.
    let step_has_fields = app.form.rows.len() > 2;
    let is_typed = row.text_field_address().is_some();
    let is_todo = row.finding(&app.session).is_some_and(|finding| finding.rule == Rule::NeedsYou);

    match row {
        FormRow::Question(_) if step_has_fields => &[(Down, "choose"), (Choose, "next"), (NextField, "more"), (NextStep, "steps")],
        FormRow::Question(_) => &[(Down, "choose"), (Choose, "next"), (NextStep, "steps")],

        FormRow::Field(_) if is_typed => &[(Choose, "next"), (Edit, "type"), (Clear, "clear"), (NextStep, "steps")],
        FormRow::Field(_) | FormRow::ContentFrom(_) | FormRow::SuggestedSetting(_) => &[(NextStep, "change"), (Choose, "next"), (Down, "move")],

        FormRow::SetupItem(_) if app.form.has_just_closed_item => &[(Choose, "next"), (Down, "add more"), (Clear, "remove")],
        FormRow::SetupItem(item) if !app.session.document().has_setup_item(item) => &[(Choose, "tick"), (Down, "move"), (NextStep, "steps")],
        FormRow::SetupItem(_) => &[(Choose, "open"), (Down, "move"), (Clear, "remove"), (SwitchOff, "on/off"), (MoveUp, "reorder"), (Add, "add")],

        FormRow::Finding(_) if is_todo => &[(Choose, "go to it"), (Clear, "mark done"), (Down, "move")],
        FormRow::Finding(_) | FormRow::Summary(_) => &[(Choose, "go to it"), (Down, "move"), (Write, "write")],

        FormRow::FileFinding(_) => &[(Choose, "open the line in $EDITOR"), (Down, "move"), (Write, "write")],
        FormRow::InheritedScript(_) => &[(Choose, "read it"), (Down, "move")],
        FormRow::DeliveryButton(_) => &[(Choose, "press"), (Down, "move"), (Write, "write"), (Diff, "diff")],
        FormRow::Continue => &[(Choose, "continue"), (Down, "move"), (NextStep, "steps")],
        FormRow::OptionalFieldsToggle | FormRow::UnavailableFieldsToggle => &[(Choose, "open or close"), (Down, "move"), (NextStep, "steps")],
        _ => &[(Choose, "choose"), (Down, "move")],
    }
}

/// Returns the key of `action` followed by `label`, or `None` if no key does that action now.
fn key_hint(app: &App, action: Action, label: &str) -> Option<Line<'static>> {
    // Navigation keys, such as Enter and the arrows, work in a text field too.
    let mode = if action.is_navigation() {
        KeyMode::Commands
    } else {
        app.key_mode()
    };
    let key = app.settings.keys.key_for(action, mode);
    if key.is_empty() {
        return None;
    }

    let key = format!(" {}", with_opposite_key(key));
    let label = format!(" {label} ");
    Some(
        Span::styled(key, app.theme.get(StyleRole::Accent))
            + Span::styled(label, app.theme.get(StyleRole::Muted)),
    )
}

/// Returns the footer's label for a key, combined with its opposite if it has one: `Down` gives
/// `↑↓`.
fn with_opposite_key(key: &str) -> &str {
    match key {
        "Down" => "↑↓",
        "Right" => "←→",
        "<" => "<>",
        "J" => "J/K",
        _ => key,
    }
}
