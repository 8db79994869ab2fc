//! `nodesmith export`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::input::{Facts, Prepared};
use super::{Outcome, input, output};
use crate::export::Export;
use crate::preset::{Destination, Key, Source};
use crate::sync::{
    self, FileChange, FileWriter, GroupChange, Planner, Verdict, WriteOptions, WriteRequest,
};
use crate::syntax::text;
use crate::system::clipboard;
use crate::system::files;
use crate::system::home::Home;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("file").args(["output", "into"])))]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Change one group in this file of yours, and nothing else in it
    #[arg(long, value_name = "FILE", conflicts_with = "copy")]
    into: Option<PathBuf>,
    /// Which group, in a file that has several
    #[arg(long, value_name = "NAME", conflicts_with_all = ["output", "copy"])]
    group: Option<String>,
    /// Write even to a file that is read-only or not nodesmith's, or over a hand edit or a key that the preset lacks
    #[arg(long, requires = "file")]
    force: bool,
    /// Copy to the clipboard instead of printing
    #[arg(long)]
    copy: bool,
    /// Compare with this file instead of writing, and exit 1 if they differ
    #[arg(long, value_name = "FILE", conflicts_with_all = ["output", "into", "copy"])]
    check: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let home = Home::locate()?;
    let source = Source::find(&arguments.input.preset, &home)?;
    let Some(preset) = arguments.input.prepare(source, &Facts::default())? else {
        return Ok(Outcome::Faulty);
    };
    let options = WriteOptions {
        // A comparison shows what would be lost, and loses nothing.
        force: arguments.force || arguments.check.is_some(),
        ignored: arguments.input.ignore.rules.clone(),
        home: Some(home),
        ..WriteOptions::default()
    };

    let shared = arguments
        .check
        .as_ref()
        .filter(|file| arguments.is_the_teams(file, &preset));
    if let Some(file) = arguments.into.as_ref().or(shared) {
        return into(arguments, &preset, file, &options);
    }
    if arguments.group.is_some() {
        bail!("--group picks a group of the file that --into or --check names");
    }

    let export = preset.export(&options.ignored);
    let text = export.text.clone();
    let file = arguments
        .output
        .as_deref()
        .filter(|file| *file != Path::new("-"));
    if let Some(file) = file {
        let outcome = replace(file, export, &preset, &options)?;
        if outcome != Outcome::Done {
            return Ok(outcome);
        }
    } else if !is_sound(&preset, &export) {
        return Ok(Outcome::Faulty);
    } else if let Some(file) = &arguments.check {
        return check(&export, file);
    } else if !arguments.copy {
        output::print(&text)?;
    }

    if arguments.copy {
        output::tell(&clipboard::copy(&text)?.describe("the export"));
    }
    Ok(Outcome::Done)
}

impl Arguments {
    /// Whether only one group of the file is to be compared.
    fn is_the_teams(&self, file: &Path, preset: &Prepared) -> bool {
        // A pipe can be read only once.
        if !file.is_file() || sync::is_an_export(file) {
            return false;
        }

        let into = preset.document.text(Key::Into);
        let is_named_by_the_preset = !into.is_empty()
            && files::resolved(&preset.document.origin.resolve(&into)) == files::resolved(file);
        self.group.is_some()
            || is_named_by_the_preset
            || files::read_text(file).is_ok_and(|text| sync::has_markers(&text))
    }
}

/// Prints the findings, and returns whether none is an error.
fn is_sound(preset: &Prepared, export: &Export) -> bool {
    output::findings(&preset.locate(export));
    let errors = export.errors().count();
    if errors > 0 {
        output::tell(&format!(
            "Nothing was exported, because of {}.",
            text::count(errors, "error")
        ));
    }
    errors == 0
}

/// Makes the export the whole of a file.
fn replace(
    file: &Path,
    export: Export,
    preset: &Prepared,
    options: &WriteOptions,
) -> Result<Outcome> {
    let is_faulty = export.has_errors();
    let mut change = Planner::new(options).plan_replacing(file, export, &preset.document.origin);
    sync::warn_of_clashes(&mut change, &options.ignored);

    if !is_sound(preset, &change.groups[0].export) {
        return Ok(if is_faulty {
            Outcome::Faulty
        } else {
            Outcome::Unreadable
        });
    }
    change.ensure_writable(options.force)?;
    FileWriter::for_one_export(options).write_only(&change)?;
    Ok(Outcome::Done)
}

fn into(
    arguments: &Arguments,
    preset: &Prepared,
    file: &Path,
    options: &WriteOptions,
) -> Result<Outcome> {
    let mut document = preset.document.clone();
    // The file shows its tool, and only `--to` can contradict it.
    document.set_text(Key::To, arguments.input.to.as_deref().unwrap_or_default());
    let of_the_preset = Some(document.text(Key::IntoGroup)).filter(|name| !name.is_empty());
    let group = arguments.group.clone().or(of_the_preset);
    let destination = Destination::Into {
        file: file.to_owned(),
        group,
    };

    let change = sync::plan(WriteRequest::new(document, destination), options);
    let group = &change.groups[0];
    if !is_sound(preset, &group.export) {
        return Ok(Outcome::Faulty);
    }
    if arguments.check.is_some() {
        return check_group(&change, group);
    }

    super::sync::tell_of_takeover(&change, group);
    change.ensure_writable(options.force)?;
    FileWriter::for_one_export(options).write_only(&change)?;
    if change.is_stale() {
        tell_effects(
            &format!("Wrote the group {} in {}.", group.name, file.display()),
            group,
        );
    } else {
        output::tell(&format!("{} is up to date.", file.display()));
    }
    Ok(Outcome::Done)
}

fn check_group(change: &FileChange, group: &GroupChange) -> Result<Outcome> {
    let file = change.path.display();
    if !change.is_stale() {
        output::tell(&format!("{file} is up to date."));
        return Ok(Outcome::Done);
    }

    output::print(&text::printable(&change.difference()))?;
    tell_effects(&format!("{file} differs."), group);
    Ok(Outcome::Faulty)
}

fn check(export: &Export, file: &Path) -> Result<Outcome> {
    let name = file.display();
    let Some((hunks, verdict)) = sync::difference_from(&files::read_text(file)?, export) else {
        output::tell(&format!("{name} is up to date."));
        return Ok(Outcome::Done);
    };

    output::print(&text::printable(&format!(
        "--- {name}\n+++ the export\n{hunks}"
    )))?;
    tell_effect(&format!("{name} differs."), &verdict);
    Ok(Outcome::Faulty)
}

/// Where several groups change, each gets a line, and the last line has the worst of their effects.
fn tell_effects(news: &str, group: &GroupChange) {
    if group.sharers.is_empty() {
        return tell_effect(news, &group.verdict);
    }

    for (name, Verdict { effect, reason }) in group.verdicts() {
        output::tell(&text::printable(&format!(
            "The group {name}: {effect}. {reason}"
        )));
    }
    let groups = group.sharers.len() + 1;
    let worst = group.worst_effect();
    output::tell(&text::printable(&format!(
        "{news} {groups} groups share these keys. Effect: {worst}."
    )));
}

fn tell_effect(news: &str, Verdict { effect, reason }: &Verdict) {
    output::tell(&text::printable(&format!(
        "{news} {reason} Effect: {effect}."
    )));
}
