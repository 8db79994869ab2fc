//! The scripts that the grammar accepts and bash may refuse. A doubt only means that bash is asked,
//! so the checks lean towards doubting.

use tree_sitter::{Node, Tree};

use super::grammar::{child, children, field, source};

/// bash takes these as grammar wherever a command could start.
const RESERVED_WORDS: [&str; 21] = [
    "!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "in", "select", "then", "until", "while",
];

/// A command must follow each of these.
const OPENERS: [&str; 8] = ["if", "elif", "while", "until", "then", "else", "do", "{"];

/// Each of these ends a list of commands.
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

/// What `[[` takes between two words.
const COMPARISONS: [&str; 15] = [
    "=", "==", "!=", "=~", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef",
];

pub fn are_raised_by(tree: &Tree, text: &str) -> bool {
    // The grammar takes these for spaces, and bash for parts of a word.
    if tree.root_node().has_error() || memchr::memchr3(b'\r', 0x0b, 0x0c, text.as_bytes()).is_some()
    {
        return true;
    }
    let (mut cursor, mut parents) = (tree.walk(), Vec::new());
    let mut previous = None;
    loop {
        let node = cursor.node();
        let (kind, parent) = (node.kind(), parents.last().copied().unwrap_or_default());
        if is_doubtful(node, kind, parent, text) {
            return true;
        }
        if cursor.goto_first_child() {
            parents.push(kind);
            continue;
        }
        if kind != "comment" {
            let leaf = Leaf { node, kind, parent };
            if previous.is_some_and(|previous| leaf.cannot_follow(previous, text)) {
                return true;
            }
            previous = Some(leaf);
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return false;
            }
            parents.pop();
        }
    }
}

fn is_doubtful(node: Node, kind: &str, parent: &str, text: &str) -> bool {
    match kind {
        "command_name" => RESERVED_WORDS.contains(&source(text, node)),
        "heredoc_redirect" => is_doubtful_heredoc(node, text),
        "test_command" => parent == "function_definition" || is_doubtful_test(node, text),
        "redirected_statement" => has_words_after_a_block(node),
        "array" => {
            let items = source(text, node);
            items.matches('[').count() != items.matches(']').count()
        }
        "simple_expansion" => source(text, node).contains("$ "),
        "subshell" => parent == "command",
        ";;" | ";&" | ";;&" => parent != "case_item",
        _ => false,
    }
}

/// It never ends, or its first line leaves a pipe or a list open.
fn is_doubtful_heredoc(node: Node, text: &str) -> bool {
    let marker = |kind| child(node, kind).map(|marker| source(text, marker).trim());
    let start = marker("heredoc_start").map(|start| start.replace(['\'', '"', '\\'], ""));
    let first_line = source(text, node).lines().next().unwrap_or_default();
    start.as_deref() != marker("heredoc_end") || first_line.trim_end().ends_with(['|', '&'])
}

/// `done >file word`: only a simple command takes arguments after a redirection.
fn has_words_after_a_block(statement: Node) -> bool {
    let is_block = |body: Node| body.kind().ends_with("_statement") || body.kind() == "subshell";
    statement.child_by_field_name("body").is_some_and(is_block)
        && children(statement)
            .into_iter()
            .any(|inner| field(inner, "destination").len() > 1)
}

/// The grammar takes any arithmetic for a test. bash parses `[[` strictly, and `[` as a command.
fn is_doubtful_test(test: Node, text: &str) -> bool {
    let is_command = child(test, "[").is_some();
    let mut pending = children(test);
    while let Some(node) = pending.pop() {
        let (kind, written) = (node.kind(), source(text, node));
        let is_doubtful = match kind {
            _ if is_command => written.starts_with('('),
            "binary_expression" => !is_sound_comparison(node, text),
            "unary_expression" => {
                let operator = node.child(0).map_or("", |first| source(text, first));
                operator != "!" && !is_unary_test(operator)
            }
            "ternary_expression" | "postfix_expression" => true,
            "word" => matches!(written, "[[" | "]]" | "&&" | "||") || is_unary_test(written),
            _ => false,
        };
        if is_doubtful {
            return true;
        }
        if kind.ends_with("_expression") {
            pending.extend(children(node));
        }
    }
    false
}

fn is_unary_test(word: &str) -> bool {
    matches!(word.as_bytes(), [b'-', letter] if letter.is_ascii_alphabetic())
}

fn is_sound_comparison(expression: Node, text: &str) -> bool {
    let operator = expression
        .child_by_field_name("operator")
        .map_or("", |node| source(text, node));
    if operator == "&&" || operator == "||" {
        return true;
    }
    let is_chained = expression
        .child(0)
        .is_some_and(|left| left.kind() == "binary_expression");
    COMPARISONS.contains(&operator) && !is_chained && !source(text, expression).contains('\n')
}

/// A leaf of the tree.
#[derive(Clone, Copy)]
struct Leaf<'a> {
    node: Node<'a>,
    kind: &'a str,
    parent: &'a str,
}

impl Leaf<'_> {
    fn is_keyword(self, keywords: &[&str]) -> bool {
        keywords.contains(&self.kind) && !matches!(self.parent, "expansion" | "brace_expression")
    }

    fn is_redirection(self) -> bool {
        self.parent.ends_with("_redirect") && self.kind.contains(['<', '>'])
    }

    /// bash knows these only as words of their own, and the grammar also inside a word.
    fn needs_spaces(self) -> bool {
        self.is_keyword(&OPENERS)
            || self.is_keyword(&["in", "for", "case", "function", "[[", "]]"])
            || self.kind == "test_operator"
            || (self.parent == "binary_expression" && matches!(self.kind, "=" | "==" | "!=" | "=~"))
            || (self.kind == "!" && self.parent == "negated_command")
    }

    fn cannot_follow(self, previous: Leaf, text: &str) -> bool {
        let gap = text
            .get(previous.node.end_byte()..self.node.start_byte())
            .unwrap_or_default();
        let is_new_line = gap
            .split_inclusive('\n')
            .any(|line| line.ends_with('\n') && !line.ends_with("\\\n"));
        let follows_separator = matches!(previous.kind, ";" | "&" | ";;" | ";&" | ";;&");
        if self.is_keyword(&CLOSERS)
            && (previous.is_keyword(&OPENERS) || !(is_new_line || follows_separator))
        {
            return true;
        }
        let is_joined = gap.is_empty()
            && !follows_separator
            && !matches!(self.kind, ";" | ")")
            && !matches!(previous.kind, "(" | "$(" | "`");
        (is_joined && (previous.needs_spaces() || self.needs_spaces()))
            || (previous.kind == "|" && self.kind == "!")
            || (is_new_line && previous.is_redirection())
            // The grammar skips an escaped space, which to bash is a word.
            || (gap.contains("\\ ") && self.parent != "heredoc_body")
    }
}
