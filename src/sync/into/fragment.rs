//! Renders a preset for one group of a file. The file is the preset's lowest layer: it gives the
//! version, the AMI and the instance types that the preset leaves out.

use std::collections::BTreeSet;

use super::block::GroupBlock;
use super::team_file::TeamFile;
use crate::eks::kubelet::{LABELS, TAINTS};
use crate::eks::label::TaintText;
use crate::eks::{AmiMode, Target, ids};
use crate::export::{self, Bootstrapper, Export, FragmentParts};
use crate::finding::{Finding, Fix, Rule, message};
use crate::import;
use crate::node::kubelet::Via;
use crate::preset::{self, Document, FieldKind, Key, Preset};
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;
use crate::syntax::{hcl, text};
use crate::tools::Tool;
use crate::tools::team_group::{SpotUse, TeamGroup};
use crate::tools::terraform_aws_eks::BOOTSTRAP_SWITCH;

/// These fields are taken from the file if the preset does not set them. The checks need them, and
/// so does the choice of the tool's keys.
const FACTS: [Key; 6] = [
    Key::Kubernetes,
    Key::IpFamily,
    Key::InstanceTypes,
    Key::DiskSize,
    Key::Variant,
    Key::Architecture,
];

/// These fields are taken from the file only if the preset is for the OS that the file has.
const FACTS_OF_THE_AMI: [Key; 3] = [Key::AmiId, Key::AmiRelease, Key::Release];

/// These fields go into the user data as text. They come from the file only if the export cannot do
/// without them, and never from Terraform, where the file's value may be a variable's.
const VALUES_OF_THE_CLUSTER: [Key; 3] = [Key::ClusterName, Key::Region, Key::ServiceCidr];

/// Holds a preset that has been rendered for one group, and what the file says of that group.
pub struct Fragment<'a> {
    /// The export's preset includes the file's facts, but lists as given only what the operator
    /// set.
    pub export: Export,
    pub parts: FragmentParts,
    /// This is the preset as the operator wrote it.
    pub document: &'a Document,
    pub bootstrap: Bootstrapper,
    /// This is what the file says of the group, in the terms of a preset.
    stated: Document,
    stated_preset: Preset,
    group: &'a NodeGroup,
    /// These are the group's keys, without the plain ones between our markers, which may be
    /// removed.
    lasting_keys: Tree,
    /// The keys of these names stand between our markers.
    marked_keys: Vec<String>,
}

/// Renders the preset `document` for `group`. It is an error if the preset is for another tool.
pub fn render<'a>(
    file: &TeamFile,
    group: &'a NodeGroup,
    block: &GroupBlock,
    document: &'a Document,
    ignored: &[Rule],
) -> Result<Fragment<'a>, Finding> {
    expect_the_same_tool(file, group, document)?;
    let stated = import::group_settings_as_preset(group);
    let (stated_preset, faults_of_the_file) = preset::lower(&stated);

    let mut layered = LayeredPreset {
        document: document.clone(),
        stated: &stated,
        fields_from_the_file: BTreeSet::new(),
    };
    layered.document.set_text(Key::To, group.tool.id());
    layered.document.set_text(Key::Fragment, "true");
    if group.tool == Target::Terraform {
        layered.leave_labels_to_the_group(group);
    }

    let mut facts = FACTS.to_vec();
    if document.text(Key::Os) == stated.text(Key::Os) {
        facts.extend(FACTS_OF_THE_AMI);
    }
    for key in facts {
        // A value between our markers came from an earlier state of the preset, so it is not taken.
        let line = group.field(key).at.as_ref().and_then(|at| file.line_of(at));
        let is_ours = line.is_some_and(|line| block.is_marked(line));
        let is_faulty = faults_of_the_file
            .iter()
            .any(|fault| fault.is_about(&key.path()));
        if !is_ours && !is_faulty {
            layered.take_from_the_file(key);
        }
    }

    let bootstrap = bootstrap_of(group, block);
    let (mut export, mut parts) = export::export_with_parts(&layered.document, ignored, bootstrap);
    if layered.supply_the_cluster(file, &export, &parts) {
        (export, parts) = export::export_with_parts(&layered.document, ignored, bootstrap);
    }

    // The keys may refer to a cluster that the Terraform root does not declare.
    let lacks_a_cluster = parts
        .outside_references
        .iter()
        .any(|address| is_of_the_cluster(address) && !file.root.declares(address));
    if lacks_a_cluster
        && let Some(self_sufficient) = layered.render_without_look_ups(group, ignored)
    {
        (export, parts) = self_sufficient;
    }

    layered.hide_the_files_fields_in(&mut export);
    Ok(Fragment {
        export,
        parts,
        document,
        bootstrap,
        stated,
        stated_preset,
        group,
        lasting_keys: lasting_keys(group, block),
        marked_keys: marked_keys(block),
    })
}

/// Returns the group's keys that outlast a write: those outside our markers, and all tables.
fn lasting_keys(group: &NodeGroup, block: &GroupBlock) -> Tree {
    let tool = Tool::of(group.tool);
    let lasting = group.written_keys.iter().filter(|(name, _)| {
        let is_a_table = tool
            .group_keys()
            .any(|key| key.is_nested() && key.outermost_name() == name);
        is_a_table || !block.has_our_key(name)
    });
    Tree::map(lasting.cloned(), None)
}

/// Returns the names of the keys between our markers.
fn marked_keys(block: &GroupBlock) -> Vec<String> {
    let preset = block.entries.iter().filter(|entry| block.is_ours(entry));
    preset.map(|entry| entry.key.clone()).collect()
}

/// Says whether the Terraform address is that of the variable or the data source for the cluster.
fn is_of_the_cluster(address: &str) -> bool {
    address.contains("_cluster")
}

/// Works out who bootstraps the group's nodes, from the keys that the team has written.
fn bootstrap_of(group: &NodeGroup, block: &GroupBlock) -> Bootstrapper {
    if group.tool == Target::Karpenter && group.has_custom_family() {
        return Bootstrapper::UserDataInCustomFamily;
    }

    // A switch between our markers is the preset's, and goes when the preset's AMI mode changes.
    let team_lets_the_module_bootstrap = group.tool == Target::TerraformAwsEks
        && group.written_value(BOOTSTRAP_SWITCH).is_true()
        && !block.has_our_key(BOOTSTRAP_SWITCH);
    if team_lets_the_module_bootstrap {
        return Bootstrapper::TerraformModule;
    }
    Bootstrapper::AsInAWholeExport
}

/// Returns an error if the preset names a target other than the tool that the group is written for.
fn expect_the_same_tool(
    file: &TeamFile,
    group: &NodeGroup,
    document: &Document,
) -> Result<(), Finding> {
    let tool = group.tool;
    match document.text(Key::To).parse::<Target>() {
        Ok(wanted) if wanted != tool => {
            let message = format!(
                "the preset exports to {wanted}, but the group in {} is written for {tool}",
                file.name()
            );
            let help = message![
                "set ",
                Key::To,
                format!(" to {tool}, or remove that field from the preset")
            ];
            Err(Finding::error(Rule::Conflict, message)
                .help(help)
                .fix(Fix::set(Key::To, tool)))
        }
        _ => Ok(()),
    }
}

/// Holds a preset whose gaps are being filled with what the file says.
struct LayeredPreset<'a> {
    document: Document,
    stated: &'a Document,
    /// The values of these fields came from the file.
    fields_from_the_file: BTreeSet<Key>,
}

impl LayeredPreset<'_> {
    /// Gives the preset the file's value of a field, unless it sets that field. Returns whether it
    /// did.
    fn take_from_the_file(&mut self, key: Key) -> bool {
        let is_taken = self.document.text(key).is_empty() && !self.stated.text(key).is_empty();
        if is_taken {
            self.document.set_data(key, &self.stated.data(key));
            self.fields_from_the_file.insert(key);
        }
        is_taken
    }

    /// Removes from the preset the labels and taints that the `aws_eks_node_group` already sets.
    /// That is another resource than the launch template which is edited.
    ///
    /// A label or taint that the user data also gives today is kept: on a custom AMI, EKS applies
    /// those of the group only after the node has registered.
    fn leave_labels_to_the_group(&mut self, group: &NodeGroup) {
        let settings = match group.cells().first() {
            Some(&cell) if cell.mode != AmiMode::Managed => group.settings(cell),
            _ => Vec::new(),
        };

        for (key, flag) in [(Key::Labels, LABELS), (Key::Taints, TAINTS)] {
            let mut in_user_data = Vec::new();
            for setting in &settings {
                if setting.name == flag && setting.via != Via::Field {
                    in_user_data.extend(
                        setting
                            .items()
                            .map(|item| TaintText::new(item).normalised()),
                    );
                }
            }
            let in_the_group = items_of_field(self.stated, key);
            let in_the_preset = items_of_field(&self.document, key);

            let mut kept = in_the_preset.clone();
            kept.retain(|item| !in_the_group.contains(item) || in_user_data.contains(item));
            if kept != in_the_preset {
                self.document.set_text(key, &kept.join("\n"));
            }
        }
    }

    /// Gives the preset the values of the cluster that a first export showed to be missing. Returns
    /// whether any was added.
    fn supply_the_cluster(
        &mut self,
        file: &TeamFile,
        export: &Export,
        parts: &FragmentParts,
    ) -> bool {
        if export.target().is_terraform() {
            let wants_a_look_up = parts
                .outside_references
                .iter()
                .any(|address| is_of_the_cluster(address));
            if !wants_a_look_up {
                return false;
            }
            let Some(address) = file.root.cluster() else {
                return false;
            };
            self.document.set_text(Key::ClusterModule, address);
            self.fields_from_the_file.insert(Key::ClusterModule);
            return true;
        }

        let mut is_supplied = false;
        for key in VALUES_OF_THE_CLUSTER {
            if export.errors().any(|error| error.is_about(&key.path())) {
                is_supplied |= self.take_from_the_file(key);
            }
        }
        is_supplied
    }

    /// Renders the preset with only the cluster's name, so that `bootstrap.sh` asks the EKS API for
    /// the rest. Returns `None` if the export needs more than the name.
    fn render_without_look_ups(
        &mut self,
        group: &NodeGroup,
        ignored: &[Rule],
    ) -> Option<(Export, FragmentParts)> {
        let name = group.field(Key::ClusterName);
        // The name is copied only if it is a literal in the code, and not the value of a variable.
        let is_typed_out = name.at.as_ref().is_some_and(|at| {
            !at.file.name.contains(".tfvars") && at.text().contains(&hcl::string(name.str()))
        });
        if is_typed_out {
            self.take_from_the_file(Key::ClusterName);
        }

        let (export, parts) =
            export::export_with_parts(&self.document, ignored, Bootstrapper::WithoutLookUps);
        if export.has_errors() {
            return None;
        }
        Some((export, parts))
    }

    /// Removes from `export` the findings and routes of the fields that came from the file, since
    /// `check` reports on those. A refusal stays, because it means that the text is incomplete.
    fn hide_the_files_fields_in(&self, export: &mut Export) {
        export.findings.retain(|finding| {
            let is_about_the_file = self
                .fields_from_the_file
                .iter()
                .any(|key| finding.is_about(&key.path()));
            !is_about_the_file || (finding.rule == Rule::Unsupported && finding.is_error())
        });
        export
            .routes
            .retain(|route| !self.fields_from_the_file.contains(&route.key));
        export
            .preset
            .given_fields
            .retain(|key| !self.fields_from_the_file.contains(key));
    }
}

/// Returns the name of an AWS managed policy for its ARN, and any other text unchanged.
fn short_policy_name(item: &str) -> &str {
    ids::name_of_aws_policy(item).unwrap_or(item)
}

/// Returns the entries of a field that is a map or a list. Any other value is a single item.
fn items_of_field(document: &Document, key: Key) -> Vec<String> {
    let text = document.text(key);
    let separator = if key.kind() == FieldKind::List {
        ", "
    } else {
        "\n"
    };
    let items = text.split(separator).filter(|item| !item.is_empty());
    items
        .map(|item| TaintText::new(item).normalised())
        .collect()
}

impl Fragment<'_> {
    /// Returns the view of the group that a tool's table of keys needs to work out its values.
    pub fn team_group(&self) -> TeamGroup<'_> {
        let preset = &self.export.preset;
        let region_of_the_file = self.stated_preset.cluster.region.as_deref();
        TeamGroup {
            preset,
            written: &self.lasting_keys,
            region: preset.cluster.region.as_deref().or(region_of_the_file),
            major_version: self.group.module_version.map(|version| version.major),
        }
    }

    /// Says whether the team's keys for this field list each of `wanted`. They may list more.
    fn team_lists(&self, field: Key, wanted: &[String]) -> bool {
        let mut listed = Vec::new();
        for key in Tool::of(self.group.tool).group_keys() {
            if key.field != Some(field) {
                continue;
            }
            let is_ours = self
                .marked_keys
                .iter()
                .any(|name| name == key.outermost_name());
            if !is_ours {
                let values = self.lasting_keys.get(key.path).walk();
                listed.extend(
                    values
                        .into_iter()
                        .map(|value| short_policy_name(value.str())),
                );
            }
        }
        wanted
            .iter()
            .all(|item| listed.contains(&short_policy_name(item)))
    }

    /// Returns the file's value of a field, as a message shows it. It is empty if the file has
    /// none.
    pub fn value_in_the_file(&self, key: Key) -> String {
        text::join(items_of_field(&self.stated, key), ", ")
    }

    /// Says whether the file has every item that the preset gives to this field.
    pub fn file_includes(&self, key: Key) -> bool {
        let in_the_file = items_of_field(&self.stated, key);
        items_of_field(self.document, key)
            .iter()
            .all(|item| in_the_file.contains(item))
    }

    /// Says whether the file and the preset give this field the same value.
    pub fn file_agrees(&self, key: Key) -> bool {
        let preset = &self.export.preset;
        let stated = &self.stated_preset;
        let preset_image = preset.image();
        let stated_image = stated.image();
        match key {
            Key::Os if preset.export.to == Target::Eksctl => {
                preset_image.eksctl_family() == stated_image.eksctl_family()
            }
            Key::Os | Key::Release | Key::Variant | Key::Architecture => {
                preset_image.os == stated_image.os
                    && preset_image.ami_type() == stated_image.ami_type()
            }
            // A NodePool that does not require one capacity type may launch either.
            Key::CapacityType if self.group.tool == Target::Karpenter => self.file_includes(key),
            // No reader gives a self-managed group this field.
            Key::CapacityType if preset.mode == AmiMode::SelfManaged => {
                match self.team_group().spot_use(self.group.tool) {
                    SpotUse::AllSpot => preset.group.is_spot(),
                    SpotUse::AllOnDemand => !preset.group.is_spot(),
                    SpotUse::MixedOrUnknown => false,
                }
            }
            Key::CapacityType => preset.group.capacity_type == stated.group.capacity_type,
            Key::InstanceTypes => preset.group.instance_types == stated.group.instance_types,
            Key::Kubernetes => preset.cluster.kubernetes == stated.cluster.kubernetes,
            // A class has only the last part of the release's name.
            Key::AmiRelease if preset.export.to == Target::Karpenter => {
                preset_image.pinned.map(|release| release.name)
                    == stated_image.pinned.map(|release| release.name)
            }
            // Unless the file says otherwise, the group's subnets decide.
            Key::PrivateNetworking => {
                preset.group.private_networking == stated.group.private_networking
            }
            // The file may have further tags, which only a deploy can work out.
            Key::Tags => self.file_includes(key),
            Key::SecurityGroups => self.team_lists(key, &preset.group.security_groups),
            Key::Policies => self.team_lists(key, &preset.group.policies),
            _ => {
                self.file_includes(key)
                    && items_of_field(self.document, key).len()
                        == items_of_field(&self.stated, key).len()
            }
        }
    }
}
