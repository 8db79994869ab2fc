//! Says which service or tool updates the nodes when a changed export is applied.

use super::Export;
use crate::eks::{AmiMode, Target};
use crate::preset::Update;
use crate::tools::updates::{ChangeKind, UpdateMechanism};

impl Export {
    /// Returns what is in charge of updating the nodes once this export is applied in the AMI mode
    /// `mode`: EKS, Auto Scaling, CloudFormation or a tool such as Karpenter.
    pub fn update_mechanism(&self, mode: AmiMode) -> UpdateMechanism {
        let stack = &self.preset.export.stack;
        let is_managed = mode.is_managed_group();
        match self.target() {
            Target::Eksctl => UpdateMechanism::Eksctl { is_managed },
            Target::Karpenter => UpdateMechanism::Karpenter,
            Target::InstanceManager => UpdateMechanism::InstanceGroup { is_managed },
            Target::Cloudposse => UpdateMechanism::Cloudposse,
            Target::Cloudformation if is_managed => UpdateMechanism::EksViaCloudFormation,
            // A single instance has no update policy: CloudFormation replaces it when its launch
            // template changes.
            Target::Cloudformation if stack.is_single_instance => {
                UpdateMechanism::CloudFormationReplacing
            }
            Target::Cloudformation => match stack.update {
                Update::Rolling | Update::InstanceRefresh => UpdateMechanism::CloudFormationRolling,
                Update::Replacing => UpdateMechanism::CloudFormationReplacing,
                Update::None => UpdateMechanism::AutoScaling,
            },
            // With raw user data or Terraform, AWS itself updates the group.
            _ if is_managed => UpdateMechanism::EksApi,
            _ => UpdateMechanism::AutoScaling,
        }
    }

    /// Returns a phrase that tells the operator what happens to running nodes when changed user
    /// data is applied.
    pub fn fate_of_nodes(&self) -> &'static str {
        let mechanism = self.update_mechanism(self.preset.mode);
        mechanism.describe_effect(mechanism.effect_of(ChangeKind::UserData))
    }
}
