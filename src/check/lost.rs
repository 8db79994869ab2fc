//! Changes that the bootstrap undoes or never sees, and habits of AL2 that AL2023 ignores.

use super::{Case, Step};
use crate::eks::al2::{self, CONTAINERD_CONFIG, KUBELET_CONFIG, OVERWRITTEN_KEYS};
use crate::eks::{AmiMode, Kubernetes, Os, bootstrap, commands};
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Call, Kind};
use crate::syntax::script;

/// nodeadm writes these again at every boot.
const GENERATED: [&str; 3] =
    [CONTAINERD_CONFIG, "/etc/kubernetes/kubelet/config.json", "/etc/eks/kubelet/environment"];

pub fn review(case: &mut Case) {
    let (steps, calls) = (case.steps(), case.group.calls());
    let is_patched = steps.iter().any(|step| step.writes("/etc/eks/bootstrap.sh"));
    let mut told = Vec::new();
    for &step in &steps {
        let finding = match case.os {
            Os::Al2023 => on_al2023(step),
            _ if !step.is_before_bootstrap => None,
            Os::Windows => step.command.mentions("kubelet-config.json").then(|| {
                Finding::warning(
                    Rule::SettingLost,
                    "the bootstrap rewrites the kubelet's config file, so an earlier edit is lost",
                )
                .help("pass flags in -KubeletExtraArgs")
            }),
            _ => overwritten(case, &calls, step, is_patched)
                .or_else(|| written_variable(case, step, is_patched)),
        };
        // An edit is several commands, and one word about it is enough.
        if let Some(finding) = finding.filter(|finding| !told.contains(&finding.message)) {
            told.push(finding.message.clone());
            case.blame(step, finding);
        }
    }
    variables(case);
}

fn on_al2023(step: Step) -> Option<Finding> {
    if let Some((what, instead)) =
        al2::idiom(step.command).filter(|_| !commands::is_bootstrap(step.command))
    {
        let message = format!("AL2023 {what}, so this changes nothing or fails");
        return Some(Finding::error(Rule::Al2Idiom, message).help(instead));
    }
    let path = step.command.written().into_iter().find(|path| GENERATED.contains(path))?;
    let message = format!(
        "nodeadm overwrites {path} at every boot, so this edit is lost after a reboot at the latest"
    );
    Some(Finding::warning(Rule::SettingLost, message).help("set it in the NodeConfig"))
}

fn overwritten(case: &Case, calls: &[Call], step: Step, is_patched: bool) -> Option<Finding> {
    let passes = |option: &str, value: &str| {
        calls.iter().any(|call| {
            call.is_open
                || call.arguments.iter().any(|own| {
                    own.option == option
                        && own.value.as_ref().is_some_and(|own| own.contains(value))
                })
        })
    };
    let has_docker =
        case.group.kubernetes.is_some_and(|version| version <= Kubernetes::LAST_WITH_DOCKER)
            && !passes("--container-runtime", "containerd");
    if step.command.written().contains(&CONTAINERD_CONFIG)
        && !has_docker
        && !passes("--containerd-config-file", CONTAINERD_CONFIG)
    {
        let message = format!(
            "bootstrap.sh overwrites {CONTAINERD_CONFIG} with its own template, so this earlier edit is lost"
        );
        let finding = Finding::error(Rule::SettingLost, message);
        let limit =
            if case.os == Os::Al2 && !is_patched { Severity::Error } else { Severity::Warning };
        let help = "write a file under /etc/containerd/config.d, or pass --containerd-config-file";
        return Some(finding.help(help).at_most(limit));
    }
    let edits = matches!(step.command.program(), "jq" | "sed" | "yq")
        && step.command.mentions(KUBELET_CONFIG)
        && !is_patched;
    let is_kept = |key: &str| {
        key == "maxPods" && case.mode != AmiMode::Managed && passes("--use-max-pods", "false")
    };
    let is_set = |key: &str| {
        step.command.words.iter().any(|word| word.contains(key) && word.contains(['=', ':']))
    };
    let key = OVERWRITTEN_KEYS.iter().find(|key| edits && is_set(key) && !is_kept(key))?;
    let message = format!(
        "bootstrap.sh overwrites or outranks {key} in kubelet-config.json, so this earlier edit is lost"
    );
    let help = "pass it as a kubelet flag in --kubelet-extra-args";
    Some(Finding::warning(Rule::SettingLost, message).help(help))
}

/// Variables for the bootstrap, put in a file that it does not read or that EKS's flags outrank.
fn written_variable(case: &Case, step: Step, is_patched: bool) -> Option<Finding> {
    let content = step.content();
    let is_outranked = |name: &str| name == "KUBELET_EXTRA_ARGS" || name == "DNS_CLUSTER_IP";
    let sets = |name: &&str| {
        content
            .lines()
            .any(|line| line.trim().trim_start_matches("export ").starts_with(&format!("{name}=")))
    };
    let name = bootstrap::variables()
        .map(|(_, name)| name)
        .filter(|name| !is_patched || is_outranked(name))
        .find(sets)?;
    let is_rewired = step.piece.text.contains("KUBELET_EXTRA_ARGS=$2")
        || step.piece.text.contains("KUBELET_EXTRA_ARGS=\\$2");
    let cause = if is_patched {
        "EKS's own flag replaces"
    } else {
        "EKS calls bootstrap.sh from another process, which never reads"
    };
    (case.mode == AmiMode::Managed
        && !is_rewired
        && (step.writes("/etc/profile") || step.writes("/etc/environment") || is_patched))
        .then(|| {
            Finding::warning(Rule::SettingLost, format!("{cause} {name}, so the setting is lost"))
                .help("set an AMI id and call bootstrap.sh yourself, or let `nodesmith export` patch the script")
        })
}

fn variables(case: &mut Case) {
    let names: Vec<_> = bootstrap::variables().map(|(_, name)| name).collect();
    let scripts = case.group.data.scripts().into_iter();
    for piece in scripts.filter(|piece| piece.is_typed() && piece.kind != Kind::PowerShell) {
        let is_read = |name: &str| script::names_in(&piece.text).any(|read| read == name);
        let runs_more = piece.script.commands.iter().any(|command| {
            command.words.first().is_some_and(|path| path.ends_with(".sh"))
                && !commands::is_bootstrap(command)
        });
        let sets =
            piece.script.assignments.iter().filter(|set| {
                names.contains(&set.name.as_str()) && !set.is_conditional && !runs_more
            });
        let typed = sets.take(32).filter(|set| piece.text.at(set.span.start).is_some());
        for set in typed.filter(|set| !is_read(&set.name)) {
            let (name, at) = (&set.name, piece.text.near(set.span.start));
            let call = piece.calls().find(|call| call.command.span.end > set.span.start);
            if case.os == Os::Al2023 {
                let message = format!(
                    "nodeadm reads no {name}, which belongs to AL2's bootstrap.sh, so it changes nothing"
                );
                let help = "set it in a NodeConfig; `nodesmith migrate` does that";
                case.warning(Rule::Al2Idiom, at, message, help);
            } else if call.is_none() {
                let message = format!(
                    "bootstrap.sh does not run later in this script, and no other process sees an export of {name}, so the setting is lost"
                );
                let help = "set an AMI id and call bootstrap.sh yourself, or let `nodesmith export` patch the script";
                case.warning(Rule::SettingLost, at, message, help);
            } else if call
                .is_some_and(|call| piece.script.exported(name, call.command.span.end).is_none())
            {
                let message = format!("{name} is not exported, so bootstrap.sh never sees it");
                case.warning(Rule::SettingLost, at, message, format!("write `export {name}=...`"));
            }
        }
    }
}
