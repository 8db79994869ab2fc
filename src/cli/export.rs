//! `nodesmith export`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Outcome, input, output};
use crate::export::{Export, compare};
use crate::syntax::{diff, text};
use crate::system::clipboard;
use crate::system::files::{self, Access};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace a file even if it is read-only, or nodesmith did not write it
    #[arg(long, requires = "output")]
    force: bool,
    /// Copy to the clipboard instead of printing
    #[arg(long)]
    copy: bool,
    /// Compare with this file instead of writing, and exit 1 if they differ
    #[arg(long, value_name = "FILE", conflicts_with_all = ["output", "copy"])]
    check: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let Some((export, findings)) = arguments.input.export()? else { return Ok(Outcome::Faulty) };
    output::findings(&findings);
    if export.has_errors() {
        let errors = export.findings.iter().filter(|finding| finding.is_error()).count();
        output::tell(&format!(
            "Nothing was exported, because of {}.",
            text::count(errors, "error")
        ));
        return Ok(Outcome::Faulty);
    }
    if let Some(file) = &arguments.check {
        return check(&export, file);
    }
    match arguments.output.as_deref().filter(|file| *file != Path::new("-")) {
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
    output::tell(&format!("{name} differs. {}", export.consequence(&earlier)));
    Ok(Outcome::Faulty)
}
