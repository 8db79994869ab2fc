//! Refuses a write whose result would not work. Force lifts none of these errors.

use std::collections::HashSet;

use super::Edit;
use super::block::{FileLanguage, GroupBlock};
use super::keys::{self, KeysToWrite};
use super::overrides::{self, Override};
use super::team_file::TeamFile;
use crate::check::check_group;
use crate::eks::{AmiMode, Os, Target};
use crate::export::Export;
use crate::finding::{
    Finding, Identity, Message, Rule, StaticMessage, Term, message, static_message,
};
use crate::preset::{Key, Preset};
use crate::read::candidate::hidden_by;
use crate::read::{Cell, NodeGroup};
use crate::rules::{self, AskBash};
use crate::sync::effect;
use crate::syntax::text;
use crate::system::files;
use crate::tools::karpenter::{self, CLASS_KUBELET, CLASS_USER_DATA, INSTANCE_STORE_POLICY};

const BY_HAND: StaticMessage = static_message!([
    "copy the keys from ",
    Term::Fragment,
    " into the group by hand"
]);

/// Returns an error if the tool would never read our keys. That shows before the new text is made.
pub fn check_before_writing(
    file: &TeamFile,
    group: &NodeGroup,
    block: &GroupBlock,
    keys: &KeysToWrite,
) -> Option<Finding> {
    let fault = match file.language {
        FileLanguage::Hcl => {
            hidden_by_opentofu(file).or_else(|| overridden(file, group, block, keys))
        }
        FileLanguage::Yaml => unknown_to_the_class(file, group, keys),
    }?;

    if fault.place().is_some() {
        return Some(fault);
    }
    Some(fault.at_place(group.at.clone()))
}

/// Returns a refusal if OpenTofu reads a `.tofu` file of the same name in place of this file.
fn hidden_by_opentofu(file: &TeamFile) -> Option<Finding> {
    let twin = hidden_by(&file.path)?;
    let why = format!("OpenTofu reads {} in place of this file", twin.display());
    Some(refusal(
        why,
        "write into the file that OpenTofu reads, or delete one of the two files",
    ))
}

/// Returns a refusal if a Terraform override file would keep our keys from the nodes.
fn overridden(
    file: &TeamFile,
    group: &NodeGroup,
    block: &GroupBlock,
    keys: &KeysToWrite,
) -> Option<Finding> {
    let Override { file, key } = overrides::find(file, group, block, keys)?;
    let why = format!(
        "the override file {} sets `{key}`, so the change may never reach a node",
        files::for_display(&file).display()
    );
    Some(refusal(
        why,
        format!("remove `{key}` from the override file, or write into that file instead"),
    ))
}

/// Returns a refusal if a Karpenter class from before version 1 cannot take our keys.
///
/// Before version 1 the kubelet's settings were the NodePool's, and the API server drops a key that
/// it does not know. Those versions do not take the `unregistered` taint off a node either.
/// <https://github.com/aws/karpenter-provider-aws/blob/v0.37.0/pkg/apis/v1beta1/ec2nodeclass.go>
/// <https://karpenter.sh/v1.0/upgrading/v1-migration/>
fn unknown_to_the_class(file: &TeamFile, group: &NodeGroup, keys: &KeysToWrite) -> Option<Finding> {
    let class = file.object_of(group)?;
    let version = class
        .key("apiVersion")
        .str()
        .strip_prefix("karpenter.k8s.aws/")?;
    let unknown_keys: &[&str] = match version {
        "v1beta1" => &[CLASS_KUBELET],
        "v1alpha1" => &[CLASS_KUBELET, INSTANCE_STORE_POLICY],
        _ => return None,
    };

    if let Some(name) = unknown_keys.iter().find(|name| keys.has(name)) {
        let why = format!(
            "a Karpenter {version} node class has no `{name}` key, so no node would get those settings"
        );
        let help = "upgrade the node class to karpenter.k8s.aws/v1, or move the settings from the preset to the NodePool";
        return Some(refusal(why, help));
    }

    // Karpenter checks this in `validateUserData`, in
    // pkg/apis/v1alpha1/awsnodetemplate_validation.go.
    let names_a_launch_template = class.key("spec").key(karpenter::LAUNCH_TEMPLATE).is_set();
    if names_a_launch_template && keys.has(CLASS_USER_DATA) {
        let why = "Karpenter rejects a node class that has both `userData` and `launchTemplate`";
        return Some(refusal(
            why,
            "write the preset into that launch template instead, or remove `launchTemplate`",
        ));
    }

    let is_custom = group.written_value(karpenter::AMI_FAMILY).str() == "Custom";
    if is_custom {
        let why = format!(
            "nodesmith supports `amiFamily: Custom` only for Karpenter v1, and this node class is {version}"
        );
        return Some(refusal(
            why,
            "upgrade the node class to karpenter.k8s.aws/v1 first",
        ));
    }
    None
}

/// Returns the edited group as `new_file` has it, or a refusal if its nodes would not get what the
/// export means them to.
pub fn check_edited_group<'a>(
    file: &TeamFile,
    new_file: &'a TeamFile,
    edit: &Edit,
    export: &Export,
) -> Result<&'a NodeGroup, Finding> {
    let old = edit.group;
    let new = group_after_the_write(file, new_file, old).ok_or_else(|| {
        refusal(
            "after the change, nodesmith would no longer find the group in the file",
            BY_HAND,
        )
    })?;

    // These two causes of changed user data can be named, so they come before the general check.
    let becomes_a_template = new.is_in_a_template && !old.is_in_a_template;
    if becomes_a_template && expect_the_presets_user_data(new, edit).is_err() {
        let why = "the preset's commands contain `{{` or `{%`, which would make the file look like a Helm or Jinja template";
        let help = message!["export the group to a separate file, with ", Key::Output];
        return Err(refusal(why, help));
    }
    if file.is_a_script() && expect_the_presets_user_data(new, edit).is_err() {
        let why = "the group is inside a here-document, where the shell would alter the preset's commands";
        return Err(refusal(
            why,
            "move the group out of the script, into a separate file",
        ));
    }

    expect_no_fault_in_our_keys(file, new_file, old, new, &edit.keys)?;
    expect_the_same_os_and_mode(new, &export.preset)?;
    expect_no_user_data_from_elsewhere(new, &edit.keys)?;
    expect_the_presets_user_data(new, edit)?;
    expect_no_new_error(old, new, export)?;
    expect_the_markers(new_file, new, edit)?;

    match effect::blocked_rollout_error(old, new) {
        Some(obstacle) => Err(obstacle),
        None => Ok(new),
    }
}

/// Checks a group that shares the edited launch template or class. Returns it as `new_file` has it,
/// or a refusal if it would no longer work.
pub fn check_sharer<'a>(
    file: &TeamFile,
    new_file: &'a TeamFile,
    old: &NodeGroup,
    export: &Export,
) -> Result<&'a NodeGroup, Finding> {
    verify_sharer(file, new_file, old, export).map_err(|mut fault| {
        fault.append(format!(
            " (this concerns the group {}, which uses the same launch template or node class)",
            old.name
        ));
        fault
    })
}

/// Does the work of [`check_sharer`], which then adds the group's name to the refusal.
fn verify_sharer<'a>(
    file: &TeamFile,
    new_file: &'a TeamFile,
    old: &NodeGroup,
    export: &Export,
) -> Result<&'a NodeGroup, Finding> {
    let new = group_after_the_write(file, new_file, old).ok_or_else(|| {
        refusal(
            "after the change, nodesmith would no longer find the group in the file",
            BY_HAND,
        )
    })?;

    // An Auto Scaling group and a managed group on a custom AMI take the same user data, so the
    // only thing that matters of the AMI mode is whether it is `managed`.
    let preset_is_managed = export.preset.mode == AmiMode::Managed;
    let user_data_fits = new.tool == Target::Karpenter
        || new.cells().iter().any(|Cell { os, mode }| {
            let group_is_managed = *mode == AmiMode::Managed;
            takes_the_same_user_data(*os, export.preset.os) && group_is_managed == preset_is_managed
        });
    if !user_data_fits {
        let why = "another group's nodes need user data for a different OS or AMI mode";
        return Err(refusal(why, "give each group a launch template of its own"));
    }

    expect_no_new_error(old, new, export)?;
    Ok(new)
}

/// Returns an error if the write also changes a group that was not edited, as through a YAML
/// anchor.
pub fn expect_other_groups_unchanged(
    file: &TeamFile,
    new_file: &TeamFile,
    edited: &[&NodeGroup],
) -> Result<(), Finding> {
    let edited_lines: HashSet<_> = edited.iter().map(|group| file_and_line_of(group)).collect();

    for (position, old) in file.contents.groups.iter().enumerate() {
        if edited_lines.contains(&file_and_line_of(old)) {
            continue;
        }

        let is_unchanged = match new_file.contents.groups.get(position) {
            Some(new) => new.name == old.name && effect::differences(old, new).is_empty(),
            None => false,
        };
        if !is_unchanged {
            let message = format!(
                "writing this group would also change the group {}, which reuses its keys",
                old.name
            );
            let finding = Finding::error(Rule::Conflict, message);
            return Err(finding.help("first give each group its own copy of the keys, without a shared YAML anchor or other reference"));
        }
    }
    Ok(())
}

fn file_and_line_of(group: &NodeGroup) -> Option<(&str, usize)> {
    let place = group.at.as_ref()?;
    Some((&place.file.name, place.line))
}

/// Finds the group `old` of `file` again in `new_file`. It has the same position there, since no
/// edit adds or moves a group.
fn group_after_the_write<'a>(
    file: &TeamFile,
    new_file: &'a TeamFile,
    old: &NodeGroup,
) -> Option<&'a NodeGroup> {
    let mut old_groups = file.contents.groups.iter();
    let position = old_groups.position(|group| std::ptr::eq(group, old))?;
    new_file
        .contents
        .groups
        .get(position)
        .filter(|new| new.name == old.name)
}

/// Returns the error which says that the preset cannot be written, and why.
fn refusal(why: impl Into<Message>, help: impl Into<Message>) -> Finding {
    let message = message!["the preset cannot be written into this group: ", why];
    Finding::error(Rule::Unsupported, message).help(help)
}

/// Returns a refusal if the write adds an error, or if the tool would reject or ignore one of our
/// keys. A fault in one of our keys counts even if the team's key of that name had it too.
fn expect_no_fault_in_our_keys(
    file: &TeamFile,
    new_file: &TeamFile,
    old: &NodeGroup,
    new: &NodeGroup,
    keys: &KeysToWrite,
) -> Result<(), Finding> {
    let old_findings: HashSet<_> = old
        .findings
        .iter()
        .chain(&file.contents.findings)
        .map(identity_without_place)
        .collect();

    for fault in new.findings.iter().chain(&new_file.contents.findings) {
        let line = fault.place().map_or("", |place| place.text().trim_start());
        let is_at_our_key = keys
            .names
            .iter()
            .any(|name| line.starts_with(name.as_str()));
        let is_new = !old_findings.contains(&identity_without_place(fault));
        let drops_our_key = is_at_our_key && fault.rule == Rule::DroppedInput;

        if drops_our_key || (fault.is_error() && (is_new || is_at_our_key)) {
            return Err(refusal(&fault.message, &fault.help));
        }
    }
    Ok(())
}

/// Returns what identifies a fault before and after a write, which moves the lines of the file.
fn identity_without_place(finding: &Finding) -> Identity {
    finding.identity().at_any_place()
}

fn takes_the_same_user_data(one: Os, other: Os) -> bool {
    one == other || (one.has_bootstrap_sh() && other.has_bootstrap_sh())
}

/// Returns a refusal unless the group has an OS and an AMI mode that the preset's user data suits.
fn expect_the_same_os_and_mode(new: &NodeGroup, preset: &Preset) -> Result<(), Finding> {
    let cells = new.cells();
    let fits = cells.iter().any(|Cell { os, mode }| {
        takes_the_same_user_data(*os, preset.os)
            && (*mode == preset.mode || new.tool == Target::Karpenter)
    });
    if fits {
        return Ok(());
    }

    let what_the_group_has = match cells.first() {
        Some(Cell { os, mode }) => format!("{} in AMI mode `{mode}`", os.name()),
        None => "another OS or AMI mode".to_owned(),
    };
    let os = preset.os.name();
    let mode = preset.mode;
    let why = format!(
        "the preset is for {os} in AMI mode `{mode}`, but the group uses {what_the_group_has}"
    );
    Err(refusal(
        why,
        message![
            "change the group's AMI in the file, or change ",
            Key::Os,
            " and ",
            Key::AmiMode,
            " in the preset"
        ],
    ))
}

/// Returns a refusal if the group would also get user data through a key that is not ours, such as
/// one in the module's shared defaults.
fn expect_no_user_data_from_elsewhere(new: &NodeGroup, keys: &KeysToWrite) -> Result<(), Finding> {
    if new.tool == Target::InstanceManager {
        return Ok(());
    }

    for place in new
        .user_data
        .pieces
        .iter()
        .flat_map(|piece| piece.text.places())
    {
        let key = place.input;
        if keys::is_user_data_key(key, new.tool) && !keys.has(key) {
            let why = format!(
                "the group also inherits `{key}` from {}, which would add to the preset's user data",
                place.file.name
            );
            let help =
                format!("move `{key}` from the shared defaults into the groups that need it");
            return Err(refusal(why, help));
        }
    }
    Ok(())
}

/// Returns a refusal unless every text of the export is in the user data that the tool makes.
fn expect_the_presets_user_data(new: &NodeGroup, edit: &Edit) -> Result<(), Finding> {
    let pieces = new.user_data.pieces.iter().map(|piece| piece.text.as_str());
    let user_data = text::join(pieces.chain([new.user_data.text.as_str()]), "\n");

    let mut exported_texts = edit.parts.texts.iter().flatten();
    if exported_texts.all(|text| user_data.contains(text.trim())) {
        return Ok(());
    }
    Err(refusal(
        "the nodes would not get the preset's user data, because a key is dropped or changed before it reaches them",
        "if a wrapper module creates the group, make it pass on every key, or write into the module call inside the wrapper",
    ))
}

/// Returns a refusal if `check` finds an error or a missing bootstrap in the new group, and did not
/// find it in the old one.
fn expect_no_new_error(old: &NodeGroup, new: &NodeGroup, export: &Export) -> Result<(), Finding> {
    let stops_a_node = |finding: &Finding| finding.is_error() || finding.rule == Rule::NoBootstrap;
    let mut faults = check_group(new, AskBash::Never);
    faults.retain(stops_a_node);
    if faults.is_empty() {
        return Ok(());
    }

    let old_findings = check_group(old, AskBash::Never);
    // The export has no error, so the operator has waived any that the rules find in its own node.
    let waived = rules::review(&export.node(), AskBash::Never);
    for fault in &faults {
        let was_there_before = old_findings.iter().any(|known| {
            identity_without_place(known) == identity_without_place(fault)
                && known.severity <= fault.severity
        });
        let is_waived = waived
            .iter()
            .any(|known| known.rule == fault.rule && known.is_error());
        if !was_there_before && !is_waived {
            return Err(refusal(&fault.message, &fault.help));
        }
    }
    Ok(())
}

/// Returns a refusal unless the next run would find between the markers what this run wrote.
fn expect_the_markers(new_file: &TeamFile, new: &NodeGroup, edit: &Edit) -> Result<(), Finding> {
    let block = new_file.block(new).ok();
    let content = block.and_then(|block| block.marked_content(&new_file.text, new_file.language));
    if content.is_some_and(|content| edit.stamp.matches_content(&content)) {
        return Ok(());
    }
    Err(refusal(
        "the lines that nodesmith writes would merge with the lines around them",
        BY_HAND,
    ))
}
