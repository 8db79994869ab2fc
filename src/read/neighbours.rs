//! Opens the files beside a manifest that say how it is used, such as a chart's `values.yaml`.

use std::path::Path;

use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, Tree};
use crate::system::files;

/// Returns the text of the file at `path`. Returns `None` if the file cannot be read, or leads out
/// of the repository that holds `folder`.
pub fn read_text(path: &Path, folder: &Path) -> Option<MappedText> {
    if !path.is_file() || !files::is_within_repository(path, folder).ok()? {
        return None;
    }

    let bytes = files::read(path).ok()?;
    let file = SourceFile::from_bytes(&path.display().to_string(), &bytes).ok()?;
    Some(file.to_mapped_text())
}

/// Returns the first document of the YAML file at `path`. Returns `None` if the file cannot be
/// read or parsed, or is a link to somewhere outside its repository.
pub fn read_yaml(path: &Path) -> Option<Tree> {
    let text = read_text(path, files::folder_of(path))?;
    tree::from_yaml(&text).ok()?.into_iter().next()
}
