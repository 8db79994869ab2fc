//! The table of actions and their default keys. It drives dispatch, the footer, the help, the
//! palette and the manual's page of keys.

pub struct KeyBinding {
    /// `settings.toml` calls the action by this name.
    pub name: &'static str,
    /// The help lists the action under this task.
    pub help_heading: &'static str,
    /// The help and the palette describe the action with this text.
    pub about: &'static str,
    /// The action exists only on this screen, or on both if this is `None`.
    pub screen: Option<Screen>,
    /// The default keys are separated by spaces. A terminal may intercept a Ctrl or function key,
    /// so each action has a plain key too, except for cut, copy and paste.
    pub keys: &'static str,
}

/// One key may do different things on the two screens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    Home,
    Wizard,
}

const HOME: Option<Screen> = Some(Screen::Home);
const WIZARD: Option<Screen> = Some(Screen::Wizard);
const BOTH: Option<Screen> = None;

/// Defines `Action` and `BINDINGS`. Each task has rows of the form
/// `Variant = name, screen, keys, about;`.
macro_rules! actions {
    ($($task:literal { $($action:ident = $name:literal, $screen:expr, $keys:literal, $about:literal;)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action {
            $($($action,)+)+
        }

        impl Action {
            pub const ALL: &'static [Self] = &[$($(Self::$action,)+)+];
        }

        const BINDINGS: &[KeyBinding] = &[$($(
            KeyBinding { name: $name, help_heading: $task, about: $about, screen: $screen, keys: $keys },
        )+)+];
    };
}

actions! {
    "Move around" {
        Choose = "choose", BOTH, "Enter", "Accept the value and go on, or open the row";
        Leave = "leave", BOTH, "Esc", "Stop typing, close, or go to the home screen";
        Down = "down", BOTH, "Down j", "Go to the next row or choice";
        Up = "up", BOTH, "Up k", "Go to the previous row or choice";
        NextField = "next-field", BOTH, "Tab", "Go to the next field, or part of the details";
        PreviousField = "previous-field", BOTH, "Shift+Tab", "Go to the previous field, or details tab";
        NextStep = "next-step", WIZARD, "Right l", "Go to the next step or choice; 0-7 jump to a step";
        PreviousStep = "previous-step", WIZARD, "Left h", "Go to the previous step or value";
        ScrollDown = "scroll-down", BOTH, "J PageDown", "Page down in the script, the preview or the list";
        ScrollUp = "scroll-up", BOTH, "K PageUp", "Page up in the script, the preview or the list";
        Find = "find", BOTH, "/ ^F", "Search a script or the preview, or filter the list";
        Palette = "palette", BOTH, ": ^P", "Find any action, field or choice";
    }
    "Work on many groups" {
        Mark = "mark", HOME, "Space", "Mark the row, to sync or migrate several at once";
        MarkAll = "mark-all", HOME, "a", "Mark all the rows that are shown, or none";
        Sync = "sync", HOME, "s", "Review and write what the presets change";
        Migrate = "migrate", BOTH, "m", "Migrate to another OS";
        TryKubernetes = "try-kubernetes", HOME, "t", "See what another Kubernetes version would break";
        ReadLog = "read-log", HOME, "l", "Read a node's log, to see why it did not join";
        Refresh = "refresh", HOME, "r", "Read the folder again";
    }
    "Change values" {
        Edit = "edit", WIZARD, "Space", "Type in the field, change its choice, or tick the box";
        Clear = "clear", BOTH, "x Delete", "Clear the field, or delete the selected row";
        Undo = "undo", WIZARD, "u ^Z", "Undo";
        Redo = "redo", WIZARD, "r ^R", "Redo";
        LoadCluster = "load-cluster", WIZARD, "c", "Load describe-cluster output from a file";
        AskAws = "ask-aws", WIZARD, "C", "Load the cluster with the aws CLI";
        InstanceTypes = "instance-types", WIZARD, "i", "Pick instance types from a list";
    }
    "Edit scripts" {
        ExternalEditor = "editor", BOTH, "e ^O", "Open the field, the file or the finding in $EDITOR";
        GoToLine = "go-to-line", WIZARD, "g ^G", "Go to a line of the script";
        Cut = "cut", WIZARD, "^X", "Cut the selected text";
        CopyText = "copy-text", BOTH, "^C", "Copy the selected text, or quit if none is selected";
        Paste = "paste", WIZARD, "^V", "Paste the text that was cut or copied in nodesmith";
    }
    "Add files, packages and recipes" {
        Add = "add", WIZARD, "a", "Add a set-up item, such as a proxy, file or package";
        SwitchOff = "switch-off", WIZARD, "d", "Switch the set-up item off, or on again";
        MoveUp = "move-up", WIZARD, "<", "Run the set-up item earlier";
        MoveDown = "move-down", WIZARD, ">", "Run the set-up item later";
    }
    "Check the result" {
        Findings = "findings", BOTH, "f F3", "List the errors, warnings and notes";
        Fix = "fix", WIZARD, "F F6", "Apply the fix";
        TogglePreview = "preview", WIZARD, "p F2", "Switch between the form and the full preview";
        ExactText = "exact-text", WIZARD, "z F5", "Switch the preview between outline and exact text";
        Diff = "diff", BOTH, "D F4", "Compare the export with its file or the last save";
        NextTarget = "next-target", WIZARD, "t ^T", "Look at the export for the next target";
        PreviousTarget = "previous-target", WIZARD, "T", "Look at the export for the previous target";
    }
    "Save and export" {
        Copy = "copy", WIZARD, "y ^Y", "Copy the export";
        Write = "write", WIZARD, "w", "Review the changes, and write the file";
        Save = "save", WIZARD, "s ^S", "Save the preset";
        SaveAs = "save-as", WIZARD, "S", "Save the preset under another name";
        Print = "print", WIZARD, "P", "Quit and print the export";
    }
    "Open, look up and quit" {
        Open = "open", BOTH, "o", "Go to the home screen, to open a file";
        Theme = "theme", BOTH, "v", "Change the theme";
        Help = "help", BOTH, "? F1", "Show the keys";
        Quit = "quit", BOTH, "q ^Q", "Quit; unsaved changes are kept as a draft";
    }
}

impl Action {
    /// Returns the action's name, description and default keys.
    pub fn binding(self) -> &'static KeyBinding {
        &BINDINGS[self as usize]
    }

    pub fn exists_on(self, screen: Screen) -> bool {
        self.binding().screen.is_none_or(|only| only == screen)
    }

    /// Says whether some screen has both actions, so that they cannot have the same key.
    pub fn shares_a_screen_with(self, other: Self) -> bool {
        self.binding()
            .screen
            .is_none_or(|only| other.exists_on(only))
    }

    /// Says whether this is a navigation action: by default Enter, Esc, Tab, Shift+Tab or an arrow.
    pub fn is_navigation(self) -> bool {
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
