//! A tool's file that a deploy script writes out, or pipes in, from a here-document.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use super::templates;
use super::{Contents, Hints, versions, yaml};
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, Tree};

static OPENER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"<<(-?)\s*(['"\\]?)(\w+)"#).ok());

/// An escape, or what the shell would put in: `$(...)`, `${...}`, `$NAME` and `$1`.
static EXPANSION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\\([$`\\])|\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`|\$\{[^}]*\}|\$[A-Za-z_]\w*|\$\d")
        .ok()
});

/// Nothing if the script has no such document.
pub fn read(file: &Arc<SourceFile>, hints: Hints) -> Option<Contents> {
    let (offset, maker) = yaml::mention_of_a_group(&file.text)?;
    let texts = bodies(&file.mapped())?;
    let documents = texts.iter().filter_map(|text| tree::from_yaml(text).ok());
    let documents: Vec<Tree> = documents.flatten().collect();
    let mut contents = versions::gather(|assumed| yaml::of_documents(&documents, hints, assumed));
    if contents.groups.is_empty() {
        contents
            .groups
            .push(templates::unrendered(file, offset, maker, "YAML"));
    }
    Some(Contents {
        is_for_eks: true,
        ..contents
    })
}

/// Each as the shell hands it on.
fn bodies(script: &MappedText) -> Option<Vec<MappedText>> {
    let (opener, expansion) = (OPENER.as_ref()?, EXPANSION.as_ref()?);
    let expanded = |found: &Captures| match found.get(1) {
        Some(escaped) => escaped.as_str().to_owned(),
        None => Tree::unknown(
            found[0].trim_start_matches('$').trim_matches(['{', '}']),
            None,
        )
        .str()
        .to_owned(),
    };
    let (mut rows, mut bodies) = (script.rows(), Vec::new());
    while let Some(row) = rows.next() {
        let Some(found) = opener.captures(&row).filter(|_| !row.contains("<<<")) else {
            continue;
        };
        let (_, [dash, quote, marker]) = found.extract();
        let body: MappedText = rows
            .by_ref()
            .take_while(|row| row.trim() != marker)
            .collect();
        bodies.push(body.map_rows(|row| {
            let row = if dash.is_empty() {
                row
            } else {
                row.trim_start_matches('\t')
            };
            if quote.is_empty() {
                expansion.replace_all(row, expanded).into_owned()
            } else {
                row.to_owned()
            }
        }));
    }
    Some(bodies)
}
