//! This rule finds that a value which the export or the node needs is missing. The cluster's
//! details are checked where they are read.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::kubelet::TAINTS;
use crate::eks::label::UNREGISTERED;
use crate::eks::{Os, Target};
use crate::finding::{Finding, Rule};
use crate::node::kubelet::Via;
use crate::node::{Node, PieceKind};
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::MissingValue,
    summary: "A value that the export or the node needs is missing",
    explanation: "Set the missing value, since the export or the node cannot work without it. If a preset lacks a detail of the cluster, such as its endpoint, you can instead pass `--cluster-file`, or export to a target that looks the cluster up.",
    sources: &[
        "https://github.com/aws/karpenter-provider-aws/issues/6821",
        "https://github.com/awslabs/amazon-eks-ami/issues/1678",
    ],
    checks: &[
        Check::Node(missing_unregistered_taint),
        Check::Node(replaced_unregistered_taint),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Preset,
            faulty: r#"
os = "al2"
ami-mode = "self-managed""#,
            sound: r#"
os = "al2"
ami-mode = "self-managed"
cluster.name = "prod""#,
        },
        Example {
            kind: ExampleKind::FileToCheck("--os al2"),
            faulty: "
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: { name: web }
spec:
  amiFamily: Custom
  amiSelectorTerms: [{ id: ami-0123456789abcdef0 }]
  userData: |
    #!/bin/bash
    /etc/eks/bootstrap.sh prod",
            sound: r#"
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: { name: web }
spec:
  amiFamily: Custom
  amiSelectorTerms: [{ id: ami-0123456789abcdef0 }]
  userData: |
    #!/bin/bash
    /etc/eks/bootstrap.sh prod --kubelet-extra-args \
      --register-with-taints=karpenter.sh/unregistered:NoExecute"#,
        },
    ],
};

/// Warns when user data for Karpenter's `Custom` AMI family joins the node without the
/// `karpenter.sh/unregistered` taint.
fn missing_unregistered_taint(node: &Node) -> Vec<Finding> {
    // For every AMI family but `Custom`, Karpenter appends its own bootstrap, with the taint.
    let has_the_custom_family =
        node.tool == Target::Karpenter && node.bootstrap_appended_by.is_none();
    // Kubelet settings that nodesmith cannot resolve may include the taint.
    if !has_the_custom_family || node.has_unknown_kubelet_settings {
        return Vec::new();
    }
    if may_have_unregistered_taint(node) {
        return Vec::new();
    }

    let joining_piece = node.pieces().find(|piece| {
        piece.calls_bootstrap()
            || matches!(
                piece.kind,
                PieceKind::NodeConfig | PieceKind::BottlerocketSettings
            )
    });
    let Some(piece) = joining_piece else {
        return Vec::new();
    };

    let message = format!(
        "with amiFamily Custom the user data has to register the taint {UNREGISTERED}:NoExecute, or pods may start before Karpenter is ready"
    );
    let help = if node.os == Os::Bottlerocket {
        "add the taint to settings.kubernetes.node-taints"
    } else {
        "add the taint to --register-with-taints"
    };
    vec![
        Finding::warning(Rule::MissingValue, message)
            .help(help)
            .at_place(piece.at()),
    ]
}

/// Says whether the user data or a kubelet setting mentions the `karpenter.sh/unregistered` taint,
/// or a part that we cannot read, such as an `#include`, may add it.
fn may_have_unregistered_taint(node: &Node) -> bool {
    let is_in_user_data = node.user_data_mentions(UNREGISTERED);
    let is_in_a_setting = node
        .kubelet
        .iter()
        .any(|setting| setting.flag_value.contains(UNREGISTERED));
    is_in_user_data || is_in_a_setting || node.has_opaque_pieces()
}

/// Warns of a taint flag on AL2023 that replaces the taints of Karpenter's own NodeConfig.
/// Karpenter gives those as `registerWithTaints`, and a flag beats the kubelet's config.
/// <https://github.com/aws/karpenter-provider-aws/blob/main/pkg/providers/amifamily/bootstrap/nodeadm.go>
fn replaced_unregistered_taint(node: &Node) -> Vec<Finding> {
    // Karpenter appends its NodeConfig for every AMI family but `Custom`.
    let karpenter_appends_a_config =
        node.tool == Target::Karpenter && node.bootstrap_appended_by.is_some();
    if !karpenter_appends_a_config || node.os != Os::Al2023 {
        return Vec::new();
    }
    let last_flag = node
        .kubelet
        .iter()
        .rfind(|setting| setting.has_flag_name(TAINTS) && setting.via == Via::Flag);
    let Some(flag) = last_flag else {
        return Vec::new();
    };
    if flag.flag_value.contains(UNREGISTERED) || unknown::has_placeholder(&flag.flag_value) {
        return Vec::new();
    }

    let message = format!(
        "--register-with-taints replaces all of Karpenter's taints, including {UNREGISTERED}, so pods may start before Karpenter is ready"
    );
    let help = "remove --register-with-taints, and list your taints under taints or startupTaints in the NodePool";
    vec![
        Finding::warning(Rule::MissingValue, message)
            .help(help)
            .at_place(flag.at.clone()),
    ]
}
