//! The boot order of a group that was read.

use super::user_data::UserDataForm;
use super::{Cell, NodeGroup};
use crate::boot::{self, Actor, Moment, Step};
use crate::eks::{AmiMode, Os, SIGNATURE};
use crate::node::{BootstrapCall, Piece, PieceKind};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

/// cloud-init runs scripts in the order of their file names, and numbers those that have none.
const LAST_UNNAMED_PART: &str = "part-999";

impl NodeGroup {
    /// Who supplies the cluster's details.
    fn bootstrapper(&self, mode: AmiMode) -> Actor {
        let is_by_tool = self.calls().iter().any(|call| !call.is_typed())
            || self
                .data
                .pieces
                .iter()
                .any(|piece| piece.text.is_empty() && piece.body().is_set());
        match mode {
            AmiMode::Managed => Actor::Eks,
            _ if is_by_tool && !self.tool.is_raw() => Actor::Tool(self.tool.label()),
            _ => Actor::You,
        }
    }

    pub fn boot_order(&self, cell @ (os, mode): Cell) -> Vec<Step> {
        let configs = self.data.of_kind(PieceKind::CloudConfig);
        let configs = configs.filter_map(|piece| step(piece, &piece.text, "; all but its runcmd"));
        let mut steps: Vec<_> = configs.map(|step| (Moment::Early, step)).collect();
        let mut has_bootstrapped = false;
        for piece in self
            .data
            .scripts()
            .into_iter()
            .filter(|piece| !piece.is_from_eks)
        {
            let follows_eks = cell == (Os::Al2, AmiMode::Managed)
                && self.data.form != UserDataForm::Bare
                && piece.label.as_str() > LAST_UNNAMED_PART;
            let is_late = has_bootstrapped || follows_eks;
            let moment = if is_late {
                Moment::AfterBootstrap
            } else {
                piece.moment()
            };
            let is_repeated = piece.is_every_boot() || self.data.persist.is_some();
            let terms = if is_repeated { "; at every boot" } else { "" };
            let call = piece.calls().next().filter(|_| os != Os::Al2023);
            let end = call
                .as_ref()
                .map_or(piece.text.len(), |call| call.command.statement.start);
            steps.extend(step(piece, &piece.text.slice(0..end), terms).map(|step| (moment, step)));
            if let Some(call) = call {
                has_bootstrapped |= self.add_from_the_call(&call, mode, &mut steps);
            }
            if piece.text.contains(SIGNATURE) && piece.text.contains("wait-for-node") {
                let means = "from a unit or task that the script installs";
                steps.push((
                    Moment::AfterJoin,
                    Step::new(Actor::Nodesmith, "the post stage", means),
                ));
            }
        }
        steps.extend(self.of_bottlerocket("command", Moment::Early));
        steps.extend(self.of_bottlerocket("container", Moment::BeforeBootstrap));
        boot::order(os, self.bootstrapper(mode), &steps)
    }

    /// Adds the rest of the call's script. Returns whether no call of EKS's is still to come.
    fn add_from_the_call(
        &self,
        call: &BootstrapCall,
        mode: AmiMode,
        steps: &mut Vec<(Moment, Step)>,
    ) -> bool {
        let is_that_of_eks = self.is_merged && self.tool.is_raw() && self.calls().len() == 1;
        let is_last = mode != AmiMode::Managed || is_that_of_eks;
        let (moment, terms) = if is_last {
            (
                Moment::AfterBootstrap,
                "; the kubelet is starting, and the node may not have joined",
            )
        } else {
            let actor = if call.is_typed() {
                Actor::You
            } else {
                Actor::Tool(self.tool.label())
            };
            let first = Step::new(actor, "a first bootstrap runs", "and EKS's own follows it");
            steps.push((Moment::BeforeBootstrap, first));
            (Moment::BeforeBootstrap, "")
        };
        let rest = call.piece.text.after(call.command.statement.end);
        steps.extend(step(call.piece, &rest, terms).map(|step| (moment, step)));
        is_last
    }

    /// Its bootstrap commands or containers, in the order of their names.
    fn of_bottlerocket(&self, kind: &str, moment: Moment) -> Vec<(Moment, Step)> {
        let (table, settings) = (
            format!("bootstrap-{kind}s"),
            self.data.of_kind(PieceKind::Settings),
        );
        let mut entries: Vec<_> = settings
            .flat_map(|piece| piece.body().key(&table).entries())
            .collect();
        entries.sort_by_key(|(name, _)| name);
        let step = |(name, entry): &(String, Tree)| {
            let mode = match entry.key("mode").str() {
                "" => "off, so it never runs",
                mode => mode,
            };
            (
                moment,
                Step::new(
                    Actor::You,
                    format!("your bootstrap {kind} {name}"),
                    format!("mode {mode}"),
                ),
            )
        };
        entries.into_iter().map(step).collect()
    }
}

/// The operator's lines of `text`, which is all or part of `piece`, if there are any.
fn step(piece: &Piece, text: &MappedText, terms: &str) -> Option<Step> {
    let text = text.typed().trimmed();
    let (first, last) = (text.near(0)?, text.places().last()?);
    let name = if first.input.is_empty() || piece.is_inner {
        &piece.label
    } else {
        first.input
    };
    let lines = if first.line >= last.line {
        format!("line {}", first.line + 1)
    } else {
        format!("lines {}-{}", first.line + 1, last.line + 1)
    };
    let what = format!("your {}", name.trim_start_matches("the "));
    Some(Step::new(Actor::You, what, lines + terms))
}
