//! Each tool's way of dropping or refusing something, and what the export does about it.

use super::{OsAndMode, complete, errors, with};
use crate::eks::AmiMode::{Custom, Managed, SelfManaged};
use crate::eks::Os::{Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::eks::Target::{self, *};
use crate::export::export;
use crate::preset::Key;

const ONE_KEY_TWICE: (Key, &str) = (Key::Taints, "a=b:NoSchedule, a:NoExecute");
const DNS: (Key, &str) = (Key::ClusterDnsIp, "169.254.20.10");
const IPV6: (Key, &str) = (Key::ServiceCidr, "fd00:1::/108");
const MODULE: (Key, &str) = (Key::ClusterModule, "module.eks");

struct ToolCase {
    target: Target,
    cell: OsAndMode,
    fields: &'static [(Key, &'static str)],
    /// Text that the export must hold, or else the path of the field that must be refused.
    expected: &'static str,
}

#[rustfmt::skip]
const WORKED_AROUND: &[ToolCase] = &[
    ToolCase { target: Eksctl, cell: (Bottlerocket, Managed), fields: &[DNS], expected: "kubernetes.cluster-dns-ip=169.254.20.10" },
    ToolCase { target: Eksctl, cell: (Bottlerocket, SelfManaged), fields: &[ONE_KEY_TWICE], expected: r#"{"node-taints":{"a":["b:NoSchedule",":NoExecute"]}}"# },
    ToolCase { target: Eksctl, cell: (Ubuntu, Custom), fields: &[(Key::AmiId, ""), DNS], expected: "set -- \"$@\" --dns-cluster-ip '169.254.20.10'" },
    ToolCase { target: Eksctl, cell: (Al2, SelfManaged), fields: &[(Key::KubeletArgs, "-v 2")], expected: "--kubelet-extra-args \"$KUBELET_EXTRA_ARGS \"--v=2" },
    ToolCase { target: TerraformAwsEks, cell: (Al2, SelfManaged), fields: &[(Key::Labels, "a=b")], expected: "bootstrap_extra_args = \"--kubelet-extra-args --node-labels=a=b\"" },
    ToolCase { target: TerraformAwsEks, cell: (Al2023, SelfManaged), fields: &[], expected: "instance_refresh = {}" },
    ToolCase { target: TerraformAwsEks, cell: (Windows, SelfManaged), fields: &[], expected: "-ServiceCIDR '172.20.0.0/16'" },
    ToolCase { target: TerraformAwsEks, cell: (Windows, SelfManaged), fields: &[], expected: "Windows_Server-2022-English-Core" },
    ToolCase { target: TerraformAwsEks, cell: (Ubuntu, SelfManaged), fields: &[], expected: "--dns-cluster-ip '172.20.0.10'" },
    ToolCase { target: TerraformAwsEks, cell: (Bottlerocket, SelfManaged), fields: &[(Key::MaxPods, "8"), DNS], expected: "<<EOT\nmax-pods = 8\n" },
    ToolCase { target: TerraformAwsEks, cell: (Al2023, Custom), fields: &[(Key::Fragment, "true")], expected: "\"ami-0123456789abcdef0\"" },
    ToolCase { target: TerraformAwsEks, cell: (Al2023, Managed), fields: &[IPV6], expected: "ec2:AssignIpv6Addresses" },
    ToolCase { target: TerraformAwsEks, cell: (Al2023, Managed), fields: &[MODULE], expected: "[coalesce(try(module.eks.node_security_group_id, null), \"sg-" },
    ToolCase { target: Cloudposse, cell: (Al2023, Managed), fields: &[MODULE], expected: "compact([try(module.eks.node_security_group_id, null)])" },
    ToolCase { target: UserData, cell: (Al2023, Managed), fields: &[(Key::KubeletConfig, "reservedSystemCPUs = '0'")], expected: "- --system-reserved-cgroup=\n" },
    ToolCase { target: Cloudposse, cell: (Windows, Custom), fields: &[], expected: "\"EC2_WINDOWS\"" },
    ToolCase { target: InstanceManager, cell: (Al2023, SelfManaged), fields: &[(Key::MaxPods, "8")], expected: "maxPods: 8\n" },
    ToolCase { target: InstanceManager, cell: (Bottlerocket, SelfManaged), fields: &[(Key::KubeletArgs, "--registry-qps=9")], expected: r#"{"kubernetes":{"registry-qps":9}}"# },
    ToolCase { target: Karpenter, cell: (Bottlerocket, Managed), fields: &[(Key::KubeletArgs, "--reserved-cpus=0")], expected: r#"{"kubernetes":{"reserved-cpus":"0"}}"# },
    ToolCase { target: Karpenter, cell: (Al2023, Managed), fields: &[(Key::NodeConfig, "kubelet.config.maxPods = 8")], expected: "  kubelet:\n    maxPods: 8\n" },
    ToolCase { target: Karpenter, cell: (Al2023, Managed), fields: &[(Key::LocalStorage, "raid0")], expected: "instanceStorePolicy: RAID0" },
];

#[rustfmt::skip]
const VERSIONS: &[ToolCase] = &[
    ToolCase { target: Eksctl, cell: (Al2023, Managed), fields: &[], expected: "eksctl 0.199" },
    ToolCase { target: Eksctl, cell: (Al2023, Managed), fields: &[(Key::ProxyUrl, "http://proxy:3128")], expected: "eksctl 0.224" },
    ToolCase { target: Eksctl, cell: (Al2023, Managed), fields: &[(Key::NodeConfig, "containerd.baseRuntimeSpec.a = 1\ninstance.localStorage.mountPath = '/a'")], expected: "eksctl 0.215" },
    ToolCase { target: Eksctl, cell: (Ubuntu, SelfManaged), fields: &[], expected: "eksctl 0.201" },
    ToolCase { target: Karpenter, cell: (Al2023, Managed), fields: &[(Key::KubeletArgs, "--v=4")], expected: "Karpenter 1.4" },
    ToolCase { target: Karpenter, cell: (Bottlerocket, Managed), fields: &[(Key::KubeletArgs, "--v=4")], expected: "Karpenter 1.9" },
    ToolCase { target: Karpenter, cell: (Bottlerocket, Managed), fields: &[(Key::KubeletArgs, "--eviction-max-pod-grace-period=9")], expected: "Karpenter 1.5" },
    ToolCase { target: TerraformAwsEks, cell: (Windows, Managed), fields: &[(Key::Kubernetes, "1.35"), (Key::Release, "2025")], expected: "terraform-aws-eks 21.17" },
];

#[rustfmt::skip]
const REFUSED: &[ToolCase] = &[
    ToolCase { target: Terraform, cell: (Al2, SelfManaged), fields: &[(Key::Tags, "kubernetes.io/cluster/prod=shared")], expected: "group.tags.\"kubernetes.io/cluster/prod\"" },
    ToolCase { target: Cloudformation, cell: (Al2, SelfManaged), fields: &[(Key::SignalCount, "3")], expected: "export.cloudformation.signal-count" },
    ToolCase { target: Cloudformation, cell: (Al2, SelfManaged), fields: &[(Key::MinInService, "2")], expected: "export.cloudformation.min-in-service" },
    ToolCase { target: Cloudformation, cell: (Al2, SelfManaged), fields: &[(Key::SignalTimeout, "13h")], expected: "export.cloudformation.signal-timeout" },
    ToolCase { target: Cloudformation, cell: (Al2, SelfManaged), fields: &[(Key::Setup, "[{ packages = ['p'], services = ['a', { name = 'b', restart-on = ['p'] }] }]")], expected: "setup[0].services[1]" },
    ToolCase { target: Cloudposse, cell: (Al2023, Managed), fields: &[ONE_KEY_TWICE], expected: "bootstrap.taints" },
    ToolCase { target: Eksctl, cell: (Al2023, Managed), fields: &[(Key::ExtraParts, "#cloud-config\npackages: [jq]")], expected: "bootstrap.extra-parts[0]" },
    ToolCase { target: Eksctl, cell: (Al2023, SelfManaged), fields: &[(Key::ServiceCidr, "fd00:1::/108")], expected: "ami-mode" },
    ToolCase { target: InstanceManager, cell: (Al2, Managed), fields: &[(Key::Pre, "true")], expected: "commands.pre" },
    ToolCase { target: Karpenter, cell: (Al2023, Managed), fields: &[(Key::Labels, "karpenter.sh/a=b")], expected: "bootstrap.labels.\"karpenter.sh/a\"" },
    ToolCase { target: Karpenter, cell: (Al2023, Managed), fields: &[(Key::KubeletArgs, "--eviction-soft-grace-period=pid.available=1m")], expected: "bootstrap.kubelet-args" },
    ToolCase { target: Karpenter, cell: (Windows, SelfManaged), fields: &[(Key::KubeletArgs, "--registry-qps=9")], expected: "bootstrap.kubelet-args[0]" },
    ToolCase { target: Karpenter, cell: (Windows, SelfManaged), fields: &[(Key::BootLabels, "a='b'")], expected: "recipes.boot-labels.labels" },
    ToolCase { target: Karpenter, cell: (Al2, Managed), fields: &[(Key::ClusterDnsIp, "172.20.0.10,172.20.0.11")], expected: "bootstrap.cluster-dns-ip" },
];

#[test]
fn the_export_works_around_each_known_limitation_of_a_tool() {
    for ToolCase {
        target,
        cell,
        fields,
        expected,
    } in WORKED_AROUND
    {
        let export = export(&with(&complete(*cell, *target), fields));
        assert_eq!(errors(&export), [""; 0], "{target} {cell:?}");
        // Undo the escaping of quotes in YAML and HCL strings, so that the cases stay readable.
        let unescaped = export.text.replace("\\\"", "\"");
        assert!(
            unescaped.contains(expected),
            "no {expected} in\n{}",
            export.text
        );
    }
}

#[test]
fn a_setting_that_the_tool_cannot_express_gives_one_error_at_its_field() {
    for ToolCase {
        target,
        cell,
        fields,
        expected: path,
    } in REFUSED
    {
        let errors = errors(&export(&with(&complete(*cell, *target), fields)));
        assert!(
            matches!(errors.as_slice(), [only] if only.starts_with(&format!("{path}: "))),
            "{target} {cell:?}: {errors:?}"
        );
    }
}

#[test]
fn the_header_names_the_oldest_tool_version_that_supports_the_export() {
    for ToolCase {
        target,
        cell,
        fields,
        expected,
    } in VERSIONS
    {
        let text = export(&with(&complete(*cell, *target), fields)).text;
        assert!(
            text.contains(&format!("# Needs {expected} or later.\n")),
            "no {expected} in\n{text}"
        );
    }
}

#[test]
fn eksctl_is_not_said_to_have_a_default_type_for_a_self_managed_spot_group() {
    let fields = [(Key::InstanceTypes, ""), (Key::CapacityType, "spot")];
    let preset = with(&complete((Al2023, SelfManaged), Eksctl), &fields);

    let findings = export(&preset).findings;

    let about_the_types: Vec<_> = findings
        .iter()
        .filter(|finding| finding.key() == Some(&Key::InstanceTypes.path()))
        .collect();
    assert!(
        matches!(about_the_types[..], [only] if only.is_error()),
        "{findings:?}"
    );
}
