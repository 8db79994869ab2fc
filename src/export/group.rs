//! Group fields that several tools take in the same way, or refuse for the same reason.

use serde_json::Value;

use super::job::ExportJob;
use crate::eks::{AmiMode, Target, label};
use crate::finding::{Finding, Message, Remedy, Rule, message};
use crate::preset::{Key, Preset};
use crate::syntax::hcl;

/// These fields go on the group's resource, and not in its launch template.
pub const KEYS: [Key; 8] = [
    Key::ClusterName,
    Key::GroupName,
    Key::InstanceTypes,
    Key::CapacityType,
    Key::Subnets,
    Key::MinSize,
    Key::DesiredSize,
    Key::MaxSize,
];

// These are the EKS API's limits, which are tighter than the kubelet's.
const LONGEST_KEY: usize = 63;
const MOST_TAINTS: usize = 50;

impl ExportJob<'_> {
    /// Refuses a `kubernetes.io/cluster/NAME` tag for this cluster, since the export sets that tag.
    pub fn refuse_cluster_tag(&mut self) {
        let Preset { cluster, group, .. } = self.preset;
        for key in group.tags.keys() {
            let Some(tagged_cluster) = key.strip_prefix("kubernetes.io/cluster/") else {
                continue;
            };
            // If the preset names no cluster, the name is supplied later and could be any.
            let may_be_this_cluster = cluster
                .name
                .as_ref()
                .is_none_or(|name| name == tagged_cluster);
            if may_be_this_cluster {
                let reason = format!(
                    "the export already sets the tag `{key}` to `owned`, and AWS rejects a duplicate tag"
                );
                self.ledger
                    .refuse(Key::Tags.path().key(key), reason, "remove this tag");
            }
        }
    }

    /// Adds an informational note about the preset's field `key`, with `fact` as its message.
    pub fn add_advice_note(&mut self, key: Key, fact: &str, help: impl Into<Message>) {
        self.ledger
            .report(Finding::note(Rule::Advice, fact).help(help).at_key(key));
    }

    /// Returns the group's name for `metadata.name`, and refuses one that Kubernetes would reject.
    pub fn object_name(&mut self) -> String {
        let name = &self.preset.group.name;
        if !label::is_subdomain(name) {
            let reason =
                format!("the group name `{name}` is not a valid name for a Kubernetes object");
            self.ledger.refuse(
                Key::GroupName,
                reason,
                "use lower-case letters, digits and `-`",
            );
        }
        self.ledger.record_exported(Key::GroupName, "metadata.name");
        name.clone()
    }

    /// Reports an error if the preset gives the node role by name instead of by ARN. Call this for
    /// a tool that needs the ARN and cannot look it up.
    pub fn refuse_role_without_arn(&mut self) {
        let role = self.preset.group.role.as_deref();
        if role.is_some_and(|role| !role.starts_with("arn:")) {
            let reason = format!(
                "{} needs the ARN of the node role, not its name",
                self.delivery.target
            );
            self.ledger.refuse(
                Key::Role,
                reason,
                "write the ARN, as in arn:aws:iam::ACCOUNT:role/NAME",
            );
        }
    }

    /// Returns the cluster DNS address to write into a tool's key that holds only one address. If
    /// there are several, this reports an error and returns the first. Returns `None` if the preset
    /// has no address, or if the address goes into the user data instead.
    pub fn single_dns_address(&mut self) -> Option<Value> {
        self.refuse_several_dns_addresses();
        self.dns_addresses_for_the_tool().first().cloned()
    }

    /// Reports an error if several cluster DNS addresses would go into a tool's key that takes one.
    pub fn refuse_several_dns_addresses(&mut self) {
        if self.dns_addresses_for_the_tool().len() > 1 {
            let reason = format!(
                "{} accepts only one cluster DNS address",
                self.delivery.target
            );
            self.ledger.refuse(
                Key::ClusterDnsIp,
                reason,
                message![
                    "keep one address, or ",
                    Remedy::export_to([Target::Terraform])
                ],
            );
        }
    }

    /// Returns the cluster DNS addresses that the planner assigned to the tool's own key.
    fn dns_addresses_for_the_tool(&self) -> &[Value] {
        match self.plan.tool_settings.config.get("clusterDNS") {
            Some(Value::Array(addresses)) => addresses,
            _ => &[],
        }
    }

    /// Warns if the preset chooses private or public networking, which this tool cannot set.
    pub fn warn_that_subnets_decide_public_ips(&mut self) {
        if self.is_set_by_preset(Key::PrivateNetworking) {
            let kind = if self.preset.group.private_networking {
                "private"
            } else {
                "public"
            };
            let reason = format!(
                "{} has no setting for public IP addresses, so the subnet decides whether a node gets one",
                self.delivery.target
            );
            self.ledger.warn_of_manual_task(
                Key::PrivateNetworking,
                reason,
                format!("use {kind} subnets"),
            );
        }
    }

    /// Checks a managed group's labels and taints against the EKS API's limits, which are tighter
    /// than the kubelet's, and reports each violation. A self-managed group is not checked.
    pub fn check_for_the_eks_api(&mut self) {
        if !self.preset.mode.is_managed_group() {
            return;
        }

        let help = message![
            "stay within the limit, or use the AMI mode ",
            AmiMode::SelfManaged
        ];
        // Only the labels that go into the tool's keys pass through the EKS API.
        for (key, value) in &self.plan.tool_settings.labels {
            // With `labels = { expr = "var.labels" }`, this one key is a placeholder for the entire
            // map. Only Terraform will know the real labels, so there is nothing to check.
            if !hcl::is_a_whole_collection(key) {
                self.check_label_for_the_eks_api(key, value, &help);
            }
        }
        self.check_taints_for_the_eks_api(&help);
    }

    /// Reports an error if the taints in the tool's key are too many for the EKS API, or if one of
    /// their keys is too long. `help` is the advice for the error.
    fn check_taints_for_the_eks_api(&mut self, help: &Message) {
        let taints = &self.plan.tool_settings.taints;
        let has_long_key = taints.iter().any(|taint| {
            // The length of a Terraform expression's value is unknown, so it is not counted.
            let text_without_expressions = self.plan.expressions.split(&taint.key).concat();
            text_without_expressions.len() > LONGEST_KEY
        });

        if taints.len() > MOST_TAINTS || has_long_key {
            let reason = format!(
                "a managed node group allows at most {MOST_TAINTS} taints, with keys of at most {LONGEST_KEY} characters"
            );
            self.ledger.refuse(Key::Taints, reason, help);
        }
    }

    /// Reports an error if a label's key is too long for the EKS API, or else a warning if the
    /// label has no value. `help` is the advice for the error.
    fn check_label_for_the_eks_api(&mut self, key: &str, value: &str, help: &Message) {
        let path = Key::Labels.path().key(key);
        if key.len() > LONGEST_KEY {
            let reason = format!(
                "the label key `{key}` is too long: a managed node group allows {LONGEST_KEY} characters, prefix included"
            );
            self.ledger.refuse(path, reason, help);
        } else if value.is_empty() {
            let message = format!(
                "the label `{key}` has no value, and AWS documents that the EKS API rejects such a label"
            );
            let finding = Finding::warning(Rule::InvalidLabel, message);
            self.ledger.report(
                finding
                    .help("give the label a value, such as \"true\"")
                    .at_key(path),
            );
        }
    }
}
