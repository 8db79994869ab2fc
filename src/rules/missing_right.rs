//! This rule finds a call of the aws CLI that the node's role has no right to make.

use super::{Check, Definition, Example, ExampleKind};
use crate::finding::{Finding, Rule, message};
use crate::node::{Invocation, Node};
use crate::preset::Key;
use crate::syntax::script::Command;
use crate::syntax::{text, unknown};

pub const RULE: Definition = Definition {
    rule: Rule::MissingRight,
    summary: "No policy of the node's IAM role allows a call of the aws CLI",
    explanation: "The node role that an export creates may only join the cluster and pull images, so other `aws` commands fail with AccessDenied until you add a policy. The finding is only a note, since a bucket's or a key's own policy may allow the command. Nothing is reported if you supply the role, or if it has a policy that nodesmith cannot read.",
    sources: &["https://docs.aws.amazon.com/eks/latest/userguide/create-node-role.html"],
    checks: &[Check::EachCommandReportedOnce(call_without_a_policy)],
    examples: &[Example {
        kind: ExampleKind::Preset,
        faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "aws s3 cp s3://assets/agent /opt/agent""#,
        sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
group.policies = ["AmazonS3ReadOnlyAccess"]
commands.pre = "aws s3 cp s3://assets/agent /opt/agent""#,
    }],
};

/// A call that starts like this needs no right, or one that AWS's three policies for a node give.
/// <https://docs.aws.amazon.com/aws-managed-policy/latest/reference/AmazonEKSWorkerNodePolicy.html>
/// <https://docs.aws.amazon.com/aws-managed-policy/latest/reference/AmazonEC2ContainerRegistryReadOnly.html>
/// <https://docs.aws.amazon.com/aws-managed-policy/latest/reference/AmazonEKS_CNI_Policy.html>
#[rustfmt::skip]
const ALWAYS_ALLOWED_CALLS: [&str; 24] = [
    "configure", "help", "sts ", "eks describe-cluster", "eks update-kubeconfig", "eks get-token", "ecr get-",
    "ecr batch-get-", "ecr batch-check-", "ecr describe-", "ecr list-", "ec2 describe-instances", "ec2 describe-instance-types",
    "ec2 describe-route-tables", "ec2 describe-security-groups", "ec2 describe-subnets", "ec2 describe-volumes",
    "ec2 describe-vpcs", "ec2 describe-tags", "ec2 describe-network-interfaces", "ec2 modify-network-interface",
    "ec2 attach-network-interface", "ec2 create-network-interface", "ec2 assign-",
];

/// These options of the CLI itself take no value.
const OPTIONS_WITHOUT_A_VALUE: [&str; 5] = [
    "--debug",
    "--no-paginate",
    "--no-verify-ssl",
    "--no-cli-pager",
    "--version",
];

/// Each pair is a service's name in the CLI, and the different word by which its policies name it.
#[rustfmt::skip]
const POLICY_WORDS: [(&str, &str); 5] =
    [("s3api", "s3"), ("logs", "cloudwatch"), ("efs", "elasticfilesystem"), ("ecr", "containerregistry"), ("elbv2", "loadbalancing")];

/// Reports a call of the aws CLI that no policy of the node's IAM role seems to allow. Nothing is
/// reported unless all of the role's policies are known.
fn call_without_a_policy(node: &Node, invocation: Invocation) -> Option<Finding> {
    // These are the role's policy names and IAM actions, beyond those that every node needs.
    let permissions = node.machine.extra_role_permissions.as_ref()?;
    if invocation.command.program() != "aws" || may_use_other_credentials(invocation) {
        return None;
    }

    let mut words = positional_words(invocation.command);
    let service = words.next()?;
    let operation = words.next().unwrap_or_default();
    let call = format!("{service} {operation}");

    let is_always_allowed = ALWAYS_ALLOWED_CALLS
        .iter()
        .any(|start| call.starts_with(start));
    let may_be_granted = permissions
        .iter()
        .any(|permission| may_allow(permission, service));
    if unknown::has_placeholder(&call) || is_always_allowed || may_be_granted {
        return None;
    }

    let message = format!(
        "no policy of the nodes' IAM role allows `aws {}`, so the call is likely to fail with AccessDenied",
        text::excerpt(call.trim_end())
    );
    let help = message!["add a policy that allows the call to ", Key::Policies];
    Some(Finding::note(Rule::MissingRight, message).help(help))
}

/// Says whether a call of the aws CLI may not use the node's IAM role, because it is unsigned, or
/// because the script sets up a profile or access keys.
fn may_use_other_credentials(Invocation { piece, command, .. }: Invocation) -> bool {
    const SIGNS_OF_CREDENTIALS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_PROFILE", "aws configure"];
    command.has_argument("--no-sign-request")
        || command.mentions("--profile")
        || SIGNS_OF_CREDENTIALS
            .iter()
            .any(|sign| piece.text.contains(sign))
}

/// Returns the arguments of an aws command that are neither options nor the values of options.
fn positional_words(command: &Command) -> impl Iterator<Item = &str> {
    // Each word is looked at with the one before it, which also leaves out the program's name.
    command
        .words
        .array_windows()
        .filter(|[previous, word]| !expects_a_value(previous) && !word.starts_with('-'))
        .map(|[_, word]| word.as_str())
}

/// Says whether the word is an option of the aws CLI whose value is the next word.
fn expects_a_value(word: &str) -> bool {
    word.starts_with("--") && !word.contains('=') && !OPTIONS_WITHOUT_A_VALUE.contains(&word)
}

/// Guesses whether a `permission`, which is the name of an IAM policy or action, allows calls to an
/// aws CLI `service`. For example, `AmazonS3ReadOnlyAccess` matches `s3` and `s3api`.
fn may_allow(permission: &str, service: &str) -> bool {
    let permission = permission.to_lowercase();
    let policy_word = match POLICY_WORDS
        .iter()
        .find(|(cli_name, _)| *cli_name == service)
    {
        Some((_, policy_word)) => *policy_word,
        None => service,
    };

    let covers_every_service = permission.starts_with("administrator")
        || permission.starts_with("poweruser")
        || permission == "readonlyaccess";
    covers_every_service || permission.contains(policy_word)
}
