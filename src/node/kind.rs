//! What a node takes a text for.

use crate::eks::nodeconfig;
use crate::syntax::multipart::MimePart;
use crate::syntax::{shell, unknown};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PieceKind {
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

impl PieceKind {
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
        if shell::is_shell(text.trim_start()) {
            Self::Shell
        } else {
            Self::Program
        }
    }

    pub fn of_part(part: &MimePart) -> Self {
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
            kind if [
                "include",
                "jinja",
                "part-handler",
                "archive",
                "gzip",
                "jsonp",
            ]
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
        ["apiVersion", "kind"].iter().any(|key| {
            line.strip_prefix(indent)
                .is_some_and(|line| line.starts_with(key))
        })
    };
    let is_foreign = |line: &str| {
        line.trim_start().starts_with("apiVersion") && line.contains('/') && !line.contains("eks")
    };
    match first.trim_start() {
        json if json.starts_with('{') && !json.starts_with("{{") => {
            text.contains("node.eks.aws/")
                || text.replace(' ', "").contains(r#""kind":"NodeConfig""#)
        }
        _ if lines
            .clone()
            .any(|line| is_header(line) && is_foreign(line)) =>
        {
            false
        }
        yaml => {
            ["apiVersion", "kind", "spec", "metadata"]
                .iter()
                .any(|key| yaml.starts_with(key))
                && lines.any(|line| is_header(line) && names_it(line))
        }
    }
}
