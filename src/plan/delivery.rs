//! How a target brings a preset to the node.

use crate::boot::Actor;
use crate::eks::kubelet::{LABELS, TAINTS};
use crate::eks::label::Taint;
use crate::eks::{AmiMode, Target};

/// The one slot of raw user data.
pub const USER_DATA: &str = "the user data";

#[derive(Clone, Debug)]
pub struct Delivery {
    pub target: Target,
    pub mode: AmiMode,
    pub call: Caller,
    pub source: ValueOrigin,
    pub slots: Slots,
    pub parts: Parts,
    /// The settings that are the tool's business, by the name of their kubelet flag.
    pub fields: Vec<(&'static str, Carrier)>,
    /// The tool's field for any other kubelet flag.
    pub flags_field: Option<&'static str>,
    /// The tool's field that stripes local disks.
    pub raid0_field: Option<&'static str>,
    /// Whether the tool passes on this key of Bottlerocket's `settings.kubernetes`. Any other is
    /// set by `apiclient` before the kubelet starts.
    pub passes_setting: fn(&str) -> bool,
    /// The tool opens `[settings.kubernetes]`, and our settings go on in that table.
    pub opens_kubernetes_table: bool,
    /// What the tool expects the node to register with.
    pub startup_taint: Option<Taint>,
    pub stack: Option<Stack>,
}

/// The stack that the node belongs to.
#[derive(Clone, Debug)]
pub struct Stack {
    /// The logical id of the group, which user data cannot refer to without a cycle.
    pub resource: &'static str,
    /// Set if cfn-init does the set-up, to the comment that changes with its metadata.
    pub init: Option<String>,
    /// Set if the node signals, to the seconds for which the stack waits.
    pub patience: Option<u32>,
}

/// Who bootstraps the node, and so who supplies the cluster's details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// We do, at the end of our script.
    Ours,
    /// We do, in a second script, which runs even if the first has failed.
    OursLater,
    /// The tool does, in the same shell as our script, with arguments from us.
    WithOurArguments(&'static str),
    Theirs(Actor),
}

/// Where a cluster value comes from when the preset lacks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueOrigin {
    Nowhere,
    /// The tool fills a hole.
    Lookup,
    /// Variables that eksctl sets on the node.
    Eksctl,
}

/// The tool's names for the places that hold a plan's pieces.
#[derive(Clone, Copy, Debug)]
pub struct Slots {
    pub script: &'static str,
    pub call: &'static str,
    pub config: &'static str,
}

/// Which of the operator's cloud-init parts can stay parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parts {
    Any,
    /// Someone rewrites the MIME, and may lose a transfer encoding.
    Unencoded,
    /// Scripts are run from ours, and other parts are refused.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Field(&'static str),
    /// The field alone would take effect late, so the node is told too.
    FieldAndNode(&'static str),
    /// The setting belongs on a group that the export does not hold.
    Operator,
}

impl Delivery {
    /// Our own user data in a launch template, which every target starts from.
    pub fn raw(target: Target, mode: AmiMode) -> Self {
        let is_managed = mode == AmiMode::Managed;
        Self {
            target,
            mode,
            call: if is_managed {
                Caller::Theirs(Actor::Eks)
            } else {
                Caller::Ours
            },
            source: if target.is_terraform() {
                ValueOrigin::Lookup
            } else {
                ValueOrigin::Nowhere
            },
            slots: Slots {
                script: USER_DATA,
                call: USER_DATA,
                config: USER_DATA,
            },
            parts: if is_managed {
                Parts::Unencoded
            } else {
                Parts::Any
            },
            fields: if is_managed {
                vec![(LABELS, Carrier::Operator), (TAINTS, Carrier::Operator)]
            } else {
                Vec::new()
            },
            flags_field: None,
            raid0_field: None,
            passes_setting: |_| true,
            opens_kubernetes_table: false,
            startup_taint: None,
            stack: None,
        }
    }

    /// For a tool that makes a managed group, with these names for its labels and taints.
    pub fn with_group_fields(self, labels: &'static str, taints: &'static str) -> Self {
        let carrier = match self.mode {
            AmiMode::Managed => Carrier::Field,
            AmiMode::Custom => Carrier::FieldAndNode,
            AmiMode::SelfManaged => return self,
        };
        Self {
            fields: vec![(LABELS, carrier(labels)), (TAINTS, carrier(taints))],
            ..self
        }
    }

    /// Whether the tool gives its labels to the EKS API, as those of a managed group.
    pub fn sends_labels_to_eks(&self) -> bool {
        self.mode.is_managed_group() && self.target != Target::Karpenter
    }

    /// Whether EKS adds its own part to the user data.
    pub fn is_merged_by_eks(&self) -> bool {
        self.call == Caller::Theirs(Actor::Eks)
    }
}

impl Caller {
    pub fn caller(self) -> Actor {
        match self {
            Self::Ours | Self::OursLater => Actor::Nodesmith,
            Self::WithOurArguments(tool) => Actor::Tool(tool),
            Self::Theirs(actor) => actor,
        }
    }

    pub fn is_ours(self) -> bool {
        self.caller() == Actor::Nodesmith
    }
}
