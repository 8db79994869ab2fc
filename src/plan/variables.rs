//! Prepares the environment variables of the operator's commands, for bash and PowerShell alike.

use super::{Hole, PlanningJob, Text, marked_as_boilerplate, transport_hazard};
use crate::eks::{Os, Target};
use crate::finding::{KeyPath, Remedy, one_of};
use crate::preset::{EnvValue, Key, Recipe, SetupItem};
use crate::syntax::template::{Packing, Purpose, TextOrigin};
use crate::syntax::{powershell, shell};

/// An `env` value in the form that a script sets it from.
pub enum EncodedValue {
    /// The value is a quoted word of the node's shell.
    Quoted(String),
    /// The tool fills in the value, in base64.
    Base64(Text),
    /// The node reads the value from the SSM parameter of this name.
    SsmParameter(String),
}

impl PlanningJob<'_> {
    /// Returns the preset's `commands.env` variables, each in the form that a script sets it from.
    /// A variable that the target tool cannot supply is reported as an error and left out.
    pub(super) fn encoded_variables(&mut self) -> Vec<(String, EncodedValue)> {
        let mut variables = Vec::new();
        for (name, value) in &self.preset.commands.env {
            let path = Key::Env.path().key(name);
            let encoded = match value {
                EnvValue::Text(text) => EncodedValue::Quoted(self.quote(text, &path)),
                EnvValue::ToolVariable(variable) => match self.hole_for_variable(variable, &path) {
                    Some(hole) => EncodedValue::Base64(hole),
                    None => continue,
                },
                EnvValue::SsmParameter(parameter) => EncodedValue::SsmParameter(parameter.clone()),
            };
            variables.push((name.clone(), encoded));
        }

        // SSM parameters come last, so that a proxy among the others reaches the call that reads
        // them.
        variables.sort_by_key(|(_, value)| matches!(value, EncodedValue::SsmParameter(_)));
        variables
    }

    /// Returns a placeholder for the Terraform variable or CloudFormation parameter `variable`. If
    /// this export cannot fill one in, it reports an error at `path` in the preset and returns
    /// `None`.
    fn hole_for_variable(&mut self, variable: &str, path: &KeyPath) -> Option<Text> {
        let target = self.delivery.target;
        let tool_has_variables = target.is_terraform() || target == Target::Cloudformation;
        if tool_has_variables && self.preset.os != Os::Bottlerocket {
            return Some(Text::hole(Hole::Variable(variable.to_owned())));
        }

        let reason = if tool_has_variables {
            format!(
                "Bottlerocket takes its commands in base64, so {target} cannot fill in the variable `{variable}`"
            )
        } else {
            format!(
                "{target} exports have no input variables, so nothing can fill in the variable `{variable}`"
            )
        };
        let instead = one_of![
            "read the value from SSM at boot with { ssm = \"/path\" }",
            Remedy::SetForThisExport(path.clone())
        ];
        self.ledger.refuse(path, reason, instead);
        None
    }

    /// Returns the shell lines that set the environment variables for the preset's proxy and
    /// private CA. Unlike `commands.env`, these also apply to the bootstrap and to the script that
    /// waits for the join.
    pub(super) fn proxy_and_ca_variable_lines(&self) -> Text {
        let variables = &self.preset.commands.proxy_and_ca_env;
        let lines: String = variables
            .iter()
            .map(|(name, value)| self.proxy_or_ca_variable_line(name, value))
            .collect();

        // The preview has one caption for all the lines. With both recipes on, it names the proxy.
        let (phrase, recipe) = if variables.contains_key("HTTPS_PROXY") {
            ("Proxy variables", Recipe::Proxy)
        } else {
            ("Private CA for the AWS CLI", Recipe::PrivateCa)
        };
        let purpose = Purpose::new(phrase, vec![SetupItem::Recipe(recipe).path()]);
        marked_as_boilerplate(lines, purpose)
    }

    /// Returns the line of bash or PowerShell that sets `name`, a proxy or CA variable, to `value`.
    fn proxy_or_ca_variable_line(&self, name: &str, value: &str) -> String {
        let variables = &self.preset.commands.proxy_and_ca_env;
        // Linux programs disagree on the case of the proxy variables, so each is set in both. Only
        // Linux presets have such pairs, which is why the first branch below writes bash.
        let upper_case = name.to_uppercase();
        let repeats_upper_case_variable = name != upper_case
            && variables
                .get(&upper_case)
                .is_some_and(|other| other == value);

        if repeats_upper_case_variable {
            // `https_proxy` is set from `HTTPS_PROXY`, which sorts first and so is already set.
            format!("export {name}=\"${upper_case}\"\n")
        } else if self.preset.os == Os::Windows {
            format!("$env:{name} = {}\n", powershell::quote(value))
        } else {
            format!("export {name}={}\n", shell::quote(value))
        }
    }

    /// Links `line`, which sets the environment variable `name`, to that variable in the preset,
    /// for the wizard's preview. If the value is encoded in the script, the preview shows it
    /// decoded.
    pub(super) fn with_origin_of_variable(&self, name: &str, line: Text) -> Text {
        let keys = vec![Key::Env.path().key(name)];
        if let Some(EnvValue::Text(value)) = self.preset.commands.env.get(name)
            && transport_hazard(value, self.preset.os).is_some()
        {
            let decoded = Text::from(format!("  {name}={value}")).tagged_as_value_of(keys);
            let origin =
                TextOrigin::wrapper("Encoded environment variable", decoded, Packing::Encoded);
            return line.with_origin(origin);
        }
        line.tagged_as_value_of(keys)
    }
}
