//! User data as its pieces, in the order in which a node takes them.

use std::ops::Range;

use super::{NodeGroup, envelope};
use crate::eks::nodeconfig;
use crate::node::{Piece, PieceKind};
use crate::syntax::multipart::{self, Flaw, MAX_PARTS, MimeMessage, MimePart, PlacedFlaw};
use crate::syntax::source::{MappedText, Place, SourceFile};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{script, unknown};

/// A MIME part may be a MIME message of its own, down to this depth.
const NESTED_MESSAGES: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UserDataForm {
    /// A tool puts the pieces together, in the form that the OS needs.
    #[default]
    AssembledByTool,
    Empty,
    /// The user data is one script or document, with no MIME or tags around it.
    Bare,
    Mime,
    /// The scripts stand in `<powershell>` or `<script>` tags, for the Windows launch agent.
    WindowsTags,
}

#[derive(Clone, Debug, Default)]
pub struct UserData {
    pub form: UserDataForm,
    pub pieces: Vec<Piece>,
    pub flaws: Vec<PlacedFlaw>,
    /// The whole user data, where it was read from one text. It is empty if a tool assembles it.
    pub text: MappedText,
    pub is_gzipped: bool,
    /// The size after gzip. It is 0 where a tool does the gzip, since only the tool knows the size.
    pub gzipped_size: Option<usize>,
    /// The place of `<persist>true</persist>`, which makes Windows run the scripts at every boot.
    pub persist_tag_at: Option<Place>,
    /// Why an encoded value could not be opened.
    pub decoding_error: Option<String>,
}

/// A block of Windows user data, such as the one between `<powershell>` and `</powershell>`.
struct TaggedBlock {
    /// The bytes between the tags, or up to the end of the text if there is no closing tag.
    body: Range<usize>,
    is_closed: bool,
}

impl TaggedBlock {
    /// Finds the first block of `text` whose `opening_tag` is at or after the offset `from`. A
    /// newline right after that tag is no part of the body.
    fn find(text: &str, from: usize, opening_tag: &str, closing_tag: &str) -> Option<Self> {
        let (_, after_tag) = text[from..].split_once(opening_tag)?;
        let rest = after_tag.strip_prefix('\n').unwrap_or(after_tag);
        let start = text.len() - rest.len();

        let closing_offset = rest.find(closing_tag);
        let length = closing_offset.unwrap_or(rest.len());
        Some(Self {
            body: start..start + length,
            is_closed: closing_offset.is_some(),
        })
    }
}

impl UserData {
    /// At most this many bytes are checked. That is 16 times what EC2 takes, which leaves room for
    /// gzip.
    pub const MOST_BYTES_CHECKED: usize = 256 << 10;

    /// Splits user data into its pieces, whether it is MIME, Windows' tags or one bare text.
    pub fn read(text: &MappedText) -> Self {
        let mut data = Self {
            text: text.clone(),
            ..Self::default()
        };
        let lower_case = text.to_ascii_lowercase();

        if text.trim().is_empty() {
            data.form = UserDataForm::Empty;
        } else if multipart::is_multipart(text) {
            data.form = UserDataForm::Mime;
            data.add_message(multipart::read(text), NESTED_MESSAGES);
        } else if has_windows_tags(text, &lower_case) {
            data.form = UserDataForm::WindowsTags;
            data.add_tagged_blocks(text, &lower_case);
        } else {
            data.form = UserDataForm::Bare;
            let kind = PieceKind::of_text(text);
            data.add(Piece::new(kind, text.clone(), "the user data"));
        }
        data
    }

    /// Returns a stand-in for user data that cannot be seen, so that its group is listed as not
    /// checked, and not as having no user data. `subject` is what messages call the missing text.
    pub(super) fn unknown(subject: &str, at: Option<Place>) -> Self {
        let placeholder = Tree::unknown(subject, at).text();
        Self::read(&placeholder)
    }

    /// Reads the user data in a field that should hold base64. Returns `None` if it holds other
    /// text.
    pub fn from_base64(value: &Tree) -> Option<Self> {
        // `TextToEncode` is the result of a call such as `base64encode()`, and still holds the
        // plain text.
        if let Data::TextToEncode { text, is_gzipped } = &value.data {
            // Only the tool knows the size after gzip, so 0 is recorded as a lower bound.
            return Some(Self {
                is_gzipped: *is_gzipped,
                gzipped_size: is_gzipped.then_some(0),
                ..Self::read(text)
            });
        }
        // An unresolved value is a placeholder word and an unset one is empty, so there is nothing
        // to decode.
        if value.is_unknown() || !value.is_set() {
            return Some(Self::read(&value.text()));
        }

        let bytes = envelope::unwrap_base64(value.str())?;
        let data = match envelope::decode_base64_and_gzip(&bytes) {
            Ok(unwrapped) => Self {
                is_gzipped: unwrapped.is_gzipped,
                gzipped_size: unwrapped.gzipped_size,
                ..Self::read(&place_decoded_text(unwrapped.text, value.at.as_ref()))
            },
            Err(cause) => Self {
                decoding_error: Some(cause),
                ..Self::default()
            },
        };
        Some(data)
    }

    /// Adds a piece, followed by the pieces that it holds, such as the commands of a cloud-config.
    pub fn add(&mut self, piece: Piece) {
        let inner = piece.inner_pieces();
        self.pieces.push(piece);
        self.pieces.extend(inner);
    }

    /// Adds the parts of a MIME message, and those of the messages nested in it, down to
    /// `depth_left` more levels. A message that is nested deeper is added as one ordinary part.
    fn add_message(&mut self, message: MimeMessage, depth_left: usize) {
        self.flaws.extend(message.flaws);
        for part in message.parts {
            // Past this limit `reason_to_refuse` rejects the whole user data, so the remaining
            // parts are not needed.
            if self.has_too_many_parts() {
                return;
            }

            if depth_left > 0
                && let Some(nested) = part.nested()
            {
                self.add_nested_message(nested, depth_left - 1);
            } else {
                self.add_part(part);
            }
        }
    }

    /// Adds the parts of a MIME message that is nested in another. nodeadm does not look inside
    /// such a message, so a NodeConfig there is marked as having no effect.
    fn add_nested_message(&mut self, message: MimeMessage, depth_left: usize) {
        let first_new = self.pieces.len();
        self.add_message(message, depth_left);

        for piece in &mut self.pieces[first_new..] {
            if piece.kind == PieceKind::NodeConfig && !piece.is_embedded {
                piece.kind = PieceKind::IgnoredByNode;
            }
        }
    }

    /// Adds one MIME part as a piece, with any base64 and gzip taken off its body.
    pub fn add_part(&mut self, mut part: MimePart) {
        self.decode_body(&mut part);

        // cloud-init names a part by its number if it has no file name.
        let earlier_parts = self
            .pieces
            .iter()
            .filter(|piece| piece.mime_part.is_some())
            .count();
        let label = match &part.file_name {
            Some(file_name) => file_name.clone(),
            None => format!("part-{:03}", earlier_parts + 1),
        };

        let kind = PieceKind::of_part(&part);
        let body = std::mem::take(&mut part.body);
        // In very large user data, scripts are kept but not parsed. That includes `IgnoredByNode`
        // parts, which the node ignores, since they are often scripts that lack a `#!` line.
        let is_too_long = self.text.len() > script::LONGEST_PARSED;
        let mut piece = match kind {
            PieceKind::Shell | PieceKind::Boothook | PieceKind::IgnoredByNode if is_too_long => {
                Piece::unparsed(kind, body, label)
            }
            _ => Piece::new(kind, body, label),
        };
        piece.mime_part = Some(part);
        self.add(piece);
    }

    /// Takes any base64 and gzip off the body of a MIME `part`. If that fails, the body stays as it
    /// is, and the cause is saved as the reason to refuse the user data.
    fn decode_body(&mut self, part: &mut MimePart) {
        // A NodeConfig part may be in base64 even without a header that says so.
        let may_be_encoded = part.is_base64 || part.content_type == nodeconfig::CONTENT_TYPE;
        if may_be_encoded && let Some(bytes) = envelope::unwrap_base64(&part.body) {
            match envelope::decode_base64_and_gzip(&bytes) {
                Ok(unwrapped) => {
                    part.body = place_decoded_text(unwrapped.text, part.at.as_ref());
                    part.is_base64 = true;
                }
                Err(cause) => self.decoding_error = Some(cause),
            }
        }
    }

    /// Adds the `<script>` and `<powershell>` blocks of Windows user data. `lower_case` is `text`
    /// in lower case. Also records the place of `<persist>true</persist>`, if there is one.
    ///
    /// The `<script>` blocks are added first, because the Windows launch agent runs them first
    /// wherever they stand. Like the agent, this ends a block at the first closing tag.
    fn add_tagged_blocks(&mut self, text: &MappedText, lower_case: &str) {
        for (tag, kind) in [
            ("script", PieceKind::Batch),
            ("powershell", PieceKind::PowerShell),
        ] {
            let opening_tag = format!("<{tag}>");
            let closing_tag = format!("</{tag}>");
            let mut position = 0;
            while let Some(block) =
                TaggedBlock::find(lower_case, position, &opening_tag, &closing_tag)
            {
                position = block.body.end;
                self.add_block(text, block, kind, &opening_tag);
                // Past this limit `reason_to_refuse` rejects the whole user data, so the remaining
                // blocks are not needed.
                if self.pieces.len() > MAX_PARTS {
                    return;
                }
            }
        }

        if let Some((before, after)) = lower_case.split_once("<persist>")
            && after.trim_start().starts_with("true")
        {
            self.persist_tag_at = text.place_near(before.len());
        }
    }

    /// Adds one `block` of the Windows user data `text` as a piece of this `kind`, named `label`. A
    /// PowerShell block that is never closed is still added, and is recorded as a flaw. Any other
    /// block that is never closed is left out.
    fn add_block(&mut self, text: &MappedText, block: TaggedBlock, kind: PieceKind, label: &str) {
        if !block.is_closed {
            // A lone `<script>` may just be text inside the PowerShell block, such as HTML.
            if kind != PieceKind::PowerShell {
                return;
            }
            let end_of_opening_tag = block.body.start - 1;
            self.flaws.push(PlacedFlaw {
                flaw: Flaw::NotClosed,
                at: text.place_near(end_of_opening_tag),
            });
        }
        self.add(Piece::new(kind, text.slice(block.body), label));
    }

    /// Returns the scripts in the order in which they run.
    pub fn scripts(&self) -> Vec<&Piece> {
        self.script_order()
            .into_iter()
            .map(|position| &self.pieces[position])
            .collect()
    }

    /// Returns the positions of the scripts among the pieces, in the order in which they run.
    pub fn script_order(&self) -> Vec<usize> {
        let mut scripts: Vec<_> = self
            .pieces
            .iter()
            .enumerate()
            .filter(|(_, piece)| piece.is_script())
            .collect();
        let are_names_known = self.are_script_names_known();

        // The scripts that run at every boot come first. cloud-init runs the rest in the order of
        // their names. The sort is stable, so scripts with the same rank keep their order.
        scripts.sort_by_key(|(_, piece)| {
            if piece.is_every_boot() {
                RunRank::EveryBoot
            } else if are_names_known || piece.is_runcmd() {
                RunRank::OnceByName(piece.label.as_str())
            } else {
                RunRank::OnceWithUnknownName
            }
        });
        scripts.into_iter().map(|(position, _)| position).collect()
    }

    /// Says whether the scripts have known file names, by which cloud-init sorts them. That is so
    /// only if each top-level script is a MIME part that the operator wrote.
    fn are_script_names_known(&self) -> bool {
        let mut scripts = self.outer_pieces().filter(|piece| piece.is_script());
        // A part that a tool generates has no source location.
        self.form != UserDataForm::Bare
            && scripts.all(|piece| {
                piece
                    .mime_part
                    .as_ref()
                    .is_some_and(|part| part.at.is_some())
            })
    }

    pub fn of_kind(&self, kind: PieceKind) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(move |piece| piece.kind == kind)
    }

    pub(super) fn has_kind(&self, kind: PieceKind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    /// Returns the top-level parts, leaving out nested ones such as the commands of a cloud-config.
    pub(super) fn outer_pieces(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(|piece| !piece.is_embedded)
    }

    /// Returns a lower bound on the bytes that EC2 counts against its user data limit. Unresolved
    /// expressions count as empty.
    pub fn size(&self) -> usize {
        if let Some(packed_size) = self.gzipped_size {
            return packed_size;
        }
        // A tool assembles this user data, so there is no single text to measure.
        if self.text.is_empty() {
            return self
                .outer_pieces()
                .map(|piece| known_length(&piece.text))
                .sum();
        }
        known_length(&self.text)
    }

    /// Says whether the top-level parts together are longer than the limit on what nodesmith
    /// checks.
    pub fn is_too_large_to_check(&self) -> bool {
        let length: usize = self.outer_pieces().map(|piece| piece.text.len()).sum();
        length > Self::MOST_BYTES_CHECKED
    }

    fn has_too_many_parts(&self) -> bool {
        self.outer_pieces().count() > MAX_PARTS
    }

    /// Returns why this user data cannot be read at all: it is past a limit, or cannot be decoded.
    pub fn reason_to_refuse(&self) -> Option<String> {
        if self.has_too_many_parts() {
            return Some(format!(
                "the user data has more than nodesmith's limit of {MAX_PARTS} parts; combine its scripts into fewer parts"
            ));
        }

        let mut faults = self
            .pieces
            .iter()
            .filter_map(|piece| piece.parse_fault.as_ref());
        if let Some(fault) = faults.find(|fault| fault.is_past_limit) {
            return Some(fault.cause.clone());
        }
        self.decoding_error.clone()
    }
}

impl NodeGroup {
    /// Records that the user data depends on `subject`, which the file does not show, so that the
    /// group is listed as not checked. The note about that points at `value`.
    pub(super) fn set_unknown_user_data(&mut self, subject: &str, value: &Tree) {
        let at = value.at.clone().or(self.at.clone());
        self.user_data = UserData::unknown(subject, at);
    }
}

/// Says whether the text is user data for the Windows launch agent: it has a `<powershell>` tag, or
/// starts with `<script>`. `lower_case` is `text` in lower case.
fn has_windows_tags(text: &MappedText, lower_case: &str) -> bool {
    // A shell script or Bottlerocket's settings may merely mention the tags.
    if text.starts_with("#!") || PieceKind::of_text(text) == PieceKind::BottlerocketSettings {
        return false;
    }
    // A `<script>` further down may just be HTML in some other kind of text.
    lower_case.contains("<powershell>") || lower_case.trim_start().starts_with("<script>")
}

/// When a script runs relative to the others. The variants are in running order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RunRank<'a> {
    EveryBoot,
    OnceWithUnknownName,
    OnceByName(&'a str),
}

/// Returns the length of the text, not counting unresolved expressions.
fn known_length(text: &str) -> usize {
    unknown::replace(text, |_| String::new()).len()
}

/// Attaches source locations to `text`, which was decoded from the base64 value at `outer`. Line
/// numbers refer to the decoded text.
pub fn place_decoded_text(text: String, outer: Option<&Place>) -> MappedText {
    // A value that a tool generated has no source location to pass on.
    let Some(outer) = outer else {
        return text.into();
    };
    SourceFile::decoded(&outer.file.name, text, Some(outer))
        .to_mapped_text()
        .tagged_with_input(outer.tool_input)
}
