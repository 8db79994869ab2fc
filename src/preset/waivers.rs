//! The comments of a preset that waive a rule. A TOML comment is no part of any value, so it
//! changes no byte of the user data.

use std::sync::Arc;

use super::Document;
use super::locate::items_toward;
use crate::finding::{Finding, Rule, has_waivers};
use crate::syntax::source::File;

pub struct Waivers<'a> {
    ignored: &'a [Rule],
    /// Set if the preset has a waiver in it.
    preset: Option<(Arc<File>, toml_edit::Document<String>)>,
}

impl<'a> Waivers<'a> {
    /// `ignored` are waived everywhere.
    pub fn of(document: &Document, ignored: &'a [Rule]) -> Self {
        let text = Some(document.to_string()).filter(|text| has_waivers(text));
        let preset = text.and_then(|text| {
            Some((File::new("", text.clone()), toml_edit::Document::parse(text).ok()?))
        });
        Self { ignored, preset }
    }

    /// A comment at a key or a table header covers everything inside it, every line of a script too.
    pub fn cover(&self, finding: &Finding) -> bool {
        if finding.is_one_of(self.ignored) || finding.is_waived_in_place() {
            return true;
        }
        let Some((file, parsed)) = &self.preset else { return false };
        let items =
            finding.key().map(|key| items_toward(parsed.as_item(), key)).unwrap_or_default();
        let mut spans = items.into_iter().filter_map(|(_, span)| span).peekable();
        // A finding about a key that the file lacks has no line, so any comment will do.
        let has_no_line = spans.peek().is_none() && finding.place().is_none();
        finding.is_waived_in(&file.text)
            || (has_no_line && file.text.lines().any(|line| finding.is_waived_on(line)))
            || spans.any(|span| {
                finding.is_waived_at(&file.at(span.start))
                    || finding.is_waived_on(file.at(span.end).text())
            })
    }
}
