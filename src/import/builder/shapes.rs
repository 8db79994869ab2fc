//! Fits a value from a file to the shape of a preset's field.

use crate::finding::KeyPath;
use crate::preset::FieldKind;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{json, text};

/// Says whether `value` holds no other values. An empty list or table counts as a scalar.
pub fn is_scalar(value: &Tree) -> bool {
    value.entries().is_empty() && value.items().is_empty()
}

/// Says whether a preset field of this kind can store `value` without losing any of it. A text
/// field cannot store a table, for example.
pub fn can_hold(kind: FieldKind, value: &Tree) -> bool {
    // An empty or unknown value has no shape to check.
    if !value.is_set() || value.is_unknown() {
        return true;
    }
    match kind {
        // A list of scalars fits too, since a text field stores it as `a,b`.
        FieldKind::Text | FieldKind::Choice(_) => value.as_items().iter().all(is_scalar),
        FieldKind::Map | FieldKind::Env => {
            let entries = value.entries();
            let is_a_table = !entries.is_empty();
            let has_a_list = entries.iter().any(|(_, entry)| !entry.items().is_empty());
            is_a_table && !has_a_list
        }
        // The other kinds are checked when the finished preset is validated.
        _ => true,
    }
}

/// Converts `value` to the shape that a preset field of this kind stores. A lone item becomes a
/// list in a list field, `["a", "b"]` becomes `"a,b"` in a text field, and a map's numbers become
/// text.
pub fn in_shape_of(kind: FieldKind, value: Tree) -> Tree {
    match kind {
        FieldKind::List | FieldKind::Args | FieldKind::ScriptList | FieldKind::SetupBlocks => {
            Tree::list(value.as_items().to_vec(), value.at)
        }
        FieldKind::Text | FieldKind::Choice(_) if value.items().is_empty() => as_text(&value),
        FieldKind::Text => Tree::string(
            text::join(value.items().iter().map(Tree::str), ","),
            value.at,
        ),
        FieldKind::Map | FieldKind::Env if !value.is_unknown() => with_scalars_as_text(&value),
        _ => value,
    }
}

/// Returns a copy of `map` in which each scalar value is text: `{a: 1}` gives `{a: "1"}`.
fn with_scalars_as_text(map: &Tree) -> Tree {
    let mut entries = Vec::new();
    for (name, entry) in map.entries() {
        let entry = if is_scalar(entry) {
            as_text(entry)
        } else {
            entry.clone()
        };
        entries.push((name, entry));
    }
    Tree::map(entries, map.at.clone())
}

/// Converts a scalar, such as a number, to text, and keeps its position in the input file.
fn as_text(scalar: &Tree) -> Tree {
    Tree::from(scalar.text()).with_place(scalar.at.clone())
}

/// Returns each value in `earlier` that merging `later` over it would overwrite, with its key path
/// below `path`.
pub fn replaced_values(path: &KeyPath, earlier: &Tree, later: &Tree) -> Vec<(KeyPath, Tree)> {
    // Two tables are merged key by key.
    if !earlier.entries().is_empty() && matches!(later.data, Data::Map(_)) {
        let mut replaced = Vec::new();
        for (name, later_value) in later.entries() {
            replaced.extend(replaced_values(
                &path.key(name),
                earlier.key(name),
                later_value,
            ));
        }
        return replaced;
    }

    // A value with no position is not from the input file, so overwriting it loses nothing. Nor
    // does a change of letter case alone, as from `RAID0` to `raid0`.
    let is_changed = earlier.is_set()
        && earlier.at.is_some()
        && !as_unquoted_json(earlier).eq_ignore_ascii_case(&as_unquoted_json(later));
    if is_changed {
        vec![(path.clone(), earlier.clone())]
    } else {
        Vec::new()
    }
}

/// Returns `value` as JSON, without quotes around a lone string.
pub fn as_unquoted_json(value: &Tree) -> String {
    json::to_unquoted_string(&value.to_json())
}
