//! The files that hold the operator's bash, and the script that runs each in its own process.

use super::stages::Variable;
use super::{Job, Text};
use crate::eks::Os;
use crate::finding::KeyPath;
use crate::preset::Stage;
use crate::syntax::{shell, text};

const RUN: &str = include_str!("templates/run.sh");
const FROM_SSM: &str = include_str!("templates/from-ssm.sh");

pub struct Runner {
    folder: &'static str,
    /// Without one, output goes to the journal.
    log: Option<&'static str>,
    /// The commands that write the operator's files.
    files: String,
    cases: String,
}

impl Runner {
    pub fn new(folder: &'static str, log: Option<&'static str>) -> Self {
        Self { folder, log, files: String::new(), cases: String::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    pub fn add_stage(&mut self, job: &mut Job, stage: Stage) {
        let commands = &job.preset.commands;
        let Some(script) = commands.scripts.get(&stage) else { return };
        let source = stage.key().path();
        let interpreter = interpreter(job, script, commands.stops(), &source);
        let setup = if commands.env.is_empty() { "" } else { "environment; " };
        self.files += &job.write_file(&format!("{}/{stage}", self.folder), script, &source);
        self.add_case(stage.id(), setup, commands.limit(stage), &interpreter);
    }

    /// A script that runs as cloud-init would run it: with no `-e` and no `env`.
    pub fn add_part(&mut self, job: &mut Job, name: &str, script: &str, source: &KeyPath) {
        let interpreter = interpreter(job, script, false, source);
        self.files += &job.write_file(&format!("{}/{name}", self.folder), script, source);
        self.add_case(name, "", None, &interpreter);
    }

    pub fn add_own(&mut self, name: &str, script: &str, limit: u32) {
        self.files += &shell::write_file(&format!("{}/{name}", self.folder), script);
        self.add_case(name, "", Some(limit), "/bin/bash");
    }

    fn add_case(&mut self, name: &str, setup: &str, limit: Option<u32>, interpreter: &str) {
        let limit = limit.map(|seconds| format!("timeout -k 10 {seconds} ")).unwrap_or_default();
        self.cases +=
            &format!("    {name}) {setup}{limit}{interpreter} {}/{name} ;;\n", self.folder);
    }

    /// The command that runs what was added as `name`.
    pub fn command(&self, name: &str) -> String {
        format!("/bin/bash {}/run {name}", self.folder)
    }

    /// The commands that write every file.
    pub fn install(&self, job: &mut Job) -> Text {
        let mut setup =
            Text::from(self.log.map(|log| format!("exec >>{log} 2>&1\n")).unwrap_or_default());
        if job.preset.os == Os::Ubuntu {
            setup.push("PATH=$PATH:/snap/bin\n");
        }
        setup.push(environment(job));
        let log = self.log.unwrap_or("the journal");
        let run = text::fill(RUN, &[("LOG", log)]);
        let run = Text::splice(
            &run,
            &[("#@SETUP@\n", setup), ("#@CASES@\n", self.cases.as_str().into())],
        );
        // No line of it can be the marker: each quoted value is on one line, after its name.
        Text::from(self.files.as_str())
            .then(run.between(&format!("cat >{}/run <<'EOF'\n", self.folder), "EOF\n"))
    }
}

/// The words of the shebang, so that a folder mounted noexec does no harm.
fn interpreter(job: &mut Job, script: &str, stops: bool, source: &KeyPath) -> String {
    let mut words = shell::shebang(script).unwrap_or_else(|| vec!["/bin/bash"]);
    if stops && shell::is_shell(script) {
        // These end the options, and -e would then be taken for the script.
        words.retain(|word| !matches!(*word, "-" | "--"));
        words.push("-e");
    }
    text::join(words.iter().map(|word| job.quote(word, source)), " ")
}

fn environment(job: &mut Job) -> Text {
    let commands = &job.preset.commands;
    if commands.env.is_empty() || commands.scripts.is_empty() {
        return Text::default();
    }
    let mut lines = Text::default();
    if !commands.parameters().is_empty() {
        let region = job.preset.cluster.region.as_ref().map(|region| format!("--region {region} "));
        lines.push(text::fill(body_of(FROM_SSM), &[("REGION", &region.unwrap_or_default())]));
    }
    lines.push("environment() {\n");
    for (name, variable) in job.variables() {
        lines.push(match variable {
            Variable::Quoted(value) => format!("  export {name}={value}\n").into(),
            Variable::Parameter(path) => format!("  from_ssm {name} {path}\n").into(),
            // `read` keeps the final newlines that $(...) would drop.
            Variable::Base64(value) => value.between(
                &format!("  IFS= read -rd '' {name} < <(base64 -d <<<'"),
                &format!("'); export {name}\n"),
            ),
        });
    }
    lines.then("}\n")
}

/// A template without its first line, which is there for ShellCheck.
pub fn body_of(template: &str) -> &str {
    template.split_once('\n').map_or(template, |(_, body)| body)
}
