//! Turns a node group into a preset, or moves a preset to another OS, and accounts for every line.
//!
//! `from_group` drives an import. It hands each piece of the user data to the module for its kind:
//! `framing` for MIME headers and tags, `configs` for YAML and TOML, `scripts` for commands, `init`
//! for cfn-init, and `our_export` for what nodesmith wrote itself. `options`, `group_keys` and
//! `tool_defaults` read the settings, and `precedence` chooses between two values of one setting.
//!
//! A script is cut at its bootstrap call by `split`. `removals` takes the call out, while
//! `environment`, `exits`, `post` and `isolation` keep the meaning of the commands around it.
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
mod isolation;
mod jq;
mod kubelet_origins;
mod migrate;
mod options;
mod our_export;
mod post;
mod precedence;
mod recipes;
mod removals;
mod report;
mod script_text;
mod scripts;
mod shell_options;
mod split;
mod statement;
#[cfg(test)]
mod tests;
mod tool_defaults;

pub use finish::Imported;
pub use from_group::systems_to_choose_from;
pub use migrate::{migrate, migrate_preset};
pub use report::{ImportReport, ReportSection};

use anyhow::{Result, bail};

use crate::eks::{AmiMode, Os};
use crate::finding::safe_to_show;

use crate::preset::{Document, Key};
use crate::read::{Cell, Contents, NodeGroup};
use crate::syntax::text;
use finish::finish;

/// Returns the group that is named `wanted`, or the only group if no name is given.
pub fn choose_group<'a>(contents: &'a Contents, wanted: Option<&str>) -> Result<&'a NodeGroup> {
    let groups = &contents.groups;
    if groups.is_empty() {
        // A fault in the file is the likely reason why no group was read.
        let Some(fault) = contents.findings.first() else {
            bail!("the file declares no EKS node group; name a file that does");
        };
        match fault.place() {
            Some(at) => bail!("{at}: {}", fault.message),
            None => bail!("{}", fault.message),
        }
    }

    let names = groups.iter().map(|group| group.name.as_str());
    let listed = safe_to_show(&text::join(names, ", "));
    let Some(wanted) = wanted else {
        if let [only] = groups.as_slice() {
            return Ok(only);
        }
        bail!("the file has several node groups: {listed}; choose one with --group NAME");
    };

    for group in groups {
        if group.name == wanted || group.field(Key::GroupName).str() == wanted {
            return Ok(group);
        }
    }
    bail!("the file has no node group named `{wanted}`; its groups are: {listed}")
}

/// Turns a group into a preset that stands alone.
///
/// The group has to come from `Reader::as_typed`, or the preset gets today's values of its
/// references.
pub fn import(group: &NodeGroup) -> Result<Imported> {
    let builder = from_group::builder_for(group, false)?;
    Ok(finish(builder, Document::blank(), &group.name))
}

/// Imports a group that stays in its file. `file` is the path from the preset to that file. The
/// preset gets only what makes the user data, and the file keeps the rest.
pub fn import_in_place(group: &NodeGroup, file: &str) -> Result<Imported> {
    let builder = from_group::builder_for(group, true)?;
    let mut imported = finish(builder, Document::blank(), &group.name);

    imported.document.set_text(Key::Into, file);
    imported.document.set_text(Key::IntoGroup, &group.name);
    Ok(imported)
}

/// Returns, as a preset, what the file says of the group apart from its user data. The defaults of
/// the group's tool are filled in.
pub fn group_settings_as_preset(group: &NodeGroup) -> Document {
    let cell = group.cells().first().copied().unwrap_or(Cell {
        os: Os::Al2023,
        mode: AmiMode::Managed,
    });

    let mut builder = from_group::new_builder(group, cell);
    builder.source_is_our_export = false;
    from_group::import_group_fields(&mut builder, group);
    builder.to_document(&Document::blank())
}
