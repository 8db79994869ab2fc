//! Options of the `bootstrap` table that several OSes share.

use serde_json::Value;

use super::{Job, Text};
use crate::eks::bootstrap::OptionValue;
use crate::finding::{Finding, KeyPath, Message, Rule, message};
use crate::preset::{Key, LocalStorage};
use crate::syntax::json::{self, Table};

impl Job<'_> {
    /// What the node has to do with its disks, unless the tool sees to it.
    pub(super) fn local_storage(&mut self) -> Option<LocalStorage> {
        let storage = self.preset.bootstrap.local_storage?;
        match self
            .delivery
            .raid0_field
            .filter(|_| storage == LocalStorage::Raid0)
        {
            Some(field) => self.ledger.carried(Key::LocalStorage, field),
            None => return Some(storage),
        }
        None
    }

    /// Merges what recipes set into the OS's config, whose pass-through field is `field`.
    pub(super) fn add_settings(&mut self, config: &mut Table, field: Key) {
        for (source, key, value) in &self.preset.bootstrap.settings {
            let passed = field.path().join(KeyPath::dotted(key).segments());
            if let Some(loser) =
                json::get(config, key).and_then(|old| first_clash(old, value, passed))
            {
                self.ledger
                    .overridden(&loser, loser.last_key(), source, "its own value");
            }
            self.give_value(source, key, value);
            self.ledger
                .carried(source, format!("{key} in {}", self.slots().config));
            json::put(config, key, value.clone());
        }
    }

    /// Adds `bootstrap-args` to `arguments`, each option once. Ours win, and then the last.
    pub(super) fn add_raw_arguments(
        &mut self,
        arguments: &mut Vec<(String, Text)>,
        place: &str,
        quote: fn(&mut Self, &OptionValue, &KeyPath) -> String,
    ) {
        let ours = arguments.len();
        for (path, argument) in self.preset.bootstrap.arguments.iter().rev() {
            let value = Text::from(quote(self, argument, path)).value_of(vec![path.clone()]);
            let winner = arguments
                .iter()
                .position(|(option, _)| *option == argument.option);
            match winner {
                Some(position) if !arguments[position].1.has_text_of(&value) => {
                    let by_option = argument.preset_key().unwrap_or("bootstrap.max-pods");
                    let winner = if position < ours {
                        Message::from(KeyPath::dotted(by_option))
                    } else {
                        "the last".into()
                    };
                    let message =
                        message![&argument.option, " is set twice, and ", winner, " wins"];
                    self.ledger.report(
                        Finding::warning(Rule::Overridden, message)
                            .help("remove this one")
                            .at_key(path),
                    );
                    continue;
                }
                Some(position) => {
                    let shared = &mut arguments[position].1;
                    *shared = std::mem::take(shared).also_value_of(path);
                }
                None => arguments.insert(ours, (argument.option.clone(), value)),
            }
            self.ledger.carried(path, format!("an argument in {place}"));
        }
    }
}

fn first_clash(old: &Value, new: &Value, path: KeyPath) -> Option<KeyPath> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => new
            .iter()
            .find_map(|(key, new)| first_clash(old.get(key)?, new, path.key(key))),
        _ => (old != new).then_some(path),
    }
}
