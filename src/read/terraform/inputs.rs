//! Reports inputs that a module does not have in the version that the call gets, or does not use.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::pin::{META_ARGUMENTS, Pin};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::read::evaluator::configuration::ModuleInstance;
use crate::read::evaluator::launch_templates::ends_a_name;
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::Tree;
use crate::syntax::{spelling, text, unknown};
use crate::tools::modules::{Availability, ModuleInterface};
use crate::tools::terraform_aws_eks::{
    AMI_TYPE_KEY, BOOTSTRAP_EXTRA_ARGS, BOOTSTRAP_SWITCH, PLATFORM, PRE_BOOTSTRAP_USER_DATA,
    PRE_NODEADM,
};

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

/// An input that the operator wrote, but that this version of the module does not have.
pub struct UnsupportedInput<'a> {
    pub name: &'a str,
    pub value: &'a Tree,
    interface: ModuleInterface,
    pin: Pin,
    availability: Availability,
    /// The user's own Terraform reads this key, as in `each.value.key`, so it is not a mistake.
    is_read_by_user_code: bool,
    /// These are all the inputs of the call or the group, this one included.
    siblings: &'a Tree,
}

/// Returns those of `inputs` that the pinned version of the module does not have. The inputs are
/// either the arguments of a call, or the keys of one group in a map of groups.
pub fn unsupported_inputs<'a>(
    caller: &ModuleInstance,
    inputs: &'a Tree,
    interface: ModuleInterface,
    pin: Pin,
) -> Vec<UnsupportedInput<'a>> {
    let are_keys_of_a_group = lists_keys_of_a_group(interface);
    // These are lazy, because the files are searched only for a key that no module version has.
    let files = LazyCell::new(|| caller.files_of_call_chain());
    let lines_by_key = LazyCell::new(|| lines_that_read_each_key(&files));

    let mut unsupported = Vec::new();
    for (name, value) in inputs.entries() {
        let availability = interface.availability(name, pin.version);
        let is_meta_argument = !are_keys_of_a_group && META_ARGUMENTS.contains(&name.as_str());
        // A name that contains an unresolved expression cannot be checked.
        if availability == Availability::Present
            || is_meta_argument
            || unknown::has_placeholder(name)
        {
            continue;
        }

        // Users add keys of their own to a group, and read them elsewhere as `each.value.key`.
        let may_be_a_custom_key =
            are_keys_of_a_group && availability == Availability::InNoKnownRelease;
        let is_read_by_user_code = may_be_a_custom_key
            && value
                .at
                .as_ref()
                .is_some_and(|at| is_read_elsewhere(name, at, &lines_by_key));

        unsupported.push(UnsupportedInput {
            name,
            value,
            interface,
            pin,
            availability,
            is_read_by_user_code,
            siblings: inputs,
        });
    }
    unsupported
}

/// Says whether `interface` is the table of keys for one entry in a map of groups, such as
/// `eks_managed_node_groups`, and not the table of arguments for a module call.
fn lists_keys_of_a_group(interface: ModuleInterface) -> bool {
    matches!(
        interface,
        ModuleInterface::ManagedGroupEntry | ModuleInterface::SelfManagedGroupEntry
    )
}

/// Says whether the user's code reads `key`, as in `each.value.key`, on a line other than the one
/// that sets it (`written_at`). `lines_by_key` has the lines that read each key.
fn is_read_elsewhere(
    key: &str,
    written_at: &Place,
    lines_by_key: &HashMap<&str, Vec<Place>>,
) -> bool {
    lines_by_key
        .get(key)
        .is_some_and(|lines| lines.iter().any(|line| line != written_at))
}

/// Returns the lines on which each key is read from an object, as `key` is in `each.value.key`.
fn lines_that_read_each_key(files: &[Arc<SourceFile>]) -> HashMap<&str, Vec<Place>> {
    let mut lines_by_key: HashMap<&str, Vec<Place>> = HashMap::new();
    for file in files {
        for (line_index, line) in file.text.lines().enumerate() {
            let at = file.at(0).lines_below(line_index);
            for key in keys_read_in(line) {
                lines_by_key.entry(key).or_default().push(at.clone());
            }
        }
    }
    lines_by_key
}

/// Returns the name after each dot in a line of code, except those of variables and locals. For
/// `each.value.size + var.extra`, that is `value` and `size`.
fn keys_read_in(line: &str) -> impl Iterator<Item = &str> {
    let before_each_dot = line.split('.');
    let after_each_dot = line.split('.').skip(1);

    before_each_dot
        .zip(after_each_dot)
        .filter(|(before, _)| !before.ends_with("var") && !before.ends_with("local"))
        .map(|(_, after)| after.split(ends_a_name).next().unwrap_or_default())
}

/// Returns a finding for each argument of a module call that the module does not have. Terraform
/// refuses such a call.
pub fn review_arguments(
    caller: &ModuleInstance,
    call: &Tree,
    interface: ModuleInterface,
    pin: Pin,
) -> Vec<Finding> {
    // nodesmith has no table of the inputs of older versions.
    if pin.version.major < interface.oldest_major() {
        return Vec::new();
    }

    unsupported_inputs(caller, call, interface, pin)
        .iter()
        .map(UnsupportedInput::finding_for_an_argument)
        .collect()
}

/// Builds the finding for an input that the module accepts but ignores. `condition` ends the
/// message, as in "when ami_id is set".
pub fn dropped_input(name: &str, value: &Tree, condition: &str, help: &str) -> Finding {
    // The node still joins, so this is no error. A value that cannot be known may well be null.
    let severity = if value.is_unknown() {
        Severity::Note
    } else {
        Severity::Warning
    };

    let message = format!("the module silently drops {name} {condition}");
    Finding::new(Rule::DroppedInput, severity, message)
        .help(help)
        .pointing_at(name)
        .at_place(value.at.clone())
}

impl UnsupportedInput<'_> {
    /// Says whether the input's name suggests that it is meant to configure the node itself.
    pub fn is_for_the_node(&self) -> bool {
        NODE_WORDS.iter().any(|word| self.name.contains(word))
    }

    /// Says whether some other version of the module has this input.
    fn exists_in_another_version(&self) -> bool {
        matches!(
            self.availability,
            Availability::AddedIn(_) | Availability::RemovedIn(_)
        )
    }

    /// Returns the input that the user most likely meant: this input's name in the module version
    /// in use, or a name that is one typo away.
    fn intended_input(&self) -> Option<&'static str> {
        let version = self.pin.version;
        if let Some(renamed) = self.interface.name_in_version(self.name, version) {
            return Some(renamed);
        }

        self.interface.names(version).find(|candidate| {
            candidate.eq_ignore_ascii_case(self.name) || spelling::is_typo_of(self.name, candidate)
        })
    }

    /// Returns the advice for this unsupported input: rename it, upgrade the module, or remove it.
    fn help(&self) -> String {
        let is_key_of_a_group = lists_keys_of_a_group(self.interface);
        if is_key_of_a_group && self.asks_for_what_happens_anyway() {
            return format!("delete {}; the nodes are the same without it", self.name);
        }

        if let Some(intended) = self.intended_input() {
            if self.exists_in_another_version() {
                return format!("in your version of the module, the input to use is `{intended}`");
            }
            return format!("did you mean `{intended}`?");
        }

        let name = self.name;
        match self.availability {
            Availability::AddedIn(version) => {
                format!("to use {name}, upgrade the module to version {version} or later")
            }
            // An input such as `eks_managed_node_group_defaults` holds settings that are still
            // needed.
            Availability::RemovedIn(version) if name.ends_with("_defaults") => format!(
                "version {version} of the module removed {name}: put its keys in a local, and merge() that local into each group"
            ),
            Availability::RemovedIn(version) => {
                format!("delete {name}, which version {version} of the module removed")
            }
            _ => self.help_for_a_name_that_no_version_has(),
        }
    }

    /// Returns the advice for an input that no version of the module has, guessing its purpose from
    /// its name.
    fn help_for_a_name_that_no_version_has(&self) -> String {
        let name = self.name;
        let is_self_managed = self.interface == ModuleInterface::SelfManagedGroupEntry;

        if is_self_managed && matches!(name, "labels" | "taints") {
            // Only the EKS API applies labels and taints, and a self-managed group does not use it.
            format!(
                "pass the {name} to the kubelet as flags (--node-labels for labels, --register-with-taints for taints)"
            )
        } else if name.contains("label") || name.contains("taint") {
            "move the value to the module's input for labels or for taints".to_owned()
        } else if self.is_for_the_node() && self.interface != ModuleInterface::CloudposseCall {
            // These are inputs of terraform-aws-eks, which cloudposse's module does not have.
            format!(
                "move the value to {PRE_BOOTSTRAP_USER_DATA}, {BOOTSTRAP_EXTRA_ARGS} or {PRE_NODEADM}"
            )
        } else {
            let known_names = self.interface.names(self.pin.version);
            spelling::did_you_mean(name, known_names)
                .unwrap_or_else(|| format!("remove {}", text::excerpt(name)))
        }
    }

    /// Returns the finding for this input as an argument of a module call, which Terraform refuses.
    fn finding_for_an_argument(&self) -> Finding {
        let name = text::excerpt(self.name);
        let version = self.pin.version;
        // The refusal is certain if the call pins a version whose inputs nodesmith knows in full.
        let knows_every_input = self.pin.has_all_inputs_listed_in(self.interface);
        // It is also certain for any pinned version if nodesmith knows which versions have this
        // input. Otherwise, the installed version may have an input that nodesmith has not seen.
        let knows_this_input = self.pin.is_pinned && self.exists_in_another_version();
        let is_certain = knows_every_input || knows_this_input;

        let severity = if is_certain {
            Severity::Error
        } else if self.intended_input().is_some() {
            // A typo or a renamed input is more likely a mistake than a new input.
            Severity::Warning
        } else {
            Severity::Note
        };
        let message = if is_certain {
            format!(
                "version {version} of the module has no input {name}, so Terraform refuses this module block"
            )
        } else {
            format!(
                "nodesmith knows no input {name} in version {version} of the module; Terraform refuses this module block, unless your installed version has added that input"
            )
        };

        Finding::new(Rule::UnknownKey, severity, message)
            .help(self.help())
            .pointing_at(self.name)
            .at_place(self.value.at.clone())
    }

    /// Returns the finding for this input as a key in a map of groups, where Terraform ignores it.
    pub fn finding_for_a_key_of_a_group(&self) -> Finding {
        let name = text::excerpt(self.name);
        let kind_of_group = match self.interface {
            ModuleInterface::ManagedGroupEntry => "a managed node group",
            _ => "a self-managed node group",
        };
        let in_version = if self.exists_in_another_version() {
            format!("in version {} of the module, ", self.pin.version)
        } else {
            String::new()
        };

        let message = format!(
            "{in_version}{kind_of_group} has no input {name}, so Terraform silently drops that key"
        );
        Finding::new(Rule::DroppedInput, self.severity_in_a_group(), message)
            .help(self.help())
            .pointing_at(self.name)
            .at_place(self.value.at.clone())
    }

    /// Says whether this unsupported key of a node group is harmless, because the module behaves as
    /// the key asks even though it ignores the key.
    fn asks_for_what_happens_anyway(&self) -> bool {
        // The module always bootstraps a self-managed node.
        if self.name == BOOTSTRAP_SWITCH && self.interface == ModuleInterface::SelfManagedGroupEntry
        {
            return self.value.is_true();
        }
        // A version that removed a `create_x` input never creates `x`, which is what `false` asks.
        let is_removed = matches!(self.availability, Availability::RemovedIn(_));
        if is_removed && self.name.starts_with("create_") && self.value.str() == "false" {
            return true;
        }

        if self.name == PLATFORM {
            return self.platform_agrees_with_ami_type();
        }

        self.is_repeated_under_the_intended_name()
    }

    /// Says whether the group also gives this unsupported key's value to the input that was meant.
    /// A single value counts as equal to a list with only that value.
    fn is_repeated_under_the_intended_name(&self) -> bool {
        let Some(intended) = self.intended_input() else {
            return false;
        };
        let own_values = self.value.as_items().iter().map(Tree::to_json);
        let given_to_intended = self.siblings.key(intended);
        let intended_values = given_to_intended.as_items().iter().map(Tree::to_json);
        intended_values.eq(own_values)
    }

    /// Says whether this input, a group's `platform`, names the same OS as the group's `ami_type`.
    fn platform_agrees_with_ami_type(&self) -> bool {
        let ami_type = self.siblings.key(AMI_TYPE_KEY).known_str();
        let Some(os) = ami_type.and_then(|name| Os::named_in(&name.to_lowercase())) else {
            return false;
        };

        match self.value.str() {
            // The platform `linux` does not say which Amazon Linux is meant.
            "linux" => matches!(os, Os::Al2 | Os::Al2023),
            platform => Os::named_in(platform) == Some(os),
        }
    }

    /// Returns the severity for an unsupported key in a node group, which Terraform silently
    /// ignores. It is an error if the key seems to configure the node, as user data or labels do, a
    /// warning if it looks like another input of the module, and otherwise a note. It is one step
    /// lower if the module's version is a guess and some version has the key.
    fn severity_in_a_group(&self) -> Severity {
        if self.is_read_by_user_code || self.asks_for_what_happens_anyway() {
            return Severity::Note;
        }

        // Where the version is a guess, the one that is installed may have the key.
        let may_be_supported = !self.pin.is_pinned && self.exists_in_another_version();
        if may_be_supported {
            return if self.is_for_the_node() {
                Severity::Warning
            } else {
                Severity::Note
            };
        }

        if self.is_for_the_node() {
            Severity::Error
        } else if self.was_meant_for_the_module() {
            Severity::Warning
        } else {
            // The key may be newer than nodesmith's table, or one that the operator's own code
            // reads.
            Severity::Note
        }
    }

    /// Says whether this unsupported key of a group looks like one of the module's inputs: another
    /// version or the other kind of group has it, or it is a typo of an input.
    fn was_meant_for_the_module(&self) -> bool {
        let other_kind_of_group = match self.interface {
            ModuleInterface::ManagedGroupEntry => ModuleInterface::SelfManagedGroupEntry,
            _ => ModuleInterface::ManagedGroupEntry,
        };
        self.exists_in_another_version()
            || other_kind_of_group.accepts(self.name, self.pin.version)
            || self.intended_input().is_some()
    }
}

/// Returns the finding about an AMI type that EKS has, but that this version of the module refuses.
/// It is only a warning if the installed module may be newer than nodesmith assumes: its version is
/// a guess, or is too new for nodesmith's table.
pub fn unsupported_ami_type(
    ami_type: &Tree,
    interface: ModuleInterface,
    pin: Pin,
) -> Option<Finding> {
    let name = ami_type.known_str()?;
    let version = pin.version;
    // nodesmith has no table of the AMI types of older versions.
    if version.major < interface.oldest_major() {
        return None;
    }

    // Here `interface` is a table of AMI types, and not of inputs.
    let (is_certain, help) = match interface.availability(name, version) {
        Availability::Present => return None,
        Availability::AddedIn(first) => {
            let help = format!("upgrade the module to version {first} or later");
            (pin.is_pinned, help)
        }
        _ => {
            let newest = interface.newest_known_release();
            let help = format!(
                "no version of the module up to {newest} supports {name}: look for a later version, or choose another ami_type"
            );
            (pin.has_all_inputs_listed_in(interface), help)
        }
    };

    let message = format!("version {version} of the module refuses the ami_type {name}");
    let finding = Finding::new(Rule::Unsupported, Severity::error_if(is_certain), message);
    Some(finding.help(help).at_place(ami_type.at.clone()))
}
