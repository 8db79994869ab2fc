//! `nodesmith import`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::input::{self, NodeFlags};
use super::{Outcome, output};
use crate::import::{self, Imported};
use crate::preset::locate::Located;
use crate::read::{Contents, FileReading, NodeGroup};
use crate::sync::{self, WriteBack, WriteOptions};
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

/// Turns one node group of a file into a preset, and saves or prints that.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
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
        let typed = reader.read_as_typed(&self.file, path, &contents.text)?;
        Ok(typed.counterpart(evaluated))
    }

    /// Returns the file that the preset is written to, or `None` if it is printed.
    pub(super) fn preset_file(&self) -> Option<&Path> {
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

    /// Writes the preset to the `--output` file, or prints it if there is none.
    pub(super) fn save_or_print(&self, imported: &Imported) -> Result<Outcome> {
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
