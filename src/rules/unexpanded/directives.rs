//! This check finds Terraform's `%{ if }` and `%{ for }` in a script that Terraform does not fill
//! in. <https://developer.hashicorp.com/terraform/language/expressions/strings#directives>

use super::references::{comes_from_a_preset, is_escaped_or_a_comment};
use crate::finding::{Finding, Rule, Severity, message, typed};
use crate::node::Piece;
use crate::syntax::hcl::typed::is_directive_tag;

/// At most this many bytes are searched for the end of a directive.
const LONGEST_DIRECTIVE: usize = 256;

/// A script that names a file with one of these endings may be writing a template on purpose.
const TEMPLATE_FILE_ENDINGS: [&str; 5] = [".tf", ".tofu", ".tpl", ".hcl", ".nomad"];

/// Reports the script's first Terraform directive, such as `%{ if x }`. One finding is enough,
/// since the rest, such as the matching `%{ endif }`, have the same cause.
pub fn first_directive(piece: &Piece) -> Option<Finding> {
    let script = &piece.text;
    let (offset, directive) = script
        .match_indices("%{")
        .map(|(offset, _)| offset)
        .find_map(|offset| Some((offset, directive_at(script, offset)?)))?;

    // A directive in a preset's script is sure to reach the node. Any other script may still go
    // through Terraform's templatefile(), so it gets only a warning.
    let is_never_rendered = comes_from_a_preset(piece, offset);
    let starts_a_command = piece
        .script
        .commands
        .iter()
        .any(|command| command.span.start == offset);
    // A script that names a template file may be writing the directive into that file, unless the
    // directive stands where bash would run it as a command.
    let may_be_on_purpose = !starts_a_command
        && TEMPLATE_FILE_ENDINGS
            .iter()
            .any(|ending| script.contains(ending));
    let severity = Severity::error_if(is_never_rendered && !may_be_on_purpose);

    let message = message![
        typed(directive),
        " is a Terraform directive, but Terraform does not render this script, so the node gets the text literally"
    ];
    let help = "replace the Terraform directive with the script's own `if` or `for`, or load the script with templatefile()";
    let finding = Finding::new(Rule::Unexpanded, severity, message).help(help);
    Some(finding.at_place(script.place_of(offset..offset + directive.len())))
}

/// Returns the Terraform directive, such as `%{ if x }`, that starts at `offset`. Returns `None` if
/// the `%{` there starts no directive (as in curl's `%{http_code}`), is escaped, or is in a
/// comment.
fn directive_at(script: &str, offset: usize) -> Option<&str> {
    let rest = &script[offset..];
    let search_end = rest.floor_char_boundary(LONGEST_DIRECTIVE);
    let line = rest[..search_end].lines().next()?;
    let closing_brace = line.find('}')?;
    // `%{~ if x ~}` has the tag `if x`.
    let tag = line["%{".len()..closing_brace].trim_matches(['~', ' ']);
    if !is_directive_tag(tag) {
        return None;
    }

    // `%%{` is Terraform's escape for a literal `%{`.
    if script[..offset].ends_with('%') || is_escaped_or_a_comment(script, offset) {
        return None;
    }
    Some(&line[..=closing_brace])
}
