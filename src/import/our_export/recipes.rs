//! The recipes of an export of ours that are more than a script.
//!
//! Most recipes render to set-up alone, which comes back as that script. These three also shape the
//! scaffolding, with variables for every stage or flags for the kubelet, so they come back as recipes.

use crate::finding::KeyPath;
use crate::import::draft::PresetBuilder;
use crate::node::decoder::recipes::{self, BootLabel, Cut};
use crate::preset::{self, Document, Key, Recipe};
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;

const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// `base` holds what the group's file says of the cluster, where the draft does not.
pub fn restore(draft: &mut PresetBuilder, group: &NodeGroup, base: &Document) {
    if !draft.is_of_our_export {
        return;
    }
    proxy(draft, group, base);
    private_ca(draft);
    boot_labels(draft);
}

fn proxy(draft: &mut PresetBuilder, group: &NodeGroup, base: &Document) {
    let mut scripts = group.opened.decoded.iter();
    let Some(proxy) = scripts.find_map(|script| script.proxy.as_ref()) else {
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

    draft.set(Key::ProxyUrl, &proxy.url, None);
    let variables = preset::lower(&draft.written(base)).0.commands.shared_env;
    let always_direct = variables.get("NO_PROXY").map_or("", String::as_str);
    for name in &proxy.direct {
        if !always_direct.split(',').any(|direct| direct == name) {
            draft.push(Key::NoProxy, Tree::string(name, None));
        }
    }
}

fn private_ca(draft: &mut PresetBuilder) {
    if let Some(work) = take_setup_of(draft, Recipe::PrivateCa) {
        draft.set(Key::Certificates, &recipes::certificates(&work), None);
    }
}

fn boot_labels(draft: &mut PresetBuilder) {
    let Some(work) = take_setup_of(draft, Recipe::BootLabels) else {
        return;
    };
    for BootLabel { key, command } in recipes::boot_labels(&work, draft.os) {
        draft.put(Key::BootLabels, Tree::string(command, None).keyed(&key));
    }
}

/// Takes the recipe's work out of the set-up, and returns its text.
fn take_setup_of(draft: &mut PresetBuilder, recipe: Recipe) -> Option<String> {
    let mut blocks = draft.get(Key::Setup).items().to_vec();
    let (position, Cut { work, rest }) = blocks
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

/// Cuts the recipe's work out of a block of the draft, if that has any.
fn cut(block: &Tree, recipe: Recipe) -> Option<Cut> {
    let name = format!("recipe {recipe}");

    // cfn-init has a config for each recipe, with hyphens for the spaces in its name.
    let block_name = block.key("name").str().replace('-', " ");
    if block_name.ends_with(&name.replace('-', " ")) {
        let texts: Vec<_> = block.walk().into_iter().map(Tree::str).collect();
        return Some(Cut {
            work: texts.join("\n"),
            rest: None,
        });
    }

    let script = block.key("commands").items().first()?.text();
    recipes::cut_block(&script, &name)
}
