//! The key table. It drives dispatch, the footer, the help, the palette and the keys page.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub struct Binding {
    pub name: &'static str,
    pub about: &'static str,
    /// Keys that work everywhere, between spaces.
    pub chords: &'static str,
    /// Keys that work outside a text field. Terminals steal chords, so every action has one.
    pub plain: &'static str,
}

macro_rules! actions {
    ($($action:ident = $name:literal, $chords:literal, $plain:literal, $about:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            $($action,)+
        }

        impl Action {
            pub const ALL: &'static [Self] = &[$(Self::$action),+];
        }

        const BINDINGS: &[Binding] = &[$(Binding { name: $name, about: $about, chords: $chords, plain: $plain }),+];
    };
}

actions! {
    Choose = "choose", "", "Enter Space", "Edit the field, or make the choice";
    Leave = "leave", "Esc", "", "Leave the editor or the dialog; the text stays";
    Down = "down", "", "Down j Tab", "Go to the next field";
    Up = "up", "", "Up k BackTab", "Go to the previous field";
    NextStep = "next-step", "", "Right l", "Go to the next step; a digit goes to that step";
    PreviousStep = "previous-step", "", "Left h", "Go to the previous step";
    Clear = "clear", "", "x Delete", "Clear the field, or remove the entry or draft";
    Add = "add", "", "a", "Add a recipe, a block or an element";
    SwitchOff = "switch-off", "", "d", "Switch the recipe or element off, or on again";
    MoveUp = "move-up", "", "<", "Move the recipe or element up";
    MoveDown = "move-down", "", ">", "Move the recipe or element down";
    Undo = "undo", "^Z", "u", "Undo";
    Redo = "redo", "^R", "r", "Redo";
    ExternalEditor = "editor", "^O", "e", "Edit the field in $EDITOR";
    NextTarget = "next-target", "^T", "t", "Preview the next target";
    PreviousTarget = "previous-target", "", "T", "Preview the previous target";
    TogglePreview = "preview", "F2", "p", "Switch between the form and the full preview";
    ScrollDown = "scroll-down", "PageDown", "J", "Scroll the preview down";
    ScrollUp = "scroll-up", "PageUp", "K", "Scroll the preview up";
    Findings = "findings", "F3", "f", "List the findings, and go to one";
    LoadCluster = "load-cluster", "", "c", "Load describe-cluster output from a file";
    Copy = "copy", "^Y", "y", "Copy the export";
    Write = "write", "", "w", "Write the export to a file";
    Save = "save", "^S", "s", "Save the preset";
    SaveAs = "save-as", "", "S", "Save the preset under another name";
    Open = "open", "", "o", "Open another preset";
    Theme = "theme", "", "v", "Change the theme";
    Palette = "palette", "^P", ":", "Find any action or field";
    Help = "help", "F1", "?", "Show the keys";
    Print = "print", "", "P", "Quit and print the export";
    Quit = "quit", "^Q ^C", "q", "Quit; unsaved changes are kept as a draft";
}

impl Action {
    pub fn binding(self) -> &'static Binding {
        &BINDINGS[self as usize]
    }

    pub fn for_key(key: KeyEvent, is_typing: bool) -> Option<Self> {
        let pressed = spell(key);
        let has = |keys: &str| keys.split(' ').any(|known| known == pressed);
        let matches = |action: &Self| {
            has(action.binding().chords) || (!is_typing && has(action.binding().plain))
        };
        Self::ALL.iter().copied().find(matches)
    }

    /// The key to show for it.
    pub fn key(self, is_typing: bool) -> &'static str {
        let Binding { chords, plain, .. } = self.binding();
        let keys = if is_typing || plain.is_empty() { chords } else { plain };
        keys.split(' ').next().unwrap_or_default()
    }

    pub fn all_keys(self) -> String {
        format!("{} {}", self.binding().plain, self.binding().chords).trim().to_owned()
    }
}

/// A key as the table spells it.
fn spell(key: KeyEvent) -> String {
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(' '), KeyModifiers::NONE) => "Space".to_owned(),
        (KeyCode::Char(letter), KeyModifiers::NONE) => letter.to_string(),
        (KeyCode::Char(letter), KeyModifiers::CONTROL) => {
            format!("^{}", letter.to_ascii_uppercase())
        }
        (KeyCode::F(number), _) => format!("F{number}"),
        (other, _) => format!("{other:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice() {
        let mut keys: Vec<_> = BINDINGS
            .iter()
            .flat_map(|b| [b.chords, b.plain])
            .flat_map(str::split_whitespace)
            .collect();
        let count = keys.len();
        keys.sort_unstable();
        keys.dedup();
        assert_eq!(keys.len(), count);
    }
}
