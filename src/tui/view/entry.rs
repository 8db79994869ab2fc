//! One line of the Set-up step's list.

use ratatui::text::Span;

use super::draw::{cells, fitted};
use crate::preset::{Entry, Stage};
use crate::syntax::secrets;
use crate::tui::app::App;
use crate::tui::theme::StyleRole;

/// The entry's name, and what it holds.
pub fn describe(app: &App, entry: Entry, width: u16) -> (String, Vec<Span<'static>>) {
    let document = app.session.document();
    let first = |entry: Entry| {
        entry
            .places()
            .into_iter()
            .map(|place| document.text(place))
            .find(|text| !text.is_empty())
            .unwrap_or_default()
    };
    let (name, summary) = match entry {
        Entry::Recipe(_) => (entry.label().to_owned(), first(entry).replace('\n', ", ")),
        Entry::Element(..) => (format!("  {}", entry.label()), first(entry)),
        Entry::Block(index) => {
            let name = Some(document.text(entry.first())).filter(|name| !name.is_empty());
            let stage = document.text(entry.at("stage")).parse().unwrap_or(Stage::Pre);
            (
                fitted(&format!("Block {}", name.unwrap_or_else(|| (index + 1).to_string())), 22),
                stage.label().to_lowercase(),
            )
        }
    };
    let is_off = document.is_off(entry)
        || matches!(entry, Entry::Element(block, ..) if document.is_off(Entry::Block(block)));
    let (state, role) = if is_off { ("off: ", StyleRole::Muted) } else { ("", StyleRole::String) };
    let summary =
        fitted(secrets::mask(&summary).trim_end(), width.saturating_sub(cells(state.len())));
    (
        name,
        vec![
            Span::styled(state, app.theme.get(StyleRole::Warning)),
            Span::styled(summary, app.theme.get(role)),
        ],
    )
}
