//! `nodesmith export`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::input::{NodeFlags, PreparedPreset};
use super::{Outcome, input, output};
use crate::export::Export;
use crate::preset::{Destination, Key, PresetSource};
use crate::sync::{
    self, FileChange, FileWriter, GroupChange, Planner, Verdict, WriteOptions, WriteRequest,
};
use crate::syntax::text;
use crate::system::clipboard;
use crate::system::files;
use crate::system::home::Home;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("file").args(["output", "into"])))]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Update one node group in this existing file, and leave the rest of the file alone
    #[arg(long, value_name = "FILE", conflicts_with = "copy")]
    into: Option<PathBuf>,
    /// The node group to update or compare, if the file has several
    #[arg(long, value_name = "NAME", conflicts_with_all = ["output", "copy"])]
    group: Option<String>,
    /// Write even if the file is read-only or nodesmith did not write it, or if that removes a hand
    /// edit or a key that is not in the preset
    #[arg(long, requires = "file")]
    force: bool,
    /// Copy to the clipboard instead of printing
    #[arg(long)]
    copy: bool,
    /// Compare with this file instead of writing, and exit 1 if they differ
    #[arg(long, value_name = "FILE", conflicts_with_all = ["output", "into", "copy"])]
    check: Option<PathBuf>,
}

/// Exports a preset to standard output, the clipboard or a file, or compares it with a file.
pub fn run(arguments: &Arguments) -> Result<Outcome> {
    let home = Home::locate()?;
    let source = PresetSource::find(&arguments.input.preset, &home)?;
    let Some(preset) = arguments.input.prepare(source, &NodeFlags::default())? else {
        return Ok(Outcome::FoundErrorOrDifference);
    };
    let options = WriteOptions {
        // `--check` writes nothing, so it can skip the protection against overwriting hand edits.
        force: arguments.force || arguments.check.is_some(),
        ignored: arguments.input.ignore.rules.clone(),
        home: Some(home),
        ..WriteOptions::default()
    };

    if let Some(file) = &arguments.into {
        return export_one_group(arguments, &preset, file, &options);
    }
    if let Some(file) = &arguments.check
        && arguments.compares_one_group(file, &preset)
    {
        return export_one_group(arguments, &preset, file, &options);
    }
    if arguments.group.is_some() {
        bail!(
            "--group needs a file to pick the node group from; name your Terraform or eksctl file with --into or --check, or leave --group out"
        );
    }
    export_whole(arguments, &preset, &options)
}

/// Exports the preset as a text of its own, and not into a group of an existing file. The text is
/// written to the `--output` file, compared with the `--check` file, or printed. `--copy` puts it
/// on the clipboard in place of printing it.
fn export_whole(
    arguments: &Arguments,
    preset: &PreparedPreset,
    options: &WriteOptions,
) -> Result<Outcome> {
    let export = preset.export(&options.ignored);
    let text = export.text.clone();

    if let Some(file) = &arguments.output
        && file != Path::new("-")
    {
        let outcome = write_whole_file(file, export, preset, options)?;
        if outcome == Outcome::Done && arguments.copy {
            copy_to_clipboard(&text)?;
        }
        return Ok(outcome);
    }

    print_findings(preset, &export);
    if export.has_errors() {
        return Ok(Outcome::FoundErrorOrDifference);
    }
    if let Some(file) = &arguments.check {
        return compare_whole_file(&export, file);
    }

    if arguments.copy {
        copy_to_clipboard(&text)?;
    } else {
        output::print(&text)?;
    }
    Ok(Outcome::Done)
}

/// Copies the export's `text` to the clipboard, and tells the operator so.
fn copy_to_clipboard(text: &str) -> Result<()> {
    let copied = clipboard::copy(text)?;
    output::print_to_stderr(&copied.describe("the export"));
    Ok(())
}

impl Arguments {
    /// Says whether `--check` should compare one group of this file, as `--into` would write it,
    /// and not the whole file.
    fn compares_one_group(&self, file: &Path, preset: &PreparedPreset) -> bool {
        // Anything but a regular file may be a pipe, which can be read only once. A file that
        // nodesmith generated entirely is compared whole.
        if !file.is_file() || sync::is_an_export(file) {
            return false;
        }

        let into = preset.document.field_text(Key::Into);
        let is_named_by_the_preset = !into.is_empty()
            && files::resolved(&preset.document.origin.resolve(&into)) == files::resolved(file);
        self.group.is_some()
            || is_named_by_the_preset
            || files::read_text(file).is_ok_and(|text| sync::has_markers(&text))
    }
}

/// Prints the export's findings. If any is an error, it adds that nothing was exported.
fn print_findings(preset: &PreparedPreset, export: &Export) {
    output::print_findings_to_stderr(&preset.locate_findings(export));

    let error_count = export.errors().count();
    if error_count > 0 {
        let errors = text::count_with_noun(error_count, "error");
        output::print_to_stderr(&format!("Nothing was exported, because of {errors}."));
    }
}

/// Writes the export as the whole of a file, unless it has errors or the file must not be replaced.
fn write_whole_file(
    file: &Path,
    export: Export,
    preset: &PreparedPreset,
    options: &WriteOptions,
) -> Result<Outcome> {
    let preset_has_errors = export.has_errors();
    let mut change = Planner::new(options).plan_replacing(file, export, &preset.document.origin);
    sync::warn_of_clashes(&mut change, &options.ignored);

    // The change has one group. Its findings also say if the file must not be replaced.
    let planned = &change.groups[0].export;
    print_findings(preset, planned);
    if planned.has_errors() {
        // If the preset itself is fine, the error is about the output file. `CouldNotReadOrWrite`
        // gives the exit code for that, which is 2.
        return Ok(if preset_has_errors {
            Outcome::FoundErrorOrDifference
        } else {
            Outcome::CouldNotReadOrWrite
        });
    }

    change.ensure_writable(options.force)?;
    FileWriter::for_one_export(options).write_and_finish(&change)?;
    Ok(Outcome::Done)
}

/// Updates one node group in an existing file, such as the user's Terraform or eksctl config, from
/// the preset. With `--check` it only prints the difference.
fn export_one_group(
    arguments: &Arguments,
    preset: &PreparedPreset,
    file: &Path,
    options: &WriteOptions,
) -> Result<Outcome> {
    let change = sync::plan(request_for_one_group(arguments, preset, file), options);
    // One preset was planned, so the change has one group.
    let group = &change.groups[0];
    print_findings(preset, &group.export);
    if group.export.has_errors() {
        return Ok(Outcome::FoundErrorOrDifference);
    }
    if arguments.check.is_some() {
        return compare_one_group(&change, group);
    }

    super::sync::print_newly_managed_keys(&change, group);
    change.ensure_writable(options.force)?;
    FileWriter::for_one_export(options).write_and_finish(&change)?;

    // `is_stale` describes the file as it was before the write.
    if change.is_stale() {
        let headline = format!("Wrote the node group {} in {}.", group.name, file.display());
        tell_effects(&headline, group);
    } else {
        output::print_to_stderr(&format!("{} is up to date.", file.display()));
    }
    Ok(Outcome::Done)
}

/// Builds the request to write the preset into one node group of `file`. `--group` names that
/// group, or else the preset does. With neither, the request names no group.
fn request_for_one_group(
    arguments: &Arguments,
    preset: &PreparedPreset,
    file: &Path,
) -> WriteRequest {
    let mut document = preset.document.clone();
    // `--to` replaces the preset's own target. Without it the target is cleared, so that the tool
    // is detected from the file.
    document.set_text(Key::To, arguments.input.to.as_deref().unwrap_or_default());

    let mut group = arguments.group.clone();
    let name_in_preset = document.field_text(Key::IntoGroup);
    if group.is_none() && !name_in_preset.is_empty() {
        group = Some(name_in_preset);
    }
    let destination = Destination::GroupInFile {
        file: file.to_owned(),
        group,
    };
    WriteRequest::new(document, destination)
}

/// Prints what writing the group would change in its file, and what that would do to its nodes.
fn compare_one_group(change: &FileChange, group: &GroupChange) -> Result<Outcome> {
    let file = change.path.display();
    if !change.is_stale() {
        output::print_to_stderr(&format!("{file} is up to date."));
        return Ok(Outcome::Done);
    }

    output::print(&text::printable(&change.unified_diff()))?;
    tell_effects(&format!("{file} differs."), group);
    Ok(Outcome::FoundErrorOrDifference)
}

/// Prints how the export differs from the file, and what applying it would do to the nodes.
fn compare_whole_file(export: &Export, file: &Path) -> Result<Outcome> {
    let name = file.display();
    let Some((hunks, verdict)) = sync::difference_from(&files::read_text(file)?, export) else {
        output::print_to_stderr(&format!("{name} is up to date."));
        return Ok(Outcome::Done);
    };

    let diff = format!("--- {name}\n+++ the export\n{hunks}");
    output::print(&text::printable(&diff))?;
    tell_effect(&format!("{name} differs."), &verdict);
    Ok(Outcome::FoundErrorOrDifference)
}

/// Prints `headline` and what the change does to the group's running nodes. If other node groups
/// share the changed keys, each gets a line, and the last line shows the most disruptive effect.
fn tell_effects(headline: &str, group: &GroupChange) {
    if group.also_affected_groups.is_empty() {
        tell_effect(headline, &group.verdict);
        return;
    }

    for (name, Verdict { effect, reason }) in group.verdicts() {
        let line = format!("Effect on the node group {name}: {effect}. {reason}");
        output::print_to_stderr(&text::printable(&line));
    }

    let group_count = group.also_affected_groups.len() + 1;
    let worst = group.worst_effect();
    let line =
        format!("{headline} {group_count} node groups share the changed keys. Effect: {worst}.");
    output::print_to_stderr(&text::printable(&line));
}

/// Prints `headline`, followed by what the change does to running nodes and why.
fn tell_effect(headline: &str, verdict: &Verdict) {
    let Verdict { effect, reason } = verdict;
    let line = format!("{headline} {reason} Effect: {effect}.");
    output::print_to_stderr(&text::printable(&line));
}
