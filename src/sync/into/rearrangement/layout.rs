//! Indents the lines of rearranged HCL.

use crate::sync::into::text_file::indent_of;
use crate::syntax::hcl;

/// One line of rearranged text.
#[derive(Default)]
pub struct Line {
    pub text: String,
    /// The rearrangement made the line break before this line, so the line has no indent yet.
    is_new: bool,
}

impl Line {
    /// Appends `text` that is copied from the file, and so has its indents, to `lines`.
    pub fn append_old(lines: &mut Vec<Self>, text: &str) {
        let is_new = false;
        Self::append(lines, text, is_new);
    }

    /// Appends `text` that a rearrangement inserts, and that has no indents yet, to `lines`.
    pub fn append_new(lines: &mut Vec<Self>, text: &str) {
        let is_new = true;
        Self::append(lines, text, is_new);
    }

    /// Appends `text` to the last of `lines`, and starts another line at each of its newlines. The
    /// lines that it starts are marked with `is_new`.
    fn append(lines: &mut Vec<Self>, text: &str, is_new: bool) {
        let mut pieces = text.split('\n');
        if let Some(last) = lines.last_mut() {
            last.text += pieces.next().unwrap_or_default();
        }
        lines.extend(pieces.map(|piece| Self {
            text: piece.to_owned(),
            is_new,
        }));
    }
}

/// Lays out the `lines` of a top-level block as `terraform fmt` would, if its `old_lines` were laid
/// out that way. Otherwise only the new lines are indented, to match the line above them.
pub fn laid_out(lines: Vec<Line>, old_lines: &[String]) -> Vec<String> {
    let texts: Vec<_> = lines.iter().map(|line| line.text.clone()).collect();
    if hcl::formatted(old_lines) == old_lines {
        return hcl::formatted(&texts);
    }

    let mut laid_out = Vec::new();
    let mut indent_above = "";
    let mut depth_above = 0;
    for (line, depth) in lines.iter().zip(hcl::depths(&texts)) {
        match depth {
            Some(depth) if line.is_new => {
                let indent = indent_at_depth(depth, indent_above, depth_above);
                laid_out.push(indent + line.text.trim_start());
            }
            Some(depth) => {
                indent_above = indent_of(&line.text);
                depth_above = depth;
                laid_out.push(line.text.clone());
            }
            // A blank line or the text of a heredoc has no depth.
            None => laid_out.push(line.text.clone()),
        }
    }
    laid_out
}

/// Returns the indent for a line that is nested `depth` levels deep, below a line that has
/// `indent_above` at `depth_above`. Each level more adds two spaces, and each level less drops two.
fn indent_at_depth(depth: usize, indent_above: &str, depth_above: usize) -> String {
    if depth >= depth_above {
        return indent_above.to_owned() + &"  ".repeat(depth - depth_above);
    }
    let width = indent_above.len().saturating_sub(2 * (depth_above - depth));
    indent_above[..width].to_owned()
}
