//! Answers what a row needs to know about a group in the user's file before `--into` writes there.

use serde_json::{Value, json};

use super::{eksctl, instance_manager, policies, terraform, terraform_aws_eks};
use crate::eks::{Target, ids};
use crate::preset::Preset;
use crate::syntax::tree::Tree;

/// An obstacle tells the operator why a field cannot be written into a group.
pub type Obstacle = &'static str;

/// The value to write for a key in the user's file. Null means that the key does not apply to this
/// kind of group.
pub type ValueOrObstacle = Result<Value, Obstacle>;

/// A node group in the user's file, together with the preset that is about to be written into it.
pub struct ExistingGroup<'a> {
    pub preset: &'a Preset,
    /// The group has these keys in the file, including the keys that it inherits.
    pub keys_in_file: &'a Tree,
    /// The region comes from the preset, or else from the file.
    pub region: Option<&'a str>,
    /// The file uses this major version of terraform-aws-eks.
    pub module_major_version: Option<u32>,
}

/// Says whether the instances of a self-managed group are Spot instances.
#[derive(Clone, Copy)]
pub enum SpotUse {
    AllSpot,
    AllOnDemand,
    /// The group mixes both kinds, uses another market, or the file does not show which it uses.
    MixedOrUnknown,
}

impl ExistingGroup<'_> {
    /// Returns whether the file sets the key at this dotted path.
    pub fn has(&self, path: &str) -> bool {
        self.keys_in_file.get(path).is_set()
    }

    /// Returns whether the user's file sets the boolean at the dotted path `switch` to anything but
    /// true: to false, or to an expression such as `var.create_role` that may be false.
    pub fn may_turn_off(&self, switch: &str) -> bool {
        self.has(switch) && !self.keys_in_file.get(switch).is_true()
    }

    /// Converts `policies`, which are names or ARNs, to the ARNs to attach to the role that the
    /// tool creates. The error explains why there is nothing to attach or no way to do it, such as
    /// that the user's file names an existing role (`has_existing_role`).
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
    /// Fails if the user's file names an existing role (`has_existing_role`), and in the other
    /// cases of [`Self::policy_arns`].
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

    /// Returns `value` unchanged if the group has exactly one network interface to write it into,
    /// under the key `interfaces`, and otherwise an error. nodesmith never adds an interface,
    /// because the security groups would have to move from the launch template to it.
    pub fn require_one_network_interface(&self, interfaces: &str, value: Value) -> ValueOrObstacle {
        if !self.has(interfaces) {
            return Err(
                "this setting needs a network interface in the launch template, and nodesmith does not add one, because the template's security groups would have to move to that interface",
            );
        }
        if self.keys_in_file.key(interfaces).as_items().len() > 1 {
            return Err(
                "the group has several network interfaces, and nodesmith cannot tell which one to change",
            );
        }
        Ok(value)
    }

    /// Returns the ARN of the preset's IAM role, or null if it has none. Fails if the preset has
    /// only the role's name.
    pub fn role_arn(&self) -> ValueOrObstacle {
        match self.preset.group.role.as_deref() {
            Some(role) if !ids::is_role_arn(role) => {
                Err("this file needs the IAM role's ARN, and the preset gives only its name")
            }
            role => Ok(json!(role)),
        }
    }

    /// Works out from the user's file whether a self-managed group uses Spot or on-demand
    /// instances.
    pub fn spot_use(&self, tool: Target) -> SpotUse {
        match tool {
            Target::Eksctl => eksctl::spot_use(self),
            Target::Terraform => terraform::spot_use(self),
            Target::TerraformAwsEks => terraform_aws_eks::spot_use(self),
            Target::InstanceManager => instance_manager::spot_use(self),
            _ => SpotUse::MixedOrUnknown,
        }
    }

    /// Works out whether the group uses Spot instances from its on-demand percentage, which is at
    /// the dotted `path` in the user's file.
    pub(super) fn spot_use_by_percentage(&self, path: &str) -> SpotUse {
        let percentage = self.keys_in_file.get(path);
        if percentage.is_set() {
            return match percentage.str() {
                "0" => SpotUse::AllSpot,
                "100" => SpotUse::AllOnDemand,
                _ => SpotUse::MixedOrUnknown,
            };
        }

        // The default is 100, but an unresolved expression in the enclosing key could set a
        // percentage.
        let outermost_key = path.split('.').next().unwrap_or(path);
        let values = self.keys_in_file.key(outermost_key).walk();
        if values.iter().any(|value| value.is_unknown()) {
            SpotUse::MixedOrUnknown
        } else {
            SpotUse::AllOnDemand
        }
    }
}
