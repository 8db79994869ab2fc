//! `nodesmith check`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Outcome;
use super::input::{self, IgnoredRules};
use super::report::{self, ReportFormat};
use super::{baseline, output, survey};
use crate::eks::Target;
use crate::finding::{Finding, Rule, Severity};
use crate::repository::{CheckOptions, SearchScope};
use crate::rules::AskBash;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: survey::Arguments,
    /// The tool or format to check presets for [default: each preset's export.to]
    #[arg(long, value_name = "TARGET", value_parser = input::one_of(Target::CHOICES), ignore_case = true)]
    to: Option<String>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    ignore: IgnoredRules,
    /// Run `bash -n` on every script, and not only on those whose syntax looks wrong
    #[arg(long)]
    syntax: bool,
    /// Exit 1 on any warning too, and on anything that could not be checked
    #[arg(long)]
    strict: bool,
    /// Pass over the errors and warnings that this file lists, and fail only on others
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record today's errors and warnings in this file, for --baseline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "format"])]
    write_baseline: Option<PathBuf>,
}

/// Runs `nodesmith check`: prints the findings for the files and folders on the command line.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let wanted = SearchScope::Findings(arguments.check_options());
    let mut survey = arguments.files.survey(wanted)?;
    survey
        .findings
        .retain(|located| !located.finding.is_one_of(&arguments.ignore.rules));
    survey.remove_repeated_findings();

    if let Some(path) = &arguments.write_baseline {
        ensure!(
            !survey.has_unreadable_file,
            "no baseline was written, because a file could not be read"
        );
        output::print(&baseline::write(path, &survey)?)?;
        return Ok(Outcome::Done);
    }

    let about_the_baseline = match &arguments.baseline {
        Some(path) => baseline::remove_accepted_findings(path, &mut survey)?,
        None => String::new(),
    };
    report::print(&survey, arguments.format, &about_the_baseline)?;

    if survey.has_unreadable_file {
        return Ok(Outcome::CouldNotReadOrWrite);
    }
    let fails = survey
        .findings
        .iter()
        .any(|located| arguments.fails_on(&located.finding));
    Ok(Outcome::faulty_if(fails))
}

impl Arguments {
    /// Says whether this finding makes the command exit with 1.
    fn fails_on(&self, finding: &Finding) -> bool {
        // `--strict` also demands that everything was checked, so a `NotChecked` finding fails even
        // if it is only a note.
        let fails_if_strict =
            finding.severity == Severity::Warning || finding.rule == Rule::NotChecked;
        finding.is_error() || (self.strict && fails_if_strict)
    }

    /// Builds the options for the check from `--to`, `--ignore` and `--syntax`.
    fn check_options(&self) -> CheckOptions {
        CheckOptions {
            target: self.to.as_deref().and_then(|target| target.parse().ok()),
            ignored: self.ignore.rules.clone(),
            ask_bash: if self.syntax {
                AskBash::Always
            } else {
                AskBash::InDoubt
            },
        }
    }
}
