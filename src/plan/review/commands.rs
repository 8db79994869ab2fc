//! What the operator's commands would do on the node.

use super::secrets;
use crate::eks::Os;
use crate::eks::commands::{self, Context};
use crate::finding::{Finding, KeyPath, Rule};
use crate::preset::setup::{Element, Work};
use crate::preset::{Key, PartKind, Preset, Stage};
use crate::syntax::script::Command;
use crate::syntax::shell;

/// It parses the scripts, and so takes longer than all the rest of an export.
pub fn review(preset: &Preset) -> Vec<Finding> {
    let may_install = |script: &String| script.contains("/kubectl") || script.contains("install");
    let installs_kubectl = preset.commands.scripts.values().any(may_install)
        || preset.group.ami_id.is_some()
        || !preset.setup.is_empty();
    let context = |stage| Context {
        os: preset.os,
        release: preset.image().release,
        is_before_join: stage != Stage::Post,
        runs_every_boot: stage == Stage::EveryBoot,
        installs_kubectl,
    };
    let mut findings = Vec::new();
    for (&stage, script) in &preset.commands.scripts {
        let key = &stage.key().path();
        let faults = failures(preset, key, script).into_iter().chain(commands::review(
            key,
            script,
            context(stage),
        ));
        findings.extend(
            faults.chain(secrets::by_line(key, script)).map(|finding| finding.at(stage.key())),
        );
    }
    for part in &preset.bootstrap.extra_parts {
        let faults = match part.kind {
            PartKind::CloudConfig => Vec::from_iter(late_runcmd(&part.path, &part.text)),
            _ if !preset.os.has_cloud_init() => Vec::new(),
            PartKind::Boothook => {
                commands::review(&part.path, &part.text, context(Stage::EveryBoot))
            }
            _ => commands::review(&part.path, &part.text, context(Stage::Pre)),
        };
        findings.extend(faults.into_iter().map(|finding| finding.at(&part.path)));
    }
    // A recipe's own commands need no review.
    for block in preset.setup.iter().filter(|block| block.source.starts_with(&Key::Setup.path())) {
        findings.extend(
            block.elements.iter().flat_map(|element| of_element(element, context(block.stage))),
        );
    }
    findings
}

/// Where the script would end otherwise than `on-failure` suggests.
fn failures(preset: &Preset, key: &KeyPath, script: &str) -> Vec<Finding> {
    if preset.commands.stops() && preset.os != Os::Windows {
        return commands::fails_under_errexit(key, script);
    }
    let stops_anyway = !preset.commands.stops()
        && shell::is_shell(script)
        && shell::has_errexit_in_shebang(script);
    let message =
        "with -e in its shebang this script stops at a failure, although the node then joins";
    let help = "remove the -e, or set `on-failure` to stop";
    Vec::from_iter(
        stops_anyway
            .then(|| Finding::warning(Rule::Conflict, message).help(help).in_value(key, script, 0)),
    )
}

fn of_element(Element { source, work }: &Element, context: Context) -> Vec<Finding> {
    match work {
        Work::Command(command) if let Some(script) = &command.script => {
            let faults = commands::review(&source.key("run"), script, context).into_iter();
            faults.map(|finding| finding.at(source.key("run"))).collect()
        }
        Work::Command(command) => {
            let command = Command { words: command.argv.clone(), ..Command::default() };
            Vec::from_iter(commands::judge(&command, context).map(|finding| finding.at(source)))
        }
        Work::Service(service) if context.is_before_join => {
            let name = service.name.trim_end_matches(".service");
            let of_the_node =
                ["kubelet", "nodeadm-run", "nodeadm-config", "snap.kubelet-eks.daemon"];
            let message =
                format!("the bootstrap starts {name}, and before that it fails or waits for ever");
            let finding = Finding::error(Rule::SecondBootstrap, message)
                .help("remove it, or move the block to the stage `post`");
            Vec::from_iter(of_the_node.contains(&name).then(|| finding.at(source)))
        }
        _ => Vec::new(),
    }
}

/// cloud-init runs `runcmd` as a script whose name sorts after every part's.
fn late_runcmd(key: &KeyPath, part: &str) -> Option<Finding> {
    let offset = part.find("\nruncmd:")? + 1;
    let message = "runcmd runs after every script: after `pre`, even a failed one, and after any call of bootstrap.sh";
    let help = "move these commands to `pre` or `post`";
    Some(Finding::warning(Rule::Advice, message).help(help).in_value(key, part, offset))
}
