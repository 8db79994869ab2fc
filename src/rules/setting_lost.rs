//! Changes that the bootstrap undoes or never sees.

use super::shared::unless_guarded;
use super::{Check, Definition, Example, Sample};
use crate::eks::al2::{CONTAINERD_CONFIG, KUBELET_CONFIG, OVERWRITTEN_KEYS};
use crate::eks::{AmiMode, Kubernetes, Os};
use crate::eks::{bootstrap, commands, defaults, releases};
use crate::finding::{
    Finding, KeyPath, Rule, Severity, StaticMessage, command_line_only, static_message,
};
use crate::node::containerd::Config;
use crate::node::kubelet::{Setting, Via};
use crate::node::{Invocation, Node};

pub const RULE: Definition = Definition {
    rule: Rule::SettingLost,
    summary: "A change that the bootstrap undoes or never sees",
    explanation: "The node runs without it. The help names a way that holds.",
    sources: &[
        "https://github.com/aws/karpenter-provider-aws/issues/5324",
        "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/1771",
        "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2183",
        "https://github.com/containerd/containerd/issues/12415",
    ],
    checks: &[
        Check::EachEdit(edited_file),
        Check::Node(variables),
        Check::Node(outranked_by_the_script),
        Check::Node(skipped_mirrors),
    ],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "sed -i s/10/30/ /etc/kubernetes/kubelet/config.json",
            sound: "sed -i s/10/30/ /etc/chrony.conf",
        },
        Example {
            input: Sample::Commands(Os::Al2),
            faulty: r#"echo "[debug]" >>/etc/containerd/config.toml"#,
            sound: r#"echo "[debug]" >/etc/containerd/config.d/debug.toml"#,
        },
        Example {
            input: Sample::Preset,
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

/// nodeadm writes these again at every boot.
const GENERATED: [&str; 3] = [
    CONTAINERD_CONFIG,
    "/etc/kubernetes/kubelet/config.json",
    "/etc/eks/kubelet/environment",
];

const USE_AN_OPTION: StaticMessage = static_message!([
    "pass it to a call of bootstrap.sh of your own, or set it in the options of ",
    KeyPath::dotted("bootstrap"),
    command_line_only(" in a preset")
]);

fn edited_file(node: &Node, run: Invocation) -> Option<Finding> {
    match node.os {
        Os::Al2023 => generated_file(run),
        _ if !run.is_before_bootstrap => None,
        Os::Windows => {
            (run.command.mentions("kubelet-config.json") && !run.piece.is_ours()).then(|| {
                let message =
                    "the bootstrap rewrites the kubelet's config file, so an earlier edit is lost";
                Finding::warning(Rule::SettingLost, message).help("pass flags in -KubeletExtraArgs")
            })
        }
        Os::Al2 | Os::Ubuntu => containerd_file(node, run)
            .or_else(|| kubelet_file(node, run))
            .or_else(|| file_of_al2023(run).map(|finding| unless_guarded(run, finding)))
            .or_else(|| written_variable(node, run)),
        Os::Bottlerocket => None,
    }
}

fn generated_file(run: Invocation) -> Option<Finding> {
    let path = run
        .command
        .written()
        .into_iter()
        .find(|path| GENERATED.contains(path))?;
    let message = format!(
        "nodeadm overwrites {path} at every boot, so this edit is lost after a reboot at the latest"
    );
    (!run.piece.is_every_boot())
        .then(|| Finding::warning(Rule::SettingLost, message).help("set it in the NodeConfig"))
}

fn file_of_al2023(run: Invocation) -> Option<Finding> {
    let is_of_nodeadm = |path: &&str| GENERATED.contains(path) && *path != CONTAINERD_CONFIG;
    let path = run.command.written().into_iter().find(is_of_nodeadm)?;
    let message = format!("only AL2023 reads {path}, so this edit is lost");
    Some(Finding::warning(Rule::SettingLost, message).help(USE_AN_OPTION))
}

/// Whether the operator edits bootstrap.sh itself, after which it may do anything.
fn is_patched(node: &Node) -> bool {
    node.runs()
        .any(|run| run.writes("/etc/eks/bootstrap.sh") && !run.piece.is_ours())
}

/// Whether some call may give `option` a value with `value` in it.
fn passes(node: &Node, option: &str, value: &str) -> bool {
    node.calls().iter().any(|call| {
        let mut given = call
            .arguments
            .iter()
            .filter(|argument| argument.option == option);
        call.is_open
            || given.any(|argument| {
                argument
                    .value
                    .as_ref()
                    .is_some_and(|own| own.contains(value))
            })
    })
}

fn containerd_file(node: &Node, run: Invocation) -> Option<Finding> {
    if !run.command.written().contains(&CONTAINERD_CONFIG)
        || passes(node, "--containerd-config-file", CONTAINERD_CONFIG)
    {
        return None;
    }
    let has_docker = node
        .kubernetes
        .is_some_and(|version| version <= Kubernetes::LAST_WITH_DOCKER)
        && !passes(node, "--container-runtime", "containerd");
    let message = format!(
        "bootstrap.sh overwrites {CONTAINERD_CONFIG} with its own template, so this earlier edit is lost"
    );
    let severity = Severity::error_if(node.os == Os::Al2 && !is_patched(node));
    let help = "write a file under /etc/containerd/config.d, or pass --containerd-config-file";
    (!has_docker).then(|| Finding::new(Rule::SettingLost, severity, message).help(help))
}

fn kubelet_file(node: &Node, Invocation { command, .. }: Invocation) -> Option<Finding> {
    if !matches!(command.program(), "jq" | "sed" | "yq")
        || !command.mentions(KUBELET_CONFIG)
        || is_patched(node)
    {
        return None;
    }
    let keeps_max_pods = node.mode != AmiMode::Managed && passes(node, "--use-max-pods", "false");
    let key = OVERWRITTEN_KEYS.iter().find(|key| {
        command
            .words
            .iter()
            .any(|word| word.contains(**key) && word.contains(['=', ':']))
            && !(**key == "maxPods" && keeps_max_pods)
    })?;
    let message = format!(
        "bootstrap.sh overwrites or outranks {key} in kubelet-config.json, so this earlier edit is lost"
    );
    Some(Finding::warning(Rule::SettingLost, message).help("pass it as a kubelet flag"))
}

/// Variables for the bootstrap, put in a file that it does not read or that EKS's flags outrank.
fn written_variable(node: &Node, run: Invocation) -> Option<Finding> {
    if node.mode != AmiMode::Managed || run.piece.is_ours() {
        return None;
    }
    let content = run.content();
    let assigned = content
        .lines()
        .filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    let names: Vec<_> = assigned
        .map(|(name, _)| name)
        .filter(|name| bootstrap::variables().any(|(_, own)| own == *name))
        .collect();
    let first = names.first()?;
    let is_rewired = ["KUBELET_EXTRA_ARGS=$2", "KUBELET_EXTRA_ARGS=\\$2"]
        .iter()
        .any(|text| run.piece.text.contains(text));
    let (name, cause) = if is_rewired {
        return None;
    } else if is_patched(node) {
        (
            names
                .iter()
                .find(|name| ["KUBELET_EXTRA_ARGS", "DNS_CLUSTER_IP"].contains(name))?,
            "EKS's own flag replaces",
        )
    } else if run.writes("/etc/profile") || run.writes("/etc/environment") {
        (
            first,
            "EKS calls bootstrap.sh from another process, which never reads",
        )
    } else {
        return None;
    };
    Some(
        Finding::warning(
            Rule::SettingLost,
            format!("{cause} {name}, so the setting is lost"),
        )
        .help(USE_AN_OPTION),
    )
}

fn variables(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node.typed_scripts().filter(|_| node.os.has_bootstrap_sh()) {
        for set in piece.bootstrap_variables() {
            let name = &set.name;
            let mut later = piece
                .script
                .commands
                .iter()
                .filter(|command| command.span.end > set.span.start);
            let (message, help) = match later.find(|command| commands::is_bootstrap(command)) {
                None => (
                    format!(
                        "bootstrap.sh does not run later in this script, and no other process sees an export of {name}, so the setting is lost"
                    ),
                    USE_AN_OPTION.message(),
                ),
                Some(call) if piece.script.exported(name, call.span.end).is_none() => (
                    format!("{name} is not exported, so bootstrap.sh never sees it"),
                    format!("write `export {name}=...`").into(),
                ),
                Some(_) => continue,
            };
            let at = piece.text.place_of(set.span.clone());
            findings.push(
                Finding::warning(Rule::SettingLost, message)
                    .help(help)
                    .at_place(at),
            );
        }
    }
    findings
}

fn outranked_by_the_script(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for own in defaults::flags_of_the_script(node.os) {
        let (flag, key) = (own.flag, own.key);
        let is_the_flag = |setting: &Setting| setting.name == flag && setting.via == Via::Flag;
        if own.is_certain && node.kubelet.iter().any(is_the_flag) {
            continue;
        }
        let differs = |setting: &&Setting| {
            let value = if setting.name == flag {
                Some(setting.value.clone())
            } else {
                setting.entry(key)
            };
            setting.is_typed() && value.is_some_and(|value| value != own.value)
        };
        let Some(setting) = node.kubelet.iter().rfind(differs) else {
            continue;
        };
        let (message, help) = if own.is_certain {
            (
                format!(
                    "the AMI passes --{flag}={}, which beats {key}, so the setting is lost",
                    own.value
                ),
                format!("pass --{flag} as a kubelet flag"),
            )
        } else {
            (
                format!(
                    "Ubuntu's bootstrap.sh seems to give the kubelet its own --{flag}, so this may be lost"
                ),
                format!(
                    "check `snap get kubelet-eks` on a node, and if so run `snap set kubelet-eks {flag}=...` after the join"
                ),
            )
        };
        findings.push(
            Finding::warning(Rule::SettingLost, message)
                .help(help)
                .at_place(setting.at.clone()),
        );
    }
    findings
}

/// containerd 2.1 pulls through its transfer service, unless a setting that the service lacks is on.
/// The AMI's `discard_unpacked_layers` is one.
fn skipped_mirrors(node: &Node) -> Vec<Finding> {
    let config = Config::of(node);
    let discards = config.image_setting(
        "containerd.discard_unpacked_layers",
        "discard_unpacked_layers",
    );
    if node.os != Os::Al2023 || discards.str() != "false" || pulls_locally(node, &config) {
        return Vec::new();
    }
    let since = node.kubernetes.and_then(releases::containerd_2_since);
    let has_containerd_1 =
        node.kubernetes.is_some() && since.is_none_or(|since| node.is_pinned_before(since));
    let folders = config.registry().key("config_path");
    let names_one_folder = folders.is_set() && !folders.str().contains(':');
    if has_containerd_1 || names_one_folder || !node.a_script_mentions("hosts.toml") {
        return Vec::new();
    }
    let message = "with this off, containerd 2.1 pulls through its transfer service, which takes the two folders of config_path for one name, so every hosts.toml is ignored";
    let help = "set registry.config_path = \"/etc/containerd/certs.d\" beside it, or use_local_image_pull = true";
    vec![
        Finding::warning(Rule::SettingLost, message)
            .help(help)
            .at_place(discards.at.clone()),
    ]
}

/// The settings on which containerd falls back from its transfer service: `CheckLocalImagePullConfigs`
/// in <https://github.com/containerd/containerd/blob/main/internal/cri/config/config.go>.
fn pulls_locally(node: &Node, config: &Config) -> bool {
    let downloads = config.image_setting("max_concurrent_downloads", "max_concurrent_downloads");
    let annotations = config.image_setting(
        "containerd.disable_snapshot_annotations",
        "disable_snapshot_annotations",
    );
    ["use_local_image_pull", "image_pull_with_sync_fs"]
        .iter()
        .any(|key| config.image_setting(key, key).is_true())
        || downloads.known().is_some_and(|number| number != "3")
        || annotations.str() == "false"
        || ["auths", "configs", "mirrors"]
            .iter()
            .any(|key| config.registry().key(key).is_set())
        || node
            .typed_values("featureGates.FastImagePull")
            .any(|gate| gate.is_true())
}
