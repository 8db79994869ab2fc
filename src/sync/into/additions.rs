//! Works out what a preset has beyond the hand-written parts of its group.
//!
//! The hand-written parts are imported as a preset of their own, the *baseline*. If the preset
//! includes all of the baseline, the hand-written text can stay as it is, and only the rest of the
//! preset has to be written.

use serde_json::{Map, Value};

use crate::boot::Stage;
use crate::import;
use crate::preset::{self, Document, FieldKind, FieldScope, Key, Preset};
use crate::read::{Cell, NodeGroup};
use crate::syntax::json;
use crate::syntax::source::Place;

/// These fields change how every script of a preset runs, and cannot reach a hand-written one.
const OPTIONS_OF_ALL_SCRIPTS: [Key; 5] = [
    Key::Env,
    Key::Console,
    Key::PreTimeout,
    Key::PostTimeout,
    Key::PostWaitsFor,
];

/// Holds the part of a preset that its group does not have yet.
pub struct Additions {
    /// This is the preset, less everything that the hand-written parts of the group already do.
    pub document: Document,
    /// The preset has these fields exactly as the hand-written parts do.
    pub unchanged_fields: Vec<Key>,
    /// The preset changes some setting of the kubelet or the OS, other than labels and taints.
    pub changes_settings: bool,
    pub new_script_position: NewScriptPosition,
}

/// Says where a new script goes among the hand-written ones.
pub enum NewScriptPosition {
    BeforeEveryScript,
    /// The group has extra parts that run before its hand-written `pre` script, and the new script
    /// goes between those parts and `pre`.
    JustBeforePre {
        start_of_pre: Place,
    },
}

/// Holds a preset and its baseline while they are compared.
struct BaselineComparison<'a> {
    /// This is the preset with its script files read in.
    wanted: Document,
    baseline: &'a Document,
    /// This is the part of the baseline that stands in keys of the tool, such as `labels`, and not
    /// in the text of the user data.
    in_tool_keys: Document,
}

impl Additions {
    /// Works out what the preset `document` adds to `handwritten`, which is the preset's group as
    /// it was typed, without any generated lines. Returns `None` if the preset changes or leaves
    /// out something in the group's user data, which then has to be written anew.
    pub fn of(document: &Document, handwritten: &NodeGroup) -> Option<Self> {
        let wanted = document.self_contained_copy().ok()?;
        let (preset, _) = preset::lower(&wanted);
        let handwritten = with_the_presets_os(handwritten, &preset)?;
        let imported = import::import_for_adoption(&handwritten).ok()?;

        // The baseline is the hand-written group as a preset.
        let comparison = BaselineComparison {
            wanted,
            baseline: &imported.document,
            in_tool_keys: import::group_settings_as_preset(&handwritten),
        };
        let mut additions = comparison.subtract_baseline_from(document)?;

        let (baseline, _) = preset::lower(comparison.baseline);
        let (added, _) = preset::lower(&additions.document);
        if !comparison.scripts_run_as_the_preset_says(&baseline, &added) {
            return None;
        }

        // Extra MIME parts run before `pre`, so new scripts cannot simply come first. They go just
        // before the hand-written `pre` script.
        if !baseline.bootstrap.extra_parts.is_empty() && added.runs_anything() {
            let script = imported.values.get(Key::Pre.field().path).text();
            additions.new_script_position = NewScriptPosition::JustBeforePre {
                start_of_pre: script.place_near(0)?,
            };
        }
        Some(additions)
    }
}

/// Returns the group with the preset's OS and AMI mode, where the file leaves those open. Returns
/// `None` if the file rules them out.
fn with_the_presets_os(group: &NodeGroup, preset: &Preset) -> Option<NodeGroup> {
    let cell = Cell {
        os: preset.os,
        mode: preset.mode,
    };
    if !group.possible_os_mode_pairs().contains(&cell) {
        return None;
    }

    let mut settled = group.clone();
    settled.os = Some(cell.os);
    settled.mode = Some(cell.mode);
    Some(settled)
}

impl BaselineComparison<'_> {
    /// Returns the preset `document` without the scripts and values that the hand-written user data
    /// (the baseline) already has. Returns `None` if the preset would need that text to change.
    fn subtract_baseline_from(&self, document: &Document) -> Option<Additions> {
        let mut additions = Additions {
            document: document.clone(),
            unchanged_fields: self.unchanged_fields(),
            changes_settings: self.changes_settings(),
            new_script_position: NewScriptPosition::BeforeEveryScript,
        };
        self.subtract_scripts(&mut additions.document)?;
        self.subtract_values(&mut additions)?;
        Some(additions)
    }

    /// Returns whether the preset has the same value in the field `key` as the hand-written user
    /// data.
    fn is_unchanged(&self, key: Key) -> bool {
        is_the_same_value(&self.wanted.field_json(key), &self.baseline.field_json(key))
    }

    /// Returns the fields that the hand-written user data (`baseline`) sets, and that the preset
    /// sets to the same value.
    fn unchanged_fields(&self) -> Vec<Key> {
        let mut fields = Key::ALL.to_vec();
        fields.retain(|key| !self.baseline.field_json(*key).is_null() && self.is_unchanged(*key));
        fields
    }

    /// Returns whether the preset and the hand-written user data differ in any setting of the
    /// kubelet or the OS.
    fn changes_settings(&self) -> bool {
        let mut settings = Key::ALL.iter().filter(|key| is_a_setting(**key));
        settings.any(|key| !self.is_unchanged(*key))
    }

    /// Removes from `document` the scripts that the hand-written user data (`baseline`) already
    /// has. Returns `None` unless they are the last scripts of their stages in the preset, since
    /// new scripts can only go in front of them.
    fn subtract_scripts(&self, document: &mut Document) -> Option<()> {
        for &stage in Stage::ALL {
            let handwritten = scripts_of(self.baseline, stage);
            let wanted = scripts_of(&self.wanted, stage);
            if handwritten.is_empty() {
                continue;
            }

            let new_count = wanted.len().checked_sub(handwritten.len())?;
            let mut pairs = wanted[new_count..].iter().zip(&handwritten);
            if !pairs.all(|(wanted, handwritten)| is_the_same_value(wanted, handwritten)) {
                return None;
            }

            // The new scripts are taken from `document`, where a script may still be the name of a
            // file, and not from `self.wanted`, which has the files read in.
            let mut new_scripts = scripts_of(document, stage);
            new_scripts.truncate(new_count);
            document.set_data(stage.key(), &Value::Null);
            document.set_data(stage.key_of_preceding_scripts(), &list_or_null(new_scripts));
        }
        Some(())
    }

    /// Removes from `additions` the values, other than scripts, that the hand-written user data
    /// (`baseline`) already has. Returns `None` if the preset lacks or changes a value that is set
    /// inside a hand-written script or document, since that text is not edited.
    fn subtract_values(&self, additions: &mut Additions) -> Option<()> {
        for &key in Key::ALL {
            let baseline = self.baseline.field_json(key);
            // Metadata does not reach the node. The scripts and their options are in `commands`,
            // and are compared separately.
            let is_metadata_or_commands =
                key.scope() == FieldScope::Meta || key.table() == "commands";
            if baseline.is_null() || is_metadata_or_commands {
                continue;
            }
            self.subtract_value(key, baseline, additions)?;
        }
        Some(())
    }

    /// Removes from the field `key` of `additions` what need not be written, given that the group
    /// already has the hand-written value `baseline` there. Returns `None` if the preset lacks or
    /// changes a part of `baseline` that is set inside a script or a document.
    ///
    /// For example, if a script sets the label `a`, and the preset has `a` and `b`, `b` is left.
    fn subtract_value(&self, key: Key, baseline: Value, additions: &mut Additions) -> Option<()> {
        // One key of a tool may hold several settings, as Karpenter's `kubelet` does. So if any
        // setting changes, all those in tool keys are written again.
        let is_written_again = is_a_setting(key) && additions.changes_settings;

        if self.is_unchanged(key) && !is_written_again {
            additions.document.set_data(key, &Value::Null);
        } else if key.scope() == FieldScope::Node {
            // Only what the hand-written text does not set has to be written.
            let staying = self.part_set_in_user_data(key, baseline);
            let rest = without(&self.wanted.field_json(key), &staying)?;
            additions.document.set_data(key, &rest);
        }
        // In the remaining case, a changed field of the cluster or the group, nothing is removed.
        Some(())
    }

    /// Returns the part of `value`, the hand-written value of the field `key`, that is set inside a
    /// script or a document, and so stays as it is. For example, if a script passes the label `a`
    /// to the kubelet, and the tool's own `labels` key has `b`, this returns only `a`.
    fn part_set_in_user_data(&self, key: Key, value: Value) -> Value {
        // If the tool's keys have something that `value` lacks, the two cannot be told apart, and
        // all of `value` is taken to be in the text.
        without(&value, &self.in_tool_keys.field_json(key)).unwrap_or(value)
    }

    /// Returns whether the hand-written scripts and the `added` ones, run side by side, behave as
    /// one export of the whole preset would.
    fn scripts_run_as_the_preset_says(&self, baseline: &Preset, added: &Preset) -> bool {
        // A cloud-init part cannot be added beside the hand-written text.
        if !added.bootstrap.extra_parts.is_empty() {
            return false;
        }
        // With no hand-written script, there is no order or option to preserve.
        if baseline.commands.scripts.is_empty() {
            return true;
        }

        // The added scripts are installed first, so their every-boot stage would run before a
        // hand-written `pre`. Their post stage waits for the join, so it would run last.
        let would_be_out_of_order = (added.has_work_in_stage(Stage::EveryBoot)
            && baseline.has_work_in_stage(Stage::Pre))
            || (added.has_work_in_stage(Stage::Post) && baseline.has_work_in_stage(Stage::Post));
        // An option applies to every script of a preset, but cannot reach a hand-written one. So
        // the preset must have the options that the hand-written scripts already run with.
        let keeps_the_options = OPTIONS_OF_ALL_SCRIPTS
            .iter()
            .all(|key| self.is_unchanged(*key))
            && added.commands.proxy_and_ca_env == baseline.commands.proxy_and_ca_env
            && added.commands.on_failure == baseline.commands.on_failure;

        !would_be_out_of_order && keeps_the_options
    }
}

/// Returns whether the field is a setting of the kubelet or the OS. Those are the node's fields in
/// the preset's `bootstrap` table, other than extra MIME parts, labels and taints.
fn is_a_setting(key: Key) -> bool {
    key.scope() == FieldScope::Node
        && key.table() == "bootstrap"
        && key.kind() != FieldKind::ScriptList
        && !matches!(key, Key::Labels | Key::Taints)
}

/// Returns the scripts of one stage as a preset has them, in the order in which they run.
pub fn scripts_of(document: &Document, stage: Stage) -> Vec<Value> {
    let mut scripts =
        json::as_items(&document.field_json(stage.key_of_preceding_scripts())).to_vec();
    scripts.push(document.field_json(stage.key()));
    scripts.retain(|script| !script.is_null() && script != "");
    scripts
}

/// Returns `items` as a list, or null if there are none, which leaves a preset's field unset.
fn list_or_null(items: Vec<Value>) -> Value {
    if items.is_empty() {
        Value::Null
    } else {
        Value::Array(items)
    }
}

/// Returns whether two values of a preset mean the same. Blank lines in a text do not count, and
/// neither does the difference between `17` and `"17"`.
pub fn is_the_same_value(first: &Value, second: &Value) -> bool {
    match (first, second) {
        (Value::Object(first), Value::Object(second)) => {
            first.len() == second.len()
                && first.iter().all(|(key, value)| {
                    second
                        .get(key)
                        .is_some_and(|other| is_the_same_value(value, other))
                })
        }
        (Value::Array(first), Value::Array(second)) => {
            first.len() == second.len()
                && first
                    .iter()
                    .zip(second)
                    .all(|(one, other)| is_the_same_value(one, other))
        }
        (Value::Null, _) | (_, Value::Null) => first == second,
        _ => {
            let first = json::to_unquoted_string(first);
            let second = json::to_unquoted_string(second);
            non_blank_lines(&first).eq(non_blank_lines(&second))
        }
    }
}

/// Returns the lines that are not blank.
fn non_blank_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty())
}

/// Returns `whole` without the entries and items of `part`: `[a, b]` without `[a]` is `[b]`, and
/// `[a]` without `[a]` is `Some(Value::Null)`. Returns `None` if `part` has a value that `whole`
/// lacks or has differently, as for `[a]` without `[b]`, or `{a: 1}` without `{a: 2}`.
pub fn without(whole: &Value, part: &Value) -> Option<Value> {
    if part.is_null() {
        return Some(whole.clone());
    }
    if is_the_same_value(whole, part) {
        return Some(Value::Null);
    }

    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => table_without(whole, part),
        (Value::Array(whole), Value::Array(part)) => {
            let mut rest = whole.clone();
            for item in part {
                let position = rest
                    .iter()
                    .position(|other| is_the_same_value(other, item))?;
                rest.remove(position);
            }
            Some(list_or_null(rest))
        }
        _ => None,
    }
}

/// Returns the table `whole` without the values of `part`, or null if nothing is left. Returns
/// `None` if `part` has a value that `whole` lacks or has differently.
fn table_without(whole: &Map<String, Value>, part: &Map<String, Value>) -> Option<Value> {
    let mut rest = whole.clone();
    for (key, value) in part {
        match without(whole.get(key)?, value)? {
            Value::Null => rest.shift_remove(key),
            left => rest.insert(key.clone(), left),
        };
    }

    if rest.is_empty() {
        return Some(Value::Null);
    }
    Some(Value::Object(rest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn subtracting_leaves_the_new_entries_and_items() {
        let whole = json!({"a": {"b": 1, "c": 2}, "flags": ["-x", "-y"], "d": "3"});
        let part = json!({"a": {"b": 1}, "flags": ["-y"], "d": 3});

        let rest = json!({"a": {"c": 2}, "flags": ["-x"]});
        assert_eq!(without(&whole, &part), Some(rest));
        assert_eq!(without(&whole, &whole), Some(Value::Null));
    }

    #[test]
    fn subtracting_fails_if_a_value_is_changed_or_missing() {
        let whole = json!({"a": 1, "flags": ["-x"]});

        assert_eq!(without(&whole, &json!({"a": 2})), None);
        assert_eq!(without(&whole, &json!({"b": 1})), None);
        assert_eq!(without(&whole, &json!({"flags": ["-y"]})), None);
    }
}
