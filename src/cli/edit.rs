//! `nodesmith` and `nodesmith edit`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;

use super::{Outcome, output};
use crate::preset::PresetSource;
use crate::read;
use crate::repository::GroupRequest;
use crate::system::files::FileReach;
use crate::system::home::Home;
use crate::tui::{self, App, DraftOutcome, ExitOutput, Settings, Theme};

#[derive(clap::Args)]
pub struct Arguments {
    /// The path of a preset, the name of a saved or built-in one, a file with a node group as FILE
    /// or FILE:LINE, or a folder
    preset: Option<String>,
    #[command(flatten)]
    options: WizardOptions,
}

#[derive(clap::Args)]
pub struct WizardOptions {
    /// The colour theme: default, dark, light, catppuccin, gruvbox, nord, solarized, no-colour, or
    /// another that `v` lists [env: NODESMITH_THEME]
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
    /// Allow the preset to read files outside its repository, as with { file = "..." }
    #[arg(long)]
    allow_outside: bool,
}

impl WizardOptions {
    /// Returns whether a preset may read files outside its repository, as set by `--allow-outside`.
    fn reach(&self) -> FileReach {
        FileReach::from_flag(self.allow_outside)
    }
}

impl From<WizardOptions> for Arguments {
    fn from(options: WizardOptions) -> Self {
        Self {
            preset: None,
            options,
        }
    }
}

/// A command line, split after the wizard's options at its start.
#[derive(Parser)]
#[command(disable_help_flag = true)]
struct OptionsFirst {
    #[command(flatten)]
    options: WizardOptions,
    #[arg(trailing_var_arg = true)]
    rest: Vec<OsString>,
}

/// Reorders `--theme X edit P` to `edit --theme X P`, and leaves any other command line unchanged.
/// clap can only accept an option before all subcommands or before none, and only `edit` should
/// accept the wizard's options.
pub fn with_command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let Ok(OptionsFirst { options, rest }) = OptionsFirst::try_parse_from(&arguments) else {
        return arguments;
    };
    let has_options = options.theme.is_some() || options.allow_outside;
    let is_edit = rest.first().is_some_and(|command| command == "edit");
    if !has_options || !is_edit {
        return arguments;
    }

    // `rest` is the end of the command line, from `edit` on. The program's name stays at index 0.
    let edit_index = arguments.len().saturating_sub(rest.len());
    if edit_index > 0 {
        let edit = arguments.remove(edit_index);
        arguments.insert(1, edit);
    }
    arguments
}

/// Runs the wizard. Its argument may be a preset to edit, a file with a node group to import, or a
/// folder to show on the home screen. With no argument, the home screen shows the current folder.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let options = &arguments.options;
    let home = Home::locate()?;

    let mut document = None;
    let mut file_to_import = None;
    let mut folder = PathBuf::from(".");
    match FirstScreen::from_argument(arguments.preset.as_deref(), &home)? {
        FirstScreen::Folder(wanted) => folder = wanted.into(),
        FirstScreen::FileToImport(wanted) => file_to_import = Some(wanted),
        FirstScreen::Preset(source) => match source.parse() {
            Ok(parsed) => document = Some(parsed),
            Err(fault) => {
                output::print_findings_to_stderr(&[*fault]);
                return Ok(Outcome::FoundErrorOrDifference);
            }
        },
    }

    let settings = Settings::load(&home)?;
    let theme = Theme::choose(options.theme.as_deref(), settings.theme.as_deref(), &home)?;
    let mut app = App::new(home, theme, settings, folder, document, options.reach());
    if let Some(file) = file_to_import {
        tui::open_group_at(&mut app, file)?;
    }

    print_exit_output(tui::run(app)?)?;
    Ok(Outcome::Done)
}

/// What the wizard shows first.
enum FirstScreen<'a> {
    /// The home screen, for this folder.
    Folder(&'a str),
    /// A node group, named as `FILE` or `FILE:LINE`.
    FileToImport(&'a str),
    Preset(PresetSource),
}

impl<'a> FirstScreen<'a> {
    /// Works out what the wizard's command-line argument names. No argument means the current
    /// folder. Fails if the argument is not a preset, a file or a folder.
    fn from_argument(argument: Option<&'a str>, home: &Home) -> Result<Self> {
        let Some(wanted) = argument else {
            return Ok(Self::Folder("."));
        };

        let preset = PresetSource::find(wanted, home);
        if preset.is_err() && Path::new(wanted).is_dir() {
            Ok(Self::Folder(wanted))
        } else if is_a_file_to_import(wanted, &preset) {
            Ok(Self::FileToImport(wanted))
        } else {
            Ok(Self::Preset(preset?))
        }
    }
}

/// Prints the output that follows the wizard's exit: the export, if the user asked for one, and
/// then either what happened to unsaved changes or the command that repeats the export.
fn print_exit_output(exit_output: ExitOutput) -> Result<()> {
    output::print(&exit_output.export.unwrap_or_default())?;

    match exit_output.draft {
        DraftOutcome::Kept => {
            output::print_to_stderr(
                "Your unsaved changes are kept as a draft. To resume, run `nodesmith` and open the draft from the home screen.",
            );
        }
        DraftOutcome::Lost { error, preset_text } => {
            // Without a draft, the printed preset is all that is left of the operator's work.
            output::print_to_stderr(&format!(
                "Your unsaved changes could not be kept as a draft ({error:#}). Copy the preset from here:\n\n{preset_text}"
            ));
        }
        DraftOutcome::Exported(path) => {
            output::print_to_stderr(&format!(
                "You did not save the preset. A temporary copy is in {}; the next export of an unsaved preset overwrites it.",
                path.display()
            ));
        }
        DraftOutcome::NothingUnsaved => {
            if let Some(command) = exit_output.command {
                output::print_to_stderr(&format!(
                    "To export this preset without the wizard, run: {command}"
                ));
            }
        }
    }
    Ok(())
}

/// Says whether the argument `wanted` names a file to import, such as user data or Terraform, and
/// not a preset. A preset with syntax errors still counts as a preset. `preset` is the result of
/// looking `wanted` up as one.
fn is_a_file_to_import(wanted: &str, preset: &Result<PresetSource>) -> bool {
    if !Path::new(wanted).is_file() {
        // `wanted` may still be `FILE:LINE`, as `nodesmith groups` shows a group's place.
        let file_without_line = GroupRequest::new(wanted, None).file;
        return preset.is_err() && file_without_line.is_file();
    }
    let Ok(source) = preset else {
        return true;
    };

    let may_be_a_preset = wanted.ends_with(".toml")
        || source.parse().is_ok()
        || read::is_preset(wanted, &source.text);
    !may_be_a_preset
}
