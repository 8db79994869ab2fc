//! The text that the cloudinit and template providers render.

use crate::read::evaluator::evaluate::Evaluator;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{Data, Tree};

const TEMPLATE: &str = "template_file";
/// The template provider has this one too, with `template_` before it.
const MESSAGE: &str = "cloudinit_config";

pub fn rendered(evaluator: &Evaluator, of_type: &str, arguments: &Tree) -> Option<Tree> {
    if of_type == TEMPLATE {
        let template = arguments.key("template").text();
        return Some(
            evaluator
                .root
                .render(template, arguments.key("vars"))?
                .into(),
        );
    }
    if !of_type.ends_with(MESSAGE) {
        return None;
    }
    let text = multipart(arguments.key("part").each());
    let is_on = |key| arguments.key(key).str() != "false";
    let data = if is_on("base64_encode") {
        Data::Encoded {
            text,
            is_gzipped: is_on("gzip"),
        }
    } else {
        Data::Text(text)
    };
    Some(Tree::new(data, arguments.at.clone()))
}

/// The message that the cloudinit provider makes of parts.
pub fn multipart(parts: &[Tree]) -> MappedText {
    const BOUNDARY: &str = "MIMEBOUNDARY";
    let part = |part: &Tree| {
        let name = part
            .key("filename")
            .known()
            .map(|name| format!("Content-Disposition: attachment; filename=\"{name}\"\n"));
        let content_type = Some(part.key("content_type").str())
            .filter(|given| !given.is_empty())
            .unwrap_or("text/plain");
        let headers = format!(
            "Content-Type: {content_type}\n{}\n",
            name.unwrap_or_default()
        );
        let at = part.key("content_type").or(part).at.clone();
        MappedText::from(format!("--{BOUNDARY}\n"))
            .then(MappedText::on(headers, at))
            .then(part.key("content").text())
            .then("\n")
    };
    let start =
        format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\n\n");
    parts
        .iter()
        .map(part)
        .collect::<MappedText>()
        .between(&start, &format!("--{BOUNDARY}--\n"))
}
