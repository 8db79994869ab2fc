//! This rule finds a setting that a stronger one replaces.

use super::{Check, Definition, Example, ExampleKind};
use crate::boot::Actor;
use crate::eks::Target;
use crate::finding::{Finding, Message, Rule, Term, message};
use crate::node::Node;
use crate::node::kubelet::{self, Setting, Via};
use crate::preset::Key;
use crate::syntax::text;

pub const RULE: Definition = Definition {
    rule: Rule::Overridden,
    summary: "One setting is given twice, and one of the values is ignored",
    explanation: "When a setting is given twice, only one value takes effect: for example, a kubelet flag wins over the same setting in the kubelet's config. Keep the value that you want, and remove the other.",
    sources: &[
        "https://github.com/awslabs/amazon-eks-ami/issues/2540",
        "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/2183",
    ],
    checks: &[
        Check::Node(replaced_kubelet_settings),
        Check::Node(replaced_max_pods_expression),
    ],
    examples: &[
        Example {
            kind: ExampleKind::NodeConfig,
            faulty: r#"
kubelet:
  maxPodsExpression: "max_pods - 4"
  config: { maxPods: 20 }"#,
            sound: r#"
kubelet:
  maxPodsExpression: "max_pods - 4""#,
        },
        Example {
            kind: ExampleKind::FileToCheck("--os al2023 --ami-mode managed"),
            faulty: r#"
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config: { registryPullQPS: 10 }
    flags: ["--registry-qps=20"]
--B--"#,
            sound: r#"
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    flags: ["--registry-qps=20"]
--B--"#,
        },
    ],
};

/// Warns of each kubelet setting from the user that is overridden by a kubelet flag, or by a field
/// of the provisioning tool (such as Karpenter's `spec.kubelet`).
fn replaced_kubelet_settings(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (setting, winner) in node
        .kubelet
        .iter()
        .zip(kubelet::overrider_of_each(&node.kubelet))
    {
        // Only the user's own values are reported. One config file overriding another is normal
        // layering.
        if let Some(winner) = winner
            && setting.is_user_written()
            && winner.via != Via::ConfigFile
        {
            findings.push(overridden_by(setting, winner));
        }
    }
    findings
}

/// Builds the warning that the user's kubelet `setting` is replaced by the value `winner`.
fn overridden_by(setting: &Setting, winner: &Setting) -> Finding {
    let winner_source = match (&winner.at, winner.via) {
        (Some(at), Via::Flag) => format!("the flag on line {}", at.line + 1),
        (Some(at), _) => format!("the field on line {}", at.line + 1),
        (None, _) => winner.actor.name().to_owned(),
    };
    let message = format!(
        "{winner_source} sets {} to {}, which replaces this value",
        setting.name,
        text::excerpt(&winner.flag_value)
    );

    let help = if winner.actor == Actor::Operator {
        "set this kubelet setting in only one place; if it takes a list, put all of the items there"
            .into()
    } else {
        message![
            "change the value that wins instead; ",
            Term::Explain,
            " shows where it is set"
        ]
    };
    Finding::warning(Rule::Overridden, message)
        .help(help)
        .at_place(setting.at.clone())
}

/// Reports a `maxPodsExpression` that loses to a plain `maxPods` from the operator, EKS or
/// Karpenter.
fn replaced_max_pods_expression(node: &Node) -> Vec<Finding> {
    let Some(expression) = node
        .user_written_config_values("kubelet.maxPodsExpression")
        .next_back()
    else {
        return Vec::new();
    };
    let Some((who_sets, help)) = who_sets_max_pods(node) else {
        return Vec::new();
    };

    let message = format!(
        "{who_sets} maxPods as a number, which overrides maxPodsExpression as the pod limit; the expression then affects only how much memory is reserved"
    );
    let finding = Finding::warning(Rule::Overridden, message).help(help);
    vec![finding.at_place(expression.at.clone())]
}

/// If anyone sets the kubelet's `maxPods`, returns the start of a message that says who, such as
/// "EKS always sets", and advice on how to choose the pod limit then.
fn who_sets_max_pods(node: &Node) -> Option<(&'static str, Message)> {
    let operator_sets_max_pods = node
        .kubelet
        .iter()
        .any(|setting| setting.name == "max-pods" && setting.is_user_written());
    let karpenter_adds_a_config =
        node.bootstrap_appended_by.is_some() && node.tool == Target::Karpenter;

    if operator_sets_max_pods {
        let help = "keep either maxPods or maxPodsExpression";
        Some(("you also set", help.into()))
    } else if node.does_eks_append_bootstrap() {
        let help = message![
            "pass the kubelet flag --max-pods, as ",
            Key::MaxPods,
            " does"
        ];
        Some(("EKS always sets", help))
    } else if karpenter_adds_a_config {
        let help = message!["set spec.kubelet.maxPods, as ", Key::MaxPods, " does"];
        Some(("Karpenter always sets", help))
    } else {
        None
    }
}
