//! Writing bash, and splitting a line into words.

use super::encoding;

/// One word that bash reads back as `word`, in plain ASCII on one line.
pub fn quote(word: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "-_./:=,+@".contains(c);
    if !word.is_empty() && word.chars().all(is_bare) {
        word.to_owned()
    } else if !word.chars().all(|c| matches!(c, ' '..='~')) {
        escape(word)
    } else if word.contains(['$', '`', '\\', '\'']) {
        // Between single quotes these would look like a mistake, to a reader and to ShellCheck.
        let escaped = |c: char| {
            if "$`\\\"".contains(c) {
                format!("\\{c}")
            } else {
                c.to_string()
            }
        };
        format!("\"{}\"", word.chars().map(escaped).collect::<String>())
    } else {
        format!("'{word}'")
    }
}

/// `word` as `$'...'`, with every byte that could mean something to any layer spelt in hex.
pub fn escape(word: &str) -> String {
    let spell = |byte: u8| match byte {
        b' ' | b'.' | b'/' | b'_' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).to_string()
        }
        b'\n' => r"\n".to_owned(),
        _ => format!(r"\x{byte:02x}"),
    };
    format!("$'{}'", word.bytes().map(spell).collect::<String>())
}

/// `stem`, or `stem` and a number, such that no line of `body` could end a heredoc with it.
pub fn marker(stem: &str, body: &str) -> String {
    let taken: std::collections::HashSet<_> = body
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with(stem))
        .collect();
    let numbered = (2..).map(|number: usize| format!("{stem}{number}"));
    let mut candidates = std::iter::once(stem.to_owned()).chain(numbered);
    candidates
        .find(|candidate| !taken.contains(candidate.as_str()))
        .unwrap_or_default()
}

/// A command that writes `body`, which ends in a newline, to `path`.
pub fn write_file(path: &str, body: &str) -> String {
    let end = marker("EOF", body);
    format!("cat >{path} <<'{end}'\n{body}{end}\n")
}

pub fn write_encoded_file(path: &str, body: impl AsRef<[u8]>) -> String {
    format!(
        "base64 -d >{path} <<'EOF'\n{}EOF\n",
        encoding::base64_lines(body.as_ref())
    )
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backslash {
    Escapes,
    /// A backslash stands for itself, as in a Windows path.
    IsText,
}

/// Splits at spaces outside quotes. Unlike a shell it knows no comments, so no word is dropped.
/// `None` means that a quote is left open.
pub fn split(line: &str, backslash: Backslash) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        let escapes = character == '\\' && backslash == Backslash::Escapes;
        match (quote, character) {
            (None, _) if escapes => match characters.next() {
                Some('\n') | None => {}
                Some(next) => word.get_or_insert_default().push(next),
            },
            (Some('"'), _) if escapes => {
                let next = characters.next_if(|next| "\"\\$`".contains(*next));
                word.get_or_insert_default().push(next.unwrap_or('\\'));
            }
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == character => quote = None,
            (None, ' ' | '\t' | '\n' | '\r') => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// One of our templates without its first line, which is there for ShellCheck.
pub fn body_of(template: &str) -> &str {
    template.split_once('\n').map_or(template, |(_, body)| body)
}

/// The words of a script's `#!` line.
pub fn shebang(script: &str) -> Option<Vec<&str>> {
    let words: Vec<_> = script
        .strip_prefix("#!")?
        .lines()
        .next()?
        .split_whitespace()
        .collect();
    (!words.is_empty()).then_some(words)
}

/// Whether `word` is a run of options with `e` in it. `sign` is `-` to switch them on, `+` off.
pub fn is_errexit(word: &str, sign: char) -> bool {
    word.starts_with(sign) && !word.starts_with("--") && word.contains('e')
}

pub fn has_errexit_in_shebang(script: &str) -> bool {
    shebang(script).is_some_and(|words| words.iter().any(|word| is_errexit(word, '-')))
}

/// Whether a script is for bash or sh. One with no shebang is taken to be.
pub fn is_shell(script: &str) -> bool {
    shebang(script).is_none_or(|words| {
        let mut programs = words
            .iter()
            .filter(|word| !word.starts_with('-') && !word.contains('='));
        let program =
            programs.find_map(|word| word.rsplit('/').next().filter(|&name| name != "env"));
        matches!(program, Some("bash" | "sh" | "dash"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_nothing_is_a_comment() {
        let words = split(r#"--a "b c" 'd\e' f\ g #h ''"#, Backslash::Escapes).unwrap();
        assert_eq!(words, ["--a", "b c", r"d\e", "f g", "#h", ""]);
        assert_eq!(
            split(r"--dir=C:\logs", Backslash::IsText).unwrap(),
            [r"--dir=C:\logs"]
        );
        assert_eq!(split("it's", Backslash::Escapes), None);
    }

    #[test]
    fn the_marker_avoids_every_line_of_the_body() {
        assert_eq!(marker("EOF", "EOF\n  EOF2\nEOF3x\n"), "EOF3");
    }

    #[test]
    fn shells_are_told_from_other_interpreters() {
        for script in ["ls", "#!/bin/sh", "#! /usr/bin/env -S A=b bash -x\n"] {
            assert!(is_shell(script), "{script}");
        }
        assert!(!is_shell("#!/usr/bin/env python3\n"));
    }
}
