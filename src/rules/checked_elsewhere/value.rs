//! These rules are about one value. A faulty value is left out when a preset is read, so it never
//! reaches an export.

use crate::finding::Rule;
use crate::rules::{Definition, Example, ExampleKind};

pub const RULES: &[Definition] = &[
    Definition {
        rule: Rule::Syntax,
        summary: "The file does not parse",
        explanation: "No tool can read a file that has a syntax error. Correct the syntax, and check the file again.",
        sources: &["https://github.com/bottlerocket-os/bottlerocket/issues/861"],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::BottlerocketSettings,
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
        summary: "A key is not one that nodesmith or the node knows",
        explanation: "The node would ignore an unknown key, or refuse to boot. Fix the spelling. If the key is newer than nodesmith, list it in `bootstrap.allow-unknown`.",
        sources: &[
            "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/api/v1alpha1/nodeconfig_types.go",
        ],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::NodeConfig,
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
        summary: "A node label is not valid in Kubernetes",
        explanation: "An invalid label makes the kubelet exit at start. Use only letters, digits, `-`, `_` and `.`, and at most 63 characters.",
        sources: &["https://kubernetes.io/docs/concepts/overview/working-with-objects/labels/"],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::NodeConfig,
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
        summary: "A node may not give itself this label",
        explanation: "A label with a reserved prefix makes the kubelet exit at start. Use a prefix of your own, or `node.kubernetes.io/`.",
        sources: &["https://github.com/aws/containers-roadmap/issues/2465"],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::NodeConfig,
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
        summary: "A taint is not valid in Kubernetes",
        explanation: "An invalid taint makes the kubelet exit at start. Write each taint as `key=value:Effect`, and use each pair of key and effect only once.",
        sources: &["https://github.com/pulumi/pulumi-eks/pull/1441"],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::NodeConfig,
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
        summary: "The kubelet or the bootstrap script does not accept an argument",
        explanation: "Given an argument that it does not know, the kubelet or the bootstrap script exits or ignores it. Write `--name=value`, with a name that the program knows.",
        sources: &[
            "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2645",
            "https://github.com/awslabs/amazon-eks-ami/issues/348",
        ],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::NodeConfig,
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
        summary: "A kubelet flag no longer exists in this Kubernetes version",
        explanation: "A flag that Kubernetes has removed makes the kubelet exit at start. Remove the flag.",
        sources: &["https://github.com/awslabs/amazon-eks-ami/issues/1398"],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::NodeConfig,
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
        summary: "You set a kubelet flag that the AMI sets itself",
        explanation: "The AMI sets some kubelet flags itself, such as `--node-ip`. If you set one too, your value replaces the AMI's on every node of the group. Remove the flag, unless that is what you want.",
        sources: &[
            "https://github.com/awslabs/amazon-eks-ami/blob/81fec2e8/nodeadm/internal/kubelet/config.go",
        ],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::NodeConfig,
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
        summary: "The shell on the node would change a value that you pass to the kubelet",
        explanation: "A kubelet flag that passes through a shell arrives changed if its value has a special character, such as `<`. Move the setting to `bootstrap.kubelet-config`.",
        sources: &[
            "https://github.com/awslabs/amazon-eks-ami/blob/0ab84280/templates/al2/runtime/bootstrap.sh",
        ],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToCheck("--os ubuntu --ami-mode custom"),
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
        summary: "A script file that the preset names cannot be used",
        explanation: "The path of a script file is relative to the preset that names it. The file must exist, and must be inside the preset's repository unless you pass `--allow-outside`.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Preset,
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
