//! What a change to a group does to its nodes, by the rules of whatever manages them.

use crate::finding::choices;

choices! {
    /// The mildest effect comes first. Nothing is worse than a destroyed group, so a change that is
    /// known to do that is never called unknown.
    pub enum Effect {
        None = "none", "None", "The file is current.";
        Creates = "creates", "Creates", "Makes a new group.";
        InPlace = "in-place", "In place", "Touches no node.";
        NewNodesOnly = "new-nodes-only", "New nodes only", "Reaches only nodes that start later.";
        RollsNodes = "rolls-nodes", "Rolls the nodes", "Replaces the nodes, a few at a time.";
        Unknown = "unknown", "Unknown", "May disturb nodes, so read the tool's own plan first.";
        ReplacesGroup = "replaces-group", "Replaces the group", "Destroys the group and makes another, or needs you to.";
    }
}

/// What a change is about, whichever tool carries it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    UserData,
    /// The group's name, its cluster or its region.
    Identity,
    InstanceTypes,
    CapacityType,
    Subnets,
    Role,
    /// The OS, the architecture or the variant that EKS is asked for.
    ImageType,
    /// The Kubernetes version or the AMI release that EKS is asked for.
    Release,
    /// Anything else in the launch template, such as its disks or its AMI.
    Machine,
    /// Karpenter may choose from all that it could before, and from more.
    WiderChoice,
    Labels,
    Taints,
    /// The tags of the group, which may not reach its instances.
    Tags,
    Size,
    /// What no node notices: policies, time limits, and how updates go.
    Paperwork,
    /// The change may end nodes, evict their pods or cut them off. How many it hits depends on what
    /// is running, which no file shows.
    Disruption,
    /// A key that nodesmith does not know.
    Unlisted,
}

/// Who carries a change out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    /// A managed group that Terraform updates.
    Eks,
    /// A managed group that CloudFormation updates.
    EksStack,
    Cloudposse,
    AutoScaling,
    /// An Auto Scaling group that starts an instance refresh at each change.
    Refreshing,
    RollingStack,
    ReplacingStack,
    Eksctl {
        is_managed: bool,
    },
    Karpenter,
    InstanceGroup {
        is_managed: bool,
    },
}

impl Manager {
    pub fn effect_of(self, aspect: Aspect) -> Effect {
        match (self, aspect) {
            (_, Aspect::Identity) => Effect::ReplacesGroup,
            (_, Aspect::Size) => Effect::InPlace,
            (_, Aspect::Disruption) => Effect::Unknown,
            (Self::Eksctl { is_managed }, _) => effect_in_eksctl(aspect, is_managed),
            (_, Aspect::Paperwork) => Effect::InPlace,
            (Self::Karpenter, _) => effect_in_karpenter(aspect),
            (Self::InstanceGroup { is_managed }, _) => effect_in_instance_group(aspect, is_managed),
            (_, Aspect::Unlisted) => Effect::Unknown,
            (Self::Eks | Self::EksStack, _) => effect_in_eks(aspect),
            (Self::Cloudposse, _) => effect_in_cloudposse(aspect),
            (Self::AutoScaling, _) => Effect::NewNodesOnly,
            // A refresh starts when the launch template or the mixed instances policy changes.
            // https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group#instance_refresh
            (Self::Refreshing, Aspect::Subnets | Aspect::Tags) => Effect::NewNodesOnly,
            // https://docs.aws.amazon.com/AWSCloudFormation/latest/TemplateReference/aws-attribute-updatepolicy.html
            (Self::RollingStack | Self::ReplacingStack, Aspect::Tags) => Effect::NewNodesOnly,
            (Self::Refreshing | Self::RollingStack, _) => Effect::RollsNodes,
            (Self::ReplacingStack, _) => Effect::ReplacesGroup,
        }
    }

    /// How the effect comes about, as a clause.
    pub fn fate(self, effect: Effect) -> &'static str {
        match (self, effect) {
            (_, Effect::Unknown) => {
                "nodesmith cannot tell what that does to the running nodes, so read the tool's own plan before you apply it"
            }
            (Self::Eksctl { .. }, Effect::InPlace) => {
                "that touches no node; apply it with `eksctl scale nodegroup` or `eksctl set labels`"
            }
            (_, Effect::None | Effect::Creates | Effect::InPlace) => "that touches no node",
            (Self::Eksctl { .. }, Effect::RollsNodes) => {
                "EKS drains and replaces every node when you run `eksctl upgrade nodegroup`"
            }
            (Self::Eksctl { .. }, _) => {
                "eksctl skips a group that exists, so no node changes until you create the group under a new name"
            }
            (Self::Karpenter, Effect::NewNodesOnly) => {
                "the running nodes still fit, so Karpenter only has more to choose from for new ones"
            }
            (_, Effect::NewNodesOnly) => {
                "only new nodes get it; the others keep running until you start an instance refresh"
            }
            (Self::Cloudposse, Effect::ReplacesGroup) => "the module replaces the whole node group",
            (Self::InstanceGroup { is_managed: true }, _) => {
                "instance-manager cannot change that in a managed group, so you have to make the group anew"
            }
            (Self::Karpenter | Self::InstanceGroup { .. }, Effect::ReplacesGroup) => {
                "`kubectl apply` makes a second group, and the earlier one keeps its nodes until you delete it"
            }
            (_, Effect::ReplacesGroup) => "the group is destroyed, and another is made",
            (Self::Karpenter, _) => {
                "Karpenter marks every node as drifted and replaces it, within the NodePool's disruption budget"
            }
            (Self::InstanceGroup { .. }, _) => {
                "instance-manager replaces every node in a rolling update"
            }
            (Self::RollingStack, _) => {
                "CloudFormation replaces every node as the update policy says, without draining it"
            }
            (Self::Refreshing, _) => "an instance refresh replaces every node, without draining it",
            _ => "EKS drains and replaces every node when it updates the group",
        }
    }
}

/// <https://eksctl.io/usage/nodegroups/#nodegroup-immutability>
/// <https://eksctl.io/usage/nodegroup-managed/#upgrading-managed-nodegroups>
fn effect_in_eksctl(aspect: Aspect, is_managed: bool) -> Effect {
    match aspect {
        Aspect::Labels if is_managed => Effect::InPlace,
        Aspect::Release if is_managed => Effect::RollsNodes,
        _ => Effect::ReplacesGroup,
    }
}

/// A node has drifted once its NodePool and its class could no longer have made it.
/// <https://karpenter.sh/docs/concepts/disruption/#drift>
fn effect_in_karpenter(aspect: Aspect) -> Effect {
    if aspect == Aspect::WiderChoice {
        Effect::NewNodesOnly
    } else {
        Effect::RollsNodes
    }
}

/// Of a managed group, instance-manager sends EKS only the labels and the sizes again.
/// <https://github.com/keikoproj/instance-manager/tree/master/controllers/provisioners/eksmanaged>
fn effect_in_instance_group(aspect: Aspect, is_managed: bool) -> Effect {
    match aspect {
        Aspect::Labels if is_managed => Effect::InPlace,
        _ if is_managed => Effect::ReplacesGroup,
        Aspect::Subnets | Aspect::Tags => Effect::NewNodesOnly,
        _ => Effect::RollsNodes,
    }
}

/// <https://github.com/hashicorp/terraform-provider-aws/blob/main/internal/service/eks/node_group.go>
fn effect_in_eks(aspect: Aspect) -> Effect {
    match aspect {
        _ if aspect.is_fixed_by_eks() => Effect::ReplacesGroup,
        Aspect::Labels | Aspect::Taints | Aspect::Tags => Effect::InPlace,
        _ => Effect::RollsNodes,
    }
}

/// The content of the launch template is a keeper of the random name of the group. The Kubernetes
/// version and the AMI release are not.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
fn effect_in_cloudposse(aspect: Aspect) -> Effect {
    match aspect {
        Aspect::Labels | Aspect::Taints => Effect::InPlace,
        Aspect::Release => Effect::RollsNodes,
        _ => Effect::ReplacesGroup,
    }
}

impl Aspect {
    /// Whether EKS takes this only when it creates a managed group.
    pub fn is_fixed_by_eks(self) -> bool {
        matches!(
            self,
            Self::InstanceTypes | Self::CapacityType | Self::Subnets | Self::Role | Self::ImageType
        )
    }

    /// Whether a change of this makes a new version of the launch template.
    pub fn is_in_the_launch_template(self) -> bool {
        matches!(self, Self::UserData | Self::Machine)
    }
}
