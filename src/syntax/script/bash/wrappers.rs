//! Programs that only run another command, such as `sudo`, `timeout` and `bash -c`.

use crate::syntax::script::Command;

/// These programs run their arguments as a command.
const WRAPPERS: [&str; 11] = [
    "sudo", "exec", "env", "nohup", "setsid", "time", "timeout", "bash", "sh", "source", ".",
];

/// Removes wrappers from the front of `command`. A wrapper is a program that only runs another
/// command, so `sudo -n reboot` becomes `reboot`. The wrappers `timeout` and `setsid -f` are noted
/// in `command.flow`.
///
/// If the command hands a script to a shell, as `bash -c TEXT` and `bash <<EOF` do, its words are
/// left alone and the script's text is returned. Otherwise the result is `None`.
pub fn strip_wrappers(command: &mut Command) -> Option<String> {
    if !is_wrapper(command.words.first()?) {
        return None;
    }
    command.flow.is_background |= command.program() == "setsid" && command.has_argument("-f");
    command.flow.has_timeout = command.words.iter().any(|word| word == "timeout");

    if let Some(script) = script_after_option_c(&command.words) {
        return Some(script.to_owned());
    }

    // The real program is the first word that is neither a wrapper nor meant for one.
    let program_position = command
        .words
        .iter()
        .position(|word| !is_wrapper(word) && !is_wrapper_argument(word));
    if let Some(position) = program_position {
        command.words.drain(..position);
        command.word_offsets.drain(..position);
        return None;
    }

    // A shell that is given no program runs its standard input.
    let input = command.input.as_ref()?;
    let has_shell = command.words.iter().any(|word| is_shell(word));
    has_shell.then(|| input.text.clone())
}

/// Says whether `path` names a program that only runs another command, such as `/usr/bin/sudo`.
fn is_wrapper(path: &str) -> bool {
    let program = path.rsplit('/').next().unwrap_or(path);
    WRAPPERS.contains(&program)
}

/// Says whether `path` names `bash` or `sh`, which are the only [`WRAPPERS`] that end in `sh`.
fn is_shell(path: &str) -> bool {
    path.ends_with("sh") && is_wrapper(path)
}

/// Says whether a word is meant for a wrapper such as `sudo`, and does not start the command that
/// the wrapper runs. That is an option, the `NAME=value` of `env`, or the duration of
/// `timeout 30s`.
fn is_wrapper_argument(word: &str) -> bool {
    word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}

/// Returns the `SCRIPT` of `bash OPTIONS -c SCRIPT`.
fn script_after_option_c(words: &[String]) -> Option<&str> {
    let mut arguments = words.iter().skip_while(|word| !is_shell(word)).skip(1);
    while let Some(option) = arguments.next() {
        if !option.starts_with('-') {
            break;
        }
        // A long option, such as `--norc`, must not be taken for a `-c`.
        if option.starts_with("--") {
            continue;
        }
        // Short options may be combined, as in `-ec`.
        if option.ends_with('c') {
            return arguments.next().map(String::as_str);
        }
        // The next word is the value of an option such as `-o pipefail`.
        if option.ends_with(['o', 'O']) {
            arguments.next();
        }
    }
    None
}
