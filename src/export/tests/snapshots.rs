//! The bytes of every export. A changed byte replaces nodes, so read each difference.

use super::{Cell, cells, complete, with};
use crate::eks::{AmiMode, Os, Target};
use crate::export::export;
use crate::finding::Finding;
use crate::preset::{Document, Entry, Key, Recipe};

/// Everything that the cell can do, at once.
fn busy(cell @ (os, mode): Cell, target: Target) -> Document {
    let mut fields = vec![
        (Key::Labels, "team=data\nexample.com/on=on"),
        (Key::Taints, "dedicated=data:NoSchedule"),
        (Key::Env, "STAGE=it's $live"),
        (
            Key::Pre,
            if os == Os::Windows {
                "Write-Output \"pre ${env:STAGE}\""
            } else {
                "echo \"pre ${STAGE}\""
            },
        ),
        (Key::EveryBoot, "echo booted"),
    ];
    if os != Os::Bottlerocket {
        fields.push((Key::Post, "echo joined"));
    }
    if (os, mode) != (Os::Windows, AmiMode::Managed) {
        fields.extend([
            (Key::MaxPods, "8"),
            (Key::ClusterDnsIp, "169.254.20.10"),
            (Key::KubeletArgs, "--registry-qps 20"),
        ]);
    }
    with(&complete(cell, target), &fields)
}

fn assert_snapshot(name: &str, document: &Document) {
    let export = export(document);
    let line = |finding: &Finding| {
        format!(
            "{:?} [{}] {}: {}\n",
            finding.severity,
            finding.rule,
            finding.field.clone().unwrap_or_default(),
            finding.message
        )
    };
    let findings: String = export.findings.iter().map(line).collect();
    let text = if export.has_errors() { "" } else { &export.text };
    insta::with_settings!({ snapshot_path => "../../../tests/snapshots/exports", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, format!("{findings}========\n{text}========"));
    });
}

#[test]
fn every_cell_in_every_target() {
    for (cell, target) in
        cells().flat_map(|cell| Target::ALL.iter().map(move |target| (cell, *target)))
    {
        // Karpenter ignores the mode, and the custom one differs by its AMI id.
        if target != Target::Karpenter || cell.1 != AmiMode::Managed {
            assert_snapshot(&format!("{target}-{}-{}", cell.0, cell.1), &busy(cell, target));
        }
    }
}

#[test]
fn a_fragment_for_every_tool() {
    for &target in
        Target::ALL.iter().filter(|target| !target.is_raw() && **target != Target::Cloudformation)
    {
        let mode =
            if target == Target::InstanceManager { AmiMode::SelfManaged } else { AmiMode::Managed };
        let fields = [
            (Key::Fragment, "true"),
            (Key::Labels, "team=data"),
            (Key::KubeletArgs, "--v=2"),
            (Key::MaxPods, "8"),
        ];
        assert_snapshot(
            &format!("fragment-{target}"),
            &with(&complete((Os::Al2023, mode), target), &fields),
        );
    }
}

#[test]
fn every_element_in_each_rendering() {
    let linux = include_str!("../../../tests/fixtures/setup-linux.toml");
    let windows = include_str!("../../../tests/fixtures/setup-windows.toml");
    for (os, setup) in [(Os::Al2023, linux), (Os::Windows, windows)] {
        for target in [Target::UserData, Target::Cloudformation] {
            let base = complete((os, AmiMode::SelfManaged), target);
            assert_snapshot(
                &format!("setup-{target}-{os}"),
                &Document::parse(&format!("{base}{setup}"), base.origin).unwrap(),
            );
        }
    }
}

#[test]
fn every_recipe_that_each_os_can_do() {
    for &os in Os::ALL {
        let mut document = complete((os, AmiMode::SelfManaged), Target::UserData);
        for first in Recipe::ALL.iter().map(|recipe| Entry::Recipe(*recipe).first()) {
            let mut tried = document.clone();
            tried.set_text(first, first.field().example);
            document = if export(&tried).has_errors() { document } else { tried };
        }
        assert_snapshot(&format!("recipes-{os}"), &document);
    }
}

#[test]
fn other_partitions_and_ipv6() {
    let secret = (Key::Env, "TOKEN={ ssm = \"/nodes/token\" }");
    let places: [(&str, &[_]); 3] = [
        ("govcloud", &[(Key::Region, "us-gov-west-1"), secret, (Key::Pre, "true")]),
        ("china", &[(Key::Region, "cn-north-1"), secret, (Key::Pre, "true")]),
        ("ipv6", &[(Key::ServiceCidr, "fd12:3456:789a::/108")]),
    ];
    for (place, fields) in places {
        for (target, os) in [
            (Target::Eksctl, Os::Al2),
            (Target::Terraform, Os::Al2023),
            (Target::Cloudformation, Os::Al2),
            (Target::UserData, Os::Bottlerocket),
        ] {
            assert_snapshot(
                &format!("{place}-{target}"),
                &with(&complete((os, AmiMode::Custom), target), fields),
            );
        }
    }
}

#[test]
fn values_that_the_preset_lacks_are_looked_up() {
    let bare = with(
        &Document::blank(),
        &[(Key::Os, "al2"), (Key::AmiMode, "self-managed"), (Key::To, "terraform")],
    );
    assert_snapshot("lookup-data-source", &bare);
    let fields = [
        (Key::ClusterModule, "module.eks"),
        (Key::Pre, "true"),
        (Key::Env, "CACHE={ var = \"cache_url\" }"),
    ];
    assert_snapshot("lookup-module", &with(&bare, &fields));
    assert_snapshot("lookup-templatefile", &with(&bare, &[(Key::To, "templatefile")]));
}
