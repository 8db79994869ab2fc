//! The words with which each tool picks an AMI, and what a word outside them was meant to be.

use std::sync::LazyLock;

use super::{Architecture, Image, Release, Variant};
use crate::eks::Os;
use crate::syntax::spelling;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AmiNaming {
    /// <https://docs.aws.amazon.com/eks/latest/APIReference/API_Nodegroup.html>
    AmiType,
    /// eksctl takes these in any letter case.
    /// <https://github.com/eksctl-io/eksctl/blob/main/pkg/apis/eksctl.io/v1alpha5/validation.go>
    EksctlFamily,
    /// <https://github.com/aws/karpenter-provider-aws/blob/v1.14.1/pkg/apis/v1/ec2nodeclass.go>
    KarpenterFamily,
    /// The part of an alias before its `@`, from the same source.
    KarpenterAlias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Right,
    /// No later release would add this word beside the one that was meant.
    Mistaken {
        meant: &'static str,
    },
    /// It may be a mistake, or newer than our table.
    Unknown {
        nearest: Option<&'static str>,
    },
}

/// The most edits by which a word is still taken for a slip.
const MOST_EDITS: usize = 2;

static WORDS: LazyLock<[Vec<String>; 4]> = LazyLock::new(|| AmiNaming::ALL.map(AmiNaming::list));

/// Every published image, the plainest of each OS first.
fn images() -> Vec<Image> {
    let mut images = Vec::new();
    for &os in Os::ALL {
        let own = Release::ALL
            .iter()
            .copied()
            .filter(|release| release.os() == os);
        for release in [Release::default_for(os, None)]
            .into_iter()
            .chain(own.map(Some))
        {
            for &architecture in Architecture::ALL {
                for &variant in Variant::ALL {
                    images.push(Image {
                        os,
                        architecture,
                        variant,
                        release,
                        pinned: None,
                    });
                }
            }
        }
    }
    images.retain(Image::exists);
    images
}

impl AmiNaming {
    const ALL: [Self; 4] = [
        Self::AmiType,
        Self::EksctlFamily,
        Self::KarpenterFamily,
        Self::KarpenterAlias,
    ];

    fn word_for(self, image: &Image) -> Option<String> {
        match self {
            Self::AmiType => image.ami_type(),
            Self::EksctlFamily => Some(image.eksctl_family()),
            Self::KarpenterFamily | Self::KarpenterAlias if image.os == Os::Ubuntu => None,
            Self::KarpenterFamily => Some(image.karpenter_family()),
            Self::KarpenterAlias => Some(image.karpenter_family().to_lowercase()),
        }
    }

    fn list(self) -> Vec<String> {
        let mut words: Vec<_> = images()
            .iter()
            .filter_map(|image| self.word_for(image))
            .collect();
        match self {
            Self::AmiType => words.push("CUSTOM".to_owned()),
            Self::KarpenterFamily => words.push("Custom".to_owned()),
            Self::EksctlFamily | Self::KarpenterAlias => {}
        }
        words.sort();
        words.dedup();
        words
    }

    pub fn words(self) -> impl Iterator<Item = &'static str> {
        WORDS[self as usize].iter().map(String::as_str)
    }

    pub fn spelling_of(self, typed: &str) -> Spelling {
        let ignores_case = self == Self::EksctlFamily;
        if self
            .words()
            .any(|word| word == typed || (ignores_case && word.eq_ignore_ascii_case(typed)))
        {
            return Spelling::Right;
        }
        let squashed = squash(typed);
        let slips = self
            .words()
            .filter_map(|word| Some((slips(&squashed, &squash(word))?, word)));
        match slips
            .min()
            .map(|(_, word)| word)
            .or_else(|| self.translate(&squashed))
        {
            Some(meant) => Spelling::Mistaken { meant },
            None => Spelling::Unknown {
                nearest: spelling::nearest(typed, self.words()),
            },
        }
    }

    /// Our word for the image that another tool calls so.
    fn translate(self, squashed: &str) -> Option<&'static str> {
        let other = Self::ALL
            .iter()
            .find(|other| other.words().any(|word| squash(word) == squashed))?;
        let image = images().into_iter().find(|image| {
            other
                .word_for(image)
                .is_some_and(|word| squash(&word) == squashed)
        })?;
        let own = self.word_for(&image)?;
        self.words().find(|word| *word == own)
    }
}

fn squash(word: &str) -> String {
    word.to_lowercase().replace(['-', '_', '.'], "")
}

/// The edits between two words that are a slip apart. Other digits may name a newer release.
fn slips(typed: &str, word: &str) -> Option<usize> {
    let same_digits = typed
        .matches(char::is_numeric)
        .eq(word.matches(char::is_numeric));
    if !same_digits || typed.len().abs_diff(word.len()) > MOST_EDITS {
        return None;
    }
    Some(strsim::osa_distance(typed, word)).filter(|edits| *edits <= MOST_EDITS)
}

#[cfg(test)]
mod tests {
    use super::AmiNaming::*;
    use super::*;

    #[test]
    fn a_slip_is_told_from_a_word_that_may_be_newer() {
        for (vocabulary, typed, meant) in [
            (AmiType, "AL2023_X86_64_NVIDIA", "AL2023_x86_64_NVIDIA"),
            (AmiType, "AL2023_ARM64_STANDART", "AL2023_ARM_64_STANDARD"),
            (AmiType, "AL2023", "AL2023_x86_64_STANDARD"),
            (EksctlFamily, "AL2023", "AmazonLinux2023"),
            (KarpenterFamily, "AmazonLinux2", "AL2"),
            (KarpenterAlias, "AL2023", "al2023"),
        ] {
            assert_eq!(
                vocabulary.spelling_of(typed),
                Spelling::Mistaken { meant },
                "{typed}"
            );
        }
        for (vocabulary, typed) in [
            (AmiType, "AL2023_ARM_64_NEURON"),
            (AmiType, "WINDOWS_CORE_2028_x86_64"),
            (EksctlFamily, "Ubuntu2804"),
        ] {
            assert!(
                matches!(vocabulary.spelling_of(typed), Spelling::Unknown { .. }),
                "{typed}"
            );
        }
        assert_eq!(EksctlFamily.spelling_of("amazonlinux2"), Spelling::Right);
        assert_eq!(AmiType.words().count(), 23);
    }
}
