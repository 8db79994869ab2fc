//! These rules say what became of a field in an export, or of a line in an import.

use crate::finding::Rule;
use crate::rules::{Definition, Example, ExampleKind};

pub const RULES: &[Definition] = &[
    Definition {
        rule: Rule::UpToYou,
        summary: "The export cannot hold a setting, so you must apply it yourself",
        explanation: "Some targets have no place for a setting, so the export leaves it out. For example, bare user data cannot hold the labels of a managed group. Apply the setting by hand, or export to a target that supports it.",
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
        explanation: "A field can be valid and still change nothing in an export, such as `commands.post-timeout` in a preset with no `post` commands. Remove the field, or keep it if another target uses it.",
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
        explanation: "If a field of the preset ends up nowhere in the export, nodesmith stops rather than drop it silently. That is a bug in nodesmith, so please report it.",
        sources: &[],
        checks: &[],
        examples: &[],
    },
    Definition {
        rule: Rule::Encoded,
        summary: "A script or file is written into the export in encoded form",
        explanation: "nodesmith encodes a whole script or file if part of it, such as a non-ASCII character or a MIME boundary, would be changed or misread in plain user data. The node still receives the original byte for byte, but a reviewer cannot read the encoded text in the export. To keep it in plain text, remove or replace that part.",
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
        explanation: "EC2 refuses user data that is larger than 16,384 bytes. Shorten the largest scripts and files, or download them at boot.",
        sources: &["https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/user-data.html"],
        checks: &[],
        examples: &[],
    },
    Definition {
        rule: Rule::Rewritten,
        summary: "An import or a migration changed some of your text",
        explanation: "An import or a migration may put some of your text into another form, or leave it out of the preset. Check that the new preset still does what you want.",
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
        explanation: "Text that an import or a migration cannot convert is kept in the preset as a `NEEDS YOU` comment, so the node would not run it. Rewrite the text as fields of the preset if you need it. Then delete the comment, which clears the error.",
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
