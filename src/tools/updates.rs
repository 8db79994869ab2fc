//! Says what a change to a group does to its nodes, by the rules of the tool that manages them.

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

/// An aspect says what a change is about, whichever tool carries it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    UserData,
    /// The group's name, its cluster or its region changes.
    Identity,
    InstanceTypes,
    CapacityType,
    Subnets,
    Role,
    /// EKS is asked for another OS, architecture or variant.
    ImageType,
    /// EKS is asked for another Kubernetes version or AMI release.
    Release,
    /// Something else in the launch template changes, such as its disks or its AMI.
    Machine,
    /// Karpenter may choose from all that it could before, and from more.
    WiderChoice,
    Labels,
    Taints,
    /// The tags of the group change. They may not reach its instances.
    Tags,
    Size,
    /// Something changes that no node notices, such as a policy, a timeout or an update setting.
    Paperwork,
    /// The change may end nodes, evict their pods or cut them off. How many it hits depends on what
    /// is running, which no file shows.
    Disruption,
    /// A key changes for which nodesmith has no particular rule.
    Unlisted,
}

/// A manager is the tool or service that carries a change out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    /// Terraform updates a managed group.
    Eks,
    /// CloudFormation updates a managed group.
    EksStack,
    /// cloudposse's module replaces a managed group when its launch template changes.
    Cloudposse,
    /// An Auto Scaling group leaves its running instances alone.
    AutoScaling,
    /// An Auto Scaling group starts an instance refresh at each change.
    Refreshing,
    /// CloudFormation replaces the instances of an Auto Scaling group in batches.
    RollingStack,
    /// CloudFormation replaces a whole Auto Scaling group, or a single instance.
    ReplacingStack,
    Eksctl {
        is_managed: bool,
    },
    Karpenter,
    /// instance-manager updates the group.
    InstanceGroup {
        is_managed: bool,
    },
}

impl Manager {
    /// Returns what a change in `aspect` does to the nodes of a group that has this manager.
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

    /// Describes for the operator how this manager brings `effect` about. The text is a clause,
    /// with no capital letter and no full stop.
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

/// eksctl cannot change a group that exists, except for a managed group's labels and release.
/// <https://eksctl.io/usage/nodegroups/#nodegroup-immutability>
/// <https://eksctl.io/usage/nodegroup-managed/#upgrading-managed-nodegroups>
fn effect_in_eksctl(aspect: Aspect, is_managed: bool) -> Effect {
    match aspect {
        Aspect::Labels if is_managed => Effect::InPlace,
        Aspect::Release if is_managed => Effect::RollsNodes,
        _ => Effect::ReplacesGroup,
    }
}

/// Karpenter replaces a node once its NodePool and its EC2NodeClass could no longer have made it.
/// <https://karpenter.sh/docs/concepts/disruption/#drift>
fn effect_in_karpenter(aspect: Aspect) -> Effect {
    if aspect == Aspect::WiderChoice {
        Effect::NewNodesOnly
    } else {
        Effect::RollsNodes
    }
}

/// When instance-manager updates a managed group, it sends EKS only the labels and the sizes.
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
    if aspect.is_fixed_by_eks() {
        return Effect::ReplacesGroup;
    }
    match aspect {
        Aspect::Labels | Aspect::Taints | Aspect::Tags => Effect::InPlace,
        _ => Effect::RollsNodes,
    }
}

/// The module gives the group a new random name whenever the launch template's content changes, and
/// a new name replaces the group. The Kubernetes version and the AMI release do not affect the
/// name.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
fn effect_in_cloudposse(aspect: Aspect) -> Effect {
    match aspect {
        Aspect::Labels | Aspect::Taints => Effect::InPlace,
        Aspect::Release => Effect::RollsNodes,
        _ => Effect::ReplacesGroup,
    }
}

impl Aspect {
    /// Says whether EKS accepts this aspect only when it creates a managed group.
    pub fn is_fixed_by_eks(self) -> bool {
        matches!(
            self,
            Self::InstanceTypes | Self::CapacityType | Self::Subnets | Self::Role | Self::ImageType
        )
    }

    /// Says whether a change in this aspect makes a new version of the launch template.
    pub fn is_in_the_launch_template(self) -> bool {
        matches!(self, Self::UserData | Self::Machine)
    }
}
