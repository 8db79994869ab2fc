//! The actions of Helm and Jinja, taken out so that the text around them can be read.
//!
//! This is no template engine. A block is kept or left out, a loop runs once, and only a plain
//! `.Values.name` is looked up. Every other action is an unknown.

use serde_json::Value;

use crate::read::assumptions::Assumptions;
use crate::syntax::source::MappedText;
use crate::syntax::tree::{self, Tree};

const MARKS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{# ", "#}")];

/// These filters change nothing that matters here.
const NEUTRAL: [&str; 6] = ["toYaml", "trim", "toString", "int", "required", "tpl"];

/// The widest indent that is taken at its word.
const WIDEST: usize = 200;

struct OpenCondition {
    is_kept: bool,
    has_kept_a_branch: bool,
}

struct Filler<'a> {
    values: &'a Tree,
    assumptions: &'a Assumptions,
    blocks: Vec<OpenCondition>,
    /// How many of the open blocks are left out.
    left_out: usize,
}

pub fn fill(text: &MappedText, values: &Tree, assumptions: &Assumptions) -> Option<MappedText> {
    let mut filler = Filler {
        values,
        assumptions,
        blocks: Vec::new(),
        left_out: 0,
    };
    let (mut filled, mut done, mut trims_next) = (MappedText::default(), 0, false);
    loop {
        let action = next_action(text, done);
        let end = action.map_or(text.len(), |(start, ..)| start);
        let inside = action.map_or("", |(_, inside, _)| inside);
        let literal = &text[done..end];
        let from = if trims_next {
            end - literal.trim_start().len()
        } else {
            done
        };
        let to = if inside.starts_with("- ") {
            done + literal.trim_end().len()
        } else {
            end
        };
        if filler.left_out == 0 {
            filled.push(text.slice(from..to.max(from)));
        }
        let Some((start, _, after)) = action else {
            return Some(filled);
        };
        (done, trims_next) = (after, inside.ends_with(" -"));
        let code = inside.trim_matches(['-', ' ', '\n', '\t']);
        let is_a_value = !filler.takes_as_control(code)? && text[start..].starts_with("{{");
        if is_a_value && filler.left_out == 0 {
            filled.push(filler.value(code, text, start));
        }
    }
}

/// Where it starts, what is between its marks, and where it ends.
fn next_action(text: &str, from: usize) -> Option<(usize, &str, usize)> {
    let (start, (open, close)) = text[from..].match_indices('{').find_map(|(offset, _)| {
        let marks = MARKS
            .iter()
            .find(|(open, _)| text[from + offset..].starts_with(open))?;
        Some((from + offset, marks))
    })?;
    let (inside, _) = text[start + open.len()..].split_once(close)?;
    Some((
        start,
        inside,
        start + open.len() + inside.len() + close.len(),
    ))
}

impl Filler<'_> {
    /// Whether the action is one that prints nothing. Nothing if its condition is undecided.
    fn takes_as_control(&mut self, code: &str) -> Option<bool> {
        let (word, rest) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        match word {
            "if" | "with" => self.open(self.holds(rest)?, false),
            "range" | "for" | "block" | "raw" => self.open(true, false),
            "define" | "macro" => self.open(false, false),
            "else" | "elif" => {
                let is_spent = self.close().is_some_and(|block| block.has_kept_a_branch);
                let condition = rest.strip_prefix("if ").unwrap_or(rest);
                self.open(
                    !is_spent && (condition.is_empty() || self.holds(condition)?),
                    is_spent,
                );
            }
            "end" | "endif" | "endfor" | "endblock" | "endmacro" | "endraw" => drop(self.close()),
            _ => {
                let assigns =
                    word.starts_with('$') && (rest.starts_with(":=") || rest.starts_with('='));
                return Some(assigns || code.starts_with("/*") || word == "fail");
            }
        }
        Some(true)
    }

    fn open(&mut self, is_kept: bool, had_a_branch: bool) {
        self.left_out += usize::from(!is_kept);
        self.blocks.push(OpenCondition {
            is_kept,
            has_kept_a_branch: is_kept || had_a_branch,
        });
    }

    fn close(&mut self) -> Option<OpenCondition> {
        self.blocks
            .pop()
            .inspect(|block| self.left_out -= usize::from(!block.is_kept))
    }

    /// What the chart switches off by default is still worth a look, so only "on" is taken from it.
    fn holds(&self, condition: &str) -> Option<bool> {
        match condition.strip_prefix("not ") {
            _ if self.left_out > 0 => Some(false),
            Some(opposite) => self
                .holds(opposite.trim_start_matches("not "))
                .map(|holds| !holds),
            None if self
                .look_up(condition)
                .is_some_and(|own| own.is_set() && own.str() != "false") =>
            {
                Some(true)
            }
            None => self.assumptions.holds(condition),
        }
    }

    fn look_up(&self, word: &str) -> Option<&Tree> {
        let path = word.trim_start_matches('$').strip_prefix(".Values.")?;
        let value = self.values.get(path);
        (value.at.is_some() && self.assumptions.takes_default(word)).then_some(value)
    }

    fn value(&self, code: &str, text: &MappedText, offset: usize) -> MappedText {
        let stages: Vec<Vec<&str>> = code
            .split('|')
            .map(|own| own.split_whitespace().collect())
            .collect();
        let subject = code.split('|').next().unwrap_or_default().trim();
        let unknown = || Tree::unknown(subject, text.near(offset)).text();
        let mut filled = self.default_of(&stages).unwrap_or_else(unknown);
        for stage in &stages {
            match stage.as_slice() {
                [filter @ ("indent" | "nindent"), width, ..] => {
                    let spaces = " ".repeat(width.parse().unwrap_or(0).min(WIDEST));
                    let rows = filled
                        .rows()
                        .map(|row| MappedText::on(&spaces, row.near(0)).then(row));
                    filled = MappedText::from(if *filter == "nindent" { "\n" } else { "" })
                        .then(rows.collect::<MappedText>());
                }
                ["quote" | "squote" | "toJson", ..] => {
                    filled =
                        MappedText::on(Value::from(filled.as_str()).to_string(), filled.near(0));
                }
                _ => {}
            }
        }
        filled
    }

    /// The chart's value, where the action does no more than print it.
    fn default_of(&self, stages: &[Vec<&str>]) -> Option<MappedText> {
        let is_followed = |name: &str| {
            NEUTRAL.contains(&name)
                || ["indent", "nindent", "quote", "squote", "default"].contains(&name)
        };
        let (head, filters) = stages.split_first()?;
        let is_plain = head.len() == 1 || is_followed(head.first()?);
        let value = head
            .iter()
            .find_map(|word| self.look_up(word))
            .filter(|_| is_plain)?;
        let has_fallback = stages.iter().any(|stage| stage.first() == Some(&"default"));
        let is_printed = filters
            .iter()
            .all(|stage| stage.first().is_some_and(|name| is_followed(name)));
        let text = if value.is_a_collection() {
            tree::to_yaml(value)
        } else {
            value.text()
        };
        let is_a_template = text.contains("{{");
        (is_printed && !is_a_template && (value.is_set() || !has_fallback)).then_some(text)
    }
}
