//! Writing Windows PowerShell 5.1, and a scanner that tells code from strings and comments.

use super::{Command, text};

/// Tags that the launch agent obeys wherever they stand, even inside a string.
const AGENT_TAGS: [&str; 6] =
    ["powershell", "script", "persist", "detach", "runaslocalsystem", "powershellarguments"];

/// The first launch agent tag in `text`, with its offset.
pub fn agent_tag(text: &str) -> Option<(usize, &str)> {
    text.match_indices('<').find_map(|(start, _)| {
        let length = text[start..].bytes().take(24).position(|byte| byte == b'>')?;
        let tag = &text[start..=start + length];
        let name = tag[1..length].trim_start_matches('/');
        AGENT_TAGS.iter().any(|known| name.eq_ignore_ascii_case(known)).then_some((start, tag))
    })
}

/// An expression whose value is `value`, in plain ASCII on one line.
pub fn quote(value: &str) -> String {
    if value.chars().all(|c| matches!(c, ' '..='~')) && agent_tag(value).is_none() {
        format!("'{}'", value.replace('\'', "''"))
    } else {
        encode(value)
    }
}

pub fn encode(value: &str) -> String {
    format!("{DECODE_BEFORE}{}{DECODE_AFTER}", text::base64(value))
}

/// Around base64, these make an expression whose value is the decoded text.
pub const DECODE_BEFORE: &str = "([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('";
pub const DECODE_AFTER: &str = "')))";

/// The offset of a line that would end a here-string early.
pub fn here_string_end(body: &str) -> Option<usize> {
    let at_line_start = |&offset: &usize| {
        let before = body[..offset].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with('\n')
    };
    body.match_indices("'@").map(|(offset, _)| offset).find(at_line_start)
}

/// A command that writes `body`, which ends in a newline, to the path that `path` expands to.
pub fn write_file(path: &str, body: &str) -> String {
    format!("Set-Content \"{path}\" @'\n{body}'@\n")
}

/// With a byte order mark, without which 5.1 reads the file as ANSI.
pub fn write_encoded_file(path: &str, body: &str) -> String {
    let encoded = text::base64_lines(format!("\u{feff}{body}").as_bytes());
    format!(
        "[IO.File]::WriteAllBytes((New-Item -Force \"{path}\").FullName, \
         [Convert]::FromBase64String(@'\n{encoded}'@))\n"
    )
}

/// The commands of a script. `&&`, `||` and `??` come back as commands of one word.
pub fn commands(script: &str) -> Vec<Command> {
    let mut found: Vec<Command> = Vec::new();
    let mut starts_command = true;
    let mut line = 0;
    let mut rest = script;
    while !rest.is_empty() {
        let (token, length) = next_token(rest);
        let (source, after) = rest.split_at(length);
        let word = source.trim_matches(['\'', '"']).to_owned();
        match (token, found.last_mut()) {
            (Token::Space, _) => {}
            (Token::Break, _) => starts_command = true,
            (Token::Word, Some(command)) if !starts_command => command.words.push(word),
            (Token::Word | Token::Operator, _) => {
                found.push(Command { line, words: vec![word] });
                starts_command = token == Token::Operator;
            }
        }
        line += source.matches('\n').count();
        rest = after;
    }
    found
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Space,
    Break,
    Operator,
    Word,
}

fn next_token(rest: &str) -> (Token, usize) {
    let through = |from: usize, end: &str| {
        rest[from..].find(end).map_or(rest.len(), |offset| from + offset + end.len())
    };
    match rest.as_bytes() {
        [b'<', b'#', ..] => (Token::Space, through(2, "#>")),
        [b'#', ..] => (Token::Space, rest.find('\n').unwrap_or(rest.len())),
        [b'`', b'\n', ..] => (Token::Space, 2),
        [b' ' | b'\t' | b'\r', ..] => (Token::Space, 1),
        [b'@', b'\'', ..] => (Token::Word, through(2, "\n'@")),
        [b'@', b'"', ..] => (Token::Word, through(2, "\n\"@")),
        [b'\'', ..] => (Token::Word, through(1, "'")),
        [b'"', ..] => (Token::Word, double_quoted_length(rest)),
        [b'&', b'&', ..] | [b'|', b'|', ..] | [b'?', b'?', b' ', ..] => (Token::Operator, 2),
        [b'\n' | b';' | b'|' | b'&' | b'{' | b'}' | b'(' | b')' | b'=', ..] => (Token::Break, 1),
        _ => (Token::Word, rest.find(|c| " \t\r\n;|&{}()='\"".contains(c)).unwrap_or(rest.len())),
    }
}

fn double_quoted_length(rest: &str) -> usize {
    let mut escaped = false;
    let closes = |byte: u8| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'`' && !escaped;
        closes
    };
    rest.bytes().skip(1).position(closes).map_or(rest.len(), |offset| offset + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_runs_is_a_command() {
        let script = "# Restart-Computer\nWrite-Host \"a`\" && b\"\n<# x\n#>\n\
                      if ($a) { & 'C:\\b c\\d.exe' /r && e }";
        let found = commands(script);
        let programs: Vec<_> = found.iter().map(|c| (c.line, c.program())).collect();
        assert_eq!(
            programs,
            [(1, "Write-Host"), (4, "if"), (4, "$a"), (4, "d.exe"), (4, "&&"), (4, "e")]
        );
    }

    #[test]
    fn agent_tags_are_found_in_any_case() {
        assert_eq!(agent_tag("a <b> </PowerShell>"), Some((6, "</PowerShell>")));
        assert_eq!(agent_tag("1 < 2 é> <>"), None);
    }
}
