//! Reads a group as it was typed, with every reference still a reference.
//!
//! `check` wants today's value of a variable, a local or a file. A preset must not hold that value,
//! since it would no longer follow its source, and may be a secret. So an import reads the file a
//! second time with those left unknown, and takes from the first reading only the group's OS, its
//! AMI mode and its name.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};

use super::evaluator::evaluate::DECIDING_KEYS;
use super::{Cell, FileReading, NodeGroup, Reader, terraform};
use crate::eks::Os;
use crate::finding::safe_to_show;
use crate::preset::Key;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;

/// The groups of one file, read with references such as `var.name` left unresolved.
pub struct TypedGroups {
    /// All the groups that one declaration creates share its address.
    by_address: HashMap<String, Vec<NodeGroup>>,
    is_terraform: bool,
}

impl Reader {
    /// Reads the `text` of a file for an import, so that the current values of its references are
    /// not copied into a preset. One such reading serves all the groups of the file.
    pub fn read_as_typed(
        &self,
        name: &str,
        path: Option<&Path>,
        text: &str,
    ) -> Result<TypedGroups> {
        let is_terraform = terraform::is_terraform(name, text);
        // Leaving out the path stops a Helm template from picking up its chart's `values.yaml`.
        let path = if is_terraform { path } else { None };
        let mut reader = self.clone().with_inputs(self.inputs.keeping_references());

        let mut by_address: HashMap<String, Vec<NodeGroup>> = HashMap::new();
        if let FileReading::Groups(contents) = reader.read(name, path, text.as_bytes())? {
            for group in contents.groups {
                let address = group.address.clone();
                by_address.entry(address).or_default().push(group);
            }
        }
        Ok(TypedGroups {
            by_address,
            is_terraform,
        })
    }
}

impl TypedGroups {
    /// Returns the group `today`, which comes from the normal reading of the same file, with its
    /// references left unresolved. Fails if the group only exists once references are resolved.
    pub fn counterpart(&self, today: &NodeGroup) -> Result<NodeGroup> {
        // The group could not be read the first time, so a second read has nothing to add.
        if today.unread.is_some() {
            return Ok(today.clone());
        }

        let Some(mut typed) = self.with_the_same_declaration(today).cloned() else {
            bail!(
                "the node group `{}` or its user data comes from a variable, a local or another file, and a preset cannot refer to those; \
                 import the file that holds the user data, such as its template, or put that text directly into this file",
                safe_to_show(&today.name)
            );
        };

        // In Terraform an undecided condition stays in the value as an unresolved expression. A
        // Helm or Jinja template has a version for each branch instead, so one has to be picked.
        if !self.is_terraform {
            typed = unconditional_version(typed)?;
        }
        hide_deciding_values(&mut typed);
        copy_name_os_and_mode(&mut typed, today);
        Ok(typed)
    }

    /// Finds the group that comes from the same declaration as `today`. Groups are matched by name,
    /// or by line if the name differs because it contains a reference.
    fn with_the_same_declaration(&self, today: &NodeGroup) -> Option<&NodeGroup> {
        let declared_there = self.by_address.get(&today.address)?;
        if let Some(namesake) = declared_there.iter().find(|group| group.name == today.name) {
            return Some(namesake);
        }

        let on_the_line: Vec<_> = declared_there
            .iter()
            .filter(|group| is_on_the_same_line(group, today))
            .collect();
        match on_the_line[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// Says whether two groups are declared on the same line of the same file. It compares file names,
/// because a `Place` from one read of a file never equals one from another read.
fn is_on_the_same_line(first: &NodeGroup, second: &NodeGroup) -> bool {
    let (Some(first), Some(second)) = (&first.at, &second.at) else {
        return false;
    };
    first.file.name == second.file.name && first.line == second.line
}

/// Returns the version of a templated group that does not depend on any `if` in the template.
///
/// A Helm or Jinja template is read once for each branch, giving several versions of the group. A
/// preset cannot hold a condition, so this fails if the versions differ in what reaches the node.
fn unconditional_version(mut group: NodeGroup) -> Result<NodeGroup> {
    let mut versions = std::mem::take(&mut group.other_versions);
    // A version has a premise only if a default or a branch had to be assumed to read it.
    if group.premise.is_none() {
        return Ok(group);
    }
    if let Some(position) = versions
        .iter()
        .position(|version| version.premise.is_none())
    {
        return Ok(versions.swap_remove(position));
    }

    let lines = source_lines_of_node_settings(&group);
    for version in &versions {
        let other_lines = source_lines_of_node_settings(version);
        let only_here = lines.iter().find(|line| !other_lines.contains(line));
        let only_there = other_lines.iter().find(|line| !lines.contains(line));
        if let Some(conditional) = only_here.or(only_there) {
            bail!(
                "line {} reaches the nodes only under a condition of the template, and a preset cannot hold a condition; \
                 render the template with your values, and pipe the result to `nodesmith import -`",
                conditional.line + 1
            );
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

/// Puts the original expression back for keys such as `ami_type = var.type`.
///
/// An import has to resolve the [`DECIDING_KEYS`] to know which groups exist, but the resolved
/// values must not be copied into the preset.
fn hide_deciding_values(group: &mut NodeGroup) {
    for (key, value) in &mut group.written_keys {
        // A value with no source location was not written in the file, so it has no expression.
        let Some(at) = &value.at else { continue };
        // A value that does not appear on its own source line came from a reference.
        if DECIDING_KEYS.contains(&key.as_str()) && !at.text().contains(value.str()) {
            let expression = at
                .text()
                .split_once('=')
                .map_or(at.text(), |(_, right)| right);
            *value = Tree::unknown(expression.trim(), value.at.clone());
        }
    }
}

/// Copies the name, OS and AMI mode from `today` to `typed`. They are the same group, read with
/// references resolved (`today`) and unresolved (`typed`).
fn copy_name_os_and_mode(typed: &mut NodeGroup, today: &NodeGroup) {
    typed.name.clone_from(&today.name);
    if let Some(name) = today.field(Key::GroupName).known_str() {
        // `today`'s location may be in a `.tfvars` file, whose lines must not be shown.
        let at = typed.field(Key::GroupName).at.clone();
        typed.set_text(Key::GroupName, name, &at);
    }

    typed.os = today.os;
    typed.mode = today.mode;

    // If the file sets neither, they are inferred from the user data. Less of that is visible in
    // `typed`, so the most likely OS and mode of `today` are set explicitly.
    let cells = today.cells();
    let Some(&Cell { os, mode }) = cells.first() else {
        return;
    };
    if typed.cells() == cells {
        return;
    }
    typed.mode = Some(mode);

    // AL2 and Ubuntu share bootstrap.sh, so user data that fits both counts as AL2.
    let is_os_settled = cells
        .iter()
        .all(|cell| cell.os == os || (os == Os::Al2 && cell.os == Os::Ubuntu));
    if is_os_settled {
        typed.os = Some(os);
    }
}
