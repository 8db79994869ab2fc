//! The parts of one line of a log: who wrote it, at which level and when, and what it says.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub const SECONDS_PER_DAY: u32 = 24 * 60 * 60;

/// The journal and the console put `name[pid]: ` before a program's output, and syslog may leave
/// out the process id. The kernel's own lines have only the uptime.
const PREFIX: &str = concat!(
    r"^.{0,120}?([A-Za-z][A-Za-z0-9_.@-]*)\)?\[[0-9]+\]: ",
    r"|^[A-Z][a-z]{2} +[0-9]+ [0-9:]+ \S+ ([A-Za-z0-9_.@-]+): ",
);

/// Each alternative has one group, whose first letter tells the level. They are the forms of klog,
/// of logrus and JSON, of cloud-init, of most other programs, and of nodeadm.
const LEVEL: &str = concat!(
    r"(?:^|\s)([IWEF])[0-9]{4} [0-9]{2}:",
    r#"|level"?[=:] ?"?([A-Za-z]+)"#,
    r"|\.py\[([A-Z]+)\]",
    r"|(?-u:\b)(DEBUG|INFO|WARN|WARNING|ERROR|FATAL)(?-u:\b)",
    r"|^(debug|info|warn|error|fatal)\s+\S+\.go:",
);

/// klog starts a line with its level, the time, the thread and the place in the source.
const KLOG_HEADER: &str = r"^[IWEF][0-9]{4} [0-9:.]+ +[0-9]+ \S+\] ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Fatal,
}

/// One line of a log, split into its parts.
pub struct ParsedLogLine<'a> {
    /// The line's prefix names this program as its writer.
    pub program: Option<&'a str>,
    /// This is the line without that prefix.
    pub message: &'a str,
}

impl<'a> ParsedLogLine<'a> {
    /// Splits a log line into the name of the program that wrote it, if that shows, and its
    /// message.
    pub fn parse(line: &'a str) -> Self {
        static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PREFIX).ok());

        match first_group(REGEX.as_ref(), line) {
            Some((program, end)) => Self {
                program: Some(program),
                message: &line[end..],
            },
            None => Self {
                program: program_of_console_line(line),
                message: line,
            },
        }
    }

    /// Returns the level that the program gave the line. Plain output has none.
    pub fn level(&self) -> Option<Level> {
        static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(LEVEL).ok());

        let (word, _) = first_group(REGEX.as_ref(), self.message)?;
        // The initials stand for debug, trace, info, notice, warning, error, fatal, critical and
        // panic.
        match word.chars().next()?.to_ascii_uppercase() {
            'D' | 'T' => Some(Level::Debug),
            'I' | 'N' => Some(Level::Info),
            'W' => Some(Level::Warning),
            'E' => Some(Level::Error),
            'F' | 'C' | 'P' => Some(Level::Fatal),
            _ => None,
        }
    }

    /// Says whether the line is from systemd, the kernel or the kernel's audit log. Such lines can
    /// appear in the middle of the output of a program or a script.
    pub fn is_from_the_system(&self) -> bool {
        matches!(self.program, Some("systemd" | "kernel" | "audit"))
    }

    /// Says whether cloud-init itself wrote the line, and not a script that it runs.
    pub fn is_from_cloud_init(&self) -> bool {
        // cloud-init tags its messages with a source file and a level, as in `util.py[WARNING]`,
        // and announces each of its stages with `Cloud-init v. 22.2 running`.
        self.message.contains(".py[") || self.message.contains("Cloud-init v.")
    }

    /// Returns the message without the level, time and source file that Kubernetes programs put in
    /// front of it (the klog header). If the message is a JSON object, returns its message and
    /// error fields, joined by a colon.
    pub fn bare_message(&self) -> String {
        static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(KLOG_HEADER).ok());

        if let Ok(Value::Object(fields)) = serde_json::from_str(self.message) {
            let parts: Vec<&str> = ["msg", "message", "error", "err"]
                .iter()
                .filter_map(|name| fields.get(*name)?.as_str())
                .collect();
            if !parts.is_empty() {
                return parts.join(": ").replace(char::is_control, " ");
            }
        }

        let header = REGEX.as_ref().and_then(|regex| regex.find(self.message));
        let start = header.map_or(0, |header| header.end());
        self.message[start..].trim().to_owned()
    }
}

/// Finds the first match of `regex` in `text`. Returns the text of its first capture group that
/// matched, and the offset at which the whole match ends.
fn first_group<'a>(regex: Option<&Regex>, text: &'a str) -> Option<(&'a str, usize)> {
    let captures = regex?.captures(text)?;
    let group = captures.iter().skip(1).flatten().next()?;
    Some((group.as_str(), captures.get_match().end()))
}

/// Returns "systemd" or "kernel" for a line that one of them writes to the console without its
/// name. systemd's lines start with a status such as `[  OK  ]`, and the kernel's with the uptime.
fn program_of_console_line(line: &str) -> Option<&'static str> {
    const STARTS_OF_SYSTEMD: [&str; 6] = [
        "[  OK  ]",
        "[FAILED]",
        "[DEPEND]",
        "         Starting ",
        "         Stopping ",
        "See 'systemctl status",
    ];
    if STARTS_OF_SYSTEMD
        .iter()
        .any(|start| line.starts_with(start))
    {
        return Some("systemd");
    }

    let (uptime, _) = line.strip_prefix('[')?.split_once(']')?;
    uptime.trim().parse::<f64>().is_ok().then_some("kernel")
}

/// Returns the first time of the form `HH:MM:SS` in the line, in seconds since midnight. The time
/// has to start a word, or follow the `T` of a timestamp such as `2025-06-20T12:30:59Z`.
pub fn second_of_day(line: &str) -> Option<u32> {
    line.split([' ', 'T']).find_map(parse_clock_time)
}

/// Reads the `HH:MM:SS` at the start of `word` as seconds since midnight.
fn parse_clock_time(word: &str) -> Option<u32> {
    let clock = word.get(.."HH:MM:SS".len())?;
    let numbers: Vec<u32> = clock
        .split(':')
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    let [hours, minutes, seconds] = numbers[..] else {
        return None;
    };
    Some(((hours * 60 + minutes) * 60 + seconds) % SECONDS_PER_DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_its_program_level_and_gist() {
        struct RecordCase {
            line: &'static str,
            program: Option<&'static str>,
            level: Option<Level>,
            gist: &'static str,
        }
        let cases = [
            RecordCase {
                line: "Mar 12 08:14:15 host kubelet[7]: F0312 08:14:15.3    7 server.go:273] no ERROR",
                program: Some("kubelet"),
                level: Some(Level::Fatal),
                gist: "no ERROR",
            },
            RecordCase {
                line: r#"{"level":"info","msg":"retrying","error":"fatal: no"}"#,
                program: None,
                level: Some(Level::Info),
                gist: "retrying: fatal: no",
            },
            RecordCase {
                line: "Mar  2 08:14:15 host cloud-init: util.py[DEBUG]: error",
                program: Some("cloud-init"),
                level: Some(Level::Debug),
                gist: "util.py[DEBUG]: error",
            },
            RecordCase {
                line: "[   3.25] eth0: up",
                program: Some("kernel"),
                level: None,
                gist: "[   3.25] eth0: up",
            },
        ];

        for case in cases {
            let record = ParsedLogLine::parse(case.line);
            assert_eq!(
                (
                    record.program,
                    record.level(),
                    record.bare_message().as_str()
                ),
                (case.program, case.level, case.gist)
            );
        }
    }
}
