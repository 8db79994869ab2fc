//! Which inputs each release of the two Terraform modules has.

use std::fmt;
use std::sync::LazyLock;

use crate::eks::Image;

/// Written by `scripts/module_inputs.py` from the release tags of
/// <https://github.com/terraform-aws-modules/terraform-aws-eks> and
/// <https://github.com/cloudposse/terraform-aws-eks-node-group>.
const TABLE: &str = include_str!("module_inputs.tsv");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleVersion {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

/// A set of names that a module takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// The arguments of the root module of terraform-aws-eks.
    Cluster,
    /// The keys of a group in `eks_managed_node_groups`.
    ManagedEntry,
    SelfManagedEntry,
    /// The arguments of the submodule `eks-managed-node-group`.
    ManagedCall,
    SelfManagedCall,
    /// The AMI types that terraform-aws-eks has a user data template for.
    TemplateAmiTypes,
    CloudposseCall,
    CloudposseAmiTypes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Present,
    AddedIn(ModuleVersion),
    RemovedIn(ModuleVersion),
    /// No release that the table covers has the name.
    Unlisted,
}

struct Lifetime {
    name: &'static str,
    since: ModuleVersion,
    removed: Option<ModuleVersion>,
    interfaces: Vec<&'static str>,
}

struct Renaming {
    old: &'static str,
    new: &'static str,
}

/// Besides these, version 21 of terraform-aws-eks took `cluster_` out of many names.
/// <https://github.com/terraform-aws-modules/terraform-aws-eks/tree/v21.19.0/docs>
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/tree/v3.4.0/docs>
const RENAMINGS: &[Renaming] = &[
    Renaming {
        old: "cluster_version",
        new: "kubernetes_version",
    },
    Renaming {
        old: "platform",
        new: "ami_type",
    },
    Renaming {
        old: "cluster_service_ipv4_cidr",
        new: "cluster_service_cidr",
    },
    Renaming {
        old: "subnets",
        new: "subnet_ids",
    },
    Renaming {
        old: "node_groups",
        new: "eks_managed_node_groups",
    },
    Renaming {
        old: "node_groups_defaults",
        new: "eks_managed_node_group_defaults",
    },
    Renaming {
        old: "worker_groups",
        new: "self_managed_node_groups",
    },
    Renaming {
        old: "worker_groups_launch_template",
        new: "self_managed_node_groups",
    },
    Renaming {
        old: "workers_group_defaults",
        new: "self_managed_node_group_defaults",
    },
    Renaming {
        old: "desired_capacity",
        new: "desired_size",
    },
    Renaming {
        old: "min_capacity",
        new: "min_size",
    },
    Renaming {
        old: "max_capacity",
        new: "max_size",
    },
    Renaming {
        old: "k8s_labels",
        new: "labels",
    },
    Renaming {
        old: "additional_tags",
        new: "tags",
    },
    Renaming {
        old: "instance_type",
        new: "instance_types",
    },
    Renaming {
        old: "disk_size",
        new: "block_device_map",
    },
    Renaming {
        old: "disk_size",
        new: "block_device_mappings",
    },
    Renaming {
        old: "block_device_mappings",
        new: "block_device_map",
    },
    Renaming {
        old: "ec2_ssh_key",
        new: "ec2_ssh_key_name",
    },
    Renaming {
        old: "metadata_http_tokens",
        new: "metadata_http_tokens_required",
    },
    Renaming {
        old: "metadata_http_endpoint",
        new: "metadata_http_endpoint_enabled",
    },
    Renaming {
        old: "launch_template_name",
        new: "launch_template_id",
    },
];

/// In the order of their names.
static RUNS: LazyLock<Vec<Lifetime>> =
    LazyLock::new(|| TABLE.lines().filter_map(Lifetime::parse).collect());

impl Lifetime {
    fn parse(line: &'static str) -> Option<Self> {
        let mut columns = line.split('\t');
        Some(Self {
            name: columns.next()?,
            since: ModuleVersion::parse(columns.next()?)?,
            removed: ModuleVersion::parse(columns.next()?),
            interfaces: columns.next()?.split(' ').collect(),
        })
    }

    fn holds(&self, version: ModuleVersion) -> bool {
        self.since <= version && self.removed.is_none_or(|removed| version < removed)
    }
}

impl ModuleVersion {
    /// Stands for a number that a constraint leaves open, and so for the highest there is.
    pub const OPEN: u32 = u32::MAX;

    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }

    pub const fn last_of(major: u32) -> Self {
        Self::new(major, Self::OPEN, Self::OPEN)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        Some(Self::new(
            numbers.next()??,
            numbers.next()??,
            numbers.next()??,
        ))
    }
}

impl fmt::Display for ModuleVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self {
                major,
                minor: Self::OPEN,
                ..
            } => write!(f, "{major}"),
            Self {
                major,
                minor,
                patch: Self::OPEN,
            } => write!(f, "{major}.{minor}"),
            Self {
                major,
                minor,
                patch,
            } => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

impl Interface {
    fn id(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::ManagedEntry => "managed-entry",
            Self::SelfManagedEntry => "self-managed-entry",
            Self::ManagedCall => "managed-call",
            Self::SelfManagedCall => "self-managed-call",
            Self::TemplateAmiTypes => "template",
            Self::CloudposseCall => "cloudposse",
            Self::CloudposseAmiTypes => "cloudposse-ami",
        }
    }

    /// The first major version that the table covers. The 0.x releases of cloudposse's module are
    /// older and newer than its 1.0, so their numbers tell nothing.
    pub fn oldest_major(self) -> u32 {
        match self {
            Self::CloudposseCall | Self::CloudposseAmiTypes => 2,
            Self::Cluster => 17,
            _ => 18,
        }
    }

    /// The last release that the table was made from.
    pub fn newest(self) -> ModuleVersion {
        match self {
            Self::CloudposseCall | Self::CloudposseAmiTypes => ModuleVersion::new(3, 4, 0),
            _ => ModuleVersion::new(21, 19, 0),
        }
    }

    pub fn availability(self, name: &str, version: ModuleVersion) -> Availability {
        let first = RUNS.partition_point(|run| run.name < name);
        let named = RUNS[first..].iter().take_while(|run| run.name == name);
        let runs: Vec<_> = named
            .filter(|run| run.interfaces.contains(&self.id()))
            .collect();
        if runs.iter().any(|run| run.holds(version)) {
            return Availability::Present;
        }
        let added = runs
            .iter()
            .map(|run| run.since)
            .filter(|since| *since > version)
            .min();
        let removed = runs.iter().filter_map(|run| run.removed).max();
        added
            .map(Availability::AddedIn)
            .or(removed.map(Availability::RemovedIn))
            .unwrap_or(Availability::Unlisted)
    }

    pub fn has(self, name: &str, version: ModuleVersion) -> bool {
        self.availability(name, version) == Availability::Present
    }

    /// Whether EKS has an AMI type for the image that the newest release does not take.
    pub fn lacks_ami_type(self, image: &Image) -> bool {
        image.exists()
            && image
                .ami_type()
                .is_some_and(|name| !self.has(&name, self.newest()))
    }

    pub fn names(self, version: ModuleVersion) -> impl Iterator<Item = &'static str> {
        RUNS.iter()
            .filter(move |run| run.holds(version) && run.interfaces.contains(&self.id()))
            .map(|run| run.name)
    }

    /// What this version calls an input that has `name` in an older or a newer one.
    pub fn counterpart(self, name: &str, version: ModuleVersion) -> Option<&'static str> {
        let newer = RENAMINGS
            .iter()
            .filter(|row| row.old == name)
            .map(|row| row.new);
        let older = RENAMINGS
            .iter()
            .filter(|row| row.new == name)
            .map(|row| row.old);
        let listed = newer.chain(older).find(|other| self.has(other, version));
        if listed.is_some() || self != Self::Cluster {
            return listed;
        }
        let short = name.replace("cluster_", "");
        self.names(version)
            .find(|other| other.replace("cluster_", "") == short)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read_and_in_order() {
        assert_eq!(RUNS.len(), TABLE.lines().count() - 1);
        assert!(RUNS.is_sorted_by_key(|run| run.name));
    }

    #[test]
    fn an_input_is_found_by_release() {
        let parts =
            |version| Interface::ManagedEntry.availability("cloudinit_pre_nodeadm", version);
        let added = ModuleVersion::new(20, 8, 4);
        assert_eq!(
            parts(ModuleVersion::new(20, 8, 3)),
            Availability::AddedIn(added)
        );
        assert_eq!(parts(added), Availability::Present);
        let renamed =
            |name, major| Interface::Cluster.counterpart(name, ModuleVersion::last_of(major));
        assert_eq!(renamed("cluster_name", 21), Some("name"));
        assert_eq!(renamed("kubernetes_version", 20), Some("cluster_version"));
    }
}
