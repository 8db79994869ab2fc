//! Keeps scripts that had a process each from disturbing one another in a shell that they share.

use std::collections::HashSet;

use crate::syntax::script::{self, Command, Script};
use crate::syntax::shell;
use crate::syntax::source::MappedText;

/// With these commands a script would disturb its neighbours, if they shared a process.
#[rustfmt::skip]
const SHELL_CHANGING_COMMANDS: [&str; 14] = [
    "exit", "exec", "cd", "set", "trap", "umask", "return", "shopt", "pushd", "popd", "ulimit", "eval", "alias", "hash",
];

/// These variables act on a script which never names them, since bash reads them or a service's
/// environment already exports them.
/// <https://www.gnu.org/software/bash/manual/html_node/Shell-Variables.html>
#[rustfmt::skip]
const AMBIENT_VARIABLES: [&str; 12] = [
    "PATH", "IFS", "HOME", "CDPATH", "GLOBIGNORE", "POSIXLY_CORRECT", "LANG", "TZ", "TMPDIR", "TERM", "USER", "SHELL",
];

/// Prepares a script that was written to run in its own process to be joined with others in one
/// shell. It is wrapped in `( ... )` if it could affect the scripts that follow, whose text is
/// `later`. A script with a shebang is passed to that interpreter in a heredoc.
pub fn isolated(text: MappedText, later: &str) -> MappedText {
    if let Some(Enclosure { before, after }) = under_its_interpreter(&text) {
        return text.between(&before, &after);
    }

    if could_disturb(&text, later) {
        text.between("(\n", ")\n")
    } else {
        text
    }
}

/// The lines that go before and after a script.
#[derive(Default)]
pub struct Enclosure {
    pub before: String,
    pub after: String,
}

/// Returns the lines that pass a script to the interpreter that its shebang names, in a heredoc.
/// Returns `None` if the script has no shebang.
pub fn under_its_interpreter(text: &str) -> Option<Enclosure> {
    let interpreter = shell::shebang(text)?.join(" ");
    let end = shell::heredoc_marker("EOF", text);
    Some(Enclosure {
        before: format!("{interpreter} <<'{end}'\n"),
        after: format!("{end}\n"),
    })
}

/// Says whether the bash script `text` could change what the script `later` does, if `later`
/// followed it in the same shell. In doubt the answer is true.
pub fn could_disturb(text: &str, later: &str) -> bool {
    // Comments do nothing, and bash refuses a subshell that holds nothing else.
    let mut lines = text.lines().map(str::trim);
    if lines.all(|line| line.is_empty() || line.starts_with('#')) {
        return false;
    }

    let script = script::from_bash(text);
    changes_the_shell(text, &script) || leaks_a_name_to(later, text, &script)
}

/// Says whether the bash script may end its shell although nothing has failed, as `exit 0` and
/// `exec program` do. A command that follows the script would then never run.
pub fn may_end_the_shell(text: &str) -> bool {
    let script = script::from_bash(text);
    script
        .commands
        .iter()
        .filter(|command| !is_in_a_subshell(text, command))
        .any(|command| command.may_exit_successfully() || replaces_the_shell(text, command))
}

/// Says whether a command of the script `text` runs in a shell of its own: it is nested, as in
/// `$(...)`, or its statement starts with `(`.
fn is_in_a_subshell(text: &str, command: &Command) -> bool {
    let statement = text.get(command.statement.clone()).unwrap_or_default();
    command.flow.is_nested || statement.starts_with('(')
}

/// Says whether a command of the script `text` is `exec program`. `exec >log` has no program, and
/// only redirects.
fn replaces_the_shell(text: &str, command: &Command) -> bool {
    // The parser removes `exec` from the words of `exec program`, so only the source shows it.
    let is_exec = source_of(text, command).starts_with("exec ");
    let has_a_program = command.words.iter().any(|word| word != "exec");
    is_exec && has_a_program
}

/// Says whether the bash script ends when a command fails. It does with `set -e`, a `-e` in its
/// shebang, or an `exit` with a number other than 0, as in `command || exit 1`.
pub fn stops_at_a_failure(text: &str) -> bool {
    let script = script::from_bash(text);
    let has_failing_exit = script
        .commands
        .iter()
        .any(|command| command.program() == "exit" && !command.may_exit_successfully());
    has_failing_exit || sets_errexit(text)
}

/// Says whether the bash script turns on stopping at the first failure, with `set -e`, `set -o
/// errexit` or a `-e` in its shebang.
pub fn sets_errexit(text: &str) -> bool {
    let script = script::from_bash(text);
    let mut options = script
        .commands
        .iter()
        .filter(|command| command.program() == "set")
        .flat_map(Command::arguments);
    shell::has_errexit_in_shebang(text)
        || options.any(|word| word == "errexit" || shell::turns_errexit_on(word))
}

/// Says whether the bash script `text` (parsed as `script`) changes the state of its shell, as `cd`
/// and `exec` do, or exports a variable.
fn changes_the_shell(text: &str, script: &Script) -> bool {
    let changes_state = |command: &Command| {
        // The parser removes `exec` from the words of `exec program`, so only the source shows it.
        SHELL_CHANGING_COMMANDS.contains(&command.program())
            || source_of(text, command).starts_with("exec")
    };
    script.commands.iter().any(changes_state)
        || script
            .assignments
            .iter()
            .any(|assignment| assignment.is_exported)
}

/// Says whether the bash script `text` (parsed as `script`) may set a variable or a function that
/// would affect the script `later`, if both ran in one shell. In doubt the answer is true.
fn leaks_a_name_to(later: &str, text: &str, script: &Script) -> bool {
    if later.is_empty() {
        return false;
    }
    let sources_a_file = script.commands.iter().any(|command| {
        let source = source_of(text, command);
        source.starts_with("source ") || source.starts_with(". ")
    });
    sources_a_file || may_set_a_variable_for(later, text) || defines_a_word_of(later, text, script)
}

/// Says whether the bash script `text` may set a variable that the script `later` reads, or one
/// such as `PATH` that affects every command.
fn may_set_a_variable_for(later: &str, text: &str) -> bool {
    // Any word with no `$` in front may be a variable that `=`, `read`, `for` or `unset` changes.
    // `$name` and `${name` keep their signs in this split, and so match no variable's name.
    let bare_names: HashSet<_> = text
        .split(|c: char| !c.is_alphanumeric() && !"_${".contains(c))
        .collect();
    bare_names
        .iter()
        .any(|name| affects_commands_implicitly(name))
        || script::variable_names_in(later).any(|name| bare_names.contains(name))
}

/// Says whether the bash script `text` (parsed as `script`) assigns a variable or defines a
/// function whose name is a word of the script `later`. Any word counts, because arithmetic reads a
/// variable with no `$`, and a function is called by its bare name.
fn defines_a_word_of(later: &str, text: &str, script: &Script) -> bool {
    let later_words = words(later);
    let variables = script
        .assignments
        .iter()
        .map(|assignment| assignment.name.as_str());
    let functions = text.lines().filter_map(function_name);
    variables
        .chain(functions)
        .any(|name| later_words.contains(name))
}

/// Says whether a variable, such as `PATH` or `https_proxy`, affects commands that never mention
/// it.
fn affects_commands_implicitly(name: &str) -> bool {
    AMBIENT_VARIABLES.contains(&name)
        || name.starts_with("LC_")
        || name.to_lowercase().ends_with("_proxy")
}

fn source_of<'a>(text: &'a str, command: &Command) -> &'a str {
    text.get(command.span.clone()).unwrap_or_default()
}

/// Splits shell code into the words that could be the name of a function or a variable. A
/// function's name may have a hyphen in it, so `-` does not split a word.
pub fn words(text: &str) -> HashSet<&str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
        .collect()
}

/// Returns the name of the function whose definition starts on this line.
pub fn function_name(row: &str) -> Option<&str> {
    let row = row.trim();
    let name = match row.strip_prefix("function ") {
        Some(rest) => rest.split(['(', '{', ' ']).next()?,
        None => row.split_once("()")?.0.trim_end(),
    };
    if name.is_empty() { None } else { Some(name) }
}
