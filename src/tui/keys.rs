//! The key bindings: the defaults from `action.rs`, with the operator's changes applied.
//!
//! A key is held as text, in the table's spelling: `s`, `^S`, `F5` or `PageDown`.

use anyhow::{Result, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::action::{Action, Screen};
use crate::syntax::{spelling, text};

/// These keys type nothing, so like a chord they work inside a text field too.
const NON_TEXT_KEYS: [&str; 4] = ["Esc", "PageUp", "PageDown", "Insert"];
/// A text field needs these keys for itself.
const TEXT_KEYS: [&str; 11] = [
    "Enter",
    "Space",
    "Tab",
    "Shift+Tab",
    "Up",
    "Down",
    "Left",
    "Right",
    "Delete",
    "Home",
    "End",
];

/// The wizard cannot be used unless each of these actions has a key.
const ESSENTIAL_ACTIONS: [Action; 3] = [Action::Choose, Action::Leave, Action::Quit];

/// The keys of every action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyMap {
    /// The lists are in the order of [`Action::ALL`].
    keys_by_action: Vec<Vec<String>>,
}

impl Default for KeyMap {
    fn default() -> Self {
        let mut keys_by_action = Vec::new();
        for action in Action::ALL {
            let keys = action.binding().keys.split(' ');
            keys_by_action.push(keys.map(str::to_owned).collect());
        }
        Self { keys_by_action }
    }
}

/// Says whether a key triggers its action even while a text field has the focus.
pub fn works_while_typing(key: &str) -> bool {
    NON_TEXT_KEYS.contains(&key) || is_chord_or_function_key(key)
}

/// Says whether `key` is a Ctrl chord such as `^S`, or a function key such as `F5`. A lone `^` or
/// `F` is an ordinary character.
fn is_chord_or_function_key(key: &str) -> bool {
    key.len() > 1 && key.starts_with(['^', 'F'])
}

impl KeyMap {
    /// Returns the default map with some actions given other keys.
    ///
    /// Each pair is an action's name and its new keys, which are separated by spaces. A new key is
    /// taken away from the action that had it by default on the same screen.
    pub fn remapped<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut map = Self::default();
        let mut remapped_actions = Vec::new();
        for (name, typed_keys) in pairs {
            let action = parse_action(name)?;
            let new_keys = typed_keys
                .split_whitespace()
                .map(parse_key)
                .collect::<Result<Vec<_>>>()?;

            map.take_keys_from_other_actions(action, &new_keys, &remapped_actions)?;
            map.keys_by_action[action as usize] = new_keys;
            remapped_actions.push(action);
        }
        Ok(map)
    }

    /// Takes `new_keys` away from every action that shares a screen with `action`. Fails if that
    /// would take a key from one of `remapped_actions`, whose keys the operator has chosen.
    fn take_keys_from_other_actions(
        &mut self,
        action: Action,
        new_keys: &[String],
        remapped_actions: &[Action],
    ) -> Result<()> {
        for rival in Action::ALL {
            if !rival.shares_a_screen_with(action) {
                continue;
            }
            let keys = &mut self.keys_by_action[*rival as usize];
            if remapped_actions.contains(rival)
                && let Some(key) = new_keys.iter().find(|key| keys.contains(key))
            {
                bail!("`{key}` is assigned twice under [keys]; give it to one action only");
            }
            keys.retain(|key| !new_keys.contains(key));
        }
        Ok(())
    }

    fn keys_of(&self, action: Action) -> &[String] {
        &self.keys_by_action[action as usize]
    }

    /// Returns an essential action (choose, leave or quit) that has been left with no key, if any.
    pub fn essential_action_without_key(&self) -> Option<Action> {
        ESSENTIAL_ACTIONS
            .into_iter()
            .find(|action| self.keys_of(*action).is_empty())
    }

    /// Returns the action that a key press triggers in this mode, on this screen.
    pub fn action(&self, key: KeyEvent, mode: KeyMode, screen: Screen) -> Option<Action> {
        let pressed = key_spelling(key);
        if !mode.allows(&pressed) {
            return None;
        }
        Action::ALL
            .iter()
            .copied()
            .find(|action| action.exists_on(screen) && self.keys_of(*action).contains(&pressed))
    }

    /// Returns the key to show for an action. It is empty if none of its keys works in this mode.
    pub fn key_for(&self, action: Action, mode: KeyMode) -> &str {
        self.keys_of(action)
            .iter()
            .find(|key| mode.allows(key))
            .map_or("", String::as_str)
    }

    /// Returns all the keys of an action, separated by spaces.
    pub fn describe_keys_of(&self, action: Action) -> String {
        self.keys_of(action).join(" ")
    }
}

/// The key map and the current mode, which together say how a sentence has to name a key.
#[derive(Clone, Copy)]
pub struct KeyMapInMode<'a> {
    pub keys: &'a KeyMap,
    pub mode: KeyMode,
}

impl KeyMapInMode<'_> {
    /// Returns what to press for an action: for example `i`, or `Esc i` if the operator has to
    /// leave a text field first. The result is empty if the action has no key.
    pub fn key_for(self, action: Action) -> String {
        let direct_key = self.keys.key_for(action, self.mode);
        if !direct_key.is_empty() {
            return direct_key.to_owned();
        }

        let command_key = self.keys.key_for(action, KeyMode::Commands);
        if command_key.is_empty() {
            return String::new();
        }
        let leave_key = self.keys.key_for(Action::Leave, self.mode);
        format!("{leave_key} {command_key}")
    }
}

/// The mode decides whether a letter is typed as text or run as a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyMode {
    Typing,
    Commands,
}

impl KeyMode {
    /// Says whether the key can trigger an action in this mode.
    fn allows(self, key: &str) -> bool {
        self == Self::Commands || works_while_typing(key)
    }
}

/// Looks up an action by its name in `settings.toml`. Case is ignored, and `_` is accepted for `-`.
fn parse_action(name: &str) -> Result<Action> {
    let normal_name = name.trim().replace('_', "-");
    for action in Action::ALL {
        if action.binding().name.eq_ignore_ascii_case(&normal_name) {
            return Ok(*action);
        }
    }

    let known_names = Action::ALL.iter().map(|action| action.binding().name);
    let advice = spelling::did_you_mean(name, known_names).unwrap_or(
        "remove the unknown action; to see the valid names, press F1 in the wizard".to_owned(),
    );
    bail!("`{name}` under [keys] is not an action; {advice}")
}

/// Normalises a key from `settings.toml` to the spelling that the key map uses: `ctrl+s` gives
/// `^S`, and `pagedown` gives `PageDown`. Fails for a key that cannot be bound.
fn parse_key(typed: &str) -> Result<String> {
    let lowercase = typed.to_lowercase();

    if let Some(letter) = letter_held_with_control(&lowercase) {
        if matches!(letter, 'i' | 'j' | 'm') {
            bail!(
                "`{typed}` cannot be used, because a terminal cannot tell it from Tab or Enter; choose another key"
            );
        }
        return Ok(format!("^{}", letter.to_ascii_uppercase()));
    }

    // Terminals and their libraries know this key as BackTab.
    if lowercase == "backtab" {
        return Ok(name_of(KeyCode::BackTab).to_owned());
    }
    let mut key_names = NON_TEXT_KEYS.into_iter().chain(TEXT_KEYS);
    if let Some(name) = key_names.find(|name| name.eq_ignore_ascii_case(typed)) {
        return Ok(name.to_owned());
    }
    if is_function_key(&lowercase) {
        return Ok(typed.to_uppercase());
    }

    // The digits are reserved for jumping to a step.
    if typed.parse::<char>().is_ok_and(|key| !key.is_ascii_digit()) {
        return Ok(typed.to_owned());
    }
    bail!(
        "`{}` is not a key; write one character (not a digit), or a key such as ^S, F5 or PageDown",
        text::excerpt(typed)
    )
}

/// Returns the letter of a chord such as `^s`, `ctrl+s` or `ctrl-s`.
fn letter_held_with_control(lowercase: &str) -> Option<char> {
    let after_prefix = ["^", "ctrl+", "ctrl-"]
        .iter()
        .find_map(|prefix| lowercase.strip_prefix(prefix))?;
    match after_prefix.parse() {
        Ok(letter @ 'a'..='z') => Some(letter),
        _ => None,
    }
}

/// Says whether the text is one of `f1` to `f12`.
fn is_function_key(lowercase: &str) -> bool {
    let Some(number) = lowercase.strip_prefix('f') else {
        return false;
    };
    matches!(number.parse::<u8>(), Ok(1..=12))
}

/// Returns a key press in the spelling that the key map uses, such as `s`, `^S`, `F5` or `Space`.
fn key_spelling(key: KeyEvent) -> String {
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

/// Returns the name of a special key. The name is empty if no action can be bound to the key.
fn name_of(code: KeyCode) -> &'static str {
    match code {
        KeyCode::Enter => "Enter",
        KeyCode::Esc => "Esc",
        KeyCode::Tab => "Tab",
        KeyCode::BackTab => "Shift+Tab",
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

    fn remap(action_name: &str, keys: &str) -> Result<KeyMap> {
        KeyMap::remapped([(action_name, keys)].into_iter())
    }

    #[test]
    fn default_keys_are_unique_and_only_clipboard_actions_have_no_plain_key() {
        let map = KeyMap::default();
        for screen in [Screen::Home, Screen::Wizard] {
            let actions = Action::ALL.iter().filter(|action| action.exists_on(screen));
            let all_keys: Vec<_> = actions.flat_map(|action| map.keys_of(*action)).collect();
            let unique_keys: std::collections::HashSet<_> = all_keys.iter().collect();
            assert_eq!(unique_keys.len(), all_keys.len());
        }

        let mut without_plain_key = Action::ALL.to_vec();
        without_plain_key.retain(|action| {
            let keys = map.keys_of(*action);
            keys.iter().all(|key| is_chord_or_function_key(key))
        });
        let only_on_text = [Action::Cut, Action::CopyText, Action::Paste];
        assert_eq!(without_plain_key, only_on_text);
    }

    #[test]
    fn missing_essential_reports_an_action_whose_last_key_was_reassigned() {
        fn missing_after(action_name: &str, keys: &str) -> Option<Action> {
            remap(action_name, keys)
                .unwrap()
                .essential_action_without_key()
        }

        // By default, Choose has only Enter, Leave has only Esc, and Quit has `q` and `^Q`.
        assert_eq!(missing_after("down", "Enter"), Some(Action::Choose));
        assert_eq!(missing_after("save", "Esc"), Some(Action::Leave));
        assert_eq!(missing_after("save", "q ^Q"), Some(Action::Quit));
        assert_eq!(missing_after("save", "q"), None);
    }

    #[test]
    fn remapping_removes_the_key_from_its_old_action_and_rejects_unknown_names() {
        // By default, Copy has `y` and `^Y`.
        let keys = remap("Save", "ctrl+w y").unwrap();
        assert_eq!(keys.describe_keys_of(Action::Save), "^W y");
        assert_eq!(keys.describe_keys_of(Action::Copy), "^Y");

        // `s` saves in the wizard and syncs on the home screen, so the two do not compete for it.
        assert_eq!(
            remap("save", "s ^W")
                .unwrap()
                .describe_keys_of(Action::Sync),
            "s"
        );
        assert_eq!(
            remap("help", "s").unwrap().describe_keys_of(Action::Sync),
            ""
        );

        let unknown_action = remap("sav", "x").unwrap_err();
        assert!(unknown_action.to_string().contains("did you mean `save`"));

        let unknown_key = remap("save", "Hyper").unwrap_err();
        assert!(unknown_key.to_string().contains("not a key"));
    }
}
