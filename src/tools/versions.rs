//! Works out the oldest version of each tool that accepts what an export holds.

use std::fmt;

use super::modules::{Availability, ModuleInterface, ModuleVersion};
use crate::eks::{Image, Target};
use crate::syntax::json::{self, Table};
use crate::syntax::version::MajorMinor;

/// A setting or an AMI family that a tool has known only since some version.
struct NameAddedInVersion {
    name: &'static str,
    /// The tool has known the name since this minor version.
    minor: u32,
}

/// eksctl rewrites a NodeConfig through the types of the nodeadm that it was built with.
/// The versions are from the history of <https://github.com/eksctl-io/eksctl/blob/main/go.mod>.
#[rustfmt::skip]
const EKSCTL_SETTINGS: &[NameAddedInVersion] = &[
    NameAddedInVersion { name: "containerd.baseRuntimeSpec", minor: 205 },
    NameAddedInVersion { name: "instance.localStorage.disabledMounts", minor: 215 },
    NameAddedInVersion { name: "instance.localStorage.mountPath", minor: 215 },
    NameAddedInVersion { name: "instance.environment", minor: 224 },
    NameAddedInVersion { name: "instance.network", minor: 224 },
    NameAddedInVersion { name: "kubelet.maxPodsExpression", minor: 224 },
];

/// The versions that added these AMI families are from the history of
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/types.go>.
#[rustfmt::skip]
const EKSCTL_FAMILIES: &[NameAddedInVersion] = &[
    NameAddedInVersion { name: "Ubuntu2404", minor: 201 },
    NameAddedInVersion { name: "UbuntuPro2404", minor: 201 },
    NameAddedInVersion { name: "UbuntuPro2004", minor: 208 },
    NameAddedInVersion { name: "WindowsServer2025CoreContainer", minor: 222 },
    NameAddedInVersion { name: "WindowsServer2025FullContainer", minor: 222 },
    NameAddedInVersion { name: "Ubuntu2604", minor: 226 },
    NameAddedInVersion { name: "UbuntuPro2604", minor: 226 },
    NameAddedInVersion { name: "BottlerocketFips", minor: 230 },
];

/// Karpenter rewrites Bottlerocket's settings through its own types.
/// The versions are from the history of
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/providers/amifamily/bootstrap/bottlerocketsettings.go>.
#[rustfmt::skip]
const KARPENTER_SETTINGS: &[NameAddedInVersion] = &[
    NameAddedInVersion { name: "kubernetes.eviction-max-pod-grace-period", minor: 5 },
    NameAddedInVersion { name: "kubernetes.eviction-soft", minor: 5 },
    NameAddedInVersion { name: "kubernetes.eviction-soft-grace-period", minor: 5 },
    NameAddedInVersion { name: "kubernetes.single-process-oom-kill", minor: 5 },
    NameAddedInVersion { name: "kubernetes.container-log-max-workers", minor: 6 },
    NameAddedInVersion { name: "kubernetes.container-log-monitor-interval", minor: 6 },
    NameAddedInVersion { name: "kubernetes.cpu-manager-policy-options", minor: 9 },
    NameAddedInVersion { name: "kubernetes.hostname-override-source", minor: 9 },
    NameAddedInVersion { name: "kubernetes.ids-per-pod", minor: 9 },
    NameAddedInVersion { name: "kubernetes.log-level", minor: 9 },
    NameAddedInVersion { name: "kubernetes.memory-manager-policy", minor: 10 },
    NameAddedInVersion { name: "kubernetes.topology-manager-policy-options", minor: 13 },
];

/// The versions that added these AMI families are from the history of
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go>.
#[rustfmt::skip]
const KARPENTER_FAMILIES: &[NameAddedInVersion] = &[NameAddedInVersion { name: "Windows2025", minor: 9 }];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ToolVersion {
    name: &'static str,
    major: u32,
    minor: u32,
}

impl ToolVersion {
    /// Returns the oldest version of the tool `target` that nodesmith's exports support. Some AMI
    /// families and settings need a later one. Returns `None` for a target that has no versions,
    /// such as raw user data.
    pub fn oldest(target: Target) -> Option<Self> {
        let version = match target {
            Target::UserData | Target::UserDataBase64 | Target::Cloudformation => return None,
            Target::Eksctl => Self::new("eksctl", 0, 199),
            Target::Terraform => Self::new("Terraform 1.5 and AWS provider", 5, 33),
            Target::Templatefile => Self::new("Terraform", 1, 0),
            Target::TerraformAwsEks => Self::new("terraform-aws-eks", 21, 1),
            Target::Cloudposse => Self::new("cloudposse/eks-node-group", 3, 4),
            Target::InstanceManager => Self::new("instance-manager", 0, 20),
            Target::Karpenter => Self::new("Karpenter", 1, 4),
        };
        Some(version)
    }

    fn new(name: &'static str, major: u32, minor: u32) -> Self {
        Self { name, major, minor }
    }

    /// Returns the first version of the tool `target` that supports the AMI family or type of
    /// `image`. Returns `None` if the oldest version that nodesmith supports will do.
    pub fn first_supporting_image(target: Target, image: &Image) -> Option<Self> {
        let oldest = Self::oldest(target)?;

        // Only the minor version is looked up. The major version stays that of `oldest`.
        let minor = match target {
            Target::Eksctl => minor_that_added(EKSCTL_FAMILIES, &image.eksctl_family())?,
            Target::Karpenter => minor_that_added(KARPENTER_FAMILIES, &image.karpenter_family())?,
            Target::TerraformAwsEks => {
                let oldest_module = ModuleVersion::new(oldest.major, oldest.minor, 0);
                let ami_type = image.ami_type()?;
                match ModuleInterface::TemplateAmiTypes.availability(&ami_type, oldest_module) {
                    Availability::AddedIn(added) => added.minor,
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(Self { minor, ..oldest })
    }

    /// Finds the OS settings in `settings` that old versions of the tool silently drop. Returns the
    /// path of each, with the first version that keeps it.
    pub fn first_keeping_each_setting(
        target: Target,
        settings: &Table,
    ) -> Vec<(&'static str, Self)> {
        let additions = match target {
            Target::Eksctl => EKSCTL_SETTINGS,
            Target::Karpenter => KARPENTER_SETTINGS,
            _ => return Vec::new(),
        };
        let Some(oldest) = Self::oldest(target) else {
            return Vec::new();
        };

        let mut needed_versions = Vec::new();
        for &NameAddedInVersion { name, minor } in additions {
            if json::get(settings, name).is_some() {
                needed_versions.push((name, Self { minor, ..oldest }));
            }
        }
        needed_versions
    }

    /// Returns the version of the same tool that has these numbers.
    pub fn with_numbers(self, MajorMinor { major, minor }: MajorMinor) -> Self {
        Self {
            major,
            minor,
            ..self
        }
    }

    /// Returns the later of two versions of one tool.
    pub fn later(self, other: Self) -> Self {
        if (other.major, other.minor) > (self.major, self.minor) {
            other
        } else {
            self
        }
    }
}

/// Returns the minor version of a tool that added `name`, such as an AMI family, or `None` if
/// `additions` does not list it.
fn minor_that_added(additions: &[NameAddedInVersion], name: &str) -> Option<u32> {
    let addition = additions.iter().find(|addition| addition.name == name)?;
    Some(addition.minor)
}

impl fmt::Display for ToolVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}.{}", self.name, self.major, self.minor)
    }
}
