//! A node's log, given to a command that reads its configuration.

use std::sync::LazyLock;

use regex::Regex;

use super::Contents;
use crate::finding::{Finding, Rule};
use crate::syntax::source::SourceFile;

/// How the kernel, systemd, the journal, klog, cloud-init and Windows' agent start a line.
const LINE_OF_A_LOG: &str = r"(?-u)^(\x1b\[[0-9;]*m)*(\[ *\d+\.\d{6}\] |\[[\x00-\x7f]{0,12}(  OK  |FAILED|DEPEND)|[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d|\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d|[IWEF]\d{4} \d\d:|Cloud-init v\. |-- Logs begin at )";

const LINES_LOOKED_AT: usize = 200;

/// For text that is no known kind of user data. A log has lines that are not its own, such as the
/// output of scripts, so a few are enough.
pub fn is_a_log(text: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(LINE_OF_A_LOG).ok());
    let start = text.trim_start();
    if start.starts_with('{') {
        return text.contains("\"InstanceId\"") && text.contains("\"Output\"");
    }
    let lines = || {
        start
            .lines()
            .filter(|line| !line.trim().is_empty())
            .take(LINES_LOOKED_AT)
    };
    // Most files have no such line, and are spared the compiling of the pattern.
    let could_be_one = |line: &&str| {
        line.starts_with(['[', '\x1b'])
            || (!line.starts_with([' ', '#']) && line.matches(':').count() > 1)
    };
    let is_of_a_log = |line: &&str| {
        PATTERN
            .as_ref()
            .is_some_and(|pattern| pattern.is_match(line))
    };
    let logged = lines().filter(could_be_one).filter(is_of_a_log).count();
    logged > 0 && logged * 10 >= lines().count()
}

pub fn contents(file: &SourceFile) -> Contents {
    let finding = Finding::error(
        Rule::WrongFormat,
        "this is the log of a node, not its user data",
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
