//! Reads a group as it was typed, with every reference still a reference.
//!
//! `check` wants today's value of a variable, a local or a file. A preset must not hold that value,
//! since it would no longer follow its source, and may be a secret. So an import reads the file a
//! second time with those left unknown, and takes from the first reading only the group's OS, its
//! AMI mode and its name.

use std::path::Path;

use anyhow::{Result, bail};

use super::evaluator::evaluate::DECIDING_KEYS;
use super::{Cell, Contents, FileReading, NodeGroup, Reader, terraform};
use crate::eks::Os;
use crate::finding::safe_to_show;
use crate::preset::Key;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;

impl Reader {
    /// Reads the file again with its references left unknown, and returns the counterpart of `today`.
    ///
    /// `today` is a group of `contents`, the first reading, in which references have today's values.
    pub fn as_typed(
        &self,
        name: &str,
        path: Option<&Path>,
        contents: &Contents,
        today: &NodeGroup,
    ) -> Result<NodeGroup> {
        if today.unread.is_some() {
            return Ok(today.clone());
        }

        let is_terraform = terraform::is_terraform(name, &contents.text);
        // Without its path, a template of a chart does not get the values of that chart.
        let path = if is_terraform { path } else { None };
        let mut reader = self.clone().with_inputs(self.inputs.keeping_references());
        let counterpart = match reader.read(name, path, contents.text.as_bytes())? {
            FileReading::Groups(typed) => counterpart(typed, today),
            FileReading::Preset(_) => None,
        };
        let Some(mut typed) = counterpart else {
            bail!(
                "the node group `{}` or its user data comes from a variable, a local or another file, and a preset cannot refer to those; \
                 import the file that holds the user data, such as its template, or put that text directly into this file",
                safe_to_show(&today.name)
            );
        };

        if !is_terraform {
            typed = without_assumptions(typed)?;
        }
        hide_deciding_values(&mut typed);
        take_identity(&mut typed, today);
        Ok(typed)
    }
}

/// Finds the group of the second reading, `typed`, that has the same declaration as `today`.
///
/// A name that holds a reference differs between the readings, so the line is tried after the name.
fn counterpart(typed: Contents, today: &NodeGroup) -> Option<NodeGroup> {
    let mut declared_there = typed.groups;
    declared_there.retain(|group| group.address == today.address);

    if let Some(position) = declared_there
        .iter()
        .position(|group| group.name == today.name)
    {
        return Some(declared_there.swap_remove(position));
    }

    declared_there.retain(|group| is_on_the_same_line(group, today));
    if declared_there.len() == 1 {
        declared_there.pop()
    } else {
        None
    }
}

/// Compares file names and lines, because the places of two readings are never equal.
fn is_on_the_same_line(first: &NodeGroup, second: &NodeGroup) -> bool {
    let (Some(first), Some(second)) = (&first.at, &second.at) else {
        return false;
    };
    first.file.name == second.file.name && first.line == second.line
}

/// Returns the version of a template's group that assumes nothing.
///
/// A template is read once for each answer to its conditions, and a preset cannot hold a condition.
/// So this fails if the answers change what reaches the node.
fn without_assumptions(mut group: NodeGroup) -> Result<NodeGroup> {
    let mut versions = std::mem::take(&mut group.other_versions);
    if group.premise.is_none() {
        return Ok(group);
    }
    if let Some(position) = versions
        .iter()
        .position(|version| version.premise.is_none())
    {
        return Ok(versions.swap_remove(position));
    }

    let lines = lines_for_the_node(&group);
    for version in &versions {
        let other_lines = lines_for_the_node(version);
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
fn lines_for_the_node(group: &NodeGroup) -> Vec<Place> {
    let mut lines = Vec::new();
    for piece in &group.user_data.pieces {
        let rows = piece.text.rows().filter(|row| !row.trim().is_empty());
        lines.extend(rows.filter_map(|row| row.place_at(0)));
    }

    for key in [Key::KubeletConfig, Key::Labels, Key::Taints] {
        // An unknown value is left to the operator anyway.
        let values = group
            .field(key)
            .walk()
            .into_iter()
            .filter(|value| value.known_str().is_some());
        lines.extend(values.filter_map(|value| value.at.clone()));
    }
    lines
}

/// Replaces the value of each key that decides which groups exist with the expression typed for it.
///
/// Those values were worked out even in this reading, and a preset must not quote them.
fn hide_deciding_values(group: &mut NodeGroup) {
    for (key, value) in &mut group.written_keys {
        let Some(at) = &value.at else { continue };
        if DECIDING_KEYS.contains(&key.as_str()) && !at.text().contains(value.str()) {
            let expression = at
                .text()
                .split_once('=')
                .map_or(at.text(), |(_, right)| right);
            *value = Tree::unknown(expression.trim(), value.at.clone());
        }
    }
}

/// Gives the group as it was typed the name, OS and AMI mode that it has with today's values.
fn take_identity(typed: &mut NodeGroup, today: &NodeGroup) {
    typed.name.clone_from(&today.name);
    if let Some(name) = today.field(Key::GroupName).known_str() {
        // The place may be in a file of values, whose lines are not to be shown.
        let at = typed.field(Key::GroupName).at.clone();
        typed.set_text(Key::GroupName, name, &at);
    }

    typed.os = today.os;
    typed.mode = today.mode;

    // Where the file states neither, the user data tells, and this reading sees less of that.
    let cells = today.cells();
    let Some(&Cell { os, mode }) = cells.first() else {
        return;
    };
    if typed.cells() == cells {
        return;
    }
    typed.mode = Some(mode);

    // AL2 and Ubuntu share bootstrap.sh, so user data that fits both is taken for AL2.
    let is_os_settled = cells
        .iter()
        .all(|cell| cell.os == os || (os == Os::Al2 && cell.os == Os::Ubuntu));
    if is_os_settled {
        typed.os = Some(os);
    }
}
