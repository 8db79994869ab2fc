//! Turns what people commonly write in AL2's scripts into options that work on the next OS.

use std::collections::HashSet;
use std::ops::Range;

use super::builder::PresetBuilder;
use super::report::Disposition;
use super::statement::{Statement, statements};
use super::{assignments, jq, options, script_text};
use crate::eks::al2::{
    self, Al2023Difference, CONTAINERD_CONFIG, CONTAINERD_TEMPLATE, KUBELET_CONFIG,
};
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

/// An idiom turns one kind of statement into options, and returns a message that says what the
/// statement became. It returns `None` for any other statement.
type Idiom = fn(&mut PresetBuilder, &Statement) -> Option<Message>;

const IDIOMS: [Idiom; 3] = [
    take_kubelet_edit,
    take_bootstrap_variables,
    take_local_disks,
];

/// Each idiom merges into the builder, so the work grows faster than the script. User data of
/// 16,384 bytes cannot hold more statements than this.
const MOST_STATEMENTS: usize = 8192;

/// Says why a statement of AL2 needs the operator on AL2023.
enum MigrationObstacle {
    /// The statement cannot work there, for this reason.
    Certain(Message),
    /// The statement reads instance metadata with no visible token, but may work after all.
    NoToken,
}

/// An idiom may use these programs besides the one that does its work.
const PLUMBING: [&str; 12] = [
    "cat", "echo", "printf", "tee", "sponge", "mv", "cp", "mkdir", "rm", "jq", "mktemp", "chmod",
];

/// Rewrites the script of one stage for the new OS. Known idioms become options, and statements
/// that cannot work get a `NEEDS YOU` comment. `containerd_file` is the path that
/// `--containerd-config-file` names.
pub fn rewrite_stage(builder: &mut PresetBuilder, stage: Stage, containerd_file: &str) {
    let piece = Piece::new(PieceKind::Shell, builder.get(stage.key()).text(), "");
    if !shell::is_shell(&piece.text) {
        return;
    }

    let mut statements = statements(&piece);
    if let Some(first_left) = statements.get(MOST_STATEMENTS) {
        let message = format!(
            "only the first {MOST_STATEMENTS} statements of `{stage}` were migrated, and the rest may not work on {}",
            builder.os.name()
        );
        let finding = Finding::warning(Rule::NotChecked, message)
            .help("split the script, and migrate each part separately");
        builder
            .findings
            .push(finding.at_place(first_left.text.place_near(0)));
        statements.truncate(MOST_STATEMENTS);
    }

    let taken = take_idioms(builder, &piece, &statements, containerd_file);
    let taken_starts: HashSet<_> = taken.iter().map(|span| span.start).collect();
    let mut comments = Vec::new();
    for statement in &statements {
        if !taken_starts.contains(&statement.span.start) {
            comments.extend(comment_out(builder, &piece, statement));
        }
    }

    let mut edits: Vec<_> = taken.into_iter().map(|span| (span, "")).collect();
    for (span, comment) in &comments {
        edits.push((span.clone(), comment.as_str()));
    }
    if edits.is_empty() {
        return;
    }
    edits.sort_by_key(|(span, _)| span.start);
    let rest = script_text::with_replacements(&piece.text, &edits, 0..piece.text.len());

    builder.take(stage.key());
    let is_worth_keeping =
        !comments.is_empty() || rest.lines().any(|row| !script_text::is_idle(row));
    if is_worth_keeping {
        builder.put(stage.key(), rest.into())
    } else {
        script_text::drop_idle(builder, &rest)
    }
}

/// Turns the known idioms into options. Returns the spans of those statements, and of the
/// statements that only served them.
fn take_idioms(
    builder: &mut PresetBuilder,
    piece: &Piece,
    statements: &[Statement],
    containerd_file: &str,
) -> Vec<Range<usize>> {
    let mut taken = Vec::new();
    let mut written_files = Vec::new();
    for statement in statements {
        let outcome = take_idiom(builder, statement, containerd_file)
            .or_else(|| take_leftover(statement, &written_files, &taken));
        let Some(outcome) = outcome else {
            continue;
        };

        for command in &statement.commands {
            written_files.extend(command.outputs.clone());
        }
        builder.mark_rewritten(&statement.text, outcome);
        taken.push(statement.span.clone());
    }

    for span in assignments::unused_after(piece, &taken, &HashSet::new()) {
        builder.mark_rewritten(
            &piece.text.slice(span.clone()),
            "this variable was removed, because only lines that are now preset settings used it",
        );
        taken.push(span);
    }
    taken
}

/// Turns the statement into options if it is a known idiom, and says what it became.
fn take_idiom(
    builder: &mut PresetBuilder,
    statement: &Statement,
    containerd_file: &str,
) -> Option<Message> {
    if !statement.is_certain() {
        return None;
    }
    if let Some(outcome) = take_containerd_config(builder, statement, containerd_file) {
        return Some(outcome);
    }
    IDIOMS.iter().find_map(|idiom| idiom(builder, statement))
}

/// Puts a `NEEDS YOU` comment above a statement that may not work on AL2023, and comments the
/// statement out if it certainly cannot. Returns the statement's span and its new text.
fn comment_out(
    builder: &mut PresetBuilder,
    piece: &Piece,
    statement: &Statement,
) -> Option<(Range<usize>, String)> {
    let Statement {
        span,
        text,
        commands,
        ..
    } = statement;
    if builder.os != Os::Al2023 {
        return None;
    }
    let obstacle = commands.iter().copied().find_map(obstacle_on_al2023)?;

    let (why, line_prefix) = match obstacle {
        MigrationObstacle::Certain(why) => (why, "# "),
        MigrationObstacle::NoToken => ("this request to the instance metadata service sends no token, but the exported nodes require IMDSv2; add a token".into(), ""),
    };
    builder
        .report
        .mark(text.places(), Disposition::NeedsYou, &why);
    let commented: String = text
        .lines()
        .map(|line| format!("\n{line_prefix}{line}"))
        .collect();

    // What follows on the line needs a command in front of it, outside the comment.
    let ends_its_line = piece.text[span.end..]
        .lines()
        .next()
        .is_none_or(|rest| rest.trim().is_empty());
    let filler = if ends_its_line { "" } else { "\ntrue" };

    // The export only notices a `NEEDS YOU` comment that starts its line.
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
    /// Says whether the statement runs only programs that print, move or edit files.
    fn is_only_plumbing(&self) -> bool {
        self.commands
            .iter()
            .all(|command| PLUMBING.contains(&command.program()))
    }

    /// Returns the text that the statement writes to a path that `is_wanted`, if all of that text
    /// is known.
    fn text_written_to(&self, is_wanted: impl Fn(&str) -> bool) -> Option<MappedText> {
        let writer = self
            .commands
            .iter()
            .find(|command| command.written_paths().into_iter().any(&is_wanted))?;
        if !self.is_only_plumbing() {
            return None;
        }

        let text = writer.printed_text()?.text;
        Some(MappedText::with_place(text, self.text.place_near(0)))
    }
}

/// Turns a `jq` edit of the kubelet's config file into options, if it only assigns constants.
fn take_kubelet_edit(builder: &mut PresetBuilder, statement: &Statement) -> Option<Message> {
    let commands = &statement.commands;
    let names_kubelet_config = commands
        .iter()
        .any(|command| command.mentions(KUBELET_CONFIG));
    if !names_kubelet_config || !statement.is_only_plumbing() {
        return None;
    }

    let mut edits = Vec::new();
    for command in commands {
        if command.program() == "jq" {
            let filter = command.operands().next()?;
            edits.push(jq::assigned_data(filter, &statement.text.place_near(0))?);
        }
    }
    if edits.is_empty() {
        return None;
    }

    for config in edits {
        options::import_kubelet_config(builder, config, Via::Config);
    }
    Some(message![
        "this edit of the kubelet's config is now in ",
        Key::KubeletConfig,
        ", or in the preset's own field for that setting"
    ])
}

/// Turns a statement that writes containerd's config into the preset's field for that. `file` is
/// the path that `--containerd-config-file` names.
fn take_containerd_config(
    builder: &mut PresetBuilder,
    statement: &Statement,
    file: &str,
) -> Option<Message> {
    let is_containerd_config = |path: &str| {
        [CONTAINERD_CONFIG, CONTAINERD_TEMPLATE, file].contains(&path)
            || (path.starts_with("/etc/containerd/config.d/") && path.ends_with(".toml"))
    };
    let text = statement.text_written_to(is_containerd_config)?;
    if unknown::is_in(&text) || tree::from_toml(&text).is_err() {
        return None;
    }

    let config = text
        .rows()
        .filter(|row| !is_written_by_nodeadm(row))
        .collect();
    options::import_containerd_config(builder, config);
    Some(message![
        "this containerd config is now in ",
        Key::ContainerdConfig
    ])
}

/// Says whether a row of containerd's config is one that bootstrap.sh filled in, and that nodeadm
/// writes for itself.
fn is_written_by_nodeadm(row: &str) -> bool {
    let key = row.split([' ', '=']).next().unwrap_or_default();
    row.contains("SANDBOX_IMAGE") || ["version", "imports"].contains(&key)
}

/// Turns the variables that `bootstrap.sh` reads into options. The statement may export them, or
/// write them to a file of variables or to the kubelet's unit.
fn take_bootstrap_variables(builder: &mut PresetBuilder, statement: &Statement) -> Option<Message> {
    let exports = match statement.text_written_to(is_file_of_variables) {
        Some(text) => text.map_rows(as_export),
        None if !statement.commands.is_empty() => return None,
        None if statement.text.lines().count() > 1 => statement.text.clone(),
        None => statement.text.map_rows(as_export),
    };

    // The exports are read in front of a stand-in call, which has to be the only command.
    let piece = Piece::call_with(exports, MappedText::default(), Os::Al2);
    let names: Vec<_> = bootstrap::variables().map(|(_, name)| name).collect();
    let assignments = &piece.script.assignments;
    let are_all_known = assignments
        .iter()
        .all(|assignment| names.contains(&assignment.name.as_str()));
    if assignments.is_empty() || !are_all_known || piece.script.commands.len() != 1 {
        return None;
    }

    let text = piece.text.map_rows(without_earlier_flags);
    let piece = Piece::call_with(text.typed_text(), MappedText::default(), Os::Al2);
    options::import_calls(builder, &piece);
    Some("these variables of bootstrap.sh are now settings in the preset".into())
}

/// Says whether `path` is a file from which a shell or the kubelet's unit reads variables.
fn is_file_of_variables(path: &str) -> bool {
    path.starts_with("/etc/profile.d/")
        || path == "/etc/environment"
        || path.contains("kubelet.service.d/")
}

/// Rewrites a line of a shell's or a systemd unit's file of variables as an `export` command.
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

/// Removes from `row` each use of `$KUBELET_EXTRA_ARGS`. Its earlier value held the flags of the
/// AMI or of EKS, which add them anyway.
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

/// Turns a call of `setup-local-disks STRATEGY` into the preset's field for local storage.
fn take_local_disks(builder: &mut PresetBuilder, statement: &Statement) -> Option<Message> {
    let [command] = statement.commands.as_slice() else {
        return None;
    };
    let [strategy] = command.arguments() else {
        return None;
    };
    if command.program() != "setup-local-disks" {
        return None;
    }

    builder.set(Key::LocalStorage, strategy, statement.text.place_near(0));
    Some(message![
        "the `setup-local-disks` call is now ",
        Key::LocalStorage
    ])
}

/// Returns a message if the statement only served the statements that were `taken`, for example by
/// moving one of their `written_files` into place.
fn take_leftover(
    statement: &Statement,
    written_files: &[String],
    taken: &[Range<usize>],
) -> Option<Message> {
    if statement.commands.is_empty() {
        return None;
    }

    for command in &statement.commands {
        let only_serves_taken = match command.program() {
            "mv" | "cp" | "rm" | "cat" => {
                let source = command.operands().next()?;
                written_files.iter().any(|file| file == source)
            }
            "mkdir" => command
                .operands()
                .all(|path| path == "/etc/containerd/config.d"),
            "sed" => {
                command.mentions("/etc/eks/bootstrap.sh")
                    && command.mentions("source /etc/profile.d")
            }
            "systemctl" => {
                !taken.is_empty() && names_the_kubelet(command) && command.has_argument("restart")
            }
            _ => false,
        };
        if !only_serves_taken {
            return None;
        }
    }
    Some(
        "this command was removed, because it only supported an edit that is now a preset setting"
            .into(),
    )
}

/// Returns the reason why a command that worked on AL2 may fail on AL2023, if there is one.
fn obstacle_on_al2023(command: &Command) -> Option<MigrationObstacle> {
    let is_imds_v1 = command.program() == "curl"
        && command.mentions("169.254.169.254/latest/")
        && !command
            .words
            .iter()
            .any(|word| word.to_lowercase().contains("token"));
    let edits_containerd = command.written_paths().contains(&CONTAINERD_CONFIG);

    let why =
        if let Some(Al2023Difference { on_al2023, advice }) = al2::difference_on_al2023(command) {
            format!("AL2023 {on_al2023}; {advice}").into()
        } else if command.program() == "amazon-linux-extras" {
            "AL2023 has no amazon-linux-extras; use dnf".into()
        } else if is_imds_v1 {
            return Some(MigrationObstacle::NoToken);
        } else if edits_containerd {
            message![
                "on AL2023 nodeadm writes containerd's config file; move this edit to ",
                Key::ContainerdConfig
            ]
        } else {
            return None;
        };
    Some(MigrationObstacle::Certain(why))
}
