//! The options of `bootstrap.sh` and of `Start-EKSBootstrap.ps1`.

use std::sync::LazyLock;

use super::{Kubernetes, Os};
use crate::finding::{Finding, KeyPath, Rule};
use crate::syntax::{spelling, text};

/// The option, the OSes whose script has it, and the preset key that stands for it.
#[rustfmt::skip]
const OPTIONS: &[(&str, &[Os], &str)] = {
    const BOTH: &[Os] = &[Os::Al2, Os::Ubuntu];
    const AL2: &[Os] = &[Os::Al2];
    const WINDOWS: &[Os] = &[Os::Windows];
    &[
        ("--apiserver-endpoint", BOTH, "cluster.endpoint"),
        ("--aws-api-retry-attempts", BOTH, ""),
        ("--b64-cluster-ca", BOTH, "cluster.certificate-authority"),
        ("--cluster-id", AL2, ""),
        ("--container-runtime", BOTH, ""),
        ("--containerd-config-file", AL2, ""),
        ("--dns-cluster-ip", BOTH, "bootstrap.cluster-dns-ip"),
        ("--docker-config-json", BOTH, "bootstrap.docker-config-json"),
        ("--enable-docker-bridge", BOTH, ""),
        ("--enable-local-outpost", AL2, ""),
        ("--ip-family", BOTH, "cluster.ip-family"),
        ("--kubelet-extra-args", BOTH, "bootstrap.kubelet-args"),
        ("--local-disks", AL2, "bootstrap.local-storage"),
        ("--mount-bpf-fs", AL2, ""),
        ("--pause-container-account", BOTH, ""),
        ("--pause-container-version", BOTH, ""),
        ("--service-ipv4-cidr", AL2, "cluster.service-cidr"),
        ("--service-ipv6-cidr", BOTH, "cluster.service-cidr"),
        ("--use-max-pods", BOTH, ""),
        ("-APIServerEndpoint", WINDOWS, "cluster.endpoint"),
        ("-Base64ClusterCA", WINDOWS, "cluster.certificate-authority"),
        ("-ContainerRuntime", WINDOWS, ""),
        ("-DNSClusterIP", WINDOWS, "bootstrap.cluster-dns-ip"),
        ("-EKSClusterName", WINDOWS, "cluster.name"),
        ("-Endpoint", WINDOWS, ""),
        ("-ExcludedSnatCIDRs", WINDOWS, ""),
        ("-KubeletExtraArgs", WINDOWS, "bootstrap.kubelet-args"),
        ("-KubeProxyExtraArgs", WINDOWS, ""),
        ("-ServiceCIDR", WINDOWS, "cluster.service-cidr"),
    ]
};

/// The script runs these values as commands, or compares them with `true`.
const SWITCHES: [&str; 4] =
    ["--enable-docker-bridge", "--enable-local-outpost", "--mount-bpf-fs", "--use-max-pods"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// With its dashes.
    pub option: String,
    pub value: String,
}

impl Argument {
    /// The preset key that says the same.
    pub fn preset_key(&self) -> Option<&'static str> {
        preset_key(&self.option)
    }
}

pub fn preset_key(option: &str) -> Option<&'static str> {
    OPTIONS.iter().find(|row| row.0 == option).map(|row| row.2).filter(|key| !key.is_empty())
}

/// The option that `word` spells. PowerShell takes any letter case, and a start that only one has.
pub fn option_named(word: &str, is_windows: bool) -> Option<&'static str> {
    let names =
        || OPTIONS.iter().filter(|row| row.1.contains(&Os::Windows) == is_windows).map(|row| row.0);
    let starts = |name: &&str| {
        is_windows
            && word.len() > 1
            && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names()
        .find(|name| *name == word)
        .or_else(|| names().find(starts).filter(|_| names().filter(starts).count() == 1))
}

/// The options of `bootstrap.sh`, each with the variable that it falls back to.
pub fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    static VARIABLES: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
        let variable =
            |name: &str| name[2..].trim_start_matches("aws-").to_uppercase().replace('-', "_");
        let names = OPTIONS.iter().map(|row| row.0).filter(|name| name.starts_with("--"));
        names.map(|name| (name, variable(name))).collect()
    });
    VARIABLES.iter().map(|(option, variable)| (*option, variable.as_str()))
}

pub fn script_name(os: Os) -> &'static str {
    if os == Os::Windows { "Start-EKSBootstrap.ps1" } else { "bootstrap.sh" }
}

pub fn options(os: Os) -> impl Iterator<Item = &'static str> + Clone {
    OPTIONS.iter().filter(move |row| row.1.contains(&os)).map(|row| row.0)
}

/// Whether `bootstrap.sh` has an option of this name, given without dashes.
pub fn is_script_option(name: &str) -> bool {
    OPTIONS.iter().any(|row| row.0.strip_prefix("--") == Some(name))
}

/// Pairs words up as options and values. `--option=value` is split, since neither script does.
pub fn arguments(
    words: &[(KeyPath, String)],
    os: Os,
    kubernetes: Option<Kubernetes>,
    allowed: &[String],
    findings: &mut Vec<Finding>,
) -> Vec<(KeyPath, Argument)> {
    let mut arguments = Vec::new();
    let mut words = words.iter().peekable();
    while let Some((path, word)) = words.next() {
        let (typed, attached) =
            word.split_once('=').map_or((word.as_str(), None), |(o, v)| (o, Some(v)));
        let takes_flags = typed.to_lowercase().ends_with("args");
        let is_value = |(_, word): &&(KeyPath, String)| takes_flags || !word.starts_with('-');
        let value = attached.or_else(|| words.next_if(is_value).map(|(_, word)| word.as_str()));
        match argument(typed, value, os, allowed).and_then(|read| judge(read, kubernetes)) {
            Ok(argument) => arguments.push((path.clone(), argument)),
            Err(finding) => findings.push(finding.at(path)),
        }
    }
    arguments
}

fn argument(
    typed: &str,
    value: Option<&str>,
    os: Os,
    allowed: &[String],
) -> Result<Argument, Finding> {
    let fault = |cause: String| Finding::error(Rule::InvalidArgument, cause);
    let known = || options(os);
    let is_option =
        typed.starts_with('-') && typed.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let is_typed = |name: &&str| name.trim_start_matches('-') == typed.trim_start_matches('-');
    let vouched =
        allowed.iter().map(String::as_str).find(is_typed).filter(|_| is_option).map(|_| typed);
    let option =
        known().find(|name| name.eq_ignore_ascii_case(typed)).or(vouched).ok_or_else(|| {
            let outcome = if os == Os::Windows {
                "the node would not join"
            } else {
                "it would be ignored without a word"
            };
            let script = script_name(os);
            let help = spelling::did_you_mean(typed, known()).unwrap_or_else(|| {
                "put kubelet flags in `kubelet-args`; list an option of your own AMI in `bootstrap.allow-unknown`".to_owned()
            });
            fault(format!(
                "{script} on {} has no option `{}`, so {outcome}",
                os.name(),
                text::excerpt(typed)
            ))
            .help(help)
        })?;
    let value = value.ok_or_else(|| {
        fault(format!("{option} has no value, so it would swallow the next option"))
            .help(format!("write {option} VALUE"))
    })?;
    Ok(Argument { option: option.to_owned(), value: value.to_owned() })
}

pub fn judge(argument: Argument, kubernetes: Option<Kubernetes>) -> Result<Argument, Finding> {
    let Argument { option, value } = &argument;
    let fault = |cause: String, help| Err(Finding::error(Rule::InvalidArgument, cause).help(help));
    if SWITCHES.contains(&option.as_str()) && value != "true" && value != "false" {
        let cause = format!(
            "{option} is a switch, so `{}` would not do what it says",
            text::excerpt(value)
        );
        return fault(cause, "write true or false; a number of pods goes in `bootstrap.max-pods`");
    }
    let is_runtime = option == "--container-runtime" || option == "-ContainerRuntime";
    if is_runtime && value.starts_with("docker") && kubernetes > Some(Kubernetes::LAST_WITH_DOCKER)
    {
        let cause = "Docker ended with Kubernetes 1.23, so the bootstrap would fail".to_owned();
        return fault(cause, "remove the option: containerd is the default");
    }
    Ok(argument)
}
