//! Lists what a Terraform file declares at its top level.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::structure::Block;

use crate::read::ParsedFile;
use crate::syntax::source::SourceFile;
use crate::syntax::text;

/// One top-level block of a Terraform file, or one local value.
pub struct Declaration {
    /// The kind is the first word of the block, such as `resource` or `variable`.
    pub kind: String,
    /// The name joins the block's labels, as in `aws_iam_role.web`. A local has its plain name.
    pub name: String,
    /// The code is the declaration's text, as the file has it.
    pub code: String,
}

/// Returns the top-level blocks of a Terraform file. Each value in a `locals` block is a separate
/// declaration. The list is empty if the file does not parse.
pub fn parse(terraform: &str) -> Vec<Declaration> {
    let Ok(file) = ParsedFile::new(&SourceFile::new("", text::unix_lines(terraform))) else {
        return Vec::new();
    };

    let mut declarations = Vec::new();
    for block in file.body.blocks() {
        if block.has_ident("locals") {
            declarations.extend(block.body.attributes().map(|local| Declaration {
                kind: "local".to_owned(),
                name: local.key.to_string(),
                code: code_at(&file, local.span()),
            }));
        } else {
            declarations.push(Declaration {
                kind: block.ident.to_string(),
                name: name_of(block),
                code: code_at(&file, block.span()),
            });
        }
    }
    declarations
}

/// Returns the file's text in `span`. The text is empty if the parser gave no span.
fn code_at(file: &ParsedFile, span: Option<Range<usize>>) -> String {
    let code = span.and_then(|span| file.code.get(span));
    code.unwrap_or_default().to_owned()
}

/// Joins the labels of a Terraform block with dots: `resource "aws_iam_role" "web"` gives
/// `aws_iam_role.web`.
fn name_of(block: &Block) -> String {
    let mut parts: Vec<&str> = block.labels.iter().map(|label| label.as_str()).collect();

    // A provider may be configured once for each alias, so the alias is part of the name.
    if block.has_ident("provider")
        && let Some(alias) = block.body.get_attribute("alias")
    {
        parts.extend(alias.value.as_str());
    }
    parts.join(".")
}

impl Declaration {
    /// Returns the declaration's Terraform address, such as `aws_iam_role.web`, `var.env` or
    /// `module.eks`.
    pub fn address(&self) -> String {
        match self.kind.as_str() {
            "resource" => self.name.clone(),
            "variable" => format!("var.{}", self.name),
            kind => format!("{kind}.{}", self.name),
        }
    }
}
