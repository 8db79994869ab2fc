//! `nodesmith import --all`

use std::path::Path;

use anyhow::{Result, ensure};

use super::is_free_to_write;
use crate::cli::{Outcome, listing, output};
use crate::finding::safe_to_show;
use crate::preset::NEEDS_YOU;
use crate::repository::{AdoptionResult, AdoptionRow, GroupImporter, NewPreset};
use crate::syntax::text;
use crate::system::files::{self, Access};

/// Writes a preset into `folder` for each node group under `path`, and prints a row for each group.
/// `force` allows a preset to replace a file.
pub fn run(
    importer: &mut GroupImporter,
    path: &Path,
    folder: &Path,
    force: bool,
) -> Result<Outcome> {
    ensure!(
        path != Path::new("-"),
        "--all cannot read standard input, because each new preset has to name the file that it will update; name a file or a folder"
    );
    ensure!(
        folder != Path::new("-") && (folder.is_dir() || !folder.exists()),
        "{} is not a folder; with --all, -o must name the folder for the new presets",
        folder.display()
    );

    let mut plan = importer.plan_for_all(path, folder)?;
    output::print_findings_to_stderr(&plan.findings);
    ensure!(
        !plan.rows.is_empty(),
        "no node group was found in {}; name the file that declares one, or its folder",
        path.display()
    );

    let saved: Vec<_> = plan.presets.iter().map(|new| save(new, force)).collect();
    for row in &mut plan.rows {
        if let AdoptionResult::Adopted(position) = row.result
            && let Err(error) = &saved[position]
        {
            row.result = AdoptionResult::Refused(format!("{error:#}"));
        }
    }

    let counts = ResultCounts::of(&plan.rows);
    let table = table(&plan.rows, &plan.presets);
    output::print(&format!("{table}\n{}", counts.summary(folder)))?;
    Ok(Outcome::faulty_if(counts.refused > 0))
}

/// Writes one preset, and creates its folder if need be.
fn save(preset: &NewPreset, force: bool) -> Result<()> {
    ensure!(
        force || is_free_to_write(&preset.path),
        "{} already exists; choose another folder, or pass --force to overwrite the existing file",
        preset.path.display()
    );
    files::write_with_folder(&preset.path, &preset.document.to_string(), Access::Usual)
}

/// Formats a row for each group, which says what became of it.
fn table(rows: &[AdoptionRow], presets: &[NewPreset]) -> String {
    let mut table = vec![["LOCATION", "NAME", "RESULT"].map(str::to_owned)];
    for row in rows {
        let [location, name, ..] = listing::cells(&row.group);
        let result = match &row.result {
            AdoptionResult::Adopted(position) => describe_adoption(&presets[*position]),
            AdoptionResult::AlreadyHasPreset(preset) => {
                format!("passed over: {preset} already keeps it")
            }
            AdoptionResult::OurExport => "passed over: nodesmith exported this file".to_owned(),
            AdoptionResult::Refused(reason) => format!("not adopted: {reason}"),
        };
        table.push([location, name, safe_to_show(&result)]);
    }
    output::table(&table, 0)
}

/// Formats the result for a group that was adopted, which means that a new preset now manages it.
/// It has the preset's path, and whatever the operator should know.
fn describe_adoption(preset: &NewPreset) -> String {
    let mut clauses = vec![format!("adopted: {}", preset.path.display())];
    if preset.mends_a_fault {
        clauses.push("`nodesmith sync` will rewrite the group to fix a problem that `nodesmith check` reports".to_owned());
        if preset.document.to_string().contains(NEEDS_YOU) {
            clauses.push(format!("first deal with the preset's {NEEDS_YOU} comments"));
        }
    }
    clauses.extend(preset.assumptions.iter().map(ToString::to_string));
    clauses.join("; ")
}

/// How many groups have each kind of result.
#[derive(Default)]
struct ResultCounts {
    adopted: usize,
    passed_over: usize,
    refused: usize,
}

impl ResultCounts {
    fn of(rows: &[AdoptionRow]) -> Self {
        let mut counts = Self::default();
        for row in rows {
            match row.result {
                AdoptionResult::Adopted(_) => counts.adopted += 1,
                AdoptionResult::AlreadyHasPreset(_) | AdoptionResult::OurExport => {
                    counts.passed_over += 1
                }
                AdoptionResult::Refused(_) => counts.refused += 1,
            }
        }
        counts
    }

    /// Returns the lines below the table. `folder` holds the new presets.
    fn summary(&self, folder: &Path) -> String {
        let Self {
            adopted,
            passed_over,
            refused,
        } = self;
        let groups = text::count_with_noun(adopted + passed_over + refused, "node group");
        let mut summary = format!(
            "{groups}: {adopted} adopted, {passed_over} passed over, {refused} not adopted.\n"
        );

        if *adopted > 0 {
            let folder = text::printable(&folder.display().to_string());
            summary += &format!("Next, run `nodesmith sync --check --diff {folder}`.\n");
        }
        summary
    }
}
