//! The private CA.

use serde_json::json;

use super::RecipeLowering;
use crate::eks::{Os, Target};
use crate::finding::{Finding, invalid};
use crate::preset::setup::{SetupBlock, Work};
use crate::preset::{Key, Preset, Right, Stage};
use crate::syntax::{encoding, script};

const CA_BUNDLE: &str = "AWS_CA_BUNDLE";

/// Each certificate of a PEM text, without what stands between them.
fn certificates(pem: &str) -> Result<Vec<String>, Finding> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let fault = || {
        let help = "give the CA's certificate, from BEGIN CERTIFICATE to END, and never its key";
        invalid(pem.trim(), "certificates in PEM, and nothing else", help)
    };
    let read = |section: &str| {
        let der = encoding::from_base64(
            &section
                .split_once(END)?
                .0
                .split_whitespace()
                .collect::<String>(),
        )
        .filter(|der| der.first() == Some(&0x30))?;
        Some(format!(
            "{BEGIN}\n{}{END}\n",
            der.chunks(48)
                .map(|line| encoding::base64(line) + "\n")
                .collect::<String>()
        ))
    };
    let all = pem
        .split(BEGIN)
        .skip(1)
        .map(read)
        .collect::<Option<Vec<_>>>();
    all.filter(|all| !all.is_empty() && !pem.contains("PRIVATE KEY"))
        .ok_or_else(fault)
}

pub fn lower(lowering: &mut RecipeLowering) {
    const KEY: Key = Key::Certificates;
    let read = lowering.reader.script(KEY).map(|pem| certificates(&pem));
    lowering.needs(&[KEY]);
    let Some(certificates) = read.and_then(|read| lowering.reader.keep(&KEY.path(), read)) else {
        return;
    };
    let (folder, command) = match lowering.os {
        Os::Bottlerocket => {
            return lowering.set(
                KEY,
                "pki.private-ca",
                json!({"data": encoding::base64(certificates.concat()), "trusted": true}),
            );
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
    // Ubuntu and Windows read one certificate from each file.
    let files = certificates
        .into_iter()
        .zip(1..)
        .map(|(pem, number)| Work::file(format!("{folder}private-ca-{number}.crt"), pem, 0o644));
    lowering.run(
        Stage::Pre,
        files
            .chain([Work::script(command)])
            .map(|work| (KEY, work))
            .collect(),
    );
}

/// Behind a proxy that inspects TLS, a call to AWS needs the CA. So where a stage makes one, the CA
/// is installed first, and the aws CLI is pointed at the system's trust store, which it ignores:
/// <https://github.com/aws/aws-sdk/issues/748>.
pub fn trust_before_calling_aws(preset: &mut Preset) {
    let is_the_ca = |block: &SetupBlock| block.source == Key::Certificates.path();
    let Some(position) = preset.setup.iter().position(is_the_ca) else {
        return;
    };
    let rights = preset.rights();
    let reads_parameters = rights
        .iter()
        .any(|(_, right)| matches!(right, Right::Parameter(_)));
    if rights.is_empty() && !runs_the_aws_cli(preset) {
        return;
    }
    let bundle = match preset.os {
        Os::Al2 | Os::Al2023 => Some("/etc/pki/tls/certs/ca-bundle.crt"),
        Os::Ubuntu => Some("/etc/ssl/certs/ca-certificates.crt"),
        Os::Bottlerocket | Os::Windows => None,
    };
    if let Some(bundle) = bundle.filter(|_| !preset.commands.env.contains_key(CA_BUNDLE)) {
        preset
            .commands
            .shared_env
            .insert(CA_BUNDLE.to_owned(), bundle.to_owned());
    }
    let earlier = preset
        .setup
        .iter()
        .take(position)
        .filter(|block| block.stage == Stage::Pre);
    if reads_parameters || earlier.flat_map(SetupBlock::works).any(calls_aws) {
        preset.setup[position].precedes_variables = reads_parameters;
        preset.setup[..=position].rotate_right(1);
    }
}

fn runs_the_aws_cli(preset: &Preset) -> bool {
    let signals = preset.os == Os::Ubuntu && preset.export.to == Target::Cloudformation;
    signals
        || preset
            .commands
            .scripts
            .iter()
            .any(|script| names_aws(&script.text))
        || preset
            .setup
            .iter()
            .flat_map(SetupBlock::works)
            .any(calls_aws)
}

fn calls_aws(work: &Work) -> bool {
    let Work::Command(command) = work else {
        return false;
    };
    let scripts = command
        .script
        .iter()
        .chain(&command.test)
        .chain(command.argv.first());
    scripts.into_iter().any(|script| names_aws(script))
}

fn names_aws(script: &str) -> bool {
    script::from_bash(script)
        .commands
        .iter()
        .any(|command| command.program() == "aws")
}
