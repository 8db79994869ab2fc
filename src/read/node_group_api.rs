//! What EKS refuses in a managed group that is declared directly, in Terraform or CloudFormation.
//! <https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html>

use super::{NodeGroup, image};
use crate::eks::AmiNaming;
use crate::finding::Rule;
use crate::syntax::tree::Tree;
use crate::tools::ApiNames;

/// What is certain about the group's launch template.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Launch {
    MayHaveNoTemplate,
    HasTemplate,
    HasTemplateWithAmi,
}

pub fn review(group: &mut NodeGroup, fields: &Tree, names: &ApiNames, launch: Launch) {
    let ami_type = fields.key(names.ami_type);
    group.findings.extend(image::misspelling(
        AmiNaming::AmiType,
        names.ami_type,
        ami_type,
    ));
    if launch >= Launch::HasTemplate {
        for name in [names.disk_size, names.remote_access] {
            let node = fields.key(name);
            if node.is_set() && !node.is_unknown() {
                let message = format!("EKS refuses {name} in a group that has a launch template");
                group.report(
                    Rule::Conflict,
                    node,
                    message,
                    "set it in the launch template",
                );
            }
        }
    }
    if launch == Launch::HasTemplateWithAmi {
        for name in [names.ami_type, names.release, names.version] {
            let node = fields.key(name);
            if node
                .known()
                .is_some_and(|value| !value.eq_ignore_ascii_case("CUSTOM"))
            {
                let message =
                    format!("EKS refuses {name} in a group whose launch template names an AMI");
                group.report(Rule::Conflict, node, message, "remove one of the two");
            }
        }
    }
}
