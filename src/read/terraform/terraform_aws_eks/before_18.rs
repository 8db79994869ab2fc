//! Reads the groups of terraform-aws-eks 17 and older, whose inputs have nothing in common with
//! those of later versions. nodesmith checks these groups, and does not write them.
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/tree/v17.24.0/templates>
//! <https://github.com/terraform-aws-modules/terraform-aws-eks/tree/v17.24.0/modules/node_groups>

use super::templates::{MIME_CLOSING, MIME_OPENING};
use crate::eks::{AmiMode, Architecture, Os};
use crate::finding::{Finding, Rule};
use crate::node::call;
use crate::preset::Key;
use crate::read::terraform::inputs::dropped_input;
use crate::read::terraform::pin::Pin;
use crate::read::terraform::unread::{named_groups_in, unread_group};
use crate::read::{NodeGroup, UserData};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;

const WORKER_LISTS: [&str; 2] = ["worker_groups", "worker_groups_launch_template"];
const MANAGED_MAP: &str = "node_groups";

const PRE_SCRIPT: &str = "pre_userdata";
const POST_SCRIPT: &str = "additional_userdata";
const BOOTSTRAP_ARGS: &str = "bootstrap_extra_args";
const KUBELET_ARGS: &str = "kubelet_extra_args";

/// A managed group has `instance_types` from this version on, and `instance_type` before it.
const FIRST_MAJOR_WITH_TYPES: u32 = 14;

/// A key that a kind of group takes in silence and never reads, with the advice for it.
type IgnoredKey = (&'static str, &'static str);

#[rustfmt::skip]
const IGNORED_BY_WORKERS: [IgnoredKey; 5] = [
    ("instance_types", "set instance_type, or override_instance_types in worker_groups_launch_template"),
    ("labels", "pass --node-labels in kubelet_extra_args"),
    ("k8s_labels", "pass --node-labels in kubelet_extra_args"),
    ("taints", "pass --register-with-taints in kubelet_extra_args"),
    ("ami_type", "set ami_id, or the module's worker_ami_name_filter"),
];

#[rustfmt::skip]
const IGNORED_BY_MANAGED_GROUPS: [IgnoredKey; 3] = [
    (POST_SCRIPT, "in a managed group nothing runs after EKS's bootstrap, so move the commands to pre_userdata"),
    (BOOTSTRAP_ARGS, "in a managed group EKS calls bootstrap.sh itself; to pass your own arguments, use a launch template with your own AMI"),
    ("labels", "call the key k8s_labels"),
];

/// One group's own keys, and the module's defaults behind them.
struct GroupInputs<'a> {
    written: &'a Tree,
    /// The strongest defaults come first.
    defaults: Vec<&'a Tree>,
}

impl<'a> GroupInputs<'a> {
    /// Returns the value that the group gets for `key`: its own, or else the first default. If the
    /// search meets defaults that are unresolved, it returns those, since they may set any key.
    fn get(&self, key: &str) -> &'a Tree {
        for source in [self.written].iter().chain(&self.defaults) {
            if source.is_unknown() {
                return source;
            }
            if source.key(key).is_set() {
                return source.key(key);
            }
        }
        Tree::NULL
    }

    /// Returns the group's value for `key` as text, tagged with that key so that messages can name
    /// it.
    fn text(&self, key: &'static str) -> MappedText {
        self.get(key).text().tagged_with_input(key)
    }
}

/// Returns the groups of a `call` of the top-level module. `pin` holds the module's version.
pub fn groups(call: &Tree, pin: Pin) -> Vec<NodeGroup> {
    let mut groups = Vec::new();
    for input in WORKER_LISTS.into_iter().chain([MANAGED_MAP]) {
        for (name, written) in named_groups_in(call.key(input)) {
            let mut group = read_group(name, written, input, call, pin);
            group.address = input.to_owned();
            groups.push(group);
        }
    }
    groups
}

/// Reads one group from `written`, its own keys. `input` names the argument of the module's `call`
/// that lists the group, such as `node_groups` or `worker_groups`.
fn read_group(name: &str, written: &Tree, input: &str, call: &Tree, pin: Pin) -> NodeGroup {
    if written.is_unknown() {
        let reason = "the group's keys cannot be resolved from the files";
        return unread_group(name, written, reason);
    }

    let worker_defaults = call.key("workers_group_defaults");
    if input == MANAGED_MAP {
        // The defaults that come first in the list win.
        let defaults = vec![call.key("node_groups_defaults"), worker_defaults];
        read_managed_group(name, &GroupInputs { written, defaults }, call, pin)
    } else {
        let defaults = vec![worker_defaults];
        read_worker_group(name, &GroupInputs { written, defaults }, call)
    }
}

/// Starts a group of terraform-aws-eks 17 or older, with the cluster name and Kubernetes version
/// from the module's `call`.
fn new_group(name: &str, inputs: &GroupInputs, call: &Tree, mode: AmiMode) -> NodeGroup {
    // nodesmith's support for the module assumes the inputs of version 18 and later. An older group
    // is therefore treated as raw user data, although listings show "terraform" as its tool.
    let at = inputs.written.at.clone();
    let mut group = NodeGroup::treated_as_raw_user_data("terraform", name, at);
    group.mode = Some(mode);
    group.set(Key::ClusterName, call.key("cluster_name"));
    group.set(Key::Kubernetes, call.key("cluster_version"));
    group
}

/// Reads a self-managed group, whose scripts the module puts around its call of the bootstrap.
fn read_worker_group(name: &str, inputs: &GroupInputs, call: &Tree) -> NodeGroup {
    if inputs.get("userdata_template_file").is_set() {
        let reason =
            "the group might use a custom user data template, set in userdata_template_file";
        return unread_group(name, inputs.written, reason);
    }

    let mut group = new_group(name, inputs, call, AmiMode::SelfManaged);
    group.set(Key::InstanceTypes, inputs.get("instance_type"));
    group.set(Key::AmiId, inputs.get("ami_id"));
    report_ignored_keys(
        &mut group,
        inputs.written,
        &IGNORED_BY_WORKERS,
        "in a worker group",
    );

    let platform = inputs.get("platform").or(call.key("default_platform"));
    if platform.str() == "windows" {
        group.os = Some(Os::Windows);
        group.user_data = windows_worker_user_data(inputs);
        return group;
    }

    let user_picks_the_ami =
        inputs.get("ami_id").is_set() || call.key("worker_ami_name_filter").is_set();
    if !user_picks_the_ami {
        // The module's default AMI is AL2 for x86.
        group.os = Some(Os::Al2);
        group.architecture = Some(Architecture::X86);
    }
    group.user_data = linux_worker_user_data(inputs);
    group
}

/// Returns the PowerShell user data that the module writes for a self-managed Windows group.
fn windows_worker_user_data(inputs: &GroupInputs) -> UserData {
    let command = format!("{} -KubeletExtraArgs ", call::POWERSHELL_CALL.trim_end());
    let kubelet_args = inputs.text(KUBELET_ARGS).between("\"", "\"\n");
    let bootstrap = MappedText::from(command).then(kubelet_args);

    let script = surround_with_scripts(bootstrap, inputs);
    UserData::read(&script.between("<powershell>\n", "</powershell>\n"))
}

/// Returns the bash user data that the module writes for a self-managed Linux group.
fn linux_worker_user_data(inputs: &GroupInputs) -> UserData {
    let kubelet_args = inputs.text(KUBELET_ARGS).between("\"", "\"\n");
    let bootstrap = MappedText::from(format!("{} ", call::BASH_CALL.trim_end()))
        .then(inputs.text(BOOTSTRAP_ARGS))
        .then(" --kubelet-extra-args ")
        .then(kubelet_args);

    let script = surround_with_scripts(bootstrap, inputs);
    UserData::read(&script.between("#!/bin/bash -e\n", ""))
}

/// Puts the group's `pre_userdata` before the `bootstrap` call, and its `additional_userdata`
/// after.
fn surround_with_scripts(bootstrap: MappedText, inputs: &GroupInputs) -> MappedText {
    inputs
        .text(PRE_SCRIPT)
        .with_final_newline()
        .then(bootstrap)
        .then(inputs.text(POST_SCRIPT).with_final_newline())
}

/// Reads a managed group. It has user data only if the module makes a launch template for it.
fn read_managed_group(name: &str, inputs: &GroupInputs, call: &Tree, pin: Pin) -> NodeGroup {
    let written = inputs.written;
    let makes_a_template = inputs.get("create_launch_template");
    let has_custom_ami = makes_a_template.is_true() && inputs.get("ami_id").is_set();
    if inputs.get("launch_template_id").is_set() || has_custom_ami {
        let reason = "the group might use a custom launch template or AMI, which nodesmith can read only with version 18 or later of terraform-aws-eks";
        return unread_group(name, written, reason);
    }

    let mut group = new_group(name, inputs, call, AmiMode::Managed);
    let ami_type = inputs.get("ami_type");
    if ami_type.is_set() {
        group.set_image_facts_from_name(ami_type.str(), &ami_type.at);
    } else {
        // These versions of the module date from when this was EKS's default AMI type.
        group.set_image_facts_from_name("AL2_x86_64", &None);
    }
    group.set(Key::Labels, inputs.get("k8s_labels"));
    group.set_taints(inputs.get("taints"));
    read_instance_types(&mut group, inputs, pin);
    report_ignored_keys(
        &mut group,
        written,
        &IGNORED_BY_MANAGED_GROUPS,
        "in node_groups",
    );

    // An unresolved switch may be on, so the user data is checked and not reported as dropped.
    if makes_a_template.is_true() || makes_a_template.is_unknown() {
        read_managed_user_data(&mut group, inputs);
    } else {
        report_keys_that_need_a_template(&mut group, written);
    }
    group
}

/// Reads the kubelet's arguments and the `pre_userdata` script that the module puts in the launch
/// template of a managed group.
fn read_managed_user_data(group: &mut NodeGroup, inputs: &GroupInputs) {
    group.set(Key::KubeletArgs, inputs.get(KUBELET_ARGS));
    let script = inputs.text(PRE_SCRIPT).with_final_newline();
    if !script.is_empty() {
        let script = script.between("#!/bin/bash -e\n", "");
        group.user_data = UserData::read(&script.between(MIME_OPENING, MIME_CLOSING));
    }
}

/// Reports the keys in `written`, a managed group's own settings, that the module ignores because
/// it makes no launch template for the group.
fn report_keys_that_need_a_template(group: &mut NodeGroup, written: &Tree) {
    let help = "set create_launch_template = true (this needs version 15.2 or later of the module)";
    let ignored = [PRE_SCRIPT, KUBELET_ARGS, "ami_id"].map(|key| (key, help));
    let condition = "unless create_launch_template is true";
    report_ignored_keys(group, written, &ignored, condition);
}

/// Reads a managed group's instance types, and reports a key for them that this version lacks.
fn read_instance_types(group: &mut NodeGroup, inputs: &GroupInputs, pin: Pin) {
    let (key, other_key) = if pin.version.major >= FIRST_MAJOR_WITH_TYPES {
        ("instance_types", "instance_type")
    } else {
        ("instance_type", "instance_types")
    };
    group.set(Key::InstanceTypes, inputs.get(key));

    // If the version is only a guess, the installed one may take the other key. If the right key is
    // set as well, nothing is lost.
    let misnamed = inputs.written.key(other_key);
    if pin.is_pinned && misnamed.is_set() && !inputs.get(key).is_set() {
        let message = format!(
            "version {} of the module silently drops {other_key} in node_groups, so the nodes get the module's default instance type",
            pin.version
        );
        let finding = Finding::warning(Rule::DroppedInput, message).help(format!("set {key}"));
        group.report_at(misnamed, finding);
    }
}

/// Reports each of `keys` that is set in `written`, the group's own settings, as ignored by the
/// module. `condition` says in the message when that happens, such as "in a worker group".
fn report_ignored_keys(
    group: &mut NodeGroup,
    written: &Tree,
    keys: &[IgnoredKey],
    condition: &str,
) {
    for (key, help) in keys {
        let value = written.key(key);
        if value.is_set() {
            group
                .findings
                .push(dropped_input(key, value, condition, help));
        }
    }
}
