//! What became of each line of the input.

use std::collections::HashMap;
use std::sync::Arc;

use crate::finding::{Finding, Message, Remedy, Rule, message};
use crate::syntax::source::Place;

/// From the mildest. A line keeps the gravest of these that anything on it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disposition {
    /// Every line starts so, and needs the operator unless something takes it.
    Unclaimed,
    /// Headers and tags, which count as rewritten.
    Framing,
    Carried,
    Rewritten,
    NeedsYou,
}

#[derive(Clone, Debug)]
pub struct ReportLine {
    pub at: Place,
    pub disposition: Disposition,
    pub why: Message,
}

#[derive(Clone, Debug, Default)]
pub struct ImportReport {
    lines: Vec<ReportLine>,
    /// The index in `lines`, by the line's id.
    positions: HashMap<ReportLineId, usize>,
}

/// The address of a text, and the number of a line in it.
pub type ReportLineId = (usize, usize);

impl ImportReport {
    pub(super) fn expect<'a>(&mut self, places: impl IntoIterator<Item = &'a Place>) {
        self.mark(places, Disposition::Unclaimed, "");
    }

    pub(super) fn carried<'a>(&mut self, places: impl IntoIterator<Item = &'a Place>) {
        self.mark(places, Disposition::Carried, "");
    }

    pub(super) fn rewritten<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a Place>,
        why: impl Into<Message>,
    ) {
        self.mark(places, Disposition::Rewritten, why);
    }

    pub(super) fn mark<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a Place>,
        disposition: Disposition,
        why: impl Into<Message>,
    ) {
        let why = why.into();
        for at in places.into_iter().filter(|at| !at.text().trim().is_empty()) {
            let line = ReportLine {
                at: at.clone(),
                disposition,
                why: why.clone(),
            };
            let position = *self
                .positions
                .entry(line_id(at))
                .or_insert(self.lines.len());
            match self.lines.get_mut(position) {
                Some(earlier) if earlier.disposition < disposition => *earlier = line,
                Some(_) => {}
                None => self.lines.push(line),
            }
        }
    }

    /// Whether one of these lines is left to the operator already.
    pub(super) fn needs_you<'a>(&self, places: impl IntoIterator<Item = &'a Place>) -> bool {
        let mut positions = places
            .into_iter()
            .filter_map(|at| self.positions.get(&line_id(at)));
        positions.any(|position| self.lines[*position].disposition == Disposition::NeedsYou)
    }

    /// The lines that nothing has taken so far.
    pub(super) fn unclaimed(&self) -> Vec<Place> {
        self.lines_of(&[Disposition::Unclaimed])
            .iter()
            .map(|line| line.at.clone())
            .collect()
    }

    /// The three headings, each with its lines in the order of the input.
    pub fn sections(&self) -> [(&'static str, Vec<&ReportLine>); 3] {
        [
            ("Carried over", self.lines_of(&[Disposition::Carried])),
            (
                "Rewritten",
                self.lines_of(&[Disposition::Framing, Disposition::Rewritten]),
            ),
            (
                "Needs you",
                self.lines_of(&[Disposition::Unclaimed, Disposition::NeedsYou]),
            ),
        ]
    }

    /// The lines that need the operator.
    pub fn open_places(&self) -> impl Iterator<Item = &Place> {
        self.lines_of(&[Disposition::NeedsYou])
            .into_iter()
            .map(|line| &line.at)
    }

    /// One finding for each run of lines that was changed or left out for one reason.
    pub fn findings(&self) -> Vec<Finding> {
        let lines = [Disposition::Rewritten, Disposition::NeedsYou]
            .map(|disposition| self.lines_of(&[disposition]))
            .concat();
        lines
            .chunk_by(|a, b| a.why == b.why)
            .map(finding_for)
            .collect()
    }

    fn lines_of(&self, dispositions: &[Disposition]) -> Vec<&ReportLine> {
        let mut lines: Vec<_> = self
            .lines
            .iter()
            .filter(|line| dispositions.contains(&line.disposition))
            .collect();
        lines.sort_by_key(|line| (&line.at.file.name, line.at.line));
        lines
    }
}

pub fn line_id(at: &Place) -> ReportLineId {
    (Arc::as_ptr(&at.file).addr(), at.line)
}

fn finding_for(run: &[&ReportLine]) -> Finding {
    let more = if run.len() > 1 {
        format!(" ({} lines)", run.len())
    } else {
        String::new()
    };
    let message = message![&run[0].why, more];
    let finding = if run[0].disposition == Disposition::NeedsYou {
        Finding::warning(Rule::NeedsYou, message).help(Remedy::ReadTodo)
    } else {
        Finding::note(Rule::Rewritten, message).help("compare it with the preset")
    };
    finding.at_place(Some(run[0].at.clone()))
}
