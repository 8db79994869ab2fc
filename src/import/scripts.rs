//! Sorts the commands of a group into the stages of a preset.

use super::builder::PresetBuilder;
use super::script_text::{
    does_no_work, drop_empty_script, keep_comments_of, push_extra_part, replace_deploy_time_values,
};
use super::split::{ScriptStart, StageChunk, import_and_split_at_bootstrap};
use super::{configs, options, our_export, plain, sections, shell_options};
use crate::eks::{AmiMode, Os};
use crate::node::{CommandList, Piece, PieceKind};
use crate::preset::{Key, OnFailure, Stage};
use crate::read::NodeGroup;
use crate::syntax::script::isolation::isolated;
use crate::syntax::source::MappedText;
use crate::syntax::{shell, text, unknown};

/// Imports all scripts of the node group into the preset's stages: `pre`, `every-boot` and `post`.
/// This includes the scripts among `dropped`, which the group's tool never passed to the node.
pub fn import(builder: &mut PresetBuilder, group: &NodeGroup, dropped: &[Piece]) {
    let chunks = import_pieces(builder, group, dropped);

    // An idle chunk has only comments and shell options left.
    let (idle, chunks): (Vec<_>, Vec<_>) = chunks
        .into_iter()
        .partition(|chunk| chunk.text.lines().all(does_no_work));
    for chunk in &idle {
        drop_empty_script(builder, &chunk.text);
    }

    // `commands.plain` keeps the scripts as typed. Without it, each stage's scripts are joined.
    if plain::should_turn_on(builder, group, &chunks) {
        plain::put_scripts(builder, chunks);
    } else {
        let stops_on_failure = idle
            .iter()
            .chain(&chunks)
            .any(|chunk| chunk.failure_skips_bootstrap);
        put_stages(builder, chunks, stops_on_failure);
    }
}

/// Imports each script of the node group, and then each script among `dropped`, which the group's
/// tool never passed to the node. Returns the parts of them that belong in the preset's stages.
fn import_pieces(
    builder: &mut PresetBuilder,
    group: &NodeGroup,
    dropped: &[Piece],
) -> Vec<StageChunk> {
    let mut chunks = Vec::new();
    let mut has_bootstrapped = false;
    let is_managed_al2 = builder.os == Os::Al2 && builder.mode == AmiMode::Managed;

    // Text that the node did not recognise was probably meant as a script, so it is imported too.
    let inert_pieces = group.user_data.of_kind(PieceKind::IgnoredByNode);
    for piece in group.user_data.scripts().into_iter().chain(inert_pieces) {
        // In a managed AL2 group, `runcmd` runs after the bootstrap call that EKS adds.
        let follows_eks = is_managed_al2 && piece.source_list == Some(CommandList::Runcmd);
        let start = if has_bootstrapped || follows_eks {
            ScriptStart::AfterBootstrap
        } else {
            ScriptStart::BeforeBootstrap
        };
        chunks.extend(import_piece(builder, group, piece, start));
        // On AL2023 every script runs before the bootstrap, even if an earlier one has a call.
        has_bootstrapped |= piece.calls_bootstrap() && builder.os != Os::Al2023;
    }

    for piece in dropped.iter().filter(|piece| piece.is_script()) {
        chunks.extend(import_piece(
            builder,
            group,
            piece,
            ScriptStart::BeforeBootstrap,
        ));
    }
    chunks
}

/// Imports one script of the user data. For an ordinary script, this returns its parts before and
/// after the bootstrap call, for the caller to add to the preset's stages. Special cases, such as a
/// boothook or a script that nodesmith or EKS generated, are handled here and return nothing.
fn import_piece(
    builder: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    start: ScriptStart,
) -> Vec<StageChunk> {
    if piece.is_generated_by_nodesmith() {
        our_export::import(builder, piece);
    } else if piece.is_from_eks {
        import_script_from_eks(builder, piece);
    } else if has_nothing_to_import(piece) {
        // The piece is skipped.
    } else if is_ignored_node_config(piece) {
        import_ignored_node_config(builder, piece);
    } else if piece.kind == PieceKind::Boothook {
        let has_header = piece.text.starts_with("#cloud-boothook");
        let header = if has_header { "" } else { "#cloud-boothook\n" };
        push_extra_part(builder, piece.text.clone().between(header, ""));
    } else if was_an_extra_part(builder, piece) {
        push_extra_part(builder, piece.text.clone());
    } else {
        return import_ordinary_script(builder, group, piece, start);
    }
    Vec::new()
}

/// Says whether `piece` is a NodeConfig that the node ignored, because its MIME part has the wrong
/// content type.
fn is_ignored_node_config(piece: &Piece) -> bool {
    piece.kind == PieceKind::IgnoredByNode
        && piece.mime_part.is_some()
        && PieceKind::of_text(&piece.text) == PieceKind::NodeConfig
}

/// Says whether the script `piece` came from a preset's `extra-parts`. In user data that nodesmith
/// generated, that is so for a top-level script with a shebang and no bootstrap call.
fn was_an_extra_part(builder: &PresetBuilder, piece: &Piece) -> bool {
    builder.source_is_our_export
        && !piece.is_embedded
        && !piece.calls_bootstrap()
        && piece.text.starts_with("#!")
}

/// Imports the bootstrap arguments and the comments of a script that EKS added to the user data.
/// The script itself is left out, since EKS will add it again.
fn import_script_from_eks(builder: &mut PresetBuilder, piece: &Piece) {
    options::import_calls(builder, piece);
    builder.report.mark_left_out(
        piece.text.places(),
        "this part of the user data is not in the preset, because EKS adds this part automatically",
    );
    keep_comments_of(builder, &piece.text);
}

/// Says whether a piece of the user data needs no import as a script: a tool generated all of it,
/// other code imports it, or it is blank text that the node ignored.
fn has_nothing_to_import(piece: &Piece) -> bool {
    // `bootcmd` stays in its cloud-config, and cfn-init's commands become `[[setup]]` blocks. The
    // exception is a command that calls the bootstrap, whose arguments are imported from the
    // script.
    let is_imported_elsewhere = match piece.source_list {
        Some(CommandList::Bootcmd) => true,
        Some(CommandList::CfnInit) => !piece.calls_bootstrap(),
        Some(CommandList::Runcmd) | None => false,
    };
    let is_blank = piece.kind == PieceKind::IgnoredByNode && piece.text.trim().is_empty();
    !piece.is_user_written() || is_imported_elsewhere || is_blank
}

/// Imports the bootstrap call of the hand-written script `piece`, and returns the commands before
/// and after it, for the caller to add to the preset's stages. `start` says whether the node had
/// already bootstrapped when the script began.
fn import_ordinary_script(
    builder: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    start: ScriptStart,
) -> Vec<StageChunk> {
    // `inexact_count` goes up whenever the import has to leave something out.
    let inexact_before = builder.inexact_count;
    let chunks = import_and_split_at_bootstrap(builder, group, piece, start);
    let is_nothing_left_out = builder.inexact_count == inexact_before;
    // The preset also has to keep every reference in the script, such as `${var.name}`.
    let is_exact = is_nothing_left_out
        && chunks
            .iter()
            .all(|chunk| builder.can_keep_all_references(&chunk.text));

    let mut separated = Vec::new();
    for chunk in chunks {
        separated.extend(split_off_synced_sections(builder, chunk));
    }
    // If the file stays as it is, an inexact copy is kept out of the preset: the first edit of that
    // copy would send its differences to the nodes unnoticed.
    if builder.leaves_the_file_alone() && !is_exact {
        leave_hand_written_chunks_in_the_file(builder, &mut separated);
    }
    separated
}

/// Removes the hand-written parts of a script from `chunks`, and reports that they stay in the
/// input file. Only the parts that `nodesmith sync` inserted are left.
fn leave_hand_written_chunks_in_the_file(
    builder: &mut PresetBuilder,
    chunks: &mut Vec<StageChunk>,
) {
    for chunk in chunks.extract_if(.., |chunk| !chunk.was_inserted_by_sync) {
        if !chunk.text.lines().all(does_no_work) {
            builder.leave_text_in_the_file(chunk.text.places(), &chunk.text);
        }
        builder.report.mark_as_staying(chunk.text.places());
    }
}

/// Separates the text that `nodesmith sync` has inserted into a hand-written script, between
/// `# BEGIN nodesmith` and `# END nodesmith` comments. Returns a chunk for each such section, and
/// then one for the hand-written rest.
fn split_off_synced_sections(builder: &mut PresetBuilder, chunk: StageChunk) -> Vec<StageChunk> {
    for marker in chunk
        .text
        .rows()
        .filter(|row| sections::is_a_sync_marker(row))
    {
        builder.report.mark_carried(marker.places());
    }
    let divided = sections::separate_synced_sections(&chunk.text);

    let mut chunks = Vec::new();
    for text in divided.synced_sections {
        chunks.push(StageChunk {
            text,
            was_inserted_by_sync: true,
            // The flag describes the script's last statement, so only the last chunk keeps it.
            may_end_in_a_harmless_failure: false,
            ..chunk
        });
    }
    chunks.push(StageChunk {
        text: divided.hand_written,
        ..chunk
    });
    chunks
}

/// Imports a NodeConfig that nodeadm ignored because its MIME part had the wrong content type. One
/// that does not parse is skipped, and its lines are later reported as not imported.
fn import_ignored_node_config(builder: &mut PresetBuilder, piece: &Piece) {
    let config = Piece::new(PieceKind::NodeConfig, piece.text.clone(), "");
    if config.parse_fault.is_none() {
        configs::import(builder, &config);
        builder.mark_rewritten(
            &piece.text,
            "nodeadm ignored this NodeConfig, because its MIME part has the wrong content type; with the preset the NodeConfig's settings take effect",
        );
    }
}

/// Joins the imported script `chunks` into one script for each stage of the preset. It also sets
/// `on-failure`. `stops_on_failure` says that some failure used to skip the bootstrap.
fn put_stages(builder: &mut PresetBuilder, chunks: Vec<StageChunk>, stops_on_failure: bool) {
    if !chunks.is_empty() {
        let on_failure = if stops_on_failure {
            OnFailure::Stop
        } else {
            OnFailure::Continue
        };
        builder.set(Key::OnFailure, on_failure.id(), None);
    }

    let mut staged = Vec::new();
    for mut chunk in chunks {
        // A final `true` keeps a harmless failure of the last statement from failing the whole
        // stage.
        if chunk.may_end_in_a_harmless_failure {
            chunk.text = chunk.text.with_final_newline().between("", "true\n");
        }

        // Text that `sync` had inserted into a hand-written script stays a separate script.
        if chunk.was_inserted_by_sync {
            let text = replace_deploy_time_values(builder, chunk.text);
            builder.push(chunk.stage.key_of_preceding_scripts(), text.into());
        } else if stops_on_failure && needs_its_own_part(&chunk, builder.os) {
            push_extra_part(builder, with_shebang(chunk));
        } else {
            staged.push(chunk);
        }
    }

    for &stage in Stage::ALL {
        let stage_chunks: Vec<_> = staged.iter().filter(|chunk| chunk.stage == stage).collect();
        put_stage(builder, stage, stage_chunks, stops_on_failure);
    }
}

/// Says whether a script has to become a separate MIME part in a preset that has
/// `on-failure = "stop"`. Any failure in `pre` then skips the bootstrap, so a script whose failure
/// did not do that before is kept out of `pre`, on systems that run MIME parts.
fn needs_its_own_part(chunk: &StageChunk, os: Os) -> bool {
    chunk.stage == Stage::Pre && !chunk.failure_skips_bootstrap && os.has_cloud_init()
}

/// Returns the script with `#!/bin/bash` in front, unless it has a shebang, or is one Terraform
/// expression, which is assumed to give a script with its own.
fn with_shebang(chunk: StageChunk) -> MappedText {
    let shebang = if chunk.text.starts_with("#!") || is_one_expression(&chunk) {
        ""
    } else {
        "#!/bin/bash\n"
    };
    chunk.text.between(shebang, "")
}

/// Adds the scripts `chunks` to the preset's commands for `stage`, joined into one if that is safe.
/// `stops_on_failure` says that the preset has `on-failure = "stop"`.
fn put_stage(
    builder: &mut PresetBuilder,
    stage: Stage,
    mut chunks: Vec<&StageChunk>,
    stops_on_failure: bool,
) {
    // The text of a script such as `file("boot.sh")` is not known, and could disturb other scripts
    // in the same shell. If there is such a script, nothing is joined: each script but the last
    // goes to the list of separate scripts that run first, such as `commands.earlier.pre`.
    if chunks.iter().any(|chunk| is_one_expression(chunk)) {
        let last_index = chunks.len() - 1;
        for chunk in chunks.drain(..last_index) {
            let text = stage_text(builder, &[chunk], stops_on_failure);
            let text = replace_deploy_time_values(builder, text);
            builder.push(stage.key_of_preceding_scripts(), text.into());
        }
    }

    let text = stage_text(builder, &chunks, stops_on_failure);
    let text = replace_deploy_time_values(builder, text);
    let earlier = builder.take(stage.key()).text();
    builder.put(stage.key(), earlier.then(text).into());
}

/// Says whether the whole script is one of Terraform's expressions, such as `file("boot.sh")`.
fn is_one_expression(chunk: &StageChunk) -> bool {
    unknown::is_one_placeholder(chunk.text.trim())
}

/// Joins the scripts `chunks` of one stage into a single script, in which each behaves as it did in
/// its own process. `stops_on_failure` says that the preset has `on-failure = "stop"`, so the
/// stage's shell starts with `set -e` on.
fn stage_text(
    builder: &mut PresetBuilder,
    chunks: &[&StageChunk],
    stops_on_failure: bool,
) -> MappedText {
    let texts: Vec<_> = chunks
        .iter()
        .map(|chunk| without_shell_shebang(builder, &chunk.text))
        .collect();
    // The `set -e` handling and the subshells below are for bash only.
    if builder.os == Os::Windows || chunks.is_empty() {
        return texts.into_iter().collect();
    }
    // A single script has no others to be kept apart from.
    if let ([chunk], [text]) = (chunks, texts.as_slice()) {
        return with_original_errexit(text.clone(), chunk, stops_on_failure);
    }

    // Each of these scripts ran even if the one before it had failed, so the shell that they now
    // share must have `set -e` off.
    let mut joined = MappedText::from(if stops_on_failure { "set +e\n" } else { "" });
    let shell_has_errexit = false;
    for (position, chunk) in chunks.iter().enumerate() {
        // `isolated` looks at the later scripts to decide whether this one needs a subshell.
        let later_texts = texts[position + 1..].iter().map(|text| &text[..]);
        let later = text::join(later_texts, "\n");
        let script = with_original_errexit(texts[position].clone(), chunk, shell_has_errexit);
        joined.push(isolated(script, &later));
    }
    joined
}

/// Puts `set -e` or `set +e` in front of the script if that is needed to start it as it started
/// originally, which `chunk` records. `shell_has_errexit` is the setting of the shell that will now
/// run it.
fn with_original_errexit(
    script: MappedText,
    chunk: &StageChunk,
    shell_has_errexit: bool,
) -> MappedText {
    if chunk.starts_with_errexit == shell_has_errexit {
        return script;
    }
    // `set` is only for a shell, and is needless if the script starts by setting `-e` itself.
    if !shell::is_shell(&script) || shell_options::opens_with_errexit_switch(&script) {
        return script;
    }

    let switch = if chunk.starts_with_errexit {
        "set -e\n"
    } else {
        "set +e\n"
    };
    script.between(switch, "")
}

fn without_leading_blank_lines(text: &MappedText) -> MappedText {
    text.after(text.len() - text.trim_start_matches('\n').len())
}

/// Returns the script without blank lines around it, and without a shell's shebang, which a stage
/// does not need. The options of the shebang become a `set` line.
fn without_shell_shebang(builder: &mut PresetBuilder, text: &MappedText) -> MappedText {
    let text = without_leading_blank_lines(text);
    let before_trailing_breaks = text.trim_end_matches('\n').len();
    let text = text.slice(0..before_trailing_breaks).with_final_newline();
    let has_shell_shebang =
        shell::shebang(text.trim_start()).is_some() && shell::is_shell(text.trim_start());
    if !has_shell_shebang {
        return text;
    }

    let shebang = text.rows().next().unwrap_or_default();
    builder.report.mark_carried(shebang.places());
    let rest = without_leading_blank_lines(&text.after(shebang.len()));

    let options = shell::options_in_shebang(text.trim_start());
    if options.is_empty() {
        return rest;
    }
    let set_line = format!("set {}\n", options.join(" "));
    MappedText::with_place(set_line, shebang.place_at(0)).then(rest)
}
