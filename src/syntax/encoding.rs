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

    let (text, encoding, has_errors) = UTF_8.decode(bytes);
    if has_errors {
        return Err(format!(
            "{}; {SAVE_AS_UTF8}",
            why_unreadable(bytes, encoding)
        ));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Names the encodings that would decode with no error, into text that is full of U+0000.
fn unsupported_encoding(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("it is UTF-32"),
        [0, ..] | [_, 0, ..] => Some(
            "it has a zero byte at its start, so it is binary, or UTF-16 with no byte order mark",
        ),
        _ => None,
    }
}

fn why_unreadable(bytes: &[u8], encoding: &'static Encoding) -> String {
    if encoding == UTF_8 {
        let (before, after) = bytes.split_at(Encoding::utf8_valid_up_to(bytes));
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        let byte = after.first().copied().unwrap_or_default();
        format!("line {line} is not UTF-8, because of the byte 0x{byte:02X}")
    } else if bytes.len().is_multiple_of(2) {
        "it is UTF-16 with half of a surrogate pair in it".to_owned()
    } else {
        "it is UTF-16 with an odd number of bytes, as if it was cut short or added to".to_owned()
    }
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// Base64 in lines of 76, each with its newline.
pub fn base64_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|chunk| base64(chunk) + "\n").collect()
}

pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_encodings_read_as_utf8_does() {
        let utf16 = |text: &str| {
            text.encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        };
        assert_eq!(decode(&utf16("\u{feff}os = 'é'")).unwrap(), "os = 'é'");
        assert_eq!(decode("\u{feff}os".as_bytes()).unwrap(), "os");
        assert_eq!(decode(b"\xfe\xff\0o").unwrap(), "o");
    }

    #[test]
    fn what_cannot_be_read_says_why() {
        let cases: [(&[u8], &str); 7] = [
            (b"o\0s\0", "it has a zero byte at its start"),
            (b"\0o\0s", "it has a zero byte at its start"),
            (b"\xef\xbb\xbf\n\xe9", "line 2 is not UTF-8"),
            (b"a\nb\xe9", "line 2 is not UTF-8, because of the byte 0xE9"),
            (b"\xff\xfea\0\n", "it is UTF-16 with an odd number of bytes"),
            (
                b"\xff\xfe\0\xd8a\0",
                "it is UTF-16 with half of a surrogate pair",
            ),
            (b"\xff\xfe\0\0a\0\0\0", "it is UTF-32"),
        ];
        for (bytes, cause) in cases {
            assert!(decode(bytes).unwrap_err().starts_with(cause), "{cause}");
        }
    }
}
