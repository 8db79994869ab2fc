//! Reads the Terraform root that the files of one folder form, once for all of those files.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use hcl_edit::Span;
use hcl_edit::structure::Block;

use super::outside_files::FileMentionCache;
use super::splice::NewText;
use super::text_file::TextFile;
use crate::finding::{Finding, Rule, Term, message};
use crate::preset::Key;
use crate::read::{
    FileReading, Hints, NodeGroup, ParsedFile, Reader, TerraformValues, UnresolvedGroups,
    templates_named_in,
};
use crate::syntax::source::SourceFile;
use crate::syntax::text;
use crate::system::files;
use crate::system::files::FileReach;

/// Caches the Terraform root that was asked for last.
pub struct RootCache {
    inputs: TerraformValues,
    last: Option<Rc<TerraformRoot>>,
    outside_files: Rc<FileMentionCache>,
}

/// Gives access to the files of the Terraform root module around the user's file.
pub struct TerraformRoot {
    folder: PathBuf,
    /// The reader keeps the root's files, so that none is parsed twice.
    reader: RefCell<Reader>,
    declarations: OnceCell<RootDeclarations>,
    /// These texts stand in for the saved files. Each key is a resolved path.
    unsaved_texts: HashMap<PathBuf, String>,
    /// These groups were read from the root's files, to see whether a write changes them.
    groups_by_file: RefCell<HashMap<PathBuf, Rc<[NodeGroup]>>>,
    outside_files: Rc<FileMentionCache>,
}

#[derive(Default)]
struct RootDeclarations {
    /// These name each variable, resource, data source and module call that has one instance.
    single_instance_addresses: HashSet<String>,
    /// These name each block that has `count` or `for_each`.
    repeated_addresses: HashSet<String>,
    /// These name each variable whose default is `null`.
    null_variables: HashSet<String>,
    /// This maps the name of each local to that of the file which defines it.
    files_of_locals: HashMap<String, String>,
    /// The root creates the EKS clusters at these addresses.
    clusters: Vec<String>,
    /// The root looks EKS clusters up with the data sources at these addresses.
    cluster_data_sources: Vec<String>,
    overrides: Vec<(PathBuf, Rc<ParsedFile>)>,
    /// This maps a launch template's address to those of the blocks that refer to it.
    launch_template_users: HashMap<String, Vec<String>>,
}

impl RootCache {
    pub fn new(inputs: &TerraformValues) -> Self {
        Self {
            inputs: inputs.clone(),
            last: None,
            outside_files: Rc::default(),
        }
    }

    /// Returns the Terraform root module (the folder) that `file` belongs to, and reuses the
    /// previous one if the folder is the same. `reach` limits which other files its Terraform code
    /// may read.
    pub fn root_of(&mut self, file: &Path, reach: FileReach) -> Rc<TerraformRoot> {
        let folder = files::folder_of(file);
        self.last.take_if(|root| root.folder != folder);

        let root = self.last.get_or_insert_with(|| {
            let reader = Reader::new(Hints::default()).with_terraform_inputs(self.inputs.clone());
            Rc::new(TerraformRoot::new(
                folder,
                reader,
                self.outside_files.clone(),
            ))
        });
        root.reader.borrow_mut().hints.file_reach = reach;
        root.clone()
    }
}

impl TerraformRoot {
    fn new(folder: &Path, reader: Reader, outside_files: Rc<FileMentionCache>) -> Self {
        Self {
            folder: folder.to_owned(),
            reader: reader.into(),
            declarations: OnceCell::new(),
            unsaved_texts: HashMap::new(),
            groups_by_file: RefCell::default(),
            outside_files,
        }
    }

    /// Returns this root module as it would be if the `new_texts` were saved.
    pub fn with_unsaved(&self, new_texts: &[NewText]) -> Self {
        let mut unsaved_texts = self.unsaved_texts.clone();
        for new in new_texts {
            unsaved_texts.insert(files::resolved(&new.file.path), new.text.clone());
        }
        let reader = self.reader.borrow().with_unsaved(unsaved_texts.clone());
        Self {
            unsaved_texts,
            ..Self::new(&self.folder, reader, self.outside_files.clone())
        }
    }

    /// Says whether the file at `path` is in this root's folder, or is a file such as
    /// `../shared/init.sh` that no other folder of the repository uses.
    pub fn owns(&self, path: &Path) -> bool {
        let path = files::resolved(path);
        let folder = files::resolved(&self.folder);
        path.starts_with(&folder) || self.outside_files.is_used_only_by(&path, &folder)
    }

    /// Opens a file for editing, with its unsaved text if it has one.
    pub fn text_file(&self, path: &Path) -> Result<TextFile, Finding> {
        match self.unsaved_texts.get(&files::resolved(path)) {
            Some(text) => TextFile::with_text(path, text.clone()),
            None => TextFile::open(path),
        }
    }

    /// Reads the groups of `file` with their references unresolved, as if the `new_texts` were
    /// saved. Returns `None` if the file cannot be read that way.
    pub fn read_unresolved_groups(
        &self,
        file: &TextFile,
        new_texts: &[NewText],
    ) -> Option<UnresolvedGroups> {
        let new_text = new_texts.iter().find(|new| new.file.path == file.path);
        let text = new_text.map_or(&file.saved_text, |new| &new.text);

        // A reader with unsaved files parses the whole root again, so it is used only if need be.
        let edits_other_files = new_texts.iter().any(|new| new.file.path != file.path);
        let reader = if edits_other_files {
            self.with_unsaved(new_texts).reader.into_inner()
        } else {
            self.reader.borrow().clone()
        };
        reader
            .read_keeping_references(file.name(), Some(&file.path), text)
            .ok()
    }

    /// Reads the groups of `file` with references such as `var.env` unresolved, except that a
    /// script which comes from a local or a file is replaced by its text.
    pub fn read_with_scripts_inlined(&self, file: &TextFile) -> Option<UnresolvedGroups> {
        let reader = self.reader.borrow().following_script_references();
        reader
            .read_keeping_references(file.name(), Some(&file.path), &file.saved_text)
            .ok()
    }

    /// Returns the paths of the root module's Terraform files, apart from `file`.
    pub fn other_files_than(&self, file: &Path) -> Vec<PathBuf> {
        let mut paths = files::files_named(&self.folder, |name| stem_of(name).is_some());
        paths.retain(|path| path.file_name() != file.file_name());
        paths
    }

    /// Returns the node groups of one of the root's files. A file that cannot be read has none.
    pub fn groups_in(&self, path: &Path) -> Rc<[NodeGroup]> {
        let mut groups_by_file = self.groups_by_file.borrow_mut();
        let groups = groups_by_file.entry(path.to_owned()).or_insert_with(|| {
            let Ok(file) = self.text_file(path) else {
                return Rc::default();
            };
            match self.read(file.name(), path, &file.saved_text) {
                Ok(FileReading::Groups(contents)) => contents.groups.into(),
                Ok(FileReading::Preset(_)) | Err(_) => Rc::default(),
            }
        });
        groups.clone()
    }

    /// Reads the root's file at `path` as if it held `text`. Findings call the file `display_name`.
    pub fn read(&self, display_name: &str, path: &Path, text: &str) -> Result<FileReading> {
        self.reader
            .borrow_mut()
            .read(display_name, Some(path), text.as_bytes())
    }

    /// Returns the parsed form of a Terraform file, or `None` if it does not parse.
    pub fn parsed(&self, file: &Arc<SourceFile>, path: &Path) -> Option<Rc<ParsedFile>> {
        self.reader.borrow().parse_terraform_file(file, path)
    }

    /// Returns the Terraform address of the only EKS cluster that the root module creates. If it
    /// creates none, returns the address of its only `aws_eks_cluster` data source. Returns `None`
    /// if there is no single candidate.
    pub fn only_cluster_address(&self) -> Option<&str> {
        let RootDeclarations {
            clusters,
            cluster_data_sources,
            ..
        } = self.declarations();
        match (&clusters[..], &cluster_data_sources[..]) {
            ([only], _) | ([], [only]) => Some(only),
            _ => None,
        }
    }

    /// Returns the root module's override files, such as `nodes_override.tf`, each with its path.
    /// <https://developer.hashicorp.com/terraform/language/files/override>
    pub fn overrides(&self) -> &[(PathBuf, Rc<ParsedFile>)] {
        &self.declarations().overrides
    }

    /// Returns whether the root module has a block that code can refer to by this address alone,
    /// such as `var.env`. A block with `count` or `for_each` does not count, since it needs an
    /// index.
    pub fn declares_single_instance(&self, address: &str) -> bool {
        self.declarations()
            .single_instance_addresses
            .contains(address)
    }

    /// Returns whether the root module has a block at this address, such as
    /// `aws_launch_template.nodes`. A block with `count` or `for_each` counts too.
    pub fn has_block(&self, address: &str) -> bool {
        self.declares_single_instance(address)
            || self.declarations().repeated_addresses.contains(address)
    }

    /// Returns whether `address`, such as `var.groups`, is a variable whose default is `null`.
    pub fn is_null_by_default(&self, address: &str) -> bool {
        self.declarations().null_variables.contains(address)
    }

    /// Returns the name of the file that defines the local `name`.
    pub fn file_with_local(&self, name: &str) -> Option<&str> {
        self.declarations()
            .files_of_locals
            .get(name)
            .map(String::as_str)
    }

    /// Returns the addresses of the blocks that refer to the launch template at this address.
    pub fn users_of(&self, template: &str) -> &[String] {
        self.declarations()
            .launch_template_users
            .get(template)
            .map_or(&[], Vec::as_slice)
    }

    /// Returns an error for each Terraform address in `addresses` that the generated text
    /// `keys_text` refers to, but that the root module does not declare.
    pub fn undeclared_address_errors(&self, addresses: &[String], keys_text: &str) -> Vec<Finding> {
        let mut errors = Vec::new();
        for address in addresses {
            if !text::has_word(keys_text, address) || self.declares_single_instance(address) {
                continue;
            }

            let message = format!(
                "the keys that nodesmith would write refer to {address}, which this Terraform root module does not declare"
            );
            let help = message![
                format!("declare {address} yourself, as shown at the top of the output of "),
                Term::Fragment,
                "; or put the value itself in the preset; or name your cluster's Terraform module or aws_eks_cluster in ",
                Key::ClusterModule
            ];
            errors.push(
                Finding::error(Rule::MissingValue, message)
                    .help(help)
                    .at_key(Key::Into),
            );
        }
        errors
    }

    /// Returns what the root module's files declare. The files are read on the first call, and any
    /// that cannot be parsed is skipped.
    fn declarations(&self) -> &RootDeclarations {
        self.declarations.get_or_init(|| {
            let mut declarations = RootDeclarations::default();
            for path in files::files_named(&self.folder, |name| stem_of(name).is_some()) {
                let Some(file) = self.open(&path) else {
                    continue;
                };
                if is_an_override(&path) {
                    declarations.overrides.push((path, file));
                } else {
                    declarations.add(&file);
                }
            }
            declarations
        })
    }

    /// Reads and parses a Terraform file. Returns `None` if either step fails.
    fn open(&self, path: &Path) -> Option<Rc<ParsedFile>> {
        let name = files::for_display(path).display().to_string();
        let bytes = files::read(path).ok()?;
        let source = SourceFile::from_bytes(&name, &bytes).ok()?;
        self.parsed(&source, path)
    }
}

impl RootDeclarations {
    /// Records the locals and blocks that a Terraform file declares, which of them are EKS
    /// clusters, and the launch templates that they refer to.
    fn add(&mut self, file: &ParsedFile) {
        let locals = file.body.get_blocks("locals");
        for local in locals.flat_map(|block| block.body.attributes()) {
            // A `.tofu` file comes after the `.tf` file that it hides, and so wins.
            self.files_of_locals
                .insert(local.key.to_string(), file.file.name.clone());
        }

        for block in file.body.blocks() {
            let address = address_of(block);
            let code = block.span().and_then(|span| file.code.get(span));
            for template in templates_named_in(code.unwrap_or_default()) {
                self.launch_template_users
                    .entry(template)
                    .or_default()
                    .push(address.clone());
            }

            self.add_block(block, address);
        }
    }

    /// Records that `block` is declared at `address`, and whether it is a variable that defaults to
    /// null, a block with many instances, or an EKS cluster.
    fn add_block(&mut self, block: &Block, address: String) {
        let default = block.body.get_attribute("default");
        if default.is_some_and(|default| default.value.is_null()) {
            self.null_variables.insert(address.clone());
        }

        // A block with many instances is recorded apart from the others. Generated code cannot
        // refer to it, because that would need an index.
        let has_many_instances =
            block.body.has_attribute("count") || block.body.has_attribute("for_each");
        if has_many_instances {
            self.repeated_addresses.insert(address);
            return;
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
            self.cluster_data_sources.push(address.clone());
        }
        self.single_instance_addresses.insert(address);
    }
}

/// Returns the address by which other blocks refer to this one, such as `var.name`.
pub fn address_of(block: &Block) -> String {
    let labels = text::join(block.labels.iter().map(|label| label.as_str()), ".");
    match block.ident.as_str() {
        "variable" => format!("var.{labels}"),
        "resource" => labels,
        kind => format!("{kind}.{labels}"),
    }
}

/// Returns the name of a Terraform or OpenTofu file without its ending, or `None` for any other
/// file.
fn stem_of(name: &str) -> Option<&str> {
    [".tf", ".tf.json", ".tofu", ".tofu.json"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
}

/// Returns whether the path is that of a Terraform override file, such as `nodes_override.tf`.
pub fn is_an_override(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    stem_of(&name).is_some_and(|stem| stem == "override" || stem.ends_with("_override"))
}
