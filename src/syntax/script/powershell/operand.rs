//! The arguments of a PowerShell command, and the few expressions over them that are worked out.

/// One argument: a value, or several between commas.
#[derive(Clone, Default)]
pub(super) struct Operand {
    pub values: Vec<String>,
    pub offset: usize,
    /// The operand is neither quoted nor a variable, so at the start of a statement it names a command.
    pub is_bare: bool,
}

impl Operand {
    /// Says whether the operand is a bare word that is not a number.
    pub(super) fn names_a_command(&self) -> bool {
        self.is_bare && self.text().parse::<f64>().is_err()
    }

    /// Returns the values with nothing between them.
    pub(super) fn text(&self) -> String {
        self.values.concat()
    }

    /// Says whether the operand is `word`, in any letter case.
    fn is_word(&self, word: &str) -> bool {
        self.text().eq_ignore_ascii_case(word)
    }

    /// Turns each of the `values` into a separate operand, as for a splatted table or a method's
    /// arguments. All get the same `offset` in the script.
    pub(super) fn one_for_each(values: Vec<String>, offset: usize) -> Vec<Self> {
        let operands = values.into_iter().map(|value| Self {
            values: vec![value],
            offset,
            is_bare: false,
        });
        operands.collect()
    }
}

/// Returns the values of the PowerShell expression that `operands` spell. It knows only the few
/// expressions that people build arguments with: `Join-Path a b`, `$list -join ','`, `a + b` and
/// plain lists. Returns `None` for any other expression.
pub(super) fn evaluate(operands: &[Operand]) -> Option<Vec<String>> {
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

    if let Some(joined) = concatenation(operands) {
        return Some(vec![joined]);
    }

    // A bare word after the first operand is an operator such as `-replace`.
    let has_other_operator = operands.iter().skip(1).any(|operand| operand.is_bare);
    if has_other_operator {
        return None;
    }
    let values = operands.iter().flat_map(|operand| operand.values.clone());
    Some(values.collect())
}

/// Returns `abc` for the operands of `'a' + 'b' + 'c'`, and `None` for any other kind of
/// expression.
fn concatenation(operands: &[Operand]) -> Option<String> {
    // Terms and operators take turns.
    let terms = operands.iter().step_by(2);
    let mut operators = operands.iter().skip(1).step_by(2);
    let is_a_sum = operands.len() >= 2 && operators.all(|operator| operator.is_word("+"));
    is_a_sum.then(|| terms.map(Operand::text).collect())
}
