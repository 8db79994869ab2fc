//! Measures the user data against EC2's limit.

use super::job::ExportJob;
use crate::eks::{Os, Target, USER_DATA_LIMIT};
use crate::finding::{Finding, Message, Rule, message, short_field_name};
use crate::plan::Text;
use crate::preset::setup::{FileContent, SetupFile, SetupStep};
use crate::preset::{EnvValue, Key, Preset};
use crate::syntax::json::Table;

/// How many of the largest pieces a finding about the size names.
const NAMED_PIECES: usize = 3;

/// EKS or a tool adds about this many bytes to the user data, most of them the cluster's CA.
const ADDED_BY_OTHERS: usize = 2600;
/// An estimated size above this gets a warning. The last tenth is a margin for a low estimate.
const NEAR_THE_LIMIT: usize = USER_DATA_LIMIT * 9 / 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub bytes: usize,
    /// EKS or the tool adds to the text or fills values into it, so the size is not exact.
    pub is_estimate: bool,
}

/// Returns the size of the user data. Reports an error if it is certainly over EC2's limit, and a
/// warning if it comes close to the limit once the estimate for later additions is included.
pub fn measure(job: &mut ExportJob) -> Size {
    // `plan.bootstrap_call` is a bootstrap call, or its arguments, that goes in a separate key of
    // the tool but still ends up in the node's user data.
    let whole = job.user_data().then(job.plan.bootstrap_call.clone());
    // `certain` counts only the bytes that are known now, without the values filled in later.
    let certain = whole.fill(|_| String::new()).len();

    let added_later = estimate_of_later_additions(job, &whole);
    let bytes = certain + added_later;
    let is_estimate = added_later > 0;

    if certain > USER_DATA_LIMIT {
        let message = format!(
            "the user data is {certain} bytes, which is over EC2's limit of {USER_DATA_LIMIT}"
        );
        report_with_largest_fields(job, Finding::error(Rule::TooLarge, message));
    } else if is_estimate && bytes > NEAR_THE_LIMIT {
        // An estimate may be too low, whereas an exact size under the limit is sure to fit.
        let message = format!(
            "the user data will be about {bytes} bytes once the cluster's details are added, and EC2's limit is {USER_DATA_LIMIT}"
        );
        report_with_largest_fields(job, Finding::warning(Rule::TooLarge, message));
    }
    Size { bytes, is_estimate }
}

/// Estimates the bytes that are added to `user_data` after the export: the values that the tool
/// fills in, and any text that EKS or the tool writes itself.
fn estimate_of_later_additions(job: &ExportJob, user_data: &Text) -> usize {
    // These two tools add text of their own even when nodesmith bootstraps the node.
    let tool_adds_text = matches!(
        job.delivery.target,
        Target::Eksctl | Target::InstanceManager
    );
    let mut bytes = length_of_later_values(user_data);
    if tool_adds_text || !job.delivery.bootstrap_caller.is_nodesmith() {
        bytes += ADDED_BY_OTHERS;
    }
    bytes
}

/// Reports `finding`, which says that the user data is too large, at the preset's largest field.
/// Its help lists the largest few fields with their sizes.
fn report_with_largest_fields(job: &mut ExportJob, finding: Finding) {
    let pieces = largest_fields(job.preset);
    let names = pieces
        .iter()
        .map(|(key, bytes)| message![*key, format!(" ({bytes} bytes)")]);
    let what_grows = if job.preset.os == Os::Bottlerocket {
        "base64 makes commands grow"
    } else {
        "base64-encoded text grows"
    };
    let help = message![
        "the largest parts are ",
        Message::join(names, ", "),
        format!(", and {what_grows} by a third; download large content from S3 in "),
        short_field_name(Key::Pre),
        ", or bake it into the AMI"
    ];

    // If none of the measured fields has any content, the finding points at the `pre` commands.
    let largest_field = pieces.first().map_or(Key::Pre, |(key, _)| *key);
    job.ledger
        .findings
        .push(finding.help(help).at_key(largest_field));
}

/// Estimates the total bytes of the values that the tool later fills into `text`, such as the
/// cluster's certificate.
fn length_of_later_values(text: &Text) -> usize {
    text.holes().map(|hole| hole.usual_length()).sum()
}

/// Returns the few fields that add most to the user data, with their bytes. The largest is first.
fn largest_fields(preset: &Preset) -> Vec<(Key, usize)> {
    let mut pieces = sizes_of_settings(preset);
    // `source` is the path in the preset that a block or script came from, and `Key::containing`
    // finds the field that contains that path.
    for block in &preset.setup {
        if let Some(key) = Key::containing(&block.source) {
            pieces.push((key, block.steps().map(inline_size).sum()));
        }
    }
    for script in &preset.commands.scripts {
        if let Some(key) = Key::containing(&script.source) {
            pieces.push((key, script.text.len()));
        }
    }

    pieces.retain(|(_, bytes)| *bytes > 0);
    pieces.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    pieces.truncate(NAMED_PIECES);
    pieces
}

/// Returns the rough number of bytes in each field that can be large, apart from scripts and
/// set-up.
fn sizes_of_settings(preset: &Preset) -> Vec<(Key, usize)> {
    let bootstrap = &preset.bootstrap;
    let variables = preset
        .commands
        .env
        .iter()
        .map(|(name, value)| variable_size(name, value));
    let extra_parts = bootstrap.extra_parts.iter().map(|part| part.text.len());
    let containerd = bootstrap.containerd_config.as_ref().map_or(0, String::len);
    let docker = bootstrap.docker_config.as_ref().map_or(0, table_size);
    let kubelet_config = bootstrap
        .kubelet_config
        .iter()
        .map(|(_, value)| value.to_string().len());
    let kubelet_flags = bootstrap
        .kubelet_flags
        .iter()
        .map(|(_, flag)| flag.to_string().len());
    let labels = bootstrap
        .labels
        .iter()
        .map(|(key, value)| key.len() + value.len());
    let certificate = preset.cluster.certificate_authority.as_ref();

    vec![
        (Key::Env, variables.sum()),
        (Key::ExtraParts, extra_parts.sum()),
        (Key::ContainerdConfig, containerd),
        (Key::DockerConfigJson, docker),
        (Key::NodeConfig, table_size(&bootstrap.nodeconfig)),
        (Key::Bottlerocket, table_size(&bootstrap.bottlerocket)),
        (Key::KubeletConfig, kubelet_config.sum()),
        (Key::KubeletArgs, kubelet_flags.sum()),
        (Key::Labels, labels.sum()),
        (
            Key::CertificateAuthority,
            certificate.map_or(0, String::len),
        ),
    ]
}

/// Estimates the bytes that `table` adds to the user data, from its keys and its values as JSON.
fn table_size(table: &Table) -> usize {
    table
        .iter()
        .map(|(key, value)| key.len() + value.to_string().len())
        .sum()
}

/// Estimates the bytes that an environment variable adds to the user data. For a value that is
/// looked up later, only the name of its Terraform variable or SSM parameter is counted.
fn variable_size(name: &str, value: &EnvValue) -> usize {
    let (EnvValue::Text(text) | EnvValue::ToolVariable(text) | EnvValue::SsmParameter(text)) =
        value;
    name.len() + text.len()
}

/// Returns the bytes of file content or script that a step of the set-up puts into the user data.
fn inline_size(step: &SetupStep) -> usize {
    match step {
        SetupStep::File(SetupFile {
            content: FileContent::Bytes(bytes),
            ..
        }) => bytes.len(),
        SetupStep::Command(command) => command.script.as_ref().map_or(0, String::len),
        // Other steps add only a short line, such as a package's name or a URL.
        _ => 0,
    }
}
