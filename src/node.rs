//! What one machine is given, whoever wrote it: scripts in their order, and settings after every
//! merge. A preset, a foreign file and an export of ours all become a [`Node`].

pub mod call;
pub mod containerd;
pub mod decoder;
mod failure;
mod kind;
pub mod kubelet;

pub mod opened;
mod piece;
mod run;

pub use call::{Argument, BootstrapCall, Words};
pub use kind::PieceKind;

pub use piece::{CommandList, Piece, command_line};
pub use run::Invocation;

use std::borrow::Cow;

use crate::boot::Actor;
use crate::eks::instance::InstanceType;
use crate::eks::{AmiMode, AmiRelease, Architecture, Kubernetes, Os, Release, Target, Variant};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;

/// Each value that the operator gave is a [`Tree`], and so knows where it was typed.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub os: Os,
    pub mode: AmiMode,
    pub kubernetes: Option<Kubernetes>,
    pub tool: Target,
    /// Who adds a bootstrap of their own after the pieces, if anyone does.
    pub completed_by: Option<Actor>,
    pub cluster: ClusterFacts,
    pub machine: Machine,
    /// The kubelet settings that are given, from the weakest to the strongest.
    pub kubelet: Vec<kubelet::Setting>,
    /// Some of the kubelet's flags or config cannot be known from the file.
    pub has_unknown_settings: bool,
    /// The names of settings that the operator vouches for, since they are newer than our tables.
    pub vouched_for: Vec<String>,
    /// What is merged into containerd's config by other means than a NodeConfig.
    pub containerd_config: MappedText,
    /// The tag with which Windows runs the user data at every boot.
    pub persist: Option<Place>,
    /// Set-up fetches files or packages whose programs cannot be told from here.
    pub has_unseen_installs: bool,
    /// In the order in which they are written.
    pieces: Vec<Cow<'a, Piece>>,
    /// The positions of the scripts among the pieces, in the order in which they run.
    script_order: Vec<usize>,
    runs: Vec<run::InvocationIndex>,
}

/// The cluster, as the preset or the tool's file states it outside the user data.
#[derive(Clone, Debug, Default)]
pub struct ClusterFacts {
    pub name: Tree,
    /// Only a tag of the group gives the name, and a tag may be stale.
    pub is_named_by_a_tag: bool,
    pub region: Tree,
    pub version: Tree,
    pub endpoint: Tree,
    pub certificate_authority: Tree,
    pub service_cidr: Tree,
    pub ip_family: Tree,
}

/// The instance and its AMI.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// Set if the OS is stated or plain to see, and not just one of several that would fit.
    pub os: Tree,
    /// The AMI is the operator's, and may hold programs and versions that the stock one lacks.
    pub has_own_image: bool,
    pub ami_id: Tree,
    /// The one build of the AMI that is asked for.
    pub pinned: Tree,
    pub release: Option<Release>,
    pub release_at: Option<Place>,
    pub architecture: Option<Architecture>,
    pub variant: Option<Variant>,
    pub instance_types: Tree,
    /// In GiB.
    pub disk_size: Tree,
    /// How the local disks are set up, by an option and not by a script.
    pub local_storage: Tree,
    /// Whether the instance metadata service demands a token, if the input settles that.
    pub requires_metadata_token: Option<bool>,
    /// The policies and actions that the role has beyond a node's own, if all of them are known.
    pub grants: Option<Vec<String>>,
}

impl Machine {
    /// The instance types that our table knows, each with the value that names it.
    pub fn instances(&self) -> impl Iterator<Item = (&Tree, InstanceType)> {
        let names = self.instance_types.each().iter();
        names.filter_map(|name| Some((name, InstanceType::named(name.known()?)?)))
    }
}

impl<'a> Node<'a> {
    /// A node that is given nothing yet.
    pub fn new(os: Os, mode: AmiMode, tool: Target) -> Self {
        Self {
            os,
            mode,
            kubernetes: None,
            tool,
            completed_by: None,
            cluster: ClusterFacts::default(),
            machine: Machine::default(),
            kubelet: Vec::new(),
            has_unknown_settings: false,
            vouched_for: Vec::new(),
            containerd_config: MappedText::default(),
            persist: None,
            has_unseen_installs: false,
            pieces: Vec::new(),
            script_order: Vec::new(),
            runs: Vec::new(),
        }
    }

    /// Adds pieces as they are written. `script_order` holds the positions of the scripts among
    /// them, in the order in which they run.
    pub fn add_pieces(&mut self, pieces: Vec<Cow<'a, Piece>>, script_order: &[usize]) {
        let earlier = self.pieces.len();
        self.script_order
            .extend(script_order.iter().map(|position| earlier + position));
        self.pieces.extend(pieces);
        self.runs = run::positions(self);
    }

    /// In the order in which they are written.
    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = &Piece> + Clone {
        self.pieces.iter().map(Cow::as_ref)
    }

    /// In the order in which they run.
    pub fn scripts(&self) -> impl Iterator<Item = &Piece> {
        self.script_order
            .iter()
            .map(|position| self.pieces[*position].as_ref())
    }

    /// The scripts that the operator wrote, in the order in which they run.
    pub fn typed_scripts(&self) -> impl Iterator<Item = &Piece> {
        self.scripts().filter(|piece| piece.is_typed())
    }

    /// The operator's commands, in the order in which they run.
    pub fn runs(&self) -> impl Iterator<Item = Invocation<'_>> + Clone {
        self.runs.iter().map(|position| position.in_node(self))
    }

    /// Every call of the bootstrap script, also those of a tool or of EKS.
    pub fn calls(&self) -> Vec<BootstrapCall<'_>> {
        let inert = self.pieces().filter(|piece| piece.kind == PieceKind::Inert);
        self.scripts().chain(inert).flat_map(Piece::calls).collect()
    }

    /// The NodeConfigs or Bottlerocket's settings, whichever the OS reads, the strongest last.
    pub fn configs(&self) -> impl DoubleEndedIterator<Item = &Piece> + Clone {
        let kind = match self.os {
            Os::Al2023 => Some(PieceKind::NodeConfig),
            Os::Bottlerocket => Some(PieceKind::Settings),
            Os::Al2 | Os::Ubuntu | Os::Windows => None,
        };
        self.pieces().filter(move |piece| Some(piece.kind) == kind)
    }

    /// The values that the operator gave to a dotted key of those, the strongest last.
    pub fn typed_values(&self, path: &str) -> impl DoubleEndedIterator<Item = &Tree> {
        let values = self.configs().filter(|piece| piece.is_typed());
        values
            .map(move |piece| piece.body().get(path))
            .filter(|value| value.is_set())
    }

    /// Whether a script has `text` anywhere in it.
    pub fn a_script_mentions(&self, text: &str) -> bool {
        self.scripts().any(|piece| piece.text.contains(text))
    }

    /// Whether some piece cannot be seen into, so that what seems to be missing may not be.
    pub fn has_opaque_pieces(&self) -> bool {
        self.pieces()
            .any(|piece| matches!(piece.kind, PieceKind::Opaque | PieceKind::Program))
    }

    pub fn is_left_to_eks(&self) -> bool {
        self.completed_by == Some(Actor::Eks)
    }

    pub fn pinned_release(&self) -> Option<AmiRelease> {
        AmiRelease::parse(self.machine.pinned.known()?, self.os).ok()
    }

    /// Whether an AMI older than the release `number` is pinned.
    pub fn is_pinned_before(&self, number: u32) -> bool {
        self.pinned_release()
            .is_some_and(|release| release.number < number)
    }

    pub fn is_ipv6(&self) -> bool {
        match self.cluster.ip_family.known() {
            Some(family) => family.eq_ignore_ascii_case("ipv6"),
            None => self
                .service_cidr()
                .known()
                .is_some_and(|range| range.contains(':')),
        }
    }

    /// The service CIDR as the cluster has it, or else as the user data tells the node.
    pub fn service_cidr(&self) -> &Tree {
        let told = self.typed_values("cluster.cidr").next_back();
        self.cluster.service_cidr.or(told.unwrap_or(Tree::NULL))
    }
}
