//! Says which inputs each release of the two Terraform modules has.

use std::fmt;
use std::sync::LazyLock;

use crate::eks::Image;

/// `scripts/module_inputs.py` writes this table from the release tags of
/// <https://github.com/terraform-aws-modules/terraform-aws-eks> and
/// <https://github.com/cloudposse/terraform-aws-eks-node-group>.
const TABLE: &str = include_str!("module_inputs.tsv");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleVersion {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

/// An interface is one set of names that a module accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleInterface {
    /// The top-level module of terraform-aws-eks takes these arguments.
    TopLevelModule,
    /// A group in `eks_managed_node_groups` takes these keys.
    ManagedGroupEntry,
    /// A group in `self_managed_node_groups` takes these keys.
    SelfManagedGroupEntry,
    /// The submodule `eks-managed-node-group` takes these arguments.
    ManagedSubmodule,
    /// The submodule `self-managed-node-group` takes these arguments.
    SelfManagedSubmodule,
    /// terraform-aws-eks has a user data template for each of these AMI types.
    TemplateAmiTypes,
    /// cloudposse's module takes these arguments.
    CloudposseCall,
    /// cloudposse's module accepts these AMI types.
    CloudposseAmiTypes,
}

/// Says whether one release of a module has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability {
    Present,
    /// The name first appears in this later release.
    AddedIn(ModuleVersion),
    /// The name was removed in this release.
    RemovedIn(ModuleVersion),
    /// No release that the table covers has the name.
    InNoKnownRelease,
}

/// An unbroken range of releases in which some interfaces have a name.
struct ModuleVersionRange {
    name: &'static str,
    since: ModuleVersion,
    removed: Option<ModuleVersion>,
    interfaces: Vec<&'static str>,
}

struct Renaming {
    old: &'static str,
    new: &'static str,
}

/// The modules renamed these inputs. Version 21 of terraform-aws-eks also took `cluster_` out of
/// many names, which are not listed here.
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

/// The rows of the table are sorted by name, which allows a binary search.
static LIFETIMES: LazyLock<Vec<ModuleVersionRange>> = LazyLock::new(|| {
    TABLE
        .lines()
        .filter_map(ModuleVersionRange::parse)
        .collect()
});

impl ModuleVersionRange {
    /// Parses one line of `module_inputs.tsv`: the input's name, the release that added it, the
    /// release that removed it (if any), and the interfaces that have it. Returns `None` for the
    /// comment at the top.
    fn parse(line: &'static str) -> Option<Self> {
        let mut columns = line.split('\t');
        Some(Self {
            name: columns.next()?,
            since: ModuleVersion::parse(columns.next()?)?,
            removed: ModuleVersion::parse(columns.next()?),
            interfaces: columns.next()?.split(' ').collect(),
        })
    }

    /// Returns whether this `version` of the module has the input: it was added by then, and not
    /// yet removed.
    fn includes(&self, version: ModuleVersion) -> bool {
        self.since <= version && self.removed.is_none_or(|removed| version < removed)
    }
}

impl ModuleVersion {
    /// This replaces a number that a version constraint leaves open, and sorts above every real
    /// one.
    pub const OPEN: u32 = u32::MAX;

    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self {
            major,
            minor,
            patch,
        }
    }

    /// Returns a version that sorts after every release of `major`, to mean its newest release.
    pub const fn last_of(major: u32) -> Self {
        Self::new(major, Self::OPEN, Self::OPEN)
    }

    /// Parses a version with three numbers, such as `21.19.0`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.');
        let major = numbers.next()?.parse().ok()?;
        let minor = numbers.next()?.parse().ok()?;
        let patch = numbers.next()?.parse().ok()?;
        Some(Self::new(major, minor, patch))
    }
}

impl fmt::Display for ModuleVersion {
    /// Prints the version without the numbers that are left open: `21`, `21.3` or `21.3.0`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            major,
            minor,
            patch,
        } = *self;
        if minor == Self::OPEN {
            write!(f, "{major}")
        } else if patch == Self::OPEN {
            write!(f, "{major}.{minor}")
        } else {
            write!(f, "{major}.{minor}.{patch}")
        }
    }
}

impl ModuleInterface {
    /// Returns the name that `module_inputs.tsv` gives this set of a Terraform module's inputs or
    /// AMI types.
    fn id(self) -> &'static str {
        match self {
            Self::TopLevelModule => "cluster",
            Self::ManagedGroupEntry => "managed-entry",
            Self::SelfManagedGroupEntry => "self-managed-entry",
            Self::ManagedSubmodule => "managed-call",
            Self::SelfManagedSubmodule => "self-managed-call",
            Self::TemplateAmiTypes => "template",
            Self::CloudposseCall => "cloudposse",
            Self::CloudposseAmiTypes => "cloudposse-ami",
        }
    }

    /// Returns the module's first major version that `module_inputs.tsv` covers. Some 0.x releases
    /// of cloudposse's module are newer than its 1.0, so its versions below 2 cannot be ordered.
    pub fn oldest_major(self) -> u32 {
        match self {
            Self::CloudposseCall | Self::CloudposseAmiTypes => 2,
            Self::TopLevelModule => 17,
            _ => 18,
        }
    }

    /// Returns the module's newest release that `module_inputs.tsv` covers.
    pub fn newest_known_release(self) -> ModuleVersion {
        match self {
            Self::CloudposseCall | Self::CloudposseAmiTypes => ModuleVersion::new(3, 4, 0),
            _ => ModuleVersion::new(21, 19, 0),
        }
    }

    /// Returns whether this `version` of the Terraform module accepts the input or AMI type `name`.
    /// If it does not, the result names the release that adds it or removed it.
    pub fn availability(self, name: &str, version: ModuleVersion) -> Availability {
        let ranges = self.releases_accepting(name);
        if ranges.iter().any(|range| range.includes(version)) {
            return Availability::Present;
        }

        let next_addition = ranges
            .iter()
            .map(|range| range.since)
            .filter(|since| *since > version)
            .min();
        if let Some(added) = next_addition {
            return Availability::AddedIn(added);
        }

        let last_removal = ranges.iter().filter_map(|range| range.removed).max();
        match last_removal {
            Some(removed) => Availability::RemovedIn(removed),
            None => Availability::InNoKnownRelease,
        }
    }

    /// Returns each range of releases in which the module accepts the input or AMI type `name`.
    fn releases_accepting(self, name: &str) -> Vec<&'static ModuleVersionRange> {
        // The table is sorted by name.
        let first = LIFETIMES.partition_point(|range| range.name < name);
        LIFETIMES[first..]
            .iter()
            .take_while(|range| range.name == name)
            .filter(|range| range.interfaces.contains(&self.id()))
            .collect()
    }

    /// Returns whether this `version` of the Terraform module accepts the input or AMI type `name`.
    pub fn accepts(self, name: &str, version: ModuleVersion) -> bool {
        self.availability(name, version) == Availability::Present
    }

    /// Returns whether EKS has an AMI type for `image` that even the module's newest release
    /// rejects.
    pub fn rejects_ami_type(self, image: &Image) -> bool {
        // An AMI that nobody publishes is not the module's fault, and gets an error of its own.
        image.is_published()
            && image
                .ami_type()
                .is_some_and(|name| !self.accepts(&name, self.newest_known_release()))
    }

    /// Returns every input or AMI type that this `version` of the Terraform module accepts.
    pub fn names(self, version: ModuleVersion) -> impl Iterator<Item = &'static str> {
        LIFETIMES
            .iter()
            .filter(move |range| range.includes(version) && range.interfaces.contains(&self.id()))
            .map(|range| range.name)
    }

    /// Translates the name of a renamed module input to its name in `version`, in either direction:
    /// `cluster_version` gives `kubernetes_version` for version 21. Returns `None` if no such name
    /// is known.
    pub fn name_in_version(self, name: &str, version: ModuleVersion) -> Option<&'static str> {
        if let Some(listed_name) = other_names_of(name).find(|other| self.accepts(other, version)) {
            return Some(listed_name);
        }

        // Version 21 removed `cluster_` from many inputs of the top-level module
        // (`TopLevelModule`), so there two names match if they are the same without it.
        if self != Self::TopLevelModule {
            return None;
        }
        let short_name = name.replace("cluster_", "");
        self.names(version)
            .find(|candidate| candidate.replace("cluster_", "") == short_name)
    }
}

/// Returns the names that the module input `name` was renamed to, and then those that it had
/// before.
fn other_names_of(name: &str) -> impl Iterator<Item = &'static str> {
    let newer_names = RENAMINGS
        .iter()
        .filter(move |renaming| renaming.old == name)
        .map(|renaming| renaming.new);
    let older_names = RENAMINGS
        .iter()
        .filter(move |renaming| renaming.new == name)
        .map(|renaming| renaming.old);
    newer_names.chain(older_names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_module_inputs_tsv_parses_and_is_sorted_by_name() {
        // The file's first line is a comment.
        assert_eq!(LIFETIMES.len(), TABLE.lines().count() - 1);
        assert!(LIFETIMES.is_sorted_by_key(|lifetime| lifetime.name));
    }

    #[test]
    fn an_inputs_availability_and_name_depend_on_the_module_version() {
        let availability_in = |version| {
            ModuleInterface::ManagedGroupEntry.availability("cloudinit_pre_nodeadm", version)
        };
        let added = ModuleVersion::new(20, 8, 4);
        assert_eq!(
            availability_in(ModuleVersion::new(20, 8, 3)),
            Availability::AddedIn(added)
        );
        assert_eq!(availability_in(added), Availability::Present);

        let renamed = |name, major| {
            ModuleInterface::TopLevelModule.name_in_version(name, ModuleVersion::last_of(major))
        };
        assert_eq!(renamed("cluster_name", 21), Some("name"));
        assert_eq!(renamed("kubernetes_version", 20), Some("cluster_version"));
    }
}
