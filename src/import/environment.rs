//! What a script handed to its bootstrap call besides arguments. In a preset the call has a process
//! of its own, so none of it would arrive.

use std::collections::HashSet;
use std::ops::Range;

use super::assignments::{exports_before, stands_alone};
use super::draft::PresetBuilder;
use crate::eks::{bootstrap, commands, host, ids};
use crate::finding::{Finding, Rule, message, short};
use crate::node::Piece;
use crate::preset::{Key, Recipe};
use crate::syntax::script::{self, Assignment, Command};
use crate::syntax::source::MappedText;
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

/// Sourcing one of these exports nothing that the export does not have.
const STOCK_FILES: [&str; 2] = ["bootstrap.helper.sh", "os-release"];

/// Accounts for the environment of `call`, or of a call that EKS appends if there is none. Returns
/// the statements that became the proxy recipe.
pub fn import(
    draft: &mut PresetBuilder,
    piece: &Piece,
    call: Option<&Command>,
) -> Vec<Range<usize>> {
    let span = call.map_or(piece.text.len()..piece.text.len(), |call| call.span.clone());
    for command in piece
        .script
        .commands
        .iter()
        .filter(|command| command.span.end <= span.start)
    {
        shell_state(draft, piece, command);
    }
    let call_text = &piece.text[span.clone()];
    let in_arguments: HashSet<_> = script::names_in(call_text).collect();
    let mut exports = exports_before(piece, &span);
    exports.retain(|set| !bootstrap::variables().any(|(_, name)| name == set.name));
    let (proxies, mut others): (Vec<_>, Vec<_>) =
        exports.into_iter().partition(|set| is_proxy(set));
    // A variable that the call names only holds an argument, unless the AWS CLI reads it too.
    others.retain(|set| {
        !in_arguments.contains(set.name.as_str())
            || set.name.starts_with("AWS_")
            || span.contains(&set.span.start)
    });

    let reaches_the_call = draft.os.has_bootstrap_sh()
        && !call_text.contains("sudo ")
        && !piece.text[..span.start].contains("unset ");
    let taken = if reaches_the_call && take_proxy(draft, piece, &proxies) {
        proxies
    } else {
        others.extend(proxies);
        Vec::new()
    };
    let mut spans: Vec<_> = others.iter().map(|set| set.span.clone()).collect();
    spans.sort_by_key(|span| span.start);
    spans.dedup();
    for span in spans {
        let why = message![
            "the bootstrap saw this variable, and the export's call will not; for a proxy, set ",
            Recipe::Proxy.path()
        ];
        draft.needs_you(&piece.text.slice(span).typed(), why);
    }
    let alone = taken.into_iter().filter(|set| stands_alone(piece, set));
    alone.map(|set| set.statement.clone()).collect()
}

/// Accounts for a command before the call that changes the shell in which the call ran.
fn shell_state(draft: &mut PresetBuilder, piece: &Piece, command: &Command) {
    let text = piece.text.slice(command.span.clone()).typed();
    let is_sourced = text.starts_with("source ") || text.starts_with(". ");
    if is_sourced && !STOCK_FILES.contains(&command.program()) && !commands::is_bootstrap(command) {
        let why = message![
            "what this file sets reached the bootstrap and the commands after it, and now reaches only ",
            short(Key::Pre)
        ];
        draft.needs_you(&text, why);
    } else if command.program() == "exec" {
        draft.rewrote(
            &text,
            message![
                "this redirection now covers ",
                short(Key::Pre),
                ", but not the bootstrap or ",
                short(Key::Post)
            ],
        );
    } else if matches!(command.program(), "umask" | "ulimit" | "trap") {
        draft.rewrote(
            &text,
            "this no longer applies to the bootstrap, which has its own process",
        );
    }
}

fn is_proxy(set: &Assignment) -> bool {
    ["http_proxy", "https_proxy", "no_proxy"].contains(&set.name.to_lowercase().as_str())
}

/// The recipe has one URL for HTTP and HTTPS, and takes only what is certain.
fn take_proxy(draft: &mut PresetBuilder, piece: &Piece, proxies: &[&Assignment]) -> bool {
    let (exemptions, urls): (Vec<&Assignment>, Vec<&Assignment>) = proxies
        .iter()
        .partition(|set| set.name.eq_ignore_ascii_case("no_proxy"));
    let Some(https) = urls
        .iter()
        .find(|set| set.name.eq_ignore_ascii_case("https_proxy"))
    else {
        return false;
    };
    let names = exemptions
        .iter()
        .flat_map(|set| set.value.split(','))
        .map(str::trim);
    let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
    let is_sound = proxies
        .iter()
        .all(|set| !set.is_conditional && !unknown::is_in(&set.value))
        && urls.iter().all(|set| set.value == https.value)
        && host::url(&https.value).is_ok()
        && names.iter().all(|name| ids::made_of(name, "-.:/"));
    if !is_sound {
        return false;
    }
    let at = piece.text.near(https.span.start);
    draft.set(Key::ProxyUrl, &https.value, at.clone());
    for name in names {
        draft.push(Key::NoProxy, Tree::string(name, at.clone()));
    }
    let lines: MappedText = proxies
        .iter()
        .map(|set| piece.text.slice(set.span.clone()))
        .collect();
    draft.rewrote(
        &lines,
        message!["the bootstrap's proxy is now ", Recipe::Proxy.path()],
    );
    let message = message![
        Recipe::Proxy.path(),
        " reaches further than this variable did: containerd, the kubelet and every stage use it, for HTTP too, and private ranges go direct"
    ];
    let help = message!["add the hosts that have to stay direct to ", Key::NoProxy];
    draft.findings.push(
        Finding::warning(Rule::Rewritten, message)
            .help(help)
            .at_place(at),
    );
    true
}
