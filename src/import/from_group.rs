//! Runs the steps of an import, in their order, on a group that was read from a file.

use anyhow::{Result, bail};

use super::builder::{ImportPurpose, PresetBuilder};
use super::kubelet_origins::KubeletOrigins;
use super::precedence;
use super::{
    configs, framing, group_keys, init, options, our_export, plain, scripts, tool_defaults,
};
use crate::eks::{AmiMode, Kubernetes, Os, Target};
use crate::finding::{
    Finding, Remedy, Rule, Severity, Term, command_line_only, message, one_of, safe_to_show,
};
use crate::node::{Piece, PieceKind};
use crate::preset::{Document, Key};
use crate::read::candidate::has_terraform_hcl_extension;
use crate::read::{Cell, NodeGroup};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::syntax::{text, unknown};

/// Returns the operating systems that the user has to choose between, because the node group's file
/// fits several. The list is empty if there is no choice to make.
pub fn systems_to_choose_from(group: &NodeGroup) -> Vec<Os> {
    let pairs = likely_os_mode_pairs(group);
    let Some(likeliest) = pairs.first() else {
        return Vec::new();
    };

    // Only the systems that fit in the likeliest AMI mode are offered.
    let mode = likeliest.mode;
    let mut systems = Os::ALL.to_vec();
    systems.retain(|&os| pairs.contains(&Cell { os, mode }));

    // Both AL2 and Ubuntu have `bootstrap.sh`. If only those two fit, the import assumes AL2.
    if systems.len() < 2 || systems == [Os::Al2, Os::Ubuntu] {
        return Vec::new();
    }
    systems
}

/// Returns the pairs of OS and AMI mode that the group may have, the likeliest first.
fn likely_os_mode_pairs(group: &NodeGroup) -> Vec<Cell> {
    let mut pairs = group.scenario_that_shows_the_os().possible_os_mode_pairs();
    if let Some(os) = os_that_eks_chooses(group) {
        pairs.retain(|pair| pair.os == os);
    }
    pairs
}

/// Returns EKS's default OS for the group's Kubernetes version, if the group names no AMI and
/// nothing else in its file shows the OS. Otherwise, or if that OS does not fit the group, returns
/// `None`.
fn os_that_eks_chooses(group: &NodeGroup) -> Option<Os> {
    let shows_its_os = group
        .scenario_that_shows_the_os()
        .os_if_unambiguous()
        .is_some();
    if shows_its_os {
        return None;
    }

    // Only the value of a reference such as `var.ami_type` shows whether an AMI type is really set.
    let resolved_group = group.with_references_resolved();
    if !resolved_group.leaves_ami_to_the_default() {
        return None;
    }

    let kubernetes = resolved_group
        .kubernetes
        .unwrap_or(Kubernetes::NEWEST_KNOWN);
    let default_os = kubernetes.default_os();
    group.may_have_os(default_os).then_some(default_os)
}

/// Says how much of a node group goes into its preset.
enum ImportExtent {
    UserDataAndSettings,
    /// The preset starts empty, and the group's user data and settings all stay in its file.
    Nothing,
}

/// Runs every step of an import on a node group, and returns the filled builder. If the preset will
/// be written back into the group's file, only the settings that affect user data are imported.
pub fn builder_for(group: &NodeGroup, purpose: ImportPurpose) -> Result<PresetBuilder> {
    let extent = import_extent_or_error(group, purpose)?;
    let pairs = os_mode_pairs_or_error(group)?;

    let likeliest_pair = pairs[0];
    let mut builder = new_builder(group, likeliest_pair);
    builder.purpose = purpose;
    report_assumptions(&mut builder, group, &pairs);

    match extent {
        ImportExtent::UserDataAndSettings => import_user_data_and_fields(&mut builder, group),
        ImportExtent::Nothing => {
            builder.leave_text_in_the_file(&group.at, "all of the group's user data and settings");
            // Any script that the operator adds to the preset later is then written as typed.
            plain::turn_on(&mut builder);
        }
    }
    note_what_sync_does(&mut builder);
    Ok(builder)
}

/// Decides whether to import the group's user data and settings, or to leave them all in the
/// group's file. Leaving them is possible only in an adoption, which is an import that does not
/// change that file. Fails if the group could not be read and cannot be left in its file.
fn import_extent_or_error(group: &NodeGroup, purpose: ImportPurpose) -> Result<ImportExtent> {
    let is_adoption = purpose == ImportPurpose::AdoptFileUnchanged;

    if let Some(unread) = &group.unread {
        // Some groups can be read only with references such as `var.groups` replaced by their
        // values. A preset must not hold those values, so an adoption imports nothing.
        let is_readable_once_resolved = group.resolved_group.is_some();
        if is_adoption && is_readable_once_resolved {
            return Ok(ImportExtent::Nothing);
        }
        bail!("{}; {}", safe_to_show(&unread.reason), unread.help);
    }

    // A group that is declared in a Terraform module may have been read with the values of one
    // caller of that module. The preset must not write those values into the module.
    if is_adoption && group.has_a_callers_values {
        return Ok(ImportExtent::Nothing);
    }
    Ok(ImportExtent::UserDataAndSettings)
}

/// Returns the pairs of OS and AMI mode that the group may have, the likeliest first. Fails if
/// there are none, or if the user has to choose the OS.
fn os_mode_pairs_or_error(group: &NodeGroup) -> Result<Vec<Cell>> {
    let possible_systems = systems_to_choose_from(group);
    let pairs = likely_os_mode_pairs(group);
    let user_must_choose = !possible_systems.is_empty();
    if pairs.is_empty() || user_must_choose {
        bail!(
            "the file does not show the nodes' OS, which may be {}; name it with --os",
            text::join(possible_systems, " or ")
        );
    }
    Ok(pairs)
}

/// Imports the group's configs, its own keys and its scripts into `builder`, and removes the values
/// that the preset does not need. For user data that nodesmith generated, this also restores the
/// recipes and checks that nothing was lost.
fn import_user_data_and_fields(builder: &mut PresetBuilder, group: &NodeGroup) {
    // `dropped_inputs` holds the scripts and configs that the group's tool never passes to the
    // node. They are imported, and so take effect, unless the file stays as it is.
    let dropped_to_import: &[Piece] = if builder.leaves_the_file_alone() {
        for piece in &group.dropped_inputs {
            let typed = piece.text.without_generated_text();
            builder.leave_text_in_the_file(piece.text.places(), &typed);
        }
        &[]
    } else {
        &group.dropped_inputs
    };

    framing::import(builder, &group.user_data);
    for piece in group.user_data.pieces.iter().chain(dropped_to_import) {
        import_config_or_report_unreadable(builder, group, piece);
    }

    import_group_fields(builder, group);
    scripts::import(builder, group, dropped_to_import);
    init::import(builder, group);

    // These steps compare values from several sources, so they need everything imported first.
    options::remove_automatic_values(builder, group);
    precedence::drop_replaced_config(builder);
    precedence::keep_flags_that_repeat_the_group(builder, group);

    // A preset that is written back into a file inherits the settings that stay in that file.
    let base = if builder.writes_back_into_input_file() {
        super::group_settings_as_preset(group)
    } else {
        Document::with_required_fields()
    };
    our_export::restore_recipes(builder, group, &base);
    warn_of_changed_inputs(builder, group);
    our_export::verify(builder, group, &base);
}

/// Imports one piece of the group's user data if it is a top-level config, such as a NodeConfig, or
/// adds a `NEEDS YOU` comment if it cannot be read. A script is only entered in the report here,
/// and is imported later.
fn import_config_or_report_unreadable(
    builder: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
) {
    builder.report.track(piece.text.places());
    if let Some(why) = why_unreadable(piece) {
        let mut text = piece.text.without_generated_text();
        // For a reference such as `var.script`, the comment also quotes the script that it stands
        // for, so that the user can copy it. That is needless if the file stays as it is.
        if unknown::has_placeholder(&piece.text) && !builder.leaves_the_file_alone() {
            text.push(quote_of_resolved_scripts(group).as_str());
        }
        builder.leave_to_operator(&text, &why);
        return;
    }

    // Text that the group's tool generated is skipped. So is an embedded config, such as a
    // NodeConfig that a script writes to a file, because it is imported as part of that script.
    let is_from_user_or_eks = piece.is_user_written() || piece.is_from_eks;
    if is_from_user_or_eks && !piece.is_embedded {
        configs::import(builder, piece);
    }
}

/// Adds a note about what the new preset does to the running nodes. Normally its first apply
/// replaces them. If the imported file stays as it is, nothing happens until the preset is edited.
fn note_what_sync_does(builder: &mut PresetBuilder) {
    let note = if builder.leaves_the_file_alone() {
        let message = "nodesmith will not change the imported file until you change the preset";
        let help = message![
            "after you edit the preset, run ",
            Term::Sync,
            " to update the imported file"
        ];
        Finding::note(Rule::Advice, message).help(help)
    } else {
        note_of_replacement(builder)
    };
    builder.findings.push(note);
}

/// Returns the note that the first apply of the preset may replace the nodes, with the command that
/// shows how their user data changes.
fn note_of_replacement(builder: &PresetBuilder) -> Finding {
    let message = if builder.source_is_our_export {
        "if the preset's user data differs from the imported file's by even one byte, the first apply will replace the nodes"
    } else {
        "the preset's user data is not byte for byte the same as the imported file's, so the first apply will replace the nodes"
    };
    let help = if builder.writes_back_into_input_file() {
        message![
            "before you apply, see how the user data changes with `nodesmith sync --check --diff`"
        ]
    } else {
        message![
            "before you apply, see how the user data changes with ",
            Term::Comparison
        ]
    };
    Finding::note(Rule::Advice, message).help(help)
}

/// Returns a builder that holds only the group's OS, AMI mode and tool.
pub fn new_builder(group: &NodeGroup, cell: Cell) -> PresetBuilder {
    let mut builder = PresetBuilder::new(Tree::default(), cell);
    builder.tool = group.tool;
    builder.source_is_our_export = group.is_our_export();
    builder.kubelet_origins = KubeletOrigins::of(group);

    builder.set(Key::Os, builder.os.id(), None);
    builder.set(Key::AmiMode, builder.mode.id(), None);
    // Plain user data is the default of `export.to`, so it is not written.
    if group.tool != Target::UserData {
        builder.set(Key::To, group.tool.id(), None);
    }
    builder
}

/// Imports the node group's keys other than its user data, such as its sizes and labels.
///
/// A stand-alone preset takes the place of the group's file, and so needs all of them. A preset
/// that is written back into that file needs only those that affect the user data, because the file
/// goes on holding the rest.
pub fn import_group_fields(builder: &mut PresetBuilder, group: &NodeGroup) {
    if builder.writes_back_into_input_file() {
        options::import_fields_that_affect_user_data(builder, group);
        note_that_other_keys_stay(builder, group);
    } else {
        options::import_all_fields(builder, group);
        group_keys::import(builder, group);
        tool_defaults::import(builder, group);
    }
}

/// Adds a note that the group's sizes, disks and other keys stay in the imported file.
fn note_that_other_keys_stay(builder: &mut PresetBuilder, group: &NodeGroup) {
    let message = "the preset holds only the settings of the user data; the node group's sizes, disks, AMI and other keys stay in the imported file";
    let help = "to change sizes, disks or the AMI, edit the imported file and not the preset";
    builder.findings.push(
        Finding::note(Rule::Advice, message)
            .help(help)
            .at_place(group.at.clone()),
    );
}

/// Returns a message if this part of the user data cannot be imported, because it does not parse or
/// its content cannot be seen.
fn why_unreadable(piece: &Piece) -> Option<String> {
    if let Some(fault) = &piece.parse_fault {
        return Some(format!(
            "this part of the user data was left out, because it cannot be parsed: {}",
            fault.cause
        ));
    }
    if piece.kind != PieceKind::Opaque {
        return None;
    }

    let why = if unknown::has_placeholder(&piece.text) {
        "this user data comes from a variable or another reference, which a preset cannot hold; if its text is always the same, put that text in the preset"
    } else {
        "nodesmith cannot read this part of the user data; add what it does to the preset by hand"
    };
    Some(why.into())
}

/// Returns a heading and the group's scripts, with references such as `var.script` resolved, for
/// the operator to copy from a comment.
///
/// Returns an empty string unless every line appears literally in a Terraform configuration file,
/// because a value from a `.tfvars` file or from the command line may be a secret.
fn quote_of_resolved_scripts(group: &NodeGroup) -> String {
    let Some(resolved) = &group.resolved_group else {
        return String::new();
    };

    let pieces = resolved.user_data.pieces.iter();
    let mut quoted_lines = Vec::new();
    for piece in pieces.filter(|piece| piece.is_user_written()) {
        for row in piece.text.rows().filter(|row| !row.trim().is_empty()) {
            if !is_literal_in_terraform(&row) {
                return String::new();
            }
            quoted_lines.push(row.trim_end().to_owned());
        }
    }

    if quoted_lines.is_empty() {
        return String::new();
    }
    format!("\nToday the group runs this:\n{}", quoted_lines.join("\n"))
}

/// Says whether the line `row` of a script appears literally in a Terraform configuration file.
fn is_literal_in_terraform(row: &MappedText) -> bool {
    row.place_at(0).is_some_and(|place| {
        has_terraform_hcl_extension(&place.file.name) && place.text().contains(row.trim())
    })
}

/// Warns about each input that the group's tool (such as a Terraform module) ignored or ran at the
/// wrong time. In the preset that input will take effect, so the nodes will change.
fn warn_of_changed_inputs(builder: &mut PresetBuilder, group: &NodeGroup) {
    let help = "this setting did not work as written on your current nodes, but will with the preset; check that you still want it before you apply";
    for finding in &group.findings {
        if matches!(
            finding.rule,
            Rule::DroppedInput | Rule::WrongOrder | Rule::Unsupported
        ) {
            builder
                .findings
                .push(finding.clone().at_most(Severity::Warning).help(help));
        }
    }
}

/// Adds a finding for each thing that the import had to assume: a value that is only known at
/// deploy time, the OS, or the AMI mode. `pairs` holds every pair of OS and AMI mode that fits the
/// group.
fn report_assumptions(builder: &mut PresetBuilder, group: &NodeGroup, pairs: &[Cell]) {
    let mode = builder.mode;

    // To read the group, nodesmith may have had to assume a value, such as "`var.gpu` is true".
    if let Some(premise) = &group.assumption_clause {
        warn_of_assumptions(builder, group, premise);
    }

    note_assumed_os(builder, group, pairs);

    if let Some(why) = why_mode_is_assumed(group, mode, pairs) {
        let message = format!(
            "the file does not show the AMI mode (who chooses the AMI: EKS or you); nodesmith assumes {mode}, because {why}"
        );
        note_assumption(builder, &message, Remedy::StateAmiMode);
    }
}

/// Adds a note for each reason why the import had to assume the nodes' OS. `pairs` holds every pair
/// of OS and AMI mode that fits the group.
fn note_assumed_os(builder: &mut PresetBuilder, group: &NodeGroup, pairs: &[Cell]) {
    let os = builder.os;
    let mode = builder.mode;

    // This clause says which deploy-time values were assumed in order to tell the OS.
    if let Some(premise) = &group.os_assumption_clause {
        let message = format!("the nodes run {os} {premise}; the preset is therefore for {os}");
        note_assumption(builder, &message, Remedy::StateOs);
    }

    if os_that_eks_chooses(group).is_some() {
        let message = format!(
            "the node group names no AMI type, so EKS chose the OS when the group was created; nodesmith assumes {os}"
        );
        note_assumption(builder, &message, Remedy::StateOs);
    }

    let may_be_another_os = pairs
        .iter()
        .any(|other| other.os != os && other.mode == mode);
    if may_be_another_os {
        note_assumption(
            builder,
            &format!("the file does not show the nodes' OS, so nodesmith assumes {os}"),
            Remedy::StateOs,
        );
    }
}

/// Warns that the preset matches the node group only under `premise`, a clause that says what was
/// assumed about values that are not known until deploy time.
fn warn_of_assumptions(builder: &mut PresetBuilder, group: &NodeGroup, premise: &str) {
    let message = format!("the preset matches this node group only {premise}");
    let check_by_hand =
        "check that the preset's settings match the values that you really deploy with";
    let help = if is_read_from_terraform(group) {
        one_of![
            command_line_only(
                "run the command again, giving the values of your Terraform variables with --var-file or --var"
            ),
            check_by_hand
        ]
    } else {
        check_by_hand.into()
    };
    builder
        .findings
        .push(Finding::warning(Rule::Undecided, message).help(help));
}

/// Returns the reason why the import assumes the AMI mode `mode`, or `None` if no other mode fits.
/// `pairs` holds every pair of OS and AMI mode that fits the group.
fn why_mode_is_assumed(group: &NodeGroup, mode: AmiMode, pairs: &[Cell]) -> Option<&'static str> {
    if group.has_eks_additions && group.tool.is_raw_user_data() {
        Some("the user data has the part that EKS adds to a managed node group")
    } else if pairs.iter().all(|other| other.mode == mode) {
        None
    } else if mode == AmiMode::Managed {
        Some("the user data leaves the bootstrap to EKS")
    } else {
        Some("the user data bootstraps the node itself")
    }
}

/// Says whether the node group was read from a Terraform or OpenTofu file. Its tool alone does not
/// show that, because such a file may also hold a Kubernetes manifest, such as an EC2NodeClass.
fn is_read_from_terraform(group: &NodeGroup) -> bool {
    let file_name = group.at.as_ref().map_or("", |at| at.file.name.as_str());
    group.tool.is_terraform() || file_name.ends_with(".tf") || file_name.ends_with(".tofu")
}

/// Adds a note that states an assumption of the import. `remedy` says how to correct it.
fn note_assumption(builder: &mut PresetBuilder, message: &str, remedy: Remedy) {
    let help = message!["if that is wrong, ", remedy];
    builder
        .findings
        .push(Finding::note(Rule::Undecided, message).help(help));
}
