//! Changes the lines of one group: our keys go in, and those that are taken over go out.

use std::ops::Range;

use super::block::{Block, END, Entry, Language};
use super::keys::Keys;
use crate::syntax::hcl;

/// Terraform keeps the CR of a heredoc's lines, and a script with those fails on Linux.
const TO_UNIX_LINES: &str = r#", "\r\n", "\n")"#;

/// Each of `lines` has its line end. None above the block moves.
pub fn apply(lines: &mut Vec<String>, block: &Block, keys: &Keys, language: Language) {
    let mut within = block.lines.clone();
    let end =
        if lines.get(within.start.saturating_sub(1)).is_some_and(|line| line.ends_with("\r\n")) {
            "\r\n"
        } else {
            "\n"
        };
    // Taking a key out changes how far `terraform fmt` pads the `=` of its neighbours.
    let mut paragraph = paragraph(lines, &within);
    let was_aligned = language == Language::Hcl && is_aligned(&lines[paragraph.clone()]);
    let length = lines.len();
    if block.is_empty_braces {
        within = open_braces(lines, within.start, end);
    }
    let has_guard = block
        .marked
        .iter()
        .any(|marked| lines[marked.clone()].iter().any(|line| line.contains(TO_UNIX_LINES)));
    let region = region(block, keys, language, end == "\r\n" || has_guard);
    let mut region: Vec<_> = region.into_iter().map(|line| line + end).collect();
    if let Some(marked) =
        block.marked.clone().filter(|marked| is_the_same(&lines[marked.clone()], &region))
    {
        region = lines[marked].to_vec();
    }
    let new = rebuilt(lines, within.clone(), block, keys, (language, end), region);
    lines.splice(within, new);
    paragraph.end = paragraph.end + lines.len() - length;
    if was_aligned {
        hcl::align(&mut lines[paragraph]);
    }
}

/// Whether [`apply`] would change anything.
pub fn changes(lines: &[String], block: &Block, keys: &Keys, language: Language) -> bool {
    let mut changed = lines.to_vec();
    apply(&mut changed, block, keys, language);
    changed != lines
}

/// Line ends may be mixed, and the first marker may follow a dash.
fn is_the_same(old: &[String], new: &[String]) -> bool {
    let bare = |line: &'_ String| line.trim_end_matches(['\r', '\n']).to_owned();
    let marker = |lines: &[String]| {
        lines.first().map(|line| line.trim_matches([' ', '-', '\r', '\n']).to_owned())
    };
    marker(old) == marker(new) && old.iter().skip(1).map(bare).eq(new.iter().skip(1).map(bare))
}

/// The block's lines, with the assignments that touch them.
fn paragraph(lines: &[String], within: &Range<usize>) -> Range<usize> {
    let is_a_neighbour =
        |line: &&String| hcl::is_lined_up(line) && hcl::opened_heredoc(line).is_none();
    let above = lines[..within.start].iter().rev().take_while(is_a_neighbour).count();
    within.start - above..within.end + lines[within.end..].iter().take_while(is_a_neighbour).count()
}

fn is_aligned(lines: &[String]) -> bool {
    let mut aligned = lines.to_vec();
    hcl::align(&mut aligned);
    aligned == lines
}

/// Returns the place between the two braces.
fn open_braces(lines: &mut Vec<String>, number: usize, end: &str) -> Range<usize> {
    let line = lines[number].clone();
    let (before, after) = line.split_once("{}").unwrap_or((&line, ""));
    let indent = &before[..before.len() - before.trim_start().len()];
    let opening = before
        .split_once('=')
        .map_or(before.to_owned(), |(key, rest)| format!("{} ={rest}", key.trim_end()));
    lines.splice(number..=number, [format!("{opening}{{{end}"), format!("{indent}}}{after}")]);
    number + 1..number + 1
}

/// Our markers and keys, with no line ends.
fn region(block: &Block, keys: &Keys, language: Language, is_guarded: bool) -> Vec<String> {
    let mut lines: Vec<_> = keys.text.lines().map(str::to_owned).collect();
    let mut is_text = vec![false; lines.len()];
    if language == Language::Hcl {
        lines = if is_guarded { guarded(&lines) } else { lines };
        hcl::align(&mut lines);
        is_text = hcl::in_heredocs(&lines);
    }
    let all = [(keys.marker.clone(), false)]
        .into_iter()
        .chain(lines.into_iter().zip(is_text))
        .chain([(END.to_owned(), false)]);
    all.map(
        |(line, is_text)| {
            if is_text || line.is_empty() { line } else { format!("{}{line}", block.indent) }
        },
    )
    .collect()
}

fn guarded(lines: &[String]) -> Vec<String> {
    let (mut all, mut closing) = (Vec::new(), None);
    for (line, is_text) in lines.iter().zip(hcl::in_heredocs(lines)) {
        if is_text {
            all.push(line.clone());
            continue;
        }
        match closing.take() {
            Some(closing) if line.trim_start().starts_with(')') => {
                all.push(format!("{closing}{}", line.trim_start()));
                continue;
            }
            closing => all.extend(closing),
        }
        match line.rsplit_once("<<").filter(|_| hcl::opened_heredoc(line).is_some()) {
            Some((before, marker)) => {
                closing = Some(format!(
                    "{}{TO_UNIX_LINES}",
                    &line[..line.len() - line.trim_start().len()]
                ));
                let (key, value) = before.split_once('=').unwrap_or((before, ""));
                all.push(format!("{} ={value}replace(<<{marker}", key.trim_end()));
            }
            None => all.push(line.clone()),
        }
    }
    all.extend(closing);
    all
}

fn rebuilt(
    lines: &[String],
    within: Range<usize>,
    block: &Block,
    keys: &Keys,
    (language, end): (Language, &str),
    mut region: Vec<String>,
) -> Vec<String> {
    let is_lined_up = |number: usize| {
        let stays = |entry: &&Entry| !keys.taken.iter().any(|taken| taken.lines == entry.lines);
        let entry = block.of_the_team().filter(stays).find(|entry| entry.lines.contains(&number));
        language == Language::Hcl
            && entry.is_some_and(|entry| hcl::is_lined_up(&lines[entry.lines.start]))
    };
    let is_between_two = |entry: &Entry| {
        is_lined_up(entry.lines.start.wrapping_sub(1)) && is_lined_up(entry.lines.end)
    };
    // Our markers would cut a run of aligned keys in two.
    let is_a_good_place =
        |entry: &&Entry| !(is_between_two(entry) && hcl::is_lined_up(&lines[entry.lines.start]));
    let first_taken = keys.taken.iter().find(is_a_good_place).map(|entry| entry.lines.start);
    let place =
        block.marked.as_ref().map(|marked| marked.start).or(first_taken).unwrap_or(within.end);

    let mut new = Vec::new();
    for number in within.clone() {
        let taken = keys.taken.iter().find(|entry| entry.lines.contains(&number));
        let is_marked = block.marked.as_ref().is_some_and(|marked| marked.contains(&number));
        let start = new.len();
        if let Some(entry) = taken.filter(|entry| entry.lines.start == number) {
            new.extend(
                entry.comment.iter().map(|comment| format!("{}{comment}{end}", block.indent)),
            );
            // Without it, two runs of keys would become one, and have to be padded alike.
            let needs_a_gap =
                is_between_two(entry) && !hcl::is_lined_up(&lines[number]) && number != place;
            new.extend((needs_a_gap && entry.comment.is_none()).then(|| end.to_owned()));
        }
        if number == place {
            new.append(&mut region);
        }
        if taken.is_none() && !is_marked {
            new.push(lines[number].clone());
        } else if let Some(dash) = dash_of(&lines[number], block)
            .filter(|_| language == Language::Yaml && number == within.start)
        {
            match new.get_mut(start) {
                Some(first) => first.replace_range(..dash.len(), dash),
                None => new.push(format!("{}{end}", dash.trim_end())),
            }
        }
    }
    if let Some(last) = new.last_mut().filter(|last| !last.ends_with('\n') && !region.is_empty()) {
        last.push_str(end);
    }
    new.append(&mut region);
    new
}

/// What stands before the key on the first line of a list's item.
fn dash_of<'a>(line: &'a str, block: &Block) -> Option<&'a str> {
    line.get(..block.indent.len()).filter(|start| start.contains('-'))
}
