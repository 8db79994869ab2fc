//! The names in the table of inputs, for the readers and the exporters.

// terraform-aws-eks
pub const PRE_BOOTSTRAP_USER_DATA: &str = "pre_bootstrap_user_data";
pub const POST_BOOTSTRAP_USER_DATA: &str = "post_bootstrap_user_data";
pub const BOOTSTRAP_EXTRA_ARGS: &str = "bootstrap_extra_args";
pub const PRE_NODEADM: &str = "cloudinit_pre_nodeadm";
pub const POST_NODEADM: &str = "cloudinit_post_nodeadm";
pub const CLUSTER_ENDPOINT: &str = "cluster_endpoint";
pub const CLUSTER_AUTH: &str = "cluster_auth_base64";

// cloudposse/eks-node-group
pub const BEFORE_JOINING: &str = "before_cluster_joining_userdata";
pub const AFTER_JOINING: &str = "after_cluster_joining_userdata";
pub const KUBELET_OPTIONS: &str = "kubelet_additional_options";
pub const BOOTSTRAP_OPTIONS: &str = "bootstrap_additional_options";
pub const USERDATA_OVERRIDE: &str = "userdata_override_base64";

// eksctl
pub const PRE_COMMANDS: &str = "preBootstrapCommands";
pub const OVERRIDE_COMMAND: &str = "overrideBootstrapCommand";
pub const MAX_PODS_PER_NODE: &str = "maxPodsPerNode";
pub const KUBELET_EXTRA_CONFIG: &str = "kubeletExtraConfig";
pub const EKSCTL_DNS: &str = "clusterDNS";
pub const EKSCTL_BOTTLEROCKET: &str = "bottlerocket";

// instance-manager
pub const STAGE_LIST: &str = "userData";
pub const PRE_STAGE: &str = "PreBootstrap";
pub const POST_STAGE: &str = "PostBootstrap";
pub const NODE_CONFIG_STAGE: &str = "NodeConfigYaml";
pub const BOOTSTRAP_ARGUMENTS: &str = "bootstrapArguments";
pub const MAX_PODS_OPTION: &str = "bootstrapOptions.maxPods";

// Karpenter
pub const CLASS_USER_DATA: &str = "userData";
pub const CLASS_KUBELET: &str = "kubelet";
pub const INSTANCE_STORE_POLICY: &str = "instanceStorePolicy";

// CloudFormation
pub const TEMPLATE_USER_DATA: &str = "UserData";
