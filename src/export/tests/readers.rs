//! Reads exports back with libraries that had no part in writing them.

use base64::Engine;
use hcl::eval::{Context, Evaluate};

use crate::eks::{Os, Target};
use crate::export::Export;

fn decode_base64(encoded: &str) -> String {
    let joined: String = encoded.split_whitespace().collect();
    String::from_utf8(
        base64::engine::general_purpose::STANDARD
            .decode(joined)
            .unwrap(),
    )
    .unwrap()
}

/// Returns every string in a YAML value, at any depth.
fn yaml_strings(value: &serde_yaml::Value) -> Vec<String> {
    match value {
        serde_yaml::Value::String(text) => vec![text.clone()],
        serde_yaml::Value::Sequence(items) => items.iter().flat_map(yaml_strings).collect(),
        serde_yaml::Value::Mapping(entries) => entries.values().flat_map(yaml_strings).collect(),
        _ => Vec::new(),
    }
}

/// Returns the text of every heredoc or template in an HCL expression that evaluates by itself.
fn heredocs(expression: &hcl::Expression) -> Vec<String> {
    match expression {
        hcl::Expression::TemplateExpr(template) => {
            let value = template.evaluate(&Context::new()).ok();
            value
                .iter()
                .filter_map(|value| Some(value.as_str()?.to_owned()))
                .collect()
        }
        hcl::Expression::Array(items) => items.iter().flat_map(heredocs).collect(),
        hcl::Expression::Object(entries) => entries.values().flat_map(heredocs).collect(),
        _ => Vec::new(),
    }
}

/// Parses the export with an independent YAML, HCL or base64 library, and returns its decoded
/// strings. The user data is among them.
pub fn payloads(export: &Export) -> Vec<String> {
    let text = &export.text;
    match export.target() {
        Target::UserData => vec![text.clone()],
        Target::UserDataBase64 => vec![decode_base64(text)],
        Target::Templatefile => {
            vec![
                text.parse::<hcl::Template>()
                    .unwrap()
                    .evaluate(&Context::new())
                    .unwrap(),
            ]
        }
        Target::Terraform | Target::TerraformAwsEks | Target::Cloudposse => {
            let body = hcl::parse(text).unwrap();
            body.blocks()
                .flat_map(|block| block.body().attributes())
                .flat_map(|attribute| heredocs(attribute.expr()))
                .collect()
        }
        Target::Cloudformation => {
            let template: serde_yaml::Value = serde_yaml::from_str(text).unwrap();
            let user_data = &template["Resources"]["LaunchTemplate"]["Properties"]["LaunchTemplateData"]
                ["UserData"];
            vec![yaml_strings(user_data).concat()]
        }
        Target::Eksctl | Target::InstanceManager | Target::Karpenter => {
            let documents =
                serde_yaml::Deserializer::from_str(text).map(serde::Deserialize::deserialize);
            documents
                .flat_map(|document| yaml_strings(&document.unwrap()))
                .collect()
        }
    }
}

/// Extracts nodesmith's main script from the export, undoing the tool's quoting and any MIME or
/// base64. This is the script that saves the operator's commands to files on the node.
pub fn script(export: &Export) -> String {
    payloads(export)
        .into_iter()
        .map(|payload| open_envelope(payload, export.preset.os))
        .find(|script| script.contains("# Written by nodesmith.\n"))
        .unwrap()
}

/// Extracts the script from `payload`, which may be Bottlerocket's TOML, base64, a `<powershell>`
/// block or a MIME message. Any other payload is returned unchanged.
fn open_envelope(payload: String, os: Os) -> String {
    let is_toml = payload.contains("bootstrap-containers") && payload.contains('=');
    if os == Os::Bottlerocket && is_toml {
        let settings: toml::Table = payload.parse().unwrap();
        let container = &settings["settings"]["bootstrap-containers"]["nodesmith"];
        return decode_base64(container["user-data"].as_str().unwrap());
    }
    // `IyEv` is `#!/` in base64.
    if os == Os::Bottlerocket && payload.starts_with("IyEv") {
        return decode_base64(&payload);
    }
    if os == Os::Windows {
        // The launch agent stops at the first closing tag, in upper or lower case.
        let closing_tag = payload.to_lowercase().find("</powershell>");
        return payload[..closing_tag.unwrap_or(payload.len())].to_owned();
    }
    if payload.starts_with("MIME-Version") {
        let mail = mailparse::parse_mail(payload.as_bytes()).unwrap();
        // nodesmith's script is the first part.
        return mail.subparts[0].get_body().unwrap();
    }
    payload
}

/// Returns the operator's `pre` commands as the node would save them. It finds the bash
/// here-document or PowerShell here-string in `script`, and decodes it if it is in base64.
pub fn pre_file(script: &str) -> String {
    let mut lines = script.split_inclusive('\n');
    let opening = lines
        .find(|line| line.contains("/pre <<") || line.contains("\\pre.ps1\""))
        .unwrap();
    // A bash here-document ends at its marker, and a PowerShell here-string at `'@`.
    let body: String = match opening.split_once("<<'") {
        Some((_, marker)) => lines
            .take_while(|line| *line != marker.replace('\'', ""))
            .collect(),
        None => lines.take_while(|line| !line.starts_with("'@")).collect(),
    };

    if opening.starts_with("base64") {
        decode_base64(&body)
    } else if opening.contains("FromBase64String") {
        decode_base64(&body)
            .strip_prefix('\u{feff}')
            .unwrap()
            .to_owned()
    } else {
        body
    }
}
