//! Works out which OS and AMI mode a group may have, as far as its file and the operator say.

use super::init_run::CfnInitRun;
use super::{Cell, Hints, NodeGroup, UserDataForm};
use crate::eks::{AmiMode, Os, Target};
use crate::node::opened::EmbeddedContent;
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::tree::Tree;
use crate::tools::{eksctl, terraform, terraform_aws_eks};

/// Something about a group that its file does not show.
pub struct GuessedFact {
    pub subject: &'static str,
    /// The command-line flag that answers the question.
    pub flag: &'static str,
    /// The answer that is used until the flag is given.
    pub assumed: &'static str,
}

/// In a nodesmith export, any of these shows that it was written for AL2 or Ubuntu.
const OUR_MARKS_FOR_BOOTSTRAP_SH: [&str; 4] = [
    "/etc/eks/",
    "nodesmith-gate",
    "nodesmith-config",
    "every-boot.service",
];

impl NodeGroup {
    /// Runs the steps that every group needs after its tool's reader is done: applies `--os` and
    /// the other command-line hints, marks any user data that EKS added, checks cloud-config
    /// command lists, and extracts the scripts embedded in a nodesmith export.
    pub(super) fn finish_reading(&mut self, hints: Hints) {
        self.apply_hints(hints);
        self.mark_piece_added_by_eks();
        self.review_cloud_config_lists();

        let init_calls: Vec<_> = self.cfn_init_runs.iter().map(CfnInitRun::as_call).collect();
        self.embedded = EmbeddedContent::of_pieces(&self.user_data.pieces, &init_calls);
    }

    /// Settles the group's OS, AMI mode and Kubernetes version from what the file shows and from
    /// the `hints` that the command line gives, such as `--os`.
    fn apply_hints(&mut self, hints: Hints) {
        // Where EKS or the tool picks the AMI, the file knows the OS better than `--os` does.
        // `is_raw_user_data` means that the file is plain user data, and not a tool's definition of
        // a group.
        let eks_picks_the_ami = self.mode == Some(AmiMode::Managed);
        let tool_picks_the_ami = !self.tool.is_raw_user_data() && !self.field(Key::AmiId).is_set();
        self.os = if eks_picks_the_ami || tool_picks_the_ami {
            self.os.or(hints.os)
        } else {
            hints.os.or(self.os)
        };
        // `--ami-mode` applies only if the file does not show the mode.
        self.mode = self.mode.or(hints.mode);

        // At this point `self.kubernetes` can only be an inferred version, such as one in an AMI's
        // name, so it comes last.
        let stated_version = self.parsed_field(Key::Kubernetes);
        self.kubernetes = hints.kubernetes.or(stated_version).or(self.kubernetes);
    }

    /// Detects user data that was copied from a running node of a managed group, where EKS has
    /// already merged in its own bootstrap, and marks the group as managed. If that bootstrap is a
    /// MIME part of its own, the part is marked as written by EKS.
    fn mark_piece_added_by_eks(&mut self) {
        if !self.could_be_copied_from_a_managed_node() {
            return;
        }

        let is_managed = self.mode == Some(AmiMode::Managed);
        let mut pieces = self.user_data.pieces.iter_mut();
        let Some(piece) = pieces.rfind(|piece| has_managed_node_labels(piece)) else {
            return;
        };
        piece.is_from_eks = match piece.kind {
            // Operators copy EKS's labels too. So unless the group is known to be managed, a
            // NodeConfig must have nothing but what EKS writes.
            PieceKind::NodeConfig => is_managed || is_eks_generated_node_config(piece),
            PieceKind::Shell => is_eks_generated_script(piece),
            _ => false,
        };

        // On Bottlerocket and Windows, EKS adds no part, but writes into the operator's own text.
        let is_edited_by_eks = matches!(
            piece.kind,
            PieceKind::BottlerocketSettings | PieceKind::PowerShell
        );
        if piece.is_from_eks || is_edited_by_eks {
            self.mode = Some(AmiMode::Managed);
            self.has_eks_additions = true;
        }
    }

    /// Says whether this could be the user data of a running node in a managed group, into which
    /// EKS has merged its own bootstrap.
    fn could_be_copied_from_a_managed_node(&self) -> bool {
        // A copy from a node is only user data, with no tool's definition of a group around it.
        let is_plain_user_data = self.tool.is_raw_user_data();
        let may_be_managed = matches!(self.mode, None | Some(AmiMode::Managed));
        // On Linux EKS merges by adding a MIME part, so a lone script cannot be merged user data.
        // Bottlerocket's settings have no MIME around them either, but EKS merges into their text.
        let is_a_lone_script = self.user_data.form == UserDataForm::Bare
            && !self.user_data.has_kind(PieceKind::BottlerocketSettings);
        is_plain_user_data && may_be_managed && !is_a_lone_script
    }

    /// Returns the group's OS if the file or `--os` gives it, and otherwise each OS that its user
    /// data could be written for.
    fn possible_systems(&self) -> Vec<Os> {
        if let Some(os) = self.os {
            return vec![os];
        }

        let data = &self.user_data;
        if data.has_kind(PieceKind::NodeConfig) || self.is_our_al2023_export() {
            return vec![Os::Al2023];
        }
        if data.has_kind(PieceKind::BottlerocketSettings) {
            return vec![Os::Bottlerocket];
        }
        if data.form == UserDataForm::WindowsTags {
            return vec![Os::Windows];
        }

        if self.relies_on_bootstrap_sh() || self.is_our_bootstrap_sh_export() {
            return self.narrow_by_package_manager(&[Os::Al2, Os::Ubuntu]);
        }
        if self.always_runs_any(&["nodeadm"]) {
            return vec![Os::Al2023];
        }

        // User data that is empty or in no readable format could be for any OS. Anything else that
        // gets this far is a script or a cloud-config, which means Linux with cloud-init.
        let is_unreadable = data
            .pieces
            .iter()
            .all(|piece| piece.kind == PieceKind::Opaque);
        if is_unreadable {
            return Os::ALL.to_vec();
        }
        self.narrow_by_package_manager(&[Os::Al2023, Os::Al2, Os::Ubuntu])
    }

    /// Says whether nodesmith exported the group for AL2023.
    fn is_our_al2023_export(&self) -> bool {
        // An export may have no NodeConfig, but only one for AL2023 names nodeadm's systemd unit.
        self.is_our_export() && self.user_data.text.contains("nodeadm-run.service")
    }

    /// Says whether nodesmith exported the group for an OS that has bootstrap.sh: AL2 or Ubuntu.
    fn is_our_bootstrap_sh_export(&self) -> bool {
        self.is_our_export()
            && OUR_MARKS_FOR_BOOTSTRAP_SH
                .iter()
                .any(|mark| self.user_data.text.contains(mark))
    }

    /// Says whether the group gets the default AMI of EKS or of eksctl, whose OS has changed over
    /// time. That is so for an eksctl group, or a managed group in Terraform, that gives no AMI id,
    /// type or family, and has no user data that implies an OS.
    pub fn leaves_ami_to_the_default(&self) -> bool {
        let has_settings_for_one_os = self.user_data.pieces.iter().any(|piece| {
            piece.is_user_written()
                && matches!(
                    piece.kind,
                    PieceKind::NodeConfig | PieceKind::BottlerocketSettings
                )
        });
        let is_treated_as_raw_user_data = self.actual_tool_id.is_some();
        if is_treated_as_raw_user_data || self.field(Key::AmiId).is_set() || has_settings_for_one_os
        {
            return false;
        }

        match self.tool {
            Target::Eksctl => !self.written_value(eksctl::AMI_FAMILY).is_set(),
            Target::Terraform | Target::TerraformAwsEks => {
                // From version 21 on, terraform-aws-eks has a default AMI type of its own.
                self.mode == Some(AmiMode::Managed)
                    && !self.has_module_21_defaults()
                    && !self.written_value(terraform::AMI_TYPE_KEY).is_set()
                    && !self.written_value(terraform_aws_eks::PLATFORM).is_set()
            }
            _ => false,
        }
    }

    /// Keeps those of the Linux `systems` whose package manager the user data uses. Keeps all of
    /// them if it uses both Ubuntu's and Amazon Linux's, or neither.
    fn narrow_by_package_manager(&self, systems: &[Os]) -> Vec<Os> {
        let is_for_ubuntu = self.always_runs_any(&["apt", "apt-get", "snap"])
            || self.user_data.text.contains("snap.kubelet-eks")
            || self.user_data.text.contains("/snap/bin");
        let is_for_amazon_linux = self.always_runs_any(&["yum", "dnf", "amazon-linux-extras"]);

        let mut systems = systems.to_vec();
        if is_for_ubuntu && !is_for_amazon_linux {
            systems.retain(|os| *os == Os::Ubuntu);
        } else if is_for_amazon_linux && !is_for_ubuntu {
            systems.retain(|os| *os != Os::Ubuntu);
        }
        systems
    }

    /// Says whether the user data runs one of these programs outside any condition.
    fn always_runs_any(&self, programs: &[&str]) -> bool {
        self.user_data
            .pieces
            .iter()
            .flat_map(|piece| &piece.script.commands)
            .any(|command| programs.contains(&command.program()) && !command.flow.is_conditional)
    }

    /// Says whether the user data works only on an OS that has bootstrap.sh. That is so if it calls
    /// bootstrap.sh, unless each call is under a condition and the user data names nodeadm too,
    /// as a script for both AL2 and AL2023 does.
    fn relies_on_bootstrap_sh(&self) -> bool {
        let names_nodeadm = self
            .user_data
            .pieces
            .iter()
            .any(|piece| piece.text.contains("nodeadm"));
        self.bootstrap_calls().iter().any(|call| {
            let may_use_nodeadm_instead = call.command.flow.is_conditional && names_nodeadm;
            !may_use_nodeadm_instead
        })
    }

    /// Says whether the user data joins the cluster itself: it calls the bootstrap script, or gives
    /// the cluster's details in a NodeConfig or in Bottlerocket settings.
    pub(super) fn joins_the_cluster_itself(&self) -> bool {
        !self.bootstrap_calls().is_empty() || self.user_data.pieces.iter().any(names_the_cluster)
    }

    /// Lists what is only a guess when the group is checked with this `os` and `mode`: the OS, the
    /// AMI mode, both or neither. Each entry names the command-line flag that would settle it.
    pub fn guessed_facts(&self, Cell { os, mode }: Cell) -> Vec<GuessedFact> {
        let pairs = self.possible_os_mode_pairs();
        let mut guessed_facts = Vec::new();
        if pairs.iter().any(|other| other.os != os) {
            guessed_facts.push(GuessedFact {
                subject: "OS",
                flag: "--os",
                assumed: os.id(),
            });
        }
        if pairs.iter().any(|other| other.mode != mode) {
            guessed_facts.push(GuessedFact {
                subject: "AMI mode",
                flag: "--ami-mode",
                assumed: mode.id(),
            });
        }
        guessed_facts
    }

    /// Says whether `os` is among the systems that the group's nodes may run.
    pub fn may_have_os(&self, os: Os) -> bool {
        self.possible_os_mode_pairs()
            .iter()
            .any(|pair| pair.os == os)
    }

    /// Returns every pair of OS and AMI mode that the group may have, the likeliest first.
    pub fn possible_os_mode_pairs(&self) -> Vec<Cell> {
        let modes = match self.mode {
            Some(mode) => vec![mode],
            // User data that bootstraps the node itself is least likely to be for EKS's own AMI.
            None if self.joins_the_cluster_itself() => {
                vec![AmiMode::SelfManaged, AmiMode::Custom, AmiMode::Managed]
            }
            None => AmiMode::ALL.to_vec(),
        };
        let systems = self.possible_systems();

        let mut pairs = Vec::new();
        for mode in modes {
            pairs.extend(systems.iter().map(|&os| Cell { os, mode }));
        }

        // A pair that EKS does not offer is kept only if there is no other.
        if pairs.iter().any(|pair| pair.os.has_mode(pair.mode)) {
            pairs.retain(|pair| pair.os.has_mode(pair.mode));
        }
        pairs
    }
}

/// Says whether a NodeConfig or Bottlerocket's settings give the cluster's details.
fn names_the_cluster(piece: &Piece) -> bool {
    // The body is a NodeConfig's `spec` or Bottlerocket's `settings`, and is null for a script.
    let body = piece.spec_or_settings();
    body.key("cluster").is_set() || body.get("kubernetes.api-server").is_set()
}

/// Says whether the piece gives the kubelet the labels that EKS gives to a managed node.
///
/// Operators copy these labels into calls of their own, so the labels alone do not show the author.
fn has_managed_node_labels(piece: &Piece) -> bool {
    piece.text.contains("eks.amazonaws.com/nodegroup-image")
        && piece.text.contains("eks.amazonaws.com/capacityType")
        && (matches!(
            piece.kind,
            PieceKind::NodeConfig | PieceKind::BottlerocketSettings
        ) || piece.calls_bootstrap())
}

/// Says whether the script holds nothing but what EKS writes for AL2. One such script is quoted in
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2297>
fn is_eks_generated_script(piece: &Piece) -> bool {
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

    // EKS's script has two commands: `set -ex`, and the call of bootstrap.sh.
    let [first, _] = piece.script.commands.as_slice() else {
        return false;
    };
    let Some(call) = piece.bootstrap_calls().next() else {
        return false;
    };
    // EKS does not redirect the output of its call to a file.
    let redirects_output = !call.command.output_files.is_empty();
    if first.words != ["set", "-ex"] || redirects_output {
        return false;
    }

    let has_only_eks_variables = piece
        .script
        .assignments
        .iter()
        .all(|assignment| VARIABLES.contains(&assignment.name.as_str()));
    let has_only_eks_options = call
        .arguments
        .iter()
        .all(|argument| OPTIONS.contains(&argument.option));
    let has_only_eks_flags = call
        .kubelet_words()
        .iter()
        .all(|(_, flag)| FLAGS.iter().any(|start| flag.starts_with(start)));
    has_only_eks_variables && has_only_eks_options && has_only_eks_flags
}

/// Says whether the NodeConfig has only the keys that EKS generates for an AL2023 managed group.
fn is_eks_generated_node_config(piece: &Piece) -> bool {
    let spec = piece.spec_or_settings();
    piece.documents.len() == 1
        && spec.key("cluster").is_set()
        && has_only_keys(spec, &["cluster", "kubelet"])
        && has_only_keys(spec.get("kubelet.config"), &["maxPods", "clusterDNS"])
}

fn has_only_keys(map: &Tree, keys: &[&str]) -> bool {
    map.entries()
        .iter()
        .all(|(key, _)| keys.contains(&key.as_str()))
}
