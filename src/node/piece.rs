//! One thing in user data that a node runs or reads.

use std::sync::{Arc, OnceLock};

use super::PieceKind;
use crate::boot::{Actor, Moment, OnFailure, Stage};
use crate::eks::{Os, bottlerocket, commands, is_signed, nodeconfig};
use crate::syntax::multipart::MimePart;
use crate::syntax::script::{self, Command, Script};
use crate::syntax::secrets::{self, Secret};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Tree, TreeFault};
use crate::syntax::{shell, text, unknown};

/// How far a word is looked for after the start of its command, in bytes. Past it, a finding points
/// at the command itself.
const LONGEST_COMMAND: usize = 8192;

#[derive(Clone, Debug, Default)]
pub struct Piece {
    pub kind: PieceKind,
    pub text: MappedText,
    /// What `explain` calls it.
    pub label: String,
    /// Its headers, if it is a MIME part.
    pub part: Option<MimePart>,
    pub script: Arc<Script>,
    /// For NodeConfig and cloud-config, each YAML document. For settings, the TOML.
    pub documents: Vec<Tree>,
    pub fault: Option<TreeFault>,
    /// EKS added it to a managed group's user data.
    pub is_from_eks: bool,
    /// It stands inside another piece, or in a template's metadata.
    pub is_inner: bool,
    /// Set if nodesmith runs it, in a process of its own.
    pub stage: Option<Stage>,
    /// For the commands of a stage: whether nodesmith ends them at the first that fails.
    pub on_failure: Option<OnFailure>,
    /// The list that its commands were taken from, if they were not written as a script.
    pub list: Option<CommandList>,
    /// Filled by [`Piece::secrets`], since a file is judged once for each cell that it may be in.
    pub found_secrets: OnceLock<Vec<Secret>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandList {
    Bootcmd,
    Runcmd,
    CfnInit,
}

impl Piece {
    pub fn new(kind: PieceKind, text: MappedText, label: impl Into<String>) -> Self {
        let mut piece = Self {
            kind,
            label: label.into(),
            ..Self::default()
        };
        let documents = match kind {
            PieceKind::NodeConfig | PieceKind::CloudConfig => tree::from_yaml(&text),
            PieceKind::Settings => tree::from_toml(&text).map(|settings| vec![settings]),
            _ => Ok(Vec::new()),
        };
        match documents {
            Ok(documents) => piece.documents = documents,
            Err(fault) => piece.fault = Some(fault),
        }
        piece.script = match kind {
            PieceKind::Shell | PieceKind::Boothook | PieceKind::Inert => script::from_bash(&text),
            PieceKind::PowerShell => script::from_powershell(&text).into(),
            _ => Arc::default(),
        };
        Self { text, ..piece }
    }

    /// One that a limit keeps from being parsed.
    pub fn unread(kind: PieceKind, text: MappedText, label: String) -> Self {
        Self {
            kind,
            text,
            label,
            script: Script::unread().into(),
            ..Self::default()
        }
    }

    /// A script that nodesmith runs in a stage.
    pub fn of_stage(stage: Stage, text: MappedText, os: Os) -> Self {
        let kind = if os == Os::Windows {
            PieceKind::PowerShell
        } else {
            PieceKind::of_script(&text)
        };
        Self {
            stage: Some(stage),
            is_inner: true,
            ..Self::new(kind, text, stage.id())
        }
    }

    /// Set-up that installs an RPM by its name, as the plainest command that does the same.
    pub fn installing(stage: Stage, package: &str, at: Option<Place>) -> Self {
        let command = format!("yum -y install {}\n", shell::quote(package));
        Self::of_stage(stage, MappedText::on(command, at), Os::Al2023)
    }

    /// Set-up that writes a file on Linux, likewise.
    pub fn writing(stage: Stage, path: &str, content: &str, at: Option<Place>) -> Self {
        let command = shell::write_file(&shell::quote(path), &text::with_final_newline(content));
        Self::of_stage(stage, MappedText::on(command, at), Os::Al2023)
    }

    /// The same piece, where it runs only if some test succeeds.
    pub fn under_a_condition(mut self) -> Self {
        self.commands_mut()
            .iter_mut()
            .for_each(|command| command.flow.is_conditional = true);
        self
    }

    /// Other pieces with the same text keep theirs.
    pub fn commands_mut(&mut self) -> &mut Vec<Command> {
        &mut Arc::make_mut(&mut self.script).commands
    }

    /// A NodeConfig or settings that a tool takes as data, not as text.
    pub fn of_data(kind: PieceKind, document: Tree, label: &str) -> Self {
        let text = MappedText::on(" ", document.at.clone());
        Self {
            kind,
            text,
            label: label.to_owned(),
            documents: vec![document],
            ..Self::default()
        }
    }

    /// The NodeConfig in which a tool names the cluster.
    pub fn tool_cluster() -> Self {
        Self::naming_the_cluster(
            PieceKind::NodeConfig,
            "spec.cluster",
            &nodeconfig::CLUSTER_KEYS,
        )
    }

    /// The settings in which a tool names the cluster.
    pub fn tool_settings() -> Self {
        Self::naming_the_cluster(
            PieceKind::Settings,
            "settings.kubernetes",
            &bottlerocket::CLUSTER_KEYS,
        )
    }

    fn naming_the_cluster(kind: PieceKind, table: &str, keys: &[&str]) -> Self {
        let cluster = Tree::map(keys.iter().map(|key| (key, Tree::unknown(key, None))), None);
        Self::of_data(kind, cluster.under(table), "the cluster's details")
    }

    /// The same, as the MIME part that a tool makes of it.
    pub fn in_part(self) -> Self {
        Self {
            part: Some(MimePart::of_type("text/x-shellscript")),
            ..self
        }
    }

    pub fn at(&self) -> Option<Place> {
        self.text
            .near(self.text.len() - self.text.trim_start().len())
    }

    /// Whether the operator wrote any of it.
    pub fn is_typed(&self) -> bool {
        !self.is_from_eks && self.text.places().next().is_some()
    }

    pub fn author(&self) -> Actor {
        if self.is_from_eks {
            Actor::Eks
        } else {
            Actor::You
        }
    }

    pub fn document(&self) -> &Tree {
        self.documents.first().unwrap_or(Tree::NULL)
    }

    /// What a NodeConfig or Bottlerocket's TOML holds.
    pub fn body(&self) -> &Tree {
        self.document().key(if self.kind == PieceKind::Settings {
            "settings"
        } else {
            "spec"
        })
    }

    pub fn is_script(&self) -> bool {
        matches!(
            self.kind,
            PieceKind::Shell
                | PieceKind::Program
                | PieceKind::Boothook
                | PieceKind::PowerShell
                | PieceKind::Batch
        )
    }

    /// Whether it is the scaffolding of an export of ours, which names its author near the top.
    pub fn is_ours(&self) -> bool {
        self.is_script() && is_signed(&self.text)
    }

    pub fn secrets(&self) -> &[Secret] {
        self.found_secrets.get_or_init(|| secrets::find(&self.text))
    }

    pub fn stops_on_failure(&self) -> bool {
        self.on_failure == Some(OnFailure::Stop)
    }

    pub fn is_runcmd(&self) -> bool {
        self.list == Some(CommandList::Runcmd)
    }

    pub fn is_every_boot(&self) -> bool {
        self.kind == PieceKind::Boothook
            || self.stage == Some(Stage::EveryBoot)
            || self
                .part
                .as_ref()
                .is_some_and(|part| part.content_type.ends_with("per-boot"))
    }

    pub fn moment(&self) -> Moment {
        if self.is_every_boot() || self.kind == PieceKind::CloudConfig {
            Moment::Early
        } else {
            Moment::BeforeBootstrap
        }
    }

    pub fn calls_bootstrap(&self) -> bool {
        self.script.commands.iter().any(commands::is_bootstrap)
    }

    /// Where `word` of a command stands: in the command, or else in the variable that held it.
    pub fn place_of(&self, word: &str, offset: usize) -> Option<Place> {
        let word = word
            .get(
                ..unknown::all(word)
                    .next()
                    .map_or(word.len(), |first| first.span.start),
            )
            .unwrap_or_default();
        let (before, after) = self.text.split_at_checked(offset).unwrap_or_default();
        let rest_of_command = &after[..after.floor_char_boundary(LONGEST_COMMAND)];
        let find = |word: &str| {
            let later = rest_of_command.find(word).map(|found| offset + found);
            later
                .or_else(|| before.rfind(word))
                .map(|start| start..start + word.len())
        };
        let found = find(word).or_else(|| find(word.split_once('=')?.1));
        self.text.place_of(found.unwrap_or(offset..offset))
    }

    /// The files that it writes from a heredoc or a here-string, by path.
    pub fn written_files(&self) -> impl Iterator<Item = (&str, MappedText)> {
        self.script
            .commands
            .iter()
            .filter_map(|command| match command.words.as_slice() {
                [program, path, text] if program == "Set-Content" => {
                    let offset = command.offsets[2] + "@'\n".len();
                    Some((path.as_str(), self.placed(format!("{text}\n"), offset)))
                }
                _ => Some((*command.written().first()?, self.input_of(command)?)),
            })
    }

    /// The heredoc of one of its commands.
    pub fn input_of(&self, command: &Command) -> Option<MappedText> {
        let (offset, text) = command.input.clone()?;
        Some(self.placed(text, offset))
    }

    /// `text`, whose lines stand one after another from `offset` on.
    fn placed(&self, text: String, offset: usize) -> MappedText {
        let rest = self.text.get(offset..).unwrap_or_default();
        let mut starts = rest.match_indices('\n').map(|(end, _)| offset + end + 1);
        MappedText::from_lines(text, |line| {
            self.text.near(if line == 0 {
                offset
            } else {
                starts.next().unwrap_or(offset)
            })
        })
    }

    /// The scripts that it writes and that mention `word`.
    pub fn written_scripts(&self, word: &str) -> Vec<Self> {
        let files = self
            .written_files()
            .filter(|(_, text)| text.contains(word) && !text.trim_start().starts_with('['));
        files
            .map(|(path, text)| Self::new(self.kind, text, path))
            .collect()
    }

    /// The scripts and NodeConfigs inside it: `bootcmd`, `runcmd` and drop-ins.
    pub fn inner(&self) -> Vec<Self> {
        let commands = |(key, kind, list): (&str, PieceKind, CommandList)| {
            let items = self.document().key(key).items();
            let text: MappedText = items
                .iter()
                .map(|item| command_line(item).with_final_newline())
                .collect();
            (self.kind == PieceKind::CloudConfig && !items.is_empty()).then(|| Self {
                list: Some(list),
                ..Self::new(kind, text, key)
            })
        };
        let drop_ins = self
            .written_files()
            .filter(|(path, _)| path.starts_with("/etc/eks/nodeadm.d/"));
        let drop_ins =
            drop_ins.map(|(_, text)| Self::new(PieceKind::NodeConfig, text, "nodeadm.d"));
        let listed = [
            ("bootcmd", PieceKind::Boothook, CommandList::Bootcmd),
            ("runcmd", PieceKind::Shell, CommandList::Runcmd),
        ]
        .into_iter()
        .filter_map(commands);
        listed
            .chain(drop_ins)
            .map(|piece| Self {
                is_inner: true,
                ..piece
            })
            .collect()
    }
}

/// A command that is given as text, or as a list of words.
pub fn command_line(command: &Tree) -> MappedText {
    let quoted = |word: &Tree| MappedText::on(shell::quote(word.str()), word.at.clone());
    match command.items() {
        [] => command.text(),
        words => MappedText::join(words.iter().map(quoted), " "),
    }
}
