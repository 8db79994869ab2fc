//! A field's row: its value, its choices, or the room for its editor.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::columns::{Columns, POINTER};
use super::draw::{cells, fitted};
use crate::finding::KeyPath;
use crate::preset::{FieldAddress, FieldKind, Key};
use crate::syntax::text;
use crate::tui::app::App;
use crate::tui::editor::{Editor, Extent};
use crate::tui::form::{Choices, FormRow};
use crate::tui::step::is_line_of;
use crate::tui::theme::StyleRole;

const SHOWN_LINES: usize = 4;
const MOST_EDITOR_ROWS: usize = 12;
/// A text with more lines than this fills any pane, so the rest need not be measured.
const TALLEST_SCREEN: usize = 120;

/// `head` is all that stands before the value.
pub fn lines(
    app: &App,
    head: Line<'static>,
    place: FieldAddress,
    columns: Columns,
) -> Vec<Line<'static>> {
    let (theme, width) = (&app.theme, columns.value_width());
    if let Some(typing) = app.typing.as_ref().filter(|typing| typing.place == place) {
        let below = match is_edited_below(place) {
            true => rows_needed(&typing.editor, columns.width.saturating_sub(POINTER + 4)).max(2),
            false => rows_needed(&typing.editor, width) - 1,
        };
        return [
            vec![head],
            vec![Line::default(); below.min(MOST_EDITOR_ROWS)],
        ]
        .concat();
    }
    if FormRow::Field(place).typed_address().is_none() {
        return vec![choice(app, head, FormRow::Field(place), columns)];
    }
    let typed = app.session.document().text(place);
    if typed.trim().is_empty() {
        let default = fitted(&default(app, place), width);
        return vec![head + Span::styled(default, theme.get(StyleRole::Muted).italic())];
    }
    let count = typed.lines().count();
    let shown = if count > SHOWN_LINES {
        SHOWN_LINES - 1
    } else {
        count
    };
    let findings = app.findings_at(&place.path());
    let value_of = |line: &str| {
        let own = findings
            .iter()
            .find(|finding| finding.key().is_some_and(|path| is_line_of(path, line)));
        let path = match place.kind() {
            FieldKind::Map | FieldKind::Env => {
                place.path().key(line.split('=').next().unwrap_or(line))
            }
            _ => place.path(),
        };
        let value = with_its_file(app, line, &path, width);
        own.map_or(value.clone(), |finding| {
            value.style(theme.of_severity(finding.severity))
        })
    };
    let mut values: Vec<_> = typed.lines().take(shown).map(value_of).collect();
    if count > shown {
        let rest = format!("and {}", text::count(count - shown, "more line"));
        values.push(Span::styled(rest, theme.get(StyleRole::Muted)));
    }
    let blank = Line::raw(" ".repeat(columns.value_start().into()));
    let heads = [head].into_iter().chain(std::iter::repeat(blank));
    heads
        .zip(values)
        .map(|(head, value)| head + value)
        .collect()
}

/// A row that is turned through its choices.
pub fn choice(app: &App, mut head: Line<'static>, row: FormRow, columns: Columns) -> Line<'static> {
    let (document, width) = (app.session.document(), columns.value_width());
    let Some(choices) = app.form.choices(row, document) else {
        return head;
    };
    let typed = row.address().map(|place| document.text(place));
    let text = match (choices.current(), row.address()) {
        (None, _) => typed.as_deref().unwrap_or_default(),
        _ if row == app.form.row() => {
            head.extend(turnable(app, &choices, width));
            return head;
        }
        (Some(choice), Some(place)) if choice.id.is_empty() => place.field().default,
        (Some(choice), _) => choice.label,
    };
    head + match typed.as_deref() {
        Some("") => Span::styled(
            fitted(text, width),
            app.theme.get(StyleRole::Muted).italic(),
        ),
        _ => with_its_file(app, text, &row.path().unwrap_or_default(), width),
    }
}

/// A value that a base gives is dim, and followed by the name of that file.
pub fn with_its_file(app: &App, value: &str, path: &KeyPath, width: u16) -> Span<'static> {
    let Some(file) = base_of(app, path) else {
        return Span::styled(fitted(value, width), app.theme.get(StyleRole::String));
    };
    let from = format!(" · {file}");
    let room = width.saturating_sub(cells(from.width())).max(width / 2);
    Span::styled(
        fitted(&(fitted(value, room) + &from), width),
        app.theme.get(StyleRole::Muted),
    )
}

/// The name of the base that gives the value, without its folder.
pub fn base_of(app: &App, path: &KeyPath) -> Option<String> {
    let file = app.session.document().lineage.base_of(path)?;
    Some(file.rsplit(['/', '\\']).next().unwrap_or(&file).to_owned())
}

/// Every choice if they fit, and else the chosen one between arrows.
fn turnable(app: &App, choices: &Choices, width: u16) -> Line<'static> {
    let (chosen, other) = (
        app.theme.get(StyleRole::Title),
        app.theme.get(StyleRole::Muted),
    );
    let all: Line = (choices.all.iter().enumerate())
        .map(
            |(position, choice)| match choices.chosen == Some(position) {
                true => Span::styled(format!("● {}  ", choice.label), chosen),
                false => Span::styled(format!("○ {}  ", choice.label), other),
            },
        )
        .collect();
    if all.width() <= usize::from(width) + 2 {
        return all;
    }
    let label = choices.current().map_or("", |choice| choice.label);
    let position = choices.chosen.unwrap_or(0) + 1;
    let tail = format!(" ›  {position} of {}", choices.all.len());
    Span::styled("‹ ", other) + Span::styled(label, chosen) + Span::styled(tail, other)
}

pub fn rows_needed(editor: &Editor, width: u16) -> usize {
    // The last column is kept for the cursor.
    let rows = |line: &String| line.width().div_ceil(usize::from(width).max(2) - 1).max(1);
    match editor.extent {
        Extent::OneLine => 1,
        Extent::Lines => editor.lines().iter().take(TALLEST_SCREEN).map(rows).sum(),
    }
}

/// Whether the field's editor needs the whole width, and so stands below its label.
pub fn is_edited_below(place: FieldAddress) -> bool {
    matches!(
        place.kind(),
        FieldKind::Script | FieldKind::Parts | FieldKind::Table | FieldKind::Args
    )
}

/// The part of the row's area that the editor takes.
pub fn editor_area(place: FieldAddress, row: Rect, columns: Columns) -> Rect {
    let (down, right) = if is_edited_below(place) {
        (1, POINTER - 1)
    } else {
        (0, columns.value_start())
    };
    Rect {
        x: row.x + right,
        y: row.y + down,
        ..row
    }
    .intersection(row)
}

fn default(app: &App, place: FieldAddress) -> String {
    match place {
        FieldAddress::Key(Key::GroupName) => {
            format!(
                "{}, after the preset",
                app.session.export().preset.group.name
            )
        }
        _ => place.field().default.to_owned(),
    }
}

/// What an empty field shows while it has the focus.
pub fn hint(app: &App, place: FieldAddress) -> String {
    let field = place.field();
    match place.kind() {
        _ if place == Key::Certificates.into() => {
            "Type the path of a PEM file, or paste it.".to_owned()
        }
        _ if place == Key::GroupName.into() => default(app, place),
        FieldKind::Map => format!("e.g. {}; commas between several", field.example),
        _ => format!("e.g. {}", field.example),
    }
}

/// The height that a script's pane would like.
pub fn pane_height(editor: &Editor, width: u16) -> u16 {
    cells(rows_needed(editor, width.saturating_sub(6)) + 3)
}
