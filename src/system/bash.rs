//! bash's own verdict on a script. It reads the script and runs none of it.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

/// Amazon Linux 2 has this version, the oldest of any node.
const OLDEST_ON_A_NODE: (u32, u32) = (4, 2);

#[derive(Debug, PartialEq, Eq)]
pub struct Complaint {
    /// Counted from 0.
    pub line: usize,
    pub text: String,
    /// bash gave up on the script. Otherwise it only warned, and would run it.
    pub is_fatal: bool,
}

fn bash() -> Command {
    let mut bash = Command::new("bash");
    bash.arg("--norc").env_remove("BASH_ENV").env("LC_ALL", "C");
    bash
}

/// bash's first complaint. An error means that there is no bash to ask.
pub fn syntax_error(script: &str) -> io::Result<Option<Complaint>> {
    let mut child = bash()
        .args(["-n", "-O", "extglob"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    // It stops reading at the first error.
    let _ = child
        .stdin
        .take()
        .map(|mut input| input.write_all(script.as_bytes()));
    let output = child.wait_with_output()?;

    let complaints = String::from_utf8_lossy(&output.stderr);
    let Some((line, text)) = first_complaint(&complaints) else {
        return Ok(None);
    };
    Ok(Some(Complaint {
        line: line.clamp(1, script.lines().count().max(1)) - 1,
        text: text.to_owned(),
        // For a fault inside `[[ ]]`, `bash -n` exits 0 although a run would end there.
        is_fatal: !output.status.success() || !text.starts_with("warning:"),
    }))
}

fn first_complaint(complaints: &str) -> Option<(usize, &str)> {
    let (line, complaint) = complaints
        .lines()
        .next()?
        .split_once("line ")?
        .1
        .split_once(": ")?;
    Some((line.parse().ok()?, complaint))
}

/// Whether the bash here may refuse syntax that every node takes, as the 3.2 of macOS does.
pub fn is_older_than_on_nodes() -> bool {
    static IS_OLDER: OnceLock<bool> = OnceLock::new();
    *IS_OLDER.get_or_init(|| version().is_none_or(|version| version < OLDEST_ON_A_NODE))
}

fn version() -> Option<(u32, u32)> {
    let output = bash()
        .args(["-c", "echo $BASH_VERSION"])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let mut numbers = printed.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(all(test, unix))]
mod tests {
    use crate::syntax::script;

    const SOUND: &str = r#"set -eu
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

    fn assert_doubted_if_refused(text: &str) {
        let is_doubted = script::from_bash(text).has_doubts;
        assert!(
            is_doubted || matches!(super::syntax_error(text), Ok(None)),
            "{text}"
        );
    }

    #[test]
    fn a_sound_script_is_not_sent_to_bash() {
        assert_eq!(super::syntax_error(SOUND).unwrap(), None);
        assert!(!script::from_bash(SOUND).has_doubts);
    }

    #[test]
    fn what_the_grammar_lets_through_is_doubted() {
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
    fn whatever_bash_refuses_after_one_slip_is_doubted() {
        for (offset, character) in SOUND.char_indices() {
            let (before, after) = (&SOUND[..offset], &SOUND[offset + 1..]);
            assert_doubted_if_refused(&format!("{before}{after}"));
            if character == '\n' {
                let next_line = after.split_once('\n').map_or("", |(_, rest)| rest);
                assert_doubted_if_refused(&format!("{before}\n{next_line}"));
                assert_doubted_if_refused(&format!("{before}\n"));
            }
        }
    }

    #[test]
    fn an_open_quote_is_found_and_nothing_runs() {
        assert_eq!(
            super::syntax_error("true\necho \"x\n")
                .unwrap()
                .map(|complaint| complaint.line),
            Some(1)
        );
        assert_eq!(super::syntax_error("echo line 1: ran >&2\n").unwrap(), None);
    }
}
