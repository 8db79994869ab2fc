//! A request for instance metadata that IMDSv2 refuses.

use super::{Check, Definition, Example, Sample};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Invocation, Node};
use crate::syntax::script::Command;
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::MetadataToken,
    summary: "A request for instance metadata without a token, where IMDSv2 is required",
    explanation: "The request gets status 401, and the script goes on with an empty value or stops. Every group that nodesmith writes requires a token. It is an error where the group says so, and a warning where only the default of AL2023 does.",
    sources: &["https://docs.aws.amazon.com/linux/al2023/ug/imdsv2.html"],
    checks: &[Check::EachCommand(request)],
    examples: &[Example {
        input: Sample::Commands(Os::Al2023),
        faulty: "ID=$(curl -s http://169.254.169.254/latest/meta-data/instance-id)",
        sound: r#"
IMDS=http://169.254.169.254/latest
TOKEN=$(curl -s -X PUT -H "X-aws-ec2-metadata-token-ttl-seconds: 60" $IMDS/api/token)
ID=$(curl -s -H "X-aws-ec2-metadata-token: $TOKEN" $IMDS/meta-data/instance-id)"#,
    }],
};

const URLS: [&str; 3] = [
    "169.254.169.254/latest",
    "[fd00:ec2::254]/latest",
    "//instance-data/latest",
];
const CLIENTS: [&str; 7] = [
    "curl",
    "wget",
    "curl.exe",
    "invoke-restmethod",
    "invoke-webrequest",
    "irm",
    "iwr",
];
const TOKEN_PATH: &str = "/api/token";

fn request(node: &Node, Invocation { piece, command, .. }: Invocation) -> Option<Finding> {
    let asks_for_metadata = CLIENTS
        .iter()
        .any(|client| command.program().eq_ignore_ascii_case(client))
        && URLS.iter().any(|url| command.mentions(url))
        && !command.mentions(TOKEN_PATH);
    // A script that knows of tokens may fall back to a request without one.
    let may_be_a_fallback = command.flow.is_tested || command.flow.is_conditional;
    if !asks_for_metadata
        || may_send_a_token(command)
        || (may_be_a_fallback && piece.text.contains(TOKEN_PATH))
    {
        return None;
    }
    let (cause, is_certain) = match node.machine.requires_metadata_token {
        Some(true) => ("this group requires IMDSv2", !command.flow.is_tested),
        None if node.os == Os::Al2023 => (
            "AL2023 requires IMDSv2 unless the launch template allows otherwise",
            false,
        ),
        _ => return None,
    };
    let message =
        format!("{cause}, so this request, which has no token, gets status 401 and no value");
    let help = "get a token with a PUT of /latest/api/token, and send it in the header X-aws-ec2-metadata-token";
    Some(Finding::new(Rule::MetadataToken, Severity::error_if(is_certain), message).help(help))
}

fn may_send_a_token(command: &Command) -> bool {
    command.words.array_windows().any(|[previous, word]| {
        let is_output = matches!(previous.as_str(), "-o" | "-O" | "--output");
        word.to_lowercase().contains("x-aws-ec2-metadata-token")
            || matches!(
                word.to_lowercase().as_str(),
                "--config" | "-headers" | "-header" | "put"
            )
            || word == "-K"
            || word.starts_with('@')
            || (unknown::is_whole(word) && !is_output)
    })
}
