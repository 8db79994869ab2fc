//! Why a text is not TOML. The parser's words for a pasted character do not name it.

use std::ops::Range;

use crate::syntax::lookalike::{Lookalike, Pasted, first_unquoted};
use crate::syntax::text;

pub struct TomlFault {
    pub cause: String,
    /// Only for a cause that comes from pasting.
    pub fix: Option<&'static str>,
    pub span: Range<usize>,
}

impl TomlFault {
    pub fn of(source: &str, error: &toml_edit::TomlError) -> Self {
        let span = error.span().unwrap_or_default();
        let before = source.get(..span.start).unwrap_or_default();
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let line = source[start..].lines().next().unwrap_or_default();
        if line.trim_start().starts_with("```") {
            let cause = "``` is the fence of a code block in Markdown".to_owned();
            let fix = Some("remove the two lines of the fence");
            return Self {
                cause,
                fix,
                span: start..start + line.len(),
            };
        }
        let on_the_line = first_unquoted(line).or_else(|| at_the_end(line));
        let found = on_the_line.map(|pasted| (start, pasted));
        match found.or_else(|| Some((0, end_of_a_script(before)?))) {
            Some((
                start,
                Pasted {
                    span,
                    character,
                    kind,
                },
            )) => Self {
                cause: format!("it has the {} {}", kind.name(), text::describe(character)),
                fix: Some("type it again as plain ASCII"),
                span: start + span.start..start + span.end,
            },
            None => Self {
                cause: error.message().replace('\n', "; "),
                fix: None,
                span,
            },
        }
    }
}

/// One that stands where a string should have ended, or has just ended.
fn at_the_end(line: &str) -> Option<Pasted> {
    let line = line.trim_end_matches([' ', '\t', ',', ']', '}']);
    let (offset, character) = line.char_indices().next_back()?;
    Pasted::at(offset, character).filter(|_| !line.contains('#'))
}

/// Three smart quotes in a row end no script, and the parser stumbles only much later.
fn end_of_a_script(text: &str) -> Option<Pasted> {
    let is_quote = |character| Lookalike::of(character) == Some(Lookalike::Quote);
    let starts_three = |offset: usize| text[offset..].chars().take_while(|c| is_quote(*c)).nth(2);
    let (offset, character) = text
        .char_indices()
        .find(|(at, _)| starts_three(*at).is_some())?;
    Pasted::at(offset, character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_pasted_is_named_at_its_place() {
        for (source, cause, at) in [
            ("os = “al2”\n", "smart quote", "“"),
            ("os = \"al2”\nb = 1\n", "smart quote", "”"),
            ("a = [\n  \"b”,\n]\n", "smart quote", "”"),
            ("pre = ‘‘‘\nls\n’’’\n", "smart quote", "‘"),
            (
                "pre = '''\nls\n’’’\npost = '''\nls\n'''\n",
                "smart quote",
                "’",
            ),
            ("pre = '''\nls\n'''\u{a0}\n", "no-break", "\u{a0}"),
            ("os\u{a0}= \"al2\"\n", "no-break", "\u{a0}"),
            ("a = 1\n\u{a0}\u{a0}b = \"“\"\n", "no-break", "\u{a0}"),
            ("[group]\u{200b}\n", "invisible", "\u{200b}"),
            ("ami–mode = \"custom\"\n", "dash", "–"),
            ("```toml\nos = \"al2\"\n```\n", "Markdown", "```toml"),
            ("os = \"al2\"\n```\n", "Markdown", "```"),
            ("a = \"“b”\"\nos = al2 # “c”\n", "quoted", "al2"),
        ] {
            let fault = TomlFault::of(
                source,
                &source.parse::<toml_edit::DocumentMut>().unwrap_err(),
            );
            assert!(fault.cause.contains(cause), "{source}: {}", fault.cause);
            assert_eq!(&source[fault.span], at, "{source}");
        }
    }
}
