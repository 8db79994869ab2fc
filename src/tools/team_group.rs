//! What a row asks about a group in a team's file before `--into` writes it there.

use serde_json::{Value, json};

use super::{eksctl, instance_manager, policies, terraform, terraform_aws_eks};
use crate::eks::{Target, ids};
use crate::preset::Preset;
use crate::syntax::tree::Tree;

/// Why a field cannot be written into a group, as the operator is told.
pub type Obstacle = &'static str;

/// The value for a team's file. Null means that the row is not for this kind of group.
pub type TeamValue = Result<Value, Obstacle>;

pub struct TeamGroup<'a> {
    pub preset: &'a Preset,
    /// The keys that the group has in the file, with those that it inherits.
    pub written: &'a Tree,
    /// From the preset, or else from the file.
    pub region: Option<&'a str>,
    /// That of terraform-aws-eks.
    pub major_version: Option<u32>,
}

impl TeamGroup<'_> {
    pub fn has(&self, path: &str) -> bool {
        self.written.get(path).is_set()
    }

    /// Whether a switch that is on by default is off, or cannot be known.
    pub fn may_turn_off(&self, switch: &str) -> bool {
        self.has(switch) && !self.written.get(switch).is_true()
    }

    /// The ARN of each policy, for a role that the tool makes.
    pub fn policy_arns(
        &self,
        policies: &[String],
        has_its_own_role: bool,
    ) -> Result<Vec<String>, Obstacle> {
        if has_its_own_role || self.preset.group.role.is_some() {
            return Err("the tool attaches policies only to a role that it makes itself");
        }
        if policies.is_empty() {
            return Err("the tool gives every node's role these policies anyway");
        }

        let are_all_arns = policies.iter().all(|policy| policy.starts_with("arn:"));
        if self.region.is_none() && !are_all_arns {
            return Err(
                "a policy's ARN depends on the region, which neither the preset nor the file shows",
            );
        }
        let partition = ids::partition(self.region.unwrap_or_default());
        let arns = policies
            .iter()
            .map(|policy| ids::policy_arn(policy, partition));
        Ok(arns.collect())
    }

    /// The ARNs of the policies that the tool's role does not have anyway.
    pub fn added_policy_arns(&self, has_its_own_role: bool) -> Result<Vec<String>, Obstacle> {
        self.policy_arns(&policies::added(self.preset), has_its_own_role)
    }

    /// For a key that lists every security group of a node.
    pub fn all_security_groups(&self) -> Result<Vec<&str>, Obstacle> {
        let Some(of_the_cluster) = self.preset.cluster.security_group.as_deref() else {
            return Err("the key lists the cluster's security group too, which the preset lacks");
        };
        let mut all = vec![of_the_cluster];
        all.extend(self.preset.group.security_groups.iter().map(String::as_str));
        Ok(all)
    }

    /// The value for a key of the network interface. A new interface would take the security groups
    /// over from the template, so `--into` adds none.
    pub fn on_the_interface(&self, interfaces: &str, value: Value) -> TeamValue {
        if !self.has(interfaces) {
            return Err("a new network interface would take over the template's security groups");
        }
        if self.written.key(interfaces).each().len() > 1 {
            return Err("the group has several network interfaces");
        }
        Ok(value)
    }

    /// The value for a key that takes the ARN of the nodes' role.
    pub fn role_arn(&self) -> TeamValue {
        match self.preset.group.role.as_deref() {
            Some(role) if !role.starts_with("arn:") => Err("the tool takes a role by its ARN"),
            role => Ok(json!(role)),
        }
    }

    /// Whether a self-managed group runs on Spot. Nothing if it mixes both kinds, or does not show it.
    pub fn runs_on_spot(&self, tool: Target) -> Option<bool> {
        match tool {
            Target::Eksctl => eksctl::runs_on_spot(self),
            Target::Terraform => terraform::runs_on_spot(self),
            Target::TerraformAwsEks => terraform_aws_eks::runs_on_spot(self),
            Target::InstanceManager => instance_manager::runs_on_spot(self),
            _ => None,
        }
    }

    /// The same, from the key for the percentage of on-demand instances, which is 100 by default.
    pub(super) fn is_spot_by_percentage(&self, path: &str) -> Option<bool> {
        let table = self.written.key(path.split('.').next()?);
        let percentage = self.written.get(path);
        if !percentage.is_set() {
            let is_hidden = table.walk().iter().any(|inner| inner.is_unknown());
            return (!is_hidden).then_some(false);
        }
        match percentage.str() {
            "0" => Some(true),
            "100" => Some(false),
            _ => None,
        }
    }
}
