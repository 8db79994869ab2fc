//! These rules are about one value. A preset leaves a faulty value out, and so cannot be exported
//! with it.

use crate::finding::Rule;
use crate::rules::{Definition, Example, Sample};

pub const RULES: &[Definition] = &[
    Definition {
        rule: Rule::Syntax,
        summary: "The file does not parse",
        explanation: "Nothing can read it. Fix the line shown.",
        sources: &["https://github.com/bottlerocket-os/bottlerocket/issues/861"],
        checks: &[],
        examples: &[Example {
            input: Sample::Settings,
            faulty: r#"
[settings.kubernetes.node-labels]
example.com/tier = "gold""#,
            sound: r#"
[settings.kubernetes.node-labels]
"example.com/tier" = "gold""#,
        }],
    },
    Definition {
        rule: Rule::UnknownKey,
        summary: "A key that nothing reads",
        explanation: "The node would ignore the key or refuse to boot. Fix the spelling, or list a key that is newer than nodesmith in `bootstrap.allow-unknown`.",
        sources: &[
            "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/api/v1alpha1/nodeconfig_types.go",
        ],
        checks: &[],
        examples: &[Example {
            input: Sample::NodeConfig,
            faulty: "
kubelet:
  config: { maxPod: 20 }",
            sound: "
kubelet:
  config: { maxPods: 20 }",
        }],
    },
    Definition {
        rule: Rule::InvalidLabel,
        summary: "A label that breaks the syntax",
        explanation: "The kubelet exits at start. Use letters, digits, `-`, `_` and `.`, at most 63 of them.",
        sources: &["https://kubernetes.io/docs/concepts/overview/working-with-objects/labels/"],
        checks: &[],
        examples: &[Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--node-labels=team=-data"]"#,
            sound: r#"
kubelet:
  flags: ["--node-labels=team=data"]"#,
        }],
    },
    Definition {
        rule: Rule::ReservedLabel,
        summary: "A label that a node may not give itself",
        explanation: "The kubelet exits at start. Use a prefix of your own, or `node.kubernetes.io/`.",
        sources: &["https://github.com/aws/containers-roadmap/issues/2465"],
        checks: &[],
        examples: &[Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--node-labels=node-role.kubernetes.io/web=true"]"#,
            sound: r#"
kubelet:
  flags: ["--node-labels=node.kubernetes.io/web=true"]"#,
        }],
    },
    Definition {
        rule: Rule::InvalidTaint,
        summary: "A taint that breaks the syntax",
        explanation: "The kubelet exits at start. Write `key=value:Effect`, each key and effect once.",
        sources: &["https://github.com/pulumi/pulumi-eks/pull/1441"],
        checks: &[],
        examples: &[Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--register-with-taints=pool=web:NO_SCHEDULE"]"#,
            sound: r#"
kubelet:
  flags: ["--register-with-taints=pool=web:NoSchedule"]"#,
        }],
    },
    Definition {
        rule: Rule::InvalidArgument,
        summary: "An argument that the kubelet or the bootstrap does not take",
        explanation: "The program exits or ignores it. Write `--name=value` with a name that it knows.",
        sources: &[
            "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2645",
            "https://github.com/awslabs/amazon-eks-ami/issues/348",
        ],
        checks: &[],
        examples: &[Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--dns-cluster-ip=172.20.0.10"]"#,
            sound: r#"
kubelet:
  flags: ["--cluster-dns=172.20.0.10"]"#,
        }],
    },
    Definition {
        rule: Rule::RemovedFlag,
        summary: "A kubelet flag that this version no longer has",
        explanation: "The kubelet exits at start. Remove the flag.",
        sources: &["https://github.com/awslabs/amazon-eks-ami/issues/1398"],
        checks: &[],
        examples: &[Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--container-runtime=remote"]"#,
            sound: r#"
kubelet:
  flags: ["--v=2"]"#,
        }],
    },
    Definition {
        rule: Rule::OwnedFlag,
        summary: "A kubelet flag that the AMI sets",
        explanation: "Yours replaces the AMI's, on every node of the group. Remove it unless that is the aim.",
        sources: &[
            "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/internal/kubelet/config.go",
        ],
        checks: &[],
        examples: &[Example {
            input: Sample::NodeConfig,
            faulty: r#"
kubelet:
  flags: ["--node-ip=10.0.0.5"]"#,
            sound: r#"
kubelet:
  flags: ["--v=2"]"#,
        }],
    },
    Definition {
        rule: Rule::UnsafeValue,
        summary: "A value that would not survive the node's quoting",
        explanation: "It would reach the kubelet changed. Move the setting to `bootstrap.kubelet-config`.",
        sources: &[
            "https://github.com/awslabs/amazon-eks-ami/blob/0ab84280/templates/al2/runtime/bootstrap.sh",
        ],
        checks: &[],
        examples: &[Example {
            input: Sample::File("--os ubuntu --ami-mode custom"),
            faulty: "
#!/bin/bash
/etc/eks/bootstrap.sh prod --kubelet-extra-args '--eviction-hard=memory.available<1Gi'",
            sound: "
#!/bin/bash
/etc/eks/bootstrap.sh prod --kubelet-extra-args '--max-pods=20'",
        }],
    },
    Definition {
        rule: Rule::UnreadableFile,
        summary: "A script file cannot be used",
        explanation: "The path is relative to the preset, and must stay in its repository unless `--allow-outside` is given.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = { file = "missing.sh" }"#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "mkdir /srv/scratch""#,
        }],
    },
];
