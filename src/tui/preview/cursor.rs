//! Moves through the preview while it fills the screen: by lines, into folds, and to what is
//! searched.

use super::lines::FoldName;
use super::{LineLink, LineToReveal, Preview, PreviewMode};
use crate::export::OutlineLine;
use crate::tui::editor::SearchDirection;
use crate::tui::session::Session;

impl Preview {
    /// Puts the cursor on the line of the focused field, or else on the first line.
    pub fn place_cursor(&mut self, session: &Session) {
        let index = self.index_to_reveal(&self.lines(session));
        self.put_cursor_on(index.unwrap_or(0));
    }

    /// Moves the cursor down by `offset` lines, or up if that is negative. The diff only scrolls.
    pub fn move_cursor(&mut self, session: &Session, offset: isize) {
        if self.mode == PreviewMode::Changes {
            self.scroll(offset);
            return;
        }
        let last_index = self.lines(session).len().saturating_sub(1);
        self.put_cursor_on(self.cursor.saturating_add_signed(offset).min(last_index));
    }

    fn put_cursor_on(&mut self, index: usize) {
        self.cursor = index;
        self.line_to_reveal = Some(LineToReveal::Cursor);
    }

    /// Opens or closes a folded section of boilerplate, and puts the cursor on its caption.
    /// `outline_index` is the section's position among the lines of [`Session::outline`].
    pub fn toggle_fold(&mut self, session: &Session, outline_index: usize) {
        let name = FoldName::at(&session.outline().lines, outline_index);
        if !self.open_folds.remove(&name) {
            self.open_folds.insert(name);
        }

        let lines = self.lines(session);
        let caption = lines
            .iter()
            .position(|line| line.link == LineLink::Fold(outline_index));
        self.put_cursor_on(caption.unwrap_or(0));
    }

    /// Moves the cursor to the nearest line in `direction` that contains `words`, ignoring case,
    /// and says whether there is one. A new search (`AtOrAfterCursor`) first opens the folded
    /// sections that hide a match.
    pub fn search(&mut self, session: &Session, words: &str, direction: SearchDirection) -> bool {
        self.searched_words = words.to_ascii_lowercase();
        if words.is_empty() {
            return false;
        }
        if direction == SearchDirection::AtOrAfterCursor {
            self.open_only_matching_folds(session);
        }

        let lines = self.lines(session);
        let matches: Vec<_> = (0..lines.len())
            .filter(|index| self.contains_searched_words(&lines[*index].text))
            .collect();
        let Some(index) = nearest_match(&matches, self.cursor, direction) else {
            return false;
        };
        self.cursor = index;
        self.line_to_reveal = Some(LineToReveal::OfTheShownLines(index));
        true
    }

    /// Opens the preview's folded sections that hide the searched words, closes all others, and
    /// puts the cursor on the first line.
    fn open_only_matching_folds(&mut self, session: &Session) {
        let outline = &session.outline().lines;
        self.open_folds.clear();
        self.cursor = 0;

        for (index, line) in outline.iter().enumerate() {
            if let OutlineLine::Folded { hidden_lines, .. } = line
                && hidden_lines
                    .iter()
                    .any(|hidden| self.contains_searched_words(hidden))
            {
                self.open_folds.insert(FoldName::at(outline, index));
            }
        }
    }

    fn contains_searched_words(&self, text: &str) -> bool {
        text.to_ascii_lowercase().contains(&self.searched_words)
    }
}

/// Picks the line that a search from the line `cursor` goes to. `matches` are the indices of the
/// matching lines, in order. The search wraps around from one end of the preview to the other.
fn nearest_match(matches: &[usize], cursor: usize, direction: SearchDirection) -> Option<usize> {
    let nearest = match direction {
        SearchDirection::AtOrAfterCursor => matches.iter().find(|index| **index >= cursor),
        SearchDirection::Next => matches.iter().find(|index| **index > cursor),
        SearchDirection::Previous => matches.iter().rfind(|index| **index < cursor),
    };
    let from_the_other_end = match direction {
        SearchDirection::Previous => matches.last(),
        SearchDirection::AtOrAfterCursor | SearchDirection::Next => matches.first(),
    };
    nearest.or(from_the_other_end).copied()
}
