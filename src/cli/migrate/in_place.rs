//! `nodesmith migrate --diff` and `--write`

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

use super::{Migration, MigrationFormat};
use crate::cli::{Outcome, output};
use crate::repository::{self, MigrationRow};
use crate::sync::{FileChange, FileWriter, MigrationOutcome, ToDo, WriteOptions};
use crate::syntax::text;
use crate::system::files;
use crate::tools::updates::Effect;

/// Runs `nodesmith migrate` in place, for every AL2 node group under the given paths. `--diff`
/// prints the changes to the files, and `--write` makes them. Each group gets a row in a table or
/// in JSON.
pub fn run(command: &Migration) -> Result<Outcome> {
    let arguments = &command.source;
    let mut paths = vec![PathBuf::from(&arguments.file)];
    paths.extend(command.more_paths.iter().cloned());
    ensure!(
        !paths.contains(&PathBuf::from("-")),
        "standard input cannot be changed in place; name a file or a folder"
    );

    let hints = arguments.node_flags.hints(arguments.reach());
    let inputs = arguments.node_flags.terraform.inputs()?;
    let plan = repository::Migration::plan(&paths, command.to_os, hints, &inputs)?;
    output::print_findings_to_stderr(&plan.findings);
    if command.write {
        save(&plan.changes)?;
    }

    print_plan(&plan.rows, &plan.changes, command)?;
    output::print_to_stderr(&summary(&plan.rows, command));
    let has_to_dos = plan.rows.iter().any(|row| !row.to_dos().is_empty());
    Ok(Outcome::faulty_if(has_to_dos))
}

/// Prints a row for each group, as a table or as JSON. With `--diff`, the diff of the `changes`
/// comes first.
fn print_plan(rows: &[MigrationRow], changes: &[FileChange], command: &Migration) -> Result<()> {
    let diff = if command.diff {
        let diffs = changes.iter().map(FileChange::unified_diff);
        text::printable(&text::join(diffs, ""))
    } else {
        String::new()
    };

    if command.format == Some(MigrationFormat::Json) {
        // Standard output has to stay JSON, so the diff goes to standard error.
        if command.diff {
            output::print_to_stderr(&diff);
        }
        return output::print_json(&rows.iter().map(to_json).collect());
    }
    output::print(&(diff + &table(rows, command.write)))
}

/// Writes the changes. If one fails, the error says which files were written before it.
fn save(changes: &[FileChange]) -> Result<()> {
    for change in changes {
        for path in change.changed_paths() {
            ensure!(
                !files::is_read_only(path),
                "{} is read-only, so nothing was written; make it writable",
                path.display()
            );
        }
    }

    let mut writer = FileWriter::for_one_export(&WriteOptions::default());
    for (position, change) in changes.iter().enumerate() {
        if let Err(cause) = writer.write(change) {
            let (written, unwritten) = changes.split_at(position);
            let written = names_of(written);
            let unwritten = names_of(unwritten);
            return Err(anyhow!(
                "{cause:#}\nWritten: {written}\nNot written: {unwritten}"
            ));
        }
    }
    writer.finish()
}

/// Lists the files that these changes alter, or returns "no file".
fn names_of(changes: &[FileChange]) -> String {
    if changes.is_empty() {
        return "no file".to_owned();
    }
    let paths = changes.iter().flat_map(FileChange::changed_paths);
    text::join(paths.map(|path| path.display()), ", ")
}

/// Formats the table of the groups that run AL2, or may. A group has a line for each of its reasons
/// and to-dos. `is_written` says that the moves have been made, and not only planned.
fn table(rows: &[MigrationRow], is_written: bool) -> String {
    let mut table = vec![["FILE", "GROUP", "RESULT", "EFFECT", "REASON"].map(str::to_owned)];
    for row in rows {
        let result = match &row.result {
            MigrationOutcome::NotOnAl2 { .. } => continue,
            MigrationOutcome::Migrates { .. } if is_written => "moved",
            other => result_id(other),
        };
        let effect = effect_of(row).id();

        for (position, reason) in reasons_of(row).iter().enumerate() {
            // Only a group's first line names the group.
            let cells = if position == 0 {
                [&row.group.file, &row.group.name, result, effect, reason]
            } else {
                ["", "", "", "", reason]
            };
            table.push(cells.map(str::to_owned));
        }
    }

    let has_only_headings = table.len() == 1;
    if has_only_headings {
        return String::new();
    }
    output::table(&table, 0)
}

/// Returns the sentences for a group's REASON column: the tasks that are left for the operator,
/// and for a group that moves, the reason for the effect on its nodes and any notes.
fn reasons_of(row: &MigrationRow) -> Vec<String> {
    let mut sentences: Vec<_> = row.to_dos().iter().map(with_its_place).collect();
    if let MigrationOutcome::Migrates { verdict, notes } = &row.result {
        sentences.push(verdict.reason.to_string());
        sentences.extend(notes.iter().cloned());
    }
    sentences
}

/// Formats a task for the operator, with its file and line in front if they are known.
fn with_its_place(to_do: &ToDo) -> String {
    match &to_do.place {
        Some(place) => format!("{place}: {}", to_do.message),
        None => to_do.message.clone(),
    }
}

/// Returns the word for a group's result in the table and in JSON.
fn result_id(result: &MigrationOutcome) -> &'static str {
    match result {
        MigrationOutcome::Migrates { .. } => "moves",
        MigrationOutcome::StaysOnAl2(_) => "to-do",
        MigrationOutcome::OsUnknown(_) => "os-unknown",
        MigrationOutcome::NotOnAl2 { .. } => "other-os",
    }
}

/// Returns what the migration does to the running nodes of the row's group.
fn effect_of(row: &MigrationRow) -> Effect {
    match &row.result {
        MigrationOutcome::Migrates { verdict, .. } => verdict.effect,
        _ => Effect::None,
    }
}

/// Formats one group's result for `nodesmith migrate --format json`.
fn to_json(row: &MigrationRow) -> Value {
    let notes: &[String] = match &row.result {
        MigrationOutcome::Migrates { notes, .. } => notes,
        _ => &[],
    };
    let reason = match &row.result {
        MigrationOutcome::Migrates { verdict, .. } => verdict.reason.to_string(),
        MigrationOutcome::StaysOnAl2(_) | MigrationOutcome::OsUnknown(_) => {
            "The group is left as it was.".to_owned()
        }
        MigrationOutcome::NotOnAl2 { os, .. } => format!("The group runs {}.", os.name()),
    };

    let mut to_dos = Vec::new();
    for ToDo { place, message } in row.to_dos() {
        to_dos.push(json!({
            "file": place.as_ref().map(|place| &place.file.name),
            "line": place.as_ref().map(|place| place.line + 1),
            "message": message,
        }));
    }
    json!({
        "preset": row.preset,
        "file": row.group.file,
        "group": row.group.name,
        "result": result_id(&row.result),
        "effect": effect_of(row).id(),
        "reason": reason,
        "notes": notes,
        "todos": to_dos,
    })
}

/// Returns the closing lines of an in-place migration from AL2. They count the groups by their
/// results, warn of groups whose OS is only assumed, and say what changes on the nodes that move.
fn summary(rows: &[MigrationRow], command: &Migration) -> String {
    if rows.is_empty() {
        return "No node group was found.".to_owned();
    }
    let mut summary = counts_by_result(rows, command);

    let assumed = rows.iter().filter(|row| has_an_assumed_os(row)).count();
    if assumed > 0 {
        summary += &format!(
            "\nAL2023 is only assumed for {} with no AMI type or family. One that was created with an older default still runs AL2: pass --os al2 to move it.",
            text::count_with_noun(assumed, "group")
        );
    }

    if count_of(rows, "moves") > 0 {
        summary += &format!(
            "\n{}",
            repository::Migration::what_changes_on_every_node(command.to_os)
        );
        if !command.write {
            summary +=
                "\nNothing was written. Pass --write in place of --diff to make these changes.";
        }
    }
    summary
}

/// Returns the line that counts the groups by their results, such as "Moved 2 of 3 groups to
/// Bottlerocket. OS not known: 1."
fn counts_by_result(rows: &[MigrationRow], command: &Migration) -> String {
    let moving = count_of(rows, "moves");
    let groups = text::count_with_noun(rows.len(), "group");
    let os = command.to_os.name();
    let verb = if command.write { "Moved" } else { "Would move" };

    let mut line = format!("{verb} {moving} of {groups} to {os}.");
    for (result, words) in [
        ("to-do", "Left on AL2 with a to-do"),
        ("os-unknown", "OS not known"),
        ("other-os", "Already on another OS"),
    ] {
        let count = count_of(rows, result);
        if count > 0 {
            line += &format!(" {words}: {count}.");
        }
    }
    line
}

/// Says whether the row's group was left alone only because it is assumed not to run AL2.
fn has_an_assumed_os(row: &MigrationRow) -> bool {
    match row.result {
        MigrationOutcome::NotOnAl2 { is_assumed, .. } => is_assumed,
        _ => false,
    }
}

/// Counts the rows whose result has this id, such as `moves` or `to-do`.
fn count_of(rows: &[MigrationRow], result: &str) -> usize {
    rows.iter()
        .filter(|row| result_id(&row.result) == result)
        .count()
}
