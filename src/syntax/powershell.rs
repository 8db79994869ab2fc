//! Writing Windows PowerShell 5.1.

use super::encoding;

/// EC2's Windows launch agent acts on these tags anywhere in the user data, even inside a string.
const AGENT_TAGS: [&str; 6] = [
    "powershell",
    "script",
    "persist",
    "detach",
    "runaslocalsystem",
    "powershellarguments",
];

const LONGEST_TAG: usize = "</powershellarguments>".len();

/// Finds the first tag that EC2's Windows launch agent would act on, such as `</powershell>`.
/// Returns its offset and its text.
pub fn find_launch_agent_tag(text: &str) -> Option<(usize, &str)> {
    for (start, _) in text.match_indices('<') {
        let mut nearby_bytes = text[start..].bytes().take(LONGEST_TAG);
        let Some(distance_to_closer) = nearby_bytes.position(|byte| byte == b'>') else {
            continue;
        };
        let closer = start + distance_to_closer;

        let tag = &text[start..=closer];
        let between_brackets = &text[start + 1..closer];
        let name = between_brackets.trim_start_matches('/');
        if AGENT_TAGS
            .iter()
            .any(|known| name.eq_ignore_ascii_case(known))
        {
            return Some((start, tag));
        }
    }
    None
}

/// Writes `value` as a PowerShell expression, in plain ASCII on one line. That is a single-quoted
/// string where possible. Text that is not printable ASCII, or has a tag such as `</powershell>`,
/// is written in base64.
pub fn quote(value: &str) -> String {
    if value.chars().all(|c| matches!(c, ' '..='~')) && find_launch_agent_tag(value).is_none() {
        format!("'{}'", value.replace('\'', "''"))
    } else {
        encode(value)
    }
}

/// Writes `value` as a PowerShell expression that decodes it from base64, so that neither
/// PowerShell nor EC2's launch agent can misread its characters.
pub fn encode(value: &str) -> String {
    format!("{DECODE_BEFORE}{}{DECODE_AFTER}", encoding::base64(value))
}

/// Around base64, these make an expression whose value is the decoded text.
pub const DECODE_BEFORE: &str = "([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('";
pub const DECODE_AFTER: &str = "')))";

/// Returns the offset of the first `'@` that starts a line of `body`, and so would end a
/// here-string early. To be safe, an indented one counts too.
pub fn here_string_end(body: &str) -> Option<usize> {
    for (offset, _) in body.match_indices("'@") {
        let before = body[..offset].trim_end_matches([' ', '\t']);
        if before.is_empty() || before.ends_with('\n') {
            return Some(offset);
        }
    }
    None
}

/// Returns a command that writes `body`, which ends in a newline, to the path that `path` expands
/// to.
pub fn write_file(path: &str, body: &str) -> String {
    format!("Set-Content \"{path}\" @'\n{body}'@\n")
}

/// Returns a PowerShell command that writes `body` to `path`, with the body embedded as base64. The
/// file gets a byte order mark, without which PowerShell 5.1 reads it as ANSI.
pub fn write_encoded_file(path: &str, body: &str) -> String {
    write_base64(
        path,
        &encoding::base64_lines(format!("\u{feff}{body}").as_bytes()),
    )
}

/// A byte order mark has three bytes, so this base64 of it can stand before any other base64.
pub const ENCODED_BYTE_ORDER_MARK: &str = "77u/";

/// Returns a command that decodes the lines of base64 in `encoded`, and writes the result to
/// `path`.
pub fn write_base64(path: &str, encoded: &str) -> String {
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
        assert_eq!(
            find_launch_agent_tag("a <b> </PowerShell>"),
            Some((6, "</PowerShell>"))
        );
        assert_eq!(find_launch_agent_tag("1 < 2 é> <>"), None);
    }
}
