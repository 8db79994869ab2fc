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
use crate::read::NodeGroup;
use crate::read::candidate::hidden_by;
use crate::rules::{self, AskBash};
use crate::sync::effect;
use crate::syntax::text;
use crate::system::files;
use crate::tools::karpenter::{self, CLASS_KUBELET, CLASS_USER_DATA, INSTANCE_STORE_POLICY};

const BY_HAND: StaticMessage = static_message!(["paste the keys of ", Term::Fragment, " by hand"]);

/// The errors for keys that the tool would never read, which show without a new text.
pub fn before_writing(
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
    Some(if fault.place().is_some() {
        fault
    } else {
        fault.at_place(group.at.clone())
    })
}

fn hidden_by_opentofu(file: &TeamFile) -> Option<Finding> {
    let twin = hidden_by(&file.path)?;
    let why = format!("OpenTofu reads {} in place of this file", twin.display());
    Some(refusal(why, "keep one of the two files"))
}

fn overridden(
    file: &TeamFile,
    group: &NodeGroup,
    block: &GroupBlock,
    keys: &KeysToWrite,
) -> Option<Finding> {
    let Override { file, key } = overrides::find(file, group, block, keys)?;
    let why = format!(
        "{} overrides `{key}`, so this change may reach no node",
        files::direct(&file).display()
    );
    Some(refusal(
        why,
        "take it out of the override file, or name that file",
    ))
}

/// Before version 1 the kubelet's settings were the NodePool's, and the API server drops a key that
/// it does not know. Those versions do not take the `unregistered` taint off a node either.
/// <https://github.com/aws/karpenter-provider-aws/blob/v0.37.0/pkg/apis/v1beta1/ec2nodeclass.go>
/// <https://karpenter.sh/v1.0/upgrading/v1-migration/>
fn unknown_to_the_class(file: &TeamFile, group: &NodeGroup, keys: &KeysToWrite) -> Option<Finding> {
    let api_version = file.object_of(group)?.key("apiVersion").str();
    let (lacked, version): (&[&str], _) = match api_version.strip_prefix("karpenter.k8s.aws/")? {
        "v1beta1" => (&[CLASS_KUBELET], "v1beta1"),
        "v1alpha1" => (&[CLASS_KUBELET, INSTANCE_STORE_POLICY], "v1alpha1"),
        _ => return None,
    };

    if let Some(name) = lacked.iter().find(|name| keys.has(name)) {
        let why = format!("a class of {version} has no key `{name}`, so no node would get it");
        let help = "move the class to karpenter.k8s.aws/v1, or set this in the NodePool and not in the preset";
        return Some(refusal(why, help));
    }
    // `validateUserData` in pkg/apis/v1alpha1/awsnodetemplate_validation.go
    if file
        .object_of(group)?
        .key("spec")
        .key(karpenter::LAUNCH_TEMPLATE)
        .is_set()
        && keys.has(CLASS_USER_DATA)
    {
        let why = "Karpenter refuses `userData` beside `launchTemplate`";
        return Some(refusal(
            why,
            "write into that launch template, or remove the key",
        ));
    }

    let is_custom = group.written_value(karpenter::AMI_FAMILY).str() == "Custom";
    is_custom.then(|| {
        let why = format!("nodesmith writes the bootstrap of a custom family for Karpenter 1, and this class is of {version}");
        refusal(why, "move the class to karpenter.k8s.aws/v1 first")
    })
}

/// The group as `result` has it, if its nodes get what the export means them to.
pub fn edited_group<'a>(
    file: &TeamFile,
    result: &'a TeamFile,
    edit: &Edit,
    export: &Export,
) -> Result<&'a NodeGroup, Finding> {
    let old = edit.group;
    let new = twin(file, result, old)
        .ok_or_else(|| refusal("it would no longer read as a group", BY_HAND))?;

    if new.is_in_a_template && !old.is_in_a_template {
        expect_the_texts(new, edit).map_err(|_| {
            let why = "its commands have `{{` or `{%` in them, which would make the file read as a template of Helm or Jinja";
            refusal(why, message!["give the group a file of its own, with ", Key::Output])
        })?;
    }
    if file.is_a_script() {
        expect_the_texts(new, edit).map_err(|_| {
            let why = "it stands in a here-document, where the shell would change the commands";
            refusal(why, "give the group a file of its own")
        })?;
    }
    expect_no_fault_in_our_keys(file, result, old, new, &edit.keys)?;
    expect_the_same_cell(new, &export.preset)?;
    expect_no_user_data_from_elsewhere(new, &edit.keys)?;
    expect_the_texts(new, edit)?;
    expect_no_new_error(old, new, export)?;
    expect_the_markers(result, new, edit)?;

    match effect::obstacle(old, new) {
        Some(obstacle) => Err(obstacle),
        None => Ok(new),
    }
}

/// Another group of the same launch template or class as `result` has it, if it still works.
pub fn sharer<'a>(
    file: &TeamFile,
    result: &'a TeamFile,
    old: &NodeGroup,
    export: &Export,
) -> Result<&'a NodeGroup, Finding> {
    let about_it = |mut fault: Finding| {
        fault.append(format!(
            " (in the group {}, which shares these keys)",
            old.name
        ));
        fault
    };
    let new = twin(file, result, old)
        .ok_or_else(|| about_it(refusal("it would no longer read as a group", BY_HAND)))?;

    // An Auto Scaling group and a managed group on the team's own AMI take the same user data.
    let is_left_to_eks = |mode: AmiMode| mode == AmiMode::Managed;
    let fits = new.tool == Target::Karpenter
        || new.cells().iter().any(|(os, mode)| {
            takes_the_same_user_data(*os, export.preset.os)
                && is_left_to_eks(*mode) == is_left_to_eks(export.preset.mode)
        });
    if !fits {
        let why = "its nodes need user data for another OS or AMI mode";
        return Err(about_it(refusal(
            why,
            "give each group a launch template of its own",
        )));
    }

    expect_no_new_error(old, new, export).map_err(about_it)?;
    Ok(new)
}

/// Refuses a change to a group that has no row, as through a YAML anchor.
pub fn other_groups(
    file: &TeamFile,
    result: &TeamFile,
    edited: &[&NodeGroup],
) -> Result<(), Finding> {
    let place = |group: &NodeGroup| group.at.as_ref().map(|at| (at.file.name.clone(), at.line));
    let edited: HashSet<_> = edited.iter().map(|group| place(group)).collect();

    for (position, old) in file.contents.groups.iter().enumerate() {
        if edited.contains(&place(old)) {
            continue;
        }
        let new = result
            .contents
            .groups
            .get(position)
            .filter(|new| new.name == old.name);
        if new.is_none_or(|new| !effect::differences(old, new).is_empty()) {
            let message = format!(
                "the group {} takes keys from this one, and would change too",
                old.name
            );
            let finding = Finding::error(Rule::Conflict, message);
            return Err(finding.help("give each group its own keys first"));
        }
    }
    Ok(())
}

/// No edit adds or moves a group.
fn twin<'a>(file: &TeamFile, result: &'a TeamFile, old: &NodeGroup) -> Option<&'a NodeGroup> {
    let position = file
        .contents
        .groups
        .iter()
        .position(|group| std::ptr::eq(group, old))?;
    result
        .contents
        .groups
        .get(position)
        .filter(|new| new.name == old.name)
}

fn refusal(why: impl Into<Message>, help: impl Into<Message>) -> Finding {
    let message = message!["the preset cannot be written into this group: ", why];
    Finding::error(Rule::Unsupported, message).help(help)
}

/// The tool must take our keys, also where it refused the team's of the same name.
fn expect_no_fault_in_our_keys(
    file: &TeamFile,
    result: &TeamFile,
    old: &NodeGroup,
    new: &NodeGroup,
    keys: &KeysToWrite,
) -> Result<(), Finding> {
    let earlier: HashSet<_> = old
        .findings
        .iter()
        .chain(&file.contents.findings)
        .map(fault_of)
        .collect();

    for fault in new.findings.iter().chain(&result.contents.findings) {
        let line = fault.place().map_or("", |at| at.text().trim_start());
        let is_at_our_key = keys
            .names
            .iter()
            .any(|name| line.starts_with(name.as_str()));
        let is_new = !earlier.contains(&fault_of(fault));
        let drops_our_key = is_at_our_key && fault.rule == Rule::DroppedInput;

        if drops_our_key || (fault.is_error() && (is_new || is_at_our_key)) {
            return Err(refusal(&fault.message, &fault.help));
        }
    }
    Ok(())
}

/// A write moves the lines of a file, so a fault is known again without its place.
fn fault_of(finding: &Finding) -> Identity {
    finding.identity().at_any_place()
}

fn takes_the_same_user_data(one: Os, other: Os) -> bool {
    one == other || (one.has_bootstrap_sh() && other.has_bootstrap_sh())
}

fn expect_the_same_cell(new: &NodeGroup, preset: &Preset) -> Result<(), Finding> {
    let cells = new.cells();
    let fits = cells.iter().any(|(os, mode)| {
        takes_the_same_user_data(*os, preset.os)
            && (*mode == preset.mode || new.tool == Target::Karpenter)
    });
    if fits {
        return Ok(());
    }

    let theirs = match cells.first() {
        Some((os, mode)) => format!("{} in the AMI mode {mode}", os.name()),
        None => "something else".to_owned(),
    };
    let (os, mode) = (preset.os.name(), preset.mode);
    let why = format!("it is for {os} in the AMI mode {mode}, and the group has {theirs}");
    Err(refusal(
        why,
        message![
            "change the group's AMI in the file, or ",
            Key::Os,
            " and ",
            Key::AmiMode,
            " in the preset"
        ],
    ))
}

fn expect_no_user_data_from_elsewhere(new: &NodeGroup, keys: &KeysToWrite) -> Result<(), Finding> {
    if new.tool == Target::InstanceManager {
        return Ok(());
    }

    let mut places = new.data.pieces.iter().flat_map(|piece| piece.text.places());
    match places.find(|at| keys::is_user_data(at.input, new.tool) && !keys.has(at.input)) {
        Some(at) => Err(refusal(
            format!(
                "it also gets {} from outside its own keys, in {}",
                at.input, at.file.name
            ),
            "move that from the shared defaults into the groups that need it",
        )),
        None => Ok(()),
    }
}

/// Every text of the export has to be in the user data that the tool makes of the keys.
fn expect_the_texts(new: &NodeGroup, edit: &Edit) -> Result<(), Finding> {
    let pieces = new.data.pieces.iter().map(|piece| piece.text.as_str());
    let whole = text::join(pieces.chain([new.data.text.as_str()]), "\n");
    if edit
        .parts
        .texts
        .iter()
        .flatten()
        .all(|stretch| whole.contains(stretch.trim()))
    {
        return Ok(());
    }

    Err(refusal(
        "its user data would not be the preset's, since something on the way drops or changes a key",
        "let a module around it pass every key on, or write into the call inside that module",
    ))
}

/// `check` must find no error in the group that it did not find before, and no lack of a bootstrap.
fn expect_no_new_error(old: &NodeGroup, new: &NodeGroup, export: &Export) -> Result<(), Finding> {
    let stops_a_node = |finding: &Finding| finding.is_error() || finding.rule == Rule::NoBootstrap;
    let mut faults = check_group(new, AskBash::Never);
    faults.retain(stops_a_node);
    if faults.is_empty() {
        return Ok(());
    }

    let earlier = check_group(old, AskBash::Never);
    // The export has no error, so the operator has waived any that the rules find in its own node.
    let waived = rules::review(&export.node(), AskBash::Never);
    let is_known = |fault: &Finding| {
        earlier
            .iter()
            .any(|known| fault_of(known) == fault_of(fault) && known.severity <= fault.severity)
            || waived
                .iter()
                .any(|known| known.rule == fault.rule && known.is_error())
    };
    match faults.iter().find(|fault| !is_known(fault)) {
        Some(fault) => Err(refusal(&fault.message, &fault.help)),
        None => Ok(()),
    }
}

/// The next run has to find between the markers what this one wrote.
fn expect_the_markers(result: &TeamFile, new: &NodeGroup, edit: &Edit) -> Result<(), Finding> {
    let block = result.block(new).ok();
    let content = block.and_then(|block| block.marked_content(&result.text, result.language));
    if content.is_some_and(|content| edit.stamp.fits(&content)) {
        return Ok(());
    }
    Err(refusal(
        "the lines around its keys would run into nodesmith's",
        BY_HAND,
    ))
}
