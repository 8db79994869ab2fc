//! `nodesmith diagnose`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Outcome, output, report};
use crate::diagnose::{self, Diagnosis, Logs};
use crate::export::{self, Export};
use crate::finding::{Finding, Rule, Severity};
use crate::preset::locate::{Located, locate};
use crate::preset::{Document, Key, Source};
use crate::syntax::text;
use crate::system::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// The logs of one node: files, or a log collector's folder or archive; - is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// The preset that the node was launched from, to be shown what to edit
    #[arg(long)]
    preset: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: DiagnosisFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum DiagnosisFormat {
    /// Like a compiler's, with the log's line
    #[default]
    Text,
    /// One array of findings, as `check` gives
    Json,
}

pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let preset = arguments.preset.as_deref().map(open).transpose()?;
    let mut logs = Logs::default();
    let failures: Vec<_> = arguments
        .logs
        .iter()
        .flat_map(|path| read(path, &mut logs))
        .collect();
    failures.iter().for_each(output::error);
    if logs.count() == 0 {
        return if failures.is_empty() {
            bail!("there is no file in that folder")
        } else {
            Ok(Outcome::Unreadable)
        };
    }
    let mut diagnosis = logs.diagnose(preset.as_ref().map(|(.., export)| export.preset.os));
    if let Some((source, document, export)) = &preset {
        let edit = of_another_os(&diagnosis, export)
            .or_else(|| diagnose::edit_for(&diagnosis, &export.preset, document));
        let edit = locate(edit.as_slice(), source, &document.lineage, &[]);
        let after_the_cause = usize::from(diagnosis.has_a_cause());
        diagnosis
            .findings
            .splice(after_the_cause..after_the_cause, edit);
    }
    match arguments.format {
        DiagnosisFormat::Json => report::print_json(&diagnosis.findings)?,
        DiagnosisFormat::Text => output::print(&page(
            &diagnosis,
            preset.as_ref().map(|(.., own)| own),
            logs.count(),
        ))?,
    }
    Ok(match diagnosis.has_a_cause() {
        true => Outcome::Faulty,
        false if failures.is_empty() => Outcome::Done,
        false => Outcome::Unreadable,
    })
}

fn open(wanted: &str) -> Result<(Source, Document, Export)> {
    let source = Source::find(wanted, &Home::locate()?)?;
    let document = match source.merged() {
        Ok(document) => document,
        Err(fault) => {
            output::findings(&[*fault]);
            bail!("cannot read the preset {wanted}");
        }
    };
    let export = export::sketch(&document);
    Ok((source, document, export))
}

fn of_another_os(diagnosis: &Diagnosis, export: &Export) -> Option<Finding> {
    let (logged, wanted) = (diagnosis.os?, export.preset.os);
    let message = format!(
        "the logs are of {}, and this preset is for {}",
        logged.name(),
        wanted.name()
    );
    let finding = Finding::warning(Rule::WrongFormat, message).at_key(Key::Os);
    (logged != wanted).then(|| {
        finding.help("launch an AMI of the preset's OS, or name the preset that this node had")
    })
}

/// Returns what could not be read. The rest is still worth a diagnosis.
fn read(path: &Path, logs: &mut Logs) -> Vec<anyhow::Error> {
    if path == Path::new("-") {
        return Vec::from_iter(logs.add("-", &mut std::io::stdin().lock()).err());
    }
    let mut read_file = |path: &Path| {
        let name = path.display().to_string();
        let mut file = std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?;
        logs.add(&name, &mut file)
    };
    if !path.is_dir() {
        return Vec::from_iter(read_file(path).err());
    }
    let mut walk = ignore::WalkBuilder::new(path);
    let entries = walk
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    let read_entry = |entry: Result<ignore::DirEntry, ignore::Error>| {
        let entry = entry?;
        if entry.path().is_file() {
            read_file(entry.path())
        } else {
            Ok(())
        }
    };
    entries.map(read_entry).filter_map(Result::err).collect()
}

fn page(diagnosis: &Diagnosis, preset: Option<&Export>, logs: usize) -> String {
    let (harmless, others): (Vec<_>, Vec<_>) = diagnosis
        .findings
        .iter()
        .cloned()
        .partition(|found| found.finding.rule == Rule::Harmless);
    let row = |Located { finding, file }: &Located| {
        let line = finding.line().unwrap_or_default() + 1;
        let quoted = finding
            .place()
            .and_then(|at| at.text().get(at.columns()))
            .unwrap_or_default();
        let place = if logs == 1 {
            format!("line {line}")
        } else {
            format!("{file}:{line}")
        };
        [place, format!("\"{quoted}\": {}", finding.message)]
    };
    let steps = preset
        .iter()
        .flat_map(|export| diagnose::boot_order(diagnosis, &export.boot_order));
    let steps: Vec<_> = (steps.zip(1..))
        .map(|((step, verdict), number)| {
            [format!("{number}"), step.what.clone(), verdict.to_owned()]
        })
        .collect();
    let sections = [
        ("Boot order", output::table(&steps, 2)),
        (
            "Alarming, but not the cause",
            output::table(&Vec::from_iter(harmless.iter().map(row)), 2),
        ),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    let sections: String = sections
        .map(|(heading, body)| format!("{heading}\n{body}\n"))
        .collect();
    let has_warnings = others
        .iter()
        .any(|found| found.finding.severity == Severity::Warning);
    let verdict = match (diagnosis.has_a_cause(), diagnosis.has_joined()) {
        (true, _) => "the first cause is above",
        (false, true) if has_warnings => "the node joined, but see the warnings",
        (false, true) => "the node joined",
        (false, false) => "no known cause, and no proof of a join",
    };
    format!(
        "{}{sections}Read {}: {verdict}.\n",
        output::rendered(&others),
        text::count(logs, "log")
    )
}
