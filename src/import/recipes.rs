//! Converts shell commands and OS-specific settings into recipes during a migration. A recipe is a
//! preset table, such as `[recipes.proxy]`, that nodesmith can render for the new OS too.
//!
//! `effects` works out what one statement does, such as setting a sysctl. This file decides which
//! statements a recipe can replace without changing what the script does, puts their effects into
//! the preset, and deletes them from the script.

mod effects;

use std::collections::HashSet;
use std::ops::Range;

use super::builder::PresetBuilder;
use super::statement::{Statement, statements};
use super::{assignments, script_text};
use crate::eks::{Os, ids};
use crate::finding::{Finding, KeyPath, Message, Rule, message};
use crate::node::{Piece, PieceKind};
use crate::preset::{Key, Recipe, Stage};
use crate::syntax::script::Command;
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::{encoding, shell, text, unknown};
use effects::ScriptEffect;

/// Only this many statements are analysed. Each effect merges into the builder, so the work grows
/// faster than the script.
const MOST_STATEMENTS: usize = 8192;

/// These programs may install a kernel module that a later line loads.
const INSTALLERS: [&str; 8] = [
    "yum", "dnf", "apt", "apt-get", "rpm", "dkms", "make", "depmod",
];

/// A statement of a script, with the effects that the preset's recipes could have in its place.
struct AnalysedStatement<'a> {
    statement: &'a Statement<'a>,
    /// This is `None` if no recipe can replace the statement, which then stays in the script.
    effects: Option<Vec<ScriptEffect>>,
}

impl AnalysedStatement<'_> {
    /// Returns the recipes that would take over some of the statement's work.
    fn recipes(&self) -> impl Iterator<Item = Recipe> {
        self.effects
            .iter()
            .flatten()
            .filter_map(ScriptEffect::recipe)
    }
}

/// Replaces commands in the preset's scripts with OS-independent recipes where it can. For example,
/// `sysctl -w a=1` becomes an entry of `[recipes.kernel]`. The scripts were written for the OS
/// `from`.
pub fn convert_scripts_to_recipes(builder: &mut PresetBuilder, from: Os) {
    // Scripts survive a migration only between the systems that run them with cloud-init.
    let scripts_survive = builder.os.has_cloud_init() && from.has_cloud_init();
    for &stage in Stage::ALL {
        // `post` runs after the node has joined, so a recipe would do its work too early. A `post`
        // script is therefore converted only if the new OS cannot run the script at all.
        if stage == Stage::Post && scripts_survive {
            continue;
        }
        for key in [stage.key_of_preceding_scripts(), stage.key()] {
            convert_field_to_recipes(builder, key, from, scripts_survive);
        }
    }
    convert_field_to_recipes(builder, Key::ExtraParts, from, scripts_survive);
}

/// Replaces commands with recipes in the preset field `key`, which holds a script or a list of
/// scripts written for the OS `from`, and stores what is left. `scripts_survive` says that the new
/// OS will still run the rest.
fn convert_field_to_recipes(
    builder: &mut PresetBuilder,
    key: Key,
    from: Os,
    scripts_survive: bool,
) {
    let scripts = builder.get(key).clone();
    // For each script, this holds the text that is left, or `None` if the script is unchanged.
    let mut remainders = Vec::new();
    for script in scripts.as_items() {
        remainders.push(convert_script_to_recipes(
            builder,
            script.text(),
            from,
            scripts_survive,
        ));
    }
    if remainders.iter().any(Option::is_some) {
        put_remainders(builder, key, &scripts, remainders);
    }
}

/// Refills the field `key`, which held `scripts`, with what is left of them. `remainders` has the
/// new text of each script, or `None` if it is unchanged. A script with no commands left is
/// dropped.
fn put_remainders(
    builder: &mut PresetBuilder,
    key: Key,
    scripts: &Tree,
    remainders: Vec<Option<MappedText>>,
) {
    builder.discard(key);
    let is_a_list = !scripts.items().is_empty();
    for (script, remainder) in scripts.as_items().iter().zip(remainders) {
        let script_to_keep = match remainder {
            Some(rest) if rest.lines().all(script_text::does_no_work) => {
                script_text::drop_empty_script(builder, &rest);
                continue;
            }
            Some(rest) => Tree::from(rest),
            None => script.clone(),
        };
        if is_a_list {
            builder.push(key, script_to_keep);
        } else {
            builder.put(key, script_to_keep);
        }
    }
}

/// Moves the work of one script's commands into the preset's recipes (sysctls, proxy, CA, mirrors)
/// where it can. Returns the rest of the script, or `None` if no command was removed.
/// `scripts_survive` says that the new OS will still run that rest.
fn convert_script_to_recipes(
    builder: &mut PresetBuilder,
    script: MappedText,
    from: Os,
    scripts_survive: bool,
) -> Option<MappedText> {
    let kind = if from == Os::Windows {
        PieceKind::PowerShell
    } else if shell::is_shell(&script) && !script.starts_with("#cloud-") {
        PieceKind::Shell
    } else {
        // Other languages and cloud-init's own formats are not analysed.
        return None;
    };
    let piece = Piece::new(kind, script, "");
    let statements = statements(&piece);

    let mut analysed = Vec::new();
    for statement in statements.iter().take(MOST_STATEMENTS) {
        let effects = effects::of_statement(statement);
        analysed.push(AnalysedStatement { statement, effects });
    }

    keep_drop_ins_that_pass_other_variables(&mut analysed);

    // A statement stays in the script if it needs a recipe that cannot be used here. Effects of
    // `None` mark a statement that no recipe replaces.
    let barred = barred_recipes(builder, &piece.text, &analysed, scripts_survive);
    for entry in &mut analysed {
        if entry.recipes().any(|recipe| barred.contains(&recipe)) {
            entry.effects = None;
        }
    }

    let removed = replace_statements_with_recipes(builder, &analysed, scripts_survive);
    if removed.is_empty() {
        return None;
    }
    Some(script_without(builder, &piece, removed))
}

/// Keeps each statement that gives a service `EnvironmentFile=/etc/environment`, if the script puts
/// more than proxy variables into that file. The proxy recipe would pass on only the proxy.
fn keep_drop_ins_that_pass_other_variables(analysed: &mut [AnalysedStatement]) {
    let sets_other_variables = remaining_commands(analysed)
        .any(|command| command.written_paths().contains(&"/etc/environment"));
    if !sets_other_variables {
        return;
    }

    for entry in analysed {
        let mut effects = entry.effects.iter().flatten();
        if effects.any(|effect| *effect == ScriptEffect::PassesProxyToService) {
            entry.effects = None;
        }
    }
}

/// Adds what the statements do (set a sysctl, a proxy, ...) to the preset's recipes, and returns
/// the spans of the statements that can then be deleted. `scripts_survive` says that the new OS
/// will still run the rest of the script.
fn replace_statements_with_recipes(
    builder: &mut PresetBuilder,
    analysed: &[AnalysedStatement],
    scripts_survive: bool,
) -> Vec<Range<usize>> {
    let remainder = ScriptAfterConversion::of(analysed);

    let mut removed = Vec::new();
    for AnalysedStatement { statement, effects } in analysed {
        let Some(effects) = effects else {
            continue;
        };
        for effect in effects {
            store_effect(builder, effect, statement.text.place_near(0));
        }

        let is_still_needed = effects.iter().any(|effect| match effect {
            // The recipe does not set the proxy for login shells or the package manager, so the
            // statement stays if the new OS can run it.
            ScriptEffect::SetsSystemWideProxy => scripts_survive,
            ScriptEffect::OnlyHelperFor(recipes) => remainder.still_needs_helper_for(recipes),
            // The recipe now does all of this work.
            _ => false,
        });
        if is_still_needed {
            continue;
        }

        let why = why_statement_is_removed(effects);
        builder.mark_rewritten(&statement.text, why);
        removed.push(statement.span.clone());
    }
    removed
}

/// Returns the message for the report about a deleted statement that had these `effects`.
fn why_statement_is_removed(effects: &[ScriptEffect]) -> Message {
    match effects.iter().find_map(ScriptEffect::recipe) {
        Some(recipe) => message!["the work of this command is now done by ", recipe.path()],
        None => "this command was removed, because it was needed only for lines that are now settings in the preset's `recipes`".into(),
    }
}

/// Summarises which work of a script moves into recipes, and which stays in the script.
struct ScriptAfterConversion {
    /// These recipes take over some of the script's statements.
    recipes_taking_over: Vec<Recipe>,
    /// A command that stays in the script touches the files or settings of these recipes.
    recipes_still_touched: Vec<Recipe>,
    /// A command that stays in the script writes a file of systemd or containerd.
    still_edits_a_service: bool,
}

impl ScriptAfterConversion {
    /// Summarises the script that consists of the `analysed` statements.
    fn of(analysed: &[AnalysedStatement]) -> Self {
        let recipes_taking_over: Vec<_> = analysed
            .iter()
            .flat_map(AnalysedStatement::recipes)
            .collect();
        let recipes_still_touched: Vec<_> = remaining_commands(analysed)
            .flat_map(effects::recipes_touched_by)
            .collect();
        let still_edits_a_service = remaining_commands(analysed)
            .flat_map(Command::written_paths)
            .any(|path| path.contains("systemd") || path.contains("containerd"));
        Self {
            recipes_taking_over,
            recipes_still_touched,
            still_edits_a_service,
        }
    }

    /// Says whether the script has to keep a helper command, such as `sysctl --system`, that
    /// supports the work of `recipes`. The helper can go only if some of that work has moved into a
    /// recipe, and no command that remains in the script may need the helper.
    fn still_needs_helper_for(&self, recipes: &[Recipe]) -> bool {
        let some_work_moved_to_a_recipe = recipes
            .iter()
            .any(|recipe| self.recipes_taking_over.contains(recipe));
        let some_work_remains = recipes
            .iter()
            .any(|recipe| self.recipes_still_touched.contains(recipe));
        // A helper for `READ_BY_CONTAINERD` is `systemctl daemon-reload` or a restart of
        // containerd. Those also apply edits of a service that have nothing to do with a recipe.
        let applies_a_remaining_edit =
            recipes == effects::READ_BY_CONTAINERD && self.still_edits_a_service;
        !some_work_moved_to_a_recipe || some_work_remains || applies_a_remaining_edit
    }
}

/// Returns the commands that stay in the script, because no recipe can replace their statement.
fn remaining_commands<'a>(analysed: &'a [AnalysedStatement]) -> impl Iterator<Item = &'a Command> {
    analysed
        .iter()
        .filter(|entry| entry.effects.is_none())
        .flat_map(|entry| entry.statement.commands.iter().copied())
}

/// Returns the script without the statements at the spans `removed`, and without the variables that
/// only those statements read. Each variable that goes is reported.
fn script_without(
    builder: &mut PresetBuilder,
    piece: &Piece,
    mut removed: Vec<Range<usize>>,
) -> MappedText {
    for span in assignments::unused_after(piece, &removed, &HashSet::new()) {
        builder.report.mark_left_out(
            piece.text.slice(span.clone()).places(),
            "this variable was removed, because the only lines that used it are now settings in the preset's `recipes`",
        );
        removed.push(span);
    }

    script_text::edited_script(&piece.text, removed, &[])
}

/// Returns the recipes that must not replace any of this script's commands, because the result
/// would differ or the new OS does not support them. `scripts_survive` says that the new OS will
/// still run the rest of the script.
fn barred_recipes(
    builder: &PresetBuilder,
    script: &str,
    analysed: &[AnalysedStatement],
    scripts_survive: bool,
) -> Vec<Recipe> {
    let is_for_windows = builder.os == Os::Windows;
    let mut barred = Vec::new();

    if !has_one_lasting_proxy(builder, script, analysed) {
        barred.push(Recipe::Proxy);
    }
    // Windows has no sysctls or kernel modules. On other systems the kernel recipe runs before the
    // script, which is too early if it needs one of the script's commands to run first.
    if is_for_windows || (scripts_survive && kernel_needs_earlier_commands(analysed)) {
        barred.push(Recipe::Kernel);
    }
    // nodesmith cannot set registry mirrors on Windows.
    if is_for_windows {
        barred.push(Recipe::RegistryMirror);
    }
    // The script's certificates would be appended to those that the preset has already. That works
    // only if those are plain text, and not a table such as `{ file = "..." }`.
    if builder.get(Key::Certificates).is_a_collection() {
        barred.push(Recipe::PrivateCa);
    }
    barred
}

/// Says whether the script and the preset together name exactly one proxy URL, which the script
/// never unsets. The proxy recipe can express nothing else, as it sets one URL for all commands.
fn has_one_lasting_proxy(
    builder: &PresetBuilder,
    script: &str,
    analysed: &[AnalysedStatement],
) -> bool {
    let mut urls = HashSet::new();
    urls.extend(builder.get(Key::ProxyUrl).known_str());
    for effect in analysed
        .iter()
        .flat_map(|entry| entry.effects.iter().flatten())
    {
        if let ScriptEffect::ProxyUrl(url) = effect {
            urls.insert(url.as_str());
        }
    }

    let is_unset_again = script
        .lines()
        .any(|line| line.contains("unset ") && line.to_lowercase().contains("_proxy"));
    urls.len() == 1 && !is_unset_again
}

/// Says whether a sysctl or a `modprobe` may depend on an earlier command that stays in the script,
/// such as a `yum install` of the module.
fn kernel_needs_earlier_commands(analysed: &[AnalysedStatement]) -> bool {
    let last_kernel_statement = analysed
        .iter()
        .rposition(|entry| entry.recipes().any(|recipe| recipe == Recipe::Kernel));
    let Some(position) = last_kernel_statement else {
        return false;
    };

    remaining_commands(&analysed[..position]).any(|command| {
        INSTALLERS.contains(&command.program())
            || effects::recipes_touched_by(command).any(|recipe| recipe == Recipe::Kernel)
    })
}

/// Stores one effect of a shell statement or an OS setting, such as "this sysctl is set", in the
/// preset field that has the same effect. `at` is where the input file had it.
fn store_effect(builder: &mut PresetBuilder, effect: &ScriptEffect, at: Option<Place>) {
    match effect {
        ScriptEffect::Sysctl { name, value } => {
            builder.put(Key::Sysctls, Tree::string(value, at).wrapped_in_key(name))
        }
        ScriptEffect::KernelModule(name) => builder.push(Key::Modules, Tree::string(name, at)),
        ScriptEffect::Mirror { registry, url } => {
            builder.put(Key::Mirrors, Tree::string(url, at).wrapped_in_key(registry))
        }
        ScriptEffect::Certificates(pem) => {
            let earlier = builder.take(Key::Certificates).text().with_final_newline();
            let all_certificates = earlier.then(MappedText::with_place(pem, at));
            builder.put(Key::Certificates, all_certificates.into());
        }
        ScriptEffect::ProxyUrl(url) => put_proxy_url(builder, url, at),
        ScriptEffect::HostsBypassingProxy(hosts) => add_hosts_bypassing_proxy(builder, hosts, at),
        // These hold no value to store. They only decide whether the statement can be deleted.
        ScriptEffect::PassesProxyToService
        | ScriptEffect::SetsSystemWideProxy
        | ScriptEffect::OnlyHelperFor(_) => {}
    }
}

/// Sets the URL of the preset's proxy recipe, and adds a note about which programs will use the
/// proxy. Does nothing if the recipe already has a URL.
fn put_proxy_url(builder: &mut PresetBuilder, url: &str, at: Option<Place>) {
    if builder.get(Key::ProxyUrl).is_set() {
        return;
    }
    builder.put(Key::ProxyUrl, Tree::string(url, at.clone()));

    let message = message![
        Recipe::Proxy.path(),
        " sends the HTTP and HTTPS traffic of the bootstrap, containerd, the kubelet and all your commands through the proxy; private address ranges and the cluster's API server bypass it"
    ];
    let help = message!["add any host that must bypass the proxy to ", Key::NoProxy];
    let finding = Finding::note(Rule::Rewritten, message).help(help);
    builder.findings.push(finding.at_place(at));
}

/// Adds the hosts of a `NO_PROXY` value to the preset's list of hosts that bypass the proxy.
/// A leading `*` is dropped, so `*.example.com` becomes `.example.com`. An entry that is then no
/// plain host, domain or address range, such as `10.*`, is left out, and a `NEEDS YOU` comment asks
/// the operator to rewrite it.
fn add_hosts_bypassing_proxy(builder: &mut PresetBuilder, hosts: &str, at: Option<Place>) {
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
                " takes only plain hosts, domains and address ranges, so this entry was left out; add it again as one of those. Private address ranges always bypass the proxy, and need no entry"
            ];
            builder.leave_to_operator(
                &MappedText::with_place(unknown::restore_source_code(host), at.clone()),
                why,
            );
        }
    }
}

/// Moves sysctls, kernel modules, CAs, the proxy and registry mirrors out of Bottlerocket's
/// `settings`, and into the preset's OS-independent recipes.
pub fn move_settings_to_recipes(builder: &mut PresetBuilder, settings: &mut Tree) {
    builder.put(Key::Sysctls, settings.take("kernel.sysctl"));
    move_entries_to_recipes(builder, settings, "kernel.modules", autoloaded_module);
    move_entries_to_recipes(builder, settings, "pki", |_, bundle| {
        trusted_certificates(bundle)
    });
    move_proxy_settings_to_recipe(builder, settings);
    move_mirror_settings_to_recipe(builder, settings);
}

/// Converts an entry of Bottlerocket's `kernel.modules`. Returns `None` unless it has
/// `autoload = true`.
fn autoloaded_module(name: &str, module: &Tree) -> Option<ScriptEffect> {
    if !module.key("autoload").is_true() {
        return None;
    }
    Some(ScriptEffect::KernelModule(name.to_owned()))
}

/// Decodes the certificates in an entry of Bottlerocket's `pki`. Returns `None` unless it has
/// `trusted = true` and its `data` is text in base64.
fn trusted_certificates(bundle: &Tree) -> Option<ScriptEffect> {
    if !bundle.key("trusted").is_true() {
        return None;
    }
    let bytes = encoding::from_base64(bundle.key("data").str())?;
    let pem = String::from_utf8(bytes).ok()?;
    Some(ScriptEffect::Certificates(format!("{}\n", pem.trim())))
}

/// Moves Bottlerocket's `network.https-proxy` and `network.no-proxy` into the proxy recipe. Both
/// stay in `settings` if the proxy's URL is missing, or is known only at deploy or boot time.
fn move_proxy_settings_to_recipe(builder: &mut PresetBuilder, settings: &mut Tree) {
    let Some(url) = settings.get("network.https-proxy").known_str() else {
        return;
    };
    // Bottlerocket assumes HTTP for a proxy with no scheme.
    let url = if url.contains("://") {
        url.to_owned()
    } else {
        format!("http://{url}")
    };

    move_entries_to_recipes(builder, settings, "network", |name, value| match name {
        "https-proxy" => effects::of_proxy_variable("https_proxy", &url),
        "no-proxy" => {
            let hosts = text::join(value.as_items().iter().map(Tree::str), ",");
            Some(ScriptEffect::HostsBypassingProxy(hosts))
        }
        _ => None,
    });
}

/// Moves Bottlerocket's registry mirrors into their recipe, but only if it can hold all of them.
fn move_mirror_settings_to_recipe(builder: &mut PresetBuilder, settings: &mut Tree) {
    const PATH: &str = "container-registry.mirrors";

    let mut mirrors = Vec::new();
    for mirror in settings.get(PATH).items() {
        let Some(effect) = single_mirror(mirror) else {
            return;
        };
        mirrors.push((effect, mirror.at.clone()));
    }
    if mirrors.is_empty() {
        return;
    }

    for (effect, at) in mirrors {
        store_effect(builder, &effect, at);
    }
    let places = settings.take(PATH).places();
    let why = message![
        "these registry mirrors are now in ",
        Recipe::RegistryMirror.path()
    ];
    builder.report.mark_rewritten(&places, why);
}

/// Converts one entry of Bottlerocket's `container-registry.mirrors`. Returns `None` if the
/// preset's mirror recipe cannot express it: it needs exactly one endpoint, and a registry name
/// with no wildcard.
fn single_mirror(mirror: &Tree) -> Option<ScriptEffect> {
    let [endpoint] = mirror.key("endpoint").items() else {
        return None;
    };
    let registry = mirror.key("registry").known_str()?;
    if !ids::is_alphanumeric_or(registry, "-.:") {
        return None;
    }
    Some(ScriptEffect::Mirror {
        registry: registry.to_owned(),
        url: endpoint.known_str()?.to_owned(),
    })
}

/// Moves the proxy variables of a NodeConfig's `spec` into the proxy recipe, if they name one URL.
pub fn move_node_config_proxy_to_recipe(builder: &mut PresetBuilder, spec: &mut Tree) {
    const PATH: &str = "instance.environment.default";

    let mut urls = HashSet::new();
    for (name, value) in spec.get(PATH).entries() {
        if let Some(ScriptEffect::ProxyUrl(url)) = effects::of_proxy_variable(name, value.str()) {
            urls.insert(url);
        }
    }

    if urls.len() == 1 {
        move_entries_to_recipes(builder, spec, PATH, |name, value| {
            effects::of_proxy_variable(name, value.str())
        });
    }
}

/// Moves entries of the table at `path` out of `tree` and into the preset's recipes. `to_effect`
/// converts an entry's name and value, or returns `None` to leave that entry in `tree`.
fn move_entries_to_recipes(
    builder: &mut PresetBuilder,
    tree: &mut Tree,
    path: &str,
    to_effect: impl Fn(&str, &Tree) -> Option<ScriptEffect>,
) {
    let table = tree.take(path);
    for (name, value) in table.entries() {
        match to_effect(name, value) {
            Some(effect) => {
                store_effect(builder, &effect, value.at.clone());
                let recipe = effect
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
