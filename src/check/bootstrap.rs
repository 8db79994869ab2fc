//! Checks that something bootstraps the node, and has all that it needs to do so.

use super::{Review, arguments};
use crate::eks::{AmiMode, Os, Target, bootstrap, bottlerocket, commands, nodeconfig};
use crate::finding::{Finding, Rule};
use crate::node::{BootstrapCall, Piece, PieceKind};
use crate::read::UserDataForm;
use crate::syntax::script::Command;
use crate::syntax::source::Place;
use crate::syntax::unknown;

/// These programs run other things, which we cannot see.
#[rustfmt::skip]
const RUNNERS: [&str; 14] = [
    "bash", "sh", "cfn-init", "cfn-init.exe", "ansible-playbook", "ansible-pull", "chef-client", "puppet", "salt-call",
    "kubeadm", "invoke-expression", "iex", "powershell", "powershell.exe",
];

/// A program in one of these folders comes with the AMI, so it is not the operator's own script.
const SYSTEM_FOLDERS: [&str; 5] = [
    "/bin/",
    "/sbin/",
    "/usr/bin/",
    "/usr/sbin/",
    "/opt/aws/bin/",
];

/// These programs may be given the bootstrap's name without running it.
const TEXT_PROGRAMS: [&str; 4] = ["echo", "sed", "grep", "Write-Host"];

/// Checks that the user data can join the node to the cluster. AL2023 and Bottlerocket need the
/// cluster's details in their config, and the other systems need a valid call of the bootstrap
/// script.
pub fn review(review: &mut Review) {
    match review.os {
        Os::Al2023 => check_cluster_keys(
            review,
            PieceKind::NodeConfig,
            "spec.cluster",
            &nodeconfig::CLUSTER_KEYS,
        ),
        Os::Bottlerocket => check_cluster_keys(
            review,
            PieceKind::BottlerocketSettings,
            "settings.kubernetes",
            &bottlerocket::CLUSTER_KEYS,
        ),
        Os::Al2 | Os::Ubuntu | Os::Windows => {
            let calls = review.group.bootstrap_calls();
            check_that_bootstrap_is_called(review, &calls);
            check_for_an_early_exit(review);
            for call in &calls {
                arguments::review(review, call);
            }
        }
    }
}

/// Says whether this part of the user data could join the node in a way that nodesmith cannot
/// analyse, for example through an `#include`, a Python script or a script that did not fully
/// parse.
fn may_hide_a_bootstrap(piece: &Piece) -> bool {
    match piece.kind {
        PieceKind::Opaque | PieceKind::NonShellScript | PieceKind::Batch => true,
        // The text may name a script such as `bootstrap.sh`, for example under `write_files`.
        PieceKind::CloudConfig => piece.text.contains("bootstrap."),
        _ => {
            let is_partly_unread = piece.parse_fault.is_some() || piece.script.may_be_incomplete;
            is_partly_unread
                || piece.script.commands.iter().any(may_run_a_bootstrap)
                || sets_up_the_kubelet(piece)
        }
    }
}

/// Says whether the script does the bootstrap's work itself: it deals with the kubelet's
/// kubeconfig, and starts the kubelet.
fn sets_up_the_kubelet(piece: &Piece) -> bool {
    let mut script = piece.script.commands.iter();
    piece.text.contains("kubeconfig")
        && script.any(|command| commands::starts_a_unit(command) && command.mentions("kubelet"))
}

/// Says whether the command or its heredoc mentions nodeadm, and so may run it. A mention of the
/// config folder `/etc/eks/nodeadm.d` does not count, since a file there runs nothing.
fn may_run_nodeadm(command: &Command) -> bool {
    let heredoc = command.input.iter().map(|input| &input.text);
    let mut texts = command.words.iter().chain(heredoc);
    texts.any(|text| text.replace("nodeadm.d", "").contains("nodeadm"))
}

/// Reports a script that writes the cluster's details to a NodeConfig file, which is too late for
/// nodeadm. `at` is the position of those details.
///
/// nodeadm-config runs before cloud-init, and nodeadm-run does not start if that has failed.
/// <https://github.com/awslabs/amazon-eks-ami/tree/v20260724/templates/al2023/runtime/rootfs/etc/systemd/system>
fn report_cluster_named_too_late(review: &mut Review, at: Place) {
    let message = "the cluster's details are only in this NodeConfig, which a script writes; nodeadm needs them before any script runs, so nodeadm fails and the node never joins";
    let help = "put spec.cluster in a MIME part of type application/node.eks.aws, and keep in the script's NodeConfig only the values that are computed at boot";
    review.error(Rule::NoBootstrap, Some(at), message, help);
}

/// Says whether the command could join the node indirectly: it runs code that we cannot see, or its
/// arguments or heredoc mention the bootstrap script or nodeadm.
fn may_run_a_bootstrap(command: &Command) -> bool {
    let path = command.words.first().map_or("", String::as_str);
    let is_a_system_program = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    let is_a_custom_program = path.contains(['/', '\\']) && !is_a_system_program;
    if unknown::has_placeholder(path) || is_a_custom_program || path.ends_with(".sh") {
        return true;
    }
    // A program such as `bash` or `ansible-pull` may run anything.
    if RUNNERS.contains(&command.program().to_lowercase().as_str()) {
        return true;
    }
    // A program such as `echo` or `sed` may name the bootstrap, but does not run it.
    if TEXT_PROGRAMS.contains(&command.program()) {
        return false;
    }

    let heredoc = command.input.iter().map(|input| &input.text);
    let mut texts = command.words.iter().chain(heredoc);
    // In lower case, `bootstrap.` is in both `bootstrap.sh` and `Start-EKSBootstrap.ps1`.
    texts.any(|text| text.to_lowercase().contains("bootstrap.") || text.contains("nodeadm"))
}

/// Reports that nothing bootstraps the node. `what_is_missing` is a clause such as "nothing calls
/// bootstrap.sh". The finding is milder where the AMI or an unseen script may do the bootstrap.
fn report_that_nothing_joins(review: &mut Review, what_is_missing: &str, help: &str) {
    let data = &review.group.user_data;
    let kind_of_group = if review.mode == AmiMode::Custom {
        "a group that has its own AMI id"
    } else {
        "a self-managed group"
    };

    let finding = if data.pieces.iter().any(may_hide_a_bootstrap) {
        let message = format!(
            "the node may never join: EKS adds no bootstrap to {kind_of_group}, and as far as nodesmith can read the user data, {what_is_missing}; check that a script or program that the user data runs does the bootstrap"
        );
        Finding::note(Rule::NoBootstrap, message)
    } else if data.form == UserDataForm::Empty {
        let message = format!(
            "EKS adds no bootstrap to {kind_of_group}, and there is no user data, so the node never joins unless its AMI bootstraps itself"
        );
        Finding::warning(Rule::NoBootstrap, message)
    } else {
        let message = format!(
            "EKS adds no bootstrap to {kind_of_group}, and {what_is_missing}, so the node never joins"
        );
        Finding::error(Rule::NoBootstrap, message)
    };
    record_with_help_for_the_tool(review, finding, help);
}

/// Records a finding about a missing bootstrap, with `help` as its advice. For the
/// terraform-aws-eks module, the advice is instead to set the input that makes the module generate
/// the bootstrap.
fn record_with_help_for_the_tool(review: &mut Review, finding: Finding, help: &str) {
    let help = if review.group.tool == Target::TerraformAwsEks {
        "set enable_bootstrap_user_data = true"
    } else {
        help
    };
    review.add(finding.help(help), None);
}

/// Reports a NodeConfig or Bottlerocket settings (chosen by `kind`) without the cluster details
/// that the node needs to join. `keys` are the required keys of the table at `path`, such as
/// `spec.cluster`.
fn check_cluster_keys(review: &mut Review, kind: PieceKind, path: &str, keys: &[&str]) {
    let data = &review.group.user_data;
    // An embedded NodeConfig is one that a script writes to a file. It does not count, since
    // nodeadm needs the cluster's details before any script runs.
    let pieces: Vec<_> = data
        .of_kind(kind)
        .filter(|piece| !piece.is_embedded)
        .collect();
    let missing = missing_keys(&pieces, path, keys);
    if missing.is_empty() || !needs_cluster_keys(review, &pieces) || has_a_broken_document(review) {
        return;
    }

    let names = missing.join(", ");
    let help = format!("set {names} under {path}");
    let has_none_of_the_keys = missing.len() == keys.len();
    if has_none_of_the_keys {
        report_missing_cluster_details(review, kind, &names, &help);
    } else if let Some(piece) = pieces.first()
        && !may_have_unseen_config(review)
    {
        let at = piece.document().get(path).at.clone();
        let message = format!(
            "{path} is missing {names}, so the kubelet never starts and the node never joins"
        );
        review.error(Rule::MissingValue, at, message, help);
    }
}

/// Says whether the user data has to give the cluster's details. `configs` are its NodeConfigs or
/// Bottlerocket settings.
fn needs_cluster_keys(review: &Review, configs: &[&Piece]) -> bool {
    let is_standalone = configs.iter().any(|config| {
        config
            .spec_or_settings()
            .get("kubernetes.standalone-mode")
            .is_true()
    });
    // EKS supplies the details to a managed group, and a standalone kubelet joins no cluster.
    review.mode != AmiMode::Managed && !is_standalone
}

/// Says whether the user data has a part whose contents nodesmith cannot see (`Opaque`), such as an
/// `#include` of a URL. That part may supply config keys that seem to be missing.
fn may_have_unseen_config(review: &Review) -> bool {
    let data = &review.group.user_data;
    data.of_kind(PieceKind::Opaque).next().is_some()
}

/// Reports that no NodeConfig or Bottlerocket settings (chosen by `kind`) give any of the cluster's
/// details. `names` lists the missing keys for the message.
fn report_missing_cluster_details(review: &mut Review, kind: PieceKind, names: &str, help: &str) {
    let is_for_nodeadm = kind == PieceKind::NodeConfig;
    // A script that runs nodeadm itself may pass it another config, so nothing is reported.
    let mut invocations = review.node.invocations();
    if is_for_nodeadm && invocations.any(|invocation| may_run_nodeadm(invocation.command)) {
        return;
    }

    // With no user data at all, the AMI may bootstrap itself, so the last branch reports it more
    // mildly.
    let is_empty = review.group.user_data.form == UserDataForm::Empty;
    // A part that nodesmith cannot read, such as an `#include`, may hold the details after all.
    let nodeadm_is_sure_to_fail = is_for_nodeadm && !may_have_unseen_config(review);
    if nodeadm_is_sure_to_fail && let Some(at) = place_of_details_written_by_a_script(review) {
        report_cluster_named_too_late(review, at);
    } else if nodeadm_is_sure_to_fail && !is_empty {
        let message = format!(
            "no NodeConfig gives the cluster's details ({names}), so the node never joins; EKS supplies them only to a managed group with no AMI id"
        );
        record_with_help_for_the_tool(review, Finding::error(Rule::NoBootstrap, message), help);
    } else {
        let what_is_missing = format!("the cluster's details are missing ({names})");
        report_that_nothing_joins(review, &what_is_missing, help);
    }
}

/// Finds a file that a script writes with the cluster's details in it, and returns the position of
/// its `apiServerEndpoint`.
fn place_of_details_written_by_a_script(review: &Review) -> Option<Place> {
    let pieces = &review.group.user_data.pieces;
    let mut written_files = pieces.iter().flat_map(Piece::written_files);
    written_files.find_map(|(_, text)| {
        let offset = text.find("apiServerEndpoint")?;
        text.place_near(offset)
    })
}

/// Returns the `keys` that are not set under `path` in any YAML or TOML document of `pieces`.
fn missing_keys<'a>(pieces: &[&Piece], path: &str, keys: &[&'a str]) -> Vec<&'a str> {
    let mut missing = Vec::new();
    for &key in keys {
        let mut documents = pieces.iter().flat_map(|piece| &piece.documents);
        if !documents.any(|document| document.get(path).key(key).is_set()) {
            missing.push(key);
        }
    }
    missing
}

/// Says whether a YAML or TOML document in the user data fails to parse or never reaches the node.
/// That is reported separately, and would explain keys that seem to be missing.
fn has_a_broken_document(review: &Review) -> bool {
    let pieces = &review.group.user_data.pieces;
    if pieces.iter().any(|piece| piece.parse_fault.is_some()) {
        return true;
    }
    review.findings.iter().any(|finding| {
        finding.is_error() && matches!(finding.rule, Rule::MimeStructure | Rule::DroppedInput)
    })
}

/// Reports user data that never calls the bootstrap script. Managed groups are exempt, since EKS
/// adds the call.
fn check_that_bootstrap_is_called(review: &mut Review, calls: &[BootstrapCall]) {
    // User data with a NodeConfig was written for AL2023. Another check reports that as the real
    // cause, except for a NodeConfig that a script writes to a file (`is_embedded`).
    let mut node_configs = review.group.user_data.of_kind(PieceKind::NodeConfig);
    let has_node_config = node_configs.any(|piece| !piece.is_embedded);
    if !calls.is_empty() || review.mode == AmiMode::Managed || has_node_config {
        return;
    }

    let script = bootstrap::script_name(review.os);
    let what_is_missing = format!("nothing calls {script}");
    let help = format!("call {script} with the cluster's name");
    report_that_nothing_joins(review, &what_is_missing, &help);
}

/// Reports an unconditional `exit` that stands before the bootstrap in the same script.
fn check_for_an_early_exit(review: &mut Review) {
    // On Windows, EKS puts its call into the user's own script, so an `exit` skips that call too.
    let eks_appends_the_call = review.os == Os::Windows && review.will_eks_add_its_bootstrap();
    let node = review.node;

    for invocation in node.invocations() {
        // nodesmith runs each stage of a preset (such as `pre`) in its own process, so an `exit`
        // there skips nothing else.
        let is_in_a_preset_stage = invocation.piece.stage.is_some();
        if !invocation.is_before_bootstrap || is_in_a_preset_stage {
            continue;
        }

        if always_ends_the_script(invocation.command)
            && (eks_appends_the_call || invocation.piece.calls_bootstrap())
        {
            let script = bootstrap::script_name(review.os);
            let message = format!(
                "this `exit` ends the script before {script} runs, so the node never joins"
            );
            let help = "remove the `exit`";
            review.error(Rule::NoBootstrap, invocation.at(), message, help);
        }
    }
}

/// Says whether the command is an `exit` that is a whole top-level statement, and so is not part of
/// an `if` or of `command || exit`. `exit 3010` does not count, because Windows then reboots and
/// runs the script again.
fn always_ends_the_script(command: &Command) -> bool {
    let is_a_whole_statement = command.span == command.statement;
    command.program() == "exit" && is_a_whole_statement && !command.has_argument("3010")
}
