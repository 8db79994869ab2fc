//! Works out the text that the cloudinit and template providers render.

use crate::read::evaluator::evaluate::Evaluator;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};

const TEMPLATE_FILE: &str = "template_file";
/// The template provider has this type too, under the name `template_cloudinit_config`.
const CLOUDINIT_CONFIG: &str = "cloudinit_config";
const BOUNDARY: &str = "MIMEBOUNDARY";

/// Returns the `rendered` attribute of a `template_file` or a `cloudinit_config` with these
/// arguments. Returns `None` for a block of any other type, or for a template that does not parse.
pub fn rendered(evaluator: &Evaluator, block_type: &str, arguments: &Tree) -> Option<Tree> {
    if block_type == TEMPLATE_FILE {
        let template = arguments.key("template").text();
        let variables = arguments.key("vars");
        let text = evaluator
            .module
            .render_reporting_foreign_syntax(template, variables)?;
        return Some(text.into());
    }
    // The template provider calls this type `template_cloudinit_config`.
    if !block_type.ends_with(CLOUDINIT_CONFIG) {
        return None;
    }

    // Both switches are on by default.
    let is_encoded = arguments.key("base64_encode").str() != "false";
    let is_gzipped = arguments.key("gzip").str() != "false";

    let text = multipart(arguments.key("part").as_items());
    let data = if is_encoded {
        Data::TextToEncode { text, is_gzipped }
    } else {
        Data::Text(text)
    };
    Some(Tree::new(data, arguments.at.clone()))
}

/// Builds the MIME message that Terraform's `cloudinit_config` renders from its `part` blocks.
pub fn multipart(parts: &[Tree]) -> MappedText {
    let opening =
        format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\n\n");
    let closing = format!("--{BOUNDARY}--\n");

    let body: MappedText = parts.iter().map(mime_part).collect();
    body.between(&opening, &closing)
}

/// Writes one `part` block as a boundary line, headers and content.
fn mime_part(part: &Tree) -> MappedText {
    let given_type = part.key("content_type");
    let content_type = match given_type.str() {
        // This is the provider's default.
        "" => "text/plain",
        content_type => content_type,
    };
    let disposition = match part.key("filename").known_str() {
        Some(name) => format!("Content-Disposition: attachment; filename=\"{name}\"\n"),
        None => String::new(),
    };

    let headers = format!("Content-Type: {content_type}\n{disposition}\n");
    let headers_at = given_type.or(part).at.clone();
    MappedText::from(format!("--{BOUNDARY}\n"))
        .then(MappedText::with_place(headers, headers_at))
        .then(part.key("content").text())
        .then("\n")
}
