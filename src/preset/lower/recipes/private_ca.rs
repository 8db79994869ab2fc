//! The `private-ca` recipe adds certificates to the node's trust store.

use serde_json::json;

use super::RecipeLowering;
use crate::eks::{Os, Target};
use crate::finding::{Finding, invalid_value_error};
use crate::preset::setup::{SetupBlock, SetupStep};
use crate::preset::{IamPermission, Key, Preset, Stage};
use crate::syntax::{encoding, script};

const CA_BUNDLE: &str = "AWS_CA_BUNDLE";
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// Splits PEM text into its certificates, and drops any text between them. Fails if there are none,
/// if one is malformed, or if the text also contains a private key.
fn split_certificates(pem: &str) -> Result<Vec<String>, Finding> {
    let texts_after_begin = pem.split(BEGIN).skip(1);
    let well_formed: Option<Vec<_>> = texts_after_begin.map(rewrapped_certificate).collect();
    if let Some(certificates) = well_formed
        && !certificates.is_empty()
        && !pem.contains("PRIVATE KEY")
    {
        return Ok(certificates);
    }

    let help = "give the CA's certificate, from BEGIN CERTIFICATE to END CERTIFICATE, without its private key";
    Err(invalid_value_error(
        pem.trim(),
        "a list of PEM certificates with no private key",
        help,
    ))
}

/// Reads the certificate that follows a `BEGIN` line, and returns it as PEM with lines of the usual
/// length. Returns `None` if the text is no certificate.
fn rewrapped_certificate(after_begin: &str) -> Option<String> {
    /// Every certificate is a DER sequence, which starts with this byte.
    const DER_SEQUENCE: u8 = 0x30;
    /// In base64 these bytes fill one line of PEM, which has 64 characters.
    const BYTES_PER_LINE: usize = 48;

    let (body, _) = after_begin.split_once(END)?;
    let der = encoding::from_base64(&body.split_whitespace().collect::<String>())?;
    if der.first() != Some(&DER_SEQUENCE) {
        return None;
    }

    let lines: String = der
        .chunks(BYTES_PER_LINE)
        .map(|line| encoding::base64(line) + "\n")
        .collect();
    Some(format!("{BEGIN}\n{lines}{END}\n"))
}

/// Expands `[recipes.private-ca]` into the steps or settings that add its certificates to the
/// node's trust store before the kubelet starts.
pub fn lower(lowering: &mut RecipeLowering) {
    let pem = lowering.reader.script(Key::Certificates);
    lowering.require_one_of(&[Key::Certificates]);
    let Some(pem) = pem else {
        return;
    };
    let Some(certificates) = lowering
        .reader
        .keep_or_report(&Key::Certificates.path(), split_certificates(&pem))
    else {
        return;
    };

    trust_certificates(lowering, certificates);
}

/// Adds the steps that write the PEM `certificates` to the OS's folder for CAs and install them. On
/// Bottlerocket, which has a setting for CAs, it sets that instead.
fn trust_certificates(lowering: &mut RecipeLowering, certificates: Vec<String>) {
    let (folder, install_script) = match lowering.os {
        Os::Bottlerocket => {
            let bundle = json!({"data": encoding::base64(certificates.concat()), "trusted": true});
            lowering.add_setting(Key::Certificates, "pki.private-ca", bundle);
            return;
        }
        Os::Al2 | Os::Al2023 => (
            "/etc/pki/ca-trust/source/anchors/",
            "update-ca-trust extract\nsystemctl try-restart containerd\n",
        ),
        Os::Ubuntu => (
            "/usr/local/share/ca-certificates/",
            "update-ca-certificates\nsystemctl try-restart containerd\n",
        ),
        Os::Windows => (
            r"C:\Program Files\nodesmith\",
            "Get-Item 'C:\\Program Files\\nodesmith\\private-ca-*.crt' |\n  ForEach-Object { Import-Certificate -FilePath $_ -CertStoreLocation Cert:\\LocalMachine\\Root }\n",
        ),
    };

    // Each certificate gets its own file, because Ubuntu and Windows read only one from a file.
    let mut steps = Vec::new();
    for (number, certificate) in (1..).zip(certificates) {
        let path = format!("{folder}private-ca-{number}.crt");
        steps.push(SetupStep::file(path, certificate, 0o644));
    }
    steps.push(SetupStep::script(install_script));
    lowering.add_block(Stage::Pre, Key::Certificates, steps);
}

/// If the preset installs a private CA and also calls AWS from the node, makes sure that those
/// calls trust the CA. This matters behind a proxy that inspects TLS.
///
/// The block that installs the CA is moved ahead of any earlier call. `AWS_CA_BUNDLE` is pointed at
/// the system's trust store, because the aws CLI ignores that store by default:
/// <https://github.com/aws/aws-sdk/issues/748>.
pub fn trust_before_calling_aws(preset: &mut Preset) {
    let Some(ca_position) = preset
        .setup
        .iter()
        .position(|block| block.source == Key::Certificates.path())
    else {
        return;
    };
    // The node needs IAM rights exactly when it reads SSM parameters or downloads from S3.
    let rights = preset.needed_iam_permissions();
    let reads_parameters = rights
        .iter()
        .any(|(_, right)| matches!(right, IamPermission::ReadSsmParameter(_)));
    let calls_aws = !rights.is_empty() || runs_the_aws_cli(preset);
    if !calls_aws {
        return;
    }

    point_aws_cli_at_system_bundle(preset);

    let earlier_block_calls_aws = preset.setup[..ca_position]
        .iter()
        .filter(|block| block.stage == Stage::Pre)
        .flat_map(SetupBlock::steps)
        .any(step_calls_aws);
    // SSM parameters are read into variables before any ordinary block runs, so the CA's block is
    // then marked to run before even that.
    if reads_parameters || earlier_block_calls_aws {
        let mut ca_block = preset.setup.remove(ca_position);
        ca_block.runs_before_commands_env = reads_parameters;
        preset.setup.insert(0, ca_block);
    }
}

/// Sets `AWS_CA_BUNDLE` to the system's trust store for the preset's scripts on Amazon Linux and
/// Ubuntu, unless the preset sets that variable itself.
fn point_aws_cli_at_system_bundle(preset: &mut Preset) {
    let system_bundle = match preset.os {
        Os::Al2 | Os::Al2023 => Some("/etc/pki/tls/certs/ca-bundle.crt"),
        Os::Ubuntu => Some("/etc/ssl/certs/ca-certificates.crt"),
        Os::Bottlerocket | Os::Windows => None,
    };
    if let Some(bundle) = system_bundle
        && !preset.commands.env.contains_key(CA_BUNDLE)
    {
        preset
            .commands
            .proxy_and_ca_env
            .insert(CA_BUNDLE.to_owned(), bundle.to_owned());
    }
}

/// Says whether anything that the preset runs on the node calls the aws CLI.
fn runs_the_aws_cli(preset: &Preset) -> bool {
    // Ubuntu sends its CloudFormation signal with the aws CLI.
    if preset.os == Os::Ubuntu && preset.export.target == Target::Cloudformation {
        return true;
    }

    let mut scripts = preset.commands.scripts.iter();
    let mut steps = preset.setup.iter().flat_map(SetupBlock::steps);
    scripts.any(|script| script_calls_aws(&script.text)) || steps.any(step_calls_aws)
}

/// Says whether a set-up step is a command whose script, test or program calls the aws CLI.
fn step_calls_aws(step: &SetupStep) -> bool {
    let SetupStep::Command(command) = step else {
        return false;
    };
    let scripts = [
        command.script.as_ref(),
        command.test.as_ref(),
        command.argv.first(),
    ];
    scripts
        .into_iter()
        .flatten()
        .any(|script| script_calls_aws(script))
}

fn script_calls_aws(script: &str) -> bool {
    script::from_bash(script)
        .commands
        .iter()
        .any(|command| command.program() == "aws")
}
