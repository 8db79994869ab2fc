//! Values from Terraform reach every Terraform target as they were typed.

use serde_json::json;

use super::{complete, errors, every_export, with};
use crate::eks::{AmiMode, Os, Target};
use crate::export::{BootstrapCallAuthor, Bootstrapper, Export, export, export_with_parts};
use crate::finding::{Fix, KeyPath};
use crate::preset::expression::{self, TerraformCode};
use crate::preset::{Document, FieldKind, Key, PresetOrigin};
use crate::syntax::unknown::{self, KnownAt};

fn preset(os: Os, target: Target, fields: &[(Key, &str)]) -> Document {
    with(&complete((os, AmiMode::SelfManaged), target), fields)
}

fn terraform(os: Os, fields: &[(Key, &str)]) -> Export {
    let export = export(&preset(os, Target::Terraform, fields));
    assert_eq!(errors(&export), [""; 0]);
    export
}

/// Returns a value for the field that takes `var.probe` from Terraform.
fn probe(key: Key) -> &'static str {
    match key {
        Key::Taints => r#"{ template = "team=${var.probe}:NoSchedule" }"#,
        Key::KubeletArgs => r#"{ template = "--registry-qps=${var.probe}" }"#,
        Key::KubeletConfig => r#"containerLogMaxFiles = { expr = "var.probe" }"#,
        Key::ContainerdConfig => r#"{ template = 'root = "${var.probe}"' }"#,
        Key::NodeConfig => r#"featureGates.FastImagePull = { expr = "var.probe" }"#,
        Key::Bottlerocket => r#"motd = { expr = "var.probe" }"#,
        Key::ModuleExtra | Key::CloudposseExtra => r#"enable_monitoring = { expr = "var.probe" }"#,
        _ if key.kind() == FieldKind::Map => r#"team={ expr = "var.probe" }"#,
        _ => r#"{ expr = "var.probe" }"#,
    }
}

#[test]
fn no_placeholder_is_left_in_any_export_and_only_terraform_takes_one() {
    for (cell, target) in every_export() {
        let base = complete(cell, target);
        if export(&base).has_errors() || target == Target::UserDataBase64 {
            continue;
        }

        for &key in Key::ALL
            .iter()
            .filter(|key| key.allows_terraform_code() && key.target().is_none())
        {
            let export = export(&with(&base, &[(key, probe(key))]));
            let context = format!("{key} {cell:?} {target}: {:?}", errors(&export));
            if !target.is_terraform() {
                assert!(
                    export
                        .errors()
                        .any(|error| error.help.contains("terraform")),
                    "{context}"
                );
                continue;
            }

            assert!(
                !unknown::has_placeholder(&export.text),
                "{context}\n{}",
                export.text
            );
            let literal = super::routes::other_value(key, cell.0);
            // EKS takes only two of the options of Windows, so it cannot be given unknown ones.
            if key == Key::BootstrapArgs && cell == (Os::Windows, AmiMode::Managed) {
                continue;
            }
            let takes_a_literal =
                !crate::export::export(&with(&base, &[(key, literal)])).has_errors();
            assert!(!takes_a_literal || !export.has_errors(), "{context}");
        }
    }
}

#[test]
fn a_value_that_is_only_an_expression_is_bare_and_has_the_right_quotes_in_a_document() {
    let text = terraform(
        Os::Al2023,
        &[
            (Key::MaxSize, r#"{ expr = "var.most" }"#),
            (Key::Subnets, r#"{ expr = "module.vpc.private_subnets" }"#),
            (Key::SecurityGroups, r#"{ expr = "var.groups" }"#),
            (
                Key::InstanceTypes,
                r#"[{ expr = "var.type" }, "m6i.large"]"#,
            ),
            (Key::MaxPods, r#"{ expr = "var.pods" }"#),
            (
                Key::KubeletConfig,
                r#"kubeReserved.cpu = { expr = "var.cpu" }"#,
            ),
        ],
    )
    .text;

    for expected in [
        "= var.most\n",
        "= module.vpc.private_subnets\n",
        "], var.groups)\n",
        r#"[var.type, "m6i.large"]"#,
        "maxPods: ${var.pods}\n",
        r#"cpu: "${var.cpu}""#,
    ] {
        assert!(text.contains(expected), "{expected}\n{text}");
    }
}

#[test]
fn terraform_encodes_a_template_that_the_node_takes_in_base64() {
    let text = terraform(
        Os::Bottlerocket,
        &[
            (Key::Plain, "true"),
            (Key::OnFailure, ""),
            (Key::Pre, r#"{ template = "echo ${var.a} $${B}" }"#),
        ],
    )
    .text;
    assert!(
        text.contains("\"${base64encode(<<SCRIPT\n#!/bin/bash\necho ${var.a} $${B}\nSCRIPT\n)}\""),
        "{text}"
    );
}

#[test]
fn text_that_only_looks_like_code_stays_text() {
    let lookalike = unknown::placeholder(KnownAt::Deploy, "var.secret");
    let script = format!("echo {lookalike} \"${{HOME}}\"");
    let text = terraform(
        Os::Al2023,
        &[
            (Key::Pre, &script),
            (Key::MaxPods, r#"{ expr = "var.pods" }"#),
            (Key::Tags, "template=web"),
        ],
    )
    .text;

    assert!(
        text.contains(&format!("echo {lookalike} \"$${{HOME}}\"")),
        "{text}"
    );
    assert!(text.contains("template = \"web\""), "{text}");
}

#[test]
fn faulty_or_misplaced_code_is_one_error_at_its_key() {
    for (key, typed, words) in [
        (
            Key::MaxPods,
            r#"{ expr = "var." }"#,
            "not a valid Terraform expression",
        ),
        (
            Key::Pre,
            r#"{ template = "echo ${HOME}" }"#,
            "not a name that Terraform can resolve",
        ),
        (
            Key::CapacityType,
            r#"{ expr = "var.capacity" }"#,
            "needs the value",
        ),
    ] {
        let export = export(&preset(Os::Al2023, Target::Terraform, &[(key, typed)]));
        let found: Vec<_> = export.errors().collect();
        assert!(
            matches!(found[..], [only] if only.is_about(&key.path()) && only.message.contains(words)),
            "{found:?}"
        );
    }
}

#[test]
fn code_survives_the_document_the_form_and_placeholders() {
    let code = json!({"template": "a, \"b\" ${var.c} $${d}\n"});
    for (key, data) in [
        (Key::Pre, code.clone()),
        (Key::Role, code.clone()),
        (Key::Subnets, json!([code, "subnet-1"])),
        (Key::KubeletArgs, json!([code, "--v=2"])),
        (Key::ExtraParts, json!([code, "#!/bin/sh\n"])),
        (Key::Labels, json!({"a": code})),
        (Key::KubeletConfig, json!({"kubeReserved": {"cpu": code}})),
    ] {
        let mut document = Document::with_required_fields();
        document.set_data(key, &data);
        assert_eq!(document.field_json(key), data);

        document.set_text(key, &document.field_text(key));
        assert_eq!(document.field_json(key), data);
    }

    let text = TerraformCode::in_data(&code)
        .unwrap()
        .to_text_with_placeholders()
        .unwrap();
    assert_eq!(expression::to_data(&text), code);
}

#[test]
fn set_takes_code_in_each_spelling() {
    for (path, typed) in [
        ("bootstrap.labels.a", r#"{ expr = "var.a" }"#),
        ("bootstrap.labels.a.expr", "var.a"),
    ] {
        let mut document = Document::with_required_fields();
        document
            .apply_set_flag(&KeyPath::dotted(path), typed)
            .unwrap();
        assert_eq!(
            document.field_json(Key::Labels),
            json!({"a": {"expr": "var.a"}})
        );
    }
}

#[test]
fn a_fragments_texts_are_split_at_its_code() {
    let fields = [
        (Key::Fragment, "true"),
        (Key::Pre, r#"{ template = "echo ${var.a} done" }"#),
    ];
    let (_, parts) = export_with_parts(
        &preset(Os::Al2023, Target::Terraform, &fields),
        &[],
        Bootstrapper::AsInAWholeExport,
        BootstrapCallAuthor::Export,
    );
    assert!(parts.texts[0][0].ends_with("echo ") && parts.texts[0][1].starts_with(" done"));
}

#[test]
fn a_reference_in_a_script_offers_a_template_only_for_terraform() {
    let fields = [(Key::Pre, "cp ${var.a} \"${HOME}\"")];
    let document = preset(Os::Al2023, Target::Terraform, &fields);
    let finding = export(&document).errors().next().unwrap().clone();
    assert_eq!(finding.fix.as_deref(), Some(&Fix::MakeTemplate));

    let fixed = document.with_fix(&finding, &document.lineage).unwrap();
    assert_eq!(
        fixed.field_json(Key::Pre),
        json!({"template": "cp ${var.a} \"$${HOME}\""})
    );
    assert_eq!(errors(&export(&fixed)), [""; 0]);

    let eksctl = export(&preset(Os::Al2023, Target::Eksctl, &fields));
    assert!(eksctl.errors().all(|error| error.fix.is_none()));
}

#[test]
fn code_replaces_an_inherited_value_and_is_never_merged_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let base = "[bootstrap.kubelet-config]\na = { expr = 'var.a' }\nb = { cpu = '1' }\nc = { expr = 'var.c' }\n";
    std::fs::write(folder.path().join("base.toml"), base).unwrap();
    let own = "extends = ['base.toml']\n[bootstrap.kubelet-config]\na = { template = 'x' }\nb = { expr = 'var.b' }\nc = { cpu = '2' }\n";
    let origin = PresetOrigin::of_file(&folder.path().join("own.toml"));

    let merged = Document::parse(own, origin)
        .unwrap()
        .merged()
        .field_json(Key::KubeletConfig);
    assert_eq!(
        merged,
        json!({"a": {"template": "x"}, "b": {"expr": "var.b"}, "c": {"cpu": "2"}})
    );
}

#[test]
fn a_template_file_refuses_only_a_call_of_templatefile_that_it_would_hold() {
    let call = r#"{ expr = "templatefile(\"boot.sh\", {})" }"#;
    let in_a_script = preset(Os::Al2023, Target::Templatefile, &[(Key::Pre, call)]);
    let refusals = errors(&export(&in_a_script)).join("\n");
    assert!(refusals.contains("inside a template file"), "{refusals}");

    let for_another_target = format!("launch_template_description = {call}");
    let fields = [
        (Key::ModuleExtra, for_another_target.as_str()),
        (Key::MaxPods, r#"{ expr = "var.max_pods" }"#),
    ];
    let elsewhere = preset(Os::Al2023, Target::Templatefile, &fields);
    assert_eq!(errors(&export(&elsewhere)), [""; 0]);
}
