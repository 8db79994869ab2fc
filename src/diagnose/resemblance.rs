//! Tells a log from user data, a preset or a tool's file.

use std::sync::LazyLock;

use regex::RegexSet;

use super::Logs;

/// A line of a log starts with one of these: the kernel's uptime, syslog's date, an ISO date, klog's
/// level and date, systemd's status, or the first field of a record in JSON or logfmt.
const STARTS_OF_LOG_LINES: [&str; 6] = [
    r"^\[ *\d+\.\d+\]",
    r"^[A-Z][a-z]{2} +\d+ \d\d:\d\d",
    r"^\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d",
    r"^[IWEF]\d{4} \d\d:\d\d",
    r"^\[( +OK +|FAILED|DEPEND)\]",
    r#"^(\{"(level|time|ts)":|time=")"#,
];

/// A log is recognised by this many of its first lines.
pub const LINES_TO_JUDGE: usize = 200;

/// User data, a preset or a tool's file starts with one of these, and a log does not.
const STARTS_OF_CODE: [&str; 7] = [
    "#",
    "<",
    "---",
    "apiVersion",
    "MIME-Version",
    "Content-Type",
    "[settings",
];

/// Says whether `line` starts with a time or a status, as the lines of most logs do.
pub fn starts_like_a_log_line(line: &str) -> bool {
    static LOG_LINE: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(STARTS_OF_LOG_LINES).unwrap_or_default());
    LOG_LINE.is_match(line)
}

/// Says whether `text` is a log of a node: many of its lines start as log lines do, or it has a
/// known cause of a failed join and is not a script.
pub fn looks_like_a_log(text: &str) -> bool {
    let text = text.trim_start();
    if many_lines_start_like_a_log(text) {
        return true;
    }

    // A script may well print or search for the words of a known error.
    if STARTS_OF_CODE.iter().any(|start| text.starts_with(start)) {
        return false;
    }
    let mut logs = Logs::default();
    logs.add("", &mut text.as_bytes()).is_ok() && logs.diagnose(None).has_a_cause()
}

/// Says whether over a third of the first lines of `text` start with a time or a status.
fn many_lines_start_like_a_log(text: &str) -> bool {
    let lines: Vec<_> = text
        .split(['\n', '\r'])
        .filter(|line| !line.is_empty())
        .take(LINES_TO_JUDGE)
        .collect();
    let log_line_count = lines
        .iter()
        .filter(|line| starts_like_a_log_line(line))
        .count();
    log_line_count * 3 > lines.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_told_from_a_script_that_quotes_one() {
        let journal = "Jan 02 10:00:01 ip-10-0-0-1 systemd[1]: Starting kubelet...\n";
        let console = "[   12.345678] cloud-init[2011]: hello\r\n[  OK  ] Started sshd.\r\n";
        assert!(looks_like_a_log(journal) && looks_like_a_log(console));

        let script = "#!/bin/bash\njournalctl -u kubelet | grep 'failed to run Kubelet'\n";
        for text in [script, "mkdir /srv\n", "os = \"al2023\"\n", ""] {
            assert!(!looks_like_a_log(text), "{text}");
        }
    }
}
