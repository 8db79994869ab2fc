//! What a mistyped name was meant to be.

use super::text::excerpt;

pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let squash = |word: &str| word.to_lowercase().replace(['-', '_', ' '], "");
    let typed = squash(&excerpt(typed));
    let score = |candidate: &'a str| {
        let squashed = squash(candidate);
        let longer = typed.len().max(squashed.len()).max(1);
        let edits = 1.0 - strsim::osa_distance(&typed, &squashed) as f64 / longer as f64;
        (
            (edits + strsim::jaro_winkler(&typed, &squashed)) / 2.0,
            candidate,
        )
    };
    let close = known
        .into_iter()
        .map(score)
        .filter(|(score, _)| *score > 0.66);
    close
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Whether the two differ by one slip of the hand. A key that differs in case alone is the same to Go's JSON reader.
pub fn is_typo_of(typed: &str, meant: &str) -> bool {
    typed.len().abs_diff(meant.len()) < 2
        && strsim::osa_distance(&typed.to_lowercase(), &meant.to_lowercase()) == 1
}

pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(typed, known).map(|candidate| format!("did you mean `{candidate}`?"))
}

/// The offsets at which `word` stands in `text`, other than as a part of a longer name.
pub fn whole_words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_';
    let offsets = text.match_indices(word).map(|(offset, _)| offset);
    offsets.filter(move |offset| {
        let has_more_before =
            word.starts_with(is_in_a_name) && text[..*offset].ends_with(is_in_a_name);
        let has_more_after =
            word.ends_with(is_in_a_name) && text[offset + word.len()..].starts_with(is_in_a_name);
        !word.is_empty() && !has_more_before && !has_more_after
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggestions_forgive_case_and_separators_but_not_anything() {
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
