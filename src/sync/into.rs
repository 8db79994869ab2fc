//! Writes presets into a file that the user maintains. Each group's generated keys go between two
//! marker comments, `# BEGIN nodesmith` and `# END nodesmith`. The keys outside the markers are
//! called hand-written.
//!
//! A write is planned in these steps:
//!
//! 1. `user_file` reads the file, and `root` the other files of its Terraform root. `hcl` or `yaml`
//!    finds the `block` of lines that each group has in the file.
//! 2. `fragment` renders the preset, and fills its gaps with the file's values.
//! 3. `keys` chooses the keys that go between the markers, and the keys that they replace.
//!    `nested` sets a key inside a hand-written table. `fields` reports each field of the
//!    preset that the file would not have.
//! 4. `splice` makes the new text, which is then read back as the tool would read it.
//! 5. `verify`, with `overrides`, refuses a result that would not work. `losses`, with `meaning`,
//!    objects to a result that drops something that the user wrote.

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
#[cfg(test)]
mod tests;
mod user_file;
mod verify;
mod yaml;

pub use block::{has_markers, stamps_in};
pub use root::RootCache;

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
use user_file::UserFile;

/// Describes what one preset does to the block of its group.
pub struct Edit<'a> {
    group: &'a NodeGroup,
    block: GroupBlock,
    document: &'a Document,
    keys: KeysToWrite,
    parts: FragmentParts,
    /// These are the new lines between the two markers, with their indent and no line endings.
    body: Vec<String>,
    stamp: Stamp,
    /// This says who wrote the text between the markers. It is `None` if there are no markers yet.
    author: Option<Author>,
    /// The block holds the body already, so at most its stamp changes.
    is_current: bool,
}

/// Works out how the user's file at `path` changes when each preset in `requests` is written into
/// its node group. Nothing is written yet.
pub fn plan(
    path: &Path,
    requests: &[WriteRequest],
    options: &WriteOptions,
    roots: &mut RootCache,
) -> FileChange {
    // The file may refer to files outside its repository if any of the presets is allowed to.
    let reach = requests
        .iter()
        .map(|request| request.document.origin.reach)
        .max()
        .unwrap_or_default();
    let file = match UserFile::open(path, roots.root_of(path, reach)) {
        Ok(file) => file,
        Err(fault) => return FileChange::refused(path, requests, &fault),
    };

    let mut groups = Vec::new();
    let mut edits = Vec::new();
    for (request, claim) in requests.iter().zip(claim_blocks(&file, requests)) {
        let (change, edit) = match claim {
            Claim::Block(group, block) => prepare_edit(&file, request, group, block, options),
            Claim::Refused(fault) => (GroupChange::refused(request, fault), None),
            Claim::OnlyABase => (change_for_a_base(request), None),
        };
        groups.push(change);
        edits.push(edit);
    }

    let after = splice::apply(&file, edits.iter().flatten().collect());
    // If any group changes, parse the new text to check it and to find its effect on nodes.
    if groups.iter().any(|group| group.is_stale) {
        read_back(&file, &after, &edits, &mut groups, options);
    }

    let before = file.saved.clone();
    let saved_bytes = Some(before.clone().into_bytes());
    FileChange {
        path: path.to_owned(),
        before,
        after,
        groups,
        is_whole: false,
        saved_bytes,
        recorded_stamp: None,
    }
}

/// Says whether a preset that is imported from a group can be written back into that group.
pub enum WriteBack {
    /// The preset can be written back.
    Possible,
    /// The source is raw user data, a file that nodesmith generated, or not a file at all.
    NotExpected,
    /// The preset cannot be written back, and the note says why.
    Impossible(Finding),
}

impl WriteBack {
    /// Returns the note that says why the preset cannot be written back, if there is one.
    pub fn note(self) -> Option<Finding> {
        match self {
            Self::Impossible(note) => Some(note),
            Self::Possible | Self::NotExpected => None,
        }
    }
}

/// Checks whether `nodesmith sync` could write a preset that is imported from `group` back into the
/// file at `path`, which the group was read from.
pub fn check_write_back(
    path: &Path,
    group: &NodeGroup,
    reach: FileReach,
    options: &WriteOptions,
) -> WriteBack {
    if !path.is_file() || !group.tool.can_share_a_file() || is_an_export(path) {
        return WriteBack::NotExpected;
    }

    let root = RootCache::new(&options.inputs).root_of(path, reach);
    let block = UserFile::open(path, root).and_then(|file| {
        let group = file.find_group(Some(&group.name), "")?;
        file.block(group)
    });
    let Err(fault) = block else {
        return WriteBack::Possible;
    };

    let message = message![
        "the imported preset does not set ",
        Key::Into,
        ", because ",
        Term::Sync,
        " could not write the preset back into this file: ",
        fault.message
    ];
    WriteBack::Impossible(
        Finding::note(Rule::Advice, message)
            .help(fault.help)
            .at_place(group.at.clone()),
    )
}

/// Tells which lines of the file a preset may write to, or why it gets none.
enum Claim<'a> {
    Block(&'a NodeGroup, GroupBlock),
    Refused(Finding),
    /// Other presets extend this one, and the file has no group left for it.
    OnlyABase,
}

/// Assigns each preset the lines of its node group in `file`, so that no two presets write the same
/// lines. Returns one result for each request, in the same order.
fn claim_blocks<'a>(file: &'a UserFile, requests: &[WriteRequest]) -> Vec<Claim<'a>> {
    // A request that gets neither lines nor an error below is only a base for other presets.
    let mut claims: Vec<_> = requests.iter().map(|_| Claim::OnlyABase).collect();
    let mut owners_by_line: HashMap<usize, String> = HashMap::new();

    // A preset that others extend comes last, and gets a group only if one is left.
    let mut in_order_of_priority: Vec<_> = requests.iter().zip(&mut claims).collect();
    in_order_of_priority.sort_by_key(|(request, _)| request.may_be_only_a_base);

    for (request, claim) in in_order_of_priority {
        let group = match group_for_request(file, request) {
            Ok(group) => group,
            // A base preset need not have a group of its own.
            Err(_) if request.may_be_only_a_base => continue,
            Err(fault) => {
                *claim = Claim::Refused(fault);
                continue;
            }
        };
        let block = match file.block(group) {
            Ok(block) => block,
            Err(fault) => {
                *claim = Claim::Refused(fault);
                continue;
            }
        };

        if let Some(owner) = owners_by_line.get(&block.lines.start) {
            if !request.may_be_only_a_base {
                *claim = Claim::Refused(claimed_twice(owner, group));
            }
            continue;
        }
        owners_by_line.insert(block.lines.start, request.document.origin.label());
        *claim = Claim::Block(group, block);
    }
    claims
}

/// Finds the node group in `file` that the request's preset writes to. If the preset does not
/// select one, the group is looked up by the preset's `group.name`, or else by the preset's own
/// name.
fn group_for_request<'a>(
    file: &'a UserFile,
    request: &WriteRequest,
) -> Result<&'a NodeGroup, Finding> {
    let wanted = match &request.destination {
        Destination::Into { group, .. } => group.as_deref(),
        Destination::Whole(_) => None,
    };

    let group_name = request.document.text(Key::GroupName);
    let default_name = if group_name.is_empty() {
        &request.document.origin.name
    } else {
        &group_name
    };
    file.find_group(wanted, default_name)
}

/// Returns the error for a preset whose group is already written by the preset `owner`.
fn claimed_twice(owner: &str, group: &NodeGroup) -> Finding {
    let message =
        format!("the preset {owner} already writes this group, or a group that shares its keys");
    let help = message!["give each preset a different group in ", Key::IntoGroup];
    Finding::error(Rule::Conflict, message)
        .help(help)
        .at_place(group.at.clone())
}

/// Returns the empty change of a preset that only serves as a base for others.
fn change_for_a_base(request: &WriteRequest) -> GroupChange {
    let mut export = crate::export::sketch(&request.document);
    // The faults of a base are reported by the presets that extend it.
    export.findings.clear();
    GroupChange {
        is_only_a_base: true,
        ..GroupChange::unchanged(export, String::new())
    }
}

/// Renders the preset for `group`, whose lines in the user's file are `block`. Returns the report
/// for the operator (findings, affected groups and replaced keys), and the text edit. The edit is
/// `None` if there is an error.
fn prepare_edit<'a>(
    file: &'a UserFile,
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
    fields::check_each_field_is_written(&mut fragment, file, group, &keys);

    let fragment::Fragment {
        mut export, parts, ..
    } = fragment;
    export.findings.extend(
        file.root
            .undeclared_address_errors(&parts.outside_references, &keys.text),
    );
    export
        .findings
        .extend(verify::check_before_writing(file, group, &block, &keys));

    let mut change = GroupChange::unchanged(export, group.name.clone());

    // Other groups and module calls may use the same launch template or class, and so change too.
    let names = sharers_of(file, group).map(|sharer| sharer.name.clone());
    let names = names.chain(modules_with_the_template(file, group, &block));
    change.sharers = names.map(Sharer::unchanged).collect();
    if change.export.has_errors() {
        return (change, None);
    }

    let edit = Edit::new(file, group, block, document, keys, parts, options);
    change.is_stale = !edit.is_current;
    for entry in &edit.keys.replaced {
        change.taken_over.push(TakenKey {
            key: entry.key.clone(),
            line: entry.lines.start + 1,
        });
    }
    (change, Some(edit))
}

/// Returns the other groups in the file that use the same launch template or EC2NodeClass as
/// `group`. Such groups have the same source position (`at`), which is the shared definition.
fn sharers_of<'a>(file: &'a UserFile, group: &'a NodeGroup) -> impl Iterator<Item = &'a NodeGroup> {
    let groups = file.contents.groups.iter();
    groups.filter(move |other| other.at == group.at && !std::ptr::eq(*other, group))
}

/// Returns the addresses of the Terraform module calls, such as `module.web`, that refer to the
/// `aws_launch_template` whose lines are `block`.
fn modules_with_the_template(
    file: &UserFile,
    group: &NodeGroup,
    block: &GroupBlock,
) -> Vec<String> {
    // Only plain Terraform has a launch template resource that a module could refer to.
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
            verdict: effect::Verdict::up_to_date(),
        }
    }
}

impl<'a> Edit<'a> {
    /// Builds the edit that puts `keys` between the `# BEGIN nodesmith` and `# END nodesmith`
    /// comments of a group. Also works out who wrote the text that is there now, and whether it is
    /// up to date.
    fn new(
        file: &UserFile,
        group: &'a NodeGroup,
        block: GroupBlock,
        document: &'a Document,
        keys: KeysToWrite,
        parts: FragmentParts,
        options: &WriteOptions,
    ) -> Self {
        let origin = &document.origin;
        let body = splice::body(file, &block, &keys);
        let new_content = block.normalised_content(&body, file.language);
        let mut stamp = Stamp::new(origin, &file.path, &new_content, options.home.as_ref());

        let old_content = block.marked_content(&file.text, file.language);
        let author = old_content.as_ref().map(|content| match &block.stamp {
            Some(old_stamp) => old_stamp.author(content, origin, &file.path),
            None => Author::NotKnown,
        });

        let is_current = keys.replaced.is_empty() && old_content == Some(new_content);
        // If another existing preset wrote exactly this text, the BEGIN comment keeps naming it.
        if let Some(old_stamp) = &block.stamp
            && is_current
            && old_stamp.belongs_to_another_live_preset(origin, &file.path)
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

/// Parses `new_text`, the file's text after the edits, and checks each edited group in it. The
/// group's entry in `changes` gets either the effect on its nodes, or an error that stops the
/// write. `edits` and `changes` are in the same order.
fn read_back(
    file: &UserFile,
    new_text: &str,
    edits: &[Option<Edit>],
    changes: &mut [GroupChange],
    options: &WriteOptions,
) {
    let stale_edits = edits.iter().flatten().filter(|edit| !edit.is_current);
    let edited_groups: Vec<_> = stale_edits.map(|edit| edit.group).collect();
    let new_file = file.with_text(new_text).and_then(|new_file| {
        verify::expect_other_groups_unchanged(file, &new_file, &edited_groups)?;
        Ok(new_file)
    });
    let unsaved_text = match &new_file {
        Ok(new_file) => new_file.text.text.as_str(),
        Err(_) => "",
    };

    for (edit, change) in edits.iter().zip(changes) {
        // A preset that has an error, or is only a base, has no edit.
        let Some(edit) = edit else {
            continue;
        };
        if edit.is_current {
            continue;
        }

        let outcome = match &new_file {
            Ok(new_file) => verify_and_record_effects(file, new_file, edit, change, options),
            Err(fault) => Err(fault.clone()),
        };
        let Err(fault) = outcome else {
            continue;
        };

        // The operator cannot look at the unsaved text, so a fault in it is shown at the group.
        let is_in_a_saved_file = fault
            .place()
            .is_some_and(|place| place.file.text != unsaved_text);
        if is_in_a_saved_file {
            change.refuse(fault);
        } else {
            change.refuse(fault.at_place(edit.group.at.clone()));
        }
    }
}

/// Checks the edited group in `new_file`, which is `file` after the write. Records in `change` the
/// effect on running nodes, and errors for any hand-written lines that would be lost. An `Err`
/// stops the write even with `--force`.
fn verify_and_record_effects(
    file: &UserFile,
    new_file: &UserFile,
    edit: &Edit,
    change: &mut GroupChange,
    options: &WriteOptions,
) -> Result<(), Finding> {
    let new_group = verify::check_edited_group(file, new_file, edit, &change.export)?;
    change.verdict = effect::verdict_on_group(edit.group, new_group, &change.export);

    // `change.sharers` lists what else uses the launch template: node groups, then module calls.
    let mut sharers = change.sharers.iter_mut();
    for (old, sharer) in sharers_of(file, edit.group).zip(&mut sharers) {
        let new = verify::check_sharer(file, new_file, old, &change.export)?;
        sharer.verdict = effect::verdict_on_group(old, new, &change.export);
    }
    for module in sharers {
        module.verdict = effect::Verdict::for_module_sharing_the_template();
    }

    if !options.force {
        let losses = losses::find(file, edit, new_group, &new_file.block(new_group)?);
        change.add_loss_errors(losses, options);
    }
    Ok(())
}
