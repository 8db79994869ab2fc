//! Describes how a target brings a preset to the node.

use crate::boot::Actor;
use crate::eks::kubelet::{LABELS, TAINTS};
use crate::eks::label::Taint;
use crate::eks::{AmiMode, Target};

/// Raw user data has one slot for everything, and messages call it this.
const USER_DATA: &str = "the user data";

/// What a planner has to know about the tool that an export is written for.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub target: Target,
    pub mode: AmiMode,
    pub bootstrap_caller: BootstrapCaller,
    pub cluster_value_origin: ClusterValueOrigin,
    pub tool_key_names: ToolKeyNames,
    pub mime_part_support: MimePartSupport,
    /// These kubelet settings are the tool's business. Each is named by its kubelet flag.
    pub kubelet_setting_carriers: Vec<(&'static str, Carrier)>,
    /// This key of the tool takes any other kubelet flag.
    pub flags_field: Option<&'static str>,
    /// This key of the tool stripes the local disks.
    pub raid0_field: Option<&'static str>,
    /// Says whether the tool passes on a key of Bottlerocket's `settings.kubernetes`. Any other is
    /// set by `apiclient` before the kubelet starts.
    pub passes_bottlerocket_setting: fn(&str) -> bool,
    /// The tool opens `[settings.kubernetes]`, and our settings go on in that table.
    pub opens_kubernetes_table: bool,
    /// The tool expects the node to register with this taint.
    pub startup_taint: Option<Taint>,
    pub stack: Option<Stack>,
}

/// The CloudFormation stack that the node belongs to.
#[derive(Clone, Debug)]
pub struct Stack {
    /// This is the group's logical id. User data spells it out, because a `Ref` would be a cycle.
    pub group_logical_id: &'static str,
    /// If cfn-init does the set-up, this is a comment that changes whenever its metadata does.
    pub cfn_init_comment: Option<String>,
    /// If the node signals the stack, the stack waits this many seconds for the signal.
    pub signal_timeout: Option<u32>,
}

/// Who bootstraps the node, and so who supplies the cluster's details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootstrapCaller {
    /// We call the bootstrap at the end of our script.
    OurScript,
    /// We call the bootstrap in a second script, which runs even if the first has failed.
    OurSecondScript,
    /// The named tool calls the bootstrap in the same shell as our script, with arguments from us.
    ToolWithOurArguments(&'static str),
    /// EKS or a tool calls the bootstrap, and takes no arguments from us.
    EksOrTool(Actor),
}

/// Where a cluster value comes from when the preset does not set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterValueOrigin {
    /// Nothing supplies the value.
    Nowhere,
    /// The tool looks the value up, and fills a hole with it.
    ToolLookup,
    /// The value is in a variable that eksctl sets on the node.
    EksctlVariable,
}

/// The names of the tool's keys that hold a plan's script, its bootstrap call and its config.
#[derive(Clone, Copy, Debug)]
pub struct ToolKeyNames {
    pub script: &'static str,
    pub call: &'static str,
    pub config: &'static str,
}

/// Which of the operator's cloud-init parts can stay MIME parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MimePartSupport {
    /// Every part reaches the node as it was written.
    Any,
    /// Someone rewrites the MIME, and may lose a transfer encoding.
    UnencodedOnly,
    /// Scripts are run from ours, and other parts are refused.
    None,
}

/// How a kubelet setting that is the tool's business gets to the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    /// The named key of the tool holds the setting.
    ToolField(&'static str),
    /// The named key alone would take effect late, so the user data holds the setting too.
    ToolFieldAndUserData(&'static str),
    /// The operator has to put the setting on a node group that is not part of the export.
    OperatorByHand,
}

impl Delivery {
    /// Describes plain user data in a launch template, with no tool in between. Each exporter
    /// starts from this, and overrides the fields in which its tool differs.
    pub fn raw(target: Target, mode: AmiMode) -> Self {
        let cluster_value_origin = if target.is_terraform() {
            ClusterValueOrigin::ToolLookup
        } else {
            ClusterValueOrigin::Nowhere
        };
        let bootstrapped_by_us = Self {
            target,
            mode,
            bootstrap_caller: BootstrapCaller::OurScript,
            cluster_value_origin,
            tool_key_names: ToolKeyNames {
                script: USER_DATA,
                call: USER_DATA,
                config: USER_DATA,
            },
            mime_part_support: MimePartSupport::Any,
            kubelet_setting_carriers: Vec::new(),
            flags_field: None,
            raid0_field: None,
            passes_bottlerocket_setting: |_| true,
            opens_kubernetes_table: false,
            startup_taint: None,
            stack: None,
        };
        if mode != AmiMode::Managed {
            return bootstrapped_by_us;
        }

        // EKS merges the user data with its own, and registers the node itself. It takes the labels
        // and taints from the node group, so the operator has to set them there.
        Self {
            bootstrap_caller: BootstrapCaller::EksOrTool(Actor::Eks),
            mime_part_support: MimePartSupport::UnencodedOnly,
            kubelet_setting_carriers: vec![
                (LABELS, Carrier::OperatorByHand),
                (TAINTS, Carrier::OperatorByHand),
            ],
            ..bootstrapped_by_us
        }
    }

    /// Sends a managed group's labels and taints to the tool's keys named `labels` and `taints`. A
    /// self-managed group has no such keys, so `self` is returned unchanged.
    pub fn with_group_fields(self, labels: &'static str, taints: &'static str) -> Self {
        let carrier_with_key = match self.mode {
            AmiMode::Managed => Carrier::ToolField,
            // EKS does not bootstrap a custom AMI, so the kubelet has to be given them too.
            AmiMode::Custom => Carrier::ToolFieldAndUserData,
            AmiMode::SelfManaged => return self,
        };
        Self {
            kubelet_setting_carriers: vec![
                (LABELS, carrier_with_key(labels)),
                (TAINTS, carrier_with_key(taints)),
            ],
            ..self
        }
    }

    /// Adjusts the delivery for user data that is added to hand-written text, which bootstraps the
    /// node itself. The settings then have to reach a call that nodesmith does not write.
    ///
    /// The hand-written text is therefore treated like a tool that makes the call, unless EKS or a
    /// real tool already does.
    pub fn for_hand_written_bootstrap(self) -> Self {
        let bootstrap_caller = match self.bootstrap_caller {
            BootstrapCaller::EksOrTool(actor) => BootstrapCaller::EksOrTool(actor),
            _ => BootstrapCaller::EksOrTool(Actor::Tool("Your user data")),
        };
        Self {
            bootstrap_caller,
            // The hand-written text already takes care of any `[settings.kubernetes]` header that
            // the tool opens, and of any taint that it expects.
            opens_kubernetes_table: false,
            startup_taint: None,
            ..self
        }
    }

    /// Returns true if the tool sets labels through the EKS API for managed node groups. Karpenter
    /// never does, whatever the preset's AMI mode.
    pub fn sends_labels_to_eks(&self) -> bool {
        self.mode.is_managed_group() && self.target != Target::Karpenter
    }

    /// Says whether EKS adds its own part to the user data.
    pub fn is_merged_by_eks(&self) -> bool {
        self.bootstrap_caller == BootstrapCaller::EksOrTool(Actor::Eks)
    }
}

impl BootstrapCaller {
    /// Returns who calls the bootstrap.
    pub fn actor(self) -> Actor {
        match self {
            Self::OurScript | Self::OurSecondScript => Actor::Nodesmith,
            Self::ToolWithOurArguments(tool) => Actor::Tool(tool),
            Self::EksOrTool(actor) => actor,
        }
    }

    /// Says whether nodesmith writes the bootstrap call.
    pub fn is_nodesmith(self) -> bool {
        self.actor() == Actor::Nodesmith
    }
}
