//! From the bytes of an existing file to its node groups, told apart by content.

mod as_typed;
mod assumptions;
mod budget;
pub mod candidate;
mod cell;
mod coverage;
mod envelope;
mod group;
mod heredocs;
mod image;
mod logs;
mod machine;
mod node;
mod node_group_api;
mod not_text;
mod opened;
mod order;
mod presets;
mod programs;
mod settings;
mod templates;
mod terraform;
mod user_data;
mod versions;
mod yaml;

pub use cell::{Cell, Question};
pub use coverage::{Coverage, Seen};
pub use group::Group;
pub use opened::WrittenFiles;
pub use presets::is_preset;
pub use terraform::{Inputs, ParsedFile, templates_named_in};
pub use user_data::{Form, UserData, decoded};

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::eks::{AmiMode, Kubernetes, Os, Target, is_signed};
use crate::finding::Finding;
use crate::node::{Kind, Piece};
use crate::preset::{Document, Key};
use crate::syntax::multipart;
use crate::syntax::source::File;
use crate::syntax::tree::Tree;
use crate::system::files;
use templates::Language;

/// What the operator says about a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub os: Option<Os>,
    pub mode: Option<AmiMode>,
    pub kubernetes: Option<Kubernetes>,
    /// Whether a file may name others outside its repository.
    pub allow_outside: bool,
}

impl Hints {
    /// Sets the fields of a preset that say the same.
    pub fn apply_to(&self, document: &mut Document) {
        if let Some(os) = self.os {
            document.set_text(Key::Os, os.id());
        }
        if let Some(mode) = self.mode {
            document.set_text(Key::AmiMode, mode.id());
        }
        if let Some(version) = self.kubernetes {
            document.set_text(Key::Kubernetes, &version.to_string());
        }
    }
}

pub enum Reading {
    /// The text of one of our own presets.
    Preset(String),
    Groups(Contents),
}

#[derive(Default)]
pub struct Contents {
    pub groups: Vec<Group>,
    /// Each stood for an unknown collection, whose members are now among the groups.
    pub superseded: Vec<Group>,
    /// About the file as a whole.
    pub findings: Vec<Finding>,
    /// Whether the file itself shows that it is for EKS nodes.
    pub is_for_eks: bool,
    /// The files that it pulls in.
    pub included: Vec<PathBuf>,
    /// Its own text, decoded.
    pub text: String,
}

/// Keeps what several files share: the other files of a Terraform root.
#[derive(Clone, Default)]
pub struct Reader {
    pub hints: Hints,
    inputs: Inputs,
    roots: terraform::Folders,
    signs: terraform::Signs,
}

/// Groups in a file, and items in one list of a group.
const MOST_ITEMS: usize = 2048;

impl Contents {
    /// Every group that is to be judged, each before its other versions.
    pub fn versions(&self) -> impl Iterator<Item = &Group> {
        let groups = self.groups.iter().chain(&self.superseded);
        groups.flat_map(|group| [group].into_iter().chain(&group.other_versions))
    }

    fn each_version(&mut self, mut change: impl FnMut(&mut Group)) {
        for group in self.groups.iter_mut().chain(&mut self.superseded) {
            group.other_versions.iter_mut().for_each(&mut change);
            change(group);
        }
    }

    /// Keeps as included the modules that were called, and the files that some group has text from.
    fn settle_included(&mut self, name: &str) {
        let pieces = self
            .versions()
            .flat_map(|group| group.data.pieces.iter().chain(&group.dropped));
        let places = pieces.flat_map(|piece| piece.text.places());
        let places = places.chain(self.versions().filter_map(|group| group.at.as_ref()));
        let sources: HashSet<_> = places.map(|at| at.file.name.as_str()).collect();
        let is_terraform = |path: &&str| terraform::is_configuration(path);
        let modules = self
            .included
            .iter()
            .filter_map(|path| path.to_str())
            .filter(is_terraform);
        let others = sources
            .into_iter()
            .filter(|own| !is_terraform(own) && !own.ends_with(".hcl"));
        let included: HashSet<_> = others.chain(modules).filter(|own| *own != name).collect();
        self.included = included.into_iter().map(PathBuf::from).collect();
    }

    /// A preset that lacks its first keys is better told so than taken for user data.
    pub fn may_be_a_preset(&self, name: &str) -> bool {
        let has_settings = |group: &Group| group.data.of_kind(Kind::Settings).next().is_some();
        name.ends_with(".toml") && !self.is_for_eks && !self.groups.iter().any(has_settings)
    }
}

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
    pub fn read(&mut self, name: &str, path: Option<&Path>, bytes: &[u8]) -> Result<Reading> {
        self.read_any(name, path, bytes)
            .with_context(|| format!("cannot read {name}"))
    }

    /// Whether this is a file of a Terraform root that cannot hold a group, and so need not be read.
    pub fn can_pass_over(&mut self, path: &Path) -> bool {
        terraform::is_configuration(&path.to_string_lossy())
            && !self.inputs.has_values()
            && !self.signs.root_may_hold_groups(files::folder_of(path))
    }

    /// The blocks of a Terraform file, which are at hand if it belongs to the root that was read last.
    pub fn terraform(&self, file: &Arc<File>, path: &Path) -> Option<Rc<ParsedFile>> {
        self.roots.parsed(file, Some(path)).ok()
    }

    fn read_any(&mut self, name: &str, path: Option<&Path>, bytes: &[u8]) -> Result<Reading> {
        let opened = envelope::open(bytes).map_err(|cause| anyhow!(cause))?;
        let file = match File::from_bytes(name, bytes) {
            Ok(file) if file.text == opened.text => file,
            _ => File::decoded(name, opened.text.clone(), None),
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
            return Ok(Reading::Preset(opened.text));
        } else if terraform::is_terraform(name, start) {
            Some(self.roots.read(&file, path, self.hints, &self.inputs)?)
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
        Ok(Reading::Groups(Contents {
            text: opened.text,
            ..contents
        }))
    }
}

fn within_limits(group: &Group) -> Result<()> {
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

fn user_data(file: &Arc<File>, opened: &envelope::Unwrapped) -> Contents {
    let (language, typed) = (Language::of_user_data(file), file.mapped());
    let tool = if matches!(language, Some(Language::Terraform)) {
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
        let is_of_braces = matches!(language, Some(Language::Braces(_)));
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
        let group = Group {
            data,
            is_in_a_template,
            ..Group::new(tool, "", None)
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
