//! A call of AWS that the node's role has no right to.

use super::{Check, Definition, Example, Sample};
use crate::finding::{Finding, Rule, message};
use crate::node::{Invocation, Node};
use crate::preset::Key;
use crate::syntax::{text, unknown};

pub const RULE: Definition = Definition {
    rule: Rule::MissingRight,
    summary: "A call of the aws CLI that none of the policies of the node's role allows",
    explanation: "The call fails with AccessDenied. The role that an export makes has only what a node needs to join and to pull images. It is a note, since a bucket's or a key's own policy may allow the call. Nothing is said where the role is yours, or has a policy that nodesmith cannot read.",
    sources: &["https://docs.aws.amazon.com/eks/latest/userguide/create-node-role.html"],
    checks: &[Check::EachEdit(call)],
    examples: &[Example {
        input: Sample::Preset,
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

/// The starts of the calls that need no right, or one that AWS's three policies for a node give.
/// <https://docs.aws.amazon.com/aws-managed-policy/latest/reference/AmazonEKSWorkerNodePolicy.html>
/// <https://docs.aws.amazon.com/aws-managed-policy/latest/reference/AmazonEC2ContainerRegistryReadOnly.html>
/// <https://docs.aws.amazon.com/aws-managed-policy/latest/reference/AmazonEKS_CNI_Policy.html>
#[rustfmt::skip]
const ALLOWED: [&str; 24] = [
    "configure", "help", "sts ", "eks describe-cluster", "eks update-kubeconfig", "eks get-token", "ecr get-",
    "ecr batch-get-", "ecr batch-check-", "ecr describe-", "ecr list-", "ec2 describe-instances", "ec2 describe-instance-types",
    "ec2 describe-route-tables", "ec2 describe-security-groups", "ec2 describe-subnets", "ec2 describe-volumes",
    "ec2 describe-vpcs", "ec2 describe-tags", "ec2 describe-network-interfaces", "ec2 modify-network-interface",
    "ec2 attach-network-interface", "ec2 create-network-interface", "ec2 assign-",
];

/// The options of the CLI itself that take no value.
const SWITCHES: [&str; 5] = [
    "--debug",
    "--no-paginate",
    "--no-verify-ssl",
    "--no-cli-pager",
    "--version",
];

/// Services whose policies are named otherwise than their commands.
#[rustfmt::skip]
const POLICY_WORDS: [(&str, &str); 5] =
    [("s3api", "s3"), ("logs", "cloudwatch"), ("efs", "elasticfilesystem"), ("ecr", "containerregistry"), ("elbv2", "loadbalancing")];

fn call(node: &Node, Invocation { piece, command, .. }: Invocation) -> Option<Finding> {
    let grants = node
        .machine
        .grants
        .as_ref()
        .filter(|_| command.program() == "aws")?;
    let has_other_keys = command.has("--no-sign-request")
        || command.mentions("--profile")
        || ["AWS_ACCESS_KEY_ID", "AWS_PROFILE", "aws configure"]
            .iter()
            .any(|own| piece.text.contains(own));
    let is_a_value = |previous: &String| {
        previous.starts_with("--")
            && !previous.contains('=')
            && !SWITCHES.contains(&previous.as_str())
    };
    let pairs = command.words.array_windows();
    let mut words =
        pairs.filter(|[previous, word]| !is_a_value(previous) && !word.starts_with('-'));
    let ([_, service], operation) = (words.next()?, words.next().map_or("", |[_, word]| word));
    let call = format!("{service} {operation}");
    let word = POLICY_WORDS
        .iter()
        .find(|(own, _)| own == service)
        .map_or(service.as_str(), |row| row.1);
    let may_allow = |grant: &String| {
        let grant = grant.to_lowercase();
        grant.contains(word)
            || ["administrator", "poweruser"]
                .iter()
                .any(|own| grant.starts_with(own))
            || grant == "readonlyaccess"
    };
    if has_other_keys
        || unknown::is_in(&call)
        || ALLOWED.iter().any(|start| call.starts_with(start))
        || grants.iter().any(may_allow)
    {
        return None;
    }
    let message = format!(
        "no policy of the nodes' role allows `aws {}`, so it is likely to fail with AccessDenied",
        text::excerpt(call.trim_end())
    );
    Some(
        Finding::note(Rule::MissingRight, message)
            .help(message!["add a policy that does to ", Key::Policies]),
    )
}
