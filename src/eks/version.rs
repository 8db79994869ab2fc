//! Versions of Kubernetes and of AMIs.

use std::fmt;
use std::str::FromStr;

use super::Os;
use crate::finding::{Finding, invalid};

/// The minor version: 33 is Kubernetes 1.33.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kubernetes(pub u16);

impl Kubernetes {
    pub const OLDEST: Self = Self(19);
    /// The newest version that our tables were checked against.
    pub const NEWEST_KNOWN: Self = Self(37);
    pub const LAST_WITH_AL2: Self = Self(32);
    pub const LAST_WITH_DOCKER: Self = Self(23);

    /// For a word that may well be something else, and so needs no finding.
    pub fn spelt(word: &str) -> Option<Self> {
        let minor = word
            .trim_start_matches('v')
            .strip_prefix("1.")?
            .split('.')
            .next()?;
        minor
            .parse()
            .ok()
            .map(Self)
            .filter(|version| *version >= Self::OLDEST)
    }
}

impl FromStr for Kubernetes {
    type Err = Finding;

    fn from_str(typed: &str) -> Result<Self, Finding> {
        Self::spelt(typed).ok_or_else(|| {
            invalid(
                typed,
                "a Kubernetes version that EKS runs",
                "write it as \"1.33\"",
            )
        })
    }
}

impl fmt::Display for Kubernetes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

/// One build of an AMI.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AmiRelease {
    /// As SSM and Karpenter name it: `v20250620`, or Bottlerocket's `1.44.0`.
    pub name: String,
    /// As the EKS API names it, such as `1.33.0-20250620`, if that is what was typed.
    pub eks_name: Option<String>,
    /// Compares with the `since` columns of our tables: the date, or Bottlerocket's minor version.
    pub number: u32,
}

impl AmiRelease {
    pub fn parse(typed: &str, os: Os) -> Result<Self, Finding> {
        let bare = typed.trim_start_matches('v');
        let is_plain = bare
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
        let (first, second) = bare
            .split_once('-')
            .map_or((bare, None), |(a, b)| (a, Some(b)));
        let date = |text: &str| text.parse::<u32>().ok().filter(|_| text.len() == 8);
        let last = second.unwrap_or(first);
        let (name, number, example) = match os {
            Os::Al2023 | Os::Al2 => (
                format!("v{last}"),
                date(last),
                "1.33.0-20250620 or v20250620",
            ),
            Os::Bottlerocket => {
                let minor = first
                    .strip_prefix("1.")
                    .and_then(|rest| rest.split_once('.'));
                (
                    first.to_owned(),
                    minor.and_then(|(minor, _)| minor.parse().ok()),
                    "1.44.0",
                )
            }
            Os::Windows => (
                last.to_owned(),
                second.and_then(|day| date(&day.replace('.', ""))),
                "1.33-2025.06.13",
            ),
            Os::Ubuntu => (
                bare.to_owned(),
                first.split('.').next().and_then(date),
                "20250620",
            ),
        };
        let expected = format!("a release of the {} AMI", os.name());
        let number = number
            .filter(|_| is_plain)
            .ok_or_else(|| invalid(typed, &expected, format!("write it as {example}")))?;
        Ok(Self {
            name,
            eks_name: second.map(|_| bare.to_owned()),
            number,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_read_in_each_spelling() {
        let read = |typed, os| {
            AmiRelease::parse(typed, os)
                .map(|r| (r.name, r.number))
                .ok()
        };
        assert_eq!(
            read("1.33.0-20250620", Os::Al2023),
            Some(("v20250620".into(), 20_250_620))
        );
        assert_eq!(
            read("v20250620", Os::Al2),
            Some(("v20250620".into(), 20_250_620))
        );
        assert_eq!(
            read("1.44.0-244cd3a5", Os::Bottlerocket),
            Some(("1.44.0".into(), 44))
        );
        assert_eq!(read("1.44.0", Os::Al2023), None);
    }

    #[test]
    fn a_patch_level_is_dropped_and_a_shortened_float_is_refused() {
        assert_eq!("v1.30.2".parse(), Ok(Kubernetes(30)));
        assert!("1.3".parse::<Kubernetes>().is_err());
    }
}
