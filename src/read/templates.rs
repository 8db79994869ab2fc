//! Files that another program fills in before use. What it would put in becomes an unknown.

mod braces;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::assumptions::Assumptions;
use super::coverage::RENDER_IT;
use super::group::Unread;
use super::{NodeGroup, evaluator};
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, Tree};
use crate::system::files;

pub enum TemplateLanguage {
    /// Helm's `{{ }}`, with its chart's values, or Jinja's.
    Braces(Tree),
    Terraform,
    /// `${NAME}` for envsubst, or `__NAME__` for sed.
    Words,
}

/// The keys under which a manifest holds scripts, where `$` and `{{` are the node's own.
const SCRIPTS: [&str; 4] = [
    "userData",
    "preBootstrapCommands",
    "overrideBootstrapCommand",
    "UserData",
];

const OF_A_TEMPLATE: [&str; 9] = [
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

static WORD: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^\s*(__\w+__|\$\{?\w+\}?|<[A-Z_]+>|@+\w+@+|%+\w+%+)\s*$").ok());

fn is_a_word(row: &str) -> bool {
    WORD.as_ref().is_some_and(|word| word.is_match(row))
}

/// The word that stands for all of the user data, as in `"UserData": "${USERDATA}"`.
fn word_for_user_data(row: &str) -> Option<&str> {
    let (_, value) = row
        .split_once("serData\":")
        .or_else(|| row.split_once("serData:"))?;
    let word = value.split(',').next()?.trim().trim_matches(['"', '\'']);
    is_a_word(word).then_some(word)
}

pub fn fills_in_user_data(text: &str) -> bool {
    text.lines().any(|row| word_for_user_data(row).is_some())
}

impl TemplateLanguage {
    /// Of user data, which has `$` and braces of its own.
    pub fn of_user_data(SourceFile { name, text, .. }: &SourceFile) -> Option<Self> {
        let is_named = [".j2", ".jinja", ".tpl", ".tmpl", ".gotmpl"]
            .iter()
            .any(|own| name.contains(own));
        let has_braces = (is_named && text.contains("{{") && !text.contains("%{"))
            || OF_A_TEMPLATE.iter().any(|mark| text.contains(mark));
        // cloud-init renders that kind itself, and our exports hold the operator's text as it is.
        if has_braces && !text.contains("## template:") && !crate::eks::is_signed(text) {
            return Some(Self::Braces(Tree::default()));
        }
        evaluator::is_template(name, text).then_some(Self::Terraform)
    }

    /// Of a tool's file. `documents` is nothing if it does not parse as it stands.
    pub fn of_manifest(
        file: &SourceFile,
        path: Option<&Path>,
        documents: Option<&[Tree]>,
    ) -> Option<Self> {
        let outside_scripts = documents.map(|documents| {
            let mut values = Vec::new();
            documents
                .iter()
                .for_each(|document| plain_values(document, &mut values));
            values.join("\n")
        });
        let text = outside_scripts
            .as_deref()
            .unwrap_or(&file.text)
            .replace("{{resolve:", "");
        let after = |mark| {
            text.split(mark)
                .skip(1)
                .filter_map(|rest| rest.chars().next())
        };
        if text.contains("{{") || text.contains("{% ") || file.text.contains(".Values.") {
            Some(Self::Braces(
                path.and_then(chart_values).unwrap_or_default(),
            ))
        } else if evaluator::is_template(&file.name, &file.text)
            || after("${").any(char::is_lowercase)
        {
            Some(Self::Terraform)
        } else {
            let has_words = after("$").any(|next| next == '{' || next.is_ascii_uppercase())
                || fills_in_user_data(&file.text);
            (has_words || (documents.is_none() && text.lines().any(is_a_word)))
                .then_some(Self::Words)
        }
    }

    /// Nothing while a block's condition is undecided.
    pub fn fill(&self, text: &MappedText, assumptions: &Assumptions) -> Option<MappedText> {
        match self {
            Self::Braces(values) => braces::fill(text, values, assumptions),
            Self::Terraform => {
                evaluator::fill_template(text, assumptions).or_else(|| Some(fill_words(text)))
            }
            Self::Words => Some(fill_words(text)),
        }
    }
}

fn plain_values<'a>(tree: &'a Tree, values: &mut Vec<&'a str>) {
    values.extend(Some(tree.str()).filter(|value| !value.contains('\n')));
    tree.items()
        .iter()
        .for_each(|item| plain_values(item, values));
    for (key, value) in tree
        .entries()
        .iter()
        .filter(|(key, _)| !SCRIPTS.contains(&key.as_str()))
    {
        values.push(key);
        plain_values(value, values);
    }
}

/// The default values of the chart that a template belongs to.
fn chart_values(template: &Path) -> Option<Tree> {
    let chart = template
        .ancestors()
        .find(|folder| folder.ends_with("templates"))?
        .parent()?;
    let path = chart.join("values.yaml");
    files::is_within_repository(&path, files::folder_of(&path))
        .ok()
        .filter(|is_within| *is_within)?;
    let file =
        SourceFile::from_bytes(&path.display().to_string(), &files::read(&path).ok()?).ok()?;
    tree::from_yaml(&file.mapped()).ok()?.into_iter().next()
}

/// A word inside a line reads well enough as it is. One that is a line may stand for many.
fn fill_words(text: &MappedText) -> MappedText {
    text.map_rows(|row| {
        let word = Some(row.trim())
            .filter(|all| is_a_word(all))
            .or(word_for_user_data(row));
        let Some(word) = word else {
            return row.to_owned();
        };
        row.replacen(
            word,
            Tree::unknown(word.trim_matches(['$', '{', '}']), None).str(),
            1,
        )
    })
}

/// Whether code that does not parse at `line` is a template of that code.
pub fn explains(text: &str, line: &str) -> bool {
    let marks = ["{{", "{%", "<%"];
    text.lines()
        .any(|row| marks.iter().any(|mark| row.trim_start().starts_with(mark)))
        || marks.iter().any(|mark| line.contains(mark))
        || is_a_word(line)
}

pub fn unrendered(
    file: &Arc<SourceFile>,
    offset: usize,
    maker: &'static str,
    language: &str,
) -> NodeGroup {
    let reason = format!("this template does not read as {language} until it is rendered");
    NodeGroup::unread(
        "",
        Some(file.at(offset)),
        maker,
        Unread {
            reason,
            help: RENDER_IT,
        },
    )
}
