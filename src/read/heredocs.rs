//! Reads a tool's file that a deploy script writes out, or pipes in, from a here-document.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use super::group::UnreadReason;
use super::{Contents, Hints, NodeGroup, scenarios, yaml};
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::tree::{self, Tree};
use crate::syntax::unknown::{self, KnownAt};

/// Matches the start of a here-document, and captures its dash, its quote and its delimiter.
static OPENER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"<<(-?)\s*(['"\\]?)(\w+)"#).ok());

/// Matches an escape, or what the shell would put in: `$(...)`, `${...}`, `$NAME` and `$1`.
static EXPANSION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\\([$`\\])|\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`|\$\{[^}]*\}|\$[A-Za-z_]\w*|\$\d")
        .ok()
});

/// What the start of a here-document, such as `<<-'EOF'`, says about its body.
struct Opener<'a> {
    /// The word that ends the body, such as `EOF`.
    delimiter: &'a str,
    /// The shell removes leading tabs, because the opener is `<<-`.
    strips_tabs: bool,
    /// The shell expands `$VAR` and `$(...)`, because the delimiter is not quoted.
    expands_variables: bool,
}

/// Reads the node groups in a script's here-documents. Returns `None` if the script declares none.
pub fn read(file: &Arc<SourceFile>, hints: Hints) -> Option<Contents> {
    let yaml::GroupMention { offset, tool_id } = yaml::mention_of_a_group(&file.text)?;
    // A here-document that is not YAML is some other file that the script writes, and is skipped.
    let documents: Vec<Tree> = heredoc_bodies(&file.to_mapped_text())?
        .iter()
        .filter_map(|body| tree::from_yaml(body).ok())
        .flatten()
        .collect();

    let mut contents = scenarios::read_every_scenario(|assumptions| {
        yaml::read_documents(&documents, hints, assumptions)
    });
    // The script mentions a group, but none could be read, so a placeholder lists it as unchecked.
    if contents.groups.is_empty() {
        let unread = UnreadReason {
            reason: "the YAML that this script writes cannot be read without running the script"
                .to_owned(),
            help: "pipe the YAML that the script produces to `nodesmith check -`",
        };
        let group = NodeGroup::unread("", Some(file.at(offset)), tool_id, unread);
        contents.groups.push(group);
    }
    contents.is_for_eks = true;
    Some(contents)
}

/// Returns the body of each here-document in a shell script. Unless the delimiter is quoted, `$VAR`
/// and `$(...)` become "unknown" placeholders. Returns `None` only if a regex does not compile.
fn heredoc_bodies(script: &MappedText) -> Option<Vec<MappedText>> {
    let expansion = EXPANSION.as_ref()?;

    let mut bodies = Vec::new();
    let mut rows = script.rows();
    while let Some(row) = rows.next() {
        let Some(opener) = heredoc_opened_by(&row) else {
            continue;
        };

        let body: MappedText = rows
            .by_ref()
            .take_while(|row| row.trim() != opener.delimiter)
            .collect();
        bodies.push(body.map_rows(|row| row_as_the_shell_writes_it(row, &opener, expansion)));
    }
    Some(bodies)
}

/// Returns a `row` of a here-document as the shell writes it out. `expansion` matches `$VAR` and
/// `$(...)`. Where the shell would expand those, they become "unknown" placeholders.
fn row_as_the_shell_writes_it(row: &str, opener: &Opener, expansion: &Regex) -> String {
    let row = if opener.strips_tabs {
        row.trim_start_matches('\t')
    } else {
        row
    };

    if opener.expands_variables {
        expansion.replace_all(row, replacement_for).into_owned()
    } else {
        row.to_owned()
    }
}

/// Says whether the shell expands `$VAR` on this `line` of a script (counted from 0) because the
/// line is in a here-document whose delimiter has no quotes.
pub fn heredoc_expands_at(script: &str, line: usize) -> bool {
    let mut open_heredoc: Option<Opener> = None;
    for row in script.lines().take(line) {
        match &open_heredoc {
            Some(opener) if row.trim() == opener.delimiter => open_heredoc = None,
            Some(_) => {}
            None => open_heredoc = heredoc_opened_by(row),
        }
    }
    open_heredoc.is_some_and(|opener| opener.expands_variables)
}

/// Parses the start of a here-document, such as `<<-'EOF'`, if `row` has one.
fn heredoc_opened_by(row: &str) -> Option<Opener<'_>> {
    let is_a_here_string = row.contains("<<<");
    if is_a_here_string {
        return None;
    }

    let (_, [dash, quote, delimiter]) = OPENER.as_ref()?.captures(row)?.extract();
    Some(Opener {
        delimiter,
        strips_tabs: !dash.is_empty(),
        expands_variables: quote.is_empty(),
    })
}

/// Returns the replacement for one shell expansion in a here-document: the character itself for an
/// escape such as `\$`, and an "unknown" placeholder for `$VAR` or `$(...)`.
fn replacement_for(captures: &Captures) -> String {
    // The only capture group of `EXPANSION` is the character after a backslash.
    if let Some(escaped) = captures.get(1) {
        return escaped.as_str().to_owned();
    }
    let expression = captures[0].trim_start_matches('$').trim_matches(['{', '}']);
    unknown::placeholder(KnownAt::Deploy, expression)
}
