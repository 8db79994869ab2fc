//! Checks that Kubernetes would accept a group's EC2NodeClass at all.

use crate::eks::Target;
use crate::finding::{Finding, Rule};
use crate::read::NodeGroup;
use crate::syntax::unknown;
use crate::tools::karpenter::{AMI_TERMS, SUBNET_TERMS};

/// Reports a v1 EC2NodeClass that selects no AMI. Before v1, `amiFamily` alone was enough.
/// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go>
pub fn missing_ami_terms(group: &NodeGroup) -> Option<Finding> {
    let object = group.kubernetes_object.as_ref()?;
    let is_v1_class =
        group.tool == Target::Karpenter && object.api_version == "karpenter.k8s.aws/v1";
    if !is_v1_class || group.written_value(AMI_TERMS).is_set() || may_get_more_keys(group) {
        return None;
    }

    let message = format!(
        "this EC2NodeClass has no {AMI_TERMS}, which Karpenter v1 requires, so Kubernetes refuses the class and no node launches"
    );
    let help = format!("add {AMI_TERMS} with an alias, such as `- alias: al2023@latest`");
    Some(
        Finding::error(Rule::MissingValue, message)
            .help(help)
            .at_place(object.keys_at.clone()),
    )
}

/// Says whether a template or a patch may add keys to the class before it is applied.
fn may_get_more_keys(group: &NodeGroup) -> bool {
    let has_an_unknown_key = group
        .written_keys
        .iter()
        .any(|(key, _)| unknown::has_placeholder(key));
    // A class that lacks its subnets too is more likely an excerpt.
    let is_an_excerpt = !group.written_value(SUBNET_TERMS).is_set();
    group.is_in_a_template || group.may_be_patched || has_an_unknown_key || is_an_excerpt
}
