//! What the name or the SSM parameter of a published AMI tells about it.

use crate::eks::Os;

/// How a publisher's names start, in lower case.
struct Pattern {
    os: Os,
    start: &'static str,
    /// What must follow somewhere, where two systems share a start.
    holds: &'static str,
}

/// Names: <https://github.com/aws/karpenter-provider-aws/tree/v1.14.1/pkg/providers/amifamily> and
/// <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/auto_resolver.go>.
/// Parameters: <https://github.com/eksctl-io/eksctl/blob/main/pkg/ami/ssm_resolver.go>.
#[rustfmt::skip]
const PATTERNS: [Pattern; 13] = [
    Pattern { os: Os::Al2023, start: "amazon-eks-node-al2023-", holds: "" },
    Pattern { os: Os::Al2023, start: "/aws/service/eks/optimized-ami/", holds: "/amazon-linux-2023/" },
    Pattern { os: Os::Al2, start: "amazon-eks-node-1.", holds: "" },
    Pattern { os: Os::Al2, start: "amazon-eks-gpu-node-1.", holds: "" },
    Pattern { os: Os::Al2, start: "amazon-eks-arm64-node-1.", holds: "" },
    Pattern { os: Os::Al2, start: "/aws/service/eks/optimized-ami/", holds: "/amazon-linux-2/" },
    Pattern { os: Os::Al2, start: "/aws/service/eks/optimized-ami/", holds: "/amazon-linux-2-" },
    Pattern { os: Os::Bottlerocket, start: "bottlerocket-aws-k8s-", holds: "" },
    Pattern { os: Os::Bottlerocket, start: "/aws/service/bottlerocket/", holds: "" },
    Pattern { os: Os::Windows, start: "windows_server-20", holds: "" },
    Pattern { os: Os::Windows, start: "/aws/service/ami-windows-latest/", holds: "" },
    Pattern { os: Os::Ubuntu, start: "ubuntu-eks", holds: "/" },
    Pattern { os: Os::Ubuntu, start: "/aws/service/canonical/ubuntu/", holds: "" },
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublishedAmi {
    pub os: Os,
    /// The one build that the name selects, as `group.ami-release` takes it.
    pub release: Option<String>,
}

impl PublishedAmi {
    /// Nothing for a name of the operator's own, whose words and dates prove nothing.
    pub fn named(name: &str) -> Option<Self> {
        let lower = name.to_lowercase();
        let name = lower
            .find("/aws/service/")
            .map_or(lower.as_str(), |start| &lower[start..]);
        let pattern = PATTERNS
            .iter()
            .find(|pattern| name.starts_with(pattern.start) && name.contains(pattern.holds))?;
        Some(Self {
            os: pattern.os,
            release: release_in(name, pattern.os),
        })
    }
}

fn release_in(name: &str, os: Os) -> Option<String> {
    let words: Vec<_> = name.split(['-', '/']).collect();
    let found = match os {
        Os::Al2023 | Os::Al2 => words
            .into_iter()
            .find(|word| word.strip_prefix('v').is_some_and(is_date)),
        Os::Bottlerocket => words
            .into_iter()
            .map(|word| word.trim_start_matches('v'))
            .find(|word| is_triple(word)),
        Os::Ubuntu => words
            .into_iter()
            .find(|word| word.split('.').next().is_some_and(is_date)),
        Os::Windows => {
            let [.., version, day] = words.as_slice() else {
                return None;
            };
            return is_triple(day).then(|| format!("{version}-{day}"));
        }
    };
    found.map(str::to_owned)
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_date(word: &str) -> bool {
    word.len() == "20250620".len() && is_number(word)
}

/// Three numbers with dots between them.
fn is_triple(word: &str) -> bool {
    word.split('.').count() == 3 && word.split('.').all(is_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_published_name_tells_its_os_and_its_build() {
        #[rustfmt::skip]
        let names = [
            ("amazon-eks-node-al2023-x86_64-standard-1.33-v20250620", Os::Al2023, Some("v20250620")),
            ("amazon-eks-node-1.29-v2024*", Os::Al2, None),
            ("resolve:ssm:/aws/service/bottlerocket/aws-k8s-1.33/arm64/1.44.0/image_id", Os::Bottlerocket, Some("1.44.0")),
            ("Windows_Server-2022-English-Core-EKS_Optimized-1.33-2025.06.13", Os::Windows, Some("1.33-2025.06.13")),
            ("/aws/service/canonical/ubuntu/eks/24.04/1.33/stable/20250620/amd64/hvm/ebs-gp3/ami-id", Os::Ubuntu, Some("20250620")),
        ];
        for (name, os, release) in names {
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
