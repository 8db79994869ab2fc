//! `nodesmith` and `nodesmith edit`

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::Parser;

use super::{Outcome, output};
use crate::preset::Source;
use crate::read;
use crate::system::files::FileReach;
use crate::system::home::Home;
use crate::tui::{self, App, Farewell, Settings, Theme};

#[derive(clap::Args)]
pub struct Arguments {
    /// A path (with a / or .toml), the name of a saved or built-in preset, or a file to import
    preset: Option<String>,
    #[command(flatten)]
    options: WizardOptions,
}

#[derive(clap::Args)]
pub struct WizardOptions {
    /// default, dark, light, no-colour, or one of your own [env: NODESMITH_THEME]
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
    /// Let { file = "..." } name a file outside the preset's repository
    #[arg(long)]
    allow_outside: bool,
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

/// Turns `--theme X edit P` into `edit --theme X P`. clap can only allow an option before every
/// command or before none, and the other commands have to go on refusing these.
pub fn with_command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if let Ok(OptionsFirst { options, rest }) = OptionsFirst::try_parse_from(&arguments)
        && (options.theme.is_some() || options.allow_outside)
        && rest.first().is_some_and(|command| command == "edit")
        && let Some(up_to_command) = arguments.len().checked_sub(rest.len())
        && let Some(leading) = arguments.get_mut(1..=up_to_command)
    {
        leading.rotate_right(1);
    }
    arguments
}

pub fn run(Arguments { preset, options }: &Arguments) -> Result<Outcome> {
    let home = Home::locate()?;
    let (source, to_import) = match preset.as_deref().map(|own| (own, Source::find(own, &home))) {
        Some((wanted, found)) if is_a_file_to_import(wanted, &found) => (None, Some(wanted)),
        Some((_, found)) => (Some(found?), None),
        None => (None, None),
    };
    let document = match source.as_ref().map(Source::parse).transpose() {
        Ok(document) => document,
        Err(fault) => {
            output::findings(&[*fault]);
            return Ok(Outcome::Faulty);
        }
    };
    let settings = Settings::load(&home)?;
    let theme = Theme::choose(options.theme.as_deref(), settings.theme.as_deref(), &home)?;
    let reach = FileReach::from_flag(options.allow_outside);
    let mut app = App::new(home, theme, settings, document, reach);
    if let Some(file) = to_import {
        tui::open_file(&mut app, Path::new(file))?;
    }
    let Farewell {
        export,
        draft,
        command,
    } = tui::run(app)?;
    output::print(&export.unwrap_or_default())?;
    match draft {
        Some(Ok(())) => {
            output::tell("Your unsaved changes are kept as a draft, which the start screen offers.")
        }
        // The text is all that is left of the work.
        Some(Err((error, text))) => output::tell(&format!(
            "No draft could be kept ({error:#}). This is the preset:\n\n{text}"
        )),
        None if let Some(command) = command => {
            output::tell(&format!("To export it again: {command}"))
        }
        None => {}
    }
    Ok(Outcome::Done)
}

/// A preset of the same name comes first, and so does a file that may be one, however faulty.
fn is_a_file_to_import(wanted: &str, found: &Result<Source>) -> bool {
    let may_be_a_preset = |source: &Source| {
        wanted.ends_with(".toml") || source.parse().is_ok() || read::is_preset(wanted, &source.text)
    };
    Path::new(wanted).is_file() && !found.as_ref().is_ok_and(may_be_a_preset)
}
