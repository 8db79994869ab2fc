//! One row of a tool's table: everything that nodesmith knows about one key.
//!
//! A row starts with [`field`], [`fixed`], [`standard`], [`known`], [`user_data`] or
//! [`scaffolding`], and the methods add to it. A plain key needs no more than
//! `field("volumeSize", Key::DiskSize, Machine).value(disk_size)`.

use serde_json::Value;

use super::launch_template::LaunchTemplate;
use super::team_group::{Obstacle, TeamGroup, TeamValue};
use super::updates::Aspect;
use crate::eks::{AmiMode, Os};
use crate::preset::{Key, Preset};

type ValueOf = fn(&Preset) -> Value;
type Condition = fn(&Preset) -> bool;

#[derive(Clone, Copy)]
pub struct ToolKey {
    /// The dotted path within its section. A `*` stands for the disk that holds images and pods.
    pub path: &'static str,
    /// The preset's field that says the same.
    pub field: Option<Key>,
    /// Other fields that have a part in its value.
    pub shaped_by: &'static [Key],
    pub value_type: ValueType,
    /// What a change of it is about. There is none where the effects compare what the key means,
    /// and not how it is spelt.
    pub aspect: Option<Aspect>,
    /// The first major and minor version of the tool that has it, where that matters to an export.
    pub since: Option<(u32, u32)>,
    pub writing: WrittenBy,
    pub reading: ReadBy,
    pub preview: PreviewStyle,
    /// The field that does not work without this key, so that `--into` writes the two together.
    pub needed_by: Option<Key>,
    /// The fields for which the tool's default no longer holds once this key is set.
    pub overrides_defaults: &'static [Key],
    pub template: TemplateRelation,
    /// A module drops the input when the group has any other kind of launch template.
    pub only_with: Option<LaunchTemplate>,
    /// What the key amounts to in every export, so that an import need not keep that value.
    pub standard: Option<Standard>,
    value: Option<Source>,
    empty_table: Option<ValueOf>,
    default: Option<fn(&Circumstances) -> Value>,
    applies: Condition,
    in_team_files: InTeamFiles,
}

/// Where a row gets its value.
#[derive(Clone, Copy)]
enum Source {
    Preset(ValueOf),
    Standard(Standard),
}

/// What `--into` writes for a row.
#[derive(Clone, Copy)]
enum InTeamFiles {
    AsInAnExport,
    Depends(fn(&TeamGroup) -> TeamValue),
    Never(Obstacle),
}

/// A value that no preset can change.
#[derive(Clone, Copy)]
pub enum Standard {
    On,
    Text(&'static str),
}

/// How the tool spells the value of a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    /// As the preset does.
    Plain,
    /// As the only item of a list.
    ListOfOne,
    /// As a switch that is on where the preset's is off.
    Opposite,
    /// As a switch that an export leaves out while it is off.
    OptionalSwitch,
    /// As a quantity of Kubernetes, such as `20Gi`.
    Gibibytes,
    /// As a number between quotes.
    QuotedNumber,
}

/// Who puts the key into a whole export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WrittenBy {
    /// The row does, if it has a value.
    Row,
    /// The row does, with an expression of Terraform that can look a missing value up.
    Expression,
    /// The tool's exporter does, if at all. The row's value serves `--into` alone.
    Code,
}

/// Who takes the key from a team's file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadBy {
    /// The row gives its value to the group's field.
    Row,
    /// The tool's reader works it out, and the key counts as read.
    Code,
    /// The reader looks at it, but a preset cannot hold each of its values.
    Partly,
    /// The checks have no use for it, so only an import gives its value to the field.
    AtImport,
    /// The key does not count as read, so an import leaves it to the operator unless the preset
    /// turns out to hold its value.
    Leftover,
}

/// How the preview shows the key.
#[derive(Clone, Copy)]
pub enum PreviewStyle {
    /// As it is written. It is the operator's if they set one of its fields.
    Lines,
    /// As the operator's scripts and settings, which it holds.
    UserData,
    /// As this phrase, unless it holds something of the operator's.
    FoldedUnlessSet(&'static str),
    /// Always as this phrase.
    Folded(&'static str),
}

/// What the key has to do with a launch template that the tool did not make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TemplateRelation {
    Unrelated,
    NamesOne,
    RefusedBesideOne,
}

/// What a tool's defaults depend on.
pub struct Circumstances {
    pub os: Os,
    pub mode: AmiMode,
    /// The group names its AMI by an id.
    pub has_ami_id: bool,
    /// It is a Karpenter class with `amiFamily: Custom`.
    pub has_custom_family: bool,
    /// terraform-aws-eks makes it, in version 21 or later.
    pub has_module_21_defaults: bool,
    pub desired_size: Option<u32>,
    pub max_size: Option<u32>,
}

/// A key that no field stands for, and that no row writes.
pub const fn known(path: &'static str, aspect: Aspect) -> ToolKey {
    ToolKey {
        path,
        field: None,
        shaped_by: &[],
        value_type: ValueType::Plain,
        aspect: Some(aspect),
        since: None,
        writing: WrittenBy::Row,
        reading: ReadBy::Leftover,
        preview: PreviewStyle::Lines,
        needed_by: None,
        overrides_defaults: &[],
        template: TemplateRelation::Unrelated,
        only_with: None,
        standard: None,
        value: None,
        empty_table: None,
        default: None,
        applies: |_| true,
        in_team_files: InTeamFiles::AsInAnExport,
    }
}

/// A key that says the same as a field of the preset.
pub const fn field(path: &'static str, field: Key, aspect: Aspect) -> ToolKey {
    ToolKey {
        field: Some(field),
        reading: ReadBy::Row,
        ..known(path, aspect)
    }
}

/// A key that an export writes, although no field stands for it.
pub const fn fixed(path: &'static str, aspect: Aspect, value: ValueOf) -> ToolKey {
    known(path, aspect).value(value)
}

/// A key that has the same value in every export.
pub const fn standard(path: &'static str, aspect: Aspect, value: Standard) -> ToolKey {
    ToolKey {
        value: Some(Source::Standard(value)),
        ..known(path, aspect).implied(value)
    }
}

/// A key that holds the operator's scripts or settings as text.
pub const fn user_data(path: &'static str) -> ToolKey {
    ToolKey {
        preview: PreviewStyle::UserData,
        reading: ReadBy::Code,
        ..known(path, Aspect::UserData).compared_by_meaning()
    }
}

/// A part of an export that the preview folds to `phrase`, whichever fields shape it.
pub const fn scaffolding(path: &'static str, aspect: Aspect, phrase: &'static str) -> ToolKey {
    ToolKey {
        preview: PreviewStyle::Folded(phrase),
        ..known(path, aspect)
    }
}

/// The methods that add to a row.
impl ToolKey {
    /// Gives the key a value. Null, an empty list and an empty table leave the key out.
    pub const fn value(mut self, value: ValueOf) -> Self {
        self.value = Some(Source::Preset(value));
        self
    }

    /// Makes the key a table or a list, which starts out like this before the rows below fill it.
    pub const fn starts_as(mut self, empty_table: ValueOf) -> Self {
        self.empty_table = Some(empty_table);
        self
    }

    pub const fn typed(mut self, value_type: ValueType) -> Self {
        self.value_type = value_type;
        self
    }

    /// States what the field amounts to where the key is left out. Null means that nobody can tell.
    pub const fn default(mut self, default: fn(&Circumstances) -> Value) -> Self {
        self.default = Some(default);
        self
    }

    pub const fn since(mut self, major: u32, minor: u32) -> Self {
        self.since = Some((major, minor));
        self
    }

    /// Limits the writing of the key to some presets. It is read from any file.
    pub const fn when(mut self, applies: Condition) -> Self {
        self.applies = applies;
        self
    }

    /// Gives `--into` its own value, for a key that depends on what else the group has.
    pub const fn in_team_files(mut self, value: fn(&TeamGroup) -> TeamValue) -> Self {
        self.in_team_files = InTeamFiles::Depends(value);
        self
    }

    /// Makes `--into` refuse a preset that differs from the file, and give this reason.
    pub const fn only_in_whole_exports(mut self, reason: Obstacle) -> Self {
        self.in_team_files = InTeamFiles::Never(reason);
        self
    }

    pub const fn written(mut self, writing: WrittenBy) -> Self {
        self.writing = writing;
        self
    }

    pub const fn read(mut self, reading: ReadBy) -> Self {
        self.reading = reading;
        self
    }

    pub const fn shaped_by(mut self, fields: &'static [Key]) -> Self {
        self.shaped_by = fields;
        self
    }

    pub const fn needed_by(mut self, field: Key) -> Self {
        self.needed_by = Some(field);
        self
    }

    pub const fn overrides_defaults(mut self, fields: &'static [Key]) -> Self {
        self.overrides_defaults = fields;
        self
    }

    /// The instances are then described somewhere that the file does not show.
    pub const fn names_a_template(mut self) -> Self {
        self.template = TemplateRelation::NamesOne;
        self.overrides_defaults(&[Key::DiskSize, Key::ImdsHopLimit, Key::InstanceTypes])
    }

    pub const fn refused_beside_a_template(mut self) -> Self {
        self.template = TemplateRelation::RefusedBesideOne;
        self
    }

    pub const fn only_with(mut self, template: LaunchTemplate) -> Self {
        self.only_with = Some(template);
        self
    }

    /// States what every export amounts to for a key that none writes.
    pub const fn implied(mut self, standard: Standard) -> Self {
        self.standard = Some(standard);
        self
    }

    pub const fn folds_to(mut self, phrase: &'static str) -> Self {
        self.preview = PreviewStyle::FoldedUnlessSet(phrase);
        self
    }

    pub const fn compared_by_meaning(mut self) -> Self {
        self.aspect = None;
        self
    }
}

/// The questions that a row answers.
impl ToolKey {
    /// The first part of its path, which is the key that stands in the section itself.
    pub fn name(&self) -> &'static str {
        self.path.split('.').next().unwrap_or(self.path)
    }

    /// The last part of its path.
    pub fn inner_name(&self) -> &'static str {
        self.path.rsplit('.').next().unwrap_or(self.path)
    }

    pub fn is_nested(&self) -> bool {
        self.path.contains('.')
    }

    /// Its field, and then those that shape it.
    pub fn fields(&self) -> Vec<Key> {
        let others = self.shaped_by.iter().copied();
        self.field.into_iter().chain(others).collect()
    }

    /// Whether it lists the cluster's security group, without which a node cannot join.
    pub fn holds_the_cluster_security_group(&self) -> bool {
        self.shaped_by.contains(&Key::ClusterSecurityGroup)
    }

    pub fn applies_to(&self, preset: &Preset) -> bool {
        (self.applies)(preset)
    }

    pub fn has_a_value(&self) -> bool {
        self.value.is_some()
    }

    /// Whether `--into` writes the key into some groups at least.
    pub fn can_go_into_team_files(&self) -> bool {
        match self.in_team_files {
            InTeamFiles::AsInAnExport => self.has_a_value(),
            InTeamFiles::Depends(_) => true,
            InTeamFiles::Never(_) => false,
        }
    }

    /// Its value as the tool spells it, unless this preset gives it none.
    pub fn value_for(&self, preset: &Preset) -> Option<Value> {
        if !self.applies_to(preset) {
            return None;
        }
        self.spelt(match self.value? {
            Source::Preset(value_of) => value_of(preset),
            Source::Standard(Standard::On) => true.into(),
            Source::Standard(Standard::Text(text)) => text.into(),
        })
    }

    /// The value that `--into` writes. There is none if the row is not for this kind of group.
    pub fn value_for_a_team_file(&self, group: &TeamGroup) -> Result<Option<Value>, Obstacle> {
        match self.in_team_files {
            InTeamFiles::AsInAnExport => Ok(self.value_for(group.preset)),
            InTeamFiles::Depends(value) => Ok(self.spelt(value(group)?)),
            InTeamFiles::Never(reason) if self.applies_to(group.preset) => Err(reason),
            InTeamFiles::Never(_) => Ok(None),
        }
    }

    pub fn empty_table_for(&self, preset: &Preset) -> Option<Value> {
        if !self.applies_to(preset) {
            return None;
        }
        Some(self.empty_table?(preset))
    }

    /// The tool's default, in the terms of the preset's field.
    pub fn default_in(&self, circumstances: &Circumstances) -> Option<Value> {
        let default = self.default?(circumstances);
        (!default.is_null()).then_some(default)
    }

    pub fn has_a_default(&self) -> bool {
        self.default.is_some()
    }

    /// A value of the field as the tool spells it, unless it is empty.
    pub fn spelt(&self, value: Value) -> Option<Value> {
        let is_empty = match &value {
            Value::Null => true,
            Value::Array(items) => items.is_empty(),
            Value::Object(entries) => entries.is_empty(),
            _ => false,
        };
        if is_empty {
            return None;
        }

        Some(match self.value_type {
            ValueType::Plain | ValueType::OptionalSwitch => value,
            ValueType::ListOfOne => Value::Array(vec![value]),
            ValueType::Opposite => Value::Bool(value == false),
            ValueType::Gibibytes => format!("{value}Gi").into(),
            ValueType::QuotedNumber => value.to_string().into(),
        })
    }
}
