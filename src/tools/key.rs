//! Describes one row of a tool's table, which holds all that nodesmith knows about one key.
//!
//! A row starts with [`field`], [`computed_key`], [`constant_key`], [`known`], [`user_data`] or
//! [`scaffolding`], and the methods add to it. A plain key needs no more than
//! `field("volumeSize", Key::DiskSize, Machine).value(disk_size)`.

use serde_json::Value;

use super::existing_group::{ExistingGroup, Obstacle, ValueOrObstacle};
use super::launch_template::LaunchTemplateOrigin;
use super::updates::ChangeKind;
use crate::eks::{AmiMode, Os};
use crate::preset::{Key, Preset};
use crate::syntax::version::MajorMinor;

type ValueOf = fn(&Preset) -> Value;
type Condition = fn(&Preset) -> bool;

/// One key of a tool, such as eksctl's `volumeSize`, with the rules for writing and reading it.
#[derive(Clone, Copy)]
pub struct ToolKey {
    /// The path is dotted, and starts at the key's section. A `*` matches the disk that holds
    /// images and pods.
    pub path: &'static str,
    /// This field of the preset holds the same setting as the key.
    pub field: Option<Key>,
    /// These other fields also affect the key's value.
    pub shaped_by: &'static [Key],
    pub value_type: ValueType,
    /// This says what a change of the key is about. It is `None` if the effects compare what
    /// the key means, and not how it is spelt.
    pub change_kind: Option<ChangeKind>,
    /// The tool has had the key since this major and minor version. The version is given only if it
    /// matters to an export.
    pub since: Option<MajorMinor>,
    pub written_by: WrittenBy,
    pub read_by: ReadBy,
    pub preview: PreviewStyle,
    /// This field does not work without the key, so `--into` writes the two together.
    pub needed_by: Option<Key>,
    /// Once the key is set, the tool's defaults for these fields no longer hold.
    pub overrides_defaults: &'static [Key],
    pub template_relation: TemplateRelation,
    /// A module drops the input when the group has any other kind of launch template.
    pub only_with_template: Option<LaunchTemplateOrigin>,
    /// Every export results in this value for the key, so an import need not keep the value.
    pub value_in_every_export: Option<ConstantValue>,
    value: Option<ValueSource>,
    /// A table or a list starts out with this value, before the rows of its inner keys fill it.
    skeleton: Option<ValueOf>,
    default: Option<fn(&FactsForDefaults) -> Value>,
    /// The key is written only for the presets that meet this condition.
    applies: Condition,
    in_user_files: InUserFiles,
}

/// Says where a row gets its value.
#[derive(Clone, Copy)]
enum ValueSource {
    Preset(ValueOf),
    Constant(ConstantValue),
}

/// Says what `--into` writes for a row.
#[derive(Clone, Copy)]
enum InUserFiles {
    AsInAnExport,
    /// The value depends on what else the group has in the file.
    DependsOnGroup(fn(&ExistingGroup) -> ValueOrObstacle),
    /// `--into` never writes the key, for this reason.
    Never(Obstacle),
}

/// A value that no preset can change.
#[derive(Clone, Copy)]
pub enum ConstantValue {
    On,
    Text(&'static str),
}

/// Says how the tool spells the value of a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    /// The tool spells the value as the preset does.
    Plain,
    /// The value is the only item of a list.
    ListOfOne,
    /// The value is a switch that is on where the preset's switch is off.
    InvertedSwitch,
    /// The value is a switch that an export leaves out while it is off.
    OptionalSwitch,
    /// The value is a Kubernetes quantity, such as `20Gi`.
    Gibibytes,
    /// The value is a number between quotes.
    QuotedNumber,
}

/// Says what puts the key into a whole export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WrittenBy {
    /// The row writes the key, if it has a value.
    KeyTable,
    /// The row writes the key as a Terraform expression, which can look a missing value up.
    KeyTableAsExpression,
    /// The tool's exporter decides whether to write the key. Only `--into` uses the row's value.
    ToolExporter,
}

/// Tells which code reads the key from the user's file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadBy {
    /// The row gives the key's value to the group's field.
    KeyTable,
    /// The tool's reader handles the key in code, and the key counts as read.
    ToolReader,
    /// The reader looks at the key, but a preset can hold only some of its possible values.
    ToolReaderInPart,
    /// The checks have no use for the key, so only an import gives its value to the field.
    ImportOnly,
    /// The key does not count as read, so an import leaves it to the operator unless the preset
    /// turns out to hold its value.
    LeftUnread,
}

/// Says how the preview shows the key.
#[derive(Clone, Copy)]
pub enum PreviewStyle {
    /// The preview shows the key's lines. They count as the operator's if one of its fields is set.
    Lines,
    /// The preview shows the operator's scripts and settings that the key holds.
    UserData,
    /// The preview shows this caption, unless the key holds something that the operator set.
    FoldedUnlessSet(&'static str),
    /// The preview always shows this caption in place of the key.
    Folded(&'static str),
}

/// Says how the key relates to a launch template that the tool did not make.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TemplateRelation {
    Unrelated,
    /// The key names such a template.
    NamesExistingTemplate,
    /// The tool refuses the key in a group that names such a template.
    RefusedWithExistingTemplate,
}

/// The facts about a group that a tool's defaults depend on.
pub struct FactsForDefaults {
    pub os: Os,
    pub mode: AmiMode,
    /// The group names its AMI by an id.
    pub has_ami_id: bool,
    /// The group is a Karpenter EC2NodeClass with `amiFamily: Custom`.
    pub has_custom_family: bool,
    /// Version 21 or later of terraform-aws-eks makes the group.
    pub has_module_21_defaults: bool,
    pub desired_size: Option<u32>,
    pub max_size: Option<u32>,
}

/// Describes a tool's key that nodesmith recognises, but that has no preset field and no value to
/// write. `kind` is the sort of change that editing the key makes. The other constructors and the
/// builder methods start from this.
pub const fn known(path: &'static str, kind: ChangeKind) -> ToolKey {
    ToolKey {
        path,
        field: None,
        shaped_by: &[],
        value_type: ValueType::Plain,
        change_kind: Some(kind),
        since: None,
        written_by: WrittenBy::KeyTable,
        read_by: ReadBy::LeftUnread,
        preview: PreviewStyle::Lines,
        needed_by: None,
        overrides_defaults: &[],
        template_relation: TemplateRelation::Unrelated,
        only_with_template: None,
        value_in_every_export: None,
        value: None,
        skeleton: None,
        default: None,
        applies: |_| true,
        in_user_files: InUserFiles::AsInAnExport,
    }
}

/// Describes a tool's key that corresponds to a preset field, as eksctl's `volumeSize` does to
/// `Key::DiskSize`. `kind` is the sort of change that editing the key makes.
pub const fn field(path: &'static str, field: Key, kind: ChangeKind) -> ToolKey {
    ToolKey {
        field: Some(field),
        read_by: ReadBy::KeyTable,
        ..known(path, kind)
    }
}

/// Describes a tool's key that has no preset field of its own, but that an export writes with the
/// result of `value`, such as eksctl's `apiVersion`.
pub const fn computed_key(path: &'static str, kind: ChangeKind, value: ValueOf) -> ToolKey {
    known(path, kind).value(value)
}

/// Describes a tool's key that has the same value in every export, such as the volume type `gp3`.
pub const fn constant_key(path: &'static str, kind: ChangeKind, value: ConstantValue) -> ToolKey {
    ToolKey {
        value: Some(ValueSource::Constant(value)),
        ..known(path, kind).with_implied_value(value)
    }
}

/// Describes a tool's key that holds the operator's scripts or settings as text, such as
/// Karpenter's `userData`.
pub const fn user_data(path: &'static str) -> ToolKey {
    ToolKey {
        preview: PreviewStyle::UserData,
        read_by: ReadBy::ToolReader,
        ..known(path, ChangeKind::UserData).compared_by_meaning()
    }
}

/// Describes boilerplate in an export, such as the IAM role, that the wizard's preview always
/// collapses to the caption `phrase`.
pub const fn scaffolding(path: &'static str, kind: ChangeKind, phrase: &'static str) -> ToolKey {
    ToolKey {
        preview: PreviewStyle::Folded(phrase),
        ..known(path, kind)
    }
}

/// These methods add to a row.
impl ToolKey {
    /// Sets the function that computes the key's value from a preset. If it returns null, an empty
    /// list or an empty table, the key is left out.
    pub const fn value(mut self, value: ValueOf) -> Self {
        self.value = Some(ValueSource::Preset(value));
        self
    }

    /// Sets the skeleton that this table or list starts from, such as a disk with only its device
    /// name. The keys nested in it are filled in afterwards.
    pub const fn with_skeleton(mut self, empty_table: ValueOf) -> Self {
        self.skeleton = Some(empty_table);
        self
    }

    /// Sets how the tool's value differs in form from the preset's, such as `20Gi` for `20`.
    pub const fn with_value_type(mut self, value_type: ValueType) -> Self {
        self.value_type = value_type;
        self
    }

    /// Sets the function that gives the tool's default, for a file that leaves the key out. It
    /// returns the value in the preset's form, or null if the default is not known.
    pub const fn default(mut self, default: fn(&FactsForDefaults) -> Value) -> Self {
        self.default = Some(default);
        self
    }

    /// States the first version of the tool that has the key.
    pub const fn since(mut self, major: u32, minor: u32) -> Self {
        self.since = Some(MajorMinor { major, minor });
        self
    }

    /// Writes the key only for presets for which `applies` is true. Reading the key is not
    /// affected.
    pub const fn written_when(mut self, applies: Condition) -> Self {
        self.applies = applies;
        self
    }

    /// Sets the function that computes the value to write into the user's existing file (`--into`),
    /// for a key that depends on the group's other keys.
    pub const fn in_user_files(mut self, value: fn(&ExistingGroup) -> ValueOrObstacle) -> Self {
        self.in_user_files = InUserFiles::DependsOnGroup(value);
        self
    }

    /// Forbids writing the key into the user's existing file (`--into`). If the preset's value
    /// differs from the file's, the write fails with `reason`.
    pub const fn only_in_whole_exports(mut self, reason: Obstacle) -> Self {
        self.in_user_files = InUserFiles::Never(reason);
        self
    }

    /// Sets which code writes the key when a complete file is exported.
    pub const fn with_writer(mut self, writing: WrittenBy) -> Self {
        self.written_by = writing;
        self
    }

    /// Sets which code reads the key when the user's file is checked or imported.
    pub const fn with_reader(mut self, reading: ReadBy) -> Self {
        self.read_by = reading;
        self
    }

    /// Lists further preset fields that affect the key's value.
    pub const fn shaped_by(mut self, fields: &'static [Key]) -> Self {
        self.shaped_by = fields;
        self
    }

    /// Marks the key as required for the preset's `field` to work, as encryption is for a KMS key.
    /// A write into the user's existing file (`--into`) then adds both.
    pub const fn needed_by(mut self, field: Key) -> Self {
        self.needed_by = Some(field);
        self
    }

    /// Lists the preset fields for which the tool's defaults no longer apply once a file sets this
    /// key. For example, a list of disks replaces the default disk size.
    pub const fn overrides_defaults(mut self, fields: &'static [Key]) -> Self {
        self.overrides_defaults = fields;
        self
    }

    /// Marks a key that names an existing launch template. The disk size, IMDS hop limit and
    /// instance type are then set in that template, which the file does not show, so the tool's
    /// defaults for them cannot be assumed.
    pub const fn names_a_template(mut self) -> Self {
        self.template_relation = TemplateRelation::NamesExistingTemplate;
        self.overrides_defaults(&[Key::DiskSize, Key::ImdsHopLimit, Key::InstanceTypes])
    }

    /// Marks a key that the tool refuses in a group that names an existing launch template.
    pub const fn refused_beside_a_template(mut self) -> Self {
        self.template_relation = TemplateRelation::RefusedWithExistingTemplate;
        self
    }

    /// Marks an input of a Terraform module that is ignored unless the group has the given kind of
    /// launch `template`, such as one that the module makes.
    pub const fn only_with_template(mut self, template: LaunchTemplateOrigin) -> Self {
        self.only_with_template = Some(template);
        self
    }

    /// Sets the value that the key effectively has in every export, even if it is not written. When
    /// a user's file is imported as a preset, a key with this value can be dropped without changing
    /// the nodes.
    pub const fn with_implied_value(mut self, value: ConstantValue) -> Self {
        self.value_in_every_export = Some(value);
        self
    }

    /// Makes the wizard's preview collapse the key to the caption `phrase`, unless the operator set
    /// a part of it.
    pub const fn folded_in_preview_as(mut self, phrase: &'static str) -> Self {
        self.preview = PreviewStyle::FoldedUnlessSet(phrase);
        self
    }

    /// Excludes the key from the key-by-key comparison that finds a change's effect on nodes. Use
    /// it for a key, such as `ami_type`, whose meaning is compared separately.
    pub const fn compared_by_meaning(mut self) -> Self {
        self.change_kind = None;
        self
    }
}

/// These methods answer questions about a row.
impl ToolKey {
    /// Returns the first part of the key's path: `iam` for `iam.instanceRoleARN`.
    pub fn outermost_name(&self) -> &'static str {
        self.path.split('.').next().unwrap_or(self.path)
    }

    /// Returns the last part of the path.
    pub fn innermost_name(&self) -> &'static str {
        self.path.rsplit('.').next().unwrap_or(self.path)
    }

    /// Returns whether the key is inside another key, as `iam.instanceRoleARN` is.
    pub fn is_nested(&self) -> bool {
        self.path.contains('.')
    }

    /// Returns the preset field that the key corresponds to, if any, followed by the other preset
    /// fields that affect its value.
    pub fn fields(&self) -> Vec<Key> {
        let shaping_fields = self.shaped_by.iter().copied();
        self.field.into_iter().chain(shaping_fields).collect()
    }

    /// Returns whether nodesmith writes the cluster's security group into this key. A node cannot
    /// join without that group.
    pub fn holds_the_cluster_security_group(&self) -> bool {
        self.shaped_by.contains(&Key::ClusterSecurityGroup)
    }

    /// Returns whether the key is written for this preset. Some keys are only for managed groups,
    /// for example.
    pub fn applies_to(&self, preset: &Preset) -> bool {
        (self.applies)(preset)
    }

    /// Returns whether the key has a constant value, or a function that computes one from a preset.
    pub fn has_a_value(&self) -> bool {
        self.value.is_some()
    }

    /// Returns whether nodesmith can ever write this key into the user's existing file (`--into`).
    pub fn can_go_into_user_files(&self) -> bool {
        match self.in_user_files {
            InUserFiles::AsInAnExport => self.has_a_value(),
            InUserFiles::DependsOnGroup(_) => true,
            InUserFiles::Never(_) => false,
        }
    }

    /// Returns the key's value as the tool spells it, or `None` if this preset gives it no value.
    pub fn value_for(&self, preset: &Preset) -> Option<Value> {
        if !self.applies_to(preset) {
            return None;
        }

        let value = match self.value? {
            ValueSource::Preset(value_of) => value_of(preset),
            ValueSource::Constant(ConstantValue::On) => true.into(),
            ValueSource::Constant(ConstantValue::Text(text)) => text.into(),
        };
        self.in_tool_spelling(value)
    }

    /// Returns the value to write for this key into a group in the user's existing file (`--into`),
    /// or `None` if the key does not apply to the group. The error tells the operator why the key
    /// cannot be written.
    pub fn value_for_a_user_file(&self, group: &ExistingGroup) -> Result<Option<Value>, Obstacle> {
        match self.in_user_files {
            InUserFiles::AsInAnExport => Ok(self.value_for(group.preset)),
            InUserFiles::DependsOnGroup(value_of) => Ok(self.in_tool_spelling(value_of(group)?)),
            InUserFiles::Never(reason) if self.applies_to(group.preset) => Err(reason),
            InUserFiles::Never(_) => Ok(None),
        }
    }

    /// Returns the skeleton that this table or list starts from, before its nested keys are filled
    /// in. Returns `None` if it has no skeleton, or does not apply to the preset.
    pub fn skeleton_for(&self, preset: &Preset) -> Option<Value> {
        if !self.applies_to(preset) {
            return None;
        }
        let make_table = self.skeleton?;
        Some(make_table(preset))
    }

    /// Returns the value that the tool uses when this key is left out, in the preset's form (`20`,
    /// not `20Gi`). Returns `None` if it is not known.
    pub fn default_in(&self, facts: &FactsForDefaults) -> Option<Value> {
        let default_of = self.default?;
        match default_of(facts) {
            Value::Null => None,
            default => Some(default),
        }
    }

    /// Returns whether nodesmith can work out the value that the tool uses if this key is left out.
    pub fn has_a_default(&self) -> bool {
        self.default.is_some()
    }

    /// Converts a preset's value to the form that the tool expects for this key, such as `20` to
    /// `"20Gi"`. Returns `None` for null, an empty list and an empty table.
    pub fn in_tool_spelling(&self, value: Value) -> Option<Value> {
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
            ValueType::InvertedSwitch => Value::Bool(value == false),
            ValueType::Gibibytes => format!("{value}Gi").into(),
            ValueType::QuotedNumber => value.to_string().into(),
        })
    }
}
