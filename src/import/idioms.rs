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

/// Recognises one common kind of AL2 shell statement, and puts the equivalent settings into the
/// preset. Returns a message for the report, or `None` if the statement is not of that kind.
type Idiom = fn(&mut PresetBuilder, &Statement) -> Option<Message>;

const IDIOMS: [Idiom; 3] = [
    convert_kubelet_edit,
    convert_bootstrap_variables,
    convert_local_disks,
];

/// Each idiom merges into the builder, so the work grows faster than the script. User data of
/// 16,384 bytes cannot hold more statements than this.
const MOST_STATEMENTS: usize = 8192;

/// Says why a statement of AL2 needs the operator on AL2023.
enum MigrationObstacle {
    /// The statement cannot work there, for this reason.
    CannotWork(Message),
    /// The statement reads instance metadata with no visible token, but may work after all.
    MayLackImdsToken,
}

/// These programs only print, move or edit files, so a statement that uses them can still be
/// converted.
const FILE_PROGRAMS: [&str; 12] = [
    "cat", "echo", "printf", "tee", "sponge", "mv", "cp", "mkdir", "rm", "jq", "mktemp", "chmod",
];

/// Rewrites one stage's AL2 or Ubuntu script (such as `commands.pre`) for the new OS. Well-known
/// statements, such as a `jq` edit of the kubelet's config, become preset settings. Statements that
/// may not work get a `NEEDS YOU` comment. `containerd_file` is the path that
/// `--containerd-config-file` names.
pub fn rewrite_stage(builder: &mut PresetBuilder, stage: Stage, containerd_file: &str) {
    let piece = Piece::new(PieceKind::Shell, builder.get(stage.key()).text(), "");
    // A script in another language, such as Python, cannot be analysed.
    if !shell::is_shell(&piece.text) {
        return;
    }

    let mut statements = statements(&piece);
    limit_statements(builder, stage, &mut statements);

    let converted = convert_idioms(builder, &piece, &statements, containerd_file);
    let flagged = flag_remaining_statements(builder, &piece, &statements, &converted);

    if converted.is_empty() && flagged.is_empty() {
        return;
    }
    let rest = script_text::edited_script(&piece.text, converted, &flagged);

    // The edited script takes the place of the original.
    builder.discard(stage.key());
    // A script with no commands left still stays if it has `NEEDS YOU` comments.
    let is_worth_keeping =
        !flagged.is_empty() || rest.lines().any(|row| !script_text::does_no_work(row));
    if is_worth_keeping {
        builder.put(stage.key(), rest.into())
    } else {
        script_text::drop_empty_script(builder, &rest)
    }
}

/// Cuts the `statements` of the script of `stage` down to [`MOST_STATEMENTS`], with a warning if
/// that leaves any out.
fn limit_statements(builder: &mut PresetBuilder, stage: Stage, statements: &mut Vec<Statement>) {
    let Some(first_left) = statements.get(MOST_STATEMENTS) else {
        return;
    };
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

/// Reports each statement that may not work on AL2023, and returns its span and its new text, which
/// has a `NEEDS YOU` comment above it. The statements at the spans `converted` became preset
/// settings, and are skipped.
fn flag_remaining_statements(
    builder: &mut PresetBuilder,
    piece: &Piece,
    statements: &[Statement],
    converted: &[Range<usize>],
) -> Vec<(Range<usize>, String)> {
    let converted_starts: HashSet<_> = converted.iter().map(|span| span.start).collect();
    let mut flagged = Vec::new();
    for statement in statements {
        if !converted_starts.contains(&statement.span.start) {
            flagged.extend(flag_if_broken_on_al2023(builder, piece, statement));
        }
    }
    flagged
}

/// Converts each well-known AL2 statement into preset settings. Returns the spans to delete from
/// the script: those statements, and the commands and variables that only supported them.
fn convert_idioms(
    builder: &mut PresetBuilder,
    piece: &Piece,
    statements: &[Statement],
    containerd_file: &str,
) -> Vec<Range<usize>> {
    let mut converted = Vec::new();
    let mut written_files = Vec::new();
    for statement in statements {
        let outcome = convert_idiom(builder, statement, containerd_file)
            .or_else(|| why_statement_is_obsolete(statement, &written_files, &converted));
        let Some(outcome) = outcome else {
            continue;
        };

        for command in &statement.commands {
            written_files.extend(command.output_files.clone());
        }
        builder.mark_rewritten(&statement.text, outcome);
        converted.push(statement.span.clone());
    }

    for span in assignments::unused_after(piece, &converted, &HashSet::new()) {
        builder.report.mark_left_out(
            piece.text.slice(span.clone()).places(),
            "this variable was removed, because the only lines that used it are now settings in the preset",
        );
        converted.push(span);
    }
    converted
}

/// Converts one shell statement into preset settings if it is a well-known AL2 pattern, and returns
/// a message for the report. Returns `None` if the statement has to stay in the script.
fn convert_idiom(
    builder: &mut PresetBuilder,
    statement: &Statement,
    containerd_file: &str,
) -> Option<Message> {
    // A setting always applies, so it cannot replace a statement in an `if` or a loop.
    if !statement.runs_exactly_once() {
        return None;
    }
    if let Some(outcome) = convert_containerd_config(builder, statement, containerd_file) {
        return Some(outcome);
    }
    IDIOMS.iter().find_map(|idiom| idiom(builder, statement))
}

/// Puts a `NEEDS YOU` comment above a statement that may not work on AL2023, and comments the
/// statement out if it certainly cannot. Returns the statement's span and its new text, or `None`
/// if it has no known problem or the new OS is not AL2023.
fn flag_if_broken_on_al2023(
    builder: &mut PresetBuilder,
    piece: &Piece,
    statement: &Statement,
) -> Option<(Range<usize>, String)> {
    let Statement { text, commands, .. } = statement;
    // The other possible OS is Bottlerocket, for which the whole script is set aside later.
    if builder.os != Os::Al2023 {
        return None;
    }
    let obstacle = commands.iter().copied().find_map(obstacle_on_al2023)?;

    // The prefix `# ` comments the statement's lines out, and an empty prefix leaves them running.
    let (why, line_prefix) = match obstacle {
        MigrationObstacle::CannotWork(why) => (why, "# "),
        MigrationObstacle::MayLackImdsToken => ("this request to the instance metadata service sends no token, but the exported nodes require IMDSv2; add a token".into(), ""),
    };
    builder
        .report
        .mark(text.places(), Disposition::NeedsYou, &why);
    let flagged = with_comment_above(piece, statement, &why, line_prefix);
    Some((statement.span.clone(), flagged))
}

/// Returns the text to put in place of a statement of the script `piece`: a `# NEEDS YOU: why.`
/// line, and then the statement's lines, each with `line_prefix` in front. The prefix `# ` comments
/// them out.
fn with_comment_above(
    piece: &Piece,
    statement: &Statement,
    why: &Message,
    line_prefix: &str,
) -> String {
    let Statement { span, text, .. } = statement;
    let prefixed_lines: String = text
        .lines()
        .map(|line| format!("\n{line_prefix}{line}"))
        .collect();

    // In `statement; next`, the `; next` must not end up in a comment, and cannot start a line. So
    // it gets a new line with `true` in front.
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
    format!("{break_before}# {NEEDS_YOU}: {why}.{prefixed_lines}{filler}")
}

impl Statement<'_> {
    /// Says whether the statement runs only programs that print, move or edit files.
    fn only_handles_files(&self) -> bool {
        self.commands
            .iter()
            .all(|command| FILE_PROGRAMS.contains(&command.program()))
    }

    /// Returns the text that the statement writes to a path that `is_wanted`, as `echo a >FILE`
    /// writes `a`. Returns `None` if it writes no such file, if the text cannot be told from the
    /// command, or if the statement also runs a program that does more than handle files.
    fn text_written_to(&self, is_wanted: impl Fn(&str) -> bool) -> Option<MappedText> {
        let writer = self
            .commands
            .iter()
            .find(|command| command.written_paths().into_iter().any(&is_wanted))?;
        if !self.only_handles_files() {
            return None;
        }

        let text = writer.printed_text()?.text;
        Some(MappedText::with_place(text, self.text.place_near(0)))
    }
}

/// Converts a `jq` edit of the kubelet's config file, such as `jq '.maxPods = 20'`, into preset
/// settings, and returns a message for the report. Returns `None` for any other statement, or if
/// the filter does more than assign constants.
fn convert_kubelet_edit(builder: &mut PresetBuilder, statement: &Statement) -> Option<Message> {
    let commands = &statement.commands;
    let names_kubelet_config = commands
        .iter()
        .any(|command| command.mentions(KUBELET_CONFIG));
    if !names_kubelet_config || !statement.only_handles_files() {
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
        options::import_kubelet_config(builder, config, Via::ConfigFile);
    }
    Some(message![
        "this edit of the kubelet's config is now in ",
        Key::KubeletConfig,
        ", except that `maxPods` and `clusterDNS` go to preset settings of their own"
    ])
}

/// Moves the TOML that a statement writes to containerd's config into the preset, and returns a
/// message for the report. Returns `None` if the statement writes no such file, or its text is not
/// literal TOML. `containerd_file` is the path that `--containerd-config-file` names.
fn convert_containerd_config(
    builder: &mut PresetBuilder,
    statement: &Statement,
    containerd_file: &str,
) -> Option<Message> {
    let is_containerd_config = |path: &str| {
        [CONTAINERD_CONFIG, CONTAINERD_TEMPLATE, containerd_file].contains(&path)
            || (path.starts_with("/etc/containerd/config.d/") && path.ends_with(".toml"))
    };
    let text = statement.text_written_to(is_containerd_config)?;
    if unknown::has_placeholder(&text) || tree::from_toml(&text).is_err() {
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

/// Says whether a line of containerd's config is not needed on AL2023, because nodeadm writes that
/// setting itself: `version`, `imports`, or the sandbox image, which `bootstrap.sh` used to fill in
/// for the word `SANDBOX_IMAGE`.
fn is_written_by_nodeadm(row: &str) -> bool {
    let key = row.split([' ', '=']).next().unwrap_or_default();
    row.contains("SANDBOX_IMAGE") || ["version", "imports"].contains(&key)
}

/// Converts a statement that sets only variables of `bootstrap.sh`, such as `KUBELET_EXTRA_ARGS`,
/// into preset settings. The statement may assign them, or write them to a file such as
/// `/etc/environment`. Returns a message for the report, or `None` for any other statement.
fn convert_bootstrap_variables(
    builder: &mut PresetBuilder,
    statement: &Statement,
) -> Option<Message> {
    let exports = as_exports(statement)?;

    let piece = with_dummy_call(exports);
    if !sets_only_bootstrap_variables(&piece) {
        return None;
    }

    // References to the old `$KUBELET_EXTRA_ARGS` are removed before the import. The dummy call is
    // generated text, so it is dropped here, and added again when the result is parsed.
    let cleaned_exports = piece
        .text
        .map_rows(without_earlier_flags)
        .without_generated_text();
    options::import_calls(builder, &with_dummy_call(cleaned_exports));
    Some("these variables of bootstrap.sh are now settings in the preset".into())
}

/// Returns a script of the `exports` and a dummy bootstrap call after them. The importer reads such
/// variables only as the environment of a call.
fn with_dummy_call(exports: MappedText) -> Piece {
    let no_arguments = MappedText::default();
    Piece::bootstrap_call_with(exports, no_arguments, Os::Al2)
}

/// Returns shell code that sets the statement's variables: both `A=1` and
/// `echo A=1 >>/etc/environment` give `export A=1`. An assignment of several lines is returned as
/// it is. Returns `None` if the statement runs a command that does anything else.
fn as_exports(statement: &Statement) -> Option<MappedText> {
    if let Some(text) = statement.text_written_to(is_file_of_variables) {
        return Some(text.map_rows(as_export));
    }
    if !statement.commands.is_empty() {
        return None;
    }
    // A value that spans lines would be broken by rewriting it line by line.
    if statement.text.lines().count() > 1 {
        return Some(statement.text.clone());
    }
    Some(statement.text.map_rows(as_export))
}

/// Says whether the script `piece`, which ends in a bootstrap call, sets variables of
/// `bootstrap.sh` and does nothing else before that call.
fn sets_only_bootstrap_variables(piece: &Piece) -> bool {
    let names: Vec<_> = bootstrap::options_with_fallback_variables()
        .map(|(_, name)| name)
        .collect();
    let assignments = &piece.script.assignments;
    let are_all_known = assignments
        .iter()
        .all(|assignment| names.contains(&assignment.name.as_str()));
    let has_only_the_call = piece.script.commands.len() == 1;
    !assignments.is_empty() && are_all_known && has_only_the_call
}

/// Says whether `path` is a file from which a shell or the kubelet's unit reads variables.
fn is_file_of_variables(path: &str) -> bool {
    path.starts_with("/etc/profile.d/")
        || path == "/etc/environment"
        || path.contains("kubelet.service.d/")
}

/// Rewrites one line of a shell profile or a systemd drop-in as an `export` command: both
/// `Environment="A=b"` and `A=b` export `A`. `[Service]`, comments and `set` lines give empty text.
fn as_export(row: &str) -> String {
    if let Some(setting) = row.trim().strip_prefix("Environment=")
        && let Some((name, value)) = setting.trim_matches(['"', '\'']).split_once('=')
    {
        return format!("export {name}={}\n", shell::quote(value));
    }
    if row.trim() == "[Service]" || script_text::does_no_work(row) {
        return String::new();
    }
    format!("export {}", row.trim_start().trim_start_matches("export "))
}

/// Removes each reference to `$KUBELET_EXTRA_ARGS` from a line such as
/// `KUBELET_EXTRA_ARGS="$KUBELET_EXTRA_ARGS --v=2"`. The old value held the flags of the AMI or of
/// EKS, which add them anyway.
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

/// Converts `setup-local-disks STRATEGY` into the preset's local storage setting, and returns a
/// message for the report. Returns `None` for any other statement.
fn convert_local_disks(builder: &mut PresetBuilder, statement: &Statement) -> Option<Message> {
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

/// Returns a message for the report if the statement can be deleted, because it only supported
/// earlier statements that are now preset settings. `converted` holds their spans, and
/// `written_files` the files that they wrote.
fn why_statement_is_obsolete(
    statement: &Statement,
    written_files: &[String],
    converted: &[Range<usize>],
) -> Option<Message> {
    let commands = &statement.commands;
    let are_all_leftovers = commands
        .iter()
        .all(|command| is_leftover(command, written_files, converted));
    if commands.is_empty() || !are_all_leftovers {
        return None;
    }
    Some(
        "this command was removed, because it was needed only for a config edit that is now a setting in the preset"
            .into(),
    )
}

/// Says whether the command only supported earlier statements that are now preset settings.
/// `converted` holds their spans, and `written_files` the files that they wrote.
fn is_leftover(command: &Command, written_files: &[String], converted: &[Range<usize>]) -> bool {
    match command.program() {
        // The command handles a file that is no longer written.
        "mv" | "cp" | "rm" | "cat" => {
            let source = command.operands().next();
            source.is_some_and(|source| written_files.iter().any(|file| file == source))
        }
        // This folder holds containerd config files, whose place the preset's field takes.
        "mkdir" => command
            .operands()
            .all(|path| path == "/etc/containerd/config.d"),
        // This edit made `bootstrap.sh` read its variables from a profile.
        "sed" => {
            command.mentions("/etc/eks/bootstrap.sh") && command.mentions("source /etc/profile.d")
        }
        // The restart made the kubelet pick up an edit.
        "systemctl" => {
            !converted.is_empty() && names_the_kubelet(command) && command.has_argument("restart")
        }
        _ => false,
    }
}

/// Returns the reason why a command that worked on AL2 may fail on AL2023, if there is one.
fn obstacle_on_al2023(command: &Command) -> Option<MigrationObstacle> {
    if let Some(Al2023Difference { on_al2023, advice }) = al2::difference_on_al2023(command) {
        let why = format!("AL2023 {on_al2023}; {advice}");
        return Some(MigrationObstacle::CannotWork(why.into()));
    }
    if command.program() == "amazon-linux-extras" {
        let why = "AL2023 has no amazon-linux-extras; use dnf";
        return Some(MigrationObstacle::CannotWork(why.into()));
    }
    if reads_metadata_without_a_token(command) {
        return Some(MigrationObstacle::MayLackImdsToken);
    }
    if command.written_paths().contains(&CONTAINERD_CONFIG) {
        let why = message![
            "on AL2023 nodeadm writes containerd's config file; move this edit to ",
            Key::ContainerdConfig
        ];
        return Some(MigrationObstacle::CannotWork(why));
    }
    None
}

/// Says whether the command is a `curl` of the instance metadata service that mentions no token, as
/// IMDSv1 allows.
fn reads_metadata_without_a_token(command: &Command) -> bool {
    command.program() == "curl"
        && command.mentions("169.254.169.254/latest/")
        && !command
            .words
            .iter()
            .any(|word| word.to_lowercase().contains("token"))
}
