//! Compares what a group's user data does today with what the preset would have it do.
//!
//! The two texts differ, since nodesmith adds its own lines around the commands. So the group is
//! first imported as a preset. Each command then has to be in the same stage, in the same order,
//! with the same consequence if it fails. The kubelet's settings are also compared as the node gets
//! them, so that a slip of the import cannot hide a loss.

use std::collections::HashSet;

use serde_json::Value;

use super::sections;
use crate::boot::Stage;
use crate::eks::label::{TaintText, UNREGISTERED};
use crate::export;
use crate::finding::{Message, Remedy, Term, message};
use crate::import::{self, ImportedPreset};
use crate::node::kubelet::{self, Setting};
use crate::preset::{self, Document, FieldKind, FieldScope, Key, Preset, expression};
use crate::read::{Cell, NodeGroup};
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{json, shell, unknown};

/// These fields hold each stage's scripts, in the order in which the scripts run.
const STAGES: [(Stage, [Key; 2]); 3] = [
    (Stage::Pre, [Key::EarlierPre, Key::Pre]),
    (Stage::EveryBoot, [Key::EarlierEveryBoot, Key::EveryBoot]),
    (Stage::Post, [Key::EarlierPost, Key::Post]),
];

/// User data may spell out these values of the cluster.
const CLUSTER_FIELDS: [Key; 4] = [
    Key::ClusterName,
    Key::Endpoint,
    Key::CertificateAuthority,
    Key::ServiceCidr,
];

/// Names a line of the hand-written user data whose meaning a write would change or remove.
pub struct LostLine {
    pub at: Place,
    pub cause: LossCause,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LossCause {
    /// The preset does not have the line.
    Missing,
    /// The preset has the line in the same stage, but in another order.
    OtherOrder,
    /// The preset runs the line at another stage of the boot.
    OtherStage,
    /// Today a failure ends the script, and under the preset it would not.
    WouldContinueOnFailure,
    /// Today the script goes on after a failure, and under the preset it would not.
    WouldStopOnFailure,
    /// The preset has the line, but it relies on sharing a shell with the bootstrap call.
    WorksDifferently,
}

impl LossCause {
    /// Returns the first line of the error that lists the affected lines. `key` is the key in the
    /// user's file that holds them, such as `preBootstrapCommands`.
    pub fn headline(self, key: &str) -> String {
        match self {
            Self::Missing => format!(
                "writing would remove these lines of `{key}`, which the preset does not have"
            ),
            Self::OtherOrder => {
                format!("the preset would run these lines of `{key}` in a different order")
            }
            Self::OtherStage => {
                format!(
                    "the preset would run these lines of `{key}` at a different stage of the boot"
                )
            }
            Self::WouldContinueOnFailure => format!(
                "today the script in `{key}` stops if one of these commands fails, but with the preset it would continue"
            ),
            Self::WouldStopOnFailure => format!(
                "today the script in `{key}` continues if one of these commands fails, but with the preset it would stop"
            ),
            Self::WorksDifferently => format!(
                "to make this change nodesmith has to rewrite all of `{key}`, and these lines may then work differently"
            ),
        }
    }

    /// Returns the advice on how to keep the affected lines working as they do today.
    pub fn help(self) -> Message {
        match self {
            Self::Missing => {
                message![
                    "add these lines to the preset, as ",
                    Term::Import,
                    " would, or ",
                    Remedy::Force,
                    " to remove them"
                ]
            }
            Self::OtherOrder | Self::OtherStage => {
                message![
                    "in the preset, put these lines where ",
                    Term::Import,
                    " would, or ",
                    Remedy::Force,
                    " if you intend to move them"
                ]
            }
            Self::WorksDifferently => {
                message![
                    "make the change in the file by hand and run ",
                    Term::Import,
                    " again, or check these lines and ",
                    Remedy::Force
                ]
            }
            Self::WouldContinueOnFailure => {
                message![
                    "set ",
                    Key::OnFailure,
                    " to \"stop\", or ",
                    Remedy::Force,
                    " if you intend the change"
                ]
            }
            Self::WouldStopOnFailure => {
                message![
                    "set ",
                    Key::OnFailure,
                    " to \"continue\", or ",
                    Remedy::Force,
                    " if you intend the change"
                ]
            }
        }
    }
}

/// Returns the lines of a group's user data that the preset `document` would drop or run
/// differently. It imports the old group as a preset, and compares the two presets.
///
/// The group before the write is given twice: where `old_as_written` has a reference such as
/// `${var.env}`, `old_resolved` has its value, such as `prod`. `new_group` is the group after the
/// write.
pub fn lost_lines(
    old_resolved: &NodeGroup,
    old_as_written: &NodeGroup,
    new_group: &NodeGroup,
    document: &Document,
) -> Vec<LostLine> {
    // The flat form has the base presets and the script files written into it.
    let flat_document = document
        .self_contained_copy()
        .unwrap_or_else(|_| document.clone());
    let (preset, _) = preset::lower(&flat_document);

    // A cell is an OS with an AMI mode. If the file leaves those open, the old group is taken to
    // have the preset's.
    let new_cell = Cell {
        os: preset.os,
        mode: preset.mode,
    };
    let mut old_with_its_os = old_as_written.clone();
    if old_resolved.possible_os_mode_pairs().contains(&new_cell) {
        old_with_its_os.os = Some(new_cell.os);
        old_with_its_os.mode = Some(new_cell.mode);
    }
    let old_cells = old_with_its_os.possible_os_mode_pairs();
    let old_cell = old_cells.first().copied().unwrap_or(new_cell);

    let mut comparison = MeaningComparison {
        preset: &preset,
        lost: Vec::new(),
    };
    match import::import_for_rewriting(&old_with_its_os) {
        Ok(imported) => {
            comparison.record_losses(&imported, old_resolved, old_as_written, &flat_document)
        }
        // If the group cannot be imported, no line is known to be kept.
        Err(_) => comparison.record_missing(user_data_lines(old_resolved)),
    }
    comparison.record_lost_kubelet_settings(old_resolved, old_cell, new_group, new_cell);
    comparison.record_lost_comments(old_as_written, document, &flat_document);
    comparison.lost
}

/// Collects the lines of a group's user data whose meaning the preset does not keep.
struct MeaningComparison<'a> {
    preset: &'a Preset,
    lost: Vec<LostLine>,
}

/// Holds a line of a script that is neither blank nor a comment.
struct ScriptLine {
    code: String,
    at: Option<Place>,
}

impl<'a> MeaningComparison<'a> {
    /// Records that the preset drops or changes each of these user data lines, for the reason
    /// `cause`.
    fn record_lost(&mut self, lines: impl IntoIterator<Item = Place>, cause: LossCause) {
        self.lost
            .extend(lines.into_iter().map(|at| LostLine { at, cause }));
    }

    /// Records that the preset does not have these lines of the old user data.
    fn record_missing(&mut self, lines: impl IntoIterator<Item = Place>) {
        self.record_lost(lines, LossCause::Missing);
    }

    /// Returns the trimmed lines that the preset runs in `stage`, or in all stages if that is
    /// `None`.
    fn preset_lines(&self, stage: Option<Stage>) -> Vec<String> {
        let scripts = self.preset.commands.scripts.iter();
        let scripts = scripts.filter(|script| stage.is_none_or(|stage| script.stage == stage));
        scripts
            .flat_map(|script| script.text.lines())
            .map(|line| unknown::restore_source_code(line.trim()))
            .collect()
    }

    /// Records each line of the old group that the preset (`flat_document`) drops or runs
    /// differently, going by the preset that was `imported` from that group. Where `old_as_written`
    /// has a reference such as `${var.env}`, `old_resolved` has its value.
    fn record_losses(
        &mut self,
        imported: &ImportedPreset,
        old_resolved: &NodeGroup,
        old_as_written: &NodeGroup,
        flat_document: &Document,
    ) {
        self.record_lost_commands(imported);
        self.record_lost_fields(imported, flat_document);
        // The import of a group with a fault has already said that its lines will work differently.
        let import_has_warned = import::needs_rewriting(old_resolved);
        self.record_lost_unimported_lines(
            imported,
            old_as_written,
            flat_document,
            import_has_warned,
        );
    }

    /// Records each command of the old user data (`imported`) that the preset does not run in the
    /// same boot stage, in the same order, and with the same consequence if it fails.
    fn record_lost_commands(&mut self, imported: &ImportedPreset) {
        let (imported_preset, _) = preset::lower(&imported.document);
        let import_stops = imported_preset.commands.stops_on_failure();
        let preset_stops = self.preset.commands.stops_on_failure();
        let in_any_stage: HashSet<_> = self.preset_lines(None).into_iter().collect();

        for (stage, keys) in STAGES {
            let old_lines: Vec<_> = keys
                .iter()
                .flat_map(|key| script_lines(imported_value(imported, *key)))
                .collect();
            let new_lines = self.preset_lines(Some(stage));
            let kept = self.record_losses_in_stage(&old_lines, &new_lines, &in_any_stage);

            // A script also stops at a failure if it has its own `set -e`.
            let old_stops =
                import_stops || old_lines.iter().any(|line| turns_on_errexit(&line.code));
            let new_stops = preset_stops || new_lines.iter().any(|line| turns_on_errexit(line));
            if new_stops && !old_stops {
                self.record_lost(kept, LossCause::WouldStopOnFailure);
            } else if old_stops && !new_stops {
                self.record_lost(kept, LossCause::WouldContinueOnFailure);
            }
        }
    }

    /// Compares the old and the new commands of one boot stage, and records each old line that is
    /// missing, reordered or moved to another stage. `in_any_stage` holds the preset's lines from
    /// all stages. Returns the locations of the old lines that are kept.
    fn record_losses_in_stage(
        &mut self,
        old_lines: &[ScriptLine],
        new_lines: &[String],
        in_any_stage: &HashSet<String>,
    ) -> Vec<Place> {
        let mut after_the_last_match = new_lines;
        let mut kept = Vec::new();

        for line in old_lines {
            let code = line.code.as_str();
            // The preset's `commands.on-failure` replaces `set -e`, and the caller compares that.
            if only_turns_on_errexit(code) {
                continue;
            }
            if let Some(position) = after_the_last_match.iter().position(|new| new == code) {
                after_the_last_match = &after_the_last_match[position + 1..];
                kept.extend(line.at.clone());
                continue;
            }

            let cause = Self::cause_of_mismatch(code, old_lines, new_lines, in_any_stage);
            self.record_lost(line.at.clone(), cause);
        }
        kept
    }

    /// Says why the old line `code` is not at its place among the `new_lines` of its boot stage.
    /// `in_any_stage` holds the preset's lines from all stages.
    ///
    /// For example, a line that the stage runs twice today has only moved if the preset's stage
    /// also has it twice, and is missing if the preset's stage has it once.
    fn cause_of_mismatch(
        code: &str,
        old_lines: &[ScriptLine],
        new_lines: &[String],
        in_any_stage: &HashSet<String>,
    ) -> LossCause {
        let old_count = old_lines.iter().filter(|old| old.code == code).count();
        let new_count = new_lines.iter().filter(|new| *new == code).count();

        if new_count >= old_count {
            LossCause::OtherOrder
        } else if new_count == 0 && in_any_stage.contains(code) {
            LossCause::OtherStage
        } else {
            // The line is gone, or has lost one of its repeats.
            LossCause::Missing
        }
    }

    /// Records each setting of the old user data (`imported`) that the preset (`flat_document`)
    /// does not have, such as a bootstrap option, a label or an extra MIME part. The scripts of the
    /// boot stages are compared separately.
    fn record_lost_fields(&mut self, imported: &ImportedPreset, flat_document: &Document) {
        let node_fields = Key::ALL
            .iter()
            .copied()
            .filter(|key| key.scope() == FieldScope::Node);

        // User data may also spell out some values of the cluster, such as its endpoint.
        for key in node_fields.chain(CLUSTER_FIELDS) {
            let is_compared_with_the_commands = matches!(key, Key::OnFailure | Key::Plain)
                || STAGES.iter().any(|(_, keys)| keys.contains(&key));
            if !is_compared_with_the_commands {
                self.record_losses_in_field(key, imported, flat_document);
            }
        }
    }

    /// Records each line or value that the old user data (`imported`) has in the field `key`, and
    /// that the preset (`flat_document`) does not have there.
    fn record_losses_in_field(
        &mut self,
        key: Key,
        imported: &ImportedPreset,
        flat_document: &Document,
    ) {
        let old_value = imported_value(imported, key);
        let new_value = flat_document.field_json(key);
        if new_value == imported.document.field_json(key) {
            return;
        }

        let missing = match key.kind() {
            FieldKind::Script | FieldKind::ScriptList | FieldKind::SetupBlocks => {
                missing_lines(old_value, &new_value)
            }
            _ => missing_values(old_value, &new_value),
        };
        self.record_missing(missing);
    }

    /// Records the lines of the `old` group's user data, labels and kubelet settings that the
    /// import could not convert. If the preset (`flat_document`) does not render such a line, it is
    /// recorded as missing. If it does, the line is recorded as one that may work differently,
    /// unless `import_has_warned` the operator of that already.
    fn record_lost_unimported_lines(
        &mut self,
        imported: &ImportedPreset,
        old: &NodeGroup,
        flat_document: &Document,
        import_has_warned: bool,
    ) {
        let rendered = export::export_without_linting(flat_document).text;
        let mut new_lines: HashSet<_> = rendered
            .lines()
            .map(|line| line.trim().to_owned())
            .collect();
        new_lines.extend(self.preset_lines(None));

        let lines_about_the_node = Self::lines_about_the_node(old);
        for place in imported.report.lines_needing_operator() {
            // Other lines, such as the group's sizes, are not replaced along with the user data.
            if !lines_about_the_node.contains(place) {
                continue;
            }
            if !new_lines.contains(place.text().trim()) {
                self.record_missing([place.clone()]);
            } else if !import_has_warned {
                self.record_lost([place.clone()], LossCause::WorksDifferently);
            }
        }
    }

    /// Returns the lines that hold the group's user data, labels, taints and kubelet settings.
    fn lines_about_the_node(group: &NodeGroup) -> Vec<Place> {
        let mut lines = user_data_lines(group);
        for key in [
            Key::Labels,
            Key::Taints,
            Key::MaxPods,
            Key::ClusterDnsIp,
            Key::KubeletConfig,
        ] {
            lines.extend(group.field(key).places());
        }
        lines
    }

    /// Records each kubelet setting that the user wrote in the `old` group, and that nodes of the
    /// `new` group would no longer get. For example, `--node-labels=a=1,b=2` is recorded if the new
    /// nodes get only the label `a=1`. `old_cell` and `new_cell` are the OS and AMI mode of the two
    /// groups.
    fn record_lost_kubelet_settings(
        &mut self,
        old: &NodeGroup,
        old_cell: Cell,
        new: &NodeGroup,
        new_cell: Cell,
    ) {
        let new_settings = new.kubelet_settings(new_cell);
        let mut kept = HashSet::new();
        for setting in effective_settings(&new_settings) {
            kept.extend(normalised_items_of(setting).map(|item| (&setting.name, item)));
        }

        let old_settings = old.kubelet_settings(old_cell);
        for setting in effective_settings(&old_settings).filter(|setting| setting.is_user_written())
        {
            // A value that is only resolved at deploy time or at boot cannot be compared.
            let mut known_items =
                normalised_items_of(setting).filter(|item| !unknown::has_placeholder(item));
            let loses_an_item = known_items.any(|item| !kept.contains(&(&setting.name, item)));
            // `setting.at` is only where the setting starts, such as the `labels:` line. It is left
            // out if the line of one of the setting's items is already recorded as lost.
            if loses_an_item && !self.has_lost_line_naming_an_item_of(setting) {
                self.record_missing(setting.at.clone());
            }
        }
    }

    /// Returns whether any line recorded as lost so far contains the name of an item of the kubelet
    /// `setting`. For example, the line `team: data` names an item of `--node-labels=team=data`.
    fn has_lost_line_naming_an_item_of(&self, setting: &Setting) -> bool {
        self.lost.iter().any(|lost| {
            let line = lost.at.text();
            let mut item_names = setting.items().map(name_of_item);
            item_names.any(|name| line.contains(name))
        })
    }

    /// Records each comment of the `old` user data that the preset `document` does not have. It is
    /// enough that the comment is somewhere in the preset, whether or not it reaches the node.
    /// `flat_document` is the preset with its bases and script files written into it.
    fn record_lost_comments(
        &mut self,
        old: &NodeGroup,
        document: &Document,
        flat_document: &Document,
    ) {
        let preset_text = self.all_text_of_the_preset(document, flat_document);

        let pieces = old.user_data.pieces.iter().chain(&old.dropped_inputs);
        for row in pieces.flat_map(|piece| piece.text.rows()) {
            let is_a_users_comment = is_a_comment(row.trim()) && !sections::is_a_marker(&row);
            let words = row.trim().trim_start_matches('#').trim();
            if is_a_users_comment && !preset_text.contains(words) {
                self.record_missing(row.place_at(0));
            }
        }
    }

    /// Joins every form of the preset into one text, in which to search for a comment: `document`,
    /// each preset file that it is merged from, the lines of its scripts, and `flat_document`,
    /// which is `document` with its base presets and script files written into it.
    fn all_text_of_the_preset(&self, document: &Document, flat_document: &Document) -> String {
        let mut text = format!("{document}\n{flat_document}");
        let bases = document.lineage.bases().iter().map(|base| &base.document);
        for layer in bases.chain(document.lineage.own_document()) {
            text += &layer.to_string();
        }
        text.extend(self.preset_lines(None));
        text
    }
}

/// Returns the place of each line of the group's user data that is not blank, including text that
/// the tool drops.
fn user_data_lines(group: &NodeGroup) -> Vec<Place> {
    let pieces = group.user_data.pieces.iter().chain(&group.dropped_inputs);
    let places = pieces.flat_map(|piece| piece.text.places());
    places
        .filter(|at| !at.text().trim().is_empty())
        .cloned()
        .collect()
}

/// Returns the value that an import found for the preset field `key`, with its source lines.
fn imported_value(imported: &ImportedPreset, key: Key) -> &Tree {
    key.field()
        .path
        .split('.')
        .fold(&imported.values, |table, name| table.key(name))
}

/// Returns whether a trimmed line is a comment. A shebang and a `#cloud-config` header are not.
fn is_a_comment(line: &str) -> bool {
    line.starts_with('#') && !line.starts_with("#!") && !line.starts_with("#cloud-")
}

/// Returns the lines of all scripts in a value, without blank lines, comments and the usual
/// shebangs.
fn script_lines(scripts: &Tree) -> Vec<ScriptLine> {
    let mut lines = Vec::new();
    for script in scripts.walk().into_iter().map(Tree::text) {
        for row in script.rows() {
            let code = row.trim();
            let is_the_usual_shell =
                ["#!/bin/bash", "#!/bin/sh", "#!/usr/bin/env bash"].contains(&code);
            if !code.is_empty() && !is_a_comment(code) && !is_the_usual_shell {
                lines.push(ScriptLine {
                    code: unknown::restore_source_code(code),
                    at: row.place_near(0),
                });
            }
        }
    }
    lines
}

/// Returns whether the line is a shebang or a `set` that turns on the shell's `-e` (errexit)
/// option, which stops a script when a command fails.
fn turns_on_errexit(line: &str) -> bool {
    let sets_options = line.starts_with("set ") || shell::shebang(line).is_some();
    let turns_it_off = line.contains("+o errexit");
    sets_options && !turns_it_off && line.split_whitespace().any(is_the_errexit_option)
}

/// Returns whether the word is `errexit`, or a run of short options with `e` among them, such as
/// `-eux`.
fn is_the_errexit_option(word: &str) -> bool {
    let is_short_options = word.starts_with('-') && !word.starts_with("--");
    word == "errexit" || (is_short_options && word.contains('e'))
}

/// Returns whether the line does nothing but turn on the shell's `-e` option. The preset's
/// `commands.on-failure` can replace such a line.
fn only_turns_on_errexit(line: &str) -> bool {
    ["set -e", "set -o errexit", "#!/bin/bash -e"].contains(&line)
}

/// Returns the locations of the lines in `old_scripts` that `new_scripts` do not have in the same
/// order.
///
/// For example, if the old lines are `a`, `b` and the new ones are `b`, `a`, then `b` counts as
/// missing, because it no longer follows `a`.
fn missing_lines(old_scripts: &Tree, new_scripts: &Value) -> Vec<Place> {
    let new_lines = script_lines(&Tree::from_json(new_scripts, &None));
    let mut after_the_last_match = &new_lines[..];

    let mut missing = Vec::new();
    for old in script_lines(old_scripts) {
        match after_the_last_match
            .iter()
            .position(|new| new.code == old.code)
        {
            Some(position) => after_the_last_match = &after_the_last_match[position + 1..],
            None => missing.extend(old.at),
        }
    }
    missing
}

/// Returns the places of the values in `old` that `new` does not have. Tables are compared key by
/// key.
///
/// For example, from `{ team = "a", env = "b" }` to `{ team = "a" }`, the place of `"b"` is
/// returned.
fn missing_values(old: &Tree, new: &Value) -> Vec<Place> {
    if !old.entries().is_empty() {
        let entries = old.entries().iter();
        return entries
            .flat_map(|(key, value)| missing_values(value, &new[key]))
            .collect();
    }

    let new_items: Vec<_> = match new {
        Value::Array(items) => items.iter().map(normalised_value).collect(),
        single => vec![normalised_value(single)],
    };

    let mut missing = Vec::new();
    for old_item in old.as_items() {
        let wanted = normalised_value(&old_item.to_json());
        if !new_items
            .iter()
            .any(|new_item| item_includes(new_item, &wanted))
        {
            missing.extend(old_item.at.clone());
        }
    }
    missing
}

/// Returns whether `item` equals `wanted`, or is a string of flags that contains it.
///
/// The item `--a=1 --b=2` includes `--b=2`. Only a whole flag counts, so `--b=20` does not.
fn item_includes(item: &str, wanted: &str) -> bool {
    let is_a_flag = wanted.starts_with('-');
    item == wanted || (is_a_flag && format!(" {item} ").contains(&format!(" {wanted} ")))
}

/// Converts a value to a canonical string, so that two values with the same meaning compare equal.
/// For example, Karpenter's `RAID0` becomes `raid0`, and a taint with no value may or may not have
/// its `=`.
fn normalised_value(value: &Value) -> String {
    // An import has a placeholder in its text where a preset has `{ expr }` or `{ template }`.
    let value = value
        .as_str()
        .map_or_else(|| value.clone(), expression::to_data);
    let text = TaintText::new(&json::to_unquoted_string(&value)).normalised();
    // Karpenter removes its `unregistered` taint whatever the value, so the value is ignored.
    if text.starts_with(UNREGISTERED) {
        return UNREGISTERED.to_owned();
    }

    // Tools write these words in different cases. In any other value, the case matters.
    let is_a_choice = ["raid0", "raid10", "mount", "true", "false"]
        .iter()
        .any(|choice| text.eq_ignore_ascii_case(choice));
    if is_a_choice {
        text.to_lowercase()
    } else {
        text
    }
}

/// Returns the kubelet settings that take effect, leaving out those that are overridden, as a
/// config value is by a flag.
pub fn effective_settings(settings: &[Setting]) -> impl Iterator<Item = &Setting> {
    let overriders = kubelet::overrider_of_each(settings);
    settings
        .iter()
        .zip(overriders)
        .filter(|(_, overrider)| overrider.is_none())
        .map(|(setting, _)| setting)
}

/// Returns the items of a kubelet setting, such as each label, in a canonical form that is the same
/// for a flag and for a config file.
pub fn normalised_items_of(setting: &Setting) -> impl Iterator<Item = String> {
    // A flag with no value is a switch that is turned on.
    let implied_value = setting.flag_value.is_empty().then(|| "true".to_owned());
    setting
        .items()
        .map(|item| normalised_value(&item.into()))
        .chain(implied_value)
}

/// Returns the name that an item of a kubelet setting starts with, such as `team` in `team=data`,
/// `memory.available` in `memory.available<500Mi`, or `gpu` in `gpu:NoSchedule`.
fn name_of_item(item: &str) -> &str {
    item.split(['=', '<', ':']).next().unwrap_or(item)
}
