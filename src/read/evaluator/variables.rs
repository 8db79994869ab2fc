//! The values of variables: from a call, from files of values, from the command line, or by default.
//! <https://developer.hashicorp.com/terraform/language/values/variables>

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use hcl_edit::expr::Expression;

use super::configuration::{Configuration, EvaluationContext, Named};
use super::evaluate::Evaluator;
use super::parsed_file::ParsedFile;
use crate::finding::{Finding, Rule};
use crate::read::assumptions::Assumptions;
use crate::syntax::source::{Place, SourceFile};
use crate::syntax::tree::{Data, Tree};
use crate::system::files;

/// What the operator would pass to `terraform plan`.
#[derive(Clone, Default)]
pub struct Inputs {
    values: Vec<(String, Tree)>,
    pub workspace: Option<String>,
    /// The values only decide which groups there are, and reach none of their keys.
    pub keeps_references: bool,
}

impl Inputs {
    pub fn in_workspace(workspace: Option<String>) -> Self {
        Self {
            workspace,
            ..Self::default()
        }
    }

    pub fn keeping_references(&self) -> Self {
        Self {
            keeps_references: true,
            ..self.clone()
        }
    }

    pub fn has_values(&self) -> bool {
        !self.values.is_empty()
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let file = SourceFile::from_bytes(&name, &files::read(path)?);
        self.add(&file.map_err(|cause| anyhow!("cannot read {name}: {cause}"))?)
    }

    /// As for Terraform, a list or a map is written in HCL, and anything else is plain text.
    pub fn add_value(&mut self, name: &str, value: &str) -> Result<()> {
        let file = |text| SourceFile::new(&format!("--var {name}"), text);
        if value.trim_start().starts_with(['[', '{']) {
            return self.add(&file(format!("{name} = {value}\n")));
        }
        self.values
            .push((name.to_owned(), file(value.to_owned()).mapped().into()));
        Ok(())
    }

    fn add(&mut self, file: &Arc<SourceFile>) -> Result<()> {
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

fn values_in(file: &ParsedFile) -> Vec<(String, Tree)> {
    EvaluationContext::alone(&Assumptions::default(), |root| {
        Evaluator::new(root, file.code.clone())
            .body(&file.body, None)
            .entries()
            .to_vec()
    })
}

/// The values that Terraform loads by itself in `folder`, and then the operator's.
pub fn of_root(run: &EvaluationContext, folder: Option<&Path>) -> Tree {
    let paths = folder.map(|folder| run.folders.folder(folder).value_files.clone());
    let mut values = Vec::new();
    for path in paths.unwrap_or_default() {
        match run.folders.file(&path) {
            Some(file) => values.extend(values_in(&file)),
            None => run.report(unreadable(&path)),
        }
    }
    Tree::map(
        values.into_iter().chain(run.inputs.values.iter().cloned()),
        None,
    )
}

fn unreadable(path: &Path) -> Finding {
    let name = path.strip_prefix(".").unwrap_or(path).display();
    let message = format!("{name} cannot be read as HCL, so its values are not checked");
    Finding::note(Rule::NotChecked, message).help("`terraform validate` says more")
}

impl Configuration<'_> {
    pub fn variable(&self, name: &str) -> Option<Rc<Tree>> {
        self.once(Named::Variable(name.to_owned()), || {
            let given = Some(self.given.key(name)).filter(|given| given.at.is_some());
            let Some((_, block, evaluator)) = self.blocks(&format!("variable.{name}")).next()
            else {
                return given.cloned();
            };
            let takes_null = evaluator
                .attribute(block, "nullable")
                .is_none_or(|own| own.is_true());
            let value = match given.filter(|given| takes_null || !given.is_null()) {
                Some(given) => given.clone(),
                // Only a root can get values that the files do not show.
                None => evaluator.attribute(block, "default").filter(|_| {
                    self.caller.is_some()
                        || self.run.assumptions.takes_default(&format!("var.{name}"))
                })?,
            };
            Some(match block.body.get_attribute("type") {
                Some(of_type) => evaluator.conform(value, &of_type.value),
                None => value,
            })
        })
    }

    /// Whether the place is in a file that gives this module its values.
    pub fn is_given_at(&self, at: &Place) -> bool {
        let is_in = |module: &Configuration| {
            module
                .files
                .files()
                .any(|parsed| Arc::ptr_eq(&parsed.file, &at.file))
        };
        let name = &at.file.name;
        name.contains(".tfvars")
            || name.ends_with(".hcl")
            || name.starts_with("--var ")
            || self.callers().skip(1).any(is_in)
    }
}

impl Evaluator<'_> {
    /// Converts a value to a type: an object gains its optional attributes, and loses foreign ones.
    fn conform(&self, value: Tree, of_type: &Expression) -> Tree {
        let Some(call) = of_type.as_func_call() else {
            return value;
        };
        let Some(inner) = call.args.get(0) else {
            return value;
        };
        let data = match (call.name.name.as_str(), value.data, inner.as_object()) {
            ("optional", data, _) => return self.conform(Tree::new(data, value.at), inner),
            ("list" | "set", Data::List(items), _) => Data::List(
                items
                    .into_iter()
                    .map(|item| self.conform(item, inner))
                    .collect(),
            ),
            ("map", Data::Map(entries), _) => {
                let conform = |(key, value)| (key, self.conform(value, inner));
                Data::Map(entries.into_iter().map(conform).collect())
            }
            ("object", data @ Data::Map(_), Some(attributes)) => {
                let given = Tree::new(data, value.at.clone());
                let attribute = |(key, of_type): (_, &hcl_edit::expr::ObjectValue)| {
                    let name = self.name_of(key);
                    let own = self.or_default(given.key(&name), of_type.expr(), &given.at);
                    (name, self.conform(own, of_type.expr()))
                };
                Data::Map(attributes.iter().map(attribute).collect())
            }
            (_, data, _) => data,
        };
        Tree::new(data, value.at)
    }

    fn or_default(&self, given: &Tree, of_type: &Expression, object_at: &Option<Place>) -> Tree {
        let optional = of_type
            .as_func_call()
            .filter(|call| call.name.name.as_str() == "optional");
        match optional.and_then(|call| call.args.get(1)) {
            _ if !given.is_null() => given.clone(),
            Some(default) => self.value(default),
            None => Tree::new(Data::Null, object_at.clone()),
        }
    }
}
