//! One thing in user data that a node runs or reads.

use crate::boot::Moment;
use crate::eks::{Os, commands, nodeconfig};
use crate::syntax::multipart::Part;
use crate::syntax::script::{self, Script};
use crate::syntax::source::{At, Mapped};
use crate::syntax::tree::{self, Data, Fault, Node};
use crate::syntax::{shell, unknown};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Shell,
    /// A script for another interpreter.
    Program,
    /// Runs early, at each boot.
    Boothook,
    CloudConfig,
    NodeConfig,
    /// Bottlerocket's TOML.
    Settings,
    PowerShell,
    /// A `<script>` block.
    Batch,
    /// Something that we cannot see into, such as `#include`.
    Opaque,
    /// Text that nothing on a node acts on.
    #[default]
    Inert,
}

#[derive(Clone, Debug, Default)]
pub struct Piece {
    pub kind: Kind,
    pub text: Mapped,
    /// What `explain` calls it.
    pub label: String,
    /// Its headers, if it is a MIME part.
    pub part: Option<Part>,
    pub script: Script,
    /// For NodeConfig and cloud-config, each YAML document. For settings, the TOML.
    pub documents: Vec<Node>,
    pub fault: Option<Fault>,
    /// EKS added it to a managed group's user data.
    pub is_from_eks: bool,
    /// It stands inside another piece, or in a template's metadata.
    pub is_inner: bool,
}

impl Kind {
    /// What cloud-init, nodeadm or Bottlerocket takes text for that has no content type.
    pub fn of_text(text: &str) -> Self {
        let start = text.trim_start();
        let mut lines = text.lines().map(str::trim_end);
        let is_setting = |line: &str| {
            ["[settings.", "[settings]", "[[settings.", "settings."]
                .iter()
                .any(|mark| line.trim_start().starts_with(mark))
        };
        match start {
            _ if start.starts_with("#!") => Self::of_script(start),
            _ if start.starts_with("#cloud-boothook") => Self::Boothook,
            _ if ["#cloud-config-archive", "#include", "## template:"]
                .iter()
                .any(|mark| start.starts_with(mark)) =>
            {
                Self::Opaque
            }
            _ if start.starts_with("#cloud-config") => Self::CloudConfig,
            _ if text.lines().next().is_some_and(unknown::is_whole)
                || unknown::is_whole(text.trim()) =>
            {
                Self::Opaque
            }
            _ if is_node_config(text) => Self::NodeConfig,
            _ if lines.any(is_setting) && !text.contains("<<") => Self::Settings,
            _ if start.starts_with("version:") && text.contains("task:") => Self::Opaque,
            _ => Self::Inert,
        }
    }

    pub fn of_script(text: &str) -> Self {
        if shell::is_shell(text.trim_start()) { Self::Shell } else { Self::Program }
    }

    pub fn of_part(part: &Part) -> Self {
        let sniffed = Self::of_text(&part.body);
        match part.content_type.as_str() {
            nodeconfig::CONTENT_TYPE => Self::NodeConfig,
            "text/x-shellscript" if matches!(sniffed, Self::CloudConfig | Self::Boothook) => {
                sniffed
            }
            "text/cloud-config" => Self::CloudConfig,
            "text/cloud-boothook" => Self::Boothook,
            kind if kind.starts_with("text/x-shellscript") => Self::of_script(&part.body),
            "" | "text/plain" | "text/x-not-multipart"
                if !matches!(sniffed, Self::NodeConfig | Self::Settings) =>
            {
                sniffed
            }
            kind if ["include", "jinja", "part-handler", "archive", "gzip", "jsonp"]
                .iter()
                .any(|word| kind.contains(word)) =>
            {
                Self::Opaque
            }
            kind if !kind.contains('/') && !kind.is_empty() => Self::Opaque,
            _ => Self::Inert,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Shell | Self::Program => "a script",
            Self::Boothook => "a boothook",
            Self::CloudConfig => "cloud-config",
            Self::NodeConfig => "a NodeConfig",
            Self::Settings => "Bottlerocket's TOML",
            Self::PowerShell => "PowerShell",
            Self::Batch => "a batch script",
            Self::Opaque | Self::Inert => "text",
        }
    }
}

/// A NodeConfig of its own, and not one that a script writes.
fn is_node_config(text: &str) -> bool {
    let mut lines = text
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '-']))
        .peekable();
    let first = lines.peek().copied().unwrap_or_default();
    let indent = &first[..first.len() - first.trim_start().len()];
    let names_it = |line: &str| line.contains("node.eks.aws/") || line.contains("NodeConfig");
    let is_header = |line: &str| {
        ["apiVersion", "kind"]
            .iter()
            .any(|key| line.strip_prefix(indent).is_some_and(|line| line.starts_with(key)))
    };
    match first.trim_start() {
        json if json.starts_with('{') => names_it(text),
        yaml => {
            ["apiVersion", "kind", "spec", "metadata"].iter().any(|key| yaml.starts_with(key))
                && lines.any(|line| is_header(line) && names_it(line))
        }
    }
}

impl Piece {
    pub fn new(kind: Kind, text: Mapped, label: impl Into<String>) -> Self {
        let mut piece = Self { kind, label: label.into(), ..Self::default() };
        let documents = match kind {
            Kind::NodeConfig | Kind::CloudConfig => tree::from_yaml(&text),
            Kind::Settings => tree::from_toml(&text).map(|settings| vec![settings]),
            _ => Ok(Vec::new()),
        };
        match documents {
            Ok(documents) => piece.documents = documents,
            Err(fault) => piece.fault = Some(fault),
        }
        piece.script = match kind {
            Kind::Shell | Kind::Boothook | Kind::Inert => script::from_bash(&text),
            Kind::PowerShell => script::from_powershell(&text),
            _ => Script::default(),
        };
        Self { text, ..piece }
    }

    /// A NodeConfig or settings that a tool takes as data, not as text.
    pub fn of_data(kind: Kind, document: Node, label: &str) -> Self {
        let text = Mapped::on(" ", document.at.clone());
        Self { kind, text, label: label.to_owned(), documents: vec![document], ..Self::default() }
    }

    /// The script with which a tool bootstraps AL2 or Ubuntu.
    pub fn tool_call() -> Self {
        Self::new(Kind::Shell, format!("#!/bin/bash\n{}", super::call::SH).into(), "the bootstrap")
    }

    /// A call of the bootstrap that only has these variables and arguments.
    pub fn call_with(variables: Mapped, arguments: Mapped, os: Os) -> Self {
        let (kind, call) = if os == Os::Windows {
            (Kind::PowerShell, super::call::POWERSHELL)
        } else {
            (Kind::Shell, super::call::SH.trim_end())
        };
        Self::new(
            kind,
            variables
                .with_final_newline()
                .then(arguments.trimmed().between(&format!("{call} "), "\n")),
            "",
        )
    }

    /// The NodeConfig in which a tool names the cluster.
    pub fn tool_cluster() -> Self {
        let keys = ["name", "apiServerEndpoint", "certificateAuthority", "cidr"];
        let cluster = keys.map(|key| (key.to_owned(), Node::unknown(key, None)));
        Self::of_data(
            Kind::NodeConfig,
            Node::new(Data::Map(cluster.to_vec()), None).under("spec.cluster"),
            "the cluster's details",
        )
    }

    /// The settings in which a tool names the cluster.
    pub fn tool_settings() -> Self {
        let cluster = ["cluster-name", "api-server", "cluster-certificate"]
            .map(|key| (key.to_owned(), Node::unknown(key, None)));
        Self::of_data(
            Kind::Settings,
            Node::new(Data::Map(cluster.to_vec()), None).under("settings.kubernetes"),
            "the cluster's details",
        )
    }

    /// The same, as the MIME part that a tool makes of it.
    pub fn in_part(self) -> Self {
        Self { part: Some(Part::of_type("text/x-shellscript")), ..self }
    }

    pub fn at(&self) -> Option<At> {
        self.text.near(self.text.len() - self.text.trim_start().len())
    }

    /// Whether the operator wrote any of it.
    pub fn is_typed(&self) -> bool {
        !self.is_from_eks && self.text.places().next().is_some()
    }

    pub fn document(&self) -> &Node {
        self.documents.first().unwrap_or(Node::NULL)
    }

    /// What a NodeConfig or Bottlerocket's TOML holds.
    pub fn body(&self) -> &Node {
        self.document().key(if self.kind == Kind::Settings { "settings" } else { "spec" })
    }

    pub fn is_script(&self) -> bool {
        matches!(
            self.kind,
            Kind::Shell | Kind::Program | Kind::Boothook | Kind::PowerShell | Kind::Batch
        )
    }

    pub fn is_every_boot(&self) -> bool {
        self.kind == Kind::Boothook
            || self.part.as_ref().is_some_and(|part| part.content_type.ends_with("per-boot"))
    }

    pub fn moment(&self) -> Moment {
        if self.is_every_boot() || self.kind == Kind::CloudConfig {
            Moment::Early
        } else {
            Moment::BeforeBootstrap
        }
    }

    pub fn calls_bootstrap(&self) -> bool {
        self.script.commands.iter().any(commands::is_bootstrap)
    }

    /// Where `word` of a command stands: in the command, or else in the variable that held it.
    pub fn place_of(&self, word: &str, offset: usize) -> Option<At> {
        let word = word
            .get(..unknown::all(word).next().map_or(word.len(), |first| first.span.start))
            .unwrap_or_default();
        let (before, after) = self.text.split_at_checked(offset).unwrap_or_default();
        let find = |word: &str| {
            after[..after.floor_char_boundary(8192)]
                .find(word)
                .map(|found| offset + found)
                .or_else(|| before.rfind(word))
        };
        self.text.near(find(word).or_else(|| find(word.split_once('=')?.1)).unwrap_or(offset))
    }

    /// The files that it writes from a heredoc or a here-string, by path.
    pub fn written_files(&self) -> impl Iterator<Item = (&str, Mapped)> {
        self.script.commands.iter().filter_map(|command| {
            let (path, (offset, text)) = match command.words.as_slice() {
                [program, path, text] if program == "Set-Content" => {
                    (path.as_str(), (command.offsets[2] + "@'\n".len(), format!("{text}\n")))
                }
                _ => (*command.written().first()?, command.input.clone()?),
            };
            let rows: Vec<_> = self
                .text
                .slice(offset..command.statement.end)
                .rows()
                .map(|row| row.near(0))
                .collect();
            Some((
                path,
                Mapped::from_lines(text, |row| {
                    rows.get(row).cloned().flatten().or_else(|| self.text.near(offset))
                }),
            ))
        })
    }

    /// The scripts that it writes and that mention `word`.
    pub fn written_scripts(&self, word: &str) -> Vec<Self> {
        let files = self
            .written_files()
            .filter(|(_, text)| text.contains(word) && !text.trim_start().starts_with('['));
        files.take(16).map(|(path, text)| Self::new(self.kind, text, path)).collect()
    }

    /// The scripts and NodeConfigs inside it: `bootcmd`, `runcmd` and drop-ins.
    pub fn inner(&self) -> Vec<Self> {
        let line = |item: &Node| match item.items() {
            [] => item.text(),
            words => Mapped::join(
                words.iter().map(|word| Mapped::on(shell::quote(word.str()), word.at.clone())),
                " ",
            ),
        };
        let commands = |(key, kind): (&str, Kind)| {
            let items = self.document().key(key).items();
            let text: Mapped = items.iter().map(|item| line(item).with_final_newline()).collect();
            (self.kind == Kind::CloudConfig && !items.is_empty())
                .then(|| Self::new(kind, text, key))
        };
        let drop_ins =
            self.written_files().filter(|(path, _)| path.starts_with("/etc/eks/nodeadm.d/"));
        let drop_ins = drop_ins.map(|(_, text)| Self::new(Kind::NodeConfig, text, "nodeadm.d"));
        let listed =
            [("bootcmd", Kind::Boothook), ("runcmd", Kind::Shell)].into_iter().filter_map(commands);
        listed.chain(drop_ins.take(64)).map(|piece| Self { is_inner: true, ..piece }).collect()
    }
}
