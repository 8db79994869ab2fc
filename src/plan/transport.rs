//! Gets the operator's text to the node unchanged: readable where it can be, encoded where not.

use super::Job;
use crate::eks::Os;
use crate::finding::{Finding, KeyPath, Rule};
use crate::syntax::{powershell, scan, shell, text};

/// Our own MIME boundary, and those of the tools that wrap our script.
const BOUNDARIES: [&str; 5] = ["--NODESMITH", "--//", "--MIMEBOUNDARY", "--/:/+++", "--BOUNDARY"];

/// The first thing in `body` that some layer on the way would change or obey, and its offset.
pub fn hazard(body: &str, os: Os) -> Option<(usize, String)> {
    if !text::is_all_plain(body) {
        let (offset, character) = body.char_indices().find(|(_, c)| !text::is_plain(*c))?;
        return Some((offset, text::describe(character)));
    }
    let lower = body.to_ascii_lowercase();
    let phrase = |phrase: &str| {
        scan::offsets_of(&lower, phrase)
            .next()
            .map(|offset| (offset, format!("`{}`", &body[offset..][..phrase.len()])))
    };
    let reference = phrase("{{resolve:");
    if os == Os::Windows {
        let tag = powershell::agent_tag(body).map(|(offset, tag)| (offset, format!("`{tag}`")));
        return tag
            .or(powershell::here_string_end(body).map(|offset| (offset, "`'@`".to_owned())))
            .or(reference);
    }
    let boundary = |boundary: &&str| {
        let is_first = |offset: &usize| *offset == 0 || body[..*offset].ends_with('\n');
        let offset = scan::offsets_of(body, boundary).find(is_first)?;
        Some((offset, format!("the MIME boundary `{boundary}`")))
    };
    BOUNDARIES.iter().filter_map(boundary).min().or(phrase("mime-version:")).or(reference)
}

impl Job<'_> {
    /// Whether `body`, typed at `source`, has to be encoded. If so, a note says why.
    pub(super) fn must_encode(&mut self, body: &str, source: &KeyPath) -> bool {
        let Some((offset, what)) = hazard(body, self.preset.os) else { return false };
        let message =
            format!("{what} would not survive as plain user data, so this text travels encoded");
        let note = Finding::note(Rule::Encoded, message)
            .help("it arrives byte for byte; without that it stays readable");
        self.ledger.report(note.in_value(source, body, offset));
        true
    }

    /// A command that writes `body`, which ends in a newline, to `path`.
    pub(super) fn write_file(&mut self, path: &str, body: &str, source: &KeyPath) -> String {
        match (self.preset.os, self.must_encode(body, source)) {
            (Os::Windows, false) => powershell::write_file(path, body),
            (Os::Windows, true) => powershell::write_encoded_file(path, body),
            (_, false) => shell::write_file(path, body),
            (_, true) => shell::write_encoded_file(path, body),
        }
    }

    /// One word of the node's shell, whose value is `value`.
    pub(super) fn quote(&mut self, value: &str, source: &KeyPath) -> String {
        match (self.preset.os, self.must_encode(value, source)) {
            (Os::Windows, false) => powershell::quote(value),
            (Os::Windows, true) => powershell::encode(value),
            (_, false) => shell::quote(value),
            (_, true) => shell::escape(value),
        }
    }
}
