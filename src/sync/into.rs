//! Keeps groups current in a file that the team owns, between two marker comments in each.

mod block;
mod group_keys;
mod hcl;
mod keys;
mod losses;
mod splice;
mod team_file;
#[cfg(test)]
mod tests;
mod verify;
mod yaml;

pub use block::has_markers;

use std::path::Path;

use super::effect::{self, Verdict};
use super::{Change, GroupChange, Options, Request};
use crate::export::{FragmentParts, compare};
use crate::finding::{Finding, Rule};
use crate::preset::{Destination, Key};
use crate::read::Group;
use block::Block;
use keys::Keys;
use team_file::TeamFile;

/// One request on its way. Without a place it has been refused, and its export says why.
struct Work<'a> {
    change: GroupChange,
    parts: FragmentParts,
    place: Option<(&'a Group, Block, Keys)>,
}

pub fn plan(path: &Path, requests: &[Request], options: &Options) -> Change {
    let allow_outside = requests.iter().any(|request| request.document.origin.allow_outside);
    let file = match TeamFile::open(path, allow_outside, &options.inputs) {
        Ok(file) => file,
        Err(fault) => return Change::refused(path, requests, &fault),
    };
    let mut all: Vec<Work> = Vec::new();
    for request in requests {
        let work = prepare(&file, request, &all, options);
        all.push(work.unwrap_or_else(|fault| Work {
            change: GroupChange::refused(request, fault),
            parts: FragmentParts::default(),
            place: None,
        }));
    }

    let mut lines = file.lines();
    let mut edits: Vec<_> = all.iter().filter_map(|work| work.place.as_ref()).collect();
    // From the bottom, so that the lines of the other blocks keep their numbers.
    edits.sort_by_key(|(_, block, _)| std::cmp::Reverse(block.lines.start));
    for (_, block, keys) in edits {
        splice::apply(&mut lines, block, keys, file.language);
    }
    let (before, after) = (file.saved.clone(), lines.concat());
    if after != before {
        judge(&file, &after, &mut all);
    }
    let groups = all.into_iter().map(|work| work.change).collect();
    Change { path: path.to_owned(), before, after, groups }
}

/// Whether the group, which was read from `path`, can be kept current there.
pub fn can_take(path: &Path, group: &Group, allow_outside: bool, options: &Options) -> bool {
    // A whole export of ours is better written anew.
    if !path.is_file() || compare::is_an_export(path) {
        return false;
    }
    let Ok(file) = TeamFile::open(path, allow_outside, &options.inputs) else { return false };
    file.group(Some(&group.name), "").is_ok_and(|group| file.block(group).is_ok())
}

fn prepare<'a>(
    file: &'a TeamFile,
    request: &Request,
    earlier: &[Work],
    options: &Options,
) -> Result<Work<'a>, Finding> {
    let Request { document, destination } = request;
    let wanted =
        if let Destination::Into { group, .. } = destination { group.as_deref() } else { None };
    let own_name = Some(document.text(Key::GroupName)).filter(|name| !name.is_empty());
    let group = file.group(wanted, own_name.as_ref().unwrap_or(&document.origin.name))?;
    let block = file.block(group)?;
    let is_its_block =
        |work: &&Work| work.place.as_ref().is_some_and(|(_, own, _)| own.lines == block.lines);
    if let Some(other) = earlier.iter().find(is_its_block) {
        let message =
            format!("the preset {} is for this group too", other.change.export.preset.name);
        let help = "name each preset's group in `export.group`";
        return Err(Finding::error(Rule::Conflict, message).help(help).there(group.at.clone()));
    }
    let (mut export, parts, stated) = keys::export(file, group, document, &options.ignored)?;
    let keys = Keys::choose(file, &block, &mut export, document, &stated);
    export.findings.extend(file.undeclared(&parts.outside, &keys.text));
    let mut change = GroupChange::unchanged(export, group.name.clone());
    if change.export.has_errors() {
        return Ok(Work { change, parts, place: None });
    }
    change.taken_over =
        keys.taken.iter().map(|entry| (entry.key.clone(), entry.lines.start + 1)).collect();
    if !options.force {
        let losses = losses::find(file, group, &block, &keys, document);
        change.needs_force = !losses.is_empty();
        change.export.findings.splice(0..0, losses);
    }
    Ok(Work { change, parts, place: Some((group, block, keys)) })
}

/// Reads the new text back. That gives each group's effect, or the reason not to write it.
fn judge(file: &TeamFile, after: &str, all: &mut [Work]) {
    let result = file.with_text(after);
    let written: Vec<_> = all.iter().filter_map(|work| Some(work.place.as_ref()?.0)).collect();
    let bystander =
        result.as_ref().ok().and_then(|result| verify::bystander(file, result, &written));
    for Work { change, parts, place } in all {
        let Some((old, block, keys)) = place else { continue };
        if !splice::changes(&file.lines_of(block), block, keys, file.language) {
            continue;
        }
        let checked = match (&result, &bystander) {
            (Err(fault), _) | (_, Some(fault)) => Err(fault.clone()),
            (Ok(result), None) => verify::group(file, result, old, &change.export, parts, keys),
        };
        match checked {
            Ok(new) => {
                let manager = effect::manager_of(new, &change.export);
                change.verdict = Verdict::of(manager, &effect::differences(old, new));
            }
            Err(fault) => {
                change.needs_force = false;
                change.export.findings.insert(0, fault.there(old.at.clone()));
            }
        }
    }
}
