//! That the node is bootstrapped exactly once, and with arguments that the script takes.

use super::Case;
use crate::eks::commands::is_bootstrap;
use crate::eks::kubelet::Names;
use crate::eks::shape::Shape;
use crate::eks::{AmiMode, Kubernetes, Os, Target, bootstrap};
use crate::finding::{Finding, Rule, Severity};
use crate::read::{Call, Form, Kind, Piece};
use crate::syntax::script::Command;
use crate::syntax::{text, unknown};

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
            calls.iter().take(16).for_each(|call| arguments(case, call));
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

fn arguments(case: &mut Case, call: &Call) {
    let (os, script) = (case.os, bootstrap::script_name(case.os));
    for (position, argument) in call.arguments.iter().enumerate() {
        let (option, at) = (argument.option, call.place_of(argument));
        let Some(value) = &argument.value else {
            case.error(
                Rule::InvalidArgument,
                at,
                format!("{option} has no value, so {script} fails"),
                "quote the value, which may be empty",
            );
            continue;
        };
        let later = call.arguments[position + 1..].iter().find(|later| later.option == option);
        if later
            .and_then(|later| later.value.as_ref())
            .is_some_and(|later| !later.contains(value.as_str()))
        {
            case.warning(
                Rule::Overridden,
                at,
                format!("a later {option} replaces this value whole"),
                "give it once, with everything in it",
            );
        } else if os == Os::Ubuntu
            && !bootstrap::options(os).any(|known| known == option)
            && call.is_typed()
        {
            case.warning(
                Rule::InvalidArgument,
                at,
                format!(
                    "Ubuntu's {script} may have no {option}, and then ignores it without a word"
                ),
                "check the script in your image",
            );
        } else if option == "--docker-config-json"
            && case.group.kubernetes > Some(Kubernetes::LAST_WITH_DOCKER)
        {
            case.warning(
                Rule::SettingLost,
                at,
                "these nodes run containerd, so the Docker config is ignored",
                "write a file under /etc/containerd/config.d",
            );
        } else if bootstrap::option_named(value, os == Os::Windows).is_some()
            && !option.ends_with("args")
        {
            case.error(
                Rule::SplitArguments,
                at,
                format!("{option} has no value of its own, and swallows {value}"),
                "give it a value, between quotes if it may be empty",
            );
        } else if !unknown::is_in(value) {
            let typed = bootstrap::Argument { option: option.to_owned(), value: value.clone() };
            bootstrap::judge(typed, case.group.kubernetes)
                .err()
                .into_iter()
                .for_each(|finding| case.add(finding, at.clone()));
        }
    }
    words(case, call);
    let has = |key| call.argument(key).is_some();
    if !call.is_typed() || call.is_open {
        return;
    }
    let is_complete = !case.findings.iter().any(Finding::is_error);
    if has("cluster.endpoint") != has("cluster.certificate-authority") && is_complete {
        case.warning(
            Rule::MissingValue,
            call.at(),
            format!("{script} takes the endpoint and the CA only as a pair, so it asks the EKS API for both"),
            "pass both, or neither",
        );
    } else if has("cluster.endpoint")
        && !has("bootstrap.cluster-dns-ip")
        && !has("cluster.service-cidr")
        && !call.command.mentions("--cluster-dns")
    {
        let message = format!(
            "given the endpoint and CA, {script} guesses the cluster DNS address; with a custom service CIDR the node joins and its pods cannot resolve names"
        );
        case.add(
            Finding::note(Rule::DnsAddress, message).help("pass the DNS cluster IP too"),
            call.at(),
        );
    }
}

/// The words that no option took.
fn words(case: &mut Case, call: &Call) {
    let (is_windows, script) = (case.os == Os::Windows, bootstrap::script_name(case.os));
    let is_name = |word: &str| !word.starts_with('-') && call.argument("cluster.name").is_none();
    let mut words = call.words.iter().peekable();
    let has_name = words.next_if(|(word, _)| is_name(word)).is_some()
        || call.argument("cluster.name").is_some();
    // After an unknown, which may be an option, a word may be its value.
    let mut follows_unknown = false;
    let is_stray = |(word, _): &&(String, usize)| {
        let is_unknown = unknown::is_in(word.split('=').next().unwrap_or(word));
        follows_unknown |= is_unknown;
        !is_unknown && !word.is_empty() && (word.starts_with('-') || !follows_unknown)
    };
    let Some((word, offset)) = words.find(is_stray) else {
        if !has_name && !call.is_open {
            case.error(
                Rule::MissingValue,
                call.at(),
                format!("{script} is given no cluster name, so it fails"),
                "pass the name first",
            );
        }
        return;
    };
    let (at, shown, name) = (
        call.piece.place_of(word, *offset),
        text::excerpt(word),
        word.split('=').next().unwrap_or(word),
    );
    let follows_flags = call
        .argument("bootstrap.kubelet-args")
        .filter(|flags| !flags.is_variable && flags.offset < *offset);
    let is_kubelet_flag =
        name.strip_prefix("--").is_some_and(|name| Names::of_flag(name).shape != Shape::Any);
    let outcome = match (is_windows, has_name) {
        (true, _) => "the call fails or binds it to another parameter, and the node never joins",
        (false, true) => "it is dropped without a word",
        (false, false) => "it is taken for the cluster's name, and the node never joins",
    };
    let flags = if is_windows { "-KubeletExtraArgs" } else { "--kubelet-extra-args" };
    if is_kubelet_flag && follows_flags.is_some() {
        let message = format!(
            "the kubelet flags after {flags} are not quoted as one word, so {script} gets `{shown}` itself and {outcome}"
        );
        case.error(Rule::SplitArguments, at, message, "put all of them between one pair of quotes");
    } else if bootstrap::option_named(name, is_windows).is_some() {
        case.error(
            Rule::InvalidArgument,
            at,
            format!("{script} does not understand {name}=VALUE, so {outcome}"),
            "write a space in place of the `=`",
        );
    } else if word.starts_with('-') {
        let help =
            text::did_you_mean(name, bootstrap::options(case.os)).filter(|_| !is_kubelet_flag);
        let finding = Finding::error(
            Rule::InvalidArgument,
            format!("{script} has no option {name}, so {outcome}"),
        );
        // The script of the operator's own image may have more.
        let limit = if help.is_none() && !is_kubelet_flag && has_name && !is_windows {
            Severity::Warning
        } else {
            Severity::Error
        };
        case.add(
            finding
                .help(help.unwrap_or_else(|| format!("a kubelet flag goes inside {flags}")))
                .at_most(limit),
            at,
        );
    } else if !is_windows
        || call.argument("cluster.name").is_none()
        || word.contains(['/', '\\', '='])
    {
        let finding = Finding::error(
            Rule::SplitArguments,
            format!("`{shown}` is a stray argument of {script}, so {outcome}"),
        );
        let limit = if word.contains(['/', '=']) || follows_flags.is_some() {
            Severity::Error
        } else {
            Severity::Warning
        };
        case.add(
            finding
                .help("quote it with its option, or start a new line if it is a command")
                .at_most(limit),
            at,
        );
    }
}
