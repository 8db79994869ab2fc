//! cloudposse/eks-node-group.

use super::inputs;
use super::pin::Pin;
use crate::eks::{AmiMode, AmiNaming, Os, Spelling, Target};
use crate::finding::Rule;
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::evaluator::configuration::Configuration;
use crate::read::group::NodeGroup;
use crate::read::machine;
use crate::read::user_data::UserData;
use crate::read::{Contents, Hints, image};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::tools::cloudposse::{
    self as keys, AFTER_JOINING, BEFORE_JOINING, BOOTSTRAP_OPTIONS, KUBELET_OPTIONS, TOOL,
    USERDATA_OVERRIDE,
};
use crate::tools::launch_template::LaunchTemplate;
use crate::tools::modules::{Interface, ModuleVersion};

const LISTS: [(&str, &str); 4] = [
    (BEFORE_JOINING, "\n"),
    (AFTER_JOINING, "\n"),
    (KUBELET_OPTIONS, " "),
    (BOOTSTRAP_OPTIONS, " "),
];

/// Nothing if the call is of another module.
pub fn read(root: &Configuration, name: &str, call: &Tree) -> Option<Contents> {
    let (source, interface) = (call.key("source").str(), Interface::CloudposseCall);
    let names = ["/eks-node-group/aws", "/terraform-aws-eks-node-group"];
    let has_name = |owner: &str| {
        names
            .iter()
            .any(|name| source.contains(&format!("{owner}{name}")))
    };
    let (mut contents, hints) = (Contents::default(), root.run.hints);
    if has_name("cloudposse") {
        let pin = Pin::of(call, interface);
        contents.findings = inputs::refused(root, call, interface, pin);
        contents.groups.push(group(root, name, call, pin, hints));
    } else if has_name("") && !source.starts_with('.') && Pin::takes_most_of(call, interface) {
        let premise = Some("if this module behaves as cloudposse's does".to_owned());
        let group = group(root, name, call, Pin::of_fork(call, interface), hints);
        contents.groups.push(NodeGroup { premise, ..group });
    }
    Some(contents).filter(|contents| !contents.groups.is_empty())
}

fn group(root: &Configuration, name: &str, call: &Tree, pin: Pin, hints: Hints) -> NodeGroup {
    let mut group = NodeGroup::new(Target::Cloudposse, name, call.at.clone());
    let only = |name: &str| call.key(name).each().first().unwrap_or(Tree::NULL);
    group.read_keys(call, TOOL.group_keys());
    group.set_taints(call.key(keys::TAINTS));
    let ami_type = call.key(keys::AMI_TYPE_KEY);
    let meant = image::meant(AmiNaming::AmiType, ami_type);
    group.set_image(
        if ami_type.is_set() {
            meant
        } else {
            "AL2_x86_64"
        },
        &ami_type.at,
    );
    group
        .findings
        .extend(match AmiNaming::AmiType.spelling_of(ami_type.str()) {
            Spelling::Right => {
                inputs::lacking_ami_type(ami_type, Interface::CloudposseAmiTypes, pin)
            }
            _ => image::misspelling(AmiNaming::AmiType, keys::AMI_TYPE_KEY, ami_type),
        });
    instances(&mut group, call, pin);
    review_inputs(&mut group, call);

    let is_pinned = only(keys::AMI_ID).is_set() || pins_an_ami(call, pin, group.os);
    let mode = if is_pinned {
        AmiMode::Custom
    } else {
        AmiMode::Managed
    };
    group.mode = Some(mode).filter(|_| !call.key(keys::AMI_ID).is_unknown());

    let written_for = if ami_type.is_unknown() {
        hints.os
    } else {
        Some(group.os.unwrap_or(Os::Ubuntu))
    };
    let text = |(name, separator): (&'static str, &str)| {
        MappedText::join(call.key(name).each().iter().map(Tree::text), separator).given_to(name)
    };
    let replacement = [keys::TEMPLATE_ID, USERDATA_OVERRIDE]
        .into_iter()
        .find(|name| call.key(name).is_set());
    match (replacement, written_for) {
        (Some(replacement), _) => {
            for list in LISTS
                .into_iter()
                .filter(|(name, _)| call.key(name).is_set())
            {
                let message = format!(
                    "with {replacement} the module drops {} without a word",
                    list.0
                );
                group.report(
                    Rule::DroppedInput,
                    call.key(list.0),
                    message,
                    "keep one of the two",
                );
                group.keep_dropped(list.0, text(list), group.os.unwrap_or(Os::Al2));
            }
            group.set_base64(&if replacement == USERDATA_OVERRIDE {
                only(USERDATA_OVERRIDE).clone()
            } else {
                Tree::unknown(replacement, call.at.clone())
            });
        }
        (None, Some(os)) => {
            let texts =
                LISTS.map(|list| group.passed(list.0, call.key(list.0), text(list), (os, mode)));
            let ami = only(keys::AMI_ID);
            let finding = root
                .published_ami(ami)
                .filter(|_| texts.iter().any(|text| !text.is_empty()))
                .and_then(|published| image::contradiction(keys::AMI_TYPE_KEY, os, published.os));
            group
                .findings
                .extend(finding.map(|finding| finding.at_place(ami_type.or(ami).at.clone())));
            assemble(&mut group, call, texts, os);
        }
        (None, None) => group.data = UserData::read(&ami_type.text()),
    }
    group
}

/// The module's launch template requires a token by default.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/launch-template.tf>
fn instances(group: &mut NodeGroup, call: &Tree, pin: Pin) {
    if call.key(keys::TEMPLATE_ID).is_set() {
        return;
    }
    // Releases before 2.0 have another input for this, and another default.
    if pin.version.major >= 2 {
        group.requires_metadata_token = machine::flag(call.key(keys::REQUIRES_TOKEN_KEY), true);
    }
    group.set_disk_size(Target::Cloudposse, call);
}

/// Reports the inputs that another one makes the module leave out.
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/main.tf>
/// <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/variables-deprecated.tf>
fn review_inputs(group: &mut NodeGroup, call: &Tree) {
    for (name, value) in call.entries().iter().filter(|(_, value)| value.is_set()) {
        let rivals = [
            LaunchTemplate::Existing
                .drops(Target::Cloudposse, name)
                .then_some(keys::TEMPLATE_ID),
            (name == keys::RELEASE).then_some(keys::AMI_ID),
            (name == keys::DISK_MAP).then_some(keys::DISK_LIST),
        ];
        // A list that cannot be known as a whole may be empty.
        let given = rivals
            .into_iter()
            .flatten()
            .find(|rival| !call.key(rival).items().is_empty());
        if let Some(rival) = given {
            let condition = format!("with {rival}");
            group.findings.push(inputs::dropped(
                name,
                value,
                &condition,
                "keep one of the two",
            ));
        }
    }
}

/// Some inputs make the module pin an AMI, so that EKS adds nothing. Up to 3.1.0 the after script did
/// not. <https://github.com/cloudposse/terraform-aws-eks-node-group/blob/v3.4.0/userdata.tf>
fn pins_an_ami(call: &Tree, pin: Pin, os: Option<Os>) -> bool {
    let is_older = pin.version < ModuleVersion::new(3, 1, 1);
    let has = |name| call.key(name).is_set();
    matches!(os, Some(Os::Al2 | Os::Windows))
        && (has(KUBELET_OPTIONS) || has(BOOTSTRAP_OPTIONS) || (has(AFTER_JOINING) && !is_older))
}

fn assemble(
    group: &mut NodeGroup,
    call: &Tree,
    [before, after, kubelet, arguments]: [MappedText; 4],
    os: Os,
) {
    if let Some(flag) = ["--node-labels", "--node-taints"]
        .into_iter()
        .find(|flag| kubelet.contains(flag))
    {
        let message = format!("the module refuses {flag} in {KUBELET_OPTIONS}");
        let help = "use kubernetes_labels and kubernetes_taints";
        group.report(Rule::Unsupported, call.key(KUBELET_OPTIONS), message, help);
    }
    let has_call = !(after.is_empty() && kubelet.is_empty() && arguments.is_empty());
    if before.is_empty() && !has_call {
        return;
    }
    // The finding about the after script tells of the second bootstrap too.
    group.is_merged = !after.is_empty() && group.mode == Some(AmiMode::Managed);
    let (before, after) = (before.with_final_newline(), after.with_final_newline());
    let script = match os {
        Os::Windows => {
            let call = MappedText::from(format!("{} ", call::POWERSHELL))
                .then(arguments)
                .then(kubelet.between(" -KubeletExtraArgs \"", "\"\n"));
            return group.data.add(Piece::new(
                PieceKind::PowerShell,
                before.then(call).then(after),
                BEFORE_JOINING,
            ));
        }
        Os::Al2 if has_call => {
            if arguments.contains("--kubelet-extra-args") && !kubelet.is_empty() {
                let message = format!(
                    "--kubelet-extra-args in {BOOTSTRAP_OPTIONS} replaces {KUBELET_OPTIONS}, which is dropped"
                );
                group.report(
                    Rule::DroppedInput,
                    call.key(KUBELET_OPTIONS),
                    message,
                    "keep one of the two",
                );
            }
            let flags = if kubelet.is_empty() {
                kubelet
            } else {
                kubelet.between("export KUBELET_EXTRA_ARGS=\"", "\"\n")
            };
            before
                .then(flags)
                .then(arguments.between(&format!("{} ", call::SH.trim_end()), "\n"))
                .then(after)
        }
        _ => {
            // On AL2023 each flag becomes one item of a NodeConfig.
            group.set(Key::KubeletArgs, &kubelet.into());
            before
        }
    };
    if !script.is_empty() {
        group.data.add(
            Piece::new(
                PieceKind::Shell,
                script.between("#!/bin/bash\n", ""),
                BEFORE_JOINING,
            )
            .in_part(),
        );
    }
}
