//! Reading MIME multipart. Unlike a mail reader it forgives nothing in silence, since nodeadm does
//! not.

use super::source::{MappedText, Place};

pub const MAX_PARTS: usize = 256;

/// One of the first headers must show that a text is MIME. Further down, a line that looks like such
/// a header is more likely part of a YAML file that holds user data.
const TELLING_HEADERS: usize = 8;

/// How far into a message or a part its headers are looked for. Real ones take a few hundred bytes.
const LONGEST_HEADERS: usize = 4 << 10;

/// How far into a part a message of its own is looked for. It is all that EC2 takes as user data.
const LONGEST_PART: usize = 16 << 10;

#[derive(Clone, Debug, Default)]
pub struct MimePart {
    /// In lower case, without its parameters.
    pub content_type: String,
    pub file_name: Option<String>,
    pub is_base64: bool,
    pub body: MappedText,
    pub at: Option<Place>,
    boundary: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    LeadingSpace,
    NoVersion,
    NoBoundary,
    /// After the message's own headers.
    NoBlankLine,
    NoBlankLineInPart,
    BadParameter,
    NotClosed,
    TextAfterClose,
    /// A line that is meant as a boundary, and is not this message's.
    WrongBoundary,
}

#[derive(Debug, Default)]
pub struct MimeMessage {
    pub parts: Vec<MimePart>,
    pub flaws: Vec<(Flaw, Option<Place>)>,
}

fn header(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once(':')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_name.then(|| (name.to_lowercase(), value.trim()))
}

pub fn is_multipart(text: &str) -> bool {
    let headers = text
        .trim_start()
        .lines()
        .take(TELLING_HEADERS)
        .map_while(|line| header(line.trim_start()));
    headers.into_iter().any(|(name, value)| {
        name == "mime-version"
            || (name == "content-type" && value.to_lowercase().starts_with("multipart/"))
    })
}

/// Reads at most one part more than [`MAX_PARTS`], so that the caller can tell that there are too many.
pub fn read(text: &MappedText) -> MimeMessage {
    let mut message = MimeMessage::default();
    let start = text.len() - text.trim_start().len();
    if start > 0 {
        message.flaws.push((Flaw::LeadingSpace, text.near(0)));
    }
    if !text[..text.floor_char_boundary(LONGEST_HEADERS)]
        .to_lowercase()
        .contains("mime-version:")
    {
        message.flaws.push((Flaw::NoVersion, text.near(start)));
    }
    let whole = message.part(&text.after(start), Flaw::NoBlankLine);
    match whole.boundary.clone() {
        Some(boundary) => message.split(&whole, &boundary),
        None if whole.content_type.starts_with("multipart/") => {
            message.flaws.push((Flaw::NoBoundary, whole.at))
        }
        None => message.parts.push(whole),
    }
    message
}

impl MimeMessage {
    fn split(&mut self, whole: &MimePart, boundary: &str) {
        let (body, opening) = (&whole.body, format!("--{boundary}"));
        let (mut offset, mut start, mut is_closed) = (0, None, false);
        for line in body.split_inclusive('\n') {
            let mark = line
                .trim_end()
                .strip_prefix(&opening)
                .filter(|rest| ["", "--"].contains(rest));
            let next = &body[offset + line.len()..];
            if is_closed && !line.trim().is_empty() && !line.starts_with("# ") && mark != Some("--")
            {
                return self.flaws.push((Flaw::TextAfterClose, body.near(offset)));
            } else if let Some(mark) = mark.filter(|_| !is_closed && self.parts.len() <= MAX_PARTS)
            {
                // The newline before a boundary belongs to the boundary.
                let part = start.map(|start| {
                    self.part(
                        &body.slice(start..offset.saturating_sub(1)),
                        Flaw::NoBlankLineInPart,
                    )
                });
                self.parts.extend(part);
                (start, is_closed) = (Some(offset + line.len()), mark == "--");
            } else if mark.is_none()
                && line.trim_start().starts_with("--")
                && line.trim().len() > 3
                && starts_with_type(next)
                && !self.is_nested(body, start)
            {
                self.flaws.push((Flaw::WrongBoundary, body.near(offset)));
            }
            offset += line.len();
        }
        match start.filter(|_| !is_closed) {
            // Go's reader takes a last boundary with nothing after it for the end.
            Some(start) if self.parts.len() <= MAX_PARTS && !body[start..].trim().is_empty() => {
                let part = self.part(&body.after(start), Flaw::NoBlankLineInPart);
                self.parts.push(part);
                self.flaws.push((
                    Flaw::NotClosed,
                    body.near(body.trim_end().len().saturating_sub(1)),
                ));
            }
            None if !is_closed
                && !self
                    .flaws
                    .iter()
                    .any(|(flaw, _)| *flaw == Flaw::WrongBoundary) =>
            {
                self.flaws.push((Flaw::NoBoundary, whole.at.clone()));
            }
            _ => {}
        }
    }

    /// Whether the part that starts at `start` has a message of its own in it.
    fn is_nested(&self, body: &str, start: Option<usize>) -> bool {
        let part = start.map_or("", |start| &body[start..]);
        self.flaws.len() > MAX_PARTS
            || part[..part.floor_char_boundary(LONGEST_PART)].contains("boundary=")
    }

    fn part(&mut self, text: &MappedText, no_blank_line: Flaw) -> MimePart {
        let mut part = MimePart {
            at: text.near(0),
            ..MimePart::default()
        };
        let (mut headers, mut offset) = (Vec::<(String, String, usize)>::new(), 0);
        for line in text.split_inclusive('\n') {
            match (header(line), headers.last_mut()) {
                _ if line == "\n" => {
                    offset += 1;
                    break;
                }
                (None, Some((_, value, _))) if line.starts_with([' ', '\t']) => {
                    *value += line.trim_end()
                }
                (Some((name, value)), _) if name != "apiversion" => {
                    headers.push((name, value.to_owned(), offset))
                }
                _ => {
                    self.flaws.push((no_blank_line, text.near(offset)));
                    break;
                }
            }
            offset += line.len();
        }
        for (name, value, offset) in &headers {
            let (first, parameters) = value.split_once(';').unwrap_or((value, ""));
            let pairs = parameters
                .split(';')
                .map(str::trim)
                .filter(|pair| !pair.is_empty());
            let find = |wanted: &str| {
                let mut pairs = pairs.clone().filter_map(|pair| pair.split_once('='));
                pairs
                    .find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))
                    .map(|(_, value)| value.trim().trim_matches('"').to_owned())
            };
            match name.as_str() {
                "content-type" => {
                    (part.content_type, part.boundary) =
                        (first.trim().to_lowercase(), find("boundary"));
                    if !pairs.clone().all(is_parameter) {
                        self.flaws.push((Flaw::BadParameter, text.near(*offset)));
                    }
                }
                "content-disposition" => part.file_name = find("filename"),
                "content-transfer-encoding" => {
                    part.is_base64 = first.trim().eq_ignore_ascii_case("base64")
                }
                _ => {}
            }
        }
        part.body = text.after(offset);
        part
    }
}

impl MimePart {
    pub fn of_type(content_type: &str) -> Self {
        Self {
            content_type: content_type.to_owned(),
            ..Self::default()
        }
    }

    /// The parts inside a part that is a message itself.
    pub fn nested(&self) -> Option<MimeMessage> {
        let mut message = MimeMessage::default();
        message.split(self, self.boundary.as_ref()?);
        Some(message)
    }
}

fn starts_with_type(text: &str) -> bool {
    const HEADER: &str = "content-type:";
    text.trim_start_matches([' ', '\t'])
        .get(..HEADER.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(HEADER))
}

fn is_parameter(pair: &str) -> bool {
    let is_token =
        |text: &str| !text.is_empty() && !text.contains(|c| "()<>@,;:\\\"/[]?= ".contains(c));
    pair.split_once('=').is_some_and(|(name, value)| {
        let value = value.trim();
        is_token(name.trim())
            && (is_token(value)
                || (value.len() > 1 && value.starts_with('"') && value.ends_with('"')))
    })
}
