//! Accounts for each field that the preset sets: the file has it after the write, or that is an error.

use super::fragment::Fragment;
use super::keys::KeysToWrite;
use super::team_file::TeamFile;
use crate::eks::{AmiMode, Target};
use crate::export::Bootstrapper;
use crate::finding::{Finding, Rule, message};
use crate::plan::{Fate, Route};
use crate::preset::{Key, Scope};
use crate::read::NodeGroup;
use crate::syntax::text;
use crate::tools::terraform_aws_eks;

/// The facts about the cluster that a preset and a file may both state.
const OF_THE_CLUSTER: [Key; 4] = [
    Key::ClusterName,
    Key::Region,
    Key::Kubernetes,
    Key::IpFamily,
];

/// Corrects the routes of the export, which were made for keys that the operator pastes by hand.
pub fn account_for(
    fragment: &mut Fragment,
    file: &TeamFile,
    group: &NodeGroup,
    keys: &KeysToWrite,
) {
    for key in fragment.export.preset.given.clone() {
        let Some(place) = place_of(key, fragment, file, group, keys) else {
            continue;
        };
        let export = &mut fragment.export;
        export
            .findings
            .retain(|finding| finding.rule != Rule::UpToYou || !finding.is_about(&key.path()));
        export.routes.retain(|route| route.key != key);

        let route = match place {
            Ok(detail) => Route {
                key,
                fate: Fate::Carried,
                detail,
            },
            Err(error) => {
                let route = Route {
                    key,
                    fate: Fate::Refused,
                    detail: error.message.to_string(),
                };
                export.findings.insert(0, error.at_key(key));
                route
            }
        };
        export.routes.push(route);
    }
    fragment.export.routes.sort();
}

/// Where the file has a field, or the error if it lacks it. Nothing if the export's route is right.
fn place_of(
    key: Key,
    fragment: &Fragment,
    file: &TeamFile,
    group: &NodeGroup,
    keys: &KeysToWrite,
) -> Option<Result<String, Finding>> {
    let has_route = |fate| {
        fragment
            .export
            .routes
            .iter()
            .any(|route| route.key == key && route.fate == fate)
    };
    if has_route(Fate::Refused) {
        return None;
    }

    if OF_THE_CLUSTER.contains(&key) {
        let differs = !fragment.in_the_file(key).is_empty() && !fragment.file_agrees(key);
        return differs.then(|| Err(lacking(key, fragment, file, keys)));
    }
    if let Some(name) = keys.key_for(key) {
        return Some(Ok(name.to_owned()));
    }

    let is_there = match key {
        Key::GroupName => file.is_named(group, &fragment.document.text(key)),
        // In any other AMI mode the user data has them.
        Key::Labels | Key::Taints
            if group.is_only_user_data() && fragment.export.preset.mode == AmiMode::Managed =>
        {
            false
        }
        Key::Labels | Key::Taints if !has_route(Fate::UpToYou) => return None,
        // In a custom family the user data has them too, and the NodePool may be in another file.
        Key::Labels | Key::Taints if fragment.bootstrap == Bootstrapper::OfACustomFamily => {
            return fragment
                .file_includes(key)
                .then(|| Ok("spec.userData and the NodePool".to_owned()));
        }
        Key::Labels | Key::Taints => fragment.file_includes(key),
        Key::Release | Key::Variant | Key::Architecture
            if is_in_the_ami_type(key, fragment, keys) =>
        {
            return Some(Ok(terraform_aws_eks::AMI_TYPE_KEY.to_owned()));
        }
        // With an AMI of the team's own these only serve the checks.
        Key::Release | Key::Variant | Key::Architecture if group.field(Key::AmiId).is_set() => {
            return None;
        }
        Key::KarpenterExtra if has_route(Fate::UpToYou) => false,
        _ if key.scope() == Scope::Group => fragment.file_agrees(key),
        _ => return None,
    };
    Some(if is_there {
        Ok("your own keys, which say the same".to_owned())
    } else {
        Err(lacking(key, fragment, file, keys))
    })
}

/// Unless EKS picks the AMI, the type that is written is the standard one, whatever the variant.
fn is_in_the_ami_type(key: Key, fragment: &Fragment, keys: &KeysToWrite) -> bool {
    let eks_picks_the_ami = fragment.export.preset.mode == AmiMode::Managed;
    keys.has(terraform_aws_eks::AMI_TYPE_KEY) && (eks_picks_the_ami || key != Key::Variant)
}

fn lacking(key: Key, fragment: &Fragment, file: &TeamFile, keys: &KeysToWrite) -> Finding {
    let theirs = fragment.in_the_file(key);
    let name = file.name();
    // In Terraform the value may come from a file of secrets, so it is not shown.
    let is_shown = !fragment.export.target().is_terraform();
    let state = match theirs.as_str() {
        "" => format!("{name} does not show it"),
        _ if is_shown => format!("{name} has {}", text::excerpt(&theirs)),
        _ => format!("{name} has another value"),
    };

    let holder = match (key, fragment.export.target()) {
        (Key::Labels | Key::Taints, Target::Karpenter) => "the NodePool",
        (Key::Labels | Key::Taints, Target::Terraform) => "the aws_eks_node_group",
        _ => "the file",
    };
    let message = message![
        "nodesmith does not write ",
        key,
        " into this group, and ",
        state
    ];
    let reason = match keys.obstacle_to(key) {
        Some(obstacle) => format!("{obstacle}: "),
        None => String::new(),
    };
    let help = message![
        format!("{reason}set it in {holder} yourself, and take it out of the preset; "),
        Key::Unset,
        " removes a base's value"
    ];
    Finding::error(Rule::UpToYou, message).help(help)
}
