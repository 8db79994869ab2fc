//! What people write in AL2's scripts, and the option that says the same on the next OS.

use std::collections::HashSet;
use std::ops::Range;

use super::draft::PresetBuilder;
use super::report::Disposition;
use super::statement::{Statement, statements};
use super::{assignments, jq, options, script_text};
use crate::eks::al2::{self, CONTAINERD_CONFIG, CONTAINERD_TEMPLATE, KUBELET_CONFIG};
use crate::eks::commands::names_the_kubelet;
use crate::eks::{Os, bootstrap};
use crate::finding::{Finding, Message, Rule, message};
use crate::node::kubelet::Via;
use crate::node::{Piece, PieceKind};
use crate::preset::{Key, NEEDS_YOU, Stage};
use crate::syntax::script::Command;
use crate::syntax::source::MappedText;
use crate::syntax::tree;
use crate::syntax::{shell, unknown};

/// Takes a statement if it is this idiom, and says what it became.
type Idiom = fn(&mut PresetBuilder, &Statement) -> Option<Message>;

const IDIOMS: [Idiom; 3] = [kubelet_edit, bootstrap_variables, local_disks];

/// Each idiom merges into the draft, so the work grows faster than the script. User data of 16,384
/// bytes cannot hold more statements than this.
const MOST_STATEMENTS: usize = 8192;

/// Why a statement of AL2 needs the operator on AL2023.
enum MigrationObstacle {
    /// It cannot work there, for this reason.
    Certain(Message),
    /// It reads instance metadata with no token that can be seen, and may work after all.
    NoToken,
}

/// Programs that an idiom may be made of, besides the one that does its work.
const PLUMBING: [&str; 12] = [
    "cat", "echo", "printf", "tee", "sponge", "mv", "cp", "mkdir", "rm", "jq", "mktemp", "chmod",
];

pub fn rewrite(draft: &mut PresetBuilder, stage: Stage, containerd_file: &str) {
    let piece = Piece::new(PieceKind::Shell, draft.get(stage.key()).text(), "");
    if !shell::is_shell(&piece.text) {
        return;
    }
    let mut statements = statements(&piece);
    if let Some(first_left) = statements.get(MOST_STATEMENTS) {
        let message = format!(
            "only the first {MOST_STATEMENTS} statements of `{stage}` were looked at, and the rest may not work on {}",
            draft.os.name()
        );
        let finding =
            Finding::warning(Rule::NotChecked, message).help("migrate the script in parts");
        draft
            .findings
            .push(finding.at_place(first_left.text.near(0)));
        statements.truncate(MOST_STATEMENTS);
    }
    let taken = take_idioms(draft, &piece, &statements, containerd_file);
    let starts: HashSet<_> = taken.iter().map(|span| span.start).collect();
    let left = statements
        .iter()
        .filter(|statement| !starts.contains(&statement.span.start));
    let comments: Vec<_> = left
        .filter_map(|statement| comment_out(draft, &piece, statement))
        .collect();
    let removals = taken.into_iter().map(|span| (span, ""));
    let mut edits: Vec<_> = removals
        .chain(
            comments
                .iter()
                .map(|(span, text)| (span.clone(), text.as_str())),
        )
        .collect();
    if edits.is_empty() {
        return;
    }
    edits.sort_by_key(|(span, _)| span.start);
    let rest = script_text::without(&piece.text, &edits, 0..piece.text.len());
    draft.take(stage.key());
    let is_live = !comments.is_empty() || rest.lines().any(|row| !script_text::is_idle(row));
    if is_live {
        draft.put(stage.key(), rest.into())
    } else {
        script_text::drop_idle(draft, &rest)
    }
}

/// Returns the statements that became options, and those that only served them.
fn take_idioms(
    draft: &mut PresetBuilder,
    piece: &Piece,
    statements: &[Statement],
    containerd_file: &str,
) -> Vec<Range<usize>> {
    let (mut taken, mut scratch) = (Vec::new(), Vec::new());
    for statement in statements {
        let take = || {
            let became = containerd_snippet(draft, statement, containerd_file);
            became.or_else(|| IDIOMS.iter().find_map(|idiom| idiom(draft, statement)))
        };
        let became = statement.is_certain().then(take).flatten();
        if let Some(became) = became.or_else(|| leftover(statement, &scratch, &taken)) {
            scratch.extend(
                statement
                    .commands
                    .iter()
                    .flat_map(|command| command.outputs.clone()),
            );
            draft.rewrote(&statement.text, became);
            taken.push(statement.span.clone());
        }
    }
    for span in assignments::unused_after(piece, &taken, &HashSet::new()) {
        draft.rewrote(
            &piece.text.slice(span.clone()),
            "only the lines that became options read this",
        );
        taken.push(span);
    }
    taken
}

/// What stands in place of a statement that cannot stay on AL2023.
fn comment_out(
    draft: &mut PresetBuilder,
    piece: &Piece,
    statement: &Statement,
) -> Option<(Range<usize>, String)> {
    let Statement {
        span,
        text,
        commands,
        ..
    } = statement;
    let obstacle = commands
        .iter()
        .copied()
        .find_map(obstacle)
        .filter(|_| draft.os == Os::Al2023)?;
    let (why, mark) = match obstacle {
        MigrationObstacle::Certain(why) => (why, "# "),
        MigrationObstacle::NoToken => ("the exports require IMDSv2; send a token".into(), ""),
    };
    draft
        .report
        .mark(text.places(), Disposition::NeedsYou, &why);
    let commented: String = text.lines().map(|line| format!("\n{mark}{line}")).collect();
    let ends_its_line = piece.text[span.end..]
        .lines()
        .next()
        .is_none_or(|rest| rest.trim().is_empty());
    let filler = if ends_its_line { "" } else { "\ntrue" };
    // Only a comment that starts its line is found again as an open one.
    let before = piece.text[..span.start].trim_end_matches([' ', '\t']);
    let break_before = if before.is_empty() || before.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    Some((
        span.clone(),
        format!("{break_before}# {NEEDS_YOU}: {why}.{commented}{filler}"),
    ))
}

impl Statement<'_> {
    fn is_only_plumbing(&self) -> bool {
        self.commands
            .iter()
            .all(|command| PLUMBING.contains(&command.program()))
    }

    /// What it writes to a path that `is_wanted`, if all of that is known.
    fn content(&self, is_wanted: impl Fn(&str) -> bool) -> Option<MappedText> {
        let writer = self
            .commands
            .iter()
            .find(|command| command.written().into_iter().any(&is_wanted))?;
        let (_, text) = writer.printed().filter(|_| self.is_only_plumbing())?;
        Some(MappedText::on(text, self.text.near(0)))
    }
}

fn kubelet_edit(draft: &mut PresetBuilder, statement: &Statement) -> Option<Message> {
    if !statement
        .commands
        .iter()
        .any(|command| command.mentions(KUBELET_CONFIG))
    {
        return None;
    }
    let filters = statement
        .commands
        .iter()
        .filter(|command| command.program() == "jq" && statement.is_only_plumbing());
    let edits = filters
        .map(|jq| jq::assigned(jq.operands().next()?, &statement.text.near(0)))
        .collect::<Option<Vec<_>>>()
        .filter(|edits| !edits.is_empty())?;
    for config in edits {
        options::kubelet_config(draft, config, Via::Config);
    }
    Some(message![
        "this edit of the kubelet's config is now in ",
        Key::KubeletConfig,
        ", or its own option"
    ])
}

/// `file` is the one that `--containerd-config-file` names.
fn containerd_snippet(
    draft: &mut PresetBuilder,
    statement: &Statement,
    file: &str,
) -> Option<Message> {
    let is_config = |path: &str| {
        [CONTAINERD_CONFIG, CONTAINERD_TEMPLATE, file].contains(&path)
            || (path.starts_with("/etc/containerd/config.d/") && path.ends_with(".toml"))
    };
    let text = statement
        .content(is_config)
        .filter(|text| !unknown::is_in(text) && tree::from_toml(text).is_ok())?;
    // bootstrap.sh filled these lines in, and nodeadm writes its own.
    let is_of_the_ami = |row: &MappedText| {
        row.contains("SANDBOX_IMAGE")
            || ["version", "imports"].contains(&row.split([' ', '=']).next().unwrap_or_default())
    };
    options::containerd_config(
        draft,
        text.rows().filter(|row| !is_of_the_ami(row)).collect(),
    );
    Some(message!["this is now in ", Key::ContainerdConfig])
}

/// Exports for `bootstrap.sh`: in the script, in a file for it to read, or in the kubelet's unit.
fn bootstrap_variables(draft: &mut PresetBuilder, statement: &Statement) -> Option<Message> {
    let exports = match statement.content(is_file_of_variables) {
        Some(text) => text.map_rows(as_export),
        None if !statement.commands.is_empty() => return None,
        None if statement.text.lines().count() > 1 => statement.text.clone(),
        None => statement.text.map_rows(as_export),
    };
    let piece = Piece::call_with(exports, MappedText::default(), Os::Al2);
    let names: Vec<_> = bootstrap::variables().map(|(_, name)| name).collect();
    let sets = &piece.script.assignments;
    let are_all_known = sets.iter().all(|set| names.contains(&set.name.as_str()));
    if sets.is_empty() || !are_all_known || piece.script.commands.len() != 1 {
        return None;
    }
    let text = piece.text.map_rows(without_earlier_flags);
    let piece = Piece::call_with(text.typed(), MappedText::default(), Os::Al2);
    piece.calls().for_each(|call| options::call(draft, &call));
    Some("these variables of bootstrap.sh are now options".into())
}

fn is_file_of_variables(path: &str) -> bool {
    path.starts_with("/etc/profile.d/")
        || path == "/etc/environment"
        || path.contains("kubelet.service.d/")
}

/// A line of a shell's or a unit's file of variables, as an `export`.
fn as_export(row: &str) -> String {
    let pair = row
        .trim()
        .strip_prefix("Environment=")
        .map(|pair| pair.trim_matches(['"', '\'']));
    match pair.and_then(|pair| pair.split_once('=')) {
        Some((name, value)) => format!("export {name}={}\n", shell::quote(value)),
        None if row.trim() == "[Service]" || script_text::is_idle(row) => String::new(),
        None => format!("export {}", row.trim_start().trim_start_matches("export ")),
    }
}

/// The variable's earlier value held the flags of the AMI or of EKS, which add them anyway.
fn without_earlier_flags(row: &str) -> String {
    let row = unknown::replace(row, |unknown| {
        if unknown.expression.contains("KUBELET_EXTRA_ARGS") {
            String::new()
        } else {
            row[unknown.span.clone()].to_owned()
        }
    });
    row.replace("${KUBELET_EXTRA_ARGS}", "")
        .replace("$KUBELET_EXTRA_ARGS", "")
}

fn local_disks(draft: &mut PresetBuilder, statement: &Statement) -> Option<Message> {
    let [command] = statement.commands.as_slice() else {
        return None;
    };
    let [strategy] = command.arguments() else {
        return None;
    };
    if command.program() != "setup-local-disks" {
        return None;
    }
    draft.set(Key::LocalStorage, strategy, statement.text.near(0));
    Some(message!["this is now ", Key::LocalStorage])
}

/// Takes a statement that only served the `taken` ones, which wrote the `scratch` files.
fn leftover(statement: &Statement, scratch: &[String], taken: &[Range<usize>]) -> Option<Message> {
    let serves = |command: &&Command| match command.program() {
        "mv" | "cp" | "rm" | "cat" => command
            .operands()
            .next()
            .is_some_and(|path| scratch.iter().any(|own| own == path)),
        "mkdir" => command
            .operands()
            .all(|path| path == "/etc/containerd/config.d"),
        "sed" => {
            command.mentions("/etc/eks/bootstrap.sh") && command.mentions("source /etc/profile.d")
        }
        "systemctl" => !taken.is_empty() && names_the_kubelet(command) && command.has("restart"),
        _ => false,
    };
    (!statement.commands.is_empty() && statement.commands.iter().all(serves))
        .then(|| "this only served an edit that is now an option".into())
}

fn obstacle(command: &Command) -> Option<MigrationObstacle> {
    let is_imds_v1 = command.program() == "curl"
        && command.mentions("169.254.169.254/latest/")
        && !command
            .words
            .iter()
            .any(|word| word.to_lowercase().contains("token"));
    let edits_containerd = command.written().contains(&CONTAINERD_CONFIG);
    let why = match al2::idiom(command) {
        Some((what, instead)) => format!("AL2023 {what}; {instead}").into(),
        None if command.program() == "amazon-linux-extras" => {
            "AL2023 has no amazon-linux-extras; use dnf".into()
        }
        None if is_imds_v1 => return Some(MigrationObstacle::NoToken),
        None if edits_containerd => message![
            "nodeadm writes containerd's config; use ",
            Key::ContainerdConfig
        ],
        None => return None,
    };
    Some(MigrationObstacle::Certain(why))
}
