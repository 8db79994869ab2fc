//! `nodesmith presets`

use anyhow::Result;

use super::{Outcome, output};
use crate::preset::{Source, library};
use crate::system::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print this preset's file
    name: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let home = Home::locate()?;
    let text = match &arguments.name {
        Some(name) => Source::find(name, &home)?.text,
        None => {
            let mut rows =
                vec![["NAME", "FROM", "OS", "AMI MODE", "DESCRIPTION"].map(str::to_owned)];
            rows.extend(library::list(&home).into_iter().map(|entry| {
                let from = if entry.origin.file.is_some() { "saved" } else { "built-in" };
                [entry.origin.name, from.to_owned(), entry.os, entry.mode, entry.description]
            }));
            output::table(&rows, 0)
        }
    };
    output::print(&text).map(|()| Outcome::Done)
}
