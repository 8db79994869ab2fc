//! What one machine is given, whoever wrote it: scripts in their order, and settings after every
//! merge. A preset, a foreign file and an export of ours all become a [`Node`].
//!
//! A node holds [`Piece`]s, each of which is one script or document of the user data, and `kind`
//! tells what sort of piece a text is. The other files answer the questions that rules ask:
//!
//! - `invocation` lists the operator's commands, and `failure` says what happens when one fails.
//! - `written` finds the files that the user data writes, and the scripts among them that it runs.
//! - `call` reads a call of the bootstrap script.
//! - `kubelet` and `containerd` merge the settings of those two programs.
//! - `decoder` takes an export of ours apart, and `opened` makes pieces of what it finds.

pub mod call;
pub mod containerd;
pub mod decoder;
mod failure;
mod invocation;
mod kind;
pub mod kubelet;
pub mod opened;
mod piece;
mod written;

pub use call::{Argument, BootstrapCall, PlacedWords};
pub use invocation::Invocation;
pub use kind::PieceKind;
pub use piece::{CommandList, Piece, command_line};
pub use written::WrittenFile;

use std::borrow::Cow;

use crate::boot::Actor;
use crate::eks::instance::InstanceType;
use crate::eks::{AmiMode, AmiRelease, Architecture, Kubernetes, Os, Release, Target, Variant};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;

/// Everything that one machine is given. Each value that the operator gave is a [`Tree`], and so
/// knows where it was typed.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub os: Os,
    pub mode: AmiMode,
    pub kubernetes: Option<Kubernetes>,
    pub tool: Target,
    /// This party, such as EKS, appends its own bootstrap to the user data. It is `None` if nobody
    /// does.
    pub bootstrap_appended_by: Option<Actor>,
    pub cluster: ClusterFacts,
    pub machine: Machine,
    /// The given kubelet settings are listed from the weakest to the strongest.
    pub kubelet: Vec<kubelet::Setting>,
    /// Some of the kubelet's flags or config cannot be known from the file.
    pub has_unknown_kubelet_settings: bool,
    /// The operator vouches for the settings of these names, which are newer than our tables.
    pub allowed_unknown_settings: Vec<String>,
    /// This TOML is merged into containerd's config by other means than a NodeConfig.
    pub containerd_config: MappedText,
    /// The `<persist>` tag, which makes Windows run the user data at every boot, stands here.
    pub persist_tag: Option<Place>,
    /// Set-up fetches files or packages whose programs cannot be told from here.
    pub may_install_unknown_programs: bool,
    /// The pieces are kept in the order in which they are written.
    pieces: Vec<Cow<'a, Piece>>,
    /// These indexes into `pieces` list the scripts in the order in which they run.
    script_order: Vec<usize>,
    started_scripts: Vec<written::StartedScript>,
    /// The operator's commands are listed in the order in which they run.
    invocation_indexes: Vec<invocation::InvocationIndex>,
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
    /// The OS is set only if it is stated or plain to see, and not just one of several that would
    /// fit.
    pub os: Tree,
    /// The AMI is the operator's, and may hold programs and versions that the stock one lacks.
    pub has_custom_image: bool,
    pub ami_id: Tree,
    /// The group is pinned to this one build of the AMI.
    pub pinned_release: Tree,
    pub release: Option<Release>,
    pub release_at: Option<Place>,
    pub architecture: Option<Architecture>,
    pub variant: Option<Variant>,
    pub instance_types: Tree,
    /// The size of the root disk is given in GiB.
    pub disk_size: Tree,
    /// The group's launch template lists these EBS volumes. A preset lists none, since nodesmith
    /// picks the device itself.
    pub disks: Vec<Disk>,
    /// This option says how the local disks are set up. A script that sets them up does not count.
    pub local_storage: Tree,
    /// Says whether the instance metadata service demands a token.
    pub requires_metadata_token: Truth,
    /// The role has these policies and actions beyond those that every node needs. It is `None`
    /// unless all of them are known.
    pub extra_role_permissions: Option<Vec<String>>,
}

/// One EBS volume in a launch template.
#[derive(Clone, Debug)]
pub struct Disk {
    /// The device has a name such as `/dev/xvda`.
    pub device: Tree,
    /// The size is in GiB, or has a unit as in Karpenter's `100Gi`.
    pub size: Tree,
}

impl Machine {
    /// Returns the node's instance types that are in nodesmith's table, each with the value that
    /// names it in the user's file.
    pub fn known_instance_types(&self) -> impl Iterator<Item = (&Tree, InstanceType)> {
        let names = self.instance_types.as_items().iter();
        names.filter_map(|name| Some((name, InstanceType::named(name.known_str()?)?)))
    }
}

impl<'a> Node<'a> {
    /// Makes a node that has no pieces and no settings yet.
    pub fn new(os: Os, mode: AmiMode, tool: Target) -> Self {
        Self {
            os,
            mode,
            kubernetes: None,
            tool,
            bootstrap_appended_by: None,
            cluster: ClusterFacts::default(),
            machine: Machine::default(),
            kubelet: Vec::new(),
            has_unknown_kubelet_settings: false,
            allowed_unknown_settings: Vec::new(),
            containerd_config: MappedText::default(),
            persist_tag: None,
            may_install_unknown_programs: false,
            pieces: Vec::new(),
            script_order: Vec::new(),
            started_scripts: Vec::new(),
            invocation_indexes: Vec::new(),
        }
    }

    /// Adds scripts and config documents to the node's user data, in the order in which they are
    /// written. `script_order` holds the indexes of the scripts within `pieces`, in the order in
    /// which they run.
    pub fn add_pieces(&mut self, pieces: Vec<Cow<'a, Piece>>, script_order: &[usize]) {
        let first_new_index = self.pieces.len();
        for index in script_order {
            self.script_order.push(first_new_index + index);
        }
        self.pieces.extend(pieces);

        self.started_scripts = written::started_scripts(self);
        self.invocation_indexes = invocation::index_commands(self);
    }

    /// Returns the scripts and config documents of the user data, in the order in which they are
    /// written.
    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = &Piece> + Clone {
        self.pieces.iter().map(Cow::as_ref)
    }

    /// Returns the scripts in the order in which they run.
    pub fn scripts(&self) -> impl Iterator<Item = &Piece> {
        self.script_order
            .iter()
            .map(|position| self.pieces[*position].as_ref())
    }

    /// Returns the scripts that the operator wrote, in the order in which they run.
    pub fn user_written_scripts(&self) -> impl Iterator<Item = &Piece> {
        self.scripts().filter(|piece| piece.is_user_written())
    }

    /// Returns the operator's commands, in the order in which they run. That includes those of a
    /// script that the user data writes and then starts, and leaves out branches for another OS.
    pub fn invocations(&self) -> impl DoubleEndedIterator<Item = Invocation<'_>> + Clone {
        self.invocation_indexes
            .iter()
            .map(|index| index.in_node(self))
    }

    /// Returns every call of the bootstrap script, including those that a tool or EKS wrote.
    pub fn bootstrap_calls(&self) -> Vec<BootstrapCall<'_>> {
        // A call also counts in text that the node will not run, such as a script with no shebang.
        let inert = self
            .pieces()
            .filter(|piece| piece.kind == PieceKind::IgnoredByNode);
        self.scripts()
            .chain(inert)
            .flat_map(Piece::bootstrap_calls)
            .collect()
    }

    /// Returns the NodeConfigs or Bottlerocket's settings, whichever the OS reads. Later ones
    /// override earlier ones.
    pub fn configs(&self) -> impl DoubleEndedIterator<Item = &Piece> + Clone {
        let kind = match self.os {
            Os::Al2023 => Some(PieceKind::NodeConfig),
            Os::Bottlerocket => Some(PieceKind::BottlerocketSettings),
            Os::Al2 | Os::Ubuntu | Os::Windows => None,
        };
        self.pieces().filter(move |piece| Some(piece.kind) == kind)
    }

    /// Returns each value that the user wrote for the dotted key `path`, below a NodeConfig's
    /// `spec` or Bottlerocket's `settings`. Later values override earlier ones.
    pub fn user_written_config_values(&self, path: &str) -> impl DoubleEndedIterator<Item = &Tree> {
        self.configs()
            .filter(|piece| piece.is_user_written())
            .map(move |piece| piece.spec_or_settings().get(path))
            .filter(|value| value.is_set())
    }

    /// Says whether any part of the user data, be it a script or a config, contains `text`.
    pub fn user_data_mentions(&self, text: &str) -> bool {
        self.pieces().any(|piece| piece.text.contains(text))
    }

    /// Says whether any script contains `text`.
    pub fn a_script_mentions(&self, text: &str) -> bool {
        self.scripts().any(|piece| piece.text.contains(text))
    }

    /// Says whether the user data has a part that nodesmith cannot analyse, such as an `#include`
    /// or a Python script. Something that seems to be missing may then be in that part.
    pub fn has_opaque_pieces(&self) -> bool {
        self.pieces()
            .any(|piece| matches!(piece.kind, PieceKind::Opaque | PieceKind::NonShellScript))
    }

    /// Says whether EKS adds its own bootstrap after the operator's user data.
    pub fn does_eks_append_bootstrap(&self) -> bool {
        self.bootstrap_appended_by == Some(Actor::Eks)
    }

    /// Returns the AMI release that the group is pinned to, if there is a known and valid one.
    pub fn pinned_release(&self) -> Option<AmiRelease> {
        AmiRelease::parse(self.machine.pinned_release.known_str()?, self.os).ok()
    }

    /// Says whether the group is pinned to an AMI older than the release `number`. That number is a
    /// date such as 20250620, or on Bottlerocket the minor version.
    pub fn is_pinned_before(&self, number: u32) -> bool {
        self.pinned_release()
            .is_some_and(|release| release.number < number)
    }

    /// Says whether the cluster uses IPv6. If its IP family is not stated, the service CIDR
    /// decides.
    pub fn is_ipv6(&self) -> bool {
        if let Some(family) = self.cluster.ip_family.known_str() {
            return family.eq_ignore_ascii_case("ipv6");
        }
        self.service_cidr()
            .known_str()
            .is_some_and(|range| range.contains(':'))
    }

    /// Returns the cluster's service CIDR, or else the one that the user data gives the node.
    pub fn service_cidr(&self) -> &Tree {
        let in_user_data = self.user_written_config_values("cluster.cidr").next_back();
        self.cluster
            .service_cidr
            .or(in_user_data.unwrap_or(Tree::NULL))
    }
}
