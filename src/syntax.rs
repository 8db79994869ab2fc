//! Quoting, writing and reading of the languages that user data passes through.
//! Nothing here knows about EKS.

mod choice;
pub mod duration;
pub mod hcl;
pub mod highlight;
pub mod json;
pub mod mime;
pub mod powershell;
pub mod secrets;
pub mod shell;
pub mod shell_commands;
pub mod systemd;
pub mod template;
pub mod text;
pub mod toml;
pub mod yaml;

pub(crate) use choice::choices;
pub use choice::{Choice, pick};

/// A command that a script runs, as far as can be told without running it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// From 0.
    pub line: usize,
    /// The program and its arguments, without their quotes.
    pub words: Vec<String>,
}

impl Command {
    /// The program's name, without its folder.
    pub fn program(&self) -> &str {
        self.words.first().and_then(|word| word.rsplit(['/', '\\']).next()).unwrap_or_default()
    }

    pub fn has(&self, argument: &str) -> bool {
        self.words.iter().skip(1).any(|word| word.eq_ignore_ascii_case(argument))
    }
}
