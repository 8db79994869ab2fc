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
use crate::tools::team_group::TeamGroup;
use crate::tools::terraform_aws_eks::BOOTSTRAP_SWITCH;

/// What the file tells the checks, and the choice of the tool's keys.
const FACTS: [Key; 6] = [
    Key::Kubernetes,
    Key::IpFamily,
    Key::InstanceTypes,
    Key::DiskSize,
    Key::Variant,
    Key::Architecture,
];

/// These hold only while the preset is for the OS that the file has.
const FACTS_OF_THE_AMI: [Key; 3] = [Key::AmiId, Key::AmiRelease, Key::Release];

/// These go into the user data as text. They are taken from the file only where the export cannot do
/// without, and never from Terraform, where the file's value may be a variable's.
const VALUES_OF_THE_CLUSTER: [Key; 3] = [Key::ClusterName, Key::Region, Key::ServiceCidr];

pub struct Fragment<'a> {
    /// Its preset has the file's facts in it, and lists as given only what the operator set.
    pub export: Export,
    pub parts: FragmentParts,
    /// The preset as the operator wrote it.
    pub document: &'a Document,
    pub bootstrap: Bootstrapper,
    /// What the file says of the group, in the terms of a preset.
    stated: Document,
    stated_preset: Preset,
    group: &'a NodeGroup,
    /// The group's keys, less the plain ones between our markers, which the write may remove.
    written: Tree,
    /// The names of the keys between our markers.
    marked: Vec<String>,
}

pub fn render<'a>(
    file: &TeamFile,
    group: &'a NodeGroup,
    block: &GroupBlock,
    document: &'a Document,
    ignored: &[Rule],
) -> Result<Fragment<'a>, Finding> {
    expect_the_same_tool(file, group, document)?;
    let stated = import::stated(group);
    let (stated_preset, faults_of_the_file) = preset::lower(&stated);

    let mut layers = Layers {
        document: document.clone(),
        stated: &stated,
        taken: BTreeSet::new(),
    };
    layers.document.set_text(Key::To, group.tool.id());
    layers.document.set_text(Key::Fragment, "true");
    if group.tool == Target::Terraform {
        layers.leave_labels_to_the_group(group);
    }

    let mut facts = FACTS.to_vec();
    if document.text(Key::Os) == stated.text(Key::Os) {
        facts.extend(FACTS_OF_THE_AMI);
    }
    for key in facts {
        // What stands between our markers is an earlier state of the preset, and no layer below it.
        let line = group.field(key).at.as_ref().and_then(|at| file.line_of(at));
        let is_ours = line.is_some_and(|line| block.is_marked(line));
        let is_faulty = faults_of_the_file
            .iter()
            .any(|fault| fault.is_about(&key.path()));
        if !is_ours && !is_faulty {
            layers.take(key);
        }
    }

    let bootstrap = bootstrap_of(group, block);
    let (mut export, mut parts) = export::export_with_parts(&layers.document, ignored, bootstrap);
    if layers.supply_the_cluster(file, &export, &parts) {
        (export, parts) = export::export_with_parts(&layers.document, ignored, bootstrap);
    }

    let lacks_a_cluster = parts
        .outside
        .iter()
        .any(|address| is_of_the_cluster(address) && !file.root.declares(address));
    if lacks_a_cluster && let Some(self_sufficient) = layers.render_without_look_ups(group, ignored)
    {
        (export, parts) = self_sufficient;
    }

    layers.hide_from(&mut export);
    Ok(Fragment {
        export,
        parts,
        document,
        bootstrap,
        stated,
        stated_preset,
        group,
        written: lasting_keys(group, block),
        marked: marked_keys(block),
    })
}

fn lasting_keys(group: &NodeGroup, block: &GroupBlock) -> Tree {
    let tool = Tool::of(group.tool);
    let lasting = group.written.iter().filter(|(name, _)| {
        let is_a_table = tool
            .group_keys()
            .any(|key| key.is_nested() && key.name() == name);
        is_a_table || !block.has_our_key(name)
    });
    Tree::map(lasting.cloned(), None)
}

fn marked_keys(block: &GroupBlock) -> Vec<String> {
    let ours = block.entries.iter().filter(|entry| block.is_ours(entry));
    ours.map(|entry| entry.key.clone()).collect()
}

/// Whether the address is that of the variable or the data source for the cluster.
fn is_of_the_cluster(address: &str) -> bool {
    address.contains("_cluster")
}

fn bootstrap_of(group: &NodeGroup, block: &GroupBlock) -> Bootstrapper {
    match group.tool {
        Target::Karpenter if group.has_custom_family() => Bootstrapper::OfACustomFamily,
        // A switch between our markers is the preset's, and goes when its AMI mode changes.
        Target::TerraformAwsEks
            if group.written_value(BOOTSTRAP_SWITCH).is_true()
                && !block.has_our_key(BOOTSTRAP_SWITCH) =>
        {
            Bootstrapper::OfTheModule
        }
        _ => Bootstrapper::AsInAWholeExport,
    }
}

fn expect_the_same_tool(
    file: &TeamFile,
    group: &NodeGroup,
    document: &Document,
) -> Result<(), Finding> {
    let tool = group.tool;
    match document.text(Key::To).parse::<Target>() {
        Ok(wanted) if wanted != tool => {
            let message = format!(
                "the preset is for {wanted}, and the group in {} is for {tool}",
                file.name()
            );
            let help = message!["set ", Key::To, format!(" to {tool}, or leave it out")];
            Err(Finding::error(Rule::Conflict, message)
                .help(help)
                .fix(Fix::set(Key::To, tool)))
        }
        _ => Ok(()),
    }
}

/// The preset over the file.
struct Layers<'a> {
    document: Document,
    stated: &'a Document,
    /// The fields that came from the file.
    taken: BTreeSet<Key>,
}

impl Layers<'_> {
    /// Gives the preset the file's value, if it has none of its own. Returns whether it did.
    fn take(&mut self, key: Key) -> bool {
        let is_taken = self.document.text(key).is_empty() && !self.stated.text(key).is_empty();
        if is_taken {
            self.document.set_data(key, &self.stated.data(key));
            self.taken.insert(key);
        }
        is_taken
    }

    /// The node group has the labels and taints, and it is another resource than the one that is
    /// edited. One that the user data gives too stays there: on an AMI of the team's own, EKS applies
    /// the group's only after the node has registered.
    fn leave_labels_to_the_group(&mut self, group: &NodeGroup) {
        let cell = group
            .cells()
            .first()
            .copied()
            .filter(|(_, mode)| *mode != AmiMode::Managed);
        let settings = cell.map(|cell| group.settings(cell)).unwrap_or_default();

        for (key, flag) in [(Key::Labels, LABELS), (Key::Taints, TAINTS)] {
            let in_user_data: Vec<_> = (settings.iter())
                .filter(|setting| setting.name == flag && setting.via != Via::Field)
                .flat_map(|setting| {
                    setting
                        .items()
                        .map(|item| TaintText::new(item).normalised())
                })
                .collect();
            let of_the_group = items(self.stated, key);

            let all = items(&self.document, key);
            let mut kept = all.clone();
            kept.retain(|item| !of_the_group.contains(item) || in_user_data.contains(item));
            if kept != all {
                self.document.set_text(key, &kept.join("\n"));
            }
        }
    }

    /// Adds what a first export showed to be missing of the cluster. Returns whether there was any.
    fn supply_the_cluster(
        &mut self,
        file: &TeamFile,
        export: &Export,
        parts: &FragmentParts,
    ) -> bool {
        if export.target().is_terraform() {
            let wants_a_look_up = parts
                .outside
                .iter()
                .any(|address| is_of_the_cluster(address));
            let cluster = if wants_a_look_up {
                file.root.cluster()
            } else {
                None
            };
            if let Some(address) = cluster {
                self.document.set_text(Key::ClusterModule, address);
                self.taken.insert(Key::ClusterModule);
            }
            return cluster.is_some();
        }

        let mut is_supplied = false;
        for key in VALUES_OF_THE_CLUSTER {
            if export.errors().any(|error| error.is_about(&key.path())) {
                is_supplied |= self.take(key);
            }
        }
        is_supplied
    }

    /// With the cluster's name alone, `bootstrap.sh` asks the EKS API for the rest. Nothing if the
    /// export needs more than that.
    fn render_without_look_ups(
        &mut self,
        group: &NodeGroup,
        ignored: &[Rule],
    ) -> Option<(Export, FragmentParts)> {
        let name = group.field(Key::ClusterName);
        let is_typed_out = name.at.as_ref().is_some_and(|at| {
            !at.file.name.contains(".tfvars") && at.text().contains(&hcl::string(name.str()))
        });
        if is_typed_out {
            self.take(Key::ClusterName);
        }

        let (export, parts) =
            export::export_with_parts(&self.document, ignored, Bootstrapper::WithoutLookUps);
        (!export.has_errors()).then_some((export, parts))
    }

    /// What is said of the file's own values is for `check` to say about the file. Only a refusal
    /// stays, since the text then lacks something.
    fn hide_from(&self, export: &mut Export) {
        export.findings.retain(|finding| {
            let is_about_the_file = self.taken.iter().any(|key| finding.is_about(&key.path()));
            !is_about_the_file || (finding.rule == Rule::Unsupported && finding.is_error())
        });
        export
            .routes
            .retain(|route| !self.taken.contains(&route.key));
        export.preset.given.retain(|key| !self.taken.contains(key));
    }
}

/// One of AWS's policies goes by its name. Anything else stays as it is.
fn short_name(item: &str) -> &str {
    ids::name_of_aws_policy(item).unwrap_or(item)
}

/// The entries of a map or a list, or any other value alone.
fn items(document: &Document, key: Key) -> Vec<String> {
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
    pub fn team_group(&self) -> TeamGroup<'_> {
        let preset = &self.export.preset;
        let region_of_the_file = self.stated_preset.cluster.region.as_deref();
        TeamGroup {
            preset,
            written: &self.written,
            region: preset.cluster.region.as_deref().or(region_of_the_file),
            major_version: self.group.module_version.map(|version| version.major),
        }
    }

    /// Whether a key of the team's for this field lists each of `wanted`, whatever else it holds.
    fn team_lists(&self, field: Key, wanted: &[String]) -> bool {
        let mut listed = Vec::new();
        for key in Tool::of(self.group.tool).group_keys() {
            if key.field == Some(field) && !self.marked.iter().any(|name| name == key.name()) {
                let values = self.written.get(key.path).walk();
                listed.extend(values.into_iter().map(|value| short_name(value.str())));
            }
        }
        wanted.iter().all(|item| listed.contains(&short_name(item)))
    }

    /// The file's value of a field, as a message shows it. It is empty if the file shows none.
    pub fn in_the_file(&self, key: Key) -> String {
        text::join(items(&self.stated, key), ", ")
    }

    /// Whether the file has every item that the preset gives to this field.
    pub fn file_includes(&self, key: Key) -> bool {
        let theirs = items(&self.stated, key);
        items(self.document, key)
            .iter()
            .all(|item| theirs.contains(item))
    }

    /// Whether the file says the same of this field as the preset.
    pub fn file_agrees(&self, key: Key) -> bool {
        let (ours, theirs) = (&self.export.preset, &self.stated_preset);
        let (our_image, their_image) = (ours.image(), theirs.image());
        match key {
            Key::Os if ours.export.to == Target::Eksctl => {
                our_image.eksctl_family() == their_image.eksctl_family()
            }
            Key::Os | Key::Release | Key::Variant | Key::Architecture => {
                our_image.os == their_image.os && our_image.ami_type() == their_image.ami_type()
            }
            // A NodePool that does not require one capacity type may launch either.
            Key::CapacityType if self.group.tool == Target::Karpenter => self.file_includes(key),
            // No reader gives a self-managed group this field.
            Key::CapacityType if ours.mode == AmiMode::SelfManaged => {
                self.team_group().runs_on_spot(self.group.tool) == Some(ours.group.is_spot())
            }
            Key::CapacityType => ours.group.capacity_type == theirs.group.capacity_type,
            Key::InstanceTypes => ours.group.instance_types == theirs.group.instance_types,
            Key::Kubernetes => ours.cluster.kubernetes == theirs.cluster.kubernetes,
            // A class has only the last part of the release's name.
            Key::AmiRelease if ours.export.to == Target::Karpenter => {
                our_image.pinned.map(|release| release.name)
                    == their_image.pinned.map(|release| release.name)
            }
            // Unless the file says otherwise, its subnets decide.
            Key::PrivateNetworking => {
                ours.group.private_networking == theirs.group.private_networking
            }
            // The file may have more, which only a deploy can work out.
            Key::Tags => self.file_includes(key),
            Key::SecurityGroups => self.team_lists(key, &ours.group.security_groups),
            Key::Policies => self.team_lists(key, &ours.group.policies),
            _ => {
                self.file_includes(key)
                    && items(self.document, key).len() == items(&self.stated, key).len()
            }
        }
    }
}
