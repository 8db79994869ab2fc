//! A preset as one text that needs no other file.

use toml_edit::Item;

use crate::finding::Finding;
use crate::preset::reader::FieldReader;
use crate::preset::{Document, FieldAddress, FieldKind, Key, SetupItem, Stage, lower};
use crate::syntax::encoding;

impl Document {
    /// It renders the same user data wherever it is saved. The error is what keeps it from that.
    pub fn flat(&self) -> Result<Self, Vec<Finding>> {
        let merged = self.merged();
        let mut reader = FieldReader::new(&merged);
        reader.findings = merged.lineage.findings().to_vec();
        let mut flat = Self {
            lineage: Default::default(),
            ..merged.clone().into_owned()
        };
        [Key::Extends, Key::Unset]
            .iter()
            .for_each(|key| flat.delete_at(&key.path()));

        for path in merged.scripts() {
            let Some(item) = merged.get(&path).filter(|item| item.get("file").is_some()) else {
                continue;
            };
            // A file's content is written byte for byte, which a script is not.
            if path.last_key() != "content" {
                let script = reader.script_at(&path, item).unwrap_or_default();
                flat.put(
                    &path,
                    FieldKind::Script.item(&script.into()).unwrap_or_default(),
                );
            }
        }
        for place in merged.local_files() {
            if let FieldAddress::Attribute(entry, _) = place {
                flat.inline_file(entry, &mut reader);
            }
        }
        Stage::ALL
            .iter()
            .for_each(|stage| flat.promote_last_script(*stage));
        // A group with no name is named after its file.
        flat.set_text(Key::GroupName, &lower(&merged).0.group.name);
        flat.print_in_tree_order();
        reader.findings.retain(Finding::is_error);
        if reader.findings.is_empty() {
            Ok(flat)
        } else {
            Err(reader.findings)
        }
    }

    fn inline_file(&mut self, entry: SetupItem, reader: &mut FieldReader) {
        let [file, content, base64] =
            ["file", "content", "base64"].map(|name| entry.at(name).path());
        let named = [file.clone(), content.key("file")]
            .into_iter()
            .find_map(|path| {
                Some((
                    reader
                        .document
                        .get(&path)?
                        .as_str()
                        .filter(|own| !own.is_empty())?,
                    path,
                ))
            });
        let Some((name, path)) = named else { return };
        let read = reader.read_file(name.trim());
        let Some(bytes) = reader.keep(&path, read) else {
            return;
        };
        [&file, &content]
            .into_iter()
            .for_each(|path| self.delete_at(path));
        match String::from_utf8(bytes.clone())
            .ok()
            .filter(|text| !text.trim().is_empty() || text.is_empty())
        {
            Some(text) => self.put(
                &content,
                FieldKind::Script.item(&text.into()).unwrap_or_default(),
            ),
            None => self.put(&base64, toml_edit::value(encoding::base64(bytes))),
        };
    }

    /// A stage with one script then reads as it does in any other preset.
    fn promote_last_script(&mut self, stage: Stage) {
        let (own, earlier) = (stage.key().path(), stage.earlier_key().path());
        if !self.text(stage.key()).trim().is_empty() {
            return;
        }
        let list = self.get_mut(&earlier).and_then(Item::as_array_mut);
        let Some(list) = list.filter(|list| !list.is_empty()) else {
            return;
        };
        let last = list.remove(list.len() - 1);
        if list.is_empty() {
            self.delete_at(&earlier);
        }
        self.put(&own, Item::Value(last.decorated(" ", "")));
    }
}
