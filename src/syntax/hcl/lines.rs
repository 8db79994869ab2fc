//! HCL line by line, for text that is put among lines which someone else wrote.

use unicode_width::UnicodeWidthStr;

/// For each line, whether it is the body or the closing marker of a heredoc.
pub fn in_heredocs(lines: &[impl AsRef<str>]) -> Vec<bool> {
    let mut marker = None;
    let is_inside = |line: &str| {
        let was_open = marker.is_some();
        marker = match marker.take() {
            Some(marker) => Some(marker).filter(|marker| line.trim() != marker),
            None => opened_heredoc(line).map(str::to_owned),
        };
        was_open
    };
    lines.iter().map(AsRef::as_ref).map(is_inside).collect()
}

/// The marker of the heredoc that the line opens.
pub fn opened_heredoc(line: &str) -> Option<&str> {
    let (before, marker) = line.trim_end().rsplit_once("<<")?;
    let marker = marker.trim_start_matches('-');
    Some(marker).filter(|marker| super::is_name(marker) && Cells::of(before).comment.is_none())
}

/// Lines up the `=` signs and the comments of neighbouring lines, as `terraform fmt` does. Nothing
/// else in a line changes.
/// <https://github.com/hashicorp/hcl/blob/main/hclwrite/format.go>
pub fn align(lines: &mut [String]) {
    let is_inside = in_heredocs(lines);
    let code: Vec<_> = (0..lines.len()).filter(|line| !is_inside[*line]).collect();
    let columns: [fn(Cells) -> Option<usize>; 2] = [|cells| cells.sign, |cells| cells.comment];
    for column in columns {
        let offset = |line: &usize| {
            let text = &lines[*line];
            (
                *line,
                column(Cells::of(text)).filter(|offset| !text[..*offset].trim().is_empty()),
            )
        };
        let offsets: Vec<_> = code.iter().map(offset).collect();
        for chain in offsets.chunk_by(|a, b| a.1.is_some() && b.1.is_some()) {
            let chain: Vec<_> = chain
                .iter()
                .filter_map(|(line, offset)| Some((*line, (*offset)?)))
                .collect();
            let width =
                |(line, offset): &(usize, usize)| lines[*line][..*offset].trim_end().width();
            let widest = chain.iter().map(width).max().unwrap_or(0);
            for (line, offset) in chain {
                let (before, after) = lines[line].split_at(offset);
                let before = before.trim_end();
                lines[line] = format!("{before}{}{after}", " ".repeat(widest - before.width() + 1));
            }
        }
    }
}

#[derive(Default)]
struct Cells {
    /// The offset of the first `=`, if a whole expression follows it on this line.
    sign: Option<usize>,
    comment: Option<usize>,
}

impl Cells {
    fn of(line: &str) -> Self {
        let (mut cells, mut is_quoted, mut depth) = (Self::default(), false, 0);
        let (bytes, mut offset) = (line.as_bytes(), 0);
        while offset < bytes.len() && cells.comment.is_none() {
            match &bytes[offset..] {
                [b'\\', ..] if is_quoted => offset += 1,
                [b'"', ..] => is_quoted = !is_quoted,
                _ if is_quoted => {}
                [b'#', ..] | [b'/', b'/', ..] => cells.comment = Some(offset),
                [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b'=', b'>', ..] => offset += 1,
                [b'=', ..] if cells.sign.is_none() => (cells.sign, depth) = (Some(offset), 0),
                [b'{' | b'[' | b'(', ..] => depth += 1,
                [b'}' | b']' | b')', ..] => depth -= 1,
                _ => {}
            }
            offset += 1;
        }
        Self {
            sign: cells.sign.filter(|_| depth == 0),
            ..cells
        }
    }
}

/// Whether `terraform fmt` lines this line's `=` up with those of its neighbours.
pub fn is_lined_up(line: &str) -> bool {
    Cells::of(line).sign.is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_line_up_across_a_heredoc_and_not_across_an_open_bracket() {
        let typed = "a = 1 # one\nlong = \"#=\"   # two\nb = <<E\nx   = 1\nE\ncc = a == b\nmap   = {\n# c\nd   = 2\n}\n";
        let wanted = "a    = 1    # one\nlong = \"#=\" # two\nb    = <<E\nx   = 1\nE\ncc   = a == b\nmap   = {\n# c\nd = 2\n}\n";
        let mut lines: Vec<_> = typed.split_inclusive('\n').map(str::to_owned).collect();
        align(&mut lines);
        assert_eq!(lines.concat(), wanted);
    }
}
