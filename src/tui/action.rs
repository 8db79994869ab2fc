//! The table of actions and their default keys. It drives dispatch, the footer, the help, the
//! palette and the manual's page of keys.

pub struct KeyBinding {
    /// `settings.toml` calls the action by this name.
    pub name: &'static str,
    /// The help and the palette describe the action with this text.
    pub about: &'static str,
    /// The default keys are separated by spaces. A terminal may intercept a Ctrl or function key,
    /// so each action has a plain key too, except for cut, copy and paste.
    pub keys: &'static str,
}

/// Defines `Action` and `BINDINGS` from rows of the form `Variant = name, keys, about;`.
macro_rules! actions {
    ($($action:ident = $name:literal, $keys:literal, $about:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            $($action,)+
        }

        impl Action {
            pub const ALL: &'static [Self] = &[$(Self::$action),+];
        }

        const BINDINGS: &[KeyBinding] = &[$(KeyBinding { name: $name, about: $about, keys: $keys }),+];
    };
}

actions! {
    Choose = "choose", "Enter", "Accept the value and go on, or press the button";
    Edit = "edit", "Space", "Type in the field, change its choice, or tick the box";
    Leave = "leave", "Esc", "Stop typing (the text is kept), or close what is open";
    Down = "down", "Down j", "Go to the next row or choice";
    Up = "up", "Up k", "Go to the previous row or choice";
    NextField = "next-field", "Tab", "Go to the next row without changing a choice";
    PreviousField = "previous-field", "BackTab", "Go to the previous row without changing a choice";
    NextStep = "next-step", "Right l", "Go to the next step or value; 0-7 jump to a step";
    PreviousStep = "previous-step", "Left h", "Go to the previous step or value";
    Clear = "clear", "x Delete", "Clear the field, or remove the set-up item or draft";
    Add = "add", "a", "Add a set-up item, such as a proxy, file or package";
    SwitchOff = "switch-off", "d", "Switch the set-up item off, or on again";
    MoveUp = "move-up", "<", "Move the set-up item up";
    MoveDown = "move-down", ">", "Move the set-up item down";
    Undo = "undo", "u ^Z", "Undo";
    Redo = "redo", "r ^R", "Redo";
    ExternalEditor = "editor", "e ^O", "Edit the field in $EDITOR";
    Find = "find", "/ ^F", "Find text in the script";
    GoToLine = "go-to-line", "g ^G", "Go to a line of the script";
    Cut = "cut", "^X", "Cut the selected text";
    CopyText = "copy-text", "^C", "Copy the selected text, or quit if none is selected";
    Paste = "paste", "^V", "Paste the text that was cut or copied in nodesmith";
    NextTarget = "next-target", "t ^T", "Switch to the next export target";
    PreviousTarget = "previous-target", "T", "Switch to the previous export target";
    TogglePreview = "preview", "p F2", "Switch between the form and the full preview";
    ExactText = "exact-text", "z F5", "Preview the export's exact text, or fold it again";
    Diff = "diff", "D F4", "Compare the export with its file or the last save";
    ScrollDown = "scroll-down", "J PageDown", "Page down in the script or the preview";
    ScrollUp = "scroll-up", "K PageUp", "Page up in the script or the preview";
    Findings = "findings", "f F3", "List the errors, warnings and notes";
    Fix = "fix", "F F6", "Apply the suggested fix";
    LoadCluster = "load-cluster", "c", "Load describe-cluster output from a file";
    AskAws = "ask-aws", "C", "Load the cluster with the aws CLI";
    InstanceTypes = "instance-types", "i", "Pick instance types from a list";
    Migrate = "migrate", "m", "Migrate the preset to another OS";
    Copy = "copy", "y ^Y", "Copy the export";
    Write = "write", "w", "Write the export to a file";
    Save = "save", "s ^S", "Save the preset";
    SaveAs = "save-as", "S", "Save the preset under another name";
    Open = "open", "o", "Open a preset, or import a file";
    Theme = "theme", "v", "Change the theme";
    Palette = "palette", ": ^P", "Find any action or field";
    Help = "help", "? F1", "Show the keys";
    Print = "print", "P", "Quit and print the export";
    Quit = "quit", "q ^Q", "Quit; unsaved changes are kept as a draft";
}

impl Action {
    /// Returns the action's name, description and default keys.
    pub fn binding(self) -> &'static KeyBinding {
        &BINDINGS[self as usize]
    }

    /// Says whether this is a navigation action: by default Enter, Esc, Tab, Shift+Tab or an arrow.
    pub fn is_a_move(self) -> bool {
        matches!(
            self,
            Self::Choose
                | Self::Leave
                | Self::Down
                | Self::Up
                | Self::NextField
                | Self::PreviousField
                | Self::NextStep
                | Self::PreviousStep
        )
    }
}
