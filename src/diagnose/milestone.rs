//! How far a boot came, and on which OS.

use crate::eks::Os;

/// A point that a boot can reach. They are in the order of a boot, but no OS passes them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Milestone {
    Launched,
    Booted,
    InstanceDetailsFetched,
    ConfigFilesWritten,
    Bootstrapping,
    Bootstrapped,
    RuntimeUp,
    KubeletRunning,
    ServerAnswered,
    Authenticated,
    Registered,
    Ready,
}

/// A line that matches one of these patterns proves that the boot reached its milestone.
/// The patterns have the same sources as the signatures of the same programs.
#[rustfmt::skip]
pub const PROOFS: &[(Milestone, &str)] = &[
    (Milestone::Ready, r#"just became ready|event="*NodeReady|Recording NodeReady event|\bReady\s+True\s.*KubeletReady|initialized (nodeclaim|machine)"#),
    (Milestone::Registered, r"Successfully registered node|Node (\S+ )?was previously registered|\bregistered (nodeclaim|machine)|wait-for-node ends with status 0"),
    (Milestone::KubeletRunning, r#"\] "*Started kubelet|Attempting to register node"#),
    (Milestone::RuntimeUp, r"Container runtime initialized|Start subscribing containerd event"),
    (Milestone::Bootstrapped, r"Finished .*EKS Nodeadm Run|(Started|Finished) .*pull sandbox image|Started .*Kubernetes Kubelet|\[eks-bootstrap\] INFO: complete!|Reached target .*Bottlerocket final configuration complete|EKS Windows startup task"),
    (Milestone::Bootstrapping, r"\[eks-bootstrap\] INFO: starting|Info: Executing script|Script execution finished successfully|<powershell> tag was provided"),
    (Milestone::ConfigFilesWritten, r"Finished .*EKS Nodeadm Config|init\.go:\d+.*done!|Reached target .*Bottlerocket initial configuration complete"),
    (Milestone::InstanceDetailsFetched, r"Instance details populated|Finished .*Generate additional settings for Kubernetes"),
    (Milestone::Booted, r"Cloud-init v\. |nodeadm\[\d+\]|Reached target |EC2Launch|nodesmith: |Z [\w-]+ starts$|\[(FAILED|DEPEND)\] |Userdata execution begins"),
    (Milestone::Launched, r"\b[Ll]aunched (nodeclaim|machine|instance|new instance)"),
];

/// This matches the first line of a new boot, in the console and in the journal. In Karpenter's
/// log, it matches the start of a new node.
pub const NEW_BOOT: &str = r"\] Linux version \d|kernel: Linux version \d|^-- (Reboot|Boot \w+) --|created (nodeclaim|machine)";

/// Each pattern matches lines that only its OS writes.
#[rustfmt::skip]
pub const SYSTEMS: &[(Os, &str)] = &[
    (Os::Al2023, r"\.amzn2023\.|nodeadm(\[\d+\]|-config|-run)|EKS Nodeadm|Cloud-init v\. 22\.2\.2 |AL2023-based"),
    (Os::Al2, r"\.amzn2\.|cloud-init\[\d+\]: \w+\.py\[|python2\.7/site-packages/cloudinit"),
    (Os::Ubuntu, r"Cloud-init v\. \S*ubuntu|kubelet-eks\.daemon"),
    (Os::Bottlerocket, r"Bottlerocket|early-boot-config|pluto\[\d+\]"),
    (Os::Windows, r"EC2Launch|Windows is Ready to use|User data format:|Userdata execution begins"),
];

impl Milestone {
    /// Says whether a boot that reached this milestone must also have reached `earlier`.
    ///
    /// That holds for the same milestone and any before it, with one exception: containerd can run
    /// on a node whose bootstrap failed, so `RuntimeUp` implies only itself.
    pub fn implies(self, earlier: Self) -> bool {
        self == earlier || (self > earlier && self != Self::RuntimeUp)
    }

    /// Returns a clause that tells the operator that the boot reached this milestone.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Launched => "the instance was launched",
            Self::Booted => "the OS started",
            Self::InstanceDetailsFetched => "the node got its details from the EC2 API",
            Self::ConfigFilesWritten => "the node read its settings and wrote its config files",
            Self::Bootstrapping => "the bootstrap began",
            Self::Bootstrapped => "the bootstrap ended",
            Self::RuntimeUp => "containerd started",
            Self::KubeletRunning => "the kubelet started",
            Self::ServerAnswered => "the API server answered",
            Self::Authenticated => "the API server accepted the node's token",
            Self::Registered => "the node registered",
            Self::Ready => "the node registered and became Ready",
        }
    }
}
