//! What each tool does with the inputs that end up in user data.

pub mod launch_template;
pub mod modules;
pub mod names;
pub mod updates;
pub mod versions;

use crate::eks::AmiMode::{self, Custom, Managed, SelfManaged};
use crate::eks::Os::{self, Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::eks::Target::{
    self, Cloudformation, Cloudposse, Eksctl, InstanceManager, Karpenter, TerraformAwsEks,
};
use crate::finding::{Finding, Rule};
use Handling::{Dropped, Early, Read, Refused};
use Promise::{After, Before, ClusterDetail, Setting};
use names::*;

/// What an input's name leads the operator to expect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    Before,
    After,
    Setting,
    /// A value of the cluster, which the tool copies into its own part of the user data.
    ClusterDetail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    Read,
    /// It runs, but before the kubelet.
    Early,
    Dropped,
    Refused,
}

pub struct Input {
    pub tool: Target,
    /// A key, a dotted path of keys, or the name of a stage.
    pub name: &'static str,
    pub promise: Promise,
    /// `Managed` means that the tool leaves the bootstrap to EKS.
    handling: fn(Os, AmiMode) -> Handling,
    /// The help for a cell in which it is not read.
    instead: &'static str,
}

const AFTER_JOIN: &str = "`nodesmith import` makes it a `post` stage, which runs after the join";

const INPUTS: &[Input] = &[
    // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/_user_data/main.tf
    // https://github.com/terraform-aws-modules/terraform-aws-eks/tree/v21.19.0/templates
    Input {
        tool: TerraformAwsEks,
        name: PRE_BOOTSTRAP_USER_DATA,
        promise: Before,
        handling: |os, _| match os {
            Al2 | Windows => Read,
            _ => Dropped,
        },
        instead: "on AL2023 use a text/x-shellscript part in cloudinit_pre_nodeadm, and on Bottlerocket a bootstrap container",
    },
    Input {
        tool: TerraformAwsEks,
        name: POST_BOOTSTRAP_USER_DATA,
        promise: After,
        handling: |os, mode| match (os, mode) {
            (Al2 | Windows, Custom | SelfManaged) => Read,
            _ => Dropped,
        },
        instead: AFTER_JOIN,
    },
    Input {
        tool: TerraformAwsEks,
        name: BOOTSTRAP_EXTRA_ARGS,
        promise: Setting,
        handling: |os, mode| match (os, mode) {
            (Bottlerocket, _) => Read,
            (Al2023, _) | (_, Managed) => Dropped,
            _ => Read,
        },
        instead: "on AL2023 use a NodeConfig in cloudinit_pre_nodeadm; elsewhere it needs ami_id and enable_bootstrap_user_data",
    },
    Input {
        tool: TerraformAwsEks,
        name: PRE_NODEADM,
        promise: Before,
        handling: |os, _| if os == Al2023 { Read } else { Dropped },
        instead: "set ami_type to an AL2023 type, or use pre_bootstrap_user_data",
    },
    Input {
        tool: TerraformAwsEks,
        name: POST_NODEADM,
        promise: After,
        handling: |os, mode| match (os, mode) {
            (Al2023, Custom | SelfManaged) => Read,
            _ => Dropped,
        },
        instead: "move a NodeConfig to cloudinit_pre_nodeadm; `nodesmith import` makes a script a `post` stage",
    },
    Input::always_read(TerraformAwsEks, CLUSTER_ENDPOINT, ClusterDetail),
    Input::always_read(TerraformAwsEks, CLUSTER_AUTH, ClusterDetail),
    // https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/userdata.tf
    // https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf
    Input {
        tool: Cloudposse,
        name: BEFORE_JOINING,
        promise: Before,
        handling: |os, _| match os {
            Bottlerocket | Ubuntu => Refused,
            _ => Read,
        },
        instead: "use userdata_override_base64",
    },
    Input {
        tool: Cloudposse,
        name: AFTER_JOINING,
        promise: After,
        handling: |os, mode| match (os, mode) {
            (Al2 | Windows, Managed) => Early,
            (Al2 | Windows, _) => Read,
            _ => Refused,
        },
        instead: AFTER_JOIN,
    },
    Input {
        tool: Cloudposse,
        name: KUBELET_OPTIONS,
        promise: Setting,
        handling: |os, _| match os {
            Bottlerocket | Ubuntu => Refused,
            _ => Read,
        },
        instead: "use userdata_override_base64",
    },
    Input {
        tool: Cloudposse,
        name: BOOTSTRAP_OPTIONS,
        promise: Setting,
        handling: |os, _| match os {
            Al2 | Windows => Read,
            _ => Refused,
        },
        instead: "use userdata_override_base64",
    },
    Input::always_read(Cloudposse, USERDATA_OVERRIDE, Setting),
    // https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/validation.go
    // https://github.com/eksctl-io/eksctl/tree/main/pkg/nodebootstrap
    Input {
        tool: Eksctl,
        name: PRE_COMMANDS,
        promise: Before,
        handling: |os, _| if os == Bottlerocket { Refused } else { Read },
        instead: "use a bootstrap container under bottlerocket.settings",
    },
    Input {
        tool: Eksctl,
        name: OVERRIDE_COMMAND,
        promise: Setting,
        handling: |os, mode| match (os, mode) {
            (Al2023, _) => Read,
            (Bottlerocket, _) | (_, Managed) | (Windows, Custom) => Refused,
            _ => Read,
        },
        instead: "a managed group takes it only on Linux with an `ami`; use preBootstrapCommands",
    },
    Input {
        tool: Eksctl,
        name: MAX_PODS_PER_NODE,
        promise: Setting,
        handling: |os, mode| match (os, mode) {
            (_, Custom) => Refused,
            (Windows, Managed) => Dropped,
            _ => Read,
        },
        instead: "pass --max-pods in overrideBootstrapCommand, which on Windows needs a self-managed group",
    },
    Input {
        tool: Eksctl,
        name: KUBELET_EXTRA_CONFIG,
        promise: Setting,
        handling: |os, mode| match (os, mode) {
            (Al2023 | Al2 | Ubuntu, SelfManaged) => Read,
            _ => Refused,
        },
        instead: "on AL2023 use a NodeConfig in overrideBootstrapCommand, and on Bottlerocket its settings",
    },
    Input {
        tool: Eksctl,
        name: EKSCTL_DNS,
        promise: Setting,
        handling: |_, mode| if mode == SelfManaged { Read } else { Refused },
        instead: "move the group to nodeGroups",
    },
    Input {
        tool: Eksctl,
        name: EKSCTL_BOTTLEROCKET,
        promise: Setting,
        handling: |os, mode| match (os, mode) {
            (Bottlerocket, _) => Read,
            (_, SelfManaged) => Refused,
            _ => Dropped,
        },
        instead: "set amiFamily to Bottlerocket, or remove it",
    },
    // https://github.com/keikoproj/instance-manager/blob/master/controllers/provisioners/eks/helpers.go
    Input::always_read(InstanceManager, STAGE_LIST, Setting),
    Input {
        tool: InstanceManager,
        name: PRE_STAGE,
        promise: Before,
        handling: |_, mode| if mode == Managed { Dropped } else { Read },
        instead: "use the provisioner `eks`",
    },
    Input {
        tool: InstanceManager,
        name: POST_STAGE,
        promise: After,
        handling: |os, mode| match (os, mode) {
            (_, Managed) => Dropped,
            (Al2023, _) => Early,
            _ => Read,
        },
        instead: AFTER_JOIN,
    },
    Input {
        tool: InstanceManager,
        name: NODE_CONFIG_STAGE,
        promise: Setting,
        handling: |_, mode| if mode == Managed { Dropped } else { Read },
        instead: "use the provisioner `eks`",
    },
    Input {
        tool: InstanceManager,
        name: BOOTSTRAP_ARGUMENTS,
        promise: Setting,
        handling: |os, _| match os {
            Al2 | Windows => Read,
            _ => Dropped,
        },
        instead: "on AL2023 use kubelet.flags in a NodeConfigYaml stage, and on Bottlerocket its settings",
    },
    Input {
        tool: InstanceManager,
        name: MAX_PODS_OPTION,
        promise: Setting,
        handling: |os, _| if os == Al2023 { Dropped } else { Read },
        instead: "set kubelet.config.maxPods in a NodeConfigYaml stage",
    },
    // https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily/bootstrap
    Input::always_read(Karpenter, CLASS_USER_DATA, Setting),
    Input::always_read(Karpenter, CLASS_KUBELET, Setting),
    Input::always_read(Karpenter, INSTANCE_STORE_POLICY, Setting),
    // https://docs.aws.amazon.com/AWSCloudFormation/latest/TemplateReference/aws-properties-ec2-launchtemplate-launchtemplatedata.html
    Input::always_read(Cloudformation, TEMPLATE_USER_DATA, Setting),
];

/// The keys of eksctl's managed and self-managed node groups.
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/types.go>
pub const EKSCTL_KEYS: &str = "
    additionalVolumes ami amiFamily asgMetricsCollection asgSuspendProcesses availabilityZones
    bottlerocket capacityReservation classicLoadBalancerNames clusterDNS containerRuntime cpuCredits
    desiredCapacity disableIMDSv1 disablePodIMDS ebsOptimized efaEnabled enableDetailedMonitoring
    enclaveEnabled iam instanceMarketOptions instanceName instancePrefix instanceSelector
    instanceType instanceTypes instancesDistribution kubeletExtraConfig labels launchTemplate
    localZones maxInstanceLifetime maxPodsPerNode maxSize minSize name nodeRepairConfig outpostARN
    overrideBootstrapCommand placement preBootstrapCommands privateNetworking propagateASGTags
    releaseVersion securityGroups spot ssh subnets tags taints targetGroupARNs updateConfig
    volumeEncrypted volumeIOPS volumeKmsKeyID volumeName volumeSize volumeThroughput volumeType";

/// Karpenter rebuilds Bottlerocket's `settings.kubernetes`, and these of its keys are lost.
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/providers/amifamily/bootstrap/bottlerocketsettings.go>
#[rustfmt::skip]
pub const DROPPED_BY_KARPENTER: [&str; 19] = [
    "authentication-mode", "bootstrap-token", "container-runtime-endpoint", "hostname-override",
    "image-maximum-gc-age", "image-minimum-gc-age", "max-parallel-image-pulls", "memory-manager-reserved-memory",
    "memory-reservation-policy", "memory-swap-behavior", "memory-throttling-factor", "node-ip",
    "pod-infra-container-image", "provider-id", "reserved-cpus", "server-certificate", "server-key",
    "standalone-mode", "static-pods-enabled",
];

impl Input {
    const fn always_read(tool: Target, name: &'static str, promise: Promise) -> Self {
        Self {
            tool,
            name,
            promise,
            handling: |_, _| Read,
            instead: "",
        }
    }

    /// An input that holds the operator's text or settings. Where two tools use one name, they
    /// handle it alike.
    pub fn named(name: &str) -> Option<&'static Self> {
        INPUTS
            .iter()
            .find(|input| input.name == name && input.promise != ClusterDetail)
    }

    pub fn of(tool: Target) -> impl Iterator<Item = &'static Self> {
        INPUTS.iter().filter(move |input| input.tool == tool)
    }

    /// Whether the tool does what the input of this name promises, in this cell.
    pub fn is_read(name: &str, os: Os, mode: AmiMode) -> bool {
        Self::named(name).is_some_and(|input| input.handling(os, mode) == Read)
    }

    pub fn handling(&self, os: Os, mode: AmiMode) -> Handling {
        (self.handling)(os, mode)
    }

    pub fn finding(&self, os: Os, mode: AmiMode) -> Option<Finding> {
        let (Self { tool, name, .. }, system) = (self, os.name());
        let terms = if self.handling(os, SelfManaged) == self.handling(os, mode) {
            ""
        } else if mode == Managed {
            " when EKS bootstraps the node"
        } else {
            " in this kind of group"
        };
        let finding = match self.handling(os, mode) {
            Read => return None,
            Early => Finding::error(
                Rule::WrongOrder,
                format!(
                    "on {system}{terms}, {name} runs before the bootstrap starts the kubelet, not after the node joins"
                ),
            ),
            Dropped => Finding::error(
                Rule::DroppedInput,
                format!(
                    "{tool} drops {name} on {system}{terms} without a word, so it never reaches the node"
                ),
            ),
            Refused => Finding::error(
                Rule::Unsupported,
                format!("{tool} refuses {name} on {system}{terms}"),
            ),
        };
        Some(finding.help(self.instead))
    }
}
