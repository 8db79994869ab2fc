//! Reads exports back with libraries that had no part in writing them.

use base64::Engine;
use hcl::eval::{Context, Evaluate};

use crate::eks::{Os, Target};
use crate::export::Export;

fn decode(encoded: &str) -> String {
    let joined: String = encoded.split_whitespace().collect();
    String::from_utf8(
        base64::engine::general_purpose::STANDARD
            .decode(joined)
            .unwrap(),
    )
    .unwrap()
}

fn yaml_strings(value: &serde_yaml::Value) -> Vec<String> {
    match value {
        serde_yaml::Value::String(text) => vec![text.clone()],
        serde_yaml::Value::Sequence(items) => items.iter().flat_map(yaml_strings).collect(),
        serde_yaml::Value::Mapping(entries) => entries.values().flat_map(yaml_strings).collect(),
        _ => Vec::new(),
    }
}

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

/// The strings that the target's tool would take from the export.
pub fn payloads(export: &Export) -> Vec<String> {
    let text = &export.text;
    match export.target() {
        Target::UserData => vec![text.clone()],
        Target::UserDataBase64 => vec![decode(text)],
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

/// The script that writes the stages' files, out of its envelopes.
pub fn script(export: &Export) -> String {
    let open = |payload: String| match export.preset.os {
        Os::Bottlerocket if payload.contains("bootstrap-containers") && payload.contains('=') => {
            let settings: toml::Table = payload.parse().unwrap();
            decode(
                settings["settings"]["bootstrap-containers"]["nodesmith"]["user-data"]
                    .as_str()
                    .unwrap(),
            )
        }
        Os::Bottlerocket if payload.starts_with("IyEv") => decode(&payload),
        // The launch agent stops at the first closing tag, in any case.
        Os::Windows => payload[..payload
            .to_lowercase()
            .find("</powershell>")
            .unwrap_or(payload.len())]
            .to_owned(),
        _ if payload.starts_with("MIME-Version") => {
            mailparse::parse_mail(payload.as_bytes()).unwrap().subparts[0]
                .get_body()
                .unwrap()
        }
        _ => payload,
    };
    payloads(export)
        .into_iter()
        .map(open)
        .find(|script| script.contains("# Written by nodesmith.\n"))
        .unwrap()
}

/// What `script` writes to the file of the `pre` stage.
pub fn pre_file(script: &str) -> String {
    let mut lines = script.split_inclusive('\n');
    let opening = lines
        .find(|line| line.contains("/pre <<") || line.contains("\\pre.ps1\""))
        .unwrap();
    let body: String = match opening.split_once("<<'") {
        Some((_, marker)) => lines
            .take_while(|line| *line != marker.replace('\'', ""))
            .collect(),
        None => lines.take_while(|line| !line.starts_with("'@")).collect(),
    };
    match opening {
        _ if opening.starts_with("base64") => decode(&body),
        _ if opening.contains("FromBase64String") => {
            decode(&body).strip_prefix('\u{feff}').unwrap().to_owned()
        }
        _ => body,
    }
}
