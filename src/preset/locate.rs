//! Finds the file and line that a finding about a preset's key should point at.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use toml_edit::Item;

use super::document::Layer;
use super::expression::{EXPR, TEMPLATE, TerraformCode};
use super::{Lineage, PresetSource};
use crate::finding::{Finding, FindingIdentity, KeyPath, Rule, Segment};
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::{text, unknown};
use crate::system::files;

/// This is a finding whose place, if it has one, is in a saved file.
#[derive(Clone, Debug)]
pub struct LocatedFinding {
    pub finding: Finding,
    /// This names what the operator would edit: a file, or the flag that gave the value.
    pub file: String,
}

impl LocatedFinding {
    /// Pairs each finding with its file's name, and sorts them by file and line, with `file` first.
    /// A finding with no line is attributed to `file`, and comes before all others.
    pub fn sorted_by_file_and_line(mut findings: Vec<Finding>, file: &str) -> Vec<Self> {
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

    /// Returns a key for recognising duplicates of this finding. It includes the file's name,
    /// because two findings with no line could otherwise look the same in different files.
    pub fn identity(&self) -> FindingIdentity {
        self.finding.identity().in_file(&self.file)
    }

    /// Pairs a finding with the name of the file that it points into, or with `file` if it points
    /// at no line.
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
    fn read(source: &PresetSource) -> Self {
        let file = saved_file(source);
        let parsed = toml_edit::Document::parse(file.text.clone()).ok();
        Self { file, parsed }
    }

    /// Returns the position that a finding should point at, in this preset file or in a script file
    /// that it names. `source` is the preset that this file was read from.
    fn place_of(&self, finding: &Finding, source: &PresetSource) -> Option<Place> {
        if let Some(parsed) = &self.parsed
            && finding.key().is_some()
        {
            return place_in_preset(finding, parsed.as_item(), &self.file, source);
        }

        // A finding with no key already has a position. One in another file, such as a syntax error
        // in a base, is kept as it is.
        let place = finding.place()?;
        if place.file.name != self.file.name {
            return Some(place.clone());
        }
        matching_line_in_saved_file(&self.file, place)
    }
}

/// Gives each finding the file and line that the user should edit, which may be in the preset
/// `source`, in one of its bases, or in a script file. The result is sorted by severity and line.
///
/// `set_by_flags` lists the keys that were set on the command line, each with its flag. A finding
/// about such a key is attributed to the flag, and has no line.
pub fn locate(
    findings: &[Finding],
    source: &PresetSource,
    lineage: &Lineage,
    set_by_flags: &[(KeyPath, String)],
) -> Vec<LocatedFinding> {
    // Each preset file is read and parsed only once, and kept here under its name.
    let mut layer_files = HashMap::new();
    let mut located = Vec::new();
    for finding in findings {
        let mut finding = finding.clone();
        if let Some((_, flag)) = set_by_flags
            .iter()
            .rfind(|(path, _)| finding.is_about(path))
        {
            finding.location.place = None;
            located.push(LocatedFinding::new(finding, flag));
            continue;
        }

        let base = trace_to_base(&mut finding, lineage);
        let source = base.map_or(source, |base| &base.source);
        let layer_file = layer_files
            .entry(source.origin.label())
            .or_insert_with(|| LayerFile::read(source));

        let place = layer_file.place_of(&finding, source);
        finding.location.set_place(place);
        located.push(LocatedFinding::new(finding, &layer_file.file.name));
    }

    located.sort_by_key(|located| (located.finding.severity, located.finding.line()));
    located
}

/// Returns the base preset that the finding is in, or `None` if it is in none. The finding's key is
/// changed to its path in the file that set it, as from `commands.earlier.pre[0]` to
/// `commands.pre`.
fn trace_to_base<'a>(finding: &mut Finding, lineage: &'a Lineage) -> Option<&'a Layer> {
    if let Some(merged_key) = finding.key() {
        let (base, written_key) = lineage.where_written(merged_key);
        finding.location.key = Some(written_key);
        return base;
    }

    let place = finding.place()?;
    let mut bases = lineage.bases().iter();
    bases.find(|base| place.file.name == base.source.origin.label())
}

/// Returns the position of the key `path` in a TOML file, or of its nearest parent if it is
/// missing.
pub(super) fn place_of_key(file: &Arc<SourceFile>, path: &KeyPath) -> Option<Place> {
    let parsed = toml_edit::Document::parse(file.text.as_str()).ok()?;
    let innermost = items_along_path(parsed.as_item(), path).pop()?;
    Some(file.at_span(innermost.span?))
}

/// Finds the line of the saved preset `file` that matches `place`, a position in the in-memory copy
/// of that preset. The line numbers can differ, because flags such as `--set` edit the copy.
/// Returns `None` if the saved file has no such line.
fn matching_line_in_saved_file(file: &Arc<SourceFile>, place: &Place) -> Option<Place> {
    let line_text = place.text();
    let is_copy_unedited = place.file.text == file.text;
    if is_copy_unedited {
        let line = file.at(0).lines_below(place.line);
        let underlined = &line_text[place.columns()];
        let skipped_matches = 0;
        return Some(line.narrowed(underlined, skipped_matches));
    }

    // Several lines may have the same text, so the nth such line is matched with the nth.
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

/// Returns the preset's file as it is on disk, with its original line ends and encoding. Falls back
/// to the text in `source` if the file is missing or has changed since it was read.
fn saved_file(source: &PresetSource) -> Arc<SourceFile> {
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

/// Returns the TOML item at each step of `path`, with its byte range in the file: for `a.b.c`, the
/// items `a`, `a.b` and `a.b.c`. Stops at the first step that does not exist.
pub(super) fn items_along_path<'a>(root: &'a Item, path: &KeyPath) -> Vec<SpannedItem<'a>> {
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
        // The span covers all of `key = value`, but only the name of a `[table]`. A list item has
        // no key.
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

/// Returns the most precise position for a finding about a key of the preset `file`, whose parsed
/// TOML is `root`. In order of preference, that is a line inside a script or other long value, the
/// value alone, or the key or its nearest parent.
fn place_in_preset(
    finding: &Finding,
    root: &Item,
    file: &Arc<SourceFile>,
    source: &PresetSource,
) -> Option<Place> {
    let items = items_along_path(root, finding.key()?);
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

/// Returns the byte range of the TOML value `item`, to underline it without its key. Returns `None`
/// if the finding is about the key, or if the value has several lines.
fn span_of_faulty_value(finding: &Finding, item: &Item, file: &SourceFile) -> Option<Range<usize>> {
    // These rules object to the key itself, whatever its value is.
    let is_about_the_key = finding.is_one_of(&[
        Rule::UnknownKey,
        Rule::MissingValue,
        Rule::Unused,
        Rule::UpToYou,
        Rule::Unrouted,
    ]);
    if is_about_the_key {
        return None;
    }

    let span = item.as_value()?.span()?;
    let is_on_one_line = !file.text.get(span.clone())?.contains('\n');
    is_on_one_line.then_some(span)
}

/// Converts `place`, a position within the text of one value such as a script, to a position in the
/// file that holds that text. `item` is the value's TOML: a string or a list of lines in the file
/// `preset`, Terraform code such as `{ template = "..." }`, or `{ file = "..." }`, which names a
/// separate file.
fn place_in_value(
    place: &Place,
    item: &Item,
    preset: &Arc<SourceFile>,
    source: &PresetSource,
) -> Option<Place> {
    let line = if let Some(name) = item.get("file").and_then(Item::as_str) {
        line_in_script_file(place, name, source)?
    } else if TerraformCode::in_item(item).is_some() {
        line_in_string(place, item.get(TEMPLATE).or(item.get(EXPR))?, preset)?
    } else if let Some(lines) = item.as_array() {
        preset.at_span(lines.get(place.line)?.span()?)
    } else {
        line_in_string(place, item, preset)?
    };

    Some(with_same_underline(line, place))
}

/// Converts `place`, a position within the text of a script, to its line in the file `name`, which
/// the preset `source` loads that script from. Returns `None` if the file cannot be read.
fn line_in_script_file(place: &Place, name: &str, source: &PresetSource) -> Option<Place> {
    let path = files::for_display(&source.origin.resolve(name));
    let bytes = files::read(&path).ok()?;
    let script = SourceFile::from_bytes(&path.display().to_string(), &bytes).ok()?;
    let line_number = line_as_written(place, &script.text);
    Some(script.at(0).lines_below(line_number))
}

/// Narrows `line` to the text that `place` underlines in another copy of that line. Quotes and
/// indentation shift the columns, so the text is searched for.
fn with_same_underline(line: Place, place: &Place) -> Place {
    let columns = place.columns();
    let marked = place.text().get(columns.clone()).unwrap_or_default();
    if marked.is_empty() {
        return line;
    }
    // The text may occur several times on the line, so the nth match goes with the nth.
    let earlier_matches = place.text()[..columns.start].matches(marked).count();
    line.narrowed(marked, earlier_matches)
}

/// Converts `place`, a position within the contents of the TOML string `string`, to its line in the
/// file `preset`. Returns `None` if escapes such as `\n` make the string's lines differ from the
/// file's.
fn line_in_string(place: &Place, string: &Item, preset: &Arc<SourceFile>) -> Option<Place> {
    const OPENING_QUOTES: usize = 3;

    let span = string.span()?;
    let value = string.as_str()?;
    let written = preset.text.get(span.clone())?;

    // A newline straight after the three opening quotes is not part of the string.
    let starts_on_next_line = written
        .get(OPENING_QUOTES..)
        .is_some_and(|rest| rest.starts_with('\n'));
    let breaks_after_quotes = usize::from(starts_on_next_line);
    let breaks_in_file = written.matches('\n').count();
    let breaks_in_value = value.matches('\n').count();
    if breaks_in_file != breaks_in_value + breaks_after_quotes {
        return None;
    }

    let lines_below_quotes = breaks_after_quotes + line_as_written(place, value);
    Some(preset.at(span.start).lines_below(lines_below_quotes))
}

/// Returns the line number of `place` in `written`, a value's text as the user wrote it. `place`
/// may refer to a copy whose leading empty lines were trimmed, so those are added back.
fn line_as_written(place: &Place, written: &str) -> usize {
    let trimmed_lines =
        leading_empty_lines(written).saturating_sub(leading_empty_lines(&place.file.text));

    // In the copy, a Terraform directive such as `%{ if }...%{ endif }` is one placeholder word,
    // however many lines the user wrote for it.
    let lines_above: String = place
        .file
        .text
        .split_inclusive('\n')
        .take(place.line)
        .collect();
    let hidden_lines: usize = unknown::placeholders_in(&lines_above)
        .map(|unknown| unknown.expression.matches('\n').count())
        .sum();
    place.line + trimmed_lines + hidden_lines
}

fn leading_empty_lines(text: &str) -> usize {
    text.len() - text.trim_start_matches('\n').len()
}
