//! Which OS and AMI mode a group may have, as far as its file and the operator say.

use super::init_run::InitRun;
use super::{Cell, Hints, NodeGroup, UserDataForm};
use crate::eks::{AmiMode, Os};
use crate::node::opened::OpenedExport;
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::tree::Tree;

/// Something about a group that its file does not show.
pub struct Question {
    pub subject: &'static str,
    /// The flag that answers it.
    pub flag: &'static str,
    pub assumed: &'static str,
}

impl NodeGroup {
    /// Completes the group with what the operator says, and finds the part that EKS merged in.
    pub(super) fn settle(&mut self, hints: Hints) {
        let is_certain = self.mode == Some(AmiMode::Managed)
            || (!self.tool.is_raw() && !self.field(Key::AmiId).is_set());
        self.os = if is_certain {
            self.os.or(hints.os)
        } else {
            hints.os.or(self.os)
        };
        self.mode = self.mode.or(hints.mode);
        let stated = self
            .field(Key::Kubernetes)
            .known()
            .and_then(|version| version.parse().ok());
        self.kubernetes = hints.kubernetes.or(stated).or(self.kubernetes);
        self.find_the_part_of_eks();
        self.review_cloud_config_lists();

        let calls: Vec<_> = self.init.iter().map(InitRun::as_call).collect();
        self.opened = OpenedExport::of_pieces(&self.data.pieces, &calls);
    }

    fn find_the_part_of_eks(&mut self) {
        let is_managed = self.mode == Some(AmiMode::Managed);
        let could_be_merged = self.tool.is_raw() && (is_managed || self.mode.is_none());
        let is_bare_script = self.data.form == UserDataForm::Bare
            && self.data.of_kind(PieceKind::Settings).next().is_none();
        if !could_be_merged || is_bare_script {
            return;
        }
        let Some(piece) = self
            .data
            .pieces
            .iter_mut()
            .rfind(|piece| has_labels_of_eks(piece))
        else {
            return;
        };
        piece.is_from_eks = match piece.kind {
            PieceKind::NodeConfig => is_managed || is_node_config_of_eks(piece),
            PieceKind::Shell => is_script_of_eks(piece),
            _ => false,
        };
        // On Bottlerocket and Windows, EKS writes into the operator's own text.
        if piece.is_from_eks || matches!(piece.kind, PieceKind::Settings | PieceKind::PowerShell) {
            (self.mode, self.is_merged) = (Some(AmiMode::Managed), true);
        }
    }

    /// The systems that the user data is written for, as far as it shows.
    fn systems(&self) -> Vec<Os> {
        let has = |kind| self.data.of_kind(kind).next().is_some();
        let runs = |programs: &[&str]| {
            let mut commands = self
                .data
                .pieces
                .iter()
                .flat_map(|piece| &piece.script.commands);
            commands.any(|command| {
                programs.contains(&command.program()) && !command.flow.is_conditional
            })
        };
        let is_ubuntu = runs(&["apt", "apt-get", "snap"])
            || self.data.text.contains("snap.kubelet-eks")
            || self.data.text.contains("/snap/bin");
        let is_ours = self.is_our_export();
        let is_amazon = runs(&["yum", "dnf", "amazon-linux-extras"]);
        let linux = |systems: &[Os]| {
            let fits = |os: &Os| is_ubuntu == is_amazon || (*os == Os::Ubuntu) == is_ubuntu;
            systems.iter().copied().filter(fits).collect()
        };
        match self.os {
            Some(os) => vec![os],
            None if has(PieceKind::NodeConfig)
                || (is_ours && self.data.text.contains("nodeadm-run.service")) =>
            {
                vec![Os::Al2023]
            }
            None if has(PieceKind::Settings) => vec![Os::Bottlerocket],
            None if self.data.form == UserDataForm::Tags => vec![Os::Windows],
            None if self.relies_on_bootstrap_sh() => linux(&[Os::Al2, Os::Ubuntu]),
            None if is_ours
                && [
                    "/etc/eks/",
                    "nodesmith-gate",
                    "nodesmith-config",
                    "every-boot.service",
                ]
                .iter()
                .any(|mark| self.data.text.contains(mark)) =>
            {
                linux(&[Os::Al2, Os::Ubuntu])
            }
            None if runs(&["nodeadm"]) => vec![Os::Al2023],
            None if self
                .data
                .pieces
                .iter()
                .all(|piece| matches!(piece.kind, PieceKind::Opaque)) =>
            {
                Os::ALL.to_vec()
            }
            None => linux(&[Os::Al2023, Os::Al2, Os::Ubuntu]),
        }
    }

    /// A script for several systems calls it under a condition, and names nodeadm too.
    fn relies_on_bootstrap_sh(&self) -> bool {
        let names_nodeadm = self
            .data
            .pieces
            .iter()
            .any(|piece| piece.text.contains("nodeadm"));
        self.calls()
            .iter()
            .any(|call| !call.command.flow.is_conditional || !names_nodeadm)
    }

    pub(super) fn bootstraps(&self) -> bool {
        let names_cluster = |piece: &Piece| {
            piece.body().key("cluster").is_set()
                || piece.body().get("kubernetes.api-server").is_set()
        };
        !self.calls().is_empty() || self.data.pieces.iter().any(names_cluster)
    }

    /// What the file leaves open, if the group is taken to be in this cell.
    pub fn open_questions(&self, (os, mode): Cell) -> Vec<Question> {
        let (cells, mut open) = (self.cells(), Vec::new());
        if cells.iter().any(|(other, _)| *other != os) {
            open.push(Question {
                subject: "OS",
                flag: "--os",
                assumed: os.id(),
            });
        }
        if cells.iter().any(|(_, other)| *other != mode) {
            open.push(Question {
                subject: "AMI mode",
                flag: "--ami-mode",
                assumed: mode.id(),
            });
        }
        open
    }

    /// Every cell that the group may be in, the likeliest first.
    pub fn cells(&self) -> Vec<Cell> {
        let modes = match self.mode {
            Some(mode) => vec![mode],
            None if self.bootstraps() => {
                vec![AmiMode::SelfManaged, AmiMode::Custom, AmiMode::Managed]
            }
            None => AmiMode::ALL.to_vec(),
        };
        let systems = self.systems();
        let all: Vec<_> = modes
            .iter()
            .flat_map(|mode| systems.iter().map(|os| (*os, *mode)))
            .collect();
        let possible: Vec<_> = all
            .iter()
            .copied()
            .filter(|(os, mode)| os.has_mode(*mode))
            .collect();
        if possible.is_empty() { all } else { possible }
    }
}

/// Operators copy these labels into calls of their own, so they alone do not show the author.
fn has_labels_of_eks(piece: &Piece) -> bool {
    piece.text.contains("eks.amazonaws.com/nodegroup-image")
        && piece.text.contains("eks.amazonaws.com/capacityType")
        && (matches!(piece.kind, PieceKind::NodeConfig | PieceKind::Settings)
            || piece.calls_bootstrap())
}

/// Whether the script holds nothing but what EKS writes for AL2. One such script is quoted in
/// https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2297
fn is_script_of_eks(piece: &Piece) -> bool {
    const VARIABLES: [&str; 3] = ["B64_CLUSTER_CA", "API_SERVER_URL", "K8S_CLUSTER_DNS_IP"];
    const OPTIONS: [&str; 7] = [
        "--kubelet-extra-args",
        "--b64-cluster-ca",
        "--apiserver-endpoint",
        "--dns-cluster-ip",
        "--use-max-pods",
        "--ip-family",
        "--service-ipv6-cidr",
    ];
    const FLAGS: [&str; 3] = ["--node-labels=", "--register-with-taints=", "--max-pods="];
    let ([first, _], Some(call)) = (piece.script.commands.as_slice(), piece.calls().next()) else {
        return false;
    };
    let flags = call.kubelet_words();
    first.words == ["set", "-ex"]
        && call.command.outputs.is_empty()
        && piece
            .script
            .assignments
            .iter()
            .all(|set| VARIABLES.contains(&set.name.as_str()))
        && call
            .arguments
            .iter()
            .all(|argument| OPTIONS.contains(&argument.option))
        && flags
            .iter()
            .all(|(_, flag)| FLAGS.iter().any(|start| flag.starts_with(start)))
}

fn is_node_config_of_eks(piece: &Piece) -> bool {
    let spec = piece.body();
    piece.documents.len() == 1
        && spec.key("cluster").is_set()
        && has_only(spec, &["cluster", "kubelet"])
        && has_only(spec.get("kubelet.config"), &["maxPods", "clusterDNS"])
}

fn has_only(map: &Tree, keys: &[&str]) -> bool {
    map.entries()
        .iter()
        .all(|(key, _)| keys.contains(&key.as_str()))
}
