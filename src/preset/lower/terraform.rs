//! Replaces each `{ expr }` and `{ template }` of a document with a text that has placeholders, so
//! that the rest of the lowering reads only text.

use std::borrow::Cow;

use serde_json::Value;

use crate::finding::{Finding, KeyPath, Rule, message, typed};
use crate::preset::expression::{self, PresetTerraformCode, TerraformCode};
use crate::preset::{Document, FieldKind, Key};
use crate::syntax::hcl::Expressions;
use crate::syntax::hcl::typed::{CodeFault, CodeFaultCause, literal_text_of};
use crate::syntax::unknown::{self, KnownAt};

/// The model holds these fields as numbers, versions and addresses.
#[rustfmt::skip]
const NOT_TEXT: [Key; 9] = [
    Key::Kubernetes, Key::ServiceCidr, Key::MinSize, Key::DesiredSize, Key::MaxSize, Key::DiskSize,
    Key::ImdsHopLimit, Key::MaxPods, Key::ClusterDnsIp,
];

/// A document without code, and what was taken out of it.
pub struct DocumentWithPlaceholders<'a> {
    pub document: Cow<'a, Document>,
    pub values: PresetTerraformCode,
    pub findings: Vec<Finding>,
}

/// Replaces the Terraform code (`{ expr }` and `{ template }`) in every field that allows it with
/// text that has a placeholder word for each expression. Returns the changed document, the
/// expressions, and findings about invalid code.
pub fn replace_code_with_placeholders(document: &Document) -> DocumentWithPlaceholders<'_> {
    let mut resolved = DocumentWithPlaceholders {
        document: Cow::Borrowed(document),
        values: PresetTerraformCode::default(),
        findings: Vec::new(),
    };
    for &key in Key::ALL.iter().filter(|key| key.allows_terraform_code()) {
        resolved.replace_code_in_field(key, document);
    }

    // The DNS address is derived from the service CIDR, so it is an expression too if that is one.
    if let Some(address) = resolved.values.dns_address() {
        resolved.values.expressions.add(&address);
    }
    let has_code = !resolved.values.values_written_as_code.is_empty();
    if has_code {
        let clash = refuse_placeholders(&document.to_string(), &resolved.values.expressions);
        resolved.findings.extend(clash.err());
    }
    resolved
}

/// Fails if `text`, which the user wrote, happens to contain the placeholder word (`Unknown0x...`)
/// of one of the preset's Terraform `expressions`. The export would replace that word with the
/// expression.
pub fn refuse_placeholders(text: &str, expressions: &Expressions) -> Result<(), Finding> {
    let Some(unknown) = expressions.found_in(text).next() else {
        return Ok(());
    };
    let message = message![
        "the preset contains a word of the form `Unknown0x...`, which happens to be nodesmith's internal placeholder for the Terraform expression ",
        typed(&unknown.expression),
        ", so the export would replace that word with the expression"
    ];
    Err(Finding::error(Rule::Conflict, message)
        .help("change the `Unknown0x...` word in the preset, or put the Terraform expression in parentheses so that nodesmith gives it another placeholder"))
}

impl DocumentWithPlaceholders<'_> {
    /// Replaces each `{ expr }` and `{ template }` in the field `key` with text that has
    /// placeholders.
    fn replace_code_in_field(&mut self, key: Key, original: &Document) {
        let path = key.path();
        let Some(item) = original.get(&path) else {
            return;
        };
        // A field that holds one value has no code if it is written as a string. A list or a table
        // may have code even then, because the wizard stores what is typed into it as a string.
        let holds_one_value = matches!(
            key.kind(),
            FieldKind::Text | FieldKind::Integer(..) | FieldKind::Script
        );
        if holds_one_value && item.is_str() {
            return;
        }

        let mut data = original.field_json(key);
        // `values_written_as_code` gains an entry for each `{ expr }` or `{ template }` that is
        // replaced.
        let count_before = self.values.values_written_as_code.len();
        match TerraformCode::in_data(&data) {
            // In a map, `{ expr = "blue" }` is a label called `expr`, and not code for the whole
            // map.
            Some(code) if key.kind() != FieldKind::Map || code.is_a_whole_map() => {
                data = self.replace_whole_field_code(key, code);
            }
            _ => self.replace_nested_code(key, &mut data, &path),
        }

        let has_found_code = self.values.values_written_as_code.len() > count_before;
        if has_found_code {
            self.document.to_mut().set_data(key, &data);
        }
    }

    /// Returns the value to store in the field `key`, whose entire value is the Terraform `code`.
    /// Each expression in the code becomes a placeholder word, which the export turns back into
    /// code. Returns null, which removes the field, if the field cannot hold the result.
    fn replace_whole_field_code(&mut self, key: Key, code: TerraformCode) -> Value {
        let text = self.read_code(key, code, &key.path());
        // This is `None` if there is text around the expression, or a directive such as `%{ if }`.
        let lone_expression =
            unknown::sole_placeholder(&text).filter(|unknown| !unknown.is_directive());

        let kind = key.kind();
        if matches!(kind, FieldKind::Integer(..)) && lone_expression.is_none() {
            return self.refuse(
                key,
                "this field is a number, so Terraform code in it must be one expression with no text around it",
                "write { expr = \"...\" }",
            );
        }
        // A number, a version or an address cannot hold a placeholder, so that is stored apart.
        if NOT_TEXT.contains(&key) && unknown::has_placeholder(&text) {
            self.values.placeholders_by_field.insert(key, text);
            return Value::Null;
        }

        match (kind, lone_expression) {
            (FieldKind::ForeignConfig, _) => self.refuse(
                key,
                "this table cannot be one Terraform expression, because nodesmith has to merge its keys with the keys that the export generates",
                "write the table's keys out, and give Terraform code only for their values, as in KEY = { expr = \"...\" }",
            ),
            (FieldKind::Script, Some(_)) if key == Key::ContainerdConfig => self.refuse(
                key,
                "the containerd config cannot be one Terraform expression, because nodesmith has to know its keys to merge them with the AMI's",
                "write the containerd config as { template = \"...\" }, and use Terraform's ${...} only inside quoted TOML values",
            ),
            // One placeholder item, or one placeholder key, stands for the entire list or map.
            // Taints cannot be given that way, because nodesmith has to know the effect of each.
            (FieldKind::List, Some(list)) if key != Key::Taints => {
                vec![unknown::more_items_placeholder(&list.expression)].into()
            }
            (FieldKind::Map, Some(map)) => {
                Value::from_iter([(unknown::more_items_placeholder(&map.expression), "")])
            }
            (FieldKind::ScriptList, _) => vec![text].into(),
            _ => text.into(),
        }
    }

    /// Reports that the field `key` cannot take this Terraform code, and returns null, which
    /// removes the field. `instead` says what the user can write.
    fn refuse(&mut self, key: Key, reason: &str, instead: &str) -> Value {
        self.findings.push(
            Finding::error(Rule::InvalidValue, reason)
                .help(instead)
                .at_key(key),
        );
        Value::Null
    }

    /// Replaces each `{ expr }` and `{ template }` among the items or entries of `data`, at any
    /// depth, with text that has placeholder words. `data` is the value at `path`, in the field
    /// `key`.
    fn replace_nested_code(&mut self, key: Key, data: &mut Value, path: &KeyPath) {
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
            match TerraformCode::in_data(child) {
                Some(code) => *child = self.read_code(key, code, &path).into(),
                None => self.replace_nested_code(key, child, &path),
            }
        }
    }

    /// Converts the Terraform `code` at `path`, in the field `key`, to text with a placeholder word
    /// for each expression, and records those expressions in `self.values`.
    ///
    /// Invalid code is reported, and is read as the expression `null`, so that later checks do not
    /// report the same value again.
    fn read_code(&mut self, key: Key, code: TerraformCode, path: &KeyPath) -> String {
        let mut text = code.to_text_with_placeholders().unwrap_or_else(|fault| {
            self.findings.push(finding_for(fault, code, path));
            unknown::placeholder(KnownAt::Deploy, "null")
        });

        if key.holds_scripts() {
            text = with_line_ends_kept(text);
        } else if has_unsafe_directive(&text) {
            let message = "a %{ if } or %{ for } in this value contains a quote, a backslash or a line break, which nodesmith cannot escape in the user data";
            let help = "replace the %{ if } or %{ for } with a Terraform expression, as in ${var.spot ? \"a\" : \"b\"}";
            self.findings.push(
                Finding::error(Rule::UnsafeValue, message)
                    .help(help)
                    .at_key(path),
            );
        }

        self.values.expressions.add(&text);
        self.values
            .values_written_as_code
            .push((path.clone(), text.clone()));
        text
    }
}

/// Says whether a Terraform directive in `text`, such as `%{ if a }it's%{ endif }`, contains a
/// literal quote, backslash or line break. Those could break the quoting of the value in the user
/// data.
fn has_unsafe_directive(text: &str) -> bool {
    unknown::placeholders_in(text)
        .filter(|unknown| unknown.is_directive())
        .any(|directive| literal_text_of(&directive.expression).contains(['"', '\'', '\\', '\n']))
}

/// Protects the line breaks around a script that is a Terraform template. In a template, `${~` and
/// `%{~` strip the white space before them, and `~}` strips the white space after it. At the start
/// or the end of the script, that would join it to the neighbouring line of the user data, so an
/// empty line is added there to be stripped instead.
fn with_line_ends_kept(mut script: String) -> String {
    let code = unknown::restore_source_code(&script);
    // A script that is only `${...}` has no text or line breaks of its own, and is left as it is.
    let is_one_expression = unknown::is_one_placeholder(script.trim()) && !code.starts_with("%{");
    if is_one_expression {
        return script;
    }

    if starts_with_strip_marker(&code) {
        script.insert(0, '\n');
    }
    if strips_final_line_break(&code) {
        script = format!("{}\n\n", script.trim_end());
    }
    script
}

/// Says whether a Terraform `template` starts with `${~` or `%{~`, after any indentation.
fn starts_with_strip_marker(template: &str) -> bool {
    let unindented = template.trim_start_matches([' ', '\t']);
    unindented.starts_with("${~") || unindented.starts_with("%{~")
}

/// Says whether a Terraform `template` ends in a `~}` that would leave its text without a final
/// line break. A last line of only `%{ endif ~}` does not, because the line break above it remains.
fn strips_final_line_break(template: &str) -> bool {
    let last_line = template.lines().next_back().unwrap_or_default().trim_end();
    // The line is one tag and nothing else. With `%{~` it would strip the line break above it too.
    let is_a_lone_tag = last_line.starts_with("%{")
        && !last_line.starts_with("%{~")
        && last_line.matches('{').count() == 1;
    last_line.ends_with("~}") && !is_a_lone_tag
}

/// Returns the error for a fault in the Terraform `code` at the preset's key `path`. The error
/// points at the faulty line of the code.
fn finding_for(
    CodeFault { cause, offset }: CodeFault,
    code: TerraformCode,
    path: &KeyPath,
) -> Finding {
    let finding = match (cause, code) {
        (CodeFaultCause::Syntax(cause), TerraformCode::Expression(_)) => Finding::error(
            Rule::Syntax,
            format!("this is not a valid Terraform expression: {cause}"),
        )
        .help("write the expression as you would after `=` in a .tf file, with no comment and no ${ } around it"),
        (CodeFaultCause::Syntax(cause), TerraformCode::Template(_)) => Finding::error(
            Rule::Syntax,
            format!("this is not a valid Terraform template: {cause}"),
        )
        .help("close each ${ and %{, and write $${ or %%{ for a literal ${ or %{"),
        (CodeFaultCause::BareName(name), _) => error_for_bare_name(&name, code),
    };

    let typed = code.as_typed();
    finding.at_line_in_value(path, typed, typed.floor_char_boundary(offset))
}

/// Returns the error for Terraform `code` that uses `name` alone, as in `${ZONE}`, which Terraform
/// cannot resolve.
fn error_for_bare_name(name: &str, code: TerraformCode) -> Finding {
    let message = message![typed(name), " is not a name that Terraform can resolve"];
    let help = match code {
        TerraformCode::Expression(_) => {
            format!("write a reference, such as var.{name} or local.{name}")
        }
        TerraformCode::Template(_) => format!(
            "replace ${{{name}}} with $${{{name}}} if you mean a shell variable, or with ${{var.{name}}} if you mean a Terraform variable"
        ),
    };
    Finding::error(Rule::Unexpanded, message).help(help)
}

/// Replaces the error for `{ expr }` or `{ template }` in a field that allows no Terraform code,
/// such as `os`, with one that says so. The original error says only that the value is a table of
/// the wrong type.
pub fn explain_misplaced_code(document: &Document, findings: &mut [Finding]) {
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.rule == Rule::InvalidValue)
    {
        if let Some(path) = finding.key().cloned()
            && Key::containing(&path).is_some_and(|key| !key.allows_terraform_code())
            && document
                .get(&path)
                .and_then(TerraformCode::in_item)
                .is_some()
        {
            *finding = misplaced_code(&path);
        }
    }
}

/// Returns the error for Terraform code at `path`, in a field that allows none.
fn misplaced_code(path: &KeyPath) -> Finding {
    let message = message![
        "nodesmith needs the value of ",
        path,
        format!(
            " to write the export, so the value cannot be a Terraform `{}` or `{}`",
            expression::EXPR,
            expression::TEMPLATE
        )
    ];
    let help = if Key::containing(path) == Some(Key::Env) {
        "set the environment variable to { var = \"name\" } to read a Terraform variable; for other Terraform code, write your script as { template = \"...\" } and use ${...} there"
    } else {
        "write a literal value"
    };
    Finding::error(Rule::InvalidValue, message)
        .help(help)
        .at_key(path)
}
