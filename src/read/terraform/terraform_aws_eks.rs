//! terraform-aws-modules/eks, as the root module or as one of its submodules.

mod templates;

use super::evaluate::{Configuration, Evaluator};
use super::{functions, pinned, plain};
use crate::eks::tools::Input;
use crate::eks::tools::names::{
    BOOTSTRAP_EXTRA_ARGS, CLUSTER_AUTH, CLUSTER_ENDPOINT, POST_BOOTSTRAP_USER_DATA, POST_NODEADM,
    PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM,
};
use crate::eks::{AmiMode, Kubernetes, Os, Target, nodeconfig};
use crate::finding::Rule;
use crate::node::{Kind, Piece};
use crate::preset::Key;
use crate::read::user_data::UserData;
use crate::read::{Group, Hints, machine};
use crate::syntax::tree::Tree;
use crate::syntax::{spelling, unknown};

const SWITCH: &str = "enable_bootstrap_user_data";
const TEMPLATE: &str = "user_data_template_path";

#[rustfmt::skip]
const FIELDS: [(Key, &str); 18] = [
    (Key::GroupName, "name"), (Key::ClusterName, "cluster_name"), (Key::Kubernetes, "cluster_version"),
    (Key::Kubernetes, "kubernetes_version"), (Key::Endpoint, CLUSTER_ENDPOINT), (Key::CertificateAuthority, CLUSTER_AUTH),
    (Key::ServiceCidr, "cluster_service_cidr"), (Key::IpFamily, "cluster_ip_family"), (Key::AmiId, "ami_id"),
    (Key::InstanceTypes, "instance_type"), (Key::InstanceTypes, "instance_types"), (Key::Subnets, "subnet_ids"),
    (Key::MinSize, "min_size"), (Key::DesiredSize, "desired_size"), (Key::MaxSize, "max_size"),
    (Key::CapacityType, "capacity_type"), (Key::AmiRelease, "ami_release_version"), (Key::Tags, "tags"),
];

#[rustfmt::skip]
const OF_THE_ROOT: [(Key, &str); 9] = [
    (Key::ClusterName, "name"), (Key::ClusterName, "cluster_name"), (Key::Kubernetes, "cluster_version"),
    (Key::Kubernetes, "kubernetes_version"), (Key::ServiceCidr, "service_ipv4_cidr"), (Key::ServiceCidr, "cluster_service_ipv4_cidr"),
    (Key::IpFamily, "ip_family"), (Key::IpFamily, "cluster_ip_family"), (Key::Subnets, "subnet_ids"),
];

struct Module<'a> {
    root: &'a Configuration,
    /// The root module's call, for a group in one of its maps.
    cluster: &'a Tree,
    major: u32,
    is_managed: bool,
    hints: Hints,
}

/// Nothing if the call is of another module.
pub fn groups(root: &Configuration, name: &str, call: &Tree, hints: Hints) -> Option<Vec<Group>> {
    let source = call.key("source").str().split('?').next()?.trim_end_matches('/');
    let local = root
        .folder
        .as_deref()
        .filter(|_| source.starts_with('.'))
        .map(|folder| folder.join(source));
    let is_copy = local.is_some_and(|folder| {
        folder.join("modules/_user_data").is_dir() || folder.join("../_user_data").is_dir()
    });
    let names = ["terraform-aws-modules/eks/aws", "terraform-aws-modules/terraform-aws-eks"];
    if !is_copy && !names.iter().any(|name| source.contains(name)) {
        return None;
    }
    let is_older = call
        .entries()
        .iter()
        .any(|(key, _)| key == "cluster_version" || key.ends_with("_node_group_defaults"));
    let major = pinned(call).map_or(if is_older { 20 } else { 21 }, |(major, _)| major);
    let module = |cluster, is_managed| Module { root, cluster, major, is_managed, hints };
    Some(match source.rsplit('/').next()? {
        _ if major < 18 => return None,
        "eks-managed-node-group" => vec![module(Tree::NULL, true).group(name, call)],
        "self-managed-node-group" => vec![module(Tree::NULL, false).group(name, call)],
        "_user_data" => vec![
            module(Tree::NULL, call.key("is_eks_managed_node_group").str() != "false")
                .group(name, call),
        ],
        _ => [("eks_managed", true), ("self_managed", false)]
            .iter()
            .flat_map(|(kind, is_managed)| module(call, *is_managed).listed(kind))
            .collect(),
    })
}

impl Module<'_> {
    fn listed(&self, kind: &str) -> Vec<Group> {
        let (map, defaults) = (
            self.cluster.key(&format!("{kind}_node_groups")),
            self.cluster.key(&format!("{kind}_node_group_defaults")),
        );
        let whole = [(map.str().to_owned(), map.clone())];
        let group = |(name, own): &(String, Tree)| {
            // A key of the group replaces the default whole.
            let inherited = defaults.entries().iter().filter(|(key, _)| own.key(key).at.is_none());
            let whole = Tree::map(inherited.chain(own.entries()).cloned(), own.at.clone());
            self.group(name, if own.is_unknown() { own } else { &whole })
        };
        let entries = if map.is_unknown() { &whole[..] } else { map.entries() };
        entries
            .iter()
            .filter(|(_, own)| own.key("create").str() != "false")
            .take(256)
            .map(group)
            .collect()
    }

    fn group(&self, name: &str, inputs: &Tree) -> Group {
        let mut group = Group::new(Target::TerraformAwsEks, name, inputs.at.clone());
        group.set(
            Key::GroupName,
            &Tree::string(if self.cluster.is_set() { name } else { "" }, inputs.at.clone()),
        );
        for (key, path) in &OF_THE_ROOT {
            group.set(*key, self.cluster.key(path));
        }
        group.set_all(
            inputs,
            &FIELDS,
            &["source", "version", "ami_type", "platform", "labels", "taints", SWITCH, TEMPLATE],
        );
        // Version 21 lowered the default. An import reads `metadata_options` over it.
        group.set_text(Key::ImdsHopLimit, if self.major >= 21 { "1" } else { "" }, &None);
        group.set(Key::Labels, inputs.key("labels"));
        group.set_taints(inputs.key("taints"));
        self.discarded(&mut group, inputs);

        let (ami_type, ami) = (inputs.key("ami_type"), inputs.key("ami_id"));
        group.set_image(ami_type.str(), &ami_type.at);
        let by_platform = Os::named_in(inputs.key("platform").str()).unwrap_or(Os::Al2);
        let written_for = match group.os {
            _ if ami_type.is_unknown() => self.hints.os,
            _ if self.major < 20 => Some(by_platform),
            Some(os) => Some(os),
            None if self.major == 20 => Some(by_platform),
            None => Some(Os::Al2023),
        };
        let is_on = !self.is_managed || inputs.key(SWITCH).is_true();
        group.mode = self.mode(inputs);
        let is_left_to_eks =
            group.mode == Some(AmiMode::Managed) && self.major <= 20 && !ami_type.is_set();
        let default = if is_left_to_eks && by_platform == Os::Al2 {
            self.default_of_eks(&group)
        } else {
            written_for.filter(|_| ami_type.str() != "CUSTOM")
        };
        // The image tells the OS better than the type does, which only picks the template.
        group.os = Os::named_in(&self.root.describe(ami).to_lowercase()).or(group.os).or(default);
        let has_no_template = ["use_custom_launch_template", "create_launch_template"]
            .iter()
            .any(|key| inputs.key(key).str() == "false");
        self.instances(&mut group, inputs);
        let mode = if is_on { AmiMode::SelfManaged } else { AmiMode::Managed };
        match written_for.filter(|_| !inputs.key(SWITCH).is_unknown() || !self.is_managed) {
            _ if has_no_template => without_launch_template(&mut group, inputs),
            _ if inputs.key(TEMPLATE).is_set() => {
                self.own_template(&mut group, inputs, is_on, ami_type.str().starts_with("AL2023"))
            }
            Some(os) => templates::assemble(&mut group, inputs, (os, mode)),
            None => group.data = UserData::read(&ami_type.or(inputs.key(SWITCH)).text()),
        }
        group
    }

    /// The module's launch template requires a token unless `metadata_options` is given. From 21 on
    /// that also holds for options that leave `http_tokens` out.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.37.2/node_groups.tf>
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/variables.tf>
    fn instances(&self, group: &mut Group, inputs: &Tree) {
        let switches = ["use_custom_launch_template", "create_launch_template"];
        if switches.iter().any(|name| machine::flag(inputs.key(name), true) != Some(true)) {
            return group.set(Key::DiskSize, inputs.key("disk_size"));
        }
        let mappings = inputs.key("block_device_mappings");
        let named = mappings.entries().iter().map(|(_, mapping)| mapping);
        group.set_disk_size(plain::disks(named.chain(mappings.items())));
        let options = inputs.key("metadata_options");
        let tokens = options.key("http_tokens");
        let is_default = options.at.is_none() || (self.major >= 21 && !tokens.is_set());
        group.requires_metadata_token =
            if is_default { Some(true) } else { machine::requires_token(tokens) };
    }

    fn mode(&self, inputs: &Tree) -> Option<AmiMode> {
        let (ami, switch) = (inputs.key("ami_id"), inputs.key(SWITCH));
        let may_be_null = ami.is_unknown() && !unknown::reveal(ami.str()).starts_with("${data.");
        let has_no_group = inputs.key("source").str().ends_with("_user_data");
        if !self.is_managed {
            Some(AmiMode::SelfManaged)
        } else if switch.is_unknown() || (may_be_null && !switch.is_true()) {
            None
        } else if ami.is_set() || (switch.is_true() && has_no_group) {
            Some(AmiMode::Custom)
        } else {
            Some(AmiMode::Managed)
        }
    }

    /// With no AMI type, EKS picks AL2023 from Kubernetes 1.30 on.
    fn default_of_eks(&self, group: &Group) -> Option<Os> {
        let version = self
            .hints
            .kubernetes
            .or(group.field(Key::Kubernetes).known().and_then(|version| version.parse().ok()))?;
        Some(if version >= Kubernetes(30) { Os::Al2023 } else { Os::Al2 })
    }

    /// A map of groups takes any key without a word.
    fn discarded(&self, group: &mut Group, inputs: &Tree) {
        let known = [
            PRE_BOOTSTRAP_USER_DATA,
            POST_BOOTSTRAP_USER_DATA,
            BOOTSTRAP_EXTRA_ARGS,
            PRE_NODEADM,
            POST_NODEADM,
            SWITCH,
            TEMPLATE,
            "labels",
            "taints",
        ];
        let looks_like_ours = |key: &str| {
            ["userdata", "user_data", "bootstrap", "nodeadm", "kubelet", "label", "taint"]
                .iter()
                .any(|word| key.contains(word))
        };
        let given = inputs.entries().iter().filter(|(_, value)| value.is_set());
        for (key, value) in given.filter(|(key, _)| self.cluster.is_set() && looks_like_ours(key)) {
            let (what, help) = match key.as_str() {
                "labels" | "taints" if !self.is_managed => {
                    ("a self-managed group", "pass them to the kubelet as flags".to_owned())
                }
                key if known.contains(&key) => continue,
                key => {
                    group.dropped.push(Piece::new(Kind::Opaque, value.text(), key));
                    (
                        "a group",
                        spelling::did_you_mean(key, known)
                            .unwrap_or_else(|| format!("use {PRE_BOOTSTRAP_USER_DATA}, {BOOTSTRAP_EXTRA_ARGS} or {PRE_NODEADM}")),
                    )
                }
            };
            let message =
                format!("{what} has no input {key}, and Terraform drops it without a word");
            group.report(Rule::DroppedInput, value, message, &help);
        }
    }

    fn own_template(&self, group: &mut Group, inputs: &Tree, is_on: bool, is_al2023: bool) {
        let path = inputs.key(TEMPLATE);
        let given = [PRE_BOOTSTRAP_USER_DATA, POST_BOOTSTRAP_USER_DATA, BOOTSTRAP_EXTRA_ARGS]
            .map(|name| (name.to_owned(), Tree::from(inputs.key(name).text().given_to(name))));
        let variables =
            [&given[..], &[(SWITCH.to_owned(), Tree::from_json(&is_on.into(), &None))]].concat();
        let evaluator = path.at.as_ref().map(|at| Evaluator::new(self.root, at.file.clone()));
        let rendered = evaluator.and_then(|evaluator| {
            functions::call(
                &evaluator,
                "templatefile",
                &[path.clone(), Tree::map(variables, None)],
                &path.at,
            )
        });
        let text = rendered
            .map_or_else(|| Tree::unknown(TEMPLATE, path.at.clone()), |data| Tree::new(data, None))
            .text();
        group.data = if is_al2023 && is_on {
            let part = Tree::map(
                [
                    ("content", text.into()),
                    ("content_type", Tree::string(nodeconfig::CONTENT_TYPE, None)),
                ],
                path.at.clone(),
            );
            let parts =
                [inputs.key(PRE_NODEADM).each(), &[part], inputs.key(POST_NODEADM).each()].concat();
            UserData::read(&functions::multipart(&parts))
        } else if is_al2023 && inputs.key(PRE_NODEADM).is_set() {
            UserData::read(&functions::multipart(inputs.key(PRE_NODEADM).each()))
        } else {
            UserData::read(&text)
        };
    }
}

fn without_launch_template(group: &mut Group, inputs: &Tree) {
    for (name, node) in inputs.entries().iter().filter(|(_, node)| node.is_set()) {
        let Some(input) = Input::named(name) else { continue };
        let message =
            format!("the module makes no launch template here, so it drops {name} without a word");
        let help = "let the module create the launch template";
        group.report(Rule::DroppedInput, node, message, help);
        let texts =
            node.each().iter().map(|part| part.key("content").or(part).text().given_to(input.name));
        texts.for_each(|text| group.keep_dropped(name, text, group.os.unwrap_or(Os::Al2023)));
    }
    if inputs.key("launch_template_id").is_set() {
        (group.mode, group.data) = (
            group.mode.filter(|mode| *mode == AmiMode::SelfManaged),
            UserData::read(&Tree::unknown("launch_template_id", group.at.clone()).text()),
        );
    }
}
