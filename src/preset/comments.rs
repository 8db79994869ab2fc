//! Replaces a value in a TOML document, and keeps the comments around it.

use toml_edit::{Array, Item, Table, TableLike, Value};

use crate::syntax::toml;

/// Sets `name` in `table` to `new`, and keeps the comments of the value that was there.
pub fn replace(table: &mut dyn TableLike, name: &str, new: Item) {
    let comment = comment_above(table, name);
    let Some((mut key, stored)) = table.get_key_value_mut(name) else {
        table.insert(name, new);
        return;
    };

    let was_header = is_header(stored);
    *stored = keeping_comments(std::mem::take(stored), new);
    if was_header == is_header(stored) {
        return;
    }

    // The value changed from `key = value` to `[key]` or back, which happens while someone types
    // into the wizard. toml_edit stores the comment above the first form on the key, and the
    // comment above the second on the table, so the comment has to be moved.
    key.leaf_decor_mut().clear();
    let Some(comment) = comment else {
        return;
    };
    if let Some(header) = stored.as_table_mut() {
        header.set_implicit(false);
        header.decor_mut().set_prefix(comment);
    } else {
        key.leaf_decor_mut().set_prefix(comment);
    }
}

/// Says whether the item is written as a `[header]` with keys below it.
fn is_header(item: &Item) -> bool {
    item.as_table().is_some_and(|table| !table.is_dotted())
}

/// Returns the text above the key or header called `name`, if there is a comment in it.
pub fn comment_above(table: &dyn TableLike, name: &str) -> Option<String> {
    let (key, item) = table.get_key_value(name)?;
    let decor = item.as_table().map_or(key.leaf_decor(), Table::decor);
    decor
        .prefix()?
        .as_str()
        .filter(|prefix| prefix.contains('#'))
        .map(str::to_owned)
}

/// Returns the value `new`, with the comments and white space of the value `old` that it replaces.
/// Table entries and list items that are in both keep their own comments.
fn keeping_comments(mut old: Item, new: Item) -> Item {
    match (&mut old, new) {
        (Item::Table(old), Item::Table(mut new)) => {
            new.set_position(old.position());
            new.set_implicit(old.is_implicit());
            *new.decor_mut() = old.decor().clone();
            Item::Table(new)
        }
        // A table written under a `[header]` stays in that form, and is updated entry by entry.
        (Item::Table(table), Item::Value(Value::InlineTable(entries))) => {
            table.retain(|name, _| entries.contains_key(name));
            for (name, value) in entries {
                let entry = table.entry(&name).or_insert(Item::None);
                *entry = keeping_comments(std::mem::take(entry), Item::Value(value));
            }
            old
        }
        (Item::Value(old), Item::Value(mut new)) => {
            if let (Value::Array(old), Value::Array(new)) = (&*old, &mut new) {
                keep_layout(old, new);
            }
            *new.decor_mut() = old.decor().clone();
            Item::Value(new)
        }
        // The two values have different forms, so there is no layout to copy.
        (_, new) => new,
    }
}

/// Copies the layout of a multi-line TOML array `old` to `new`: one item on each line, with each
/// comment beside the item that it was written for. Does nothing if `old` is on one line.
fn keep_layout(old: &Array, new: &mut Array) {
    // A gap is the white space and comments before an item, or before the closing bracket.
    let gaps = gaps_around_items(old);
    let gaps_before_items = &gaps[..old.len()];
    let last_gap = &gaps[old.len()];
    // The first item that starts a line gives the indentation for added items.
    let first_line_break = gaps_before_items
        .iter()
        .find_map(|gap| gap.rsplit_once('\n'));
    let Some((_, indent)) = first_line_break else {
        return;
    };

    // toml_edit keeps a comment that ends a line in the gap before the next item. So each gap is
    // split into the end of the line above, and the comments and indentation that lead in to the
    // item.
    let split_gaps: Vec<_> = gaps.iter().map(|gap| SplitGap::of(gap, indent)).collect();

    let old_indices: Vec<_> = new
        .iter()
        .enumerate()
        .map(|(index, item)| index_before_edit(old, new, item, index))
        .collect();
    // This holds the end of the line above the item. It starts as the text after the `[`.
    let mut line_end = split_gaps[0].end_of_line_above;
    for (item, old_index) in new.iter_mut().zip(old_indices) {
        let lead_in = old_index.map_or(indent, |index| split_gaps[index].before_next_item);
        item.decor_mut()
            .set_prefix(format!("{line_end}\n{lead_in}"));
        // The comment beside this item is in the gap after it.
        line_end = old_index.map_or("", |index| split_gaps[index + 1].end_of_line_above);
    }

    let before_bracket = last_gap.split_once('\n').map_or("", |(_, rest)| rest);
    new.set_trailing_comma(true);
    new.set_trailing(format!("{line_end}\n{before_bracket}"));
}

/// The white space and comments between two items of a TOML array, split at the first line break.
struct SplitGap<'a> {
    /// This follows the earlier item on its line, and may hold a comment about that item.
    end_of_line_above: &'a str,
    /// This holds the comment lines above the later item, and that item's indentation.
    before_next_item: &'a str,
}

impl<'a> SplitGap<'a> {
    /// Splits the text between two items of an array at its first line break. If it has none, the
    /// later item gets only the indentation `indent`.
    fn of(gap: &'a str, indent: &'a str) -> Self {
        let (end_of_line_above, before_next_item) = gap.split_once('\n').unwrap_or(("", indent));
        Self {
            end_of_line_above,
            before_next_item,
        }
    }
}

/// Returns the white space and comments before each item, and lastly before the closing bracket.
fn gaps_around_items(list: &Array) -> Vec<String> {
    let mut gaps = Vec::new();
    for item in list {
        let prefix = item.decor().prefix().and_then(|text| text.as_str());
        gaps.push(prefix.unwrap_or_default().to_owned());
    }

    let last_item = list.iter().last();
    let last_suffix = last_item
        .and_then(|item| item.decor().suffix()?.as_str())
        .unwrap_or_default();
    let trailing = list.trailing().as_str().unwrap_or_default();
    gaps.push(format!("{last_suffix}{trailing}"));
    gaps
}

/// Returns the index that `item`, now at `index` in the edited list `new`, had in the list `old`.
/// Returns `None` for an item that was added.
fn index_before_edit(old: &Array, new: &Array, item: &Value, index: usize) -> Option<usize> {
    if let Some(old_index) = index_of(old, item) {
        return Some(old_index);
    }

    // The value is not in `old`. If the old value at the same index has gone too, the user edited
    // that item in place.
    let is_retyped = index_of(new, old.get(index)?).is_none();
    is_retyped.then_some(index)
}

/// Returns the index of the first item with the same value as `item`, ignoring quotes and comments.
fn index_of(list: &Array, item: &Value) -> Option<usize> {
    list.iter()
        .position(|other| toml::value_to_json(other) == toml::value_to_json(item))
}
