//! The comments of a preset that waive a rule. A TOML comment is no part of any value, so it
//! changes no byte of the user data.

use std::sync::Arc;

use super::locate::items_toward;
use super::{Document, Lineage};
use crate::finding::{Finding, KeyPath, Rule, has_waivers};
use crate::syntax::source::SourceFile;

pub struct Waivers<'a> {
    ignored: &'a [Rule],
    lineage: Arc<Lineage>,
    /// Set if the preset's own file has a waiver in it.
    own: Option<Commented>,
}

struct Commented(Arc<SourceFile>, toml_edit::Document<String>);

impl<'a> Waivers<'a> {
    /// `ignored` are waived everywhere.
    pub fn of(document: &Document, ignored: &'a [Rule]) -> Self {
        let lineage = document.merged().lineage.clone();
        let own = Commented::of(&lineage.own().unwrap_or(document).to_string());
        Self {
            ignored,
            lineage,
            own,
        }
    }

    /// A comment in a base covers the values of that base, in every preset that extends it.
    pub fn cover(&self, finding: &Finding) -> bool {
        if finding.is_one_of(self.ignored) || finding.is_waived_in_place() {
            return true;
        }
        let (base, key) = finding.key().map(|key| self.lineage.trace(key)).unzip();
        let covers = |file: &Commented| file.covers(finding, key.as_ref());
        match base.flatten() {
            Some(base) => {
                Commented::of(&base.source.text)
                    .as_ref()
                    .is_some_and(covers)
                    || self
                        .own
                        .as_ref()
                        .is_some_and(|own| finding.is_waived_in(&own.0.text))
            }
            None => self.own.as_ref().is_some_and(covers),
        }
    }
}

impl Commented {
    fn of(text: &str) -> Option<Self> {
        let text = has_waivers(text).then(|| text.to_owned())?;
        Some(Self(
            SourceFile::new("", text.clone()),
            toml_edit::Document::parse(text).ok()?,
        ))
    }

    /// A comment at a key or a table header covers everything inside it, every line of a script too.
    fn covers(&self, finding: &Finding, key: Option<&KeyPath>) -> bool {
        let Self(file, parsed) = self;
        let items = key
            .map(|key| items_toward(parsed.as_item(), key))
            .unwrap_or_default();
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
