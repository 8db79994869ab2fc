//! Every kubelet setting, under each of its names.

use super::shape::Shape::{self, *};
use super::shape::{COUNT, INTEGER, PERCENT, TEXT_MAP, TEXTS};

/// One setting of the kubelet, with the names that it has.
pub struct KubeletSetting {
    /// The flag is given without its dashes.
    pub flag: Option<&'static str>,
    /// This is the setting's key in a KubeletConfiguration.
    pub config: Option<&'static str>,
    /// This is Bottlerocket's key for the setting, below `settings.kubernetes`.
    pub bottlerocket: Option<&'static str>,
    pub shape: Shape,
}

/// Starts a row of the table. The row has no names until `flag`, `config` or `bottlerocket` adds
/// one.
const fn setting(shape: Shape) -> KubeletSetting {
    KubeletSetting {
        flag: None,
        config: None,
        bottlerocket: None,
        shape,
    }
}

impl KubeletSetting {
    /// Adds the setting's kubelet flag, without its dashes, to this row of the table.
    const fn flag(self, name: &'static str) -> Self {
        Self {
            flag: Some(name),
            ..self
        }
    }

    /// Adds the setting's key in the kubelet's config file to this row of the table.
    const fn config(self, key: &'static str) -> Self {
        Self {
            config: Some(key),
            ..self
        }
    }

    /// Adds the setting's key in Bottlerocket's `settings.kubernetes` to this row of the table.
    const fn bottlerocket(self, key: &'static str) -> Self {
        Self {
            bottlerocket: Some(key),
            ..self
        }
    }
}

/// Flags of one shape that one version of the kubelet removed.
pub struct RemovedFlags {
    /// This is the first minor version without the flags.
    pub since: u16,
    pub shape: Shape,
    pub flags: &'static [&'static str],
}

/// The eviction signals come from
/// <https://github.com/kubernetes/kubernetes/blob/master/pkg/kubelet/eviction/api/types.go>
const SIGNAL: Shape = OneOf(&[
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "pid.available",
    "allocatableMemory.available",
]);
pub const THRESHOLDS: Shape = Map(&SIGNAL, &QuantityOrPercentage);
const GRACE_PERIODS: Shape = Map(&SIGNAL, &Duration);
pub const RESOURCE: Shape = OneOf(&["cpu", "memory", "ephemeral-storage", "pid"]);
pub const RESERVED: Shape = Map(&RESOURCE, &Quantity);
const CPU_POLICY: Shape = OneOf(&["none", "static"]);
const MEMORY_POLICY: Shape = OneOf(&["None", "Static"]);
pub const TOPOLOGY_POLICY: Shape =
    OneOf(&["none", "restricted", "best-effort", "single-numa-node"]);
pub const TOPOLOGY_SCOPE: Shape = OneOf(&["container", "pod"]);
const PORT: Shape = Integer(0, 65_535);
const TAINT: Shape = Record(&[
    ("key", Required(&Text)),
    ("value", Text),
    ("effect", Required(&Text)),
]);

/// The flags come from <https://github.com/kubernetes/kubernetes/tree/master/cmd/kubelet/app/options>.
/// The config keys come from <https://github.com/kubernetes/kubelet/blob/master/config/v1beta1/types.go>.
/// Bottlerocket's keys come from the `kubelet-config` templates in
/// <https://github.com/bottlerocket-os/bottlerocket-core-kit/tree/develop/packages>.
#[rustfmt::skip]
pub const SETTINGS: &[KubeletSetting] = &[
    setting(IpAddress).flag("address").config("address"),
    setting(TEXTS).flag("allowed-unsafe-sysctls").config("allowedUnsafeSysctls").bottlerocket("allowed-unsafe-sysctls"),
    setting(OneOf(&["cgroupfs", "systemd"])).flag("cgroup-driver").config("cgroupDriver"),
    setting(Text).flag("cgroup-root").config("cgroupRoot"),
    setting(Bool).flag("cgroups-per-qos").config("cgroupsPerQOS"),
    setting(List(&IpAddress)).flag("cluster-dns").config("clusterDNS").bottlerocket("cluster-dns-ip"),
    setting(Text).flag("cluster-domain").config("clusterDomain").bottlerocket("cluster-domain"),
    setting(Integer(2, i32::MAX as i64)).flag("container-log-max-files").config("containerLogMaxFiles").bottlerocket("container-log-max-files"),
    setting(Quantity).flag("container-log-max-size").config("containerLogMaxSize").bottlerocket("container-log-max-size"),
    setting(Text).flag("container-runtime-endpoint").config("containerRuntimeEndpoint").bottlerocket("container-runtime-endpoint"),
    setting(Bool).flag("contention-profiling").config("enableContentionProfiling"),
    setting(Bool).flag("cpu-cfs-quota").config("cpuCFSQuota").bottlerocket("cpu-cfs-quota-enforced"),
    setting(Duration).flag("cpu-cfs-quota-period").config("cpuCFSQuotaPeriod"),
    setting(CPU_POLICY).flag("cpu-manager-policy").config("cpuManagerPolicy").bottlerocket("cpu-manager-policy"),
    setting(TEXT_MAP).flag("cpu-manager-policy-options").config("cpuManagerPolicyOptions").bottlerocket("cpu-manager-policy-options"),
    setting(Duration).flag("cpu-manager-reconcile-period").config("cpuManagerReconcilePeriod").bottlerocket("cpu-manager-reconcile-period"),
    setting(Bool).flag("enable-controller-attach-detach").config("enableControllerAttachDetach"),
    setting(Bool).flag("enable-debugging-handlers").config("enableDebuggingHandlers"),
    setting(Bool).flag("enable-server").config("enableServer"),
    setting(TEXTS).flag("enforce-node-allocatable").config("enforceNodeAllocatable"),
    setting(COUNT).flag("event-burst").config("eventBurst").bottlerocket("event-burst"),
    setting(COUNT).flag("event-qps").config("eventRecordQPS").bottlerocket("event-qps"),
    setting(THRESHOLDS).flag("eviction-hard").config("evictionHard").bottlerocket("eviction-hard"),
    setting(INTEGER).flag("eviction-max-pod-grace-period").config("evictionMaxPodGracePeriod").bottlerocket("eviction-max-pod-grace-period"),
    setting(Map(&SIGNAL, &Text)).flag("eviction-minimum-reclaim").config("evictionMinimumReclaim"),
    setting(Duration).flag("eviction-pressure-transition-period").config("evictionPressureTransitionPeriod"),
    setting(THRESHOLDS).flag("eviction-soft").config("evictionSoft").bottlerocket("eviction-soft"),
    setting(GRACE_PERIODS).flag("eviction-soft-grace-period").config("evictionSoftGracePeriod").bottlerocket("eviction-soft-grace-period"),
    setting(Bool).flag("fail-cgroupv1").config("failCgroupV1"),
    setting(Bool).flag("fail-swap-on").config("failSwapOn"),
    setting(Map(&Id, &Bool)).flag("feature-gates").config("featureGates"),
    setting(Duration).flag("file-check-frequency").config("fileCheckFrequency"),
    setting(OneOf(&["promiscuous-bridge", "hairpin-veth", "none"])).flag("hairpin-mode").config("hairpinMode"),
    setting(IpAddress).flag("healthz-bind-address").config("healthzBindAddress"),
    setting(PORT).flag("healthz-port").config("healthzPort"),
    setting(Duration).flag("http-check-frequency").config("httpCheckFrequency"),
    setting(PERCENT).flag("image-gc-high-threshold").config("imageGCHighThresholdPercent").bottlerocket("image-gc-high-threshold-percent"),
    setting(PERCENT).flag("image-gc-low-threshold").config("imageGCLowThresholdPercent").bottlerocket("image-gc-low-threshold-percent"),
    setting(Text).flag("image-service-endpoint").config("imageServiceEndpoint"),
    setting(Bool).flag("kernel-memcg-notification").config("kernelMemcgNotification"),
    setting(COUNT).flag("kube-api-burst").config("kubeAPIBurst").bottlerocket("kube-api-burst"),
    setting(Text).flag("kube-api-content-type").config("contentType"),
    setting(COUNT).flag("kube-api-qps").config("kubeAPIQPS").bottlerocket("kube-api-qps"),
    setting(RESERVED).flag("kube-reserved").config("kubeReserved").bottlerocket("kube-reserved"),
    setting(Text).flag("kube-reserved-cgroup").config("kubeReservedCgroup"),
    setting(Text).flag("kubelet-cgroups").config("kubeletCgroups"),
    setting(Bool).flag("local-storage-capacity-isolation").config("localStorageCapacityIsolation"),
    setting(Bool).flag("make-iptables-util-chains").config("makeIPTablesUtilChains"),
    setting(Text).flag("manifest-url").config("staticPodURL"),
    setting(INTEGER).flag("max-open-files").config("maxOpenFiles"),
    setting(COUNT).flag("max-pods").config("maxPods").bottlerocket("max-pods"),
    setting(MEMORY_POLICY).flag("memory-manager-policy").config("memoryManagerPolicy").bottlerocket("memory-manager-policy"),
    setting(Duration).flag("minimum-image-ttl-duration").config("imageMinimumGCAge").bottlerocket("image-minimum-gc-age"),
    setting(INTEGER).flag("node-status-max-images").config("nodeStatusMaxImages"),
    setting(Duration).flag("node-status-update-frequency").config("nodeStatusUpdateFrequency"),
    setting(Integer(-1000, 1000)).flag("oom-score-adj").config("oomScoreAdj"),
    setting(Text).flag("pod-cidr").config("podCIDR"),
    setting(Text).flag("pod-manifest-path").config("staticPodPath"),
    setting(INTEGER).flag("pod-max-pids").config("podPidsLimit").bottlerocket("pod-pids-limit"),
    setting(COUNT).flag("pods-per-core").config("podsPerCore"),
    setting(PORT).flag("port").config("port"),
    setting(Bool).flag("protect-kernel-defaults").config("protectKernelDefaults"),
    setting(Text).flag("provider-id").config("providerID").bottlerocket("provider-id"),
    setting(TEXT_MAP).flag("qos-reserved").config("qosReserved"),
    setting(PORT).flag("read-only-port").config("readOnlyPort"),
    setting(Bool).flag("register-node").config("registerNode"),
    setting(COUNT).flag("registry-burst").config("registryBurst").bottlerocket("registry-burst"),
    setting(COUNT).flag("registry-qps").config("registryPullQPS").bottlerocket("registry-qps"),
    setting(Text).flag("reserved-cpus").config("reservedSystemCPUs").bottlerocket("reserved-cpus"),
    setting(Text).flag("resolv-conf").config("resolvConf"),
    setting(Bool).flag("rotate-certificates").config("rotateCertificates"),
    setting(Bool).flag("rotate-server-certificates").config("serverTLSBootstrap").bottlerocket("server-tls-bootstrap"),
    setting(Bool).flag("runonce").config("runOnce"),
    setting(Duration).flag("runtime-request-timeout").config("runtimeRequestTimeout"),
    setting(Bool).flag("seccomp-default").config("seccompDefault").bottlerocket("seccomp-default"),
    setting(Bool).flag("serialize-image-pulls").config("serializeImagePulls"),
    setting(Duration).flag("streaming-connection-idle-timeout").config("streamingConnectionIdleTimeout"),
    setting(Duration).flag("sync-frequency").config("syncFrequency"),
    setting(Text).flag("system-cgroups").config("systemCgroups"),
    setting(RESERVED).flag("system-reserved").config("systemReserved").bottlerocket("system-reserved"),
    setting(Text).flag("system-reserved-cgroup").config("systemReservedCgroup"),
    setting(Text).flag("tls-cert-file").config("tlsCertFile"),
    setting(TEXTS).flag("tls-cipher-suites").config("tlsCipherSuites"),
    setting(Text).flag("tls-min-version").config("tlsMinVersion"),
    setting(Text).flag("tls-private-key-file").config("tlsPrivateKeyFile"),
    setting(TOPOLOGY_POLICY).flag("topology-manager-policy").config("topologyManagerPolicy").bottlerocket("topology-manager-policy"),
    setting(TEXT_MAP).flag("topology-manager-policy-options").config("topologyManagerPolicyOptions").bottlerocket("topology-manager-policy-options"),
    setting(TOPOLOGY_SCOPE).flag("topology-manager-scope").config("topologyManagerScope").bottlerocket("topology-manager-scope"),
    setting(Text).flag("volume-plugin-dir").config("volumePluginDir"),
    setting(Duration).flag("volume-stats-agg-period").config("volumeStatsAggPeriod"),

    // These flags have no config key, or have one of another shape.
    setting(Bool).flag("anonymous-auth"),
    setting(Bool).flag("authentication-token-webhook"),
    setting(Duration).flag("authentication-token-webhook-cache-ttl"),
    setting(OneOf(&["AlwaysAllow", "Webhook"])).flag("authorization-mode"),
    setting(Duration).flag("authorization-webhook-cache-authorized-ttl"),
    setting(Duration).flag("authorization-webhook-cache-unauthorized-ttl"),
    setting(Text).flag("bootstrap-kubeconfig"),
    setting(Text).flag("cert-dir"),
    setting(Text).flag("client-ca-file"),
    setting(Text).flag("cloud-provider").bottlerocket("cloud-provider"),
    setting(Text).flag("config"),
    setting(Text).flag("config-dir"),
    setting(Bool).flag("exit-on-lock-contention"),
    setting(Bool).flag("experimental-allocatable-ignore-eviction"),
    setting(Text).flag("experimental-mounter-path"),
    setting(Text).flag("hostname-override").bottlerocket("hostname-override"),
    setting(Text).flag("image-credential-provider-bin-dir"),
    setting(Text).flag("image-credential-provider-config"),
    setting(Text).flag("kubeconfig"),
    setting(Text).flag("lock-file"),
    setting(Duration).flag("log-flush-frequency"),
    setting(Quantity).flag("log-json-info-buffer-size"),
    setting(Bool).flag("log-json-split-stream"),
    setting(Quantity).flag("log-text-info-buffer-size"),
    setting(Bool).flag("log-text-split-stream"),
    setting(OneOf(&["text", "json"])).flag("logging-format"),
    setting(Text).flag("manifest-url-header"),
    setting(INTEGER).flag("maximum-dead-containers"),
    setting(INTEGER).flag("maximum-dead-containers-per-container"),
    setting(Duration).flag("minimum-container-ttl-duration"),
    setting(Text).flag("node-ip").bottlerocket("node-ip"),
    setting(Text).flag("node-labels"),
    setting(Text).flag("register-with-taints"),
    setting(Text).flag("reserved-memory"),
    setting(Text).flag("root-dir"),
    setting(Text).flag("runtime-cgroups"),
    setting(Integer(0, 255)).flag("v").bottlerocket("log-level"),
    setting(Text).flag("vmodule"),
    setting(Text).flag("windows-priorityclass"),
    setting(Bool).flag("windows-service"),

    // This is the one flag that is left of the cAdvisor inside the kubelet.
    setting(Duration).flag("housekeeping-interval"),

    // These config keys have no flag.
    setting(OneOf(&["kubelet.config.k8s.io/v1beta1"])).config("apiVersion"),
    setting(Map(&OneOf(&["anonymous", "webhook", "x509"]), &Any)).config("authentication"),
    setting(Map(&OneOf(&["mode", "webhook"]), &Any)).config("authorization"),
    setting(OneOf(&["Get", "Cache", "Watch"])).config("configMapAndSecretChangeDetectionStrategy"),
    setting(COUNT).config("containerLogMaxWorkers").bottlerocket("container-log-max-workers"),
    setting(Duration).config("containerLogMonitorInterval").bottlerocket("container-log-monitor-interval"),
    setting(Record(&[("maxContainerRestartPeriod", Duration)])).config("crashLoopBackOff"),
    setting(TEXT_MAP).config("defaultPodSysctls"),
    setting(Bool).config("enableDebugFlagsHandler"),
    setting(Bool).config("enableProfilingHandler"),
    setting(Bool).config("enableSystemLogHandler"),
    setting(Bool).config("enableSystemLogQuery"),
    setting(Duration).config("imageMaximumGCAge").bottlerocket("image-maximum-gc-age"),
    setting(Text).config("imagePullCredentialsVerificationPolicy"),
    setting(COUNT).config("iptablesDropBit"),
    setting(COUNT).config("iptablesMasqueradeBit"),
    setting(OneOf(&["KubeletConfiguration"])).config("kind"),
    setting(Map(&OneOf(&["flushFrequency", "format", "options", "verbosity", "vmodule"]), &Any)).config("logging"),
    setting(COUNT).config("maxParallelImagePulls").bottlerocket("max-parallel-image-pulls"),
    setting(Text).config("memoryReservationPolicy").bottlerocket("memory-reservation-policy"),
    setting(Record(&[("swapBehavior", OneOf(&["NoSwap", "LimitedSwap"]))])).config("memorySwap"),
    setting(Fraction).config("memoryThrottlingFactor").bottlerocket("memory-throttling-factor"),
    setting(Bool).config("mergeDefaultEvictionSettings"),
    setting(COUNT).config("nodeLeaseDurationSeconds"),
    setting(Duration).config("nodeStatusReportFrequency"),
    setting(Text).config("podLogsDir"),
    setting(TEXTS).config("preloadedImagesVerificationAllowlist"),
    setting(List(&TAINT)).config("registerWithTaints"),
    setting(List(&Record(&[("numaNode", COUNT), ("limits", Map(&Text, &Quantity))]))).config("reservedMemory"),
    setting(Text).config("showHiddenMetricsForVersion"),
    setting(Duration).config("shutdownGracePeriod").bottlerocket("shutdown-grace-period"),
    setting(List(&Record(&[("priority", INTEGER), ("shutdownGracePeriodSeconds", COUNT)]))).config("shutdownGracePeriodByPodPriority"),
    setting(Duration).config("shutdownGracePeriodCriticalPods").bottlerocket("shutdown-grace-period-for-critical-pods"),
    setting(Bool).config("singleProcessOOMKill").bottlerocket("single-process-oom-kill"),
    setting(Map(&Text, &TEXTS)).config("staticPodURLHeader"),
    setting(List(&COUNT)).config("tlsCurvePreferences"),
    setting(Record(&[("endpoint", Text), ("samplingRatePerMillion", COUNT)])).config("tracing"),
    setting(Record(&[("idsPerPod", INTEGER)])).config("userNamespaces"),
];

/// The removals were read from each release of
/// <https://github.com/kubernetes/kubernetes/tree/master/cmd/kubelet/app/options>.
#[rustfmt::skip]
pub const REMOVED: &[RemovedFlags] = &[
    RemovedFlags { since: 21, shape: Bool, flags: &["enable-cadvisor-json-endpoints"] },
    RemovedFlags { since: 22, shape: Bool, flags: &["redirect-container-streaming"] },
    RemovedFlags { since: 22, shape: Fraction, flags: &["chaos-chance"] },
    RemovedFlags { since: 23, shape: Text, flags: &["experimental-bootstrap-kubeconfig", "seccomp-profile-root"] },
    RemovedFlags { since: 24, shape: Text, flags: &[
        "network-plugin", "network-plugin-mtu", "cni-bin-dir", "cni-conf-dir", "cni-cache-dir",
        "docker-endpoint", "image-pull-progress-deadline", "dynamic-config-dir", "non-masquerade-cidr",
        "docker", "docker-env-metadata-whitelist", "docker-root", "docker-tls-ca", "docker-tls-cert", "docker-tls-key",
    ] },
    RemovedFlags { since: 24, shape: Bool, flags: &[
        "experimental-check-node-capabilities-before-mount", "experimental-logging-sanitization",
        "docker-only", "docker-tls", "really-crash-for-testing",
    ] },
    RemovedFlags { since: 25, shape: Bool, flags: &["experimental-kernel-memcg-notification"] },
    RemovedFlags { since: 26, shape: Text, flags: &["log-dir", "log-file", "log-file-max-size", "log-backtrace-at", "stderrthreshold"] },
    RemovedFlags { since: 26, shape: Bool, flags: &["logtostderr", "alsologtostderr", "add-dir-header", "one-output", "skip-headers", "skip-log-headers"] },
    RemovedFlags { since: 27, shape: Text, flags: &["container-runtime"] },
    RemovedFlags { since: 29, shape: Text, flags: &["master-service-namespace"] },
    RemovedFlags { since: 30, shape: Text, flags: &["azure-container-registry-config"] },
    RemovedFlags { since: 31, shape: Text, flags: &["iptables-drop-bit", "iptables-masquerade-bit"] },
    RemovedFlags { since: 31, shape: Bool, flags: &["keep-terminated-pod-volumes"] },
    RemovedFlags { since: 34, shape: Text, flags: &["cloud-config"] },
    RemovedFlags { since: 34, shape: Bool, flags: &["register-schedulable"] },
    RemovedFlags { since: 35, shape: Text, flags: &["pod-infra-container-image"] },
    // Kubernetes 1.37 removed cAdvisor's flags in <https://github.com/kubernetes/kubernetes/pull/139870>.
    RemovedFlags { since: 37, shape: Text, flags: &[
        "boot-id-file", "container-hints", "containerd", "containerd-namespace", "event-storage-age-limit",
        "event-storage-event-limit", "machine-id-file", "storage-driver-db", "storage-driver-host",
        "storage-driver-password", "storage-driver-table", "storage-driver-user",
    ] },
    RemovedFlags { since: 37, shape: Bool, flags: &["enable-load-reader", "log-cadvisor-usage", "storage-driver-secure"] },
    RemovedFlags { since: 37, shape: Duration, flags: &["global-housekeeping-interval", "storage-driver-buffer-duration"] },
    RemovedFlags { since: 37, shape: COUNT, flags: &["application-metrics-count-limit"] },
];

/// Every AMI works these flags out for itself, and most of them differ from node to node. See
/// <https://github.com/awslabs/amazon-eks-ami/tree/main/nodeadm/internal/kubelet>.
pub const OWNED_BY_THE_AMI: [&str; 9] = [
    "config",
    "config-dir",
    "kubeconfig",
    "node-ip",
    "hostname-override",
    "provider-id",
    "cloud-provider",
    "image-credential-provider-bin-dir",
    "image-credential-provider-config",
];
