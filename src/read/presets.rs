//! Tells a preset, or a base of presets, from other TOML. The text may not even parse.

use crate::eks::Os;
use crate::preset::Key;

/// Says whether the file with this name and text is a preset, or a base that presets extend.
pub fn is_preset(name: &str, text: &str) -> bool {
    if has_top_level_preset_keys(text) {
        return true;
    }

    // A base preset may have no top-level keys, only tables.
    name.ends_with(".toml") && table_names(text).next().is_some_and(is_a_preset_table)
}

/// Says whether the keys before the first TOML table show that the text is a preset: they state the
/// AMI mode or a known OS, or extend another preset.
pub(super) fn has_top_level_preset_keys(text: &str) -> bool {
    let states_os_or_mode = top_level_lines(text)
        .any(|line| sets_key(line.trim_start(), Key::AmiMode) || sets_a_known_os(line));
    states_os_or_mode || extends_a_preset(text)
}

/// Says whether this TOML has a top-level `extends` that seems to name a nodesmith preset.
fn extends_a_preset(text: &str) -> bool {
    let has_extends = top_level_lines(text).any(|line| sets_key(line.trim_start(), Key::Extends));
    // A preset's `extends` always names a `.toml` file.
    if !has_extends || !text.contains(".toml") {
        return false;
    }

    // Other programs have `extends` too, but with tables of their own.
    let has_no_tables = table_names(text).next().is_none();
    has_no_tables || table_names(text).any(is_a_preset_table)
}

/// Returns the lines of TOML before its first table.
fn top_level_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().take_while(|line| !line.starts_with('['))
}

/// Says whether a line of TOML starts by assigning `key`, as `os = "al2023"` does for `Key::Os`.
fn sets_key(line: &str, key: Key) -> bool {
    line.strip_prefix(key.field().path)
        .is_some_and(|rest| rest.trim_start().starts_with('='))
}

/// Says whether the line is `os = "..."` with an OS that nodesmith knows, such as `al2023`. The
/// space after `os` is required, since `os="al2023"` may be a line of a shell script.
fn sets_a_known_os(line: &str) -> bool {
    if !line.starts_with("os ") || !sets_key(line, Key::Os) {
        return false;
    }
    let quoted_value = line.split(['"', '\'']).nth(1);
    quoted_value.is_some_and(|os| os.parse::<Os>().is_ok())
}

/// Says whether a preset can have a TOML table with this name, such as `kubelet`.
fn is_a_preset_table(name: &str) -> bool {
    Key::ALL.iter().any(|key| key.table() == name)
}

fn table_names(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(table_name)
}

/// Returns the first key of the TOML header on this line, such as `kubelet` for `[kubelet.config]`.
fn table_name(line: &str) -> Option<&str> {
    let header = line.strip_prefix('[')?.trim_start_matches('[');
    let name = header.split(['.', ']']).next()?;
    // A line such as `[ -f x ]` is a shell test inside a script, and not a table header.
    if name.is_empty() || name.contains(' ') {
        return None;
    }
    Some(name)
}
