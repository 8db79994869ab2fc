//! The lines that Windows' launch agent writes.

use super::*;

const EC2LAUNCH_V1: &str = "UserdataExecution.log of EC2Launch v1, as public reports quote it";

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(Bootstrapping, r"No XML or YAML user data detected|User data format: unrecognized")
        .says("the launch agent ran nothing: the user data has no <powershell> tags, is compressed with gzip, or is for Linux", "put the script in one plain <powershell> block; if you use eksctl, set amiFamily to a Windows family, so that eksctl writes Windows user data")
        .caught_by(Rule::MissingWrapper).suspect_keys(&[Key::Os]).documented_at("https://github.com/eksctl-io/eksctl/issues/4373"),
    cause(Bootstrapping, r"Zero or more than one <powershell> tag was not provided")
        .says("the launch agent ran no PowerShell: the user data has no <powershell> block, or more than one", "put the whole script in one plain <powershell> block")
        .harmless_if(&[After(Bootstrapping)]).caught_by(Rule::MissingWrapper).suspect_keys(&[Key::Os]).documented_at(EC2LAUNCH_V1),
    cause(Bootstrapping, r"Userdata was not provided")
        .says("the instance has no user data, so nothing calls Start-EKSBootstrap.ps1", "add a <powershell> block that calls Start-EKSBootstrap.ps1 to the launch template's user data").caught_by(Rule::NoBootstrap).suspect_keys(&[Key::AmiMode]).documented_at(EC2LAUNCH_V1),
    cause(Ready, r"The errors from user scripts: (?<detail>\S.*)").role(SignatureRole::NonBlockingFailure)
        .says("a script wrote an error, and may or may not have stopped after that error: ${detail}", "fix the command that the error names").suspect_keys(SCRIPT_KEYS).documented_at(EC2LAUNCH_V1),
    cause(Ready, r"Script produced error output").role(SignatureRole::NonBlockingFailure)
        .says("a script printed an error, and may or may not have stopped; the error's text is not in this log", r"read the error file that the agent names, or C:\Windows\Temp\InvokeUserdataErrors.log").documented_at(WINDOWS),
    harmless(r"Parsing failed, fall back to XML format", "Windows' launch agent logs this line for every <powershell> block, even one that succeeds", WINDOWS),
    harmless(r"Stopped +kube(let|-proxy) ", "the kubelet or kube-proxy service is stopped only for now; a startup task starts it later", WINDOWS),
];
