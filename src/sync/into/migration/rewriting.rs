//! Converts user data that cannot stay as it is, and replaces its keys without losing a comment or
//! a reference.

use std::collections::BTreeSet;

use super::ToDo;
use super::entries::EditableEntry;
use super::generated::{KUBERNETES_HEADER, NewUserData, without_signature};
use super::plan::GroupPlanner;
use super::user_data::ConversionContext;
use crate::eks::{AmiMode, Os, Target};
use crate::export::{self, Body, BootstrapCallAuthor, Bootstrapper, FragmentParts};
use crate::finding::{Finding, Rule};
use crate::import::{self, MovedUserData};
use crate::preset::{Document, FieldScope, Key};
use crate::read::{Completeness, NodeGroup};
use crate::sync::into::block::FileLanguage;
use crate::sync::into::dialect::TemplateDialect;
use crate::sync::into::text_file::is_hcl;
use crate::syntax::entry::{self, EntryPart};
use crate::syntax::hcl::{self, Expressions};
use crate::syntax::tree::Tree;
use crate::syntax::{shell, unknown};
use crate::tools::terraform;

impl GroupPlanner<'_> {
    /// Converts the group's user data to scripts and settings for the new OS, for a tool that gives
    /// the node the cluster's details itself. The settings are made by importing the user data into
    /// a preset (nodesmith's own description of a node), and exporting that again.
    pub fn convert(&mut self, conversion: &ConversionContext) -> Result<NewUserData, ToDo> {
        let moved = self.convert_keeping_references(conversion)?;
        let settings = self.export_settings(moved.settings_only_preset, conversion)?;

        // When the edited files are read back, the new user data has to hold these lines.
        self.plan
            .expected_lines
            .extend(settings.lines().map(str::to_owned));
        Ok(NewUserData {
            parts: moved.parts,
            settings,
        })
    }

    /// Renders the preset `document` as a NodeConfig or as Bottlerocket's TOML, without the
    /// cluster's details. Fails if the export also needs a script, or if its text is incomplete
    /// until Terraform fills in a value.
    fn export_settings(
        &self,
        mut document: Document,
        conversion: &ConversionContext,
    ) -> Result<String, ToDo> {
        // Whatever the group's own tool is, the preset is exported for a tool whose user data has
        // every setting and none of the cluster's details.
        let (target, mode) = if self.group.mode == Some(AmiMode::Managed) {
            (Target::Terraform, AmiMode::Managed)
        } else {
            (Target::TerraformAwsEks, AmiMode::SelfManaged)
        };
        document.set_text(Key::AmiMode, mode.id());
        // The Kubernetes version stays, since it decides which settings the node accepts.
        for &key in Key::ALL {
            if key.scope() == FieldScope::Cluster && key != Key::Kubernetes {
                document.set_text(key, "");
            }
        }

        let fragment = self.export_user_data(document, target)?;
        let needs_no_script = fragment.script.is_some_and(|script| script.is_empty());
        let mut settings = match fragment.settings {
            Some(settings) if needs_no_script => without_signature(&settings, self.group),
            _ => return Err(self.cannot_rewrite(conversion)),
        };

        // An export for terraform-aws-eks leaves out the `[settings.kubernetes]` header, which that
        // module writes itself. The header is put back, so that the TOML is complete for any tool.
        if self.target_os == Os::Bottlerocket && !settings.is_empty() && !settings.starts_with('[')
        {
            settings.insert_str(0, KUBERNETES_HEADER);
        }
        Ok(settings)
    }

    /// Converts the group's user data for the new OS, and returns it as the `user_data` entry of a
    /// launch template, in HCL. Fails if the new user data needs the details of a cluster that the
    /// Terraform module does not declare.
    pub fn convert_for_a_launch_template(
        &mut self,
        conversion: &ConversionContext,
    ) -> Result<String, ToDo> {
        let mut document = self.convert_keeping_references(conversion)?.whole_preset;
        let root = self.roots.root_of(&self.source.path, self.file_reach);
        // Unless EKS picks the AMI, the user data itself has to give the cluster's details.
        if self.group.mode != Some(AmiMode::Managed)
            && let Some(cluster) = root.only_cluster_address()
        {
            document.set_text(Key::ClusterModule, cluster);
        }

        let fragment = self.export_user_data(document, Target::Terraform)?;
        let new_entry = user_data_entry_of(fragment.body, self.group);

        let errors = root.undeclared_address_errors(&fragment.outside_references, &new_entry);
        if !errors.is_empty() {
            let message = format!(
                "on {} the user data needs the cluster's name, endpoint and CA (and on AL2023 its service CIDR), but nodesmith cannot tell which cluster to take them from; add a `data \"aws_eks_cluster\"` block for the cluster to this folder",
                self.target_os.name()
            );
            return Err(self.to_do_at(Tree::NULL, message));
        }
        Ok(new_entry)
    }

    /// Converts the group's user data for the new OS, keeping references such as `var.env` as
    /// references. Each obstacle becomes a to-do: the last is returned as the error, and the others
    /// are added to the plan directly.
    fn convert_keeping_references(
        &mut self,
        conversion: &ConversionContext,
    ) -> Result<MovedUserData, ToDo> {
        let unresolved_group = self.group_to_convert(conversion)?;
        let moved = import::move_user_data(&unresolved_group, self.target_os)
            .map_err(|error| self.to_do_at(Tree::NULL, format!("{error:#}")))?;

        if let Some((last, others)) = moved.obstacles.split_last() {
            for obstacle in others {
                self.plan.cancel_migration(ToDo::of_finding(obstacle));
            }
            return Err(ToDo::of_finding(last));
        }

        // When the edited files are read back, the rewritten lines are expected, not the old ones.
        if conversion.line_to_change.is_some() {
            self.plan.rewrites_scripts = true;
            let lines = moved.parts.iter().flat_map(|part| part.lines());
            self.plan.expected_lines.extend(lines.map(str::to_owned));
        }
        Ok(moved)
    }

    /// Returns the group in the form that is converted: on AL2, with references such as `var.env`
    /// left unresolved, and without the node settings that stay in keys of their own, such as
    /// labels. Fails if the user data cannot be read well enough in that form.
    fn group_to_convert(&self, conversion: &ConversionContext) -> Result<NodeGroup, ToDo> {
        let Some(mut unresolved_group) = self.reread_with_references_unresolved(conversion) else {
            return Err(self.cannot_rewrite(conversion));
        };

        // Rewriting a script that was only partly read would lose its other lines.
        let may_miss_script_lines = conversion.line_to_change.is_some()
            && unresolved_group.coverage().completeness != Completeness::Complete;
        if unresolved_group.unread.is_some() || may_miss_script_lines {
            return Err(self.cannot_rewrite(conversion));
        }

        // eksctl takes no `kubeletExtraConfig` on Bottlerocket, so that has to become settings.
        let converts_kubelet_config =
            unresolved_group.tool == Target::Eksctl && self.target_os == Os::Bottlerocket;
        unresolved_group.fields.retain(|(key, _)| match key {
            Key::KubeletConfig => converts_kubelet_config,
            // Kubelet flags, as in Cloud Posse's `kubelet_additional_options`, become settings too.
            Key::KubeletArgs => true,
            _ => key.scope() != FieldScope::Node,
        });
        unresolved_group.os = Some(Os::Al2);
        unresolved_group.mode = self.group.mode;
        Ok(unresolved_group)
    }

    /// Returns the group with references such as `var.env` left unresolved, or `None` if its file
    /// cannot be read that way. The file is read once for all its groups.
    fn reread_with_references_unresolved(
        &self,
        conversion: &ConversionContext,
    ) -> Option<NodeGroup> {
        let source = self.source;
        let groups = source.unresolved_groups.get_or_init(|| {
            let path = Some(source.path.as_path());
            let reader = conversion.reader;
            reader
                .read_keeping_references(&source.name, path, &source.contents.text)
                .ok()
        });
        Some(
            groups
                .as_ref()?
                .unresolved_version_of(conversion.whole_group),
        )
    }

    /// Renders the preset `document` as only the user data keys of the tool `target`. Fails if the
    /// export has an error, or has no place for one of the node's settings.
    fn export_user_data(
        &self,
        mut document: Document,
        target: Target,
    ) -> Result<FragmentParts, ToDo> {
        document.set_text(Key::To, target.id());
        document.set_text(Key::Fragment, "true");
        let bootstrapper = Bootstrapper::AsInAWholeExport;
        let ignored_rules = [];
        let call_author = BootstrapCallAuthor::Export;
        let (export, fragment) =
            export::export_with_parts(&document, &ignored_rules, bootstrapper, call_author);

        let mut findings = export.findings.iter();
        match findings.find(|finding| finding.is_error() || is_left_out_setting(finding)) {
            Some(obstacle) => Err(ToDo {
                place: self.group.at.clone(),
                ..ToDo::of_finding(obstacle)
            }),
            None => Ok(fragment),
        }
    }

    /// Returns the to-do for user data that has to change, but is not written where nodesmith can
    /// replace it. The to-do points at the first script line that has to change. With no such line,
    /// what has to change is the arguments of `bootstrap.sh`.
    pub fn cannot_rewrite(&self, conversion: &ConversionContext) -> ToDo {
        let os = self.target_os.name();
        let Some(line) = &conversion.line_to_change else {
            let message = format!(
                "the arguments of bootstrap.sh have to become settings for {os}, but they come from a variable or a local; write them directly in the group, or convert them by hand"
            );
            return self.to_do_at(Tree::NULL, message);
        };

        let mut message = format!(
            "this line has to change for {os}, but nodesmith cannot rewrite it (it never rewrites a template, a local or a loaded file); convert it by hand"
        );
        let file = &line.file.name;
        if !is_hcl(file) {
            let target_os = self.target_os;
            message += &format!(
                ", with the help of `nodesmith migrate {file} --os al2 --to-os {target_os}`"
            );
        }
        ToDo::new(Some(line), message)
    }

    /// Returns `text` as an indented heredoc of Terraform, without a final line end.
    pub fn heredoc(&self, text: &str) -> Result<String, ToDo> {
        // A Terraform expression of several lines keeps the indent that it was typed with, which
        // would become a part of the text.
        let has_a_multiline_expression =
            unknown::placeholders_in(text).any(|code| code.expression.contains('\n'));
        if has_a_multiline_expression {
            let message = "nodesmith cannot rewrite this user data for the new OS, because it has a Terraform expression that spans several lines; convert the user data by hand";
            return Err(self.to_do_at(Tree::NULL, message));
        }

        let marker = shell::heredoc_marker("EOT", text);
        let mut heredoc = format!("<<-{marker}\n");
        for line in Expressions::of(text).to_template(text).lines() {
            let indent = if line.is_empty() { "" } else { "  " };
            heredoc += &format!("{indent}{line}\n");
        }
        Ok(heredoc + &marker)
    }

    /// Escapes new YAML `text` that takes the place of the entry `replaced`, so that it survives
    /// whatever fills in values in that file, such as Terraform, a template engine or a shell
    /// script. Fails if the text cannot be escaped for it.
    pub fn escaped_for(&self, replaced: &EditableEntry, text: &str) -> Result<String, ToDo> {
        let file = &replaced.file.text;
        let dialect = if file.is_hcl() {
            TemplateDialect::NEW_HEREDOC
        } else {
            let is_filled_in = self.group.is_in_a_template || file.source.text.starts_with("#!");
            TemplateDialect::of_yaml_file(&file.path, is_filled_in)
        };

        dialect.escape(text, &Expressions::of(text)).map_err(|_| {
            let message = "nodesmith cannot rewrite this user data for the new OS, because a template or a script fills in its values; convert the user data by hand";
            ToDo::new(Some(&replaced.place()), message)
        })
    }

    /// Puts `new_text` in place of the last of the `entries`, and removes the others. If `new_text`
    /// is empty, all are removed. A comment that would be lost is kept, above any new text. Fails
    /// if a reference such as `var.env` would be lost.
    pub fn replace_entries(
        &mut self,
        entries: &[EditableEntry],
        new_text: String,
    ) -> Result<(), ToDo> {
        let Some((last, others)) = entries.split_last() else {
            return Ok(());
        };
        self.expect_no_lost_reference(entries, &references_in(&new_text, last))?;

        for entry in others {
            self.add_edit(entry.edit_to_remove());
        }

        // The edit starts at the key, so every line but the first needs the key's indent.
        let mut lines = lost_comments(entries, &new_text);
        let separator = format!("\n{}", last.indent());
        let edit = if !new_text.is_empty() {
            lines.push(&new_text);
            last.edit_to_replace(lines.join(&separator))
        } else if !lines.is_empty() {
            last.edit_to_replace(lines.join(&separator) + "\n")
        } else {
            last.edit_to_remove()
        };
        self.add_edit(edit);
        Ok(())
    }

    /// Fails if one of the old `entries` has a reference, such as `var.env` or a YAML anchor, that
    /// is not among the `new_references` of the text that replaces them.
    fn expect_no_lost_reference(
        &self,
        entries: &[EditableEntry],
        new_references: &BTreeSet<String>,
    ) -> Result<(), ToDo> {
        for entry in entries {
            let old_references = references_in(entry.text(), entry);
            if let Some(lost) = old_references.difference(new_references).next() {
                let message = format!(
                    "rewriting `{}` would drop its reference to `{lost}`; change it by hand for {}",
                    entry.key,
                    self.target_os.name()
                );
                return Err(ToDo::new(Some(&entry.place()), message));
            }
        }
        Ok(())
    }
}

/// Says whether a finding of an export tells the operator to apply a node setting by hand, because
/// the export has no place for it.
fn is_left_out_setting(finding: &Finding) -> bool {
    let preset_field = finding.key().and_then(Key::containing);
    let is_about_a_node_setting =
        preset_field.is_some_and(|field| field.scope() == FieldScope::Node);
    finding.rule == Rule::UpToYou && is_about_a_node_setting
}

/// Returns the HCL entry `user_data = ...` from the `body` of a Terraform export, without the
/// mentions of nodesmith, for use in `group`. The text is empty if the export has no such entry.
fn user_data_entry_of(body: Body, group: &NodeGroup) -> String {
    let mut text = String::new();
    for part in body.into_parts() {
        if let EntryPart::Entry(entry) = part
            && entry.name == terraform::USER_DATA
        {
            text = without_signature(&entry::text_of(&entry.parts), group);
        }
    }
    text
}

/// Returns the Terraform references, such as `var.env`, and the YAML anchors and aliases in `text`.
/// `text` is the old or the new text of `entry`, which tells its language.
fn references_in(text: &str, entry: &EditableEntry) -> BTreeSet<String> {
    let mut references = BTreeSet::new();
    if entry.file.text.is_hcl() {
        // `hcl::references` reads a string template, so HCL entries become an object inside an
        // interpolation: `${{ key = value }}`. YAML is in a heredoc, which is a template already.
        let template = match entry.language {
            FileLanguage::Hcl => format!("${{{{\n{text}\n}}}}"),
            FileLanguage::Yaml => text.to_owned(),
        };
        references.extend(hcl::references(&template).iter().map(|path| path.join(".")));
    }

    if entry.language == FileLanguage::Yaml {
        for line in text.lines() {
            references.extend(anchor_or_alias_in(line, entry.key).map(str::to_owned));
        }
    }
    references
}

/// Returns the YAML anchor or alias that starts the value on a line, such as `*base` in `- *base`,
/// or `&base` in `key: &base`. Only list items and the given `key` are looked at.
fn anchor_or_alias_in<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let value = match line.trim_start().strip_prefix("- ") {
        Some(item) => item,
        None => line.strip_prefix(key)?.strip_prefix(':')?,
    };
    let first_word = value.split_whitespace().next()?;
    first_word.starts_with(['*', '&']).then_some(first_word)
}

/// Returns the comment on a line of HCL, YAML or bash, if it has one outside quotes. The first line
/// of a script or of a cloud-init part, such as `#!/bin/bash` or `#cloud-config`, is no comment.
fn comment_in(line: &str) -> Option<&str> {
    let line = line.trim();
    if line.starts_with("#!") || line.starts_with("#cloud-") {
        return None;
    }
    if line.starts_with('#') || line.starts_with("// ") {
        return Some(line);
    }

    for (offset, mark) in line.match_indices(" #").chain(line.match_indices(" // ")) {
        let (code, comment) = line.split_at(offset);
        // `//` is also an operator of jq, so it starts a comment only where an HCL value ends.
        let starts_a_comment = mark == " #" || code.ends_with(['"', ']', ')', ',']);
        if starts_a_comment && !has_an_open_quote(code) {
            return Some(comment.trim_start());
        }
    }
    None
}

/// Says whether `code` has an odd number of double quotes or of single quotes.
fn has_an_open_quote(code: &str) -> bool {
    code.matches('"').count() % 2 == 1 || code.matches('\'').count() % 2 == 1
}

/// Returns the comments in the `entries` that `new_text` does not contain.
fn lost_comments<'a>(entries: &'a [EditableEntry], new_text: &str) -> Vec<&'a str> {
    let lines = entries.iter().flat_map(|entry| entry.text().lines());
    lines
        .filter_map(comment_in)
        .filter(|comment| !new_text.contains(comment))
        .collect()
}
