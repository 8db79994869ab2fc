//! Single lines of the scaffolding that several parts of the decoder read.

use crate::eks::scaffolding::SETUP_HEADING;

/// Returns the commands for `name` in the `case` statement of `runner`, the generated bash script
/// that runs each stage. The line `pre) bash pre ;;` gives `bash pre ;;` for `pre`.
pub fn case_arm<'a>(runner: &'a str, name: &str) -> Option<&'a str> {
    let pattern = format!("{name}) ");
    runner
        .lines()
        .find_map(|line| line.trim_start().strip_prefix(&pattern))
}

/// Returns `NAME` if the line is `echo 'Set-up: NAME'`, or the same without `echo` in PowerShell. A
/// generated set-up script prints such a heading before each block.
pub fn heading_in(line: &str) -> Option<&str> {
    let printed = line.trim_end().trim_start_matches("echo ");
    let name = printed.strip_prefix('\'')?.strip_prefix(SETUP_HEADING)?;
    Some(name.trim_end_matches('\''))
}
