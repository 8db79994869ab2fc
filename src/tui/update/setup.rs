//! Adds, opens, moves and removes the items of the Set-up step: recipes, blocks and elements.

use crate::finding::Choice;
use crate::preset::{Document, ElementKind, Key, SetupItem};
use crate::tui::action::Action;
use crate::tui::app::{App, Notice};
use crate::tui::form::FormRow;
use crate::tui::menus;
use crate::tui::step::WizardStep;

/// Returns the set-up item whose form is open, or else the one that is focused in the list. Returns
/// `None` if there is neither, or if the preset does not contain the item: the list also offers
/// recipes (ready-made items, such as the HTTP proxy) that have not been added.
fn current_item(app: &App) -> Option<SetupItem> {
    let item = match (app.form.open_item, app.form.focused_row()) {
        (Some(opened), _) => opened,
        (None, FormRow::SetupItem(focused)) => focused,
        _ => return None,
    };
    app.session.document().has_setup_item(item).then_some(item)
}

/// Returns the index of the `[[setup]]` block that a new item, such as a file, is added to: the
/// current item's block, or else the last one. If there is no block, the index is 0, and adding the
/// item creates it.
fn block_index_for_new_item(app: &App) -> usize {
    if let Some(SetupItem::Block(block) | SetupItem::Element { block, .. }) = current_item(app) {
        return block;
    }
    let block_count = app.session.document().list_length(&Key::Setup.path());
    block_count.saturating_sub(1)
}

/// Opens the menu of the items that can be added.
pub fn offer_additions(app: &mut App) {
    let menu =
        menus::setup_items_to_add(&app.session, block_index_for_new_item(app), app.keys_now());
    app.show_menu(menu);
}

/// Adds a file to the set-up, and opens its form.
pub fn add_file(app: &mut App) {
    let document = app.session.document();
    let file = document.next_element(block_index_for_new_item(app), ElementKind::Files);
    add(app, file);
}

/// Opens a set-up item's form. A recipe (a ready-made item, such as the HTTP proxy) is first added
/// to the preset if it is missing, or switched on if it is off.
pub fn open(app: &mut App, item: SetupItem) {
    if !app.session.document().has_setup_item(item) {
        add(app, item);
        return;
    }

    if matches!(item, SetupItem::Recipe(_)) && app.session.document().is_off(item) {
        // Removing `enabled = false` switches the recipe on.
        app.session.set(item.off_switch(), "");
    }
    app.go_to_field(&item.path());
}

/// Changes where a file or an archive gets its content, such as from typed text to a URL.
///
/// Each source has a field of its own. The old and the new source's fields swap their texts, so
/// that what was typed follows the switch and nothing is lost.
pub fn switch_content_source(app: &mut App, item: SetupItem, source: &Choice) {
    let Some(old_address) = app.form.content_source else {
        return;
    };
    let new_address = item.address_of(source.id);
    let old_text = app.session.document().field_text(old_address);
    let displaced_text = app.session.document().field_text(new_address);

    let description = "a change to \"Content from\"".to_owned();
    app.session.change(old_address, description, |document| {
        document.set_text(old_address, &displaced_text);
        document.set_text(new_address, &old_text);
    });
    app.form.content_source = Some(new_address);
}

/// Adds the item to the preset, and goes to its first field.
pub fn add(app: &mut App, item: SetupItem) {
    let description = format!("adding {}", item.label());
    app.session
        .change(item.main_field_address(), description, |document| {
            document.ensure_table_for_setup_item(item)
        });
    app.go_to_field(&item.main_field_address().path());
}

/// Closes the open set-up item's form, and returns to the list. An item that was left empty is
/// removed from the preset. An empty `[[setup]]` block stays, so that items can be added to it
/// next.
pub fn close(app: &mut App) {
    let Some(item) = app.form.open_item else {
        return;
    };
    app.stop_typing();

    let is_a_block = matches!(item, SetupItem::Block(_));
    if !is_a_block && is_blank(app.session.document(), item) {
        let description = format!("removing {}", item.label());
        app.session
            .change(Key::Setup.into(), description, |document| {
                delete_with_emptied_block(document, item)
            });
    }
    app.show_in_setup_list(item);
}

/// Deletes a set-up item. If that leaves its `[[setup]]` block empty, deletes the block too.
fn delete_with_emptied_block(document: &mut Document, item: SetupItem) {
    document.delete_setup_item(item);
    if let SetupItem::Element { block, .. } = item
        && is_blank(document, SetupItem::Block(block))
    {
        document.delete_setup_item(SetupItem::Block(block));
    }
}

/// Says whether the set-up item exists in the preset as an empty TOML table.
fn is_blank(document: &Document, item: SetupItem) -> bool {
    let table = document
        .get(&item.path())
        .and_then(|value| value.as_table_like());
    table.is_some_and(|table| table.is_empty())
}

/// Returns the open or focused set-up item, after closing any text editor. If there is no such
/// item, shows an error and returns `None`.
fn item_to_act_on(app: &mut App) -> Option<SetupItem> {
    let Some(item) = current_item(app) else {
        let step_number = WizardStep::Setup as usize;
        app.show_notice(Notice::Fault(format!(
            "This key acts on a set-up item. First select a ticked recipe or an added item in step {step_number} (Set-up)."
        )));
        return None;
    };
    app.stop_typing();
    Some(item)
}

/// Switches the current set-up item off, or back on. Switching off writes `skip = true` or
/// `enabled = false` into the preset, and switching on removes that key.
pub fn switch_off_or_on(app: &mut App) {
    let Some(item) = item_to_act_on(app) else {
        return;
    };

    let switch = item.off_switch();
    let value_for_off = item.switch_value_when_off();
    if app.session.document().is_off(item) {
        app.session.set(switch, "");
    } else {
        app.session.set(switch, &value_for_off.to_string());
    }
}

/// Removes the current item from the preset.
pub fn remove_item(app: &mut App) {
    let Some(item) = item_to_act_on(app) else {
        return;
    };

    let description = format!("removing {}", item.label());
    app.session
        .change(Key::Setup.into(), description, |document| {
            document.delete_setup_item(item)
        });

    let label = item.label();
    let undo_key = app.key_for(Action::Undo);
    app.show_notice(Notice::Done(format!(
        "Removed {label}. Press {undo_key} to undo."
    )));
}

/// Swaps the current set-up item with its neighbour of the same kind: the next one for an `offset`
/// of 1, and the previous one for -1.
pub fn move_item(app: &mut App, offset: isize) {
    let Some(item) = item_to_act_on(app) else {
        return;
    };

    let description = format!("moving {}", item.label());
    let moved_item = app
        .session
        .change(Key::Setup.into(), description, |document| {
            document.move_setup_item(item, offset)
        });

    if moved_item.is_none() {
        app.show_notice(Notice::Fault(
            "This item cannot move further: items only swap with others of the same kind."
                .to_owned(),
        ));
    }
    app.show_in_setup_list(moved_item.unwrap_or(item));
}
