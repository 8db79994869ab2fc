//! What every OS does alike with the stages: their routes, their steps and their variables.

use super::{Fate, Hole, Job, Text};
use crate::boot::{Actor, Moment, Step};
use crate::eks::Os;
use crate::finding::{Finding, KeyPath, Rule};
use crate::preset::{Commands, EnvValue, JoinTest, Key, Stage};
use crate::syntax::{duration, text};

/// An `env` value in the form that a script sets it from.
pub enum Variable {
    /// A word of the node's shell.
    Quoted(String),
    Base64(Text),
    Parameter(String),
}

impl Job<'_> {
    /// Parameters come last, so that a proxy among the others reaches the call that reads them.
    pub(super) fn variables(&mut self) -> Vec<(String, Variable)> {
        let mut variables = Vec::new();
        for (name, value) in &self.preset.commands.env {
            let path = Key::Env.path().key(name);
            let variable = match value {
                EnvValue::Text(value) => Some(Variable::Quoted(self.quote(value, &path))),
                EnvValue::Variable(variable) => {
                    self.hole_for(variable, &path).map(Variable::Base64)
                }
                EnvValue::Parameter(parameter) => Some(Variable::Parameter(parameter.clone())),
            };
            variables.extend(variable.map(|variable| (name.clone(), variable)));
        }
        variables.sort_by_key(|(_, variable)| matches!(variable, Variable::Parameter(_)));
        variables
    }

    fn hole_for(&mut self, variable: &str, path: &KeyPath) -> Option<Text> {
        let reason = if !self.delivery.target.is_terraform() {
            format!("{} has no variables to take `{variable}` from", self.delivery.target)
        } else if self.preset.os == Os::Bottlerocket {
            "Bottlerocket takes commands in base64, where no variable can be filled in".to_owned()
        } else {
            return Some(Text::hole(Hole::Variable(variable.to_owned())));
        };
        self.ledger.refuse(
            path,
            reason,
            format!("read it at boot with {{ ssm = \"/path\" }}, or pass --set {path}=VALUE"),
        );
        None
    }
}

pub fn route(job: &mut Job) {
    let preset = job.preset;
    let commands = &preset.commands;
    let place = if preset.os == Os::Bottlerocket { job.slots().config } else { job.slots().script };
    for (&stage, script) in &commands.scripts {
        let (moment, means) = match (stage, preset.os) {
            (Stage::Post, Os::Bottlerocket) => continue,
            (_, Os::Bottlerocket) => (Moment::BeforeBootstrap, "a bootstrap container"),
            (Stage::Pre, _) => (Moment::BeforeBootstrap, "a script"),
            (Stage::EveryBoot, Os::Windows) => (Moment::BeforeBootstrap, "a scheduled task"),
            (Stage::EveryBoot, _) => (Moment::BeforeBootstrap, "a systemd unit"),
            (Stage::Post, Os::Windows) => (Moment::AfterJoin, "a scheduled task"),
            (Stage::Post, _) => (Moment::AfterJoin, "a systemd unit"),
        };
        job.ledger.carried(stage.key(), format!("{means} in {place}"));
        let detail =
            format!("{}; {}", text::count(script.lines().count(), "line"), terms(commands, stage));
        job.add_step(moment, Step::new(Actor::You, format!("your {stage} commands"), detail));
    }

    let readers: [(Key, &[Stage]); 5] = [
        (Key::OnFailure, Stage::ALL),
        (Key::Env, Stage::ALL),
        (Key::PreTimeout, &[Stage::Pre, Stage::EveryBoot]),
        (Key::PostTimeout, &[Stage::Post]),
        (Key::PostWaitsFor, &[Stage::Post]),
    ];
    for (key, stages) in readers.into_iter().filter(|(key, _)| preset.given.contains(key)) {
        if stages.iter().any(|stage| commands.has(*stage)) {
            job.ledger.carried(key, place);
        } else if key == Key::OnFailure && commands.stops() {
            job.ledger.route(key, Fate::NotNeeded, "there are no commands");
        } else if key == Key::Env {
            let finding = Finding::warning(
                Rule::Unused,
                "there are no commands to read these; the kubelet and pods never do",
            );
            job.ledger.report(finding.help("add commands, or remove the variables").at(key));
        } else {
            job.ledger.unused(key, format!("`{key}` has no commands to apply to"));
        }
    }
}

fn terms(commands: &Commands, stage: Stage) -> String {
    let when = match stage {
        Stage::Pre if commands.stops() => "once; a failure keeps the node from joining".to_owned(),
        Stage::Pre => "once; the node joins even after a failure".to_owned(),
        Stage::EveryBoot => "now and at each later boot".to_owned(),
        Stage::Post => {
            let state =
                if commands.post_waits_for == JoinTest::Ready { "Ready" } else { "registered" };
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
