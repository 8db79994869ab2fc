//! Turns a preset into one text that needs no other file.

use toml_edit::Item;

use crate::finding::{Finding, KeyPath};
use crate::preset::reader::FieldReader;
use crate::preset::{Document, FieldAddress, FieldKind, Key, SetupItem, Stage, lower};
use crate::syntax::encoding;

impl Document {
    /// Returns a self-contained copy of the preset, with its bases merged in and its script files
    /// and local files inlined. The copy renders the same user data wherever it is saved. Fails
    /// with the errors if the bases cannot be merged, or a file cannot be read.
    pub fn self_contained_copy(&self) -> Result<Self, Vec<Finding>> {
        let merged = self.merged();
        let mut reader = FieldReader::new(&merged);
        // This replaces the reader's findings about unknown keys, which do not prevent a copy.
        reader.findings = merged.lineage.findings().to_vec();

        let mut flat = Self {
            lineage: Default::default(),
            ..merged.clone().into_owned()
        };
        flat.delete_with_comment(&Key::Extends.path());
        flat.delete_with_comment(&Key::Unset.path());

        flat.inline_scripts(&mut reader);
        flat.inline_files(&mut reader);
        for &stage in Stage::ALL {
            flat.promote_last_script(stage);
        }

        // A group with no name is named after its file, and the new file may have another name.
        let (preset, _) = lower(&merged);
        flat.set_text(Key::GroupName, &preset.group.name);
        flat.reorder_tables_by_nesting();

        reader.findings.retain(Finding::is_error);
        if !reader.findings.is_empty() {
            return Err(reader.findings);
        }
        Ok(flat)
    }

    /// Replaces each reference to a local file in `[[setup.files]]` with that file's content.
    /// `reader` reads the merged preset that `self` is a copy of, and collects the errors.
    fn inline_files(&mut self, reader: &mut FieldReader) {
        let merged = reader.document;
        for address in merged.local_file_addresses() {
            if let FieldAddress::Attribute(element, _) = address {
                self.inline_file(element, reader);
            }
        }
    }

    /// Replaces each script that is written as `{ file = "..." }` with the text of that file.
    /// `reader` reads the merged preset that `self` is a copy of, and collects the errors.
    fn inline_scripts(&mut self, reader: &mut FieldReader) {
        let merged = reader.document;
        for path in merged.script_paths() {
            // A set-up file's `content` is left to `inline_file`, because `script_at` would change
            // its line ends.
            if path.last_key() != "content"
                && let Some(item) = merged.get(&path)
                && item.get("file").is_some()
            {
                let script = reader.script_at(&path, item).unwrap_or_default();
                self.put(&path, script_item(script));
            }
        }
    }

    /// If the `[[setup.files]]` entry `element` gets its content from a local file, replaces that
    /// reference with the content itself, as `content` or as `base64`.
    fn inline_file(&mut self, element: SetupItem, reader: &mut FieldReader) {
        let file_key = element.address_of("file").path();
        let content_key = element.address_of("content").path();

        // The local file is named either as `file = "..."` or as `content = { file = "..." }`.
        let possible_keys = [file_key.clone(), content_key.key("file")];
        let Some((path, name)) = first_text_at(reader.document, possible_keys) else {
            return;
        };
        let read = reader.read_file(name.trim());
        let Some(bytes) = reader.keep_or_report(&path, read) else {
            return;
        };

        self.delete_with_comment(&file_key);
        self.delete_with_comment(&content_key);

        if let Some(text) = as_content_text(&bytes) {
            self.put(&content_key, script_item(text.to_owned()));
        } else {
            let base64 = toml_edit::value(encoding::base64(bytes));
            self.put(&element.address_of("base64").path(), base64);
        }
    }

    /// If a stage's script, such as `commands.pre`, is empty, moves the last script of the list
    /// `commands.earlier.pre` into it. Merging puts inherited scripts in that list, and this makes
    /// the result look like a preset that a person wrote.
    fn promote_last_script(&mut self, stage: Stage) {
        if !self.field_text(stage.key()).trim().is_empty() {
            return;
        }

        let earlier = stage.key_of_preceding_scripts().path();
        let scripts = self.get_mut(&earlier).and_then(Item::as_array_mut);
        let Some(scripts) = scripts.filter(|scripts| !scripts.is_empty()) else {
            return;
        };

        let last = scripts.remove(scripts.len() - 1);
        if scripts.is_empty() {
            self.delete_with_comment(&earlier);
        }
        self.put(&stage.key().path(), Item::Value(last.decorated(" ", "")));
    }
}

/// Returns a script as a TOML string, between `'''` where possible.
fn script_item(text: String) -> Item {
    FieldKind::Script.item_for(&text.into()).unwrap_or_default()
}

/// Returns the first of the `paths` at which `document` has a non-empty string, and that string.
fn first_text_at(document: &Document, paths: [KeyPath; 2]) -> Option<(KeyPath, &str)> {
    for path in paths {
        if let Some(text) = document.get(&path).and_then(Item::as_str)
            && !text.is_empty()
        {
            return Some((path, text));
        }
    }
    None
}

/// Returns a file's bytes as text for its `content` key, or `None` if they need base64. Binary data
/// does, and so does text that is all white space, because a blank `content` would count as not
/// set.
fn as_content_text(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?;
    let is_only_white_space = !text.is_empty() && text.trim().is_empty();
    (!is_only_white_space).then_some(text)
}
