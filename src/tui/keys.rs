//! The keys in force: the table's, with the operator's own in place of some.

use anyhow::{Result, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::action::Action;
use crate::syntax::{spelling, text};

/// These type nothing, so like a chord they work inside a text field too.
const NEVER_TYPED: [&str; 4] = ["Esc", "PageUp", "PageDown", "Insert"];
const TYPED: [&str; 11] = [
    "Enter", "Space", "Tab", "BackTab", "Up", "Down", "Left", "Right", "Delete", "Home", "End",
];

const ESSENTIAL: [Action; 3] = [Action::Choose, Action::Leave, Action::Quit];

/// For each action, its keys as the table spells them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyMap(Vec<Vec<String>>);

impl Default for KeyMap {
    fn default() -> Self {
        Self(
            Action::ALL
                .iter()
                .map(|action| {
                    action
                        .binding()
                        .keys
                        .split(' ')
                        .map(str::to_owned)
                        .collect()
                })
                .collect(),
        )
    }
}

pub fn works_anywhere(key: &str) -> bool {
    NEVER_TYPED.contains(&key) || (key.len() > 1 && key.starts_with(['^', 'F']))
}

impl KeyMap {
    /// Each pair is an action's name and its keys, between spaces. A key leaves the action that had
    /// it.
    pub fn remapped<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let (mut keys, mut given) = (Self::default(), Vec::new());
        for (name, typed) in pairs {
            let names = Action::ALL.iter().map(|action| action.binding().name);
            let Some(position) = names
                .clone()
                .position(|known| known.eq_ignore_ascii_case(&name.trim().replace('_', "-")))
            else {
                bail!(
                    "there is no action `{name}`; {}",
                    spelling::did_you_mean(name, names)
                        .unwrap_or("the help screen lists them".to_owned())
                );
            };
            let own = typed
                .split_whitespace()
                .map(read)
                .collect::<Result<Vec<_>>>()?;
            if let Some(key) = own.iter().find(|key| given.contains(*key)) {
                bail!("`{key}` is given to two actions");
            }
            given.extend(own.clone());
            for others in &mut keys.0 {
                others.retain(|key| !own.contains(key));
            }
            keys.0[position] = own;
        }
        Ok(keys)
    }

    /// An action that has no key, although the wizard cannot be used without it.
    pub fn missing_essential(&self) -> Option<Action> {
        ESSENTIAL
            .into_iter()
            .find(|action| self.0[*action as usize].is_empty())
    }

    pub fn action(&self, key: KeyEvent, mode: KeyMode) -> Option<Action> {
        let pressed = Some(spell(key)).filter(|pressed| mode.allows(pressed))?;
        self.0
            .iter()
            .position(|keys| keys.contains(&pressed))
            .map(|position| Action::ALL[position])
    }

    /// The key to show for an action. It is empty if none works in this mode.
    pub fn of(&self, action: Action, mode: KeyMode) -> &str {
        self.0[action as usize]
            .iter()
            .find(|key| mode.allows(key))
            .map_or("", |key| key)
    }

    pub fn all(&self, action: Action) -> String {
        self.0[action as usize].join(" ")
    }
}

/// The keys as a sentence has to name them at this moment.
#[derive(Clone, Copy)]
pub struct KeysNow<'a> {
    pub keys: &'a KeyMap,
    pub mode: KeyMode,
}

impl KeysNow<'_> {
    /// A letter comes after the key that stops the typing. It is empty if the action has no key.
    pub fn of(self, action: Action) -> String {
        match (
            self.keys.of(action, self.mode),
            self.keys.of(action, KeyMode::Commands),
        ) {
            ("", "") => String::new(),
            ("", plain) => format!("{} {plain}", self.keys.of(Action::Leave, self.mode)),
            (key, _) => key.to_owned(),
        }
    }
}

/// Whether a letter would be typed or taken as a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyMode {
    Typing,
    Commands,
}

impl KeyMode {
    fn allows(self, key: &str) -> bool {
        self == Self::Commands || works_anywhere(key)
    }
}

/// A key as people write it, in the table's spelling.
fn read(typed: &str) -> Result<String> {
    let lower = typed.to_lowercase();
    let held = ["^", "ctrl+", "ctrl-"]
        .iter()
        .find_map(|prefix| lower.strip_prefix(prefix));
    let named = NEVER_TYPED
        .iter()
        .chain(&TYPED)
        .find(|name| name.eq_ignore_ascii_case(typed));
    Ok(match (held.map(str::as_bytes), named) {
        (Some([b'i' | b'j' | b'm']), _) => bail!("a terminal sends `{typed}` for Tab or Enter"),
        (Some([letter @ b'a'..=b'z']), _) => {
            format!("^{}", char::from(letter.to_ascii_uppercase()))
        }
        (_, Some(name)) => (*name).to_owned(),
        _ if lower
            .strip_prefix('f')
            .and_then(|number| number.parse().ok())
            .is_some_and(|number: u8| (1..=12).contains(&number)) =>
        {
            typed.to_uppercase()
        }
        _ if typed.parse::<char>().is_ok_and(|key| !key.is_ascii_digit()) => typed.to_owned(),
        _ => bail!(
            "`{}` is not a key; write a character other than a digit, ^S, F5 or a name such as PageDown",
            text::excerpt(typed)
        ),
    })
}

fn spell(key: KeyEvent) -> String {
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(' '), KeyModifiers::NONE) => "Space".to_owned(),
        (KeyCode::Char(letter), KeyModifiers::NONE) => letter.to_string(),
        (KeyCode::Char(letter), KeyModifiers::CONTROL) => {
            format!("^{}", letter.to_ascii_uppercase())
        }
        (KeyCode::F(number), _) => format!("F{number}"),
        (other, _) => name_of(other).to_owned(),
    }
}

/// A key that no action can be bound to has no name.
fn name_of(code: KeyCode) -> &'static str {
    match code {
        KeyCode::Enter => "Enter",
        KeyCode::Esc => "Esc",
        KeyCode::Tab => "Tab",
        KeyCode::BackTab => "BackTab",
        KeyCode::Up => "Up",
        KeyCode::Down => "Down",
        KeyCode::Left => "Left",
        KeyCode::Right => "Right",
        KeyCode::Home => "Home",
        KeyCode::End => "End",
        KeyCode::PageUp => "PageUp",
        KeyCode::PageDown => "PageDown",
        KeyCode::Insert => "Insert",
        KeyCode::Delete => "Delete",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice_and_every_action_has_a_plain_one() {
        let all = KeyMap::default().0;
        let unique: std::collections::HashSet<_> = all.iter().flatten().collect();
        assert_eq!(unique.len(), all.iter().flatten().count());
        let has_only_chords = |action: &&Action| {
            all[**action as usize]
                .iter()
                .all(|key| key.len() > 1 && key.starts_with(['^', 'F']))
        };
        let only_on_text = [&Action::Cut, &Action::CopyText, &Action::Paste];
        assert_eq!(
            Vec::from_iter(Action::ALL.iter().filter(has_only_chords)),
            only_on_text
        );
    }

    #[test]
    fn an_essential_action_that_loses_its_last_key_is_named() {
        let missing = |name, key| {
            KeyMap::remapped([(name, key)].into_iter())
                .unwrap()
                .missing_essential()
        };
        assert_eq!(missing("down", "Enter"), Some(Action::Choose));
        assert_eq!(missing("save", "Esc"), Some(Action::Leave));
        assert_eq!(missing("save", "q ^Q"), Some(Action::Quit));
        assert_eq!(missing("save", "q"), None);
    }

    #[test]
    fn a_remapped_key_leaves_its_old_action_and_mistakes_are_named() {
        let keys = KeyMap::remapped([("Save", "ctrl+w y")].into_iter()).unwrap();
        assert_eq!(
            (
                keys.all(Action::Save).as_str(),
                keys.all(Action::Copy).as_str()
            ),
            ("^W y", "^Y")
        );
        let faults = [
            ("sav", "x", "did you mean `save`"),
            ("save", "Hyper", "not a key"),
        ];
        for (name, key, fault) in faults {
            assert!(
                KeyMap::remapped([(name, key)].into_iter())
                    .unwrap_err()
                    .to_string()
                    .contains(fault)
            );
        }
    }
}
