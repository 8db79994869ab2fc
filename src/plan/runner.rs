//! The files that hold the operator's bash, and the script that runs each in its own process.

use super::console::{self, ConsoleLines};
use super::stages::EncodedValue;
use super::{Job, Text, setup};
use crate::eks::Os;
use crate::eks::scaffolding::{FROM_SSM, MARK_LINE, RUNNER, TIME_LIMIT};
use crate::finding::KeyPath;
use crate::preset::{Console, EnvValue, Key, OnFailure, Stage, StageScript};
use crate::syntax::script::pipefail;
use crate::syntax::template::Purpose;
use crate::syntax::{shell, text};

const RUN: &str = include_str!("templates/run.sh");
const FROM_SSM_FUNCTION: &str = include_str!("templates/from-ssm.sh");

pub struct Runner {
    folder: &'static str,
    /// Without one, output goes to the journal.
    log: Option<&'static str>,
    /// The commands that write the files.
    files: Text,
    cases: String,
    marks_lines: bool,
}

impl Runner {
    pub fn new(folder: &'static str, log: Option<&'static str>) -> Self {
        Self {
            folder,
            log,
            files: Text::default(),
            cases: String::new(),
            marks_lines: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    /// The stage's set-up, then its scripts. Each has the stage's time limit, and first runs the one
    /// before it.
    pub fn add_stage(&mut self, job: &mut Job, stage: Stage) {
        let commands = &job.preset.commands;
        let limit = commands.limit(stage);
        let environment = if commands.env.is_empty() {
            ""
        } else {
            "environment; "
        };
        let then = if commands.stops() { " || exit; " } else { "; " };
        let mut first = String::new();
        let mut batches = setup::batches(job.preset, stage);
        if let Some(last) = batches
            .last_mut()
            .filter(|_| commands.of(stage).next().is_none())
        {
            last.name = stage.to_string();
        }
        for batch in batches {
            let (setup, purpose) = batch.script(job);
            self.write(&batch.name, setup, purpose);
            first += if batch.has_variables { environment } else { "" };
            self.add_case(&batch.name, &first, limit, "/bin/bash");
            first = self.command(&batch.name) + then;
        }
        for StageScript {
            name, source, text, ..
        } in commands.of(stage)
        {
            let interpreter = interpreter(job, text, commands.on_failure, source);
            self.files
                .push(job.write_script(&format!("{}/{name}", self.folder), text, source));
            let marking = console::marking_prefix(commands.console, self.folder, text);
            self.marks_lines |= marking.is_some();
            self.add_case(
                name,
                &(first + environment + &marking.unwrap_or_default()),
                limit,
                &interpreter,
            );
            first = self.command(name) + then;
        }
    }

    /// A script that runs as cloud-init would run it: with no `-e` and no `env`.
    pub fn add_part(&mut self, job: &mut Job, name: &str, script: &str, source: &KeyPath) {
        let interpreter = interpreter(job, script, OnFailure::Continue, source);
        self.files
            .push(job.write_script(&format!("{}/{name}", self.folder), script, source));
        self.add_case(name, "", None, &interpreter);
    }

    pub fn add_own(&mut self, name: &str, script: Text, limit: Option<u32>, purpose: Purpose) {
        self.write(name, script, purpose);
        self.add_case(name, "", limit, "/bin/bash");
    }

    fn write(&mut self, name: &str, script: Text, purpose: Purpose) {
        self.files
            .push(heredoc(&format!("{}/{name}", self.folder), script, purpose));
    }

    fn add_case(&mut self, name: &str, first: &str, limit: Option<u32>, interpreter: &str) {
        let limit = limit
            .map(|seconds| format!("{TIME_LIMIT}{seconds} "))
            .unwrap_or_default();
        self.cases += &format!(
            "    {name}) {first}{limit}{interpreter} {}/{name} ;;\n",
            self.folder
        );
    }

    /// The command that runs what was added as `name`.
    pub fn command(&self, name: &str) -> String {
        format!("/bin/bash {}/{RUNNER} {name}", self.folder)
    }

    /// The commands that write every file.
    pub fn install(&self, job: &mut Job) -> Text {
        let mut setup = Text::from(
            self.log
                .map(|log| format!("exec >>{log} 2>&1\n"))
                .unwrap_or_default(),
        );
        if job.preset.os == Os::Ubuntu {
            setup.push("PATH=$PATH:/snap/bin\n");
        }
        setup.push(job.shared_environment());
        setup.push(environment(job));
        let console = job.preset.commands.console;
        let ConsoleLines {
            before,
            after,
            place,
        } = ConsoleLines::in_bash(console, self.folder, self.log);
        let append = if console == Console::Tail { "-a " } else { "" };
        let log = self.log.unwrap_or("the journal");
        let run = Text::splice(
            &text::fill(RUN, &[("LOG", log), ("PLACE", &place), ("APPEND", append)]),
            &[
                ("#@SETUP@\n", setup),
                ("#@BEFORE@\n", before.into()),
                ("#@CASES@\n", self.cases.as_str().into()),
                ("#@AFTER@\n", after.into()),
            ],
        );
        let mut files = self.files.clone();
        if self.marks_lines {
            let purpose = job.purpose("notes the line at which a stage fails", &[Key::Console]);
            let path = format!("{}/{MARK_LINE}", self.folder);
            files.push(heredoc(&path, console::marking_script().into(), purpose));
        }
        files.then(heredoc(
            &format!("{}/{RUNNER}", self.folder),
            run,
            job.runner_purpose(),
        ))
    }
}

/// A command that writes one of our own scripts. No hole holds a line that could end it.
fn heredoc(path: &str, script: Text, purpose: Purpose) -> Text {
    let end = shell::marker("EOF", &script.fill(|_| String::new()));
    script
        .between(&format!("cat >{path} <<'{end}'\n"), &format!("{end}\n"))
        .scaffolding(purpose)
}

/// The words of the shebang, so that a folder mounted noexec does no harm.
fn interpreter(job: &mut Job, script: &str, on_failure: OnFailure, source: &KeyPath) -> String {
    let mut words = shell::shebang(script.trim_start()).unwrap_or_else(|| vec!["/bin/bash"]);
    if on_failure == OnFailure::Stop && shell::is_shell(script) {
        // These end the options, and -e would then be taken for the script.
        words.retain(|word| !matches!(*word, "-" | "--"));
        if pipefail::is_added_to_stage(script) {
            words.extend(["-o", "pipefail"]);
        }
        // An import looks for this just before the script's path.
        words.push("-e");
    }
    text::join(words.iter().map(|word| job.quote(word, source)), " ")
}

fn environment(job: &mut Job) -> Text {
    let env = &job.preset.commands.env;
    if env.is_empty() || !job.preset.runs_anything() {
        return Text::default();
    }
    let mut lines = Text::default();
    if env
        .values()
        .any(|value| matches!(value, EnvValue::Parameter(_)))
    {
        let region = job
            .preset
            .cluster
            .region
            .as_ref()
            .map(|region| format!("--region {region} "));
        lines.push(text::fill(
            shell::body_of(FROM_SSM_FUNCTION),
            &[("REGION", &region.unwrap_or_default())],
        ));
    }
    lines.push("environment() {\n");
    for (name, variable) in job.variables() {
        let line: Text = match variable {
            EncodedValue::Quoted(value) => format!("  export {name}={value}\n").into(),
            EncodedValue::Parameter(path) => format!("  {FROM_SSM} {name} {path}\n").into(),
            // `read` keeps the final newlines that $(...) would drop.
            EncodedValue::Base64(value) => value.between(
                &format!("  IFS= read -rd '' {name} < <(base64 -d <<<'"),
                &format!("'); export {name}\n"),
            ),
        };
        lines.push(job.variable_line(&name, line));
    }
    lines.then("}\n")
}
