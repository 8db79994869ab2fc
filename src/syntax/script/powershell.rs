//! The commands of a PowerShell script, by a scanner that tells code from strings and comments.
//! `&&`, `||` and `??` come back as commands of one word.

use std::collections::HashMap;

use super::{Assignment, Command, Flow, LONGEST_VALUE, MOST_EXPANDED_BYTES, Script, Wait};
use crate::syntax::encoding;
use crate::syntax::powershell::{DECODE_AFTER, DECODE_BEFORE};
use crate::syntax::tree::MAX_DEPTH;
use crate::syntax::unknown::{self, Until};

/// What an item of a list is counted as beyond its text, so that empty items are not free.
const BYTES_PER_ITEM: usize = 8;

/// One argument: a value, or several between commas.
#[derive(Clone, Default)]
struct Operand {
    values: Vec<String>,
    offset: usize,
    /// It is neither quoted nor a variable, so at the start of a statement it names a command.
    is_bare: bool,
}

impl Operand {
    fn names_a_command(&self) -> bool {
        self.is_bare && self.values.concat().parse::<f64>().is_err()
    }
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
    /// Only a statement's first word ends at an `=`.
    statement_start: usize,
    script: Script,
    /// By lower-case name. A hash table is its keys, as parameters, and values in turn.
    variables: HashMap<String, Vec<String>>,
    /// The bytes that have been copied or read again, which a script could double without end.
    expanded_bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct PowerShellContext {
    flow: Flow,
    depth: usize,
    is_hash_table: bool,
}

/// Whether the commands between a pair of braces run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BlockRuns {
    Always,
    Perhaps,
}

pub fn read(text: &str) -> Script {
    if text.len() > super::LONGEST_PARSED {
        return Script::unread();
    }
    let mut scanner = Scanner {
        text,
        ..Scanner::default()
    };
    while scanner.offset < text.len() {
        scanner.block(PowerShellContext::default());
    }
    scanner
        .script
        .commands
        .sort_by_key(|command| command.span.start);
    scanner.script
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..self.rest().ceil_char_boundary(length)];
        self.offset += taken.len();
        self.line += taken.matches('\n').count();
        taken
    }

    /// Counts `bytes` as expanded, and says whether the limit allows them.
    fn count_within_limit(&mut self, bytes: usize) -> bool {
        self.expanded_bytes += bytes;
        if !self.is_within_limit() {
            self.script.cut_short();
        }
        self.is_within_limit()
    }

    fn is_within_limit(&self) -> bool {
        self.expanded_bytes < MOST_EXPANDED_BYTES
    }

    fn through(&mut self, from: usize, end: &str) -> &'a str {
        let rest = self.rest();
        self.take(
            rest[from..]
                .find(end)
                .map_or(rest.len(), |offset| from + offset + end.len()),
        )
    }

    fn skip_space(&mut self) {
        loop {
            let rest = self.rest();
            match rest.as_bytes() {
                [b'<', b'#', ..] => self.through(2, "#>"),
                [b'#', ..] => self.take(rest.find('\n').unwrap_or(rest.len())),
                [b'`', b'\n', ..] => self.take(2),
                [b' ' | b'\t' | b'\r', ..] => self.take(1),
                _ => return,
            };
        }
    }

    fn skip_space_and_lines(&mut self) {
        self.skip_space();
        while self.rest().starts_with(['\n', ';']) {
            self.take(1);
            self.skip_space();
        }
    }

    /// Reads up to and with a closing bracket. Returns the items of its statements.
    fn block(&mut self, context: PowerShellContext) -> Vec<Operand> {
        let mut items = Vec::new();
        loop {
            self.skip_space_and_lines();
            if self.rest().is_empty() || self.rest().starts_with([')', '}']) {
                self.take(1);
                return items;
            }
            let (start, commands, assignments) = (
                self.offset,
                self.script.commands.len(),
                self.script.assignments.len(),
            );
            items.extend(self.statement(context));
            if context.depth == 0 {
                let statement = start..start + self.text[start..self.offset].trim_end().len();
                for command in &mut self.script.commands[commands..] {
                    command.statement = statement.clone();
                }
                for set in &mut self.script.assignments[assignments..] {
                    set.statement = statement.clone();
                }
            }
        }
    }

    fn statement(&mut self, context: PowerShellContext) -> Vec<Operand> {
        let (start, mut target, mut items) = (self.offset, None, Vec::<Operand>::new());
        self.statement_start = start;
        let (mut line, mut first, mut is_call, mut is_piped) = (self.line, start, false, false);
        loop {
            self.skip_space();
            match self.rest().as_bytes() {
                [] | [b'\n' | b';' | b')' | b'}', ..] => break,
                [b'&', b'&', ..] | [b'|', b'|', ..] | [b'?', b'?', b' ', ..] => {
                    self.emit(&std::mem::take(&mut items), line, first, context);
                    let offset = self.offset;
                    let operator = Operand {
                        values: vec![self.take(2).to_owned()],
                        offset,
                        is_bare: true,
                    };
                    self.emit(&[operator], self.line, offset, context);
                    (line, first) = (self.line, self.offset);
                }
                [b'|', ..] => {
                    self.emit(&std::mem::take(&mut items), line, first, context);
                    self.take(1);
                    self.skip_space_and_lines();
                    (line, first, is_piped) = (self.line, self.offset, true);
                }
                [b'&', ..] | [b'.', b' ', ..] if items.is_empty() => {
                    is_call = !self.take(1).is_empty()
                }
                [b'=', ..] | [b'+', b'=', ..] if target.is_none() && items.len() == 1 => {
                    let name = self.text[start..self.offset]
                        .rsplit(']')
                        .next()
                        .unwrap_or_default();
                    let name = name.trim().trim_matches(['$', '\'', '"']).to_owned();
                    let appends = self.through(0, "=").len() == 2;
                    if appends {
                        items.push(Operand {
                            values: vec!["+".to_owned()],
                            ..Operand::default()
                        });
                    } else {
                        items.clear();
                    }
                    (target, first) = (Some(name), self.offset);
                }
                _ => {
                    let after = self.list_after(items.last(), context);
                    items.extend(after);
                }
            }
        }
        let is_command = is_call || items.first().is_some_and(Operand::names_a_command);
        if is_command || (target.is_none() && context.depth == 0) {
            self.emit(&items, line, first, context);
        }
        let Some(name) = target else { return items };
        let value = evaluate(&items).filter(|_| !is_call && !is_piped);
        let value = value.unwrap_or_else(|| self.computed(first));
        if context.is_hash_table {
            return vec![Operand {
                values: vec![format!("-{name}"), value.join(",")],
                ..Operand::default()
            }];
        }
        self.assign(name, value, start, context);
        Vec::new()
    }

    /// Reads the next item. A keyword before it may make it a wait, or a block that always runs.
    fn list_after(&mut self, before: Option<&Operand>, context: PowerShellContext) -> Vec<Operand> {
        let keyword = before
            .map(|word| word.values.concat().to_lowercase())
            .unwrap_or_default();
        let wait = self.wait_after(&keyword).or(context.flow.wait);
        let inner = PowerShellContext {
            flow: Flow {
                wait,
                ..context.flow
            },
            ..context
        };
        let is_certain = keyword == "try" || keyword == "finally";
        self.list(
            inner,
            if is_certain {
                BlockRuns::Always
            } else {
                BlockRuns::Perhaps
            },
        )
    }

    /// Whether the condition that comes next is repeated until it holds.
    fn wait_after(&mut self, keyword: &str) -> Option<Wait> {
        let rest = Some(self.rest())
            .filter(|rest| ["while", "until"].contains(&keyword) && rest.starts_with('('))?;
        let body = self
            .is_within_limit()
            .then(|| rest.split('}').next())??
            .to_lowercase();
        self.count_within_limit(body.len());
        let has = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
        let is_negated = has(
            body.split('{').next()?,
            &["-ne", "-not", "!", "$null -eq", "-eq $null"],
        );
        let gives_up = has(
            &body,
            &[
                "break", "exit", "return", "throw", "-lt", "-le", "-gt", "-ge",
            ],
        );
        (is_negated == (keyword == "while")).then_some(if gives_up {
            Wait::Bounded
        } else {
            Wait::Endless
        })
    }

    fn computed(&mut self, start: usize) -> Vec<String> {
        let source = self.text[start..self.offset].trim();
        let source = if self.count_within_limit(source.len()) {
            source
        } else {
            "..."
        };
        // `$(...)` keeps it an expression if it is later put inside a string.
        let is_variable = source
            .strip_prefix('$')
            .is_some_and(|name| name.chars().all(is_name_part));
        let code = match source {
            _ if is_variable || (source.starts_with("$(") && source.ends_with(')')) => {
                source.to_owned()
            }
            _ => format!("$({source})"),
        };
        vec![unknown::word(Until::Boot, &code)]
    }

    fn assign(
        &mut self,
        name: String,
        values: Vec<String>,
        start: usize,
        context: PowerShellContext,
    ) {
        let (is_conditional, key) = (context.flow.is_conditional, name.to_lowercase());
        let (value, span) = (values.join(","), start..self.offset);
        let is_certain = !is_conditional
            || self
                .variables
                .get(&key)
                .is_none_or(|earlier| *earlier == values);
        // A table that is added to later is no longer known whole.
        self.variables
            .remove(key.split(['.', '[']).next().unwrap_or_default());
        if is_certain && value.len() >= LONGEST_VALUE {
            self.script.cut_short();
        } else if is_certain {
            self.variables.insert(key, values);
        }
        self.script.assignments.push(Assignment {
            name,
            value,
            statement: span.clone(),
            span,
            is_exported: false,
            is_conditional,
        });
    }

    fn emit(&mut self, items: &[Operand], line: usize, start: usize, context: PowerShellContext) {
        let (words, offsets) = items
            .iter()
            .map(|item| (item.values.join(","), item.offset))
            .unzip();
        let command = Command {
            line,
            span: start..self.offset,
            words,
            offsets,
            flow: context.flow,
            ..Command::default()
        };
        self.script
            .commands
            .extend((!items.is_empty()).then_some(command));
    }

    /// Values between commas are one item. A splatted table and a method's arguments are several.
    fn list(&mut self, context: PowerShellContext, runs: BlockRuns) -> Vec<Operand> {
        let (offset, rest) = (self.offset, self.rest());
        let apart = |values: Vec<String>| {
            values.into_iter().map(move |value| Operand {
                values: vec![value],
                offset,
                is_bare: false,
            })
        };
        if rest
            .strip_prefix('@')
            .is_some_and(|name| name.starts_with(char::is_alphabetic))
        {
            self.take(1);
            return apart(self.variable(offset)).collect();
        }
        let is_bare = !rest.starts_with(['$', '\'', '"', '(', '@', '{']);
        let mut item = Operand {
            values: self.value(context, runs),
            offset,
            is_bare,
        };
        if is_bare && self.rest().starts_with('(') {
            return [item]
                .into_iter()
                .chain(apart(self.value(context, runs)))
                .collect();
        }
        while self.rest().trim_start_matches(' ').starts_with(',') {
            self.through(0, ",");
            self.skip_space_and_lines();
            if self.rest().starts_with([')', '}']) {
                break;
            }
            item.values.extend(self.value(context, runs));
        }
        vec![item]
    }

    fn value(&mut self, context: PowerShellContext, runs: BlockRuns) -> Vec<String> {
        let (start, rest) = (self.offset, self.rest());
        let encoded = rest.strip_prefix(DECODE_BEFORE).and_then(|rest| {
            rest.split_once('\'')
                .filter(|(_, after)| after.starts_with(&DECODE_AFTER[1..]))
        });
        if let Some((base64, bytes)) =
            encoded.and_then(|(base64, _)| Some((base64, encoding::from_base64(base64)?)))
        {
            self.take(DECODE_BEFORE.len() + base64.len() + DECODE_AFTER.len());
            return vec![String::from_utf8_lossy(&bytes).into_owned()];
        }
        let inner = PowerShellContext {
            depth: context.depth + 1,
            is_hash_table: rest.starts_with("@{"),
            ..context
        };
        let values = match rest.as_bytes() {
            [b'(' | b'{', ..] | [b'@' | b'$', b'(', ..] | [b'@', b'{', ..]
                if inner.depth > MAX_DEPTH =>
            {
                self.script.cut_short();
                vec![self.take(1).to_owned()]
            }
            [b'{', ..] => {
                self.take(1);
                self.block(PowerShellContext {
                    flow: Flow {
                        is_conditional: context.flow.is_conditional || runs == BlockRuns::Perhaps,
                        ..context.flow
                    },
                    ..inner
                });
                return vec!["{}".to_owned()];
            }
            [b'@', b'{', ..] => {
                self.take(2);
                self.block(inner)
                    .into_iter()
                    .flat_map(|item| item.values)
                    .collect()
            }
            [b'(', ..] | [b'@' | b'$', b'(', ..] => {
                self.through(0, "(");
                evaluate(&self.block(inner)).unwrap_or_else(|| self.computed(start))
            }
            [b'@', quote @ (b'\'' | b'"'), ..] => {
                let body = self.through(2, if *quote == b'"' { "\n\"@" } else { "\n'@" });
                let body = body.split_once('\n').map_or("", |(_, body)| body);
                vec![
                    body.rsplit_once('\n')
                        .map_or("", |(body, _)| body)
                        .to_owned(),
                ]
            }
            [b'$', ..] if self.is_lone_variable() => {
                self.take(1);
                self.variable(start)
            }
            _ => return vec![self.word(inner)],
        };
        // A property, an index or a method makes it something else.
        if !self.rest().starts_with(['.', '[']) {
            return values;
        }
        self.statement_start = self.offset;
        self.word(inner);
        self.computed(start)
    }

    fn is_lone_variable(&self) -> bool {
        let after = self.rest()[1..].trim_start_matches(is_name_part);
        !after.starts_with(['\\', '/', '{', '-', '$'])
    }

    fn variable(&mut self, start: usize) -> Vec<String> {
        let rest = self.rest();
        let name = if rest.starts_with('{') {
            self.through(0, "}")
        } else {
            self.take(rest.find(|c| !is_name_part(c)).unwrap_or(rest.len()))
        };
        let key = name.trim_matches(['{', '}']).to_lowercase();
        let known = self
            .is_within_limit()
            .then(|| self.variables.get(&key).cloned())
            .flatten();
        let Some(values) = known else {
            return self.computed(start);
        };
        self.count_within_limit(
            values
                .iter()
                .map(|value| value.len() + BYTES_PER_ITEM)
                .sum(),
        );
        values
    }

    /// Bare text, strings and variables with no space between them.
    fn word(&mut self, inner: PowerShellContext) -> String {
        let (start, mut word, mut is_quoted) = (self.offset, String::new(), false);
        while let Some(first) = self.rest().chars().next() {
            let (offset, rest) = (self.offset, self.rest());
            let is_operator =
                start == self.statement_start && (first == '=' || rest.starts_with("+="));
            match first {
                '"' if is_quoted && rest.starts_with("\"\"") => word += &self.take(2)[1..],
                '"' => is_quoted ^= !self.take(1).is_empty(),
                '`' if is_quoted || !rest.starts_with("`\n") => match &self.take(2)[1..] {
                    "n" => word.push('\n'),
                    escaped => word += escaped,
                },
                '$' if rest.starts_with("$(") && inner.depth > MAX_DEPTH => {
                    self.script.cut_short();
                    word += self.take(1);
                }
                '$' if rest.starts_with("$(") => {
                    self.take(2);
                    word += &evaluate(&self.block(inner))
                        .unwrap_or_else(|| self.computed(offset))
                        .join(" ");
                }
                '$' if rest[1..].starts_with(|c| c == '{' || is_name_part(c)) => {
                    self.take(1);
                    word += &self.variable(offset).join(" ");
                }
                '\'' if !is_quoted => {
                    word += self.through(1, "'")[1..].trim_end_matches('\'');
                    word.extend(self.rest().starts_with('\'').then_some('\''));
                }
                '&' if word.ends_with('>') => word += self.take(1),
                _ if !is_quoted
                    && offset > start
                    && (" \t\r\n;|&{}(),`".contains(first) || is_operator) =>
                {
                    break;
                }
                _ => word += self.take(1),
            }
        }
        self.script.has_gaps |= is_quoted;
        word
    }
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == ':'
}

/// The value of the few expressions that people build arguments with.
fn evaluate(items: &[Operand]) -> Option<Vec<String>> {
    let is = |item: &Operand, word: &str| item.values.concat().eq_ignore_ascii_case(word);
    match items {
        [program, folder, name] if is(program, "Join-Path") => Some(vec![format!(
            "{}\\{}",
            folder.values.concat(),
            name.values.concat()
        )]),
        [first, ..] if first.names_a_command() => None,
        [list, operator, separator] if is(operator, "-join") => {
            Some(vec![list.values.join(&separator.values.concat())])
        }
        [_, _, ..] if items.iter().skip(1).step_by(2).all(|item| is(item, "+")) => Some(vec![
            items
                .iter()
                .step_by(2)
                .map(|item| item.values.concat())
                .collect(),
        ]),
        _ if items.iter().skip(1).any(|item| item.is_bare) => None,
        _ => Some(items.iter().flat_map(|item| item.values.clone()).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_runs_is_a_command() {
        let script = "# Restart-Computer\nWrite-Host \"a`\" && b\"\n<# x\n#>\nif ($a) { & 'C:\\b c\\d.exe' /r && e }";
        let found = read(script).commands;
        let programs: Vec<_> = found
            .iter()
            .map(|c| (c.line, c.program(), c.flow.is_conditional))
            .collect();
        assert_eq!(
            programs,
            [
                (1, "Write-Host", false),
                (4, "if", false),
                (4, "d.exe", true),
                (4, "&&", true),
                (4, "e", true)
            ]
        );
    }

    #[test]
    fn a_long_expression_is_kept_whole_and_each_limit_says_that_it_cut() {
        let expression = format!("Get-Thing {}", "a".repeat(2000));
        let script = read(&format!("$x = {expression}"));
        assert_eq!(
            unknown::reveal(&script.assignments[0].value),
            format!("$({expression})")
        );
        assert!(!script.is_cut_short);
        assert!(read(&"(".repeat(MAX_DEPTH + 2)).is_cut_short);
        assert!(read(&format!("$a = 'a'\n{}", "$a = \"$a$a\"\n".repeat(40))).is_cut_short);
    }

    #[test]
    fn variables_splatting_and_joins_are_followed() {
        let script = "[string]$Dir = \"$env:X\\EKS\"\n$more = @{ B = 'it''s'\n C = 1 }\n\
                      & \"$dir\\go.ps1\" -A ($u, 'x' -join ' ') `\n @more -D 'a', 'b' -E (Get-Date) 3>&1";
        let words = unknown::reveal(&read(script).commands[0].words.join("|"));
        assert_eq!(
            words,
            r"$env:X\EKS\go.ps1|-A|$u x|-B|it's|-C|1|-D|a,b|-E|$((Get-Date))|3>&1"
        );
    }
}
