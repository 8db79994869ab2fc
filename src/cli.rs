//! The command line: arguments, files and exit codes.
//!
//! Each command has a file with its `Arguments` and a function that runs it and returns an
//! [`Outcome`]. The commands share the other files: `input` opens a preset or a file and applies
//! the flags, `survey` searches folders, `report` and `listing` format findings and groups, and
//! `output` does all the printing.

mod baseline;
mod check;
mod diagnose;
mod edit;
mod explain;
mod export;
mod groups;
mod import;
mod input;
mod listing;
mod max_pods;
mod migrate;
mod output;
mod presets;
mod reference;
mod report;
mod rule;
mod survey;
mod sync;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::preset::schema;
use crate::system::clipboard;

/// Builds the user data for Amazon EKS worker nodes.
///
/// Your commands run on the node in the order shown, or nodesmith says why they cannot.
/// Run nodesmith with no command to open the wizard.
#[derive(Parser)]
#[command(name = "nodesmith", version, max_term_width = 100, after_help = EXIT_CODES)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<ChosenCommand>,
    #[command(flatten)]
    wizard: edit::WizardOptions,
}

const EXIT_CODES: &str = "Exit codes: 0 success, perhaps with warnings; 1 an error or a difference was found; 2 wrong usage or unreadable input.";

#[derive(Subcommand)]
#[command(defer = true)]
enum ChosenCommand {
    /// Open a preset, or a node group from an existing file, in the wizard
    Edit(edit::Arguments),
    /// Write a preset as user data, or for a tool such as Terraform or eksctl
    Export(export::Arguments),
    /// Update the files that presets export to, and say what each change does to running nodes
    Sync(sync::Arguments),
    /// Show the boot order of a preset or a file, and where each setting ends up
    Explain(explain::Arguments),
    /// Find faults in presets, user data, and the files of tools such as Terraform or eksctl
    Check(check::Arguments),
    /// List the node groups in files and folders, and say how much of each could be checked
    Groups(groups::Arguments),
    /// Read the logs of a node that did not join, and name the first cause
    Diagnose(diagnose::Arguments),
    /// Turn existing user data, or a tool's file, into a preset
    Import(import::Import),
    /// Move node groups off AL2 in place, or convert a preset or a file to a preset for another OS
    Migrate(migrate::Migration),
    /// Explain one of the rules that `check` applies, or list the rules
    Rule(rule::Arguments),
    /// List the presets, or print one
    Presets(presets::Arguments),
    /// Work out how many pods an instance type has addresses for
    MaxPods(max_pods::Arguments),
    /// Print the JSON Schema of a preset
    Schema,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
    #[command(name = clipboard::HOLD_COMMAND, hide = true)]
    HoldClipboard,
}

/// How a command ended, if it did not fail outright. Each outcome has its own exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Done,
    /// The command found an error, or a difference.
    FoundErrorOrDifference,
    /// One of several inputs could not be read, or a file must not be replaced. The command has
    /// already said so.
    CouldNotReadOrWrite,
}

impl Outcome {
    /// Returns `FoundErrorOrDifference` (exit code 1) if the condition holds, and otherwise `Done`
    /// (exit code 0).
    fn faulty_if(is_faulty: bool) -> Self {
        if is_faulty {
            Self::FoundErrorOrDifference
        } else {
            Self::Done
        }
    }
}

/// Runs nodesmith as its binary does. The first argument is the program's name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    // clap accepts `--theme X edit` only once it is reordered to `edit --theme X`.
    let arguments = edit::with_command_first(arguments.into_iter().map(Into::into).collect());
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            // A closed pipe is no reason to fail.
            let _ = usage.print();
            // clap also returns `--help` and `--version` as errors. Those go to standard output,
            // and exit 0.
            return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
        }
    };

    // With no command, nodesmith opens the wizard.
    let command = cli
        .command
        .unwrap_or(ChosenCommand::Edit(cli.wizard.into()));
    match dispatch(command) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::FoundErrorOrDifference) => ExitCode::from(1),
        Ok(Outcome::CouldNotReadOrWrite) => ExitCode::from(2),
        Err(error) => {
            output::print_error(&error);
            ExitCode::from(2)
        }
    }
}

fn dispatch(command: ChosenCommand) -> Result<Outcome> {
    match command {
        ChosenCommand::Edit(arguments) => edit::run(&arguments),
        ChosenCommand::Export(arguments) => export::run(&arguments),
        ChosenCommand::Sync(arguments) => sync::run(&arguments),
        ChosenCommand::Explain(arguments) => explain::run(&arguments),
        ChosenCommand::Check(arguments) => check::run(&arguments),
        ChosenCommand::Groups(arguments) => groups::run(&arguments),
        ChosenCommand::Diagnose(arguments) => diagnose::run(&arguments),
        ChosenCommand::Import(arguments) => import::run(&arguments),
        ChosenCommand::Migrate(arguments) => migrate::run(&arguments),
        ChosenCommand::Rule(arguments) => rule::run(&arguments),
        ChosenCommand::Presets(arguments) => presets::run(&arguments),
        ChosenCommand::MaxPods(arguments) => max_pods::run(&arguments),
        ChosenCommand::Schema => {
            output::print(&format!("{:#}\n", schema::schema()))?;
            Ok(Outcome::Done)
        }
        ChosenCommand::Completions { shell } => reference::completions(Cli::command(), shell),
        ChosenCommand::Man => reference::man(Cli::command()),
        ChosenCommand::HoldClipboard => {
            clipboard::hold_stdin_on_clipboard()?;
            Ok(Outcome::Done)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the one-line summary of each subcommand.
    fn summaries(command: &clap::Command) -> Vec<Option<String>> {
        command
            .get_subcommands()
            .map(|subcommand| subcommand.get_about().map(ToString::to_string))
            .collect()
    }

    /// clap adds a subcommand's arguments lazily, in `build`. A doc comment on an arguments struct
    /// would then replace the subcommand's summary in `--help`.
    #[test]
    fn subcommand_summaries_are_unchanged_after_clap_builds_the_arguments() {
        let mut command = Cli::command().disable_help_subcommand(true);
        let listed = summaries(&command);
        command.build();
        assert_eq!(summaries(&command), listed);
    }
}
