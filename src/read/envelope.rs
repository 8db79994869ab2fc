//! base64 and gzip, around a file or around a value in one.

use std::io::Read;

use flate2::read::MultiGzDecoder;

use crate::syntax::{encoding, text};
use crate::system::files::MAX_BYTES;

pub const GZIP: [u8; 2] = [0x1f, 0x8b];
const MOST_LAYERS: usize = 4;

#[derive(Default)]
pub struct Unwrapped {
    pub text: String,
    pub is_gzipped: bool,
    /// The bytes that EC2 counts, where they are not those of the text.
    pub packed_size: Option<usize>,
}

/// The error says why the bytes are not text.
pub fn open(bytes: &[u8]) -> Result<Unwrapped, String> {
    let (mut opened, mut bytes) = (Unwrapped::default(), bytes.to_vec());
    for _ in 0..MOST_LAYERS {
        if bytes.starts_with(&GZIP) {
            opened.is_gzipped = true;
            opened.packed_size.get_or_insert(bytes.len());
            bytes = gunzip(&bytes)?;
            continue;
        }
        let text = encoding::decode(&bytes)?;
        if text.trim_start().starts_with("```") {
            return Err(
                "it starts with Markdown's ```; remove the two lines of the fence".to_owned(),
            );
        }
        match unwrap_base64(&text) {
            Some(inner) => bytes = inner,
            None => {
                return Ok(Unwrapped {
                    text: text::unix_lines(&text),
                    ..opened
                });
            }
        }
    }
    Err(format!(
        "it has more than the limit of {MOST_LAYERS} layers of base64 and gzip"
    ))
}

fn gunzip(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let mut plain = Vec::new();
    let read = MultiGzDecoder::new(bytes)
        .take(MAX_BYTES + 1)
        .read_to_end(&mut plain);
    if plain.len() as u64 > MAX_BYTES {
        return Err("unpacked, it is over the limit of 4 MiB".to_owned());
    }
    read.map(|_| plain).map_err(|error| {
        format!("its gzip is damaged ({error}); was it cut short, or saved as text?")
    })
}

/// The bytes, if `text` is base64 of text or of gzip. It may be wrapped, quoted or unpadded.
pub fn unwrap_base64(text: &str) -> Option<Vec<u8>> {
    let inner = text.trim().trim_end_matches(',').trim_matches(['"', '\'']);
    if inner.len() < 8
        || !inner
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=\\\r\n\t ".contains(&byte))
    {
        return None;
    }
    let joined: String = inner
        .replace("\\r", "")
        .replace("\\n", "")
        .split_whitespace()
        .collect();
    let bare = joined.trim_end_matches('=');
    let bytes = encoding::from_base64(&format!("{bare}{}", "=".repeat((4 - bare.len() % 4) % 4)))?;
    let is_text =
        |text: String| !text.contains(|c: char| c.is_control() && !"\t\r\n\x1b".contains(c));
    (bytes.starts_with(&GZIP) || encoding::decode(&bytes).is_ok_and(is_text)).then_some(bytes)
}
