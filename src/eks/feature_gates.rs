//! The feature gates that each version of the kubelet accepts.

use std::sync::LazyLock;

use super::Kubernetes;
use crate::syntax::tsv::Rows;

/// `scripts/feature_gates.py` writes this table from each release of
/// <https://github.com/kubernetes/kubernetes/blob/master/pkg/features/kube_features.go> and of the
/// gates that it registers from apiserver, client-go and component-base. A gate that a patch
/// release added counts for the whole minor version. 1.37 was read shortly before its release.
const TABLE: &str = include_str!("feature_gates.tsv");

/// One feature gate, and the versions of Kubernetes in which it exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gate {
    pub name: &'static str,
    /// This version is the first to know the gate. An older gate has [`Kubernetes::OLDEST`].
    pub first_version: Kubernetes,
    /// This version is the last to know the gate. It is `None` if the newest version still knows
    /// it.
    pub last_version: Option<Kubernetes>,
    /// The gate is on by default from this version to its last. A gate that was once on by default
    /// and was then turned off has `None`.
    pub on_by_default_since: Option<Kubernetes>,
    pub locked: Option<GateLock>,
}

/// From the version `since` on, the kubelet accepts only `value` for a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GateLock {
    pub since: Kubernetes,
    pub value: bool,
}

impl GateLock {
    /// Parses the `locked_since` and `locked_to` columns of `feature_gates.tsv`. Returns `None` for
    /// a gate that was never locked to one value.
    fn parse(since: &str, value: &str) -> Option<Self> {
        Some(Self {
            since: parse_minor(since)?,
            value: value.parse().ok()?,
        })
    }
}

static ROWS: LazyLock<Rows> = LazyLock::new(|| Rows::parse(TABLE));

/// Lists the names of all the known feature gates.
pub fn names() -> impl Iterator<Item = &'static str> {
    ROWS.names()
}

/// Reads a minor version from a column of the table. Returns `None` if the column holds no number.
fn parse_minor(minor: &str) -> Option<Kubernetes> {
    minor.parse().ok().map(Kubernetes)
}

impl Gate {
    /// Looks up a feature gate by its exact name.
    pub fn named(name: &str) -> Option<Self> {
        let columns = ROWS.named(name)?;
        let &[name, first, last, on_since, locked_since, locked_to] = columns.as_slice() else {
            return None;
        };

        Some(Self {
            name,
            first_version: parse_minor(first)?,
            last_version: parse_minor(last),
            on_by_default_since: parse_minor(on_since),
            locked: GateLock::parse(locked_since, locked_to),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_gate_parses_and_changes_only_in_versions_that_have_it() {
        for name in names() {
            let gate = Gate::named(name).unwrap();
            let last = gate.last_version.unwrap_or(Kubernetes(u16::MAX));
            let locked_since = gate.locked.map(|lock| lock.since);
            for version in [gate.on_by_default_since, locked_since]
                .into_iter()
                .flatten()
            {
                assert!((gate.first_version..=last).contains(&version), "{name}");
            }
        }
    }

    #[test]
    fn a_removed_gate_has_its_first_last_default_and_locked_versions() {
        let expected = Gate {
            name: "KubeletCredentialProviders",
            first_version: Kubernetes(20),
            last_version: Some(Kubernetes(27)),
            on_by_default_since: Some(Kubernetes(24)),
            locked: Some(GateLock {
                since: Kubernetes(26),
                value: true,
            }),
        };
        assert_eq!(Gate::named(expected.name), Some(expected));
    }

    #[test]
    fn library_gates_and_all_alpha_and_all_beta_are_known() {
        for name in [
            "AllAlpha",
            "AllBeta",
            "WatchListClient",
            "ContextualLogging",
            "WatchList",
        ] {
            assert!(Gate::named(name).is_some(), "{name}");
        }
        assert!(Gate::named("CustomCPUCFSQuotaPeriod").is_some());
        assert_eq!(
            Gate::named("CPUCFSQuotaPeriod"),
            None,
            "this is the name of the Go constant, and not of the gate"
        );
    }
}
