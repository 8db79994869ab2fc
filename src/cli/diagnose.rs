//! `nodesmith diagnose`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Outcome, output, report};
use crate::diagnose::{self, Diagnosis, Logs, NodeState};
use crate::export::{self, Export};
use crate::finding::{Finding, Rule, Severity};
use crate::preset::locate::{LocatedFinding, locate};
use crate::preset::{Document, Key, PresetSource};
use crate::syntax::text;
use crate::system::home::Home;

#[derive(clap::Args)]
pub struct Arguments {
    /// The logs of one node: files, or a log collector's folder or archive; - is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// The preset that the node was launched from, so that nodesmith can say what to change in it
    #[arg(long)]
    preset: Option<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: DiagnosisFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum DiagnosisFormat {
    /// Messages for people, each with its line of the log
    #[default]
    Text,
    /// One array of findings, in the same form as `check` prints
    Json,
}

/// The preset that the node was launched from, as `--preset` names it.
struct LaunchPreset {
    source: PresetSource,
    document: Document,
    export: Export,
}

/// Reads the logs of one node, and prints the first cause of its failure to join.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let preset = arguments.preset.as_deref().map(open_preset).transpose()?;
    let export = preset.as_ref().map(|preset| &preset.export);

    let mut logs = Logs::default();
    let has_unreadable = read_all_logs(&arguments.logs, &mut logs);
    if has_unreadable && logs.count() == 0 {
        return Ok(Outcome::CouldNotReadOrWrite);
    }
    logs.require_a_log()?;

    let mut diagnosis = logs.diagnose(export.map(|export| export.preset.os));
    if let Some(preset) = &preset {
        add_suggested_preset_edit(&mut diagnosis, preset);
    }

    match arguments.format {
        DiagnosisFormat::Json => report::print_json(&diagnosis.findings)?,
        DiagnosisFormat::Text => output::print(&page(&diagnosis, export, logs.count()))?,
    }

    if diagnosis.has_a_cause() {
        Ok(Outcome::FoundErrorOrDifference)
    } else if has_unreadable {
        Ok(Outcome::CouldNotReadOrWrite)
    } else {
        Ok(Outcome::Done)
    }
}

/// Adds the logs at all the `paths` to `logs`, and prints an error for each file that cannot be
/// read. Returns true if there was such a file.
fn read_all_logs(paths: &[PathBuf], logs: &mut Logs) -> bool {
    let mut errors = Vec::new();
    for path in paths {
        errors.extend(read_logs(path, logs));
    }
    for error in &errors {
        output::print_error(error);
    }
    !errors.is_empty()
}

/// Loads the preset with this path or name, and exports it without running the rules. A parse error
/// is printed before this returns `Err`.
fn open_preset(wanted: &str) -> Result<LaunchPreset> {
    let source = PresetSource::find(wanted, &Home::locate()?)?;
    let document = match source.merged() {
        Ok(document) => document,
        Err(fault) => {
            output::print_findings_to_stderr(&[*fault]);
            bail!("cannot read the preset {wanted}");
        }
    };

    let export = export::export_without_linting(&document);
    Ok(LaunchPreset {
        source,
        document,
        export,
    })
}

/// Adds a finding that says what to change in the preset, right after the cause if there is one.
fn add_suggested_preset_edit(diagnosis: &mut Diagnosis, preset: &LaunchPreset) {
    let LaunchPreset {
        source,
        document,
        export,
    } = preset;
    let edit = os_mismatch(diagnosis, export)
        .or_else(|| diagnose::suggest_edit(diagnosis, &export.preset, document));
    let located = locate(edit.as_slice(), source, &document.lineage, &[]);

    // The cause is the first finding.
    let cause_count = if diagnosis.has_a_cause() { 1 } else { 0 };
    let later_findings = diagnosis.findings.split_off(cause_count);
    diagnosis.findings.extend(located);
    diagnosis.findings.extend(later_findings);
}

/// Returns a warning if the logs come from another OS than the preset is for.
fn os_mismatch(diagnosis: &Diagnosis, export: &Export) -> Option<Finding> {
    let logged_os = diagnosis.os?;
    let preset_os = export.preset.os;
    if logged_os == preset_os {
        return None;
    }

    let message = format!(
        "the logs come from a node that runs {}, but this preset is for {}",
        logged_os.name(),
        preset_os.name()
    );
    let help =
        "launch an AMI of the preset's OS, or name the preset that the node was launched from";
    Some(
        Finding::warning(Rule::WrongFormat, message)
            .at_key(Key::Os)
            .help(help),
    )
}

/// Adds a file, every file in a folder, or standard input to `logs`. Returns an error for each file
/// that could not be read.
fn read_logs(path: &Path, logs: &mut Logs) -> Vec<anyhow::Error> {
    if path == Path::new("-") {
        return Vec::from_iter(logs.add("-", &mut std::io::stdin().lock()).err());
    }
    logs.add_path(path)
}

/// Formats the diagnosis as text: the findings, how far the boot came if the preset's `export` is
/// given, the log lines that do not matter, and a closing verdict.
fn page(diagnosis: &Diagnosis, export: Option<&Export>, log_count: usize) -> String {
    let mut findings = Vec::new();
    let mut harmless_rows = Vec::new();
    for located in &diagnosis.findings {
        if located.finding.rule == Rule::Harmless {
            harmless_rows.push(harmless_row(located, log_count));
        } else {
            findings.push(located.clone());
        }
    }

    let step_rows = match export {
        Some(export) => boot_step_rows(diagnosis, export),
        None => Vec::new(),
    };

    let mut page = output::render_findings(&findings);
    page += &section("Boot order", &step_rows);
    page += &section("Alarming, but not the cause", &harmless_rows);
    page += &format!(
        "Read {}: {}.\n",
        text::count_with_noun(log_count, "log"),
        verdict(diagnosis, &findings)
    );
    page
}

/// Returns a table row for each step in the boot order of `export`: the step's number, what it
/// does, and any remark from the logs, such as "<- stopped here".
fn boot_step_rows(diagnosis: &Diagnosis, export: &Export) -> Vec<[String; 3]> {
    let steps = diagnose::steps_with_remarks(diagnosis, &export.boot_order);
    let mut rows = Vec::new();
    for (index, (step, verdict)) in steps.enumerate() {
        let number = index + 1;
        rows.push([number.to_string(), step.what.clone(), verdict.to_owned()]);
    }
    rows
}

/// Returns the table row for a log line that looks alarming but is harmless. The row names the file
/// only if several logs were read.
fn harmless_row(located: &LocatedFinding, log_count: usize) -> [String; 2] {
    let LocatedFinding { finding, file } = located;
    let line = finding.line().unwrap_or_default() + 1;
    let place = if log_count == 1 {
        format!("line {line}")
    } else {
        format!("{file}:{line}")
    };

    let quoted = finding
        .place()
        .and_then(|at| at.text().get(at.columns()))
        .unwrap_or_default();
    [place, format!("\"{quoted}\": {}", finding.message)]
}

/// Formats a heading with a table below it, or nothing if there are no rows.
fn section<const N: usize>(heading: &str, rows: &[[String; N]]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    format!("{heading}\n{}\n", output::table(rows, 2))
}

/// Returns the conclusion for the last line of `diagnose`'s output. `findings` are the ones printed
/// above that line.
fn verdict(diagnosis: &Diagnosis, findings: &[LocatedFinding]) -> &'static str {
    let has_warnings = findings
        .iter()
        .any(|located| located.finding.severity == Severity::Warning);

    match diagnosis.state {
        NodeState::NotReady if diagnosis.has_a_cause() => {
            "the node registered but is not Ready; the earliest cause in the logs is shown above"
        }
        _ if diagnosis.has_a_cause() => "the first cause is above",
        NodeState::NotRegistered => {
            "no known cause was found, and nothing shows that the node joined"
        }
        NodeState::NotReady => "the node registered but is not Ready, and no known cause was found",
        NodeState::Registered => "the node registered, but nothing shows that it became Ready",
        NodeState::Ready if has_warnings => "the node is Ready, but see the warnings",
        NodeState::Ready => "the node joined and became Ready",
    }
}
