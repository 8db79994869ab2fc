//! Reads the new texts back as the tools would, and rules out each edit that harms a group.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::current_os::{os_judging_by_the_files, scenarios_of};
use super::edits::{EditTarget, TextEdit};
use super::files::EditableFiles;
use super::losses::{expect_the_same_commands, expect_the_same_kubelet_settings};
use super::plan::GroupPlan;
use super::sharing::ForbiddenEdits;
use super::{MigrationPlanner, Source, ToDo};
use crate::check::check_group;
use crate::eks::{AmiMode, Os, Target};
use crate::export::{self, Export};
use crate::finding::{Finding, Rule, Severity};
use crate::preset::{Document, Key};
use crate::read::{Contents, FileReading, NodeGroup, Reader};
use crate::rules::AskBash;
use crate::sync::into::splice::NewText;
use crate::sync::{Verdict, effect};
use crate::syntax::source::Place;
use crate::syntax::unknown;
use crate::system::files;

/// A new warning of one of these rules means that something which the user typed no longer works.
const HARMFUL_WARNINGS: [Rule; 8] = [
    Rule::Al2Idiom,
    Rule::NoBootstrap,
    Rule::SecondBootstrap,
    Rule::DroppedInput,
    Rule::WrongFormat,
    Rule::MissingWrapper,
    Rule::Deadlock,
    Rule::Unsupported,
];

/// What one reading of the new texts has found.
#[derive(Default)]
pub struct Faults {
    /// These groups cannot be migrated. The key is the position of a group's plan.
    failed_migrations: HashMap<usize, ToDo>,
    /// These groups were to stay as they are, and have changed.
    changed_bystanders: Vec<ChangedBystander>,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.failed_migrations.is_empty() && self.changed_bystanders.is_empty()
    }
}

/// A group that is not being migrated, and that the edits would change all the same.
struct ChangedBystander {
    source_index: usize,
    /// The group has this position in its source.
    group_index: usize,
    /// The group's plan has this position among all plans.
    plan_index: usize,
}

/// Holds an empty export for each tool and AMI mode, which tells what applies a change.
#[derive(Default)]
struct EmptyExports(HashMap<(&'static str, &'static str), Export>);

impl MigrationPlanner {
    /// Reads every group as it would be with the `new_texts`. Returns the migrated groups that
    /// would not work, and the other groups that would change. For each migrated group that works,
    /// records the effect on its nodes in its plan.
    pub(super) fn find_faults(&mut self, new_texts: &[NewText]) -> Faults {
        let mut unsaved = HashMap::new();
        for new in new_texts {
            unsaved.insert(files::resolved(&new.file.path), new.text.clone());
        }
        let mut reader = self.reader.with_unsaved(unsaved.clone());

        let mut faults = Faults::default();
        let mut exports = EmptyExports::default();
        for source_index in 0..self.sources.len() {
            let source = &self.sources[source_index];
            let has_a_group_to_migrate = self.plans[source.plan_indices()]
                .iter()
                .any(GroupPlan::will_migrate);
            // An edit of any file may change the groups of this one. A group that is being migrated
            // has to be checked even if there is no edit at all.
            if has_a_group_to_migrate || !unsaved.is_empty() {
                let new_contents = read_back(source, &unsaved, &mut reader);
                self.check_groups_of(source_index, &new_contents, &mut faults, &mut exports);
            }
        }
        faults
    }

    /// Compares each group of one file with its form after the edits, in `new_contents`. Adds to
    /// `faults` each migrated group that would not work, and each other group that would change.
    /// For a migrated group that works, records the effect on its nodes in its plan.
    fn check_groups_of(
        &mut self,
        source_index: usize,
        new_contents: &Contents,
        faults: &mut Faults,
        exports: &mut EmptyExports,
    ) {
        let source = &self.sources[source_index];
        let file_fault = first_added_fault(&source.contents.findings, &new_contents.findings);

        for (group_index, plan_index) in source.plan_indices().enumerate() {
            let plan = &mut self.plans[plan_index];
            let old = &source.contents.groups[group_index];
            // After the edits, the group has to have the same position and the same name.
            let at_the_same_position = new_contents.groups.get(group_index);
            let new = at_the_same_position.filter(|new| new.name == old.name);

            if plan.will_migrate() {
                match check_migrated_group(old, new, plan, self.target_os, file_fault) {
                    Ok(new) => record_effect(plan, old, new, exports),
                    Err(why) => {
                        let to_do = ToDo::new(old.at.as_ref(), why);
                        faults.failed_migrations.insert(plan_index, to_do);
                    }
                }
            } else if is_harmed(old, new) {
                faults.changed_bystanders.push(ChangedBystander {
                    source_index,
                    group_index,
                    plan_index,
                });
            }
        }
    }

    /// Rules out what caused the `faults` of a trial run. It cancels the migration of each group
    /// that would not work. If there is none, it adds to `forbidden` the edits that changed a
    /// bystander, which is a node group that is not being migrated.
    pub(super) fn cancel_migrations_or_forbid_edits(
        &mut self,
        faults: Faults,
        forbidden: &mut ForbiddenEdits,
    ) {
        // Cancelling a migration drops its edits, and those may be what changed the bystanders. So
        // the bystanders are dealt with only after a trial in which no migration fails.
        if !faults.failed_migrations.is_empty() {
            for (plan_index, reason) in faults.failed_migrations {
                self.plans[plan_index].cancel_migration(reason);
            }
            return;
        }

        let has_found_a_cause =
            self.forbid_edits_on_lines_of(&faults.changed_bystanders, forbidden);
        if !has_found_a_cause {
            self.forbid_suspect_edits(&faults.changed_bystanders, forbidden);
        }
    }

    /// Forbids each planned edit on a line that one of the `bystanders` takes a key from. These are
    /// node groups that must not change. Returns whether there was such an edit.
    fn forbid_edits_on_lines_of(
        &mut self,
        bystanders: &[ChangedBystander],
        forbidden: &mut ForbiddenEdits,
    ) -> bool {
        let edits_by_line = edits_by_line(&self.plans);
        let mut has_found_an_edit = false;
        for bystander in bystanders {
            let source = &self.sources[bystander.source_index];
            let group = &source.contents.groups[bystander.group_index];
            for line in lines_of(group, &mut self.files) {
                let Some(targets) = edits_by_line.get(&line) else {
                    continue;
                };
                for target in targets {
                    forbidden.add_to_protect_group(*target, &self.plans[bystander.plan_index]);
                    has_found_an_edit = true;
                }
            }
        }
        has_found_an_edit
    }

    /// Forbids the edits that most likely changed the `bystanders`, which are node groups that must
    /// not change. Only the first bystander of each file is dealt with, since the same edits may
    /// have changed the others.
    fn forbid_suspect_edits(
        &self,
        bystanders: &[ChangedBystander],
        forbidden: &mut ForbiddenEdits,
    ) {
        let mut sources_seen = HashSet::new();
        for bystander in bystanders {
            let is_first_of_its_file = sources_seen.insert(bystander.source_index);
            if !is_first_of_its_file {
                continue;
            }
            let source = &self.sources[bystander.source_index];
            let group = &source.contents.groups[bystander.group_index];
            for edit in self.suspect_edits(source, group) {
                forbidden.add_to_protect_group(edit.target(), &self.plans[bystander.plan_index]);
            }
        }
    }

    /// Guesses which planned edits changed a `group` of the file `source`, although none of its own
    /// lines was edited. It returns the first of these sets that is not empty: the edits in the
    /// data source of the group's AMI, those for the groups of its file, those in its folder, and
    /// all edits.
    fn suspect_edits(&self, source: &Source, group: &NodeGroup) -> Vec<&TextEdit> {
        let all = edits_of(&self.plans);
        let for_the_file = edits_of(&self.plans[source.plan_indices()]);

        let folder = files::for_display(files::folder_of(&source.path));
        let mut in_the_folder = all.clone();
        in_the_folder
            .retain(|edit| files::for_display(files::folder_of(&edit.file.text.path)) == folder);

        let ami_expression = unknown::restore_source_code(group.field(Key::AmiId).str());
        let mut in_the_ami_lookup = in_the_folder.clone();
        in_the_ami_lookup.retain(|edit| is_in_a_data_source_of(edit, &ami_expression));

        [in_the_ami_lookup, for_the_file, in_the_folder]
            .into_iter()
            .find(|edits| !edits.is_empty())
            .unwrap_or(all)
    }
}

/// Records in the `plan`, for the report, what migrating a group from `old` to `new` does to its
/// nodes.
fn record_effect(
    plan: &mut GroupPlan,
    old: &NodeGroup,
    new: &NodeGroup,
    exports: &mut EmptyExports,
) {
    plan.verdict = Some(exports.verdict_on(old, new));
    if count_of_dropped_inputs(new) < count_of_dropped_inputs(old) {
        plan.add_note("A setting that was ignored on AL2 now takes effect. To see which, run `nodesmith check` on the file as it was before the migration.".to_owned());
    }
}

/// Reads the node groups of the file `source` as they would be after the edits. `unsaved` has the
/// new text of each edited file. A file that can no longer be read has no groups.
fn read_back(source: &Source, unsaved: &HashMap<PathBuf, String>, reader: &mut Reader) -> Contents {
    let bytes = match unsaved.get(&files::resolved(&source.path)) {
        Some(text) => text.clone().into_bytes(),
        None => files::read(&source.path).unwrap_or_default(),
    };
    match reader.read(&source.name, Some(&source.path), &bytes) {
        Ok(FileReading::Groups(contents)) => contents,
        Ok(FileReading::Preset(_)) | Err(_) => Contents::default(),
    }
}

/// Says whether the edits harm a group that is not being migrated: it changes, gets a new fault, or
/// is no longer found. `old` is the group before the edits, and `new` is the group after them.
fn is_harmed(old: &NodeGroup, new: Option<&NodeGroup>) -> bool {
    let Some(new) = new else {
        return true;
    };

    let old_findings: Vec<_> = scenarios_of(old)
        .flat_map(|old| old.findings.clone())
        .collect();
    let new_findings: Vec<_> = scenarios_of(new)
        .flat_map(|new| new.findings.clone())
        .collect();
    let has_changed = !effect::differences(old, new).is_empty();
    has_changed || first_added_fault(&old_findings, &new_findings).is_some()
}

/// Checks that a group still works once it is migrated to `target_os`. `old` is the group before
/// the edits, and `new` is the group after them, if it was still found. `file_fault` is a problem
/// that the edits cause in its file as a whole. Returns `new`, or a message for the operator.
fn check_migrated_group<'a>(
    old: &NodeGroup,
    new: Option<&'a NodeGroup>,
    plan: &GroupPlan,
    target_os: Os,
    file_fault: Option<&Finding>,
) -> Result<&'a NodeGroup, String> {
    let os = target_os.name();
    if let Some(fault) = file_fault {
        return Err(message_for_added_fault(fault));
    }
    let Some(new) = new else {
        return Err(
            "after the change nodesmith would no longer find the group in the file; migrate the group by hand".to_owned(),
        );
    };

    if !runs_only(new, target_os) {
        return Err(format!(
            "the group would not run {os} after the change, because something else decides its AMI; migrate the group by hand"
        ));
    }

    if let Some(fault) = first_added_fault(&findings_of(old), &findings_of(new)) {
        return Err(message_for_added_fault(fault));
    }
    if let Some(obstacle) = effect::blocked_rollout_error(old, new) {
        return Err(ToDo::of_finding(&obstacle).message);
    }
    expect_the_same_commands(old, new, plan)?;
    expect_the_same_kubelet_settings(old, new)?;
    Ok(new)
}

/// Says whether the files show that the group runs `os`, and no condition in its code gives it
/// another OS.
fn runs_only(group: &NodeGroup, os: Os) -> bool {
    let systems: Vec<_> = scenarios_of(group)
        .filter_map(os_judging_by_the_files)
        .collect();
    !systems.is_empty() && systems.iter().all(|found| *found == os)
}

/// Counts the findings that say that the group sets an input which its tool ignores.
fn count_of_dropped_inputs(group: &NodeGroup) -> usize {
    let findings = scenarios_of(group).flat_map(|scenario| &scenario.findings);
    findings
        .filter(|finding| finding.rule == Rule::DroppedInput)
        .count()
}

/// Returns the message for a `fault` that the migration would cause.
fn message_for_added_fault(fault: &Finding) -> String {
    format!("after the migration, {}", ToDo::of_finding(fault).message)
}

/// Runs the checks on each scenario of the group (its form under one outcome of the conditions in
/// its code), without starting bash.
fn findings_of(group: &NodeGroup) -> Vec<Finding> {
    let scenarios = scenarios_of(group);
    scenarios
        .flat_map(|scenario| check_group(scenario, AskBash::Never))
        .collect()
}

/// Returns a harmful finding among the `new` ones that the `old` ones do not have. Lines are not
/// compared, since edits move them. A finding that the user has silenced with a
/// `# nodesmith: ignore` comment does not count.
fn first_added_fault<'a>(old: &[Finding], new: &'a [Finding]) -> Option<&'a Finding> {
    let known: HashSet<_> = old
        .iter()
        .filter(|finding| is_harmful(finding))
        .map(|finding| finding.identity().ignoring_location())
        .collect();
    new.iter()
        .filter(|finding| is_harmful(finding) && !finding.is_waived_in_own_source())
        .find(|finding| !known.contains(&finding.identity().ignoring_location()))
}

/// Says whether a finding is an error, or a warning that something the user typed does not work.
fn is_harmful(finding: &Finding) -> bool {
    finding.is_error()
        || (finding.severity == Severity::Warning && finding.is_one_of(&HARMFUL_WARNINGS))
}

/// A line of one of the `EditableFiles`.
#[derive(PartialEq, Eq, Hash)]
struct FileLine {
    file_id: usize,
    line: usize,
}

/// Returns the edits that are to be made, by the line on which each starts.
fn edits_by_line(plans: &[GroupPlan]) -> HashMap<FileLine, HashSet<EditTarget>> {
    let mut by_line: HashMap<_, HashSet<_>> = HashMap::new();
    for edit in plans.iter().flat_map(GroupPlan::chosen_edits) {
        // A new line is inserted at the start of the line below, which may be another group's. So
        // an insertion counts as being on the line of the character before it.
        let is_an_insertion = edit.span.is_empty();
        let offset = if is_an_insertion {
            edit.span.start - 1
        } else {
            edit.span.start
        };
        let line = FileLine {
            file_id: edit.file.id,
            line: edit.file.place_at(offset).line,
        };
        by_line.entry(line).or_default().insert(edit.target());
    }
    by_line
}

/// Returns the edits that are to be made for the groups of these `plans`.
fn edits_of(plans: &[GroupPlan]) -> Vec<&TextEdit> {
    plans.iter().flat_map(GroupPlan::chosen_edits).collect()
}

/// Says whether `edit` lies inside a Terraform data source that `expression` refers to, such as the
/// block of `data.aws_ami.eks` for `data.aws_ami.eks.id`.
fn is_in_a_data_source_of(edit: &TextEdit, expression: &str) -> bool {
    let Some(address) = edit.file.outline.top_level_name_at(edit.span.start) else {
        return false;
    };
    address.starts_with("data.") && expression.contains(address)
}

/// Returns the lines that declare a group or give its keys their values, in whichever file. An edit
/// of one of them may change the group.
fn lines_of(group: &NodeGroup, files: &mut EditableFiles) -> Vec<FileLine> {
    let mut places: Vec<Place> = Vec::new();
    for scenario in scenarios_of(group) {
        places.extend(scenario.at.clone());
        places.extend(
            scenario
                .written_keys
                .iter()
                .flat_map(|(_, value)| value.places()),
        );
        places.extend(
            scenario
                .user_data_keys
                .iter()
                .filter_map(|key| key.at.clone()),
        );
    }

    let mut lines = Vec::new();
    for place in places {
        if let Ok(file) = files.open(&place.file.name) {
            lines.push(FileLine {
                file_id: file.id,
                line: place.line,
            });
        }
    }
    lines
}

impl EmptyExports {
    /// Returns what applying the change from `old` to `new` does to the group's nodes. Judging that
    /// needs an export for the group's tool and AMI mode, so an empty one is made and cached.
    fn verdict_on(&mut self, old: &NodeGroup, new: &NodeGroup) -> Verdict {
        let mode = scenarios_of(new).find_map(|scenario| scenario.mode);
        let mode = mode.unwrap_or(AmiMode::Managed);
        let export = self.0.entry((new.tool.id(), mode.id()));
        effect::verdict_on_group(
            old,
            new,
            export.or_insert_with(|| empty_export(new.tool, mode)),
        )
    }
}

/// Returns the export of a blank preset for `tool` and `mode`. A migration has no preset, but
/// judging its effect on nodes needs an export to tell what applies the change.
fn empty_export(tool: Target, mode: AmiMode) -> Export {
    let mut document = Document::with_required_fields();
    document.set_text(Key::Os, Os::Al2023.id());
    document.set_text(Key::AmiMode, mode.id());
    document.set_text(Key::To, tool.id());
    export::export_without_linting(&document)
}
