//! Reads files within a size limit, and writes them whole or not at all.
//!
//! `lock` keeps two runs from writing into one folder at once. `paths` converts a path between
//! its forms, and `reach` decides which other files a file may name.

mod lock;
mod paths;
mod reach;

pub use lock::LockedFolder;
pub use paths::{expand_typed_path, folder_of, for_display, relative, resolved, shortest_path};
pub use reach::{
    FileReach, is_within_reach, is_within_repository, repository_of, treat_as_a_repository,
};

use std::fs::{self, DirEntry, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::syntax::encoding;

/// A zip archive starts with these bytes.
pub const ZIP_START: &[u8; 4] = b"PK\x03\x04";

/// A file that is larger than this is refused.
pub const MAX_BYTES: u64 = 4 << 20;

/// A read starts with room for this many bytes, so that most files take one system call.
const USUAL_BYTES: usize = 16 << 10;

/// Reads a whole file, unless it is larger than [`MAX_BYTES`].
pub fn read(path: &Path) -> Result<Vec<u8>> {
    File::open(path)
        .map_err(anyhow::Error::from)
        .and_then(read_within_limit)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// Returns the name and the bytes of a file, or of standard input if the path is `-`.
pub fn read_file_or_stdin(path: &Path) -> Result<(String, Vec<u8>)> {
    let bytes = if path == Path::new("-") {
        read_within_limit(io::stdin().lock()).context("cannot read standard input")?
    } else {
        read(path)?
    };
    Ok((path.display().to_string(), bytes))
}

/// Reads a whole file and decodes it as text, unless it is larger than [`MAX_BYTES`].
pub fn read_text(path: &Path) -> Result<String> {
    encoding::decode(&read(path)?)
        .map_err(|cause| anyhow!("cannot read {}: {cause}", path.display()))
}

/// Reads `source` to its end and decodes it as text, unless it is larger than [`MAX_BYTES`].
pub fn read_text_from(source: impl Read) -> Result<String> {
    encoding::decode(&read_within_limit(source)?).map_err(|cause| anyhow!(cause))
}

/// Reads `source` to its end, unless it is larger than [`MAX_BYTES`].
pub fn read_within_limit(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_BYTES);
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "the input is over the limit of 4 MiB; if it is a node's log, pass it to `nodesmith diagnose`"
    );
    Ok(bytes)
}

/// Reads a file of any size in chunks, and says whether `is_wanted` holds for one of them.
pub fn any_chunk_matches(path: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<bool> {
    // Chunks overlap by this many bytes, so that a word at a boundary is whole in one of them.
    const OVERLAP: usize = 128;

    let mut file = File::open(path)?;
    let mut chunk = Vec::new();
    while (&mut file).take(MAX_BYTES).read_to_end(&mut chunk)? > 0 {
        if is_wanted(&String::from_utf8_lossy(&chunk)) {
            return Ok(true);
        }
        chunk.drain(..chunk.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}

/// Who may read a file that nodesmith writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The file keeps its mode. A new file gets the mode that the umask gives, but only its owner
    /// may read it if it holds what looks like a secret.
    Usual,
    /// Only the owner may read the file. It is not flushed to disk, since a draft is written at
    /// each key press.
    OwnerOnlyUnflushed,
}

/// Writes a file atomically, so that a failure leaves the old contents in place. `access` decides
/// who may read it.
pub fn write(path: &Path, contents: &str, access: Access) -> Result<()> {
    replace(path, contents, access, ".tmp")
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file as [`write()`] does, after creating its folder. This is for nodesmith's own
/// folders.
pub fn write_with_folder(path: &Path, contents: &str, access: Access) -> Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    write(path, contents, access)
}

/// Writes `contents` to `path` atomically, by renaming a temporary file whose name starts with
/// `prefix`. A symbolic link is followed, not replaced. With `Access::Usual`, an existing file
/// keeps its owner and its mode.
fn replace(path: &Path, contents: &str, access: Access, prefix: &str) -> Result<()> {
    let existing = match fs::metadata(path) {
        // A pipe or a device must be written to, not replaced.
        Ok(metadata) if !metadata.is_file() => return Ok(fs::write(path, contents)?),
        Ok(metadata) => Some(metadata),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error.into()),
    };

    let path = final_symlink_target(path);
    let folder = folder_of(&path);
    ensure!(
        folder.exists(),
        "there is no folder {}; create it first",
        folder.display()
    );

    let mut file = temporary_file(folder, prefix, access, existing.as_ref(), contents)?;
    file.as_file_mut().write_all(contents.as_bytes())?;
    // A scratch file need not survive a crash.
    if access != Access::OwnerOnlyUnflushed {
        file.as_file().sync_all()?;
    }
    file.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Creates an empty temporary file in `folder`, with the permissions that the final file should
/// have. With `Access::Usual` it gets the owner and the mode of the `existing` file, or else the
/// usual mode of a new file, unless `contents` holds a secret. In any other case it is private.
#[cfg_attr(not(unix), allow(unused_variables, reason = "only Unix has modes"))]
fn temporary_file(
    folder: &Path,
    prefix: &str,
    access: Access,
    existing: Option<&fs::Metadata>,
    contents: &str,
) -> Result<tempfile::NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix);
    // A temporary file gets 0600 by default, and an ordinary new file 0666 less the umask.
    #[cfg(unix)]
    if access == Access::Usual && existing.is_none() && !holds_a_secret(contents) {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    // The error's own text would name the temporary file, which means nothing to the user.
    let file = builder
        .tempfile_in(folder)
        .map_err(|error| anyhow!("{} in the folder {}", error.kind(), folder.display()))?;

    if access == Access::Usual
        && let Some(metadata) = existing
    {
        #[cfg(unix)]
        keep_owner(file.as_file(), metadata);
        file.as_file().set_permissions(metadata.permissions())?;
    }
    Ok(file)
}

/// Says whether `contents` has anything that looks like a password or a key, even inside base64.
#[cfg(unix)]
fn holds_a_secret(contents: &str) -> bool {
    crate::syntax::secrets::mask(contents) != contents
}

/// Follows a chain of symbolic links to its end. The links must not form a circle.
///
/// Unlike `canonicalize`, this follows a link to a file that does not exist yet.
fn final_symlink_target(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        path = folder_of(&path).join(target);
    }
    path
}

/// Gives `file` the group and the owner of the file that it replaces, as far as that is allowed.
#[cfg(unix)]
fn keep_owner(file: &File, earlier: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};

    // These are two calls, because anyone may keep a group that they are in, but only root may give
    // a file away.
    let _ = fchown(file, None, Some(earlier.gid()));
    let _ = fchown(file, Some(earlier.uid()), None);
}

/// Says whether the file is read-only. [`write()`] replaces such a file all the same, so its
/// callers ask first.
pub fn is_read_only(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.permissions().readonly())
}

/// Lists the entries of `folder`, and skips any that cannot be read. An unreadable folder is empty.
pub(super) fn entries_of(folder: &Path) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Returns the files directly in `folder` whose names satisfy `is_wanted`, sorted by name.
pub fn files_named(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let mut paths: Vec<_> = entries_of(folder)
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .filter(|path| path.is_file())
        .collect();
    paths.sort();
    paths
}

/// Says whether the file starts as a zip archive does.
pub fn is_a_zip(path: &Path) -> bool {
    let mut start = [0; 4];
    let outcome = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    outcome.is_ok() && start == *ZIP_START
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

    use super::*;

    #[test]
    fn a_rewrite_keeps_the_mode_and_the_link() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        let link = folder.path().join("link");
        // `Access::OwnerOnlyUnflushed` creates the file with mode 0600.
        write(&file, "old", Access::OwnerOnlyUnflushed).unwrap();
        symlink(&file, &link).unwrap();

        write(&link, "new", Access::Usual).unwrap();

        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(
            fs::metadata(&file).unwrap().permissions().mode() & 0o777,
            0o600
        );
        assert!(link.is_symlink());
    }

    #[test]
    fn a_new_file_with_a_secret_is_for_its_owner_only() {
        let folder = tempfile::tempdir().unwrap();
        let mode_of = |name: &str, contents: &str| {
            let path = folder.path().join(name);
            write(&path, contents, Access::Usual).unwrap();
            fs::metadata(path).unwrap().permissions().mode() & 0o777
        };
        let secret = "#!/bin/bash\nexport DB_PASSWORD=made-up-value-1234\n";
        // This file shows which mode the umask gives to an ordinary new file.
        fs::write(folder.path().join("usual"), "").unwrap();

        assert_eq!(mode_of("plain", secret), 0o600);
        assert_eq!(mode_of("encoded", &encoding::base64(secret)), 0o600);
        assert_eq!(mode_of("harmless", "date\n"), mode_of("usual", "date\n"));
    }

    #[test]
    fn writing_through_a_dangling_symlink_creates_its_target_and_a_loop_fails() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        for (link, target) in [
            ("first", "second"),
            ("second", "file"),
            ("circle", "circle"),
        ] {
            symlink(target, path(link)).unwrap();
        }
        write(&path("first"), "new", Access::Usual).unwrap();
        assert_eq!(fs::read_to_string(path("file")).unwrap(), "new");
        assert!(path("first").is_symlink() && path("second").is_symlink());
        assert!(write(&path("circle"), "new", Access::Usual).is_err());
    }

    #[test]
    fn a_rewrite_keeps_the_owner() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let owner = || {
            fs::metadata(&file)
                .map(|metadata| (metadata.uid(), metadata.gid()))
                .unwrap()
        };
        // This succeeds for root, who is also the only one whose rewrite could change the owner.
        let _ = chown(&file, Some(1234), Some(5678));
        let before = owner();
        write(file.path(), "new", Access::Usual).unwrap();
        assert_eq!(owner(), before);
    }
}
