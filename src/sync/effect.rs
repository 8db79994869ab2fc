//! What differs between a group as a file had it and as it will have it, and what that does.

mod exports;

pub use exports::between_exports;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::eks::tools::updates::{Aspect, Effect, Manager};
use crate::eks::{AmiMode, Target};
use crate::export::Export;
use crate::preset::Key;
use crate::read::Group;
use crate::syntax::text;
use crate::syntax::tree::Tree;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub effect: Effect,
    /// One or two sentences.
    pub reason: String,
}

/// What changed, each by the name that a sentence gives it.
pub type Differences = BTreeSet<(Aspect, String)>;

/// The reader's own fields, which say what is not in a key of the group.
#[rustfmt::skip]
const FIELDS: [(Key, Aspect, &str); 10] = [
    (Key::GroupName, Aspect::Identity, "the name"), (Key::ClusterName, Aspect::Identity, "the cluster"),
    (Key::Region, Aspect::Identity, "the region"), (Key::AmiRelease, Aspect::Machine, "the AMI's release"),
    (Key::Labels, Aspect::Labels, "the labels"), (Key::Taints, Aspect::Taints, "the taints"),
    (Key::MinSize, Aspect::Size, "the size"), (Key::MaxSize, Aspect::Size, "the size"),
    (Key::InstanceTypes, Aspect::InstanceTypes, "the instance types"), (Key::Subnets, Aspect::Subnets, "the subnets"),
];

/// Fields that a tool writes into the user data itself.
#[rustfmt::skip]
const OF_THE_NODE: [Key; 5] = [Key::MaxPods, Key::ClusterDnsIp, Key::KubeletArgs, Key::KubeletConfig, Key::LocalStorage];
/// The same, where the tool and not EKS bootstraps the node.
const OF_THE_BOOTSTRAP: [Key; 4] =
    [Key::Endpoint, Key::CertificateAuthority, Key::ServiceCidr, Key::IpFamily];

/// Keys whose meaning is compared, and not their spelling.
#[rustfmt::skip]
const COMPARED_OTHERWISE: [&str; 10] = [
    "ami_type", "AmiType", "enable_bootstrap_user_data", "user_data", "cluster_endpoint", "cluster_auth_base64",
    "cluster_service_cidr", "cluster_ip_family", "kubernetes_version", "version",
];

impl Verdict {
    pub fn current() -> Self {
        Self { effect: Effect::None, reason: Effect::None.about().to_owned() }
    }

    pub fn created() -> Self {
        Self { effect: Effect::Creates, reason: "The file is new.".to_owned() }
    }

    /// For texts that differ.
    pub fn of(manager: Manager, differences: &Differences) -> Self {
        let effects = differences.iter().map(|(aspect, _)| manager.effect_of(*aspect));
        let Some(effect) = effects.max() else {
            let reason = "The user data is the same, and so is the group: no node is touched.";
            return Self { effect: Effect::InPlace, reason: reason.to_owned() };
        };
        // The reader's name for an aspect says all that the tool's keys for it would.
        let is_said = |(aspect, name): &&(Aspect, String)| {
            !name.starts_with('`')
                || *aspect == Aspect::Machine
                || !differences
                    .iter()
                    .any(|(other, name)| other == aspect && !name.starts_with('`'))
        };
        let causes = differences.iter().filter(|(aspect, _)| manager.effect_of(*aspect) == effect);
        let causes = causes.filter(is_said).filter(|(aspect, _)| *aspect != Aspect::UserData);
        let causes = text::join(causes.map(|(_, name)| name), ", ");
        let has_new_user_data = differences.iter().any(|(aspect, _)| *aspect == Aspect::UserData);
        let what = match (has_new_user_data, causes.is_empty()) {
            (true, true) => "The user data changed".to_owned(),
            (true, false) => format!("The user data changed, and so did {causes}"),
            (false, _) => format!("The user data is the same, but {causes} changed"),
        };
        Self { effect, reason: text::printable(&format!("{what}: {}.", manager.fate(effect))) }
    }
}

/// Who manages a group of the team's, where its file says more than a preset does.
pub fn manager_of(group: &Group, export: &Export) -> Manager {
    let written = Tree::map(group.written.iter().cloned(), None);
    let is_off = |key: &str| written.key(key).str() == "false";
    let specification =
        "mixed_instances_policy.launch_template.launch_template_specification.version";
    let mut versions =
        ["launch_template.version", "launch_template_version", specification].into_iter();
    let is_pinned = versions
        .any(|path| written.get(path).each().iter().any(|own| own.str().parse::<u32>().is_ok()));
    let refresh = written.key("instance_refresh");
    match export.manager() {
        _ if is_pinned => Manager::Pinned { is_managed: export.preset.mode.is_managed_group() },
        Manager::Cloudposse
            if is_off("immediately_apply_lt_changes")
                || (is_off("create_before_destroy")
                    && !written.key("immediately_apply_lt_changes").is_true()) =>
        {
            Manager::Eks
        }
        // The module starts a refresh unless it is given an empty one.
        Manager::AutoScaling
            if refresh.is_set() || (group.tool == Target::TerraformAwsEks && refresh.is_null()) =>
        {
            Manager::Refreshing
        }
        manager => manager,
    }
}

pub fn differences(old: &Group, new: &Group) -> Differences {
    let differs = |value: &dyn Fn(&Group) -> Vec<String>| {
        // A default of a variable or a parameter is only in the later versions.
        let all = |group: &Group| {
            BTreeSet::from_iter([group].into_iter().chain(&group.other_versions).map(value))
        };
        all(old) != all(new)
    };
    let mut found = Differences::new();
    let mut compare = |aspect, name: &str, value: &dyn Fn(&Group) -> Vec<String>| {
        found.extend(differs(value).then(|| (aspect, name.to_owned())));
    };
    compare(Aspect::UserData, "", &user_data);
    for (key, aspect, name) in FIELDS {
        compare(aspect, name, &|group| spelling(group.field(key), aspect));
    }
    let is_left_to_eks = [old, new].iter().any(|group| group.mode == Some(AmiMode::Managed));
    let image_aspect = if is_left_to_eks { Aspect::ImageType } else { Aspect::Machine };
    compare(image_aspect, "the AMI type", &image);
    compare(Aspect::Identity, "the kind of group", &|group| {
        vec![format!("{:?}", group.mode.map(AmiMode::is_managed_group))]
    });
    compare(Aspect::Machine, "the Kubernetes version", &|group| {
        let picks_the_ami = group.field(Key::AmiId).known().is_none();
        Vec::from_iter(
            group.kubernetes.filter(|_| picks_the_ami).map(|version| version.to_string()),
        )
    });
    let keys = [old, new].into_iter().flat_map(|group| &group.written).map(|(key, _)| key.as_str());
    for key in BTreeSet::from_iter(keys).into_iter().filter(|key| !COMPARED_OTHERWISE.contains(key))
    {
        let aspect = aspect_of(key, new.tool);
        let values = |group: &Group| {
            let written = group.written.iter().filter(|(own, _)| own == key);
            written.flat_map(|(_, value)| spelling(value, aspect)).collect()
        };
        found.extend(differs(&values).then(|| (aspect, format!("`{}`", text::excerpt(key)))));
    }
    found
}

fn aspect_of(key: &str, tool: Target) -> Aspect {
    match Aspect::of_key(key) {
        // Both modules pass them on to the launch template.
        Aspect::Tags
            if key == "tags" && matches!(tool, Target::TerraformAwsEks | Target::Cloudposse) =>
        {
            Aspect::Machine
        }
        // Each only refers to what is compared by its own keys.
        _ if matches!(key, "launch_template" | "LaunchTemplate") => Aspect::Paperwork,
        aspect => aspect,
    }
}

fn user_data(group: &Group) -> Vec<String> {
    let pieces = group.data.pieces.iter().flat_map(|piece| {
        let documents = piece.documents.iter().map(|document| document.to_json().to_string());
        documents.chain([piece.text.to_string()])
    });
    let is_bootstrapped_by_eks = group.mode == Some(AmiMode::Managed);
    let keys = OF_THE_BOOTSTRAP
        .into_iter()
        .filter(|_| !is_bootstrapped_by_eks && group.tool == Target::TerraformAwsEks);
    let fields = keys.chain(OF_THE_NODE).map(|key| group.field(key).to_json().to_string());
    let init = group.opened.scripts().map(|script| script.text.to_string());
    pieces.chain(fields).chain(init).chain([group.data.text.to_string()]).collect()
}

fn image(group: &Group) -> Vec<String> {
    let traits = [Key::Variant, Key::Release, Key::Architecture]
        .map(|key| group.field(key).str().to_owned());
    let is_left_to_eks = group.mode == Some(AmiMode::Managed);
    traits.into_iter().chain([format!("{:?} {is_left_to_eks}", group.os)]).collect()
}

/// The same for two values that the tool takes for the same.
fn spelling(value: &Tree, aspect: Aspect) -> Vec<String> {
    let spell = |value: &Tree| {
        let mut data = value.to_json();
        Value::sort_all_objects(&mut data);
        data.to_string()
    };
    let mut items: Vec<_> = match aspect {
        Aspect::Labels => {
            BTreeMap::from_iter(value.entries().iter().map(|(key, own)| (key, own.str())))
                .into_iter()
                .map(|(key, own)| format!("{key}={own}"))
                .collect()
        }
        _ => value.each().iter().map(spell).collect(),
    };
    if matches!(aspect, Aspect::Subnets | Aspect::Taints) {
        items.sort();
    }
    items
}
