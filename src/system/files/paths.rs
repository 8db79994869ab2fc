//! Converts a path between its forms: absolute, relative, and as a message shows it.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// A chain of symbolic links is followed for at most this many links.
const MOST_LINKS: usize = 8;

/// Returns the folder that holds `path`, which is `.` for a bare file name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Simplifies a path by removing its `..` and needless `.` parts. An absolute path, or one with
/// `..`, is canonicalised, and becomes `./...` if it is inside the current folder. If the file does
/// not exist, any `..` stays.
pub fn shortest_path(path: &Path) -> PathBuf {
    if path.is_relative() && !has_parent_step(path) {
        return path.components().collect();
    }
    let Ok(canonical) = fs::canonicalize(path) else {
        return path.components().collect();
    };

    if let Ok(current_folder) = fs::canonicalize(".")
        && let Ok(inside) = canonical.strip_prefix(current_folder)
    {
        return Path::new(".").join(inside).components().collect();
    }
    canonical
}

fn has_parent_step(path: &Path) -> bool {
    path.iter().any(|part| part == "..")
}

/// Returns the absolute path with its links followed. Unlike for `canonicalize`, the file need not
/// exist.
pub fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| resolve_each_component(path, MOST_LINKS))
}

/// Makes `path` absolute and follows its links one component at a time, so the file need not exist.
/// `links_left` ends a circle of links.
fn resolve_each_component(path: &Path, links_left: usize) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());

    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        if links_left > 0
            && let Ok(target) = fs::read_link(&resolved)
        {
            resolved = resolve_each_component(&folder_of(&resolved).join(target), links_left - 1);
        }
    }
    resolved
}

/// Returns the relative path that leads from `folder` to `path`.
pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let path = resolved(path);
    let folder = resolved(folder);
    let shared_depth = path
        .components()
        .zip(folder.components())
        .take_while(|(in_path, in_folder)| in_path == in_folder)
        .count();

    let steps_up = folder
        .components()
        .skip(shared_depth)
        .map(|_| Component::ParentDir);
    let steps_down = path.components().skip(shared_depth);
    steps_up.chain(steps_down).collect()
}

/// Returns the path as a message should show it, with no needless `.` or `..`. A relative path
/// stays relative.
pub fn for_display(path: &Path) -> PathBuf {
    if !has_parent_step(path) {
        return path
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
    }
    if path.is_relative() {
        relative(path, Path::new("."))
    } else {
        resolved(path)
    }
}

/// Reads a path that was typed into the wizard. No shell has seen it, so `~/` is expanded here.
pub fn expand_typed_path(typed: &str) -> PathBuf {
    let typed = typed.trim();
    if let Some(inside_home) = typed.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(inside_home);
    }
    typed.into()
}
