//! The commands of a group, sorted into stages.

use std::ops::Range;

use super::assignments::{needed_by, unused_after};
use super::draft::Draft;
use super::report::Fate;
use super::{options, own};
use crate::eks::tools::{Input, Promise};
use crate::eks::{AmiMode, Os};
use crate::finding::{Finding, Rule};
use crate::preset::{Key, OnFailure, Stage};
use crate::read::{Call, Group, Kind, Piece};
use crate::syntax::script::{self, Assignment, Command};
use crate::syntax::source::Mapped;
use crate::syntax::tree::Node;
use crate::syntax::{hcl, unknown};
use crate::syntax::{shell, text};

/// What a script would do to its neighbours, if they shared a process.
const LEAKS: [&str; 9] = ["exit", "exec", "cd", "set", "trap", "umask", "return", "shopt", "pushd"];

/// What may stand beside a bootstrap call, and go with it.
const REPORTING: [&str; 7] = ["exit", "true", "tee", "echo", "logger", "Out-Null", "Out-File"];
const GIVING_UP: [&str; 4] = ["shutdown", "poweroff", "halt", "reboot"];

/// The part of one script that goes to one stage.
struct Chunk {
    stage: Stage,
    text: Mapped,
    /// A failure in it kept the bootstrap from running.
    is_gate: bool,
}

pub fn import(draft: &mut Draft, group: &Group) {
    let is_ours = group.is_our_export();
    let (mut chunks, mut is_after) = (Vec::new(), false);
    let scripts = group
        .data
        .scripts()
        .into_iter()
        .chain(group.data.of_kind(Kind::Inert))
        .map(|piece| (piece, true));
    for (piece, did_run) in scripts
        .chain(group.dropped.iter().filter(|piece| piece.is_script()).map(|piece| (piece, false)))
    {
        let follows_eks =
            (draft.os, draft.mode) == (Os::Al2, AmiMode::Managed) && piece.label == "runcmd";
        match piece.kind {
            _ if own::is_ours(piece) => own::import(draft, piece),
            _ if piece.is_from_eks || is_ours && piece.calls_bootstrap() => {
                piece.calls().for_each(|call| options::call(draft, &call))
            }
            _ if !piece.is_typed()
                || piece.label == "bootcmd"
                || (piece.label.starts_with("cfn-init") && !piece.calls_bootstrap()) => {}
            Kind::Inert if piece.text.trim().is_empty() => {}
            Kind::Inert
                if piece.part.is_some() && Kind::of_text(&piece.text) == Kind::NodeConfig =>
            {
                options::data(draft, &Piece::new(Kind::NodeConfig, piece.text.clone(), ""));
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

/// Whether a line does nothing that outlasts its script.
pub fn is_idle(row: &str) -> bool {
    let row = row.trim();
    row.is_empty()
        || row.starts_with('#')
        || (row.starts_with("set -") && !row.contains([';', '&', '|']))
        || row.starts_with("$ErrorActionPreference")
}

/// Accounts for a script of idle lines only.
pub fn drop_idle(draft: &mut Draft, script: &Mapped) {
    draft.rewrote(script, "no commands are left for these lines to apply to");
    let comments: Mapped = script
        .rows()
        .filter(|row| row.trim_start().starts_with('#') && !row.starts_with("#!"))
        .collect();
    draft.keep(&comments, "Comments of the source:");
}

pub fn extra_part(draft: &mut Draft, text: Mapped) {
    let text = spell_out(draft, text.with_final_newline(), false);
    draft.push(Key::ExtraParts, text.into());
}

fn join(draft: &mut Draft, chunks: Vec<Chunk>) {
    let stops = chunks.iter().any(|chunk| chunk.is_gate);
    let (idle, chunks): (Vec<_>, Vec<_>) =
        chunks.into_iter().partition(|chunk| chunk.text.lines().all(is_idle));
    idle.iter().for_each(|chunk| drop_idle(draft, &chunk.text));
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
    draft.report.mark(first.places(), Fate::Carried, "");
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

/// Writes each unknown out. A Terraform variable becomes one of `env`, where the shell would expand
/// it.
fn spell_out(draft: &mut Draft, text: Mapped, has_env: bool) -> Mapped {
    let unknowns: Vec<_> = unknown::all(&text).collect();
    let offsets: Vec<_> = unknowns.iter().map(|unknown| unknown.span.start).collect();
    let expands =
        if unknowns.is_empty() { Vec::new() } else { script::is_expanded(&text, &offsets) };
    let (mut spelt, mut done) = (Mapped::default(), 0);
    for (unknown, expands) in unknowns.iter().zip(expands) {
        let own = text.slice(unknown.span.clone());
        let is_usable = has_env && expands && draft.os.has_cloud_init() && shell::is_shell(&text);
        let variable = unknown
            .expression
            .strip_prefix("var.")
            .filter(|name| is_usable && hcl::is_name(name) && !name.contains('-'));
        let written = match variable {
            Some(name) => {
                draft.put(Key::Env, Node::string(name, own.near(0)).keyed("var").keyed(name));
                draft.rewrote(
                    &own,
                    "a Terraform variable now reaches the script through `commands.env`",
                );
                format!("${{{name}}}")
            }
            None if unknown.is_directive() => {
                let why = "this part of the template depends on values that are only known at deploy time, and is left out";
                draft.needs_you(&Mapped::on(unknown.expression.clone(), own.near(0)), why);
                String::new()
            }
            None => {
                let message = format!(
                    "`{}` was filled in at deploy time, and now stands in the script as plain text",
                    unknown.expression
                );
                draft.needs_you(&Mapped::on(unknown::reveal(&own), own.near(0)), &message);
                unknown::reveal(&own)
            }
        };
        spelt =
            spelt.then(text.slice(done..unknown.span.start)).then(Mapped::on(written, own.near(0)));
        done = unknown.span.end;
    }
    spelt.then(text.after(done))
}

fn has_errexit(piece: &Piece, before: usize) -> bool {
    if piece.kind == Kind::PowerShell {
        return piece.script.assignments.iter().any(|set| {
            set.name.eq_ignore_ascii_case("ErrorActionPreference")
                && set.value.eq_ignore_ascii_case("stop")
        });
    }
    let at_first = shell::has_errexit_in_shebang(&piece.text);
    let earlier = piece
        .script
        .commands
        .iter()
        .filter(|command| command.span.start < before && !command.flow.is_conditional);
    earlier.fold(at_first, |is_on, command| match command.program() {
        "set"
            if command.arguments().iter().any(|word| shell::is_errexit(word, '+'))
                || (command.has("+o") && command.has("errexit")) =>
        {
            false
        }
        "set" => {
            is_on
                || command.has("errexit")
                || command.arguments().iter().any(|word| shell::is_errexit(word, '-'))
        }
        _ => is_on,
    })
}

/// The statements that the export has its own version of, each with what became of it.
fn replaced(
    draft: &mut Draft,
    group: &Group,
    piece: &Piece,
    calls: &[Call],
) -> Vec<(Range<usize>, &'static str)> {
    let mut spans = Vec::new();
    for call in calls {
        options::call(draft, call);
        let (command, whole) = (call.command, piece.text.slice(call.command.statement.clone()));
        let others = || {
            piece.script.commands.iter().filter(|other| {
                other.statement == command.statement && !command.span.contains(&other.span.start)
            })
        };
        let gives_up = |other: &Command| GIVING_UP.contains(&other.program());
        if command.span.start == command.statement.start
            && others().all(|other| gives_up(other) || REPORTING.contains(&other.program()))
        {
            if others().any(gives_up) {
                draft.needs_you(
                    &whole,
                    "the export does not stop the instance when its bootstrap fails",
                );
            }
            spans.push((command.statement.clone(), ""));
        } else {
            draft.needs_you(&whole, "the bootstrap call stood among other commands, and is now the export's; the rest runs before it");
            spans.push((
                command.span.clone(),
                if piece.kind == Kind::PowerShell { "$null" } else { "true" },
            ));
        }
        draft.rewrote(
            &piece.text.slice(command.span.clone()),
            "the export calls the bootstrap, with these arguments as options",
        );
    }
    let is_plain = |command: &&Command| {
        command.span.start == command.statement.start && !command.flow.is_conditional
    };
    for command in piece.script.commands.iter().filter(is_plain) {
        let why = match command.program().trim_end_matches(".exe") {
            "bootstrap.helper.sh" => "the export reads eksctl's variables itself",
            "cfn-signal" => {
                "the `cloudformation` target signals by itself, once the node has joined"
            }
            "cfn-init" if !group.init.is_empty() => "what cfn-init ran is now in `setup`",
            "nodeadm" if command.has("init") && command.words.len() == 2 => {
                "the AMI runs nodeadm by itself"
            }
            _ => continue,
        };
        draft.rewrote(&piece.text.slice(command.statement.clone()), why);
        spans.push((command.statement.clone(), ""));
    }
    let feeds = |set: &Assignment| {
        calls
            .iter()
            .flat_map(|call| &call.arguments)
            .any(|argument| argument.is_variable && argument.offset == set.span.start)
    };
    let unused = unused_after(
        piece,
        &spans.iter().map(|(span, _)| span.clone()).collect::<Vec<_>>(),
        &feeds,
    );
    unused.iter().for_each(|span| {
        draft.rewrote(&piece.text.slice(span.clone()), "only the bootstrap call read this")
    });
    spans.extend(unused.into_iter().map(|span| (span, "")));
    spans.sort_by_key(|(span, _)| span.start);
    spans
}

/// `text` with each span replaced. A statement that had a line to itself takes the line with it.
pub fn without(text: &Mapped, spans: &[(Range<usize>, &str)], within: Range<usize>) -> Mapped {
    let (mut rest, mut done) = (Mapped::default(), within.start);
    for (span, instead) in spans.iter().filter(|(span, _)| within.contains(&span.start)) {
        if span.start < done {
            continue;
        }
        let after = text[span.end..].trim_start_matches([' ', '\t', ';']);
        let starts_line =
            text[..span.start].trim_end_matches([' ', '\t']).ends_with('\n') || span.start == 0;
        let after = after.strip_prefix('\n').filter(|_| starts_line).unwrap_or(after);
        rest = rest
            .then(text.slice(done..span.start))
            .then(Mapped::on(*instead, text.near(span.start)));
        done = if instead.is_empty() { text.len() - after.len() } else { span.end };
    }
    rest.then(text.slice(done.min(within.end)..within.end))
}

fn split(draft: &mut Draft, group: &Group, piece: &Piece, is_after: bool) -> Vec<Chunk> {
    let calls: Vec<_> = piece.calls().collect();
    let spans = replaced(draft, group, piece, &calls);
    let is_plain = |call: &&Call| {
        spans.iter().any(|(span, instead)| *span == call.command.statement && instead.is_empty())
            && draft.os != Os::Al2023
    };
    let cut =
        calls.iter().find(is_plain).map_or(piece.text.len(), |call| call.command.statement.start);
    let is_gate = (!calls.is_empty() || (draft.os, draft.mode) == (Os::Windows, AmiMode::Managed))
        && draft.os != Os::Al2023
        && has_errexit(piece, cut);
    let [first, second] =
        [0..cut, cut..piece.text.len()].map(|half| without(&piece.text, &spans, half).typed());
    if piece.kind == Kind::Inert {
        let message = "nothing on the node took this for a script, so it never ran";
        draft.findings.push(
            Finding::warning(Rule::MissingWrapper, message)
                .help("it is in a stage now, and will")
                .there(piece.at()),
        );
    }
    let first = if piece.kind == Kind::Batch {
        first.with_final_newline().between(
            "Set-Content \"$env:TEMP\\user-data.cmd\" @'\n",
            "'@\ncmd.exe /c \"$env:TEMP\\user-data.cmd\"\n",
        )
    } else {
        first
    };
    let shared = state_for(piece, &second, cut).into_iter();
    let shared = shared.map(|statement| piece.text.slice(statement).with_final_newline());
    let second = if second.trim().is_empty() {
        second
    } else {
        let shared = shared.collect::<Mapped>().typed();
        draft.rewrote(&shared, "`post` has a process of its own, so this runs again there");
        shared.then(second)
    };
    warn_of_functions(draft, &first, &second);

    let is_every_boot = piece.is_every_boot() || group.data.persist.is_some();
    let stage = |text: &Mapped, is_after: bool| match text
        .places()
        .last()
        .and_then(|at| Input::named(at.input))
        .map(|input| input.promise)
    {
        Some(Promise::After) => Stage::Post,
        _ if is_after => Stage::Post,
        _ if is_every_boot => Stage::EveryBoot,
        _ => Stage::Pre,
    };
    if let Some(at) = second.near(0).filter(|_| !second.trim().is_empty()) {
        let message = "these commands ran as soon as the bootstrap call returned; as `post` they wait until the node has registered";
        draft.findings.push(
            Finding::note(Rule::Rewritten, message)
                .help("`commands.post-timeout` limits the wait")
                .there(Some(at)),
        );
    }
    vec![
        Chunk { stage: stage(&first, is_after), text: first, is_gate },
        Chunk { stage: stage(&second, true), text: second, is_gate: false },
    ]
}

/// The statements before `cut` that set up what `later` relies on: its variables and its folder.
fn state_for(piece: &Piece, later: &str, cut: usize) -> Vec<Range<usize>> {
    let moves = piece.script.commands.iter().filter(|command| {
        matches!(command.program(), "cd" | "Set-Location")
            && command.span.start == command.statement.start
            && command.span.end <= cut
            && command.span.end >= command.statement.end
    });
    let moves: Vec<_> = moves.map(|command| command.statement.clone()).collect();
    let read = text::join(moves.iter().map(|span| &piece.text[span.clone()]).chain([later]), "\n");
    let mut all: Vec<_> =
        needed_by(piece, &read, cut).iter().map(|set| set.statement.clone()).chain(moves).collect();
    all.sort_by_key(|span| span.start);
    all
}

/// Stages share no process, so a function of one is not there in the next.
fn warn_of_functions(draft: &mut Draft, first: &Mapped, second: &Mapped) {
    let name = |row: &Mapped| {
        Some(
            row.trim_start()
                .trim_start_matches("function ")
                .split(['(', '{', ' '])
                .next()?
                .to_owned(),
        )
        .filter(|_| row.contains("()") || row.starts_with("function "))
    };
    let is_used = |name: &String| {
        !name.is_empty()
            && second
                .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
                .any(|word| word == name)
    };
    let used: Vec<_> = first
        .rows()
        .filter(|row| row.contains('{') && name(row).as_ref().is_some_and(is_used))
        .take(16)
        .collect();
    let names = text::join(used.iter().filter_map(name), ", ");
    draft.needs_you(
        &used.into_iter().collect(),
        &format!("`post` runs in a process of its own, and needs its own copy of {names}"),
    );
}
