//! Comments that waive a rule: `# nodesmith: ignore RULE` for one line, and `ignore-file` for all.

use crate::finding::Rule;

/// Whether `text` waives `rule` for the line `line`, from 0. A finding with no line is waived by
/// any comment.
pub fn waives(text: &str, rule: Rule, line: Option<usize>) -> bool {
    if !text.contains("nodesmith:") {
        return false;
    }
    let lines: Vec<_> = text.lines().collect();
    let says = |line: &&str, verb| says(line, verb, rule);
    let Some((above, [own, ..])) = line.and_then(|line| lines.split_at_checked(line)) else {
        return lines.iter().any(|line| says(line, "ignore") || says(line, "ignore-file"));
    };
    // No comment can stand inside a command that goes on over several lines.
    let before_command = above.iter().rev().skip_while(|line| line.ends_with(['\\', '`']));
    let mut comments = before_command.take_while(|line| line.trim_start().starts_with(['#', '/']));
    says(own, "ignore") || comments.any(|line| says(line, "ignore")) || waives_all(text, rule)
}

pub fn waives_all(text: &str, rule: Rule) -> bool {
    text.contains("ignore-file") && text.lines().any(|line| says(line, "ignore-file", rule))
}

fn says(line: &str, verb: &str, rule: Rule) -> bool {
    let rest = line.split_once("nodesmith:").map_or("", |(_, rest)| rest);
    let mut words = rest.split([' ', ',', '\t']).filter(|word| !word.is_empty());
    words.next() == Some(verb) && words.any(|word| word == rule.id())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_covers_its_own_line_or_the_next_command() {
        let text =
            "a # nodesmith: ignore secret\nb\n# nodesmith: ignore reboot, secret\nc \\\n d\ne\n";
        let waived: Vec<_> =
            [0, 1, 3, 4, 5].iter().map(|line| waives(text, Rule::Secret, Some(*line))).collect();
        assert_eq!(waived, [true, false, true, true, false]);
        assert!(!waives(text, Rule::Deadlock, Some(3)));
        assert!(waives("x\n// nodesmith: ignore-file deadlock", Rule::Deadlock, Some(0)));
    }
}
