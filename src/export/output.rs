//! What an exporter returns: the text, and the entries that it was made from.

use crate::syntax::entry::{self, EntryPart};
use crate::syntax::hcl::Expressions;
use crate::syntax::hcl::HclWriter;
use crate::syntax::json::Table;
use crate::syntax::yaml;

const DOCUMENT_BREAK: &str = "---\n";

pub struct Output {
    pub text: String,
    /// The comment at the top of the text.
    pub header: String,
    pub body: Body,
}

/// The entries below the header, before they became text.
#[derive(Default)]
pub enum Body {
    /// Raw user data has no entries of a tool.
    #[default]
    Raw,
    /// Each YAML document is one table.
    Yaml(Vec<Table>),
    Hcl(Vec<EntryPart>),
}

impl Output {
    /// Returns the finished text of the export. While it is built, each Terraform expression from
    /// the preset, such as `var.size`, is a placeholder word. This puts the code back in its place.
    pub fn text_with_code_restored(&self, expressions: &Expressions) -> String {
        let Body::Hcl(parts) = &self.body else {
            return expressions.restore_in_template(&self.text);
        };

        let mut parts = parts.clone();
        expressions.restore_in_parts(&mut parts);

        // The header may quote declarations, and all their lines have to stay comments.
        let mut header = String::new();
        for line in self.header.lines() {
            header += &expressions.restore_in_line(line).replace('\n', "\n# ");
            header.push('\n');
        }
        header + &entry::text_of(&parts)
    }

    /// Makes the output for a `text` that has no header comment and no keys, such as plain user
    /// data.
    pub fn raw(text: String) -> Self {
        Self {
            text,
            header: String::new(),
            body: Body::Raw,
        }
    }

    /// Makes the output for a YAML file: the `header` comment, and then `documents` separated by
    /// `---`.
    pub fn yaml(header: String, documents: Vec<Table>) -> Self {
        let texts: Vec<_> = documents
            .iter()
            .map(|document| yaml::indented(document, 0))
            .collect();
        Self {
            text: format!("{header}{}", texts.join(DOCUMENT_BREAK)),
            header,
            body: Body::Yaml(documents),
        }
    }

    /// Makes the output for Terraform code: the `header` comment, and then `body`.
    pub fn hcl(header: String, body: HclWriter) -> Self {
        let parts = body.into_parts();
        Self {
            text: format!("{header}{}", entry::text_of(&parts)),
            header,
            body: Body::Hcl(parts),
        }
    }
}

impl Body {
    /// Returns the entries and lines of the body, in the order in which they are written.
    pub fn into_parts(self) -> Vec<EntryPart> {
        match self {
            Self::Raw => Vec::new(),
            Self::Hcl(parts) => parts,
            Self::Yaml(documents) => {
                let parts: Vec<_> = documents.iter().map(yaml::write_grouped_by_key).collect();
                parts.join(&EntryPart::Line(DOCUMENT_BREAK.to_owned()))
            }
        }
    }
}
