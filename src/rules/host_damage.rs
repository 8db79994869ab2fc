//! This rule finds changes that break what the AMI prepared.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::eks::al2::CONTAINERD_TEMPLATE;
use crate::eks::defaults::{CACHED_PAUSE_IMAGE_SINCE, CONTAINERD_ROOT};
use crate::eks::sysctl::ProtectedSysctl;
use crate::finding::{Finding, Rule, Severity, StaticMessage, static_message};
use crate::node::containerd::Config;
use crate::node::kubelet::MergedKubeletSettings;
use crate::node::{Invocation, Node};
use crate::preset::Recipe;
use crate::syntax::script::FileEffect;
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::HostDamage,
    summary: "A change breaks something that the AMI prepared",
    explanation: "A command damages something that the node depends on, such as containerd's config or its cached pause image. The node breaks at once, or with a later AMI release. Make the change in a way that keeps what the AMI prepared: for example, copy /var/lib/containerd onto a volume before you mount the volume over it.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/2122",
        "https://github.com/awslabs/amazon-eks-ami/issues/2161",
        "https://github.com/awslabs/amazon-eks-ami/issues/1628",
        "https://github.com/containerd/containerd/issues/7844",
    ],
    checks: &[
        Check::EachCommand(emptied_file),
        Check::EachCommand(lost_pause_image),
        Check::EachCommand(edited_containerd_config),
        Check::EachCommand(protected_sysctl),
        Check::Node(moved_containerd_root),
        Check::Node(inline_mirrors),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "mount /dev/nvme1n1 /var/lib/containerd",
            sound: "
mount /dev/nvme1n1 /mnt
cp -a /var/lib/containerd/. /mnt
mount --move /mnt /var/lib/containerd",
        },
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "sysctl -w vm.overcommit_memory=0",
            sound: "sysctl -w vm.max_map_count=262144",
        },
        Example {
            kind: ExampleKind::NodeConfig,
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
            kind: ExampleKind::NodeConfig,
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

const MIRRORS_REFUSED: &str = "containerd refuses registry.mirrors together with the config_path that the AMI sets, so no pod starts";
const USE_HOSTS_FILES: StaticMessage = static_message!([
    "write /etc/containerd/certs.d/HOST/hosts.toml from a script, as ",
    Recipe::RegistryMirror.path(),
    " does"
]);

/// Reports a command such as `jq . FILE >FILE`, where the shell empties the file before the program
/// opens it.
fn emptied_file(_: &Node, Invocation { piece, command, .. }: Invocation) -> Option<Finding> {
    let program = command.program();
    if !["jq", "yq", "sed", "awk", "grep", "cat", "sort"].contains(&program) {
        return None;
    }
    // A device such as /dev/null has no contents to lose.
    let path = command
        .output_files
        .iter()
        .find(|path| !path.starts_with("/dev/") && command.arguments().contains(path))?;
    let appends = piece.text.get(command.span.clone())?.contains(">>");
    if appends {
        return None;
    }

    let message = format!(
        "the shell empties {path} before {program} reads it, so the file's contents are lost"
    );
    let help = "write the output to a temporary file, then move that over the original";
    Some(Finding::error(Rule::HostDamage, message).help(help))
}

/// Says whether the path is containerd's data folder, `/var/lib/containerd`, with or without a
/// trailing `/` or `/*`.
fn is_image_store(path: &str) -> bool {
    path.trim_end_matches('*').trim_end_matches('/') == CONTAINERD_ROOT
}

/// Says whether pods would fail to start if the pause image that the AL2023 AMI ships in
/// /var/lib/containerd were lost. They would not if a script copies or re-fetches the image, or if
/// containerd is set to pull it from a registry.
fn needs_cached_pause_image(node: &Node) -> bool {
    if node.os != Os::Al2023 || node.is_pinned_before(CACHED_PAUSE_IMAGE_SINCE) {
        return false;
    }
    if node.invocations().any(saves_the_pause_image) {
        return false;
    }

    let config = Config::of(node);
    // These are the pause image's paths in versions 2 and 3 of containerd's config.
    let image = config.image_setting("sandbox_image", "pinned_images.sandbox");
    // An image under `localhost/` exists only in the cache and cannot be pulled.
    !image.is_set() || image.str().starts_with("localhost/")
}

/// Says whether the command copies containerd's images, or fetches the pause image again.
fn saves_the_pause_image(Invocation { command, .. }: Invocation) -> bool {
    match command.program() {
        "cp" | "rsync" | "mv" | "tar" => command.mentions(CONTAINERD_ROOT),
        "ctr" | "nerdctl" => command.mentions("pause"),
        program => program == "cache-pause-container",
    }
}

/// Reports a command that mounts over or empties containerd's images, and so loses the pause image.
fn lost_pause_image(node: &Node, invocation: Invocation) -> Option<Finding> {
    let command = invocation.command;
    let (cause, help) = if mounts_over_the_image_store(invocation) {
        (
            "a mount on /var/lib/containerd hides",
            "copy /var/lib/containerd onto the volume before you mount the volume over it",
        )
    } else if command.program() == "rm" && command.operands().any(is_image_store) {
        (
            "emptying /var/lib/containerd removes",
            "move the contents of /var/lib/containerd to containerd's new location instead of deleting them",
        )
    } else {
        return None;
    };
    if !needs_cached_pause_image(node) {
        return None;
    }

    let message =
        format!("{cause} the pause image that the AMI has cached in that folder, so no pod starts");
    Some(Finding::error(Rule::HostDamage, message).help(help))
}

/// Says whether the command mounts a volume on /var/lib/containerd, with `mount` or through a line
/// that it writes to /etc/fstab.
fn mounts_over_the_image_store(invocation: Invocation) -> bool {
    let mut effects = invocation.command.file_effects().into_iter();
    if effects.any(|(effect, path)| effect == FileEffect::MountsOn && is_image_store(path)) {
        return true;
    }
    if !invocation.writes_path_containing("/etc/fstab") {
        return false;
    }

    let fstab_line = invocation.written_content();
    let mount_point = fstab_line.split_whitespace().nth(1);
    mount_point.is_some_and(is_image_store)
}

/// Reports a containerd config that moves `root` out of /var/lib/containerd and leaves the AMI's
/// cached pause image behind.
fn moved_containerd_root(node: &Node) -> Vec<Finding> {
    let config = Config::of(node);
    let root = config.top_level_value("root");
    let Some(folder) = root.known_str() else {
        return Vec::new();
    };
    if may_have_the_cached_images(node, folder) || !needs_cached_pause_image(node) {
        return Vec::new();
    }

    // The operator's own AMI, or a script that we cannot read, may have filled the new folder.
    let severity = Severity::error_if(!node.machine.has_custom_image && !node.has_opaque_pieces());
    let message = format!(
        "containerd's root moves to {folder}, and the pause image that the AMI has cached under {CONTAINERD_ROOT} stays behind, so no pod starts"
    );
    let help = format!("run `cp -a {CONTAINERD_ROOT}/. {folder}` before the kubelet starts");
    let finding = Finding::new(Rule::HostDamage, severity, message).help(help);
    vec![finding.at_place(root.at.clone())]
}

/// Says whether `folder` may hold the images that the AMI has cached in /var/lib/containerd: it is
/// that folder, it is on the local disks, or a command may link or mount one onto the other.
fn may_have_the_cached_images(node: &Node, folder: &str) -> bool {
    if is_image_store(folder) {
        return true;
    }

    // nodeadm copies the images onto the local disks that it sets up.
    let is_on_local_disks = folder.starts_with("/mnt/k8s-disks/")
        || node
            .user_written_config_values("instance.localStorage.mountPath")
            .any(|path| folder.starts_with(path.str()));
    let is_linked = node.invocations().any(|Invocation { command, .. }| {
        matches!(command.program(), "ln" | "mount") && command.mentions(CONTAINERD_ROOT)
    });
    is_on_local_disks || is_linked
}

/// Reports `registry.mirrors` in containerd's config. containerd refuses it together with the
/// `config_path` that the AMI sets, so it only works if the user clears `config_path`.
fn inline_mirrors(node: &Node) -> Vec<Finding> {
    let config = Config::of(node);
    let mirrors = config.registry().key("mirrors");
    let config_path = config.registry().key("config_path");
    // The key is written in the file (it has a location), but has no usable value, as in
    // `config_path = ""`.
    let is_config_path_cleared = config_path.at.is_some() && config_path.known_str().is_none();
    if mirrors.entries().is_empty() || is_config_path_cleared {
        return Vec::new();
    }

    // We do not know whether Ubuntu's own config sets config_path.
    let severity = Severity::error_if(node.os != Os::Ubuntu);
    let finding = Finding::new(Rule::HostDamage, severity, MIRRORS_REFUSED);
    vec![finding.help(USE_HOSTS_FILES).at_place(mirrors.at.clone())]
}

/// Reports a command that adds `registry.mirrors` to containerd's config, or patches its template.
fn edited_containerd_config(_: &Node, invocation: Invocation) -> Option<Finding> {
    // A script that nodesmith generated is not the user's to fix.
    if !invocation.writes_path_containing("containerd")
        || invocation.piece.is_generated_by_nodesmith()
    {
        return None;
    }

    // A file with a `version` key is a complete config, which may not have the AMI's config_path.
    let content = invocation.written_content();
    if content.contains(".registry.mirrors") && !content.contains("version") {
        return Some(Finding::warning(Rule::HostDamage, MIRRORS_REFUSED).help(USE_HOSTS_FILES));
    }

    if invocation.command.program() == "sed"
        && invocation.writes_path_containing(CONTAINERD_TEMPLATE)
    {
        let message = "this sed relies on the layout of the AMI's containerd template, which a new AMI release may change";
        let help =
            "put your containerd settings in a file of your own under /etc/containerd/config.d";
        return Some(Finding::note(Rule::HostDamage, message).help(help));
    }
    None
}

/// Reports a command that changes a protected sysctl. With `protectKernelDefaults` on, as it is on
/// Amazon Linux, the kubelet refuses to start unless these sysctls have the values it expects.
fn protected_sysctl(node: &Node, invocation: Invocation) -> Option<Finding> {
    // A value is set with `sysctl -w NAME=VALUE`, or in a file such as /etc/sysctl.d/custom.conf.
    let runs_sysctl = invocation.command.program() == "sysctl";
    let assignments = if runs_sysctl {
        invocation.command.arguments().join("\n")
    } else if invocation.writes_path_containing("sysctl") {
        invocation.written_content()
    } else {
        return None;
    };
    let sysctl = assignments.lines().find_map(protected_sysctl_changed_by)?;

    let kubelet = MergedKubeletSettings::of(node, node.kubernetes);
    let is_protected = kubelet.boolean("protectKernelDefaults") == Some(true);
    // A script that mentions `protectKernelDefaults` may turn the protection off.
    if !is_protected || node.a_script_mentions("protectKernelDefaults") {
        return None;
    }

    // The kubelet looks at the sysctls only when it starts. A file that no command loads takes
    // effect at the next boot.
    let takes_effect_now =
        runs_sysctl || node.invocations().any(loads_sysctl_files_before_the_join);
    if invocation.is_before_bootstrap && takes_effect_now {
        Some(sysctl.error_for_change_before_join())
    } else {
        Some(sysctl.warning_for_change_after_join())
    }
}

/// Returns the protected sysctl that a `name=value` line sets to a value which the kubelet refuses.
/// A value from a variable is not checked.
fn protected_sysctl_changed_by(line: &str) -> Option<ProtectedSysctl> {
    let (name, value) = line.split_once('=')?;
    if unknown::has_placeholder(value) {
        return None;
    }
    ProtectedSysctl::violated_by(name.trim(), value.trim())
}

/// Says whether the command applies the sysctl files before the kubelet starts, as `sysctl
/// --system`, `sysctl -p` and `systemctl restart systemd-sysctl` do.
fn loads_sysctl_files_before_the_join(invocation: Invocation) -> bool {
    let mut arguments = invocation.command.arguments().iter();
    let loads_files = match invocation.command.program() {
        "sysctl" => arguments.any(|word| is_an_option_to_load_files(word)),
        "systemctl" => arguments.any(|word| word.starts_with("systemd-sysctl")),
        _ => false,
    };
    loads_files && invocation.is_before_bootstrap
}

/// Says whether `word` makes `sysctl` read files: `--system`, `--load`, or `-p` as in `-qp`.
fn is_an_option_to_load_files(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(name) => name == "system" || name.starts_with("load"),
        None => word.starts_with('-') && word.contains('p'),
    }
}
