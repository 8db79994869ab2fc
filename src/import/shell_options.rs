//! Works out which options of the shell are on at a place in a script.
//! <https://www.gnu.org/software/bash/manual/html_node/The-Set-Builtin.html>

use crate::node::{Piece, PieceKind};
use crate::syntax::script::Command;
use crate::syntax::shell;
use crate::syntax::source::MappedText;

/// These options have both a name and a letter.
const LETTERS: [(&str, &str); 9] = [
    ("allexport", "a"),
    ("errexit", "e"),
    ("errtrace", "E"),
    ("functrace", "T"),
    ("noclobber", "C"),
    ("noglob", "f"),
    ("nounset", "u"),
    ("verbose", "v"),
    ("xtrace", "x"),
];

/// A switch is one option that a `set` command or a shebang turns on or off.
pub struct ShellOptionChange {
    /// This is the option's letter, or its name if it has no letter.
    pub option: String,
    pub is_on: bool,
    /// The command or the shebang starts at this offset.
    pub offset: usize,
}

impl ShellOptionChange {
    /// Returns the command that turns the option on.
    fn command_to_turn_on(&self) -> String {
        if self.option.len() == 1 {
            format!("set -{}\n", self.option)
        } else {
            format!("set -o {}\n", self.option)
        }
    }
}

/// Parses the arguments of a `set` command at `offset` into the options that it turns on or off, in
/// order. `-eo pipefail +x` turns on `e` and `pipefail`, and turns off `x`.
pub fn parse_set_arguments(arguments: &[impl AsRef<str>], offset: usize) -> Vec<ShellOptionChange> {
    let mut switches = Vec::new();
    let mut words = arguments.iter().map(AsRef::as_ref);
    while let Some(word) = words.next() {
        // From `--` or the first plain word on, the words are positional parameters.
        if !word.starts_with(['-', '+']) || word.starts_with("--") {
            break;
        }
        let is_on = word.starts_with('-');
        for letter in word.chars().skip(1) {
            // `-o` takes the name of its option from the next word.
            let option = if letter == 'o' {
                words.next().map(option_letter_or_name)
            } else {
                Some(letter.to_string())
            };
            if let Some(option) = option {
                switches.push(ShellOptionChange {
                    option,
                    is_on,
                    offset,
                });
            }
        }
    }
    switches
}

/// Returns the letter of the shell option `name`, or the name itself if it has no letter.
fn option_letter_or_name(name: &str) -> String {
    let row = LETTERS.iter().find(|(long, _)| *long == name);
    row.map_or(name, |(_, letter)| letter).to_owned()
}

/// Says whether the command runs in the script's own shell, so that what it changes there lasts.
pub fn is_in_the_main_shell(piece: &Piece, command: &Command) -> bool {
    let is_in_a_subshell = piece.text[command.statement.clone()].starts_with('(');
    !is_in_a_subshell && !command.flow.is_nested && !command.flow.is_background
}

/// Returns the shell options that are on at `offset`, according to the shebang and the script's
/// unconditional `set` commands.
fn options_in_force(piece: &Piece, offset: usize) -> Vec<ShellOptionChange> {
    let shebang_offset = 0;
    let mut history = parse_set_arguments(&shell::options_in_shebang(&piece.text), shebang_offset);
    for command in piece.script.commands_in(&(0..offset)) {
        if command.program() == "set"
            && !command.flow.is_conditional
            && is_in_the_main_shell(piece, command)
        {
            history.extend(parse_set_arguments(command.arguments(), command.span.start));
        }
    }

    // The last switch of each option decides.
    let mut enabled: Vec<ShellOptionChange> = Vec::new();
    for change in history {
        enabled.retain(|earlier| earlier.option != change.option);
        if change.is_on {
            enabled.push(change);
        }
    }
    enabled
}

/// Says whether a failed command at `offset` would end the script: `set -e` is on there, or a
/// PowerShell script sets `$ErrorActionPreference` to `Stop` anywhere.
pub fn has_errexit(piece: &Piece, offset: usize) -> bool {
    if piece.kind == PieceKind::PowerShell {
        return piece.script.assignments.iter().any(|assignment| {
            assignment
                .name
                .eq_ignore_ascii_case("ErrorActionPreference")
                && assignment.value.eq_ignore_ascii_case("stop")
        });
    }
    options_in_force(piece, offset)
        .iter()
        .any(|change| change.option == "e")
}

/// Returns `set` commands that turn on, in a new shell, the options that the user's script had on
/// at `offset`. The caller handles `-e` and `-a`, since their position among other statements
/// matters.
pub fn commands_to_restore_options(piece: &Piece, offset: usize) -> MappedText {
    let mut commands = MappedText::default();
    for change in options_in_force(piece, offset) {
        let at = piece.text.place_at(change.offset);
        // An option with no position in the input file was set by a tool, and not by the user.
        if at.is_some() && change.option != "e" && change.option != "a" {
            commands.push(MappedText::with_place(change.command_to_turn_on(), at));
        }
    }
    commands
}

/// Says whether one of the `set` lines at the top of the script, before any other command, turns
/// `-e` on or off.
pub fn opens_with_errexit_switch(script: &str) -> bool {
    for line in script.lines().map(str::trim) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let Some(arguments) = line.strip_prefix("set ") else {
            return false;
        };

        let words: Vec<_> = arguments.split([' ', ';']).collect();
        let unused_offset = 0;
        if parse_set_arguments(&words, unused_offset)
            .iter()
            .any(|change| change.option == "e")
        {
            return true;
        }
    }
    false
}
