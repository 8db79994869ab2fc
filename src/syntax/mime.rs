//! MIME multipart in the form that both cloud-init and the stricter nodeadm accept.

use super::encoding;
use super::template::Template;

const BOUNDARY: &str = "NODESMITH";

/// Parts have no file name: cloud-init runs scripts in the order of their names.
#[derive(Clone, Debug)]
pub struct OutgoingPart<H> {
    pub content_type: &'static str,
    pub body: Template<H>,
    pub is_base64: bool,
}

impl<H> OutgoingPart<H> {
    pub fn plain(content_type: &'static str, body: Template<H>) -> Self {
        Self { content_type, body, is_base64: false }
    }

    pub fn encoded(content_type: &'static str, body: &str) -> Self {
        Self { content_type, body: encoding::base64_lines(body.as_bytes()).into(), is_base64: true }
    }
}

/// No line of a part may start with `--NODESMITH`: callers encode such text.
pub fn multipart<H>(parts: Vec<OutgoingPart<H>>) -> Template<H> {
    let mut message = Template::from(format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\n"
    ));
    for part in parts {
        let encoding = if part.is_base64 { "Content-Transfer-Encoding: base64\n" } else { "" };
        // The newline before a boundary belongs to the boundary, so the body keeps its own.
        message.push(format!("\n--{BOUNDARY}\nContent-Type: {}\n{encoding}\n", part.content_type));
        message.push(part.body);
    }
    message.then(format!("\n--{BOUNDARY}--\n"))
}
