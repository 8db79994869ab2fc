//! `nodesmith groups`

use anyhow::Result;

use super::{Outcome, listing, output, survey};
use crate::repository::Wanted;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: survey::Arguments,
    #[arg(long, value_enum, default_value_t)]
    format: GroupsFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum GroupsFormat {
    /// A table
    #[default]
    Text,
    /// One array of groups
    Json,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let survey = arguments.files.survey(Wanted::Groups)?;
    output::findings(&survey.findings);
    match arguments.format {
        GroupsFormat::Json => {
            output::print_json(&survey.groups.iter().map(listing::to_json).collect())
        }
        GroupsFormat::Text if survey.groups.is_empty() => output::print(&listing::count(&[])),
        GroupsFormat::Text => {
            let rows = [listing::HEADINGS.map(str::to_owned)]
                .into_iter()
                .chain(survey.groups.iter().map(listing::cells));
            let table = output::table(&rows.collect::<Vec<_>>(), 0);
            output::print(&format!("{table}\n{}", listing::count(&survey.groups)))
        }
    }?;
    Ok(if survey.has_unreadable {
        Outcome::Unreadable
    } else {
        Outcome::Done
    })
}
