//! Reads the tools whose files are YAML or JSON, and tells them apart by their structure.
//!
//! [`read`] parses a file, after filling it in if it is a template. Each document then goes to the
//! reader of a Terraform plan, to `cloudformation` or to `aws_cli`. In every other document,
//! `objects` looks for Kubernetes objects and hands them to `eksctl`, `karpenter`,
//! `instance_manager` or `cluster_api`. `others` lists the groups of tools that are not read,
//! `stray` lists user data that belongs to no known object, and `fragments` tells what only looks
//! like a group.

mod aws_cli;
mod cloudformation;
mod cluster_api;
mod eksctl;
mod fragments;
mod instance_manager;
mod karpenter;
mod objects;
mod others;
mod stray;

pub use objects::{GroupMention, groups_inside, mention_of_a_group};

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::assumptions::Assumptions;
use super::templates::{self, TemplateLanguage};
use super::terraform::plan;
use super::{Contents, Hints, NodeGroup, scenarios};
use crate::finding::{Finding, Rule};
use crate::node::PieceKind;
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, Tree, TreeFault};

/// YAML with one of these top-level keys is user data, even without a `#cloud-config` line.
const USER_DATA_KEYS: [&str; 5] = ["runcmd", "bootcmd", "write_files", "packages", "tasks"];

/// Reads the node groups in a YAML or JSON file. Returns `None` if the file is neither, or is
/// itself user data.
pub fn read(file: &Arc<SourceFile>, path: Option<&Path>, hints: Hints) -> Result<Option<Contents>> {
    let text = file.to_mapped_text();
    let parsed = tree::from_yaml(&text).or_else(|fault| parse_json_lines(&text).ok_or(fault));
    let is_a_tool_file = match &parsed {
        Ok(documents) => are_tool_documents(documents),
        Err(_) => looks_like_a_tool_file(&text),
    };
    if !is_a_tool_file {
        return Ok(None);
    }
    if let Err(fault) = &parsed
        && fault.is_past_limit
    {
        bail!("{}", fault.cause);
    }

    let contents = read_tool_file(file, path, &text, parsed.as_deref(), hints);
    Ok(Some(contents))
}

/// Reads the node groups in a tool's YAML or JSON `file`, which may be a template. `text` is the
/// file's text, and `parsed` holds its documents or the reason why it does not parse.
fn read_tool_file(
    file: &Arc<SourceFile>,
    path: Option<&Path>,
    text: &MappedText,
    parsed: Result<&[Tree], &TreeFault>,
    hints: Hints,
) -> Contents {
    let language = template_language(file, path, parsed.ok());
    let mut contents = match (&language, parsed) {
        // A template need not parse until it is rendered, but any other file has to.
        (None, Err(fault)) => return contents_with_syntax_error(text, fault),
        (None, Ok(documents)) => read_as_parsed(documents, hints),
        // Placeholders such as `${NAME}` can stay as plain text, unless one is the whole user data.
        (Some(TemplateLanguage::Placeholders), Ok(documents))
            if !templates::has_user_data_placeholder(text) =>
        {
            read_as_parsed(documents, hints)
        }
        (Some(language), _) => read_template(language, text, hints),
    };

    if language.is_some() {
        mark_as_template(&mut contents, file, text);
    }
    if let Some(path) = path {
        fragments::apply_kustomization(&mut contents.groups, path);
    }
    contents.is_for_eks = !contents.groups.is_empty();
    contents
}

/// Returns the template language that a YAML or JSON file is written in, if any. `documents` is the
/// parsed file, or `None` if it does not parse.
fn template_language(
    file: &SourceFile,
    path: Option<&Path>,
    documents: Option<&[Tree]>,
) -> Option<TemplateLanguage> {
    // A Terraform plan is already rendered, and in CloudFormation `${…}` belongs to `Fn::Sub`. So
    // neither is searched for the syntax of a template language such as Helm's.
    let is_never_a_template = documents
        .unwrap_or_default()
        .iter()
        .any(|document| plan::is_plan(document) || is_cloudformation(document));
    if is_never_a_template {
        return None;
    }
    TemplateLanguage::of_manifest(file, path, documents)
}

/// Marks the groups in `contents` as coming from a template. If no group was found although the
/// file's `text` mentions one, a placeholder group is added first.
fn mark_as_template(contents: &mut Contents, file: &Arc<SourceFile>, text: &str) {
    if contents.groups.is_empty()
        && let Some(GroupMention { offset, tool_id }) = mention_of_a_group(text)
    {
        let group = templates::unrendered_group(file, offset, tool_id, "YAML");
        contents.groups.push(group);
    }
    contents.change_each_scenario(|group| group.is_in_a_template = true);
}

/// Parses a text that has one JSON object on each line, as a log or the output of `jq -c` has.
/// Returns `None` for any other text.
fn parse_json_lines(text: &MappedText) -> Option<Vec<Tree>> {
    let mut documents = Vec::new();
    for row in text.rows().filter(|row| !row.trim().is_empty()) {
        if !row.starts_with("{\"") {
            return None;
        }
        documents.extend(tree::from_yaml(&row).ok()?);
    }
    Some(documents)
}

/// Reads the node groups in YAML or JSON documents that need no template rendering, trying each
/// branch of their conditions.
fn read_as_parsed(documents: &[Tree], hints: Hints) -> Contents {
    scenarios::read_every_scenario(|assumptions| read_documents(documents, hints, assumptions))
}

/// Reads the node groups in `text`, a YAML or JSON template in `language`. The template is rendered
/// once for each set of assumed answers to its conditions. A rendering that fails, or that does not
/// parse, contributes no groups.
fn read_template(language: &TemplateLanguage, text: &MappedText, hints: Hints) -> Contents {
    scenarios::read_every_scenario(|assumptions| {
        let filled = language.fill(text, assumptions);
        let documents = filled.and_then(|filled| templates::parse_filled(&filled));
        read_documents(&documents.unwrap_or_default(), hints, assumptions)
    })
}

fn is_cloudformation(document: &Tree) -> bool {
    let resources = document.key("Resources").entries();
    resources
        .iter()
        .any(|(_, resource)| resource.key("Type").is_set())
}

/// Reads the node groups in parsed YAML or JSON documents: Terraform plans, CloudFormation
/// templates, output of the AWS CLI and Kubernetes manifests. `assumptions` says which way to take
/// each condition that the file leaves open, and `hints` holds what the user stated, such as the
/// OS.
pub fn read_documents(documents: &[Tree], hints: Hints, assumptions: &Assumptions) -> Contents {
    let mut groups: Vec<NodeGroup> = Vec::new();
    let mut manifests = Vec::new();
    for document in documents {
        if plan::is_plan(document) {
            groups.extend(plan::groups(document, assumptions));
        } else if is_cloudformation(document) {
            groups.extend(cloudformation::groups(document, assumptions));
        } else {
            let described = aws_cli::groups(document);
            if described.is_empty() {
                manifests.push(document);
            }
            groups.extend(described);
        }
    }

    // The manifests are read together, because a NodePool refers to a class in another document.
    groups.extend(objects::groups(&manifests, hints, assumptions));

    Contents {
        groups,
        ..Contents::default()
    }
}

/// Says whether parsed YAML is a manifest or other config for a tool, and not user data or prose
/// that happens to parse.
fn are_tool_documents(documents: &[Tree]) -> bool {
    // A tool's config is a map, or a list of maps, whose keys are names and not sentences.
    let has_a_map_of_names = documents
        .iter()
        .flat_map(Tree::as_items)
        .any(is_a_map_without_spaces_in_keys);

    let objects: Vec<_> = documents
        .iter()
        .filter(|document| document.key("kind").is_set())
        .collect();
    // If every document with a `kind` is a NodeConfig, the file is user data, whatever its other
    // documents are.
    let has_only_node_configs = !objects.is_empty() && objects.into_iter().all(is_user_data);
    let are_user_data = has_only_node_configs || documents.iter().all(is_user_data);

    has_a_map_of_names && !are_user_data
}

/// Says whether this is a map whose keys have no spaces, apart from `{{ }}` tags. This rules out
/// prose, since a sentence with a colon parses as a YAML map too.
fn is_a_map_without_spaces_in_keys(value: &Tree) -> bool {
    let entries = value.entries();
    !entries.is_empty()
        && entries
            .iter()
            .all(|(key, _)| !key.contains(' ') || key.contains("{{"))
}

/// Says whether a YAML document is user data: a NodeConfig, a cloud-config or plain text.
fn is_user_data(document: &Tree) -> bool {
    let api_version = document.key("apiVersion").str();
    let kind = document.key("kind");

    // Other projects have a kind named NodeConfig too.
    let is_of_another_api = api_version.contains('/') && !api_version.contains("eks");
    let is_node_config = api_version.starts_with("node.eks.aws")
        || (kind.str().eq_ignore_ascii_case("NodeConfig") && !is_of_another_api);

    let spec = document.key("spec");
    // This is a NodeConfig with only a `spec`, whose `apiVersion` and `kind` were forgotten.
    let is_node_config_without_header = document.entries().len() == 1
        && (spec.key("cluster").is_set() || spec.key("kubelet").is_set());
    let is_cloud_config =
        !kind.is_set() && USER_DATA_KEYS.iter().any(|key| document.key(key).is_set());

    is_node_config
        || is_node_config_without_header
        || is_cloud_config
        || !document.is_a_collection()
}

/// Says whether text that does not parse was meant to be a tool's YAML or JSON.
fn looks_like_a_tool_file(text: &str) -> bool {
    // Text that starts with `[` is more likely TOML, such as Bottlerocket's settings.
    if mention_of_a_group(text).is_some() && !text.starts_with('[') {
        return true;
    }

    let first_line = text
        .lines()
        .map(str::trim)
        .find(|line| is_content(line))
        .unwrap_or_default();
    // A space, `=` or `[` before the colon points to prose, a script or TOML, and not to YAML.
    let starts_with_a_key = first_line
        .split_once(':')
        .is_some_and(|(key, _)| !key.contains([' ', '=', '[']));
    // `{` starts JSON, and `-` starts a YAML list or the `---` of a document.
    let starts_like_data = first_line.starts_with(['{', '-']) || starts_with_a_key;

    starts_like_data && !looks_like_user_data(text, first_line)
}

/// Says whether `text`, which does not parse, was meant to be a NodeConfig or a MIME message.
/// `first_line` is its first line with any content.
fn looks_like_user_data(text: &str, first_line: &str) -> bool {
    // A tool's JSON may hold a NodeConfig inside one of its strings, and is then not user data.
    // Only a NodeConfig that is the JSON itself has `"NodeConfig"` or its API version in plain,
    // unescaped quotes.
    let only_quotes_a_node_config = first_line.starts_with('{')
        && !text.contains("\"NodeConfig\"")
        && !text.contains("\"node.eks.aws/");
    let is_node_config =
        PieceKind::of_text(text) == PieceKind::NodeConfig && !only_quotes_a_node_config;
    let is_mime = first_line.starts_with("MIME-Version") || first_line.starts_with("Content-Type");
    is_node_config || is_mime
}

/// Says whether a trimmed line is more than a blank, a comment, a directive or a template's action.
fn is_content(line: &str) -> bool {
    let other_starts = ["#", "%", "{{", "{%"];
    !line.is_empty() && !other_starts.iter().any(|start| line.starts_with(start))
}

/// Returns the result for a file whose `text` does not parse: no node groups, and one error.
fn contents_with_syntax_error(text: &str, fault: &TreeFault) -> Contents {
    let message = format!("this file is not valid YAML or JSON: {}", fault.cause);
    let finding = Finding::error(Rule::Syntax, message)
        .help("fix the syntax error on this line, or the indentation of the lines above")
        .at_place(fault.at.clone());
    Contents {
        findings: vec![finding],
        is_for_eks: mention_of_a_group(text).is_some(),
        ..Contents::default()
    }
}
