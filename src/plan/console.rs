//! What a failed stage writes to the EC2 console, beyond its status.

use super::{Fate, Job};
use crate::eks::Os;
use crate::eks::scaffolding::MARK_LINE;
use crate::finding::{Finding, Fix, Rule, message};
use crate::preset::{Console, Key};
use crate::syntax::shell;

const MARK_LINE_SCRIPT: &str = include_str!("templates/mark-line.sh");
const TAIL_LINES: u32 = 20;

/// The pieces of a runner that depend on `commands.console`. With `status` they are all empty.
#[derive(Default)]
pub struct ConsoleLines {
    /// Lines for before the stage runs.
    pub before: String,
    /// Lines for after it has failed.
    pub after: String,
    /// What follows the status in the message.
    pub place: String,
}

impl ConsoleLines {
    pub fn in_bash(console: Console, folder: &str, log: Option<&str>) -> Self {
        if console == Console::Status {
            return Self::default();
        }
        let tail = log.filter(|_| console == Console::Tail).map(|log| {
            format!("[ \"$status\" = 0 ] || tail -n {TAIL_LINES} {log} >>/dev/console\n")
        });
        Self {
            before: format!("rm -f {folder}/\"$1\".at*\n"),
            after: tail.unwrap_or_default(),
            place: format!("$(cat {folder}/\"$1.at$status\" 2>/dev/null)"),
        }
    }

    /// PowerShell names the file and the line in an error record. A bare exit code has none.
    pub fn in_powershell(console: Console) -> Self {
        if console == Console::Status {
            return Self::default();
        }
        let tail = (console == Console::Tail).then(|| {
            format!(
                "  $message = @(Get-Content \"$file.log\", \"$file.errors.log\" -Tail {TAIL_LINES} -ErrorAction Ignore) + $message -join \"`r`n\"\n"
            )
        });
        Self {
            before: "  $place = if ($status -ne 124 -and \"$(Get-Content \"$file.errors.log\" -ErrorAction Ignore)\" -match \"^.*\\b$Stage\\.ps1:(\\d+)\") { \" at line $($Matches[1])\" }\n".to_owned(),
            after: tail.unwrap_or_default(),
            place: "$place".to_owned(),
        }
    }
}

/// The file that bash reads before a script, so that the script's own lines keep their numbers.
pub fn marking_script() -> &'static str {
    shell::body_of(MARK_LINE_SCRIPT)
}

/// What goes before the command that runs `script`. A script with an ERR trap of its own gets
/// nothing, since `set -E` would change when that trap runs.
pub fn marking_prefix(console: Console, folder: &str, script: &str) -> Option<String> {
    let has_own_trap = script.lines().any(|line| {
        line.split_whitespace()
            .any(|word| word.trim_end_matches(';') == "ERR")
    }) && script.contains("trap");
    (console != Console::Status && shell::is_shell(script) && !has_own_trap)
        .then(|| format!("BASH_ENV={folder}/{MARK_LINE} "))
}

pub fn route(job: &mut Job, place: &'static str) {
    let preset = job.preset;
    if !preset.given.contains(&Key::Console) {
        return;
    }
    // Bottlerocket sends its signal itself, with no script of ours.
    let runs_a_signal = job.signals() && preset.os != Os::Bottlerocket;
    if !preset.runs_anything() && !runs_a_signal {
        return job
            .ledger
            .route(Key::Console, Fate::NotNeeded, "there are no commands");
    }
    if preset.commands.console == Console::Tail {
        if preset.os == Os::Bottlerocket {
            let reason = "Bottlerocket keeps a stage's output in the journal, where the stage cannot read it";
            let refusal = Finding::error(Rule::Unsupported, reason)
                .help(message!["choose ", Console::Line])
                .fix(Fix::set(Key::Console, Console::Line));
            return job.ledger.report(refusal.at_key(Key::Console));
        }
        let message = "a failed stage writes the end of its output to the console, which is no place for secrets: anyone with ec2:GetConsoleOutput can read it";
        let finding = Finding::warning(Rule::Secret, message)
            .help(message![
                "choose ",
                Console::Line,
                ", unless no command can print a secret"
            ])
            .fix(Fix::set(Key::Console, Console::Line));
        job.ledger.report(finding.at_key(Key::Console));
    }
    job.ledger.carried(Key::Console, place);
}
