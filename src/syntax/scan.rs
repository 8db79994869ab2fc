//! Searches that go many bytes at a time, and so take a fraction of the time of those in `str`. The
//! wizard goes over a whole export at each key.

pub fn offsets_of<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> {
    memchr::memmem::find_iter(text.as_bytes(), word)
}

pub fn replace(text: &str, old: &str, new: &str) -> String {
    let (mut replaced, mut done) = (String::with_capacity(text.len()), 0);
    for offset in offsets_of(text, old) {
        replaced.extend([&text[done..offset], new]);
        done = offset + old.len();
    }
    replaced + &text[done..]
}

/// Only LF ends one.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let last = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain(last);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// The line, from 0, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_searches_agree_with_those_of_str() {
        for text in ["", "\n", "a", "é$${\n\n${", "${${\n"] {
            assert!(lines(text).eq(text.lines()), "{text}");
            assert_eq!(replace(text, "${", "$${"), text.replace("${", "$${"));
        }
    }
}
