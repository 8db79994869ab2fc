//! The lines that containerd and the kubelet write.

use super::*;

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(RuntimeUp, r"`mirrors` cannot be set when `config_path` is provided")
        .says("containerd's config sets both `mirrors` and the AMI's `config_path`, which is not allowed, so containerd starts without the CRI plugin that the kubelet needs", "write the mirrors as hosts.toml files, or use nodesmith's registry-mirror recipe, which writes them for you")
        .suspect_keys(&[Key::ContainerdConfig, Key::NodeConfig, Key::Pre]).documented_at("https://github.com/containerd/containerd/issues/7844"),
    cause(RuntimeUp, r#"(failed to load TOML|failed to load plugin.*containerd\.(grpc\.v1\.cri|cri\.v1).*invalid (cri image|plugin) config):? ?(?<detail>(\\.|[^"])*)"#)
        .says("containerd refuses its config: ${detail}", "fix the containerd config's TOML, or the script that edits /etc/containerd/config.toml").suspect_keys(&[Key::ContainerdConfig, Key::NodeConfig, Key::Pre]).documented_at(CONTAINERD),
    symptom(RuntimeUp, r"validate service connection|unknown service runtime\.v1")
        .says("the kubelet cannot talk to containerd", "look for errors in containerd's journal: journalctl -u containerd").documented_at(KUBELET),
    cause(KubeletRunning, r"failed to parse kubelet flag: unknown (shorthand )?flag: (?<subject>[\w'-]+)")
        .says("the kubelet has no flag ${subject}: it is misspelt, or this version has removed it", "correct the flag's name, or remove the flag").caught_by(Rule::RemovedFlag).suspect_keys(KUBELET_KEYS).documented_at(KUBELET),
    cause(KubeletRunning, r#"command failed.*unknown command:? [\\"]*(?<subject>[^\\" ]*)"#)
        .says("the kubelet got the stray word `${subject}` among its flags, which usually comes from wrong quoting", "quote the kubelet's arguments as one word, with no space inside a value").caught_by(Rule::SplitArguments).suspect_keys(KUBELET_KEYS).documented_at(KUBELET),
    cause(KubeletRunning, r"unknown 'kubernetes\.io' or 'k8s\.io' labels specified with --node-labels(: \[(?<subject>[^\] ]*))?|--node-labels in the 'kubernetes\.io' namespace must begin")
        .says("the kubelet is not allowed to give its node the reserved label ${subject}", "rename the label to use your own prefix, such as example.com/, or the prefix node.kubernetes.io/").caught_by(Rule::ReservedLabel).suspect_keys(&[Key::Labels, Key::KubeletArgs, Key::NodeConfig]).documented_at(KUBELET),
    cause(KubeletRunning, r#"invalid node labels: (?<detail>(\\.|[^"])*)"#)
        .says("the kubelet refuses a label: ${detail}", "correct the label").caught_by(Rule::InvalidLabel).suspect_keys(&[Key::Labels, Key::KubeletArgs, Key::NodeConfig]).documented_at(KUBELET),
    cause(KubeletRunning, r"invalid taint (effect|spec): (?<subject>[\w=:./-]*)")
        .says("the kubelet refuses the taint `${subject}`", "write the taint as key=value:Effect, where Effect is NoSchedule, PreferNoSchedule or NoExecute").caught_by(Rule::InvalidTaint).suspect_keys(&[Key::Taints, Key::KubeletArgs, Key::NodeConfig]).documented_at(KUBELET),
    cause(KubeletRunning, r"unrecognized feature gate: (?<subject>\w+)")
        .says("this kubelet has no feature gate ${subject}", "remove the feature gate from the kubelet's settings").caught_by(Rule::FeatureGate).suspect_keys(KUBELET_KEYS).documented_at(KUBELET),
    cause(KubeletRunning, r#"(failed to validate kubelet configuration.*?|^\s*\[?|\]:\s+\[?)invalid configuration: (?<detail>(?<subject>\w*)(\\.|[^"&])*)"#)
        .says("the kubelet refuses its config; one of your settings may conflict with a default of the AMI: ${detail}", "correct the kubelet setting that the error names; if the error compares two settings, set both yourself, since one may be a default of the AMI").caught_by(Rule::Conflict).suspect_keys(KUBELET_KEYS).documented_at(KUBELET),
    cause(KubeletRunning, r#"failed to load kubelet (config|dropin) file.*?(?<detail>cannot unmarshal(\\.|[^"])*|invalid character(\\.|[^"])*|$)"#)
        .says("the kubelet cannot load its config file, which has a value of the wrong type or was damaged by a script. ${detail}", "give each value in the kubelet's config the right type: write numbers and booleans without quotes").caught_by(Rule::InvalidValue).suspect_keys(&[Key::KubeletConfig, Key::NodeConfig, Key::Pre]).documented_at(KUBELET),
    cause(Ready, r"invalid kernel flag: (?<detail>[\w/]+(, expected value: \d+)?)")
        .says("protectKernelDefaults stops the kubelet, because a sysctl was changed: ${detail}", "set the sysctl to the value that the kubelet expects").suspect_keys(SCRIPT_KEYS).documented_at("https://github.com/terraform-aws-modules/terraform-aws-eks/issues/3595"),
    cause(KubeletRunning, r"running with swap on is not supported")
        .says("swap is on, and the kubelet refuses to run with it", "set failSwapOn: false, or leave swap off").caught_by(Rule::HostDamage).suspect_keys(SCRIPT_KEYS).documented_at(KUBELET),
    cause(KubeletRunning, r"configured to not run on a host using cgroup v1")
        .says("the host uses cgroup v1, which this kubelet refuses", "boot with cgroup v2, or set failCgroupV1: false").documented_at(KUBELET),
    cause(KubeletRunning, r"unable to load (client CA file|root certificates)")
        .says("the cluster's certificate authority is empty, or was base64-encoded twice", COPY_THE_CA).caught_by(Rule::InvalidValue).suspect_keys(&[Key::CertificateAuthority]).documented_at(KUBELET),
    cause(Ready, r#"[Ii]nvalid Node Allocatable configuration\. Resource [\\"]*(?<resource>[\w-]+)"#)
        .says("the kubelet stops, because more ${resource} is reserved than the instance has", "lower kubeReserved, systemReserved or evictionHard, or use a larger instance type").suspect_keys(KUBELET_KEYS).documented_at(KUBELET),
    cause(Ready, r#"Failed to start (?<part>ContainerManager|cAdvisor|OOM watching)("+ err="+|:? )(?<detail>(\\.|[^"])*)"#)
        .says("the kubelet stops, because it cannot start ${part}: ${detail}", "fix the problem that the kubelet's error describes; check the kubelet's settings for cgroups and reserved resources first").suspect_keys(KUBELET_KEYS).documented_at(KUBELET),
    cause(KubeletRunning, r"AWS cloud failed to find ClusterID")
        .says("the kubelet's cloud provider cannot tell which cluster the instance belongs to", "tag the instance with kubernetes.io/cluster/NAME = owned").documented_at(USER_GUIDE),
    cause(KubeletRunning, r#"(\] "+(command failed|Failed to (run kubelet|validate kubelet \w+|load kubelet config file|construct kubelet dependencies))"+ err="+(?<detail>(\\.|[^"])*)|failed to run Kubelet: (?<old_detail>.*))"#)
        .says_in_parts("the kubelet stops as it starts: ${detail}${old_detail}", RUN_CHECK).suspect_keys(KUBELET_KEYS).documented_at(KUBELET),
    harmless(r"skip loading plugin|failed to load plugin io\.containerd\.snapshotter|failed to initialize a tracing processor", "containerd logs this line for any plugin that it does not use", CONTAINERD),
    harmless(r"Flag --\S+ has been deprecated", "the deprecated flag still works", KUBELET),
    harmless(r"Systemd watchdog is not enabled", "the kubelet needs no watchdog", KUBELET),
    harmless(r"Using lenient decoding as strict decoding failed", "the kubelet ignores a misspelt key of its config, and still starts", KUBELET),
    harmless(r"invalid capacity 0 on image filesystem|Skipping pod synchronization|Flexvolume plugin directory at|failed to get imageFs info|Failed to get the info of the filesystem", "a healthy kubelet also logs this line in its first seconds", KUBELET),
    harmless(r"no serving certificate available for the kubelet", "`kubectl logs` and `kubectl exec` fail until the kubelet's certificate is approved, but the node still joins", KUBELET),
    symptom(Registered, r#"node .{1,3}[\w.-]+.{1,3} not found|Failed to ensure lease exists|waiting for CSINode publishing|Eviction manager: failed to get summary stats|nodes have not yet been read"#)
        .says("the node is not registered yet", "to see why the node has not registered, read the kubelet's failed requests: journalctl -u kubelet -b --no-pager | grep -i -m5 -e 'unable to register' -e 'failed to list'").documented_at(KUBELET),
    cause(KubeletRunning, r"kubelet\.service:? [Ff]ailed (with result 'resources'|to load environment files|to run 'start-pre' task: No such file)").role(SignatureRole::LastResortCause)
        .says("systemd cannot start the kubelet, because the bootstrap never wrote the kubelet's environment file", "to see why the bootstrap failed, read nodeadm's journal (journalctl -u nodeadm-config) or, on AL2, /var/log/cloud-init-output.log; if you replace eksctl's bootstrap with your own command, that command has to write the kubelet's environment file")
        .documented_at("https://github.com/awslabs/amazon-eks-ami/issues/2123"),
];
