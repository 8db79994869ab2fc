//! The findings of `check`, for people, scripts and code scanners.

use std::ops::Range;

use anyhow::Result;
use serde_json::{Value, json};

use super::output;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::locate::Located;
use crate::rules;
use crate::syntax::{json, text};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// Like a compiler's, with the source line
    #[default]
    Text,
    /// One array of findings
    Json,
    /// SARIF 2.1, for code scanning
    Sarif,
}

pub fn print(findings: &[Located], files: usize, format: Format) -> Result<()> {
    let data = match format {
        Format::Json => findings.iter().map(entry).collect(),
        Format::Sarif => sarif(findings),
        Format::Text => {
            return output::print(&(output::rendered(findings) + &summary(findings, files)));
        }
    };
    output::print(&(json::ascii(&format!("{data:#}")) + "\n"))
}

fn summary(findings: &[Located], files: usize) -> String {
    let count = |severity: Severity| {
        let number = findings.iter().filter(|found| found.finding.severity == severity).count();
        (number > 0).then(|| text::count(number, severity.id()))
    };
    let counts = text::join(
        [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(count),
        ", ",
    );
    format!(
        "Checked {}: {}.\n",
        text::count(files, "file"),
        if counts.is_empty() { "no findings" } else { &counts }
    )
}

fn saved_span(finding: &Finding) -> Option<Range<usize>> {
    finding.place()?.saved_span()
}

fn entry(Located { finding, file }: &Located) -> Value {
    json!({
        "rule": finding.rule.id(),
        "severity": finding.severity.id(),
        "message": finding.message,
        "help": finding.help,
        "file": file,
        "line": finding.line().map(|line| line + 1),
        "field": finding.key().map(ToString::to_string),
        "span": saved_span(finding).map(|span| json!({"start": span.start, "end": span.end})),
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
