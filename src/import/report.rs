//! What became of each line of the input.

use std::collections::HashMap;
use std::sync::Arc;

use crate::finding::{Finding, Rule};
use crate::syntax::source::At;

/// From the mildest. A line has the gravest disposition of anything on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disposition {
    /// Headers and tags, which count as rewritten.
    Framing,
    Carried,
    Rewritten,
    NeedsYou,
}

#[derive(Clone, Debug)]
pub struct ReportLine {
    pub at: At,
    pub disposition: Disposition,
    pub why: String,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    lines: Vec<ReportLine>,
    positions: HashMap<(usize, usize), usize>,
}

impl Report {
    pub(super) fn mark<'a>(
        &mut self,
        places: impl IntoIterator<Item = &'a At>,
        disposition: Disposition,
        why: &str,
    ) {
        for at in places.into_iter().filter(|at| !at.text().trim().is_empty()) {
            let line = ReportLine { at: at.clone(), disposition, why: why.to_owned() };
            let position = *self
                .positions
                .entry((Arc::as_ptr(&at.file).addr(), at.line))
                .or_insert(self.lines.len());
            match self.lines.get_mut(position) {
                Some(earlier) if earlier.disposition < disposition => *earlier = line,
                Some(_) => {}
                None => self.lines.push(line),
            }
        }
    }

    /// The three headings, each with its lines in the order of the input.
    pub fn sections(&self) -> [(&'static str, Vec<&ReportLine>); 3] {
        let section = |(heading, dispositions): (&'static str, &[Disposition])| {
            let mut lines: Vec<_> =
                self.lines.iter().filter(|line| dispositions.contains(&line.disposition)).collect();
            lines.sort_by_key(|line| (&line.at.file.name, line.at.line));
            (heading, lines)
        };
        [
            ("Carried over", &[Disposition::Carried][..]),
            ("Rewritten", &[Disposition::Framing, Disposition::Rewritten]),
            ("Needs you", &[Disposition::NeedsYou]),
        ]
        .map(section)
    }

    /// One finding for each run of lines that was changed or left out for one reason.
    pub fn findings(&self) -> Vec<Finding> {
        let [_, (_, rewritten), (_, left)] = self.sections();
        let lines: Vec<_> = rewritten
            .into_iter()
            .filter(|line| line.disposition != Disposition::Framing)
            .chain(left)
            .collect();
        let finding = |run: &[&ReportLine]| {
            let more =
                if run.len() > 1 { format!(" ({} lines)", run.len()) } else { String::new() };
            let message = format!("{}{more}", run[0].why);
            let finding = match run[0].disposition {
                Disposition::NeedsYou => Finding::warning(Rule::NeedsYou, message)
                    .help("it is a comment in the preset: rewrite it, or delete it"),
                _ => Finding::note(Rule::Rewritten, message).help("nothing is lost"),
            };
            finding.there(Some(run[0].at.clone()))
        };
        lines.chunk_by(|a, b| a.why == b.why).map(finding).collect()
    }
}
