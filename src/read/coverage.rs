//! How much of a group could be read.

use super::group::Unread;
use super::{NodeGroup, UserData};
use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind};
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

pub const RENDER_IT: &str =
    "render it, as with `helm template`, and pipe the result to `nodesmith check -`";
const PIPE_A_PLAN: &str = "pass --var-file, or pipe in `terraform show -json` of a plan";
pub const PIPE_THE_TEMPLATE: &str = "pipe in `aws ec2 describe-launch-template-versions`";

/// From the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Completeness {
    /// Its user data was read, perhaps with single unknown values.
    Judged,
    Partly,
    NotChecked,
}

impl Completeness {
    pub const ALL: [Self; 3] = [Self::Judged, Self::Partly, Self::NotChecked];

    pub fn id(self) -> &'static str {
        match self {
            Self::Judged => "judged",
            Self::Partly => "partly",
            Self::NotChecked => "not-checked",
        }
    }
}

pub struct Coverage {
    pub seen: Completeness,
    pub reason: Option<String>,
}

impl NodeGroup {
    pub fn unread(name: &str, at: Option<Place>, maker: &'static str, unread: Unread) -> Self {
        let data = UserData::read(&Tree::unknown("the user data", at.clone()).text());
        let group = Self::new(Target::UserData, name, at);
        Self {
            data,
            maker: Some(maker),
            unread: Some(unread),
            ..group
        }
    }

    /// That of this version alone.
    pub fn coverage(&self) -> Coverage {
        let because = |seen, reason| Coverage {
            seen,
            reason: Some(reason),
        };
        if let Some(Unread { reason, .. }) = &self.unread {
            return because(Completeness::NotChecked, reason.clone());
        }
        if self.data.is_too_large_to_judge() {
            return because(
                Completeness::Partly,
                "the user data is past the limit of size".to_owned(),
            );
        }
        let pieces = || self.data.pieces.iter().filter(|piece| !piece.is_inner);
        let typed: Vec<_> = pieces().map(|piece| piece.text.typed()).collect();
        let lines = typed.iter().flat_map(|text| text.lines()).map(str::trim);
        let (gaps, read): (Vec<_>, Vec<_>) = lines
            .filter(|line| !line.is_empty())
            .partition(|line| is_a_gap(line));
        if let Some(first) = gaps.first().and_then(|gap| unknown::all(gap).next()) {
            let seen = if read.is_empty() {
                Completeness::NotChecked
            } else {
                Completeness::Partly
            };
            let expression = text::excerpt(first.expression.lines().next().unwrap_or_default());
            return because(
                seen,
                format!("`{expression}` cannot be resolved from the files"),
            );
        }
        match pieces().find_map(why_closed) {
            Some(reason) => because(Completeness::Partly, reason.to_owned()),
            None => Coverage {
                seen: Completeness::Judged,
                reason: self.premise.clone(),
            },
        }
    }

    /// The version of which the most was read, and among equals the one that assumes the least.
    pub fn best_version(&self) -> &Self {
        let versions = [self].into_iter().chain(&self.other_versions);
        versions
            .min_by_key(|version| version.coverage().seen)
            .unwrap_or(self)
    }

    pub fn seen(&self) -> Completeness {
        self.best_version().coverage().seen
    }

    pub fn way_to_see_more(&self) -> &'static str {
        match &self.unread {
            Some(unread) => unread.help,
            None if self.address.starts_with("module.") || self.tool.is_terraform() => PIPE_A_PLAN,
            None if self.is_in_a_template => RENDER_IT,
            None => PIPE_THE_TEMPLATE,
        }
    }

    /// The note for a group of which nothing could be read.
    pub fn not_checked(&self) -> Option<Finding> {
        let Coverage {
            seen: Completeness::NotChecked,
            reason,
        } = self.coverage()
        else {
            return None;
        };
        let message = format!("{}, so this group's user data is not checked", reason?);
        let at = self
            .data
            .pieces
            .iter()
            .find_map(Piece::at)
            .or(self.at.clone());
        Some(
            Finding::note(Rule::NotChecked, message)
                .help(self.way_to_see_more())
                .at_place(at),
        )
    }
}

/// A line that is nothing but unknowns may stand for any number of lines.
fn is_a_gap(line: &str) -> bool {
    unknown::is_in(line) && unknown::replace(line, |_| String::new()).trim().is_empty()
}

fn why_closed(piece: &Piece) -> Option<&'static str> {
    if piece.fault.is_some() && unknown::is_in(&piece.text) {
        Some("a part does not parse until its values are filled in")
    } else if piece.script.is_cut_short {
        Some("a script is past a limit")
    } else {
        (piece.kind == PieceKind::Opaque && !piece.text.trim().is_empty())
            .then_some("a part is of a kind that nodesmith does not read")
    }
}
