//! Handles the files that a preset names. Their paths are relative to the layer that names them.

use std::path::Path;

use crate::finding::KeyPath;
use crate::preset::{Document, FieldAddress, FieldKind, Key, PresetOrigin, SetupItem};
use crate::system::files;
use crate::system::files::FileReach;

impl Document {
    /// Returns the path of each value that may be written as `{ file = "..." }`.
    pub(super) fn script_paths(&self) -> Vec<KeyPath> {
        let mut paths = Vec::new();
        for address in self.addresses() {
            match address.kind() {
                FieldKind::Script => paths.push(address.path()),
                FieldKind::ScriptList => {
                    let list = address.path();
                    paths.extend((0..self.list_length(&list)).map(|index| list.index(index)));
                }
                _ => {}
            }
        }
        paths
    }

    /// Returns the address of the `file` key of each `[[setup.files]]` entry, whether or not it is
    /// set. That key names a local file whose content is copied to the node.
    pub(super) fn local_file_addresses(&self) -> impl Iterator<Item = FieldAddress> {
        // An attribute's path is only its name, and no other kind of element has a `file`.
        self.addresses()
            .filter(|address| address.field().path == "file")
    }

    /// Returns the address of every field, and of every attribute of this document's set-up blocks.
    fn addresses(&self) -> impl Iterator<Item = FieldAddress> + use<> {
        let fields = Key::ALL.iter().map(|key| FieldAddress::Key(*key));
        let attributes = self
            .setup_items()
            .into_iter()
            .flat_map(SetupItem::field_addresses)
            .filter(|address| matches!(address, FieldAddress::Attribute(..)));
        fields.chain(attributes)
    }

    /// Returns a copy of the preset with its file paths rewritten to be relative to `folder`, so
    /// that they still name the same files. For example, `a.sh` in `base/x.toml` becomes
    /// `../base/a.sh` when `folder` is `prod`.
    pub fn with_paths_relative_to(&self, folder: &Path) -> Self {
        let mut file_keys: Vec<_> = self
            .script_paths()
            .iter()
            .map(|script| script.key("file"))
            .collect();
        file_keys.extend(self.local_file_addresses().map(FieldAddress::path));
        file_keys.extend([Key::Output.path(), Key::Into.path()]);

        let way_to_document = files::relative(self.origin.folder(), folder);
        let mut moved = self.clone();
        for key in file_keys {
            let typed = self.get(&key).and_then(|item| item.as_str());
            let typed = typed.unwrap_or_default().trim();
            if !typed.is_empty() {
                let file = way_to_document.join(typed);
                moved.put(&key, toml_edit::value(file.to_string_lossy().as_ref()));
            }
        }
        moved
    }

    /// Changes the file that the preset is saved in, as for "save as". The relative paths in
    /// `export.output` and `export.into` are rewritten to name the same files as before.
    pub fn move_to(&mut self, origin: PresetOrigin) {
        if origin.folder() != self.origin.folder() {
            for key in [Key::Output, Key::Into] {
                let typed = self.field_text(key);
                if !typed.is_empty() {
                    let destination =
                        files::relative(&self.origin.resolve(&typed), origin.folder());
                    self.set_text(key, &destination.to_string_lossy());
                }
            }
        }
        self.origin = origin;
    }

    /// Says whether the preset may read the file at `path`. Without `--allow-outside`, the file
    /// must be in the git repository of the preset or of one of its bases.
    pub fn may_read(&self, path: &Path) -> bool {
        let bases = self.lineage.bases().iter().map(|base| &base.source.origin);
        let mut folders = bases.chain([&self.origin]).map(|origin| origin.folder());
        // A path that cannot be resolved is allowed here, so that reading it gives the real error.
        self.origin.reach == FileReach::Anywhere
            || folders.any(|folder| files::is_within_repository(path, folder).unwrap_or(true))
    }
}
