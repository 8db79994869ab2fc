//! Records what became of each line of the input.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use crate::finding::{Finding, Message, Remedy, Rule, Term, message};
use crate::syntax::source::Place;

/// Says what became of an input line. The variants go from least to most serious, and a line that
/// is marked several times keeps the most serious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disposition {
    /// Every line starts as unclaimed, and needs the operator unless something imports it.
    NotYetImported,
    /// The line is a MIME header or a tag, and is listed as rewritten.
    Framing,
    CarriedOver,
    /// The line has another form in the preset, or is left out because the preset does not need it.
    Rewritten,
    /// The line stays in the file that the preset is written back into, and is listed as rewritten.
    StaysInFile,
    NeedsYou,
}

#[derive(Clone, Debug)]
pub struct ReportLine {
    pub at: Place,
    pub disposition: Disposition,
    pub why: Message,
}

/// The report holds every line of the input that is not blank, and what became of it.
#[derive(Clone, Debug, Default)]
pub struct ImportReport {
    lines: Vec<ReportLine>,
    /// This maps a line's id to its index in `lines`.
    positions: HashMap<ReportLineId, usize>,
}

/// Identifies one line of one source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReportLineId {
    /// Files are told apart by their address in memory, since two may have the same name.
    file_address: usize,
    line: usize,
}

/// One heading of the report, with its lines in the order of the input.
pub struct ReportSection<'a> {
    pub heading: &'static str,
    pub lines: Vec<&'a ReportLine>,
}

impl ImportReport {
    /// Enters these input lines in the report as not imported yet. Any that the import never
    /// accounts for becomes a `NEEDS YOU` comment, so that no line is lost without a mention.
    pub(super) fn track<'a>(&mut self, places: impl IntoIterator<Item = &'a Place>) {
        self.mark(places, Disposition::NotYetImported, "");
    }

    /// Reports that these lines are in the preset with the same meaning.
    pub(super) fn mark_carried<'a>(&mut self, places: impl IntoIterator<Item = &'a Place>) {
        self.mark(places, Disposition::CarriedOver, "");
    }

    /// Reports that these lines have another form in the preset, and says why.
    pub(super) fn mark_rewritten<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a Place>,
        why: impl Into<Message>,
    ) {
        self.mark(places, Disposition::Rewritten, why);
    }

    /// Reports that the preset leaves these lines out because it does not need them, and says why.
    /// The operator has nothing to add by hand, so the lines are listed under "Rewritten".
    pub(super) fn mark_left_out<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a Place>,
        why: impl Into<Message>,
    ) {
        self.mark(places, Disposition::Rewritten, why);
    }

    /// Reports that these lines are not in the preset, and stay in their file.
    pub(super) fn mark_as_staying<'a>(&mut self, places: impl IntoIterator<Item = &'a Place>) {
        let why = message![
            "this line is not in the preset: it stays in your file, and ",
            Term::Sync,
            " will not change it"
        ];
        self.mark(places, Disposition::StaysInFile, why);
    }

    /// Reports each line that the preset rewrites or does not need as carried over. This is for a
    /// file that is left as it is, where those changes do not reach the nodes.
    pub(super) fn mark_rewritten_as_carried(&mut self) {
        for line in &mut self.lines {
            if matches!(
                line.disposition,
                Disposition::Framing | Disposition::Rewritten
            ) {
                line.disposition = Disposition::CarriedOver;
                line.why = Message::default();
            }
        }
    }

    /// Records what became of these input lines, and why. Blank lines are skipped, and a line keeps
    /// its earlier `disposition` if that is at least as serious.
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
            match self.positions.entry(line_id(at)) {
                Entry::Occupied(position) => {
                    let earlier = &mut self.lines[*position.get()];
                    if earlier.disposition < disposition {
                        *earlier = line;
                    }
                }
                Entry::Vacant(position) => {
                    position.insert(self.lines.len());
                    self.lines.push(line);
                }
            }
        }
    }

    /// Says whether one of these input lines is already marked as "Needs you".
    pub(super) fn needs_operator<'a>(&self, places: impl IntoIterator<Item = &'a Place>) -> bool {
        let mut positions = places
            .into_iter()
            .filter_map(|at| self.positions.get(&line_id(at)));
        positions.any(|position| self.lines[*position].disposition == Disposition::NeedsYou)
    }

    /// Returns the lines that nothing has imported so far.
    pub(super) fn lines_not_yet_imported(&self) -> Vec<Place> {
        self.lines_of(&[Disposition::NotYetImported])
            .iter()
            .map(|line| line.at.clone())
            .collect()
    }

    /// Returns the report's three sections, in the order in which they are printed.
    pub fn sections(&self) -> [ReportSection<'_>; 3] {
        [
            ReportSection {
                heading: "Carried over",
                lines: self.lines_of(&[Disposition::CarriedOver]),
            },
            ReportSection {
                heading: "Rewritten",
                lines: self.lines_of(&[
                    Disposition::Framing,
                    Disposition::Rewritten,
                    Disposition::StaysInFile,
                ]),
            },
            ReportSection {
                heading: "Needs you",
                lines: self.lines_to_do(),
            },
        ]
    }

    /// Returns the lines of the section "Needs you", which the operator has to convert by hand.
    pub fn lines_to_do(&self) -> Vec<&ReportLine> {
        self.lines_of(&[Disposition::NotYetImported, Disposition::NeedsYou])
    }

    /// Returns the lines that are not in the preset, and stay in their file.
    pub fn lines_that_stay(&self) -> impl Iterator<Item = &Place> {
        let lines = self.lines_of(&[Disposition::StaysInFile]);
        lines.into_iter().map(|line| &line.at)
    }

    /// Returns the positions of the input lines that were marked as "Needs you". Unlike
    /// [`Self::lines_to_do`], this leaves out tracked lines that nothing has imported yet.
    pub fn lines_needing_operator(&self) -> impl Iterator<Item = &Place> {
        self.lines_of(&[Disposition::NeedsYou])
            .into_iter()
            .map(|line| &line.at)
    }

    /// Returns the findings for the rewritten lines, and then for the "Needs you" lines. Lines that
    /// follow each other in that list and have the same reason share one finding.
    pub fn findings(&self) -> Vec<Finding> {
        let lines = [Disposition::Rewritten, Disposition::NeedsYou]
            .map(|disposition| self.lines_of(&[disposition]))
            .concat();
        lines
            .chunk_by(|first, second| first.why == second.why)
            .map(finding_for)
            .collect()
    }

    /// Returns the lines that have one of these dispositions, by file and line number.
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

/// Returns the id of the line that `at` is on.
pub fn line_id(at: &Place) -> ReportLineId {
    ReportLineId {
        file_address: Arc::as_ptr(&at.file).addr(),
        line: at.line,
    }
}

/// Returns one finding for `lines`, which share their reason. It points at the first of them.
fn finding_for(lines: &[&ReportLine]) -> Finding {
    let line_count = if lines.len() > 1 {
        format!(" ({} lines)", lines.len())
    } else {
        String::new()
    };
    let message = message![&lines[0].why, line_count];

    let finding = if lines[0].disposition == Disposition::NeedsYou {
        Finding::warning(Rule::NeedsYou, message).help(Remedy::ReadTodo)
    } else {
        Finding::note(Rule::Rewritten, message)
            .help("check that the preset still does what you want")
    };
    finding.at_place(Some(lines[0].at.clone()))
}
