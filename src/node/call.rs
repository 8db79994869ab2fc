//! A call of `bootstrap.sh` or `Start-EKSBootstrap.ps1`, read as that script reads it.

use std::collections::HashSet;
use std::ops::Range;

use super::{Piece, PieceKind};
use crate::eks::{Os, bootstrap, commands};
use crate::syntax::script::{self, Assignment, Command, TextAtOffset};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::unknown;

/// This text stands in for the call that a tool writes on AL2 or Ubuntu.
pub const BASH_CALL: &str = "/etc/eks/bootstrap.sh cluster\n";
/// This text stands in for the call that a tool writes on Windows.
pub const POWERSHELL_CALL: &str = "& 'Start-EKSBootstrap.ps1' -EKSClusterName cluster";

/// The words of a command line, each with the place where it was typed.
pub type PlacedWords = Vec<(Option<Place>, String)>;

/// One command that calls the bootstrap script, with its options and other words told apart.
#[derive(Clone, Debug)]
pub struct BootstrapCall<'a> {
    pub piece: &'a Piece,
    pub command: &'a Command,
    pub arguments: Vec<Argument>,
    /// These words are neither an option nor its value. Each is paired with its offset in the
    /// piece, and the first is the cluster's name.
    pub positional_words: Vec<TextAtOffset>,
    /// An unknown value stands where options may be, so the call may have more than we see.
    pub may_have_unseen_options: bool,
}

/// One option of the bootstrap script, with the value that a call gives it.
#[derive(Clone, Debug)]
pub struct Argument {
    /// The option is spelt as the bootstrap script spells it.
    pub option: &'static str,
    pub value: Option<String>,
    /// The argument starts at this byte of the piece's text.
    pub offset: usize,
    /// The operator wrote some of the argument. A tool may write the option around their value.
    pub is_user_written: bool,
    /// The value comes from an environment variable, and not from the command line.
    pub is_from_environment: bool,
}

impl Piece {
    /// Makes a placeholder for the script in which a tool, such as eksctl, calls `bootstrap.sh` on
    /// AL2 or Ubuntu.
    pub fn placeholder_for_tool_bootstrap() -> Self {
        Self::new(
            PieceKind::Shell,
            format!("#!/bin/bash\n{BASH_CALL}").into(),
            "the bootstrap",
        )
    }

    /// Makes a script that runs the assignments in `variables`, and then calls the bootstrap script
    /// of `os` with `arguments`, as in `/etc/eks/bootstrap.sh cluster ARGUMENTS`.
    pub fn bootstrap_call_with(variables: MappedText, arguments: MappedText, os: Os) -> Self {
        let (kind, call) = if os == Os::Windows {
            (PieceKind::PowerShell, POWERSHELL_CALL)
        } else {
            (PieceKind::Shell, BASH_CALL.trim_end())
        };
        let call_line = arguments.trimmed().between(&format!("{call} "), "\n");
        let script = variables.with_final_newline().then(call_line);
        Self::new(kind, script, "")
    }

    /// Returns the user's unconditional assignments to variables that `bootstrap.sh` reads, such as
    /// `KUBELET_EXTRA_ARGS`. Only those that must be meant for the bootstrap count: the script
    /// never reads them itself, and runs no other `.sh` file that might.
    pub fn bootstrap_variables(&self) -> Vec<&Assignment> {
        let mut assignments = Vec::new();
        for assignment in &self.script.assignments {
            let is_for_the_bootstrap = !assignment.is_conditional
                && bootstrap::options_with_fallback_variables()
                    .any(|(_, name)| name == assignment.name);
            // Text that a tool added has no position in the user's file.
            if is_for_the_bootstrap && self.text.place_at(assignment.span.start).is_some() {
                assignments.push(assignment);
            }
        }
        if assignments.is_empty() || self.kind == PieceKind::PowerShell {
            return Vec::new();
        }

        // The variables may be meant for another script, or for this script's own use.
        if self.runs_another_script() {
            return Vec::new();
        }
        let names_read: HashSet<_> = script::variable_names_in(&self.text).collect();
        assignments.retain(|assignment| !names_read.contains(assignment.name.as_str()));
        assignments
    }

    /// Says whether this script runs a `.sh` file other than the bootstrap.
    fn runs_another_script(&self) -> bool {
        self.script.commands.iter().any(|command| {
            let runs_a_script = command
                .words
                .first()
                .is_some_and(|path| path.ends_with(".sh"));
            runs_a_script && !commands::is_bootstrap(command)
        })
    }

    /// Returns this script's calls of the bootstrap script.
    pub fn bootstrap_calls(&self) -> impl Iterator<Item = BootstrapCall<'_>> {
        self.script
            .commands
            .iter()
            .filter(|command| commands::is_bootstrap(command))
            .map(|command| BootstrapCall::read(self, command))
    }
}

impl<'a> BootstrapCall<'a> {
    /// Reads the options, variables and other words of `command`, which calls the bootstrap.
    fn read(piece: &'a Piece, command: &'a Command) -> Self {
        let mut call = Self {
            piece,
            command,
            arguments: Vec::new(),
            positional_words: Vec::new(),
            may_have_unseen_options: false,
        };

        if piece.kind == PieceKind::PowerShell {
            call.read_words(Os::Windows);
        } else {
            call.read_variables();
            // Ubuntu's bootstrap.sh is read with the same options as AL2's.
            call.read_words(Os::Al2);
        }
        call
    }

    /// Says whether the user wrote any of this span of the script. Text that a tool added has no
    /// position in the user's file.
    fn has_user_written_text_in(&self, span: Range<usize>) -> bool {
        self.piece.text.slice(span).places().next().is_some()
    }

    /// Adds an argument for each exported variable that `bootstrap.sh` reads in place of an option.
    fn read_variables(&mut self) {
        for (option, variable) in bootstrap::options_with_fallback_variables() {
            let Some(assignment) = self
                .piece
                .script
                .exported_assignment_at(variable, self.command.span.end)
            else {
                continue;
            };

            // Whether a conditional assignment runs is only known at boot, and so is the value.
            let value = if assignment.is_conditional {
                unknown::placeholder(unknown::KnownAt::Boot, &format!("${variable}"))
            } else {
                assignment.value.clone()
            };
            self.arguments.push(Argument {
                option,
                value: Some(value),
                offset: assignment.span.start,
                is_user_written: self.has_user_written_text_in(assignment.span.clone()),
                is_from_environment: true,
            });
        }
    }

    /// Parses the call's words into `arguments` (known options with their values) and
    /// `positional_words` (everything else), by the rules of the bootstrap script of `os`.
    fn read_words(&mut self, os: Os) {
        let mut words = words_for_the_script(self.command, os).peekable();
        while let Some((word, offset)) = words.next() {
            let (name, attached_value) = split_attached_value(word, os);
            let Some(option) = bootstrap::option_named(name, os) else {
                self.add_positional_word(word, offset, os);
                continue;
            };

            let value = if attached_value.is_empty() {
                let next_word = words.next_if(|(next, _)| can_be_a_value(next, os));
                next_word.map(|(next, _)| next.clone())
            } else {
                Some(attached_value.to_owned())
            };

            let end_of_argument = match words.peek() {
                Some((_, next_offset)) => *next_offset,
                None => self.command.span.end,
            };
            self.add_argument(option, value, offset..end_of_argument);
        }
    }

    /// Records an `option` of the call with its `value`. `span` is where they are in the script.
    fn add_argument(&mut self, option: &'static str, value: Option<String>, span: Range<usize>) {
        let offset = span.start;
        // The argument counts as the user's if they wrote its option or any of its value.
        let is_user_written =
            self.piece.text.place_at(offset).is_some() || self.has_user_written_text_in(span);
        self.arguments.push(Argument {
            option,
            value,
            offset,
            is_user_written,
            is_from_environment: false,
        });
    }

    /// Records a `word` of the call that is neither a known option nor an option's value. If the
    /// word is a variable, notes that it may expand to options.
    fn add_positional_word(&mut self, word: &str, offset: usize, os: Os) {
        // `bootstrap.sh` takes the first such word as the cluster's name.
        let is_the_cluster_name = os != Os::Windows && self.positional_words.is_empty();
        if !is_the_cluster_name && unknown::is_one_placeholder(word) {
            self.may_have_unseen_options = true;
        }
        self.positional_words.push(TextAtOffset {
            offset,
            text: word.to_owned(),
        });
    }

    /// Returns the call's argument that corresponds to a preset key: `--kubelet-extra-args` for
    /// `bootstrap.kubelet-args`, for example. If several do, the last one wins.
    pub fn argument_for_preset_key(&self, preset_key: &str) -> Option<&Argument> {
        self.arguments
            .iter()
            .rfind(|argument| bootstrap::preset_key(argument.option) == Some(preset_key))
    }

    /// Returns the position of the call in the user's file.
    pub fn at(&self) -> Option<Place> {
        self.piece.text.place_of(self.command.span.clone())
    }

    /// Returns the position of one of the call's arguments in the user's file.
    pub fn place_of(&self, argument: &Argument) -> Option<Place> {
        self.piece.text.place_near(argument.offset)
    }

    /// Says whether the operator wrote the call, and not a tool or EKS.
    pub fn is_user_written(&self) -> bool {
        !self.piece.is_from_eks && self.piece.text.place_at(self.command.span.start).is_some()
    }

    /// Splits the call's `--kubelet-extra-args` (on Windows, `-KubeletExtraArgs`) into words, each
    /// with its position in the user's file.
    pub fn kubelet_words(&self) -> PlacedWords {
        let Some(argument) = self.argument_for_preset_key("bootstrap.kubelet-args") else {
            return Vec::new();
        };
        let value = argument.value.as_deref().unwrap_or_default();
        let on_one_line = value.replace("\\\n", " ");

        let mut words = Vec::new();
        for word in on_one_line.split_whitespace() {
            let place = self.piece.place_of(word, argument.offset);
            // Double quotes inside the value are dropped before the kubelet gets the word.
            words.push((place, word.replace('"', "")));
        }
        words
    }
}

/// Says whether the word starts a redirection, such as `>`, `2>&1` or `*>`.
fn is_powershell_redirection(word: &str) -> bool {
    word.trim_start_matches(|c: char| c == '*' || c.is_ascii_digit())
        .starts_with('>')
}

/// Returns the words that `command` passes to the bootstrap script, each with its byte offset. On
/// Windows they end at a redirection such as `2>&1`.
fn words_for_the_script(command: &Command, os: Os) -> impl Iterator<Item = (&String, usize)> {
    let offsets = command.word_offsets.iter().copied();
    let after_the_program = command.words.iter().zip(offsets).skip(1);
    after_the_program
        .take_while(move |(word, _)| os != Os::Windows || !is_powershell_redirection(word))
}

/// Splits PowerShell's `-Name:value` into `-Name` and `value`. Any other word is returned whole,
/// with an empty value.
fn split_attached_value(word: &str, os: Os) -> (&str, &str) {
    match word.split_once(':') {
        Some(name_and_value) if os == Os::Windows => name_and_value,
        _ => (word, ""),
    }
}

/// Says whether an option takes `word`, which follows it, as its value. `bootstrap.sh` takes any
/// word, but PowerShell does not take the name of another option.
fn can_be_a_value(word: &str, os: Os) -> bool {
    os != Os::Windows || bootstrap::option_named(word, os).is_none()
}
