//! A keikoproj InstanceGroup.

use crate::eks::{AmiMode, AmiNaming, Os, Target};
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::machine;
use crate::read::{Cell, NodeGroup, image, user_data};
use crate::syntax::encoding;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::tools::instance_manager::{
    self as keys, BOOTSTRAP_ARGUMENTS, CONFIGURATION, MAX_PODS_OPTION, NODE_CONFIG_STAGE,
    POST_STAGE, PRE_STAGE, SPEC, STAGE_LIST,
};

const STAGES: [&str; 3] = [PRE_STAGE, POST_STAGE, NODE_CONFIG_STAGE];
const FAMILIES: [&str; 4] = ["amazonlinux2", "amazonlinux2023", "bottlerocket", "windows"];

/// The tables that the controller opens between the two stages.
const OWN_TABLES: &str = "\n[settings.kubernetes]\n[settings.kubernetes.node-labels]\n[settings.kubernetes.node-taints]\n";

pub fn group(document: &Tree) -> Option<NodeGroup> {
    if !document
        .key("apiVersion")
        .str()
        .starts_with("instancemgr.keikoproj.io/")
    {
        return None;
    }
    let provisioner = document.get("spec.provisioner").str().to_lowercase();
    let mode = match provisioner.as_str() {
        "eks" => AmiMode::SelfManaged,
        "eks-managed" => AmiMode::Managed,
        _ => return None,
    };
    let (name, spec) = (
        document.get("metadata.name"),
        document.key("spec").key(&provisioner),
    );
    let configuration = spec.key("configuration");
    let mut group = NodeGroup::new(
        Target::InstanceManager,
        name.str(),
        document.key("kind").at.clone(),
    );
    group.set(Key::GroupName, name);
    group.read_fields(spec, SPEC.keys);
    group.read_keys(configuration, CONFIGURATION.keys);
    group.set_taints(configuration.key(keys::TAINTS));
    let image = configuration.key(keys::IMAGE_KEY);
    group.set(
        Key::AmiId,
        if image.str().starts_with("ami-") {
            image
        } else {
            Tree::NULL
        },
    );

    let ami_type = configuration.key(keys::AMI_TYPE_KEY);
    let family = document
        .get("metadata.annotations")
        .key("instancemgr.keikoproj.io/os-family");
    if family
        .known()
        .is_some_and(|family| !FAMILIES.contains(&family.to_lowercase().as_str()))
    {
        let message = "instance-manager does not know this family, and writes user data for AL2";
        let finding = Finding::error(Rule::DroppedInput, message)
            .help(format!("write one of {}", FAMILIES.join(", ")))
            .or_nearest(family.str(), FAMILIES);
        group.report_at(family, finding);
    } else {
        let meant = image::meant(AmiNaming::AmiType, ami_type);
        group.set_image(
            if family.is_set() { family.str() } else { meant },
            &family.at,
        );
    }
    group.findings.extend(image::misspelling(
        AmiNaming::AmiType,
        keys::AMI_TYPE_KEY,
        ami_type,
    ));
    let stages = configuration.key(STAGE_LIST).items();
    let has_node_config = stages.iter().any(|stage| {
        stage
            .key("stage")
            .str()
            .eq_ignore_ascii_case(NODE_CONFIG_STAGE)
    });
    let os = if has_node_config {
        Os::Al2023
    } else {
        group.os.unwrap_or(Os::Al2)
    };
    (group.os, group.mode) = (Some(os), Some(mode));
    instances(&mut group, configuration);
    group.passes(
        MAX_PODS_OPTION,
        configuration.get(MAX_PODS_OPTION),
        (os, mode),
    );
    let arguments = configuration.key(BOOTSTRAP_ARGUMENTS);
    if group.passes(BOOTSTRAP_ARGUMENTS, arguments, (os, mode)) && arguments.str().contains('\'') {
        let message = "the controller puts bootstrapArguments between single quotes, so this quote splits them";
        group.report(
            Rule::SplitArguments,
            arguments,
            message,
            "remove the quotes",
        );
    }
    assemble(&mut group, stages, (os, mode));
    Some(group)
}

/// The controller has no defaults of its own for these.
/// <https://github.com/keikoproj/instance-manager/blob/master/api/instancemgr/v1alpha1/instancegroup_types.go>
fn instances(group: &mut NodeGroup, configuration: &Tree) {
    group.requires_metadata_token = machine::requires_token(configuration.get(keys::HTTP_TOKENS));
    group.set_disk_size(Target::InstanceManager, configuration);
    let image = configuration.key(keys::IMAGE_KEY);
    match image.str().strip_prefix("ssm://") {
        Some(version) if version.starts_with("1.") => {
            group.set_text(Key::AmiRelease, version, &image.at);
        }
        Some(name) => {
            group.set_release_named_in(name, &image.at);
            let finding = group
                .os
                .zip(image::published(name))
                .and_then(|(os, ami)| image::contradiction("os-family", os, ami.os));
            group
                .findings
                .extend(finding.map(|finding| finding.at_place(image.at.clone())));
        }
        None => {}
    }
}

/// The text of each of the three stages, as the controller glues it together.
fn glued(group: &mut NodeGroup, stages: &[Tree], cell @ (os, _): Cell) -> [MappedText; 3] {
    let mut texts = [
        MappedText::default(),
        MappedText::default(),
        MappedText::default(),
    ];
    for stage in stages {
        let (name, data) = (stage.key("stage"), stage.key("data"));
        group.expect_text("data", data, "instance-manager");
        let text = decoded(group, data);
        let Some(position) = STAGES
            .iter()
            .position(|known| known.eq_ignore_ascii_case(name.str()))
        else {
            let message = format!(
                "instance-manager knows no stage `{}`, so this never runs",
                name.str()
            );
            let finding = Finding::error(Rule::DroppedInput, message)
                .help(format!("the stages are {}", STAGES.join(", ")))
                .or_nearest(name.str(), STAGES);
            group.report_at(name, finding);
            group.keep_dropped(STAGE_LIST, text, os);
            continue;
        };
        let (text, earlier) = (
            group.passed(STAGES[position], name, text, cell),
            &mut texts[position],
        );
        let place = Tree::from(earlier.after(earlier.len().saturating_sub(1)));
        if STAGES[position] == NODE_CONFIG_STAGE && !earlier.is_empty() {
            let message = "only the last NodeConfigYaml stage counts, so this one is dropped";
            group.report(
                Rule::DroppedInput,
                &Tree::from(earlier.clone()),
                message,
                "merge the two",
            );
            group.keep_dropped(NODE_CONFIG_STAGE, std::mem::take(earlier), os);
        } else if !earlier.is_empty() && !earlier.ends_with('\n') {
            let message = "stages are glued together, and this one has no final newline, so the next starts on its last line";
            group.report(
                Rule::SplitArguments,
                &place,
                message,
                "write the stage as a `|` block",
            );
        }
        *earlier = std::mem::take(earlier).with_final_newline().then(text);
    }
    texts.map(MappedText::with_final_newline)
}

fn assemble(group: &mut NodeGroup, stages: &[Tree], cell @ (os, mode): Cell) {
    let [pre, post, config] = glued(group, stages, cell);
    let (kind, text) = match os {
        _ if mode == AmiMode::Managed => return,
        Os::Al2023 => {
            for (text, name) in [pre, post]
                .into_iter()
                .zip(STAGES)
                .filter(|(text, _)| !text.is_empty())
            {
                let script = Piece::new(PieceKind::Shell, text.between("#!/bin/bash\n", ""), name);
                group.data.add(script.in_part());
            }
            if !config.is_empty() {
                group
                    .data
                    .add(Piece::new(PieceKind::NodeConfig, config, NODE_CONFIG_STAGE));
            }
            return;
        }
        Os::Bottlerocket => (PieceKind::Settings, pre.then(OWN_TABLES)),
        Os::Windows => (PieceKind::PowerShell, pre.then(call::POWERSHELL).then("\n")),
        Os::Al2 | Os::Ubuntu => (PieceKind::Shell, pre.between("#!/bin/bash\n", call::SH)),
    };
    group
        .data
        .add(Piece::new(kind, text.then(post), STAGE_LIST));
    if os == Os::Bottlerocket {
        group.data.add(Piece::tool_settings());
    }
}

/// The controller decodes whatever looks like base64.
fn decoded(group: &mut NodeGroup, data: &Tree) -> MappedText {
    let Some(bytes) = encoding::from_base64(data.str()).filter(|bytes| !bytes.is_empty()) else {
        return data.text();
    };
    match String::from_utf8(bytes)
        .ok()
        .filter(|text| text.contains([' ', '\n']))
    {
        Some(text) => user_data::decoded(text, data.at.as_ref()),
        None => {
            let message = "this looks like base64, so instance-manager decodes it to garbage";
            let help = "write it as a `|` block, which ends in a newline";
            group.report(Rule::DroppedInput, data, message, help);
            data.text()
        }
    }
}
