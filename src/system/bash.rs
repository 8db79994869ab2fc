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
        assert!(is_doubted || matches!(super::syntax_error(text), Ok(None)), "{text}");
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
        assert_eq!(super::syntax_error("true\necho \"x\n").unwrap().map(|(line, _)| line), Some(1));
        assert_eq!(super::syntax_error("echo line 1: ran >&2\n").unwrap(), None);
    }
}
