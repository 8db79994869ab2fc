//! Builds the node that a plan makes, for the rules to judge. Each value is placed at the preset's
//! key that holds it, so that a finding points there.

use std::borrow::Cow;

use serde_json::Value;

use super::kubelet::Kubelet;
use super::{Caller, Delivery, Job};
use crate::boot::{Actor, OnFailure, Stage};
use crate::eks::{AmiMode, Os, Target, ids};
use crate::finding::KeyPath;
use crate::node::kubelet::{Setting, Via};
use crate::node::{ClusterFacts, Machine, Node, Piece, PieceKind, call};
use crate::preset::setup::{Download, Element, FileContent, Installer, SetupCommand, Work};
use crate::preset::{EnvValue, ExtraPart, Key, PartKind, Preset};
use crate::syntax::json::Table;
use crate::syntax::source::{MappedText, Place, SourceFile};
use crate::syntax::tree::Tree;
use crate::syntax::{powershell, shell, text};

/// Returns the node without its scripts, which take the longest to read. The planner of the OS adds
/// its NodeConfig or its Bottlerocket settings later.
pub(super) fn without_scripts(
    preset: &Preset,
    delivery: &Delivery,
    kubelet: &Kubelet,
) -> Node<'static> {
    let mut node = Node::new(preset.os, delivery.mode, delivery.target);
    node.kubernetes = preset.cluster.kubernetes;
    if let Caller::Theirs(actor) = delivery.call {
        node.completed_by = Some(actor);
    }
    node.cluster = cluster_facts(preset);
    node.machine = machine(preset, delivery);
    node.vouched_for = preset.bootstrap.allow_unknown.clone();

    if let Some(taint) = &delivery.startup_taint {
        let taints = Setting::of_taints(std::slice::from_ref(taint), Via::Field);
        node.kubelet.push(taints.given_by(Actor::Nodesmith));
    }
    for setting in &kubelet.settings {
        let place = Place::of_key(setting.source());
        node.kubelet.push(setting.clone().typed_at(Some(place)));
    }

    if let Some(config) = &preset.bootstrap.containerd_config {
        node.containerd_config =
            SourceFile::of_value(Key::ContainerdConfig.path(), config).mapped();
    }
    node
}

/// Returns `value` as a string that is placed at the field `key`. Without a value the tree is empty.
fn field_value(key: Key, value: Option<impl ToString>) -> Tree {
    match value {
        Some(value) => Tree::string(value.to_string(), Some(Place::of_key(key))),
        None => Tree::default(),
    }
}

/// Returns what the preset says about the cluster.
fn cluster_facts(preset: &Preset) -> ClusterFacts {
    let cluster = &preset.cluster;
    // An unknown version is an empty text, so that a finding about it still has a place.
    let version = text::join(cluster.kubernetes, "");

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
        service_cidr: field_value(Key::ServiceCidr, cluster.service_cidr),
        ip_family: field_value(Key::IpFamily, cluster.ip_family),
    }
}

/// Returns what the preset says about the EC2 instance and its AMI.
fn machine(preset: &Preset, delivery: &Delivery) -> Machine {
    let group = &preset.group;
    let image = preset.image();
    let pinned_release = image
        .pinned
        .as_ref()
        .map(|release| release.eks_name.as_ref().unwrap_or(&release.name));

    let is_raw = delivery.target.is_raw();
    let has_own_image = group.ami_id.is_some() || (delivery.mode == AmiMode::Custom && is_raw);
    let writes_launch_template = !is_raw && !preset.export.fragment;

    // A Karpenter alias stands for an AMI of each architecture.
    let uses_alias = delivery.target == Target::Karpenter && preset.fits_a_karpenter_alias();
    let architecture = if uses_alias {
        group.architecture
    } else {
        Some(group.architecture.unwrap_or(image.architecture))
    };

    Machine {
        os: field_value(Key::Os, Some(preset.os)),
        has_own_image,
        ami_id: field_value(Key::AmiId, group.ami_id.as_ref()),
        pinned: field_value(Key::AmiRelease, pinned_release),
        release: image.release,
        release_at: Some(Place::of_key(Key::Release)),
        architecture,
        variant: Some(image.variant),
        instance_types: tree_at(
            &group.instance_types.clone().into(),
            &Key::InstanceTypes.path(),
        ),
        disk_size: field_value(Key::DiskSize, Some(group.disk_size)),
        local_storage: field_value(Key::LocalStorage, preset.bootstrap.local_storage),
        requires_metadata_token: writes_launch_template.then_some(true),
        grants: role_grants(preset),
    }
}

/// Returns the IAM actions and AWS policies that the node's role is given. Returns `None` if that
/// cannot be known: the export does not make the whole role, or a policy is not one of AWS's.
fn role_grants(preset: &Preset) -> Option<Vec<String>> {
    let Preset { group, export, .. } = preset;
    let makes_the_role =
        export.has_group() && group.role.is_none() && export.to != Target::Karpenter;
    let others_may_add_rights = export.extra.is_some() || export.is_into_a_file();
    if !makes_the_role || others_may_add_rights {
        return None;
    }

    let mut grants: Vec<_> = preset
        .rights()
        .iter()
        .map(|(_, right)| right.action().to_owned())
        .collect();
    // eksctl adds this policy by itself:
    // https://github.com/eksctl-io/eksctl/blob/main/pkg/cfn/builder/iam_helper.go
    if export.to == Target::Eksctl {
        grants.push(ids::SESSION_MANAGER.to_owned());
    }
    for policy in &group.policies {
        grants.push(ids::name_of_aws_policy(policy)?.to_owned());
    }
    Some(grants)
}

/// Turns the data at `path` of the preset into a tree, in which each value is placed at its own path.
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

impl Job<'_> {
    /// Gives the node the NodeConfig or the Bottlerocket settings that the field `key` holds.
    pub(super) fn give_node_table(&mut self, key: Key, table: &Table) {
        if !table.is_empty() {
            self.give_node_config(tree_at(&table.clone().into(), &key.path()));
        }
    }

    /// Gives the node one `value` of its NodeConfig or its Bottlerocket settings, at a dotted `path`.
    /// A finding about the value will point at the field `source`.
    pub(super) fn give_node_value(
        &mut self,
        source: impl Into<KeyPath>,
        path: &str,
        value: &Value,
    ) {
        let tree = Tree::from_json(value, &Some(Place::of_key(source)));
        self.give_node_config(tree.under(path));
    }

    /// Gives the node `body`, as what is below `settings` on Bottlerocket and below `spec` elsewhere.
    fn give_node_config(&mut self, body: Tree) {
        let piece = match self.preset.os {
            Os::Bottlerocket => Piece::of_data(PieceKind::Settings, body.under("settings"), ""),
            _ => Piece::of_data(PieceKind::NodeConfig, body.under("spec"), ""),
        };
        self.node.add_pieces(vec![Cow::Owned(piece)], &[]);
    }
}

/// Completes a node that has no scripts yet with everything that the preset runs.
pub fn with_scripts(mut node: Node<'static>, preset: &Preset) -> Node<'static> {
    let mut pieces = Vec::new();
    if preset.os.has_cloud_init() {
        pieces.extend(preset.bootstrap.extra_parts.iter().flat_map(pieces_of_part));
    }

    for &stage in Stage::ALL {
        for element in preset.blocks(stage).flat_map(|block| &block.elements) {
            let on_failure = failure_policy(&element.work, preset);
            pieces.extend(pieces_of_element(element, stage, preset.os, on_failure));
            node.has_unseen_installs |= may_install_unknown_programs(&element.work);
        }
        for script in preset.commands.of(stage) {
            let text = SourceFile::of_value(script.source.clone(), &script.text).mapped();
            pieces.push(Piece {
                on_failure: Some(preset.commands.on_failure),
                ..Piece::of_stage(stage, text, preset.os)
            });
        }
    }

    pieces.extend(inert_pieces(preset));
    if !node.is_left_to_eks() {
        pieces.extend(bootstrap_call(preset.os));
    }

    let order = running_order(&pieces);
    node.add_pieces(pieces.into_iter().map(Cow::Owned).collect(), &order);
    node
}

/// Returns a piece that stands for the call of the bootstrap script, on an OS that has one.
fn bootstrap_call(os: Os) -> Option<Piece> {
    match os {
        Os::Al2 | Os::Ubuntu => Some(Piece::tool_call()),
        Os::Windows => Some(Piece::new(
            PieceKind::PowerShell,
            call::POWERSHELL.into(),
            "",
        )),
        Os::Al2023 | Os::Bottlerocket => None,
    }
}

/// Returns the positions of the scripts among `pieces`, in the order in which the node runs them.
fn running_order(pieces: &[Piece]) -> Vec<usize> {
    let mut order: Vec<_> = (0..pieces.len())
        .filter(|&index| pieces[index].is_script())
        .collect();

    // cloud-init runs boothooks first, and runcmd after every part.
    order.sort_by_key(|&index| {
        let piece = &pieces[index];
        (piece.kind != PieceKind::Boothook, piece.is_runcmd())
    });
    order
}

/// Returns the piece for an extra cloud-init part, followed by the pieces inside it.
fn pieces_of_part(part: &ExtraPart) -> Vec<Piece> {
    let kind = match part.kind {
        PartKind::Script => PieceKind::of_script(&part.text),
        PartKind::Boothook => PieceKind::Boothook,
        PartKind::CloudConfig => PieceKind::CloudConfig,
    };
    let text = SourceFile::of_value(part.path.clone(), &part.text).mapped();
    let piece = Piece::new(kind, text, "");

    let inner_pieces = piece.inner();
    let mut pieces = vec![piece];
    pieces.extend(inner_pieces);
    pieces
}

/// Returns `Stop` if a failure of this set-up work stops the node, and otherwise `None`.
/// Set-up's first failure fails its stage, so under `stop` it is as grave as one in a script.
fn failure_policy(work: &Work, preset: &Preset) -> Option<OnFailure> {
    let ignores_errors = matches!(work, Work::Command(command) if command.ignores_errors);
    if ignores_errors || !preset.commands.stops() {
        return None;
    }
    Some(OnFailure::Stop)
}

/// Says whether the work may put programs on the node that the rules cannot know of. They know
/// only what yum installs.
fn may_install_unknown_programs(work: &Work) -> bool {
    match work {
        Work::Package(package) => package.installer != Installer::Yum,
        _ => work.download().is_some(),
    }
}

/// Returns an element of set-up as the plainest commands that do the same, so that the rules for
/// scripts judge it too.
fn pieces_of_element(
    element: &Element,
    stage: Stage,
    os: Os,
    on_failure: Option<OnFailure>,
) -> Vec<Piece> {
    let Element { source, work } = element;
    let place = Some(Place::of_key(source));

    let piece = match work {
        Work::Command(command) => return pieces_of_command(command, source, stage, os, on_failure),
        Work::File(file) if let FileContent::Bytes(bytes) = &file.content => {
            let content = String::from_utf8_lossy(bytes);
            if os == Os::Windows {
                inert_piece(source, &content)
            } else {
                Piece::writing(stage, &file.path, &content, place)
            }
        }
        Work::Package(package) if package.installer == Installer::Yum => {
            Piece::installing(stage, &package.name, place)
        }
        Work::Service(service) if service.running == Some(true) => {
            let start = if os == Os::Windows {
                "Start-Service"
            } else {
                "systemctl start"
            };
            let line = format!("{start} {}\n", quote(&service.name, os));
            Piece::of_stage(stage, MappedText::on(line, place), os)
        }
        _ => match work.download() {
            Some(Download::Url(url)) => inert_piece(source, url),
            _ => return Vec::new(),
        },
    };
    vec![Piece {
        on_failure,
        ..piece
    }]
}

/// Returns the pieces for a command of set-up: its test, the command itself, and its variables.
fn pieces_of_command(
    command: &SetupCommand,
    source: &KeyPath,
    stage: Stage,
    os: Os,
    on_failure: Option<OnFailure>,
) -> Vec<Piece> {
    let text = match &command.script {
        Some(script) => mapped_script(script, source, "run"),
        None => MappedText::on(command_line(&command.argv, os), Some(Place::of_key(source))),
    };
    let piece = Piece {
        on_failure,
        ..Piece::of_stage(stage, text, os)
    };

    let mut pieces = Vec::new();
    if let Some(test) = &command.test {
        pieces.push(Piece::of_stage(
            stage,
            mapped_script(test, source, "test"),
            os,
        ));
        pieces.push(piece.under_a_condition());
    } else {
        pieces.push(piece);
    }

    for (name, value) in &command.env {
        pieces.push(inert_piece(source, &format!("{name}={value}")));
    }
    pieces
}

/// Maps a script of set-up to where it was typed, which is `key` of the command at `source`.
fn mapped_script(script: &str, source: &KeyPath, key: &str) -> MappedText {
    if source.starts_with(&Key::Setup.path()) {
        SourceFile::of_value(source.key(key), script).mapped()
    } else {
        // A recipe's script has no line that the operator could edit.
        MappedText::on(script, Some(Place::of_key(source)))
    }
}

/// Returns the line of the OS's shell that runs `argv`.
fn command_line(argv: &[String], os: Os) -> String {
    let words = text::join(argv.iter().map(|word| quote(word, os)), " ");
    let call_operator = if os == Os::Windows { "& " } else { "" };
    format!("{call_operator}{words}\n")
}

fn quote(word: &str, os: Os) -> String {
    if os == Os::Windows {
        powershell::quote(word)
    } else {
        shell::quote(word)
    }
}

/// Returns pieces for the variables and the Docker config. They are in the user data, but no rule
/// for scripts reads them.
fn inert_pieces(preset: &Preset) -> Vec<Piece> {
    let mut values = Vec::new();
    for (name, value) in &preset.commands.env {
        if let EnvValue::Text(text) = value {
            let place = Place::of_key(Key::Env.path().key(name));
            values.push(Tree::string(text, Some(place)).keyed(name));
        }
    }
    if let Some(config) = &preset.bootstrap.docker_config {
        values.push(tree_at(
            &config.clone().into(),
            &Key::DockerConfigJson.path(),
        ));
    }

    values
        .into_iter()
        .map(|value| Piece::of_data(PieceKind::Inert, value, ""))
        .collect()
}

/// Returns a piece for `text`, which is in the user data but never runs.
fn inert_piece(source: &KeyPath, text: &str) -> Piece {
    let value = Tree::string(text, Some(Place::of_key(source)));
    Piece::of_data(PieceKind::Inert, value, "")
}
