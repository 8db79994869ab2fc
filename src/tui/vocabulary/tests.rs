//! Tests that the wizard's messages use form labels and keys, and never TOML key paths or
//! nodesmith's command-line flags.

use std::collections::BTreeSet;

use super::*;
use crate::eks::{AmiMode, Os, Target};
use crate::export::tests::{cells, complete, with};
use crate::export::{export, export_without_linting};
use crate::finding::{Rule, one_of};
use crate::import::migrate_preset;
use crate::preset::{Document, ElementKind, PresetOrigin, PresetSource, Recipe};
use crate::rules::{self, ExampleKind};
use crate::tui::keys::{KeyMap, KeyMode};

/// These pieces of text belong to the command line or to a preset's file, and not in the wizard.
#[rustfmt::skip]
const COMMAND_LINE: [&str; 19] = [
    "--cluster-file", "--set", "--to`", "--to ", "--ignore ", "--allow-outside", "--kubernetes", "--ami-mode", "`nodesmith ",
    "--force", "--os ",
    "export to ", "{ file =", "preset's file", "`bootstrap`", "`pre`", "`post`", "setup[", "recipes.",
];

/// Pairs `keys` with the mode in which no text field is being edited.
fn command_keys(keys: &KeyMap) -> KeyMapInMode<'_> {
    KeyMapInMode {
        keys,
        mode: KeyMode::Commands,
    }
}

/// Exports a valid AL2023 preset with `fields` changed, and returns the wizard's wording of its
/// first finding of `rule`.
fn worded_finding(
    fields: &[(Key, &str)],
    target: Target,
    rule: Rule,
    keys: &KeyMap,
) -> WordedFinding {
    let document = with(&complete((Os::Al2023, AmiMode::Custom), target), fields);
    let findings = export(&document).findings;
    let finding = findings
        .iter()
        .find(|finding| finding.rule == rule)
        .unwrap();
    WordedFinding::new(finding, command_keys(keys))
}

/// Collects a wide sample of findings, by exporting presets with example, empty and invalid values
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
    let mut sets_of_fields: Vec<_> = examples.chunks(8).collect();
    sets_of_fields.extend([examples.as_slice(), &cleared, &fragment_with_variable]);

    let mut findings = Vec::new();
    for cell in cells() {
        for &target in Target::ALL {
            let document = complete(cell, target);
            for fields in &sets_of_fields {
                findings.extend(export_without_linting(&with(&document, fields)).findings);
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

/// Collects the findings from trying every kind of set-up item on every OS.
fn findings_of_setup_items() -> Vec<Finding> {
    let recipes = Recipe::ALL.iter().map(|recipe| SetupItem::Recipe(*recipe));
    let elements = ElementKind::ALL.iter().map(|kind| SetupItem::Element {
        block: 0,
        kind: *kind,
        index: 0,
    });

    let mut findings = Vec::new();
    for item in recipes.chain(elements) {
        for &os in Os::ALL {
            findings.extend(findings_of_setup_item(item, os));
        }
    }
    findings
}

/// Collects the findings from setting each field of `item` to its example value, both alone and
/// together with the fields before it.
fn findings_of_setup_item(item: SetupItem, os: Os) -> Vec<Finding> {
    let preset = complete((os, AmiMode::Custom), Target::UserData);
    let with_empty_block = with(&preset, &[(Key::Setup, "[{ name = 'a' }]")]);
    let off_switch = item.off_switch();

    let mut findings = Vec::new();
    let mut together = with_empty_block.clone();
    for address in item.field_addresses() {
        if address == off_switch {
            continue;
        }
        let mut alone = with_empty_block.clone();
        for document in [&mut alone, &mut together] {
            document.set_text(address, address.field().example);
            findings.extend(export_without_linting(document).findings);
        }
    }
    findings
}

/// Collects the findings from each lint rule's example of bad input, placed in the preset field
/// that would hold such input.
fn findings_of_rules() -> Vec<Finding> {
    let examples = rules::definitions()
        .into_iter()
        .flat_map(|rule| rule.examples);

    let mut findings = Vec::new();
    for example in examples {
        let (os, key) = match example.kind {
            ExampleKind::Commands(os) => (os, Key::Pre),
            ExampleKind::NodeConfig => (Os::Al2023, Key::NodeConfig),
            ExampleKind::BottlerocketSettings => (Os::Bottlerocket, Key::Bottlerocket),
            ExampleKind::Preset => {
                if let Ok(document) = Document::parse(example.faulty(), PresetOrigin::default()) {
                    findings.extend(export(&document).findings);
                }
                continue;
            }
            // A boot log cannot be part of a preset.
            ExampleKind::Log => continue,
            ExampleKind::FileToCheck(_) | ExampleKind::FileToImport(_) => {
                (Os::Al2023, Key::ExtraParts)
            }
        };
        for mode in [AmiMode::Custom, AmiMode::SelfManaged, AmiMode::Managed] {
            let document = complete((os, mode), Target::UserData);
            findings.extend(export(&with(&document, &[(key, example.faulty())])).findings);
        }
    }
    findings
}

/// Returns what the wizard lists after a migration of each built-in preset to each other OS.
fn findings_of_migrations() -> Vec<Finding> {
    let mut findings = Vec::new();
    for source in PresetSource::built_in() {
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

/// Returns the help of every field, including those of set-up elements.
fn help_texts() -> Vec<Message> {
    let attributes = ElementKind::ALL.iter().flat_map(|kind| kind.attributes());
    let fields = Key::ALL.iter().map(|key| key.field()).chain(attributes);
    fields.map(|field| field.help.message()).collect()
}

#[test]
fn no_wizard_message_contains_a_toml_key_path_or_a_command_line_flag() {
    let keys = KeyMap::default();
    let mut texts: BTreeSet<_> = help_texts()
        .into_iter()
        .map(|help| render_message(&help, command_keys(&keys)))
        .collect();
    let findings = [
        findings_of_fields(),
        findings_of_setup_items(),
        findings_of_rules(),
        findings_of_migrations(),
    ];
    for finding in findings.concat() {
        let WordedFinding { message, help } = WordedFinding::new(&finding, command_keys(&keys));
        texts.extend([message, help]);
    }
    // This guards against the sample shrinking until the test proves nothing.
    assert!(texts.len() > 400, "{}", texts.len());

    let paths = Key::ALL
        .iter()
        .map(|key| key.field().path)
        .filter(|path| path.contains('.'));
    let forbidden: Vec<_> = paths.chain(COMMAND_LINE).collect();

    // A suggested spelling, and Terraform that is to be pasted, have to stay as they are.
    texts.retain(|text| !text.starts_with("did you mean") && !text.starts_with("user_data = "));
    // Only the offenders remain. "set it" is the fallback advice when no field is known.
    texts.retain(|text| text == "set it" || forbidden.iter().any(|piece| text.contains(piece)));
    assert!(texts.is_empty(), "{texts:#?}");
}

#[test]
fn a_missing_value_finding_names_the_field_label_and_the_currently_bound_key() {
    fn help_with(keys: &KeyMap) -> String {
        let missing = [(Key::InstanceTypes, "")];
        worded_finding(&missing, Target::Eksctl, Rule::MissingValue, keys).help
    }

    assert_eq!(
        help_with(&KeyMap::default()),
        "type a value, or press i to pick from a list"
    );

    let remapped = KeyMap::remapped([("instance-types", "F7")].into_iter()).unwrap();
    assert_eq!(
        help_with(&remapped),
        "type a value, or press F7 to pick from a list"
    );

    // `i` is reassigned to Save, so the list of instance types has no key.
    let reassigned = KeyMap::remapped([("save", "i")].into_iter()).unwrap();
    assert!(help_with(&reassigned).contains("in the command palette"));

    let WordedFinding { message, help } = worded_finding(
        &[(Key::Region, "")],
        Target::Eksctl,
        Rule::MissingValue,
        &KeyMap::default(),
    );
    assert_eq!(
        message,
        "\"Region\" is not set, and the eksctl export needs it"
    );
    assert!(
        help.contains("press C") && help.contains("press c"),
        "{help}"
    );
}

#[test]
fn a_key_path_is_shown_as_its_field_label_with_any_inner_key_or_index() {
    struct PathCase {
        path: &'static str,
        expected: &'static str,
    }
    #[rustfmt::skip]
    let cases = [
        PathCase { path: "bootstrap.max-pods", expected: "\"Max pods\"" },
        PathCase { path: "bootstrap.kubelet-args[1]", expected: "item 2 of \"Kubelet args\"" },
        PathCase { path: "bootstrap.kubelet-config.maxPods", expected: "`maxPods` in \"Kubelet config\"" },
        PathCase { path: "recipes.proxy", expected: "\"HTTP proxy\"" },
        PathCase { path: "setup[0].files[1].mode", expected: "\"File: Mode\"" },
    ];

    for PathCase { path, expected } in cases {
        let field = Message::from(path.parse::<KeyPath>().unwrap());
        assert_eq!(
            render_message(&field, command_keys(&KeyMap::default())),
            expected
        );
    }
}

#[test]
fn typed_values_and_other_programs_flags_are_not_reworded() {
    let keys = KeyMap::default();
    // These invalid regions look like key paths or advice, but must be quoted exactly as typed.
    for typed in [
        "pre",
        "group.name",
        "export to terraform",
        "a` `cluster.name",
    ] {
        let message = worded_finding(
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
        assert_eq!(render_message(&text.into(), command_keys(&keys)), text);
    }
}

#[test]
fn advice_omits_an_alternative_that_is_not_possible_in_the_wizard() {
    let keys = KeyMap::default();
    // `AllowOutside` needs a command-line flag, so the wizard cannot offer it.
    let ways = one_of!["move it", Remedy::AllowOutside];
    assert_eq!(render_message(&ways, command_keys(&keys)), "move it");

    let ways = one_of!["keep one", Remedy::export_to([Target::Terraform])];
    assert_eq!(
        render_message(&ways, command_keys(&keys)),
        "keep one, or choose Terraform in the Target step (step 0)"
    );
}
