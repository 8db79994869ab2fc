//! Follows Terraform code to the block or the object that holds a group's keys.
//!
//! Where the code has no such object, the search ends with the rearrangement that makes one.

use std::path::{Path, PathBuf};

use hcl_edit::expr::{Expression, FuncCall, Object, TraversalOperator};
use hcl_edit::structure::Block;

use super::block::{GroupBlock, cannot_edit_error};
use super::hcl_file::{FoundExpression, HclFile, as_merge, name_of_key, span_of};
use super::location::{KeyDestination, nested_object_error};
use super::rearrangement::{NodeGroupResource, SharedConditional, objects};
use super::unsupported::{not_in_an_editable_file, with_advice_to_load_a_file};
use super::user_file::UserFile;
use crate::eks::Target;
use crate::finding::Finding;
use crate::read::NodeGroup;
use crate::syntax::source::Place;
use crate::system::files;
use crate::tools::terraform::{NODE_GROUP_TYPE, TEMPLATE_TYPE};

/// Locals that refer to each other in a circle are followed only this many times.
const MAX_LOCALS_TO_FOLLOW: usize = 32;

/// Searches the files of a Terraform root for the keys of one group.
pub struct HclSearch<'a> {
    pub file: &'a UserFile,
    pub group: &'a NodeGroup,
}

/// Names an expression by its file, and the offset at which it or its key starts.
#[derive(Clone)]
struct CodePosition {
    file: HclFile,
    offset: usize,
}

impl CodePosition {
    /// Returns the position at which `expression` starts in `file`.
    fn of(file: &HclFile, expression: &Expression) -> Self {
        Self {
            file: file.clone(),
            offset: span_of(expression).start,
        }
    }

    /// Returns the expression at this position, with those that enclose it. Fails if none starts
    /// here.
    fn look_up(&self) -> Result<FoundExpression<'_>, Finding> {
        self.file
            .expression_at(self.offset)
            .ok_or_else(computed_keys_error)
    }
}

impl HclSearch<'_> {
    /// Returns where generated keys go for a group that is a resource, a module call, or an entry
    /// in a module's map of groups.
    pub fn location_in_terraform(&self) -> Result<KeyDestination, Finding> {
        let group = self.group;
        if group.tool == Target::Terraform {
            return self.location_in_resource();
        }
        // `block_at` is the module call around a map of groups. Without it, the group is a whole
        // call.
        if group.block_at.is_none() {
            return self.location_in_module_call();
        }

        match self.position_of(&group.at) {
            // The group's own entry, such as `web = {...}`, is in this module's code.
            Ok(entry) if entry.look_up().is_ok() => self.location_in_value(&entry),
            // The entry is in a variable, or in another file that no write may edit.
            _ => self.location_in_map(&self.map_of_groups()?, MAX_LOCALS_TO_FOLLOW),
        }
    }

    /// Returns where generated keys go in a manifest that is written as HCL, such as
    /// `yamlencode({ spec = {...} })`. `keys_at` is where the group's keys start. Returns `None` if
    /// that is a line of YAML in a heredoc.
    pub fn location_in_hcl_manifest(
        &self,
        keys_at: &Place,
    ) -> Result<Option<KeyDestination>, Finding> {
        let position = self.position_of(&Some(keys_at.clone()))?;
        // A chart may render its values once more, so it is not known how to escape them.
        let block = position.file.block_at(position.offset);
        if block.is_some_and(|block| type_of(block) == "helm_release") {
            return Err(nested_object_error());
        }

        let outline = self.file.outline_of(&position.file.text);
        let is_in_a_heredoc = !outline.heredoc_end_at(keys_at.line).is_empty();
        match position.look_up() {
            Ok(found) if holds_the_keys_of_a_manifest(&found) => {
                self.location_in_value(&position).map(Some)
            }
            // No HCL expression starts here, because the line is a heredoc's text.
            Err(_) if is_in_a_heredoc => Ok(None),
            _ => Err(cannot_edit_error(
                "the group's manifest is JSON, or a string on one line",
                "write the manifest with yamlencode(), or as YAML in a heredoc",
            )),
        }
    }

    /// Returns where generated keys go for a group in plain Terraform: in its launch template, or
    /// in one that has yet to be added for its `aws_eks_node_group`.
    fn location_in_resource(&self) -> Result<KeyDestination, Finding> {
        let position = self.position_of(&self.group.block_at)?;
        let block = position.file.block_at(position.offset);
        let block = block.ok_or_else(computed_keys_error)?;

        match type_of(block) {
            TEMPLATE_TYPE => location_in_block(&position.file, block),
            NODE_GROUP_TYPE => NodeGroupResource::new(self.file, &position.file, block)
                .map(KeyDestination::NeedsLaunchTemplate),
            _ => Err(with_advice_to_load_a_file(
                "nodesmith cannot edit this group: it uses a launch configuration instead of an aws_launch_template",
                self.group,
            )),
        }
    }

    /// Returns where generated keys go for a group that is a whole module call: among its
    /// arguments.
    fn location_in_module_call(&self) -> Result<KeyDestination, Finding> {
        let position = self.position_of(&self.group.at)?;
        let block = position.file.block_at(position.offset);
        if let Some(call) = block.filter(|block| block.has_ident("module")) {
            return location_in_block(&position.file, call);
        }

        // A Terragrunt unit has the arguments of its module in `inputs`.
        let inputs = position.file.parsed.body.get_attribute("inputs");
        let inputs = inputs.ok_or_else(computed_keys_error)?;
        self.location_in_value(&CodePosition::of(&position.file, &inputs.value))
    }

    /// Returns where generated keys go for a group whose value is the expression at `position`,
    /// following locals. That is an object in the value, or one that a rewrite has yet to add, such
    /// as the `{}` when `var.web` becomes `merge(var.web, {})`.
    fn location_in_value(&self, position: &CodePosition) -> Result<KeyDestination, Finding> {
        let target = self.expression_to_edit(position)?;
        let found = target.look_up()?;

        // A group with an unknown name, such as `${var.groups}`, stands for a whole map of groups.
        // The value may then be that map, into which one group's keys must not be merged.
        let is_one_group = found.expression.is_object() || is_inside_a_map(&found);
        if self.has_an_unknown_name() && !is_one_group {
            return Err(unknown_groups_error());
        }
        location_in_last_object(&target.file, &found)
    }

    /// Returns the position of the expression to edit for the group whose value is at `position`.
    /// That is the object that the value leads to through locals, or else the whole value itself.
    fn expression_to_edit(&self, position: &CodePosition) -> Result<CodePosition, Finding> {
        let whole_value = widened_over_conditionals(position)?;
        // A conditional that this group shares with others has to be split before the group gains
        // keys. That can only be done where the conditional is, so no local is followed out of it.
        if SharedConditional::around(&whole_value.look_up()?).is_some() {
            return Ok(whole_value);
        }
        let object = self.object_behind_locals(&whole_value);
        Ok(object.unwrap_or(whole_value))
    }

    /// Follows locals from `position`, and returns the object or `merge()` call that they lead to.
    /// Returns `None` if they lead to anything else, or refer to each other in a circle.
    fn object_behind_locals(&self, position: &CodePosition) -> Option<CodePosition> {
        let mut current = position.clone();
        for _ in 0..MAX_LOCALS_TO_FOLLOW {
            let expression = current.look_up().ok()?.expression;
            current = match expression {
                Expression::Object(_) => return Some(current),
                _ if as_merge(expression).is_some() => return Some(current),
                Expression::Parenthesis(inside) => CodePosition::of(&current.file, inside.inner()),
                // In `on ? group : null`, the branch with the group is followed. Wrapping the whole
                // conditional in `merge()` would turn the null into an empty group.
                Expression::Conditional(choice) if choice.false_expr.is_null() => {
                    CodePosition::of(&current.file, &choice.true_expr)
                }
                Expression::Conditional(choice) if choice.true_expr.is_null() => {
                    CodePosition::of(&current.file, &choice.false_expr)
                }
                _ => self.value_of_local(expression)?,
            };
        }
        None
    }

    /// Returns where the value of a reference such as `local.groups.web` is written out. Returns
    /// `None` if `reference` is not a local, or its value is not spelt out in the code.
    fn value_of_local(&self, reference: &Expression) -> Option<CodePosition> {
        let traversal = reference.as_traversal()?;
        if traversal.expr.as_variable()?.as_str() != "local" {
            return None;
        }
        // In `local.groups.web`, the first step names the local, and the others are keys inside it.
        let mut steps = traversal.operators.iter();
        let name = name_of_step(steps.next()?.value())?;

        let file = self.file.file_with_local(name)?;
        let mut value = local_in(&file, name)?;
        for step in steps {
            value = value_of_key(value.as_object()?, name_of_step(step.value())?)?;
        }
        let offset = span_of(value).start;
        Some(CodePosition { file, offset })
    }

    /// Returns the value of the module's argument that has the group, such as
    /// `eks_managed_node_groups`.
    fn map_of_groups(&self) -> Result<CodePosition, Finding> {
        let call = self.position_of(&self.group.block_at)?;
        // The address ends in the argument's name, as `module.eks.eks_managed_node_groups` does.
        let input = self.group.address.rsplit('.').next().unwrap_or_default();

        let block = call.file.block_at(call.offset);
        let argument = block.and_then(|block| block.body.get_attribute(input));
        let argument = argument.ok_or_else(computed_keys_error)?;
        Ok(CodePosition::of(&call.file, &argument.value))
    }

    /// Returns where generated keys go for a group whose own entry cannot be edited, starting from
    /// the map of groups at `map_position`, such as `merge(local.shared, var.groups)`. It follows
    /// `merge()` calls, and at most `locals_left` references to locals, to the map that has the
    /// group.
    fn location_in_map(
        &self,
        map_position: &CodePosition,
        locals_left: usize,
    ) -> Result<KeyDestination, Finding> {
        if self.has_an_unknown_name() {
            return Err(unknown_groups_error());
        }

        let file = &map_position.file;
        let map = map_position.look_up()?;
        if let Some(local) = self.value_of_local(map.expression)
            && locals_left > 0
        {
            return self.location_in_map(&local, locals_left - 1);
        }
        if let Some(call) = as_merge(map.expression) {
            let argument = self.argument_with_the_group(call);
            let argument = argument.ok_or_else(computed_keys_error)?;
            return self.location_in_map(&CodePosition::of(file, argument), locals_left);
        }

        self.location_in_map_without_merge(file, &map)
    }

    /// Returns where generated keys go for the group in `map`, a map of groups in `file` that is
    /// not a `merge()` call.
    ///
    /// A map such as `var.groups` has no place for keys yet. The location is then the `{}` that
    /// appears once the map is rewritten as
    /// `{ for name, group in var.groups : name => merge(group, {}) }`.
    fn location_in_map_without_merge(
        &self,
        file: &HclFile,
        map: &FoundExpression,
    ) -> Result<KeyDestination, Finding> {
        match map.expression {
            // In `{ web = {...}, db = {...} }`, the group is the value under its name.
            Expression::Object(entries) => {
                let value = self.value_for_the_group(entries);
                let value = value.ok_or_else(computed_keys_error)?;
                self.location_in_value(&CodePosition::of(file, value))
            }
            // In `{ for name, x in y : name => VALUE }`, the group is `VALUE`. That is not so in a
            // `grouping` loop, which ends in `VALUE...` and collects the values into lists.
            Expression::ForExpr(for_loop) if !for_loop.grouping => {
                self.location_in_value(&CodePosition::of(file, &for_loop.value_expr))
            }
            _ => {
                // A loop fails on null, so the rewrite has to guard against that.
                let map_code = file.code_of(map.expression);
                let may_be_null = self.file.root.is_null_by_default(map_code);
                let rewrite = objects::with_each_entry_merged(file, map, may_be_null)?;
                Ok(KeyDestination::NeedsRearranging(rewrite))
            }
        }
    }

    /// Returns the argument of `merge(...)` that defines the group. That is the last object literal
    /// with an entry for it, or else the only argument that is no literal, such as `var.groups`.
    fn argument_with_the_group<'e>(&self, call: &'e FuncCall) -> Option<&'e Expression> {
        let mut with_the_name = None;
        let mut computed = Vec::new();
        for argument in call.args.iter() {
            match argument.as_object() {
                Some(entries) if self.value_for_the_group(entries).is_some() => {
                    with_the_name = Some(argument);
                }
                Some(_) => {}
                None => computed.push(argument),
            }
        }
        with_the_name.or(single_expression(computed))
    }

    /// Returns the value that the map `entries` has under the group's name. Without such a key,
    /// returns the value under the map's only computed key, such as `(var.name)`.
    fn value_for_the_group<'e>(&self, entries: &'e Object) -> Option<&'e Expression> {
        let computed = entries
            .iter()
            .filter(|(key, _)| name_of_key(key).is_empty());
        let computed = computed.map(|(_, value)| value.expr()).collect();
        value_of_key(entries, &self.group.name).or(single_expression(computed))
    }

    /// Returns whether the group stands in for a map of groups whose names are not known. All of
    /// its name is then an expression, such as `${var.groups}`.
    fn has_an_unknown_name(&self) -> bool {
        let name = &self.group.name;
        self.group.is_collection_placeholder && name.starts_with("${") && name.ends_with('}')
    }

    /// Returns the position of `place`. Fails unless it is in this module's own Terraform code.
    fn position_of(&self, place: &Option<Place>) -> Result<CodePosition, Finding> {
        let place = place.as_ref().ok_or_else(computed_keys_error)?;
        // A called module has other callers, and other variables for generated keys to refer to.
        let is_in_this_module = resolved_folder_of(Path::new(&place.file.name))
            == resolved_folder_of(&self.file.main.path);

        let text = self.file.editable_file_of(place);
        match text.and_then(|text| self.file.hcl_file(&text)) {
            Some(file) if is_in_this_module => Ok(CodePosition {
                offset: file.offset_of(place),
                file,
            }),
            _ => Err(not_in_an_editable_file(place)),
        }
    }
}

/// Returns where generated keys go in a group's `value`: in the object that it is, or that its
/// `merge()` call ends with. If that object is not ready for keys, or is missing, the location
/// carries the rewrite to make first. `{ a = 1 }` is spread over several lines, `merge(a, b)`
/// becomes `merge(a, b, {})`, and `var.web` becomes `merge(var.web, {})`.
fn location_in_last_object(
    file: &HclFile,
    value: &FoundExpression,
) -> Result<KeyDestination, Finding> {
    // The keys of the last argument win a merge, so generated keys can only go there.
    let last_argument = as_merge(value.expression).and_then(|call| call.args.iter().last());
    let candidate = last_argument.unwrap_or(value.expression);

    let rewrite = if let Expression::Object(object) = candidate {
        if let Some(block) = lines_ready_for_keys(file, object, value)? {
            return Ok(KeyDestination::ExistingBlock(block));
        }
        objects::spread_over_lines(file, &CodePosition::of(file, candidate).look_up()?)
    } else if last_argument.is_some() {
        objects::with_one_more_argument(file, value)
    } else {
        objects::wrapped_in_merge(file, value)
    };
    Ok(KeyDestination::NeedsRearranging(rewrite?))
}

/// Returns the lines of `object`, which is all or part of a group's `value`, if keys can be written
/// there as it stands. Returns `None` if the code has to be rearranged first.
fn lines_ready_for_keys(
    file: &HclFile,
    object: &Object,
    value: &FoundExpression,
) -> Result<Option<GroupBlock>, Finding> {
    let Some(block) = file.group_in_object(object) else {
        return Ok(None);
    };
    let block = block.with_markers()?;

    // Groups in one conditional, as in `on ? { web = {...}, db = {...} } : {}`, must all have the
    // same keys. So the conditional has to be split before one of them first gains generated keys.
    let is_first_write = block.generated_lines.is_none();
    if is_first_write && SharedConditional::around(value).is_some() {
        return Ok(None);
    }
    Ok(Some(block))
}

/// Returns whether the expression is inside an object or a `for`, as an entry of a map is.
fn is_inside_a_map(found: &FoundExpression) -> bool {
    let mut ancestors = found.ancestors.iter();
    ancestors.any(|ancestor| matches!(ancestor, Expression::Object(_) | Expression::ForExpr(_)))
}

/// Widens `position` over any conditionals and parentheses directly around its expression, as from
/// `a` to all of `on ? (a) : b`. Keys cannot be added to one branch alone, because Terraform
/// refuses branches that have different keys.
fn widened_over_conditionals(position: &CodePosition) -> Result<CodePosition, Finding> {
    let found = position.look_up()?;
    let mut outermost = found.expression;
    for &parent in found.ancestors.iter().rev() {
        if !matches!(
            parent,
            Expression::Conditional(_) | Expression::Parenthesis(_)
        ) {
            break;
        }
        outermost = parent;
    }
    Ok(CodePosition::of(&position.file, outermost))
}

/// Returns where generated keys go for a group that is a whole block, such as a module call. They
/// go among the block's lines. If the block is written on one line, the location carries the
/// rewrite that first spreads it over several.
fn location_in_block(file: &HclFile, block: &Block) -> Result<KeyDestination, Finding> {
    match file.group_in_block(block) {
        Some(lines) => KeyDestination::of_lines(lines),
        None => objects::block_spread_over_lines(file, block).map(KeyDestination::NeedsRearranging),
    }
}

/// Returns whether the expression holds a node group's keys in a manifest that is written as HCL.
/// That is Karpenter's `spec`, instance-manager's `configuration`, or an object in a list, as an
/// eksctl group is.
fn holds_the_keys_of_a_manifest(found: &FoundExpression) -> bool {
    let is_a_list_item = found
        .ancestors
        .last()
        .is_some_and(|parent| parent.is_array());
    ["spec", "configuration"].contains(&found.key)
        || (is_a_list_item && found.expression.is_object())
}

/// Returns the value of the local `name`, if `file` defines it.
pub fn local_in<'f>(file: &'f HclFile, name: &str) -> Option<&'f Expression> {
    let mut blocks = file.parsed.body.get_blocks("locals");
    let attribute = blocks.find_map(|block| block.body.get_attribute(name))?;
    Some(&attribute.value)
}

/// Returns the value of the key `name` in an HCL object, such as `1` for `a` in `{ a = 1 }`.
fn value_of_key<'e>(object: &'e Object, name: &str) -> Option<&'e Expression> {
    let (_, value) = object.iter().find(|(key, _)| name_of_key(key) == name)?;
    Some(value.expr())
}

/// Returns the key that one step of a Terraform reference names, such as `web` for `.web` or
/// `["web"]`.
fn name_of_step(step: &TraversalOperator) -> Option<&str> {
    match step {
        TraversalOperator::GetAttr(name) => Some(name.as_str()),
        TraversalOperator::Index(index) => index.as_str(),
        _ => None,
    }
}

/// Returns a block's first label, or an empty string if it has none. That is the type of a
/// resource, such as `aws_launch_template`, or the type of the blocks that a `dynamic` block makes.
pub fn type_of(block: &Block) -> &str {
    label_of(block, 0)
}

/// Returns the name of a resource, such as `web` in `resource "aws_eks_node_group" "web"`, or an
/// empty string if the block has no second label.
pub fn resource_name_of(block: &Block) -> &str {
    label_of(block, 1)
}

/// Returns one of a block's labels, or an empty string if it has too few.
fn label_of(block: &Block, position: usize) -> &str {
    block
        .labels
        .get(position)
        .map_or("", |label| label.as_str())
}

/// Returns the expression if there is exactly one.
fn single_expression(expressions: Vec<&Expression>) -> Option<&Expression> {
    match expressions[..] {
        [only] => Some(only),
        _ => None,
    }
}

/// Returns the folder of `file`, resolved so that two paths to one folder compare equal.
fn resolved_folder_of(file: &Path) -> PathBuf {
    files::resolved(files::folder_of(file))
}

/// Returns the error for a group whose keys are not spelt out anywhere that can be edited.
fn computed_keys_error() -> Finding {
    cannot_edit_error(
        "a Terraform expression computes the group's keys",
        "rewrite the group as its own Terraform block or map entry, with a `key = value` line for each setting",
    )
}

/// Returns the error for a map of groups whose entries are not known, such as a variable that is
/// given no value.
fn unknown_groups_error() -> Finding {
    cannot_edit_error(
        "the group comes from a map of groups whose value is not in the Terraform files",
        "rewrite the map of groups as `{ for name, group in VALUE : name => merge(group, {}) }`, which gives nodesmith a place to add keys, and then import the group again",
    )
}
