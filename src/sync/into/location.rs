//! Works out where the keys of a group are written, whichever file and language that is in.

use super::block::{FileLanguage, GroupBlock, cannot_edit_error};
use super::hcl_search::HclSearch;
use super::rearrangement::{NodeGroupResource, Rearrangement};
use super::unsupported::{expect_a_supported_group, not_in_an_editable_file};
use super::user_file::UserFile;
use super::yaml::YamlText;
use crate::finding::Finding;
use crate::read::NodeGroup;
use crate::syntax::source::Place;

/// Says where generated keys go for one group. If that place does not exist yet, the location
/// carries what is needed to make it.
pub enum KeyDestination {
    /// The keys can be written among these lines.
    ExistingBlock(GroupBlock),
    /// The keys go into the room that this rewrite has yet to make, such as the `{}` when `var.web`
    /// becomes `merge(var.web, {})`.
    NeedsRearranging(Rearrangement),
    /// The keys go into a launch template that this resource has yet to be given.
    NeedsLaunchTemplate(NodeGroupResource),
}

impl KeyDestination {
    /// Returns the location of a group that has the lines of `block`. Fails if its
    /// `# BEGIN nodesmith` and `# END nodesmith` comments are not one pair around whole keys.
    pub fn of_lines(block: GroupBlock) -> Result<Self, Finding> {
        block.with_markers().map(Self::ExistingBlock)
    }

    /// Returns whether both locations put the generated keys in the same place, whether that place
    /// exists already or has yet to be made.
    fn is_the_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::ExistingBlock(first), Self::ExistingBlock(second)) => {
                first.file.path == second.file.path && first.lines == second.lines
            }
            (Self::NeedsRearranging(first), Self::NeedsRearranging(second)) => {
                first.is_the_same_as(second)
            }
            // A launch template that has yet to be added has no lines that could differ.
            (Self::NeedsLaunchTemplate(_), Self::NeedsLaunchTemplate(_)) => true,
            _ => false,
        }
    }
}

impl UserFile {
    /// Returns the lines and keys that `group` has in its file. Fails if the place for generated
    /// keys has yet to be made, by spreading `{ a = 1 }` over several lines, for example, or by
    /// adding a launch template.
    pub fn block(&self, group: &NodeGroup) -> Result<GroupBlock, Finding> {
        let fault = match self.location_of(group)? {
            KeyDestination::ExistingBlock(block) => {
                return Ok(GroupBlock {
                    is_read_by_terraform: self.language == FileLanguage::Hcl,
                    ..block
                });
            }
            KeyDestination::NeedsRearranging(_) => cannot_edit_error(
                "the group's keys are on the same lines as other code, and nodesmith cannot separate them without changing other groups",
                "rewrite the group as its own block, map entry or list item, with one key on each line",
            ),
            KeyDestination::NeedsLaunchTemplate(_) => cannot_edit_error(
                "the group has no aws_launch_template, and only a launch template can hold user data",
                "add an aws_launch_template for the group to this file, and try again",
            ),
        };
        Err(fault.at_place(group.at.clone()))
    }

    /// Returns where generated keys go for `group`, or the reason why they can go nowhere.
    pub fn location_of(&self, group: &NodeGroup) -> Result<KeyDestination, Finding> {
        self.location_in_every_scenario(group)
            .map_err(|fault| fault.at_place(group.at.clone()))
    }

    /// Returns where generated keys go for `group`. A condition in the file may give a group
    /// several scenarios, and this fails if they are written out in different places.
    fn location_in_every_scenario(&self, group: &NodeGroup) -> Result<KeyDestination, Finding> {
        expect_a_supported_group(group)?;
        let location = self.location_of_one_scenario(group)?;

        for scenario in &group.other_scenarios {
            // A scenario that is declared on the group's own line needs no second search.
            if scenario.at != group.at
                && let Ok(other) = self.location_of_one_scenario(scenario)
                && !other.is_the_same_as(&location)
            {
                return Err(cannot_edit_error(
                    "the group is defined twice, once in each branch of a condition",
                    "define the group once, and move the condition into the keys that differ",
                ));
            }
        }
        Ok(location)
    }

    /// Returns where generated keys go for `group`, without looking at the other forms that a
    /// condition may give it. The group may be Terraform code, a manifest inside Terraform, or
    /// YAML.
    fn location_of_one_scenario(&self, group: &NodeGroup) -> Result<KeyDestination, Finding> {
        let search = HclSearch { file: self, group };
        if group.tool.is_terraform() {
            return search.location_in_terraform();
        }

        let keys_at = group.place_of_keys().ok_or_else(nested_object_error)?;
        let text = self.editable_file_of(keys_at);
        let text = text.ok_or_else(|| not_in_an_editable_file(keys_at))?;

        // In Terraform code, a manifest is either an HCL object, or YAML in a heredoc.
        if text.is_hcl()
            && let Some(location) = search.location_in_hcl_manifest(keys_at)?
        {
            return Ok(location);
        }
        // An indented manifest is taken to be nested in another object, except in a heredoc, which
        // may indent a whole document.
        let is_in_a_heredoc = text.is_hcl() || self.is_a_script();
        if !is_in_a_heredoc && is_nested_in_another_object(group) {
            return Err(nested_object_error());
        }

        let yaml = YamlText {
            file: text,
            dialect: self.dialect_judged_by_all_lines(keys_at, group),
        };
        yaml.location_of(group, keys_at.line)
    }
}

/// Returns whether the group's Kubernetes object is inside another object, and so is no YAML
/// document of its own. That shows in an indent or a dash before its `kind` key, as in
/// `- kind: EC2NodeClass`.
fn is_nested_in_another_object(group: &NodeGroup) -> bool {
    let kind_line = group.at.as_ref().map_or("", Place::text);
    let unindented = kind_line.trim_start_matches([' ', '-']);
    let is_indented = unindented.len() < kind_line.len();
    group.kubernetes_object.is_some() && unindented.starts_with("kind") && is_indented
}

/// Returns the error for a group whose manifest is not a YAML document of its own.
pub fn nested_object_error() -> Finding {
    cannot_edit_error(
        "the group is nested inside another object, or in a Helm chart's values",
        "move the group into a separate YAML document, or into a file in the Helm chart's `templates` folder",
    )
}
