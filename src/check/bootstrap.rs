//! That something bootstraps the node, with all that it needs.

use super::{Review, arguments};
use crate::eks::{AmiMode, Os, Target, bootstrap, bottlerocket, nodeconfig};
use crate::finding::{Finding, Rule};
use crate::node::{BootstrapCall, Piece, PieceKind};
use crate::read::UserDataForm;
use crate::syntax::script::Command;
use crate::syntax::unknown;

/// Programs that run other things, out of our sight.
#[rustfmt::skip]
const RUNNERS: [&str; 14] = [
    "bash", "sh", "cfn-init", "cfn-init.exe", "ansible-playbook", "ansible-pull", "chef-client", "puppet", "salt-call",
    "kubeadm", "invoke-expression", "iex", "powershell", "powershell.exe",
];

pub fn review(review: &mut Review) {
    match review.os {
        Os::Al2023 => {
            cluster(
                review,
                PieceKind::NodeConfig,
                "spec.cluster",
                &nodeconfig::CLUSTER_KEYS,
            );
        }
        Os::Bottlerocket => cluster(
            review,
            PieceKind::Settings,
            "settings.kubernetes",
            &bottlerocket::CLUSTER_KEYS,
        ),
        Os::Al2 | Os::Ubuntu | Os::Windows => {
            let calls = review.group.calls();
            no_call(review, &calls);
            early_exit(review);
            calls
                .iter()
                .for_each(|call| arguments::review(review, call));
        }
    }
}

/// Whether something that we cannot see into may do the bootstrap.
fn is_hidden(review: &Review) -> bool {
    let is_opaque = |command: &Command| {
        let path = command.words.first().map_or("", String::as_str);
        let is_system = [
            "/bin/",
            "/sbin/",
            "/usr/bin/",
            "/usr/sbin/",
            "/opt/aws/bin/",
        ]
        .iter()
        .any(|folder| path.starts_with(folder));
        let names_it =
            |text: &str| text.to_lowercase().contains("bootstrap.") || text.contains("nodeadm");
        unknown::is_in(path)
            || (path.contains(['/', '\\']) && !is_system)
            || path.ends_with(".sh")
            || RUNNERS.contains(&command.program().to_lowercase().as_str())
            || (!["echo", "sed", "grep", "Write-Host"].contains(&command.program())
                && command
                    .words
                    .iter()
                    .chain(command.input.iter().map(|(_, text)| text))
                    .any(|text| names_it(text)))
    };
    let hides = |piece: &Piece| match piece.kind {
        PieceKind::Opaque | PieceKind::Program | PieceKind::Batch => true,
        PieceKind::CloudConfig => piece.text.contains("bootstrap."),
        _ => {
            piece.fault.is_some()
                || piece.script.has_gaps
                || piece.script.commands.iter().any(is_opaque)
        }
    };
    review.group.data.pieces.iter().any(hides)
}

fn nothing_joins(review: &mut Review, lack: &str, help: &str) {
    let why = if review.mode == AmiMode::Custom {
        "with an AMI id EKS adds no bootstrap"
    } else {
        "EKS adds no bootstrap to a self-managed group"
    };
    let finding = match review.group.data.form {
        _ if is_hidden(review) => Finding::note(
            Rule::NoBootstrap,
            format!("{why}, and {lack} in sight; something that this runs has to join the node"),
        ),
        UserDataForm::Empty => Finding::warning(
            Rule::NoBootstrap,
            format!(
                "{why}, and there is no user data, so the node never joins unless its image bootstraps itself"
            ),
        ),
        _ => Finding::error(
            Rule::NoBootstrap,
            format!("{why}, and {lack}, so the node never joins"),
        ),
    };
    report_no_bootstrap(review, finding, help);
}

fn report_no_bootstrap(review: &mut Review, finding: Finding, help: &str) {
    let has_a_switch = review.group.tool == Target::TerraformAwsEks;
    let help = if has_a_switch {
        "set enable_bootstrap_user_data = true"
    } else {
        help
    };
    review.add(finding.help(help), None);
}

/// That the documents of this kind have `keys` in the table at `path`.
fn cluster(review: &mut Review, kind: PieceKind, path: &str, keys: &[&str]) {
    let data = &review.group.data;
    let pieces: Vec<_> = data.of_kind(kind).filter(|piece| !piece.is_inner).collect();
    let documents = || pieces.iter().flat_map(|piece| &piece.documents);
    let is_missing = |key: &&str| !documents().any(|document| document.get(path).key(key).is_set());
    let missing: Vec<_> = keys.iter().copied().filter(is_missing).collect();
    // A broken document has a finding of its own.
    let breaks = |finding: &Finding| {
        finding.is_error() && matches!(finding.rule, Rule::MimeStructure | Rule::DroppedInput)
    };
    let is_broken =
        data.pieces.iter().any(|piece| piece.fault.is_some()) || review.findings.iter().any(breaks);
    let is_standalone = pieces
        .iter()
        .any(|piece| piece.body().get("kubernetes.standalone-mode").is_true());
    if review.mode == AmiMode::Managed || missing.is_empty() || is_broken || is_standalone {
        return;
    }
    let (names, is_opaque) = (
        missing.join(", "),
        data.of_kind(PieceKind::Opaque).next().is_some(),
    );
    let help = format!("set {names} under {path}");
    let runs_nodeadm = || {
        review
            .node
            .runs()
            .any(|run| run.command.mentions("nodeadm"))
    };
    match pieces.first().filter(|_| missing.len() < keys.len()) {
        Some(_) if is_opaque => {}
        Some(piece) => {
            let message = format!(
                "{path} is missing {names}, so the kubelet never starts and the node never joins"
            );
            review.error(
                Rule::MissingValue,
                piece.document().get(path).at.clone(),
                message,
                help,
            );
        }
        // The script hands nodeadm a config of its own.
        None if kind == PieceKind::NodeConfig && runs_nodeadm() => {}
        None if kind == PieceKind::NodeConfig && !is_opaque && data.form != UserDataForm::Empty => {
            let message = format!(
                "EKS supplies the cluster's details only to a managed group with no AMI id, and no NodeConfig here has them ({names} are missing), so the bootstrap fails and the node never joins"
            );
            report_no_bootstrap(review, Finding::error(Rule::NoBootstrap, message), &help);
        }
        None => nothing_joins(
            review,
            &format!("the cluster's details are missing ({names})"),
            &help,
        ),
    }
}

fn no_call(review: &mut Review, calls: &[BootstrapCall]) {
    let script = bootstrap::script_name(review.os);
    // One that stands here has a finding of its own.
    let has_node_config = review
        .group
        .data
        .of_kind(PieceKind::NodeConfig)
        .any(|piece| !piece.is_inner);
    if calls.is_empty() && review.mode != AmiMode::Managed && !has_node_config {
        let help = format!("call {script} with the cluster's name");
        nothing_joins(review, &format!("nothing calls {script}"), &help);
    }
}

fn early_exit(review: &mut Review) {
    let is_appended = review.os == Os::Windows && review.is_left_to_eks();
    let node = review.node;
    for run in node
        .runs()
        .filter(|run| run.is_before_bootstrap && run.piece.stage.is_none())
    {
        let command = run.command;
        // With 3010 Windows reboots, and then runs the script again.
        let exits = command.program() == "exit"
            && command.span == command.statement
            && !command.has("3010");
        if exits && (is_appended || run.piece.calls_bootstrap()) {
            let script = bootstrap::script_name(review.os);
            let message =
                format!("this ends the script before {script} runs, so the node never joins");
            review.error(Rule::NoBootstrap, run.at(), message, "remove the exit");
        }
    }
}
