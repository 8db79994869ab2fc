//! What an import must not drop or change without saying so.

use super::{imported, migrated};
use crate::eks::{AmiMode, Os};
use crate::export::export;
use crate::finding::{Finding, Rule, Severity};
use crate::import::Imported;
use crate::preset::locate::locate;
use crate::preset::{Document, Key, Origin, Source};
use crate::read::Hints;

const CALL: &str = "/etc/eks/bootstrap.sh prod";

pub fn of_script(lines: &str) -> Imported {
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

/// The lines below the preset's `NEEDS YOU` comments.
pub fn open_lines(document: &Document) -> Vec<String> {
    let text = document.to_string();
    let blocks = text
        .split("\n\n")
        .filter(|block| block.starts_with("# NEEDS YOU"));
    let lines = blocks.flat_map(|block| block.lines().skip(1));
    lines
        .map(|line| line.trim_start_matches(['#', ' ']).to_owned())
        .collect()
}

pub fn eksctl(keys: &str) -> String {
    format!(
        "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {{name: prod}}\n\
         managedNodeGroups:\n  - {{name: web, {keys}}}\n"
    )
}

fn in_mime(content_type: &str, body: &str) -> String {
    format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\n\
         Content-Type: {content_type}\n\n{body}\n--//--\n"
    )
}

#[test]
fn a_certain_proxy_becomes_the_recipe() {
    for lines in [
        "HTTPS_PROXY=http://p:3128 NO_PROXY=.corp CALL",
        "export https_proxy=http://p:3128 http_proxy=http://p:3128 no_proxy=.corp\nCALL",
        "P=http://p:3128\nexport HTTPS_PROXY=$P\nexport NO_PROXY=.corp\nCALL",
    ] {
        let document = of_script(lines).document;
        assert_eq!(document.text(Key::ProxyUrl), "http://p:3128", "{lines}");
        assert_eq!(document.text(Key::NoProxy), ".corp", "{lines}");
        assert_eq!(open_lines(&document), [""; 0], "{lines}");
    }
}

#[test]
fn what_else_the_call_was_given_needs_the_operator() {
    for (lines, open) in [
        ("export HTTP_PROXY=http://p\nCALL", "HTTP_PROXY=http://p"),
        (
            "export HTTP_PROXY=http://a HTTPS_PROXY=http://b\nCALL",
            "HTTPS_PROXY=http://b",
        ),
        (
            "export HTTPS_PROXY=$(cat /p)\nCALL",
            "HTTPS_PROXY=$(cat /p)",
        ),
        (
            "if x; then export HTTPS_PROXY=http://p; fi\nCALL",
            "HTTPS_PROXY=http://p",
        ),
        ("HTTPS_PROXY=http://p NO_PROXY=* CALL", "NO_PROXY=*"),
        ("AWS_CA_BUNDLE=/ca CALL", "AWS_CA_BUNDLE=/ca"),
        ("set -a\nAWS_PROFILE=x\nCALL", "AWS_PROFILE=x"),
        ("source /etc/environment\nCALL", "source /etc/environment"),
        ("CALL >/log 2>&1", "CALL >/log 2>&1"),
        ("CALL 2>>/log", "CALL 2>>/log"),
        ("CALL | tee /log", "CALL | tee /log"),
        ("timeout 300 CALL", "timeout 300 CALL"),
        ("CALL\ncfn-signal -e $?", "cfn-signal -e $?"),
    ] {
        let Imported {
            document, report, ..
        } = of_script(lines);
        assert!(
            open_lines(&document).contains(&open.replace("CALL", CALL)),
            "{document}"
        );
        assert_eq!(document.text(Key::ProxyUrl), "", "{lines}");
        assert!(
            report
                .findings()
                .iter()
                .any(|finding| finding.rule == Rule::NeedsYou),
            "{lines}"
        );
    }
}

#[test]
fn a_plain_call_needs_nobody() {
    for lines in [
        "sudo CALL 2>&1 >/dev/null || exit 1",
        "CALL --kubelet-extra-args '--eviction-hard=memory.available<1Gi' &",
        "DEBIAN_FRONTEND=noninteractive make\nCALL",
        "export NAME=prod\n/etc/eks/bootstrap.sh $NAME",
        "export KUBELET_EXTRA_ARGS=--v=2\nCALL",
    ] {
        let document = of_script(lines).document;
        assert_eq!(open_lines(&document), [""; 0], "{lines}");
        assert_eq!(document.text(Key::Post), "", "{lines}");
    }
}

#[test]
fn commands_after_the_call_keep_their_environment() {
    let document =
        of_script("A=1\nexport A\nexport B=2\nC=3 make\numask 077\nCALL\nagent").document;
    assert_eq!(
        document.text(Key::Post),
        "A=1\nexport A\nexport B=2\numask 077\nagent\n"
    );
}

#[test]
fn a_call_is_left_to_eks_only_if_it_has_its_shape() {
    let labels = "eks.amazonaws.com/nodegroup-image=ami-1,eks.amazonaws.com/capacityType=SPOT";
    let of = |first: &str, flag: &str| {
        let call =
            format!("{CALL} --kubelet-extra-args '--node-labels={labels} --max-pods=77{flag}'");
        preset_of(&in_mime(
            "text/x-shellscript",
            &format!("#!/bin/bash\n{first}\n{call}"),
        ))
    };
    for own in [of("", ""), of("set -ex", " --v=2"), of("set -ex\nA=1", "")] {
        assert_eq!(
            [own.text(Key::AmiMode), own.text(Key::MaxPods)],
            ["self-managed", "77"]
        );
    }
    let merged = of("set -ex", "");
    assert_eq!(
        [merged.text(Key::AmiMode), merged.text(Key::MaxPods)],
        ["managed", ""]
    );
    assert_eq!(open_lines(&merged), ["bootstrap.max-pods = 77"]);

    let config = format!(
        "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster: {{name: prod}}\n  kubelet:\n    \
         config: {{maxPods: 77, podPidsLimit: 9}}\n    flags: ['--node-labels={labels}']"
    );
    assert_eq!(
        preset_of(&in_mime("application/node.eks.aws", &config)).text(Key::MaxPods),
        "77"
    );
}

#[test]
fn a_tool_keeps_its_defaults() {
    let module = |version: &str, keys: &str| {
        format!(
            "module \"a\" {{\nsource = \"terraform-aws-modules/eks/aws//modules/eks-managed-node-group\"\n\
             version = \"{version}\"\nami_type = \"AL2023_x86_64_STANDARD\"\n{keys}\n}}\n"
        )
    };
    let karpenter = |keys: &str| {
        format!(
            "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {{name: a}}\n\
             spec: {{amiSelectorTerms: [{{alias: al2023@latest}}], {keys}}}\n"
        )
    };
    let disk =
        "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 90Gi, volumeType: gp3}}]";
    for (source, expected) in [
        (eksctl(""), ["80", "2", "false"]),
        (
            eksctl("volumeSize: 30, disablePodIMDS: true, privateNetworking: true"),
            ["30", "1", "true"],
        ),
        (karpenter(""), ["20", "1", ""]),
        (
            karpenter(&format!(
                "{disk}, metadataOptions: {{httpPutResponseHopLimit: 3}}"
            )),
            ["90", "3", ""],
        ),
        (module("20.37.2", ""), ["20", "2", ""]),
        (module("21.1.0", ""), ["20", "1", ""]),
        (
            module(
                "21.1.0",
                "metadata_options = { http_put_response_hop_limit = 2 }",
            ),
            ["20", "2", ""],
        ),
    ] {
        let document = preset_of(&source);
        let keys = [Key::DiskSize, Key::ImdsHopLimit, Key::PrivateNetworking];
        assert_eq!(keys.map(|key| document.text(key)), expected, "{source}");
        assert_eq!(open_lines(&document), [""; 0], "{source}");
    }
    let unknown = preset_of(&module("21.1.0", "max_size = var.most"));
    assert_eq!(unknown.text(Key::MaxSize), "");
    assert_eq!(open_lines(&unknown), ["group.max-size = ${var.most}"]);
}

#[test]
fn an_open_comment_is_an_error_at_its_line_until_it_is_removed() {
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
    let [in_script, below] = &open_comments(&text)[..] else {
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
            .starts_with("# NEEDS YOU: the export")
    );
    assert_eq!([in_script.severity, below.severity], [Severity::Error; 2]);
    assert!(open_comments(&text.replace("# NEEDS YOU", "# No longer NEEDS YOU")).is_empty());
}

#[test]
fn an_open_comment_keeps_its_line_when_a_flag_adds_keys() {
    let text = "os = \"al2023\"\nami-mode = \"managed\"\n\n# NEEDS YOU: a.\n\n# NEEDS YOU: a.\n";
    let source = Source {
        origin: Origin::default(),
        text: text.to_owned(),
    };
    let mut document = source.parse().unwrap();
    document.set_text(Key::MaxPods, "20");
    let located = locate(
        &open_comments(&document.to_string()),
        &source,
        &Default::default(),
        &[],
    );
    assert_eq!(
        Vec::from_iter(located.iter().map(|found| found.finding.line())),
        [Some(3), Some(5)]
    );
}

fn open_comments(preset: &str) -> Vec<Finding> {
    let mut findings = export(&Document::parse(preset, Origin::default()).unwrap()).findings;
    findings.retain(|finding| finding.rule == Rule::NeedsYou);
    findings.sort_by_key(Finding::line);
    findings
}

#[test]
fn the_account_shows_no_secret() {
    let secret = "Zq7hunterX9pw";
    let script = format!(
        "#!/bin/bash\nexport DB_PASSWORD={secret}\nexport HTTP_PROXY=http://me:{secret}@p\n\
         amazon-linux-extras --token {secret}\n{CALL} --kubelet-extra-args --token={secret}\n"
    );
    for result in [
        of_script(&script),
        migrated(&script, Os::Al2023),
        migrated(&script, Os::Bottlerocket),
    ] {
        let findings = [result.findings.clone(), result.report.findings()].concat();
        let mut shown: Vec<_> = findings
            .iter()
            .map(|own| format!("{} {}", own.message, own.help))
            .collect();
        for (_, lines) in result.report.sections() {
            shown.extend(
                lines
                    .iter()
                    .map(|line| format!("{}{}", line.at.shown(), line.why)),
            );
        }
        assert!(!shown.concat().contains(secret), "{shown:#?}");
    }
}

#[test]
fn a_long_script_is_read_whole_or_said_not_to_be() {
    let is_cut = |finding: &Finding| finding.rule == Rule::NotChecked;
    let script = |length| {
        format!(
            "#!/bin/bash\n{}amazon-linux-extras a\n{CALL}\n",
            "a\n".repeat(length)
        )
    };
    let whole = migrated(&script(3000), Os::Al2023);
    assert!(
        whole
            .document
            .text(Key::Pre)
            .contains("# amazon-linux-extras a")
    );
    assert!(!whole.findings.iter().any(is_cut));
    assert!(
        migrated(&script(8200), Os::Al2023)
            .findings
            .iter()
            .any(is_cut)
    );
}

#[test]
fn a_statement_that_shares_its_line_gets_a_comment_that_stays_open() {
    let text =
        "os = 'al2'\nami-mode = 'managed'\ncommands.pre = 'date; amazon-linux-extras list'\n";
    let preset = Document::parse(text, Origin::default()).unwrap();
    let migrated = crate::import::migrate_preset(&preset, text, Os::Al2023);
    assert_eq!(
        open_comments(&migrated.unwrap().document.to_string()).len(),
        1
    );
}
