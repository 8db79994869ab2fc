//! That the node is bootstrapped exactly once.

use super::{Case, arguments};
use crate::eks::commands::is_bootstrap;
use crate::eks::{AmiMode, Os, Target, bootstrap};
use crate::finding::{Finding, Rule, Severity};
use crate::read::{Call, Form, Kind, Piece};
use crate::syntax::script::Command;
use crate::syntax::unknown;

/// Programs that run other things, out of our sight.
#[rustfmt::skip]
const RUNNERS: [&str; 14] = [
    "bash", "sh", "cfn-init", "cfn-init.exe", "ansible-playbook", "ansible-pull", "chef-client", "puppet", "salt-call",
    "kubeadm", "invoke-expression", "iex", "powershell", "powershell.exe",
];

pub fn review(case: &mut Case) {
    let calls = case.group.calls();
    match case.os {
        Os::Al2023 => {
            for step in case.steps().into_iter().filter(|step| is_bootstrap(step.command)) {
                let message = "on AL2023 /etc/eks/bootstrap.sh only exits 1, since nodeadm joins the node, so these arguments never apply";
                case.blame(
                    step,
                    Finding::error(Rule::Al2Idiom, message)
                        .help("put them in a NodeConfig; `nodesmith migrate` does that"),
                );
            }
            cluster(
                case,
                Kind::NodeConfig,
                "cluster",
                &["name", "apiServerEndpoint", "certificateAuthority", "cidr"],
            );
        }
        Os::Bottlerocket => cluster(
            case,
            Kind::Settings,
            "kubernetes",
            &["cluster-name", "api-server", "cluster-certificate"],
        ),
        _ => {
            count(case, &calls);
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
    let help = if case.group.tool == Target::TerraformAwsEks {
        "set enable_bootstrap_user_data = true"
    } else {
        help
    };
    case.add(finding.help(help), None);
}

fn cluster(case: &mut Case, kind: Kind, table: &str, keys: &[&str]) {
    let pieces: Vec<_> = case.group.data.of_kind(kind).filter(|piece| !piece.is_inner).collect();
    let is_given = |key: &&str| {
        pieces.iter().any(|piece| {
            piece.documents.iter().any(|document| {
                document
                    .get(if kind == Kind::Settings { "settings" } else { "spec" })
                    .key(table)
                    .key(key)
                    .is_set()
            })
        })
    };
    let missing: Vec<_> = keys.iter().copied().filter(|key| !is_given(key)).collect();
    // A broken document has a finding of its own.
    let is_broken = case.group.data.pieces.iter().any(|piece| piece.fault.is_some())
        || case.findings.iter().any(|finding| {
            finding.is_error() && matches!(finding.rule, Rule::MimeStructure | Rule::DroppedInput)
        });
    if case.mode == AmiMode::Managed
        || missing.is_empty()
        || is_broken
        || pieces.iter().any(|piece| piece.body().get("kubernetes.standalone-mode").is_true())
    {
        return;
    }
    let (prefix, names) =
        (if kind == Kind::Settings { "settings" } else { "spec" }, missing.join(", "));
    let help = format!("set {names} under {prefix}.{table}");
    match pieces.iter().map(|piece| piece.body().key(table)).find(|_| missing.len() < keys.len()) {
        Some(_) if case.group.data.of_kind(Kind::Opaque).next().is_some() => {}
        Some(node) => case.error(
            Rule::MissingValue,
            node.at.clone(),
            format!("{prefix}.{table} is missing {names}, so the kubelet never starts and the node never joins"),
            help,
        ),
        None if kind == Kind::NodeConfig
            && !case.steps().iter().any(|step| {
                step.command.program() == "nodeadm" || step.command.mentions("nodeadm")
            })
            && case.group.data.of_kind(Kind::Opaque).next().is_none()
            && case.group.data.form != Form::Empty =>
        {
            let why = "EKS supplies the cluster's details only to a managed group with no AMI id, and no NodeConfig here has them";
            let help = if case.group.tool == Target::TerraformAwsEks {
                "set enable_bootstrap_user_data = true"
            } else {
                &help
            };
            case.error(
                Rule::NoBootstrap,
                None,
                format!("{why} ({names} are missing), so the bootstrap fails and the node never joins"),
                help,
            );
        }
        None => nothing_joins(case, &format!("the cluster's details are missing ({names})"), &help),
    }
}

fn count(case: &mut Case, calls: &[Call]) {
    let script = bootstrap::script_name(case.os);
    if calls.is_empty()
        && case.mode != AmiMode::Managed
        && case.group.data.of_kind(Kind::NodeConfig).all(|piece| piece.is_inner)
    {
        nothing_joins(
            case,
            &format!("nothing calls {script}"),
            &format!("call {script} with the cluster's name"),
        );
    }
    let certain: Vec<_> = calls.iter().filter(|call| !call.command.flow.is_conditional).collect();
    let typed = calls.iter().rfind(|call| {
        call.is_typed() && !(case.group.is_merged && case.os == Os::Windows && calls.len() == 1)
    });
    let other = match certain.iter().find(|call| !call.is_typed()) {
        _ if case.is_left_to_eks() => "EKS appends its own call",
        Some(call) if call.piece.is_from_eks => "EKS appends its own call",
        Some(_) if typed.is_some() => "the tool writes a call of its own",
        _ if certain.len() > 1 => "it is called earlier too",
        _ => "",
    };
    if !other.is_empty() && !calls.is_empty() && (typed.is_some() || case.is_left_to_eks()) {
        let finding = Finding::error(
            Rule::SecondBootstrap,
            format!(
                "{script} runs twice, because {other}, and the kubelet starts with the labels and taints of the first"
            ),
        );
        let is_certain = typed.is_none_or(|call| !call.command.flow.is_conditional);
        let help = if case.mode == AmiMode::Managed {
            "remove this bootstrap, or set an AMI id so that EKS adds none"
        } else {
            "keep one call"
        };
        case.add(
            finding.help(help).at_most(if is_certain {
                Severity::Error
            } else {
                Severity::Warning
            }),
            typed.and_then(Call::at),
        );
    }
    let is_unguarded = |call: &&&Call| {
        !call.piece.script.commands.iter().any(|command| {
            command.span.start < call.command.span.start
                && matches!(command.program(), "exit" | "return")
        })
    };
    if let Some(at) = case
        .group
        .data
        .persist
        .clone()
        .filter(|_| case.is_left_to_eks() || certain.iter().any(|call| is_unguarded(&call)))
    {
        let finding = Finding::warning(
            Rule::SecondBootstrap,
            "with <persist> the bootstrap runs again at every boot, rewrites its config and then fails",
        );
        let limit = if certain.is_empty() { Severity::Note } else { Severity::Warning };
        case.add(
            finding
                .help("remove the tag, or call it only while there is no kubelet service")
                .at_most(limit),
            certain.first().and_then(|call| call.at()).or(Some(at)),
        );
    }
    for call in certain.iter().filter(|call| call.piece.is_every_boot()) {
        case.warning(
            Rule::SecondBootstrap,
            call.at(),
            "this piece runs at every boot, and the bootstrap with it",
            "move the call to an ordinary script",
        );
    }
    for step in case.steps().into_iter().filter(|step| {
        step.is_before_bootstrap
            && step.command.program() == "exit"
            && step.command.span == step.command.statement
    }) {
        let is_cut_off =
            step.piece.calls_bootstrap() || (case.os == Os::Windows && case.is_left_to_eks());
        if is_cut_off && !step.command.has("3010") {
            case.error(
                Rule::NoBootstrap,
                step.at(),
                format!("this ends the script before {script} runs, so the node never joins"),
                "remove the exit",
            );
        }
    }
}
