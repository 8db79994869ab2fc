//! Completes a half-typed path, as a shell's Tab does.

use std::fs::{self, DirEntry};
use std::path::{self, Path};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// What was typed, and after it as much as all the matches share.
    pub text: String,
    /// The names that match, sorted. A folder's ends in `/`.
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

fn complete(folder: &Path, home: Option<&Path>, typed: &str) -> Completion {
    if typed == "~" && home.is_some() {
        return Completion {
            text: "~/".to_owned(),
            candidates: vec!["~/".to_owned()],
        };
    }
    let (parent, start) = typed.split_at(typed.rfind(path::is_separator).map_or(0, |at| at + 1));
    let searched = match (parent.strip_prefix("~/"), home) {
        (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
        // An empty path names no folder at all, so it starts from the current one.
        _ => Path::new(".").join(folder).join(parent),
    };
    let entries = fs::read_dir(searched).into_iter().flatten().flatten();
    let mut candidates: Vec<_> = entries
        .filter_map(|entry| candidate(&entry, start))
        .collect();
    candidates.sort();
    let shared = candidates
        .iter()
        .map(String::as_str)
        .reduce(common_prefix)
        .unwrap_or(start);
    Completion {
        text: format!("{parent}{shared}"),
        candidates,
    }
}

/// A name that is not UTF-8, or has a control character, could not be typed into a field.
fn candidate(entry: &DirEntry, start: &str) -> Option<String> {
    let name = entry.file_name().into_string().ok()?;
    let is_hidden = name.starts_with('.') && !start.starts_with('.');
    if is_hidden || !name.starts_with(start) || name.contains(char::is_control) {
        return None;
    }
    // Asking the path, and not the entry, follows a link to a folder.
    Some(if entry.path().is_dir() {
        name + "/"
    } else {
        name
    })
}

fn common_prefix<'a>(first: &'a str, second: &'a str) -> &'a str {
    let alike = first
        .chars()
        .zip(second.chars())
        .take_while(|(a, b)| a == b);
    &first[..alike.map(|(character, _)| character.len_utf8()).sum()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder() -> tempfile::TempDir {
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
    fn the_text_grows_by_what_the_matches_share() {
        let folder = folder();
        let cases: [(&str, &str, &[&str]); 12] = [
            ("p", "prod-", &["prod-a.toml", "prod-b.toml"]),
            ("prod-a", "prod-a.toml", &["prod-a.toml"]),
            ("my", "my nodes/", &["my nodes/"]),
            ("my nodes/", "my nodes/pre.sh", &["pre.sh"]),
            ("g", "gr", &["größe", "grün"]),
            (
                "",
                "",
                &["größe", "grün", "my nodes/", "prod-a.toml", "prod-b.toml"],
            ),
            (".", ".env", &[".env"]),
            ("x", "x", &[]),
            ("missing/p", "missing/p", &[]),
            ("prod-a.toml/", "prod-a.toml/", &[]),
            ("~", "~/", &["~/"]),
            ("~/p", "~/pre.sh", &["pre.sh"]),
        ];
        for (typed, text, candidates) in cases {
            let found = complete(folder.path(), Some(&folder.path().join("my nodes")), typed);
            assert_eq!(found.text, text);
            assert_eq!(found.candidates, candidates, "{typed}");
        }
    }

    #[test]
    fn an_absolute_path_ignores_the_folder_and_an_empty_folder_is_the_current_one() {
        let folder = folder();
        let typed = format!("{}/my", folder.path().display());
        assert_eq!(
            complete_path_in(Path::new("elsewhere"), &typed).text,
            typed + " nodes/"
        );
        assert_eq!(
            complete_path_in(Path::new(""), "Cargo.t").text,
            "Cargo.toml"
        );
        assert_eq!(complete_path("Cargo.t").text, "Cargo.toml");
    }

    #[cfg(unix)]
    #[test]
    fn a_link_to_a_folder_is_a_folder() {
        let folder = folder();
        std::os::unix::fs::symlink("my nodes", folder.path().join("link")).unwrap();
        assert_eq!(complete_path_in(folder.path(), "l").text, "link/");
    }
}
