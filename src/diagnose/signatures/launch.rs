//! What AWS says of instances that it did not start, or that did not join.

use super::*;

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(Launched, r"User data was not (in the MIME multipart format|a TOML format)").role(SignatureRole::RootCause)
        .says("EKS cannot merge the launch template's user data with EKS's own user data, so no instance is launched", "in a managed node group, write the user data as MIME multipart, or as TOML on Bottlerocket")
        .caught_by(Rule::WrongFormat).suspect_keys(&[Key::AmiMode, Key::Os]).documented_at("https://github.com/terraform-aws-modules/terraform-aws-eks/issues/1770"),
    cause(Launched, r"InvalidKMSKey|Client\.InternalError|KMS key provided is in an incorrect state|inaccessible AWS KMS key").role(SignatureRole::RootCause)
        .says("the instances never boot, because the IAM role that launches them cannot use the KMS key that encrypts their disk", "enable the KMS key, and let AWSServiceRoleForAutoScaling or Karpenter's role use it; if you name no key, check the account's default key for EBS")
        .documented_at("https://github.com/hashicorp/terraform-provider-aws/issues/39904"),
    cause(Launched, r"\bInsufficientFreeAddresses|not enough free (IP )?addresses").role(SignatureRole::RootCause)
        .says("the instances never boot, because a subnet has no free IP addresses", "free some addresses, or give the group another subnet").documented_at(USER_GUIDE),
    cause(Launched, r"\bInstanceLimitExceeded|V(cpu|CPU)LimitExceeded|MaxSpotInstanceCountExceeded|(Spot|Fleet)QuotaExceeded|VolumeLimitExceeded|more vCPU capacity than your current|reached your quota for maximum Fleet").role(SignatureRole::RootCause)
        .says("the instances never boot, because the account is at its EC2 quota", "ask for a higher limit in Service Quotas, or choose another instance family").documented_at(USER_GUIDE),
    cause(Launched, r"AmiIdNotFound|Not authorized for images|InvalidAMIID\.|The image id .* does not exist").role(SignatureRole::RootCause)
        .says("the instances never boot, because their AMI was deleted or made private; AWS makes each Windows AMI private after four months", "launch the group from a current AMI").documented_at(USER_GUIDE),
    cause(Launched, r"ServiceLinkedRoleCreationNotPermitted|SpotSLRCreationFailed|permission to create the service-linked role").role(SignatureRole::RootCause)
        .says("no Spot instance starts, because the account has no service-linked role for Spot", "run `aws iam create-service-linked-role --aws-service-name spot.amazonaws.com` once").documented_at(KARPENTER),
    cause(Launched, r"User data is limited to|UserDataSizeLimitExceeded").role(SignatureRole::RootCause)
        .says("EC2 refuses the user data, which is larger than 16 KB", "shorten the scripts, or have the node download them").suspect_keys(SCRIPT_KEYS).documented_at(EC2_ERRORS),
    cause(Launched, r"InsufficientInstanceCapacity|UnfulfillableCapacity|do not have sufficient \S+ capacity|no Spot capacity available|all requested instance types were unavailable")
        .says("EC2 has no capacity for these instance types in these zones", "allow more instance types, more zones, or On-Demand instances").documented_at(EC2_ERRORS),
    cause(Launched, r"Invalid IAM Instance Profile|iamInstanceProfile\.(name|arn) is invalid|InstanceProfileNameInvalid")
        .says("the instance profile named in the launch request does not exist", "create the instance profile, or correct its name, which may differ from the name of its IAM role").documented_at(EC2_ERRORS),
    cause(Launched, r"not authorized to perform: (?<action>iam:(PassRole|\w+InstanceProfile)|ec2:(RunInstances|CreateFleet|CreateLaunchTemplate)|ssm:GetParameter)\b|not authorized to (call ec2:(?<call>RunInstances|CreateFleet|CreateLaunchTemplate)|use launch template)")
        .says("the IAM role or user that launches the instances lacks a permission, or a policy denies the action: ${action}${call}", "allow the refused IAM action for Karpenter's role, or for the role that created the node group; also check that no service control policy or permissions boundary denies the action").documented_at(EC2_ERRORS),
    cause(Launched, r"does not automatically assign public IP addresses")
        .says("the group is in a public subnet that gives its instances no public IP address", "use private subnets, or turn on map_public_ip_on_launch in the subnet").documented_at(USER_GUIDE),
    cause(Launched, r#"(Could not launch (On-Demand|Spot) Instances\.|valid fully-formed launch template\.|Termination Reason:|Status Reason:) (?<detail>(\\.|[^"])+)"#)
        .says("EC2 did not start the instances: ${detail}", "read EC2's reason for the failed launch, and fix that problem in the launch template or in the AWS account").documented_at(EC2_ERRORS),
    cause(Launched, r#"(?<detail>\b(Client\.(InstanceInitiatedShutdown|Invalid[\w.]+)|Server\.(InternalError|SpotInstance\w+))\b(\\.|[^"])*)"#).role(SignatureRole::UnexplainedFailure)
        .says("EC2 stopped the instance: ${detail}", "read EC2's reason for stopping the instance; if the instance shut itself down, look for a shutdown command in the user data").documented_at(EC2_ERRORS),
    cause(Launched, r#""StatusMessage": "(?<detail>(\\.|[^"])+)"#).role(SignatureRole::UnexplainedFailure)
        .says("an activity of Auto Scaling failed: ${detail}", "fix what Auto Scaling's message names").documented_at("https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_Activity.html"),

    symptom(Ready, r"Unhealthy nodes in the kubernetes cluster").proves(Registered).overrules_progress()
        .says("the nodes registered and did not become Ready", "to see why a node is not Ready, read its conditions: kubectl describe node NAME").documented_at(USER_GUIDE),
    symptom(Registered, r"Instances failed to join the kubernetes cluster|new nodes are not joining|NodeCreationFailure|timed out .*waiting for at least \d+ nodes").proves(Launched).overrules_progress()
        .says("the instances started and did not join", "to see why the instances did not join, read the console output or the journal of one of them").documented_at(USER_GUIDE),

    // These rows take EKS's other health issues. The last one takes any code by the shape in which
    // the AWS CLI, Terraform and CloudFormation print it.
    cause(Launched, r"\bPodEvictionFailure\b")
        .says("EKS reports the health issue PodEvictionFailure: it cannot drain the old nodes, so the update stops", "look for a PodDisruptionBudget that allows no disruption, or a pod that tolerates every taint").documented_at(HEALTH_ISSUES),
    cause(Launched, r"\bClusterUnreachable\b")
        .says("EKS reports the health issue ClusterUnreachable: it cannot reach the cluster's API server", "check the health of the cluster itself, and that the KMS key that encrypts the cluster's secrets is enabled").documented_at(HEALTH_ISSUES),
    cause(Launched, r#"\b[Cc]ode"?(: +|=)"?AccessDenied\b|aws-auth ConfigMap in your cluster is invalid"#)
        .says("EKS reports the health issue AccessDenied: it cannot manage the nodes through the cluster's API", "repair the aws-auth ConfigMap, and the ClusterRole eks:node-manager with its binding").documented_at(USER_GUIDE),
    cause(Launched, r#"(\b(?<code>AsgInstanceLaunchFailures|AutoScalingGroup(NotFound|InvalidConfiguration)|Ec2(LaunchTemplate|SecurityGroup|Subnet|InstanceType)[A-Z]\w+|Iam(InstanceProfile|NodeRole)NotFound|KubernetesLabelInvalid)\b|("code": ?"|- code: |\bCode: "|Issue\(Code=|\{Code: |last error: (\S+: )?)(?<other_code>[A-Z][a-z0-9]+[A-Z]\w+))(?<detail>(: |, ?Message).*)?"#).role(SignatureRole::UnexplainedFailure)
        .says("EKS reports the health issue ${code}${other_code}${detail}", "run `aws eks describe-nodegroup` to see the health issue's message and the affected resources, and then fix those resources").documented_at(HEALTH_ISSUES),
];
