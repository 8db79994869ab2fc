//! Nothing is dropped in silence.

use super::{OsAndMode, cells, complete, errors, every_export, with};
use crate::eks::{AmiMode, Os, Target};
use crate::export::{Export, export};
use crate::finding::{KeyPath, Rule};
use crate::plan::{Fate, Ledger};
use crate::preset::{self, Document, FieldScope, Key, SetupItem};

/// Returns a valid value for the preset's field `key` that differs from its value, or its default,
/// in the base preset from [`complete`].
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

/// Returns true if changing the field `key` may leave the export and its findings as they were.
/// That is allowed for the console, cluster fields, and group fields when no group is exported,
/// provided that `changed` records the field as not needed.
fn may_have_no_effect(key: Key, changed: &Export) -> bool {
    let has_no_group = changed.target().is_raw_user_data() || changed.preset.export.is_fragment;
    // The wizard sets the console before there are commands, so that alone earns no warning.
    let may_go_unused = matches!(key, Key::Console | Key::Plain)
        || key.scope() == FieldScope::Cluster
        || (key.scope() == FieldScope::Group && has_no_group);
    may_go_unused && has_route(changed, key, Fate::NotNeeded)
}

fn has_route(export: &Export, key: Key, fate: Fate) -> bool {
    export
        .field_fates
        .iter()
        .any(|route| route.key == key && route.fate == fate)
}

fn has_finding_about(export: &Export, key: Key) -> bool {
    export
        .findings
        .iter()
        .any(|finding| finding.is_about(&key.path()))
}

/// Changes each field of the preset `base` in turn, and returns those whose change was silently
/// ignored: the exported text stayed the same, and no finding mentions the field.
fn silent_fields(base: &Document, (os, _): OsAndMode) -> Vec<Key> {
    let base_export = export(base);
    let mut silent = Vec::new();

    for &key in Key::ALL
        .iter()
        .filter(|key| key.scope() != FieldScope::Meta)
    {
        // A recipe's other fields have an effect only if its main field is set, so set that first.
        let mut base = base.clone();
        let before = match SetupItem::containing(&key.path()).map(SetupItem::main_field_address) {
            Some(first) if first != key.into() => {
                base.set_text(first, first.field().example);
                export(&base)
            }
            _ => base_export.clone(),
        };

        let after = export(&with(&base, &[(key, other_value(key, os))]));
        let is_unrouted = after
            .findings
            .iter()
            .any(|finding| finding.rule == Rule::Unrouted);
        assert!(!is_unrouted, "{:?}\n{base}", errors(&after));

        let leaves_a_trace = after.text != before.text || has_finding_about(&after, key);
        if !leaves_a_trace && !may_have_no_effect(key, &after) && !before.has_errors() {
            silent.push(key);
        }
    }
    silent
}

/// Asserts that no field is silently ignored, for any OS, AMI mode and target. `fragment` is the
/// value for `export.fragment`, and `commands` is the script for `pre` and `post`.
fn assert_no_silent_field(fragment: &str, commands: &str) {
    let mut silent = Vec::new();
    for (cell @ (os, _), target) in every_export() {
        // Bottlerocket does not support `post` commands.
        let post = if os == Os::Bottlerocket { "" } else { commands };
        let base = with(
            &complete(cell, target),
            &[
                (Key::Fragment, fragment),
                (Key::Pre, commands),
                (Key::Post, post),
            ],
        );
        for key in silent_fields(&base, cell) {
            silent.push(format!("{key} in {cell:?} for {target}"));
        }
    }
    assert!(silent.is_empty(), "{}", silent.join("\n"));
}

#[test]
fn changing_a_field_changes_the_export_or_a_finding_names_it() {
    assert_no_silent_field("false", "");
}

#[test]
fn changing_a_field_changes_a_fragment_with_commands_or_a_finding_names_it() {
    // The first argument turns `export.fragment` on, and the second is the shell command `true`.
    assert_no_silent_field("true", "true");
}

#[test]
fn each_cloudformation_option_changes_the_template_or_a_finding_names_it() {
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
        let leaves_a_trace = after.text != export(&base).text || has_finding_about(&after, key);
        assert!(leaves_a_trace, "{key} {cell:?}");
    }
}

#[test]
fn a_field_that_is_set_but_that_no_exporter_recorded_is_an_error() {
    let (mut preset, _) =
        preset::lower(&complete((Os::Al2023, AmiMode::Managed), Target::UserData));
    // Imitate an exporter that forgot `max-pods`: the valid preset now sets that field, but the
    // ledger, where exporters record each field that they write, is empty.
    preset.given_fields.insert(Key::MaxPods);
    let mut ledger = Ledger::default();
    crate::export::account_for_unrecorded_fields(&preset, &mut ledger);

    let path = Key::MaxPods.path();
    let mut findings = ledger.findings.iter();
    assert!(findings.any(|finding| finding.rule == Rule::Unrouted && finding.is_about(&path)));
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
        // EKS's own Windows bootstrap accepts no kubelet options, and eksctl cannot create a
        // managed Windows group with a custom AMI at all.
        let is_refused = cell == (Os::Windows, AmiMode::Managed)
            || (cell, target) == ((Os::Windows, AmiMode::Custom), Target::Eksctl);
        assert_eq!(
            export.has_errors(),
            is_refused,
            "{cell:?} {target}: {:?}",
            errors(&export)
        );
        if is_refused {
            continue;
        }

        for (key, _) in options {
            assert!(
                has_route(&export, key, Fate::Carried),
                "{key} {cell:?} {target}"
            );
        }
    }
}

#[test]
fn an_unsupported_os_and_mode_suggests_terraform_which_supports_them_all() {
    for (cell, target) in every_export() {
        // The preset is valid, so any error means that the tool does not support this OS and mode.
        for finding in export(&complete(cell, target)).errors() {
            assert!(
                finding.help.contains("export to terraform"),
                "{cell:?} {target}: {finding:?}"
            );
        }
        assert_eq!(errors(&export(&complete(cell, Target::Terraform))), [""; 0]);
    }
}
