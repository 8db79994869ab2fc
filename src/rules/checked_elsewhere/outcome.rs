//! These rules say what became of a field in an export, or of a line in an import.

use crate::finding::Rule;
use crate::rules::{Definition, Example, ExampleKind};

pub const RULES: &[Definition] = &[
    Definition {
        rule: Rule::UpToYou,
        summary: "The export cannot hold a setting, so you must apply it yourself",
        explanation: "The export leaves this setting out. Apply it by hand where the finding says, or export to a target that supports it.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Preset,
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
        summary: "A field of the preset has no effect in this export",
        explanation: "This export does not use the field, and the finding says why. Remove the field, or keep it for another target.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Preset,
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
        summary: "nodesmith failed to write a field into the export",
        explanation: "This is a bug in nodesmith, which stops rather than drop the field silently. Please report it.",
        sources: &[],
        checks: &[],
        examples: &[],
    },
    Definition {
        rule: Rule::Encoded,
        summary: "A script or file is written into the export in encoded form",
        explanation: "The node still receives the text byte for byte. To keep the export readable, remove the character that the message names.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Preset,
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
        summary: "The user data is at or over the limit of 16,384 bytes",
        explanation: "EC2 refuses larger user data. Shorten the largest scripts and files, or download them at boot.",
        sources: &["https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/user-data.html"],
        checks: &[],
        examples: &[],
    },
    Definition {
        rule: Rule::Rewritten,
        summary: "An import or a migration changed some of your text",
        explanation: "The message says what the text became.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::FileToImport("--os al2023 --ami-mode managed"),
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
        summary: "An import or a migration could not convert some of your text",
        explanation: "The unconverted text is kept as a comment in the preset, so the node would not run it. Rewrite the text as fields of the preset if you need it. Then delete the comment, which clears the error.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Preset,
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
        summary: "nodesmith has a hint for you",
        explanation: "Nothing is wrong, and you do not have to change anything.",
        sources: &[],
        checks: &[],
        examples: &[Example {
            kind: ExampleKind::Preset,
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
