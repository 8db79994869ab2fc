//! These tests cover the rules that hold a setting or a script against the rest of its group.

use super::forms::{findings_of_file, findings_of_preset, handwritten_user_data, hints, preset};
use crate::eks::Os;
use crate::finding::{Finding, Severity};
use crate::preset::Key;
use crate::rules::ExampleKind;

/// Lists the errors and warnings, as in `warning unmet-need`.
fn problems(findings: &[Finding]) -> String {
    let problems = findings
        .iter()
        .filter(|finding| finding.severity != Severity::Note);
    let names: Vec<_> = problems
        .map(|finding| format!("{} {}", finding.severity.id(), finding.rule))
        .collect();
    names.join(", ")
}

fn problems_of_user_data(input: ExampleKind, text: &str) -> String {
    let (file, hints) = handwritten_user_data(input, text).unwrap();
    problems(&findings_of_file(&file, hints))
}

/// Checks an EC2NodeClass that has this AMI alias, and then these further lines in its `spec`.
fn problems_of_class(alias: &str, spec: &str) -> String {
    let class = format!(
        "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {{ name: web }}\nspec:\n  amiSelectorTerms: [{{ alias: {alias} }}]\n  {spec}"
    );
    problems(&findings_of_file(&class, hints("")))
}

#[test]
fn a_reboot_is_no_fault_as_the_last_command_on_al2023_unless_it_undoes_a_change() {
    let commands = ExampleKind::Commands(Os::Al2023);
    assert_eq!(problems_of_user_data(commands, "dnf update -y\nreboot"), "");
    assert_eq!(
        problems_of_user_data(commands, "reboot\ndate"),
        "warning reboot"
    );

    for change in [
        "mount /dev/sdf /srv",
        "sysctl -w a=1",
        "nodeadm init --skip run -c file:///root/a.yaml",
    ] {
        assert_eq!(problems_of_user_data(commands, change), "", "{change}");
        assert_eq!(
            problems_of_user_data(commands, &format!("{change}\nreboot")),
            "warning setting-lost"
        );
    }
}

#[test]
fn a_setting_under_any_name_is_held_against_its_partner_of_the_same_name() {
    for (settings, expected) in [
        (
            "[settings.kernel.modules.sctp]\nautoload = true",
            "warning unmet-need",
        ),
        (
            "[settings.kernel.modules.sctp]\nautoload = true\nallowed = true",
            "",
        ),
        (
            "[settings.kernel.modules]\nsctp.autoload = true\nudf.allowed = true",
            "warning unmet-need",
        ),
        ("[settings.host-containers.admin]\nenabled = true", ""),
        (
            "[settings.host-containers.agent]\nenabled = true\nsuperpowered = false",
            "warning unmet-need",
        ),
    ] {
        assert_eq!(
            problems_of_user_data(ExampleKind::BottlerocketSettings, settings),
            expected,
            "{settings}"
        );
    }
}

#[test]
fn the_fips_variant_needs_a_region_with_fips_endpoints_or_an_aws_config() {
    let opt_out = "aws.config = 'W2RlZmF1bHRdCg=='";
    for (region, settings, expected) in [
        ("eu-west-1", "", "error unmet-need"),
        ("eu-west-1", opt_out, ""),
        ("ca-central-1", "", ""),
    ] {
        let fields = [
            (Key::To, "terraform"),
            (Key::Role, ""),
            (Key::Variant, "fips"),
            (Key::Region, region),
            (Key::Endpoint, ""),
            (Key::Bottlerocket, settings),
        ];
        assert_eq!(
            problems(&findings_of_preset(&preset(Os::Bottlerocket, &fields))),
            expected
        );
    }
}

#[test]
fn a_release_is_reported_as_broken_only_with_the_setting_that_breaks() {
    let fast_pull = "userData: |\n    apiVersion: node.eks.aws/v1alpha1\n    kind: NodeConfig\n    spec: { featureGates: { FastImagePull: true } }";
    assert_eq!(
        problems_of_class("al2023@v20260505", fast_pull),
        "warning unmet-need"
    );
    assert_eq!(problems_of_class("al2023@v20260512", fast_pull), "");
    assert_eq!(problems_of_class("al2023@v20260505", ""), "");
}

#[test]
fn a_large_volume_is_reported_only_where_nothing_can_use_it() {
    let on = |device| {
        format!("blockDeviceMappings: [{{ deviceName: {device}, ebs: {{ volumeSize: 100Gi }} }}]")
    };
    assert_eq!(
        problems_of_class("al2023@latest", &on("/dev/sda1")),
        "warning wrong-disk"
    );
    assert_eq!(
        problems_of_class("windows2022@latest", &on("/dev/xvda")),
        "warning wrong-disk"
    );
    assert_eq!(problems_of_class("al2023@latest", &on("/dev/xvda")), "");
    assert_eq!(problems_of_class("al2023@latest", &on("/dev/sdf")), "");

    let mounted = on("/dev/xvdb") + "\n  userData: |\n    #!/bin/bash\n    mount /dev/xvdb /srv";
    assert_eq!(problems_of_class("al2023@latest", &mounted), "");
}

#[test]
fn windows_is_told_the_service_range_where_its_guess_would_be_wrong() {
    let dns = |address| format!("kubelet: {{ clusterDNS: [{address}] }}");
    assert_eq!(
        problems_of_class("windows2022@latest", &dns("10.7.0.10")),
        "warning dns-address"
    );
    assert_eq!(
        problems_of_class("windows2022@latest", &dns("172.20.0.10")),
        ""
    );
    assert_eq!(problems_of_class("al2023@latest", &dns("10.7.0.10")), "");
}

#[test]
fn a_misspelt_instance_type_is_a_warning_and_a_new_one_is_not() {
    for (name, expected) in [
        ("m6i.larg", "warning unknown-instance-type"),
        ("m6z.large", ""),
    ] {
        let fields = [
            (Key::To, "terraform"),
            (Key::Role, ""),
            (Key::InstanceTypes, name),
        ];
        let found = problems(&findings_of_preset(&preset(Os::Al2023, &fields)));
        assert_eq!(found, expected, "{name}");
    }
}
