//! This check finds a table that a script appends to containerd's config, which has it already.
//! <https://github.com/awslabs/amazon-eks-ami/blob/v20251103/templates/al2/runtime/containerd-config.toml>

use crate::eks::Os;
use crate::finding::{Finding, Rule};
use crate::node::{Invocation, Node};
use crate::rules::shared::point_at_command;
use crate::syntax::script::FileEffect;

/// `bootstrap.sh` copies this template to the place where containerd reads it.
const TEMPLATE: &str = "/etc/eks/containerd/containerd-config.toml";
const CONFIG: &str = "/etc/containerd/config.toml";

const TABLES_OF_THE_AMI: [&str; 7] = [
    "[grpc]",
    r#"[plugins."io.containerd.grpc.v1.cri"]"#,
    r#"[plugins."io.containerd.grpc.v1.cri".cni]"#,
    r#"[plugins."io.containerd.grpc.v1.cri".containerd]"#,
    r#"[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]"#,
    r#"[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]"#,
    r#"[plugins."io.containerd.grpc.v1.cri".registry]"#,
];

/// Reports each command on AL2 that appends a TOML table to containerd's config, when the AMI's
/// config has that table already. TOML allows a table only once.
pub fn tables_appended_twice(node: &Node) -> Vec<Finding> {
    if node.os != Os::Al2 || node.machine.has_custom_image {
        return Vec::new();
    }

    let mut findings = Vec::new();
    for invocation in node.invocations() {
        for (effect, path) in invocation.command.file_effects() {
            // The bootstrap copies the AMI's template to the config, so the config has those tables
            // only after the bootstrap.
            let has_the_amis_tables =
                path == TEMPLATE || (path == CONFIG && !invocation.is_before_bootstrap);
            if !has_the_amis_tables {
                continue;
            }
            // After any other change the file's tables are no longer known, so the search ends.
            if effect != FileEffect::Appends {
                return findings;
            }
            findings.extend(repeated_table(invocation, path));
        }
    }
    findings
}

/// Returns an error if a command that appends to containerd's config at `path` adds a table that
/// the AMI has put there already.
fn repeated_table(invocation: Invocation, path: &str) -> Option<Finding> {
    let table = appended_table(invocation)?;
    let message = format!(
        "{path} already has the table {table}, and containerd fails to start if a table appears twice"
    );
    let help = "edit the existing table with sed, or append only its sub-tables and leave out its own header";
    let finding = Finding::error(Rule::Conflict, message).help(help);
    Some(point_at_command(invocation, finding))
}

/// Returns the first TOML table header in the command's heredoc or arguments that the AMI's
/// containerd config has too.
fn appended_table(invocation: Invocation) -> Option<&'static str> {
    let command = invocation.command;
    let input = command.input.iter().map(|input| &input.text);
    let mut lines = input.chain(&command.words).flat_map(|text| text.lines());

    lines.find_map(|line| {
        TABLES_OF_THE_AMI
            .into_iter()
            .find(|table| line.trim() == *table)
    })
}
