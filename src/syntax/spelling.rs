//! What a mistyped name was meant to be.

use super::text::excerpt;

/// A name must be more similar than this to be suggested. Similarity runs from 0 to 1.
const LEAST_SIMILARITY: f64 = 0.66;

/// Returns the `known` name that is most like `typed`, if any is close enough to suggest.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // A long value is cut short, since comparing takes time in proportion to its length.
    let typed = without_case_and_separators(&excerpt(typed));

    let mut best_name = None;
    let mut best_score = LEAST_SIMILARITY;
    for name in known {
        let score = similarity(&typed, &without_case_and_separators(name));
        // Of two names that are equally close, the later wins.
        if score > LEAST_SIMILARITY && score >= best_score {
            best_name = Some(name);
            best_score = score;
        }
    }
    best_name
}

fn without_case_and_separators(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' '], "")
}

/// Scores how alike two names are, from 0 to 1. The score is the mean of two measures: one counts
/// the typos that separate the names, and Jaro-Winkler favours names that start alike.
fn similarity(typed: &str, known: &str) -> f64 {
    let longer_length = typed.len().max(known.len()).max(1);
    let edit_similarity = 1.0 - strsim::osa_distance(typed, known) as f64 / longer_length as f64;
    (edit_similarity + strsim::jaro_winkler(typed, known)) / 2.0
}

/// Says whether the two names differ by one typo: a character added, dropped, changed, or swapped
/// with its neighbour. Letter case does not count, because Go's JSON reader ignores it in keys.
pub fn is_typo_of(typed: &str, meant: &str) -> bool {
    // Comparing the lengths is only a quick way to rule out most names.
    typed.len().abs_diff(meant.len()) < 2
        && strsim::osa_distance(&typed.to_lowercase(), &meant.to_lowercase()) == 1
}

/// Returns a question that suggests the `known` name nearest to `typed`, if any is close enough.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(typed, known).map(|candidate| format!("did you mean `{candidate}`?"))
}

/// Returns the offsets at which `word` occurs in `text`, except as part of a longer name.
pub fn whole_words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let offsets = text.match_indices(word).map(|(offset, _)| offset);
    offsets.filter(move |offset| {
        let has_more_before =
            word.starts_with(is_name_part) && text[..*offset].ends_with(is_name_part);
        let has_more_after =
            word.ends_with(is_name_part) && text[offset + word.len()..].starts_with(is_name_part);
        !word.is_empty() && !has_more_before && !has_more_after
    })
}

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearest_ignores_case_and_separators_and_suggests_nothing_for_an_unrelated_name() {
        let known = ["max-pods", "labels", "cluster-dns-ip"];
        assert_eq!(nearest("maxPods", known), Some("max-pods"));
        assert_eq!(nearest("lables", known), Some("labels"));
        assert_eq!(nearest("zebra", known), None);
    }

    #[test]
    fn a_word_is_not_found_inside_a_longer_name() {
        let offsets = Vec::from_iter(whole_words("spots spot a_spot --spot=1", "spot"));
        assert_eq!(offsets, [6, 20]);
    }
}
