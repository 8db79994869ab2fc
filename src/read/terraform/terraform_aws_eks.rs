//! Reads a call of terraform-aws-modules/eks, as the top-level module or as one of its submodules.
//!
//! `source` tells whether a call is of this module, and of which part of it. This file then finds
//! the groups of the call, and keeps the inputs of each that the pinned version takes. `ami_type`
//! works out which OS the module writes user data for, and `launch_template` whether that user data
//! is used at all. `user_data` works it out, with `templates` standing in for the module's own
//! templates. `cluster_inputs` compares the groups with the inputs for the cluster, and `before_18`
//! reads the old versions.

mod ami_type;
mod before_18;
mod cluster_inputs;
mod launch_template;
mod source;
mod templates;
mod user_data;

use std::collections::HashSet;

use super::inputs::{self, UnsupportedInput};
use super::pin::Pin;
use crate::eks::{AmiMode, AmiNaming, Target};
use crate::node::{Piece, PieceKind};
use crate::preset::Key;
use crate::read::evaluator::configuration::ModuleInstance;
use crate::read::evaluator::functions::collections;
use crate::read::terraform::values::{is_left_out, unchecked_user_data};
use crate::read::{Contents, NodeGroup, image};
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;
use crate::syntax::unknown;
use crate::tools::UserDataInput;
use crate::tools::key::ReadBy;
use crate::tools::launch_template::LaunchTemplateOrigin;
use crate::tools::modules::ModuleInterface;
use crate::tools::terraform_aws_eks::{self as keys, BOOTSTRAP_SWITCH, ROOT_MODULE, TOOL};
use ami_type::TemplateChoice;
use launch_template::{disk_size, keep_dropped_input, report_remote_access};

const MANAGED_SUBMODULE: &str = "eks-managed-node-group";
const SELF_MANAGED_SUBMODULE: &str = "self-managed-node-group";
/// This submodule renders user data, and makes no group.
const USER_DATA_SUBMODULE: &str = "_user_data";

/// This version of the module renamed every input for node groups.
const FIRST_MODERN_MAJOR: u32 = 18;

#[derive(Clone, Copy, PartialEq, Eq)]
enum GroupKind {
    Managed,
    SelfManaged,
}

impl GroupKind {
    /// Returns the prefix of the module's inputs for this kind of group, as in
    /// `eks_managed_node_groups`.
    fn input_prefix(self) -> &'static str {
        match self {
            Self::Managed => "eks_managed",
            Self::SelfManaged => "self_managed",
        }
    }

    /// Returns the table of inputs of the submodule that makes this kind of group.
    fn submodule_interface(self) -> ModuleInterface {
        match self {
            Self::Managed => ModuleInterface::ManagedSubmodule,
            Self::SelfManaged => ModuleInterface::SelfManagedSubmodule,
        }
    }

    /// Returns the table of keys that this kind of group has in a map of the top-level module.
    fn map_entry_interface(self) -> ModuleInterface {
        match self {
            Self::Managed => ModuleInterface::ManagedGroupEntry,
            Self::SelfManaged => ModuleInterface::SelfManagedGroupEntry,
        }
    }
}

/// Reads the groups of one kind that one call of the module makes.
struct EksModule<'a> {
    caller: &'a ModuleInstance<'a>,
    /// These are the arguments of the top-level module. They are null in a call of a submodule.
    cluster_arguments: &'a Tree,
    /// This is true if the groups are entries in a map of the top-level module, and false for a
    /// call of a submodule.
    is_top_level: bool,
    pin: Pin,
    kind: GroupKind,
}

/// Reads a call of terraform-aws-eks, of a copy or of a fork. Returns `None` for any other module.
pub fn read(caller: &ModuleInstance, name: &str, call: &Tree) -> Option<Contents> {
    if let Some(part) = source::called_part_of_original(caller, call.key("source").str()) {
        return Some(read_original(caller, name, call, part));
    }
    let part = source::called_part_of_fork(call)?;
    Some(read_fork(caller, name, call, part))
}

/// Reads a `call` of terraform-aws-eks itself or of a vendored copy, and reports the arguments that
/// its version does not have. `part` is the name of the called submodule, or `TOP_LEVEL`.
fn read_original(caller: &ModuleInstance, name: &str, call: &Tree, part: &str) -> Contents {
    let kind = group_kind_of_submodule(part, call);
    let interface = interface_of_call(kind);
    // A vendored copy's version is read from its change log. Otherwise the call's arguments tell.
    let pin =
        source::pin_of_copy(caller, call, part).unwrap_or_else(|| Pin::of_call(call, interface));

    let mut findings = Vec::new();
    // nodesmith has no table of the arguments of the other submodules.
    let has_known_arguments = matches!(
        part,
        source::TOP_LEVEL | MANAGED_SUBMODULE | SELF_MANAGED_SUBMODULE
    );
    if has_known_arguments {
        findings = inputs::review_arguments(caller, call, interface, pin);
    }
    // This reports a VPC CNI add-on that is installed only after the groups that need it.
    findings.extend(cluster_inputs::late_cni_warning(call, pin));

    Contents {
        findings,
        groups: groups_of_call(caller, name, call, pin, kind),
        ..Contents::default()
    }
}

/// Reads a `call` of a fork of terraform-aws-eks as if it were the original. Its arguments are not
/// checked, since the fork may have others. `part` is the name of the called submodule, or
/// `TOP_LEVEL`.
fn read_fork(caller: &ModuleInstance, name: &str, call: &Tree, part: &str) -> Contents {
    let kind = group_kind_of_submodule(part, call);
    let interface = interface_of_call(kind);
    let pin = Pin::of_fork(call, interface);

    // This reports a VPC CNI add-on that is installed only after the groups that need it.
    let findings = Vec::from_iter(cluster_inputs::late_cni_warning(call, pin));
    let mut groups = groups_of_call(caller, name, call, pin, kind);
    for group in &mut groups {
        // The assumption clause is the caveat that is shown with the group's results.
        group.assumption_clause = Some("if this module behaves like terraform-aws-eks".to_owned());
    }
    Contents {
        findings,
        groups,
        ..Contents::default()
    }
}

/// Returns nodesmith's table of the inputs that each version of the called module accepts. That is
/// the table of the submodule for groups of `submodule_kind`, or else of the top-level module.
fn interface_of_call(submodule_kind: Option<GroupKind>) -> ModuleInterface {
    match submodule_kind {
        Some(kind) => kind.submodule_interface(),
        None => ModuleInterface::TopLevelModule,
    }
}

/// Returns the kind of group that a call of this submodule is for. Returns `None` for the top-level
/// module, and for a submodule that has nothing to do with node groups.
fn group_kind_of_submodule(submodule: &str, call: &Tree) -> Option<GroupKind> {
    let says_self_managed = call.key("is_eks_managed_node_group").str() == "false";
    match submodule {
        MANAGED_SUBMODULE => Some(GroupKind::Managed),
        SELF_MANAGED_SUBMODULE => Some(GroupKind::SelfManaged),
        USER_DATA_SUBMODULE if says_self_managed => Some(GroupKind::SelfManaged),
        USER_DATA_SUBMODULE => Some(GroupKind::Managed),
        _ => None,
    }
}

/// Returns the groups of a call. A submodule makes one group, of `submodule_kind`. The top-level
/// module has a map for each kind of group, and those maps are read if `submodule_kind` is `None`.
fn groups_of_call(
    caller: &ModuleInstance,
    name: &str,
    call: &Tree,
    pin: Pin,
    submodule_kind: Option<GroupKind>,
) -> Vec<NodeGroup> {
    if pin.version.major < FIRST_MODERN_MAJOR {
        return before_18::groups(call, pin);
    }

    if let Some(kind) = submodule_kind {
        let submodule = EksModule {
            caller,
            cluster_arguments: Tree::NULL,
            is_top_level: false,
            pin,
            kind,
        };
        return vec![submodule.read_group(name, call)];
    }

    let mut groups = Vec::new();
    for kind in [GroupKind::Managed, GroupKind::SelfManaged] {
        let module = EksModule {
            caller,
            cluster_arguments: call,
            is_top_level: true,
            pin,
            kind,
        };
        groups.extend(module.read_map_of_groups());
    }
    groups
}

impl EksModule<'_> {
    /// Returns the value of `eks_managed_node_group_defaults`, or of its self-managed counterpart.
    fn group_defaults(&self) -> &Tree {
        let input = format!("{}_node_group_defaults", self.kind.input_prefix());
        self.cluster_arguments.key(&input)
    }

    /// Reads each group in `eks_managed_node_groups`, or in its self-managed counterpart.
    fn read_map_of_groups(&self) -> Vec<NodeGroup> {
        let input = format!("{}_node_groups", self.kind.input_prefix());
        let map = self.cluster_arguments.key(&input);

        let mut groups = if map.is_unknown() {
            // One placeholder group, named after the expression, represents all of them.
            vec![self.read_group(map.str(), map)]
        } else {
            self.read_entries(map.entries())
        };
        for group in &mut groups {
            group.address = input.clone();
        }
        groups
    }

    /// Reads the entries of a map of groups, except those with `create = false`.
    fn read_entries(&self, entries: &[(String, Tree)]) -> Vec<NodeGroup> {
        let has_a_sample = entries
            .iter()
            .any(|(name, _)| collections::is_sample_key(name));

        let mut groups = Vec::new();
        for (name, entry) in entries {
            let is_turned_off = entry.key("create").str() == "false";
            // A loop over an unknown collection yields a sample entry and a "more items"
            // placeholder. The sample already represents those items.
            let is_covered_by_sample =
                has_a_sample && collections::is_more_items_placeholder(entry);
            if is_turned_off || is_covered_by_sample {
                continue;
            }

            let with_defaults = self.with_group_defaults(entry);
            // `try_spend` charges the limit on evaluation work. Once that is used up, a warning
            // tells the user that the rest was not read.
            let is_within_limit = self.caller.try_spend(with_defaults.size_in_memory());
            if !is_within_limit {
                break;
            }
            // Merging would turn an unknown entry into a map of just the defaults, and hide that it
            // may set any key.
            let written = if entry.is_unknown() {
                entry
            } else {
                &with_defaults
            };
            groups.push(self.read_group(name, written));
        }
        groups
    }

    /// Merges `*_node_group_defaults` into one group's `entry`. A key that the group sets, even to
    /// null, replaces the default entirely.
    fn with_group_defaults(&self, entry: &Tree) -> Tree {
        let defaults = self.group_defaults().entries().iter();
        let inherited = defaults.filter(|(key, _)| is_left_out(entry.key(key)));
        Tree::map(inherited.chain(entry.entries()).cloned(), entry.at.clone())
    }

    /// Builds one node group from `written`, its inputs as the user wrote them, and reports the
    /// inputs that the module rejects or ignores.
    fn read_group(&self, name: &str, written: &Tree) -> NodeGroup {
        let mut group = self.new_group(name, written);

        let inputs = &self.drop_unsupported_inputs(&mut group, written);
        let choice = self.choose_user_data_template(inputs);
        group.mode = self.ami_mode(inputs);
        // `new_group` has set the OS from `ami_type` alone, and other inputs may correct it.
        let os_of_type = group.os;
        group.os = self.os_of_the_ami(&group, inputs, os_of_type, choice.os);
        self.review_ami_type(&mut group, inputs);
        self.review_release(&mut group, inputs);

        self.read_launch_template(&mut group, inputs, choice);
        self.report_missing_ip_family(&mut group, inputs);

        // Unresolved `*_node_group_defaults` may hold all of the group's user data, so the group is
        // listed as not checked. `nodesmith import` is exempt, because it leaves references
        // unresolved on purpose.
        let defaults = self.group_defaults();
        let may_inherit_user_data = defaults.is_unknown() && group.user_data.pieces.is_empty();
        let is_for_an_import = self.caller.context.inputs.keeps_references;
        if may_inherit_user_data && !is_for_an_import {
            group.user_data = unchecked_user_data(defaults);
        }
        group
    }

    /// Starts a group with the values that are simply copied from the cluster's arguments and from
    /// `written`, the group's inputs as the user wrote them.
    fn new_group(&self, name: &str, written: &Tree) -> NodeGroup {
        let mut group = NodeGroup::new(Target::TerraformAwsEks, name, written.at.clone());
        // In the top-level module, `name` is the group's key in a map, which names the group. For a
        // submodule it is only the label of the `module` block.
        if self.is_top_level {
            group.set_text(Key::GroupName, name, &written.at);
            group.block_at = self.cluster_arguments.at.clone();
        }
        group.read_fields(self.cluster_arguments, ROOT_MODULE.keys);
        group.read_keys(written, TOOL.group_keys());
        group.module_version = Some(self.pin.version);
        group.set_taints(written.key(keys::TAINTS));

        let ami_type = written.key(keys::AMI_TYPE_KEY);
        let type_name = image::intended_name(AmiNaming::AmiType, ami_type);
        group.set_image_facts_from_name(type_name, &ami_type.at);
        group
    }

    /// Records the disks, metadata options and user data that the group's launch template gives it,
    /// and reports the `inputs` that have no effect with that launch template. `choice` says which
    /// OS the module writes user data for.
    fn read_launch_template(&self, group: &mut NodeGroup, inputs: &Tree, choice: TemplateChoice) {
        let launch_template = self.launch_template_origin(inputs);
        group.set(Key::DiskSize, disk_size(group.os, inputs, launch_template));
        group.record_disks(Target::TerraformAwsEks, inputs);
        if let Some(launch_template) = launch_template {
            self.report_ignored_inputs(group, inputs, launch_template);
            report_remote_access(group, inputs, launch_template);
            self.report_unused_security_group(group, launch_template);
        }

        match launch_template {
            Some(LaunchTemplateOrigin::MadeByModule) => {
                // The `_user_data` submodule makes no launch template, so it has no IMDS setting.
                group.requires_metadata_token = if is_user_data_submodule(inputs) {
                    Truth::Unknown
                } else {
                    self.requires_metadata_token(inputs)
                };
                self.read_user_data(group, inputs, choice);
            }
            Some(other_template) => self.drop_user_data(group, inputs, other_template),
            // Where the launch template cannot be known, the user data may well be used.
            None => self.read_user_data(group, inputs, choice),
        }
    }

    /// Returns the `written` inputs that this version of the module supports. The others are
    /// reported, and any user data in them is saved in `group` for `import`.
    fn drop_unsupported_inputs(&self, group: &mut NodeGroup, written: &Tree) -> Tree {
        // There are no keys to check, or no table of inputs to check them against.
        if written.is_unknown() || is_user_data_submodule(written) {
            return written.clone();
        }
        let interface = if self.is_top_level {
            self.kind.map_entry_interface()
        } else {
            self.kind.submodule_interface()
        };

        let unsupported = inputs::unsupported_inputs(self.caller, written, interface, self.pin);
        for input in unsupported.iter().filter(|input| input.value.is_set()) {
            // The arguments of a submodule have been reported already, together with its call.
            if self.is_top_level {
                group.findings.push(input.finding_for_a_key_of_a_group());
            }
            keep_for_import(group, input);
        }

        let unsupported_names: HashSet<_> = unsupported.iter().map(|input| input.name).collect();
        let supported = written
            .entries()
            .iter()
            .filter(|(name, _)| !unsupported_names.contains(name.as_str()));
        Tree::map(supported.cloned(), written.at.clone())
    }

    /// Returns the AMI mode of a group with these inputs, or `None` if it cannot be known.
    fn ami_mode(&self, inputs: &Tree) -> Option<AmiMode> {
        if self.kind == GroupKind::SelfManaged {
            return Some(AmiMode::SelfManaged);
        }

        let ami_id = inputs.key(keys::AMI_ID);
        // This is `enable_bootstrap_user_data`, which users turn on for a custom AMI.
        let bootstrap_switch = inputs.key(BOOTSTRAP_SWITCH);
        let is_looked_up =
            unknown::placeholders_in(ami_id.str()).any(|id| id.is_attribute_of_a_data_source());
        // An unknown `ami_id` may be null, unless it comes from a data source or the switch is on.
        let id_may_be_null = ami_id.is_unknown() && !is_looked_up && !bootstrap_switch.is_true();
        if bootstrap_switch.is_unknown() || id_may_be_null {
            return None;
        }

        // The `_user_data` submodule is given no AMI id, so there the switch is the only sign of a
        // custom AMI.
        let is_for_a_custom_ami = bootstrap_switch.is_true() && is_user_data_submodule(inputs);
        if ami_id.is_set() || is_for_a_custom_ami {
            Some(AmiMode::Custom)
        } else {
            Some(AmiMode::Managed)
        }
    }
}

/// Says whether nodesmith reads this input into the group, even if the module version in use does
/// not support it.
fn is_read_in_every_version(input: &str) -> bool {
    TOOL.group_keys().any(|key| {
        // `KeyTable` keys are copied straight to a field, and `ToolReader` keys have code of their
        // own.
        let is_fully_read = matches!(key.read_by, ReadBy::KeyTable | ReadBy::ToolReader);
        key.path == input && is_fully_read
    })
}

/// Saves the text of an `input` that this version of the module does not support, so that `import`
/// can use it or tell the operator about it. Only user data inputs, and inputs whose name suggests
/// a node setting, are saved. A setting that nodesmith reads into the group anyway is skipped.
fn keep_for_import(group: &mut NodeGroup, input: &UnsupportedInput) {
    if let Some(user_data_input) = UserDataInput::named(input.name) {
        keep_dropped_input(group, user_data_input, input.value);
    } else if input.is_for_the_node() && !is_read_in_every_version(input.name) {
        let piece = Piece::new(PieceKind::Opaque, input.value.text(), input.name);
        group.dropped_inputs.push(piece);
    }
}

/// Says whether a call is of the submodule that renders user data and makes no group.
fn is_user_data_submodule(call: &Tree) -> bool {
    call.key("source").str().contains(USER_DATA_SUBMODULE)
}
