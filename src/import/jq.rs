//! Reads the few jq filters that only assign constants, and returns the data that they assign.

use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Data, Tree};
use crate::syntax::unknown;

/// Returns the data that the jq `filter` assigns: `.a.b = 1` gives `{"a": {"b": 1}}`. Returns
/// `None` if the filter does anything but assign constants. `at` is the filter's position in the
/// input file.
pub fn assigned_data(filter: &str, at: &Option<Place>) -> Option<Tree> {
    if unknown::has_placeholder(filter) {
        return None;
    }

    let mut data = Tree::default();
    for step in steps(filter)? {
        data.merge(data_of_step(step, at)?);
    }

    if data.entries().is_empty() {
        return None;
    }
    Some(data)
}

/// Returns the data that one step of a jq filter assigns with `=`, `|=`, `+=` or `*=`. For example,
/// `.a.b = 1` gives `{"a": {"b": 1}}`. Returns `None` if the result is not a constant.
fn data_of_step(step: &str, at: &Option<Place>) -> Option<Tree> {
    const OPERATOR: [char; 3] = ['=', '+', '*'];

    // `.a += {}` is split into `.a ` and `+= {}`. The `|` of `|=` stays with the path.
    let (path, operation) = step.split_at(step.find(OPERATOR)?);
    let path = path.trim().trim_end_matches('|').trim();
    let mut value = constant(operation.trim_start_matches(OPERATOR).trim(), at)?;

    // `+=` and `*=` merge an object, but on a list or a number they depend on the old value.
    if operation.starts_with(['+', '*']) && value.entries().is_empty() {
        return None;
    }

    for key in keys(path)?.iter().rev() {
        value = value.wrapped_in_key(key);
    }
    Some(value)
}

/// Cuts a jq filter at each `|` outside strings and brackets: `.a = 1 | .b |= 2` gives `.a = 1 `
/// and ` .b |= 2`, because `|=` is an assignment. Returns `None` if the filter has an escape, a
/// function call or a variable, or closes a bracket that is not open.
fn steps(filter: &str) -> Option<Vec<&str>> {
    let mut steps = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    let mut is_quoted = false;

    for (offset, character) in filter.char_indices() {
        match character {
            '\\' => return None,
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.checked_sub(1)?,
            '|' if depth == 0 && !filter[offset..].starts_with("|=") => {
                steps.push(&filter[start..offset]);
                start = offset + 1;
            }
            '(' | '$' => return None,
            _ => {}
        }
    }
    steps.push(&filter[start..]);
    Some(steps)
}

/// Returns the keys of a jq path: `.a."b.c"["d"]` gives `a`, `b.c` and `d`. Returns `None` if an
/// unquoted key has anything but letters, as the index in `.a[0]` does, or if the path is too deep.
fn keys(path: &str) -> Option<Vec<&str>> {
    if !path.starts_with('.') {
        return None;
    }

    let mut keys = Vec::new();
    // Splitting at the quotes gives unquoted and quoted parts in turn.
    for (position, part) in path.split('"').enumerate() {
        let is_quoted = position % 2 == 1;
        if is_quoted {
            keys.push(part);
            continue;
        }
        for key in part.split(['.', '[', ']']).filter(|key| !key.is_empty()) {
            if !key.chars().all(char::is_alphabetic) {
                return None;
            }
            keys.push(key);
        }
    }

    // Each key becomes one level of nesting, and room is left for the value below them.
    if keys.len() >= tree::MAX_DEPTH / 2 {
        return None;
    }
    Some(keys)
}

/// Parses a jq value that is a constant. Returns `None` for any other expression.
fn constant(value: &str, at: &Option<Place>) -> Option<Tree> {
    // The value is parsed as YAML, which allows bare keys as jq does. YAML needs a space after each
    // colon outside quotes, so `{a:1}` becomes `{a: 1}`.
    let mut yaml = String::new();
    for (position, part) in value.split('"').enumerate() {
        let is_quoted = position % 2 == 1;
        if is_quoted {
            yaml += &format!("\"{part}\"");
        } else {
            yaml += &part.replace(':', ": ");
        }
    }
    let parsed = tree::from_yaml(&MappedText::with_place(yaml, at.clone()))
        .ok()?
        .pop()?;

    // To YAML a word without quotes is text, but to jq it is an expression.
    for node in parsed.walk() {
        if let Data::Text(text) = &node.data
            && !value.contains(&format!("\"{}\"", text.as_str()))
        {
            return None;
        }
    }
    Some(parsed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_filters_that_assign_constants_are_read() {
        let read = |filter| super::assigned_data(filter, &None).map(|node| node.to_json());
        let filter = r#".a=1 | .b["c.d"] = "1|2" | . += {e:{"f":[true]}}"#;
        assert_eq!(
            read(filter),
            Some(json!({"a": 1, "b": {"c.d": "1|2"}, "e": {"f": [true]}}))
        );
        for computed in [
            ".a = .b",
            ".a += 1",
            ".a += [1]",
            "del(.a)",
            ".a = $x",
            ".a[0] = 1",
            ".a",
        ] {
            assert_eq!(read(computed), None, "{computed}");
        }
    }
}
