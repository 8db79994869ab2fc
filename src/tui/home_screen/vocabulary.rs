//! Words the advice of a finding on the home screen.
//!
//! A finding there is about a file, so it names keys as the file spells them. Where the command
//! line would name one of its commands, the home screen names the keys that do the same.

use crate::finding::{Choice, CommandLine, KeyPath, Remedy, Term, Vocabulary};
use crate::tui::action::Action;
use crate::tui::keys::KeyMapInMode;

pub struct HomeVocabulary<'a> {
    pub keys: KeyMapInMode<'a>,
}

impl Vocabulary for HomeVocabulary<'_> {
    fn field(&self, path: &KeyPath) -> String {
        CommandLine.field(path)
    }

    fn short_field(&self, path: &KeyPath) -> String {
        CommandLine.short_field(path)
    }

    fn choice(&self, choice: &Choice) -> String {
        CommandLine.choice(choice)
    }

    /// Returns the home screen's words for a feature that a message mentions. They name the key to
    /// press where there is one, and are otherwise the command line's words.
    fn term(&self, term: Term) -> String {
        let key_for = |action| self.keys.key_for(action);
        match term {
            Term::Import => format!(
                "the wizard ({} on the row, and then {})",
                key_for(Action::Choose),
                key_for(Action::Write)
            ),
            Term::Migrate => format!("a migration (press {})", key_for(Action::Migrate)),
            Term::Sync => format!("a sync (press {})", key_for(Action::Sync)),
            _ => CommandLine.term(term),
        }
    }

    /// Returns how the operator can apply `remedy`. The home screen has a key for leaving Amazon
    /// Linux 2, and gives the command line's advice for anything else.
    fn ways(&self, remedy: &Remedy) -> Vec<String> {
        if !matches!(remedy, Remedy::MigrateFromAl2) {
            return CommandLine.ways(remedy);
        }
        let migrate_key = self.keys.key_for(Action::Migrate);
        vec![format!(
            "press {migrate_key} to move to AL2023 or Bottlerocket"
        )]
    }

    /// The home screen reports on files, as `nodesmith check` does, so it shows the same hints
    /// about flags and TOML.
    fn shows_command_line_hints(&self) -> bool {
        true
    }
}
