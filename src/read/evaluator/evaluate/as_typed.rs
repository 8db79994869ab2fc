//! Evaluates for an import, in which a reference stays an unknown that names it.
//!
//! A preset must not freeze what a variable happens to hold today. But today's values still decide
//! which groups there are. So each expression is read in one of three modes, which `ReferenceMode`
//! describes, according to the key that it stands under.
//!
//! The references inside a local module that the root calls are followed. That module is the root's
//! tool, and the root's own references reach it as unknowns.

use hcl_edit::expr::{Expression, FuncCall, Traversal, TraversalOperator};

use super::Evaluator;
use crate::eks::has_our_header;
use crate::read::assumptions::ReferenceMode;
use crate::syntax::source::Place;
use crate::syntax::tree::{Data, Tree};
use crate::syntax::unknown::{self, CodeScope};
use crate::tools::modules::{Availability, ModuleInterface};
use crate::tools::terraform_aws_eks as keys;

/// These keys decide whether a group exists, and which template renders its user data. So
/// references in them are resolved even in an import.
#[rustfmt::skip]
pub const DECIDING_KEYS: [&str; 10] = [
    "source", "version", "count", "create", keys::AMI_TYPE_KEY, keys::PLATFORM, keys::BOOTSTRAP_SWITCH,
    "use_custom_launch_template", "create_launch_template", "is_eks_managed_node_group",
];

/// These keys name an image or a launch template. The AMI mode depends on whether they are empty
/// today, and a group finds its template by the resource that they lead to.
#[rustfmt::skip]
const LINKING_KEYS: [&str; 8] = [
    "ami_id", "ami_image_id", "image_id", "id", "launch_template_id", "launch_template_name", "launch_configuration",
    "name",
];

/// A `variable` and Terragrunt's `include` find their values with these arguments.
const KEYS_NEEDED_BY_REFERENCES: [&str; 4] = ["default", "nullable", "path", "merge_strategy"];

/// These inputs of cloudposse's module are lists of strings.
const LISTS_OF_SCRIPTS: [&str; 2] = [
    "before_cluster_joining_userdata",
    "after_cluster_joining_userdata",
];

/// These functions read something outside the file.
const READING_FUNCTIONS: [&str; 6] = [
    "file",
    "filebase64",
    "fileexists",
    "templatefile",
    "read_terragrunt_config",
    "get_env",
];

/// These are the ways to declare node groups with a module whose inputs nodesmith knows.
const INTERFACES: [ModuleInterface; 6] = [
    ModuleInterface::ManagedGroupEntry,
    ModuleInterface::SelfManagedGroupEntry,
    ModuleInterface::ManagedSubmodule,
    ModuleInterface::SelfManagedSubmodule,
    ModuleInterface::TopLevelModule,
    ModuleInterface::CloudposseCall,
];

/// An input whose name has one of these endings holds a map or a list of groups.
const GROUP_LIST_ENDINGS: [&str; 4] = [
    "node_groups",
    "worker_groups",
    "worker_groups_launch_template",
    "nodegroups",
];

/// Says whether the name of a module's input suggests a map or a list of node groups.
pub fn is_a_list_of_groups(input: &str) -> bool {
    let has_the_ending = GROUP_LIST_ENDINGS
        .iter()
        .any(|ending| input.ends_with(ending));
    // An input such as `num_node_groups` holds a number.
    has_the_ending && !input.contains("num_")
}

/// Says whether a key holds node groups, or the defaults for them.
fn holds_groups(key: &str) -> bool {
    is_a_list_of_groups(key) || key.ends_with("_group_defaults")
}

/// Says whether `key` is the name of a setting: an input of terraform-aws-eks or of cloudposse's
/// module, or a key such as `count` or `image_id` that an import needs to find a group and its AMI.
/// Inside a map of node groups, any other key is taken for the name of a group.
fn is_a_setting(key: &str) -> bool {
    if LINKING_KEYS.contains(&key) || DECIDING_KEYS.contains(&key) {
        return true;
    }

    INTERFACES.iter().any(|interface| {
        interface.availability(key, interface.newest_known_release())
            != Availability::InNoKnownRelease
    })
}

impl Evaluator<'_> {
    /// Says whether the file is being read for an import, which leaves references such as `var.x`
    /// in a group's settings unresolved.
    pub fn is_for_an_import(&self) -> bool {
        self.module.context.inputs.keeps_references
    }

    /// Returns how references such as `var.x` are evaluated at this point. Outside an import they
    /// are always resolved to their current values (`ReferenceMode::Resolve`).
    pub fn reference_mode(&self) -> ReferenceMode {
        if self.is_for_an_import() {
            self.module.context.assumptions.reference_mode()
        } else {
            ReferenceMode::Resolve
        }
    }

    /// Runs `work` with `mode` as the rule for evaluating references, then restores the
    /// earlier rule.
    pub fn with_reference_mode<T>(&self, mode: ReferenceMode, work: impl FnOnce() -> T) -> T {
        self.module
            .context
            .assumptions
            .with_reference_mode(mode, work)
    }

    /// Says whether an import is evaluating a map of node groups, to list the groups and their
    /// keys.
    fn is_listing_groups(&self) -> bool {
        self.reference_mode() == ReferenceMode::ListGroups
    }

    /// Runs `work` with references such as `var.x` resolved to the values that they have today,
    /// even during an import.
    fn with_references_resolved<T>(&self, work: impl FnOnce() -> T) -> T {
        self.with_reference_mode(ReferenceMode::Resolve, work)
    }

    /// Runs `work`, which evaluates a condition, a key or the collection of a loop.
    ///
    /// An import normally leaves references such as `var.x` unresolved. But while it lists the node
    /// groups, such an expression decides which groups exist, so its references are resolved.
    pub fn resolving_if_listing_groups<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.is_listing_groups() {
            self.with_references_resolved(work)
        } else {
            work()
        }
    }

    /// Evaluates an expression and resolves its references, such as `var.x`, even during an import.
    fn evaluate_resolved(&self, expression: &Expression) -> Tree {
        self.with_references_resolved(|| self.evaluate(expression))
    }

    /// Evaluates an expression, with `mode` deciding whether references such as `var.x` are
    /// resolved.
    fn evaluate_in_mode(&self, mode: ReferenceMode, expression: &Expression) -> Tree {
        self.with_reference_mode(mode, || self.evaluate(expression))
    }

    /// Evaluates the argument `key = expression` of a block.
    ///
    /// In an import, references stay unresolved so that their current values are not copied into
    /// the preset. Only the arguments that are needed to find the node groups are resolved.
    pub fn evaluate_argument(&self, key: &str, expression: &Expression) -> Tree {
        if !self.is_for_an_import() {
            return self.evaluate(expression);
        }
        // These keys, such as a variable's `default`, are needed to resolve other references.
        if KEYS_NEEDED_BY_REFERENCES.contains(&key) {
            return self.evaluate_resolved(expression);
        }
        // A map of node groups is resolved only far enough to list the groups and their keys.
        if holds_groups(key) {
            return self.evaluate_in_mode(ReferenceMode::ListGroups, expression);
        }
        // A key such as `count` or `launch_template_id` decides which groups exist, or links a
        // group to its AMI or launch template.
        if let Some(value) = self.resolve_deciding_or_linking_argument(key, expression) {
            return value;
        }
        self.evaluate_unresolved_argument(key, expression)
    }

    /// Resolves `key = expression` for an import, if the key decides which groups exist, or links a
    /// group to its AMI or launch template. Returns `None` for any other key, and for a value that
    /// must not be copied into the preset.
    fn resolve_deciding_or_linking_argument(
        &self,
        key: &str,
        expression: &Expression,
    ) -> Option<Tree> {
        if !DECIDING_KEYS.contains(&key) && !LINKING_KEYS.contains(&key) {
            return None;
        }
        let resolved_value = self.evaluate_resolved(expression);
        if !may_use_resolved_value(key, &resolved_value) {
            return None;
        }

        // The value may come from a `.tfvars` file, whose lines must not be shown.
        if self.is_in_root_module() {
            let at = self.place_of(expression);
            return Some(with_place_replaced(resolved_value, at));
        }
        Some(resolved_value)
    }

    /// Evaluates `key = expression` for an import, and leaves references such as `var.x`
    /// unresolved.
    fn evaluate_unresolved_argument(&self, key: &str, expression: &Expression) -> Tree {
        let value = self.evaluate_in_mode(ReferenceMode::LeaveUnresolved, expression);
        // An unresolved list of scripts is later read as if it were a single script. Copying its
        // code would give the preset a list in place of a text, so the scope `Nowhere` forbids it.
        if value.is_unknown() && LISTS_OF_SCRIPTS.contains(&key) {
            let word = unknown::with_scope(value.str(), CodeScope::Nowhere);
            return Tree::string(word, value.at);
        }
        value
    }

    /// Evaluates the entry `key = expression` of an object.
    ///
    /// While an import lists the node groups, an entry may be a group's setting, such as
    /// `max_size`, or hold further groups. Such an entry is evaluated like the argument of a block,
    /// so its key decides whether references such as `var.x` are resolved.
    pub(super) fn evaluate_object_entry(&self, key: &str, expression: &Expression) -> Tree {
        if self.is_listing_groups() && (is_a_setting(key) || holds_groups(key)) {
            self.evaluate_argument(key, expression)
        } else {
            self.evaluate(expression)
        }
    }

    /// Evaluates an expression as the current [`ReferenceMode`] requires. `Resolve` resolves
    /// references such as `var.x` to their current values, `LeaveUnresolved` leaves them
    /// unresolved, and `ListGroups` resolves only enough to list the node groups and their keys.
    /// Returns `None` if the value stays unknown, or Terraform would fail on it.
    pub(super) fn evaluate_in_current_mode(&self, expression: &Expression) -> Option<Tree> {
        match self.reference_mode() {
            ReferenceMode::Resolve => self.evaluate_and_record_failure(expression),
            ReferenceMode::LeaveUnresolved => self.evaluate_keeping_references(expression),
            ReferenceMode::ListGroups => match self.evaluate_to_list_groups(expression) {
                Some(groups) if groups.is_a_collection() => Some(groups),
                // It is not a list or a map of groups after all, so it is an ordinary value.
                _ => self.with_reference_mode(ReferenceMode::LeaveUnresolved, || {
                    self.evaluate_keeping_references(expression)
                }),
            },
        }
    }

    pub(super) fn is_in_root_module(&self) -> bool {
        self.module.caller.is_none()
    }

    /// Evaluates an expression for an import. Returns `None` if the expression is to stay
    /// unresolved, as the root module's variables, locals and calls of `file()` normally do. With
    /// the option `follows_script_references`, an expression that leads to a script is evaluated
    /// all the same.
    fn evaluate_keeping_references(&self, expression: &Expression) -> Option<Tree> {
        if self.module.context.inputs.follows_script_references
            && self.leads_to_a_script(expression)
        {
            return self.evaluate_and_record_failure(expression);
        }

        match expression {
            Expression::Variable(name) if !self.may_follow_name(name.as_str()) => None,
            Expression::Traversal(traversal) if !self.may_follow_traversal(traversal) => None,
            Expression::FuncCall(call) => self.evaluate_call_keeping_references(call, expression),
            _ => self.evaluate_and_record_failure(expression),
        }
    }

    /// Evaluates `expression`, which is the function `call`, for an import. Returns `None` if the
    /// whole call is to stay unresolved: if it fails, if its result is unknown, or if it is in the
    /// root module and reads something outside the file, as `file()` does.
    fn evaluate_call_keeping_references(
        &self,
        call: &FuncCall,
        expression: &Expression,
    ) -> Option<Tree> {
        let reads_outside = READING_FUNCTIONS.contains(&call.name.name.as_str());
        if reads_outside && self.is_in_root_module() {
            return None;
        }

        // An unknown result may name only one argument: `coalesce(var.a, "b")` gives the
        // placeholder for `var.a`. Importing that would lose the rest of the call.
        let result = self.evaluate_and_record_failure(expression)?;
        if result.is_unknown() {
            return None;
        }
        Some(result)
    }

    /// Says whether the expression is needed to get at a script. That holds if it takes a text of
    /// several lines from a local, a data source or a file, and for any `path.*` reference, such as
    /// `path.module`, which may locate such a file.
    fn leads_to_a_script(&self, expression: &Expression) -> bool {
        let name = match expression {
            Expression::FuncCall(call) => call.name.name.as_str(),
            Expression::Traversal(traversal) => traversal
                .expr
                .as_variable()
                .map_or("", |name| name.as_str()),
            _ => return false,
        };
        if name == "path" {
            return true;
        }
        // Only these lead to a text in the repository. A variable's value differs from one
        // deployment to the next.
        if !["local", "data", "file", "filebase64", "templatefile"].contains(&name) {
            return false;
        }

        match self.evaluate_resolved(expression).data {
            Data::Text(text) | Data::TextToEncode { text, .. } => text.trim().contains('\n'),
            _ => false,
        }
    }

    /// Says whether an import may replace a reference such as `a.b.c` by its value.
    fn may_follow_traversal(&self, traversal: &Traversal) -> bool {
        // Unlike most settings, `ami_type` and `platform` are resolved before they are passed to a
        // called module. Following a reference to either would copy its value into the preset.
        let last_step = traversal.operators.last().map(|operator| operator.value());
        if let Some(TraversalOperator::GetAttr(key)) = last_step
            && [keys::AMI_TYPE_KEY, keys::PLATFORM].contains(&key.as_str())
        {
            return false;
        }

        match traversal.expr.as_variable() {
            Some(name) => self.may_follow_name(name.as_str()),
            None => true,
        }
    }

    /// Says whether an import may replace a reference that starts with `name`, such as `var` or
    /// `local`, by its value. In a called module it always may. In the root module the preset would
    /// then freeze whatever a variable holds today, so only some loop variables and the locals of
    /// nodesmith's own exports are replaced.
    fn may_follow_name(&self, name: &str) -> bool {
        // A called module only builds the group from the root's values, which arrive unresolved.
        if !self.is_in_root_module() {
            return true;
        }

        match self.binding(name) {
            // The name is a loop variable. It may be followed if the references in its value were
            // left unresolved, since it then holds no variable's current value.
            Some(binding) => binding.was_left_unresolved,
            // A file that nodesmith exported keeps its user data in a local, and the import has to
            // read that text.
            None => name == "local" && has_our_header(&self.code),
        }
    }

    /// Evaluates a map of node groups for an import. Finds the names of the groups and the keys
    /// that each one sets, but leaves references in the values unresolved. Returns `None` if the
    /// map is unknown, or Terraform would fail on it.
    fn evaluate_to_list_groups(&self, expression: &Expression) -> Option<Tree> {
        // Nothing has to be replaced in groups that are written out, whose settings are evaluated
        // one by one, or in a called module, where the root's references arrive unresolved.
        if may_spell_out_groups(expression) || !self.is_in_root_module() {
            return self.evaluate_and_record_failure(expression);
        }

        // The groups come from elsewhere, such as a variable. They are resolved in full, and then
        // their values are replaced by references.
        let resolved_groups =
            self.with_references_resolved(|| self.evaluate_and_record_failure(expression))?;

        // The unknown value for the expression encodes its code, such as `var.groups`, on one line.
        let as_unknown = self.unknown_for(expression);
        let reference = unknown::placeholders_in(as_unknown.str())
            .next()?
            .expression;
        Some(with_settings_as_references(
            resolved_groups,
            &reference,
            &as_unknown.at,
        ))
    }
}

/// Says whether an expression may lead to node groups that are written out in the Terraform code.
/// An object, a conditional, `local.x` and `merge(...)` may, for example. Any other reference or
/// function call, such as `var.groups` or `yamldecode(...)`, is taken to get them from elsewhere.
fn may_spell_out_groups(expression: &Expression) -> bool {
    match expression {
        Expression::FuncCall(call) => call.name.name.as_str() == "merge",
        Expression::Traversal(traversal) => traversal
            .expr
            .as_variable()
            .is_some_and(|name| name.as_str() == "local"),
        Expression::Variable(_) => false,
        _ => true,
    }
}

/// Says whether an import may use the resolved value of `key` in place of the reference. That is
/// always allowed for a key that decides which groups exist, such as `count`. For a key that links
/// to an AMI or a launch template, the value has to be empty or unknown. For any other key it is
/// never allowed.
fn may_use_resolved_value(key: &str, resolved_value: &Tree) -> bool {
    // For a linking key such as `ami_id`, the import has to know whether it is empty, or which
    // resource it leads to. An actual id or name must not be copied into the preset.
    let reveals_nothing = !resolved_value.is_set() || resolved_value.is_unknown();
    DECIDING_KEYS.contains(&key) || (LINKING_KEYS.contains(&key) && reveals_nothing)
}

/// Returns `value` with its source location replaced by `at`, so that messages show the reference
/// to the value and never a line of a `.tfvars` file.
fn with_place_replaced(value: Tree, at: Option<Place>) -> Tree {
    match value.data {
        Data::Text(text) => Tree::string(text.as_str(), at),
        data => Tree::new(data, at),
    }
}

/// Replaces each setting in a map of node groups by a reference to it, so that an import does not
/// copy the values. If `reference` is `var.groups`, then `{ a = { max_size = 3 } }` becomes
/// `{ a = { max_size = var.groups.a.max_size } }`. Nulls stay, and so do the values that are needed
/// to read a group, such as that of `create`.
fn with_settings_as_references(groups: Tree, reference: &str, at: &Option<Place>) -> Tree {
    // Anything but a map becomes one reference.
    let Data::Map(entries) = groups.data else {
        return Tree::unknown(reference, at.clone());
    };

    let mut new_entries = Vec::new();
    for (key, value) in entries {
        let inner_reference = format!("{reference}.{key}");
        // A key that is only a placeholder stands for unknown further entries. Neither such an
        // entry nor a null has a value that could be copied.
        let value = if unknown::is_one_placeholder(&key) || value.is_null() {
            with_place_replaced(value, at.clone())
        } else if !is_a_setting(&key) {
            // The key is the name of a group.
            with_settings_as_references(value, &inner_reference, at)
        } else if may_use_resolved_value(&key, &value) {
            with_place_replaced(value, at.clone())
        } else {
            Tree::unknown(&inner_reference, at.clone())
        };
        new_entries.push((key, value));
    }
    Tree::map(new_entries, at.clone())
}
