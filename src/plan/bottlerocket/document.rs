//! Writes Bottlerocket's settings as a TOML document.

use crate::plan::hole::join_sections;
use crate::plan::{PlanningJob, Text};
use crate::syntax::json::Table;
use crate::syntax::toml::{self, TableLayout};

/// Writes all settings as TOML. The text starts with `[settings.kubernetes]` or its sub-tables, so
/// that it can also follow that header where a tool has written it.
pub fn settings_as_toml(
    job: &PlanningJob,
    cluster_lines: Text,
    kubernetes: &Table,
    other_settings: &Table,
) -> Text {
    let sections = [
        write_kubernetes_table(job, cluster_lines, kubernetes),
        with_origins(job, &toml_lines(&["settings"], other_settings)),
    ];
    join_sections(sections)
}

/// Writes Bottlerocket's `[settings.kubernetes]` as TOML. `cluster_lines`, the finished lines for
/// the cluster's details, come directly after the header, and the keys of `kubernetes` follow.
fn write_kubernetes_table(job: &PlanningJob, cluster_lines: Text, kubernetes: &Table) -> Text {
    const PATH: [&str; 2] = ["settings", "kubernetes"];
    const HEADER: &str = "[settings.kubernetes]\n";

    let lines = toml_lines(&PATH, kubernetes);
    if cluster_lines.is_empty() {
        return with_origins(job, &lines);
    }

    let start = Text::from(HEADER).then(cluster_lines);
    match lines.as_slice() {
        [] => start,
        // `lines` starts with the header that has just been written, so that line is skipped.
        [header, keys @ ..] if header.path == PATH => start.then(with_origins(job, keys)),
        // `kubernetes` holds only tables, each of which has a header of its own.
        sub_tables => start.then("\n").then(with_origins(job, sub_tables)),
    }
}

/// Returns the TOML lines of `table`, with `path` as its header. An empty table gives no lines.
fn toml_lines<'a>(path: &[&'a str], table: &'a Table) -> Vec<toml::Line<'a>> {
    if table.is_empty() {
        return Vec::new();
    }
    toml::lines(path, table, TableLayout::BareHeaders)
}

/// Joins lines of Bottlerocket TOML, labelling each with the preset fields that it came from, for
/// the wizard's preview.
fn with_origins(job: &PlanningJob, lines: &[toml::Line]) -> Text {
    let mut text = Text::default();
    for line in lines {
        // Every line's path starts with `settings`, which the look-up does not expect.
        let below_settings = line.path.get(1..).unwrap_or_default();
        let written = Text::from(line.text.as_str());
        match job.plan.origin_of_setting(job.preset, below_settings) {
            Some(origin) => text.push(written.with_origin(origin)),
            None => text.push(written),
        }
    }
    text
}
