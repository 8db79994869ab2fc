//! The files that a script of ours writes, as plain text or as base64.

use crate::eks::scaffolding::{DECODING_STUB, PART_PREFIX};
use crate::node::{Piece, PieceKind};
use crate::syntax::encoding;
use crate::syntax::script::Command;
use crate::syntax::source::{MappedText, Place};

/// The files that a generated script writes. Each is named without its folder and without `.ps1`.
pub struct WrittenFiles(Vec<(String, MappedText)>);

impl WrittenFiles {
    /// Collects the files that a generated script writes, and decodes those that it embeds as
    /// base64.
    pub(super) fn of(script: &Piece) -> Self {
        let mut files = Vec::new();
        for (path, text) in script.written_files() {
            // A file under /etc is the system's, such as a unit, and could share a name with ours.
            if !path.starts_with("/etc/") {
                files.push((name_of(path).to_owned(), text));
            }
        }

        // For an encoded file the loop above stored the base64 itself, so that entry is replaced.
        for command in &script.script.commands {
            if let Some((path, text)) = encoded_file(script, command) {
                files.retain(|(name, _)| name != name_of(path));
                files.push((name_of(path).to_owned(), text));
            }
        }
        Self(files)
    }

    /// Returns the text of the file named `wanted`, which is given without its folder and without
    /// `.ps1`.
    pub(super) fn get(&self, wanted: &str) -> Option<&MappedText> {
        let (_, text) = self.0.iter().find(|(name, _)| name == wanted)?;
        Some(text)
    }

    /// Returns the files that hold the operator's extra MIME parts.
    pub(super) fn extra_mime_parts(&self) -> impl Iterator<Item = &MappedText> {
        self.0
            .iter()
            .filter(|(name, _)| name.starts_with(PART_PREFIX))
            .map(|(_, text)| text)
    }
}

/// Returns the file's name without its folder and without `.ps1`.
fn name_of(path: &str) -> &str {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    file.trim_end_matches(".ps1")
}

/// Returns the user's script that is embedded in `stub`, or `None` if `stub` is an ordinary script.
/// When a MIME part cannot be included as it is, nodesmith generates a stub that decodes it from
/// base64 and runs it.
pub fn script_embedded_in_stub(stub: &Piece) -> Option<Piece> {
    if !stub.text.contains(DECODING_STUB) {
        return None;
    }

    let mut commands = stub.script.commands.iter();
    let (_, text) = commands.find_map(|command| encoded_file(stub, command))?;
    // A cloud-init boothook stays one. For any other script, the decoded text shows its kind.
    let kind = if stub.kind == PieceKind::Boothook {
        stub.kind
    } else {
        PieceKind::of_script(&text)
    };
    Some(Piece {
        is_embedded: true,
        ..Piece::new(kind, text, stub.label.clone())
    })
}

/// Decodes base64 to text, or returns `None` if that fails or the text is empty. Every line gets
/// the file position `at`, since the encoded value is what the user has to edit.
pub fn from_base64(base64: &str, at: Option<Place>) -> Option<MappedText> {
    let bytes = encoding::from_base64(&base64.replace('\n', ""))?;
    let text = encoding::decode(&bytes).ok()?;
    if text.is_empty() {
        return None;
    }
    Some(MappedText::with_place(text, at))
}

/// Returns the path and the text of the file that a command decodes from base64, if it does so.
fn encoded_file<'a>(piece: &'a Piece, command: &'a Command) -> Option<(&'a str, MappedText)> {
    let (path, base64) = match command.program() {
        "base64" => {
            let path = command.output_files.first()?;
            let heredoc = command.input.as_ref()?;
            (path.as_str(), heredoc.text.as_str())
        }
        "[IO.File]::WriteAllBytes" => {
            // The path stands between double quotes, and the base64 in a here-string.
            let source = piece.text.get(command.span.clone())?;
            let path = source.split('"').nth(1)?;
            let (_, after_opening) = source.split_once("@'")?;
            let (here_string, _) = after_opening.split_once("'@")?;
            (path, here_string)
        }
        _ => return None,
    };

    let text = from_base64(base64, piece.text.place_near(command.span.start))?;
    Some((path, text))
}
