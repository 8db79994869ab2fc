//! Each fault is reported by its rule, at its field.

use super::{complete, errors, with};
use crate::eks::AmiMode::{Custom, Managed, SelfManaged};
use crate::eks::Os::{Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::eks::{Target, USER_DATA_LIMIT};
use crate::export::{Export, export};
use crate::finding::Severity::{Error, Note, Warning};
use crate::finding::{Rule, Severity};
use crate::preset::Key::{self, *};

/// A fault in a preset, and the finding that it must get.
struct FaultCase {
    cell: super::OsAndMode,
    fields: &'static [(Key, &'static str)],
    severity: Severity,
    rule: Rule,
    /// The key path at which the finding must be reported.
    path: &'static str,
}

#[rustfmt::skip]
const CASES: &[FaultCase] = &[
    FaultCase { cell: (Al2023, Custom), fields: &[(Labels, "a b=c")], severity: Error, rule: Rule::InvalidLabel, path: "bootstrap.labels.\"a b\"" },
    FaultCase { cell: (Al2023, Custom), fields: &[(KubeletArgs, "--node-labels=kubernetes.io/role=x")], severity: Error, rule: Rule::ReservedLabel, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Al2, Custom), fields: &[(Taints, "a=b:NoSchedule, a=c:NoSchedule")], severity: Error, rule: Rule::InvalidTaint, path: "bootstrap.taints[1]" },
    FaultCase { cell: (Al2, Custom), fields: &[(KubeletArgs, "--v=2\n--container-runtime=remote")], severity: Error, rule: Rule::RemovedFlag, path: "bootstrap.kubelet-args[1]" },
    FaultCase { cell: (Al2, Custom), fields: &[(Kubernetes, ""), (KubeletArgs, "--container-runtime=remote")], severity: Note, rule: Rule::RemovedFlag, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Al2023, Custom), fields: &[(KubeletArgs, "--max-pod=3")], severity: Error, rule: Rule::InvalidArgument, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Al2023, Custom), fields: &[(KubeletArgs, "--node-ip=10.0.0.1")], severity: Note, rule: Rule::OwnedFlag, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Al2023, Custom), fields: &[(KubeletArgs, "--root-dir='/a b'")], severity: Error, rule: Rule::UnsafeValue, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Al2, Custom), fields: &[(KubeletArgs, "--node-labels=id=$(hostname)")], severity: Error, rule: Rule::Unexpanded, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Ubuntu, Custom), fields: &[(KubeletArgs, "--eviction-hard=memory.available<1Gi")], severity: Note, rule: Rule::UnsafeValue, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Al2023, Custom), fields: &[(KubeletArgs, "--image-gc-high-threshold=70")], severity: Error, rule: Rule::Conflict, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Al2023, Custom), fields: &[(KubeletConfig, "evictionSoft: {memory.available: 1Gi}")], severity: Error, rule: Rule::Conflict, path: "bootstrap.kubelet-config.evictionSoft" },
    FaultCase { cell: (Al2023, Custom), fields: &[(KubeletConfig, "maxPods = \"50\"")], severity: Error, rule: Rule::InvalidValue, path: "bootstrap.kubelet-config.maxPods" },
    FaultCase { cell: (Al2023, Custom), fields: &[(MaxPods, "8"), (KubeletConfig, "maxPods = 9")], severity: Warning, rule: Rule::Overridden, path: "bootstrap.kubelet-config.maxPods" },
    FaultCase { cell: (Al2023, Custom), fields: &[(NodeConfig, "kubelet.flag = []")], severity: Error, rule: Rule::UnknownKey, path: "bootstrap.nodeconfig.kubelet.flag" },
    FaultCase { cell: (Al2023, Managed), fields: &[(AmiRelease, "v20250101"), (NodeConfig, "featureGates.FastImagePull = true")], severity: Error, rule: Rule::AmiTooOld, path: "bootstrap.nodeconfig.featureGates.FastImagePull" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(Key::Bottlerocket, "kernel.sysctl.'a.b' = 1")], severity: Error, rule: Rule::InvalidValue, path: "bootstrap.bottlerocket.kernel.sysctl.\"a.b\"" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(Key::Bottlerocket, "network.http-proxy = 'x'")], severity: Error, rule: Rule::UnknownKey, path: "bootstrap.bottlerocket.network.http-proxy" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(Key::Bottlerocket, "bootstrap-containers.a.source = 'x'")], severity: Error, rule: Rule::MissingValue, path: "bootstrap.bottlerocket.bootstrap-containers.a" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(KubeletArgs, "--feature-gates=A=true")], severity: Error, rule: Rule::Unsupported, path: "bootstrap.kubelet-args[0]" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(Post, "true")], severity: Error, rule: Rule::Unsupported, path: "commands.post" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(Pre, "yum install -y jq")], severity: Warning, rule: Rule::NotOnHost, path: "commands.pre" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(Pre, "echo 1 >/etc/a")], severity: Warning, rule: Rule::NotOnHost, path: "commands.pre" },
    FaultCase { cell: (Al2023, Custom), fields: &[(Pre, "\n#!/usr/bin/python3\nprint()")], severity: Error, rule: Rule::WrongShell, path: "commands.pre" },
    FaultCase { cell: (Al2023, Managed), fields: &[(Post, "kubectl label node a b=c")], severity: Error, rule: Rule::WrongShell, path: "commands.post" },
    FaultCase { cell: (Al2023, Managed), fields: &[(OnFailure, "continue"), (Pre, "#!/bin/bash -xe")], severity: Warning, rule: Rule::Conflict, path: "commands.pre" },
    FaultCase { cell: (Windows, Managed), fields: &[(Pre, "Start-Service kubelet")], severity: Warning, rule: Rule::WrongOrder, path: "commands.pre" },
    FaultCase { cell: (Al2, Custom), fields: &[(CertificateAuthority, "TFMwdExTMUM=")], severity: Error, rule: Rule::InvalidValue, path: "cluster.certificate-authority" },
    FaultCase { cell: (Al2, Custom), fields: &[(Region, "us-east-1")], severity: Warning, rule: Rule::Conflict, path: "cluster.region" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ file = [] }]")], severity: Error, rule: Rule::UnknownKey, path: "setup[0].file" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ name = 'a', commands = ['x'] }, { name = 'a', commands = ['x'] }]")], severity: Error, rule: Rule::Conflict, path: "setup[1].name" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ files = [{ path = 'a', content = 'x' }] }]")], severity: Error, rule: Rule::InvalidValue, path: "setup[0].files[0].path" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ files = [{ path = '/a' }] }]")], severity: Error, rule: Rule::MissingValue, path: "setup[0].files[0].content" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ files = [{ path = '/a', content = '' }, { path = '/a', content = 'x' }] }]")], severity: Error, rule: Rule::Conflict, path: "setup[0].files[1]" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ files = [{ path = '/a', content = 'x', mode = '4755', owner = 'a' }] }]")], severity: Error, rule: Rule::Conflict, path: "setup[0].files[0].mode" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ files = [{ path = '/a', s3 = 's3://b/k' }] }]")], severity: Warning, rule: Rule::UpToYou, path: "setup[0].files[0]" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ packages = [{ name = 'a', manager = 'apt' }] }]")], severity: Error, rule: Rule::Unsupported, path: "setup[0].packages[0].manager" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ commands = [{ run = 'x', wait = '1m' }] }]")], severity: Error, rule: Rule::Unsupported, path: "setup[0].commands[0].wait" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ commands = [{ argv = [] }] }]")], severity: Error, rule: Rule::MissingValue, path: "setup[0].commands[0]" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ commands = [{ argv = ['reboot'] }] }]")], severity: Error, rule: Rule::Reboot, path: "setup[0].commands[0]" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ services = [{ name = 'a', restart-on = ['/b'] }] }]")], severity: Error, rule: Rule::Conflict, path: "setup[0].services[0].restart-on" },
    FaultCase { cell: (Al2, Custom), fields: &[(Setup, "[{ services = [{ name = 'a', command = 'a' }] }]")], severity: Error, rule: Rule::InvalidValue, path: "setup[0].services[0].command" },
    FaultCase { cell: (Al2023, Custom), fields: &[(Setup, "[{ services = ['kubelet'] }]")], severity: Warning, rule: Rule::WrongOrder, path: "setup[0].services[0]" },
    FaultCase { cell: (Windows, Custom), fields: &[(Setup, "[{ users = ['a'] }]")], severity: Error, rule: Rule::Unsupported, path: "setup[0].users[0]" },
    FaultCase { cell: (Windows, Custom), fields: &[(Setup, "[{ files = [{ path = 'C:/a', content = 'x', mode = '0600' }] }]")], severity: Error, rule: Rule::Unsupported, path: "setup[0].files[0].mode" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(Setup, "[{ files = [{ path = '/etc/a', content = 'x' }] }]")], severity: Error, rule: Rule::Unsupported, path: "setup[0].files[0].path" },
    FaultCase { cell: (Bottlerocket, Custom), fields: &[(Setup, "[{ stage = 'post', commands = ['x'] }]")], severity: Error, rule: Rule::Unsupported, path: "setup[0]" },
    FaultCase { cell: (Al2023, Managed), fields: &[(Sysctls, "vm.overcommit_memory=0")], severity: Error, rule: Rule::HostDamage, path: "recipes.kernel.sysctls.\"vm.overcommit_memory\"" },
    FaultCase { cell: (Al2023, Managed), fields: &[(NoProxy, ".a")], severity: Error, rule: Rule::MissingValue, path: "recipes.proxy.url" },
    FaultCase { cell: (Al2023, Managed), fields: &[(AmiRelease, "v20250101"), (ProxyUrl, "http://p:1")], severity: Error, rule: Rule::AmiTooOld, path: "recipes.proxy.url" },
    FaultCase { cell: (Al2, Managed), fields: &[(ProxyUrl, "http://me:hunter2hunter2@p:1")], severity: Warning, rule: Rule::Secret, path: "recipes.proxy.url" },
    FaultCase { cell: (Windows, Managed), fields: &[(BootLabels, "a=1")], severity: Error, rule: Rule::Unsupported, path: "recipes.boot-labels.labels" },
    FaultCase { cell: (Al2, Managed), fields: &[(Kubernetes, "1.33")], severity: Error, rule: Rule::OsVersion, path: "os" },
    FaultCase { cell: (Al2, Managed), fields: &[(DockerConfigJson, "{}")], severity: Error, rule: Rule::Unsupported, path: "bootstrap.docker-config-json" },
    FaultCase { cell: (Al2, Custom), fields: &[(BootstrapArgs, "--use-max-pods 30")], severity: Error, rule: Rule::InvalidArgument, path: "bootstrap.bootstrap-args[0]" },
    FaultCase { cell: (Al2, Custom), fields: &[(ServiceCidr, "")], severity: Warning, rule: Rule::DnsAddress, path: "cluster.service-cidr" },
    FaultCase { cell: (Al2, Custom), fields: &[(Endpoint, "")], severity: Error, rule: Rule::MissingValue, path: "cluster.endpoint" },
    FaultCase { cell: (Ubuntu, Custom), fields: &[(AmiMode, "managed")], severity: Error, rule: Rule::Unsupported, path: "ami-mode" },
    FaultCase { cell: (Windows, Custom), fields: &[(ServiceCidr, "fd00:1::/108")], severity: Error, rule: Rule::Unsupported, path: "cluster.service-cidr" },
    FaultCase { cell: (Windows, Custom), fields: &[(BootstrapArgs, "--kubelet-extra-args x")], severity: Error, rule: Rule::InvalidArgument, path: "bootstrap.bootstrap-args[0]" },
    FaultCase { cell: (Windows, Managed), fields: &[(Pre, "a && b")], severity: Error, rule: Rule::WrongShell, path: "commands.pre" },
    FaultCase { cell: (Windows, Managed), fields: &[(InstanceTypes, "m7g.large")], severity: Error, rule: Rule::InstanceMismatch, path: "group.instance-types" },
    FaultCase { cell: (Al2023, Managed), fields: &[(InstanceTypes, "m6i.large, m7g.large")], severity: Error, rule: Rule::InstanceMismatch, path: "group.instance-types[1]" },
    FaultCase { cell: (Al2023, Managed), fields: &[(InstanceTypes, "z99.large")], severity: Note, rule: Rule::UnknownInstanceType, path: "group.instance-types[0]" },
    FaultCase { cell: (Al2023, Managed), fields: &[(AmiId, "ami-1")], severity: Error, rule: Rule::Conflict, path: "group.ami-id" },
    FaultCase { cell: (Al2023, Managed), fields: &[(MaxPods, "30")], severity: Note, rule: Rule::TooManyPods, path: "bootstrap.max-pods" },
    FaultCase { cell: (Al2023, Managed), fields: &[(MinSize, "3"), (MaxSize, "2")], severity: Error, rule: Rule::Conflict, path: "group.max-size" },
    FaultCase { cell: (Al2023, Managed), fields: &[(Taints, "a:NoSchedule")], severity: Warning, rule: Rule::UpToYou, path: "bootstrap.taints" },
    FaultCase { cell: (Al2023, Managed), fields: &[(Region, "cn-north-1"), (Role, "arn:aws:iam::1:role/a")], severity: Error, rule: Rule::Conflict, path: "group.role" },
    FaultCase { cell: (Al2023, SelfManaged), fields: &[(Pre, "dnf -y update\nreboot")], severity: Error, rule: Rule::Reboot, path: "commands.pre" },
    FaultCase { cell: (Al2023, SelfManaged), fields: &[(Pre, "echo é")], severity: Note, rule: Rule::Encoded, path: "commands.pre" },
    FaultCase { cell: (Al2023, Managed), fields: &[(Pre, "cat <<EOF\na\nEOF\nEOF")], severity: Error, rule: Rule::HiddenFailure, path: "commands.pre" },
    FaultCase { cell: (Al2023, Managed), fields: &[(Pre, "[ -b /dev/a ] && mkfs /dev/a\n# Done.")], severity: Warning, rule: Rule::HiddenFailure, path: "commands.pre" },
    FaultCase { cell: (Al2023, SelfManaged), fields: &[(Pre, "true"), (Env, "DB_PASSWORD=hunter2hunter2")], severity: Warning, rule: Rule::Secret, path: "commands.env.DB_PASSWORD" },
    FaultCase { cell: (Al2023, SelfManaged), fields: &[(Pre, "true"), (Env, "A={ var = \"a\" }")], severity: Error, rule: Rule::Unsupported, path: "commands.env.A" },
    FaultCase { cell: (Al2023, SelfManaged), fields: &[(Pre, "true"), (Env, "A={ ssm = \"/a\" }")], severity: Warning, rule: Rule::UpToYou, path: "commands.env.A" },
];

/// Exports a complete preset, with `fields` set, as raw user data.
fn user_data(cell: super::OsAndMode, fields: &[(Key, &str)]) -> Export {
    export(&with(&complete(cell, Target::UserData), fields))
}

#[test]
fn each_fault_is_reported_at_its_field() {
    let mut wrong = Vec::new();
    for FaultCase {
        cell,
        fields,
        severity,
        rule,
        path,
    } in CASES
    {
        let findings = user_data(*cell, fields).findings;
        let path = path.parse().ok();
        let reported = findings
            .iter()
            .find(|finding| finding.rule == *rule && finding.location.key == path);
        if reported.map(|finding| finding.severity) != Some(*severity) {
            wrong.push(format!("{fields:?}: {findings:?}"));
        }
        assert!(
            findings
                .iter()
                .all(|finding| !finding.help.is_empty() && finding.rule != Rule::Unrouted)
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn user_data_at_the_size_limit_passes_and_one_byte_more_is_an_error() {
    // Nothing is added to a self-managed node's raw user data, so its size is known exactly.
    let with_padding = |length| user_data((Al2, SelfManaged), &[(Pre, &"#".repeat(length))]);
    // `room` is the length of padding that makes the user data exactly as large as the limit.
    let room = USER_DATA_LIMIT - with_padding(1).text.len() + 1;
    assert_eq!(errors(&with_padding(room)), [""; 0]);
    let finding = with_padding(room + 1).findings.remove(0);
    assert_eq!((finding.rule, finding.severity), (Rule::TooLarge, Error));
    assert!(finding.help.contains("`commands.pre`"), "{}", finding.help);
}

#[test]
fn unknown_kubelet_settings_listed_in_allow_unknown_are_exported() {
    let export = user_data(
        (Al2023, Managed),
        &[
            (AllowUnknown, "newKey, new-flag"),
            (KubeletConfig, "newKey = 1"),
            (KubeletArgs, "--new-flag=2"),
        ],
    );
    assert_eq!(errors(&export), [""; 0]);
    assert!(export.text.contains("newKey: 1") && export.text.contains("--new-flag=2"));
}

#[test]
fn labels_and_taints_from_several_fields_are_merged_into_one_flag_each() {
    let fields = [
        (Labels, "a=typed"),
        (Taints, "t=typed:NoSchedule"),
        (
            KubeletArgs,
            "--node-labels=a=flag,b=flag --register-with-taints=t=flag:NoSchedule",
        ),
        (
            BootstrapArgs,
            "--kubelet-extra-args '--register-with-taints=u:NoExecute'",
        ),
    ];
    // Where a key is set twice, the dedicated field (`typed`) wins over the kubelet flag (`flag`).
    let text = user_data((Al2, SelfManaged), &fields).text;
    assert!(
        text.contains(
            "'--node-labels=a=typed,b=flag --register-with-taints=u:NoExecute,t=typed:NoSchedule'"
        ),
        "{text}"
    );
}

#[test]
fn reordering_kubelet_config_or_labels_does_not_change_the_export() {
    let text = |config, labels| {
        user_data(
            (Al2023, SelfManaged),
            &[(KubeletConfig, config), (Labels, labels)],
        )
        .text
    };
    assert_eq!(
        text(
            "podPidsLimit = 1\nkubeReserved = { cpu = '1', memory = '1Gi' }",
            "a=1\nb=2"
        ),
        text(
            "kubeReserved: {memory: 1Gi, cpu: '1'}\npodPidsLimit: 1",
            "b=2, a=1"
        ),
    );
}
