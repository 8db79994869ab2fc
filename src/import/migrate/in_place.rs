//! Moves the user data of an AL2 group to another OS, for a group that stays in its own file.

use anyhow::Result;

use super::{NEEDLESS_ARGUMENTS, move_to_os};
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule, Severity};
use crate::import::builder::{ImportPurpose, PresetBuilder};
use crate::import::{from_group, idioms, script_text};
use crate::node::{Piece, PieceKind};
use crate::preset::{Document, Key, NEEDS_YOU, Stage};
use crate::read::{Cell, NodeGroup};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;

/// These fields hold the parts of the user data that are not settings, in the order of the parts.
const PART_FIELDS: [Key; 3] = [Key::ExtraParts, Key::EarlierPre, Key::Pre];

/// What the user data of a group comes to on another OS.
pub struct MovedUserData {
    /// This preset describes all of the new user data.
    pub whole_preset: Document,
    /// This preset has only the settings, such as those that were arguments of the bootstrap.
    pub settings_only_preset: Document,
    /// These scripts and other parts are left. Each reference in them is a placeholder word.
    pub parts: Vec<String>,
    /// The operator has to deal with each of these before the group can move.
    pub obstacles: Vec<Finding>,
}

/// Returns a line of an AL2 script that cannot stay as it is on AL2023: its bootstrap call, or else
/// the first line that a migration would convert or flag. Returns `None` if every line can stay.
pub fn first_line_to_change(script: &MappedText) -> Option<Place> {
    let piece = Piece::new(PieceKind::Shell, script.clone(), "");
    // AL2023 has no `bootstrap.sh`, so a call of it always has to change.
    if let Some(call) = piece.bootstrap_calls().next() {
        return call.at().or_else(|| piece.at());
    }

    // The script is migrated in a throwaway preset, only to see which lines that would touch.
    let cell = Cell {
        os: Os::Al2023,
        mode: AmiMode::Managed,
    };
    let tree = Tree::from(script.clone()).wrapped_in_path(Key::Pre.field().path);
    let mut builder = PresetBuilder::new(tree, cell);
    let no_containerd_file = "";
    idioms::rewrite_stage(&mut builder, Stage::Pre, no_containerd_file);

    // The report has only the lines that were converted or flagged.
    let sections = builder.report.sections();
    let lines = sections.iter().flat_map(|section| &section.lines);
    let first = lines.min_by_key(|line| line.at.line)?;
    Some(first.at.clone())
}

/// Says whether AL2023 needs none of these `arguments` of `bootstrap.sh`, on a node whose kubelet
/// gets `kubelet_flags`.
///
/// For example, `--container-runtime containerd` is needless, and so is `--use-max-pods false` if
/// the kubelet gets `--max-pods`.
pub fn are_needless_arguments(arguments: &str, kubelet_flags: &str) -> bool {
    let words: Vec<_> = arguments.split_whitespace().collect();
    // Each chunk is one `--option` with its values.
    let mut options = words.chunk_by(|_, next| !next.starts_with("--"));
    options.all(|option| {
        let option = option.join(" ");
        let is_overridden =
            option.starts_with("--use-max-pods") && kubelet_flags.contains("--max-pods");
        is_overridden
            || NEEDLESS_ARGUMENTS
                .iter()
                .any(|start| option.starts_with(start))
    })
}

/// Converts the user data of `group` for the OS `to`, for a migration inside the group's own file.
/// The group must have been read with references such as `var.name` unresolved.
///
/// The result has the new user data twice: as one preset (`whole_preset`), and split into its
/// scripts and MIME parts (`parts`) and the rest (`settings_only_preset`). Node settings that the
/// group has in keys of their own, such as labels, are converted too. To leave them in those keys,
/// the caller removes them from `group` first.
pub fn move_user_data(group: &NodeGroup, to: Os) -> Result<MovedUserData> {
    let mut builder = from_group::builder_for(group, ImportPurpose::RewriteUserDataInFile)?;
    let base = Document::with_required_fields();

    move_to_os(&mut builder, &base, to)?;

    let obstacles = obstacles_in(&builder);
    let whole_preset = builder.to_document(&base);
    let mut parts = Vec::new();
    for key in PART_FIELDS {
        let texts = builder.take(key);
        parts.extend(texts.as_items().iter().map(|text| text.str().to_owned()));
    }
    // `commands.plain` only says how to export the scripts, so it is taken out with them.
    builder.discard(Key::Plain);

    Ok(MovedUserData {
        whole_preset,
        settings_only_preset: builder.to_document(&base),
        parts,
        obstacles,
    })
}

/// Returns the findings that stand in the way of migrating a group inside its own file: lines that
/// the operator has to convert by hand, commands that run after the bootstrap or at every boot, and
/// text that never ran but now would.
fn obstacles_in(builder: &PresetBuilder) -> Vec<Finding> {
    let mut obstacles = Vec::new();
    let lines = builder.report.lines_to_do();
    for same_reason in lines.chunk_by(|line, next| line.why == next.why) {
        let first = same_reason[0];
        let obstacle = if first.why.is_empty() {
            Finding::error(Rule::NeedsYou, "nodesmith cannot convert this line")
                .help("rewrite the line for the new OS by hand")
        } else {
            Finding::error(Rule::NeedsYou, &first.why)
        };
        obstacles.push(obstacle.at_place(Some(first.at.clone())));
    }

    // Text that is on no line of the file is not in the report, and shows only in the comments.
    if obstacles.is_empty() {
        obstacles.extend(obstacle_in_comments(&builder.comments_below_preset()));
    }

    for key in [Key::Post, Key::EarlierPost, Key::EveryBoot] {
        obstacles.extend(obstacle_of_late_commands(builder, key));
    }
    // The import gives this warning for text that the node never recognised as a script.
    let never_ran = builder.findings.iter().filter(|finding| {
        finding.rule == Rule::MissingWrapper && finding.severity != Severity::Note
    });
    obstacles.extend(never_ran.cloned());
    obstacles
}

/// Returns an error with the reason of the first `# NEEDS YOU: reason` line in `comments`, if there
/// is one.
fn obstacle_in_comments(comments: &str) -> Option<Finding> {
    let (_, after_marker) = comments.split_once(NEEDS_YOU)?;
    let rest_of_line = after_marker.lines().next().unwrap_or_default();
    let reason = rest_of_line.trim_start_matches([':', ' ']).to_owned();
    Some(Finding::error(Rule::NeedsYou, reason))
}

/// Returns an error if the field `key`, such as `commands.post`, has any command. Running it at the
/// right time would take nodesmith's generated helper scripts, and those are too much text to leave
/// in a file that no preset maintains.
fn obstacle_of_late_commands(builder: &PresetBuilder, key: Key) -> Option<Finding> {
    let script = builder.get(key).as_items().first()?.text();
    let command = script.rows().find(|row| !script_text::does_no_work(row))?;

    let os = builder.os.name();
    let message = format!(
        "this command runs after the bootstrap, but {os} starts the kubelet only once every script has ended"
    );
    let help = "if the command does not need the kubelet, move it above the bootstrap call; otherwise migrate to a preset file (`nodesmith migrate` with `-o FILE`), because a preset can run the command after the node joins";
    let obstacle = Finding::error(Rule::NeedsYou, message).help(help);
    Some(obstacle.at_place(command.place_near(0)))
}
