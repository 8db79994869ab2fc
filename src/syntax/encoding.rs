//! Bytes as text: as people save it, and in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use encoding_rs::{Encoding, UTF_8};

const SAVE_AS_UTF8: &str = "save the file as UTF-8";

/// Reads UTF-8, or UTF-16 that starts with a byte order mark, as a PowerShell redirect writes it.
/// The mark is dropped. The error says why the bytes are not text.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    if let Some(cause) = unsupported_encoding(bytes) {
        return Err(format!("{cause}; {SAVE_AS_UTF8}"));
    }

    // Despite its name, `UTF_8.decode` switches to UTF-16 if the byte order mark says so.
    let (text, encoding, has_errors) = UTF_8.decode(bytes);
    if has_errors {
        return Err(format!(
            "{}; {SAVE_AS_UTF8}",
            why_unreadable(bytes, encoding)
        ));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Recognises UTF-32, binary data and UTF-16 with no byte order mark from their first bytes, and
/// returns the reason to refuse them. They would otherwise decode without an error, into text full
/// of U+0000.
fn unsupported_encoding(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        // These are the byte order marks of UTF-32, little-endian and big-endian.
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("the text is UTF-32"),
        // In UTF-16, one of the two bytes of an ASCII character is zero.
        [0, ..] | [_, 0, ..] => Some(
            "the file has a zero byte at its start, so it is binary, or UTF-16 with no byte order mark",
        ),
        _ => None,
    }
}

/// Explains why `bytes` did not decode as `encoding`, which is UTF-8 or UTF-16.
fn why_unreadable(bytes: &[u8], encoding: &'static Encoding) -> String {
    if encoding == UTF_8 {
        let (before, after) = bytes.split_at(Encoding::utf8_valid_up_to(bytes));
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        let byte = after.first().copied().unwrap_or_default();
        format!("line {line} is not UTF-8, because of the byte 0x{byte:02X}")
    } else if bytes.len().is_multiple_of(2) {
        "the text is UTF-16 with a broken character (half of a surrogate pair)".to_owned()
    } else {
        "the text is UTF-16 with an odd number of bytes, so it may have been cut short or appended to".to_owned()
    }
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// Encodes `bytes` as base64 in lines of 76 characters, each with its newline.
pub fn base64_lines(bytes: &[u8]) -> String {
    /// Every 3 bytes become 4 characters, so 57 bytes fill a line.
    const BYTES_PER_LINE: usize = 57;

    bytes
        .chunks(BYTES_PER_LINE)
        .map(|chunk| base64(chunk) + "\n")
        .collect()
}

/// Decodes padded base64 with no white space in it. Returns `None` for any other text.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_and_utf8_with_a_byte_order_mark_are_decoded() {
        let utf16: Vec<_> = "\u{feff}os = 'é'"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();

        assert_eq!(decode(&utf16).unwrap(), "os = 'é'");
        assert_eq!(decode("\u{feff}os".as_bytes()).unwrap(), "os");
        assert_eq!(decode(b"\xfe\xff\0o").unwrap(), "o");
    }

    #[track_caller]
    fn assert_refused(bytes: &[u8], cause: &str) {
        let error = decode(bytes).unwrap_err();
        assert!(error.starts_with(cause), "{error}");
    }

    #[test]
    fn undecodable_bytes_give_an_error_that_names_the_cause() {
        assert_refused(b"o\0s\0", "the file has a zero byte at its start");
        assert_refused(b"\0o\0s", "the file has a zero byte at its start");
        assert_refused(b"\xef\xbb\xbf\n\xe9", "line 2 is not UTF-8");
        assert_refused(b"a\nb\xe9", "line 2 is not UTF-8, because of the byte 0xE9");
        assert_refused(
            b"\xff\xfea\0\n",
            "the text is UTF-16 with an odd number of bytes",
        );
        assert_refused(
            b"\xff\xfe\0\xd8a\0",
            "the text is UTF-16 with a broken character (half of a surrogate pair)",
        );
        assert_refused(b"\xff\xfe\0\0a\0\0\0", "the text is UTF-32");
    }
}
