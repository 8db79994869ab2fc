//! Completes a half-typed path, as a shell's Tab does.

use std::fs::DirEntry;
use std::path::{self, Path, PathBuf};

use super::files;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// This is the typed text, extended by as much as all the candidates share.
    pub text: String,
    /// These are the names that match, sorted. A folder's name ends in `/`.
    pub candidates: Vec<String>,
}

/// Completes a path that is relative to the current folder.
pub fn complete_path(typed: &str) -> Completion {
    complete_path_in(Path::new("."), typed)
}

/// Completes a path that is relative to `folder`, unless it is absolute or starts with `~/`.
pub fn complete_path_in(folder: &Path, typed: &str) -> Completion {
    complete(folder, std::env::home_dir().as_deref(), typed)
}

/// Completes the half-typed path `typed` from the files on disk, as Tab does in a shell. Returns
/// the matching names, and the path extended by their common prefix. A relative path starts in
/// `folder`, and `~` means `home`.
fn complete(folder: &Path, home: Option<&Path>, typed: &str) -> Completion {
    if typed == "~" && home.is_some() {
        return Completion {
            text: "~/".to_owned(),
            candidates: vec!["~/".to_owned()],
        };
    }

    // `docs/se` splits into `docs/` and `se`.
    let name_start = typed
        .rfind(path::is_separator)
        .map_or(0, |separator| separator + 1);
    let (parent, partial_name) = typed.split_at(name_start);
    let searched_folder = folder_to_search(parent, folder, home);

    let mut candidates: Vec<_> = files::entries_of(&searched_folder)
        .filter_map(|entry| name_if_it_matches(&entry, partial_name))
        .collect();
    candidates.sort();

    let shared_start = candidates
        .iter()
        .map(String::as_str)
        .reduce(common_prefix)
        .unwrap_or(partial_name);
    Completion {
        text: format!("{parent}{shared_start}"),
        candidates,
    }
}

/// Returns the folder that `parent` names, which is a typed path up to its last separator, such as
/// `~/presets/` or "". A relative path starts in `folder`, and `~` means `home`.
fn folder_to_search(parent: &str, folder: &Path, home: Option<&Path>) -> PathBuf {
    if let Some(inside_home) = parent.strip_prefix("~/")
        && let Some(home) = home
    {
        return home.join(inside_home.trim_start_matches('/'));
    }
    // An empty path names no folder at all, so the search starts from the current one.
    Path::new(".").join(folder).join(parent)
}

/// Returns the name of a directory entry if it starts with `partial_name`, with a `/` added for a
/// folder. As in a shell, a dotfile matches only if the dot was typed.
fn name_if_it_matches(entry: &DirEntry, partial_name: &str) -> Option<String> {
    // A name that is not UTF-8, or has a control character, could not be typed into a field.
    let mut name = entry.file_name().into_string().ok()?;
    let is_hidden = name.starts_with('.') && !partial_name.starts_with('.');
    if is_hidden || !name.starts_with(partial_name) || name.contains(char::is_control) {
        return None;
    }

    // Asking the path, and not the entry, follows a link to a folder.
    if entry.path().is_dir() {
        name.push('/');
    }
    Some(name)
}

fn common_prefix<'a>(first: &'a str, second: &'a str) -> &'a str {
    let shared_bytes: usize = first
        .chars()
        .zip(second.chars())
        .take_while(|(left, right)| left == right)
        .map(|(character, _)| character.len_utf8())
        .sum();
    &first[..shared_bytes]
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn sample_folder() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("my nodes")).unwrap();
        for name in [
            "prod-b.toml",
            "prod-a.toml",
            ".env",
            "my nodes/pre.sh",
            "größe",
            "grün",
        ] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        folder
    }

    #[test]
    fn a_path_is_extended_by_the_common_prefix_of_its_matches() {
        struct CompletionCase {
            typed: &'static str,
            text: &'static str,
            candidates: &'static [&'static str],
        }
        #[rustfmt::skip]
        let cases = [
            CompletionCase { typed: "p", text: "prod-", candidates: &["prod-a.toml", "prod-b.toml"] },
            CompletionCase { typed: "prod-a", text: "prod-a.toml", candidates: &["prod-a.toml"] },
            CompletionCase { typed: "my", text: "my nodes/", candidates: &["my nodes/"] },
            CompletionCase { typed: "my nodes/", text: "my nodes/pre.sh", candidates: &["pre.sh"] },
            CompletionCase { typed: "g", text: "gr", candidates: &["größe", "grün"] },
            CompletionCase { typed: "", text: "", candidates: &["größe", "grün", "my nodes/", "prod-a.toml", "prod-b.toml"] },
            CompletionCase { typed: ".", text: ".env", candidates: &[".env"] },
            CompletionCase { typed: "x", text: "x", candidates: &[] },
            CompletionCase { typed: "missing/p", text: "missing/p", candidates: &[] },
            CompletionCase { typed: "prod-a.toml/", text: "prod-a.toml/", candidates: &[] },
            CompletionCase { typed: "~", text: "~/", candidates: &["~/"] },
            CompletionCase { typed: "~/p", text: "~/pre.sh", candidates: &["pre.sh"] },
        ];
        // The folder holds the names that "" lists above, and `.env`. `my nodes` holds `pre.sh`.
        let folder = sample_folder();
        let home = folder.path().join("my nodes");

        for case in cases {
            let completion = complete(folder.path(), Some(&home), case.typed);
            assert_eq!(completion.text, case.text);
            assert_eq!(completion.candidates, case.candidates, "{}", case.typed);
        }
    }

    #[test]
    fn an_absolute_path_ignores_the_folder_and_an_empty_folder_is_the_current_one() {
        let folder = sample_folder();
        let typed = format!("{}/my", folder.path().display());
        assert_eq!(
            complete_path_in(Path::new("elsewhere"), &typed).text,
            typed + " nodes/"
        );
        // Tests run in the crate's folder, which has Cargo.toml.
        assert_eq!(
            complete_path_in(Path::new(""), "Cargo.t").text,
            "Cargo.toml"
        );
        assert_eq!(complete_path("Cargo.t").text, "Cargo.toml");
    }

    #[cfg(unix)]
    #[test]
    fn a_symlink_to_a_folder_is_completed_with_a_slash() {
        let folder = sample_folder();
        std::os::unix::fs::symlink("my nodes", folder.path().join("link")).unwrap();
        assert_eq!(complete_path_in(folder.path(), "l").text, "link/");
    }
}
