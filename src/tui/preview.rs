//! Keeps the state of the preview: which mode it is in, which of its lines come from the focused
//! field, which folds are open, and how far it is scrolled.
//!
//! `lines` builds the lines of the folded and the exact mode, and `cursor` moves through them while
//! the preview fills the screen. `changes` writes the page of the mode that shows a diff.

mod changes;
mod cursor;
mod lines;

pub use lines::{LineColouring, LineLink, PreviewLine};

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use super::form::FormRow;
use super::keys::KeyMapInMode;
use super::page::{PageLine, PageScroll};
use super::session::Session;
use crate::export::OutlineLine;
use crate::finding::KeyPath;
use crate::preset::SetupItem;
use lines::FoldName;

/// Selects what the preview pane shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PreviewMode {
    /// The preview shows the operator's own text, and folds away the lines that nodesmith adds.
    #[default]
    Outline,
    /// The preview shows the text exactly as it is copied and written.
    Exact,
    /// The preview shows how the export differs from the file that the preset names, or else from
    /// the export of the saved preset.
    Changes,
}

#[derive(Default)]
pub struct Preview {
    pub mode: PreviewMode,
    /// These are the sorted indices of the outline's lines that come from the focused field.
    pub lines_of_focused_field: Vec<usize>,
    /// This is the first row in sight. Only the view knows how lines wrap, so the view may change
    /// it.
    pub first_visible_row: Cell<usize>,
    /// The view keeps this line in sight, until the operator scrolls.
    pub line_to_reveal: Option<LineToReveal>,
    /// While the preview fills the screen, Enter acts on the line at this index.
    pub cursor: usize,
    /// The view marks these words wherever they stand.
    pub searched_words: String,
    open_folds: HashSet<FoldName>,
    pub changes_scroll: PageScroll,
    /// The view had room for this many rows in the last frame.
    height: Cell<usize>,
    /// Says whether the last frame was wide enough for the preview to stand beside the form.
    pub is_beside_form: Cell<bool>,
    changes: Option<CachedChanges>,
    /// The marks stay as they are while the focus is the same as this.
    focus_when_marked: Option<FocusSnapshot>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineToReveal {
    /// This is an index into the outline, which has no dividers and no open folds.
    OfTheOutline(usize),
    /// This is an index among the lines that the preview shows.
    OfTheShownLines(usize),
    Cursor,
}

/// Holds the page of [`PreviewMode::Changes`] for one revision of the session.
struct CachedChanges {
    revision: u64,
    lines: Vec<PageLine>,
}

/// Holds everything that decides which lines are marked and which line is kept in sight.
#[derive(PartialEq, Eq)]
struct FocusSnapshot {
    revision: u64,
    row: FormRow,
    cursor_line: usize,
}

impl Preview {
    /// Returns the page for [`PreviewMode::Changes`], which [`Self::follow_focus`] caches.
    pub fn changes(&self) -> &[PageLine] {
        self.changes.as_ref().map_or(&[], |changes| &changes.lines)
    }

    /// Says whether the preview shows the diff for this revision of the session.
    fn shows_changes_of(&self, revision: u64) -> bool {
        let cached_revision = self.changes.as_ref().map(|changes| changes.revision);
        self.mode == PreviewMode::Changes && cached_revision == Some(revision)
    }

    /// Switches to `mode`, or back to the folded outline if `mode` is already active.
    pub fn toggle(&mut self, mode: PreviewMode) {
        if self.mode == mode {
            self.switch_to(PreviewMode::Outline);
        } else {
            self.switch_to(mode);
        }
    }

    /// Shows `mode` from its top. The marked lines and the diff are worked out anew for the next
    /// frame.
    pub fn switch_to(&mut self, mode: PreviewMode) {
        self.mode = mode;
        self.focus_when_marked = None;
        self.changes = None;
        self.first_visible_row.set(0);
        self.changes_scroll.first_visible_line.set(0);
        self.cursor = 0;
        self.line_to_reveal = None;
    }

    /// Updates the preview for the current preset and focus. It marks the export's lines that come
    /// from `focused_row`, and picks one to scroll to. `cursor_line` is the cursor's line within
    /// that field.
    pub fn follow_focus(
        &mut self,
        session: &Session,
        focused_row: FormRow,
        cursor_line: usize,
        keys: KeyMapInMode,
    ) {
        // The diff has no marked lines, so only its text needs updating.
        if self.mode == PreviewMode::Changes {
            self.refresh_changes(session, keys);
            return;
        }

        let focus = Some(FocusSnapshot {
            revision: session.revision,
            row: focused_row,
            cursor_line,
        });
        // If nothing has changed, the operator's own scrolling must not be undone.
        if self.focus_when_marked == focus {
            return;
        }
        self.focus_when_marked = focus;

        let outline = &session.outline().lines;
        self.lines_of_focused_field = match path_to_mark(focused_row, session) {
            Some(path) => lines_generated_from(&path, outline),
            None => Vec::new(),
        };

        let outline_index = most_relevant_line(&self.lines_of_focused_field, outline, cursor_line);
        self.line_to_reveal = outline_index.map(|index| self.position_in_this_mode(outline, index));
    }

    /// Returns where the line at `index` of the folded `outline` is in the preview's current mode.
    /// The exact text folds nothing, so there the lines above it are counted at their full length.
    fn position_in_this_mode(&self, outline: &[OutlineLine], index: usize) -> LineToReveal {
        if self.mode == PreviewMode::Exact {
            let lines_above = outline[..index].iter().map(length_in_export).sum();
            LineToReveal::OfTheShownLines(lines_above)
        } else {
            LineToReveal::OfTheOutline(index)
        }
    }

    /// Returns the index among `lines` of the line that has to be in sight, if there is one.
    pub fn index_to_reveal(&self, lines: &[PreviewLine]) -> Option<usize> {
        match self.line_to_reveal? {
            LineToReveal::OfTheOutline(index) => lines
                .iter()
                .position(|line| line.outline_index == Some(index)),
            LineToReveal::OfTheShownLines(index) => Some(index),
            LineToReveal::Cursor => Some(self.cursor),
        }
    }

    /// Recomputes the cached diff if the preset has changed since it was made. A diff against a
    /// destination file is not recomputed while the operator is still typing.
    fn refresh_changes(&mut self, session: &Session, keys: KeyMapInMode) {
        // The syntax check runs as soon as the typing pauses, so a pending one means no pause yet.
        let is_still_typing = session.awaits_syntax_check();
        // Comparing with a destination file reads the group's files, which is too slow to do at
        // each key.
        let keeps_old_diff = self.changes.is_some()
            && is_still_typing
            && session.export().preset.export.destination.is_some();
        let is_up_to_date = self.shows_changes_of(session.revision);
        if !keeps_old_diff && !is_up_to_date {
            self.changes = Some(CachedChanges {
                revision: session.revision,
                lines: changes::describe(session, keys),
            });
        }
    }

    /// Returns the first row to show in a pane of `height` rows, and stores it for the next frame.
    ///
    /// `rows_to_reveal` are the rows of the line that has to be in sight, if there is one. If that
    /// is the cursor's line, the pane scrolls no further than it has to. Any other line, such as
    /// the focused field's, is centred, unless it already lies in the top three quarters of the
    /// pane.
    pub fn update_scroll(
        &self,
        rows_to_reveal: Option<Range<usize>>,
        total_rows: usize,
        height: usize,
    ) -> usize {
        let mut top = self.first_visible_row.get();
        if let Some(rows) = rows_to_reveal {
            let start_of_last_quarter = top + height - height / 4;
            let is_well_in_sight = rows.start >= top && rows.end <= start_of_last_quarter;

            if self.line_to_reveal == Some(LineToReveal::Cursor) {
                // Scroll down until the rows' end is in sight, but not past their start.
                top = top.max(rows.end.saturating_sub(height)).min(rows.start);
            } else if !is_well_in_sight {
                let rows_above_when_centred = height.saturating_sub(rows.len()) / 2;
                top = rows.start.saturating_sub(rows_above_when_centred);
            }
        }
        top = top.min(total_rows.saturating_sub(height));

        self.first_visible_row.set(top);
        self.height.set(height);
        top
    }

    /// Scrolls down by `rows`, or up if that is negative. The preview stops following the focus.
    pub fn scroll(&mut self, rows: isize) {
        let top = match self.mode {
            PreviewMode::Changes => &self.changes_scroll.first_visible_line,
            PreviewMode::Outline | PreviewMode::Exact => &self.first_visible_row,
        };
        top.update(|top| top.saturating_add_signed(rows));
        self.line_to_reveal = None;
    }

    /// Returns how far a page key moves. Neighbouring pages share two rows.
    pub fn page_length(&self) -> isize {
        let height = match self.mode {
            PreviewMode::Changes => &self.changes_scroll.lines_in_sight,
            PreviewMode::Outline | PreviewMode::Exact => &self.height,
        };
        height.get().saturating_sub(2).max(1).cast_signed()
    }
}

/// Returns the preset key whose lines the preview highlights while `focused_row` has the focus, or
/// `None` if it highlights nothing.
fn path_to_mark(focused_row: FormRow, session: &Session) -> Option<KeyPath> {
    match focused_row {
        // The target, the OS and the AMI mode shape every line, so they mark none.
        FormRow::Question(_) => None,
        FormRow::InheritedScript(index) => {
            let scripts = &session.export().preset.commands.scripts;
            Some(scripts.get(index)?.source.clone())
        }
        FormRow::Finding(_) => focused_row.finding(session)?.key().cloned(),
        _ => focused_row.path(),
    }
}

/// Returns the indices of the lines in `outline` that were generated from the preset's value at
/// `path`.
fn lines_generated_from(path: &KeyPath, outline: &[OutlineLine]) -> Vec<usize> {
    let mut indices = Vec::new();
    for (index, line) in outline.iter().enumerate() {
        if comes_from(line, path) {
            indices.push(index);
        }
    }

    // The keys of a recipe, such as the HTTP proxy, produce their lines together. So a key with no
    // lines of its own gets those of the whole recipe.
    if indices.is_empty()
        && let Some(recipe @ SetupItem::Recipe(_)) = SetupItem::containing(path)
        && recipe.path() != *path
    {
        return lines_generated_from(&recipe.path(), outline);
    }
    indices
}

/// Says whether `line` of the export was generated from the preset's value at `path`, from
/// something inside that value, or from a table that contains it.
fn comes_from(line: &OutlineLine, path: &KeyPath) -> bool {
    let (main_source, other_sources) = match line {
        // This is fixed text of the export's format, which no field produces.
        OutlineLine::ToolSyntax(_) => return false,
        OutlineLine::FromOperator {
            key, other_keys, ..
        } => (Some(key), other_keys),
        OutlineLine::Folded {
            key, other_keys, ..
        } => (key.as_ref(), other_keys),
    };
    let mut sources = main_source.into_iter().chain(other_sources);
    sources.any(|source| source.starts_with(path) || path.starts_with(source))
}

/// Picks the line of `outline` to scroll to. `marked` holds the indices of the lines that come from
/// the focused field, and `cursor_line` is the cursor's line within that field.
///
/// The first choice is the script line at or just before the cursor. The second is the first line
/// with the operator's own text, and the last is the first marked line.
fn most_relevant_line(
    marked: &[usize],
    outline: &[OutlineLine],
    cursor_line: usize,
) -> Option<usize> {
    for &index in marked.iter().rev() {
        if let OutlineLine::FromOperator {
            line: Some(script_line),
            ..
        } = outline[index]
            && script_line <= cursor_line
        {
            return Some(index);
        }
    }

    let first_typed = marked
        .iter()
        .find(|index| matches!(outline[**index], OutlineLine::FromOperator { .. }));
    first_typed.or(marked.first()).copied()
}

/// Estimates how many lines of the full export correspond to one line of the folded outline. The
/// estimate ignores blank lines, which is close enough for scrolling.
fn length_in_export(line: &OutlineLine) -> usize {
    match line {
        OutlineLine::Folded { hidden_lines, .. } => hidden_lines.len(),
        // The outline shows this line decoded, but the export has it inside an encoded value.
        OutlineLine::FromOperator {
            is_decoded: true, ..
        } => 0,
        OutlineLine::FromOperator { .. } | OutlineLine::ToolSyntax(_) => 1,
    }
}
