//! Gives the order in which a node does things, and where to look when it does not.

use crate::eks::{AmiMode, Os};
use crate::finding::choices;

choices! {
    /// A time at which the operator's commands run.
    pub enum Stage {
        Pre = "pre", "Before the kubelet", "These commands run once, at first boot, before the kubelet starts.";
        EveryBoot = "every-boot", "At every boot", "These commands run after the pre commands, and again at each later boot.";
        Post = "post", "After the node joins", "These commands run once, after the node has registered with the cluster.";
    }
}

choices! {
    /// What happens when one of the operator's commands fails.
    #[derive(Default)]
    pub enum OnFailure {
        #[default]
        Stop = "stop", "Stop", "A script stops at its first failed command. If a pre command fails, the node does not join.";
        Continue = "continue", "Continue", "Each script runs to its end, and the node joins even if a command fails.";
    }
}

/// Who is responsible for a step of the boot, or for a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// The operator is responsible.
    Operator,
    Nodesmith,
    Ami,
    Eks,
    Tool(&'static str),
}

impl Actor {
    /// Returns the name that the operator is shown, which for the operator is "you".
    pub fn name(self) -> &'static str {
        match self {
            Self::Operator => "you",
            Self::Nodesmith => "nodesmith",
            Self::Ami => "AMI",
            Self::Eks => "EKS",
            Self::Tool(name) => name,
        }
    }
}

/// The points of a boot at which something can be made to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootMoment {
    /// cloud-init's boothooks and modules run here, and so do Bottlerocket's bootstrap commands.
    Early,
    BeforeBootstrap,
    /// The bootstrap call has returned, but the node may not have joined yet.
    AfterBootstrap,
    AfterJoin,
}

/// One row of the boot order that the operator is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub what: String,
    pub detail: String,
    pub actor: Actor,
    pub landmark: Option<Landmark>,
}

/// A step of the boot that `diagnose` can recognise in a node's logs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Landmark {
    /// A script of the operator's runs. It is known by the name of its file on the node.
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

    /// Tags the step with `landmark`, so that `diagnose` can match it to lines of a node's logs.
    pub fn with_landmark(self, landmark: Landmark) -> Self {
        Self {
            landmark: Some(landmark),
            ..self
        }
    }
}

/// One phase of an OS's boot.
enum BootPhase {
    /// The planned steps of this moment run.
    StepsAt(BootMoment),
    /// The node is told which cluster to join. The text says how this OS does that.
    Bootstrap(&'static str),
    Join,
}

/// Returns the phases of a boot on `os`, in their order. Not every OS has every `BootMoment`: on
/// Bottlerocket, for example, the user data cannot run anything after the node joins.
fn phases(os: Os) -> &'static [BootPhase] {
    use BootMoment::{AfterBootstrap, AfterJoin, BeforeBootstrap, Early};
    use BootPhase::{Bootstrap, Join, StepsAt};

    match os {
        Os::Al2023 => &[
            Bootstrap("nodeadm reads its config"),
            StepsAt(Early),
            StepsAt(BeforeBootstrap),
            Join,
            StepsAt(AfterJoin),
        ],
        Os::Al2 | Os::Ubuntu => &[
            StepsAt(Early),
            StepsAt(BeforeBootstrap),
            Bootstrap("bootstrap.sh runs"),
            StepsAt(AfterBootstrap),
            Join,
            StepsAt(AfterJoin),
        ],
        Os::Bottlerocket => &[
            Bootstrap("Bottlerocket applies its settings"),
            StepsAt(Early),
            StepsAt(BeforeBootstrap),
            Join,
        ],
        Os::Windows => &[
            StepsAt(BeforeBootstrap),
            Bootstrap("Start-EKSBootstrap.ps1 runs"),
            StepsAt(AfterBootstrap),
            Join,
            StepsAt(AfterJoin),
        ],
    }
}

/// Lists the steps of a boot on `os` in order, by inserting the bootstrap and the kubelet's
/// registration among `planned_steps`. Steps with the same `BootMoment` keep their relative order.
///
/// `bootstrapper` is whoever gives the node the cluster's name and endpoint.
pub fn order_of_steps(
    os: Os,
    bootstrapper: Actor,
    planned_steps: &[(BootMoment, Step)],
) -> Vec<Step> {
    let mut order = Vec::new();
    for phase in phases(os) {
        match phase {
            BootPhase::StepsAt(phase_moment) => {
                let due = planned_steps
                    .iter()
                    .filter(|(moment, _)| moment == phase_moment);
                order.extend(due.map(|(_, step)| step.clone()));
            }
            BootPhase::Bootstrap(what) => {
                let detail = format!(
                    "the cluster's name and endpoint come from {}",
                    bootstrapper.name()
                );
                order.push(
                    Step::new(bootstrapper, *what, detail).with_landmark(Landmark::Bootstrap),
                );
            }
            BootPhase::Join => {
                let step = Step::new(Actor::Ami, "kubelet starts, node registers", "");
                order.push(step.with_landmark(Landmark::Join));
            }
        }
    }
    order
}

/// A log that is worth reading when a node has failed.
#[derive(Clone, Copy)]
pub struct LogToRead {
    /// This names what the log is about, such as "the kubelet".
    pub subject: &'static str,
    /// This is the log's file, or the command that prints the log.
    pub file_or_command: &'static str,
}

// These are the subjects by which a diagnosis picks one entry of `logs_to_read_on_failure`.
pub const FROM_OUTSIDE: &str = "the EC2 console output";
pub const THE_BOOTSTRAP: &str = "the bootstrap";
pub const THE_KUBELET: &str = "the kubelet";

/// Returns where the output of the operator's commands is logged, in user data that nodesmith
/// wrote.
pub fn log_of_commands(os: Os) -> LogToRead {
    let file_or_command = match os {
        Os::Al2023 | Os::Al2 | Os::Ubuntu => "/var/log/nodesmith.log",
        Os::Bottlerocket => {
            "journalctl -u bootstrap-containers@nodesmith, from the admin container"
        }
        Os::Windows => r"C:\Program Files\nodesmith\*.log",
    };
    LogToRead {
        subject: "your commands",
        file_or_command,
    }
}

/// Returns where the output of the operator's commands is logged if they go into the user data as
/// typed, without nodesmith's own logging. Returns `None` if they share the bootstrap's log, which
/// [`logs_to_read_on_failure`] lists anyway.
pub fn log_of_plain_commands(os: Os) -> Option<LogToRead> {
    match os {
        Os::Al2023 => Some(LogToRead {
            file_or_command: "/var/log/cloud-init-output.log",
            ..log_of_commands(os)
        }),
        Os::Bottlerocket => Some(log_of_commands(os)),
        Os::Al2 | Os::Ubuntu | Os::Windows => None,
    }
}

/// Lists the logs to read when a node fails, starting with the EC2 console output, which needs no
/// login. `user_data_log` is the log file that the user data itself writes, if any.
pub fn logs_to_read_on_failure(os: Os, user_data_log: Option<LogToRead>) -> Vec<LogToRead> {
    const CONSOLE: LogToRead = LogToRead {
        subject: FROM_OUTSIDE,
        file_or_command: "aws ec2 get-console-output --latest --instance-id ID",
    };
    const CLOUD_INIT: LogToRead = LogToRead {
        subject: THE_BOOTSTRAP,
        file_or_command: "/var/log/cloud-init-output.log",
    };

    let ami_logs: &[_] = match os {
        Os::Al2023 => &[
            LogToRead {
                subject: THE_BOOTSTRAP,
                file_or_command: "journalctl -u nodeadm-config -u nodeadm-run",
            },
            LogToRead {
                subject: THE_KUBELET,
                file_or_command: "journalctl -u kubelet",
            },
        ],
        Os::Al2 => &[
            CLOUD_INIT,
            LogToRead {
                subject: THE_KUBELET,
                file_or_command: "journalctl -u kubelet",
            },
        ],
        Os::Ubuntu => &[
            CLOUD_INIT,
            LogToRead {
                subject: THE_KUBELET,
                file_or_command: "journalctl -u snap.kubelet-eks.daemon",
            },
        ],
        Os::Bottlerocket => &[LogToRead {
            subject: THE_KUBELET,
            file_or_command: "journalctl -u kubelet, from the admin container",
        }],
        Os::Windows => &[
            LogToRead {
                subject: THE_BOOTSTRAP,
                file_or_command: r"C:\ProgramData\Amazon\EC2Launch\log\agent.log",
            },
            LogToRead {
                subject: "the bootstrap on Server 2019",
                file_or_command: r"C:\ProgramData\Amazon\EC2-Windows\Launch\Log\UserdataExecution.log",
            },
            LogToRead {
                subject: THE_KUBELET,
                file_or_command: "Get-WinEvent -ProviderName kubelet",
            },
        ],
    };
    [&[CONSOLE], user_data_log.as_slice(), ami_logs].concat()
}

/// Lists what the operator must set up outside the user data for a node to work, such as network
/// access and an access entry. Each item is a sentence to show to the operator.
pub fn prerequisites(os: Os, mode: AmiMode) -> Vec<&'static str> {
    let mut prerequisites =
        vec!["The node's subnets must be able to reach the API server, ECR and the EC2 API."];

    // A managed Linux group needs no line about access, because EKS creates its access entry.
    if os == Os::Windows {
        prerequisites.extend([
            "The node role must have an EC2_WINDOWS access entry, or the group eks:kube-proxy-windows in aws-auth.",
            "Windows IPAM must be on: set enable-windows-ipam to \"true\" in the ConfigMap kube-system/amazon-vpc-cni.",
            "The cluster's role must have the policy AmazonEKSVPCResourceController.",
            "The cluster must have a Linux node or Fargate to run CoreDNS.",
        ]);
    } else if mode == AmiMode::SelfManaged {
        prerequisites.push(
            "The node role must have an EC2_LINUX access entry, or be listed in the aws-auth ConfigMap.",
        );
    }

    if os == Os::Bottlerocket {
        prerequisites.push(
            "To run your commands, the node needs a Bottlerocket AMI of version 1.34 or later.",
        );
    }
    prerequisites
}
