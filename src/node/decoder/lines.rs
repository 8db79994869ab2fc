//! Single lines of the scaffolding that several parts of the decoder read.

use crate::eks::scaffolding::SETUP_HEADING;

/// Returns the commands in the arm of the Linux runner's `case` that runs the file `name`.
pub fn case_arm<'a>(runner: &'a str, name: &str) -> Option<&'a str> {
    let pattern = format!("{name}) ");
    runner
        .lines()
        .find_map(|line| line.trim_start().strip_prefix(&pattern))
}

/// Returns the name of the block of set-up, if this is the line that prints its heading.
pub fn heading_in(line: &str) -> Option<&str> {
    let printed = line.trim_end().trim_start_matches("echo ");
    let name = printed.strip_prefix('\'')?.strip_prefix(SETUP_HEADING)?;
    Some(name.trim_end_matches('\''))
}
