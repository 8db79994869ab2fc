//! Instance types, and how many pods each has addresses for.

use std::sync::LazyLock;

use super::{Architecture, Variant};
use crate::syntax::tsv::Rows;

/// `scripts/instance_types.py` writes this table.
const TABLE: &str = include_str!("instance_types.tsv");

/// One EC2 instance type. Its optional details are `None` if only the AMI's own table lists the
/// type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceType {
    pub name: &'static str,
    /// This counts the interfaces of the default network card, which is the only card that the CNI
    /// uses.
    pub interfaces: u32,
    pub addresses_per_interface: u32,
    pub vcpus: Option<u32>,
    pub architecture: Option<Architecture>,
    pub accelerator: Option<Variant>,
    /// The CNI's prefix delegation works on this type.
    pub supports_prefix_delegation: bool,
    pub local_disks: Option<u32>,
    /// This is the size of the instance's memory.
    pub memory_mib: Option<u32>,
}

/// The settings that change how many pod addresses an instance has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Networking {
    pub prefix_delegation: bool,
    pub custom_networking: bool,
    pub windows: bool,
}

static ROWS: LazyLock<Rows> = LazyLock::new(|| Rows::parse(TABLE));

/// Lists the names of all the known instance types.
pub fn names() -> impl Iterator<Item = &'static str> {
    ROWS.names()
}

impl InstanceType {
    /// Looks up an instance type by its name, such as `m6i.large`.
    pub fn named(name: &str) -> Option<Self> {
        let columns = ROWS.named(name)?;
        let &[
            name,
            interfaces,
            addresses,
            vcpus,
            architecture,
            accelerator,
            hypervisor,
            disks,
            memory,
        ] = columns.as_slice()
        else {
            return None;
        };

        Some(Self {
            name,
            interfaces: interfaces.parse().ok()?,
            addresses_per_interface: addresses.parse().ok()?,
            vcpus: vcpus.parse().ok(),
            architecture: Architecture::ALL
                .iter()
                .copied()
                .find(|known| known.id() == architecture),
            accelerator: Variant::ALL
                .iter()
                .copied()
                .find(|known| known.id() == accelerator),
            // Prefix delegation needs a Nitro instance.
            supports_prefix_delegation: hypervisor != "xen",
            local_disks: disks.parse().ok(),
            memory_mib: memory.parse().ok(),
        })
    }

    /// Returns how many pods the instance has IP addresses for.
    pub fn pod_capacity(&self, networking: Networking) -> u32 {
        const ADDRESSES_PER_PREFIX: u32 = 16;
        // aws-node and kube-proxy use the host's network, so they need no address of their own.
        const HOST_NETWORK_PODS: u32 = 2;

        // The first address of each interface is not given to a pod.
        let slots = self.addresses_per_interface.saturating_sub(1);
        let pods_per_interface = if networking.prefix_delegation && self.supports_prefix_delegation
        {
            slots * ADDRESSES_PER_PREFIX
        } else {
            slots
        };
        // Windows uses only one interface.
        if networking.windows {
            return pods_per_interface;
        }

        // Custom networking puts no pods on the primary interface.
        let interfaces_for_pods = if networking.custom_networking {
            self.interfaces.saturating_sub(1)
        } else {
            self.interfaces
        };
        interfaces_for_pods * pods_per_interface + HOST_NETWORK_PODS
    }

    /// Returns the most pods that AWS advises for this size of instance: 250 above 30 vCPUs, and
    /// 110 otherwise or if the number of vCPUs is not known. Managed groups apply this limit.
    pub fn advised_pod_limit(&self) -> u32 {
        if self.vcpus > Some(30) { 250 } else { 110 }
    }

    /// Returns the instance's max pods: the number that it has IP addresses for, capped at the
    /// limit that AWS advises.
    pub fn max_pods(&self, networking: Networking) -> u32 {
        self.pod_capacity(networking).min(self.advised_pod_limit())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_instance_table_parses() {
        assert!(names().all(|name| InstanceType::named(name).is_some()));
    }

    #[test]
    fn pod_capacity_matches_the_figures_that_aws_publishes() {
        let prefixes = Networking {
            prefix_delegation: true,
            ..Networking::default()
        };
        let custom = Networking {
            custom_networking: true,
            ..Networking::default()
        };
        // This returns the capacity with default networking, custom networking and prefix
        // delegation, and then the capped max pods with prefix delegation.
        let figures = |name| {
            let instance = InstanceType::named(name).unwrap();
            let capacities = [Networking::default(), custom, prefixes]
                .map(|networking| instance.pod_capacity(networking));
            (capacities, instance.max_pods(prefixes))
        };
        assert_eq!(figures("t3.medium"), ([17, 12, 242], 110));
        assert_eq!(figures("m5.4xlarge"), ([234, 205, 3714], 110));
        assert_eq!(figures("p5.48xlarge"), ([100, 51, 1570], 250));
        assert_eq!(figures("m4.large").0, [20, 11, 20], "Xen takes no prefixes");
        let windows = Networking {
            windows: true,
            ..Networking::default()
        };
        assert_eq!(
            InstanceType::named("m5.large").unwrap().max_pods(windows),
            9
        );
    }
}
