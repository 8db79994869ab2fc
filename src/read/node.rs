//! The node that a group makes, in one cell.

use std::borrow::Cow;
use std::ops::Range;

use super::init_run::CfnInitRun;
use super::{Cell, NodeGroup, UserDataForm};
use crate::boot::Actor;
use crate::eks::{AmiMode, Architecture, Os, Target};
use crate::node::{ClusterFacts, CommandList, Machine, Node, Piece};
use crate::preset::Key;
use crate::syntax::tree::Tree;

impl NodeGroup {
    /// Describes one node of this group for the checks: its cluster, machine, kubelet settings and
    /// user data. `cell` gives the OS and AMI mode to assume.
    pub fn node(&self, cell: Cell) -> Node<'_> {
        let Cell { os, mode } = cell;
        let mut node = Node::new(os, mode, self.tool);
        node.bootstrap_appended_by = self.who_adds_the_bootstrap(mode);
        node.kubernetes = self.kubernetes;
        node.cluster = self.cluster();
        node.machine = self.machine(mode);
        node.kubelet = self.kubelet_settings(cell);
        node.has_unknown_kubelet_settings = self.has_unknown_settings();
        node.containerd_config = self.embedded.containerd_config.clone();
        node.persist_tag = self.user_data.persist_tag_at.clone();
        node.may_install_unknown_programs = self
            .cfn_init_runs
            .iter()
            .any(CfnInitRun::may_install_unknown_programs);
        self.add_pieces_to(&mut node);
        node
    }

    /// Returns who will add the bootstrap to this user data before a node gets it: Karpenter or
    /// EKS. Returns `None` if the user data reaches the node as it is.
    fn who_adds_the_bootstrap(&self, mode: AmiMode) -> Option<Actor> {
        // Karpenter builds the user data (the form `AssembledByTool`) for each known `amiFamily`
        // except Custom, to which it adds nothing.
        if self.tool == Target::Karpenter && self.user_data.form == UserDataForm::AssembledByTool {
            Some(Actor::Tool(self.tool.label()))
        } else if mode == AmiMode::Managed && !self.has_eks_additions {
            Some(Actor::Eks)
        } else {
            None
        }
    }

    /// Adds the parts of the user data to `node`, along with the order in which their scripts run.
    ///
    /// In a nodesmith export, one part may embed further scripts. Those are listed, and run, just
    /// before the part that contains them.
    fn add_pieces_to<'a>(&'a self, node: &mut Node<'a>) {
        let is_our_export = self
            .user_data
            .pieces
            .iter()
            .any(Piece::is_generated_by_nodesmith);

        let mut pieces = Vec::new();
        // For each part of the user data, this holds the range of `pieces` that runs when it does.
        let mut script_ranges = Vec::new();
        for (position, piece) in self.user_data.pieces.iter().enumerate() {
            let start = pieces.len();
            pieces.extend(self.embedded.scripts_in(position).map(Cow::Borrowed));

            // In a nodesmith export, the scripts inside the cfn-init commands were already
            // extracted into `self.embedded`, so the commands themselves are left out.
            if is_our_export && piece.source_list == Some(CommandList::CfnInit) {
                script_ranges.push(start..start);
                continue;
            }

            let end_of_embedded_scripts = pieces.len();
            pieces.push(Cow::Borrowed(piece));
            if piece.is_script() {
                script_ranges.push(start..pieces.len());
            } else {
                // A part such as a NodeConfig is listed, but does not itself run.
                script_ranges.push(start..end_of_embedded_scripts);
            }
        }

        node.add_pieces(pieces, &self.running_order(&script_ranges));
    }

    /// Flattens `script_ranges` into one list of script indices, in the order in which the scripts
    /// run. `script_ranges` has one range for each part of the user data, with the indices of the
    /// scripts that run when that part does. If the second part runs first, `[0..2, 2..3]` gives
    /// `[2, 0, 1]`.
    fn running_order(&self, script_ranges: &[Range<usize>]) -> Vec<usize> {
        // Scripts come first, in boot order, and then the scripts embedded in other kinds of part.
        let mut order = Vec::new();
        for position in self.user_data.script_order() {
            order.extend(script_ranges[position].clone());
        }
        for (piece, range) in self.user_data.pieces.iter().zip(script_ranges) {
            if !piece.is_script() {
                order.extend(range.clone());
            }
        }
        order
    }

    fn cluster(&self) -> ClusterFacts {
        ClusterFacts {
            name: self.field(Key::ClusterName).clone(),
            is_named_by_a_tag: self.is_cluster_from_a_tag,
            region: self.field(Key::Region).clone(),
            version: self.field(Key::Kubernetes).clone(),
            endpoint: self.field(Key::Endpoint).clone(),
            certificate_authority: self.field(Key::CertificateAuthority).clone(),
            service_cidr: self.field(Key::ServiceCidr).clone(),
            ip_family: self.field(Key::IpFamily).clone(),
        }
    }

    /// Collects the facts about the group's EC2 instances: AMI, architecture, instance types and
    /// disks.
    fn machine(&self, mode: AmiMode) -> Machine {
        // An `aws_eks_node_group` that names no image gets EKS's default AMI type, which is for x86
        // whatever the instance types are.
        let mut architecture = self.architecture;
        if self.tool == Target::Terraform && self.leaves_ami_to_the_default() {
            architecture = Some(Architecture::X86);
        }

        // The OS has no source location of its own, so findings about it point at the Kubernetes
        // version, or else at the group.
        let at = self.field(Key::Kubernetes).at.clone().or(self.at.clone());
        Machine {
            os: Tree::string(self.os.map_or("", Os::id), at),
            has_custom_image: self.has_custom_image(mode),
            ami_id: self.field(Key::AmiId).clone(),
            pinned_release: if self.takes_the_newest_release() {
                Tree::default()
            } else {
                self.field(Key::AmiRelease).clone()
            },
            // This is the release of the OS, whereas `pinned_release` is that of the AMI.
            release: self.parsed_field(Key::Release),
            release_at: self.field(Key::Release).at.clone(),
            architecture,
            variant: self.parsed_field(Key::Variant),
            instance_types: self.field(Key::InstanceTypes).clone(),
            disk_size: self.field(Key::DiskSize).clone(),
            disks: self.disks.clone(),
            local_storage: self.field(Key::LocalStorage).clone(),
            requires_metadata_token: self.requires_metadata_token,
            // A tool's file is not searched for the node role's IAM permissions, so they are
            // unknown.
            extra_role_permissions: None,
        }
    }

    /// Says whether the group runs an AMI that the operator chose, and not a stock EKS AMI. `mode`
    /// is the AMI mode that the group is checked for.
    fn has_custom_image(&self, mode: AmiMode) -> bool {
        let ami_id = self.field(Key::AmiId);
        // A tool's file that nodesmith generated looks up a stock AMI, and has a literal id only
        // for a custom one. `is_raw_user_data` means that the file is plain user data instead.
        let is_a_generated_tool_file = self.is_in_our_file() && !self.tool.is_raw_user_data();
        if is_a_generated_tool_file {
            ami_id.known_str().is_some_and(|id| id.starts_with("ami-"))
        } else {
            mode == AmiMode::Custom || ami_id.is_set()
        }
    }
}
