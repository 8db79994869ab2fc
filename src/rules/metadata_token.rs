//! This rule finds a request for instance metadata that IMDSv2 refuses.

use super::{Check, Definition, Example, ExampleKind};
use crate::eks::Os;
use crate::finding::{Finding, Rule, Severity};
use crate::node::{Invocation, Node};
use crate::syntax::script::Command;
use crate::syntax::truth::Truth;
use crate::syntax::unknown;

pub const RULE: Definition = Definition {
    rule: Rule::MetadataToken,
    summary: "A script requests instance metadata without the token that IMDSv2 requires",
    explanation: "With IMDSv2, a metadata request that has no token gets status 401, so the script stops or carries on with an empty value. Fetch a token first. The finding is an error if the group requires IMDSv2, as every group that nodesmith writes does. It is a warning if only AL2023's default requires it.",
    sources: &["https://docs.aws.amazon.com/linux/al2023/ug/imdsv2.html"],
    checks: &[Check::EachCommand(request_without_a_token)],
    examples: &[Example {
        kind: ExampleKind::Commands(Os::Al2023),
        faulty: "ID=$(curl -s http://169.254.169.254/latest/meta-data/instance-id)",
        sound: r#"
IMDS=http://169.254.169.254/latest
TOKEN=$(curl -s -X PUT -H "X-aws-ec2-metadata-token-ttl-seconds: 60" $IMDS/api/token)
ID=$(curl -s -H "X-aws-ec2-metadata-token: $TOKEN" $IMDS/meta-data/instance-id)"#,
    }],
};

const METADATA_URLS: [&str; 3] = [
    "169.254.169.254/latest",
    "[fd00:ec2::254]/latest",
    "//instance-data/latest",
];
const HTTP_CLIENTS: [&str; 7] = [
    "curl",
    "wget",
    "curl.exe",
    "invoke-restmethod",
    "invoke-webrequest",
    "irm",
    "iwr",
];
const TOKEN_PATH: &str = "/api/token";

/// Reports a request for instance metadata that sends no token, on a node that requires one.
fn request_without_a_token(node: &Node, invocation: Invocation) -> Option<Finding> {
    let Invocation { piece, command, .. } = invocation;
    if !asks_for_metadata(command) || may_use_imdsv2(command) {
        return None;
    }
    // A script that also requests a token may be using this request as its IMDSv1 fallback.
    let may_be_a_fallback = command.flow.is_status_checked || command.flow.is_conditional;
    if may_be_a_fallback && piece.text.contains(TOKEN_PATH) {
        return None;
    }

    let (cause, severity) = match node.machine.requires_metadata_token {
        // If the script checks the command's exit status, it may cope with the failure.
        Truth::Yes => (
            "this group requires IMDSv2",
            Severity::error_if(!command.flow.is_status_checked),
        ),
        Truth::Unknown if node.os == Os::Al2023 => (
            "AL2023 requires IMDSv2 unless the launch template allows otherwise",
            Severity::Warning,
        ),
        // IMDSv1 is allowed, or nothing shows that it is not.
        _ => return None,
    };
    let message =
        format!("{cause}, so this request, which has no token, gets status 401 and no value");
    let help = "get a token with a PUT of /latest/api/token, and send it in the header X-aws-ec2-metadata-token";
    Some(Finding::new(Rule::MetadataToken, severity, message).help(help))
}

/// Says whether the command is an HTTP request to the metadata service for anything but a token.
fn asks_for_metadata(command: &Command) -> bool {
    let is_http_client = HTTP_CLIENTS
        .iter()
        .any(|client| command.program().eq_ignore_ascii_case(client));
    is_http_client
        && METADATA_URLS.iter().any(|url| command.mentions(url))
        && !command.mentions(TOKEN_PATH)
}

/// Says whether a curl, wget or PowerShell request may be using IMDSv2: it sends the token's
/// header, asks for a token, or has a variable or an options file that could add the header.
fn may_use_imdsv2(command: &Command) -> bool {
    command.words.array_windows().any(|[previous, word]| {
        let lowercase = word.to_lowercase();
        // PowerShell's `-Headers` may hold the token.
        let may_set_the_header = lowercase.contains("x-aws-ec2-metadata-token")
            || matches!(lowercase.as_str(), "-headers" | "-header");
        // A token is requested with the HTTP method PUT.
        let asks_for_a_token = lowercase == "put";
        // curl reads options from a file with `--config` or `-K`, and headers with `-H @FILE`.
        let reads_a_file = lowercase == "--config" || word == "-K" || word.starts_with('@');
        let is_output_path = matches!(previous.as_str(), "-o" | "-O" | "--output");
        let is_unknown_argument = unknown::is_one_placeholder(word) && !is_output_path;

        may_set_the_header || asks_for_a_token || reads_a_file || is_unknown_argument
    })
}
