//! Recognises a node's log that was given to a command which expects configuration.

use std::sync::LazyLock;

use regex::Regex;

use super::Contents;
use crate::finding::{Finding, Rule};
use crate::syntax::source::SourceFile;

/// Matches the ways in which the kernel, systemd, the journal, klog, cloud-init and Windows' agent start a line.
const LINE_OF_A_LOG: &str = r"(?-u)^(\x1b\[[0-9;]*m)*(\[ *\d+\.\d{6}\] |\[[\x00-\x7f]{0,12}(  OK  |FAILED|DEPEND)|[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d|\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d|[IWEF]\d{4} \d\d:|Cloud-init v\. |-- Logs begin at )";

const LINES_LOOKED_AT: usize = 200;

/// Says whether text that is no known kind of user data is a node's log.
///
/// A log also holds the output of scripts, so it is enough that a tenth of the lines look logged.
pub fn is_a_log(text: &str) -> bool {
    let text = text.trim_start();
    if text.starts_with('{') {
        // `aws ec2 get-console-output` wraps the log in JSON.
        return text.contains("\"InstanceId\"") && text.contains("\"Output\"");
    }

    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .take(LINES_LOOKED_AT)
        .collect();
    let log_lines = lines.iter().filter(|line| is_a_log_line(line)).count();
    log_lines > 0 && log_lines * 10 >= lines.len()
}

/// Says whether `line` has the form of a line in a node's log.
fn is_a_log_line(line: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(LINE_OF_A_LOG).ok());

    // Most files have no line that passes these cheap tests, so the pattern is never compiled.
    let starts_with_bracket_or_colour = line.starts_with(['[', '\x1b']);
    let could_be_one = starts_with_bracket_or_colour || may_have_a_time(line);
    could_be_one
        && PATTERN
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(line))
}

/// Says whether `line` has the two colons of a time such as `12:30:59`, and is neither indented nor
/// a comment.
fn may_have_a_time(line: &str) -> bool {
    !line.starts_with([' ', '#']) && line.matches(':').count() > 1
}

/// Builds the result for a log file that was given in place of user data: no groups, and an error
/// that suggests `nodesmith diagnose`.
pub fn refuse(file: &SourceFile) -> Contents {
    let finding = Finding::error(
        Rule::WrongFormat,
        "this file is the log of a node, not its user data",
    )
    .help(format!(
        "to learn why the node did not join, run `nodesmith diagnose {}`",
        file.name
    ));
    Contents {
        findings: vec![finding],
        ..Contents::default()
    }
}
