//! What holds for a group's text in any cell: secrets, unknowns and syntax.

use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity, secret};
use crate::node::{Kind, Piece};
use crate::preset::{Key, Preset, Scope, Stage};
use crate::read::Group;
use crate::syntax::source::File;
use crate::syntax::unknown::{self, Until};
use crate::syntax::{secrets, shell, text};
use crate::system::bash;

pub fn review(group: &Group, asks_bash: bool) -> Vec<Finding> {
    let mut findings = Vec::from_iter(unresolved(group));
    for piece in group.data.pieces.iter().filter(|piece| piece.is_typed()) {
        let is_listed_twice = piece.is_inner && !piece.label.starts_with("cfn-init");
        let leaks = secrets::find(&piece.text)
            .into_iter()
            .filter(|found| !unknown::is_in(&piece.text[found.span.clone()]) && !is_listed_twice);
        findings.extend(leaks.take(64).map(|found| {
            let help = "fetch it at boot, from SSM or Secrets Manager";
            secret(found.kind).help(help).there(piece.text.near(found.span.start))
        }));
        findings.extend(outside_ascii(piece));
        findings.extend(endless_heredoc(piece).or_else(|| asks_bash.then(|| syntax(piece))?));
    }
    findings
}

fn unresolved(group: &Group) -> Option<Finding> {
    let fields = group
        .fields
        .iter()
        .filter(|(key, _)| key.scope() == Scope::Node && *key != Key::LocalStorage);
    let fields = fields.flat_map(|(_, node)| node.walk()).map(|node| node.text());
    let texts: Vec<_> =
        group.data.pieces.iter().map(|piece| piece.text.clone()).chain(fields).collect();
    let mut unknowns = texts.iter().flat_map(|text| {
        unknown::all(text).filter_map(|unknown| Some((text.at(unknown.span.start)?, unknown)))
    });
    let (at, first) = unknowns.find(|(_, unknown)| unknown.until == Until::Deploy)?;
    let mut names = vec![first.expression];
    for (_, unknown) in unknowns.filter(|(_, unknown)| unknown.until == Until::Deploy).take(256) {
        names.extend((!names.contains(&unknown.expression)).then_some(unknown.expression));
    }
    let shown =
        text::join(names.iter().take(3).map(|name| format!("`{}`", text::excerpt(name))), ", ");
    let more =
        if names.len() > 3 { format!(" and {} more", names.len() - 3) } else { String::new() };
    let message = format!(
        "{shown}{more} cannot be resolved from the files, so what goes there is not checked"
    );
    let help = "to check it all, pipe in `aws ec2 describe-launch-template-versions`";
    Some(Finding::note(Rule::Unresolved, message).help(help).there(Some(at)))
}

fn outside_ascii(piece: &Piece) -> Option<Finding> {
    let row = piece.text.rows().find(|row| {
        piece.kind == Kind::PowerShell && !row.is_ascii() && !row.trim_start().starts_with('#')
    })?;
    let character = text::describe(row.chars().find(|c| !c.is_ascii())?);
    let message = format!(
        "PowerShell 5.1 may misread the non-ASCII character {character}, and fail to parse the whole script"
    );
    Some(Finding::warning(Rule::NonAscii, message).help("use ASCII").there(row.near(0)))
}

fn endless_heredoc(piece: &Piece) -> Option<Finding> {
    let offset = piece.script.false_end.filter(|_| piece.is_script())?;
    let at = piece.text.at(offset)?;
    let message = "the spaces around this marker keep it from ending its heredoc, so the rest of the script is taken for text and never runs";
    let finding = Finding::error(Rule::ShellSyntax, message)
        .help("put the marker alone at the start of its line");
    let is_last = piece.text[offset..].trim().lines().count() == 1;
    Some(finding.at_most(if is_last { Severity::Warning } else { Severity::Error }).there(Some(at)))
}

fn syntax(piece: &Piece) -> Option<Finding> {
    let has_unknown_lines = piece.text.lines().any(|line| unknown::is_whole(line.trim()));
    if has_unknown_lines || !matches!(piece.kind, Kind::Shell | Kind::Boothook) {
        return None;
    }
    let (line, finding) = ask_bash(&piece.text, "the script stops here")?;
    Some(finding.there(piece.text.rows().nth(line).and_then(|row| row.near(0))))
}

fn ask_bash(script: &str, outcome: &str) -> Option<(usize, Finding)> {
    let (line, complaint) = bash::syntax_error(script)?;
    let message = format!("bash cannot read this ({complaint}), so {outcome}");
    Some((line, Finding::warning(Rule::ShellSyntax, message).help("close what is open")))
}

/// bash's verdict on each stage of a preset.
pub fn syntax_of(preset: &Preset) -> Vec<Finding> {
    let scripts = preset
        .commands
        .scripts
        .iter()
        .filter(|(_, script)| preset.os != Os::Windows && shell::is_shell(script));
    let check = |(stage, script): (&Stage, &String)| {
        let (line, finding) = ask_bash(script, "the stage would fail")?;
        Some(finding.there(Some(File::of_value(stage.key().path(), script).at(0).down(line))))
    };
    scripts.filter_map(check).collect()
}
