//! Replaces the placeholders that a script fills in with sed or the like, such as `@@NAME@@`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::syntax::source::MappedText;
use crate::syntax::tree::{self, Tree};

/// Matches a placeholder. `@NAME@`, `%NAME%` and `<NAME>` also occur in
/// scripts, so they count only at the start of a YAML value, which `before` captures.
static MARKED_WORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let anywhere =
        r"@@[A-Za-z0-9_.-]+@@|%%[A-Z][A-Z0-9_]+%%|__[A-Z][A-Z0-9_]*[A-Z0-9]__|<%=[^%\n]+%>";
    let as_a_value = r"@[A-Za-z0-9_.-]+@|%[A-Z][A-Z0-9_]+%|<[A-Z][A-Z0-9_-]+>";
    let pattern = format!(r#"(?m)(?<before>^|: ["']?|- ["']?)(?:{as_a_value})|{anywhere}"#);
    Regex::new(&pattern).ok()
});

/// Says whether the text has a placeholder for a tool such as sed to replace, like `__NAME__`.
pub fn are_in(text: &str) -> bool {
    // Most files have none of these marks, so the pattern is never compiled.
    let could_have_one = text.contains(['@', '%', '<']) || text.contains("__");
    could_have_one
        && MARKED_WORD
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(text))
}

/// Says whether a text that is not valid YAML becomes valid once its placeholders are filled in.
pub fn parses_once_filled_in(text: &str) -> bool {
    are_in(text) && tree::from_yaml(&fill(&text.into())).is_ok()
}

/// Replaces each placeholder such as `__NAME__` with the word that marks an unresolved value.
pub fn fill(text: &MappedText) -> MappedText {
    let Some(pattern) = MARKED_WORD.as_ref() else {
        return text.clone();
    };
    text.map_rows(|row| pattern.replace_all(row, as_unknown).into_owned())
}

/// Turns one match of [`MARKED_WORD`], a placeholder such as `__NAME__`, into the word that marks
/// an unresolved value. Any text that the pattern matched before the placeholder is kept.
fn as_unknown(captures: &Captures) -> String {
    let before = captures.name("before").map_or("", |found| found.as_str());
    let placeholder = &captures[0][before.len()..];
    format!("{before}{}", Tree::unknown(placeholder, None).str())
}
