//! The findings of `check`, for people, scripts and code scanners.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use serde_json::{Value, json};

use super::survey::Survey;
use super::{listing, output};
use crate::finding::{Finding, FindingIdentity, Fix, Rule, Severity, safe_to_show};
use crate::preset::locate::LocatedFinding;
use crate::rules;
use crate::syntax::{secrets, text};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum ReportFormat {
    /// Messages for people, each with its line of source
    #[default]
    Text,
    /// One array of findings
    Json,
    /// SARIF 2.1, for code scanning
    Sarif,
}

/// A finding to print, with any identical notes from other locations that were merged into it.
struct ReportedFinding<'a> {
    first: LocatedFinding,
    repeats: Vec<&'a LocatedFinding>,
}

impl ReportedFinding<'_> {
    fn without_repeats(located: &LocatedFinding) -> Self {
        Self {
            first: located.clone(),
            repeats: Vec::new(),
        }
    }
}

/// Prints the results of `nodesmith check` to standard output, as text, JSON or SARIF. `last_lines`
/// is a closing remark, such as what the baseline passed over. It ends a text report, and goes to
/// standard error for the other formats, whose output must stay valid JSON.
pub fn print(survey: &Survey, format: ReportFormat, last_lines: &str) -> Result<()> {
    let reported = merge_repeats(&survey.findings, format);
    let findings: Vec<_> = reported
        .iter()
        .map(|finding| finding.first.clone())
        .collect();

    if !matches!(format, ReportFormat::Text) && !last_lines.is_empty() {
        output::print_to_stderr(last_lines.trim_end());
    }

    match format {
        ReportFormat::Json => output::print_json(&reported.iter().map(finding_to_json).collect()),
        ReportFormat::Sarif => output::print_json(&sarif_log(&findings)),
        ReportFormat::Text => {
            let mut page = render_by_severity(&findings);
            page += &summary(&findings, survey.file_count);
            page += &listing::summary(&survey.groups);
            output::print(&(page + last_lines))
        }
    }
}

/// Renders the errors and then the warnings in full, and after them each note in one line.
fn render_by_severity(findings: &[LocatedFinding]) -> String {
    let mut sorted = findings.to_vec();
    sorted.sort_by_key(|located| located.finding.severity);
    let first_note = sorted.partition_point(|located| located.finding.severity != Severity::Note);
    let (problems, notes) = sorted.split_at(first_note);

    let mut page = output::render_findings(problems);
    for note in notes {
        page += &output::in_one_line(note);
    }
    if !notes.is_empty() {
        page.push('\n');
    }
    page
}

/// Prints findings in the JSON format of `check`, without merging any.
pub fn print_json(findings: &[LocatedFinding]) -> Result<()> {
    let entries = findings
        .iter()
        .map(|located| finding_to_json(&ReportedFinding::without_repeats(located)));
    output::print_json(&entries.collect())
}

/// Merges identical notes at different locations into the first, whose message gains "(here and in
/// N more places)".
fn merge_repeats(findings: &[LocatedFinding], format: ReportFormat) -> Vec<ReportedFinding<'_>> {
    let mut reported: Vec<ReportedFinding> = Vec::new();
    let mut index_of_note: HashMap<FindingIdentity, usize> = HashMap::new();

    for located in findings {
        if is_merged_across_places(&located.finding, format) {
            let note = located.identity().ignoring_location();
            if let Some(&index) = index_of_note.get(&note) {
                reported[index].repeats.push(located);
                continue;
            }
            index_of_note.insert(note, reported.len());
        }
        reported.push(ReportedFinding::without_repeats(located));
    }

    for ReportedFinding { first, repeats } in &mut reported {
        if !repeats.is_empty() {
            let places = text::count_with_noun(repeats.len(), "more place");
            first.finding.append(format!(" (here and in {places})"));
        }
    }
    reported
}

/// Says whether copies of this finding at different locations are merged into one. Only notes are.
fn is_merged_across_places(finding: &Finding, format: ReportFormat) -> bool {
    // Tools that read JSON or SARIF need the location of everything that was not checked.
    let needs_every_place =
        finding.rule == Rule::NotChecked && !matches!(format, ReportFormat::Text);
    finding.severity == Severity::Note && !needs_every_place
}

/// Returns the line that counts the checked files, and the findings of each severity.
fn summary(findings: &[LocatedFinding], file_count: usize) -> String {
    let mut counts = Vec::new();
    for severity in [Severity::Error, Severity::Warning, Severity::Note] {
        let count = findings
            .iter()
            .filter(|located| located.finding.severity == severity)
            .count();
        if count > 0 {
            counts.push(text::count_with_noun(count, severity.id()));
        }
    }

    let verdict = if file_count == 0 {
        "no preset, user data or EKS node group was found"
    } else if counts.is_empty() {
        "no findings"
    } else {
        &counts.join(", ")
    };
    format!(
        "Checked {}: {verdict}.\n",
        text::count_with_noun(file_count, "file")
    )
}

/// Returns the byte range of the finding in the file on disk, if it is known.
fn span_in_file_on_disk(finding: &Finding) -> Option<Range<usize>> {
    finding.place()?.span_on_disk()
}

fn place_to_json(located: &LocatedFinding) -> Value {
    json!({"file": located.file, "line": located.finding.line().map(|line| line + 1)})
}

/// Describes the finding's fix as JSON. A fix is an edit of a preset, so a finding in any other
/// file has none.
fn fix_to_json(finding: &Finding) -> Option<Value> {
    // Only findings in a preset have a key.
    let is_in_a_preset = finding.key().is_some();
    if !is_in_a_preset {
        return None;
    }

    let edit = match finding.fix.as_deref()? {
        Fix::Replace { old, new } => {
            json!({"edit": "replace", "old": safe_to_show(old), "new": safe_to_show(new)})
        }
        Fix::Rename(name) => json!({"edit": "rename", "new": name}),
        Fix::Move(field) => json!({"edit": "move", "field": field.to_string()}),
        Fix::Remove => json!({"edit": "remove"}),
        Fix::MakeTemplate => json!({"edit": "make-template"}),
        Fix::Set { field, value } => {
            let value = secrets::mask_value(field.last_key(), value);
            json!({"edit": "set", "field": field.to_string(), "new": value})
        }
    };
    Some(edit)
}

/// Makes one item of the array that `--format json` prints.
fn finding_to_json(reported: &ReportedFinding) -> Value {
    let LocatedFinding { finding, file } = &reported.first;
    json!({
        "rule": finding.rule.id(),
        "severity": finding.severity.id(),
        "message": finding.message.to_string(),
        "help": finding.help.to_string(),
        "file": file,
        "line": finding.line().map(|line| line + 1),
        "field": finding.key().map(ToString::to_string),
        "span": span_in_file_on_disk(finding).map(|span| json!({"start": span.start, "end": span.end})),
        "repeats": Value::from_iter(reported.repeats.iter().copied().map(place_to_json)),
        "fix": fix_to_json(finding),
    })
}

/// Makes a SARIF 2.1 log with one run, which lists every rule and these findings.
fn sarif_log(findings: &[LocatedFinding]) -> Value {
    let rules: Value = Rule::ALL.iter().copied().map(sarif_rule).collect();
    let results: Value = findings.iter().map(sarif_result).collect();

    let driver = json!({
        "name": "nodesmith",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": rules,
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    })
}

fn sarif_rule(rule: Rule) -> Value {
    let definition = rules::definition(rule);
    json!({
        "id": rule.id(),
        "shortDescription": {"text": definition.map(|definition| definition.summary)},
        "help": {"text": definition.map(|definition| definition.explanation)},
    })
}

/// Makes the SARIF result for one finding.
fn sarif_result(located: &LocatedFinding) -> Value {
    let LocatedFinding { finding, file } = located;
    let uri = path_to_uri(file);

    // GitHub shows no result without a line, so a finding that has none gets the first.
    let mut region = json!({"startLine": finding.line().unwrap_or(0) + 1});
    if let Some(span) = span_in_file_on_disk(finding) {
        region["byteOffset"] = span.start.into();
        region["byteLength"] = span.len().into();
    }

    json!({
        "ruleId": finding.rule.id(),
        "ruleIndex": finding.rule as usize,
        "level": finding.severity.id(),
        "message": {"text": format!("{}\nFix: {}", finding.message, finding.help)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    })
}

/// Spells a path as a URI reference, with forward slashes and percent-encoding.
fn path_to_uri(path: &str) -> String {
    let mut uri = String::new();
    for byte in path.replace('\\', "/").bytes() {
        if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}
