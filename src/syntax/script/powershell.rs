//! The commands of a PowerShell script, by a scanner that tells code from strings and comments.
//! `&&`, `||` and `??` come back as commands of one word.

use std::collections::HashMap;

use super::{Assignment, Command, Flow, LONGEST_VALUE, MOST_EXPANDED_BYTES, Script, Wait};
use crate::syntax::encoding;
use crate::syntax::powershell::{DECODE_AFTER, DECODE_BEFORE};
use crate::syntax::tree::MAX_DEPTH;
use crate::syntax::unknown::{self, Until};

/// Each item of a list counts as this many bytes beyond its text, so that empty items are not free.
const BYTES_PER_ITEM: usize = 8;

/// One argument: a value, or several between commas.
#[derive(Clone, Default)]
struct Operand {
    values: Vec<String>,
    offset: usize,
    /// The operand is neither quoted nor a variable, so at the start of a statement it names a command.
    is_bare: bool,
}

impl Operand {
    /// Says whether the operand is a bare word that is not a number.
    fn names_a_command(&self) -> bool {
        self.is_bare && self.text().parse::<f64>().is_err()
    }

    /// Returns the values with nothing between them.
    fn text(&self) -> String {
        self.values.concat()
    }

    /// Says whether the operand is `word`, in any letter case.
    fn is_word(&self, word: &str) -> bool {
        self.text().eq_ignore_ascii_case(word)
    }

    /// Turns each of the `values` into a separate operand, as for a splatted table or a method's
    /// arguments. All get the same `offset` in the script.
    fn one_for_each(values: Vec<String>, offset: usize) -> Vec<Self> {
        let operands = values.into_iter().map(|value| Self {
            values: vec![value],
            offset,
            is_bare: false,
        });
        operands.collect()
    }
}

/// Where a command starts in the script.
#[derive(Clone, Copy)]
struct CommandStart {
    line: usize,
    offset: usize,
}

/// A statement that has been read to its end. Each of its commands but the last has been recorded.
struct ScannedStatement {
    /// The operands of the last command, or of the value that is assigned.
    operands: Vec<Operand>,
    operands_start: CommandStart,
    /// The variable or the key that the statement assigns to.
    assigned_name: Option<String>,
    /// The statement has the call operator `&` or `.`.
    is_call: bool,
    is_piped: bool,
}

/// Reads a script from its start to its end, and records the commands and assignments on the way.
#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
    /// The offset of the current statement. Only a statement's first word ends at an `=`.
    statement_start: usize,
    script: Script,
    /// The known variables, by their names in lower case. A hash table is stored as it would be
    /// splatted: `-Key`, its value, the next `-Key`, and so on.
    variables: HashMap<String, Vec<String>>,
    /// The number of bytes that have been copied or read again, which a script could double without end.
    expanded_bytes: usize,
}

/// What the brackets around a statement say about how it runs.
#[derive(Clone, Copy, Default)]
struct PowerShellContext {
    flow: Flow,
    /// The number of brackets that are open.
    depth: usize,
    is_hash_table: bool,
}

/// Says whether the commands between a pair of braces are sure to run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BlockRuns {
    Always,
    Perhaps,
}

/// Reads the commands and assignments of a PowerShell script, without running it.
pub fn read(text: &str) -> Script {
    if text.len() > super::LONGEST_PARSED {
        return Script::unread();
    }

    // `read_block` returns at a stray closing bracket, so it is called until all the text is read.
    let mut scanner = Scanner {
        text,
        ..Scanner::default()
    };
    while scanner.offset < text.len() {
        scanner.read_block(PowerShellContext::default());
    }

    let mut script = scanner.script;
    script.commands.sort_by_key(|command| command.span.start);
    script
}

impl<'a> Scanner<'a> {
    /// Returns the text that has not been read yet.
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Moves past `length` bytes, rounded up to a whole character, and returns them.
    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..self.rest().ceil_char_boundary(length)];
        self.offset += taken.len();
        self.line += taken.matches('\n').count();
        taken
    }

    /// Adds `bytes` to the running total of text that was copied or scanned again, and says whether
    /// the total is still within the limit. If not, marks the script as only partly analysed.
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

    /// Moves past the next `end`, and returns all that was passed. The first `skipped` bytes are not
    /// searched. With no `end`, the rest of the script is taken.
    fn take_through(&mut self, skipped: usize, end: &str) -> &'a str {
        let rest = self.rest();
        let length = match rest[skipped..].find(end) {
            Some(distance) => skipped + distance + end.len(),
            None => rest.len(),
        };
        self.take(length)
    }

    fn position(&self) -> CommandStart {
        CommandStart {
            line: self.line,
            offset: self.offset,
        }
    }

    /// Skips spaces, comments and line continuations, but not the end of a statement.
    fn skip_space(&mut self) {
        loop {
            let rest = self.rest();
            match rest.as_bytes() {
                [b'<', b'#', ..] => self.take_through(2, "#>"),
                [b'#', ..] => self.take(rest.find('\n').unwrap_or(rest.len())),
                [b'`', b'\n', ..] => self.take(2),
                [b' ' | b'\t' | b'\r', ..] => self.take(1),
                _ => return,
            };
        }
    }

    /// Skips spaces, comments, line ends and semicolons.
    fn skip_space_and_lines(&mut self) {
        self.skip_space();
        while self.rest().starts_with(['\n', ';']) {
            self.take(1);
            self.skip_space();
        }
    }

    /// Reads PowerShell statements up to and including a closing bracket, or to the end of the
    /// script. Returns the operands of all of them, from which the caller works out the value of
    /// `(...)` or `@{...}`.
    fn read_block(&mut self, context: PowerShellContext) -> Vec<Operand> {
        let mut operands = Vec::new();
        loop {
            self.skip_space_and_lines();
            if self.rest().is_empty() || self.rest().starts_with([')', '}']) {
                self.take(1);
                return operands;
            }

            let start = self.offset;
            let earlier_commands = self.script.commands.len();
            let earlier_assignments = self.script.assignments.len();
            operands.extend(self.read_statement(context));

            // The end of a top-level statement is known only now, so its span is filled in
            // afterwards on each command and assignment inside it.
            if context.depth == 0 {
                let statement = start..start + self.text[start..self.offset].trim_end().len();
                for command in &mut self.script.commands[earlier_commands..] {
                    command.statement = statement.clone();
                }
                for assignment in &mut self.script.assignments[earlier_assignments..] {
                    assignment.statement = statement.clone();
                }
            }
        }
    }

    /// Reads one PowerShell statement, and records its commands and its assignment. Returns what it
    /// contributes to the value of the enclosing brackets: its operands for an expression, `-Key`
    /// and the value for an entry of a hash table, and nothing for an assignment.
    fn read_statement(&mut self, context: PowerShellContext) -> Vec<Operand> {
        let start = self.offset;
        let ScannedStatement {
            operands,
            operands_start,
            assigned_name,
            is_call,
            is_piped,
        } = self.scan_statement(context);

        let is_command = is_call || operands.first().is_some_and(Operand::names_a_command);
        let is_top_level_expression = assigned_name.is_none() && context.depth == 0;
        if is_command || is_top_level_expression {
            self.record_command(&operands, operands_start, context);
        }

        let Some(name) = assigned_name else {
            return operands;
        };
        let values = match evaluate(&operands) {
            Some(values) if !is_call && !is_piped => values,
            _ => self.unknown_value_since(operands_start.offset),
        };

        // In a hash table, `Key = value` is an entry and not an assignment.
        if context.is_hash_table {
            return vec![Operand {
                values: vec![format!("-{name}"), values.join(",")],
                ..Operand::default()
            }];
        }
        self.assign(name, values, start, context);
        Vec::new()
    }

    /// Scans to the end of one PowerShell statement. Each command that ends at `|`, `&&`, `||` or
    /// `??` is recorded on the way. The operands after the last of those are returned for the
    /// caller to record, with the name of any assigned variable.
    fn scan_statement(&mut self, context: PowerShellContext) -> ScannedStatement {
        let start = self.offset;
        self.statement_start = start;
        let mut statement = ScannedStatement {
            operands: Vec::new(),
            operands_start: self.position(),
            assigned_name: None,
            is_call: false,
            is_piped: false,
        };

        loop {
            self.skip_space();
            let may_assign = statement.assigned_name.is_none() && statement.operands.len() == 1;
            match self.rest().as_bytes() {
                [] | [b'\n' | b';' | b')' | b'}', ..] => return statement,
                [b'&', b'&', ..] | [b'|', b'|', ..] | [b'?', b'?', b' ', ..] => {
                    self.record_command(&statement.operands, statement.operands_start, context);
                    statement.operands.clear();
                    self.read_operator_as_command(context);
                    statement.operands_start = self.position();
                }
                [b'|', ..] => {
                    self.record_command(&statement.operands, statement.operands_start, context);
                    statement.operands.clear();
                    self.take(1);
                    self.skip_space_and_lines();
                    statement.operands_start = self.position();
                    statement.is_piped = true;
                }
                // These are the call operators, as in `& script.ps1` and `. script.ps1`.
                [b'&', ..] | [b'.', b' ', ..] if statement.operands.is_empty() => {
                    self.take(1);
                    statement.is_call = true;
                }
                [b'=', ..] | [b'+', b'=', ..] if may_assign => {
                    statement.assigned_name = Some(assigned_name(&self.text[start..self.offset]));
                    if self.take_through(0, "=") == "+=" {
                        // `$a += $b` is read as `$a = $a + $b`.
                        statement.operands.push(Operand {
                            values: vec!["+".to_owned()],
                            ..Operand::default()
                        });
                    } else {
                        statement.operands.clear();
                    }
                    statement.operands_start.offset = self.offset;
                }
                _ => {
                    let next = self.read_operands_after(statement.operands.last(), context);
                    statement.operands.extend(next);
                }
            }
        }
    }

    /// Reads `&&`, `||` or `??`, and records it as a command of one word. Windows PowerShell 5.1
    /// does not have these operators, and this lets a lint rule find them.
    fn read_operator_as_command(&mut self, context: PowerShellContext) {
        let start = self.position();
        let operator = Operand {
            values: vec![self.take(2).to_owned()],
            offset: start.offset,
            is_bare: true,
        };
        self.record_command(&[operator], start, context);
    }

    /// Reads the next argument, taking into account the operand before it, which may be a keyword.
    /// After `while` or `until`, the condition may be that of a retry loop. After `try` or
    /// `finally`, the block always runs, while any other block counts as conditional.
    fn read_operands_after(
        &mut self,
        previous: Option<&Operand>,
        mut context: PowerShellContext,
    ) -> Vec<Operand> {
        let keyword = previous
            .map(|operand| operand.text().to_lowercase())
            .unwrap_or_default();
        if let Some(wait) = self.wait_after(&keyword) {
            context.flow.wait = Some(wait);
        }

        let runs = match keyword.as_str() {
            "try" | "finally" => BlockRuns::Always,
            _ => BlockRuns::Perhaps,
        };
        self.read_operands(context, runs)
    }

    /// Looks ahead to guess whether `keyword` starts a retry loop, which repeats its condition
    /// until that succeeds, as `while (-not (Test-Path x))` does. Returns whether such a loop ever
    /// gives up, or `None` for anything else. The scanner does not move.
    fn wait_after(&mut self, keyword: &str) -> Option<Wait> {
        const NEGATIONS: [&str; 5] = ["-ne", "-not", "!", "$null -eq", "-eq $null"];
        const SIGNS_OF_A_LIMIT: [&str; 8] = [
            "break", "exit", "return", "throw", "-lt", "-le", "-gt", "-ge",
        ];

        let is_loop = matches!(keyword, "while" | "until") && self.rest().starts_with('(');
        if !is_loop || !self.is_within_limit() {
            return None;
        }
        let condition_and_body = self.rest().split('}').next()?.to_lowercase();
        // Looking ahead counts towards the limit, so that many loops cannot take quadratic time.
        self.count_within_limit(condition_and_body.len());

        // `until (a)` and `while (-not a)` wait for `a`. The other two forms do not.
        let condition = condition_and_body.split('{').next()?;
        let is_negated = NEGATIONS.iter().any(|sign| condition.contains(sign));
        let is_waiting = if keyword == "while" {
            is_negated
        } else {
            !is_negated
        };
        if !is_waiting {
            return None;
        }

        let gives_up = SIGNS_OF_A_LIMIT
            .iter()
            .any(|sign| condition_and_body.contains(sign));
        Some(if gives_up {
            Wait::Bounded
        } else {
            Wait::Endless
        })
    }

    /// Returns a placeholder for the value of the code from `start` up to the scanner's position,
    /// which is known only at boot. It comes as a list of one, since a PowerShell value may be a
    /// list.
    fn unknown_value_since(&mut self, start: usize) -> Vec<String> {
        let mut source = self.text[start..self.offset].trim();
        if !self.count_within_limit(source.len()) {
            source = "...";
        }

        // `$(...)` keeps the code an expression if it is later put inside a string.
        let is_variable = source
            .strip_prefix('$')
            .is_some_and(|name| name.chars().all(is_name_part));
        let is_subexpression = source.starts_with("$(") && source.ends_with(')');
        let code = if is_variable || is_subexpression {
            source.to_owned()
        } else {
            format!("$({source})")
        };
        vec![unknown::word(Until::Boot, &code)]
    }

    /// Records the assignment that starts at `start`, and remembers its values if they are certain.
    fn assign(
        &mut self,
        name: String,
        values: Vec<String>,
        start: usize,
        context: PowerShellContext,
    ) {
        let is_conditional = context.flow.is_conditional;
        let key = name.to_lowercase();
        let value = values.join(",");
        // A conditional assignment makes the value uncertain only if it changes an earlier value.
        let is_certain = !is_conditional
            || self
                .variables
                .get(&key)
                .is_none_or(|earlier| *earlier == values);

        // After `$table.key = 1` or `$table[key] = 1`, the table is no longer known whole.
        let variable = key.split(['.', '[']).next().unwrap_or_default();
        self.variables.remove(variable);
        if is_certain && value.len() >= LONGEST_VALUE {
            self.script.cut_short();
        } else if is_certain {
            self.variables.insert(key, values);
        }

        let span = start..self.offset;
        self.script.assignments.push(Assignment {
            name,
            value,
            statement: span.clone(),
            span,
            is_exported: false,
            is_conditional,
        });
    }

    /// Records the `operands` as a command that ends at the scanner's position, unless there are none.
    fn record_command(
        &mut self,
        operands: &[Operand],
        start: CommandStart,
        context: PowerShellContext,
    ) {
        if operands.is_empty() {
            return;
        }
        self.script.commands.push(Command {
            line: start.line,
            span: start.offset..self.offset,
            words: operands
                .iter()
                .map(|operand| operand.values.join(","))
                .collect(),
            offsets: operands.iter().map(|operand| operand.offset).collect(),
            flow: context.flow,
            ..Command::default()
        });
    }

    /// Reads the next argument. Values between commas make one operand, while a splatted table and a
    /// method's arguments make several.
    fn read_operands(&mut self, context: PowerShellContext, runs: BlockRuns) -> Vec<Operand> {
        let offset = self.offset;
        let rest = self.rest();

        let is_splat = rest
            .strip_prefix('@')
            .is_some_and(|name| name.starts_with(char::is_alphabetic));
        if is_splat {
            self.take(1);
            return Operand::one_for_each(self.read_variable(offset), offset);
        }

        let is_bare = !rest.starts_with(['$', '\'', '"', '(', '@', '{']);
        let mut operand = Operand {
            values: self.read_value(context, runs),
            offset,
            is_bare,
        };

        let is_method_call = is_bare && self.rest().starts_with('(');
        if is_method_call {
            let arguments = self.read_value(context, runs);
            let mut operands = vec![operand];
            operands.extend(Operand::one_for_each(arguments, offset));
            return operands;
        }

        while self.rest().trim_start_matches(' ').starts_with(',') {
            self.take_through(0, ",");
            self.skip_space_and_lines();
            if self.rest().starts_with([')', '}']) {
                break;
            }
            operand.values.extend(self.read_value(context, runs));
        }
        vec![operand]
    }

    /// Reads one PowerShell value: a word, a string, a variable, or something in brackets. A list
    /// or a hash table gives several strings. If the value is a `{ ... }` block, `runs` says
    /// whether its commands are certain to run.
    fn read_value(&mut self, context: PowerShellContext, runs: BlockRuns) -> Vec<String> {
        if let Some(decoded) = self.read_encoded_string() {
            return vec![decoded];
        }

        let start = self.offset;
        let rest = self.rest();
        let mut inner = PowerShellContext {
            depth: context.depth + 1,
            is_hash_table: rest.starts_with("@{"),
            ..context
        };
        let is_too_deep = inner.depth > MAX_DEPTH;

        let values = match rest.as_bytes() {
            [b'(' | b'{', ..] | [b'@' | b'$', b'(', ..] | [b'@', b'{', ..] if is_too_deep => {
                self.script.cut_short();
                vec![self.take(1).to_owned()]
            }
            [b'{', ..] => {
                self.take(1);
                inner.flow.is_conditional |= runs == BlockRuns::Perhaps;
                self.read_block(inner);
                return vec!["{}".to_owned()];
            }
            [b'@', b'{', ..] => {
                self.take(2);
                let entries = self.read_block(inner);
                entries.into_iter().flat_map(|entry| entry.values).collect()
            }
            [b'(', ..] | [b'@' | b'$', b'(', ..] => self.read_parentheses(inner),
            [b'@', b'"', ..] => vec![self.read_here_string("\n\"@")],
            [b'@', b'\'', ..] => vec![self.read_here_string("\n'@")],
            [b'$', ..] if self.is_at_lone_variable() => {
                self.take(1);
                self.read_variable(start)
            }
            _ => return vec![self.read_word(inner)],
        };

        // A property, an index or a method after the value makes a result that is not known.
        if !self.rest().starts_with(['.', '[']) {
            return values;
        }
        // This makes `read_word` stop at an `=`, as in `$table.key=1`.
        self.statement_start = self.offset;
        self.read_word(inner);
        self.unknown_value_since(start)
    }

    /// Reads a `FromBase64String('...')` expression in the exact form that nodesmith generates, and
    /// returns the decoded text. If anything else comes next, returns `None` without moving.
    fn read_encoded_string(&mut self) -> Option<String> {
        let rest = self.rest().strip_prefix(DECODE_BEFORE)?;
        let (base64, after) = rest.split_at(rest.find('\'')?);
        if !after.starts_with(DECODE_AFTER) {
            return None;
        }
        let bytes = encoding::from_base64(base64)?;

        self.take(DECODE_BEFORE.len() + base64.len() + DECODE_AFTER.len());
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Reads `(...)`, `@(...)` or `$(...)`, and returns its values. If they cannot be worked out,
    /// returns one placeholder for an unknown value.
    fn read_parentheses(&mut self, inner: PowerShellContext) -> Vec<String> {
        let start = self.offset;
        self.take_through(0, "(");
        let operands = self.read_block(inner);
        evaluate(&operands).unwrap_or_else(|| self.unknown_value_since(start))
    }

    /// Reads a here-string that ends with `closer`, and returns the lines between its first and last.
    fn read_here_string(&mut self, closer: &str) -> String {
        let whole = self.take_through(2, closer);
        let (_, below_first_line) = whole.split_once('\n').unwrap_or_default();
        let (body, _) = below_first_line.rsplit_once('\n').unwrap_or_default();
        body.to_owned()
    }

    /// Says whether the `$` that comes next starts a whole value, and not a longer word such as `$dir\a`.
    fn is_at_lone_variable(&self) -> bool {
        let after = self.rest()[1..].trim_start_matches(is_name_part);
        !after.starts_with(['\\', '/', '{', '-', '$'])
    }

    /// Reads the name of a variable whose `$` or `@`, at `start`, has just been consumed. Returns
    /// the variable's values, or one placeholder if they are not known or the size limit has been
    /// reached.
    fn read_variable(&mut self, start: usize) -> Vec<String> {
        let rest = self.rest();
        let name = if rest.starts_with('{') {
            self.take_through(0, "}")
        } else {
            self.take(rest.find(|c| !is_name_part(c)).unwrap_or(rest.len()))
        };
        if !self.is_within_limit() {
            return self.unknown_value_since(start);
        }

        let key = name.trim_matches(['{', '}']).to_lowercase();
        let Some(values) = self.variables.get(&key).cloned() else {
            return self.unknown_value_since(start);
        };
        let size = values
            .iter()
            .map(|value| value.len() + BYTES_PER_ITEM)
            .sum();
        self.count_within_limit(size);
        values
    }

    /// Reads bare text, strings and variables that have no space between them, as one word.
    fn read_word(&mut self, inner: PowerShellContext) -> String {
        const WORD_ENDS: &str = " \t\r\n;|&{}(),`";

        let start = self.offset;
        let mut word = String::new();
        let mut is_quoted = false;
        while let Some(first) = self.rest().chars().next() {
            let offset = self.offset;
            let rest = self.rest();
            match first {
                // Inside double quotes, `""` is an escaped quote.
                '"' if is_quoted && rest.starts_with("\"\"") => {
                    self.take(2);
                    word.push('"');
                }
                '"' => {
                    self.take(1);
                    is_quoted = !is_quoted;
                }
                // A backtick escapes the next character.
                '`' if is_quoted || !rest.starts_with("`\n") => match &self.take(2)[1..] {
                    "n" => word.push('\n'),
                    escaped => word += escaped,
                },
                '$' if rest.starts_with("$(") && inner.depth > MAX_DEPTH => {
                    self.script.cut_short();
                    word += self.take(1);
                }
                '$' if rest.starts_with("$(") => word += &self.read_parentheses(inner).join(" "),
                '$' if rest[1..].starts_with(|c| c == '{' || is_name_part(c)) => {
                    self.take(1);
                    word += &self.read_variable(offset).join(" ");
                }
                '\'' if !is_quoted => {
                    word += self.take_through(1, "'")[1..].trim_end_matches('\'');
                    // Inside single quotes, `''` is an escaped quote.
                    if self.rest().starts_with('\'') {
                        word.push('\'');
                    }
                }
                // The `&` of a redirection such as `2>&1` is not an operator.
                '&' if word.ends_with('>') => word += self.take(1),
                _ => {
                    // Only a statement's first word ends at `=`. In an argument, `=` is plain text.
                    let is_assignment =
                        start == self.statement_start && (first == '=' || rest.starts_with("+="));
                    let may_end = !is_quoted && offset > start;
                    if may_end && (WORD_ENDS.contains(first) || is_assignment) {
                        break;
                    }
                    word += self.take(1);
                }
            }
        }

        // A string that never ends has swallowed the rest of the script.
        self.script.has_gaps |= is_quoted;
        word
    }
}

/// Says whether the character can be in a PowerShell variable name, including the colon of
/// `$env:PATH`.
fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == ':'
}

/// Returns the name on the left side of an assignment, without its `$`, quotes or `[type]`.
fn assigned_name(left_side: &str) -> String {
    let after_type = left_side.rsplit(']').next().unwrap_or_default();
    after_type.trim().trim_matches(['$', '\'', '"']).to_owned()
}

/// Works out the few expressions that people build arguments with: `Join-Path`, `-join`, `+` and
/// plain lists. Returns `None` for any other expression.
fn evaluate(operands: &[Operand]) -> Option<Vec<String>> {
    if let [program, folder, name] = operands
        && program.is_word("Join-Path")
    {
        return Some(vec![format!("{}\\{}", folder.text(), name.text())]);
    }
    if operands.first().is_some_and(Operand::names_a_command) {
        return None;
    }
    if let [list, operator, separator] = operands
        && operator.is_word("-join")
    {
        return Some(vec![list.values.join(&separator.text())]);
    }

    // In `a + b + c`, every second operand is a plus sign.
    let mut operators = operands.iter().skip(1).step_by(2);
    if operands.len() >= 2 && operators.all(|operator| operator.is_word("+")) {
        let terms = operands.iter().step_by(2);
        return Some(vec![terms.map(Operand::text).collect()]);
    }

    let has_other_operator = operands.iter().skip(1).any(|operand| operand.is_bare);
    if has_other_operator {
        return None;
    }
    Some(
        operands
            .iter()
            .flat_map(|operand| operand.values.clone())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_give_no_commands_and_an_if_body_is_conditional() {
        let script = "# Restart-Computer\nWrite-Host \"a`\" && b\"\n<# x\n#>\nif ($a) { & 'C:\\b c\\d.exe' /r && e }";
        let commands = read(script).commands;

        let programs: Vec<_> = commands.iter().map(Command::program).collect();
        assert_eq!(programs, ["Write-Host", "if", "d.exe", "&&", "e"]);

        let lines: Vec<_> = commands.iter().map(|command| command.line).collect();
        assert_eq!(lines, [1, 4, 4, 4, 4]);

        let are_conditional: Vec<_> = commands
            .iter()
            .map(|command| command.flow.is_conditional)
            .collect();
        assert_eq!(are_conditional, [false, false, true, true, true]);
    }

    #[test]
    fn a_long_expression_is_kept_whole_and_exceeding_a_limit_sets_is_cut_short() {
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
