//! Gives new user data the form that the team would have typed: their MIME boundary, their kind of
//! heredoc, and no mention of nodesmith.

use crate::eks::{Os, is_signature, nodeconfig};
use crate::node::PieceKind;
use crate::read::NodeGroup;
use crate::syntax::{hcl, shell};

pub const KUBERNETES_HEADER: &str = "[settings.kubernetes]\n";
pub const SCRIPT_TYPE: &str = "text/x-shellscript";

/// The user data of a group on its new OS. Each reference in it is a placeholder word.
pub struct NewUserData {
    /// These are the scripts and the other parts for cloud-init.
    pub parts: Vec<String>,
    /// This is the NodeConfig or Bottlerocket's TOML, without the cluster's details. It may be
    /// empty.
    pub settings: String,
}

impl NewUserData {
    /// Returns the user data for a tool that takes it as one text. For Bottlerocket, or if there is
    /// no script, the text is just the settings. Otherwise it is a MIME message with the scripts
    /// and then the settings.
    pub fn as_one_text(&self, os: Os, group: &NodeGroup) -> String {
        if os == Os::Bottlerocket || self.parts.is_empty() {
            return self.settings.clone();
        }

        // Like a heredoc's marker, the boundary must not occur in the text that it encloses, so
        // the same function picks it.
        let preferred_boundary = format!("--{}", boundary_of(group));
        let boundary = shell::heredoc_marker(&preferred_boundary, &self.parts.concat());
        // The header names the boundary without the two dashes that start its lines.
        let name = &boundary["--".len()..];
        let mut mime =
            format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{name}\"\n");
        for (content_type, content) in self.mime_parts() {
            mime += &format!("\n{boundary}\nContent-Type: {content_type}\n\n{content}");
        }
        mime + &format!("\n{boundary}--\n")
    }

    /// Returns the content type and the content of each MIME part: first the scripts and other
    /// cloud-init parts, and then the NodeConfig, if there is one.
    fn mime_parts(&self) -> Vec<(&'static str, String)> {
        let mut parts = Vec::new();
        for part in &self.parts {
            // A part that starts with `#!` or `#cloud-config` already says what it is.
            let shebang = if part.starts_with('#') {
                ""
            } else {
                "#!/bin/bash\n"
            };
            parts.push((content_type_of(part), format!("{shebang}{part}")));
        }
        if !self.settings.is_empty() {
            parts.push((nodeconfig::CONTENT_TYPE, self.settings.clone()));
        }
        parts
    }
}

/// Returns the MIME type under which cloud-init runs or reads a part.
pub fn content_type_of(part: &str) -> &'static str {
    match PieceKind::of_text(part) {
        PieceKind::CloudConfig => "text/cloud-config",
        PieceKind::Boothook => "text/cloud-boothook",
        _ => SCRIPT_TYPE,
    }
}

/// Returns the boundary of the MIME that the user typed for the group, or else a usual one.
fn boundary_of(group: &NodeGroup) -> String {
    let user_written = group.user_data.text.without_generated_text();
    let after_the_key = user_written.split_once("boundary=\"").map(|(_, rest)| rest);
    let boundary = after_the_key.and_then(|rest| rest.split('"').next());
    boundary.unwrap_or("BOUNDARY").to_owned()
}

/// Removes the mentions of nodesmith from `generated` user data, since the text becomes a part of
/// the user's own `group`. The signature comment is dropped, and the MIME boundary `NODESMITH` is
/// replaced by the one that the group already uses.
pub fn without_signature(generated: &str, group: &NodeGroup) -> String {
    let boundary = boundary_of(group);
    let mut text = String::new();
    for line in generated.split_inclusive('\n') {
        if line.starts_with("--NODESMITH") || line.contains("boundary=\"NODESMITH\"") {
            text += &line.replace("NODESMITH", &boundary);
        } else if !is_signature(line.trim_end()) {
            text += line;
        }
    }
    text
}

/// Turns the `<<EOT` heredoc that the first line of an HCL `entry` opens into a `<<-EOT` heredoc,
/// and indents its text by two spaces. Returns the entry unchanged if it opens no heredoc, or if
/// the indent could change the heredoc's value.
pub fn with_an_indented_heredoc(entry: &str) -> String {
    let Some((opening, rest)) = entry.split_once('\n') else {
        return entry.to_owned();
    };
    let Some(marker) = hcl::opened_heredoc(opening) else {
        return entry.to_owned();
    };
    if !is_safe_to_indent(rest) {
        return entry.to_owned();
    }

    let mut indented = format!("{}\n", opening.replace("<<", "<<-"));
    let mut is_in_the_body = true;
    for line in rest.split_inclusive('\n') {
        if line.trim() == marker {
            is_in_the_body = false;
        }
        if is_in_the_body && line != "\n" {
            indented += "  ";
        }
        indented += line;
    }
    indented
}

/// Says whether the `text` of a heredoc keeps its value if it is indented under `<<-`. Terraform
/// does not take the indent off a line of only spaces, nor off the text inside a `%{` directive or
/// a nested heredoc.
fn is_safe_to_indent(text: &str) -> bool {
    let has_a_line_of_spaces = text
        .lines()
        .any(|line| !line.is_empty() && line.trim().is_empty());
    let has_nested_text = text.contains("%{") || text.contains("(<<");
    !has_a_line_of_spaces && !has_nested_text
}
