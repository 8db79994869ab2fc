//! What a program on the node would refuse or pass over, and what the export does about it.

use super::{complete, errors, with};
use crate::eks::Os::{self, Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::eks::{AmiMode, Target};
use crate::export::{Export, export};
use crate::finding::Severity;
use crate::preset::{Document, Key, PresetOrigin};
use ExpectedUserData::*;

enum ExpectedUserData {
    /// The user data holds this text, and nothing is reported above a note.
    Holds(&'static str),
    /// The user data does not hold this text, and nothing is reported above a note.
    Lacks(&'static str),
    /// There is one error, and it holds this text.
    Refused(&'static str),
    /// There is one warning, and it holds this text.
    Warned(&'static str),
}

type NodeFields = &'static [(Key, &'static str)];

struct NodeCase {
    os: Os,
    fields: NodeFields,
    outcome: ExpectedUserData,
}

/// Exports a valid self-managed preset for `os` to Terraform, with `fields` set.
fn exported(os: Os, fields: NodeFields) -> Export {
    export(&with(
        &complete((os, AmiMode::SelfManaged), Target::Terraform),
        fields,
    ))
}

/// Exports each case, and asserts that its text or its one finding is as the case expects.
fn assert_outcomes(cases: &[NodeCase]) {
    for NodeCase {
        os,
        fields,
        outcome,
    } in cases
    {
        let export = exported(*os, fields);
        let above_a_note: Vec<_> = export
            .findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note)
            .map(|finding| (finding.severity, &finding.message))
            .collect();

        let is_as_expected = match (outcome, above_a_note.as_slice()) {
            (Holds(text), []) => export.text.contains(text),
            (Lacks(text), []) => !export.text.contains(text),
            (Refused(text), [(Severity::Error, _)]) => errors(&export)[0].contains(text),
            (Warned(text), [(Severity::Warning, message)]) => message.contains(text),
            _ => false,
        };
        assert!(
            is_as_expected,
            "{os} with {fields:?}: {above_a_note:?}\n{}",
            export.text
        );
    }
}

#[test]
#[rustfmt::skip]
fn bottlerocket_settings_are_checked_against_its_value_types_and_release() {
    const OLD: (Key, &str) = (Key::AmiRelease, "1.40.0");
    assert_outcomes(&[
        NodeCase { os: Bottlerocket, fields: &[(Key::KubeletArgs, "--eviction-hard=nodefs.available<100%")], outcome: Refused("below 100") },
        NodeCase { os: Bottlerocket, fields: &[(Key::KubeletArgs, "--eviction-hard=nodefs.available<99.5%")], outcome: Holds("99.5%") },
        NodeCase { os: Al2023, fields: &[(Key::KubeletArgs, "--eviction-hard=nodefs.available<100%")], outcome: Holds("100%") },
        NodeCase { os: Bottlerocket, fields: &[(Key::KubeletArgs, "--eviction-hard=containerfs.available<9%")], outcome: Refused("containerfs") },
        NodeCase { os: Bottlerocket, fields: &[(Key::KubeletConfig, "shutdownGracePeriod = '0'")], outcome: Holds("shutdown-grace-period = \"0s\"") },
        NodeCase { os: Bottlerocket, fields: &[(Key::KubeletConfig, "shutdownGracePeriod = '9s500us'")], outcome: Refused("500us") },
        NodeCase { os: Bottlerocket, fields: &[(Key::KubeletConfig, "shutdownGracePeriod = '30s1m'")], outcome: Refused("in that order") },
        NodeCase { os: Bottlerocket, fields: &[(Key::KubeletArgs, "--cpu-manager-policy-options=align-by-socket=true")], outcome: Refused("align-by-socket") },
        NodeCase { os: Bottlerocket, fields: &[(Key::Bottlerocket, "kubernetes.image-gc-high-threshold-percent = '90Mi'")], outcome: Refused("90Mi") },
        NodeCase { os: Bottlerocket, fields: &[(Key::Bottlerocket, "kubernetes.memory-manager-policy = 'none'")], outcome: Holds("policy = \"none\"") },
        NodeCase { os: Bottlerocket, fields: &[(Key::Bottlerocket, "kubernetes.memory-throttling-factor = 1.5")], outcome: Refused("up to 1") },
        NodeCase { os: Bottlerocket, fields: &[OLD, (Key::Bottlerocket, "container-runtime.max-concurrent-unpacks = 2")], outcome: Refused("1.60.0") },
        NodeCase { os: Bottlerocket, fields: &[OLD, (Key::KubeletConfig, "memoryThrottlingFactor = 0.8")], outcome: Refused("1.65.0") },
        NodeCase { os: Bottlerocket, fields: &[OLD, (Key::Bottlerocket, "host-containers.admin.command = ['a']")], outcome: Refused("1.47.0") },
    ]);
}

#[test]
#[rustfmt::skip]
fn kubelet_config_that_an_ami_flag_would_override_becomes_a_flag_or_a_warning() {
    assert_outcomes(&[
        NodeCase { os: Al2, fields: &[(Key::KubeletConfig, "logging.verbosity = 6")], outcome: Holds("--v=6") },
        NodeCase { os: Al2, fields: &[(Key::KubeletConfig, "logging.verbosity = 2")], outcome: Lacks("--v=") },
        NodeCase { os: Al2, fields: &[(Key::KubeletConfig, "containerRuntimeEndpoint = 'unix:///a'")], outcome: Holds("--container-runtime-endpoint=unix:///a") },
        NodeCase { os: Al2023, fields: &[(Key::KubeletConfig, "logging.verbosity = 6")], outcome: Lacks("--v=") },
        NodeCase { os: Ubuntu, fields: &[(Key::KubeletConfig, "resolvConf = '/etc/a'")], outcome: Warned("--resolv-conf") },
        NodeCase { os: Ubuntu, fields: &[(Key::KubeletArgs, "--cluster-domain=a.example")], outcome: Warned("--cluster-domain") },
        NodeCase { os: Ubuntu, fields: &[(Key::KubeletConfig, "authentication.anonymous.enabled = true")], outcome: Warned("--anonymous-auth") },
        NodeCase { os: Ubuntu, fields: &[(Key::KubeletConfig, "authentication.anonymous.enabled = false")], outcome: Holds("anonymous") },
    ]);
}

#[test]
#[rustfmt::skip]
fn private_ecr_is_recognised_in_each_form_of_its_hostname() {
    assert_outcomes(&[
        NodeCase { os: Al2023, fields: &[(Key::Images, "1.dkr-ecr.eu-west-1.on.aws/a:1")], outcome: Holds("get-login-password --region eu-west-1") },
        NodeCase { os: Al2023, fields: &[(Key::Images, "1.dkr-ecr-fips.us-east-1.on.aws/a:1")], outcome: Holds("--region us-east-1") },
        NodeCase { os: Al2023, fields: &[(Key::Images, "1.dkr.ecr-fips.us-east-1.amazonaws.com/a:1")], outcome: Holds("--region us-east-1") },
        NodeCase { os: Al2023, fields: &[(Key::Images, "public.ecr.aws/a.dkr.b:1")], outcome: Lacks("get-login-password") },
        NodeCase { os: Al2023, fields: &[(Key::Mirrors, "docker.io=https://1.dkr.ecr.eu-west-1.amazonaws.com/v2/hub")], outcome: Refused("ECR") },
        NodeCase { os: Bottlerocket, fields: &[(Key::Mirrors, "docker.io=https://1.dkr-ecr.eu-west-1.on.aws")], outcome: Refused("ECR") },
    ]);
}

#[test]
#[rustfmt::skip]
fn an_ssh_user_named_after_a_system_account_of_the_os_is_an_error() {
    const KEYS: (Key, &str) = (Key::SshKeys, "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 a");
    assert_outcomes(&[
        NodeCase { os: Al2023, fields: &[KEYS, (Key::OperatorName, "operator")], outcome: Refused("system user or group") },
        NodeCase { os: Ubuntu, fields: &[KEYS, (Key::OperatorName, "admin")], outcome: Refused("system user or group") },
        NodeCase { os: Al2023, fields: &[KEYS, (Key::OperatorName, "admin")], outcome: Holds("useradd") },
        NodeCase { os: Bottlerocket, fields: &[KEYS, (Key::OperatorName, "operator")], outcome: Holds("host-containers.admin") },
    ]);
}

#[test]
fn a_service_path_that_ends_in_a_backslash_is_an_error() {
    // In a systemd unit, a trailing backslash would join the next line to the path.
    let text = r"os = 'al2023'
        ami-mode = 'managed'
        setup = [{ services = [{ name = 'a', command = '/a', cwd = '/b\', env-files = ['/c\'] }] }]";
    let errors = errors(&export(
        &Document::parse(text, PresetOrigin::default()).unwrap(),
    ));
    let keys: Vec<_> = errors
        .iter()
        .filter_map(|error| error.split(':').next())
        .collect();
    assert_eq!(
        keys,
        [
            "setup[0].services[0].cwd",
            "setup[0].services[0].env-files[0]"
        ]
    );
}

const CA: (Key, &str) = (
    Key::Certificates,
    "-----BEGIN CERTIFICATE-----MAA=-----END CERTIFICATE-----",
);

#[test]
#[rustfmt::skip]
fn aws_ca_bundle_is_set_only_with_a_private_ca_and_a_call_of_the_aws_cli() {
    const BUNDLE: &str = "export AWS_CA_BUNDLE=/etc/pki/tls/certs/ca-bundle.crt\n";
    assert_outcomes(&[
        NodeCase { os: Al2023, fields: &[CA, (Key::Post, "name=$(aws sts get-caller-identity)")], outcome: Holds(BUNDLE) },
        NodeCase { os: Al2, fields: &[CA, (Key::Images, "1.dkr.ecr.eu-west-1.amazonaws.com/a:1")], outcome: Holds(BUNDLE) },
        NodeCase { os: Ubuntu, fields: &[CA, (Key::Pre, "aws s3 ls")], outcome: Holds("=/etc/ssl/certs/ca-certificates.crt") },
        NodeCase { os: Al2023, fields: &[CA, (Key::Pre, "echo aws")], outcome: Lacks("AWS_CA_BUNDLE") },
        NodeCase { os: Al2023, fields: &[(Key::Pre, "aws s3 ls")], outcome: Lacks("AWS_CA_BUNDLE") },
    ]);
}

#[test]
#[rustfmt::skip]
fn a_proxy_on_windows_sets_the_default_web_proxy_and_its_bypass_pattern() {
    const PROXY: (Key, &str) = (Key::ProxyUrl, "http://proxy:3128");
    assert_outcomes(&[
        NodeCase { os: Windows, fields: &[PROXY], outcome: Holds("::DefaultWebProxy = $proxy") },
        NodeCase { os: Windows, fields: &[PROXY, (Key::NoProxy, "11.2.4.0/23")], outcome: Holds(r"|11\.2\.([4-5])\.\d+|") },
        NodeCase { os: Windows, fields: &[PROXY], outcome: Holds(r"|172\.(1[6-9]|2[0-9]|3[0-1])\.\d+\.\d+|") },
        NodeCase { os: Windows, fields: &[(Key::Pre, "dir")], outcome: Lacks("use-proxy") },
    ]);
}
