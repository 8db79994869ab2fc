//! Records what the view drew where. A mouse event goes to the last thing that was drawn at its
//! position.

use std::cell::RefCell;

use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::action::Action;
use super::home_screen::details::DetailPart;
use super::step::WizardStep;
use crate::finding::Choice;
use crate::preset::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClickTarget {
    Step(WizardStep),
    /// The click reaches the form's row at this index.
    Row(usize),
    /// The click reaches an answer to the step's question.
    Choice(Key, &'static Choice),
    /// The click reaches the item at this index among those that the open menu or the home screen
    /// shows.
    Item(usize),
    Action(Action),
    /// The click reaches the text that is being typed.
    Editor,
    Preview,
    /// The click reaches the preview's line at this index.
    PreviewLine(usize),
    /// The wheel scrolls this page of text.
    Page,
    /// The click reaches a tab of the home screen's details.
    DetailTab(DetailPart),
    /// The click does nothing, and does not reach whatever lies beneath.
    Blank,
}

/// Holds some text to draw, together with what a click on that text reaches.
pub struct ClickableLine {
    pub line: Line<'static>,
    pub target: ClickTarget,
}

impl ClickableLine {
    pub fn new(line: Line<'static>, target: ClickTarget) -> Self {
        Self { line, target }
    }
}

struct ClickableArea {
    area: Rect,
    target: ClickTarget,
}

/// Holds the clickable areas of the last frame, in the order in which they were drawn.
#[derive(Default)]
pub struct ClickMap(RefCell<Vec<ClickableArea>>);

impl ClickMap {
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn add(&self, area: Rect, target: ClickTarget) {
        self.0.borrow_mut().push(ClickableArea { area, target });
    }

    /// Lays `parts` out from left to right in `row`, and registers each one's area as clickable.
    /// Returns the parts joined into one line, which the caller must draw in `row`.
    pub fn add_side_by_side(&self, row: Rect, parts: Vec<ClickableLine>) -> Line<'static> {
        let mut joined = Line::default();
        let mut x = row.x;

        for ClickableLine { line, target } in parts {
            let columns_left = row.right().saturating_sub(x);
            let width = u16::try_from(line.width())
                .unwrap_or(u16::MAX)
                .min(columns_left);
            self.add(
                Rect {
                    x,
                    width,
                    height: 1,
                    ..row
                },
                target,
            );

            x += width;
            joined.extend(line);
        }
        joined
    }

    /// Returns the area in which `target` was last drawn.
    pub fn area_of(&self, target: ClickTarget) -> Option<Rect> {
        let areas = self.0.borrow();
        let topmost = areas.iter().rfind(|clickable| clickable.target == target)?;
        Some(topmost.area)
    }

    /// Returns what a click at `position` hits, which is whatever was drawn there last.
    pub fn target_at(&self, position: Position) -> Option<ClickTarget> {
        let areas = self.0.borrow();
        let topmost = areas
            .iter()
            .rfind(|clickable| clickable.area.contains(position))?;
        Some(topmost.target)
    }
}
