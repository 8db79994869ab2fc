//! `nodesmith import` and `nodesmith migrate`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::input::{self, Facts};
use super::{Outcome, output};
use crate::eks::Os;
use crate::import::{self, ImportReport, Imported};
use crate::preset::locate::Located;
use crate::read::{Contents, FileReading, NodeGroup, Reader};
use crate::sync::{self, WayBack, WriteOptions};
use crate::syntax::text;
use crate::system::files::FileReach;
use crate::system::files::{self, Access};

#[derive(clap::Args)]
#[group(id = "source")]
pub struct Arguments {
    /// User data or a tool's file; - is standard input
    file: String,
    #[command(flatten)]
    facts: Facts,
    /// Which group, in a file that has several
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Write the preset to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Let the file name others outside its repository
    #[arg(long)]
    allow_outside: bool,
}

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.value_name("PRESET-OR-FILE").help("A preset, user data or a tool's file; - is standard input")))]
pub struct Migration {
    #[command(flatten)]
    source: Arguments,
    /// The OS to move to
    #[arg(long, value_name = "OS", value_parser = input::parsed::<Os>)]
    to_os: Os,
}

pub fn import(arguments: &Arguments) -> Result<Outcome> {
    let name = &arguments.file;
    let FileReading::Groups(contents) = input::read(
        Path::new(name),
        &arguments.facts,
        FileReach::from_flag(arguments.allow_outside),
    )?
    else {
        bail!("{name} is a preset already; open it with `nodesmith edit`");
    };
    ensure!(
        !contents.text.trim().is_empty(),
        "{name} is empty; did the command that wrote it fail?"
    );
    let imported = arguments
        .group_in(&contents)
        .and_then(|group| arguments.import(&group))
        .with_context(|| format!("cannot import {name}"))?;
    output::findings(&Located::all(
        [imported.report.findings(), imported.findings.clone()].concat(),
        name,
    ));
    arguments.deliver(&imported)
}

pub fn migrate(
    Migration {
        source: arguments,
        to_os,
    }: &Migration,
) -> Result<Outcome> {
    let name = &arguments.file;
    let migrated = match input::open(
        name,
        &arguments.facts,
        FileReach::from_flag(arguments.allow_outside),
    )? {
        input::Subject::Preset(source) => match source.parse() {
            Ok(document) => import::migrate_preset(&document, &source.text, *to_os)
                .map(|migrated| arguments.moved_to_its_folder(migrated)),
            Err(fault) => {
                output::findings(&[*fault]);
                return Ok(Outcome::Faulty);
            }
        },
        input::Subject::Groups(contents) => arguments
            .group_in(&contents)
            .and_then(|group| import::migrate(&group, *to_os)),
    };
    let migrated = migrated.with_context(|| format!("cannot migrate {name}"))?;
    output::findings(&Located::all(migrated.findings.clone(), name));
    output::tell(account(&migrated.report, name).trim_end());
    arguments.deliver(&migrated)
}

/// Every line under its heading, and after each run of lines the reason.
fn account(report: &ImportReport, name: &str) -> String {
    let mut account = String::new();
    for (heading, lines) in report.sections() {
        account += &format!("{heading}: {}\n", text::count(lines.len(), "line"));
        for run in lines.chunk_by(|a, b| a.why == b.why) {
            for line in run {
                let file = if line.at.file.name == name {
                    String::new()
                } else {
                    format!("{}:", text::printable(&line.at.file.name))
                };
                account += &format!("  {file}{:>3} | {}\n", line.at.line + 1, line.at.shown());
            }
            account.extend((!run[0].why.is_empty()).then(|| format!("      = {}\n", run[0].why)));
        }
        account.push('\n');
    }
    account
}

impl Arguments {
    /// The group that the operator asked for, with its references left as they were typed.
    fn group_in(&self, contents: &Contents) -> Result<NodeGroup> {
        let today = import::choose(contents, self.group.as_deref())?;
        let path = (self.file != "-").then(|| Path::new(&self.file));
        Reader::new(self.facts.hints(FileReach::from_flag(self.allow_outside)))
            .with_inputs(self.facts.terraform.inputs()?)
            .as_typed(&self.file, path, contents, today)
    }

    /// The file that the preset is written to, unless it is printed.
    fn preset_file(&self) -> Option<&Path> {
        self.output
            .as_deref()
            .filter(|file| *file != Path::new("-"))
    }

    /// A preset that is saved names its source, if `sync` can keep the group current there.
    fn import(&self, group: &NodeGroup) -> Result<Imported> {
        let Some(folder) = self.preset_file().map(files::folder_of) else {
            return import::import(group);
        };
        let source = Path::new(&self.file);
        let path = files::relative(source, folder);
        if !files::is_within_reach(&path, folder) {
            return import::import(group);
        }

        let options = WriteOptions {
            inputs: self.facts.terraform.inputs()?,
            ..WriteOptions::default()
        };
        let way_back = sync::way_back(
            source,
            group,
            FileReach::from_flag(self.allow_outside),
            &options,
        );
        if matches!(way_back, WayBack::Open) {
            let path = path.to_string_lossy().replace('\\', "/");
            return import::import_in_place(group, &path);
        }
        let mut imported = import::import(group)?;
        imported.findings.extend(way_back.note());
        Ok(imported)
    }

    /// Keeps each relative path of the preset pointing at the same file from where it is written.
    fn moved_to_its_folder(&self, mut migrated: Imported) -> Imported {
        let Some(folder) = self.preset_file().map(files::folder_of) else {
            return migrated;
        };
        if files::resolved(folder) != files::resolved(migrated.document.origin.folder()) {
            migrated.document = migrated.document.seen_from(folder);
        }
        migrated
    }

    fn deliver(&self, imported: &Imported) -> Result<Outcome> {
        let preset = imported.document.to_string();
        match self.preset_file() {
            Some(file) => {
                let is_empty = file.metadata().is_ok_and(|metadata| metadata.len() == 0);
                ensure!(
                    self.force || !file.is_file() || (is_empty && !files::is_read_only(file)),
                    "{} exists; choose another file, or pass --force",
                    file.display()
                );
                files::write(file, &preset, Access::Usual)?;
            }
            None => output::print(&preset)?,
        }
        Ok(Outcome::Done)
    }
}
