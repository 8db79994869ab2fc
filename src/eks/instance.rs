//! Instance types, and how many pods each has addresses for.

use std::sync::LazyLock;

use super::{Architecture, Variant};
use crate::syntax::tsv::Rows;

/// Written by `scripts/instance_types.py`.
const TABLE: &str = include_str!("instance_types.tsv");

/// The details are `None` for types that only the AMI's own table lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceType {
    pub name: &'static str,
    /// On the default network card, the only one that the CNI uses.
    pub interfaces: u32,
    pub addresses_per_interface: u32,
    pub vcpus: Option<u32>,
    pub architecture: Option<Architecture>,
    pub accelerator: Option<Variant>,
    pub takes_prefixes: bool,
    pub local_disks: Option<u32>,
    pub mebibytes: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Networking {
    pub prefix_delegation: bool,
    pub custom_networking: bool,
    pub windows: bool,
}

static ROWS: LazyLock<Rows> = LazyLock::new(|| Rows::of(TABLE));

pub fn names() -> impl Iterator<Item = &'static str> {
    ROWS.names()
}

impl InstanceType {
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
            takes_prefixes: hypervisor != "xen",
            local_disks: disks.parse().ok(),
            mebibytes: memory.parse().ok(),
        })
    }

    /// How many pods have an address. On Linux two more run on the host's network.
    pub fn pod_capacity(&self, networking: Networking) -> u32 {
        let per_slot = if networking.prefix_delegation && self.takes_prefixes {
            16
        } else {
            1
        };
        let per_interface = self.addresses_per_interface.saturating_sub(1) * per_slot;
        if networking.windows {
            return per_interface;
        }
        self.interfaces
            .saturating_sub(networking.custom_networking.into())
            * per_interface
            + 2
    }

    /// The limit that AWS advises, and applies in managed groups.
    pub fn pod_cap(&self) -> u32 {
        if self.vcpus > Some(30) { 250 } else { 110 }
    }

    pub fn max_pods(&self, networking: Networking) -> u32 {
        self.pod_capacity(networking).min(self.pod_cap())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_reads() {
        assert!(names().all(|name| InstanceType::named(name).is_some()));
    }

    #[test]
    fn pods_follow_the_published_figures() {
        let prefixes = Networking {
            prefix_delegation: true,
            ..Networking::default()
        };
        let custom = Networking {
            custom_networking: true,
            ..Networking::default()
        };
        let figures = |name| {
            let instance = InstanceType::named(name).unwrap();
            let capacities =
                [Networking::default(), custom, prefixes].map(|n| instance.pod_capacity(n));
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
