//! Puts the operator's `pre` scripts into the user data as they were typed, for `commands.plain`.
//!
//! The scripts share one shell, so a script is enclosed only where it could disturb what follows
//! it. This file joins bash, and `powershell` does the same for Windows.

pub mod powershell;

use super::hole::{join_sections, without_holes};
use super::transport::TransportHazard;
use super::{
    BootstrapCaller, MimePartSupport, PlanningJob, Text, marked_as_boilerplate, purposes,
    transport_hazard,
};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, KeyPath, Rule, message};
use crate::preset::{Key, PartKind, Stage};
use crate::syntax::script::isolation::{self, Enclosure};
use crate::syntax::{shell, unknown};

const SHEBANG: &str = "#!/bin/bash\n";

/// This line follows an enclosed script, so that its failure still skips the bootstrap call.
/// `( ... ) || exit` would not do, because bash ignores `set -e` to the left of `||`.
const PASS_ON_FAILURE: &str = "[ $? = 0 ] || exit 1\n";

/// One script of the operator's, with its path in the preset.
#[derive(Clone, Copy)]
struct OperatorScript<'a> {
    text: &'a str,
    source: &'a KeyPath,
}

/// What comes after a script in the same shell.
#[derive(Clone, Copy)]
enum WhatFollows<'a> {
    Nothing,
    /// More of the operator's scripts follow. This is their text.
    Scripts(&'a str),
    /// Lines follow that make or prepare the bootstrap call.
    Bootstrap,
}

/// Returns the whole bash script for a preset with `commands.plain`, whose scripts go into the user
/// data as typed: nodesmith's sections `before`, the operator's scripts, and the sections `after`.
/// The text is empty if all of those are.
pub fn script(job: &mut PlanningJob, before: Vec<Text>, after: Vec<Text>) -> Text {
    let scripts = operator_scripts(job);
    for script in &scripts {
        refuse_what_would_be_altered(job, *script);
    }

    let before = join_sections(before);
    let after = join_sections(after);
    // This is what comes after the last of the operator's scripts in the same shell. The sections
    // in `after` prepare or make the bootstrap call, so they count as the bootstrap.
    let what_follows_the_last = if !after.is_empty() || shares_the_bootstrap_shell(job) {
        WhatFollows::Bootstrap
    } else {
        WhatFollows::Nothing
    };
    // A shebang has an effect only if the node runs this text as a file of its own.
    let needs_shebang = !tool_starts_the_shell(job);

    // A lone script at the top of the file stays unchanged, and its shebang serves for the file.
    let scripts_start_the_file = needs_shebang && before.is_empty();
    if scripts_start_the_file
        && let [only] = scripts.as_slice()
        && can_start_the_file_unchanged(job, only.text, what_follows_the_last)
    {
        return join_sections([Text::script(only.text, only.source), after]);
    }

    let typed = join_in_one_shell(job, &scripts, what_follows_the_last);
    let body = join_sections([before, typed, after]);
    if needs_shebang && !body.is_empty() {
        header().then(body)
    } else {
        body
    }
}

/// Returns the `#!/bin/bash` line for a `commands.plain` script that has no shebang of its own.
pub fn header() -> Text {
    marked_as_boilerplate(SHEBANG, purposes::STARTS)
}

/// Returns the operator's scripts that `commands.plain` joins into one shell script, in their
/// order: the script parts of `bootstrap.extra-parts` if the tool takes no MIME parts, and then the
/// `pre` scripts.
fn operator_scripts<'a>(job: &PlanningJob<'a>) -> Vec<OperatorScript<'a>> {
    let preset = job.preset;
    let mut scripts = Vec::new();

    // An OS without cloud-init does not support extra parts, which is reported elsewhere.
    if job.delivery.mime_part_support == MimePartSupport::None && preset.os.has_cloud_init() {
        let parts = preset.bootstrap.extra_parts.iter();
        for part in parts.filter(|part| part.kind == PartKind::Script) {
            scripts.push(OperatorScript {
                text: &part.text,
                source: &part.path,
            });
        }
    }
    for script in preset.commands.scripts_of(Stage::Pre) {
        scripts.push(OperatorScript {
            text: &script.text,
            source: &script.source,
        });
    }
    scripts
}

/// Says whether the target tool, such as eksctl, starts a shell itself and runs the operator's
/// script inside it. The script's shebang is then only a comment.
fn tool_starts_the_shell(job: &PlanningJob) -> bool {
    // On Bottlerocket the script is a file of its own in a bootstrap container, with any tool.
    if job.preset.os == Os::Bottlerocket {
        return false;
    }

    match job.delivery.target {
        Target::Eksctl => eksctl_starts_the_shell(job.preset.os, job.delivery.mode),
        // instance-manager pastes the script into the middle of its own.
        Target::InstanceManager => true,
        // A tool that takes bootstrap arguments from nodesmith writes a script of its own to make
        // that call, and pastes the operator's script into it.
        _ => matches!(
            job.delivery.bootstrap_caller,
            BootstrapCaller::ToolWithOurArguments(_)
        ),
    }
}

/// Says whether eksctl starts a shell itself for each entry of its `preBootstrapCommands`.
fn eksctl_starts_the_shell(os: Os, mode: AmiMode) -> bool {
    // In a managed AL2 node group, eksctl leaves each entry as a whole script, so the entry's own
    // shebang picks the shell.
    // https://github.com/eksctl-io/eksctl/blob/main/pkg/nodebootstrap/managed_al2.go
    let is_managed_al2_group = os == Os::Al2 && mode != AmiMode::SelfManaged;
    !is_managed_al2_group
}

/// Says whether the bootstrap call comes later in the same shell as the operator's scripts.
fn shares_the_bootstrap_shell(job: &PlanningJob) -> bool {
    match job.preset.os {
        // These systems are bootstrapped from a config, so no script makes a call.
        Os::Al2023 | Os::Bottlerocket => false,
        // Windows user data runs as one PowerShell script.
        Os::Windows => true,
        // instance-manager pastes the scripts above its own bootstrap call.
        Os::Al2 | Os::Ubuntu if job.delivery.target == Target::InstanceManager => true,
        Os::Al2 | Os::Ubuntu => match job.delivery.bootstrap_caller {
            // One script holds both the operator's scripts and the call.
            BootstrapCaller::OurScript | BootstrapCaller::ToolWithOurArguments(_) => true,
            // The call is in a script of its own.
            BootstrapCaller::OurSecondScript | BootstrapCaller::EksOrTool(_) => false,
        },
    }
}

/// Says whether the script `text` can be the start of the user data's script unchanged, so that its
/// own shebang picks the interpreter. If `what_follows` says that more lines follow, it has to run
/// in bash and must not end the shell early, as `exit 0` would.
fn can_start_the_file_unchanged(job: &PlanningJob, text: &str, what_follows: WhatFollows) -> bool {
    if shell::shebang(text).is_none() {
        return false;
    }
    match what_follows {
        WhatFollows::Nothing => true,
        _ => runs_in_bash(job.preset.os, text) && !isolation::may_end_the_shell(text),
    }
}

/// Says whether bash is what runs the script `text` on `os`. A script with no shebang is run by
/// bash.
fn runs_in_bash(os: Os, text: &str) -> bool {
    let Some(shebang_words) = shell::shebang(text) else {
        return true;
    };
    let names_bash = shebang_words.iter().any(|word| word.ends_with("bash"));
    // Ubuntu's `sh` is dash. On the other systems it is bash.
    let sh_is_bash = os != Os::Ubuntu;
    shell::is_shell(text) && (names_bash || sh_is_bash)
}

/// Joins the operator's scripts so that one bash runs them in turn, with a subshell around any that
/// could disturb what follows it.
fn join_in_one_shell(
    job: &mut PlanningJob,
    scripts: &[OperatorScript],
    what_follows_the_last: WhatFollows,
) -> Text {
    // `remaining_text` is the text of the scripts that come after the current one. Each round cuts
    // the current script off its front.
    let all_text: String = scripts.iter().map(|script| script.text).collect();
    let mut remaining_text = all_text.as_str();

    let mut joined = Text::default();
    for script in scripts {
        remaining_text = &remaining_text[script.text.len()..];
        let what_follows = if remaining_text.is_empty() {
            what_follows_the_last
        } else {
            WhatFollows::Scripts(remaining_text)
        };
        joined.push(adapt_for_shared_shell(job, *script, what_follows));
    }
    joined
}

/// Adapts one of the operator's scripts to run in the middle of a bash script. `what_follows` is
/// what follows it there.
///
/// A script for another interpreter, such as Python, becomes a call of that interpreter with the
/// script in a here-document. A bash script usually loses its shebang, and is put in a subshell if
/// it could disturb what follows it.
fn adapt_for_shared_shell(
    job: &mut PlanningJob,
    script: OperatorScript,
    what_follows: WhatFollows,
) -> Text {
    let OperatorScript { text, source } = script;

    if !runs_in_bash(job.preset.os, text)
        && let Some(call) = call_of_its_interpreter(script, what_follows)
    {
        return call;
    }

    // Where the tool starts the shell, the last script keeps its shebang, just as if the operator
    // had typed it into the tool's key. The shebang is only a comment there.
    let is_last = !matches!(what_follows, WhatFollows::Scripts(_));
    let typed = if is_last && tool_starts_the_shell(job) {
        warn_of_ignored_shebang_options(job, script);
        Text::script(text, source)
    } else {
        without_shebang(script)
    };

    let enclosure = subshell_if_needed(&without_holes(&typed), what_follows);
    enclosed(typed, enclosure)
}

/// Returns bash that passes `script` to the interpreter in its shebang, in a here-document, or
/// `None` if it has no shebang.
fn call_of_its_interpreter(script: OperatorScript, what_follows: WhatFollows) -> Option<Text> {
    let OperatorScript { text, source } = script;
    let mut enclosure = isolation::under_its_interpreter(text)?;

    // The script runs in a child process, so its failure has to be passed on to skip the bootstrap.
    if matches!(what_follows, WhatFollows::Bootstrap) && is_shell_that_stops_at_a_failure(text) {
        enclosure.after += PASS_ON_FAILURE;
    }
    Some(enclosed(Text::script(text, source), enclosure))
}

/// Says whether `text` is a shell script that ends at a failed command, as one with `set -e` does.
fn is_shell_that_stops_at_a_failure(text: &str) -> bool {
    shell::is_shell(text) && isolation::stops_at_a_failure(text)
}

/// Returns a bash script without its shebang. The shebang's options become a `set` line, so
/// `#!/bin/bash -e` is replaced by `set -e`.
fn without_shebang(OperatorScript { text, source }: OperatorScript) -> Text {
    if shell::shebang(text).is_none() {
        return Text::script(text, source);
    }

    let options = shell::options_in_shebang(text);
    let set_line = if options.is_empty() {
        String::new()
    } else {
        format!("set {}\n", options.join(" "))
    };
    Text::script(&(set_line + shell::without_first_line(text)), source)
}

/// Returns the `(` and `)` lines to put around the bash script `text` if it could disturb
/// `what_follows` it in the same shell. Otherwise both are empty.
///
/// Before the bootstrap call, a script needs them only if it may end the shell, as `exit 0` does.
/// Its variables and options are meant to reach that call, as they would in hand-written user data.
fn subshell_if_needed(text: &str, what_follows: WhatFollows) -> Enclosure {
    let needs_subshell = match what_follows {
        WhatFollows::Nothing => false,
        WhatFollows::Scripts(later) => {
            isolation::could_disturb(text, later) || has_line_from_terraform(text)
        }
        WhatFollows::Bootstrap => isolation::may_end_the_shell(text),
    };
    if !needs_subshell {
        return Enclosure::default();
    }

    let mut after = ")\n".to_owned();
    // A failure now ends only the subshell, so it has to be passed on to skip the bootstrap.
    if matches!(what_follows, WhatFollows::Bootstrap) && isolation::stops_at_a_failure(text) {
        after += PASS_ON_FAILURE;
    }
    Enclosure {
        before: "(\n".to_owned(),
        after,
    }
}

/// Says whether a line of the script `text` is entirely a Terraform expression, such as
/// `${var.commands}`. Such a line could turn out to be any command.
fn has_line_from_terraform(text: &str) -> bool {
    text.lines()
        .any(|line| unknown::is_one_placeholder(line.trim()))
}

/// Puts an opening and a closing line, such as the `(` and `)` of a subshell, around `script`. Both
/// may be empty. The wizard's preview folds them under a caption.
fn enclosed(script: Text, Enclosure { before, after }: Enclosure) -> Text {
    script
        .between(&before, &after)
        .tagged_as_scaffolding("Subshell around your script")
}

/// Warns if the script's shebang has options, as `#!/bin/bash -e` does. It is called where the tool
/// starts the shell itself, so that the shebang is only a comment.
fn warn_of_ignored_shebang_options(
    job: &mut PlanningJob,
    OperatorScript { text, source }: OperatorScript,
) {
    let options = shell::options_in_shebang(text).join(" ");
    if options.is_empty() {
        return;
    }

    let message = format!(
        "{} starts the shell for this script itself, so the `{options}` in the shebang has no effect",
        job.delivery.target
    );
    let finding = Finding::warning(Rule::Conflict, message)
        .help(format!("write `set {options}` in place of the shebang"));
    job.ledger.report(finding.at_line_in_value(source, text, 0));
}

/// Reports an error if the script has something that plain user data would not carry unchanged.
fn refuse_what_would_be_altered(
    job: &mut PlanningJob,
    OperatorScript { text, source }: OperatorScript,
) {
    // Bottlerocket takes the script in base64, which carries anything.
    if job.preset.os == Os::Bottlerocket {
        return;
    }
    let Some(TransportHazard {
        offset,
        description,
    }) = transport_hazard(text, job.preset.os)
    else {
        return;
    };

    let message = format!(
        "{description} would be changed or misread in user data, and nodesmith cannot encode the script, because the preset asks for a plain script, exported exactly as typed"
    );
    let help = message![
        format!("remove {description}, or turn "),
        Key::Plain,
        " off"
    ];
    let finding = Finding::error(Rule::UnsafeValue, message).help(help);
    job.ledger
        .report(finding.at_line_in_value(source, text, offset));
}

/// Returns a phrase, for the list of boot steps, that says what a failure in the script `text` does
/// to the node under `commands.plain`. `is_last` says whether it is the last of the operator's
/// scripts.
pub fn describe_failure(job: &PlanningJob, text: &str, is_last: bool) -> &'static str {
    const JOINS: &str = "the node joins even after a failure";

    if !shares_the_bootstrap_shell(job) {
        return JOINS;
    }
    if job.preset.os == Os::Windows {
        return "an error that ends the script also skips the bootstrap";
    }
    // Only the terraform-aws-eks module calls the bootstrap with arguments from nodesmith, and its
    // script uses `set -e`:
    // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/templates/al2_user_data.tpl
    if matches!(
        job.delivery.bootstrap_caller,
        BootstrapCaller::ToolWithOurArguments(_)
    ) {
        return "the Terraform module runs the script with set -e, so a failure keeps the node from joining";
    }

    // Only the last script's failure can skip the bootstrap call. An earlier script that stops at a
    // failure runs in a subshell, and ends only that.
    if is_last && is_shell_that_stops_at_a_failure(text) {
        "if the script stops at a failure, the node does not join"
    } else {
        JOINS
    }
}
