//! Finds the syntax of other languages that makes a file an invalid Terraform template, such as the
//! shell's `${NAME:-default}`, CloudFormation's `${AWS::Region}` or curl's `%{http_code}`.
//! <https://developer.hashicorp.com/terraform/language/expressions/strings#escape-sequences>

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::finding::{Finding, Rule};
use crate::read::evaluator::configuration::ModuleInstance;
use crate::syntax::source::MappedText;
use crate::syntax::text;
use crate::syntax::tree::Tree;

/// Only these forms are reported, so that a gap in nodesmith's own parser raises no false alarm.
static FOREIGN_FORM: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let expansion = r"\$\{(#\w|!?[\w@*]+(:|[#%/^,]|\[[@*]\])|[@*#?])[^{}\n]*\}";
    let format_field = r"%\{\w+\}";
    Regex::new(&format!("{expansion}|{format_field}")).ok()
});

const CLOSING_DIRECTIVES: [&str; 3] = ["%{else}", "%{endif}", "%{endfor}"];

impl ModuleInstance<'_> {
    /// Renders a text that the Terraform code passes to `templatefile` or its like. Syntax of
    /// another language, such as bash's `${name:-default}`, is reported and then rendered as plain
    /// text, so that the rest is still checked. Returns `None` if the template still does not
    /// parse.
    pub fn render_reporting_foreign_syntax(
        &self,
        template: MappedText,
        variables: &Tree,
    ) -> Option<MappedText> {
        if let Some(rendered) = self.render_template(template.clone(), variables) {
            return Some(rendered);
        }

        // The template does not parse, so each foreign `${` or `%{` is escaped as `$${` or `%%{`.
        let mut escaped = MappedText::default();
        let mut copied_to = 0;
        for span in foreign_spans(&template) {
            self.context.report(invalid_template(&template, &span));
            // The sign, `$` or `%`, is doubled by ending this slice with it and starting the next
            // slice with it too.
            let end_of_sign = span.start + 1;
            escaped.push(template.slice(copied_to..end_of_sign));
            copied_to = span.start;
        }
        escaped.push(template.after(copied_to));
        self.render_template(escaped, variables)
    }
}

/// Returns the byte range of each `${…}` and `%{…}` that is not escaped and belongs to another
/// language, as bash's `${name:-default}` does.
fn foreign_spans(template: &str) -> Vec<Range<usize>> {
    let Some(pattern) = FOREIGN_FORM.as_ref() else {
        return Vec::new();
    };

    let mut spans = Vec::new();
    for found in pattern.find_iter(template) {
        let code = found.as_str();
        // The sign is `$` or `%`, and is escaped by doubling it.
        let sign = &code[..1];
        let is_escaped = template[..found.start()].ends_with(sign);
        // A tag such as `%{endif}` is valid, although it does not parse on its own.
        let is_valid_terraform =
            CLOSING_DIRECTIVES.contains(&code) || hcl_edit::parser::parse_template(code).is_ok();
        if !is_escaped && !is_valid_terraform {
            spans.push(found.range());
        }
    }
    spans
}

/// Returns the error for the `${...}` or `%{...}` at `span`, which is not Terraform's syntax.
fn invalid_template(template: &MappedText, span: &Range<usize>) -> Finding {
    let code = &template[span.clone()];
    let shown = text::excerpt(code);

    let message =
        format!("`{shown}` is not valid in a Terraform template, so `terraform plan` fails");
    let help = if code.starts_with("${AWS::") {
        "`${AWS::…}` is CloudFormation syntax, which Terraform does not fill in; pass the value to the template as a Terraform variable".to_owned()
    } else {
        // The sign is `$` or `%`, and is escaped by doubling it.
        let sign = &code[..1];
        format!(
            "to pass the text to the node unchanged, escape it for Terraform: write {}{shown}",
            sign
        )
    };
    Finding::error(Rule::Syntax, message)
        .help(help)
        .at_place(template.place_of(span.clone()))
}
