//! One line of the Set-up step's list.

use ratatui::text::{Line, Span};

use super::draw::{cells, fitted};
use crate::preset::{Key, Recipe, SetupItem, Stage};
use crate::syntax::{secrets, text};
use crate::tui::app::App;
use crate::tui::theme::StyleRole;

pub fn name(app: &App, entry: SetupItem) -> String {
    let document = app.session.document();
    match entry {
        SetupItem::Recipe(_) if document.has(entry) && !document.is_off(entry) => {
            format!("[x] {}", entry.label())
        }
        SetupItem::Recipe(_) => format!("[ ] {}", entry.label()),
        SetupItem::Element(..) => format!("  {}", entry.label()),
        SetupItem::Block(index) => match document.text(entry.first()) {
            name if name.is_empty() => format!("Block {}", index + 1),
            name => format!("Block {name}"),
        },
    }
}

/// What the entry holds.
pub fn summary(app: &App, entry: SetupItem, width: u16) -> Line<'static> {
    let document = app.session.document();
    if !document.has(entry) {
        return Line::default();
    }
    let certificates = document
        .text(Key::Certificates)
        .matches("BEGIN CERTIFICATE")
        .count();
    let summary = match entry {
        SetupItem::Recipe(Recipe::PrivateCa) if certificates > 0 => {
            text::count(certificates, "certificate")
        }
        SetupItem::Block(_) => {
            let stage = document
                .text(entry.at("stage"))
                .parse()
                .unwrap_or(Stage::Pre);
            format!("runs {}", stage.label().to_lowercase())
        }
        _ => {
            let mut texts = entry
                .addresses()
                .into_iter()
                .map(|place| document.text(place));
            texts
                .find(|text| !text.is_empty())
                .unwrap_or_default()
                .trim()
                .replace('\n', ", ")
        }
    };
    let is_off = document.is_off(entry)
        || matches!(entry, SetupItem::Element(block, ..) if document.is_off(SetupItem::Block(block)));
    let (state, role) = if is_off {
        ("off: ", StyleRole::Muted)
    } else {
        ("", StyleRole::String)
    };
    let summary = fitted(
        &secrets::mask(&summary),
        width.saturating_sub(cells(state.len())),
    );
    Span::styled(state, app.theme.get(StyleRole::Warning))
        + Span::styled(summary, app.theme.get(role))
}
