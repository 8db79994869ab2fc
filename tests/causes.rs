//! A finding names the real cause of a fault, such as a missing space, and stands on its line.

#![cfg(test)]

mod support;

use serde_json::Value;
use support::Folder;

const MANAGED_AL2023: &str = "--os al2023 --ami-mode managed";
const CUSTOM_AL2: &str = "--os al2 --ami-mode custom";

const NODE_CONFIG: &str = r#"MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="CUT"

--CUT
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config:
      podPidsLimit: 900
    flags:
      - --node-labels=tier=web
--CUT
Content-Type: text/x-shellscript

#!/bin/bash
date
--CUT--
"#;

const SCRIPT: &str = r"#!/bin/bash
/etc/eks/bootstrap.sh blue \
--use-max-pods false --kubelet-extra-args '--max-pods=20 --node-labels=a=b,c=d'
";

const EKSCTL: &str = "apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
managedNodeGroups:
  - name: web
    amiFamily: AmazonLinux2023
    labels:
      tier: web
    preBootstrapCommands:
      - touch /run/ready
";

/// One slip of the hand, and what the first error or warning about it has to say.
struct Slip {
    right: &'static str,
    typed: &'static str,
    line: u64,
    cause: &'static str,
}

/// Returns the errors and warnings that `check` finds in `text`.
fn faults(text: &str, flags: &str) -> Vec<Value> {
    let folder = Folder::new();
    folder.write("input", text);
    let run = folder.run(&format!("check input {flags} --format json"));

    let mut findings: Vec<Value> = serde_json::from_str(&run.out).unwrap();
    findings.retain(|finding| finding["severity"] != "note");
    findings
}

/// Asserts that the first fault of `text` is on `line`, and that its message has `cause` in it.
fn assert_cause(text: &str, flags: &str, line: u64, cause: &str) {
    let faults = faults(text, flags);
    let is_named = faults.first().is_some_and(|first| {
        first["line"] == line && first["message"].as_str().unwrap().contains(cause)
    });
    assert!(
        is_named,
        "wanted `{cause}` on line {line} of\n{text}\n{faults:#?}"
    );
}

/// Asserts that `sound` has no fault, and that each slip in it is named.
fn assert_slips_are_named(sound: &str, flags: &str, slips: &[Slip]) {
    assert_eq!(faults(sound, flags), Vec::<Value>::new());
    for slip in slips {
        let text = sound.replacen(slip.right, slip.typed, 1);
        assert_cause(&text, flags, slip.line, slip.cause);
    }
}

#[test]
fn slips_in_a_node_config_and_its_mime_are_named() {
    #[rustfmt::skip]
    let slips = [
        Slip { right: "kind: ", typed: "kind:", line: 8, cause: "space is missing after the colon" },
        Slip { right: "Limit: ", typed: "Limit:", line: 12, cause: "space is missing after the colon" },
        Slip { right: "- --node", typed: "---node", line: 14, cause: "space is missing after the hyphen" },
        Slip { right: "- --node", typed: "- -node", line: 14, cause: "only one hyphen" },
        Slip { right: "- --node", typed: "- - -node", line: 14, cause: "space between the two hyphens" },
        Slip { right: "=web", typed: "=web--max-pods=9", line: 14, cause: "space is missing before --max-pods" },
        Slip { right: "MIME-", typed: "\nMIME-", line: 1, cause: "blank line" },
        Slip { right: "1.0\n", typed: "1.0\n\n", line: 1, cause: "blank line" },
        Slip { right: "--CUT\n", typed: "--CUT\n\n", line: 5, cause: "blank line" },
        Slip { right: "#!", typed: "\n#!", line: 19, cause: "blank line" },
        Slip { right: "#!", typed: "# !", line: 18, cause: "space between # and !" },
        Slip { right: "--CUT--", typed: "--CUT--\"", line: 20, cause: "resembles the closing" },
        Slip { right: "date\n", typed: "date", line: 19, cause: "resembles the closing" },
    ];
    assert_slips_are_named(NODE_CONFIG, MANAGED_AL2023, &slips);
}

#[test]
fn slips_in_a_call_of_the_bootstrap_are_named() {
    #[rustfmt::skip]
    let slips = [
        Slip { right: "\\\n", typed: "\\\n\n", line: 4, cause: "blank line follows the backslash" },
        Slip { right: "\\\n", typed: "\\ \n", line: 3, cause: "space follows the backslash" },
        Slip { right: " \\\n", typed: "\\\n", line: 3, cause: "space is missing before the backslash" },
        Slip { right: "false ", typed: "false", line: 3, cause: "space is missing before --kubelet-extra-args" },
        Slip { right: "args '", typed: "args'", line: 3, cause: "space is missing between" },
        Slip { right: "--use", typed: "- -use", line: 3, cause: "space splits --use-max-pods" },
        Slip { right: "--max", typed: "- -max", line: 3, cause: "space splits --max-pods" },
        Slip { right: "20 ", typed: "20", line: 3, cause: "space is missing before --node-labels" },
        Slip { right: "b,c", typed: "b, c", line: 3, cause: "space after a comma" },
    ];
    assert_slips_are_named(SCRIPT, CUSTOM_AL2, &slips);
}

#[test]
fn slips_in_a_tools_yaml_are_named() {
    #[rustfmt::skip]
    let slips = [
        Slip { right: "Family: ", typed: "Family:", line: 5, cause: "space is missing after the colon" },
        Slip { right: "tier: ", typed: "tier:", line: 7, cause: "space is missing after the colon" },
        Slip { right: "- touch", typed: "-touch", line: 9, cause: "space is missing after the hyphen" },
    ];
    assert_slips_are_named(EKSCTL, "", &slips);
}

#[test]
fn a_node_config_that_a_script_writes_cannot_name_the_cluster() {
    let script = "#!/bin/bash
tee /etc/eks/nodeadm.d/cluster.yaml <<'END'
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: blue, apiServerEndpoint: 'https://blue.example', certificateAuthority: YQ==, cidr: 10.100.0.0/16}
END
";
    let flags = "--os al2023 --ami-mode custom";
    assert_cause(script, flags, 6, "before any script runs");

    let with_its_own_init =
        format!("{script}nodeadm init -c file:///etc/eks/nodeadm.d/cluster.yaml\n");
    let faults = faults(&with_its_own_init, flags);
    assert!(faults.iter().all(|fault| fault["rule"] != "no-bootstrap"));
}

#[test]
fn a_stage_that_ends_in_a_character_of_several_bytes_is_reported_at_its_line() {
    let group = "apiVersion: instancemgr.keikoproj.io/v1alpha1
kind: InstanceGroup
spec:
  provisioner: eks
  eks:
    configuration:
      userData:
        - {stage: PreBootstrap, data: echo café}
        - {stage: PreBootstrap, data: echo two}
";
    assert_cause(group, "", 8, "no final newline");
}
