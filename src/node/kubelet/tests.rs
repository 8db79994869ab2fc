use serde_json::{Value, json};

use super::*;
use crate::eks::kubelet::{KubeletNames, TAINTS};

fn flag(name: &str, value: &str) -> Setting {
    Setting::of_text(name, value, Via::Flag)
}

fn taints(typed: [&str; 2]) -> Setting {
    Setting::of_taints(&typed.map(|taint| taint.parse().unwrap()), Via::Flag)
}

fn config(key: &str, data: Value) -> Setting {
    Setting::of_data(KubeletNames::of_config(key), data, Via::Config)
}

/// Returns the values that still count once the kubelet has read them all.
fn on_a_node(settings: &[Setting]) -> Vec<&str> {
    let verdicts = settings.iter().zip(winners(settings));
    let kept = verdicts.filter(|(_, winner)| winner.is_none());
    kept.map(|(setting, _)| setting.value.as_str()).collect()
}

/// Returns the one value that a preset makes of the two.
fn in_a_preset([weaker, stronger]: &[Setting; 2]) -> String {
    let mut merged = weaker.clone();
    merge_as_a_preset(&mut merged, stronger.clone());
    merged.value
}

#[test]
fn a_flag_and_a_config_key_give_the_same_setting() {
    let typed = flag("eviction-hard", "memory.available<1Gi");
    let written = config("evictionHard", json!({ "memory.available": "1Gi" }));

    assert_eq!(written.name, "eviction-hard");
    assert_eq!(written.value, "memory.available<1Gi");
    assert_eq!(typed.data(), &json!({ "memory.available": "1Gi" }));
}

#[test]
fn a_repeated_list_flag_adds_up_in_both() {
    let given = [
        flag("allowed-unsafe-sysctls", "net.a"),
        flag("allowed-unsafe-sysctls", "net.b"),
    ];
    assert_eq!(on_a_node(&given), ["net.a", "net.b"]);
    assert_eq!(in_a_preset(&given), "net.a,net.b");
}

#[test]
fn a_list_flag_replaces_the_list_of_the_config_in_both() {
    let given = [
        config("allowedUnsafeSysctls", json!(["net.a"])),
        flag("allowed-unsafe-sysctls", "net.b"),
    ];
    assert_eq!(on_a_node(&given), ["net.b"]);
    assert_eq!(in_a_preset(&given), "net.b");
}

#[test]
fn only_the_kubelet_adds_up_dns_addresses() {
    let given = [
        flag("cluster-dns", "10.0.0.2"),
        flag("cluster-dns", "10.0.0.3"),
    ];
    assert_eq!(on_a_node(&given), ["10.0.0.2", "10.0.0.3"]);
    assert_eq!(in_a_preset(&given), "10.0.0.3");
}

#[test]
fn only_a_preset_merges_a_flag_into_a_table_of_the_config() {
    let given = [
        config("kubeReserved", json!({ "cpu": "1" })),
        flag("kube-reserved", "memory=2Gi"),
    ];
    assert_eq!(on_a_node(&given), ["memory=2Gi"]);
    assert_eq!(in_a_preset(&given), "cpu=1,memory=2Gi");
}

#[test]
fn feature_gates_merge_in_both() {
    let given = [
        config("featureGates", json!({ "A": true })),
        flag("feature-gates", "B=false"),
    ];
    assert_eq!(on_a_node(&given), ["A=true", "B=false"]);
    assert_eq!(in_a_preset(&given), "A=true,B=false");
}

#[test]
fn the_taints_flag_replaces_the_config_and_an_earlier_flag_but_not_the_groups_taints() {
    let given = [
        config(
            "registerWithTaints",
            json!([{ "key": "a", "effect": "NoSchedule" }]),
        ),
        Setting::of_text(TAINTS, "b:NoSchedule", Via::Field),
        flag(TAINTS, "c:NoSchedule"),
        flag(TAINTS, "d:NoSchedule"),
    ];
    assert_eq!(given[0].value, "a:NoSchedule");
    assert_eq!(on_a_node(&given), ["b:NoSchedule", "d:NoSchedule"]);
}

#[test]
fn a_preset_adds_up_taints_and_tells_of_one_that_it_replaces() {
    let mut merged = taints(["a=1:NoSchedule", "b:NoExecute"]);
    let changes = merge_as_a_preset(&mut merged, taints(["a=2:NoSchedule", "c:NoExecute"]));

    assert_eq!(merged.value, "b:NoExecute,a=2:NoSchedule,c:NoExecute");
    let expected = ChangedValue {
        subject: "a taint".to_owned(),
        new_value: "a=2:NoSchedule".to_owned(),
    };
    assert_eq!(changes, [expected]);
}
