//! The node that a group makes, in one cell.

use std::borrow::Cow;

use super::init_run::InitRun;
use super::{Cell, NodeGroup, UserDataForm};
use crate::boot::Actor;
use crate::eks::{AmiMode, Os, Target};
use crate::node::{ClusterFacts, CommandList, Machine, Node, Piece};
use crate::preset::Key;
use crate::syntax::tree::Tree;

impl NodeGroup {
    pub fn node(&self, cell @ (os, mode): Cell) -> Node<'_> {
        let mut node = Node::new(os, mode, self.tool);
        node.kubernetes = self.kubernetes;
        node.completed_by = match self.tool {
            Target::Karpenter if self.data.form == UserDataForm::Assembled => {
                Some(Actor::Tool(self.tool.label()))
            }
            _ => (mode == AmiMode::Managed && !self.is_merged).then_some(Actor::Eks),
        };
        node.cluster = self.cluster();
        node.machine = self.machine(mode);
        node.kubelet = self.settings(cell);
        node.has_unknown_settings = self.has_unknown_settings();
        node.containerd_config = self.opened.containerd_config.clone();
        node.persist = self.data.persist.clone();
        node.has_unseen_installs = self.init.iter().any(InitRun::downloads);
        self.add_pieces_to(&mut node);
        node
    }

    /// A script that another piece holds stands, and runs, just before that piece's own commands.
    fn add_pieces_to<'a>(&'a self, node: &mut Node<'a>) {
        let is_ours = self.data.pieces.iter().any(Piece::is_ours);
        let (mut pieces, mut spans) = (Vec::new(), Vec::new());
        for (position, piece) in self.data.pieces.iter().enumerate() {
            let start = pieces.len();
            pieces.extend(self.opened.scripts_in(position).map(Cow::Borrowed));
            // The commands that we give to cfn-init were opened with their stages.
            if is_ours && piece.list == Some(CommandList::CfnInit) {
                spans.push(start..start);
                continue;
            }
            spans.push(start..pieces.len() + usize::from(piece.is_script()));
            pieces.push(Cow::Borrowed(piece));
        }
        let others = (0..spans.len()).filter(|position| !self.data.pieces[*position].is_script());
        let holders = self.data.script_order().into_iter().chain(others);
        let order: Vec<_> = holders
            .flat_map(|position| spans[position].clone())
            .collect();
        node.add_pieces(pieces, &order);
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

    fn machine(&self, mode: AmiMode) -> Machine {
        let ami_id = self.field(Key::AmiId);
        // Our exports look the stock AMI up, and write any other as its id.
        let has_own_image = if self.is_in_our_file() && !self.tool.is_raw() {
            ami_id.known().is_some_and(|id| id.starts_with("ami-"))
        } else {
            mode == AmiMode::Custom || ami_id.is_set()
        };
        let at = self.field(Key::Kubernetes).at.clone().or(self.at.clone());
        Machine {
            os: Tree::string(self.os.map_or("", Os::id), at),
            has_own_image,
            ami_id: ami_id.clone(),
            pinned: self.field(Key::AmiRelease).clone(),
            release: self
                .field(Key::Release)
                .known()
                .and_then(|typed| typed.parse().ok()),
            release_at: self.field(Key::Release).at.clone(),
            architecture: self.architecture,
            variant: self
                .field(Key::Variant)
                .known()
                .and_then(|typed| typed.parse().ok()),
            instance_types: self.field(Key::InstanceTypes).clone(),
            disk_size: self.field(Key::DiskSize).clone(),
            local_storage: self.field(Key::LocalStorage).clone(),
            requires_metadata_token: self.requires_metadata_token,
            grants: None,
        }
    }
}
