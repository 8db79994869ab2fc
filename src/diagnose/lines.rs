//! Turns a log into a stream of lines, free of colour codes and of any JSON around them.

use std::io::{self, BufRead, BufReader, Read};

use anstream::adapter::strip_str;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::syntax::encoding;

/// A longer line is read in pieces. The whole console, as one string of JSON, is far shorter.
const LONGEST_PIECE: u64 = 1 << 20;

/// Calls `visit` with the number and the text of each line that is not blank. The number counts
/// from 0, and says where an editor shows the line. So all the lines of a console log that is held
/// in one JSON string get the same number.
pub fn for_each_line(input: &mut dyn Read, mut visit: impl FnMut(usize, &str)) -> io::Result<()> {
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
    let mut input = BufReader::new(decoded);
    let mut piece = Vec::new();
    let mut counter = LineCounter::default();

    // Each piece runs up to the next line feed, unless it is cut at a limit on its length.
    while read_piece(&mut input, &mut piece)? {
        let text = String::from_utf8_lossy(&piece);
        if let Some(console) = console_output(&text) {
            // The AWS CLI prints a whole console log as one JSON string.
            visit_lines(&console, counter.number, &mut visit);
        } else if counter.lines_end_in_carriage_returns(&text) {
            for line in text.split_inclusive('\r') {
                visit_lines(line, counter.number, &mut visit);
                counter.count_carriage_return(line);
            }
        } else {
            visit_lines(&text, counter.number, &mut visit);
        }
        counter.count_line_feed(&text);
    }
    Ok(())
}

/// Replaces `piece` with the input up to and including the next line feed, or with the next
/// [`LONGEST_PIECE`] bytes if that is less. Returns `false` at the end of the input.
fn read_piece(input: &mut impl BufRead, piece: &mut Vec<u8>) -> io::Result<bool> {
    piece.clear();
    let length = input.take(LONGEST_PIECE).read_until(b'\n', piece)?;
    Ok(length > 0)
}

/// Splits `text` at carriage returns and line feeds, and calls `visit` with each line that is not
/// blank, without its colour codes. All the lines get the same `number`.
fn visit_lines(text: &str, number: usize, visit: &mut impl FnMut(usize, &str)) {
    for line in text.split(['\r', '\n']).map(str::trim_end) {
        if !line.is_empty() {
            let mut plain = strip_str(line).to_string();
            // A log that was copied from a web page or a chat has no-break spaces.
            if plain.contains('\u{a0}') {
                plain = plain.replace('\u{a0}', " ");
            }
            visit(number, &plain);
        }
    }
}

/// Keeps the number of the current line of a file. Line feeds end its lines, or carriage returns
/// if it has no line feeds.
#[derive(Default)]
struct LineCounter {
    number: usize,
    has_seen_a_line_feed: bool,
}

impl LineCounter {
    /// Says whether carriage returns end the file's lines. That is assumed if neither `piece` nor
    /// any piece before it ends in a line feed.
    fn lines_end_in_carriage_returns(&self, piece: &str) -> bool {
        !self.has_seen_a_line_feed && !piece.ends_with('\n')
    }

    /// Moves on to the next line if `text` ends in a carriage return.
    fn count_carriage_return(&mut self, text: &str) {
        if text.ends_with('\r') {
            self.number += 1;
        }
    }

    /// Moves on to the next line if `text` ends in a line feed.
    fn count_line_feed(&mut self, text: &str) {
        if text.ends_with('\n') {
            self.number += 1;
            self.has_seen_a_line_feed = true;
        }
    }
}

/// Extracts the console log from a line of the JSON that `aws ec2 get-console-output` prints, such
/// as `"Output": "line 1\nline 2"`. Returns `None` for any other line.
fn console_output(line: &str) -> Option<String> {
    let literal = match line.split_once("\"Output\":") {
        Some((_, value)) => value.trim(),
        // With `--query Output`, the string stands alone.
        None if line.trim().starts_with('"') => line.trim(),
        None => return None,
    };

    // The added quote closes a string whose end was lost in pasting. Only the first value is read,
    // so the quote does no harm to a whole string.
    let closed = format!("{}\"", literal.trim_end_matches('\\'));
    let mut values = serde_json::Deserializer::from_str(&closed).into_iter::<String>();
    let text = values.next()?.ok()?;

    // The API gives the text in base64, which the CLI decodes and the SDKs do not.
    if let Some(bytes) = encoding::from_base64(&text)
        && bytes.contains(&b'\n')
    {
        return Some(String::from_utf8_lossy(&bytes).into_owned());
    }
    // A console log has many lines, so a string without a line feed is something else.
    text.contains('\n').then_some(text)
}
