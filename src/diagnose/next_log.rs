//! Chooses the log to ask for, by what was given and by how far the boot came.

use std::sync::LazyLock;

use regex::RegexSet;

use super::milestone::Milestone;
use crate::boot;
use crate::eks::Os;

/// Where a log comes from, as far as that changes which log to ask for next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogSource {
    Karpenter,
    /// The text is EKS's or Auto Scaling's description of a group.
    GroupDescription,
    Kubelet,
    /// The text is from aws-node, or is what `kubectl describe` says of a node or a pod.
    CniOrKubectlDescribe,
}

const SOURCES: [(LogSource, &str); 4] = [
    (
        LogSource::Karpenter,
        r#""logger":"controller|\scontroller\.[a-z]+|[Nn]ode[Cc]laim|EC2NodeClass"#,
    ),
    (
        LogSource::GroupDescription,
        r#""(nodegroupName|AutoScalingGroupName)"|EKS Node Group|EKS::Nodegroup"#,
    ),
    (
        LogSource::Kubelet,
        r"kubelet(-eks\.daemon)?(\[[0-9]+\])?: |kubelet[a-z_]*\.go:[0-9]+\]",
    ),
    (
        LogSource::CniOrKubectlDescribe,
        r"ipamd|aws-node|^(Conditions|Events):$",
    ),
];

impl LogSource {
    /// Returns the kind of log that `line` comes from, such as the kubelet's, if the line shows it.
    pub fn of_line(line: &str) -> Option<Self> {
        static SET: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(SOURCES.map(|(_, pattern)| pattern)).unwrap_or_default()
        });

        let index = SET.matches(line).into_iter().next()?;
        Some(SOURCES[index].0)
    }
}

/// Returns advice with the command that fetches the most useful next log. `given` are the sources
/// of the logs that were read, and the boot is known to have come as far as `reached`.
pub fn advice(given: &[LogSource], reached: Option<Milestone>, os: Option<Os>) -> String {
    // A registered node can only fail to become Ready. Its conditions in the cluster say why, and
    // after those the CNI is the next place to look.
    let is_registered = reached >= Some(Milestone::Registered);
    if is_registered && given.contains(&LogSource::CniOrKubectlDescribe) {
        return "next, fetch the CNI's log from the node (/var/log/aws-routed-eni/ipamd.log), and the events of the aws-node pod: kubectl -n kube-system describe pod -l k8s-app=aws-node".into();
    }
    if is_registered {
        return "fetch the node's conditions next: kubectl describe node NAME".into();
    }
    // The kubelet's log was given but shows no cause, so it may be only an excerpt.
    if given.contains(&LogSource::Kubelet) {
        let command = command_for(boot::THE_KUBELET, os);
        return format!(
            "fetch the kubelet's whole journal next, from its first start until some minutes later: {command}"
        );
    }

    let subject = match reached {
        None => return advice_before_a_launch(given, os),
        Some(Milestone::Launched) => boot::FROM_OUTSIDE,
        Some(milestone) if milestone < Milestone::Bootstrapped => boot::THE_BOOTSTRAP,
        Some(_) => boot::THE_KUBELET,
    };
    let command = command_for(subject, os);
    format!(
        "to see how the boot went on, fetch the following log next (or a newer copy, if you already have it): {command}"
    )
}

/// Returns the advice for logs that do not show that an instance has started. Such an instance has
/// no console to ask for.
fn advice_before_a_launch(given: &[LogSource], os: Option<Os>) -> String {
    const ACTIVITIES: &str =
        "aws autoscaling describe-scaling-activities --auto-scaling-group-name NAME";

    if given.contains(&LogSource::Karpenter) {
        "nothing shows that Karpenter launched an instance, so look at the status of Karpenter's resources next: kubectl describe nodeclaim,nodepool,ec2nodeclass".into()
    } else if given.contains(&LogSource::GroupDescription) {
        format!(
            "nothing shows that an instance started, so look at the Auto Scaling group's activity history next: {ACTIVITIES}"
        )
    } else if given.contains(&LogSource::CniOrKubectlDescribe) {
        let command = command_for(boot::THE_KUBELET, os);
        format!("fetch the kubelet's journal from the failing node next: {command}")
    } else {
        let console = command_for(boot::FROM_OUTSIDE, os);
        format!(
            "if an instance started, fetch its console output next: {console}; if no instance started, look at the Auto Scaling group's activity history: {ACTIVITIES}"
        )
    }
}

/// Returns the command to run, or the file to read, to get the log about `subject`, such as the
/// kubelet. If the OS is not known, AL2023 is assumed. If the OS has no such log, returns the
/// command for the console output.
fn command_for(subject: &str, os: Option<Os>) -> &'static str {
    let known_logs = boot::logs_to_read_on_failure(os.unwrap_or(Os::Al2023), None);
    // The console comes first in the list.
    let known_log = known_logs
        .iter()
        .find(|known_log| known_log.subject == subject)
        .or(known_logs.first());
    known_log
        .map(|known_log| known_log.file_or_command)
        .unwrap_or_default()
}
