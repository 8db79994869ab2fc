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
    Setting::of_data(KubeletNames::of_config(key), data, Via::ConfigFile)
}

/// Returns the values that the kubelet does not override, given `settings` in rising precedence.
fn kept_by_the_kubelet(settings: &[Setting]) -> Vec<&str> {
    let verdicts = settings.iter().zip(overrider_of_each(settings));
    let kept = verdicts.filter(|(_, winner)| winner.is_none());
    kept.map(|(setting, _)| setting.flag_value.as_str())
        .collect()
}

/// Merges two values of one setting by a preset's rules, and returns the result.
fn merged_by_a_preset([weaker, stronger]: &[Setting; 2]) -> String {
    let mut merged = weaker.clone();
    merge_as_a_preset(&mut merged, stronger.clone());
    merged.flag_value
}

#[test]
fn a_flag_and_a_config_key_give_the_same_setting() {
    let typed = flag("eviction-hard", "memory.available<1Gi");
    let written = config("evictionHard", json!({ "memory.available": "1Gi" }));

    assert_eq!(written.name, "eviction-hard");
    assert_eq!(written.flag_value, "memory.available<1Gi");
    assert_eq!(typed.config_value(), &json!({ "memory.available": "1Gi" }));
}

#[test]
fn the_kubelet_and_a_preset_both_combine_repeated_list_flags() {
    let given = [
        flag("allowed-unsafe-sysctls", "net.a"),
        flag("allowed-unsafe-sysctls", "net.b"),
    ];
    assert_eq!(kept_by_the_kubelet(&given), ["net.a", "net.b"]);
    assert_eq!(merged_by_a_preset(&given), "net.a,net.b");
}

#[test]
fn a_list_flag_replaces_the_config_list_for_the_kubelet_and_in_a_preset() {
    let given = [
        config("allowedUnsafeSysctls", json!(["net.a"])),
        flag("allowed-unsafe-sysctls", "net.b"),
    ];
    assert_eq!(kept_by_the_kubelet(&given), ["net.b"]);
    assert_eq!(merged_by_a_preset(&given), "net.b");
}

#[test]
fn only_the_kubelet_adds_up_dns_addresses() {
    let given = [
        flag("cluster-dns", "10.0.0.2"),
        flag("cluster-dns", "10.0.0.3"),
    ];
    assert_eq!(kept_by_the_kubelet(&given), ["10.0.0.2", "10.0.0.3"]);
    assert_eq!(merged_by_a_preset(&given), "10.0.0.3");
}

#[test]
fn only_a_preset_merges_a_flag_into_a_table_of_the_config() {
    let given = [
        config("kubeReserved", json!({ "cpu": "1" })),
        flag("kube-reserved", "memory=2Gi"),
    ];
    assert_eq!(kept_by_the_kubelet(&given), ["memory=2Gi"]);
    assert_eq!(merged_by_a_preset(&given), "cpu=1,memory=2Gi");
}

#[test]
fn the_kubelet_and_a_preset_both_merge_feature_gates() {
    let given = [
        config("featureGates", json!({ "A": true })),
        flag("feature-gates", "B=false"),
    ];
    assert_eq!(kept_by_the_kubelet(&given), ["A=true", "B=false"]);
    assert_eq!(merged_by_a_preset(&given), "A=true,B=false");
}

#[test]
fn the_taints_flag_replaces_the_config_and_an_earlier_flag_but_not_the_groups_taints() {
    let given = [
        config(
            "registerWithTaints",
            json!([{ "key": "a", "effect": "NoSchedule" }]),
        ),
        // `Via::ToolField` makes this a taint of the node group itself.
        Setting::of_text(TAINTS, "b:NoSchedule", Via::ToolField),
        flag(TAINTS, "c:NoSchedule"),
        flag(TAINTS, "d:NoSchedule"),
    ];
    assert_eq!(given[0].flag_value, "a:NoSchedule");
    assert_eq!(
        kept_by_the_kubelet(&given),
        ["b:NoSchedule", "d:NoSchedule"]
    );
}

#[test]
fn a_preset_combines_taints_and_reports_one_that_it_overwrites() {
    let mut merged = taints(["a=1:NoSchedule", "b:NoExecute"]);
    let changes = merge_as_a_preset(&mut merged, taints(["a=2:NoSchedule", "c:NoExecute"]));

    assert_eq!(merged.flag_value, "b:NoExecute,a=2:NoSchedule,c:NoExecute");
    let expected = ChangedValue {
        subject: "a taint".to_owned(),
        new_value: "a=2:NoSchedule".to_owned(),
    };
    assert_eq!(changes, [expected]);
}
