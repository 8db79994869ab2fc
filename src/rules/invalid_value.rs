//! This rule finds values that parse, and that cannot work. The form of each single value is
//! checked where the value is read.
//!
//! `kubelet` holds the limits of the kubelet's settings. The checks of containerd's config, the
//! cluster's certificate and Bottlerocket's bootstrap commands are in this file.

mod kubelet;

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity, message, short_field_name};
use crate::node::Node;
use crate::node::containerd::{Config, VERSION_2_TABLE};
use crate::preset::Key;
use crate::syntax::encoding;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::InvalidValue,
    summary: "A value is not one that its key accepts",
    explanation: "A value of the wrong type, form or range is refused or ignored, which can keep the node from joining. Change it to a value that the key accepts.",
    sources: &[
        "https://github.com/aws/karpenter-provider-aws/issues/2423",
        "https://github.com/awslabs/amazon-eks-ami/pull/2252",
        "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/internal/containerd/config.go",
    ],
    checks: &[
        Check::Node(kubelet::values_out_of_range),
        Check::Node(kubelet::removed_cloud_provider),
        Check::Node(mixed_containerd_versions),
        Check::Node(unusable_certificate),
        Check::Node(bootstrap_commands_without_apiclient),
    ],
    examples: &[
        Example {
            kind: ExampleKind::BottlerocketSettings,
            faulty: r#"
[settings.kernel.sysctl]
"vm.max_map_count" = 262144"#,
            sound: r#"
[settings.kernel.sysctl]
"vm.max_map_count" = "262144""#,
        },
        Example {
            kind: ExampleKind::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--allowed-unsafe-sysctls=vm.max_map_count"]"#,
            sound: r#"
kubelet:
  flags: ["--allowed-unsafe-sysctls=net.core.somaxconn"]"#,
        },
        Example {
            kind: ExampleKind::NodeConfig,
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
            kind: ExampleKind::NodeConfig,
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

/// Version 3 of containerd's config still has these keys in the table of version 2.
#[rustfmt::skip]
const KEPT_IN_VERSION_3: [&str; 6] = [
    "disable_tcp_service", "stream_server_address", "stream_server_port", "stream_idle_timeout", "enable_tls_streaming", "x509_key_pair_streaming",
];

/// Reports a containerd config that mixes config versions 2 and 3. nodeadm picks its base template
/// from the names of the user's TOML tables, and a version 3 config ignores most version 2 keys.
fn mixed_containerd_versions(node: &Node) -> Vec<Finding> {
    let config = Config::of(node);
    let finding = if config.version_3_table().is_some() {
        ignored_version_2_key(&config)
    } else {
        version_3_without_its_tables(node, &config)
    };
    Vec::from_iter(finding)
}

/// Reports the first key in a version 2 table that containerd ignores in this version 3 `config`.
fn ignored_version_2_key(config: &Config) -> Option<Finding> {
    let old_entries = config.plugin(VERSION_2_TABLE).entries();
    let (key, value) = old_entries
        .iter()
        .find(|(key, _)| !KEPT_IN_VERSION_3.contains(&key.as_str()))?;

    let message = format!(
        "this containerd config mixes version 2 and version 3 tables, so containerd ignores `{key}` under {VERSION_2_TABLE}"
    );
    let help = "use the version 2 table `io.containerd.grpc.v1.cri` throughout the containerd config, since it works on every AMI";
    let finding = Finding::error(Rule::InvalidValue, message).help(help);
    Some(finding.at_place(value.at.clone()))
}

/// Reports `version = 3` on AL2023, given a containerd `config` that has no version 3 table.
fn version_3_without_its_tables(node: &Node, config: &Config) -> Option<Finding> {
    let version = config.top_level_value("version");
    if version.str() != "3" || node.os != Os::Al2023 {
        return None;
    }

    let message = "this containerd config says `version = 3` but has no version 3 table, so nodeadm writes its own settings in the version 2 format; containerd then ignores those settings, including the name of the pause image";
    let finding = Finding::error(Rule::InvalidValue, message).help("remove the `version` line");
    Some(finding.at_place(version.at.clone()))
}

/// Reports a cluster certificate authority that is base64-encoded twice, in the user data or in the
/// node group's definition. The definition's value is also checked for being a PEM certificate.
fn unusable_certificate(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    // These are the paths in a NodeConfig and in Bottlerocket's settings.
    let paths = [
        "cluster.certificateAuthority",
        "kubernetes.cluster-certificate",
    ];
    for value in paths
        .into_iter()
        .flat_map(|path| node.user_written_config_values(path))
    {
        findings.extend(certificate_encoded_twice(value));
    }

    let in_definition = &node.cluster.certificate_authority;
    findings.extend(
        certificate_encoded_twice(in_definition).or_else(|| not_a_certificate(in_definition)),
    );
    findings
}

/// Returns an error if the base64 `value` of a certificate authority decodes to base64 again.
fn certificate_encoded_twice(value: &Tree) -> Option<Finding> {
    let decoded = encoding::from_base64(value.known_str()?)?;
    // `LS0t` is the base64 of the dashes with which a PEM file starts.
    if !decoded.starts_with(b"LS0t") {
        return None;
    }
    let cause = "is encoded twice in base64";
    Some(certificate_finding(value, Severity::Error, cause))
}

/// Returns a finding if the base64 `value` of a certificate authority does not decode to PEM text.
/// It is only a warning, since the value may be a placeholder for a later step.
fn not_a_certificate(value: &Tree) -> Option<Finding> {
    let decoded = encoding::from_base64(value.known_str()?)?;
    if decoded.starts_with(b"-----BEGIN") {
        return None;
    }
    let cause = "does not decode to a certificate";
    Some(certificate_finding(value, Severity::Warning, cause))
}

/// Builds the finding that the certificate authority `value` is unusable. `cause` says why.
fn certificate_finding(value: &Tree, severity: Severity, cause: &str) -> Finding {
    let message = format!(
        "the cluster's certificate authority {cause}, so the node cannot trust the API server"
    );
    let help = "copy `certificateAuthority.data` from `aws eks describe-cluster` unchanged";
    Finding::new(Rule::InvalidValue, severity, message)
        .help(help)
        .at_place(value.at.clone())
}

/// Reports each Bottlerocket bootstrap command that is empty or runs a program other than
/// `apiclient`.
fn bootstrap_commands_without_apiclient(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (_, entry) in node
        .user_written_config_values("bootstrap-commands")
        .flat_map(Tree::entries)
    {
        for command in entry.key("commands").items() {
            if !is_empty_or_runs_another_program(command) {
                continue;
            }

            let message = "a bootstrap command can only run apiclient, so Bottlerocket refuses this one and stops the boot";
            let help = message![
                "run programs other than apiclient from a bootstrap container, as ",
                short_field_name(Key::Pre),
                " does"
            ];
            let finding = Finding::error(Rule::InvalidValue, message).help(help);
            findings.push(finding.at_place(command.at.clone()));
        }
    }
    findings
}

/// Says whether a bootstrap command, which is a list of words, has no words or starts with a
/// program other than `apiclient`. A program whose name is not known yet gets the benefit of the
/// doubt.
fn is_empty_or_runs_another_program(command: &Tree) -> bool {
    // `is_set` is false for null, and for an empty text, list or map.
    let is_empty = !command.is_set();
    let program = command.items().first().and_then(Tree::known_str);
    is_empty || program.is_some_and(|name| name != "apiclient")
}
