//! No text that a preset can raise reaches the wizard with a key path or one of our flags in it.

use std::collections::BTreeSet;

use super::*;
use crate::eks::{AmiMode, Os, Target};
use crate::export::tests::{cells, complete, with};
use crate::export::{export, sketch};
use crate::finding::{Rule, one_of};
use crate::import::migrate_preset;
use crate::preset::{Document, ElementKind, Origin, Recipe, Source};
use crate::rules::{self, Sample};
use crate::tui::keys::{KeyMap, KeyMode};

#[rustfmt::skip]
const COMMAND_LINE: [&str; 19] = [
    "--cluster-file", "--set", "--to`", "--to ", "--ignore ", "--allow-outside", "--kubernetes", "--ami-mode", "`nodesmith ",
    "--force", "--os ",
    "export to ", "{ file =", "preset's file", "`bootstrap`", "`pre`", "`post`", "setup[", "recipes.",
];

fn now(keys: &KeyMap) -> KeysNow<'_> {
    KeysNow {
        keys,
        mode: KeyMode::Commands,
    }
}

fn worded(fields: &[(Key, &str)], target: Target, rule: Rule, keys: &KeyMap) -> Worded {
    let document = with(&complete((Os::Al2023, AmiMode::Custom), target), fields);
    let findings = export(&document).findings;
    Worded::new(
        findings
            .iter()
            .find(|finding| finding.rule == rule)
            .unwrap(),
        now(keys),
    )
}

/// Every field's example and every value left out, in every cell and target.
fn findings_of_fields() -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_free = |key: &&Key| ![Key::Os, Key::AmiMode, Key::To, Key::Fragment].contains(key);
    let examples: Vec<_> = Key::ALL
        .iter()
        .filter(is_free)
        .map(|key| (*key, key.field().example))
        .collect();
    let cleared: Vec<_> = examples.iter().map(|(key, _)| (*key, "")).collect();
    let odd = [
        (Key::Fragment, "true"),
        (Key::Pre, "true"),
        (Key::Env, "A={ var = \"a\" }"),
    ];
    for cell in cells() {
        for &target in Target::ALL {
            let document = complete(cell, target);
            for fields in examples
                .chunks(8)
                .chain([examples.as_slice(), &cleared, &odd])
            {
                findings.extend(sketch(&with(&document, fields)).findings);
            }
        }
    }
    let document = complete((Os::Al2023, AmiMode::Managed), Target::UserData);
    for &key in Key::ALL {
        for typed in ["", "? ?", "[1]", "{file=\"/\"}"] {
            findings.extend(export(&with(&document, &[(key, typed)])).findings);
        }
    }
    findings
}

fn findings_of_entries() -> Vec<Finding> {
    let mut findings = Vec::new();
    let elements = ElementKind::ALL
        .iter()
        .map(|section| SetupItem::Element(0, *section, 0));
    for entry in Recipe::ALL
        .iter()
        .copied()
        .map(SetupItem::Recipe)
        .chain(elements)
    {
        for &os in Os::ALL {
            let empty = complete((os, AmiMode::Custom), Target::UserData);
            let mut full = with(&empty, &[(Key::Setup, "[{ name = 'a' }]")]);
            let bare = full.clone();
            for place in entry
                .addresses()
                .into_iter()
                .filter(|place| *place != entry.off_switch().0)
            {
                for document in [&mut bare.clone(), &mut full] {
                    document.set_text(place, place.field().example);
                    findings.extend(sketch(document).findings);
                }
            }
        }
    }
    findings
}

fn findings_of_rules() -> Vec<Finding> {
    let mut findings = Vec::new();
    for example in rules::definitions()
        .into_iter()
        .flat_map(|rule| rule.examples)
    {
        let (os, key) = match example.input {
            Sample::Commands(os) => (os, Key::Pre),
            Sample::NodeConfig => (Os::Al2023, Key::NodeConfig),
            Sample::Settings => (Os::Bottlerocket, Key::Bottlerocket),
            Sample::Preset => {
                let document = Document::parse(example.faulty(), Origin::default());
                findings.extend(
                    document
                        .iter()
                        .flat_map(|document| export(document).findings),
                );
                continue;
            }
            Sample::Log => continue,
            Sample::File(_) | Sample::Import(_) => (Os::Al2023, Key::ExtraParts),
        };
        for mode in [AmiMode::Custom, AmiMode::SelfManaged, AmiMode::Managed] {
            let document = complete((os, mode), Target::UserData);
            findings.extend(export(&with(&document, &[(key, example.faulty())])).findings);
        }
    }
    findings
}

/// What the wizard lists after a move of each built-in preset to each other OS.
fn findings_of_migrations() -> Vec<Finding> {
    let mut findings = Vec::new();
    for source in Source::built_in() {
        let document = source.parse().unwrap();
        for &os in Os::ALL {
            if let Ok(migrated) = migrate_preset(&document, &source.text, os) {
                findings.extend(migrated.report.findings());
                findings.extend(migrated.findings);
            }
        }
    }
    findings
}

fn help_texts() -> Vec<Message> {
    let attributes = ElementKind::ALL
        .iter()
        .flat_map(|section| section.attributes());
    let fields = Key::ALL.iter().map(|key| key.field()).chain(attributes);
    fields.map(|field| field.help.message()).collect()
}

#[test]
fn no_text_keeps_a_key_path_or_one_of_our_flags() {
    let keys = KeyMap::default();
    let mut texts: BTreeSet<_> = help_texts()
        .into_iter()
        .map(|help| say(&help, now(&keys)))
        .collect();
    for finding in [
        findings_of_fields(),
        findings_of_entries(),
        findings_of_rules(),
        findings_of_migrations(),
    ]
    .concat()
    {
        let Worded { message, help } = Worded::new(&finding, now(&keys));
        texts.extend([message, help]);
    }
    assert!(texts.len() > 400, "{}", texts.len());
    let paths = Key::ALL
        .iter()
        .map(|key| key.field().path)
        .filter(|path| path.contains('.'));
    let marks: Vec<_> = paths.chain(COMMAND_LINE).collect();
    // A suggested spelling, and Terraform that is to be pasted, have to stay as they are.
    texts.retain(|text| !text.starts_with("did you mean") && !text.starts_with("user_data = "));
    texts.retain(|text| text == "set it" || marks.iter().any(|mark| text.contains(mark)));
    assert!(texts.is_empty(), "{texts:#?}");
}

#[test]
fn a_missing_value_names_its_field_and_the_key_in_force() {
    let missing = [(Key::InstanceTypes, "")];
    let help_with = |keys: &KeyMap| worded(&missing, Target::Eksctl, Rule::MissingValue, keys).help;
    assert_eq!(
        help_with(&KeyMap::default()),
        "type it, or press i to pick from a list"
    );
    let remapped = KeyMap::remapped([("instance-types", "F7")].into_iter()).unwrap();
    assert_eq!(
        help_with(&remapped),
        "type it, or press F7 to pick from a list"
    );
    let taken = KeyMap::remapped([("save", "i")].into_iter()).unwrap();
    assert!(help_with(&taken).contains("in the palette"));

    let Worded { message, help } = worded(
        &[(Key::Region, "")],
        Target::Eksctl,
        Rule::MissingValue,
        &KeyMap::default(),
    );
    assert_eq!(message, "\"Region\" is not set, and eksctl needs it");
    assert!(
        help.contains("press C") && help.contains("press c"),
        "{help}"
    );
}

#[test]
fn a_path_into_a_field_keeps_what_is_inside() {
    let cases = [
        ("bootstrap.max-pods", "\"Max pods\""),
        ("bootstrap.kubelet-args[1]", "item 2 of \"Kubelet args\""),
        (
            "bootstrap.kubelet-config.maxPods",
            "`maxPods` in \"Kubelet config\"",
        ),
        ("recipes.proxy", "\"HTTP proxy\""),
        ("setup[0].files[1].mode", "\"File: Mode\""),
    ];
    for (path, expected) in cases {
        let field = Message::from(path.parse::<KeyPath>().unwrap());
        assert_eq!(say(&field, now(&KeyMap::default())), expected);
    }
}

#[test]
fn the_operators_text_and_the_flags_of_other_programs_stay() {
    let keys = KeyMap::default();
    for typed in [
        "pre",
        "group.name",
        "export to terraform",
        "a` `cluster.name",
    ] {
        let message = worded(
            &[(Key::Region, typed)],
            Target::Eksctl,
            Rule::InvalidValue,
            &keys,
        )
        .message;
        assert!(
            message.starts_with(&format!("`{typed}` is not")),
            "{message}"
        );
    }
    let foreign = [
        "pass --max-pods to bootstrap.sh",
        "reset it, then",
        "`--use-max-pods false`",
        "`a.b` é `",
        "```",
        "`[`",
        "",
    ];
    for text in foreign {
        assert_eq!(say(&text.into(), now(&keys)), text);
    }
}

#[test]
fn a_remedy_that_the_wizard_lacks_is_left_out_of_a_list() {
    let keys = KeyMap::default();
    let ways = one_of!["move it", Remedy::AllowOutside];
    assert_eq!(say(&ways, now(&keys)), "move it");

    let ways = one_of!["keep one", Remedy::export_to([Target::Terraform])];
    assert_eq!(
        say(&ways, now(&keys)),
        "keep one, or press t until the target is Terraform"
    );
}
