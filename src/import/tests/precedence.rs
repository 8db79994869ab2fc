//! Tests that the kubelet settings that win in a file are those that win in the export of its
//! preset.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::contents;
use crate::eks::{AmiMode, Os};
use crate::export::export;
use crate::import::import;
use crate::node::PieceKind;
use crate::node::kubelet::Via;
use crate::preset::{Document, Key, PresetOrigin};
use crate::read::{Cell, Hints, NodeGroup};

#[rustfmt::skip]
const FLAGS: [&str; 19] = [
    "--max-pods=10", "--max-pods=20", "--registry-qps=1", "--registry-qps=2",
    "--kube-reserved=cpu=500m", "--kube-reserved=cpu=1,memory=1Gi", "--system-reserved=memory=2Gi",
    "--eviction-hard=memory.available<1Gi", "--feature-gates=KubeletTracing=true",
    "--cluster-dns=10.0.0.2", "--cluster-dns=10.0.0.3",
    "--node-labels=team=a", "--node-labels=team=b,tier=web",
    "--register-with-taints=a=1:NoSchedule", "--register-with-taints=b=2:NoExecute", "--register-with-taints=",
    "--allowed-unsafe-sysctls=net.a", "--allowed-unsafe-sysctls=net.b", "--serialize-image-pulls=false",
];

#[rustfmt::skip]
const CONFIG: [&str; 11] = [
    "maxPods: 30", "maxPods: 40", "registryPullQPS: 3", "kubeReserved: {memory: 3Gi}", "kubeReserved: {cpu: 250m}",
    "systemReserved: {cpu: 100m}", "evictionHard: {nodefs.available: 5%}", "featureGates: {MemoryQoS: true}",
    "clusterDNS: [10.0.0.4]", "allowedUnsafeSysctls: [net.c]",
    "registerWithTaints: [{key: c, value: '3', effect: NoSchedule}]",
];

#[rustfmt::skip]
const BOTTLEROCKET: [&str; 6] = [
    "max-pods = 50", "registry-qps = 4", "kube-reserved.memory = \"4Gi\"", "cluster-dns-ip = \"10.0.0.5\"",
    "node-labels.team = \"c\"", "node-taints.d = [\"4:NoSchedule\", \"5:NoExecute\"]",
];

const TABLES: [&str; 3] = ["kube-reserved", "system-reserved", "eviction-hard"];
const ALWAYS_MERGED: [&str; 2] = ["node-labels", "feature-gates"];
const LISTS: [&str; 2] = ["cluster-dns", "allowed-unsafe-sysctls"];

/// This maps the name of each setting to the entries of it that are in force, by their keys.
type Winners = BTreeMap<String, BTreeMap<String, String>>;

/// Returns the kubelet settings that take effect on the group's nodes, for the OS and AMI mode in
/// `cell`. The kubelet's merge rules are deliberately implemented again here, as an independent
/// check of nodesmith's.
fn winners(group: &NodeGroup, cell: Cell) -> Winners {
    let mut winners = Winners::new();
    let mut flags_seen = Vec::new();
    for setting in group.kubelet_settings(cell) {
        let name = setting.name.as_str();
        let repeats_a_flag = flags_seen.contains(&setting.name);
        let adds = if ALWAYS_MERGED.contains(&name) {
            true
        } else if setting.via == Via::Flag {
            repeats_a_flag && (TABLES.contains(&name) || LISTS.contains(&name))
        } else {
            TABLES.contains(&name)
        };
        if setting.via == Via::Flag {
            flags_seen.push(setting.name.clone());
        }

        let entries = winners.entry(setting.name.clone()).or_default();
        if !adds {
            entries.clear();
        }
        for item in setting.items() {
            let (key, value) = item.split_once(['=', '<']).unwrap_or((item, ""));
            entries.insert(key.to_owned(), value.to_owned());
        }
    }

    // Bottlerocket has labels and taints in its own settings.
    for piece in group.user_data.of_kind(PieceKind::BottlerocketSettings) {
        for table in ["node-labels", "node-taints"] {
            for (key, values) in piece
                .spec_or_settings()
                .key("kubernetes")
                .key(table)
                .entries()
            {
                let values: Vec<_> = values.as_items().iter().map(|value| value.str()).collect();
                winners
                    .entry(table.to_owned())
                    .or_default()
                    .insert(key.clone(), values.join(" "));
            }
        }
    }
    winners.retain(|_, entries| !entries.is_empty());
    winners
}

/// Imports `user_data` and exports it again, and asserts that the same kubelet settings are in
/// force.
fn assert_same_winners(user_data: &str, os: Os) -> Result<(), TestCaseError> {
    let cell = Cell {
        os,
        mode: AmiMode::SelfManaged,
    };
    let hints = Hints {
        os: Some(os),
        mode: Some(cell.mode),
        ..Hints::default()
    };
    let source = &contents("file", user_data.as_bytes(), hints).groups[0];

    // The operator has read the comments about the values that lost, and deleted them.
    let preset = import(source).unwrap().document.to_string();
    let preset = preset.split("# NEEDS YOU").next().unwrap();
    let exported = export(&Document::parse(preset, PresetOrigin::default()).unwrap());
    prop_assert!(
        !exported.has_errors(),
        "{user_data}\n{preset}\n{:?}",
        exported.findings
    );

    let result = &contents("file", exported.text.as_bytes(), hints).groups[0];
    let expected = winners(source, cell);
    let mut actual = winners(result, cell);
    // If the input has no DNS address, the export derives one.
    if !expected.contains_key("cluster-dns") {
        actual.remove("cluster-dns");
    }
    prop_assert_eq!(actual, expected, "{}\n{}", user_data, preset);
    Ok(())
}

const ENDPOINT: &str = "https://0123.gr7.eu-west-1.eks.amazonaws.com";
const AUTHORITY: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==";

/// Generates a list of fewer than `limit` kubelet flags.
fn flags(limit: usize) -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(select(&FLAGS[..]), 0..limit)
}

/// Generates a MIME part with a NodeConfig that has some kubelet settings.
fn node_config() -> impl Strategy<Value = String> {
    (prop::sample::subsequence(&CONFIG[..], 0..5), flags(5)).prop_map(|(mut config, flags)| {
        config.dedup_by_key(|entry| entry.split(':').next());
        format!(
            "--B\nContent-Type: application/node.eks.aws\n\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  \
             cluster: {{name: prod, apiServerEndpoint: '{ENDPOINT}', certificateAuthority: {AUTHORITY}, cidr: 172.20.0.0/16}}\n  \
             kubelet:\n    config: {{{}}}\n    flags: {flags:?}\n\n",
            config.join(", ")
        )
    })
}

proptest! {
    #![proptest_config(Config {
        cases: 150,
        rng_seed: RngSeed::Fixed(21),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn import_keeps_the_effective_settings_of_several_node_configs(parts in prop::collection::vec(node_config(), 1..4)) {
        let header = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n";
        assert_same_winners(&format!("{header}{}--B--\n", parts.concat()), Os::Al2023)?;
    }

    #[test]
    fn import_keeps_the_effective_settings_of_a_bootstrap_sh_call(flags in flags(9), dns in select(vec!["", "--dns-cluster-ip 10.0.0.6"])) {
        let script = format!(
            "#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args '{}' {dns}\n",
            flags.join(" ")
        );
        assert_same_winners(&script, Os::Al2)?;
    }

    #[test]
    fn import_keeps_the_effective_settings_of_bottlerocket(settings in prop::sample::subsequence(&BOTTLEROCKET[..], 0..6)) {
        let text = format!(
            "[settings.kubernetes]\ncluster-name = \"prod\"\napi-server = \"{ENDPOINT}\"\ncluster-certificate = \"{AUTHORITY}\"\n{}\n",
            settings.join("\n")
        );
        assert_same_winners(&text, Os::Bottlerocket)?;
    }
}

#[test]
fn a_flag_beats_the_field_of_a_tool_which_beats_the_config() {
    // Karpenter's own field says 20, and the NodeConfig in the user data gives a second value.
    let class = |kubelet: &str| {
        format!(
            "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec:\n  amiFamily: AL2023\n  \
             kubelet: {{maxPods: 20}}\n  userData: |\n    apiVersion: node.eks.aws/v1alpha1\n    \
             kind: NodeConfig\n    spec: {{kubelet: {kubelet}}}\n"
        )
    };

    let with_flag = super::imported(&class("{flags: [--max-pods=30]}"), Hints::default()).document;
    assert_eq!(with_flag.field_text(Key::MaxPods), "30", "{with_flag}");

    let with_config = super::imported(&class("{config: {maxPods: 10}}"), Hints::default()).document;
    assert_eq!(with_config.field_text(Key::MaxPods), "20", "{with_config}");
}

#[test]
fn repeated_cluster_dns_flags_are_joined_without_duplicates() {
    let script = "#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args \
                  '--cluster-dns=10.0.0.2 --cluster-dns=10.0.0.3,10.0.0.2'\n";
    let preset = super::imported(script, Hints::default()).document;
    assert_eq!(preset.field_text(Key::ClusterDnsIp), "10.0.0.2,10.0.0.3");
}
