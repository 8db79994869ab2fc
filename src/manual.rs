//! Keeps the manual's tables equal to the code's. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::path::Path;

use crate::eks::Target;
use crate::export::export;
use crate::export::tests::{OsAndMode, cells, complete, with};
use crate::preset::{ElementKind, Field, FieldAddress, FieldKind, Key, Recipe, SetupItem, schema};
use crate::rules::{self, Definition};
use crate::syntax::{diff, text};
use crate::tools::versions::ToolVersion;
use crate::tui::{Action, works_while_typing};

/// Formats a Markdown table.
fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = format!("| {} |\n", header.join(" | "));
    table += &format!("|{}\n", "---|".repeat(header.len()));

    for row in rows {
        let escaped = row.iter().map(|cell| cell.replace('|', "\\|"));
        table += &format!("| {} |\n", text::join(escaped, " | "));
    }
    table
}

/// Puts each of the words between backticks.
fn as_code(words: &str) -> String {
    let quoted = words.split_whitespace().map(|word| format!("`{word}`"));
    text::join(quoted, " ")
}

/// Asserts that a generated file in the repository is up to date. `regenerate` maps the file's
/// current text to the expected text. With `UPDATE_DOCS` set, the file is rewritten instead.
fn assert_current(file: &str, regenerate: impl FnOnce(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let written = text::unix_lines(&std::fs::read_to_string(&path).unwrap_or_default());
    let wanted = regenerate(&written);

    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, wanted).unwrap();
    } else {
        assert!(
            written == wanted,
            "{file} is out of date: run UPDATE_DOCS=1 cargo test"
        );
    }
}

/// Asserts that the text between `<!-- generated: NAME -->` and `<!-- end -->` in a docs page
/// equals `body`. With `UPDATE_DOCS` set, the section is rewritten instead.
fn assert_section(file: &str, name: &str, body: &str) {
    let start = format!("<!-- generated: {name} -->\n");
    let end = "<!-- end -->";

    assert_current(file, |page| {
        let (before, rest) = page.split_once(&start).unwrap();
        let (_, after) = rest.split_once(end).unwrap();
        format!("{before}{start}{body}{end}{after}")
    });
}

/// Returns the "Type" column of the manual for a preset field, such as "number" or its list of
/// choices.
fn accepted_values(field: &Field) -> String {
    match field.kind {
        FieldKind::Choice(choices) => {
            as_code(&text::join(choices.iter().map(|choice| choice.id), " "))
        }
        FieldKind::Text => "text".to_owned(),
        FieldKind::Integer(..) => "number".to_owned(),
        FieldKind::Bool => as_code("true false"),
        FieldKind::List | FieldKind::Args => "list".to_owned(),
        FieldKind::Map | FieldKind::Env | FieldKind::ForeignConfig => "table".to_owned(),
        FieldKind::Script => "text or file".to_owned(),
        FieldKind::ScriptList => "list of texts or files".to_owned(),
        FieldKind::SetupBlocks => "list of tables".to_owned(),
    }
}

/// Formats the reference table of these fields of a preset.
fn field_table<'a>(fields: impl Iterator<Item = &'a Field>) -> String {
    let mut rows = Vec::new();
    for field in fields {
        rows.push(vec![
            as_code(field.path),
            accepted_values(field),
            field.default_description.to_owned(),
            field.help.message().to_string(),
        ]);
    }
    table(&["Key", "Type", "Default", "Meaning"], rows)
}

/// Returns the page of the manual that describes a field.
fn page_of(field: &Field) -> &'static str {
    if field.path.starts_with("recipes.") {
        "docs/setup.md"
    } else if field.path.starts_with("export.cloudformation.") {
        "docs/cloudformation.md"
    } else {
        "docs/presets.md"
    }
}

/// Formats the manual's section for one kind of set-up item in a preset: a block, an entry in a
/// block (such as a file or a command), or a built-in recipe. The `skip` switch of entries and the
/// `enabled` switch of recipes are left out of its table of fields, because the page describes each
/// of them once for all.
fn setup_section(item: SetupItem) -> String {
    let fields = item
        .field_addresses()
        .into_iter()
        .map(FieldAddress::field)
        .filter(|field| field.path != "skip" && !field.path.ends_with(".enabled"));
    let table = field_table(fields);
    format!(
        "\n### {}\n\n{}\n\n{table}",
        item.label(),
        item.description()
    )
}

#[test]
fn preset_field_tables_are_up_to_date() {
    for file in ["docs/presets.md", "docs/cloudformation.md"] {
        let fields = Key::ALL
            .iter()
            .map(|key| key.field())
            .filter(|field| page_of(field) == file);
        assert_section(file, "fields", &field_table(fields));
    }

    // Every block and entry of a kind has the same fields, so index 0 represents them all.
    let mut elements = setup_section(SetupItem::Block(0));
    for kind in ElementKind::ALL.iter() {
        elements += &setup_section(SetupItem::Element {
            block: 0,
            kind: *kind,
            index: 0,
        });
    }
    assert_section("docs/setup.md", "elements", &elements);

    let mut recipes = String::new();
    for recipe in Recipe::ALL.iter() {
        recipes += &setup_section(SetupItem::Recipe(*recipe));
    }
    assert_section("docs/setup.md", "recipes", &recipes);
}

#[test]
fn rule_reference_is_up_to_date() {
    let mut index_rows = Vec::new();
    let mut sections = String::new();
    for definition in rules::definitions() {
        let link = format!("[`{0}`](#{0})", definition.rule);
        index_rows.push(vec![link, definition.summary.to_owned()]);
        sections += &rule_section(definition);
    }

    let index = table(&["Rule", "What it finds"], index_rows);
    assert_section("docs/rules.md", "rules", &(index + &sections));
}

/// Formats the manual's section for a rule. Its first example is shown as a diff from the faulty
/// text to the corrected text.
fn rule_section(definition: &Definition) -> String {
    let Definition {
        rule,
        summary,
        explanation,
        ..
    } = definition;
    let mut section = format!("\n### {rule}\n\n{summary}. {explanation}\n");

    if let Some(example) = definition.examples.first() {
        let faulty = format!("{}\n", example.faulty());
        let sound = format!("{}\n", example.sound());
        let hunks = diff::unified(&faulty, &sound);
        let lines = text::join(hunks.lines().filter(|line| !line.starts_with("@@")), "\n");
        section += &format!("\n{}:\n\n```diff\n{lines}\n```\n", example.kind.describe());
    }

    if !definition.sources.is_empty() {
        let links = definition.sources.iter().map(|url| format!("<{url}>"));
        section += &format!("\nSources: {}\n", text::join(links, ", "));
    }
    section
}

#[test]
fn wizard_key_table_is_up_to_date() {
    let header = [
        "Action",
        "Name",
        "Keys outside a text field",
        "Keys that work anywhere",
    ];
    let same_task = |first: &Action, second: &Action| {
        first.binding().help_heading == second.binding().help_heading
    };

    let mut tables = Vec::new();
    for actions in Action::ALL.chunk_by(same_task) {
        let task = actions[0].binding().help_heading;
        let rows = actions.iter().map(|action| row_of_keys(*action));
        tables.push(format!("### {task}\n\n{}", table(&header, rows)));
    }
    assert_section("docs/wizard.md", "keys", &tables.join("\n"));
}

/// Returns the row for `action` in the manual's table of the wizard's keys.
fn row_of_keys(action: Action) -> Vec<String> {
    let binding = action.binding();
    let (anywhere, outside_text): (Vec<_>, Vec<_>) = binding
        .keys
        .split(' ')
        .partition(|key| works_while_typing(key));
    vec![
        binding.about.to_owned(),
        as_code(binding.name),
        as_code(&outside_text.join(" ")),
        as_code(&anywhere.join(" ")),
    ]
}

/// Formats the table that says what each target writes, and which version of its tool it needs.
fn target_table() -> String {
    let mut rows = Vec::new();
    for &target in Target::ALL {
        let oldest = ToolVersion::oldest(target).map(|version| version.to_string());
        rows.push(vec![
            as_code(target.id()),
            target.about().to_owned(),
            oldest.unwrap_or_default(),
        ]);
    }
    table(
        &["Target", "What it writes", "Oldest supported version"],
        rows,
    )
}

/// Formats the table that says what each target can write for each OS and AMI mode.
fn support_table() -> String {
    // The raw targets differ only in their encoding, so only `userdata` gets a column.
    let targets: Vec<_> = Target::ALL
        .iter()
        .copied()
        .filter(|target| !target.is_raw_user_data() || *target == Target::UserData)
        .collect();

    let mut header = vec!["OS and AMI mode"];
    header.extend(targets.iter().map(|target| target.id()));

    let mut rows = Vec::new();
    for (os, mode) in cells() {
        let mut row = vec![format!("{} {mode}", os.name())];
        for &target in &targets {
            row.push(support_of(target, (os, mode)));
        }
        rows.push(row);
    }
    table(&header, rows)
}

/// Something that a target may be unable to write, with the fields of a preset that ask for it.
struct ProbedFeature {
    name: &'static str,
    fields: &'static [(Key, &'static str)],
}

const PROBED_FEATURES: [ProbedFeature; 3] = [
    ProbedFeature {
        name: "pre",
        fields: &[(Key::Pre, "true")],
    },
    ProbedFeature {
        name: "post",
        fields: &[(Key::Post, "true")],
    },
    ProbedFeature {
        name: "kubelet",
        fields: &[
            (Key::MaxPods, "8"),
            (Key::ClusterDnsIp, "169.254.20.10"),
            (Key::KubeletArgs, "--registry-qps=20"),
        ],
    },
];

/// Returns the support table's entry for a target with one OS and AMI mode, such as "yes" or "no
/// post". It exports a minimal preset, and then that preset with each feature added, to see what
/// fails.
fn support_of(target: Target, cell: OsAndMode) -> String {
    let minimal_preset = complete(cell, target);
    if export(&minimal_preset).has_errors() {
        return "refused".to_owned();
    }

    let mut unsupported = Vec::new();
    for feature in &PROBED_FEATURES {
        let preset_with_feature = with(&minimal_preset, feature.fields);
        if export(&preset_with_feature).has_errors() {
            unsupported.push(feature.name);
        }
    }

    if unsupported.is_empty() {
        "yes".to_owned()
    } else if unsupported.len() == PROBED_FEATURES.len() {
        // With no commands and no kubelet settings, labels are all that the target can set.
        "labels only".to_owned()
    } else {
        format!("no {}", unsupported.join(", "))
    }
}

/// Both tables are checked in one test, since two tests would race to rewrite the page.
#[test]
fn target_tables_are_up_to_date() {
    assert_section("docs/targets.md", "targets", &target_table());
    assert_section("docs/targets.md", "support", &support_table());
}

#[test]
fn json_schema_is_up_to_date() {
    assert_current("docs/preset.schema.json", |_| {
        format!("{:#}\n", schema::schema())
    });
}
