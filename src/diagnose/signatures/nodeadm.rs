//! The lines that nodeadm writes on AL2023.

use super::*;

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    harmless(r"no config found in directory", "nodeadm has no drop-in files, and needs none", NODEADM),
    harmless(r"failed to load cached config", "nodeadm has no cached config yet in its first phase, which is normal", NODEADM),
    cause(InstanceDetailsFetched, r"GetUserData.*StatusCode: 404")
        .says("the instance has no user data; EKS adds no user data of its own when the launch template names an AMI id", "give the launch template a NodeConfig; in terraform-aws-eks, set enable_bootstrap_user_data")
        .caught_by(Rule::NoBootstrap).suspect_keys(&[Key::AmiMode]).documented_at(NODEADM),
    cause(InstanceDetailsFetched, r"nodeadm.*operation error ec2imds: .*(deadline exceeded|timeout|no route to host|network is unreachable|connection refused|StatusCode: 403)")
        .says("nodeadm cannot reach the instance metadata service", "turn the metadata endpoint on in the launch template, and keep 169.254.169.254 out of any proxy and firewall rule").documented_at(NODEADM),
    cause(InstanceDetailsFetched, r"could not find NodeConfig within UserData")
        .says("the user data has no NodeConfig part; EKS adds no NodeConfig of its own when the launch template names an AMI id", "add an application/node.eks.aws part with the cluster's details; in terraform-aws-eks, set enable_bootstrap_user_data")
        .caught_by(Rule::NoBootstrap).suspect_keys(&[Key::AmiMode]).documented_at(NODEADM),
    cause(InstanceDetailsFetched, r#"(failed to decode node config, |Command failed.*yaml: )(?<detail>(\\.|[^"])*)"#)
        .says_in_parts("nodeadm cannot parse the user data as a NodeConfig, and one bad MIME part makes nodeadm ignore all the other parts: ${detail}", RUN_CHECK)
        .caught_by(Rule::Syntax).suspect_keys(&[Key::NodeConfig, Key::ExtraParts, Key::Os]).documented_at(NODEADM),
    cause(InstanceDetailsFetched, r#"(config provider at index \d+ failed|failed to parse config file):? ?(?<detail>(\\.|[^"])*)"#)
        .says_in_parts("nodeadm cannot unpack the user data, or a file in /etc/eks/nodeadm.d: ${detail}", RUN_CHECK).caught_by(Rule::MimeStructure).documented_at(NODEADM),
    cause(ConfigFilesWritten, r"(?<field>Name|Apiserver endpoint|Certificate authority|CIDR) is missing in cluster configuration")
        .says("the cluster's ${field} is missing from the NodeConfig, or its key is misspelt or misplaced", "set name, apiServerEndpoint, certificateAuthority and cidr under spec.cluster; check all four, because nodeadm reports only the first missing one")
        .caught_by(Rule::MissingValue).suspect_keys(&[Key::AmiMode]).documented_at(NODEADM),
    cause(InstanceDetailsFetched, r"retrying request EC2/DescribeInstances, attempt ([4-9]|\d\d)")
        .says("nodeadm cannot reach the EC2 API, and tries for about ten minutes before it prints an error", REACH_EC2).documented_at("https://github.com/awslabs/amazon-eks-ami/issues/2632"),
    cause(InstanceDetailsFetched, r"attempting waiter request, attempt count: ([3-9]|\d\d)|exceeded max wait time for InstanceCondition")
        .says("nodeadm's call to EC2 keeps failing, and nodeadm does not print the error. Usually the node's role lacks ec2:DescribeInstances, or the instance has no private DNS name", "attach AmazonEKSWorkerNodePolicy to the role, and turn on DNS hostnames in the VPC")
        .documented_at("https://github.com/awslabs/amazon-eks-ami/issues/2277"),
    harmless(r"retrying request EC2/DescribeInstances", "nodeadm retries a few times while the network comes up", NODEADM),
    cause(ConfigFilesWritten, r"doesn't support containerd configuration V3")
        .says("the containerd config is in the version 3 format, which needs containerd 2, but this AMI has containerd 1", "write the containerd config in the version 2 format, or use a newer AMI").suspect_keys(&[Key::ContainerdConfig, Key::NodeConfig]).documented_at(NODEADM),
    cause(InstanceDetailsFetched, r"Failed to locate executable /usr/bin/nodeadm: Permission denied")
        .says("systemd is not allowed to run nodeadm, as happens on hardened images", "if SELinux is enforcing, relabel /usr/bin/nodeadm in the image, or make SELinux permissive").documented_at("https://github.com/awslabs/amazon-eks-ami/issues/2426"),
    symptom(InstanceDetailsFetched, r"no config in chain").says("nodeadm found no NodeConfig that it could use", "to see why nodeadm found no usable NodeConfig, read its warning just before `no config in chain` in the log").documented_at(NODEADM),
];
