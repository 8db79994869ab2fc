//! `nodesmith groups`

use anyhow::Result;

use super::listing::{self, Row};
use super::survey::{self, Judge};
use super::{Outcome, output};
use crate::finding::{Finding, Rule};
use crate::preset::locate::Located;
use crate::preset::{Document, Source};
use crate::read::Contents;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: survey::Arguments,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// A table
    #[default]
    Text,
    /// One array of groups
    Json,
}

const HEADINGS: [&str; 7] = [
    "PLACE",
    "NAME",
    "TOOL",
    "OS",
    "AMI MODE",
    "KUBERNETES",
    "SEEN",
];

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let survey = arguments.files.survey(arguments)?;
    output::findings(&survey.findings);
    match arguments.format {
        Format::Json => output::print_json(&survey.groups.iter().map(Row::to_json).collect()),
        Format::Text if survey.groups.is_empty() => output::print(&listing::count(&[])),
        Format::Text => {
            let rows = [HEADINGS.map(str::to_owned)]
                .into_iter()
                .chain(survey.groups.iter().map(Row::cells));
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

/// It says only what may keep a group off the list.
impl Judge for Arguments {
    fn of_preset(&self, _: &Source, _: Document) -> Vec<Located> {
        Vec::new()
    }

    fn of_groups(&self, contents: &Contents) -> Vec<Finding> {
        let hides_groups =
            |finding: &&Finding| matches!(finding.rule, Rule::NotChecked | Rule::Syntax);
        contents
            .findings
            .iter()
            .filter(hides_groups)
            .cloned()
            .collect()
    }
}
