//! Decides whether a group's user data has to change, and puts the new user data in each tool's
//! keys.

use serde_json::{Value, json};

use super::ToDo;
use super::entries::{EditableEntry, indent_later_lines};
use super::generated::{NewUserData, with_an_indented_heredoc};
use super::plan::GroupPlanner;
use crate::eks::{Os, Target};
use crate::import;
use crate::node::PieceKind;
use crate::read::{Completeness, NodeGroup, Reader};
use crate::sync::into::block::FileLanguage;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Tree};
use crate::syntax::{text, yaml};
use crate::tools::terraform_aws_eks::BOOTSTRAP_EXTRA_ARGS;
use crate::tools::{cloudposse, eksctl, karpenter, terraform};

/// These inputs hold arguments, which their tool puts into a line of its own script.
const ARGUMENT_INPUTS: [&str; 3] = [
    BOOTSTRAP_EXTRA_ARGS,
    cloudposse::KUBELET_OPTIONS,
    cloudposse::BOOTSTRAP_OPTIONS,
];

/// What is needed to convert the user data of one group.
pub struct ConversionContext<'a> {
    /// This is the group as its file first gives it, which has the other scenarios.
    pub whole_group: &'a NodeGroup,
    pub reader: &'a Reader,
    /// This is the first line of the scripts that cannot stay as it is, if there is one.
    pub line_to_change: Option<Place>,
}

impl<'a> GroupPlanner<'a> {
    /// Plans the edits that convert the group's user data for the new OS. Conditions in the code
    /// may give `whole_group` several forms, and `scenarios` are the forms that run AL2.
    pub fn migrate_user_data(
        &mut self,
        whole_group: &NodeGroup,
        scenarios: &[&'a NodeGroup],
        reader: &Reader,
    ) -> Result<(), ToDo> {
        // The form whose user data was read most completely sorts first. It becomes `self.group`,
        // which all the steps below work on.
        let mut scenarios = scenarios.to_vec();
        scenarios.sort_by_key(|scenario| scenario.coverage().completeness);
        let Some(&most_fully_read) = scenarios.first() else {
            return Ok(());
        };
        self.group = most_fully_read;
        self.expect_readable_user_data()?;

        let conversion = ConversionContext {
            whole_group,
            reader,
            line_to_change: scenarios
                .iter()
                .find_map(|scenario| line_to_change(scenario, self.target_os)),
        };
        match most_fully_read.tool {
            Target::TerraformAwsEks => self.migrate_module_inputs(&conversion),
            Target::Cloudposse => self.migrate_cloudposse_inputs(&conversion),
            Target::Eksctl => self.migrate_eksctl_commands(&conversion),
            // The other tools take one text of user data, which stays if all its lines work.
            _ if conversion.line_to_change.is_none() => Ok(()),
            Target::Karpenter => self.rewrite_karpenter_user_data(&conversion),
            _ => self.rewrite_launch_template(&conversion),
        }
    }

    /// Fails if there is user data that nodesmith cannot see, since that may well be only for AL2.
    fn expect_readable_user_data(&self) -> Result<(), ToDo> {
        let coverage = self.group.coverage();
        if coverage.completeness == Completeness::Complete {
            return Ok(());
        }
        let message = format!(
            "nodesmith cannot tell whether the user data works on {}, because {}; give any variables with --var or --var-file, or migrate the group by hand",
            self.target_os.name(),
            coverage.reason.unwrap_or_default()
        );
        Err(self.to_do_at(Tree::NULL, message))
    }

    /// Finds the text of each of the user data `keys` that the group sets. Fails if one of them is
    /// written where nodesmith cannot edit it.
    pub fn user_data_entries(&mut self, keys: &[&'static str]) -> Result<Vec<EditableEntry>, ToDo> {
        let manual_fix = format!("rewrite it for {} by hand", self.target_os.name());
        let mut entries = Vec::new();
        for written in &self.group.user_data_keys {
            if written.has_content
                && let Some(key) = keys.iter().find(|key| **key == written.name)
            {
                entries.push(self.entry_at(written.at.as_ref(), key, &manual_fix)?);
            }
        }
        Ok(entries)
    }

    /// Says whether the group gives the user data key `name` a value that is not null or empty.
    pub fn has_input(&self, name: &str) -> bool {
        let mut keys = self.group.user_data_keys.iter();
        keys.any(|key| key.name == name && key.has_content)
    }

    /// Plans the edit that replaces an EC2NodeClass's `userData` with its conversion for the new
    /// OS, or removes the key if nothing is left.
    fn rewrite_karpenter_user_data(&mut self, conversion: &ConversionContext) -> Result<(), ToDo> {
        let key = karpenter::CLASS_USER_DATA;
        let entries = self.user_data_entries(&[key])?;
        let text = self
            .convert(conversion)?
            .as_one_text(self.target_os, self.group);

        let new_entry = match entries.last() {
            Some(_) if text.is_empty() => String::new(),
            Some(entry) if entry.language == FileLanguage::Hcl => {
                let heredoc = self.heredoc(&text)?;
                indent_later_lines(
                    &format!("{key} = {heredoc}\n"),
                    &entry.indent(),
                    FileLanguage::Hcl,
                )
            }
            Some(entry) => self.yaml_entries(entry, &json!({ key: text }))?,
            None => return Err(self.cannot_rewrite(conversion)),
        };
        self.replace_entries(&entries, new_entry)
    }

    /// Plans the edit that replaces a launch template's `user_data` with its conversion for the new
    /// OS. An indented heredoc (`<<-`) stays indented where possible.
    fn rewrite_launch_template(&mut self, conversion: &ConversionContext) -> Result<(), ToDo> {
        let entries = self.user_data_entries(&[terraform::USER_DATA])?;
        let Some(entry) = entries.last() else {
            return Err(self.cannot_rewrite(conversion));
        };

        let mut new_entry = self.convert_for_a_launch_template(conversion)?;
        let first_line = entry.value().lines().next().unwrap_or_default();
        if first_line.contains("<<-") {
            new_entry = with_an_indented_heredoc(&new_entry);
        }
        let new_entry = indent_later_lines(&new_entry, &entry.indent(), FileLanguage::Hcl);
        self.replace_entries(&entries, new_entry)
    }

    /// Plans the edits that convert eksctl's `preBootstrapCommands` and `overrideBootstrapCommand`
    /// for the new OS. On AL2023, `overrideBootstrapCommand` holds a NodeConfig and not a script.
    fn migrate_eksctl_commands(&mut self, conversion: &ConversionContext) -> Result<(), ToDo> {
        // A `NonShellScript` is a script for another interpreter, such as Python. It would break,
        // since on AL2023 eksctl puts `#!/bin/bash` in front of each command.
        let mut other_scripts = self.group.user_data.of_kind(PieceKind::NonShellScript);
        if let Some(script) = other_scripts.next() {
            let message = "eksctl would run this script with bash, whatever its #! line says; wrap the script in a bash script that calls the right interpreter";
            return Err(ToDo::new(script.at().as_ref(), message));
        }

        if self.target_os == Os::Bottlerocket {
            return self.migrate_eksctl_to_bottlerocket(conversion);
        }
        // Commands that work on AL2023 stay as they are. An override always has to change, from a
        // script to a NodeConfig.
        let has_something_to_convert =
            conversion.line_to_change.is_some() || self.has_input(eksctl::OVERRIDE_COMMAND);
        if !has_something_to_convert {
            return Ok(());
        }

        let new_user_data = self.convert(conversion)?;
        self.replace_eksctl_commands(new_user_data)
    }

    /// Plans the edits that put AL2023's `new_user_data` into an eksctl group: the scripts in
    /// `preBootstrapCommands`, and the NodeConfig in `overrideBootstrapCommand`. A key with nothing
    /// to hold is removed.
    fn replace_eksctl_commands(&mut self, new_user_data: NewUserData) -> Result<(), ToDo> {
        let NewUserData { parts, settings } = new_user_data;
        let mut old_entries = self.user_data_entries(&[eksctl::OVERRIDE_COMMAND])?;
        let mut new_keys = json!({});

        // `preBootstrapCommands` is rewritten only if its commands change.
        let commands: Vec<_> = parts.iter().map(|part| as_eksctl_command(part)).collect();
        if commands != pre_bootstrap_commands(self.group) {
            old_entries.extend(self.user_data_entries(&[eksctl::PRE_COMMANDS])?);
            if !commands.is_empty() {
                new_keys[eksctl::PRE_COMMANDS] = commands.into();
            }
        }
        if !settings.is_empty() {
            new_keys[eksctl::OVERRIDE_COMMAND] = settings.into();
        }
        self.replace_yaml_entries(&old_entries, &new_keys)
    }

    /// Plans the edits that replace eksctl's commands and `kubeletExtraConfig` with `bottlerocket`
    /// settings in YAML, since eksctl takes neither on Bottlerocket.
    fn migrate_eksctl_to_bottlerocket(
        &mut self,
        conversion: &ConversionContext,
    ) -> Result<(), ToDo> {
        let entries = self.user_data_entries(&[
            eksctl::PRE_COMMANDS,
            eksctl::OVERRIDE_COMMAND,
            eksctl::KUBELET_EXTRA_CONFIG,
        ])?;
        if entries.is_empty() {
            return Ok(());
        }

        let settings = self.convert(conversion)?.settings;
        // `convert` has recorded the TOML lines as expected in the edited files, but the settings
        // are written there as YAML.
        self.plan.expected_lines.clear();
        let Ok(document) = tree::from_toml(&settings.as_str().into()) else {
            return Err(self.cannot_rewrite(conversion));
        };

        let mut new_keys = json!({});
        if document.is_set() {
            new_keys[eksctl::BOTTLEROCKET] = document.to_json();
        }
        self.replace_yaml_entries(&entries, &new_keys)
    }

    /// Plans the edits that replace the `entries` with the keys of `new_keys`, written as YAML.
    fn replace_yaml_entries(
        &mut self,
        entries: &[EditableEntry],
        new_keys: &Value,
    ) -> Result<(), ToDo> {
        let Some(last) = entries.last() else {
            return Ok(());
        };
        let text = self.yaml_entries(last, new_keys)?;
        self.replace_entries(entries, text)
    }

    /// Writes the keys of `table` as YAML that can take the place of the entry `replaced`.
    fn yaml_entries(&self, replaced: &EditableEntry, table: &Value) -> Result<String, ToDo> {
        let table = table.as_object().cloned().unwrap_or_default();
        let text = self.escaped_for(replaced, &yaml::indented(&table, 0))?;
        Ok(indent_later_lines(
            &text,
            &replaced.indent(),
            FileLanguage::Yaml,
        ))
    }

    /// Plans the edits of the user data inputs of Cloud Posse's module. On AL2023 they stay as they
    /// are, apart from the options of `bootstrap.sh`. Those are removed if AL2023 needs none of
    /// them, as with `--container-runtime containerd`, and otherwise the operator gets a to-do.
    ///
    /// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/userdata.tf>
    fn migrate_cloudposse_inputs(&mut self, conversion: &ConversionContext) -> Result<(), ToDo> {
        if self.target_os == Os::Bottlerocket {
            return self.migrate_cloudposse_to_bottlerocket(conversion);
        }
        if let Some(line) = &conversion.line_to_change {
            let message = "this line works only on AL2, and the module has no input for a NodeConfig; move its settings to kubelet_additional_options, or remove it";
            return Err(ToDo::new(Some(line), message));
        }

        let entries = self.user_data_entries(&[cloudposse::BOOTSTRAP_OPTIONS])?;
        let Some(entry) = entries.first() else {
            return Ok(());
        };
        let options = text_of_input(self.group, cloudposse::BOOTSTRAP_OPTIONS);
        let kubelet_options = text_of_input(self.group, cloudposse::KUBELET_OPTIONS);
        if !import::are_needless_arguments(&options, &kubelet_options) {
            let message = "AL2023 has no bootstrap.sh to take bootstrap_additional_options; move the settings to kubelet_additional_options, and remove bootstrap_additional_options";
            return Err(ToDo::new(Some(&entry.place()), message));
        }
        self.replace_entries(&entries, String::new())
    }

    /// Plans the edits that replace the user data inputs of Cloud Posse's module with one override
    /// that holds Bottlerocket's settings. On that OS the module takes user data only as a whole.
    fn migrate_cloudposse_to_bottlerocket(
        &mut self,
        conversion: &ConversionContext,
    ) -> Result<(), ToDo> {
        let entries = self.user_data_entries(&[
            cloudposse::BEFORE_JOINING,
            cloudposse::AFTER_JOINING,
            cloudposse::KUBELET_OPTIONS,
            cloudposse::BOOTSTRAP_OPTIONS,
            cloudposse::USERDATA_OVERRIDE,
        ])?;
        let Some(last) = entries.last() else {
            return Ok(());
        };

        let settings = self.convert(conversion)?.settings;
        if settings.is_empty() {
            return self.replace_entries(&entries, String::new());
        }
        let key = cloudposse::USERDATA_OVERRIDE;
        let new_entry = format!("{key} = [base64encode({}\n)]\n", self.heredoc(&settings)?);
        self.replace_entries(
            &entries,
            indent_later_lines(&new_entry, &last.indent(), FileLanguage::Hcl),
        )
    }
}

/// Returns a line of the group's user data that cannot stay as it is on `target_os`, from the first
/// part that has such a line. Returns `None` if every line can stay.
fn line_to_change(group: &NodeGroup, target_os: Os) -> Option<Place> {
    for piece in &group.user_data.pieces {
        // The lines that a module builds from inputs such as `bootstrap_extra_args` are not the
        // user's script, and are dealt with separately.
        let script = user_written_lines(&piece.text);
        // Bottlerocket runs no scripts, so there the very first line has to change.
        if target_os == Os::Bottlerocket && !script.trim().is_empty() {
            return script.trimmed().place_near(0);
        }

        let is_bash = matches!(piece.kind, PieceKind::Shell | PieceKind::Boothook);
        if is_bash && let Some(line) = import::first_line_to_change(&script) {
            return Some(line);
        }
    }
    None
}

/// Returns the lines of the user data `text` as the user typed them, leaving out those that a
/// module builds from an input of arguments, such as `bootstrap_extra_args`.
pub fn user_written_lines(text: &MappedText) -> MappedText {
    let mut user_written = MappedText::default();
    for row in text.rows() {
        if !row
            .places()
            .any(|at| ARGUMENT_INPUTS.contains(&at.tool_input))
        {
            user_written.push(row.without_generated_text());
        }
    }
    user_written
}

/// Returns the lines of the group's user data that come from the key `input`, such as
/// `pre_bootstrap_user_data`, as the user typed them.
pub fn text_of_input(group: &NodeGroup, input: &str) -> String {
    let mut text = String::new();
    for piece in &group.user_data.pieces {
        for row in piece.text.rows() {
            if row.places().any(|at| at.tool_input == input) {
                text += &row.without_generated_text();
            }
        }
    }
    text
}

/// Returns the items of the group's `preBootstrapCommands`.
fn pre_bootstrap_commands(group: &NodeGroup) -> Vec<String> {
    let pieces = group.user_data.pieces.iter();
    pieces
        .filter(|piece| piece.label == eksctl::PRE_COMMANDS)
        .map(|piece| as_eksctl_command(&piece.text.without_generated_text()))
        .collect()
}

/// Returns `script` as an item of `preBootstrapCommands`. A command of one line gets no line end,
/// so that YAML keeps it on the line of its dash.
fn as_eksctl_command(script: &str) -> String {
    let script = script.trim_matches('\n');
    if script.contains('\n') {
        text::with_final_newline(script)
    } else {
        script.to_owned()
    }
}
