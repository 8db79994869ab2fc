//! What Karpenter's controller logs, and what it writes into the conditions of a NodeClaim, a
//! NodePool or an EC2NodeClass. The patterns cover the releases from 0.x to 1.x.

use super::*;

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(Launched, r#"(parsing custom (user data input|UserData,)|invalid UserData|constructing toml UserData) (?<detail>(\\.|[^"])*)"#).role(SignatureRole::RootCause)
        .says_in_parts("Karpenter launches nothing, because spec.userData is not valid MIME (or valid TOML, on Bottlerocket): ${detail}", RUN_CHECK)
        .caught_by(Rule::MimeStructure).documented_at(KARPENTER),
    cause(Launched, r"AMISelector did not match any|no amis (exist|found)|failed to discover any AMIs|UnsupportedAlias|no instance types satisfy requirements of amis")
        .says("the EC2NodeClass selects no AMI that fits the cluster's version and the instance types", "correct spec.amiSelectorTerms; an alias must name a release that exists for this version of Kubernetes").documented_at(KARPENTER),
    cause(Launched, r"SubnetSelector did not match any|no subnets (exist|matched|found)")
        .says("the EC2NodeClass selects no subnet", "give the subnets the tags that spec.subnetSelectorTerms asks for").documented_at(KARPENTER),
    cause(Launched, r"SecurityGroupSelector did not match any|no security groups (exist|matched|found)")
        .says("the EC2NodeClass selects no security group", "give a security group the tags that spec.securityGroupSelectorTerms asks for").documented_at(KARPENTER),
    cause(Launched, r"Failed to detect the cluster CIDR|resolving cluster CIDR")
        .says("Karpenter cannot look up the cluster's service range (its service CIDR), which AL2023 needs", "allow eks:DescribeCluster in Karpenter's IAM role, and give its pods a route or a VPC endpoint to EKS").documented_at(KARPENTER),
    cause(Launched, r#"(launching (nodeclaim|machine|node|nodes)|creating (cloud provider )?instance|creating fleet request|with fleet error\(s\)|Error getting launch template configs)[,:] (?<detail>(\\.|[^"])+)"#).role(SignatureRole::UnexplainedFailure)
        .says("Karpenter cannot launch an instance: ${detail}", "fix the problem that is named at the end of Karpenter's error").documented_at(KARPENTER),
    cause(Launched, r#"(?<detail>(no instance type (satisfied|met|has|which)|all available instance types exceed limits|requirements filtered out all instance types|incompatible requirements, key|did not tolerate )(\\.|[^"])*)"#).role(SignatureRole::LastResortCause)
        .says("Karpenter launches nothing, because no NodePool can create a node that fits the pending pod: ${detail}", "widen the requirements or the limits of the NodePool, or change what the pod asks for").documented_at(KARPENTER),
    cause(Ready, r"karpenter\.sh/unregistered.{0,30} (must be present|is missing|not found)|missing (required startup )?taint.*karpenter\.sh/unregistered|UnregisteredTaintNotFound").role(SignatureRole::RootCause)
        .says("the node joined without the taint karpenter.sh/unregistered, so Karpenter does not accept it", "when amiFamily is Custom, make your user data register the node with the taint karpenter.sh/unregistered:NoExecute").suspect_keys(&[Key::Taints]).documented_at(KARPENTER),
    cause(Ready, r#"(StartupTaint|KnownEphemeralTaint) [\\"]*(?<subject>[^\\" ]+)[\\"]* still exists"#).proves(Registered).role(SignatureRole::LastResortCause)
        .says("the node still has the taint ${subject}, so Karpenter does not count it as initialized", "find out which program should remove the taint, and why that program does not run on the node").suspect_keys(&[Key::Taints]).documented_at(KARPENTER),
    cause(Ready, r#"Resource [\\"]*(?<resource>[^\\" ]+)[\\"]* was requested but not registered"#).proves(Registered).role(SignatureRole::LastResortCause)
        .says("the node does not offer the resource ${resource}, so Karpenter does not count it as initialized", "run the device plugin for the missing resource on the node, and use an AMI that has the device's driver").documented_at(KARPENTER),
    symptom(Launched, r"ignoring nodepool, not ready|NodeClassNotReady|NodeClassNotFound|no (dynamic )?nodepools found|NodeClass is in Ready=")
        .says("Karpenter has no NodePool that is ready", "to see why no NodePool is ready, read the status conditions: kubectl describe ec2nodeclass,nodepool").documented_at(KARPENTER),
    symptom(Registered, r"Node not registered with cluster|terminating .*due to (registration ttl|timeout)|Failed to register node").proves(Launched).overrules_progress()
        .says("Karpenter launched an instance, and it did not register", "to see why the instance did not register, read its console output or its journal").documented_at(KARPENTER),
    symptom(Ready, r"Node status is NotReady").proves(Registered).overrules_progress()
        .says("Karpenter's node registered and is not Ready", "to see why a node is not Ready, read its conditions: kubectl describe node NAME").documented_at(KARPENTER),
];
