//! `nodesmith presets`

use anyhow::Result;

use super::{Outcome, output};
use crate::preset::{PresetSource, library};
use crate::system::files::FileReach;
use crate::system::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// The preset to print [default: list the presets]
    name: Option<String>,
    /// Merge in the presets that it extends and the files that it names
    #[arg(long, requires = "name")]
    flat: bool,
    /// Allow the preset to read files outside its repository
    #[arg(long, requires = "flat")]
    allow_outside: bool,
}

impl Arguments {
    /// Returns whether the preset may read files outside its repository, as set by
    /// `--allow-outside`.
    fn reach(&self) -> FileReach {
        FileReach::from_flag(self.allow_outside)
    }
}

/// Prints the named preset, or lists all presets if none is named.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let home = Home::locate()?;
    let Some(name) = &arguments.name else {
        output::print(&table_of_presets(&home))?;
        return Ok(Outcome::Done);
    };

    let mut source = PresetSource::find(name, &home)?;
    if !arguments.flat {
        output::print(&source.text)?;
        return Ok(Outcome::Done);
    }

    source.origin.reach = arguments.reach();
    match source.self_contained_copy() {
        Ok(flat) => {
            output::print(&flat.text)?;
            Ok(Outcome::Done)
        }
        Err(findings) => {
            output::print_findings_to_stderr(&findings);
            Ok(Outcome::FoundErrorOrDifference)
        }
    }
}

/// Formats a table of the saved and the built-in presets.
fn table_of_presets(home: &Home) -> String {
    let mut rows = vec![["NAME", "FROM", "OS", "AMI MODE", "DESCRIPTION"].map(str::to_owned)];
    for preset in library::list(home) {
        let from = if preset.origin.file.is_some() {
            "saved"
        } else {
            "built-in"
        };
        rows.push([
            preset.origin.name,
            from.to_owned(),
            preset.os,
            preset.mode,
            preset.description,
        ]);
    }
    output::table(&rows, 0)
}
