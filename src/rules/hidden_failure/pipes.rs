//! The pipelines of a stage under `stop`, with `pipefail` and without it.

use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node, Piece, PieceKind};
use crate::syntax::script::{Command, Pipeline, pipefail};

/// What these print fits in a pipe's buffer, so they are done before their reader is.
const BRIEF_WRITERS: [&str; 2] = ["echo", "printf"];

pub fn stopping_scripts<'a>(node: &'a Node) -> impl Iterator<Item = &'a Piece> {
    node.typed_scripts()
        .filter(|piece| piece.stops_on_failure() && piece.kind == PieceKind::Shell)
}

/// A program that writes to a pipe whose reader has gone is ended by SIGPIPE. Only the scripts to
/// which nodesmith adds the option are judged, since their authors did not ask for it.
pub fn early_ends(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in stopping_scripts(node) {
        if !pipefail::is_added_to_parsed_stage(&piece.text, &piece.script) {
            continue;
        }

        for pipeline in &piece.script.pipelines {
            let Some(reader) = early_reader(piece, pipeline) else {
                continue;
            };
            let message = format!(
                "this script pipes a download, so it runs with pipefail; `{}` may end before the program in front of it has written everything, and the pipeline then fails",
                reader.program()
            );
            let help = "use a reader that takes all of its input, such as `sed -n 1p` or `grep WORD >/dev/null`, or write to a file first";
            let finding = Finding::warning(Rule::HiddenFailure, message).help(help);
            findings.push(finding.at_place(piece.text.place_of(reader.span.clone())));
        }
    }
    findings
}

fn early_reader<'a>(piece: &'a Piece, pipeline: &Pipeline) -> Option<&'a Command> {
    let after = piece
        .text
        .get(pipeline.members.last()?.end..)?
        .trim_start_matches([' ', ')', '"']);
    if after.starts_with("|| true") || after.starts_with("|| :") {
        return None;
    }

    for [writer, reader] in pipeline.members.array_windows() {
        let writer = piece.script.commands_in(writer).first()?;
        let reader = piece.script.commands_in(reader).first()?;
        let never_ends = writer.program() == "yes";
        if never_ends || (ends_early(reader) && !BRIEF_WRITERS.contains(&writer.program())) {
            return Some(reader);
        }
    }
    None
}

fn ends_early(reader: &Command) -> bool {
    let mut arguments = reader.arguments().iter();
    match reader.program() {
        "head" | "read" => true,
        "grep" | "egrep" | "fgrep" => arguments.any(|word| stops_at_a_match(word)),
        "sed" => reader.operands().any(has_quit_command),
        "awk" | "gawk" => arguments.any(|word| word.contains("exit") && !word.contains("END")),
        _ => false,
    }
}

fn stops_at_a_match(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(name) => ["quiet", "silent", "max-count"]
            .iter()
            .any(|option| name.starts_with(option)),
        None => word.starts_with('-') && word.contains(['q', 'm', 'l']),
    }
}

/// As in `1q`, `/word/q` and `/word/{p;q}`.
fn has_quit_command(program: &str) -> bool {
    program.split([';', '{', '}']).any(|command| {
        let Some(address) = command.trim().strip_suffix(['q', 'Q']) else {
            return false;
        };
        address.is_empty() || address.ends_with(|c: char| c == '/' || c.is_ascii_digit())
    })
}

/// The downloads that nodesmith leaves to a script with a shebang or with options of its own.
pub fn unguarded_downloads(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in stopping_scripts(node) {
        // One finding is enough, since one line mends the whole script.
        let Some(command) = pipefail::piped_downloads(&piece.script).next() else {
            continue;
        };
        let run = Invocation {
            piece,
            command,
            is_before_bootstrap: false,
        };
        let is_on_purpose = piece
            .script
            .commands
            .iter()
            .any(|other| pipefail::switch(other) == Some(false));
        // A function runs with the options of the place where it is called.
        let may_have_it = command.flow.is_conditional && piece.text.contains("pipefail");
        if run.has_pipefail() || is_on_purpose || may_have_it {
            continue;
        }

        let message = "if this download fails, the pipeline still has the status of its last program, so the script goes on";
        let help = "run the script with bash, and put `set -o pipefail` above this line";
        findings.push(
            Finding::warning(Rule::HiddenFailure, message)
                .help(help)
                .at_place(run.at()),
        );
    }
    findings
}
