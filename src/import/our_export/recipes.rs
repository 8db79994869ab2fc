//! The recipes of an export of ours that are more than a script.
//!
//! Most recipes render to set-up alone, which comes back as that script. These three also shape the
//! scaffolding, with variables for every stage or flags for the kubelet, so they come back as recipes.

use crate::eks::Os;
use crate::eks::scaffolding::{PREAMBLE, RUNNER, SETUP_HEADING};
use crate::finding::KeyPath;
use crate::import::draft::Draft;
use crate::node::Piece;
use crate::preset::{self, Document, Key, Recipe};
use crate::read::{Group, WrittenFiles};
use crate::syntax::source::Mapped;
use crate::syntax::tree::Tree;
use crate::syntax::{script, unknown};

const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

const PEM_START: &str = "-----BEGIN CERTIFICATE-----";
const PEM_END: &str = "-----END CERTIFICATE-----";

/// `base` holds what the group's file says of the cluster, where the draft does not.
pub fn restore(draft: &mut Draft, group: &Group, base: &Document) {
    if !draft.is_of_our_export {
        return;
    }
    proxy(draft, group, base);
    private_ca(draft);
    boot_labels(draft);
}

fn proxy(draft: &mut Draft, group: &Group, base: &Document) {
    let Some((url, direct)) = proxy_of(draft, group) else {
        return;
    };
    take_setup_of(draft, Recipe::Proxy);
    let mut node_config = draft.take(Key::NodeConfig);
    for name in PROXY_VARIABLES {
        node_config.take(&format!("instance.environment.default.{name}"));
    }
    draft.put(Key::NodeConfig, node_config);
    let mut settings = draft.take(Key::Bottlerocket);
    settings.take("network.https-proxy");
    settings.take("network.no-proxy");
    draft.put(Key::Bottlerocket, settings);

    draft.set(Key::ProxyUrl, &url, None);
    let variables = preset::lower(&draft.written(base)).0.commands.shared_env;
    let always_direct = variables.get("NO_PROXY").map_or("", String::as_str);
    for name in direct.split(',') {
        if !always_direct.split(',').any(|direct| direct == name) {
            draft.push(Key::NoProxy, Tree::string(name, None));
        }
    }
}

/// The URL and the exemptions, which our script and its runner set outside any function.
fn proxy_of(draft: &Draft, group: &Group) -> Option<(String, String)> {
    let outer = group
        .data
        .pieces
        .iter()
        .filter(|piece| piece.is_ours())
        .cloned();
    let mut scripts: Vec<Piece> = outer
        .chain(draft.containers_of_ours.iter().cloned())
        .collect();
    for piece in scripts.clone() {
        let files = WrittenFiles::of(&piece);
        for name in [RUNNER, PREAMBLE] {
            scripts.extend(
                files
                    .get(name)
                    .map(|text| Piece::new(piece.kind, text.clone(), "")),
            );
        }
    }

    scripts.iter().find_map(|piece| {
        Some((
            shared_variable(piece, "HTTPS_PROXY")?,
            shared_variable(piece, "NO_PROXY")?,
        ))
    })
}

fn shared_variable(piece: &Piece, name: &str) -> Option<String> {
    let mut assignments = piece.script.assignments.iter();
    let set = assignments
        .find(|set| set.name.trim_start_matches("env:") == name && super::is_shared(piece, set))?;
    (!unknown::is_in(&set.value)).then(|| set.value.clone())
}

fn private_ca(draft: &mut Draft) {
    let Some(setup) = take_setup_of(draft, Recipe::PrivateCa) else {
        return;
    };
    let mut certificates = String::new();
    for rest in setup.split(PEM_START).skip(1) {
        if let Some((body, _)) = rest.split_once(PEM_END) {
            certificates += &format!("{PEM_START}{body}{PEM_END}\n");
        }
    }
    draft.set(Key::Certificates, &certificates, None);
}

fn boot_labels(draft: &mut Draft) {
    let Some(setup) = take_setup_of(draft, Recipe::BootLabels) else {
        return;
    };
    let calls = setup
        .lines()
        .skip_while(|line| !line.starts_with("add_label ") && !line.starts_with("Add-Label "));
    let calls = calls.collect::<Vec<_>>().join("\n");
    let parsed = match draft.os {
        // Set-up hands the script to PowerShell between single quotes, unless cfn-init writes it.
        Os::Windows if calls.starts_with("Add-Label ''") => {
            script::from_powershell(&calls.replace("''", "'")).into()
        }
        Os::Windows => script::from_powershell(&calls).into(),
        _ => script::from_bash(&calls),
    };
    for command in &parsed.commands {
        if let [program, label, prints_it] = command.words.as_slice()
            && (program == "add_label" || program == "Add-Label")
        {
            draft.put(Key::BootLabels, Tree::string(prints_it, None).keyed(label));
        }
    }
}

/// Takes the recipe's work out of the set-up, and returns its text.
fn take_setup_of(draft: &mut Draft, recipe: Recipe) -> Option<String> {
    let mut blocks = draft.get(Key::Setup).items().to_vec();
    let (position, (work, rest)) = blocks
        .iter()
        .enumerate()
        .find_map(|(position, block)| Some((position, cut(block, recipe)?)))?;
    match rest {
        Some(script) => {
            blocks[position].remove(KeyPath::dotted("commands").segments());
            blocks[position].merge(Tree::list([script.into()], None).keyed("commands"));
        }
        None => _ = blocks.remove(position),
    }

    draft.take(Key::Setup);
    for block in blocks {
        draft.push(Key::Setup, block);
    }
    Some(work)
}

/// The recipe's work in the block, and the script that is left if that has other work.
fn cut(block: &Tree, recipe: Recipe) -> Option<(String, Option<Mapped>)> {
    // cfn-init has a config for each recipe.
    if block
        .key("name")
        .str()
        .replace('-', " ")
        .ends_with(&format!("recipe {recipe}").replace('-', " "))
    {
        let texts: Vec<_> = block.walk().into_iter().map(Tree::str).collect();
        return Some((texts.join("\n"), None));
    }

    let script = block.key("commands").items().first()?.text();
    let heading = format!("'{SETUP_HEADING}recipe {recipe}'");
    let mut work = String::new();
    let mut rest = Mapped::default();
    let mut is_the_recipes = false;
    let mut has_other_work = false;
    for row in script.rows() {
        let printed = row.trim_end().trim_start_matches("echo ");
        if printed.starts_with(&format!("'{SETUP_HEADING}")) {
            is_the_recipes = printed == heading;
            has_other_work |= !is_the_recipes;
        }
        // On Windows this line ends the whole script.
        if is_the_recipes && row.as_str() != "exit 0\n" {
            work += &row;
        } else {
            rest.push(row);
        }
    }
    (!work.is_empty()).then(|| (work, has_other_work.then_some(rest)))
}
