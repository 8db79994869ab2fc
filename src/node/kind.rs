//! Tells what kind of script or document a text is, as the programs on a node would.

use crate::eks::nodeconfig;
use crate::syntax::multipart::MimePart;
use crate::syntax::{shell, unknown};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PieceKind {
    Shell,
    /// The script is for an interpreter other than a shell.
    NonShellScript,
    /// cloud-init runs a boothook early, at each boot.
    Boothook,
    CloudConfig,
    NodeConfig,
    /// The text is Bottlerocket's TOML.
    BottlerocketSettings,
    PowerShell,
    /// The text is a `<script>` block of Windows user data.
    Batch,
    /// We cannot see what the text does, as with `#include`.
    Opaque,
    /// Nothing on a node acts on the text.
    #[default]
    IgnoredByNode,
}

impl PieceKind {
    /// Detects what kind of user data a text is from its content alone, as cloud-init, nodeadm or
    /// Bottlerocket would without a content type.
    pub fn of_text(text: &str) -> Self {
        let start = text.trim_start();

        if start.starts_with("#!") {
            Self::of_script(start)
        } else if start.starts_with("#cloud-boothook") {
            Self::Boothook
        } else if starts_with_any(
            start,
            &["#cloud-config-archive", "#include", "## template:"],
        ) {
            Self::Opaque
        } else if start.starts_with("#cloud-config") {
            Self::CloudConfig
        } else if starts_with_an_unknown_line(text) {
            Self::Opaque
        } else if is_node_config(text) {
            Self::NodeConfig
        } else if is_bottlerocket_toml(text) {
            Self::BottlerocketSettings
        } else if start.starts_with("version:") && text.contains("task:") {
            // The text is a YAML document of tasks for Windows' launch agent.
            Self::Opaque
        } else {
            Self::IgnoredByNode
        }
    }

    /// Returns `Shell` for a shell script, and `NonShellScript` if the shebang names another
    /// interpreter.
    pub fn of_script(text: &str) -> Self {
        if shell::is_shell(text.trim_start()) {
            Self::Shell
        } else {
            Self::NonShellScript
        }
    }

    /// Detects how a node treats a MIME part, from its content type and its text.
    pub fn of_part(part: &MimePart) -> Self {
        let by_text = Self::of_text(&part.body);
        // cloud-init does not know these two formats, so their text alone does not count.
        let needs_a_type = matches!(by_text, Self::NodeConfig | Self::BottlerocketSettings);

        match part.content_type.as_str() {
            nodeconfig::CONTENT_TYPE => Self::NodeConfig,
            // With this type, a first line of `#cloud-config` or `#cloud-boothook` still decides.
            "text/x-shellscript" if matches!(by_text, Self::CloudConfig | Self::Boothook) => {
                by_text
            }
            "text/cloud-config" => Self::CloudConfig,
            "text/cloud-boothook" => Self::Boothook,
            other if other.starts_with("text/x-shellscript") => Self::of_script(&part.body),
            // These types name no format, so the text decides.
            "" | "text/plain" | "text/x-not-multipart" if !needs_a_type => by_text,
            other if is_opaque_content_type(other) => Self::Opaque,
            // Nothing on the node acts on the part.
            _ => Self::IgnoredByNode,
        }
    }

    /// Returns a name for this kind of user data, for use in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Shell | Self::NonShellScript => "a script",
            Self::Boothook => "a boothook",
            Self::CloudConfig => "cloud-config",
            Self::NodeConfig => "a NodeConfig",
            Self::BottlerocketSettings => "Bottlerocket's TOML",
            Self::PowerShell => "PowerShell",
            Self::Batch => "a batch script",
            Self::Opaque | Self::IgnoredByNode => "text",
        }
    }
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// Says whether the first line, or the whole text, is one value that is filled in later.
fn starts_with_an_unknown_line(text: &str) -> bool {
    text.lines().next().is_some_and(unknown::is_one_placeholder)
        || unknown::is_one_placeholder(text.trim())
}

/// Says whether the text is Bottlerocket's settings, and not a script that has some in a heredoc.
fn is_bottlerocket_toml(text: &str) -> bool {
    const SETTING_STARTS: [&str; 4] = ["[settings.", "[settings]", "[[settings.", "settings."];

    let has_a_setting = text
        .lines()
        .any(|line| starts_with_any(line.trim(), &SETTING_STARTS));
    has_a_setting && !text.contains("<<")
}

/// Says whether we cannot tell what cloud-init does with a MIME part of this type.
fn is_opaque_content_type(content_type: &str) -> bool {
    const OPAQUE_FORMATS: [&str; 6] = [
        "include",
        "jinja",
        "part-handler",
        "archive",
        "gzip",
        "jsonp",
    ];

    // A type without a slash may be a placeholder that is filled in later.
    let has_no_slash = !content_type.is_empty() && !content_type.contains('/');
    has_no_slash
        || OPAQUE_FORMATS
            .iter()
            .any(|format| content_type.contains(format))
}

/// Says whether the text is itself a NodeConfig, in JSON or YAML, and not a script that writes one.
fn is_node_config(text: &str) -> bool {
    let start = lines_that_show_the_type(text)
        .next()
        .unwrap_or_default()
        .trim_start();

    // `{{` starts a template's placeholder.
    let is_json = start.starts_with('{') && !start.starts_with("{{");
    if is_json {
        return text.contains("node.eks.aws/")
            || text.replace(' ', "").contains(r#""kind":"NodeConfig""#);
    }

    let is_kubernetes_yaml = starts_with_any(start, &["apiVersion", "kind", "spec", "metadata"]);
    is_kubernetes_yaml && has_node_config_headers(text)
}

/// Returns the lines that can show a document's type. Blank lines, comments, `---` and the items of
/// lists cannot.
fn lines_that_show_the_type(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '-']))
}

/// Says whether the top-level `apiVersion` or `kind` of a YAML document is that of a NodeConfig.
fn has_node_config_headers(yaml: &str) -> bool {
    // Top-level keys have the first line's indentation.
    let first_line = lines_that_show_the_type(yaml).next().unwrap_or_default();
    let indent_length = first_line.len() - first_line.trim_start().len();
    let indent = &first_line[..indent_length];

    let mut headers = lines_that_show_the_type(yaml)
        .filter_map(|line| line.strip_prefix(indent))
        .filter(|line| starts_with_any(line, &["apiVersion", "kind"]));
    if headers.clone().any(names_another_api) {
        return false;
    }
    headers.any(|line| line.contains("node.eks.aws/") || line.contains("NodeConfig"))
}

/// Says whether the line is an `apiVersion` of an API group that has nothing to do with EKS.
fn names_another_api(line: &str) -> bool {
    line.starts_with("apiVersion") && line.contains('/') && !line.contains("eks")
}
