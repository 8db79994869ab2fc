//! The table of actions and their default keys. It drives dispatch, the footer, the help, the
//! palette and the manual's page of keys.

pub struct KeyBinding {
    /// `settings.toml` calls the action by this name.
    pub name: &'static str,
    /// The help and the palette describe the action with this text.
    pub about: &'static str,
    /// The default keys are separated by spaces. A terminal may take a chord for itself, so an
    /// action has a plain key too, unless it works only on text.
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
    Choose = "choose", "Enter", "Keep the field and go on, or press the button";
    Edit = "edit", "Space", "Type in the field, change its choice, or tick the box";
    Leave = "leave", "Esc", "Stop typing, or close what is open; the text stays";
    Down = "down", "Down j", "Go to the next row or choice";
    Up = "up", "Up k", "Go to the previous row or choice";
    NextField = "next-field", "Tab", "Go to the next row, and leave a choice as it is";
    PreviousField = "previous-field", "BackTab", "Go to the previous row, likewise";
    NextStep = "next-step", "Right l", "Go to the next step or value; digits jump";
    PreviousStep = "previous-step", "Left h", "Go to the previous step or value";
    Clear = "clear", "x Delete", "Clear the field, or remove the entry or draft";
    Add = "add", "a", "Add a recipe, a block or an element";
    SwitchOff = "switch-off", "d", "Switch the recipe or element off, or on again";
    MoveUp = "move-up", "<", "Move the recipe or element up";
    MoveDown = "move-down", ">", "Move the recipe or element down";
    Undo = "undo", "u ^Z", "Undo";
    Redo = "redo", "r ^R", "Redo";
    ExternalEditor = "editor", "e ^O", "Edit the field in $EDITOR";
    Find = "find", "/ ^F", "Find text in the script";
    GoToLine = "go-to-line", "g ^G", "Go to a line of the script";
    Cut = "cut", "^X", "Cut the selected text";
    CopyText = "copy-text", "^C", "Copy the selected text; with none, quit";
    Paste = "paste", "^V", "Paste the text that was cut or copied here";
    NextTarget = "next-target", "t ^T", "Preview the next target";
    PreviousTarget = "previous-target", "T", "Preview the previous target";
    TogglePreview = "preview", "p F2", "Switch between the form and the full preview";
    ExactText = "exact-text", "z F5", "Switch between the folded preview and the exact text";
    Diff = "diff", "D F4", "Compare the export with its file, or with that of the saved preset";
    ScrollDown = "scroll-down", "J PageDown", "Page down in the script, or else in the preview";
    ScrollUp = "scroll-up", "K PageUp", "Page up in the script, or else in the preview";
    Findings = "findings", "f F3", "List the findings, and go to one";
    Fix = "fix", "F F6", "Apply the fix";
    LoadCluster = "load-cluster", "c", "Load describe-cluster output from a file";
    AskAws = "ask-aws", "C", "Load the cluster with the aws CLI";
    InstanceTypes = "instance-types", "i", "Pick instance types from a list";
    Migrate = "migrate", "m", "Move the preset to another OS, rewriting what can be";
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
    /// Returns the action's row of the table.
    pub fn binding(self) -> &'static KeyBinding {
        &BINDINGS[self as usize]
    }

    /// Says whether the action moves the focus through the form.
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
