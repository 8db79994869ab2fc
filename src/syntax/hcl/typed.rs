//! Reads the Terraform code that an operator types, and turns it into text with placeholders: one
//! for each `${...}`, and one for each whole `%{ if }` or `%{ for }`.
//! <https://developer.hashicorp.com/terraform/language/expressions/strings>

use hcl_edit::Span;
use hcl_edit::template::{Element, Template};

use super::references::TemplateContents;
use crate::syntax::unknown::{self, KnownAt};

/// A reference starts with one of these names, unless it is to a resource.
const NAMED_VALUES: [&str; 8] = [
    "var",
    "local",
    "module",
    "data",
    "each",
    "count",
    "path",
    "terraform",
];

/// What is wrong with a piece of Terraform code.
#[derive(Debug)]
pub struct CodeFault {
    pub cause: CodeFaultCause,
    /// The fault is at this byte of the code.
    pub offset: usize,
}

#[derive(Debug)]
pub enum CodeFaultCause {
    /// The code does not parse, for the reason that the parser gives.
    Syntax(String),
    /// The code uses this name alone, as a shell would. Terraform knows no such name.
    BareName(String),
}

/// Parses a Terraform template. The escapes `$${` and `%%{` are first overwritten with as many
/// underscores, because the parser misreads `$$${`. Offsets in the result still fit `template`.
pub(super) fn parse(template: &str) -> Result<Template, CodeFault> {
    let hidden = template.replace("$${", "___").replace("%%{", "___");
    hcl_edit::parser::parse_template(&hidden).map_err(|error| syntax_fault(&error, 0))
}

/// Converts an error of the HCL parser, with its offset counted from the start of the operator's
/// code. `prefix_length` is the number of bytes that the parser was given before that code.
fn syntax_fault(error: &hcl_edit::parser::Error, prefix_length: usize) -> CodeFault {
    CodeFault {
        cause: CodeFaultCause::Syntax(error.message().to_owned()),
        offset: error.location().offset().saturating_sub(prefix_length),
    }
}

/// Checks a Terraform expression such as `var.name`, and returns the placeholder word that stands
/// for it until the export. Fails on a syntax error, or on a bare name such as `HOME`.
pub fn expression_to_placeholder(code: &str) -> Result<String, CodeFault> {
    let code = bracketed_if_it_ends_in_a_heredoc(code.trim());

    // An export may write the code as `name = CODE` or as `${CODE}`, so it must parse in both
    // forms. Only the first refuses a line break, and only the second a comment at the end.
    check_as_attribute(&code)?;
    template_with_placeholders(&format!("${{{code}}}")).map_err(|fault| CodeFault {
        offset: fault.offset.saturating_sub("${".len()),
        ..fault
    })
}

/// Fails if the Terraform `code` does not parse as the value of an attribute, as in `name = CODE`.
fn check_as_attribute(code: &str) -> Result<(), CodeFault> {
    const ASSIGNMENT: &str = "value = ";

    // The escapes are overwritten because the parser misreads `$$${`.
    let hidden = code.replace("$${", "___").replace("%%{", "___");
    hcl_edit::parser::parse_body(&format!("{ASSIGNMENT}{hidden}\n"))
        .map_err(|error| syntax_fault(&error, ASSIGNMENT.len()))?;
    Ok(())
}

/// Puts `code` in brackets if its last line closes a heredoc. That line needs a line break after
/// it, and the brackets keep the break inside the expression.
fn bracketed_if_it_ends_in_a_heredoc(code: &str) -> String {
    let lines: Vec<_> = code.lines().collect();
    let ends_in_a_heredoc = super::in_heredocs(&lines).last() == Some(&true);
    if ends_in_a_heredoc {
        format!("({code}\n)")
    } else {
        code.to_owned()
    }
}

/// Checks a Terraform template, and returns its text with a placeholder word in place of each
/// `${...}` and of each whole `%{ if }` or `%{ for }` block. `$${` becomes `${`, and `%%{` becomes
/// `%{`. Fails on a syntax error, or on a bare name such as `${HOME}`.
pub fn template_with_placeholders(template: &str) -> Result<String, CodeFault> {
    let parsed = parse(template)?;

    let mut text = String::new();
    let mut copied_to = 0;
    for element in parsed.iter() {
        let span = match element {
            Element::Literal(_) => continue,
            Element::Interpolation(_) | Element::Directive(_) => element.span().unwrap_or_default(),
        };
        let code = &template[span.clone()];
        refuse_bare_names(code, span.start)?;

        text += &unescape(&template[copied_to..span.start]);
        text += &placeholder_for(code);
        copied_to = span.end;
    }
    Ok(text + &unescape(&template[copied_to..]))
}

/// Returns the placeholder word for `code`, which is a `${...}` or a whole `%{ if }` or `%{ for }`
/// block.
fn placeholder_for(code: &str) -> String {
    let interpolated = code
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'));
    match interpolated {
        Some(expression) => unknown::placeholder(KnownAt::Deploy, expression),
        None => unknown::directive_placeholder(code),
    }
}

fn unescape(literal: &str) -> String {
    literal.replace("$${", "${").replace("%%{", "%{")
}

/// Fails if the Terraform `code` uses a name with no attribute after it, as `${HOME}` does, unless
/// a loop in the code defines that name. It is probably a shell variable. `start` is the offset of
/// `code` in its template, for the error's position.
fn refuse_bare_names(code: &str, start: usize) -> Result<(), CodeFault> {
    // A reference is a list of its parts: `var.name` is `["var", "name"]`.
    let is_bare_name = |reference: &[String]| reference.len() == 1;

    let contents = TemplateContents::of(&parse(code)?);
    let Some(reference) = contents
        .references_except_loop_variables()
        .find(|reference| is_bare_name(reference))
    else {
        return Ok(());
    };

    let name = &reference[0];
    Err(CodeFault {
        cause: CodeFaultCause::BareName(name.clone()),
        offset: start + code.find(name.as_str()).unwrap_or_default(),
    })
}

/// Returns the literal text in all the branches of a Terraform `%{ if }` or `%{ for }` block:
/// `%{ if a }x${b}%{ else }y%{ endif }` gives `xy`. A block that does not parse has none.
pub fn literal_text_of(directive: &str) -> String {
    parse(directive)
        .map(|parsed| TemplateContents::of(&parsed).literal_text)
        .unwrap_or_default()
}

/// Says whether `code` is a valid Terraform expression that refers to something, as `var.name` does
/// and `"text"` does not.
pub fn has_a_reference(code: &str) -> bool {
    expression_to_placeholder(code).is_ok()
        && !super::references(&format!("${{{code}}}")).is_empty()
}

/// Makes a Terraform template of a script that was typed as plain text. What can only be Terraform
/// code, such as `${var.name}`, stays as it is. Every other `${` and `%{` is escaped, so `${HOME}`
/// gives `$${HOME}` and still reaches the shell.
pub fn template_from_script(script: &str) -> String {
    let loop_variables = loop_variables_in(script);

    let mut template = String::new();
    let mut rest = script;
    while let Some(brace) = rest.find('{') {
        let (before, from_brace) = rest.split_at(brace);
        template += before;

        if let Some(code) = leading_code(before, from_brace, &loop_variables) {
            // Terraform code is copied whole, with any braces inside it.
            template += code;
            rest = &from_brace[code.len()..];
        } else {
            // Any other `${` or `%{` is escaped by doubling its sign.
            template.extend(unescaped_sign_at_end(before));
            template.push('{');
            rest = &from_brace["{".len()..];
        }
    }
    template + rest
}

/// Returns the `{...}` that `from_brace` starts with, if it is Terraform code, as in `${var.name}`.
/// That is possible only if `before`, the text up to the brace, ends in a `$` or `%` that is not
/// escaped. `loop_variables` are the names that the script's `%{ for }` tags bind.
fn leading_code<'a>(before: &str, from_brace: &'a str, loop_variables: &[&str]) -> Option<&'a str> {
    let sign = unescaped_sign_at_end(before)?;
    if is_escaped_for_the_shell(before) {
        return None;
    }
    let length = length_of_code(sign, from_brace, loop_variables)?;
    Some(&from_brace[..length])
}

/// Says whether the `$` or `%` that `text` ends in is escaped, by bash's backslash or by
/// PowerShell's backtick.
fn is_escaped_for_the_shell(text: &str) -> bool {
    text.strip_suffix(['$', '%'])
        .is_some_and(|before_sign| before_sign.ends_with(['\\', '`']))
}

/// Returns the `$` or the `%` that `text` ends in. Returns `None` if it ends in neither, or in `$$`
/// or `%%`, which Terraform reads as an escape before a `{`.
fn unescaped_sign_at_end(text: &str) -> Option<char> {
    match text.as_bytes() {
        [.., b'$', b'$'] | [.., b'%', b'%'] => None,
        [.., b'$'] => Some('$'),
        [.., b'%'] => Some('%'),
        _ => None,
    }
}

/// Returns the length of the `{...}` that `text` starts with, or `None` if what is between those
/// braces is not Terraform code. `sign` is the `$` or the `%` before them.
fn length_of_code(sign: char, text: &str, loop_variables: &[&str]) -> Option<usize> {
    let mut candidates = possible_brace_pairs(text);
    if sign == '%' {
        let shortest = candidates.next()?;
        return is_directive_tag(shortest.inside).then_some(shortest.length);
    }

    // A `}` may be part of the expression, as in `${join("}", var.names)}`, so the expression is
    // the shortest candidate that parses.
    let (pair, parsed) = candidates.find_map(|pair| {
        let parsed = parse(&format!("${{{}}}", pair.inside)).ok()?;
        Some((pair, parsed))
    })?;
    is_meant_for_terraform(pair.inside, &parsed, loop_variables).then_some(pair.length)
}

/// A stretch of text from a `{` to a `}`.
struct BracePair<'a> {
    /// This is the text between the braces, without the spaces and `~` marks at its ends.
    inside: &'a str,
    /// The stretch has this many bytes, with both braces.
    length: usize,
}

/// Lists each way to close the `{` that `text` starts with, from the shortest to the longest. For
/// `{a}b}` the first pair has `a` inside it, and the second has `a}b`.
fn possible_brace_pairs(text: &str) -> impl Iterator<Item = BracePair<'_>> {
    /// Code is looked for in this many bytes, so that many open braces cost no more than a few.
    const LONGEST_CODE: usize = 1024;

    let nearby = &text[..text.floor_char_boundary(LONGEST_CODE)];
    nearby.match_indices('}').map(move |(end, _)| BracePair {
        inside: nearby[1..end].trim_matches(['~', ' ']),
        length: end + 1,
    })
}

/// Says whether the `expression` inside a `${...}` is meant for Terraform, as `var.name` and
/// `timestamp()` are, and not for the shell, as `HOME` and `1` are. `parsed` is its syntax tree,
/// and `loop_variables` are the names that the script's `%{ for }` tags bind.
fn is_meant_for_terraform(expression: &str, parsed: &Template, loop_variables: &[&str]) -> bool {
    let contents = TemplateContents::of(parsed);
    let references: Vec<_> = contents.references_except_loop_variables().collect();
    if references.is_empty() {
        let is_a_function_call = expression.ends_with(')');
        return is_a_function_call;
    }

    references.iter().all(|reference| {
        let is_a_loop_variable = loop_variables.contains(&reference[0].as_str());
        is_a_loop_variable || is_an_address(reference)
    })
}

/// Says whether a reference names one of Terraform's values, or a resource such as `aws_vpc.main`.
pub fn is_an_address(reference: &[String]) -> bool {
    let [root, _, ..] = reference else {
        return false;
    };
    // A resource type is a provider's name, `_` and more, in lower case. That rules out shell
    // expansions such as `${FILE_NAME.x}` and `${file_name-a.txt}`.
    let is_a_resource_type =
        root.contains('_') && !root.contains(|c: char| c == '-' || c.is_ascii_uppercase());
    NAMED_VALUES.contains(&root.as_str()) || is_a_resource_type
}

/// Says whether the text between `%{` and `}` is a Terraform directive, and not curl's
/// `%{http_code}`, rpm's `%{NAME}` or PowerShell's `%{ if (...) }`. A Terraform `if (...)` is
/// missed here, but its `endif` is still found.
pub fn is_directive_tag(inside: &str) -> bool {
    match inside.split_once(' ') {
        Some(("if", condition)) => !condition.trim_start().starts_with('('),
        Some(("for", header)) => !header.trim_start().starts_with('(') && header.contains(" in "),
        Some(_) => false,
        None => ["else", "endif", "endfor"].contains(&inside),
    }
}

/// Returns the names that the script's `%{ for NAME in ... }` tags bind.
fn loop_variables_in(script: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for tag in script.split("%{").skip(1) {
        if let Some(header) = tag.trim_start_matches(['~', ' ']).strip_prefix("for ")
            && let Some((variables, _)) = header.split_once(" in ")
        {
            names.extend(variables.split(',').map(str::trim));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::hcl::Expressions;

    #[test]
    fn a_template_comes_back_as_it_was_typed() {
        for template in [
            "a ${var.x} $${HOME} $$${b} %%{c} 5%${ local.y }",
            "%{ for k, v in var.m ~}\n${k}=${v} $${k}\n%{ endfor ~}\nend ${~ var.z ~}\n",
            "${join(\"}\", [for a in var.l : \"${a}\"])} \u{e9}",
        ] {
            let text = template_with_placeholders(template).unwrap();
            assert_eq!(Expressions::of(&text).to_template(&text), template);
        }
    }

    #[test]
    fn code_that_terraform_would_refuse_is_a_fault() {
        for code in [
            "",
            "var.",
            "var.a var.b",
            "var.a # why",
            "var.a ?\n1 : 2",
            "name",
            "1\nb = 2",
        ] {
            assert!(expression_to_placeholder(code).is_err(), "{code}");
        }
        for template in ["${", "${HOME}", "${a:-b}", "%{ if var.a }", "%{ endif }"] {
            assert!(template_with_placeholders(template).is_err(), "{template}");
        }
    }

    #[test]
    fn making_a_template_escapes_what_is_the_shells() {
        let script = r#"${var.a} ${HOME} ${f%.txt} ${my_x-a.b} \${var.b} $${X} %{http_code} ${aws_vpc.v.id} %{ for z in var.z }${z}%{ endfor }"#;
        let expected = r#"${var.a} $${HOME} $${f%.txt} $${my_x-a.b} \$${var.b} $${X} %%{http_code} ${aws_vpc.v.id} %{ for z in var.z }${z}%{ endfor }"#;
        assert_eq!(template_from_script(script), expected);
    }
}
