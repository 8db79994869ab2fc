//! `nodesmith explain`

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::input::{self, NodeFlags, PreparedPreset, PresetOrGroups};
use super::{Outcome, output};
use crate::boot::{self, Step};
use crate::check;
use crate::eks::USER_DATA_LIMIT;
use crate::export::Export;
use crate::finding::{Finding, safe_to_show};
use crate::node::kubelet::{self, Setting, Via};
use crate::preset::locate::LocatedFinding;
use crate::preset::{self, Destination, PresetSource};
use crate::read::{Cell, Completeness, Contents, NodeGroup};
use crate::rules::AskBash;
use crate::sync::{self, WriteOptions, WriteRequest};
use crate::syntax::{text, unknown};

#[derive(clap::Args)]
#[command(mut_arg("preset", |preset| preset.value_name("PRESET-OR-FILE").help("A preset, user data, or a file such as Terraform's or eksctl's; - is standard input")))]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    node_flags: NodeFlags,
}

/// Prints the boot order of a preset, or of each node group in a file.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let Arguments { input, node_flags } = arguments;
    match input::open(&input.preset, node_flags, input.reach())? {
        PresetOrGroups::Preset(source) => explain_preset(source, input, node_flags),
        PresetOrGroups::Groups(contents) => explain_groups(&contents, input),
    }
}

/// Prints a preset's findings, and then the page that explains its export.
fn explain_preset(
    source: PresetSource,
    input: &input::Arguments,
    node_flags: &NodeFlags,
) -> Result<Outcome> {
    let Some(preset) = input.prepare(source, node_flags)? else {
        return Ok(Outcome::FoundErrorOrDifference);
    };
    let export = export_to_explain(&preset, input, node_flags)?;

    output::print_findings_to_stderr(&preset.locate_findings(&export));
    output::print(&page_of_export(&export))?;
    Ok(Outcome::faulty_if(export.has_errors()))
}

/// Prints a file's findings, and then a page for each node group in it.
fn explain_groups(contents: &Contents, input: &input::Arguments) -> Result<Outcome> {
    let file = &input.preset;
    let mut findings = check::check(contents, AskBash::InDoubt);
    findings.retain(|finding| !finding.is_one_of(&input.ignore.rules));
    ensure!(
        !contents.groups.is_empty() || !findings.is_empty(),
        "no EKS node group was found in {file}"
    );

    let has_errors = findings.iter().any(Finding::is_error);
    output::print_findings_to_stderr(&LocatedFinding::sorted_by_file_and_line(findings, file));

    let pages = contents
        .groups
        .iter()
        .map(|group| page_of_group(group, file));
    output::print(&text::join(pages, "\n"))?;
    Ok(Outcome::faulty_if(has_errors))
}

/// Returns the export that `explain` should describe. If the preset updates a node group in an
/// existing file (`export.into`), the export is planned against that file, unless `--to` picks a
/// target.
fn export_to_explain(
    preset: &PreparedPreset,
    input: &input::Arguments,
    node_flags: &NodeFlags,
) -> Result<Export> {
    let ignored = input.ignore.rules.clone();
    let destination = preset::destination(&preset.document);

    match destination {
        Some(destination @ Destination::GroupInFile { .. }) if input.to.is_none() => {
            let options = WriteOptions {
                // The change is only planned, so nothing can be lost.
                force: true,
                ignored,
                inputs: node_flags.terraform.inputs()?,
                home: None,
            };
            let request = WriteRequest::new(preset.document.clone(), destination);
            let mut change = sync::plan(request, &options);
            Ok(change.groups.swap_remove(0).export)
        }
        _ => Ok(preset.export(&ignored)),
    }
}

/// Formats `explain`'s output for one node group of `file`: its boot order, ignored inputs, kubelet
/// settings and troubleshooting tips.
fn page_of_group(group: &NodeGroup, file: &str) -> String {
    let name = if group.name.is_empty() {
        text::printable(file)
    } else {
        text::printable(&group.name)
    };
    let coverage = group.coverage();
    // This says why the group's user data could not be read in full.
    let reason = safe_to_show(&coverage.reason.unwrap_or_default());

    let Some(os_and_mode) = os_and_mode_to_describe(group, coverage.completeness) else {
        let advice = group.advice_for_reading_the_rest();
        return format!(
            "{name}: the boot order is not known, since {reason}.\nTo see the boot order, {advice}.\n"
        );
    };
    let Cell { os, mode } = os_and_mode;
    let mut page = format!("{name}: {}, {mode}, in {}\n", os.name(), group.tool.label());

    page += &assumptions(group, os_and_mode);
    if coverage.completeness == Completeness::Partial {
        page += &format!("The node may run more than is shown here, since {reason}.\n");
    }

    page += &boot_order_section(&group.boot_order(os_and_mode));
    page += &ignored_inputs_section(group);
    page += &kubelet_section(group, os_and_mode);
    page += &troubleshooting_sections(os_and_mode, None);
    page
}

/// Returns the likeliest combination of OS and AMI mode that the group's file allows. Returns
/// `None` if there is none, or if `completeness` says that the group could not be checked at all.
fn os_and_mode_to_describe(group: &NodeGroup, completeness: Completeness) -> Option<Cell> {
    if completeness == Completeness::NotChecked {
        return None;
    }
    group.possible_os_mode_pairs().first().copied()
}

/// Returns the lines that say what `explain` had to assume about the group: that `os_and_mode` is
/// partly a guess, and under which assumptions the group was read. Returns "" if nothing was
/// assumed.
fn assumptions(group: &NodeGroup, os_and_mode: Cell) -> String {
    let mut lines = String::new();

    let questions = group.guessed_facts(os_and_mode);
    let flags = text::join(questions.iter().map(|question| question.flag), " and ");
    if !flags.is_empty() {
        lines += &format!(
            "The line above is partly a guess, since the file does not say. Pass {flags} to be sure.\n"
        );
    }
    if let Some(assumption_clause) = &group.assumption_clause {
        lines += &format!(
            "What follows is true {}.\n",
            safe_to_show(assumption_clause)
        );
    }
    lines
}

/// Lists the inputs of the group that its tool leaves out of the user data.
fn ignored_inputs_section(group: &NodeGroup) -> String {
    let mut rows = Vec::new();
    for piece in &group.dropped_inputs {
        if let Some(at) = piece.at() {
            rows.push([at.tool_input.to_owned(), format!("line {}", at.line + 1)]);
        }
    }
    section("Input that never reaches the node", &rows)
}

/// Formats a table of the group's kubelet settings for one OS and AMI mode. Where a setting has
/// competing values, each is marked "wins" or "loses".
fn kubelet_section(group: &NodeGroup, os_and_mode: Cell) -> String {
    let mut settings = group.kubelet_settings(os_and_mode);
    // The sort is stable, so the values of one setting stay in order of precedence.
    settings.sort_by_key(|setting| setting.name.clone());

    let mut rows = Vec::new();
    for (setting, verdict) in settings.iter().zip(wins_and_losses(&settings)) {
        let value = if unknown::is_one_placeholder(&setting.flag_value) {
            "(not known)".to_owned()
        } else {
            text::excerpt_of_named_value(&setting.name, &setting.flag_value)
        };
        rows.push([
            safe_to_show(&setting.name),
            value,
            describe_origin(setting),
            verdict.to_owned(),
        ]);
    }
    section("Kubelet settings", &rows)
}

/// Returns a word for each of the kubelet `settings`: "loses" if another value overrides it, "wins"
/// if it overrides another value, and otherwise "".
fn wins_and_losses(settings: &[Setting]) -> Vec<&'static str> {
    // For each setting, this has the stronger setting that overrides it, if there is one.
    let overridden_by = kubelet::overrider_of_each(settings);
    // Two settings may have equal contents, so the winners are told apart by their addresses.
    let winner_addresses: HashSet<_> = overridden_by
        .iter()
        .flatten()
        .map(|winner| std::ptr::from_ref(*winner))
        .collect();

    let mut verdicts = Vec::new();
    for (setting, overrider) in settings.iter().zip(&overridden_by) {
        verdicts.push(if overrider.is_some() {
            "loses"
        } else if winner_addresses.contains(&std::ptr::from_ref(setting)) {
            "wins"
        } else {
            ""
        });
    }
    verdicts
}

/// Describes where a kubelet setting comes from, as in "flag from you, line 12".
fn describe_origin(setting: &Setting) -> String {
    let via = match setting.via {
        Via::ConfigFile => "config",
        Via::ToolField => "field",
        Via::Flag => "flag",
    };
    let actor = setting.actor.name();

    match &setting.at {
        Some(at) => format!("{via} from {actor}, line {}", at.line + 1),
        None => format!("{via} from {actor}"),
    }
}

/// Formats `explain`'s output for a preset: the size of its user data, the boot order, where each
/// field ends up, and troubleshooting tips.
fn page_of_export(export: &Export) -> String {
    let preset = &export.preset;
    let about = if export.size.is_estimate {
        "about "
    } else {
        ""
    };
    let mut page = format!(
        "{}: {}, {}, for {}\nUser data: {about}{} of {USER_DATA_LIMIT} bytes\n",
        text::printable(&preset.name),
        preset.os.name(),
        preset.mode,
        export.target(),
        export.size.bytes,
    );

    let stage_log = if preset.commands.is_plain {
        boot::log_of_plain_commands(preset.os)
    } else {
        Some(boot::log_of_commands(preset.os))
    };
    page += &boot_order_section(&export.boot_order);
    page += &field_destinations_section(export);
    page += &troubleshooting_sections(
        Cell {
            os: preset.os,
            mode: preset.mode,
        },
        stage_log,
    );
    page
}

/// Formats a table of where each field of the preset ends up in the export, and which preset files
/// set that field.
fn field_destinations_section(export: &Export) -> String {
    let mut rows = Vec::new();
    for route in &export.field_fates {
        let files = export
            .preset
            .lineage
            .names_of_files_that_set(&route.key.path())
            .join(", ");
        let origin = if files.is_empty() {
            String::new()
        } else {
            format!("from {files}")
        };
        rows.push([
            route.key.to_string(),
            route.fate.label().to_lowercase(),
            route.detail.clone(),
            origin,
        ]);
    }
    section("Where each setting ends up", &rows)
}

/// Lists the steps of the boot, numbered from 1.
fn boot_order_section(steps: &[Step]) -> String {
    let mut rows = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let number = index + 1;
        rows.push([
            number.to_string(),
            step.what.clone(),
            step.actor.name().to_owned(),
            step.detail.clone(),
        ]);
    }
    section("Boot order", &rows)
}

/// Formats two tables for this OS and AMI mode: the logs to read if the node fails, and what it
/// needs besides user data. `stage_log` is where a preset's commands log, or `None` if nodesmith
/// did not generate the user data.
fn troubleshooting_sections(cell: Cell, stage_log: Option<boot::LogToRead>) -> String {
    let Cell { os, mode } = cell;
    let logs: Vec<_> = boot::logs_to_read_on_failure(os, stage_log)
        .into_iter()
        .map(|lead| [lead.subject.to_owned(), lead.file_or_command.to_owned()])
        .collect();
    let prerequisites: Vec<_> = boot::prerequisites(os, mode)
        .into_iter()
        .map(|prerequisite| ["-".to_owned(), prerequisite.to_owned()])
        .collect();

    section("Where to look if it fails", &logs)
        + &section("What must be true outside user data", &prerequisites)
}

/// Formats a heading with a table below it, or nothing if there are no rows.
fn section<const N: usize>(heading: &str, rows: &[[String; N]]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    format!("\n{heading}\n{}", output::table(rows, 2))
}
