//! Results go to standard output, and everything else to standard error.

use std::io::{self, ErrorKind, IsTerminal, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anyhow::{Context, Result};
use serde_json::Value;

use crate::finding::{Finding, Severity, safe_to_show};
use crate::preset::locate::Located;
use crate::syntax::{json, secrets, text};

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(result: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(result.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn print_json(data: &Value) -> Result<()> {
    print(&(json::ascii(&format!("{data:#}")) + "\n"))
}

pub fn tell(message: &str) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn error(error: &anyhow::Error) {
    let message = safe_to_show(&format!("{error:#}"));
    tell(
        &renderer(&io::stderr()).render(&[Group::with_title(Level::ERROR.primary_title(message))]),
    );
}

pub fn findings(findings: &[Located]) {
    let renderer = renderer(&io::stderr());
    for found in findings {
        tell(&(renderer.render(&[report(found)]) + "\n"));
    }
}

/// For standard output.
pub fn rendered(findings: &[Located]) -> String {
    let renderer = renderer(&io::stdout());
    findings
        .iter()
        .map(|found| renderer.render(&[report(found)]) + "\n\n")
        .collect()
}

fn renderer(stream: &impl IsTerminal) -> Renderer {
    let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if wants_colour && stream.is_terminal() {
        Renderer::styled()
    } else {
        Renderer::plain()
    }
}

fn report(Located { finding, file }: &Located) -> Group<'_> {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = title(finding);
    let group = Group::with_title(level.primary_title(title).id(finding.rule.id()));
    let file = text::printable(file);
    let group = match finding.place() {
        Some(at) => {
            let (line, marked) = at.excerpt();
            let source = Snippet::source(line)
                .path(file)
                .line_start(at.line + 1)
                .fold(false);
            group.element(source.annotation(AnnotationKind::Primary.span(marked)))
        }
        None => group.element(Origin::path(file)),
    };
    group.element(Level::HELP.message(finding.help.to_string()))
}

/// The message after the key that it is about, unless the message names that key itself.
fn title(finding: &Finding) -> String {
    let message = finding.message.to_string();
    match finding.key() {
        Some(key) if !finding.message.names(key) => {
            format!("{}: {message}", text::printable(&key.to_string()))
        }
        _ => message,
    }
}

/// Rows with their columns lined up, each `indent` spaces in.
pub fn table<const N: usize>(rows: &[[String; N]], indent: usize) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..N).map(width).collect();
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}", text::printable(&secrets::mask(cell))));
        format!(
            "{}{}\n",
            " ".repeat(indent),
            text::join(cells, "  ").trim_end()
        )
    };
    rows.iter().map(line).collect()
}
