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

/// Splits a line of bash, PowerShell, YAML, TOML or HCL into tokens for syntax highlighting. Joined
/// together, the pieces are exactly `line`.
pub fn tokenise_line(line: &str) -> Vec<(Token, &str)> {
    if is_heading(line) {
        return vec![(Token::Keyword, line)];
    }

    let mut pieces: Vec<(Token, &str)> = Vec::new();
    let mut offset = 0;
    while offset < line.len() {
        let (before, rest) = line.split_at(offset);
        let (token, length) = next_token(before, rest);
        let end = offset + length;

        match pieces.last_mut() {
            // A token of the same kind as the previous piece makes that piece longer.
            Some((previous_token, previous_text)) if *previous_token == token => {
                let previous_start = offset - previous_text.len();
                *previous_text = &line[previous_start..end];
            }
            _ => pieces.push((token, &line[offset..end])),
        }
        offset = end;
    }
    pieces
}

/// Says whether a line starts a section: a TOML header, a `<powershell>` tag or a MIME boundary.
fn is_heading(line: &str) -> bool {
    let content = line.trim_start();
    // A line with a space in it is more likely a bash test, such as `[ -f file ]`.
    let is_toml_header =
        content.starts_with('[') && content.ends_with(']') && !content.contains(' ');
    let is_powershell_tag = content.starts_with('<') && content.ends_with("powershell>");
    is_toml_header || is_powershell_tag || line.starts_with("--")
}

/// Returns the kind and the length of the token that `rest` starts with. `before` is the part of
/// the line before it.
fn next_token(before: &str, rest: &str) -> (Token, usize) {
    match rest.chars().next().unwrap_or(' ') {
        '#' if before.is_empty() || before.ends_with([' ', '\t']) => (Token::Comment, rest.len()),
        quote @ ('"' | '\'') => match length_through(rest, quote) {
            Some(length) => (Token::String, length),
            // A quote that is never closed is plain text.
            None => (Token::Plain, quote.len_utf8()),
        },
        '$' if rest.starts_with("${") => {
            let length = length_through(rest, '}').unwrap_or("${".len());
            (Token::Variable, length)
        }
        '$' => {
            let after_sign = &rest["$".len()..];
            (Token::Variable, "$".len() + word_length(after_sign))
        }
        first if is_word_part(first) => {
            let (word, after) = rest.split_at(word_length(rest));
            (kind_of_word(before, word, after), word.len())
        }
        ' ' => {
            let space_count = rest.len() - rest.trim_start_matches(' ').len();
            (Token::Plain, space_count)
        }
        other => (Token::Plain, other.len_utf8()),
    }
}

/// Chooses how to highlight `word`, from the text `before` and `after` it on its line. Booleans are
/// coloured like numbers.
fn kind_of_word(before: &str, word: &str, after: &str) -> Token {
    let starts_the_line = before.trim_start_matches([' ', '\t', '-']).is_empty();
    let starts_a_statement = starts_the_line || before.ends_with("; ");
    let has_a_value =
        after == ":" || after.starts_with(": ") || after.trim_start().starts_with('=');

    if starts_the_line && has_a_value {
        Token::Key
    } else if matches!(word, "true" | "false") || word.bytes().all(|byte| byte.is_ascii_digit()) {
        Token::Number
    } else if starts_a_statement && KEYWORDS.contains(&word) {
        Token::Keyword
    } else {
        Token::Plain
    }
}

/// Returns the length of a delimited token such as `"abc"` at the start of `text`, including the
/// opening character and the `closer`. Returns `None` if it is never closed.
fn length_through(text: &str, closer: char) -> Option<usize> {
    /// The opening character and the closer are both ASCII.
    const DELIMITER_LENGTH: usize = 1;

    let inside_length = text[DELIMITER_LENGTH..].find(closer)?;
    Some(inside_length + 2 * DELIMITER_LENGTH)
}

/// Returns the length of the word that `text` starts with.
fn word_length(text: &str) -> usize {
    text.find(|c| !is_word_part(c)).unwrap_or(text.len())
}

fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '.' | '/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_strings_and_comments_are_told_apart() {
        let marked: Vec<_> = tokenise_line("  name: \"a # é\" $X # why")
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
