//! Does for the stages what is alike on every OS: their captions, their routes and their steps in
//! the boot order.

use super::{Fate, Hole, Job, Text, console, hazard, purposes, scaffolding, setup};
use crate::boot::{Actor, Landmark, Moment, Step};
use crate::eks::{Os, Target};
use crate::finding::{Finding, KeyPath, Remedy, Rule, message, one_of};
use crate::preset::{Commands, EnvValue, JoinTest, Key, Recipe, SetupItem, Stage, StageScript};
use crate::syntax::template::{Packing, Purpose, TextOrigin};
use crate::syntax::{duration, powershell, shell, text};

/// An `env` value in the form that a script sets it from.
pub enum EncodedValue {
    /// The value is a quoted word of the node's shell.
    Quoted(String),
    /// The tool fills in the value, in base64.
    Base64(Text),
    /// The node reads the value from the SSM parameter of this name.
    Parameter(String),
}

impl Job<'_> {
    /// Returns the name and the value of each variable of `commands.env` that can be exported.
    pub(super) fn encoded_variables(&mut self) -> Vec<(String, EncodedValue)> {
        let mut variables = Vec::new();
        for (name, value) in &self.preset.commands.env {
            let path = Key::Env.path().key(name);
            let encoded = match value {
                EnvValue::Text(text) => EncodedValue::Quoted(self.quote(text, &path)),
                EnvValue::Variable(variable) => match self.hole_for_variable(variable, &path) {
                    Some(hole) => EncodedValue::Base64(hole),
                    None => continue,
                },
                EnvValue::Parameter(parameter) => EncodedValue::Parameter(parameter.clone()),
            };
            variables.push((name.clone(), encoded));
        }

        // SSM parameters come last, so that a proxy among the others reaches the call that reads them.
        variables.sort_by_key(|(_, value)| matches!(value, EncodedValue::Parameter(_)));
        variables
    }

    /// Returns a hole for the tool's `variable`, which the field at `path` refers to. If the tool
    /// cannot fill such a hole, the field is refused and this returns `None`.
    fn hole_for_variable(&mut self, variable: &str, path: &KeyPath) -> Option<Text> {
        let target = self.delivery.target;
        let tool_has_variables = target.is_terraform() || target == Target::Cloudformation;
        if tool_has_variables && self.preset.os != Os::Bottlerocket {
            return Some(Text::hole(Hole::Variable(variable.to_owned())));
        }

        let reason = if tool_has_variables {
            "Bottlerocket takes commands in base64, where no variable can be filled in".to_owned()
        } else {
            format!("{target} has no variables to take `{variable}` from")
        };
        let instead = one_of![
            "read it at boot with { ssm = \"/path\" }",
            Remedy::SetForThisExport(path.clone())
        ];
        self.ledger.refuse(path, reason, instead);
        None
    }

    /// Writes the lines that set the variables of the proxy and private CA recipes. Unlike those of
    /// `commands.env`, the bootstrap and the test for the join must see them too.
    pub(super) fn shared_environment(&self) -> Text {
        let variables = &self.preset.commands.shared_env;
        let mut lines = String::new();
        for (name, value) in variables {
            // A lower-case twin refers to its upper-case one, which is sorted before it.
            let upper_case = name.to_uppercase();
            let is_twin = *name != upper_case && variables.get(&upper_case) == Some(value);
            if is_twin {
                lines += &format!("export {name}=\"${upper_case}\"\n");
            } else if self.preset.os == Os::Windows {
                lines += &format!("$env:{name} = {}\n", powershell::quote(value));
            } else {
                lines += &format!("export {name}={}\n", shell::quote(value));
            }
        }

        let (phrase, recipe) = if variables.contains_key("HTTPS_PROXY") {
            ("sets the proxy recipe's variables", Recipe::Proxy)
        } else {
            ("has the aws CLI trust the private CA", Recipe::PrivateCa)
        };
        let purpose = Purpose::new(phrase, vec![SetupItem::Recipe(recipe).path()]);
        scaffolding(lines, purpose)
    }

    /// Marks the `line` that sets the variable `name` as coming from that variable's key. If the
    /// value is encoded, the preview gets the decoded value to show.
    pub(super) fn with_origin_of_variable(&self, name: &str, line: Text) -> Text {
        let keys = vec![Key::Env.path().key(name)];
        if let Some(EnvValue::Text(value)) = self.preset.commands.env.get(name)
            && hazard(value, self.preset.os).is_some()
        {
            let decoded = Text::from(format!("  {name}={value}")).value_of(keys);
            let origin = TextOrigin::wrapper("decodes a variable", decoded, Packing::Encoded);
            return line.with_origin(origin);
        }
        line.value_of(keys)
    }
}

impl Job<'_> {
    /// Returns the purpose of the script that runs each stage.
    pub(super) fn runner_purpose(&self) -> Purpose {
        let keys = [
            Key::OnFailure,
            Key::Console,
            Key::PreTimeout,
            Key::PostTimeout,
        ];
        self.purpose(purposes::RUNS_STAGES, &keys)
    }

    /// Returns the purpose of the script that waits for the join.
    pub(super) fn waiting_purpose(&self) -> Purpose {
        self.purpose(purposes::WAITS, &[Key::PostWaitsFor, Key::PostTimeout])
    }

    /// Returns the purpose of what runs after the join, which may be no more than the signal.
    pub(super) fn after_join_purpose(&self) -> &'static str {
        if self.preset.runs(Stage::Post) {
            purposes::RUNS_POST
        } else {
            purposes::WAITS
        }
    }
}

/// Each of these fields has an effect only if one of the stages beside it runs.
const OPTIONS_OF_STAGES: [(Key, &[Stage]); 5] = [
    (Key::OnFailure, Stage::ALL),
    (Key::Env, Stage::ALL),
    (Key::PreTimeout, &[Stage::Pre, Stage::EveryBoot]),
    (Key::PostTimeout, &[Stage::Post]),
    (Key::PostWaitsFor, &[Stage::Post]),
];

/// Records where the set-up and each field of `commands` end up, and adds the stages to the boot order.
pub fn record_routes_and_steps(job: &mut Job) {
    let preset = job.preset;
    let slot = if preset.os == Os::Bottlerocket {
        job.slots().config
    } else {
        job.slots().script
    };

    for &stage in Stage::ALL {
        let moment = match stage {
            Stage::Pre | Stage::EveryBoot => Moment::BeforeBootstrap,
            // Bottlerocket's planner has refused this stage.
            Stage::Post if preset.os == Os::Bottlerocket => continue,
            Stage::Post => Moment::AfterJoin,
        };
        for block in preset.blocks(stage) {
            setup::record_routes_and_step(job, block, moment, slot);
        }
        for script in preset.commands.of(stage) {
            record_script(job, script, moment, slot);
        }
    }

    console::record_route(job, slot);
    for (key, stages) in OPTIONS_OF_STAGES {
        if preset.given.contains(&key) {
            record_option(job, key, stages, slot);
        }
    }
}

/// Records where one of the operator's scripts ends up, and adds it to the boot order.
fn record_script(job: &mut Job, script: &StageScript, moment: Moment, slot: &str) {
    let preset = job.preset;
    let stage = script.stage;
    let mechanism = match (stage, preset.os) {
        (_, Os::Bottlerocket) => "a bootstrap container",
        (Stage::Pre, _) => "a script",
        (Stage::EveryBoot | Stage::Post, Os::Windows) => "a scheduled task",
        (Stage::EveryBoot | Stage::Post, _) => "a systemd unit",
    };
    job.ledger
        .carried(&script.source, format!("{mechanism} in {slot}"));

    let from_base = preset.lineage.mention(&script.source);
    let what = format!("your {stage} commands{from_base}");
    let length = text::count(script.text.trim_end().lines().count(), "line");
    let detail = format!("{length}; {}", describe_when(&preset.commands, stage));
    let step = Step::new(Actor::You, what, detail).known_as(Landmark::Script(script.name.clone()));
    job.add_step(moment, step);
}

/// Records the route of the field `key`, or reports it as unused if none of its `stages` runs.
fn record_option(job: &mut Job, key: Key, stages: &[Stage], slot: &str) {
    let preset = job.preset;
    // The script that signals CloudFormation waits for the join, even if there is no post stage.
    let is_used_by_signal =
        matches!(key, Key::PostTimeout | Key::PostWaitsFor) && job.has_signal_script();
    let is_used_by_a_stage = stages.iter().any(|stage| preset.runs(*stage));

    if is_used_by_signal || is_used_by_a_stage {
        job.ledger.carried(key, slot);
    } else if key == Key::OnFailure && preset.commands.stops() {
        job.ledger
            .route(key, Fate::NotNeeded, "there are no commands");
    } else if key == Key::Env {
        let message = "there are no commands to read these; the kubelet and pods never do";
        let finding =
            Finding::warning(Rule::Unused, message).help("add commands, or remove the variables");
        job.ledger.report(finding.at_key(key));
    } else {
        job.ledger
            .unused(key, message![key, " has no commands to apply to"]);
    }
}

/// Says, for the boot order, when a stage runs and how long it may take.
fn describe_when(commands: &Commands, stage: Stage) -> String {
    let when = match stage {
        Stage::Pre if commands.stops() => "once; a failure keeps the node from joining".to_owned(),
        Stage::Pre => "once; the node joins even after a failure".to_owned(),
        Stage::EveryBoot => "now and at each later boot".to_owned(),
        Stage::Post => {
            let state = match commands.post_waits_for {
                JoinTest::Ready => "Ready",
                JoinTest::Registered => "registered",
            };
            let join_limit = duration::spell(commands.join_limit());
            format!("once, if the node is {state} within {join_limit}")
        }
    };

    match commands.limit(stage) {
        Some(limit) => format!("{when}; ended after {}", duration::spell(limit)),
        None => when,
    }
}
