//! Refuses a write whose result would not work. `--force` overrides none of these errors.

use std::collections::HashSet;

use super::Edit;
use super::block::GroupBlock;
use super::keys::{self, KeysToWrite};
use super::overrides::{self, Override};
use super::sections;
use super::sharing;
use super::user_file::UserFile;
use crate::check::check_group;
use crate::eks::{AmiMode, Os, Target};
use crate::export::Export;
use crate::finding::{
    Finding, FindingIdentity, Message, Rule, StaticMessage, Term, message, static_message,
};
use crate::preset::{Key, Preset};
use crate::read::candidate::overriding_tofu_file;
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

/// Returns an error if the tool would never use the generated `keys`, for a reason that shows
/// without making the new text: a `.tofu` file that hides this one, a Terraform override file, an
/// old Karpenter API, or a group that is told to have no launch template.
pub fn check_before_writing(
    file: &UserFile,
    group: &NodeGroup,
    block: &GroupBlock,
    keys: &KeysToWrite,
) -> Option<Finding> {
    let fault = error_if_hidden_by_opentofu(file)
        .or_else(|| error_if_overridden(file, group, block, keys))
        .or_else(|| error_if_karpenter_too_old(group, keys))
        .or_else(|| error_if_no_launch_template(group, keys))?;

    if fault.place().is_some() {
        return Some(fault);
    }
    Some(fault.at_place(group.at.clone()))
}

/// Returns an error if OpenTofu reads a `.tofu` file of the same name in place of this file.
pub fn error_if_hidden_by_opentofu(file: &UserFile) -> Option<Finding> {
    let twin = overriding_tofu_file(&file.main.path)?;
    let why = format!("OpenTofu reads {} in place of this file", twin.display());
    Some(refusal(
        why,
        "write the preset into the .tofu file, or delete one of the two files, since OpenTofu ignores a .tf file that has a .tofu file of the same name",
    ))
}

/// Returns an error if a Terraform override file would keep the generated `keys` from reaching the
/// nodes.
fn error_if_overridden(
    file: &UserFile,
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
        format!(
            "remove `{key}` from the Terraform override file, or write the preset into that file instead"
        ),
    ))
}

/// Returns an error if terraform-aws-eks would drop the generated user data, because it is told to
/// make no launch template for the group.
fn error_if_no_launch_template(group: &NodeGroup, keys: &KeysToWrite) -> Option<Finding> {
    let switch = group.written_value("use_custom_launch_template");
    let has_a_launch_template = switch.str() != "false";
    let writes_user_data = keys
        .names
        .iter()
        .any(|name| keys::is_user_data_key(name, group.tool));
    if has_a_launch_template || !writes_user_data {
        return None;
    }

    let why = "only a launch template can hold user data, and the group has `use_custom_launch_template = false`";
    let mut help =
        "set `use_custom_launch_template = true` for this group, which makes `terraform apply` replace the group".to_owned();
    if group.written_value("disk_size").is_set() {
        let device = group.os.unwrap_or(Os::Al2023).data_device();
        help += &format!(
            "; change `disk_size = SIZE` to `block_device_mappings = {{ data = {{ device_name = \"{device}\", ebs = {{ volume_size = SIZE }} }} }}`"
        );
    }
    if group.written_value("remote_access").is_set() {
        help += "; change `remote_access` to `key_name = KEY`, and open port 22 in the nodes' security group";
    }
    Some(refusal(why, help).at_place(switch.at.clone()))
}

/// Returns an error if the group is a Karpenter node class from before v1 that does not support the
/// generated `keys`.
///
/// Before v1 the kubelet's settings belonged to the NodePool, and the API server drops a key that
/// it does not know.
/// <https://github.com/aws/karpenter-provider-aws/blob/v0.37.0/pkg/apis/v1beta1/ec2nodeclass.go>
/// <https://karpenter.sh/v1.0/upgrading/v1-migration/>
fn error_if_karpenter_too_old(group: &NodeGroup, keys: &KeysToWrite) -> Option<Finding> {
    let class = group.kubernetes_object.as_ref()?;
    let version = class.api_version.strip_prefix("karpenter.k8s.aws/")?;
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

    error_if_template_and_user_data(group, keys)
        .or_else(|| error_if_custom_family_before_v1(group, version))
}

/// Returns an error if the generated `keys` would give `userData` to a Karpenter node class that
/// names a `launchTemplate`.
fn error_if_template_and_user_data(group: &NodeGroup, keys: &KeysToWrite) -> Option<Finding> {
    // Karpenter checks this in `validateUserData`, in
    // pkg/apis/v1alpha1/awsnodetemplate_validation.go.
    let names_a_launch_template = group.written_value(karpenter::LAUNCH_TEMPLATE).is_set();
    if names_a_launch_template && keys.has(CLASS_USER_DATA) {
        let why = "Karpenter rejects a node class that has both `userData` and `launchTemplate`";
        return Some(refusal(
            why,
            "write the preset into the node class's launch template instead, or remove `launchTemplate`",
        ));
    }
    None
}

/// Returns an error if a Karpenter node class of the old API `version` has `amiFamily: Custom`.
/// Versions before v1 do not remove the `unregistered` taint from a node.
fn error_if_custom_family_before_v1(group: &NodeGroup, version: &str) -> Option<Finding> {
    if group.written_value(karpenter::AMI_FAMILY).str() != "Custom" {
        return None;
    }
    let why = format!(
        "nodesmith supports `amiFamily: Custom` only for Karpenter v1, and this node class is {version}"
    );
    Some(refusal(
        why,
        "upgrade the node class to karpenter.k8s.aws/v1 first",
    ))
}

/// Checks that the edited group would work, and that its nodes would get the preset's user data.
/// `old_file` and `new_file` are the user's file before and after the write. Returns the group as
/// parsed from `new_file`.
pub fn check_edited_group<'a>(
    old_file: &UserFile,
    new_file: &'a UserFile,
    edit: &Edit,
    export: &Export,
) -> Result<&'a NodeGroup, Finding> {
    let old_group = edit.group;
    let new_group = group_after_the_write(old_file, new_file, old_group)?;

    // This check has more specific messages than the general ones, so it comes first.
    expect_no_template_or_shell_to_interfere(old_file, new_group, edit)?;
    expect_no_fault_in_generated_keys(old_file, new_file, old_group, new_group, &edit.keys)?;
    expect_the_same_os_and_mode(new_group, &export.preset)?;
    if edit.only_adds {
        expect_sound_sections(new_file, new_group, edit)?;
    } else {
        expect_no_user_data_from_elsewhere(new_group, &edit.keys)?;
    }
    expect_the_presets_user_data(new_group, edit)?;
    expect_no_new_error(old_group, new_group, export)?;
    expect_the_markers(new_file, new_group, edit)?;

    match effect::blocked_rollout_error(old_group, new_group) {
        Some(obstacle) => Err(obstacle),
        None => Ok(new_group),
    }
}

/// Fails if the `new` group lacks the preset's user data because a template engine or the shell
/// would alter it.
fn expect_no_template_or_shell_to_interfere(
    file: &UserFile,
    new: &NodeGroup,
    edit: &Edit,
) -> Result<(), Finding> {
    let becomes_a_template = new.is_in_a_template && !edit.group.is_in_a_template;
    if becomes_a_template && expect_the_presets_user_data(new, edit).is_err() {
        let why = "the preset's commands contain `{{` or `{%`, which would make the file look like a Helm or Jinja template";
        let help = message!["export the group to a separate file, with ", Key::Output];
        return Err(refusal(why, help));
    }
    if file.is_a_script() && expect_the_presets_user_data(new, edit).is_err() {
        let why = "the group's YAML is in a heredoc of a shell script, where the shell would alter the preset's commands";
        return Err(refusal(
            why,
            "move the group's YAML out of the shell script, into a separate file",
        ));
    }
    Ok(())
}

/// Checks that another group, which shares the edited text and so changes from `old` to `new`,
/// still works after the write. The error names that group.
pub fn check_also_affected_group(
    old: &NodeGroup,
    new: &NodeGroup,
    export: &Export,
) -> Result<(), Finding> {
    expect_the_user_data_to_suit(old, new, export).map_err(|mut fault| {
        fault.append(format!(
            " (this concerns the group {}, which uses the same launch template, node class or lines of the file)",
            old.name
        ));
        fault
    })
}

/// Checks a group that is not the preset's own, but shares its user data, and so changes from `old`
/// to `new`. Fails if that group gets a new error, or needs other user data, as a Bottlerocket
/// group does when the preset is for AL2023.
fn expect_the_user_data_to_suit(
    old: &NodeGroup,
    new: &NodeGroup,
    export: &Export,
) -> Result<(), Finding> {
    // An Auto Scaling group and a managed group on a custom AMI use the same user data, so all that
    // matters about the AMI mode is whether it is `managed`. Karpenter needs no check, because the
    // OS comes from the shared EC2NodeClass.
    let preset_is_managed = export.preset.mode == AmiMode::Managed;
    let suits_the_preset = |Cell { os, mode }: &Cell| {
        let group_is_managed = *mode == AmiMode::Managed;
        use_the_same_user_data(*os, export.preset.os) && group_is_managed == preset_is_managed
    };
    let user_data_fits =
        new.tool == Target::Karpenter || new.possible_os_mode_pairs().iter().any(suits_the_preset);
    if !user_data_fits {
        let why = "another node group would get the same user data, but needs different user data because its OS or AMI mode differs";
        return Err(refusal(why, "give each group user data of its own"));
    }

    expect_no_new_error(old, new, export)
}

/// Finds `old_group`, which has to be borrowed from `old_file`, again in `new_file`. It has the
/// same position there, since no edit adds or moves a group.
pub fn group_after_the_write<'a>(
    old_file: &UserFile,
    new_file: &'a UserFile,
    old_group: &NodeGroup,
) -> Result<&'a NodeGroup, Finding> {
    let position = old_file.contents.groups.element_offset(old_group);
    let new_group = position.and_then(|position| new_file.contents.groups.get(position));
    new_group
        .filter(|new_group| new_group.name == old_group.name)
        .ok_or_else(|| {
            refusal(
                "after the change, nodesmith would no longer find the group in the file",
                BY_HAND,
            )
        })
}

/// Returns the error "the preset cannot be written into this group", followed by the reason `why`.
pub fn refusal(why: impl Into<Message>, help: impl Into<Message>) -> Finding {
    let message = message!["the preset cannot be written into this group: ", why];
    Finding::error(Rule::Unsupported, message).help(help)
}

/// Fails if parsing the new file gives a new error, or shows that the tool would reject or ignore
/// one of the generated `keys`. A problem in a generated key counts even if the hand-written key
/// that it replaces had it too.
fn expect_no_fault_in_generated_keys(
    old_file: &UserFile,
    new_file: &UserFile,
    old_group: &NodeGroup,
    new_group: &NodeGroup,
    keys: &KeysToWrite,
) -> Result<(), Finding> {
    let old_findings: HashSet<_> = old_group
        .findings
        .iter()
        .chain(&old_file.contents.findings)
        .map(identity_without_place)
        .collect();

    for fault in new_group.findings.iter().chain(&new_file.contents.findings) {
        let is_new = !old_findings.contains(&identity_without_place(fault));
        let is_at_generated_key = points_at_a_generated_key(fault, keys);

        let stops_the_write = match fault.rule {
            _ if fault.is_error() => is_new || is_at_generated_key,
            // The tool would silently ignore this key.
            Rule::DroppedInput => is_at_generated_key,
            // An invalid value in the file's code is only a warning if it depends on a variable's
            // default. A new one stops the write all the same.
            Rule::InvalidValue => is_new && is_about_the_files_code(fault, new_file),
            _ => false,
        };
        if stops_the_write {
            return Err(refusal(&fault.message, &fault.help));
        }
    }
    Ok(())
}

/// Returns whether `finding` is about the code of `file` as a whole, and not about one of its
/// groups. `finding` has to be borrowed from `file`, since it is recognised by its address in
/// memory.
fn is_about_the_files_code(finding: &Finding, file: &UserFile) -> bool {
    file.contents.findings.element_offset(finding).is_some()
}

/// Returns whether `finding` points at a line whose first word is one of the generated `keys`.
fn points_at_a_generated_key(finding: &Finding, keys: &KeysToWrite) -> bool {
    let Some(place) = finding.place() else {
        return false;
    };

    let mut words = place.text().trim_start().split([' ', '\t', '=', ':', '{']);
    let first_word = words.next().unwrap_or_default();
    keys.names.iter().any(|name| name == first_word)
}

/// Returns a key for comparing findings before and after a write. It leaves out the location,
/// because the write moves lines.
fn identity_without_place(finding: &Finding) -> FindingIdentity {
    finding.identity().ignoring_location()
}

/// Returns whether the same user data works on both systems. AL2 and Ubuntu share `bootstrap.sh`.
fn use_the_same_user_data(one: Os, other: Os) -> bool {
    one == other || (one.has_bootstrap_sh() && other.has_bootstrap_sh())
}

/// Fails unless the group, after the write, can have an OS and an AMI mode that the preset's user
/// data suits. The AMI mode does not matter for Karpenter.
pub fn expect_the_same_os_and_mode(new: &NodeGroup, preset: &Preset) -> Result<(), Finding> {
    let cells = new.possible_os_mode_pairs();
    let fits = cells.iter().any(|Cell { os, mode }| {
        use_the_same_user_data(*os, preset.os)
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

/// Fails if the group would also get user data from a key that nodesmith does not generate, such as
/// one in the module's shared defaults.
fn expect_no_user_data_from_elsewhere(new: &NodeGroup, keys: &KeysToWrite) -> Result<(), Finding> {
    // instance-manager's lines are labelled with a stage, such as `PreBootstrap`, and not with a
    // key, so they could never match the generated keys.
    if new.tool == Target::InstanceManager {
        return Ok(());
    }

    for place in new
        .user_data
        .pieces
        .iter()
        .flat_map(|piece| piece.text.places())
    {
        let key = place.tool_input;
        if keys::is_user_data_key(key, new.tool) && !keys.has(key) {
            let why = format!(
                "the group also inherits `{key}` from {}, which would add to the preset's user data",
                place.file.name
            );
            let help = format!(
                "move `{key}` out of the defaults that the node groups share, and set it only in the groups that need it"
            );
            return Err(refusal(why, help));
        }
    }
    Ok(())
}

/// Fails unless each script and setting that the preset rendered appears, unchanged, in the user
/// data that the tool would build for the `new` group.
fn expect_the_presets_user_data(new: &NodeGroup, edit: &Edit) -> Result<(), Finding> {
    if has_the_texts(new, &edit.expected_texts) {
        return Ok(());
    }
    Err(refusal(
        "the nodes would not get the preset's user data, because one of the written keys is dropped or changed on the way to the launch template",
        "if the group is created through your own wrapper module, make the wrapper pass on every key, or point the preset at the module call inside the wrapper",
    ))
}

/// Returns whether the user data of `group` contains each of the `expected_texts`, such as the
/// scripts that a preset rendered.
pub fn has_the_texts(group: &NodeGroup, expected_texts: &[String]) -> bool {
    let pieces = group
        .user_data
        .pieces
        .iter()
        .map(|piece| piece.text.as_str());
    // A text may be one script or document (a piece), or a whole message of several. So both the
    // pieces and the whole user data are searched.
    let user_data = text::join(pieces.chain([group.user_data.text.as_str()]), "\n");
    expected_texts
        .iter()
        .all(|text| user_data.contains(text.trim()))
}

/// Checks the `new` group after an edit that only puts sections (generated texts) into hand-written
/// user data. Fails if that user data now has a section that the edit did not plan, lacks the
/// edit's texts under some condition of its templates, or has become malformed.
fn expect_sound_sections(new_file: &UserFile, new: &NodeGroup, edit: &Edit) -> Result<(), Finding> {
    if edit.sections.edits.is_empty() {
        return Ok(());
    }

    // Another preset of this run may have put a section of its own into the same text.
    let sections = sections::find(new_file, new);
    if sections.len() > edit.sections.expected_texts.len() {
        return Err(sharing::shared_text_conflict_error(edit.group));
    }

    // A scenario with another OS has other user data, which the preset is not for.
    let mut scenarios = new
        .other_scenarios
        .iter()
        .filter(|scenario| scenario.os == new.os);
    if scenarios.any(|scenario| !has_the_texts(scenario, &edit.expected_texts)) {
        return Err(refusal(
            "the preset's lines would be added inside an `if` of the templated user data, and so would not always reach the nodes",
            "move the first line of the user data out of the templated `if` block, or add the preset's commands to each branch of the `if` by hand",
        ));
    }

    if has_malformed_user_data(new) && !has_malformed_user_data(edit.group) {
        return Err(refusal(
            "the preset's settings would repeat a key or a TOML [table] that is already in the hand-written user data",
            "remove the clashing settings from the preset, and add them to the hand-written user data",
        ));
    }
    Ok(())
}

/// Returns whether any piece of the group's user data has a fault, such as a repeated key.
fn has_malformed_user_data(group: &NodeGroup) -> bool {
    let pieces = &group.user_data.pieces;
    pieces.iter().any(|piece| piece.parse_fault.is_some())
}

/// Fails if `nodesmith check` finds an error or a missing bootstrap in the `new` group that the
/// `old` one did not have. Rules that the operator has waived in the preset do not count.
pub fn expect_no_new_error(
    old: &NodeGroup,
    new: &NodeGroup,
    export: &Export,
) -> Result<(), Finding> {
    let stops_a_node = |finding: &Finding| finding.is_error() || finding.rule == Rule::NoBootstrap;
    let mut faults = check_group(new, AskBash::Never);
    faults.retain(stops_a_node);
    if faults.is_empty() {
        return Ok(());
    }

    let old_findings = check_group(old, AskBash::Never);
    // The export has no errors, so any error that the rules find in the preset alone was waived.
    let waived = rules::review(&export.node(), AskBash::Never);
    for fault in &faults {
        let was_there_before = is_among_old_findings(fault, &old_findings);
        let is_waived = waived
            .iter()
            .any(|known| known.rule == fault.rule && known.is_error());
        if !was_there_before && !is_waived {
            return Err(refusal(&fault.message, &fault.help));
        }
    }
    Ok(())
}

/// Returns whether one of the `old_findings` reports the same problem as `new_finding`, and is at
/// least as severe. A warning that has become an error therefore counts as new.
fn is_among_old_findings(new_finding: &Finding, old_findings: &[Finding]) -> bool {
    old_findings.iter().any(|old| {
        // The most severe level sorts first.
        identity_without_place(old) == identity_without_place(new_finding)
            && old.severity <= new_finding.severity
    })
}

/// Fails unless parsing the new file finds exactly the generated text between `# BEGIN nodesmith`
/// and `# END nodesmith`. The next run would otherwise mistake it for a hand edit.
fn expect_the_markers(new_file: &UserFile, new: &NodeGroup, edit: &Edit) -> Result<(), Finding> {
    let Some(stamp) = &edit.stamp else {
        return Ok(());
    };

    let content = new_file
        .block(new)
        .ok()
        .and_then(|block| block.text_between_markers());
    if stamp.matches_content(&content.unwrap_or_default()) {
        return Ok(());
    }
    Err(refusal(
        "the keys that nodesmith writes would merge with the neighbouring lines when the file is parsed",
        BY_HAND,
    ))
}
