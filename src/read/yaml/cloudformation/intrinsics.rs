//! The intrinsic functions that people build user data with.

use super::Resolver;
use crate::finding::{Finding, Rule};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{Data, Tree};
use crate::syntax::{text, unknown};

impl Resolver<'_> {
    /// The node with its intrinsic functions worked out, or made unknowns.
    pub fn resolve(&mut self, node: &Tree) -> Tree {
        let at = node.at.clone();
        match (node.entries(), &node.data) {
            ([(name, argument)], _) if name == "Ref" || name.starts_with("Fn::") => {
                self.call(name, argument, at)
            }
            (_, Data::Map(entries)) => Tree::map(
                entries
                    .iter()
                    .map(|(key, value)| (key, self.resolve(value))),
                at,
            ),
            (_, Data::List(items)) => Tree::list(items.iter().map(|item| self.resolve(item)), at),
            _ => node.clone(),
        }
    }

    fn call(&mut self, function: &str, argument: &Tree, at: Option<Place>) -> Tree {
        let data = match (function, argument.items()) {
            ("Ref", _) if argument.str() == "AWS::NoValue" => Data::Null,
            ("Ref", _) => return Tree::unknown(argument.str(), at),
            ("Fn::If", [name, yes, no]) if let Some(holds) = self.holds(name.str()) => {
                return self.resolve(if holds { yes } else { no });
            }
            ("Fn::If", _) => {
                return Tree::string(unknown::branch(&describe(function, argument)), at);
            }
            ("Fn::Base64", _) => Data::Encoded {
                text: self.resolve(argument).text(),
                is_gzipped: false,
            },
            ("Fn::Sub", [text, variables]) => Data::Text(self.substitute(&text.text(), variables)),
            ("Fn::Sub", []) if !argument.str().is_empty() => {
                Data::Text(self.substitute(&argument.text(), Tree::NULL))
            }
            ("Fn::Join", [separator, items])
                if !items.items().is_empty()
                    && self
                        .budget
                        .spend(separator.str().len().saturating_mul(items.items().len())) =>
            {
                let texts = items.items().iter().map(|item| self.resolve(item).text());
                Data::Text(MappedText::join(texts, separator.str()))
            }
            _ => return Tree::unknown(&describe(function, argument), at),
        };
        Tree::new(data, at)
    }

    fn substitute(&mut self, text: &MappedText, variables: &Tree) -> MappedText {
        let (mut filled, mut done, variables) = (MappedText::default(), 0, self.resolve(variables));
        while let Some((before, rest)) = text[done..].split_once("${")
            && let Some((inside, _)) = rest.split_once('}')
        {
            let (start, name) = (done + before.len(), inside.trim());
            let (value, at) = (variables.key(name), text.at(start));
            filled.push(text.slice(done..start));
            done = start + "${}".len() + inside.len();
            if let Some(literal) = name.strip_prefix('!') {
                filled.push(MappedText::on(format!("${{{literal}}}"), at));
            } else if value.is_set() && self.budget.spend(value.weight()) {
                filled.push(value.text());
            } else {
                if value.at.is_none() && !self.may_declare(name) {
                    self.findings.push(undeclared(name).at_place(at.clone()));
                }
                filled.push(Tree::unknown(name, at).text());
            }
        }
        filled.then(text.after(done))
    }

    fn may_declare(&self, name: &str) -> bool {
        let first = name.split('.').next().unwrap_or_default();
        let declares = |section| self.root.key(section).key(first).is_set();
        name.starts_with("AWS::")
            || declares("Parameters")
            || declares("Resources")
            || self.root.key("Transform").is_set()
    }
}

/// The function, with the names that it refers to, so that a message shows which call is meant.
fn describe(function: &str, argument: &Tree) -> String {
    let arguments = match function {
        "Fn::If" => argument.items().get(..1).unwrap_or_default(),
        "Fn::GetAtt" | "Fn::ImportValue" | "Fn::FindInMap" => argument.each(),
        _ => &[],
    };
    let names = text::join(arguments.iter().filter_map(Tree::known), ".");
    format!("{function} {names}").trim_end().to_owned()
}

fn undeclared(name: &str) -> Finding {
    let message =
        format!("`{name}` is no parameter or resource, so CloudFormation refuses this Fn::Sub");
    Finding::error(Rule::Unexpanded, message)
        .help(format!("for a shell variable, write ${{!{name}}}"))
}
