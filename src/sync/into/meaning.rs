//! Compares what a group's user data does today with what the preset would have it do.
//!
//! The two are spelt differently, since nodesmith wraps commands in its own scaffolding. An import of
//! the group puts it in the preset's terms. Each command then has to be in the same stage, in the
//! same order, with the same consequence if it fails. The kubelet's settings are also compared as
//! the node gets them, so that a slip of the import cannot hide a loss.

use std::collections::HashSet;

use serde_json::Value;

use crate::boot::{OnFailure, Stage};
use crate::eks::label::{TaintText, UNREGISTERED};
use crate::export;
use crate::finding::{Message, Remedy, Term, message};
use crate::import::{self, Imported};
use crate::node::kubelet::{self, Setting};
use crate::preset::{self, Document, FieldKind, Key, Preset, Scope};
use crate::read::{Cell, NodeGroup};
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{json, shell, unknown};

/// The fields that hold each stage's scripts, in the order in which they run.
const STAGES: [(Stage, [Key; 2]); 3] = [
    (Stage::Pre, [Key::EarlierPre, Key::Pre]),
    (Stage::EveryBoot, [Key::EarlierEveryBoot, Key::EveryBoot]),
    (Stage::Post, [Key::EarlierPost, Key::Post]),
];

/// The values of the cluster that user data may spell out.
const OF_THE_CLUSTER: [Key; 4] = [
    Key::ClusterName,
    Key::Endpoint,
    Key::CertificateAuthority,
    Key::ServiceCidr,
];

pub struct LostLine {
    pub at: Place,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Missing,
    OtherOrder,
    OtherStage,
    /// Today a failure ends the script, and under the preset it would not.
    WouldGoOn,
    /// Today the script goes on after a failure, and under the preset it would not.
    WouldStop,
}

impl Cause {
    pub fn headline(self, key: &str) -> String {
        match self {
            Self::Missing => format!(
                "writing would remove these lines of `{key}`, which the preset does not have"
            ),
            Self::OtherOrder => format!("the preset runs these lines of `{key}` in another order"),
            Self::OtherStage => {
                format!("the preset runs these lines of `{key}` at another stage of the boot")
            }
            Self::WouldGoOn => format!(
                "today a failure ends these commands of `{key}`, and under the preset they would go on"
            ),
            Self::WouldStop => format!(
                "today these commands of `{key}` go on after a failure, and under the preset they would stop"
            ),
        }
    }

    pub fn help(self) -> Message {
        match self {
            Self::Missing => {
                message![
                    "put them in the preset, as ",
                    Term::Import,
                    " would, or ",
                    Remedy::Force,
                    " to let them go"
                ]
            }
            Self::OtherOrder | Self::OtherStage => {
                message![
                    "put them where ",
                    Term::Import,
                    " would, or ",
                    Remedy::Force,
                    " if the move is meant"
                ]
            }
            Self::WouldGoOn => {
                message![
                    "set ",
                    Key::OnFailure,
                    " to \"stop\", or ",
                    Remedy::Force,
                    " if the change is meant"
                ]
            }
            Self::WouldStop => {
                message![
                    "set ",
                    Key::OnFailure,
                    " to \"continue\", or ",
                    Remedy::Force,
                    " if the change is meant"
                ]
            }
        }
    }
}

/// The lines of `old` whose meaning the preset lacks. `new` is the group after the write.
pub fn lost_lines(old: &NodeGroup, new: &NodeGroup, document: &Document) -> Vec<LostLine> {
    let flat = document.flat().unwrap_or_else(|_| document.clone());
    let preset = preset::lower(&flat).0;
    let cell = (preset.os, preset.mode);
    let mut comparison = MeaningComparison {
        preset: &preset,
        lost: Vec::new(),
    };

    // Where the file leaves the OS or the AMI mode open, the preset says which it is.
    let mut settled = old.clone();
    if old.cells().contains(&cell) {
        (settled.os, settled.mode) = (Some(preset.os), Some(preset.mode));
    }
    let old_cell = settled.cells().first().copied().unwrap_or(cell);

    match import::import(&settled) {
        Ok(imported) => {
            comparison.compare_commands(&imported);
            comparison.compare_fields(&imported, &flat);
            comparison.compare_leftovers(&imported, old, &flat);
        }
        Err(_) => comparison.miss(typed_lines(old)),
    }
    comparison.compare_kubelet_settings(old, old_cell, new, cell);
    comparison.compare_comments(old, document, &flat);
    comparison.lost
}

struct MeaningComparison<'a> {
    preset: &'a Preset,
    lost: Vec<LostLine>,
}

/// A line of a script that does something.
struct ScriptLine {
    code: String,
    at: Option<Place>,
}

impl MeaningComparison<'_> {
    fn lose(&mut self, lines: impl IntoIterator<Item = Place>, cause: Cause) {
        self.lost
            .extend(lines.into_iter().map(|at| LostLine { at, cause }));
    }

    fn miss(&mut self, lines: impl IntoIterator<Item = Place>) {
        self.lose(lines, Cause::Missing);
    }

    /// The lines that the preset runs in a stage, or in any.
    fn our_lines(&self, stage: Option<Stage>) -> Vec<&str> {
        let scripts = self.preset.commands.scripts.iter();
        let scripts = scripts.filter(|script| stage.is_none_or(|stage| script.stage == stage));
        scripts
            .flat_map(|script| script.text.lines().map(str::trim))
            .collect()
    }

    fn compare_commands(&mut self, imported: &Imported) {
        let stopped = imported.document.text(Key::OnFailure) != OnFailure::Continue.id();
        let in_any_stage: HashSet<_> = self
            .our_lines(None)
            .into_iter()
            .map(str::to_owned)
            .collect();

        for (stage, keys) in STAGES {
            let theirs: Vec<_> = keys
                .iter()
                .flat_map(|key| script_lines(value_of(imported, *key)))
                .collect();
            let ours: Vec<_> = self
                .our_lines(Some(stage))
                .into_iter()
                .map(str::to_owned)
                .collect();

            let mut rest = &ours[..];
            let mut kept = Vec::new();
            for line in theirs
                .iter()
                .filter(|line| !only_stops_at_failures(&line.code))
            {
                if let Some(position) = rest.iter().position(|ours| *ours == line.code) {
                    rest = &rest[position + 1..];
                    kept.extend(line.at.clone());
                } else if ours.contains(&line.code) {
                    let is_run_as_often = ours.iter().filter(|code| **code == line.code).count()
                        >= theirs
                            .iter()
                            .filter(|other| other.code == line.code)
                            .count();
                    let cause = if is_run_as_often {
                        Cause::OtherOrder
                    } else {
                        Cause::Missing
                    };
                    self.lose(line.at.clone(), cause);
                } else if in_any_stage.contains(&line.code) {
                    self.lose(line.at.clone(), Cause::OtherStage);
                } else {
                    self.miss(line.at.clone());
                }
            }

            let stopped = stopped || theirs.iter().any(|line| stops_at_failures(&line.code));
            let stops = self.preset.commands.on_failure == OnFailure::Stop
                || ours.iter().any(|line| stops_at_failures(line));
            if stopped != stops {
                self.lose(
                    kept,
                    if stops {
                        Cause::WouldStop
                    } else {
                        Cause::WouldGoOn
                    },
                );
            }
        }
    }

    /// Compares the options, the labels, the extra parts and all else that is no stage's script.
    fn compare_fields(&mut self, imported: &Imported, flat: &Document) {
        let is_compared_otherwise =
            |key: Key| key == Key::OnFailure || STAGES.iter().any(|(_, keys)| keys.contains(&key));
        let of_the_node = Key::ALL
            .iter()
            .copied()
            .filter(|key| key.scope() == Scope::Node);

        for key in of_the_node
            .filter(|key| !is_compared_otherwise(*key))
            .chain(OF_THE_CLUSTER)
        {
            let theirs = value_of(imported, key);
            let ours = flat.data(key);
            if matches!(
                key.kind(),
                FieldKind::Script | FieldKind::Parts | FieldKind::Blocks
            ) {
                self.miss(lacking_lines(theirs, &ours));
            } else {
                self.miss(lacking_values(theirs, &ours));
            }
        }
    }

    /// What an import leaves to the operator is held only if they have put it in the preset since.
    fn compare_leftovers(&mut self, imported: &Imported, old: &NodeGroup, flat: &Document) {
        let rendered = export::sketch(flat).text;
        let ours: HashSet<_> = rendered
            .lines()
            .map(str::trim)
            .chain(self.our_lines(None))
            .collect();

        let mut of_the_node = typed_lines(old);
        for key in [
            Key::Labels,
            Key::Taints,
            Key::MaxPods,
            Key::ClusterDnsIp,
            Key::KubeletConfig,
        ] {
            of_the_node.extend(old.field(key).places());
        }
        let open = imported
            .report
            .open_places()
            .filter(|at| of_the_node.contains(at));
        let lacking: Vec<_> = open
            .filter(|at| !ours.contains(at.text().trim()))
            .cloned()
            .collect();
        self.miss(lacking);
    }

    fn compare_kubelet_settings(
        &mut self,
        old: &NodeGroup,
        old_cell: Cell,
        new: &NodeGroup,
        cell: Cell,
    ) {
        let new_settings = new.settings(cell);
        let kept: HashSet<_> = counting(&new_settings)
            .flat_map(|setting| items_of(setting).map(|item| (&setting.name, item)))
            .collect();

        let old_settings = old.settings(old_cell);
        for setting in counting(&old_settings).filter(|setting| setting.is_typed()) {
            let mut known = items_of(setting).filter(|item| !unknown::is_in(item));
            if known.any(|item| !kept.contains(&(&setting.name, item))) && !self.is_told(setting) {
                self.miss(setting.at.clone());
            }
        }
    }

    /// Whether a line of the setting is among the losses, which is more exact than its first line.
    fn is_told(&self, setting: &Setting) -> bool {
        let mut lines = self.lost.iter().map(|lost| lost.at.text());
        lines.any(|line| setting.items().any(|item| line.contains(name_in(item))))
    }

    /// A comment in the user data survives in the preset, whether or not it reaches the node.
    fn compare_comments(&mut self, old: &NodeGroup, document: &Document, flat: &Document) {
        let mut ours = format!("{document}\n{flat}");
        let bases = document.lineage.bases().iter().map(|base| &base.document);
        for layer in bases.chain(document.lineage.own()) {
            ours += &layer.to_string();
        }
        ours.extend(self.our_lines(None));

        for piece in old.data.pieces.iter().chain(&old.dropped) {
            for row in piece.text.rows().filter(|row| is_a_comment(row.trim())) {
                if !ours.contains(row.trim().trim_start_matches('#').trim()) {
                    self.miss(row.at(0));
                }
            }
        }
    }
}

fn typed_lines(group: &NodeGroup) -> Vec<Place> {
    let pieces = group.data.pieces.iter().chain(&group.dropped);
    let places = pieces.flat_map(|piece| piece.text.places());
    places
        .filter(|at| !at.text().trim().is_empty())
        .cloned()
        .collect()
}

fn value_of(imported: &Imported, key: Key) -> &Tree {
    key.field()
        .path
        .split('.')
        .fold(&imported.values, |table, name| table.key(name))
}

fn is_a_comment(line: &str) -> bool {
    line.starts_with('#') && !line.starts_with("#!") && !line.starts_with("#cloud-")
}

fn script_lines(scripts: &Tree) -> Vec<ScriptLine> {
    let mut lines = Vec::new();
    for script in scripts.walk().into_iter().map(Tree::text) {
        for row in script.rows() {
            let code = row.trim();
            let is_the_usual_shell =
                ["#!/bin/bash", "#!/bin/sh", "#!/usr/bin/env bash"].contains(&code);
            if !code.is_empty() && !is_a_comment(code) && !is_the_usual_shell {
                lines.push(ScriptLine {
                    code: code.to_owned(),
                    at: row.near(0),
                });
            }
        }
    }
    lines
}

/// Whether the line is a shebang or a `set` that turns `-e` on.
fn stops_at_failures(line: &str) -> bool {
    let is_the_option = |word: &str| {
        word == "errexit"
            || (word.starts_with('-') && !word.starts_with("--") && word.contains('e'))
    };
    (line.starts_with("set ") || shell::shebang(line).is_some())
        && !line.contains("+o errexit")
        && line.split_whitespace().any(is_the_option)
}

/// Whether `commands.on-failure` can say all that the line does.
fn only_stops_at_failures(line: &str) -> bool {
    ["set -e", "set -o errexit", "#!/bin/bash -e"].contains(&line)
}

/// The lines of their texts that ours do not have in the same order.
fn lacking_lines(theirs: &Tree, ours: &Value) -> Vec<Place> {
    let ours = script_lines(&Tree::from_json(ours, &None));
    let mut rest = &ours[..];

    let mut lacking = Vec::new();
    for line in script_lines(theirs) {
        match rest.iter().position(|ours| ours.code == line.code) {
            Some(position) => rest = &rest[position + 1..],
            None => lacking.extend(line.at),
        }
    }
    lacking
}

fn lacking_values(theirs: &Tree, ours: &Value) -> Vec<Place> {
    if !theirs.entries().is_empty() {
        let entries = theirs.entries().iter();
        return entries
            .flat_map(|(key, value)| lacking_values(value, &ours[key]))
            .collect();
    }

    let our_items = ours
        .as_array()
        .map_or(std::slice::from_ref(ours), Vec::as_slice);
    let our_items: Vec<_> = our_items.iter().map(spelling).collect();
    let is_held = |item: &Tree| {
        let wanted = spelling(&item.to_json());
        // Several flags may share an item.
        let is_among_flags = |ours: &String| {
            wanted.starts_with('-') && format!(" {ours} ").contains(&format!(" {wanted} "))
        };
        our_items.contains(&wanted) || our_items.iter().any(is_among_flags)
    };
    theirs
        .each()
        .iter()
        .filter(|item| !is_held(item))
        .filter_map(|item| item.at.clone())
        .collect()
}

/// Karpenter spells `RAID0` in capitals, and a taint with no value may have its `=` or not.
fn spelling(value: &Value) -> String {
    let spelt = TaintText::new(&json::bare(value)).normalised();
    // Karpenter takes its own taint off by the key and the effect, whatever the value.
    if spelt.starts_with(UNREGISTERED) {
        return UNREGISTERED.to_owned();
    }
    let is_a_choice = ["raid0", "raid10", "mount", "true", "false"]
        .iter()
        .any(|choice| spelt.eq_ignore_ascii_case(choice));
    if is_a_choice {
        spelt.to_lowercase()
    } else {
        spelt
    }
}

/// The settings that no stronger one replaces.
fn counting(settings: &[Setting]) -> impl Iterator<Item = &Setting> {
    let winners = kubelet::winners(settings);
    settings
        .iter()
        .zip(winners)
        .filter(|(_, winner)| winner.is_none())
        .map(|(setting, _)| setting)
}

/// The items of a setting, spelt alike wherever it was given. A flag with no value is a switch.
fn items_of(setting: &Setting) -> impl Iterator<Item = String> {
    let switch = setting.value.is_empty().then(|| "true".to_owned());
    setting
        .items()
        .map(|item| spelling(&item.into()))
        .chain(switch)
}

fn name_in(item: &str) -> &str {
    item.split(['=', '<', ':']).next().unwrap_or(item)
}
