//! What the operator's text would do on the node, and what it would give away.

use serde_json::Value;

use crate::eks::Os;
use crate::eks::commands::{self, Context};
use crate::finding::{Finding, KeyPath, Rule, secret};
use crate::preset::setup::{Content, Download, Element, File, Work};
use crate::preset::{EnvValue, Key, PartKind, Preset, Stage};
use crate::syntax::json::Table;
use crate::syntax::script::Command;
use crate::syntax::{secrets, shell, text};

pub fn review(preset: &Preset, findings: &mut Vec<Finding>) {
    let bootstrap = &preset.bootstrap;
    let mentions = preset
        .commands
        .scripts
        .values()
        .flat_map(|script| script.lines())
        .any(|line| line.contains("/kubectl") || line.contains("install"));
    let installs_kubectl = mentions || preset.group.ami_id.is_some() || !preset.setup.is_empty();
    let context = |is_before_join, runs_every_boot| Context {
        os: preset.os,
        release: preset.image().release,
        is_before_join,
        runs_every_boot,
        installs_kubectl,
    };
    let mut scripts = Vec::new();
    for (&stage, script) in &preset.commands.scripts {
        let has_errexit =
            |word: &&str| word.starts_with('-') && !word.starts_with("--") && word.contains('e');
        if !preset.commands.stops()
            && shell::is_shell(script)
            && shell::shebang(script).is_some_and(|words| words.iter().any(has_errexit))
        {
            let finding = Finding::warning(
                Rule::Conflict,
                "with -e in its shebang this script stops at a failure, although the node then joins",
            );
            findings.push(
                finding
                    .help("remove the -e, or set `on-failure` to stop")
                    .at(stage.key())
                    .on_line(0),
            );
        }
        if preset.commands.stops() && preset.os != Os::Windows {
            findings.extend(
                commands::fails_under_errexit(script)
                    .into_iter()
                    .map(|finding| finding.at(stage.key())),
            );
        }
        scripts.push((
            stage.key().path(),
            script,
            Some(context(stage != Stage::Post, stage == Stage::EveryBoot)),
        ));
    }
    for part in &bootstrap.extra_parts {
        let is_shell = part.kind != PartKind::CloudConfig && preset.os.has_cloud_init();
        scripts.push((
            part.path.clone(),
            &part.text,
            is_shell.then(|| context(true, part.kind == PartKind::Boothook)),
        ));
        findings.extend(late_runcmd(part.kind, &part.text).map(|finding| finding.at(&part.path)));
    }
    for block in &preset.setup {
        let context = context(block.stage != Stage::Post, block.stage == Stage::EveryBoot);
        // A recipe's own commands need no review, but what was typed into it may be a secret.
        let is_typed = block.source.starts_with(&Key::Setup.path());
        block
            .elements
            .iter()
            .for_each(|element| review_element(element, is_typed.then_some(context), findings));
    }
    for (source, _, value) in &bootstrap.settings {
        findings.extend(secret_in(source, &value.to_string()));
    }
    scripts.extend(
        bootstrap
            .containerd_config
            .iter()
            .map(|config| (Key::ContainerdConfig.path(), config, None)),
    );
    for (path, script, context) in scripts {
        let faults = context.map(|context| commands::review(script, context)).unwrap_or_default();
        let leaks = secrets::find(script)
            .into_iter()
            .map(|found| secret(found.kind).on_line(text::line_at(script, found.span.start)));
        findings.extend(faults.into_iter().chain(leaks).map(|finding| finding.at(&path)));
    }

    for (name, value) in &preset.commands.env {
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
        table.into_iter().for_each(|table| secrets_in_table(table, &key.path(), findings));
    }
}

fn review_element(
    Element { source, work }: &Element,
    context: Option<Context>,
    findings: &mut Vec<Finding>,
) {
    let texts = match work {
        Work::File(File { content: Content::Bytes(bytes), .. }) => {
            vec![String::from_utf8_lossy(bytes).into_owned()]
        }
        Work::Command(command) => {
            let variables = command.env.iter().map(|(name, value)| format!("{name}={value}"));
            command
                .script
                .iter()
                .cloned()
                .chain([command.argv.join(" ")])
                .chain(variables)
                .collect()
        }
        other => other
            .download()
            .and_then(|from| if let Download::Url(url) = from { Some(url.clone()) } else { None })
            .into_iter()
            .collect(),
    };
    findings.extend(texts.iter().find_map(|text| secret_in(source, text)));
    match (work, context) {
        (Work::Command(command), Some(context)) => {
            let faults = match &command.script {
                Some(script) => commands::review(script, context)
                    .into_iter()
                    .map(|finding| finding.at(source.key("run")))
                    .collect(),
                None => Vec::from_iter(
                    commands::judge(
                        &Command { words: command.argv.clone(), ..Command::default() },
                        context,
                    )
                    .map(|finding| finding.at(source)),
                ),
            };
            findings.extend(faults);
        }
        (Work::Service(service), Some(context)) if context.is_before_join => {
            let name = service.name.trim_end_matches(".service");
            let is_the_node_s =
                ["kubelet", "nodeadm-run", "nodeadm-config", "snap.kubelet-eks.daemon"]
                    .contains(&name);
            let message =
                format!("the bootstrap starts {name}, and before that it fails or waits for ever");
            let finding = Finding::error(Rule::SecondBootstrap, message)
                .help("remove it, or move the block to the stage `post`");
            findings.extend(is_the_node_s.then(|| finding.at(source)));
        }
        _ => {}
    }
}

/// cloud-init runs `runcmd` as a script whose name sorts after every part's.
fn late_runcmd(kind: PartKind, part: &str) -> Option<Finding> {
    let line = part
        .lines()
        .position(|line| line.starts_with("runcmd:"))
        .filter(|_| kind == PartKind::CloudConfig)?;
    let message = "runcmd runs after every script: after `pre`, even a failed one, and after any call of bootstrap.sh";
    Some(
        Finding::warning(Rule::Advice, message)
            .help("move these commands to `pre` or `post`")
            .on_line(line),
    )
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
    table.iter().for_each(|(key, value)| secrets_in_value(value, &path.key(key), findings));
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
