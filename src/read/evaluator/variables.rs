//! Finds the values of variables: in a call, in `.tfvars` files, on the command line, or in a
//! default.
//! <https://developer.hashicorp.com/terraform/language/values/variables>

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use hcl_edit::expr::Expression;

use super::configuration::{CacheKey, EvaluationContext, ModuleBlock, ModuleInstance};
use super::evaluate::Evaluator;
use super::parsed_file::ParsedFile;
use super::{folders, types};
use crate::finding::{Finding, Rule};
use crate::read::assumptions::Assumptions;
use crate::syntax::source::{MappedText, Place, SourceFile};
use crate::syntax::tree::{Data, TerraformType, Tree};
use crate::system::files;

/// The variables and the workspace that the operator would pass to `terraform plan`.
#[derive(Clone, Default)]
pub struct TerraformValues {
    values: Vec<(String, Tree)>,
    /// These are the values of `--var` as they were typed, by the names of their variables.
    var_option_texts: HashMap<String, String>,
    pub workspace: Option<String>,
    /// If this is true, the values only decide which groups there are. In the keys of a group, a
    /// reference stays an unknown. An import reads this way.
    pub keeps_references: bool,
    /// Even while references are kept, one that leads to a script in the repository is followed.
    pub follows_script_references: bool,
}

impl TerraformValues {
    pub fn in_workspace(workspace: Option<String>) -> Self {
        Self {
            workspace,
            ..Self::default()
        }
    }

    /// Returns a copy of these values for `nodesmith import`, which leaves references such as
    /// `var.x` in a node group's settings unresolved.
    pub fn keeping_references(&self) -> Self {
        Self {
            keeps_references: true,
            ..self.clone()
        }
    }

    pub fn has_values(&self) -> bool {
        !self.values.is_empty()
    }

    /// Adds the values in a file that was given with `--var-file`.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let bytes = files::read(path)?;
        let file = SourceFile::from_bytes(&name, &bytes)
            .map_err(|cause| anyhow!("cannot read {name}: {cause}"))?;
        self.add_values_in(&file)
    }

    /// Adds a value that was given with `--var`. The type of its variable is not known yet, so a
    /// value that starts with `[` or `{` is parsed as HCL, and any other is taken for plain text.
    pub fn add_value(&mut self, name: &str, value: &str) -> Result<()> {
        self.var_option_texts
            .insert(name.to_owned(), value.to_owned());

        let is_a_collection = value.trim_start().starts_with(['[', '{']);
        if is_a_collection {
            return self.add_values_in(&option_as_hcl(name, value));
        }
        self.values
            .push((name.to_owned(), option_as_text(name, value)));
        Ok(())
    }

    /// Returns the text after `--var name=` on the command line, if that is where `given`, the
    /// variable's value, comes from.
    fn text_of_var_option(&self, name: &str, given: &Tree) -> Option<&str> {
        let option_text = self.var_option_texts.get(name)?;
        let is_from_the_option = given
            .at
            .as_ref()
            .is_some_and(|at| at.file.name == pretend_file_name(name));
        is_from_the_option.then_some(option_text)
    }

    fn add_values_in(&mut self, file: &Arc<SourceFile>) -> Result<()> {
        let parsed = ParsedFile::new(file).map_err(|fault| {
            let line = fault.at.map_or(1, |at| at.line + 1);
            anyhow!(
                "cannot read {}: line {line} is not valid HCL: {}",
                file.name,
                fault.cause
            )
        })?;

        self.values.extend(values_in(&parsed));
        Ok(())
    }
}

/// Returns the name of the pretend file that holds the value of a `--var`.
fn pretend_file_name(variable: &str) -> String {
    format!("--var {variable}")
}

/// Returns the value of `--var name=value` as a plain string, located in a pretend file.
fn option_as_text(name: &str, value: &str) -> Tree {
    let file = SourceFile::new(&pretend_file_name(name), value.to_owned());
    Tree::from(file.to_mapped_text()).with_place(Some(file.at(0)))
}

/// Returns a pretend `.tfvars` file that holds `--var name=value`, to be parsed as HCL.
fn option_as_hcl(name: &str, value: &str) -> Arc<SourceFile> {
    SourceFile::new(&pretend_file_name(name), format!("{name} = {value}\n"))
}

/// Reads the value of a `--var` as Terraform does: as plain text if its variable has a primitive
/// type or none, and otherwise as HCL. Returns `None` if it is not valid HCL.
fn read_var_option(name: &str, text: &str, declared: Option<&TerraformType>) -> Option<Tree> {
    if declared.is_none_or(TerraformType::is_primitive) {
        return Some(option_as_text(name, text));
    }

    let file = ParsedFile::new(&option_as_hcl(name, text)).ok()?;
    let (_, value) = values_in(&file).into_iter().next()?;
    Some(value)
}

/// The `type` of a variable.
struct TypeDeclaration<'a> {
    expression: Cow<'a, Expression>,
    /// This evaluates the defaults of optional attributes.
    evaluator: Evaluator<'a>,
}

impl<'a> TypeDeclaration<'a> {
    /// Returns the `type` of a `variable` block, if it has one.
    fn of(variable: &ModuleBlock<'a>) -> Option<Self> {
        let expression = &variable.block.body.get_attribute("type")?.value;
        let Expression::String(code) = expression else {
            return Some(Self {
                expression: Cow::Borrowed(expression),
                evaluator: variable.evaluator.clone(),
            });
        };

        // In a JSON file the type is a string that holds its code.
        let code = MappedText::with_place(code.as_str(), variable.evaluator.place_of(expression));
        Some(Self {
            expression: Cow::Owned(hcl_edit::parser::parse_expr(&code).ok()?),
            evaluator: Evaluator::new(variable.evaluator.module, Rc::new(code)),
        })
    }

    fn value_type(&self) -> TerraformType {
        types::declared_type(&self.evaluator, &self.expression)
    }

    /// Converts a variable's value to this type, after filling in the defaults of optional
    /// attributes. A part that does not fit the type is left as it is, so that it can still be
    /// checked.
    fn convert(&self, value: Tree) -> Tree {
        let complete = types::with_defaults(&self.evaluator, value, &self.expression);
        types::convert(complete, &self.value_type()).value
    }

    /// If this type is `map(string)`, gives the numbers and booleans in `value` the type's source
    /// location. The type is what turns them into strings, so a finding about that has to point at
    /// it and not at the `.tfvars` file.
    fn point_stringified_values_at_type(&self, value: &mut Tree) {
        if self.value_type() != TerraformType::map_of(TerraformType::String) {
            return;
        }
        for entry in value.children_mut() {
            if matches!(entry.data, Data::NumberOrBool(..)) {
                entry.at = self.evaluator.place_of(self.expression.as_ref());
            }
        }
    }
}

/// Returns the name and the value of each variable that a `.tfvars` file sets.
fn values_in(file: &ParsedFile) -> Vec<(String, Tree)> {
    EvaluationContext::with_empty_module(&Assumptions::default(), |module| {
        let evaluator = Evaluator::new(module, file.code.clone());
        evaluator.evaluate_body(&file.body, None).entries().to_vec()
    })
}

/// Returns the variable values for a root module: first from the `.tfvars` files that Terraform
/// loads automatically in `folder`, then from `--var` and `--var-file`, which override them.
pub fn values_for_root(context: &EvaluationContext, folder: Option<&Path>) -> Tree {
    let mut values = Vec::new();
    if let Some(folder) = folder {
        for path in &context.folders.folder(folder).auto_loaded_tfvars {
            match context.folders.file(path) {
                Some(file) => values.extend(values_in(&file)),
                None => context.report(unreadable_value_file(path)),
            }
        }
    }

    values.extend(context.inputs.values.iter().cloned());
    Tree::map(values, None)
}

fn unreadable_value_file(path: &Path) -> Finding {
    let name = folders::display_name(path);
    let message =
        format!("{name} cannot be read as HCL, so the variables that it sets are not checked");
    Finding::note(Rule::NotChecked, message)
        .help("fix the file; `terraform plan` shows the error in full")
}

/// Says whether a `variable` block accepts `null`, as it does unless it has `nullable = false`.
fn is_nullable(declaration: &ModuleBlock) -> bool {
    declaration
        .attribute("nullable")
        .is_none_or(|nullable| nullable.is_true())
}

impl ModuleInstance<'_> {
    /// Returns the value of `var.<name>`, or `None` if it cannot be known.
    pub fn variable(&self, name: &str) -> Option<Rc<Tree>> {
        self.cached(CacheKey::Variable(name.to_owned()), || {
            self.work_out_variable(name)
        })
    }

    /// Computes `var.<name>`: the value passed in, or else the default, converted to the declared
    /// type. Returns `None` if the value cannot be known.
    fn work_out_variable(&self, name: &str) -> Option<Tree> {
        let given = self.variable_values.key(name);
        // An explicit `null` has a source location, and the null for a missing key has none.
        let is_given = given.at.is_some();
        let Some(declaration) = self.blocks(&format!("variable.{name}")).next() else {
            // With no `variable` block, there is no default or type to apply.
            return is_given.then(|| given.clone());
        };

        let declared_type = TypeDeclaration::of(&declaration);
        let is_root = self.caller.is_none();
        let given = if is_root {
            self.read_root_value(name, given, declared_type.as_ref())?
        } else {
            given.clone()
        };

        // With `nullable = false`, Terraform replaces a `null` by the default.
        let is_a_forbidden_null = !is_nullable(&declaration) && given.is_null();
        let value = if is_given && !is_a_forbidden_null {
            given
        } else {
            self.default_of_variable(name, &declaration)?
        };

        match declared_type {
            Some(declared_type) => Some(declared_type.convert(value)),
            None => Some(value),
        }
    }

    /// Returns the value that was `given` for a variable of the root module. The text of a `--var`
    /// is read again here, because the declared type decides whether it is plain text or HCL.
    /// Returns `None` if that text has to be HCL and does not parse.
    fn read_root_value(
        &self,
        name: &str,
        given: &Tree,
        declared_type: Option<&TypeDeclaration>,
    ) -> Option<Tree> {
        let mut value = match self.context.inputs.text_of_var_option(name, given) {
            Some(option_text) => {
                let value_type = declared_type.map(TypeDeclaration::value_type);
                read_var_option(name, option_text, value_type.as_ref())?
            }
            None => given.clone(),
        };

        if let Some(declared_type) = declared_type {
            declared_type.point_stringified_values_at_type(&mut value);
        }
        Some(value)
    }

    /// Returns a variable's default, or `None` if it has none.
    ///
    /// A variable of the root module may be set at deploy time, so its default is only a guess.
    /// nodesmith reads the file in several passes, and such a variable gives `None` in a pass that
    /// assumes no defaults. In code that is evaluated only to learn its type, it gives an unknown.
    fn default_of_variable(&self, name: &str, declaration: &ModuleBlock) -> Option<Tree> {
        let is_root = self.caller.is_none();
        // Asking for the default of a root variable costs another pass over the file, which
        // would be wasted on unused code.
        if is_root && self.context.is_evaluating_for_type_only.get() {
            return Some(Tree::unknown(&format!("var.{name}"), None));
        }
        let default = declaration.attribute("default")?;

        if is_root {
            let assumptions = self.context.assumptions;
            let may_use_default = assumptions.request_default_of(&format!("var.{name}"));
            if !may_use_default {
                return None;
            }
        }
        Some(default)
    }

    /// Says whether `at` is in a source of this module's variable values: a `.tfvars` file, a
    /// Terragrunt file, a `--var`, or a file of a module that calls this one.
    pub fn gets_values_from(&self, at: &Place) -> bool {
        let name = &at.file.name;
        // The value of a `--var` is stored as a pretend file named `--var <name>`.
        if name.contains(".tfvars") || name.ends_with(".hcl") || name.starts_with("--var ") {
            return true;
        }

        let callers = self.call_chain().skip(1);
        callers
            .flat_map(|caller| caller.files.files())
            .any(|parsed| Arc::ptr_eq(&parsed.file, &at.file))
    }
}
