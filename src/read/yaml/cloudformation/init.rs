//! What cfn-init runs, and what it never gets to.

use std::collections::HashSet;

use super::Resolver;
use crate::finding::{Finding, Rule};
use crate::node::command_line;
use crate::node::{CommandList, Piece, PieceKind};
use crate::read::budget;
use crate::read::init_run::InitRun;
use crate::read::{NodeGroup, UserData, UserDataForm};
use crate::syntax::script::Command;
use crate::syntax::source::Place;
use crate::syntax::tree::{MAX_DEPTH, Tree};
use crate::syntax::unknown;

const INIT: &str = "AWS::CloudFormation::Init";
const MOST_CONFIGS: usize = 4096;

/// The names of the configs that config sets stand for. Sets can double each other, or form a cycle.
#[derive(Default)]
struct Expansion {
    /// For the call that is being read.
    names: Vec<String>,
    /// Over all the calls of a group.
    count: usize,
    is_cut: bool,
}

impl Resolver<'_> {
    /// `own` are the resources of the group, whose configs are meant to run.
    pub fn init(&mut self, group: &mut NodeGroup, own: [&Tree; 2]) {
        let mut expansion = Expansion::default();
        for (at, call) in calls(&group.data) {
            group.init.push(self.run(&call, at.clone(), &mut expansion));
            if expansion.is_cut {
                let limit = format!(
                    "cfn-init runs more than {MOST_CONFIGS} configs, or sets nested more than {MAX_DEPTH} deep"
                );
                self.findings
                    .push(budget::cut(&limit, "the later ones are", at));
            }
            if expansion.is_cut || self.budget.is_used_up() {
                break;
            }
        }
        // A config that was not reached may well be used.
        if !expansion.is_cut && !self.budget.is_used_up() {
            for resource in own {
                self.report_unused(group, resource.key("Metadata").key(INIT));
            }
        }
        for (name, config) in group.init.iter().flat_map(|run| &run.configs) {
            self.commands(&mut group.data, name, config);
        }
    }

    fn run(&mut self, call: &Command, at: Option<Place>, expansion: &mut Expansion) -> InitRun {
        let resource = option(call, ["-r", "--resource"]).unwrap_or_default();
        let init = self.resolve(
            self.root
                .key("Resources")
                .key(resource)
                .key("Metadata")
                .key(INIT),
        );
        let sets = option(call, ["-c", "--configsets"])
            .unwrap_or("default")
            .to_owned();
        self.budget.spend(init.weight());
        for set in sets.split(',') {
            expansion.add(&init, set.trim(), 0);
        }
        let names = std::mem::take(&mut expansion.names);
        let missing = names
            .iter()
            .find(|name| init.key(name).at.is_none() && !unknown::is_in(name));
        if let Some(name) = missing.filter(|_| !unknown::is_in(resource)) {
            let message = format!(
                "the resource that cfn-init is given has no Init config or config set `{name}`, so none of it runs"
            );
            let help = "check --resource and --configsets against the Metadata";
            self.findings.push(
                Finding::error(Rule::DroppedInput, message)
                    .help(help)
                    .at_place(at.clone()),
            );
        }
        let mut configs = Vec::new();
        for name in names {
            let config = init.key(&name);
            if config.is_set() && !self.budget.is_used_up() && self.budget.spend(config.weight()) {
                configs.push((name, config.clone()));
            }
        }
        InitRun { at, sets, configs }
    }

    fn report_unused(&mut self, group: &NodeGroup, init: &Tree) {
        if group.init.iter().any(|run| unknown::is_in(&run.sets))
            || group.data.text.contains("cfn-hup")
        {
            return;
        }
        let used: HashSet<_> = group
            .init
            .iter()
            .flat_map(|run| &run.configs)
            .map(|(name, _)| name)
            .collect();
        for (name, config) in init.entries() {
            let is_for_updates = config
                .walk()
                .iter()
                .any(|node| node.str().contains("cfn-hup"));
            if name != "configSets" && !used.contains(name) && !is_for_updates {
                let message = format!(
                    "no call of cfn-init in the user data asks for the config `{name}`, so it never runs"
                );
                let finding = Finding::warning(Rule::DroppedInput, message);
                let help = "put it in the config set that cfn-init is given";
                self.findings
                    .push(finding.help(help).at_place(config.at.clone()));
            }
        }
    }

    /// cfn-init runs a config's commands in the order of their names.
    fn commands(&mut self, data: &mut UserData, config_name: &str, config: &Tree) {
        let mut commands: Vec<_> = config.key("commands").entries().iter().collect();
        if let Some([(first, _), (second, node)]) =
            commands.array_windows().find(|[a, b]| a.0 > b.0)
        {
            let message =
                format!("cfn-init sorts commands by name, so `{second}` runs before `{first}`");
            let finding = Finding::warning(Rule::WrongOrder, message);
            self.findings.push(
                finding
                    .help("number them, with leading zeros")
                    .at_place(node.at.clone()),
            );
        }
        commands.sort_by_key(|(name, _)| name);
        let kind = if data.form == UserDataForm::Tags {
            PieceKind::Batch
        } else {
            PieceKind::Shell
        };
        for (name, command) in commands {
            let label = format!("cfn-init {config_name}.{name}");
            let piece = Piece::new(kind, command_line(command.key("command")), label);
            data.pieces.push(Piece {
                is_inner: true,
                list: Some(CommandList::CfnInit),
                ..piece
            });
        }
    }
}

fn calls(data: &UserData) -> Vec<(Option<Place>, Command)> {
    // One of our own scripts runs it from a file that it writes.
    let written: Vec<_> = data
        .pieces
        .iter()
        .flat_map(|piece| piece.written_scripts("cfn-init"))
        .collect();
    let mut calls = Vec::new();
    for piece in data.pieces.iter().chain(&written) {
        let is_init = |command: &&Command| command.program().trim_end_matches(".exe") == "cfn-init";
        let own = piece.script.commands.iter().filter(is_init);
        calls.extend(own.map(|command| (piece.text.near(command.span.start), command.clone())));
    }
    calls
}

fn option<'a>(command: &'a Command, names: [&str; 2]) -> Option<&'a str> {
    let apart = command
        .words
        .array_windows()
        .find(|[name, _]| names.contains(&name.as_str()))
        .map(|[_, value]| value.as_str());
    apart.or_else(|| {
        command
            .words
            .iter()
            .find_map(|word| word.strip_prefix(names[1])?.strip_prefix('='))
    })
}

impl Expansion {
    /// Adds the configs of a set, in order. With no sets, `default` is the config named `config`.
    fn add(&mut self, init: &Tree, set: &str, depth: usize) {
        let members = init.key("configSets").key(set);
        if !members.is_set() {
            return self.push(if set == "default" { "config" } else { set });
        }
        self.is_cut |= depth > MAX_DEPTH;
        for member in members.each() {
            match member.key("ConfigSet").known() {
                _ if self.is_cut => return,
                Some(inner) => self.add(init, inner, depth + 1),
                None => self.push(member.str()),
            }
        }
    }

    fn push(&mut self, name: &str) {
        self.count += 1;
        self.is_cut |= self.count > MOST_CONFIGS;
        if !self.is_cut {
            self.names.push(name.to_owned());
        }
    }
}
