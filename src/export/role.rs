//! What the node role needs, whichever tool makes it.

use std::collections::BTreeSet;

use super::job::ExportJob;
use crate::eks::{AmiMode, Os, Target, ids};
use crate::finding::{Remedy, message};
use crate::plan::Fate;
use crate::preset::{IamPermission, Key, Preset};
use crate::tools::policies;

/// One statement of an IAM policy, which allows each of the actions on each of the ARNs.
pub struct Grant {
    pub actions: Vec<&'static str>,
    pub arns: Vec<String>,
}

/// The VPC CNI needs these actions on an IPv6 cluster. AWS's policy for it covers IPv4 only.
#[rustfmt::skip]
const IPV6_CNI_ACTIONS: [&str; 6] = [
    "ec2:AssignIpv6Addresses", "ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets", "ec2:DescribeTags",
];

impl ExportJob<'_> {
    /// Returns the AWS partition of the cluster's region, such as `aws` or `aws-cn`. Without a
    /// region it is `aws`.
    pub fn partition(&self) -> &'static str {
        ids::partition(self.preset.cluster.region.as_deref().unwrap_or_default())
    }

    /// Returns all managed IAM policies for the node role: the standard ones by name, and then the
    /// preset's by name or ARN. Records that the preset's policies are written to `destination`.
    pub fn managed_policies(&mut self, destination: &str) -> Vec<String> {
        self.ledger.record_exported(Key::Policies, destination);
        policies::required_and_added(self.preset)
    }

    /// Returns the preset's IAM policies, without the standard ones that every node role gets.
    /// Records that they are written to `destination` in the export.
    pub fn added_policies(&mut self, destination: &str) -> Vec<String> {
        self.ledger.record_exported(Key::Policies, destination);
        policies::added(self.preset)
    }

    /// Returns the IAM statements that let a node read the S3 objects and SSM parameters that the
    /// preset fetches at boot, with one statement for each action.
    pub fn grants_for_boot_downloads(&self, partition: &str) -> Vec<Grant> {
        let permissions = self
            .preset
            .needed_iam_permissions()
            .into_iter()
            .map(|(_, permission)| permission);
        let distinct: BTreeSet<IamPermission> = permissions.collect();
        let sorted = Vec::from_iter(distinct);

        let mut grants = Vec::new();
        for same_action in sorted.chunk_by(|a, b| a.action() == b.action()) {
            grants.push(Grant {
                actions: vec![same_action[0].action()],
                arns: same_action
                    .iter()
                    .map(|permission| permission.arn(partition))
                    .collect(),
            });
        }
        grants
    }

    /// Returns the statements for the node role's inline IAM policy: those for the VPC CNI on an
    /// IPv6 cluster, and those for what the preset fetches at boot. No AWS managed policy covers
    /// these.
    pub fn inline_grants(&mut self, partition: &str) -> Vec<Grant> {
        let mut grants = Vec::new();
        if self.preset.cluster.is_ipv6() {
            self.ledger
                .record_exported(Key::IpFamily, "the node role's IAM policy for the VPC CNI");
            grants.push(Grant {
                actions: IPV6_CNI_ACTIONS.to_vec(),
                arns: vec!["*".to_owned()],
            });
            grants.push(Grant {
                actions: vec!["ec2:CreateTags"],
                arns: vec![format!("arn:{partition}:ec2:*:*:network-interface/*")],
            });
        }

        grants.extend(self.grants_for_boot_downloads(partition));
        grants
    }

    /// Warns about the IAM policies and permissions that the operator has to add to the node role
    /// by hand. It is for exports that cannot add them.
    pub fn warn_of_iam_to_add_by_hand(&mut self) {
        // If the ledger has a record for the policies, the export has already attached them.
        if self.is_set_by_preset(Key::Policies) && !self.ledger.has_fate_for(Key::Policies) {
            let task = format!(
                "attach {} to the node role yourself",
                self.preset.group.policies.join(", ")
            );
            self.ledger.warn_of_manual_task(
                Key::Policies,
                "this export does not create the node role, so it cannot attach IAM policies",
                task,
            );
        }

        for (path, permission) in self.preset.needed_iam_permissions() {
            let task = format!(
                "grant the node role {} on {}, and kms:Decrypt if the value is encrypted with your own KMS key",
                permission.action(),
                permission.arn(self.partition())
            );
            let reason = "the node needs IAM permission to read this value at boot, and this export does not create the node role";
            self.ledger.warn_of_manual_task(path, reason, task);
        }
    }

    /// Handles the preset's `access-entry` field for a tool that always gives the node role access
    /// to the cluster. If the field is false, the tool cannot honour it, so this reports `warning`.
    /// Otherwise this records the field as not needed, with `detail` as the reason.
    pub fn leave_role_mapping_to_the_tool(&mut self, detail: &str, warning: &str) {
        if self.preset.group.access_entry == Some(false) {
            let task = message![
                "to manage the role's access entry yourself, ",
                Remedy::export_to([Target::Terraform])
            ];
            self.ledger
                .warn_of_manual_task(Key::AccessEntry, warning, task);
        } else {
            self.ledger
                .record_fate(Key::AccessEntry, Fate::NotNeeded, detail);
        }
    }

    /// Decides whether the export has to create an EKS access entry for the node role. If so, this
    /// records that the entry is written to `destination`, and returns true. Otherwise it returns
    /// false, with a warning if the operator has to create the entry.
    pub fn decide_on_access_entry(&mut self, destination: &str) -> bool {
        let Preset {
            os, mode, group, ..
        } = self.preset;
        // EKS creates a managed group's entry itself, but assumes that any custom AMI is Linux.
        let is_custom_windows = *os == Os::Windows && *mode == AmiMode::Custom;
        if mode.is_managed_group() && !is_custom_windows {
            if self.is_set_by_preset(Key::AccessEntry) {
                self.ledger.note_unused(
                    Key::AccessEntry,
                    "EKS itself creates the access entry for a managed node group's role",
                );
            }
            return false;
        }

        // By default only a new role gets an entry. An existing role usually has one already, and a
        // second one is an error.
        let wants_entry = group.access_entry.unwrap_or(group.role.is_none());
        if !wants_entry {
            self.warn_of_missing_access_entry();
            return false;
        }
        self.ledger.record_exported(Key::AccessEntry, destination);
        true
    }

    /// Warns that the export creates no access entry, so the operator has to give the node role
    /// one.
    fn warn_of_missing_access_entry(&mut self) {
        // Report the warning at the field that turned the entry off. Naming an existing role does
        // so by default.
        let key = if self.is_set_by_preset(Key::AccessEntry) {
            Key::AccessEntry
        } else {
            Key::Role
        };
        let task = message![
            "give the node role an access entry of type ",
            self.preset.os.access_entry_type(),
            ", or set ",
            Key::AccessEntry,
            " to true"
        ];
        let reason = "the nodes can join only if their IAM role has access to the cluster, and this export creates no access entry";
        self.ledger.warn_of_manual_task(key, reason, task);
    }
}
