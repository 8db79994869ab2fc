//! Follows Terraform code to the block or the object that holds a group's keys.
//!
//! Where the code has no such object, the search ends with the rearrangement that makes one.

use std::path::{Path, PathBuf};

use hcl_edit::expr::{Expression, FuncCall, Object, TraversalOperator};
use hcl_edit::structure::Block;

use super::block::{GroupBlock, cannot_edit_error};
use super::hcl_file::{FoundExpression, HclFile, as_merge, name_of_key, span_of};
use super::location::{Location, nested_object_error};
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
const MOST_LOCALS: usize = 32;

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
    /// Returns the expression at this position, with those that enclose it. Fails if none starts
    /// here.
    fn found(&self) -> Result<FoundExpression<'_>, Finding> {
        self.file
            .expression_at(self.offset)
            .ok_or_else(computed_keys_error)
    }

    /// Returns the position of another expression of the same file.
    fn moved_to(&self, expression: &Expression) -> Self {
        Self {
            file: self.file.clone(),
            offset: span_of(expression).start,
        }
    }
}

impl HclSearch<'_> {
    /// Finds a group that is a resource, a module call, or an entry in a module's map of groups.
    pub fn terraform_group(&self) -> Result<Location, Finding> {
        let group = self.group;
        if group.tool == Target::Terraform {
            return self.resource();
        }
        // `block_at` is the module call around a map of groups. Without it, the group is a whole
        // call.
        if group.block_at.is_none() {
            return self.module_call();
        }

        match self.position_of(&group.at) {
            Ok(entry) if entry.found().is_ok() => self.group_in_value(&entry),
            // The entry is in a variable, or in another file that no write may edit.
            _ => self.entry_in_map(&self.map_of_groups()?, MOST_LOCALS),
        }
    }

    /// Finds the HCL object that is the `spec`, or the like, of a Kubernetes object in Terraform
    /// code. Returns `None` if `keys_at` is a line of YAML in a heredoc.
    pub fn object_of_a_manifest(&self, keys_at: &Place) -> Result<Option<Location>, Finding> {
        let position = self.position_of(&Some(keys_at.clone()))?;
        // A chart may render its values once more, so it is not known how to escape them.
        let block = position.file.block_at(position.offset);
        if block.is_some_and(|block| type_of(block) == "helm_release") {
            return Err(nested_object_error());
        }

        let outline = self.file.outline_of(&position.file.text);
        let is_in_a_heredoc = !outline.heredoc_end_at(keys_at.line).is_empty();
        match position.found() {
            Ok(found) if holds_the_keys_of_a_manifest(&found) => {
                self.group_in_value(&position).map(Some)
            }
            // No HCL expression starts here, because the line is a heredoc's text.
            Err(_) if is_in_a_heredoc => Ok(None),
            _ => Err(cannot_edit_error(
                "the group's manifest is JSON, or a string on one line",
                "write the manifest with yamlencode(), or as YAML in a heredoc",
            )),
        }
    }

    /// Finds the launch template of a group in plain Terraform, or else its `aws_eks_node_group`.
    fn resource(&self) -> Result<Location, Finding> {
        let position = self.position_of(&self.group.block_at)?;
        let block = position.file.block_at(position.offset);
        let block = block.ok_or_else(computed_keys_error)?;

        match type_of(block) {
            TEMPLATE_TYPE => in_block(&position.file, block),
            NODE_GROUP_TYPE => {
                NodeGroupResource::new(self.file, &position.file, block).map(Location::NewTemplate)
            }
            _ => Err(with_advice_to_load_a_file(
                "nodesmith cannot edit this group: it uses a launch configuration, and no aws_launch_template",
                self.group,
            )),
        }
    }

    /// Finds the arguments of a module call that makes one group.
    fn module_call(&self) -> Result<Location, Finding> {
        let position = self.position_of(&self.group.at)?;
        let block = position.file.block_at(position.offset);
        if let Some(call) = block.filter(|block| block.has_ident("module")) {
            return in_block(&position.file, call);
        }

        // A Terragrunt unit has the arguments of its module in `inputs`.
        let inputs = position.file.parsed.body.get_attribute("inputs");
        let inputs = inputs.ok_or_else(computed_keys_error)?;
        self.group_in_value(&position.moved_to(&inputs.value))
    }

    /// Finds the object that takes the generated keys of a group whose value is the expression at
    /// `position`, following locals. If there is none with one key on each line, returns the
    /// rewrite that makes one, such as from `var.web` to `merge(var.web, { ... })`.
    fn group_in_value(&self, position: &CodePosition) -> Result<Location, Finding> {
        let target = self.expression_to_edit(position)?;
        let found = target.found()?;

        // The group's name is an expression, so it stands for all the members of a collection. This
        // value may be that whole collection, into which one group's keys must not be merged.
        let is_one_group = found.expression.is_object() || is_inside_a_map(&found);
        if self.has_an_unknown_name() && !is_one_group {
            return Err(unknown_groups_error());
        }
        location_for_keys(&target, &found)
    }

    /// Returns the position of the expression to edit for the group whose value is at `position`.
    /// That is the object that the value leads to through locals, or else the whole value itself.
    fn expression_to_edit(&self, position: &CodePosition) -> Result<CodePosition, Finding> {
        let whole_value = around_any_conditionals(position)?;
        // A conditional can only be split where it is, so no local is followed out of it.
        if SharedConditional::around(&whole_value.found()?).is_some() {
            return Ok(whole_value);
        }
        Ok(self.object_behind(&whole_value).unwrap_or(whole_value))
    }

    /// Follows locals from `position`, and returns the object or `merge()` call that they lead to.
    /// Returns `None` if they lead to anything else, or refer to each other in a circle.
    fn object_behind(&self, position: &CodePosition) -> Option<CodePosition> {
        let mut current = position.clone();
        for _ in 0..MOST_LOCALS {
            let expression = current.found().ok()?.expression;
            current = match expression {
                Expression::Object(_) => return Some(current),
                _ if as_merge(expression).is_some() => return Some(current),
                Expression::Parenthesis(inside) => current.moved_to(inside.inner()),
                // In `on ? group : null`, the branch with the group is followed. Wrapping the whole
                // conditional in `merge()` would turn the null into an empty group.
                Expression::Conditional(choice) if choice.false_expr.is_null() => {
                    current.moved_to(&choice.true_expr)
                }
                Expression::Conditional(choice) if choice.true_expr.is_null() => {
                    current.moved_to(&choice.false_expr)
                }
                _ => self.value_of_local(expression)?,
            };
        }
        None
    }

    /// Returns where the value of a reference such as `local.groups.web` is written out.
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
        Ok(call.moved_to(&argument.ok_or_else(computed_keys_error)?.value))
    }

    /// Finds the object for a group whose own text cannot be edited, in the map of groups at `map`.
    ///
    /// It follows `merge()` calls, and at most `locals_left` references to locals.
    fn entry_in_map(&self, map: &CodePosition, locals_left: usize) -> Result<Location, Finding> {
        if self.has_an_unknown_name() {
            return Err(unknown_groups_error());
        }

        let found = map.found()?;
        if let Some(local) = self.value_of_local(found.expression)
            && locals_left > 0
        {
            return self.entry_in_map(&local, locals_left - 1);
        }
        if let Some(call) = as_merge(found.expression) {
            let argument = self.argument_with_the_group(call);
            let argument = argument.ok_or_else(computed_keys_error)?;
            return self.entry_in_map(&map.moved_to(argument), locals_left);
        }

        self.entry_in_single_map(map, &found)
    }

    /// Finds the object for the group in the map of groups `found` at `map`, which is not a
    /// `merge()` call. For a map whose entries are not in the code, such as `var.groups`, returns
    /// the rewrite that gives each of its groups an object.
    fn entry_in_single_map(
        &self,
        map: &CodePosition,
        found: &FoundExpression,
    ) -> Result<Location, Finding> {
        match found.expression {
            Expression::Object(entries) => {
                let value = self.value_for_the_group(entries);
                self.group_in_value(&map.moved_to(value.ok_or_else(computed_keys_error)?))
            }
            // A loop gives each group the value after its `=>`. One that ends in `...` (`grouping`)
            // collects those values into lists, so they are not the groups themselves.
            Expression::ForExpr(each) if !each.grouping => {
                self.group_in_value(&map.moved_to(&each.value_expr))
            }
            _ => {
                let code = map.file.code_of(found.expression);
                let may_be_null = self.file.root.is_null_by_default(code);
                objects::with_each_entry_merged(&map.file, found, may_be_null)
                    .map(Location::Rearranged)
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
        with_the_name.or(only(computed))
    }

    /// Returns the value that the map `entries` has under the group's name. Without such a key,
    /// returns the value under the map's only computed key, such as `(var.name)`.
    fn value_for_the_group<'e>(&self, entries: &'e Object) -> Option<&'e Expression> {
        let computed = entries
            .iter()
            .filter(|(key, _)| name_of_key(key).is_empty());
        let computed = computed.map(|(_, value)| value.expr()).collect();
        value_of_key(entries, &self.group.name).or(only(computed))
    }

    /// Returns whether all of the group's name is an expression, such as `${var.groups}`.
    fn has_an_unknown_name(&self) -> bool {
        let name = &self.group.name;
        self.group.stands_for_many && name.starts_with("${") && name.ends_with('}')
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

/// Returns the lines of the object that takes the generated keys in a group's `value`, which is at
/// `position`. If there is no such object, returns the rewrite that makes one.
fn location_for_keys(
    position: &CodePosition,
    value: &FoundExpression,
) -> Result<Location, Finding> {
    let file = &position.file;
    // The keys of the last argument win a merge, so generated keys can only go there.
    let last_argument = as_merge(value.expression).and_then(|call| call.args.iter().last());
    let candidate = last_argument.unwrap_or(value.expression);

    let rewrite = if let Expression::Object(object) = candidate {
        if let Some(block) = lines_ready_for_keys(file, object, value)? {
            return Ok(Location::Lines(block));
        }
        objects::opened(file, &position.moved_to(candidate).found()?)
    } else if last_argument.is_some() {
        objects::with_one_more_argument(file, value)
    } else {
        objects::wrapped_in_merge(file, value)
    };
    rewrite.map(Location::Rearranged)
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

    // A shared conditional has to be split before nodesmith first writes into it.
    let is_first_write = block.marked.is_none();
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
fn around_any_conditionals(position: &CodePosition) -> Result<CodePosition, Finding> {
    let found = position.found()?;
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
    Ok(position.moved_to(outermost))
}

/// Returns where generated keys go for a group that is a whole block. That is the block's own lines
/// or, if the block is written on one line, the rewrite that spreads it over several.
fn in_block(file: &HclFile, block: &Block) -> Result<Location, Finding> {
    match file.group_in_block(block) {
        Some(lines) => Location::of_lines(lines),
        None => objects::opened_block(file, block).map(Location::Rearranged),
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
fn only(expressions: Vec<&Expression>) -> Option<&Expression> {
    match expressions[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn resolved_folder_of(file: &Path) -> PathBuf {
    files::resolved(files::folder_of(file))
}

fn computed_keys_error() -> Finding {
    cannot_edit_error(
        "a Terraform expression computes the group's keys",
        "rewrite the group as a separate entry or block, with its keys spelled out",
    )
}

fn unknown_groups_error() -> Finding {
    cannot_edit_error(
        "the group comes from a map of groups whose value is not in the Terraform files",
        "rewrite the map of groups as `{ for name, group in VALUE : name => merge(group, {}) }`, which gives nodesmith a place to add keys, and then import the group again",
    )
}
