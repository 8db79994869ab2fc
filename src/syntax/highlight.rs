//! Highlights one line at a time. An export nests bash in MIME in YAML or HCL, so one lexer for
//! what those languages share reads better than any one grammar, and costs nothing to load.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Plain,
    Comment,
    Keyword,
    Key,
    String,
    Number,
    Variable,
}

const KEYWORDS: [&str; 26] = [
    "if", "then", "else", "elif", "fi", "for", "while", "until", "do", "done", "case", "esac",
    "export", "exit", "try", "catch", "param", "function", "resource", "data", "locals", "module",
    "variable", "provider", "output", "check",
];

/// Pieces that join up to exactly `line`.
pub fn line(line: &str) -> Vec<(Token, &str)> {
    let body = line.trim_start();
    let is_heading = (body.starts_with('[') && body.ends_with(']') && !body.contains(' '))
        || (body.starts_with('<') && body.ends_with("powershell>"))
        || line.starts_with("--");
    if is_heading {
        return vec![(Token::Keyword, line)];
    }
    let mut pieces: Vec<(Token, &str)> = Vec::new();
    let mut rest = line;
    while !rest.is_empty() {
        let before = &line[..line.len() - rest.len()];
        let (token, length) = next_token(before, rest);
        let joined = pieces
            .pop_if(|(last, _)| *last == token)
            .map_or(0, |(_, last)| last.len());
        pieces.push((token, &line[before.len() - joined..before.len() + length]));
        rest = &rest[length..];
    }
    pieces
}

fn next_token(before: &str, rest: &str) -> (Token, usize) {
    let through = |end: char| rest[1..].find(end).map(|offset| offset + 2);
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '/');
    let word_from = |start: usize| {
        rest[start..]
            .find(|c| !is_word(c))
            .map_or(rest.len(), |n| start + n)
    };
    match rest.chars().next().unwrap_or(' ') {
        '#' if before.is_empty() || before.ends_with([' ', '\t']) => (Token::Comment, rest.len()),
        quote @ ('"' | '\'') => through(quote).map_or((Token::Plain, 1), |n| (Token::String, n)),
        '$' if rest.starts_with("${") => (Token::Variable, through('}').unwrap_or(2)),
        '$' => (Token::Variable, word_from(1)),
        first if is_word(first) => {
            let (word, after) = rest.split_at(word_from(0));
            let is_first = before.trim_start_matches([' ', '\t', '-']).is_empty();
            let names_value =
                after == ":" || after.starts_with(": ") || after.trim_start().starts_with('=');
            let token = match word {
                _ if is_first && names_value => Token::Key,
                "true" | "false" => Token::Number,
                _ if word.bytes().all(|byte| byte.is_ascii_digit()) => Token::Number,
                _ if (is_first || before.ends_with("; ")) && KEYWORDS.contains(&word) => {
                    Token::Keyword
                }
                _ => Token::Plain,
            };
            (token, word.len())
        }
        ' ' => (
            Token::Plain,
            rest.len() - rest.trim_start_matches(' ').len(),
        ),
        other => (Token::Plain, other.len_utf8()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_strings_and_comments_are_told_apart() {
        let marked: Vec<_> = line("  name: \"a # é\" $X # why")
            .into_iter()
            .filter(|(token, _)| *token != Token::Plain)
            .collect();
        let expected = [
            (Token::Key, "name"),
            (Token::String, "\"a # é\""),
            (Token::Variable, "$X"),
            (Token::Comment, "# why"),
        ];
        assert_eq!(marked, expected);
    }
}
