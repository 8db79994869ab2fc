//! What EKS refuses in a managed group that is declared directly, in Terraform or CloudFormation.
//! <https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html>

use super::{NodeGroup, image};
use crate::eks::AmiNaming;
use crate::finding::Rule;
use crate::syntax::tree::Tree;
use crate::tools::EksApiFieldNames;

/// What is certain about the group's launch template.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaunchTemplateUse {
    MayHaveNoTemplate,
    HasTemplate,
    HasTemplateWithAmi,
}

/// Reports the settings in `fields` that EKS would reject for a managed node group: an invalid AMI
/// type, and settings that conflict with the launch template. `names` has the names of those
/// settings in Terraform or CloudFormation.
pub fn review(
    group: &mut NodeGroup,
    fields: &Tree,
    names: &EksApiFieldNames,
    launch: LaunchTemplateUse,
) {
    let ami_type = fields.key(names.ami_type);
    let misspelling = image::unknown_ami_name_finding(AmiNaming::AmiType, names.ami_type, ami_type);
    group.findings.extend(misspelling);

    match launch {
        LaunchTemplateUse::MayHaveNoTemplate => {}
        LaunchTemplateUse::HasTemplate => report_conflicts_with_a_template(group, fields, names),
        LaunchTemplateUse::HasTemplateWithAmi => {
            report_conflicts_with_a_template(group, fields, names);
            report_conflicts_with_an_ami(group, fields, names);
        }
    }
}

/// Reports the settings in `fields` that EKS refuses in a group that has a launch template.
fn report_conflicts_with_a_template(
    group: &mut NodeGroup,
    fields: &Tree,
    names: &EksApiFieldNames,
) {
    for name in [names.disk_size, names.remote_access] {
        let value = fields.key(name);
        // An unresolved value may turn out to be null, which EKS accepts.
        if value.is_set() && !value.is_unknown() {
            let message = format!("EKS refuses {name} in a node group that has a launch template");
            let help = format!("remove {name}, and set the equivalent in the launch template");
            group.report(Rule::Conflict, value, message, help);
        }
    }
}

/// Reports the settings in `fields` that EKS refuses if the launch template names an AMI.
fn report_conflicts_with_an_ami(group: &mut NodeGroup, fields: &Tree, names: &EksApiFieldNames) {
    for name in [names.ami_type, names.release, names.version] {
        let value = fields.key(name);
        // `CUSTOM` is the one AMI type that EKS accepts together with an AMI in the launch
        // template.
        if let Some(typed) = value.known_str()
            && !typed.eq_ignore_ascii_case("CUSTOM")
        {
            let message =
                format!("EKS refuses {name} in a node group whose launch template names an AMI");
            let help = format!("remove {name}, or remove the AMI from the launch template");
            group.report(Rule::Conflict, value, message, help);
        }
    }
}
