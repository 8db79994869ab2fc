//! The block that a script leaves open. bash says only that the file ended too soon.

use super::grammar::{children, parse, source};

const BLOCKS: [(&str, &str); 4] = [("if", "fi"), ("do", "done"), ("case", "esac"), ("{", "}")];

pub struct Unclosed {
    pub offset: usize,
    pub opener: &'static str,
    pub closer: &'static str,
}

/// The innermost one.
pub fn unclosed(text: &str) -> Option<Unclosed> {
    let tree = parse(text)?.tree;
    let (mut open, mut pending) = (Vec::<Unclosed>::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        if node.kind() != "expansion" {
            pending.extend(children(node).into_iter().rev());
        }
        // Once it is lost, the parser takes a keyword for the name of a command.
        let is_keyword = !node.is_named() || node.kind() == "command_name";
        let word = if is_keyword { source(text, node) } else { "" };
        if let Some((opener, closer)) = BLOCKS.into_iter().find(|(opener, _)| *opener == word) {
            open.push(Unclosed {
                offset: node.start_byte(),
                opener,
                closer,
            });
        } else if let Some(index) = open.iter().rposition(|block| block.closer == word) {
            open.remove(index);
        }
    }
    open.pop()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_open_block_is_found() {
        for (text, found) in [
            ("ls\nif a; then\n  b\n", Some((3, "fi"))),
            (
                "for a in b; do\n  if c; then echo fi ${d}; fi\n",
                Some((12, "done")),
            ),
            ("while a; do\n  if b; then\n    c\ndone\n", Some((14, "fi"))),
            ("case $a in\n  b) c ;;\n", Some((0, "esac"))),
            ("a() {\n  b\n", Some((4, "}"))),
            ("if a; then b; fi\necho if\n", None),
        ] {
            assert_eq!(
                super::unclosed(text).map(|own| (own.offset, own.closer)),
                found,
                "{text}"
            );
        }
    }
}
