//! The commands of a group, sorted into stages.

use super::draft::PresetBuilder;
use super::isolation::isolated;
use super::script_text::{ScriptDestination, drop_idle, extra_part, is_idle, spell_out};
use super::split::{Chunk, ScriptStart, split};
use super::{configs, options, our_export, shell_options};
use crate::eks::{AmiMode, Os};
use crate::node::{CommandList, Piece, PieceKind};
use crate::preset::{Key, OnFailure, Stage};
use crate::read::NodeGroup;
use crate::syntax::source::MappedText;
use crate::syntax::{shell, text};

pub fn import(draft: &mut PresetBuilder, group: &NodeGroup) {
    let (mut chunks, mut has_bootstrapped) = (Vec::new(), false);
    for piece in group
        .data
        .scripts()
        .into_iter()
        .chain(group.data.of_kind(PieceKind::Inert))
    {
        let follows_eks = (draft.os, draft.mode) == (Os::Al2, AmiMode::Managed)
            && piece.list == Some(CommandList::Runcmd);
        let start = if has_bootstrapped || follows_eks {
            ScriptStart::AfterBootstrap
        } else {
            ScriptStart::BeforeBootstrap
        };
        chunks.extend(import_piece(draft, group, piece, start));
        has_bootstrapped |= piece.calls_bootstrap() && draft.os != Os::Al2023;
    }
    for piece in group.dropped.iter().filter(|piece| piece.is_script()) {
        chunks.extend(import_piece(
            draft,
            group,
            piece,
            ScriptStart::BeforeBootstrap,
        ));
    }
    join(draft, chunks);
}

/// Returns what is left of the piece for the stages.
fn import_piece(
    draft: &mut PresetBuilder,
    group: &NodeGroup,
    piece: &Piece,
    start: ScriptStart,
) -> Vec<Chunk> {
    let is_imported_elsewhere = match piece.list {
        Some(CommandList::Bootcmd) => true,
        Some(CommandList::CfnInit) => !piece.calls_bootstrap(),
        Some(CommandList::Runcmd) | None => false,
    };
    match piece.kind {
        _ if piece.is_ours() => our_export::import(draft, piece),
        _ if piece.is_from_eks => {
            piece.calls().for_each(|call| options::call(draft, &call));
            draft.rewrote(&piece.text, "EKS adds this part itself");
            for line in piece.text.lines().filter(|line| !line.starts_with("#!")) {
                draft.keep_comments(line.find('#').map_or("", |start| &line[start..]));
            }
        }
        _ if !piece.is_typed() || is_imported_elsewhere => {}
        PieceKind::Inert if piece.text.trim().is_empty() => {}
        PieceKind::Inert
            if piece.part.is_some() && PieceKind::of_text(&piece.text) == PieceKind::NodeConfig =>
        {
            let config = Piece::new(PieceKind::NodeConfig, piece.text.clone(), "");
            if config.fault.is_none() {
                configs::import(draft, &config);
                draft.rewrote(
                    &piece.text,
                    "nodeadm never read this NodeConfig, which now applies",
                );
            }
        }
        PieceKind::Boothook => {
            let is_marked = piece.text.starts_with("#cloud-boothook");
            let marker = if is_marked { "" } else { "#cloud-boothook\n" };
            extra_part(draft, piece.text.clone().between(marker, ""));
        }
        _ if draft.is_of_our_export
            && !piece.is_inner
            && !piece.calls_bootstrap()
            && piece.text.starts_with("#!") =>
        {
            extra_part(draft, piece.text.clone());
        }
        _ => return split(draft, group, piece, start).into(),
    }
    Vec::new()
}

fn join(draft: &mut PresetBuilder, chunks: Vec<Chunk>) {
    let stops = chunks.iter().any(|chunk| chunk.is_gate);
    let (idle, chunks): (Vec<_>, Vec<_>) = chunks
        .into_iter()
        .partition(|chunk| chunk.text.lines().all(is_idle));
    for chunk in &idle {
        drop_idle(draft, &chunk.text);
    }
    if !chunks.is_empty() {
        draft.set(
            Key::OnFailure,
            if stops {
                OnFailure::Stop
            } else {
                OnFailure::Continue
            }
            .id(),
            None,
        );
    }
    // Under `stop`, a script whose failure blocked nothing stays a part, so that it still cannot.
    let is_apart = |chunk: &Chunk| {
        stops && !chunk.is_gate && chunk.stage == Stage::Pre && draft.os.has_cloud_init()
    };
    let (apart, chunks): (Vec<_>, Vec<_>) = chunks.into_iter().partition(is_apart);
    for chunk in apart {
        let shebang = if chunk.text.starts_with("#!") {
            ""
        } else {
            "#!/bin/bash\n"
        };
        extra_part(draft, chunk.text.between(shebang, ""));
    }
    for &stage in Stage::ALL {
        let of_the_stage: Vec<_> = chunks.iter().filter(|chunk| chunk.stage == stage).collect();
        let text = stage_text(draft, &of_the_stage, stops);
        let text = spell_out(draft, text, ScriptDestination::Stage);
        let earlier = draft.take(stage.key()).text();
        draft.put(stage.key(), earlier.then(text).into());
    }
}

/// The scripts of one stage as one. If the preset `stops`, the stage starts with `-e` on.
fn stage_text(draft: &mut PresetBuilder, chunks: &[&Chunk], stops: bool) -> MappedText {
    let texts: Vec<_> = chunks
        .iter()
        .map(|chunk| plain(draft, &chunk.text))
        .collect();
    if draft.os == Os::Windows || chunks.is_empty() {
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

/// The script with `-e` as it had it at its start, for a shell in which that option `is_on`.
fn with_its_errexit(script: MappedText, chunk: &Chunk, is_on: bool) -> MappedText {
    if chunk.starts_with_errexit == is_on
        || !shell::is_shell(&script)
        || shell_options::opens_with_errexit_switch(&script)
    {
        return script;
    }
    script.between(if is_on { "set +e\n" } else { "set -e\n" }, "")
}

/// The script without a shell's shebang, which a stage does not need. Its options become a `set` line.
fn plain(draft: &mut PresetBuilder, text: &MappedText) -> MappedText {
    let text = text.after(text.len() - text.trim_start_matches('\n').len());
    let text = text
        .slice(0..text.trim_end_matches('\n').len())
        .with_final_newline();
    if shell::shebang(text.trim_start()).is_none() || !shell::is_shell(text.trim_start()) {
        return text;
    }

    let first = text.rows().next().unwrap_or_default();
    draft.report.carried(first.places());
    let rest = text.after(first.len());
    let rest = rest.after(rest.len() - rest.trim_start_matches('\n').len());

    let options = shell_options::in_shebang(text.trim_start());
    if options.is_empty() {
        return rest;
    }
    MappedText::on(format!("set {}\n", options.join(" ")), first.at(0)).then(rest)
}
