//! Finds the tags of a template engine, such as `{{ .Values.role }}`, in one line of YAML.

use super::dialect::TemplateDialect;

/// One tag of a template, with its opening and closing marks.
pub struct Tag<'a> {
    pub text: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TagRole {
    /// The tag starts an `if` or a loop.
    OpensBlock,
    /// The tag is an `else`.
    Else,
    ClosesBlock,
    /// The tag is a comment or an assignment.
    PrintsNothing,
    Prints,
}

/// A tag stands between these two marks. A shell variable has no closing mark.
struct Marks {
    opening: &'static str,
    closing: &'static str,
}

const ACTION: Marks = Marks {
    opening: "{{",
    closing: "}}",
};
const STATEMENT: Marks = Marks {
    opening: "{%",
    closing: "%}",
};
const INTERPOLATION: Marks = Marks {
    opening: "${",
    closing: "}",
};
const DIRECTIVE: Marks = Marks {
    opening: "%{",
    closing: "}",
};
const VARIABLE: Marks = Marks {
    opening: "$",
    closing: "",
};

impl Tag<'_> {
    /// Returns what the template tag does. For example `{{ if .x }}` opens a block, `{{ end }}`
    /// closes one, and `{{ .name }}` prints a value.
    pub fn role(&self) -> TagRole {
        // Terraform's `${…}` and a shell's variables always print.
        if self.text.starts_with('$') {
            return TagRole::Prints;
        }

        let code = self.text.trim_matches(['{', '}', '%', '-', '~', ' ']);
        let mut words = code.split_whitespace();
        match (words.next().unwrap_or_default(), words.next()) {
            ("if" | "range" | "with" | "for" | "define" | "block", _) => TagRole::OpensBlock,
            ("else" | "elif", _) => TagRole::Else,
            ("end" | "endif" | "endfor" | "endblock", _) => TagRole::ClosesBlock,
            // These assign a variable, as Jinja's `{% set x = 1 %}` and Go's `{{ $x := 1 }}` do.
            ("set", _) | (_, Some(":=" | "=")) => TagRole::PrintsNothing,
            // This is a comment of a Go template.
            (word, _) if word.starts_with("/*") => TagRole::PrintsNothing,
            _ => TagRole::Prints,
        }
    }

    /// Returns whether the tag prints a quoted string, as an escape such as `{{ "{{" }}` does.
    fn is_an_escape(&self) -> bool {
        let code = self.text.trim_matches(['{', '}', '$', ' ']);
        // `"a" + name + "b"` also starts and ends with a quote, but has more than one string.
        let has_one_pair_of_quotes = code.matches('"').count() == 2;
        has_one_pair_of_quotes && code.starts_with('"') && code.ends_with('"')
    }
}

/// Returns the template tags, such as `{{ .name }}` or `${name}`, in a `line` of text that
/// `dialect` renders. Escapes that only stand for literal text, such as `$${` or `{{ "{{" }}`, are
/// left out.
pub fn tags_in<'l>(line: &'l str, dialect: &TemplateDialect) -> Vec<Tag<'l>> {
    let tag_marks = marks_of(dialect);
    let escapes = escapes_of(dialect);
    let mut tags = Vec::new();
    let mut offset = 0;

    while offset < line.len() {
        let rest = &line[offset..];
        if let Some(escape) = escapes.iter().find(|escape| rest.starts_with(**escape)) {
            offset += escape.len();
        } else if let Some(marks) = tag_marks.iter().find(|tag| rest.starts_with(tag.opening)) {
            let text = &rest[..length_of_tag(rest, marks)];
            offset += text.len();
            tags.push(Tag { text });
        } else {
            offset = line.ceil_char_boundary(offset + 1);
        }
    }

    tags.retain(|tag| !tag.is_an_escape());
    tags
}

/// Returns the pairs of delimiters, such as `{{` and `}}`, that enclose a tag in `dialect`.
fn marks_of(dialect: &TemplateDialect) -> &'static [Marks] {
    match dialect {
        TemplateDialect::Verbatim => &[],
        TemplateDialect::TerraformHeredoc { .. } | TemplateDialect::TerraformTemplate => {
            &[INTERPOLATION, DIRECTIVE]
        }
        TemplateDialect::Helm => &[ACTION],
        TemplateDialect::ShellHeredoc => &[INTERPOLATION, VARIABLE],
        TemplateDialect::UnknownEngine => &[ACTION, STATEMENT, INTERPOLATION, DIRECTIVE, VARIABLE],
    }
}

/// Returns the escapes of `dialect` that a search for template tags has to skip, such as
/// Terraform's `$${`, which prints a literal `${`. A shell's `\\` is among them, so that its second
/// backslash is not taken to escape a `$` after it.
fn escapes_of(dialect: &TemplateDialect) -> &'static [&'static str] {
    if *dialect == TemplateDialect::ShellHeredoc {
        &["\\\\", "\\$"]
    } else {
        &["$${", "%%{"]
    }
}

/// Returns the length of the template tag that `text` starts with, including its opening and
/// closing `marks`. An unclosed tag takes the whole line.
fn length_of_tag(text: &str, marks: &Marks) -> usize {
    let after_opening = &text[marks.opening.len()..];
    let inner_length = if marks.closing.is_empty() {
        // A shell variable, such as `$NAME`, ends where its name does.
        after_opening.find(|character: char| !character.is_alphanumeric() && character != '_')
    } else {
        after_opening.find(marks.closing)
    };
    match inner_length {
        Some(inner_length) => marks.opening.len() + inner_length + marks.closing.len(),
        None => text.len(),
    }
}
