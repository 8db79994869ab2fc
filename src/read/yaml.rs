//! The tools whose files are YAML or JSON.

mod aws_cli;
mod cloudformation;
mod eksctl;
mod instance_manager;
mod karpenter;

pub use cloudformation::InitRun;

use anyhow::{Result, bail};

use super::{Contents, Hints};
use crate::finding::{Finding, Rule};
use crate::node::Kind;
use crate::syntax::source::Mapped;
use crate::syntax::tree::{self, Fault, Tree};

/// Nothing if the text is not a tool's after all.
pub fn read(text: &Mapped, hints: Hints) -> Result<Option<Contents>> {
    let documents = match tree::from_yaml(text) {
        Ok(documents) => documents,
        Err(fault) if fault.is_past_limit => bail!("{}", fault.cause),
        Err(fault) => return Ok(broken(text, &fault)),
    };
    // `kubectl get -o yaml` wraps several objects in a list.
    let unwrapped = documents.iter().flat_map(|document| match document.key("kind").str() {
        "List" => document.key("items").items(),
        _ => std::slice::from_ref(document),
    });
    let documents: Vec<&Tree> = unwrapped.collect();
    let mut groups = karpenter::groups(&documents);
    for document in &documents {
        groups.extend(match document.key("kind").str() {
            "ClusterConfig" => eksctl::groups(document, hints),
            "InstanceGroup" => instance_manager::group(document).into_iter().collect(),
            _ if document.key("Resources").is_set() => cloudformation::groups(document),
            _ => aws_cli::groups(document),
        });
    }
    let is_data = documents.iter().any(|document| {
        !document.entries().is_empty() && document.key("kind").str() != "NodeConfig"
    });
    Ok(is_data.then(|| Contents { is_for_eks: !groups.is_empty(), groups, ..Contents::default() }))
}

fn broken(text: &str, fault: &Fault) -> Option<Contents> {
    let first =
        text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'))?;
    let is_data = first.starts_with(['{', '-'])
        || first.split_once(':').is_some_and(|(key, _)| !key.contains(' '));
    if !is_data || Kind::of_text(text) != Kind::Inert {
        return None;
    }
    let finding = if text.contains("{{") || text.contains("%{") {
        Finding::note(
            Rule::Unresolved,
            "this is a template, which does not read as YAML until it is rendered",
        )
        .help("render it, and pipe the result to `nodesmith check -`")
    } else {
        Finding::error(Rule::Syntax, format!("this is not valid YAML or JSON: {}", fault.cause))
            .help("fix the line shown, or the indentation above it")
    };
    let kinds =
        ["kind: ClusterConfig", "kind: EC2NodeClass", "kind: InstanceGroup", "AWS::EKS::Nodegroup"];
    let is_for_eks = kinds.iter().any(|kind| text.contains(kind));
    Some(Contents {
        findings: vec![finding.there(fault.at.clone())],
        is_for_eks,
        ..Contents::default()
    })
}
