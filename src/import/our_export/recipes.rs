//! Restores the recipes of an export of ours that are more than a script.
//!
//! Most recipes render to set-up alone, which comes back as that script. These three also shape the
//! scaffolding, with variables for every stage or flags for the kubelet, so they come back as
//! recipes.

use crate::finding::KeyPath;
use crate::import::builder::PresetBuilder;
use crate::node::decoder::recipes::{self, BootLabel, CutScript};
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

/// Restores the preset's `proxy`, `private-ca` and `boot-labels` recipes from the scripts that
/// nodesmith generated for them. Does nothing for hand-written user data. `base` holds the settings
/// that stay in the node group's file.
pub fn restore(builder: &mut PresetBuilder, group: &NodeGroup, base: &Document) {
    if !builder.source_is_our_export {
        return;
    }
    restore_proxy(builder, group, base);
    restore_private_ca(builder);
    restore_boot_labels(builder);
}

/// Restores the preset's `proxy` recipe, if the generated user data sets a proxy.
fn restore_proxy(builder: &mut PresetBuilder, group: &NodeGroup, base: &Document) {
    let mut scripts = group.embedded.decoded.iter();
    let Some(proxy) = scripts.find_map(|script| script.proxy.as_ref()) else {
        return;
    };

    remove_generated_proxy_settings(builder);

    builder.set(Key::ProxyUrl, &proxy.url, None);

    // The recipe exempts some hosts from the proxy by itself, and only the others were the
    // operator's. Expanding the recipe as it is now, with no hosts listed, shows the recipe's own.
    let (lowered, _) = preset::lower(&builder.to_document(base));
    let variables = lowered.commands.proxy_and_ca_env;
    let hosts_from_recipe = variables.get("NO_PROXY").map_or("", String::as_str);
    for name in &proxy.no_proxy_hosts {
        if !hosts_from_recipe.split(',').any(|direct| direct == name) {
            builder.push(Key::NoProxy, Tree::string(name, None));
        }
    }
}

/// Removes the set-up commands and node settings that an export generated for the `proxy` recipe,
/// since the next export generates them again.
fn remove_generated_proxy_settings(builder: &mut PresetBuilder) {
    take_setup_of(builder, Recipe::Proxy);

    let mut node_config = builder.take(Key::NodeConfig);
    for name in PROXY_VARIABLES {
        node_config.take(&format!("instance.environment.default.{name}"));
    }
    builder.put(Key::NodeConfig, node_config);

    let mut settings = builder.take(Key::Bottlerocket);
    settings.take("network.https-proxy");
    settings.take("network.no-proxy");
    builder.put(Key::Bottlerocket, settings);
}

/// Replaces the set-up that was generated for the `private-ca` recipe with the recipe itself.
fn restore_private_ca(builder: &mut PresetBuilder) {
    if let Some(block) = take_setup_of(builder, Recipe::PrivateCa) {
        builder.set(Key::Certificates, &recipes::certificates(&block), None);
    }
}

/// Replaces the set-up that was generated for the `boot-labels` recipe with the recipe itself.
fn restore_boot_labels(builder: &mut PresetBuilder) {
    let Some(block) = take_setup_of(builder, Recipe::BootLabels) else {
        return;
    };
    for BootLabel { key, command } in recipes::boot_labels(&block, builder.os) {
        builder.put(
            Key::BootLabels,
            Tree::string(command, None).wrapped_in_key(&key),
        );
    }
}

/// Removes the commands that were generated for `recipe` from the preset's imported `[[setup]]`
/// blocks, and returns their text. Returns `None` if there are none.
fn take_setup_of(builder: &mut PresetBuilder, recipe: Recipe) -> Option<String> {
    let mut blocks = builder.get(Key::Setup).items().to_vec();
    // `cut.block` is the recipe's text, and `cut.rest` is what remains of the block's script.
    let (position, cut) = blocks
        .iter()
        .enumerate()
        .find_map(|(position, block)| Some((position, cut_recipe(block, recipe)?)))?;

    match cut.rest {
        // The block's script has other commands too, so only those are kept.
        Some(script) => {
            blocks[position].remove(KeyPath::dotted("commands").segments());
            blocks[position].merge(Tree::list([script.into()], None).wrapped_in_key("commands"));
        }
        None => {
            blocks.remove(position);
        }
    }

    // The edited blocks replace the old list.
    builder.discard(Key::Setup);
    for block in blocks {
        builder.push(Key::Setup, block);
    }
    Some(cut.block)
}

/// Splits a `[[setup]]` block into the text that was generated for `recipe`, and the rest. Returns
/// `None` if the block has nothing from that recipe.
fn cut_recipe(block: &Tree, recipe: Recipe) -> Option<CutScript> {
    let name = format!("recipe {recipe}");

    // An export that uses cfn-init gives each recipe a whole config, whose name ends in
    // `recipe-private-ca`, for example. Hyphens and spaces count as the same here.
    let block_name = block.key("name").str().replace('-', " ");
    let is_all_from_the_recipe = block_name.ends_with(&name.replace('-', " "));
    if is_all_from_the_recipe {
        let texts: Vec<_> = block.walk().into_iter().map(Tree::str).collect();
        return Some(CutScript {
            block: texts.join("\n"),
            rest: None,
        });
    }

    // Without cfn-init, the recipe is one part of the block's script.
    let script = block.key("commands").items().first()?.text();
    recipes::cut_block(&script, &name)
}
