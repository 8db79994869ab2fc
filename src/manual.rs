//! Keeps the manual's tables equal to the code's. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::path::Path;

use crate::eks::{Os, Target};
use crate::export::export;
use crate::export::tests::{cells, complete, with};
use crate::preset::{ElementKind, Field, FieldAddress, FieldKind, Key, Recipe, SetupItem, schema};
use crate::rules::{self, Definition};
use crate::syntax::{diff, text};
use crate::tools::versions::ToolVersion;
use crate::tui::{Action, works_anywhere};

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        format!(
            "| {} |\n",
            text::join(cells.iter().map(|cell| cell.replace('|', "\\|")), " | ")
        )
    };
    let head = format!(
        "| {} |\n|{}\n",
        header.join(" | "),
        "---|".repeat(header.len())
    );
    head + &rows.map(line).collect::<String>()
}

fn code(words: &str) -> String {
    text::join(
        words.split_whitespace().map(|word| format!("`{word}`")),
        " ",
    )
}

fn assert_current(file: &str, wanted: impl FnOnce(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let written = text::unix_lines(&std::fs::read_to_string(&path).unwrap_or_default());
    let wanted = wanted(&written);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, wanted).unwrap();
    } else {
        assert!(
            written == wanted,
            "{file} is out of date: run UPDATE_DOCS=1 cargo test"
        );
    }
}

fn assert_section(file: &str, name: &str, body: &str) {
    let (start, end) = (format!("<!-- generated: {name} -->\n"), "<!-- end -->");
    assert_current(file, |page| {
        let (before, rest) = page.split_once(&start).unwrap();
        format!(
            "{before}{start}{body}{end}{}",
            rest.split_once(end).unwrap().1
        )
    });
}

fn field_table<'a>(fields: impl Iterator<Item = &'a Field>) -> String {
    let row = |field: &Field| {
        let kind = match field.kind {
            FieldKind::Choice(choices) => {
                code(&text::join(choices.iter().map(|choice| choice.id), " "))
            }
            FieldKind::Text => "text".to_owned(),
            FieldKind::Integer(..) => "number".to_owned(),
            FieldKind::Bool => code("true false"),
            FieldKind::List | FieldKind::Args => "list".to_owned(),
            FieldKind::Map | FieldKind::Env | FieldKind::Table => "table".to_owned(),
            FieldKind::Script => "text or file".to_owned(),
            FieldKind::Parts => "list of texts or files".to_owned(),
            FieldKind::Blocks => "list of tables".to_owned(),
        };
        vec![
            code(field.path),
            kind,
            field.default.to_owned(),
            field.help.message().to_string(),
        ]
    };
    table(&["Key", "Takes", "Default", "Meaning"], fields.map(row))
}

#[test]
fn fields() {
    let page = |field: &Field| match field.path {
        path if path.starts_with("recipes.") => "docs/setup.md",
        path if path.starts_with("export.cloudformation.") => "docs/cloudformation.md",
        _ => "docs/presets.md",
    };
    for file in ["docs/presets.md", "docs/cloudformation.md"] {
        assert_section(
            file,
            "fields",
            &field_table(
                Key::ALL
                    .iter()
                    .map(|key| key.field())
                    .filter(|field| page(field) == file),
            ),
        );
    }
    let entries = [SetupItem::Block(0)].into_iter().chain(
        ElementKind::ALL
            .iter()
            .map(|section| SetupItem::Element(0, *section, 0)),
    );
    let section = |entry: SetupItem| {
        let fields = field_table(
            entry
                .addresses()
                .into_iter()
                .map(FieldAddress::field)
                .filter(|field| field.path != "skip" && !field.path.ends_with(".enabled")),
        );
        format!("\n### {}\n\n{}\n\n{fields}", entry.label(), entry.about())
    };
    assert_section(
        "docs/setup.md",
        "elements",
        &entries.map(section).collect::<String>(),
    );
    assert_section(
        "docs/setup.md",
        "recipes",
        &Recipe::ALL
            .iter()
            .map(|recipe| section(SetupItem::Recipe(*recipe)))
            .collect::<String>(),
    );
}

#[test]
fn rules() {
    let row = |entry: &Definition| {
        vec![
            format!("[`{0}`](#{0})", entry.rule),
            entry.summary.to_owned(),
        ]
    };
    let index = table(
        &["Rule", "Cause"],
        rules::definitions().into_iter().map(row),
    );
    let entries: String = rules::definitions().into_iter().map(rule_entry).collect();
    assert_section("docs/rules.md", "rules", &(index + &entries));
}

fn rule_entry(
    Definition {
        rule,
        summary,
        explanation,
        sources,
        examples,
        ..
    }: &Definition,
) -> String {
    let mut entry = format!("\n### {rule}\n\n{summary}. {explanation}\n");
    if let Some(example) = examples.first() {
        let change = diff::unified(
            &format!("{}\n", example.faulty()),
            &format!("{}\n", example.sound()),
        );
        let lines = text::join(change.lines().filter(|line| !line.starts_with("@@")), "\n");
        entry += &format!("\n{}:\n\n```diff\n{lines}\n```\n", example.input.describe());
    }
    if !sources.is_empty() {
        entry += &format!(
            "\nSources: {}\n",
            text::join(sources.iter().map(|url| format!("<{url}>")), ", ")
        );
    }
    entry
}

#[test]
fn keys() {
    let row = |action: &Action| {
        let binding = action.binding();
        let keys = |anywhere| {
            code(&text::join(
                binding
                    .keys
                    .split(' ')
                    .filter(|key| works_anywhere(key) == anywhere),
                " ",
            ))
        };
        vec![
            binding.about.to_owned(),
            code(binding.name),
            keys(false),
            keys(true),
        ]
    };
    assert_section(
        "docs/wizard.md",
        "keys",
        &table(
            &["Action", "Name", "Outside a text field", "Anywhere"],
            Action::ALL.iter().map(row),
        ),
    );
}

fn targets() {
    let row = |target: &Target| {
        vec![
            code(target.id()),
            target.about().to_owned(),
            ToolVersion::oldest(*target)
                .map(|version| version.to_string())
                .unwrap_or_default(),
        ]
    };
    assert_section(
        "docs/targets.md",
        "targets",
        &table(
            &["Target", "Writes", "Oldest version"],
            Target::ALL.iter().map(row),
        ),
    );
}

/// Found by exporting each cell with each kind of field. One test, since two would race on the
/// page.
#[test]
fn targets_and_support() {
    targets();
    let targets: Vec<_> = Target::ALL
        .iter()
        .filter(|target| !target.is_raw() || **target == Target::UserData)
        .collect();
    let kinds: [(&str, &[_]); 3] = [
        ("pre", &[(Key::Pre, "true")]),
        ("post", &[(Key::Post, "true")]),
        (
            "kubelet",
            &[
                (Key::MaxPods, "8"),
                (Key::ClusterDnsIp, "169.254.20.10"),
                (Key::KubeletArgs, "--registry-qps=20"),
            ],
        ),
    ];
    let verdict = |cell, target| {
        let base = complete(cell, target);
        let lacking = kinds
            .iter()
            .filter(|(_, fields)| export(&with(&base, fields)).has_errors());
        match lacking
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .as_slice()
        {
            _ if export(&base).has_errors() => "refused".to_owned(),
            [] => "yes".to_owned(),
            [_, _, _] => "labels only".to_owned(),
            names => format!("no {}", names.join(", ")),
        }
    };
    let row = |cell: (Os, _)| {
        [format!("{} {}", cell.0.name(), cell.1)]
            .into_iter()
            .chain(targets.iter().map(|target| verdict(cell, **target)))
            .collect()
    };
    let header: Vec<_> = ["Cell"]
        .into_iter()
        .chain(targets.iter().map(|target| target.id()))
        .collect();
    assert_section(
        "docs/targets.md",
        "support",
        &table(&header, cells().map(row)),
    );
}

#[test]
fn json_schema() {
    assert_current("docs/preset.schema.json", |_| {
        format!("{:#}\n", schema::schema())
    });
}
