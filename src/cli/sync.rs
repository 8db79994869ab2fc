//! `nodesmith sync`
//!
//! Every change is planned before any is written, so that one error stops them all. `saving` writes
//! the files, and `rows` prints them.

mod rows;
mod saving;

use std::path::PathBuf;

use anyhow::Result;

use super::input::{IgnoredRules, TerraformInputs};
use super::{Outcome, output};
use crate::finding::Rule;
use crate::preset::locate::LocatedFinding;
use crate::repository::{PresetsByDestination, RepositorySearch, SearchScope, SyncComparison};
use crate::sync::{FileChange, GroupChange, WriteOptions};
use crate::syntax::text;
use crate::system::files::FileReach;
use crate::system::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// The presets to sync, or folders to search for presets
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Write nothing, and exit 1 if a file is out of date
    #[arg(long)]
    check: bool,
    /// Also print what changes in each file
    #[arg(long)]
    diff: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: SyncFormat,
    /// Write even if that removes a hand edit, or anything else that is not in the preset
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    ignore: IgnoredRules,
    #[command(flatten)]
    terraform: TerraformInputs,
    /// Allow a preset to name files outside its repository
    #[arg(long)]
    allow_outside: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum SyncFormat {
    /// A table, with a row for each node group
    #[default]
    Text,
    /// One array, with an item for each node group
    Json,
}

impl Arguments {
    /// Returns whether a preset may refer to files outside its repository, as set by
    /// `--allow-outside`.
    fn reach(&self) -> FileReach {
        FileReach::from_flag(self.allow_outside)
    }

    /// Builds the options for writing from `--force`, `--ignore` and the Terraform variables.
    fn write_options(&self) -> Result<WriteOptions> {
        Ok(WriteOptions {
            force: self.force,
            ignored: self.ignore.rules.clone(),
            inputs: self.terraform.inputs()?,
            home: Home::locate().ok(),
        })
    }

    /// Searches the paths on the command line for presets, and groups them by the file that each
    /// exports to.
    fn find_presets(&self) -> Result<PresetsByDestination> {
        let mut search = RepositorySearch::new(SearchScope::Presets);
        search.hints.file_reach = self.reach();
        PresetsByDestination::from_repository(search.run(&self.paths)?)
    }
}

/// Runs `nodesmith sync`: updates each file that a preset exports to. With `--check` it only
/// reports which files are out of date.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let options = arguments.write_options()?;
    let destinations = arguments.find_presets()?;

    // There is one planned change for each file that the presets export to.
    let SyncComparison {
        mut changes,
        findings,
    } = destinations.compare(&options)?;
    output::print_findings_to_stderr(&findings);
    let error_count = findings
        .iter()
        .filter(|located| located.finding.is_error())
        .count();
    if error_count > 0 {
        report_errors(error_count, arguments)?;
        return Ok(Outcome::FoundErrorOrDifference);
    }

    for change in &changes {
        for group in &change.groups {
            print_newly_managed_keys(change, group);
        }
    }

    if !arguments.check {
        write_changes(&destinations, &mut changes, &options, arguments)?;
    }

    rows::print(&destinations.files, &changes, arguments)?;
    output::print_to_stderr(&summary(
        &destinations,
        &changes,
        &findings,
        arguments.check,
    ));
    let is_left_stale = arguments.check && changes.iter().any(FileChange::is_stale);
    Ok(Outcome::faulty_if(is_left_stale))
}

/// Tells the operator that `error_count` errors kept `sync` from writing anything.
fn report_errors(error_count: usize, arguments: &Arguments) -> Result<()> {
    // A script that asked for JSON still gets valid JSON.
    if arguments.format == SyncFormat::Json {
        output::print("[]\n")?;
    }
    let errors = text::count_with_noun(error_count, "error");
    output::print_to_stderr(&format!("Nothing was written, because of {errors}."));
    Ok(())
}

/// Writes the planned `changes`, one for each of `destinations.files`. Nothing is written unless
/// all the files are writable. If a write fails, the rows of the files written before it are
/// printed.
fn write_changes(
    destinations: &PresetsByDestination,
    changes: &mut [FileChange],
    options: &WriteOptions,
    arguments: &Arguments,
) -> Result<()> {
    for change in changes.iter() {
        change.ensure_writable(arguments.force)?;
    }
    if let Err(unfinished) = saving::save(&destinations.files, changes, options) {
        rows::print(
            &destinations.files,
            &changes[..unfinished.first_unwritten_index],
            arguments,
        )?;
        return Err(unfinished.into_error(changes));
    }
    Ok(())
}

/// Tells the user which hand-written keys of a node group nodesmith will manage from now on, if
/// any.
pub fn print_newly_managed_keys(change: &FileChange, group: &GroupChange) {
    if group.replaced_handwritten_keys.is_empty() {
        return;
    }

    let keys = group
        .replaced_handwritten_keys
        .iter()
        .map(|taken| format!("{} (line {})", taken.key, taken.line));
    let notice = format!(
        "In {}, nodesmith will manage these existing keys of the node group {}: {}.",
        change.path.display(),
        group.name,
        text::join(keys, ", ")
    );
    output::print_to_stderr(&text::printable(&notice));
}

/// Builds the last line of `sync`'s output, which counts the files compared or written and the
/// presets skipped. `is_a_check` is true for `--check`.
fn summary(
    destinations: &PresetsByDestination,
    changes: &[FileChange],
    findings: &[LocatedFinding],
    is_a_check: bool,
) -> String {
    // A preset that only serves as a base for others is not compared with a file.
    let compared = changes
        .iter()
        .filter(|change| change.groups.iter().any(|group| !group.is_only_a_base))
        .count();
    let stale = changes.iter().filter(|change| change.is_stale()).count();
    let mut summary = headline(compared, stale, is_a_check);

    // A stamp is the comment with a preset's path and checksum. It may be a file's only change.
    let stamped = changes
        .iter()
        .filter(|change| change.only_gets_a_stamp())
        .count();
    if stamped > 0 && !is_a_check {
        let files = text::count_with_noun(stamped, "file");
        summary += &format!(
            " Recorded the preset's path and a checksum in {files}, to detect later hand edits."
        );
    }

    summary + &what_was_not_compared(destinations, changes, findings, compared)
}

/// Returns the sentences that start `sync`'s last line. `compared` is the number of files that were
/// compared, and `stale` is the number that were out of date. `is_a_check` is true for `--check`.
fn headline(compared: usize, stale: usize, is_a_check: bool) -> String {
    let files = text::count_with_noun(compared, "file");
    if compared == 0 {
        "No preset here names a file in `export.output` or `export.into`, so nothing was compared."
            .to_owned()
    } else if stale == 0 {
        format!("Compared {files}: all are up to date.")
    } else if is_a_check {
        format!("Compared {files}: {stale} out of date. Run `nodesmith sync` to update them.")
    } else {
        format!("Wrote {stale} of {files}.")
    }
}

/// Returns the sentences of `sync`'s last line that count what was not compared with a file: base
/// presets, presets that name no file, and warnings about unchecked input. Each sentence starts
/// with a space. `compared` is the number of files that were compared.
fn what_was_not_compared(
    destinations: &PresetsByDestination,
    changes: &[FileChange],
    findings: &[LocatedFinding],
    compared: usize,
) -> String {
    let mut summary = String::new();

    let groups = changes.iter().flat_map(|change| &change.groups);
    let bases = destinations.base_count + groups.filter(|group| group.is_only_a_base).count();
    if bases > 0 {
        let presets = text::count_with_noun(bases, "preset");
        summary += &format!(" Used {presets} only as a base for other presets.");
    }

    // If nothing was compared, the line has said already that no preset names a file.
    if compared > 0 && !destinations.presets_without_a_file.is_empty() {
        let presets = text::count_with_noun(destinations.presets_without_a_file.len(), "preset");
        summary += &format!(" Skipped {presets} with no `export.output` or `export.into`.");
    }

    let unread = findings
        .iter()
        .filter(|located| located.finding.rule == Rule::NotChecked)
        .count();
    if unread > 0 {
        let warnings = text::count_with_noun(unread, "warning");
        summary += &format!(" See the {warnings} above for what was not compared.");
    }
    summary
}
