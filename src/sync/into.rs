//! Keeps groups current in a file that the team owns, between two marker comments in each.
//!
//! `team_file` reads the file, and `hcl` or `yaml` finds the `block` of lines that a group has in it.
//! `fragment` renders the preset over what the file says, `keys` chooses what goes between the markers
//! and what gives way, `nested` sets a key inside a table of the team's, and `splice` makes the new text.
//! That text is then read back as the tool would
//! read it. `verify` refuses a result that would not work, and `losses` one that lacks something of
//! the team's.

mod block;
mod fields;
mod fragment;
mod hcl;
mod keys;
mod losses;
mod meaning;
mod nested;
mod overrides;
mod root;
mod splice;
mod team_file;
#[cfg(test)]
mod tests;
mod verify;
mod yaml;

pub use block::{has_markers, stamps_in};
pub use root::Roots;

use std::collections::HashMap;
use std::path::Path;

use super::stamp::{Author, Stamp};
use super::{
    FileChange, GroupChange, Sharer, TakenKey, WriteOptions, WriteRequest, effect, is_an_export,
};
use crate::eks::Target;
use crate::export::FragmentParts;
use crate::finding::{Finding, Rule, Term, message};
use crate::preset::{Destination, Document, Key};
use crate::read::NodeGroup;
use crate::system::files::FileReach;
use block::GroupBlock;
use keys::KeysToWrite;
use team_file::TeamFile;

/// What one preset does to the block of its group.
pub struct Edit<'a> {
    group: &'a NodeGroup,
    block: GroupBlock,
    document: &'a Document,
    keys: KeysToWrite,
    parts: FragmentParts,
    /// The lines between the two markers, with their indent and without line ends.
    body: Vec<String>,
    stamp: Stamp,
    /// Who wrote what stands between the markers now, if there are any.
    author: Option<Author>,
    /// The block holds the body already, so at most its stamp changes.
    is_current: bool,
}

pub fn plan(
    path: &Path,
    requests: &[WriteRequest],
    options: &WriteOptions,
    roots: &mut Roots,
) -> FileChange {
    let reach = requests
        .iter()
        .map(|request| request.document.origin.reach)
        .max()
        .unwrap_or_default();
    let file = match TeamFile::open(path, roots.of(path, reach)) {
        Ok(file) => file,
        Err(fault) => return FileChange::refused(path, requests, &fault),
    };

    let mut groups = Vec::new();
    let mut edits = Vec::new();
    for (request, claim) in requests.iter().zip(claim_blocks(&file, requests)) {
        let (change, edit) = match claim {
            Claim::Block(group, block) => prepare(&file, request, group, block, options),
            Claim::Refused(fault) => (GroupChange::refused(request, fault), None),
            Claim::OnlyABase => (only_a_base(request), None),
        };
        groups.push(change);
        edits.push(edit);
    }

    let after = splice::apply(&file, edits.iter().flatten().collect());
    if groups.iter().any(|group| group.is_stale) {
        read_back(&file, &after, &edits, &mut groups, options);
    }

    let before = file.saved.clone();
    let saved = Some(before.clone().into_bytes());
    FileChange {
        path: path.to_owned(),
        before,
        after,
        groups,
        is_whole: false,
        saved,
        recorded_stamp: None,
    }
}

/// Whether a preset that is imported from a group can keep that group current.
pub enum WayBack {
    Open,
    /// The source is raw user data, a whole export of ours, or no file, so nobody would expect one.
    NotCalledFor,
    /// The note says why not.
    Closed(Finding),
}

impl WayBack {
    pub fn note(self) -> Option<Finding> {
        match self {
            Self::Closed(note) => Some(note),
            Self::Open | Self::NotCalledFor => None,
        }
    }
}

/// `group` was read from `path`.
pub fn way_back(
    path: &Path,
    group: &NodeGroup,
    reach: FileReach,
    options: &WriteOptions,
) -> WayBack {
    if !path.is_file() || !group.tool.can_share_a_file() || is_an_export(path) {
        return WayBack::NotCalledFor;
    }

    let root = Roots::new(&options.inputs).of(path, reach);
    let block =
        TeamFile::open(path, root).and_then(|file| file.block(file.group(Some(&group.name), "")?));
    let Err(fault) = block else {
        return WayBack::Open;
    };

    let message = message![
        "the preset has no ",
        Key::Into,
        ", since ",
        Term::Sync,
        " could not write it back: ",
        fault.message
    ];
    WayBack::Closed(
        Finding::note(Rule::Advice, message)
            .help(fault.help)
            .at_place(group.at.clone()),
    )
}

/// What a request gets of the file.
enum Claim<'a> {
    Block(&'a NodeGroup, GroupBlock),
    Refused(Finding),
    /// Others extend the preset, and the file has no group left for it.
    OnlyABase,
}

/// Gives each block to one request. The claims are in the order of the requests.
fn claim_blocks<'a>(file: &'a TeamFile, requests: &[WriteRequest]) -> Vec<Claim<'a>> {
    let mut claims: Vec<_> = requests.iter().map(|_| Claim::OnlyABase).collect();
    let mut owners: HashMap<usize, String> = HashMap::new();

    // A preset that may be only a base takes what the others have left.
    let mut in_turn: Vec<_> = requests.iter().zip(&mut claims).collect();
    in_turn.sort_by_key(|(request, _)| request.may_be_only_a_base);

    for (request, claim) in in_turn {
        let group = match find_group(file, request) {
            Ok(group) => group,
            Err(_) if request.may_be_only_a_base => continue,
            Err(fault) => {
                *claim = Claim::Refused(fault);
                continue;
            }
        };
        *claim = match file.block(group) {
            Err(fault) => Claim::Refused(fault),
            Ok(block) => match owners.get(&block.lines.start) {
                Some(_) if request.may_be_only_a_base => Claim::OnlyABase,
                Some(owner) => Claim::Refused(claimed_twice(owner, group)),
                None => {
                    owners.insert(block.lines.start, request.document.origin.label());
                    Claim::Block(group, block)
                }
            },
        };
    }
    claims
}

fn find_group<'a>(file: &'a TeamFile, request: &WriteRequest) -> Result<&'a NodeGroup, Finding> {
    let wanted = match &request.destination {
        Destination::Into { group, .. } => group.as_deref(),
        Destination::Whole(_) => None,
    };
    let group_name = request.document.text(Key::GroupName);
    let preset_name = &request.document.origin.name;
    file.group(
        wanted,
        if group_name.is_empty() {
            preset_name
        } else {
            &group_name
        },
    )
}

fn claimed_twice(owner: &str, group: &NodeGroup) -> Finding {
    let message =
        format!("the preset {owner} is for this group too, or for one that shares its keys");
    let help = message!["name each preset's group in ", Key::IntoGroup];
    Finding::error(Rule::Conflict, message)
        .help(help)
        .at_place(group.at.clone())
}

fn only_a_base(request: &WriteRequest) -> GroupChange {
    let mut export = crate::export::sketch(&request.document);
    // The presets that extend it report its faults.
    export.findings.clear();
    GroupChange {
        is_only_a_base: true,
        ..GroupChange::unchanged(export, String::new())
    }
}

/// Renders the preset for its group. There is no edit if that gives an error.
fn prepare<'a>(
    file: &'a TeamFile,
    request: &'a WriteRequest,
    group: &'a NodeGroup,
    block: GroupBlock,
    options: &WriteOptions,
) -> (GroupChange, Option<Edit<'a>>) {
    let WriteRequest { document, .. } = request;
    let mut fragment = match fragment::render(file, group, &block, document, &options.ignored) {
        Ok(fragment) => fragment,
        Err(fault) => return (GroupChange::refused(request, fault), None),
    };
    let keys = KeysToWrite::choose(file, group, &block, &fragment);
    fields::account_for(&mut fragment, file, group, &keys);

    let fragment::Fragment {
        mut export, parts, ..
    } = fragment;
    export
        .findings
        .extend(file.root.undeclared(&parts.outside, &keys.text));
    export
        .findings
        .extend(verify::before_writing(file, group, &block, &keys));
    let mut change = GroupChange::unchanged(export, group.name.clone());
    let names = sharers_of(file, group).map(|sharer| sharer.name.clone());
    let names = names.chain(modules_with_the_template(file, group, &block));
    change.sharers = names.map(Sharer::unchanged).collect();
    if change.export.has_errors() {
        return (change, None);
    }

    let edit = Edit::new(file, group, block, document, keys, parts, options);
    change.is_stale = !edit.is_current;
    for entry in &edit.keys.taken {
        change.taken_over.push(TakenKey {
            key: entry.key.clone(),
            line: entry.lines.start + 1,
        });
    }
    (change, Some(edit))
}

/// The other groups that take their user data from the same launch template or class.
fn sharers_of<'a>(file: &'a TeamFile, group: &'a NodeGroup) -> impl Iterator<Item = &'a NodeGroup> {
    let groups = file.contents.groups.iter();
    groups.filter(move |other| other.at == group.at && !std::ptr::eq(*other, group))
}

/// The addresses of the module calls that are given the group's launch template.
fn modules_with_the_template(
    file: &TeamFile,
    group: &NodeGroup,
    block: &GroupBlock,
) -> Vec<String> {
    if group.tool != Target::Terraform {
        return Vec::new();
    }
    let Some(template) = file.address_around(block) else {
        return Vec::new();
    };
    let users = file.root.users_of(&template).iter();
    users
        .filter(|address| address.starts_with("module."))
        .cloned()
        .collect()
}

impl Sharer {
    fn unchanged(name: String) -> Self {
        Self {
            name,
            verdict: effect::Verdict::current(),
        }
    }
}

impl<'a> Edit<'a> {
    fn new(
        file: &TeamFile,
        group: &'a NodeGroup,
        block: GroupBlock,
        document: &'a Document,
        keys: KeysToWrite,
        parts: FragmentParts,
        options: &WriteOptions,
    ) -> Self {
        let origin = &document.origin;
        let body = splice::body(file, &block, &keys);
        let new_content = block.content_of(&body, file.language);
        let mut stamp = Stamp::new(origin, &file.path, &new_content, options.home.as_ref());

        let old_content = block.marked_content(&file.text, file.language);
        let author = old_content.as_ref().map(|content| match &block.stamp {
            Some(old_stamp) => old_stamp.author(content, origin, &file.path),
            None => Author::NotKnown,
        });

        let is_current = keys.taken.is_empty() && old_content == Some(new_content);
        if let Some(old_stamp) = &block.stamp
            && is_current
            && old_stamp.stays(origin, &file.path)
        {
            stamp = old_stamp.clone();
        }
        Self {
            group,
            block,
            document,
            keys,
            parts,
            body,
            stamp,
            author,
            is_current,
        }
    }
}

/// Reads the new text back. That gives each group's effect, or the reason not to write it.
fn read_back(
    file: &TeamFile,
    after: &str,
    edits: &[Option<Edit>],
    changes: &mut [GroupChange],
    options: &WriteOptions,
) {
    let stale = edits.iter().flatten().filter(|edit| !edit.is_current);
    let edited: Vec<_> = stale.map(|edit| edit.group).collect();
    let result = file.with_text(after).and_then(|result| {
        verify::other_groups(file, &result, &edited)?;
        Ok(result)
    });

    for (edit, change) in edits.iter().zip(changes) {
        let Some(edit) = edit.as_ref().filter(|edit| !edit.is_current) else {
            continue;
        };
        let outcome = match &result {
            Ok(result) => judge(file, result, edit, change, options),
            Err(fault) => Err(fault.clone()),
        };
        if let Err(fault) = outcome {
            let is_in_a_saved_file = fault
                .place()
                .is_some_and(|at| at.file.text != text_of(&result));
            change.refuse(if is_in_a_saved_file {
                fault
            } else {
                fault.at_place(edit.group.at.clone())
            });
        }
    }
}

fn text_of(result: &Result<TeamFile, Finding>) -> &str {
    result.as_ref().map_or("", |result| &result.text.text)
}

/// Gives the change its verdicts and its losses. The error is one that force does not lift.
fn judge(
    file: &TeamFile,
    result: &TeamFile,
    edit: &Edit,
    change: &mut GroupChange,
    options: &WriteOptions,
) -> Result<(), Finding> {
    let new = verify::edited_group(file, result, edit, &change.export)?;
    change.verdict = effect::on_group(edit.group, new, &change.export);

    let mut rows = change.sharers.iter_mut();
    for (old, sharer) in sharers_of(file, edit.group).zip(&mut rows) {
        let new = verify::sharer(file, result, old, &change.export)?;
        sharer.verdict = effect::on_group(old, new, &change.export);
    }
    for module in rows {
        module.verdict = effect::Verdict::of_a_module_with_the_template();
    }

    if !options.force {
        let losses = losses::find(file, edit, new, &result.block(new)?);
        change.object_to(losses, options);
    }
    Ok(())
}
