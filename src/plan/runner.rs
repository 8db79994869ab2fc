//! Writes the files that hold the operator's bash, and the runner: a script that takes the name of
//! one of those files, and runs it in a separate process.

use super::console::{self, FailureDetails};
use super::hole::without_holes;
use super::variables::EncodedValue;
use super::{PlanningJob, Text, setup};
use crate::eks::Os;
use crate::eks::scaffolding::{FROM_SSM, MARK_LINE, RUNNER, TIME_LIMIT};
use crate::finding::KeyPath;
use crate::preset::{Commands, Console, EnvValue, Key, OnFailure, Preset, Stage, StageScript};
use crate::syntax::template::Purpose;
use crate::syntax::{shell, text};

/// An arm of the runner's `case` with this prefix runs nothing before its script.
const NO_PREFIX: &str = "";

const RUNNER_TEMPLATE: &str = include_str!("templates/run.sh");
const FROM_SSM_FUNCTION: &str = include_str!("templates/from-ssm.sh");

/// Builds the "runner", a bash script on a Linux node that runs one saved script by name and logs
/// the result, along with the commands that save those scripts.
pub struct Runner {
    /// The scripts and the runner are saved in this folder.
    folder: &'static str,
    /// Without a log file, output goes to the journal.
    log: Option<&'static str>,
    /// These commands write the scripts' files.
    commands_to_save_scripts: Text,
    /// The runner's `case` statement has one of these arms for each script.
    cases: String,
    /// This is set once any script notes the line at which it fails.
    records_failed_line: bool,
}

impl Runner {
    /// Starts a runner with no scripts. On the node, scripts will be saved in `folder`, and their
    /// output goes to the file `log`, or to the journal if that is `None`.
    pub fn new(folder: &'static str, log: Option<&'static str>) -> Self {
        Self {
            folder,
            log,
            commands_to_save_scripts: Text::default(),
            cases: String::new(),
            records_failed_line: false,
        }
    }

    /// Says whether no script has been added.
    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    /// Adds the set-up scripts and then the operator's scripts of `stage` (`pre`, `every-boot` or
    /// `post`), each with the stage's time limit.
    ///
    /// The scripts form a chain: asked for one script, the runner first runs the script before it.
    /// The last script is named after the stage, so asking for `pre` runs the whole `pre` stage.
    pub fn add_stage(&mut self, job: &mut PlanningJob, stage: Stage) {
        let commands = &job.preset.commands;
        let mut previous: Option<String> = None;

        for batch in setup_scripts_of(job.preset, stage) {
            let (script, purpose) = batch.script(job);
            self.save_generated(&batch.name, script, purpose);

            // This bash goes before the script's own command in the runner.
            let mut prefix = self.call_of_previous_script(previous.as_deref(), commands);
            if batch.gets_commands_env {
                prefix += export_variables_call(commands);
            }
            let limit = commands.time_limit(stage);
            self.add_case(&batch.name, &prefix, limit, "/bin/bash");
            previous = Some(batch.name);
        }

        for script in commands.scripts_of(stage) {
            self.add_operator_script(job, script, previous.as_deref());
            previous = Some(script.name.clone());
        }
    }

    /// Adds one of the operator's scripts, with its stage's time limit. Running it first runs the
    /// saved script named `previous`, if there is one.
    fn add_operator_script(
        &mut self,
        job: &mut PlanningJob,
        script: &StageScript,
        previous: Option<&str>,
    ) {
        let commands = &job.preset.commands;
        let options = options_to_stop_at_a_failure(script, commands.on_failure);
        let interpreter = interpreter(job, &script.text, options, &script.source);
        self.save_operator_script(job, &script.name, &script.text, &script.source);

        // This bash goes before the script's own command in the runner.
        let mut prefix =
            self.call_of_previous_script(previous, commands) + export_variables_call(commands);
        if let Some(marking) =
            console::line_marking_prefix(commands.console, self.folder, &script.text)
        {
            self.records_failed_line = true;
            prefix += &marking;
        }
        self.add_case(
            &script.name,
            &prefix,
            commands.time_limit(script.stage),
            &interpreter,
        );
    }

    /// Returns the start of a line of bash, which runs the saved script `previous` before the rest
    /// of the line. It is empty if there is no such script.
    fn call_of_previous_script(&self, previous: Option<&str>, commands: &Commands) -> String {
        let Some(name) = previous else {
            return String::new();
        };
        let separator = if commands.stops_on_failure() {
            " || exit; "
        } else {
            "; "
        };
        self.command_to_run(name) + separator
    }

    /// Adds a shell script from `bootstrap.extra-parts`. It runs as cloud-init would run it,
    /// without `-e` and without the variables of `commands.env`.
    pub fn add_part(&mut self, job: &mut PlanningJob, name: &str, script: &str, source: &KeyPath) {
        let no_options = [];
        let interpreter = interpreter(job, script, &no_options, source);
        self.save_operator_script(job, name, script, source);

        let no_time_limit = None;
        self.add_case(name, NO_PREFIX, no_time_limit, &interpreter);
    }

    /// Adds a bash script that nodesmith wrote, with a time `limit` in seconds.
    pub fn add_generated(
        &mut self,
        name: &str,
        script: Text,
        limit: Option<u32>,
        purpose: Purpose,
    ) {
        self.save_generated(name, script, purpose);
        self.add_case(name, NO_PREFIX, limit, "/bin/bash");
    }

    /// Adds the command that saves a script that nodesmith wrote.
    fn save_generated(&mut self, name: &str, script: Text, purpose: Purpose) {
        let write = write_by_heredoc(&self.path_of(name), script, purpose);
        self.commands_to_save_scripts.push(write);
    }

    /// Queues the command that saves the operator's `script`, from `source` in the preset, on the
    /// node.
    fn save_operator_script(
        &mut self,
        job: &mut PlanningJob,
        name: &str,
        script: &str,
        source: &KeyPath,
    ) {
        let write = job.command_to_write_script(&self.path_of(name), script, source);
        self.commands_to_save_scripts.push(write);
    }

    /// Adds the arm of the runner's `case` that runs the script `name`. `prefix` is bash that goes
    /// before the command, and `limit` is in seconds.
    fn add_case(&mut self, name: &str, prefix: &str, limit: Option<u32>, interpreter: &str) {
        let timeout = match limit {
            Some(seconds) => format!("{TIME_LIMIT}{seconds} "),
            None => String::new(),
        };
        let path = self.path_of(name);
        self.cases += &format!("    {name}) {prefix}{timeout}{interpreter} {path} ;;\n");
    }

    /// Returns the path on the node of the saved script `name`.
    fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    /// Returns the shell command that runs the saved script `name` through the runner script.
    pub fn command_to_run(&self, name: &str) -> String {
        format!("/bin/bash {} {name}", self.path_of(RUNNER))
    }

    /// Returns the commands that save every script on the node, and then the runner itself.
    pub fn commands_to_save_files(&self, job: &mut PlanningJob) -> Text {
        let mut files = self.commands_to_save_scripts.clone();
        if self.records_failed_line {
            let purpose =
                job.preview_caption("Helper that reports the failed line", &[Key::Console]);
            let script = console::line_marking_script().into();
            files.push(write_by_heredoc(&self.path_of(MARK_LINE), script, purpose));
        }

        let runner = self.runner_script(job);
        files.then(write_by_heredoc(
            &self.path_of(RUNNER),
            runner,
            job.runner_purpose(),
        ))
    }

    /// Returns the runner: a bash script that takes the name of a saved script, runs it, and logs
    /// the result. It also reports a failure on the EC2 console, in as much detail as the preset's
    /// `commands.console` asks for.
    fn runner_script(&self, job: &mut PlanningJob) -> Text {
        let console = job.preset.commands.console;
        let details = FailureDetails::in_bash(console, self.folder, self.log);
        let log_name = self.log.unwrap_or("the journal");
        // `tee` copies the failure message to the console. With `Tail` the end of the log has just
        // been written there, so `tee` has to append.
        let tee_option = if console == Console::Tail { "-a " } else { "" };

        // The slots are in the template's order. One that fills whole lines is written as a comment
        // line, so that the template itself is valid bash.
        let slots = [
            ("#@PREAMBLE@\n", self.preamble(job)),
            (
                "#@PREPARE_LINE_NUMBER@\n",
                details.prepare_line_number.into(),
            ),
            ("#@CASES@\n", self.cases.as_str().into()),
            ("#@SHOW_LOG_TAIL@\n", details.show_log_tail.into()),
            ("@AT_LINE_PHRASE@", details.at_line_phrase.into()),
            ("@LOG_NAME@", log_name.into()),
            ("@TEE_OPTION@", tee_option.into()),
        ];
        Text::from_slots(RUNNER_TEMPLATE, &slots)
    }

    /// Returns the first commands of the runner script. They send its output to the log file, if
    /// there is one, and prepare the environment variables of the scripts that it runs.
    fn preamble(&self, job: &mut PlanningJob) -> Text {
        let mut preamble = Text::default();
        if let Some(log) = self.log {
            preamble.push(format!("exec >>{log} 2>&1\n"));
        }
        // Ubuntu installs tools such as the AWS CLI and kubectl as snaps.
        if job.preset.os == Os::Ubuntu {
            preamble.push("PATH=$PATH:/snap/bin\n");
        }
        preamble.push(job.proxy_and_ca_variable_lines());
        preamble.push(environment_function(job));
        preamble
    }
}

/// Returns the set-up scripts of `stage`, which run before the operator's scripts.
///
/// The last script of a stage must be named after the stage, such as `pre`, because the node starts
/// the stage by that name. If the operator has no script in the stage, the last set-up script is
/// therefore renamed.
fn setup_scripts_of(preset: &Preset, stage: Stage) -> Vec<setup::SetupBatch<'_>> {
    let mut batches = setup::batches(preset, stage);
    let setup_comes_last = preset.commands.scripts_of(stage).next().is_none();
    if setup_comes_last && let Some(last) = batches.last_mut() {
        last.name = stage.to_string();
    }
    batches
}

/// Returns a call of the bash function `environment`, which exports the variables of
/// `commands.env`. It is empty if there are no variables.
fn export_variables_call(commands: &Commands) -> &'static str {
    if commands.env.is_empty() {
        ""
    } else {
        "environment; "
    }
}

/// Returns a `cat` command that writes a generated `script` to `path` from a here-document.
/// `purpose` is its caption in the wizard's preview.
fn write_by_heredoc(path: &str, script: Text, purpose: Purpose) -> Text {
    // The values that the tool fills in later never contain a line that could end the
    // here-document.
    let end = shell::heredoc_marker("EOF", &without_holes(&script));
    script
        .between(&format!("cat >{path} <<'{end}'\n"), &format!("{end}\n"))
        .tagged_as_scaffolding(purpose)
}

/// Returns the shell's options that end `script` at its first failed command. There are none if
/// `on_failure` says to go on, or if the script is not for a shell.
fn options_to_stop_at_a_failure(
    script: &StageScript,
    on_failure: OnFailure,
) -> &'static [&'static str] {
    if on_failure != OnFailure::Stop || !shell::is_shell(&script.text) {
        return &[];
    }

    // `-e` goes last, because nodesmith's importer looks for it just before the script's path.
    if script.needs_pipefail() {
        &["-o", "pipefail", "-e"]
    } else {
        &["-e"]
    }
}

/// Returns the command that runs the operator's `script`, such as `/bin/bash -e`. It is the
/// script's shebang, followed by `options`. Naming the interpreter lets the script run from a
/// directory mounted `noexec`.
fn interpreter(job: &mut PlanningJob, script: &str, options: &[&str], source: &KeyPath) -> String {
    // The shebang counts even after a blank line. A script without one is run by bash.
    let mut words = shell::shebang(script.trim_start()).unwrap_or_else(|| vec!["/bin/bash"]);

    if !options.is_empty() {
        // `-` and `--` end the options, so a later `-e` would be read as the script's name.
        words.retain(|word| !matches!(*word, "-" | "--"));
        words.extend(options);
    }

    text::join(words.iter().map(|word| job.quote(word, source)), " ")
}

/// Writes the bash function `environment`, which exports the variables of `commands.env`.
/// The text is empty if there are no variables, or nothing runs that could read them.
fn environment_function(job: &mut PlanningJob) -> Text {
    let preset = job.preset;
    let env = &preset.commands.env;
    if env.is_empty() || !preset.runs_anything() {
        return Text::default();
    }

    let mut lines = Text::default();
    let reads_from_ssm = env
        .values()
        .any(|value| matches!(value, EnvValue::SsmParameter(_)));
    if reads_from_ssm {
        let region_option = match &preset.cluster.region {
            Some(region) => format!("--region {region} "),
            None => String::new(),
        };
        // The file's first line is only for shellcheck.
        let function = shell::without_first_line(FROM_SSM_FUNCTION);
        lines.push(text::fill(function, &[("REGION", &region_option)]));
    }

    lines.push("environment() {\n");
    for (name, value) in job.encoded_variables() {
        lines.push(job.with_origin_of_variable(&name, export_line(&name, value)));
    }
    lines.then("}\n")
}

/// Writes the line of bash that exports the variable `name`.
fn export_line(name: &str, value: EncodedValue) -> Text {
    match value {
        EncodedValue::Quoted(word) => format!("  export {name}={word}\n").into(),
        // `FROM_SSM` names a bash function of the runner, which fetches the value and exports it.
        EncodedValue::SsmParameter(path) => format!("  {FROM_SSM} {name} {path}\n").into(),
        // `IFS= read -rd ''` stores all of its input in the variable, including the final newlines
        // that `$(...)` would drop.
        EncodedValue::Base64(encoded) => encoded.between(
            &format!("  IFS= read -rd '' {name} < <(base64 -d <<<'"),
            &format!("'); export {name}\n"),
        ),
    }
}
