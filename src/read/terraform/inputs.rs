//! Inputs that a module does not have in the version that the call gets, or does not use.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::pin::{META_ARGUMENTS, Pin};
use crate::finding::{Finding, Rule, Severity};
use crate::read::evaluator::configuration::Configuration;
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::Tree;
use crate::syntax::{spelling, text, unknown};
use crate::tools::modules::{Availability, Interface};
use crate::tools::terraform_aws_eks::{BOOTSTRAP_EXTRA_ARGS, PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM};

/// A key with one of these words in its name is meant to reach the node.
const NODE_WORDS: [&str; 7] = [
    "userdata",
    "user_data",
    "bootstrap",
    "nodeadm",
    "kubelet",
    "label",
    "taint",
];

/// An input that the version lacks.
pub struct Absent<'a> {
    pub name: &'a str,
    pub value: &'a Tree,
    interface: Interface,
    pin: Pin,
    availability: Availability,
    /// Teams put keys of their own in a group, for a loop beside it.
    is_read_by_the_team: bool,
}

pub fn absent<'a>(
    root: &Configuration,
    inputs: &'a Tree,
    interface: Interface,
    pin: Pin,
) -> Vec<Absent<'a>> {
    let is_entry = matches!(
        interface,
        Interface::ManagedEntry | Interface::SelfManagedEntry
    );
    let files = LazyCell::new(|| root.files_of_the_team());
    let (mut found, read) = (Vec::new(), LazyCell::new(|| keys_read(&files)));
    for (name, value) in inputs.entries() {
        let availability = interface.availability(name, pin.version);
        let is_of_terraform = !is_entry && META_ARGUMENTS.contains(&name.as_str());
        if availability != Availability::Present && !is_of_terraform && !unknown::is_in(name) {
            let may_be_the_teams = is_entry && availability == Availability::Unlisted;
            let at = value.at.as_ref().filter(|_| may_be_the_teams);
            let is_read_by_the_team = at.is_some_and(|at| {
                read.get(name.as_str())
                    .is_some_and(|places| places.iter().any(|own| own != at))
            });
            found.push(Absent {
                name,
                value,
                interface,
                pin,
                availability,
                is_read_by_the_team,
            });
        }
    }
    found
}

/// The lines on which each key is read from an object, as `key` is in `each.value.key`.
fn keys_read(files: &[Arc<SourceFile>]) -> HashMap<&str, Vec<Place>> {
    let mut read: HashMap<_, Vec<_>> = HashMap::new();
    let lines = files.iter().flat_map(|file| {
        file.text
            .lines()
            .enumerate()
            .map(|(number, line)| (file.at(0).down(number), line))
    });
    for (at, line) in lines {
        for (before, after) in line.split('.').zip(line.split('.').skip(1)) {
            let key = after
                .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
                .next();
            if !before.ends_with("var") && !before.ends_with("local") {
                read.entry(key.unwrap_or_default())
                    .or_default()
                    .push(at.clone());
            }
        }
    }
    read
}

/// The findings about the arguments of a call, where Terraform refuses one that it does not know.
pub fn refused(root: &Configuration, call: &Tree, interface: Interface, pin: Pin) -> Vec<Finding> {
    if pin.version.major < interface.oldest_major() {
        return Vec::new();
    }
    absent(root, call, interface, pin)
        .iter()
        .map(Absent::as_argument)
        .collect()
}

/// The finding about an input that the module takes and then leaves out. The node still joins, so
/// it is a warning; a value that cannot be known may well be null.
pub fn dropped(name: &str, value: &Tree, condition: &str, help: &str) -> Finding {
    let severity = if value.is_unknown() {
        Severity::Note
    } else {
        Severity::Warning
    };
    let message = format!("{condition} the module drops {name} without a word");
    Finding::new(Rule::DroppedInput, severity, message)
        .help(help)
        .pointing_at(name)
        .at_place(value.at.clone())
}

impl Absent<'_> {
    pub fn is_for_the_node(&self) -> bool {
        NODE_WORDS.iter().any(|word| self.name.contains(word))
    }

    /// The input of this version that was surely meant: a renamed one, or one a slip away.
    fn meant(&self) -> Option<&'static str> {
        let Self {
            name,
            interface,
            pin,
            ..
        } = *self;
        interface.counterpart(name, pin.version).or_else(|| {
            interface
                .names(pin.version)
                .find(|own| own.eq_ignore_ascii_case(name) || spelling::is_typo_of(name, own))
        })
    }

    fn help(&self) -> String {
        let Self {
            name,
            interface,
            pin,
            ..
        } = *self;
        match (self.availability, self.meant()) {
            (Availability::Unlisted, Some(meant)) => format!("did you mean `{meant}`?"),
            (_, Some(meant)) => format!("use `{meant}` in this version"),
            (Availability::AddedIn(version), None) => {
                format!("it needs version {version} or later of the module")
            }
            (Availability::RemovedIn(version), None) if name.ends_with("_defaults") => {
                format!(
                    "version {version} removed it: put the keys in a local, and merge() that into each group"
                )
            }
            (Availability::RemovedIn(version), None) => format!("version {version} removed it"),
            _ if interface == Interface::SelfManagedEntry
                && matches!(name, "labels" | "taints") =>
            {
                "pass them to the kubelet as flags".to_owned()
            }
            _ if name.contains("label") || name.contains("taint") => {
                "move it to the module's own input for labels or taints".to_owned()
            }
            _ if self.is_for_the_node() && interface != Interface::CloudposseCall => {
                format!("use {PRE_BOOTSTRAP_USER_DATA}, {BOOTSTRAP_EXTRA_ARGS} or {PRE_NODEADM}")
            }
            _ => spelling::did_you_mean(name, interface.names(pin.version))
                .unwrap_or_else(|| "remove it".to_owned()),
        }
    }

    fn as_argument(&self) -> Finding {
        let Self { interface, pin, .. } = *self;
        let name = text::excerpt(self.name);
        let is_unlisted = self.availability == Availability::Unlisted;
        let finding = if pin.is_covered_by(interface) || (pin.is_stated && !is_unlisted) {
            let message = format!(
                "version {} of the module has no input {name}, so Terraform refuses the call",
                pin.version
            );
            Finding::error(Rule::UnknownKey, message)
        } else {
            let is_likely = self.meant().is_some();
            let message = format!(
                "nodesmith knows no input {name} in version {} of the module; if the one that is installed lacks it too, Terraform refuses the call",
                pin.version
            );
            let severity = if is_likely {
                Severity::Warning
            } else {
                Severity::Note
            };
            Finding::new(Rule::UnknownKey, severity, message)
        };
        finding
            .help(self.help())
            .pointing_at(self.name)
            .at_place(self.value.at.clone())
    }

    /// Terraform discards a key that it does not know in a map of groups.
    pub fn as_key_of_a_group(&self) -> Finding {
        let Self {
            name,
            interface,
            pin,
            ..
        } = *self;
        let (kind, other_kind) = match interface {
            Interface::ManagedEntry => ("a managed group", Interface::SelfManagedEntry),
            _ => ("a self-managed group", Interface::ManagedEntry),
        };
        let is_unlisted = self.availability == Availability::Unlisted;
        let severity = if self.is_read_by_the_team {
            Severity::Note
        } else if !pin.is_stated && !is_unlisted {
            // The version is a guess, and the one that is installed may have the key.
            if self.is_for_the_node() {
                Severity::Warning
            } else {
                Severity::Note
            }
        } else if self.is_for_the_node() {
            Severity::Error
        } else if !is_unlisted || other_kind.has(name, pin.version) || self.meant().is_some() {
            Severity::Warning
        } else {
            // It may be newer than the table, or a key that the operator's own code reads.
            Severity::Note
        };
        let version = if is_unlisted {
            String::new()
        } else {
            format!("in version {} of the module ", pin.version)
        };
        let message = format!(
            "{version}{kind} has no input {}, and Terraform drops it without a word",
            text::excerpt(name)
        );
        Finding::new(Rule::DroppedInput, severity, message)
            .help(self.help())
            .pointing_at(name)
            .at_place(self.value.at.clone())
    }
}

/// The finding about an AMI type that EKS has, and that this version of the module refuses.
pub fn lacking_ami_type(ami_type: &Tree, interface: Interface, pin: Pin) -> Option<Finding> {
    let name = ami_type
        .known()
        .filter(|_| pin.version.major >= interface.oldest_major())?;
    let (is_certain, help) = match interface.availability(name, pin.version) {
        Availability::Present => return None,
        Availability::AddedIn(version) => (
            pin.is_stated,
            format!("it needs version {version} or later of the module"),
        ),
        _ => (
            pin.is_covered_by(interface),
            format!(
                "no version up to {} has it: look for a later one",
                interface.newest()
            ),
        ),
    };
    let message = format!(
        "version {} of the module refuses the ami_type {name}",
        pin.version
    );
    let finding = Finding::new(Rule::Unsupported, Severity::error_if(is_certain), message);
    Some(finding.help(help).at_place(ami_type.at.clone()))
}
