//! Reads MIME multipart. Unlike a mail reader it reports every flaw, since nodeadm is strict.

use super::source::{MappedText, Place};
use super::unknown;
use crate::syntax::text::lines_with_offsets;

pub const MAX_PARTS: usize = 256;

/// One of the first headers must show that a text is MIME. Further down, a line that looks like
/// such a header is more likely part of a YAML file that holds user data.
const TELLING_HEADERS: usize = 8;

/// Headers are looked for in this many bytes of a message. Real ones take a few hundred bytes.
const LONGEST_HEADERS: usize = 4 << 10;

/// A nested message is looked for in this many bytes of a part. That is all that EC2 takes as user
/// data.
const LONGEST_PART: usize = 16 << 10;

/// One part of a MIME message that was read.
#[derive(Clone, Debug, Default)]
pub struct MimePart {
    /// The type is in lower case, and without its parameters.
    pub content_type: String,
    pub file_name: Option<String>,
    pub is_base64: bool,
    pub body: MappedText,
    pub at: Option<Place>,
    /// This is set if the part is a multipart message itself.
    boundary: Option<String>,
}

/// A way in which a MIME message is malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    LeadingSpace,
    NoVersion,
    NoBoundary,
    /// No blank line follows the message's own headers.
    NoBlankLine,
    /// No blank line follows the headers of a part.
    NoBlankLineInPart,
    BadParameter,
    NotClosed,
    /// A line is meant as the closing boundary, and has other characters too, or lacks some.
    MistypedClosingBoundary,
    TextAfterClose,
    /// A line is meant as a boundary, and is not this message's boundary.
    WrongBoundary,
}

/// A flaw of a MIME message, with the spot in the file at which it was found.
#[derive(Clone, Debug)]
pub struct PlacedFlaw {
    pub flaw: Flaw,
    pub at: Option<Place>,
}

/// The parts of a MIME message, and the flaws that were found while it was read.
#[derive(Debug, Default)]
pub struct MimeMessage {
    pub parts: Vec<MimePart>,
    pub flaws: Vec<PlacedFlaw>,
}

/// One header of a message or of a part.
struct MimeHeader {
    /// The name is in lower case.
    name: String,
    value: String,
    /// The offset of the header's first line.
    offset: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BoundaryLine {
    /// The line is `--boundary`, which starts a part.
    Opening,
    /// The line is `--boundary--`, which ends the message.
    Closing,
}

impl BoundaryLine {
    /// Recognises a line that is exactly `delimiter`, or `delimiter` and two dashes.
    fn from_line(line: &str, delimiter: &str) -> Option<Self> {
        match line.trim_end().strip_prefix(delimiter)? {
            "" => Some(Self::Opening),
            "--" => Some(Self::Closing),
            _ => None,
        }
    }
}

/// Splits a header line into its name, in lower case, and its value. Returns `None` for any other
/// line.
fn split_header(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once(':')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_name.then(|| (name.to_lowercase(), value.trim()))
}

/// Says whether `text` starts with headers that show it to be a MIME message.
pub fn is_multipart(text: &str) -> bool {
    let first_lines = text.trim_start().lines().take(TELLING_HEADERS);
    let mut headers = first_lines.map_while(|line| split_header(line.trim_start()));
    headers.any(|(name, value)| match name.as_str() {
        "mime-version" => true,
        "content-type" => value.to_lowercase().starts_with("multipart/"),
        _ => false,
    })
}

/// Parses MIME user data into its parts, and lists the ways in which it is malformed. A message
/// that is not multipart gives one part. At most one part more than [`MAX_PARTS`] is read, so that
/// the caller can tell that there are too many.
pub fn read(text: &MappedText) -> MimeMessage {
    let mut message = MimeMessage::default();

    let start = text.len() - text.trim_start().len();
    if start > 0 {
        message.add_flaw_at(Flaw::LeadingSpace, text, 0);
    }
    let headers = &text[..text.floor_char_boundary(LONGEST_HEADERS)];
    if !headers.to_lowercase().contains("mime-version:") {
        message.add_flaw_at(Flaw::NoVersion, text, start);
    }

    let whole = message.read_part(&text.after(start), Flaw::NoBlankLine);
    if let Some(boundary) = &whole.boundary {
        message.split_into_parts(&whole, boundary);
    } else if whole.content_type.starts_with("multipart/") {
        message.flaws.push(PlacedFlaw {
            flaw: Flaw::NoBoundary,
            at: whole.at,
        });
    } else {
        message.parts.push(whole);
    }
    message
}

impl MimeMessage {
    /// Splits the body of the MIME message `whole` at its `--boundary` lines. Adds each part to
    /// `self`, and records flaws such as a misspelt boundary or a missing `--boundary--`.
    fn split_into_parts(&mut self, whole: &MimePart, boundary: &str) {
        let body = &whole.body;
        let delimiter = format!("--{boundary}");
        // This is the offset of the current part, or `None` before the first boundary.
        let mut part_start = None;

        for (offset, line) in lines_with_offsets(body, 0) {
            let line_end = offset + line.len();
            let Some(boundary_line) = BoundaryLine::from_line(line, &delimiter) else {
                if looks_like_a_boundary(line, &body[line_end..])
                    && !self.ignores_other_boundaries(body, part_start)
                {
                    self.add_flaw_at(Flaw::WrongBoundary, body, offset);
                }
                continue;
            };
            // Past the limit on parts, only misspelt boundaries are still looked for.
            if self.parts.len() > MAX_PARTS {
                continue;
            }

            if let Some(start) = part_start {
                // The newline before a boundary belongs to the boundary.
                self.add_part(&body.slice(start..offset.saturating_sub(1)));
            }
            if boundary_line == BoundaryLine::Closing {
                self.report_text_after_close(body, line_end, &delimiter);
                return;
            }
            part_start = Some(line_end);
        }
        self.finish_unclosed(whole, part_start);
    }

    /// Records a flaw at the first line of text after the message's closing `--boundary--`, which
    /// ends at the offset `start` of `body`. Blank lines, comments and repeats of the closing
    /// boundary are allowed there. `delimiter` is `--boundary`.
    fn report_text_after_close(&mut self, body: &MappedText, start: usize, delimiter: &str) {
        for (offset, line) in lines_with_offsets(body, start) {
            let is_closing =
                BoundaryLine::from_line(line, delimiter) == Some(BoundaryLine::Closing);
            if !is_closing && !is_blank_or_a_comment(line) {
                self.add_flaw_at(Flaw::TextAfterClose, body, offset);
                return;
            }
        }
    }

    /// Records a `flaw` at the byte `offset` of `text`.
    fn add_flaw_at(&mut self, flaw: Flaw, text: &MappedText, offset: usize) {
        let at = text.place_near(offset);
        self.flaws.push(PlacedFlaw { flaw, at });
    }

    /// Handles the end of a MIME message that has no closing `--boundary--` line: adds its last
    /// part, and records the flaw. `last_part_start` is the offset in the body after the last
    /// boundary line, or `None` if the boundary never appeared.
    fn finish_unclosed(&mut self, whole: &MimePart, last_part_start: Option<usize>) {
        let Some(start) = last_part_start else {
            self.report_missing_boundary(whole);
            return;
        };

        // Past the limit on parts, the closing boundary was not looked for.
        if self.parts.len() > MAX_PARTS {
            return;
        }
        // Go's MIME reader, which nodeadm uses, accepts a last boundary with nothing after it as
        // the end.
        let body = &whole.body;
        if body[start..].trim().is_empty() {
            return;
        }
        self.add_part(&body.after(start));
        self.report_missing_close(whole, start);
    }

    /// Records that the body of `whole` has no boundary, unless a misspelt one has been reported.
    fn report_missing_boundary(&mut self, whole: &MimePart) {
        let is_explained = self
            .flaws
            .iter()
            .any(|placed| placed.flaw == Flaw::WrongBoundary);
        if !is_explained {
            self.flaws.push(PlacedFlaw {
                flaw: Flaw::NoBoundary,
                at: whole.at.clone(),
            });
        }
    }

    /// Records that the MIME message `whole` has no closing `--boundary--` line. The flaw points at
    /// a mistyped closing line if there is one, and otherwise at the end of the body. `start` is
    /// the offset of the last part in that body.
    fn report_missing_close(&mut self, whole: &MimePart, start: usize) {
        let body = &whole.body;
        if let Some(boundary) = &whole.boundary
            && !self.ignores_other_boundaries(body, Some(start))
            && let Some(offset) = find_mistyped_closing_boundary(&body[start..], boundary)
        {
            self.add_flaw_at(Flaw::MistypedClosingBoundary, body, start + offset);
            return;
        }

        let last_byte = body.trim_end().len().saturating_sub(1);
        self.add_flaw_at(Flaw::NotClosed, body, last_byte);
    }

    /// Says whether to ignore a line that looks like a boundary but is not this message's. It is
    /// ignored if the current part, which starts at `part_start` in `body`, declares a nested
    /// message with its own `boundary=`, or if too many flaws have been recorded already.
    fn ignores_other_boundaries(&self, body: &str, part_start: Option<usize>) -> bool {
        // The limit on parts also serves for flaws, so that a huge text cannot give one on every
        // line.
        if self.flaws.len() > MAX_PARTS {
            return true;
        }
        let part = part_start.map_or("", |start| &body[start..]);
        part[..part.floor_char_boundary(LONGEST_PART)].contains("boundary=")
    }

    /// Reads the `text` between two boundaries, and adds it to the parts.
    fn add_part(&mut self, text: &MappedText) {
        let part = self.read_part(text, Flaw::NoBlankLineInPart);
        self.parts.push(part);
    }

    /// Parses `text` as MIME headers and a body, and records any malformed header. `no_blank_line`
    /// is the flaw to record if no blank line separates the headers from the body.
    fn read_part(&mut self, text: &MappedText, no_blank_line: Flaw) -> MimePart {
        let (headers, body_start) = self.read_headers(text, no_blank_line);
        let mut part = MimePart {
            at: text.place_near(0),
            body: text.after(body_start),
            ..MimePart::default()
        };

        for header in &headers {
            let (value, parameters) = header.value.split_once(';').unwrap_or((&header.value, ""));
            match header.name.as_str() {
                "content-type" => {
                    part.content_type = value.trim().to_lowercase();
                    part.boundary = parameter_value(parameters, "boundary");
                    if !split_parameters(parameters).all(is_valid_parameter) {
                        self.add_flaw_at(Flaw::BadParameter, text, header.offset);
                    }
                }
                "content-disposition" => part.file_name = parameter_value(parameters, "filename"),
                "content-transfer-encoding" => {
                    part.is_base64 = value.trim().eq_ignore_ascii_case("base64");
                }
                _ => {}
            }
        }
        part
    }

    /// Returns the MIME headers that `text` starts with, and the offset of the body.
    /// `no_blank_line` is the flaw to record if no blank line separates the two.
    fn read_headers(&mut self, text: &MappedText, no_blank_line: Flaw) -> (Vec<MimeHeader>, usize) {
        let mut headers: Vec<MimeHeader> = Vec::new();
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            if line == "\n" {
                return (headers, offset + 1);
            }

            // `apiVersion:` looks like a header, and is the first line of a YAML body.
            if let Some((name, value)) = split_header(line)
                && name != "apiversion"
            {
                headers.push(MimeHeader {
                    name,
                    value: value.to_owned(),
                    offset,
                });
            } else if line.starts_with([' ', '\t'])
                && let Some(continued) = headers.last_mut()
            {
                // An indented line continues the header above it.
                continued.value += line.trim_end();
            } else {
                self.add_flaw_at(no_blank_line, text, offset);
                break;
            }
            offset += line.len();
        }
        (headers, offset)
    }
}

impl MimePart {
    /// Makes a part that has this content type and an empty body.
    pub fn of_type(content_type: &str) -> Self {
        Self {
            content_type: content_type.to_owned(),
            ..Self::default()
        }
    }

    /// Reads the message inside this part. Returns `None` if the part names no boundary of its own.
    pub fn nested(&self) -> Option<MimeMessage> {
        let mut message = MimeMessage::default();
        message.split_into_parts(self, self.boundary.as_ref()?);
        Some(message)
    }
}

/// Says whether `line` is meant as a boundary: it starts with two dashes, and the text `below` it
/// starts with a `Content-Type` header.
fn looks_like_a_boundary(line: &str, below: &str) -> bool {
    const HEADER: &str = "content-type:";

    let line = line.trim();
    // A line of three characters, such as YAML's `---`, is too short to be meant as one.
    if !line.starts_with("--") || line.len() <= 3 {
        return false;
    }
    let start_of_next_line = below.trim_start_matches([' ', '\t']).get(..HEADER.len());
    start_of_next_line.is_some_and(|start| start.eq_ignore_ascii_case(HEADER))
}

/// Returns the offset of the last line of `part`, if that line is a mistyped `--BOUNDARY--`. It may
/// have the wrong punctuation, as in `-BOUNDARY--`, or other text in front, as in
/// `done--BOUNDARY--`.
fn find_mistyped_closing_boundary(part: &str, boundary: &str) -> Option<usize> {
    let part = part.trim_end();
    let last_line = part.rsplit('\n').next()?;

    let (before, after) = last_line.rsplit_once(boundary)?;
    // A template fills in a placeholder later. If its value ends in a newline, the boundary starts
    // a line of its own after all, so no mistake can be claimed.
    let follows_a_placeholder = unknown::has_placeholder(before);
    if follows_a_placeholder {
        return None;
    }

    let has_only_punctuation =
        before.contains('-') && !format!("{before}{after}").contains(char::is_alphanumeric);
    let is_glued = before.ends_with("--") && after == "--";
    let last_line_start = part.len() - last_line.len();
    (has_only_punctuation || is_glued).then_some(last_line_start)
}

/// Says whether a line is blank or starts with `# `. The space keeps a shebang or `#cloud-config`,
/// which starts real content, from counting as a comment.
fn is_blank_or_a_comment(line: &str) -> bool {
    line.trim().is_empty() || line.starts_with("# ")
}

/// Splits what follows the first `;` of a header into its `name=value` parameters.
fn split_parameters(parameters: &str) -> impl Iterator<Item = &str> {
    parameters
        .split(';')
        .map(str::trim)
        .filter(|parameter| !parameter.is_empty())
}

/// Returns the value of the parameter with the name `wanted`, without its quotes.
fn parameter_value(parameters: &str, wanted: &str) -> Option<String> {
    let (_, value) = split_parameters(parameters)
        .filter_map(|parameter| parameter.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches('"').to_owned())
}

/// Says whether a header's parameter is `name=token` or `name="quoted text"`.
fn is_valid_parameter(parameter: &str) -> bool {
    let Some((name, value)) = parameter.split_once('=') else {
        return false;
    };
    let value = value.trim();
    let is_quoted = value.len() > 1 && value.starts_with('"') && value.ends_with('"');
    is_token(name.trim()) && (is_token(value) || is_quoted)
}

/// Says whether MIME allows `text` in a header without quotes.
fn is_token(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c| "()<>@,;:\\\"/[]?= ".contains(c))
}
