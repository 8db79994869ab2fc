//! Says what a change to a group does to its nodes, by the rules of the tool that manages them.

use crate::eks::Target;
use crate::finding::choices;

choices! {
    /// The mildest effect comes first. Nothing is worse than a destroyed group, so a change that is
    /// known to do that is never called unknown.
    pub enum Effect {
        None = "none", "None", "The file is up to date.";
        Creates = "creates", "Creates", "Applying the change creates a new node group.";
        InPlace = "in-place", "In place", "Applying the change replaces no node.";
        NewNodesOnly = "new-nodes-only", "New nodes only", "Only nodes that start later get the change.";
        RollsNodes = "rolls-nodes", "Rolls the nodes", "Applying the change replaces the nodes, a few at a time.";
        Unknown = "unknown", "Unknown", "The change may disrupt running nodes, so review it before you apply it.";
        ReplacesGroup = "replaces-group", "Replaces the group", "The node group has to be destroyed and created again, by the tool or by you.";
    }
}

/// Says what a change is about, whichever tool carries it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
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
    OtherLaunchSetting,
    /// Karpenter may choose from all that it could before, and from more.
    WiderKarpenterChoice,
    Labels,
    Taints,
    /// The tags of the group change. They may not reach its instances.
    Tags,
    Size,
    /// Something changes that no node notices, such as a policy, a timeout or an update setting.
    NoNodeImpact,
    /// The change may end nodes, evict their pods or cut them off. How many it hits depends on what
    /// is running, which no file shows.
    Disruption,
    /// A key changes for which nodesmith has no particular rule.
    Unclassified,
}

/// The tool or service that carries a change out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateMechanism {
    /// Terraform updates a managed group.
    EksApi,
    /// CloudFormation updates a managed group.
    EksViaCloudFormation,
    /// cloudposse's module replaces a managed group when its launch template changes.
    Cloudposse,
    /// An Auto Scaling group leaves its running instances alone.
    AutoScaling,
    /// An Auto Scaling group starts an instance refresh at each change.
    AutoScalingWithRefresh,
    /// CloudFormation replaces the instances of an Auto Scaling group in batches.
    CloudFormationRolling,
    /// CloudFormation replaces a whole Auto Scaling group, or a single instance.
    CloudFormationReplacing,
    Eksctl {
        is_managed: bool,
    },
    Karpenter,
    /// instance-manager updates the group.
    InstanceGroup {
        is_managed: bool,
    },
}

// Each of these descriptions serves for more than one effect.
const NO_NODE_IS_REPLACED: &str = "no node is replaced";
const EKSCTL_SKIPS_THE_GROUP: &str = "eksctl skips a node group that already exists, so no node changes until you rename the group and run `eksctl create nodegroup`";
const INSTANCE_MANAGER_CANNOT_APPLY: &str = "instance-manager cannot apply this change to a managed node group, so you have to delete the InstanceGroup and create it again";

impl UpdateMechanism {
    /// Returns what a change of this `kind` does to running nodes when this tool or service
    /// applies it. The order of the arms matters: each one overrides those below it.
    pub fn effect_of(self, kind: ChangeKind) -> Effect {
        match (self, kind) {
            (_, ChangeKind::Identity) => Effect::ReplacesGroup,
            (_, ChangeKind::Size) => Effect::InPlace,
            // How many nodes such a change ends depends on what is running, which no file shows.
            (_, ChangeKind::Disruption) => Effect::Unknown,
            // eksctl cannot update even a setting that no node notices (`NoNodeImpact`).
            (Self::Eksctl { is_managed }, _) => effect_in_eksctl(kind, is_managed),
            (_, ChangeKind::NoNodeImpact) => Effect::InPlace,
            (Self::Karpenter, _) => effect_in_karpenter(kind),
            (Self::InstanceGroup { is_managed }, _) => effect_in_instance_group(kind, is_managed),
            // `Unclassified` is a key that nodesmith has no rule for. The three tools above
            // have an outcome for any other key, but under Terraform or CloudFormation it depends
            // on the key.
            (_, ChangeKind::Unclassified) => Effect::Unknown,
            (Self::EksApi | Self::EksViaCloudFormation, _) => effect_in_eks(kind),
            (Self::Cloudposse, _) => effect_in_cloudposse(kind),
            (Self::AutoScaling, _) => Effect::NewNodesOnly,
            // A refresh starts only when the launch template or the mixed instances policy changes,
            // and the group's subnets and tags are in neither.
            // https://registry.terraform.io/providers/hashicorp/aws/latest/docs/resources/autoscaling_group#instance_refresh
            (Self::AutoScalingWithRefresh, ChangeKind::Subnets | ChangeKind::Tags) => {
                Effect::NewNodesOnly
            }
            // A change of the group's tags does not trigger its update policy.
            // https://docs.aws.amazon.com/AWSCloudFormation/latest/TemplateReference/aws-attribute-updatepolicy.html
            (Self::CloudFormationRolling | Self::CloudFormationReplacing, ChangeKind::Tags) => {
                Effect::NewNodesOnly
            }
            (Self::AutoScalingWithRefresh | Self::CloudFormationRolling, _) => Effect::RollsNodes,
            (Self::CloudFormationReplacing, _) => Effect::ReplacesGroup,
        }
    }

    /// Describes `effect` as [`UpdateMechanism::describe_effect`] does, but also names the command
    /// that applies a file for `target`. The mechanism alone does not show that command, since
    /// Terraform, CloudFormation and raw user data share some mechanisms.
    pub fn describe_effect_with_command(self, effect: Effect, target: Target) -> String {
        let (apply, preview) = match target {
            Target::Terraform | Target::TerraformAwsEks | Target::Cloudposse => {
                ("`terraform apply`", "check `terraform plan`")
            }
            Target::Cloudformation => ("`aws cloudformation deploy`", "review a change set"),
            _ => return self.describe_effect(effect).to_owned(),
        };

        match effect {
            Effect::None | Effect::Creates | Effect::InPlace => {
                format!("{apply} will not replace any node")
            }
            Effect::NewNodesOnly => format!("after {apply}, {}", self.describe_effect(effect)),
            Effect::RollsNodes => format!("when you run {apply}, {}", self.describe_effect(effect)),
            Effect::Unknown => format!(
                "nodesmith cannot tell what {apply} will do to the running nodes, so {preview} first"
            ),
            Effect::ReplacesGroup => {
                format!("{apply} will destroy this node group and create a new one")
            }
        }
    }

    /// Describes for the operator what happens to the nodes when this tool or service applies a
    /// change that has `effect`. The text is a clause that can follow a colon or a comma, and has
    /// no full stop.
    pub fn describe_effect(self, effect: Effect) -> &'static str {
        match effect {
            Effect::Unknown => {
                "nodesmith cannot tell what will happen to the running nodes, so try the change on a test group first"
            }
            Effect::None | Effect::Creates => NO_NODE_IS_REPLACED,
            Effect::InPlace => self.describe_change_in_place(),
            Effect::NewNodesOnly => self.describe_change_for_new_nodes(),
            Effect::RollsNodes => self.describe_rolling_of_nodes(),
            Effect::ReplacesGroup => self.describe_replacement_of_group(),
        }
    }

    /// Describes how this tool or service applies a change that replaces no node.
    fn describe_change_in_place(self) -> &'static str {
        match self {
            Self::Eksctl { .. } => {
                "no node is replaced; apply the change with `eksctl scale nodegroup` or `eksctl set labels`"
            }
            Self::Karpenter | Self::InstanceGroup { .. } => {
                "`kubectl apply` will not replace any node"
            }
            _ => NO_NODE_IS_REPLACED,
        }
    }

    /// Describes how this tool or service applies a change that reaches only nodes that start
    /// later.
    fn describe_change_for_new_nodes(self) -> &'static str {
        match self {
            Self::Eksctl { .. } => EKSCTL_SKIPS_THE_GROUP,
            Self::Karpenter => {
                "after `kubectl apply`, the running nodes stay, and the change applies only to nodes that Karpenter launches later"
            }
            _ => {
                "only new nodes get the change; the others keep running until you start an instance refresh of the Auto Scaling group"
            }
        }
    }

    /// Describes how this tool or service applies a change that replaces each node of the group.
    fn describe_rolling_of_nodes(self) -> &'static str {
        match self {
            Self::Eksctl { .. } => {
                "EKS drains and replaces every node when you run `eksctl upgrade nodegroup`"
            }
            Self::InstanceGroup { is_managed: true } => INSTANCE_MANAGER_CANNOT_APPLY,
            Self::InstanceGroup { is_managed: false } => {
                "after `kubectl apply`, instance-manager replaces every node in a rolling update"
            }
            Self::Karpenter => {
                "after `kubectl apply`, Karpenter marks every node as drifted and replaces it, within the NodePool's disruption budget"
            }
            Self::CloudFormationRolling => {
                "CloudFormation replaces every node according to the `UpdatePolicy`, without draining it first"
            }
            Self::AutoScalingWithRefresh => {
                "an instance refresh replaces every node, without draining it first"
            }
            _ => "EKS drains and replaces every node as it updates the node group",
        }
    }

    /// Describes how this tool or service applies a change that needs a new node group.
    fn describe_replacement_of_group(self) -> &'static str {
        match self {
            Self::Eksctl { .. } => EKSCTL_SKIPS_THE_GROUP,
            Self::InstanceGroup { is_managed: true } => INSTANCE_MANAGER_CANNOT_APPLY,
            Self::InstanceGroup { is_managed: false } => {
                "`kubectl apply` will create a second InstanceGroup, and the old one keeps its nodes until you delete it"
            }
            Self::Karpenter => {
                "`kubectl apply` will create a second NodePool, and the old one keeps its nodes until you delete it"
            }
            Self::Cloudposse => {
                "`terraform apply` will destroy this node group and create a new one"
            }
            Self::EksViaCloudFormation
            | Self::CloudFormationRolling
            | Self::CloudFormationReplacing => {
                "CloudFormation will destroy this node group and create a new one"
            }
            _ => "the node group is destroyed, and a new one is created",
        }
    }
}

/// Returns what a change of this `kind` does to an eksctl group. Apart from scaling, which
/// the caller handles, eksctl can only change a managed group's labels and release.
/// <https://eksctl.io/usage/nodegroups/#nodegroup-immutability>
/// <https://eksctl.io/usage/nodegroup-managed/#upgrading-managed-nodegroups>
fn effect_in_eksctl(kind: ChangeKind, is_managed: bool) -> Effect {
    match kind {
        ChangeKind::Labels if is_managed => Effect::InPlace,
        ChangeKind::Release if is_managed => Effect::RollsNodes,
        _ => Effect::ReplacesGroup,
    }
}

/// Returns what a change of this `kind` does to Karpenter's nodes. Karpenter replaces a node
/// that no longer matches its NodePool and EC2NodeClass, so only a wider choice keeps the nodes.
/// <https://karpenter.sh/docs/concepts/disruption/#drift>
fn effect_in_karpenter(kind: ChangeKind) -> Effect {
    if kind == ChangeKind::WiderKarpenterChoice {
        Effect::NewNodesOnly
    } else {
        Effect::RollsNodes
    }
}

/// Returns what a change of this `kind` does to the nodes of an instance-manager
/// InstanceGroup. For a managed group, instance-manager sends EKS only the labels and the sizes.
/// <https://github.com/keikoproj/instance-manager/tree/master/controllers/provisioners/eksmanaged>
fn effect_in_instance_group(kind: ChangeKind, is_managed: bool) -> Effect {
    match kind {
        ChangeKind::Labels if is_managed => Effect::InPlace,
        _ if is_managed => Effect::ReplacesGroup,
        ChangeKind::Subnets | ChangeKind::Tags => Effect::NewNodesOnly,
        _ => Effect::RollsNodes,
    }
}

/// Returns what a change of this `kind` does to a managed group that Terraform or
/// CloudFormation updates through the EKS API.
/// <https://github.com/hashicorp/terraform-provider-aws/blob/main/internal/service/eks/node_group.go>
fn effect_in_eks(kind: ChangeKind) -> Effect {
    if kind.is_immutable_in_eks() {
        return Effect::ReplacesGroup;
    }
    match kind {
        ChangeKind::Labels | ChangeKind::Taints | ChangeKind::Tags => Effect::InPlace,
        _ => Effect::RollsNodes,
    }
}

/// Returns what a change of this `kind` does to a group of cloudposse's module. The module
/// gives the group a new random name whenever the launch template's content changes, and a new name
/// replaces the group. The Kubernetes version and the AMI release do not affect the name.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
fn effect_in_cloudposse(kind: ChangeKind) -> Effect {
    match kind {
        ChangeKind::Labels | ChangeKind::Taints => Effect::InPlace,
        ChangeKind::Release => Effect::RollsNodes,
        _ => Effect::ReplacesGroup,
    }
}

impl ChangeKind {
    /// Returns whether this is a setting of a managed group that EKS cannot change after creating
    /// it.
    pub fn is_immutable_in_eks(self) -> bool {
        matches!(
            self,
            Self::InstanceTypes | Self::CapacityType | Self::Subnets | Self::Role | Self::ImageType
        )
    }

    /// Returns whether a change of this kind makes a new version of the launch template.
    pub fn is_in_the_launch_template(self) -> bool {
        matches!(self, Self::UserData | Self::OtherLaunchSetting)
    }
}
