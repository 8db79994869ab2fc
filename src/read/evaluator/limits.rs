//! Finds what hcl-edit would take minutes to parse.

/// An object may have this many keys, since hcl-edit compares each key with all those before it.
pub const MOST_KEYS: usize = 8192;

/// Returns the offset of a `{` whose object has more than [`MOST_KEYS`] keys, if there is one. The
/// count is rough: every `=` or `:` is taken for a key, even in a string or a comment.
pub fn overlong_object(code: &str) -> Option<usize> {
    let mut open_braces: Vec<OpenBrace> = Vec::new();

    for (offset, byte) in code.bytes().enumerate() {
        match (byte, open_braces.last_mut()) {
            (b'{', _) => open_braces.push(OpenBrace {
                offset,
                key_count: 0,
            }),
            (b'}', _) => {
                open_braces.pop();
            }
            (b'=' | b':', Some(brace)) if brace.key_count == MOST_KEYS => {
                return Some(brace.offset);
            }
            (b'=' | b':', Some(brace)) => brace.key_count += 1,
            _ => {}
        }
    }
    None
}

struct OpenBrace {
    offset: usize,
    key_count: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object_with_keys(count: usize) -> String {
        let entries = "key = { inner = 1 }\n".repeat(count);
        format!("a = {{\n{entries}}}\n")
    }

    #[test]
    fn the_key_limit_applies_to_each_object_separately() {
        let long = object_with_keys(MOST_KEYS + 1);
        assert_eq!(overlong_object(&long), Some(4));

        // Together the two objects are over the limit, but each one alone is not.
        let two_short = object_with_keys(MOST_KEYS).repeat(2);
        assert_eq!(overlong_object(&two_short), None);
    }
}
