//! User data as its pieces, in the order in which a node takes them.

use super::envelope;
use crate::eks::nodeconfig;
use crate::node::{Piece, PieceKind};
use crate::syntax::multipart::{self, Flaw, MAX_PARTS, MimeMessage, MimePart};
use crate::syntax::source::{MappedText, Place, SourceFile};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{script, unknown};

/// How deep a part may be a message of its own.
const NESTED_MESSAGES: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UserDataForm {
    /// A tool puts the pieces together, in the form that the OS needs.
    #[default]
    Assembled,
    Empty,
    Bare,
    Mime,
    /// For the Windows launch agent.
    Tags,
}

#[derive(Clone, Debug, Default)]
pub struct UserData {
    pub form: UserDataForm,
    pub pieces: Vec<Piece>,
    pub flaws: Vec<(Flaw, Option<Place>)>,
    /// The whole of it, where it was read from one text.
    pub text: MappedText,
    pub is_gzipped: bool,
    pub packed_size: Option<usize>,
    /// The launch agent's `<persist>true</persist>`.
    pub persist: Option<Place>,
    /// Why an encoded value could not be opened.
    pub refusal: Option<String>,
}

impl UserData {
    /// The most that is judged, in bytes. It is 16 times what EC2 takes, which leaves room for gzip.
    pub const MOST_JUDGED: usize = 256 << 10;

    pub fn read(text: &MappedText) -> Self {
        let mut data = Self {
            text: text.clone(),
            ..Self::default()
        };
        let lower = text.to_ascii_lowercase();
        if text.trim().is_empty() {
            data.form = UserDataForm::Empty;
        } else if multipart::is_multipart(text) {
            data.form = UserDataForm::Mime;
            data.add_message(multipart::read(text), NESTED_MESSAGES);
        } else if !text.starts_with("#!")
            && PieceKind::of_text(text) != PieceKind::Settings
            && (lower.contains("<powershell>") || lower.trim_start().starts_with("<script>"))
        {
            data.form = UserDataForm::Tags;
            data.add_blocks(text, &lower);
        } else {
            data.form = UserDataForm::Bare;
            data.add(Piece::new(
                PieceKind::of_text(text),
                text.clone(),
                "the user data",
            ));
        }
        data
    }

    /// The value of a field that holds base64. Nothing if it does not.
    pub fn from_base64(node: &Tree) -> Option<Self> {
        if let Data::Encoded { text, is_gzipped } = &node.data {
            // The size after gzip is the tool's to know.
            return Some(Self {
                is_gzipped: *is_gzipped,
                packed_size: is_gzipped.then_some(0),
                ..Self::read(text)
            });
        }
        if node.is_unknown() || !node.is_set() {
            return Some(Self::read(&node.text()));
        }
        Some(
            match envelope::open(&envelope::unwrap_base64(node.str())?) {
                Ok(opened) => {
                    let text = decoded(opened.text, node.at.as_ref());
                    Self {
                        is_gzipped: opened.is_gzipped,
                        packed_size: opened.packed_size,
                        ..Self::read(&text)
                    }
                }
                Err(cause) => Self {
                    refusal: Some(cause),
                    ..Self::default()
                },
            },
        )
    }

    pub fn add(&mut self, piece: Piece) {
        let inner = piece.inner();
        self.pieces.push(piece);
        self.pieces.extend(inner);
    }

    fn add_message(&mut self, message: MimeMessage, depth: usize) {
        self.flaws.extend(message.flaws);
        for part in message.parts {
            match part.nested().filter(|_| depth > 0) {
                _ if self.pieces.iter().filter(|piece| !piece.is_inner).count() > MAX_PARTS => {
                    return;
                }
                Some(inner) => {
                    let first = self.pieces.len();
                    self.add_message(inner, depth - 1);
                    // nodeadm does not look inside.
                    let hidden = self.pieces[first..]
                        .iter_mut()
                        .filter(|piece| piece.kind == PieceKind::NodeConfig && !piece.is_inner);
                    hidden.for_each(|piece| piece.kind = PieceKind::Inert);
                }
                None => self.add_part(part),
            }
        }
    }

    pub fn add_part(&mut self, mut part: MimePart) {
        let is_packed = part.is_base64 || part.content_type == nodeconfig::CONTENT_TYPE;
        match is_packed
            .then(|| envelope::unwrap_base64(&part.body))
            .flatten()
            .map(|bytes| envelope::open(&bytes))
        {
            Some(Ok(opened)) => {
                (part.body, part.is_base64) = (decoded(opened.text, part.at.as_ref()), true)
            }
            Some(Err(cause)) => self.refusal = Some(cause),
            None => {}
        }
        let number = self
            .pieces
            .iter()
            .filter(|piece| piece.part.is_some())
            .count()
            + 1;
        let label = part
            .file_name
            .clone()
            .unwrap_or_else(|| format!("part-{number:03}"));
        let (kind, body) = (PieceKind::of_part(&part), std::mem::take(&mut part.body));
        let is_too_long = self.text.len() > script::LONGEST_PARSED;
        let piece = match kind {
            PieceKind::Shell | PieceKind::Boothook | PieceKind::Inert if is_too_long => {
                Piece::unread(kind, body, label)
            }
            _ => Piece::new(kind, body, label),
        };
        self.add(Piece {
            part: Some(part),
            ..piece
        });
    }

    /// The agent runs a batch block first, wherever it stands, and ends a block at the first
    /// closing tag.
    fn add_blocks(&mut self, text: &MappedText, lower: &str) {
        for (tag, kind) in [
            ("script", PieceKind::Batch),
            ("powershell", PieceKind::PowerShell),
        ] {
            let (open, close, mut from) = (format!("<{tag}>"), format!("</{tag}>"), 0);
            while let Some(start) = lower[from..]
                .find(&open)
                .map(|start| from + start + open.len())
            {
                let end = lower[start..].find(&close).map(|end| start + end);
                from = end.unwrap_or(text.len());
                let start = start + usize::from(text[start..].starts_with('\n'));
                if end.is_some() || kind == PieceKind::PowerShell {
                    self.flaws.extend(
                        end.is_none()
                            .then(|| (Flaw::NotClosed, text.near(start.saturating_sub(1)))),
                    );
                    self.add(Piece::new(kind, text.slice(start..from), open.as_str()));
                }
                if self.pieces.len() > MAX_PARTS {
                    return;
                }
            }
        }
        let persist = lower.find("<persist>").filter(|at| {
            lower[*at + "<persist>".len()..]
                .trim_start()
                .starts_with("true")
        });
        self.persist = persist.and_then(|offset| text.near(offset));
    }

    /// The scripts in the order in which they run.
    pub fn scripts(&self) -> Vec<&Piece> {
        self.script_order()
            .into_iter()
            .map(|position| &self.pieces[position])
            .collect()
    }

    /// The positions of those among the pieces. cloud-init runs scripts in the order of their names.
    pub fn script_order(&self) -> Vec<usize> {
        let mut scripts: Vec<_> = self
            .pieces
            .iter()
            .enumerate()
            .filter(|(_, piece)| piece.is_script())
            .collect();
        let are_named = self.form != UserDataForm::Bare
            && scripts.iter().all(|(_, piece)| {
                piece.is_inner || piece.part.as_ref().is_some_and(|part| part.at.is_some())
            });
        scripts.sort_by_key(|(_, piece)| {
            let is_sorted = !piece.is_every_boot() && (are_named || piece.is_runcmd());
            (
                !piece.is_every_boot(),
                is_sorted.then_some(piece.label.as_str()),
            )
        });
        scripts.into_iter().map(|(position, _)| position).collect()
    }

    pub fn of_kind(&self, kind: PieceKind) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(move |piece| piece.kind == kind)
    }

    /// The bytes that EC2 counts, at the least.
    pub fn size(&self) -> usize {
        let known = |text: &str| unknown::replace(text, |_| String::new()).len();
        let pieces = || {
            self.pieces
                .iter()
                .filter(|piece| !piece.is_inner)
                .map(|piece| known(&piece.text))
                .sum()
        };
        self.packed_size.unwrap_or_else(|| {
            if self.text.is_empty() {
                pieces()
            } else {
                known(&self.text)
            }
        })
    }

    pub fn is_too_large_to_judge(&self) -> bool {
        let outer = self.pieces.iter().filter(|piece| !piece.is_inner);
        outer.map(|piece| piece.text.len()).sum::<usize>() > Self::MOST_JUDGED
    }

    pub fn past_limit(&self) -> Option<String> {
        let too_many = self.pieces.iter().filter(|piece| !piece.is_inner).count() > MAX_PARTS;
        let faults = self.pieces.iter().filter_map(|piece| piece.fault.as_ref());
        let too_deep = faults
            .filter(|fault| fault.is_past_limit)
            .map(|fault| fault.cause.clone())
            .next();
        (too_many.then(|| format!("it has more than the limit of {MAX_PARTS} parts")))
            .or(too_deep)
            .or(self.refusal.clone())
    }
}

/// Inside base64, a line is that of the decoded text.
pub fn decoded(text: String, outer: Option<&Place>) -> MappedText {
    let Some(outer) = outer else {
        return text.into();
    };
    SourceFile::decoded(&outer.file.name, text, Some(outer))
        .mapped()
        .given_to(outer.input)
}
