//! Spots scripts that tree-sitter accepts but bash may reject. Such a "doubt" only means that the
//! script is checked with `bash -n`, so a false alarm is cheap.

use tree_sitter::{Node, Tree};

use super::grammar::{child, children, field, source};

/// bash treats these as keywords wherever a command could start.
const RESERVED_WORDS: [&str; 21] = [
    "!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "in", "select", "then", "until", "while",
];

/// A command must follow each of these.
const OPENERS: [&str; 8] = ["if", "elif", "while", "until", "then", "else", "do", "{"];

/// Each of these ends a list of commands.
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

/// `[[` takes these operators between two words.
const COMPARISONS: [&str; 15] = [
    "=", "==", "!=", "=~", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-nt", "-ot", "-ef",
];

/// Says whether bash may reject the script `text`, which tree-sitter has parsed into `tree`.
/// tree-sitter is more lenient than bash, so this looks for the known differences. `true` only
/// means that the script should be checked with `bash -n`.
pub fn bash_may_reject(tree: &Tree, text: &str) -> bool {
    if tree.root_node().has_error() {
        return true;
    }
    // tree-sitter treats a carriage return, a vertical tab and a form feed as spaces, but to bash
    // they are part of a word.
    if memchr::memchr3(b'\r', 0x0b, 0x0c, text.as_bytes()).is_some() {
        return true;
    }
    has_doubtful_node(tree, text)
}

/// Walks the tree of the script `text` in the order of the text. Says whether bash may reject any
/// node, or any pair of neighbouring tokens (the tree's leaves).
fn has_doubtful_node(tree: &Tree, text: &str) -> bool {
    let mut cursor = tree.walk();
    // These are the kinds of the current node's ancestors, with its parent's last.
    let mut parent_kinds = Vec::new();
    let mut previous_leaf = None;
    loop {
        let node = cursor.node();
        let kind = node.kind();
        let parent = parent_kinds.last().copied().unwrap_or_default();
        if is_doubtful(node, kind, parent, text) {
            return true;
        }
        if cursor.goto_first_child() {
            parent_kinds.push(kind);
            continue;
        }

        if kind != "comment" {
            let leaf = Leaf { node, kind, parent };
            if previous_leaf.is_some_and(|previous| leaf.cannot_follow(previous, text)) {
                return true;
            }
            previous_leaf = Some(leaf);
        }

        // The walk goes on at the next sibling of this node or of its nearest ancestor that has one.
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return false;
            }
            parent_kinds.pop();
        }
    }
}

/// Says whether this one node is something that tree-sitter accepts but bash may reject. `kind` is
/// the node's kind, and `parent` is its parent's kind.
fn is_doubtful(node: Node, kind: &str, parent: &str, text: &str) -> bool {
    match kind {
        // tree-sitter parses a stray keyword, such as a `fi` with no `if`, as a command.
        "command_name" => RESERVED_WORDS.contains(&source(text, node)),
        "heredoc_redirect" => is_doubtful_heredoc(node, text),
        // A function's body must be a block, so bash rejects `f() [ a ]`.
        "test_command" => parent == "function_definition" || is_doubtful_test(node, text),
        "redirected_statement" => has_words_after_a_block(node),
        // bash takes a `[` in an array for the start of an index, so it rejects `a=([b=c)`.
        "array" => {
            let items = source(text, node);
            items.matches('[').count() != items.matches(']').count()
        }
        // tree-sitter may read `$ name` as a variable, which it is not to bash.
        "simple_expansion" => source(text, node).contains("$ "),
        // A subshell cannot be an argument, as in `echo (a)`.
        "subshell" => parent == "command",
        ";;" | ";&" | ";;&" => parent != "case_item",
        _ => false,
    }
}

/// Says whether bash may reject a heredoc: either its closing marker is missing, or its first line
/// ends in `|` or `&`. After `cat <<EOF |` or `cat <<EOF &&`, bash needs a further command below
/// the heredoc.
fn is_doubtful_heredoc(heredoc: Node, text: &str) -> bool {
    let opening = child(heredoc, "heredoc_start")
        .map(|marker| source(text, marker).trim().replace(['\'', '"', '\\'], ""));
    let closing = child(heredoc, "heredoc_end").map(|marker| source(text, marker).trim());
    let never_ends = opening.as_deref() != closing;

    let first_line = source(text, heredoc).lines().next().unwrap_or_default();
    never_ends || first_line.trim_end().ends_with(['|', '&'])
}

/// Says whether a redirected block has extra words after the file name, as in `done >file word`.
/// tree-sitter accepts that, but bash allows it only for a simple command.
fn has_words_after_a_block(statement: Node) -> bool {
    let Some(body) = statement.child_by_field_name("body") else {
        return false;
    };
    let is_block = body.kind().ends_with("_statement") || body.kind() == "subshell";
    if !is_block {
        return false;
    }

    children(statement)
        .into_iter()
        .any(|redirection| field(redirection, "destination").len() > 1)
}

/// Says whether bash may reject a `[ ... ]` or `[[ ... ]]` test that tree-sitter has accepted.
///
/// tree-sitter allows any arithmetic expression between the brackets. bash allows only its test
/// operators inside `[[`, and treats `[` as an ordinary command, where an unquoted `(` is an error.
fn is_doubtful_test(test: Node, text: &str) -> bool {
    let has_single_brackets = child(test, "[").is_some();
    let mut pending = children(test);
    while let Some(node) = pending.pop() {
        let is_doubtful = if has_single_brackets {
            source(text, node).starts_with('(')
        } else {
            is_doubtful_in_double_brackets(node, text)
        };
        if is_doubtful {
            return true;
        }

        if node.kind().ends_with("_expression") {
            pending.extend(children(node));
        }
    }
    false
}

/// Says whether bash may reject this tree-sitter node inside a `[[ ... ]]` test. tree-sitter allows
/// any arithmetic there, while bash allows only its test operators.
fn is_doubtful_in_double_brackets(node: Node, text: &str) -> bool {
    match node.kind() {
        "binary_expression" => !is_valid_comparison(node, text),
        "unary_expression" => {
            let operator = node.child(0).map_or("", |first| source(text, first));
            operator != "!" && !is_unary_test(operator)
        }
        "ternary_expression" | "postfix_expression" => true,
        // An operator that was parsed as a plain word is missing an operand, as in `[[ -f ]]`.
        "word" => {
            let word = source(text, node);
            matches!(word, "[[" | "]]" | "&&" | "||") || is_unary_test(word)
        }
        _ => false,
    }
}

/// Says whether a word is a dash and one letter, like the test operator `-f`.
fn is_unary_test(word: &str) -> bool {
    matches!(word.as_bytes(), [b'-', letter] if letter.is_ascii_alphabetic())
}

/// Says whether bash certainly accepts this binary expression inside `[[ ... ]]`. It must be `&&`,
/// `||`, or one comparison on one line. A chain such as `a == b == c` does not count.
fn is_valid_comparison(expression: Node, text: &str) -> bool {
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

/// A leaf of the syntax tree, with its own kind and the kind of its parent.
#[derive(Clone, Copy)]
struct Leaf<'a> {
    node: Node<'a>,
    kind: &'a str,
    parent: &'a str,
}

impl Leaf<'_> {
    /// Says whether the leaf is one of the `keywords`, and not a brace of `${a}` or `{1..3}`.
    fn is_keyword(self, keywords: &[&str]) -> bool {
        keywords.contains(&self.kind) && !matches!(self.parent, "expansion" | "brace_expression")
    }

    fn is_redirection(self) -> bool {
        self.parent.ends_with("_redirect") && self.kind.contains(['<', '>'])
    }

    /// Says whether bash recognises this token only with spaces around it, as with `{`, `[[` and
    /// `==`. tree-sitter also recognises it without them, as in `{a;}`.
    fn needs_spaces(self) -> bool {
        let is_comparison =
            self.parent == "binary_expression" && matches!(self.kind, "=" | "==" | "!=" | "=~");
        let is_negation = self.kind == "!" && self.parent == "negated_command";
        self.is_keyword(&OPENERS)
            || self.is_keyword(&["in", "for", "case", "function", "[[", "]]"])
            || self.kind == "test_operator"
            || is_comparison
            || is_negation
    }

    /// Says whether bash may reject this token straight after the token `previous`, although
    /// tree-sitter accepted the pair. `text` is the whole script.
    fn cannot_follow(self, previous: Leaf, text: &str) -> bool {
        // The gap is the text between the two tokens.
        let gap = text
            .get(previous.node.end_byte()..self.node.start_byte())
            .unwrap_or_default();
        // A line end after a backslash only continues the line.
        let is_on_new_line = gap
            .split_inclusive('\n')
            .any(|line| line.ends_with('\n') && !line.ends_with("\\\n"));

        // A word such as `fi` needs a command before it, and that command must have ended.
        let starts_a_command = is_on_new_line || previous.is_separator();
        let is_misplaced_closer =
            self.is_keyword(&CLOSERS) && (previous.is_keyword(&OPENERS) || !starts_a_command);

        let lacks_a_space = gap.is_empty() && self.needs_space_after(previous);
        let negates_inside_a_pipe = previous.kind == "|" && self.kind == "!";
        let redirects_to_nothing = is_on_new_line && previous.is_redirection();
        // tree-sitter skips an escaped space, but to bash it is a word.
        let has_escaped_space = gap.contains("\\ ") && self.parent != "heredoc_body";

        is_misplaced_closer
            || lacks_a_space
            || negates_inside_a_pipe
            || redirects_to_nothing
            || has_escaped_space
    }

    /// Says whether bash needs a space between the token `previous` and this one, as it does after
    /// the `{` of `{ a; }`.
    fn needs_space_after(self, previous: Leaf) -> bool {
        // Two tokens with nothing between them are one word to bash, unless one is punctuation.
        let has_punctuation = previous.is_separator()
            || matches!(previous.kind, "(" | "$(" | "`")
            || matches!(self.kind, ";" | ")");
        !has_punctuation && (previous.needs_spaces() || self.needs_spaces())
    }

    /// Says whether this token ends a command or a branch of a `case`.
    fn is_separator(self) -> bool {
        matches!(self.kind, ";" | "&" | ";;" | ";&" | ";;&")
    }
}
