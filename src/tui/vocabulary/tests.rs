//! Checks that no message about a preset reaches the wizard with a key path or a flag of ours in it.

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

/// A text that holds one of these was worded for the command line or for the preset's file.
#[rustfmt::skip]
const COMMAND_LINE_WORDS: [&str; 19] = [
    "--cluster-file", "--set", "--to`", "--to ", "--ignore ", "--allow-outside", "--kubernetes",
    "--ami-mode", "`nodesmith ", "--force", "--os ", "export to ", "{ file =", "preset's file",
    "`bootstrap`", "`pre`", "`post`", "setup[", "recipes.",
];

/// Returns the keys that work while no field is being typed in.
fn outside_a_field(keys: &KeyMap) -> KeysNow<'_> {
    KeysNow {
        keys,
        mode: KeyMode::Commands,
    }
}

/// Exports a complete preset to eksctl with `key` set to `value`, and words its finding of `rule`.
fn worded_finding(key: Key, value: &str, rule: Rule, keys: &KeyMap) -> Worded {
    let preset = complete((Os::Al2023, AmiMode::Custom), Target::Eksctl);
    let findings = export(&with(&preset, &[(key, value)])).findings;

    let finding = findings
        .iter()
        .find(|finding| finding.rule == rule)
        .unwrap();
    Worded::new(finding, outside_a_field(keys))
}

/// Collects the findings from setting each field to its example and from leaving each field empty,
/// for every OS, AMI mode and target.
fn findings_of_fields() -> Vec<Finding> {
    let fixed_keys = [Key::Os, Key::AmiMode, Key::To, Key::Fragment];
    let examples: Vec<_> = Key::ALL
        .iter()
        .filter(|key| !fixed_keys.contains(key))
        .map(|key| (*key, key.field().example))
        .collect();
    let cleared: Vec<_> = examples.iter().map(|(key, _)| (*key, "")).collect();
    let fragment_with_variable = [
        (Key::Fragment, "true"),
        (Key::Pre, "true"),
        (Key::Env, "A={ var = \"a\" }"),
    ];

    let mut field_sets: Vec<_> = examples.chunks(8).collect();
    field_sets.extend([examples.as_slice(), &cleared, &fragment_with_variable]);

    let mut findings = Vec::new();
    for cell in cells() {
        for &target in Target::ALL {
            let document = complete(cell, target);
            for fields in &field_sets {
                findings.extend(sketch(&with(&document, fields)).findings);
            }
        }
    }
    findings
}

/// Collects the findings from putting an empty or malformed value in each field.
fn findings_of_bad_values() -> Vec<Finding> {
    let document = complete((Os::Al2023, AmiMode::Managed), Target::UserData);

    let mut findings = Vec::new();
    for &key in Key::ALL {
        for value in ["", "? ?", "[1]", "{file=\"/\"}"] {
            findings.extend(export(&with(&document, &[(key, value)])).findings);
        }
    }
    findings
}

/// Collects the findings from filling in each recipe and each kind of element, on every OS.
fn findings_of_setup_items() -> Vec<Finding> {
    let recipes = Recipe::ALL.iter().copied().map(SetupItem::Recipe);
    let elements = ElementKind::ALL
        .iter()
        .map(|kind| SetupItem::Element(0, *kind, 0));

    let mut findings = Vec::new();
    for item in recipes.chain(elements) {
        for &os in Os::ALL {
            findings.extend(findings_of_setup_item(item, os));
        }
    }
    findings
}

/// Sets each field of `item` to its example, both alone and together with the fields before it, and
/// collects the findings.
fn findings_of_setup_item(item: SetupItem, os: Os) -> Vec<Finding> {
    let preset = complete((os, AmiMode::Custom), Target::UserData);
    let with_empty_block = with(&preset, &[(Key::Setup, "[{ name = 'a' }]")]);
    let (off_switch, _) = item.off_switch();

    let mut findings = Vec::new();
    let mut with_earlier_fields = with_empty_block.clone();
    for address in item.addresses() {
        if address == off_switch {
            continue;
        }
        for document in [&mut with_empty_block.clone(), &mut with_earlier_fields] {
            document.set_text(address, address.field().example);
            findings.extend(sketch(document).findings);
        }
    }
    findings
}

/// Collects the findings from putting each rule's faulty examples into a preset.
fn findings_of_rules() -> Vec<Finding> {
    let examples = rules::definitions()
        .into_iter()
        .flat_map(|rule| rule.examples);

    let mut findings = Vec::new();
    for example in examples {
        let (os, key) = match example.input {
            Sample::Commands(os) => (os, Key::Pre),
            Sample::NodeConfig => (Os::Al2023, Key::NodeConfig),
            Sample::Settings => (Os::Bottlerocket, Key::Bottlerocket),
            Sample::File(_) | Sample::Import(_) => (Os::Al2023, Key::ExtraParts),
            Sample::Preset => {
                if let Ok(document) = Document::parse(example.faulty(), Origin::default()) {
                    findings.extend(export(&document).findings);
                }
                continue;
            }
            Sample::Log => continue,
        };
        for mode in [AmiMode::Custom, AmiMode::SelfManaged, AmiMode::Managed] {
            let document = complete((os, mode), Target::UserData);
            findings.extend(export(&with(&document, &[(key, example.faulty())])).findings);
        }
    }
    findings
}

/// Collects what the wizard lists after it moves each built-in preset to each other OS.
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

fn help_of_every_field() -> Vec<Message> {
    let attributes = ElementKind::ALL.iter().flat_map(|kind| kind.attributes());
    let fields = Key::ALL.iter().map(|key| key.field()).chain(attributes);
    fields.map(|field| field.help.message()).collect()
}

/// Returns the help of every field, and the message and help of every finding that these tests can
/// provoke, all in the wizard's words.
fn every_wizard_text() -> BTreeSet<String> {
    let keys = KeyMap::default();
    let findings = [
        findings_of_fields(),
        findings_of_bad_values(),
        findings_of_setup_items(),
        findings_of_rules(),
        findings_of_migrations(),
    ];

    let mut texts = BTreeSet::new();
    for help in help_of_every_field() {
        texts.insert(say(&help, outside_a_field(&keys)));
    }
    for finding in findings.iter().flatten() {
        let Worded { message, help } = Worded::new(finding, outside_a_field(&keys));
        texts.extend([message, help]);
    }
    texts
}

#[test]
fn no_text_keeps_a_key_path_or_one_of_our_flags() {
    let mut texts = every_wizard_text();
    assert!(texts.len() > 400, "{}", texts.len());

    let key_paths = Key::ALL
        .iter()
        .map(|key| key.field().path)
        .filter(|path| path.contains('.'));
    let forbidden: Vec<_> = key_paths.chain(COMMAND_LINE_WORDS).collect();

    // A suggested spelling, and Terraform that is to be pasted, have to stay as they are.
    texts.retain(|text| !text.starts_with("did you mean") && !text.starts_with("user_data = "));
    texts.retain(|text| text == "set it" || forbidden.iter().any(|words| text.contains(words)));
    assert!(texts.is_empty(), "{texts:#?}");
}

fn help_for_missing_instance_types(keys: &KeyMap) -> String {
    worded_finding(Key::InstanceTypes, "", Rule::MissingValue, keys).help
}

#[test]
fn a_missing_value_names_its_field_and_the_key_in_force() {
    let default_keys = KeyMap::default();
    assert_eq!(
        help_for_missing_instance_types(&default_keys),
        "type a value, or press i to pick from a list"
    );

    let remapped = KeyMap::remapped([("instance-types", "F7")].into_iter()).unwrap();
    assert_eq!(
        help_for_missing_instance_types(&remapped),
        "type a value, or press F7 to pick from a list"
    );

    let key_given_away = KeyMap::remapped([("save", "i")].into_iter()).unwrap();
    assert!(help_for_missing_instance_types(&key_given_away).contains("in the command palette"));

    let Worded { message, help } =
        worded_finding(Key::Region, "", Rule::MissingValue, &default_keys);
    assert_eq!(message, "\"Region\" is not set, and eksctl needs it");
    assert!(
        help.contains("press C") && help.contains("press c"),
        "{help}"
    );
}

/// Returns what the wizard calls the dotted key path in a message.
fn wizard_name_of(path: &str) -> String {
    let message = Message::from(path.parse::<KeyPath>().unwrap());
    say(&message, outside_a_field(&KeyMap::default()))
}

#[test]
fn a_path_into_a_field_keeps_what_is_inside() {
    assert_eq!(wizard_name_of("bootstrap.max-pods"), "\"Max pods\"");
    assert_eq!(
        wizard_name_of("bootstrap.kubelet-args[1]"),
        "item 2 of \"Kubelet args\""
    );
    assert_eq!(
        wizard_name_of("bootstrap.kubelet-config.maxPods"),
        "`maxPods` in \"Kubelet config\""
    );
    assert_eq!(wizard_name_of("recipes.proxy"), "\"HTTP proxy\"");
    assert_eq!(wizard_name_of("setup[0].files[1].mode"), "\"File: Mode\"");
}

#[test]
fn the_operators_text_and_the_flags_of_other_programs_stay() {
    let keys = KeyMap::default();

    let values_that_look_like_our_words = [
        "pre",
        "group.name",
        "export to terraform",
        "a` `cluster.name",
    ];
    for typed in values_that_look_like_our_words {
        let message = worded_finding(Key::Region, typed, Rule::InvalidValue, &keys).message;
        assert!(
            message.starts_with(&format!("`{typed}` is not")),
            "{message}"
        );
    }

    let plain_texts = [
        "pass --max-pods to bootstrap.sh",
        "reset it, then",
        "`--use-max-pods false`",
        "`a.b` é `",
        "```",
        "`[`",
        "",
    ];
    for text in plain_texts {
        assert_eq!(say(&text.into(), outside_a_field(&keys)), text);
    }
}

#[test]
fn a_remedy_that_the_wizard_cannot_offer_is_left_out_of_a_list() {
    let keys = KeyMap::default();
    let ways = one_of!["move it", Remedy::AllowOutside];
    assert_eq!(say(&ways, outside_a_field(&keys)), "move it");

    let ways = one_of!["keep one", Remedy::export_to([Target::Terraform])];
    assert_eq!(
        say(&ways, outside_a_field(&keys)),
        "keep one, or press t until the target is Terraform"
    );
}
