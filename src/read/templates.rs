//! Reads files that another program fills in before use. What it would put in becomes an unknown.
//!
//! This file tells which [`TemplateLanguage`] a file is written in. `braces` then fills in Helm and
//! Jinja, the evaluator fills in Terraform's templates, and placeholder words are replaced here
//! and in `marked_words`. `chart` opens the other files of a Helm chart.

mod braces;
mod chart;
mod marked_words;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::assumptions::Assumptions;
use super::coverage::RENDER_IT;
use super::group::UnreadReason;
use super::{NodeGroup, evaluator};
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, Tree};
pub use chart::Chart;

pub enum TemplateLanguage {
    /// The file has the `{{ }}` of Helm or Jinja. The chart is empty if the file belongs to none.
    HelmOrJinja(Chart),
    Terraform,
    /// The file has variables for envsubst, such as `${NAME}`, or a placeholder that stands for a
    /// whole line or the whole user data.
    Placeholders,
    /// The file's values have placeholders in them that nothing else looks like, such as
    /// `@@NAME@@`.
    SedPlaceholders,
}

/// This action prints two braces, which would otherwise start an action.
const ESCAPED_BRACES: &str = r#"{{ "{{" }}"#;

/// The keys under which a manifest holds scripts, where `$` and `{{` are the node's own.
const SCRIPT_KEYS: [&str; 4] = [
    "userData",
    "preBootstrapCommands",
    "overrideBootstrapCommand",
    "UserData",
];

/// Any of these shows that a file is a template of Helm or Jinja, whatever its name.
const TEMPLATE_MARKS: [&str; 9] = [
    "{% ",
    "{%- ",
    "{{- ",
    "{{ if ",
    "{{if ",
    "{{ range ",
    "{{range ",
    "{{define ",
    ".Values.",
];

static PLACEHOLDER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^\s*(__\w+__|\$\{?\w+\}?|<[A-Z_]+>|@+\w+@+|%+\w+%+)\s*$").ok());

/// Says whether the text is nothing but one placeholder, such as `${NAME}` or `__NAME__`.
fn is_a_placeholder(text: &str) -> bool {
    PLACEHOLDER
        .as_ref()
        .is_some_and(|pattern| pattern.is_match(text))
}

/// If this line sets the whole user data to a placeholder, returns the placeholder:
/// `"UserData": "${USERDATA}"` gives `${USERDATA}`.
fn user_data_placeholder(row: &str) -> Option<&str> {
    // Leaving out the first letter matches both `userData` and `UserData`.
    let (_, value) = row
        .split_once("serData\":")
        .or_else(|| row.split_once("serData:"))?;
    let word = value.split(',').next()?.trim().trim_matches(['"', '\'']);
    is_a_placeholder(word).then_some(word)
}

/// Says whether any line sets the whole user data to a placeholder, as in `userData: ${USERDATA}`.
pub fn has_user_data_placeholder(text: &str) -> bool {
    text.lines().any(|row| user_data_placeholder(row).is_some())
}

impl TemplateLanguage {
    /// Detects the template language of a user data file. Returns `None` if it is not a template.
    /// Shell scripts use `$` and braces too, so those alone are not enough.
    pub fn of_user_data(SourceFile { name, text, .. }: &SourceFile) -> Option<Self> {
        let is_named_as_template = [".j2", ".jinja", ".tpl", ".tmpl", ".gotmpl"]
            .iter()
            .any(|extension| name.contains(extension));
        // `%{` starts a Terraform directive, so a file that has one is more likely Terraform's.
        let has_likely_tag = is_named_as_template && text.contains("{{") && !text.contains("%{");
        let has_tags = has_likely_tag || TEMPLATE_MARKS.iter().any(|mark| text.contains(mark));

        if has_tags && !tags_are_meant_for_the_node(text) {
            // A user data file belongs to no Helm chart, so there are no values to look up.
            return Some(Self::HelmOrJinja(Chart::default()));
        }
        evaluator::is_template(name, text).then_some(Self::Terraform)
    }

    /// Detects the template language of a YAML or JSON manifest. Returns `None` if it is not a
    /// template. `documents` is the parsed file, or `None` if it does not parse.
    pub fn of_manifest(
        file: &SourceFile,
        path: Option<&Path>,
        documents: Option<&[Tree]>,
    ) -> Option<Self> {
        // Scripts have `$` and braces of their own, so they are ignored if the file parses.
        let outside_scripts = documents.map(text_outside_scripts);
        let text = outside_scripts.as_deref().unwrap_or(&file.text);
        // CloudFormation's `{{resolve:…}}` is removed, so that it is not taken for a Helm tag.
        let text = text.replace("{{resolve:", "");

        let chart = path.and_then(Chart::containing_template);
        if has_helm_or_jinja_tags(file, &text, chart.as_ref()) {
            return Some(Self::HelmOrJinja(chart.unwrap_or_default()));
        }

        // By convention `${name}` is a Terraform variable, and `${NAME}` is one for envsubst.
        let has_lower_case_variable = characters_after("${", &text).any(char::is_lowercase);
        if evaluator::is_template(&file.name, &file.text) || has_lower_case_variable {
            return Some(Self::Terraform);
        }

        let does_parse = documents.is_some();
        Self::of_placeholders(file, &text, does_parse)
    }

    /// Detects placeholders in a manifest that a tool such as sed or envsubst replaces. Returns
    /// `None` if there are none. If the `file` parses as YAML (`does_parse`), `text` is its text
    /// without its scripts. Otherwise `text` is the whole file.
    fn of_placeholders(file: &SourceFile, text: &str, does_parse: bool) -> Option<Self> {
        // A marked word is one such as `__NAME__`.
        let has_marked_words = if does_parse {
            marked_words::are_in(text)
        } else {
            marked_words::parses_once_filled_in(text)
        };
        if has_marked_words {
            return Some(Self::SedPlaceholders);
        }

        let has_shell_variable =
            characters_after("$", text).any(|next| next == '{' || next.is_ascii_uppercase());
        let may_be_broken_by_a_placeholder = !does_parse && text.lines().any(is_a_placeholder);
        let has_placeholders = has_shell_variable
            || has_user_data_placeholder(&file.text)
            || may_be_broken_by_a_placeholder;
        has_placeholders.then_some(Self::Placeholders)
    }

    /// Renders the template, with "unknown" placeholders for values that are not available. Returns
    /// `None` if a Helm or Jinja condition has no answer in `assumptions`.
    pub fn fill(&self, text: &MappedText, assumptions: &Assumptions) -> Option<MappedText> {
        match self {
            Self::HelmOrJinja(chart) => braces::fill(text, chart, assumptions),
            Self::Terraform => {
                // If Terraform's template syntax does not parse, only simple placeholders are
                // replaced.
                let filled = evaluator::render_lone_template(text, assumptions);
                Some(filled.unwrap_or_else(|| mark_placeholders_unknown(text)))
            }
            Self::Placeholders => Some(mark_placeholders_unknown(text)),
            Self::SedPlaceholders => Some(marked_words::fill(&mark_placeholders_unknown(text))),
        }
    }
}

/// Parses the YAML of a template that has been filled in. A second program, such as sed, may have
/// placeholders of its own in it, so those are replaced if the text does not parse with them.
pub fn parse_filled(text: &MappedText) -> Option<Vec<Tree>> {
    if let Ok(documents) = tree::from_yaml(text) {
        return Some(documents);
    }
    tree::from_yaml(&marked_words::fill(&mark_placeholders_unknown(text))).ok()
}

/// Says whether a manifest has a `{{ }}` tag that must be Helm's or Jinja's, even if it is inside a
/// script: one that uses Helm's objects or functions, or one that starts the value of `userData`.
fn has_unmistakable_template_tag(text: &str) -> bool {
    let helms_marks = [
        ".Values.",
        ".Files.Get",
        ".Release.",
        "{{ include ",
        "{{- include ",
        ESCAPED_BRACES,
    ];
    if helms_marks.iter().any(|mark| text.contains(mark)) {
        return true;
    }

    text.split("userData:").skip(1).any(|value| {
        // This skips white space, an opening quote, and a YAML block header such as `|-` or `>+`.
        let start = value.trim_start_matches([' ', '\n', '|', '>', '-', '+', '"', '\'']);
        start.starts_with("{{")
    })
}

/// Says whether a manifest `file` is a Helm or Jinja template. `outside_scripts` is its text
/// without its scripts, whose braces may be their own. `chart` is the Helm chart that the file
/// seems to be in.
fn has_helm_or_jinja_tags(file: &SourceFile, outside_scripts: &str, chart: Option<&Chart>) -> bool {
    // Helm renders every file in a chart's `templates`, and the braces in its scripts too.
    let is_rendered_by_helm = chart.is_some_and(Chart::has_chart_yaml) && file.text.contains("{{");
    let has_tags = outside_scripts.contains("{{") || outside_scripts.contains("{% ");
    has_tags || is_rendered_by_helm || has_unmistakable_template_tag(&file.text)
}

/// Says whether any `{{ }}` tags in this user data are meant to reach the node unrendered. That is
/// so under a `## template:` line, which makes cloud-init render them on the node, and in a
/// nodesmith export, which is finished user data.
fn tags_are_meant_for_the_node(text: &str) -> bool {
    text.contains("## template:") || crate::eks::names_nodesmith_as_author(text)
}

/// Returns the character that follows each occurrence of `mark` in `text`.
fn characters_after(mark: &str, text: &str) -> impl Iterator<Item = char> {
    text.split(mark)
        .skip(1)
        .filter_map(|rest| rest.chars().next())
}

/// Returns the keys and one-line values of the documents, one to a line, leaving out their scripts.
fn text_outside_scripts(documents: &[Tree]) -> String {
    let mut lines = Vec::new();
    for document in documents {
        collect_outside_scripts(document, &mut lines);
    }
    lines.join("\n")
}

/// Adds the keys and values of `tree` to `lines`, leaving out anything that may be a script: a
/// value of several lines, and whatever is under one of the [`SCRIPT_KEYS`].
fn collect_outside_scripts<'a>(tree: &'a Tree, lines: &mut Vec<&'a str>) {
    if !tree.str().contains('\n') {
        lines.push(tree.str());
    }
    for item in tree.items() {
        collect_outside_scripts(item, lines);
    }
    for (key, value) in tree.entries() {
        if !SCRIPT_KEYS.contains(&key.as_str()) {
            lines.push(key);
            collect_outside_scripts(value, lines);
        }
    }
}

/// Marks a placeholder such as `${NAME}` as an unknown value if it is a whole line or the whole
/// user data, since it could expand to many lines. Other placeholders are left as plain text.
fn mark_placeholders_unknown(text: &MappedText) -> MappedText {
    text.map_rows(|row| {
        let placeholder = if is_a_placeholder(row.trim()) {
            row.trim()
        } else if let Some(placeholder) = user_data_placeholder(row) {
            placeholder
        } else {
            return row.to_owned();
        };

        let name = placeholder.trim_matches(['$', '{', '}']);
        row.replacen(placeholder, Tree::unknown(name, None).str(), 1)
    })
}

/// Says whether `text` fails to parse because it is a template that is not yet rendered.
/// `faulty_line` is the line at which the parser stopped.
pub fn fails_as_unrendered_template(text: &str, faulty_line: &str) -> bool {
    let marks = ["{{", "{%", "<%"];
    let any_line_starts_with_a_tag = text
        .lines()
        .any(|line| marks.iter().any(|mark| line.trim_start().starts_with(mark)));
    let stopped_at_a_tag = marks.iter().any(|mark| faulty_line.contains(mark));
    any_line_starts_with_a_tag || stopped_at_a_tag || is_a_placeholder(faulty_line)
}

/// Creates a placeholder group for a template that is not valid `language` (YAML or HCL) until it
/// is rendered. `offset` is where the file declares the group, and `tool_id` is the id of its tool.
pub fn unrendered_group(
    file: &Arc<SourceFile>,
    offset: usize,
    tool_id: &'static str,
    language: &str,
) -> NodeGroup {
    let reason = format!("this template is not valid {language} until it is rendered");
    let unread = UnreadReason {
        reason,
        help: RENDER_IT,
    };
    NodeGroup::unread("", Some(file.at(offset)), tool_id, unread)
}
