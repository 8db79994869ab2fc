//! The node that a plan makes. Each value is placed at the preset's key that holds it.

use std::borrow::Cow;

use serde_json::Value;

use super::kubelet::Kubelet;
use super::{Caller, Delivery, Job};
use crate::boot::{Actor, OnFailure, Stage};
use crate::eks::{AmiMode, Os, Target, ids};
use crate::finding::KeyPath;
use crate::node::kubelet::{Setting, Via};
use crate::node::{ClusterFacts, Machine, Node, Piece, PieceKind, call};
use crate::preset::setup::{self, Download, Element, FileContent, Installer, Work};
use crate::preset::{EnvValue, ExtraPart, Key, PartKind, Preset};
use crate::syntax::json::Table;
use crate::syntax::source::{MappedText, Place, SourceFile};
use crate::syntax::tree::Tree;
use crate::syntax::{powershell, shell, text};

/// The node without its scripts, which take the longest to read. The planners add its configs.
pub(super) fn bare(preset: &Preset, delivery: &Delivery, kubelet: &Kubelet) -> Node<'static> {
    let mut node = Node::new(preset.os, delivery.mode, delivery.target);
    node.kubernetes = preset.cluster.kubernetes;
    if let Caller::Theirs(actor) = delivery.call {
        node.completed_by = Some(actor);
    }
    node.cluster = cluster(preset);
    node.machine = machine(preset, delivery);
    node.vouched_for = preset.bootstrap.allow_unknown.clone();

    if let Some(taint) = &delivery.startup_taint {
        let taints = Setting::of_taints(std::slice::from_ref(taint), Via::Field);
        node.kubelet.push(taints.given_by(Actor::Nodesmith));
    }
    for setting in &kubelet.settings {
        let at = Place::of_key(setting.source());
        node.kubelet.push(setting.clone().typed_at(Some(at)));
    }

    if let Some(config) = &preset.bootstrap.containerd_config {
        node.containerd_config =
            SourceFile::of_value(Key::ContainerdConfig.path(), config).mapped();
    }
    node
}

fn given(key: Key, value: Option<impl ToString>) -> Tree {
    value
        .map(|value| Tree::string(value.to_string(), Some(Place::of_key(key))))
        .unwrap_or_default()
}

fn cluster(Preset { cluster, .. }: &Preset) -> ClusterFacts {
    ClusterFacts {
        is_named_by_a_tag: false,
        name: given(Key::ClusterName, cluster.name.as_ref()),
        region: given(Key::Region, cluster.region.as_ref()),
        version: Tree::string(
            text::join(cluster.kubernetes, ""),
            Some(Place::of_key(Key::Kubernetes)),
        ),
        endpoint: given(Key::Endpoint, cluster.endpoint.as_ref()),
        certificate_authority: given(
            Key::CertificateAuthority,
            cluster.certificate_authority.as_ref(),
        ),
        service_cidr: given(Key::ServiceCidr, cluster.service_cidr),
        ip_family: given(Key::IpFamily, cluster.ip_family),
    }
}

fn machine(preset: &Preset, delivery: &Delivery) -> Machine {
    let (group, image) = (&preset.group, preset.image());
    let pinned = image
        .pinned
        .as_ref()
        .map(|release| release.eks_name.as_ref().unwrap_or(&release.name));
    let writes_launch_template = !delivery.target.is_raw() && !preset.export.fragment;
    let has_one_ami = delivery.target != Target::Karpenter || !preset.fits_a_karpenter_alias();
    Machine {
        os: given(Key::Os, Some(preset.os)),
        has_own_image: group.ami_id.is_some()
            || (delivery.mode == AmiMode::Custom && delivery.target.is_raw()),
        ami_id: given(Key::AmiId, group.ami_id.as_ref()),
        pinned: given(Key::AmiRelease, pinned),
        release: image.release,
        release_at: Some(Place::of_key(Key::Release)),
        architecture: group
            .architecture
            .or(Some(image.architecture).filter(|_| has_one_ami)),
        variant: Some(image.variant),
        instance_types: placed(
            &group.instance_types.clone().into(),
            &Key::InstanceTypes.path(),
        ),
        disk_size: given(Key::DiskSize, Some(group.disk_size)),
        local_storage: given(Key::LocalStorage, preset.bootstrap.local_storage),
        requires_metadata_token: writes_launch_template.then_some(true),
        grants: grants(preset),
    }
}

/// Nothing unless the export makes the role, out of policies whose names tell what they allow.
fn grants(preset: &Preset) -> Option<Vec<String>> {
    let Preset { group, export, .. } = preset;
    let makes_the_role =
        export.has_group() && group.role.is_none() && export.to != Target::Karpenter;
    let is_known = makes_the_role && export.extra.is_none() && !export.is_into_a_file();
    let mut grants: Vec<_> = preset
        .rights()
        .iter()
        .map(|(_, right)| right.action().to_owned())
        .collect();
    // https://github.com/eksctl-io/eksctl/blob/main/pkg/cfn/builder/iam_helper.go
    grants.extend((export.to == Target::Eksctl).then(|| ids::SESSION_MANAGER.to_owned()));
    for policy in &group.policies {
        grants.push(ids::name_of_aws_policy(policy)?.to_owned());
    }
    is_known.then_some(grants)
}

/// Data that stands at `path`, with each value inside it at its own path.
fn placed(value: &Value, path: &KeyPath) -> Tree {
    let at = Some(Place::of_key(path));
    match value {
        Value::Object(table) => Tree::map(
            table
                .iter()
                .map(|(key, value)| (key, placed(value, &path.key(key)))),
            at,
        ),
        Value::Array(items) => Tree::list(
            items
                .iter()
                .enumerate()
                .map(|(index, item)| placed(item, &path.index(index))),
            at,
        ),
        scalar => Tree::from_json(scalar, &at),
    }
}

impl Job<'_> {
    /// Gives the node the NodeConfig or the Bottlerocket settings that the field `key` holds.
    pub(super) fn give_table(&mut self, key: Key, table: &Table) {
        if !table.is_empty() {
            self.give_config(placed(&table.clone().into(), &key.path()));
        }
    }

    /// Gives the node the value at a dotted path of those, which follows from the option at `source`.
    pub(super) fn give_value(&mut self, source: impl Into<KeyPath>, path: &str, value: &Value) {
        self.give_config(Tree::from_json(value, &Some(Place::of_key(source))).under(path));
    }

    fn give_config(&mut self, body: Tree) {
        let (kind, top) = match self.preset.os {
            Os::Bottlerocket => (PieceKind::Settings, "settings"),
            _ => (PieceKind::NodeConfig, "spec"),
        };
        self.node.add_pieces(
            vec![Cow::Owned(Piece::of_data(kind, body.under(top), ""))],
            &[],
        );
    }
}

/// Completes a bare node with everything that the preset runs.
pub fn with_scripts(mut node: Node<'static>, preset: &Preset) -> Node<'static> {
    let parts = preset
        .bootstrap
        .extra_parts
        .iter()
        .filter(|_| preset.os.has_cloud_init());
    let mut pieces: Vec<_> = parts.flat_map(of_part).collect();
    for &stage in Stage::ALL {
        for element in preset.blocks(stage).flat_map(|block| &block.elements) {
            let on_failure = failure_policy(&element.work, preset);
            pieces.extend(of_element(element, stage, preset.os, on_failure));
            node.has_unseen_installs |= installs_unseen(&element.work);
        }
        for script in preset.commands.of(stage) {
            let text = SourceFile::of_value(script.source.clone(), &script.text).mapped();
            let on_failure = Some(preset.commands.on_failure);
            pieces.push(Piece {
                on_failure,
                ..Piece::of_stage(stage, text, preset.os)
            });
        }
    }
    pieces.extend(plain_values(preset));
    match preset.os {
        _ if node.is_left_to_eks() => {}
        Os::Al2 | Os::Ubuntu => pieces.push(Piece::tool_call()),
        Os::Windows => pieces.push(Piece::new(
            PieceKind::PowerShell,
            call::POWERSHELL.into(),
            "",
        )),
        Os::Al2023 | Os::Bottlerocket => {}
    }
    // cloud-init runs boothooks first, and runcmd after every part.
    let mut order: Vec<_> = (0..pieces.len())
        .filter(|index| pieces[*index].is_script())
        .collect();
    order.sort_by_key(|index| {
        (
            pieces[*index].kind != PieceKind::Boothook,
            pieces[*index].is_runcmd(),
        )
    });
    node.add_pieces(pieces.into_iter().map(Cow::Owned).collect(), &order);
    node
}

fn of_part(part: &ExtraPart) -> Vec<Piece> {
    let kind = match part.kind {
        PartKind::Script => PieceKind::of_script(&part.text),
        PartKind::Boothook => PieceKind::Boothook,
        PartKind::CloudConfig => PieceKind::CloudConfig,
    };
    let piece = Piece::new(
        kind,
        SourceFile::of_value(part.path.clone(), &part.text).mapped(),
        "",
    );
    let inner = piece.inner();
    [vec![piece], inner].concat()
}

/// Set-up's first failure fails its stage, so under `stop` it is as grave as one in a script.
fn failure_policy(work: &Work, preset: &Preset) -> Option<OnFailure> {
    let is_forgiven = matches!(work, Work::Command(command) if command.ignores_errors);
    (preset.commands.stops() && !is_forgiven).then_some(OnFailure::Stop)
}

fn installs_unseen(work: &Work) -> bool {
    match work {
        Work::Package(package) => package.installer != Installer::Yum,
        _ => work.download().is_some(),
    }
}

/// The element as the plainest commands that do the same, so that script rules judge it too.
fn of_element(
    Element { source, work }: &Element,
    stage: Stage,
    os: Os,
    on_failure: Option<OnFailure>,
) -> Vec<Piece> {
    let at = Some(Place::of_key(source));
    let piece = match (work, work.download()) {
        (Work::Command(command), _) => return of_command(command, source, stage, os, on_failure),
        (
            Work::File(setup::SetupFile {
                path,
                content: FileContent::Bytes(bytes),
                ..
            }),
            _,
        ) => {
            let content = String::from_utf8_lossy(bytes);
            if os == Os::Windows {
                plain_value(source, &content)
            } else {
                Piece::writing(stage, path, &content, at)
            }
        }
        (Work::Package(package), _) if package.installer == Installer::Yum => {
            Piece::installing(stage, &package.name, at)
        }
        (Work::Service(service), _) if service.running == Some(true) => {
            let verb = if os == Os::Windows {
                "Start-Service"
            } else {
                "systemctl start"
            };
            Piece::of_stage(
                stage,
                MappedText::on(format!("{verb} {}\n", quote(&service.name, os)), at),
                os,
            )
        }
        (_, Some(Download::Url(url))) => plain_value(source, url),
        _ => return Vec::new(),
    };
    vec![Piece {
        on_failure,
        ..piece
    }]
}

fn of_command(
    command: &setup::SetupCommand,
    source: &KeyPath,
    stage: Stage,
    os: Os,
    on_failure: Option<OnFailure>,
) -> Vec<Piece> {
    let script = |key: &str, text: &str| match source.starts_with(&Key::Setup.path()) {
        true => SourceFile::of_value(source.key(key), text).mapped(),
        // A recipe's script has no line that the operator could edit.
        false => MappedText::on(text, Some(Place::of_key(source))),
    };
    let text = command
        .script
        .as_ref()
        .map(|text| script("run", text))
        .unwrap_or_else(|| {
            let words = text::join(command.argv.iter().map(|word| quote(word, os)), " ");
            let call = if os == Os::Windows { "& " } else { "" };
            MappedText::on(format!("{call}{words}\n"), Some(Place::of_key(source)))
        });
    let piece = Piece {
        on_failure,
        ..Piece::of_stage(stage, text, os)
    };
    let mut pieces = match &command.test {
        Some(test) => {
            vec![
                Piece::of_stage(stage, script("test", test), os),
                piece.under_a_condition(),
            ]
        }
        None => vec![piece],
    };
    let variables = command
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    pieces.extend(variables.map(|variable| plain_value(source, &variable)));
    pieces
}

fn quote(word: &str, os: Os) -> String {
    if os == Os::Windows {
        powershell::quote(word)
    } else {
        shell::quote(word)
    }
}

/// Values that travel in the user data, and that no script rule reads.
fn plain_values(preset: &Preset) -> Vec<Piece> {
    let mut values = Vec::new();
    for (name, value) in &preset.commands.env {
        if let EnvValue::Text(text) = value {
            values.push(
                Tree::string(text, Some(Place::of_key(Key::Env.path().key(name)))).keyed(name),
            );
        }
    }
    if let Some(config) = &preset.bootstrap.docker_config {
        values.push(placed(
            &config.clone().into(),
            &Key::DockerConfigJson.path(),
        ));
    }
    values
        .into_iter()
        .map(|value| Piece::of_data(PieceKind::Inert, value, ""))
        .collect()
}

fn plain_value(source: &KeyPath, text: &str) -> Piece {
    Piece::of_data(
        PieceKind::Inert,
        Tree::string(text, Some(Place::of_key(source))),
        "",
    )
}
