//! Gets the operator's text to the node unchanged: readable where it can be, encoded where not.

use super::{Job, Text, purposes};
use crate::eks::Os;
use crate::finding::{Finding, KeyPath, Rule};
use crate::syntax::template::{Packing, TextOrigin};
use crate::syntax::{powershell, shell, text};

/// Our own MIME boundary, and those of the tools that wrap our script.
const BOUNDARIES: [&str; 5] = [
    "--NODESMITH",
    "--//",
    "--MIMEBOUNDARY",
    "--/:/+++",
    "--BOUNDARY",
];

/// The first thing in `body` that some layer on the way would change or obey, and its offset.
pub fn hazard(body: &str, os: Os) -> Option<(usize, String)> {
    if !text::is_all_plain(body) {
        let (offset, character) = body.char_indices().find(|(_, c)| !text::is_plain(*c))?;
        return Some((offset, text::describe(character)));
    }
    let lower = body.to_ascii_lowercase();
    let phrase = |phrase: &str| {
        lower
            .match_indices(phrase)
            .map(|(offset, _)| offset)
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
        let offset = body
            .match_indices(boundary)
            .map(|(offset, _)| offset)
            .find(is_first)?;
        Some((offset, format!("the MIME boundary `{boundary}`")))
    };
    BOUNDARIES
        .iter()
        .filter_map(boundary)
        .min()
        .or(phrase("mime-version:"))
        .or(reference)
}

impl Job<'_> {
    /// Whether `body`, typed at `source`, has to be encoded. If so, a note says why.
    pub(super) fn must_encode(&mut self, body: &str, source: &KeyPath) -> bool {
        let Some((offset, what)) = hazard(body, self.preset.os) else {
            return false;
        };
        let message =
            format!("{what} would not survive as plain user data, so this text travels encoded");
        let note = Finding::note(Rule::Encoded, message)
            .help("it arrives byte for byte; without that it stays readable");
        self.ledger.report(note.in_value(source, body, offset));
        true
    }

    /// A command that writes `body`, which ends in a newline and has no holes, to `path`.
    pub(super) fn write_file(
        &mut self,
        path: &str,
        body: Text,
        source: &KeyPath,
        purpose: &str,
    ) -> Text {
        let text = body.fill(|_| String::new());
        let packing = if self.must_encode(&text, source) {
            Packing::Encoded
        } else {
            Packing::Readable
        };
        let command = match (self.preset.os, packing) {
            (Os::Windows, Packing::Readable) => powershell::write_file(path, &text),
            (Os::Windows, Packing::Encoded) => powershell::write_encoded_file(path, &text),
            (_, Packing::Readable) => shell::write_file(path, &text),
            (_, Packing::Encoded) => shell::write_encoded_file(path, &text),
        };
        Text::from(command).with_origin(TextOrigin::wrapper(purpose, body, packing))
    }

    /// A command that writes the script that was typed at `source` to `path`.
    pub(super) fn write_script(&mut self, path: &str, script: &str, source: &KeyPath) -> Text {
        self.write_file(path, Text::script(script, source), source, purposes::SAVES)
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
