//! Versions of Kubernetes and of AMIs.

use std::fmt;
use std::str::FromStr;

use super::Os;
use crate::finding::{Finding, invalid_value_error};

/// A Kubernetes version, held as its minor number: `Kubernetes(33)` is 1.33.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kubernetes(pub u16);

impl Kubernetes {
    pub const OLDEST: Self = Self(19);
    /// Our tables were checked against every version up to this one.
    pub const NEWEST_KNOWN: Self = Self(37);
    pub const LAST_WITH_AL2: Self = Self(32);
    /// From this version on, EKS gives AL2023 to a new group that names no AMI type.
    /// <https://docs.aws.amazon.com/eks/latest/userguide/al2023.html>
    const FIRST_WITH_AL2023_BY_DEFAULT: Self = Self(30);
    pub const LAST_WITH_DOCKER: Self = Self(23);

    /// Returns the OS that EKS gives to a new managed group that names no AMI type.
    pub fn default_os(self) -> Os {
        if self < Self::FIRST_WITH_AL2023_BY_DEFAULT {
            Os::Al2
        } else {
            Os::Al2023
        }
    }

    /// Says whether this version's nodes can no longer run pods with Docker.
    pub fn lacks_docker(self) -> bool {
        self > Self::LAST_WITH_DOCKER
    }

    /// Reads a word such as `1.33` or `v1.33.2`. Returns `None` if it is not a Kubernetes version,
    /// or is older than the oldest that nodesmith knows. There is no upper limit.
    pub fn from_word(word: &str) -> Option<Self> {
        let after_major = word.trim_start_matches('v').strip_prefix("1.")?;
        let minor = after_major.split('.').next()?;
        let version = Self(minor.parse().ok()?);
        if version < Self::OLDEST {
            return None;
        }
        Some(version)
    }
}

impl FromStr for Kubernetes {
    type Err = Finding;

    fn from_str(typed: &str) -> Result<Self, Finding> {
        Self::from_word(typed).ok_or_else(|| {
            invalid_value_error(
                typed,
                "a Kubernetes version that EKS runs",
                "write a version such as \"1.33\"",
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
    /// SSM and Karpenter use this name, such as `v20250620` or Bottlerocket's `1.44.0`.
    pub name: String,
    /// The EKS API uses this name, such as `1.33.0-20250620`. It is known only if it was typed.
    pub eks_name: Option<String>,
    /// This is the date, or Bottlerocket's minor version. The `since` columns of our tables use it.
    pub number: u32,
}

impl AmiRelease {
    /// Reads a release of the AMI of `os`, as SSM or the EKS API spells it.
    pub fn parse(typed: &str, os: Os) -> Result<Self, Finding> {
        Self::read(typed.trim_start_matches('v'), os).ok_or_else(|| {
            let expected = format!("a release of the {} AMI", os.name());
            let help = format!("write a release such as {}", example_release(os));
            invalid_value_error(typed, &expected, help)
        })
    }

    /// Parses the release of an AMI of `os`, without its leading `v`. Returns `None` if it is not
    /// in that OS's format.
    fn read(bare: &str, os: Os) -> Option<Self> {
        let is_plain = bare
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
        if !is_plain {
            return None;
        }

        let (name, number) = Self::name_and_number(bare, os)?;
        // Only the EKS API's spelling has a dash.
        let eks_name = bare.contains('-').then(|| bare.to_owned());
        Some(Self {
            name,
            eks_name,
            number,
        })
    }

    /// Returns the name by which SSM knows the AMI release `bare`, and a number that orders the
    /// releases of `os`. That number is the date, or Bottlerocket's minor version.
    fn name_and_number(bare: &str, os: Os) -> Option<(String, u32)> {
        let (before_dash, after_dash) = match bare.split_once('-') {
            Some((before, after)) => (before, Some(after)),
            None => (bare, None),
        };

        match os {
            // `1.33.0-20250620` and `20250620` both give the name `v20250620`.
            Os::Al2023 | Os::Al2 => {
                let date = after_dash.unwrap_or(before_dash);
                Some((format!("v{date}"), parse_date(date)?))
            }
            // `1.44.0` gives the number 44.
            Os::Bottlerocket => {
                let (minor, _patch) = before_dash.strip_prefix("1.")?.split_once('.')?;
                Some((before_dash.to_owned(), minor.parse().ok()?))
            }
            // `1.33-2025.06.13` gives the name `2025.06.13`.
            Os::Windows => {
                let dotted_date = after_dash?;
                let number = parse_date(&dotted_date.replace('.', ""))?;
                Some((dotted_date.to_owned(), number))
            }
            // `20250620` and `20250620.1` both give the number 20250620.
            Os::Ubuntu => {
                let date = before_dash.split('.').next()?;
                Some((bare.to_owned(), parse_date(date)?))
            }
        }
    }
}

/// Reads a date such as `20250620` as a number.
fn parse_date(text: &str) -> Option<u32> {
    if text.len() != "20250620".len() {
        return None;
    }
    text.parse().ok()
}

fn example_release(os: Os) -> &'static str {
    match os {
        Os::Al2023 | Os::Al2 => "1.33.0-20250620 or v20250620",
        Os::Bottlerocket => "1.44.0",
        Os::Windows => "1.33-2025.06.13",
        Os::Ubuntu => "20250620",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ami_releases_parse_in_both_the_eks_and_the_ssm_format() {
        let read = |typed, os| {
            AmiRelease::parse(typed, os)
                .map(|release| (release.name, release.number))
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
        // YAML turns an unquoted 1.30 into 1.3, which is older than any version that nodesmith
        // knows.
        assert!("1.3".parse::<Kubernetes>().is_err());
    }
}
