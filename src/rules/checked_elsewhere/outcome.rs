//! These rules say what became of a field in an export, or of a line in an import.

use crate::finding::Rule;
use crate::rules::{Definition, Example, Sample};

pub const RULES: &[Definition] = &[
    Definition {
        rule: Rule::UpToYou,
        summary: "A setting that the export cannot hold",
        explanation: "Set it where the message says, or choose a target that carries it.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "userdata"
bootstrap.labels = { team = "data" }"#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
bootstrap.labels = { team = "data" }"#,
        }],
    },
    Definition {
        rule: Rule::Unused,
        summary: "A field that changes nothing here",
        explanation: "The message says why. Remove it, or leave it for another target.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.post-timeout = "10m""#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.post = "echo joined"
commands.post-timeout = "10m""#,
        }],
    },
    Definition {
        rule: Rule::Unrouted,
        summary: "A field that the export lost",
        explanation: "A fault in nodesmith, which refuses to drop the field in silence. Please report it.",
        sources: &[],
        checks: &[],
        examples: &[],
    },
    Definition {
        rule: Rule::Encoded,
        summary: "Text that travels encoded",
        explanation: "It arrives byte for byte. Remove the character named to keep the export readable.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Preset,
            faulty: "os = \"al2023\"\nami-mode = \"managed\"\nexport.to = \"terraform\"\ncommands.pre = \"echo Caf\u{e9}\"",
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "echo Cafe""#,
        }],
    },
    Definition {
        rule: Rule::TooLarge,
        summary: "User data at or over 16,384 bytes",
        explanation: "EC2 refuses more. Shorten the largest pieces, or fetch them at boot.",
        sources: &["https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/user-data.html"],
        checks: &[],
        examples: &[],
    },
    Definition {
        rule: Rule::Rewritten,
        summary: "Text that an import or a migration changed",
        explanation: "The message says what it became.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Import("--os al2023 --ami-mode managed"),
            faulty: "
#!/bin/bash
set -e",
            sound: "
#cloud-config
timezone: UTC",
        }],
    },
    Definition {
        rule: Rule::NeedsYou,
        summary: "Text that an import or a migration could not carry over",
        explanation: "It is kept as a comment in the preset, and the node would run without it, so it is an error until that comment is gone. Rewrite it, or delete it.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"

# NEEDS YOU: this line was not carried over.
#   useradd ops"#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "terraform"
commands.pre = "useradd ops""#,
        }],
    },
    Definition {
        rule: Rule::Advice,
        summary: "Something to know",
        explanation: "Nothing is wrong.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            input: Sample::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
export.to = "userdata""#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
export.to = "userdata"
commands.pre = "useradd ops""#,
        }],
    },
];
