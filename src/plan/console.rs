//! Plans what a failed stage writes to the EC2 console, beyond its status.

use super::{Fate, PlanningJob};
use crate::eks::Os;
use crate::eks::scaffolding::MARK_LINE;
use crate::finding::{Finding, Fix, Rule, message};
use crate::preset::{Console, Key};
use crate::syntax::shell;

const MARK_LINE_SCRIPT: &str = include_str!("templates/mark-line.sh");
const TAIL_LINES: u32 = 20;

/// The snippets of nodesmith's script runner that report a failure on the EC2 console in more
/// detail, as `commands.console` asks. All are empty if it asks only for the exit status.
#[derive(Default)]
pub struct FailureDetails {
    /// These commands must run before `at_line_phrase` is evaluated.
    pub prepare_line_number: String,
    /// This expression gives text such as ` at line 7`, which follows the status in the failure
    /// message.
    pub at_line_phrase: String,
    /// These commands add the end of a failed script's output to the console.
    pub show_log_tail: String,
}

impl FailureDetails {
    /// Returns the bash snippets that add the details that `console` asks for to the runner's
    /// report of a failed script. On the node, `folder` holds the scripts, and their output goes to
    /// the file `log`, or to the journal if that is `None`.
    pub fn in_bash(console: Console, folder: &str, log: Option<&str>) -> Self {
        match (console, log) {
            // The runner always reports the exit status, so there is nothing to add.
            (Console::Status, _) => Self::default(),
            // Without a log file there is no tail to show.
            (Console::Line, _) | (Console::Tail, None) => Self::line_number_in_bash(folder),
            (Console::Tail, Some(log)) => Self {
                show_log_tail: log_tail_in_bash(log),
                ..Self::line_number_in_bash(folder)
            },
        }
    }

    /// Returns the bash snippets that report the line at which a script in `folder` failed. They go
    /// in `templates/run.sh`, where `$1` is the script's name and `$status` is its exit status.
    fn line_number_in_bash(folder: &str) -> Self {
        // `line_marking_script` makes a failing script leave a file behind. If the script `pre`
        // fails with the status 2, the file `pre.at2` holds text such as ` at line 7`.
        let remove_files_of_earlier_runs = format!(r#"rm -f {folder}/"$1".at*"#);
        let read_file_of_this_run = format!(r#"$(cat {folder}/"$1.at$status" 2>/dev/null)"#);
        Self {
            prepare_line_number: remove_files_of_earlier_runs + "\n",
            at_line_phrase: read_file_of_this_run,
            show_log_tail: String::new(),
        }
    }

    /// Returns the PowerShell snippets that add the details that `console` asks for to the runner's
    /// report of a failed script.
    pub fn in_powershell(console: Console) -> Self {
        match console {
            // The runner always reports the exit status, so there is nothing to add.
            Console::Status => Self::default(),
            Console::Line => Self::line_number_in_powershell(),
            Console::Tail => Self {
                show_log_tail: log_tail_in_powershell(),
                ..Self::line_number_in_powershell()
            },
        }
    }

    /// Returns the PowerShell snippets that report the line at which a script failed. The number
    /// comes from the script's error log, so a script that only exits with a code has none.
    ///
    /// The snippets go in `templates/run.ps1`, which sets these variables:
    /// - `$Stage` is the script's name, such as `pre`.
    /// - `$file` is its path without `.ps1`.
    /// - `$status` is its exit status, or 124 if it timed out.
    fn line_number_in_powershell() -> Self {
        // No line is to blame for a time-out.
        let did_not_time_out = "$status -ne 124";
        let error_log = r#""$(Get-Content "$file.errors.log" -ErrorAction Ignore)""#;
        // This captures the 7 of `pre.ps1:7`, and `-match` stores it in `$Matches[1]`.
        let line_pattern = r#""^.*\b$Stage\.ps1:(\d+)""#;
        let phrase = r#"" at line $($Matches[1])""#;

        let found_the_line = format!("{did_not_time_out} -and {error_log} -match {line_pattern}");
        Self {
            prepare_line_number: format!("  $place = if ({found_the_line}) {{ {phrase} }}\n"),
            at_line_phrase: "$place".to_owned(),
            show_log_tail: String::new(),
        }
    }
}

/// Returns the line of `templates/run.sh` that copies the end of `log` to the EC2 console if the
/// script has failed. In that template, `$status` is the script's exit status.
fn log_tail_in_bash(log: &str) -> String {
    let has_succeeded = r#"[ "$status" = 0 ]"#;
    format!("{has_succeeded} || tail -n {TAIL_LINES} {log} >>/dev/console\n")
}

/// Returns the line of `templates/run.ps1` that puts the end of a failed script's logs in front of
/// `$message`, the report that the template then writes to the EC2 console. In that template,
/// `$file` is the script's path without `.ps1`.
fn log_tail_in_powershell() -> String {
    let logs = r#""$file.log", "$file.errors.log""#;
    let last_lines = format!("@(Get-Content {logs} -Tail {TAIL_LINES} -ErrorAction Ignore)");
    let line_break = r#""`r`n""#;
    // `+` appends the message to the array of lines, and `-join` then joins the whole array.
    format!("  $message = {last_lines} + $message -join {line_break}\n")
}

/// Returns the bash that notes the line at which a script fails. Bash reads it from a separate file
/// before the script, so that the script's lines keep their numbers.
pub fn line_marking_script() -> &'static str {
    // The file's first line is only for shellcheck.
    shell::without_first_line(MARK_LINE_SCRIPT)
}

/// Returns the `BASH_ENV=…` prefix that makes bash note the line at which `script` fails. Returns
/// `None` if the preset does not ask for the line, or if it cannot be noted for this script.
pub fn line_marking_prefix(console: Console, folder: &str, script: &str) -> Option<String> {
    let wants_the_line = matches!(console, Console::Line | Console::Tail);
    // A script with its own ERR trap is left alone: the marking needs `set -E`, which would change
    // when that trap runs.
    let can_be_marked = shell::is_shell(script) && !has_err_trap(script);
    if wants_the_line && can_be_marked {
        Some(format!("BASH_ENV={folder}/{MARK_LINE} "))
    } else {
        None
    }
}

/// Returns true if `script` seems to set an ERR trap, judging by the words `trap` and `ERR`.
fn has_err_trap(script: &str) -> bool {
    let names_err = script
        .split_whitespace()
        .any(|word| word.trim_end_matches(';') == "ERR");
    names_err && script.contains("trap")
}

/// Records whether the preset's `commands.console` has an effect, in the part of the export named
/// `slot`. Its value `tail` gets a warning about leaking secrets, or an error on Bottlerocket.
pub fn record_console_option(job: &mut PlanningJob, slot: &'static str) {
    let preset = job.preset;
    if !preset.given_fields.contains(&Key::Console) {
        return;
    }
    if !preset.runs_anything() && !job.has_cloudformation_signal_script() {
        job.ledger.record_fate(
            Key::Console,
            Fate::NotNeeded,
            "the preset has no commands to run",
        );
        return;
    }

    if preset.commands.console == Console::Tail {
        if preset.os == Os::Bottlerocket {
            job.ledger.report(tail_is_unsupported());
            return;
        }
        job.ledger.report(tail_may_show_secrets());
    }
    job.ledger.record_exported(Key::Console, slot);
}

/// Returns the error for `commands.console = "tail"` on Bottlerocket.
fn tail_is_unsupported() -> Finding {
    let reason = "Bottlerocket cannot copy the output of failed commands to the EC2 console, because the output goes to the journal";
    Finding::error(Rule::Unsupported, reason)
        .help(message!["choose ", Console::Line])
        .fix(Fix::set(Key::Console, Console::Line))
        .at_key(Key::Console)
}

/// Returns the warning that `commands.console = "tail"` can put secrets on the EC2 console.
fn tail_may_show_secrets() -> Finding {
    let message = "when your commands fail, the end of their output goes to the EC2 console, where anyone with ec2:GetConsoleOutput can read any secret in it";
    Finding::warning(Rule::Secret, message)
        .help(message![
            "choose ",
            Console::Line,
            ", unless no command can print a secret"
        ])
        .fix(Fix::set(Key::Console, Console::Line))
        .at_key(Key::Console)
}
