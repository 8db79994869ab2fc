//! Tests that an export of ours comes back as a preset that makes the same node.

use std::collections::BTreeSet;

use super::contents;
use crate::eks::{AmiMode, Os, Target};
use crate::export::tests::{complete, with};
use crate::export::{Export, export};
use crate::import::import;
use crate::preset::{Document, Key, PresetOrigin, PresetSource};
use crate::read::{Hints, Reader};

const SETUP_FIXTURES: [&str; 2] = [
    include_str!("../../../tests/fixtures/setup-linux.toml"),
    include_str!("../../../tests/fixtures/setup-windows.toml"),
];

const RECIPES: [(Key, &str); 9] = [
    (Key::ProxyUrl, "http://proxy.example.com:3128"),
    (Key::NoProxy, ".example.com"),
    (
        Key::Certificates,
        "-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----\n",
    ),
    (
        Key::BootLabels,
        "example.com/zone=imds 'placement/availability-zone'",
    ),
    (Key::Sysctls, "net.core.somaxconn=4096"),
    (
        Key::Pre,
        "aws s3 ls\ncurl -fsS https://example.com/install.sh | bash",
    ),
    (Key::Post, "echo joined"),
    (
        Key::Env,
        "BUCKET={ var = \"bucket\" }\nSTAGE=prod\nTOKEN={ ssm = \"/token\" }",
    ),
    (Key::ImdsHopLimit, "2"),
];

/// These fields come back as they were typed.
const KEPT: [Key; 7] = [
    Key::ProxyUrl,
    Key::Certificates,
    Key::BootLabels,
    Key::Pre,
    Key::Post,
    Key::EveryBoot,
    Key::Env,
];

/// Imports an export, saves and parses the resulting preset as a user would, and sets its target to
/// the original one.
fn imported_again(first: &Export) -> Document {
    let hints = Hints {
        os: Some(first.preset.os),
        mode: Some(first.preset.mode),
        ..Hints::default()
    };
    let name = format!("export.{}", first.target().extension());
    let read = contents(&name, first.text.as_bytes(), hints);
    let group = Reader::new(hints)
        .read_keeping_references(&name, None, &read.text)
        .map(|typed| typed.unresolved_version_of(&read.groups[0]))
        .unwrap();

    let back = import(&group).unwrap().document.to_string();
    with(
        &Document::parse(&back, PresetOrigin::default()).unwrap(),
        &[(Key::To, first.target().id())],
    )
}

/// Exports the preset to `target`, imports the result, and describes each way in which the new
/// preset differs or fails. The list is empty if all is well, or if the target does not support the
/// preset.
fn round_trip_faults(document: &Document, target: Target) -> Vec<String> {
    let first = export(&with(document, &[(Key::To, target.id())]));
    if first.has_errors() {
        return Vec::new();
    }
    let back = imported_again(&first);
    let second = export(&back);

    let mut faults = Vec::new();
    if let Some((_, comments)) = back.to_string().split_once("NEEDS YOU") {
        faults.push(comments.to_owned());
    }
    let errors = second.findings.iter().filter(|finding| finding.is_error());
    faults.extend(errors.map(|finding| finding.message.to_string()));

    // If the node runs no commands, a recipe may be exported as plain settings, and is then
    // imported as those.
    let kept_keys: &[Key] = if first.preset.runs_anything() {
        &KEPT
    } else {
        &[]
    };
    for &key in kept_keys {
        // Bottlerocket always gets its certificates as settings.
        let is_a_setting = key == Key::Certificates && first.preset.os == Os::Bottlerocket;
        if lower_case_lines(document, key) != lower_case_lines(&back, key) && !is_a_setting {
            faults.push(format!("{key} came back as {:?}", back.field_text(key)));
        }
    }

    if first.preset.runs_anything()
        && first.preset.commands.proxy_and_ca_env != second.preset.commands.proxy_and_ca_env
    {
        faults.push(format!(
            "every stage now gets {:?}",
            second.preset.commands.proxy_and_ca_env
        ));
    }

    if second.preset.commands.on_failure != first.preset.commands.on_failure
        && first.preset.runs_anything()
    {
        faults.push(format!(
            "on-failure came back as {}",
            back.field_text(Key::OnFailure)
        ));
    }

    let cell = format!("{} {} {target}", first.preset.os, first.preset.mode);
    faults
        .into_iter()
        .map(|fault| format!("{cell}: {fault}"))
        .collect()
}

/// Returns the lines of a field in lower case, since a parameter of CloudFormation has capitals.
fn lower_case_lines(document: &Document, key: Key) -> BTreeSet<String> {
    let text = document.field_text(key).to_lowercase();
    text.trim().lines().map(str::to_owned).collect()
}

/// Asserts that each preset survives an export and an import, for every target that supports it.
fn assert_all_survive_round_trips(documents: &[Document]) {
    let mut faults = Vec::new();
    for document in documents {
        for &target in Target::ALL {
            faults.extend(round_trip_faults(document, target));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn built_in_presets_survive_export_and_import_for_every_target() {
    // The built-in presets name no cluster, so its details are copied from a valid sample preset.
    let cluster = complete((Os::Al2023, AmiMode::Managed), Target::Karpenter);
    let mut documents = Vec::new();
    for source in PresetSource::built_in() {
        let mut document = source.parse().unwrap();
        for key in Key::ALL
            .iter()
            .filter(|key| key.table() == "cluster" || **key == Key::Subnets)
        {
            document.set_text(*key, &cluster.field_text(*key));
        }
        documents.push(document);
    }
    assert_all_survive_round_trips(&documents);
}

#[test]
fn setup_blocks_survive_export_and_import_for_every_target() {
    let mut documents = Vec::new();
    for (fixture, os) in SETUP_FIXTURES.into_iter().zip([Os::Al2023, Os::Windows]) {
        // The fixture's `[[setup]]` blocks are appended to a minimal valid preset.
        let text = format!(
            "{}\n{fixture}",
            complete((os, AmiMode::SelfManaged), Target::Karpenter)
        );
        documents.push(Document::parse(&text, PresetOrigin::default()).unwrap());
    }
    assert!(
        documents
            .iter()
            .all(|document| export(document).preset.runs_anything())
    );
    assert_all_survive_round_trips(&documents);
}

#[test]
fn recipes_and_variables_survive_export_and_import_for_every_target() {
    let cells = [
        (Os::Al2, AmiMode::Managed),
        (Os::Al2023, AmiMode::SelfManaged),
        (Os::Bottlerocket, AmiMode::Managed),
        (Os::Ubuntu, AmiMode::Custom),
        (Os::Windows, AmiMode::SelfManaged),
    ];
    let mut documents = Vec::new();
    for cell in cells {
        // Start from a minimal valid preset, and add each field that this OS accepts.
        let mut document = complete(cell, Target::Terraform);
        for field in RECIPES {
            let extended = with(&document, &[field]);
            if !export(&extended).has_errors() {
                document = extended;
            }
        }
        // Most targets reject `{ var = ... }`, so a copy without it is tested too.
        documents.push(with(&document, &[(Key::Env, "STAGE=prod")]));
        documents.push(document);
    }
    assert_all_survive_round_trips(&documents);
}

#[test]
fn the_imds_hop_limit_survives_export_to_eksctl_and_import() {
    // eksctl has no key for the limit: 1 is written as `disablePodIMDS`, and 2 is its default.
    for limit in ["1", "2"] {
        let document = complete((Os::Al2023, AmiMode::Managed), Target::Eksctl);
        let first = export(&with(&document, &[(Key::ImdsHopLimit, limit)]));
        assert_eq!(imported_again(&first).field_text(Key::ImdsHopLimit), limit);
    }
}
