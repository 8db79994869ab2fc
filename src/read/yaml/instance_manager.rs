//! A keikoproj InstanceGroup.

use crate::eks::{AmiMode, AmiNaming, Os, Target};
use crate::finding::{Finding, Rule};
use crate::node::{Piece, PieceKind, call};
use crate::preset::Key;
use crate::read::group::KubernetesObject;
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

/// On Bottlerocket, the controller opens these tables between the pre and the post stage.
const CONTROLLER_TABLES: &str = "\n[settings.kubernetes]\n[settings.kubernetes.node-labels]\n[settings.kubernetes.node-taints]\n";

/// Reads an InstanceGroup. Returns `None` unless its provisioner is `eks` or `eks-managed`.
pub fn group(document: &Tree) -> Option<NodeGroup> {
    let api_version = document.key("apiVersion").str();
    if !api_version.starts_with("instancemgr.keikoproj.io/") {
        return None;
    }
    let provisioner = document.get("spec.provisioner").str().to_lowercase();
    let mode = match provisioner.as_str() {
        "eks" => AmiMode::SelfManaged,
        "eks-managed" => AmiMode::Managed,
        _ => return None,
    };

    // The settings are under a key that is named after the provisioner, such as `spec.eks`.
    let spec = document.key("spec").key(&provisioner);
    let configuration = spec.key("configuration");
    let mut group = new_group(document, spec, configuration);

    read_os_family(&mut group, document, configuration);
    let stage_list = configuration.key(STAGE_LIST);
    let stages = stage_list.items();
    // A NodeConfig stage implies AL2023. Otherwise instance-manager defaults to AL2.
    let os = if stages.iter().any(is_a_node_config_stage) {
        Os::Al2023
    } else {
        group.os.unwrap_or(Os::Al2)
    };
    group.os = Some(os);
    group.mode = Some(mode);

    read_instances(&mut group, configuration);
    review_bootstrap_inputs(&mut group, configuration, Cell { os, mode });
    assemble_user_data(&mut group, stages, Cell { os, mode });
    if stage_list.is_unknown() {
        group.set_unknown_user_data(STAGE_LIST, stage_list);
    }
    Some(group)
}

/// Starts a group for the InstanceGroup `document`, with the settings that do not depend on its OS.
/// `spec` is its `spec.eks` or `spec.eks-managed`, and `configuration` is that key of `spec`.
fn new_group(document: &Tree, spec: &Tree, configuration: &Tree) -> NodeGroup {
    let name = document.get("metadata.name");
    let at = document.key("kind").at.clone();
    let mut group = NodeGroup::new(Target::InstanceManager, name.str(), at);
    group.kubernetes_object = Some(KubernetesObject::new(document, configuration));
    group.set(Key::GroupName, name);
    group.read_fields(spec, SPEC.keys);
    group.read_keys(configuration, CONFIGURATION.keys);
    group.set_taints(configuration.key(keys::TAINTS));

    let image = configuration.key(keys::IMAGE_KEY);
    // Other values, such as `latest` or `ssm://...`, make the controller look the AMI up.
    if image.str().starts_with("ami-") {
        group.set(Key::AmiId, image);
    }
    group
}

/// Says whether an entry of an InstanceGroup's `userData` is for the `NodeConfigYaml` stage.
fn is_a_node_config_stage(entry: &Tree) -> bool {
    let stage = entry.key("stage").str();
    stage.eq_ignore_ascii_case(NODE_CONFIG_STAGE)
}

/// Records the OS that the `os-family` annotation names, or the one that the AMI type names if
/// there is no such annotation. Reports a family or an AMI type that does not exist.
fn read_os_family(group: &mut NodeGroup, document: &Tree, configuration: &Tree) {
    let ami_type = configuration.key(keys::AMI_TYPE_KEY);
    let family = document
        .get("metadata.annotations")
        .key("instancemgr.keikoproj.io/os-family");

    if let Some(typed) = family.known_str()
        && !FAMILIES.contains(&typed.to_lowercase().as_str())
    {
        group.report_at(family, unknown_family_error(typed));
    } else if family.is_set() {
        group.set_image_facts_from_name(family.str(), &family.at);
    } else {
        group.set_image_facts_from_name(
            image::intended_name(AmiNaming::AmiType, ami_type),
            &ami_type.at,
        );
    }

    let misspelling =
        image::unknown_ami_name_finding(AmiNaming::AmiType, keys::AMI_TYPE_KEY, ami_type);
    group.findings.extend(misspelling);
}

/// Builds the error for `typed`, a value of the `os-family` annotation that instance-manager does
/// not know.
fn unknown_family_error(typed: &str) -> Finding {
    let message = "instance-manager does not know this value of the os-family annotation, so it writes user data for AL2";
    let help = format!(
        "set the os-family annotation to one of {}",
        FAMILIES.join(", ")
    );
    Finding::error(Rule::DroppedInput, message)
        .help(help)
        .suggesting_nearest(typed, FAMILIES)
}

/// Reports a max-pods option or `bootstrapArguments` that instance-manager would break, or would
/// drop for `cell`, the group's OS and AMI mode.
fn review_bootstrap_inputs(group: &mut NodeGroup, configuration: &Tree, cell: Cell) {
    // This is called only for the finding that it records if the option is dropped.
    group.check_input_reaches_node(MAX_PODS_OPTION, configuration.get(MAX_PODS_OPTION), cell);

    let arguments = configuration.key(BOOTSTRAP_ARGUMENTS);
    if group.check_input_reaches_node(BOOTSTRAP_ARGUMENTS, arguments, cell)
        && arguments.str().contains('\'')
    {
        let message = "instance-manager puts bootstrapArguments between single quotes, so a single quote inside splits the arguments";
        let help = "remove the single quotes from bootstrapArguments";
        group.report(Rule::SplitArguments, arguments, message, help);
    }
}

/// Records the metadata options, the disk, the region and the AMI release from an InstanceGroup's
/// `configuration`. Reports an AMI that runs another OS than the group's. instance-manager has no
/// defaults of its own for these settings.
/// <https://github.com/keikoproj/instance-manager/blob/master/api/instancemgr/v1alpha1/instancegroup_types.go>
fn read_instances(group: &mut NodeGroup, configuration: &Tree) {
    group.requires_metadata_token = machine::requires_token(configuration.get(keys::HTTP_TOKENS));
    group.set_disk_size(Target::InstanceManager, configuration);
    group.set_region_shown_in(&[
        configuration.key("placement"),
        configuration.key("lifecycleHooks"),
    ]);

    // After `ssm://` comes either a bare version or the name of a published AMI.
    let image = configuration.key(keys::IMAGE_KEY);
    let Some(name) = image.str().strip_prefix("ssm://") else {
        return;
    };
    // A bare version, such as Bottlerocket's `1.20.0`, is the release itself.
    if name.starts_with("1.") {
        group.set_text(Key::AmiRelease, name, &image.at);
        return;
    }

    group.set_release_named_in(name, &image.at);
    if let Some(os) = group.os
        && let Some(ami) = image::published_ami(name)
        && let Some(finding) = image::os_mismatch("os-family", os, ami.os)
    {
        group.findings.push(finding.at_place(image.at.clone()));
    }
}

/// Concatenates an InstanceGroup's `userData` entries by stage, as instance-manager does, and
/// returns the pre-bootstrap, post-bootstrap and NodeConfig texts. Reports entries that get dropped
/// or run together.
fn join_stages(group: &mut NodeGroup, entries: &[Tree], cell: Cell) -> [MappedText; 3] {
    let os = cell.os;
    // This has one text for each of the `STAGES`, in the same order.
    let mut texts: [MappedText; 3] = Default::default();
    for entry in entries {
        let name = entry.key("stage");
        let data = entry.key("data");
        group.report_if_not_text("data", data, "instance-manager");
        let text = decode_stage(group, data);

        let position = STAGES
            .iter()
            .position(|stage| stage.eq_ignore_ascii_case(name.str()));
        let Some(position) = position else {
            group.report_at(name, unknown_stage_error(name.str()));
            group.save_dropped_input(STAGE_LIST, text, os);
            continue;
        };
        let stage = STAGES[position];
        // The text becomes empty if the controller drops this stage for this OS and AMI mode.
        let text = group.text_that_reaches_node(stage, name, text, cell);

        let earlier = std::mem::take(&mut texts[position]);
        texts[position] = combine_entries(group, stage, earlier, text, os);
    }
    texts.map(MappedText::with_final_newline)
}

/// Returns the text of a `stage` once instance-manager has added the entry `later` to the text of
/// its `earlier` entries. A NodeConfig replaces the earlier text, and any other entry is appended.
/// Reports what that loses or breaks.
fn combine_entries(
    group: &mut NodeGroup,
    stage: &str,
    mut earlier: MappedText,
    later: MappedText,
    os: Os,
) -> MappedText {
    if stage == NODE_CONFIG_STAGE && !earlier.is_empty() {
        drop_replaced_node_config(group, earlier, os);
        earlier = MappedText::default();
    }

    report_missing_final_newline(group, &earlier);
    // Adding the newline here keeps its absence from causing further findings.
    earlier.with_final_newline().then(later)
}

/// Reports the text of a `NodeConfigYaml` stage that a later one replaces, and saves it for
/// `import`.
fn drop_replaced_node_config(group: &mut NodeGroup, text: MappedText, os: Os) {
    let message =
        "instance-manager uses only the last NodeConfigYaml stage, so this earlier one is dropped";
    let help = "merge the NodeConfigYaml stages into one";
    group.report(Rule::DroppedInput, &Tree::from(text.clone()), message, help);
    group.save_dropped_input(NODE_CONFIG_STAGE, text, os);
}

/// Reports `text`, a stage that another entry is about to be appended to, if its last line does not
/// end in a newline.
fn report_missing_final_newline(group: &mut NodeGroup, text: &MappedText) {
    if text.is_empty() || text.ends_with('\n') {
        return;
    }

    let message = "this stage has no final newline, so instance-manager joins the next stage onto its last line";
    let help = "write the stage's data as a `|` block, which ends in a newline";
    let start_of_last_character = text.floor_char_boundary(text.len() - 1);
    let last_character = Tree::from(text.after(start_of_last_character));
    group.report(Rule::SplitArguments, &last_character, message, help);
}

fn unknown_stage_error(name: &str) -> Finding {
    let message =
        format!("instance-manager has no stage `{name}`, so this userData entry never runs");
    Finding::error(Rule::DroppedInput, message)
        .help(format!("the stages are {}", STAGES.join(", ")))
        .suggesting_nearest(name, STAGES)
}

/// Builds the user data that instance-manager would write from `stages`, the entries of the
/// InstanceGroup's `userData`, and stores it in `group`. `cell` is the group's OS and AMI mode.
fn assemble_user_data(group: &mut NodeGroup, stages: &[Tree], cell: Cell) {
    let Cell { os, mode } = cell;
    let [pre, post, node_config] = join_stages(group, stages, cell);
    // A managed group gets none of the stages, which `join_stages` has already reported.
    if mode == AmiMode::Managed {
        return;
    }

    match os {
        Os::Al2023 => add_al2023_parts(group, pre, post, node_config),
        Os::Bottlerocket => {
            let settings = pre.then(CONTROLLER_TABLES).then(post);
            group.user_data.add(Piece::new(
                PieceKind::BottlerocketSettings,
                settings,
                STAGE_LIST,
            ));
            group.user_data.add(Piece::placeholder_for_tool_settings());
        }
        Os::Windows => {
            let script = pre.then(call::POWERSHELL_CALL).then("\n").then(post);
            group
                .user_data
                .add(Piece::new(PieceKind::PowerShell, script, STAGE_LIST));
        }
        Os::Al2 | Os::Ubuntu => {
            let script = pre.between("#!/bin/bash\n", call::BASH_CALL).then(post);
            group
                .user_data
                .add(Piece::new(PieceKind::Shell, script, STAGE_LIST));
        }
    }
}

/// Adds the user data of an AL2023 group, which has one part for each stage that is not empty.
fn add_al2023_parts(
    group: &mut NodeGroup,
    pre: MappedText,
    post: MappedText,
    node_config: MappedText,
) {
    // nodeadm starts the kubelet after all scripts, so no bootstrap call separates the stages.
    for (name, text) in [(PRE_STAGE, pre), (POST_STAGE, post)] {
        if !text.is_empty() {
            let script = text.between("#!/bin/bash\n", "");
            let piece = Piece::new(PieceKind::Shell, script, name).in_mime_part();
            group.user_data.add(piece);
        }
    }

    if !node_config.is_empty() {
        let piece = Piece::new(PieceKind::NodeConfig, node_config, NODE_CONFIG_STAGE);
        group.user_data.add(piece);
    }
}

/// Returns the text of a `userData` entry, decoding it if it is base64. instance-manager decodes
/// anything that is valid base64, so a plain word that happens to be valid is reported.
fn decode_stage(group: &mut NodeGroup, data: &Tree) -> MappedText {
    let bytes = encoding::from_base64(data.str()).unwrap_or_default();
    if bytes.is_empty() {
        return data.text();
    }
    // A real script decodes to text with white space in it, and an accidental match does not.
    if let Ok(text) = String::from_utf8(bytes)
        && text.contains([' ', '\n'])
    {
        return user_data::place_decoded_text(text, data.at.as_ref());
    }

    let message = "the data of this userData stage looks like base64, so instance-manager decodes it to garbage";
    let help = "write the data as a YAML `|` block, whose final newline stops instance-manager from decoding it as base64";
    group.report(Rule::DroppedInput, data, message, help);
    data.text()
}

#[cfg(test)]
mod tests {
    use crate::check::tests::contents;
    use crate::preset::Key;
    use crate::read::Hints;

    #[test]
    fn a_variant_from_the_ami_type_points_at_the_ami_type_line() {
        let file = "apiVersion: instancemgr.keikoproj.io/v1alpha1
kind: InstanceGroup
spec:
  provisioner: eks-managed
  eks-managed:
    configuration:
      amiType: AL2_x86_64_GPU
";
        let contents = contents("file", file.as_bytes(), Hints::default());

        let variant = contents.groups[0].field(Key::Variant);
        assert_eq!(variant.str(), "nvidia");
        let at = variant.at.as_ref().expect("the variant has a location");
        assert!(at.text().contains("amiType"));
    }
}
