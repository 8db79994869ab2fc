//! Finds what hcl-edit would take minutes to parse.

/// hcl-edit compares each key of an object with all those before it.
pub const MOST_KEYS: usize = 8192;

/// The offset of a brace that holds more than [`MOST_KEYS`] keys, if there is one. The count is rough,
/// since it takes no notice of strings and comments.
pub fn overlong_object(code: &str) -> Option<usize> {
    let mut open_braces: Vec<OpenBrace> = Vec::new();

    for (offset, byte) in code.bytes().enumerate() {
        match (byte, open_braces.last_mut()) {
            (b'{', _) => open_braces.push(OpenBrace { offset, keys: 0 }),
            (b'}', _) => _ = open_braces.pop(),
            (b'=' | b':', Some(brace)) if brace.keys == MOST_KEYS => return Some(brace.offset),
            (b'=' | b':', Some(brace)) => brace.keys += 1,
            _ => {}
        }
    }
    None
}

struct OpenBrace {
    offset: usize,
    keys: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_keys_of_one_object_add_up() {
        let keys = |count: usize| "key = { inner = 1 }\n".repeat(count);
        let long = format!("a = {{\n{}}}\n", keys(MOST_KEYS + 1));
        assert_eq!(overlong_object(&long), Some(4));

        let two_short = format!("a = {{\n{}}}\n", keys(MOST_KEYS)).repeat(2);
        assert_eq!(overlong_object(&two_short), None);
    }
}
