//! Lifts what scripts and an OS's own settings do into the recipes, which work on the next OS too.

mod facts;

use std::collections::HashSet;
use std::ops::Range;

use super::draft::PresetBuilder;
use super::statement::{Statement, statements};
use super::{assignments, script_text};
use crate::eks::{Os, ids};
use crate::finding::{Finding, KeyPath, Rule, message};
use crate::node::{Piece, PieceKind};
use crate::preset::{Key, Recipe, Stage};
use crate::syntax::source::{MappedText, Place};
use crate::syntax::tree::Tree;
use crate::syntax::{encoding, shell, text, unknown};
use facts::Fact;

/// Each fact merges into the draft, so the work grows faster than the script.
const MOST_STATEMENTS: usize = 8192;

/// What these install may be the module that a later line loads.
const INSTALLERS: [&str; 8] = [
    "yum", "dnf", "apt", "apt-get", "rpm", "dkms", "make", "depmod",
];

pub fn lift_scripts(draft: &mut PresetBuilder, from: Os) {
    // Where commands still run, those after the join stay after it.
    let keeps_commands = draft.os.has_cloud_init() && from.has_cloud_init();
    for stage in Stage::ALL
        .iter()
        .filter(|stage| **stage != Stage::Post || !keeps_commands)
    {
        for key in [stage.earlier_key(), stage.key()] {
            lift_field(draft, key, from, keeps_commands);
        }
    }
    lift_field(draft, Key::ExtraParts, from, keeps_commands);
}

fn lift_field(draft: &mut PresetBuilder, key: Key, from: Os, keeps_commands: bool) {
    let scripts = draft.get(key).clone();
    let lifted: Vec<_> = scripts
        .each()
        .iter()
        .map(|script| lift(draft, script.text(), from, keeps_commands))
        .collect();
    if lifted.iter().all(Option::is_none) {
        return;
    }
    draft.take(key);
    for (script, rest) in scripts.each().iter().zip(lifted) {
        match rest {
            Some(rest) if rest.lines().all(script_text::is_idle) => {
                script_text::drop_idle(draft, &rest)
            }
            rest if scripts.items().is_empty() => {
                draft.put(key, rest.map_or_else(|| script.clone(), Tree::from))
            }
            rest => draft.push(key, rest.map_or_else(|| script.clone(), Tree::from)),
        }
    }
}

/// What is left of the script, if anything was taken out of it.
fn lift(
    draft: &mut PresetBuilder,
    script: MappedText,
    from: Os,
    keeps_commands: bool,
) -> Option<MappedText> {
    let is_shell = shell::is_shell(&script) && !script.starts_with("#cloud-");
    let kind = if from == Os::Windows {
        PieceKind::PowerShell
    } else {
        is_shell.then_some(PieceKind::Shell)?
    };
    let piece = Piece::new(kind, script, "");
    let all = statements(&piece);
    let mut read: Vec<_> = all
        .iter()
        .take(MOST_STATEMENTS)
        .map(|own| (own, facts::of(own)))
        .collect();
    let barred = barred(draft, &piece.text, &read, keeps_commands);
    for (_, facts) in &mut read {
        facts.take_if(|facts| {
            facts
                .iter()
                .filter_map(Fact::recipe)
                .any(|recipe| barred.contains(&recipe))
        });
    }
    let lifted: Vec<_> = read
        .iter()
        .flat_map(|(_, facts)| facts.iter().flatten())
        .filter_map(Fact::recipe)
        .collect();
    let unread = read
        .iter()
        .filter(|(_, facts)| facts.is_none())
        .flat_map(|(own, _)| &own.commands);
    let left: Vec<_> = unread
        .clone()
        .flat_map(|command| facts::topics(command))
        .collect();
    let edits_a_service = unread
        .flat_map(|command| command.written())
        .any(|path| path.contains("systemd") || path.contains("containerd"));

    let mut taken = Vec::new();
    for (statement, facts) in read
        .iter()
        .filter_map(|(own, facts)| Some((own, facts.as_ref()?)))
    {
        facts
            .iter()
            .for_each(|fact| put(draft, fact, statement.text.near(0)));
        let is_still_needed = |fact: &Fact| match fact {
            Fact::ReachesFurther => keeps_commands,
            Fact::Serves(recipes) => {
                !recipes.iter().any(|own| lifted.contains(own))
                    || recipes.iter().any(|own| left.contains(own))
                    || (recipes.len() > 1 && edits_a_service)
            }
            _ => false,
        };
        if !facts.iter().any(is_still_needed) {
            let why = match facts.iter().find_map(Fact::recipe) {
                Some(recipe) => message!["this is now in ", recipe.path()],
                None => "this only served what is now a recipe".into(),
            };
            draft.rewrote(&statement.text, why);
            taken.push(statement.span.clone());
        }
    }
    (!taken.is_empty()).then(|| remainder(draft, &piece, taken))
}

/// The script without the statements at `taken`, and without the variables that only they read.
fn remainder(draft: &mut PresetBuilder, piece: &Piece, mut taken: Vec<Range<usize>>) -> MappedText {
    for span in assignments::unused_after(piece, &taken, &HashSet::new()) {
        draft.rewrote(
            &piece.text.slice(span.clone()),
            "only the lines that became a recipe read this",
        );
        taken.push(span);
    }
    taken.sort_by_key(|span| span.start);
    let removals: Vec<_> = taken.into_iter().map(|span| (span, "")).collect();
    script_text::without(&piece.text, &removals, 0..piece.text.len())
}

/// The recipes that would not do what this script does.
fn barred(
    draft: &PresetBuilder,
    script: &str,
    read: &[(&Statement, Option<Vec<Fact>>)],
    keeps_commands: bool,
) -> Vec<Recipe> {
    let facts = || read.iter().flat_map(|(_, facts)| facts.iter().flatten());
    let urls = facts().filter_map(|fact| {
        if let Fact::ProxyUrl(url) = fact {
            Some(url.as_str())
        } else {
            None
        }
    });
    let urls: HashSet<_> = urls.chain(draft.get(Key::ProxyUrl).known()).collect();
    let unsets = |line: &str| line.contains("unset ") && line.to_lowercase().contains("_proxy");
    let is_unset_again = script.lines().any(unsets);
    let is_of_the_kernel = |facts: &Option<Vec<Fact>>| {
        facts
            .iter()
            .flatten()
            .any(|fact| fact.recipe() == Some(Recipe::Kernel))
    };
    let before_the_last = &read[..read
        .iter()
        .rposition(|(_, facts)| is_of_the_kernel(facts))
        .unwrap_or(0)];
    let mut earlier = before_the_last
        .iter()
        .filter(|(_, facts)| facts.is_none())
        .flat_map(|(own, _)| &own.commands);
    // A recipe runs before the script, so it would come before what it needs.
    let needs_earlier_lines = keeps_commands
        && earlier.any(|command| {
            INSTALLERS.contains(&command.program())
                || facts::topics(command).any(|own| own == Recipe::Kernel)
        });
    let all = [
        (Recipe::Proxy, urls.len() != 1 || is_unset_again),
        (
            Recipe::Kernel,
            draft.os == Os::Windows || needs_earlier_lines,
        ),
        (Recipe::RegistryMirror, draft.os == Os::Windows),
        (
            Recipe::PrivateCa,
            draft.get(Key::Certificates).is_a_collection(),
        ),
    ];
    all.into_iter()
        .filter(|(_, is_barred)| *is_barred)
        .map(|(recipe, _)| recipe)
        .collect()
}

fn put(draft: &mut PresetBuilder, fact: &Fact, at: Option<Place>) {
    let text = |value: &str| Tree::string(value, at.clone());
    match fact {
        Fact::Sysctl(name, value) => draft.put(Key::Sysctls, text(value).keyed(name)),
        Fact::Module(name) => draft.push(Key::Modules, text(name)),
        Fact::Mirror(registry, url) => draft.put(Key::Mirrors, text(url).keyed(registry)),
        Fact::Certificates(pem) => {
            let earlier = draft.take(Key::Certificates).text().with_final_newline();
            draft.put(
                Key::Certificates,
                earlier.then(MappedText::on(pem, at)).into(),
            );
        }
        Fact::ProxyUrl(url) if !draft.get(Key::ProxyUrl).is_set() => {
            draft.put(Key::ProxyUrl, text(url));
            let message = message![
                Recipe::Proxy.path(),
                " is for HTTP and HTTPS, and for the bootstrap, containerd, the kubelet and every stage; private ranges go direct"
            ];
            let help = message!["add the hosts that have to stay direct to ", Key::NoProxy];
            draft.findings.push(
                Finding::note(Rule::Rewritten, message)
                    .help(help)
                    .at_place(at),
            );
        }
        Fact::NoProxy(names) => {
            for name in names
                .split([',', ';'])
                .map(|name| name.trim().trim_start_matches('*'))
                .filter(|name| !name.is_empty())
            {
                if ids::made_of(name, "-.:/") {
                    draft.push(Key::NoProxy, text(name));
                } else {
                    let why = message![
                        Key::NoProxy,
                        " takes only plain hosts, domains and ranges; private ranges go direct anyway"
                    ];
                    draft.needs_you(&MappedText::on(unknown::reveal(name), at.clone()), why);
                }
            }
        }
        Fact::ProxyUrl(_) | Fact::ReachesFurther | Fact::Serves(_) => {}
    }
}

/// Takes out of Bottlerocket's settings what a recipe does.
pub fn lift_settings(draft: &mut PresetBuilder, settings: &mut Tree) {
    draft.put(Key::Sysctls, settings.take("kernel.sysctl"));
    let module = |name: &str, value: &Tree| {
        value
            .key("autoload")
            .is_true()
            .then(|| Fact::Module(name.to_owned()))
    };
    lift_entries(draft, settings, "kernel.modules", module);
    lift_entries(draft, settings, "pki", |_, bundle| {
        let pem = String::from_utf8(encoding::from_base64(bundle.key("data").str())?).ok()?;
        bundle
            .key("trusted")
            .is_true()
            .then(|| Fact::Certificates(format!("{}\n", pem.trim())))
    });
    if let Some(url) = settings.get("network.https-proxy").known() {
        // Bottlerocket takes a proxy with no scheme for one of HTTP.
        let url = if url.contains("://") {
            url.to_owned()
        } else {
            format!("http://{url}")
        };
        lift_entries(draft, settings, "network", |name, value| match name {
            "https-proxy" => facts::proxy("https_proxy", &url),
            "no-proxy" => Some(Fact::NoProxy(text::join(
                value.each().iter().map(Tree::str),
                ",",
            ))),
            _ => None,
        });
    }
    let mirrors = settings
        .get("container-registry.mirrors")
        .items()
        .iter()
        .map(|mirror| {
            let [endpoint] = mirror.key("endpoint").items() else {
                return None;
            };
            let registry = mirror
                .key("registry")
                .known()
                .filter(|name| ids::made_of(name, "-.:"))?;
            Some((
                Fact::Mirror(registry.to_owned(), endpoint.known()?.to_owned()),
                mirror.at.clone(),
            ))
        });
    if let Some(mirrors) = mirrors
        .collect::<Option<Vec<_>>>()
        .filter(|all| !all.is_empty())
    {
        mirrors
            .into_iter()
            .for_each(|(fact, at)| put(draft, &fact, at));
        let places = settings.take("container-registry.mirrors").places();
        draft.report.rewritten(
            &places,
            message!["this is now in ", Recipe::RegistryMirror.path()],
        );
    }
}

/// Takes the proxy out of a NodeConfig's `spec`.
pub fn lift_node_config(draft: &mut PresetBuilder, spec: &mut Tree) {
    const PATH: &str = "instance.environment.default";
    let facts = spec
        .get(PATH)
        .entries()
        .iter()
        .filter_map(|(name, value)| facts::proxy(name, value.str()));
    let urls: HashSet<_> = facts
        .filter_map(|fact| {
            if let Fact::ProxyUrl(url) = fact {
                Some(url)
            } else {
                None
            }
        })
        .collect();
    if urls.len() == 1 {
        lift_entries(draft, spec, PATH, |name, value| {
            facts::proxy(name, value.str())
        });
    }
}

fn lift_entries(
    draft: &mut PresetBuilder,
    tree: &mut Tree,
    path: &str,
    read: impl Fn(&str, &Tree) -> Option<Fact>,
) {
    let table = tree.take(path);
    for (name, value) in table.entries() {
        match read(name, value) {
            Some(fact) => {
                put(draft, &fact, value.at.clone());
                let recipe = fact
                    .recipe()
                    .map_or(KeyPath::dotted("recipes"), Recipe::path);
                draft
                    .report
                    .rewritten(&value.places(), message!["this is now in ", recipe]);
            }
            None => tree.merge(value.clone().keyed(name).under(path)),
        }
    }
}
