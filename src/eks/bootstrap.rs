//! The options of `bootstrap.sh` and of `Start-EKSBootstrap.ps1`.

use std::sync::LazyLock;

use super::{Kubernetes, Os};
use crate::finding::{Finding, KeyPath, Message, Rule, message, short};
use crate::syntax::text;

struct ScriptOption {
    /// With its dashes.
    name: &'static str,
    /// The OSes whose script has it.
    oses: &'static [Os],
    /// The key of a preset that says the same.
    preset_key: Option<&'static str>,
}

/// AL2: <https://github.com/awslabs/amazon-eks-ami/blob/v20251209/templates/al2/runtime/bootstrap.sh>.
/// Ubuntu's options were read from a third party's copy of its script.
/// Windows: <https://docs.aws.amazon.com/eks/latest/userguide/eks-optimized-windows-ami.html>.
#[rustfmt::skip]
const OPTIONS: &[ScriptOption] = {
    const BOTH: &[Os] = &[Os::Al2, Os::Ubuntu];
    const AL2: &[Os] = &[Os::Al2];
    const WINDOWS: &[Os] = &[Os::Windows];
    &[
        ScriptOption { name: "--apiserver-endpoint", oses: BOTH, preset_key: Some("cluster.endpoint") },
        ScriptOption { name: "--aws-api-retry-attempts", oses: BOTH, preset_key: None },
        ScriptOption { name: "--b64-cluster-ca", oses: BOTH, preset_key: Some("cluster.certificate-authority") },
        ScriptOption { name: "--cluster-id", oses: AL2, preset_key: None },
        ScriptOption { name: "--container-runtime", oses: BOTH, preset_key: None },
        ScriptOption { name: "--containerd-config-file", oses: AL2, preset_key: None },
        ScriptOption { name: "--dns-cluster-ip", oses: BOTH, preset_key: Some("bootstrap.cluster-dns-ip") },
        ScriptOption { name: "--docker-config-json", oses: BOTH, preset_key: Some("bootstrap.docker-config-json") },
        ScriptOption { name: "--enable-docker-bridge", oses: BOTH, preset_key: None },
        ScriptOption { name: "--enable-local-outpost", oses: AL2, preset_key: None },
        ScriptOption { name: "--ip-family", oses: BOTH, preset_key: Some("cluster.ip-family") },
        ScriptOption { name: "--kubelet-extra-args", oses: BOTH, preset_key: Some("bootstrap.kubelet-args") },
        ScriptOption { name: "--local-disks", oses: AL2, preset_key: Some("bootstrap.local-storage") },
        ScriptOption { name: "--mount-bpf-fs", oses: AL2, preset_key: None },
        ScriptOption { name: "--pause-container-account", oses: BOTH, preset_key: None },
        ScriptOption { name: "--pause-container-version", oses: BOTH, preset_key: None },
        ScriptOption { name: "--service-ipv4-cidr", oses: AL2, preset_key: Some("cluster.service-cidr") },
        ScriptOption { name: "--service-ipv6-cidr", oses: BOTH, preset_key: Some("cluster.service-cidr") },
        ScriptOption { name: "--use-max-pods", oses: BOTH, preset_key: None },
        ScriptOption { name: "-APIServerEndpoint", oses: WINDOWS, preset_key: Some("cluster.endpoint") },
        ScriptOption { name: "-Base64ClusterCA", oses: WINDOWS, preset_key: Some("cluster.certificate-authority") },
        ScriptOption { name: "-ContainerRuntime", oses: WINDOWS, preset_key: None },
        ScriptOption { name: "-DNSClusterIP", oses: WINDOWS, preset_key: Some("bootstrap.cluster-dns-ip") },
        ScriptOption { name: "-EKSClusterName", oses: WINDOWS, preset_key: Some("cluster.name") },
        ScriptOption { name: "-Endpoint", oses: WINDOWS, preset_key: None },
        ScriptOption { name: "-ExcludedSnatCIDRs", oses: WINDOWS, preset_key: None },
        ScriptOption { name: "-KubeletExtraArgs", oses: WINDOWS, preset_key: Some("bootstrap.kubelet-args") },
        ScriptOption { name: "-KubeProxyExtraArgs", oses: WINDOWS, preset_key: None },
        ScriptOption { name: "-ServiceCIDR", oses: WINDOWS, preset_key: Some("cluster.service-cidr") },
    ]
};

/// The script runs these values as commands, or compares them with `true`.
const SWITCHES: [&str; 4] = [
    "--enable-docker-bridge",
    "--enable-local-outpost",
    "--mount-bpf-fs",
    "--use-max-pods",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OptionValue {
    /// With its dashes.
    pub option: String,
    pub value: String,
}

impl OptionValue {
    /// The preset key that says the same.
    pub fn preset_key(&self) -> Option<&'static str> {
        preset_key(&self.option)
    }
}

pub fn preset_key(option: &str) -> Option<&'static str> {
    OPTIONS.iter().find(|row| row.name == option)?.preset_key
}

/// The option that `word` spells in the script of `os`, where AL2 and Ubuntu share their names.
/// PowerShell takes any letter case, and a start that only one option has.
pub fn option_named(word: &str, os: Os) -> Option<&'static str> {
    let is_windows = os == Os::Windows;
    let names = || {
        OPTIONS
            .iter()
            .filter(|row| row.oses.contains(&Os::Windows) == is_windows)
            .map(|row| row.name)
    };
    let starts = |name: &&str| {
        is_windows
            && word.len() > 1
            && name
                .get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names().find(|name| *name == word).or_else(|| {
        names()
            .find(starts)
            .filter(|_| names().filter(starts).count() == 1)
    })
}

/// The options of `bootstrap.sh`, each with the variable that it falls back to.
pub fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    static VARIABLES: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
        let variable = |name: &str| {
            name[2..]
                .trim_start_matches("aws-")
                .to_uppercase()
                .replace('-', "_")
        };
        let names = OPTIONS
            .iter()
            .map(|row| row.name)
            .filter(|name| name.starts_with("--"));
        names.map(|name| (name, variable(name))).collect()
    });
    VARIABLES
        .iter()
        .map(|(option, variable)| (*option, variable.as_str()))
}

pub fn script_name(os: Os) -> &'static str {
    if os == Os::Windows {
        "Start-EKSBootstrap.ps1"
    } else {
        "bootstrap.sh"
    }
}

pub fn options(os: Os) -> impl Iterator<Item = &'static str> + Clone {
    OPTIONS
        .iter()
        .filter(move |row| row.oses.contains(&os))
        .map(|row| row.name)
}

/// Whether `bootstrap.sh` has an option of this name, given without dashes.
pub fn is_script_option(name: &str) -> bool {
    OPTIONS
        .iter()
        .any(|row| row.name.strip_prefix("--") == Some(name))
}

/// Pairs words up as options and values. `--option=value` is split, since neither script does.
pub fn arguments(
    words: &[(KeyPath, String)],
    os: Os,
    kubernetes: Option<Kubernetes>,
    allowed: &[String],
    findings: &mut Vec<Finding>,
) -> Vec<(KeyPath, OptionValue)> {
    let mut arguments = Vec::new();
    let mut words = words.iter().peekable();
    while let Some((path, word)) = words.next() {
        let (typed, attached) = word
            .split_once('=')
            .map_or((word.as_str(), None), |(o, v)| (o, Some(v)));
        let takes_flags = typed.to_lowercase().ends_with("args");
        let is_value = |(_, word): &&(KeyPath, String)| takes_flags || !word.starts_with('-');
        let value = attached.or_else(|| words.next_if(is_value).map(|(_, word)| word.as_str()));
        match argument(typed, value, os, allowed).and_then(|read| judge(read, kubernetes)) {
            Ok(argument) => arguments.push((path.clone(), argument)),
            Err(finding) => findings.push(finding.at_key(path)),
        }
    }
    arguments
}

fn argument(
    typed: &str,
    value: Option<&str>,
    os: Os,
    allowed: &[String],
) -> Result<OptionValue, Finding> {
    let fault = |cause: String| Finding::error(Rule::InvalidArgument, cause);
    let known = || options(os);
    let is_option =
        typed.starts_with('-') && typed.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let is_typed = |name: &&str| name.trim_start_matches('-') == typed.trim_start_matches('-');
    let vouched = allowed
        .iter()
        .map(String::as_str)
        .find(is_typed)
        .filter(|_| is_option)
        .map(|_| typed);
    let option = known()
        .find(|name| name.eq_ignore_ascii_case(typed))
        .or(vouched)
        .ok_or_else(|| {
            let outcome = if os == Os::Windows {
                "the node would not join"
            } else {
                "it would be ignored without a word"
            };
            let script = script_name(os);
            let help = message![
                "put kubelet flags in ",
                short(KeyPath::dotted("bootstrap.kubelet-args")),
                "; list an option of your own AMI in ",
                KeyPath::dotted("bootstrap.allow-unknown")
            ];
            fault(format!(
                "{script} on {} has no option `{}`, so {outcome}",
                os.name(),
                text::excerpt(typed)
            ))
            .help(help)
            .or_nearest(typed, known())
        })?;
    let value = value.ok_or_else(|| {
        fault(format!(
            "{option} has no value, so it would swallow the next option"
        ))
        .help(format!("write {option} VALUE"))
    })?;
    Ok(OptionValue {
        option: option.to_owned(),
        value: value.to_owned(),
    })
}

pub fn judge(
    argument: OptionValue,
    kubernetes: Option<Kubernetes>,
) -> Result<OptionValue, Finding> {
    let OptionValue { option, value } = &argument;
    let fault =
        |cause: String, help: Message| Err(Finding::error(Rule::InvalidArgument, cause).help(help));
    if SWITCHES.contains(&option.as_str()) && value != "true" && value != "false" {
        let cause = format!(
            "{option} is a switch, so `{}` would not do what it says",
            text::excerpt(value)
        );
        return fault(
            cause,
            message![
                "write true or false; a number of pods goes in ",
                KeyPath::dotted("bootstrap.max-pods")
            ],
        );
    }
    let is_runtime = option == "--container-runtime" || option == "-ContainerRuntime";
    if is_runtime && value.starts_with("docker") && kubernetes > Some(Kubernetes::LAST_WITH_DOCKER)
    {
        let cause = "Docker ended with Kubernetes 1.23, so the bootstrap would fail".to_owned();
        return fault(cause, "remove the option: containerd is the default".into());
    }
    Ok(argument)
}
