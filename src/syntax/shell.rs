//! Writing bash, and splitting a line into words.

use std::collections::HashSet;
use std::iter::Peekable;
use std::str::Chars;

use super::{encoding, unknown};

/// Quotes `word` so that bash reads it back as one word. The result is plain ASCII on one line.
pub fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(needs_no_quotes) {
        return word.to_owned();
    }
    let is_printable_ascii = word.chars().all(|c| matches!(c, ' '..='~'));
    if !is_printable_ascii {
        return escape(word);
    }
    // Between single quotes these would look like a mistake, to a reader and to ShellCheck.
    if word.contains(['$', '`', '\\', '\'']) {
        return double_quoted(word);
    }
    format!("'{word}'")
}

fn needs_no_quotes(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_./:=,+@".contains(character)
}

/// Puts `word` between double quotes, with a backslash before each character that bash would act
/// on.
fn double_quoted(word: &str) -> String {
    let mut escaped = String::new();
    for character in word.chars() {
        if "$`\\\"".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    format!("\"{escaped}\"")
}

/// Writes `word` as a bash `$'...'` string. All but letters, digits, spaces and `./_` is escaped,
/// so that nothing around the script (MIME, YAML, Terraform) can misread it.
pub fn escape(word: &str) -> String {
    let mut escaped = String::new();
    for byte in word.bytes() {
        if byte.is_ascii_alphanumeric() || b" ./_".contains(&byte) {
            escaped.push(char::from(byte));
        } else if byte == b'\n' {
            escaped += r"\n";
        } else {
            escaped += &format!(r"\x{byte:02x}");
        }
    }
    format!("$'{escaped}'")
}

/// Returns a heredoc marker that is not also a line of `body`: `stem` itself, or else `stem` with a
/// number, such as `EOF2`.
pub fn heredoc_marker(stem: &str, body: &str) -> String {
    // A template directive hides lines of its own in a placeholder.
    let body = unknown::restore_source_code(body);
    let taken: HashSet<_> = body
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with(stem))
        .collect();

    let mut marker = stem.to_owned();
    let mut number: usize = 1;
    while taken.contains(marker.as_str()) {
        number += 1;
        marker = format!("{stem}{number}");
    }
    marker
}

/// Returns a command that writes `body`, which ends in a newline, to `path`.
pub fn write_file(path: &str, body: &str) -> String {
    write_file_with_marker("EOF", path, body)
}

/// Like [`write_file`], but the heredoc's marker starts with `stem`.
pub fn write_file_with_marker(stem: &str, path: &str, body: &str) -> String {
    let end = heredoc_marker(stem, body);
    format!("cat >{path} <<'{end}'\n{body}{end}\n")
}

/// Returns a command that writes `body` to `path`. The script holds the body in base64.
pub fn write_encoded_file(path: &str, body: impl AsRef<[u8]>) -> String {
    write_base64(path, &encoding::base64_lines(body.as_ref()))
}

/// Returns a command that decodes the lines of base64 in `encoded`, and writes the result to
/// `path`.
pub fn write_base64(path: &str, encoded: &str) -> String {
    format!("base64 -d >{path} <<'EOF'\n{encoded}EOF\n")
}

/// What a backslash means in a line that is split into words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backslash {
    Escapes,
    /// A backslash is an ordinary character, as in a Windows path.
    IsText,
}

/// Splits a line into words at the spaces outside quotes: `a "b c"` gives `a` and `b c`. Unlike a
/// shell it knows no comments, so no word is dropped. Returns `None` if a quote is left open.
pub fn split(line: &str, backslash: Backslash) -> Option<Vec<String>> {
    let mut words = Vec::new();
    // This is `None` between words, and `Some("")` after an empty pair of quotes.
    let mut word: Option<String> = None;
    let mut characters = line.chars().peekable();

    while let Some(character) = characters.next() {
        match character {
            '\\' if backslash == Backslash::Escapes => match characters.next() {
                // A backslash at the end of a line only continues that line.
                Some('\n') | None => {}
                Some(escaped) => word.get_or_insert_default().push(escaped),
            },
            '\'' | '"' => {
                let word = word.get_or_insert_default();
                read_quoted_into(word, &mut characters, character, backslash)?;
            }
            ' ' | '\t' | '\n' | '\r' => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    Some(words)
}

/// Reads `characters` up to and including the closing `quote`, and appends those before it to
/// `word`. The opening quote has been read already. Returns `None` if the quote is never closed.
fn read_quoted_into(
    word: &mut String,
    characters: &mut Peekable<Chars>,
    quote: char,
    backslash: Backslash,
) -> Option<()> {
    let has_escapes = quote == '"' && backslash == Backslash::Escapes;
    loop {
        match characters.next()? {
            character if character == quote => return Some(()),
            // Between double quotes, a backslash escapes only four characters.
            '\\' if has_escapes => {
                let escaped = characters.next_if(|next| "\"\\$`".contains(*next));
                word.push(escaped.unwrap_or('\\'));
            }
            character => word.push(character),
        }
    }
}

/// Returns one of our script templates without its first line, which is only there for ShellCheck.
pub fn without_first_line(template: &str) -> &str {
    template.split_once('\n').map_or(template, |(_, body)| body)
}

/// Returns the words of a script's `#!` line, or `None` if it has no such line or an empty one.
pub fn shebang(script: &str) -> Option<Vec<&str>> {
    let first_line = script.strip_prefix("#!")?.lines().next()?;
    let words: Vec<_> = first_line.split_whitespace().collect();
    (!words.is_empty()).then_some(words)
}

/// Returns the shell options in a script's shebang, as arguments for `set`: `#!/bin/bash -eu` gives
/// `["-eu"]`. Words that are no options of `set` are left out: long options, the `-S` of `env`, and
/// a lone `-`, which only ends the options.
pub fn options_in_shebang(script: &str) -> Vec<&str> {
    let is_long_option = |word: &str| word.starts_with("--");
    let is_shell_option =
        |word: &str| word.starts_with('-') && word != "-S" && !is_long_option(word);

    // Words after the first option are kept, since they may be values, as in `-o pipefail`.
    let words = shebang(script).unwrap_or_default().into_iter();
    words
        .skip_while(|word| !is_shell_option(word))
        .filter(|word| *word != "-" && !is_long_option(word))
        .collect()
}

/// Says whether `word` is a run of short options with `e` in it, such as `-eu`. `sign` is `-` for
/// options that are switched on, and `+` for those that are switched off.
fn is_errexit(word: &str, sign: char) -> bool {
    word.starts_with(sign) && !word.starts_with("--") && word.contains('e')
}

/// Says whether `word` holds the option `-e`, alone or as in `-eu`. That option, "errexit", makes
/// bash stop at its first failure.
pub fn turns_errexit_on(word: &str) -> bool {
    is_errexit(word, '-')
}

/// Says whether `word` holds the option `+e`, after which bash carries on past a failure.
pub fn turns_errexit_off(word: &str) -> bool {
    is_errexit(word, '+')
}

/// Says whether the script's `#!` line makes it stop at its first failure, as `#!/bin/bash -e`
/// does. bash calls that option "errexit".
pub fn has_errexit_in_shebang(script: &str) -> bool {
    shebang(script).is_some_and(|words| words.iter().any(|word| turns_errexit_on(word)))
}

/// Says whether a script is for bash, sh or dash. A script with no shebang counts as one.
pub fn is_shell(script: &str) -> bool {
    let Some(words) = shebang(script) else {
        return true;
    };

    // The interpreter may follow `env`, with its options and variables.
    let interpreter = words
        .iter()
        .filter(|word| !word.starts_with('-') && !word.contains('='))
        .filter_map(|path| path.rsplit('/').next())
        .find(|program| *program != "env");
    matches!(interpreter, Some("bash" | "sh" | "dash"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_honours_quotes_and_keeps_words_that_start_with_a_hash() {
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
        assert_eq!(heredoc_marker("EOF", "EOF\n  EOF2\nEOF3x\n"), "EOF3");
    }

    #[test]
    fn is_shell_accepts_sh_bash_and_no_shebang_but_not_python() {
        for script in ["ls", "#!/bin/sh", "#! /usr/bin/env -S A=b bash -x\n"] {
            assert!(is_shell(script), "{script}");
        }
        assert!(!is_shell("#!/usr/bin/env python3\n"));
    }
}
