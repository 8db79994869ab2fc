//! Each fault is reported by its rule, at its field.

use super::{complete, errors, with};
use crate::eks::AmiMode::{Custom, Managed, SelfManaged};
use crate::eks::Os::{Al2, Al2023, Bottlerocket, Ubuntu, Windows};
use crate::eks::{Target, USER_DATA_LIMIT};
use crate::export::{Export, export};
use crate::finding::Severity::{Error, Note, Warning};
use crate::finding::{Rule, Severity};
use crate::preset::Key::{self, *};

type Case = (
    super::Cell,
    &'static [(Key, &'static str)],
    Severity,
    Rule,
    &'static str,
);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ((Al2023, Custom), &[(Labels, "a b=c")], Error, Rule::InvalidLabel, "bootstrap.labels.\"a b\""),
    ((Al2023, Custom), &[(KubeletArgs, "--node-labels=kubernetes.io/role=x")], Error, Rule::ReservedLabel, "bootstrap.kubelet-args[0]"),
    ((Al2, Custom), &[(Taints, "a=b:NoSchedule, a=c:NoSchedule")], Error, Rule::InvalidTaint, "bootstrap.taints[1]"),
    ((Al2, Custom), &[(KubeletArgs, "--v=2\n--container-runtime=remote")], Error, Rule::RemovedFlag, "bootstrap.kubelet-args[1]"),
    ((Al2, Custom), &[(Kubernetes, ""), (KubeletArgs, "--container-runtime=remote")], Note, Rule::RemovedFlag, "bootstrap.kubelet-args[0]"),
    ((Al2023, Custom), &[(KubeletArgs, "--max-pod=3")], Error, Rule::InvalidArgument, "bootstrap.kubelet-args[0]"),
    ((Al2023, Custom), &[(KubeletArgs, "--node-ip=10.0.0.1")], Note, Rule::OwnedFlag, "bootstrap.kubelet-args[0]"),
    ((Al2023, Custom), &[(KubeletArgs, "--root-dir='/a b'")], Error, Rule::UnsafeValue, "bootstrap.kubelet-args[0]"),
    ((Al2, Custom), &[(KubeletArgs, "--node-labels=id=$(hostname)")], Error, Rule::Unexpanded, "bootstrap.kubelet-args[0]"),
    ((Ubuntu, Custom), &[(KubeletArgs, "--eviction-hard=memory.available<1Gi")], Note, Rule::UnsafeValue, "bootstrap.kubelet-args[0]"),
    ((Al2023, Custom), &[(KubeletArgs, "--image-gc-high-threshold=70")], Error, Rule::Conflict, "bootstrap.kubelet-args[0]"),
    ((Al2023, Custom), &[(KubeletConfig, "evictionSoft: {memory.available: 1Gi}")], Error, Rule::Conflict, "bootstrap.kubelet-config.evictionSoft"),
    ((Al2023, Custom), &[(KubeletConfig, "maxPods = \"50\"")], Error, Rule::InvalidValue, "bootstrap.kubelet-config.maxPods"),
    ((Al2023, Custom), &[(MaxPods, "8"), (KubeletConfig, "maxPods = 9")], Warning, Rule::Overridden, "bootstrap.kubelet-config.maxPods"),
    ((Al2023, Custom), &[(NodeConfig, "kubelet.flag = []")], Error, Rule::UnknownKey, "bootstrap.nodeconfig.kubelet.flag"),
    ((Al2023, Managed), &[(AmiRelease, "v20250101"), (NodeConfig, "featureGates.FastImagePull = true")], Error, Rule::AmiTooOld, "bootstrap.nodeconfig.featureGates.FastImagePull"),
    ((Bottlerocket, Custom), &[(Key::Bottlerocket, "kernel.sysctl.'a.b' = 1")], Error, Rule::InvalidValue, "bootstrap.bottlerocket.kernel.sysctl.\"a.b\""),
    ((Bottlerocket, Custom), &[(Key::Bottlerocket, "network.http-proxy = 'x'")], Error, Rule::UnknownKey, "bootstrap.bottlerocket.network.http-proxy"),
    ((Bottlerocket, Custom), &[(Key::Bottlerocket, "bootstrap-containers.a.source = 'x'")], Error, Rule::MissingValue, "bootstrap.bottlerocket.bootstrap-containers.a"),
    ((Bottlerocket, Custom), &[(KubeletArgs, "--feature-gates=A=true")], Error, Rule::Unsupported, "bootstrap.kubelet-args[0]"),
    ((Bottlerocket, Custom), &[(Post, "true")], Error, Rule::Unsupported, "commands.post"),
    ((Bottlerocket, Custom), &[(Pre, "yum install -y jq")], Warning, Rule::NotOnHost, "commands.pre"),
    ((Bottlerocket, Custom), &[(Pre, "echo 1 >/etc/a")], Warning, Rule::NotOnHost, "commands.pre"),
    ((Al2023, Custom), &[(Pre, "\n#!/usr/bin/python3\nprint()")], Error, Rule::WrongShell, "commands.pre"),
    ((Al2023, Managed), &[(Post, "kubectl label node a b=c")], Error, Rule::WrongShell, "commands.post"),
    ((Al2023, Managed), &[(OnFailure, "continue"), (Pre, "#!/bin/bash -xe")], Warning, Rule::Conflict, "commands.pre"),
    ((Windows, Managed), &[(Pre, "Start-Service kubelet")], Warning, Rule::WrongOrder, "commands.pre"),
    ((Al2, Custom), &[(CertificateAuthority, "TFMwdExTMUM=")], Error, Rule::InvalidValue, "cluster.certificate-authority"),
    ((Al2, Custom), &[(Region, "us-east-1")], Warning, Rule::Conflict, "cluster.region"),
    ((Al2, Custom), &[(Setup, "[{ file = [] }]")], Error, Rule::UnknownKey, "setup[0].file"),
    ((Al2, Custom), &[(Setup, "[{ name = 'a', commands = ['x'] }, { name = 'a', commands = ['x'] }]")], Error, Rule::Conflict, "setup[1].name"),
    ((Al2, Custom), &[(Setup, "[{ files = [{ path = 'a', content = 'x' }] }]")], Error, Rule::InvalidValue, "setup[0].files[0].path"),
    ((Al2, Custom), &[(Setup, "[{ files = [{ path = '/a' }] }]")], Error, Rule::MissingValue, "setup[0].files[0].content"),
    ((Al2, Custom), &[(Setup, "[{ files = [{ path = '/a', content = '' }, { path = '/a', content = 'x' }] }]")], Error, Rule::Conflict, "setup[0].files[1]"),
    ((Al2, Custom), &[(Setup, "[{ files = [{ path = '/a', content = 'x', mode = '4755', owner = 'a' }] }]")], Error, Rule::Conflict, "setup[0].files[0].mode"),
    ((Al2, Custom), &[(Setup, "[{ files = [{ path = '/a', s3 = 's3://b/k' }] }]")], Warning, Rule::UpToYou, "setup[0].files[0]"),
    ((Al2, Custom), &[(Setup, "[{ packages = [{ name = 'a', manager = 'apt' }] }]")], Error, Rule::Unsupported, "setup[0].packages[0].manager"),
    ((Al2, Custom), &[(Setup, "[{ commands = [{ run = 'x', wait = '1m' }] }]")], Error, Rule::Unsupported, "setup[0].commands[0].wait"),
    ((Al2, Custom), &[(Setup, "[{ commands = [{ argv = [] }] }]")], Error, Rule::MissingValue, "setup[0].commands[0]"),
    ((Al2, Custom), &[(Setup, "[{ commands = [{ argv = ['reboot'] }] }]")], Error, Rule::Reboot, "setup[0].commands[0]"),
    ((Al2, Custom), &[(Setup, "[{ services = [{ name = 'a', restart-on = ['/b'] }] }]")], Error, Rule::Conflict, "setup[0].services[0].restart-on"),
    ((Al2, Custom), &[(Setup, "[{ services = [{ name = 'a', command = 'a' }] }]")], Error, Rule::InvalidValue, "setup[0].services[0].command"),
    ((Al2023, Custom), &[(Setup, "[{ services = ['kubelet'] }]")], Warning, Rule::WrongOrder, "setup[0].services[0]"),
    ((Windows, Custom), &[(Setup, "[{ users = ['a'] }]")], Error, Rule::Unsupported, "setup[0].users[0]"),
    ((Windows, Custom), &[(Setup, "[{ files = [{ path = 'C:/a', content = 'x', mode = '0600' }] }]")], Error, Rule::Unsupported, "setup[0].files[0].mode"),
    ((Bottlerocket, Custom), &[(Setup, "[{ files = [{ path = '/etc/a', content = 'x' }] }]")], Error, Rule::Unsupported, "setup[0].files[0].path"),
    ((Bottlerocket, Custom), &[(Setup, "[{ stage = 'post', commands = ['x'] }]")], Error, Rule::Unsupported, "setup[0]"),
    ((Al2023, Managed), &[(Sysctls, "vm.overcommit_memory=0")], Error, Rule::HostDamage, "recipes.kernel.sysctls.\"vm.overcommit_memory\""),
    ((Al2023, Managed), &[(NoProxy, ".a")], Error, Rule::MissingValue, "recipes.proxy.url"),
    ((Al2023, Managed), &[(AmiRelease, "v20250101"), (ProxyUrl, "http://p:1")], Error, Rule::AmiTooOld, "recipes.proxy.url"),
    ((Al2, Managed), &[(ProxyUrl, "http://me:hunter2hunter2@p:1")], Warning, Rule::Secret, "recipes.proxy.url"),
    ((Windows, Managed), &[(BootLabels, "a=1")], Error, Rule::Unsupported, "recipes.boot-labels.labels"),
    ((Al2, Managed), &[(Kubernetes, "1.33")], Error, Rule::OsVersion, "os"),
    ((Al2, Managed), &[(DockerConfigJson, "{}")], Error, Rule::Unsupported, "bootstrap.docker-config-json"),
    ((Al2, Custom), &[(BootstrapArgs, "--use-max-pods 30")], Error, Rule::InvalidArgument, "bootstrap.bootstrap-args[0]"),
    ((Al2, Custom), &[(ServiceCidr, "")], Warning, Rule::DnsAddress, "cluster.service-cidr"),
    ((Al2, Custom), &[(Endpoint, "")], Error, Rule::MissingValue, "cluster.endpoint"),
    ((Ubuntu, Custom), &[(AmiMode, "managed")], Error, Rule::Unsupported, "ami-mode"),
    ((Windows, Custom), &[(ServiceCidr, "fd00:1::/108")], Error, Rule::Unsupported, "cluster.service-cidr"),
    ((Windows, Custom), &[(BootstrapArgs, "--kubelet-extra-args x")], Error, Rule::InvalidArgument, "bootstrap.bootstrap-args[0]"),
    ((Windows, Managed), &[(Pre, "a && b")], Error, Rule::WrongShell, "commands.pre"),
    ((Windows, Managed), &[(InstanceTypes, "m7g.large")], Error, Rule::InstanceMismatch, "group.instance-types"),
    ((Al2023, Managed), &[(InstanceTypes, "m6i.large, m7g.large")], Error, Rule::InstanceMismatch, "group.instance-types[1]"),
    ((Al2023, Managed), &[(InstanceTypes, "z99.large")], Note, Rule::UnknownInstanceType, "group.instance-types[0]"),
    ((Al2023, Managed), &[(AmiId, "ami-1")], Error, Rule::Conflict, "group.ami-id"),
    ((Al2023, Managed), &[(MaxPods, "30")], Note, Rule::TooManyPods, "bootstrap.max-pods"),
    ((Al2023, Managed), &[(MinSize, "3"), (MaxSize, "2")], Error, Rule::Conflict, "group.max-size"),
    ((Al2023, Managed), &[(Taints, "a:NoSchedule")], Warning, Rule::UpToYou, "bootstrap.taints"),
    ((Al2023, Managed), &[(Region, "cn-north-1"), (Role, "arn:aws:iam::1:role/a")], Error, Rule::Conflict, "group.role"),
    ((Al2023, SelfManaged), &[(Pre, "dnf -y update\nreboot")], Error, Rule::Reboot, "commands.pre"),
    ((Al2023, SelfManaged), &[(Pre, "echo é")], Note, Rule::Encoded, "commands.pre"),
    ((Al2023, Managed), &[(Pre, "cat <<EOF\na\nEOF\nEOF")], Error, Rule::HiddenFailure, "commands.pre"),
    ((Al2023, Managed), &[(Pre, "[ -b /dev/a ] && mkfs /dev/a\n# Done.")], Warning, Rule::HiddenFailure, "commands.pre"),
    ((Al2023, SelfManaged), &[(Pre, "true"), (Env, "DB_PASSWORD=hunter2hunter2")], Warning, Rule::Secret, "commands.env.DB_PASSWORD"),
    ((Al2023, SelfManaged), &[(Pre, "true"), (Env, "A={ var = \"a\" }")], Error, Rule::Unsupported, "commands.env.A"),
    ((Al2023, SelfManaged), &[(Pre, "true"), (Env, "A={ ssm = \"/a\" }")], Warning, Rule::UpToYou, "commands.env.A"),
];

fn user_data(cell: super::Cell, fields: &[(Key, &str)]) -> Export {
    export(&with(&complete(cell, Target::UserData), fields))
}

#[test]
fn each_fault_is_reported_at_its_field() {
    let mut wrong = Vec::new();
    for (cell, fields, severity, rule, path) in CASES {
        let findings = user_data(*cell, fields).findings;
        let path = path.parse().ok();
        let found = findings
            .iter()
            .find(|finding| finding.rule == *rule && finding.location.key == path);
        if found.map(|finding| finding.severity) != Some(*severity) {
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
fn the_limit_is_exact_where_nothing_is_added() {
    let with_padding = |length| user_data((Al2, SelfManaged), &[(Pre, &"#".repeat(length))]);
    let room = USER_DATA_LIMIT - with_padding(1).text.len() + 1;
    assert_eq!(errors(&with_padding(room)), [""; 0]);
    let finding = with_padding(room + 1).findings.remove(0);
    assert_eq!((finding.rule, finding.severity), (Rule::TooLarge, Error));
    assert!(finding.help.contains("`commands.pre`"), "{}", finding.help);
}

#[test]
fn a_key_that_is_vouched_for_is_passed_on() {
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
fn labels_and_taints_from_everywhere_become_one_flag_each() {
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
    let text = user_data((Al2, SelfManaged), &fields).text;
    assert!(
        text.contains(
            "'--node-labels=a=typed,b=flag --register-with-taints=u:NoExecute,t=typed:NoSchedule'"
        ),
        "{text}"
    );
}

#[test]
fn the_order_of_a_table_changes_no_byte() {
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
