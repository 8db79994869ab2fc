//! Writing Windows PowerShell 5.1.

use super::encoding;

/// The launch agent obeys these tags wherever they stand, even inside a string.
const AGENT_TAGS: [&str; 6] = [
    "powershell",
    "script",
    "persist",
    "detach",
    "runaslocalsystem",
    "powershellarguments",
];

const LONGEST_TAG: usize = "</powershellarguments>".len();

/// Returns the offset and the text of the first launch agent tag, such as `</powershell>`.
pub fn agent_tag(text: &str) -> Option<(usize, &str)> {
    for (start, _) in text.match_indices('<') {
        let mut nearby_bytes = text[start..].bytes().take(LONGEST_TAG);
        let Some(closer) = nearby_bytes.position(|byte| byte == b'>') else {
            continue;
        };

        let tag = &text[start..=start + closer];
        let name = tag[1..closer].trim_start_matches('/');
        if AGENT_TAGS
            .iter()
            .any(|known| name.eq_ignore_ascii_case(known))
        {
            return Some((start, tag));
        }
    }
    None
}

/// Returns an expression whose value is `value`, in plain ASCII on one line.
pub fn quote(value: &str) -> String {
    if value.chars().all(|c| matches!(c, ' '..='~')) && agent_tag(value).is_none() {
        format!("'{}'", value.replace('\'', "''"))
    } else {
        encode(value)
    }
}

/// Returns an expression that decodes `value` from base64, so that no layer can misread its text.
pub fn encode(value: &str) -> String {
    format!("{DECODE_BEFORE}{}{DECODE_AFTER}", encoding::base64(value))
}

/// Around base64, these make an expression whose value is the decoded text.
pub const DECODE_BEFORE: &str = "([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('";
pub const DECODE_AFTER: &str = "')))";

/// Returns the offset of the first `'@` that starts a line of `body`, and so would end a here-string
/// early.
pub fn here_string_end(body: &str) -> Option<usize> {
    for (offset, _) in body.match_indices("'@") {
        let before = body[..offset].trim_end_matches([' ', '\t']);
        if before.is_empty() || before.ends_with('\n') {
            return Some(offset);
        }
    }
    None
}

/// Returns a command that writes `body`, which ends in a newline, to the path that `path` expands to.
pub fn write_file(path: &str, body: &str) -> String {
    format!("Set-Content \"{path}\" @'\n{body}'@\n")
}

/// Returns a command that writes `body` to `path`, and holds it in base64. The file gets a byte order
/// mark, without which PowerShell 5.1 reads it as ANSI.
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
