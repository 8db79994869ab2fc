//! The oldest version of each tool that takes what an export holds.

use std::fmt;

use super::modules::{Availability, Interface, ModuleVersion};
use crate::eks::{Image, Target};
use crate::syntax::json::{self, Table};

/// A name, and the first minor version of the tool that knows it.
type Since = (&'static str, u32);

/// eksctl rewrites a NodeConfig through the types of the nodeadm that it was built with.
/// From the history of <https://github.com/eksctl-io/eksctl/blob/main/go.mod>.
const EKSCTL_SETTINGS: &[Since] = &[
    ("containerd.baseRuntimeSpec", 205),
    ("instance.localStorage.disabledMounts", 215),
    ("instance.localStorage.mountPath", 215),
    ("instance.environment", 224),
    ("instance.network", 224),
    ("kubelet.maxPodsExpression", 224),
];

/// From the history of
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/types.go>.
const EKSCTL_FAMILIES: &[Since] = &[
    ("Ubuntu2404", 201),
    ("UbuntuPro2404", 201),
    ("UbuntuPro2004", 208),
    ("WindowsServer2025CoreContainer", 222),
    ("WindowsServer2025FullContainer", 222),
    ("Ubuntu2604", 226),
    ("UbuntuPro2604", 226),
    ("BottlerocketFips", 230),
];

/// Karpenter rewrites Bottlerocket's settings through its own types. From the history of
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/providers/amifamily/bootstrap/bottlerocketsettings.go>.
const KARPENTER_SETTINGS: &[Since] = &[
    ("kubernetes.eviction-max-pod-grace-period", 5),
    ("kubernetes.eviction-soft", 5),
    ("kubernetes.eviction-soft-grace-period", 5),
    ("kubernetes.single-process-oom-kill", 5),
    ("kubernetes.container-log-max-workers", 6),
    ("kubernetes.container-log-monitor-interval", 6),
    ("kubernetes.cpu-manager-policy-options", 9),
    ("kubernetes.hostname-override-source", 9),
    ("kubernetes.ids-per-pod", 9),
    ("kubernetes.log-level", 9),
    ("kubernetes.memory-manager-policy", 10),
    ("kubernetes.topology-manager-policy-options", 13),
];

/// From the history of
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go>.
const KARPENTER_FAMILIES: &[Since] = &[("Windows2025", 9)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ToolVersion {
    name: &'static str,
    major: u32,
    minor: u32,
}

impl ToolVersion {
    /// The oldest that takes an export with nothing newer in it.
    pub fn oldest(target: Target) -> Option<Self> {
        let (name, major, minor) = match target {
            Target::UserData | Target::UserDataBase64 | Target::Cloudformation => return None,
            Target::Eksctl => ("eksctl", 0, 199),
            Target::Terraform => ("Terraform 1.5 and AWS provider", 5, 33),
            Target::Templatefile => ("Terraform", 1, 0),
            Target::TerraformAwsEks => ("terraform-aws-eks", 21, 1),
            Target::Cloudposse => ("cloudposse/eks-node-group", 3, 4),
            Target::InstanceManager => ("instance-manager", 0, 20),
            Target::Karpenter => ("Karpenter", 1, 4),
        };
        Some(Self { name, major, minor })
    }

    /// The oldest that knows this image, where the export names it. An older one refuses it.
    pub fn for_image(target: Target, image: &Image) -> Option<Self> {
        let oldest = Self::oldest(target)?;
        let listed = |table: &[Since], family: String| {
            table
                .iter()
                .find(|(name, _)| *name == family)
                .map(|(_, minor)| *minor)
        };
        let minor = match target {
            Target::Eksctl => listed(EKSCTL_FAMILIES, image.eksctl_family()),
            Target::Karpenter => listed(KARPENTER_FAMILIES, image.karpenter_family()),
            Target::TerraformAwsEks => {
                let version = ModuleVersion::new(oldest.major, oldest.minor, 0);
                match Interface::TemplateAmiTypes.availability(&image.ami_type()?, version) {
                    Availability::AddedIn(added) => Some(added.minor),
                    _ => None,
                }
            }
            _ => None,
        };
        Some(Self {
            minor: minor?,
            ..oldest
        })
    }

    /// Each of the OS's settings that an older version drops without a word, with the oldest that
    /// keeps it.
    pub fn for_settings(target: Target, settings: &Table) -> Vec<(&'static str, Self)> {
        let table = match target {
            Target::Eksctl => EKSCTL_SETTINGS,
            Target::Karpenter => KARPENTER_SETTINGS,
            _ => &[],
        };
        let used = table
            .iter()
            .filter(|(path, _)| json::get(settings, path).is_some());
        used.filter_map(|&(path, minor)| {
            Some((
                path,
                Self {
                    minor,
                    ..Self::oldest(target)?
                },
            ))
        })
        .collect()
    }

    /// Another version of the same tool.
    pub fn numbered(self, (major, minor): (u32, u32)) -> Self {
        Self {
            major,
            minor,
            ..self
        }
    }

    pub fn later(self, other: Self) -> Self {
        if (other.major, other.minor) > (self.major, self.minor) {
            other
        } else {
            self
        }
    }
}

impl fmt::Display for ToolVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}.{}", self.name, self.major, self.minor)
    }
}
