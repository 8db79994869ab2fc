//! Why a text is not TOML. The parser's words for a pasted character do not name it.

use std::ops::Range;

use crate::syntax::lookalike::{FoundLookalike, LookalikeKind, first_unquoted};
use crate::syntax::text;

/// What is wrong with a text that is not TOML, and where.
pub struct TomlFault {
    pub cause: String,
    /// What to do about it. Only a fault that comes from pasting has this advice.
    pub fix: Option<&'static str>,
    pub span: Range<usize>,
}

impl TomlFault {
    /// Explains the parser's `error` in `source`. If the cause is something that was pasted, such
    /// as a smart quote or a Markdown fence, the fault names that in place of the parser's words.
    pub fn from_error(source: &str, error: &toml_edit::TomlError) -> Self {
        let span = error.span().unwrap_or_default();
        let before_error = source.get(..span.start).unwrap_or_default();
        let line_start = before_error.rfind('\n').map_or(0, |newline| newline + 1);
        let line = source[line_start..].lines().next().unwrap_or_default();

        if line.trim_start().starts_with("```") {
            return Self {
                cause: "the ``` line is a Markdown code fence, which is not valid TOML".to_owned(),
                fix: Some("remove the ``` lines above and below the TOML"),
                span: line_start..line_start + line.len(),
            };
        }
        if let Some(pasted) = first_unquoted(line).or_else(|| lookalike_at_the_end(line)) {
            return Self::from_lookalike(&pasted, line_start);
        }
        if let Some(pasted) = triple_smart_quote(before_error) {
            return Self::from_lookalike(&pasted, 0);
        }

        Self {
            cause: error.message().replace('\n', "; "),
            fix: None,
            span,
        }
    }

    /// Builds the TOML error for a pasted character that only looks like ASCII, such as a smart
    /// quote. `base` is the offset in the source from which the character's span is counted.
    fn from_lookalike(pasted: &FoundLookalike, base: usize) -> Self {
        let kind = pasted.kind.name();
        let character = text::describe_character(pasted.character);
        Self {
            cause: format!("the text contains the {kind} {character}"),
            fix: Some(
                "delete the character, or replace it with the plain ASCII character that you meant",
            ),
            span: base + pasted.span.start..base + pasted.span.end,
        }
    }
}

/// Finds a character that only looks like ASCII at the end of a line of TOML, such as the smart
/// quote of `os = "al2”`. Trailing commas and brackets are skipped.
fn lookalike_at_the_end(line: &str) -> Option<FoundLookalike> {
    // The end of the line may be a comment, in which any character is allowed.
    if line.contains('#') {
        return None;
    }
    let line = line.trim_end_matches([' ', '\t', ',', ']', '}']);
    let (offset, character) = line.char_indices().next_back()?;
    FoundLookalike::at(offset, character)
}

/// Finds the first of three smart quotes in a row. They do not end a multi-line string, so the
/// parser stumbles only much later.
fn triple_smart_quote(text: &str) -> Option<FoundLookalike> {
    for (offset, character) in text.char_indices() {
        let next_three = text[offset..].chars().take(3);
        let quotes =
            next_three.take_while(|c| LookalikeKind::from_char(*c) == Some(LookalikeKind::Quote));
        if quotes.count() == 3 {
            return FoundLookalike::at(offset, character);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    struct PastedCase {
        source: &'static str,
        /// The fault's cause has these words in it.
        cause: &'static str,
        /// The fault's span covers this text.
        marked: &'static str,
    }

    #[rustfmt::skip]
    const CASES: &[PastedCase] = &[
        PastedCase { source: "os = “al2”\n", cause: "smart quote", marked: "“" },
        PastedCase { source: "os = \"al2”\nb = 1\n", cause: "smart quote", marked: "”" },
        PastedCase { source: "a = [\n  \"b”,\n]\n", cause: "smart quote", marked: "”" },
        PastedCase { source: "pre = ‘‘‘\nls\n’’’\n", cause: "smart quote", marked: "‘" },
        PastedCase { source: "pre = '''\nls\n’’’\npost = '''\nls\n'''\n", cause: "smart quote", marked: "’" },
        PastedCase { source: "pre = '''\nls\n'''\u{a0}\n", cause: "no-break", marked: "\u{a0}" },
        PastedCase { source: "os\u{a0}= \"al2\"\n", cause: "no-break", marked: "\u{a0}" },
        PastedCase { source: "a = 1\n\u{a0}\u{a0}b = \"“\"\n", cause: "no-break", marked: "\u{a0}" },
        PastedCase { source: "[group]\u{200b}\n", cause: "invisible", marked: "\u{200b}" },
        PastedCase { source: "ami–mode = \"custom\"\n", cause: "dash", marked: "–" },
        PastedCase { source: "```toml\nos = \"al2\"\n```\n", cause: "Markdown", marked: "```toml" },
        PastedCase { source: "os = \"al2\"\n```\n", cause: "Markdown", marked: "```" },
        PastedCase { source: "a = \"“b”\"\nos = al2 # “c”\n", cause: "quoted", marked: "al2" },
    ];

    #[test]
    fn a_toml_error_names_and_underlines_the_pasted_character() {
        for &PastedCase {
            source,
            cause,
            marked,
        } in CASES
        {
            let error = source.parse::<toml_edit::DocumentMut>().unwrap_err();
            let fault = TomlFault::from_error(source, &error);

            assert!(fault.cause.contains(cause), "{source}: {}", fault.cause);
            assert_eq!(&source[fault.span], marked, "{source}");
        }
    }
}
