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
    /// Returns the bash snippets that report a failed script's line number, and with
    /// `Console::Tail` the end of `log`, on the EC2 console. `folder` holds the scripts on the
    /// node.
    pub fn in_bash(console: Console, folder: &str, log: Option<&str>) -> Self {
        if console == Console::Status {
            return Self::default();
        }

        let show_log_tail = match (console, log) {
            (Console::Tail, Some(log)) => {
                format!("[ \"$status\" = 0 ] || tail -n {TAIL_LINES} {log} >>/dev/console\n")
            }
            _ => String::new(),
        };
        // `line_marking_script` makes a failing script leave a file behind. If `pre` fails with the
        // status 2, the file `pre.at2` holds text such as ` at line 7`. The runner removes such
        // files of earlier runs first. In the runner, `$1` is the script's name.
        Self {
            prepare_line_number: format!("rm -f {folder}/\"$1\".at*\n"),
            at_line_phrase: format!("$(cat {folder}/\"$1.at$status\" 2>/dev/null)"),
            show_log_tail,
        }
    }

    /// Returns the PowerShell snippets that report a failed script's line number, and with
    /// `Console::Tail` the end of its logs, on the EC2 console. The line comes from PowerShell's
    /// error record, so a script that only exits with a code has none.
    pub fn in_powershell(console: Console) -> Self {
        if console == Console::Status {
            return Self::default();
        }

        let show_log_tail = if console == Console::Tail {
            format!(
                "  $message = @(Get-Content \"$file.log\", \"$file.errors.log\" -Tail {TAIL_LINES} -ErrorAction Ignore) + $message -join \"`r`n\"\n"
            )
        } else {
            String::new()
        };
        // This finds `SCRIPT.ps1:7` in the error log, and sets `$place` to ` at line 7`. Status 124
        // means that the script timed out, so no line is to blame.
        let find_failed_line = "  $place = if ($status -ne 124 -and \"$(Get-Content \"$file.errors.log\" -ErrorAction Ignore)\" -match \"^.*\\b$Stage\\.ps1:(\\d+)\") { \" at line $($Matches[1])\" }\n";
        Self {
            prepare_line_number: find_failed_line.to_owned(),
            at_line_phrase: "$place".to_owned(),
            show_log_tail,
        }
    }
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
    let wants_the_line = console != Console::Status;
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
