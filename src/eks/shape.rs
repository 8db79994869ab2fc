//! Describes the values that a program on the node accepts, and checks the operator's data against
//! that.

use std::net::IpAddr;

use regex::Regex;
use serde_json::Value;

use crate::finding::{self, Finding, Fix, KeyPath, Message, Rule, Severity, message};
use crate::syntax::json::{self, Table};
use crate::syntax::unknown::Spelling;
use crate::syntax::{duration, encoding, spelling, text, unknown};

/// The type and the range of a value that a program accepts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Any,
    Text,
    Bool,
    /// The number lies between the two bounds, and may equal either.
    Integer(i64, i64),
    /// The number is above 0, and at most 1.
    Fraction,
    Duration,
    /// The value is a Kubernetes quantity, such as `500m` or `1Gi`.
    Quantity,
    /// The value is a quantity or a percentage.
    QuantityOrPercentage,
    Base64,
    /// The value is an IP address.
    IpAddress,
    /// The value is a name of letters, digits and `-`.
    Id,
    OneOf(&'static [&'static str]),
    /// The first text is a regular expression for the whole string. The second describes it in a
    /// message.
    Matching(&'static str, &'static str),
    List(&'static Shape),
    /// The table's keys have the first shape, and its values have the second.
    Map(&'static Shape, &'static Shape),
    /// The table has only these keys, each with a shape of its own.
    Record(&'static [(&'static str, Shape)]),
    /// The record that has this key cannot do without it.
    Required(&'static Shape),
    Either(&'static Shape, &'static Shape),
}

pub const COUNT: Shape = Shape::Integer(0, i32::MAX as i64);
pub const INTEGER: Shape = Shape::Integer(i64::MIN, i64::MAX);
pub const PERCENT: Shape = Shape::Integer(0, 100);
pub const TEXTS: Shape = Shape::List(&Shape::Text);
pub const TEXT_MAP: Shape = Shape::Map(&Shape::Text, &Shape::Text);

/// How to treat a key or a flag that nodesmith does not know. It may be a mistake, or it may be
/// valid and newer than nodesmith.
#[derive(Clone, Copy)]
pub enum UnknownNamePolicy<'a> {
    /// This is for a preset, and holds its `bootstrap.allow-unknown` list. A name on the list is
    /// accepted unchecked.
    ReportUnlessListedIn(&'a [String]),
    /// This is for any other file, which has no such list. `key_severity` is the severity for an
    /// unknown key that is no likely typo. It does not apply to flags.
    AlwaysReport { key_severity: Severity },
}

impl UnknownNamePolicy<'_> {
    /// Says whether the preset lists `name` in `bootstrap.allow-unknown`, with or without dashes.
    pub fn is_allowed(self, name: &str) -> bool {
        let Self::ReportUnlessListedIn(allowed_names) = self else {
            return false;
        };
        allowed_names
            .iter()
            .any(|allowed| allowed.trim_start_matches('-') == name.trim_start_matches('-'))
    }

    /// Returns the severity of the finding for an unknown key that does not look like a typo of a
    /// known one.
    fn key_severity(self) -> Severity {
        match self {
            // The preset's author can avoid the error by listing the key.
            Self::ReportUnlessListedIn(_) => Severity::Error,
            Self::AlwaysReport { key_severity } => key_severity,
        }
    }

    /// Returns the advice for an unknown flag or key that does not look like a typo of a known one.
    pub fn help(self) -> Message {
        match self {
            Self::ReportUnlessListedIn(_) => {
                message![
                    "if the name is correct but too new for nodesmith to know, list the name in ",
                    KeyPath::dotted("bootstrap.allow-unknown")
                ]
            }
            Self::AlwaysReport { .. } => {
                "check the name's spelling and position; if the name is correct but too new for nodesmith to know, waive this finding's rule (`nodesmith rule RULE` shows how)".into()
            }
        }
    }
}

/// Checks config for one program on the node, such as the kubelet, and keeps the valid parts.
pub struct ShapeChecker<'a> {
    /// These words say what the program does with a key that it does not know.
    pub outcome_of_unknown_key: &'static str,
    /// These words say what the program does with a value of the wrong shape.
    pub outcome_of_invalid_value: &'static str,
    pub unknown_name_policy: UnknownNamePolicy<'a>,
    pub findings: &'a mut Vec<Finding>,
}

impl ShapeChecker<'_> {
    /// Validates `value` against `shape`, and returns it without its invalid list items and table
    /// entries. Each of those gets a finding below `path`. Returns `None`, with a finding, if the
    /// value itself is invalid.
    pub fn keep_valid(&mut self, shape: Shape, value: &Value, path: &KeyPath) -> Option<Value> {
        if let Some(accepted) = shape.accept_placeholder(value) {
            return Some(accepted);
        }

        match (shape, value) {
            (Shape::Required(inner), _) => self.keep_valid(*inner, value, path),
            (Shape::Either(first, _), _) if first.fits(value) => {
                self.keep_valid(*first, value, path)
            }
            (Shape::Either(_, second), _) if second.fits(value) => {
                self.keep_valid(*second, value, path)
            }
            (Shape::List(item_shape), Value::Array(items)) => {
                Some(self.check_list(*item_shape, items, path).into())
            }
            (Shape::Map(key_shape, value_shape), Value::Object(table)) => {
                Some(self.check_map(*key_shape, *value_shape, table, path).into())
            }
            (Shape::Record(fields), Value::Object(table)) => {
                Some(self.check_record(fields, table, path).into())
            }
            _ => {
                if shape.fits(value) {
                    return Some(value.clone());
                }
                let finding = self.mismatch_finding(shape, value, path);
                self.findings.push(finding.at_key(path));
                None
            }
        }
    }

    /// Returns the items that have the right shape, and adds a finding for each of the others.
    fn check_list(&mut self, item_shape: Shape, items: &[Value], path: &KeyPath) -> Vec<Value> {
        items
            .iter()
            .enumerate()
            .filter_map(|(index, item)| self.keep_valid(item_shape, item, &path.index(index)))
            .collect()
    }

    /// Returns the entries whose key and value have the right shapes, and adds a finding for each
    /// of the others.
    fn check_map(
        &mut self,
        key_shape: Shape,
        value_shape: Shape,
        table: &Table,
        path: &KeyPath,
    ) -> Table {
        let mut accepted = Table::new();
        for (key, value) in table {
            let entry_path = path.key(key);
            let is_valid_key = self
                .keep_valid(key_shape, &key.as_str().into(), &entry_path)
                .is_some();
            if is_valid_key && let Some(value) = self.keep_valid(value_shape, value, &entry_path) {
                accepted.insert(key.clone(), value);
            }
        }
        accepted
    }

    /// Returns the entries of `table` that `fields` allows, and adds a finding for each key that is
    /// missing, unknown or of the wrong shape.
    pub fn check_record(
        &mut self,
        fields: &[(&str, Shape)],
        table: &Table,
        path: &KeyPath,
    ) -> Table {
        for (name, shape) in fields {
            if matches!(shape, Shape::Required(_)) && !table.contains_key(*name) {
                self.findings.push(missing_key(name, *shape).at_key(path));
            }
        }

        let mut accepted = Table::new();
        for (key, value) in table {
            let shape = match fields.iter().find(|(name, _)| name == key) {
                Some((_, shape)) => *shape,
                None if self.unknown_name_policy.is_allowed(key) => Shape::Any,
                None => {
                    let known_keys = fields.iter().map(|(name, _)| *name);
                    let policy = self.unknown_name_policy;
                    let finding =
                        unknown_key_finding(key, known_keys, self.outcome_of_unknown_key, policy);
                    self.findings.push(finding.at_key(path.key(key)));
                    continue;
                }
            };
            if let Some(value) = self.keep_valid(shape, value, &path.key(key)) {
                accepted.insert(key.clone(), value);
            }
        }
        accepted
    }

    /// Returns the error for a value that does not match `shape`. It has an automatic fix if adding
    /// or removing quotes is enough, as with `"5"` for a number.
    fn mismatch_finding(&self, shape: Shape, value: &Value, path: &KeyPath) -> Finding {
        let shown = text::excerpt_of_named_value(path.last_key(), &value.to_string());
        let message = format!(
            "{shown} is not {}, so {}",
            shape.describe(),
            self.outcome_of_invalid_value
        );
        let finding = Finding::error(Rule::InvalidValue, message);

        let bare = json::to_unquoted_string(value);
        if value.is_string()
            && let Some(unquoted) = shape.parse_flag_value(&bare)
            && !unquoted.is_string()
        {
            return finding
                .help(format!("write the value as {unquoted}"))
                .fix(Fix::set(path, unquoted));
        }
        // An unexpected table is likely an accident: TOML reads `a.b = 1` as `a = { b = 1 }`.
        if value.is_object() {
            return finding.help("put quotes around a key that has a dot in its name; without them the dot starts a nested table");
        }

        let quoted = Value::from(bare);
        if !value.is_string() && shape.fits(&quoted) {
            return finding
                .help("put the value between quotes")
                .fix(Fix::set(path, quoted));
        }
        finding.help(format!("write {}", shape.describe()))
    }
}

/// Builds the finding for a required key that a table does not have.
fn missing_key(name: &str, shape: Shape) -> Finding {
    let message = format!(
        "the required key `{name}` is missing, so this entry would be ignored, or would stop the node from booting"
    );
    let help = format!("add `{name}`, and set it to {}", shape.describe());
    Finding::error(Rule::MissingValue, message).help(help)
}

/// Returns the finding for a `key` that is not among `known_keys`. `consequence` ends the message,
/// as in "nodeadm would silently ignore it".
///
/// A likely typo of a known key is always an error, and that key is suggested. Any other key may be
/// valid but newer than nodesmith, so `policy` gives its severity and its advice.
pub fn unknown_key_finding<'a>(
    key: &str,
    known_keys: impl Iterator<Item = &'a str>,
    consequence: &str,
    policy: UnknownNamePolicy,
) -> Finding {
    let message = message![finding::typed(key), " is not a known key, so ", consequence];
    match spelling::nearest(key, known_keys) {
        Some(meant) => Finding::error(Rule::UnknownKey, message)
            .pointing_at(key)
            .suggesting_key(key, meant),
        None => Finding::new(Rule::UnknownKey, policy.key_severity(), message)
            .pointing_at(key)
            .help(policy.help()),
    }
}

impl Shape {
    /// Says whether the value has this shape. The contents of a list or a table are not looked at.
    fn fits(self, value: &Value) -> bool {
        let text = value.as_str();
        match self {
            Self::Any => !value.is_null(),
            Self::Text => value.is_string(),
            Self::Bool => value.is_boolean(),
            Self::Integer(least, most) => value
                .as_i64()
                .is_some_and(|number| (least..=most).contains(&number)),
            Self::Fraction => value
                .as_f64()
                .is_some_and(|number| number > 0.0 && number <= 1.0),
            Self::Duration => text.is_some_and(is_duration),
            Self::Quantity => text.is_some_and(is_quantity),
            Self::QuantityOrPercentage => {
                text.is_some_and(|text| is_quantity(text) || is_percentage(text))
            }
            Self::Base64 => text.is_some_and(|text| encoding::from_base64(text).is_some()),
            Self::IpAddress => text.is_some_and(|text| text.parse::<IpAddr>().is_ok()),
            Self::Id => text.is_some_and(is_id),
            Self::OneOf(words) => text.is_some_and(|text| words.contains(&text)),
            Self::Matching(pattern, _) => text.is_some_and(|text| matches_whole(pattern, text)),
            Self::List(_) => value.is_array(),
            Self::Map(..) | Self::Record(_) => value.is_object(),
            Self::Required(inner) => inner.fits(value),
            Self::Either(first, second) => first.fits(value) || second.fits(value),
        }
    }

    /// Accepts a value that has a Terraform placeholder, such as `${var.pods}`, and so cannot be
    /// checked. The result marks how an export must write the placeholder for this shape: without
    /// quotes for a number or a boolean, as JSON for a list, and otherwise between quotes.
    ///
    /// Returns `None` if there is no placeholder, or if it cannot stand for this shape, as for a
    /// table.
    fn accept_placeholder(self, value: &Value) -> Option<Value> {
        if self == Self::Any {
            let marked = with_placeholders_as_json(value);
            let has_a_placeholder = marked != *value;
            return has_a_placeholder.then_some(marked);
        }

        let text = value
            .as_str()
            .filter(|text| unknown::has_placeholder(text))?;
        let spelt = match self {
            Self::Bool | Self::Integer(..) | Self::Fraction => {
                unknown::respelt(text, Spelling::Unquoted)?
            }
            Self::List(Self::Record(_)) | Self::Map(..) | Self::Record(_) => return None,
            Self::List(_) => unknown::respelt(text, Spelling::Json)?,
            Self::Required(inner) | Self::Either(inner, _) => {
                return inner.accept_placeholder(value);
            }
            _ => as_quoted(text),
        };
        Some(spelt.into())
    }

    /// Returns a looser shape that checks only the value's type, such as any string in place of a
    /// quantity. It is for a config value that is parsed but never validated, because a flag
    /// overrides it.
    pub fn when_overridden(self) -> Self {
        match self {
            Self::Integer(..) => INTEGER,
            Self::Quantity | Self::IpAddress | Self::OneOf(_) => Self::Text,
            Self::List(Self::IpAddress) => TEXTS,
            Self::Map(_, Self::QuantityOrPercentage | Self::Quantity | Self::Duration) => TEXT_MAP,
            other => other,
        }
    }

    /// Reads the value of a command-line flag, where `a,b` is a list and `a=b` or `a<b` is a map.
    /// Returns `None` if the value does not have this shape.
    pub fn parse_flag_value(self, typed: &str) -> Option<Value> {
        // A Terraform placeholder such as `${var.pods}` is accepted in place of a value. `Any`
        // keeps it as plain text, and a `List` reads it below as one of its items.
        if !matches!(self, Self::Any | Self::List(_))
            && let Some(accepted) = self.accept_placeholder(&typed.into())
        {
            return Some(accepted);
        }

        let value = match self {
            // These are the spellings that Go's `strconv.ParseBool` accepts.
            Self::Bool => match typed {
                "true" | "True" | "TRUE" | "t" | "T" | "1" => true.into(),
                "false" | "False" | "FALSE" | "f" | "F" | "0" => false.into(),
                _ => return None,
            },
            Self::Integer(..) => typed.parse::<i64>().ok()?.into(),
            Self::Fraction => typed.parse::<f64>().ok()?.into(),
            Self::List(item_shape) => items(typed)
                .map(|item| item_shape.parse_flag_value(item))
                .collect::<Option<_>>()?,
            Self::Map(key_shape, value_shape) => read_map(*key_shape, *value_shape, typed)?.into(),
            _ => typed.into(),
        };
        self.fits(&value).then_some(value)
    }

    /// Formats a JSON value as the value of a command-line flag, such as `a,b` for a list. This is
    /// the reverse of [`Self::parse_flag_value`].
    pub fn format_flag_value(self, value: &Value) -> String {
        match (self, value) {
            (Self::Map(_, value_shape), Value::Object(table)) => {
                let separator = value_shape.separator();
                let pairs = table.iter().map(|(key, value)| {
                    // Terraform code such as `${var.labels}` is stored as a key with no value.
                    let stands_for_whole_pairs = unknown::is_one_placeholder(key) && value == "";
                    if stands_for_whole_pairs {
                        return key.clone();
                    }
                    format!(
                        "{key}{separator}{}",
                        as_quoted(&json::to_unquoted_string(value))
                    )
                });
                text::join(pairs, ",")
            }
            (_, Value::Array(items)) => text::join(items.iter().map(json::to_unquoted_string), ","),
            _ => as_quoted(&json::to_unquoted_string(value)),
        }
    }

    /// Returns the character between a key and a value of this shape in a kubelet flag: `<` in
    /// `memory.available<300Mi`, and otherwise `=`.
    fn separator(self) -> char {
        if self == Self::QuantityOrPercentage {
            '<'
        } else {
            '='
        }
    }

    /// Describes the shape for a message, such as "a whole number from 0 to 100".
    pub fn describe(self) -> String {
        match self {
            Self::Any => "a value".to_owned(),
            Self::Text => "a string".to_owned(),
            Self::Bool => "true or false".to_owned(),
            Self::Integer(i64::MIN, _) => "a whole number".to_owned(),
            // An upper bound this high is only the limit of the integer type, so it is left out.
            Self::Integer(least, most) if most >= i64::from(i32::MAX) => {
                format!("a whole number of at least {least}")
            }
            Self::Integer(least, most) => format!("a whole number from {least} to {most}"),
            Self::Fraction => "a number above 0 and up to 1".to_owned(),
            Self::Duration => "a duration such as \"30s\"".to_owned(),
            Self::Quantity => "a quantity such as \"500Mi\"".to_owned(),
            Self::QuantityOrPercentage => "a quantity or a percentage such as \"10%\"".to_owned(),
            Self::Base64 => "base64 on one line".to_owned(),
            Self::IpAddress => "an IP address".to_owned(),
            Self::Id => "a name of letters, digits and `-`".to_owned(),
            Self::OneOf(words) => format!("one of {}", words.join(", ")),
            Self::Matching(_, name) => name.to_owned(),
            Self::List(item) => format!("a list in which each item is {}", item.describe()),
            Self::Map(Self::Text, Self::Any) => "a table".to_owned(),
            Self::Map(Self::Text, values) => {
                format!("a table in which each value is {}", values.describe())
            }
            Self::Map(keys, values) => {
                format!(
                    "a table in which each key is {}, and each value is {}",
                    keys.describe(),
                    values.describe()
                )
            }
            Self::Record(_) => "a table".to_owned(),
            Self::Required(inner) => inner.describe(),
            Self::Either(first, second) => format!("{} or {}", first.describe(), second.describe()),
        }
    }
}

/// Splits the value of a flag that takes a list or a table at its commas, and skips empty items.
pub fn items(typed: &str) -> impl Iterator<Item = &str> {
    let parts = typed.split(',').map(str::trim);
    parts.filter(|item| !item.is_empty())
}

/// Reads a flag's value such as `cpu=1,memory=1Gi`. Returns `None` if any pair has the wrong shape.
fn read_map(key_shape: Shape, value_shape: Shape, typed: &str) -> Option<Table> {
    let mut table = Table::new();
    for pair in items(typed) {
        let (key, value) = pair.split_once(value_shape.separator())?;
        let key = key.trim();
        let is_valid_key = key_shape.parse_flag_value(key).is_some();
        if !is_valid_key {
            return None;
        }
        table.insert(key.to_owned(), value_shape.parse_flag_value(value.trim())?);
    }
    Some(table)
}

/// If `text` is one Terraform placeholder, such as `${var.name}`, marks it to be exported as a
/// string between quotes. Returns any other text unchanged.
fn as_quoted(text: &str) -> String {
    unknown::respelt(text, Spelling::Quoted).unwrap_or_else(|| text.to_owned())
}

/// Marks each string in `value` that is one Terraform placeholder, such as `${var.limits}`, to be
/// exported as JSON. A number or a list that Terraform fills in then keeps its type, and does not
/// become a string.
fn with_placeholders_as_json(value: &Value) -> Value {
    match value {
        Value::String(text) if let Some(word) = unknown::respelt(text, Spelling::Json) => {
            word.into()
        }
        Value::Array(items) => items.iter().map(with_placeholders_as_json).collect(),
        Value::Object(table) => table
            .iter()
            .map(|(key, inner)| (key, with_placeholders_as_json(inner)))
            .collect(),
        known => known.clone(),
    }
}

/// Says whether `text` is a duration such as `1m30s`. Only `0` needs no unit.
fn is_duration(text: &str) -> bool {
    text == "0" || duration::seconds(text).is_some()
}

/// Says whether `text` is 1 to 76 letters, digits and dashes. That is Bottlerocket's rule for an
/// identifier, such as the name of a bootstrap container.
fn is_id(text: &str) -> bool {
    (1..=76).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// Says whether `text` is not empty, and the regular expression matches all of it.
fn matches_whole(pattern: &str, text: &str) -> bool {
    !text.is_empty()
        && Regex::new(&format!("^({pattern})$")).is_ok_and(|regex| regex.is_match(text))
}

/// Says whether `text` is a Kubernetes quantity, such as `500m`, `1Gi` or `1e3`.
fn is_quantity(text: &str) -> bool {
    const UNITS: &str = "Ki Mi Gi Ti Pi Ei n u m k M G T P E";

    let number_end = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let (number, suffix) = text.split_at(number_end);
    if number.parse::<f64>().is_err() {
        return false;
    }

    let is_exponent = suffix
        .strip_prefix(['e', 'E'])
        .is_some_and(|power| power.parse::<u8>().is_ok());
    suffix.is_empty() || is_exponent || UNITS.split(' ').any(|unit| unit == suffix)
}

fn is_percentage(text: &str) -> bool {
    let number = text
        .strip_suffix('%')
        .and_then(|number| number.parse::<f64>().ok());
    number.is_some_and(|number| (0.0..=100.0).contains(&number))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn invalid_values_are_dropped_and_each_gets_specific_advice() {
        const SHAPE: Shape =
            Shape::Record(&[("count", COUNT), ("sizes", Shape::List(&Shape::Quantity))]);
        let mut findings = Vec::new();
        let allowed = ["new".to_owned()];
        let mut checker = ShapeChecker {
            outcome_of_unknown_key: "",
            outcome_of_invalid_value: "",
            unknown_name_policy: UnknownNamePolicy::ReportUnlessListedIn(&allowed),
            findings: &mut findings,
        };
        // There are four mistakes: a quoted number, the unit `mi`, an unquoted quantity and a
        // miscased key. `new` is unknown too, but it is listed as allowed.
        let data = json!({"count": "5", "sizes": ["1Gi", "300mi", 2], "Count": 1, "new": true});

        let kept = checker.keep_valid(SHAPE, &data, &KeyPath::dotted("a"));
        assert_eq!(kept, Some(json!({"sizes": ["1Gi"], "new": true})));
        let helps: Vec<_> = findings
            .iter()
            .map(|finding| finding.help.to_string())
            .collect();
        let quantity = "write a quantity such as \"500Mi\"";
        assert_eq!(
            helps,
            [
                "write the value as 5",
                quantity,
                "put the value between quotes",
                "did you mean `count`?"
            ]
        );
    }

    #[test]
    fn eviction_thresholds_survive_a_round_trip_and_need_a_less_than_sign() {
        let shape = Shape::Map(&Shape::Text, &Shape::QuantityOrPercentage);
        let flag = "memory.available<300Mi,nodefs.available<10%";
        assert_eq!(
            shape.format_flag_value(&shape.parse_flag_value(flag).unwrap()),
            flag
        );
        assert_eq!(shape.parse_flag_value("memory.available=300Mi"), None);
    }
}
