//! What a change to a group does to its nodes, by the rules of whatever manages them.

use crate::finding::choices;

choices! {
    /// From the mildest.
    pub enum Effect {
        None = "none", "None", "The file is current.";
        Creates = "creates", "Creates", "Makes a new group.";
        InPlace = "in-place", "In place", "Touches no node.";
        NewNodesOnly = "new-nodes-only", "New nodes only", "Reaches only nodes that start later.";
        RollsNodes = "rolls-nodes", "Rolls the nodes", "Replaces the nodes, a few at a time.";
        ReplacesGroup = "replaces-group", "Replaces the group", "Destroys the group and makes another, or needs you to.";
    }
}

/// What a key of a group is about, whichever tool has it.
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
    /// Anything else in the launch template, and the AMI's version.
    Machine,
    Labels,
    Taints,
    /// Those of the group, which may not reach its instances.
    Tags,
    Size,
    /// What no node notices: policies, time limits, how updates go.
    Paperwork,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    /// A managed group that follows the newest version of its launch template.
    Eks,
    /// A group that names one version of its launch template.
    Pinned {
        is_managed: bool,
    },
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
        use Aspect::*;
        use Effect::{InPlace, NewNodesOnly, ReplacesGroup, RollsNodes};
        let is_fixed_by_eks =
            matches!(aspect, InstanceTypes | CapacityType | Subnets | Role | ImageType);
        match (self, aspect) {
            (_, Identity) => ReplacesGroup,
            // `eksctl scale nodegroup` and `eksctl set labels` change these. For all else, see
            // https://eksctl.io/usage/nodegroups/#nodegroup-immutability
            (_, Size) | (Self::Eksctl { is_managed: true }, Labels) => InPlace,
            (Self::Eksctl { .. }, _) => ReplacesGroup,
            (_, Paperwork) => InPlace,
            // It sends EKS only the labels and the sizes again.
            // https://github.com/keikoproj/instance-manager/tree/master/controllers/provisioners/eksmanaged
            (Self::InstanceGroup { is_managed: true }, Labels) => InPlace,
            (Self::InstanceGroup { is_managed: true }, _) => ReplacesGroup,
            // Those that are ForceNew in the provider, and that UpdateNodegroupConfig takes.
            // https://github.com/hashicorp/terraform-provider-aws/blob/main/internal/service/eks/node_group.go
            (Self::Eks | Self::Cloudposse | Self::Pinned { is_managed: true }, _)
                if is_fixed_by_eks =>
            {
                ReplacesGroup
            }
            (Self::Eks | Self::Cloudposse, Labels | Taints)
            | (Self::Eks, Tags)
            | (Self::Pinned { is_managed: true }, _) => InPlace,
            // The launch template's content is a keeper of the random name of its group.
            // https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf
            (Self::Cloudposse, _) => ReplacesGroup,
            (Self::Pinned { .. }, UserData | Machine | ImageType | Role) => InPlace,
            // A refresh starts when the launch template or the mixed instances policy changes.
            // https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group#instance_refresh
            (Self::AutoScaling | Self::Pinned { .. }, _) | (Self::Refreshing, Subnets | Tags) => {
                NewNodesOnly
            }
            (Self::InstanceGroup { .. }, Subnets | Tags) => NewNodesOnly,
            // https://docs.aws.amazon.com/AWSCloudFormation/latest/TemplateReference/aws-attribute-updatepolicy.html
            (Self::RollingStack | Self::ReplacingStack, Tags) => NewNodesOnly,
            (Self::ReplacingStack, _) => ReplacesGroup,
            // For Karpenter, see https://karpenter.sh/docs/concepts/disruption/#drift
            _ => RollsNodes,
        }
    }

    /// How the effect comes about, as a clause.
    pub fn fate(self, effect: Effect) -> &'static str {
        match (self, effect) {
            (Self::Pinned { .. }, Effect::InPlace) => {
                "the group names one version of its launch template, so no node changes until you raise that"
            }
            (Self::Eksctl { .. }, Effect::InPlace) => {
                "no node is touched; apply it with `eksctl scale nodegroup` or `eksctl set labels`"
            }
            (_, Effect::None | Effect::Creates | Effect::InPlace) => "no node is touched",
            (Self::Eksctl { .. }, _) => {
                "eksctl skips a group that exists, so no node changes until you create the group under a new name"
            }
            (_, Effect::NewNodesOnly) => {
                "only new nodes get it; the others keep running until you start an instance refresh"
            }
            (Self::Cloudposse, Effect::ReplacesGroup) => "the module replaces the whole node group",
            (Self::InstanceGroup { is_managed: true }, _) => {
                "instance-manager cannot change that in a managed group, so you have to make the group anew"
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
            _ => {
                "EKS drains and replaces every node when the group takes the new launch template version"
            }
        }
    }
}

impl Aspect {
    /// The aspect of a key as any of the tools spells it. One that is not listed is taken to be in
    /// the launch template.
    pub fn of_key(key: &str) -> Self {
        #[rustfmt::skip]
        const KEYS: [(Aspect, &str); 10] = [
            (Aspect::Identity, "name nameprefix usenameprefix nodegroupname nodegroupnameprefix clustername launchtemplatename
                createbeforedestroy remoteaccess"),
            (Aspect::InstanceTypes, "instancetype instancetypes instancesdistribution mixedinstancespolicy"),
            (Aspect::CapacityType, "capacitytype spot"),
            (Aspect::Subnets, "subnets subnetids vpczoneidentifier subnetselectorterms"),
            (Aspect::Role, "role noderole noderolearn iamrolearn createiamrole iamrolename iamrolepath iamroleusenameprefix"),
            (Aspect::Labels, "labels nodelabels kuberneteslabels"),
            (Aspect::Taints, "taint taints kubernetestaints"),
            (Aspect::Tags, "tag tags autoscalinggrouptags"),
            (Aspect::Size, "minsize maxsize desiredsize desiredcapacity scalingconfig limits"),
            (Aspect::Paperwork, "source dependson lifecycle timeouts updateconfig noderepairconfig forceupdateversion instancerefresh
                iamroleadditionalpolicies iamrolepolicystatements iamroleattachcnipolicy iamroletags noderolepolicyarns
                managedpolicies createaccessentry disruption weight description updatedefaultversion"),
        ];
        let plain = key.to_lowercase().replace('_', "");
        let row = KEYS.iter().find(|(_, names)| names.split_whitespace().any(|name| name == plain));
        row.map_or(Self::Machine, |(aspect, _)| *aspect)
    }
}
