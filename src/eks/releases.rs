//! Which releases of each AMI exist, and for which versions of Kubernetes.

use super::{Kubernetes, Os};
use crate::syntax::truth::Truth;

/// The range of AMI releases that have an image for one version of Kubernetes. Each end is an
/// [`super::AmiRelease::number`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReleaseRange {
    pub first: u32,
    /// This is `None` if no source says that the images have ended.
    pub last: Option<u32>,
}

/// One row of a table: the first and the last AMI release for one version of Kubernetes.
struct Series {
    /// Kubernetes is given by its minor version.
    kubernetes: u16,
    first: u32,
    last: Option<u32>,
}

/// The dates come from <https://github.com/awslabs/amazon-eks-ami/blob/main/CHANGELOG.md>. Some releases
/// have no entry there. Such a release is counted in if it is next to either end of a series.
const AL2023: &[Series] = &[
    Series {
        kubernetes: 23,
        first: 20_240_213,
        last: Some(20_240_928),
    },
    Series {
        kubernetes: 24,
        first: 20_240_213,
        last: Some(20_250_123),
    },
    Series {
        kubernetes: 25,
        first: 20_240_213,
        last: Some(20_250_419),
    },
    Series {
        kubernetes: 26,
        first: 20_240_213,
        last: Some(20_250_610),
    },
    Series {
        kubernetes: 27,
        first: 20_240_213,
        last: Some(20_250_806),
    },
    Series {
        kubernetes: 28,
        first: 20_240_213,
        last: Some(20_251_112),
    },
    Series {
        kubernetes: 29,
        first: 20_240_213,
        last: Some(20_260_318),
    },
    Series {
        kubernetes: 30,
        first: 20_240_514,
        last: None,
    },
    Series {
        kubernetes: 31,
        first: 20_240_917,
        last: None,
    },
    Series {
        kubernetes: 32,
        first: 20_241_225,
        last: None,
    },
    Series {
        kubernetes: 33,
        first: 20_250_519,
        last: None,
    },
    Series {
        kubernetes: 34,
        first: 20_250_915,
        last: None,
    },
    Series {
        kubernetes: 35,
        first: 20_260_114,
        last: None,
    },
    Series {
        kubernetes: 36,
        first: 20_260_512,
        last: None,
    },
];

/// The dates come from the same changelog as those of [`AL2023`], and were read in the same way.
const AL2: &[Series] = &[
    Series {
        kubernetes: 19,
        first: 20_210_208,
        last: Some(20_220_824),
    },
    Series {
        kubernetes: 20,
        first: 20_210_519,
        last: Some(20_230_105),
    },
    Series {
        kubernetes: 21,
        first: 20_210_716,
        last: Some(20_240_703),
    },
    Series {
        kubernetes: 22,
        first: 20_220_317,
        last: Some(20_240_817),
    },
    Series {
        kubernetes: 23,
        first: 20_220_802,
        last: Some(20_240_928),
    },
    Series {
        kubernetes: 24,
        first: 20_221_104,
        last: Some(20_250_123),
    },
    Series {
        kubernetes: 25,
        first: 20_230_211,
        last: Some(20_250_419),
    },
    Series {
        kubernetes: 26,
        first: 20_230_406,
        last: Some(20_250_610),
    },
    Series {
        kubernetes: 27,
        first: 20_230_513,
        last: Some(20_250_806),
    },
    Series {
        kubernetes: 28,
        first: 20_230_919,
        last: Some(20_251_112),
    },
    Series {
        kubernetes: 29,
        first: 20_240_117,
        last: Some(20_251_209),
    },
    Series {
        kubernetes: 30,
        first: 20_240_514,
        last: Some(20_251_209),
    },
    Series {
        kubernetes: 31,
        first: 20_240_917,
        last: Some(20_251_209),
    },
    Series {
        kubernetes: 32,
        first: 20_241_225,
        last: Some(20_251_209),
    },
];

/// The versions come from <https://github.com/bottlerocket-os/bottlerocket/blob/develop/CHANGELOG.md> and
/// <https://github.com/bottlerocket-os/bottlerocket-project-website/tree/main/data/variants>.
const BOTTLEROCKET: &[Series] = &[
    Series {
        kubernetes: 19,
        first: 0,
        last: Some(9),
    },
    Series {
        kubernetes: 20,
        first: 1,
        last: Some(10),
    },
    Series {
        kubernetes: 21,
        first: 1,
        last: Some(12),
    },
    Series {
        kubernetes: 22,
        first: 6,
        last: Some(14),
    },
    Series {
        kubernetes: 23,
        first: 8,
        last: Some(24),
    },
    Series {
        kubernetes: 24,
        first: 10,
        last: Some(32),
    },
    Series {
        kubernetes: 25,
        first: 12,
        last: Some(37),
    },
    Series {
        kubernetes: 26,
        first: 13,
        last: Some(40),
    },
    Series {
        kubernetes: 27,
        first: 14,
        last: Some(43),
    },
    Series {
        kubernetes: 28,
        first: 15,
        last: Some(51),
    },
    Series {
        kubernetes: 29,
        first: 18,
        last: Some(57),
    },
    Series {
        kubernetes: 30,
        first: 20,
        last: None,
    },
    Series {
        kubernetes: 31,
        first: 22,
        last: None,
    },
    Series {
        kubernetes: 32,
        first: 30,
        last: None,
    },
    Series {
        kubernetes: 33,
        first: 39,
        last: None,
    },
    Series {
        kubernetes: 34,
        first: 47,
        last: None,
    },
    Series {
        kubernetes: 35,
        first: 53,
        last: None,
    },
    Series {
        kubernetes: 36,
        first: 61,
        last: None,
    },
    Series {
        kubernetes: 37,
        first: 66,
        last: None,
    },
];

/// This lists every date that <https://github.com/awslabs/amazon-eks-ami/tags> or the changelog names, in order.
/// AL2 and AL2023 are released together.
#[rustfmt::skip]
const AMAZON_LINUX_RELEASES: &[u32] = &[
    20_210_208, 20_210_302, 20_210_309, 20_210_310, 20_210_322, 20_210_329, 20_210_414, 20_210_501,
    20_210_504, 20_210_512, 20_210_518, 20_210_519, 20_210_526, 20_210_621, 20_210_628, 20_210_716,
    20_210_720, 20_210_722, 20_210_813, 20_210_826, 20_210_830, 20_210_914, 20_211_001, 20_211_003,
    20_211_004, 20_211_008, 20_211_013, 20_211_109, 20_211_117, 20_211_206, 20_220_112, 20_220_123,
    20_220_210, 20_220_216, 20_220_226, 20_220_303, 20_220_309, 20_220_317, 20_220_406, 20_220_420,
    20_220_421, 20_220_429, 20_220_513, 20_220_523, 20_220_526, 20_220_610, 20_220_620, 20_220_629,
    20_220_725, 20_220_802, 20_220_811, 20_220_824, 20_220_914, 20_220_926, 20_221_027, 20_221_101,
    20_221_104, 20_221_112, 20_221_222, 20_230_105, 20_230_127, 20_230_203, 20_230_211, 20_230_217,
    20_230_304, 20_230_322, 20_230_406, 20_230_411, 20_230_501, 20_230_509, 20_230_513, 20_230_526,
    20_230_607, 20_230_703, 20_230_711, 20_230_728, 20_230_816, 20_230_825, 20_230_919, 20_231_002,
    20_231_024, 20_231_027, 20_231_106, 20_231_116, 20_231_201, 20_231_220, 20_231_230, 20_240_110,
    20_240_117, 20_240_129, 20_240_202, 20_240_209, 20_240_213, 20_240_220, 20_240_227, 20_240_307,
    20_240_315, 20_240_329, 20_240_409, 20_240_415, 20_240_424, 20_240_506, 20_240_514, 20_240_522,
    20_240_531, 20_240_605, 20_240_615, 20_240_625, 20_240_703, 20_240_729, 20_240_807, 20_240_817,
    20_240_828, 20_240_904, 20_240_910, 20_240_917, 20_240_924, 20_240_928, 20_241_011, 20_241_016,
    20_241_024, 20_241_106, 20_241_109, 20_241_115, 20_241_121, 20_241_205, 20_241_213, 20_241_225,
    20_250_103, 20_250_116, 20_250_123, 20_250_203, 20_250_212, 20_250_224, 20_250_228, 20_250_304,
    20_250_317, 20_250_403, 20_250_410, 20_250_419, 20_250_501, 20_250_505, 20_250_514, 20_250_519,
    20_250_610, 20_250_620, 20_250_627, 20_250_704, 20_250_715, 20_250_801, 20_250_804, 20_250_806,
    20_250_807, 20_250_813, 20_250_819, 20_250_821, 20_250_829, 20_250_904, 20_250_915, 20_250_920,
    20_251_002, 20_251_007, 20_251_016, 20_251_023, 20_251_029, 20_251_103, 20_251_108, 20_251_112,
    20_251_120, 20_251_209, 20_251_217, 20_260_107, 20_260_114, 20_260_116, 20_260_120, 20_260_128,
    20_260_129, 20_260_209, 20_260_224, 20_260_304, 20_260_310, 20_260_311, 20_260_318, 20_260_403,
    20_260_409, 20_260_415, 20_260_423, 20_260_505, 20_260_512, 20_260_520, 20_260_523, 20_260_527,
    20_260_529, 20_260_610, 20_260_618, 20_260_625, 20_260_707, 20_260_709, 20_260_714,
];

/// Bottlerocket's changelog has every minor version up to this one.
const NEWEST_BOTTLEROCKET: u32 = 66;

/// Returns the range of releases of `os` that have an image for this version of Kubernetes.
///
/// Returns `None` if there is no such image, or if our tables do not cover the OS or the version.
pub fn published_range(os: Os, kubernetes: Kubernetes) -> Option<ReleaseRange> {
    let table = match os {
        Os::Al2023 => AL2023,
        Os::Al2 => AL2,
        Os::Bottlerocket => BOTTLEROCKET,
        Os::Windows | Os::Ubuntu => return None,
    };
    let series = table
        .iter()
        .find(|series| series.kubernetes == kubernetes.0)?;
    Some(ReleaseRange {
        first: series.first,
        last: series.last,
    })
}

/// A key of an OS's settings that its oldest AMIs do not know.
pub struct AddedKey {
    pub key: &'static str,
    /// This is the number of the first release that reads the key: a date on Amazon Linux, and a
    /// minor version on Bottlerocket.
    pub first_release: u32,
}

/// Says whether the AMI of `os` ever had the release `number`, which is a date such as 20250620 on
/// Amazon Linux, and a minor version on Bottlerocket. Returns `Unknown` outside the range that
/// nodesmith's tables cover.
pub fn was_released(os: Os, number: u32) -> Truth {
    match os {
        Os::Al2023 | Os::Al2 => {
            let [oldest, .., newest] = AMAZON_LINUX_RELEASES[..] else {
                return Truth::Unknown;
            };
            if number < oldest || number > newest {
                return Truth::Unknown;
            }
            Truth::from(AMAZON_LINUX_RELEASES.contains(&number))
        }
        // Bottlerocket has skipped no minor version.
        Os::Bottlerocket if number <= NEWEST_BOTTLEROCKET => Truth::Yes,
        Os::Bottlerocket | Os::Windows | Os::Ubuntu => Truth::Unknown,
    }
}

/// Returns the date of the first AL2023 release that has containerd 2 for this version of
/// Kubernetes, such as 20251016 for 1.33, or `None` if none is known. The dates come from the
/// package lists in the AMI's changelog.
pub fn containerd_2_since(kubernetes: Kubernetes) -> Option<u32> {
    match kubernetes.0 {
        ..30 => None,
        30 => Some(20_251_209),
        31 => Some(20_251_108),
        32 => Some(20_251_023),
        33 => Some(20_251_016),
        // Later versions have had containerd 2 since their first AMI.
        _ => published_range(Os::Al2023, kubernetes).map(|published| published.first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_and_last_ami_of_each_kubernetes_version_are_known_releases() {
        assert!(AMAZON_LINUX_RELEASES.is_sorted());
        for (os, table) in [
            (Os::Al2023, AL2023),
            (Os::Al2, AL2),
            (Os::Bottlerocket, BOTTLEROCKET),
        ] {
            for series in table {
                assert!(series.last.is_none_or(|last| series.first < last));
                for number in series.last.into_iter().chain([series.first]) {
                    assert_eq!(was_released(os, number), Truth::Yes, "{os:?} {number}");
                }
            }
        }
    }

    #[test]
    fn an_unlisted_date_counts_as_unreleased_only_within_the_known_range() {
        assert_eq!(was_released(Os::Al2023, 20_250_621), Truth::No);
        assert_eq!(
            was_released(Os::Al2023, 20_240_807),
            Truth::Yes,
            "this release has a git tag, but no changelog entry"
        );
        assert_eq!(was_released(Os::Al2023, 20_990_101), Truth::Unknown);
        assert_eq!(was_released(Os::Windows, 20_250_621), Truth::Unknown);
    }

    #[test]
    fn the_first_ami_with_containerd_2_depends_on_the_kubernetes_version() {
        let since = |minor| containerd_2_since(Kubernetes(minor));
        assert_eq!(
            [29, 33, 34, 99].map(since),
            [None, Some(20_251_016), Some(20_250_915), None]
        );
    }
}
