//! Why a node that has registered does not become Ready.
//!
//! A node is Ready once aws-node runs. That needs the pause image and aws-node's own images, and
//! then rights and addresses from EC2. The missing pod network follows from any of these faults, so
//! it is blamed last.

use super::*;

const NO_CNI: &str = "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/3497";
const INSTALL_THE_CNI: &str = "install the CNI before you create the nodes (in terraform-aws-eks 21, set before_compute = true on vpc-cni); if the CNI is already installed, look for its errors in `kubectl -n kube-system describe pod -l k8s-app=aws-node`";

/// Expands to a pattern for a failed pull of an image that every node needs, for this reason.
macro_rules! failed_pull {
    ($reason:expr) => {
        concat!(
            "(failed to get sandbox image|[Ff]ailed (pulling|to pull( and unpack)?) image",
            "|Failed (to )?create pod sandbox).*?",
            r"(?<image>[\w./-]*/(pause[\w-]*|amazon-k8s-cni[\w-]*|kube-proxy|aws-network-policy-agent)(:|/manifests/)[\w.-]+)",
            ".*?",
            $reason
        )
    };
}

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(Ready, r"failed to get sandbox image .{1,3}localhost/kubernetes/pause").proves(Registered)
        .says("the AMI's cached pause image is gone, so no pod starts and the node stays NotReady", "if your scripts mount a volume over /var/lib/containerd or move containerd's root, first copy the contents of /var/lib/containerd to the new location; otherwise try another release of the AMI")
        .caught_by(Rule::HostDamage).suspect_keys(&[Key::ContainerdConfig, Key::Pre, Key::Setup]).documented_at("https://github.com/awslabs/amazon-eks-ami/issues/2122"),
    cause(Ready, failed_pull!("(no basic auth credentials|401 Unauthorized|403 Forbidden|pull access denied|authorization failed|authorization token has expired)"))
        .says("the registry refuses to give the node the pause image or another image that it needs to become Ready: ${image}", "attach AmazonEC2ContainerRegistryPullOnly to the node's role, and check that the node can reach the ECR API (ecr.api); if the node was Ready before, its pause image was garbage-collected, which a newer AMI prevents")
        .documented_at("https://github.com/awslabs/amazon-eks-ami/issues/1597"),
    cause(Ready, failed_pull!(concat!("(no such host|", unreachable_host!(), ")")))
        .says("the node cannot reach the registry of the pause image or of another image that it needs to become Ready: ${image}", "give the subnet a route to the internet, or the VPC endpoints ecr.api, ecr.dkr and s3").documented_at(USER_GUIDE),
    cause(Ready, failed_pull!(r#"[\\"]*(?<detail>.*)"#)).role(SignatureRole::UnexplainedFailure)
        .says("the node cannot pull the pause image or another image that it needs to become Ready: ${image}${detail}", "check that the image exists under this name in the node's region, and that the node's role may pull it").suspect_keys(&[Key::ContainerdConfig]).documented_at(CONTAINERD),
    cause(Ready, r"not authorized to perform: ecr:GetAuthorizationToken")
        .says("the node's role is not allowed to log in to ECR, so the node cannot pull the pause image or aws-node", "attach AmazonEC2ContainerRegistryPullOnly to the node's role").documented_at(USER_GUIDE),
    cause(Ready, r"MissingIAMPermissions.*failed to call (?<event_action>ec2:\w+)|(?<action>(Describe|Create|Attach|Modify)NetworkInterface\w*|Assign(PrivateIp|Ipv6)Addresses).*UnauthorizedOperation|not authorized to perform: ec2:(?<denied_action>\w+NetworkInterface\w*|Assign\w+Addresses)|(ENI|ipamd init).*UnauthorizedOperation").proves(Registered)
        .says("EC2 does not let aws-node manage the node's network interfaces, so the node has no pod network: ${event_action}${action}${denied_action}", "attach AmazonEKS_CNI_Policy to the role of aws-node's service account, or else to the node's role; that policy covers only IPv4, so in an IPv6 cluster create an IPv6 policy instead").documented_at(VPC_CNI),
    cause(Ready, r"InsufficientCidrBlocks|(ipamd|awsutils|\bENI|NetworkInterface|AssignPrivateIp).*InsufficientFreeAddressesInSubnet").proves(Registered)
        .says("aws-node gets no addresses for pods, because the subnet has no free addresses or, with prefix delegation, no free /28 block", "use a larger subnet or, with prefix delegation, add a subnet CIDR reservation for prefixes").documented_at(VPC_CNI),
    cause(Ready, r"eniconfig is not available|ENIConfig\S* .*not found").proves(Registered)
        .says("aws-node uses custom networking, and finds no ENIConfig for this node", "create an ENIConfig for each zone, and set ENI_CONFIG_LABEL_DEF to topology.kubernetes.io/zone").documented_at(VPC_CNI),
    cause(Ready, r#"(Initialization failure|Failed to check API server connectivity): (?<detail>(\\.|[^"])*)"#).proves(Registered).role(SignatureRole::UnexplainedFailure)
        .says("aws-node stops as it starts, so the node has no pod network: ${detail}", "read the lines before this error in /var/log/aws-routed-eni/ipamd.log, and fix the problem that they describe").documented_at(VPC_CNI),
    cause(Ready, r"failed to assign an IP address to container|no available IP(/Prefix)? addresses").role(SignatureRole::LastResortCause).harmless_if(&[Brief])
        .says("aws-node has no IP address left for a pod", "check that the subnet has free addresses, and that max pods is no higher than the instance type allows; /var/log/aws-routed-eni/ipamd.log shows why aws-node ran out of addresses")
        .harmless_message("a pod waited until aws-node had an address for it").documented_at(VPC_CNI),
    cause(Ready, r"\bReady\s+False\s.*(cni plugin not initialized|cni config uninitialized)").proves(Registered).role(SignatureRole::LastResortCause).overrules_progress()
        .says("the node is not Ready because it has no pod network: no CNI is installed, or aws-node fails", INSTALL_THE_CNI).documented_at(NO_CNI),
    cause(Ready, r"\bReady\s+False\s.*KubeletNotReady\s+(?<detail>.+)").proves(Registered).role(SignatureRole::LastResortCause).overrules_progress()
        .says("the kubelet says that the node is not Ready: ${detail}", READ_THE_JOURNAL).documented_at(KUBELET),
    harmless(r"failed to load cni during init", "containerd logs this until aws-node has started", CONTAINERD),
    cause(Ready, r"cni plugin not initialized|cni config uninitialized|[Nn]o networks found in /etc/cni").role(SignatureRole::LastResortCause).harmless_if(&[Brief])
        .says("the node has no pod network: no CNI is installed, or aws-node fails", INSTALL_THE_CNI)
        .harmless_message("there is no pod network until aws-node has started").documented_at(NO_CNI),
    cause(Ready, r#"failed to connect service .{1,2}:50051|waiting for IPAM(-D| daemon to (start|complete))|[Bb]ack-off .*restarting failed container.aws-(node|vpc-cni-init)"#).role(SignatureRole::LastResortCause).harmless_if(&[Brief])
        .says("aws-node does not finish starting, so the node has no pod network", "to see why aws-node does not start, read /var/log/aws-routed-eni/ipamd.log on the node")
        .harmless_message("aws-node takes some seconds to start").documented_at(VPC_CNI),
    symptom(Ready, r"Kubelet stopped posting node status|Kubelet never posted node status").proves(Registered).overrules_progress()
        .says("the node registered, and its kubelet no longer reports to the API server", READ_THE_JOURNAL).documented_at(KUBELET),
];
