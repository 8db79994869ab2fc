//! That the node is bootstrapped exactly once.

use super::{Case, arguments};
use crate::eks::commands::is_bootstrap;
use crate::eks::{AmiMode, Os, Target, bootstrap, bottlerocket, nodeconfig};
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Call, Kind, Piece};
use crate::read::Form;
use crate::syntax::script::Command;
use crate::syntax::unknown;

/// Programs that run other things, out of our sight.
#[rustfmt::skip]
const RUNNERS: [&str; 14] = [
    "bash", "sh", "cfn-init", "cfn-init.exe", "ansible-playbook", "ansible-pull", "chef-client", "puppet", "salt-call",
    "kubeadm", "invoke-expression", "iex", "powershell", "powershell.exe",
];

pub fn review(case: &mut Case) {
    match case.os {
        Os::Al2023 => {
            for step in case.steps().into_iter().filter(|step| is_bootstrap(step.command)) {
                let message = "on AL2023 /etc/eks/bootstrap.sh only exits 1, since nodeadm joins the node, so these arguments never apply";
                let help = "put them in a NodeConfig; `nodesmith migrate` does that";
                case.blame(step, Finding::error(Rule::Al2Idiom, message).help(help));
            }
            cluster(case, Kind::NodeConfig, "spec.cluster", &nodeconfig::CLUSTER_KEYS);
        }
        Os::Bottlerocket => {
            cluster(case, Kind::Settings, "settings.kubernetes", &bottlerocket::CLUSTER_KEYS)
        }
        Os::Al2 | Os::Ubuntu | Os::Windows => {
            let calls = case.group.calls();
            no_call(case, &calls);
            second_call(case, &calls);
            repeated_call(case, &calls);
            early_exit(case);
            calls.iter().take(16).for_each(|call| arguments::review(case, call));
        }
    }
}

/// Whether something that we cannot see into may do the bootstrap.
fn is_hidden(case: &Case) -> bool {
    let is_opaque = |command: &Command| {
        let path = command.words.first().map_or("", String::as_str);
        let is_system = ["/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/opt/aws/bin/"]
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
        Kind::Opaque | Kind::Program | Kind::Batch => true,
        Kind::CloudConfig => piece.text.contains("bootstrap."),
        _ => {
            piece.fault.is_some()
                || piece.script.has_gaps
                || piece.script.commands.iter().any(is_opaque)
        }
    };
    case.group.data.pieces.iter().any(hides)
}

fn nothing_joins(case: &mut Case, lack: &str, help: &str) {
    let why = if case.mode == AmiMode::Custom {
        "with an AMI id EKS adds no bootstrap"
    } else {
        "EKS adds no bootstrap to a self-managed group"
    };
    let finding = match case.group.data.form {
        _ if is_hidden(case) => Finding::note(
            Rule::NoBootstrap,
            format!("{why}, and {lack} in sight; something that this runs has to join the node"),
        ),
        Form::Empty => Finding::warning(
            Rule::NoBootstrap,
            format!(
                "{why}, and there is no user data, so the node never joins unless its image bootstraps itself"
            ),
        ),
        _ => {
            Finding::error(Rule::NoBootstrap, format!("{why}, and {lack}, so the node never joins"))
        }
    };
    report_no_bootstrap(case, finding, help);
}

fn report_no_bootstrap(case: &mut Case, finding: Finding, help: &str) {
    let has_a_switch = case.group.tool == Target::TerraformAwsEks;
    let help = if has_a_switch { "set enable_bootstrap_user_data = true" } else { help };
    case.add(finding.help(help), None);
}

/// That the documents of this kind have `keys` in the table at `path`.
fn cluster(case: &mut Case, kind: Kind, path: &str, keys: &[&str]) {
    let data = &case.group.data;
    let pieces: Vec<_> = data.of_kind(kind).filter(|piece| !piece.is_inner).collect();
    let documents = || pieces.iter().flat_map(|piece| &piece.documents);
    let is_missing = |key: &&str| !documents().any(|document| document.get(path).key(key).is_set());
    let missing: Vec<_> = keys.iter().copied().filter(is_missing).collect();
    // A broken document has a finding of its own.
    let breaks = |finding: &Finding| {
        finding.is_error() && matches!(finding.rule, Rule::MimeStructure | Rule::DroppedInput)
    };
    let is_broken =
        data.pieces.iter().any(|piece| piece.fault.is_some()) || case.findings.iter().any(breaks);
    let is_standalone =
        pieces.iter().any(|piece| piece.body().get("kubernetes.standalone-mode").is_true());
    if case.mode == AmiMode::Managed || missing.is_empty() || is_broken || is_standalone {
        return;
    }
    let (names, is_opaque) = (missing.join(", "), data.of_kind(Kind::Opaque).next().is_some());
    let help = format!("set {names} under {path}");
    let runs_nodeadm = || case.steps().iter().any(|step| step.command.mentions("nodeadm"));
    match pieces.first().filter(|_| missing.len() < keys.len()) {
        Some(_) if is_opaque => {}
        Some(piece) => {
            let message = format!(
                "{path} is missing {names}, so the kubelet never starts and the node never joins"
            );
            case.error(Rule::MissingValue, piece.document().get(path).at.clone(), message, help);
        }
        None if kind == Kind::NodeConfig
            && !is_opaque
            && data.form != Form::Empty
            && !runs_nodeadm() =>
        {
            let message = format!(
                "EKS supplies the cluster's details only to a managed group with no AMI id, and no NodeConfig here has them ({names} are missing), so the bootstrap fails and the node never joins"
            );
            report_no_bootstrap(case, Finding::error(Rule::NoBootstrap, message), &help);
        }
        None => nothing_joins(case, &format!("the cluster's details are missing ({names})"), &help),
    }
}

fn no_call(case: &mut Case, calls: &[Call]) {
    let script = bootstrap::script_name(case.os);
    // One that stands here has a finding of its own.
    let has_node_config = case.group.data.of_kind(Kind::NodeConfig).any(|piece| !piece.is_inner);
    if calls.is_empty() && case.mode != AmiMode::Managed && !has_node_config {
        let help = format!("call {script} with the cluster's name");
        nothing_joins(case, &format!("nothing calls {script}"), &help);
    }
}

fn certain<'a>(calls: &'a [Call]) -> impl Iterator<Item = &'a Call<'a>> {
    calls.iter().filter(|call| !call.command.flow.is_conditional)
}

fn second_call(case: &mut Case, calls: &[Call]) {
    let is_that_of_eks = case.group.is_merged && case.os == Os::Windows && calls.len() == 1;
    let typed = calls.iter().rfind(|call| call.is_typed() && !is_that_of_eks);
    let cause = match certain(calls).find(|call| !call.is_typed()) {
        _ if calls.is_empty() => return,
        _ if case.is_left_to_eks() => "EKS appends its own call",
        _ if typed.is_none() => return,
        Some(call) if call.piece.is_from_eks => "EKS appends its own call",
        Some(_) => "the tool writes a call of its own",
        None if certain(calls).count() > 1 => "it is called earlier too",
        None => return,
    };
    let message = format!(
        "{} runs twice, because {cause}, and the kubelet starts with the labels and taints of the first",
        bootstrap::script_name(case.os)
    );
    let help = match case.mode {
        AmiMode::Managed => "remove this bootstrap, or set an AMI id so that EKS adds none",
        _ => "keep one call",
    };
    let severity = Severity::error_if(typed.is_none_or(|call| !call.command.flow.is_conditional));
    case.add(
        Finding::new(Rule::SecondBootstrap, severity, message).help(help),
        typed.and_then(Call::at),
    );
}

fn repeated_call(case: &mut Case, calls: &[Call]) {
    let is_unguarded = |call: &Call| {
        let mut earlier = call
            .piece
            .script
            .commands
            .iter()
            .filter(|other| other.span.start < call.command.span.start);
        !earlier.any(|command| matches!(command.program(), "exit" | "return"))
    };
    if let Some(tag) = &case.group.data.persist
        && (case.is_left_to_eks() || certain(calls).any(is_unguarded))
    {
        let first = certain(calls).next();
        let severity = if first.is_some() { Severity::Warning } else { Severity::Note };
        let message = "with <persist> the bootstrap runs again at every boot, rewrites its config and then fails";
        let help = "remove the tag, or call it only while there is no kubelet service";
        let finding = Finding::new(Rule::SecondBootstrap, severity, message).help(help);
        case.add(finding, first.and_then(Call::at).or(Some(tag.clone())));
    }
    for call in certain(calls).filter(|call| call.piece.is_every_boot()) {
        let message = "this piece runs at every boot, and the bootstrap with it";
        case.warning(
            Rule::SecondBootstrap,
            call.at(),
            message,
            "move the call to an ordinary script",
        );
    }
}

fn early_exit(case: &mut Case) {
    for step in case.steps().into_iter().filter(|step| step.is_before_bootstrap) {
        let command = step.command;
        let exits = command.program() == "exit"
            && command.span == command.statement
            && !command.has("3010");
        if exits
            && (step.piece.calls_bootstrap() || (case.os == Os::Windows && case.is_left_to_eks()))
        {
            let script = bootstrap::script_name(case.os);
            let message =
                format!("this ends the script before {script} runs, so the node never joins");
            case.error(Rule::NoBootstrap, step.at(), message, "remove the exit");
        }
    }
}
