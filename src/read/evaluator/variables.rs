//! Finds the values of variables: in a call, in `.tfvars` files, on the command line, or in a default.
//! <https://developer.hashicorp.com/terraform/language/values/variables>

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use hcl_edit::expr::{Expression, Object};

use super::configuration::{CachedValue, Configuration, EvaluationContext, ModuleBlock};
use super::evaluate::Evaluator;
use super::folders;
use super::parsed_file::ParsedFile;
use crate::finding::{Finding, Rule};
use crate::read::assumptions::Assumptions;
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::{Data, Tree};
use crate::system::files;

/// The variables and the workspace that the operator would pass to `terraform plan`.
#[derive(Clone, Default)]
pub struct TerraformValues {
    values: Vec<(String, Tree)>,
    pub workspace: Option<String>,
    /// If this is true, the values only decide which groups there are. In the keys of a group, a
    /// reference stays an unknown. An import reads this way.
    pub keeps_references: bool,
}

impl TerraformValues {
    pub fn in_workspace(workspace: Option<String>) -> Self {
        Self {
            workspace,
            ..Self::default()
        }
    }

    /// Returns the same inputs for an import, which leaves the references in a group unresolved.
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

    /// Adds a value that was given with `--var`. As in Terraform, a list or a map is written in HCL,
    /// and anything else is plain text.
    pub fn add_value(&mut self, name: &str, value: &str) -> Result<()> {
        let origin = format!("--var {name}");
        let is_a_collection = value.trim_start().starts_with(['[', '{']);
        if is_a_collection {
            return self.add_values_in(&SourceFile::new(&origin, format!("{name} = {value}\n")));
        }

        let text = SourceFile::new(&origin, value.to_owned()).mapped();
        self.values.push((name.to_owned(), text.into()));
        Ok(())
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
        for path in &context.folders.folder(folder).value_files {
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

impl Configuration<'_> {
    /// Returns the value of `var.<name>`, or `None` if it cannot be known.
    pub fn variable(&self, name: &str) -> Option<Rc<Tree>> {
        self.cached(CachedValue::Variable(name.to_owned()), || {
            self.work_out_variable(name)
        })
    }

    /// Computes `var.<name>`: the value passed in, or else the default, converted to the declared
    /// type.
    fn work_out_variable(&self, name: &str) -> Option<Tree> {
        let given = self.variable_values.key(name);
        // An explicit `null` has a source location, and the null for a missing key has none.
        let is_given = given.at.is_some();
        let Some(declaration) = self.blocks(&format!("variable.{name}")).next() else {
            // With no `variable` block, there is no default or type to apply.
            return is_given.then(|| given.clone());
        };

        let is_nullable = declaration
            .attribute("nullable")
            .is_none_or(|nullable| nullable.is_true());
        // With `nullable = false`, Terraform replaces a `null` by the default.
        let value = if is_given && (is_nullable || !given.is_null()) {
            given.clone()
        } else {
            self.default_of_variable(name, &declaration)?
        };

        let Some(declared_type) = declaration.block.body.get_attribute("type") else {
            return Some(value);
        };
        let evaluator = &declaration.evaluator;
        Some(evaluator.convert_to_type(value, &declared_type.value))
    }

    /// Returns a variable's default. Returns `None` if it has none, or if it belongs to the root
    /// module and this pass over the file does not assume defaults.
    fn default_of_variable(&self, name: &str, declaration: &ModuleBlock) -> Option<Tree> {
        let default = declaration.attribute("default")?;

        // A root variable may be set at deploy time, so its default is only a guess.
        let is_root = self.caller.is_none();
        let assumptions = self.context.assumptions;
        if is_root && !assumptions.uses_default(&format!("var.{name}")) {
            return None;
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

impl Evaluator<'_> {
    /// Converts a value to a type such as `map(object({...}))`. Only the objects in it change.
    fn convert_to_type(&self, value: Tree, wanted_type: &Expression) -> Tree {
        // HCL parses `list(string)` as a function call. A plain type such as `string` needs no
        // conversion.
        let Some(constructor) = wanted_type.as_func_call() else {
            return value;
        };
        let Some(inner_type) = constructor.args.get(0) else {
            return value;
        };

        let Tree { data, at } = value;
        let data = match (constructor.name.name.as_str(), data) {
            ("optional", data) => return self.convert_to_type(Tree::new(data, at), inner_type),
            ("list" | "set", Data::List(items)) => {
                let converted = items
                    .into_iter()
                    .map(|item| self.convert_to_type(item, inner_type));
                Data::List(converted.collect())
            }
            ("map", Data::Map(entries)) => {
                let converted = entries
                    .into_iter()
                    .map(|(key, value)| (key, self.convert_to_type(value, inner_type)));
                Data::Map(converted.collect())
            }
            ("object", Data::Map(entries)) if let Some(attributes) = inner_type.as_object() => {
                let object = Tree::new(Data::Map(entries), at.clone());
                self.convert_object(&object, attributes)
            }
            (_, data) => data,
        };
        Tree::new(data, at)
    }

    /// Gives an object exactly the attributes of its type: it gains the optional ones that it leaves
    /// out, and loses those that the type does not have.
    fn convert_object(&self, object: &Tree, attribute_types: &Object) -> Data {
        let mut entries = Vec::new();
        for (key, attribute_type) in attribute_types.iter() {
            let name = self.evaluate_key(key);
            let attribute_type = attribute_type.expr();

            let given = object.key(&name);
            let value = if !given.is_null() {
                given.clone()
            } else if let Some(default) = default_of_optional(attribute_type) {
                self.evaluate(default)
            } else {
                Tree::new(Data::Null, object.at.clone())
            };
            entries.push((name, self.convert_to_type(value, attribute_type)));
        }
        Data::Map(entries)
    }
}

/// Returns the default in a type of the form `optional(type, default)`.
fn default_of_optional(attribute_type: &Expression) -> Option<&Expression> {
    let call = attribute_type.as_func_call()?;
    if call.name.name.as_str() != "optional" {
        return None;
    }
    call.args.get(1)
}
