//! A write that is planned, and waits for the operator to look at it.
//!
//! The page says first what applying the change does to nodes, then what the write removes, and
//! then it shows the diff. What is written afterwards is exactly what the page showed.

mod removals;

use std::path::PathBuf;
use std::rc::Rc;

use super::keys::KeyMapInMode;
use super::page::{self, Page, PageLine, effect_name, effect_role};
use super::theme::StyleRole;
use super::vocabulary::{WordedFinding, render_message};
use crate::eks::{Os, Target};
use crate::sync::{FileChange, GroupChange, Verdict};
use crate::syntax::text;
use crate::system::files;
use crate::tools::updates::Effect;

/// A sentence names at most this many groups, and counts the rest.
const MOST_NAMES: usize = 4;

pub struct PendingWrite {
    pub request: RequestedWrite,
    /// Each of these changes alters a file, or is refused.
    pub changes: Vec<Rc<FileChange>>,
    pub consent_needed: ConsentNeeded,
    /// This is the worst effect that the write has on any group.
    pub effect: Effect,
    /// The write saves the open preset to this file too.
    pub preset_to_save: Option<PathBuf>,
    /// The banner stays in sight while the page scrolls.
    pub banner: PageLine,
    pub page: Page,
}

/// Says what the operator asked for, so that the write can be planned again if a file changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestedWrite {
    /// The open preset goes to the file that it names, or the open group back into its file.
    ToDestination,
    /// The open preset goes to this file, just this once.
    OneOffExport(PathBuf),
    /// The presets in these files go to the files that they name.
    Sync(Vec<PathBuf>),
    /// Groups move to this OS in their own files.
    Migration(Os),
}

/// Says what it takes to go ahead with a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConsentNeeded {
    OneKeyPress,
    /// The write would lose something, or a file is read-only, as this text says.
    Confirmation(String),
    WriteImpossible,
}

/// Gathers what the page of a write has to say.
#[derive(Default)]
pub struct WriteReport {
    pub groups: Vec<AffectedGroup>,
    /// Each of these says why the write cannot go ahead.
    pub refusals: Vec<String>,
    /// Each of these names something that the write would lose.
    pub losses: Vec<String>,
    /// Each of these names a group that the write has to leave as it is, and says why.
    pub skipped_groups: Vec<String>,
    pub remarks: Vec<String>,
}

pub struct AffectedGroup {
    pub name: String,
    pub verdict: Verdict,
    /// The tool never replaces a group by itself, so the operator has to.
    pub is_replaced_by_hand: bool,
}

impl WriteReport {
    /// Adds to the report what writing one preset would do: its errors, the effect on each node
    /// group, and the hand-written keys that it takes over. Only the errors are added if they
    /// forbid the write, or if the file is up to date. `name` is what the page calls the preset's
    /// group.
    pub fn add_preset(&mut self, name: &str, change: &GroupChange, keys: KeyMapInMode) {
        for error in change.export.errors() {
            let worded = WordedFinding::new(error, keys);
            let text = format!("{name}: {}\n{}", worded.message, worded.advice());
            // An error that `--force` would override only needs the operator's confirmation.
            if change.needs_force {
                self.losses.push(text);
            } else {
                self.refusals.push(text);
            }
        }
        let is_refused = change.export.has_errors() && !change.needs_force;
        if is_refused || !change.is_stale {
            return;
        }

        for (position, (name_in_file, verdict)) in change.verdicts().enumerate() {
            // The preset's own group comes first. Any others share its launch template or
            // EC2NodeClass.
            let name = if position == 0 { name } else { name_in_file };
            self.groups.push(AffectedGroup {
                name: name.to_owned(),
                verdict: verdict.clone(),
                // eksctl never replaces an existing node group, so the operator has to.
                is_replaced_by_hand: change.export.target() == Target::Eksctl,
            });
        }
        if !change.replaced_handwritten_keys.is_empty() {
            let key_names = text::join(
                change
                    .replaced_handwritten_keys
                    .iter()
                    .map(|taken| &taken.key),
                ", ",
            );
            self.remarks.push(format!(
                "The preset will now manage these hand-written keys of {name}: {key_names}."
            ));
        }
    }

    /// Lists what applying the write would do to the node groups, the most disruptive effect first.
    /// Groups with the same effect and reason share an entry.
    pub fn effect_lines(&self, keys: KeyMapInMode) -> Vec<PageLine> {
        let mut lines = Vec::new();
        for (verdict, names) in self.group_names_by_verdict() {
            let role = effect_role(verdict.effect);
            let label = format!("● {}: ", effect_name(verdict.effect));
            lines.push(PageLine::labelled(
                label,
                role,
                names.join(", "),
                StyleRole::Title,
            ));
            lines.push(PageLine::indented(
                render_message(&verdict.reason, keys),
                StyleRole::Base,
            ));
        }
        lines.extend(marked_lines("i ", StyleRole::Muted, &self.remarks));
        lines
    }

    /// Returns each distinct verdict (an effect on the nodes, and its reason) with the names of the
    /// groups that have it. The most disruptive effect comes first.
    fn group_names_by_verdict(&self) -> Vec<(&Verdict, Vec<&str>)> {
        let mut by_verdict: Vec<(&Verdict, Vec<&str>)> = Vec::new();
        for group in &self.groups {
            match by_verdict
                .iter_mut()
                .find(|(verdict, _)| **verdict == group.verdict)
            {
                Some((_, names)) => names.push(&group.name),
                None => by_verdict.push((&group.verdict, vec![&group.name])),
            }
        }
        by_verdict.sort_by_key(|(verdict, _)| std::cmp::Reverse(verdict.effect));
        by_verdict
    }

    /// Decides whether `changes` cannot be written, can be written with one key, or need a
    /// confirmation because something would be lost.
    fn consent_needed_for(&self, changes: &[Rc<FileChange>]) -> ConsentNeeded {
        if !self.refusals.is_empty() || changes.is_empty() {
            ConsentNeeded::WriteImpossible
        } else if self.losses.is_empty() {
            ConsentNeeded::OneKeyPress
        } else {
            ConsentNeeded::Confirmation(self.losses.join("\n"))
        }
    }

    /// Returns the text of the "Before you write" page. If the write is impossible, the page only
    /// lists what is refused or left alone. Otherwise it also has the effects on the nodes, the
    /// removed lines and the diff.
    fn page_lines(
        &self,
        changes: &[Rc<FileChange>],
        consent: &ConsentNeeded,
        keys: KeyMapInMode,
    ) -> Vec<PageLine> {
        let mut lines = marked_lines("✗ ", StyleRole::Error, &self.refusals);
        let left_alone = marked_lines("! ", StyleRole::Warning, &self.skipped_groups);
        if *consent == ConsentNeeded::WriteImpossible {
            lines.extend(left_alone);
            return lines;
        }

        lines.extend(self.effect_lines(keys));
        lines.extend(left_alone);

        lines.extend([
            PageLine::Blank,
            PageLine::heading("Lines that would be removed"),
        ]);
        lines.extend(removals::lines(changes, &self.losses));

        lines.extend([PageLine::Blank, PageLine::heading("Diff")]);
        let diff = text::join(changes.iter().map(|change| change.unified_diff()), "");
        lines.extend(page::diff_lines(&diff));
        lines
    }

    fn worst_effect(&self) -> Effect {
        let effects = self.groups.iter().map(|group| group.verdict.effect);
        effects.max().unwrap_or(Effect::None)
    }

    /// Says in one line the worst that applying the change does, and to which groups.
    fn banner(&self, consent: &ConsentNeeded) -> PageLine {
        if *consent == ConsentNeeded::WriteImpossible {
            return PageLine::Banner("✗ NOTHING CAN BE WRITTEN".to_owned(), StyleRole::Error);
        }

        let effect = self.worst_effect();
        let worst_hit = self
            .groups
            .iter()
            .filter(|group| group.verdict.effect == effect);
        let all_are_replaced_by_hand = worst_hit.clone().all(|group| group.is_replaced_by_hand);
        let names: Vec<_> = worst_hit.map(|group| group.name.as_str()).collect();
        let groups = match names.as_slice() {
            [name] => (*name).to_owned(),
            several => text::count_with_noun(several.len(), "group"),
        };

        let text = match effect {
            Effect::ReplacesGroup if all_are_replaced_by_hand => {
                format!("✗ THIS TAKES EFFECT ONLY WHEN YOU DESTROY AND REPLACE {groups}")
            }
            Effect::ReplacesGroup if names.len() == 1 => {
                format!("✗ APPLYING THIS DESTROYS THE GROUP {groups}")
            }
            Effect::ReplacesGroup => format!("✗ APPLYING THIS DESTROYS {}", groups.to_uppercase()),
            Effect::Unknown => {
                format!("? nodesmith cannot tell what applying this does to {groups}")
            }
            Effect::RollsNodes => {
                format!("! Applying this replaces the nodes of {groups}, a few at a time")
            }
            Effect::NewNodesOnly => format!("Applying this changes only the new nodes of {groups}"),
            Effect::Creates => format!("✓ Applying this creates {groups}"),
            Effect::InPlace | Effect::None => "✓ Applying this touches no running node".to_owned(),
        };
        PageLine::Banner(text, effect_role(effect))
    }
}

impl PendingWrite {
    /// Prepares the "Before you write" page for `changes`. It shows what stands in the way, what
    /// applying them does to the nodes, and the diff. Files that are up to date are left out.
    pub fn new(
        request: RequestedWrite,
        mut changes: Vec<Rc<FileChange>>,
        mut report: WriteReport,
        keys: KeyMapInMode,
    ) -> Self {
        // A stale file is one that the write would change.
        changes.retain(|change| change.is_stale() || change.has_errors());
        // A read-only file is listed as a loss, so that the operator has to confirm the write.
        for path in changes.iter().flat_map(|change| change.changed_paths()) {
            if files::is_read_only(path) {
                report
                    .losses
                    .push(format!("{} is read-only.", path.display()));
            }
        }
        let consent_needed = report.consent_needed_for(&changes);
        let lines = report.page_lines(&changes, &consent_needed, keys);

        Self {
            request,
            effect: report.worst_effect(),
            preset_to_save: None,
            banner: report.banner(&consent_needed),
            page: Page::new("Before you write", lines),
            consent_needed,
            changes,
        }
    }

    /// Names the files that the write changes, as in `eks.tf`, `a.tf and b.tf` or `12 files`.
    pub fn describe_files(&self) -> String {
        const MOST_FILES_TO_NAME: usize = 2;

        let paths = self
            .changes
            .iter()
            .flat_map(|change| change.changed_paths());
        let names: Vec<_> = paths.map(files::for_display).collect();
        if names.len() > MOST_FILES_TO_NAME {
            return text::count_with_noun(names.len(), "file");
        }
        text::join(names.iter().map(|path| path.display()), " and ")
    }
}

/// Returns a line for each text, after a `mark` in the colour of `role`.
fn marked_lines(mark: &str, role: StyleRole, texts: &[String]) -> Vec<PageLine> {
    texts
        .iter()
        .map(|text| PageLine::labelled(mark, role, text, StyleRole::Base))
        .collect()
}

/// Joins names with commas. A long list is cut after [`MOST_NAMES`] names, and ends as in "and 3
/// more".
pub fn list_names(names: &[String]) -> String {
    let listed = text::join(names.iter().take(MOST_NAMES), ", ");
    match names.len().saturating_sub(MOST_NAMES) {
        0 => listed,
        rest => format!("{listed} and {rest} more"),
    }
}
