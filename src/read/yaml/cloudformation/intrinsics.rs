//! The intrinsic functions that people build user data with.

use super::Resolver;
use crate::finding::{Finding, Rule};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{text, unknown};

impl Resolver<'_> {
    /// Returns `value` with each CloudFormation intrinsic function in it, such as `Fn::Sub`,
    /// replaced by its result. A result that is known only at deployment becomes a placeholder.
    pub fn resolve(&mut self, value: &Tree) -> Tree {
        let at = value.at.clone();
        if let [(name, argument)] = value.entries()
            && (name == "Ref" || name.starts_with("Fn::"))
        {
            return self.call(name, argument, at);
        }

        match &value.data {
            Data::Map(entries) => {
                let resolved = entries
                    .iter()
                    .map(|(key, inner)| (key, self.resolve(inner)));
                Tree::map(resolved, at)
            }
            Data::List(items) => Tree::list(items.iter().map(|item| self.resolve(item)), at),
            _ => value.clone(),
        }
    }

    /// Returns the result of one intrinsic function, or an unknown if only a deployment settles it.
    fn call(&mut self, function: &str, argument: &Tree, at: Option<Place>) -> Tree {
        match (function, argument.items()) {
            ("Ref", _) if argument.str() == "AWS::NoValue" => Tree::new(Data::Null, at),
            // A parameter's default is not used, since a deployment can pass any value.
            ("Ref", _) => Tree::unknown(argument.str(), at),
            ("Fn::If", [name, if_true, if_false])
                if let Some(holds) = self.record_and_evaluate_condition(name).known() =>
            {
                self.resolve(if holds { if_true } else { if_false })
            }
            // The condition is undecided in this pass, so the result is a placeholder for either
            // branch.
            ("Fn::If", _) => Tree::string(
                unknown::conditional_placeholder(&describe(function, argument)),
                at,
            ),
            ("Fn::Base64", _) => {
                // The text is only marked as encoded, so that it keeps its source locations.
                let text = self.resolve(argument).text();
                Tree::new(
                    Data::TextToEncode {
                        text,
                        is_gzipped: false,
                    },
                    at,
                )
            }
            ("Fn::Sub", [text, variables]) => {
                Tree::new(Data::Text(self.substitute(&text.text(), variables)), at)
            }
            // This is the short form, whose argument is a string and so has no items.
            ("Fn::Sub", []) if !argument.str().is_empty() => Tree::new(
                Data::Text(self.substitute(&argument.text(), Tree::NULL)),
                at,
            ),
            ("Fn::Join", [separator, list])
                if let Some(text) = self.join(separator.str(), list.items()) =>
            {
                Tree::new(Data::Text(text), at)
            }
            _ => Tree::unknown(&describe(function, argument), at),
        }
    }

    /// Evaluates `Fn::Join`. Returns `None` if no items are written out, or the budget is used up.
    fn join(&mut self, separator: &str, items: &[Tree]) -> Option<MappedText> {
        let cost_of_separators = separator.len().saturating_mul(items.len());
        if items.is_empty() || !self.budget.try_spend(cost_of_separators) {
            return None;
        }

        let texts = items.iter().map(|item| self.resolve(item).text());
        Some(MappedText::join(texts, separator))
    }

    /// Evaluates `Fn::Sub`. Each `${name}` becomes its value in `variables`, or else an unknown.
    fn substitute(&mut self, text: &MappedText, variables: &Tree) -> MappedText {
        let variables = self.resolve(variables);
        let mut filled = MappedText::default();
        let mut position = 0;

        while let Some((before, rest)) = text[position..].split_once("${")
            && let Some((inside, _)) = rest.split_once('}')
        {
            // `start..end` is the whole `${name}`.
            let start = position + before.len();
            let end = start + "${}".len() + inside.len();
            filled.push(text.slice(position..start));
            filled.push(self.value_in_sub(inside.trim(), &variables, text.place_at(start)));
            position = end;
        }
        filled.then(text.after(position))
    }

    /// Returns the text that replaces `${name}`, written at `at` in an `Fn::Sub`: its value in
    /// `variables`, or else an unknown. Reports a name that the template does not declare.
    fn value_in_sub(&mut self, name: &str, variables: &Tree, at: Option<Place>) -> MappedText {
        // `${!name}` is the escape for a literal `${name}`.
        if let Some(literal) = name.strip_prefix('!') {
            return MappedText::with_place(format!("${{{literal}}}"), at);
        }

        let value = variables.key(name);
        if value.is_set() {
            let is_within_budget = self.budget.try_spend(value.size_in_memory());
            if is_within_budget {
                return value.text();
            }
        }

        // The variable is missing, empty or over the budget. Only a missing one has no source
        // location.
        let is_among_variables = value.at.is_some();
        if !is_among_variables && !self.may_declare(name) {
            self.findings
                .push(undeclared_name_error(name).at_place(at.clone()));
        }
        Tree::unknown(name, at).text()
    }

    /// Says whether `${name}` may be valid in an `Fn::Sub`: it is a pseudo parameter, a parameter
    /// or a resource, or the template has a `Transform`, which can add any name.
    fn may_declare(&self, name: &str) -> bool {
        // In `Resource.Attribute`, only the resource is declared.
        let logical_id = name.split('.').next().unwrap_or_default();
        name.starts_with("AWS::")
            || self.template.key("Parameters").key(logical_id).is_set()
            || self.template.key("Resources").key(logical_id).is_set()
            || self.template.key("Transform").is_set()
    }
}

/// Returns a short label for an intrinsic function call, for messages, such as
/// `Fn::GetAtt Cluster.Endpoint`.
fn describe(function: &str, argument: &Tree) -> String {
    let arguments = match function {
        // Only the first argument is shown, which is the name of the condition.
        "Fn::If" => argument.items().get(..1).unwrap_or_default(),
        "Fn::GetAtt" | "Fn::ImportValue" | "Fn::FindInMap" => argument.as_items(),
        _ => &[],
    };
    let names = text::join(arguments.iter().filter_map(Tree::known_str), ".");
    format!("{function} {names}").trim_end().to_owned()
}

fn undeclared_name_error(name: &str) -> Finding {
    let message = format!(
        "`{name}` is not a parameter or resource of the template, so CloudFormation refuses this Fn::Sub"
    );
    Finding::error(Rule::Unexpanded, message)
        .help(format!("for a shell variable, write ${{!{name}}}"))
}
