//! Tests that an import drops or changes nothing without saying so.

use super::{imported, migrated};
use crate::eks::{AmiMode, Os};
use crate::export::export;
use crate::finding::{Finding, Rule, Severity};
use crate::import::ImportedPreset;
use crate::preset::locate::locate;
use crate::preset::{Document, Key, PresetOrigin, PresetSource};
use crate::read::Hints;

/// A case holds a script, and a line of it that the import has to leave to the operator.
pub struct NeedsOperatorCase {
    pub script: &'static str,
    pub reported: &'static str,
}

const CALL: &str = "/etc/eks/bootstrap.sh prod";

/// Imports a bash script for a self-managed AL2 node. Each `CALL` in `lines` is replaced with a
/// call of `bootstrap.sh`.
pub fn import_script(lines: &str) -> ImportedPreset {
    let hints = Hints {
        os: Some(Os::Al2),
        mode: Some(AmiMode::SelfManaged),
        ..Hints::default()
    };
    imported(
        &format!("#!/bin/bash\n{}\n", lines.replace("CALL", CALL)),
        hints,
    )
}

fn preset_of(text: &str) -> Document {
    imported(text, Hints::default()).document
}

/// Returns the input lines that are quoted in the preset's `# NEEDS YOU` comment blocks.
pub fn lines_needing_operator(document: &Document) -> Vec<String> {
    let text = document.to_string();
    let blocks = text
        .split("\n\n")
        .filter(|block| block.starts_with("# NEEDS YOU"));
    let lines = blocks.flat_map(|block| block.lines().skip(1));
    lines
        .map(|line| line.trim_start_matches(['#', ' ']).to_owned())
        .collect()
}

/// Returns an eksctl config with one managed node group, which has these further `keys`.
pub fn eksctl(keys: &str) -> String {
    format!(
        "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {{name: prod}}\n\
         managedNodeGroups:\n  - {{name: web, {keys}}}\n"
    )
}

/// Wraps `body` in a MIME document with one part.
fn in_mime(content_type: &str, body: &str) -> String {
    format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\n\
         Content-Type: {content_type}\n\n{body}\n--//--\n"
    )
}

#[test]
fn literal_proxy_variables_before_the_bootstrap_become_the_proxy_recipe() {
    for lines in [
        "HTTPS_PROXY=http://p:3128 NO_PROXY=.corp CALL",
        "export https_proxy=http://p:3128 http_proxy=http://p:3128 no_proxy=.corp\nCALL",
        "P=http://p:3128\nexport HTTPS_PROXY=$P\nexport NO_PROXY=.corp\nCALL",
    ] {
        let document = import_script(lines).document;
        assert_eq!(
            document.field_text(Key::ProxyUrl),
            "http://p:3128",
            "{lines}"
        );
        assert_eq!(document.field_text(Key::NoProxy), ".corp", "{lines}");
        assert_eq!(lines_needing_operator(&document), [""; 0], "{lines}");
    }
}

#[test]
fn a_variable_redirection_or_wrapper_that_the_bootstrap_loses_is_flagged() {
    #[rustfmt::skip]
    let cases = [
        NeedsOperatorCase { script: "export HTTP_PROXY=http://p\nCALL", reported: "HTTP_PROXY=http://p" },
        NeedsOperatorCase { script: "export HTTP_PROXY=http://a HTTPS_PROXY=http://b\nCALL", reported: "HTTPS_PROXY=http://b" },
        NeedsOperatorCase { script: "export HTTPS_PROXY=$(cat /p)\nCALL", reported: "HTTPS_PROXY=$(cat /p)" },
        NeedsOperatorCase { script: "if x; then export HTTPS_PROXY=http://p; fi\nCALL", reported: "HTTPS_PROXY=http://p" },
        NeedsOperatorCase { script: "HTTPS_PROXY=http://p NO_PROXY=* CALL", reported: "NO_PROXY=*" },
        NeedsOperatorCase { script: "AWS_CA_BUNDLE=/ca CALL", reported: "AWS_CA_BUNDLE=/ca" },
        NeedsOperatorCase { script: "set -a\nAWS_PROFILE=x\nCALL", reported: "AWS_PROFILE=x" },
        NeedsOperatorCase { script: "source /etc/environment\nCALL", reported: "source /etc/environment" },
        NeedsOperatorCase { script: "CALL >/log 2>&1", reported: "CALL >/log 2>&1" },
        NeedsOperatorCase { script: "CALL 2>>/log", reported: "CALL 2>>/log" },
        NeedsOperatorCase { script: "CALL | tee /log", reported: "CALL | tee /log" },
        NeedsOperatorCase { script: "timeout 300 CALL", reported: "timeout 300 CALL" },
        NeedsOperatorCase { script: "CALL\ncfn-signal -e $?", reported: "cfn-signal -e $?" },
    ];

    for NeedsOperatorCase { script, reported } in cases {
        let ImportedPreset {
            document, report, ..
        } = import_script(script);
        let reported = reported.replace("CALL", CALL);
        assert!(
            lines_needing_operator(&document).contains(&reported),
            "{document}"
        );
        assert_eq!(document.field_text(Key::ProxyUrl), "", "{script}");

        let findings = report.findings();
        assert!(
            findings
                .iter()
                .any(|finding| finding.rule == Rule::NeedsYou),
            "{script}"
        );
    }
}

#[test]
fn a_bootstrap_call_that_loses_nothing_is_not_flagged() {
    for lines in [
        "sudo CALL 2>&1 >/dev/null || exit 1",
        "CALL --kubelet-extra-args '--eviction-hard=memory.available<1Gi' &",
        "DEBIAN_FRONTEND=noninteractive make\nCALL",
        "export NAME=prod\n/etc/eks/bootstrap.sh $NAME",
        "export KUBELET_EXTRA_ARGS=--v=2\nCALL",
    ] {
        let document = import_script(lines).document;
        assert_eq!(lines_needing_operator(&document), [""; 0], "{lines}");
        assert_eq!(document.field_text(Key::Post), "", "{lines}");
    }
}

#[test]
fn commands_after_the_call_keep_their_environment() {
    let document =
        // `C=3` applies only to `make`, so it is not repeated in `post`.
        import_script("A=1\nexport A\nexport B=2\nC=3 make\numask 077\nCALL\nagent").document;
    assert_eq!(
        document.field_text(Key::Post),
        "A=1\nexport A\nexport B=2\numask 077\nagent\n"
    );
}

#[test]
fn a_bootstrap_call_counts_as_added_by_eks_only_if_it_matches_what_eks_writes() {
    let labels = "eks.amazonaws.com/nodegroup-image=ami-1,eks.amazonaws.com/capacityType=SPOT";
    let preset_with = |first: &str, flag: &str| {
        let call =
            format!("{CALL} --kubelet-extra-args '--node-labels={labels} --max-pods=77{flag}'");
        preset_of(&in_mime(
            "text/x-shellscript",
            &format!("#!/bin/bash\n{first}\n{call}"),
        ))
    };

    // Each of these differs from EKS's script: no `set -ex`, an extra flag, or an extra line.
    for operators_call in [
        preset_with("", ""),
        preset_with("set -ex", " --v=2"),
        preset_with("set -ex\nA=1", ""),
    ] {
        assert_eq!(
            [
                operators_call.field_text(Key::AmiMode),
                operators_call.field_text(Key::MaxPods)
            ],
            ["self-managed", "77"]
        );
    }

    // This one is EKS's script, so the group is managed and the pod limit is EKS's.
    let merged = preset_with("set -ex", "");
    assert_eq!(
        [
            merged.field_text(Key::AmiMode),
            merged.field_text(Key::MaxPods)
        ],
        ["managed", ""]
    );
    assert_eq!(lines_needing_operator(&merged), ["bootstrap.max-pods = 77"]);

    // A NodeConfig with a key that EKS does not write, `podPidsLimit`, is the user's too.
    let config = format!(
        "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster: {{name: prod}}\n  kubelet:\n    \
         config: {{maxPods: 77, podPidsLimit: 9}}\n    flags: ['--node-labels={labels}']"
    );
    assert_eq!(
        preset_of(&in_mime("application/node.eks.aws", &config)).field_text(Key::MaxPods),
        "77"
    );
}

/// Returns a call of terraform-aws-eks's module for a managed group, with these further `keys`.
fn eks_module(version: &str, keys: &str) -> String {
    format!(
        "module \"a\" {{\nsource = \"terraform-aws-modules/eks/aws//modules/eks-managed-node-group\"\n\
         version = \"{version}\"\nami_type = \"AL2023_x86_64_STANDARD\"\n{keys}\n}}\n"
    )
}

/// Returns an EC2NodeClass for AL2023 whose `spec` has these further `keys`.
fn node_class(keys: &str) -> String {
    format!(
        "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {{name: a}}\n\
         spec: {{amiSelectorTerms: [{{alias: al2023@latest}}], {keys}}}\n"
    )
}

#[test]
fn unset_fields_get_the_defaults_of_the_source_tool() {
    struct DefaultsCase {
        source: String,
        disk_size: &'static str,
        hop_limit: &'static str,
        private_networking: &'static str,
    }

    let disk =
        "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 90Gi, volumeType: gp3}}]";
    let cases = [
        DefaultsCase {
            source: eksctl(""),
            disk_size: "80",
            hop_limit: "2",
            private_networking: "false",
        },
        DefaultsCase {
            source: eksctl("volumeSize: 30, disablePodIMDS: true, privateNetworking: true"),
            disk_size: "30",
            hop_limit: "1",
            private_networking: "true",
        },
        DefaultsCase {
            source: node_class(""),
            disk_size: "20",
            hop_limit: "1",
            private_networking: "",
        },
        DefaultsCase {
            source: node_class(&format!(
                "{disk}, metadataOptions: {{httpPutResponseHopLimit: 3}}"
            )),
            disk_size: "90",
            hop_limit: "3",
            private_networking: "",
        },
        DefaultsCase {
            source: eks_module("20.37.2", ""),
            disk_size: "20",
            hop_limit: "2",
            private_networking: "",
        },
        DefaultsCase {
            source: eks_module("21.1.0", ""),
            disk_size: "20",
            hop_limit: "1",
            private_networking: "",
        },
        DefaultsCase {
            source: eks_module(
                "21.1.0",
                "metadata_options = { http_put_response_hop_limit = 2 }",
            ),
            disk_size: "20",
            hop_limit: "2",
            private_networking: "",
        },
    ];
    for case in cases {
        let source = &case.source;
        let document = preset_of(source);
        let keys = [Key::DiskSize, Key::ImdsHopLimit, Key::PrivateNetworking];
        let expected = [case.disk_size, case.hop_limit, case.private_networking];
        assert_eq!(
            keys.map(|key| document.field_text(key)),
            expected,
            "{source}"
        );
        assert_eq!(lines_needing_operator(&document), [""; 0], "{source}");
    }

    // A field that is set to a variable keeps the reference, and does not get the default.
    let unknown = preset_of(&eks_module("21.1.0", "max_size = var.most"));
    assert_eq!(unknown.field_text(Key::MaxSize), "{ expr = \"var.most\" }");
    assert_eq!(lines_needing_operator(&unknown), [""; 0]);
}

#[test]
fn a_needs_you_comment_is_an_export_error_at_its_line_until_it_is_removed() {
    let imported = migrated(
        &format!("#!/bin/bash\namazon-linux-extras install a\n{CALL} >/log\n"),
        Os::Al2023,
    );
    assert!(
        imported
            .findings
            .iter()
            .all(|finding| finding.rule != Rule::NeedsYou)
    );

    let text = imported.document.to_string();
    // `amazon-linux-extras` gets a comment inside `pre`, and the redirection one below the preset.
    let [in_script, below] = &needs_you_findings(&text)[..] else {
        panic!("{text}")
    };
    assert_eq!(
        (in_script.key(), in_script.line()),
        (Some(&Key::Pre.path()), Some(0))
    );
    assert!(
        text.lines()
            .nth(below.line().unwrap())
            .unwrap()
            .starts_with("# NEEDS YOU: nodesmith rewrites")
    );
    assert_eq!([in_script.severity, below.severity], [Severity::Error; 2]);
    assert!(needs_you_findings(&text.replace("# NEEDS YOU", "# No longer NEEDS YOU")).is_empty());
}

#[test]
fn needs_you_errors_point_at_the_original_lines_after_a_field_is_added() {
    let text = "os = \"al2023\"\nami-mode = \"managed\"\n\n# NEEDS YOU: a.\n\n# NEEDS YOU: a.\n";
    let source = PresetSource {
        origin: PresetOrigin::default(),
        text: text.to_owned(),
    };
    let mut document = source.parse().unwrap();
    // A command-line flag sets a field like this, which moves the comments in the document.
    document.set_text(Key::MaxPods, "20");

    let located = locate(
        &needs_you_findings(&document.to_string()),
        &source,
        &Default::default(),
        &[],
    );
    assert_eq!(
        Vec::from_iter(located.iter().map(|located| located.finding.line())),
        [Some(3), Some(5)]
    );
}

/// Returns the export's findings about the `NEEDS YOU` comments of a preset, by their line.
fn needs_you_findings(preset: &str) -> Vec<Finding> {
    let mut findings = export(&Document::parse(preset, PresetOrigin::default()).unwrap()).findings;
    findings.retain(|finding| finding.rule == Rule::NeedsYou);
    findings.sort_by_key(Finding::line);
    findings
}

#[test]
fn the_report_and_the_findings_never_show_a_secret() {
    let secret = "Zq7hunterX9pw";
    let script = format!(
        "#!/bin/bash\nexport DB_PASSWORD={secret}\nexport HTTP_PROXY=http://me:{secret}@p\n\
         amazon-linux-extras --token {secret}\n{CALL} --kubelet-extra-args --token={secret}\n"
    );

    for result in [
        import_script(&script),
        migrated(&script, Os::Al2023),
        migrated(&script, Os::Bottlerocket),
    ] {
        let findings = [result.findings.clone(), result.report.findings()].concat();
        let mut shown: Vec<_> = findings
            .iter()
            .map(|finding| format!("{} {}", finding.message, finding.help))
            .collect();
        for section in result.report.sections() {
            shown.extend(
                section
                    .lines
                    .iter()
                    .map(|line| format!("{}{}", line.at.line_for_display(), line.why)),
            );
        }
        assert!(!shown.concat().contains(secret), "{shown:#?}");
    }
}

#[test]
fn a_long_script_is_migrated_in_full_or_gets_a_warning() {
    let says_script_was_cut = |finding: &Finding| finding.rule == Rule::NotChecked;
    let script = |length| {
        format!(
            "#!/bin/bash\n{}amazon-linux-extras a\n{CALL}\n",
            "a\n".repeat(length)
        )
    };

    // A migration looks at no more than 8,192 statements.
    let whole = migrated(&script(3000), Os::Al2023);
    assert!(
        whole
            .document
            .field_text(Key::Pre)
            .contains("# amazon-linux-extras a")
    );
    assert!(!whole.findings.iter().any(says_script_was_cut));
    assert!(
        migrated(&script(8200), Os::Al2023)
            .findings
            .iter()
            .any(says_script_was_cut)
    );
}

#[test]
fn the_export_notices_a_needs_you_comment_for_a_statement_in_mid_line() {
    let text =
        "os = 'al2'\nami-mode = 'managed'\ncommands.pre = 'date; amazon-linux-extras list'\n";
    let preset = Document::parse(text, PresetOrigin::default()).unwrap();
    let migrated = crate::import::migrate_preset(&preset, text, Os::Al2023);
    assert_eq!(
        needs_you_findings(&migrated.unwrap().document.to_string()).len(),
        1
    );
}
