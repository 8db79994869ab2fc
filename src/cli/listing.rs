//! Shows the row of a group, in a table or as JSON.

use serde_json::{Value, json};

use crate::eks::{AmiMode, Os};
use crate::read::Completeness;
use crate::repository::GroupRow;
use crate::syntax::text;

pub const HEADINGS: [&str; 7] = [
    "LOCATION",
    "NAME",
    "TOOL",
    "OS",
    "AMI MODE",
    "KUBERNETES",
    "CHECKED",
];

/// Formats one node group for `nodesmith groups --format json`.
pub fn to_json(row: &GroupRow) -> Value {
    json!({
        "file": row.file,
        "line": row.line,
        "name": row.name,
        "tool": row.tool,
        "os": row.os.map(Os::id),
        "ami_mode": row.mode.map(AmiMode::id),
        "kubernetes": row.kubernetes.map(|version| version.to_string()),
        "seen": row.completeness.id(),
        "reason": row.why_incomplete,
    })
}

/// Returns the group's columns for the table, in the order of [`HEADINGS`].
pub fn cells(row: &GroupRow) -> [String; 7] {
    let place = match row.line {
        Some(line) => format!("{}:{line}", row.file),
        None => row.file.clone(),
    };
    let extent = match row.completeness {
        Completeness::Complete => "yes",
        Completeness::Partial => "partly",
        Completeness::NotChecked => "no",
    };
    let checked = match &row.why_incomplete {
        Some(reason) => format!("{extent}: {reason}"),
        None => extent.to_owned(),
    };
    let name = if row.name.is_empty() {
        "-".to_owned()
    } else {
        text::excerpt(&row.name)
    };

    [
        place,
        name,
        row.tool.to_owned(),
        or_a_dash(row.os),
        or_a_dash(row.mode),
        or_a_dash(row.kubernetes),
        checked,
    ]
}

/// Formats a value for the table, or returns a dash if it is not known.
fn or_a_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// Returns the line that counts the groups by how much of each was checked.
pub fn summary(rows: &[GroupRow]) -> String {
    if rows.is_empty() {
        return "No node group was found.\n".to_owned();
    }

    let [judged, partly, unread] = Completeness::ALL.map(|completeness| {
        rows.iter()
            .filter(|row| row.completeness == completeness)
            .count()
    });
    let groups = text::count_with_noun(rows.len(), "node group");
    format!("{groups}: {judged} checked, {partly} partly checked, {unread} not checked.\n")
}
