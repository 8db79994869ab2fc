//! Moves the inputs of terraform-aws-eks that only AL2 reads to those that the new OS reads.

use super::ToDo;
use super::entries::{EditableEntry, indent_later_lines};
use super::generated::{KUBERNETES_HEADER, SCRIPT_TYPE, content_type_of};
use super::plan::GroupPlanner;
use super::user_data::{ConversionContext, text_of_input};
use crate::eks::{AmiMode, Os, nodeconfig};
use crate::sync::into::block::FileLanguage::Hcl;
use crate::sync::into::text_file::indent_of;
use crate::syntax::hcl;
use crate::syntax::tree::Tree;
use crate::tools::modules::{Availability, ModuleInterface, ModuleVersion};
use crate::tools::terraform_aws_eks::{
    AMI_ID, BOOTSTRAP_EXTRA_ARGS, BOOTSTRAP_SWITCH, FIRST_WITHOUT_PLATFORM, PLATFORM,
    POST_BOOTSTRAP_USER_DATA, POST_NODEADM, PRE_BOOTSTRAP_USER_DATA, PRE_NODEADM, TEMPLATE_PATH,
};

const AL2_INPUTS: [&str; 3] = [
    PRE_BOOTSTRAP_USER_DATA,
    POST_BOOTSTRAP_USER_DATA,
    BOOTSTRAP_EXTRA_ARGS,
];

/// One item of `cloudinit_pre_nodeadm`.
struct CloudInitPart {
    content_type: &'static str,
    /// This is HCL, whose further lines are indented for the entry that the list replaces.
    content: String,
}

impl GroupPlanner<'_> {
    /// Makes sure that this version of terraform-aws-eks writes user data for the AMI type
    /// `new_type`, by planning an edit of its `platform` input where needed. Fails if the module is
    /// too old.
    pub fn migrate_platform(&mut self, new_type: &str) -> Result<(), ToDo> {
        let group = self.group;
        let Some(version) = group.module_version else {
            return Ok(());
        };

        // For a self-managed group with no AMI id, the module looks up the AMI. Changing `ami_type`
        // is enough for that only from `FIRST_WITHOUT_PLATFORM` on, which ignores `platform`.
        let module_picks_the_ami = group.mode == Some(AmiMode::SelfManaged)
            && !group.written_value(AMI_ID).is_set()
            && !group.is_only_user_data();
        if module_picks_the_ami && version < FIRST_WITHOUT_PLATFORM {
            return Err(self.module_too_old(version, FIRST_WITHOUT_PLATFORM));
        }

        self.select_user_data_template(new_type, version)
    }

    /// Makes this `version` of terraform-aws-eks pick the user data template for the AMI type
    /// `new_type`. Newer versions pick it by `ami_type`, and older ones by the input `platform`, so
    /// this may plan an edit of that input. Fails if the group needs a template for AL2023, and the
    /// version has none.
    fn select_user_data_template(
        &mut self,
        new_type: &str,
        version: ModuleVersion,
    ) -> Result<(), ToDo> {
        let group = self.group;
        let template_availability =
            ModuleInterface::TemplateAmiTypes.availability(new_type, version);
        let needs_a_template = self.module_writes_the_bootstrap()
            || group.user_data_keys.iter().any(|key| key.has_content);
        if needs_a_template && let Availability::AddedIn(first_version) = template_availability {
            // Only a later version picks its user data template from this AMI type. Until then
            // Bottlerocket's can be chosen with `platform`, but AL2023 needs an upgrade.
            if self.target_os == Os::Al2023 {
                return Err(self.module_too_old(version, first_version));
            }
            return self.plan_to_set_key(PLATFORM, self.target_os.id());
        }

        // The group needs no `platform`, but one that it already has is brought up to date. It is
        // not set to AL2023 in a version that has no template for that OS.
        let has_a_template_for_the_os =
            self.target_os == Os::Bottlerocket || template_availability == Availability::Present;
        if group.written_value(PLATFORM).is_set() && has_a_template_for_the_os {
            self.plan_to_set_key(PLATFORM, self.target_os.id())?;
        }
        Ok(())
    }

    /// Returns the task of upgrading terraform-aws-eks from `version` to `first`, the first version
    /// that supports the new OS for this group.
    fn module_too_old(&self, version: ModuleVersion, first: ModuleVersion) -> ToDo {
        let message = format!(
            "version {version} of terraform-aws-eks is too old to give this group {}; upgrade the module to {first} or later",
            self.target_os.name()
        );
        self.to_do_at(Tree::NULL, message)
    }

    /// Says whether terraform-aws-eks writes the user data that joins the node to the cluster. If
    /// it does not, EKS adds that user data itself.
    fn module_writes_the_bootstrap(&self) -> bool {
        self.group.mode == Some(AmiMode::SelfManaged)
            || self.group.written_value(BOOTSTRAP_SWITCH).is_true()
    }

    /// Plans the edits that turn terraform-aws-eks's user data inputs for AL2 into those of the new
    /// OS: TOML settings for Bottlerocket, or cloud-init parts for AL2023.
    pub fn migrate_module_inputs(&mut self, conversion: &ConversionContext) -> Result<(), ToDo> {
        if self.has_input(TEMPLATE_PATH) {
            let message = format!(
                "the group uses a custom user data template, set in {TEMPLATE_PATH}; rewrite that template for {}, and migrate the group by hand",
                self.target_os.name()
            );
            return Err(self.to_do_at(self.group.written_value(TEMPLATE_PATH), message));
        }

        let entries = self.user_data_entries(&AL2_INPUTS)?;
        if self.target_os == Os::Bottlerocket {
            return self.migrate_inputs_to_settings(&entries, conversion);
        }
        // The group already has AL2023's input, so there is nothing to do unless it has AL2's too.
        if self.has_input(PRE_NODEADM) {
            return self.expect_no_al2_inputs(&entries);
        }
        if entries.is_empty() {
            return Ok(());
        }

        // On AL2 the module ran the script under `set -e`, just before the bootstrap.
        if self.module_writes_the_bootstrap() && self.has_input(PRE_BOOTSTRAP_USER_DATA) {
            self.note("On AL2 a failure of your pre_bootstrap_user_data script stopped the node from joining the cluster. On AL2023 the node joins anyway.");
        }
        self.migrate_inputs_to_parts(entries, conversion)
    }

    /// Fails if a group that already has `cloudinit_pre_nodeadm`, which AL2 never read, also has
    /// inputs for AL2 (`al2_entries`). Only the operator can tell how to combine them.
    fn expect_no_al2_inputs(&mut self, al2_entries: &[EditableEntry]) -> Result<(), ToDo> {
        let Some(entry) = al2_entries.first() else {
            return Ok(());
        };
        let message = format!(
            "the group has both {} and {PRE_NODEADM}, and AL2023 reads only {PRE_NODEADM}; move what you need into {PRE_NODEADM}, and remove the other input",
            entry.key
        );
        Err(ToDo::new(Some(&entry.place()), message))
    }

    /// Plans the edits that replace terraform-aws-eks's AL2 inputs (`entries`), such as
    /// `pre_bootstrap_user_data`, with cloud-init parts for AL2023.
    fn migrate_inputs_to_parts(
        &mut self,
        entries: Vec<EditableEntry>,
        conversion: &ConversionContext,
    ) -> Result<(), ToDo> {
        let script_works_as_typed = conversion.line_to_change.is_none();
        if script_works_as_typed {
            return self.migrate_inputs_keeping_the_script(entries, conversion);
        }

        let new_user_data = self.convert(conversion)?;
        let indent = entries
            .last()
            .map(EditableEntry::indent)
            .unwrap_or_default();
        let mut parts = Vec::new();
        for text in &new_user_data.parts {
            parts.push(self.rewritten_part(text, &indent)?);
        }
        parts.extend(self.node_config_part(&new_user_data.settings, &indent)?);
        self.replace_with_parts(&entries, PRE_NODEADM, &parts)
    }

    /// Plans the edits that replace terraform-aws-eks's AL2 inputs (`entries`) with cloud-init
    /// parts, for a group whose script works on AL2023. `pre_bootstrap_user_data` becomes a part as
    /// it was typed, and the other inputs are converted to a NodeConfig.
    fn migrate_inputs_keeping_the_script(
        &mut self,
        entries: Vec<EditableEntry>,
        conversion: &ConversionContext,
    ) -> Result<(), ToDo> {
        let script = entries
            .iter()
            .find(|entry| entry.key == PRE_BOOTSTRAP_USER_DATA)
            .map(|entry| self.script_as_typed(entry));
        let has_only_a_script = script.is_some() && entries.len() == 1;
        if has_only_a_script {
            return self.replace_with_parts(&entries, PRE_NODEADM, script.as_slice());
        }

        let settings = self.convert(conversion)?.settings;
        let indent = entries
            .last()
            .map(EditableEntry::indent)
            .unwrap_or_default();
        let node_config = self.node_config_part(&settings, &indent)?;

        // The inputs may be spread over the module's shared defaults and the group's own block.
        // With the script in `cloudinit_pre_nodeadm` and the NodeConfig in
        // `cloudinit_post_nodeadm`, each can stay in its block. The module reads the second list
        // only if it bootstraps the node itself.
        let are_in_different_blocks = entries
            .iter()
            .any(|entry| entry.table_start != entries[0].table_start);
        if are_in_different_blocks && self.module_writes_the_bootstrap() {
            return self.replace_with_two_lists(entries, script.as_slice(), node_config.as_slice());
        }

        let parts: Vec<_> = script.into_iter().chain(node_config).collect();
        self.replace_with_parts(&entries, PRE_NODEADM, &parts)
    }

    /// Returns a cloud-init part that holds the NodeConfig `settings` as a heredoc, or `None` if
    /// there are no settings. `indent` is the indent of the module input that will hold the part.
    fn node_config_part(
        &self,
        settings: &str,
        indent: &str,
    ) -> Result<Option<CloudInitPart>, ToDo> {
        if settings.is_empty() {
            return Ok(None);
        }
        Ok(Some(CloudInitPart {
            content_type: nodeconfig::CONTENT_TYPE,
            content: indent_later_lines(&self.heredoc(settings)?, indent, Hcl),
        }))
    }

    /// Replaces `pre_bootstrap_user_data` with the `scripts` in `cloudinit_pre_nodeadm`, and the
    /// other `entries` with the `settings` in `cloudinit_post_nodeadm`. With two lists, a script in
    /// the module's shared defaults can stay there while the group has settings of its own.
    fn replace_with_two_lists(
        &mut self,
        entries: Vec<EditableEntry>,
        scripts: &[CloudInitPart],
        settings: &[CloudInitPart],
    ) -> Result<(), ToDo> {
        let (script_entries, other_entries): (Vec<_>, Vec<_>) = entries
            .into_iter()
            .partition(|entry| entry.key == PRE_BOOTSTRAP_USER_DATA);
        self.replace_with_parts(&script_entries, PRE_NODEADM, scripts)?;
        self.replace_with_parts(&other_entries, POST_NODEADM, settings)
    }

    /// Returns the lines that `script` needs at its top to run as a cloud-init part of its own. A
    /// script that has a shebang gets none. Any other gets a shebang. It also gets `set -e` if
    /// terraform-aws-eks bootstraps the node, since on AL2 that module ran it under `set -e`.
    fn opening_lines(&self, script: &str) -> &'static [&'static str] {
        if script.starts_with("#!") {
            &[]
        } else if self.module_writes_the_bootstrap() && !script.trim_start().starts_with("set -e") {
            &["#!/bin/bash", "set -e"]
        } else {
            &["#!/bin/bash"]
        }
    }

    /// Returns a cloud-init part that holds the HCL value of `entry`, the group's
    /// `pre_bootstrap_user_data`, as the user wrote it. It gains only opening lines such as a
    /// shebang.
    fn script_as_typed(&self, entry: &EditableEntry) -> CloudInitPart {
        let script = text_of_input(self.group, PRE_BOOTSTRAP_USER_DATA);
        CloudInitPart {
            content_type: SCRIPT_TYPE,
            content: with_opening_lines(entry.value(), self.opening_lines(&script)),
        }
    }

    /// Returns a cloud-init part that holds the converted script `text` as a heredoc, with a
    /// shebang if it needs one. `indent` is the indent of the module input that will hold the part.
    fn rewritten_part(&self, text: &str, indent: &str) -> Result<CloudInitPart, ToDo> {
        let mut content = String::new();
        for line in self.opening_lines(text) {
            content += &format!("{line}\n");
        }
        content += text;
        Ok(CloudInitPart {
            content_type: content_type_of(&content),
            content: indent_later_lines(&self.heredoc(&content)?, indent, Hcl),
        })
    }

    /// Plans the edits that replace the `entries` with the module input `key`, written as an HCL
    /// list of the cloud-init `parts`. With no parts, the entries are only removed.
    fn replace_with_parts(
        &mut self,
        entries: &[EditableEntry],
        key: &str,
        parts: &[CloudInitPart],
    ) -> Result<(), ToDo> {
        if parts.is_empty() {
            return self.replace_entries(entries, String::new());
        }

        let indent = entries
            .last()
            .map(EditableEntry::indent)
            .unwrap_or_default();
        let mut text = format!("{key} = [\n");
        for part in parts {
            let content = indent_later_lines(&part.content, "    ", Hcl);
            text += &format!("{indent}  {{\n");
            text += &format!("{indent}    content_type = \"{}\"\n", part.content_type);
            text += &format!("{indent}    content = {content}\n");
            text += &format!("{indent}  }},\n");
        }
        text += &format!("{indent}]\n");
        self.replace_entries(entries, text)
    }

    /// Plans the edits that replace terraform-aws-eks's AL2 inputs (`entries`) with
    /// `bootstrap_extra_args`, which on Bottlerocket holds TOML settings.
    fn migrate_inputs_to_settings(
        &mut self,
        entries: &[EditableEntry],
        conversion: &ConversionContext,
    ) -> Result<(), ToDo> {
        let Some(last) = entries.last() else {
            return Ok(());
        };
        let mut settings = self.convert(conversion)?.settings;
        if settings.is_empty() {
            return self.replace_entries(entries, String::new());
        }

        // To join the node to the cluster, the module writes a `[settings.kubernetes]` table and
        // appends this input to it. TOML forbids a second such header, so ours is dropped, and its
        // keys go first, where they continue the module's table.
        if self.module_writes_the_bootstrap() {
            settings = with_kubernetes_keys_first_and_no_header(&settings);
        }
        let new_entry = format!("{BOOTSTRAP_EXTRA_ARGS} = {}\n", self.heredoc(&settings)?);
        self.replace_entries(entries, indent_later_lines(&new_entry, &last.indent(), Hcl))
    }
}

/// Returns the HCL expression `value` with `lines` in front of its text.
///
/// A heredoc or a string gets them as its first lines. Other code is wrapped: `local.script`
/// becomes `"#!/bin/bash\n${local.script}"`, and code of several lines goes into a `join`.
fn with_opening_lines(value: &str, lines: &[&str]) -> String {
    if lines.is_empty() {
        return value.to_owned();
    }

    if value.starts_with("<<")
        && let Some((opening, rest)) = value.split_once('\n')
    {
        return heredoc_starting_with(lines, opening, rest);
    }

    // The lines go into an HCL string, where a line break is written as `\n`.
    let opening = lines.join("\\n");
    if value.contains('\n') {
        return joined_in_hcl(&opening, value);
    }

    let is_one_string = hcl_edit::parser::parse_expr(value)
        .is_ok_and(|parsed| parsed.as_str().is_some() || parsed.as_string_template().is_some());
    if is_one_string {
        let after_the_opening_quote = &value[1..];
        return format!("\"{opening}\\n{after_the_opening_quote}");
    }
    format!("\"{opening}\\n${{{value}}}\"")
}

/// Returns the HCL call `join("\n", ["<first_text>", <code>])`, which puts a text in front of the
/// value of an expression of several lines.
fn joined_in_hcl(first_text: &str, code: &str) -> String {
    // A heredoc's end marker needs its line to itself.
    let code_lines: Vec<_> = code.lines().collect();
    let ends_in_a_heredoc = hcl::in_heredocs(&code_lines).last() == Some(&true);
    let line_break = if ends_in_a_heredoc { "\n" } else { "" };
    format!("join(\"\\n\", [\"{first_text}\", {code}{line_break}])")
}

/// Returns an HCL heredoc with `lines` added at the top of its text, at that text's indent.
/// `opening` is the heredoc's first line, such as `<<-EOT`, and `rest` is all that follows.
fn heredoc_starting_with(lines: &[&str], opening: &str, rest: &str) -> String {
    let mut body: Vec<_> = rest
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    // The last line is the marker that ends the heredoc.
    body.pop();
    let indents = body.into_iter().map(indent_of);
    let indent = match indents.min_by_key(|indent| indent.len()) {
        Some(least) if opening.starts_with("<<-") => least,
        _ => "",
    };

    let mut heredoc = format!("{opening}\n");
    for line in lines {
        heredoc += &format!("{indent}{line}\n");
    }
    heredoc + rest
}

/// Returns Bottlerocket's TOML `settings` in a form that can be appended to a
/// `[settings.kubernetes]` table, whose header TOML allows only once. That header is removed, and
/// any tables above it move to the end, so that the text starts with the keys that were below it.
fn with_kubernetes_keys_first_and_no_header(settings: &str) -> String {
    let Some((before, table_and_after)) = settings.split_once(KUBERNETES_HEADER) else {
        return settings.to_owned();
    };
    if before.is_empty() {
        return table_and_after.to_owned();
    }
    format!("{table_and_after}\n{}\n", before.trim_end())
}
