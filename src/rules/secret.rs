//! This rule finds secrets that the operator's text would give away.

use std::collections::HashSet;

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Remedy, Rule, command_line_only, message};
use crate::node::Node;
use crate::syntax::secrets;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::Secret,
    summary: "The user data has text that looks like a secret",
    explanation: "Anyone who can describe the instance or its launch template can read user data. Fetch the secret at boot.",
    sources: &["https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/ec2-instance-metadata.html"],
    checks: &[Check::Node(secrets_in_user_data)],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: "export DB_PASSWORD=correcthorse1",
            sound: "DB_PASSWORD=$(aws ssm get-parameter --name /db/password --with-decryption)",
        },
        Example {
            kind: ExampleKind::BottlerocketSettings,
            faulty: r#"
[[settings.container-registry.credentials]]
registry = "docker.io"
password = "correcthorse1""#,
            sound: r#"
[[settings.container-registry.mirrors]]
registry = "docker.io"
endpoint = ["https://mirror.example.com"]"#,
        },
    ],
};

struct ExposedSecret {
    /// These words name the secret in a message, such as "a password or token".
    kind: &'static str,
    place: Option<Place>,
}

/// Reports each line of the operator's scripts and configs that seems to hold a secret.
fn secrets_in_user_data(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut seen_lines = HashSet::new();
    for secret in exposed_secrets(node) {
        // A script nested in a document, such as cloud-config's `runcmd`, is searched twice, so
        // only the first secret on each line is reported.
        let is_a_new_line = seen_lines.insert(secret.place.as_ref().map(Place::line_id));
        if is_a_new_line {
            findings.push(secret_finding(secret.kind).at_place(secret.place));
        }
    }
    findings
}

/// Lists what looks like a secret in the operator's scripts and documents, and in containerd's
/// config. The same secret may be listed more than once.
fn exposed_secrets(node: &Node) -> Vec<ExposedSecret> {
    let pieces = node.pieces().filter(|piece| piece.is_user_written());

    let mut exposed = Vec::new();
    for piece in pieces.clone() {
        for secret in piece.secrets() {
            let place = piece.text.place_of(secret.span.clone());
            exposed.push(ExposedSecret {
                kind: secret.kind,
                place,
            });
        }
    }
    for secret in secrets::find(&node.containerd_config) {
        let place = node.containerd_config.place_of(secret.span);
        exposed.push(ExposedSecret {
            kind: secret.kind,
            place,
        });
    }
    // In a parsed document, a key such as `password` gives a secret away too.
    for document in pieces.flat_map(|piece| &piece.documents) {
        collect_secrets("", document, &mut exposed);
    }
    exposed
}

/// Searches a YAML or TOML value recursively, and adds anything that looks like a secret to
/// `exposed`. `key` is the value's own key: a name such as `password` marks a literal value as a
/// secret.
fn collect_secrets(key: &str, data: &Tree, exposed: &mut Vec<ExposedSecret>) {
    if let Some(value) = data.known_str() {
        let in_value = secrets::find(value);
        if in_value.is_empty() && secrets::is_secret_name(key) && secrets::is_literal(value) {
            exposed.push(ExposedSecret {
                kind: "a password or token",
                place: data.at.clone(),
            });
        }
        for secret in in_value {
            let place = data.text().place_near(secret.span.start);
            exposed.push(ExposedSecret {
                kind: secret.kind,
                place,
            });
        }
    }

    for item in data.items() {
        collect_secrets(key, item, exposed);
    }
    for (inner_key, value) in data.entries() {
        collect_secrets(inner_key, value, exposed);
    }
}

/// Builds the warning for a secret in user data. `kind` names it, as in "a password or token".
fn secret_finding(kind: &str) -> Finding {
    let message = format!(
        "this text looks like {kind}, and anyone who can describe the instance or its launch template can read user data"
    );
    Finding::warning(Rule::Secret, message).help(message![
        "fetch the secret at boot, from SSM or Secrets Manager; ",
        command_line_only("in a preset: "),
        Remedy::WriteAVariable("{ ssm = \"/path\" }")
    ])
}
