//! One thing in user data that a node runs or reads.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::PieceKind;
use crate::boot::{Actor, BootMoment, OnFailure, Stage};
use crate::eks::{Os, bottlerocket, commands, names_nodesmith_as_author, nodeconfig};
use crate::syntax::multipart::MimePart;
use crate::syntax::script::{self, Command, Script};
use crate::syntax::secrets::{self, Secret};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Tree, TreeFault};
use crate::syntax::{shell, text, unknown};

/// A word is looked for in this many bytes after the start of its command. If it lies further on, a
/// finding points at the command itself.
const LONGEST_COMMAND: usize = 8192;

/// One script or document of the user data, with its parsed form.
#[derive(Clone, Debug, Default)]
pub struct Piece {
    pub kind: PieceKind,
    pub text: MappedText,
    /// `explain` shows the piece under this name.
    pub label: String,
    /// A piece that is a MIME part has these headers.
    pub mime_part: Option<MimePart>,
    pub script: Arc<Script>,
    /// A NodeConfig or cloud-config has an entry for each YAML document. Bottlerocket's TOML has
    /// one entry.
    pub documents: Vec<Tree>,
    /// This fault kept the YAML or TOML from being parsed.
    pub parse_fault: Option<TreeFault>,
    /// EKS added the piece to a managed group's user data.
    pub is_from_eks: bool,
    /// The piece stands inside another piece, or in a template's metadata.
    pub is_embedded: bool,
    /// The user data writes this script, and a systemd unit runs it.
    pub is_run_by_a_unit: bool,
    /// The piece stands for a file of a `[[setup]]` block, which also gets its folder and its mode.
    pub is_a_setup_file: bool,
    /// nodesmith runs the piece in this stage, in a process of its own.
    pub stage: Option<Stage>,
    /// For the commands of a stage, this says whether nodesmith ends them at the first that fails.
    pub on_failure: Option<OnFailure>,
    /// The commands were taken from this list. It is `None` if they were written as a script.
    pub source_list: Option<CommandList>,
    /// [`Piece::secrets`] caches its result here, since a file is checked once for each OS and AMI
    /// mode that it may be for.
    pub found_secrets: OnceLock<Vec<Secret>>,
}

/// The lists of commands that cloud-config and cfn-init have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandList {
    Bootcmd,
    Runcmd,
    CfnInit,
}

impl Piece {
    /// Parses `text` in the language of `kind`. A syntax error of YAML or TOML is kept in `fault`.
    pub fn new(kind: PieceKind, text: MappedText, label: impl Into<String>) -> Self {
        let mut piece = Self {
            kind,
            label: label.into(),
            ..Self::default()
        };

        let documents = match kind {
            PieceKind::NodeConfig | PieceKind::CloudConfig => tree::from_yaml(&text),
            PieceKind::BottlerocketSettings => {
                tree::from_toml(&text).map(|settings| vec![settings])
            }
            _ => Ok(Vec::new()),
        };
        match documents {
            Ok(documents) => piece.documents = documents,
            Err(fault) => piece.parse_fault = Some(fault),
        }

        // Text in no known format (`IgnoredByNode`) may be a script that lacks its shebang, so it
        // is parsed too.
        piece.script = match kind {
            PieceKind::Shell | PieceKind::Boothook | PieceKind::IgnoredByNode => {
                script::from_bash(&text)
            }
            PieceKind::PowerShell => script::from_powershell(&text).into(),
            _ => Arc::default(),
        };
        Self { text, ..piece }
    }

    /// Makes a piece without parsing its text. This is used once a limit on parsing has been
    /// reached.
    pub fn unparsed(kind: PieceKind, text: MappedText, label: String) -> Self {
        Self {
            kind,
            text,
            label,
            script: Script::unread().into(),
            ..Self::default()
        }
    }

    /// Parses `text` as a script that nodesmith runs in `stage`: PowerShell on Windows, and
    /// otherwise whatever its shebang says.
    pub fn of_stage(stage: Stage, text: MappedText, os: Os) -> Self {
        let kind = if os == Os::Windows {
            PieceKind::PowerShell
        } else {
            PieceKind::of_script(&text)
        };
        Self {
            stage: Some(stage),
            is_embedded: true,
            ..Self::new(kind, text, stage.id())
        }
    }

    /// Makes a `yum install` script that represents a package in a `[[setup]]` block, so that
    /// checks can treat it like any other command.
    pub fn script_that_installs(stage: Stage, package: &str, at: Option<Place>) -> Self {
        let command = format!("yum -y install {}\n", shell::quote(package));
        // The OS only selects bash over PowerShell, so any Linux would do.
        Self::of_stage(stage, MappedText::with_place(command, at), Os::Al2023)
    }

    /// Makes a script that writes `content` to `path`. It represents a file in a `[[setup]]` block
    /// on Linux, so that checks can treat it like any other command.
    pub fn script_that_writes(stage: Stage, path: &str, content: &str, at: Option<Place>) -> Self {
        let command = shell::write_file(&shell::quote(path), &text::with_final_newline(content));
        // The OS only selects bash over PowerShell, so any Linux would do.
        Self {
            is_a_setup_file: true,
            ..Self::of_stage(stage, MappedText::with_place(command, at), Os::Al2023)
        }
    }

    /// Marks every command of the piece as one that runs only if some test succeeds.
    pub fn marked_as_conditional(mut self) -> Self {
        for command in self.commands_mut() {
            command.flow.is_conditional = true;
        }
        self
    }

    /// Returns the commands for editing. Other pieces that share the parsed script are not changed.
    pub fn commands_mut(&mut self) -> &mut Vec<Command> {
        &mut Arc::make_mut(&mut self.script).commands
    }

    /// Makes a NodeConfig or Bottlerocket settings from an already parsed `document`, for a tool
    /// that accepts them as structured data instead of text.
    pub fn of_data(kind: PieceKind, document: Tree, label: &str) -> Self {
        // There is no source text, so one space holds the document's position in the file.
        let text = MappedText::with_place(" ", document.at.clone());
        Self {
            kind,
            text,
            label: label.to_owned(),
            documents: vec![document],
            ..Self::default()
        }
    }

    /// Makes a placeholder for the NodeConfig in which a tool, such as eksctl, supplies the
    /// cluster's details. Its values are unknown.
    pub fn placeholder_for_tool_node_config() -> Self {
        Self::with_unknown_cluster_keys(
            PieceKind::NodeConfig,
            "spec.cluster",
            &nodeconfig::CLUSTER_KEYS,
        )
    }

    /// Makes a placeholder for the Bottlerocket settings in which a tool, such as eksctl, supplies
    /// the cluster's details. Its values are unknown.
    pub fn placeholder_for_tool_settings() -> Self {
        Self::with_unknown_cluster_keys(
            PieceKind::BottlerocketSettings,
            "settings.kubernetes",
            &bottlerocket::CLUSTER_KEYS,
        )
    }

    /// Makes a document that sets each of `keys`, under the dotted path `table`, to an unknown
    /// value.
    fn with_unknown_cluster_keys(kind: PieceKind, table: &str, keys: &[&str]) -> Self {
        let cluster = Tree::map(keys.iter().map(|key| (key, Tree::unknown(key, None))), None);
        Self::of_data(
            kind,
            cluster.wrapped_in_path(table),
            "the cluster's details",
        )
    }

    /// Marks the script as a `text/x-shellscript` MIME part, which is how tools add one to user
    /// data.
    pub fn in_mime_part(self) -> Self {
        Self {
            mime_part: Some(MimePart::of_type("text/x-shellscript")),
            ..self
        }
    }

    /// Returns the place of the piece's first character that is not white space.
    pub fn at(&self) -> Option<Place> {
        let leading_space = self.text.len() - self.text.trim_start().len();
        self.text.place_near(leading_space)
    }

    /// Says whether the user wrote any of this script or document. Text that a tool added has no
    /// position in the user's file.
    pub fn is_user_written(&self) -> bool {
        !self.is_from_eks && self.text.places().next().is_some()
    }

    /// Returns who put this script or document in the user data: EKS, or else the user.
    pub fn author(&self) -> Actor {
        if self.is_from_eks {
            Actor::Eks
        } else {
            Actor::Operator
        }
    }

    /// Returns the piece's first YAML or TOML document, or null if it has none.
    pub fn document(&self) -> &Tree {
        self.documents.first().unwrap_or(Tree::NULL)
    }

    /// Returns the `spec` of a NodeConfig, or the `settings` table of Bottlerocket's TOML.
    pub fn spec_or_settings(&self) -> &Tree {
        let key = if self.kind == PieceKind::BottlerocketSettings {
            "settings"
        } else {
            "spec"
        };
        self.document().key(key)
    }

    pub fn is_script(&self) -> bool {
        matches!(
            self.kind,
            PieceKind::Shell
                | PieceKind::NonShellScript
                | PieceKind::Boothook
                | PieceKind::PowerShell
                | PieceKind::Batch
        )
    }

    /// Says whether this is a script that nodesmith generated. Such a script names nodesmith near
    /// its top.
    pub fn is_generated_by_nodesmith(&self) -> bool {
        self.is_script() && names_nodesmith_as_author(&self.text)
    }

    /// Returns the text in this script or document that looks like a password, a token or a key.
    pub fn secrets(&self) -> &[Secret] {
        self.found_secrets.get_or_init(|| secrets::find(&self.text))
    }

    /// Says whether nodesmith runs this script so that it stops at its first failed command.
    pub fn stops_on_failure(&self) -> bool {
        self.on_failure == Some(OnFailure::Stop)
    }

    /// Says whether this script was made from the `runcmd` list of a cloud-config.
    pub fn is_runcmd(&self) -> bool {
        self.source_list == Some(CommandList::Runcmd)
    }

    /// Says whether the piece runs at every boot, and not only at the first.
    pub fn is_every_boot(&self) -> bool {
        if self.kind == PieceKind::Boothook
            || self.stage == Some(Stage::EveryBoot)
            || self.is_run_by_a_unit
        {
            return true;
        }
        self.mime_part
            .as_ref()
            .is_some_and(|part| part.content_type.ends_with("per-boot"))
    }

    /// Returns the moment of the boot at which the piece acts, given that the bootstrap is still to
    /// come. Cloud-config and every-boot scripts, such as boothooks, come before ordinary scripts.
    pub fn boot_moment(&self) -> BootMoment {
        if self.is_every_boot() || self.kind == PieceKind::CloudConfig {
            BootMoment::Early
        } else {
            BootMoment::BeforeBootstrap
        }
    }

    pub fn calls_bootstrap(&self) -> bool {
        self.script.commands.iter().any(commands::is_bootstrap)
    }

    /// Returns the file position of `word`, an argument of the command at `offset`. The word is
    /// looked for in that command, and then earlier in the script, where a variable may have been
    /// set to it. If it is not found, the command's position is returned.
    pub fn place_of(&self, word: &str, offset: usize) -> Option<Place> {
        // A part such as `$(command)` is stored differently in `word` than in the script, so only
        // the text before it is searched for.
        let known_end = unknown::placeholders_in(word)
            .next()
            .map_or(word.len(), |first| first.span.start);
        let word = word.get(..known_end).unwrap_or_default();

        let mut span = self.find_near(word, offset);
        // Of `--flag=value`, the value alone may have come from a variable.
        if span.is_none()
            && let Some((_, value)) = word.split_once('=')
        {
            span = self.find_near(value, offset);
        }
        self.text.place_of(span.unwrap_or(offset..offset))
    }

    /// Searches the script for `word`, and returns its byte range. The first match in the command
    /// that starts at `offset` is preferred, and then the nearest match before that command. The
    /// command is taken to be `LONGEST_COMMAND` bytes long.
    fn find_near(&self, word: &str, offset: usize) -> Option<Range<usize>> {
        let (before, after) = self.text.split_at_checked(offset).unwrap_or_default();
        let command = &after[..after.floor_char_boundary(LONGEST_COMMAND)];

        let start = match command.find(word) {
            Some(distance) => offset + distance,
            None => before.rfind(word)?,
        };
        Some(start..start + word.len())
    }

    /// Returns the path and the text of each file that the script writes from a heredoc or a
    /// here-string.
    pub fn written_files(&self) -> impl Iterator<Item = (&str, MappedText)> {
        self.script
            .commands
            .iter()
            .filter_map(|command| self.file_written_by(command))
    }

    /// Returns the path and the text of the file that `command` writes from a heredoc or a
    /// here-string, if it writes one.
    fn file_written_by<'a>(&self, command: &'a Command) -> Option<(&'a str, MappedText)> {
        // PowerShell's form is `Set-Content PATH @'`, with the text starting on the next line.
        if let [program, path, text] = command.words.as_slice()
            && program == "Set-Content"
        {
            // `text` is the third word, and its offset is that of the opening `@'`.
            let here_string_start = command.word_offsets[2];
            let text_offset = here_string_start + "@'\n".len();
            return Some((path, self.mapped_from(format!("{text}\n"), text_offset)));
        }

        let path = *command.written_paths().first()?;
        Some((path, self.heredoc_of(command)?))
    }

    /// Returns the heredoc of one of the script's commands, if the command has one.
    pub fn heredoc_of(&self, command: &Command) -> Option<MappedText> {
        let input = command.input.clone()?;
        Some(self.mapped_from(input.text, input.offset))
    }

    /// Maps each line of `text`, such as a heredoc's body, to its position in the user's file. The
    /// lines are assumed to be the consecutive lines of this script that start at `offset`.
    fn mapped_from(&self, text: String, offset: usize) -> MappedText {
        // Each line after the first starts one byte past a newline of this script.
        let from_offset = self.text.get(offset..).unwrap_or_default();
        let mut later_line_starts = from_offset
            .match_indices('\n')
            .map(|(distance, _)| offset + distance + 1);

        // `from_lines` asks for the position of each line in turn, and counts lines from 0.
        MappedText::from_lines(text, |line| {
            let start = if line == 0 {
                offset
            } else {
                later_line_starts.next().unwrap_or(offset)
            };
            self.text.place_near(start)
        })
    }

    /// Looks at each file that this script writes from a heredoc or a here-string. Returns those
    /// that mention `word`, parsed as scripts in this script's language.
    pub fn written_scripts_mentioning(&self, word: &str) -> Vec<Self> {
        let mut scripts = Vec::new();
        for (path, text) in self.written_files() {
            // A file that starts with a header such as `[Unit]` is no script.
            let is_a_unit_or_toml = text.trim_start().starts_with('[');
            if text.contains(word) && !is_a_unit_or_toml {
                scripts.push(Self::new(self.kind, text, path));
            }
        }
        scripts
    }

    /// Returns the pieces inside this one: cloud-config's `bootcmd` and `runcmd`, and the
    /// NodeConfigs that a script writes to nodeadm's drop-in folder.
    pub fn inner_pieces(&self) -> Vec<Self> {
        let mut pieces = Vec::new();
        if self.kind == PieceKind::CloudConfig {
            pieces.extend(self.script_of_list(
                "bootcmd",
                PieceKind::Boothook,
                CommandList::Bootcmd,
            ));
            pieces.extend(self.script_of_list("runcmd", PieceKind::Shell, CommandList::Runcmd));
        }
        for (path, text) in self.written_files() {
            if path.starts_with("/etc/eks/nodeadm.d/") {
                pieces.push(Self::new(PieceKind::NodeConfig, text, "nodeadm.d"));
            }
        }

        for piece in &mut pieces {
            piece.is_embedded = true;
        }
        pieces
    }

    /// Joins the commands of a cloud-config's `bootcmd` or `runcmd` (the `key`) into one script of
    /// this `kind`, which remembers the `list` that it came from. Returns `None` if there are none.
    fn script_of_list(&self, key: &str, kind: PieceKind, list: CommandList) -> Option<Self> {
        let commands = self.document().key(key).items();
        if commands.is_empty() {
            return None;
        }

        let text: MappedText = commands
            .iter()
            .map(|command| command_line(command).with_final_newline())
            .collect();
        Some(Self {
            source_list: Some(list),
            ..Self::new(kind, text, key)
        })
    }
}

/// Returns the shell text of a command that is given either as text or as a list of words.
pub fn command_line(command: &Tree) -> MappedText {
    let words = command.items();
    if words.is_empty() {
        return command.text();
    }

    let quoted_words = words
        .iter()
        .map(|word| MappedText::with_place(shell::quote(word.str()), word.at.clone()));
    MappedText::join(quoted_words, " ")
}
