//! The scripts that were read last. The groups of a file and the presets of a fleet mostly share
//! theirs, and to parse a script costs more than all else that is done with it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::Script;

/// A changed group has four, a stage and our script around it in each version, and groups of a few
/// kinds take turns.
const MOST_KEPT: usize = 16;

/// A shorter script is quick to read again, and a longer one would hold on to much memory.
const KEPT_LENGTHS: Range<usize> = 256..64 << 10;

thread_local! {
    /// With their texts, the newest first.
    static KEPT: RefCell<VecDeque<(String, Arc<Script>)>> = RefCell::default();
}

pub fn or_read(text: &str, read: impl FnOnce() -> Script) -> Arc<Script> {
    if !KEPT_LENGTHS.contains(&text.len()) {
        return Arc::new(read());
    }
    KEPT.with_borrow_mut(|kept| {
        if let Some((_, script)) = kept.iter().find(|(own, _)| own == text) {
            return script.clone();
        }
        let script = Arc::new(read());
        kept.truncate(MOST_KEPT - 1);
        kept.push_front((text.to_owned(), script.clone()));
        script
    })
}

#[cfg(test)]
mod tests {
    use super::super::from_bash;
    use super::*;

    fn script(number: usize) -> String {
        format!("echo {number}\n").repeat(KEPT_LENGTHS.start)
    }

    #[test]
    fn scripts_that_take_turns_are_each_read_once() {
        let first: Vec<_> = (0..MOST_KEPT)
            .map(|number| from_bash(&script(number)))
            .collect();
        for (number, first) in first.iter().enumerate() {
            assert_eq!(first.commands[0].words, ["echo", &number.to_string()]);
            assert!(Arc::ptr_eq(first, &from_bash(&script(number))));
        }
    }

    #[test]
    fn the_oldest_is_let_go() {
        let oldest = Arc::downgrade(&from_bash(&script(0)));
        (1..=MOST_KEPT).for_each(|number| drop(from_bash(&script(number))));
        assert!(oldest.upgrade().is_none());
    }
}
