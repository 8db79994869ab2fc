//! Replaces each `{ expr }` and `{ template }` of a document with a text that has placeholders, so
//! that the rest of the lowering reads only text.

use std::borrow::Cow;

use serde_json::Value;

use crate::finding::{Finding, KeyPath, Rule, message, typed};
use crate::preset::expression::{self, Code, TerraformValues};
use crate::preset::{Document, FieldKind, Key};
use crate::syntax::hcl::Expressions;
use crate::syntax::hcl::typed::{CodeFault, CodeFaultCause, literal_text_of};
use crate::syntax::unknown::{self, Until};

/// The model holds these fields as numbers, versions and addresses.
#[rustfmt::skip]
const NOT_TEXT: [Key; 9] = [
    Key::Kubernetes, Key::ServiceCidr, Key::MinSize, Key::DesiredSize, Key::MaxSize, Key::DiskSize,
    Key::ImdsHopLimit, Key::MaxPods, Key::ClusterDnsIp,
];

/// A document without code, and what was taken out of it.
pub struct Resolved<'a> {
    pub document: Cow<'a, Document>,
    pub values: TerraformValues,
    pub findings: Vec<Finding>,
}

/// Resolves the code in every field that takes some.
pub fn resolve(document: &Document) -> Resolved<'_> {
    let mut resolved = Resolved {
        document: Cow::Borrowed(document),
        values: TerraformValues::default(),
        findings: Vec::new(),
    };
    for &key in Key::ALL.iter().filter(|key| key.takes_code()) {
        resolved.resolve_field(key, document);
    }

    if let Some(address) = resolved.values.dns_address() {
        resolved.values.expressions.add(&address);
    }
    if !resolved.values.typed.is_empty() {
        let clash = refuse_placeholders(&document.to_string(), &resolved.values.expressions);
        resolved.findings.extend(clash.err());
    }
    resolved
}

/// Fails if plain `text` spells the very placeholder of one of the preset's expressions, since the
/// export could not tell the two apart.
pub fn refuse_placeholders(text: &str, expressions: &Expressions) -> Result<(), Finding> {
    let Some(unknown) = expressions.found_in(text).next() else {
        return Ok(());
    };
    let message = message![
        "a word that starts with `Unknown0x` is nodesmith's own name for ",
        typed(&unknown.expression),
        ", so Terraform would fill it in"
    ];
    Err(Finding::error(Rule::Conflict, message)
        .help("change that word, or put the expression in brackets"))
}

impl Resolved<'_> {
    /// Replaces each `{ expr }` and `{ template }` in the field `key` with text that has placeholders.
    fn resolve_field(&mut self, key: Key, original: &Document) {
        let path = key.path();
        let Some(item) = original.get(&path) else {
            return;
        };
        // A single value that is a string has no code in it. A list or a table may have some even as a
        // string, because that is how the wizard stores what is typed into such a field.
        let holds_one_value = matches!(
            key.kind(),
            FieldKind::Text | FieldKind::Integer(..) | FieldKind::Script
        );
        if holds_one_value && item.is_str() {
            return;
        }

        let mut data = original.data(key);
        let placeholders_before = self.values.typed.len();
        match Code::in_data(&data) {
            Some(code) if key.kind() != FieldKind::Map || code.is_a_whole_map() => {
                data = self.resolve_whole_field(key, code);
            }
            _ => self.resolve_inside(key, &mut data, &path),
        }

        let has_found_code = self.values.typed.len() > placeholders_before;
        if has_found_code {
            self.document.to_mut().set_data(key, &data);
        }
    }

    /// Returns the data for a field whose whole value is code. Null leaves the field out.
    fn resolve_whole_field(&mut self, key: Key, code: Code) -> Value {
        let text = self.read_code(key, code, &key.path());
        let whole = unknown::whole(&text).filter(|unknown| !unknown.is_directive());

        match (key.kind(), whole) {
            (FieldKind::Integer(..), None) => self.refuse(key, "a number cannot be put together from text", "write { expr = \"...\" }"),
            _ if NOT_TEXT.contains(&key) && unknown::is_in(&text) => {
                self.values.stand_ins.insert(key, text);
                Value::Null
            }
            (FieldKind::Table, _) => self.refuse(
                key,
                "nodesmith has to know the keys of this table, to merge them with its own",
                "write each key, with { expr = \"...\" } as its value",
            ),
            (FieldKind::Script, Some(_)) if key == Key::ContainerdConfig => self.refuse(
                key,
                "nodesmith has to know the keys of the containerd config, to merge them with the AMI's",
                "write the config as a template, with ${...} between the quotes of its values",
            ),
            (FieldKind::List, Some(whole)) if key != Key::Taints => vec![unknown::more_items(&whole.expression)].into(),
            (FieldKind::Map, Some(whole)) => Value::from_iter([(unknown::more_items(&whole.expression), "")]),
            (FieldKind::Parts, _) => vec![text].into(),
            _ => text.into(),
        }
    }

    fn refuse(&mut self, key: Key, reason: &str, instead: &str) -> Value {
        self.findings.push(
            Finding::error(Rule::InvalidValue, reason)
                .help(instead)
                .at_key(key),
        );
        Value::Null
    }

    /// Resolves the code among the items or the entries of `data`, at any depth.
    fn resolve_inside(&mut self, key: Key, data: &mut Value, path: &KeyPath) {
        let children: Vec<_> = match data {
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .map(|(index, item)| (path.index(index), item))
                .collect(),
            Value::Object(table) => table
                .iter_mut()
                .map(|(name, value)| (path.key(name), value))
                .collect(),
            _ => return,
        };

        for (path, child) in children {
            match Code::in_data(child) {
                Some(code) => *child = self.read_code(key, code, &path).into(),
                None => self.resolve_inside(key, child, &path),
            }
        }
    }

    /// Returns the text of the code at `path`. Faulty code is reported, and gives a placeholder that
    /// earns no second finding.
    fn read_code(&mut self, key: Key, code: Code, path: &KeyPath) -> String {
        let mut text = code.to_text().unwrap_or_else(|fault| {
            self.findings.push(finding_for(fault, code, path));
            unknown::word(Until::Deploy, "null")
        });

        if key.holds_scripts() {
            text = with_line_ends_kept(text);
        } else if has_unsafe_directive(&text) {
            let message = "a directive in this value holds a quote, a backslash or a line break, which nodesmith cannot escape there";
            let help = "choose the value with an expression, as in ${var.spot ? \"a\" : \"b\"}";
            self.findings.push(
                Finding::error(Rule::UnsafeValue, message)
                    .help(help)
                    .at_key(path),
            );
        }

        self.values.expressions.add(&text);
        self.values.typed.push((path.clone(), text.clone()));
        text
    }
}

/// Says whether a directive puts out text that could end the quotes around a value.
fn has_unsafe_directive(text: &str) -> bool {
    unknown::all(text)
        .filter(|unknown| unknown.is_directive())
        .any(|directive| literal_text_of(&directive.expression).contains(['"', '\'', '\\', '\n']))
}

/// Adds an empty line at each end of a script where a `~` would take away the line break that keeps
/// the script apart from the lines around it.
fn with_line_ends_kept(mut script: String) -> String {
    let code = unknown::reveal(&script);
    if unknown::is_whole(script.trim()) && !code.starts_with("%{") {
        return script;
    }

    if code.trim_start_matches([' ', '\t']).get(1..3) == Some("{~") {
        script.insert(0, '\n');
    }

    // A tag that has its line to itself leaves the line break before it.
    let last_line = code.lines().next_back().unwrap_or_default().trim_end();
    let is_a_lone_tag = last_line.starts_with("%{")
        && !last_line.starts_with("%{~")
        && last_line.matches('{').count() == 1;
    if last_line.ends_with("~}") && !is_a_lone_tag {
        script = format!("{}\n\n", script.trim_end());
    }
    script
}

fn finding_for(CodeFault { cause, offset }: CodeFault, code: Code, path: &KeyPath) -> Finding {
    let finding = match (cause, code) {
        (CodeFaultCause::Syntax(cause), Code::Expression(_)) => Finding::error(
            Rule::Syntax,
            format!("this is not a valid Terraform expression: {cause}"),
        )
        .help("write what would follow `=` in a .tf file, with no comment and no ${ } around it"),
        (CodeFaultCause::Syntax(cause), Code::Template(_)) => Finding::error(
            Rule::Syntax,
            format!("this is not a valid Terraform template: {cause}"),
        )
        .help(
            "close each ${ and %{, and write $${ or %%{ where the node is to get those characters",
        ),
        (CodeFaultCause::BareName(name), _) => {
            let message = message!["Terraform knows nothing that is called ", typed(&name)];
            let help = match code {
                Code::Expression(_) => {
                    format!("write a reference, such as var.{name} or local.{name}")
                }
                Code::Template(_) => format!(
                    "write $${{{name}}} for the shell's variable, or ${{var.{name}}} for Terraform's"
                ),
            };
            Finding::error(Rule::Unexpanded, message).help(help)
        }
    };

    let typed = code.as_typed();
    finding.in_value(path, typed, typed.floor_char_boundary(offset))
}

/// Rewords each error about code in a field that takes none, where the reader has seen only a table
/// of the wrong type.
pub fn explain_misplaced_code(document: &Document, findings: &mut [Finding]) {
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.rule == Rule::InvalidValue)
    {
        if let Some(path) = finding.key().cloned()
            && Key::holding(&path).is_some_and(|key| !key.takes_code())
            && document.get(&path).and_then(Code::in_item).is_some()
        {
            *finding = misplaced_code(&path);
        }
    }
}

fn misplaced_code(path: &KeyPath) -> Finding {
    let message = message![
        "nodesmith needs the value of ",
        path,
        format!(
            " to write the export, so it cannot be an `{}` or a `{}`",
            expression::EXPR,
            expression::TEMPLATE
        )
    ];
    let help = if Key::holding(path) == Some(Key::Env) {
        "write { var = \"name\" }, or use ${...} in a script that is a template"
    } else {
        "write the value itself"
    };
    Finding::error(Rule::InvalidValue, message)
        .help(help)
        .at_key(path)
}
