//! `nodesmith sync`
//!
//! `fleet` finds the presets and the files that they name. Every change is then planned before any is
//! written, so that one error stops them all. `saving` writes the files, and `rows` prints them.

mod fleet;
mod rows;
mod saving;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use super::input::{Ignored, TerraformInputs};
use super::{Outcome, cores, output};
use crate::finding::{Rule, Severity};
use crate::preset::locate::{Located, locate};
use crate::sync::{self, Change, GroupChange, Leftovers, Options, Planner};
use crate::syntax::text;
use crate::system::files;
use crate::system::home::Home;
use fleet::{Fleet, KeptFile};

#[derive(clap::Args)]
pub struct Arguments {
    /// Presets, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Write nothing, and exit 1 if a file is stale
    #[arg(long)]
    check: bool,
    /// Also print what changes in each file
    #[arg(long)]
    diff: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write even where that loses a hand edit, or anything else that the preset lacks
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    ignore: Ignored,
    #[command(flatten)]
    terraform: TerraformInputs,
    /// Let a preset name files outside its repository
    #[arg(long)]
    allow_outside: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// One array, with an item for each group
    Json,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let options = Options {
        force: arguments.force,
        ignored: arguments.ignore.rules.clone(),
        inputs: arguments.terraform.inputs()?,
        home: Home::locate().ok(),
    };
    let fleet = Fleet::find(&arguments.paths, arguments.allow_outside)?;

    let mut changes = cores::each(&fleet.files, |files| {
        let mut planner = Planner::new(&options);
        files.iter().map(|file| file.plan(&mut planner)).collect()
    })?;
    sync::report_clashes(&mut changes, &options.ignored);

    let findings = findings_of(&fleet, &changes, &options);
    output::findings(&findings);
    let errors = findings
        .iter()
        .filter(|found| found.finding.is_error())
        .count();
    if errors > 0 {
        output::print(if arguments.format == Format::Json {
            "[]\n"
        } else {
            ""
        })?;
        output::tell(&format!(
            "Nothing was written, because of {}.",
            text::count(errors, "error")
        ));
        return Ok(Outcome::Faulty);
    }
    for change in &changes {
        change
            .groups
            .iter()
            .for_each(|group| tell_of_takeover(change, group));
    }

    if !arguments.check {
        changes
            .iter()
            .try_for_each(|change| change.ensure_writable(arguments.force))?;
        if let Err(stop) = saving::save(&fleet.files, &mut changes, &options) {
            rows::print(&fleet.files, &changes[..stop.position], arguments)?;
            return Err(stop.into_error(&changes));
        }
    }

    rows::print(&fleet.files, &changes, arguments)?;
    output::tell(&summary(&fleet, &changes, &findings, arguments.check));
    let is_stale = arguments.check && changes.iter().any(Change::is_stale);
    Ok(if is_stale {
        Outcome::Faulty
    } else {
        Outcome::Done
    })
}

pub fn tell_of_takeover(change: &Change, group: &GroupChange) {
    if group.taken_over.is_empty() {
        return;
    }
    let keys = group
        .taken_over
        .iter()
        .map(|taken| format!("{} (line {})", taken.key, taken.line));
    output::tell(&text::printable(&format!(
        "In {}, the group {} hands these keys to nodesmith: {}.",
        change.path.display(),
        group.name,
        text::join(keys, ", ")
    )));
}

/// The errors and warnings of the whole run, each once. `check` has the notes, which would bury the
/// rows here.
fn findings_of(fleet: &Fleet, changes: &[Change], options: &Options) -> Vec<Located> {
    let mut findings = fleet.findings.clone();
    for (file, change) in fleet.files.iter().zip(changes) {
        for (source, GroupChange { export, .. }) in file.sources.iter().zip(&change.groups) {
            let mut loud = export.findings.clone();
            loud.retain(|finding| finding.severity != Severity::Note);
            findings.extend(locate(&loud, source, &export.preset.lineage, &[]));
        }
    }

    // A preset with an error may well be the one that a text belongs to.
    if !findings.iter().any(|found| found.finding.is_error()) {
        findings.extend(leftovers(fleet, changes, options));
    }

    let mut told = HashSet::new();
    findings.retain(|Located { finding, file }| {
        let is_waived = !finding.is_error() && finding.is_one_of(&options.ignored);
        !is_waived && told.insert((file.clone(), finding.line(), finding.message.clone()))
    });
    findings
}

/// The warnings about text of ours, in the folders that were searched, that no preset keeps current.
fn leftovers(fleet: &Fleet, changes: &[Change], options: &Options) -> Vec<Located> {
    let mut leftovers = Leftovers::new(options);
    for origin in &fleet.without_a_file {
        leftovers.add_preset(origin, None);
    }

    let mut planned_texts = HashMap::new();
    for (KeptFile { sources, .. }, change) in fleet.files.iter().zip(changes) {
        for (source, group) in sources.iter().zip(&change.groups) {
            if !group.is_only_a_base {
                leftovers.add_preset(&source.origin, Some(&change.path));
            }
        }
        planned_texts.insert(files::resolved(&change.path), change);
    }

    let mut findings = Vec::new();
    for path in &fleet.other_files {
        let found = match planned_texts.get(&files::resolved(path)) {
            Some(change) if change.is_whole => continue,
            Some(change) => leftovers.find_in(path, &change.after),
            None => leftovers.find_in(path, &files::read_text(path).unwrap_or_default()),
        };
        findings.extend(Located::all(found, &path.display().to_string()));
    }
    findings
}

fn summary(fleet: &Fleet, changes: &[Change], findings: &[Located], is_a_check: bool) -> String {
    let is_compared = |change: &&Change| change.groups.iter().any(|group| !group.is_only_a_base);
    let compared = changes.iter().filter(is_compared).count();
    let stale = changes.iter().filter(|change| change.is_stale()).count();

    let all = text::count(compared, "file");
    let mut summary = match (compared, stale) {
        (0, _) => "No preset here names a file in `export.output` or `export.into`, so nothing was compared.".to_owned(),
        (_, 0) => format!("Compared {all}: all current."),
        _ if is_a_check => format!("Compared {all}: {stale} stale. `nodesmith sync` writes them."),
        _ => format!("Wrote {stale} of {all}."),
    };

    let stamped = changes
        .iter()
        .filter(|change| change.only_gets_a_stamp())
        .count();
    if stamped > 0 && !is_a_check {
        summary += &format!(
            " Noted the preset's path and a digest in {}.",
            text::count(stamped, "file")
        );
    }
    let groups = changes.iter().flat_map(|change| &change.groups);
    let bases = fleet.bases + groups.filter(|group| group.is_only_a_base).count();
    if bases > 0 {
        summary += &format!(" Read {} only as a base.", text::count(bases, "preset"));
    }
    if compared > 0 && !fleet.without_a_file.is_empty() {
        let presets = text::count(fleet.without_a_file.len(), "preset");
        summary += &format!(" Passed over {presets} with no `export.output` or `export.into`.");
    }
    let unread = findings
        .iter()
        .filter(|found| found.finding.rule == Rule::NotChecked)
        .count();
    if unread > 0 {
        summary += &format!(
            " See the {} above for what was not compared.",
            text::count(unread, "warning")
        );
    }
    summary
}
