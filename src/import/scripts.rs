//! Sorts the commands of a group into the stages of a preset.

use super::builder::PresetBuilder;
use super::isolation::isolated;
use super::script_text::{
    ScriptDestination, drop_idle, is_idle, keep_comments_of, push_extra_part, spell_out,
};
use super::split::{Chunk, ScriptStart, split};
use super::{configs, options, our_export, shell_options};
use crate::eks::{AmiMode, Os};
use crate::node::{CommandList, Piece, PieceKind};
use crate::preset::{Key, OnFailure, Stage};
use crate::read::NodeGroup;
use crate::syntax::source::MappedText;
use crate::syntax::{shell, text};

/// Imports all scripts of the group, including those that its tool dropped, into the preset's
/// stages.
pub fn import(builder: &mut PresetBuilder, group: &NodeGroup) {
    let mut chunks = Vec::new();
    let mut has_bootstrapped = false;
    let is_managed_al2 = builder.os == Os::Al2 && builder.mode == AmiMode::Managed;

    let inert_pieces = group.user_data.of_kind(PieceKind::Inert);
    for piece in group.user_data.scripts().into_iter().chain(inert_pieces) {
        // In a managed AL2 group, `runcmd` runs after the bootstrap call that EKS adds.
        let follows_eks = is_managed_al2 && piece.list == Some(CommandList::Runcmd);
        let start = if has_bootstrapped || follows_eks {
            ScriptStart::AfterBootstrap
        } else {
            ScriptStart::BeforeBootstrap
        };
        chunks.extend(import_piece(builder, group, piece, start));
        has_bootstrapped |= piece.calls_bootstrap() && builder.os != Os::Al2023;
    }

    for piece in group.dropped.iter().filter(|piece| piece.is_script()) {
        chunks.extend(import_piece(
            builder,
            group,
            piece,
            ScriptStart::BeforeBootstrap,
        ));
    }
    put_stages(builder, chunks);
}

/// Imports one script. Returns the chunks of it that belong in a stage, which may be none.
fn import_piece(
    builder: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    start: ScriptStart,
) -> Vec<Chunk> {
    if piece.is_ours() {
        our_export::import(builder, piece);
        return Vec::new();
    }
    if piece.is_from_eks {
        options::import_calls(builder, piece);
        builder.mark_rewritten(
            &piece.text,
            "this part of the user data is not in the preset, because EKS adds it itself",
        );
        keep_comments_of(builder, &piece.text);
        return Vec::new();
    }

    let is_imported_elsewhere = match piece.list {
        Some(CommandList::Bootcmd) => true,
        Some(CommandList::CfnInit) => !piece.calls_bootstrap(),
        Some(CommandList::Runcmd) | None => false,
    };
    let is_inert = piece.kind == PieceKind::Inert;
    if !piece.is_typed() || is_imported_elsewhere || (is_inert && piece.text.trim().is_empty()) {
        return Vec::new();
    }

    if is_inert && piece.part.is_some() && PieceKind::of_text(&piece.text) == PieceKind::NodeConfig
    {
        import_ignored_node_config(builder, piece);
        return Vec::new();
    }
    if piece.kind == PieceKind::Boothook {
        let has_header = piece.text.starts_with("#cloud-boothook");
        let header = if has_header { "" } else { "#cloud-boothook\n" };
        push_extra_part(builder, piece.text.clone().between(header, ""));
        return Vec::new();
    }

    let was_an_extra_part = builder.source_is_our_export
        && !piece.is_inner
        && !piece.calls_bootstrap()
        && piece.text.starts_with("#!");
    if was_an_extra_part {
        push_extra_part(builder, piece.text.clone());
        return Vec::new();
    }

    split(builder, group, piece, start).into()
}

/// Imports a NodeConfig that stood in a MIME part which nodeadm does not read.
fn import_ignored_node_config(builder: &mut PresetBuilder, piece: &Piece) {
    let config = Piece::new(PieceKind::NodeConfig, piece.text.clone(), "");
    if config.fault.is_none() {
        configs::import(builder, &config);
        builder.mark_rewritten(
            &piece.text,
            "nodeadm never read the NodeConfig in this MIME part; in the preset its settings take effect",
        );
    }
}

/// Joins the chunks of each stage into that stage's script, and chooses the preset's `on-failure`.
fn put_stages(builder: &mut PresetBuilder, chunks: Vec<Chunk>) {
    let stops_on_failure = chunks.iter().any(|chunk| chunk.is_gate);
    let (idle, chunks): (Vec<_>, Vec<_>) = chunks
        .into_iter()
        .partition(|chunk| chunk.text.lines().all(is_idle));
    for chunk in &idle {
        drop_idle(builder, &chunk.text);
    }
    if !chunks.is_empty() {
        let on_failure = if stops_on_failure {
            OnFailure::Stop
        } else {
            OnFailure::Continue
        };
        builder.set(Key::OnFailure, on_failure.id(), None);
    }

    let mut staged = Vec::new();
    for chunk in chunks {
        // Under `stop`, a script whose failure blocked nothing stays a part, so that it still
        // cannot.
        let would_become_a_gate = stops_on_failure && !chunk.is_gate && chunk.stage == Stage::Pre;
        if would_become_a_gate && builder.os.has_cloud_init() {
            let shebang = if chunk.text.starts_with("#!") {
                ""
            } else {
                "#!/bin/bash\n"
            };
            push_extra_part(builder, chunk.text.between(shebang, ""));
        } else {
            staged.push(chunk);
        }
    }

    for &stage in Stage::ALL {
        let stage_chunks: Vec<_> = staged.iter().filter(|chunk| chunk.stage == stage).collect();
        let text = stage_text(builder, &stage_chunks, stops_on_failure);
        let text = spell_out(builder, text, ScriptDestination::Stage);
        let earlier = builder.take(stage.key()).text();
        builder.put(stage.key(), earlier.then(text).into());
    }
}

/// Joins the chunks of one stage into one script. If the preset `stops` on failure, the stage's
/// shell starts with `-e` on.
fn stage_text(builder: &mut PresetBuilder, chunks: &[&Chunk], stops: bool) -> MappedText {
    let texts: Vec<_> = chunks
        .iter()
        .map(|chunk| without_shell_shebang(builder, &chunk.text))
        .collect();
    if builder.os == Os::Windows || chunks.is_empty() {
        return texts.into_iter().collect();
    }
    if let ([chunk], [text]) = (chunks, texts.as_slice()) {
        return with_its_errexit(text.clone(), chunk, stops);
    }

    // Each of these scripts ran even if the one before it had failed.
    let mut joined = MappedText::from(if stops { "set +e\n" } else { "" });
    for (position, chunk) in chunks.iter().enumerate() {
        let later = text::join(texts[position + 1..].iter().map(|text| &text[..]), "\n");
        let script = with_its_errexit(texts[position].clone(), chunk, false);
        joined.push(isolated(script, &later));
    }
    joined
}

/// Puts `set -e` or `set +e` in front of the script, if the stage's shell would otherwise start it
/// with another setting than its chunk had.
fn with_its_errexit(script: MappedText, chunk: &Chunk, shell_has_errexit: bool) -> MappedText {
    if chunk.starts_with_errexit == shell_has_errexit
        || !shell::is_shell(&script)
        || shell_options::opens_with_errexit_switch(&script)
    {
        return script;
    }
    script.between(
        if shell_has_errexit {
            "set +e\n"
        } else {
            "set -e\n"
        },
        "",
    )
}

/// Returns the script without blank lines around it, and without a shell's shebang, which a stage
/// does not need. The options of the shebang become a `set` line.
fn without_shell_shebang(builder: &mut PresetBuilder, text: &MappedText) -> MappedText {
    let text = text.after(text.len() - text.trim_start_matches('\n').len());
    let text = text
        .slice(0..text.trim_end_matches('\n').len())
        .with_final_newline();
    if shell::shebang(text.trim_start()).is_none() || !shell::is_shell(text.trim_start()) {
        return text;
    }

    let shebang = text.rows().next().unwrap_or_default();
    builder.report.mark_carried(shebang.places());
    let rest = text.after(shebang.len());
    let rest = rest.after(rest.len() - rest.trim_start_matches('\n').len());

    let options = shell_options::in_shebang(text.trim_start());
    if options.is_empty() {
        return rest;
    }
    MappedText::with_place(format!("set {}\n", options.join(" ")), shebang.place_at(0)).then(rest)
}
