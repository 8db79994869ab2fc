//! HCL line by line, for text that is put among lines which someone else wrote.

use unicode_width::UnicodeWidthStr;

/// Says, for each line, whether it is the body or the closing marker of a heredoc.
pub fn in_heredocs(lines: &[impl AsRef<str>]) -> Vec<bool> {
    let mut are_inside = Vec::with_capacity(lines.len());
    let mut open_marker = None;
    for line in lines {
        let line = line.as_ref();
        are_inside.push(open_marker.is_some());

        if open_marker.is_none() {
            open_marker = opened_heredoc(line);
        } else if open_marker == Some(line.trim()) {
            open_marker = None;
        }
    }
    are_inside
}

/// Returns the marker of the heredoc that the line opens, if it opens one outside a comment.
pub fn opened_heredoc(line: &str) -> Option<&str> {
    let (before, marker) = line.trim_end().rsplit_once("<<")?;
    let marker = marker.trim_start_matches('-');
    let opens_heredoc = super::is_name(marker) && AlignedOffsets::in_line(before).comment.is_none();
    opens_heredoc.then_some(marker)
}

/// Lines up the `=` signs and the comments of neighbouring lines, as `terraform fmt` does. Nothing
/// else in a line changes.
/// <https://github.com/hashicorp/hcl/blob/main/hclwrite/format.go>
pub fn align(lines: &mut [String]) {
    let is_in_heredoc = in_heredocs(lines);
    align_column(lines, &is_in_heredoc, |offsets| offsets.equals_sign);
    align_column(lines, &is_in_heredoc, |offsets| offsets.comment);
}

/// Returns how many more brackets the line opens than it closes.
pub fn net_opened_brackets(line: &str) -> isize {
    AlignedOffsets::in_line(line).net_opened_brackets
}

/// Returns how many levels `terraform fmt` indents each line, or `None` for one that it leaves
/// alone. However many brackets a line opens, they make one level.
/// <https://github.com/hashicorp/hcl/blob/main/hclwrite/format.go>
pub fn depths(lines: &[String]) -> Vec<Option<usize>> {
    let mut depths = Vec::new();
    // There is an entry for each level of indent, with the number of its brackets that are still
    // open. The line `a = f({` adds one entry, of 2.
    let mut levels: Vec<isize> = Vec::new();
    for (line, is_in_a_heredoc) in lines.iter().zip(in_heredocs(lines)) {
        if is_in_a_heredoc || line.trim().is_empty() {
            depths.push(None);
            continue;
        }

        let change = net_opened_brackets(line);
        if change < 0 {
            close_brackets(&mut levels, -change);
        }
        depths.push(Some(levels.len()));
        if change > 0 {
            levels.push(change);
        }
    }
    depths
}

/// Closes `count` brackets, from the innermost level of indent outwards. `levels` holds the number
/// of open brackets of each level, and a level is removed once all of its brackets are closed.
fn close_brackets(levels: &mut Vec<isize>, mut count: isize) {
    while count > 0
        && let Some(open) = levels.pop()
    {
        if open > count {
            levels.push(open - count);
        }
        count -= open;
    }
}

/// Returns the offset of the `"` that closes the string whose opening quote is at `opening`. If the
/// string is never closed, returns the length of the line.
fn offset_of_closing_quote(line: &[u8], opening: usize) -> usize {
    let mut offset = opening + 1;
    while let Some(byte) = line.get(offset) {
        match byte {
            b'"' => return offset,
            // An escaped character cannot close the string, so it is skipped.
            b'\\' => offset += 2,
            _ => offset += 1,
        }
    }
    line.len()
}

/// Returns whole blocks or attributes with the indents and the line-up of `terraform fmt`.
pub fn formatted(lines: &[String]) -> Vec<String> {
    let mut formatted = Vec::new();
    for (line, depth) in lines.iter().zip(depths(lines)) {
        formatted.push(match depth {
            Some(depth) => "  ".repeat(depth) + &unpadded_if_multiline(line.trim_start()),
            None => line.clone(),
        });
    }
    align(&mut formatted);
    formatted
}

/// Removes the padding before the `=` if the line opens a bracket that it does not close: `tags   =
/// {` gives `tags = {`. `terraform fmt` does not align such a line with its neighbours.
fn unpadded_if_multiline(line: &str) -> String {
    if let Some((key, value)) = line.split_once(" = ")
        && net_opened_brackets(line) > 0
        // After an odd number of quotes, the ` = ` is inside a string.
        && key.matches('"').count().is_multiple_of(2)
    {
        return format!("{} = {value}", key.trim_end());
    }
    line.to_owned()
}

/// A line that is to be lined up, and the offset in it of the `=` or the comment that moves.
struct LineToAlign {
    number: usize,
    offset: usize,
}

/// Aligns the `=` signs, or the trailing comments, of each run of consecutive HCL lines that have
/// one. `column` chooses which of the two. The lines of a heredoc are skipped, and do not end a
/// run.
fn align_column(
    lines: &mut [String],
    is_in_heredoc: &[bool],
    column: fn(AlignedOffsets) -> Option<usize>,
) {
    let mut run = Vec::new();
    for number in 0..lines.len() {
        if is_in_heredoc[number] {
            continue;
        }

        // A comment that has its line to itself is not lined up.
        let line = &lines[number];
        if let Some(offset) = column(AlignedOffsets::in_line(line))
            && !line[..offset].trim().is_empty()
        {
            run.push(LineToAlign { number, offset });
        } else {
            align_run(lines, &run);
            run.clear();
        }
    }
    align_run(lines, &run);
}

/// Aligns the `=` sign or the comment of each line in `run`, by padding it to start one space after
/// the longest text that comes before one.
fn align_run(lines: &mut [String], run: &[LineToAlign]) {
    let widths = run
        .iter()
        .map(|line| lines[line.number][..line.offset].trim_end().width());
    let widest = widths.max().unwrap_or(0);

    for line in run {
        let (before, after) = lines[line.number].split_at(line.offset);
        let before = before.trim_end();
        let padding = " ".repeat(widest - before.width() + 1);
        lines[line.number] = format!("{before}{padding}{after}");
    }
}

/// The offsets of the two things in a line that `terraform fmt` lines up.
struct AlignedOffsets {
    /// The offset of the first `=`, if a whole expression follows it on this line.
    equals_sign: Option<usize>,
    comment: Option<usize>,
    /// The line opens this many more brackets than it closes.
    net_opened_brackets: isize,
}

impl AlignedOffsets {
    /// Scans one line of HCL for the offsets that `terraform fmt` aligns: the `=` of an attribute,
    /// and the start of a comment. It also counts how many more brackets the line opens than it
    /// closes. Quoted strings are passed over.
    fn in_line(line: &str) -> Self {
        let mut equals_sign = None;
        let mut comment = None;
        // These count the brackets that are left open in the whole line, and before its `=`.
        let mut open_brackets = 0;
        let mut open_before_the_value = 0;

        let bytes = line.as_bytes();
        let mut offset = 0;
        while offset < bytes.len() && comment.is_none() {
            match &bytes[offset..] {
                [b'"', ..] => offset = offset_of_closing_quote(bytes, offset),
                [b'#', ..] | [b'/', b'/', ..] => comment = Some(offset),
                // The `=` of an operator such as `==` or `=>` assigns nothing.
                [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b'=', b'>', ..] => offset += 1,
                [b'=', ..] if equals_sign.is_none() => {
                    equals_sign = Some(offset);
                    open_before_the_value = open_brackets;
                }
                [b'{' | b'[' | b'(', ..] => open_brackets += 1,
                [b'}' | b']' | b')', ..] => open_brackets -= 1,
                _ => {}
            }
            offset += 1;
        }

        // A value that goes on below this line is not lined up.
        let is_value_multiline = open_brackets != open_before_the_value;
        if is_value_multiline {
            equals_sign = None;
        }
        Self {
            equals_sign,
            comment,
            net_opened_brackets: open_brackets,
        }
    }
}

/// Says whether `terraform fmt` lines this line's `=` up with those of its neighbours.
pub fn takes_part_in_alignment(line: &str) -> bool {
    AlignedOffsets::in_line(line).equals_sign.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alignment_continues_past_a_heredoc_and_stops_at_a_multi_line_value() {
        let typed = "a = 1 # one\nlong = \"#=\"   # two\nb = <<E\nx   = 1\nE\ncc = a == b\nmap   = {\n# c\nd   = 2\n}\n";
        let wanted = "a    = 1    # one\nlong = \"#=\" # two\nb    = <<E\nx   = 1\nE\ncc   = a == b\nmap   = {\n# c\nd = 2\n}\n";
        let mut lines: Vec<_> = typed.split_inclusive('\n').map(str::to_owned).collect();
        align(&mut lines);
        assert_eq!(lines.concat(), wanted);
    }
}
