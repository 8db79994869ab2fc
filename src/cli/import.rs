//! `nodesmith import`

mod all;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::input::NodeFlags;
use super::{Outcome, output};
use crate::import::{self, ImportedPreset};
use crate::preset::locate::LocatedFinding;
use crate::read::{Contents, NodeGroup};
use crate::repository::{GroupImporter, GroupRequest};
use crate::sync::WriteOptions;
use crate::system::files::{self, Access, FileReach};

#[derive(clap::Args)]
#[group(id = "source")]
pub struct Arguments {
    /// The user data or tool's file to import; - is standard input
    pub(super) file: String,
    #[command(flatten)]
    pub(super) node_flags: NodeFlags,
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

// This is no doc comment, because clap would print one as the summary of the command.
#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.value_name("PATH").help("The file to import, such as user data or a Terraform or eksctl file. With --all it may be a folder; - is standard input")))]
#[command(mut_arg("output", |output| output.value_name("PATH").help("Write the preset to this file instead of standard output. With --all, name the folder for the presets")))]
pub struct Import {
    #[command(flatten)]
    source: Arguments,
    /// Write a preset for every node group under PATH, each of which keeps its group in place
    #[arg(long, requires = "output", conflicts_with = "group")]
    all: bool,
}

/// Turns one node group of a file into a preset, and saves or prints that. With `--all`, saves a
/// preset for each group.
pub fn run(command: &Import) -> Result<Outcome> {
    let arguments = &command.source;
    let options = WriteOptions {
        inputs: arguments.node_flags.terraform.inputs()?,
        ..WriteOptions::default()
    };
    let mut importer = GroupImporter::new(arguments.node_flags.hints(arguments.reach()), &options);

    let path = Path::new(&arguments.file);
    if command.all
        && let Some(folder) = &arguments.output
    {
        return all::run(&mut importer, path, folder, arguments.force);
    }
    ensure!(
        !path.is_dir(),
        "{} is a folder; name a file, or import each of its node groups with --all -o FOLDER",
        path.display()
    );
    import_one_group(&mut importer, arguments)
}

/// Turns the node group that `arguments` select into a preset. Prints the import's findings, and
/// then saves or prints the preset.
fn import_one_group(importer: &mut GroupImporter, arguments: &Arguments) -> Result<Outcome> {
    let request = GroupRequest::new(&arguments.file, arguments.group.as_deref());
    let name = request.file.display().to_string();
    let chosen = importer.choose(&request)?;
    let imported = match arguments.preset_file() {
        Some(file) => importer.import_into_folder(&chosen.found, files::folder_of(file)),
        None => importer.import_standalone(&chosen.found),
    };
    let imported = imported.with_context(|| format!("cannot import {name}"))?;

    let mut findings = [imported.report.findings(), imported.findings.clone()].concat();
    // `ambiguity_warning` is a warning that other groups of the file fit the request too.
    findings.extend(chosen.ambiguity_warning);
    output::print_findings_to_stderr(&LocatedFinding::sorted_by_file_and_line(findings, &name));
    arguments.save_or_print(&imported)
}

impl Arguments {
    /// Returns whether the imported file may refer to files outside its repository
    /// (`--allow-outside`).
    pub(super) fn reach(&self) -> FileReach {
        FileReach::from_flag(self.allow_outside)
    }

    /// Returns the node group that `--group` selects, or the file's only group. The file is read
    /// again with references such as `var.name` left unresolved, so that the preset keeps the
    /// references and not their current values.
    pub(super) fn chosen_group(&self, contents: &Contents) -> Result<NodeGroup> {
        let evaluated = import::choose_group(contents, self.group.as_deref())?;
        let path = if self.file == "-" {
            None
        } else {
            Some(Path::new(&self.file))
        };
        let reader = self.node_flags.reader(self.reach())?;
        let typed = reader.read_keeping_references(&self.file, path, &contents.text)?;
        Ok(typed.unresolved_version_of(evaluated))
    }

    /// Returns the file that the preset is written to, or `None` if it is printed.
    pub(super) fn preset_file(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|file| *file != Path::new("-"))
    }

    /// Writes the preset to the `--output` file, or prints it if there is none.
    pub(super) fn save_or_print(&self, imported: &ImportedPreset) -> Result<Outcome> {
        let preset = imported.document.to_string();
        let Some(file) = self.preset_file() else {
            output::print(&preset)?;
            return Ok(Outcome::Done);
        };

        ensure!(
            self.force || is_free_to_write(file),
            "{} already exists; choose another file, or pass --force to overwrite the existing file",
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
