//! Labels that the kubelet takes and the EKS API does not.

use super::{cells, complete, errors, with};
use crate::check::tests::contents;
use crate::eks::{AmiMode, Os, Target};
use crate::export::export;
use crate::preset::Key;
use crate::read::Hints;

const RESERVED: &str = "eks.amazonaws.com/tier";
const ACCEPTED: &str = "node.kubernetes.io/tier";

#[test]
fn a_label_that_the_eks_api_rejects_moves_to_the_user_data_or_is_an_error() {
    let labels = format!("{RESERVED}=a\n{ACCEPTED}=b");
    let targets = [
        Target::Terraform,
        Target::TerraformAwsEks,
        Target::Cloudposse,
        Target::Cloudformation,
        Target::Eksctl,
        Target::InstanceManager,
    ];
    for cell @ (os, mode) in cells().filter(|(_, mode)| mode.is_managed_group()) {
        for target in targets {
            let plain = complete(cell, target);
            // Skip the combinations that the target cannot export even without labels.
            if !errors(&export(&plain)).is_empty() {
                continue;
            }
            let exported = export(&with(&plain, &[(Key::Labels, &labels)]));
            let context = format!("{os} {mode} {target} {:?}", errors(&exported));
            // In these cases no user data can set the label, so an error is the right result.
            let cannot_reach_the_node = mode == AmiMode::Managed
                && (os == Os::Windows
                    || target == Target::InstanceManager
                    || (target, os) == (Target::Eksctl, Os::Bottlerocket));
            if !errors(&exported).is_empty() {
                assert!(cannot_reach_the_node, "{context}");
                continue;
            }

            // Parse the export again. The reserved label must be in the text, but not among the
            // labels of the node group itself.
            let read = contents("file", exported.text.as_bytes(), Hints::default());
            let group = &read.groups[0];
            let field = group.field(Key::Labels);
            assert!(field.key(ACCEPTED).is_set(), "{context}");
            assert!(!field.key(RESERVED).is_set(), "{context}");
            assert!(exported.text.contains(RESERVED), "{context}");
        }
    }
}
