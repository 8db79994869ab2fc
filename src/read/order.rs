//! The boot order of a group that was read.

use std::ops::Range;

use super::user_data::UserDataForm;
use super::{Cell, NodeGroup};
use crate::boot::{self, Actor, BootMoment, Step};
use crate::eks::{AmiMode, Os, SIGNATURE};
use crate::node::{BootstrapCall, Node, Piece, PieceKind};
use crate::syntax::source::MappedText;

/// cloud-init runs scripts in the order of their file names, and numbers those that have none.
const LAST_UNNAMED_PART: &str = "part-999";

impl NodeGroup {
    /// Returns who supplies the cluster's details to the node.
    fn bootstrapper(&self, mode: AmiMode) -> Actor {
        if mode == AmiMode::Managed {
            return Actor::Eks;
        }

        let has_generated_call = self
            .bootstrap_calls()
            .iter()
            .any(|call| !call.is_user_written());
        // A config that a tool generates has parsed data, but no source text.
        let has_generated_config = self
            .user_data
            .pieces
            .iter()
            .any(|piece| piece.text.is_empty() && piece.spec_or_settings().is_set());
        // Plain user data (`is_raw_user_data`) has no tool to credit, so all of it counts as the
        // operator's.
        if (has_generated_call || has_generated_config) && !self.tool.is_raw_user_data() {
            Actor::Tool(self.tool.label())
        } else {
            Actor::Operator
        }
    }

    /// Returns the steps of a node's boot in order, with the group's own scripts among them.
    pub fn boot_order(&self, cell: Cell) -> Vec<Step> {
        let mut steps = self.cloud_config_steps();
        steps.extend(self.script_steps(cell));
        steps.extend(self.bottlerocket_steps("command", BootMoment::Early));
        steps.extend(self.bottlerocket_steps("container", BootMoment::BeforeBootstrap));
        boot::order_of_steps(cell.os, self.bootstrapper(cell.mode), &steps)
    }

    /// Returns a step for each cloud-config in the user data, with the moment at which it runs.
    fn cloud_config_steps(&self) -> Vec<(BootMoment, Step)> {
        let mut steps = Vec::new();
        for config in self.user_data.of_kind(PieceKind::CloudConfig) {
            if let Some(step) =
                step_for_typed_lines(config, &config.text, "; except runcmd, which runs later")
            {
                steps.push((BootMoment::Early, step));
            }
        }
        steps
    }

    /// Returns the steps of the user data's scripts, each with the moment at which it runs.
    fn script_steps(&self, cell: Cell) -> Vec<(BootMoment, Step)> {
        let node = self.node(cell);
        let mut steps = Vec::new();
        let mut has_bootstrapped = false;
        for piece in self.user_data.scripts() {
            // `order_of_steps` adds EKS's own bootstrap, so its script needs no step here.
            if piece.is_from_eks {
                continue;
            }

            let moment = if has_bootstrapped || self.runs_after_the_eks_script(piece, cell) {
                BootMoment::AfterBootstrap
            } else {
                piece.boot_moment()
            };
            let does_final_bootstrap =
                self.add_steps_of_script(piece, moment, cell, &node, &mut steps);
            has_bootstrapped |= does_final_bootstrap;
            steps.extend(post_stage_step(piece).map(|step| (BootMoment::AfterJoin, step)));
        }
        steps
    }

    /// Adds the boot steps of the script `piece`, which starts at `moment`, on a node with the OS
    /// and AMI mode in `cell`. A call of bootstrap.sh splits the script into steps before and after
    /// that call.
    ///
    /// Returns whether the script does the node's final bootstrap. That is `false` if it has no
    /// such call, and also if EKS bootstraps the node again later, as it does in a managed group.
    fn add_steps_of_script(
        &self,
        piece: &Piece,
        moment: BootMoment,
        cell: Cell,
        node: &Node,
        steps: &mut Vec<(BootMoment, Step)>,
    ) -> bool {
        let end = piece.text.len();
        // On AL2023 nodeadm does the bootstrap, so no call splits the script.
        let call = if cell.os == Os::Al2023 {
            None
        } else {
            piece.bootstrap_calls().next()
        };
        let Some(call) = call else {
            steps.extend(
                self.script_steps_before_offset(end, piece, node)
                    .map(|step| (moment, step)),
            );
            return false;
        };

        let call_start = call.command.statement.start;
        let first_steps = self.script_steps_before_offset(call_start, piece, node);
        steps.extend(first_steps.map(|step| (moment, step)));

        let is_the_final_bootstrap = !self.eks_bootstraps_afterwards(cell.mode);
        let later_moment = if is_the_final_bootstrap {
            add_step_after_final_bootstrap(&call, steps);
            BootMoment::AfterBootstrap
        } else {
            self.add_steps_of_extra_bootstrap(&call, steps);
            moment
        };
        let later_steps = started_script_steps(node, piece, call_start..end);
        steps.extend(later_steps.map(|step| (later_moment, step)));
        is_the_final_bootstrap
    }

    /// Returns the boot steps for the script `piece` up to the byte offset `end`: one for the
    /// operator's lines, and one for each script file that those lines start.
    fn script_steps_before_offset<'a>(
        &self,
        end: usize,
        piece: &'a Piece,
        node: &'a Node,
    ) -> impl Iterator<Item = Step> {
        // `persist_tag_at` is the `<persist>` tag, which makes Windows run the user data at every
        // boot.
        let is_repeated = piece.is_every_boot() || self.user_data.persist_tag_at.is_some();
        let remark = if is_repeated { "; at every boot" } else { "" };

        step_for_typed_lines(piece, &piece.text.slice(0..end), remark)
            .into_iter()
            .chain(started_script_steps(node, piece, 0..end))
    }

    /// Says whether the script `piece` runs after the bootstrap script that EKS adds to a managed
    /// AL2 group. cloud-init runs scripts in order of file name, and EKS's script gets a name such
    /// as `part-002`. So a script named `setup.sh` runs after it.
    fn runs_after_the_eks_script(&self, piece: &Piece, Cell { os, mode }: Cell) -> bool {
        // A tool's input, such as `preBootstrapCommands`, has no file name.
        let file_name = piece
            .mime_part
            .as_ref()
            .and_then(|part| part.file_name.as_deref());
        let eks_adds_a_script = os == Os::Al2 && mode == AmiMode::Managed;
        // EKS merges its script only into MIME, and `Bare` user data is a lone script.
        let is_a_lone_script = self.user_data.form == UserDataForm::Bare;
        let sorts_after_the_eks_script = file_name.is_some_and(|name| name > LAST_UNNAMED_PART);
        eks_adds_a_script && !is_a_lone_script && sorts_after_the_eks_script
    }

    /// Adds the boot steps for a `call` of the bootstrap script, when EKS will bootstrap the node
    /// again later. One step is for the call, and one for the lines of the script after it.
    fn add_steps_of_extra_bootstrap(
        &self,
        call: &BootstrapCall,
        steps: &mut Vec<(BootMoment, Step)>,
    ) {
        let actor = if call.is_user_written() {
            Actor::Operator
        } else {
            Actor::Tool(self.tool.label())
        };
        let first_bootstrap =
            Step::new(actor, "a first bootstrap runs", "and EKS's own follows it");
        steps.push((BootMoment::BeforeBootstrap, first_bootstrap));

        let rest = call.piece.text.after(call.command.statement.end);
        if let Some(step) = step_for_typed_lines(call.piece, &rest, "") {
            steps.push((BootMoment::BeforeBootstrap, step));
        }
    }

    /// Says whether EKS runs a bootstrap of its own after any call of the bootstrap script in this
    /// user data, as it does in a managed group.
    fn eks_bootstraps_afterwards(&self, mode: AmiMode) -> bool {
        // In plain user data (`is_raw_user_data`) that was copied from a running managed node, a
        // lone call is the one that EKS added.
        let has_only_the_eks_call = self.has_eks_additions
            && self.tool.is_raw_user_data()
            && self.bootstrap_calls().len() == 1;
        mode == AmiMode::Managed && !has_only_the_eks_call
    }

    /// Returns a step for each of Bottlerocket's bootstrap commands or containers, in the order of
    /// their names. `kind` is "command" or "container", and `moment` is when that kind runs.
    fn bottlerocket_steps(&self, kind: &str, moment: BootMoment) -> Vec<(BootMoment, Step)> {
        let table = format!("bootstrap-{kind}s");
        let mut entries: Vec<_> = self
            .user_data
            .of_kind(PieceKind::BottlerocketSettings)
            .flat_map(|piece| piece.spec_or_settings().key(&table).entries())
            .collect();
        entries.sort_by_key(|(name, _)| name);

        let mut steps = Vec::new();
        for (name, entry) in entries {
            // Bottlerocket's default mode is `off`.
            let mode = match entry.key("mode").str() {
                "" => "off, so it never runs",
                mode => mode,
            };
            let title = format!("your bootstrap {kind} {name}");
            steps.push((
                moment,
                Step::new(Actor::Operator, title, format!("mode {mode}")),
            ));
        }
        steps
    }
}

/// Returns a boot step for each script file that the user data writes to disk and then starts. Only
/// the files that are started by a command in the byte range `span` of the script `piece` count.
fn started_script_steps<'a>(
    node: &'a Node,
    piece: &'a Piece,
    span: Range<usize>,
) -> impl Iterator<Item = Step> {
    let started = node.scripts_started_by(piece);
    started
        .filter(move |(_, caller)| span.contains(&caller.span.start))
        .filter_map(|(script, caller)| {
            let line = piece.text.place_near(caller.span.start)?.line + 1;
            let remark = if script.is_run_by_a_unit {
                format!("; run by a systemd unit, which line {line} starts or enables")
            } else {
                format!("; run by line {line}")
            };
            step_for_typed_lines(script, &script.text, &remark)
        })
}

/// Adds the boot step for the lines of a script that follow `call`, the node's final bootstrap.
fn add_step_after_final_bootstrap(call: &BootstrapCall, steps: &mut Vec<(BootMoment, Step)>) {
    let rest = call.piece.text.after(call.command.statement.end);
    let remark = "; at this point the kubelet is starting, and the node may not have joined yet";
    if let Some(step) = step_for_typed_lines(call.piece, &rest, remark) {
        steps.push((BootMoment::AfterBootstrap, step));
    }
}

/// Returns the boot step for the lines that the operator typed in `text`, or `None` if there are
/// none. `text` is all or part of `piece`, and `remark` is shown after the line numbers.
fn step_for_typed_lines(piece: &Piece, text: &MappedText, remark: &str) -> Option<Step> {
    // Lines that a tool added have no source location, and `without_generated_text` drops them.
    let text = text.without_generated_text().trimmed();
    let first = text.place_near(0)?;
    let last = text.places().last()?;

    // The step is named after the tool's input that the text came from, where there is one.
    // A nested piece, such as one `runcmd` list, has a more precise label of its own.
    let name = if first.tool_input.is_empty() || piece.is_embedded {
        &piece.label
    } else {
        first.tool_input
    };
    let title = format!("your {}", name.trim_start_matches("the "));

    let lines = if first.line >= last.line {
        format!("line {}", first.line + 1)
    } else {
        format!("lines {}-{}", first.line + 1, last.line + 1)
    };
    Some(Step::new(Actor::Operator, title, lines + remark))
}

/// Returns the step for the commands that run after the node joins, if `script` is a nodesmith
/// export that has any.
fn post_stage_step(script: &Piece) -> Option<Step> {
    // Those commands are a preset's "post stage". Only an export that has any contains the word
    // `wait-for-node`.
    let has_post_stage = script.text.contains(SIGNATURE) && script.text.contains("wait-for-node");
    let detail = "from a unit or task that the script installs";
    has_post_stage.then(|| Step::new(Actor::Nodesmith, "the post stage", detail))
}
