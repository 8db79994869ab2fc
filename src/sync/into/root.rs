//! What the files of one folder share while they are planned: the Terraform root that they form.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use hcl_edit::Span;
use hcl_edit::structure::Block;

use crate::finding::{Finding, Rule, Term, message};
use crate::preset::Key;
use crate::read::{FileReading, Hints, Inputs, ParsedFile, Reader, templates_named_in};
use crate::syntax::source::SourceFile;
use crate::syntax::text;
use crate::system::files;
use crate::system::files::FileReach;

/// Keeps the root that was asked for last.
pub struct Roots {
    inputs: Inputs,
    last: Option<Rc<TeamRoot>>,
}

pub struct TeamRoot {
    folder: PathBuf,
    /// It keeps the root's files, so that none is parsed twice.
    reader: RefCell<Reader>,
    outline: OnceCell<RootDeclarations>,
}

#[derive(Default)]
struct RootDeclarations {
    /// The address of each variable, resource, data source and module call that has one instance.
    addresses: HashSet<String>,
    /// The clusters that the root makes.
    clusters: Vec<String>,
    /// The clusters that it looks up.
    cluster_sources: Vec<String>,
    overrides: Vec<(PathBuf, Rc<ParsedFile>)>,
    /// The addresses of the resources and module calls that name each launch template.
    users: HashMap<String, Vec<String>>,
}

impl Roots {
    pub fn new(inputs: &Inputs) -> Self {
        Self {
            inputs: inputs.clone(),
            last: None,
        }
    }

    /// The root that `file` belongs to.
    pub fn of(&mut self, file: &Path, reach: FileReach) -> Rc<TeamRoot> {
        let folder = files::folder_of(file);
        let root = self
            .last
            .take()
            .filter(|root| root.folder == folder)
            .unwrap_or_else(|| {
                let reader = Reader::new(Hints::default()).with_inputs(self.inputs.clone());
                Rc::new(TeamRoot {
                    folder: folder.to_owned(),
                    reader: reader.into(),
                    outline: OnceCell::new(),
                })
            });
        root.reader.borrow_mut().hints.reach = reach;
        self.last.insert(root).clone()
    }
}

impl TeamRoot {
    /// Reads one of its files, as if that held `text`.
    pub fn read(&self, name: &str, path: &Path, text: &str) -> Result<FileReading> {
        self.reader
            .borrow_mut()
            .read(name, Some(path), text.as_bytes())
    }

    pub fn parsed(&self, file: &Arc<SourceFile>, path: &Path) -> Option<Rc<ParsedFile>> {
        self.reader.borrow().terraform(file, path)
    }

    /// The address of the root's cluster, if it plainly has one.
    pub fn cluster(&self) -> Option<&str> {
        let RootDeclarations {
            clusters,
            cluster_sources,
            ..
        } = self.outline();
        match (&clusters[..], &cluster_sources[..]) {
            ([only], _) | ([], [only]) => Some(only),
            _ => None,
        }
    }

    /// The files whose blocks Terraform lays over those of the others.
    /// <https://developer.hashicorp.com/terraform/language/files/override>
    pub fn overrides(&self) -> &[(PathBuf, Rc<ParsedFile>)] {
        &self.outline().overrides
    }

    pub fn declares(&self, address: &str) -> bool {
        self.outline().addresses.contains(address)
    }

    /// The addresses of the blocks that name the launch template at this address.
    pub fn users_of(&self, template: &str) -> &[String] {
        self.outline()
            .users
            .get(template)
            .map_or(&[], Vec::as_slice)
    }

    /// An error for each of `addresses` that `keys` refer to, and that the root lacks.
    pub fn undeclared(&self, addresses: &[String], keys: &str) -> Vec<Finding> {
        let mut findings = Vec::new();
        for address in addresses
            .iter()
            .filter(|address| text::has_word(keys, address))
        {
            if !self.declares(address) {
                let message = format!(
                    "the keys refer to {address}, which this root does not declare, and nothing is written outside the markers"
                );
                let help = message![
                    "declare it as the top of ",
                    Term::Fragment,
                    " shows, or give the value in the preset, or name your cluster in ",
                    Key::ClusterModule
                ];
                findings.push(
                    Finding::error(Rule::MissingValue, message)
                        .help(help)
                        .at_key(Key::Into),
                );
            }
        }
        findings
    }

    fn outline(&self) -> &RootDeclarations {
        self.outline.get_or_init(|| {
            let mut outline = RootDeclarations::default();
            for path in files::named_in(&self.folder, |name| stem_of(name).is_some()) {
                let Some(file) = self.open(&path) else {
                    continue;
                };
                if is_an_override(&path) {
                    outline.overrides.push((path, file));
                } else {
                    outline.add(&file);
                }
            }
            outline
        })
    }

    fn open(&self, path: &Path) -> Option<Rc<ParsedFile>> {
        let name = files::direct(path).display().to_string();
        self.parsed(
            &SourceFile::from_bytes(&name, &files::read(path).ok()?).ok()?,
            path,
        )
    }
}

impl RootDeclarations {
    fn add(&mut self, file: &ParsedFile) {
        for block in file.body.blocks() {
            let address = address_of(block);
            let code = block.span().and_then(|span| file.code.get(span));
            for template in templates_named_in(code.unwrap_or_default()) {
                self.users
                    .entry(template)
                    .or_default()
                    .push(address.clone());
            }

            if ["count", "for_each"]
                .iter()
                .any(|key| block.body.has_attribute(key))
            {
                continue;
            }
            let source = block
                .body
                .get_attribute("source")
                .and_then(|source| source.value.as_str());
            let calls_the_cluster_module =
                source.is_some_and(|source| source.ends_with("terraform-aws-modules/eks/aws"));

            if calls_the_cluster_module || address.starts_with("aws_eks_cluster.") {
                self.clusters.push(address.clone());
            } else if address.starts_with("data.aws_eks_cluster.") {
                self.cluster_sources.push(address.clone());
            }
            self.addresses.insert(address);
        }
    }
}

/// How other blocks refer to this one.
pub fn address_of(block: &Block) -> String {
    let labels = text::join(block.labels.iter().map(|label| label.as_str()), ".");
    match block.ident.as_str() {
        "variable" => format!("var.{labels}"),
        "resource" => labels,
        kind => format!("{kind}.{labels}"),
    }
}

/// The name of a file of Terraform or OpenTofu, without its ending.
fn stem_of(name: &str) -> Option<&str> {
    [".tf", ".tf.json", ".tofu", ".tofu.json"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
}

pub fn is_an_override(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    stem_of(&name).is_some_and(|stem| stem == "override" || stem.ends_with("_override"))
}
