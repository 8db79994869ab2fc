//! Values in systemd's unit files.

use crate::syntax::text::lines_with_offsets;

use std::collections::BTreeMap;

/// Returns the value of each line of a unit file that sets `key`, with the offset of that line.
pub fn lines_that_set<'a>(
    unit_file: &'a str,
    key: &'a str,
) -> impl Iterator<Item = (usize, &'a str)> {
    lines_with_offsets(unit_file, 0).filter_map(move |(offset, line)| {
        let (name, value) = line.split_once('=')?;
        (name.trim() == key).then(|| (offset, value.trim()))
    })
}

/// Returns a unit's name as systemd completes it: `agent` gives `agent.service`.
pub fn full_name(unit: &str) -> String {
    const KINDS: [&str; 7] = [
        ".service", ".timer", ".path", ".socket", ".mount", ".target", ".slice",
    ];

    if KINDS.iter().any(|kind| unit.ends_with(kind)) {
        unit.to_owned()
    } else {
        format!("{unit}.service")
    }
}

/// Doubles each `%`, so that systemd does not expand it as a specifier such as `%i`.
pub fn escape_specifiers(text: &str) -> String {
    text.replace('%', "%%")
}

/// Puts `text` between double quotes, with escapes that make systemd read it back unchanged.
fn quoted(text: &str) -> String {
    let mut escaped = String::new();
    for character in escape_specifiers(text).chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            '\0'..='\x1f' | '\x7f' => escaped += &format!("\\x{:02x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    format!("\"{escaped}\"")
}

/// Writes one word of a command, quoted if it needs to be. systemd still expands the unit's own
/// `${VARIABLES}` in it.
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

/// Writes an `Environment=` line for each variable.
pub fn environment(variables: &BTreeMap<String, String>) -> String {
    variables
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect()
}
