//! The commands of a PowerShell script, by a scanner that tells code from strings and comments.
//! `&&`, `||` and `??` come back as commands of one word.
//!
//! This file reads statements. `values` reads the words, strings and variables in them.

mod operand;
mod values;

use std::collections::HashMap;

use super::{Assignment, Command, Flow, LONGEST_VALUE, MOST_EXPANDED_BYTES, RetryLoop, Script};
use operand::{Operand, evaluate};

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
    has_call_operator: bool,
    is_piped: bool,
}

impl ScannedStatement {
    /// Makes a statement with no operands yet, which begins at `start`.
    fn starting_at(start: CommandStart) -> Self {
        Self {
            operands: Vec::new(),
            operands_start: start,
            assigned_name: None,
            has_call_operator: false,
            is_piped: false,
        }
    }

    /// Says whether the operands are a command such as `Get-Date` or `& $script`, and not an
    /// expression such as `$a + 1`.
    fn runs_a_command(&self) -> bool {
        self.has_call_operator || self.operands.first().is_some_and(Operand::names_a_command)
    }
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
    /// The number of bytes that have been copied or read again, which a script could double without
    /// end.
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
    fn try_spend_byte_budget(&mut self, bytes: usize) -> bool {
        self.expanded_bytes += bytes;
        if !self.is_within_limit() {
            self.script.mark_as_cut_short();
        }
        self.is_within_limit()
    }

    /// Says whether the text that was copied or scanned again so far is within the limit for one
    /// script.
    fn is_within_limit(&self) -> bool {
        self.expanded_bytes < MOST_EXPANDED_BYTES
    }

    /// Moves past the next `end`, and returns all that was passed. With no `end`, the rest of the
    /// script is taken.
    fn take_through(&mut self, end: &str) -> &'a str {
        self.take_delimited("", end)
    }

    /// Moves past a text such as `<# comment #>`, and returns it with its delimiters. The scanner
    /// must be at `opener`. With no `closer` after that, the rest of the script is taken.
    fn take_delimited(&mut self, opener: &str, closer: &str) -> &'a str {
        let rest = self.rest();
        let length = match rest[opener.len()..].find(closer) {
            Some(inside_length) => opener.len() + inside_length + closer.len(),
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
                [b'<', b'#', ..] => self.take_delimited("<#", "#>"),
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

            if context.depth == 0 {
                operands.extend(self.read_top_level_statement(context));
            } else {
                operands.extend(self.read_statement(context));
            }
        }
    }

    /// Does the same as [`Self::read_statement`], for a statement outside all brackets. Each
    /// command and assignment inside the statement also gets the statement's span.
    fn read_top_level_statement(&mut self, context: PowerShellContext) -> Vec<Operand> {
        let start = self.offset;
        let earlier_commands = self.script.commands.len();
        let earlier_assignments = self.script.assignments.len();
        let operands = self.read_statement(context);

        let length = self.text[start..self.offset].trim_end().len();
        let span = start..start + length;
        for command in &mut self.script.commands[earlier_commands..] {
            command.statement = span.clone();
        }
        for assignment in &mut self.script.assignments[earlier_assignments..] {
            assignment.statement = span.clone();
        }
        operands
    }

    /// Reads one PowerShell statement, and records its commands and its assignment.
    ///
    /// Returns the operands from which the caller works out the value of the brackets around the
    /// statement. In `($a + 'b')` they are `$a`, `+` and `'b'`. In `@{ Key = 'b' }` there is one,
    /// with the values `-Key` and `b`. An assignment gives none.
    fn read_statement(&mut self, context: PowerShellContext) -> Vec<Operand> {
        let start = self.offset;
        let statement = self.scan_statement(context);

        // A top-level statement such as `$service.Stop()` also counts as a command.
        let is_top_level_expression = statement.assigned_name.is_none() && context.depth == 0;
        if statement.runs_a_command() || is_top_level_expression {
            self.record_command(&statement.operands, statement.operands_start, context);
        }

        let Some(name) = statement.assigned_name else {
            return statement.operands;
        };
        // The output of a call or of a pipeline is known only at boot, so it gets a placeholder.
        let values = match evaluate(&statement.operands) {
            Some(values) if !statement.has_call_operator && !statement.is_piped => values,
            _ => self.unknown_value_since(statement.operands_start.offset),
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
        let mut statement = ScannedStatement::starting_at(self.position());

        loop {
            self.skip_space();
            // An `=` assigns only if it is the statement's first, and follows a single operand.
            let may_assign = statement.assigned_name.is_none() && statement.operands.len() == 1;
            match self.rest().as_bytes() {
                [] | [b'\n' | b';' | b')' | b'}', ..] => return statement,
                [b'&', b'&', ..] | [b'|', b'|', ..] | [b'?', b'?', b' ', ..] => {
                    self.end_command(&mut statement, context);
                    self.read_operator_as_command(context);
                    statement.operands_start = self.position();
                }
                [b'|', ..] => self.read_pipe(&mut statement, context),
                // These are the call operators, as in `& script.ps1` and `. script.ps1`.
                [b'&', ..] | [b'.', b' ', ..] if statement.operands.is_empty() => {
                    self.take(1);
                    statement.has_call_operator = true;
                }
                [b'=', ..] | [b'+', b'=', ..] if may_assign => {
                    statement.assigned_name = Some(assigned_name(&self.text[start..self.offset]));
                    self.read_assignment_operator(&mut statement);
                }
                _ => {
                    let next = self.read_operands_after(statement.operands.last(), context);
                    statement.operands.extend(next);
                }
            }
        }
    }

    /// Records the operands that `statement` has collected as a command, and clears them for the
    /// statement's next command.
    fn end_command(&mut self, statement: &mut ScannedStatement, context: PowerShellContext) {
        self.record_command(&statement.operands, statement.operands_start, context);
        statement.operands.clear();
    }

    /// Records the command before the `|` that comes next, and moves to the start of the command
    /// after it, which may be on a later line.
    fn read_pipe(&mut self, statement: &mut ScannedStatement, context: PowerShellContext) {
        self.end_command(statement, context);
        self.take(1);
        self.skip_space_and_lines();
        statement.operands_start = self.position();
        statement.is_piped = true;
    }

    /// Moves past the `=` or `+=` of an assignment. The operands of `statement` hold the left side,
    /// and are made ready to collect the assigned value.
    fn read_assignment_operator(&mut self, statement: &mut ScannedStatement) {
        let operator = self.take_through("=");
        if operator == "+=" {
            // `$a += $b` is read as `$a = $a + $b`, so the left side stays as the first operand.
            statement.operands.push(Operand {
                values: vec!["+".to_owned()],
                ..Operand::default()
            });
        } else {
            statement.operands.clear();
        }
        statement.operands_start.offset = self.offset;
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
        if let Some(retry_loop) = self.retry_loop_after(&keyword) {
            context.flow.retry_loop = Some(retry_loop);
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
    fn retry_loop_after(&mut self, keyword: &str) -> Option<RetryLoop> {
        let is_loop = matches!(keyword, "while" | "until") && self.rest().starts_with('(');
        if !is_loop || !self.is_within_limit() {
            return None;
        }

        let condition_and_body = self.rest().split('}').next()?.to_lowercase();
        // Looking ahead counts towards the limit, so that many loops cannot take quadratic time.
        self.try_spend_byte_budget(condition_and_body.len());
        classify_retry_loop(keyword, &condition_and_body)
    }

    /// Records the assignment of `values` to the variable `name`, which starts at the offset
    /// `start`, and updates what is known about the variable.
    fn assign(
        &mut self,
        name: String,
        values: Vec<String>,
        start: usize,
        context: PowerShellContext,
    ) {
        let span = start..self.offset;
        let assignment = Assignment {
            name,
            value: values.join(","),
            statement: span.clone(),
            span,
            is_exported: false,
            is_conditional: context.flow.is_conditional,
        };
        self.update_variable(&assignment, values);
        self.script.assignments.push(assignment);
    }

    /// Remembers the `values` that `assignment` gives to its variable, for later uses of it. The
    /// variable becomes unknown instead if its value is ambiguous or too long. A value that is too
    /// long also marks the script as only partly analysed.
    fn update_variable(&mut self, assignment: &Assignment, values: Vec<String>) {
        let key = assignment.name.to_lowercase();
        // After `$a = 1; if (...) { $a = 2 }`, the variable may have either value.
        let is_ambiguous = assignment.is_conditional
            && self
                .variables
                .get(&key)
                .is_some_and(|earlier| *earlier != values);

        // After `$table.key = 1` or `$table[key] = 1`, the table is no longer known whole.
        let variable = key.split(['.', '[']).next().unwrap_or_default();
        self.variables.remove(variable);

        if is_ambiguous {
            return;
        }
        if assignment.value.len() < LONGEST_VALUE {
            self.variables.insert(key, values);
        } else {
            self.script.mark_as_cut_short();
        }
    }

    /// Records the `operands` as a command that ends at the scanner's position, unless there are
    /// none. Each operand becomes one word, so the list `a, b` becomes `a,b`.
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
            word_offsets: operands.iter().map(|operand| operand.offset).collect(),
            flow: context.flow,
            ..Command::default()
        });
    }
}

/// Returns the name on the left side of an assignment, without its `$`, quotes or `[type]`:
/// `[int]$count` gives `count`, and the `'Key'` of a hash table gives `Key`. An index stays, so
/// `$table[0]` gives `table[0]`.
fn assigned_name(left_side: &str) -> String {
    let left_side = left_side.trim();
    let without_type = match left_side.find('$') {
        Some(dollar) if left_side.starts_with('[') => &left_side[dollar..],
        _ => left_side,
    };
    without_type.trim_matches(['$', '\'', '"']).to_owned()
}

/// Guesses whether a loop repeats its condition until that succeeds, and if so whether it ever
/// gives up. Returns `None` for any other loop. `keyword` is `while` or `until`, and
/// `condition_and_body` is the text after it in lower case, such as `(-not (test-path x)) { sleep
/// 1`.
fn classify_retry_loop(keyword: &str, condition_and_body: &str) -> Option<RetryLoop> {
    const NEGATIONS: [&str; 5] = ["-ne", "-not", "!", "$null -eq", "-eq $null"];
    /// A loop that can be left early, or that compares numbers, probably counts its attempts.
    const SIGNS_OF_A_LIMIT: [&str; 8] = [
        "break", "exit", "return", "throw", "-lt", "-le", "-gt", "-ge",
    ];

    let condition = condition_and_body.split('{').next()?;
    let is_negated = NEGATIONS.iter().any(|sign| condition.contains(sign));
    // `until (a)` and `while (-not a)` both repeat `a` until it succeeds.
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
        RetryLoop::Bounded
    } else {
        RetryLoop::Endless
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::tree::MAX_DEPTH;
    use crate::syntax::unknown;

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
            unknown::restore_source_code(&script.assignments[0].value),
            format!("$({expression})")
        );
        assert!(!script.is_cut_short);
        assert!(read(&"(".repeat(MAX_DEPTH + 2)).is_cut_short);
        assert!(read(&format!("$a = 'a'\n{}", "$a = \"$a$a\"\n".repeat(40))).is_cut_short);
    }

    #[test]
    fn a_table_is_no_longer_known_once_an_entry_is_assigned() {
        for assignment in ["$more.B = 2", "$more['B'] = 2"] {
            let script = format!("$more = @{{ B = 1 }}\n{assignment}\n& go.ps1 @more");
            let words = unknown::restore_source_code(&read(&script).commands[0].words.join("|"));
            assert!(!words.contains("-B|1"), "{assignment}: {words}");
        }
    }

    #[test]
    fn variables_splatting_and_joins_are_followed() {
        let script = "[string]$Dir = \"$env:X\\EKS\"\n$more = @{ B = 'it''s'\n C = 1 }\n\
                      & \"$dir\\go.ps1\" -A ($u, 'x' -join ' ') `\n @more -D 'a', 'b' -E (Get-Date) 3>&1";
        let words = unknown::restore_source_code(&read(script).commands[0].words.join("|"));
        assert_eq!(
            words,
            r"$env:X\EKS\go.ps1|-A|$u x|-B|it's|-C|1|-D|a,b|-E|$((Get-Date))|3>&1"
        );
    }
}
