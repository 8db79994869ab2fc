//! The commands of a group, sorted into stages.

use super::draft::Draft;
use super::report::Disposition;
use super::script_text::{drop_idle, extra_part, is_idle, spell_out};
use super::split::{Chunk, split};
use super::{configs, options, own};
use crate::eks::{AmiMode, Os};
use crate::node::{CommandList, Kind, Piece};
use crate::preset::{Key, OnFailure, Stage};
use crate::read::Group;
use crate::syntax::script::{self, Command};
use crate::syntax::shell;
use crate::syntax::source::Mapped;

/// What a script would do to its neighbours, if they shared a process.
const LEAKS: [&str; 9] = ["exit", "exec", "cd", "set", "trap", "umask", "return", "shopt", "pushd"];

pub fn import(draft: &mut Draft, group: &Group) {
    let is_ours = group.is_our_export();
    let (mut chunks, mut is_after) = (Vec::new(), false);
    let ran = group.data.scripts().into_iter().chain(group.data.of_kind(Kind::Inert));
    let dropped = group.dropped.iter().filter(|piece| piece.is_script());
    let pieces = ran.map(|piece| (piece, true)).chain(dropped.map(|piece| (piece, false)));
    for (piece, did_run) in pieces {
        let follows_eks = (draft.os, draft.mode) == (Os::Al2, AmiMode::Managed)
            && piece.list == Some(CommandList::Runcmd);
        match piece.kind {
            _ if own::is_ours(piece) => own::import(draft, piece),
            _ if piece.is_from_eks || is_ours && piece.calls_bootstrap() => {
                piece.calls().for_each(|call| options::call(draft, &call))
            }
            _ if !piece.is_typed()
                || piece.list == Some(CommandList::Bootcmd)
                || (piece.list == Some(CommandList::CfnInit) && !piece.calls_bootstrap()) => {}
            Kind::Inert if piece.text.trim().is_empty() => {}
            Kind::Inert
                if piece.part.is_some() && Kind::of_text(&piece.text) == Kind::NodeConfig =>
            {
                configs::import(draft, &Piece::new(Kind::NodeConfig, piece.text.clone(), ""));
                draft.rewrote(&piece.text, "nodeadm never read this NodeConfig, which now applies");
            }
            Kind::Boothook if piece.text.starts_with("#cloud-boothook") => {
                extra_part(draft, piece.text.clone())
            }
            Kind::Boothook => {
                extra_part(draft, piece.text.clone().between("#cloud-boothook\n", ""))
            }
            _ if is_ours && !piece.is_inner && piece.text.starts_with("#!") => {
                extra_part(draft, piece.text.clone())
            }
            _ => chunks.extend(split(draft, group, piece, did_run && (is_after || follows_eks))),
        }
        is_after |= did_run && piece.calls_bootstrap() && draft.os != Os::Al2023;
    }
    join(draft, chunks);
}

fn join(draft: &mut Draft, chunks: Vec<Chunk>) {
    let stops = chunks.iter().any(|chunk| chunk.is_gate);
    let (idle, chunks): (Vec<_>, Vec<_>) =
        chunks.into_iter().partition(|chunk| chunk.text.lines().all(is_idle));
    for chunk in &idle {
        drop_idle(draft, &chunk.text);
    }
    if !chunks.is_empty() {
        draft.set(
            Key::OnFailure,
            if stops { OnFailure::Stop } else { OnFailure::Continue }.id(),
            None,
        );
    }
    // A script whose failure blocked nothing must not start to.
    let is_apart = |chunk: &Chunk| {
        stops && !chunk.is_gate && chunk.stage == Stage::Pre && draft.os.has_cloud_init()
    };
    let (apart, chunks): (Vec<_>, Vec<_>) = chunks.into_iter().partition(is_apart);
    for chunk in apart {
        let shebang = if chunk.text.starts_with("#!") { "" } else { "#!/bin/bash\n" };
        extra_part(draft, chunk.text.between(shebang, ""));
    }
    for &stage in Stage::ALL {
        let texts: Vec<_> = chunks
            .iter()
            .filter(|chunk| chunk.stage == stage)
            .map(|chunk| plain(draft, &chunk.text))
            .collect();
        let is_shared = texts.len() > 1 && draft.os != Os::Windows;
        let text: Mapped =
            texts.into_iter().map(|text| if is_shared { isolated(text) } else { text }).collect();
        let text = spell_out(draft, text, true);
        draft.put(stage.key(), text.into());
    }
}

/// Without the shebang of bash, which a stage has anyway. Its options become a `set` line.
fn plain(draft: &mut Draft, text: &Mapped) -> Mapped {
    let text = text.after(text.len() - text.trim_start_matches('\n').len());
    let text = text.slice(0..text.trim_end_matches('\n').len()).with_final_newline();
    let Some(words) =
        shell::shebang(text.trim_start()).filter(|_| shell::is_shell(text.trim_start()))
    else {
        return text;
    };
    let (first, options) = (
        text.rows().next().unwrap_or_default(),
        words.iter().filter(|word| word.len() > 1 && word.starts_with('-') && **word != "-S"),
    );
    draft.report.mark(first.places(), Disposition::Carried, "");
    let set = Mapped::on(
        options.map(|option| format!("set {option}\n")).collect::<String>(),
        first.at(0),
    );
    let rest = text.after(first.len());
    set.then(rest.after(rest.len() - rest.trim_start_matches('\n').len()))
}

/// Each script had a process of its own.
fn isolated(text: Mapped) -> Mapped {
    if let Some(interpreter) = shell::shebang(&text).map(|words| words.join(" ")) {
        let end = shell::marker("EOF", &text);
        return text.between(&format!("{interpreter} <<'{end}'\n"), &format!("{end}\n"));
    }
    let script = script::from_bash(&text);
    let is_exec = |command: &Command| {
        text.get(command.span.clone()).is_some_and(|source| source.starts_with("exec"))
    };
    let leaks = script
        .commands
        .iter()
        .any(|command| LEAKS.contains(&command.program()) || is_exec(command))
        || script.assignments.iter().any(|set| set.is_exported);
    if leaks { text.between("(\n", ")\n") } else { text }
}
