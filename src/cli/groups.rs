//! `nodesmith groups`

use anyhow::Result;

use super::{Outcome, listing, output, survey};
use crate::repository::{GroupRow, SearchScope};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: survey::Arguments,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: GroupsFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum GroupsFormat {
    /// A table, with a row for each node group
    #[default]
    Text,
    /// One array of node groups
    Json,
}

/// Lists the node groups in the given files and folders.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let survey = arguments.files.survey(SearchScope::Groups)?;
    output::print_findings_to_stderr(&survey.findings);

    match arguments.format {
        GroupsFormat::Json => {
            output::print_json(&survey.groups.iter().map(listing::to_json).collect())?
        }
        GroupsFormat::Text => output::print(&page(&survey.groups))?,
    }

    if survey.has_unreadable_file {
        return Ok(Outcome::CouldNotReadOrWrite);
    }
    Ok(Outcome::Done)
}

/// Formats the groups as a table, followed by a line that counts them.
fn page(groups: &[GroupRow]) -> String {
    let summary = listing::summary(groups);
    if groups.is_empty() {
        return summary;
    }

    let mut rows = vec![listing::HEADINGS.map(str::to_owned)];
    rows.extend(groups.iter().map(listing::cells));
    format!("{}\n{summary}", output::table(&rows, 0))
}
