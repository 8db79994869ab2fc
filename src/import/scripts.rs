//! The commands of a group, sorted into stages.

use super::draft::Draft;
use super::script_text::{Destination, drop_idle, extra_part, is_idle, spell_out};
use super::split::{Chunk, ScriptStart, split};
use super::{configs, options, own};
use crate::eks::{AmiMode, Os};
use crate::node::{CommandList, Kind, Piece};
use crate::preset::{Key, OnFailure, Stage};
use crate::read::Group;
use crate::syntax::script::{self, Command};
use crate::syntax::shell;
use crate::syntax::source::Mapped;

/// The commands with which a script would disturb its neighbours, if they shared a process.
const LEAKS: [&str; 9] = [
    "exit", "exec", "cd", "set", "trap", "umask", "return", "shopt", "pushd",
];

pub fn import(draft: &mut Draft, group: &Group) {
    let (mut chunks, mut has_bootstrapped) = (Vec::new(), false);
    for piece in group
        .data
        .scripts()
        .into_iter()
        .chain(group.data.of_kind(Kind::Inert))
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
fn import_piece(draft: &mut Draft, group: &Group, piece: &Piece, start: ScriptStart) -> Vec<Chunk> {
    let is_imported_elsewhere = match piece.list {
        Some(CommandList::Bootcmd) => true,
        Some(CommandList::CfnInit) => !piece.calls_bootstrap(),
        Some(CommandList::Runcmd) | None => false,
    };
    match piece.kind {
        _ if piece.is_ours() => own::import(draft, piece),
        _ if piece.is_from_eks => {
            piece.calls().for_each(|call| options::call(draft, &call));
            draft.rewrote(&piece.text, "EKS adds this part itself");
            for line in piece.text.lines().filter(|line| !line.starts_with("#!")) {
                draft.keep_comments(line.find('#').map_or("", |start| &line[start..]));
            }
        }
        _ if !piece.is_typed() || is_imported_elsewhere => {}
        Kind::Inert if piece.text.trim().is_empty() => {}
        Kind::Inert if piece.part.is_some() && Kind::of_text(&piece.text) == Kind::NodeConfig => {
            let config = Piece::new(Kind::NodeConfig, piece.text.clone(), "");
            if config.fault.is_none() {
                configs::import(draft, &config);
                draft.rewrote(
                    &piece.text,
                    "nodeadm never read this NodeConfig, which now applies",
                );
            }
        }
        Kind::Boothook => {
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

fn join(draft: &mut Draft, chunks: Vec<Chunk>) {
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
        let texts: Vec<_> = chunks
            .iter()
            .filter(|chunk| chunk.stage == stage)
            .map(|chunk| plain(draft, &chunk.text))
            .collect();
        let is_shared = texts.len() > 1 && draft.os != Os::Windows;
        let text: Mapped = texts
            .into_iter()
            .map(|text| if is_shared { isolated(text) } else { text })
            .collect();
        let text = spell_out(draft, text, Destination::Stage);
        let earlier = draft.take(stage.key()).text();
        draft.put(stage.key(), earlier.then(text).into());
    }
}

/// The script without a shell's shebang, which a stage does not need. Its options become `set` lines.
fn plain(draft: &mut Draft, text: &Mapped) -> Mapped {
    let text = text.after(text.len() - text.trim_start_matches('\n').len());
    let text = text
        .slice(0..text.trim_end_matches('\n').len())
        .with_final_newline();
    let Some(words) =
        shell::shebang(text.trim_start()).filter(|_| shell::is_shell(text.trim_start()))
    else {
        return text;
    };
    let (first, options) = (
        text.rows().next().unwrap_or_default(),
        words
            .iter()
            .filter(|word| word.len() > 1 && word.starts_with('-') && **word != "-S"),
    );
    draft.report.carried(first.places());
    let set = Mapped::on(
        options
            .map(|option| format!("set {option}\n"))
            .collect::<String>(),
        first.at(0),
    );
    let rest = text.after(first.len());
    set.then(rest.after(rest.len() - rest.trim_start_matches('\n').len()))
}

/// The script in a process of its own, as it had before, if it could disturb its neighbours.
fn isolated(text: Mapped) -> Mapped {
    if let Some(interpreter) = shell::shebang(&text).map(|words| words.join(" ")) {
        let end = shell::marker("EOF", &text);
        return text.between(&format!("{interpreter} <<'{end}'\n"), &format!("{end}\n"));
    }
    let script = script::from_bash(&text);
    let is_exec = |command: &Command| {
        text.get(command.span.clone())
            .is_some_and(|source| source.starts_with("exec"))
    };
    let leaks = script
        .commands
        .iter()
        .any(|command| LEAKS.contains(&command.program()) || is_exec(command))
        || script.assignments.iter().any(|set| set.is_exported);
    if leaks {
        text.between("(\n", ")\n")
    } else {
        text
    }
}
