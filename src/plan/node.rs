//! Builds the node that a plan makes, for the rules to judge. Each value is placed at the preset's
//! key that holds it, so that a finding points there.
//!
//! This file gives the node its cluster, its machine and its settings. `scripts` adds what the node
//! runs, in a separate step, because scripts take the longest to read.

mod scripts;

pub use scripts::with_scripts;

use std::borrow::Cow;

use serde_json::Value;

use super::kubelet::PresetKubeletSettings;
use super::{BootstrapCaller, Delivery, Hole, PlanningJob};
use crate::boot::Actor;
use crate::eks::{AmiMode, AmiRelease, Architecture, Os, Target, ids};
use crate::finding::KeyPath;
use crate::node::kubelet::{Setting, Via};
use crate::node::{ClusterFacts, Machine, Node, Piece, PieceKind};
use crate::preset::{Key, Preset};
use crate::syntax::json::Table;
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::Tree;
use crate::syntax::truth::Truth;
use crate::syntax::unknown;

/// Builds the model of the node that the lint rules check, with its cluster, machine and kubelet
/// settings. Scripts are slow to parse and are added separately, as are the NodeConfig and
/// Bottlerocket settings.
pub(super) fn lint_model_without_scripts(
    preset: &Preset,
    delivery: &Delivery,
    kubelet: &PresetKubeletSettings,
) -> Node<'static> {
    let mut node = Node::new(preset.os, delivery.mode, delivery.target);
    node.kubernetes = preset.cluster.kubernetes;
    if let BootstrapCaller::EksOrTool(actor) = delivery.bootstrap_caller {
        node.bootstrap_appended_by = Some(actor);
    }
    node.cluster = cluster_facts(preset);
    node.machine = machine(preset, delivery);
    node.allowed_unknown_settings = preset.bootstrap.allow_unknown.clone();

    // The tool may require a taint that the preset does not list, as Karpenter does.
    if let Some(taint) = &delivery.startup_taint {
        let taints = Setting::of_taints(std::slice::from_ref(taint), Via::ToolField);
        node.kubelet.push(taints.given_by(Actor::Nodesmith));
    }
    for setting in &kubelet.settings {
        // A flag that is entirely a Terraform expression could turn out to be any setting.
        if unknown::is_one_placeholder(&setting.name) {
            node.has_unknown_kubelet_settings = true;
            continue;
        }
        let place = Place::of_key(setting.source());
        node.kubelet.push(setting.clone().with_place(Some(place)));
    }

    if let Some(config) = &preset.bootstrap.containerd_config {
        node.containerd_config =
            SourceFile::of_value(Key::ContainerdConfig.path(), config).to_mapped_text();
    }
    node
}

/// Wraps `value` in a `Tree` that remembers the preset field `key`, so that a finding about it can
/// point there. `None` gives an empty tree.
fn field_value(key: Key, value: Option<impl ToString>) -> Tree {
    match value {
        Some(value) => Tree::string(value.to_string(), Some(Place::of_key(key))),
        None => Tree::default(),
    }
}

/// Collects the preset's cluster details for the lint rules, each tagged with the field it came
/// from.
fn cluster_facts(preset: &Preset) -> ClusterFacts {
    let cluster = &preset.cluster;
    // A version that is a Terraform expression is given as its placeholder word. An unset version
    // becomes an empty string, so that a finding can still point at its field.
    let version = match preset.terraform.placeholder_for(Key::Kubernetes) {
        Some(word) => word.to_owned(),
        None => cluster
            .kubernetes
            .map(|version| version.to_string())
            .unwrap_or_default(),
    };

    ClusterFacts {
        is_named_by_a_tag: false,
        name: field_value(Key::ClusterName, cluster.name.as_ref()),
        region: field_value(Key::Region, cluster.region.as_ref()),
        version: Tree::string(version, Some(Place::of_key(Key::Kubernetes))),
        endpoint: field_value(Key::Endpoint, cluster.endpoint.as_ref()),
        certificate_authority: field_value(
            Key::CertificateAuthority,
            cluster.certificate_authority.as_ref(),
        ),
        service_cidr: field_value(Key::ServiceCidr, Hole::ServiceCidr.value_in(preset)),
        ip_family: field_value(Key::IpFamily, cluster.ip_family),
    }
}

/// Collects the preset's EC2 instance and AMI details for the lint rules.
fn machine(preset: &Preset, delivery: &Delivery) -> Machine {
    let group = &preset.group;
    let image = preset.image();
    let pinned_release = image.pinned_build.as_ref().map(fullest_name);
    let instance_types = Value::from(group.instance_types.clone());

    Machine {
        os: field_value(Key::Os, Some(preset.os)),
        has_custom_image: has_custom_image(preset, delivery),
        ami_id: field_value(Key::AmiId, group.ami_id.as_ref()),
        pinned_release: field_value(Key::AmiRelease, pinned_release),
        release: image.release,
        release_at: Some(Place::of_key(Key::Release)),
        architecture: known_architecture(preset, delivery.target),
        variant: Some(image.variant),
        instance_types: tree_at(&instance_types, &Key::InstanceTypes.path()),
        disk_size: disk_size(preset),
        disks: Vec::new(),
        local_storage: field_value(Key::LocalStorage, preset.bootstrap.local_storage),
        requires_metadata_token: requires_metadata_token(preset, delivery.target),
        extra_role_permissions: extra_role_permissions(preset),
    }
}

/// Returns the EKS API's full name for an AMI `release` if it is known, and otherwise its short
/// name.
fn fullest_name(release: &AmiRelease) -> &String {
    release.eks_name.as_ref().unwrap_or(&release.name)
}

/// Says whether the nodes run an AMI of the operator's own, as far as the export shows.
fn has_custom_image(preset: &Preset, delivery: &Delivery) -> bool {
    // Raw user data has no launch template to name the AMI, so there the AMI mode alone shows that
    // it is custom.
    let is_custom_by_mode = delivery.target.is_raw_user_data() && delivery.mode == AmiMode::Custom;
    preset.group.ami_id.is_some() || is_custom_by_mode
}

/// Returns the preset's disk size for the lint rules. A size that is a Terraform expression is
/// given as its placeholder word.
fn disk_size(preset: &Preset) -> Tree {
    match preset.terraform.placeholder_for(Key::DiskSize) {
        Some(placeholder) => field_value(Key::DiskSize, Some(placeholder)),
        None => field_value(Key::DiskSize, Some(preset.group.disk_size)),
    }
}

/// Returns whether the instances require IMDSv2. Every launch template that nodesmith writes
/// requires it. If the export has no launch template, the answer is unknown.
fn requires_metadata_token(preset: &Preset, target: Target) -> Truth {
    let writes_launch_template = !target.is_raw_user_data() && !preset.export.is_fragment;
    if writes_launch_template {
        Truth::Yes
    } else {
        Truth::Unknown
    }
}

/// Returns the CPU architecture of the node, or `None` if the export to `target` leaves it open.
fn known_architecture(preset: &Preset, target: Target) -> Option<Architecture> {
    let chosen = preset.group.architecture;
    // A Karpenter AMI alias, such as `al2023@latest`, covers every architecture. The node's is then
    // known only if the preset chooses one.
    if target == Target::Karpenter && preset.fits_a_karpenter_alias() {
        return chosen;
    }
    Some(chosen.unwrap_or_else(|| preset.image().architecture))
}

/// Returns the IAM actions and AWS policies that the node's role is given. Returns `None` if that
/// cannot be known: the export does not make the whole role, or a policy is not one of AWS's.
fn extra_role_permissions(preset: &Preset) -> Option<Vec<String>> {
    let Preset { group, export, .. } = preset;
    if !export_defines_all_role_permissions(preset) {
        return None;
    }

    // `needed_iam_permissions` are the permissions to read what the preset fetches at boot, such as
    // S3 objects.
    let mut grants: Vec<_> = preset
        .needed_iam_permissions()
        .iter()
        .map(|(_, right)| right.action().to_owned())
        .collect();
    // eksctl adds this policy by itself:
    // https://github.com/eksctl-io/eksctl/blob/main/pkg/cfn/builder/iam_helper.go
    if export.target == Target::Eksctl {
        grants.push(ids::SESSION_MANAGER.to_owned());
    }
    for policy in &group.policies {
        // The contents of a policy that is not AWS's are unknown, so `?` makes the whole list
        // unknown.
        grants.push(ids::name_of_aws_policy(policy)?.to_owned());
    }
    Some(grants)
}

/// Says whether the export creates the node role, and nothing outside the preset's fields can give
/// that role more permissions.
fn export_defines_all_role_permissions(preset: &Preset) -> bool {
    let Preset { group, export, .. } = preset;
    // Karpenter never creates a role: its EC2NodeClass always names an existing one.
    let makes_the_role =
        export.makes_a_node_group() && group.role.is_none() && export.target != Target::Karpenter;
    let others_may_add_rights = export.extra.is_some() || export.updates_group_in_existing_file();
    makes_the_role && !others_may_add_rights
}

/// Converts JSON from `path` in the preset to a `Tree` in which each nested value remembers its own
/// path, so that a finding can point at it.
fn tree_at(value: &Value, path: &KeyPath) -> Tree {
    let place = Some(Place::of_key(path));
    match value {
        Value::Object(table) => {
            let entries = table
                .iter()
                .map(|(key, inner)| (key, tree_at(inner, &path.key(key))));
            Tree::map(entries, place)
        }
        Value::Array(items) => {
            let items = items
                .iter()
                .enumerate()
                .map(|(index, item)| tree_at(item, &path.index(index)));
            Tree::list(items, place)
        }
        scalar => Tree::from_json(scalar, &place),
    }
}

impl PlanningJob<'_> {
    /// Adds `table`, the raw NodeConfig or Bottlerocket settings from the preset's field `key`, to
    /// the model of the node that the lint rules check.
    pub(super) fn add_raw_config_to_lint_model(&mut self, key: Key, table: &Table) {
        if !table.is_empty() {
            self.add_config_to_lint_model(tree_at(&table.clone().into(), &key.path()));
        }
    }

    /// Adds one NodeConfig or Bottlerocket setting, at a dotted `path`, to the model of the node
    /// that the lint rules check. A finding about it will point at the preset field `source`.
    pub(super) fn add_setting_to_lint_model(
        &mut self,
        source: impl Into<KeyPath>,
        path: &str,
        value: &Value,
    ) {
        let tree = Tree::from_json(value, &Some(Place::of_key(source)));
        self.add_config_to_lint_model(tree.wrapped_in_path(path));
    }

    /// Adds `body` to the model of the node that the lint rules check: as Bottlerocket's
    /// `settings`, or on other systems as a NodeConfig's `spec`.
    fn add_config_to_lint_model(&mut self, body: Tree) {
        let (kind, top_key) = match self.preset.os {
            Os::Bottlerocket => (PieceKind::BottlerocketSettings, "settings"),
            _ => (PieceKind::NodeConfig, "spec"),
        };
        let no_label = "";
        let piece = Piece::of_data(kind, body.wrapped_in_path(top_key), no_label);

        let no_scripts_to_order = [];
        self.node
            .add_pieces(vec![Cow::Owned(piece)], &no_scripts_to_order);
    }
}
