//! These checks look at the pipelines of a stage under `stop`, with `pipefail` and without it.

use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node, Piece, PieceKind};
use crate::syntax::script::pipefail::PipefailState;
use crate::syntax::script::{Command, Pipeline, pipefail};

/// What these print fits in a pipe's buffer, so they are done before their reader is.
const BRIEF_WRITERS: [&str; 2] = ["echo", "printf"];

/// Returns the user's shell scripts that nodesmith runs so that they stop at the first failed
/// command.
pub fn fail_fast_scripts<'a>(node: &'a Node) -> impl Iterator<Item = &'a Piece> {
    node.user_written_scripts()
        .filter(|piece| piece.stops_on_failure() && piece.kind == PieceKind::Shell)
}

/// Warns of pipelines like `curl URL | head -1`, which can fail under `pipefail` because the writer
/// gets SIGPIPE. It only checks scripts where nodesmith adds `pipefail`, since their authors do not
/// expect it.
pub fn readers_that_exit_early(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in fail_fast_scripts(node) {
        if !pipefail::is_added_to_parsed_stage(&piece.text, &piece.script) {
            continue;
        }

        for pipeline in &piece.script.pipelines {
            let Some(reader) = reader_that_exits_early(piece, pipeline) else {
                continue;
            };
            let message = format!(
                "`{}` may exit before it has read all of its input, which fails the pipeline under pipefail; nodesmith sets pipefail because this script pipes a download",
                reader.program()
            );
            let help = "pipe into a command that reads all of its input, such as `sed -n 1p` or `grep WORD >/dev/null`, or write to a file first";
            let finding = Finding::warning(Rule::HiddenFailure, message).help(help);
            findings.push(finding.at_place(piece.text.place_of(reader.span.clone())));
        }
    }
    findings
}

/// Returns the first command of the pipeline that may exit while the previous one is still writing,
/// such as `head`. Returns `None` if there is none, or if `|| true` follows the pipeline.
fn reader_that_exits_early<'a>(piece: &'a Piece, pipeline: &Pipeline) -> Option<&'a Command> {
    // The closing `)"` is skipped so that the `|| true` of `NAME="$(ls | head)" || true` is found.
    let text_after = piece
        .text
        .get(pipeline.members.last()?.end..)?
        .trim_start_matches([' ', ')', '"']);
    if text_after.starts_with("|| true") || text_after.starts_with("|| :") {
        return None;
    }

    for [writer_span, reader_span] in pipeline.members.array_windows() {
        let writer = piece.script.commands_in(writer_span).first()?;
        let reader = piece.script.commands_in(reader_span).first()?;
        // `yes` writes for ever, so any reader exits before it does.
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
        // An `exit` in an END block runs only after all input has been read.
        "awk" | "gawk" => arguments.any(|word| word.contains("exit") && !word.contains("END")),
        _ => false,
    }
}

/// Says whether this argument makes grep stop reading at a match, as `-q`, `-m` and `-l` do.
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
        // The `q` counts as a command if it stands alone, or follows a `/pattern/` or line number.
        address.is_empty() || address.ends_with(|c: char| c == '/' || c.is_ascii_digit())
    })
}

/// Reports a piped download in a script that runs without `pipefail`. nodesmith does not add the
/// option to a script that has a shebang or sets its own options.
pub fn downloads_without_pipefail(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in fail_fast_scripts(node) {
        // Only the first download is reported, since one `set -o pipefail` fixes the whole script.
        let Some(command) = pipefail::piped_downloads(&piece.script).next() else {
            continue;
        };
        // The `Invocation` is built only to call `has_pipefail` and `at`. Neither reads
        // `is_before_bootstrap`, so any value will do.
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
        // A conditional command may be in a function, whose caller may have turned pipefail on.
        let may_inherit_pipefail = command.flow.is_conditional && piece.text.contains("pipefail");
        if invocation.has_pipefail() || is_switched_off_on_purpose || may_inherit_pipefail {
            continue;
        }

        let message = "if this download fails, the script carries on, because without pipefail a pipeline fails only if its last command fails";
        let help = "run the script with bash, and put `set -o pipefail` above the line that pipes the download";
        findings.push(
            Finding::warning(Rule::HiddenFailure, message)
                .help(help)
                .at_place(invocation.at()),
        );
    }
    findings
}
