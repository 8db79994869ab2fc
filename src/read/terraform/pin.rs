//! The version of a module that a call gets.

use crate::syntax::tree::Tree;
use crate::tools::modules::{Interface, ModuleVersion};

/// Terraform reads these itself.
/// <https://developer.hashicorp.com/terraform/language/block/module>
pub const META_ARGUMENTS: [&str; 6] = [
    "source",
    "version",
    "count",
    "for_each",
    "providers",
    "depends_on",
];

const OPEN: u32 = ModuleVersion::OPEN;

#[derive(Clone, Copy, Debug)]
pub struct Pin {
    pub version: ModuleVersion,
    /// False where nothing holds the version down, so that it was guessed from the arguments.
    pub is_stated: bool,
}

impl Pin {
    pub fn of(call: &Tree, interface: Interface) -> Self {
        match newest_allowed(call) {
            Some(version) => Self {
                version,
                is_stated: true,
            },
            None => Self {
                version: best_fit(call, interface),
                is_stated: false,
            },
        }
    }

    /// A fork's tag counts if it is one of the original's, and is no promise even then.
    pub fn of_fork(call: &Tree, interface: Interface) -> Self {
        let majors = interface.oldest_major()..=interface.newest().major;
        let tagged = newest_allowed(call).filter(|version| majors.contains(&version.major));
        Self {
            version: tagged.unwrap_or_else(|| best_fit(call, interface)),
            is_stated: false,
        }
    }

    /// Whether some version has at least four in five of the call's arguments.
    pub fn takes_most_of(call: &Tree, interface: Interface) -> bool {
        let is_an_input = |name: &&String| !META_ARGUMENTS.contains(&name.as_str());
        let inputs = call
            .entries()
            .iter()
            .map(|(name, _)| name)
            .filter(is_an_input)
            .count();
        5 * count_taken(call, interface, best_fit(call, interface)) >= 4 * inputs
    }

    /// Whether the table is sure to hold every input of this version.
    pub fn is_covered_by(self, interface: Interface) -> bool {
        self.is_stated && self.version <= interface.newest()
    }
}

/// The newest major version among those that have the most of the call's arguments.
fn best_fit(call: &Tree, interface: Interface) -> ModuleVersion {
    let majors = interface.oldest_major()..=interface.newest().major;
    let maps = [
        (Interface::ManagedEntry, call.key("eks_managed_node_groups")),
        (
            Interface::SelfManagedEntry,
            call.key("self_managed_node_groups"),
        ),
    ];
    // The arguments come first, since Terraform refuses a wrong one and drops a group's wrong key.
    let fit = |version: &ModuleVersion| {
        let in_groups = maps.iter().flat_map(|(interface, map)| {
            map.entries()
                .iter()
                .map(|(_, group)| count_taken(group, *interface, *version))
        });
        (
            count_taken(call, interface, *version),
            in_groups.sum::<usize>(),
        )
    };
    majors
        .map(ModuleVersion::last_of)
        .max_by_key(fit)
        .unwrap_or(interface.newest())
}

fn count_taken(inputs: &Tree, interface: Interface, version: ModuleVersion) -> usize {
    inputs
        .entries()
        .iter()
        .filter(|(name, _)| interface.has(name, version))
        .count()
}

/// `terraform init` installs the newest version that the constraints allow.
/// <https://developer.hashicorp.com/terraform/language/expressions/version-constraints>
fn newest_allowed(call: &Tree) -> Option<ModuleVersion> {
    let Some((_, query)) = call.key("source").str().split_once("ref=") else {
        return call
            .key("version")
            .str()
            .split(',')
            .filter_map(upper_bound)
            .min();
    };
    let name = query
        .split('&')
        .next()?
        .trim_start_matches("refs/")
        .trim_start_matches("tags/");
    match numbers(name)?.as_slice() {
        // A tag such as `v3` moves with each release.
        [major] if name.starts_with('v') => Some(ModuleVersion::last_of(*major)),
        [major, minor, patch] => Some(ModuleVersion::new(*major, *minor, *patch)),
        _ => None,
    }
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    version
        .trim()
        .trim_start_matches('v')
        .split('.')
        .map(|number| number.parse().ok())
        .collect()
}

fn upper_bound(constraint: &str) -> Option<ModuleVersion> {
    let (operator, version) = constraint.split_at(constraint.find(char::is_alphanumeric)?);
    let numbers = numbers(version)?;
    let [major, minor, patch] = [0, 1, 2].map(|place| numbers.get(place).copied().unwrap_or(0));
    match (operator.trim(), numbers.len()) {
        ("" | "=" | "<=", _) => Some(ModuleVersion::new(major, minor, patch)),
        // With one number, it is not clear that `~>` sets any upper bound.
        ("~>", 1) => None,
        ("~>", 2) => Some(ModuleVersion::last_of(major)),
        ("~>", _) => Some(ModuleVersion::new(major, minor, OPEN)),
        ("<", _) if patch > 0 => Some(ModuleVersion::new(major, minor, patch - 1)),
        ("<", _) if minor > 0 => Some(ModuleVersion::new(major, minor - 1, OPEN)),
        ("<", _) => Some(ModuleVersion::last_of(major.checked_sub(1)?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_gets_the_newest_version_that_it_allows() {
        for (key, value, newest) in [
            ("version", "20.8.5", Some("20.8.5")),
            ("version", "~> 20.8", Some("20")),
            ("version", "~>20.8.1", Some("20.8")),
            ("version", ">= 19.0, < 20.9", Some("20.8")),
            ("version", "< 21.0.0", Some("20")),
            ("version", ">= 20.0", None),
            (
                "source",
                "git::https://example.com/a.git?ref=v18.31.2&depth=1",
                Some("18.31.2"),
            ),
            ("source", "git::https://example.com/a.git?ref=1234567", None),
        ] {
            let call = Tree::map([(key, Tree::string(value, None))], None);
            let found = newest_allowed(&call).map(|version| version.to_string());
            assert_eq!(found.as_deref(), newest, "{value}");
        }
    }
}
