//! These helpers write one example as each kind of input, and check it in that form.

use crate::check::{self, tests::contents};
use crate::eks::{AmiMode, Os, Target};
use crate::export::tests::{complete, with};
use crate::export::{self, export};
use crate::finding::Finding;
use crate::import;
use crate::plan::Fate;
use crate::preset::{Document, Key, PresetOrigin};
use crate::read::Hints;
use crate::rules::{AskBash, ExampleKind};
use crate::syntax::encoding;

/// This names the form of an example that is a preset as it stands.
pub const WHOLE: &str = "a whole preset";
pub const SET_UP: &str = "set-up";
pub const PART: &str = "an extra part";

const ENDPOINT: &str = "https://0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com";
const AUTHORITY: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==";

/// Returns the Kubernetes version on which the examples for this OS are tried.
fn version(os: Os) -> &'static str {
    if os == Os::Al2 { "1.32" } else { "1.34" }
}

/// Picks the OS, the AMI mode and the Kubernetes version out of flags such as `--os al2`.
pub fn hints(flags: &str) -> Hints {
    Hints {
        os: flags.split(' ').find_map(|word| word.parse().ok()),
        mode: flags.split(' ').find_map(|word| word.parse().ok()),
        kubernetes: flags.split(' ').find_map(|word| word.parse().ok()),
        ..Hints::default()
    }
}

pub fn findings_of_preset(preset: &Document) -> Vec<Finding> {
    export(preset).findings
}

pub fn findings_of_file(text: &str, hints: Hints) -> Vec<Finding> {
    check::check(
        &contents("example", format!("{text}\n").as_bytes(), hints),
        AskBash::InDoubt,
    )
}

/// Clears the preset's region, endpoint and service CIDR if its export does not contain them, so
/// that checks of the preset and of the export have the same information.
pub fn without_unexported_cluster_fields(preset: &Document) -> Document {
    let mut cleared_fields = Vec::new();
    for route in export::export_without_linting(preset).field_fates {
        let is_cluster_fact = [Key::Region, Key::Endpoint, Key::ServiceCidr].contains(&route.key);
        if is_cluster_fact && route.fate == Fate::NotNeeded {
            cleared_fields.push((route.key, ""));
        }
    }
    with(preset, &cleared_fields)
}

/// Exports the preset, runs `check` on the exported text, and returns the findings. Returns `None`
/// if the preset cannot be exported.
pub fn findings_of_export(preset: &Document) -> Option<Vec<Finding>> {
    let sketch = export::export_without_linting(preset);
    if sketch.has_errors() {
        return None;
    }

    let hints = Hints {
        os: Some(sketch.preset.os),
        mode: Some(sketch.preset.mode),
        kubernetes: sketch.preset.cluster.kubernetes,
        ..Hints::default()
    };
    let file_name = format!("export.{}", sketch.target().extension());
    let file = contents(&file_name, sketch.text.as_bytes(), hints);
    Some(check::check(&file, AskBash::InDoubt))
}

/// Imports the first node group in `text` as a preset, and returns all findings of the import.
pub fn findings_of_import(text: &str, flags: &str) -> Vec<Finding> {
    let read = contents("example", format!("{text}\n").as_bytes(), hints(flags));
    let imported = import::import(&read.groups[0]).unwrap();
    [imported.report.findings(), imported.findings].concat()
}

/// Returns a complete preset for a self-managed group, with these fields set.
pub fn preset(os: Os, fields: &[(Key, &str)]) -> Document {
    let base = complete((os, AmiMode::SelfManaged), Target::UserData);
    let base = with(
        &base,
        &[(Key::Kubernetes, version(os)), (Key::Role, "nodes")],
    );
    with(&base, fields)
}

/// Builds one preset for each field that can hold an example's text, paired with a label for that
/// field. Commands, for example, can go in `commands.pre`, in a set-up block or in an extra MIME
/// part. Files and logs fit in no preset.
pub fn presets(input: ExampleKind, text: &str) -> Vec<(&'static str, Document)> {
    match input {
        ExampleKind::Commands(os) => {
            let setup = format!(
                "[{{ commands = [{{ run = {} }}] }}]",
                toml_edit::Value::from(text)
            );
            let mut forms = vec![
                ("pre", preset(os, &[(Key::Pre, text)])),
                (SET_UP, preset(os, &[(Key::Setup, &setup)])),
            ];
            if os.has_cloud_init() {
                let mut with_part = preset(os, &[]);
                with_part.set_data(
                    Key::ExtraParts,
                    &serde_json::json!([format!("#!/bin/bash\n{text}\n")]),
                );
                forms.push((PART, with_part));
            }
            forms
        }
        ExampleKind::NodeConfig => {
            vec![("nodeconfig", preset(Os::Al2023, &[(Key::NodeConfig, text)]))]
        }
        ExampleKind::BottlerocketSettings => {
            vec![(
                "bottlerocket",
                preset(Os::Bottlerocket, &[(Key::Bottlerocket, text)]),
            )]
        }
        ExampleKind::Preset => vec![(
            WHOLE,
            Document::parse(text, PresetOrigin::default()).unwrap(),
        )],
        ExampleKind::FileToCheck(_) | ExampleKind::FileToImport(_) | ExampleKind::Log => Vec::new(),
    }
}

/// Wraps an example's commands or settings in complete user data, as a user would write it without
/// nodesmith. Also returns the OS, AMI mode and Kubernetes version to check it with. Returns `None`
/// for an example that is already a complete input.
pub fn handwritten_user_data(input: ExampleKind, text: &str) -> Option<(String, Hints)> {
    let (os, file) = match input {
        ExampleKind::Commands(os @ (Os::Al2 | Os::Ubuntu)) => (
            os,
            format!("#!/bin/bash\n{text}\n/etc/eks/bootstrap.sh prod"),
        ),
        ExampleKind::Commands(Os::Al2023) => {
            let script = format!("Content-Type: text/x-shellscript\n\n#!/bin/bash\n{text}");
            (Os::Al2023, mime(&[&node_config(""), &script]))
        }
        ExampleKind::Commands(Os::Windows) => (
            Os::Windows,
            format!(
                "<powershell>\n{text}\n& 'Start-EKSBootstrap.ps1' -EKSClusterName prod\n</powershell>"
            ),
        ),
        ExampleKind::Commands(Os::Bottlerocket) => {
            let script = encoding::base64(format!("#!/usr/bin/env bash\n{text}\n"));
            (
                Os::Bottlerocket,
                settings(&format!(
                    "[settings.bootstrap-containers.own]\nmode = 'once'\nuser-data = '{script}'"
                )),
            )
        }
        ExampleKind::NodeConfig => (Os::Al2023, mime(&[&node_config(text)])),
        ExampleKind::BottlerocketSettings => (Os::Bottlerocket, settings(text)),
        ExampleKind::Preset
        | ExampleKind::FileToCheck(_)
        | ExampleKind::FileToImport(_)
        | ExampleKind::Log => {
            return None;
        }
    };
    Some((file, hints(&format!("{os} self-managed {}", version(os)))))
}

/// Joins the parts, each with its own headers, into a MIME multipart document.
fn mime(parts: &[&str]) -> String {
    let parts: String = parts.iter().map(|part| format!("--B\n{part}\n")).collect();
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n{parts}--B--")
}

/// Returns a MIME part with a NodeConfig that has the cluster's details and this `spec`.
fn node_config(spec: &str) -> String {
    let cluster = format!(
        "cluster: {{ name: prod, apiServerEndpoint: '{ENDPOINT}', certificateAuthority: '{AUTHORITY}', cidr: 172.20.0.0/16 }}"
    );
    let spec = format!("{cluster}\n{spec}").replace('\n', "\n  ");
    format!(
        "Content-Type: application/node.eks.aws\n\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  {spec}"
    )
}

/// Returns Bottlerocket user data that has these settings and the cluster's details.
fn settings(extra_settings: &str) -> String {
    format!(
        "{extra_settings}\n[settings.kubernetes]\ncluster-name = 'prod'\napi-server = '{ENDPOINT}'\ncluster-certificate = '{AUTHORITY}'"
    )
}
