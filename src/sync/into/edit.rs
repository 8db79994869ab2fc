//! Works out what one preset changes in its group: which keys it generates, and which sections it
//! keeps inside hand-written user data.

use std::collections::HashSet;

use super::additions::{self, Additions};
use super::block::{FileLanguage, GroupBlock};
use super::fragment::{self, RenderedPreset};
use super::keys::{self, KeysToWrite};
use super::sections::{self, SectionChanges, SectionKind, SectionWriter, WantedSection};
use super::user_file::UserFile;
use super::{fields, splice, verify};
use crate::eks::{Os, Target, names_nodesmith_as_author};
use crate::export::{Export, FragmentParts};
use crate::finding::{Finding, Rule};
use crate::import;
use crate::preset::expression::{self, TerraformCode};
use crate::preset::{Document, FieldScope, Key};
use crate::read::NodeGroup;
use crate::sync::stamp::{Author, Stamp};
use crate::sync::{
    AlsoAffectedGroup, GroupChange, ReplacedHandwrittenKey, WriteOptions, WriteRequest, effect,
};
use crate::syntax::source::LineId;
use crate::tools::eksctl::OVERRIDE_COMMAND;

/// Describes what one preset does to its group.
pub struct Edit<'a> {
    pub group: &'a NodeGroup,
    pub document: &'a Document,
    pub lines_approved_for_replacing: &'a HashSet<LineId>,
    /// The block is empty if the group's keys cannot be edited, and none has to be.
    pub block: GroupBlock,
    pub keys: KeysToWrite,
    /// These are the new lines between the two markers, with their indent and no line endings.
    pub new_generated_lines: Vec<String>,
    /// This is `None` if the keys are written without markers.
    pub stamp: Option<Stamp>,
    /// This says who wrote the text between the markers. It is `None` if there are no markers yet.
    pub author: Option<Author>,
    /// The block holds the body already, so at most its stamp changes.
    pub keys_are_current: bool,
    /// Another preset writes the same body into the same block, so this edit need not.
    pub keys_are_written_by_another: bool,
    pub sections: SectionChanges,
    /// The group's user data has to hold each of these texts after the write.
    pub expected_texts: Vec<String>,
    /// The hand-written user data stays, and the preset only adds to it.
    pub only_adds: bool,
    /// The preset only adds to the hand-written user data, but that has no room for new lines.
    pub has_no_room_for_additions: bool,
}

/// The report for the operator, and the edit behind it. The edit is `None` if there is an error.
type Prepared<'a> = (GroupChange, Option<Edit<'a>>);

/// Says why a preset cannot be written as additions to its group's hand-written user data.
#[derive(PartialEq, Eq)]
enum AdditionObstacle {
    /// The preset changes that user data, or mends a fault in it.
    NotOnlyAdditions,
    /// The user data is in a form or a file that no lines can be added to.
    NoRoom,
}

/// Holds what is needed to write one preset into one group.
struct GroupWriter<'a, 'o> {
    file: &'a UserFile,
    request: &'a WriteRequest,
    group: &'a NodeGroup,
    block: GroupBlock,
    /// This error says why the group's keys cannot be edited. `block` is then empty.
    why_keys_cannot_be_edited: Option<Finding>,
    options: &'o WriteOptions,
}

/// Works out the smallest edit that gives `group` what the preset of `request` describes.
///
/// It first tries to keep the hand-written user data and write only what the preset adds. If that
/// is not possible, it generates all of the user data.
pub fn prepare<'a>(
    file: &'a UserFile,
    request: &'a WriteRequest,
    group: &'a NodeGroup,
    options: &WriteOptions,
) -> Prepared<'a> {
    let (block, why_keys_cannot_be_edited) = match file.block(group) {
        Ok(block) => (block, None),
        // With broken markers it is not known which keys are hand-written.
        Err(fault) if fault.rule == Rule::Conflict => {
            return (GroupChange::refused(request, fault), None);
        }
        // The group has no lines for keys. That is an error only if keys have to be written.
        Err(fault) => (GroupBlock::default(), Some(fault)),
    };
    let writer = GroupWriter {
        file,
        request,
        group,
        block,
        why_keys_cannot_be_edited,
        options,
    };
    writer.smallest_edit()
}

impl<'a> GroupWriter<'a, '_> {
    /// Returns the first of these that is possible: no change, only what the preset adds to the
    /// hand-written user data, or the whole preset.
    fn smallest_edit(&self) -> Prepared<'a> {
        let mut whole_preset = None;
        let has_generated_keys = self.block.generated_lines.is_some();
        if has_generated_keys {
            // Generated keys that already hold the whole preset stay as they are, because any
            // change to the bytes of the user data would replace the nodes.
            let (change, edit) = self.prepare_the_whole_preset();
            if edit.as_ref().is_some_and(Edit::is_current) {
                return (change, edit);
            }
            whole_preset = Some((change, edit));
        }

        let obstacle = match self.prepare_only_the_additions() {
            Ok(only_the_additions) => return only_the_additions,
            Err(obstacle) => obstacle,
        };

        // The edit for the whole preset is reused if it was prepared above.
        let (change, mut edit) = whole_preset.unwrap_or_else(|| self.prepare_the_whole_preset());
        if let Some(edit) = &mut edit {
            // This lets a later error explain why the hand-written user data has to be replaced.
            edit.has_no_room_for_additions = obstacle == AdditionObstacle::NoRoom;
        }
        (change, edit)
    }

    /// Prepares the edit that generates all the keys that make the group's user data, in place of
    /// any hand-written ones.
    fn prepare_the_whole_preset(&self) -> Prepared<'a> {
        if let Some(fault) = &self.why_keys_cannot_be_edited {
            return self.refused(fault.clone());
        }

        let rendered = match self.render(&self.request.document, None) {
            Ok(rendered) => rendered,
            Err(fault) => return self.refused(fault),
        };
        let keys = KeysToWrite::choose(self.group, &self.block, &rendered);
        self.check_and_build_edit(rendered, keys, SectionChanges::default())
    }

    /// Prepares the edit that leaves the hand-written user data as it is, and adds what the preset
    /// has beyond it, such as one more script.
    ///
    /// `Err` means that this is not possible, and that the whole preset has to be written instead.
    /// An error for the operator is returned inside `Ok`.
    fn prepare_only_the_additions(&self) -> Result<Prepared<'a>, AdditionObstacle> {
        let additions = self.additions().ok_or(AdditionObstacle::NotOnlyAdditions)?;
        let rendered = match self.render(&additions.document, Some(&additions)) {
            Ok(rendered) => rendered,
            Err(fault) => return Ok(self.refused(fault)),
        };
        // The hand-written user data cannot stay if the additions need a bootstrap call of
        // nodesmith's, or would make one of its scripts run twice.
        if needs_a_generated_bootstrap(&rendered) || self.already_runs_an_added_script(&rendered) {
            return Err(AdditionObstacle::NotOnlyAdditions);
        }

        let keys = KeysToWrite::choose(self.group, &self.block, &rendered);
        let has_unwritable_keys =
            !keys.names.is_empty() && self.why_keys_cannot_be_edited.is_some();
        if has_unwritable_keys {
            return Err(AdditionObstacle::NotOnlyAdditions);
        }
        // An export with errors is not written, so it needs no sections.
        if rendered.export.has_errors() {
            return Ok(self.check_and_build_edit(rendered, keys, SectionChanges::default()));
        }
        self.build_edit_with_sections(rendered, keys, &additions)
    }

    /// Returns what the preset adds to the group's hand-written user data, or `None` if that user
    /// data cannot stay as it is.
    fn additions(&self) -> Option<Additions> {
        let handwritten = self.file.handwritten_part_of(self.group)?;
        if self.must_be_rewritten(&handwritten) {
            return None;
        }
        Additions::of(&self.request.document, &handwritten)
    }

    /// Completes an edit that only adds to the group. Generated text whose key is taken by
    /// hand-written user data goes inside that user data, as a section between marker comments.
    ///
    /// `Err` means that there is no room for a section. An error for the operator is inside `Ok`.
    fn build_edit_with_sections(
        &self,
        rendered: RenderedPreset,
        keys: KeysToWrite,
        additions: &Additions,
    ) -> Result<Prepared<'a>, AdditionObstacle> {
        let section_writer = SectionWriter {
            file: self.file,
            group: self.group,
            os: rendered.export.preset.os,
            expressions: &rendered.parts.expressions,
            origin: &self.request.document.origin,
            home: self.options.home.as_ref(),
            leaves_no_marker: self.request.leaves_no_marker,
            new_script_position: &additions.new_script_position,
        };

        let wanted = wanted_sections(&rendered, &keys).ok_or(AdditionObstacle::NoRoom)?;
        match section_writer.changes_for(&wanted) {
            Ok(Some(sections)) => Ok(self.check_and_build_edit(rendered, keys, sections)),
            Ok(None) => Err(AdditionObstacle::NoRoom),
            Err(fault) => Ok(self.refused(fault.at_place(self.group.at.clone()))),
        }
    }

    /// Returns whether the `handwritten` part of the group has to be generated anew, whatever the
    /// preset adds to it.
    fn must_be_rewritten(&self, handwritten: &NodeGroup) -> bool {
        // The runner is the generated script that runs a preset's commands. A second copy would
        // overwrite the files of the first on the node.
        let pieces = &handwritten.user_data.pieces;
        let has_our_runner = pieces
            .iter()
            .any(|piece| names_nodesmith_as_author(&piece.text));
        // A fault such as a script that never runs is mended by writing the whole preset. No preset
        // can mend one inside a variable or another file, so the fault has to show both with
        // references resolved (`self.group`) and without (`handwritten`).
        let has_a_fault_to_mend =
            import::needs_rewriting(self.group) && import::needs_rewriting(handwritten);
        has_our_runner || has_a_fault_to_mend
    }

    /// Returns the fields that the group's hand-written keys spell exactly as `document` does, such
    /// as a label that is `var.team` in both. Only labels, taints and fields with a Terraform
    /// expression are looked at, since other fields can be compared by their resolved values.
    fn fields_spelt_the_same(&self, document: &Document) -> Vec<Key> {
        let mut label_fields = Vec::new();
        for entry in self.block.handwritten_entries() {
            label_fields.extend(keys::label_field(&entry.key, self.group.tool));
        }
        let mut expression_fields = fields_set_to_an_expression(document);

        // Reading the file as it was typed takes time, so it is done only if there are such fields.
        if label_fields.is_empty() && expression_fields.is_empty() {
            return Vec::new();
        }
        let Some(handwritten) = self.file.handwritten_part_of(self.group) else {
            return Vec::new();
        };

        // Of both kinds of field, only those that the file spells as the preset does are kept.
        let in_the_file = import::group_settings_as_preset(&handwritten);
        label_fields.retain(|key| {
            additions::is_the_same_value(&in_the_file.field_json(*key), &document.field_json(*key))
        });
        expression_fields.retain(|key| {
            expression::to_data(handwritten.field(*key).str()) == document.field_json(*key)
        });
        [label_fields, expression_fields].concat()
    }

    /// Renders `document` as keys for the group. `document` is the whole preset or, if `additions`
    /// is given, only what the preset adds to the hand-written user data.
    fn render<'d>(
        &self,
        document: &'d Document,
        additions: Option<&'d Additions>,
    ) -> Result<RenderedPreset<'d>, Finding>
    where
        'a: 'd,
    {
        let ignored = &self.options.ignored;
        let mut rendered = fragment::render(
            self.file,
            self.group,
            &self.block,
            document,
            additions,
            ignored,
        )?;
        rendered.fields_spelt_the_same = self.fields_spelt_the_same(document);
        Ok(rendered)
    }

    /// Returns a report that refuses the write because of `fault`, and no edit.
    fn refused(&self, fault: Finding) -> Prepared<'a> {
        (GroupChange::refused(self.request, fault), None)
    }

    /// Returns whether the hand-written user data already has all of a script that the preset would
    /// add, as when the preset holds a copy of what `file()` reads. It would then run twice.
    fn already_runs_an_added_script(&self, rendered: &RenderedPreset) -> bool {
        let mut rows = sections::rows_outside_sections(self.group);
        rows.retain(|row| {
            row.place_at(0)
                .is_some_and(|place| !self.block.is_generated_place(&place))
        });
        let handwritten: HashSet<_> = rows.iter().map(|row| row.trim()).collect();

        for script in &rendered.export.preset.commands.scripts {
            let mut commands: Vec<_> = script.text.lines().map(str::trim).collect();
            commands.retain(|line| is_a_command(line));
            if !commands.is_empty() && commands.iter().all(|line| handwritten.contains(line)) {
                return true;
            }
        }
        false
    }

    /// Checks that the chosen `keys`, and the `sections` that go inside hand-written user data, can
    /// be written into the group. Returns the report for the operator, and the edit unless there is
    /// an error.
    fn check_and_build_edit(
        &self,
        mut rendered: RenderedPreset,
        mut keys: KeysToWrite,
        sections: SectionChanges,
    ) -> Prepared<'a> {
        let Self { file, group, .. } = self;
        fields::check_each_field_is_written(&mut rendered, file, group, &keys);

        let only_adds = rendered.additions.is_some();
        let RenderedPreset {
            mut export, parts, ..
        } = rendered;
        let undeclared = file
            .root
            .undeclared_address_errors(&parts.outside_references, &keys.text);
        export.findings.extend(undeclared);

        if let Err(fault) = self.escape_for_templates(&mut keys, &parts) {
            return self.refused(fault.at_place(group.at.clone()));
        }

        let mut edit = self.build_edit(keys, sections, parts);
        edit.only_adds = only_adds;
        self.report_obstacles(&edit, &mut export);

        self.report_on(edit, export)
    }

    /// Escapes the text of YAML `keys` for any template engine that the file passes through. HCL is
    /// escaped already, and is left as it is.
    fn escape_for_templates(
        &self,
        keys: &mut KeysToWrite,
        parts: &FragmentParts,
    ) -> Result<(), Finding> {
        let has_yaml_text = self.block.language == FileLanguage::Yaml && !keys.text.is_empty();
        if has_yaml_text && let Some(place) = self.group.place_of_keys() {
            let dialect = self.file.dialect_at(place, self.group);
            keys.text = dialect.escape(&keys.text, &parts.expressions)?;
        }
        Ok(())
    }

    /// Returns the operator's report on `edit`, and the edit itself unless `export` has an error.
    fn report_on(&self, edit: Edit<'a>, export: Export) -> Prepared<'a> {
        let Self {
            file, group, block, ..
        } = self;
        let mut change = GroupChange::unchanged(export, group.name.clone());
        // Other groups and module calls may use the same launch template or class, and so change
        // too.
        let names = groups_sharing_template_with(file, group).map(|affected| affected.name.clone());
        let names = names.chain(modules_with_the_template(file, group, block));
        change.also_affected_groups = names.map(AlsoAffectedGroup::unchanged).collect();
        if change.export.has_errors() {
            return (change, None);
        }

        change.is_stale = !edit.is_current();
        for entry in &edit.keys.replaced_entries {
            change
                .replaced_handwritten_keys
                .push(ReplacedHandwrittenKey {
                    key: entry.key.clone(),
                    line: entry.lines.start + 1,
                });
        }
        (change, Some(edit))
    }

    /// Adds to the findings of `export` whatever keeps `edit` from being written into the group.
    fn report_obstacles(&self, edit: &Edit, export: &mut Export) {
        let Self {
            file, group, block, ..
        } = self;
        // A group that nodesmith has never written to, and need not write to now, only has to have
        // the preset's OS and AMI mode.
        let is_left_untouched = edit.is_current() && block.generated_lines.is_none();
        if is_left_untouched {
            if let Err(fault) = verify::expect_the_same_os_and_mode(group, &export.preset) {
                export.findings.push(fault.at_place(group.at.clone()));
            }
            return;
        }

        let obstacle = verify::check_before_writing(file, group, block, &edit.keys);
        export.findings.extend(obstacle);
    }

    /// Builds the edit that puts `keys` between the group's marker comments. Also works out who
    /// wrote the text that is there now, and whether it is up to date.
    fn build_edit(
        &self,
        keys: KeysToWrite,
        sections: SectionChanges,
        parts: FragmentParts,
    ) -> Edit<'a> {
        let block = &self.block;
        let new_generated_lines = splice::lines_between_markers(block, &keys);
        let new_content = block.normalised_content(&new_generated_lines);
        let old_content = block.text_between_markers();
        let author = old_content.as_ref().map(|old| self.author_of(old));
        // A group with no markers is up to date if there is nothing to put between them.
        let keys_are_current =
            keys.replaced_entries.is_empty() && old_content.unwrap_or_default() == new_content;

        // Markers that the group has already are kept. New ones are added only around some text.
        let has_markers = !self.request.leaves_no_marker
            && (block.generated_lines.is_some() || !new_generated_lines.is_empty());
        let stamp = has_markers.then(|| self.stamp_for(&new_content, keys_are_current));

        let expected_texts = texts_expected_after_the_write(&keys, &sections, parts);
        Edit {
            group: self.group,
            document: &self.request.document,
            lines_approved_for_replacing: &self.request.lines_approved_for_replacing,
            block: block.clone(),
            keys,
            new_generated_lines,
            stamp,
            author,
            keys_are_current,
            keys_are_written_by_another: false,
            sections,
            expected_texts,
            only_adds: false,
            has_no_room_for_additions: false,
        }
    }

    /// Works out who wrote `content`, the text that is now between the group's marker comments.
    fn author_of(&self, content: &str) -> Author {
        let origin = &self.request.document.origin;
        match &self.block.stamp {
            Some(stamp) => stamp.author(content, origin, &self.block.file.path),
            None => Author::NotKnown,
        }
    }

    /// Returns the stamp for the BEGIN comment above `new_content`. If another existing preset
    /// wrote exactly this text, the comment keeps naming that preset.
    fn stamp_for(&self, new_content: &str, keys_are_current: bool) -> Stamp {
        let origin = &self.request.document.origin;
        let path = &self.block.file.path;
        if keys_are_current
            && let Some(old) = &self.block.stamp
            && old.belongs_to_another_live_preset(origin, path)
        {
            return old.clone();
        }
        Stamp::new(origin, path, new_content, self.options.home.as_ref())
    }
}

impl Edit<'_> {
    /// Returns whether the files already have all that the preset describes.
    pub fn is_current(&self) -> bool {
        self.keys_are_current && self.sections.edits.is_empty()
    }
}

/// Returns the texts that the group's user data has to hold after the write. If the exported texts
/// (`parts`) go into `sections` of hand-written user data, their wrapping, such as MIME, is not
/// written, and so is not expected.
fn texts_expected_after_the_write(
    keys: &KeysToWrite,
    sections: &SectionChanges,
    parts: FragmentParts,
) -> Vec<String> {
    let texts_go_into_their_own_keys = keys.keys_left_handwritten.is_empty();
    if texts_go_into_their_own_keys {
        return parts.texts.into_iter().flatten().collect();
    }

    // A Terraform expression reads back as its value, so only the text around it can be expected.
    let texts = sections.expected_texts.iter();
    let between_expressions = texts.flat_map(|text| parts.expressions.split(text));
    between_expressions.map(str::to_owned).collect()
}

/// Returns the sections to write. A section is generated text that goes inside hand-written user
/// data, because that user data occupies the key that would hold the text. Returns `None` if a text
/// of the `rendered` preset cannot be written that way.
fn wanted_sections(rendered: &RenderedPreset, keys: &KeysToWrite) -> Option<Vec<WantedSection>> {
    let texts_go_into_their_own_keys = keys.keys_left_handwritten.is_empty();
    if texts_go_into_their_own_keys {
        return Some(Vec::new());
    }
    // With eksctl, only scripts can become a section. Its settings have keys of their own.
    let preset = &rendered.export.preset;
    let is_eksctl = preset.export.target == Target::Eksctl;
    if is_eksctl && eksctl_settings_are_handwritten(preset.os, keys) {
        return None;
    }

    // Each of these is `None` if the tool has to fill in a part of it, and so is no use here.
    let script = rendered.parts.script.as_ref()?;
    let settings = rendered.parts.settings.as_ref()?;
    let mut wanted = Vec::new();
    if !script.is_empty() {
        wanted.push(WantedSection {
            kind: SectionKind::Script,
            text: script.clone(),
        });
    }
    if !settings.is_empty() && !is_eksctl {
        wanted.push(WantedSection {
            kind: SectionKind::Settings,
            text: settings.clone(),
        });
    }
    Some(wanted)
}

/// Returns whether the settings of an eksctl group would have to go into a hand-written key.
/// `keys.keys_left_handwritten`, which lists the hand-written keys in the way, must not be empty.
fn eksctl_settings_are_handwritten(os: Os, keys: &KeysToWrite) -> bool {
    // Bottlerocket runs no scripts, so its hand-written key can only hold settings.
    if os == Os::Bottlerocket {
        return true;
    }
    // On any other OS, only the user's own bootstrap command is in the way of settings.
    let mut handwritten_keys = keys.keys_left_handwritten.iter();
    handwritten_keys.any(|key| key == OVERRIDE_COMMAND)
}

/// Returns whether the `rendered` additions need a bootstrap call that nodesmith writes itself.
/// Some settings can go nowhere else, and the export then reports them as `Unsupported`.
fn needs_a_generated_bootstrap(rendered: &RenderedPreset) -> bool {
    let mut errors = rendered.export.errors();
    errors.any(|error| error.rule == Rule::Unsupported)
}

/// Returns whether a trimmed line of a script does something, other than set a shell option.
fn is_a_command(line: &str) -> bool {
    !line.is_empty() && !line.starts_with('#') && !line.starts_with("set ")
}

/// Returns the fields that the preset `document` sets to a Terraform expression, such as
/// `var.size`. The fields of the node itself, such as scripts and labels, are left out, because
/// they are compared in other ways.
fn fields_set_to_an_expression(document: &Document) -> Vec<Key> {
    let mut fields = Key::ALL.to_vec();
    fields.retain(|key| {
        key.scope() != FieldScope::Node
            && TerraformCode::in_data(&document.field_json(*key)).is_some()
    });
    fields
}

/// Returns the other groups in the file that use the same launch template or EC2NodeClass as
/// `group`. Such groups have the same source position (`at`), which is the shared definition.
pub fn groups_sharing_template_with<'a>(
    file: &'a UserFile,
    group: &'a NodeGroup,
) -> impl Iterator<Item = &'a NodeGroup> {
    let groups = file.contents.groups.iter();
    groups.filter(move |other| other.at == group.at && !std::ptr::eq(*other, group))
}

/// Returns the addresses of the Terraform module calls, such as `module.web`, that refer to the
/// `aws_launch_template` whose lines are `block`.
pub fn modules_with_the_template(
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

impl AlsoAffectedGroup {
    /// Returns the report on `name`, another group or a module call that uses the edited launch
    /// template or EC2NodeClass. The report starts out saying that its nodes are not affected.
    pub(super) fn unchanged(name: String) -> Self {
        Self {
            name,
            verdict: effect::Verdict::up_to_date(),
        }
    }
}
