//! One example, written as each kind of input.

use crate::check::{self, tests::contents};
use crate::eks::{AmiMode, Os, Target};
use crate::export::tests::{complete, with};
use crate::export::{self, export};
use crate::finding::Finding;
use crate::import;
use crate::plan::Fate;
use crate::preset::{Document, Key, Origin};
use crate::read::Hints;
use crate::rules::{AskBash, Sample};
use crate::syntax::encoding;

/// The form of an example that is a preset as it stands.
pub const WHOLE: &str = "a whole preset";
pub const SET_UP: &str = "set-up";
pub const PART: &str = "an extra part";

const ENDPOINT: &str = "https://0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com";
const AUTHORITY: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==";

fn version(os: Os) -> &'static str {
    if os == Os::Al2 { "1.32" } else { "1.34" }
}

pub fn hints(flags: &str) -> Hints {
    let words = || flags.split(' ');
    Hints {
        os: words().find_map(|word| word.parse().ok()),
        mode: words().find_map(|word| word.parse().ok()),
        kubernetes: words().find_map(|word| word.parse().ok()),
        ..Hints::default()
    }
}

pub fn of_preset(preset: &Document) -> Vec<Finding> {
    export(preset).findings
}

pub fn of_file(text: &str, hints: Hints) -> Vec<Finding> {
    check::check(
        &contents("example", format!("{text}\n").as_bytes(), hints),
        AskBash::InDoubt,
    )
}

/// The preset without the facts about its cluster that its export has no place for.
pub fn as_exported(preset: &Document) -> Document {
    let mut routes = export::sketch(preset).routes;
    routes.retain(|route| {
        route.fate == Fate::NotNeeded
            && [Key::Region, Key::Endpoint, Key::ServiceCidr].contains(&route.key)
    });
    with(
        preset,
        &Vec::from_iter(routes.iter().map(|route| (route.key, ""))),
    )
}

/// What `check` says of the preset's export. Nothing if the preset is refused.
pub fn of_export(preset: &Document) -> Option<Vec<Finding>> {
    let sketch = export::sketch(preset);
    let (target, preset) = (sketch.target(), &sketch.preset);
    let (os, mode) = (Some(preset.os), Some(preset.mode));
    let hints = Hints {
        os,
        mode,
        kubernetes: preset.cluster.kubernetes,
        ..Hints::default()
    };
    let read = contents(
        &format!("export.{}", target.extension()),
        sketch.text.as_bytes(),
        hints,
    );
    (!sketch.has_errors()).then(|| check::check(&read, AskBash::InDoubt))
}

pub fn of_import(text: &str, flags: &str) -> Vec<Finding> {
    let read = contents("example", format!("{text}\n").as_bytes(), hints(flags));
    let imported = import::import(&read.groups[0]).unwrap();
    [imported.report.findings(), imported.findings].concat()
}

/// A self-managed group that lacks nothing, with these fields.
pub fn preset(os: Os, fields: &[(Key, &str)]) -> Document {
    let base = complete((os, AmiMode::SelfManaged), Target::UserData);
    with(
        &with(
            &base,
            &[(Key::Kubernetes, version(os)), (Key::Role, "nodes")],
        ),
        fields,
    )
}

/// The text in each field of a preset that can hold it, with the name of that field.
pub fn presets(input: Sample, text: &str) -> Vec<(&'static str, Document)> {
    match input {
        Sample::Commands(os) => {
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
        Sample::NodeConfig => vec![("nodeconfig", preset(Os::Al2023, &[(Key::NodeConfig, text)]))],
        Sample::Settings => {
            vec![(
                "bottlerocket",
                preset(Os::Bottlerocket, &[(Key::Bottlerocket, text)]),
            )]
        }
        Sample::Preset => vec![(WHOLE, Document::parse(text, Origin::default()).unwrap())],
        Sample::File(_) | Sample::Import(_) | Sample::Log => Vec::new(),
    }
}

/// The user data that an operator would write for the same node.
pub fn foreign_file(input: Sample, text: &str) -> Option<(String, Hints)> {
    let (os, file) = match input {
        Sample::Commands(os @ (Os::Al2 | Os::Ubuntu)) => (
            os,
            format!("#!/bin/bash\n{text}\n/etc/eks/bootstrap.sh prod"),
        ),
        Sample::Commands(Os::Al2023) => {
            let script = format!("Content-Type: text/x-shellscript\n\n#!/bin/bash\n{text}");
            (Os::Al2023, mime(&[&node_config(""), &script]))
        }
        Sample::Commands(Os::Windows) => (
            Os::Windows,
            format!(
                "<powershell>\n{text}\n& 'Start-EKSBootstrap.ps1' -EKSClusterName prod\n</powershell>"
            ),
        ),
        Sample::Commands(Os::Bottlerocket) => {
            let script = encoding::base64(format!("#!/usr/bin/env bash\n{text}\n"));
            (
                Os::Bottlerocket,
                settings(&format!(
                    "[settings.bootstrap-containers.own]\nmode = 'once'\nuser-data = '{script}'"
                )),
            )
        }
        Sample::NodeConfig => (Os::Al2023, mime(&[&node_config(text)])),
        Sample::Settings => (Os::Bottlerocket, settings(text)),
        Sample::Preset | Sample::File(_) | Sample::Import(_) | Sample::Log => return None,
    };
    Some((file, hints(&format!("{os} self-managed {}", version(os)))))
}

fn mime(parts: &[&str]) -> String {
    let parts: String = parts.iter().map(|part| format!("--B\n{part}\n")).collect();
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n{parts}--B--")
}

fn node_config(spec: &str) -> String {
    let cluster = format!(
        "cluster: {{ name: prod, apiServerEndpoint: '{ENDPOINT}', certificateAuthority: '{AUTHORITY}', cidr: 172.20.0.0/16 }}"
    );
    let spec = format!("{cluster}\n{spec}").replace('\n', "\n  ");
    format!(
        "Content-Type: application/node.eks.aws\n\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  {spec}"
    )
}

fn settings(more: &str) -> String {
    format!(
        "{more}\n[settings.kubernetes]\ncluster-name = 'prod'\napi-server = '{ENDPOINT}'\ncluster-certificate = '{AUTHORITY}'"
    )
}
