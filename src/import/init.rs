//! Imports the configs that cfn-init runs as set-up blocks.

use serde_json::Value;

use super::builder::PresetBuilder;
use super::configs::places_of_values;
use crate::eks::{Os, commands};
use crate::node::command_line;
use crate::preset::{Key, Stage};
use crate::read::NodeGroup;
use crate::syntax::tree::Tree;
use crate::syntax::{powershell, script, unknown};

/// Describes one section of a cfn-init config, such as `files`.
struct InitSection {
    name: &'static str,
    /// The name of each entry becomes this attribute in the preset.
    attribute_for_entry_name: &'static str,
    /// Each pair names another attribute, first as a preset calls it and then as cfn-init does.
    attributes: &'static [(&'static str, &'static str)],
}

#[rustfmt::skip]
const SECTIONS: [InitSection; 6] = [
    InitSection { name: "groups", attribute_for_entry_name: "name", attributes: &[("gid", "gid")] },
    InitSection { name: "users", attribute_for_entry_name: "name", attributes: &[("uid", "uid"), ("groups", "groups"), ("home", "homeDir")] },
    InitSection { name: "sources", attribute_for_entry_name: "path", attributes: &[] },
    InitSection { name: "files", attribute_for_entry_name: "path", attributes: &[
        ("content", "content"), ("url", "source"), ("owner", "owner"), ("group", "group"), ("mode", "mode"),
    ] },
    InitSection { name: "commands", attribute_for_entry_name: "name", attributes: &[
        ("run", "command"), ("env", "env"), ("cwd", "cwd"), ("test", "test"), ("ignore-errors", "ignoreErrors"),
        ("wait", "waitAfterCompletion"),
    ] },
    InitSection { name: "services", attribute_for_entry_name: "name", attributes: &[("enabled", "enabled"), ("running", "ensureRunning")] },
];

const NO_SUCH_KEY: &str = "this cfn-init key was left out, because a preset's `[[setup]]` blocks have no equivalent; if the nodes need it, do the same with a command";

/// These keys of a service list the changes on which cfn-init restarts it.
const TRIGGERS: [&str; 4] = ["files", "sources", "packages", "commands"];

/// Builds a table from the `entries` that have a value, and gives it the file position of `source`.
/// A file's `content` is kept even if it is empty.
fn table_of(entries: Vec<(&str, Tree)>, source: &Tree) -> Tree {
    // A `content` with a position is written in the input file, and so asks for an empty file.
    let kept = entries
        .into_iter()
        .filter(|(key, value)| value.is_set() || (*key == "content" && value.at.is_some()))
        .map(|(key, value)| (key.to_owned(), value));
    Tree::map(kept, source.at.clone())
}

fn list(items: Vec<Tree>) -> Tree {
    Tree::list(items, None)
}

/// Adds a `[[setup]]` block to the preset for each `AWS::CloudFormation::Init` config that the user
/// data runs with cfn-init. A config that ran after the bootstrap call goes to the `post` stage.
pub fn import(builder: &mut PresetBuilder, group: &NodeGroup) {
    // On AL2023 every script runs before the bootstrap, wherever a call stands.
    let bootstrap_call = if builder.os == Os::Al2023 {
        None
    } else {
        group.bootstrap_calls().first().and_then(|call| call.at())
    };

    for init in &group.cfn_init_runs {
        let stage_by_position = match (&init.at, &bootstrap_call) {
            (Some(init_at), Some(call_at)) if init_at.line > call_at.line => Stage::Post,
            _ => Stage::Pre,
        };
        // `config_sets` names the config sets that this call runs. In a template that nodesmith
        // generated, that is the name of a stage, such as `post`.
        let stage = init
            .config_sets
            .parse::<Stage>()
            .unwrap_or(stage_by_position);

        for (name, config) in &init.configs {
            import_config(builder, name, config, stage);
        }
    }
}

/// Converts the cfn-init config `name` into one set-up block of the preset, which runs in `stage`.
fn import_config(builder: &mut PresetBuilder, name: &str, config: &Tree, stage: Stage) {
    builder.report.track(&places_of_values(config));
    for (key, value) in config.entries() {
        if key != "packages" && !SECTIONS.iter().any(|section| section.name == key) {
            builder.leave_value_to_operator(key, value, NO_SUCH_KEY);
        }
    }

    let mut block = vec![
        ("name", Tree::string(name, config.at.clone())),
        ("stage", Tree::string(stage.id(), None)),
        ("packages", packages(builder, config.key("packages"))),
    ];
    for section in &SECTIONS {
        let items = section_items(builder, section, config.key(section.name));
        block.push((section.name, items));
    }
    builder.push(Key::Setup, table_of(block, config));
}

/// Converts cfn-init's `packages`, which has a table for each package manager, into one list.
fn packages(builder: &mut PresetBuilder, by_manager: &Tree) -> Tree {
    let mut packages = Vec::new();
    for (manager, entries) in by_manager.entries() {
        let manager = match manager.as_str() {
            "python" => "pip",
            "rubygems" => "gem",
            same_name => same_name,
        };

        for (key, value) in entries.entries() {
            packages.push(package(builder, manager, key, value));
        }
    }
    list(packages)
}

/// Converts one entry of cfn-init's `packages`, such as `jq: ["1.6"]`, into a package of a
/// `[[setup]]` block that `manager` installs.
fn package(builder: &mut PresetBuilder, manager: &str, key: &str, value: &Tree) -> Tree {
    let key = Tree::string(key, value.at.clone());
    let (name, version) = if ["rpm", "msi"].contains(&manager) {
        // The value is the package's URL, which the preset takes as its name.
        (value, Tree::NULL)
    } else {
        // The key is the package's name, and the value lists its versions.
        (&key, value.as_items().last().unwrap_or(Tree::NULL))
    };

    if value.items().len() > 1 {
        let why = "cfn-init lists several versions of this package, but the preset installs only the last; check that it is the one you want";
        builder.leave_value_to_operator(&name.str(), value, why);
    }
    builder.report.mark_carried(&value.places());

    let attributes = vec![
        ("name", name.clone()),
        ("version", version.text().into()),
        ("manager", Tree::string(manager, value.at.clone())),
    ];
    table_of(attributes, value)
}

/// Converts one section of a cfn-init config, such as `files`, into a list for a `[[setup]]` block.
/// The list is sorted by name, which is the order in which cfn-init runs commands.
fn section_items(builder: &mut PresetBuilder, section: &InitSection, entries: &Tree) -> Tree {
    let mut named: Vec<_> = match section.name {
        // Services are nested one level deeper, under a manager such as `sysvinit`.
        "services" => entries
            .entries()
            .iter()
            .flat_map(|(_, by_name)| by_name.entries())
            .collect(),
        _ => entries.entries().iter().collect(),
    };
    named.sort_by_key(|(name, _)| name);

    let mut items = Vec::new();
    for (name, entry) in named {
        if section.name == "commands" && calls_bootstrap(builder.os, entry) {
            report_bootstrap_command(builder, name, entry);
        } else {
            items.push(section_item(builder, section, name, entry));
        }
    }
    list(items)
}

/// Says whether an entry of cfn-init's `commands` runs the bootstrap script of `os`.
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

/// Reports the keys of the cfn-init command `name`, which calls the bootstrap and so is left out of
/// the preset's set-up. Each key gets a `NEEDS YOU` comment, except `command` on Linux, which is
/// imported elsewhere as a script. On Windows that text is for cmd.exe, which nodesmith cannot
/// parse.
fn report_bootstrap_command(builder: &mut PresetBuilder, name: &str, entry: &Tree) {
    for (key, value) in entry.entries() {
        if key != "command" || builder.os == Os::Windows {
            let why = "this key belongs to the cfn-init command that ran the bootstrap, and was left out because the preset bootstraps the node; check whether the nodes need the key";
            builder.leave_value_to_operator(&format!("commands.{name}.{key}"), value, why);
        } else {
            builder.report.mark_carried(&value.at);
        }
    }
}

/// Converts one entry of a section, such as one file, into a table for a set-up block.
fn section_item(
    builder: &mut PresetBuilder,
    section: &InitSection,
    name: &str,
    entry: &Tree,
) -> Tree {
    let mut attributes = vec![(
        section.attribute_for_entry_name,
        Tree::string(name, entry.at.clone()),
    )];
    for (preset_name, init_name) in section.attributes {
        attributes.push(attribute(
            builder.os,
            entry,
            preset_name,
            entry.key(init_name),
        ));
    }

    // An entry of `sources` has no attributes. It is only the URL of an archive.
    if section.name == "sources" {
        builder.report.mark_carried(&entry.places());
        attributes.push(download_attribute(entry));
    }
    if section.name == "services" {
        let triggers = TRIGGERS
            .iter()
            .flat_map(|kind| non_empty_texts_in(entry.key(kind)));
        attributes.push(("restart-on", list(triggers.cloned().collect())));
    }

    report_keys_of_entry(builder, section, name, entry);
    table_of(attributes, entry)
}

/// Reports each key of the cfn-init entry `name`, such as one file, as carried over if the import
/// uses it. Any other key gets a `NEEDS YOU` comment.
fn report_keys_of_entry(
    builder: &mut PresetBuilder,
    section: &InitSection,
    name: &str,
    entry: &Tree,
) {
    for (key, value) in entry.entries() {
        let is_an_attribute = section
            .attributes
            .iter()
            .any(|(_, init_name)| init_name == key);
        let is_the_content_encoding = section.name == "files" && key == "encoding";
        // The node downloads from S3 with its own role, and needs no `authentication`.
        let is_s3_login = key == "authentication" && s3_object(entry.key("source")).is_some();
        let is_a_restart_trigger = section.name == "services" && TRIGGERS.contains(&key.as_str());

        if is_an_attribute || is_the_content_encoding || is_s3_login || is_a_restart_trigger {
            builder.report.mark_carried(&value.places());
        } else {
            builder.leave_value_to_operator(
                &format!("{}.{name}.{key}", section.name),
                value,
                NO_SUCH_KEY,
            );
        }
    }
}

/// Returns the key and value with which a `[[setup]]` block downloads `url`: `s3` for an object in
/// S3 in the stack's region, and `url` for anything else.
fn download_attribute(url: &Tree) -> (&'static str, Tree) {
    match s3_object(url) {
        Some(object) => ("s3", Tree::string(format!("s3://{object}"), url.at.clone())),
        None => ("url", url.clone()),
    }
}

/// Returns the `bucket/key` of a URL that starts with
/// `https://s3.${AWS::Region}.${AWS::URLSuffix}/`, and `None` for any other URL.
fn s3_object(url: &Tree) -> Option<&str> {
    let (host, object) = url.str().strip_prefix("https://")?.split_once('/')?;
    (unknown::restore_source_code(host) == "s3.${AWS::Region}.${AWS::URLSuffix}").then_some(object)
}

/// Returns every value in `tree`, at any depth, whose text is not empty. For example,
/// `{yum: [jq, git]}` gives `jq` and `git`.
fn non_empty_texts_in(tree: &Tree) -> impl Iterator<Item = &Tree> {
    tree.walk()
        .into_iter()
        .filter(|node| !node.str().is_empty())
}

/// Converts the `value` of one attribute of a cfn-init `entry`, such as a file's mode, to the form
/// that a preset uses. `name` is the preset's usual key for it. Returns the key to use, which may
/// differ (a link's `content` becomes `symlink`), and the value, which is null if none is needed.
fn attribute(os: Os, entry: &Tree, name: &'static str, value: &Tree) -> (&'static str, Tree) {
    if !value.is_set() {
        return (name, value.clone());
    }

    let at = value.at.clone();
    match name {
        "content" => content_attribute(entry, value),
        "url" => download_attribute(value),
        // The mode only marks the file as a link, which has no permissions of its own.
        "mode" if is_symbolic_link(entry) => (name, Tree::default()),
        "mode" => {
            // The first two digits give the file's type. The preset keeps the last four, so
            // `000644` becomes `0644`.
            let mode = six_digit_mode(entry);
            (name, Tree::string(mode.get(2..).unwrap_or(&mode), at))
        }
        // A list is a program with its arguments, and runs without a shell.
        "run" if !value.items().is_empty() => ("argv", value.clone()),
        // On Windows cfn-init gives a string to cmd.exe.
        "run" | "test" if os == Os::Windows => {
            let command = format!("cmd.exe /c {}", powershell::quote(value.str()));
            (name, Tree::string(command, at))
        }
        // cfn-init counts in seconds. A preset writes "no pause" by leaving `wait` out.
        "wait" if value.str() == "0" => (name, Tree::default()),
        // A preset has no endless pause. The word stays as typed, for the finding that quotes it.
        "wait" if value.str() == "forever" => (name, value.clone()),
        "wait" => (name, Tree::string(format!("{}s", value.str()), at)),
        "gid" | "uid" | "ignore-errors" | "enabled" | "running" => {
            (name, as_number_or_boolean(value))
        }
        _ => (name, value.clone()),
    }
}

/// Returns the preset's key and value for the `content` of the cfn-init `file`. The key is
/// `symlink`, `json` or `base64` if the content is one of those, and otherwise `content`.
fn content_attribute(file: &Tree, content: &Tree) -> (&'static str, Tree) {
    let is_base64 = file.key("encoding").str() == "base64";
    if is_symbolic_link(file) {
        ("symlink", content.clone())
    } else if !content.entries().is_empty() {
        ("json", content.clone())
    } else if is_base64 && content.str().trim().is_empty() {
        // nodesmith exports an empty file as a line break in base64.
        ("content", Tree::string("", content.at.clone()))
    } else if is_base64 {
        ("base64", content.text().into())
    } else {
        ("content", content.clone())
    }
}

/// Says whether the cfn-init `file` is a symbolic link, which has a mode such as `120644`.
fn is_symbolic_link(file: &Tree) -> bool {
    six_digit_mode(file).starts_with("120")
}

/// Returns the `mode` of the cfn-init `file`, padded with zeros: `644` gives `000644`.
fn six_digit_mode(file: &Tree) -> String {
    format!("{:0>6}", file.key("mode").str())
}

/// Turns text such as `"50"` or `"True"` into a number or a boolean, by parsing it as JSON in lower
/// case. A value that does not parse is returned as it is.
fn as_number_or_boolean(value: &Tree) -> Tree {
    match serde_json::from_str::<Value>(&value.str().to_lowercase()) {
        Ok(json) => Tree::from_json(&json, &value.at),
        Err(_) => value.clone(),
    }
}
