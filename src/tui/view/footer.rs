//! The keys that matter most right now, as many as fit.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::WIDE;
use super::draw::put_lines;
use crate::tui::action::Action::{self, *};
use crate::tui::app::App;
use crate::tui::dialog::Dialog;
use crate::tui::hits::Hit;
use crate::tui::keys::KeyMode;
use crate::tui::step::WizardStep;
use crate::tui::theme::StyleRole;

/// A key that stands for its pair, and how the two are shown.
const PAIRS: [(&str, &str); 4] = [("Down", "↑↓"), ("Right", "←→"), ("<", "<>"), ("J", "J/K")];

#[rustfmt::skip]
fn hints(app: &App, width: u16) -> &'static [(Action, &'static str)] {
    match (&app.dialog, &app.start, &app.typing) {
        (Some(Dialog::Prompt(_)), ..) => &[(Choose, "confirm"), (Leave, "cancel")],
        (Some(Dialog::Menu(_)), ..) => &[(Down, "move"), (Choose, "choose"), (Leave, "close")],
        (_, Some(_), _) => &[(Down, "move"), (Choose, "open"), (Open, "import"), (Theme, "theme"), (Help, "help"), (Quit, "quit")],
        (.., Some(_)) => &[
            (Leave, "done"), (Save, "save"), (Copy, "copy"), (TogglePreview, "preview"), (ExternalEditor, "$EDITOR"),
            (Undo, "undo"), (Help, "help"), (NextTarget, "target"), (Palette, "find"), (Quit, "quit"),
        ],
        _ if app.shows_preview_alone => &[
            (TogglePreview, "form"), (Down, "scroll"), (NextTarget, "target"), (Diff, "diff"), (Copy, "copy"),
            (Write, "write"), (Save, "save"), (Help, "help"), (Quit, "quit"),
        ],
        _ if app.opened.is_some() => &[
            (Choose, "edit"), (Leave, "back"), (Add, "add"), (TogglePreview, "preview"), (Save, "save"), (Help, "help"), (Quit, "quit"),
        ],
        _ if app.step == WizardStep::Setup => &[
            (Choose, "open"), (Add, "add"), (Clear, "remove"), (SwitchOff, "off"), (MoveUp, "move"),
            (TogglePreview, "preview"), (Save, "save"), (Help, "help"), (Quit, "quit"),
        ],
        _ if app.step == WizardStep::Os => &[
            (Choose, "choose"), (NextStep, "steps"), (Migrate, "migrate"), (TogglePreview, "preview"), (Palette, "find"),
            (Help, "help"), (Quit, "quit"), (NextTarget, "target"), (Copy, "copy"), (Save, "save"),
        ],
        _ if width < WIDE => &[
            (Choose, "edit"), (NextStep, "steps"), (TogglePreview, "preview"), (Copy, "copy"), (Save, "save"),
            (Palette, "find"), (Help, "help"), (Quit, "quit"),
        ],
        _ => &[
            (Choose, "edit"), (Down, "fields"), (NextStep, "steps"), (NextTarget, "target"), (Copy, "copy"), (Write, "write"),
            (Save, "save"), (Palette, "find"), (Help, "help"), (Quit, "quit"), (Diff, "diff"), (ScrollDown, "scroll"), (Undo, "undo"),
        ],
    }
}

pub fn view(frame: &mut Frame, area: Rect, app: &App) {
    let is_typing = app.typing.is_some() && app.dialog.is_none() && app.start.is_none();
    let mode = if is_typing { KeyMode::Typing } else { KeyMode::Commands };
    let (mut line, mut hits) = (Line::default(), Vec::new());
    for (action, label) in hints(app, area.width) {
        let key = app.settings.keys.of(*action, mode);
        let shown = PAIRS.iter().find(|(one, _)| *one == key).map_or(key, |(_, both)| both);
        let hint = [
            Span::styled(format!(" {shown}"), app.theme.get(StyleRole::Accent)),
            Span::styled(format!(" {label} "), app.theme.get(StyleRole::Muted)),
        ];
        let width = hint.iter().map(Span::width).sum::<usize>();
        if !key.is_empty() && line.width() + width <= area.width.into() {
            line.spans.extend(hint);
            hits.push((width, Hit::Action(*action)));
        }
    }
    app.hits.add_along(area, hits);
    put_lines(frame, area, [line]);
}
