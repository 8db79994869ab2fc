//! Works out the edits that migrate one group, or the to-dos that keep it on AL2.

use super::current_os::{self, CurrentOs};
use super::edits::TextEdit;
use super::files::EditableFiles;
use super::{MigrationOutcome, MigrationPlanner, Source, SourceRole, ToDo};
use crate::eks::{AmiMode, Os, Target};
use crate::read::NodeGroup;
use crate::sync::Verdict;
use crate::sync::into::RootCache;
use crate::syntax::tree::Tree;
use crate::system::files::FileReach;
use crate::tools::terraform;

/// What the migration means to do with one group.
pub struct GroupPlan {
    /// Messages about other groups call this one by this name.
    pub label: String,
    current_os: CurrentOs,
    pub role: SourceRole,
    pub changes: Vec<Change>,
    pub to_dos: Vec<ToDo>,
    pub notes: Vec<String>,
    /// The scripts are rewritten, so their lines are not all expected in the new user data.
    pub rewrites_scripts: bool,
    /// The new user data has to hold each of these lines.
    pub expected_lines: Vec<String>,
    /// This says what the migration does to the nodes. `find_faults` sets it once it has read the
    /// migrated group back.
    pub verdict: Option<Verdict>,
}

/// One thing that has to change for a group to be migrated.
#[derive(PartialEq)]
pub struct Change {
    /// This edit makes the change where the value is typed.
    pub edit: TextEdit,
    /// This edit gives the group a key of its own, in case other groups need the old value.
    pub fallback: Option<TextEdit>,
}

/// Plans the migration of one scenario of a group.
pub struct GroupPlanner<'a> {
    pub group: &'a NodeGroup,
    pub target_os: Os,
    pub files: &'a mut EditableFiles,
    pub plan: &'a mut GroupPlan,
    pub source: &'a Source,
    pub roots: &'a mut RootCache,
    pub file_reach: FileReach,
}

impl GroupPlan {
    pub fn new(group: &NodeGroup, current_os: CurrentOs, role: SourceRole) -> Self {
        let label = match &group.at {
            Some(at) => format!("`{}` ({at})", group.name),
            None => format!("`{}`", group.name),
        };
        Self {
            label,
            current_os,
            role,
            changes: Vec::new(),
            to_dos: Vec::new(),
            notes: Vec::new(),
            rewrites_scripts: false,
            expected_lines: Vec::new(),
            verdict: None,
        }
    }

    /// Says whether the group is to be migrated: it runs AL2, the operator selected its file, and
    /// no obstacle has been found so far.
    pub fn will_migrate(&self) -> bool {
        matches!(self.current_os, CurrentOs::OnAl2)
            && self.role == SourceRole::ToMigrate
            && self.to_dos.is_empty()
    }

    /// Returns the edits that are made for this group. A group that stays has none.
    pub fn chosen_edits(&self) -> impl Iterator<Item = &TextEdit> {
        let changes = if self.will_migrate() {
            self.changes.as_slice()
        } else {
            &[]
        };
        changes.iter().map(|change| &change.edit)
    }

    /// Keeps the group on AL2, and records the `to_do` that tells the operator why. A group with
    /// any to-do is not migrated.
    pub fn cancel_migration(&mut self, to_do: ToDo) {
        // Several scenarios of a group may run into the same obstacle.
        if !self.to_dos.contains(&to_do) {
            self.to_dos.push(to_do);
        }
    }

    pub fn add_note(&mut self, sentence: String) {
        if !self.notes.contains(&sentence) {
            self.notes.push(sentence);
        }
    }

    /// Turns the finished plan into the outcome that is reported for the group.
    pub fn into_outcome(self) -> MigrationOutcome {
        let will_migrate = self.will_migrate();
        match (self.current_os, self.verdict) {
            (CurrentOs::OnAnotherOs { os, is_assumed }, _) => {
                MigrationOutcome::NotOnAl2 { os, is_assumed }
            }
            (CurrentOs::Unknown(to_do), _) => MigrationOutcome::OsUnknown(to_do),
            (CurrentOs::OnAl2, Some(verdict)) if will_migrate => MigrationOutcome::Migrates {
                verdict,
                notes: self.notes,
            },
            (CurrentOs::OnAl2, _) => MigrationOutcome::StaysOnAl2(self.to_dos),
        }
    }
}

impl MigrationPlanner {
    /// Fills in the `plan` with the edits that migrate a group off AL2. An obstacle cancels the
    /// migration, but planning goes on, so that the operator sees all obstacles at once, and so
    /// that it is known which shared lines the group needs.
    pub(super) fn plan_group(&mut self, source: &Source, group: &NodeGroup, plan: &mut GroupPlan) {
        if let Some(why) = why_it_cannot_be_edited(group, source, self.target_os) {
            plan.cancel_migration(ToDo::new(group.at.as_ref(), why));
            return;
        }

        // A scenario is the form that the group takes under one outcome of the conditions in its
        // code.
        let scenarios = current_os::scenarios_on_al2(group, self.stated_os);
        let mut planner = GroupPlanner {
            group,
            target_os: self.target_os,
            files: &mut self.files,
            plan,
            source,
            roots: &mut self.roots,
            file_reach: self.reader.hints.file_reach,
        };
        for scenario in &scenarios {
            planner.group = scenario;
            planner.run_step_or_cancel(GroupPlanner::migrate_image);
            planner.run_step_or_cancel(GroupPlanner::migrate_pinned_release);
            planner.run_step_or_cancel(GroupPlanner::migrate_disks);
        }
        if let Err(to_do) = planner.migrate_user_data(group, &scenarios, &self.reader) {
            planner.plan.cancel_migration(to_do);
        }
        planner.note_the_hop_limit();

        if let Some(to_do) = conditional_os_to_do(group, self.target_os) {
            plan.cancel_migration(to_do);
        }
    }
}

impl GroupPlanner<'_> {
    /// Runs one `step` of the planning. If it fails, the group's migration is cancelled with its
    /// to-do.
    fn run_step_or_cancel(&mut self, step: fn(&mut Self) -> Result<(), ToDo>) {
        if let Err(to_do) = step(self) {
            self.plan.cancel_migration(to_do);
        }
    }

    /// Plans an edit that has no fallback. If another group needs the old text, this group is not
    /// migrated.
    pub fn add_edit(&mut self, edit: TextEdit) {
        self.add_change(Change {
            edit,
            fallback: None,
        });
    }

    /// Plans a change, unless another scenario of the group has planned the same one.
    pub fn add_change(&mut self, change: Change) {
        if !self.plan.changes.contains(&change) {
            self.plan.changes.push(change);
        }
    }

    /// Adds a note that tells the operator of a side effect of the migration on the nodes.
    pub fn note(&mut self, sentence: impl Into<String>) {
        self.plan.add_note(sentence.into());
    }

    /// Returns a to-do that points at `value`, or at the group if the value has no place.
    pub fn to_do_at(&self, value: &Tree, message: impl AsRef<str>) -> ToDo {
        ToDo::new(value.at.as_ref().or(self.group.at.as_ref()), message)
    }

    /// Warns the operator if the group will be a managed AL2023 group with no launch template. EKS
    /// gives such a group an IMDS hop limit of 1, where AL2 had 2.
    ///
    /// <https://docs.aws.amazon.com/eks/latest/userguide/al2023.html>
    fn note_the_hop_limit(&mut self) {
        let group = self.group;
        let has_no_template = match group.tool {
            Target::Terraform => !group.written_value(terraform::LAUNCH_TEMPLATE).is_set(),
            Target::TerraformAwsEks => {
                group.written_value("use_custom_launch_template").str() == "false"
            }
            _ => false,
        };
        if has_no_template && group.mode == Some(AmiMode::Managed) && self.target_os == Os::Al2023 {
            self.note("With no launch template, the IMDS hop limit becomes 1, so only hostNetwork pods can still use the node's IAM role. If other pods need that role, give the group a launch template with a hop limit of 2.");
        }
    }
}

/// Returns why nodesmith cannot migrate the group by editing its file, and what to do instead.
/// Returns `None` if it can.
fn why_it_cannot_be_edited(group: &NodeGroup, source: &Source, target_os: Os) -> Option<String> {
    if group.is_our_export() {
        return Some(format!(
            "nodesmith wrote this group's user data; run `nodesmith migrate PRESET --to-os {target_os}` on the preset that it came from, and export the migrated preset"
        ));
    }

    if has_an_editable_tool(group) {
        return None;
    }

    // A group with an `actual_tool_id` is declared for that tool, and only treated as user data.
    let why = if group.tool.is_raw_user_data() && group.actual_tool_id.is_none() {
        "this file is only user data, and does not name the AMI".to_owned()
    } else {
        let tool = group.actual_tool_id.unwrap_or(group.tool.label());
        format!("nodesmith does not edit {tool} files in place")
    };
    Some(format!(
        "{why}; `nodesmith migrate {} --to-os {target_os}` converts the group to a preset, which you can export",
        source.name
    ))
}

/// Says whether the group is declared for one of the tools whose files nodesmith migrates in place.
fn has_an_editable_tool(group: &NodeGroup) -> bool {
    let is_supported = matches!(
        group.tool,
        Target::Eksctl
            | Target::Karpenter
            | Target::Terraform
            | Target::TerraformAwsEks
            | Target::Cloudposse
    );
    // A group with an `actual_tool_id` is unreadable, or in a format that nodesmith cannot write.
    is_supported && group.actual_tool_id.is_none()
}

/// Returns a task for the operator if a condition in the group's code chooses between AL2 and
/// another OS. Each outcome is a scenario of the group, whose `assumption_clause` says in words
/// when that outcome applies.
fn conditional_os_to_do(group: &NodeGroup, target_os: Os) -> Option<ToDo> {
    // If only `--os` says that the group runs AL2, its code has no such choice.
    let stated_os = None;
    if current_os::scenarios_on_al2(group, stated_os).is_empty() {
        return None;
    }

    for scenario in current_os::scenarios_of(group) {
        if let Some(os) = current_os::os_judging_by_the_files(scenario)
            && let Some(clause) = &scenario.assumption_clause
            && os != Os::Al2
        {
            let message = format!(
                "a condition decides the group's OS, which is {} {clause}; edit the condition by hand so that the group runs {}",
                os.name(),
                target_os.name()
            );
            return Some(ToDo::new(group.at.as_ref(), message));
        }
    }
    None
}
