//! Imports what a script handed to its bootstrap call besides arguments. In a preset the call has a
//! process of its own, so none of it would arrive.

use std::collections::HashSet;
use std::ops::Range;

use super::assignments::{exports_before, is_alone_in_its_statement};
use super::builder::PresetBuilder;
use crate::eks::{bootstrap, commands, host, ids};
use crate::finding::{Finding, Rule, message, short_field_name};
use crate::node::Piece;
use crate::preset::{Key, Recipe};
use crate::syntax::script::{self, Assignment, Command};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::unknown;

/// Sourcing one of these files sets nothing that the exported user data would miss.
const STOCK_FILES: [&str; 2] = ["bootstrap.helper.sh", "os-release"];

/// Handles the environment that the bootstrap `call` inherited from its script, and will not
/// inherit in a preset. Proxy variables move into the preset's proxy recipe if possible, and other
/// exported variables get a `NEEDS YOU` comment.
///
/// `call` is `None` if EKS appends the call to the script. Returns the spans of the proxy
/// assignments that can now be deleted.
pub fn import_or_report_inherited(
    builder: &mut PresetBuilder,
    piece: &Piece,
    call: Option<&Command>,
) -> Vec<Range<usize>> {
    let call_span = match call {
        Some(call) => call.span.clone(),
        None => piece.text.len()..piece.text.len(),
    };
    report_shell_state_before(builder, piece, call_span.start);

    // The variables that bootstrap.sh documents are imported as its arguments.
    let mut exports = exports_before(piece, &call_span);
    exports.retain(|assignment| {
        !bootstrap::options_with_fallback_variables().any(|(_, name)| name == assignment.name)
    });
    // `lost` holds the variables that the bootstrap will no longer see.
    let (proxies, mut lost): (Vec<_>, Vec<_>) = exports
        .into_iter()
        .partition(|assignment| is_proxy(assignment));

    drop_imported_arguments(&mut lost, &piece.text[call_span.clone()], &call_span);

    let is_proxy_imported = if may_use_proxy_recipe(builder, piece, &call_span) {
        import_proxy(builder, piece, &proxies)
    } else {
        false
    };
    if !is_proxy_imported {
        lost.extend(proxies);
        report_lost_variables(builder, piece, &lost);
        return Vec::new();
    }

    report_lost_variables(builder, piece, &lost);
    // A statement that does more than set one proxy variable has to stay.
    proxies
        .into_iter()
        .filter(|assignment| is_alone_in_its_statement(piece, assignment))
        .map(|assignment| assignment.statement.clone())
        .collect()
}

/// Reports each command before the bootstrap call at `call_start`, such as `source` or `umask`,
/// whose effect on the shell will no longer reach the bootstrap.
fn report_shell_state_before(builder: &mut PresetBuilder, piece: &Piece, call_start: usize) {
    for command in &piece.script.commands {
        if command.span.end <= call_start {
            report_shell_state(builder, piece, command);
        }
    }
}

/// Says whether the preset's proxy recipe may replace the proxy variables that the script `piece`
/// exports before its bootstrap call at `call_span`. The call has to be to a `bootstrap.sh` (AL2 or
/// Ubuntu) that is sure to have inherited them.
fn may_use_proxy_recipe(builder: &PresetBuilder, piece: &Piece, call_span: &Range<usize>) -> bool {
    // `sudo` clears the environment, and an `unset` may have removed the proxy.
    let proxy_reached_bootstrap_sh = builder.os.has_bootstrap_sh()
        && !piece.text[call_span.clone()].contains("sudo ")
        && !piece.text[..call_span.start].contains("unset ");
    // The recipe sends more traffic through the proxy than the variables did, so it is not used
    // where the input file has to stay as it is.
    proxy_reached_bootstrap_sh && !builder.leaves_the_file_alone()
}

/// Takes a variable off the `lost` list if the bootstrap call used it only in its arguments, as in
/// `bootstrap.sh $NAME`. Its value was imported with those arguments, and so is not lost. The call
/// is `call_text`, at `call_span` in its script.
fn drop_imported_arguments(lost: &mut Vec<&Assignment>, call_text: &str, call_span: &Range<usize>) {
    let names_in_call: HashSet<_> = script::variable_names_in(call_text).collect();
    lost.retain(|assignment| {
        let is_an_argument = names_in_call.contains(assignment.name.as_str());
        // The bootstrap runs the aws CLI, which also reads `AWS_*` from its environment.
        let is_read_by_the_aws_cli = assignment.name.starts_with("AWS_");
        // In `A=1 bootstrap.sh $A`, the assignment sets the call's environment, and not `$A`.
        let is_in_front_of_the_call = call_span.contains(&assignment.span.start);
        let is_only_an_argument =
            is_an_argument && !is_read_by_the_aws_cli && !is_in_front_of_the_call;
        !is_only_an_argument
    });
}

/// Adds a `NEEDS YOU` comment, in script order, for each of the `lost` assignments in the script
/// `piece`, whose variables the bootstrap will no longer inherit.
fn report_lost_variables(builder: &mut PresetBuilder, piece: &Piece, lost: &[&Assignment]) {
    let mut lost_spans: Vec<_> = lost
        .iter()
        .map(|assignment| assignment.span.clone())
        .collect();
    lost_spans.sort_by_key(|span| span.start);
    lost_spans.dedup();

    for span in lost_spans {
        let why = message![
            "the bootstrap script will no longer see this environment variable; check that the bootstrap works without it. For a proxy variable, use ",
            Recipe::Proxy.path()
        ];
        builder.leave_to_operator(&piece.text.slice(span).without_generated_text(), why);
    }
}

/// Reports a command before the bootstrap call, such as `source`, `exec >log` or `umask`, whose
/// effect on the shell will no longer reach the bootstrap. Other commands are ignored.
fn report_shell_state(builder: &mut PresetBuilder, piece: &Piece, command: &Command) {
    let text = piece
        .text
        .slice(command.span.clone())
        .without_generated_text();
    let is_sourced = text.starts_with("source ") || text.starts_with(". ");

    // The program of a `source` command is the file that it reads. Sourcing one of the
    // `STOCK_FILES` or the bootstrap script sets nothing that the new user data would miss.
    let sources_a_users_file =
        is_sourced && !STOCK_FILES.contains(&command.program()) && !commands::is_bootstrap(command);

    if sources_a_users_file {
        let why = message![
            "the variables and functions of this sourced file no longer reach the bootstrap or the commands after it; check that they are used only in ",
            short_field_name(Key::Pre)
        ];
        builder.leave_to_operator(&text, why);
    } else if command.program() == "exec" {
        builder.mark_rewritten(
            &text,
            message![
                "this `exec` redirection now applies to ",
                short_field_name(Key::Pre),
                ", but not to the bootstrap or to ",
                short_field_name(Key::Post)
            ],
        );
    } else if matches!(command.program(), "umask" | "ulimit" | "trap") {
        builder.mark_rewritten(
            &text,
            "this `umask`, `ulimit` or `trap` command no longer affects the bootstrap, which now runs in its own process",
        );
    }
}

/// Says whether the assignment sets `http_proxy`, `https_proxy` or `no_proxy`, in any letter case.
fn is_proxy(assignment: &Assignment) -> bool {
    ["http_proxy", "https_proxy", "no_proxy"].contains(&assignment.name.to_lowercase().as_str())
}

/// Copies the proxy variables that the script `piece` assigns (`proxies`) into the preset's proxy
/// recipe. Returns false, and changes nothing, if the recipe cannot hold them.
fn import_proxy(builder: &mut PresetBuilder, piece: &Piece, proxies: &[&Assignment]) -> bool {
    let Some(ScriptProxy {
        https,
        direct_hosts,
    }) = proxy_for_the_recipe(proxies)
    else {
        return false;
    };

    let at = piece.text.place_near(https.span.start);
    builder.set(Key::ProxyUrl, &https.value, at.clone());
    for name in direct_hosts {
        builder.push(Key::NoProxy, Tree::string(name, at.clone()));
    }

    let lines: MappedText = proxies
        .iter()
        .map(|assignment| piece.text.slice(assignment.span.clone()))
        .collect();
    builder.mark_rewritten(
        &lines,
        message![
            "the bootstrap's proxy variables are now in ",
            Recipe::Proxy.path()
        ],
    );

    warn_of_wider_proxy(builder, at);
    true
}

/// Warns that the proxy recipe applies to more traffic than the script's `HTTPS_PROXY` at `at` did.
fn warn_of_wider_proxy(builder: &mut PresetBuilder, at: Option<Place>) {
    let message = message![
        Recipe::Proxy.path(),
        " applies more widely than HTTPS_PROXY did: containerd, the kubelet and all your commands now send both HTTP and HTTPS through the proxy; private address ranges and the cluster's API server bypass it"
    ];
    let help = message!["add any host that must bypass the proxy to ", Key::NoProxy];
    builder.findings.push(
        Finding::warning(Rule::Rewritten, message)
            .help(help)
            .at_place(at),
    );
}

/// The proxy that a script's variables describe.
struct ScriptProxy<'a> {
    /// This is the assignment of `HTTPS_PROXY`, whose value is the proxy's URL.
    https: &'a Assignment,
    /// These hosts, from `NO_PROXY`, bypass the proxy.
    direct_hosts: Vec<&'a str>,
}

/// Reads the assignments of a script's proxy variables. Returns `None` if the preset's proxy recipe
/// cannot hold them. The recipe has one URL for HTTP and HTTPS, so the variables must agree on it,
/// be set unconditionally, and have literal values.
fn proxy_for_the_recipe<'a>(proxies: &[&'a Assignment]) -> Option<ScriptProxy<'a>> {
    let (no_proxy_lists, urls): (Vec<&Assignment>, Vec<&Assignment>) = proxies
        .iter()
        .partition(|assignment| assignment.name.eq_ignore_ascii_case("no_proxy"));
    let https = urls
        .iter()
        .find(|assignment| assignment.name.eq_ignore_ascii_case("https_proxy"))?;
    let direct_hosts = hosts_in(&no_proxy_lists);

    let are_certain = proxies.iter().all(|assignment| {
        !assignment.is_conditional && !unknown::has_placeholder(&assignment.value)
    });
    let has_one_valid_url = urls
        .iter()
        .all(|assignment| assignment.value == https.value)
        && host::check_http_url(&https.value).is_ok();
    let are_hosts_plain = direct_hosts
        .iter()
        .all(|host| ids::is_alphanumeric_or(host, "-.:/"));
    let fits_the_recipe = are_certain && has_one_valid_url && are_hosts_plain;
    if !fits_the_recipe {
        return None;
    }
    Some(ScriptProxy {
        https,
        direct_hosts,
    })
}

/// Returns the hosts in these assignments of `no_proxy`: `a, b` and `c` give `a`, `b` and `c`.
fn hosts_in<'a>(no_proxy_lists: &[&'a Assignment]) -> Vec<&'a str> {
    no_proxy_lists
        .iter()
        .flat_map(|assignment| assignment.value.split(','))
        .map(str::trim)
        .filter(|host| !host.is_empty())
        .collect()
}
