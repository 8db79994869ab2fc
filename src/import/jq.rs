//! The few jq filters that only assign constants, as the data that they assign.

use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::{self, Data, Tree};
use crate::syntax::unknown;

/// The data that `filter` assigns. There is none if the filter does anything else.
pub fn assigned(filter: &str, at: &Option<Place>) -> Option<Tree> {
    let mut all = Tree::default();
    for step in steps(filter).filter(|_| !unknown::is_in(filter))? {
        let start = step.find(['=', '+', '*'])?;
        let (path, value) = (
            step[..start].trim().trim_end_matches('|'),
            step[start..].trim_start_matches(['=', '+', '*']),
        );
        let value = constant(value.trim(), at)?;
        // Adding to a list or a number needs what was there.
        if step[start..].starts_with(['+', '*']) && value.entries().is_empty() {
            return None;
        }
        all.merge(
            keys(path.trim())?
                .iter()
                .rev()
                .fold(value, |inner, key| inner.keyed(key)),
        );
    }
    Some(all).filter(|all| !all.entries().is_empty())
}

/// The filter cut at each `|` outside strings and brackets.
fn steps(filter: &str) -> Option<Vec<&str>> {
    let (mut steps, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0_usize, false);
    for (offset, character) in filter.char_indices() {
        match character {
            '\\' => return None,
            '"' => is_quoted ^= true,
            _ if is_quoted => {}
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.checked_sub(1)?,
            '|' if depth == 0 && !filter[offset..].starts_with("|=") => {
                steps.push(&filter[std::mem::replace(&mut start, offset + 1)..offset])
            }
            '(' | '$' => return None,
            _ => {}
        }
    }
    steps.push(&filter[start..]);
    Some(steps)
}

/// The keys of `.a."b.c"["d"]`. A path that would nest too deep is left to the operator.
fn keys(path: &str) -> Option<Vec<&str>> {
    if !path.starts_with('.') {
        return None;
    }
    let pieces = path
        .split('"')
        .enumerate()
        .flat_map(|(position, piece)| match position % 2 {
            0 => piece
                .split(['.', '[', ']'])
                .filter(|key| !key.is_empty())
                .map(|key| key.chars().all(char::is_alphabetic).then_some(key))
                .collect(),
            _ => vec![Some(piece)],
        });
    pieces
        .collect::<Option<Vec<_>>>()
        .filter(|keys| keys.len() < tree::MAX_DEPTH / 2)
}

/// jq's objects may have bare keys, as YAML's may.
fn constant(value: &str, at: &Option<Place>) -> Option<Tree> {
    let spaced: String = value
        .split('"')
        .enumerate()
        .map(|(position, piece)| {
            if position % 2 == 0 {
                piece.replace(':', ": ")
            } else {
                format!("\"{piece}\"")
            }
        })
        .collect();
    let node = tree::from_yaml(&MappedText::on(spaced, at.clone()))
        .ok()?
        .pop()?;
    let is_constant = |node: &&Tree| match &node.data {
        Data::Text(text) => value.contains(&format!("\"{}\"", text.as_str())),
        _ => true,
    };
    node.walk().iter().all(is_constant).then_some(node)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_constants_are_taken() {
        let read = |filter| super::assigned(filter, &None).map(|node| node.to_json());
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
