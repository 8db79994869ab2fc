//! Makes the edit that a finding carries.

use toml_edit::{Item, TableLike, Value};

use super::{Document, FieldAddress, Lineage, form};
use crate::finding::{Finding, Fix, KeyPath, Segment};
use crate::syntax::source::Place;
use crate::syntax::spelling;

impl Document {
    /// Returns this preset's own document with the finding's fix made. `lineage` is that of the
    /// merged preset, which the finding is about.
    ///
    /// Returns `None` if the fault is in a base or in a script's own file, if the value has changed
    /// since the finding was made, or if the edit would overwrite another value.
    pub fn with_fix(&self, finding: &Finding, lineage: &Lineage) -> Option<Self> {
        let fix = finding.fix.as_deref()?;
        let (base, path) = lineage.trace(finding.key()?);

        // A preset can override a value of its base, but it cannot edit the base.
        if base.is_some() && !matches!(fix, Fix::Set { .. }) {
            return None;
        }

        let mut fixed = self.clone();
        match fix {
            Fix::Replace { old, new } => fixed.replace_word(&path, finding.place(), old, new)?,
            Fix::Rename(name) => fixed.rename(&path, name)?,
            Fix::Move(field) => fixed.move_value(&path, field)?,
            Fix::Remove => fixed.remove_value(&path)?,
            Fix::Set { field, value } => fixed.assign(&path_to_set(field, lineage)?, value).ok()?,
        }
        (fixed.to_string() != self.to_string()).then_some(fixed)
    }

    /// Replaces the one occurrence of `old` at `path`, or returns `None` if there is not exactly
    /// one. `path` may lead into a value that is written as text, which is then searched as a
    /// whole.
    fn replace_word(
        &mut self,
        path: &KeyPath,
        line: Option<&Place>,
        old: &str,
        new: &str,
    ) -> Option<()> {
        let written = self.written_part_of(path)?;
        let item = self.get(&written)?;
        if written != *path && !item.is_str() {
            return None;
        }

        // The line of a script is the index of an item, where the script is written as a list.
        if let Some(line) = line
            && item.is_array()
        {
            return self.replace_word(&written.index(line.line), None, old, new);
        }

        let mut occurrences = Vec::new();
        if written == *path && path.segments().last() == Some(&Segment::Key(old.to_owned())) {
            occurrences.push(Occurrence::Key(path.clone()));
        }
        find_word(item, &written, old, &mut occurrences);
        match occurrences.as_slice() {
            [Occurrence::Key(key)] => self.rename(key, new),
            [Occurrence::Value(value)] => {
                // The line is that of `path`, so it says nothing about a value inside it.
                let line = if value == path { line } else { None };
                self.replace_in_scalar(value, line, old, new)
            }
            _ => None,
        }
    }

    /// Replaces `old` in the single value at `path`, or returns `None` if it is not there just
    /// once.
    fn replace_in_scalar(
        &mut self,
        path: &KeyPath,
        line: Option<&Place>,
        old: &str,
        new: &str,
    ) -> Option<()> {
        let value = self.get(path)?.as_value()?;
        let mut text = form::show_scalar(value);
        let start = position_of_word(&text, line, old)?;
        text.replace_range(start..start + old.len(), new);

        // A whole field takes the type that the form would give it, so a number stays a number.
        let address = FieldAddress::holding(path).filter(|address| address.path() == *path);
        let replacement = match address {
            Some(address) if !value.is_str() => address.kind().read(&text),
            _ => Item::Value(form::string(&text)),
        };
        self.put(path, replacement).then_some(())
    }

    /// Returns the longest start of `path` that the document has.
    fn written_part_of(&self, path: &KeyPath) -> Option<KeyPath> {
        let segments = path.segments();
        (1..=segments.len())
            .rev()
            .map(|length| KeyPath::default().join(&segments[..length]))
            .find(|start| self.get(start).is_some())
    }

    /// Renames the key at `path`, or returns `None` if its table already has a key called `name`.
    fn rename(&mut self, path: &KeyPath, name: &str) -> Option<()> {
        if self.get(path).is_none() {
            return self.replace_word(path, None, path.last_key(), name);
        }

        let table = self.get_mut(&path.parent())?.as_table_like_mut()?;
        if table.contains_key(name) {
            return None;
        }
        rename_in_place(table, path.last_key(), name)
    }

    /// Moves the value at `path` and its comment to `field`, or returns `None` if `field` is set.
    fn move_value(&mut self, path: &KeyPath, field: &KeyPath) -> Option<()> {
        if self.get(field).is_some() {
            return None;
        }

        let table = self.get_mut(&path.parent())?.as_table_like_mut()?;
        let comment = table.key(path.last_key())?.leaf_decor().clone();
        let item = table.remove(path.last_key())?;
        self.put(field, item);

        let table = self.get_mut(&field.parent())?.as_table_like_mut()?;
        *table.key_mut(field.last_key())?.leaf_decor_mut() = comment;
        Some(())
    }

    /// Removes the key or list item at `path`, or returns `None` if there is none.
    fn remove_value(&mut self, path: &KeyPath) -> Option<()> {
        self.get(path)?;
        match path.segments().last()? {
            Segment::Key(_) => self.delete_at(path),
            Segment::Index(index) => {
                let mut list = self.get(&path.parent())?.as_array()?.clone();
                list.remove(*index);
                self.put(&path.parent(), toml_edit::value(list));
            }
        }
        Some(())
    }
}

/// Returns the path at which the preset's own file has to set a field of the merged preset, or
/// `None` if the file cannot override that value.
fn path_to_set(field: &KeyPath, lineage: &Lineage) -> Option<KeyPath> {
    let (base, written) = lineage.trace(field);
    if base.is_none() {
        return Some(written);
    }

    // One item of a base's list cannot be overridden by itself.
    let is_index = |segment: &Segment| matches!(segment, Segment::Index(_));
    if field.segments().iter().any(is_index) {
        return None;
    }
    Some(field.clone())
}

/// A word stands in a document either as a key or inside a value.
enum Occurrence {
    Key(KeyPath),
    Value(KeyPath),
}

/// Adds each key and value in `item` that has `word` to `occurrences`. `path` is the item's path.
fn find_word(item: &Item, path: &KeyPath, word: &str, occurrences: &mut Vec<Occurrence>) {
    if let Some(table) = item.as_table_like() {
        for (name, inner) in table.iter() {
            if name == word {
                occurrences.push(Occurrence::Key(path.key(name)));
            }
            find_word(inner, &path.key(name), word, occurrences);
        }
    } else if let Some(list) = item.as_array() {
        for (index, value) in list.iter().enumerate() {
            find_word(
                &Item::Value(value.clone()),
                &path.index(index),
                word,
                occurrences,
            );
        }
    } else if item.as_value().is_some_and(|value| has_word(value, word)) {
        occurrences.push(Occurrence::Value(path.clone()));
    }
}

fn has_word(value: &Value, word: &str) -> bool {
    spelling::whole_words(&form::show_scalar(value), word)
        .next()
        .is_some()
}

/// Returns the offset of `word` in `text`, on `line` if that is known. Returns `None` if the word
/// stands there several times, because nothing shows which is meant.
fn position_of_word(text: &str, line: Option<&Place>, word: &str) -> Option<usize> {
    if line.is_some_and(|place| text.lines().nth(place.line) != Some(place.text())) {
        return None;
    }

    let is_on_the_line = |offset: &usize| {
        line.is_none_or(|place| text[..*offset].matches('\n').count() == place.line)
    };
    let offsets: Vec<_> = spelling::whole_words(text, word)
        .filter(is_on_the_line)
        .collect();
    match offsets.as_slice() {
        [offset] => Some(*offset),
        _ => None,
    }
}

/// Renames a key and keeps the order of the table. toml_edit cannot rename a key, so each entry is
/// taken out and put back in its turn.
fn rename_in_place(table: &mut dyn TableLike, old: &str, new: &str) -> Option<()> {
    let names: Vec<_> = table.iter().map(|(name, _)| name.to_owned()).collect();
    for name in names {
        let mut key = table.key(&name)?.clone();
        let item = table.remove(&name)?;
        if name == old {
            key = toml_edit::Key::new(new).with_leaf_decor(key.leaf_decor().clone());
        }
        table.entry_format(&key).or_insert(item);
    }
    Some(())
}

#[cfg(test)]
mod tests;
