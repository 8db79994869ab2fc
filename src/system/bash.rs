//! bash's own verdict on a script. It reads the script and runs none of it.

use std::io::Write;
use std::process::{Command, Stdio};

/// The line, from 0, and the complaint. Nothing where there is no bash.
pub fn syntax_error(script: &str) -> Option<(usize, String)> {
    let mut bash = Command::new("bash");
    bash.args(["--norc", "-n", "-O", "extglob"]).env_remove("BASH_ENV").env("LC_ALL", "C");
    let mut child =
        bash.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().ok()?;
    // It stops reading at the first error.
    let _ = child.stdin.take()?.write_all(script.as_bytes());
    let complaints = String::from_utf8_lossy(&child.wait_with_output().ok()?.stderr).into_owned();
    let (line, complaint) = complaints.lines().next()?.split_once("line ")?.1.split_once(": ")?;
    let last = script.lines().count().max(1);
    Some((line.parse::<usize>().ok()?.clamp(1, last) - 1, complaint.to_owned()))
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn an_open_quote_is_found_and_nothing_runs() {
        assert_eq!(super::syntax_error("true\necho \"x\n").map(|(line, _)| line), Some(1));
        assert_eq!(super::syntax_error("echo line 1: ran >&2\n"), None);
    }
}
