//! Tells whether a group runs AL2.

use super::ToDo;
use crate::eks::{Os, Target};
use crate::read::NodeGroup;
use crate::syntax::unknown;
use crate::tools::{karpenter, terraform};

/// Says which OS a group runs before the migration.
pub enum CurrentOs {
    OnAl2,
    /// The OS is assumed if the group's file names no AMI.
    OnAnotherOs {
        os: Os,
        is_assumed: bool,
    },
    /// The to-do says how to let nodesmith see the OS.
    Unknown(ToDo),
}

impl CurrentOs {
    /// Works out whether the group runs AL2, another OS, or one that cannot be told. It counts as
    /// on AL2 if it is so under any of the conditions in its code. `stated_os` is the operator's
    /// `--os`, for a group whose file does not show its OS.
    pub fn of(group: &NodeGroup, stated_os: Option<Os>) -> Self {
        if !scenarios_on_al2(group, stated_os).is_empty() {
            return Self::OnAl2;
        }
        let Some(os) = scenarios_of(group).find_map(|scenario| os_of(scenario, stated_os)) else {
            return Self::Unknown(ToDo::new(group.at.as_ref(), why_the_os_is_unknown(group)));
        };

        // If neither the operator nor the files name an OS, `os` is only the likely default.
        let is_assumed =
            stated_os.is_none() && scenarios_of(group).all(NodeGroup::leaves_ami_to_the_default);
        Self::OnAnotherOs { os, is_assumed }
    }
}

/// Returns every scenario of the group, starting with the group itself. A scenario is the form that
/// it takes under one outcome of the conditions in its code.
pub fn scenarios_of(group: &NodeGroup) -> impl Iterator<Item = &NodeGroup> {
    std::iter::once(group).chain(&group.other_scenarios)
}

/// Returns the scenarios of the group (its forms under different conditions) that run AL2.
/// `stated_os`, the operator's `--os`, counts only if no scenario names an image of a known OS.
pub fn scenarios_on_al2(group: &NodeGroup, stated_os: Option<Os>) -> Vec<&NodeGroup> {
    let shows_its_os = scenarios_of(group).any(|scenario| {
        !scenario.leaves_ami_to_the_default() && os_judging_by_the_files(scenario).is_some()
    });
    let stated_os = if shows_its_os { None } else { stated_os };

    scenarios_of(group)
        .filter(|scenario| os_of(scenario, stated_os) == Some(Os::Al2))
        .collect()
}

/// Returns the OS of one scenario of a group (its form under one outcome of its conditions), or
/// `None` if that cannot be told. `stated_os` is the operator's `--os`, which counts where the
/// files do not settle the OS.
pub fn os_of(scenario: &NodeGroup, stated_os: Option<Os>) -> Option<Os> {
    if scenario.unread.is_some() {
        return None;
    }
    if has_a_guessed_family(scenario) {
        return stated_os;
    }

    if scenario.leaves_ami_to_the_default() {
        // The group runs whatever was the default when it was created. Only the operator knows that
        // for certain, so the default for its Kubernetes version is the last resort.
        let known_os = stated_os.or(scenario.os);
        return known_os.or_else(|| Some(scenario.kubernetes?.default_os()));
    }
    scenario.os_if_unambiguous().or(stated_os)
}

/// Returns the OS that `os_of` gives for a scenario if the operator passes no `--os`.
pub fn os_judging_by_the_files(scenario: &NodeGroup) -> Option<Os> {
    let stated_os = None;
    os_of(scenario, stated_os)
}

/// Says whether `group` is a Karpenter EC2NodeClass whose OS nodesmith had to guess from its user
/// data, because neither `amiFamily` nor `amiSelectorTerms` names an OS.
fn has_a_guessed_family(group: &NodeGroup) -> bool {
    // A guess is always recorded in `assumption_clause`, as in "if amiFamily is AL2". That field
    // holds other assumptions too, so the two keys still have to be looked at.
    if group.tool != Target::Karpenter || group.assumption_clause.is_none() {
        return false;
    }

    let mut ami_values = group.written_value(karpenter::AMI_TERMS).walk();
    ami_values.push(group.written_value(karpenter::AMI_FAMILY));

    let names_an_os = ami_values.iter().any(|value| {
        // What a template fills in later, such as `{{ .Values.al2 }}`, does not count as a name.
        let literal_text = unknown::replace(value.str(), |_| String::new());
        Os::named_in(&literal_text.to_lowercase()).is_some()
    });
    !names_an_os
}

/// Says why the OS of a group cannot be told, and what to do.
fn why_the_os_is_unknown(group: &NodeGroup) -> String {
    if let Some(unread) = &group.unread {
        return format!(
            "{}; if the group runs AL2, migrate it by hand",
            unread.reason
        );
    }

    let ami_type = group.written_value(terraform::AMI_TYPE_KEY);
    if let Some(reference) = unknown::placeholders_in(ami_type.str()).next() {
        return format!(
            "the AMI type comes from `{}`, whose value nodesmith cannot see; give the value with --var or --var-file",
            reference.expression
        );
    }
    if group.leaves_ami_to_the_default() {
        return "the group names no AMI type, so EKS chose its OS when the group was created; look up the OS with `aws eks describe-nodegroup`, and pass it with --os".to_owned();
    }
    "the files do not show which OS this group runs; give the OS with --os".to_owned()
}
