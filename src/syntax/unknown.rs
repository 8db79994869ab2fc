//! Values that cannot be known from a file. Each stands in the text as one word of letters and
//! digits, which every language that we read takes wherever a value may be.

use std::ops::Range;

const START: &str = "Unknown0x";
const END: char = 'Z';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// A tool fills it in: a Terraform expression, a stack's parameter.
    Deploy,
    /// The node works it out: `$(hostname)`.
    Boot,
}

/// What an unknown stands for. Its word holds this as one digit, which is the variant's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum UnknownKind {
    ValueUntilDeploy = 0,
    ValueUntilBoot = 1,
    Directive = 2,
    MoreItems = 3,
    CommandOutput = 4,
    Branch = 5,
}

impl UnknownKind {
    fn from_digit(digit: &str) -> Self {
        match digit {
            "0" => Self::ValueUntilDeploy,
            "2" => Self::Directive,
            "3" => Self::MoreItems,
            "4" => Self::CommandOutput,
            "5" => Self::Branch,
            _ => Self::ValueUntilBoot,
        }
    }

    fn until(self) -> Until {
        match self {
            Self::ValueUntilBoot | Self::CommandOutput => Until::Boot,
            Self::ValueUntilDeploy | Self::Directive | Self::MoreItems | Self::Branch => {
                Until::Deploy
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub until: Until,
    pub expression: String,
    pub span: Range<usize>,
    role: UnknownKind,
}

impl Unknown {
    /// Whether it was made by [`directive`].
    pub fn is_directive(&self) -> bool {
        self.role == UnknownKind::Directive
    }

    /// Whether the node gets it by running a command, and not from a variable.
    pub fn is_command_output(&self) -> bool {
        self.role == UnknownKind::CommandOutput
    }

    /// The name of the Terraform variable, if the expression is that variable and nothing more.
    pub fn terraform_variable(&self) -> Option<&str> {
        if self.role != UnknownKind::ValueUntilDeploy {
            return None;
        }

        let (root, name) = self.expression.split_once('.')?;
        let is_one_name = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        (root == "var" && is_one_name).then_some(name)
    }

    /// The path after `data.`, if a Terraform expression reads a data source anywhere in it.
    pub fn data_source(&self) -> Option<&str> {
        let (_, path) = self.expression.split_once("data.")?;
        Some(path)
    }

    /// Whether a Terraform expression is a data source's attribute, and not computed from one.
    pub fn is_attribute_of_a_data_source(&self) -> bool {
        self.role == UnknownKind::ValueUntilDeploy
            && matches!(self.expression.split_once('.'), Some(("data", _)))
    }

    /// Whether it was made by [`branch`].
    pub fn is_branch(&self) -> bool {
        self.role == UnknownKind::Branch
    }

    /// Whether it was made by [`more_items`].
    pub fn is_more_items(&self) -> bool {
        self.role == UnknownKind::MoreItems
    }
}

/// The word for one value.
pub fn word(until: Until, expression: &str) -> String {
    match until {
        Until::Deploy => encode(UnknownKind::ValueUntilDeploy, expression),
        Until::Boot if is_a_substitution(expression) => {
            encode(UnknownKind::CommandOutput, expression)
        }
        Until::Boot => encode(UnknownKind::ValueUntilBoot, expression),
    }
}

/// Whether a shell would run this expansion as a command.
fn is_a_substitution(expansion: &str) -> bool {
    expansion.starts_with("$(") || expansion.starts_with('`')
}

/// The word for a whole `if` or `for` of a template, with its body.
pub fn directive(source: &str) -> String {
    encode(UnknownKind::Directive, source)
}

/// The word for one of two values, between which an open condition chooses.
pub fn branch(description: &str) -> String {
    encode(UnknownKind::Branch, description)
}

/// The word for any number of further items of a list or a map.
pub fn more_items(description: &str) -> String {
    encode(UnknownKind::MoreItems, description)
}

fn encode(role: UnknownKind, expression: &str) -> String {
    let digits = |byte: u8| [byte >> 4, byte & 15].map(|half| char::from_digit(half.into(), 16));
    let hex: String = reveal(expression)
        .bytes()
        .flat_map(digits)
        .flatten()
        .collect();
    format!("{START}{}{hex}{END}", role as u8)
}

pub fn is_in(text: &str) -> bool {
    all(text).next().is_some()
}

pub fn is_whole(text: &str) -> bool {
    text.starts_with(START)
        && all(text)
            .next()
            .is_some_and(|first| first.span == (0..text.len()))
}

pub fn all(text: &str) -> impl Iterator<Item = Unknown> {
    text.match_indices(START).filter_map(|(start, _)| {
        let rest = &text[start + START.len()..];
        let digits = &rest[..rest.find(|c: char| !c.is_ascii_hexdigit())?];
        rest[digits.len()..].strip_prefix(END)?;
        let (digit, hex) = digits.split_at_checked(1)?;
        let role = UnknownKind::from_digit(digit);
        let byte = |at: usize| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let bytes = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        Some(Unknown {
            until: role.until(),
            role,
            expression: String::from_utf8(bytes).ok()?,
            span: start..start + START.len() + digits.len() + 1,
        })
    })
}

pub fn replace(text: &str, mut with: impl FnMut(&Unknown) -> String) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for unknown in all(text) {
        replaced += &text[done..unknown.span.start];
        replaced += &with(&unknown);
        done = unknown.span.end;
    }
    replaced + &text[done..]
}

/// The text as it was typed.
pub fn reveal(text: &str) -> String {
    replace(text, |unknown| match unknown.until {
        Until::Deploy if unknown.is_directive() => unknown.expression.clone(),
        Until::Deploy => format!("${{{}}}", unknown.expression),
        Until::Boot => unknown.expression.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_unknown_stands_for_does_not_depend_on_its_expression() {
        let read = |word: String| all(&word).next().unwrap();
        assert!(read(directive("%{ if a }b%{ endif }")).is_directive());
        assert!(read(more_items("var.groups")).is_more_items());
        assert!(!read(word(Until::Deploy, "%{ if a }")).is_directive());
        assert!(!read(word(Until::Deploy, "more of var.groups")).is_more_items());
    }

    #[test]
    fn an_unknown_is_one_plain_word_that_reads_back() {
        let inner = word(Until::Deploy, "var.é");
        let outer = word(Until::Boot, &format!("$(echo {inner})"));
        assert!(outer.chars().all(|c| c.is_ascii_alphanumeric()) && is_whole(&outer));
        assert_eq!(
            reveal(&format!("a{outer}Z Unknown0x")),
            "a$(echo ${var.é})Z Unknown0x"
        );
    }
}
