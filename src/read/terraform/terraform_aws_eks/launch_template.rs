//! Which launch template a group gets, and what becomes of the inputs that depend on that.
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf>

use super::{EksModule, GroupKind};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Rule, Severity};
use crate::preset::Key;
use crate::read::terraform::inputs;
use crate::read::user_data::UserData;
use crate::read::{NodeGroup, machine};
use crate::syntax::tree::{Data, Tree};
use crate::tools::Input;
use crate::tools::launch_template::LaunchTemplate;
use crate::tools::terraform_aws_eks::{self as keys, DISK_SIZE, DISKS, NEWEST_RELEASE};

const USE_CUSTOM: &str = "use_custom_launch_template";
const CREATE: &str = "create_launch_template";

impl EksModule<'_> {
    /// An input of the group. Defaults that cannot be known may hold any that it leaves out.
    fn input<'a>(&'a self, given: &'a Tree, name: &str) -> &'a Tree {
        let own = given.key(name);
        if own.at.is_none() && self.defaults().is_unknown() {
            self.defaults()
        } else {
            own
        }
    }

    /// Nothing if the switches cannot be known.
    pub(super) fn launch_template(&self, given: &Tree) -> Option<LaunchTemplate> {
        let is_managed = self.kind == GroupKind::Managed;
        let has_switch = is_managed && self.pin.version.major >= 19;
        if has_switch && !machine::flag(self.input(given, USE_CUSTOM), true)? {
            return Some(LaunchTemplate::OfEks);
        }
        if machine::flag(self.input(given, CREATE), true)? {
            return Some(LaunchTemplate::OfTheModule);
        }
        // Version 18 takes an empty name for "no template", and names a listed group's by default.
        // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v18.31.2/modules/eks-managed-node-group/main.tf
        let name = self.input(given, keys::TEMPLATE_NAME);
        let is_nameless = !name.is_set() && (name.at.is_some() || !self.cluster.is_set());
        match is_managed && !has_switch {
            true if name.is_unknown() => None,
            true if is_nameless => Some(LaunchTemplate::OfEks),
            _ => Some(LaunchTemplate::Existing),
        }
    }

    /// The start of a sentence that names the switch behind the template.
    fn condition(&self, template: LaunchTemplate) -> String {
        match template {
            LaunchTemplate::OfTheModule => "with its own launch template, the default,".to_owned(),
            LaunchTemplate::OfEks if self.pin.version.major >= 19 => {
                format!("with {USE_CUSTOM} = false")
            }
            _ => format!("with {CREATE} = false"),
        }
    }

    /// The module's template requires a token unless `metadata_options` is given. From 21 on that
    /// also holds for options that leave `http_tokens` out.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.37.2/node_groups.tf>
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/variables.tf>
    pub(super) fn requires_token(&self, given: &Tree) -> Option<bool> {
        let options = self.input(given, keys::METADATA_OPTIONS);
        let tokens = options.key("http_tokens");
        let is_default = options.at.is_none() || (self.pin.version.major >= 21 && !tokens.is_set());
        if is_default {
            Some(true)
        } else {
            machine::requires_token(tokens)
        }
    }

    /// Reports the inputs that have no effect with this template, or that EKS refuses beside it.
    pub(super) fn review_inputs(
        &self,
        group: &mut NodeGroup,
        given: &Tree,
        template: LaunchTemplate,
    ) {
        let (plain_size, mapped_size) = (given.key(DISK_SIZE), mapped_size(group.os, given));
        for (name, value) in given.entries() {
            // Turning off what the template would not have turned on loses nothing.
            let is_off = matches!(value.data, Data::Literal(..)) && value.str() == "false";
            let is_ami_of_eks = name == keys::AMI_ID && template == LaunchTemplate::OfEks;
            let is_dropped = template.drops(Target::TerraformAwsEks, name) || is_ami_of_eks;
            if !value.is_set() || is_off || !is_dropped {
                continue;
            }
            let help = match (name.as_str(), template) {
                (_, LaunchTemplate::Existing) => "set it in the launch template that you name",
                (DISK_SIZE, _) => "set ebs.volume_size in block_device_mappings",
                (_, LaunchTemplate::OfTheModule) => "set create_launch_template = false",
                (_, LaunchTemplate::OfEks) => "let the module create the launch template",
            };
            // Sizes for both kinds of template are harmless if they agree, or if one is a default.
            let is_spare = matches!(name.as_str(), DISK_SIZE | DISKS)
                && plain_size.is_set()
                && given.key(DISKS).is_set()
                && (plain_size.str() == mapped_size.str()
                    || self.defaults().key(name).at == value.at);
            let finding = inputs::dropped(name, value, &self.condition(template), help);
            group.findings.push(if is_spare {
                finding.at_most(Severity::Note)
            } else {
                finding
            });
        }
        // The module passes it on regardless.
        // https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html
        let access = given.key(keys::REMOTE_ACCESS);
        if template != LaunchTemplate::OfEks && !access.entries().is_empty() {
            let message = "EKS refuses remote_access in a group that has a launch template";
            let help = "set key_name and vpc_security_group_ids instead";
            group.report(Rule::Conflict, access, message, help);
        }
    }

    /// Reports a pinned release that the module does not pass on.
    pub(super) fn review_release(&self, group: &mut NodeGroup, given: &Tree) {
        let release = given.key(keys::RELEASE);
        let takes_latest = machine::flag(
            self.input(given, NEWEST_RELEASE),
            self.pin.version.major >= 21,
        );
        let (condition, help) = if !release.is_set() {
            return;
        } else if given.key(keys::AMI_ID).known().is_some() {
            group.fields.retain(|(key, _)| *key != Key::AmiRelease);
            ("with ami_id".to_owned(), "keep one of the two".to_owned())
        } else if takes_latest == Some(true)
            && (self.pin.is_stated || given.key(NEWEST_RELEASE).is_set())
        {
            (
                format!("unless {NEWEST_RELEASE} is false"),
                format!("set {NEWEST_RELEASE} = false"),
            )
        } else {
            return;
        };
        group
            .findings
            .push(inputs::dropped(keys::RELEASE, release, &condition, &help));
    }

    /// Without the module's template there is no place for its user data.
    pub(super) fn drop_user_data(
        &self,
        group: &mut NodeGroup,
        given: &Tree,
        template: LaunchTemplate,
    ) {
        for (name, node) in given.entries().iter().filter(|(_, node)| node.is_set()) {
            let Some(input) = Input::named(name) else {
                continue;
            };
            let condition = self.condition(template);
            let message = format!("{condition} the module drops {name} without a word");
            let help = "let the module create the launch template";
            group.report(Rule::DroppedInput, node, message, help);
            keep_aside(group, input, node);
        }
        if template == LaunchTemplate::Existing {
            group.mode = group.mode.filter(|mode| *mode == AmiMode::SelfManaged);
            group.data = UserData::read(&Tree::unknown(keys::TEMPLATE_ID, group.at.clone()).text());
        } else {
            group.mode = Some(AmiMode::Managed);
        }
    }
}

/// The size that `block_device_mappings`, a map or a list, gives to the data disk.
pub fn mapped_size(os: Option<Os>, given: &Tree) -> &Tree {
    machine::data_disk_size(Target::TerraformAwsEks, os, given)
}

/// Keeps the text of an input that never reaches the node, for `import`.
pub fn keep_aside(group: &mut NodeGroup, input: &Input, node: &Tree) {
    for part in node.each() {
        let text = part.key("content").or(part).text().given_to(input.name);
        group.keep_dropped(input.name, text, group.os.unwrap_or(Os::Al2023));
    }
}
