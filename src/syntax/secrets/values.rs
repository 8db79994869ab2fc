//! Finds the value that follows a name, in any of the languages that user data is written in.

use std::ops::Range;

use super::named::is_harmless;
use crate::syntax::entry::indent_of;
use crate::syntax::powershell::DECODE_BEFORE;

const SPACES: [char; 2] = [' ', '\t'];
const QUOTES: [char; 2] = ['"', '\''];

/// A value that starts with one of these is a variable, an option, a placeholder or an ARN.
const REFERENCE_STARTS: [&str; 6] = ["$", "`", "-", "<", "{{", "arn:"];

/// PowerShell's commands start with these verbs.
const VERBS: [&str; 5] = ["Get-", "Invoke-", "Read-", "New-", "Convert"];

/// How a name and its value are joined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    Equals,
    /// A colon joins them, as in YAML, a header or a sentence.
    Colon,
    /// The name is a flag, and the value is the next word or the next item of a list.
    NextArgument,
}

/// The value that a name is given.
pub struct NamedValue {
    /// The bytes of the value, without its quotes.
    pub span: Range<usize>,
    pub separator: Separator,
    pub is_quoted: bool,
}

/// Finds the value that follows the name at the span `name`, in bash, PowerShell, YAML, TOML or
/// JSON: the `x` of `NAME=x`, `name: x` or `--name x`. Returns `None` if no value follows, or if it
/// is a map or a list that does not start with a string.
pub fn value_after(text: &str, name: Range<usize>) -> Option<NamedValue> {
    // bash's `$'...'` may spell the equals sign in hex, as in `$'NAME\x3dvalue'`.
    if let Some(rest) = text[name.end..].strip_prefix("\\x3d") {
        return Some(NamedValue {
            span: until_quote(text, start_of_suffix(text, rest), '\'', &[]),
            separator: Separator::Equals,
            is_quoted: true,
        });
    }

    let (separator, rest) = separator_after(text, name.clone())?;
    // For a list, only its first string counts as the value.
    let from_first_item = rest.strip_prefix('[').unwrap_or(rest);
    let quoted_span = inside_of_string(text, start_of_suffix(text, from_first_item));

    let is_quoted = quoted_span.is_some();
    let span = match quoted_span {
        Some(span) => span,
        None => unquoted_value(text, name.start, separator, start_of_suffix(text, rest))?,
    };
    Some(NamedValue {
        span,
        separator,
        is_quoted,
    })
}

/// Returns the span of the unquoted value at `start`, or `None` if it is a map or a list. Its name
/// is at `name_start`, and `separator` is what stands between the two, such as a colon.
fn unquoted_value(
    text: &str,
    name_start: usize,
    separator: Separator,
    start: usize,
) -> Option<Range<usize>> {
    if text[start..].starts_with(['{', '[']) {
        return None;
    }

    let is_yaml_entry = separator == Separator::Colon && starts_an_entry(&text[..name_start]);
    if is_yaml_entry {
        return yaml_scalar(text, name_start, start);
    }
    // Anywhere else the value is one word. It also ends where a string around it closes, where its
    // command ends, and at the bracket of a call such as `read(file)`.
    let is_word_part = |c: char| !c.is_whitespace() && !"\"'`;(".contains(c);
    Some(literal_from(text, start, is_word_part))
}

/// Returns the offset in `text` at which `suffix`, a slice that reaches to its end, starts.
fn start_of_suffix(text: &str, suffix: &str) -> usize {
    text.len() - suffix.len()
}

/// Says whether a name that follows the text `before` is the key of a YAML map, and not a word in a
/// sentence. Only indentation and list dashes may come between it and the start of the line or a
/// `{`.
pub fn starts_an_entry(before: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t', '-']);
    before.is_empty() || before.ends_with(['\n', '{'])
}

/// Works out what connects the name at the span `name` to its value: `=`, `:`, or just being the
/// next argument. Returns the connection and the text from the value on, or `None` if no value
/// follows.
fn separator_after(text: &str, name: Range<usize>) -> Option<(Separator, &str)> {
    let after_name = &text[name.end..];
    let after_quote = past_closing_quote(after_name).unwrap_or(after_name);
    let rest = after_quote.trim_start_matches(SPACES);

    if rest.starts_with('=') {
        let value = rest.trim_start_matches('=');
        // In a shell, `NAME= word` sets nothing, so no space is skipped there.
        let is_shell_style = after_name.starts_with('=');
        let value = if is_shell_style {
            value
        } else {
            skip_space_before_value(value)
        };
        return Some((Separator::Equals, value));
    }

    if let Some(value) = rest.strip_prefix(':') {
        // The colon of a word such as `token:latest` introduces no value.
        if !value.starts_with([' ', '\t', '\r', '\n', '"', '\'', '\\']) {
            return None;
        }
        return Some((Separator::Colon, skip_space_before_value(value)));
    }

    let value = next_argument(text, name, rest)?;
    Some((Separator::NextArgument, value))
}

/// Finds the value of the name at the span `name` where no `=` or `:` joins the two, as in
/// `--token x`. `rest` is the text after the name, its closing quote and any spaces. Returns the
/// text from the value on, or `None` if no value follows.
fn next_argument<'a>(text: &'a str, name: Range<usize>, rest: &'a str) -> Option<&'a str> {
    // A pod's environment has `name: DB_PASSWORD` and then `value: x`.
    let next_key = rest.trim_start_matches([',', ' ', '\r', '\n', '"']);
    if let Some(after_key) = next_key.strip_prefix("value") {
        let value = after_key
            .trim_start_matches(['"', ' '])
            .strip_prefix([':', '='])?;
        return Some(skip_space_before_value(value));
    }

    // The name may be the first argument of a call: `SetEnvironmentVariable('NAME', 'value')`.
    let before_name = &text[..name.start];
    let is_first_argument = before_name.ends_with("('") || before_name.ends_with("(\"");
    if is_first_argument && let Some(after_comma) = rest.strip_prefix(',') {
        let value = after_comma.trim_start();
        return value.starts_with(QUOTES).then_some(value);
    }

    if is_flag(&text[name.clone()]) {
        value_of_flag(&text[name.end..])
    } else {
        None
    }
}

/// Skips what separates a flag such as `--token` from its value. `after_flag` is the text that
/// follows the flag. Returns the text from the value on, or `None` if no value follows.
fn value_of_flag(after_flag: &str) -> Option<&str> {
    let past_quote = past_closing_quote(after_flag);
    let is_flag_quoted = past_quote.is_some();
    let after_quote = past_quote.unwrap_or(after_flag);
    let rest = after_quote.trim_start_matches(SPACES);

    match rest.as_bytes() {
        // The flag and its value are items of a list in brackets: `["--token", "x"]`.
        [b',', ..] if is_flag_quoted => Some(rest[1..].trim_start()),
        // A backslash in bash, or a backtick in PowerShell, continues the command on the next line.
        [b'\\' | b'`', b'\r' | b'\n', ..] => Some(rest[1..].trim_start()),
        // The flag and its value are items of a YAML list.
        [b'\r' | b'\n', ..] => rest.trim_start().strip_prefix("- "),
        _ if after_quote.starts_with(SPACES) => Some(rest),
        _ => None,
    }
}

/// Returns what follows the quote that `text` starts with, or `None` if it starts with no quote.
/// Inside another string, that quote may be escaped (`\"`) or doubled (`''`).
fn past_closing_quote(text: &str) -> Option<&str> {
    let unescaped = text.trim_start_matches('\\');
    unescaped
        .strip_prefix("''")
        .or(unescaped.strip_prefix(QUOTES))
}

/// Says whether a name is a long option such as `--token`, or a PowerShell parameter such as
/// `-Token`.
fn is_flag(name: &str) -> bool {
    let is_parameter = name
        .strip_prefix('-')
        .is_some_and(|rest| rest.starts_with(char::is_uppercase));
    // The dashes need not come first: in `\n--token`, the `n` of the escape is read as part of the
    // name.
    is_parameter || name.contains("--")
}

/// Skips the spaces between a `=` or `:` and its value. It moves on to a later line only if that
/// starts with a quoted value, since anything else there is a new statement or key.
fn skip_space_before_value(text: &str) -> &str {
    let on_this_line = text.trim_start_matches(SPACES);
    let on_any_line = text.trim_start();
    let is_on_later_line = on_any_line.len() < on_this_line.len();
    if is_on_later_line && starts_with_quoted_value(on_any_line) {
        on_any_line
    } else {
        on_this_line
    }
}

/// Says whether `text` starts with a quoted string that is not a key, so no `:` or `=` follows it.
fn starts_with_quoted_value(text: &str) -> bool {
    let Some(quote) = leading_quote(text) else {
        return false;
    };
    match text[1..].split_once(quote) {
        Some((_, after)) => !after.trim_start_matches(' ').starts_with([':', '=']),
        None => true,
    }
}

fn leading_quote(text: &str) -> Option<char> {
    text.chars().next().filter(|first| QUOTES.contains(first))
}

/// Returns the span between the quotes of the string literal at `start`, or `None` if none starts
/// there. It knows the quoting of bash, PowerShell, TOML and JSON, including a string inside
/// another string, as in `\"value\"`.
fn inside_of_string(text: &str, start: usize) -> Option<Range<usize>> {
    let written = &text[start..];

    // nodesmith writes text outside ASCII as `$'...'` for bash, and as base64 for PowerShell.
    if let Some(inside) = written
        .strip_prefix("$'")
        .or(written.strip_prefix(DECODE_BEFORE))
    {
        let inside_start = start_of_suffix(text, inside);
        return Some(until_quote(text, inside_start, '\'', &[r"\\", r"\'"]));
    }

    let from_quote = written.trim_start_matches('\\');
    let quote = leading_quote(from_quote)?;
    if let Some(span) = inside_of_repeated_quotes(text, from_quote, quote) {
        return Some(span);
    }

    let inside_start = start_of_suffix(text, from_quote) + quote.len_utf8();
    let span = if written.starts_with('\\') {
        // The closing quote is escaped like the opening one, so the value ends at a backslash.
        literal_from(text, inside_start, |c| c != quote && c != '\\' && c != '\n')
    } else if quote == '"' {
        until_quote(text, inside_start, quote, &[r"\\", r#"\""#])
    } else {
        // bash writes a quote inside single quotes as `'\''`, and PowerShell and YAML as `''`.
        until_quote(text, inside_start, quote, &[r"'\''", "''"])
    };
    Some(span)
}

/// Returns the span of the value in a string that opens with several `quote`s: TOML's
/// `"""value"""`, or PowerShell's `''value''` inside another string. Returns `None` for any other
/// string. `from_quote` is the rest of `text`, from the first quote on.
fn inside_of_repeated_quotes(text: &str, from_quote: &str, quote: char) -> Option<Range<usize>> {
    let after_triple_quote = from_quote
        .strip_prefix("\"\"\"")
        .or_else(|| from_quote.strip_prefix("'''"));
    if let Some(inside) = after_triple_quote {
        let inside_start = start_of_suffix(text, inside.trim_start());
        return Some(literal_from(text, inside_start, |c| c != quote));
    }

    if starts_with_doubled_quote(from_quote) {
        let inside_start = start_of_suffix(text, from_quote) + "''".len();
        // A quote inside the value is doubled once for each of the two strings.
        return Some(until_quote(text, inside_start, quote, &["''''"]));
    }
    None
}

/// Says whether `text` starts with a string such as `''value''`, which is how PowerShell quotes a
/// string inside a string. The empty string `''` does not count.
fn starts_with_doubled_quote(text: &str) -> bool {
    let ends_a_value = |c: char| c.is_whitespace() || ",;)]}\"".contains(c);
    text.strip_prefix("''")
        .is_some_and(|after| after.starts_with(|c| !ends_a_value(c)))
}

/// Returns the span from `start` up to the closing `quote`, the end of the line, or a `$(` or `${`.
/// A quote inside one of the `escapes`, such as `\"`, does not close the string. The span is empty
/// if the text starts like a URL or a variable.
pub fn until_quote(text: &str, start: usize, quote: char, escapes: &[&str]) -> Range<usize> {
    // `literal_from` passes only the characters, in order, so their offset is tracked here.
    let mut offset = start;
    // The characters before this offset belong to an escape that has been found already.
    let mut escape_end = start;
    literal_from(text, start, |character| {
        if offset >= escape_end {
            escape_end = offset + length_of_leading_escape(&text[offset..], escapes);
        }
        let is_in_escape = offset < escape_end;
        offset += character.len_utf8();

        let closes_the_string = character == quote && !is_in_escape;
        character != '\n' && !closes_the_string
    })
}

/// Returns the length of the first of the `escapes` that `text` starts with, or 0 if there is none.
fn length_of_leading_escape(text: &str, escapes: &[&str]) -> usize {
    let leading = escapes.iter().find(|escape| text.starts_with(**escape));
    leading.map_or(0, |escape| escape.len())
}

/// Returns the span of the unquoted YAML value at `start`, whose key is at `key_start`. The value
/// is the rest of its line, or else the indented lines below its key.
fn yaml_scalar(text: &str, key_start: usize, start: usize) -> Option<Range<usize>> {
    let before_key = &text[..key_start];
    // In `{key: value}`, the value stays on its line and also ends at a comma or a brace.
    let is_in_braces = before_key.trim_end_matches(' ').ends_with('{');
    if is_in_braces {
        return scalar_beside_key(text, start, &['\n', ',', '}']);
    }

    // A sign such as `|` or `>-` may stand between the key and the lines of its value.
    let after_block_sign = text[start..].trim_start_matches(['|', '>', '-', '+', '\r']);
    let Some(below) = after_block_sign.strip_prefix('\n') else {
        return scalar_beside_key(text, start, &['\n']);
    };

    let is_block = text[start..].starts_with(['|', '>']);
    let value = scalar_below_key(below, indent_of_key(before_key), is_block)?;
    let value_start = start_of_suffix(text, below.trim_start());
    Some(value_start..value_start + value.len())
}

/// Returns the span of the unquoted YAML value that runs from `start` to the first of the
/// characters `ends`, without any comment or white space after it.
fn scalar_beside_key(text: &str, start: usize, ends: &[char]) -> Option<Range<usize>> {
    let span = literal_from(text, start, |c| !ends.contains(&c));
    let before_comment = text[span].split(" #").next()?.trim_end();
    Some(start..start + before_comment.len())
}

/// Returns the indent of the YAML key that follows the text `before_key`. The dash of `- key:`
/// counts as indentation.
fn indent_of_key(before_key: &str) -> usize {
    before_key.len() - before_key.trim_end_matches([' ', '\t', '-']).len()
}

/// Returns a YAML value that is written on the lines `below` its key: all the lines that are
/// indented deeper than the key, trimmed. Returns `None` if there are none, or if they are a nested
/// map or a harmless value such as `$VAR`. `is_block` is true if the key is followed by `|` or `>`,
/// which makes the lines text even if they look like a map.
fn scalar_below_key(below: &str, key_indent: usize, is_block: bool) -> Option<&str> {
    let first_line = below.lines().next()?;
    if indent_of(first_line) <= key_indent {
        return None;
    }

    let first_line = first_line.trim();
    let is_nested_map = !is_block && (first_line.contains(": ") || first_line.ends_with(':'));
    if is_harmless(first_line) || is_nested_map {
        return None;
    }

    let lines = below
        .split_inclusive('\n')
        .take_while(|line| indent_of(line) > key_indent);
    let length: usize = lines.map(str::len).sum();
    Some(below[..length].trim())
}

/// Returns the span of a literal value that begins at `start`. It ends at the first character for
/// which `belongs` is false, or at a `$(` or `${`. The span is empty if the text starts like a URL,
/// a variable or a command, since those are not secrets.
fn literal_from(text: &str, start: usize, mut belongs: impl FnMut(char) -> bool) -> Range<usize> {
    let rest = &text[start..];
    let is_url = rest
        .trim_start_matches(|c: char| c.is_ascii_alphanumeric())
        .starts_with("://");
    if is_url || starts_like_reference(rest) {
        return start..start;
    }

    for (offset, character) in rest.char_indices() {
        let starts_expansion = character == '$' && rest[offset + 1..].starts_with(['(', '{']);
        if !belongs(character) || starts_expansion {
            return start..start + offset;
        }
    }
    start..text.len()
}

/// Says whether `text` starts like something other than a literal value: a variable, a command, an
/// option, a placeholder or an ARN.
pub fn starts_like_reference(text: &str) -> bool {
    let mut starts = REFERENCE_STARTS.iter().chain(&VERBS);
    starts.any(|start| text.starts_with(start))
}
