//! An eksctl ClusterConfig.

use crate::eks::bottlerocket::{is_about_the_cluster, is_for_scheduling};
use crate::eks::{AmiMode, AmiNaming, Os, Target};
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::{Cell, Hints, NodeGroup, UserData, image, machine};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;
use crate::syntax::{multipart, script, spelling};
use crate::tools::UserDataInput;
use crate::tools::eksctl::{
    self as keys, BOTTLEROCKET, DNS_ADDRESS, FILE, GROUP, KUBELET_EXTRA_CONFIG, MAX_PODS_PER_NODE,
    OVERRIDE_COMMAND, PRE_COMMANDS,
};
use crate::tools::key::{TemplateRelation, ToolKey};

/// A field that reaches the node only if `overrideBootstrapCommand` passes it on to bootstrap.sh.
struct FieldToPassOn {
    name: &'static str,
    key: Key,
    /// The variable of eksctl's bootstrap.helper.sh that holds the field's value.
    variable: &'static str,
    /// A second variable that includes the value.
    other_variable: &'static str,
    flag: &'static str,
}

/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/nodebootstrap/assets/scripts/bootstrap.helper.sh>
#[rustfmt::skip]
const PASSED_ON: [FieldToPassOn; 4] = [
    FieldToPassOn { name: keys::LABELS, key: Key::Labels, variable: "NODE_LABELS", other_variable: "KUBELET_EXTRA_ARGS", flag: "--node-labels" },
    FieldToPassOn { name: keys::TAINTS, key: Key::Taints, variable: "NODE_TAINTS", other_variable: "KUBELET_EXTRA_ARGS", flag: "--register-with-taints" },
    FieldToPassOn { name: MAX_PODS_PER_NODE, key: Key::MaxPods, variable: "MAX_PODS", other_variable: "KUBELET_EXTRA_ARGS", flag: "--max-pods" },
    FieldToPassOn { name: DNS_ADDRESS, key: Key::ClusterDnsIp, variable: "CLUSTER_DNS", other_variable: "DNS_CLUSTER_IP", flag: "--dns-cluster-ip" },
];

impl FieldToPassOn {
    /// Says whether an `overrideBootstrapCommand` script passes this setting to bootstrap.sh, by
    /// using its flag or one of eksctl's variables for it outside a comment.
    fn is_passed_by(&self, script: &str) -> bool {
        script
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .any(|line| {
                line.contains(self.flag)
                    || script::variable_names_in(line)
                        .any(|name| name == self.variable || name == self.other_variable)
            })
    }
}

/// Returns the self-managed and the managed groups of a ClusterConfig.
pub fn groups(config: &Tree, hints: Hints) -> Vec<NodeGroup> {
    if !config.key("apiVersion").str().starts_with("eksctl.io/") {
        return Vec::new();
    }

    let mut groups = Vec::new();
    for spec in config.key("nodeGroups").items() {
        groups.push(read_group(config, spec, AmiMode::SelfManaged, hints));
    }
    for spec in config.key("managedNodeGroups").items() {
        groups.push(read_group(config, spec, AmiMode::Managed, hints));
    }
    groups
}

/// Builds a node group from `spec`, one item of the ClusterConfig `config`. `list_mode` is
/// `SelfManaged` for an item of `nodeGroups`, and `Managed` for one of `managedNodeGroups`.
fn read_group(config: &Tree, spec: &Tree, list_mode: AmiMode, hints: Hints) -> NodeGroup {
    let mut group = NodeGroup::new(Target::Eksctl, spec.key("name").str(), spec.at.clone());
    group.read_fields(config, FILE.keys);
    read_common_keys(&mut group, spec);

    // Without the OS, there is no way to tell what user data eksctl would write.
    let Some(os) = read_image(&mut group, spec, hints) else {
        if has_user_data_keys(spec) {
            group.set_unknown_user_data(keys::AMI_FAMILY, spec.key(keys::AMI_FAMILY));
        }
        return group;
    };

    // A managed group that names an AMI runs a custom one.
    let mode = if list_mode == AmiMode::Managed && group.field(Key::AmiId).is_set() {
        AmiMode::Custom
    } else {
        list_mode
    };
    group.os = Some(os);
    // EKS has no managed AMI for Ubuntu. eksctl looks one up and bootstraps it, so to EKS that AMI
    // is a custom one.
    group.mode = Some(if os.has_mode(mode) {
        mode
    } else {
        AmiMode::Custom
    });

    // This gets `mode`, and not `group.mode`, because eksctl's handling of a key depends on what
    // the file says.
    read_user_data(&mut group, spec, Cell { os, mode });
    group
}

/// Says whether a group's `spec` has any commands or Bottlerocket settings for its user data.
fn has_user_data_keys(spec: &Tree) -> bool {
    [PRE_COMMANDS, OVERRIDE_COMMAND, BOTTLEROCKET]
        .iter()
        .any(|key| spec.key(key).is_set())
}

/// Reads the kubelet settings and the user data from a group's `spec`, and reports the keys that
/// conflict with its `launchTemplate`. `cell` is the group's OS and AMI mode.
fn read_user_data(group: &mut NodeGroup, spec: &Tree, cell: Cell) {
    let template = spec.key(keys::LAUNCH_TEMPLATE);
    if template.is_set() {
        report_keys_beside_launch_template(group, spec);
    }
    read_kubelet_fields(group, spec, cell);
    assemble_user_data(group, spec, cell);

    // The user data of a launch template is declared elsewhere.
    if template.is_set() && !group.user_data.pieces.iter().any(Piece::is_user_written) {
        group.set_unknown_user_data(keys::LAUNCH_TEMPLATE, template);
    }
}

/// Reads and checks the keys of a group's `spec` that do not depend on its OS, such as its labels,
/// taints and capacity type.
fn read_common_keys(group: &mut NodeGroup, spec: &Tree) {
    group.read_keys(spec, GROUP.keys);
    report_misspelt_keys(group, spec);
    for key in [
        keys::LABELS,
        keys::TAINTS,
        KUBELET_EXTRA_CONFIG,
        PRE_COMMANDS,
    ] {
        group.report_collection_read_as_text(key, spec.key(key), "eksctl");
    }

    group.requires_metadata_token = requires_token(spec);
    group.set_taints(spec.key(keys::TAINTS));
    let spot = spec.key(keys::SPOT);
    if spot.is_true() {
        group.set_text(Key::CapacityType, "spot", &spot.at);
    }
}

/// Reports each key that eksctl refuses in a group with a `launchTemplate`.
fn report_keys_beside_launch_template(group: &mut NodeGroup, spec: &Tree) {
    for key in GROUP.keys {
        let value = spec.key(key.path);
        if key.template_relation == TemplateRelation::RefusedWithExistingTemplate && value.is_set()
        {
            let message = format!(
                "eksctl refuses {} in a node group that has a launchTemplate",
                key.path
            );
            let help = format!(
                "remove {}, and set the equivalent in the launch template",
                key.path
            );
            group.report(Rule::Unsupported, value, message, help);
        }
    }
}

/// Copies the eksctl keys that configure the kubelet, such as `maxPodsPerNode`, from `spec` into
/// the group's fields. Reports those that eksctl drops for `cell`, the group's OS and AMI mode.
fn read_kubelet_fields(group: &mut NodeGroup, spec: &Tree, cell: Cell) {
    for key in GROUP.keys {
        let goes_into_user_data = UserDataInput::named(key.path).is_some();
        if goes_into_user_data && let Some(field) = key.field {
            let value = spec.key(key.path);
            // This is called only for its finding. The value is recorded even if eksctl drops it,
            // so that `import` keeps it.
            group.check_input_reaches_node(key.path, value, cell);
            group.set(field, value);
        }
    }
}

/// Says whether the group's instances demand IMDSv2, or `Unknown` if the file does not show that,
/// as when they come from a launch template that is declared elsewhere.
///
/// They do if `disableIMDSv1` is on, which is the default, or if `disablePodIMDS` is on.
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/cfn/builder/nodegroup.go>
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/defaults.go>
fn requires_token(spec: &Tree) -> Truth {
    if spec.key(keys::LAUNCH_TEMPLATE).is_set() {
        return Truth::Unknown;
    }

    match machine::boolean_input(spec.key(keys::DISABLE_IMDS_V1), true) {
        Truth::Yes => Truth::Yes,
        Truth::No => machine::boolean_input(spec.key(keys::DISABLE_POD_IMDS), false),
        Truth::Unknown => Truth::Unknown,
    }
}

/// Reads `ami` and `amiFamily`. Returns the OS that eksctl writes user data for, if that can be
/// told.
fn read_image(group: &mut NodeGroup, spec: &Tree, hints: Hints) -> Option<Os> {
    let ami = spec.key(keys::AMI);
    let has_ami = names_an_ami(ami);
    if has_ami {
        group.set(Key::AmiId, ami);
        group.set_ami_version_named_in(ami.str(), &ami.at);
    }

    let family = spec.key(keys::AMI_FAMILY);
    group.set_image_facts_from_name(
        image::intended_name(AmiNaming::EksctlFamily, family),
        &family.at,
    );
    let misspelling =
        image::unknown_ami_name_finding(AmiNaming::EksctlFamily, keys::AMI_FAMILY, family);
    group.findings.extend(misspelling);

    let release = spec.key(keys::RELEASE);
    if has_ami && release.is_set() {
        let message = "eksctl refuses a node group that sets both releaseVersion and `ami`";
        let help = "remove either releaseVersion or `ami`";
        group.report(Rule::Unsupported, release, message, help);
    }
    if family.is_set() {
        // `set_image_facts_from_name` above has set `group.os`, unless the family is unresolved or
        // not recognised.
        return group.os.or(hints.os);
    }

    Some(assume_os_without_family(group, spec, hints))
}

/// Says whether the value of `ami` is an AMI. `auto` and `auto-ssm` ask eksctl to look one up.
fn names_an_ami(ami: &Tree) -> bool {
    ami.is_set() && !ami.str().starts_with("auto")
}

/// Returns the OS to check a group for if its `spec` has no `amiFamily`. Reports the missing key if
/// the group has an `ami` or calls bootstrap.sh.
fn assume_os_without_family(group: &mut NodeGroup, spec: &Tree, hints: Hints) -> Os {
    let ami = spec.key(keys::AMI);
    let has_ami = names_an_ami(ami);
    let calls_bootstrap_sh = spec
        .key(OVERRIDE_COMMAND)
        .str()
        .contains("/etc/eks/bootstrap.sh");
    if has_ami || calls_bootstrap_sh {
        let message = if has_ami {
            "amiFamily is not set, so eksctl either refuses this `ami` or writes user data for AL2023"
        } else {
            "amiFamily is not set, so eksctl writes user data for AL2023, which has no working bootstrap.sh"
        };
        let help = "set amiFamily to the family of the AMI that the nodes run";
        group.report(Rule::MissingValue, ami, message, help);
    }
    // The missing family was reported above, so the script is checked for the OS it was meant for.
    if calls_bootstrap_sh {
        return Os::Al2;
    }
    hints.os.unwrap_or(Os::Al2023)
}

/// Reports the keys of an eksctl node group that are one typo away from a known key, or that belong
/// to other tools. Other unknown keys are not reported, since they may be newer than nodesmith's
/// list.
fn report_misspelt_keys(group: &mut NodeGroup, spec: &Tree) {
    const KEYS_OF_OTHER_TOOLS: [&str; 4] = [
        "userData",
        "postBootstrapCommands",
        "bootstrapArguments",
        "kubeletExtraArgs",
    ];

    for (key, value) in spec.entries() {
        if GROUP.has(key) {
            continue;
        }

        let mut names = GROUP.keys.iter().map(ToolKey::outermost_name);
        let message = format!("`{key}` is not a key of a node group, so eksctl refuses the file");
        let finding = Finding::error(Rule::UnknownKey, message);
        if let Some(meant) = names.find(|name| spelling::is_typo_of(key, name)) {
            group.report_at(value, finding.suggesting_key(key, meant));
        } else if KEYS_OF_OTHER_TOOLS.contains(&key.as_str()) {
            let help = "eksctl takes commands in preBootstrapCommands, and the kubelet's settings in kubeletExtraConfig or overrideBootstrapCommand";
            group.report_at(value, finding.help(help));
        }
    }
}

/// Builds the user data that eksctl would write from `spec`, the group's entry in the
/// ClusterConfig, and stores it in `group`. Reports the commands and settings that eksctl drops or
/// refuses for `cell`, the group's OS and AMI mode.
fn assemble_user_data(group: &mut NodeGroup, spec: &Tree, cell: Cell) {
    let pre_commands = spec.key(PRE_COMMANDS);
    let override_command = spec.key(OVERRIDE_COMMAND);
    report_commands_that_are_not_text(group, pre_commands, override_command);

    // Each of these inputs comes back empty if eksctl does not pass it on to the node.
    let commands = commands_unless_dropped(group, pre_commands, cell);
    let override_text = group.text_that_reaches_node(
        OVERRIDE_COMMAND,
        override_command,
        override_command.text(),
        cell,
    );
    let settings = settings_unless_dropped(group, spec, cell);

    match cell.os {
        Os::Bottlerocket => add_bottlerocket_settings(group, settings, cell.mode),
        Os::Windows => add_windows_script(group, commands, override_text, cell),
        Os::Al2023 => {
            add_pre_commands(group, commands, cell);
            if !eks_bootstraps(cell) {
                // This is a placeholder for the NodeConfig in which eksctl gives the cluster's
                // details.
                group
                    .user_data
                    .add(Piece::placeholder_for_tool_node_config());
            }
            add_override_as_node_config(group, override_command, override_text);
        }
        Os::Al2 | Os::Ubuntu => {
            add_pre_commands(group, commands, cell);
            add_bootstrap_script(group, spec, override_text, cell);
            record_gzip_by_eksctl(group, cell);
        }
    }
}

/// Reports each command in `preBootstrapCommands` or `overrideBootstrapCommand` that YAML parsed as
/// a map or a list.
fn report_commands_that_are_not_text(
    group: &mut NodeGroup,
    pre_commands: &Tree,
    override_command: &Tree,
) {
    for command in pre_commands.as_items() {
        group.report_if_not_text(PRE_COMMANDS, command, "eksctl");
    }
    group.report_if_not_text(OVERRIDE_COMMAND, override_command, "eksctl");
}

/// Returns the Bottlerocket settings in a group's `spec`. If eksctl drops them for `cell`, the
/// group's OS and AMI mode, this reports that and returns null.
fn settings_unless_dropped<'a>(group: &mut NodeGroup, spec: &'a Tree, cell: Cell) -> &'a Tree {
    let reach_the_node = group.check_input_reaches_node(BOTTLEROCKET, spec.key(BOTTLEROCKET), cell);
    if reach_the_node {
        spec.get(keys::SETTINGS)
    } else {
        Tree::NULL
    }
}

/// Adds the PowerShell script of a Windows group: the `commands` of `preBootstrapCommands`, and
/// then the bootstrap. That is `override_text`, the group's `overrideBootstrapCommand`, or else
/// eksctl's own call. `cell` is the group's OS and AMI mode.
fn add_windows_script(
    group: &mut NodeGroup,
    commands: Vec<MappedText>,
    override_text: MappedText,
    cell: Cell,
) {
    // If EKS bootstraps and there is no override, the call is empty.
    let call = if override_text.is_empty() && !eks_bootstraps(cell) {
        call::POWERSHELL_CALL.into()
    } else {
        override_text
    };
    let script = MappedText::join(commands.into_iter().chain([call]), "\n");
    let piece = Piece::new(PieceKind::PowerShell, script, PRE_COMMANDS);
    group.user_data.add(piece);
}

/// Records that eksctl gzips the user data of an AL2 or Ubuntu group, which it does unless the
/// group is a managed AL2 one. The size after gzip is unknown, so 0 is recorded as a lower bound.
fn record_gzip_by_eksctl(group: &mut NodeGroup, Cell { os, mode }: Cell) {
    if os == Os::Ubuntu || mode == AmiMode::SelfManaged {
        group.user_data.gzipped_size = Some(0);
    }
}

/// Says whether EKS, and not eksctl, adds the bootstrap for a group with this OS and AMI mode.
fn eks_bootstraps(Cell { os, mode }: Cell) -> bool {
    // EKS has no Ubuntu AMI type, so eksctl bootstraps Ubuntu itself even in a managed group.
    mode == AmiMode::Managed && os != Os::Ubuntu
}

/// Adds each of `preBootstrapCommands` to the user data as a script of its own. `cell` is the
/// group's OS and AMI mode.
fn add_pre_commands(group: &mut NodeGroup, commands: Vec<MappedText>, cell: Cell) {
    for command in commands {
        let script = script_piece(command, PRE_COMMANDS, cell);
        group.user_data.add(script);
    }
}

/// Adds the script that bootstraps an AL2 or Ubuntu node: `override_text`, which is the group's
/// `overrideBootstrapCommand`, or else eksctl's own call. `cell` is the group's OS and AMI mode.
fn add_bootstrap_script(group: &mut NodeGroup, spec: &Tree, override_text: MappedText, cell: Cell) {
    if !override_text.is_empty() {
        review_override(group, spec, &override_text, cell);
        let script = script_piece(override_text, OVERRIDE_COMMAND, cell);
        group.user_data.add(script);
    } else if !eks_bootstraps(cell) {
        add_generated_call(group, spec, cell.os);
    }
}

/// Returns the text of each of `preBootstrapCommands`. If eksctl drops that key for `cell`, the
/// group's OS and AMI mode, this reports it, records the commands as dropped, and returns none.
fn commands_unless_dropped(group: &mut NodeGroup, commands: &Tree, cell: Cell) -> Vec<MappedText> {
    let os = cell.os;
    let texts = commands
        .as_items()
        .iter()
        .map(|command| command.text().tagged_with_input(PRE_COMMANDS));
    if group.check_input_reaches_node(PRE_COMMANDS, commands, cell) {
        return texts.collect();
    }

    for text in texts {
        group.save_dropped_input(PRE_COMMANDS, text, os);
    }
    Vec::new()
}

/// Wraps one command from the eksctl key `name`, such as `preBootstrapCommands`, as the script that
/// eksctl would put in the user data.
///
/// On AL2023 eksctl puts `#!/bin/bash` in front of each command. In a managed AL2 group the command
/// is the whole script, and elsewhere it is given to `bash -c`.
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/nodebootstrap/nodeadm.go>
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/nodebootstrap/managed_al2.go>
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/cloudconfig/cloudconfig.go>
fn script_piece(command: MappedText, name: &str, Cell { os, mode }: Cell) -> Piece {
    if os == Os::Al2 && mode != AmiMode::SelfManaged {
        return Piece::new(PieceKind::of_script(&command), command, name).in_mime_part();
    }

    let piece = Piece::new(PieceKind::Shell, command.between("#!/bin/bash\n", ""), name);
    if os == Os::Al2023 {
        piece.in_mime_part()
    } else {
        piece
    }
}

/// Adds eksctl's own call of bootstrap.sh. eksctl writes that only for an AMI that it picks, so a
/// group that names an AMI gets an error.
fn add_generated_call(group: &mut NodeGroup, spec: &Tree, os: Os) {
    if group.field(Key::AmiId).is_set() {
        let message = format!(
            "on {}, eksctl refuses a custom `ami` unless {OVERRIDE_COMMAND} bootstraps the node",
            os.name()
        );
        let help = format!("add an {OVERRIDE_COMMAND} that calls /etc/eks/bootstrap.sh");
        group.report(Rule::NoBootstrap, spec.key(keys::AMI), message, help);
    }
    // The call is added even after that error, so that the missing bootstrap is not reported twice.
    group.user_data.add(Piece::placeholder_for_tool_bootstrap());
}

/// Adds `text`, the group's `overrideBootstrapCommand`, to the user data of an AL2023 group. There
/// it has to be a bare NodeConfig, so a script or a MIME document is reported at `value` and
/// recorded as dropped.
fn add_override_as_node_config(group: &mut NodeGroup, value: &Tree, text: MappedText) {
    if text.is_empty() {
        return;
    }

    let help = "put only the NodeConfig in overrideBootstrapCommand, and move scripts to preBootstrapCommands";
    if multipart::is_multipart(&text) {
        let message = "eksctl wraps this MIME document in another, and nodeadm does not look inside, so the NodeConfig is lost";
        group.report(Rule::MimeStructure, value, message, help);
        group.dropped_inputs.extend(UserData::read(&text).pieces);
    } else if PieceKind::of_text(&text) == PieceKind::NodeConfig {
        group
            .user_data
            .add(Piece::new(PieceKind::NodeConfig, text, OVERRIDE_COMMAND));
    } else {
        let message = format!(
            "on AL2023 {OVERRIDE_COMMAND} has to be a NodeConfig, so eksctl refuses this script"
        );
        group.report(Rule::WrongFormat, value, message, help);
        group.save_dropped_input(OVERRIDE_COMMAND, text, Os::Al2023);
    }
}

/// Reports the group's fields that are lost because `text`, its `overrideBootstrapCommand`, takes
/// the place of eksctl's own bootstrap.
fn review_override(group: &mut NodeGroup, spec: &Tree, text: &str, Cell { os, mode }: Cell) {
    let commands = &script::from_bash(text).commands;
    let programs: Vec<_> = commands.iter().map(|command| command.program()).collect();

    // The mode `Custom` is that of a managed group with an AMI of its own.
    let is_managed_al2 = os == Os::Al2 && mode == AmiMode::Custom;
    if is_managed_al2 && programs.contains(&"bootstrap.helper.sh") {
        let message = "eksctl installs no bootstrap.helper.sh in a managed AL2 group, so the variables that it would set are empty";
        let help = "remove the line that sources bootstrap.helper.sh, and replace each of its variables with the actual value";
        group.report(
            Rule::DroppedInput,
            spec.key(OVERRIDE_COMMAND),
            message,
            help,
        );
    }

    // eksctl's own scripts pass every field on.
    let runs_eksctl_script =
        programs.contains(&"bootstrap.al2.sh") || programs.contains(&"bootstrap.ubuntu.sh");
    if mode == AmiMode::SelfManaged && !runs_eksctl_script {
        report_settings_not_passed_on(group, spec, text);
    }
}

/// Reports the kubelet settings in `spec`, such as `labels`, that never reach the node because
/// `text`, an `overrideBootstrapCommand` that calls bootstrap.sh by hand, does not pass them on.
fn report_settings_not_passed_on(group: &mut NodeGroup, spec: &Tree, text: &str) {
    for field in &PASSED_ON {
        if group.field(field.key).is_set() && !field.is_passed_by(text) {
            let message = format!(
                "{OVERRIDE_COMMAND} does not pass {} on to bootstrap.sh, so the node never gets that setting",
                field.name
            );
            let help = format!(
                "source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh, and pass ${} to bootstrap.sh in {}",
                field.variable, field.flag
            );
            group.report(Rule::DroppedInput, spec.key(field.name), message, &help);
        }
    }

    let extra_config = spec.key(KUBELET_EXTRA_CONFIG);
    let merges_extra_config =
        text.contains("kubelet-extra.json") || text.contains("KUBELET_EXTRA_CONFIG");
    if extra_config.is_set() && !merges_extra_config {
        let message = format!(
            "kubeletExtraConfig is dropped, because {OVERRIDE_COMMAND} replaces the eksctl script that merges it"
        );
        let help = "merge /etc/eksctl/kubelet-extra.json into the kubelet's config as part of overrideBootstrapCommand, or pass the settings as kubelet flags";
        group.report(Rule::DroppedInput, extra_config, message, help);
    }
}

/// Adds the group's Bottlerocket settings to its user data, and reports those that eksctl rejects
/// because it writes them itself.
fn add_bottlerocket_settings(group: &mut NodeGroup, settings: &Tree, mode: AmiMode) {
    for (key, value) in settings.key("kubernetes").entries() {
        if is_written_by_eksctl(key, mode) {
            let message =
                format!("eksctl refuses settings.kubernetes.{key}, which it writes itself");
            let help = "remove the setting; for labels, taints and max pods, use the node group's labels, taints and maxPodsPerNode";
            group.report(Rule::Unsupported, value, message, help);
        }
    }

    if settings.is_set() {
        let document = settings.clone().wrapped_in_path("settings");
        group.user_data.add(Piece::of_data(
            PieceKind::BottlerocketSettings,
            document,
            keys::SETTINGS,
        ));
    }
    // Unless EKS adds the cluster's details, eksctl does. `placeholder_for_tool_settings` is a
    // placeholder for them.
    if mode != AmiMode::Managed {
        group.user_data.add(Piece::placeholder_for_tool_settings());
    }
}

/// Says whether eksctl refuses this key of Bottlerocket's `settings.kubernetes`, because the key is
/// not the operator's to set. That holds for labels and taints in any group, for `max-pods` in a
/// self-managed group, and for the cluster's details in a managed one.
fn is_written_by_eksctl(key: &str, mode: AmiMode) -> bool {
    if is_for_scheduling(key) {
        true
    } else if mode == AmiMode::SelfManaged {
        key == "max-pods"
    } else {
        is_about_the_cluster(key)
    }
}
