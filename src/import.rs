//! Turns a node group into a preset, or moves a preset to another OS, and accounts for every line.
//!
//! `from_group` drives an import. It hands each piece of the user data to the module for its kind:
//! `framing` for MIME headers and tags, `configs` for YAML and TOML, `scripts` for commands, `init`
//! for cfn-init, and `our_export` for what nodesmith wrote itself. `options`, `group_keys` and
//! `tool_defaults` read the settings, and `precedence` chooses between two values of one setting.
//!
//! A script is cut at its bootstrap call by `split`. `removals` takes the call out, while
//! `environment`, `exits` and `post` keep the meaning of the commands around it.
//!
//! `mending` decides whether a preset that is written back leaves its group's text as it is, and
//! `sections` finds what `sync` has added to such a text. `plain` keeps its scripts as they were
//! typed, and `references` keeps Terraform's expressions.
//!
//! All of them write into one `PresetBuilder`, whose [`ImportReport`] records what became of each
//! line. `migrate` may then change the builder's OS, and `finish` writes the preset.

mod assignments;
mod builder;
mod configs;
mod environment;
mod exits;
mod finish;
mod framing;
mod from_group;
mod group_keys;
mod idioms;
mod init;

mod jq;
mod kubelet_origins;
mod mending;
mod migrate;
mod options;
mod our_export;
mod plain;
mod post;
mod precedence;
mod recipes;
mod references;
mod removals;
mod report;
mod script_text;
mod scripts;
mod sections;
mod shell_options;
mod split;
mod statement;
#[cfg(test)]
mod tests;
mod tool_defaults;

pub use finish::ImportedPreset;
pub use from_group::systems_to_choose_from;
pub use mending::needs_rewriting;
pub use migrate::in_place::{
    MovedUserData, are_needless_arguments, first_line_to_change, move_user_data,
};
pub use migrate::{migrate, migrate_preset};
pub use report::{ImportReport, ReportSection};

use anyhow::{Result, anyhow, bail};

use crate::eks::{AmiMode, Os};
use crate::finding::safe_to_show;

use crate::preset::{Document, Key};
use crate::read::{Cell, Contents, NodeGroup};
use crate::syntax::text;
use builder::ImportPurpose;
use finish::finish;

/// Returns the node group that is named `wanted`, or the file's only group if no name is given. The
/// error lists the groups to choose from.
pub fn choose_group<'a>(contents: &'a Contents, wanted: Option<&str>) -> Result<&'a NodeGroup> {
    require_a_group(contents)?;

    let groups = &contents.groups;
    match wanted {
        Some(wanted) => match contents.positions_selected_by(wanted).first() {
            Some(&position) => Ok(&groups[position]),
            None => bail!(
                "the file has no node group named `{wanted}`; its groups are: {}",
                list_of_groups(contents)
            ),
        },
        None if groups.len() == 1 => Ok(&groups[0]),
        None => bail!(
            "the file has several node groups: {}; choose one with --group NAME",
            list_of_groups(contents)
        ),
    }
}

/// Fails if no node group was found in `contents`, with an error that explains why.
pub fn require_a_group(contents: &Contents) -> Result<()> {
    if contents.groups.is_empty() {
        return Err(error_for_no_groups(contents));
    }
    Ok(())
}

/// Returns the error for a file in which no node group was found. If the file has a fault, such as
/// a syntax error, that is the likely reason, and is reported instead.
fn error_for_no_groups(contents: &Contents) -> anyhow::Error {
    let Some(fault) = contents.findings.first() else {
        return anyhow!("the file declares no EKS node group; import a file that declares one");
    };
    match fault.place() {
        Some(at) => anyhow!("{at}: {}", fault.message),
        None => anyhow!("{}", fault.message),
    }
}

/// Lists the file's groups, separated by commas, each as the value of `--group` that selects it.
fn list_of_groups(contents: &Contents) -> String {
    let selectors = (0..contents.groups.len()).map(|position| contents.selector_of(position));
    safe_to_show(&text::join(selectors, ", "))
}

/// Converts a node group into a self-contained preset, with a report of what became of each line.
///
/// The group has to come from `Reader::read_keeping_references`, which leaves references such as
/// `var.name` unresolved. Otherwise their current values would be fixed in the preset.
pub fn import(group: &NodeGroup) -> Result<ImportedPreset> {
    let builder = from_group::builder_for(group, ImportPurpose::StandAlone)?;
    Ok(finish(
        builder,
        Document::with_required_fields(),
        &group.name,
    ))
}

/// Converts a node group into a preset that `nodesmith sync` writes back into the group's own file.
/// `file` is the path from the preset to that file. The preset gets only the settings that affect
/// user data. Sizes, disks and the rest stay in the file.
///
/// A line of user data that the preset cannot hold exactly normally stays in the file too. The
/// exception is a group with a fault that writing the preset would fix (see [`needs_rewriting`]).
/// The first `sync` replaces all of that group's user data, so the line becomes a `NEEDS YOU`
/// comment in the preset, for the operator to resolve.
pub fn import_in_place(group: &NodeGroup, file: &str) -> Result<ImportedPreset> {
    let purpose = if needs_rewriting(group) {
        ImportPurpose::RewriteUserDataInFile
    } else {
        ImportPurpose::AdoptFileUnchanged
    };
    let builder = from_group::builder_for(group, purpose)?;
    let mut imported = finish(builder, Document::with_required_fields(), &group.name);

    imported.document.set_text(Key::Into, file);
    imported.document.set_text(Key::IntoGroup, &group.name);
    Ok(imported)
}

/// Converts a node group into a preset for an adoption: the group's file stays as it is until the
/// preset is edited. Whatever the preset cannot hold exactly is left to that file.
pub fn import_for_adoption(group: &NodeGroup) -> Result<ImportedPreset> {
    let builder = from_group::builder_for(group, ImportPurpose::AdoptFileUnchanged)?;
    Ok(finish(
        builder,
        Document::with_required_fields(),
        &group.name,
    ))
}

/// Converts a node group into the preset that would replace all of its user data. Its report lists
/// each line that such a preset cannot hold exactly.
pub fn import_for_rewriting(group: &NodeGroup) -> Result<ImportedPreset> {
    let builder = from_group::builder_for(group, ImportPurpose::RewriteUserDataInFile)?;
    Ok(finish(
        builder,
        Document::with_required_fields(),
        &group.name,
    ))
}

/// Returns a preset that holds the node group's settings other than its user data, such as its
/// sizes and labels. Unset ones get the defaults of the group's tool (eksctl, Terraform, ...).
pub fn group_settings_as_preset(group: &NodeGroup) -> Document {
    // A builder needs an OS and an AMI mode, so the first that fit the group are used.
    let cell = group
        .possible_os_mode_pairs()
        .first()
        .copied()
        .unwrap_or(Cell {
            os: Os::Al2023,
            mode: AmiMode::Managed,
        });

    let mut builder = from_group::new_builder(group, cell);
    // The import skips most of the tool's defaults for a file that nodesmith exported. This preset
    // needs all of them, so the file is treated as hand-written.
    builder.source_is_our_export = false;
    from_group::import_group_fields(&mut builder, group);
    builder.to_document(&Document::with_required_fields())
}
