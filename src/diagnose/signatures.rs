//! Every line of a log that nodesmith knows. A line belongs to the first row that it matches.

/// Expands to the words in which Go says that a host does not answer.
macro_rules! unreachable_host {
    () => {
        r"(i/o timeout|handshake timeout|deadline exceeded|Client\.Timeout|connection refused|connection timed out|no route to host|network is unreachable)"
    };
}

mod api_server;
mod aws_api;
mod bottlerocket;
mod karpenter;
mod kubelet;
mod launch;
mod nodeadm;
mod not_ready;
mod scripts;
mod unknown;
mod windows;

use std::sync::LazyLock;

use super::milestone::Milestone::*;
use super::signature::HarmlessIf::*;
use super::signature::{Signature, SignatureRole, cause, failed_unit, harmless, symptom};
use crate::finding::{Rule, StaticMessage, Term, static_message};
use crate::preset::Key;

const NODEADM: &str = "https://github.com/awslabs/amazon-eks-ami/tree/main/nodeadm";
const BOOTSTRAP_SH: &str =
    "templates/al2/runtime in the history of https://github.com/awslabs/amazon-eks-ami";
const CLOUD_INIT: &str = "https://github.com/canonical/cloud-init, at 22.4.2";
const KUBELET: &str = "the messages of kubelet 1.34.3";
const CONTAINERD: &str = "https://github.com/containerd/containerd";
const BOTTLEROCKET: &str = "https://github.com/bottlerocket-os/bottlerocket-core-kit";
const USER_GUIDE: &str = "https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html";
const WINDOWS: &str = "https://github.com/aws-ia/terraform-aws-eks-blueprints/issues/193";
const KARPENTER: &str = "https://github.com/aws/karpenter-provider-aws and https://github.com/kubernetes-sigs/karpenter";
const VPC_CNI: &str = "https://github.com/aws/amazon-vpc-cni-k8s";
const EC2_ERRORS: &str =
    "https://docs.aws.amazon.com/AWSEC2/latest/APIReference/errors-overview.html";
const HEALTH_ISSUES: &str = "https://docs.aws.amazon.com/eks/latest/APIReference/API_Issue.html";
const SYSTEMD: &str = "https://github.com/systemd/systemd";
const NODESMITH_SCRIPTS: &str = "nodesmith's own scripts";

const KUBELET_KEYS: &[Key] = &[
    Key::KubeletArgs,
    Key::KubeletConfig,
    Key::NodeConfig,
    Key::Bottlerocket,
    Key::BootstrapArgs,
];
const SCRIPT_KEYS: &[Key] = &[Key::Pre, Key::EveryBoot, Key::Setup, Key::ExtraParts];
const REACH_EC2: &str = "give the subnet a route or a VPC endpoint to EC2; if you use a proxy, set it in the NodeConfig, because nodeadm calls EC2 before any script runs";
const RUN_CHECK: StaticMessage = static_message!([
    "fix what the log line names; run ",
    Term::Check,
    " on the user data to see where it is"
]);
const COPY_THE_CA: &str = "copy certificateAuthority.data unchanged from `aws eks describe-cluster` for this cluster; it is base64 already";
const ATTACH_A_ROLE: &str = "give the instance an instance profile with the node's role, and keep 169.254.169.254 out of any proxy and firewall rule";
const READ_THE_JOURNAL: &str =
    "look for errors in the kubelet's journal: journalctl -u kubelet -b --no-pager";

/// The rows of all tables, in the order in which they are tried on a log line. The first match
/// wins, so the general patterns of `unknown` come last. `not_ready` precedes `launch`, because EC2
/// gives the same error codes to the CNI as to a failed launch.
pub static SIGNATURES: LazyLock<Vec<&Signature>> = LazyLock::new(|| {
    let tables = [
        not_ready::ROWS,
        launch::ROWS,
        karpenter::ROWS,
        nodeadm::ROWS,
        scripts::ROWS,
        aws_api::ROWS,
        api_server::ROWS,
        kubelet::ROWS,
        bottlerocket::ROWS,
        windows::ROWS,
        unknown::ROWS,
    ];
    tables.into_iter().flatten().collect()
});
