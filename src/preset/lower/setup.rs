//! Lowers the `setup` list. What cfn-init would pass over in silence is an error here.

use super::elements;
use crate::eks::Os;
use crate::finding::{Finding, KeyPath, Rule, invalid, message, typed};
use crate::preset::reader::FieldReader;
use crate::preset::setup::{Element, SetupBlock, Work};
use crate::preset::{ElementKind, Key, SetupItem, Stage};
use crate::syntax::script::pipefail;

pub fn lower(reader: &mut FieldReader, os: Os) -> Vec<SetupBlock> {
    let mut blocks: Vec<SetupBlock> = Vec::new();
    for index in 0..length(reader, &Key::Setup.path()) {
        let Some(block) = block(reader, index, os) else {
            continue;
        };
        if blocks.iter().any(|earlier| earlier.name == block.name) {
            let message = format!(
                "two blocks are named {}, and the log could not tell them apart",
                block.name
            );
            let finding = Finding::error(Rule::Conflict, message);
            reader
                .findings
                .push(finding.help("rename one").at_key(block.source.key("name")));
        }
        blocks.push(block);
    }
    blocks
}

/// Marks the commands in which a failed download would pass for a success.
pub fn guard_piped_downloads(blocks: &mut [SetupBlock]) {
    for element in blocks.iter_mut().flat_map(|block| &mut block.elements) {
        if let Work::Command(command) = &mut element.work
            && !command.ignores_errors
        {
            command.needs_pipefail = command.script.as_deref().is_some_and(pipefail::is_needed);
        }
    }
}

fn length(reader: &mut FieldReader, path: &KeyPath) -> usize {
    let is_list = |item: &toml_edit::Item| {
        item.is_array() || item.is_array_of_tables() || item.as_str() == Some("")
    };
    if !reader.document.get(path).is_none_or(is_list) {
        let header = if *path == Key::Setup.path() {
            "setup".to_owned()
        } else {
            format!("setup.{}", path.last_key())
        };
        let finding = Finding::error(Rule::InvalidValue, message![path, " is a list of tables"]);
        reader.findings.push(
            finding
                .help(format!("write [[{header}]], with two brackets"))
                .at_key(path),
        );
    }
    reader.document.count(path)
}

/// Reports the keys that the entry cannot have, and says whether it is to run.
pub fn is_active(reader: &mut FieldReader, entry: SetupItem) -> bool {
    let path = entry.path();
    let mut known: Vec<_> = entry
        .addresses()
        .iter()
        .map(|place| place.field().path)
        .collect();
    match (reader.document.get(&path), entry) {
        (_, SetupItem::Recipe(_)) => known.clear(),
        (_, SetupItem::Block(_)) => {
            known.extend(ElementKind::ALL.iter().map(|section| section.id()))
        }
        _ => {}
    }
    let table = reader
        .document
        .get(&path)
        .and_then(toml_edit::Item::as_table_like)
        .filter(|_| !known.is_empty());
    let names = table
        .iter()
        .flat_map(|table| table.iter())
        .map(|(name, _)| name);
    for name in names.filter(|name| !known.contains(name)) {
        let finding = Finding::error(
            Rule::UnknownKey,
            message!["nothing would read ", typed(name)],
        )
        .help(format!("the keys here are {}", known.join(", ")))
        .or_nearest_key(name, known.iter().copied());
        reader.findings.push(finding.at_key(path.key(name)));
    }
    let (switch, off) = entry.off_switch();
    let is_off = reader.switch(switch) == Some(off);
    if is_off {
        let help = "switch it on, or remove it";
        reader.findings.push(
            Finding::note(Rule::Unused, "this is switched off")
                .help(help)
                .at_key(switch),
        );
    }
    !is_off
}

fn block(reader: &mut FieldReader, index: usize, os: Os) -> Option<SetupBlock> {
    let entry = SetupItem::Block(index);
    if !is_active(reader, entry) {
        return None;
    }
    let name = reader.one(entry.at("name"), |typed| {
        let is_valid = typed.len() <= 60
            && typed
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_. ".contains(c));
        is_valid.then(|| typed.to_owned()).ok_or_else(|| {
            invalid(
                typed,
                "a name for a block",
                "use letters, digits, spaces, `-`, `_` and `.`",
            )
        })
    });
    let stage = reader.choice(entry.at("stage")).unwrap_or(Stage::Pre);
    let mut block = SetupBlock {
        name: name.unwrap_or_else(|| format!("block-{}", index + 1)),
        stage,
        source: entry.path(),
        elements: Vec::new(),
        precedes_variables: false,
    };
    for &section in ElementKind::ALL {
        for position in 0..length(reader, &entry.path().key(section.id())) {
            let entry = SetupItem::Element(index, section, position);
            let works = is_active(reader, entry)
                .then(|| elements::lower(reader, entry, section, os))
                .flatten();
            block
                .elements
                .extend(works.into_iter().flatten().map(|work| Element {
                    source: entry.path(),
                    work,
                }));
        }
    }
    block.elements.sort_by_key(|element| element.work.rank());
    reader.findings.extend(conflicts(&block));
    if block.elements.is_empty()
        && !reader
            .findings
            .iter()
            .any(|finding| finding.is_error() && finding.is_about(&block.source))
    {
        let message = "this block has nothing to do";
        reader.findings.push(
            Finding::note(Rule::Unused, message)
                .help("add an element")
                .at_key(&block.source),
        );
    }
    Some(block).filter(|block| !block.elements.is_empty())
}

fn conflicts(block: &SetupBlock) -> Vec<Finding> {
    let identity = |work: &Work| match work {
        Work::Group { name, .. } => Some(name.clone()),
        Work::User(user) => Some(user.name.clone()),
        Work::Service(service) => Some(service.name.clone()),
        other => other.handle().map(str::to_owned),
    };
    let mut findings = Vec::new();
    for (position, Element { source, work }) in block.elements.iter().enumerate() {
        let is_twin =
            |earlier: &Work| earlier.rank() == work.rank() && identity(earlier) == identity(work);
        if let Some(name) = identity(work).filter(|_| block.works().take(position).any(is_twin)) {
            let message = format!(
                "the {} {name} stands twice in this block, and only one would count",
                work.noun()
            );
            let finding = Finding::error(Rule::Conflict, message);
            findings.push(
                finding
                    .help("keep one, or move the other to a later block")
                    .at_key(source),
            );
        }
        let Work::Service(service) = work else {
            continue;
        };
        let handles = || block.works().filter_map(Work::handle);
        let is_unknown = |trigger: &&String| !handles().any(|handle| handle == *trigger);
        for trigger in service.restart_on.iter().filter(is_unknown) {
            let message = message![
                "nothing in this block is called ",
                typed(trigger),
                ", so the restart would never happen"
            ];
            let finding = Finding::error(Rule::Conflict, message)
                .help("put the service in the block that holds it")
                .or_nearest(trigger, handles());
            findings.push(finding.at_key(source.key("restart-on")));
        }
    }
    findings
}
