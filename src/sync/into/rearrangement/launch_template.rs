//! Gives an `aws_eks_node_group` a launch template, since only that can hold user data.
//!
//! EKS refuses `disk_size` and `remote_access` beside a launch template, so those move into it.
//! <https://docs.aws.amazon.com/eks/latest/userguide/launch-templates.html>

use std::path::Path;

use hcl_edit::Span;
use hcl_edit::structure::Block;

use super::{Rearrangement, TextChange};
use crate::eks::Os;
use crate::finding::{Finding, Remedy, message};
use crate::preset::{Document, Key};
use crate::read::NodeGroup;
use crate::sync::into::block::cannot_edit_error;
use crate::sync::into::hcl_file::{HclFile, span_of};
use crate::sync::into::hcl_search::{resource_name_of, type_of};
use crate::sync::into::root::address_of;
use crate::sync::into::user_file::UserFile;
use crate::sync::loss;
use crate::syntax::hcl::HclWriter;
use crate::system::files;
use crate::tools::terraform::{
    DISK_SIZE, LAUNCH_TEMPLATE, METADATA_OPTIONS, NAME_PREFIX, REMOTE_ACCESS, TEMPLATE_TYPE,
};

/// With these arguments the template has an instance for each of the group's, in the same region.
const SHARED_ARGUMENTS: [&str; 4] = ["for_each", "count", "provider", "region"];

const SSH_KEY: &str = "ec2_ssh_key";

/// An `aws_eks_node_group` that has no launch template, and can be given one.
pub struct NodeGroupResource {
    file: HclFile,
    block: Block,
}

impl NodeGroupResource {
    /// Wraps `block`, an `aws_eks_node_group` resource in `hcl_file`. The other files of its
    /// Terraform root are found through `file`. Fails if the group cannot be given a new launch
    /// template.
    pub fn new(file: &UserFile, hcl_file: &HclFile, block: &Block) -> Result<Self, Finding> {
        if nested_block(block, LAUNCH_TEMPLATE).is_some() {
            return Err(cannot_edit_error(
                "the group's `launch_template` block names no aws_launch_template of this Terraform module",
                "write the preset into the file that declares the group's launch template",
            ));
        }

        // The template gets the same resource name as the group, such as `web`, so that the group
        // keeps its name in nodesmith.
        let template = format!("{TEMPLATE_TYPE}.{}", resource_name_of(block));
        if file.root.has_block(&template) {
            return Err(cannot_edit_error(
                &format!(
                    "the group needs a new launch template, but the name {template} is already taken"
                ),
                format!(
                    "give the group a `launch_template` block that refers to {template}, or rename that resource"
                ),
            ));
        }

        if let Some(path) = file_that_overrides(block, file) {
            return Err(cannot_edit_error(
                &format!(
                    "the group needs a new launch template, which nodesmith cannot add because {} overrides the group",
                    files::for_display(path).display()
                ),
                "add an aws_launch_template for the group yourself, and try again",
            ));
        }

        Ok(Self {
            file: hcl_file.clone(),
            block: block.clone(),
        })
    }

    /// Returns the rearrangement that adds the launch template of `group`, which the preset
    /// `document` is to be written into.
    pub fn with_a_template(
        &self,
        group: &NodeGroup,
        document: &Document,
    ) -> Result<Rearrangement, Finding> {
        let os = group.os.or(document.field_text(Key::Os).parse().ok());
        let template = self.template_code(os.unwrap_or(Os::Al2023), document)?;

        let span = span_of(&self.block);
        let closing_line = self.file.line_at(span.end - 1);
        if closing_line == self.file.line_at(span.start) {
            return Err(cannot_edit_error(
                "the group needs a new launch template, which nodesmith cannot add to a block that is written on one line",
                "put each key and each brace of the group's block on a separate line",
            ));
        }

        // EKS refuses `disk_size` and `remote_access` in a group that has a launch template, so
        // they are removed. The template has the disk size and the SSH key in their place.
        let mut changes = Vec::new();
        if let Some(disk_size) = self.block.body.get_attribute(DISK_SIZE) {
            changes.push(self.removal_of(disk_size));
        }
        let remote_access = nested_block(&self.block, REMOTE_ACCESS);
        changes.extend(remote_access.map(|block| self.removal_of(block)));

        // The reference goes at the end of the group's block, and the template after that block.
        let last_inner_line = closing_line - 1;
        changes.push(self.paragraph_below(last_inner_line, &self.reference_to_the_template()));
        changes.push(self.paragraph_below(closing_line, &template));

        Ok(Rearrangement {
            adds_a_first_launch_template: true,
            loss_error: remote_access.map(|block| self.loss_of_ssh_access(block)),
            ..Rearrangement::of_hcl(&self.file, span.start, changes)?
        })
    }

    /// Returns the name of the group's resource, which the new launch template gets too.
    fn resource_name(&self) -> &str {
        resource_name_of(&self.block)
    }

    /// Returns the code of a launch template that keeps the nodes' SSH key, disk size and hop limit
    /// for the metadata service (IMDS). `document` is the preset that will be written into it.
    fn template_code(&self, os: Os, document: &Document) -> Result<String, Finding> {
        let key_name = self.key_name()?;
        // If the preset asks for a different hop limit, `metadata_options` is left out here, and is
        // generated from the preset later.
        let hop_limit = hop_limit_without_a_template(os).to_string();
        let wanted_hop_limit = document.field_text(Key::ImdsHopLimit);
        let keeps_the_hop_limit = wanted_hop_limit.is_empty() || wanted_hop_limit == hop_limit;

        let mut writer = HclWriter::default();
        writer.resource(TEMPLATE_TYPE, self.resource_name(), |template| {
            for name in SHARED_ARGUMENTS {
                template.set_if_some(name, self.value_in(&self.block, name));
            }
            template.blank_line();
            template.set(NAME_PREFIX, self.name_prefix());
            template.set_if_some("key_name", key_name);

            // A group with no `disk_size` needs no mapping. Its nodes then get the disk size of
            // their AMI, which is the same as EKS's default.
            if let Some(size) = self.disk_size_with_its_comment() {
                template.block("block_device_mappings", |disk| {
                    disk.set_text("device_name", os.data_device());
                    disk.block("ebs", |volume| volume.set("volume_size", size));
                });
            }
            if keeps_the_hop_limit {
                template.block(METADATA_OPTIONS, |options| {
                    options.set("http_put_response_hop_limit", hop_limit);
                });
            }
        });

        // An empty line goes above the closing brace, to set off the keys that are generated later.
        let code = writer.finish();
        let without_closing_brace = code.trim_end().trim_end_matches('}');
        Ok(format!("{without_closing_brace}\n}}"))
    }

    /// Returns the code of the `launch_template` block that the group gets.
    fn reference_to_the_template(&self) -> String {
        let index = if self.block.body.has_attribute("for_each") {
            "[each.key]"
        } else if self.block.body.has_attribute("count") {
            "[count.index]"
        } else {
            ""
        };
        let template = format!("{TEMPLATE_TYPE}.{}{index}", self.resource_name());

        let mut writer = HclWriter::default();
        writer.block(LAUNCH_TEMPLATE, |block| {
            block.set("id", format!("{template}.id"));
            block.set("version", format!("{template}.latest_version"));
        });
        writer.finish()
    }

    /// Returns the code for the `name_prefix` of the launch template, such as `"eks-web-"`.
    fn name_prefix(&self) -> String {
        // nodesmith reads a block with `count` as one group if its instances are alike, and as
        // numbered groups if they differ. `count.index` in the prefix would make them differ, and
        // so rename the group. The prefix therefore has it only if the group already uses it.
        if self.file.code_of(&self.block).contains("count.index") {
            return format!("\"eks-{}-${{count.index}}-\"", self.resource_name());
        }
        format!("\"eks-{}-\"", self.resource_name())
    }

    /// Returns the code of an argument's value in `block`, as it was typed.
    fn value_in(&self, block: &Block, name: &str) -> Option<&str> {
        let attribute = block.body.get_attribute(name)?;
        Some(self.file.code_of(&attribute.value))
    }

    /// Returns the code of the value of the group's `disk_size`, with any comment after it on the
    /// same line, such as `100 # for images`.
    fn disk_size_with_its_comment(&self) -> Option<&str> {
        let value = span_of(&self.block.body.get_attribute(DISK_SIZE)?.value);
        let end = self.file.end_of_line(self.file.line_at(value.end - 1));
        Some(self.file.code()[value.start..end].trim_end())
    }

    /// Returns the code for the template's `key_name`, or `None` if the group names no SSH key.
    fn key_name(&self) -> Result<Option<String>, Finding> {
        let Some(access) = nested_block(&self.block, REMOTE_ACCESS) else {
            return Ok(None);
        };
        // Only a `dynamic` block has a `content` block.
        match access.body.get_blocks("content").next() {
            Some(content) => self.dynamic_key_name(access, content),
            None => Ok(self.value_in(access, SSH_KEY).map(str::to_owned)),
        }
    }

    /// Returns the code for the SSH key that the `dynamic "remote_access"` block `access` sets in
    /// its `content`, or `None` if it sets none. The code gives null if the block's `for_each` is
    /// empty.
    fn dynamic_key_name(&self, access: &Block, content: &Block) -> Result<Option<String>, Finding> {
        let (Some(items), Some(key)) = (
            self.value_in(access, "for_each"),
            self.value_in(content, SSH_KEY),
        ) else {
            return Ok(None);
        };
        let iterator = self.value_in(access, "iterator").unwrap_or(REMOTE_ACCESS);
        let item_value = format!("{iterator}.value");
        let depends_on_the_item =
            key.contains(&item_value) || key.contains(&format!("{iterator}.key"));
        if !depends_on_the_item {
            return Ok(Some(format!("length({items}) > 0 ? {key} : null")));
        }

        // Only a key that starts with the item's value is translated. For example,
        // `remote_access.value.name` becomes `one([for access in ITEMS : access.name])`.
        if !key.starts_with(&item_value) {
            return Err(cannot_edit_error(
                "the group needs a new launch template, and nodesmith cannot move the group's SSH key there because a `dynamic` block computes that key",
                "add an aws_launch_template for the group, put the SSH key in its `key_name`, and remove the group's `remote_access`",
            ));
        }
        let key = key.replace(&item_value, "access");
        Ok(Some(format!("one([for access in {items} : {key}])")))
    }

    /// Returns the change that removes the lines of an argument or a nested block.
    fn removal_of(&self, item: &dyn Span) -> TextChange {
        let mut lines = self.file.lines_of(&span_of(item));
        let text = &self.file.text;

        // If the item has an empty line above it, and an empty line or `}` below it, the empty line
        // above is removed too, so that no stray gap remains.
        let line_below = text.line(lines.end).trim();
        let ends_a_paragraph = ["", "}"].contains(&line_below);
        if ends_a_paragraph && text.line(lines.start - 1).trim().is_empty() {
            lines.start -= 1;
        }

        // The line break before the lines is removed, and the one after them stays.
        let end_of_line_above = self.file.end_of_line(lines.start - 1);
        let end_of_last_line = self.file.end_of_line(lines.end - 1);
        TextChange {
            span: end_of_line_above..end_of_last_line,
            text: String::new(),
        }
    }

    /// Returns the change that puts `code` below a line, with an empty line between them.
    fn paragraph_below(&self, line: usize, code: &str) -> TextChange {
        let is_below_a_gap = self.file.text.line(line).trim().is_empty();
        let gap = if is_below_a_gap { "" } else { "\n" };
        let text = format!("\n{gap}{}", code.trim_end());
        TextChange::insertion(self.file.end_of_line(line), text)
    }

    /// Returns the error that removing the `remote_access` block also removes the security group
    /// that EKS makes for it, which opens the SSH port.
    fn loss_of_ssh_access(&self, remote_access: &Block) -> Finding {
        let lines = self.file.lines_of(&span_of(remote_access));
        let places: Vec<_> = lines
            .map(|line| self.file.text.place_of_line(line))
            .collect();

        let headline = "user data needs a launch template, and EKS refuses `remote_access` in a group that has one, so writing would remove `remote_access`; the nodes would keep their SSH key, but lose the security group that opens port 22";
        let help = message![
            "if you still need SSH, open port 22 with an aws_vpc_security_group_ingress_rule on the cluster's security group, which the nodes keep; then ",
            Remedy::Force
        ];
        loss::error_listing_lines(headline, &places, help)
    }
}

/// Returns the nested block `name` of `block`, whether it is written out or `dynamic`.
fn nested_block<'b>(block: &'b Block, name: &str) -> Option<&'b Block> {
    block.body.blocks().find(|nested| {
        nested.has_ident(name) || (nested.has_ident("dynamic") && type_of(nested) == name)
    })
}

/// Returns the first Terraform override file (`*_override.tf`) in the root module of `file` that
/// overrides `block`.
fn file_that_overrides<'f>(block: &Block, file: &'f UserFile) -> Option<&'f Path> {
    let address = address_of(block);
    for (path, override_file) in file.root.overrides() {
        let mut blocks = override_file.body.blocks();
        if blocks.any(|other| address_of(other) == address) {
            return Some(path);
        }
    }
    None
}

/// Returns the hop limit for the metadata service (IMDS) that EKS gives to the nodes of a group
/// with no launch template of its own.
/// <https://docs.aws.amazon.com/eks/latest/userguide/al2023.html>
fn hop_limit_without_a_template(os: Os) -> u32 {
    if os == Os::Al2023 { 1 } else { 2 }
}
