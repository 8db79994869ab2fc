//! Terraform's language: it parses a module's files, and works out what is static in them.
//!
//! `folders` parses each file once, and `folder` finds the blocks of a module by their names. A
//! `configuration` is one instance of a module. `evaluate` works out an expression, with `references`,
//! `operators`, `functions` and `template`, and these call each other as expressions nest. Nothing here
//! knows what a node group is: `terraform` reads those out of the values.

pub mod blocks;
pub mod configuration;
pub mod evaluate;
pub mod folder;
pub mod folders;
pub mod functions;
mod json;
pub mod launch_templates;
mod limits;
mod operators;
pub mod parsed_file;
mod references;
mod template;
pub mod terragrunt;
pub mod variables;

use super::assumptions::Assumptions;
use crate::eks::SIGNATURE;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use configuration::EvaluationContext;

/// Whether text has yet to go through `templatefile()`.
pub fn is_template(name: &str, text: &str) -> bool {
    let has_directive = ["%{ if", "%{if", "%{ for", "%{~"]
        .iter()
        .any(|mark| text.contains(mark));
    let has_holes = text.contains("${cluster_") || text.contains("${base64encode(");
    // Raw user data in which the operator escaped every `${` reads the same, and is the rarer one.
    let is_escaped = text.contains("$${") && !text.replace("$${", "").contains("${");
    let is_ours =
        (has_holes || is_escaped) && (text.contains("NODESMITH") || text.contains(SIGNATURE));
    [".tftpl", ".tpl", ".tmpl"]
        .iter()
        .any(|extension| name.ends_with(extension))
        || has_directive
        || is_ours
}

/// A template on its own, with each of its variables unknown. Nothing if it is no such template.
pub fn fill_template(text: &MappedText, assumptions: &Assumptions) -> Option<MappedText> {
    EvaluationContext::alone(assumptions, |root| root.render(text.clone(), Tree::NULL))
}
