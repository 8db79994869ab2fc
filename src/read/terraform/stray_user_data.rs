//! Finds EKS user data that is handed to a resource or a module that nodesmith does not know, so
//! that it is listed as not checked.

use super::manifests::MANIFEST_ARGUMENTS;
use super::plain;
use crate::read::coverage::PIPE_THE_TEMPLATE;
use crate::read::evaluator::configuration::ModuleInstance;
use crate::read::evaluator::launch_templates::resource_type_of;
use crate::read::evaluator::parsed_file::ParsedFile;
use crate::read::group::UnreadReason;
use crate::read::{NodeGroup, envelope};
use crate::syntax::tree::{Data, Tree};

/// Text with one of these in it is the user data of an EKS node.
const EKS_MARKS: [&str; 5] = [
    "/etc/eks/bootstrap.sh",
    "node.eks.aws",
    "nodeadm init",
    "[settings.kubernetes",
    "EKSBootstrap",
];

/// These resources only hold or render a text, and start no machine.
const HOLDERS_OF_TEXT: [&str; 4] = [
    "null_resource",
    "terraform_data",
    "cloudinit_config",
    "aws_s3_object",
];

/// Says whether a name or some code has the words "user data", however they are joined.
pub fn mentions_user_data(code: &str) -> bool {
    ["user_data", "userdata", "UserData", "userData"]
        .iter()
        .any(|spelling| code.contains(spelling))
}

/// Returns a placeholder group for each resource of an unknown type that is given EKS user data.
/// With `only_file`, the resources in the module's other files are left out.
pub fn in_resources(module: &ModuleInstance, only_file: Option<&ParsedFile>) -> Vec<NodeGroup> {
    let mut groups = Vec::new();
    for resource in module.blocks_in(only_file, "resource") {
        let resource_type = resource_type_of(resource.block);
        let code = resource.evaluator.code_of(resource.block);
        if is_read_elsewhere_or_irrelevant(resource_type) || !code.is_some_and(mentions_user_data) {
            continue;
        }

        for instance in resource.evaluator.instances(resource.block) {
            let Some(user_data) = find_in(&instance.body) else {
                continue;
            };
            let unread = UnreadReason {
                reason: format!(
                    "nodesmith does not know what the resource `{resource_type}` does with its arguments"
                ),
                help: PIPE_THE_TEMPLATE,
            };
            groups.push(NodeGroup {
                address: format!("{resource_type}.{}", resource.label),
                is_collection_placeholder: instance.has_unknown_instance_count,
                ..NodeGroup::unread(&instance.name, user_data.at.clone(), "terraform", unread)
            });
        }
    }
    groups
}

/// Says whether another reader handles this type of resource, or the type starts no machine.
fn is_read_elsewhere_or_irrelevant(resource_type: &str) -> bool {
    plain::known_resource_type(resource_type).is_some()
        || HOLDERS_OF_TEXT.contains(&resource_type)
        || MANIFEST_ARGUMENTS
            .iter()
            .any(|(manifest_type, _)| *manifest_type == resource_type)
}

/// Returns the first value in `arguments`, at any depth, that is the user data of an EKS node.
pub fn find_in(arguments: &Tree) -> Option<&Tree> {
    arguments
        .walk()
        .into_iter()
        .find(|value| match &value.data {
            Data::TextToEncode { text, .. } => has_an_eks_mark(text),
            Data::Text(text) => has_an_eks_mark(text) || is_base64_with_an_eks_mark(text),
            _ => false,
        })
}

fn has_an_eks_mark(text: &str) -> bool {
    EKS_MARKS.iter().any(|mark| text.contains(mark))
}

fn is_base64_with_an_eks_mark(text: &str) -> bool {
    envelope::text_inside_base64(text).is_some_and(|decoded| has_an_eks_mark(&decoded))
}
