//! Bytes as text: as people save it, and in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Reads UTF-8, or the UTF-16 that a PowerShell redirect writes, and drops a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, _, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, _, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let before = &bytes[..error.utf8_error().valid_up_to()];
            let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
            format!("line {line} is not UTF-8; save the file as UTF-8")
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| odd.is_empty())
        .ok_or_else(|| "the UTF-16 in it is broken; save the file as UTF-8".to_owned())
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
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        assert_eq!(decode(&utf16("\u{feff}os = 'é'")).unwrap(), "os = 'é'");
        assert_eq!(decode(&utf16("os = 'é'")).unwrap(), "os = 'é'");
        assert_eq!(decode("\u{feff}os".as_bytes()).unwrap(), "os");
        assert!(decode(b"a\nb\xe9").unwrap_err().starts_with("line 2"));
    }
}
