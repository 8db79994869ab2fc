//! Turns a finding's key path into a file and a line.

use std::ops::Range;

use toml_edit::Item;

use super::library::Source;
use crate::finding::{Finding, KeyPath, Segment};
use crate::syntax::{scan, secrets, text};
use crate::system::files;

#[derive(Clone, Debug)]
pub struct Located {
    pub finding: Finding,
    /// Where the operator would edit.
    pub file: String,
    pub excerpt: Option<Excerpt>,
}

/// A line of the file that is safe to print.
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// From 1.
    pub line: usize,
    pub text: String,
    pub marked: Range<usize>,
}

impl Located {
    /// Findings that carry their own places, in the order of the text. `file` is for those that
    /// have none.
    pub fn all(mut findings: Vec<Finding>, file: &str) -> Vec<Self> {
        findings.sort_by_key(|finding| {
            finding.place().map(|at| (at.file.name != file, at.file.name.clone(), at.line))
        });
        let locate = |finding: Finding| {
            let Some(at) = finding.location.place.clone() else {
                return Self { finding, file: file.to_owned(), excerpt: None };
            };
            let text = at.shown();
            let marked = text.len() - text.trim_start().len()
                ..text.trim_end().len().max(text.len() - text.trim_start().len());
            Self {
                finding,
                file: at.file.name.clone(),
                excerpt: Some(Excerpt { line: at.line + 1, text, marked }),
            }
        };
        findings.into_iter().map(locate).collect()
    }

    pub fn in_text(finding: Finding, file: &str, source: &str, span: Range<usize>) -> Self {
        let start = source.floor_char_boundary(span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line = source[line_start..].lines().next().unwrap_or_default();
        let text = text::printable(&secrets::mask(line));
        let marked = if text == line {
            let column =
                |offset: usize| line.floor_char_boundary(offset.saturating_sub(line_start));
            column(start)..column(span.end.max(start))
        } else {
            0..text.len()
        };
        let excerpt = Excerpt { line: scan::line_at(source, start) + 1, text, marked };
        Self { finding, file: file.to_owned(), excerpt: Some(excerpt) }
    }
}

/// `elsewhere` lists the values that did not come from the file, each with where it came from.
pub fn locate(
    findings: &[Finding],
    source: &Source,
    elsewhere: &[(KeyPath, String)],
) -> Vec<Located> {
    let parsed = toml_edit::Document::parse(source.text.as_str()).ok();
    let place = |finding: &Finding| {
        let unplaced = |file: String| Located { finding: finding.clone(), file, excerpt: None };
        if let Some((_, origin)) = elsewhere.iter().rev().find(|(path, _)| finding.is_about(path)) {
            return unplaced(origin.clone());
        }
        let placed =
            parsed.as_ref().and_then(|parsed| in_preset(finding, parsed.as_item(), source));
        placed.unwrap_or_else(|| unplaced(source.origin.label()))
    };
    let mut located: Vec<_> = findings.iter().map(place).collect();
    located.sort_by_key(|found| {
        (found.finding.severity, found.excerpt.as_ref().map(|excerpt| excerpt.line))
    });
    located
}

fn in_preset(finding: &Finding, root: &Item, source: &Source) -> Option<Located> {
    let (mut item, mut span) = (root, None);
    for segment in finding.key()?.segments() {
        let (key, inner) = match segment {
            Segment::Key(key) => {
                item.as_table_like().and_then(|table| table.get_key_value(key)).unzip()
            }
            Segment::Index(index) => (None, item.get(index)),
        };
        let Some(inner) = inner else { break };
        let value = inner.span().filter(|_| inner.is_value());
        span = match (key.and_then(toml_edit::Key::span), value) {
            (Some(key), Some(value)) => Some(key.start..value.end.max(key.end)),
            (key, value) => key.or(value).or(inner.span()).or(span),
        };
        item = inner;
    }
    let in_script = finding.line().and_then(|line| in_script(finding, item, line, source));
    in_script.or_else(|| {
        Some(Located::in_text(finding.clone(), &source.origin.label(), &source.text, span?))
    })
}

/// The place of a line inside a script, which is in the preset or in a file of its own.
fn in_script(finding: &Finding, item: &Item, line: usize, source: &Source) -> Option<Located> {
    if let Some(file) = item.get("file").and_then(Item::as_str) {
        let path = source.origin.resolve(file);
        let script = files::read_text(&path).ok()?;
        return Some(Located::in_text(
            finding.clone(),
            &path.display().to_string(),
            &script,
            line_span(&script, line)?,
        ));
    }
    let span = item.span()?;
    let written = source.text.get(span.clone())?;
    // A newline straight after the opening quotes is not part of the string.
    let skipped = usize::from(written.get(3..).is_some_and(|rest| rest.starts_with(['\r', '\n'])));
    let lines_match =
        written.matches('\n').count() == item.as_str()?.matches('\n').count() + skipped;
    let inner = line_span(written, line + skipped).filter(|_| lines_match)?;
    let span = span.start + inner.start..span.start + inner.end;
    Some(Located::in_text(finding.clone(), &source.origin.label(), &source.text, span))
}

fn line_span(text: &str, line: usize) -> Option<Range<usize>> {
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let content = text.get(start..)?.lines().next()?;
    Some(start + content.len() - content.trim_start().len()..start + content.len())
}
