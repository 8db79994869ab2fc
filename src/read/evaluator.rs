//! Parses the files of a Terraform module, and works out the values that do not depend on a deployment.
//!
//! `folders` parses each file once, into a `parsed_file`. `folder` finds the blocks of one module by
//! their names. A `configuration` is one instance of a module, with the `variables` that it was given.
//!
//! `evaluate` works out one expression. It hands the parts to `references`, `operators`, `loops`,
//! `conditional`, `functions` and `template`, and these call it back as expressions nest. `blocks` uses it
//! to work out each instance of a resource or a module call. A value that cannot be worked out becomes an
//! *unknown*: a special word that holds the text of its expression.
//!
//! `types` and `numbers` convert values as Terraform does, and `outcome` tracks what would fail there.
//!
//! The sibling module `terraform` reads node groups out of the resulting values.

pub mod blocks;
mod conditional;
pub mod configuration;
pub mod evaluate;
pub mod folder;
pub mod folders;
pub mod functions;
mod json;
pub mod launch_templates;
mod limits;
mod loops;
mod numbers;
mod operators;
mod outcome;
pub mod parsed_file;
mod references;
mod template;
pub mod terragrunt;
mod types;
pub mod variables;

use super::assumptions::Assumptions;
use crate::eks::SIGNATURE;
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use configuration::EvaluationContext;

/// Says whether a file has yet to go through `templatefile()`, judging by its name and its text.
pub fn is_template(name: &str, text: &str) -> bool {
    let has_template_extension = [".tftpl", ".tpl", ".tmpl"]
        .iter()
        .any(|extension| name.ends_with(extension));
    let has_directive = ["%{ if", "%{if", "%{ for", "%{~"]
        .iter()
        .any(|start| text.contains(start));

    has_template_extension || has_directive || is_exported_template(text)
}

/// Says whether the text is a `templatefile()` template that nodesmith exported.
fn is_exported_template(text: &str) -> bool {
    // An exported template gets the cluster's details as variables, such as `${cluster_name}`, and
    // the preset's own variables as `${base64encode(name)}`.
    let has_variables = text.contains("${cluster_") || text.contains("${base64encode(");
    // An exported template with no variables has every `${` escaped as `$${`. Raw user data in
    // which the operator typed those escapes looks the same, but is much rarer.
    let is_fully_escaped = text.contains("$${") && !text.replace("$${", "").contains("${");
    if !has_variables && !is_fully_escaped {
        return false;
    }

    // Only text that nodesmith wrote has one of these markers.
    text.contains("NODESMITH") || text.contains(SIGNATURE)
}

/// Renders a Terraform template whose caller is not known, so each of its variables is unknown.
/// Returns `None` if the text does not parse as a template.
pub fn render_lone_template(text: &MappedText, assumptions: &Assumptions) -> Option<MappedText> {
    EvaluationContext::with_empty_module(assumptions, |module| {
        let unknown_variables = Tree::NULL;
        module.render_template(text.clone(), unknown_variables)
    })
}
