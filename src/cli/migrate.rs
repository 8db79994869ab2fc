//! `nodesmith migrate`

mod in_place;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Outcome, import::Arguments, input, output};
use crate::eks::Os;
use crate::import::{self, ImportReport, ImportedPreset, ReportSection};
use crate::preset::locate::LocatedFinding;
use crate::syntax::text;
use crate::system::files;

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.index(1).value_name("PATH").help("A preset, user data, or a file such as Terraform's or eksctl's. With --diff or --write it may be a folder; - is standard input")))]
pub struct Migration {
    #[command(flatten)]
    source: Arguments,
    /// The OS to convert to: al2023, al2, bottlerocket, windows or ubuntu
    #[arg(long, value_name = "OS", value_parser = input::parsed::<Os>)]
    to_os: Os,
    /// With --diff or --write, more files and folders
    #[arg(index = 2, value_name = "PATH")]
    more_paths: Vec<PathBuf>,
    /// Print the changes that would move every AL2 group in its own file, and write nothing
    #[arg(long, group = "in_place", conflicts_with_all = ["output", "group", "force"])]
    diff: bool,
    /// Move every AL2 group in its own file, with no preset
    #[arg(long, group = "in_place", conflicts_with_all = ["output", "group", "force"])]
    write: bool,
    /// How to print the result of --diff or --write [default: text]
    #[arg(long, value_enum, requires = "in_place")]
    format: Option<MigrationFormat>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum MigrationFormat {
    /// A table, with a row for each group that runs AL2
    Text,
    /// One array, with an item for each node group
    Json,
}

/// Moves the groups under some paths in place, or else turns one group or preset into a preset.
pub fn run(migration: &Migration) -> Result<Outcome> {
    if migration.diff || migration.write {
        return in_place::run(migration);
    }

    ensure!(
        migration.more_paths.is_empty() && !Path::new(&migration.source.file).is_dir(),
        "a folder or several paths can only be migrated in place; pass --diff to see the changes or --write to make them, or name one file to get a preset"
    );
    migrate_to_a_preset(migration)
}

/// Turns a preset, or one node group of a file, into a preset for another OS. It reports what
/// became of every line.
fn migrate_to_a_preset(migration: &Migration) -> Result<Outcome> {
    let arguments = &migration.source;
    let name = &arguments.file;

    let migrated = match input::open(name, &arguments.node_flags, arguments.reach())? {
        input::PresetOrGroups::Preset(source) => {
            let document = match source.parse() {
                Ok(document) => document,
                Err(fault) => {
                    output::print_findings_to_stderr(&[*fault]);
                    return Ok(Outcome::FoundErrorOrDifference);
                }
            };
            import::migrate_preset(&document, &source.text, migration.to_os)
                .map(|migrated| arguments.with_paths_from_output_folder(migrated))
        }
        input::PresetOrGroups::Groups(contents) => arguments
            .chosen_group(&contents)
            .and_then(|group| import::migrate(&group, migration.to_os)),
    };
    let migrated = migrated.with_context(|| format!("cannot migrate {name}"))?;

    output::print_findings_to_stderr(&LocatedFinding::sorted_by_file_and_line(
        migrated.findings.clone(),
        name,
    ));
    output::print_to_stderr(format_report(&migrated.report, name).trim_end());
    arguments.save_or_print(&migrated)
}

/// Formats the migration report, which lists each source line under a heading for what happened to
/// it. Consecutive lines with the same reason share one explanation. A line's file name is shown
/// only if it is not `main_file`.
fn format_report(report: &ImportReport, main_file: &str) -> String {
    let mut page = String::new();
    for ReportSection { heading, lines } in report.sections() {
        page += &format!(
            "{heading}: {}\n",
            text::count_with_noun(lines.len(), "line")
        );

        for same_reason in lines.chunk_by(|line, next| line.why == next.why) {
            for line in same_reason {
                let file = if line.at.file.name == main_file {
                    String::new()
                } else {
                    format!("{}:", text::printable(&line.at.file.name))
                };
                page += &format!(
                    "  {file}{:>3} | {}\n",
                    line.at.line + 1,
                    line.at.line_for_display()
                );
            }

            let reason = &same_reason[0].why;
            if !reason.is_empty() {
                page += &format!("      = {reason}\n");
            }
        }
        page.push('\n');
    }
    page
}

impl Arguments {
    /// Rewrites the relative paths in a migrated preset, so that they still point at the same files
    /// from the `--output` folder.
    fn with_paths_from_output_folder(&self, mut migrated: ImportedPreset) -> ImportedPreset {
        let Some(folder) = self.preset_file().map(files::folder_of) else {
            return migrated;
        };
        if files::resolved(folder) != files::resolved(migrated.document.origin.folder()) {
            migrated.document = migrated.document.with_paths_relative_to(folder);
        }
        migrated
    }
}
