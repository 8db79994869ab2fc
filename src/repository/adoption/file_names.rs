//! Names the presets of the groups that are adopted together.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::system::files;

/// A group's name may hold a whole expression, so it is cut after this many characters.
const LONGEST_NAME: usize = 48;

/// A file's path is cut to its last characters, which tell the most.
const LONGEST_PATH: usize = 100;

/// A group that gets a preset.
pub struct GroupToName<'a> {
    pub name: &'a str,
    /// The preset writes into this file.
    pub file: &'a Path,
}

/// Returns a distinct file name for the preset of each group, such as `web.toml`. Groups with the
/// same name are told apart by the path from `top` to their file, as in `prod-main-web.toml`, and
/// then by a number, as in `web-2.toml`. The file names in `taken` belong to existing presets.
pub fn distinct_file_names(
    groups: &[GroupToName],
    top: &Path,
    mut taken: HashSet<String>,
) -> Vec<String> {
    let short_names: Vec<_> = groups.iter().map(short_name).collect();
    let clashes = clashing_names(groups, &short_names, &taken);

    // This holds the last number that each stem was given, so that counting resumes there.
    let mut last_numbers: HashMap<String, usize> = HashMap::new();
    let mut file_names = Vec::new();
    for (group, name) in groups.iter().zip(&short_names) {
        let stem = if clashes.contains(name.as_str()) {
            format!("{}-{name}", words_of_path(group.file, top))
        } else {
            name.clone()
        };

        let number = last_numbers.entry(stem.clone()).or_insert(1);
        let mut file_name = format!("{stem}.toml");
        while !taken.insert(file_name.clone()) {
            *number += 1;
            file_name = format!("{stem}-{number}.toml");
        }
        file_names.push(file_name);
    }
    file_names
}

/// Returns those `short_names` that groups in different files share, or that an existing preset has
/// as its file name (`taken`). `short_names` has one name for each of the `groups`.
fn clashing_names<'a>(
    groups: &[GroupToName],
    short_names: &'a [String],
    taken: &HashSet<String>,
) -> HashSet<&'a str> {
    let mut files_by_name: HashMap<&str, HashSet<&Path>> = HashMap::new();
    for (group, name) in groups.iter().zip(short_names) {
        files_by_name.entry(name).or_default().insert(group.file);
    }

    let mut clashes = HashSet::new();
    for (name, files) in files_by_name {
        if files.len() > 1 || taken.contains(&format!("{name}.toml")) {
            clashes.insert(name);
        }
    }
    clashes
}

/// Turns a group's name into the stem of a file name, of at most [`LONGEST_NAME`] characters:
/// `Web API-${var.env}` gives `web-api`. If the name has no letters or digits, the name of the
/// group's file is used, and failing that, `group`.
fn short_name(group: &GroupToName) -> String {
    let file_stem = group.file.file_stem().unwrap_or_default().to_string_lossy();
    // What follows `${` is an expression, which seldom reads well.
    let before_expression = group.name.split("${").next().unwrap_or_default();

    for text in [before_expression, group.name, &file_stem] {
        let words = joined_words(text);
        if !words.is_empty() {
            let start = &words[..words.len().min(LONGEST_NAME)];
            return start.trim_end_matches('-').to_owned();
        }
    }
    "group".to_owned()
}

/// Turns the path from `top` to `file` into a part of a file name: `envs/prod/main.tf` gives
/// `envs-prod-main`. A long result keeps only its last [`LONGEST_PATH`] characters.
fn words_of_path(file: &Path, top: &Path) -> String {
    let path = files::relative(file, top).with_extension("");
    let words = joined_words(&path.to_string_lossy());

    let excess_length = words.len().saturating_sub(LONGEST_PATH);
    words[excess_length..].trim_start_matches('-').to_owned()
}

/// Joins the runs of ASCII letters, digits and `_` in `text` with `-`. The result is in lower case,
/// because some file systems take `Web` and `web` for one name.
fn joined_words(text: &str) -> String {
    let mut words: Vec<_> = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .collect();
    words.retain(|word| !word.is_empty());
    words.join("-").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_short_where_they_can_be_and_always_distinct() {
        let groups = [
            ("db", "dev/eks.tf"),
            ("old", "dev/eks.tf"),
            ("web", "dev/eks.tf"),
            ("Web", "prod/eks.tf"),
            ("pool[${each.key}]", "dev/eks.tf"),
            ("pool", "dev/eks.tf"),
            ("pool-2", "dev/eks.tf"),
            ("", "class.yaml"),
            ("../é", "é.yaml"),
        ];
        let groups = groups.map(|(name, file)| GroupToName {
            name,
            file: Path::new(file),
        });

        let stems = "db dev-eks-old dev-eks-web prod-eks-web pool pool-2 pool-2-2 class group";
        let expected: Vec<_> = stems.split(' ').map(|s| format!("{s}.toml")).collect();
        let taken = HashSet::from(["old.toml".to_owned()]);
        assert_eq!(
            distinct_file_names(&groups, Path::new("."), taken),
            expected
        );
    }
}
