//! Changes the lines of one group: our keys go in, and those that are taken over go out.

use std::cmp::Reverse;
use std::ops::Range;

use super::Edit;
use super::block::{self, Comment, END, FileLanguage, GroupBlock, KeyInFile};
use super::keys::KeysToWrite;
use super::team_file::{TeamFile, line_end_of};
use crate::syntax::hcl;

/// Terraform keeps the CR of a heredoc's lines, and a script with those fails on Linux.
const TO_UNIX_LINES: &str = r#", "\r\n", "\n")"#;

/// The file's text after the edits.
pub fn apply(file: &TeamFile, mut edits: Vec<&Edit>) -> String {
    let mut lines = file.lines();

    // From the bottom, so that the lines of the other blocks keep their numbers.
    edits.sort_by_key(|edit| Reverse(edit.block.lines.start));
    for edit in edits {
        match &edit.block.marked {
            Some(marked) if edit.is_current => restamp(&mut lines[marked.start], edit),
            _ => rewrite(&mut lines, edit, file.language),
        }
    }
    lines.concat()
}

/// The lines that go between the markers, with their indent and without line ends.
pub fn body(file: &TeamFile, block: &GroupBlock, keys: &KeysToWrite) -> Vec<String> {
    let mut lines: Vec<_> = keys.text.lines().map(str::to_owned).collect();
    let mut is_text = vec![false; lines.len()];

    if file.language == FileLanguage::Hcl {
        let mut marked = block.marked.clone().into_iter().flatten();
        let had_guard = marked.any(|line| file.text.line(line).contains(TO_UNIX_LINES));
        if had_guard || file.line_end_at(block) == "\r\n" {
            lines = guarded(&lines);
        }
        hcl::align(&mut lines);
        is_text = hcl::in_heredocs(&lines);
    }

    for (line, is_text) in lines.iter_mut().zip(is_text) {
        if !is_text && !line.is_empty() {
            line.insert_str(0, &block.indent);
        }
    }
    lines
}

/// Replaces the first marker, and keeps what stands before it and its line end.
fn restamp(line: &mut String, edit: &Edit) {
    let start = line.find('#').unwrap_or_default();
    let end = line.trim_end_matches(['\r', '\n']).len();
    let marker = block::first_marker(&edit.stamp) + block::remark_after_the_stamp(line);
    line.replace_range(start..end, &marker);
}

/// Each of `lines` has its line end. None above the block moves.
fn rewrite(lines: &mut Vec<String>, edit: &Edit, language: FileLanguage) {
    let Edit { block, .. } = edit;
    let mut within = block.lines.clone();
    let end = line_end_of(&lines[within.start.saturating_sub(1)]);

    // Taking a key out changes how far `terraform fmt` pads the `=` of its neighbours.
    let mut paragraph = paragraph(lines, &within);
    let was_aligned = language == FileLanguage::Hcl && is_aligned(&lines[paragraph.clone()]);
    let length = lines.len();

    if block.is_empty_braces {
        within = open_braces(lines, within.start, end);
    }
    let new = rebuilt(lines, within.clone(), edit, language, end);
    lines.splice(within, new);

    paragraph.end = paragraph.end + lines.len() - length;
    if was_aligned {
        hcl::align(&mut lines[paragraph]);
    }
}

/// The block's lines, with the assignments that touch them.
fn paragraph(lines: &[String], within: &Range<usize>) -> Range<usize> {
    let is_a_neighbour =
        |line: &&String| hcl::is_lined_up(line) && hcl::opened_heredoc(line).is_none();
    let above = lines[..within.start]
        .iter()
        .rev()
        .take_while(is_a_neighbour)
        .count();
    within.start - above
        ..within.end
            + lines[within.end..]
                .iter()
                .take_while(is_a_neighbour)
                .count()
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
        .map_or(before.to_owned(), |(key, rest)| {
            format!("{} ={rest}", key.trim_end())
        });
    lines.splice(
        number..=number,
        [format!("{opening}{{{end}"), format!("{indent}}}{after}")],
    );
    number + 1..number + 1
}

/// The comments that lose their place, then our markers with the keys between them.
fn region(lines: &[String], edit: &Edit, end: &str) -> Vec<String> {
    let Edit { block, keys, .. } = edit;
    let is_outgoing = |line: usize| {
        block.is_marked(line) || keys.taken.iter().any(|entry| entry.lines.contains(&line))
    };

    let mut region = Vec::new();
    for comment in block
        .comments
        .iter()
        .filter(|comment| is_outgoing(comment.line))
    {
        let text = with_its_subject(comment, &lines[comment.line]).replace('\n', end);
        region.push(format!("{}{text}", block.indent));
    }
    region.push(format!(
        "{}{}",
        block.indent,
        block::first_marker(&edit.stamp)
    ));
    region.extend(edit.body.iter().cloned());
    region.push(format!("{}{END}", block.indent));
    region.into_iter().map(|line| line + end).collect()
}

/// A comment at the end of a line is about that line, so it takes the line's key along.
fn with_its_subject(comment: &Comment, line: &str) -> String {
    let code = line.split_once(&comment.text).map_or("", |(code, _)| code);
    let key = code.split_once(['=', ':']).map_or("", |(key, _)| key);
    let key = key.trim_matches([' ', '\t', '-', '"', '\'']);

    if key.is_empty() || key.contains(' ') || comment.text.starts_with("/*") {
        return comment.text.clone();
    }
    format!("{} (about {key})", comment.text)
}

/// The same lines, with each heredoc inside a call that takes the CRs out of it.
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
        match line
            .rsplit_once("<<")
            .filter(|_| hcl::opened_heredoc(line).is_some())
        {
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

/// The lines of the block, without the keys that give way, and with our region.
fn rebuilt(
    lines: &[String],
    within: Range<usize>,
    edit: &Edit,
    language: FileLanguage,
    end: &str,
) -> Vec<String> {
    let Edit { block, keys, .. } = edit;
    let mut region = region(lines, edit, end);

    let is_lined_up = |number: usize| {
        let stays = |entry: &&KeyInFile| !keys.taken.iter().any(|taken| taken.lines == entry.lines);
        let entry = block
            .of_the_team()
            .filter(stays)
            .find(|entry| entry.lines.contains(&number));
        language == FileLanguage::Hcl
            && entry.is_some_and(|entry| hcl::is_lined_up(&lines[entry.lines.start]))
    };
    let is_between_two = |entry: &KeyInFile| {
        is_lined_up(entry.lines.start.wrapping_sub(1)) && is_lined_up(entry.lines.end)
    };
    // Our markers would cut a run of aligned keys in two.
    let is_a_good_place = |entry: &&KeyInFile| {
        !(is_between_two(entry) && hcl::is_lined_up(&lines[entry.lines.start]))
    };
    let first_taken = keys
        .taken
        .iter()
        .find(is_a_good_place)
        .map(|entry| entry.lines.start);
    let place = block
        .marked
        .as_ref()
        .map(|marked| marked.start)
        .or(first_taken)
        .unwrap_or(within.end);

    let mut new = Vec::new();
    for number in within.clone() {
        let taken = keys
            .taken
            .iter()
            .find(|entry| entry.lines.contains(&number));
        let start = new.len();
        if let Some(entry) = taken.filter(|entry| entry.lines.start == number) {
            // Without it, two runs of keys would become one, and have to be padded alike.
            let needs_a_gap =
                is_between_two(entry) && !hcl::is_lined_up(&lines[number]) && number != place;
            if needs_a_gap {
                new.push(end.to_owned());
            }
        }
        if number == place {
            new.append(&mut region);
        }
        if taken.is_none() && !block.is_marked(number) {
            new.push(lines[number].clone());
        } else if let Some(dash) = dash_of(&lines[number], block)
            .filter(|_| language == FileLanguage::Yaml && number == within.start)
        {
            match new.get_mut(start) {
                Some(first) => first.replace_range(..dash.len(), dash),
                None => new.push(format!("{}{end}", dash.trim_end())),
            }
        }
    }
    if let Some(last) = new
        .last_mut()
        .filter(|last| !last.ends_with('\n') && !region.is_empty())
    {
        last.push_str(end);
    }
    new.append(&mut region);
    new
}

/// What stands before the key on the first line of a list's item.
fn dash_of<'a>(line: &'a str, block: &GroupBlock) -> Option<&'a str> {
    line.get(..block.indent.len())
        .filter(|start| start.contains('-'))
}
