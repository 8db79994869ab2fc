//! Answers what a row needs to know about a group in a team's file before `--into` writes there.

use serde_json::{Value, json};

use super::{eksctl, instance_manager, policies, terraform, terraform_aws_eks};
use crate::eks::{Target, ids};
use crate::preset::Preset;
use crate::syntax::tree::Tree;

/// An obstacle tells the operator why a field cannot be written into a group.
pub type Obstacle = &'static str;

/// A row gives this value for a team's file. Null means that the row is not for this kind of group.
pub type TeamValue = Result<Value, Obstacle>;

/// A group in a team's file, together with the preset that is about to be written into it.
pub struct TeamGroup<'a> {
    pub preset: &'a Preset,
    /// The group has these keys in the file, including the keys that it inherits.
    pub written: &'a Tree,
    /// The region comes from the preset, or else from the file.
    pub region: Option<&'a str>,
    /// The file uses this major version of terraform-aws-eks.
    pub major_version: Option<u32>,
}

/// Says whether the instances of a self-managed group are Spot instances.
#[derive(Clone, Copy)]
pub enum SpotUse {
    AllSpot,
    AllOnDemand,
    /// The group mixes both kinds, uses another market, or the file does not show which it uses.
    MixedOrUnknown,
}

impl TeamGroup<'_> {
    /// Says whether the file sets the key at this dotted path.
    pub fn has(&self, path: &str) -> bool {
        self.written.get(path).is_set()
    }

    /// Says whether the file sets a switch to false, or to a value that cannot be known.
    pub fn may_turn_off(&self, switch: &str) -> bool {
        self.has(switch) && !self.written.get(switch).is_true()
    }

    /// Returns the ARN of each policy, for a role that the tool makes. `has_existing_role` says
    /// that the file names a role instead, which is an obstacle.
    pub fn policy_arns(
        &self,
        policies: &[String],
        has_existing_role: bool,
    ) -> Result<Vec<String>, Obstacle> {
        if has_existing_role || self.preset.group.role.is_some() {
            return Err(
                "the group uses an existing IAM role, and policies can be attached only to a role that is created with the group",
            );
        }
        if policies.is_empty() {
            return Err("the nodes' IAM role already gets these policies by default");
        }

        let are_all_arns = policies.iter().all(|policy| policy.starts_with("arn:"));
        if self.region.is_none() && !are_all_arns {
            return Err(
                "a policy's ARN depends on the AWS region, and neither the preset nor the file names the region",
            );
        }

        let partition = ids::partition(self.region.unwrap_or_default());
        let arns = policies
            .iter()
            .map(|policy| ids::policy_arn(policy, partition));
        Ok(arns.collect())
    }

    /// Returns the ARNs of the preset's policies, without those that the tool's role has anyway.
    pub fn added_policy_arns(&self, has_existing_role: bool) -> Result<Vec<String>, Obstacle> {
        self.policy_arns(&policies::added(self.preset), has_existing_role)
    }

    /// Returns every security group of a node: the cluster's first, and then the preset's.
    pub fn all_security_groups(&self) -> Result<Vec<&str>, Obstacle> {
        let Some(cluster_group) = self.preset.cluster.security_group.as_deref() else {
            return Err(
                "the list of security groups must include the cluster's security group, which the preset does not name",
            );
        };

        let mut groups = vec![cluster_group];
        groups.extend(self.preset.group.security_groups.iter().map(String::as_str));
        Ok(groups)
    }

    /// Returns `value` if it can be written into the group's network interface, which is under the
    /// key `interfaces`. `--into` never adds an interface, because the security groups would have
    /// to move from the launch template to it.
    pub fn on_the_interface(&self, interfaces: &str, value: Value) -> TeamValue {
        if !self.has(interfaces) {
            return Err(
                "this setting needs a network interface, and adding one would mean moving the launch template's security groups to it",
            );
        }
        if self.written.key(interfaces).as_items().len() > 1 {
            return Err(
                "the group has several network interfaces, and nodesmith cannot tell which one to change",
            );
        }
        Ok(value)
    }

    /// Returns the value for a key that takes the ARN of the nodes' role.
    pub fn role_arn(&self) -> TeamValue {
        match self.preset.group.role.as_deref() {
            Some(role) if !role.starts_with("arn:") => {
                Err("this file needs the IAM role's ARN, and the preset gives only its name")
            }
            role => Ok(json!(role)),
        }
    }

    /// Says whether a self-managed group runs on Spot instances.
    pub fn spot_use(&self, tool: Target) -> SpotUse {
        match tool {
            Target::Eksctl => eksctl::spot_use(self),
            Target::Terraform => terraform::spot_use(self),
            Target::TerraformAwsEks => terraform_aws_eks::spot_use(self),
            Target::InstanceManager => instance_manager::spot_use(self),
            _ => SpotUse::MixedOrUnknown,
        }
    }

    /// Works out the use of Spot from the percentage of on-demand instances, which is at `path`.
    pub(super) fn spot_use_by_percentage(&self, path: &str) -> SpotUse {
        let percentage = self.written.get(path);
        if percentage.is_set() {
            return match percentage.str() {
                "0" => SpotUse::AllSpot,
                "100" => SpotUse::AllOnDemand,
                _ => SpotUse::MixedOrUnknown,
            };
        }

        // The default is 100, but an unknown value in the outermost key could hide a percentage.
        let outermost_key = path.split('.').next().unwrap_or(path);
        let values = self.written.key(outermost_key).walk();
        if values.iter().any(|value| value.is_unknown()) {
            SpotUse::MixedOrUnknown
        } else {
            SpotUse::AllOnDemand
        }
    }
}
