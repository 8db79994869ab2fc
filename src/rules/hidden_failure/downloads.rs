//! This check finds downloads whose failure a stage under `stop` misses, even with `pipefail`.

use super::pipes::fail_fast_scripts;
use crate::finding::{Finding, Rule};
use crate::node::{Node, Piece};
use crate::syntax::script::{self, Command, Script, pipefail};
use crate::syntax::unknown;

/// These run the text or the file that is their first operand, and succeed if it is empty.
#[rustfmt::skip]
const INTERPRETERS: [&str; 10] = [
    "eval", "bash", "sh", "dash", "zsh", "python", "python3", "perl", "ruby", "node",
];

/// These fail by themselves when an error page comes in place of what they expect.
#[rustfmt::skip]
const STRICT_READERS: [&str; 11] = [
    "tar", "gzip", "gunzip", "zcat", "xz", "bunzip2", "zstd", "gpg", "apt-key", "openssl", "grep",
];

/// With one of these curl fails on an HTTP error, shows the status, or reads more options from a
/// file. <https://curl.se/docs/manpage.html>
#[rustfmt::skip]
const STATUS_OPTIONS: [&str; 6] = ["--fail", "--fail-with-body", "--write-out", "--head", "--include", "--config"];
const STATUS_LETTERS: [char; 5] = ['f', 'w', 'I', 'i', 'K'];

#[derive(Clone, Copy)]
enum HiddenDownloadFailure {
    /// The download's output is run as code, as in `bash -c "$(curl URL)"`.
    RunFromSubstitution,
    /// The pipe is in a shell without pipefail, as in `bash -c 'curl URL | sh'`.
    PipedInAnotherShell,
    /// curl is given no `-f`, as in `curl URL | sh`.
    IgnoresHttpErrors,
}

/// Warns of downloads that can fail unnoticed in a script that is meant to stop at its first
/// failure, such as `curl URL | sh` without `-f`.
pub fn unnoticed_failures(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in fail_fast_scripts(node) {
        for (command, fault) in all_hidden_download_failures(piece) {
            if !is_allowed_to_fail(piece, command) {
                let place = piece.text.place_of(command.span.clone());
                findings.push(finding_for(fault).at_place(place));
            }
        }
    }
    findings
}

/// Returns each command of a script that would hide a failed download, and how, in the order of the
/// text. That includes a `bash -c '...'` whose inner script would hide one.
fn all_hidden_download_failures(piece: &Piece) -> Vec<(&Command, HiddenDownloadFailure)> {
    let mut faults = hidden_download_failures_in(&piece.script, &piece.text);
    for command in &piece.script.commands {
        if let Some(fault) = hidden_failure_in_inner_shell(piece, command) {
            faults.push((command, fault));
        }
    }

    // Commands inside `bash -c '...'` share the position of that `bash`, so one fault is kept for
    // each position.
    faults.sort_by_key(|(command, _)| command.span.start);
    faults.dedup_by_key(|(command, _)| command.span.start);
    faults
}

/// Builds the warning that explains how a failed download goes unnoticed, and how to fix it.
fn finding_for(fault: HiddenDownloadFailure) -> Finding {
    let (message, help) = match fault {
        HiddenDownloadFailure::RunFromSubstitution => (
            "if this download fails, an empty script runs in its place and succeeds, so the failure goes unnoticed",
            "download the script on a line of its own, with `curl -fsSL -o FILE URL`, and then run or source FILE",
        ),
        HiddenDownloadFailure::PipedInAnotherShell => (
            "this shell does not inherit pipefail, so if the download inside it fails, the script carries on",
            "start the shell as `bash -e -o pipefail`, and give curl `-f`",
        ),
        HiddenDownloadFailure::IgnoresHttpErrors => (
            "without -f, curl succeeds on an HTTP error such as 404, and pipes the error page to the next program",
            "give curl `-f`",
        ),
    };
    Finding::warning(Rule::HiddenFailure, message).help(help)
}

/// Says whether the command's statement ends in `|| true` or `|| :`.
fn is_allowed_to_fail(piece: &Piece, command: &Command) -> bool {
    let statement = piece.text.get(command.statement.clone());
    statement.is_some_and(|text| text.ends_with("|| true") || text.ends_with("|| :"))
}

/// Returns each command that would hide a failed download, and how. `script` is the parsed form of
/// `text`.
fn hidden_download_failures_in<'a>(
    script: &'a Script,
    text: &str,
) -> Vec<(&'a Command, HiddenDownloadFailure)> {
    let mut faults = Vec::new();
    for command in &script.commands {
        if runs_a_substituted_download(script, text, command) {
            faults.push((command, HiddenDownloadFailure::RunFromSubstitution));
        }
    }

    // A `.curlrc` file can turn on `--fail` for every call of curl.
    let may_have_default_options = text.contains("curlrc");
    for download in pipefail::piped_downloads(script) {
        if !may_have_default_options
            && runs_curl_ignoring_http_errors(script, download)
            && !next_program_rejects_error_pages(script, download)
        {
            faults.push((download, HiddenDownloadFailure::IgnoresHttpErrors));
        }
    }
    faults
}

/// Checks the script inside a command such as `bash -c '...'`, and returns how it would hide a
/// failed download. Returns `None` if it hides none, or if `shell` runs no inner script.
fn hidden_failure_in_inner_shell(piece: &Piece, shell: &Command) -> Option<HiddenDownloadFailure> {
    let text = shell.inner_script.as_ref()?;
    if !pipefail::may_download(text) {
        return None;
    }

    // bash takes its options from `SHELLOPTS`, if that is exported.
    let has_pipefail = shell.has_argument("pipefail") || piece.text.contains("SHELLOPTS");
    if !has_pipefail && pipefail::is_needed(text) {
        return Some(HiddenDownloadFailure::PipedInAnotherShell);
    }
    let inner = script::from_bash(text);
    hidden_download_failures_in(&inner, text)
        .first()
        .map(|(_, fault)| *fault)
}

/// Says whether the command runs the output of a download as code, as `bash -c "$(curl URL)"` does.
/// If that download fails, the command runs an empty script and succeeds. `script` is the parsed
/// form of `text`.
fn runs_a_substituted_download(script: &Script, text: &str, command: &Command) -> bool {
    let Some(expression) = expression_run_as_code(text, command) else {
        return false;
    };
    // `$(curl URL || echo exit 1)` deals with the failure itself.
    if expression.contains("||") {
        return false;
    }

    // The parser lists the commands in `$(...)` separately. They start later than `command` does,
    // and before it ends.
    let after_first_byte = command.span.start + 1..command.span.end;
    let nested_commands = script.commands_in(&after_first_byte);
    nested_commands.iter().any(|nested| {
        let is_download =
            pipefail::is_download(&nested.words) || pipefail::calls_a_download(script, nested);
        // The download must be in the expression that is run. In `bash -c "$CODE" "$(curl URL)"`
        // it is not, and only supplies an argument.
        is_download && expression.contains(nested.program())
    })
}

/// Returns the shell expression whose output the command runs as code, such as the `$(curl URL)` in
/// `bash -c "$(curl URL)"`. Returns `None` if there is none. `text` is the whole script.
fn expression_run_as_code(text: &str, command: &Command) -> Option<String> {
    // The parser drops `bash` from `bash <(curl URL)`, so the substitution appears as the program.
    if unknown::is_one_placeholder(command.program()) {
        return Some(unknown::restore_source_code(command.program()));
    }

    // Folders, `sudo` and options are dropped, so `sudo /bin/bash -c CODE` becomes `bash CODE`.
    let mut words = command
        .words
        .iter()
        .map(|word| word.rsplit('/').next().unwrap_or(word))
        .filter(|word| *word != "sudo" && !word.starts_with('-'));
    let program = words.next()?;
    if !INTERPRETERS.contains(&program) {
        return None;
    }

    match words.next() {
        // The parser has replaced the substitution with a placeholder, which `restore_source_code`
        // turns back.
        Some(operand) if unknown::has_placeholder(operand) => {
            Some(unknown::restore_source_code(operand))
        }
        // The operand is literal code or a file name.
        Some(_) => None,
        // With no operand, the code may come on standard input: `bash < <(curl URL)`.
        None => {
            let (_, input) = text.get(command.span.clone())?.split_once("< <(")?;
            Some(input.to_owned())
        }
    }
}

/// Says whether the command, or the shell function that it calls, runs curl with no option (such as
/// `-f`) that would reveal an HTTP error.
fn runs_curl_ignoring_http_errors(script: &Script, command: &Command) -> bool {
    let body = match script.function(command.program()) {
        Some(function) => script.commands_in(&function.span),
        None => &[],
    };
    std::iter::once(command)
        .chain(body)
        .filter_map(arguments_of_curl)
        .any(|arguments| !may_notice_http_errors(arguments))
}

/// Returns the words after `curl`, or `None` if the command does not run curl.
fn arguments_of_curl(command: &Command) -> Option<&[String]> {
    let position = command
        .words
        .iter()
        .position(|word| word == "curl" || word.ends_with("bin/curl"))?;
    Some(&command.words[position + 1..])
}

/// Says whether curl, with these arguments, may fail on an HTTP error (`-f`) or print the status
/// for the script to check (`-w`, `-i`). Options that come from a config file or a shell variable
/// cannot be seen here, so they are assumed to do so.
fn may_notice_http_errors(arguments: &[String]) -> bool {
    let has_option = arguments.iter().any(|word| {
        // Short options can be combined, as in `-fsSL`.
        let is_short = word.starts_with('-') && !word.starts_with("--");
        STATUS_OPTIONS.contains(&word.as_str()) || (is_short && word.contains(STATUS_LETTERS))
    });
    has_option || may_get_options_from_a_variable(arguments)
}

/// Says whether a shell variable among curl's `arguments` may expand to options, as in
/// `curl $OPTIONS URL` or `curl "$@"`. The parser has replaced each variable with a placeholder.
fn may_get_options_from_a_variable(arguments: &[String]) -> bool {
    let operands = arguments.iter().filter(|word| !word.starts_with('-'));
    // `"$@"` expands to any number of words, so it can hold both options and the URL.
    if operands
        .clone()
        .any(|word| unknown::restore_source_code(word) == "$@")
    {
        return true;
    }

    // Any other variable is taken to be the URL if it is the only operand.
    let has_variable = operands
        .clone()
        .any(|word| unknown::is_one_placeholder(word));
    has_variable && operands.count() > 1
}

/// Says whether the download is piped into a program that fails by itself on an error page.
fn next_program_rejects_error_pages(script: &Script, download: &Command) -> bool {
    // Each member of a pipeline is a range of bytes in the script.
    let adjacent_members = script
        .pipelines
        .iter()
        .flat_map(|pipeline| pipeline.members.array_windows());
    adjacent_members
        .filter(|[writer_span, _]| writer_span.contains(&download.span.start))
        .filter_map(|[_, reader_span]| script.commands_in(reader_span).first())
        .any(|reader| STRICT_READERS.contains(&reader.program()))
}
