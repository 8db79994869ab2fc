//! Terraform: a file in its root, and the node groups that it declares or calls a module for.

mod calls;
mod cloudposse;
mod cluster;
mod inputs;
mod manifests;
mod pin;
mod plain;
pub mod plan;
mod signs;
mod terraform_aws_eks;
mod terragrunt;
mod unread;

pub use signs::Signs;

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::evaluator::configuration::{Configuration, EvaluationContext};
use super::evaluator::folders::Folders;
use super::evaluator::variables::{self, Inputs};
use super::file_names::{is_configuration, is_terragrunt};
use super::{Contents, Hints, templates, versions};
use crate::finding::{Finding, Rule};
use crate::syntax::source::SourceFile;
use crate::syntax::tree::TreeFault;
use crate::system::files;
use calls::groups_in;

pub fn is_terraform(name: &str, text: &str) -> bool {
    let opens = |line: &str| {
        ["resource \"", "module \""]
            .iter()
            .any(|start| line.starts_with(start))
            && line.contains('{')
    };
    is_configuration(name) || is_terragrunt(name) || text.lines().any(opens)
}

/// Where a file that cannot be read in full is likely to declare nodes.
fn mention_of_nodes(text: &str) -> Option<usize> {
    [
        "_managed_node_groups",
        "\"aws_eks_node_group\"",
        "node-group",
        "/etc/eks/",
        "node.eks.aws",
    ]
    .iter()
    .find_map(|mark| text.find(mark))
}

pub fn read(
    folders: &mut Folders,
    file: &Arc<SourceFile>,
    path: Option<&Path>,
    hints: Hints,
    inputs: &Inputs,
) -> Result<Contents> {
    let folder = path.map(files::folder_of);
    folders.enter_root(folder);
    let parsed = match folders.parsed(file, path) {
        Ok(parsed) => parsed,
        Err(fault) if fault.is_past_limit => bail!("it is past a limit: {}", fault.cause),
        Err(fault) => return Ok(broken(file, fault)),
    };
    let is_a_unit = is_terragrunt(&file.name);
    let files = folders.module_of(&parsed, folder.filter(|_| !is_a_unit));
    let unread_in_modules = RefCell::new(Vec::new());
    let mut contents = versions::gather(|assumptions| {
        let run = EvaluationContext::new(folders, inputs, hints, assumptions);
        let mut root = Configuration::root(&run, files.clone(), folder);
        root.given = variables::of_root(&run, folder);
        let mut contents = if is_a_unit {
            terragrunt::read(&root)
        } else {
            groups_in(&root, Some(&parsed))
        };
        let cuts = run.cuts(parsed.file.at(0));
        contents.is_for_eks = !contents.groups.is_empty()
            || !contents.findings.is_empty()
            || (!cuts.is_empty() && mention_of_nodes(&file.text).is_some());
        let on_the_way = run.findings.take().into_iter().chain(cuts);
        contents
            .findings
            .extend(on_the_way.filter(|_| contents.is_for_eks));
        unread_in_modules
            .borrow_mut()
            .extend(run.unread_files.take());
        Contents {
            included: run.included.take(),
            ..contents
        }
    });

    // These come after the readings, since a warning that something was not checked ends those.
    if contents.is_for_eks {
        let mut unread = unread_in_modules.take();
        if let Some(folder) = folder.filter(|_| !is_a_unit) {
            unread.extend(folders.folder(folder).unread.iter().cloned());
        }
        for finding in unread {
            let identity = finding.identity();
            if !contents
                .findings
                .iter()
                .any(|known| known.identity() == identity)
            {
                contents.findings.push(finding);
            }
        }
    }
    Ok(contents)
}

fn broken(file: &Arc<SourceFile>, fault: TreeFault) -> Contents {
    let is_for_eks = mention_of_nodes(&file.text).is_some();
    if templates::explains(&file.text, fault.at.as_ref().map_or("", |at| at.text())) {
        let group = |offset| templates::unrendered(file, offset, "terraform", "HCL");
        let groups = Vec::from_iter(mention_of_nodes(&file.text).map(group));
        return Contents {
            groups,
            is_for_eks,
            ..Contents::default()
        };
    }
    let finding = Finding::error(
        Rule::Syntax,
        format!("this is not valid HCL: {}", fault.cause),
    );
    let findings = vec![
        finding
            .help("`terraform validate` says more")
            .at_place(fault.at),
    ];
    Contents {
        findings,
        is_for_eks,
        ..Contents::default()
    }
}
