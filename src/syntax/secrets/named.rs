//! Secrets that show by the name that they are given: `TOKEN=x`, `password: x` and `--api-key x`.

use std::ops::Range;

use super::{Confidence, PASSWORD, Secret, is_name_part, run_of};
use crate::syntax::encoding;
use crate::syntax::powershell::DECODE_BEFORE;

const PASSWORD_ENDINGS: [&str; 3] = ["password", "passwd", "passphrase"];
const TOKEN_ENDINGS: [&str; 7] = [
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "licensekey",
];

/// Most values with such a name are harmless, so only one that looks generated is masked.
const VAGUE_ENDINGS: [&str; 8] = [
    "auth",
    "code",
    "credential",
    "credentials",
    "key",
    "keydata",
    "pass",
    "pwd",
];

/// Values of settings such as `http_tokens`, whose names only sound secret.
const KEYWORDS: [&str; 11] = [
    "required", "optional", "disabled", "enabled", "true", "false", "null", "none", "yes", "no",
    "string",
];

/// How PowerShell's commands start.
const VERBS: [&str; 5] = ["Get-", "Invoke-", "Read-", "New-", "Convert"];

const SHORTEST_REPORTED: usize = 6;
const SHORTEST_GENERATED: usize = 10;

/// Whether a variable or key of this name would hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    has_ending(name, &PASSWORD_ENDINGS) || has_ending(name, &TOKEN_ENDINGS)
}

/// Letter case, `_` and `-` do not count.
fn has_ending(name: &str, endings: &[&str]) -> bool {
    let letters = name
        .bytes()
        .rev()
        .filter(|byte| !matches!(byte, b'_' | b'-'));
    let letters = letters.map(|letter| letter.to_ascii_lowercase());
    // Every word of every script comes here, and its last letter rules out most endings.
    let last = letters.clone().next();
    let mut endings = endings
        .iter()
        .filter(|ending| ending.bytes().last() == last);
    endings.any(|ending| letters.clone().take(ending.len()).eq(ending.bytes().rev()))
}

/// Whether a value is surely the secret itself, and not a way to fetch it.
pub fn is_literal(value: &str) -> bool {
    let is_path = value.contains('/') && is_plain_name(value);
    value.len() >= SHORTEST_REPORTED
        && !is_reference(value)
        && !value.starts_with(['/', '[', '{', '(', '%', '@', '*', '.', '!', '&', '~'])
        && !["://", "$(", "${"].iter().any(|mark| value.contains(mark))
        && !is_path
}

/// Whether a value is surely not a secret.
pub fn is_reference(value: &str) -> bool {
    value.is_empty()
        || starts_like_reference(value)
        || (value.starts_with(['/', '.', '~']) && is_plain_name(value))
        || KEYWORDS
            .iter()
            .any(|keyword| value.eq_ignore_ascii_case(keyword))
}

/// Whether it reads as the name of a file, an SSM parameter or a Kubernetes secret.
fn is_plain_name(value: &str) -> bool {
    value
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_./~".contains(c))
}

fn looks_generated(value: &str) -> bool {
    let is_mixed = |part: &str| {
        part.len() >= SHORTEST_GENERATED
            && part.contains(|c: char| c.is_ascii_digit())
            && part.contains(|c: char| c.is_ascii_alphabetic())
    };
    value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(is_mixed)
}

/// Whether a value with this name is worth masking.
pub fn may_hold_secret(name: &str, value: &str) -> bool {
    let is_suspect = is_secret_name(name)
        || is_registry_login(name, value)
        || (has_ending(name, &VAGUE_ENDINGS)
            && !has_ending(name, &["publickey"])
            && looks_generated(value));
    is_suspect && !is_reference(value)
}

/// Docker and containerd keep `user:password` in base64 under `auth`.
fn is_registry_login(name: &str, value: &str) -> bool {
    let is_login = |bytes: Vec<u8>| bytes.contains(&b':') && bytes.iter().all(u8::is_ascii_graphic);
    name == "auth" && encoding::from_base64(value).is_some_and(is_login)
}

/// How a name and its value are joined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Joint {
    Equals,
    /// As in YAML, a header or a sentence.
    Colon,
    /// The name is a flag, and the value is the next word or the next item of a list.
    Argument,
}

struct Value {
    span: Range<usize>,
    joint: Joint,
    is_quoted: bool,
}

pub fn find(text: &str) -> Vec<Secret> {
    let (mut found, mut offset) = (Vec::new(), 0);
    // Vague names inside the value of another are skipped, so that a line of them is read only once.
    let mut vague_end = 0;
    while let Some(skipped) = text[offset..].find(is_name_part) {
        let span = run_of(text, offset + skipped, is_name_part);
        let name = &text[span.clone()];
        offset = span.end;
        let is_vague = !is_secret_name(name);
        if is_vague && (offset < vague_end || !has_ending(name, &VAGUE_ENDINGS)) {
            continue;
        }
        let Some(value) = value_after(text, span.clone()) else {
            continue;
        };
        if is_vague {
            vague_end = value.span.end;
        }
        if let Some(confidence) = judge(text, span.clone(), &value) {
            found.extend(rest_of_word(text, span, &value));
            offset = offset.max(value.span.end);
            found.push(Secret {
                kind: PASSWORD,
                span: value.span,
                confidence,
            });
        }
    }
    found
}

/// In `'NAME=two words'`, the value goes on to the closing quote.
fn rest_of_word(text: &str, name: Range<usize>, value: &Value) -> Option<Secret> {
    let quote = text[..name.start]
        .chars()
        .next_back()
        .filter(|c| "\"'".contains(*c))?;
    let is_assignment = !text[name.start..].starts_with('-') && value.span.start == name.end + 1;
    is_assignment.then(|| Secret {
        kind: PASSWORD,
        span: until_quote(text, value.span.end, quote, &["'\\''"]),
        confidence: Confidence::Possible,
    })
}

fn judge(text: &str, name: Range<usize>, value: &Value) -> Option<Confidence> {
    let (before, after) = (&text[..name.start], &text[value.span.end..]);
    let (name, written) = (&text[name], &text[value.span.clone()]);
    if !may_hold_secret(name, written) {
        return None;
    }
    let is_whole = !after.starts_with(['$', '(']);
    // `token = response.text`, in a program that a script holds.
    let is_code = !value.is_quoted
        && text[..value.span.start].ends_with("= ")
        && written.contains('.')
        && !looks_generated(written);
    let is_literal = is_whole && !is_code && is_literal(written);
    let is_named = is_secret_name(name) || is_registry_login(name, written);
    if value.is_quoted || (value.joint == Joint::Equals && is_whole) {
        return Some(Confidence::likely_if(is_named && is_literal));
    }
    if value.joint != Joint::Colon {
        // A short word after a flag is more likely the rest of a sentence about that flag.
        return (written.len() >= SHORTEST_REPORTED)
            .then_some(Confidence::likely_if(is_named && is_literal));
    }
    let is_password = has_ending(name, &PASSWORD_ENDINGS) && starts_an_entry(before);
    let is_likely = is_named
        && is_literal
        && !written.contains(' ')
        && (is_password || looks_generated(written));
    (is_likely || starts_an_entry(before) || looks_generated(written))
        .then_some(Confidence::likely_if(is_likely))
}

/// Whether a name after this text is the key of a YAML map, and not a word in a sentence.
fn starts_an_entry(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t', '-']);
    before.is_empty() || before.ends_with(['\n', '{'])
}

fn value_after(text: &str, name: Range<usize>) -> Option<Value> {
    // Between `$'` and `'`, the equals sign may be spelt in hex.
    if let Some(rest) = text[name.end..].strip_prefix("\\x3d") {
        let span = until_quote(text, text.len() - rest.len(), '\'', &[]);
        return Some(Value {
            span,
            joint: Joint::Equals,
            is_quoted: true,
        });
    }
    let (joint, rest) = joint_after(text, name.clone())?;
    let start = text.len() - rest.len();
    if let Some(span) = quoted(text, start + usize::from(rest.starts_with('['))) {
        return Some(Value {
            span,
            joint,
            is_quoted: true,
        });
    }
    if rest.starts_with(['{', '[']) {
        return None;
    }
    let is_entry = joint == Joint::Colon && starts_an_entry(&text[..name.start]);
    let span = if is_entry {
        yaml_scalar(text, name.start, start)?
    } else {
        literal_from(text, start, |c| !c.is_whitespace() && !"\"'`;(".contains(c))
    };
    Some(Value {
        span,
        joint,
        is_quoted: false,
    })
}

/// The joint, and the text from the value on.
fn joint_after(text: &str, name: Range<usize>) -> Option<(Joint, &str)> {
    const SPACE: [char; 2] = [' ', '\t'];
    // `SetEnvironmentVariable('NAME', 'value')`
    let is_first_argument =
        text[..name.start].ends_with("('") || text[..name.start].ends_with("(\"");
    let (name, touching) = (&text[name.clone()], &text[name.end..]);
    let unescaped = touching.trim_start_matches('\\');
    let closed = unescaped
        .strip_prefix("''")
        .or(unescaped.strip_prefix(['"', '\'']));
    let rest = closed.unwrap_or(touching).trim_start_matches(SPACE);
    if let Some(after) = rest.strip_prefix('=') {
        // In a shell, `NAME= word` sets nothing.
        let is_spaced = closed.is_some() || !touching.starts_with('=');
        let after = after.trim_start_matches('=');
        return Some((
            Joint::Equals,
            if is_spaced { past_space(after) } else { after },
        ));
    }
    if let Some(after) = rest.strip_prefix(':') {
        let is_entry = after.starts_with([' ', '\t', '\r', '\n', '"', '\'', '\\']);
        return is_entry.then(|| (Joint::Colon, past_space(after)));
    }
    // `name: DB_PASSWORD` and then `value: x`, as in a pod's environment.
    let next = rest.trim_start_matches([',', ' ', '\r', '\n', '"']);
    if let Some(after) = next.strip_prefix("value") {
        let after = after
            .trim_start_matches(['"', ' '])
            .strip_prefix([':', '='])?;
        return Some((Joint::Argument, past_space(after)));
    }
    let is_parameter = name
        .strip_prefix('-')
        .is_some_and(|name| name.starts_with(char::is_uppercase));
    if is_first_argument && rest.starts_with(',') {
        return Some((Joint::Argument, rest[1..].trim_start()))
            .filter(|(_, value)| value.starts_with(['"', '\'']));
    }
    if !name.contains("--") && !is_parameter {
        return None;
    }
    let value = match rest.as_bytes() {
        [b',', ..] if closed.is_some() => rest[1..].trim_start(),
        [b'\\' | b'`', b'\n', ..] => rest[1..].trim_start(),
        [b'\r' | b'\n', ..] => rest.trim_start().strip_prefix("- ")?,
        _ if closed.unwrap_or(touching).starts_with(SPACE) => rest,
        _ => return None,
    };
    Some((Joint::Argument, value))
}

/// Skips to the next line only for a quoted value, since anything else there is a line of its own.
fn past_space(text: &str) -> &str {
    let (near, far) = (text.trim_start_matches([' ', '\t']), text.trim_start());
    let is_key = |quote| {
        far[1..]
            .split_once(quote)
            .is_some_and(|(_, after)| after.trim_start_matches(' ').starts_with([':', '=']))
    };
    let is_value = near.len() > far.len()
        && ['"', '\'']
            .into_iter()
            .any(|quote| far.starts_with(quote) && !is_key(quote));
    if is_value { far } else { near }
}

/// The inside of the string that starts at `start`, which may itself be inside a string.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let written = &text[start..];
    // These are how bash and PowerShell are given text outside ASCII.
    if let Some(inside) = written
        .strip_prefix("$'")
        .or(written.strip_prefix(DECODE_BEFORE))
    {
        return Some(until_quote(
            text,
            text.len() - inside.len(),
            '\'',
            &["\\\\", "\\'"],
        ));
    }
    let rest = written.trim_start_matches('\\');
    let quote = rest.chars().next().filter(|c| "\"'".contains(*c))?;
    let inside = text.len() - rest.len() + 1;
    Some(if rest.starts_with("\"\"\"") || rest.starts_with("'''") {
        literal_from(text, text.len() - rest[3..].trim_start().len(), |c| {
            c != quote
        })
    } else if rest.strip_prefix("''").is_some_and(|after| {
        after.starts_with(|c: char| !c.is_whitespace() && !",;)]}\"".contains(c))
    }) {
        // PowerShell doubles the quotes of a string inside a string.
        until_quote(text, inside + 1, quote, &["''''"])
    } else if rest.len() < written.len() {
        literal_from(text, inside, |c| c != quote && c != '\\' && c != '\n')
    } else if quote == '"' {
        until_quote(text, inside, quote, &["\\\\", "\\\""])
    } else {
        until_quote(text, inside, quote, &["'\\''", "''"])
    })
}

/// Up to the closing quote or the end of the line. A quote that is part of one of the `escapes` does
/// not close.
fn until_quote(text: &str, start: usize, quote: char, escapes: &[&str]) -> Range<usize> {
    let (mut offset, mut escape_end) = (start, start);
    literal_from(text, start, |c| {
        let is_escape =
            |escape: &&&str| offset >= escape_end && text[offset..].starts_with(**escape);
        if let Some(escape) = escapes.iter().find(is_escape) {
            escape_end = offset + escape.len();
        }
        let belongs = c != '\n' && (c != quote || offset < escape_end);
        offset += c.len_utf8();
        belongs
    })
}

/// A plain scalar to the end of its line, or the indented lines below its key.
fn yaml_scalar(text: &str, key: usize, start: usize) -> Option<Range<usize>> {
    let is_in_braces = text[..key].trim_end_matches(' ').ends_with('{');
    let rest = text[start..].trim_start_matches(['|', '>', '-', '+', '\r']);
    if is_in_braces || !rest.starts_with('\n') {
        let span = literal_from(text, start, |c| {
            c != '\n' && !(is_in_braces && ",}".contains(c))
        });
        let written = text[span.clone()].split(" #").next()?.trim_end();
        return Some(start..start + written.len());
    }
    let column = key - text[..key].trim_end_matches([' ', '\t', '-']).len();
    let is_inside = |line: &&str| line.len() - line.trim_start_matches(' ').len() > column;
    let below = &rest[1..];
    let first = below.lines().next().filter(is_inside)?.trim();
    let is_block = text[start..].starts_with(['|', '>']);
    if is_reference(first) || (!is_block && (first.contains(": ") || first.ends_with(':'))) {
        return None;
    }
    let length: usize = below
        .split_inclusive('\n')
        .take_while(is_inside)
        .map(str::len)
        .sum();
    let start = text.len() - below.trim_start().len();
    Some(start..start + below[..length].trim().len())
}

/// The run from `start`, up to any expansion in it. It is empty if it starts like a reference.
fn literal_from(text: &str, start: usize, mut belongs: impl FnMut(char) -> bool) -> Range<usize> {
    let rest = &text[start..];
    let is_url = rest
        .trim_start_matches(|c: char| c.is_ascii_alphanumeric())
        .starts_with("://");
    if is_url || starts_like_reference(rest) {
        return start..start;
    }
    let ends = |(offset, c): &(usize, char)| {
        !belongs(*c) || (*c == '$' && rest[offset + 1..].starts_with(['(', '{']))
    };
    start
        ..start
            + rest
                .char_indices()
                .find(ends)
                .map_or(rest.len(), |(offset, _)| offset)
}

fn starts_like_reference(text: &str) -> bool {
    ["$", "`", "-", "<", "{{", "arn:"]
        .iter()
        .chain(&VERBS)
        .any(|start| text.starts_with(start))
}
