//! Works out which version of a module a call gets.

use crate::syntax::tree::Tree;
use crate::tools::modules::{ModuleInterface, ModuleVersion};

/// Terraform reads these arguments of a `module` block itself, so they are no inputs of the module.
/// <https://developer.hashicorp.com/terraform/language/block/module>
pub const META_ARGUMENTS: [&str; 6] = [
    "source",
    "version",
    "count",
    "for_each",
    "providers",
    "depends_on",
];

/// The version of a module that a call gets.
#[derive(Clone, Copy, Debug)]
pub struct Pin {
    pub version: ModuleVersion,
    /// This is false if the call does not pin a version, so that `version` is only a guess.
    pub is_pinned: bool,
}

impl Pin {
    /// Returns the module version for a `module` block: from its `version` or Git tag, or else
    /// guessed from its arguments.
    pub fn of_call(call: &Tree, interface: ModuleInterface) -> Self {
        match newest_allowed(call).or_else(|| version_implied_by_lower_bound(call, interface)) {
            Some(version) => Self {
                version,
                is_pinned: true,
            },
            None => Self {
                // The guess is the newest major version that accepts the most arguments.
                version: guess_version(call, interface),
                is_pinned: false,
            },
        }
    }

    /// Guesses which version of the original module a fork behaves like. The fork's tag is used if
    /// the original has that major version, but the result always counts as a guess.
    pub fn of_fork(call: &Tree, interface: ModuleInterface) -> Self {
        let known_majors = interface.oldest_major()..=interface.newest_known_release().major;
        let version = match newest_allowed(call) {
            Some(tagged) if known_majors.contains(&tagged.major) => tagged,
            _ => guess_version(call, interface),
        };
        Self {
            version,
            is_pinned: false,
        }
    }

    /// Says whether some version of the module accepts at least 80% of the call's arguments. This
    /// is how a fork is told from an unrelated module with the same name.
    pub fn fits_most_arguments(call: &Tree, interface: ModuleInterface) -> bool {
        let input_count = call
            .entries()
            .iter()
            .filter(|(name, _)| !META_ARGUMENTS.contains(&name.as_str()))
            .count();
        let accepted_count = count_accepted(call, interface, guess_version(call, interface));

        accepted_count * 100 >= input_count * 80
    }

    /// Says whether nodesmith knows every input of this module version: the version is pinned, and
    /// is not newer than the `interface` table.
    pub fn has_all_inputs_listed_in(self, interface: ModuleInterface) -> bool {
        self.is_pinned && self.version <= interface.newest_known_release()
    }
}

/// How many of the names in a call one version of a module accepts. The arguments are compared
/// first, since Terraform refuses a wrong argument but only drops a wrong key of a group.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VersionFit {
    accepted_arguments: usize,
    accepted_keys_of_groups: usize,
}

impl VersionFit {
    /// Counts how many of a module call's arguments, and of the keys in its node groups, `version`
    /// of the module accepts. `interface` is the table of the arguments that each version has.
    fn measure(call: &Tree, interface: ModuleInterface, version: ModuleVersion) -> Self {
        let mut accepted_keys_of_groups = 0;
        for (input, group_interface) in [
            (
                "eks_managed_node_groups",
                ModuleInterface::ManagedGroupEntry,
            ),
            (
                "self_managed_node_groups",
                ModuleInterface::SelfManagedGroupEntry,
            ),
        ] {
            for (_, group) in call.key(input).entries() {
                accepted_keys_of_groups += count_accepted(group, group_interface, version);
            }
        }

        Self {
            accepted_arguments: count_accepted(call, interface, version),
            accepted_keys_of_groups,
        }
    }
}

/// Guesses the module version of a `call` that pins none. Returns the last release of the major
/// version that accepts the most of its arguments and of its groups' keys, the newest if several
/// fit equally well.
fn guess_version(call: &Tree, interface: ModuleInterface) -> ModuleVersion {
    let known_majors = interface.oldest_major()..=interface.newest_known_release().major;
    // Of several versions that fit equally well, `max_by_key` returns the last.
    known_majors
        .map(ModuleVersion::last_of)
        .max_by_key(|version| VersionFit::measure(call, interface, *version))
        .unwrap_or(interface.newest_known_release())
}

/// Counts the keys of `inputs` that this version of the module accepts.
fn count_accepted(inputs: &Tree, interface: ModuleInterface, version: ModuleVersion) -> usize {
    inputs
        .entries()
        .iter()
        .filter(|(name, _)| interface.accepts(name, version))
        .count()
}

/// Returns the newest version that a call allows, which is the one that `terraform init` installs.
/// For a Git source, that is the tag in its `ref=`. Returns `None` if the call sets no upper bound,
/// or its `ref=` is a branch or a commit.
/// <https://developer.hashicorp.com/terraform/language/expressions/version-constraints>
fn newest_allowed(call: &Tree) -> Option<ModuleVersion> {
    if let Some((_, after_ref)) = call.key("source").str().split_once("ref=") {
        let git_ref = after_ref.split('&').next()?;
        return version_of_git_ref(git_ref);
    }

    let constraints = call.key("version").str().split(',');
    constraints.filter_map(upper_bound).min()
}

/// Infers the module version from a lower bound such as `version = ">= 21.0"`. If the bound is in
/// the newest major version that nodesmith knows, only that major fits, so its last release is
/// returned. An older bound gives `None`, since any of several majors may be installed.
fn version_implied_by_lower_bound(
    call: &Tree,
    interface: ModuleInterface,
) -> Option<ModuleVersion> {
    let newest_major = interface.newest_known_release().major;
    let mut constraints = call.key("version").str().split(',');

    constraints
        .any(|constraint| lowest_major(constraint) == Some(newest_major))
        .then(|| ModuleVersion::last_of(newest_major))
}

/// Returns the oldest major version that one constraint allows, such as 20 for `>= 20.8`. Returns
/// `None` if the constraint sets no lower bound.
fn lowest_major(constraint: &str) -> Option<u32> {
    let (operator, version) = constraint.split_at(constraint.find(char::is_alphanumeric)?);
    if !matches!(operator.trim(), "~>" | ">=" | ">") {
        return None;
    }
    version_numbers(version)?.first().copied()
}

/// Returns the version that a Git tag such as `v20.8.5` names, or `None` for a branch or a commit.
fn version_of_git_ref(git_ref: &str) -> Option<ModuleVersion> {
    let tag = git_ref
        .trim_start_matches("refs/")
        .trim_start_matches("tags/");

    match version_numbers(tag)?.as_slice() {
        // A tag such as `v3` moves with each release. Without the `v`, the digits may be a commit.
        [major] if tag.starts_with('v') => Some(ModuleVersion::last_of(*major)),
        [major, minor, patch] => Some(ModuleVersion::new(*major, *minor, *patch)),
        _ => None,
    }
}

/// Splits a version such as `v20.8` into its numbers. Returns `None` if a part is not a number.
fn version_numbers(version: &str) -> Option<Vec<u32>> {
    version
        .trim()
        .trim_start_matches('v')
        .split('.')
        .map(|number| number.parse().ok())
        .collect()
}

/// Returns the newest version that one constraint such as `~> 20.8` allows, if it sets a bound.
fn upper_bound(constraint: &str) -> Option<ModuleVersion> {
    const ANY_PATCH: u32 = ModuleVersion::OPEN;

    // The version starts at the first letter or digit, so `~> 20.8` splits into `~> ` and `20.8`.
    let (operator, version) = constraint.split_at(constraint.find(char::is_alphanumeric)?);
    let numbers = version_numbers(version)?;
    let major = numbers.first().copied().unwrap_or(0);
    let minor = numbers.get(1).copied().unwrap_or(0);
    let patch = numbers.get(2).copied().unwrap_or(0);

    // `ModuleVersion::last_of(20)` means the newest 20.x, whichever that is.
    match (operator.trim(), numbers.len()) {
        ("" | "=" | "<=", _) => Some(ModuleVersion::new(major, minor, patch)),
        // With one number, it is not clear that `~>` sets any upper bound.
        ("~>", 1) => None,
        ("~>", 2) => Some(ModuleVersion::last_of(major)),
        ("~>", _) => Some(ModuleVersion::new(major, minor, ANY_PATCH)),
        ("<", _) if patch > 0 => Some(ModuleVersion::new(major, minor, patch - 1)),
        ("<", _) if minor > 0 => Some(ModuleVersion::new(major, minor - 1, ANY_PATCH)),
        ("<", _) => Some(ModuleVersion::last_of(major.checked_sub(1)?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct PinCase {
        key: &'static str,
        value: &'static str,
        newest: Option<&'static str>,
    }

    #[rustfmt::skip]
    const CASES: [PinCase; 8] = [
        PinCase { key: "version", value: "20.8.5", newest: Some("20.8.5") },
        PinCase { key: "version", value: "~> 20.8", newest: Some("20") },
        PinCase { key: "version", value: "~>20.8.1", newest: Some("20.8") },
        PinCase { key: "version", value: ">= 19.0, < 20.9", newest: Some("20.8") },
        PinCase { key: "version", value: "< 21.0.0", newest: Some("20") },
        PinCase { key: "version", value: ">= 20.0", newest: None },
        PinCase { key: "source", value: "git::https://example.com/a.git?ref=v18.31.2&depth=1", newest: Some("18.31.2") },
        PinCase { key: "source", value: "git::https://example.com/a.git?ref=1234567", newest: None },
    ];

    #[test]
    fn a_version_constraint_or_git_tag_gives_the_newest_allowed_version() {
        for PinCase { key, value, newest } in CASES {
            let call = Tree::map([(key, Tree::string(value, None))], None);
            let allowed = newest_allowed(&call).map(|version| version.to_string());
            assert_eq!(allowed.as_deref(), newest, "{value}");
        }
    }
}
