//! The commands that a bash script runs. Comments, strings and heredocs are not commands.

use tree_sitter::{Node, Parser};

use super::Command;
use super::shell::{self, Backslash};

/// Programs that run their arguments as a command.
const WRAPPERS: [&str; 9] =
    ["sudo", "exec", "env", "nohup", "time", "timeout", "bash", "sh", "source"];

pub fn commands(script: &str) -> Vec<Command> {
    visit(script, "command", |node| {
        Some(Command { line: node.start_position().row, words: words(node, script) })
    })
}

/// The files and folders that the script plainly writes, each with its line.
pub fn written_paths(script: &str) -> Vec<(usize, String)> {
    let mut paths = visit(script, "file_redirect", |node| {
        let (_, target) = script.get(node.byte_range())?.rsplit_once('>')?;
        Some((node.start_position().row, target.trim().trim_matches(['"', '\'']).to_owned()))
    });
    let writers = commands(script).into_iter().filter(|command| {
        ["cp", "install", "mkdir", "mv", "tee", "touch"].contains(&command.program())
    });
    paths.extend(writers.filter_map(|mut command| Some((command.line, command.words.pop()?))));
    paths.sort();
    paths
}

/// What `read` makes of each node of one kind, in the order of the text.
fn visit<T>(script: &str, kind: &str, read: impl Fn(Node) -> Option<T>) -> Vec<T> {
    let mut parser = Parser::new();
    let ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
    let Some(tree) = ready.then(|| parser.parse(script, None)).flatten() else {
        return Vec::new();
    };
    // A stack of our own, since the operator chooses how deep the tree is.
    let mut pending = vec![tree.root_node()];
    let mut found = Vec::new();
    while let Some(node) = pending.pop() {
        if node.kind() == kind {
            found.extend(read(node));
        }
        pending.extend(node.children(&mut node.walk()));
    }
    found.reverse();
    found
}

fn words(command: Node, script: &str) -> Vec<String> {
    let mut cursor = command.walk();
    let name = command.child_by_field_name("name");
    let nodes = name.into_iter().chain(command.children_by_field_name("argument", &mut cursor));
    let unquoted = |node: Node| {
        let text = script.get(node.byte_range())?;
        Some(shell::split(text, Backslash::Escapes)?.join(" "))
    };
    let mut words: Vec<_> = nodes.filter_map(unquoted).collect();
    let is_wrapper = |word: &String| WRAPPERS.contains(&word.rsplit('/').next().unwrap_or(word));
    if words.first().is_some_and(is_wrapper) {
        let is_option = |word: &String| {
            word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let program = words.iter().position(|word| !is_wrapper(word) && !is_option(word));
        words.drain(..program.unwrap_or(0));
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_runs_is_a_command() {
        let script =
            "# reboot\necho 'reboot'\ncat <<E\nreboot\nE\nif x; then sudo -n /sbin/reboot; fi\n";
        let found = commands(script);
        let programs: Vec<_> = found.iter().map(|c| (c.line, c.program())).collect();
        assert_eq!(programs, [(1, "echo"), (2, "cat"), (5, "x"), (5, "reboot")]);
    }
}
