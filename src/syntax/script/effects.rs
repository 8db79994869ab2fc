//! What common commands do to the files that they name.

use super::Command;

/// One thing that a command does to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileEffect {
    /// The file gets new contents, and loses any that it had.
    Replaces,
    /// The file is made if it is missing, and keeps what it had.
    Appends,
    /// The file has to exist, and is changed in place.
    Edits,
    /// Something is copied or moved to this path, which may be a file or a folder.
    CopiesTo,
    MakesFolder,
    /// A file system is mounted on this folder, which hides what the folder held.
    MountsOn,
}

impl Command {
    /// Returns what the command does to which path, as far as its words show. That covers its
    /// redirections, and well-known programs such as `tee`, `cp` and `mount`.
    pub fn file_effects(&self) -> Vec<(FileEffect, &str)> {
        let redirection = if self.appends_output {
            FileEffect::Appends
        } else {
            FileEffect::Replaces
        };
        let mut effects: Vec<_> = self
            .output_files
            .iter()
            .map(|path| (redirection, path.as_str()))
            .collect();

        if let Some((effect, paths)) = self.effect_of_the_program() {
            effects.extend(paths.into_iter().map(|path| (effect, path)));
        }
        effects
    }

    /// Returns the files and folders that the command writes.
    pub fn written_paths(&self) -> Vec<&str> {
        let effects = self.file_effects().into_iter();
        effects
            .filter(|(effect, _)| *effect != FileEffect::MountsOn)
            .map(|(_, path)| path)
            .collect()
    }

    /// Returns what a well-known program does, and to which of its arguments.
    fn effect_of_the_program(&self) -> Option<(FileEffect, Vec<&str>)> {
        use FileEffect::{Appends, CopiesTo, Edits, MakesFolder, MountsOn, Replaces};

        let mut operands = self.operands();
        Some(match self.program() {
            "tee" if self.has_argument("-a") || self.has_argument("--append") => {
                (Appends, operands.collect())
            }
            "tee" => (Replaces, operands.collect()),
            // Like an append, `touch` makes a missing file and keeps the contents of any other.
            "touch" => (Appends, operands.collect()),
            "sponge" => (Edits, operands.collect()),
            "mkdir" => (MakesFolder, operands.collect()),
            // The first operand is sed's own script.
            "sed" if self.arguments().iter().any(|word| is_in_place_option(word)) => {
                (Edits, operands.skip(1).collect())
            }
            "cp" | "mv" | "install" => (CopiesTo, vec![operands.next_back()?]),
            "Set-Content" => (Replaces, vec![operands.next_back()?]),
            "Add-Content" => (Appends, vec![operands.next_back()?]),
            "curl" => (Replaces, vec![self.file_after_option('o')?]),
            "wget" => (Replaces, vec![self.file_after_option('O')?]),
            // `-o remount` and options such as `--make-shared` only change a mount that exists.
            "mount" if !self.mentions("remount") && !self.mentions("--make-") => {
                (MountsOn, vec![operands.next_back()?])
            }
            _ => return None,
        })
    }

    /// Returns the word after the short option `letter`, as `out` in `curl -fsSo out`. The word `-`
    /// means standard output, and so gives `None`.
    fn file_after_option(&self, letter: char) -> Option<&str> {
        let [_, file] = self.arguments().array_windows().find(|[option, _]| {
            option.starts_with('-') && !option.starts_with("--") && option.ends_with(letter)
        })?;
        if file == "-" { None } else { Some(file) }
    }
}

/// Says whether this argument makes `sed` edit its files in place.
fn is_in_place_option(word: &str) -> bool {
    let is_short_options = word.starts_with('-') && !word.starts_with("--");
    word.starts_with("--in-place") || (is_short_options && word.contains('i'))
}
