//! Makes YAML of a text in which whole rows are unknowns.

use crate::syntax::source::MappedText;
use crate::syntax::unknown;

/// A row that is only an unknown stands for further items or entries, where its neighbours are such.
pub fn fit(source: &MappedText) -> MappedText {
    let rows: Vec<_> = source.rows().collect();
    let indent = |row: &str| row.len() - row.trim_start().len();
    let is_content =
        |row: &&MappedText| !row.trim().is_empty() && !row.trim_start().starts_with('#');
    // The rows that hold the current one, each with its indent, and the last sibling of that.
    let (mut above, mut fitted) = (Vec::<(usize, &str)>::new(), MappedText::default());
    for (number, row) in rows.iter().enumerate() {
        let word = row.trim();
        let opens_text = |(depth, holder): &(usize, &str)| {
            *depth < indent(row) && holder.trim_end_matches(['-', '+']).ends_with(['|', '>'])
        };
        if !is_content(&row) || above.last().is_some_and(opens_text) {
            fitted.push(row.clone());
            continue;
        }
        let next = rows[number + 1..]
            .iter()
            .find(is_content)
            .map_or("", |next| next.as_str());
        // At the margin it tells nothing about its depth.
        let is_unknown = unknown::is_whole(word);
        let depth = if is_unknown && indent(row) == 0 {
            indent(next)
        } else {
            indent(row)
        };
        let mut sibling =
            Some(next.trim()).filter(|next| !next.is_empty() && !unknown::is_whole(next));
        sibling = sibling.filter(|_| indent(next) == depth);
        while let Some((own, earlier)) = above.pop_if(|(own, _)| *own >= depth) {
            sibling = Some(earlier).filter(|_| own == depth).or(sibling);
        }
        let (margin, is_item) = (" ".repeat(depth), |sibling: &str| sibling.starts_with("- "));
        fitted.push(match sibling.filter(|_| is_unknown) {
            Some(own) if is_item(own) => MappedText::on(format!("{margin}- {word}\n"), row.near(0)),
            Some(_) => MappedText::on(format!("{margin}? {word}\n{margin}: {word}\n"), row.near(0)),
            None if is_unknown => MappedText::on(format!("{margin}{word}\n"), row.near(0)),
            None => row.clone(),
        });
        above.extend(
            sibling
                .filter(|_| is_unknown)
                .or((!is_unknown).then_some(word))
                .map(|own| (depth, own)),
        );
    }
    fitted
}
