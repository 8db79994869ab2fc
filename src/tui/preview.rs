//! Which lines of the export the focused field is the cause of, and how far the preview is
//! scrolled.

use std::cell::Cell;

use super::form::Row;
use super::session::Session;
use crate::export;
use crate::preset::Scope;
use crate::read;
use crate::syntax::{diff, scan, text};

/// The columns that the preview has beside the form.
const NARROWEST: usize = 46;

#[derive(Default)]
pub struct Preview {
    /// The numbers of the marked lines, in order.
    pub marked: Vec<usize>,
    /// The first row shown. Only the view knows how lines wrap, so it may change this.
    pub top: Cell<usize>,
    /// A line that the view is to bring into sight, once.
    pub wanted: Cell<Option<usize>>,
    /// The rows that the view last had room for.
    height: Cell<usize>,
    /// Whether the view last drew it beside the form.
    pub is_beside: Cell<bool>,
    /// The pane shows the difference from the saved preset, and not the export.
    pub compares: bool,
    /// The revision that was last compared, and its difference.
    difference: Option<(u64, String)>,
    /// What the marks were worked out for: the revision, the field and the cursor's line.
    subject: Option<(u64, Row, usize)>,
    /// The preset without that field, and its export. Typing in the field changes neither.
    without: (String, String),
}

impl Preview {
    /// The text on show.
    pub fn text<'a>(&'a self, session: &'a Session) -> &'a str {
        self.difference
            .as_ref()
            .filter(|_| self.compares)
            .map_or(&session.export().text, |(_, text)| text)
    }

    pub fn follow(&mut self, session: &Session, focus: Row, cursor_line: usize) {
        if self.compares {
            if self.difference.as_ref().is_none_or(|(revision, _)| *revision != session.revision) {
                self.difference = Some((session.revision, difference(session)));
            }
            (self.marked, self.subject) = Default::default();
            return;
        }
        let subject = Some((session.revision, focus, cursor_line));
        if std::mem::replace(&mut self.subject, subject) == subject {
            return;
        }
        self.marked.clear();
        let typed = focus.place().map(|place| session.document().text(place)).unwrap_or_default();
        let mut without = session.document().clone();
        match focus {
            Row::Entry(entry) => without.delete(entry),
            // The OS, the mode and the target affect every line, so they mark none.
            Row::Field(place) if place.scope() != Scope::Meta && !typed.is_empty() => {
                without.set_text(place, "")
            }
            _ => return,
        }
        let rest = without.to_string();
        if self.without.0 != rest {
            self.without = (rest, export::sketch(&without).text);
        }
        let now = &session.export().text;
        self.marked = diff::added_lines(&self.without.1, now);

        // A script brings scaffolding with it. Scroll to the operator's own lines.
        let first = typed
            .lines()
            .enumerate()
            .find(|(_, line)| !line.trim().is_empty() && !line.starts_with("#!"));
        let own = first.and_then(|(offset, first)| {
            let (found, _) = scan::lines(now).enumerate().find(|(number, line)| {
                line.trim() == first.trim() && self.marked.binary_search(number).is_ok()
            })?;
            Some((found + cursor_line).saturating_sub(offset))
        });
        self.wanted.set(own.or(self.marked.first().copied()));
    }

    /// Settles the first of `total` rows to show, with the `wanted` one in sight.
    pub fn scroll_to(&self, wanted: Option<usize>, total: usize, height: usize) -> usize {
        let top = self.top.get();
        let hidden = wanted.filter(|row| !(top..top + height.saturating_sub(2)).contains(row));
        let top = hidden.map_or(top, |row| row.saturating_sub(height / 3));
        self.top.set(top.min(total.saturating_sub(height)));
        self.height.set(height);
        self.top.get()
    }

    pub fn scroll(&self, pages: isize) {
        let rows = isize::try_from(self.height.get().saturating_sub(2).max(1)).unwrap_or(1);
        self.top.set(self.top.get().saturating_add_signed(pages * rows));
    }
}

/// What applying the export would do, then the lines that differ.
fn difference(session: &Session) -> String {
    let (saved, export) = (session.saved_export(), session.export());
    if saved == export.text {
        return "The export is the same as that of the saved preset.\n".to_owned();
    }
    let consequence = text::wrap(&export.consequence(&saved), NARROWEST).join("\n");
    // base64 is one line, which would differ as a whole.
    let readable = |text: &str| read::text_of(text.as_bytes()).unwrap_or_default();
    format!("{consequence}\n\n{}", diff::unified(&readable(&saved), &readable(&export.text)))
}
