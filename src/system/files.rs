//! Reading files within a limit, and writing them whole or not at all.

mod lock;

pub use lock::LockedFolder;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::syntax::encoding;

pub const MAX_BYTES: u64 = 4 << 20;

/// Room for this many is made at once, so that most files take one call to read.
const USUAL_BYTES: usize = 16 << 10;

/// How many links may lead to one another.
const MOST_LINKS: usize = 8;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || read_within_limit(File::open(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The name and the bytes of a file, or of standard input if the path is `-`.
pub fn read_file_or_input(path: &Path) -> Result<(String, Vec<u8>)> {
    let bytes = if path == Path::new("-") {
        read_within_limit(io::stdin().lock()).context("cannot read standard input")?
    } else {
        read(path)?
    };
    Ok((path.display().to_string(), bytes))
}

pub fn read_text(path: &Path) -> Result<String> {
    encoding::decode(&read(path)?)
        .map_err(|cause| anyhow!("cannot read {}: {cause}", path.display()))
}

pub fn read_text_from(source: impl Read) -> Result<String> {
    encoding::decode(&read_within_limit(source)?).map_err(|cause| anyhow!(cause))
}

pub fn read_within_limit(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_BYTES);
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "it is over the limit of 4 MiB; is it the right file? A node's log is for `nodesmith diagnose`"
    );
    Ok(bytes)
}

/// Whether some stretch of a file of any size is wanted. Stretches overlap by more than a word.
pub fn any_stretch(path: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<bool> {
    const OVERLAP: usize = 128;
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    while (&mut file).take(MAX_BYTES).read_to_end(&mut bytes)? > 0 {
        if is_wanted(&String::from_utf8_lossy(&bytes)) {
            return Ok(true);
        }
        bytes.drain(..bytes.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The mode that the file had. A new file gets the one that the umask gives, or is for the owner
    /// only if it holds what looks like a secret.
    Usual,
    /// For the owner only, and not flushed, since a draft is written at each key.
    Scratch,
}

pub fn write(path: &Path, contents: &str, access: Access) -> Result<()> {
    replace(path, contents, access, ".tmp")
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Like [`write`], for our own folders, which may not exist yet.
pub fn write_with_folder(path: &Path, contents: &str, access: Access) -> Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    write(path, contents, access)
}

/// Writes a temporary file whose name starts with `prefix`, and moves that into place.
fn replace(path: &Path, contents: &str, access: Access, prefix: &str) -> Result<()> {
    let existing = match fs::metadata(path) {
        // A pipe or a device must be written to, not replaced.
        Ok(metadata) if !metadata.is_file() => return Ok(fs::write(path, contents)?),
        Ok(metadata) => Some(metadata),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error.into()),
    };
    let path = end_of_links(path);
    let folder = folder_of(&path);
    ensure!(
        folder.exists(),
        "there is no folder {}; create it first",
        folder.display()
    );
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix);
    // The temporary file starts out for the owner only.
    #[cfg(unix)]
    if access == Access::Usual && existing.is_none() && !holds_a_secret(contents) {
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    // The error's own text would name the temporary file, which means nothing to the user.
    let mut file = builder
        .tempfile_in(folder)
        .map_err(|error| anyhow!("{} in the folder {}", error.kind(), folder.display()))?;
    if let (Some(metadata), Access::Usual) = (existing, access) {
        #[cfg(unix)]
        keep_owner(file.as_file(), &metadata);
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.as_file_mut().write_all(contents.as_bytes())?;
    if access != Access::Scratch {
        file.as_file().sync_all()?;
    }
    Ok(file
        .persist(&path)
        .map(drop)
        .map_err(|failure| failure.error)?)
}

/// Whatever would be masked in a message counts, also inside base64.
#[cfg(unix)]
fn holds_a_secret(contents: &str) -> bool {
    crate::syntax::secrets::mask(contents) != contents
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet. The links must
/// not form a circle.
fn end_of_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow)
        .last()
        .unwrap_or_default()
}

/// Only root may give a file away, and anyone may keep a group that they are in.
#[cfg(unix)]
fn keep_owner(file: &File, earlier: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    let _ = fchown(file, None, Some(earlier.gid()));
    let _ = fchown(file, Some(earlier.uid()), None);
}

/// [`write`] replaces such a file all the same, so its callers ask first.
pub fn is_read_only(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.permissions().readonly())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// The files directly in `folder` whose names are wanted, in the order of those names.
pub fn named_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy()));
    let mut paths: Vec<_> = named
        .map(|entry| entry.path())
        .filter(|path| path.is_file())
        .collect();
    paths.sort();
    paths
}

/// The same file by a path with no detour, from the current folder if it is inside that.
pub fn tidy(path: &Path) -> PathBuf {
    let has_detour = path.is_absolute() || path.iter().any(|part| part == "..");
    let direct = has_detour.then(|| fs::canonicalize(path).ok()).flatten();
    let Some(direct) = direct else {
        return path.components().collect();
    };
    match fs::canonicalize(".")
        .ok()
        .and_then(|here| direct.strip_prefix(here).ok())
    {
        Some(inside) => Path::new(".").join(inside).components().collect(),
        None => direct,
    }
}

/// The top folder of the repository that holds `folder`, whose path has no links in it.
pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder
        .ancestors()
        .find(|ancestor| ancestor.join(".git").exists())
}

/// Which other files a preset, or a file that is checked, may name. The narrow default keeps a
/// file from a stranger from pulling the operator's keys into an export or a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileReach {
    #[default]
    Repository,
    Anywhere,
}

impl FileReach {
    /// The reach that `--allow-outside` asks for.
    pub fn from_flag(allows_outside: bool) -> Self {
        if allows_outside {
            Self::Anywhere
        } else {
            Self::Repository
        }
    }
}

/// Whether `path`, with its links followed, is in the repository that holds `folder`, or in
/// `folder` itself where there is none.
pub fn is_within_repository(path: &Path, folder: &Path) -> io::Result<bool> {
    let folder = fs::canonicalize(folder)?;
    Ok(fs::canonicalize(path)?.starts_with(repository_of(&folder).unwrap_or(&folder)))
}

/// Whether the path that a file in `folder` names stays in its repository. The file need not exist.
/// Where there is no repository, any relative path does.
pub fn is_within_reach(named: &Path, folder: &Path) -> bool {
    let folder = resolved(folder);
    match repository_of(&folder) {
        Some(root) => resolved(&folder.join(named)).starts_with(root),
        None => named.is_relative(),
    }
}

/// The absolute path with its links followed. Unlike `canonicalize`, it takes one that leads nowhere.
pub fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| resolved_by_hand(path, MOST_LINKS))
}

fn resolved_by_hand(path: &Path, links_left: usize) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in std::path::absolute(path)
        .unwrap_or_else(|_| path.to_owned())
        .components()
    {
        match part {
            Component::ParentDir => _ = whole.pop(),
            _ => whole.push(part),
        }
        if let Some(target) = fs::read_link(&whole).ok().filter(|_| links_left > 0) {
            whole = resolved_by_hand(&folder_of(&whole).join(target), links_left - 1);
        }
    }
    whole
}

/// The way to `path` from `folder`.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let (path, folder) = (resolved(path), resolved(folder));
    let shared = path
        .components()
        .zip(folder.components())
        .take_while(|(a, b)| a == b)
        .count();
    let up = folder
        .components()
        .skip(shared)
        .map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// The path as a message should show it: with no detour, and as relative as it was.
pub fn direct(path: &Path) -> PathBuf {
    match path.iter().any(|part| part == "..") {
        true if path.is_relative() => relative(path, Path::new(".")),
        true => resolved(path),
        false => path
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect(),
    }
}

/// A path typed into the wizard, where no shell has expanded `~`.
pub fn typed_path(typed: &str) -> PathBuf {
    let typed = typed.trim();
    let in_home = typed.strip_prefix("~/").zip(std::env::home_dir());
    in_home.map_or_else(|| typed.into(), |(rest, home)| home.join(rest))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

    use super::*;

    #[test]
    fn a_rewrite_keeps_the_mode_and_the_link() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write(&file, "old", Access::Scratch).unwrap();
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
        fs::write(folder.path().join("usual"), "").unwrap();

        assert_eq!(mode_of("plain", secret), 0o600);
        assert_eq!(mode_of("encoded", &encoding::base64(secret)), 0o600);
        assert_eq!(mode_of("harmless", "date\n"), mode_of("usual", "date\n"));
    }

    #[test]
    fn a_link_to_nothing_gets_its_file_and_a_circle_an_error() {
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
                .map(|own| (own.uid(), own.gid()))
                .unwrap()
        };
        // This succeeds for root, who is also the only one whose rewrite could change the owner.
        let _ = chown(&file, Some(1234), Some(5678));
        let before = owner();
        write(file.path(), "new", Access::Usual).unwrap();
        assert_eq!(owner(), before);
    }
}
