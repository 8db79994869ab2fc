//! From a group that was read to a preset, and from one OS to another, with an account of every
//! line.

mod assignments;
mod configs;
mod draft;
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
mod taken;
#[cfg(test)]
mod tests;
mod tool_defaults;

pub use finish::Imported;
pub use from_group::open_systems;
pub use migrate::{migrate, migrate_preset};
pub use report::ImportReport;

use anyhow::{Result, bail};

use crate::eks::{AmiMode, Os};
use crate::finding::safe_to_show;

use crate::preset::{Document, Key};
use crate::read::{Contents, NodeGroup};
use crate::syntax::text;
use finish::finish;

/// The group of that name, or the only one.
pub fn choose<'a>(contents: &'a Contents, wanted: Option<&str>) -> Result<&'a NodeGroup> {
    let names = || contents.groups.iter().map(|group| group.name.as_str());
    let listed = safe_to_show(&text::join(names(), ", "));
    match (contents.groups.as_slice(), wanted) {
        ([], _) if let Some(fault) = contents.findings.first() => match fault.place() {
            Some(at) => bail!("{at}: {}", fault.message),
            None => bail!("{}", fault.message),
        },
        ([], _) => bail!("it holds no EKS node group; name the file that declares one"),
        ([only], None) => Ok(only),
        (_, None) => bail!("it holds several groups: {listed}; choose one with --group NAME"),
        (groups, Some(wanted)) => match groups
            .iter()
            .find(|group| group.name == wanted || group.field(Key::GroupName).str() == wanted)
        {
            Some(group) => Ok(group),
            None => bail!("it holds no group named `{wanted}`; its groups are: {listed}"),
        },
    }
}

/// The group has to come from `Reader::as_typed`, or the preset gets today's values of its references.
pub fn import(group: &NodeGroup) -> Result<Imported> {
    Ok(finish(
        from_group::draft(group, false)?,
        Document::blank(),
        group.name.as_str(),
    ))
}

/// For a group that stays in its file, at this path from the preset. The preset gets what makes
/// the user data, and the rest is left there.
pub fn import_in_place(group: &NodeGroup, file: &str) -> Result<Imported> {
    let mut imported = finish(
        from_group::draft(group, true)?,
        Document::blank(),
        &group.name,
    );
    imported.document.set_text(Key::Into, file);
    imported.document.set_text(Key::IntoGroup, &group.name);
    Ok(imported)
}

/// What the file says of the group apart from its user data, with the defaults of its tool.
pub fn stated(group: &NodeGroup) -> Document {
    let cell = group
        .cells()
        .first()
        .copied()
        .unwrap_or((Os::Al2023, AmiMode::Managed));
    let mut draft = from_group::start(group, cell);
    draft.is_of_our_export = false;
    from_group::group_fields(&mut draft, group);
    draft.written(&Document::blank())
}
