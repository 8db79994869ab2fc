//! The shapes of pass-through data, and one checker for all of it.

use std::net::IpAddr;

use regex::Regex;
use serde_json::Value;

use crate::finding::{self, Finding, Fix, KeyPath, Message, Rule, Severity, message};
use crate::syntax::json::{self, Table};
use crate::syntax::{duration, encoding, spelling, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Any,
    Text,
    Bool,
    /// Between the two bounds, both included.
    Integer(i64, i64),
    /// Above 0, and at most 1.
    Fraction,
    Duration,
    /// `500m`, `1Gi`.
    Quantity,
    /// A quantity or a percentage.
    Threshold,
    Base64,
    Address,
    /// A name of letters, digits and `-`.
    Id,
    OneOf(&'static [&'static str]),
    /// A string that the whole regular expression matches, and what to call one.
    Matching(&'static str, &'static str),
    List(&'static Shape),
    /// Keys of the first shape, values of the second.
    Map(&'static Shape, &'static Shape),
    Record(&'static [(&'static str, Shape)]),
    /// A key that its record cannot do without.
    Required(&'static Shape),
    Either(&'static Shape, &'static Shape),
}

pub const COUNT: Shape = Shape::Integer(0, i32::MAX as i64);
pub const INTEGER: Shape = Shape::Integer(i64::MIN, i64::MAX);
pub const PERCENT: Shape = Shape::Integer(0, 100);
pub const TEXTS: Shape = Shape::List(&Shape::Text);
pub const TEXT_MAP: Shape = Shape::Map(&Shape::Text, &Shape::Text);

/// What becomes of a name that is like none in our tables, and so may just be newer than they are.
#[derive(Clone, Copy)]
pub enum Newer<'a> {
    /// A preset has to list it in `bootstrap.allow-unknown`. These are the names there.
    Listed(&'a [String]),
    /// A file has no such list, and gets a finding of this severity.
    Reported(Severity),
}

impl Newer<'_> {
    /// A flag may be listed with its dashes.
    pub fn is_vouched_for(self, name: &str) -> bool {
        matches!(self, Self::Listed(names) if names.iter().any(|own| own.trim_start_matches('-') == name.trim_start_matches('-')))
    }

    pub fn help(self) -> Message {
        match self {
            Self::Listed(_) => {
                message![
                    "if it is newer than nodesmith, list it in ",
                    KeyPath::dotted("bootstrap.allow-unknown")
                ]
            }
            Self::Reported(_) => {
                "check where it stands and how it is spelt, or waive the rule if it is newer than nodesmith".into()
            }
        }
    }
}

/// Checks data for one program, and keeps what that program would take.
pub struct Sieve<'a> {
    /// What the program does with a key that it does not know.
    pub on_unknown: &'static str,
    /// What it does with a value of the wrong shape.
    pub on_invalid: &'static str,
    pub newer: Newer<'a>,
    pub findings: &'a mut Vec<Finding>,
}

impl Sieve<'_> {
    pub fn sift(&mut self, shape: Shape, value: &Value, path: &KeyPath) -> Option<Value> {
        match (shape, value) {
            (Shape::Required(inner), _) => self.sift(*inner, value, path),
            (Shape::Either(first, second), _) if first.fits(value) || second.fits(value) => self
                .sift(
                    if first.fits(value) { *first } else { *second },
                    value,
                    path,
                ),
            (Shape::List(item), Value::Array(items)) => {
                let sift = |(index, value)| self.sift(*item, value, &path.index(index));
                Some(items.iter().enumerate().filter_map(sift).collect())
            }
            (Shape::Map(keys, values), Value::Object(table)) => {
                let sift = |(key, value): (&String, &Value)| {
                    self.sift(*keys, &key.as_str().into(), &path.key(key))?;
                    Some((key.clone(), self.sift(*values, value, &path.key(key))?))
                };
                Some(Value::Object(table.iter().filter_map(sift).collect()))
            }
            (Shape::Record(fields), Value::Object(table)) => {
                Some(self.sift_record(fields, table, path).into())
            }
            _ if shape.fits(value) => Some(value.clone()),
            _ => {
                self.findings
                    .push(self.mismatch(shape, value, path).at_key(path));
                None
            }
        }
    }

    pub fn sift_record(
        &mut self,
        fields: &[(&str, Shape)],
        table: &Table,
        path: &KeyPath,
    ) -> Table {
        for (name, shape) in fields {
            if matches!(shape, Shape::Required(_)) && !table.contains_key(*name) {
                let message = format!(
                    "`{name}` is missing, and without it this entry does nothing or stops the boot"
                );
                let help = format!("add `{name}`, as {}", shape.describe());
                self.findings.push(
                    Finding::error(Rule::MissingValue, message)
                        .help(help)
                        .at_key(path),
                );
            }
        }
        let sift = |(key, value): (&String, &Value)| {
            let known = fields
                .iter()
                .find(|(name, _)| name == key)
                .map(|(_, shape)| *shape);
            let Some(shape) = known.or(self.newer.is_vouched_for(key).then_some(Shape::Any)) else {
                let names = fields.iter().map(|(name, _)| *name);
                self.findings
                    .push(unknown(key, names, self.on_unknown, self.newer).at_key(path.key(key)));
                return None;
            };
            Some((key.clone(), self.sift(shape, value, &path.key(key))?))
        };
        table.iter().filter_map(sift).collect()
    }

    fn mismatch(&self, shape: Shape, value: &Value, path: &KeyPath) -> Finding {
        let shown = text::excerpt_of(path.last_key(), &value.to_string());
        let message = format!(
            "{shown} is not {}, so {}",
            shape.describe(),
            self.on_invalid
        );
        let finding = Finding::error(Rule::InvalidValue, message);

        let bare = json::bare(value);
        if value.is_string()
            && let Some(unquoted) = shape.read(&bare)
            && !unquoted.is_string()
        {
            return finding
                .help(format!("write it as {unquoted}"))
                .fix(Fix::set(path, unquoted));
        }
        if value.is_object() {
            return finding.help("if a key holds a dot, put the key between quotes");
        }

        let quoted = Value::from(bare);
        if !value.is_string() && shape.fits(&quoted) {
            return finding
                .help("put it between quotes")
                .fix(Fix::set(path, quoted));
        }
        finding.help(format!("write {}", shape.describe()))
    }
}

pub fn unknown<'a>(
    key: &str,
    known: impl Iterator<Item = &'a str>,
    consequence: &str,
    newer: Newer,
) -> Finding {
    let message = message![finding::typed(key), " is not a known key, so ", consequence];
    let finding = Finding::error(Rule::UnknownKey, message).pointing_at(key);
    match (spelling::nearest(key, known), newer) {
        (Some(meant), _) => finding.suggesting_key(key, meant),
        (None, Newer::Reported(severity)) => finding.at_most(severity).help(newer.help()),
        (None, Newer::Listed(_)) => finding.help(newer.help()),
    }
}

impl Shape {
    /// Whether the value is of this shape at its top level.
    fn fits(self, value: &Value) -> bool {
        let text = |is_valid: &dyn Fn(&str) -> bool| value.as_str().is_some_and(is_valid);
        match self {
            Self::Any => !value.is_null(),
            Self::Text => value.is_string(),
            Self::Bool => value.is_boolean(),
            Self::Integer(least, most) => {
                value.as_i64().is_some_and(|n| (least..=most).contains(&n))
            }
            Self::Fraction => value
                .as_f64()
                .is_some_and(|number| number > 0.0 && number <= 1.0),
            Self::Duration => text(&|text| text == "0" || duration::seconds(text).is_some()),
            Self::Quantity => text(&is_quantity),
            Self::Threshold => text(&|text| is_quantity(text) || is_percentage(text)),
            Self::Base64 => text(&|text| encoding::from_base64(text).is_some()),
            Self::Address => text(&|text| text.parse::<IpAddr>().is_ok()),
            Self::Id => text(&|text| {
                (1..=76).contains(&text.len())
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            }),
            Self::OneOf(words) => text(&|text| words.contains(&text)),
            Self::Matching(pattern, _) => text(&|text| {
                !text.is_empty()
                    && Regex::new(&format!("^({pattern})$")).is_ok_and(|own| own.is_match(text))
            }),
            Self::List(_) => value.is_array(),
            Self::Map(..) | Self::Record(_) => value.is_object(),
            Self::Required(inner) => inner.fits(value),
            Self::Either(first, second) => first.fits(value) || second.fits(value),
        }
    }

    /// The shape of a value that a program decodes and then does not use: only its type counts.
    pub fn when_unused(self) -> Self {
        match self {
            Self::Integer(..) => INTEGER,
            Self::Quantity | Self::Address | Self::OneOf(_) => Self::Text,
            Self::List(Self::Address) => TEXTS,
            Self::Map(_, Self::Threshold | Self::Quantity | Self::Duration) => TEXT_MAP,
            other => other,
        }
    }

    /// Reads the value of a command-line flag: `a,b` is a list, and `a=b` or `a<b` a map.
    pub fn read(self, typed: &str) -> Option<Value> {
        let items = items(typed);
        let value = match self {
            Self::Bool => match typed {
                "true" | "True" | "TRUE" | "t" | "T" | "1" => true.into(),
                "false" | "False" | "FALSE" | "f" | "F" | "0" => false.into(),
                _ => return None,
            },
            Self::Integer(..) => typed.parse::<i64>().ok()?.into(),
            Self::Fraction => typed.parse::<f64>().ok()?.into(),
            Self::List(item) => items.map(|text| item.read(text)).collect::<Option<_>>()?,
            Self::Map(keys, values) => {
                let entry = |pair: &str| {
                    let (key, value) = pair.split_once(values.separator())?;
                    keys.read(key.trim())?;
                    Some((key.trim().to_owned(), values.read(value.trim())?))
                };
                Value::Object(items.map(entry).collect::<Option<_>>()?)
            }
            _ => typed.into(),
        };
        self.fits(&value).then_some(value)
    }

    /// The reverse of [`Self::read`].
    pub fn spell(self, value: &Value) -> String {
        match (self, value) {
            (Self::Map(_, values), Value::Object(table)) => {
                let pair =
                    |(key, value)| format!("{key}{}{}", values.separator(), json::bare(value));
                text::join(table.iter().map(pair), ",")
            }
            (_, Value::Array(items)) => text::join(items.iter().map(json::bare), ","),
            _ => json::bare(value),
        }
    }

    fn separator(self) -> char {
        if self == Self::Threshold { '<' } else { '=' }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Any => "a value".to_owned(),
            Self::Text => "a string".to_owned(),
            Self::Bool => "true or false".to_owned(),
            Self::Integer(i64::MIN, _) => "a whole number".to_owned(),
            Self::Integer(least, most) if most >= i64::from(i32::MAX) => {
                format!("a whole number from {least}")
            }
            Self::Integer(least, most) => format!("a whole number from {least} to {most}"),
            Self::Fraction => "a number above 0 and up to 1".to_owned(),
            Self::Duration => "a duration such as \"30s\"".to_owned(),
            Self::Quantity => "a quantity such as \"500Mi\"".to_owned(),
            Self::Threshold => "a quantity or a percentage such as \"10%\"".to_owned(),
            Self::Base64 => "base64 on one line".to_owned(),
            Self::Address => "an IP address".to_owned(),
            Self::Id => "a name of letters, digits and `-`".to_owned(),
            Self::OneOf(words) => format!("one of {}", words.join(", ")),
            Self::Matching(_, name) => name.to_owned(),
            Self::List(item) => format!("a list, each item {}", item.describe()),
            Self::Map(Self::Text, values) => format!("a table, each value {}", values.describe()),
            Self::Map(keys, values) => {
                format!(
                    "a table, each key {}, and each value {}",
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

/// The items of a flag that takes a list or a table.
pub fn items(typed: &str) -> impl Iterator<Item = &str> {
    let parts = typed.split(',').map(str::trim);
    parts.filter(|item| !item.is_empty())
}

fn is_quantity(text: &str) -> bool {
    const SUFFIXES: &str = "Ki Mi Gi Ti Pi Ei n u m k M G T P E";
    let digits = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let (number, suffix) = text.split_at(digits);
    let is_exponent = suffix
        .strip_prefix(['e', 'E'])
        .is_some_and(|power| power.parse::<u8>().is_ok());
    number.parse::<f64>().is_ok()
        && (suffix.is_empty() || is_exponent || SUFFIXES.split(' ').any(|known| known == suffix))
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
    fn what_is_wrong_is_named_and_left_out() {
        const SHAPE: Shape =
            Shape::Record(&[("count", COUNT), ("sizes", Shape::List(&Shape::Quantity))]);
        let mut findings = Vec::new();
        let allowed = ["new".to_owned()];
        let mut sieve = Sieve {
            on_unknown: "",
            on_invalid: "",
            newer: Newer::Listed(&allowed),
            findings: &mut findings,
        };
        let data = json!({"count": "5", "sizes": ["1Gi", "300mi", 2], "Count": 1, "new": true});
        let kept = sieve.sift(SHAPE, &data, &KeyPath::dotted("a"));
        assert_eq!(kept, Some(json!({"sizes": ["1Gi"], "new": true})));
        let helps: Vec<_> = findings
            .iter()
            .map(|finding| finding.help.to_string())
            .collect();
        let quantity = "write a quantity such as \"500Mi\"";
        assert_eq!(
            helps,
            [
                "write it as 5",
                quantity,
                "put it between quotes",
                "did you mean `count`?"
            ]
        );
    }

    #[test]
    fn a_flag_is_spelt_as_it_was_read() {
        let shape = Shape::Map(&Shape::Text, &Shape::Threshold);
        let flag = "memory.available<300Mi,nodefs.available<10%";
        assert_eq!(shape.spell(&shape.read(flag).unwrap()), flag);
        assert_eq!(shape.read("memory.available=300Mi"), None);
    }
}
