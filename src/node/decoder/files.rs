//! The files that a script of ours writes, as plain text or as base64.

use crate::eks::scaffolding::{DECODING_STUB, PART_PREFIX};
use crate::node::{Piece, PieceKind};
use crate::syntax::encoding;
use crate::syntax::script::Command;
use crate::syntax::source::{MappedText, Place};

/// The files by their names, without folder and `.ps1`.
pub struct WrittenFiles(Vec<(String, MappedText)>);

impl WrittenFiles {
    pub(super) fn of(script: &Piece) -> Self {
        let mut files = Vec::new();
        for (path, text) in script.written_files() {
            // A file under /etc is the system's, such as a unit, and could share a name with ours.
            if !path.starts_with("/etc/") {
                files.push((name_of(path).to_owned(), text));
            }
        }

        // The heredoc of an encoded file has just been taken for its text.
        for command in &script.script.commands {
            if let Some((path, text)) = encoded_file(script, command) {
                files.retain(|(name, _)| name != name_of(path));
                files.push((name_of(path).to_owned(), text));
            }
        }
        Self(files)
    }

    pub(super) fn get(&self, wanted: &str) -> Option<&MappedText> {
        let (_, text) = self.0.iter().find(|(name, _)| name == wanted)?;
        Some(text)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &MappedText> {
        let parts = self
            .0
            .iter()
            .filter(|(name, _)| name.starts_with(PART_PREFIX));
        parts.map(|(_, text)| text)
    }
}

fn name_of(path: &str) -> &str {
    let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
    file.trim_end_matches(".ps1")
}

/// The part that one of our stubs decodes and runs, where the part could not travel as it is.
pub fn encoded_part(stub: &Piece) -> Option<Piece> {
    if !stub.text.contains(DECODING_STUB) {
        return None;
    }

    let mut commands = stub.script.commands.iter();
    let (_, text) = commands.find_map(|command| encoded_file(stub, command))?;
    let kind = if stub.kind == PieceKind::Boothook {
        stub.kind
    } else {
        PieceKind::of_script(&text)
    };
    Some(Piece {
        is_inner: true,
        ..Piece::new(kind, text, stub.label.clone())
    })
}

/// Every line of the text is placed at the value that holds it, which is the line to edit.
pub fn from_base64(base64: &str, at: Option<Place>) -> Option<MappedText> {
    let bytes = encoding::from_base64(&base64.replace('\n', ""))?;
    let text = encoding::decode(&bytes).ok()?;
    if text.is_empty() {
        return None;
    }
    Some(MappedText::on(text, at))
}

/// The path and the text of the file that a command decodes from base64.
fn encoded_file<'a>(piece: &'a Piece, command: &'a Command) -> Option<(&'a str, MappedText)> {
    let (path, base64) = match command.program() {
        "base64" => (
            command.outputs.first()?.as_str(),
            command.input.as_ref()?.1.as_str(),
        ),
        "[IO.File]::WriteAllBytes" => {
            let source = piece.text.get(command.span.clone())?;
            (
                source.split('"').nth(1)?,
                source.split_once("@'")?.1.split_once("'@")?.0,
            )
        }
        _ => return None,
    };
    Some((
        path,
        from_base64(base64, piece.text.near(command.span.start))?,
    ))
}
