//! These checks look at the pipelines of a stage under `stop`, with `pipefail` and without it.

use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node, Piece, PieceKind};
use crate::syntax::script::pipefail::PipefailState;
use crate::syntax::script::{Command, Pipeline, pipefail};

/// What these print fits in a pipe's buffer, so they are done before their reader is.
const BRIEF_WRITERS: [&str; 2] = ["echo", "printf"];

/// Returns the operator's shell scripts that stop at their first failure.
pub fn stopping_scripts<'a>(node: &'a Node) -> impl Iterator<Item = &'a Piece> {
    node.typed_scripts()
        .filter(|piece| piece.stops_on_failure() && piece.kind == PieceKind::Shell)
}

/// Reports pipelines that `pipefail` can fail: a program that writes to a pipe whose reader has
/// gone is ended by SIGPIPE. Only the scripts to which nodesmith adds the option are checked, since
/// their authors did not ask for it.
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
                "`{}` may exit before it has read all of its input, which fails the pipeline under pipefail; nodesmith sets pipefail because this script pipes a download",
                reader.program()
            );
            let help = "use a reader that takes all of its input, such as `sed -n 1p` or `grep WORD >/dev/null`, or write to a file first";
            let finding = Finding::warning(Rule::HiddenFailure, message).help(help);
            findings.push(finding.at_place(piece.text.place_of(reader.span.clone())));
        }
    }
    findings
}

/// Returns the pipeline's first command that may exit while the one before it still writes. A
/// pipeline that ends in `|| true` has none.
fn early_reader<'a>(piece: &'a Piece, pipeline: &Pipeline) -> Option<&'a Command> {
    let text_after = piece
        .text
        .get(pipeline.members.last()?.end..)?
        .trim_start_matches([' ', ')', '"']);
    if text_after.starts_with("|| true") || text_after.starts_with("|| :") {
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

/// Says whether the command may exit before it has read all of its input.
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

/// Says whether this argument of grep makes it stop reading at a match.
fn stops_at_a_match(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(name) => ["quiet", "silent", "max-count"]
            .iter()
            .any(|option| name.starts_with(option)),
        None => word.starts_with('-') && word.contains(['q', 'm', 'l']),
    }
}

/// Says whether a sed program quits early, as `1q`, `/word/q` and `/word/{p;q}` do.
fn has_quit_command(program: &str) -> bool {
    program.split([';', '{', '}']).any(|command| {
        let Some(address) = command.trim().strip_suffix(['q', 'Q']) else {
            return false;
        };
        address.is_empty() || address.ends_with(|c: char| c == '/' || c.is_ascii_digit())
    })
}

/// Reports a piped download in a script that runs without `pipefail`. nodesmith does not add the
/// option to a script that has a shebang or sets its own options.
pub fn unguarded_downloads(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in stopping_scripts(node) {
        // One finding is enough, since one line mends the whole script.
        let Some(command) = pipefail::piped_downloads(&piece.script).next() else {
            continue;
        };
        let invocation = Invocation {
            piece,
            command,
            is_before_bootstrap: false,
        };

        let is_switched_off_on_purpose = piece
            .script
            .commands
            .iter()
            .any(|other| pipefail::state_set_by(other) == Some(PipefailState::Off));
        // A function runs with the options of its caller.
        let may_inherit_pipefail = command.flow.is_conditional && piece.text.contains("pipefail");
        if invocation.has_pipefail() || is_switched_off_on_purpose || may_inherit_pipefail {
            continue;
        }

        let message = "if this download fails, the script carries on, because without pipefail only the last program of a pipeline can fail it";
        let help = "run the script with bash, and put `set -o pipefail` above this line";
        findings.push(
            Finding::warning(Rule::HiddenFailure, message)
                .help(help)
                .at_place(invocation.at()),
        );
    }
    findings
}
