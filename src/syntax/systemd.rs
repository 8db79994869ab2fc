//! Values in systemd's unit files.

use std::collections::BTreeMap;

/// Keeps systemd from reading `%` as a specifier.
pub fn literal(text: &str) -> String {
    text.replace('%', "%%")
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!(
        "\"{}\"",
        literal(text).chars().map(escape).collect::<String>()
    )
}

/// One word of a command. systemd still expands the unit's own `${VARIABLES}` in it.
pub fn argument(word: &str) -> String {
    let is_bare = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./:=,+@".contains(c));
    if is_bare {
        word.to_owned()
    } else {
        quoted(word)
    }
}

pub fn environment(variables: &BTreeMap<String, String>) -> String {
    variables
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect()
}
