//! Joins the operator's plain scripts for Windows, where they share one PowerShell with the
//! bootstrap call.

use super::{OperatorScript, enclosed, operator_scripts, refuse_what_would_be_altered};
use crate::finding::{Finding, Rule, message};
use crate::plan::{PlanningJob, Text};
use crate::preset::Key;
use crate::syntax::script::isolation::Enclosure;
use crate::syntax::script::{self, Command};

/// Joins the operator's `pre` scripts as typed, for a Windows preset with `commands.plain`. Reports
/// an error for a script that would be altered on its way to the node, or would skip the bootstrap.
pub fn scripts(job: &mut PlanningJob) -> Text {
    let scripts = operator_scripts(job);

    let mut joined = Text::default();
    for (index, script) in scripts.iter().enumerate() {
        refuse_what_would_be_altered(job, *script);
        refuse_early_exit(job, *script);

        // A script block, `& { ... }`, hides a script's variables and functions from the later
        // scripts.
        let has_later_scripts = index + 1 < scripts.len();
        let enclosure = if has_later_scripts && defines_a_name(script.text) {
            Enclosure {
                before: "& {\n".to_owned(),
                after: "}\n".to_owned(),
            }
        } else {
            Enclosure::default()
        };
        let typed = Text::script(script.text, script.source);
        joined.push(enclosed(typed, enclosure));
    }
    joined
}

/// Says whether the PowerShell `text` may set a variable or define a function. The test is rough:
/// any `=` counts, since a wrong yes only puts the script in a needless script block.
fn defines_a_name(text: &str) -> bool {
    text.contains('=') || text.to_lowercase().contains("function ")
}

/// Reports an error if the script has an `exit` or `exit 0`. That ends all of PowerShell, even from
/// inside a script block, so the bootstrap call after it would never run. An exit with another
/// status is allowed, since it is a deliberate failure.
fn refuse_early_exit(job: &mut PlanningJob, OperatorScript { text, source }: OperatorScript) {
    let script = script::from_powershell(text);
    let Some(exit) = script
        .commands
        .iter()
        .find(|command| is_exit_with_success(command))
    else {
        return;
    };

    let message = "the bootstrap runs later in the same PowerShell, so after this `exit` the node would not join";
    let help = message![
        "replace the `exit` with an `if` around the commands that it skips, or turn ",
        Key::Plain,
        " off"
    ];
    let finding = Finding::error(Rule::Conflict, message).help(help);
    job.ledger
        .report(finding.at_line_in_value(source, text, exit.span.start));
}

/// Says whether the PowerShell command is `exit` or `exit 0`.
fn is_exit_with_success(command: &Command) -> bool {
    command.program().eq_ignore_ascii_case("exit")
        && command.arguments().iter().all(|status| status == "0")
}
