//! Reads and writes numbers as Terraform does, as far as 64 bits give the same result as its 512.

use super::outcome::{Evaluated, NoValue};
use super::types;
use crate::syntax::tree::{Data, Tree};

/// A decimal number with this many significant digits survives the trip through an `f64`.
const MOST_DIGITS: usize = 15;

/// Arithmetic is done only on multiples of one over this, which both kinds of float hold exactly.
const STEPS_IN_ONE: f64 = 256.0;

/// Reads the text of a number, such as `1.30` or `1e3`. Fails on a text that is no number. Gives
/// `Unknown` for a number that an `f64` cannot hold, and for a rare spelling such as `Inf` that
/// Terraform may accept.
pub fn parse(text: &str) -> Evaluated<f64> {
    let is_decimal = text.chars().all(|c| "0123456789+-.eE".contains(c));
    if !is_decimal {
        // Terraform uses Go's `big.ParseFloat`, which also reads `Inf`, `inf`, and a binary
        // exponent as in `1p3`.
        let may_be_a_number = text.chars().all(|c| "0123456789+-.pPIinf".contains(c));
        return Err(if may_be_a_number {
            NoValue::Unknown
        } else {
            NoValue::Fails
        });
    }

    let number: f64 = text.parse().or(Err(NoValue::Fails))?;
    let digits = significant_digits(text);
    let is_zero = digits == 0;
    // A number that is too large or too small for an `f64` parses to one that is not normal.
    let is_in_range = number.is_normal() || is_zero;
    if digits > MOST_DIGITS || !is_in_range {
        return Err(NoValue::Unknown);
    }
    Ok(number)
}

/// Counts the digits of a number without its exponent and its leading and trailing zeros.
/// `0.0120e5` has two.
fn significant_digits(text: &str) -> usize {
    let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').len()
}

/// Returns a value as a number, converting a string as Terraform does.
pub fn number_of(value: &Tree) -> Evaluated<f64> {
    parse(&types::known_string_of(value)?)
}

/// Returns a value as a whole number. Terraform fails on a fraction where it needs one.
pub fn integer_of(value: &Tree) -> Evaluated<i64> {
    let number = number_of(value)?;
    if number.fract() != 0.0 {
        return Err(NoValue::Fails);
    }
    // Going by way of the text rejects a number that is too large, which `as i64` would clamp.
    number.to_string().parse().or(Err(NoValue::Unknown))
}

/// Returns a value as a position in a list. Terraform fails on a negative one.
pub fn index_of(value: &Tree) -> Evaluated<usize> {
    integer_of(value)?.try_into().or(Err(NoValue::Fails))
}

/// Makes the data of a number, spelt as Terraform turns it into a string: `1.30` becomes `1.3`. A
/// negative zero and an infinity give `Unknown`.
pub fn to_data(number: f64) -> Evaluated<Data> {
    // Terraform keeps the sign of a zero through some operations, and not through others.
    if number == 0.0 && number.is_sign_negative() {
        return Err(NoValue::Unknown);
    }

    // Going by way of the text gives a whole number no decimal point, and rejects an infinity.
    let spelling = number.to_string();
    let value = spelling.parse().or(Err(NoValue::Unknown))?;
    Ok(Data::NumberOrBool(value, spelling))
}

/// Returns `number` if both an `f64` and Terraform's more precise floats are sure to hold it
/// exactly. That is so for a multiple of 1/256, such as 2.5, that is written with few digits. Any
/// other number, such as 0.1, gives `Unknown`, because the two may round it differently.
pub fn require_exactly_representable(number: f64) -> Evaluated<f64> {
    let is_exact_in_binary = (number * STEPS_IN_ONE).fract() == 0.0;
    let written_length = number.abs().to_string().len();
    if !is_exact_in_binary || written_length >= MOST_DIGITS {
        return Err(NoValue::Unknown);
    }
    Ok(number)
}
