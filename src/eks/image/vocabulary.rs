//! Lists the words with which each tool picks an AMI, and works out what a misspelt one was meant
//! to be.

use std::sync::LazyLock;

use super::{Architecture, Image, Release, Variant};
use crate::eks::Os;
use crate::syntax::spelling;

/// One tool's set of names for AMIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AmiNaming {
    /// The EKS API calls this `amiType`. See
    /// <https://docs.aws.amazon.com/eks/latest/APIReference/API_Nodegroup.html>
    AmiType,
    /// eksctl calls this `amiFamily`, and accepts it in any letter case. See
    /// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/validation.go>
    EksctlFamily,
    /// Karpenter calls this `amiFamily`. See
    /// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go>
    KarpenterFamily,
    /// This is the part of a Karpenter alias before its `@`. The same `ec2nodeclass.go` lists them.
    KarpenterAlias,
}

/// The verdict on a typed word that should name an AMI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AmiNameVerdict {
    Right,
    /// The word is a typo of `meant`, or another tool's name for the same AMI.
    Mistaken {
        meant: &'static str,
    },
    /// The word may be a mistake, or it may be newer than our table.
    Unknown {
        nearest: Option<&'static str>,
    },
}

/// A word that is more edits than this from a known word does not count as a typo of it.
const MOST_EDITS: usize = 2;

static WORDS: LazyLock<[Vec<String>; 4]> =
    LazyLock::new(|| AmiNaming::ALL.map(AmiNaming::collect_words));

/// Lists every published image. The default image of each OS comes before its others.
fn published_images() -> Vec<Image> {
    let mut images = Vec::new();
    for &os in Os::ALL {
        let mut releases = vec![Release::default_for(os, None)];
        for &release in Release::ALL {
            if release.os() == os {
                releases.push(Some(release));
            }
        }

        for release in releases {
            for &architecture in Architecture::ALL {
                for &variant in Variant::ALL {
                    images.push(Image {
                        os,
                        architecture,
                        variant,
                        release,
                        pinned_build: None,
                    });
                }
            }
        }
    }
    images.retain(Image::is_published);
    images
}

impl AmiNaming {
    const ALL: [Self; 4] = [
        Self::AmiType,
        Self::EksctlFamily,
        Self::KarpenterFamily,
        Self::KarpenterAlias,
    ];

    /// Returns the name that this tool uses for `image`, such as `AmazonLinux2023` in eksctl.
    /// Returns `None` if the tool has no name for it.
    fn word_for(self, image: &Image) -> Option<String> {
        match self {
            Self::AmiType => image.ami_type(),
            Self::EksctlFamily => Some(image.eksctl_family()),
            Self::KarpenterFamily | Self::KarpenterAlias if image.os == Os::Ubuntu => None,
            Self::KarpenterFamily => Some(image.karpenter_family()),
            Self::KarpenterAlias => Some(image.karpenter_family().to_lowercase()),
        }
    }

    /// Builds the sorted list of all the AMI type or family names that this tool accepts.
    fn collect_words(self) -> Vec<String> {
        let mut words: Vec<_> = published_images()
            .iter()
            .filter_map(|image| self.word_for(image))
            .collect();
        match self {
            // The EKS API and Karpenter's `amiFamily` also have a name for a custom AMI.
            Self::AmiType => words.push("CUSTOM".to_owned()),
            Self::KarpenterFamily => words.push("Custom".to_owned()),
            Self::EksctlFamily | Self::KarpenterAlias => {}
        }

        words.sort();
        words.dedup();
        words
    }

    /// Lists all the AMI type or family names that this tool accepts.
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        WORDS[self as usize].iter().map(String::as_str)
    }

    /// Checks `typed` against the AMI type or family names that this tool accepts. If it is not one
    /// of them, the result has the name that was probably meant.
    pub fn spelling_of(self, typed: &str) -> AmiNameVerdict {
        let ignores_case = self == Self::EksctlFamily;
        let is_accepted = self
            .words()
            .any(|word| word == typed || (ignores_case && word.eq_ignore_ascii_case(typed)));
        if is_accepted {
            return AmiNameVerdict::Right;
        }

        let normalised = normalise(typed);
        if let Some(meant) = self.correct_typo(&normalised) {
            return AmiNameVerdict::Mistaken { meant };
        }
        if let Some(meant) = self.translate_from_another_tool(&normalised) {
            return AmiNameVerdict::Mistaken { meant };
        }
        AmiNameVerdict::Unknown {
            nearest: spelling::nearest(typed, self.words()),
        }
    }

    /// Returns this tool's AMI name that is closest to a misspelt one, or `None` if none is within
    /// a typo's distance. The input must have been passed through [`normalise`].
    fn correct_typo(self, normalised: &str) -> Option<&'static str> {
        let (_, closest) = self
            .words()
            .filter_map(|word| {
                let edits = typo_distance(normalised, &normalise(word))?;
                Some((edits, word))
            })
            .min()?;
        Some(closest)
    }

    /// Translates another tool's name for an AMI to this tool's, such as eksctl's `AmazonLinux2` to
    /// Karpenter's `AL2`. The input must have been passed through [`normalise`].
    fn translate_from_another_tool(self, normalised: &str) -> Option<&'static str> {
        let other_tool = Self::ALL
            .iter()
            .find(|naming| naming.words().any(|word| normalise(word) == normalised))?;
        let image = published_images().into_iter().find(|image| {
            other_tool
                .word_for(image)
                .is_some_and(|word| normalise(&word) == normalised)
        })?;

        let translation = self.word_for(&image)?;
        self.words().find(|word| *word == translation)
    }
}

/// Removes the differences of letter case and punctuation between two spellings of an AMI's name.
fn normalise(word: &str) -> String {
    word.to_lowercase().replace(['-', '_', '.'], "")
}

/// Returns the number of edits from `typed` to `word`, or `None` if they differ by more than a
/// typo.
fn typo_distance(typed: &str, word: &str) -> Option<usize> {
    // A name with different digits may be a newer release, so it never counts as a typo.
    let has_same_digits = typed
        .matches(char::is_numeric)
        .eq(word.matches(char::is_numeric));
    if !has_same_digits || typed.len().abs_diff(word.len()) > MOST_EDITS {
        return None;
    }

    let edits = strsim::osa_distance(typed, word);
    (edits <= MOST_EDITS).then_some(edits)
}

#[cfg(test)]
mod tests {
    use super::AmiNaming::*;
    use super::*;

    #[test]
    fn typos_are_corrected_but_names_of_possible_future_amis_are_only_unknown() {
        struct Mistake {
            naming: AmiNaming,
            typed: &'static str,
            meant: &'static str,
        }
        #[rustfmt::skip]
        let mistakes = [
            Mistake { naming: AmiType, typed: "AL2023_X86_64_NVIDIA", meant: "AL2023_x86_64_NVIDIA" },
            Mistake { naming: AmiType, typed: "AL2023_ARM64_STANDART", meant: "AL2023_ARM_64_STANDARD" },
            Mistake { naming: AmiType, typed: "AL2023", meant: "AL2023_x86_64_STANDARD" },
            Mistake { naming: EksctlFamily, typed: "AL2023", meant: "AmazonLinux2023" },
            Mistake { naming: KarpenterFamily, typed: "AmazonLinux2", meant: "AL2" },
            Mistake { naming: KarpenterAlias, typed: "AL2023", meant: "al2023" },
        ];
        for Mistake {
            naming,
            typed,
            meant,
        } in mistakes
        {
            assert_eq!(
                naming.spelling_of(typed),
                AmiNameVerdict::Mistaken { meant },
                "{typed}"
            );
        }

        for (naming, typed) in [
            (AmiType, "AL2023_ARM_64_NEURON"),
            (AmiType, "WINDOWS_CORE_2028_x86_64"),
            (EksctlFamily, "Ubuntu2804"),
        ] {
            assert!(
                matches!(naming.spelling_of(typed), AmiNameVerdict::Unknown { .. }),
                "{typed}"
            );
        }

        assert_eq!(
            EksctlFamily.spelling_of("amazonlinux2"),
            AmiNameVerdict::Right
        );
        assert_eq!(AmiType.words().count(), 23);
    }
}
