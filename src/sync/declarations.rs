//! What a file of Terraform declares at its top.

use hcl_edit::Span;
use hcl_edit::structure::Block;

use crate::read::ParsedFile;
use crate::syntax::source::SourceFile;
use crate::syntax::text;

pub struct Declaration {
    /// The first word of its block, such as `resource` or `variable`.
    pub kind: String,
    /// The labels of its block, such as `aws_iam_role.web`. A local has its name here.
    pub name: String,
    /// Its text.
    pub code: String,
}

/// The blocks of a file, with each local by itself. A file that does not parse has none.
pub fn of(terraform: &str) -> Vec<Declaration> {
    let Ok(file) = ParsedFile::new(&SourceFile::new("", text::unix_lines(terraform))) else {
        return Vec::new();
    };
    let code_of = |span: Option<std::ops::Range<usize>>| {
        span.and_then(|span| file.code.get(span))
            .unwrap_or_default()
            .to_owned()
    };

    let mut declarations = Vec::new();
    for block in file.body.blocks() {
        if block.has_ident("locals") {
            declarations.extend(block.body.attributes().map(|local| Declaration {
                kind: "local".to_owned(),
                name: local.key.to_string(),
                code: code_of(local.span()),
            }));
        } else {
            let kind = block.ident.to_string();
            declarations.push(Declaration {
                kind,
                name: name_of(block),
                code: code_of(block.span()),
            });
        }
    }
    declarations
}

/// A provider's alias makes it another configuration, and so is a part of its name.
fn name_of(block: &Block) -> String {
    let labels = block.labels.iter().map(|label| label.as_str());
    let alias = block
        .body
        .get_attribute("alias")
        .filter(|_| block.has_ident("provider"));
    text::join(
        labels.chain(alias.and_then(|alias| alias.value.as_str())),
        ".",
    )
}

impl Declaration {
    /// The name by which Terraform's messages and expressions know it.
    pub fn address(&self) -> String {
        match self.kind.as_str() {
            "resource" => self.name.clone(),
            "variable" => format!("var.{}", self.name),
            kind => format!("{kind}.{}", self.name),
        }
    }
}
