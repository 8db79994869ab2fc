//! Whether the user data fits.

use super::job::ExportJob;
use crate::eks::{Os, Target, USER_DATA_LIMIT};
use crate::finding::{Finding, Message, Rule, message, short};
use crate::plan::Text;
use crate::preset::setup::{FileContent, SetupBlock, SetupFile, Work};
use crate::preset::{EnvValue, Key, Preset, StageScript};
use crate::syntax::json::Table;

/// How many of the largest pieces a finding about the size names.
const NAMED_PIECES: usize = 3;

/// What EKS or a tool adds to the user data, most of it the cluster's CA.
const ADDED_BY_OTHERS: usize = 2600;
const NEAR_THE_LIMIT: usize = USER_DATA_LIMIT * 9 / 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub bytes: usize,
    /// EKS or the tool adds to the text or fills values into it, so the size is not exact.
    pub is_estimate: bool,
}

pub fn measure(job: &mut ExportJob) -> Size {
    let whole = job.user_data().then(job.plan.call.clone());
    let certain = whole.fill(|_| String::new()).len();
    let is_added_to = !job.delivery.call.is_ours()
        || matches!(
            job.delivery.target,
            Target::Eksctl | Target::InstanceManager
        );
    let bytes = certain + holes_length(&whole) + if is_added_to { ADDED_BY_OTHERS } else { 0 };
    let size = Size {
        bytes,
        is_estimate: bytes != certain,
    };

    let finding = if certain > USER_DATA_LIMIT {
        Finding::error(
            Rule::TooLarge,
            format!(
                "the user data is {certain} bytes, and EC2 refuses more than {USER_DATA_LIMIT}"
            ),
        )
    } else if size.is_estimate && bytes > NEAR_THE_LIMIT {
        let message = format!(
            "with what is added later the user data is about {bytes} bytes, and EC2 refuses more than {USER_DATA_LIMIT}"
        );
        Finding::warning(Rule::TooLarge, message)
    } else {
        return size;
    };
    let pieces = largest_pieces(job.preset);
    let named = Message::join(
        pieces
            .iter()
            .map(|(key, bytes)| message![*key, format!(" ({bytes} bytes)")]),
        ", ",
    );
    let encoding = if job.preset.os == Os::Bottlerocket {
        "commands grow"
    } else {
        "text that travels encoded grows"
    };
    let help = message![
        "the largest pieces are ",
        named,
        format!(", and {encoding} by a third; fetch them from S3 in "),
        short(Key::Pre),
        ", or bake them into the AMI"
    ];
    job.ledger.findings.push(
        finding
            .help(help)
            .at_key(pieces.first().map_or(Key::Pre, |(key, _)| *key)),
    );
    size
}

fn holes_length(text: &Text) -> usize {
    text.holes().map(|hole| hole.usual_length()).sum()
}

fn largest_pieces(preset: &Preset) -> Vec<(Key, usize)> {
    let Preset {
        bootstrap,
        commands,
        cluster,
        ..
    } = preset;
    let table = |table: &Table| {
        table
            .iter()
            .map(|(key, value)| key.len() + value.to_string().len())
            .sum()
    };
    let variable = |(name, value): (&String, &EnvValue)| match value {
        EnvValue::Text(text) | EnvValue::Variable(text) | EnvValue::Parameter(text) => {
            name.len() + text.len()
        }
    };
    let mut pieces = vec![
        (Key::Env, commands.env.iter().map(variable).sum()),
        (
            Key::ExtraParts,
            bootstrap
                .extra_parts
                .iter()
                .map(|part| part.text.len())
                .sum(),
        ),
        (
            Key::ContainerdConfig,
            bootstrap.containerd_config.as_ref().map_or(0, String::len),
        ),
        (
            Key::DockerConfigJson,
            bootstrap.docker_config.as_ref().map_or(0, table),
        ),
        (Key::NodeConfig, table(&bootstrap.nodeconfig)),
        (Key::Bottlerocket, table(&bootstrap.bottlerocket)),
        (
            Key::KubeletConfig,
            bootstrap
                .kubelet_config
                .iter()
                .map(|(_, value)| value.to_string().len())
                .sum(),
        ),
        (
            Key::KubeletArgs,
            bootstrap
                .kubelet_flags
                .iter()
                .map(|(_, flag)| flag.to_string().len())
                .sum(),
        ),
        (
            Key::Labels,
            bootstrap
                .labels
                .iter()
                .map(|(key, value)| key.len() + value.len())
                .sum(),
        ),
        (
            Key::CertificateAuthority,
            cluster
                .certificate_authority
                .as_ref()
                .map_or(0, String::len),
        ),
    ];
    let inline = |work: &Work| match work {
        Work::File(SetupFile {
            content: FileContent::Bytes(bytes),
            ..
        }) => bytes.len(),
        Work::Command(command) => command.script.as_ref().map_or(0, String::len),
        _ => 0,
    };
    let of_block = |block: &SetupBlock| {
        Some((
            Key::holding(&block.source)?,
            block.works().map(inline).sum(),
        ))
    };
    pieces.extend(preset.setup.iter().filter_map(of_block));
    let of_script = |script: &StageScript| Some((Key::holding(&script.source)?, script.text.len()));
    pieces.extend(commands.scripts.iter().filter_map(of_script));
    pieces.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    pieces
        .into_iter()
        .filter(|(_, bytes)| *bytes > 0)
        .take(NAMED_PIECES)
        .collect()
}
