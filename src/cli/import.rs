//! `nodesmith import` and `nodesmith migrate`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::input::{self, NodeFlags};
use super::{Outcome, output};
use crate::eks::Os;
use crate::import::{self, ImportReport, Imported, ReportSection};
use crate::preset::locate::Located;
use crate::read::{Contents, FileReading, NodeGroup};
use crate::sync::{self, WriteBack, WriteOptions};
use crate::syntax::text;
use crate::system::files::{self, Access, FileReach};

#[derive(clap::Args)]
#[group(id = "source")]
pub struct Arguments {
    /// The user data or tool's file to import; - is standard input
    file: String,
    #[command(flatten)]
    node_flags: NodeFlags,
    /// The node group to use, if the file has several
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Write the preset to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the --output file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Allow the file to refer to files outside its repository
    #[arg(long)]
    allow_outside: bool,
}

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.value_name("PRESET-OR-FILE").help("A preset, user data or a tool's file; - is standard input")))]
pub struct Migration {
    #[command(flatten)]
    source: Arguments,
    /// The OS to convert to: al2023, al2, bottlerocket, windows or ubuntu
    #[arg(long, value_name = "OS", value_parser = input::parsed::<Os>)]
    to_os: Os,
}

/// Turns one node group of a file into a preset, and saves or prints that.
pub fn import(arguments: &Arguments) -> Result<Outcome> {
    let name = &arguments.file;
    let reading = input::read(Path::new(name), &arguments.node_flags, arguments.reach())?;
    let FileReading::Groups(contents) = reading else {
        bail!("{name} is a preset already; open it with `nodesmith edit`");
    };
    ensure!(
        !contents.text.trim().is_empty(),
        "{name} is empty; did the command that wrote it fail?"
    );

    let imported = arguments
        .chosen_group(&contents)
        .and_then(|group| arguments.import_group(&group))
        .with_context(|| format!("cannot import {name}"))?;

    let findings = [imported.report.findings(), imported.findings.clone()].concat();
    output::findings(&Located::all(findings, name));
    arguments.save_or_print(&imported)
}

/// Turns a preset, or one node group of a file, into a preset for another OS. It reports what
/// became of every line.
pub fn migrate(migration: &Migration) -> Result<Outcome> {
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
    /// Returns whether the imported file may refer to files outside its repository
    /// (`--allow-outside`).
    fn reach(&self) -> FileReach {
        FileReach::from_flag(self.allow_outside)
    }

    /// Returns the node group that `--group` selects, or the file's only group. The file is read
    /// again with references such as `var.name` left unresolved, so that the preset keeps the
    /// references and not their current values.
    fn chosen_group(&self, contents: &Contents) -> Result<NodeGroup> {
        let evaluated = import::choose_group(contents, self.group.as_deref())?;
        let path = if self.file == "-" {
            None
        } else {
            Some(Path::new(&self.file))
        };
        self.node_flags
            .reader(self.reach())?
            .read_as_typed(&self.file, path, &contents.text)?
            .counterpart(evaluated)
    }

    /// Returns the file that the preset is written to, or `None` if it is printed.
    fn preset_file(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|file| *file != Path::new("-"))
    }

    /// Converts the node group to a preset. If the preset is saved to a file and `sync` could
    /// update the original file from it, the preset also records that file as `export.into`.
    fn import_group(&self, group: &NodeGroup) -> Result<Imported> {
        let Some(folder) = self.preset_file().map(files::folder_of) else {
            return import::import(group);
        };
        let source = Path::new(&self.file);
        let path_from_preset = files::relative(source, folder);
        // A preset may not point at a file outside its repository.
        if !files::is_within_reach(&path_from_preset, folder) {
            return import::import(group);
        }

        let options = WriteOptions {
            inputs: self.node_flags.terraform.inputs()?,
            ..WriteOptions::default()
        };
        let write_back = sync::check_write_back(source, group, self.reach(), &options);
        if matches!(write_back, WriteBack::Possible) {
            let path = path_from_preset.to_string_lossy().replace('\\', "/");
            return import::import_in_place(group, &path);
        }

        let mut imported = import::import(group)?;
        imported.findings.extend(write_back.note());
        Ok(imported)
    }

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

    /// Writes the preset to the `--output` file, or prints it if there is none.
    fn save_or_print(&self, imported: &Imported) -> Result<Outcome> {
        let preset = imported.document.to_string();
        let Some(file) = self.preset_file() else {
            output::print(&preset)?;
            return Ok(Outcome::Done);
        };

        ensure!(
            self.force || is_free_to_write(file),
            "{} already exists; choose another file, or pass --force",
            file.display()
        );
        files::write(file, &preset, Access::Usual)?;
        Ok(Outcome::Done)
    }
}

/// Says whether writing to this path loses nothing: no file is there, or an empty and writable one.
fn is_free_to_write(path: &Path) -> bool {
    if !path.is_file() {
        return true;
    }
    let is_empty = path.metadata().is_ok_and(|metadata| metadata.len() == 0);
    is_empty && !files::is_read_only(path)
}
