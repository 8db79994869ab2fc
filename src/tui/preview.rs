//! What the preview shows, which of its lines the focus is the cause of, and how far it is scrolled.

use std::cell::Cell;
use std::ops::Range;

use super::form::FormRow;
use super::keys::KeysNow;
use super::session::Session;
use super::vocabulary::{Worded, say};
use crate::export::OutlineLine;
use crate::finding::KeyPath;
use crate::preset::SetupItem;
use crate::syntax::{diff, text};
use crate::{read, sync};

/// The columns that the preview has beside the form.
const NARROWEST: usize = 46;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shown {
    /// The operator's text, with the scaffolding folded.
    #[default]
    Outline,
    /// The text that is copied and written.
    Exact,
    /// The difference from the file that the preset names, or else from the saved preset.
    Changes,
}

#[derive(Default)]
pub struct Preview {
    pub shown: Shown,
    /// The numbers of the outline's marked lines, in order.
    pub marked: Vec<usize>,
    /// The first row shown. Only the view knows how lines wrap, so it may change this.
    pub top: Cell<usize>,
    /// A line that the view keeps in sight, until the operator scrolls.
    pub wanted: Option<usize>,
    /// The rows that the view last had room for.
    height: Cell<usize>,
    /// Whether the view last drew it beside the form.
    pub is_beside: Cell<bool>,
    /// The revision that was last compared, and its difference.
    changes: Option<(u64, String)>,
    /// What the marks were worked out for: the revision, the row and the cursor's line.
    subject: Option<(u64, FormRow, usize)>,
}

impl Preview {
    pub fn changes(&self) -> &str {
        self.changes.as_ref().map_or("", |(_, text)| text)
    }

    /// Shows this form from its top, or the outline if this one is shown already.
    pub fn toggle(&mut self, shown: Shown) {
        self.shown = if self.shown == shown {
            Shown::Outline
        } else {
            shown
        };
        self.subject = None;
        self.top.set(0);
        self.wanted = None;
    }

    pub fn follow(&mut self, session: &Session, focus: FormRow, cursor_line: usize, keys: KeysNow) {
        if self.shown == Shown::Changes {
            if self
                .changes
                .as_ref()
                .is_none_or(|(revision, _)| *revision != session.revision)
            {
                self.changes = Some((session.revision, difference(session, keys)));
            }
            return;
        }
        let subject = Some((session.revision, focus, cursor_line));
        if std::mem::replace(&mut self.subject, subject) == subject {
            return;
        }
        let lines = &session.outline().lines;
        // The target, the OS and the mode shape every line, so they mark none.
        let path = match focus {
            FormRow::Question(_) => None,
            _ => focus
                .path()
                .or_else(|| focus.finding(session)?.key().cloned()),
        };
        self.marked = path
            .map(|path| caused_by(&path, session))
            .unwrap_or_default();

        let is_by_the_cursor = |number: &&usize| matches!(lines[**number], OutlineLine::Typed { line: Some(line), .. } if line <= cursor_line);
        let is_typed = |number: &&usize| matches!(lines[**number], OutlineLine::Typed { .. });
        let marked = || self.marked.iter();
        let wanted = marked()
            .rfind(is_by_the_cursor)
            .or(marked().find(is_typed))
            .or(marked().next());
        self.wanted = wanted.map(|number| match self.shown {
            Shown::Exact => lines[..*number].iter().map(lines_in_the_export).sum(),
            _ => *number,
        });
    }

    /// Settles the first of `total` rows to show, with the `wanted` ones in sight.
    pub fn scroll_to(&self, wanted: Option<Range<usize>>, total: usize, height: usize) -> usize {
        let top = self.top.get();
        let hidden = wanted.filter(|rows| rows.start < top || rows.end + height / 4 > top + height);
        let top = hidden.map_or(top, |rows| {
            rows.start
                .saturating_sub(height.saturating_sub(rows.len()) / 2)
        });
        self.top.set(top.min(total.saturating_sub(height)));
        self.height.set(height);
        self.top.get()
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top.update(|top| top.saturating_add_signed(rows));
        self.wanted = None;
    }

    pub fn page(&mut self, pages: isize) {
        self.scroll(pages * self.height.get().saturating_sub(2).max(1).cast_signed());
    }
}

/// The lines of the outline that come from the value at `path`. The keys of a recipe work together,
/// so one that has no line of its own gets the recipe's.
fn caused_by(path: &KeyPath, session: &Session) -> Vec<usize> {
    let lines = session.outline().lines.iter().enumerate();
    let is_related = |key: &KeyPath| key.starts_with(path) || path.starts_with(key);
    let own = lines.filter(|(_, line)| match line {
        OutlineLine::Frame(_) => false,
        OutlineLine::Typed { key, also, .. } => is_related(key) || also.iter().any(is_related),
        OutlineLine::Folded { key, also, .. } => key.iter().chain(also).any(is_related),
    });
    let own: Vec<_> = own.map(|(number, _)| number).collect();
    match SetupItem::holding(path) {
        Some(recipe @ SetupItem::Recipe(_)) if own.is_empty() && recipe.path() != *path => {
            caused_by(&recipe.path(), session)
        }
        _ => own,
    }
}

/// Near enough to scroll by: the outline counts no blank lines, and encoded text has few lines.
fn lines_in_the_export(line: &OutlineLine) -> usize {
    match line {
        OutlineLine::Folded { count, .. } => *count,
        OutlineLine::Typed {
            is_decoded: true, ..
        } => 0,
        _ => 1,
    }
}

/// What applying the export would do, then the lines that differ.
fn difference(session: &Session, keys: KeysNow) -> String {
    if let Some(change) = session.change_to_its_file() {
        return in_its_file(&change, keys);
    }
    let (saved, export) = (session.saved_export(), session.export());
    if saved == export.text {
        return "The export is the same as that of the saved preset.\n".to_owned();
    }
    let reason = say(&sync::between_exports(&saved, export).reason, keys);
    let consequence = text::wrap(&reason, NARROWEST).join("\n");
    // base64 is one line, which would differ as a whole.
    let readable = |text: &str| read::text_of(text.as_bytes()).unwrap_or_default();
    format!(
        "{consequence}\n\n{}",
        diff::unified(&readable(&saved), &readable(&export.text))
    )
}

fn in_its_file(change: &sync::FileChange, keys: KeysNow) -> String {
    let group = &change.groups[0];
    let can_be_written = !change.has_errors() || group.needs_force;

    let mut paragraphs = Vec::new();
    for error in group.export.errors() {
        paragraphs.push(format!("Error: {}", Worded::new(error, keys).message));
    }
    if can_be_written {
        paragraphs.push(say(&group.verdict.reason, keys));
        for sharer in &group.sharers {
            let name = &sharer.name;
            let reason = say(&sharer.verdict.reason, keys);
            paragraphs.push(format!("The group {name} shares these keys. {reason}"));
        }
    }
    if !group.taken_over.is_empty() {
        let keys = text::join(group.taken_over.iter().map(|taken| &taken.key), ", ");
        paragraphs.push(format!("These keys are taken over: {keys}."));
    }

    let lines = paragraphs.iter().flat_map(|paragraph| paragraph.lines());
    let lines = text::join(lines.flat_map(|line| text::wrap(line, NARROWEST)), "\n");
    let difference = if can_be_written && change.is_stale() {
        change.difference()
    } else {
        String::new()
    };
    format!("{lines}\n\n{difference}")
}
