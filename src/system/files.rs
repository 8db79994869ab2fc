//! Reading files within a limit, and writing them whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::syntax::encoding;

pub const MAX_BYTES: u64 = 4 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || read_within_limit(File::open(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path) -> Result<String> {
    encoding::decode(&read(path)?)
        .map_err(|cause| anyhow!("cannot read {}: {cause}", path.display()))
}

pub fn read_text_from(source: impl Read) -> Result<String> {
    encoding::decode(&read_within_limit(source)?).map_err(|cause| anyhow!(cause))
}

pub fn read_within_limit(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "it is over the limit of 4 MiB; is it the right file?"
    );
    Ok(bytes)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The mode that the file had, or the one that the umask gives.
    Usual,
    /// For the owner only, and not flushed, since a draft is written at each key.
    Scratch,
}

pub fn write(path: &Path, contents: &str, access: Access) -> Result<()> {
    replace(path, contents, access).with_context(|| format!("cannot write {}", path.display()))
}

/// Like [`write`], for our own folders, which may not exist yet.
pub fn write_with_folder(path: &Path, contents: &str, access: Access) -> Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    write(path, contents, access)
}

fn replace(path: &Path, contents: &str, access: Access) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A pipe or a device must be written to, not replaced.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fs::write(path, contents);
    }
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    if access == Access::Usual {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    // The error's own text would name the temporary file, which means nothing to the user.
    let mut file = builder.tempfile_in(folder_of(&path)).map_err(|error| error.kind())?;
    if let (Some(metadata), Access::Usual) = (existing, access) {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.as_file_mut().write_all(contents.as_bytes())?;
    if access != Access::Scratch {
        file.as_file().sync_all()?;
    }
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether `path`, with its links followed, is in the repository that holds `folder`, or in
/// `folder` itself where there is none.
pub fn is_within_repository(path: &Path, folder: &Path) -> io::Result<bool> {
    let folder = fs::canonicalize(folder)?;
    let root = folder.ancestors().find(|ancestor| ancestor.join(".git").exists());
    Ok(fs::canonicalize(path)?.starts_with(root.unwrap_or(&folder)))
}

/// A path typed into the wizard, where no shell has expanded `~`.
pub fn typed_path(typed: &str) -> PathBuf {
    let typed = typed.trim();
    let in_home = typed.strip_prefix("~/").zip(std::env::home_dir());
    in_home.map_or_else(|| typed.into(), |(rest, home)| home.join(rest))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_rewrite_keeps_the_mode_and_the_link() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write(&file, "old", Access::Scratch).unwrap();
        symlink(&file, &link).unwrap();
        write(&link, "new", Access::Usual).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(link.is_symlink());
    }
}
