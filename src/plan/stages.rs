//! What every OS does alike with the stages: their routes, their steps and their variables.

use super::{Fate, Hole, Job, Text, console, hazard, purposes, scaffolding, setup};
use crate::boot::{Actor, Landmark, Moment, Step};
use crate::eks::{Os, Target};
use crate::finding::{Finding, KeyPath, Remedy, Rule, message, one_of};
use crate::preset::{Commands, EnvValue, JoinTest, Key, Recipe, SetupItem, Stage};
use crate::syntax::template::{Packing, Purpose, TextOrigin};
use crate::syntax::{duration, powershell, shell, text};

/// An `env` value in the form that a script sets it from.
pub enum EncodedValue {
    /// A word of the node's shell.
    Quoted(String),
    Base64(Text),
    Parameter(String),
}

impl Job<'_> {
    /// Parameters come last, so that a proxy among the others reaches the call that reads them.
    pub(super) fn variables(&mut self) -> Vec<(String, EncodedValue)> {
        let mut variables = Vec::new();
        for (name, value) in &self.preset.commands.env {
            let path = Key::Env.path().key(name);
            let variable = match value {
                EnvValue::Text(value) => Some(EncodedValue::Quoted(self.quote(value, &path))),
                EnvValue::Variable(variable) => {
                    self.hole_for(variable, &path).map(EncodedValue::Base64)
                }
                EnvValue::Parameter(parameter) => Some(EncodedValue::Parameter(parameter.clone())),
            };
            variables.extend(variable.map(|variable| (name.clone(), variable)));
        }
        variables.sort_by_key(|(_, variable)| matches!(variable, EncodedValue::Parameter(_)));
        variables
    }

    /// The lines that set what the bootstrap and the join test must see too.
    pub(super) fn shared_environment(&self) -> Text {
        let line = |(name, value): (&String, &String)| match self.preset.os {
            Os::Windows => format!("$env:{name} = {}\n", powershell::quote(value)),
            _ => format!("export {name}={}\n", shell::quote(value)),
        };
        let shared = &self.preset.commands.shared_env;
        // A lower-case twin refers to its upper-case one, which is sorted before it.
        let twin = |(name, value): (&String, &String)| match shared.get(&name.to_uppercase()) {
            Some(same) if same == value && *name != name.to_uppercase() => {
                format!("export {name}=\"${}\"\n", name.to_uppercase())
            }
            _ => line((name, value)),
        };
        let lines: String = shared.iter().map(twin).collect();
        let (purpose, recipe) = if shared.contains_key("HTTPS_PROXY") {
            ("sets the proxy recipe's variables", Recipe::Proxy)
        } else {
            ("has the aws CLI trust the private CA", Recipe::PrivateCa)
        };
        scaffolding(
            lines,
            Purpose::new(purpose, vec![SetupItem::Recipe(recipe).path()]),
        )
    }

    /// Gives the line that sets the variable `name` its origin.
    pub(super) fn variable_line(&self, name: &str, line: Text) -> Text {
        let keys = vec![Key::Env.path().key(name)];
        match self.preset.commands.env.get(name) {
            Some(EnvValue::Text(value)) if hazard(value, self.preset.os).is_some() => {
                let decoded = Text::from(format!("  {name}={value}")).value_of(keys);
                line.with_origin(TextOrigin::wrapper(
                    "decodes a variable",
                    decoded,
                    Packing::Encoded,
                ))
            }
            _ => line.value_of(keys),
        }
    }

    /// The purpose of the script that runs each stage.
    pub(super) fn runner_purpose(&self) -> Purpose {
        self.purpose(
            purposes::RUNS_STAGES,
            &[
                Key::OnFailure,
                Key::Console,
                Key::PreTimeout,
                Key::PostTimeout,
            ],
        )
    }

    pub(super) fn waiting_purpose(&self) -> Purpose {
        self.purpose(purposes::WAITS, &[Key::PostWaitsFor, Key::PostTimeout])
    }

    /// The purpose of what runs after the join, which may be no more than the signal.
    pub(super) fn after_join_purpose(&self) -> &'static str {
        if self.preset.runs(Stage::Post) {
            purposes::RUNS_POST
        } else {
            purposes::WAITS
        }
    }

    fn hole_for(&mut self, variable: &str, path: &KeyPath) -> Option<Text> {
        let reason = if !self.delivery.target.is_terraform()
            && self.delivery.target != Target::Cloudformation
        {
            format!(
                "{} has no variables to take `{variable}` from",
                self.delivery.target
            )
        } else if self.preset.os == Os::Bottlerocket {
            "Bottlerocket takes commands in base64, where no variable can be filled in".to_owned()
        } else {
            return Some(Text::hole(Hole::Variable(variable.to_owned())));
        };
        let instead = one_of![
            "read it at boot with { ssm = \"/path\" }",
            Remedy::SetForThisExport(path.clone())
        ];
        self.ledger.refuse(path, reason, instead);
        None
    }
}

pub fn route(job: &mut Job) {
    let preset = job.preset;
    let commands = &preset.commands;
    let place = if preset.os == Os::Bottlerocket {
        job.slots().config
    } else {
        job.slots().script
    };
    for &stage in Stage::ALL {
        let (moment, means) = match (stage, preset.os) {
            (Stage::Post, Os::Bottlerocket) => continue,
            (_, Os::Bottlerocket) => (Moment::BeforeBootstrap, "a bootstrap container"),
            (Stage::Pre, _) => (Moment::BeforeBootstrap, "a script"),
            (Stage::EveryBoot, Os::Windows) => (Moment::BeforeBootstrap, "a scheduled task"),
            (Stage::EveryBoot, _) => (Moment::BeforeBootstrap, "a systemd unit"),
            (Stage::Post, Os::Windows) => (Moment::AfterJoin, "a scheduled task"),
            (Stage::Post, _) => (Moment::AfterJoin, "a systemd unit"),
        };
        preset
            .blocks(stage)
            .for_each(|block| setup::route(job, block, moment, place));
        for script in commands.of(stage) {
            job.ledger
                .carried(&script.source, format!("{means} in {place}"));
            let lines = text::count(script.text.trim_end().lines().count(), "line");
            let detail = format!("{lines}; {}", terms(commands, stage));
            let what = format!(
                "your {stage} commands{}",
                preset.lineage.mention(&script.source)
            );
            let landmark = Landmark::Script(script.name.clone());
            job.add_step(
                moment,
                Step::new(Actor::You, what, detail).known_as(landmark),
            );
        }
    }

    console::route(job, place);
    let readers: [(Key, &[Stage]); 5] = [
        (Key::OnFailure, Stage::ALL),
        (Key::Env, Stage::ALL),
        (Key::PreTimeout, &[Stage::Pre, Stage::EveryBoot]),
        (Key::PostTimeout, &[Stage::Post]),
        (Key::PostWaitsFor, &[Stage::Post]),
    ];
    for (key, stages) in readers
        .into_iter()
        .filter(|(key, _)| preset.given.contains(key))
    {
        let is_for_the_join = matches!(key, Key::PostTimeout | Key::PostWaitsFor)
            && job.signals()
            && preset.os != Os::Bottlerocket;
        if is_for_the_join || stages.iter().any(|stage| preset.runs(*stage)) {
            job.ledger.carried(key, place);
        } else if key == Key::OnFailure && commands.stops() {
            job.ledger
                .route(key, Fate::NotNeeded, "there are no commands");
        } else if key == Key::Env {
            let message = "there are no commands to read these; the kubelet and pods never do";
            let finding = Finding::warning(Rule::Unused, message);
            job.ledger.report(
                finding
                    .help("add commands, or remove the variables")
                    .at_key(key),
            );
        } else {
            job.ledger
                .unused(key, message![key, " has no commands to apply to"]);
        }
    }
}

fn terms(commands: &Commands, stage: Stage) -> String {
    let when = match stage {
        Stage::Pre if commands.stops() => "once; a failure keeps the node from joining".to_owned(),
        Stage::Pre => "once; the node joins even after a failure".to_owned(),
        Stage::EveryBoot => "now and at each later boot".to_owned(),
        Stage::Post => {
            let state = if commands.post_waits_for == JoinTest::Ready {
                "Ready"
            } else {
                "registered"
            };
            format!(
                "once, if the node is {state} within {}",
                duration::spell(commands.join_limit())
            )
        }
    };
    match commands.limit(stage) {
        Some(limit) => format!("{when}; ended after {}", duration::spell(limit)),
        None => when,
    }
}
