//! Writing Windows PowerShell 5.1.

use super::encoding;

/// Tags that the launch agent obeys wherever they stand, even inside a string.
const AGENT_TAGS: [&str; 6] = [
    "powershell",
    "script",
    "persist",
    "detach",
    "runaslocalsystem",
    "powershellarguments",
];

const LONGEST_TAG: usize = "</powershellarguments>".len();

/// The first launch agent tag in `text`, with its offset.
pub fn agent_tag(text: &str) -> Option<(usize, &str)> {
    text.match_indices('<').find_map(|(start, _)| {
        let length = text[start..]
            .bytes()
            .take(LONGEST_TAG)
            .position(|byte| byte == b'>')?;
        let tag = &text[start..=start + length];
        let name = tag[1..length].trim_start_matches('/');
        AGENT_TAGS
            .iter()
            .any(|known| name.eq_ignore_ascii_case(known))
            .then_some((start, tag))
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
    format!("{DECODE_BEFORE}{}{DECODE_AFTER}", encoding::base64(value))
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
    body.match_indices("'@")
        .map(|(offset, _)| offset)
        .find(at_line_start)
}

/// A command that writes `body`, which ends in a newline, to the path that `path` expands to.
pub fn write_file(path: &str, body: &str) -> String {
    format!("Set-Content \"{path}\" @'\n{body}'@\n")
}

/// Writes the file with a byte order mark, without which PowerShell 5.1 reads it as ANSI.
pub fn write_encoded_file(path: &str, body: &str) -> String {
    let encoded = encoding::base64_lines(format!("\u{feff}{body}").as_bytes());
    format!(
        "[IO.File]::WriteAllBytes((New-Item -Force \"{path}\").FullName, \
         [Convert]::FromBase64String(@'\n{encoded}'@))\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agent_tags_are_found_in_any_case() {
        assert_eq!(agent_tag("a <b> </PowerShell>"), Some((6, "</PowerShell>")));
        assert_eq!(agent_tag("1 < 2 é> <>"), None);
    }
}
