//! The field table lists every key of a preset. It drives the form, its help, `--set`, the schema
//! and the reference page.

use std::sync::LazyLock;

use super::choices::{CapacityType, Console, IpFamily, JoinTest, LocalStorage, Signals, Update};
use crate::boot::OnFailure;
use crate::eks::{AmiMode, Architecture, Os, Release, Target, Variant};
use crate::finding::{
    Choice, KeyPath, Message, Remedy, Segment, StaticMessage, Term, command_line_only,
    short_field_name, static_message,
};

/// The kind of a field decides how its value is typed, shown and stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Text,
    /// The value is a whole number between the two bounds, which are both included.
    Integer(u32, u32),
    Bool,
    Choice(&'static [Choice]),
    /// The value is a list of words, typed with commas between them.
    List,
    /// The value is a list of lines, and each line is split as a shell would split it.
    Args,
    /// The value maps names to text. A comma may stand between two entries.
    Map,
    /// The value is like a map, but an entry may hold commas or be a reference.
    Env,
    /// The value is text, or `{ file = "..." }`.
    Script,
    /// The value is a list of scripts.
    ScriptList,
    /// The value is data for another program: a TOML table, or text in TOML, YAML or JSON.
    ForeignConfig,
    /// The value is a list of set-up blocks, which have keys of their own.
    SetupBlocks,
}

/// What a field describes. This decides whether an export may leave the field out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldScope {
    /// The field describes the preset itself or its export.
    Meta,
    Cluster,
    Group,
    /// The field describes what happens on the node.
    Node,
}

#[derive(Debug)]
pub struct Field {
    pub path: &'static str,
    pub label: &'static str,
    pub kind: FieldKind,
    /// Describes for the operator what happens when the field is not set, such as "the latest".
    pub default_description: &'static str,
    /// The example is written as it would be typed into the form.
    pub example: &'static str,
    pub help: StaticMessage,
}

impl Field {
    pub fn example_on_one_line(&self) -> String {
        self.example.replace('\n', " ")
    }

    /// Returns the last segment of the field's path, such as `name` for `cluster.name`.
    pub(super) fn name(&self) -> &'static str {
        self.path.rsplit('.').next().unwrap_or_default()
    }
}

/// Fields are equal if their paths are. Two kinds of set-up element may have a field of the same
/// name, so a [`super::FieldAddress`] compares its set-up item too.
impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Eq for Field {}

/// Defines [`Key`] and the table of fields. Each row gives the variant, the path, the label, the
/// kind, the default, an example and the help.
macro_rules! fields {
    ($($key:ident = $path:literal, $label:literal, $kind:expr, $default:literal, $example:literal, $help:tt;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Key {
            $($key,)+
        }

        impl Key {
            pub const ALL: &'static [Self] = &[$(Self::$key),+];
        }

        static FIELDS: &[Field] = &[$(Field {
            path: $path, label: $label, kind: $kind, default_description: $default, example: $example, help: static_message!($help),
        }),+];
    };
}

fields! {
    Format = "format", "Format", FieldKind::Integer(1, u32::MAX), "1", "1",
        "The version of the preset file format. As long as it stays the same, an unchanged preset gives the same user data.";
    Description = "description", "Description", FieldKind::Text, "", "General pool",
        "One line about this preset, shown in the list of presets.";
    Extends = "extends", "Extends", FieldKind::Args, "", "../base.toml",
        "Base presets that this preset inherits from, in order. Each path is relative to this file.";
    Unset = "unset", "Unset", FieldKind::Args, "", "bootstrap.labels.tier",
        "Keys that this preset should not inherit from its bases. For a set-up block, write setup.NAME.";
    Os = "os", "OS", FieldKind::Choice(Os::CHOICES), "", "al2023",
        "The node's OS family.";
    AmiMode = "ami-mode", "AMI mode", FieldKind::Choice(AmiMode::CHOICES), "", "managed",
        "Whether EKS or you choose the AMI. That decides who joins the node to the cluster: EKS, or your user data.";

    ClusterName = "cluster.name", "Cluster name", FieldKind::Text, "", "prod",
        "The EKS cluster that the nodes join.";
    Region = "cluster.region", "Region", FieldKind::Text, "", "eu-west-1",
        "The cluster's AWS region. nodesmith recognises GovCloud and China from it.";
    Kubernetes = "cluster.kubernetes", "Kubernetes", FieldKind::Text, "", "1.32",
        "The Kubernetes version of the nodes. It selects the AMI, and decides which kubelet flags exist.";
    Endpoint = "cluster.endpoint", "Endpoint", FieldKind::Text, "", "https://0123456789ABCDEF.gr7.eu-west-1.eks.amazonaws.com",
        "The API server's URL. It is needed if your user data joins the node and the export target cannot look the URL up.";
    CertificateAuthority = "cluster.certificate-authority", "Certificate authority", FieldKind::Text, "", "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==",
        "The cluster's CA certificate in base64, as describe-cluster prints it. It is needed whenever the endpoint is.";
    ServiceCidr = "cluster.service-cidr", "Service CIDR", FieldKind::Text, "", "172.20.0.0/16",
        "The IP range of the cluster's Services, not that of the VPC. The cluster DNS address is worked out from it.";
    IpFamily = "cluster.ip-family", "IP family", FieldKind::Choice(IpFamily::CHOICES), "from the service CIDR", "ipv4",
        "Whether the cluster uses IPv4 or IPv6.";
    VpcId = "cluster.vpc-id", "VPC", FieldKind::Text, "", "vpc-0123456789abcdef0",
        "The id of the cluster's VPC. eksctl needs it for a cluster that eksctl did not create.";
    ClusterSecurityGroup = "cluster.security-group", "Cluster security group", FieldKind::Text, "", "sg-0123456789abcdef0",
        "The security group that EKS made for the cluster. Every node is put in it.";

    AmiId = "group.ami-id", "AMI id", FieldKind::Text, "looked up", "ami-0123456789abcdef0",
        "The id of your own AMI. If you leave it empty, the export looks up the current EKS-optimized AMI.";
    AmiRelease = "group.ami-release", "AMI release", FieldKind::Text, "the latest", "1.32.9-20251103",
        "Pins one AMI build, such as 1.33.0-20250620 (Bottlerocket 1.44.0, Windows 1.33-2025.06.13, Ubuntu 20250620). Settings that need a newer AMI are errors.";
    Release = "group.release", "OS release", FieldKind::Choice(Release::CHOICES), "2022, or 24.04", "2022",
        "The Windows or Ubuntu release.";
    Variant = "group.variant", "Variant", FieldKind::Choice(Variant::CHOICES), "from the instance types", "standard",
        "Which variant of the AMI to use, such as one with GPU drivers or FIPS.";
    Architecture = "group.architecture", "Architecture", FieldKind::Choice(Architecture::CHOICES), "from the instance types", "x86_64",
        "The AMI's processor type.";

    GroupName = "group.name", "Group name", FieldKind::Text, "the preset's name", "workers",
        "The name of the node group. Related resources, such as the launch template, are named after it.";
    InstanceTypes = "group.instance-types", "Instance types", FieldKind::List, "", "m6i.large, m6a.large",
        "The EC2 instance types, in order of preference. All must have the same architecture.";
    CapacityType = "group.capacity-type", "Capacity", FieldKind::Choice(CapacityType::CHOICES), "on-demand", "spot",
        "Whether the nodes are On-Demand or Spot instances.";
    MinSize = "group.min-size", "Minimum size", FieldKind::Integer(0, 100_000), "1", "0",
        "The smallest number of nodes that the group may scale down to.";
    DesiredSize = "group.desired-size", "Desired size", FieldKind::Integer(0, 100_000), "2", "3",
        "The number of nodes when the group is created. Later deployments leave the number to the autoscaler.";
    MaxSize = "group.max-size", "Maximum size", FieldKind::Integer(1, 100_000), "the desired size", "10",
        "The largest number of nodes that the group may scale up to.";
    Subnets = "group.subnets", "Subnets", FieldKind::List, "the cluster's", "subnet-0123456789abcdef0, subnet-0fedcba9876543210",
        "The ids of the subnets in which the nodes run.";
    SecurityGroups = "group.security-groups", "Security groups", FieldKind::List, "", "sg-0fedcba9876543210",
        "The ids of security groups that the nodes get in addition to the cluster's.";
    PrivateNetworking = "group.private-networking", "Private networking", FieldKind::Bool, "true", "false",
        "Nodes get no public address, so their subnets need a NAT gateway or VPC endpoints.";
    Role = "group.role", "Existing role", FieldKind::Text, "a new one", "arn:aws:iam::111122223333:role/nodes",
        "The name or ARN of an existing IAM role for the nodes. If you set it, the export creates no IAM resources.";
    Policies = "group.policies", "IAM policies", FieldKind::List, "", "AmazonSSMManagedInstanceCore",
        "More policies for the node role that the export creates. Give an AWS managed policy by name, and your own by ARN.";
    AccessEntry = "group.access-entry", "Access entry", FieldKind::Bool, "true for a new role", "false",
        "Whether to create the access entry that lets the node role join the cluster, where EKS does not create one itself.";
    DiskSize = "group.disk-size", "Disk size, GiB", FieldKind::Integer(1, 65_536), "50; 80 on Windows", "100",
        "The size of the encrypted gp3 volume that holds images and pods.";
    DiskKms = "group.kms-key", "KMS key", FieldKind::Text, "the account's EBS key", "arn:aws:kms:eu-west-1:111122223333:key/0123abcd",
        "The KMS key that encrypts the disk. Its policy must let the Auto Scaling service role use the key.";
    ImdsHopLimit = "group.imds-hop-limit", "IMDS hop limit", FieldKind::Integer(1, 64), "1", "2",
        "A hop limit of 2 lets any pod get the node role's credentials from IMDS; 1 allows only hostNetwork pods. IMDSv2 is always required.";
    Tags = "group.tags", "Tags", FieldKind::Map, "", "team=data",
        "AWS tags for the node group and its instances, as KEY=VALUE.";

    MaxPods = "bootstrap.max-pods", "Max pods", FieldKind::Integer(0, 100_000), "by instance type", "17",
        ["The most pods that one node may run; 0 keeps the default. ", Remedy::WorkOutMaxPods, "."];
    ClusterDnsIp = "bootstrap.cluster-dns-ip", "Cluster DNS IP", FieldKind::Text, "from the service CIDR", "169.254.20.10",
        "The IP address of the DNS server that pods use, such as a node-local cache.";
    Labels = "bootstrap.labels", "Labels", FieldKind::Map, "", "team=data",
        "Node labels, as KEY=VALUE. They are applied when the node registers.";
    Taints = "bootstrap.taints", "Taints", FieldKind::List, "", "dedicated=data:NoSchedule",
        "Node taints, as key=value:Effect. The effect is NoSchedule, PreferNoSchedule or NoExecute.";
    KubeletArgs = "bootstrap.kubelet-args", "Kubelet args", FieldKind::Args, "", "--registry-qps=20",
        "Extra kubelet flags. A dedicated field, such as max pods, overrides the same flag here. On Bottlerocket the flags become settings.";
    KubeletConfig = "bootstrap.kubelet-config", "Kubelet config", FieldKind::ForeignConfig, "", "containerLogMaxFiles = 10",
        "KubeletConfiguration keys, merged over the AMI's config. A kubelet flag overrides the same setting here.";
    ContainerdConfig = "bootstrap.containerd-config", "containerd config", FieldKind::Script, "", "[debug]\nlevel = \"warn\"",
        "containerd settings in TOML, which are merged over the AMI's config key by key.";
    DockerConfigJson = "bootstrap.docker-config-json", "Docker config", FieldKind::Script, "", "{\"log-driver\": \"json-file\"}",
        "JSON that replaces Docker's daemon.json. It applies only to AL2, up to Kubernetes 1.23.";
    BootstrapArgs = "bootstrap.bootstrap-args", "Bootstrap args", FieldKind::Args, "", "--aws-api-retry-attempts 5",
        "More options for bootstrap.sh, or for Start-EKSBootstrap.ps1.";
    LocalStorage = "bootstrap.local-storage", "Local storage", FieldKind::Choice(LocalStorage::CHOICES), "unused", "raid0",
        "How the node sets up the instance's local NVMe disks.";
    NodeConfig = "bootstrap.nodeconfig", "NodeConfig", FieldKind::ForeignConfig, "", "featureGates.FastImagePull = true",
        "More settings for nodeadm on AL2023. Any key below `spec` in a NodeConfig can go here.";
    Bottlerocket = "bootstrap.bottlerocket", "Bottlerocket settings", FieldKind::ForeignConfig, "", "kernel.lockdown = \"integrity\"",
        "More settings for Bottlerocket. Any key below `settings` can go here.";
    ExtraParts = "bootstrap.extra-parts", "Extra cloud-init parts", FieldKind::ScriptList, "", "#!/bin/bash\necho first",
        ["Your own cloud-init parts, which run before ", short_field_name(Key::Pre), ". Each starts with #cloud-config, #cloud-boothook or a shebang."];
    AllowUnknown = "bootstrap.allow-unknown", "Allow unknown", FieldKind::List, "", "someNewKey",
        "Names of flags and keys that nodesmith does not know yet, and should pass on without checking them.";

    Pre = "commands.pre", "Before the kubelet", FieldKind::Script, "", "mkdir /srv",
        ["Runs once, at first boot, before the kubelet starts.", command_line_only(" Write bash, or PowerShell on Windows.")];
    Post = "commands.post", "After the node joins", FieldKind::Script, "", "echo joined",
        "Runs once, after the node has registered with the cluster. It never holds up the boot.";
    EveryBoot = "commands.every-boot", "At every boot", FieldKind::Script, "", "echo booted",
        ["Runs after ", short_field_name(Key::Pre), ", and again at each reboot. It runs before the kubelet, except after a Windows reboot."];
    EarlierPre = "commands.earlier.pre", "Before pre", FieldKind::ScriptList, "", "mkdir /data",
        ["More scripts, which run one by one before ", short_field_name(Key::Pre), ". The scripts that a preset inherits from its bases are listed here."];
    EarlierPost = "commands.earlier.post", "Before post", FieldKind::ScriptList, "", "echo registered",
        ["More scripts, which run one by one before ", short_field_name(Key::Post), ". The scripts that a preset inherits from its bases are listed here."];
    EarlierEveryBoot = "commands.earlier.every-boot", "Before every-boot", FieldKind::ScriptList, "", "echo starting",
        ["More scripts, which run one by one before ", short_field_name(Key::EveryBoot), ". The scripts that a preset inherits from its bases are listed here."];
    Plain = "commands.plain", "Plain script", FieldKind::Bool, "false", "true",
        ["Puts ", short_field_name(Key::Pre), " into the user data exactly as typed. nodesmith then adds no log, and does not stop the node from joining if the script fails."];
    OnFailure = "commands.on-failure", "On failure", FieldKind::Choice(OnFailure::CHOICES), "stop", "continue",
        ["What happens when a command fails. A failure in ", short_field_name(Key::Post), " or ", short_field_name(Key::EveryBoot), " never blocks the join."];
    Console = "commands.console", "Console shows", FieldKind::Choice(Console::CHOICES), "status", "line",
        "What a failed script writes to the EC2 console, which you can read even if you cannot log in to the node.";
    PreTimeout = "commands.pre-timeout", "Pre time limit", FieldKind::Text, "none; 10m for every-boot", "5m",
        ["How long ", short_field_name(Key::Pre), " and ", short_field_name(Key::EveryBoot), " may run before they are stopped and count as failed."];
    PostTimeout = "commands.post-timeout", "Post time limit", FieldKind::Text, "30m to join, then none", "15m",
        ["How long ", short_field_name(Key::Post), " waits for the node to join, and then how long it may run."];
    PostWaitsFor = "commands.post-waits-for", "Post waits until", FieldKind::Choice(JoinTest::CHOICES), "registered", "ready",
        ["The state that the node must reach before ", short_field_name(Key::Post), " runs."];
    Env = "commands.env", "Environment", FieldKind::Env, "", "STAGE=prod",
        "Variables for all scripts. A value is text, { ssm = \"/path\" } to read a secret at boot, or { var = \"name\" } for a Terraform variable.";

    ProxyUrl = "recipes.proxy.url", "Proxy URL", FieldKind::Text, "", "http://proxy.example.com:3128",
        "The proxy for HTTP and HTTPS. Requests to the node itself, instance metadata, private ranges and the API server bypass it.";
    NoProxy = "recipes.proxy.no-proxy", "Bypass proxy for", FieldKind::List, "", ".example.com",
        "More hosts, domains and ranges that bypass the proxy, such as those of your VPC endpoints.";
    ProxyEnabled = "recipes.proxy.enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the recipe off without removing it.";
    Certificates = "recipes.private-ca.certificates", "Certificates", FieldKind::Script, "", "-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----",
        "One or more CA certificates in PEM format. The OS and containerd will trust them.";
    PrivateCaEnabled = "recipes.private-ca.enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the recipe off without removing it.";
    Mirrors = "recipes.registry-mirror.mirrors", "Mirrors", FieldKind::Map, "", "docker.io=https://mirror.example.com",
        "One mirror for each registry, as REGISTRY=URL. If the mirror fails, containerd tries the registry itself.";
    MirrorEnabled = "recipes.registry-mirror.enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the recipe off without removing it.";
    Sysctls = "recipes.kernel.sysctls", "Sysctls", FieldKind::Env, "", "net.core.somaxconn=4096",
        "Kernel parameters, as NAME=VALUE. They are set again at every boot.";
    Modules = "recipes.kernel.modules", "Modules", FieldKind::List, "", "ip_vs",
        "Kernel modules to load at every boot, before the sysctls are set.";
    KernelEnabled = "recipes.kernel.enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the recipe off without removing it.";
    KubeReserved = "recipes.reserved.kube", "For the kubelet", FieldKind::Map, "the AMI's", "memory=1Gi",
        "Sets kubeReserved: cpu, memory, ephemeral-storage and pid. On Linux, a resource that you leave out keeps the AMI's value.";
    SystemReserved = "recipes.reserved.system", "For the OS", FieldKind::Map, "", "cpu=100m",
        "Sets systemReserved: cpu, memory, ephemeral-storage and pid.";
    EvictionHard = "recipes.reserved.eviction", "Evict below", FieldKind::Map, "the AMI's", "memory.available=300Mi",
        "Hard eviction thresholds, as SIGNAL=AMOUNT. The kubelet evicts pods at once when less than that is left.";
    ReservedEnabled = "recipes.reserved.enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the recipe off without removing it.";
    SshKeys = "recipes.operator.ssh-keys", "SSH keys", FieldKind::Args, "", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 ops@example.com",
        "Public SSH keys, one on each line. One of the node's security groups must allow port 22.";
    OperatorName = "recipes.operator.name", "User name", FieldKind::Text, "ops", "oncall",
        "The name to log in with. On Bottlerocket, this is the user of the admin container.";
    Sudo = "recipes.operator.sudo", "sudo", FieldKind::Bool, "true", "false",
        "Whether the user may become root, without a password.";
    OperatorEnabled = "recipes.operator.enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the recipe off without removing it.";
    Images = "recipes.pre-pull.images", "Images", FieldKind::List, "", "public.ecr.aws/docker/library/alpine:3",
        "Images to pull, one by one, after the node has joined. Private ECR images are pulled with the node's role.";
    PrePullEnabled = "recipes.pre-pull.enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the recipe off without removing it.";
    BootLabels = "recipes.boot-labels.labels", "Labels", FieldKind::Env, "", "example.com/zone-id=imds placement/availability-zone-id",
        "Labels as KEY=COMMAND. The command runs on the node and prints the value; `imds PATH` prints instance metadata.";
    BootLabelsEnabled = "recipes.boot-labels.enabled", "Enabled", FieldKind::Bool, "true", "false", "Switches the recipe off without removing it.";

    Setup = "setup", "Set-up", FieldKind::SetupBlocks, "", "[{ commands = [\"true\"] }]",
        "Blocks of packages, groups, users, sources, files, commands and services.";

    To = "export.to", "Target", FieldKind::Choice(Target::CHOICES), "userdata", "terraform",
        ["The tool or format to export to", command_line_only(" when `--to` is not given"), "."];
    Output = "export.output", "Output file", FieldKind::Text, "", "web.tf",
        ["The file that ", Term::Sync, " writes the whole export to, relative to the preset."];
    Into = "export.into", "Into the file", FieldKind::Text, "", "../infra/eks.tf",
        ["An existing file of yours, in which ", Term::Sync, " updates one node group. The path is relative to the preset."];
    IntoGroup = "export.group", "Group in that file", FieldKind::Text, "the group's name, or the only one", "web",
        "The name of the node group that this preset updates in your existing file.";
    Fragment = "export.fragment", "Fragment only", FieldKind::Bool, "false", "true",
        "Exports only the keys that you paste into your existing node group, instead of a whole new group.";
    ClusterModule = "export.terraform.cluster", "Cluster module", FieldKind::Text, "a data source", "module.eks",
        "Terraform: where the export reads the cluster's details. Name a terraform-aws-eks module or an aws_eks_cluster in the same root module.";
    Provider = "export.terraform.provider", "Provider block", FieldKind::Bool, "true", "false",
        "Terraform: whether the export has a provider block for aws. Turn it off if your root module already has one.";
    EksctlExtra = "export.eksctl.extra", "Other keys", FieldKind::ForeignConfig, "", "efaEnabled = true",
        "eksctl: more keys for the node group, passed on as they are.";
    ModuleExtra = "export.terraform-aws-eks.extra", "Other inputs", FieldKind::ForeignConfig, "", "enable_monitoring = true",
        "terraform-aws-eks: more inputs for the module. Strings are literal, so write { expr = \"var.name\" } for an expression.";
    CloudposseExtra = "export.cloudposse.extra", "Other inputs", FieldKind::ForeignConfig, "", "detailed_monitoring_enabled = true",
        "cloudposse: more inputs for the module. Strings are literal, so write { expr = \"var.name\" } for an expression.";
    KarpenterExtra = "export.karpenter.extra", "Other keys", FieldKind::ForeignConfig, "", "limits.cpu = 100",
        "Karpenter: more keys for the EC2NodeClass or NodePool spec. Write both kinds here, and nodesmith puts each key in the right resource.";
    Namespace = "export.instance-manager.namespace", "Namespace", FieldKind::Text, "instance-manager", "nodes",
        "instance-manager: the namespace of the InstanceGroup.";

    SingleInstance = "export.cloudformation.single-instance", "One instance", FieldKind::Bool, "false", "true",
        "Creates one EC2 instance in place of a self-managed group, so that you can try the preset.";
    Signals = "export.cloudformation.signals", "Wait for", FieldKind::Choice(Signals::CHOICES), "all", "min-capacity",
        "How many nodes must have joined before the stack is complete.";
    SignalCount = "export.cloudformation.signal-count", "Nodes to wait for", FieldKind::Integer(0, 100_000), "", "1",
        ["The exact number of nodes that the stack waits for. It overrides ", short_field_name(Key::Signals), "."];
    SignalTimeout = "export.cloudformation.signal-timeout", "Signal time limit", FieldKind::Text, "20m", "30m",
        "How long the stack waits for nodes, from 5m to 12h. A node that has not joined signals FAILURE two minutes before the limit.";
    MinSuccessPercent = "export.cloudformation.min-success-percent", "Must succeed, %", FieldKind::Integer(0, 100), "100", "80",
        "The percentage of nodes that must signal SUCCESS for the stack to succeed.";
    IgnoreFailures = "export.cloudformation.ignore-failures", "Ignore failures", FieldKind::Bool, "false", "true",
        "Makes even a failed node signal SUCCESS to CloudFormation, so that the node keeps running and you can inspect it.";
    Update = "export.cloudformation.update", "On a change", FieldKind::Choice(Update::CHOICES), "rolling", "replacing",
        "How CloudFormation replaces the nodes of a self-managed group after a change. It does not drain pods.";
    MaxBatchSize = "export.cloudformation.max-batch-size", "Batch size", FieldKind::Integer(1, 100), "1", "2",
        "How many nodes a rolling update, or EKS, replaces at once.";
    MinInService = "export.cloudformation.min-in-service", "Keep in service", FieldKind::Integer(0, 100_000), "0", "1",
        "How many nodes a rolling update keeps running. The number must be below the maximum size.";
    Pause = "export.cloudformation.pause", "Pause", FieldKind::Text, "the signal time limit", "10m",
        "How long a rolling update waits for each batch of nodes, at most 1h.";
    SuspendProcesses = "export.cloudformation.suspend-processes", "Suspend", FieldKind::List, "those that disturb an update", "AZRebalance",
        "The Auto Scaling processes that are suspended during a rolling update.";
    CfnInit = "export.cloudformation.cfn-init", "Use cfn-init", FieldKind::Bool, "true", "false",
        "Puts set-up blocks in cfn-init metadata, outside the 16 KB user data limit. Not for Ubuntu, Bottlerocket or managed groups.";
    Fingerprint = "export.cloudformation.fingerprint", "Fingerprint", FieldKind::Bool, "true", "false",
        "Puts a hash of the cfn-init metadata in the user data, so that a change of the metadata replaces the nodes.";
    PrintLog = "export.cloudformation.print-log", "Copy cfn-init's log", FieldKind::Bool, "true", "false",
        "Copies cfn-init's log into nodesmith's log on the node.";
    IncludeUrl = "export.cloudformation.include-url", "Pass --url", FieldKind::Bool, "false", "true",
        "Passes CloudFormation's endpoint URL to cfn-init and cfn-signal. Use it in a new region that those tools do not know.";
    IncludeRole = "export.cloudformation.include-role", "Pass --role", FieldKind::Bool, "false", "true",
        "Makes cfn-init and cfn-signal sign their requests with the node's IAM role, in place of the instance's identity document.";
}

/// The paths of the fields are parsed once, and are in the order of [`Key::ALL`].
static PATHS: LazyLock<Vec<KeyPath>> = LazyLock::new(|| {
    FIELDS
        .iter()
        .map(|field| KeyPath::dotted(field.path))
        .collect()
});

impl Key {
    pub fn field(self) -> &'static Field {
        &FIELDS[self as usize]
    }

    pub fn kind(self) -> FieldKind {
        self.field().kind
    }

    pub fn path(self) -> KeyPath {
        PATHS[self as usize].clone()
    }

    /// Returns the first segment of the field's path, such as `cluster` for `cluster.name`.
    pub fn table(self) -> &'static str {
        self.field().path.split('.').next().unwrap_or_default()
    }

    /// Returns whether the field describes the cluster, the node group, the node or the preset
    /// itself (`Meta`), judging by its top-level table.
    pub fn scope(self) -> FieldScope {
        match self.table() {
            "cluster" => FieldScope::Cluster,
            "group" => FieldScope::Group,
            // `allow-unknown` only relaxes nodesmith's checks, and changes nothing on the node.
            "bootstrap" | "commands" | "recipes" | "setup" if self != Self::AllowUnknown => {
                FieldScope::Node
            }
            _ => FieldScope::Meta,
        }
    }

    /// Says whether the field helps to choose the AMI that the nodes run.
    pub fn picks_the_ami(self) -> bool {
        matches!(
            self,
            Self::AmiId | Self::AmiRelease | Self::Release | Self::Variant | Self::Architecture
        )
    }

    /// Returns the tool that a field named `export.TOOL.*` is for, such as eksctl for
    /// `export.eksctl.extra`. Returns `None` for any other field.
    pub fn target(self) -> Option<Target> {
        match self.path().segments() {
            [_, Segment::Key(table), _] if self.table() == "export" => table.parse().ok(),
            _ => None,
        }
    }

    /// Returns the field `export.TARGET.extra`, which holds keys that are copied unchecked into the
    /// export for `target`. Returns `None` if that target has no such field.
    pub fn extra_field_of(target: Target) -> Option<Self> {
        Self::containing(&KeyPath::dotted("export").key(target.id()).key("extra"))
    }

    /// Returns the field that is at `path` or contains it. For example, `bootstrap.labels.team`
    /// gives [`Key::Labels`].
    pub fn containing(path: &KeyPath) -> Option<Self> {
        PATHS
            .iter()
            .position(|field_path| path.starts_with(field_path))
            .map(|position| Self::ALL[position])
    }

    /// Says whether `path` is a table that has fields in it, such as `cluster`.
    pub fn is_table(path: &KeyPath) -> bool {
        PATHS
            .iter()
            .any(|field_path| field_path != path && field_path.starts_with(path))
    }
}

impl From<Key> for KeyPath {
    fn from(key: Key) -> Self {
        key.path()
    }
}

impl From<Key> for Message {
    fn from(key: Key) -> Self {
        key.path().into()
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.field().path)
    }
}
