//! Reads the `setup` list. Mistakes that cfn-init would silently ignore are errors here.

use super::elements;
use crate::eks::Os;
use crate::finding::{Finding, KeyPath, Rule, invalid_value_error, message, typed};
use crate::preset::reader::FieldReader;
use crate::preset::setup::{Element, SetupBlock, SetupStep};
use crate::preset::{ElementKind, Key, SetupItem, Stage};
use crate::syntax::script::pipefail;

/// Reads the operator's set-up blocks. Those that are switched off or empty are left out.
pub fn lower(reader: &mut FieldReader, os: Os) -> Vec<SetupBlock> {
    let mut blocks: Vec<SetupBlock> = Vec::new();
    for index in 0..checked_list_length(reader, &Key::Setup.path()) {
        let Some(block) = lower_block(reader, index, os) else {
            continue;
        };

        if blocks.iter().any(|earlier| earlier.name == block.name) {
            let message = format!(
                "two set-up blocks are named {}, so the node's log could not tell them apart",
                block.name
            );
            let finding = Finding::error(Rule::Conflict, message).help("rename one of the blocks");
            reader
                .findings
                .push(finding.at_key(block.source.key("name")));
        }
        blocks.push(block);
    }
    blocks
}

/// Marks each set-up command that pipes a download, as in `curl … | sh`, to run with `pipefail`.
/// Without it, the command would succeed even if the download failed. A command with
/// `ignore-errors` is skipped, since its failure would be ignored anyway.
pub fn set_pipefail_on_piped_downloads(blocks: &mut [SetupBlock]) {
    for element in blocks.iter_mut().flat_map(|block| &mut block.elements) {
        if let SetupStep::Command(command) = &mut element.step
            && !command.ignores_errors
        {
            command.needs_pipefail = command.script.as_deref().is_some_and(pipefail::is_needed);
        }
    }
}

/// Returns the length of the list at `path`, such as `setup` or `setup[0].files`. A missing list
/// has length 0. So does a value that is not a list, which is also reported.
fn checked_list_length(reader: &mut FieldReader, path: &KeyPath) -> usize {
    let Some(item) = reader.document.get(path) else {
        return 0;
    };

    // The wizard writes `""` when it clears a list that has a comment, to keep the comment.
    let is_list = item.is_array() || item.is_array_of_tables() || item.as_str() == Some("");
    if !is_list {
        let header = if *path == Key::Setup.path() {
            "setup".to_owned()
        } else {
            format!("setup.{}", path.last_key())
        };
        let finding = Finding::error(
            Rule::InvalidValue,
            message![path, " must be a list of tables"],
        )
        .help(format!("write [[{header}]], with two brackets"));
        reader.findings.push(finding.at_key(path));
    }
    reader.document.list_length(path)
}

/// Says whether a recipe, set-up block or block element is switched on. As side effects, it reports
/// the item's unknown keys, and adds a note if the item is switched off.
pub fn check_keys_and_read_enabled(reader: &mut FieldReader, item: SetupItem) -> bool {
    report_unknown_keys(reader, item);

    let switch = item.off_switch();
    let value_when_off = item.switch_value_when_off();
    let is_off = reader.boolean(switch) == Some(value_when_off);
    if is_off {
        let noun = match item {
            SetupItem::Recipe(_) => "recipe".to_owned(),
            _ => item.label().to_lowercase(),
        };
        let message = format!("this {noun} is switched off, so the export leaves it out");
        let finding = Finding::note(Rule::Unused, message).help("switch it on, or remove it");
        reader.findings.push(finding.at_key(switch));
    }
    !is_off
}

/// Reports each key of a set-up block or block element that is not valid there.
fn report_unknown_keys(reader: &mut FieldReader, item: SetupItem) {
    // `FieldReader::new` has already checked the keys of recipes.
    if matches!(item, SetupItem::Recipe(_)) {
        return;
    }
    let path = item.path();
    // An element that is written as a plain string, such as `"jq"`, has no keys.
    let Some(table) = reader
        .document
        .get(&path)
        .and_then(toml_edit::Item::as_table_like)
    else {
        return;
    };

    let mut known: Vec<_> = item
        .field_addresses()
        .iter()
        .map(|address| address.field().path)
        .collect();
    if matches!(item, SetupItem::Block(_)) {
        known.extend(ElementKind::ALL.iter().map(|kind| kind.id()));
    }

    for (name, _) in table.iter().filter(|(name, _)| !known.contains(name)) {
        let message = message![
            typed(name),
            " is not a known key here, so it would have no effect"
        ];
        let finding = Finding::error(Rule::UnknownKey, message)
            .help(format!("use one of these keys: {}", known.join(", ")))
            .suggesting_nearest_key(name, known.iter().copied());
        reader.findings.push(finding.at_key(path.key(name)));
    }
}

/// Reads the block at `index`. Returns `None` if it is switched off or has nothing to do.
fn lower_block(reader: &mut FieldReader, index: usize, os: Os) -> Option<SetupBlock> {
    let item = SetupItem::Block(index);
    if !check_keys_and_read_enabled(reader, item) {
        return None;
    }

    let name = reader.parse_value(item.address_of("name"), block_name);
    let block = SetupBlock {
        name: name.unwrap_or_else(|| format!("block-{}", index + 1)),
        stage: reader
            .choice(item.address_of("stage"))
            .unwrap_or(Stage::Pre),
        source: item.path(),
        elements: lower_elements(reader, index, os),
        runs_before_commands_env: false,
    };
    reader.findings.extend(conflicts(&block));
    if !block.elements.is_empty() {
        return Some(block);
    }

    // If the block is empty only because its elements were invalid, their errors say enough.
    let has_errors = reader
        .findings
        .iter()
        .any(|finding| finding.is_error() && finding.is_about(&block.source));
    if !has_errors {
        let finding = Finding::note(Rule::Unused, "this set-up block has nothing to do")
            .help("add a package, file, command or service, or remove the block");
        reader.findings.push(finding.at_key(&block.source));
    }
    None
}

/// Checks the name of a set-up block, which is printed in the node's log.
fn block_name(typed: &str) -> Result<String, Finding> {
    let has_safe_characters = typed
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_. ".contains(c));
    if typed.len() > 60 || !has_safe_characters {
        let help = "use a name of at most 60 characters, with only letters, digits, spaces, `-`, `_` and `.`";
        return Err(invalid_value_error(
            typed,
            "a valid name for a set-up block",
            help,
        ));
    }
    Ok(typed.to_owned())
}

/// Reads the packages, files, commands and so on of the `[[setup]]` block at index `block`, and
/// returns their steps in the order in which they run.
fn lower_elements(reader: &mut FieldReader, block: usize, os: Os) -> Vec<Element> {
    let mut lowered = Vec::new();
    for &kind in ElementKind::ALL {
        let list = SetupItem::Block(block).path().key(kind.id());
        for index in 0..checked_list_length(reader, &list) {
            let element = SetupItem::Element { block, kind, index };
            if !check_keys_and_read_enabled(reader, element) {
                continue;
            }
            for step in elements::lower(reader, element, kind, os).unwrap_or_default() {
                lowered.push(Element {
                    source: element.path(),
                    step,
                });
            }
        }
    }

    // Steps run grouped by kind, and an element may have become a step of another kind. For
    // example, a symbolic link is listed under `files` but runs as a command.
    lowered.sort_by_key(|element| element.step.order_in_block());
    lowered
}

/// Returns an error for each file, package or other element that a set-up block lists twice, and
/// for each `restart-on` item that names nothing in the block.
fn conflicts(block: &SetupBlock) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (position, Element { source, step }) in block.elements.iter().enumerate() {
        if let Some(finding) = error_if_repeated(step, &block.elements[..position]) {
            findings.push(finding.at_key(source));
        }

        if let SetupStep::Service(service) = step {
            for trigger in &service.restart_on {
                if let Err(finding) = check_restart_trigger(trigger, block) {
                    findings.push(finding.at_key(source.key("restart-on")));
                }
            }
        }
    }
    findings
}

/// Returns an error if one of the `earlier` elements of a set-up block is the same kind of step as
/// `step`, and has the same name or path.
fn error_if_repeated(step: &SetupStep, earlier: &[Element]) -> Option<Finding> {
    let name = unique_name(step)?;
    // Each kind of step has its own rank, so equal ranks mean the same kind.
    let is_repeated = earlier.iter().any(|other| {
        other.step.order_in_block() == step.order_in_block()
            && unique_name(&other.step) == Some(name)
    });
    if !is_repeated {
        return None;
    }

    let message = format!(
        "the {} {name} is listed twice in this set-up block, and only one would take effect",
        step.noun()
    );
    let help = "keep one, or move the other to a later block";
    Some(Finding::error(Rule::Conflict, message).help(help))
}

/// Returns the name or path that identifies a step, for finding duplicates in a set-up block.
/// Returns `None` for a command with no name.
fn unique_name(step: &SetupStep) -> Option<&str> {
    match step {
        SetupStep::Group { name, .. } => Some(name),
        SetupStep::User(user) => Some(&user.name),
        SetupStep::Service(service) => Some(&service.name),
        // The other steps have the name or path by which `restart-on` refers to them.
        other => other.restart_trigger_name(),
    }
}

/// Fails unless `trigger`, an item of a service's `restart-on`, names an element of the block.
fn check_restart_trigger(trigger: &str, block: &SetupBlock) -> Result<(), Finding> {
    if block
        .steps()
        .any(|step| step.restart_trigger_name() == Some(trigger))
    {
        return Ok(());
    }

    let message = message![
        "this block has no file, source, package or command called ",
        typed(trigger),
        ", so the service would never be restarted"
    ];
    let handles = block.steps().filter_map(SetupStep::restart_trigger_name);
    Err(Finding::error(Rule::Conflict, message)
        .help("correct the name in `restart-on`, or move the service to the set-up block that has the item of that name")
        .suggesting_nearest(trigger, handles))
}
