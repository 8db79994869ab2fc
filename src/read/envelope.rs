//! Takes base64 and gzip off a file, or off a value in one.

use std::io::Read;

use flate2::read::MultiGzDecoder;

use crate::syntax::{encoding, text};
use crate::system::files::MAX_BYTES;

/// Every gzip stream starts with these bytes.
pub const GZIP: [u8; 2] = [0x1f, 0x8b];
const MOST_LAYERS: usize = 4;

/// The text that was inside all layers of base64 and gzip.
#[derive(Default)]
pub struct DecodedText {
    pub text: String,
    pub is_gzipped: bool,
    /// The size of the gzip, if there was one. EC2's limit applies to that, and not to the text.
    pub gzipped_size: Option<usize>,
}

/// Takes off every layer of base64 and gzip. The error says why the bytes are not text.
pub fn decode_base64_and_gzip(bytes: &[u8]) -> Result<DecodedText, String> {
    let mut decoded = DecodedText::default();
    let mut bytes = bytes.to_vec();
    for _ in 0..MOST_LAYERS {
        if bytes.starts_with(&GZIP) {
            decoded.is_gzipped = true;
            // Only the outermost gzip counts, since that is what EC2 receives.
            decoded.gzipped_size.get_or_insert(bytes.len());
            bytes = gunzip(&bytes)?;
            continue;
        }

        let text = encoding::decode(&bytes)?;
        if text.trim_start().starts_with("```") {
            return Err(
                "the text starts with a Markdown code fence; remove the two ``` lines".to_owned(),
            );
        }

        let Some(inner) = unwrap_base64(&text) else {
            decoded.text = text::unix_lines(&text);
            return Ok(decoded);
        };
        bytes = inner;
    }

    Err(format!(
        "the text is encoded with base64 or gzip {MOST_LAYERS} or more times over, which is past nodesmith's limit; remove the extra layers"
    ))
}

/// Decompresses gzip data. Fails if it is damaged, or unpacks to more than [`MAX_BYTES`].
fn gunzip(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let mut plain = Vec::new();
    let read = MultiGzDecoder::new(bytes)
        .take(MAX_BYTES + 1)
        .read_to_end(&mut plain);
    if plain.len() as u64 > MAX_BYTES {
        return Err("the gzip data unpacks to more than nodesmith's limit of 4 MiB; check that it is really user data".to_owned());
    }
    if let Err(error) = read {
        return Err(format!(
            "the gzip data is damaged ({error}); it may have been cut short, or saved as text"
        ));
    }
    Ok(plain)
}

/// Returns the user data that `text` is the base64 of, or `None` if it is not such base64.
pub fn text_inside_base64(text: &str) -> Option<String> {
    let bytes = unwrap_base64(text)?;
    decode_base64_and_gzip(&bytes)
        .ok()
        .map(|decoded| decoded.text)
}

/// Removes one layer of base64 from `text`, which may be split over lines, quoted or unpadded.
/// Returns `None` unless the result is printable text or gzip.
pub fn unwrap_base64(text: &str) -> Option<Vec<u8>> {
    // The value may have been copied out of JSON, with its quotes and its trailing comma.
    let unquoted = text.trim().trim_end_matches(',').trim_matches(['"', '\'']);
    // A very short word is too likely to be valid base64 by accident.
    if unquoted.len() < 8 || !unquoted.bytes().all(may_occur_in_base64) {
        return None;
    }

    // Line breaks may be real, or escaped as in a JSON string.
    let one_line: String = unquoted
        .replace("\\r", "")
        .replace("\\n", "")
        .split_whitespace()
        .collect();
    let unpadded = one_line.trim_end_matches('=');
    // Base64 is padded with `=` to a multiple of four characters.
    let padding = "=".repeat((4 - unpadded.len() % 4) % 4);
    let bytes = encoding::from_base64(&format!("{unpadded}{padding}"))?;

    // An ordinary word is valid base64 too, but it decodes to noise.
    if bytes.starts_with(&GZIP) || is_printable_text(&bytes) {
        Some(bytes)
    } else {
        None
    }
}

/// Says whether the byte can appear in pasted base64, which may have white space and `\n` escapes.
fn may_occur_in_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=\\\r\n\t ".contains(&byte)
}

/// Says whether the bytes decode to text with no control characters, other than tabs, line breaks
/// and the escape character that starts a colour code.
fn is_printable_text(bytes: &[u8]) -> bool {
    let Ok(text) = encoding::decode(bytes) else {
        return false;
    };
    text.chars()
        .all(|c| !c.is_control() || "\t\r\n\x1b".contains(c))
}
