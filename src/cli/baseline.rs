//! A baseline lists the errors and warnings that a repository has today, so that `check` can fail
//! on new ones only.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::survey::Survey;
use crate::finding::{Severity, safe_to_show};
use crate::preset::locate::LocatedFinding;
use crate::repository::GroupRow;
use crate::syntax::{json, text};
use crate::system::files::{self, Access};

/// This key marks a file as a baseline, and holds the version of its format.
const FORMAT_KEY: &str = "nodesmith-baseline";
const FORMAT: u64 = 1;

/// What a finding is known by. It has no line number, so it survives edits elsewhere in its file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// The path starts at the baseline's folder, so that `check` can run from anywhere.
    file: String,
    group: String,
    rule: String,
    /// This is the line that the finding points at, with secrets masked. If there is no such line,
    /// it is the preset's key, or else empty. It is never the message, which a release may reword.
    text: String,
}

/// Makes the entries for the findings of one search.
struct EntryMaker<'a> {
    baseline_folder: PathBuf,
    /// Each file's groups are in the order of their lines.
    groups_by_file: HashMap<&'a str, Vec<&'a GroupRow>>,
}

/// Writes the errors and warnings of `survey` to the baseline at `path`. Returns the sentence that
/// says so.
pub fn write(path: &Path, survey: &Survey) -> Result<String> {
    if path.exists() {
        read(path).context("--write-baseline will not overwrite a file that is not a baseline; choose another file name")?;
    }

    let maker = EntryMaker::new(path, &survey.groups);
    let recorded = survey
        .findings
        .iter()
        .filter(|located| belongs_in_a_baseline(located));
    let mut entries: Vec<_> = recorded.map(|located| maker.entry_for(located)).collect();
    entries.sort();

    let findings: Value = entries.iter().map(Entry::to_json).collect();
    let baseline = json!({FORMAT_KEY: FORMAT, "findings": findings});
    files::write(
        path,
        &(json::escape_non_ascii(&format!("{baseline:#}")) + "\n"),
        Access::Usual,
    )?;

    Ok(format!(
        "Recorded {} in {}. With --baseline, only other errors and warnings fail the check.\n",
        text::count_with_noun(entries.len(), "finding"),
        path.display()
    ))
}

/// Removes from `survey` each finding that is accepted in the baseline file at `path`. Returns a
/// line for the operator, which counts the removed findings and the entries that matched none.
pub fn remove_accepted_findings(path: &Path, survey: &mut Survey) -> Result<String> {
    let mut unused_entries = count_copies(read(path)?);
    let maker = EntryMaker::new(path, &survey.groups);
    let count_before = survey.findings.len();

    // Each entry covers one finding, so a second copy of a faulty line is still reported.
    survey.findings.retain(|located| {
        if !belongs_in_a_baseline(located) {
            return true;
        }
        match unused_entries.get_mut(&maker.entry_for(located)) {
            Some(copies_left) if *copies_left > 0 => {
                *copies_left -= 1;
                false
            }
            _ => true,
        }
    });

    let known_count = count_before - survey.findings.len();
    let gone_count = unused_entries.values().sum();
    Ok(summary(path, known_count, gone_count))
}

/// Returns how many times each entry occurs.
fn count_copies(entries: Vec<Entry>) -> BTreeMap<Entry, usize> {
    let mut counts = BTreeMap::new();
    for entry in entries {
        *counts.entry(entry).or_default() += 1;
    }
    counts
}

/// Returns the line that tells the operator how the baseline at `path` was used. `known_count`
/// findings were in it, and `gone_count` of its entries matched no finding.
fn summary(path: &Path, known_count: usize, gone_count: usize) -> String {
    let passed_over = text::count_with_noun(known_count, "known finding");
    let mut summary = format!("Passed over {passed_over} from {}.", path.display());
    if gone_count > 0 {
        summary += &format!(
            " This run did not find {gone_count} of the baseline's findings; pass --write-baseline to remove them from the file."
        );
    }
    summary + "\n"
}

/// Says whether the finding belongs in a baseline, the file of accepted findings. A baseline holds
/// only errors and warnings, so notes are left out.
fn belongs_in_a_baseline(located: &LocatedFinding) -> bool {
    located.finding.severity != Severity::Note
}

/// Reads the accepted findings from the baseline file at `path`.
fn read(path: &Path) -> Result<Vec<Entry>> {
    let name = path.display();
    let text = files::read_text(path).context(
        "cannot read the baseline (the file of accepted findings); create it with --write-baseline",
    )?;
    let baseline: Value = serde_json::from_str(&text)
        .with_context(|| format!("{name} is not a baseline, because it is not valid JSON"))?;
    ensure!(
        baseline[FORMAT_KEY] == FORMAT,
        "{name} is not a baseline that this version of nodesmith can read; make one with --write-baseline"
    );

    let findings = baseline["findings"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let mut entries = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        let entry = Entry::from_json(finding).with_context(|| {
            format!("finding {} of {name} lacks its file, group, rule or text; add the missing field, or delete that finding", index + 1)
        })?;
        entries.push(entry);
    }
    Ok(entries)
}

impl Entry {
    fn to_json(&self) -> Value {
        json!({"file": self.file, "group": self.group, "rule": self.rule, "text": self.text})
    }

    fn from_json(finding: &Value) -> Option<Self> {
        Some(Self {
            file: finding["file"].as_str()?.to_owned(),
            group: finding["group"].as_str()?.to_owned(),
            rule: finding["rule"].as_str()?.to_owned(),
            text: finding["text"].as_str()?.to_owned(),
        })
    }
}

impl<'a> EntryMaker<'a> {
    fn new(baseline: &Path, groups: &'a [GroupRow]) -> Self {
        let mut groups_by_file: HashMap<_, Vec<_>> = HashMap::new();
        for group in groups {
            groups_by_file
                .entry(group.file.as_str())
                .or_default()
                .push(group);
        }
        for groups in groups_by_file.values_mut() {
            groups.sort_by_key(|group| (group.line, &group.name));
        }

        Self {
            baseline_folder: files::folder_of(baseline).to_owned(),
            groups_by_file,
        }
    }

    /// Describes a finding for the baseline. It is known by its text and not by its line number, so
    /// that it still matches after lines have moved.
    fn entry_for(&self, located: &LocatedFinding) -> Entry {
        let finding = &located.finding;
        let file = files::relative(Path::new(&located.file), &self.baseline_folder);
        let text = match finding.place() {
            // Formatters such as `terraform fmt` change the spaces inside a line.
            Some(place) => text::join(place.line_for_display().split_whitespace(), " "),
            None => finding.key().map(ToString::to_string).unwrap_or_default(),
        };

        Entry {
            file: file.to_string_lossy().replace('\\', "/"),
            group: self.group_around(located).to_owned(),
            rule: finding.rule.id().to_owned(),
            text: safe_to_show(&text),
        }
    }

    /// Returns the name of the last group that starts at or above the finding's line. It is empty
    /// if there is none, as in a script that several groups share.
    fn group_around(&self, located: &LocatedFinding) -> &str {
        let Some(groups) = self.groups_by_file.get(located.file.as_str()) else {
            return "";
        };

        // A finding's lines count from 0, and a group's from 1.
        let line = located.finding.line().map(|line| line + 1);
        // The groups are sorted by line. A missing line number sorts before all others.
        let count_above = groups.partition_point(|group| group.line <= line);
        groups[..count_above].last().map_or("", |group| &group.name)
    }
}
