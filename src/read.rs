//! From the bytes of an existing file to its node groups, told apart by content.

mod as_typed;
mod assumptions;
mod budget;
pub mod candidate;
mod cell;
mod contents;
mod coverage;
mod envelope;
mod evaluator;
mod file_names;
mod group;
mod heredocs;
mod hints;
mod image;
mod init_run;
mod logs;
mod machine;
mod node;
mod node_group_api;
mod not_text;
mod order;
mod presets;
mod programs;
mod settings;
mod templates;
mod terraform;
mod user_data;
mod versions;
mod yaml;

pub use cell::Question;
pub use contents::Contents;
pub use coverage::{Completeness, Coverage};
pub use evaluator::launch_templates::templates_named_in;
pub use evaluator::parsed_file::ParsedFile;
pub use evaluator::variables::Inputs;
pub use group::{Cell, NodeGroup};
pub use hints::Hints;
pub use presets::is_preset;
pub use user_data::{UserData, UserDataForm, decoded};

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::eks::{Target, is_signed};
use crate::node::Piece;
use crate::syntax::multipart;
use crate::syntax::source::SourceFile;
use crate::syntax::tree::Tree;
use crate::system::files;
use evaluator::folders::Folders;
use templates::TemplateLanguage;

pub enum FileReading {
    /// The text of one of our own presets.
    Preset(String),
    Groups(Contents),
}

/// Keeps what several files share: the other files of a Terraform root.
#[derive(Clone, Default)]
pub struct Reader {
    pub hints: Hints,
    inputs: Inputs,
    roots: Folders,
    signs: terraform::Signs,
}

/// Groups in a file, and items in one list of a group.
const MOST_ITEMS: usize = 2048;

impl Reader {
    pub fn new(hints: Hints) -> Self {
        Self {
            hints,
            ..Self::default()
        }
    }

    pub fn with_inputs(self, inputs: Inputs) -> Self {
        Self { inputs, ..self }
    }

    /// `path` is where the bytes came from, if from a file. An error is input past a limit, or not
    /// text.
    pub fn read(&mut self, name: &str, path: Option<&Path>, bytes: &[u8]) -> Result<FileReading> {
        self.read_any(name, path, bytes)
            .with_context(|| format!("cannot read {name}"))
    }

    /// Whether this is a file of a Terraform root that cannot hold a group, and so need not be read.
    pub fn can_pass_over(&mut self, path: &Path) -> bool {
        file_names::is_configuration(&path.to_string_lossy())
            && !self.inputs.has_values()
            && !self.signs.root_may_hold_groups(files::folder_of(path))
    }

    /// The blocks of a Terraform file, which are at hand if it belongs to the root that was read last.
    pub fn terraform(&self, file: &Arc<SourceFile>, path: &Path) -> Option<Rc<ParsedFile>> {
        self.roots.parsed(file, Some(path)).ok()
    }

    fn read_any(&mut self, name: &str, path: Option<&Path>, bytes: &[u8]) -> Result<FileReading> {
        let opened = envelope::open(bytes).map_err(|cause| anyhow!(cause))?;
        let file = match SourceFile::from_bytes(name, bytes) {
            Ok(file) if file.text == opened.text => file,
            _ => SourceFile::decoded(name, opened.text.clone(), None),
        };
        let start = file.text.trim_start();
        let is_user_data = ["#!", "#cloud-", "<"]
            .iter()
            .any(|mark| start.starts_with(mark))
            || multipart::is_multipart(start);
        let may_run_on_a_node =
            start.starts_with("#!") && yaml::mention_of_a_group(start).is_none();
        let of_a_tool = if programs::is_a_program(name) && !may_run_on_a_node {
            Some(programs::read(&file))
        } else if is_user_data {
            Some(&file)
                .filter(|_| !is_signed(start))
                .and_then(|file| heredocs::read(file, self.hints))
        } else if presets::is_preset(name, start) {
            return Ok(FileReading::Preset(opened.text));
        } else if terraform::is_terraform(name, start) {
            Some(terraform::read(
                &mut self.roots,
                &file,
                path,
                self.hints,
                &self.inputs,
            )?)
        } else if name.ends_with(".sh")
            && let Some(contents) = heredocs::read(&file, self.hints)
        {
            Some(contents)
        } else if name.ends_with(".tfvars") {
            Some(Contents::default())
        } else if logs::is_a_log(start) {
            Some(logs::contents(&file))
        } else {
            yaml::read(&file, path, self.hints)?
        };
        let mut contents = of_a_tool.unwrap_or_else(|| user_data(&file, &opened));
        ensure!(
            contents.groups.len() <= MOST_ITEMS,
            "it has more than the limit of {MOST_ITEMS} groups"
        );
        contents.versions().try_for_each(within_limits)?;
        contents.each_version(|group| group.settle(self.hints));
        contents.settle_included(name);
        Ok(FileReading::Groups(Contents {
            text: opened.text,
            ..contents
        }))
    }
}

fn within_limits(group: &NodeGroup) -> Result<()> {
    let documents = group.data.pieces.iter().flat_map(|piece| &piece.documents);
    let mut nodes = documents
        .chain(group.fields.iter().map(|(_, node)| node))
        .flat_map(Tree::walk);
    ensure!(
        nodes.all(|node| node.items().len() <= MOST_ITEMS),
        "it has a list of more than the limit of {MOST_ITEMS} items"
    );
    group
        .data
        .past_limit()
        .map_or(Ok(()), |limit| bail!("{limit}"))
}

fn user_data(file: &Arc<SourceFile>, opened: &envelope::Unwrapped) -> Contents {
    let (language, typed) = (TemplateLanguage::of_user_data(file), file.mapped());
    let tool = if matches!(language, Some(TemplateLanguage::Terraform)) {
        Target::Templatefile
    } else {
        Target::UserData
    };
    versions::gather(|assumptions| {
        let text = language
            .as_ref()
            .map_or(Some(typed.clone()), |own| own.fill(&typed, assumptions));
        let Some(text) = text else {
            return Contents::default();
        };
        // A block at the top leaves an empty line that the real renderer would not.
        let is_of_braces = matches!(language, Some(TemplateLanguage::Braces(_)));
        let text = if is_of_braces {
            text.after(text.len() - text.trim_start().len())
        } else {
            text
        };
        let (is_gzipped, packed_size) = (opened.is_gzipped, opened.packed_size);
        let data = UserData {
            is_gzipped,
            packed_size,
            ..UserData::read(&text)
        };
        // Only Terraform undoes this escape, so such a file is most likely one of its templates.
        let is_escaped = text.contains("$${") && !data.pieces.iter().any(Piece::is_ours);
        let is_in_a_template = language.is_some() || is_escaped;
        let group = NodeGroup {
            data,
            is_in_a_template,
            ..NodeGroup::new(tool, "", None)
        };
        Contents {
            is_for_eks: group.shows_eks(),
            groups: vec![group],
            ..Contents::default()
        }
    })
}

/// The text inside any base64 and gzip. The error says why the bytes are not text.
pub fn text_of(bytes: &[u8]) -> Result<String> {
    envelope::open(bytes)
        .map(|opened| opened.text)
        .map_err(|cause| anyhow!(cause))
}

pub fn is_base64(text: &str) -> bool {
    envelope::unwrap_base64(text).is_some()
}
