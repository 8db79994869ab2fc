//! Single lines of the scaffolding that several parts of the decoder read.

use crate::eks::scaffolding::SETUP_HEADING;

/// The commands with which the `case` of the Linux runner runs the file `name`.
pub fn case<'a>(run: &'a str, name: &str) -> Option<&'a str> {
    let pattern = format!("{name}) ");
    run.lines()
        .find_map(|line| line.trim_start().strip_prefix(&pattern))
}

/// The name of the block of set-up, if this is the line that prints its heading.
pub fn heading_in(line: &str) -> Option<&str> {
    let printed = line.trim_end().trim_start_matches("echo ");
    let name = printed.strip_prefix('\'')?.strip_prefix(SETUP_HEADING)?;
    Some(name.trim_end_matches('\''))
}
