//! These tests cover the edges of the rules about settings, which are checked after the AMI's own
//! settings are merged in.

use super::forms::{findings_of_file, findings_of_preset, handwritten_user_data, hints, preset};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::Key;
use crate::rules::ExampleKind;

/// A case is a kubelet config on AL2023. An empty `version` means that the version is not known.
struct KubeletCase {
    version: &'static str,
    config: &'static str,
    expected: &'static str,
}

#[rustfmt::skip]
const KUBELET: &[KubeletCase] = &[
    KubeletCase { version: "1.34", config: "shutdownGracePeriod: 0s", expected: "error conflict" },
    KubeletCase { version: "1.33", config: "shutdownGracePeriod: 20s", expected: "" },
    KubeletCase { version: "1.33", config: "shutdownGracePeriodCriticalPods: 60s", expected: "error conflict" },
    KubeletCase { version: "", config: "shutdownGracePeriod: 20s", expected: "note conflict" },
    KubeletCase { version: "", config: "shutdownGracePeriodCriticalPods: 60s", expected: "note conflict" },
    KubeletCase { version: "", config: "shutdownGracePeriodCriticalPods: 10m", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "shutdownGracePeriodByPodPriority: [{ priority: 0, shutdownGracePeriodSeconds: 60 }]", expected: "error conflict" },
    KubeletCase { version: "1.33", config: "shutdownGracePeriodByPodPriority: [{ priority: 0, shutdownGracePeriodSeconds: 60 }]", expected: "" },
    KubeletCase { version: "1.34", config: "serializeImagePulls: true, maxParallelImagePulls: 3", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "maxParallelImagePulls: 3", expected: "" },
    KubeletCase { version: "1.34", config: "imageMaximumGCAge: 1m", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "imageMaximumGCAge: 1m, imageMinimumGCAge: 30s", expected: "" },
    KubeletCase { version: "1.34", config: "imageMaximumGCAge: 1m, imageMinimumGCAge: 0s", expected: "error conflict" },
    KubeletCase { version: "1.29", config: "imageMaximumGCAge: 1h", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "cpuCFSQuotaPeriod: 100ms", expected: "" },
    KubeletCase { version: "1.34", config: "evictionSoft: { memory.available: 1Gi }", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "evictionSoft: { memory.available: 1Gi }, evictionSoftGracePeriod: { memory.available: 1m }", expected: "" },
    KubeletCase { version: "1.34", config: "enforceNodeAllocatable: [pods, kube-reserved]", expected: "" },
    KubeletCase { version: "1.34", config: "enforceNodeAllocatable: [pods, kube-reserved], kubeReservedCgroup: ''", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "cgroupsPerQOS: false", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "evictionSoft: { nodefs.available: 0% }", expected: "" },
    KubeletCase { version: "1.34", config: "evictionHard: { allocatableMemory.available: 1Mi }", expected: "" },
    KubeletCase { version: "1.34", config: "containerLogMonitorInterval: 2s", expected: "error invalid-value" },
    KubeletCase { version: "1.29", config: "containerLogMonitorInterval: 2s", expected: "" },
    KubeletCase { version: "1.34", config: "enforceNodeAllocatable: [pods, none]", expected: "error invalid-value" },
    KubeletCase { version: "1.34", config: "cpuManagerPolicy: static", expected: "" },
    KubeletCase { version: "1.34", config: "cpuManagerPolicy: static, kubeReserved: { cpu: '0' }", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "cpuManagerPolicyOptions: { full-pcpus-only: 'true' }", expected: "error conflict" },
    KubeletCase { version: "1.32", config: "cpuManagerPolicy: static, cpuManagerPolicyOptions: { strict-cpu-reservation: 'true' }", expected: "error conflict" },
    KubeletCase { version: "1.33", config: "cpuManagerPolicy: static, cpuManagerPolicyOptions: { strict-cpu-reservation: 'true' }", expected: "" },
    KubeletCase { version: "1.36", config: "cpuManagerPolicy: static, cpuManagerPolicyOptions: { newer: 'true' }", expected: "" },
    KubeletCase { version: "1.34", config: "memoryManagerPolicy: Static", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "featureGates: { RotateKubeletServerCertificate: false }", expected: "error conflict" },
    KubeletCase { version: "1.34", config: "featureGates: { NoSuchGate: true }", expected: "error feature-gate" },
    KubeletCase { version: "1.27", config: "featureGates: { KubeletCredentialProviders: true }", expected: "" },
    KubeletCase { version: "1.28", config: "featureGates: { KubeletCredentialProviders: true }", expected: "error feature-gate" },
    KubeletCase { version: "1.27", config: "featureGates: { SidecarContainers: true }", expected: "error feature-gate" },
    KubeletCase { version: "", config: "featureGates: { KubeletCredentialProviders: true }", expected: "note feature-gate" },
];

/// Formats the findings as in "error conflict, note feature-gate", leaving out `version-unknown`.
fn summarise(findings: &[Finding]) -> String {
    let about_settings = findings
        .iter()
        .filter(|finding| finding.rule != Rule::VersionUnknown);
    let labels: Vec<_> = about_settings
        .map(|finding| format!("{} {}", finding.severity.id(), finding.rule))
        .collect();
    labels.join(", ")
}

#[test]
fn each_kubelet_config_gets_its_expected_findings_in_a_preset_and_in_user_data() {
    let mut wrong = Vec::new();
    for &KubeletCase {
        version,
        config,
        expected,
    } in KUBELET
    {
        let spec = format!("kubelet:\n  config: {{ {config} }}");
        let fields = [(Key::Kubernetes, version), (Key::NodeConfig, &spec)];
        let in_preset = findings_of_preset(&preset(Os::Al2023, &fields));
        let (file, _) = handwritten_user_data(ExampleKind::NodeConfig, &spec).unwrap();
        let in_file = findings_of_file(&file, hints(&format!("self-managed {version}")));

        for actual in [summarise(&in_preset), summarise(&in_file)] {
            if actual != expected {
                wrong.push(format!("{version} {config}: {actual}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Lists the errors and warnings for an AL2 node that passes these flags to its kubelet.
fn findings_for_kubelet_flags(flags: &str) -> String {
    let call = "#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args";
    let mut findings = findings_of_file(&format!("{call} \"{flags}\""), hints("al2 custom 1.32"));
    findings.retain(|finding| finding.severity != Severity::Note);
    summarise(&findings)
}

/// The kubelet's default low threshold is 80, so a high threshold of 70 conflicts with it, unless
/// `$MORE` lowers the low threshold too.
#[test]
fn a_conflict_with_a_default_is_only_a_warning_if_a_variable_may_add_flags() {
    assert_eq!(
        findings_for_kubelet_flags("--image-gc-high-threshold=70"),
        "error conflict"
    );
    assert_eq!(
        findings_for_kubelet_flags("--image-gc-high-threshold=70 $MORE"),
        "warning conflict"
    );
    // This flag would conflict with the AMI's reserved cgroups, but bootstrap.sh leaves those out
    // when it sees the flag.
    assert_eq!(findings_for_kubelet_flags("--reserved-cpus=0"), "");
}

/// The kubelet refuses `reservedSystemCPUs` together with the reserved cgroups that the AMI sets,
/// so nodesmith clears those when it exports the preset.
#[test]
fn reserved_cpus_in_a_preset_do_not_conflict_with_the_amis_cgroups() {
    let findings = findings_of_preset(&preset(
        Os::Al2023,
        &[(Key::KubeletConfig, "reservedSystemCPUs = '0'")],
    ));
    assert_eq!(summarise(&findings), "");
}
