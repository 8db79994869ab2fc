//! Reads a group as it was typed, with every reference still a reference.
//!
//! `check` wants today's value of a variable, a local or a file. A preset must not hold that value,
//! since it would no longer follow its source, and may be a secret. So an import reads the file a
//! second time with those left unknown, and takes from the first reading only the group's OS, its
//! AMI mode and its name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::evaluator::evaluate::DECIDING_KEYS;
use super::file_names::has_terraform_extension;
use super::group::UnreadReason;
use super::{FileReading, NodeGroup, Reader, terraform};
use crate::eks::Os;
use crate::preset::Key;
use crate::syntax::source::{LineId, Place};
use crate::syntax::tree::Tree;
use crate::system::files;

/// The groups of one file, read with references such as `var.name` left unresolved.
pub struct UnresolvedGroups {
    /// All the groups that one declaration creates share its address.
    by_address: HashMap<String, DeclaredGroups>,
    is_terraform: bool,
    /// The file is in this folder, whose path is resolved.
    folder: PathBuf,
}

/// The groups that one declaration creates.
#[derive(Default)]
struct DeclaredGroups {
    groups: Vec<NodeGroup>,
    /// Each name leads to the position of the first group that has it.
    by_name: HashMap<String, usize>,
    /// Each line leads to the positions of the groups that are written on it.
    by_line: HashMap<LineId, Vec<usize>>,
}

impl Reader {
    /// Returns a reader for which [`Self::read_keeping_references`] makes one exception to leaving
    /// references unresolved: a reference to a script, such as a call of `templatefile()`, is
    /// replaced by the script's text. References inside that text, such as `var.x`, still stay
    /// unresolved.
    pub fn following_script_references(&self) -> Self {
        let mut inputs = self.terraform_inputs.clone();
        inputs.follows_script_references = true;
        self.clone().with_terraform_inputs(inputs)
    }

    /// Reads all the groups in a file's `text`, and leaves references such as `var.x` unresolved.
    /// An import needs that, since it must not copy their current values into a preset.
    pub fn read_keeping_references(
        &self,
        name: &str,
        path: Option<&Path>,
        text: &str,
    ) -> Result<UnresolvedGroups> {
        let is_terraform = terraform::is_terraform(name, text);
        // Leaving out the path stops a Helm template from picking up its chart's `values.yaml`.
        let path = if is_terraform { path } else { None };
        let mut reader = self
            .clone()
            .with_terraform_inputs(self.terraform_inputs.keeping_references());

        let mut by_address: HashMap<String, DeclaredGroups> = HashMap::new();
        if let FileReading::Groups(contents) = reader.read(name, path, text.as_bytes())? {
            for group in contents.groups {
                let address = group.address.clone();
                by_address.entry(address).or_default().add(group);
            }
        }
        Ok(UnresolvedGroups {
            by_address,
            is_terraform,
            folder: resolved_folder_of(name),
        })
    }
}

impl UnresolvedGroups {
    /// Returns the same group as `resolved`, but with references such as `var.x` left as they were
    /// typed, and not replaced by their current values.
    ///
    /// Some groups exist only once references are resolved. For those, the result is marked
    /// `unread` and has only the name, the OS and the AMI mode, which is enough for a preset that
    /// leaves the group's user data in its original file.
    pub fn unresolved_version_of(&self, resolved: &NodeGroup) -> NodeGroup {
        // The group could not be read the first time, so a second read has nothing to add.
        if resolved.unread.is_some() {
            return resolved.clone();
        }

        let mut typed = self
            .find_unresolved_version_of(resolved)
            .unwrap_or_else(|unread| NodeGroup {
                tool: resolved.tool,
                address: resolved.address.clone(),
                at: resolved.at.clone(),
                unread: Some(unread),
                ..NodeGroup::default()
            });
        restore_references_in_deciding_keys(&mut typed);
        copy_name_os_and_mode(&mut typed, resolved);
        typed.has_a_callers_values = self.is_in_a_called_module(resolved);
        typed.resolved_group = Some(Box::new(resolved.clone()));
        typed
    }

    /// Says whether the group is declared in another Terraform module than the file's own.
    fn is_in_a_called_module(&self, group: &NodeGroup) -> bool {
        group.at.as_ref().is_some_and(|at| {
            has_terraform_extension(&at.file.name)
                && resolved_folder_of(&at.file.name) != self.folder
        })
    }

    /// Finds the same group as `resolved`, but with references such as `var.x` left as they were
    /// typed. The error says why there is no such group.
    fn find_unresolved_version_of(&self, resolved: &NodeGroup) -> Result<NodeGroup, UnreadReason> {
        let declared = self.by_address.get(&resolved.address);
        let Some(typed) = declared.and_then(|declared| declared.with_same_name_or_line(resolved))
        else {
            return Err(UnreadReason {
                reason: format!(
                    "the node group `{}` or its user data comes from a variable, a local or another file, and a stand-alone preset cannot refer to those",
                    resolved.name
                ),
                help: "run `nodesmith import` with `--output PRESET.toml`: the user data then stays where it is, and the new preset only adds to the group; or import the file that holds the user data, such as its template",
            });
        };

        // In Terraform an undecided condition stays in the value as an unresolved expression. A
        // Helm or Jinja template has a scenario for each branch instead, so one has to be picked.
        if self.is_terraform {
            return Ok(typed.clone());
        }
        unconditional_scenario(typed.clone())
    }
}

/// Returns the folder that holds `file`, as an absolute path with its links followed.
fn resolved_folder_of(file: &str) -> PathBuf {
    files::resolved(files::folder_of(Path::new(file)))
}

impl DeclaredGroups {
    /// Adds a group, and indexes it by its name and by the line that declares it.
    fn add(&mut self, group: NodeGroup) {
        let position = self.groups.len();
        self.by_name.entry(group.name.clone()).or_insert(position);
        if let Some(at) = &group.at {
            self.by_line.entry(at.line_id()).or_default().push(position);
        }
        self.groups.push(group);
    }

    /// Returns the group that has the same name as `resolved`, a group whose references have their
    /// current values. If no name matches, as when it contains a reference, returns the only group
    /// that is declared on the same line.
    fn with_same_name_or_line(&self, resolved: &NodeGroup) -> Option<&NodeGroup> {
        if let Some(&position) = self.by_name.get(&resolved.name) {
            return Some(&self.groups[position]);
        }

        let on_the_line = self.by_line.get(&resolved.at.as_ref()?.line_id())?;
        match on_the_line[..] {
            [only] => Some(&self.groups[only]),
            _ => None,
        }
    }
}

impl NodeGroup {
    /// Returns this group as it is when references such as `var.x` have their current values. That
    /// is the group itself, unless it was read for an import with its references left unresolved.
    pub fn with_references_resolved(&self) -> &Self {
        self.resolved_group.as_deref().unwrap_or(self)
    }

    /// Returns this group if it shows its OS. Otherwise returns the first of its other scenarios
    /// that does, such as the one in which variables have their defaults. If none does, or they
    /// disagree on the OS, returns this group after all.
    pub fn scenario_that_shows_the_os(&self) -> &Self {
        if self.os_if_unambiguous().is_some() {
            return self;
        }

        let mut scenarios = self.other_scenarios.iter();
        let Some(first) = scenarios.find(|scenario| scenario.os_if_unambiguous().is_some()) else {
            return self;
        };
        let mut other_systems = scenarios.filter_map(Self::os_if_unambiguous);
        if other_systems.any(|os| Some(os) != first.os_if_unambiguous()) {
            return self;
        }
        first
    }

    /// Returns the group's OS, or `None` if several fit. AL2 and Ubuntu share bootstrap.sh, so user
    /// data that fits both counts as AL2.
    pub fn os_if_unambiguous(&self) -> Option<Os> {
        let pairs = self.possible_os_mode_pairs();
        let os = pairs.first()?.os;
        let is_settled = pairs
            .iter()
            .all(|pair| pair.os == os || (os == Os::Al2 && pair.os == Os::Ubuntu));
        is_settled.then_some(os)
    }
}

/// Picks the scenario of a templated group to import.
///
/// A Helm or Jinja template is read once for each branch, giving several scenarios of the group. A
/// scenario that was read without any assumption is preferred. If there is none, all the scenarios
/// must give the node the same lines, or this fails, because a preset cannot hold a condition.
fn unconditional_scenario(mut group: NodeGroup) -> Result<NodeGroup, UnreadReason> {
    let mut scenarios = std::mem::take(&mut group.other_scenarios);
    // A scenario has an assumption clause only if a default or a branch had to be assumed.
    if group.assumption_clause.is_none() {
        return Ok(group);
    }
    if let Some(position) = scenarios
        .iter()
        .position(|scenario| scenario.assumption_clause.is_none())
    {
        return Ok(scenarios.swap_remove(position));
    }

    let lines = source_lines_of_node_settings(&group);
    for scenario in &scenarios {
        let other_lines = source_lines_of_node_settings(scenario);
        let only_here = lines.iter().find(|line| !other_lines.contains(line));
        let only_there = other_lines.iter().find(|line| !lines.contains(line));
        // A line that only one of the two scenarios has is under a condition.
        if let Some(conditional) = only_here.or(only_there) {
            return Err(UnreadReason {
                reason: format!(
                    "line {} depends on a condition in the template, such as an `if`, and a preset cannot hold a condition",
                    conditional.line + 1
                ),
                help: "run `nodesmith import` with `--output PRESET.toml`: the conditional lines then stay in your template, where you go on editing them, and are left out of the new preset; or, for a preset of the whole group, render the template and pipe the result to `nodesmith import -`",
            });
        }
    }
    Ok(group)
}

/// Returns the lines that the user data, the kubelet's config, the labels and the taints come from.
fn source_lines_of_node_settings(group: &NodeGroup) -> Vec<Place> {
    let mut lines = Vec::new();
    for piece in &group.user_data.pieces {
        let rows = piece.text.rows().filter(|row| !row.trim().is_empty());
        lines.extend(rows.filter_map(|row| row.place_at(0)));
    }

    for key in [Key::KubeletConfig, Key::Labels, Key::Taints] {
        // Unknown values are skipped, since an import asks the operator to fill those in anyway.
        let values = group
            .field(key)
            .walk()
            .into_iter()
            .filter(|value| value.known_str().is_some());
        lines.extend(values.filter_map(|value| value.at.clone()));
    }
    lines
}

/// Turns the resolved value of a key such as `ami_type = var.type` back into the unresolved
/// `var.type`.
///
/// An import has to resolve the [`DECIDING_KEYS`] to know which groups exist and which user data
/// they get, but the resolved values must not be copied into the preset.
fn restore_references_in_deciding_keys(group: &mut NodeGroup) {
    for (key, value) in &mut group.written_keys {
        // A value with no source location was not written in the file, so it has no expression.
        let Some(at) = &value.at else { continue };
        let line = at.text();
        // A value such as `AL2_x86_64` that is missing from its line, `ami_type = var.type`, came
        // from a reference.
        if DECIDING_KEYS.contains(&key.as_str()) && !line.contains(value.str()) {
            let expression = line
                .split_once('=')
                .map_or(line, |(_key, expression)| expression);
            *value = Tree::unknown(expression.trim(), value.at.clone());
        }
    }
}

/// Copies the name, OS and AMI mode from `resolved` to `typed`. Both are the same group, but
/// `typed` keeps references such as `var.x`, where `resolved` has their values.
fn copy_name_os_and_mode(typed: &mut NodeGroup, resolved: &NodeGroup) {
    typed.name.clone_from(&resolved.name);
    if let Some(name) = resolved.field(Key::GroupName).known_str() {
        // `resolved`'s location may be in a `.tfvars` file, whose lines must not be shown.
        let at = typed.field(Key::GroupName).at.clone();
        typed.set_text(Key::GroupName, name, &at);
    }

    copy_os_and_mode(typed, resolved);
}

/// Copies the OS and AMI mode from `resolved` to `typed`. Both are the same group, but `typed`
/// keeps references such as `var.x`, where `resolved` has their values. The OS may come from
/// another scenario of `resolved`, such as the one in which variables have their defaults.
fn copy_os_and_mode(typed: &mut NodeGroup, resolved: &NodeGroup) {
    let source_of_the_os = resolved.scenario_that_shows_the_os();
    let is_os_from_another_scenario = !std::ptr::eq(source_of_the_os, resolved);
    if is_os_from_another_scenario {
        typed.os_assumption_clause = source_of_the_os.assumption_clause.clone();
    }
    typed.os = source_of_the_os.os;
    typed.mode = resolved.mode;
    // The OS is settled here, so no other scenario may be asked for it.
    typed.other_scenarios.clear();

    // An OS or AMI mode that the file does not state is inferred from the user data. With its
    // references unresolved, `typed` shows less user data and may lead to other conclusions. In
    // that case it is given the OS and mode that were inferred from the resolved user data.
    let pairs = source_of_the_os.possible_os_mode_pairs();
    let Some(likeliest) = pairs.first() else {
        return;
    };
    if typed.possible_os_mode_pairs() != pairs {
        typed.mode = Some(likeliest.mode);
        typed.os = source_of_the_os.os_if_unambiguous();
    }
}
