//! What the operator's text would give away.

use std::collections::HashSet;

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Remedy, Rule, command_line_only, message};
use crate::node::Node;

use crate::syntax::secrets;
use crate::syntax::source::Place;
use crate::syntax::tree::Tree;

pub const RULE: Definition = Definition {
    rule: Rule::Secret,
    summary: "Text that looks like a secret",
    explanation: "Anyone who can describe the instance or its launch template can read user data. Fetch the secret at boot.",
    sources: &["https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/ec2-instance-metadata.html"],
    checks: &[Check::Node(in_pieces)],
    examples: &[
        Example {
            input: Sample::Commands(Os::Al2023),
            faulty: "export DB_PASSWORD=correcthorse1",
            sound: "DB_PASSWORD=$(aws ssm get-parameter --name /db/password --with-decryption)",
        },
        Example {
            input: Sample::Settings,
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

fn in_pieces(node: &Node) -> Vec<Finding> {
    let mut found = Vec::new();
    let pieces = node.pieces().filter(|piece| piece.is_typed());
    let in_containerd = secrets::find(&node.containerd_config);
    let texts = pieces.clone().map(|piece| (&piece.text, piece.secrets()));
    for (text, secrets) in texts.chain([(&node.containerd_config, in_containerd.as_slice())]) {
        found.extend(
            secrets
                .iter()
                .map(|secret| (secret.kind, text.place_of(secret.span.clone()))),
        );
    }
    for document in pieces.flat_map(|piece| &piece.documents) {
        in_data("", document, &mut found);
    }
    // A line is met again in each piece that stands inside another.
    let mut lines = HashSet::new();
    found.retain(|(_, at)| lines.insert(at.as_ref().map(Place::line_id)));
    found
        .into_iter()
        .map(|(kind, at)| finding(kind).at_place(at))
        .collect()
}

/// A key's name can show that its value is a secret.
fn in_data(name: &str, data: &Tree, found: &mut Vec<(&'static str, Option<Place>)>) {
    if let Some(value) = data.known() {
        let inside = secrets::find(value);
        if inside.is_empty() && secrets::is_secret_name(name) && secrets::is_literal(value) {
            found.push(("a password or token", data.at.clone()));
        }
        found.extend(
            inside
                .into_iter()
                .map(|secret| (secret.kind, data.text().near(secret.span.start))),
        );
    }
    for item in data.items() {
        in_data(name, item, found);
    }
    for (name, value) in data.entries() {
        in_data(name, value, found);
    }
}

fn finding(kind: &str) -> Finding {
    let message = format!(
        "this looks like {kind}, and anyone who can describe the instance or its launch template can read user data"
    );
    Finding::warning(Rule::Secret, message).help(message![
        "fetch it at boot, from SSM or Secrets Manager; ",
        command_line_only("in a preset: "),
        Remedy::WriteAVariable("{ ssm = \"/path\" }")
    ])
}
