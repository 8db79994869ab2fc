//! What cfn-init runs, and what it never gets to.

use std::collections::HashSet;

use super::Resolver;
use crate::finding::{Finding, Rule};
use crate::node::command_line;
use crate::node::{CommandList, Piece, PieceKind};
use crate::read::budget;
use crate::read::init_run::CfnInitRun;
use crate::read::{NodeGroup, UserData, UserDataForm};
use crate::syntax::script::Command;
use crate::syntax::source::Place;
use crate::syntax::tree::{MAX_DEPTH, Tree};
use crate::syntax::unknown;

const INIT: &str = "AWS::CloudFormation::Init";
const MOST_CONFIGS: usize = 4096;

/// Expands config sets into the names of their configs. Sets can double each other, or form a
/// cycle, so the expansion has limits.
#[derive(Default)]
struct ConfigSetExpansion {
    /// The names of the configs for the call that is being read.
    names: Vec<String>,
    /// How many configs all the calls of the group have had so far.
    total_config_count: usize,
    is_past_limit: bool,
}

impl Resolver<'_> {
    /// Finds the cfn-init calls in the group's user data, and adds the commands that they run. Also
    /// reports any config that is never run in `resources`, the group's launch template and the
    /// resource that uses it.
    pub fn follow_cfn_init(&mut self, group: &mut NodeGroup, resources: [&Tree; 2]) {
        let mut expansion = ConfigSetExpansion::default();
        for (at, call) in cfn_init_calls(&group.user_data) {
            group
                .cfn_init_runs
                .push(self.read_call(&call, at.clone(), &mut expansion));
            if expansion.is_past_limit {
                let limit = format!(
                    "cfn-init runs more than {MOST_CONFIGS} configs, or config sets nested more than {MAX_DEPTH} deep"
                );
                self.findings
                    .push(budget::limit_warning(&limit, "the later configs are", at));
                break;
            }
            if self.budget.is_used_up() {
                break;
            }
        }

        // After a limit, a config that was not reached may well be used.
        if !expansion.is_past_limit && !self.budget.is_used_up() {
            for resource in resources {
                self.report_unused_configs(group, resource.key("Metadata").key(INIT));
            }
        }

        for (name, config) in group.cfn_init_runs.iter().flat_map(|run| &run.configs) {
            self.add_commands(&mut group.user_data, name, config);
        }
    }

    /// Works out which configs one `call` of cfn-init runs, and reports a config that does not
    /// exist. `expansion` turns config sets into config names, within limits that all calls of a
    /// group share.
    fn read_call(
        &mut self,
        call: &Command,
        at: Option<Place>,
        expansion: &mut ConfigSetExpansion,
    ) -> CfnInitRun {
        let resource_name = option_value(call, "-r", "--resource").unwrap_or_default();
        let resource = self.template.key("Resources").key(resource_name);
        let init = self.resolve(resource.key("Metadata").key(INIT));
        // The caller checks whether this used the budget up.
        self.budget.try_spend(init.size_in_memory());

        let sets = option_value(call, "-c", "--configsets").unwrap_or("default");
        for set in sets.split(',') {
            expansion.add_set(&init, set.trim(), 0);
        }
        // Taking the names leaves the list empty for the next call.
        let names = std::mem::take(&mut expansion.names);

        // An unresolved resource may have any config.
        if !unknown::has_placeholder(resource_name)
            && let Some(error) = missing_config_error(&init, &names)
        {
            self.findings.push(error.at_place(at.clone()));
        }

        CfnInitRun {
            at,
            config_sets: sets.to_owned(),
            configs: self.copy_configs(&init, names),
        }
    }

    /// Returns a copy of each config in `init`, a resource's cfn-init metadata, that `names` lists,
    /// with its name. Stops once the copies have used up the work budget.
    fn copy_configs(&self, init: &Tree, names: Vec<String>) -> Vec<(String, Tree)> {
        let mut configs = Vec::new();
        for name in names {
            if self.budget.is_used_up() {
                break;
            }
            let config = init.key(&name);
            if !config.is_set() {
                continue;
            }

            let is_within_budget = self.budget.try_spend(config.size_in_memory());
            if is_within_budget {
                configs.push((name, config.clone()));
            }
        }
        configs
    }

    /// Reports each config in `init`, a resource's cfn-init metadata, that no call of cfn-init in
    /// the group's user data asks for.
    fn report_unused_configs(&mut self, group: &NodeGroup, init: &Tree) {
        // An unknown set may hold any config, and cfn-hup may run any of them later.
        let has_unknown_set = group
            .cfn_init_runs
            .iter()
            .any(|run| unknown::has_placeholder(&run.config_sets));
        if has_unknown_set || group.user_data.text.contains("cfn-hup") {
            return;
        }

        let used_names: HashSet<_> = group
            .cfn_init_runs
            .iter()
            .flat_map(|run| &run.configs)
            .map(|(name, _)| name)
            .collect();
        for (name, config) in init.entries() {
            let is_a_config = name != "configSets";
            if !is_a_config || used_names.contains(name) || is_for_stack_updates(config) {
                continue;
            }

            let message = format!(
                "no call of cfn-init in the user data asks for the config `{name}`, so that config never runs"
            );
            let finding = Finding::warning(Rule::DroppedInput, message)
                .help("add the config to the config set that cfn-init gets in --configsets")
                .at_place(config.at.clone());
            self.findings.push(finding);
        }
    }

    /// Adds a config's commands to the user data in the order of their names, as cfn-init runs
    /// them. Warns if they were typed in another order.
    fn add_commands(&mut self, data: &mut UserData, config_name: &str, config: &Tree) {
        let mut commands: Vec<_> = config.key("commands").entries().iter().collect();
        let out_of_order = commands
            .array_windows()
            .find(|[(first, _), (second, _)]| first > second);
        if let Some([(first, _), (second, command)]) = out_of_order {
            let message =
                format!("cfn-init sorts commands by name, so `{second}` runs before `{first}`");
            let finding = Finding::warning(Rule::WrongOrder, message)
                .help("start each command's name with a number, such as 01 and 02")
                .at_place(command.at.clone());
            self.findings.push(finding);
        }
        commands.sort_by_key(|(name, _)| name);

        // On Windows, cfn-init runs its commands with cmd.exe.
        let is_windows = data.form == UserDataForm::WindowsTags;
        let kind = if is_windows {
            PieceKind::Batch
        } else {
            PieceKind::Shell
        };
        for (name, command) in commands {
            let label = format!("cfn-init {config_name}.{name}");
            let piece = Piece::new(kind, command_line(command.key("command")), label);
            data.pieces.push(Piece {
                is_embedded: true,
                source_list: Some(CommandList::CfnInit),
                ..piece
            });
        }
    }
}

/// Returns each call of cfn-init in the user data, with its place.
fn cfn_init_calls(data: &UserData) -> Vec<(Option<Place>, Command)> {
    // A nodesmith export runs cfn-init from a script that it first writes to a file.
    let written_scripts: Vec<_> = data
        .pieces
        .iter()
        .flat_map(|piece| piece.written_scripts_mentioning("cfn-init"))
        .collect();

    let mut calls = Vec::new();
    for piece in data.pieces.iter().chain(&written_scripts) {
        for command in &piece.script.commands {
            if command.program().trim_end_matches(".exe") == "cfn-init" {
                calls.push((piece.text.place_near(command.span.start), command.clone()));
            }
        }
    }
    calls
}

/// Returns an error for the first of the config `names` that `init`, a resource's cfn-init
/// metadata, does not have.
fn missing_config_error(init: &Tree, names: &[String]) -> Option<Finding> {
    // A missing key gives a null with no source location. An unresolved name may match any config.
    let name = names
        .iter()
        .find(|name| init.key(name).at.is_none() && !unknown::has_placeholder(name))?;

    let message = format!(
        "cfn-init is asked to run `{name}`, but the resource named by --resource has no config or config set of that name, so nothing runs"
    );
    let help =
        "make --resource and --configsets match the resource's AWS::CloudFormation::Init metadata";
    Some(Finding::error(Rule::DroppedInput, message).help(help))
}

/// Says whether a cfn-init config sets up cfn-hup. Such a config is about stack updates, and need
/// not run at boot.
fn is_for_stack_updates(config: &Tree) -> bool {
    config
        .walk()
        .iter()
        .any(|value| value.str().contains("cfn-hup"))
}

/// Returns the value of an option that is given as `-s value`, `--long value` or `--long=value`.
fn option_value<'a>(command: &'a Command, short: &str, long: &str) -> Option<&'a str> {
    for [name, value] in command.words.array_windows() {
        if name == short || name == long {
            return Some(value);
        }
    }
    command
        .words
        .iter()
        .find_map(|word| word.strip_prefix(long)?.strip_prefix('='))
}

impl ConfigSetExpansion {
    /// Adds the names of the configs in the cfn-init config set `set`, in order, following nested
    /// sets. If there is no such set, the name is treated as a config, and `default` means the one
    /// named `config`.
    fn add_set(&mut self, init: &Tree, set: &str, depth: usize) {
        let members = init.key("configSets").key(set);
        if !members.is_set() {
            self.add_config(if set == "default" { "config" } else { set });
            return;
        }

        self.is_past_limit |= depth > MAX_DEPTH;
        for member in members.as_items() {
            if self.is_past_limit {
                return;
            }
            match member.key("ConfigSet").known_str() {
                Some(inner_set) => self.add_set(init, inner_set, depth + 1),
                None => self.add_config(member.str()),
            }
        }
    }

    /// Adds one config name, unless the limit on the number of configs has been reached.
    fn add_config(&mut self, name: &str) {
        self.total_config_count += 1;
        self.is_past_limit |= self.total_config_count > MOST_CONFIGS;
        if !self.is_past_limit {
            self.names.push(name.to_owned());
        }
    }
}
