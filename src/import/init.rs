//! The configs that cfn-init runs, as set-up blocks.

use serde_json::Value;

use super::configs::places_of_values;
use super::draft::PresetBuilder;
use crate::eks::{Os, commands};
use crate::node::command_line;
use crate::preset::{Key, Stage};
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;
use crate::syntax::{powershell, script, unknown};

struct InitSection {
    name: &'static str,
    /// The attribute that each entry's name becomes.
    named_by: &'static str,
    /// The other attributes, each as a preset and then as cfn-init calls it.
    attributes: &'static [(&'static str, &'static str)],
}

#[rustfmt::skip]
const SECTIONS: [InitSection; 6] = [
    InitSection { name: "groups", named_by: "name", attributes: &[("gid", "gid")] },
    InitSection { name: "users", named_by: "name", attributes: &[("uid", "uid"), ("groups", "groups"), ("home", "homeDir")] },
    InitSection { name: "sources", named_by: "path", attributes: &[] },
    InitSection { name: "files", named_by: "path", attributes: &[
        ("content", "content"), ("url", "source"), ("owner", "owner"), ("group", "group"), ("mode", "mode"),
    ] },
    InitSection { name: "commands", named_by: "name", attributes: &[
        ("run", "command"), ("env", "env"), ("cwd", "cwd"), ("test", "test"), ("ignore-errors", "ignoreErrors"),
        ("wait", "waitAfterCompletion"),
    ] },
    InitSection { name: "services", named_by: "name", attributes: &[("enabled", "enabled"), ("running", "ensureRunning")] },
];

const NO_SUCH_KEY: &str = "set-up has nothing like this key of cfn-init";

const TRIGGERS: [&str; 4] = ["files", "sources", "packages", "commands"];

fn map(entries: Vec<(&str, Tree)>, like: &Tree) -> Tree {
    let entries = entries
        .into_iter()
        .filter(|(key, node)| node.is_set() || (*key == "content" && node.at.is_some()));
    Tree::map(
        entries.map(|(key, node)| (key.to_owned(), node)),
        like.at.clone(),
    )
}

fn list(items: Vec<Tree>) -> Tree {
    Tree::list(items, None)
}

pub fn import(draft: &mut PresetBuilder, group: &NodeGroup) {
    let call = group
        .calls()
        .first()
        .and_then(|call| call.at())
        .filter(|_| draft.os != Os::Al2023);
    for run in &group.init {
        let is_after = run
            .at
            .as_ref()
            .zip(call.as_ref())
            .is_some_and(|(own, call)| own.line > call.line);
        let stage = run
            .sets
            .parse()
            .unwrap_or(if is_after { Stage::Post } else { Stage::Pre });
        for (name, config) in &run.configs {
            draft.report.expect(&places_of_values(config));
            for (key, value) in config.entries() {
                if key != "packages" && !SECTIONS.iter().any(|section| section.name == key) {
                    draft.needs_you_for(key, value, NO_SUCH_KEY);
                }
            }
            let mut block = vec![
                ("name", Tree::string(name, config.at.clone())),
                ("stage", Tree::string(stage.id(), None)),
                ("packages", packages(draft, config.key("packages"))),
            ];
            for section in &SECTIONS {
                block.push((
                    section.name,
                    elements(draft, section, config.key(section.name)),
                ));
            }
            draft.push(Key::Setup, map(block, config));
        }
    }
}

fn packages(draft: &mut PresetBuilder, by_manager: &Tree) -> Tree {
    let mut packages = Vec::new();
    for (manager, entries) in by_manager.entries() {
        let manager = [("python", "pip"), ("rubygems", "gem")]
            .iter()
            .find(|(theirs, _)| theirs == manager)
            .map_or(manager.as_str(), |(_, ours)| ours);
        for (name, value) in entries.entries() {
            let (name, at) = (Tree::string(name, value.at.clone()), value.at.clone());
            let (name, version) = if ["rpm", "msi"].contains(&manager) {
                (value, Tree::NULL)
            } else {
                (&name, value.each().last().unwrap_or(Tree::NULL))
            };
            if value.items().len() > 1 {
                let why = "set-up installs one version of a package, and has the last of these";
                draft.needs_you_for(&name.str(), value, why);
            }
            draft.report.carried(&value.places());
            packages.push(map(
                vec![
                    ("name", name.clone()),
                    ("version", version.text().into()),
                    ("manager", Tree::string(manager, at)),
                ],
                value,
            ));
        }
    }
    list(packages)
}

fn elements(draft: &mut PresetBuilder, section: &InitSection, entries: &Tree) -> Tree {
    let mut named: Vec<_> = match section.name {
        "services" => entries
            .entries()
            .iter()
            .flat_map(|(_, by_name)| by_name.entries())
            .collect(),
        _ => entries.entries().iter().collect(),
    };
    named.sort_by_key(|(name, _)| name);
    let mut elements = Vec::new();
    for (name, entry) in named {
        if section.name == "commands" && calls_bootstrap(draft.os, entry) {
            bootstrap_command(draft, name, entry);
        } else {
            elements.push(element(draft, section, name, entry));
        }
    }
    list(elements)
}

fn calls_bootstrap(os: Os, entry: &Tree) -> bool {
    let command = command_line(entry.key("command"));
    if os == Os::Windows {
        return command.to_lowercase().contains("start-eksbootstrap");
    }
    script::from_bash(&command)
        .commands
        .iter()
        .any(commands::is_bootstrap)
}

/// On Linux the command itself is imported as a script. On Windows it is cmd.exe's, which is not
/// read.
fn bootstrap_command(draft: &mut PresetBuilder, name: &str, entry: &Tree) {
    for (key, value) in entry.entries() {
        if key != "command" || draft.os == Os::Windows {
            let why = "the export calls the bootstrap itself, without this key of cfn-init";
            draft.needs_you_for(&format!("commands.{name}.{key}"), value, why);
        } else {
            draft.report.carried(&value.at);
        }
    }
}

fn element(draft: &mut PresetBuilder, section: &InitSection, name: &str, entry: &Tree) -> Tree {
    let mut own = vec![(section.named_by, Tree::string(name, entry.at.clone()))];
    for (ours, theirs) in section.attributes {
        own.push(attribute(draft.os, entry, ours, entry.key(theirs)));
    }
    if section.name == "sources" {
        draft.report.carried(&entry.places());
        own.push(download(entry));
    }
    if section.name == "services" {
        let triggers = TRIGGERS
            .iter()
            .flat_map(|kind| triggers_in(entry.key(kind)));
        own.push(("restart-on", list(triggers.cloned().collect())));
    }
    for (key, value) in entry.entries() {
        let is_read = (section.name == "files" && key == "encoding")
            || (key == "authentication" && s3_object(entry.key("source")).is_some())
            || (section.name == "services" && TRIGGERS.contains(&key.as_str()))
            || section.attributes.iter().any(|(_, theirs)| theirs == key);
        if is_read {
            draft.report.carried(&value.places());
        } else {
            draft.needs_you_for(
                &format!("{}.{name}.{key}", section.name),
                value,
                NO_SUCH_KEY,
            );
        }
    }
    map(own, entry)
}

fn download(url: &Tree) -> (&'static str, Tree) {
    match s3_object(url) {
        Some(object) => ("s3", Tree::string(format!("s3://{object}"), url.at.clone())),
        None => ("url", url.clone()),
    }
}

/// The bucket and the key, if the URL is that of S3 in the stack's own region.
fn s3_object(url: &Tree) -> Option<&str> {
    let (host, object) = url.str().strip_prefix("https://")?.split_once('/')?;
    (unknown::reveal(host) == "s3.${AWS::Region}.${AWS::URLSuffix}").then_some(object)
}

fn triggers_in(names: &Tree) -> impl Iterator<Item = &Tree> {
    names
        .walk()
        .into_iter()
        .filter(|name| !name.str().is_empty())
}

/// The attribute's name and value in a preset.
fn attribute(os: Os, entry: &Tree, name: &'static str, value: &Tree) -> (&'static str, Tree) {
    let typed = |text: &str| {
        serde_json::from_str::<Value>(&text.to_lowercase())
            .map_or_else(|_| value.clone(), |json| Tree::from_json(&json, &value.at))
    };
    let mode = format!("{:0>6}", entry.key("mode").str());
    let is_link = mode.starts_with("120");
    let is_base64 = entry.key("encoding").str() == "base64";
    match name {
        _ if !value.is_set() => (name, value.clone()),
        "content" if is_link => ("symlink", value.clone()),
        "content" if !value.entries().is_empty() => ("json", value.clone()),
        // Our exports write an empty file as a line break in base64.
        "content" if is_base64 && value.str().trim().is_empty() => {
            (name, Tree::string("", value.at.clone()))
        }
        "content" if is_base64 => ("base64", value.text().into()),
        "url" => download(value),
        "mode" if is_link => (name, Tree::default()),
        "mode" => (
            name,
            Tree::string(mode.get(2..).unwrap_or(&mode), value.at.clone()),
        ),
        "run" if !value.items().is_empty() => ("argv", value.clone()),
        // On Windows cfn-init gives a string to cmd.exe.
        "run" | "test" if os == Os::Windows => (
            name,
            Tree::string(
                format!("cmd.exe /c {}", powershell::quote(value.str())),
                value.at.clone(),
            ),
        ),
        "wait" if value.str() == "0" => (name, Tree::default()),
        "wait" => (
            name,
            Tree::string(format!("{}s", value.str()), value.at.clone()),
        ),
        "gid" | "uid" | "ignore-errors" | "enabled" | "running" => (name, typed(value.str())),
        _ => (name, value.clone()),
    }
}
