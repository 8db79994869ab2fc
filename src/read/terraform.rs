//! Finds the node groups that a Terraform file declares, or calls a module for.
//!
//! `read` evaluates a file together with the rest of its root, using the sibling module
//! `evaluator`. Groups then come from three kinds of block:
//!
//! - `plain` reads launch templates, and the node groups and Auto Scaling groups that use them.
//! - `calls` reads module calls. It follows local modules, and hands the two well-known ones to
//!   `terraform_aws_eks` and `cloudposse`. Those use `pin` to tell the module's version, and `inputs`
//!   to report what that version does not take. The groups of any other module are `unread`.
//! - `manifests` reads resources that apply Kubernetes objects, such as Karpenter's, and
//!   `local_chart` renders a chart of the repository with the values of its release.
//!
//! `foreign_template` finds a launch template in another module, `switched_off` reads the groups
//! that a module's default turns off, and `stray_user_data` lists user data that goes to anything
//! else.
//!
//! `cluster` and `network` add what the rest of the root says about a group. `terragrunt` and
//! `plan` are two other ways in, and `signs` tells cheaply whether a root is worth evaluating at
//! all.

mod calls;
mod cloudposse;
mod cluster;
mod foreign_template;
mod inputs;
mod local_chart;
mod manifests;
mod network;
mod pin;
mod plain;
pub mod plan;
mod signs;
mod stray_user_data;
mod switched_off;
mod terraform_aws_eks;
mod terragrunt;
mod unread;
mod values;

pub use signs::NodeKeywordSearch;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::evaluator::configuration::{EvaluationContext, ModuleInstance};
use super::evaluator::folders::ModuleCache;
use super::evaluator::parsed_file::ParsedFile;
use super::evaluator::variables::{self, TerraformValues};
use super::file_names::{has_terraform_extension, is_terragrunt};
use super::{Contents, Hints, scenarios, templates};
use crate::finding::{Finding, Rule};
use crate::syntax::source::SourceFile;
use crate::syntax::tree::TreeFault;
use crate::system::files;

/// A file that cannot be read in full is likely to declare nodes if it has one of these texts.
const MENTIONS_OF_NODES: [&str; 5] = [
    "_managed_node_groups",
    "\"aws_eks_node_group\"",
    "node-group",
    "/etc/eks/",
    "node.eks.aws",
];

/// Says whether a file is Terraform or Terragrunt, judging by its name or else by its text.
pub fn is_terraform(name: &str, text: &str) -> bool {
    has_terraform_extension(name)
        || is_terragrunt(name)
        || text.lines().any(opens_a_resource_or_module)
}

fn opens_a_resource_or_module(line: &str) -> bool {
    let has_the_keyword = line.starts_with("resource \"") || line.starts_with("module \"");
    has_the_keyword && line.contains('{')
}

/// Returns the offset of a word that suggests that the text declares nodes, if there is one.
fn mention_of_nodes(text: &str) -> Option<usize> {
    MENTIONS_OF_NODES
        .iter()
        .find_map(|mention| text.find(mention))
}

/// Reads the node groups of one Terraform or Terragrunt file. If the file has a `path`, the other
/// files in its folder give it their variables and locals. Fails only if the file is past a limit.
pub fn read(
    folders: &mut ModuleCache,
    file: &Arc<SourceFile>,
    path: Option<&Path>,
    hints: Hints,
    inputs: &TerraformValues,
) -> Result<Contents> {
    let folder = path.map(files::folder_of);
    folders.enter_root(folder);
    match folders.parse(file, path) {
        Ok(parsed) => Ok(read_valid_file(
            folders, file, &parsed, folder, hints, inputs,
        )),
        Err(fault) if fault.is_past_limit => bail!(
            "the file exceeds a limit of nodesmith's Terraform parser: {}",
            fault.cause
        ),
        Err(fault) => Ok(read_invalid_file(file, fault)),
    }
}

/// Evaluates a `file` that has been `parsed`, together with the other Terraform files in its
/// `folder`, and returns its node groups. `inputs` holds the variables that the command line gives.
fn read_valid_file(
    folders: &mut ModuleCache,
    file: &SourceFile,
    parsed: &Rc<ParsedFile>,
    folder: Option<&Path>,
    hints: Hints,
    inputs: &TerraformValues,
) -> Contents {
    // A Terragrunt file stands alone, and does not form a module with the files beside it.
    let module_folder = if is_terragrunt(&file.name) {
        None
    } else {
        folder
    };
    let module_files = folders.module_of(parsed, module_folder);

    let unread_file_warnings = RefCell::new(Vec::new());
    // `read_every_scenario` runs this closure once for each combination of variable defaults and
    // answers to unknown conditions that it tries, and merges the groups.
    let mut contents = scenarios::read_every_scenario(|assumptions| {
        let context = EvaluationContext::new(folders, inputs, hints, assumptions);
        let mut root = ModuleInstance::root(&context, module_files.clone(), folder);
        root.variable_values = variables::values_for_root(&context, folder);

        let contents = read_once(&root, file, parsed);
        unread_file_warnings
            .borrow_mut()
            .extend(context.unread_file_warnings.take());
        contents
    });

    // The warnings about unreadable files are kept out of the closure's result. They have the rule
    // `NotChecked`, which `read_every_scenario` would mistake for a size limit, and it would stop
    // reading early.
    if contents.is_for_eks {
        let mut warnings = unread_file_warnings.take();
        if let Some(folder) = module_folder {
            warnings.extend_from_slice(&folders.folder(folder).unread_file_warnings);
        }
        add_without_repeats(&mut contents.findings, warnings);
    }
    contents
}

/// Reads the node groups in one file of the `root` module. This is a single pass, with the variable
/// defaults and condition answers that `root` was set up to assume.
fn read_once(root: &ModuleInstance, file: &SourceFile, parsed: &ParsedFile) -> Contents {
    let mut contents = if is_terragrunt(&file.name) {
        terragrunt::read(root)
    } else {
        calls::groups_in(root, Some(parsed))
    };

    let context = root.context;
    let limit_warnings = context.take_limit_warnings(parsed.file.at(0));
    // A limit on size or depth may have stopped the evaluation before it reached a group.
    let may_have_missed_groups =
        !limit_warnings.is_empty() && mention_of_nodes(&file.text).is_some();
    contents.is_for_eks =
        !contents.groups.is_empty() || !contents.findings.is_empty() || may_have_missed_groups;

    // Problems in a file that has nothing to do with EKS are not reported.
    if contents.is_for_eks {
        contents.findings.extend(context.findings.take());
        contents.findings.extend(limit_warnings);
    }
    contents.included_files = context.included_files.take();
    contents
}

/// Appends `new_findings` to `findings`, skipping duplicates.
fn add_without_repeats(findings: &mut Vec<Finding>, new_findings: Vec<Finding>) {
    for finding in new_findings {
        let identity = finding.identity();
        let is_a_repeat = findings.iter().any(|known| known.identity() == identity);
        if !is_a_repeat {
            findings.push(finding);
        }
    }
}

/// Reports the syntax error of a Terraform file that does not parse. A template that has yet to be
/// rendered, by Jinja for example, gets no error. If such a template mentions nodes, the result has
/// a placeholder group that tells the user to render it.
fn read_invalid_file(file: &Arc<SourceFile>, fault: TreeFault) -> Contents {
    let mention = mention_of_nodes(&file.text);
    let mut contents = Contents {
        is_for_eks: mention.is_some(),
        ..Contents::default()
    };

    // `text()` gives the source line that the parser stopped at.
    let faulty_line = fault.at.as_ref().map_or("", |at| at.text());
    if templates::fails_as_unrendered_template(&file.text, faulty_line) {
        if let Some(offset) = mention {
            let group = templates::unrendered_group(file, offset, "terraform", "HCL");
            contents.groups.push(group);
        }
        return contents;
    }

    let message = format!("this file is not valid HCL: {}", fault.cause);
    let finding = Finding::error(Rule::Syntax, message)
        .help("run `terraform validate` to see the error in full")
        .at_place(fault.at);
    contents.findings.push(finding);
    contents
}
