//! What the name or the SSM parameter of a published AMI tells about it.

use crate::eks::{Kubernetes, Os};

/// One form of a publisher's AMI names or SSM parameters, in lower case.
struct Pattern {
    os: Os,
    start: &'static str,
    /// The name must also contain this text. It tells apart two OSes whose names start alike.
    contains: &'static str,
}

/// The AMI names come from <https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily> and
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/auto_resolver.go>.
/// The parameters come from <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/ssm_resolver.go>.
#[rustfmt::skip]
const PATTERNS: [Pattern; 13] = [
    Pattern { os: Os::Al2023, start: "amazon-eks-node-al2023-", contains: "" },
    Pattern { os: Os::Al2023, start: "/aws/service/eks/optimized-ami/", contains: "/amazon-linux-2023/" },
    Pattern { os: Os::Al2, start: "amazon-eks-node-1.", contains: "" },
    Pattern { os: Os::Al2, start: "amazon-eks-gpu-node-1.", contains: "" },
    Pattern { os: Os::Al2, start: "amazon-eks-arm64-node-1.", contains: "" },
    Pattern { os: Os::Al2, start: "/aws/service/eks/optimized-ami/", contains: "/amazon-linux-2/" },
    Pattern { os: Os::Al2, start: "/aws/service/eks/optimized-ami/", contains: "/amazon-linux-2-" },
    Pattern { os: Os::Bottlerocket, start: "bottlerocket-aws-k8s-", contains: "" },
    Pattern { os: Os::Bottlerocket, start: "/aws/service/bottlerocket/", contains: "" },
    Pattern { os: Os::Windows, start: "windows_server-20", contains: "" },
    Pattern { os: Os::Windows, start: "/aws/service/ami-windows-latest/", contains: "" },
    Pattern { os: Os::Ubuntu, start: "ubuntu-eks", contains: "/" },
    Pattern { os: Os::Ubuntu, start: "/aws/service/canonical/ubuntu/", contains: "" },
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublishedAmi {
    pub os: Os,
    /// This is the one build that the name selects, spelt as `group.ami-release` takes it.
    pub release: Option<String>,
}

impl PublishedAmi {
    /// Recognises the name or the SSM parameter of an official AMI, and returns its OS and build.
    ///
    /// Returns `None` for any other name, such as `golden-al2023-v20250620`, because a custom AMI's
    /// name is no proof of what it contains.
    pub fn named(name: &str) -> Option<Self> {
        let lower_case = name.to_lowercase();
        // A parameter may follow a prefix such as `resolve:ssm:`.
        let start = lower_case.find("/aws/service/").unwrap_or(0);
        let name = &lower_case[start..];

        let pattern = PATTERNS
            .iter()
            .find(|pattern| name.starts_with(pattern.start) && name.contains(pattern.contains))?;
        Some(Self {
            os: pattern.os,
            release: release_in(name, pattern.os),
        })
    }

    /// Returns the Kubernetes version in the name or the SSM parameter of an official AMI. Returns
    /// `None` for any other name, and for one that has a wildcard in place of the version.
    pub fn kubernetes_named_in(name: &str) -> Option<Kubernetes> {
        // This also admits a name with a wildcard for the OS, such as `amazon-eks-*-1.31-*`.
        if Self::named(name).is_none() && !name.starts_with("amazon-eks-") {
            return None;
        }

        // A word with three numbers, such as `1.44.0`, is Bottlerocket's own version.
        name.split(['-', '/', '_', '*'])
            .filter(|word| word.starts_with("1.") && word.split('.').count() == 2)
            .find_map(Kubernetes::from_word)
    }
}

/// Extracts the build from the lower-case name or SSM parameter of an official AMI: `v20250620` on
/// Amazon Linux, `1.44.0` on Bottlerocket, `20250620` or `20250620.1` on Ubuntu, and
/// `1.33-2025.06.13` on Windows. Returns `None` if the name has a wildcard or `latest` in its
/// place.
fn release_in(name: &str, os: Os) -> Option<String> {
    let words: Vec<_> = name.split(['-', '/']).collect();
    let release = match os {
        Os::Al2023 | Os::Al2 => words
            .into_iter()
            .find(|word| word.strip_prefix('v').is_some_and(is_date)),
        Os::Bottlerocket => words
            .into_iter()
            .map(|word| word.trim_start_matches('v'))
            .find(|word| is_three_dotted_numbers(word)),
        Os::Ubuntu => words
            .into_iter()
            .find(|word| word.split('.').next().is_some_and(is_date)),
        Os::Windows => {
            let [.., version, day] = words.as_slice() else {
                return None;
            };
            return is_three_dotted_numbers(day).then(|| format!("{version}-{day}"));
        }
    };
    release.map(str::to_owned)
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_date(word: &str) -> bool {
    word.len() == "20250620".len() && is_number(word)
}

/// Says whether `word` looks like `1.44.0` or `2025.06.13`.
fn is_three_dotted_numbers(word: &str) -> bool {
    word.split('.').count() == 3 && word.split('.').all(is_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn official_ami_names_give_their_os_and_build_and_other_names_do_not() {
        struct AmiNameCase {
            name: &'static str,
            os: Os,
            release: Option<&'static str>,
        }
        #[rustfmt::skip]
        let cases = [
            AmiNameCase { name: "amazon-eks-node-al2023-x86_64-standard-1.33-v20250620", os: Os::Al2023, release: Some("v20250620") },
            AmiNameCase { name: "amazon-eks-node-1.29-v2024*", os: Os::Al2, release: None },
            AmiNameCase { name: "resolve:ssm:/aws/service/bottlerocket/aws-k8s-1.33/arm64/1.44.0/image_id", os: Os::Bottlerocket, release: Some("1.44.0") },
            AmiNameCase { name: "Windows_Server-2022-English-Core-EKS_Optimized-1.33-2025.06.13", os: Os::Windows, release: Some("1.33-2025.06.13") },
            AmiNameCase { name: "/aws/service/canonical/ubuntu/eks/24.04/1.33/stable/20250620/amd64/hvm/ebs-gp3/ami-id", os: Os::Ubuntu, release: Some("20250620") },
        ];

        for AmiNameCase { name, os, release } in cases {
            let release = release.map(str::to_owned);
            assert_eq!(
                PublishedAmi::named(name),
                Some(PublishedAmi { os, release }),
                "{name}"
            );
        }
        assert_eq!(PublishedAmi::named("golden-al2023-v20250620"), None);
        assert_eq!(PublishedAmi::named("amazon-eks-node-*"), None);
    }
}
