//! `nodesmith migrate`

use anyhow::{Context, Result};

use super::{Outcome, import::Arguments, input, output};
use crate::eks::Os;
use crate::import::{self, ImportReport, Imported, ReportSection};
use crate::preset::locate::Located;
use crate::syntax::text;
use crate::system::files;

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.value_name("PRESET-OR-FILE").help("A preset, user data or a tool's file; - is standard input")))]
pub struct Migration {
    #[command(flatten)]
    source: Arguments,
    /// The OS to convert to: al2023, al2, bottlerocket, windows or ubuntu
    #[arg(long, value_name = "OS", value_parser = input::parsed::<Os>)]
    to_os: Os,
}

/// Turns a preset, or one node group of a file, into a preset for another OS. It reports what
/// became of every line.
pub fn run(migration: &Migration) -> Result<Outcome> {
    let arguments = &migration.source;
    let name = &arguments.file;

    let migrated = match input::open(name, &arguments.node_flags, arguments.reach())? {
        input::Subject::Preset(source) => {
            let document = match source.parse() {
                Ok(document) => document,
                Err(fault) => {
                    output::findings(&[*fault]);
                    return Ok(Outcome::Faulty);
                }
            };
            import::migrate_preset(&document, &source.text, migration.to_os)
                .map(|migrated| arguments.with_paths_from_output_folder(migrated))
        }
        input::Subject::Groups(contents) => arguments
            .chosen_group(&contents)
            .and_then(|group| import::migrate(&group, migration.to_os)),
    };
    let migrated = migrated.with_context(|| format!("cannot migrate {name}"))?;

    output::findings(&Located::all(migrated.findings.clone(), name));
    output::tell(format_report(&migrated.report, name).trim_end());
    arguments.save_or_print(&migrated)
}

/// Formats the migration report, which lists each source line under a heading for what happened to
/// it. Consecutive lines with the same reason share one explanation. A line's file name is shown
/// only if it is not `main_file`.
fn format_report(report: &ImportReport, main_file: &str) -> String {
    let mut page = String::new();
    for ReportSection { heading, lines } in report.sections() {
        page += &format!("{heading}: {}\n", text::count(lines.len(), "line"));

        for same_reason in lines.chunk_by(|line, next| line.why == next.why) {
            for line in same_reason {
                let file = if line.at.file.name == main_file {
                    String::new()
                } else {
                    format!("{}:", text::printable(&line.at.file.name))
                };
                page += &format!("  {file}{:>3} | {}\n", line.at.line + 1, line.at.shown());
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
    fn with_paths_from_output_folder(&self, mut migrated: Imported) -> Imported {
        let Some(folder) = self.preset_file().map(files::folder_of) else {
            return migrated;
        };
        if files::resolved(folder) != files::resolved(migrated.document.origin.folder()) {
            migrated.document = migrated.document.seen_from(folder);
        }
        migrated
    }
}
