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
    /// The node reads the value from the SSM parameter at this path.
    SsmParameter(String),
    /// The tool fills in the value of its variable of this name.
    ToolVariable(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proxy {
    pub url: String,
    /// These hosts are reached without the proxy. Those that the recipe adds are among them.
    pub no_proxy_hosts: Vec<String>,
}

impl Proxy {
    /// Returns the proxy that a generated script sets for all of the user's commands, if it sets
    /// one.
    pub(super) fn set_by(script: &Piece) -> Option<Self> {
        let url = variable_set_for_all_stages(script, "HTTPS_PROXY")?;
        let direct = variable_set_for_all_stages(script, "NO_PROXY")?;
        Some(Self {
            url: url.to_owned(),
            no_proxy_hosts: direct.split(',').map(str::to_owned).collect(),
        })
    }
}

/// Returns the value of a variable, such as `HTTPS_PROXY`, that a generated script sets for all
/// stages. Returns `None` if it is not set, or its value is not a literal.
fn variable_set_for_all_stages<'a>(script: &'a Piece, name: &str) -> Option<&'a str> {
    let mut assignments = script.script.assignments.iter();
    let assignment = assignments.find(|assignment| {
        name_of(assignment) == name && is_set_for_all_stages(script, assignment)
    })?;
    let is_filled_in_later = unknown::has_placeholder(&assignment.value);
    if is_filled_in_later {
        return None;
    }
    Some(&assignment.value)
}

/// Recovers the preset's `commands.env` variables from `runner`, the generated script that runs the
/// user's commands.
pub fn variables(runner: &Piece) -> Vec<DecodedVariable> {
    let mut variables = Vec::new();
    for assignment in &runner.script.assignments {
        if comes_from_commands_env(runner, assignment) {
            variables.push(DecodedVariable {
                name: name_of(assignment).to_owned(),
                value: value_of(runner, assignment),
                at: runner.text.place_near(assignment.span.start),
            });
        }
    }

    // On Linux a variable from an SSM parameter is set by a helper function, and not assigned.
    for command in &runner.script.commands {
        if let [program, name, path] = command.words.as_slice()
            && program == FROM_SSM
        {
            variables.push(DecodedVariable {
                name: name.clone(),
                value: VariableValue::SsmParameter(path.clone()),
                at: runner.text.place_near(command.span.start),
            });
        }
    }
    variables
}

/// Returns the `--region` that the generated script `runner` passes to the AWS CLI, if any.
pub fn region(runner: &Piece) -> Option<String> {
    let commands = runner.script.commands.iter();
    let [_, region] = commands
        .filter(|command| command.program() == "aws")
        .flat_map(|command| command.words.array_windows())
        .find(|[option, _]| option == "--region")?;
    Some(region.clone())
}

/// Returns the variable's name without PowerShell's `env:` scope.
fn name_of(assignment: &Assignment) -> &str {
    assignment.name.trim_start_matches("env:")
}

/// Says whether an assignment in the generated script `runner` is one of the user's `commands.env`
/// variables, and not one that nodesmith added for its own use or for a recipe.
fn comes_from_commands_env(runner: &Piece, assignment: &Assignment) -> bool {
    // The user's variables are exported (`$env:NAME` in PowerShell) inside a conditional block.
    let is_exported = assignment.is_exported || assignment.name.starts_with("env:");
    if !is_exported || !assignment.is_conditional {
        return false;
    }

    // nodesmith sets `BASH_ENV` to a file that makes bash note the line at which a script fails.
    let marks_lines = assignment.name == "BASH_ENV" && assignment.value.ends_with(MARK_LINE);
    // The line that decodes a Terraform variable starts with `IFS= read`.
    let is_for_read =
        assignment.name == "IFS" && runner.text[assignment.span.end..].starts_with(" read ");
    let is_nodesmiths_own = marks_lines || is_for_read || is_set_for_all_stages(runner, assignment);
    !is_nodesmiths_own
}

/// Says whether an assignment in a generated script sets a variable for all stages, as the proxy
/// recipe does. nodesmith writes those at the start of a line, and indents the user's
/// `commands.env` variables.
fn is_set_for_all_stages(script: &Piece, assignment: &Assignment) -> bool {
    let before_on_its_line = script.text[..assignment.span.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    before_on_its_line.is_empty() || before_on_its_line == "export "
}

/// Works out where an assignment in the generated script `runner` gets its value: from an SSM
/// parameter, from a variable of the deployment tool (such as Terraform's `var.name`), or from
/// literal text.
fn value_of(runner: &Piece, assignment: &Assignment) -> VariableValue {
    if let Some(path) = ssm_path_in(runner, assignment) {
        VariableValue::SsmParameter(path.to_owned())
    } else if let Some(name) = tool_variable_in(runner, assignment) {
        VariableValue::ToolVariable(name)
    } else {
        VariableValue::Text(assignment.value.clone())
    }
}

/// Returns `/a/b` if an assignment in the generated script `runner` takes its value from
/// PowerShell's `(Get-SSMParameter -Name '/a/b' ...)`.
fn ssm_path_in<'a>(runner: &'a Piece, assignment: &Assignment) -> Option<&'a str> {
    let source = runner.text.get(assignment.span.clone())?;
    let (_, from_the_path) = source.split_once(GET_PARAMETER)?;
    // A real call leaves a placeholder in the parsed value. Without one, those words are only part
    // of a literal text.
    if !unknown::has_placeholder(&assignment.value) {
        return None;
    }
    from_the_path.split('\'').next()
}

/// Returns `name` if an assignment in the generated script `runner` takes its value from code that
/// the deployment tool fills in, such as Terraform's `base64encode(var.name)`.
fn tool_variable_in(runner: &Piece, assignment: &Assignment) -> Option<String> {
    // The whole line is searched, since a `read` before the assignment may decode the value.
    let line = runner.text[..assignment.span.end].lines().next_back()?;
    let placeholder = unknown::placeholders_in(line).next()?;

    let expression = placeholder.expression.trim_end_matches(')');
    let last_name = expression.rsplit(['(', '.']).next()?;
    Some(last_name.to_owned())
}
