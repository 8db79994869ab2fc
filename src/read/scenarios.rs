//! Reads a file under each set of assumptions, and gathers the scenarios of each group.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::assumptions::{Assumptions, RelevantAssumptions, UnresolvedUse};
use super::coverage::RENDER_IT;
use super::{Completeness, Contents, NodeGroup};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Finding, FindingIdentity, Rule, Severity, message, typed};

/// A file is read under at most this many sets of answers. Only a chain of as many `else if`
/// branches needs that many.
const MOST_PASSES: usize = 256;

/// Reads a file several times, so that variable defaults and both branches of its conditions get
/// checked, and merges the results.
///
/// `read` is called first with no assumptions, then once for each set that is needed. Each group is
/// returned once, with any differing results in its `other_scenarios`.
pub fn read_every_scenario(read: impl Fn(&Assumptions) -> Contents) -> Contents {
    let no_assumptions = Assumptions::default();
    let mut merged = MergedPasses::new(read(&no_assumptions));
    // Further passes would only hit the same limit again.
    if was_cut_by_a_limit(&merged.contents) {
        return merged.finish();
    }

    if no_assumptions.met_a_variable_with_a_default() {
        // `MOST_PASSES` limits only the passes in which conditions are guessed. One more is allowed
        // here, because the first pass with defaults guesses nothing.
        let most_passes = MOST_PASSES + 1;
        merged.read_every_branch(&read, Some(Assumptions::with_defaults()), most_passes);
    }
    // The branches are also tried without defaults. A default may decide a condition, and then the
    // passes above read only one of its branches.
    let untried = merged.read_every_branch(&read, no_assumptions.for_next_pass(), MOST_PASSES);

    let mut contents = merged.finish();
    // If the limit on passes left some assumptions untried, a note tells the user so.
    if let Some(assumptions) = untried
        && let Some(subject) = assumptions.subject_with_untaken_branch()
        && let Some(group) = contents.groups.first()
    {
        contents.findings.push(untaken_branch_note(subject, group));
    }
    contents
}

/// Returns the note that some branch of the conditions on `subject`, such as `var.gpu`, was never
/// read. The note points at `group`, whose kind of file decides the advice.
fn untaken_branch_note(subject: &str, group: &NodeGroup) -> Finding {
    let message = message![
        "some branches that depend on ",
        typed(subject),
        format!(
            " are not checked, because nodesmith reads a file at most {MOST_PASSES} times to reach all of its branches"
        )
    ];
    // Conditions in any other kind of file come from a Helm or Jinja template.
    let help = if group.is_declared_in_terraform() || group.tool == Target::Cloudformation {
        group.advice_for_reading_the_rest()
    } else {
        RENDER_IT
    };
    Finding::note(Rule::NotChecked, message)
        .help(help)
        .at_place(group.at.clone())
}

/// Says whether reading stopped at a size or depth limit, which shows as a "not checked" warning.
fn was_cut_by_a_limit(contents: &Contents) -> bool {
    contents
        .findings
        .iter()
        .any(|finding| finding.rule == Rule::NotChecked && finding.severity != Severity::Note)
}

/// What the readings of one file have found so far.
struct MergedPasses {
    /// The groups in here are the first scenario of each.
    contents: Contents,
    /// The position of each group in `contents.groups` and in `histories`.
    positions: HashMap<GroupKeyAcrossPasses, usize>,
    /// For each address, the expressions that the first reading could not resolve there.
    unresolved_by_address: HashMap<String, Arc<Vec<UnresolvedUse>>>,
    histories: Vec<GroupHistory>,
    /// How many readings have followed the first.
    later_pass_count: usize,
    /// This many groups, at the start of `contents.groups`, come from the first reading.
    first_pass_group_count: usize,
}

/// The groups that later passes over a file found, which may replace a placeholder group.
struct GroupsFromLaterPasses {
    /// The addresses of the declarations for which a group that is no placeholder was found.
    addresses_with_real_groups: HashSet<String>,
    /// For each address, the literal text in the names of the placeholders that were found there.
    partial_names: HashMap<String, Vec<String>>,
}

impl GroupsFromLaterPasses {
    /// Indexes what the later passes over a file found, so that a placeholder for an unknown
    /// collection of groups can be matched with its members. `groups` has the groups of all passes,
    /// of which the first `first_pass_count` come from the first pass.
    fn from_groups(groups: &[NodeGroup], first_pass_count: usize) -> Self {
        // An `assumption_clause` marks a group that was read under assumptions.
        let addresses_with_real_groups = groups
            .iter()
            .filter(|group| group.assumption_clause.is_some() && !group.is_collection_placeholder)
            .map(|group| group.address.clone())
            .collect();
        let later_groups = groups.iter().skip(first_pass_count);
        Self {
            addresses_with_real_groups,
            partial_names: literal_names_by_address(later_groups),
        }
    }

    /// Says whether a real group was found in the collection that `placeholder` represents.
    fn has_real_members_of(&self, placeholder: &NodeGroup) -> bool {
        self.addresses_with_real_groups
            .contains(&placeholder.address)
    }

    /// Says whether a later pass over the file resolved more of the name of `placeholder`, though
    /// not all of it.
    fn has_a_fuller_name_for(&self, placeholder: &NodeGroup) -> bool {
        self.partial_names
            .get(&placeholder.address)
            .is_some_and(|names| is_resolved_further_in(&placeholder.name, names))
    }
}

/// What one pass over a file assumed for the groups of one declaration.
struct ScenarioLabel {
    assumed: Arc<RelevantAssumptions>,
    /// This is `assumed` as a clause for messages, such as "when var.gpu is true".
    description: String,
}

impl ScenarioLabel {
    /// Records on `group` what was assumed to read it. A caveat that the group has already, such as
    /// "if amiFamily is AL2", stays in front.
    fn attach_to(&self, group: &mut NodeGroup) {
        let wording = &self.description;
        group.assumption_clause = Some(match &group.assumption_clause {
            Some(earlier) => format!("{earlier}, and {wording}"),
            None => wording.clone(),
        });
        group.assumptions = Some(self.assumed.clone());
    }
}

/// What the readings have made of one group.
struct GroupHistory {
    /// How many of the readings after the first have the group.
    later_pass_count: usize,
    fingerprints: HashSet<GroupFingerprint>,
}

/// What identifies a group from one reading to the next.
#[derive(Clone, PartialEq, Eq, Hash)]
struct GroupKeyAcrossPasses {
    address: String,
    name: String,
    /// This many earlier groups of the same reading have the same address and name.
    namesakes_before: usize,
}

/// Returns a key for each of the `groups` from one pass over a file. The key identifies the same
/// group in another pass, where variables may have other values.
fn keys_across_passes(groups: &[NodeGroup]) -> Vec<GroupKeyAcrossPasses> {
    let mut counts = HashMap::new();
    let mut keys = Vec::new();
    for group in groups {
        // An unresolved expression in a name differs between passes, so it is left out of the key.
        // The `*` keeps the result apart from the names that are fully resolved.
        let name = if group.is_collection_placeholder {
            format!("*{}", literal_text_of(&group.name))
        } else {
            group.name.clone()
        };

        let count = counts.entry((&group.address, name.clone())).or_insert(0);
        keys.push(GroupKeyAcrossPasses {
            address: group.address.clone(),
            name,
            namesakes_before: *count,
        });
        *count += 1;
    }
    keys
}

/// Returns the letters and digits of a group's name that are outside any unresolved `${…}`. For
/// example, `web-${var.zone}-1` gives `web1`.
fn literal_text_of(name: &str) -> String {
    let mut known = String::new();
    let mut depth = 0_usize;
    // Where a loop makes groups from an unknown collection, nodesmith puts "each of " in front of
    // the unresolved key that names them. Those words are no part of the real name.
    for character in name.replace("each of ", "").chars() {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 && character.is_alphanumeric() => known.push(character),
            _ => {}
        }
    }
    known
}

impl MergedPasses {
    /// Starts from the result of the first pass over a file, which makes no assumptions.
    fn new(first_pass: Contents) -> Self {
        Self {
            first_pass_group_count: first_pass.groups.len(),
            contents: first_pass,
            positions: HashMap::new(),
            unresolved_by_address: HashMap::new(),
            histories: Vec::new(),
            later_pass_count: 0,
        }
    }

    /// Reads the file repeatedly, starting with the assumptions `next`, until every branch of its
    /// conditions has been read. Stops after `most_passes` passes, and then returns the
    /// assumptions that were not tried, if any.
    fn read_every_branch(
        &mut self,
        read: &impl Fn(&Assumptions) -> Contents,
        mut next: Option<Assumptions>,
        most_passes: usize,
    ) -> Option<Assumptions> {
        for _ in 0..most_passes {
            let Some(assumptions) = next else {
                break;
            };
            let reading = read(&assumptions);
            next = if was_cut_by_a_limit(&reading) {
                None
            } else {
                assumptions.for_next_pass()
            };
            self.merge_pass(reading, &assumptions);
        }
        next
    }

    /// Indexes the groups from the first pass over the file, so that the groups from later passes
    /// can be matched and compared with them.
    fn index_the_first_pass(&mut self) {
        let groups = &self.contents.groups;
        for (position, (group, key)) in groups.iter().zip(keys_across_passes(groups)).enumerate() {
            let fingerprint = fingerprint_of(group);
            // The unresolved expressions are saved so that a label can name only the assumptions
            // that affect this declaration.
            let unresolved = self
                .unresolved_by_address
                .entry(group.address.clone())
                .or_default();
            Arc::make_mut(unresolved).extend(UnresolvedUse::all_in(group));

            self.positions.insert(key, position);
            self.histories.push(GroupHistory {
                later_pass_count: 0,
                fingerprints: HashSet::from([fingerprint]),
            });
        }
    }

    /// Merges in `reading`, the result of one more pass over the file. Each of its groups is
    /// labelled with the `assumptions` of that pass, as in "when var.gpu is true".
    fn merge_pass(&mut self, reading: Contents, assumptions: &Assumptions) {
        // Most files need only one pass, so the index is not built until there is a second.
        if self.later_pass_count == 0 {
            self.index_the_first_pass();
        }
        self.later_pass_count += 1;

        // Groups from one declaration share the same label, so it is built only once.
        let mut labels_by_address = HashMap::new();
        let keys = keys_across_passes(&reading.groups);
        for (mut group, key) in reading.groups.into_iter().zip(keys) {
            let label = labels_by_address
                .entry(group.address.clone())
                .or_insert_with(|| self.label_for(&group.address, assumptions));
            label.attach_to(&mut group);
            self.add_scenario(group, key);
        }

        self.add_new_findings(reading.findings, assumptions);
        self.contents.included_files.extend(reading.included_files);
        self.contents.is_for_eks |= reading.is_for_eks;
    }

    /// Builds a label, such as "when var.gpu is true", for the groups declared at `address`. The
    /// label mentions only the assumptions that are relevant to those groups.
    fn label_for(&self, address: &str, assumptions: &Assumptions) -> ScenarioLabel {
        // An assumption about `var.gpu` is relevant only if the declaration uses `var.gpu`.
        let expressions_used = self.unresolved_by_address.get(address).cloned();
        let relevant = assumptions.relevant_to(expressions_used.unwrap_or_default());
        ScenarioLabel {
            description: relevant.describe(),
            assumed: Arc::new(relevant),
        }
    }

    /// Records a `group` from a later pass over the file. If an earlier pass found a group with the
    /// same `key`, this one joins its `other_scenarios`, unless an identical scenario is already
    /// known.
    fn add_scenario(&mut self, group: NodeGroup, key: GroupKeyAcrossPasses) {
        let fingerprint = fingerprint_of(&group);

        if let Some(&position) = self.positions.get(&key) {
            let history = &mut self.histories[position];
            history.later_pass_count += 1;
            let is_a_new_scenario = history.fingerprints.insert(fingerprint);
            if is_a_new_scenario {
                self.contents.groups[position].other_scenarios.push(group);
            }
        } else {
            self.positions.insert(key, self.histories.len());
            self.histories.push(GroupHistory {
                later_pass_count: 1,
                fingerprints: HashSet::from([fingerprint]),
            });
            self.contents.groups.push(group);
        }
    }

    /// Adds the file-level warnings and errors that no earlier pass found, each labelled with the
    /// `assumptions` under which it appears. A finding is known if an earlier one has the same rule
    /// and place, since the values in its message may differ between passes.
    fn add_new_findings(&mut self, findings: Vec<Finding>, assumptions: &Assumptions) {
        let known: HashSet<_> = self
            .contents
            .findings
            .iter()
            .map(|finding| finding.identity().ignoring_message())
            .collect();

        for finding in findings {
            let is_new = !known.contains(&finding.identity().ignoring_message());
            if is_new && finding.severity != Severity::Note {
                // The finding belongs to no group, so it gets a general description, such as "with
                // the default values".
                let no_expressions = Arc::default();
                let description = assumptions.relevant_to(no_expressions).describe();
                self.contents.findings.push(finding.assuming(&description));
            }
        }
    }

    /// Returns the merged result of all passes over the file. A placeholder group for an unknown
    /// collection, such as `var.groups`, is replaced by the real members if a later pass found
    /// them.
    fn finish(mut self) -> Contents {
        let groups = std::mem::take(&mut self.contents.groups);
        let members = GroupsFromLaterPasses::from_groups(&groups, self.first_pass_group_count);

        for (position, group) in groups.into_iter().enumerate() {
            // `histories` is empty if there was only one pass.
            let is_in_every_pass = self
                .histories
                .get(position)
                .is_none_or(|history| history.later_pass_count >= self.later_pass_count);
            let is_a_placeholder = group.is_collection_placeholder;
            if is_in_every_pass || !is_a_placeholder {
                self.contents.groups.push(group.with_best_scenario_first());
                continue;
            }

            // The placeholder is missing from some pass, which may have found what it stands for.
            let is_from_the_first_pass = position < self.first_pass_group_count;
            let is_replaced = members.has_real_members_of(&group)
                || (is_from_the_first_pass && members.has_a_fuller_name_for(&group));
            if is_replaced {
                self.contents.superseded_placeholders.push(group);
            } else {
                self.keep_placeholder_unless_empty(group);
            }
        }
        self.contents
    }

    /// Keeps a `placeholder` for an unknown collection of groups, unless the collection seems to be
    /// empty by default. The caller has found that the placeholder vanishes in some pass over the
    /// file, and that no pass found any real groups in its place.
    ///
    /// The collection counts as empty if it is a module's map of groups and the placeholder has no
    /// readable user data. A note then replaces the placeholder, unless the placeholder itself was
    /// found only under an assumption.
    fn keep_placeholder_unless_empty(&mut self, placeholder: NodeGroup) {
        // The address of such a placeholder ends in the input's name, as in
        // `module.eks.eks_managed_node_groups`.
        let is_a_map_of_groups = placeholder.address.ends_with("groups");
        let is_empty_by_default =
            is_a_map_of_groups && placeholder.completeness() == Completeness::NotChecked;
        let needs_no_assumption = placeholder.assumption_clause.is_none();

        if !is_empty_by_default {
            self.contents
                .groups
                .push(placeholder.with_best_scenario_first());
        } else if needs_no_assumption {
            self.contents
                .findings
                .push(empty_by_default_note(&placeholder));
        }
    }
}

/// Collects the literal text of each group name that has an unresolved expression, such as `web`
/// for `web-${var.zone}`. The map's key is the address of the block that declares the group.
fn literal_names_by_address<'a>(
    groups: impl Iterator<Item = &'a NodeGroup>,
) -> HashMap<String, Vec<String>> {
    let mut names: HashMap<String, Vec<String>> = HashMap::new();
    for group in groups.filter(|group| group.is_collection_placeholder) {
        let at_the_address = names.entry(group.address.clone()).or_default();
        at_the_address.push(literal_text_of(&group.name));
    }
    names
}

/// Says whether another pass over the file seems to have resolved more of the group name `name`, as
/// `web-prod-${var.zone}` does for `web-${var.env}-${var.zone}`. Names are compared by their
/// letters and digits outside `${…}`, here `webprod` and `web`. `other_literals` holds the other
/// names, already in that form.
fn is_resolved_further_in(name: &str, other_literals: &[String]) -> bool {
    let literal = literal_text_of(name);
    other_literals
        .iter()
        .any(|other| other.len() > literal.len() && other.contains(&literal))
}

/// Returns the note for a collection of groups that is empty unless a variable is given a value.
fn empty_by_default_note(group: &NodeGroup) -> Finding {
    let message = message![
        typed(&group.name),
        " is empty by default, so any node groups that are passed into it are not checked"
    ];
    let help = "give the variables with --var-file, or check the Terraform root module that calls this module";
    Finding::note(Rule::NotChecked, message)
        .help(help)
        .at_place(group.at.clone())
}

/// All that the verdict on a group can depend on.
#[derive(PartialEq, Eq, Hash)]
struct GroupFingerprint {
    os: Option<Os>,
    mode: Option<AmiMode>,
    /// The group's user data and the values of its keys, joined into one text.
    text: String,
    findings: Vec<FindingIdentity>,
}

/// Summarises everything that the checks of a group depend on, so that two passes that produced the
/// same group can be recognised.
fn fingerprint_of(group: &NodeGroup) -> GroupFingerprint {
    let pieces = group.user_data.pieces.iter().chain(&group.dropped_inputs);
    let fields = group.fields.iter().map(|(_, value)| value);
    let values = fields.chain(group.written_keys.iter().map(|(_, value)| value));

    let mut texts: Vec<_> = pieces.map(|piece| piece.text.to_string()).collect();
    texts.extend(values.map(|value| value.to_json().to_string()));

    let findings = group.findings.iter();
    GroupFingerprint {
        os: group.os,
        mode: group.mode,
        text: texts.join("\n"),
        findings: findings
            .map(|finding| finding.identity().ignoring_location())
            .collect(),
    }
}

impl NodeGroup {
    /// Returns the group with a readable scenario as its main one, which is the only one that
    /// `explain` and `import` use. If none of this group's user data could be read, the first of
    /// its `other_scenarios` with readable user data takes its place, and it joins the others.
    fn with_best_scenario_first(mut self) -> Self {
        let Some(position) = self
            .other_scenarios
            .iter()
            .position(Self::is_at_least_partly_read)
        else {
            return self;
        };
        if self.is_at_least_partly_read() {
            return self;
        }

        let mut others = std::mem::take(&mut self.other_scenarios);
        let best = others.remove(position);
        others.insert(0, self);
        Self {
            other_scenarios: others,
            ..best
        }
    }

    fn is_at_least_partly_read(&self) -> bool {
        self.coverage().completeness != Completeness::NotChecked
    }
}
