//! From the bytes of an existing file to its node groups, told apart by content.

mod budget;
pub mod candidate;
mod cell;
mod envelope;
mod group;
mod image;
mod machine;
pub mod nearby;
mod node;
mod node_group_api;
mod not_text;
mod opened;
mod order;
mod settings;
mod terraform;
mod user_data;
mod yaml;

pub use cell::{Cell, Question};
pub use group::Group;
pub use opened::WrittenFiles;
pub use user_data::{Form, UserData, decoded};

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::eks::{AmiMode, Kubernetes, Os, Target};
use crate::finding::Finding;
use crate::node::Kind;
use crate::syntax::multipart;
use crate::syntax::source::File;
use crate::syntax::tree::Tree;

/// What the operator says about a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub os: Option<Os>,
    pub mode: Option<AmiMode>,
    pub kubernetes: Option<Kubernetes>,
    /// Whether a file may name others outside its repository.
    pub allow_outside: bool,
}

pub enum Reading {
    /// The text of one of our own presets.
    Preset(String),
    Groups(Contents),
}

#[derive(Default)]
pub struct Contents {
    pub groups: Vec<Group>,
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
#[derive(Default)]
pub struct Reader {
    pub hints: Hints,
    roots: terraform::Folders,
}

/// Groups in a file, and items in one list of a group.
const MOST_ITEMS: usize = 2048;

/// Without one of these, YAML or JSON is no tool's file.
const TOOL_MARKS: [&str; 8] = [
    "eksctl.io/",
    "instancemgr.keikoproj.io/",
    "karpenter.k8s.aws/",
    "karpenter.sh/",
    "AWS::",
    "LaunchTemplateData",
    "UserData",
    "LaunchTemplateVersions",
];

impl Contents {
    /// A preset that lacks its first keys is better told so than taken for user data.
    pub fn may_be_a_preset(&self, name: &str) -> bool {
        let has_settings = |group: &Group| group.data.of_kind(Kind::Settings).next().is_some();
        name.ends_with(".toml") && !self.is_for_eks && !self.groups.iter().any(has_settings)
    }
}

impl Reader {
    pub fn new(hints: Hints) -> Self {
        Self { hints, ..Self::default() }
    }

    /// `path` is where the bytes came from, if from a file. An error is input past a limit, or not
    /// text.
    pub fn read(&mut self, name: &str, path: Option<&Path>, bytes: &[u8]) -> Result<Reading> {
        self.read_any(name, path, bytes).with_context(|| format!("cannot read {name}"))
    }

    fn read_any(&mut self, name: &str, path: Option<&Path>, bytes: &[u8]) -> Result<Reading> {
        let opened = envelope::open(bytes).map_err(|cause| anyhow!(cause))?;
        let file = match File::from_bytes(name, bytes) {
            Ok(file) if file.text == opened.text => file,
            _ => File::decoded(name, opened.text.clone(), None),
        };
        let start = file.text.trim_start();
        let is_user_data = ["#!", "#cloud-", "<"].iter().any(|mark| start.starts_with(mark))
            || multipart::is_multipart(start);
        let of_a_tool = if is_user_data {
            None
        } else if is_preset(start) {
            return Ok(Reading::Preset(opened.text));
        } else if terraform::is_terraform(name, start) {
            Some(self.roots.read(&file, path, self.hints)?)
        } else if TOOL_MARKS.iter().any(|mark| start.contains(mark)) {
            yaml::read(&file.mapped(), self.hints)?
        } else {
            None
        };
        let mut contents = of_a_tool.unwrap_or_else(|| user_data(&file, &opened));
        ensure!(
            contents.groups.len() <= MOST_ITEMS,
            "it has more than the limit of {MOST_ITEMS} groups"
        );
        for group in &mut contents.groups {
            let documents = group.data.pieces.iter().flat_map(|piece| &piece.documents);
            let mut nodes =
                documents.chain(group.fields.iter().map(|(_, node)| node)).flat_map(Tree::walk);
            ensure!(
                nodes.all(|node| node.items().len() <= MOST_ITEMS),
                "it has a list of more than the limit of {MOST_ITEMS} items"
            );
            if let Some(limit) = group.data.past_limit() {
                bail!("{limit}");
            }
            group.settle(self.hints);
        }
        Ok(Reading::Groups(Contents { text: opened.text, ..contents }))
    }
}

fn user_data(file: &Arc<File>, opened: &envelope::Unwrapped) -> Contents {
    let (tool, text) = if terraform::is_template(&file.name, &file.text) {
        (Target::Templatefile, terraform::fill_template(file))
    } else {
        (Target::UserData, file.mapped())
    };
    let (is_gzipped, packed_size) = (opened.is_gzipped, opened.packed_size);
    let data = UserData { is_gzipped, packed_size, ..UserData::read(&text) };
    let group = Group { data, ..Group::new(tool, "", None) };
    Contents { is_for_eks: group.shows_eks(), groups: vec![group], ..Contents::default() }
}

/// The text inside any base64 and gzip, if the bytes are text at all.
pub fn text_of(bytes: &[u8]) -> Option<String> {
    envelope::open(bytes).ok().map(|opened| opened.text)
}

pub fn is_base64(text: &str) -> bool {
    envelope::unwrap_base64(text).is_some()
}

fn is_preset(text: &str) -> bool {
    let mut top = text.lines().take_while(|line| !line.starts_with('['));
    let sets = |line: &str, key: &str| {
        line.strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with('='))
    };
    let names_an_os = |line: &str| {
        line.starts_with("os ")
            && line.split(['"', '\'']).nth(1).is_some_and(|os| os.parse::<Os>().is_ok())
    };
    top.any(|line| sets(line.trim_start(), "ami-mode") || (sets(line, "os") && names_an_os(line)))
}
