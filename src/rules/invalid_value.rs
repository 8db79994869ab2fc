//! Values that their reader takes in, and that cannot work. The form of each single value is judged
//! where it is read.

mod kubelet;

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity, message, short};
use crate::node::Node;
use crate::node::containerd::{Config, VERSION_2_TABLE};
use crate::preset::Key;
use crate::syntax::encoding;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::InvalidValue,
    summary: "A value of the wrong form",
    explanation: "The message says what the key takes.",
    sources: &[
        "https://github.com/aws/karpenter-provider-aws/issues/2423",
        "https://github.com/awslabs/amazon-eks-ami/pull/2252",
        "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/internal/containerd/config.go",
    ],
    checks: &[
        Check::Node(kubelet::limits),
        Check::Node(containerd_versions),
        Check::Node(certificate),
        Check::Node(bootstrap_commands),
    ],
    examples: &[
        Example {
            input: Sample::Settings,
            faulty: r#"
[settings.kernel.sysctl]
"vm.max_map_count" = 262144"#,
            sound: r#"
[settings.kernel.sysctl]
"vm.max_map_count" = "262144""#,
        },
        Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--allowed-unsafe-sysctls=vm.max_map_count"]"#,
            sound: r#"
kubelet:
  flags: ["--allowed-unsafe-sysctls=net.core.somaxconn"]"#,
        },
        Example {
            input: Sample::NodeConfig,
            faulty: "
containerd:
  config: |
    [plugins.'io.containerd.cri.v1.images']
    max_concurrent_downloads = 8
    [plugins.'io.containerd.grpc.v1.cri']
    max_container_log_line_size = 65536",
            sound: "
containerd:
  config: |
    [plugins.'io.containerd.cri.v1.images']
    max_concurrent_downloads = 8
    [plugins.'io.containerd.cri.v1.runtime']
    max_container_log_line_size = 65536",
        },
        Example {
            input: Sample::NodeConfig,
            faulty: r#"
containerd:
  config: |
    version = 3
    [debug]
    level = "debug""#,
            sound: r#"
containerd:
  config: |
    [debug]
    level = "debug""#,
        },
    ],
};

/// The keys that version 3 of containerd's config still has in the table of version 2.
#[rustfmt::skip]
const KEPT_IN_VERSION_3: [&str; 6] = [
    "disable_tcp_service", "stream_server_address", "stream_server_port", "stream_idle_timeout", "enable_tls_streaming", "x509_key_pair_streaming",
];

/// nodeadm picks its template by the names of the operator's tables, and migrates only version 2.
fn containerd_versions(node: &Node) -> Vec<Finding> {
    let config = Config::of(node);
    let mut old_keys = config
        .plugin(VERSION_2_TABLE)
        .entries()
        .iter()
        .filter(|(key, _)| !KEPT_IN_VERSION_3.contains(&key.as_str()));
    let version = config.top("version");
    let (message, help, at) = match (config.version_3_table(), old_keys.next()) {
        (Some(_), Some((key, value))) => (
            format!("this mixes version 2 and version 3 tables, so containerd ignores `{key}` under {VERSION_2_TABLE}"),
            "use `io.containerd.grpc.v1.cri` throughout: it works on every AMI",
            &value.at,
        ),
        (None, _) if version.str() == "3" && node.os == Os::Al2023 => (
            "with no version 3 table here nodeadm writes its version 2 tables under this line, so containerd ignores them, and with them the pause image".to_owned(),
            "remove the `version` line",
            &version.at,
        ),
        _ => return Vec::new(),
    };
    vec![
        Finding::error(Rule::InvalidValue, message)
            .help(help)
            .at_place(at.clone()),
    ]
}

fn certificate(node: &Node) -> Vec<Finding> {
    let told = [
        "cluster.certificateAuthority",
        "kubernetes.cluster-certificate",
    ]
    .into_iter()
    .flat_map(|path| node.typed_values(path));
    let mut findings = Vec::new();
    for value in told.chain([&node.cluster.certificate_authority]) {
        let Some(decoded) = value.known().and_then(encoding::from_base64) else {
            continue;
        };
        let is_encoded_twice = decoded.starts_with(b"LS0t");
        let cause = if is_encoded_twice {
            "is encoded twice"
        } else if !decoded.starts_with(b"-----BEGIN")
            && std::ptr::eq(value, &node.cluster.certificate_authority)
        {
            "does not decode to a certificate"
        } else {
            continue;
        };
        // Any other text may be a placeholder, which a later step replaces.
        let finding = Finding::new(
            Rule::InvalidValue,
            Severity::error_if(is_encoded_twice),
            format!("this {cause}, so the node could not trust the API server"),
        );
        let help = "copy `certificateAuthority.data` from `aws eks describe-cluster` as it stands";
        findings.push(finding.help(help).at_place(value.at.clone()));
    }
    findings
}

fn bootstrap_commands(node: &Node) -> Vec<Finding> {
    let entries = node
        .typed_values("bootstrap-commands")
        .flat_map(Tree::entries);
    let commands = entries.flat_map(|(_, entry)| entry.key("commands").items());
    let others = commands.filter(|command| match command.items() {
        [program, ..] => program
            .known()
            .is_some_and(|program| program != "apiclient"),
        [] => !command.is_set(),
    });
    let finding = || {
        Finding::error(
            Rule::InvalidValue,
            "a bootstrap command can only be apiclient, so Bottlerocket stops the boot",
        )
        .help(message![
            "run other programs from a bootstrap container, as ",
            short(Key::Pre),
            " does"
        ])
    };
    others
        .map(|command| finding().at_place(command.at.clone()))
        .collect()
}
