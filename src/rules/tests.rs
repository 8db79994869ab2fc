//! Each rule's examples are its tests. Those about a node are tried in every form that can hold
//! them: a preset, its export for each target, and a file that nodesmith did not write.

mod forms;
mod scripts;
mod settings;

use std::collections::BTreeSet;

use super::{Definition, OF_THE_NODE, Sample, definitions};
use crate::eks::Target;
use crate::export::tests::with;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::Key;
use forms::{of_export, of_file, of_preset};

/// The findings of an example's text, in the first form that can hold it.
fn findings(input: Sample, text: &str) -> Vec<Finding> {
    match input {
        Sample::File(flags) => of_file(text, forms::hints(flags)),
        Sample::Import(flags) => forms::of_import(text, flags),
        Sample::Log => crate::diagnose::tests::findings(text),
        _ => of_preset(&forms::presets(input, text)[0].1),
    }
}

fn examples() -> impl Iterator<Item = (&'static Definition, &'static super::Example)> {
    definitions()
        .into_iter()
        .flat_map(|entry| entry.examples.iter().map(move |example| (entry, example)))
}

fn verdict(findings: &[Finding], rule: Rule) -> BTreeSet<Severity> {
    findings
        .iter()
        .filter(|finding| finding.rule == rule)
        .map(|finding| finding.severity)
        .collect()
}

#[test]
fn every_rule_has_one_entry_with_an_example() {
    let mut rules = Rule::ALL.to_vec();
    rules.sort_by_key(|rule| rule.id());
    assert_eq!(
        Vec::from_iter(definitions().iter().map(|entry| entry.rule)),
        rules
    );
    // No input is known to cause the one, and the other's would fill the page.
    let bare = definitions()
        .into_iter()
        .filter(|entry| entry.examples.is_empty());
    assert_eq!(
        Vec::from_iter(bare.map(|entry| entry.rule)),
        [Rule::TooLarge, Rule::Unrouted]
    );
    let about_our_tables = [
        Rule::NotChecked,
        Rule::UnknownInstanceType,
        Rule::VersionUnknown,
    ];
    for entry in OF_THE_NODE {
        assert_eq!(
            entry.sources.is_empty(),
            about_our_tables.contains(&entry.rule),
            "{}",
            entry.rule
        );
    }
}

#[test]
fn a_faulty_example_gets_its_rule_and_a_sound_one_passes() {
    let mut wrong = Vec::new();
    for (&Definition { rule, .. }, example) in examples() {
        let faulty = findings(example.input, example.faulty());
        if verdict(&faulty, rule).is_empty() || faulty.iter().any(|finding| finding.help.is_empty())
        {
            wrong.push(format!("{rule} misses {:?}: {faulty:?}", example.faulty()));
        }
        let mut sound = findings(example.input, example.sound());
        sound.retain(|finding| finding.rule == rule || finding.severity != Severity::Note);
        if !sound.is_empty() {
            wrong.push(format!("{rule} blames {:?}: {sound:?}", example.sound()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_preset_and_a_foreign_file_get_the_same_verdict() {
    let (mut wrong, mut compared) = (Vec::new(), 0);
    for (&Definition { rule, .. }, example) in examples() {
        for text in [example.faulty(), example.sound()] {
            let Some((file, hints)) = forms::foreign_file(example.input, text) else {
                continue;
            };
            let wanted = verdict(&of_file(&file, hints), rule);
            for (form, preset) in forms::presets(example.input, text) {
                let found = verdict(&of_preset(&preset), rule);
                wrong.extend((found != wanted).then(|| {
                    format!("{rule}, {form}: {found:?}, and a file {wanted:?}: {text:?}")
                }));
                compared += 1;
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(compared > 200, "only {compared} were compared");
}

#[test]
fn a_preset_and_each_of_its_exports_get_the_same_verdict() {
    let (mut wrong, mut opened) = (Vec::new(), BTreeSet::new());
    // A reader does not work out what a file's role may do.
    let of_files = OF_THE_NODE
        .iter()
        .filter(|entry| entry.rule != Rule::MissingRight);
    for &Definition { rule, examples, .. } in of_files.clone() {
        let presets = examples
            .iter()
            .flat_map(|example| forms::presets(example.input, example.faulty()));
        for (form, preset) in presets {
            let own = [preset.text(Key::To).parse().unwrap_or_default()];
            let targets: &[Target] = match form {
                forms::WHOLE => &own,
                // Every target carries these in the same script as a stage, or else as these three do.
                forms::SET_UP | forms::PART => &[
                    Target::UserData,
                    Target::Cloudformation,
                    Target::InstanceManager,
                ],
                _ => Target::ALL,
            };
            for target in targets {
                let preset = with(&preset, &[(Key::To, target.id())]);
                let preset = forms::as_exported(&preset);
                let Some(exported) = of_export(&preset) else {
                    continue;
                };
                let (wanted, found) =
                    (verdict(&of_preset(&preset), rule), verdict(&exported, rule));
                wrong.extend((found != wanted).then(|| {
                    format!(
                        "{rule}, {form}, {target}: {found:?}, and the preset {wanted:?}: {preset}"
                    )
                }));
                opened.extend((!found.is_empty()).then_some(rule));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    // The examples of these are refused, so there is no export to open.
    let unopened = of_files
        .map(|entry| entry.rule)
        .filter(|rule| !opened.contains(rule));
    assert_eq!(
        Vec::from_iter(unopened),
        [Rule::MissingValue, Rule::Unsupported]
    );
}
