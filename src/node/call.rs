//! A call of `bootstrap.sh` or `Start-EKSBootstrap.ps1`, read as that script reads it.

use std::collections::HashSet;
use std::ops::Range;

use super::{Piece, PieceKind};
use crate::eks::{Os, bootstrap, commands};
use crate::syntax::script::{self, Assignment, Command};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::unknown;

/// Stand-ins for the call that a tool writes.
pub const SH: &str = "/etc/eks/bootstrap.sh cluster\n";
pub const POWERSHELL: &str = "& 'Start-EKSBootstrap.ps1' -EKSClusterName cluster";

pub type Words = Vec<(Option<Place>, String)>;

#[derive(Clone, Debug)]
pub struct BootstrapCall<'a> {
    pub piece: &'a Piece,
    pub command: &'a Command,
    pub arguments: Vec<Argument>,
    /// The words that are neither an option nor its value. The first is the cluster's name.
    pub words: Vec<(String, usize)>,
    /// Something unknown stands where options may be.
    pub is_open: bool,
}

#[derive(Clone, Debug)]
pub struct Argument {
    /// As the script spells it.
    pub option: &'static str,
    pub value: Option<String>,
    pub offset: usize,
    /// Whether the operator wrote any of it. A tool may write the option, with their value.
    pub is_typed: bool,
    /// It came from the environment.
    pub is_variable: bool,
}

impl Piece {
    /// The script with which a tool bootstraps AL2 or Ubuntu.
    pub fn tool_call() -> Self {
        Self::new(
            PieceKind::Shell,
            format!("#!/bin/bash\n{}", SH).into(),
            "the bootstrap",
        )
    }

    /// A call of the bootstrap that only has these variables and arguments.
    pub fn call_with(variables: MappedText, arguments: MappedText, os: Os) -> Self {
        let (kind, call) = if os == Os::Windows {
            (PieceKind::PowerShell, POWERSHELL)
        } else {
            (PieceKind::Shell, SH.trim_end())
        };
        let call = arguments.trimmed().between(&format!("{call} "), "\n");
        Self::new(kind, variables.with_final_newline().then(call), "")
    }

    /// The operator's assignments to variables of `bootstrap.sh` that nothing else here can read.
    pub fn bootstrap_variables(&self) -> Vec<&Assignment> {
        let mut sets: Vec<_> = self
            .script
            .assignments
            .iter()
            .filter(|set| {
                !set.is_conditional
                    && bootstrap::variables().any(|(_, name)| name == set.name)
                    && self.text.at(set.span.start).is_some()
            })
            .collect();
        if sets.is_empty() || self.kind == PieceKind::PowerShell || self.runs_another_script() {
            return Vec::new();
        }
        let read: HashSet<_> = script::names_in(&self.text).collect();
        sets.retain(|set| !read.contains(set.name.as_str()));
        sets
    }

    fn runs_another_script(&self) -> bool {
        self.script.commands.iter().any(|command| {
            command
                .words
                .first()
                .is_some_and(|path| path.ends_with(".sh"))
                && !commands::is_bootstrap(command)
        })
    }

    pub fn calls(&self) -> impl Iterator<Item = BootstrapCall<'_>> {
        self.script
            .commands
            .iter()
            .filter(|command| commands::is_bootstrap(command))
            .map(|command| BootstrapCall::read(self, command))
    }
}

impl<'a> BootstrapCall<'a> {
    fn read(piece: &'a Piece, command: &'a Command) -> Self {
        let mut call = Self {
            piece,
            command,
            arguments: Vec::new(),
            words: Vec::new(),
            is_open: false,
        };
        if piece.kind == PieceKind::PowerShell {
            call.read_words(Os::Windows);
        } else {
            call.read_variables();
            call.read_words(Os::Al2);
        }
        call
    }

    fn has_typed(&self, span: Range<usize>) -> bool {
        self.piece.text.slice(span).places().next().is_some()
    }

    fn read_variables(&mut self) {
        for (option, variable) in bootstrap::variables() {
            let Some(set) = self.piece.script.exported(variable, self.command.span.end) else {
                continue;
            };
            let value = if set.is_conditional {
                unknown::word(unknown::Until::Boot, &format!("${variable}"))
            } else {
                set.value.clone()
            };
            self.arguments.push(Argument {
                option,
                value: Some(value),
                offset: set.span.start,
                is_typed: self.has_typed(set.span.clone()),
                is_variable: true,
            });
        }
    }

    fn read_words(&mut self, os: Os) {
        let is_windows = os == Os::Windows;
        let is_redirection = |word: &str| {
            is_windows
                && word
                    .trim_start_matches(|c: char| c == '*' || c.is_ascii_digit())
                    .starts_with('>')
        };
        let is_value = |(word, _): &(&String, usize)| {
            !is_windows || bootstrap::option_named(word, os).is_none()
        };
        let words = self
            .command
            .words
            .iter()
            .zip(self.command.offsets.iter().copied());
        let mut words = words
            .skip(1)
            .take_while(|(word, _)| !is_redirection(word))
            .peekable();
        while let Some((word, offset)) = words.next() {
            let (name, attached) = word
                .split_once(':')
                .filter(|_| is_windows)
                .unwrap_or((word, ""));
            let Some(option) = bootstrap::option_named(name, os) else {
                self.is_open |= unknown::is_whole(word) && (is_windows || !self.words.is_empty());
                self.words.push((word.clone(), offset));
                continue;
            };
            let value = match attached {
                "" => words.next_if(is_value).map(|(word, _)| word.clone()),
                _ => Some(attached.to_owned()),
            };
            let end = words
                .peek()
                .map_or(self.command.span.end, |(_, next)| *next);
            let is_typed = self.piece.text.at(offset).is_some() || self.has_typed(offset..end);
            self.arguments.push(Argument {
                option,
                value,
                offset,
                is_typed,
                is_variable: false,
            });
        }
    }

    /// The last one wins.
    pub fn argument(&self, preset_key: &str) -> Option<&Argument> {
        self.arguments
            .iter()
            .rfind(|argument| bootstrap::preset_key(argument.option) == Some(preset_key))
    }

    pub fn at(&self) -> Option<Place> {
        self.piece.text.place_of(self.command.span.clone())
    }

    pub fn place_of(&self, argument: &Argument) -> Option<Place> {
        self.piece.text.near(argument.offset)
    }

    /// Whether the operator wrote it, and not a tool or EKS.
    pub fn is_typed(&self) -> bool {
        !self.piece.is_from_eks && self.piece.text.at(self.command.span.start).is_some()
    }

    /// The words that the kubelet gets, each with its place.
    pub fn kubelet_words(&self) -> Words {
        let Some(argument) = self.argument("bootstrap.kubelet-args") else {
            return Vec::new();
        };
        let line = argument
            .value
            .as_deref()
            .unwrap_or_default()
            .replace("\\\n", " ");
        let word = |word: &str| {
            (
                self.piece.place_of(word, argument.offset),
                word.replace('"', ""),
            )
        };
        line.split_whitespace().map(word).collect()
    }
}
