//! Shows the row of a group, in a table or as JSON.

use serde_json::{Value, json};

use crate::eks::{AmiMode, Os};
use crate::read::Completeness;
use crate::repository::GroupRow;
use crate::syntax::text;

pub const HEADINGS: [&str; 7] = [
    "PLACE",
    "NAME",
    "TOOL",
    "OS",
    "AMI MODE",
    "KUBERNETES",
    "SEEN",
];

pub fn to_json(row: &GroupRow) -> Value {
    json!({
        "file": row.file,
        "line": row.line,
        "name": row.name,
        "tool": row.tool,
        "os": row.os.map(Os::id),
        "ami_mode": row.mode.map(AmiMode::id),
        "kubernetes": row.kubernetes.map(|version| version.to_string()),
        "seen": row.seen.id(),
        "reason": row.reason,
    })
}

pub fn cells(row: &GroupRow) -> [String; 7] {
    let place = match row.line {
        Some(line) => format!("{}:{line}", row.file),
        None => row.file.clone(),
    };
    let seen = match &row.reason {
        Some(reason) => format!("{}: {reason}", row.seen.id()),
        None => row.seen.id().to_owned(),
    };
    let name = (!row.name.is_empty()).then(|| text::excerpt(&row.name));

    [
        place,
        or_a_dash(name),
        row.tool.to_owned(),
        or_a_dash(row.os),
        or_a_dash(row.mode),
        or_a_dash(row.kubernetes),
        seen,
    ]
}

fn or_a_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

pub fn count(rows: &[GroupRow]) -> String {
    if rows.is_empty() {
        return "No node group was found.\n".to_owned();
    }

    let [judged, partly, unread] =
        Completeness::ALL.map(|seen| rows.iter().filter(|row| row.seen == seen).count());
    let all = text::count(rows.len(), "node group");
    format!("{all}: {judged} judged, {partly} partly judged, {unread} not checked.\n")
}
