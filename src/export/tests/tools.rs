//! Each tool's way of dropping or refusing something, and what the export does about it.

use super::{Cell, complete, errors, with};
use crate::eks::AmiMode::{Custom, Managed, SelfManaged};
use crate::eks::Os::{Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::eks::Target::{self, *};
use crate::export::export;
use crate::preset::Key;

const ONE_KEY_TWICE: (Key, &str) = (Key::Taints, "a=b:NoSchedule, a:NoExecute");
const DNS: (Key, &str) = (Key::ClusterDnsIp, "169.254.20.10");

type Case = (Target, Cell, &'static [(Key, &'static str)], &'static str);

#[rustfmt::skip]
const WORKED_AROUND: &[Case] = &[
    (Eksctl, (Bottlerocket, Managed), &[DNS], "kubernetes.cluster-dns-ip=169.254.20.10"),
    (Eksctl, (Bottlerocket, SelfManaged), &[ONE_KEY_TWICE], r#"{"node-taints":{"a":["b:NoSchedule",":NoExecute"]}}"#),
    (Eksctl, (Ubuntu, Custom), &[(Key::AmiId, ""), DNS], "set -- \"$@\" --dns-cluster-ip '169.254.20.10'"),
    (Eksctl, (Al2, SelfManaged), &[(Key::KubeletArgs, "-v 2")], "--kubelet-extra-args \"$KUBELET_EXTRA_ARGS \"--v=2"),
    (TerraformAwsEks, (Al2, SelfManaged), &[(Key::Labels, "a=b")], "bootstrap_extra_args = \"--kubelet-extra-args --node-labels=a=b\""),
    (TerraformAwsEks, (Al2023, SelfManaged), &[], "instance_refresh = {}"),
    (TerraformAwsEks, (Windows, SelfManaged), &[], "-ServiceCIDR '172.20.0.0/16'"),
    (TerraformAwsEks, (Windows, SelfManaged), &[], "Windows_Server-2022-English-Core"),
    (TerraformAwsEks, (Ubuntu, SelfManaged), &[], "--dns-cluster-ip '172.20.0.10'"),
    (TerraformAwsEks, (Bottlerocket, SelfManaged), &[(Key::MaxPods, "8"), DNS], "<<EOT\nmax-pods = 8\n"),
    (TerraformAwsEks, (Al2023, Custom), &[(Key::Fragment, "true")], "\"ami-0123456789abcdef0\""),
    (UserData, (Al2023, Managed), &[(Key::KubeletConfig, "reservedSystemCPUs = '0'")], "- --system-reserved-cgroup=\n"),
    (Cloudposse, (Windows, Custom), &[], "\"EC2_WINDOWS\""),
    (InstanceManager, (Al2023, SelfManaged), &[(Key::MaxPods, "8")], "maxPods: 8\n"),
    (InstanceManager, (Bottlerocket, SelfManaged), &[(Key::KubeletArgs, "--registry-qps=9")], r#"{"kubernetes":{"registry-qps":9}}"#),
    (Karpenter, (Bottlerocket, Managed), &[(Key::KubeletArgs, "--reserved-cpus=0")], r#"{"kubernetes":{"reserved-cpus":"0"}}"#),
    (Karpenter, (Al2023, Managed), &[(Key::NodeConfig, "kubelet.config.maxPods = 8")], "  kubelet:\n    maxPods: 8\n"),
    (Karpenter, (Al2023, Managed), &[(Key::LocalStorage, "raid0")], "instanceStorePolicy: RAID0"),
];

#[rustfmt::skip]
const REFUSED: &[Case] = &[
    (Terraform, (Al2, SelfManaged), &[(Key::Tags, "kubernetes.io/cluster/prod=shared")], "group.tags.\"kubernetes.io/cluster/prod\""),
    (Cloudformation, (Al2, SelfManaged), &[(Key::SignalCount, "3")], "export.cloudformation.signal-count"),
    (Cloudformation, (Al2, SelfManaged), &[(Key::MinInService, "2")], "export.cloudformation.min-in-service"),
    (Cloudformation, (Al2, SelfManaged), &[(Key::SignalTimeout, "13h")], "export.cloudformation.signal-timeout"),
    (Cloudformation, (Al2, SelfManaged), &[(Key::Setup, "[{ packages = ['p'], services = ['a', { name = 'b', restart-on = ['p'] }] }]")], "setup[0].services[1]"),
    (Cloudposse, (Al2023, Managed), &[ONE_KEY_TWICE], "bootstrap.taints"),
    (Eksctl, (Al2023, Managed), &[(Key::ExtraParts, "#cloud-config\npackages: [jq]")], "bootstrap.extra-parts[0]"),
    (Eksctl, (Al2023, SelfManaged), &[(Key::ServiceCidr, "fd00:1::/108")], "ami-mode"),
    (InstanceManager, (Al2, Managed), &[(Key::Pre, "true")], "commands.pre"),
    (Karpenter, (Al2023, Managed), &[(Key::Labels, "karpenter.sh/a=b")], "bootstrap.labels.\"karpenter.sh/a\""),
    (Karpenter, (Al2023, Managed), &[(Key::KubeletArgs, "--eviction-soft-grace-period=pid.available=1m")], "bootstrap.kubelet-args"),
    (Karpenter, (Al2, Managed), &[(Key::ClusterDnsIp, "172.20.0.10,172.20.0.11")], "bootstrap.cluster-dns-ip"),
];

#[test]
fn what_a_tool_would_lose_takes_another_way() {
    for (target, cell, fields, expected) in WORKED_AROUND {
        let export = export(&with(&complete(*cell, *target), fields));
        assert_eq!(errors(&export), [""; 0], "{target} {cell:?}");
        let unescaped = export.text.replace("\\\"", "\"");
        assert!(unescaped.contains(expected), "no {expected} in\n{}", export.text);
    }
}

#[test]
fn what_a_tool_cannot_take_is_refused_at_its_field() {
    for (target, cell, fields, path) in REFUSED {
        let errors = errors(&export(&with(&complete(*cell, *target), fields)));
        assert!(
            matches!(errors.as_slice(), [only] if only.starts_with(&format!("{path}: "))),
            "{target} {cell:?}: {errors:?}"
        );
    }
}
