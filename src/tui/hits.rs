//! What the view drew where. A mouse event goes to the last thing that was drawn at its position.

use std::cell::RefCell;

use ratatui::layout::{Position, Rect};

use super::action::Action;
use super::step::WizardStep;
use crate::finding::Choice;
use crate::preset::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClickTarget {
    Step(WizardStep),
    Row(usize),
    /// An answer to the step's question.
    Choice(Key, &'static Choice),
    /// The index among the items that the open menu shows.
    Item(usize),
    Action(Action),
    /// The text that is being typed.
    Editor,
    Preview,
    /// Something that takes a click and does nothing with it.
    Blank,
}

#[derive(Default)]
pub struct Hits(RefCell<Vec<(Rect, ClickTarget)>>);

impl Hits {
    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn add(&self, area: Rect, hit: ClickTarget) {
        self.0.borrow_mut().push((area, hit));
    }

    /// Things that stand side by side from the left of `line`, each with its width.
    pub fn add_along(&self, line: Rect, hits: impl IntoIterator<Item = (usize, ClickTarget)>) {
        let mut x = line.x;
        for (width, hit) in hits {
            let width = u16::try_from(width)
                .unwrap_or(u16::MAX)
                .min(line.right().saturating_sub(x));
            self.add(
                Rect {
                    x,
                    width,
                    height: 1,
                    ..line
                },
                hit,
            );
            x += width;
        }
    }

    pub fn area_of(&self, hit: ClickTarget) -> Option<Rect> {
        self.0
            .borrow()
            .iter()
            .rfind(|(_, own)| *own == hit)
            .map(|(area, _)| *area)
    }

    pub fn at(&self, position: Position) -> Option<ClickTarget> {
        self.0
            .borrow()
            .iter()
            .rfind(|(area, _)| area.contains(position))
            .map(|(_, hit)| *hit)
    }
}
