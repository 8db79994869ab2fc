//! Replaces a value in a TOML document, and keeps the comments around it.

use toml_edit::{Array, Item, Table, TableLike, Value};

use crate::syntax::toml;

/// A comment above `key = value` is the key's, and one above `[key]` is the table's. It changes
/// hands when half-typed text turns the one into the other.
pub fn replace(table: &mut dyn TableLike, name: &str, new: Item) {
    let comment = comment_above(table, name);
    let Some((mut key, slot)) = table.get_key_value_mut(name) else {
        table.insert(name, new);
        return;
    };
    let was_header = is_header(slot);
    *slot = keeping_comments(std::mem::take(slot), new);
    if was_header == is_header(slot) {
        return;
    }
    key.leaf_decor_mut().clear();
    match (comment, slot.as_table_mut()) {
        (Some(comment), Some(header)) => {
            header.set_implicit(false);
            header.decor_mut().set_prefix(comment);
        }
        (Some(comment), None) => key.leaf_decor_mut().set_prefix(comment),
        (None, _) => {}
    }
}

fn is_header(item: &Item) -> bool {
    item.as_table().is_some_and(|table| !table.is_dotted())
}

pub fn comment_above(table: &dyn TableLike, name: &str) -> Option<String> {
    let (key, item) = table.get_key_value(name)?;
    let decor = item.as_table().map_or(key.leaf_decor(), Table::decor);
    decor
        .prefix()?
        .as_str()
        .filter(|prefix| prefix.contains('#'))
        .map(str::to_owned)
}

/// `new`, with the layout and comments of whatever in `old` is still there.
fn keeping_comments(mut old: Item, new: Item) -> Item {
    match (&mut old, new) {
        (Item::Table(old), Item::Table(mut new)) => {
            new.set_position(old.position());
            new.set_implicit(old.is_implicit());
            *new.decor_mut() = old.decor().clone();
            Item::Table(new)
        }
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
        (_, new) => new,
    }
}

/// In a list of one item a line, comments stay with their items. TOML keeps a comment that ends
/// a line in the text before the next item.
fn keep_layout(old: &Array, new: &mut Array) {
    let before = |item: &Value| {
        item.decor()
            .prefix()
            .and_then(|text| text.as_str())
            .unwrap_or_default()
            .to_owned()
    };
    let last_suffix = old
        .iter()
        .last()
        .and_then(|item| item.decor().suffix()?.as_str())
        .unwrap_or_default();
    let gaps: Vec<_> = old
        .iter()
        .map(before)
        .chain([format!(
            "{last_suffix}{}",
            old.trailing().as_str().unwrap_or_default()
        )])
        .collect();
    let Some(indent) = gaps[..old.len()]
        .iter()
        .find_map(|gap| Some(gap.rsplit_once('\n')?.1))
    else {
        return;
    };
    let halves = |gap: usize| gaps[gap].split_once('\n').unwrap_or(("", indent));
    let position = |list: &Array, item: &Value| {
        list.iter()
            .position(|other| toml::value_to_json(other) == toml::value_to_json(item))
    };
    // An item that is being retyped is known by its place.
    let origin = |(index, item)| {
        position(old, item).or(old
            .get(index)
            .filter(|was| position(new, was).is_none())
            .map(|_| index))
    };
    let origins: Vec<_> = new.iter().enumerate().map(origin).collect();
    let mut line_end = halves(0).0;
    for (item, origin) in new.iter_mut().zip(origins) {
        item.decor_mut().set_prefix(format!(
            "{line_end}\n{}",
            origin.map_or(indent, |origin| halves(origin).1)
        ));
        line_end = origin.map_or("", |origin| halves(origin + 1).0);
    }
    new.set_trailing_comma(true);
    new.set_trailing(format!(
        "{line_end}\n{}",
        gaps[old.len()]
            .split_once('\n')
            .map_or("", |(_, rest)| rest)
    ));
}
