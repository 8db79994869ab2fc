//! The state of one export while it is being written, and the steps that every exporter shares.

use crate::eks::kubelet::KubeletNames;
use crate::eks::{AmiRelease, Os, SIGNATURE, Target};
use crate::finding::{Finding, Message, Remedy, Rule, message, one_of};
use crate::plan::{Delivery, Hole, Ledger, Plan, Text};
use crate::preset::{Key, Preset};
use crate::syntax::version::MajorMinor;
use crate::syntax::{json, yaml};
use crate::tools::versions::ToolVersion;

/// Each line that nodesmith words in a header starts with one of these.
const HEADER_LINES: [&str; 5] = [
    SIGNATURE,
    "Needs ",
    "Apply: ",
    "Paste it ",
    "--parameter-overrides ",
];

/// The fields that together choose one of the published AMIs.
const IMAGE_FIELDS: [Key; 4] = [
    Key::AmiRelease,
    Key::Release,
    Key::Variant,
    Key::Architecture,
];

/// What an exporter reads, and what it records while it writes.
pub struct ExportJob<'a> {
    pub preset: &'a Preset,
    pub delivery: &'a Delivery,
    pub plan: &'a Plan,
    pub ledger: &'a mut Ledger,
    /// The plan's texts that have been put into the tool's file, in their order there.
    pub embedded_texts: Vec<Text>,
    /// The addresses of the Terraform variables and data sources that a fragment refers to.
    pub outside_references: Vec<String>,
    /// The oldest version of the tool that has all the keys written so far, if any key needs one.
    pub min_tool_version_for_keys: Option<MajorMinor>,
}

/// Renders `text` for a target that has no variables. A value that the tool would have to fill in
/// is written as a placeholder such as `<cluster.endpoint>`. An error has already been reported for
/// any such value.
pub fn render_without_variables(text: &Text) -> String {
    text.fill(|hole: &Hole| format!("<{}>", hole.preset_field()))
}

/// Returns true if `line` starts like one of the fixed lines that nodesmith writes in the comment
/// at the top of an export, such as `# Apply: ...`. The preset's description is in that comment
/// too, but it is free text, and so is not recognised.
pub fn is_header_line(line: &str) -> bool {
    let words = line.trim_start_matches(['#', ' ']);
    HEADER_LINES.iter().any(|start| words.starts_with(start))
}

/// Returns the error for a field that this tool cannot express, but plain Terraform can.
pub fn plain_terraform_only_error(key: Key, reason: impl Into<Message>) -> Finding {
    Finding::error(Rule::Unsupported, reason)
        .help(Remedy::export_to([Target::Terraform]))
        .at_key(key)
}

impl<'a> ExportJob<'a> {
    pub fn new(
        preset: &'a Preset,
        delivery: &'a Delivery,
        plan: &'a Plan,
        ledger: &'a mut Ledger,
    ) -> Self {
        Self {
            preset,
            delivery,
            plan,
            ledger,
            embedded_texts: Vec::new(),
            outside_references: Vec::new(),
            min_tool_version_for_keys: None,
        }
    }

    /// Renders a script or config as a string for a YAML export, or returns `None` if it is empty.
    /// The text is also queued in `embedded_texts`, so calls must be in the order of the output
    /// file.
    pub fn embed(&mut self, text: Text) -> Option<String> {
        let value = render_without_variables(&text);
        if value.is_empty() {
            return None;
        }
        self.embedded_texts.push(text);
        Some(value)
    }

    /// Returns true if the export is only some keys, to paste into an existing node group.
    pub fn is_fragment(&self) -> bool {
        self.preset.export.is_fragment
    }

    /// Returns the planned scripts and settings, combined into one launch template's user data.
    pub fn user_data(&self) -> Text {
        self.plan.user_data(self.preset.os, self.delivery)
    }

    /// Records that each of the preset's fields `keys` was written to `destination` in the export.
    pub fn record_all_carried(&mut self, keys: &[Key], destination: &str) {
        for &key in keys {
            self.ledger.record_exported(key, destination);
        }
    }

    /// Says whether the preset sets this field.
    pub fn is_set_by_preset(&self, key: Key) -> bool {
        self.preset.given_fields.contains(&key)
    }

    /// Returns those of `keys` that the preset sets.
    pub fn keys_set_by_preset<const N: usize>(&self, keys: [Key; N]) -> Vec<Key> {
        keys.into_iter()
            .filter(|key| self.is_set_by_preset(*key))
            .collect()
    }

    /// Returns `value`, which is the content of the preset's required field `key`. If `value` is
    /// `None`, this reports an error and returns a placeholder such as `<cluster.name>`.
    pub fn require(&mut self, key: Key, value: Option<&str>) -> String {
        if let Some(value) = value {
            return value.to_owned();
        }

        // A cluster's details can also be loaded from a description of the cluster.
        let help = if key.table() == "cluster" {
            one_of![Remedy::SetIt, Remedy::LoadCluster]
        } else {
            Remedy::SetIt.into()
        };
        self.ledger.report_missing(
            key,
            format!("the {} export needs it", self.delivery.target),
            help,
        );
        format!("<{key}>")
    }

    /// Returns the preset's AMI id, if any, and records that it is written to the tool's key
    /// `destination`. An id makes the release, variant and architecture fields redundant, so each
    /// that is set gets a note.
    pub fn use_given_ami_id(&mut self, destination: &str) -> Option<&'a str> {
        let id = self.preset.group.ami_id.as_deref()?;
        self.ledger.record_exported(Key::AmiId, destination);

        for key in self.keys_set_by_preset(IMAGE_FIELDS) {
            // A field that already has a record is used elsewhere in the export, or was refused.
            if !self.ledger.has_fate_for(key) {
                let reason = message![
                    Key::AmiId,
                    " picks the AMI, so ",
                    key,
                    " is used only for checks"
                ];
                self.ledger.note_unused(key, reason);
            }
        }
        Some(id)
    }

    /// Records that the preset's AMI release, OS release, variant and architecture take effect
    /// through `destination` in the export.
    pub fn record_image_fields_carried(&mut self, destination: &str) {
        self.record_all_carried(&IMAGE_FIELDS, destination);
    }

    /// Reports an error if the preset pins only part of an AMI release version, such as `1.44.0`
    /// for `1.44.0-244cd3a5`. It is for tools that cannot look up the rest.
    pub fn refuse_partial_release(&mut self) {
        // `eks_name` is the full version, and is known only if the preset spells it out.
        if let Some(AmiRelease {
            eks_name: None,
            name,
            ..
        }) = &self.preset.group.ami_release
        {
            let reason = format!(
                "{} needs the AMI's full release version, but `{name}` is incomplete",
                self.delivery.target
            );
            let instead =
                "write the AMI's full release version, such as 1.33.0-20250620 or 1.44.0-244cd3a5";
            self.ledger.refuse(Key::AmiRelease, reason, instead);
        }
    }

    /// Returns the name of the public SSM parameter that holds the AMI's id. If AWS publishes none,
    /// this reports an error and returns an empty name.
    pub fn ami_parameter(&mut self, kubernetes: &str) -> String {
        // Only a pinned Windows release has no parameter.
        let name = self.preset.image().id_parameter(kubernetes);
        if name.is_none() {
            let reason = "a pinned Windows release cannot be looked up, because AWS publishes no SSM parameter for it";
            self.ledger.refuse(
                Key::AmiRelease,
                reason,
                message!["set ", Key::AmiId, " to the id of that release's AMI"],
            );
        }
        name.unwrap_or_default()
    }

    /// Returns the oldest version of the target tool that supports this export's AMI, keys and
    /// settings, or `None` if the target has no versions. Also adds a note for each setting that an
    /// older version would silently ignore.
    pub fn needed_version(&mut self) -> Option<ToolVersion> {
        let target = self.delivery.target;
        // `for_image` is `None` if the oldest version that nodesmith supports has this AMI.
        let for_image = ToolVersion::first_supporting_image(target, &self.preset.image());
        let mut needed = for_image.or(ToolVersion::oldest(target))?;
        if let Some(numbers) = self.min_tool_version_for_keys {
            // The keys that were written give only a major and a minor number, without the tool's
            // name.
            let for_keys = needed.with_numbers(numbers);
            needed = needed.later(for_keys);
        }

        for (setting, version) in
            ToolVersion::first_keeping_each_setting(target, &self.os_settings())
        {
            self.note_that_older_versions_ignore(setting, version);
            needed = needed.later(version);
        }
        Some(needed)
    }

    /// Adds a note that versions of the tool before `version` silently ignore the OS `setting`.
    fn note_that_older_versions_ignore(&mut self, setting: &str, version: ToolVersion) {
        let message = format!("versions before {version} silently ignore `{setting}`");
        let help = format!("apply this export with {version} or later");
        self.ledger.report(
            Finding::note(Rule::Advice, message)
                .help(help)
                .at_key(Key::To),
        );
    }

    /// Returns the NodeConfig or Bottlerocket settings that the node ends up with. On Bottlerocket
    /// that includes the ones that the tool derives from its own kubelet keys.
    fn os_settings(&self) -> json::Table {
        let mut settings = self.plan.config_data.clone();
        if self.preset.os != Os::Bottlerocket {
            return settings;
        }

        for (key, value) in &self.plan.tool_settings.config {
            if let Some(name) = KubeletNames::of_config(key).bottlerocket {
                json::put(&mut settings, &format!("kubernetes.{name}"), value.clone());
            }
        }
        settings
    }

    /// Returns the comment for the top of a tool's file. `usage` says how to apply the file. Call
    /// this after writing all keys, since the comment names the tool version that they need.
    pub fn header(&mut self, usage: &str) -> String {
        let name = &self.preset.name;
        let mut lines = vec![format!(
            "{SIGNATURE} from the preset {name}. Edit the preset, not this text."
        )];

        // The description is about a whole node group, of which a fragment is only a part.
        if !self.is_fragment() {
            lines.extend(self.preset.description.clone());
        }
        if let Some(version) = self.needed_version() {
            lines.push(format!("Needs {version} or later."));
        }
        lines.push(usage.to_owned());
        // HCL has the same `#` comments as YAML.
        yaml::comment_lines(&lines.join("\n"))
    }
}
