//! A log as a stream of clean lines.

use std::io::{self, BufRead, BufReader, Read};

use anstream::adapter::strip_str;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::syntax::encoding;

/// A longer line is read in pieces. The whole console, as one string of JSON, is far shorter.
const LONGEST_PIECE: u64 = 1 << 20;

/// Calls `visit` with each line and its number from 0. What a carriage return or a string of JSON
/// packs into one line of the file has the number of that line.
pub fn each(input: &mut dyn Read, mut visit: impl FnMut(usize, &str)) -> io::Result<()> {
    let mut input = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(input));
    let (mut piece, mut number, mut has_line_feeds) = (Vec::new(), 0, false);
    while (&mut input)
        .take(LONGEST_PIECE)
        .read_until(b'\n', &mut piece)?
        > 0
    {
        let text = String::from_utf8_lossy(&piece);
        let console = console_output(&text);
        has_line_feeds |= text.ends_with('\n');
        for line in console
            .as_deref()
            .unwrap_or(&text)
            .split_inclusive(['\r', '\n'])
        {
            if !line.trim().is_empty() {
                visit(number, &strip_str(line.trim_end()).to_string());
            }
            number += usize::from(!has_line_feeds && console.is_none() && line.ends_with('\r'));
        }
        number += usize::from(text.ends_with('\n'));
        piece.clear();
    }
    Ok(())
}

/// The text of `Output` in the JSON of `aws ec2 get-console-output`, with or without `--query`.
/// The API gives it in base64, which the CLI undoes and the SDKs do not.
fn console_output(line: &str) -> Option<String> {
    let after_key = line
        .split_once("\"Output\":")
        .map(|(_, value)| value.trim());
    let literal = after_key.or(Some(line.trim()).filter(|all| all.starts_with('"')))?;
    // Closes a string whose end was lost in pasting.
    let closed = format!("{}\"", literal.trim_end_matches('\\'));
    let text: String = serde_json::Deserializer::from_str(&closed)
        .into_iter()
        .next()?
        .ok()?;
    match encoding::from_base64(&text).filter(|bytes| bytes.contains(&b'\n')) {
        Some(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        None => Some(text).filter(|text| text.contains('\n')),
    }
}
