//! Works out, for an import, where the code of a reference would mean what it means in its file.
//! <https://developer.hashicorp.com/terraform/language/expressions/references>

use super::Evaluator;
use crate::read::assumptions::ReferenceMode;
use crate::syntax::hcl::{self, typed};
use crate::syntax::unknown::{self, CodeScope, KnownAt};

/// These names stand for the current instance of a block with `for_each` or `count`.
const INSTANCE_NAMES: [&str; 2] = ["each", "count"];

impl Evaluator<'_> {
    /// Says whether an import is reading a setting of the root module with its references, such as
    /// `var.x`, left unresolved. Their code can then be copied into a preset.
    pub fn may_copy_code_to_preset(&self) -> bool {
        self.reference_mode() == ReferenceMode::LeaveUnresolved && self.is_in_root_module()
    }

    /// Returns the placeholder word that stands for the unresolved expression `code` inside a text.
    /// The word encodes all of the code and its scope, which tells an import where it may copy the
    /// code to. Code that would not be valid in a preset gets the scope `Nowhere`.
    pub(super) fn placeholder_with_whole_expression(&self, code: &str) -> String {
        let word = unknown::placeholder(KnownAt::Deploy, code);
        // A new placeholder word starts with the scope `Nowhere`.
        if typed::expression_to_placeholder(code).is_err() {
            return word;
        }

        // `scope_of` takes a template, so the code is wrapped in `${...}`. The line break is needed
        // if the code ends in a heredoc.
        let template = format!("${{{code}\n}}");
        unknown::with_scope(&word, self.scope_of(&template))
    }

    /// Returns the placeholder word that stands for `code`, a whole `%{ if }` or `%{ for }` block,
    /// inside a text. The word encodes all of the code and its scope, which tells an import where
    /// it may copy the code to. Code that would not be valid in a preset gets the scope `Nowhere`.
    pub fn placeholder_with_whole_directive(&self, code: &str) -> String {
        let word = unknown::directive_placeholder(code);
        // A new placeholder word starts with the scope `Nowhere`.
        if typed::template_with_placeholders(code).is_err() {
            return word;
        }
        unknown::with_scope(&word, self.scope_of(code))
    }

    /// Returns how far the code of a `template` can be moved with all its references still valid:
    /// anywhere in its module, only within its node group, or nowhere.
    fn scope_of(&self, template: &str) -> CodeScope {
        let addresses = hcl::references(template);
        let scopes = addresses
            .iter()
            .map(|address| self.scope_of_address(address));
        scopes.min().unwrap_or(CodeScope::Module)
    }

    /// Returns how far a reference, such as `["var", "zone"]`, can be moved and still mean the
    /// same: anywhere in its module, only within its node group, or nowhere.
    fn scope_of_address(&self, address: &[String]) -> CodeScope {
        let [name, key, ..] = address else {
            return CodeScope::Nowhere;
        };

        if let Some(binding) = self.binding(name) {
            // The name is a loop variable. If its loop leaves references unresolved, the loop lies
            // inside one setting, and the name means nothing elsewhere. Any other loop creates the
            // node groups, so the name is valid throughout its group.
            if binding.was_left_unresolved {
                return CodeScope::Nowhere;
            }
            return CodeScope::Group;
        }
        // A name such as `each` refers to the instance of the block that declares the group.
        if INSTANCE_NAMES.contains(&name.as_str()) {
            return CodeScope::Group;
        }

        // The iterator of a `dynamic` block may look like a resource, as in `node_taint.value`.
        let may_be_an_iterator = name.contains('_') && (key == "key" || key == "value");
        if typed::is_an_address(address) && !may_be_an_iterator {
            CodeScope::Module
        } else {
            CodeScope::Nowhere
        }
    }
}
