//! These rules are what `nodesmith diagnose` reports. Its signatures are in
//! `diagnose/signatures.rs`.

use crate::finding::Rule;
use crate::rules::{Definition, Example, ExampleKind};

pub const RULES: &[Definition] = &[
    Definition {
        rule: Rule::JoinFailure,
        summary: "A line of a log shows why a node did not join",
        explanation: "Only the first cause of failure in the logs is reported, since later errors are mostly its symptoms. A failure that does not keep the node from joining is only a warning. If you also give `nodesmith diagnose` the node's preset, it shows the line of the preset that is behind the failure.",
        sources: &["https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html"],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Log,
            faulty: r#""Unable to register node with API server" err="Unauthorized""#,
            sound: r#"
"Unable to register node with API server" err="Unauthorized"
"Successfully registered node""#,
        }],
    },
    Definition {
        rule: Rule::UnexplainedLine,
        summary: "A line of a log shows a failure, but nodesmith cannot tell whether it is the cause",
        explanation: "When the logs show no known cause and no Ready node, nodesmith shows the first fatal error or failed unit from which the node did not recover. An ordinary error line is shown only if the log is a short excerpt, or if other lines show that the node is in trouble.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Log,
            faulty: r#"agent[7]: level=fatal msg="no licence""#,
            sound: r#"agent[7]: level=debug msg="fatal: no licence""#,
        }],
    },
    Definition {
        rule: Rule::Harmless,
        summary: "A line of a log looks alarming, but is not the cause",
        explanation: "You can ignore an alarming log line if healthy nodes write it too, or if the log shows that the failed step succeeded later.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Log,
            faulty: "[FAILED] Failed to start Send a Metricdog Ping.",
            sound: "[  OK  ] Finished Send a Metricdog Ping.",
        }],
    },
    Definition {
        rule: Rule::BootProgress,
        summary: "The logs show how far the boot got, but no cause of a failure",
        explanation: "nodesmith says that a node joined only if a log shows that it registered. If no log shows that, `nodesmith diagnose` names the log to fetch next.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Log,
            faulty: "[eks-bootstrap] INFO: complete!",
            sound: "a line that says nothing of a boot",
        }],
    },
];
