//! What a program on the node would refuse or pass over, and what the export does about it.

use super::{complete, errors, with};
use crate::eks::Os::{self, Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::eks::{AmiMode, Target};
use crate::export::{Export, export};
use crate::finding::Severity;
use crate::preset::{Document, Key, Origin};
use Outcome::*;

enum Outcome {
    /// The user data holds this text, and nothing is reported above a note.
    Holds(&'static str),
    Lacks(&'static str),
    /// The one error, or the one warning, holds this text.
    Refused(&'static str),
    Warned(&'static str),
}

type Fields = &'static [(Key, &'static str)];

fn exported(os: Os, fields: Fields) -> Export {
    export(&with(
        &complete((os, AmiMode::SelfManaged), Target::Terraform),
        fields,
    ))
}

fn assert_outcomes(cases: &[(Os, Fields, Outcome)]) {
    for (os, fields, outcome) in cases {
        let export = exported(*os, fields);
        let loud = export
            .findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note);
        let loud: Vec<_> = loud
            .map(|finding| (finding.severity, &finding.message))
            .collect();
        let is_met = match (outcome, loud.as_slice()) {
            (Holds(text), []) => export.text.contains(text),
            (Lacks(text), []) => !export.text.contains(text),
            (Refused(text), [(Severity::Error, _)]) => errors(&export)[0].contains(text),
            (Warned(text), [(Severity::Warning, message)]) => message.contains(text),
            _ => false,
        };
        assert!(is_met, "{os} with {fields:?}: {loud:?}\n{}", export.text);
    }
}

#[test]
#[rustfmt::skip]
fn bottlerocket_gets_only_what_its_own_types_take() {
    const OLD: (Key, &str) = (Key::AmiRelease, "1.40.0");
    assert_outcomes(&[
        (Bottlerocket, &[(Key::KubeletArgs, "--eviction-hard=nodefs.available<100%")], Refused("below 100")),
        (Bottlerocket, &[(Key::KubeletArgs, "--eviction-hard=nodefs.available<99.5%")], Holds("99.5%")),
        (Al2023, &[(Key::KubeletArgs, "--eviction-hard=nodefs.available<100%")], Holds("100%")),
        (Bottlerocket, &[(Key::KubeletArgs, "--eviction-hard=containerfs.available<9%")], Refused("containerfs")),
        (Bottlerocket, &[(Key::KubeletConfig, "shutdownGracePeriod = '0'")], Holds("shutdown-grace-period = \"0s\"")),
        (Bottlerocket, &[(Key::KubeletConfig, "shutdownGracePeriod = '9s500us'")], Refused("500us")),
        (Bottlerocket, &[(Key::KubeletConfig, "shutdownGracePeriod = '30s1m'")], Refused("in that order")),
        (Bottlerocket, &[(Key::KubeletArgs, "--cpu-manager-policy-options=align-by-socket=true")], Refused("align-by-socket")),
        (Bottlerocket, &[(Key::Bottlerocket, "kubernetes.image-gc-high-threshold-percent = '90Mi'")], Refused("90Mi")),
        (Bottlerocket, &[(Key::Bottlerocket, "kubernetes.memory-manager-policy = 'none'")], Holds("policy = \"none\"")),
        (Bottlerocket, &[(Key::Bottlerocket, "kubernetes.memory-throttling-factor = 1.5")], Refused("up to 1")),
        (Bottlerocket, &[OLD, (Key::Bottlerocket, "container-runtime.max-concurrent-unpacks = 2")], Refused("1.60.0")),
        (Bottlerocket, &[OLD, (Key::KubeletConfig, "memoryThrottlingFactor = 0.8")], Refused("1.65.0")),
        (Bottlerocket, &[OLD, (Key::Bottlerocket, "host-containers.admin.command = ['a']")], Refused("1.47.0")),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_setting_does_not_lose_to_a_flag_of_the_ami_in_silence() {
    assert_outcomes(&[
        (Al2, &[(Key::KubeletConfig, "logging.verbosity = 6")], Holds("--v=6")),
        (Al2, &[(Key::KubeletConfig, "logging.verbosity = 2")], Lacks("--v=")),
        (Al2, &[(Key::KubeletConfig, "containerRuntimeEndpoint = 'unix:///a'")], Holds("--container-runtime-endpoint=unix:///a")),
        (Al2023, &[(Key::KubeletConfig, "logging.verbosity = 6")], Lacks("--v=")),
        (Ubuntu, &[(Key::KubeletConfig, "resolvConf = '/etc/a'")], Warned("--resolv-conf")),
        (Ubuntu, &[(Key::KubeletArgs, "--cluster-domain=a.example")], Warned("--cluster-domain")),
        (Ubuntu, &[(Key::KubeletConfig, "authentication.anonymous.enabled = true")], Warned("--anonymous-auth")),
        (Ubuntu, &[(Key::KubeletConfig, "authentication.anonymous.enabled = false")], Holds("anonymous")),
    ]);
}

#[test]
#[rustfmt::skip]
fn ecr_is_known_by_each_of_its_names() {
    assert_outcomes(&[
        (Al2023, &[(Key::Images, "1.dkr-ecr.eu-west-1.on.aws/a:1")], Holds("get-login-password --region eu-west-1")),
        (Al2023, &[(Key::Images, "1.dkr-ecr-fips.us-east-1.on.aws/a:1")], Holds("--region us-east-1")),
        (Al2023, &[(Key::Images, "1.dkr.ecr-fips.us-east-1.amazonaws.com/a:1")], Holds("--region us-east-1")),
        (Al2023, &[(Key::Images, "public.ecr.aws/a.dkr.b:1")], Lacks("get-login-password")),
        (Al2023, &[(Key::Mirrors, "docker.io=https://1.dkr.ecr.eu-west-1.amazonaws.com/v2/hub")], Refused("ECR")),
        (Bottlerocket, &[(Key::Mirrors, "docker.io=https://1.dkr-ecr.eu-west-1.on.aws")], Refused("ECR")),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_login_does_not_take_the_name_of_a_system_account() {
    const KEYS: (Key, &str) = (Key::SshKeys, "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 a");
    assert_outcomes(&[
        (Al2023, &[KEYS, (Key::OperatorName, "operator")], Refused("system user or group")),
        (Ubuntu, &[KEYS, (Key::OperatorName, "admin")], Refused("system user or group")),
        (Al2023, &[KEYS, (Key::OperatorName, "admin")], Holds("useradd")),
        (Bottlerocket, &[KEYS, (Key::OperatorName, "operator")], Holds("host-containers.admin")),
    ]);
}

#[test]
fn a_path_does_not_swallow_the_next_line_of_a_unit() {
    let text = r"os = 'al2023'
        ami-mode = 'managed'
        setup = [{ services = [{ name = 'a', command = '/a', cwd = '/b\', env-files = ['/c\'] }] }]";
    let errors = errors(&export(&Document::parse(text, Origin::default()).unwrap()));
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
fn the_aws_cli_trusts_the_private_ca_where_a_stage_calls_it() {
    const BUNDLE: &str = "export AWS_CA_BUNDLE=/etc/pki/tls/certs/ca-bundle.crt\n";
    assert_outcomes(&[
        (Al2023, &[CA, (Key::Post, "name=$(aws sts get-caller-identity)")], Holds(BUNDLE)),
        (Al2, &[CA, (Key::Images, "1.dkr.ecr.eu-west-1.amazonaws.com/a:1")], Holds(BUNDLE)),
        (Ubuntu, &[CA, (Key::Pre, "aws s3 ls")], Holds("=/etc/ssl/certs/ca-certificates.crt")),
        (Al2023, &[CA, (Key::Pre, "echo aws")], Lacks("AWS_CA_BUNDLE")),
        (Al2023, &[(Key::Pre, "aws s3 ls")], Lacks("AWS_CA_BUNDLE")),
    ]);
}

#[test]
#[rustfmt::skip]
fn windows_powershell_is_told_of_the_proxy_itself() {
    const PROXY: (Key, &str) = (Key::ProxyUrl, "http://proxy:3128");
    assert_outcomes(&[
        (Windows, &[PROXY], Holds("::DefaultWebProxy = $proxy")),
        (Windows, &[PROXY, (Key::NoProxy, "11.2.4.0/23")], Holds(r"|11\.2\.([4-5])\.\d+|")),
        (Windows, &[PROXY], Holds(r"|172\.(1[6-9]|2[0-9]|3[0-1])\.\d+\.\d+|")),
        (Windows, &[(Key::Pre, "dir")], Lacks("use-proxy")),
    ]);
}
