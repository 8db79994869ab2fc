//! What the operator's text would give away.

use serde_json::Value;

use crate::finding::{Finding, KeyPath, MOST_FINDINGS, secret};
use crate::preset::setup::{Content, Download, Element, File, Work};
use crate::preset::{EnvValue, Key, Preset};
use crate::syntax::json::Table;
use crate::syntax::secrets;

pub fn review(preset: &Preset, findings: &mut Vec<Finding>) {
    let Preset { bootstrap, commands, setup, .. } = preset;
    for Element { source, work } in setup.iter().flat_map(|block| &block.elements) {
        findings.extend(texts_of(work).iter().find_map(|text| secret_in(source, text)));
    }
    for (source, _, value) in &bootstrap.settings {
        findings.extend(secret_in(source, &value.to_string()));
    }
    let parts = bootstrap.extra_parts.iter().map(|part| (part.path.clone(), &part.text));
    let config =
        bootstrap.containerd_config.iter().map(|text| (Key::ContainerdConfig.path(), text));
    for (path, lines) in parts.chain(config) {
        findings.extend(by_line(&path, lines));
    }
    for (name, value) in &commands.env {
        if let EnvValue::Text(value) = value {
            findings.extend(secret_in(&Key::Env.path().key(name), value));
        }
    }
    let tables = [
        (Key::NodeConfig, Some(&bootstrap.nodeconfig)),
        (Key::Bottlerocket, Some(&bootstrap.bottlerocket)),
        (Key::DockerConfigJson, bootstrap.docker_config.as_ref()),
    ];
    for (key, table) in tables {
        if let Some(table) = table {
            secrets_in_table(table, &key.path(), findings);
        }
    }
}

pub fn by_line(key: &KeyPath, lines: &str) -> impl Iterator<Item = Finding> {
    let found = secrets::find(lines).into_iter().take(MOST_FINDINGS);
    found.map(move |found| secret(found.kind).in_value(key, lines, found.span.start))
}

fn texts_of(work: &Work) -> Vec<String> {
    match (work, work.download()) {
        (Work::File(File { content: Content::Bytes(bytes), .. }), _) => {
            vec![String::from_utf8_lossy(bytes).into_owned()]
        }
        (Work::Command(command), _) => {
            let variables = command.env.iter().map(|(name, value)| format!("{name}={value}"));
            command
                .script
                .iter()
                .cloned()
                .chain([command.argv.join(" ")])
                .chain(variables)
                .collect()
        }
        (_, Some(Download::Url(url))) => vec![url.clone()],
        _ => Vec::new(),
    }
}

fn secret_in(path: &KeyPath, value: &str) -> Option<Finding> {
    let by_name = (secrets::is_secret_name(path.last_key()) && secrets::is_literal(value))
        .then_some("a password or token");
    secrets::find(value)
        .first()
        .map(|found| found.kind)
        .or(by_name)
        .map(|kind| secret(kind).at(path))
}

fn secrets_in_table(table: &Table, path: &KeyPath, findings: &mut Vec<Finding>) {
    for (key, value) in table {
        secrets_in_value(value, &path.key(key), findings);
    }
}

fn secrets_in_value(value: &Value, path: &KeyPath, findings: &mut Vec<Finding>) {
    match value {
        Value::String(text) => findings.extend(secret_in(path, text)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| secrets_in_value(item, &path.index(index), findings)),
        Value::Object(table) => secrets_in_table(table, path, findings),
        _ => {}
    }
}
