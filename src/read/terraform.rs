//! Terraform: a file in its root, and the node groups that it declares.

mod cloudposse;
mod cluster;
mod evaluate;
mod functions;
mod inputs;
mod pin;
mod plain;
mod template;
mod terraform_aws_eks;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use hcl_edit::structure::{Block, Body};

use super::group::Group;
use super::{Contents, Hints};
use crate::eks::SIGNATURE;
use crate::eks::tools::Input;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::Key;
use crate::syntax::source::{File, Mapped};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;
use crate::system::files;
use evaluate::{Configuration, Evaluator};

/// Functions whose result differs at each plan.
const UNSTABLE: [&str; 4] = ["timestamp(", "plantimestamp(", "uuid(", "bcrypt("];

pub struct ParsedFile {
    file: Arc<File>,
    body: Body,
}

/// The files of each folder, parsed once.
#[derive(Default)]
pub struct Folders(HashMap<PathBuf, Vec<(PathBuf, Rc<ParsedFile>)>>);

pub fn is_terraform(name: &str, text: &str) -> bool {
    let opens = |line: &str| {
        ["resource \"", "module \""].iter().any(|start| line.starts_with(start))
            && line.contains('{')
    };
    name.ends_with(".tf") || text.lines().any(opens)
}

/// Whether user data has yet to go through `templatefile()`.
pub fn is_template(name: &str, text: &str) -> bool {
    let has_directive = ["%{ if", "%{if", "%{ for", "%{~"].iter().any(|mark| text.contains(mark));
    let is_ours = (text.contains("${cluster_") || text.contains("${base64encode("))
        && (text.contains("NODESMITH") || text.contains(SIGNATURE));
    [".tftpl", ".tpl", ".tmpl"].iter().any(|extension| name.ends_with(extension))
        || has_directive
        || is_ours
}

/// A template on its own, with each of its variables unknown.
pub fn fill_template(file: &Arc<File>) -> Mapped {
    let root = Configuration::new(Vec::new(), None, Hints::default());
    Evaluator::new(&root, file.clone())
        .render(file.clone(), Tree::NULL)
        .unwrap_or_else(|| file.mapped())
}

/// Whether a file that cannot be read in full is likely to declare nodes.
fn mentions_nodes(text: &str) -> bool {
    ["_managed_node_groups", "aws_eks_node_group", "node-group", "/etc/eks/", "node.eks.aws"]
        .iter()
        .any(|mark| text.contains(mark))
}

fn parse(file: &Arc<File>) -> Result<Rc<ParsedFile>, hcl_edit::parser::Error> {
    let body = hcl_edit::parser::parse_body(&template::hide_escapes(&file.text))?;
    Ok(Rc::new(ParsedFile { file: file.clone(), body }))
}

impl Folders {
    pub fn read(
        &mut self,
        file: &Arc<File>,
        path: Option<&Path>,
        hints: Hints,
    ) -> Result<Contents> {
        let own = match parse(file) {
            Ok(own) => own,
            // hcl-edit has no error kind for its limits, so only its words tell them from bad syntax.
            Err(error) if error.message().contains("at most") => {
                bail!("it is past a limit: {}", error.message())
            }
            Err(error) => {
                let message = format!("this is not valid HCL: {}", error.message());
                let finding = Finding::error(Rule::Syntax, message);
                let finding = finding
                    .help("`terraform validate` says more")
                    .there(Some(file.at(error.location().offset())));
                let is_for_eks = mentions_nodes(&file.text);
                return Ok(Contents { findings: vec![finding], is_for_eks, ..Contents::default() });
            }
        };
        let folder = path.map(files::folder_of);
        let is_holder =
            |block: &Block| block.has_ident("module") || plain::is_part_of_a_group(block);
        let siblings = folder
            .filter(|_| own.body.blocks().any(is_holder))
            .map(|folder| self.files_in(folder))
            .unwrap_or_default();
        let siblings = siblings
            .iter()
            .filter(|(sibling, _)| sibling.file_name() != path.and_then(Path::file_name));
        let sources = [own.clone()].into_iter().chain(siblings.map(|(_, source)| source.clone()));
        let root = Configuration::new(sources.collect(), folder, hints);

        let mut contents = Contents { groups: plain::groups(&root, &own), ..Contents::default() };
        for block in own.body.get_blocks("module") {
            for (name, call) in Evaluator::new(&root, file.clone()).instances(block) {
                let called = terraform_aws_eks::read(&root, &name, &call, hints)
                    .or_else(|| cloudposse::read(&root, &name, &call, hints));
                let Some(Contents { mut groups, findings, .. }) = called else {
                    contents.findings.extend(unknown_module(&call));
                    continue;
                };
                let region = cluster::region(&root, &call);
                groups.iter_mut().for_each(|group| group.set(Key::Region, &region));
                contents.groups.extend(groups);
                contents.findings.extend(findings);
            }
        }
        for group in &mut contents.groups {
            let image = group.field(Key::AmiId).clone();
            let names = root.describe(&image);
            group.set_image(&names, &image.at);
            group.set_release_named_in(&format!("{names} {}", image.str()), &image.at);
            cluster::resolve_name(&root, group);
            group.findings.extend(unstable(group));
        }
        contents.is_for_eks = !contents.groups.is_empty() || !contents.findings.is_empty();
        let cuts = root.cuts(file.at(0));
        contents.is_for_eks |= !cuts.is_empty() && mentions_nodes(&file.text);
        root.findings.borrow_mut().extend(cuts);
        contents.findings.extend(root.findings.take().into_iter().filter(|_| contents.is_for_eks));
        contents.included = root.included.take();
        Ok(contents)
    }

    fn files_in(&mut self, folder: &Path) -> &[(PathBuf, Rc<ParsedFile>)] {
        let source = |path: PathBuf| {
            let bytes = files::read(&path).ok()?;
            let name = path.strip_prefix(".").unwrap_or(&path).display().to_string();
            Some((path, parse(&File::from_bytes(&name, &bytes).ok()?).ok()?))
        };
        self.0.entry(folder.to_owned()).or_insert_with(|| {
            let paths =
                std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            let mut paths: Vec<_> = paths
                .filter(|path| {
                    path.is_file() && path.extension().is_some_and(|extension| extension == "tf")
                })
                .collect();
            paths.sort();
            paths.into_iter().filter_map(source).collect()
        })
    }
}

/// A module that takes the inputs of one that we know may do anything with them.
fn unknown_module(call: &Tree) -> Option<Finding> {
    let is_known = |key: &str| {
        key.ends_with("_managed_node_groups")
            || Input::named(key).is_some_and(|input| input.tool.is_terraform())
    };
    let (name, input) = call.entries().iter().find(|(key, _)| is_known(key))?;
    let message = format!(
        "nodesmith does not know the module `{}`, so what becomes of {name} is not checked",
        call.key("source").str()
    );
    let help = "check the launch template that it makes";
    Some(Finding::note(Rule::Unresolved, message).help(help).there(input.at.clone()))
}

fn unstable(group: &Group) -> Option<Finding> {
    group.data.pieces.iter().find_map(|piece| {
        let is_unstable = |unknown: &unknown::Unknown| {
            UNSTABLE.iter().any(|call| unknown.expression.contains(call))
        };
        let found = unknown::all(&piece.text).find(is_unstable)?;
        let message = format!(
            "`{}` changes the user data at every plan, and each change replaces the nodes",
            found.expression
        );
        let finding = Finding::error(Rule::UnstableBytes, message)
            .help("remove it, or work it out on the node");
        Some(finding.at_most(Severity::Warning).there(piece.text.near(found.span.start)))
    })
}
