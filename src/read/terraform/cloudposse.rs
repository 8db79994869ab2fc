//! Reads a call of the module cloudposse/eks-node-group.

use super::inputs;
use super::pin::Pin;
use crate::eks::{AmiMode, AmiNameVerdict, AmiNaming, Os, Target};
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::evaluator::configuration::ModuleInstance;
use crate::read::group::NodeGroup;
use crate::read::machine;
use crate::read::terraform::values::{is_a_relative_path, unchecked_user_data};
use crate::read::{Cell, Contents, image};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::tools::cloudposse::{
    self as keys, AFTER_JOINING, BEFORE_JOINING, BOOTSTRAP_OPTIONS, KUBELET_OPTIONS, TOOL,
    USERDATA_OVERRIDE,
};
use crate::tools::launch_template::LaunchTemplateOrigin;
use crate::tools::modules::{ModuleInterface, ModuleVersion};

/// The module has these names after its owner's, in the registry and on GitHub.
const MODULE_NAMES: [&str; 2] = ["/eks-node-group/aws", "/terraform-aws-eks-node-group"];

/// The module makes its user data of these inputs, each of which is a list of texts.
const USER_DATA_INPUTS: [&str; 4] = [
    BEFORE_JOINING,
    AFTER_JOINING,
    KUBELET_OPTIONS,
    BOOTSTRAP_OPTIONS,
];

/// The texts of the inputs that reach the user data. A text is empty if the module drops it.
struct CloudposseTexts {
    before_joining: MappedText,
    after_joining: MappedText,
    kubelet_options: MappedText,
    bootstrap_options: MappedText,
}

impl CloudposseTexts {
    /// Collects the user data inputs that the module uses for the OS and AMI mode in `cell`, and
    /// adds a finding to `group` for any that the module drops.
    fn read(group: &mut NodeGroup, call: &Tree, cell: Cell) -> Self {
        Self {
            before_joining: text_unless_dropped(group, call, BEFORE_JOINING, cell),
            after_joining: text_unless_dropped(group, call, AFTER_JOINING, cell),
            kubelet_options: text_unless_dropped(group, call, KUBELET_OPTIONS, cell),
            bootstrap_options: text_unless_dropped(group, call, BOOTSTRAP_OPTIONS, cell),
        }
    }

    /// Says whether the module has to call the bootstrap script itself, which it does if there are
    /// kubelet options, bootstrap options or an after-join script.
    fn need_a_bootstrap_call(&self) -> bool {
        !self.after_joining.is_empty()
            || !self.kubelet_options.is_empty()
            || !self.bootstrap_options.is_empty()
    }

    /// Says whether the call gives no script and no options, so that the module writes no user
    /// data.
    fn are_all_empty(&self) -> bool {
        self.before_joining.is_empty() && !self.need_a_bootstrap_call()
    }
}

/// Reads a call of cloudposse's module, or of a fork. Returns `None` for a call of any other
/// module.
pub fn read(caller: &ModuleInstance, name: &str, call: &Tree) -> Option<Contents> {
    let source = call.key("source").str();
    let interface = ModuleInterface::CloudposseCall;

    let is_the_original = MODULE_NAMES
        .iter()
        .any(|module_name| source.contains(&format!("cloudposse{module_name}")));
    if is_the_original {
        let pin = Pin::of_call(call, interface);
        return Some(Contents {
            findings: inputs::review_arguments(caller, call, interface, pin),
            groups: vec![read_group(caller, name, call, pin)],
            ..Contents::default()
        });
    }

    if !is_a_fork(call) {
        return None;
    }

    let mut group = read_group(caller, name, call, Pin::of_fork(call, interface));
    // The assumption clause is the caveat that is shown with the group's results.
    group.assumption_clause =
        Some("if this module behaves like cloudposse/eks-node-group".to_owned());
    Some(Contents {
        groups: vec![group],
        ..Contents::default()
    })
}

/// Says whether `call` uses a fork of cloudposse's module: a remote module with the same name, most
/// of whose arguments are inputs of the original. The caller has already ruled the original out.
fn is_a_fork(call: &Tree) -> bool {
    let source = call.key("source").str();
    let has_the_name = MODULE_NAMES
        .iter()
        .any(|module_name| source.contains(module_name));
    // A local module is not treated as a fork, because its own code can be read.
    let is_local = is_a_relative_path(source);
    has_the_name && !is_local && Pin::fits_most_arguments(call, ModuleInterface::CloudposseCall)
}

/// Reads the one node group that a call of the module makes.
fn read_group(caller: &ModuleInstance, name: &str, call: &Tree, pin: Pin) -> NodeGroup {
    let mut group = NodeGroup::new(Target::Cloudposse, name, call.at.clone());
    group.read_keys(call, TOOL.group_keys());
    group.set_taints(call.key(keys::TAINTS));
    read_ami_type(&mut group, call, pin);
    read_instance_settings(&mut group, call, pin);
    report_overridden_inputs(&mut group, call);

    let has_ami_id = only_item(call, keys::AMI_ID).is_set();
    let assumed_mode = if has_ami_id || module_pins_an_ami(call, pin, group.os) {
        AmiMode::Custom
    } else {
        AmiMode::Managed
    };
    // The module takes a list of AMI ids. An unresolved list may be empty, so the group's mode
    // stays unknown, although its user data is built as for a custom AMI.
    let is_mode_known = !call.key(keys::AMI_ID).is_unknown();
    group.mode = is_mode_known.then_some(assumed_mode);

    read_user_data(caller, &mut group, call, assumed_mode);
    group
}

/// Returns the value of an optional input, or null. Cloudposse's module declares these as lists of
/// at most one item.
fn only_item<'a>(call: &'a Tree, input: &str) -> &'a Tree {
    call.key(input).as_items().first().unwrap_or(Tree::NULL)
}

/// Sets the group's image from `ami_type`, and reports a type that is misspelt, or that the module
/// version in `pin` refuses.
fn read_ami_type(group: &mut NodeGroup, call: &Tree, pin: Pin) {
    let ami_type = call.key(keys::AMI_TYPE_KEY);
    let type_name = if ami_type.is_set() {
        image::intended_name(AmiNaming::AmiType, ami_type)
    } else {
        // This is the module's default.
        "AL2_x86_64"
    };
    group.set_image_facts_from_name(type_name, &ami_type.at);

    let finding = match AmiNaming::AmiType.spelling_of(ami_type.str()) {
        AmiNameVerdict::Right => {
            inputs::unsupported_ami_type(ami_type, ModuleInterface::CloudposseAmiTypes, pin)
        }
        _ => image::unknown_ami_name_finding(AmiNaming::AmiType, keys::AMI_TYPE_KEY, ami_type),
    };
    group.findings.extend(finding);
}

/// Sets the group's disk size, and whether it requires an IMDSv2 token, from the module's inputs.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf>
fn read_instance_settings(group: &mut NodeGroup, call: &Tree, pin: Pin) {
    // With an existing launch template, the module ignores these inputs.
    if call.key(keys::TEMPLATE_ID).is_set() {
        return;
    }

    // Releases before 2.0 have another input for the token, and another default. nodesmith does
    // not read that input, so for them the requirement stays unknown.
    if pin.version.major >= 2 {
        let is_required_by_default = true;
        group.requires_metadata_token =
            machine::boolean_input(call.key(keys::REQUIRES_TOKEN_KEY), is_required_by_default);
    }
    group.set_disk_size(Target::Cloudposse, call);
}

/// Reports each input that the module ignores because another one is set.
fn report_overridden_inputs(group: &mut NodeGroup, call: &Tree) {
    for (name, value) in call.entries() {
        if value.is_set()
            && let Some(winner) = overriding_input(call, name)
        {
            let condition = format!("when {winner} is set");
            let help = format!("remove either {name} or {winner}");
            let finding = inputs::dropped_input(name, value, &condition, &help);
            group.findings.push(finding);
        }
    }
}

/// Returns the input of this call that makes the module ignore the input `name`, if there is one.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/variables-deprecated.tf>
fn overriding_input(call: &Tree, name: &str) -> Option<&'static str> {
    let is_lost_with_existing_template =
        LaunchTemplateOrigin::Existing.makes_module_ignore(Target::Cloudposse, name);

    if is_lost_with_existing_template && surely_has_items(call, keys::TEMPLATE_ID) {
        Some(keys::TEMPLATE_ID)
    } else if name == keys::RELEASE && surely_has_items(call, keys::AMI_ID) {
        Some(keys::AMI_ID)
    } else if name == keys::DISK_MAP && surely_has_items(call, keys::DISK_LIST) {
        Some(keys::DISK_LIST)
    } else {
        None
    }
}

/// Says whether an input is known to be a list with items in it. An unresolved list gives `false`,
/// because it may be empty.
fn surely_has_items(call: &Tree, input: &str) -> bool {
    !call.key(input).items().is_empty()
}

/// Says whether the inputs make the module pin an AMI, so that EKS adds no user data of its own.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/userdata.tf>
fn module_pins_an_ami(call: &Tree, pin: Pin, os: Option<Os>) -> bool {
    // The module pins an AMI in order to call the bootstrap script itself, which it does only on
    // these two systems.
    if !matches!(os, Some(Os::Al2 | Os::Windows)) {
        return false;
    }

    let has_options = call.key(KUBELET_OPTIONS).is_set() || call.key(BOOTSTRAP_OPTIONS).is_set();
    // Up to 3.1.0, a script for after the join did not pin the AMI.
    let after_script_pins =
        call.key(AFTER_JOINING).is_set() && pin.version >= ModuleVersion::new(3, 1, 1);
    has_options || after_script_pins
}

/// Builds the user data that cloudposse's module gives the group, and reports the inputs that do
/// not end up in it.
fn read_user_data(caller: &ModuleInstance, group: &mut NodeGroup, call: &Tree, mode: AmiMode) {
    if call.key(keys::TEMPLATE_ID).is_set() {
        report_replaced_inputs(group, call, keys::TEMPLATE_ID);
        // The user data is in the existing launch template, which nodesmith cannot see.
        group.read_base64_user_data(&Tree::unknown(keys::TEMPLATE_ID, call.at.clone()));
        return;
    }
    if call.key(USERDATA_OVERRIDE).is_set() {
        report_replaced_inputs(group, call, USERDATA_OVERRIDE);
        group.read_base64_user_data(only_item(call, USERDATA_OVERRIDE));
        return;
    }

    let ami_type = call.key(keys::AMI_TYPE_KEY);
    let Some(os) = os_of_user_data(caller, group, ami_type) else {
        // The OS is unknown only if `ami_type` is, and without it the user data cannot be checked.
        group.user_data = unchecked_user_data(ami_type);
        return;
    };

    let texts = CloudposseTexts::read(group, call, Cell { os, mode });
    // With no inputs the module writes no user data, so none can be for the wrong OS.
    if !texts.are_all_empty() {
        group.findings.extend(ami_of_another_os(caller, call, os));
    }
    report_refused_kubelet_flags(group, call, &texts.kubelet_options);
    assemble_user_data(group, call, texts, os);
}

/// Returns the OS that cloudposse's module writes the group's user data for. If `ami_type` is
/// unresolved, only `--os` can tell, and the result is `None` without it.
fn os_of_user_data(caller: &ModuleInstance, group: &NodeGroup, ami_type: &Tree) -> Option<Os> {
    if ami_type.is_unknown() {
        return caller.context.hints.os;
    }
    // For an AMI type that names no OS, such as `CUSTOM`, the module writes a Linux script with no
    // bootstrap. `Os` has no value for "some Linux", and Ubuntu gets the same treatment.
    const OTHER_LINUX: Os = Os::Ubuntu;
    Some(group.os.unwrap_or(OTHER_LINUX))
}

/// Returns a finding if the call's AMI cannot run the user data that the module writes for `os`.
fn ami_of_another_os(caller: &ModuleInstance, call: &Tree, os: Os) -> Option<Finding> {
    let ami_id = only_item(call, keys::AMI_ID);
    let published = caller.published_ami(ami_id)?;
    let finding = image::os_mismatch(keys::AMI_TYPE_KEY, os, published.os)?;
    let culprit = call.key(keys::AMI_TYPE_KEY).or(ami_id);
    Some(finding.at_place(culprit.at.clone()))
}

/// Reports the inputs for user data that are ignored because the input `replacement` supplies all
/// of it. Their texts are kept for `import`.
fn report_replaced_inputs(group: &mut NodeGroup, call: &Tree, replacement: &str) {
    for name in USER_DATA_INPUTS {
        let value = call.key(name);
        if !value.is_set() {
            continue;
        }

        let message = format!("the module silently drops {name} when {replacement} is set");
        let help = format!("remove either {name} or {replacement}");
        group.report(Rule::DroppedInput, value, message, help);
        // The OS tells whether the text is for bash or for PowerShell. AL2 is the module's default.
        let os = group.os.unwrap_or(Os::Al2);
        group.save_dropped_input(name, joined_text(call, name), os);
    }
}

/// Joins the items of an input as the module does: scripts by newlines, and options by spaces.
fn joined_text(call: &Tree, input: &'static str) -> MappedText {
    let is_a_script = matches!(input, BEFORE_JOINING | AFTER_JOINING);
    let separator = if is_a_script { "\n" } else { " " };

    let items = call.key(input).as_items().iter().map(Tree::text);
    MappedText::join(items, separator).tagged_with_input(input)
}

/// Returns the text of an `input` of the module `call`. If the module drops that input for the OS
/// and AMI mode in `cell`, the text is empty and `group` gets a finding.
fn text_unless_dropped(
    group: &mut NodeGroup,
    call: &Tree,
    input: &'static str,
    cell: Cell,
) -> MappedText {
    group.text_that_reaches_node(input, call.key(input), joined_text(call, input), cell)
}

/// Reports labels or taints among the kubelet's options, since the module has inputs for those.
fn report_refused_kubelet_flags(group: &mut NodeGroup, call: &Tree, kubelet_options: &str) {
    let refused_flag = ["--node-labels", "--node-taints"]
        .into_iter()
        .find(|flag| kubelet_options.contains(flag));

    if let Some(flag) = refused_flag {
        let message = format!("the module refuses {flag} in {KUBELET_OPTIONS}");
        let help = "set labels in kubernetes_labels, and taints in kubernetes_taints";
        group.report(Rule::Unsupported, call.key(KUBELET_OPTIONS), message, help);
    }
}

/// Adds to the group's user data the script that cloudposse's module builds from `texts` on this
/// OS.
fn assemble_user_data(group: &mut NodeGroup, call: &Tree, texts: CloudposseTexts, os: Os) {
    if texts.are_all_empty() {
        return;
    }
    // An after-join script makes the module call the bootstrap script. If EKS picks the AMI, EKS
    // calls that script too. `CloudposseTexts::read` has already reported this double call.
    let is_bootstrapped_twice =
        !texts.after_joining.is_empty() && group.mode == Some(AmiMode::Managed);
    // Once the user data counts as having EKS's additions, later checks accept the bootstrap call
    // in it, and do not report the double call a second time.
    group.has_eks_additions = is_bootstrapped_twice;

    if os == Os::Windows {
        let script = windows_script(texts);
        let piece = Piece::new(PieceKind::PowerShell, script, BEFORE_JOINING);
        group.user_data.add(piece);
    } else {
        add_linux_script(group, call, texts, os);
    }
}

/// Adds the bash script that cloudposse's module builds from `texts`, unless it is empty. Only on
/// AL2 can that script call the bootstrap.
fn add_linux_script(group: &mut NodeGroup, call: &Tree, texts: CloudposseTexts, os: Os) {
    let script = if os == Os::Al2 && texts.need_a_bootstrap_call() {
        report_replaced_kubelet_options(group, call, &texts);
        al2_script(texts)
    } else {
        // On AL2023 each flag becomes one item of a NodeConfig.
        group.set(Key::KubeletArgs, &texts.kubelet_options.into());
        // There is no bootstrap call here, so the script is only the part before the join.
        texts.before_joining.with_final_newline()
    };

    if !script.is_empty() {
        let script = script.between("#!/bin/bash\n", "");
        let piece = Piece::new(PieceKind::Shell, script, BEFORE_JOINING);
        group.user_data.add(piece.in_mime_part());
    }
}

/// Reports kubelet options that are lost because the bootstrap's options set them a second time.
fn report_replaced_kubelet_options(group: &mut NodeGroup, call: &Tree, texts: &CloudposseTexts) {
    let is_replaced = texts.bootstrap_options.contains("--kubelet-extra-args");
    if !is_replaced || texts.kubelet_options.is_empty() {
        return;
    }

    let message = format!(
        "--kubelet-extra-args in {BOOTSTRAP_OPTIONS} overrides {KUBELET_OPTIONS}, so the flags in {KUBELET_OPTIONS} are dropped"
    );
    let help = format!("move the flags of --kubelet-extra-args into {KUBELET_OPTIONS}");
    group.report(Rule::DroppedInput, call.key(KUBELET_OPTIONS), message, help);
}

/// Returns the module's PowerShell script, with the bootstrap between the operator's two scripts.
fn windows_script(texts: CloudposseTexts) -> MappedText {
    let kubelet_argument = texts
        .kubelet_options
        .between(" -KubeletExtraArgs \"", "\"\n");
    let bootstrap_call = MappedText::from(format!("{} ", call::POWERSHELL_CALL))
        .then(texts.bootstrap_options)
        .then(kubelet_argument);

    texts
        .before_joining
        .with_final_newline()
        .then(bootstrap_call)
        .then(texts.after_joining.with_final_newline())
}

/// Returns the module's script for AL2, with the bootstrap between the operator's two scripts.
fn al2_script(texts: CloudposseTexts) -> MappedText {
    let mut kubelet_export = texts.kubelet_options;
    if !kubelet_export.is_empty() {
        kubelet_export = kubelet_export.between("export KUBELET_EXTRA_ARGS=\"", "\"\n");
    }
    let command = format!("{} ", call::BASH_CALL.trim_end());
    let bootstrap_call = texts.bootstrap_options.between(&command, "\n");

    texts
        .before_joining
        .with_final_newline()
        .then(kubelet_export)
        .then(bootstrap_call)
        .then(texts.after_joining.with_final_newline())
}
