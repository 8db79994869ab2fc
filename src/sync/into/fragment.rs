//! Renders a preset for one node group in the user's file. Where the preset does not set the
//! Kubernetes version, the AMI or the instance types, the file's values are used.

use std::collections::BTreeSet;

use super::additions::Additions;
use super::block::{GroupBlock, KeyInFile};
use super::keys;
use super::user_file::UserFile;
use crate::eks::kubelet::{LABELS, TAINTS};
use crate::eks::label::TaintText;
use crate::eks::{AmiMode, Target, ids};
use crate::export::{self, Body, BootstrapCallAuthor, Bootstrapper, Export, FragmentParts};
use crate::finding::{Finding, Fix, Rule, message};
use crate::import;
use crate::node::kubelet::{Setting, Via};
use crate::preset::expression::TerraformCode;
use crate::preset::{self, Document, FieldKind, Key, Preset};
use crate::read::NodeGroup;
use crate::syntax::json::Table;
use crate::syntax::tree::Tree;
use crate::syntax::{hcl, text};
use crate::tools::ToolKeyTable;
use crate::tools::eksctl::OVERRIDE_COMMAND;
use crate::tools::existing_group::{ExistingGroup, SpotUse};
use crate::tools::terraform_aws_eks::{BOOTSTRAP_EXTRA_ARGS, BOOTSTRAP_SWITCH, TEMPLATE_PATH};

/// These fields are taken from the file if the preset does not set them. The checks need them, and
/// so does the choice of the tool's keys.
const FIELDS_FROM_THE_FILE: [Key; 6] = [
    Key::Kubernetes,
    Key::IpFamily,
    Key::InstanceTypes,
    Key::DiskSize,
    Key::Variant,
    Key::Architecture,
];

/// These fields are taken from the file only if the preset is for the OS that the file has.
const AMI_FIELDS_FROM_THE_FILE: [Key; 3] = [Key::AmiId, Key::AmiRelease, Key::Release];

/// These fields go into the user data as text. They are copied from the file only if the export
/// fails without them, and never from Terraform, where the value may come from a variable.
const VALUES_OF_THE_CLUSTER: [Key; 3] = [Key::ClusterName, Key::Region, Key::ServiceCidr];

/// Holds a preset that has been rendered for one node group, and that group's current settings.
pub struct RenderedPreset<'a> {
    /// The export's preset includes the values copied from the file, but its `given_fields` lists
    /// only what the operator set.
    pub export: Export,
    pub parts: FragmentParts,
    /// This is the preset as the operator wrote it, or else only its additions.
    pub document: &'a Document,
    /// This is `None` if the whole preset was rendered.
    pub additions: Option<&'a Additions>,
    /// Hand-written keys already hold these fields exactly as the preset does, references included.
    pub fields_spelt_the_same: Vec<Key>,
    pub bootstrap: Bootstrapper,
    /// These are the group's current settings in the file, converted to a preset.
    file_document: Document,
    /// This is `file_document` with its values parsed and its defaults filled in.
    file_preset: Preset,
    group: &'a NodeGroup,
    /// These are the group's keys, without the generated ones that are not tables, since the write
    /// may remove those.
    surviving_keys: Tree,
    /// These keys are between `# BEGIN nodesmith` and `# END nodesmith`.
    generated_key_names: Vec<String>,
}

/// Renders the preset `document` as keys for `group`, whose lines in the user's file are `block`.
/// Settings that the preset leaves out, such as the Kubernetes version, are copied from the file.
/// If `additions` is given, `document` holds only what the preset adds to the hand-written user
/// data. Fails if the preset is for another tool.
pub fn render<'a>(
    file: &UserFile,
    group: &'a NodeGroup,
    block: &GroupBlock,
    document: &'a Document,
    additions: Option<&'a Additions>,
    ignored: &[Rule],
) -> Result<RenderedPreset<'a>, Finding> {
    ensure_the_same_tool(file, group, document)?;
    let file_document = import::group_settings_as_preset(group);
    let (file_preset, faults_of_the_file) = preset::lower(&file_document);

    let mut layered = LayeredPreset::new(document, &file_document, group);
    // The file's choice of AMI is of no use to a preset for another OS.
    let is_same_os = document.field_text(Key::Os) == file_document.field_text(Key::Os);
    for key in fields_to_inherit(group, block, is_same_os, &faults_of_the_file) {
        layered.copy_from_the_file(key);
    }

    let bootstrap = bootstrapper_of(group, block);
    // A hand-written call of the bootstrap stays if the preset only adds to the group.
    let call_author = if additions.is_some() && is_bootstrapped_by_hand(group, block) {
        BootstrapCallAuthor::User
    } else {
        BootstrapCallAuthor::Export
    };

    let (mut export, parts) = layered.export_for(file, group, ignored, bootstrap, call_author);

    layered.remove_reports_on_copied_fields(&mut export);
    if let Some(additions) = additions {
        remove_unused_reports_on_unchanged_fields(&mut export, additions);
    }
    Ok(RenderedPreset {
        export,
        parts,
        document,
        additions,
        fields_spelt_the_same: Vec::new(),
        bootstrap,
        file_document,
        file_preset,
        group,
        surviving_keys: surviving_keys(group, block),
        generated_key_names: generated_key_names(block),
    })
}

/// Returns whether the exported keys (`parts`) refer to a cluster that the Terraform root module of
/// `file` does not declare.
fn refers_to_an_undeclared_cluster(parts: &FragmentParts, file: &UserFile) -> bool {
    let mut addresses = parts.outside_references.iter();
    addresses.any(|address| {
        is_a_cluster_reference(address) && !file.root.declares_single_instance(address)
    })
}

/// Exports the preset `document` as Terraform code that needs no data source for the cluster. The
/// node finds the cluster's details itself when it boots, from the cluster's name.
///
/// Returns `None` if that export has errors, as when the user data needs more than the name.
fn export_without_terraform_look_ups(
    document: &Document,
    ignored: &[Rule],
) -> Option<(Export, FragmentParts)> {
    let (export, parts) = export::export_with_parts(
        document,
        ignored,
        Bootstrapper::WithoutLookUps,
        BootstrapCallAuthor::Export,
    );
    if export.has_errors() {
        return None;
    }
    Some((export, parts))
}

/// Returns the fields that a preset may take from `group` in the user's file. The AMI's fields are
/// among them only if the preset is for the same OS. A field with one of the `faults` is left out.
fn fields_to_inherit(
    group: &NodeGroup,
    block: &GroupBlock,
    is_same_os: bool,
    faults: &[Finding],
) -> Vec<Key> {
    let mut fields = FIELDS_FROM_THE_FILE.to_vec();
    if is_same_os {
        fields.extend(AMI_FIELDS_FROM_THE_FILE);
    }

    fields.retain(|&key| {
        // A generated value came from an earlier version of the preset, and not from the user.
        let place = group.field(key).at.as_ref();
        let is_generated = place.is_some_and(|place| block.is_generated_place(place));
        let is_faulty = faults.iter().any(|fault| fault.is_about(&key.path()));
        !is_generated && !is_faulty
    });
    fields
}

/// Removes the `Unused` findings about fields that the `additions` leave unchanged. An option such
/// as `on-failure` may seem unused among the additions, yet describe the hand-written commands.
fn remove_unused_reports_on_unchanged_fields(export: &mut Export, additions: &Additions) {
    export.findings.retain(|finding| {
        let mut unchanged = additions.unchanged_fields.iter();
        let is_a_false_alarm =
            finding.rule == Rule::Unused && unchanged.any(|key| finding.is_about(&key.path()));
        !is_a_false_alarm
    });
}

/// Returns the group's keys that a write does not simply remove: the hand-written ones, and all
/// tables, since even a generated table may hold the user's settings.
fn surviving_keys(group: &NodeGroup, block: &GroupBlock) -> Tree {
    let tool = ToolKeyTable::of(group.tool);
    let surviving = group.written_keys.iter().filter(|(name, _)| {
        let is_a_table = tool
            .group_keys()
            .any(|key| key.is_nested() && key.outermost_name() == name);
        is_a_table || !block.has_generated_key(name)
    });
    Tree::map(surviving.cloned(), None)
}

/// Returns the names of the keys between `# BEGIN nodesmith` and `# END nodesmith`.
fn generated_key_names(block: &GroupBlock) -> Vec<String> {
    let generated = block
        .entries
        .iter()
        .filter(|entry| block.is_generated(entry));
    generated.map(|entry| entry.key.clone()).collect()
}

/// Returns whether a Terraform address in an export refers to the cluster. An export names it as
/// `var.<id>_cluster_name` or `data.aws_eks_cluster.<id>`.
fn is_a_cluster_reference(address: &str) -> bool {
    address.contains("_cluster")
}

/// Works out what bootstraps the group's nodes, from the hand-written keys in the user's file.
fn bootstrapper_of(group: &NodeGroup, block: &GroupBlock) -> Bootstrapper {
    if group.tool == Target::Karpenter && group.has_custom_family() {
        return Bootstrapper::UserDataInCustomFamily;
    }

    // A generated `enable_bootstrap_user_data` does not count: it came from the preset, and is
    // removed when the preset's AMI mode changes.
    let user_lets_the_module_bootstrap = group.tool == Target::TerraformAwsEks
        && group.written_value(BOOTSTRAP_SWITCH).is_true()
        && !block.has_generated_key(BOOTSTRAP_SWITCH);
    if user_lets_the_module_bootstrap {
        return Bootstrapper::TerraformModule;
    }
    Bootstrapper::AsInAWholeExport
}

/// Returns whether the bootstrap is left to what the user wrote, so that a preset's additions must
/// not bring a bootstrap call, or arguments for one, of their own.
fn is_bootstrapped_by_hand(group: &NodeGroup, block: &GroupBlock) -> bool {
    let handwritten = keys::handwritten_text_keys(group, block);

    // terraform-aws-eks and eksctl have separate keys for the bootstrap, so only those keys count.
    // With any other tool, every hand-written text counts.
    match group.tool {
        Target::TerraformAwsEks => {
            handwritten.contains(&BOOTSTRAP_EXTRA_ARGS) || handwritten.contains(&TEMPLATE_PATH)
        }
        Target::Eksctl => handwritten.contains(&OVERRIDE_COMMAND),
        _ => !handwritten.is_empty(),
    }
}

/// Returns an error if the preset names a target other than the tool that the group is written for.
fn ensure_the_same_tool(
    file: &UserFile,
    group: &NodeGroup,
    document: &Document,
) -> Result<(), Finding> {
    let tool = group.tool;
    match document.field_text(Key::To).parse::<Target>() {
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
        // The preset names the same tool, or no valid one.
        _ => Ok(()),
    }
}

/// Holds a preset whose unset fields are being filled in from the user's file.
struct LayeredPreset<'a> {
    document: Document,
    /// These are the group's current settings in the file, converted to a preset.
    file_document: &'a Document,
    /// The values of these fields came from the file.
    fields_from_the_file: BTreeSet<Key>,
}

impl<'a> LayeredPreset<'a> {
    /// Returns a copy of the preset `document` that is set up to export only the keys of `group`,
    /// for that group's tool. Nothing is copied from the group's settings (`file_document`) yet.
    fn new(document: &Document, file_document: &'a Document, group: &NodeGroup) -> Self {
        let mut layered = Self {
            document: document.clone(),
            file_document,
            fields_from_the_file: BTreeSet::new(),
        };
        layered.document.set_text(Key::To, group.tool.id());
        layered.document.set_text(Key::Fragment, "true");
        // In plain Terraform only the launch template is edited, while labels and taints may be set
        // on another resource, the `aws_eks_node_group`.
        if group.tool == Target::Terraform {
            layered.drop_labels_set_on_the_node_group(group);
        }
        layered
    }

    /// Copies the field `key` from the user's file into the preset, if only the file sets it.
    /// Returns whether it was copied.
    fn copy_from_the_file(&mut self, key: Key) -> bool {
        let is_copied = self.document.field_text(key).is_empty()
            && !self.file_document.field_text(key).is_empty();
        if is_copied {
            self.document
                .set_data(key, &self.file_document.field_json(key));
            self.fields_from_the_file.insert(key);
        }
        is_copied
    }

    /// Removes from the preset the labels and taints that the `aws_eks_node_group` resource already
    /// sets. nodesmith edits only the launch template, and need not repeat them there.
    ///
    /// A label or taint that the current user data also passes to the kubelet is kept: on a custom
    /// AMI, EKS applies the group's labels and taints only after the node has registered.
    fn drop_labels_set_on_the_node_group(&mut self, group: &NodeGroup) {
        // In `managed` mode EKS bootstraps the node, so its user data need not repeat any of them.
        let settings = match group.possible_os_mode_pairs().first() {
            Some(&cell) if cell.mode != AmiMode::Managed => group.kubelet_settings(cell),
            _ => Vec::new(),
        };

        for (key, flag) in [(Key::Labels, LABELS), (Key::Taints, TAINTS)] {
            let in_user_data = items_in_user_data(&settings, flag);
            let in_the_group = items_of_field(self.file_document, key);
            let in_the_preset = items_of_field(&self.document, key);

            let mut kept = in_the_preset.clone();
            kept.retain(|item| {
                let is_left_to_eks = in_the_group.contains(item) && !in_user_data.contains(item);
                !is_left_to_eks
            });
            if kept != in_the_preset {
                self.document.set_text(key, &kept.join("\n"));
            }
        }
    }

    /// Exports this preset as keys for `group`, after adding the cluster details that those keys
    /// need from the user's `file`. `bootstrap` says what bootstraps the nodes, and `call_author`
    /// whether the user or the export writes the command that does so.
    fn export_for(
        &mut self,
        file: &UserFile,
        group: &NodeGroup,
        ignored: &[Rule],
        bootstrap: Bootstrapper,
        call_author: BootstrapCallAuthor,
    ) -> (Export, FragmentParts) {
        // The first export shows which cluster details are missing. If any can be added, export
        // again.
        let (mut export, mut parts) =
            export::export_with_parts(&self.document, ignored, bootstrap, call_author);
        let has_new_fields = self.add_missing_cluster_fields(file, &export, &parts);
        if has_new_fields {
            (export, parts) =
                export::export_with_parts(&self.document, ignored, bootstrap, call_author);
        }

        // If Terraform has no cluster to refer to, the node may be able to look the details up.
        if refers_to_an_undeclared_cluster(&parts, file) {
            self.copy_cluster_name_if_literal(group);
            if let Some(self_sufficient) =
                export_without_terraform_look_ups(&self.document, ignored)
            {
                return self_sufficient;
            }
        }
        (export, parts)
    }

    /// Adds the cluster details that a first `export` of the preset turned out to need. For
    /// Terraform that is the address of the root module's only cluster. For other tools, values
    /// such as the cluster's name are copied from the user's file. Returns whether any was added.
    fn add_missing_cluster_fields(
        &mut self,
        file: &UserFile,
        export: &Export,
        parts: &FragmentParts,
    ) -> bool {
        if export.target().is_terraform() {
            return self.add_cluster_address(file, parts);
        }

        let mut is_any_added = false;
        for key in VALUES_OF_THE_CLUSTER {
            if export.errors().any(|error| error.is_about(&key.path())) {
                is_any_added |= self.copy_from_the_file(key);
            }
        }
        is_any_added
    }

    /// Sets in this preset the address of the Terraform root module's only cluster, if there is one
    /// and the exported keys (`parts`) refer to a cluster. Returns whether the address was set.
    fn add_cluster_address(&mut self, file: &UserFile, parts: &FragmentParts) -> bool {
        let mut references = parts.outside_references.iter();
        if references.any(|reference| is_a_cluster_reference(reference))
            && let Some(address) = file.root.only_cluster_address()
        {
            self.document.set_text(Key::ClusterModule, address);
            self.fields_from_the_file.insert(Key::ClusterModule);
            return true;
        }
        false
    }

    /// Copies the cluster's name from `group` into this preset, if the preset has none and the
    /// Terraform code spells it out as a string. A name that comes from a variable may differ
    /// between deploys, so the preset is then left unchanged.
    fn copy_cluster_name_if_literal(&mut self, group: &NodeGroup) {
        let name = group.field(Key::ClusterName);
        let Some(place) = &name.at else {
            return;
        };

        // A string in a `.tfvars` file is spelt out too, but is the value of a variable.
        let is_in_code = !place.file.name.contains(".tfvars");
        let is_spelt_out = place.text().contains(&hcl::string(name.str()));
        if is_in_code && is_spelt_out {
            self.copy_from_the_file(Key::ClusterName);
        }
    }

    /// Removes from `export` the findings and the records of where a field went, for the fields
    /// that were copied from the user's file, since `nodesmith check` reports on those. An
    /// `Unsupported` error stays, because it means that the rendered text is incomplete.
    fn remove_reports_on_copied_fields(&self, export: &mut Export) {
        let copied = &self.fields_from_the_file;
        export.findings.retain(|finding| {
            let is_about_the_preset = !copied.iter().any(|key| finding.is_about(&key.path()));
            let leaves_text_incomplete = finding.rule == Rule::Unsupported && finding.is_error();
            is_about_the_preset || leaves_text_incomplete
        });
        export
            .field_fates
            .retain(|field_fate| !copied.contains(&field_fate.key));
        let given_fields = &mut export.preset.given_fields;
        given_fields.retain(|key| !copied.contains(key));
    }
}

/// Returns the labels or taints that user data passes to the kubelet's `flag`, in normalised form.
fn items_in_user_data(settings: &[Setting], flag: &str) -> Vec<String> {
    let mut items = Vec::new();
    for setting in settings {
        let is_from_user_data = setting.via != Via::ToolField;
        if setting.name == flag && is_from_user_data {
            items.extend(
                setting
                    .items()
                    .map(|item| TaintText::new(item).normalised()),
            );
        }
    }
    items
}

/// Returns the name of an AWS managed policy for its ARN, such as `ReadOnlyAccess` for
/// `arn:aws:iam::aws:policy/ReadOnlyAccess`, and any other text unchanged.
fn short_policy_name(item: &str) -> &str {
    ids::name_of_aws_policy(item).unwrap_or(item)
}

/// Splits a preset field into its list items or map entries, as strings, such as one for each
/// label. Any other value is a single item. Taints are normalised, so that two spellings of one
/// taint compare equal.
fn items_of_field(document: &Document, key: Key) -> Vec<String> {
    let text = document.field_text(key);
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

impl RenderedPreset<'_> {
    /// Returns whether the preset is rendered as YAML, and has a top-level key of this name.
    pub fn renders_yaml_key(&self, name: &str) -> bool {
        match &self.parts.body {
            Body::Yaml(documents) => documents
                .first()
                .is_some_and(|keys| keys.contains_key(name)),
            Body::Hcl(_) | Body::Raw => false,
        }
    }

    /// Returns one key of the group with its value, as a one-entry table. The table is empty if the
    /// value has a reference, whose result must not be copied.
    pub fn literal_table(&self, entry: &KeyInFile) -> Table {
        if entry.is_computed() {
            return Table::new();
        }
        let value = self.group.written_value(&entry.key).to_json();
        Table::from_iter([(entry.key.clone(), value)])
    }

    /// Returns the preset together with the group's existing keys, region and module version. Some
    /// keys of a tool need those to work out the value to write.
    pub fn existing_group(&self) -> ExistingGroup<'_> {
        let preset = &self.export.preset;
        let region_of_the_file = self.file_preset.cluster.region.as_deref();
        ExistingGroup {
            preset,
            keys_in_file: &self.surviving_keys,
            region: preset.cluster.region.as_deref().or(region_of_the_file),
            module_major_version: self.group.module_version.map(|version| version.major),
        }
    }

    /// Returns whether the hand-written keys for the preset field `field` contain every item of
    /// `wanted`. They may contain more. An AWS managed policy matches by its name or by its ARN.
    fn handwritten_keys_include(&self, field: Key, wanted: &[String]) -> bool {
        let mut listed = Vec::new();
        for key in ToolKeyTable::of(self.group.tool).group_keys() {
            if key.field == Some(field) && !self.is_already_generated(key.outermost_name()) {
                for value in self.surviving_keys.get(key.path).walk() {
                    listed.push(short_policy_name(value.str()));
                }
            }
        }
        wanted
            .iter()
            .all(|item| listed.contains(&short_policy_name(item)))
    }

    /// Returns whether the group's key `name` is between `# BEGIN nodesmith` and `# END nodesmith`
    /// before the write.
    fn is_already_generated(&self, name: &str) -> bool {
        self.generated_key_names.iter().any(|marked| marked == name)
    }

    /// Returns the value that the user's file has for the preset field `key`, as a comma-separated
    /// list for a message. It is empty if the file has none.
    pub fn value_in_the_file(&self, key: Key) -> String {
        text::join(items_of_field(&self.file_document, key), ", ")
    }

    /// Returns whether the user's file has every item of the preset's field `key`, such as each
    /// label. The file may have more.
    pub fn file_includes(&self, key: Key) -> bool {
        let in_the_file = items_of_field(&self.file_document, key);
        items_of_field(self.document, key)
            .iter()
            .all(|item| in_the_file.contains(item))
    }

    /// Returns whether the user's file already has the preset's value for the field `key`. For
    /// tags, security groups and policies, the file may have more items than the preset.
    pub fn file_has_same_value(&self, key: Key) -> bool {
        // An expression is the same only as the same expression, whatever its value is today.
        if TerraformCode::in_data(&self.document.field_json(key)).is_some() {
            return self.fields_spelt_the_same.contains(&key);
        }

        let wanted = &self.export.preset;
        let in_file = &self.file_preset;
        match key {
            Key::Os if wanted.export.target == Target::Eksctl => {
                wanted.image().eksctl_family() == in_file.image().eksctl_family()
            }
            Key::Os | Key::Release | Key::Variant | Key::Architecture => {
                self.file_has_same_ami_type()
            }
            Key::AmiRelease if wanted.export.target == Target::Karpenter => {
                self.file_pins_same_release()
            }
            Key::CapacityType => self.file_has_same_capacity_type(),
            Key::InstanceTypes => wanted.group.instance_types == in_file.group.instance_types,
            Key::Kubernetes => wanted.cluster.kubernetes == in_file.cluster.kubernetes,
            Key::PrivateNetworking => {
                wanted.group.private_networking == in_file.group.private_networking
            }
            // The file may have further tags, which only a deploy can work out.
            Key::Tags => self.file_includes(key),
            Key::SecurityGroups => {
                self.handwritten_keys_include(key, &wanted.group.security_groups)
            }
            Key::Policies => self.handwritten_keys_include(key, &wanted.group.policies),
            _ => self.file_has_same_items(key),
        }
    }

    /// Returns whether the user's file has the preset's OS and AMI type.
    fn file_has_same_ami_type(&self) -> bool {
        let wanted = self.export.preset.image();
        let in_file = self.file_preset.image();
        wanted.os == in_file.os && wanted.ami_type() == in_file.ami_type()
    }

    /// Returns whether the user's file pins the same AMI release as the preset. Only the short
    /// name, such as `v20251103`, is compared, because an EC2NodeClass has no more than that.
    fn file_pins_same_release(&self) -> bool {
        let wanted = self.export.preset.image();
        let in_file = self.file_preset.image();
        wanted.pinned_build.map(|release| release.name)
            == in_file.pinned_build.map(|release| release.name)
    }

    /// Returns whether the user's file has the preset's capacity type, such as Spot.
    fn file_has_same_capacity_type(&self) -> bool {
        // A NodePool that does not require one capacity type may launch either.
        if self.group.tool == Target::Karpenter {
            return self.file_includes(Key::CapacityType);
        }

        let wanted = &self.export.preset;
        // A self-managed group has no key for the capacity type, so its Spot settings decide.
        if wanted.mode == AmiMode::SelfManaged {
            return match self.existing_group().spot_use(self.group.tool) {
                SpotUse::AllSpot => wanted.group.is_spot(),
                SpotUse::AllOnDemand => !wanted.group.is_spot(),
                SpotUse::MixedOrUnknown => false,
            };
        }
        wanted.group.capacity_type == self.file_preset.group.capacity_type
    }

    /// Returns whether the user's file has all the items of the preset's field `key`, and no more.
    fn file_has_same_items(&self, key: Key) -> bool {
        let wanted = items_of_field(self.document, key);
        let in_file = items_of_field(&self.file_document, key);
        self.file_includes(key) && wanted.len() == in_file.len()
    }
}
