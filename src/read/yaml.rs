//! The tools whose files are YAML or JSON, told apart by their structure.

mod aws_cli;
mod cloudformation;
mod cluster_api;
mod eksctl;
mod instance_manager;
mod karpenter;
mod objects;
mod others;

pub use objects::{groups_inside, mention_of_a_group};

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::assumptions::Assumptions;
use super::templates::{self, TemplateLanguage};
use super::terraform::plan;
use super::{Contents, Hints, NodeGroup, versions};
use crate::finding::{Finding, Rule};
use crate::node::PieceKind;
use crate::syntax::source::SourceFile;
use crate::syntax::tree::{self, Tree, TreeFault};

/// YAML with one of these at its top is user data that lacks its first line.
const OF_USER_DATA: [&str; 5] = ["runcmd", "bootcmd", "write_files", "packages", "tasks"];

/// Nothing if the text is no data, or is itself user data.
pub fn read(file: &Arc<SourceFile>, path: Option<&Path>, hints: Hints) -> Result<Option<Contents>> {
    let text = file.mapped();
    let parsed = match tree::from_yaml(&text) {
        Err(fault) if fault.is_past_limit && looks_like_data(&text) => bail!("{}", fault.cause),
        Ok(documents) if !are_data(&documents) => return Ok(None),
        Err(_) if !looks_like_data(&text) => return Ok(None),
        parsed => parsed,
    };
    let is_rendered = |document: &Tree| plan::is_plan(document) || is_a_stack(document);
    let language = match &parsed {
        Ok(documents) if documents.iter().any(is_rendered) => None,
        _ => TemplateLanguage::of_manifest(file, path, parsed.as_deref().ok()),
    };
    let as_they_stand = |documents: &[Tree]| {
        versions::gather(|assumptions| of_documents(documents, hints, assumptions))
    };
    let mut contents = match (&language, &parsed) {
        (None, Err(fault)) => return Ok(Some(broken(&text, fault))),
        (None, Ok(documents)) => as_they_stand(documents),
        (Some(TemplateLanguage::Words), Ok(documents)) if !templates::fills_in_user_data(&text) => {
            as_they_stand(documents)
        }
        (Some(language), _) => versions::gather(|assumptions| {
            let filled = language.fill(&text, assumptions);
            let documents = filled.and_then(|filled| tree::from_yaml(&filled).ok());
            of_documents(&documents.unwrap_or_default(), hints, assumptions)
        }),
    };
    if language.is_some() {
        if contents.groups.is_empty() {
            let unread = |(offset, maker)| templates::unrendered(file, offset, maker, "YAML");
            contents
                .groups
                .extend(mention_of_a_group(&text).map(unread));
        }
        contents.each_version(|group| group.is_in_a_template = true);
    }
    contents.is_for_eks = !contents.groups.is_empty();
    Ok(Some(contents))
}

fn is_a_stack(document: &Tree) -> bool {
    document
        .key("Resources")
        .entries()
        .iter()
        .any(|(_, resource)| resource.key("Type").is_set())
}

pub fn of_documents(documents: &[Tree], hints: Hints, assumptions: &Assumptions) -> Contents {
    let (mut groups, mut manifests) = (Vec::<NodeGroup>::new(), Vec::new());
    for document in documents {
        if plan::is_plan(document) {
            groups.extend(plan::groups(document, assumptions));
        } else if is_a_stack(document) {
            groups.extend(cloudformation::groups(document, assumptions));
        } else {
            let described = aws_cli::groups(document);
            manifests.extend(described.is_empty().then_some(document));
            groups.extend(described);
        }
    }
    groups.extend(objects::groups(&manifests, hints, assumptions));
    if groups.is_empty() {
        groups.extend(manifests.into_iter().flat_map(others::stray_user_data));
    }
    Contents {
        groups,
        ..Contents::default()
    }
}

fn are_data(documents: &[Tree]) -> bool {
    let is_a_name = |key: &str| !key.contains(' ') || key.contains("{{");
    let is_data = |document: &Tree| {
        let maps = document.each().iter().map(Tree::entries);
        maps.into_iter()
            .any(|map| !map.is_empty() && map.iter().all(|(key, _)| is_a_name(key)))
    };
    let mut of_a_kind = documents
        .iter()
        .filter(|document| document.key("kind").is_set())
        .peekable();
    let are_node_configs = of_a_kind.peek().is_some() && of_a_kind.all(is_user_data);
    documents.iter().any(is_data) && !are_node_configs && !documents.iter().all(is_user_data)
}

fn is_user_data(document: &Tree) -> bool {
    let (version, kind) = (document.key("apiVersion").str(), document.key("kind").str());
    let is_foreign = version.contains('/') && !version.contains("eks");
    let has_only_a_spec = matches!(document.entries(), [(key, _)] if key == "spec")
        && ["cluster", "kubelet"]
            .iter()
            .any(|key| document.key("spec").key(key).is_set());
    version.starts_with("node.eks.aws")
        || (kind.eq_ignore_ascii_case("NodeConfig") && !is_foreign)
        || has_only_a_spec
        || (!document.key("kind").is_set()
            && OF_USER_DATA.iter().any(|key| document.key(key).is_set()))
        || !document.is_a_collection()
}

/// For text that does not parse.
fn looks_like_data(text: &str) -> bool {
    let is_content = |line: &&str| {
        !line.is_empty()
            && !line.starts_with(['#', '%'])
            && !line.starts_with("{{")
            && !line.starts_with("{%")
    };
    let first = text
        .lines()
        .map(str::trim)
        .find(is_content)
        .unwrap_or_default();
    let is_data = first.starts_with(['{', '-'])
        || first
            .split_once(':')
            .is_some_and(|(key, _)| !key.contains([' ', '=', '[']));
    let is_user_data = PieceKind::of_text(text) == PieceKind::NodeConfig
        || first.starts_with("MIME-Version")
        || first.starts_with("Content-Type");
    mention_of_a_group(text).is_some() && !text.starts_with('[') || (is_data && !is_user_data)
}

fn broken(text: &str, fault: &TreeFault) -> Contents {
    let finding = Finding::error(
        Rule::Syntax,
        format!("this is not valid YAML or JSON: {}", fault.cause),
    );
    let finding = finding.help("fix the line shown, or the indentation above it");
    Contents {
        findings: vec![finding.at_place(fault.at.clone())],
        is_for_eks: mention_of_a_group(text).is_some(),
        ..Contents::default()
    }
}
