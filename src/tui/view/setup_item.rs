//! Builds the text of one line in the list of the Set-up step: a recipe, a block or an element.

use ratatui::text::{Line, Span};

use super::draw::{to_u16, truncated};
use crate::preset::{Document, Key, Recipe, SetupItem, Stage};
use crate::syntax::{secrets, text};
use crate::tui::app::App;
use crate::tui::theme::StyleRole;

/// Returns a set-up item's name for the list. A recipe (a ready-made item) has a checkbox, and a
/// single item such as a file is indented below its `[[setup]]` block.
pub fn name(app: &App, item: SetupItem) -> String {
    let document = app.session.document();
    match item {
        SetupItem::Recipe(_) => {
            let is_ticked = document.has_setup_item(item) && !document.is_off(item);
            let tick_box = if is_ticked { "[x]" } else { "[ ]" };
            format!("{tick_box} {}", item.label())
        }
        SetupItem::Element { .. } => format!("  {}", item.label()),
        SetupItem::Block(index) => {
            let block_name = document.field_text(item.main_field_address());
            if block_name.is_empty() {
                format!("Block {}", index + 1)
            } else {
                format!("Block {block_name}")
            }
        }
    }
}

/// Builds the one-line summary of a set-up item's content, which starts with `off:` if it is
/// switched off. It is empty for a recipe that the preset does not use.
pub fn summary(app: &App, item: SetupItem, width: u16) -> Line<'static> {
    let document = app.session.document();
    if !document.has_setup_item(item) {
        return Line::default();
    }

    let (prefix, role) = if document.is_left_out(item) {
        ("off: ".to_owned(), StyleRole::Muted)
    } else {
        (run_order_prefix(document, item), StyleRole::String)
    };
    let content = secrets::mask(&describe_content(document, item));
    let content = truncated(&content, width.saturating_sub(to_u16(prefix.len())));

    Span::styled(prefix, app.theme.get(StyleRole::Warning))
        + Span::styled(content, app.theme.get(role))
}

/// Describes a private CA by its number of certificates, a block by its stage, and any other item
/// by its first field that is filled in.
fn describe_content(document: &Document, item: SetupItem) -> String {
    if item == SetupItem::Recipe(Recipe::PrivateCa) {
        let pem = document.field_text(Key::Certificates);
        let certificate_count = pem.matches("BEGIN CERTIFICATE").count();
        if certificate_count > 0 {
            return text::count_with_noun(certificate_count, "certificate");
        }
    }

    if let SetupItem::Block(_) = item {
        let stage = document
            .field_text(item.address_of("stage"))
            .parse()
            .unwrap_or(Stage::Pre);
        return format!("runs {}", stage.label().to_lowercase());
    }

    for address in item.field_addresses() {
        let value = document.field_text(address);
        if !value.is_empty() {
            return value.trim().replace('\n', ", ");
        }
    }
    String::new()
}

/// Returns a prefix such as "runs 2 of 3: " for a recipe (a ready-made set-up item). It is empty if
/// the recipes run in the order in which the form lists them, and for any other item.
fn run_order_prefix(document: &Document, item: SetupItem) -> String {
    let recipes = document.recipes();
    let position = recipes
        .iter()
        .position(|recipe| SetupItem::Recipe(*recipe) == item);
    let position_in_the_form = |recipe: &Recipe| *recipe as usize;
    match position {
        Some(position) if !recipes.is_sorted_by_key(position_in_the_form) => {
            format!("runs {} of {}: ", position + 1, recipes.len())
        }
        _ => String::new(),
    }
}
