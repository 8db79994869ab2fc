//! bash's own verdict on a script. It reads the script and runs none of it.

use std::io::{self, Write};
use std::process::{Command, Stdio};

/// The line, from 0, and the complaint. An error means that there is no bash to ask.
pub fn syntax_error(script: &str) -> io::Result<Option<(usize, String)>> {
    let mut bash = Command::new("bash");
    bash.args(["--norc", "-n", "-O", "extglob"]).env_remove("BASH_ENV").env("LC_ALL", "C");
    let mut child =
        bash.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    // It stops reading at the first error.
    let _ = child.stdin.take().map(|mut input| input.write_all(script.as_bytes()));
    let complaints = String::from_utf8_lossy(&child.wait_with_output()?.stderr).into_owned();
    Ok(first_complaint(&complaints, script.lines().count()))
}

fn first_complaint(complaints: &str, lines: usize) -> Option<(usize, String)> {
    let (line, complaint) = complaints.lines().next()?.split_once("line ")?.1.split_once(": ")?;
    Some((line.parse::<usize>().ok()?.clamp(1, lines.max(1)) - 1, complaint.to_owned()))
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn an_open_quote_is_found_and_nothing_runs() {
        assert_eq!(super::syntax_error("true\necho \"x\n").unwrap().map(|(line, _)| line), Some(1));
        assert_eq!(super::syntax_error("echo line 1: ran >&2\n").unwrap(), None);
    }
}
