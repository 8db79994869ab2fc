//! Terraform: a file in its root, and the node groups that it declares or calls a module for.

// The language.
mod blocks;
mod configuration;
mod evaluate;
pub mod file_names;
mod folder;
mod folders;
mod functions;
mod json;
mod limits;
mod operators;
mod references;
mod signs;
mod template;
mod variables;

// What is written in it.
mod calls;
mod cloudposse;
mod cluster;
mod inputs;
mod manifests;
mod pin;
mod plain;
pub mod plan;
mod terraform_aws_eks;
mod terragrunt;

pub use file_names::is_configuration;
pub use folders::{Folders, ParsedFile};
pub use plain::templates_named_in;
pub use signs::Signs;
pub use variables::Inputs;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::assumptions::Assumptions;
use super::{Contents, Hints, templates, versions};
use crate::eks::SIGNATURE;
use crate::finding::{Finding, Rule};
use crate::syntax::source::{File, Mapped};
use crate::syntax::tree::{Fault, Tree};
use crate::system::files;
use configuration::{Configuration, Run};
use folder::Folder;

pub fn is_terraform(name: &str, text: &str) -> bool {
    let opens = |line: &str| {
        ["resource \"", "module \""]
            .iter()
            .any(|start| line.starts_with(start))
            && line.contains('{')
    };
    is_configuration(name) || is_terragrunt(name) || text.lines().any(opens)
}

pub fn is_terragrunt(name: &str) -> bool {
    name.ends_with(terragrunt::FILE_NAME)
}

/// Whether text has yet to go through `templatefile()`.
pub fn is_template(name: &str, text: &str) -> bool {
    let has_directive = ["%{ if", "%{if", "%{ for", "%{~"]
        .iter()
        .any(|mark| text.contains(mark));
    let has_holes = text.contains("${cluster_") || text.contains("${base64encode(");
    // Raw user data in which the operator escaped every `${` reads the same, and is the rarer one.
    let is_escaped = text.contains("$${") && !text.replace("$${", "").contains("${");
    let is_ours =
        (has_holes || is_escaped) && (text.contains("NODESMITH") || text.contains(SIGNATURE));
    [".tftpl", ".tpl", ".tmpl"]
        .iter()
        .any(|extension| name.ends_with(extension))
        || has_directive
        || is_ours
}

/// A template on its own, with each of its variables unknown. Nothing if it is no such template.
pub fn fill_template(text: &Mapped, assumptions: &Assumptions) -> Option<Mapped> {
    Run::alone(assumptions, |root| root.render(text.clone(), Tree::NULL))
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

impl Folders {
    pub fn read(
        &mut self,
        file: &Arc<File>,
        path: Option<&Path>,
        hints: Hints,
        inputs: &Inputs,
    ) -> Result<Contents> {
        let folder = path.map(files::folder_of);
        self.enter_root(folder);
        let own = match self.parsed(file, path) {
            Ok(own) => own,
            Err(fault) if fault.is_past_limit => bail!("it is past a limit: {}", fault.cause),
            Err(fault) => return Ok(broken(file, fault)),
        };
        let is_a_unit = is_terragrunt(&file.name);
        let files = self.module_of(&own, folder.filter(|_| !is_a_unit));
        let unread_in_modules = RefCell::new(Vec::new());
        let mut contents = versions::gather(|assumptions| {
            let run = Run::new(self, inputs, hints, assumptions);
            let mut root = Configuration::root(&run, files.clone(), folder);
            root.given = variables::of_root(&run, folder);
            let mut contents = if is_a_unit {
                terragrunt::read(&root)
            } else {
                groups_in(&root, Some(&own))
            };
            let cuts = run.cuts(own.file.at(0));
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
                unread.extend(self.folder(folder).unread.iter().cloned());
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

    /// The file's blocks. It is not parsed again if it has the text that is saved at `path`.
    pub fn parsed(&self, file: &Arc<File>, path: Option<&Path>) -> Result<Rc<ParsedFile>, Fault> {
        let saved =
            path.and_then(|path| self.file(&files::folder_of(path).join(path.file_name()?)));
        saved
            .filter(|saved| saved.file.text == file.text)
            .map_or_else(|| ParsedFile::new(file), Ok)
    }

    /// The file, with the other files of its folder.
    fn module_of(&self, own: &Rc<ParsedFile>, folder: Option<&Path>) -> Rc<Folder> {
        let saved = folder.map(|folder| self.folder(folder)).unwrap_or_default();
        if saved.has(own) {
            return saved;
        }

        // Terraform still loads an `x.tf` that `x.tofu` hides. The two never count together.
        let path = Path::new(&own.file.name);
        let paths = [path.to_owned()]
            .into_iter()
            .chain(file_names::hidden_by(path));
        let replaced = paths.map(|path| folders::name_of(&path)).collect();
        Rc::new(Folder::with_edited(saved, own.clone(), replaced))
    }
}

/// Those that one file of a module makes, or all its files.
fn groups_in(module: &Configuration, own: Option<&ParsedFile>) -> Contents {
    let mut groups = plain::groups(module, own);
    let called = calls::groups(module, own);
    groups.extend(
        called
            .groups
            .into_iter()
            .chain(manifests::groups(module, own)),
    );
    Contents {
        groups,
        findings: called.findings,
        ..Contents::default()
    }
}

fn broken(file: &Arc<File>, fault: Fault) -> Contents {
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
            .there(fault.at),
    ];
    Contents {
        findings,
        is_for_eks,
        ..Contents::default()
    }
}
