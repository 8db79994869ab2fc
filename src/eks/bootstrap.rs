//! The options of `bootstrap.sh` and of `Start-EKSBootstrap.ps1`.

use std::iter::Peekable;
use std::sync::LazyLock;

use super::{Kubernetes, Os};
use crate::finding::{Finding, KeyPath, Rule, message, short_field_name};
use crate::syntax::{text, unknown};

struct ScriptOption {
    /// The option's name includes its leading dashes.
    name: &'static str,
    /// The bootstrap scripts of these OSes have the option.
    oses: &'static [Os],
    /// This key of a preset sets the same thing as the option.
    preset_key: Option<&'static str>,
}

/// AL2's options come from <https://github.com/awslabs/amazon-eks-ami/blob/v20251209/templates/al2/runtime/bootstrap.sh>.
/// Ubuntu's options were read from a third party's copy of its script.
/// Windows' options come from <https://docs.aws.amazon.com/eks/latest/userguide/eks-optimized-windows-ami.html>.
#[rustfmt::skip]
const OPTIONS: &[ScriptOption] = {
    const AL2_AND_UBUNTU: &[Os] = &[Os::Al2, Os::Ubuntu];
    const AL2: &[Os] = &[Os::Al2];
    const WINDOWS: &[Os] = &[Os::Windows];
    &[
        ScriptOption { name: "--apiserver-endpoint", oses: AL2_AND_UBUNTU, preset_key: Some("cluster.endpoint") },
        ScriptOption { name: "--aws-api-retry-attempts", oses: AL2_AND_UBUNTU, preset_key: None },
        ScriptOption { name: "--b64-cluster-ca", oses: AL2_AND_UBUNTU, preset_key: Some("cluster.certificate-authority") },
        ScriptOption { name: "--cluster-id", oses: AL2, preset_key: None },
        ScriptOption { name: "--container-runtime", oses: AL2_AND_UBUNTU, preset_key: None },
        ScriptOption { name: "--containerd-config-file", oses: AL2, preset_key: None },
        ScriptOption { name: "--dns-cluster-ip", oses: AL2_AND_UBUNTU, preset_key: Some("bootstrap.cluster-dns-ip") },
        ScriptOption { name: "--docker-config-json", oses: AL2_AND_UBUNTU, preset_key: Some("bootstrap.docker-config-json") },
        ScriptOption { name: "--enable-docker-bridge", oses: AL2_AND_UBUNTU, preset_key: None },
        ScriptOption { name: "--enable-local-outpost", oses: AL2, preset_key: None },
        ScriptOption { name: "--ip-family", oses: AL2_AND_UBUNTU, preset_key: Some("cluster.ip-family") },
        ScriptOption { name: "--kubelet-extra-args", oses: AL2_AND_UBUNTU, preset_key: Some("bootstrap.kubelet-args") },
        ScriptOption { name: "--local-disks", oses: AL2, preset_key: Some("bootstrap.local-storage") },
        ScriptOption { name: "--mount-bpf-fs", oses: AL2, preset_key: None },
        ScriptOption { name: "--pause-container-account", oses: AL2_AND_UBUNTU, preset_key: None },
        ScriptOption { name: "--pause-container-version", oses: AL2_AND_UBUNTU, preset_key: None },
        ScriptOption { name: "--service-ipv4-cidr", oses: AL2, preset_key: Some("cluster.service-cidr") },
        ScriptOption { name: "--service-ipv6-cidr", oses: AL2_AND_UBUNTU, preset_key: Some("cluster.service-cidr") },
        ScriptOption { name: "--use-max-pods", oses: AL2_AND_UBUNTU, preset_key: None },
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

/// These options take only `true` or `false`, because the script runs their value as a command or
/// compares it with `true`.
const SWITCHES: [&str; 4] = [
    "--enable-docker-bridge",
    "--enable-local-outpost",
    "--mount-bpf-fs",
    "--use-max-pods",
];

/// One option of a bootstrap script, with the value that it is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OptionValue {
    /// The option's name includes its leading dashes.
    pub option: String,
    pub value: String,
}

impl OptionValue {
    /// Returns the preset key that sets the same thing as this option, if there is one.
    pub fn preset_key(&self) -> Option<&'static str> {
        preset_key(&self.option)
    }
}

/// Returns the preset key that sets the same thing as a bootstrap option, if there is one.
pub fn preset_key(option: &str) -> Option<&'static str> {
    OPTIONS.iter().find(|row| row.name == option)?.preset_key
}

/// Returns the full name of the bootstrap script's option that `word` refers to, or `None` if there
/// is none.
///
/// AL2 and Ubuntu are treated as having the same options. On Windows, PowerShell also accepts any
/// letter case and any unambiguous prefix, so `-dns` gives `-DNSClusterIP`.
pub fn option_named(word: &str, os: Os) -> Option<&'static str> {
    let is_windows = os == Os::Windows;
    let names = OPTIONS
        .iter()
        .filter(|row| row.oses.contains(&Os::Windows) == is_windows)
        .map(|row| row.name);
    if let Some(exact) = names.clone().find(|name| *name == word) {
        return Some(exact);
    }

    let may_be_abbreviation = is_windows && word.len() > "-".len();
    if !may_be_abbreviation {
        return None;
    }
    let mut candidates = names.filter(|name| starts_with_ignoring_case(name, word));
    let candidate = candidates.next()?;
    let is_ambiguous = candidates.next().is_some();
    if is_ambiguous { None } else { Some(candidate) }
}

fn starts_with_ignoring_case(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// Lists each option of `bootstrap.sh` with the environment variable that the script reads when the
/// option is not given.
pub fn options_with_fallback_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    static VARIABLES: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
        OPTIONS
            .iter()
            .filter(|row| row.name.starts_with("--"))
            .map(|row| (row.name, fallback_variable(row.name)))
            .collect()
    });

    VARIABLES
        .iter()
        .map(|(option, variable)| (*option, variable.as_str()))
}

/// Turns an option of `bootstrap.sh` into the environment variable that sets the same thing:
/// `--dns-cluster-ip` gives `DNS_CLUSTER_IP`, and `--aws-api-retry-attempts` gives
/// `API_RETRY_ATTEMPTS`.
fn fallback_variable(option: &str) -> String {
    option
        .trim_start_matches("--")
        .trim_start_matches("aws-")
        .to_uppercase()
        .replace('-', "_")
}

/// Returns the file name of the bootstrap script on `os`.
pub fn script_name(os: Os) -> &'static str {
    if os == Os::Windows {
        "Start-EKSBootstrap.ps1"
    } else {
        "bootstrap.sh"
    }
}

/// Lists the options of the bootstrap script on `os`, each with its dashes.
pub fn options(os: Os) -> impl Iterator<Item = &'static str> + Clone {
    OPTIONS
        .iter()
        .filter(move |row| row.oses.contains(&os))
        .map(|row| row.name)
}

/// Says whether `bootstrap.sh` has an option of this name, which is given without its dashes.
pub fn is_script_option(name: &str) -> bool {
    OPTIONS
        .iter()
        .any(|row| row.name.strip_prefix("--") == Some(name))
}

/// Parses words from a preset as options of `bootstrap.sh` or `Start-EKSBootstrap.ps1`. Each word
/// and each result is paired with its path in the preset. An invalid option is added to `findings`,
/// and left out.
///
/// `--option=value` is split here, because neither script does that. `allowed` lists extra options
/// to accept, for a custom AMI whose script has more.
pub fn read_arguments(
    words: &[(KeyPath, String)],
    os: Os,
    kubernetes: Option<Kubernetes>,
    allowed: &[String],
    findings: &mut Vec<Finding>,
) -> Vec<(KeyPath, OptionValue)> {
    let mut arguments = Vec::new();
    let mut words = words.iter().peekable();
    while let Some((path, word)) = words.next() {
        // Terraform code such as `${var.bootstrap_args}` may become any number of options at deploy
        // time, so it is kept unchecked.
        if unknown::is_one_placeholder(word) {
            let unchecked = OptionValue {
                option: word.clone(),
                value: String::new(),
            };
            arguments.push((path.clone(), unchecked));
            continue;
        }

        let (option, value) = take_option_and_value(word, &mut words);
        let checked = read_option(option, value, os, allowed)
            .and_then(|argument| check_option_value(argument, kubernetes));
        match checked {
            Ok(argument) => arguments.push((path.clone(), argument)),
            Err(finding) => findings.push(finding.at_key(path)),
        }
    }
    arguments
}

/// Splits a `word` such as `--option=value` at its `=`. If it has none, the value is taken from the
/// front of `later_words`, and is `None` if they are empty or start with another option.
fn take_option_and_value<'a>(
    word: &'a str,
    later_words: &mut Peekable<impl Iterator<Item = &'a (KeyPath, String)>>,
) -> (&'a str, Option<&'a str>) {
    if let Some((option, value)) = word.split_once('=') {
        return (option, Some(value));
    }
    let next = later_words.next_if(|(_, next)| can_be_value_of(word, next));
    (word, next.map(|(_, value)| value.as_str()))
}

/// Says whether the word `next`, which follows `option`, is its value and not another option.
fn can_be_value_of(option: &str, next: &str) -> bool {
    // The value of an option such as `--kubelet-extra-args` itself starts with a dash.
    let takes_flags = option.to_lowercase().ends_with("args");
    takes_flags || !next.starts_with('-')
}

/// Pairs the option `typed` with its value, and corrects its letter case. Fails if the value is
/// missing, or if the option is neither in the bootstrap script of `os` nor listed in `allowed`.
fn read_option(
    typed: &str,
    value: Option<&str>,
    os: Os,
    allowed: &[String],
) -> Result<OptionValue, Finding> {
    let option = match options(os).find(|name| name.eq_ignore_ascii_case(typed)) {
        Some(known) => known,
        None if is_allowed_option(typed, allowed) => typed,
        None => return Err(unknown_option(typed, os)),
    };

    let Some(value) = value else {
        let message = format!(
            "{option} has no value, so the bootstrap script would take the next option as its value"
        );
        let help = format!("write {option} VALUE");
        return Err(Finding::error(Rule::InvalidArgument, message).help(help));
    };
    Ok(OptionValue {
        option: option.to_owned(),
        value: value.to_owned(),
    })
}

/// Says whether `typed` looks like an option (`--some-name`) and is listed in `allowed`. Leading
/// dashes are ignored in the comparison.
fn is_allowed_option(typed: &str, allowed: &[String]) -> bool {
    let is_option =
        typed.starts_with('-') && typed.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let bare_name = typed.trim_start_matches('-');
    is_option
        && allowed
            .iter()
            .any(|name| name.trim_start_matches('-') == bare_name)
}

/// Builds the finding for an option that the bootstrap script of `os` does not have.
fn unknown_option(typed: &str, os: Os) -> Finding {
    let outcome = if os == Os::Windows {
        "the node would not join"
    } else {
        "the script would silently ignore it"
    };
    let message = format!(
        "{} on {} has no option `{}`, so {outcome}",
        script_name(os),
        os.name(),
        text::excerpt(typed)
    );
    let help = message![
        "put kubelet flags in ",
        short_field_name(KeyPath::dotted("bootstrap.kubelet-args")),
        "; if your own AMI's bootstrap script has this option, list the option in ",
        KeyPath::dotted("bootstrap.allow-unknown")
    ];

    Finding::error(Rule::InvalidArgument, message)
        .help(help)
        .suggesting_nearest(typed, options(os))
}

/// Returns a bootstrap option unchanged if its value is valid. Fails if a true/false option has
/// another value, or if it selects Docker on a Kubernetes version that dropped it.
pub fn check_option_value(
    argument: OptionValue,
    kubernetes: Option<Kubernetes>,
) -> Result<OptionValue, Finding> {
    check_boolean_value(&argument)?;
    check_container_runtime(&argument, kubernetes)?;
    Ok(argument)
}

/// Fails if a bootstrap option that takes `true` or `false` has any other value.
fn check_boolean_value(OptionValue { option, value }: &OptionValue) -> Result<(), Finding> {
    // A value such as `${var.use_max_pods}` cannot be checked now, so it is accepted.
    let is_filled_in_later = unknown::is_one_placeholder(value);
    let may_be_boolean = value == "true" || value == "false" || is_filled_in_later;
    if may_be_boolean || !SWITCHES.contains(&option.as_str()) {
        return Ok(());
    }

    let message = format!(
        "{option} takes only true or false, not `{}`",
        text::excerpt(value)
    );
    let help = message![
        "write true or false; to limit the number of pods, set ",
        KeyPath::dotted("bootstrap.max-pods")
    ];
    Err(Finding::error(Rule::InvalidArgument, message).help(help))
}

/// Fails if a bootstrap option selects Docker on a Kubernetes version that is known to lack it.
fn check_container_runtime(
    OptionValue { option, value }: &OptionValue,
    kubernetes: Option<Kubernetes>,
) -> Result<(), Finding> {
    let is_runtime = option == "--container-runtime" || option == "-ContainerRuntime";
    let asks_for_docker = is_runtime && value.starts_with("docker");
    let lacks_docker = kubernetes.is_some_and(Kubernetes::lacks_docker);
    if asks_for_docker && lacks_docker {
        let message = format!(
            "{option} asks for Docker, which EKS dropped after Kubernetes 1.23, so the bootstrap would fail"
        );
        let help = "remove the option: containerd is the default";
        return Err(Finding::error(Rule::InvalidArgument, message).help(help));
    }
    Ok(())
}
