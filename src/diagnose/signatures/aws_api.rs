//! The errors of AWS's APIs, which any program on a node can meet and prints in the same words.

use super::*;

/// Expands to the words in which the AWS CLI and the two Go SDKs say that they have no credentials.
macro_rules! no_credentials {
    () => {
        "(Unable to locate credentials|NoCredentialProviders|no EC2 IMDS role found)"
    };
}

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(Authenticated, concat!("[Kk]ubelet.*", no_credentials!()))
        .says("the kubelet finds no AWS credentials: the instance has no instance profile, or cannot reach the metadata service", ATTACH_A_ROLE).documented_at(USER_GUIDE),
    cause(Bootstrapped, no_credentials!())
        .says("the instance has no AWS credentials: it has no instance profile, or cannot reach the metadata service", ATTACH_A_ROLE).documented_at(USER_GUIDE),
    cause(Authenticated, r"not authorized to perform: ec2:DescribeInstances\b|(DescribeInstances|error listing AWS instances).*UnauthorizedOperation|UnauthorizedOperation.*calling the DescribeInstances")
        .says("the node's role lacks the permission ec2:DescribeInstances, which it needs to learn the node's name", "attach AmazonEKSWorkerNodePolicy to the role").documented_at(USER_GUIDE),
    cause(Bootstrapped, concat!(r"(Connect timeout on|Could not connect to the) endpoint URL: .{0,2}https://(api\.)?ecr[.-]|https://api\.ecr\..*", unreachable_host!()))
        .says("the node cannot reach the ECR API, so it cannot pull the pause image or any other image from ECR", "give the subnet a route to the internet, or the VPC endpoints ecr.api, ecr.dkr and s3").documented_at(BOOTSTRAP_SH),
    cause(Bootstrapped, r"provided file is not a console|Unable to retrieve the ECR password").role(SignatureRole::UnexplainedFailure)
        .says("the node got no password for ECR, so it cannot pull the pause image", "check that the instance has a role that may log in to ECR, and that the instance can reach the ECR API (ecr.api)").documented_at(BOOTSTRAP_SH),
    cause(Authenticated, concat!(r"(Connect timeout on|Could not connect to the) endpoint URL: .{0,2}https://ec2[.-]|https://ec2(-fips)?\.[\w-]+\.(amazonaws|api\.aws).*", unreachable_host!()))
        .says("the EC2 API cannot be reached from this subnet", "give the subnet a route or a VPC endpoint to EC2, and let the VPC endpoint's security group admit the nodes").documented_at(USER_GUIDE),
    cause(Ready, r#"(WebIdentityErr|AssumeRoleWithWebIdentity)(?<detail>(\\.|[^"])*)"#).role(SignatureRole::UnexplainedFailure)
        .says("a pod such as aws-node or Karpenter cannot assume the IAM role of its service account${detail}", "check the role's trust policy and the cluster's OIDC provider, and that the pod can reach STS")
        .documented_at("https://docs.aws.amazon.com/eks/latest/userguide/iam-roles-for-service-accounts.html"),
];
