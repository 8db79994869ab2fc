//! `nodesmith check`

use anyhow::Result;

use super::Outcome;
use super::input::{self, Ignored};
use super::report::{self, Format};
use super::survey::{self, Judge};
use crate::check;
use crate::eks::Target;
use crate::export;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::locate::{Located, locate};
use crate::preset::{self, Destination, Document, Key, Source, Waivers};
use crate::read::Contents;
use crate::rules::AskBash;
use crate::sync::{self, Options, Request};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: survey::Arguments,
    /// What presets are checked for [default: each preset's export.to]
    #[arg(long, value_name = "TARGET", value_parser = input::one_of(Target::CHOICES), ignore_case = true)]
    to: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    ignore: Ignored,
    /// Ask `bash -n` about every script, and not only where nodesmith has doubts
    #[arg(long)]
    syntax: bool,
    /// Exit 1 on any warning too, and on anything that was not checked
    #[arg(long)]
    strict: bool,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let mut survey = arguments.files.survey(arguments)?;
    survey
        .findings
        .retain(|found| !found.finding.is_one_of(&arguments.ignore.rules));
    report::print(&survey, arguments.format)?;
    Ok(if survey.has_unreadable {
        Outcome::Unreadable
    } else if survey
        .findings
        .iter()
        .any(|found| arguments.fails_on(&found.finding))
    {
        Outcome::Faulty
    } else {
        Outcome::Done
    })
}

impl Arguments {
    fn fails_on(&self, finding: &Finding) -> bool {
        let is_a_doubt = finding.severity == Severity::Warning || finding.rule == Rule::NotChecked;
        finding.is_error() || (self.strict && is_a_doubt)
    }

    /// The preset is judged as `sync` would write it. What that would take over is for `sync` to say.
    fn of_a_shared_group(&self, request: Request) -> Vec<Finding> {
        let inputs = self.files.facts.terraform.inputs().unwrap_or_default();
        let ignored = self.ignore.rules.clone();
        let change = sync::plan(
            request,
            &Options {
                force: true,
                ignored,
                inputs,
                home: None,
            },
        );
        change
            .groups
            .into_iter()
            .flat_map(|group| group.export.findings)
            .collect()
    }

    fn ask_bash(&self) -> AskBash {
        if self.syntax {
            AskBash::Always
        } else {
            AskBash::InDoubt
        }
    }
}

impl Judge for Arguments {
    fn of_groups(&self, contents: &Contents) -> Vec<Finding> {
        let mut findings = check::check(contents, self.ask_bash());
        if contents.groups.is_empty() && contents.findings.is_empty() {
            let message = "no EKS node group was found in this file";
            let help = "name the file that declares the group, or its folder";
            findings.push(Finding::note(Rule::Advice, message).help(help));
        }
        findings
    }

    fn of_preset(&self, source: &Source, mut document: Document) -> Vec<Located> {
        self.files.facts.apply(&mut document);
        if let Some(target) = &self.to {
            document.set_text(Key::To, target);
        }
        let mut findings = if document.is_only_a_base() {
            of_a_base(&document)
        } else if let Some(destination @ Destination::Into { .. }) = preset::destination(&document)
            .0
            .filter(|_| self.to.is_none())
        {
            self.of_a_shared_group(Request::new(document.clone(), destination))
        } else {
            export::export_ignoring(&document, &self.ignore.rules, self.ask_bash()).findings
        };
        // Nothing is exported here, so a refusal can be waived too.
        let waivers = Waivers::of(&document, &self.ignore.rules);
        findings.retain(|finding| !waivers.cover(finding));
        let mut located = locate(&findings, source, &document.lineage, &[]);
        located.retain(|found| !found.finding.is_waived_in_place());
        located
    }
}

/// Without an OS, only the keys can be judged.
fn of_a_base(document: &Document) -> Vec<Finding> {
    let mut findings = preset::lower(document).1;
    findings.retain(|finding| finding.rule == Rule::UnknownKey);
    findings.extend(document.lineage.findings().iter().cloned());
    let message = "this sets no `os` and no `ami-mode`, so it is taken for a base, and only its keys are checked";
    let help = "check the presets that extend it, or set both";
    findings.push(Finding::note(Rule::NotChecked, message).help(help));
    findings
}
