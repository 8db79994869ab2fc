//! The block that a script leaves open. bash says only that the file ended too soon.

use super::grammar::{children, parse, source};

/// Each pair is the word that opens a block and the word that closes it.
const BLOCKS: [(&str, &str); 4] = [("if", "fi"), ("do", "done"), ("case", "esac"), ("{", "}")];

/// A block that is opened and never closed, such as an `if` with no `fi`.
pub struct Unclosed {
    /// The offset of the opening word.
    pub offset: usize,
    pub opener: &'static str,
    pub closer: &'static str,
}

/// Finds the innermost block that a bash script leaves open.
pub fn unclosed(text: &str) -> Option<Unclosed> {
    let tree = parse(text)?.tree;
    let mut open_blocks: Vec<Unclosed> = Vec::new();
    let mut pending = vec![tree.root_node()];

    while let Some(node) = pending.pop() {
        // The braces of `${name}` are not a block.
        if node.kind() != "expansion" {
            pending.extend(children(node).into_iter().rev());
        }

        // After a syntax error, tree-sitter may parse a keyword as the name of a command.
        let may_be_keyword = !node.is_named() || node.kind() == "command_name";
        if !may_be_keyword {
            continue;
        }

        let word = source(text, node);
        if let Some((opener, closer)) = BLOCKS.into_iter().find(|(opener, _)| *opener == word) {
            open_blocks.push(Unclosed {
                offset: node.start_byte(),
                opener,
                closer,
            });
        } else if let Some(index) = open_blocks.iter().rposition(|block| block.closer == word) {
            open_blocks.remove(index);
        }
    }
    open_blocks.pop()
}

#[cfg(test)]
mod tests {
    /// Asserts that the script leaves open a block that starts at `offset` and needs the word
    /// `closer`.
    #[track_caller]
    fn assert_open_block(text: &str, offset: usize, closer: &str) {
        let block = super::unclosed(text).unwrap();
        assert_eq!(block.offset, offset, "{text}");
        assert_eq!(block.closer, closer, "{text}");
    }

    #[test]
    fn the_open_block_is_found() {
        assert_open_block("ls\nif a; then\n  b\n", 3, "fi");
        assert_open_block(
            "for a in b; do\n  if c; then echo fi ${d}; fi\n",
            12,
            "done",
        );
        assert_open_block("while a; do\n  if b; then\n    c\ndone\n", 14, "fi");
        assert_open_block("case $a in\n  b) c ;;\n", 0, "esac");
        assert_open_block("a() {\n  b\n", 4, "}");
        assert!(super::unclosed("if a; then b; fi\necho if\n").is_none());
    }
}
