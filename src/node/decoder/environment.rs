//! The variables that our scripts set: those of `commands.env`, and the proxy's.

use crate::eks::scaffolding::{FROM_SSM, GET_PARAMETER, MARK_LINE};
use crate::node::Piece;
use crate::syntax::script::Assignment;
use crate::syntax::source::Place;
use crate::syntax::unknown;

#[derive(Clone, Debug)]
pub struct DecodedVariable {
    pub name: String,
    pub value: VariableValue,
    pub at: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VariableValue {
    Text(String),
    /// The path of the SSM parameter that the node reads.
    Parameter(String),
    /// The name of the tool's variable that is filled in.
    OfTheTool(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proxy {
    pub url: String,
    /// The hosts that are reached without it, the recipe's own among them.
    pub direct: Vec<String>,
}

impl Proxy {
    pub(super) fn set_by(script: &Piece) -> Option<Self> {
        let url = shared_variable(script, "HTTPS_PROXY")?;
        let direct = shared_variable(script, "NO_PROXY")?;
        Some(Self {
            url: url.to_owned(),
            direct: direct.split(',').map(str::to_owned).collect(),
        })
    }
}

fn shared_variable<'a>(script: &'a Piece, name: &str) -> Option<&'a str> {
    let mut assignments = script.script.assignments.iter();
    let set = assignments.find(|set| name_of(set) == name && is_shared(script, set))?;
    if unknown::is_in(&set.value) {
        return None;
    }
    Some(&set.value)
}

/// The variables of `commands.env`.
pub fn variables(runner: &Piece) -> Vec<DecodedVariable> {
    let mut variables = Vec::new();
    for set in &runner.script.assignments {
        if is_of_env(runner, set) {
            variables.push(DecodedVariable {
                name: name_of(set).to_owned(),
                value: value_of(runner, set),
                at: runner.text.near(set.span.start),
            });
        }
    }

    for command in &runner.script.commands {
        if let [program, name, path] = command.words.as_slice()
            && program == FROM_SSM
        {
            variables.push(DecodedVariable {
                name: name.clone(),
                value: VariableValue::Parameter(path.clone()),
                at: runner.text.near(command.span.start),
            });
        }
    }
    variables
}

/// The region that the runner passes to the AWS CLI.
pub fn region(runner: &Piece) -> Option<String> {
    let commands = runner.script.commands.iter();
    let [_, region] = commands
        .filter(|command| command.program() == "aws")
        .flat_map(|command| command.words.array_windows())
        .find(|[option, _]| option == "--region")?;
    Some(region.clone())
}

/// The name without PowerShell's scope.
fn name_of(set: &Assignment) -> &str {
    set.name.trim_start_matches("env:")
}

fn is_of_env(runner: &Piece, set: &Assignment) -> bool {
    let marks_lines = set.name == "BASH_ENV" && set.value.ends_with(MARK_LINE);
    // The line that decodes a Terraform variable starts with `IFS= read`.
    let is_for_read = set.name == "IFS" && runner.text[set.span.end..].starts_with(" read ");
    let is_exported = set.is_exported || set.name.starts_with("env:");
    is_exported && set.is_conditional && !marks_lines && !is_for_read && !is_shared(runner, set)
}

/// Whether a recipe gives this variable to every stage. Those of `commands.env` are indented.
fn is_shared(script: &Piece, set: &Assignment) -> bool {
    let before = script.text[..set.span.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    before.is_empty() || before == "export "
}

fn value_of(runner: &Piece, set: &Assignment) -> VariableValue {
    let source = runner.text.get(set.span.clone()).unwrap_or_default();
    if let Some((_, rest)) = source.split_once(GET_PARAMETER)
        && unknown::is_in(&set.value)
    {
        let path = rest.split('\'').next().unwrap_or_default();
        return VariableValue::Parameter(path.to_owned());
    }

    let line = runner.text[..set.span.end]
        .lines()
        .next_back()
        .unwrap_or_default();
    let Some(filled_in) = unknown::all(line).next() else {
        return VariableValue::Text(set.value.clone());
    };

    // The variable is the last name in an expression such as `base64encode(var.name)`.
    let expression = filled_in.expression.trim_end_matches(')');
    let name = expression.rsplit(['(', '.']).next().unwrap_or_default();
    VariableValue::OfTheTool(name.to_owned())
}
