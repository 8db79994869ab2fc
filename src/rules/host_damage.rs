//! Changes that break what the AMI prepared.

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::eks::al2::CONTAINERD_TEMPLATE;
use crate::eks::defaults::{CACHED_PAUSE_IMAGE_SINCE, CONTAINERD_ROOT};
use crate::eks::kubelet;
use crate::finding::{Finding, Rule, Severity, StaticMessage, static_message};
use crate::node::containerd::Config;
use crate::node::kubelet::Merged;
use crate::node::{Invocation, Node};
use crate::preset::Recipe;
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::HostDamage,
    summary: "A change that breaks what the AMI prepared",
    explanation: "The node is unusable, now or after an AMI release. The help names the safe way.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/2122",
        "https://github.com/awslabs/amazon-eks-ami/issues/2161",
        "https://github.com/awslabs/amazon-eks-ami/issues/1628",
        "https://github.com/containerd/containerd/issues/7844",
    ],
    checks: &[
        Check::EachCommand(emptied_file),
        Check::EachCommand(hidden_images),
        Check::EachCommand(edited_config),
        Check::EachCommand(protected_sysctl),
        Check::Node(moved_root),
        Check::Node(inline_mirrors),
    ],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "mount /dev/nvme1n1 /var/lib/containerd",
            sound: "
mount /dev/nvme1n1 /mnt
cp -a /var/lib/containerd/. /mnt
mount --move /mnt /var/lib/containerd",
        },
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "sysctl -w vm.overcommit_memory=0",
            sound: "sysctl -w vm.max_map_count=262144",
        },
        Example {
            input: Sample::NodeConfig,
            faulty: r#"
containerd:
  config: |
    root = "/data/containerd""#,
            sound: r#"
containerd:
  config: |
    root = "/var/lib/containerd""#,
        },
        Example {
            input: Sample::NodeConfig,
            faulty: r#"
containerd:
  config: |
    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
    endpoint = ["https://mirror.example.com"]"#,
            sound: r#"
containerd:
  config: |
    [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "/etc/containerd/certs.d""#,
        },
    ],
};

const MIRRORS_REFUSED: &str = "containerd refuses registry.mirrors beside the config_path that the AMI sets, and then runs no pod";
const USE_HOSTS_FILES: StaticMessage = static_message!([
    "write /etc/containerd/certs.d/HOST/hosts.toml from a script, as ",
    Recipe::RegistryMirror.path(),
    " does"
]);

/// The shell empties the file behind `>` before the program opens it.
fn emptied_file(_: &Node, Invocation { piece, command, .. }: Invocation) -> Option<Finding> {
    let program = command.program();
    if !["jq", "yq", "sed", "awk", "grep", "cat", "sort"].contains(&program) {
        return None;
    }
    let path = command
        .outputs
        .iter()
        .find(|path| !path.starts_with("/dev/") && command.arguments().contains(path))?;
    let message =
        format!("the shell empties {path} before {program} reads it, so all that it held is lost");
    let appends = piece.text.get(command.span.clone())?.contains(">>");
    (!appends).then(|| {
        Finding::error(Rule::HostDamage, message)
            .help("write to another file, then move that into place")
    })
}

fn is_image_store(path: &str) -> bool {
    path.trim_end_matches('*').trim_end_matches('/') == CONTAINERD_ROOT
}

/// Whether pods need the pause image that the AMI has cached, and nothing saves or replaces it.
fn needs_cached_pause_image(node: &Node) -> bool {
    if node.os != Os::Al2023 || node.is_pinned_before(CACHED_PAUSE_IMAGE_SINCE) {
        return false;
    }
    let saves_images = node
        .runs()
        .any(|Invocation { command, .. }| match command.program() {
            "cp" | "rsync" | "mv" | "tar" => command.mentions(CONTAINERD_ROOT),
            "ctr" | "nerdctl" => command.mentions("pause"),
            program => program == "cache-pause-container",
        });
    let config = Config::of(node);
    let image = config.image_setting("sandbox_image", "pinned_images.sandbox");
    !saves_images && (!image.is_set() || image.str().starts_with("localhost/"))
}

fn hidden_images(node: &Node, run: Invocation) -> Option<Finding> {
    let command = run.command;
    let is_mounted = match command.program() {
        "mount" => command.operands().next_back().is_some_and(is_image_store),
        _ => {
            run.writes("/etc/fstab")
                && run
                    .content()
                    .split_whitespace()
                    .nth(1)
                    .is_some_and(is_image_store)
        }
    };
    let (cause, help) = if is_mounted {
        (
            "a mount on /var/lib/containerd hides",
            "copy the folder onto the volume before you mount it",
        )
    } else if command.program() == "rm" && command.operands().any(is_image_store) {
        (
            "emptying /var/lib/containerd removes",
            "move what it holds to the new place",
        )
    } else {
        return None;
    };
    let message = format!("{cause} the pause image that the AMI has there, so no pod starts");
    needs_cached_pause_image(node).then(|| Finding::error(Rule::HostDamage, message).help(help))
}

fn moved_root(node: &Node) -> Vec<Finding> {
    let config = Config::of(node);
    let root = config.top("root");
    let Some(folder) = root.known().filter(|folder| !is_image_store(folder)) else {
        return Vec::new();
    };
    // nodeadm copies the images onto the local disks that it sets up.
    let is_on_local_disks = folder.starts_with("/mnt/k8s-disks/")
        || node
            .typed_values("instance.localStorage.mountPath")
            .any(|path| folder.starts_with(path.str()));
    let is_linked = node.runs().any(|run| {
        matches!(run.command.program(), "ln" | "mount") && run.command.mentions(CONTAINERD_ROOT)
    });
    if is_on_local_disks || is_linked || !needs_cached_pause_image(node) {
        return Vec::new();
    }
    let message = format!(
        "containerd's root moves to {folder}, and the pause image that the AMI has cached under {CONTAINERD_ROOT} stays behind, so no pod starts"
    );
    // The operator's own AMI, or a script out of sight, may have filled the new root.
    let severity = Severity::error_if(!node.machine.has_own_image && !node.has_opaque_pieces());
    let help = format!("run `cp -a {CONTAINERD_ROOT}/. {folder}` before the kubelet starts");
    vec![
        Finding::new(Rule::HostDamage, severity, message)
            .help(help)
            .at_place(root.at.clone()),
    ]
}

fn inline_mirrors(node: &Node) -> Vec<Finding> {
    let config = Config::of(node);
    let (mirrors, folders) = (
        config.registry().key("mirrors"),
        config.registry().key("config_path"),
    );
    let is_blanked = folders.at.is_some() && folders.known().is_none();
    if mirrors.entries().is_empty() || is_blanked {
        return Vec::new();
    }
    // What Ubuntu's own config holds is not known.
    let finding = Finding::new(
        Rule::HostDamage,
        Severity::error_if(node.os != Os::Ubuntu),
        MIRRORS_REFUSED,
    );
    vec![finding.help(USE_HOSTS_FILES).at_place(mirrors.at.clone())]
}

fn edited_config(_: &Node, run: Invocation) -> Option<Finding> {
    let content = if run.writes("containerd") && !run.piece.is_ours() {
        run.content()
    } else {
        return None;
    };
    // A file with a version is a whole config, which need not have the AMI's config_path.
    if content.contains(".registry.mirrors") && !content.contains("version") {
        return Some(Finding::warning(Rule::HostDamage, MIRRORS_REFUSED).help(USE_HOSTS_FILES));
    }
    (run.command.program() == "sed" && run.writes(CONTAINERD_TEMPLATE)).then(|| {
        Finding::note(
            Rule::HostDamage,
            "this patch relies on the layout of the AMI's file, which a release may change",
        )
        .help("write a file under /etc/containerd/config.d")
    })
}

fn protected_sysctl(node: &Node, run: Invocation) -> Option<Finding> {
    let settings = match run.command.program() {
        _ if node.os != Os::Al2023 => return None,
        "sysctl" => run.command.arguments().join("\n"),
        _ if run.writes("sysctl") => run.content(),
        _ => return None,
    };
    let mut pairs = settings
        .lines()
        .filter_map(|line| line.split_once('='))
        .filter(|(_, value)| !unknown::is_in(value));
    let finding =
        pairs.find_map(|(name, value)| kubelet::check_sysctl(name.trim(), value.trim()).err())?;
    let is_protected = Merged::of(node, node.kubernetes).switch("protectKernelDefaults")
        == Some(true)
        && !node.a_script_mentions("protectKernelDefaults");
    is_protected.then_some(finding)
}
