//! The configs that cfn-init runs, as set-up blocks.

use serde_json::Value;

use super::draft::Draft;
use super::report::Disposition;
use crate::eks::Os;
use crate::preset::{Key, Stage};
use crate::read::Group;
use crate::syntax::powershell;
use crate::syntax::source::Mapped;
use crate::syntax::tree::Tree;

/// A section, the attribute that each entry's name becomes, and the other attributes with
/// cfn-init's names.
type InitSection = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
const SECTIONS: [InitSection; 6] = [
    ("groups", "name", &[("gid", "gid")]),
    ("users", "name", &[("uid", "uid"), ("groups", "groups"), ("home", "homeDir")]),
    ("sources", "path", &[]),
    ("files", "path", &[("content", "content"), ("url", "source"), ("owner", "owner"), ("group", "group"), ("mode", "mode")]),
    ("commands", "name", &[("run", "command"), ("env", "env"), ("cwd", "cwd"), ("test", "test"), ("ignore-errors", "ignoreErrors"), ("wait", "waitAfterCompletion")]),
    ("services", "name", &[("enabled", "enabled"), ("running", "ensureRunning")]),
];

const TRIGGERS: [&str; 4] = ["files", "sources", "packages", "commands"];

fn map(entries: Vec<(&str, Tree)>, like: &Tree) -> Tree {
    let entries = entries
        .into_iter()
        .filter(|(key, node)| node.is_set() || (*key == "content" && node.at.is_some()));
    Tree::map(entries.map(|(key, node)| (key.to_owned(), node)), like.at.clone())
}

fn list(items: Vec<Tree>) -> Tree {
    Tree::list(items, None)
}

pub fn import(draft: &mut Draft, group: &Group) {
    let call = group.calls().first().and_then(|call| call.at()).filter(|_| draft.os != Os::Al2023);
    for run in &group.init {
        let is_after =
            run.at.as_ref().zip(call.as_ref()).is_some_and(|(own, call)| own.line > call.line);
        let stage = run.sets.parse().unwrap_or(if is_after { Stage::Post } else { Stage::Pre });
        for (name, config) in &run.configs {
            let mut block = vec![
                ("name", Tree::string(name, config.at.clone())),
                ("stage", Tree::string(stage.id(), None)),
                ("packages", packages(draft, config.key("packages"))),
            ];
            block.extend(
                SECTIONS
                    .iter()
                    .map(|section| (section.0, elements(draft, section, config.key(section.0)))),
            );
            draft.push(Key::Setup, map(block, config));
        }
    }
}

fn packages(draft: &mut Draft, by_manager: &Tree) -> Tree {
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
            draft.report.mark(&at, Disposition::Carried, "");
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

fn elements(
    draft: &mut Draft,
    &(section, first, attributes): &InitSection,
    entries: &Tree,
) -> Tree {
    let mut named: Vec<_> = match section {
        "services" => entries.entries().iter().flat_map(|(_, by_name)| by_name.entries()).collect(),
        _ => entries.entries().iter().collect(),
    };
    named.sort_by_key(|(name, _)| name);
    // A call of the bootstrap has become options.
    named.retain(|(_, entry)| {
        !["bootstrap.sh", "Start-EKSBootstrap"]
            .iter()
            .any(|script| entry.key("command").str().contains(script))
    });
    let element = |(name, entry): &(String, Tree)| {
        let mut own = vec![(first, Tree::string(name, entry.at.clone()))];
        own.extend(
            attributes
                .iter()
                .map(|(ours, theirs)| attribute(draft.os, entry, ours, entry.key(theirs))),
        );
        own.push(("url", if section == "sources" { entry.clone() } else { Tree::default() }));
        let triggers = TRIGGERS
            .iter()
            .flat_map(|kind| entry.key(kind).walk())
            .filter(|node| !node.str().is_empty());
        own.push((
            "restart-on",
            list(triggers.filter(|_| section == "services").cloned().collect()),
        ));
        let is_read = |key: &str| {
            key == "encoding"
                || TRIGGERS.contains(&key)
                || attributes.iter().any(|(_, theirs)| *theirs == key)
        };
        for (key, value) in entry.entries().iter().filter(|(key, _)| !is_read(key)) {
            let why = "set-up has nothing like this key of cfn-init";
            draft.needs_you(
                &Mapped::on(
                    format!("{section}.{name}.{key} = {}", value.to_json()),
                    value.at.clone(),
                ),
                why,
            );
        }
        map(own, entry)
    };
    list(named.into_iter().map(element).collect())
}

/// The attribute's name and value in a preset.
fn attribute(os: Os, entry: &Tree, name: &'static str, value: &Tree) -> (&'static str, Tree) {
    let typed = |text: &str| {
        serde_json::from_str::<Value>(&text.to_lowercase())
            .map_or_else(|_| value.clone(), |json| Tree::from_json(&json, &value.at))
    };
    let mode = format!("{:0>6}", entry.key("mode").str());
    let is_link = mode.starts_with("120");
    match name {
        _ if !value.is_set() => (name, value.clone()),
        "content" if is_link => ("symlink", value.clone()),
        "content" if !value.entries().is_empty() => ("json", value.clone()),
        "content" if entry.key("encoding").str() == "base64" => ("base64", value.text().into()),
        "mode" if is_link => (name, Tree::default()),
        "mode" => (name, Tree::string(mode.get(2..).unwrap_or(&mode), value.at.clone())),
        "run" if !value.items().is_empty() => ("argv", value.clone()),
        // A string went to cmd.exe.
        "run" | "test" if os == Os::Windows => (
            name,
            Tree::string(
                format!("cmd.exe /c {}", powershell::quote(value.str())),
                value.at.clone(),
            ),
        ),
        "wait" if value.str() == "0" => (name, Tree::default()),
        "wait" => (name, Tree::string(format!("{}s", value.str()), value.at.clone())),
        "gid" | "uid" | "ignore-errors" | "enabled" | "running" => (name, typed(value.str())),
        _ => (name, value.clone()),
    }
}
