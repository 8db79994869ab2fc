//! Why the kubelet's requests to the API server fail.

use super::*;

/// Expands to a pattern for a request that failed for this reason. Every request carries the same
/// reason, and an excerpt often lacks the registration. Requests for a pod's own ConfigMaps and
/// Secrets are left out, since those are also refused on a healthy node.
macro_rules! failed_request {
    ($reason:expr) => {
        concat!(
            "(Unable to register node|Unable to write event|Server rejected event",
            r"|[Ff]ailed to (list|watch) \*v1\w*\.(Node|Service|CSIDriver|RuntimeClass|Pod)\b",
            "|[Ff]ailed to (ensure|update) (node )?lease|Failed to contact API server",
            "|Failed to initialize CSINode|Error updating node status",
            "|Failed while requesting a signed certificate).*",
            $reason
        )
    };
}

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(Ready, concat!(r"https://(10\.100|172\.20)\.0\.1\b.*", unreachable_host!())).role(SignatureRole::UnexplainedFailure).harmless_if(&[BriefOnAJoinedNode])
        .says("a pod cannot reach the API server at its service address", "check that kube-proxy runs on the node, and that the cluster's security group admits the node on port 443").documented_at(VPC_CNI),
    cause(ServerAnswered, failed_request!(r"(MASTER_ENDPOINT|http://localhost:8080)"))
        .says("the kubelet runs without the cluster's endpoint, because the bootstrap never wrote it into the kubeconfig", "check that the user data calls the bootstrap, and look for the bootstrap's errors in /var/log/cloud-init-output.log").caught_by(Rule::NoBootstrap).documented_at(BOOTSTRAP_SH),
    cause(Authenticated, failed_request!(r#"getting credentials: (?<detail>(\\.|[^"])*)"#)).harmless_if(&[BriefOnAJoinedNode])
        .says("the kubelet has no credentials, because the token command in its kubeconfig fails: ${detail}", "run the token command (`aws eks get-token` or aws-iam-authenticator) on the node to see its error; check that no script has replaced that program, and that the instance has an instance profile").suspect_keys(SCRIPT_KEYS).documented_at(KUBELET),
    cause(Authenticated, failed_request!("(Unauthorized|provide credentials)")).proves(ServerAnswered).harmless_if(&[BriefOnAJoinedNode])
        .says("the API server refuses the node's token: the node's IAM role is not mapped in the cluster, or the cluster name in the user data is wrong", "create an access entry for the node's IAM role (not for its instance profile), or add the role to aws-auth with no path in its ARN; also check the cluster name")
        .suspect_keys(&[Key::ClusterName]).documented_at(USER_GUIDE),
    cause(Registered, failed_request!(r#"(is not allowed to modify node|unknown node for user|only its own Node object|same name as the requesting node|User \\?"system:node:\\?")"#)).proves(Authenticated).harmless_if(&[BriefOnAJoinedNode])
        .says("the node's name differs from the name that the cluster expects for its IAM role", "look for what changes the node's name. The usual causes are --hostname-override, a custom domain name in the VPC's DHCP options, the feature gate InstanceIdNodeName without an access entry of type EC2, and an instance with no private DNS name")
        .suspect_keys(KUBELET_KEYS).documented_at("https://github.com/awslabs/amazon-eks-ami/issues/1711"),
    cause(Registered, r"(Unable to register node|[Ff]ailed to list \*v1\.Service).*forbidden: User ").proves(Authenticated).harmless_if(&[BriefOnAJoinedNode])
        .says("the node's IAM role is mapped in the cluster, but not as a node", "give the role an access entry of a node type such as EC2_LINUX, or the groups system:bootstrappers and system:nodes in aws-auth").documented_at(USER_GUIDE),
    cause(Registered, r#"Unable to register node.*not allowed to set the following labels: (?<subject>[^\\", ]+)"#).proves(Authenticated)
        .says("the API server does not let a node give itself the label ${subject}", "rename the label to use your own prefix, such as example.com/, or the prefix node.kubernetes.io/").caught_by(Rule::ReservedLabel).suspect_keys(&[Key::Labels, Key::KubeletArgs, Key::NodeConfig]).documented_at(KUBELET),
    cause(ServerAnswered, failed_request!(r#"(?<detail>(x509: certificate (has expired|is valid for)|proxyconnect )(\\.|[^"])*)"#)).harmless_if(&[BriefOnAJoinedNode])
        .says("the node cannot make a trusted TLS connection to the API server: ${detail}", "check the cluster's endpoint and the node's clock; if you use a proxy, put that endpoint in NO_PROXY").suspect_keys(&[Key::Endpoint]).documented_at(KUBELET),
    cause(ServerAnswered, failed_request!("certificate signed by unknown authority")).harmless_if(&[BriefOnAJoinedNode])
        .says("the node has the certificate authority of another cluster, so it does not trust the API server", COPY_THE_CA).suspect_keys(&[Key::CertificateAuthority]).documented_at(KUBELET),
    cause(ServerAnswered, failed_request!(r"(no such host|server misbehaving|lookup \S+ on \S+: )")).harmless_if(&[BriefOnAJoinedNode])
        .says("the name of the API server's endpoint does not resolve", "correct the endpoint, or the VPC's DNS").suspect_keys(&[Key::Endpoint]).documented_at(USER_GUIDE),
    cause(ServerAnswered, failed_request!(unreachable_host!())).harmless_if(&[BriefOnAJoinedNode])
        .says("the node cannot reach the API server", "let the node reach the cluster's endpoint on port 443: check the security groups, the network ACL, the route table, and the cluster's public access CIDRs").documented_at(USER_GUIDE),
    cause(ServerAnswered, r#"Unable to register node.*(err="+|with API server: )(?<detail>.*?)("+ node=.*|"*)$"#).role(SignatureRole::UnexplainedFailure)
        .says("the node cannot register: ${detail}", "fix what the kubelet's error names").documented_at(KUBELET),
];
