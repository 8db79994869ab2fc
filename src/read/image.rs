//! The AMI that a file asks for.

use super::{Hints, NodeGroup};
use crate::eks::{AmiNameVerdict, AmiNaming, Kubernetes, Os, PublishedAmi};
use crate::finding::{Finding, Rule, Severity};
use crate::preset::Key;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

/// The Kubernetes version in the name or the SSM parameter of a group's AMI.
#[derive(Clone, Debug)]
pub struct AmiKubernetesVersion {
    kubernetes: Kubernetes,
    at: Option<Place>,
    /// The name is only the default of a parameter, which a deployment may override.
    pub(super) is_a_default: bool,
}

/// Returns the published AMI that `names` selects. `names` holds AMI names or SSM parameters,
/// separated by white space, and any other word in it is ignored. Returns `None` if it selects no
/// published AMI, or several different ones.
pub fn published_ami(names: &str) -> Option<PublishedAmi> {
    let names = unknown::replace(names, |unknown| {
        // An expression such as `var.cluster_version` is assumed to be a Kubernetes version.
        let is_a_version = unknown.expression.to_lowercase().contains("version");
        let wildcard = if is_a_version { "1.*" } else { "*" };
        wildcard.to_owned()
    });

    let mut amis = names.split_whitespace().filter_map(PublishedAmi::named);
    let first = amis.next()?;
    if amis.any(|other| other != first) {
        return None;
    }
    Some(first)
}

/// Returns a warning if a Terraform lookup such as `data "aws_ami"` selects both the x86 and the
/// Arm AMIs of EKS, and so gives whichever was published last. `lookup` holds the values of its
/// arguments, separated by spaces.
pub fn ambiguous_lookup_warning(lookup: &str) -> Option<Finding> {
    // Another filter, or a regular expression, may narrow the choice.
    if lookup.contains("architecture") || lookup.contains(['^', '\\']) {
        return None;
    }
    let pattern = lookup
        .split_whitespace()
        .find(|word| word.starts_with("amazon-eks-"))?;

    if !matches_both_architectures(pattern) {
        return None;
    }

    let message = format!(
        "the AMI name {} matches both x86 and Arm images, so the newest match may have the wrong architecture for the instance types",
        unknown::restore_source_code(pattern)
    );
    let help = "put the architecture in the AMI name, or read the AMI's id from its SSM parameter";
    Some(Finding::warning(Rule::InstanceMismatch, message).help(help))
}

/// Says whether an AMI name `pattern` matches both EKS's x86 and Arm images, as `amazon-eks-*` and
/// `amazon-eks-*node-1.30-*` do. `amazon-eks-node-*x86_64*` does not, since it names one of the
/// two.
fn matches_both_architectures(pattern: &str) -> bool {
    const X86_NAMES: [&str; 2] = [
        "amazon-eks-node-",
        "amazon-eks-node-al2023-x86_64-standard-",
    ];
    const ARM_NAMES: [&str; 2] = [
        "amazon-eks-arm64-node-",
        "amazon-eks-node-al2023-arm64-standard-",
    ];

    let Some((before_star, after_star)) = pattern.split_once('*') else {
        return false;
    };
    // These match `x86_64`, `arm64`, and `aarch64`.
    let names_an_architecture =
        after_star.contains("86") || after_star.contains("arm") || after_star.contains("arch");
    if names_an_architecture {
        return false;
    }

    // The names above stop before the version, so the pattern is cut there too. For
    // `amazon-eks-*node-1.30-*`, a name has to start with `amazon-eks-` and then contain `node-`.
    let words_before_version = after_star
        .split(|c: char| !c.is_ascii_lowercase() && c != '-')
        .next()
        .unwrap_or_default();
    let fits = |name: &str| {
        name.strip_prefix(before_star)
            .is_some_and(|rest| rest.contains(words_before_version))
    };
    X86_NAMES.into_iter().any(fits) && ARM_NAMES.into_iter().any(fits)
}

impl NodeGroup {
    /// Records the AMI release and the Kubernetes version in an AMI name or SSM parameter in
    /// `names`, such as `v20240625` and 1.30 from `amazon-eks-node-1.30-v20240625`. Either is left
    /// as it is if the names do not give it.
    pub(super) fn set_release_named_in(&mut self, names: &str, at: &Option<Place>) {
        let release = published_ami(names).and_then(|ami| ami.release);
        // `set_text` ignores empty text.
        self.set_text(Key::AmiRelease, &release.unwrap_or_default(), at);
        self.set_ami_version_named_in(names, at);
    }

    /// Returns a warning if the user data calls the bootstrap script, but the AMI is a plain OS
    /// image that does not have that script. `lookup` holds the arguments of the AMI's lookup.
    /// There is no warning if the user data downloads or installs anything, since that may be the
    /// script.
    pub(super) fn image_without_eks_warning(&self, lookup: &str) -> Option<Finding> {
        const PLAIN_IMAGES: [&str; 4] = [
            "ubuntu/images/",
            "amzn2-ami-",
            "al2023-ami-",
            "/aws/service/ami-amazon-linux-latest/",
        ];
        const WORDS_THAT_FETCH_OR_INSTALL: [&str; 5] =
            ["curl", "wget", "git ", "aws s3", "install"];

        let name = lookup
            .split_whitespace()
            .find(|word| PLAIN_IMAGES.iter().any(|start| word.starts_with(start)))?;
        let script = &self.user_data.text;
        let may_install_eks = WORDS_THAT_FETCH_OR_INSTALL
            .iter()
            .any(|word| script.contains(word));
        let may_select_an_eks_image = lookup.contains("eks");
        if may_select_an_eks_image || self.bootstrap_calls().is_empty() || may_install_eks {
            return None;
        }

        let message = format!(
            "{} is a plain image with no kubelet and no /etc/eks/bootstrap.sh, so the node never joins",
            unknown::restore_source_code(name)
        );
        let help = "look up an EKS image, such as amazon-eks-node-* or ubuntu-eks/*";
        Some(Finding::warning(Rule::NoBootstrap, message).help(help))
    }

    /// Records the Kubernetes version in the AMI names or SSM parameters in `names`. Of several
    /// versions the newest is kept, since a lookup takes the most recent AMI.
    pub(super) fn set_ami_version_named_in(&mut self, names: &str, at: &Option<Place>) {
        // Each unresolved expression becomes a letter, which cannot be mistaken for a version.
        let names = unknown::replace(names, |_| "x".to_owned());
        let versions = names
            .split_whitespace()
            .filter_map(PublishedAmi::kubernetes_named_in);
        let Some(kubernetes) = versions.max() else {
            return;
        };

        let recorded = self.ami_version.as_ref();
        let is_the_newest_so_far = recorded.is_none_or(|earlier| earlier.kubernetes < kubernetes);
        if is_the_newest_so_far {
            self.ami_version = Some(AmiKubernetesVersion {
                kubernetes,
                at: at.clone(),
                is_a_default: false,
            });
        }
    }

    /// Reports an AMI that is named for another Kubernetes version than the one that
    /// `--kubernetes`, or else the group itself, states.
    pub(super) fn review_ami_version(&mut self, hints: Hints) {
        let stated = hints.kubernetes.or(self.parsed_field(Key::Kubernetes));
        let (Some(ami), Some(cluster)) = (&self.ami_version, stated) else {
            return;
        };
        let Some(mut finding) = version_skew(ami.kubernetes, cluster) else {
            return;
        };

        if ami.is_a_default {
            finding = finding.assuming("with the parameter's default");
        }
        self.findings.push(finding.at_place(ami.at.clone()));
    }
}

/// Returns a finding if the Kubernetes version that an `ami` is built for differs from that of the
/// `cluster`. It is an error, or only a note if Kubernetes supports the difference.
/// <https://kubernetes.io/releases/version-skew-policy/#kubelet>
fn version_skew(ami: Kubernetes, cluster: Kubernetes) -> Option<Finding> {
    if ami == cluster {
        return None;
    }

    // A kubelet may be three minor versions behind its cluster, or two if it is older than 1.25.
    let most_behind = if ami < Kubernetes(25) { 2 } else { 3 };
    let difference =
        format!("this AMI is for Kubernetes {ami}, and the cluster's version is {cluster}");
    let finding = if ami > cluster {
        let message = format!(
            "{difference}; Kubernetes does not support a kubelet that is newer than its cluster"
        );
        Finding::error(Rule::Conflict, message)
    } else if cluster.0 - ami.0 > most_behind {
        let message = format!(
            "{difference}; Kubernetes does not support a kubelet that is more than {most_behind} minor versions behind"
        );
        Finding::error(Rule::Conflict, message)
    } else {
        let message =
            format!("{difference}, so new nodes keep the older kubelet, which is still supported");
        Finding::note(Rule::Conflict, message)
    };
    Some(finding.help(format!("select the AMI for Kubernetes {cluster}")))
}

/// Says whether an AMI type, family or alias is written out: it has only letters, digits and
/// `_-.@`, and no unresolved expression. That rules out `${x}`, `{{ x }}` and `<x>`.
pub fn is_literal(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
        && !unknown::has_placeholder(value)
}

/// Returns a finding if `value` is not one of the AMI types, families or aliases in `vocabulary`.
/// `name` is the key that holds the value. Values with template syntax are not checked.
pub fn unknown_ami_name_finding(
    vocabulary: AmiNaming,
    name: &str,
    value: &Tree,
) -> Option<Finding> {
    let typed = value.known_str()?;
    if !is_literal(typed) {
        return None;
    }

    let finding = match vocabulary.spelling_of(typed) {
        AmiNameVerdict::Right => return None,
        AmiNameVerdict::Mistaken { meant } => {
            let tool = tool_that_reads(vocabulary);
            let shown = text::excerpt(typed);
            let case = if meant.eq_ignore_ascii_case(typed) {
                " (upper and lower case matter)"
            } else {
                ""
            };
            let message = format!(
                "{tool} does not know `{shown}` as a value of {name}{case}, so no node starts with the AMI that you meant"
            );
            Finding::error(Rule::InvalidValue, message).suggesting(typed, meant)
        }
        AmiNameVerdict::Unknown { nearest } => {
            unknown_value_finding(vocabulary, name, typed, nearest)
        }
    };
    Some(finding.at_place(value.at.clone()))
}

/// Builds the finding for `typed`, a value of the key `name` that is not in `vocabulary` but may be
/// newer than nodesmith. `nearest` is the known value that it resembles, if any.
fn unknown_value_finding(
    vocabulary: AmiNaming,
    name: &str,
    typed: &str,
    nearest: Option<&'static str>,
) -> Finding {
    let tool = tool_that_reads(vocabulary);
    let shown = text::excerpt(typed);
    let message = format!(
        "nodesmith does not know the {name} `{shown}`; {tool} refuses that value unless it was added recently"
    );

    match nearest {
        Some(nearest) => Finding::warning(Rule::InvalidValue, message).suggesting(typed, nearest),
        // A word that resembles no known one is more likely a placeholder than a typo.
        None => Finding::note(Rule::InvalidValue, message).help(format!(
            "the known values are {}",
            text::join(vocabulary.words(), ", ")
        )),
    }
}

/// Returns the name of the tool whose AMI types, families or aliases `vocabulary` lists.
fn tool_that_reads(vocabulary: AmiNaming) -> &'static str {
    match vocabulary {
        AmiNaming::AmiType => "EKS",
        AmiNaming::EksctlFamily => "eksctl",
        AmiNaming::KarpenterFamily | AmiNaming::KarpenterAlias => "Karpenter",
    }
}

/// Returns `value` with a recognisable typo in the AMI type or family corrected, so that later
/// checks do not report further problems caused by the same typo.
pub fn intended_name(vocabulary: AmiNaming, value: &Tree) -> &str {
    match value.known_str().map(|typed| vocabulary.spelling_of(typed)) {
        Some(AmiNameVerdict::Mistaken { meant }) => meant,
        _ => value.str(),
    }
}

/// Returns a finding if user data written for the OS `written_for` cannot bootstrap an AMI that
/// runs `ami_os`. `name` is the key that selected the user data, such as `ami_type`.
pub fn os_mismatch(name: &str, written_for: Os, ami_os: Os) -> Option<Finding> {
    let both_have_bootstrap_sh = written_for.has_bootstrap_sh() && ami_os.has_bootstrap_sh();
    if written_for == ami_os || both_have_bootstrap_sh {
        return None;
    }

    let chosen = written_for.name();
    let actual = ami_os.name();
    let message = format!(
        "{name} selects user data for {chosen}, but the AMI runs {actual}, so the node never joins"
    );
    // Tools have no separate value for Ubuntu, which uses the same user data as AL2.
    let fitting = if ami_os == Os::Ubuntu {
        Os::Al2.name()
    } else {
        actual
    };
    let help =
        format!("change {name} to the value for {fitting}, or select an AMI that runs {chosen}");

    // Ubuntu may ship nodeadm in the future, so that case is not an error.
    let may_work = written_for == Os::Al2023 && ami_os == Os::Ubuntu;
    Some(Finding::new(Rule::Conflict, Severity::error_if(!may_work), message).help(help))
}
