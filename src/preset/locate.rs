//! Turns a location in a preset's keys into a span of the file that the operator would edit.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use toml_edit::Item;

use super::{Lineage, Source};
use crate::finding::{Finding, Identity, KeyPath, Rule, Segment};
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::text;
use crate::system::files;

/// This is a finding whose place, if it has one, is in a saved file.
#[derive(Clone, Debug)]
pub struct Located {
    pub finding: Finding,
    /// This names what the operator would edit: a file, or the flag that gave the value.
    pub file: String,
}

impl Located {
    /// Locates findings that carry their own places, and sorts them in the order of the text. Those
    /// with no place are put in `file`.
    pub fn all(mut findings: Vec<Finding>, file: &str) -> Vec<Self> {
        findings.sort_by_key(|finding| {
            let place = finding.place()?;
            let is_in_another_file = place.file.name != file;
            Some((is_in_another_file, place.file.name.clone(), place.line))
        });
        findings
            .into_iter()
            .map(|finding| Self::new(finding, file))
            .collect()
    }

    /// Locates a finding at the bytes `span` of `source`, which is the text of `file`.
    pub fn in_text(finding: Finding, file: &str, source: &str, span: Range<usize>) -> Self {
        let place = SourceFile::new(file, source.to_owned()).at_span(span);
        Self::new(finding.at_place(Some(place)), file)
    }

    /// Returns what tells this fault from others. It includes the file, because a finding with no
    /// line has nothing else to tell it from the same finding in another file.
    pub fn identity(&self) -> Identity {
        self.finding.identity().in_file(&self.file)
    }

    /// Locates a finding in the file of its place, or in `file` if it has no place.
    pub fn new(finding: Finding, file: &str) -> Self {
        let file = finding
            .place()
            .map_or(file, |place| &place.file.name)
            .to_owned();
        Self { finding, file }
    }
}

/// This is the file of one layer, as it was saved.
struct LayerFile {
    file: Arc<SourceFile>,
    /// This is `None` if the file is not valid TOML.
    parsed: Option<toml_edit::Document<String>>,
}

impl LayerFile {
    fn read(source: &Source) -> Self {
        let file = saved_file(source);
        let parsed = toml_edit::Document::parse(file.text.clone()).ok();
        Self { file, parsed }
    }

    /// Returns the place that a finding about this layer should point at.
    fn place_of(&self, finding: &Finding, source: &Source) -> Option<Place> {
        if let Some(parsed) = &self.parsed
            && finding.key().is_some()
        {
            return place_in_preset(finding, parsed.as_item(), &self.file, source);
        }

        // A base that does not parse is none of the layers, so its finding keeps its place.
        let place = finding.place()?;
        if place.file.name != self.file.name {
            return Some(place.clone());
        }
        same_line(&self.file, place)
    }
}

/// Points each finding at its line in the preset, base or script file that the operator would edit.
/// `set_by_flags` lists the values that did not come from a file, each with the flag that gave it.
pub fn locate(
    findings: &[Finding],
    source: &Source,
    lineage: &Lineage,
    set_by_flags: &[(KeyPath, String)],
) -> Vec<Located> {
    let mut layer_files = HashMap::new();
    let mut located = Vec::new();
    for finding in findings {
        let mut finding = finding.clone();
        if let Some((_, flag)) = set_by_flags
            .iter()
            .rfind(|(path, _)| finding.is_about(path))
        {
            finding.location.place = None;
            located.push(Located::new(finding, flag));
            continue;
        }

        let base = if let Some(merged_key) = finding.key() {
            let (base, written_key) = lineage.trace(merged_key);
            finding.location.key = Some(written_key);
            base
        } else if let Some(place) = finding.place() {
            lineage
                .bases()
                .iter()
                .find(|base| place.file.name == base.source.origin.label())
        } else {
            None
        };
        let source = base.map_or(source, |base| &base.source);
        let layer_file = layer_files
            .entry(source.origin.label())
            .or_insert_with(|| LayerFile::read(source));

        let place = layer_file.place_of(&finding, source);
        finding.location.set_place(place);
        located.push(Located::new(finding, &layer_file.file.name));
    }

    located.sort_by_key(|located| (located.finding.severity, located.finding.line()));
    located
}

/// Returns the place at which a TOML file has the value at `path`.
pub(super) fn place_of_key(file: &Arc<SourceFile>, path: &KeyPath) -> Option<Place> {
    let parsed = toml_edit::Document::parse(file.text.as_str()).ok()?;
    let innermost = items_toward(parsed.as_item(), path).pop()?;
    Some(file.at_span(innermost.span?))
}

/// Finds the line of `place`, which is in the edited document, in the saved `file`. A flag such as
/// `--set` may have moved the line.
fn same_line(file: &Arc<SourceFile>, place: &Place) -> Option<Place> {
    let line_text = place.text();
    if place.file.text == file.text {
        let line = file.at(0).lines_below(place.line);
        return Some(line.narrowed(&line_text[place.columns()], 0));
    }

    // Several lines may read alike, so the right one is found by how many come before it.
    let lines_above = place.file.text.lines().take(place.line);
    let alike_above = lines_above.filter(|line| *line == line_text).count();
    let (line_number, _) = file
        .text
        .lines()
        .enumerate()
        .filter(|(_, line)| *line == line_text)
        .nth(alike_above)?;
    Some(file.at(0).lines_below(line_number))
}

/// Returns the preset's file with the line ends and the encoding that it was saved with. If the
/// file on disk is missing or has changed, the source's own text stands in for it.
fn saved_file(source: &Source) -> Arc<SourceFile> {
    let name = source.origin.label();
    let text = text::unix_lines(&source.text);

    if let Some(path) = &source.origin.file
        && path.is_file()
        && let Ok(bytes) = files::read(path)
        && let Ok(saved) = SourceFile::from_bytes(&name, &bytes)
        && saved.text == text
    {
        return saved;
    }
    SourceFile::decoded(&name, text, None)
}

/// This is a TOML item together with the bytes that its key and its value take up in the file.
pub(super) struct SpannedItem<'a> {
    pub item: &'a Item,
    pub span: Option<Range<usize>>,
}

/// Returns each item on the way from `root` to `path`, as far as the document has them.
pub(super) fn items_toward<'a>(root: &'a Item, path: &KeyPath) -> Vec<SpannedItem<'a>> {
    let mut items = Vec::new();
    let mut parent = root;
    for segment in path.segments() {
        let (key, item) = match segment {
            Segment::Key(name) => parent
                .as_table_like()
                .and_then(|table| table.get_key_value(name))
                .unzip(),
            Segment::Index(index) => (None, parent.get(index)),
        };
        let Some(item) = item else { break };

        let key_span = key.and_then(toml_edit::Key::span);
        let value_span = item.as_value().and_then(toml_edit::Value::span);
        let span = match (key_span, value_span) {
            (Some(key), Some(value)) => Some(key.start..value.end.max(key.end)),
            (Some(key), None) => Some(key),
            (None, _) => item.span(),
        };
        items.push(SpannedItem { item, span });
        parent = item;
    }
    items
}

/// Returns the narrowest place for a finding that has a key: a line inside the value, else the
/// value, else the nearest key that the file has.
fn place_in_preset(
    finding: &Finding,
    root: &Item,
    file: &Arc<SourceFile>,
    source: &Source,
) -> Option<Place> {
    let items = items_toward(root, finding.key()?);
    let innermost = items.last()?.item;

    if let Some(place) = finding.place()
        && let Some(line) = place_in_value(place, innermost, file, source)
    {
        return Some(line);
    }
    if let Some(value) = span_of_faulty_value(finding, innermost, file) {
        return Some(file.at_span(value));
    }
    let nearest_entry = items.into_iter().rev().find_map(|item| item.span)?;
    Some(file.at_span(nearest_entry))
}

/// Returns the bytes of the value without its key, if the fault is in a value that is on one line.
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

/// Moves `place`, which is in the text of the value `item`, to where that text is saved: in the
/// preset, or in a file of its own.
fn place_in_value(
    place: &Place,
    item: &Item,
    preset: &Arc<SourceFile>,
    source: &Source,
) -> Option<Place> {
    let line = if let Some(name) = item.get("file").and_then(Item::as_str) {
        let path = files::for_display(&source.origin.resolve(name));
        let bytes = files::read(&path).ok()?;
        let script = SourceFile::from_bytes(&path.display().to_string(), &bytes).ok()?;
        script
            .at(0)
            .lines_below(line_as_written(place, &script.text))
    } else if let Some(lines) = item.as_array() {
        preset.at_span(lines.get(place.line)?.span()?)
    } else {
        line_in_string(place, item, preset)?
    };

    let columns = place.columns();
    let marked = place.text().get(columns.clone()).unwrap_or_default();
    if marked.is_empty() {
        return Some(line);
    }
    let earlier_matches = place.text()[..columns.start].matches(marked).count();
    Some(line.narrowed(marked, earlier_matches))
}

/// Returns the line of `preset` on which `place` stands inside a TOML string. Returns `None` if
/// escapes make the lines of the string differ from those of the file.
fn line_in_string(place: &Place, string: &Item, preset: &Arc<SourceFile>) -> Option<Place> {
    let span = string.span()?;
    let value = string.as_str()?;
    let written = preset.text.get(span.clone())?;

    // A newline straight after the three opening quotes is not part of the string.
    let starts_on_next_line = written.get(3..).is_some_and(|rest| rest.starts_with('\n'));
    let skipped = usize::from(starts_on_next_line);
    if written.matches('\n').count() != value.matches('\n').count() + skipped {
        return None;
    }
    Some(
        preset
            .at(span.start)
            .lines_below(skipped + line_as_written(place, value)),
    )
}

/// Returns the line number of `place` in `written`. Some values lose their leading empty lines
/// before they are checked, and those lines are counted again here.
fn line_as_written(place: &Place, written: &str) -> usize {
    let lost = leading_empty_lines(written).saturating_sub(leading_empty_lines(&place.file.text));
    place.line + lost
}

fn leading_empty_lines(text: &str) -> usize {
    text.len() - text.trim_start_matches('\n').len()
}
