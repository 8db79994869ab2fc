//! Moves a preset to another OS.

mod machine;

use std::cmp::Reverse;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use super::draft::PresetBuilder;
use super::finish::{Imported, finish};
use super::{from_group, idioms, options, precedence, recipes, script_text};
use crate::eks::kubelet::Names;
use crate::eks::{AmiMode, Os};
use crate::export;
use crate::finding::{Finding, KeyPath, Rule, Severity, command_line_only, message};
use crate::node::Piece;
use crate::preset::{self, Document, FieldKind, Key, Origin, Preset, Scope, Stage};
use crate::read::NodeGroup;
use crate::syntax::source::{MappedText, SourceFile};
use crate::syntax::text;
use crate::syntax::tree::{self, Tree};

/// Options of `bootstrap.sh` that AL2023 and Bottlerocket have no need of.
#[rustfmt::skip]
const NEEDLESS: [&str; 7] = [
    "--container-runtime containerd", "--use-max-pods true", "--enable-docker-bridge false", "--mount-bpf-fs",
    "--aws-api-retry-attempts", "--pause-container-", "--enable-local-outpost false",
];

/// containerd's keys that Bottlerocket has under `container-runtime`, with `-` for `_`.
const RUNTIME_KEYS: [&str; 4] = [
    "max_container_log_line_size",
    "max_concurrent_downloads",
    "enable_unprivileged_ports",
    "enable_unprivileged_icmp",
];

pub fn migrate(group: &NodeGroup, to: Os) -> Result<Imported> {
    let (mut draft, base) = (from_group::draft(group, false)?, Document::blank());
    let from = draft.os;
    to_os(&mut draft, &base, to)?;
    machine::of_group(&mut draft, group, from);
    Ok(finish(draft, base, &group.name))
}

/// The preset keeps its comments, and every field that does not change.
pub fn migrate_preset(document: &Document, source: &str, to: Os) -> Result<Imported> {
    if document.merged().lineage.is_layered() {
        return migrate_with_bases(document, to);
    }
    let (preset, file) = (
        preset::lower(document).0,
        SourceFile::new(&document.origin.label(), text::unix_lines(source)),
    );
    let mut tree = tree::from_toml(&file.mapped()).unwrap_or_default();
    let mut lines = file.mapped();
    for key in Key::ALL {
        if let Some(loaded) = load(*key, tree.get(key.field().path), document, &preset) {
            lines.push(Tree::text(&loaded));
            tree.take(key.field().path);
            tree.merge(loaded.under(key.field().path));
        }
    }
    let mut draft = PresetBuilder::new(tree, (preset.os, preset.mode));
    // The new preset starts as a copy of the old one, so every line is taken.
    draft.report.carried(lines.places());
    to_os(&mut draft, document, to)?;
    machine::of_preset(&mut draft, document, preset.os);
    let message =
        "the nodes get another OS and other user data, so the first apply will replace them";
    let help = "a new group beside the old one lets you drain at your own pace";
    draft
        .findings
        .push(Finding::note(Rule::Advice, message).help(help));
    Ok(finish(draft, document.clone(), ""))
}

/// The bases are written for the old OS, and other presets share them, so the result stands alone.
fn migrate_with_bases(document: &Document, to: Os) -> Result<Imported> {
    let mut flat = document
        .flat()
        .map_err(|faults| anyhow!(text::join(faults.iter().map(|own| &own.message), "; ")))?;
    // The lines of the report are in no file, but paths still start in the preset's folder.
    let label = format!("{} with its bases", document.origin.label());
    flat.origin = Origin {
        file: Some(label.into()),
        ..document.origin.clone()
    };
    let mut migrated = migrate_preset(&flat, &flat.to_string(), to)?;
    migrated.document.origin = document.origin.clone();
    let message = message![
        "the new preset extends nothing: what its bases gave is written out in it",
        command_line_only(", and the lines are those of `nodesmith presets --flat`")
    ];
    migrated.findings.push(
        Finding::note(Rule::Advice, message)
            .help("move what other presets share into a base again"),
    );
    Ok(migrated)
}

/// The script that `value` names a file for, or the table that it holds as text.
fn load(key: Key, value: &Tree, document: &Document, preset: &Preset) -> Option<Tree> {
    match key.kind() {
        FieldKind::Script => {
            let path = document.origin.resolve(value.key("file").known()?);
            let script = preset
                .commands
                .scripts
                .iter()
                .find(|own| own.source == key.path())?;
            Some(
                SourceFile::new(&path.display().to_string(), script.text.clone())
                    .mapped()
                    .into(),
            )
        }
        FieldKind::Table if !value.str().is_empty() => tree::from_toml(&value.text())
            .ok()
            .or_else(|| tree::from_yaml(&value.text()).ok()?.pop()),
        _ => None,
    }
}

fn to_os(draft: &mut PresetBuilder, base: &Document, to: Os) -> Result<()> {
    let from = std::mem::replace(&mut draft.os, to);
    ensure!(from != to, "it is for {} already", to.name());
    change(draft, Key::Os, to.id());
    if !to.has_mode(draft.mode) {
        change(draft, Key::AmiMode, AmiMode::Custom.id());
    }
    for key in [Key::AmiId, Key::AmiRelease, Key::Release] {
        let why = format!(
            "this names an image of {}; without it the export looks up the current one of {}",
            from.name(),
            to.name()
        );
        draft.set_aside(&key.path(), &why);
    }
    let has_no_bootstrap_script = matches!(to, Os::Al2023 | Os::Bottlerocket);
    let containerd_file = if from.has_bootstrap_sh() || from == Os::Windows {
        arguments(draft, from)
    } else {
        String::new()
    };
    recipes::lift_scripts(draft, from);
    if from.has_bootstrap_sh() && has_no_bootstrap_script {
        for stage in [Stage::Pre, Stage::Post] {
            idioms::rewrite(draft, stage, &containerd_file);
        }
        arguments(draft, from);
        needless_arguments(draft, &containerd_file);
        precedence::drop_replaced_config(draft);
    }
    pass_through(draft, from);
    if to == Os::Bottlerocket {
        containerd_settings(draft);
    }
    commands(draft, from);
    refusals(draft, base);
    Ok(())
}

fn change(draft: &mut PresetBuilder, key: Key, value: &str) {
    let at = draft.take(key).at;
    draft.set(key, value, at.clone());
    draft.report.rewritten(&at, format!("now {value}"));
}

/// Turns the arguments that have an option into it. Returns the containerd config that they name.
fn arguments(draft: &mut PresetBuilder, from: Os) -> String {
    let typed = draft.take(Key::BootstrapArgs);
    let piece = Piece::call_with(
        MappedText::default(),
        MappedText::join(typed.each().iter().map(Tree::text), " "),
        from,
    );
    piece.calls().for_each(|call| options::call(draft, &call));
    let mut arguments = draft.get(Key::BootstrapArgs).items().iter();
    arguments
        .find_map(|argument| argument.str().strip_prefix("--containerd-config-file "))
        .unwrap_or_default()
        .to_owned()
}

fn needless_arguments(draft: &mut PresetBuilder, containerd_file: &str) {
    for argument in draft.take(Key::BootstrapArgs).items() {
        let (option, value) = argument.str().split_once(' ').unwrap_or_default();
        let why = match option {
            _ if NEEDLESS
                .iter()
                .any(|start| argument.str().starts_with(start)) =>
            {
                draft.keep(
                    argument.str(),
                    &format!("Not needed on {}:", draft.os.name()),
                );
                message![draft.os.name(), " needs no ", option]
            }
            "--containerd-config-file"
                if value == containerd_file && draft.get(Key::ContainerdConfig).is_set() =>
            {
                message!["that file is now ", Key::ContainerdConfig]
            }
            "--use-max-pods" if draft.get(Key::MaxPods).is_set() => {
                message![Key::MaxPods, " makes this needless"]
            }
            "--use-max-pods" if !draft.is_unresolved(Key::MaxPods) => {
                draft.set(Key::MaxPods, "110", argument.at.clone());
                message![
                    "this left the kubelet's limit of 110 pods, which is now ",
                    Key::MaxPods
                ]
            }
            "--enable-local-outpost" | "--cluster-id" if draft.os == Os::Al2023 => {
                let cluster = if option == "--cluster-id" {
                    json!({"cluster": {"id": value}})
                } else {
                    json!({"cluster": {"enableOutpost": true}})
                };
                draft.put(Key::NodeConfig, Tree::from_json(&cluster, &argument.at));
                message!["this is now in ", Key::NodeConfig]
            }
            _ => {
                let why = format!(
                    "{} has nothing like this option of bootstrap.sh",
                    draft.os.name()
                );
                draft.needs_you(&argument.text(), &why);
                continue;
            }
        };
        draft.report.rewritten(&argument.at, &why);
    }
}

/// Lifts what the old OS's own table holds into the options that every OS has.
fn pass_through(draft: &mut PresetBuilder, from: Os) {
    if from == Os::Al2023 {
        let mut spec = draft.take(Key::NodeConfig);
        recipes::lift_node_config(draft, &mut spec);
        options::node_config(draft, spec);
    }
    if from == Os::Bottlerocket {
        let settings = draft.take(Key::Bottlerocket);
        options::settings(draft, settings);
        let mut settings = draft.take(Key::Bottlerocket);
        for (key, value) in settings.key("kubernetes").entries().to_vec() {
            let Some(config) = Names::of_bottlerocket(&key).and_then(|names| names.config) else {
                continue;
            };
            draft.put(
                Key::KubeletConfig,
                settings.take(&format!("kubernetes.{key}")).keyed(&config),
            );
            let why = message!["this is now in ", Key::KubeletConfig];
            draft.report.rewritten(&value.places(), why);
        }
        recipes::lift_settings(draft, &mut settings);
        draft.put(Key::Bottlerocket, settings);
    }
    // Each flag gets an item of its own, so that a flag which is refused takes no other with it.
    let flags = draft.get(Key::KubeletArgs).clone();
    if matches!(draft.os, Os::Bottlerocket | Os::Windows)
        && flags.each().iter().any(|item| item.str().contains(' '))
    {
        draft.take(Key::KubeletArgs);
        options::flag_list(draft, &flags);
    }
}

fn containerd_settings(draft: &mut PresetBuilder) {
    let Ok(config) = tree::from_toml(&draft.get(Key::ContainerdConfig).text()) else {
        return;
    };
    let (typed, mut rest) = (draft.take(Key::ContainerdConfig), config.clone());
    for (plugin, table) in config.key("plugins").entries() {
        let path = KeyPath::dotted("plugins").key(plugin);
        for key in RUNTIME_KEYS {
            if let Some(value) = rest.remove(path.key(key).segments()).filter(Tree::is_set) {
                let setting = value
                    .keyed(&key.replace('_', "-"))
                    .keyed("container-runtime");
                draft.put(Key::Bottlerocket, setting);
            }
        }
        for (registry, mirror) in table.get("registry.mirrors").entries() {
            if let [endpoint] = mirror.key("endpoint").items() {
                draft.put(Key::Mirrors, endpoint.clone().keyed(registry));
                rest.remove(path.key("registry").key("mirrors").key(registry).segments());
            }
        }
    }
    let why = "these keys of containerd are now settings of Bottlerocket";
    draft.report.rewritten(&typed.places(), why);
    let is_left = rest.walk().iter().any(|node| !node.str().is_empty());
    if is_left {
        let why = "Bottlerocket has no setting for some of these keys of containerd";
        draft.needs_you(&typed.text(), why);
    }
}

/// Commands do not cross between bash, PowerShell and a host with no shell.
fn commands(draft: &mut PresetBuilder, from: Os) {
    let why = match (from, draft.os) {
        (Os::Windows, _) => "this is PowerShell, and Linux runs bash",
        (_, Os::Windows) => "this is bash, and Windows runs PowerShell",
        (_, Os::Bottlerocket) => {
            "on Bottlerocket commands run in a container, before the join, and do not reach the host"
        }
        (Os::Bottlerocket, _) => "this ran in a bootstrap container, and would now run on the host",
        _ => return,
    };
    for stage in Stage::ALL {
        let script = draft.take(stage.key()).text();
        if script.lines().all(script_text::is_idle) {
            script_text::drop_idle(draft, &script)
        } else {
            draft.needs_you(&script, why)
        }
    }
    let earlier = Stage::ALL.iter().map(|stage| stage.earlier_key());
    for key in earlier.chain([
        Key::Setup,
        Key::Env,
        Key::PreTimeout,
        Key::PostTimeout,
        Key::PostWaitsFor,
    ]) {
        draft.set_aside(&key.path(), why);
    }
}

/// Sets aside what the export refuses on the new OS, and points at the lines that it warns of.
fn refusals(draft: &mut PresetBuilder, base: &Document) {
    let mut findings = complaints(draft, base);
    // Taking one value out can make the export refuse another.
    while set_aside_refused(draft, &findings) {
        findings = complaints(draft, base);
    }
    for finding in findings
        .iter()
        .rev()
        .filter(|finding| finding.rule != Rule::Secret)
    {
        if let Some((key, line)) = script_line(finding) {
            let row = draft.get(key).text().rows().nth(line).unwrap_or_default();
            if !draft.report.needs_you(row.places()) {
                draft.needs_you(&row, message![&finding.message, "; ", &finding.help]);
            }
        }
    }
}

/// The export's errors and warnings, one for each place. The last item of a list comes first, so
/// that taking it out moves none that is still to come.
fn complaints(draft: &PresetBuilder, base: &Document) -> Vec<Finding> {
    let mut findings = export::render(&draft.written(base)).1;
    findings.retain(|finding| finding.severity != Severity::Note && finding.rule != Rule::NeedsYou);
    findings.sort_by_cached_key(|finding| {
        let path = finding.key().map(ToString::to_string).unwrap_or_default();
        (
            Reverse((path.len(), path, finding.line())),
            finding.severity,
        )
    });
    findings.dedup_by_key(|finding| (finding.key().cloned(), finding.line()));
    findings
}

/// Returns whether anything was set aside.
fn set_aside_refused(draft: &mut PresetBuilder, findings: &[Finding]) -> bool {
    let mut has_changed = false;
    for finding in findings.iter().filter(|finding| finding.is_error()) {
        let Some(path) = finding.key().filter(|_| script_line(finding).is_none()) else {
            continue;
        };
        if Key::holding(path).is_some_and(|key| key.scope() == Scope::Node || key == Key::Variant) {
            has_changed |= draft.set_aside(path, message![&finding.message, "; ", &finding.help]);
        }
    }
    has_changed
}

/// The script and its line, if the finding is about one.
fn script_line(finding: &Finding) -> Option<(Key, usize)> {
    let key = Key::holding(finding.key()?).filter(|key| key.kind() == FieldKind::Script)?;
    Some((key, finding.line()?))
}
