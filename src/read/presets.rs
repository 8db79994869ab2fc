//! Tells a preset, or a base of presets, from other TOML. The text may not even parse.

use crate::eks::Os;
use crate::preset::Key;

pub fn is_preset(name: &str, text: &str) -> bool {
    let top = || text.lines().take_while(|line| !line.starts_with('['));
    let sets = |line: &str, key: Key| {
        line.strip_prefix(key.field().path)
            .is_some_and(|rest| rest.trim_start().starts_with('='))
    };
    let names_an_os = |line: &str| {
        line.starts_with("os ")
            && line
                .split(['"', '\''])
                .nth(1)
                .is_some_and(|os| os.parse::<Os>().is_ok())
    };
    let is_ours = |table: &str| Key::ALL.iter().any(|key| key.table() == table);
    let tables = || text.lines().filter_map(table_of);
    // Other programs have `extends` too, and tables of their own.
    let extends = top().any(|line| sets(line.trim_start(), Key::Extends))
        && text.contains(".toml")
        && (tables().next().is_none() || tables().any(is_ours));
    let is_a_base = name.ends_with(".toml") && tables().next().is_some_and(is_ours);
    top().any(|line| {
        sets(line.trim_start(), Key::AmiMode) || (sets(line, Key::Os) && names_an_os(line))
    }) || extends
        || is_a_base
}

/// The first key of the header on this line.
fn table_of(line: &str) -> Option<&str> {
    let name = line
        .strip_prefix('[')?
        .trim_start_matches('[')
        .split(['.', ']'])
        .next()?;
    Some(name).filter(|name| !name.is_empty() && !name.contains(' '))
}
