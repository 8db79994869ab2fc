//! The span of a finding covers what is at fault, and not the whole of its line.
#![cfg(test)]

mod support;

use serde_json::{Value, json};
use support::Folder;

/// The JSON of the first finding of this rule.
fn finding(name: &str, text: &str, rule: &str) -> Value {
    let folder = Folder::new();
    folder.write(name, text);
    let run = folder.run(&format!("check {name} --format json"));

    let findings: Vec<Value> = serde_json::from_str(&run.out).unwrap();
    let found = findings.into_iter().find(|found| found["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {}", run.out))
}

fn spanned<'a>(name: &str, text: &'a str, rule: &str) -> &'a str {
    let span = &finding(name, text, rule)["span"];
    let offset = |end: &str| span[end].as_u64().unwrap() as usize;
    &text[offset("start")..offset("end")]
}

const PRESET: &str = r#"os = "al2023"
ami-mode = "managed"

[group]
private-networking = [true] # Why.

[bootstrap]
maxPods = 20
kubelet-args = ["--v=2 --registry-qsp=20"]
"#;

#[test]
fn in_a_preset() {
    assert_eq!(spanned("a.toml", PRESET, "invalid-value"), "[true]");
    assert_eq!(spanned("a.toml", PRESET, "unknown-key"), "maxPods");
    assert_eq!(
        spanned("a.toml", PRESET, "invalid-argument"),
        "--registry-qsp"
    );
}

#[test]
fn json_has_the_fix_of_a_preset() {
    assert_eq!(
        finding("a.toml", PRESET, "unknown-key")["fix"],
        json!({"edit": "rename", "new": "max-pods"})
    );
    assert_eq!(
        finding("a.toml", PRESET, "invalid-argument")["fix"],
        json!({"edit": "replace", "old": "--registry-qsp", "new": "--registry-qps"})
    );
    assert_eq!(
        finding("a.toml", PRESET, "invalid-value")["fix"],
        Value::Null
    );
}

#[test]
fn in_yaml() {
    let cluster = "apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: prod, region: eu-west-1}
managedNodeGroups:
  - {name: web, amiFamily: AmazonLinux2023, instanceType: m6i.larg, labells: {a: b}} # Why.
";
    assert_eq!(
        spanned("a.yaml", cluster, "unknown-instance-type"),
        "m6i.larg"
    );
    assert_eq!(spanned("a.yaml", cluster, "unknown-key"), "labells");
}

#[test]
fn in_toml() {
    let settings = "[settings.kubernetes]\nmax-pods = \"many\" # Why.\nregistry-qsp = 5\n";
    assert_eq!(spanned("a.toml", settings, "invalid-value"), "\"many\"");
    assert_eq!(spanned("a.toml", settings, "unknown-key"), "registry-qsp");
}

#[test]
fn in_hcl() {
    let module = r#"module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.0"
  eks_managed_node_groups = {
    web = { ami_type = "AL2023_x86_64_STANDARD", min_size = 1, disk_size = 5, use_custom_launch_template = false }
    api = { ami_type = "AL2023_x86_64_STANDARD", post_bootstrap_user_data = "useradd ops" }
  }
}
"#;
    assert_eq!(spanned("a.tf", module, "conflict"), "5");
    assert_eq!(
        spanned("a.tf", module, "dropped-input"),
        "post_bootstrap_user_data"
    );
}
