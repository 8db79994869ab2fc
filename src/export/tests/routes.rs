//! Nothing is dropped in silence.

use super::{Cell, cells, complete, errors, with};
use crate::eks::{AmiMode, Os, Target};
use crate::export::{Export, export};
use crate::finding::{KeyPath, Rule, Severity};
use crate::plan::{Fate, Ledger};
use crate::preset::{self, Document, Key, Scope, SetupItem};

/// A valid value for the field that differs from what [`complete`] has or implies.
pub fn other_value(key: Key, os: Os) -> &'static str {
    match (key, os) {
        (Key::ClusterName | Key::GroupName, _) => "other",
        (Key::Region, _) => "us-east-2",
        (Key::Kubernetes, _) => "1.31",
        (Key::Endpoint, _) => "https://other.example.com",
        (Key::CertificateAuthority, _) => "b3RoZXI=",
        (Key::ServiceCidr, _) => "10.100.0.0/16",
        (Key::IpFamily, _) => "ipv6",
        (Key::ClusterSecurityGroup, _) => "sg-0999",
        (Key::AmiId, _) => "ami-0999",
        (Key::Role, _) => "arn:aws:iam::111122223333:role/other",
        (Key::AmiRelease, Os::Bottlerocket) => "1.44.0-244cd3a5",
        (Key::AmiRelease, Os::Windows) => "1.32-2025.06.13",
        (Key::AmiRelease, Os::Ubuntu) => "20250620",
        (Key::Release, Os::Ubuntu) => "22.04",
        (Key::Release, _) => "2019",
        (Key::Variant, _) => "nvidia",
        (Key::Architecture, _) => "arm64",
        (Key::BootstrapArgs, Os::Windows) => "-ExcludedSnatCIDRs 10.0.0.0/8",
        (Key::Pre | Key::Post | Key::EveryBoot, _) => "echo other",
        _ => key.field().example,
    }
}

/// Whether the design lets this field change without a trace.
fn is_excused(key: Key, changed: &Export) -> bool {
    let has_no_group = changed.target().is_raw() || changed.preset.export.fragment;
    let is_not_needed = changed
        .routes
        .iter()
        .any(|route| route.key == key && route.fate == Fate::NotNeeded);
    // The wizard sets the console before there are commands, so that alone earns no warning.
    is_not_needed
        && (key == Key::Console
            || key.scope() == Scope::Cluster
            || (key.scope() == Scope::Group && has_no_group))
}

fn silent_fields(base: &Document, (os, _): Cell) -> Vec<Key> {
    let before = export(base);
    let is_silent = |key: &&Key| {
        // A recipe's other keys mean something only beside its first.
        let first = SetupItem::holding(&key.path())
            .map(SetupItem::first)
            .filter(|first| *first != (**key).into());
        let mut base = base.clone();
        if let Some(first) = first {
            base.set_text(first, first.field().example);
        }
        let before = first.map_or_else(|| before.clone(), |_| export(&base));
        let after = export(&with(&base, &[(**key, other_value(**key, os))]));
        assert!(
            !after
                .findings
                .iter()
                .any(|finding| finding.rule == Rule::Unrouted),
            "{:?}\n{base}",
            errors(&after)
        );
        let is_named = after
            .findings
            .iter()
            .any(|finding| finding.is_about(&key.path()));
        after.text == before.text && !is_named && !is_excused(**key, &after) && !before.has_errors()
    };
    Key::ALL
        .iter()
        .filter(|key| key.scope() != Scope::Meta)
        .filter(is_silent)
        .copied()
        .collect()
}

fn assert_no_silent_field(fragment: &str, commands: &str) {
    let mut silent = Vec::new();
    for (cell, target) in
        cells().flat_map(|cell| Target::ALL.iter().map(move |target| (cell, *target)))
    {
        let post = if cell.0 == Os::Bottlerocket {
            ""
        } else {
            commands
        };
        let base = with(
            &complete(cell, target),
            &[
                (Key::Fragment, fragment),
                (Key::Pre, commands),
                (Key::Post, post),
            ],
        );
        silent.extend(
            silent_fields(&base, cell)
                .into_iter()
                .map(|key| format!("{key} in {cell:?} for {target}")),
        );
    }
    assert!(silent.is_empty(), "{}", silent.join("\n"));
}

#[test]
fn changing_a_field_changes_the_export_or_a_finding_names_it() {
    assert_no_silent_field("false", "");
}

#[test]
fn the_same_holds_in_a_fragment_beside_commands() {
    assert_no_silent_field("true", "true");
}

#[test]
fn each_option_of_the_template_changes_it_or_a_finding_names_it() {
    let options = Key::ALL.iter().filter(|key| {
        key.path()
            .starts_with(&KeyPath::dotted("export.cloudformation"))
    });
    for (cell, key) in cells().flat_map(|cell| options.clone().map(move |key| (cell, *key))) {
        let base = with(
            &complete(cell, Target::Cloudformation),
            &[(Key::Setup, Key::Setup.field().example)],
        );
        let after = export(&with(&base, &[(key, key.field().example)]));
        assert!(
            after.text != export(&base).text
                || after
                    .findings
                    .iter()
                    .any(|finding| finding.is_about(&key.path())),
            "{key} {cell:?}"
        );
    }
}

#[test]
fn a_field_that_nothing_takes_is_an_error() {
    let (mut preset, _) =
        preset::lower(&complete((Os::Al2023, AmiMode::Managed), Target::UserData));
    preset.given.insert(Key::MaxPods);
    let mut ledger = Ledger::default();
    crate::export::complete_routes(&preset, &mut ledger);
    assert!(ledger.findings.iter().any(|finding| finding.rule == Rule::Unrouted && finding.is_about(&Key::MaxPods.path())));
}

#[test]
fn kubelet_options_take_effect_everywhere_but_on_managed_windows() {
    let options = [
        (Key::MaxPods, "7"),
        (Key::ClusterDnsIp, "169.254.20.10"),
        (Key::KubeletArgs, "--registry-qps=23"),
    ];
    for (cell, target) in cells().flat_map(|cell| {
        [Target::UserData, Target::Eksctl, Target::Terraform].map(|target| (cell, target))
    }) {
        let export = export(&with(&complete(cell, target), &options));
        let is_refused = cell == (Os::Windows, AmiMode::Managed)
            || (cell, target) == ((Os::Windows, AmiMode::Custom), Target::Eksctl);
        assert_eq!(
            export.has_errors(),
            is_refused,
            "{cell:?} {target}: {:?}",
            errors(&export)
        );
        for (key, _) in options.iter().filter(|_| !is_refused) {
            assert!(
                export
                    .routes
                    .iter()
                    .any(|route| route.key == *key && route.fate == Fate::Carried),
                "{key} {cell:?} {target}"
            );
        }
    }
}

#[test]
fn a_refused_cell_names_a_target_that_can_export_it() {
    for (cell, target) in
        cells().flat_map(|cell| Target::ALL.iter().map(move |target| (cell, *target)))
    {
        for finding in export(&complete(cell, target))
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error)
        {
            assert!(
                finding.help.contains("export to terraform"),
                "{cell:?} {target}: {finding:?}"
            );
        }
        assert_eq!(errors(&export(&complete(cell, Target::Terraform))), [""; 0]);
    }
}
