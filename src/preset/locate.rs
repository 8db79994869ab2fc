//! Turns a location in a preset's keys into a span of the file that the operator would edit.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use toml_edit::Item;

use super::document::Layer;
use super::{Lineage, Source};
use crate::finding::{Finding, Identity, KeyPath, Rule, Segment};
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::text;
use crate::system::files;

/// A finding whose place, if it has one, is in a saved file.
#[derive(Clone, Debug)]
pub struct Located {
    pub finding: Finding,
    /// Where the operator would edit: a file, or the flag that gave the value.
    pub file: String,
}

impl Located {
    /// Findings that carry their own places, in the order of the text. `file` is for those that
    /// have none.
    pub fn all(mut findings: Vec<Finding>, file: &str) -> Vec<Self> {
        findings.sort_by_key(|finding| {
            finding
                .place()
                .map(|at| (at.file.name != file, at.file.name.clone(), at.line))
        });
        findings
            .into_iter()
            .map(|finding| Self::new(finding, file))
            .collect()
    }

    pub fn in_text(finding: Finding, file: &str, source: &str, span: Range<usize>) -> Self {
        Self::new(
            finding.at_place(Some(SourceFile::new(file, source.to_owned()).at_span(span))),
            file,
        )
    }

    /// A finding with no line has only its file to tell it from another.
    pub fn identity(&self) -> Identity {
        self.finding.identity().in_file(&self.file)
    }

    pub fn new(finding: Finding, file: &str) -> Self {
        let file = finding.place().map_or(file, |at| &at.file.name).to_owned();
        Self { finding, file }
    }
}

/// `elsewhere` lists the values that did not come from a file, each with where it came from.
pub fn locate(
    findings: &[Finding],
    source: &Source,
    lineage: &Lineage,
    elsewhere: &[(KeyPath, String)],
) -> Vec<Located> {
    let mut files = HashMap::new();
    let mut located = Vec::new();
    for finding in findings {
        let mut finding = finding.clone();
        if let Some((_, flag)) = elsewhere
            .iter()
            .rev()
            .find(|(path, _)| finding.is_about(path))
        {
            finding.location.place = None;
            located.push(Located::new(finding, flag));
            continue;
        }
        let (base, key) = finding.key().map(|key| lineage.trace(key)).unzip();
        let is_its_file = |base: &&Layer| {
            finding
                .place()
                .is_some_and(|at| at.file.name == base.source.origin.label())
        };
        let base = base.unwrap_or_else(|| lineage.bases().iter().find(is_its_file));
        let source = base.map_or(source, |base| &base.source);
        let (file, parsed) = files.entry(source.origin.label()).or_insert_with(|| {
            let file = saved_file(source);
            (
                file.clone(),
                toml_edit::Document::parse(file.text.clone()).ok(),
            )
        });
        finding.location.key = key;
        let place = match parsed {
            Some(parsed) if finding.key().is_some() => {
                in_preset(&finding, parsed.as_item(), file, source)
            }
            // A base that does not parse is none of the layers.
            _ if finding.place().is_some_and(|at| at.file.name != file.name) => {
                finding.place().cloned()
            }
            _ => finding.place().and_then(|at| same_line(file, at)),
        };
        finding.location.set_place(place);
        located.push(Located::new(finding, &file.name));
    }
    located.sort_by_key(|found| (found.finding.severity, found.finding.line()));
    located
}

/// Where a file of TOML has the value at `path`.
pub(super) fn place_of_key(file: &Arc<SourceFile>, path: &KeyPath) -> Option<Place> {
    let parsed = toml_edit::Document::parse(file.text.as_str()).ok()?;
    let (_, span) = items_toward(parsed.as_item(), path).pop()?;
    Some(file.at_span(span?))
}

/// The line of `file` that `at` is in the document. A flag such as `--set` may have moved it there.
fn same_line(file: &Arc<SourceFile>, at: &Place) -> Option<Place> {
    if at.file.text == file.text {
        return Some(
            file.at(0)
                .down(at.line)
                .narrowed(&at.text()[at.columns()], 0),
        );
    }
    let earlier = at
        .file
        .text
        .lines()
        .take(at.line)
        .filter(|line| *line == at.text())
        .count();
    let mut alike = file
        .text
        .lines()
        .enumerate()
        .filter(|(_, line)| *line == at.text());
    Some(file.at(0).down(alike.nth(earlier)?.0))
}

/// The preset's file with the bytes that it was saved with, as far as those are known.
fn saved_file(source: &Source) -> Arc<SourceFile> {
    let (name, text) = (source.origin.label(), text::unix_lines(&source.text));
    let path = source.origin.file.as_deref().filter(|path| path.is_file());
    let saved = path.and_then(|path| SourceFile::from_bytes(&name, &files::read(path).ok()?).ok());
    saved
        .filter(|saved| saved.text == text)
        .unwrap_or_else(|| SourceFile::decoded(&name, text, None))
}

/// Each item on the way to `path`, with the bytes of its key and its value.
pub(super) fn items_toward<'a>(
    root: &'a Item,
    path: &KeyPath,
) -> Vec<(&'a Item, Option<Range<usize>>)> {
    let (mut item, mut found) = (root, Vec::new());
    for segment in path.segments() {
        let (key, inner) = match segment {
            Segment::Key(key) => item
                .as_table_like()
                .and_then(|table| table.get_key_value(key))
                .unzip(),
            Segment::Index(index) => (None, item.get(index)),
        };
        let Some(inner) = inner else { break };
        let value = inner.span().filter(|_| inner.is_value());
        let span = match (key.and_then(toml_edit::Key::span), value) {
            (Some(key), Some(value)) => Some(key.start..value.end.max(key.end)),
            (key, value) => key.or(value).or(inner.span()),
        };
        found.push((inner, span));
        item = inner;
    }
    found
}

fn in_preset(
    finding: &Finding,
    root: &Item,
    file: &Arc<SourceFile>,
    source: &Source,
) -> Option<Place> {
    let items = items_toward(root, finding.key()?);
    let (innermost, _) = items.last()?;

    if let Some(at) = finding.place()
        && let Some(line) = in_value(at, innermost, file, source)
    {
        return Some(line);
    }
    if let Some(value) = span_of_faulty_value(finding, innermost, file) {
        return Some(file.at_span(value));
    }
    let entry = items.into_iter().rev().find_map(|(_, span)| span)?;
    Some(file.at_span(entry))
}

/// The value without its key, if the fault is in the value and that stands on one line.
fn span_of_faulty_value(finding: &Finding, item: &Item, file: &SourceFile) -> Option<Range<usize>> {
    // These say that the field cannot be used at all, whatever it holds.
    let is_about_the_entry = finding.is_one_of(&[
        Rule::UnknownKey,
        Rule::MissingValue,
        Rule::Unused,
        Rule::UpToYou,
        Rule::Unrouted,
    ]);
    if is_about_the_entry {
        return None;
    }

    let span = item.as_value()?.span()?;
    let is_on_one_line = !file.text.get(span.clone())?.contains('\n');
    is_on_one_line.then_some(span)
}

/// The place of a line of a value's text, which is in the preset or in a file of its own.
fn in_value(at: &Place, item: &Item, preset: &Arc<SourceFile>, source: &Source) -> Option<Place> {
    let line = if let Some(name) = item.get("file").and_then(Item::as_str) {
        let path = files::direct(&source.origin.resolve(name));
        let script =
            SourceFile::from_bytes(&path.display().to_string(), &files::read(&path).ok()?).ok()?;
        // Some values lose their leading empty lines on the way.
        script
            .at(0)
            .down(at.line + empty_lines(&script.text).saturating_sub(empty_lines(&at.file.text)))
    } else if let Some(lines) = item.as_array() {
        preset.at_span(lines.get(at.line)?.span()?)
    } else {
        let (span, value) = (item.span()?, item.as_str()?);
        let written = preset.text.get(span.clone())?;
        // A newline straight after the opening quotes is not part of the string.
        let skipped = usize::from(written.get(3..).is_some_and(|rest| rest.starts_with('\n')));
        let lost = empty_lines(value).saturating_sub(empty_lines(&at.file.text));
        if written.matches('\n').count() != value.matches('\n').count() + skipped {
            return None;
        }
        preset.at(span.start).down(skipped + lost + at.line)
    };
    let (columns, text) = (at.columns(), at.text());
    let wanted = text
        .get(columns.clone())
        .filter(|wanted| !wanted.is_empty());
    Some(wanted.map_or(line.clone(), |wanted| {
        line.narrowed(wanted, text[..columns.start].matches(wanted).count())
    }))
}

fn empty_lines(text: &str) -> usize {
    text.len() - text.trim_start_matches('\n').len()
}
