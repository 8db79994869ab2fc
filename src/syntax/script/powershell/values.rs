//! Reads the values in a PowerShell statement: words, strings, variables and brackets.

use super::operand::{Operand, evaluate};
use super::{BlockRuns, PowerShellContext, Scanner};
use crate::syntax::encoding;
use crate::syntax::powershell::{DECODE_AFTER, DECODE_BEFORE};
use crate::syntax::tree::MAX_DEPTH;
use crate::syntax::unknown::{self, KnownAt};

/// Each item of a list counts as this many bytes beyond its text, so that empty items are not free.
const BYTES_PER_ITEM: usize = 8;

impl Scanner<'_> {
    /// Reads the next argument of a command. That is usually one operand, even for a list such as
    /// `a, b`. `@name` (splatting) gives an operand for each value of the variable, and `Method(a,
    /// b)` gives the method and then each argument. `runs` says whether the commands of a `{ ... }`
    /// argument are certain to run.
    pub(super) fn read_operands(
        &mut self,
        context: PowerShellContext,
        runs: BlockRuns,
    ) -> Vec<Operand> {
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

        self.read_further_list_items(&mut operand.values, context, runs);
        vec![operand]
    }

    /// Reads the `, b, c` of a list such as `a, b, c`, and appends those items to `values`. Reads
    /// nothing if no comma comes next.
    fn read_further_list_items(
        &mut self,
        values: &mut Vec<String>,
        context: PowerShellContext,
        runs: BlockRuns,
    ) {
        while self.rest().trim_start_matches(' ').starts_with(',') {
            self.take_through(",");
            self.skip_space_and_lines();
            let is_trailing_comma = self.rest().starts_with([')', '}']);
            if is_trailing_comma {
                break;
            }
            values.extend(self.read_value(context, runs));
        }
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
        let inner = PowerShellContext {
            depth: context.depth + 1,
            is_hash_table: rest.starts_with("@{"),
            ..context
        };

        let values = match rest.as_bytes() {
            // Past the depth limit, a bracket is read as plain text, and the script is marked as
            // only partly analysed.
            _ if inner.depth > MAX_DEPTH && starts_with_a_bracket(rest) => {
                self.script.mark_as_cut_short();
                vec![self.take(1).to_owned()]
            }
            [b'{', ..] => return self.read_script_block(inner, runs),
            [b'@', b'{', ..] => self.read_hash_table(inner),
            [b'(', ..] | [b'@' | b'$', b'(', ..] => self.read_parentheses(inner),
            [b'@', b'"', ..] => vec![self.read_here_string("@\"", "\n\"@")],
            [b'@', b'\'', ..] => vec![self.read_here_string("@'", "\n'@")],
            [b'$', ..] if self.is_at_lone_variable() => {
                self.take(1);
                self.read_variable(start)
            }
            _ => return vec![self.read_word(inner)],
        };

        // With `.Trim()` or `[0]` after it, the value is no longer known.
        self.read_member_access(start, inner).unwrap_or(values)
    }

    /// Reads a `{ ... }` block and records its commands. `runs` says whether they are certain to
    /// run. The block's value is always `{}`.
    fn read_script_block(&mut self, mut inner: PowerShellContext, runs: BlockRuns) -> Vec<String> {
        self.take("{".len());
        inner.flow.is_conditional |= runs == BlockRuns::Perhaps;
        self.read_block(inner);
        vec!["{}".to_owned()]
    }

    /// Reads a hash table, and returns its entries as they would be splatted: `@{ Key = 'a' }`
    /// gives `-Key` and `a`.
    fn read_hash_table(&mut self, inner: PowerShellContext) -> Vec<String> {
        self.take("@{".len());
        let entries = self.read_block(inner);
        entries.into_iter().flat_map(|entry| entry.values).collect()
    }

    /// Reads the property, index or method that follows the value at the offset `start`, as in
    /// `$list[0]` or `$text.Trim()`. Its result is not known, so a placeholder for the whole
    /// expression is returned. Returns `None` without moving if no `.` or `[` comes next.
    fn read_member_access(
        &mut self,
        start: usize,
        inner: PowerShellContext,
    ) -> Option<Vec<String>> {
        if !self.rest().starts_with(['.', '[']) {
            return None;
        }
        // This makes `read_word` stop at an `=`, as in `$table.key=1`.
        self.statement_start = self.offset;
        self.read_word(inner);
        Some(self.unknown_value_since(start))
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
        self.take_through("(");
        let operands = self.read_block(inner);
        evaluate(&operands).unwrap_or_else(|| self.unknown_value_since(start))
    }

    /// Reads a here-string from its `opener`, such as `@'`, to its `closer`. Returns the lines
    /// between the two.
    fn read_here_string(&mut self, opener: &str, closer: &str) -> String {
        let whole = self.take_delimited(opener, closer);
        let (_, below_first_line) = whole.split_once('\n').unwrap_or_default();
        let (body, _) = below_first_line.rsplit_once('\n').unwrap_or_default();
        body.to_owned()
    }

    /// Says whether the `$` that comes next starts a whole value, and not a longer word such as
    /// `$dir\a`.
    fn is_at_lone_variable(&self) -> bool {
        let after = self.rest()[1..].trim_start_matches(is_name_part);
        // The word goes on in `$dir\a`, `$dir/a`, `$name-a` and `$a$b`. A `{` belongs to `${name}`,
        // which is always read as part of a word.
        !after.starts_with(['\\', '/', '{', '-', '$'])
    }

    /// Reads the name of a variable whose `$` or `@`, at `start`, has just been consumed. Returns
    /// the variable's values, or one placeholder if they are not known or the size limit has been
    /// reached.
    fn read_variable(&mut self, start: usize) -> Vec<String> {
        let rest = self.rest();
        let name = if rest.starts_with('{') {
            self.take_through("}")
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
        self.try_spend_byte_budget(size);
        values
    }

    /// Reads bare text, strings and variables that have no space between them, as one word:
    /// `$dir\'a b'.txt` is one. Quotes are removed, and known variables are filled in. `inner` is
    /// the context for the commands of any `$(...)` in the word.
    fn read_word(&mut self, inner: PowerShellContext) -> String {
        let start = self.offset;
        let mut word = String::new();
        let mut is_quoted = false;
        while let Some(first) = self.rest().chars().next() {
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
                // A backtick escapes a character. The exception is a line end outside quotes, where
                // it only continues the line.
                '`' if is_quoted || !rest.starts_with("`\n") => word += self.read_escape(),
                '$' if starts_with_an_expansion(rest) => word += &self.read_expansion(inner),
                '\'' if !is_quoted => self.read_single_quoted_into(&mut word),
                // The `&` of a redirection such as `2>&1` is not an operator.
                '&' if word.ends_with('>') => word += self.take(1),
                _ if !is_quoted && self.is_at_end_of_word(start) => break,
                _ => word += self.take(1),
            }
        }

        // A string that never ends has swallowed the rest of the script.
        self.script.may_be_incomplete |= is_quoted;
        word
    }

    /// Says whether the unquoted word that began at the offset `start` ends before the next
    /// character. A word has at least one character, so that the scanner always moves on.
    fn is_at_end_of_word(&self, start: usize) -> bool {
        const WORD_ENDS: &str = " \t\r\n;|&{}(),`";

        let rest = self.rest();
        // Only a statement's first word ends at `=`. In an argument, `=` is plain text.
        let is_assignment =
            start == self.statement_start && (rest.starts_with('=') || rest.starts_with("+="));
        let is_separator = rest.starts_with(|c| WORD_ENDS.contains(c));
        self.offset > start && (is_separator || is_assignment)
    }

    /// Reads a backtick, PowerShell's escape character, and the character after it. Returns the
    /// text that the two stand for: a newline if that character is `n`, and otherwise the character
    /// itself.
    fn read_escape(&mut self) -> &str {
        let backtick_and_character = self.take(2);
        match &backtick_and_character[1..] {
            "n" => "\n",
            escaped => escaped,
        }
    }

    /// Reads the `$name`, `${name}` or `$(...)` that comes next inside a word, and returns its
    /// values with spaces between them. `inner` is the context for the commands of `$(...)`.
    fn read_expansion(&mut self, inner: PowerShellContext) -> String {
        if !self.rest().starts_with("$(") {
            let start = self.offset;
            self.take(1);
            return self.read_variable(start).join(" ");
        }
        // Past this depth the `$` is plain text, and the script is marked as only partly analysed.
        if inner.depth > MAX_DEPTH {
            self.script.mark_as_cut_short();
            return self.take(1).to_owned();
        }
        self.read_parentheses(inner).join(" ")
    }

    /// Reads a string in single quotes, and appends its contents to `word`. `'it''s'` is read as
    /// two strings, and the first call appends the quote that `''` stands for.
    fn read_single_quoted_into(&mut self, word: &mut String) {
        let with_quotes = self.take_delimited("'", "'");
        *word += with_quotes["'".len()..].trim_end_matches('\'');

        let is_doubled_quote = self.rest().starts_with('\'');
        if is_doubled_quote {
            word.push('\'');
        }
    }

    /// Returns a placeholder for the value of the code from `start` up to the scanner's position,
    /// which is known only at boot. It comes as a list of one, since a PowerShell value may be a
    /// list.
    pub(super) fn unknown_value_since(&mut self, start: usize) -> Vec<String> {
        let mut source = self.text[start..self.offset].trim();
        if !self.try_spend_byte_budget(source.len()) {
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
        vec![unknown::placeholder(KnownAt::Boot, &code)]
    }
}

/// Says whether the character can be in a PowerShell variable name, including the colon of
/// `$env:PATH`.
fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == ':'
}

/// Says whether `text` starts with one of PowerShell's opening brackets.
fn starts_with_a_bracket(text: &str) -> bool {
    ["(", "{", "@(", "$(", "@{"]
        .iter()
        .any(|bracket| text.starts_with(bracket))
}

/// Says whether `text` starts with `$name`, `${` or `$(`, and not with a lone `$`.
fn starts_with_an_expansion(text: &str) -> bool {
    text.strip_prefix('$')
        .is_some_and(|rest| rest.starts_with(|c| c == '(' || c == '{' || is_name_part(c)))
}
