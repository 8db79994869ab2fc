//! This rule finds changes that the boot undoes or never sees.
//!
//! `known_files` follows each written file through the boot of the stock AMI, and `own_steps` finds
//! what the user data itself undoes. This file has the losses that depend on how the bootstrap is
//! called, or on a setting's value.

mod known_files;
mod own_steps;

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::al2::{CONTAINERD_CONFIG, KUBELET_CONFIG, OVERWRITTEN_KEYS};
use crate::eks::defaults::AmiKubeletFlag;
use crate::eks::{AmiMode, Os};
use crate::eks::{bootstrap, commands, defaults, releases};
use crate::finding::{
    Finding, KeyPath, Rule, Severity, StaticMessage, command_line_only, static_message,
};
use crate::node::containerd::Config;
use crate::node::kubelet::{Setting, Via};
use crate::node::{Invocation, Node, Piece};
use crate::syntax::script::Assignment;

pub const RULE: Definition = Definition {
    rule: Rule::SettingLost,
    summary: "The boot undoes a change, or never sees it",
    explanation: "Your change never takes effect, for example because the bootstrap later overwrites the file that you edited, a mount hides the file, or nothing reads it afterwards. Make the change where it lasts, such as in a NodeConfig, a kubelet flag or a drop-in file of your own.",
    sources: &[
        "https://github.com/aws/karpenter-provider-aws/issues/5324",
        "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/1771",
        "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2183",
        "https://github.com/containerd/containerd/issues/12415",
    ],
    checks: &[
        Check::EachCommandReportedOnce(lost_edit),
        Check::Node(known_files::lost_writes),
        Check::Node(own_steps::overwritten_writes),
        Check::Node(own_steps::writes_hidden_by_a_mount),
        Check::Node(own_steps::changes_lost_at_the_reboot),
        Check::Node(own_steps::kernel_arguments_without_a_reboot),
        Check::Node(unexported_variables),
        Check::Node(overridden_by_ami_flags),
        Check::Node(skipped_mirrors),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "sed -i s/10/30/ /etc/kubernetes/kubelet/config.json",
            sound: "sed -i s/10/30/ /etc/logrotate.conf",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "echo vm.max_map_count=262144 >/etc/sysctl.d/90-search.conf",
            sound: "
echo vm.max_map_count=262144 >/etc/sysctl.d/90-search.conf
sysctl --system",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "
mkdir -p /srv/data/cache
mount /dev/nvme1n1 /srv/data",
            sound: "
mount /dev/nvme1n1 /srv/data
mkdir -p /srv/data/cache",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2),
            faulty: r#"echo "[debug]" >>/etc/containerd/config.toml"#,
            sound: r#"echo "[debug]" >/etc/containerd/config.d/debug.toml"#,
        },
        Example {
            kind: ExampleKind::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
recipes.registry-mirror.mirrors = { "docker.io" = "https://mirror.example.com" }
bootstrap.containerd-config = """
[plugins.'io.containerd.cri.v1.images']
discard_unpacked_layers = false
""""#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
recipes.registry-mirror.mirrors = { "docker.io" = "https://mirror.example.com" }
bootstrap.containerd-config = """
[plugins.'io.containerd.cri.v1.images']
discard_unpacked_layers = false
use_local_image_pull = true
""""#,
        },
    ],
};

const USE_A_BOOTSTRAP_OPTION: StaticMessage = static_message!([
    "pass the setting to your own call of bootstrap.sh, or set it in the options of ",
    KeyPath::dotted("bootstrap"),
    command_line_only(" in a preset")
]);

/// Reports a command whose edit the bootstrap script later overwrites, or never reads.
fn lost_edit(node: &Node, invocation: Invocation) -> Option<Finding> {
    if !invocation.is_before_bootstrap {
        return None;
    }

    match node.os {
        Os::Windows => lost_edit_on_windows(invocation),
        Os::Al2 | Os::Ubuntu => lost_edit_before_bootstrap_sh(node, invocation),
        Os::Al2023 | Os::Bottlerocket => None,
    }
}

/// Warns when a user's command touches kubelet-config.json, which the Windows bootstrap then
/// rewrites.
fn lost_edit_on_windows(invocation: Invocation) -> Option<Finding> {
    // A script that nodesmith generated is not the user's to fix.
    if !invocation.command.mentions("kubelet-config.json")
        || invocation.piece.is_generated_by_nodesmith()
    {
        return None;
    }

    let message = "the bootstrap rewrites the kubelet's config file, so this edit of kubelet-config.json is lost";
    Some(
        Finding::warning(Rule::SettingLost, message)
            .help("pass the settings as flags in -KubeletExtraArgs"),
    )
}

/// Reports a command on AL2 or Ubuntu whose edit bootstrap.sh later overwrites or ignores. Only the
/// first matching reason is reported.
fn lost_edit_before_bootstrap_sh(node: &Node, invocation: Invocation) -> Option<Finding> {
    if let Some(finding) = overwritten_containerd_config(node, invocation) {
        return Some(finding);
    }
    if let Some(finding) = overwritten_kubelet_key(node, invocation) {
        return Some(finding);
    }
    unread_variable_in_a_file(node, invocation)
}

/// Says whether one of the user's scripts edits the file bootstrap.sh, which may then do anything.
/// An edit by a script that nodesmith generated does not count, since its effect is known.
fn is_bootstrap_sh_patched(node: &Node) -> bool {
    node.invocations().any(|invocation| {
        invocation.writes_path_containing("/etc/eks/bootstrap.sh")
            && !invocation.piece.is_generated_by_nodesmith()
    })
}

/// Says whether some call of the bootstrap script may pass `option` with a value that contains
/// `wanted`, as in `--use-max-pods false`.
fn may_pass_to_bootstrap(node: &Node, option: &str, wanted: &str) -> bool {
    for call in node.bootstrap_calls() {
        // A variable among the arguments could expand to this option.
        if call.may_have_unseen_options {
            return true;
        }
        for argument in &call.arguments {
            if argument.option == option
                && let Some(value) = &argument.value
                && value.contains(wanted)
            {
                return true;
            }
        }
    }
    false
}

/// Reports an edit of containerd's config file, which bootstrap.sh then replaces with its template.
fn overwritten_containerd_config(node: &Node, invocation: Invocation) -> Option<Finding> {
    let edits_the_config = invocation
        .command
        .written_paths()
        .contains(&CONTAINERD_CONFIG);
    if !edits_the_config
        || may_pass_to_bootstrap(node, "--containerd-config-file", CONTAINERD_CONFIG)
    {
        return None;
    }
    let has_docker_by_default = node
        .kubernetes
        .is_some_and(|version| !version.lacks_docker());
    // bootstrap.sh only replaces the file when containerd is the container runtime.
    if has_docker_by_default && !may_pass_to_bootstrap(node, "--container-runtime", "containerd") {
        return None;
    }

    let message = format!(
        "bootstrap.sh overwrites {CONTAINERD_CONFIG} with its own template, so this earlier edit is lost"
    );
    // The loss is certain only with AL2's own script. Canonical does not publish Ubuntu's, and a
    // patched script may do anything.
    let severity = Severity::error_if(node.os == Os::Al2 && !is_bootstrap_sh_patched(node));
    let help = "put your containerd settings in a file under /etc/containerd/config.d, or pass --containerd-config-file to bootstrap.sh";
    Some(Finding::new(Rule::SettingLost, severity, message).help(help))
}

/// Reports an edit of a key in kubelet-config.json that bootstrap.sh sets itself afterwards.
fn overwritten_kubelet_key(node: &Node, Invocation { command, .. }: Invocation) -> Option<Finding> {
    let edits_the_config =
        matches!(command.program(), "jq" | "sed" | "yq") && command.mentions(KUBELET_CONFIG);
    if !edits_the_config || is_bootstrap_sh_patched(node) {
        return None;
    }

    // `--use-max-pods false` stops bootstrap.sh from setting maxPods, but in a managed group EKS
    // sets it anyway.
    let keeps_max_pods =
        node.mode != AmiMode::Managed && may_pass_to_bootstrap(node, "--use-max-pods", "false");
    let key = OVERWRITTEN_KEYS.iter().copied().find(|&key| {
        let is_assigned = command
            .words
            .iter()
            .any(|word| word.contains(key) && word.contains(['=', ':']));
        let is_kept = key == "maxPods" && keeps_max_pods;
        is_assigned && !is_kept
    })?;

    let message = format!(
        "bootstrap.sh overwrites or overrides {key} in kubelet-config.json, so this earlier edit is lost"
    );
    Some(Finding::warning(Rule::SettingLost, message).help("pass the setting as a kubelet flag"))
}

/// Warns when a script in a managed group writes a bootstrap.sh variable, such as
/// `KUBELET_EXTRA_ARGS`, to a file, and it has no effect. Either bootstrap.sh never reads that
/// file, or a flag from EKS overrides the variable.
fn unread_variable_in_a_file(node: &Node, invocation: Invocation) -> Option<Finding> {
    // A script that nodesmith generated is not the user's to fix.
    if node.mode != AmiMode::Managed || invocation.piece.is_generated_by_nodesmith() {
        return None;
    }
    let content = invocation.written_content();
    let names = bootstrap_variables_in(&content);
    let first_name = names.first()?;

    if patches_how_eks_flags_apply(&invocation.piece.text) {
        return None;
    }

    let cause = if is_bootstrap_sh_patched(node) {
        // A patched bootstrap.sh may load the file. Only the two variables that EKS's flags
        // override are then sure to be lost.
        let name = names
            .iter()
            .find(|name| ["KUBELET_EXTRA_ARGS", "DNS_CLUSTER_IP"].contains(name))?;
        format!("EKS's own flag replaces {name}")
    } else if invocation.writes_path_containing("/etc/profile")
        || invocation.writes_path_containing("/etc/environment")
    {
        format!("EKS calls bootstrap.sh from another process, which never reads {first_name}")
    } else {
        return None;
    };
    let message = format!("{cause}, so the setting is lost");
    Some(Finding::warning(Rule::SettingLost, message).help(USE_A_BOOTSTRAP_OPTION))
}

/// Says whether a script mentions `KUBELET_EXTRA_ARGS=$2`, the line of bootstrap.sh with which
/// EKS's flag replaces that variable. Such a script probably patches the line, so the variable may
/// survive.
fn patches_how_eks_flags_apply(script: &str) -> bool {
    script.contains("KUBELET_EXTRA_ARGS=$2") || script.contains("KUBELET_EXTRA_ARGS=\\$2")
}

/// Returns the names of bootstrap.sh's variables that a file's lines assign.
fn bootstrap_variables_in(content: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for line in content.lines() {
        let assignment = line.trim().trim_start_matches("export ");
        if let Some((name, _)) = assignment.split_once('=')
            && bootstrap::options_with_fallback_variables().any(|(_, variable)| variable == name)
        {
            names.push(name);
        }
    }
    names
}

/// Warns when a script sets a bootstrap.sh variable that bootstrap.sh never sees, because the
/// variable is not exported or because this script does not call bootstrap.sh afterwards.
fn unexported_variables(node: &Node) -> Vec<Finding> {
    if !node.os.has_bootstrap_sh() {
        return Vec::new();
    }

    let mut findings = Vec::new();
    for piece in node.user_written_scripts() {
        for assignment in piece.bootstrap_variables() {
            if let Some(finding) = unexported_variable(piece, assignment) {
                findings.push(finding.at_place(piece.text.place_of(assignment.span.clone())));
            }
        }
    }
    findings
}

/// Warns unless the script `piece` goes on to call bootstrap.sh with the variable of `assignment`
/// exported.
fn unexported_variable(piece: &Piece, assignment: &Assignment) -> Option<Finding> {
    let name = &assignment.name;
    // In `NAME=value bootstrap.sh` the assignment is a part of the call, so a call counts as later
    // if it ends after the assignment starts.
    let later_call = piece.script.commands.iter().find(|command| {
        command.span.end > assignment.span.start && commands::is_bootstrap(command)
    });
    let Some(call) = later_call else {
        let message = format!(
            "{name} never reaches bootstrap.sh, because this script does not call bootstrap.sh after setting the variable"
        );
        return Some(Finding::warning(Rule::SettingLost, message).help(USE_A_BOOTSTRAP_OPTION));
    };
    if piece
        .script
        .exported_assignment_at(name, call.span.end)
        .is_some()
    {
        return None;
    }

    let message = format!("{name} is not exported, so bootstrap.sh never sees it");
    let help = format!("write `export {name}=...`");
    Some(Finding::warning(Rule::SettingLost, message).help(help))
}

/// Warns of each kubelet setting from the user that is overridden by a flag which the AMI's
/// bootstrap script always passes to the kubelet.
fn overridden_by_ami_flags(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ami_flag in defaults::kubelet_flags_of_the_ami(node.os) {
        if let Some(setting) = setting_overridden_by(ami_flag, node) {
            let finding = lost_to_flag(ami_flag);
            findings.push(finding.at_place(setting.at.clone()));
        }
    }
    findings
}

/// Returns the user's kubelet setting that is lost because the AMI's bootstrap script passes
/// `ami_flag` with a different value. If several settings are lost, the last one is returned.
fn setting_overridden_by<'a>(ami_flag: &AmiKubeletFlag, node: &'a Node) -> Option<&'a Setting> {
    let AmiKubeletFlag {
        flag,
        overridden_config_key,
        value,
        ..
    } = *ami_flag;

    // If the AMI's flag is overridable, the user wins by passing the same flag. A value in the
    // kubelet's config file still loses.
    let user_passes_the_flag = node
        .kubelet
        .iter()
        .any(|setting| setting.name == flag && setting.via == Via::Flag);
    if ami_flag.is_known_overridable && user_passes_the_flag {
        return None;
    }
    node.kubelet.iter().rfind(|setting| {
        setting.is_user_written()
            && value_for(setting, flag, overridden_config_key).is_some_and(|given| given != value)
    })
}

/// Makes the warning that a kubelet setting is lost, or may be, to a flag of the AMI's bootstrap
/// script.
fn lost_to_flag(ami_flag: &AmiKubeletFlag) -> Finding {
    let AmiKubeletFlag {
        flag,
        overridden_config_key,
        value,
        ..
    } = *ami_flag;
    if ami_flag.is_known_overridable {
        let message = format!(
            "the AMI starts the kubelet with --{flag}={value}, which overrides {overridden_config_key} in the kubelet's config, so this setting is lost"
        );
        return Finding::warning(Rule::SettingLost, message)
            .help(format!("pass --{flag} as a kubelet flag"));
    }

    // Only Ubuntu's flags are not known to be overridable, since its bootstrap.sh is not published.
    let message = format!(
        "Ubuntu's bootstrap.sh seems to give the kubelet its own --{flag}, so this setting may be lost"
    );
    let help = format!(
        "check `snap get kubelet-eks` on a node; if your value is missing, run `snap set kubelet-eks {flag}=...` after the join"
    );
    Finding::warning(Rule::SettingLost, message).help(help)
}

/// Returns the value that `setting` gives to one kubelet option, which is named `flag` on the
/// command line and `key` in the config file. Returns `None` if the setting is for another option.
fn value_for(setting: &Setting, flag: &str, key: &str) -> Option<String> {
    if setting.name == flag {
        return Some(setting.flag_value.clone());
    }
    setting.entry(key)
}

/// Warns when `discard_unpacked_layers = false` makes containerd 2.1 ignore the registry mirrors in
/// `hosts.toml` files. The AMI's default, true, forces local image pulls. With false, containerd
/// uses its transfer service, which misreads the AMI's two-folder `config_path`.
fn skipped_mirrors(node: &Node) -> Vec<Finding> {
    let config = Config::of(node);
    // `image_setting` takes a setting's path in version 2 of the config, and then in version 3.
    let discard_layers = config.image_setting(
        "containerd.discard_unpacked_layers",
        "discard_unpacked_layers",
    );
    let uses_the_transfer_service =
        node.os == Os::Al2023 && discard_layers.str() == "false" && !pulls_locally(node, &config);
    if !uses_the_transfer_service || is_known_to_have_containerd_1(node) {
        return Vec::new();
    }

    let config_path = config.registry().key("config_path");
    // A colon separates folders, and a path with only one is read correctly.
    let names_one_folder = config_path.is_set() && !config_path.str().contains(':');
    let has_mirrors = node.a_script_mentions("hosts.toml");
    if names_one_folder || !has_mirrors {
        return Vec::new();
    }

    let message = "with discard_unpacked_layers off, containerd 2.1 ignores every hosts.toml file, because it then pulls images in a way that misreads the AMI's list of folders in config_path";
    let help = "in the containerd config, also set registry.config_path = \"/etc/containerd/certs.d\", or use_local_image_pull = true";
    vec![
        Finding::warning(Rule::SettingLost, message)
            .help(help)
            .at_place(discard_layers.at.clone()),
    ]
}

/// Says whether the node's AMI is known to come with containerd 1.
fn is_known_to_have_containerd_1(node: &Node) -> bool {
    let Some(kubernetes) = node.kubernetes else {
        return false;
    };
    match releases::containerd_2_since(kubernetes) {
        Some(first_release) => node.is_pinned_before(first_release),
        // No AMI for this version of Kubernetes has containerd 2.
        None => true,
    }
}

/// Says whether one of the node's settings makes containerd fall back from its transfer service to
/// its older, "local" way of pulling images.
/// See `CheckLocalImagePullConfigs` in
/// <https://github.com/containerd/containerd/blob/main/internal/cri/config/config.go>.
fn pulls_locally(node: &Node, config: &Config) -> bool {
    // `image_setting` takes a setting's path in version 2 of the config, and then in version 3.
    let has_a_local_switch = ["use_local_image_pull", "image_pull_with_sync_fs"]
        .iter()
        .any(|key| config.image_setting(key, key).is_true());

    let downloads = config.image_setting("max_concurrent_downloads", "max_concurrent_downloads");
    // containerd's default is 3.
    let changes_downloads = downloads.known_str().is_some_and(|number| number != "3");

    let disables_annotations = config.image_setting(
        "containerd.disable_snapshot_annotations",
        "disable_snapshot_annotations",
    );
    let keeps_annotations = disables_annotations.str() == "false";

    let has_inline_registries = ["auths", "configs", "mirrors"]
        .iter()
        .any(|key| config.registry().key(key).is_set());
    let has_fast_image_pull = node
        .user_written_config_values("featureGates.FastImagePull")
        .any(|gate| gate.is_true());

    has_a_local_switch
        || changes_downloads
        || keeps_annotations
        || has_inline_registries
        || has_fast_image_pull
}
