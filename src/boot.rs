//! The order in which a node does things, and where to look when it does not.

use crate::eks::{AmiMode, Os};
use crate::finding::choices;

choices! {
    pub enum Stage {
        Pre = "pre", "Before the kubelet", "Once, at first boot, before the kubelet starts.";
        EveryBoot = "every-boot", "At every boot", "After pre, then at each boot.";
        Post = "post", "After the node joins", "Once, after the node has registered.";
    }
}

choices! {
    #[derive(Default)]
    pub enum OnFailure {
        #[default]
        Stop = "stop", "Stop", "A stage ends at its first failed command. If pre fails, the node does not join.";
        Continue = "continue", "Continue", "Each stage runs to its end, and the node joins whatever happens.";
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    You,
    Nodesmith,
    Ami,
    Eks,
    Tool(&'static str),
}

impl Actor {
    pub fn name(self) -> &'static str {
        match self {
            Self::You => "you",
            Self::Nodesmith => "nodesmith",
            Self::Ami => "AMI",
            Self::Eks => "EKS",
            Self::Tool(name) => name,
        }
    }
}

/// The points of a boot at which something can be made to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// cloud-init's boothooks and modules, and Bottlerocket's bootstrap commands.
    Early,
    BeforeBootstrap,
    /// Once the bootstrap call has returned, which says nothing about the join.
    AfterBootstrap,
    AfterJoin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub what: String,
    pub detail: String,
    pub actor: Actor,
    pub landmark: Option<Landmark>,
}

/// A step that a node's logs can speak of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Landmark {
    /// One of the operator's, by the name of its file on the node.
    Script(String),
    Bootstrap,
    Join,
}

impl Step {
    pub fn new(actor: Actor, what: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            detail: detail.into(),
            actor,
            landmark: None,
        }
    }

    pub fn known_as(self, landmark: Landmark) -> Self {
        Self {
            landmark: Some(landmark),
            ..self
        }
    }
}

enum Beat {
    Join,
    /// Done on the word of whoever supplies the cluster's details.
    Bootstrap(&'static str),
    Pieces(Moment),
}

fn beats(os: Os) -> &'static [Beat] {
    use {Beat::*, Moment::*};
    match os {
        Os::Al2023 => &[
            Bootstrap("nodeadm reads its config"),
            Pieces(Early),
            Pieces(BeforeBootstrap),
            Join,
            Pieces(AfterJoin),
        ],
        Os::Al2 | Os::Ubuntu => &[
            Pieces(Early),
            Pieces(BeforeBootstrap),
            Bootstrap("bootstrap.sh runs"),
            Pieces(AfterBootstrap),
            Join,
            Pieces(AfterJoin),
        ],
        Os::Bottlerocket => &[
            Bootstrap("settings are applied"),
            Pieces(Early),
            Pieces(BeforeBootstrap),
            Join,
        ],
        Os::Windows => &[
            Pieces(BeforeBootstrap),
            Bootstrap("Start-EKSBootstrap.ps1 runs"),
            Pieces(AfterBootstrap),
            Join,
            Pieces(AfterJoin),
        ],
    }
}

/// Pieces of one moment keep their order.
pub fn order(os: Os, bootstrapper: Actor, pieces: &[(Moment, Step)]) -> Vec<Step> {
    let steps = |beat: &Beat| match beat {
        Beat::Join => vec![
            Step::new(Actor::Ami, "kubelet starts, node registers", "").known_as(Landmark::Join),
        ],
        Beat::Bootstrap(what) => {
            vec![
                Step::new(
                    bootstrapper,
                    *what,
                    format!("with the cluster's details from {}", bootstrapper.name()),
                )
                .known_as(Landmark::Bootstrap),
            ]
        }
        Beat::Pieces(moment) => pieces
            .iter()
            .filter(|(at, _)| at == moment)
            .map(|(_, step)| step.clone())
            .collect(),
    };
    beats(os).iter().flat_map(steps).collect()
}

/// Something to look into, and how.
pub type Lead = (&'static str, &'static str);

/// What the leads of [`where_to_look`] are about.
pub const FROM_OUTSIDE: &str = "from outside";
pub const THE_BOOTSTRAP: &str = "the bootstrap";
pub const THE_KUBELET: &str = "the kubelet";

/// Where nodesmith's own scaffolding logs.
pub fn log_of_commands(os: Os) -> Lead {
    let how = match os {
        Os::Al2023 | Os::Al2 | Os::Ubuntu => "/var/log/nodesmith.log",
        Os::Bottlerocket => {
            "journalctl -u bootstrap-containers@nodesmith, from the admin container"
        }
        Os::Windows => r"C:\Program Files\nodesmith\*.log",
    };
    ("your commands", how)
}

/// The logs of a node, from the outside in. `own` is that of the user data, if it keeps one.
pub fn where_to_look(os: Os, own: Option<Lead>) -> Vec<Lead> {
    const CONSOLE: Lead = (
        FROM_OUTSIDE,
        "aws ec2 get-console-output --latest --instance-id ID",
    );
    const CLOUD_INIT: Lead = (THE_BOOTSTRAP, "/var/log/cloud-init-output.log");
    let of_the_ami: &[_] = match os {
        Os::Al2023 => &[
            (THE_BOOTSTRAP, "journalctl -u nodeadm-config -u nodeadm-run"),
            (THE_KUBELET, "journalctl -u kubelet"),
        ],
        Os::Al2 => &[CLOUD_INIT, (THE_KUBELET, "journalctl -u kubelet")],
        Os::Ubuntu => &[
            CLOUD_INIT,
            (THE_KUBELET, "journalctl -u snap.kubelet-eks.daemon"),
        ],
        Os::Bottlerocket => &[(
            THE_KUBELET,
            "journalctl -u kubelet, from the admin container",
        )],
        Os::Windows => &[
            (
                THE_BOOTSTRAP,
                r"C:\ProgramData\Amazon\EC2Launch\log\agent.log",
            ),
            (
                "the same on 2019",
                r"C:\ProgramData\Amazon\EC2-Windows\Launch\Log\UserdataExecution.log",
            ),
            (THE_KUBELET, "Get-WinEvent -ProviderName kubelet"),
        ],
    };
    [&[CONSOLE], own.as_slice(), of_the_ami].concat()
}

/// What user data cannot arrange.
pub fn prerequisites(os: Os, mode: AmiMode) -> Vec<&'static str> {
    let is_windows = os == Os::Windows;
    let all = [
        (
            true,
            "The subnets reach the API server, ECR and the EC2 API.",
        ),
        (
            !is_windows && mode == AmiMode::SelfManaged,
            "The node role has an EC2_LINUX access entry, or a row in aws-auth.",
        ),
        (
            os == Os::Bottlerocket,
            "To run commands, the AMI is Bottlerocket 1.34 or later.",
        ),
        (
            is_windows,
            "The node role has an EC2_WINDOWS access entry, or eks:kube-proxy-windows in aws-auth.",
        ),
        (
            is_windows,
            "Windows IPAM is on: enable-windows-ipam is \"true\" in the ConfigMap kube-system/amazon-vpc-cni.",
        ),
        (
            is_windows,
            "The cluster's role has the policy AmazonEKSVPCResourceController.",
        ),
        (is_windows, "A Linux node or Fargate runs CoreDNS."),
    ];
    all.into_iter()
        .filter_map(|(applies, what)| applies.then_some(what))
        .collect()
}
