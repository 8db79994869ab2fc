//! The files that a preset names, whose paths are relative to the layer that names them.

use std::path::Path;

use crate::finding::KeyPath;
use crate::preset::{Document, FieldAddress, FieldKind, Key, Origin};
use crate::system::files;
use crate::system::files::FileReach;

impl Document {
    /// Each value that may be `{ file = "..." }`.
    pub(super) fn scripts(&self) -> Vec<KeyPath> {
        let paths = |place: FieldAddress| match place.kind() {
            FieldKind::Script => vec![place.path()],
            FieldKind::Parts => (0..self.count(&place.path()))
                .map(|index| place.path().index(index))
                .collect(),
            _ => Vec::new(),
        };
        self.addresses().flat_map(paths).collect()
    }

    /// The `file` of each file in the set-up.
    pub(super) fn local_files(&self) -> impl Iterator<Item = FieldAddress> {
        self.addresses()
            .filter(|place| place.field().path == "file")
    }

    fn addresses(&self) -> impl Iterator<Item = FieldAddress> + use<> {
        let attributes = self
            .entries()
            .into_iter()
            .flat_map(|entry| entry.addresses());
        let attributes = attributes.filter(|place| matches!(place, FieldAddress::Attribute(..)));
        Key::ALL
            .iter()
            .map(|key| FieldAddress::Key(*key))
            .chain(attributes)
    }

    /// The same, with each path as a file in `folder` would have to write it.
    pub fn seen_from(&self, folder: &Path) -> Self {
        let (mut moved, way) = (self.clone(), files::relative(self.origin.folder(), folder));
        let scripts = self.scripts().into_iter().map(|script| script.key("file"));
        let others = self
            .local_files()
            .map(FieldAddress::path)
            .chain([Key::Output.path(), Key::Into.path()]);
        for path in scripts.chain(others) {
            let typed = self
                .get(&path)
                .and_then(|item| item.as_str())
                .map(str::trim);
            if let Some(typed) = typed.filter(|typed| !typed.is_empty()) {
                moved.put(
                    &path,
                    toml_edit::value(way.join(typed).to_string_lossy().as_ref()),
                );
            }
        }
        moved
    }

    /// Makes it the document of another file, whose export still goes where it went.
    pub fn move_to(&mut self, origin: Origin) {
        for key in [Key::Output, Key::Into]
            .into_iter()
            .filter(|_| origin.folder() != self.origin.folder())
            .collect::<Vec<_>>()
        {
            let typed = self.text(key);
            if !typed.is_empty() {
                let way = files::relative(&self.origin.resolve(&typed), origin.folder());
                self.set_text(key, &way.to_string_lossy());
            }
        }
        self.origin = origin;
    }

    /// Whether `path` is in the repository of this file, or of one of its bases.
    pub fn may_read(&self, path: &Path) -> bool {
        let bases = self.lineage.bases().iter().map(|base| &base.source.origin);
        let mut folders = bases.chain([&self.origin]).map(|origin| origin.folder());
        self.origin.reach == FileReach::Anywhere
            || folders.any(|folder| files::is_within_repository(path, folder).unwrap_or(true))
    }
}
