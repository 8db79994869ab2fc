//! The paths and the flags that `check` and `groups` share.

use std::path::PathBuf;

use anyhow::Result;

use super::input::Facts;
use super::output;
use crate::preset::locate::Located;
use crate::repository::{GroupRow, RepositorySearch, Wanted};
use crate::system::files::FileReach;

#[derive(clap::Args)]
#[group(id = "survey")]
pub struct Arguments {
    /// Files, or folders to search; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    facts: Facts,
    /// Let a file name others outside its repository
    #[arg(long)]
    allow_outside: bool,
}

/// What the two commands report.
pub struct Survey {
    pub files: usize,
    pub groups: Vec<GroupRow>,
    pub findings: Vec<Located>,
    /// A file that was named could not be read, which has been said.
    pub has_unreadable: bool,
}

impl Arguments {
    pub fn survey(&self, wanted: Wanted) -> Result<Survey> {
        let search = RepositorySearch {
            wanted,
            hints: self.facts.hints(FileReach::from_flag(self.allow_outside)),
            inputs: self.facts.terraform.inputs()?,
        };
        let repository = search.run(&self.paths)?;

        // The other files are still worth their findings.
        repository.errors.iter().for_each(output::error);
        Ok(Survey {
            files: repository.files.len(),
            groups: repository.groups,
            findings: repository.findings,
            has_unreadable: !repository.errors.is_empty(),
        })
    }
}
