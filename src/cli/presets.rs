//! `nodesmith presets`

use anyhow::Result;

use super::{Outcome, output};
use crate::preset::{Source, library};
use crate::system::files::FileReach;
use crate::system::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print this preset's file
    name: Option<String>,
    /// Print it with its bases and the files that it names merged in
    #[arg(long, requires = "name")]
    flat: bool,
    /// Let it name files outside its repository
    #[arg(long, requires = "flat")]
    allow_outside: bool,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let home = Home::locate()?;
    let text = match &arguments.name {
        Some(name) if arguments.flat => {
            let mut source = Source::find(name, &home)?;
            source.origin.reach = FileReach::from_flag(arguments.allow_outside);
            match source.flat() {
                Ok(flat) => flat.text,
                Err(findings) => {
                    output::findings(&findings);
                    return Ok(Outcome::Faulty);
                }
            }
        }
        Some(name) => Source::find(name, &home)?.text,
        None => {
            let mut rows =
                vec![["NAME", "FROM", "OS", "AMI MODE", "DESCRIPTION"].map(str::to_owned)];
            rows.extend(library::list(&home).into_iter().map(|entry| {
                let from = if entry.origin.file.is_some() {
                    "saved"
                } else {
                    "built-in"
                };
                [
                    entry.origin.name,
                    from.to_owned(),
                    entry.os,
                    entry.mode,
                    entry.description,
                ]
            }));
            output::table(&rows, 0)
        }
    };
    output::print(&text).map(|()| Outcome::Done)
}
