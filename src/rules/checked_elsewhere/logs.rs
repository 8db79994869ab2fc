//! These rules are what `nodesmith diagnose` reports. Its signatures are in
//! `diagnose/signatures.rs`.

use crate::finding::Rule;
use crate::rules::{Definition, Example, Sample};

pub const RULES: &[Definition] = &[
    Definition {
        rule: Rule::JoinFailure,
        summary: "The line of a log that shows why a node did not join",
        explanation: "Only the first cause is named, since what follows it is mostly its symptoms. It is a warning for a failure that does not keep the node from joining, and a note where it points into a preset.",
        sources: &["https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html"],
        checks: &[],
        examples: &[Example {
            input: Sample::Log,
            faulty: r#""Unable to register node with API server" err="Unauthorized""#,
            sound: r#"
"Unable to register node with API server" err="Unauthorized"
"Successfully registered node""#,
        }],
    },
    Definition {
        rule: Rule::Harmless,
        summary: "A line of a log that alarms, and is not the cause",
        explanation: "Healthy nodes write it too, or a later success made it good.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Log,
            faulty: "[FAILED] Failed to start Send a Metricdog Ping.",
            sound: "[  OK  ] Finished Send a Metricdog Ping.",
        }],
    },
    Definition {
        rule: Rule::BootProgress,
        summary: "How far a boot came, in logs that show no cause",
        explanation: "Only a registration counts as a join. Short of one, the help names the log to fetch next.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Log,
            faulty: "[eks-bootstrap] INFO: complete!",
            sound: "a line that says nothing of a boot",
        }],
    },
];
