//! Applies a finding's automatic fix to the preset's TOML.

use toml_edit::{Item, TableLike, Value};

use super::FieldKind;
use super::expression::TerraformCode;
use super::{Document, FieldAddress, Lineage, form};
use crate::finding::{Finding, Fix, KeyPath, Segment};
use crate::syntax::hcl;
use crate::syntax::source::Place;
use crate::syntax::spelling;

impl Document {
    /// Returns a copy of this preset with the finding's automatic fix applied.
    ///
    /// `self` is the preset's own file, but the finding is about the preset merged with its bases,
    /// so `lineage` is used to find which file has the faulty value.
    ///
    /// Returns `None` if the fix would have to edit a base or a separate script file, if the value
    /// has changed since the finding was made, or if the fix would overwrite another value.
    pub fn with_fix(&self, finding: &Finding, lineage: &Lineage) -> Option<Self> {
        let fix = finding.fix.as_deref()?;
        let (base, path) = lineage.where_written(finding.key()?);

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
            Fix::MakeTemplate => fixed.make_template(&path)?,
            Fix::Set { field, value } => fixed
                .apply_set_flag(&path_to_set(field, lineage)?, value)
                .ok()?,
        }
        (fixed.to_string() != self.to_string()).then_some(fixed)
    }

    /// Replaces the word `old` with `new` in the value at `path`, where it may be a key or part of
    /// a string. Returns `None` unless it occurs exactly once.
    ///
    /// `line` limits the search to one line of a script.
    fn replace_word(
        &mut self,
        path: &KeyPath,
        line: Option<&Place>,
        old: &str,
        new: &str,
    ) -> Option<()> {
        let (existing_path, item) = self.value_to_search(path)?;

        // A script may be written as a list of lines, so its line number is an index of the list.
        if let Some(place) = line
            && item.is_array()
        {
            let path_of_line = existing_path.index(place.line);
            return self.replace_word(&path_of_line, None, old, new);
        }

        let is_the_key_itself =
            existing_path == *path && path.segments().last() == Some(&Segment::Key(old.to_owned()));
        let mut occurrences = Vec::new();
        if is_the_key_itself {
            occurrences.push(Occurrence::Key(path.clone()));
        }
        find_word(item, &existing_path, old, &mut occurrences);

        match occurrences.as_slice() {
            [Occurrence::Key(key_path)] => self.rename(key_path, new),
            [Occurrence::Value(value_path)] => {
                // `line` counts lines in the value at `path`, so it does not apply to a nested
                // value.
                let line = if value_path == path { line } else { None };
                self.replace_in_scalar(value_path, line, old, new)
            }
            _ => None,
        }
    }

    /// Returns the value in which to look for a faulty word at `path`, with that value's own path.
    ///
    /// Normally that is the value at `path`. But `path` may point into a table that is written as a
    /// string, as in `kubelet-config = "maxPods: 10"`, and then it is the whole string. Returns
    /// `None` if `path` is missing for any other reason.
    fn value_to_search(&self, path: &KeyPath) -> Option<(KeyPath, &Item)> {
        let existing_path = self.longest_existing_prefix(path)?;
        let item = self.get(&existing_path)?;
        let can_hold_the_word = existing_path == *path || item.is_str();
        can_hold_the_word.then_some((existing_path, item))
    }

    /// Replaces the word `old` with `new` in the string, number or boolean at `path`. Returns
    /// `None` unless the word occurs exactly once, or exactly once on `line` if that is given.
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

        // If the value is a whole field and was not a string, it is parsed again, so that a number
        // stays a number.
        let address = FieldAddress::containing(path).filter(|address| address.path() == *path);
        let replacement = match address {
            Some(address) if !value.is_str() => address.kind().parse_input(&text),
            _ => Item::Value(form::string(&text)),
        };
        self.put(path, replacement).then_some(())
    }

    /// Returns the longest prefix of `path` that exists in the document, such as `a.b` for `a.b.c`.
    fn longest_existing_prefix(&self, path: &KeyPath) -> Option<KeyPath> {
        let segments = path.segments();
        (1..=segments.len())
            .rev()
            .map(|length| KeyPath::default().join(&segments[..length]))
            .find(|prefix| self.get(prefix).is_some())
    }

    /// Renames the key at `path`, or returns `None` if its table already has a key called `name`.
    fn rename(&mut self, path: &KeyPath, name: &str) -> Option<()> {
        // The key may be inside a table that is written as a string, such as pasted YAML.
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

    /// Rewrites the script at `path` as `{ template = "..." }`, so that Terraform fills in
    /// references such as `${var.name}`. Returns `None` if the script is in a file or is a template
    /// already, or if Terraform would refuse the result.
    fn make_template(&mut self, path: &KeyPath) -> Option<()> {
        let item = self.get(path)?;
        let script = match item.as_array() {
            Some(lines) => lines
                .iter()
                .map(Value::as_str)
                .collect::<Option<Vec<_>>>()?
                .join("\n"),
            None => item.as_str()?.to_owned(),
        };

        let template = hcl::typed::template_from_script(&script);
        let code = TerraformCode::Template(&template);
        // The template is parsed only to check that it is valid.
        code.to_text_with_placeholders().ok()?;
        self.put(path, FieldKind::Script.item_for(&code.to_data())?)
            .then_some(())
    }

    /// Removes the key or list item at `path`, or returns `None` if there is none.
    fn remove_value(&mut self, path: &KeyPath) -> Option<()> {
        self.get(path)?;
        match path.segments().last()? {
            Segment::Key(_) => self.delete_with_comment(path),
            Segment::Index(index) => {
                let mut list = self.get(&path.parent())?.as_array()?.clone();
                list.remove(*index);
                self.put(&path.parent(), toml_edit::value(list));
            }
        }
        Some(())
    }
}

/// Returns the path to write in the preset's own file in order to change `field` of the merged
/// preset. Returns `None` if `field` is inside a list that is inherited from a base.
fn path_to_set(field: &KeyPath, lineage: &Lineage) -> Option<KeyPath> {
    let (base, written) = lineage.where_written(field);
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

/// The path at which a word was found, as the name of a key or inside a value.
enum Occurrence {
    Key(KeyPath),
    Value(KeyPath),
}

/// Searches `item`, which is at `path`, recursively for `word`. Each key of that name and each
/// value that contains the word is added to `occurrences`.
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

/// Returns the byte offset of the only occurrence of `word` in `text`, or of the only one on `line`
/// if that is given. Returns `None` if there is none, or several.
fn position_of_word(text: &str, line: Option<&Place>, word: &str) -> Option<usize> {
    // The line has been edited since the finding was made, so the fix may no longer be right.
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
