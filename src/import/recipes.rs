//! Lifts what scripts and an OS's own settings do into the recipes, which work on the next OS too.
//!
//! `facts` says what one statement does, in the terms of a recipe. This file decides which facts
//! can be lifted without changing what the script does, puts them into the preset, and takes their
//! statements out.

mod facts;

use std::collections::HashSet;
use std::ops::Range;

use super::builder::PresetBuilder;
use super::statement::{Statement, statements};
use super::{assignments, script_text};
use crate::eks::{Os, ids};
use crate::finding::{Finding, KeyPath, Rule, message};
use crate::node::{Piece, PieceKind};
use crate::preset::{Key, Recipe, Stage};
use crate::syntax::script::Command;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::{encoding, shell, text, unknown};
use facts::Fact;

/// Each fact merges into the builder, so the work grows faster than the script.
const MOST_STATEMENTS: usize = 8192;

/// What these install may be the module that a later line loads.
const INSTALLERS: [&str; 8] = [
    "yum", "dnf", "apt", "apt-get", "rpm", "dkms", "make", "depmod",
];

/// A statement of a script stands here with what a recipe could do in its place.
struct AnalysedStatement<'a> {
    statement: &'a Statement<'a>,
    /// This is `None` if no recipe can stand for the statement, which then stays in the script.
    facts: Option<Vec<Fact>>,
}

impl AnalysedStatement<'_> {
    /// Returns the recipes that would take over some of the statement's work.
    fn recipes(&self) -> impl Iterator<Item = Recipe> {
        self.facts.iter().flatten().filter_map(Fact::recipe)
    }
}

/// Moves into recipes whatever the preset's scripts, written for the OS `from`, do that a recipe
/// can.
pub fn lift_scripts(builder: &mut PresetBuilder, from: Os) {
    let keeps_commands = builder.os.has_cloud_init() && from.has_cloud_init();
    for &stage in Stage::ALL {
        // Where commands still run, those after the join stay after it.
        if stage == Stage::Post && keeps_commands {
            continue;
        }
        for key in [stage.earlier_key(), stage.key()] {
            lift_field(builder, key, from, keeps_commands);
        }
    }
    lift_field(builder, Key::ExtraParts, from, keeps_commands);
}

/// Lifts recipes out of the script, or the list of scripts, in one field. `keeps_commands` says
/// that the new OS will still run what is left.
fn lift_field(builder: &mut PresetBuilder, key: Key, from: Os, keeps_commands: bool) {
    let scripts = builder.get(key).clone();
    let mut remainders = Vec::new();
    for script in scripts.as_items() {
        remainders.push(lift_script(builder, script.text(), from, keeps_commands));
    }
    if remainders.iter().all(Option::is_none) {
        return;
    }

    builder.take(key);
    let is_a_list = !scripts.items().is_empty();
    for (script, remainder) in scripts.as_items().iter().zip(remainders) {
        let script = match remainder {
            Some(rest) if rest.lines().all(script_text::is_idle) => {
                script_text::drop_idle(builder, &rest);
                continue;
            }
            Some(rest) => Tree::from(rest),
            None => script.clone(),
        };
        if is_a_list {
            builder.push(key, script);
        } else {
            builder.put(key, script);
        }
    }
}

/// Lifts recipes out of one script. Returns what is left of it, or `None` if nothing was taken out.
fn lift_script(
    builder: &mut PresetBuilder,
    script: MappedText,
    from: Os,
    keeps_commands: bool,
) -> Option<MappedText> {
    let kind = if from == Os::Windows {
        PieceKind::PowerShell
    } else if shell::is_shell(&script) && !script.starts_with("#cloud-") {
        PieceKind::Shell
    } else {
        return None;
    };
    let piece = Piece::new(kind, script, "");
    let statements = statements(&piece);

    let mut analysed = Vec::new();
    for statement in statements.iter().take(MOST_STATEMENTS) {
        let facts = facts::of_statement(statement);
        analysed.push(AnalysedStatement { statement, facts });
    }

    let barred = barred_recipes(builder, &piece.text, &analysed, keeps_commands);
    for entry in &mut analysed {
        if entry.recipes().any(|recipe| barred.contains(&recipe)) {
            entry.facts = None;
        }
    }

    let taken = take_statements(builder, &analysed, keeps_commands);
    if taken.is_empty() {
        return None;
    }
    Some(remainder(builder, &piece, taken))
}

/// Puts the facts of the statements into the preset. Returns the spans of the statements that the
/// script then no longer needs.
fn take_statements(
    builder: &mut PresetBuilder,
    analysed: &[AnalysedStatement],
    keeps_commands: bool,
) -> Vec<Range<usize>> {
    let lifted_recipes: Vec<_> = analysed
        .iter()
        .flat_map(AnalysedStatement::recipes)
        .collect();
    let remaining_topics: Vec<_> = remaining_commands(analysed)
        .flat_map(facts::topics)
        .collect();
    let still_edits_a_service = remaining_commands(analysed)
        .flat_map(Command::written_paths)
        .any(|path| path.contains("systemd") || path.contains("containerd"));

    let mut taken = Vec::new();
    for AnalysedStatement { statement, facts } in analysed {
        let Some(facts) = facts else {
            continue;
        };
        for fact in facts {
            put_fact(builder, fact, statement.text.place_near(0));
        }

        let is_still_needed = facts.iter().any(|fact| match fact {
            Fact::ReachesFurther => keeps_commands,
            Fact::Serves(recipes) => {
                let serves_a_lifted_recipe =
                    recipes.iter().any(|recipe| lifted_recipes.contains(recipe));
                let serves_a_remaining_command = recipes
                    .iter()
                    .any(|recipe| remaining_topics.contains(recipe));
                // Only a reload or a restart serves several recipes, and any edit of a service may
                // need it.
                let applies_a_remaining_edit = recipes.len() > 1 && still_edits_a_service;
                !serves_a_lifted_recipe || serves_a_remaining_command || applies_a_remaining_edit
            }
            _ => false,
        });
        if is_still_needed {
            continue;
        }

        let why = match facts.iter().find_map(Fact::recipe) {
            Some(recipe) => message!["the work of this command is now done by ", recipe.path()],
            None => "this command was removed, because it only supported lines that are now a recipe in the preset".into(),
        };
        builder.mark_rewritten(&statement.text, why);
        taken.push(statement.span.clone());
    }
    taken
}

/// Returns the commands of the statements that no recipe can stand for.
fn remaining_commands<'a>(analysed: &'a [AnalysedStatement]) -> impl Iterator<Item = &'a Command> {
    analysed
        .iter()
        .filter(|entry| entry.facts.is_none())
        .flat_map(|entry| entry.statement.commands.iter().copied())
}

/// Returns the script without the statements at `taken`, and without the variables that only they
/// read.
fn remainder(
    builder: &mut PresetBuilder,
    piece: &Piece,
    mut taken: Vec<Range<usize>>,
) -> MappedText {
    for span in assignments::unused_after(piece, &taken, &HashSet::new()) {
        builder.mark_rewritten(
            &piece.text.slice(span.clone()),
            "this variable was removed, because only lines that are now a recipe in the preset used it",
        );
        taken.push(span);
    }

    taken.sort_by_key(|span| span.start);
    let removals: Vec<_> = taken.into_iter().map(|span| (span, "")).collect();
    script_text::with_replacements(&piece.text, &removals, 0..piece.text.len())
}

/// Returns the recipes that must not be used, because they would not do what this script does.
fn barred_recipes(
    builder: &PresetBuilder,
    script: &str,
    analysed: &[AnalysedStatement],
    keeps_commands: bool,
) -> Vec<Recipe> {
    let is_for_windows = builder.os == Os::Windows;
    let mut barred = Vec::new();

    if !has_one_lasting_proxy(builder, script, analysed) {
        barred.push(Recipe::Proxy);
    }
    // A recipe runs before the script, so it would come before what it needs.
    if is_for_windows || (keeps_commands && kernel_needs_earlier_commands(analysed)) {
        barred.push(Recipe::Kernel);
    }
    if is_for_windows {
        barred.push(Recipe::RegistryMirror);
    }
    if builder.get(Key::Certificates).is_a_collection() {
        barred.push(Recipe::PrivateCa);
    }
    barred
}

/// Says whether the script and the preset name just one proxy URL, which the script never unsets.
fn has_one_lasting_proxy(
    builder: &PresetBuilder,
    script: &str,
    analysed: &[AnalysedStatement],
) -> bool {
    let mut urls = HashSet::new();
    urls.extend(builder.get(Key::ProxyUrl).known_str());
    for fact in analysed
        .iter()
        .flat_map(|entry| entry.facts.iter().flatten())
    {
        if let Fact::ProxyUrl(url) = fact {
            urls.insert(url.as_str());
        }
    }

    let is_unset_again = script
        .lines()
        .any(|line| line.contains("unset ") && line.to_lowercase().contains("_proxy"));
    urls.len() == 1 && !is_unset_again
}

/// Says whether a sysctl or a module may depend on an earlier command that stays in the script.
fn kernel_needs_earlier_commands(analysed: &[AnalysedStatement]) -> bool {
    let last_kernel_statement = analysed
        .iter()
        .rposition(|entry| entry.recipes().any(|recipe| recipe == Recipe::Kernel));
    let Some(position) = last_kernel_statement else {
        return false;
    };

    remaining_commands(&analysed[..position]).any(|command| {
        INSTALLERS.contains(&command.program())
            || facts::topics(command).any(|recipe| recipe == Recipe::Kernel)
    })
}

/// Puts a fact that was typed at `at` into the fields of its recipe.
fn put_fact(builder: &mut PresetBuilder, fact: &Fact, at: Option<Place>) {
    match fact {
        Fact::Sysctl { name, value } => {
            builder.put(Key::Sysctls, Tree::string(value, at).wrapped_in_key(name))
        }
        Fact::Module(name) => builder.push(Key::Modules, Tree::string(name, at)),
        Fact::Mirror { registry, url } => {
            builder.put(Key::Mirrors, Tree::string(url, at).wrapped_in_key(registry))
        }
        Fact::Certificates(pem) => {
            let earlier = builder.take(Key::Certificates).text().with_final_newline();
            let all_certificates = earlier.then(MappedText::with_place(pem, at));
            builder.put(Key::Certificates, all_certificates.into());
        }
        Fact::ProxyUrl(url) => put_proxy_url(builder, url, at),
        Fact::NoProxy(hosts) => put_direct_hosts(builder, hosts, at),
        Fact::ReachesFurther | Fact::Serves(_) => {}
    }
}

/// Sets the proxy recipe's URL, unless it has one, and tells the operator how far the recipe
/// reaches.
fn put_proxy_url(builder: &mut PresetBuilder, url: &str, at: Option<Place>) {
    if builder.get(Key::ProxyUrl).is_set() {
        return;
    }
    builder.put(Key::ProxyUrl, Tree::string(url, at.clone()));

    let message = message![
        Recipe::Proxy.path(),
        " sends the HTTP and HTTPS traffic of the bootstrap, containerd, the kubelet and all your commands through the proxy, except for private address ranges"
    ];
    let help = message!["add any host that must bypass the proxy to ", Key::NoProxy];
    let finding = Finding::note(Rule::Rewritten, message).help(help);
    builder.findings.push(finding.at_place(at));
}

/// Adds the hosts of a `NO_PROXY` value to those that the proxy recipe reaches directly.
fn put_direct_hosts(builder: &mut PresetBuilder, hosts: &str, at: Option<Place>) {
    for host in hosts.split([',', ';']) {
        let host = host.trim().trim_start_matches('*');
        if host.is_empty() {
            continue;
        }

        if ids::is_alphanumeric_or(host, "-.:/") {
            builder.push(Key::NoProxy, Tree::string(host, at.clone()));
        } else {
            let why = message![
                Key::NoProxy,
                " takes only plain hosts, domains and address ranges, so this entry was left out; add it in that form, unless it is a private range, which bypasses the proxy anyway"
            ];
            builder.leave_to_operator(
                &MappedText::with_place(unknown::reveal(host), at.clone()),
                why,
            );
        }
    }
}

/// Moves into recipes those of Bottlerocket's `settings` that a recipe can stand for.
pub fn lift_settings(builder: &mut PresetBuilder, settings: &mut Tree) {
    builder.put(Key::Sysctls, settings.take("kernel.sysctl"));
    lift_entries(builder, settings, "kernel.modules", autoloaded_module);
    lift_entries(builder, settings, "pki", |_, bundle| {
        trusted_certificates(bundle)
    });
    lift_proxy_settings(builder, settings);
    lift_mirror_settings(builder, settings);
}

/// Reads an entry of Bottlerocket's `kernel.modules`, if it loads its module at boot.
fn autoloaded_module(name: &str, module: &Tree) -> Option<Fact> {
    if !module.key("autoload").is_true() {
        return None;
    }
    Some(Fact::Module(name.to_owned()))
}

/// Reads an entry of Bottlerocket's `pki`, if its certificates are trusted.
fn trusted_certificates(bundle: &Tree) -> Option<Fact> {
    if !bundle.key("trusted").is_true() {
        return None;
    }
    let bytes = encoding::from_base64(bundle.key("data").str())?;
    let pem = String::from_utf8(bytes).ok()?;
    Some(Fact::Certificates(format!("{}\n", pem.trim())))
}

/// Moves Bottlerocket's `network.https-proxy` and `network.no-proxy` into the proxy recipe.
fn lift_proxy_settings(builder: &mut PresetBuilder, settings: &mut Tree) {
    let Some(url) = settings.get("network.https-proxy").known_str() else {
        return;
    };
    // Bottlerocket takes a proxy with no scheme for one of HTTP.
    let url = if url.contains("://") {
        url.to_owned()
    } else {
        format!("http://{url}")
    };

    lift_entries(builder, settings, "network", |name, value| match name {
        "https-proxy" => facts::proxy("https_proxy", &url),
        "no-proxy" => {
            let hosts = text::join(value.as_items().iter().map(Tree::str), ",");
            Some(Fact::NoProxy(hosts))
        }
        _ => None,
    });
}

/// Moves Bottlerocket's registry mirrors into their recipe, but only if it can hold all of them.
fn lift_mirror_settings(builder: &mut PresetBuilder, settings: &mut Tree) {
    const PATH: &str = "container-registry.mirrors";

    let mut mirrors = Vec::new();
    for mirror in settings.get(PATH).items() {
        let Some(fact) = single_mirror(mirror) else {
            return;
        };
        mirrors.push((fact, mirror.at.clone()));
    }
    if mirrors.is_empty() {
        return;
    }

    for (fact, at) in mirrors {
        put_fact(builder, &fact, at);
    }
    let places = settings.take(PATH).places();
    let why = message![
        "these registry mirrors are now in ",
        Recipe::RegistryMirror.path()
    ];
    builder.report.mark_rewritten(&places, why);
}

/// Reads one of Bottlerocket's registry mirrors, if it has one endpoint for a plainly named
/// registry.
fn single_mirror(mirror: &Tree) -> Option<Fact> {
    let [endpoint] = mirror.key("endpoint").items() else {
        return None;
    };
    let registry = mirror.key("registry").known_str()?;
    if !ids::is_alphanumeric_or(registry, "-.:") {
        return None;
    }
    Some(Fact::Mirror {
        registry: registry.to_owned(),
        url: endpoint.known_str()?.to_owned(),
    })
}

/// Moves the proxy variables of a NodeConfig's `spec` into the proxy recipe, if they name one URL.
pub fn lift_node_config(builder: &mut PresetBuilder, spec: &mut Tree) {
    const PATH: &str = "instance.environment.default";

    let mut urls = HashSet::new();
    for (name, value) in spec.get(PATH).entries() {
        if let Some(Fact::ProxyUrl(url)) = facts::proxy(name, value.str()) {
            urls.insert(url);
        }
    }

    if urls.len() == 1 {
        lift_entries(builder, spec, PATH, |name, value| {
            facts::proxy(name, value.str())
        });
    }
}

/// Moves into recipes each entry of the table at `path` for which `to_fact` returns a fact. The
/// other entries stay in `tree`.
fn lift_entries(
    builder: &mut PresetBuilder,
    tree: &mut Tree,
    path: &str,
    to_fact: impl Fn(&str, &Tree) -> Option<Fact>,
) {
    let table = tree.take(path);
    for (name, value) in table.entries() {
        match to_fact(name, value) {
            Some(fact) => {
                put_fact(builder, &fact, value.at.clone());
                let recipe = fact
                    .recipe()
                    .map_or(KeyPath::dotted("recipes"), Recipe::path);
                builder
                    .report
                    .mark_rewritten(&value.places(), message!["this setting is now in ", recipe]);
            }
            None => tree.merge(value.clone().wrapped_in_key(name).wrapped_in_path(path)),
        }
    }
}
