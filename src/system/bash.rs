//! Asks bash whether a script's syntax is sound. bash reads the script and runs none of it.

use crate::syntax::version::MajorMinor;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

/// Amazon Linux 2 has this version, the oldest of any node.
const OLDEST_ON_A_NODE: MajorMinor = MajorMinor { major: 4, minor: 2 };

/// An error or a warning that bash printed about a script.
#[derive(Debug, PartialEq, Eq)]
pub struct Complaint {
    /// Lines are counted from 0.
    pub line: usize,
    pub text: String,
    /// This is true if bash gave up on the script, and false if it only warned and would run it.
    pub is_fatal: bool,
}

/// Prepares a bash that reads no start-up file and prints its messages in English.
fn bash() -> Command {
    let mut bash = Command::new("bash");
    bash.arg("--norc").env_remove("BASH_ENV").env("LC_ALL", "C");
    bash
}

/// Checks the script with `bash -n`, which runs none of it, and returns bash's first error or
/// warning, if any. `Err` means that bash could not be run.
pub fn syntax_error(script: &str) -> io::Result<Option<Complaint>> {
    // `-n` does not run a script's own `shopt -s extglob`, so patterns such as `!(a|b)` are allowed
    // from the start.
    let mut child = bash()
        .args(["-n", "-O", "extglob"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut input) = child.stdin.take() {
        // bash stops reading at the first error, so this write may fail.
        let _ = input.write_all(script.as_bytes());
    }
    let output = child.wait_with_output()?;

    let complaints = String::from_utf8_lossy(&output.stderr);
    let Some((line, text)) = first_complaint(&complaints) else {
        return Ok(None);
    };

    // bash counts from 1, and may name the line after the last for an unexpected end of file.
    let last_line = script.lines().count().max(1);
    Ok(Some(Complaint {
        line: line.clamp(1, last_line) - 1,
        text: text.to_owned(),
        // For a fault inside `[[ ]]`, `bash -n` exits 0 although a run would end there.
        is_fatal: !output.status.success() || !text.starts_with("warning:"),
    }))
}

/// Returns the line number and the text of bash's first message, which reads `bash: line 3: text`.
fn first_complaint(complaints: &str) -> Option<(usize, &str)> {
    let first = complaints.lines().next()?;
    let (_, number_and_text) = first.split_once("line ")?;
    let (number, text) = number_and_text.split_once(": ")?;
    Some((number.parse().ok()?, text))
}

/// Says whether this machine's bash may refuse syntax that every node accepts, as macOS's bash 3.2
/// does.
pub fn is_older_than_on_nodes() -> bool {
    static IS_OLDER: OnceLock<bool> = OnceLock::new();
    *IS_OLDER.get_or_init(|| version().is_none_or(|version| version < OLDEST_ON_A_NODE))
}

/// Returns the major and the minor version of this machine's bash.
fn version() -> Option<MajorMinor> {
    let output = bash()
        .args(["-c", "echo $BASH_VERSION"])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let printed = String::from_utf8_lossy(&output.stdout);

    let mut numbers = printed.split('.');
    let major = numbers.next()?.parse().ok()?;
    let minor = numbers.next()?.parse().ok()?;
    Some(MajorMinor { major, minor })
}

#[cfg(all(test, unix))]
mod tests {
    use crate::syntax::script;

    const VALID_SCRIPT: &str = r#"set -eu
disks=(/dev/nvme1n1 "$extra")
note() { echo "${1:-none}" >>/var/log/notes; }
if [[ -b ${disks[0]} && $(id -u) -eq 0 ]]; then
  mkfs.xfs "${disks[0]}" || note failed
elif [ ! -d /data ]; then
  cat <<EOF | tee /etc/motd
no disk
EOF
else
  (cd /data && ls) &
fi
for name in a b; do
  case $name in
    a) note $((1 + 2)) ;;
    *) until ping -c1 "$name"; do sleep 1; done ;;
  esac
done
"#;

    /// Asserts that either `bash -n` accepts the script, or our own parser sets
    /// `needs_bash_syntax_check` for it. nodesmith usually runs `bash -n` only on scripts with that
    /// flag, so it would miss an error in any other.
    fn assert_doubted_if_refused(text: &str) {
        let is_doubted = script::from_bash(text).needs_bash_syntax_check;
        assert!(
            is_doubted || matches!(super::syntax_error(text), Ok(None)),
            "{text}"
        );
    }

    #[test]
    fn a_valid_script_passes_bash_and_is_not_flagged_for_a_bash_check() {
        assert_eq!(super::syntax_error(VALID_SCRIPT).unwrap(), None);
        assert!(!script::from_bash(VALID_SCRIPT).needs_bash_syntax_check);
    }

    #[test]
    fn scripts_that_bash_rejects_are_flagged_for_a_bash_check() {
        // bash rejects all of these, and tree-sitter may parse them without an error.
        #[rustfmt::skip]
        let refused = [
            "fi", "a\ndone", "else", "a; then", "do", "esac", "a\n}", "if a; then\nfi", "f() {\n}",
            "for a in b; do\n# c\ndone", "cat <<E\na", "cat <<E\n E", "a &&", "a |", "a;;", "a >\nb",
            "echo (a)", "{a;}", "[[ -f ]]", "[[ a >= 1 ]]", "[[ a ==b ]]", "[ ( a ) ]", "a | ! b",
            "cat <<E |\na\nE", "if a; then b; fi >f c", "if a; then\r\nb\r\nfi\r", "a=([b=c)",
        ];
        for text in refused.map(|text| format!("{text}\n")) {
            assert!(super::syntax_error(&text).unwrap().is_some(), "{text}");
            assert_doubted_if_refused(&text);
        }
    }

    #[test]
    fn every_small_deletion_that_bash_rejects_is_flagged_for_a_bash_check() {
        // Damage the valid script by deleting each character, each line, and everything after each
        // line.
        for (offset, character) in VALID_SCRIPT.char_indices() {
            let before = &VALID_SCRIPT[..offset];
            let after = &VALID_SCRIPT[offset + 1..];
            assert_doubted_if_refused(&format!("{before}{after}"));
            if character == '\n' {
                let after_next_line = after.split_once('\n').map_or("", |(_, rest)| rest);
                assert_doubted_if_refused(&format!("{before}\n{after_next_line}"));
                assert_doubted_if_refused(&format!("{before}\n"));
            }
        }
    }

    #[test]
    fn an_unclosed_quote_is_reported_and_the_script_is_not_run() {
        assert_eq!(
            super::syntax_error("true\necho \"x\n")
                .unwrap()
                .map(|complaint| complaint.line),
            Some(1)
        );
        // If this script were run, its output would be read as an error message from bash.
        assert_eq!(super::syntax_error("echo line 1: ran >&2\n").unwrap(), None);
    }
}
