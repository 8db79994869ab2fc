//! Each rule's examples are its tests. Those about a node are tried in every form that can hold
//! them: a preset, its export for each target, and a file that nodesmith did not write.

mod context;
mod forms;
mod scripts;
mod settings;

use std::collections::BTreeSet;

use super::{Definition, Example, ExampleKind, NODE_RULES, definitions};
use crate::eks::Target;
use crate::export::tests::with;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::{Document, Key};
use forms::{findings_of_export, findings_of_file, findings_of_preset};

/// Checks the text of a rule's example as the kind of input that `input` names, and returns the
/// findings. A snippet of commands or settings is first put into a preset.
fn findings(input: ExampleKind, text: &str) -> Vec<Finding> {
    match input {
        ExampleKind::FileToCheck(flags) => findings_of_file(text, forms::hints(flags)),
        ExampleKind::FileToImport(flags) => forms::findings_of_import(text, flags),
        ExampleKind::Log => crate::diagnose::tests::findings(text),
        _ => findings_of_preset(&forms::presets(input, text)[0].1),
    }
}

/// Returns every example of every rule, with its rule.
fn examples() -> Vec<(Rule, &'static Example)> {
    let mut examples = Vec::new();
    for definition in definitions() {
        for example in definition.examples {
            examples.push((definition.rule, example));
        }
    }
    examples
}

/// Returns the severities of the findings for `rule`.
fn severities_of(findings: &[Finding], rule: Rule) -> BTreeSet<Severity> {
    findings
        .iter()
        .filter(|finding| finding.rule == rule)
        .map(|finding| finding.severity)
        .collect()
}

#[test]
fn every_rule_has_one_definition_with_examples_and_sources() {
    let mut rules = Rule::ALL.to_vec();
    rules.sort_by_key(|rule| rule.id());
    assert_eq!(
        Vec::from_iter(definitions().iter().map(|entry| entry.rule)),
        rules
    );

    // No input is known to cause `unrouted`, and an example of `too-large` would fill the page.
    let without_examples = definitions()
        .into_iter()
        .filter(|entry| entry.examples.is_empty());
    assert_eq!(
        Vec::from_iter(without_examples.map(|entry| entry.rule)),
        [Rule::TooLarge, Rule::Unrouted]
    );

    // These rules report limits of nodesmith itself, so they have no upstream source to cite.
    let about_our_tables = [
        Rule::NotChecked,
        Rule::UnknownInstanceType,
        Rule::VersionUnknown,
    ];
    for entry in NODE_RULES {
        assert_eq!(
            entry.sources.is_empty(),
            about_our_tables.contains(&entry.rule),
            "{}",
            entry.rule
        );
    }
}

#[test]
fn each_faulty_example_triggers_its_rule_and_each_corrected_example_passes() {
    let mut wrong = Vec::new();
    for (rule, example) in examples() {
        let faulty = findings(example.kind, example.faulty());
        if severities_of(&faulty, rule).is_empty()
            || faulty.iter().any(|finding| finding.help.is_empty())
        {
            wrong.push(format!("{rule} misses {:?}: {faulty:?}", example.faulty()));
        }

        let mut sound = findings(example.kind, example.sound());
        // Notes from other rules are allowed.
        sound.retain(|finding| finding.rule == rule || finding.severity != Severity::Note);
        if !sound.is_empty() {
            wrong.push(format!("{rule} blames {:?}: {sound:?}", example.sound()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_example_gets_the_same_severities_in_a_preset_and_in_handwritten_user_data() {
    let mut wrong = Vec::new();
    let mut compared = 0;
    for (rule, example) in examples() {
        for text in [example.faulty(), example.sound()] {
            let Some((file, hints)) = forms::handwritten_user_data(example.kind, text) else {
                continue;
            };
            let expected = severities_of(&findings_of_file(&file, hints), rule);

            for (form, preset) in forms::presets(example.kind, text) {
                let actual = severities_of(&findings_of_preset(&preset), rule);
                if actual != expected {
                    wrong.push(format!(
                        "{rule}, {form}: {actual:?}, and a file {expected:?}: {text:?}"
                    ));
                }
                compared += 1;
            }
        }
    }

    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(compared > 200, "only {compared} were compared");
}

/// Returns the export targets to test an example with. `form` says where in the preset the
/// example's text was put.
fn targets_to_try(form: &str, preset: &Document) -> Vec<Target> {
    match form {
        // An example that is a complete preset names its own target.
        forms::WHOLE => vec![preset.field_text(Key::To).parse().unwrap_or_default()],
        // These three targets cover every way in which set-up commands and extra MIME parts are
        // exported.
        forms::SET_UP | forms::PART => vec![
            Target::UserData,
            Target::Cloudformation,
            Target::InstanceManager,
        ],
        _ => Target::ALL.to_vec(),
    }
}

#[test]
fn an_example_gets_the_same_severities_in_a_preset_and_in_its_exports() {
    // `check` does not read IAM policies from files, so `missing-right` only applies to presets.
    let checked_in_files = NODE_RULES
        .iter()
        .filter(|entry| entry.rule != Rule::MissingRight);

    let mut wrong = Vec::new();
    let mut found_in_an_export = BTreeSet::new();
    for &Definition { rule, examples, .. } in checked_in_files.clone() {
        let presets = examples
            .iter()
            .flat_map(|example| forms::presets(example.kind, example.faulty()));
        for (form, preset) in presets {
            for target in targets_to_try(form, &preset) {
                let preset = with(&preset, &[(Key::To, target.id())]);
                let preset = forms::without_unexported_cluster_fields(&preset);
                let Some(exported) = findings_of_export(&preset) else {
                    continue;
                };

                let expected = severities_of(&findings_of_preset(&preset), rule);
                let actual = severities_of(&exported, rule);
                if actual != expected {
                    wrong.push(format!("{rule}, {form}, {target}: {actual:?}, and the preset {expected:?}: {preset}"));
                }
                if !actual.is_empty() {
                    found_in_an_export.insert(rule);
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    // The faulty examples of these two rules cannot be exported, so there is no export to check.
    // A preset cannot have its size on the wrong disk.
    let never_found = checked_in_files
        .map(|entry| entry.rule)
        .filter(|rule| !found_in_an_export.contains(rule));
    assert_eq!(
        Vec::from_iter(never_found),
        [Rule::MissingValue, Rule::Unsupported, Rule::WrongDisk]
    );
}
