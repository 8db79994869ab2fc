//! The edges of the rules about settings, which are judged after the AMI's own are merged in.

use super::forms::{foreign_file, hints, of_file, of_preset, preset};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::preset::Key;
use crate::rules::Sample;

/// A Kubernetes version, a kubelet config on AL2023, and its findings.
#[rustfmt::skip]
const KUBELET: &[(&str, &str, &str)] = &[
    ("1.34", "shutdownGracePeriod: 0s", "error conflict"),
    ("1.33", "shutdownGracePeriod: 20s", ""),
    ("1.33", "shutdownGracePeriodCriticalPods: 60s", "error conflict"),
    ("", "shutdownGracePeriod: 20s", "note conflict"),
    ("", "shutdownGracePeriodCriticalPods: 60s", "note conflict"),
    ("", "shutdownGracePeriodCriticalPods: 10m", "error conflict"),
    ("1.34", "shutdownGracePeriodByPodPriority: [{ priority: 0, shutdownGracePeriodSeconds: 60 }]", "error conflict"),
    ("1.33", "shutdownGracePeriodByPodPriority: [{ priority: 0, shutdownGracePeriodSeconds: 60 }]", ""),
    ("1.34", "serializeImagePulls: true, maxParallelImagePulls: 3", "error conflict"),
    ("1.34", "maxParallelImagePulls: 3", ""),
    ("1.34", "imageMaximumGCAge: 1m", "error conflict"),
    ("1.34", "imageMaximumGCAge: 1m, imageMinimumGCAge: 30s", ""),
    ("1.34", "imageMaximumGCAge: 1m, imageMinimumGCAge: 0s", "error conflict"),
    ("1.29", "imageMaximumGCAge: 1h", "error conflict"),
    ("1.34", "cpuCFSQuotaPeriod: 100ms", ""),
    ("1.34", "evictionSoft: { memory.available: 1Gi }", "error conflict"),
    ("1.34", "evictionSoft: { memory.available: 1Gi }, evictionSoftGracePeriod: { memory.available: 1m }", ""),
    ("1.34", "enforceNodeAllocatable: [pods, kube-reserved]", ""),
    ("1.34", "enforceNodeAllocatable: [pods, kube-reserved], kubeReservedCgroup: ''", "error conflict"),
    ("1.34", "cgroupsPerQOS: false", "error conflict"),
    ("1.34", "evictionSoft: { nodefs.available: 0% }", ""),
    ("1.34", "evictionHard: { allocatableMemory.available: 1Mi }", ""),
    ("1.34", "containerLogMonitorInterval: 2s", "error invalid-value"),
    ("1.29", "containerLogMonitorInterval: 2s", ""),
    ("1.34", "enforceNodeAllocatable: [pods, none]", "error invalid-value"),
    ("1.34", "cpuManagerPolicy: static", ""),
    ("1.34", "cpuManagerPolicy: static, kubeReserved: { cpu: '0' }", "error conflict"),
    ("1.34", "cpuManagerPolicyOptions: { full-pcpus-only: 'true' }", "error conflict"),
    ("1.32", "cpuManagerPolicy: static, cpuManagerPolicyOptions: { strict-cpu-reservation: 'true' }", "error conflict"),
    ("1.33", "cpuManagerPolicy: static, cpuManagerPolicyOptions: { strict-cpu-reservation: 'true' }", ""),
    ("1.36", "cpuManagerPolicy: static, cpuManagerPolicyOptions: { newer: 'true' }", ""),
    ("1.34", "memoryManagerPolicy: Static", "error conflict"),
    ("1.34", "featureGates: { RotateKubeletServerCertificate: false }", "error conflict"),
    ("1.34", "featureGates: { NoSuchGate: true }", "error feature-gate"),
    ("1.27", "featureGates: { KubeletCredentialProviders: true }", ""),
    ("1.28", "featureGates: { KubeletCredentialProviders: true }", "error feature-gate"),
    ("1.27", "featureGates: { SidecarContainers: true }", "error feature-gate"),
    ("", "featureGates: { KubeletCredentialProviders: true }", "note feature-gate"),
];

fn verdict(findings: &[Finding]) -> String {
    let about_settings = findings
        .iter()
        .filter(|finding| finding.rule != Rule::VersionUnknown);
    let found: Vec<_> = about_settings
        .map(|finding| format!("{} {}", finding.severity.id(), finding.rule))
        .collect();
    found.join(", ")
}

#[test]
fn kubelet_settings_are_judged_with_those_of_the_ami() {
    let mut wrong = Vec::new();
    for (version, config, wanted) in KUBELET {
        let spec = format!("kubelet:\n  config: {{ {config} }}");
        let of_preset = of_preset(&preset(
            Os::Al2023,
            &[(Key::Kubernetes, version), (Key::NodeConfig, &spec)],
        ));
        let (file, _) = foreign_file(Sample::NodeConfig, &spec).unwrap();
        for found in [
            verdict(&of_preset),
            verdict(&of_file(&file, hints(&format!("self-managed {version}")))),
        ] {
            wrong.extend((found != *wanted).then(|| format!("{version} {config}: {found}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_clash_with_a_default_is_no_error_beside_settings_that_are_out_of_sight() {
    let call = "#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args";
    let loud = |flags: &str| {
        let mut findings = of_file(&format!("{call} \"{flags}\""), hints("al2 custom 1.32"));
        findings.retain(|finding| finding.severity != Severity::Note);
        verdict(&findings)
    };
    assert_eq!(loud("--image-gc-high-threshold=70"), "error conflict");
    assert_eq!(
        loud("--image-gc-high-threshold=70 $MORE"),
        "warning conflict"
    );
    // bootstrap.sh makes room for this flag.
    assert_eq!(loud("--reserved-cpus=0"), "");
}

#[test]
fn a_preset_makes_room_for_reserved_cpus() {
    let findings = of_preset(&preset(
        Os::Al2023,
        &[(Key::KubeletConfig, "reservedSystemCPUs = '0'")],
    ));
    assert_eq!(verdict(&findings), "");
}
