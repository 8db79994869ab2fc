//! Finds what Terraform code refers to.
//! <https://developer.hashicorp.com/terraform/language/expressions/references>

use std::collections::{BTreeSet, HashSet};

use hcl_edit::expr::{Expression, ForIntro, Traversal, TraversalOperator};
use hcl_edit::template::{ForTemplateExpr, Template};
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorated, Ident, Spanned};

use super::typed;

/// What a walk through a template has met.
#[derive(Default)]
pub(super) struct TemplateContents {
    /// Each reference is a name with the attributes that follow it, as in `["var", "zone"]`.
    references: BTreeSet<Vec<String>>,
    loop_variables: HashSet<String>,
    /// This is the template's own text, without its interpolations and tags.
    pub literal_text: String,
}

/// Returns the address of each thing that the `template` refers to, such as `["var", "zone"]` or
/// `["data", "aws_ami", "node"]`. A template that does not parse refers to nothing.
pub fn references(template: &str) -> BTreeSet<Vec<String>> {
    let Ok(parsed) = typed::parse(template) else {
        return BTreeSet::new();
    };

    let mut addresses = BTreeSet::new();
    for reference in TemplateContents::of(&parsed).references_except_loop_variables() {
        // An address is `data.TYPE.NAME` or `KIND.NAME`. Any further parts are attributes.
        let length = if reference[0] == "data" { 3 } else { 2 };
        addresses.insert(reference.iter().take(length).cloned().collect());
    }
    addresses
}

impl TemplateContents {
    /// Walks a parsed Terraform template, and collects its references, its loop variables and its
    /// literal text.
    pub fn of(template: &Template) -> Self {
        let mut contents = Self::default();
        contents.visit_template(template);
        contents
    }

    /// Returns the references to anything but the variables of the template's own loops.
    pub fn references_except_loop_variables(&self) -> impl Iterator<Item = &Vec<String>> {
        self.references
            .iter()
            .filter(|reference| !self.loop_variables.contains(&reference[0]))
    }

    fn add_loop_variables(&mut self, key: Option<&Decorated<Ident>>, value: &Decorated<Ident>) {
        for variable in key.into_iter().chain([value]) {
            self.loop_variables.insert(variable.as_str().to_owned());
        }
    }
}

impl Visit for TemplateContents {
    fn visit_expr(&mut self, expression: &Expression) {
        if let Expression::Variable(name) = expression {
            self.references.insert(vec![name.as_str().to_owned()]);
        }
        visit::visit_expr(self, expression);
    }

    /// Records a reference up to its first index or splat: `var.zones[0].name` gives
    /// `["var", "zones"]`.
    fn visit_traversal(&mut self, traversal: &Traversal) {
        let Expression::Variable(name) = &traversal.expr else {
            return visit::visit_traversal(self, traversal);
        };

        let mut reference = vec![name.as_str().to_owned()];
        for operator in &traversal.operators {
            let TraversalOperator::GetAttr(attribute) = &**operator else {
                break;
            };
            reference.push(attribute.as_str().to_owned());
        }
        self.references.insert(reference);

        // An index may hold references of its own.
        for operator in &traversal.operators {
            self.visit_traversal_operator(operator);
        }
    }

    fn visit_for_intro(&mut self, intro: &ForIntro) {
        self.add_loop_variables(intro.key_var.as_ref(), &intro.value_var);
        visit::visit_for_intro(self, intro);
    }

    fn visit_for_template_expr(&mut self, tag: &ForTemplateExpr) {
        self.add_loop_variables(tag.key_var.as_ref(), &tag.value_var);
        // hcl-edit 0.10's own walk leaves the collection out.
        self.visit_expr(&tag.collection_expr);
        visit::visit_for_template_expr(self, tag);
    }

    fn visit_literal(&mut self, literal: &Spanned<String>) {
        self.literal_text += literal.as_str();
    }
}
