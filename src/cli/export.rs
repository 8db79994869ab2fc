//! `nodesmith export`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::input::{Facts, Prepared};
use super::{Outcome, input, output};
use crate::export::{Export, compare};
use crate::preset::{Destination, Key, Source};
use crate::sync::{self, Options, Request, Verdict};
use crate::syntax::{diff, text};
use crate::system::clipboard;
use crate::system::files::{self, Access};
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
    /// Write even to a file that is read-only or not nodesmith's, or over a key that the preset lacks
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
    let source = Source::find(&arguments.input.preset, &Home::locate()?)?;
    let Some(preset) = arguments.input.prepare(source, &Facts::default())? else {
        return Ok(Outcome::Faulty);
    };
    let shared = arguments.check.as_ref().filter(|file| arguments.is_the_teams(file, &preset));
    if let Some(file) = arguments.into.as_ref().or(shared) {
        return into(arguments, preset, file);
    }
    if arguments.group.is_some() {
        bail!("--group picks a group of the file that --into or --check names");
    }
    let mut export = preset.export(&arguments.input.ignore.rules);
    let file = arguments.output.as_deref().filter(|file| *file != Path::new("-"));
    let warning = file.and_then(|file| sync::second_provider(&export, file, &[]));
    export.findings.extend(warning.filter(|own| !own.is_one_of(&arguments.input.ignore.rules)));
    if !is_sound(&preset, &export) {
        return Ok(Outcome::Faulty);
    }
    if let Some(file) = &arguments.check {
        return check(&export, file);
    }
    match file {
        Some(file) => {
            if let Some(risk) = compare::risk_of_replacing(file).filter(|_| !arguments.force) {
                bail!("{} {risk}; choose another file, or pass --force", file.display());
            }
            files::write(file, &export.text, Access::Usual)?;
        }
        None if arguments.copy => {}
        None => output::print(&export.text)?,
    }
    if arguments.copy {
        output::tell(&clipboard::copy(&export.text)?.describe("the export"));
    }
    Ok(Outcome::Done)
}

impl Arguments {
    /// Whether only one group of the file is to be compared.
    fn is_the_teams(&self, file: &Path, preset: &Prepared) -> bool {
        let into = preset.document.text(Key::Into);
        let is_its_own = !into.is_empty()
            && files::resolved(&preset.document.origin.resolve(&into)) == files::resolved(file);
        let is_marked = || files::read_text(file).is_ok_and(|text| sync::has_markers(&text));
        // A pipe can be read only once.
        file.is_file()
            && !compare::is_an_export(file)
            && (self.group.is_some() || is_its_own || is_marked())
    }
}

/// Prints the findings.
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

fn into(arguments: &Arguments, preset: Prepared, file: &Path) -> Result<Outcome> {
    let mut document = preset.document.clone();
    // The file shows its tool, and only `--to` can contradict it.
    document.set_text(Key::To, arguments.input.to.as_deref().unwrap_or_default());
    let of_the_preset = Some(document.text(Key::IntoGroup)).filter(|name| !name.is_empty());
    let destination = Destination::Into {
        file: file.to_owned(),
        group: arguments.group.clone().or(of_the_preset),
    };
    let is_check = arguments.check.is_some();
    let options = Options {
        force: arguments.force || is_check,
        ignored: arguments.input.ignore.rules.clone(),
        ..Options::default()
    };
    let change = sync::plan(file, &[Request { document, destination }], &options);
    for group in &change.groups {
        if !is_check {
            super::sync::tell_of_takeover(&change, group);
        }
        if !is_sound(&preset, &group.export) {
            return Ok(Outcome::Faulty);
        }
        if !change.is_stale() {
            output::tell(&format!("{} is up to date.", file.display()));
        } else if is_check {
            output::print(&text::printable(&change.difference()))?;
            tell(&format!("{} differs.", file.display()), &group.verdict);
            return Ok(Outcome::Faulty);
        } else {
            change.ensure_writable(arguments.force)?;
            change.write()?;
            tell(&format!("Wrote the group {} in {}.", group.name, file.display()), &group.verdict);
        }
    }
    Ok(Outcome::Done)
}

fn check(export: &Export, file: &Path) -> Result<Outcome> {
    let name = file.display().to_string();
    // A checkout on Windows changes the line ends, and nothing else.
    let earlier = text::unix_lines(&files::read_text(file)?);
    if earlier == export.text {
        output::tell(&format!("{name} is up to date."));
        return Ok(Outcome::Done);
    }
    if let Some(sentence) = export.corrected_version(&earlier) {
        output::tell(&format!("{name} is up to date, but its header should say: {sentence}"));
        return Ok(Outcome::Done);
    }
    let difference =
        format!("--- {name}\n+++ the export\n{}", diff::unified(&earlier, &export.text));
    output::print(&text::printable(&difference))?;
    tell(&format!("{name} differs."), &sync::between_exports(&earlier, export));
    Ok(Outcome::Faulty)
}

fn tell(news: &str, verdict: &Verdict) {
    output::tell(&text::printable(&format!(
        "{news} {} Effect: {}.",
        verdict.reason, verdict.effect
    )));
}
