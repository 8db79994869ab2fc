//! Works out which launch template a group gets, and reports the inputs that this leaves unused.
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/main.tf>

use super::{EksModule, GroupKind};
use crate::eks::{AmiMode, Os, Target};
use crate::finding::{Rule, Severity};
use crate::preset::Key;
use crate::read::terraform::inputs::dropped_input;
use crate::read::terraform::values::is_left_out;
use crate::read::{NodeGroup, machine};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::truth::Truth;
use crate::tools::UserDataInput;
use crate::tools::launch_template::LaunchTemplateOrigin;
use crate::tools::terraform_aws_eks::{self as keys, DISK_SIZE, DISKS, NEWEST_RELEASE};

const USE_CUSTOM_TEMPLATE: &str = "use_custom_launch_template";
const CREATE_TEMPLATE: &str = "create_launch_template";

impl EksModule<'_> {
    /// Returns the group's input `name`. If the group omits it and `*_node_group_defaults` is
    /// unknown, returns that unknown value, since the defaults might set the input.
    fn input_or_unknown_default<'a>(&'a self, inputs: &'a Tree, name: &str) -> &'a Tree {
        let value = inputs.key(name);
        if is_left_out(value) && self.group_defaults().is_unknown() {
            self.group_defaults()
        } else {
            value
        }
    }

    /// Returns the group's boolean input `name`, or `default` if the input is left out. Returns
    /// `Unknown` if the input, or the group defaults that might set it, cannot be resolved.
    fn boolean_input(&self, inputs: &Tree, name: &str, default: bool) -> Truth {
        machine::boolean_input(self.input_or_unknown_default(inputs, name), default)
    }

    /// Returns where the group's launch template comes from: the module, EKS, or an existing one.
    /// Returns `None` if the inputs that decide this are unknown.
    pub(super) fn launch_template_origin(&self, inputs: &Tree) -> Option<LaunchTemplateOrigin> {
        let is_managed = self.kind == GroupKind::Managed;
        let is_read_as_version_18 =
            self.pin.version.major < 19 || self.may_be_for_version_18(inputs);
        let on_by_default = true;

        // `use_custom_launch_template` exists only for managed groups, from version 19 on.
        if is_managed && !is_read_as_version_18 {
            let uses_custom = self
                .boolean_input(inputs, USE_CUSTOM_TEMPLATE, on_by_default)
                .known()?;
            if !uses_custom {
                return Some(LaunchTemplateOrigin::MadeByEks);
            }
        }

        let creates_template = self
            .boolean_input(inputs, CREATE_TEMPLATE, on_by_default)
            .known()?;
        if creates_template {
            Some(LaunchTemplateOrigin::MadeByModule)
        } else if is_managed && is_read_as_version_18 {
            self.launch_template_in_version_18(inputs)
        } else {
            Some(LaunchTemplateOrigin::Existing)
        }
    }

    /// Returns where a managed group with `create_launch_template = false` gets its launch template
    /// in version 18 of the module. Returns `None` if the template's name is unknown.
    fn launch_template_in_version_18(&self, inputs: &Tree) -> Option<LaunchTemplateOrigin> {
        // In version 18 an empty name means "no template". The top-level module fills in a name
        // for a group that leaves it out.
        // https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v18.31.2/modules/eks-managed-node-group/main.tf
        let name = self.input_or_unknown_default(inputs, keys::TEMPLATE_NAME);
        let has_default_name = is_left_out(name) && self.is_top_level;
        if name.is_unknown() {
            None
        } else if name.is_set() || has_default_name {
            Some(LaunchTemplateOrigin::Existing)
        } else {
            Some(LaunchTemplateOrigin::MadeByEks)
        }
    }

    /// Says whether a call with no pinned version seems to be written for version 18 of the module:
    /// it turns the launch template off with `launch_template_name = ""`, and does not set
    /// `use_custom_launch_template`, which later versions have for that.
    fn may_be_for_version_18(&self, inputs: &Tree) -> bool {
        let name = inputs.key(keys::TEMPLATE_NAME);
        // `is_set` is false for a name that is left out, null or empty. Only the last counts here.
        let has_empty_name = !name.is_set() && !is_left_out(name) && !name.is_null();
        !self.pin.is_pinned && has_empty_name && !inputs.key(USE_CUSTOM_TEMPLATE).is_set()
    }

    /// Returns a clause for a message, naming the setting that gives the group this kind of launch
    /// template, such as "when create_launch_template = false".
    fn clause_explaining_template(&self, template: LaunchTemplateOrigin) -> String {
        match template {
            LaunchTemplateOrigin::MadeByModule => {
                "when the module creates the launch template, as it does by default".to_owned()
            }
            LaunchTemplateOrigin::MadeByEks if self.pin.version.major >= 19 => {
                format!("when {USE_CUSTOM_TEMPLATE} = false")
            }
            _ => format!("when {CREATE_TEMPLATE} = false"),
        }
    }

    /// Says whether the module's launch template requires a token for the metadata service. Returns
    /// `Unknown` if that cannot be known.
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v20.37.2/node_groups.tf>
    /// <https://github.com/terraform-aws-modules/terraform-aws-eks/blob/v21.19.0/modules/eks-managed-node-group/variables.tf>
    pub(super) fn requires_metadata_token(&self, inputs: &Tree) -> Truth {
        let options = self.input_or_unknown_default(inputs, keys::METADATA_OPTIONS);
        let http_tokens = options.key("http_tokens");

        // A token is the default. From version 21 on, that holds even beside other
        // `metadata_options`.
        let keeps_default = self.pin.version.major >= 21 && !http_tokens.is_set();
        if is_left_out(options) || keeps_default {
            return Truth::Yes;
        }
        machine::requires_token(http_tokens)
    }

    /// Reports the inputs that have no effect with this launch template.
    pub(super) fn report_ignored_inputs(
        &self,
        group: &mut NodeGroup,
        inputs: &Tree,
        template: LaunchTemplateOrigin,
    ) {
        for (name, value) in inputs.entries() {
            // Ignoring a `false` loses nothing, since the feature is off anyway.
            let is_off = matches!(value.data, Data::NumberOrBool(..)) && value.str() == "false";
            // The module can pass an AMI to EKS only through a launch template.
            let is_unused_ami = name == keys::AMI_ID && template == LaunchTemplateOrigin::MadeByEks;
            let is_ignored =
                template.makes_module_ignore(Target::TerraformAwsEks, name) || is_unused_ami;
            let loses_a_setting = is_ignored && value.is_set() && !is_off;
            if !loses_a_setting {
                continue;
            }

            let help = help_for_ignored_input(name, template);
            let mut finding = dropped_input(
                name,
                value,
                &self.clause_explaining_template(template),
                help,
            );
            if self.is_a_redundant_disk_size(group.os, inputs, name, value) {
                finding = finding.at_most(Severity::Note);
            }
            group.findings.push(finding);
        }
    }

    /// Says whether the ignored input `name` is a harmless duplicate of the disk size. That is so
    /// if both `disk_size` and `block_device_mappings` are set, and either they agree or the
    /// ignored one comes from the group defaults.
    fn is_a_redundant_disk_size(
        &self,
        os: Option<Os>,
        inputs: &Tree,
        name: &str,
        value: &Tree,
    ) -> bool {
        let has_both_inputs = inputs.key(DISK_SIZE).is_set() && inputs.key(DISKS).is_set();
        if !matches!(name, DISK_SIZE | DISKS) || !has_both_inputs {
            return false;
        }

        let sizes_agree = inputs.key(DISK_SIZE).str() == mapped_disk_size(os, inputs).str();
        sizes_agree || self.is_inherited_from_the_defaults(name, value)
    }

    /// Says whether a group got `value`, its input `name`, from `*_node_group_defaults`.
    fn is_inherited_from_the_defaults(&self, name: &str, value: &Tree) -> bool {
        // An inherited value is a copy of the default, so both have the same source location.
        self.group_defaults().key(name).at == value.at
    }

    /// Reports an `ami_release_version` that the module does not pass on to EKS. If the reason is
    /// an `ami_id`, also removes the release from the group's fields.
    pub(super) fn review_release(&self, group: &mut NodeGroup, inputs: &Tree) {
        let release = inputs.key(keys::RELEASE);
        if !release.is_set() {
            return;
        }

        if inputs.key(keys::AMI_ID).known_str().is_some() {
            // The release has no effect, so it must not be checked or imported.
            group.fields.retain(|(key, _)| *key != Key::AmiRelease);
            let help = "remove either ami_release_version or ami_id";
            let finding = dropped_input(keys::RELEASE, release, "when ami_id is set", help);
            group.findings.push(finding);
        } else {
            self.report_release_replaced_by_newest(group, inputs, release);
        }
    }

    /// Reports `release`, a pinned AMI release, if the module looks the newest release up instead.
    fn report_release_replaced_by_newest(
        &self,
        group: &mut NodeGroup,
        inputs: &Tree,
        release: &Tree,
    ) {
        let uses_newest_by_default = self.pin.version.major >= 21;
        let uses_newest = self.boolean_input(inputs, NEWEST_RELEASE, uses_newest_by_default);
        if uses_newest != Truth::Yes {
            return;
        }

        let condition = format!("unless {NEWEST_RELEASE} is false");
        let help = format!("set {NEWEST_RELEASE} = false");
        let mut finding = dropped_input(keys::RELEASE, release, &condition, &help);
        // The default depends on the version, so it only counts where the version is no guess.
        let is_certain = self.pin.is_pinned || inputs.key(NEWEST_RELEASE).is_set();
        if !is_certain {
            finding = finding.at_most(Severity::Note);
        }
        group.findings.push(finding);
    }

    /// Handles a group that does not use the module's launch template, and so does not get the
    /// module's user data. Reports each user data input as dropped, and corrects the group's AMI
    /// mode.
    pub(super) fn drop_user_data(
        &self,
        group: &mut NodeGroup,
        inputs: &Tree,
        template: LaunchTemplateOrigin,
    ) {
        self.report_dropped_user_data(group, inputs, template);

        // If EKS creates the launch template, it also picks the AMI.
        if template == LaunchTemplateOrigin::MadeByEks {
            group.mode = Some(AmiMode::Managed);
            return;
        }

        // An existing launch template may hold any user data. It may also name an AMI or not, which
        // is what decides the mode of a managed group.
        if self.kind == GroupKind::Managed {
            group.mode = None;
        }
        group.set_unknown_user_data(keys::TEMPLATE_ID, Tree::NULL);
    }

    /// Reports each input for user data as dropped, because the group uses this `template` and not
    /// the module's launch template. The texts are saved for `import`.
    fn report_dropped_user_data(
        &self,
        group: &mut NodeGroup,
        inputs: &Tree,
        template: LaunchTemplateOrigin,
    ) {
        for (name, value) in inputs.entries() {
            if value.is_set()
                && let Some(user_data_input) = UserDataInput::named(name)
            {
                let condition = self.clause_explaining_template(template);
                let message = format!("the module silently drops {name} {condition}");
                let help = "let the module create the launch template";
                group.report(Rule::DroppedInput, value, message, help);
                keep_dropped_input(group, user_data_input, value);
            }
        }
    }
}

/// Returns the advice for the input `name`, which has no effect with this kind of launch template.
fn help_for_ignored_input(name: &str, template: LaunchTemplateOrigin) -> &'static str {
    match (name, template) {
        (_, LaunchTemplateOrigin::Existing) => "set this in your own launch template instead",
        (DISK_SIZE, _) => "set ebs.volume_size in block_device_mappings instead",
        (_, LaunchTemplateOrigin::MadeByModule) => {
            "to use your own launch template, set create_launch_template = false"
        }
        (_, LaunchTemplateOrigin::MadeByEks) => "let the module create the launch template",
    }
}

/// Reports `remote_access` beside a launch template. The module passes it on, and EKS refuses it.
/// <https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html>
pub fn report_remote_access(group: &mut NodeGroup, inputs: &Tree, template: LaunchTemplateOrigin) {
    let remote_access = inputs.key(keys::REMOTE_ACCESS);
    if template == LaunchTemplateOrigin::MadeByEks || remote_access.entries().is_empty() {
        return;
    }

    let message = "EKS refuses remote_access in a node group that has a launch template";
    let help = "set key_name and vpc_security_group_ids instead";
    group.report(Rule::Conflict, remote_access, message, help);
}

/// Returns the size of a group's data disk, from `disk_size` or `block_device_mappings`. If both
/// are set, `disk_size` wins only when EKS creates the launch template.
pub fn disk_size(os: Option<Os>, inputs: &Tree, template: Option<LaunchTemplateOrigin>) -> &Tree {
    let plain_size = inputs.key(DISK_SIZE);
    let mapped_size = mapped_disk_size(os, inputs);

    if template == Some(LaunchTemplateOrigin::MadeByEks) {
        plain_size.or(mapped_size)
    } else {
        mapped_size.or(plain_size)
    }
}

/// Returns the size that `block_device_mappings`, a map or a list, gives to the data disk.
fn mapped_disk_size(os: Option<Os>, inputs: &Tree) -> &Tree {
    machine::data_disk_size(Target::TerraformAwsEks, os, inputs)
}

/// Saves the text of a user data input that never reaches the node, so that `import` can still use
/// it.
pub fn keep_dropped_input(group: &mut NodeGroup, input: &UserDataInput, value: &Tree) {
    for part in value.as_items() {
        // A part for cloud-init has its text under `content`, and any other value is the text
        // itself.
        let text = part
            .key("content")
            .or(part)
            .text()
            .tagged_with_input(input.name);
        // The OS only decides which bootstrap dropped flags belong to, so a guess will do.
        group.save_dropped_input(input.name, text, group.os.unwrap_or(Os::Al2023));
    }
}
