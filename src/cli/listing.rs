//! One line about each group: where it is, and how much of it was seen.

use serde_json::{Value, json};

use crate::eks::{AmiMode, Kubernetes, Os};
use crate::finding::safe_to_show;
use crate::preset::{Document, Key};
use crate::read::{Coverage, Group, Seen};
use crate::syntax::text;

pub struct Row {
    file: String,
    /// From 1.
    line: Option<usize>,
    name: String,
    tool: &'static str,
    os: Option<Os>,
    mode: Option<AmiMode>,
    kubernetes: Option<Kubernetes>,
    seen: Seen,
    reason: Option<String>,
}

impl Row {
    pub fn unread(file: &str, reason: String) -> Self {
        let (line, name, os, mode, kubernetes) = Default::default();
        let (file, seen, reason) = (file.to_owned(), Seen::NotChecked, Some(reason));
        Self {
            file,
            line,
            name,
            tool: "unknown",
            os,
            mode,
            kubernetes,
            seen,
            reason,
        }
    }

    pub fn of_group(group: &Group, file: &str) -> Self {
        let best = group.best_version();
        let Coverage { seen, reason } = best.coverage();
        let cells = if best.unread.is_some() {
            Vec::new()
        } else {
            best.cells()
        };
        let first = cells.first().copied();
        Self {
            file: group
                .at
                .as_ref()
                .map_or(file, |at| &at.file.name)
                .to_owned(),
            line: Some(group.at.as_ref().map_or(1, |at| at.line + 1)),
            name: safe_to_show(&group.name),
            tool: group.maker.unwrap_or(group.tool.id()),
            os: first
                .map(|(os, _)| os)
                .filter(|os| cells.iter().all(|cell| cell.0 == *os)),
            mode: first
                .map(|(_, mode)| mode)
                .filter(|mode| cells.iter().all(|cell| cell.1 == *mode)),
            kubernetes: best.kubernetes,
            seen,
            reason: reason.as_deref().map(safe_to_show),
        }
    }

    pub fn of_preset(document: Option<&Document>, file: &str) -> Self {
        let row = Self {
            line: Some(1),
            tool: "preset",
            ..Self::unread(file, "it is not valid TOML".to_owned())
        };
        let Some(document) = document else { return row };
        let own_name = Some(document.text(Key::GroupName)).filter(|name| !name.is_empty());
        Self {
            name: safe_to_show(&own_name.unwrap_or_else(|| document.origin.name.clone())),
            os: document.text(Key::Os).parse().ok(),
            mode: document.text(Key::AmiMode).parse().ok(),
            kubernetes: document.text(Key::Kubernetes).parse().ok(),
            seen: Seen::Judged,
            reason: None,
            ..row
        }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "file": self.file,
            "line": self.line,
            "name": self.name,
            "tool": self.tool,
            "os": self.os.map(Os::id),
            "ami_mode": self.mode.map(AmiMode::id),
            "kubernetes": self.kubernetes.map(|version| version.to_string()),
            "seen": self.seen.id(),
            "reason": self.reason,
        })
    }

    pub fn cells(&self) -> [String; 7] {
        let or_dash = |value: Option<String>| {
            value
                .filter(|own| !own.is_empty())
                .unwrap_or("-".to_owned())
        };
        let because = self.reason.as_ref().map(|reason| format!(": {reason}"));
        [
            self.line
                .map_or(self.file.clone(), |line| format!("{}:{line}", self.file)),
            or_dash(Some(text::excerpt(&self.name))),
            self.tool.to_owned(),
            or_dash(self.os.map(|os| os.to_string())),
            or_dash(self.mode.map(|mode| mode.to_string())),
            or_dash(self.kubernetes.map(|version| version.to_string())),
            format!("{}{}", self.seen.id(), because.unwrap_or_default()),
        ]
    }
}

pub fn count(rows: &[Row]) -> String {
    let [judged, partly, unread] =
        Seen::ALL.map(|seen| rows.iter().filter(|row| row.seen == seen).count());
    match rows.len() {
        0 => "No node group was found.\n".to_owned(),
        all => format!(
            "{}: {judged} judged, {partly} partly judged, {unread} not checked.\n",
            text::count(all, "node group")
        ),
    }
}
