//! Finds the comments of a preset that waive a rule. A TOML comment is no part of any value, so it
//! changes no byte of the user data.

use std::sync::Arc;

use super::locate::items_along_path;
use super::{Document, Lineage};
use crate::finding::{Finding, KeyPath, Rule, may_have_waivers};
use crate::syntax::source::SourceFile;

pub struct Waivers<'a> {
    ignored: &'a [Rule],
    lineage: Arc<Lineage>,
    /// This is set if the preset's own file has a waiver in it.
    own_file: Option<FileWithWaivers>,
}

struct FileWithWaivers {
    file: Arc<SourceFile>,
    parsed: toml_edit::Document<String>,
}

impl<'a> Waivers<'a> {
    /// Collects the `# nodesmith: ignore RULE` comments of a preset. The rules in `ignored` are
    /// waived everywhere, with no comment.
    pub fn of_preset(document: &Document, ignored: &'a [Rule]) -> Self {
        let lineage = document.merged().lineage.clone();
        let own_text = lineage.own_document().unwrap_or(document).to_string();
        Self {
            ignored,
            lineage,
            own_file: FileWithWaivers::parse(&own_text),
        }
    }

    /// Says whether the finding is waived: its rule is ignored everywhere, or a
    /// `# nodesmith: ignore` comment in the script, the preset or a base preset applies to it.
    pub fn waives(&self, finding: &Finding) -> bool {
        if finding.is_one_of(self.ignored) || finding.is_waived_in_own_source() {
            return true;
        }

        let own_file = self.own_file.as_ref();
        let Some(merged_key) = finding.key() else {
            return own_file.is_some_and(|file| file.waives(finding, None));
        };
        // `base` is `None` if the value is set in the preset's own file.
        let (base, key) = self.lineage.where_written(merged_key);
        let Some(base) = base else {
            return own_file.is_some_and(|file| file.waives(finding, Some(&key)));
        };

        // The value is inherited. It is waived by a comment in the base that sets it, or by an
        // `ignore-file` comment in the preset.
        let base_file = FileWithWaivers::parse(&base.source.text);
        let is_waived_in_base = base_file.is_some_and(|file| file.waives(finding, Some(&key)));
        is_waived_in_base || own_file.is_some_and(|preset| finding.is_waived_in(&preset.file.text))
    }
}

impl FileWithWaivers {
    /// Parses a preset's TOML if it has any `# nodesmith: ignore` comment. Returns `None` if it has
    /// none, or is not valid TOML.
    fn parse(text: &str) -> Option<Self> {
        if !may_have_waivers(text) {
            return None;
        }
        Some(Self {
            file: SourceFile::new("", text.to_owned()),
            parsed: toml_edit::Document::parse(text.to_owned()).ok()?,
        })
    }

    /// Says whether a `# nodesmith: ignore` comment in this preset file waives the finding. `key`
    /// is the path in this file of the value that the finding is about.
    fn waives(&self, finding: &Finding, key: Option<&KeyPath>) -> bool {
        let file = &self.file;
        let is_waived_for_whole_file = finding.is_waived_in(&file.text);
        if is_waived_for_whole_file {
            return true;
        }

        let items = match key {
            Some(key) => items_along_path(self.parsed.as_item(), key),
            None => Vec::new(),
        };
        let spans: Vec<_> = items.into_iter().filter_map(|item| item.span).collect();

        // A finding about a missing key has no line to put a comment on, so any line counts.
        if spans.is_empty() && finding.place().is_none() {
            return file.text.lines().any(|line| finding.is_waived_on(line));
        }

        // A comment at a key or a table header covers everything inside it, even a whole script.
        spans.iter().any(|span| {
            finding.is_waived_at(&file.at(span.start))
                || finding.is_waived_on(file.at(span.end).text())
        })
    }
}
