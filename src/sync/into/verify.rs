//! Reads the changed file back, as the tool would, before anything is written.

use std::fmt::Display;

use super::keys::{self, Keys};
use super::team_file::TeamFile;
use crate::eks::{Os, Target};
use crate::export::{Export, FragmentParts};
use crate::finding::{Finding, Rule};
use crate::preset::Preset;
use crate::read::Group;
use crate::sync::effect;
use crate::syntax::text;

/// The group as `result` has it, if its nodes get what the export means them to.
pub fn group<'a>(
    file: &TeamFile,
    result: &'a TeamFile,
    old: &Group,
    export: &Export,
    parts: &FragmentParts,
    keys: &Keys,
) -> Result<&'a Group, Finding> {
    let new = twin(file, result, old).ok_or_else(|| {
        refusal(
            "it would no longer read as a group",
            "paste the keys of `nodesmith export --fragment` by hand",
        )
    })?;

    let earlier = || old.findings.iter().chain(&file.contents.findings);
    let is_ours = |finding: &Finding| {
        let line = finding.place().map_or("", |at| at.text().trim_start());
        keys.names.iter().any(|name| line.starts_with(name.as_str()))
    };
    let is_new = |finding: &&Finding| {
        is_ours(finding) || earlier().all(|old| old.message != finding.message)
    };
    if let Some(fault) = new
        .findings
        .iter()
        .chain(&result.contents.findings)
        .filter(is_new)
        .find(|own| own.is_error())
    {
        return Err(refusal(&fault.message, &fault.help));
    }

    expect_the_same_cell(new, &export.preset)?;

    let mut places = new.data.pieces.iter().flat_map(|piece| piece.text.places());
    let is_foreign = |input: &str| {
        new.tool != Target::InstanceManager
            && keys::is_user_data(input, new.tool)
            && !keys.names.iter().any(|name| name == input)
    };
    if let Some(at) = places.find(|at| is_foreign(at.input)) {
        let why =
            format!("it also gets {} from outside its own keys, in {}", at.input, at.file.name);
        return Err(refusal(
            why,
            "move that from the shared defaults into the groups that need it",
        ));
    }

    let pieces = new.data.pieces.iter().map(|piece| piece.text.as_str());
    let whole = text::join(pieces.chain([new.data.text.as_str()]), "\n");
    if !parts.texts.iter().flatten().all(|stretch| whole.contains(stretch.trim())) {
        let why = "its user data would not be the preset's, since something on the way drops or changes a key";
        return Err(refusal(
            why,
            "let a module around it pass every key on, or write into the call inside that module",
        ));
    }
    Ok(new)
}

/// The error for another group that would change too, as through a YAML anchor.
pub fn bystander(file: &TeamFile, result: &TeamFile, written: &[&Group]) -> Option<Finding> {
    let mut others =
        file.contents.groups.iter().filter(|group| written.iter().all(|own| own.at != group.at));
    let changed = others.find(|old| {
        twin(file, result, old).is_none_or(|new| !effect::differences(old, new).is_empty())
    })?;
    let message =
        format!("the group {} takes keys from this one, and would change too", changed.name);
    Some(Finding::error(Rule::Conflict, message).help("give each group its own keys first"))
}

/// No edit adds or moves a group.
fn twin<'a>(file: &TeamFile, result: &'a TeamFile, old: &Group) -> Option<&'a Group> {
    let position = file.contents.groups.iter().position(|group| std::ptr::eq(group, old))?;
    result.contents.groups.get(position).filter(|new| new.name == old.name)
}

fn refusal(why: impl Display, help: &str) -> Finding {
    let message = format!("the preset cannot be written into this group: {why}");
    Finding::error(Rule::Unsupported, message).help(help)
}

fn expect_the_same_cell(new: &Group, preset: &Preset) -> Result<(), Finding> {
    let is_its_os =
        |os: Os| os == preset.os || (os.has_bootstrap_sh() && preset.os.has_bootstrap_sh());
    let cells = new.cells();
    if !cells
        .iter()
        .any(|(os, mode)| is_its_os(*os) && (*mode == preset.mode || new.tool == Target::Karpenter))
    {
        let theirs = cells.first().map_or("something else".to_owned(), |(os, mode)| {
            format!("{} in the AMI mode {mode}", os.name())
        });
        let why = format!(
            "it is for {} in the AMI mode {}, and the group has {theirs}",
            preset.os.name(),
            preset.mode
        );
        return Err(refusal(
            why,
            "change the group's AMI in the file, or `os` and `ami-mode` in the preset",
        ));
    }

    Ok(())
}
