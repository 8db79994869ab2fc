//! terraform-aws-modules/eks, as the root module or as one of its submodules.

mod ami_type;
mod launch_template;
mod source;
mod templates;

use std::collections::HashSet;

use super::inputs;
use super::pin::Pin;
use super::unread::unread_groups;
use crate::eks::{AmiMode, AmiNaming, Kubernetes, Os, Target, nodeconfig};
use crate::finding::Rule;
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::read::evaluator::configuration::Configuration;
use crate::read::evaluator::functions::{collections, paths, providers};
use crate::read::user_data::UserData;
use crate::read::{Contents, Hints, NodeGroup, image};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::tools::Input;
use crate::tools::key::ReadBy;
use crate::tools::launch_template::LaunchTemplate;
use crate::tools::modules::Interface;
use crate::tools::terraform_aws_eks::{
    self as keys, BOOTSTRAP_EXTRA_ARGS, BOOTSTRAP_SWITCH as SWITCH, POST_BOOTSTRAP_USER_DATA,
    POST_NODEADM, PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM, ROOT_MODULE, TEMPLATE_PATH as TEMPLATE,
    TOOL,
};
use ami_type::TemplateChoice;
use launch_template::{keep_aside, mapped_size};

const USER_DATA_MODULE: &str = "_user_data";
const FIRST_READ_MAJOR: u32 = 18;

#[derive(Clone, Copy, PartialEq, Eq)]
enum GroupKind {
    Managed,
    SelfManaged,
}

struct EksModule<'a> {
    root: &'a Configuration<'a>,
    /// The root module's call, for a group in one of its maps.
    cluster: &'a Tree,
    pin: Pin,
    kind: GroupKind,
    hints: Hints,
}

impl GroupKind {
    /// How the root module's inputs for this kind start.
    fn prefix(self) -> &'static str {
        if self == Self::Managed {
            "eks_managed"
        } else {
            "self_managed"
        }
    }
}

/// Nothing if the call is of another module.
pub fn read(root: &Configuration, name: &str, call: &Tree) -> Option<Contents> {
    let hints = root.run.hints;
    let original = source::folder_in_module(root, call.key("source").str());
    let folder = original.or_else(|| source::folder_in_fork(call))?;
    let is_for_self_managed = call.key("is_eks_managed_node_group").str() == "false";
    let (interface, kind) = match folder {
        "eks-managed-node-group" => (Interface::ManagedCall, Some(GroupKind::Managed)),
        "self-managed-node-group" => (Interface::SelfManagedCall, Some(GroupKind::SelfManaged)),
        USER_DATA_MODULE if is_for_self_managed => {
            (Interface::SelfManagedCall, Some(GroupKind::SelfManaged))
        }
        USER_DATA_MODULE => (Interface::ManagedCall, Some(GroupKind::Managed)),
        _ => (Interface::Cluster, None),
    };
    let pin = match original {
        Some(_) => {
            source::pin_of_copy(root, call, folder).unwrap_or_else(|| Pin::of(call, interface))
        }
        None => Pin::of_fork(call, interface),
    };
    let mut contents = Contents::default();
    // The table has no arguments of the other submodules.
    if original.is_some() && (folder.is_empty() || (kind.is_some() && folder != USER_DATA_MODULE)) {
        contents.findings = inputs::refused(root, call, interface, pin);
    }
    if pin.version.major < FIRST_READ_MAJOR {
        let reason = format!(
            "nodesmith reads this module from version {FIRST_READ_MAJOR} on, and this is {}",
            pin.version
        );
        contents.groups = unread_groups(call, &reason);
    } else if let Some(kind) = kind {
        let module = EksModule {
            root,
            cluster: Tree::NULL,
            pin,
            kind,
            hints,
        };
        contents.groups.push(module.group(name, call));
    } else {
        for kind in [GroupKind::Managed, GroupKind::SelfManaged] {
            contents.groups.extend(
                EksModule {
                    root,
                    cluster: call,
                    pin,
                    kind,
                    hints,
                }
                .listed(),
            );
        }
    }
    for group in contents.groups.iter_mut().filter(|_| original.is_none()) {
        group.premise = Some("if this module behaves as terraform-aws-eks does".to_owned());
    }
    Some(contents)
}

impl EksModule<'_> {
    fn defaults(&self) -> &Tree {
        self.cluster
            .key(&format!("{}_node_group_defaults", self.kind.prefix()))
    }

    fn listed(&self) -> Vec<NodeGroup> {
        let input = format!("{}_node_groups", self.kind.prefix());
        let map = self.cluster.key(&input);
        let group = |name: &str, written: &Tree| NodeGroup {
            address: input.clone(),
            ..self.group(name, written)
        };
        if map.is_unknown() {
            return vec![group(map.str(), map)];
        }
        let mut groups = Vec::new();
        let has_a_sample = map
            .entries()
            .iter()
            .any(|(name, _)| collections::is_a_sample(name));
        for (name, own) in map.entries() {
            if own.key("create").str() == "false" || (has_a_sample && collections::is_more(own)) {
                continue;
            }
            // A key of the group replaces the default whole.
            let defaults = self.defaults().entries().iter();
            let inherited = defaults.filter(|(key, _)| own.key(key).at.is_none());
            let whole = Tree::map(inherited.chain(own.entries()).cloned(), own.at.clone());
            if !self.root.spend(whole.weight()) {
                break;
            }
            groups.push(group(name, if own.is_unknown() { own } else { &whole }));
        }
        groups
    }

    fn group(&self, name: &str, written: &Tree) -> NodeGroup {
        let mut group = NodeGroup::new(Target::TerraformAwsEks, name, written.at.clone());
        if self.cluster.is_set() {
            group.set_text(Key::GroupName, name, &written.at);
        }
        group.read_fields(self.cluster, ROOT_MODULE.keys);
        group.read_keys(written, TOOL.group_keys());
        group.module_version = Some(self.pin.version);
        group.set_taints(written.key(keys::TAINTS));
        let ami_type = written.key(keys::AMI_TYPE_KEY);
        group.set_image(image::meant(AmiNaming::AmiType, ami_type), &ami_type.at);

        let inputs = &self.taken(&mut group, written);
        let choice = self.template_choice(inputs);
        group.mode = self.mode(inputs);
        group.os = self.os_of_the_ami(&group, inputs, choice.os);
        self.review_ami_type(&mut group, inputs);
        self.review_release(&mut group, inputs);

        let template = self.launch_template(inputs);
        let (plain, mapped) = (inputs.key(keys::DISK_SIZE), mapped_size(group.os, inputs));
        let is_plain = template == Some(LaunchTemplate::OfEks);
        group.set(
            Key::DiskSize,
            if is_plain {
                plain.or(mapped)
            } else {
                mapped.or(plain)
            },
        );
        if let Some(template) = template {
            self.review_inputs(&mut group, inputs, template);
        }
        match template {
            Some(LaunchTemplate::OfTheModule) => {
                group.requires_metadata_token = self
                    .requires_token(inputs)
                    .filter(|_| !is_user_data_module(inputs));
                self.user_data(&mut group, inputs, choice);
            }
            Some(other) => self.drop_user_data(&mut group, inputs, other),
            None => self.user_data(&mut group, inputs, choice),
        }
        group
    }

    /// The inputs that this version takes. The others of a listed group are reported here, and
    /// those of a submodule's call with the call.
    fn taken(&self, group: &mut NodeGroup, written: &Tree) -> Tree {
        let interface = match (self.kind, self.cluster.is_set()) {
            (GroupKind::Managed, true) => Interface::ManagedEntry,
            (GroupKind::Managed, false) => Interface::ManagedCall,
            (GroupKind::SelfManaged, true) => Interface::SelfManagedEntry,
            (GroupKind::SelfManaged, false) => Interface::SelfManagedCall,
        };
        if written.is_unknown() || is_user_data_module(written) {
            return written.clone();
        }
        let absent = inputs::absent(self.root, written, interface, self.pin);
        for input in absent.iter().filter(|input| input.value.is_set()) {
            group
                .findings
                .extend(self.cluster.is_set().then(|| input.as_key_of_a_group()));
            if let Some(known) = Input::named(input.name) {
                keep_aside(group, known, input.value);
            } else if input.is_for_the_node() && !is_read(input.name) {
                group.dropped.push(Piece::new(
                    PieceKind::Opaque,
                    input.value.text(),
                    input.name,
                ));
            }
        }
        let names: HashSet<_> = absent.iter().map(|input| input.name).collect();
        let taken = written
            .entries()
            .iter()
            .filter(|(name, _)| !names.contains(name.as_str()));
        Tree::map(taken.cloned(), written.at.clone())
    }

    /// An AMI's name tells the OS better than the type, which beside it only picks the template.
    fn os_of_the_ami(&self, group: &NodeGroup, inputs: &Tree, template: Option<Os>) -> Option<Os> {
        let ami_type = inputs.key(keys::AMI_TYPE_KEY);
        let is_left_to_eks = group.mode == Some(AmiMode::Managed)
            && self.pin.version.major <= 20
            && !ami_type.is_set();
        let default = if is_left_to_eks && template == Some(Os::Al2) {
            self.default_of_eks(group)
        } else {
            template.filter(|_| ami_type.str() != "CUSTOM")
        };
        let names = self.root.describe(inputs.key(keys::AMI_ID));
        let is_type_idle = inputs.key(keys::PLATFORM).is_set() && inputs.key(keys::AMI_ID).is_set();
        Os::named_in(&names.to_lowercase())
            .or(group.os.filter(|_| !is_type_idle))
            .or(default)
    }

    /// Whether the module's user data joins the node, rather than EKS's.
    fn bootstraps(&self, inputs: &Tree) -> bool {
        self.kind == GroupKind::SelfManaged || inputs.key(SWITCH).is_true()
    }

    fn user_data(&self, group: &mut NodeGroup, inputs: &Tree, choice: TemplateChoice) {
        if inputs.key(TEMPLATE).is_set() {
            return self.own_template(group, inputs);
        }
        let is_open = self.kind == GroupKind::Managed && inputs.key(SWITCH).is_unknown();
        let Some(os) = choice.os.filter(|_| !is_open) else {
            let open = [keys::AMI_TYPE_KEY, keys::PLATFORM, SWITCH].map(|name| inputs.key(name));
            let cause = open
                .into_iter()
                .find(|input| input.is_unknown())
                .unwrap_or(Tree::NULL);
            group.data = UserData::read(&cause.text());
            return;
        };
        let mode = if self.bootstraps(inputs) {
            AmiMode::SelfManaged
        } else {
            AmiMode::Managed
        };
        let earlier = group.findings.len();
        templates::assemble(group, inputs, (os, mode));
        if mode == AmiMode::SelfManaged {
            self.review_bootstrap(group, inputs, os, &choice);
        }
        if let Some(remedy) = choice.remedy {
            for finding in &mut group.findings[earlier..] {
                if matches!(finding.rule, Rule::DroppedInput | Rule::Conflict) {
                    finding.help = remedy.as_str().into();
                }
            }
        }
    }

    /// Reports a bootstrap of the module's that is for another OS than the AMI's.
    fn review_bootstrap(
        &self,
        group: &mut NodeGroup,
        inputs: &Tree,
        os: Os,
        choice: &TemplateChoice,
    ) {
        let (ami, ami_type) = (inputs.key(keys::AMI_ID), inputs.key(keys::AMI_TYPE_KEY));
        let by_type =
            Os::named_in(&ami_type.str().to_lowercase()).filter(|_| choice.remedy.is_some());
        let picker = if self.pin.version < ami_type::FIRST_BY_TYPE || by_type.is_some() {
            keys::PLATFORM
        } else {
            keys::AMI_TYPE_KEY
        };
        let actual = self
            .root
            .published_ami(ami)
            .map(|published| published.os)
            .or(by_type);
        if let Some(finding) = actual.and_then(|actual| image::contradiction(picker, os, actual)) {
            group
                .findings
                .push(finding.at_place(ami_type.or(ami).at.clone()));
            // The user data is judged for the OS that it was written for, so that this is said once.
            group.os = Some(os);
        }
    }

    fn mode(&self, inputs: &Tree) -> Option<AmiMode> {
        let (ami, switch) = (inputs.key(keys::AMI_ID), inputs.key(SWITCH));
        let is_looked_up = unknown::all(ami.str()).any(|id| id.is_attribute_of_a_data_source());
        let may_be_null = ami.is_unknown() && !is_looked_up;
        let has_no_group = is_user_data_module(inputs);
        if self.kind == GroupKind::SelfManaged {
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
    /// <https://docs.aws.amazon.com/eks/latest/userguide/al2023.html>
    fn default_of_eks(&self, group: &NodeGroup) -> Option<Os> {
        let version = self.hints.kubernetes.or(group
            .field(Key::Kubernetes)
            .known()
            .and_then(|version| version.parse().ok()))?;
        Some(if version >= Kubernetes(30) {
            Os::Al2023
        } else {
            Os::Al2
        })
    }

    fn own_template(&self, group: &mut NodeGroup, inputs: &Tree) {
        let is_on = self.bootstraps(inputs);
        let is_al2023 = inputs.key(keys::AMI_TYPE_KEY).str().starts_with("AL2023");
        let path = inputs.key(TEMPLATE);
        let given = [
            PRE_BOOTSTRAP_USER_DATA,
            POST_BOOTSTRAP_USER_DATA,
            BOOTSTRAP_EXTRA_ARGS,
        ]
        .map(|name| {
            (
                name.to_owned(),
                Tree::from(inputs.key(name).text().given_to(name)),
            )
        });
        // The module passes more, such as the cluster's details.
        let others = Tree::unknown("the module's values", None);
        let switch = (SWITCH.to_owned(), Tree::from_json(&is_on.into(), &None));
        let variables = given
            .into_iter()
            .chain([switch, (others.str().to_owned(), others)]);
        let stays_unread = self.root.run.inputs.keeps_references && self.root.caller.is_none();
        let template = if stays_unread {
            None
        } else {
            paths::open(self.root, path)
        };
        let text = template
            .and_then(|template| self.root.render(template, &Tree::map(variables, None)))
            .unwrap_or_else(|| {
                if path.is_unknown() {
                    path.text()
                } else {
                    Tree::unknown(TEMPLATE, path.at.clone()).text()
                }
            });
        group.data = if is_al2023 && is_on {
            let part = Tree::map(
                [
                    ("content", text.into()),
                    ("content_type", Tree::string(nodeconfig::CONTENT_TYPE, None)),
                ],
                path.at.clone(),
            );
            let parts = [
                inputs.key(PRE_NODEADM).each(),
                &[part],
                inputs.key(POST_NODEADM).each(),
            ]
            .concat();
            UserData::read(&providers::multipart(&parts))
        } else if is_al2023 && inputs.key(PRE_NODEADM).is_set() {
            UserData::read(&providers::multipart(inputs.key(PRE_NODEADM).each()))
        } else {
            UserData::read(&text)
        };
    }
}

/// Whether the group gets what the input says, even in a release that lacks the input.
fn is_read(input: &str) -> bool {
    let mut rows = TOOL.group_keys();
    rows.any(|key| key.path == input && matches!(key.reading, ReadBy::Row | ReadBy::Code))
}

/// The submodule that renders user data and makes no group.
fn is_user_data_module(call: &Tree) -> bool {
    call.key("source").str().contains(USER_DATA_MODULE)
}
