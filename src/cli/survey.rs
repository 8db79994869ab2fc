//! The paths and the flags that `check` and `groups` share.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::input::NodeFlags;
use super::output;
use crate::preset::locate::LocatedFinding;
use crate::repository::{GroupRow, RepositorySearch, SearchScope};
use crate::system::files::FileReach;

#[derive(clap::Args)]
#[group(id = "survey")]
pub struct Arguments {
    /// The files to read, or folders to search; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    node_flags: NodeFlags,
    /// Allow a file to refer to files outside its repository
    #[arg(long)]
    allow_outside: bool,
}

/// What a search of files and folders found, which `check` and `groups` report.
pub struct Survey {
    pub file_count: usize,
    pub groups: Vec<GroupRow>,
    pub findings: Vec<LocatedFinding>,
    /// A file that was named could not be read. Its error has been printed already.
    pub has_unreadable_file: bool,
}

impl Survey {
    /// Removes duplicate findings, which arise when several callers share a Terraform module.
    pub fn remove_repeated_findings(&mut self) {
        let mut seen = HashSet::new();
        self.findings
            .retain(|located| seen.insert(located.identity()));
    }
}

impl Arguments {
    /// Returns whether a file may refer to files outside its repository, as set by
    /// `--allow-outside`.
    fn reach(&self) -> FileReach {
        FileReach::from_flag(self.allow_outside)
    }

    /// Searches the files and folders on the command line for node groups, and for findings if
    /// `scope` asks for them. It prints an error for each unreadable file.
    pub fn survey(&self, scope: SearchScope) -> Result<Survey> {
        let search = RepositorySearch {
            scope,
            hints: self.node_flags.hints(self.reach()),
            inputs: self.node_flags.terraform.inputs()?,
        };
        let repository = search.run(&self.paths)?;

        // An unreadable file does not stop the run, since the others are still worth a report.
        for error in &repository.errors {
            output::print_error(error);
        }
        Ok(Survey {
            file_count: repository.files.len(),
            groups: repository.groups,
            findings: repository.findings,
            has_unreadable_file: !repository.errors.is_empty(),
        })
    }
}
