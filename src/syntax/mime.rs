//! MIME multipart in the form that both cloud-init and the stricter nodeadm accept.

use super::encoding;
use super::template::{Packing, Template, TextOrigin};

const BOUNDARY: &str = "NODESMITH";
const PART_START_CAPTION: &str = "MIME part header";

/// One part of a message that nodesmith writes. It has no file name, because cloud-init runs
/// scripts in the order of their names.
#[derive(Clone, Debug)]
pub struct OutgoingPart<H> {
    pub content_type: &'static str,
    pub body: Template<H>,
    pub is_base64: bool,
}

impl<H> OutgoingPart<H> {
    /// Makes a part whose body is written as it is.
    pub fn plain(content_type: &'static str, body: Template<H>) -> Self {
        Self {
            content_type,
            body,
            is_base64: false,
        }
    }

    /// Makes a MIME part whose body is written in base64. `body` must have no placeholders (holes),
    /// since a tool could not fill them in once they are encoded.
    pub fn encoded(content_type: &'static str, body: Template<H>) -> Self {
        let encoded = encoding::base64_lines(body.fill(|_| String::new()).as_bytes());
        let origin = TextOrigin::wrapper("Your MIME part, in base64", body, Packing::Encoded);
        Self {
            content_type,
            body: Template::from(encoded).with_origin(origin),
            is_base64: true,
        }
    }
}

/// Joins the `parts` into one MIME message. No line of a part may start with `--NODESMITH`, so
/// callers encode such text.
pub fn multipart<H>(parts: Vec<OutgoingPart<H>>) -> Template<H> {
    let mut message = envelope(format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\n"
    ));
    for part in parts {
        let encoding = if part.is_base64 {
            "Content-Transfer-Encoding: base64\n"
        } else {
            ""
        };
        // The newline before a boundary belongs to the boundary, so the body keeps its own.
        let headers = format!("Content-Type: {}\n{encoding}", part.content_type);
        message.push(envelope(format!("\n--{BOUNDARY}\n{headers}\n")));
        message.push(part.body);
    }
    message.then(
        Template::from(format!("\n--{BOUNDARY}--\n"))
            .tagged_as_scaffolding("End of the MIME parts"),
    )
}

/// Tags the MIME header and boundary `lines` before a part as boilerplate, which the wizard's
/// preview folds to a caption.
fn envelope<H>(lines: String) -> Template<H> {
    Template::from(lines).tagged_as_scaffolding(PART_START_CAPTION)
}
