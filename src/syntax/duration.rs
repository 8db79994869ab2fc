//! Durations as Go spells them: `90s`, `10m`, `1h30m`.

/// Each unit is listed with its length in seconds.
const UNITS: [(&str, f64); 6] = [
    ("h", 3600.0),
    ("m", 60.0),
    ("s", 1.0),
    ("ms", 1e-3),
    ("us", 1e-6),
    ("ns", 1e-9),
];

/// Reads a duration as a number of seconds. Returns `None` unless it is one or more numbers, each
/// with a unit.
pub fn seconds(text: &str) -> Option<f64> {
    if text.is_empty() {
        return None;
    }

    let mut total = 0.0;
    let mut rest = text;
    while !rest.is_empty() {
        let (number, after_number) = rest.split_at(rest.find(|c| !is_number_part(c))?);
        let unit_length = after_number
            .find(is_number_part)
            .unwrap_or(after_number.len());
        let (unit, after_unit) = after_number.split_at(unit_length);

        let (_, seconds_per_unit) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total += number.parse::<f64>().ok()? * seconds_per_unit;
        rest = after_unit;
    }
    Some(total)
}

fn is_number_part(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

/// Writes a duration in the largest unit that gives a whole number, such as `2h` or `90s`.
pub fn spell(seconds: u32) -> String {
    if seconds.is_multiple_of(3600) {
        format!("{}h", seconds / 3600)
    } else if seconds.is_multiple_of(60) {
        format!("{}m", seconds / 60)
    } else {
        format!("{seconds}s")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_needs_a_unit() {
        assert_eq!(seconds("1h30m"), Some(5400.0));
        assert_eq!(seconds("1.5s"), Some(1.5));
        for text in ["", "30", "1d", "m", "1m30", "-1s"] {
            assert_eq!(seconds(text), None, "{text}");
        }
    }
}
