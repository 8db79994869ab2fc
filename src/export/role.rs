//! What the node role needs, whichever tool makes it.

use std::collections::BTreeSet;

use super::job::ExportJob;
use crate::eks::{AmiMode, Os, ids};
use crate::finding::message;
use crate::preset::{Key, Preset, Right};
use crate::tools::policies;

/// Actions, and the ARNs that they are allowed on.
pub type Grant = (Vec<&'static str>, Vec<String>);

/// AWS's policy for the CNI is for IPv4 only.
#[rustfmt::skip]
const IPV6_CNI: [&str; 6] = [
    "ec2:AssignIpv6Addresses", "ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets", "ec2:DescribeTags",
];

impl ExportJob<'_> {
    pub fn partition(&self) -> &'static str {
        ids::partition(self.preset.cluster.region.as_deref().unwrap_or_default())
    }

    /// Those that every node needs, by name, and then the preset's, by name or ARN.
    pub fn managed_policies(&mut self, place: &str) -> Vec<String> {
        self.ledger.carried(Key::Policies, place);
        policies::all(self.preset)
    }

    /// The preset's policies, less those that the role has anyway.
    pub fn added_policies(&mut self, place: &str) -> Vec<String> {
        self.ledger.carried(Key::Policies, place);
        policies::added(self.preset)
    }

    /// The rights to what the preset reads at boot.
    pub fn reading_rights(&self, partition: &str) -> Vec<Grant> {
        let rights: BTreeSet<_> = self
            .preset
            .rights()
            .into_iter()
            .map(|(_, right)| right)
            .collect();
        let rights: Vec<_> = rights.into_iter().collect();
        let statement = |alike: &[Right]| {
            (
                vec![alike[0].action()],
                alike.iter().map(|right| right.arn(partition)).collect(),
            )
        };
        rights
            .chunk_by(|a, b| a.action() == b.action())
            .map(statement)
            .collect()
    }

    /// Every right for which AWS has no managed policy.
    pub fn own_rights(&mut self, partition: &str) -> Vec<Grant> {
        let mut rights = Vec::new();
        if self.preset.cluster.is_ipv6() {
            self.ledger.carried(Key::IpFamily, "the CNI's policy");
            rights.push((IPV6_CNI.to_vec(), vec!["*".to_owned()]));
            rights.push((
                vec!["ec2:CreateTags"],
                vec![format!("arn:{partition}:ec2:*:*:network-interface/*")],
            ));
        }
        [rights, self.reading_rights(partition)].concat()
    }

    /// For an export that does not own the role: says which rights the role must have.
    pub fn state_rights(&mut self) {
        if self.is_given(Key::Policies) && !self.ledger.has_route(Key::Policies) {
            let task = format!("attach {} to it", self.preset.group.policies.join(", "));
            self.ledger.up_to_you(
                Key::Policies,
                "the export does not own the nodes' role",
                task,
            );
        }
        for (path, right) in self.preset.rights() {
            let task = format!(
                "allow the role {} on {}, and kms:Decrypt if that uses a key of your own",
                right.action(),
                right.arn(self.partition())
            );
            let reason = "the node reads this at boot, and the export does not own its role";
            self.ledger.up_to_you(path, reason, task);
        }
    }

    /// Whether the export has to map the role to the cluster, at `place`.
    pub fn needs_access_entry(&mut self, place: &str) -> bool {
        let Preset {
            os, mode, group, ..
        } = self.preset;
        // EKS maps a managed group's role itself, but takes every custom AMI for Linux.
        if mode.is_managed_group() && (*os, *mode) != (Os::Windows, AmiMode::Custom) {
            if self.is_given(Key::AccessEntry) {
                self.ledger.unused(
                    Key::AccessEntry,
                    "EKS maps the role of a managed group itself",
                );
            }
            return false;
        }
        // An existing role usually has its entry, and a second one is an error.
        if !group.access_entry.unwrap_or(group.role.is_none()) {
            let key = if self.is_given(Key::AccessEntry) {
                Key::AccessEntry
            } else {
                Key::Role
            };
            let task = message![
                "give it an access entry of type ",
                os.access_entry_type(),
                ", or set ",
                Key::AccessEntry,
                " to true"
            ];
            let reason = "the nodes join only if their role is mapped to the cluster";
            self.ledger.up_to_you(key, reason, task);
            return false;
        }
        self.ledger.carried(Key::AccessEntry, place);
        true
    }
}
