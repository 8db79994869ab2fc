//! Keeps the manual's tables equal to the code's. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::path::Path;

use crate::eks::{Os, Target};
use crate::export::export;
use crate::export::tests::{cells, complete, with};
use crate::finding::Rule;
use crate::preset::{Key, Kind, schema};
use crate::syntax::text;
use crate::tui::Action;

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        format!("| {} |\n", text::join(cells.iter().map(|cell| cell.replace('|', "\\|")), " | "))
    };
    let head = format!("| {} |\n|{}\n", header.join(" | "), "---|".repeat(header.len()));
    head + &rows.map(line).collect::<String>()
}

fn code(words: &str) -> String {
    text::join(words.split_whitespace().map(|word| format!("`{word}`")), " ")
}

fn assert_current(file: &str, wanted: impl FnOnce(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    let written = text::unix_lines(&std::fs::read_to_string(&path).unwrap_or_default());
    let wanted = wanted(&written);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, wanted).unwrap();
    } else {
        assert!(written == wanted, "{file} is out of date: run UPDATE_DOCS=1 cargo test");
    }
}

fn assert_section(file: &str, name: &str, body: &str) {
    let (start, end) = (format!("<!-- generated: {name} -->\n"), "<!-- end -->");
    assert_current(file, |page| {
        let (before, rest) = page.split_once(&start).unwrap();
        format!("{before}{start}{body}{end}{}", rest.split_once(end).unwrap().1)
    });
}

#[test]
fn fields() {
    let row = |key: &Key| {
        let field = key.field();
        let kind = match field.kind {
            Kind::Choice(choices) => code(&text::join(choices.iter().map(|choice| choice.id), " ")),
            Kind::Text => "text".to_owned(),
            Kind::Integer(..) => "number".to_owned(),
            Kind::Bool => code("true false"),
            Kind::List | Kind::Args => "list".to_owned(),
            Kind::Map | Kind::Env | Kind::Table => "table".to_owned(),
            Kind::Script => "text or file".to_owned(),
            Kind::Parts => "list of texts or files".to_owned(),
        };
        vec![code(field.path), kind, field.default.to_owned(), field.help.to_owned()]
    };
    assert_section(
        "docs/presets.md",
        "fields",
        &table(&["Key", "Takes", "Default", "Meaning"], Key::ALL.iter().map(row)),
    );
}

#[test]
fn rules() {
    let row = |rule: &Rule| vec![code(rule.id()), rule.label().to_owned(), rule.about().to_owned()];
    assert_section(
        "docs/rules.md",
        "rules",
        &table(&["Rule", "Cause", "Consequence and fix"], Rule::ALL.iter().map(row)),
    );
}

#[test]
fn keys() {
    let row = |action: &Action| {
        let binding = action.binding();
        vec![binding.about.to_owned(), code(binding.plain), code(binding.chords)]
    };
    assert_section(
        "docs/wizard.md",
        "keys",
        &table(&["Action", "Outside a text field", "Anywhere"], Action::ALL.iter().map(row)),
    );
}

#[test]
fn targets() {
    let row = |target: &Target| {
        vec![
            code(target.id()),
            target.about().to_owned(),
            target.needs().unwrap_or_default().to_owned(),
        ]
    };
    assert_section(
        "docs/targets.md",
        "targets",
        &table(&["Target", "Writes", "Oldest version"], Target::ALL.iter().map(row)),
    );
}

/// Found by exporting each cell with each kind of field.
#[test]
fn support() {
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
        let lacking = kinds.iter().filter(|(_, fields)| export(&with(&base, fields)).has_errors());
        match lacking.map(|(name, _)| *name).collect::<Vec<_>>().as_slice() {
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
    let header: Vec<_> =
        ["Cell"].into_iter().chain(targets.iter().map(|target| target.id())).collect();
    assert_section("docs/targets.md", "support", &table(&header, cells().map(row)));
}

#[test]
fn json_schema() {
    assert_current("docs/preset.schema.json", |_| format!("{:#}\n", schema::schema()));
}
