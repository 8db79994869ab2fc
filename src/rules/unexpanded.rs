//! This rule finds variables that nothing fills in.
//!
//! `references` finds Terraform's `${...}` in a script, and `directives` finds its `%{ ... }`. The
//! checks of Terraform's `$${`, and of variables in config documents, are in this file.

mod directives;
mod references;

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{self, Finding, Fix, Rule, Severity, command_line_only, message};
use crate::node::{Node, Piece, PieceKind};
use crate::preset::Key;
use crate::syntax::tree::Tree;
use crate::syntax::{script, text};

pub const RULE: Definition = Definition {
    rule: Rule::Unexpanded,
    summary: "A variable is never expanded, or is expanded by the wrong program",
    explanation: "A variable is in a place where it is not replaced by its value. Move it to a place where it works, or write the value itself. A shell variable such as `$REGION` works in a script, but not in a NodeConfig or in Bottlerocket's settings. Terraform syntax such as `${var.x}`, `$${` or `%{ if }` works in all three, but only if Terraform renders the text.",
    sources: &["https://github.com/aws/karpenter-provider-aws/issues/8178"],
    checks: &[
        Check::Node(terraform_references),
        Check::Node(terraform_directives),
        Check::Node(terraform_escapes),
        Check::Node(variables_in_configs),
    ],
    examples: &[
        Example {
            kind: ExampleKind::Commands(Os::Al2023),
            faulty: r#"echo "proxy=${var.proxy}" >>/etc/dnf/dnf.conf"#,
            sound: r#"echo "proxy=${PROXY}" >>/etc/dnf/dnf.conf"#,
        },
        Example {
            kind: ExampleKind::Preset,
            faulty: r#"
os = "al2023"
ami-mode = "managed"
commands.pre = 'mount "$${DISK}" "${FOLDER}"'"#,
            sound: r#"
os = "al2023"
ami-mode = "managed"
commands.pre = 'mount "${DISK}" "${FOLDER}"'"#,
        },
        Example {
            kind: ExampleKind::BottlerocketSettings,
            faulty: r#"
[settings]
motd = "Welcome to $(hostname)""#,
            sound: r#"
[settings]
motd = "Welcome""#,
        },
    ],
};

/// Reports Terraform's `${...}` left in the user's scripts. Wrapper scripts that nodesmith
/// generated are skipped, because the user's commands inside them are checked separately.
fn terraform_references(node: &Node) -> Vec<Finding> {
    node.user_written_scripts()
        .filter(|piece| !piece.is_generated_by_nodesmith())
        .flat_map(references::unfilled_expressions)
        .map(|finding| with_template_fix(finding, node))
        .collect()
}

/// Reports the first `%{ if }` or `%{ for }` in each of the user's scripts.
fn terraform_directives(node: &Node) -> Vec<Finding> {
    node.user_written_scripts()
        .filter(|piece| !piece.is_generated_by_nodesmith())
        .filter_map(directives::first_directive)
        .map(|finding| with_template_fix(finding, node))
        .collect()
}

/// Takes a finding about Terraform syntax that nothing fills in, and makes it suggest turning the
/// script into a template, which Terraform does fill in. Only a script in a preset that is exported
/// to Terraform can become a template, so any other finding is returned unchanged.
fn with_template_fix(finding: Finding, node: &Node) -> Finding {
    let preset_field = finding.key().and_then(Key::containing);
    let is_in_a_presets_script = preset_field.is_some_and(Key::holds_scripts);
    if !node.tool.is_terraform() || !is_in_a_presets_script {
        return finding;
    }

    let help = message![
        "make the script a template",
        command_line_only(" with { template = '''...''' }"),
        ", which Terraform fills in; in a template, write each shell variable ${NAME} as $${NAME}"
    ];
    finding.help(help).fix(Fix::MakeTemplate)
}

/// Reports the first `$${` in each of the user's bash scripts. That is Terraform's escape for `${`,
/// and it breaks in a script that Terraform does not render.
fn terraform_escapes(node: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in node.user_written_scripts() {
        let is_bash = matches!(piece.kind, PieceKind::Shell | PieceKind::Boothook);
        if !is_bash || piece.is_generated_by_nodesmith() {
            continue;
        }
        let Some(offset) = first_terraform_escape_that_bash_expands(&piece.text) else {
            continue;
        };

        // In a preset's commands, `$${` is sure to reach the node. Any other script may still go
        // through templatefile(), so it gets only a warning.
        let severity = Severity::error_if(is_in_a_presets_commands(piece, offset));
        let message = "`$${` is Terraform's escape, but Terraform does not render this script, so bash reads `$$` as its process id";
        let finding = Finding::new(Rule::Unexpanded, severity, message)
            .help("replace `$${` with `${`, or load the script with Terraform's templatefile(), which makes that replacement");
        findings.push(finding.at_place(piece.text.place_of(offset..offset + "$${".len())));
    }
    findings
}

/// Says whether the script's text at `offset` comes from the `commands` table of a preset.
fn is_in_a_presets_commands(piece: &Piece, offset: usize) -> bool {
    // A script that is read back from an export has no preset key, but it has kept the preset's
    // `commands.on-failure` setting.
    if piece.on_failure.is_some() {
        return true;
    }
    references::preset_key_at(piece, offset).is_some_and(|key| key.table() == "commands")
}

/// Returns the offset of the first `$${` (Terraform's escape for `${`) in the script `text` where
/// bash would replace the `$$` with its process id. A `$${` does not count if it is in a comment,
/// is escaped, or stands between single quotes.
fn first_terraform_escape_that_bash_expands(text: &str) -> Option<usize> {
    let mut offsets = Vec::new();
    for (offset, _) in text.match_indices("$${") {
        let line_before = text[..offset].rsplit('\n').next().unwrap_or_default();
        let is_comment = line_before.trim_start().starts_with('#');
        // After another `$` the signs pair up differently: `$$${a}` is the process id, and then
        // `${a}`.
        let is_escaped = line_before.ends_with(['\\', '$']);
        if !is_comment && !is_escaped {
            offsets.push(offset);
        }
    }
    if offsets.is_empty() {
        return None;
    }

    let are_expanded = script::is_expanded(text, &offsets);
    for (offset, is_expanded) in offsets.into_iter().zip(are_expanded) {
        if is_expanded {
            return Some(offset);
        }
    }
    None
}

/// Reports the first shell variable or command in each NodeConfig or Bottlerocket document.
fn variables_in_configs(node: &Node) -> Vec<Finding> {
    let reader = if node.os == Os::Bottlerocket {
        "Bottlerocket"
    } else {
        "nodeadm"
    };

    let mut findings = Vec::new();
    for piece in node.configs().filter(|piece| piece.is_user_written()) {
        let mut values = piece.spec_or_settings().walk().into_iter();
        findings.extend(values.find_map(|value| unexpanded_value(value, reader)));
    }
    findings
}

/// Reports a config value that contains a variable or a command substitution, which would reach the
/// node as literal text. `reader` names the program that reads the config: nodeadm or Bottlerocket.
fn unexpanded_value(value: &Tree, reader: &str) -> Option<Finding> {
    let content = value.str();
    // An embedded script may use variables, since a shell runs it.
    let is_script = content.contains('\n') || content.starts_with("#!");
    let needs_expanding = text::has_template_or_shell_syntax(content) || content.contains('`');
    if is_script || !needs_expanding {
        return None;
    }
    Some(literal_text_finding(content, reader).at_place(value.at.clone()))
}

/// Builds the finding that `reader` (nodeadm or Bottlerocket) takes the config value `content`
/// literally. A command such as `$(hostname)` is an error. A variable is less severe, since a
/// template tool may still fill it in: `${REGION}` is a warning, and `${region}` only a note.
fn literal_text_finding(content: &str, reader: &str) -> Finding {
    let message = message![
        format!("{reader} does not expand variables or commands, so the node gets "),
        finding::typed(content),
        " literally"
    ];

    let has_a_command = content.contains("$(") || content.contains('`');
    if has_a_command {
        let help = "compute the value in a script; on AL2023 the script then writes a NodeConfig to /etc/eks/nodeadm.d, and on Bottlerocket it calls apiclient";
        return Finding::error(Rule::Unexpanded, message).help(help);
    }

    let severity = if looks_like_a_shell_variable(content) {
        Severity::Warning
    } else {
        Severity::Note
    };
    let message = format!("{message}, unless a template step fills it in first");
    Finding::new(Rule::Unexpanded, severity, message)
        .help("if a template step fills in the variable, check that step's output; otherwise set the value from a script")
}

/// Says whether the first variable in `content` has an upper-case name, such as `${REGION}`, which
/// is usual for shell variables. A name such as `${region}` is probably a template's variable.
fn looks_like_a_shell_variable(content: &str) -> bool {
    let first_name = script::variable_names_in(content).next();
    first_name.is_some_and(|name| name == name.to_uppercase())
}
