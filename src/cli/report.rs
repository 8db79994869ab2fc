//! The findings of `check`, for people, scripts and code scanners.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use serde_json::{Value, json};

use super::survey::Survey;
use super::{listing, output};
use crate::finding::{Finding, Fix, Identity, Rule, Severity, safe_to_show};
use crate::preset::locate::Located;
use crate::rules;
use crate::syntax::{secrets, text};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum ReportFormat {
    /// Like a compiler's, with the source line
    #[default]
    Text,
    /// One array of findings
    Json,
    /// SARIF 2.1, for code scanning
    Sarif,
}

/// A finding, and the later notes that say the same.
struct Told<'a> {
    first: Located,
    repeats: Vec<&'a Located>,
}

impl Told<'_> {
    fn alone(found: &Located) -> Self {
        Self {
            first: found.clone(),
            repeats: Vec::new(),
        }
    }
}

pub fn print(survey: &Survey, format: ReportFormat) -> Result<()> {
    let told = without_repeats(&survey.findings, format);
    let findings: Vec<_> = told.iter().map(|told| told.first.clone()).collect();
    let data = match format {
        ReportFormat::Json => told.iter().map(entry).collect(),
        ReportFormat::Sarif => sarif(&findings),
        ReportFormat::Text => {
            let counts = summary(&findings, survey.files) + &listing::count(&survey.groups);
            return output::print(&(output::rendered(&findings) + &counts));
        }
    };
    output::print_json(&data)
}

pub fn print_json(findings: &[Located]) -> Result<()> {
    output::print_json(
        &findings
            .iter()
            .map(|found| entry(&Told::alone(found)))
            .collect(),
    )
}

/// A fault that several callers of a module share is told once, and so is a note, with a count.
fn without_repeats(findings: &[Located], format: ReportFormat) -> Vec<Told<'_>> {
    let mut told: Vec<Told> = Vec::new();
    let mut seen = HashSet::new();
    let mut position_of_note: HashMap<Identity, usize> = HashMap::new();

    for found in findings {
        if !seen.insert(found.identity()) {
            continue;
        }

        if is_told_once(&found.finding, format) {
            let note = found.identity().at_any_place();
            if let Some(&position) = position_of_note.get(&note) {
                told[position].repeats.push(found);
                continue;
            }
            position_of_note.insert(note, told.len());
        }
        told.push(Told::alone(found));
    }

    for Told { first, repeats } in &mut told {
        if !repeats.is_empty() {
            let places = text::count(repeats.len(), "more place");
            first.finding.append(format!(" (here and in {places})"));
        }
    }
    told
}

fn is_told_once(finding: &Finding, format: ReportFormat) -> bool {
    // A program should get the place of each thing that was not checked.
    let needs_every_place =
        finding.rule == Rule::NotChecked && !matches!(format, ReportFormat::Text);
    finding.severity == Severity::Note && !needs_every_place
}

fn summary(findings: &[Located], files: usize) -> String {
    let count = |severity: Severity| {
        let number = findings
            .iter()
            .filter(|found| found.finding.severity == severity)
            .count();
        (number > 0).then(|| text::count(number, severity.id()))
    };
    let counts = text::join(
        [Severity::Error, Severity::Warning, Severity::Note]
            .into_iter()
            .filter_map(count),
        ", ",
    );
    let verdict = match files {
        0 => "nothing here is about EKS nodes",
        _ if counts.is_empty() => "no findings",
        _ => &counts,
    };
    format!("Checked {}: {verdict}.\n", text::count(files, "file"))
}

fn saved_span(finding: &Finding) -> Option<Range<usize>> {
    finding.place()?.saved_span()
}

fn place_entry(found: &Located) -> Value {
    json!({"file": found.file, "line": found.finding.line().map(|line| line + 1)})
}

/// A fix is an edit of a preset, so a finding in any other file has none.
fn fix_entry(finding: &Finding) -> Option<Value> {
    finding.key()?;
    Some(match finding.fix.as_deref()? {
        Fix::Replace { old, new } => {
            json!({"edit": "replace", "old": safe_to_show(old), "new": safe_to_show(new)})
        }
        Fix::Rename(name) => json!({"edit": "rename", "new": name}),
        Fix::Move(field) => json!({"edit": "move", "field": field.to_string()}),
        Fix::Remove => json!({"edit": "remove"}),
        Fix::Set { field, value } => {
            let value = secrets::mask_value(field.last_key(), value);
            json!({"edit": "set", "field": field.to_string(), "new": value})
        }
    })
}

fn entry(told: &Told) -> Value {
    let Located { finding, file } = &told.first;
    json!({
        "rule": finding.rule.id(),
        "severity": finding.severity.id(),
        "message": finding.message.to_string(),
        "help": finding.help.to_string(),
        "file": file,
        "line": finding.line().map(|line| line + 1),
        "field": finding.key().map(ToString::to_string),
        "span": saved_span(finding).map(|span| json!({"start": span.start, "end": span.end})),
        "repeats": Value::from_iter(told.repeats.iter().copied().map(place_entry)),
        "fix": fix_entry(finding),
    })
}

fn sarif(findings: &[Located]) -> Value {
    let rule = |rule: &Rule| {
        let definition = rules::definition(*rule);
        json!({
            "id": rule.id(),
            "shortDescription": {"text": definition.map(|definition| definition.summary)},
            "help": {"text": definition.map(|definition| definition.explanation)},
        })
    };
    let result = |Located { finding, file }: &Located| {
        let escape = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        let uri: String = file.replace('\\', "/").bytes().map(escape).collect();
        // GitHub shows no result without a line.
        let mut region = json!({"startLine": finding.line().unwrap_or(0) + 1});
        if let Some(span) = saved_span(finding) {
            (region["byteOffset"], region["byteLength"]) = (span.start.into(), span.len().into());
        }
        json!({
            "ruleId": finding.rule.id(),
            "ruleIndex": finding.rule as usize,
            "level": finding.severity.id(),
            "message": {"text": format!("{}\nFix: {}", finding.message, finding.help)},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        })
    };
    let driver = json!({
        "name": "nodesmith",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Value::from_iter(Rule::ALL.iter().map(rule)),
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": Value::from_iter(findings.iter().map(result))}],
    })
}
