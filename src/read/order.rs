//! The boot order of a group that was read.

use super::group::{Cell, Group};
use super::piece::{Kind, Piece};
use crate::boot::{self, Actor, Moment, Step};
use crate::eks::{AmiMode, Os, SIGNATURE};
use crate::syntax::source::Mapped;
use crate::syntax::tree::Node;

impl Group {
    /// Who supplies the cluster's details.
    fn bootstrapper(&self, mode: AmiMode) -> Actor {
        let is_by_tool = self.calls().iter().any(|call| !call.is_typed())
            || self.data.pieces.iter().any(|piece| piece.text.is_empty() && piece.body().is_set());
        match mode {
            AmiMode::Managed => Actor::Eks,
            _ if is_by_tool && !self.tool.is_raw() => Actor::Tool(self.tool.label()),
            _ => Actor::You,
        }
    }

    pub fn boot_order(&self, (os, mode): Cell) -> Vec<Step> {
        let (mut pieces, mut is_after) = (Vec::new(), false);
        let step = |piece: &Piece, text: Mapped, terms: &str| {
            let text = text.typed();
            let (first, last) = (text.trimmed().near(0)?, text.trimmed().places().last()?.clone());
            let name = if first.input.is_empty() || piece.is_inner {
                piece.label.as_str()
            } else {
                first.input
            };
            let lines = if first.line >= last.line {
                format!("line {}", first.line + 1)
            } else {
                format!("lines {}-{}", first.line + 1, last.line + 1)
            };
            Some(Step::new(
                Actor::You,
                format!("your {}", name.trim_start_matches("the ")),
                format!("{lines}{terms}"),
            ))
        };
        let early = self
            .data
            .of_kind(Kind::CloudConfig)
            .filter_map(|piece| step(piece, piece.text.clone(), "; all but its runcmd"));
        pieces.extend(early.map(|step| (Moment::Early, step)));
        for piece in self.data.scripts().into_iter().filter(|piece| !piece.is_from_eks) {
            let call = piece.calls().next().filter(|_| os != Os::Al2023);
            let (start, end) = call.as_ref().map_or((piece.text.len(), piece.text.len()), |call| {
                (call.command.statement.start, call.command.statement.end)
            });
            let follows_eks = (os, mode) == (Os::Al2, AmiMode::Managed)
                && piece.label.as_str() > "part-999"
                && piece.label != "the user data";
            let moment =
                if is_after || follows_eks { Moment::AfterBootstrap } else { piece.moment() };
            let terms = if piece.is_every_boot() || self.data.persist.is_some() {
                "; at every boot"
            } else {
                ""
            };
            pieces
                .extend(step(piece, piece.text.slice(0..start), terms).map(|step| (moment, step)));
            let is_doubled = call.is_some()
                && mode == AmiMode::Managed
                && !(self.is_merged && self.tool.is_raw() && self.calls().len() == 1);
            let own_call = call.as_ref().filter(|_| is_doubled).map(|call| {
                Step::new(
                    if call.is_typed() { Actor::You } else { Actor::Tool(self.tool.label()) },
                    "a first bootstrap runs",
                    "and EKS's own follows it",
                )
            });
            pieces.extend(own_call.map(|step| (Moment::BeforeBootstrap, step)));
            let rest = if is_doubled { Moment::BeforeBootstrap } else { Moment::AfterBootstrap };
            pieces.extend(
                step(
                    piece,
                    piece.text.after(end),
                    if is_doubled {
                        ""
                    } else {
                        "; the kubelet is starting, and the node may not have joined"
                    },
                )
                .map(|step| (rest, step)),
            );
            is_after |= call.is_some() && !is_doubled;
            let is_ours = piece.text.contains(SIGNATURE) && piece.text.contains("wait-for-node");
            pieces.extend(is_ours.then(|| {
                (
                    Moment::AfterJoin,
                    Step::new(
                        Actor::Nodesmith,
                        "the post stage",
                        "from a unit or task that the script installs",
                    ),
                )
            }));
        }
        for (table, moment) in [
            ("bootstrap-commands", Moment::Early),
            ("bootstrap-containers", Moment::BeforeBootstrap),
        ] {
            let mut entries: Vec<_> = self
                .data
                .of_kind(Kind::Settings)
                .flat_map(|piece| piece.body().key(table).entries())
                .collect();
            entries.sort_by_key(|(name, _)| name);
            let step = |(name, entry): &(String, Node)| {
                let mode = Some(entry.key("mode").str())
                    .filter(|mode| !mode.is_empty())
                    .unwrap_or("off, so it never runs");
                (
                    moment,
                    Step::new(
                        Actor::You,
                        format!("your {} {name}", table.replace('-', " ").trim_end_matches('s')),
                        format!("mode {mode}"),
                    ),
                )
            };
            pieces.extend(entries.into_iter().map(step));
        }
        boot::order(os, self.bootstrapper(mode), &pieces)
    }
}
