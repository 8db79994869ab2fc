//! Results go to standard output, and everything else to standard error.

use std::io::{self, ErrorKind, IsTerminal, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anyhow::{Context, Result};
use serde_json::Value;

use crate::finding::{Finding, Severity, safe_to_show};
use crate::preset::locate::LocatedFinding;
use crate::syntax::{json, secrets, text};

/// Writes a result to standard output. A broken pipe, as with `| head`, is not an error.
pub fn print(result: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(result.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes indented JSON to standard output, with every non-ASCII character escaped.
pub fn print_json(data: &Value) -> Result<()> {
    print(&(json::escape_non_ascii(&format!("{data:#}")) + "\n"))
}

/// Writes one line to standard error.
pub fn print_to_stderr(message: &str) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes an error and its causes to standard error, with secrets masked.
pub fn print_error(error: &anyhow::Error) {
    let message = safe_to_show(&format!("{error:#}"));
    let report = Group::with_title(Level::ERROR.primary_title(message));
    print_to_stderr(&renderer_for(&io::stderr()).render(&[report]));
}

/// Writes findings to standard error, each with its line of source.
pub fn print_findings_to_stderr(findings: &[LocatedFinding]) {
    let renderer = renderer_for(&io::stderr());
    for located in findings {
        print_to_stderr(&(renderer.render(&[report_of(located)]) + "\n"));
    }
}

/// Renders findings as text that is meant for standard output.
pub fn render_findings(findings: &[LocatedFinding]) -> String {
    let renderer = renderer_for(&io::stdout());
    findings
        .iter()
        .map(|located| renderer.render(&[report_of(located)]) + "\n\n")
        .collect()
}

/// Renders a finding as one line, without its source: `note[rule]: FILE:LINE: message; help`.
pub fn in_one_line(located: &LocatedFinding) -> String {
    let finding = &located.finding;
    let mut place = text::printable(&located.file);
    if let Some(line) = finding.line() {
        place += &format!(":{}", line + 1);
    }

    let words = format!("{}; {}", title(finding), finding.help).replace('\n', " ");
    format!(
        "{}[{}]: {place}: {words}\n",
        finding.severity.id(),
        finding.rule
    )
}

/// Returns a renderer that uses colour only if the stream is a terminal and `NO_COLOR` is not set.
fn renderer_for(stream: &impl IsTerminal) -> Renderer {
    let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if wants_colour && stream.is_terminal() {
        Renderer::styled()
    } else {
        Renderer::plain()
    }
}

/// Lays a finding out as a compiler does: its message, the underlined source, and the help.
fn report_of(located: &LocatedFinding) -> Group<'_> {
    let finding = &located.finding;
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let heading = Group::with_title(level.primary_title(title(finding)).id(finding.rule.id()));

    let file = text::printable(&located.file);
    let with_source = match finding.place() {
        Some(at) => {
            let line = at.excerpt();
            let source = Snippet::source(line.text)
                .path(file)
                .line_start(at.line + 1)
                .fold(false);
            heading.element(source.annotation(AnnotationKind::Primary.span(line.marked)))
        }
        None => heading.element(Origin::path(file)),
    };

    with_source.element(Level::HELP.message(finding.help.to_string()))
}

/// Returns the finding's message, prefixed with the preset key that it is about, as in
/// `cluster.name: ...`. The prefix is left out if the message already names the key.
fn title(finding: &Finding) -> String {
    let message = finding.message.to_string();
    match finding.key() {
        Some(key) if !finding.message.names_field(key) => {
            format!("{}: {message}", text::printable(&key.to_string()))
        }
        _ => message,
    }
}

/// Formats rows with their columns lined up and secrets masked. Each row starts with `indent`
/// spaces.
pub fn table<const N: usize>(rows: &[[String; N]], indent: usize) -> String {
    let mut widths = [0; N];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }

    let margin = " ".repeat(indent);
    let mut table = String::new();
    for row in rows {
        let padded_cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}", text::printable(&secrets::mask(cell))));
        let line = text::join(padded_cells, "  ");
        table += &format!("{margin}{}\n", line.trim_end());
    }
    table
}
