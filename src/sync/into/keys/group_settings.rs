//! Chooses the tool's keys for the preset's OS and group settings, such as the sizes and the disk.

use serde_json::Value;

use super::{KeyChooser, KeyValue};
use crate::eks::Target;
use crate::preset::Key;
use crate::tools::existing_group::Obstacle;
use crate::tools::key::{TemplateRelation, ToolKey};
use crate::tools::terraform_aws_eks::NEWEST_RELEASE;

/// If the group names an existing launch template, that template decides these fields.
const LAUNCH_TEMPLATE_FIELDS: [Key; 3] = [Key::DiskKms, Key::ImdsHopLimit, Key::SecurityGroups];

impl KeyChooser<'_> {
    /// Adds the tool's key for a preset field, such as the disk size, unless a hand-written key
    /// already has that value. The error explains why the field cannot be written.
    pub(super) fn add_field(&mut self, field: Key) -> Result<(), Obstacle> {
        let (key, value) = self.key_and_value_for(field)?;
        let alternatives = self.keys_that_can_hold(field);
        // A key that is generated today has to be generated again, or the write would remove it.
        let was_generated = alternatives
            .iter()
            .any(|alternative| self.tables().is_generated(alternative));
        if !was_generated && self.rendered.file_has_same_value(field) {
            return Ok(());
        }

        self.set_and_replace_alternatives(field, key, value)?;
        self.fields.push((field, key.outermost_name()));
        self.add_companion_keys(field);
        Ok(())
    }

    /// Sets `key` to `value`, and marks the other hand-written keys for the same preset `field` for
    /// replacement, as `instanceType` is when `instanceTypes` is set. Fails if one of those is
    /// inside a table, since the table holds other settings too, or if `key` cannot be set.
    fn set_and_replace_alternatives(
        &mut self,
        field: Key,
        key: &ToolKey,
        value: Value,
    ) -> Result<(), Obstacle> {
        let mut alternatives = self.keys_that_can_hold(field);
        alternatives.retain(|alternative| alternative.outermost_name() != key.outermost_name());
        let is_in_another_table = alternatives.iter().any(|alternative| {
            alternative.is_nested() && self.group.written_value(alternative.path).is_set()
        });
        if is_in_another_table {
            return Err(
                "the file already sets this field with another key, inside a block that nodesmith cannot replace because it may hold other settings",
            );
        }

        let was_set = self.try_set(key, value);
        if !was_set {
            return Err(if key.is_nested() {
                "nodesmith cannot safely edit the block that holds this field, because the block uses a variable or another reference, the group also has a `dynamic` block, or the block does not list the node's data disk"
            } else {
                "the preset's `extra` table sets the same key as this field, with a different value"
            });
        }

        for alternative in alternatives {
            if !alternative.is_nested() {
                self.mark_key_for_replacement(alternative.outermost_name());
            }
        }
        Ok(())
    }

    /// Returns the tool's key for the preset's `field`, and the value to write into it. The error
    /// explains why this group cannot have the field.
    fn key_and_value_for(&self, field: Key) -> Result<(&'static ToolKey, Value), Obstacle> {
        if self.group.is_only_user_data() {
            return Err("this Terraform module creates only user data");
        }
        let names_a_template = self.tool.group_keys().any(|key| {
            key.template_relation == TemplateRelation::NamesExistingTemplate
                && self.group.written_value(key.path).is_set()
        });
        if names_a_template && LAUNCH_TEMPLATE_FIELDS.contains(&field) {
            return Err(
                "the group names an existing launch template, and this setting comes from that template",
            );
        }

        let existing_group = self.rendered.existing_group();
        let keys = self.tool.group_keys();
        for key in keys.filter(|key| key.field == Some(field)) {
            if let Some(value) = key.value_for_a_user_file(&existing_group)? {
                return Ok((key, value));
            }
        }
        Err("the group's definition in your file has no key that can hold this value")
    }

    /// Returns the tool's alternative keys for the preset's `field`, such as eksctl's
    /// `instanceType` and `instanceTypes`. Only one of them is written.
    pub(super) fn keys_that_can_hold(&self, field: Key) -> Vec<&'static ToolKey> {
        let keys = self.tool.group_keys();
        keys.filter(|key| key.field == Some(field) && key.can_go_into_user_files())
            .collect()
    }

    /// Adds the companion keys that the tool needs for the preset's `field` to work, such as
    /// `volumeEncrypted` for a KMS key.
    fn add_companion_keys(&mut self, field: Key) {
        for key in self.tool.group_keys() {
            if key.needed_by != Some(field) {
                continue;
            }
            let Some(value) = key.value_for(&self.rendered.export.preset) else {
                continue;
            };

            // This companion holds another preset field, which the user may have set with another
            // key.
            if let Some(other_field) = key.field {
                if let Err(obstacle) = self.set_and_replace_alternatives(other_field, key, value) {
                    self.obstacles.push((other_field, obstacle));
                }
                continue;
            }

            // A hand-written top-level key that already has the right value stays as it is.
            let stays_handwritten = !key.is_nested()
                && !self.block.has_generated_key(key.outermost_name())
                && self.group.written_value(key.path).to_json() == value;
            if !stays_handwritten {
                self.try_set(key, value);
            }
        }
    }

    /// Adds `use_latest_ami_release_version = false` if the preset pins an AMI release for
    /// terraform-aws-eks. The module would otherwise ignore the pinned release.
    pub(super) fn switch_off_the_newest_release(&mut self) {
        let given_fields = &self.rendered.export.preset.given_fields;
        let names_a_release = self.group.tool == Target::TerraformAwsEks
            && given_fields.contains(&Key::AmiRelease)
            && self.key_and_value_for(Key::AmiRelease).is_ok();
        // If the switch is generated today, it has to be generated again to stay off.
        let is_needed =
            self.group.takes_the_newest_release() || self.block.has_generated_key(NEWEST_RELEASE);

        if names_a_release && is_needed {
            self.add(NEWEST_RELEASE, false.into());
            self.mark_key_for_replacement(NEWEST_RELEASE);
        }
    }

    /// Chooses `key` to be generated with this value, and marks the hand-written key of that name
    /// for replacement. Returns false if that cannot be done safely.
    fn try_set(&mut self, key: &ToolKey, value: Value) -> bool {
        let is_set = if key.is_nested() {
            self.try_set_nested_key(key, value)
        } else {
            self.try_set_top_level_key(key.outermost_name(), value)
        };

        if is_set {
            self.mark_key_for_replacement(key.outermost_name());
        }
        is_set
    }

    /// Chooses a top-level key of the group to be generated. Returns false if the preset's `extra`
    /// table (keys passed straight to the tool) has already given it another value.
    fn try_set_top_level_key(&mut self, name: &str, value: Value) -> bool {
        if let Some(KeyValue::Data(extra)) = self.chosen_value(name)
            && *extra != value
        {
            return false;
        }
        self.add(name, value);
        true
    }

    /// Sets a nested key, such as `iam.instanceRoleARN`, and chooses its whole top-level table to
    /// be generated. Returns false if the table cannot be copied or changed.
    fn try_set_nested_key(&mut self, key: &ToolKey, value: Value) -> bool {
        let name = key.outermost_name();
        let table_so_far = match self.chosen_value(name) {
            // The table is already rendered as HCL text, so no key can be added to it.
            Some(KeyValue::Hcl(_)) => return false,
            Some(KeyValue::Data(table)) => Some(table.clone()),
            None => None,
        };
        let Some(table) = self.tables().table_with(table_so_far, key, value) else {
            return false;
        };

        match self
            .chosen_keys
            .iter_mut()
            .find(|(chosen_name, _)| chosen_name == name)
        {
            Some((_, chosen_value)) => *chosen_value = KeyValue::Data(table),
            None => self.add(name, table),
        }
        true
    }

    /// Marks the hand-written entries called `name` for replacement, unless they are already
    /// marked.
    fn mark_key_for_replacement(&mut self, name: &str) {
        if !self.replaced_entries.iter().any(|entry| entry.key == name) {
            let entries = self
                .block
                .handwritten_entries()
                .filter(|entry| entry.key == name);
            self.replaced_entries.extend(entries.cloned());
        }
    }
}
