//! Gets the operator's text to the node unchanged: readable where it can be, encoded where not.

use super::hole::without_holes;
use super::{PlanningJob, Text, purposes};
use crate::eks::Os;
use crate::finding::{Finding, KeyPath, Rule};
use crate::syntax::template::{Packing, TextOrigin};
use crate::syntax::{encoding, powershell, shell, text, unknown};

/// These are our MIME boundary, and those of the tools that wrap our script.
const BOUNDARIES: [&str; 5] = [
    "--NODESMITH",
    "--//",
    "--MIMEBOUNDARY",
    "--/:/+++",
    "--BOUNDARY",
];

/// Something in a text that a layer on the way to the node would change or obey.
pub struct TransportHazard {
    /// The hazard starts at this byte of the text.
    pub(super) offset: usize,
    /// These words name the hazard in a message.
    pub(super) description: String,
}

impl TransportHazard {
    /// Makes a hazard that starts at the byte `offset`, and that messages call `description`.
    fn new(offset: usize, description: impl Into<String>) -> Self {
        Self {
            offset,
            description: description.into(),
        }
    }
}

/// Finds something in `body` that would be altered or misread on its way to the node as plain user
/// data, such as a non-ASCII character or a MIME boundary. Returns `None` if the text is safe.
pub fn transport_hazard(body: &str, os: Os) -> Option<TransportHazard> {
    hazard_in_text(body, os).or_else(|| hazard_in_a_directive(body, os))
}

/// Finds text that user data would alter, such as a non-ASCII character, inside the `%{ if }` and
/// `%{ for }` blocks of a Terraform template. Each block is only a placeholder word in `body`, so
/// its source is searched separately. The offset returned is that of the word.
fn hazard_in_a_directive(body: &str, os: Os) -> Option<TransportHazard> {
    let mut directives = unknown::placeholders_in(body).filter(|unknown| unknown.is_directive());
    directives.find_map(|directive| {
        let hazard = hazard_in_text(&directive.expression, os)?;
        Some(TransportHazard::new(
            directive.span.start,
            hazard.description,
        ))
    })
}

/// Finds something in `body` that plain user data for `os` would not carry unchanged.
fn hazard_in_text(body: &str, os: Os) -> Option<TransportHazard> {
    if !text::is_all_plain_ascii(body) {
        return first_special_character(body);
    }

    let wrapper_syntax = match os {
        Os::Windows => windows_wrapper_syntax(body),
        // cloud-init parses even a bare script as MIME if it finds `MIME-Version:` in it.
        _ => first_mime_boundary(body).or_else(|| find_in_any_case(body, "mime-version:")),
    };
    // CloudFormation would expand `{{resolve:` as a dynamic reference.
    wrapper_syntax.or_else(|| find_in_any_case(body, "{{resolve:"))
}

/// Finds the first character of `body` that is not printable ASCII, a newline or a tab.
fn first_special_character(body: &str) -> Option<TransportHazard> {
    let (offset, character) = body
        .char_indices()
        .find(|(_, character)| !text::is_plain_ascii(*character))?;
    Some(TransportHazard::new(
        offset,
        text::describe_character(character),
    ))
}

/// Finds text in `body` that would be read as part of the Windows user data around it: a tag of the
/// EC2 launch agent, such as `</powershell>`, or else the end of a here-string.
fn windows_wrapper_syntax(body: &str) -> Option<TransportHazard> {
    if let Some((offset, tag)) = powershell::find_launch_agent_tag(body) {
        return Some(TransportHazard::new(offset, format!("`{tag}`")));
    }
    let offset = powershell::here_string_end(body)?;
    Some(TransportHazard::new(offset, "`'@`"))
}

/// Finds the lower-case `phrase` in `body`, whatever its case there.
fn find_in_any_case(body: &str, phrase: &str) -> Option<TransportHazard> {
    let offset = body.to_ascii_lowercase().find(phrase)?;
    let original_spelling = &body[offset..offset + phrase.len()];
    Some(TransportHazard::new(
        offset,
        format!("`{original_spelling}`"),
    ))
}

/// Finds the first line of `body` that starts like a MIME boundary.
fn first_mime_boundary(body: &str) -> Option<TransportHazard> {
    let found = BOUNDARIES.iter().filter_map(|boundary| {
        let offset = find_at_line_start(body, boundary)?;
        Some((offset, boundary))
    });
    // The pairs compare by their offset first, so the smallest is the earliest in `body`.
    let (offset, boundary) = found.min()?;
    Some(TransportHazard::new(
        offset,
        format!("the MIME boundary `{boundary}`"),
    ))
}

/// Returns the offset of the first line of `body` that starts with `prefix`.
fn find_at_line_start(body: &str, prefix: &str) -> Option<usize> {
    body.match_indices(prefix)
        .map(|(offset, _)| offset)
        .find(|&offset| offset == 0 || body[..offset].ends_with('\n'))
}

impl PlanningJob<'_> {
    /// Returns true if `body` would be altered on its way to the node as plain text, and so has to
    /// be encoded. In that case it also adds a note at `source`, the text's path in the preset.
    pub(super) fn note_if_encoding_is_needed(&mut self, body: &str, source: &KeyPath) -> bool {
        let Some(TransportHazard {
            offset,
            description,
        }) = transport_hazard(body, self.preset.os)
        else {
            return false;
        };

        let message = format!(
            "{description} would be changed or misread in plain user data, so nodesmith encodes this text"
        );
        let help = format!(
            "the node decodes the text and gets it unchanged; to keep the text readable in the export, remove {description}"
        );
        let note = Finding::note(Rule::Encoded, message).help(help);
        self.ledger
            .report(note.at_line_in_value(source, body, offset));
        true
    }

    /// Returns a bash or PowerShell command that writes `body` to `path` on the node, in base64 if
    /// necessary. `body` must end in a newline and have no placeholders. `source` is its path in
    /// the preset, and `purpose` is its caption in the wizard's preview.
    pub(super) fn command_to_write_file(
        &mut self,
        path: &str,
        body: Text,
        source: &KeyPath,
        purpose: &str,
    ) -> Text {
        let text = without_holes(&body);
        // If the entire text is one Terraform expression, such as `file("boot.sh")`, it could hold
        // anything, even the end marker of our here-document. So it is always encoded.
        let is_all_from_terraform = self.plan.expressions.sole_expression_in(&text).is_some();
        let must_encode = is_all_from_terraform || self.note_if_encoding_is_needed(&text, source);
        let packing = if must_encode {
            Packing::Encoded
        } else {
            Packing::PlainText
        };

        let command = match self.preset.os {
            Os::Windows => self.write_file_in_powershell(path, &text, packing),
            _ => self.write_file_in_bash(path, &text, packing),
        };
        Text::from(command).with_origin(TextOrigin::wrapper(purpose, body, packing))
    }

    /// Returns PowerShell that writes `text` to `path`, readable or in base64 as `packing` says.
    fn write_file_in_powershell(&mut self, path: &str, text: &str, packing: Packing) -> String {
        let has_terraform_expression = self.plan.expressions.any_occurs_in(text);
        match packing {
            Packing::PlainText => powershell::write_file(path, text),
            // Only Terraform knows the final text, so it does the encoding. The byte order mark,
            // which makes PowerShell read the file as UTF-8, is put in front already encoded.
            Packing::Encoded if has_terraform_expression => {
                let encoded =
                    powershell::ENCODED_BYTE_ORDER_MARK.to_owned() + &self.base64_lines(text);
                powershell::write_base64(path, &encoded)
            }
            Packing::Encoded => powershell::write_encoded_file(path, text),
        }
    }

    /// Returns bash that writes `text` to `path`, readable or in base64 as `packing` says.
    fn write_file_in_bash(&mut self, path: &str, text: &str, packing: Packing) -> String {
        let has_terraform_expression = self.plan.expressions.any_occurs_in(text);
        match packing {
            // What Terraform fills in may be lines of bash, with an `EOF` of their own.
            Packing::PlainText if has_terraform_expression => {
                shell::write_file_with_marker("END_OF_TEMPLATE", path, text)
            }
            Packing::PlainText => shell::write_file(path, text),
            Packing::Encoded => shell::write_base64(path, &self.base64_lines(text)),
        }
    }

    /// Returns `text` in base64 on one line. If Terraform fills in a part of the text, it has to do
    /// the encoding too, and the result is a placeholder.
    pub(super) fn base64(&mut self, text: &str) -> String {
        if self.plan.expressions.any_occurs_in(text) {
            return self.plan.expressions.add_base64_of(text);
        }
        encoding::base64(text)
    }

    /// Returns `text` in base64, wrapped into lines and with a final newline. If Terraform fills in
    /// a part of the text, the result is one line with a placeholder, as from [`Self::base64`].
    pub(super) fn base64_lines(&mut self, text: &str) -> String {
        if self.plan.expressions.any_occurs_in(text) {
            return self.base64(text) + "\n";
        }
        encoding::base64_lines(text.as_bytes())
    }

    /// Reports an error at `source` if `text` has both a Terraform expression and something that
    /// needs encoding, such as a non-ASCII character. It is for places where the encoding cannot be
    /// left to Terraform. Returns true if it has reported the error.
    pub(super) fn refuse_expression_in_encoded_text(
        &mut self,
        text: &str,
        source: &KeyPath,
    ) -> bool {
        if !self.plan.expressions.any_occurs_in(text) {
            return false;
        }
        let Some(TransportHazard { description, .. }) = transport_hazard(text, self.preset.os)
        else {
            return false;
        };

        let reason = format!(
            "nodesmith has to encode this text because of {description}, and Terraform cannot fill a value into encoded text"
        );
        self.ledger
            .refuse(source, reason, format!("remove {description}"));
        true
    }

    /// Returns a command that writes the operator's `script`, from `source` in the preset, to
    /// `path` on the node.
    pub(super) fn command_to_write_script(
        &mut self,
        path: &str,
        script: &str,
        source: &KeyPath,
    ) -> Text {
        self.command_to_write_file(path, Text::script(script, source), source, purposes::SAVES)
    }

    /// Quotes `value` as one word for the node's shell, which is bash or PowerShell. If plain text
    /// would be altered on the way, it is encoded, and a note points at `source` in the preset.
    pub(super) fn quote(&mut self, value: &str, source: &KeyPath) -> String {
        // Terraform cannot fill an expression into encoded text, so a value that needs encoding and
        // has an expression gets an error, and stays unencoded.
        let is_refused = self.refuse_expression_in_encoded_text(value, source);
        let must_encode = if is_refused {
            false
        } else {
            self.note_if_encoding_is_needed(value, source)
        };

        match self.preset.os {
            Os::Windows if must_encode => powershell::encode(value),
            Os::Windows => powershell::quote(value),
            _ if must_encode => shell::escape(value),
            _ => self.quote_for_bash(value),
        }
    }

    /// Quotes `value` as one word of bash, without encoding it.
    fn quote_for_bash(&self, value: &str) -> String {
        let quoted = shell::quote(value);
        let is_left_bare = quoted == value;
        if is_left_bare && self.plan.expressions.any_occurs_in(value) {
            // The value has a placeholder word for a Terraform expression. That word needs no
            // quotes, but the text that Terraform puts in its place may.
            format!("'{value}'")
        } else {
            quoted
        }
    }
}
