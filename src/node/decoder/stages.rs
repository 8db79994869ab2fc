//! The scripts of each stage, found by the names of their files.

use super::files::WrittenFiles;
use super::lines;
use crate::boot::{OnFailure, Stage};
use crate::eks::scaffolding::{self, PRIVATE_CA_SETUP, RUNNER, SETUP_SUFFIX, STOPS_STAGE};
use crate::syntax::shell;
use crate::syntax::source::MappedText;

/// One script of a stage, as it was found in an export of ours.
#[derive(Clone, Debug)]
pub struct DecodedScript {
    pub stage: Stage,
    pub role: ScriptRole,
    pub text: MappedText,
    /// This says whether the runner ends the script at its first failure.
    pub on_failure: OnFailure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptRole {
    /// Blocks of set-up and recipes were rendered to the script.
    Setup,
    /// The script calls cfn-init, which takes the set-up from the template's metadata.
    CfnInit,
    /// The script holds commands that run before the last script of the stage.
    EarlierCommands,
    /// The script holds the stage's own commands.
    MainCommands,
}

/// Returns the scripts of every stage (`pre`, `every-boot`, `post`) among the `files` that
/// generated user data writes, in the order in which they run.
pub fn scripts(files: &WrittenFiles) -> Vec<DecodedScript> {
    let mut scripts = Vec::new();
    for &stage in Stage::ALL {
        for name in file_names(stage, files) {
            if let Some(text) = files.get(&name) {
                scripts.push(DecodedScript {
                    stage,
                    role: role_of(&name, text, stage, files),
                    text: text.clone(),
                    on_failure: on_failure(&name, text, files),
                });
            }
        }
    }
    scripts
}

/// Returns the names that nodesmith may give a stage's scripts, in the order in which they run: the
/// private CA's set-up (in `pre` only), the stage's set-up, any numbered earlier scripts, and the
/// stage's own commands.
fn file_names(stage: Stage, files: &WrittenFiles) -> Vec<String> {
    let mut names = Vec::new();
    if stage == Stage::Pre {
        names.push(PRIVATE_CA_SETUP.to_owned());
    }
    names.push(format!("{stage}{SETUP_SUFFIX}"));

    let earlier = (1..).map(|number| scaffolding::name_of_earlier_script(stage.id(), number));
    names.extend(earlier.take_while(|name| files.get(name).is_some()));
    names.push(stage.to_string());
    names
}

/// Works out what the generated file `name`, one of the scripts of `stage`, holds: set-up, a call
/// of cfn-init, or the user's commands. For the stage `pre`, the names are like `pre-setup`,
/// `pre-1` for an earlier script of the user's, and `pre` for the last script.
fn role_of(name: &str, text: &str, stage: Stage, files: &WrittenFiles) -> ScriptRole {
    if name == PRIVATE_CA_SETUP || name.ends_with(SETUP_SUFFIX) {
        return if calls_cfn_init(text) {
            ScriptRole::CfnInit
        } else {
            ScriptRole::Setup
        };
    }
    let is_the_last_script = name == stage.id();
    if !is_the_last_script {
        return ScriptRole::EarlierCommands;
    }
    let has_a_separate_setup_file = files.get(&format!("{stage}{SETUP_SUFFIX}")).is_some();
    if has_a_separate_setup_file {
        return ScriptRole::MainCommands;
    }

    // On Linux, a stage with set-up but no commands has the set-up in the stage's own file, so only
    // the text can tell. A call of cfn-init names the stage as its config set, as in `-c pre`.
    if prints_a_heading(text) && text.contains("set -eo pipefail") {
        ScriptRole::Setup
    } else if calls_cfn_init(text) && text.contains(&format!(" -v -c {stage}\n")) {
        ScriptRole::CfnInit
    } else {
        ScriptRole::MainCommands
    }
}

/// Says whether the script is the call of cfn-init that nodesmith generates. A set-up script may
/// mention cfn-init too, in a user's command, but it also prints `Set-up:` headings.
fn calls_cfn_init(script: &str) -> bool {
    script.contains("cfn-init") && !prints_a_heading(script)
}

/// Says whether the script prints a `Set-up: NAME` heading, as generated set-up does for each
/// block.
fn prints_a_heading(script: &str) -> bool {
    script.lines().any(|line| lines::heading_in(line).is_some())
}

/// Works out whether the stage script `name`, whose text is `script`, stops at its first failed
/// command. It does if the runner, the generated script among `files` that runs the stages, adds
/// bash's `-e` or PowerShell's equivalent.
fn on_failure(name: &str, script: &str, files: &WrittenFiles) -> OnFailure {
    let runner = files.get(RUNNER).map_or("", MappedText::as_str);
    let stops = match lines::case_arm(runner, name) {
        Some(arm) => {
            // The runner's command repeats the words of the script's shebang. So if that has `-e`,
            // only a second `-e` is the runner's own.
            let is_in_shebang = shell::shebang(script).is_some_and(|words| words.contains(&"-e"));
            let count_in_shebang = usize::from(is_in_shebang);
            let count_in_command = arm.split(' ').filter(|word| *word == "-e").count();
            count_in_command > count_in_shebang
        }
        // The Windows runner has no `case`, and one setting for all stages.
        None => runner.contains(STOPS_STAGE),
    };

    if stops {
        OnFailure::Stop
    } else {
        OnFailure::Continue
    }
}
