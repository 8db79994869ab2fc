//! Finds the missing and the extra spaces among the kubelet's flags and the bootstrap's options, so
//! that a finding names the space and not what follows from it.

use crate::eks::{Os, bootstrap, kubelet};
use crate::finding::{Finding, Rule};
use crate::node::BootstrapCall;
use crate::syntax::source::Place;
use crate::syntax::unknown;

/// One word of the kubelet's command line, with the place where it was typed.
type Word = (Option<Place>, String);

/// Repairs typos of spacing in the `words` of a kubelet command line, such as `--v=2--max-pods=9`,
/// and returns the words as they were meant. Each repair adds an error to `findings`.
pub fn mend_kubelet_words(words: &[Word], findings: &mut Vec<Finding>) -> Vec<Word> {
    let mut mended = Vec::new();
    let mut words = words.iter().peekable();
    while let Some((at, word)) = words.next() {
        let next = words.peek().map_or("", |(_, next)| next.as_str());
        let Some(typo) = find_kubelet_typo(word, next) else {
            mended.push((at.clone(), word.clone()));
            continue;
        };

        if typo.includes_the_next_word {
            words.next();
        }
        mended.extend(
            typo.intended_words
                .into_iter()
                .map(|word| (at.clone(), word)),
        );
        let message = format!(
            "{}, so the kubelet would exit and the node would not join",
            typo.cause
        );
        findings.push(
            Finding::error(Rule::InvalidArgument, message)
                .help(typo.help)
                .at_place(at.clone()),
        );
    }
    mended
}

/// A typo in one word of the kubelet's command line, or between it and the next.
struct KubeletTypo {
    cause: String,
    help: String,
    /// The operator meant these words.
    intended_words: Vec<String>,
    includes_the_next_word: bool,
}

/// Finds a typo in one `word` of a kubelet command line: a missing space, a missing hyphen, or an
/// extra space before the `next` word. The result explains the typo and holds the corrected words.
fn find_kubelet_typo(word: &str, next: &str) -> Option<KubeletTypo> {
    glued_flags(word)
        .or_else(|| space_after_the_hyphens(word, next))
        .or_else(|| space_after_a_comma(word, next))
        .or_else(|| missing_hyphen(word))
}

/// Recognises two kubelet flags with no space between them, as in `--v=2--max-pods=9`.
fn glued_flags(word: &str) -> Option<KubeletTypo> {
    let (first, second) = word.split_at(start_of_a_glued_flag(word)?);
    let name = flag_name(second);
    Some(KubeletTypo {
        cause: format!("a space is missing before {name}, which is glued to the flag before it"),
        help: format!("put a space before {name}"),
        intended_words: vec![first.to_owned(), second.to_owned()],
        includes_the_next_word: false,
    })
}

/// Recognises a kubelet flag that a space splits into `word` and `next`, as in `-- max-pods=9`.
fn space_after_the_hyphens(word: &str, next: &str) -> Option<KubeletTypo> {
    if !matches!(word, "-" | "--") {
        return None;
    }
    let joined = format!("{word}{next}");
    if !kubelet::is_flag(&joined) {
        return None;
    }

    let name = flag_name(&joined);
    Some(KubeletTypo {
        cause: format!("a space splits {name} in two"),
        help: format!("write {name} with no space after either hyphen"),
        intended_words: vec![joined],
        includes_the_next_word: true,
    })
}

/// Recognises a kubelet flag whose list a space splits into `word` and `next`, as in
/// `--node-labels=a=1, b=2`.
fn space_after_a_comma(word: &str, next: &str) -> Option<KubeletTypo> {
    let is_an_unfinished_list = word.ends_with(',') && kubelet::is_flag(word);
    let is_a_further_item =
        !next.is_empty() && !next.starts_with('-') && !unknown::has_placeholder(next);
    if !is_an_unfinished_list || !is_a_further_item {
        return None;
    }

    Some(KubeletTypo {
        cause: format!(
            "a space after a comma ends the value of {} early",
            flag_name(word)
        ),
        help: "remove the space after each comma".to_owned(),
        intended_words: vec![format!("{word}{next}")],
        includes_the_next_word: true,
    })
}

/// Recognises a kubelet flag with one hyphen, as in `-max-pods=9`. Only `-v` is valid like that.
fn missing_hyphen(word: &str) -> Option<KubeletTypo> {
    let with_two_hyphens = format!("-{word}");
    if flag_name(word) == "-v" || !kubelet::is_flag(&with_two_hyphens) {
        return None;
    }

    let name = flag_name(&with_two_hyphens);
    Some(KubeletTypo {
        cause: format!("{name} is written with only one hyphen"),
        help: format!("write {name} with two hyphens; as an item of a YAML list, write `- {name}`"),
        intended_words: vec![with_two_hyphens],
        includes_the_next_word: false,
    })
}

/// Returns the offset at which a second kubelet flag starts inside `word`, as in
/// `--v=2--max-pods=9`.
fn start_of_a_glued_flag(word: &str) -> Option<usize> {
    let mut starts = word.match_indices("--").map(|(start, _)| start);
    starts.find(|&start| {
        let (first, second) = word.split_at(start);
        let are_two_flags =
            kubelet::is_flag(first) && kubelet::is_flag(second) && second.contains('=');
        // A variable is filled in later. If its value ends in a space, the flags are apart after
        // all.
        let may_be_apart = unknown::has_placeholder(first);
        are_two_flags && !may_be_apart
    })
}

/// Returns a flag without its value: `--max-pods=9` gives `--max-pods`.
fn flag_name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

/// Reports the first option in a call of bootstrap.sh that is glued to its neighbour, or is split
/// by a space. Windows has another script, so it is not checked.
pub fn spacing_fault_in_call(call: &BootstrapCall, os: Os) -> Option<Finding> {
    if os == Os::Windows {
        return None;
    }

    let command = call.command;
    for (index, (word, &offset)) in command.words.iter().zip(&command.word_offsets).enumerate() {
        let next = command.words.get(index + 1).map_or("", String::as_str);
        let text_before = call.piece.text.get(..offset).unwrap_or_default();

        for option in bootstrap::options(os) {
            if let Some((cause, help)) = spacing_typo_in_option(option, word, next, text_before) {
                let message = format!("{cause}, so bootstrap.sh does not get that option");
                let finding = Finding::error(Rule::InvalidArgument, message).help(help);
                return Some(finding.at_place(call.piece.place_of(word, offset)));
            }
        }
    }
    None
}

/// Looks for a missing or extra space that keeps bootstrap.sh from recognising its `option` in
/// `word`, and returns the cause and the advice. `next` is the following word, and `text_before` is
/// the script up to `word`.
fn spacing_typo_in_option(
    option: &str,
    word: &str,
    next: &str,
    text_before: &str,
) -> Option<(String, &'static str)> {
    if word == option && ends_in_a_tight_backslash(text_before) {
        let cause = format!(
            "a space is missing before the backslash above, which glues {option} to the word before it"
        );
        return Some((cause, "put a space before the backslash"));
    }

    // The two words are like `-- use-max-pods`.
    if matches!(word, "-" | "--") && option.strip_prefix(word) == Some(next) {
        let cause = format!("a space splits {option} in two");
        return Some((cause, "remove the space"));
    }

    // The word is like `--kubelet-extra-args--max-pods=9`.
    let after_option = word.strip_prefix(option);
    if after_option.is_some_and(|value| value.starts_with("--")) {
        let cause = format!("a space is missing between {option} and its value");
        return Some((cause, "put a space after the option"));
    }

    // The word is like `my-cluster--use-max-pods`.
    let before_option = word.strip_suffix(option)?;
    if before_option.ends_with(char::is_alphanumeric) && !unknown::has_placeholder(before_option) {
        let cause = format!("a space is missing before {option}");
        return Some((cause, "put a space before the option"));
    }
    None
}

/// Says whether the text ends in a continued line that has no space before its backslash. bash
/// removes the backslash and the line break, and leaves nothing between the two lines.
fn ends_in_a_tight_backslash(text: &str) -> bool {
    text.strip_suffix("\\\n")
        .is_some_and(|line| !line.ends_with(char::is_whitespace))
}
