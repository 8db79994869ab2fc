//! Reads a file under each set of assumptions, and gathers the versions of each group.

use std::collections::{HashMap, HashSet};

use super::assumptions::Assumptions;
use super::{Completeness, Contents, NodeGroup};
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Identity, Rule, Severity, message, typed};
use crate::syntax::{text, unknown};

/// Enough for both branches of a condition inside both branches of another.
const MOST_ROUNDS: usize = 4;

pub fn gather(read: impl Fn(&Assumptions) -> Contents) -> Contents {
    let nothing = Assumptions::default();
    let mut all = Gathered::new(read(&nothing));
    if all.contents.findings.iter().any(is_cut) {
        return all.finish();
    }
    let defaults = Some(Assumptions::with_defaults()).filter(|_| nothing.met_a_default());
    let mut left_over = None;
    for (mut next, readings) in [
        (defaults, MOST_ROUNDS + 1),
        (nothing.next_round(), MOST_ROUNDS),
    ] {
        for _ in 0..readings {
            let Some(assumed) = next else { break };
            let contents = read(&assumed);
            next = assumed
                .next_round()
                .filter(|_| !contents.findings.iter().any(is_cut));
            all.add(contents, &assumed);
        }
        // The readings without defaults come last, and meet every condition.
        left_over = next;
    }
    let mut contents = all.finish();
    let subject = left_over.as_ref().and_then(Assumptions::one_sided);
    let varying = contents
        .groups
        .iter()
        .find(|group| !group.other_versions.is_empty());
    contents.findings.extend(
        subject
            .zip(varying)
            .map(|(subject, group)| untaken(subject, group)),
    );
    contents
}

fn untaken(subject: &str, group: &NodeGroup) -> Finding {
    let message = message![
        "not every branch on ",
        typed(subject),
        format!(" was read: a file is read with at most {MOST_ROUNDS} sets of answers")
    ];
    let help = "give Terraform's variables with --var-file, or pipe in the rendered file or a plan";
    Finding::note(Rule::NotChecked, message)
        .help(help)
        .at_place(group.at.clone())
}

fn is_cut(finding: &Finding) -> bool {
    finding.rule == Rule::NotChecked && finding.severity != Severity::Note
}

struct Gathered {
    /// Its groups are the first version of each.
    contents: Contents,
    positions: HashMap<(String, String), usize>,
    /// For each address, what the first reading could not resolve there.
    unresolved: HashMap<String, String>,
    /// For each group, how many of the later readings have it, and what its versions hold.
    met: Vec<(usize, HashSet<GroupFingerprint>)>,
    readings: usize,
}

impl Gathered {
    fn new(contents: Contents) -> Self {
        let (positions, unresolved, met) = Default::default();
        Self {
            contents,
            positions,
            unresolved,
            met,
            readings: 0,
        }
    }

    fn index_the_first_reading(&mut self) {
        for (position, group) in self.contents.groups.iter().enumerate() {
            let content = content_of(group);
            let expressions = unknown::all(&content.text).map(|unknown| unknown.expression);
            let unresolved = self.unresolved.entry(group.address.clone()).or_default();
            *unresolved += &format!("{} {} ", group.name, text::join(expressions, " "));
            self.positions.insert(key_of(group), position);
            self.met.push((0, HashSet::from([content])));
        }
    }

    fn add(&mut self, later: Contents, assumed: &Assumptions) {
        if self.readings == 0 {
            self.index_the_first_reading();
        }
        self.readings += 1;
        let mut premises = HashMap::new();
        for mut group in later.groups {
            let (key, content) = (key_of(&group), content_of(&group));
            let premise = premises.entry(group.address.clone()).or_insert_with(|| {
                assumed.premise(
                    self.unresolved
                        .get(&group.address)
                        .map_or("", String::as_str),
                )
            });
            group.premise = Some(text::join(
                group.premise.iter().chain([&*premise]),
                ", and ",
            ));
            match self.positions.get(&key) {
                Some(&position) => {
                    let (readings, contents) = &mut self.met[position];
                    *readings += 1;
                    let others = &mut self.contents.groups[position].other_versions;
                    others.extend(contents.insert(content).then_some(group));
                }
                None => {
                    self.positions.insert(key, self.met.len());
                    self.met.push((1, HashSet::from([content])));
                    self.contents.groups.push(group);
                }
            }
        }
        let known: HashSet<_> = self
            .contents
            .findings
            .iter()
            .map(|finding| finding.identity().in_any_words())
            .collect();
        let new = later
            .findings
            .into_iter()
            .filter(|finding| !known.contains(&finding.identity().in_any_words()));
        let worth_saying = new.filter(|finding| finding.severity != Severity::Note);
        self.contents
            .findings
            .extend(worth_saying.map(|own| own.assuming(&assumed.premise(""))));
        self.contents.included.extend(later.included);
        self.contents.is_for_eks |= later.is_for_eks;
    }

    /// A group that stands for an unknown collection gives way to that collection's members.
    fn finish(mut self) -> Contents {
        let groups = std::mem::take(&mut self.contents.groups);
        let members: HashSet<_> = groups
            .iter()
            .filter(|group| group.premise.is_some() && !group.stands_for_many)
            .map(|group| group.address.clone())
            .collect();
        for (position, group) in groups.into_iter().enumerate() {
            let is_always_there = self
                .met
                .get(position)
                .is_none_or(|met| met.0 >= self.readings);
            if is_always_there || !group.stands_for_many {
                self.contents.groups.push(group.with_best_version_first());
            } else if members.contains(&group.address) {
                self.contents.superseded.push(group);
            } else if group.seen() == Completeness::NotChecked && group.address.ends_with("groups")
            {
                self.contents
                    .findings
                    .extend(group.premise.is_none().then(|| none_given(&group)));
            } else {
                self.contents.groups.push(group.with_best_version_first());
            }
        }
        self.contents
    }
}

/// A name with an unknown in it is spelt otherwise in each reading.
fn key_of(group: &NodeGroup) -> (String, String) {
    (
        group.address.clone(),
        if group.stands_for_many {
            String::new()
        } else {
            group.name.clone()
        },
    )
}

fn none_given(group: &NodeGroup) -> Finding {
    let message = message![
        typed(&group.name),
        " holds no group unless a value is given, and any that it is given is not checked"
    ];
    let finding = Finding::note(Rule::NotChecked, message);
    finding
        .help("pass --var-file, or check the root that calls this")
        .at_place(group.at.clone())
}

/// All that the verdict on a group can depend on.
#[derive(PartialEq, Eq, Hash)]
struct GroupFingerprint {
    os: Option<Os>,
    mode: Option<AmiMode>,
    /// Its user data and its values.
    text: String,
    findings: Vec<Identity>,
}

fn content_of(group: &NodeGroup) -> GroupFingerprint {
    let pieces = group.data.pieces.iter().chain(&group.dropped);
    let fields = group.fields.iter().map(|(_, value)| value);
    let values = fields.chain(group.written.iter().map(|(_, value)| value));

    let mut texts: Vec<_> = pieces.map(|piece| piece.text.to_string()).collect();
    texts.extend(values.map(|value| value.to_json().to_string()));

    let findings = group.findings.iter();
    GroupFingerprint {
        os: group.os,
        mode: group.mode,
        text: texts.join("\n"),
        findings: findings
            .map(|finding| finding.identity().at_any_place())
            .collect(),
    }
}

impl NodeGroup {
    /// `explain` and `import` take the first version, which assumes nothing if that can be read.
    fn with_best_version_first(mut self) -> Self {
        let is_read = |version: &Self| version.coverage().seen != Completeness::NotChecked;
        let better = self
            .other_versions
            .iter()
            .position(is_read)
            .filter(|_| !is_read(&self));
        let Some(position) = better else { return self };
        let mut others = std::mem::take(&mut self.other_versions);
        let best = others.remove(position);
        others.insert(0, self);
        Self {
            other_versions: others,
            ..best
        }
    }
}
