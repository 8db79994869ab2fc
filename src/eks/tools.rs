//! What each tool does with the inputs that end up in user data.

use super::AmiMode::{self, Managed, SelfManaged};
use super::Os::{self, Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use super::Target::{self, Cloudposse, Eksctl, InstanceManager, TerraformAwsEks};
use crate::finding::{Finding, Rule};
use Handling::{Dropped, Early, Read, Refused};
use Promise::{After, Before, Setting};

/// What an input's name leads the operator to expect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    Before,
    After,
    Setting,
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
    tool: Target,
    pub name: &'static str,
    pub promise: Promise,
    /// `Managed` means that the tool leaves the bootstrap to EKS.
    handling: fn(Os, AmiMode) -> Handling,
    instead: &'static str,
}

const AFTER_JOIN: &str = "`nodesmith import` makes it a `post` stage, which runs after the join";

const fn input(
    tool: Target,
    name: &'static str,
    promise: Promise,
    handling: fn(Os, AmiMode) -> Handling,
    instead: &'static str,
) -> Input {
    Input { tool, name, promise, handling, instead }
}

fn read_if(is_read: bool, otherwise: Handling) -> Handling {
    if is_read { Read } else { otherwise }
}

#[rustfmt::skip]
const INPUTS: &[Input] = &[
    input(TerraformAwsEks, "pre_bootstrap_user_data", Before, |os, _| read_if(matches!(os, Al2 | Windows), Dropped),
        "on AL2023 use a text/x-shellscript part in cloudinit_pre_nodeadm, and on Bottlerocket a bootstrap container"),
    input(TerraformAwsEks, "post_bootstrap_user_data", After, |os, mode| read_if(matches!(os, Al2 | Windows) && mode != Managed, Dropped), AFTER_JOIN),
    input(TerraformAwsEks, "bootstrap_extra_args", Setting, |os, mode| read_if(os == Bottlerocket || (os != Al2023 && mode != Managed), Dropped),
        "on AL2023 use a NodeConfig in cloudinit_pre_nodeadm; elsewhere it needs ami_id and enable_bootstrap_user_data"),
    input(TerraformAwsEks, "cloudinit_pre_nodeadm", Before, |os, _| read_if(os == Al2023, Dropped),
        "set ami_type to an AL2023 type, or use pre_bootstrap_user_data"),
    input(TerraformAwsEks, "cloudinit_post_nodeadm", After, |os, mode| read_if(os == Al2023 && mode != Managed, Dropped),
        "move a NodeConfig to cloudinit_pre_nodeadm; `nodesmith import` makes a script a `post` stage"),

    input(Cloudposse, "before_cluster_joining_userdata", Before, |os, _| read_if(!matches!(os, Bottlerocket | Ubuntu), Refused),
        "use userdata_override_base64"),
    input(Cloudposse, "after_cluster_joining_userdata", After, |os, mode| match os {
        Al2 | Windows => read_if(mode != Managed, Early),
        _ => Refused,
    }, AFTER_JOIN),
    input(Cloudposse, "kubelet_additional_options", Setting, |os, _| read_if(!matches!(os, Bottlerocket | Ubuntu), Refused),
        "use userdata_override_base64"),
    input(Cloudposse, "bootstrap_additional_options", Setting, |os, _| read_if(matches!(os, Al2 | Windows), Refused),
        "use userdata_override_base64"),

    input(Eksctl, "preBootstrapCommands", Before, |os, _| read_if(os != Bottlerocket, Refused),
        "use a bootstrap container under bottlerocket.settings"),
    input(Eksctl, "overrideBootstrapCommand", Setting,
        |os, mode| read_if(os == Al2023 || (os != Bottlerocket && mode != Managed && (os != Windows || mode == SelfManaged)), Refused),
        "a managed group takes it only on Linux with an `ami`; use preBootstrapCommands"),
    input(Eksctl, "maxPodsPerNode", Setting, |os, mode| match (os, mode) {
        (_, AmiMode::Custom) => Refused,
        _ => read_if((os, mode) != (Windows, Managed), Dropped),
    }, "pass --max-pods in overrideBootstrapCommand, which on Windows needs a self-managed group"),
    input(Eksctl, "kubeletExtraConfig", Setting, |os, mode| read_if(mode == SelfManaged && !matches!(os, Bottlerocket | Windows), Refused),
        "on AL2023 use a NodeConfig in overrideBootstrapCommand, and on Bottlerocket its settings"),
    input(Eksctl, "clusterDNS", Setting, |_, mode| read_if(mode == SelfManaged, Refused), "move the group to nodeGroups"),
    input(Eksctl, "bottlerocket", Setting, |os, mode| read_if(os == Bottlerocket, if mode == SelfManaged { Refused } else { Dropped }),
        "set amiFamily to Bottlerocket, or remove it"),

    input(InstanceManager, "PreBootstrap", Before, |_, mode| read_if(mode != Managed, Dropped), "use the provisioner `eks`"),
    input(InstanceManager, "PostBootstrap", After, |os, mode| if mode == Managed { Dropped } else { read_if(os != Al2023, Early) }, AFTER_JOIN),
    input(InstanceManager, "NodeConfigYaml", Setting, |_, mode| read_if(mode != Managed, Dropped), "use the provisioner `eks`"),
    input(InstanceManager, "bootstrapArguments", Setting, |os, _| read_if(matches!(os, Al2 | Windows), Dropped),
        "on AL2023 use kubelet.flags in a NodeConfigYaml stage, and on Bottlerocket its settings"),
    input(InstanceManager, "maxPods", Setting, |os, _| read_if(os != Al2023, Dropped), "set kubelet.config.maxPods in a NodeConfigYaml stage"),
];

/// Those of a managed or an unmanaged node group.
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
#[rustfmt::skip]
pub const DROPPED_BY_KARPENTER: [&str; 19] = [
    "authentication-mode", "bootstrap-token", "container-runtime-endpoint", "hostname-override",
    "image-maximum-gc-age", "image-minimum-gc-age", "max-parallel-image-pulls", "memory-manager-reserved-memory",
    "memory-reservation-policy", "memory-swap-behavior", "memory-throttling-factor", "node-ip",
    "pod-infra-container-image", "provider-id", "reserved-cpus", "server-certificate", "server-key",
    "standalone-mode", "static-pods-enabled",
];

impl Input {
    /// No two tools use one name.
    pub fn named(name: &str) -> Option<&'static Self> {
        INPUTS.iter().find(|input| input.name == name)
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
