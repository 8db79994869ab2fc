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

/// Splits at LF alone.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let last = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain(last);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// The lines that hold `word`, which has no line end.
pub fn lines_with<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = &'a str> {
    let mut done = 0;
    offsets_of(text, word).filter_map(move |offset| {
        let start = text
            .get(done..offset)?
            .rfind('\n')
            .map_or(done, |end| done + end + 1);
        let line = lines(&text[start..]).next()?;
        done = start + line.len() + 1;
        Some(line)
    })
}

pub fn count_lines(text: &str) -> usize {
    text.len()
        .checked_sub(1)
        .map_or(0, |last| line_at(text, last) + 1)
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
        for text in ["", "\n", "a", "é$${\n\n${", "${${\n", "a\n${\n${ ${\nb${"] {
            assert!(lines(text).eq(text.lines()), "{text}");
            assert_eq!(count_lines(text), text.lines().count(), "{text}");
            assert!(lines_with(text, "${").eq(text.lines().filter(|line| line.contains("${"))));
            assert_eq!(replace(text, "${", "$${"), text.replace("${", "$${"));
        }
    }
}
