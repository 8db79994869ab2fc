//! Tests imports and migrations as a whole. The helpers here also serve the files in `tests/`.

mod losses;
mod markers;
mod own_exports;
mod precedence;
mod recipes;
mod shell_meaning;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::report::Disposition;
use super::*;
use crate::check;
use crate::check::tests::{cases, contents};
use crate::eks::{AmiMode, Os, Target};
use crate::export::export;
use crate::export::tests::{cells, complete, with};
use crate::finding::{Finding, Severity};
use crate::preset::{self, FieldScope, PresetOrigin};
use crate::read::{Hints, Reader};
use crate::rules::AskBash;
use crate::syntax::unknown;

/// Imports the only group of a file that holds `text`.
fn imported(text: &str, hints: Hints) -> ImportedPreset {
    let file = contents("file", text.as_bytes(), hints);
    let typed = Reader::new(hints)
        .read_keeping_references("file", None, &file.text)
        .unwrap();
    import(&typed.unresolved_version_of(choose_group(&file, None).unwrap())).unwrap()
}

/// Migrates the only group of a file that holds `text`, from AL2 to the OS `to`.
fn migrated(text: &str, to: Os) -> ImportedPreset {
    let hints = Hints {
        os: Some(Os::Al2),
        ..Hints::default()
    };
    let file = contents("file", text.as_bytes(), hints);
    migrate(choose_group(&file, None).unwrap(), to).unwrap()
}

/// Formats an import for a snapshot: the preset, the lines that were rewritten or need the user,
/// and the findings.
fn snapshot_text(imported: &ImportedPreset) -> String {
    let mut account = format!("{}\n---\n", imported.document);

    let [_, rewritten, needing_operator] = imported.report.sections();
    for line in rewritten.lines.iter().chain(&needing_operator.lines) {
        account += &format!(
            "{:?} {}: {}\n",
            line.disposition,
            line.at.line + 1,
            line.why
        );
    }
    for finding in &imported.findings {
        account += &format!(
            "{} {}: {}\n",
            finding.severity.id(),
            finding.rule,
            finding.message
        );
    }
    account
}

#[test]
fn each_sample_import_matches_its_snapshot() {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("../../tests/snapshots/imports");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);

    let samples = include_str!("../../tests/fixtures/imports.txt")
        .split("=== ")
        .skip(1);
    for (title, text) in samples.filter_map(|sample| sample.split_once('\n')) {
        // A sample whose title ends in `-to-OS` is migrated to that OS, and the others are
        // imported.
        let result = match title.split_once("-to-") {
            Some((_, os)) => migrated(text, os.parse().unwrap()),
            None => imported(text, Hints::default()),
        };
        settings.bind(|| insta::assert_snapshot!(title, snapshot_text(&result)));
    }
}

#[test]
fn an_endless_cfn_init_pause_is_reported_as_it_was_typed() {
    let template = "
Resources:
  Nodes:
    Type: AWS::EC2::LaunchTemplate
    Metadata:
      AWS::CloudFormation::Init:
        config:
          commands:
            restart: {command: shutdown /r, waitAfterCompletion: forever}
    Properties:
      LaunchTemplateData:
        UserData:
          Fn::Base64: |
            <powershell>
            cfn-init.exe --stack nodes --resource Nodes
            Start-EKSBootstrap.ps1 -EKSClusterName prod
            </powershell>
";
    let account = snapshot_text(&imported(template, Hints::default()));

    assert!(account.contains("`forever` is not a time"), "{account}");
}

#[test]
fn a_post_script_that_a_module_ignores_or_runs_early_becomes_post_commands() {
    // terraform-aws-eks ignores `post_bootstrap_user_data` on EKS's own AMI, and Cloud Posse's
    // module runs `after_cluster_joining_userdata` too early. Both should become `post` commands.
    let dropped = "module \"a\" {\nsource = \"terraform-aws-modules/eks/aws//modules/eks-managed-node-group\"\n\
                   cluster_name = \"prod\"\npost_bootstrap_user_data = \"mkdir ops\"\n}\n";
    let early = |ami: &str| {
        format!(
            "module \"a\" {{\nsource = \"cloudposse/eks-node-group/aws\"\nversion = \"3.1.0\"\ncluster_name = \"prod\"\n\
                 ami_type = \"{ami}\"\nafter_cluster_joining_userdata = [\"mkdir ops\"]\n}}\n"
        )
    };

    for source in [
        dropped.to_owned(),
        early("AL2_x86_64"),
        early("WINDOWS_CORE_2022_x86_64"),
    ] {
        let ImportedPreset {
            document, findings, ..
        } = imported(&source, Hints::default());
        assert_eq!(
            (
                document.field_text(Key::Post).as_str(),
                document.field_text(Key::AmiMode).as_str()
            ),
            ("mkdir ops\n", "managed")
        );
        assert!(
            findings
                .iter()
                .any(|finding| finding.severity == Severity::Warning),
            "{source}"
        );

        let export = export(&document);
        assert!(
            !export.has_errors() && export.boot_order.last().unwrap().what == "your post commands",
            "{:?}",
            export.findings
        );

        let findings = check::check(
            &contents("export", export.text.as_bytes(), Hints::default()),
            AskBash::InDoubt,
        );
        assert!(
            findings
                .iter()
                .all(|finding| finding.severity == Severity::Note),
            "{findings:?}"
        );
    }
}

/// Imports the fixtures of `nodesmith check`, many of which are faulty on purpose. A group whose OS
/// is ambiguous cannot be imported, and is skipped.
#[test]
fn every_script_line_of_the_fixtures_is_kept_or_reported() {
    for case in cases() {
        let file = contents("file", case.text.as_bytes(), case.hints);
        for group in &file.groups {
            if systems_to_choose_from(group).is_empty() {
                assert_commands_are_kept_or_reported(group, &case.title.to_string());
            }
        }
    }
}

/// Imports the group, and asserts that each line of its scripts is in the preset, or is reported as
/// rewritten or as needing the user. Shebangs and lines with deploy-time values are exempt.
fn assert_commands_are_kept_or_reported(group: &NodeGroup, title: &str) {
    let ImportedPreset {
        document, report, ..
    } = import(group).unwrap();
    let preset = Document::parse(&document.to_string(), PresetOrigin::default())
        .unwrap()
        .to_string();
    let report_lines: Vec<_> = report
        .sections()
        .into_iter()
        .flat_map(|section| section.lines)
        .collect();

    let pieces = group.user_data.pieces.iter().chain(&group.dropped_inputs);
    for script in pieces.filter(|piece| piece.is_script()) {
        for row in script.text.without_generated_text().rows() {
            let is_kept = unknown::has_placeholder(&row)
                || row.starts_with("#!")
                || preset.contains(row.trim());
            if is_kept {
                continue;
            }

            let at = row.place_near(0).unwrap();
            let report_line = report_lines.iter().find(|line| line.at == at);
            let is_reported =
                report_line.is_some_and(|line| line.disposition > Disposition::CarriedOver);
            assert!(is_reported, "{title}: {}\n{preset}", row.as_str());
        }
    }
}

#[test]
fn migrating_a_preset_keeps_its_comments_and_reports_every_line() {
    let source = "# Mine.\nos = \"al2\"\nami-mode = \"custom\"\n\n[group]\nami-id = \"ami-12345678\"\n\n[bootstrap]\nmax-pods = 20 # Why.\n\
                  bootstrap-args = [\"--container-runtime containerd --dns-cluster-ip 10.0.0.2\"]\n";
    let document = Document::parse(source, PresetOrigin::default()).unwrap();
    let moved = migrate_preset(&document, source, Os::Al2023).unwrap();

    let lines = moved.report.sections().map(|section| {
        section
            .lines
            .iter()
            .map(|line| line.at.line + 1)
            .collect::<Vec<_>>()
    });
    // The sections are "Carried over", "Rewritten" (the OS and the bootstrap arguments) and "Needs
    // you" (the AL2 AMI).
    assert_eq!(lines, [vec![1, 3, 5, 8, 9], vec![2, 10], vec![6]]);
    assert!(
        moved
            .document
            .to_string()
            .contains("max-pods = 20 # Why.\ncluster-dns-ip = \"10.0.0.2\"\n"),
        "{}",
        moved.document
    );
}

#[test]
fn every_built_in_preset_moves_to_every_other_os() {
    for source in preset::PresetSource::built_in() {
        let document = source.parse().unwrap();
        for &os in Os::ALL {
            if os.id() == document.field_text(Key::Os) {
                continue;
            }

            let moved = migrate_preset(&document, &source.text, os)
                .unwrap()
                .document;
            let findings = export(&with(&moved, &[(Key::To, "terraform")])).findings;
            let error = findings.iter().find(|finding| is_user_data_error(finding));
            assert_eq!(error, None, "{} to {os}", source.origin.name);
        }
    }
}

/// Says whether the finding is an error in a user data setting, as opposed to a cluster or group
/// setting that a built-in preset leaves for the user to fill in.
fn is_user_data_error(finding: &Finding) -> bool {
    let key = finding.key().and_then(Key::containing);
    finding.is_error() && key.is_some_and(|key| key.scope() == FieldScope::Node)
}

#[test]
fn a_line_added_by_hand_to_an_export_is_imported_as_a_comment() {
    // `complete` gives a minimal preset that exports, and `with` sets more fields in it.
    let preset = complete((Os::Al2, AmiMode::SelfManaged), Target::UserData);
    let text = export(&with(&preset, &[(Key::Pre, "date")])).text;

    let untouched = imported(&text, Hints::default()).document;
    assert!(!untouched.to_string().contains("NEEDS YOU"));

    let edited = imported(&(text + "touch /by-hand\n"), Hints::default()).document;
    assert!(edited.to_string().contains("#   touch /by-hand"));
}

/// A generated preset gets some of these fields.
#[rustfmt::skip]
const OPTIONS: [(Key, &str); 23] = [
    (Key::MaxPods, "8"), (Key::ClusterDnsIp, "169.254.20.10"), (Key::Labels, "b=1\na.example.com/c=on"),
    (Key::Taints, "t=v:NoSchedule, a:NoExecute"), (Key::KubeletArgs, "--max-pods=7 --registry-qps 9\n--eviction-hard=memory.available<1Gi"),
    (Key::KubeletConfig, "podPidsLimit = 5\nkubeReserved.cpu = '1'"), (Key::ContainerdConfig, "[debug]\nlevel = 'warn'\n"),
    (Key::LocalStorage, "raid0"), (Key::BootstrapArgs, "--aws-api-retry-attempts 5"), (Key::BootstrapArgs, "-ExcludedSnatCIDRs 10.0.0.0/8,10.1.0.0/16"),
    (Key::NodeConfig, "featureGates.FastImagePull = true"), (Key::Bottlerocket, "kernel.lockdown = 'integrity'"),
    (Key::ExtraParts, "#!/bin/sh\ndate\n"), (Key::ExtraParts, "#cloud-config\npackages: [jq]\n"), (Key::OnFailure, "continue"),
    (Key::Console, "line"), (Key::PreTimeout, "5m"), (Key::PostTimeout, "90s"), (Key::PostWaitsFor, "ready"), (Key::Env, "S={ ssm = \"/s\" }\nT=it's \"$é\""),
    (Key::Env, "V={ var = \"v\" }"), (Key::ServiceCidr, "fd00:1::/108"), (Key::Endpoint, ""),
];

/// A generated script is made of these, each of which some target has to quote or escape.
#[rustfmt::skip]
const FRAGMENTS: [&str; 16] = [
    "echo ", "'", "\"", "$a ${b} $${c} %{d}", "`", "\\", "\n", "\nEOF\n", "\n  EOF2 \n", "é✓", "\n--NODESMITH\n", "</powershell>",
    "\n'@\n", "#", "\t", "$(",
];

/// Extracts the user data from the text of an export to `target`, without deploy-time values such
/// as `${var.name}`, so that two exports can be compared.
fn comparable_user_data(export: &str, target: Target, hints: Hints) -> String {
    let file = contents(
        &format!("export.{}", target.extension()),
        export.as_bytes(),
        hints,
    );
    let mut user_data = String::new();
    for piece in file.groups.iter().flat_map(|group| &group.user_data.pieces) {
        user_data += &unknown::replace(&piece.text, |_| String::new());
        user_data += &piece.spec_or_settings().to_json().to_string();
    }
    user_data
}

/// Generates a script that is empty, or hard to quote.
fn script() -> impl Strategy<Value = String> {
    let text = prop::collection::vec(prop::sample::select(&FRAGMENTS[..]), 0..6)
        .prop_map(|pieces| format!("x{}y\n", pieces.concat()));
    prop_oneof![Just(String::new()), text]
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    })]

    #[test]
    fn exporting_importing_and_exporting_again_gives_the_same_user_data(
        cell in prop::sample::select(Vec::from_iter(cells())),
        target in prop::sample::select(Target::ALL),
        options in prop::sample::subsequence(&OPTIONS[..], 0..8),
        scripts in [script(), script(), script()],
    ) {
        let stages = [Key::Pre, Key::EveryBoot, Key::Post];
        let fields = stages.into_iter().zip(scripts.iter().map(String::as_str)).chain(options);

        // Start from a minimal valid preset, and add each field that this OS and target accept.
        let mut document = complete(cell, target);
        for field in fields {
            let extended = with(&document, &[field]);
            if !export(&extended).has_errors() {
                document = extended;
            }
        }
        let first = export(&document);
        if first.has_errors() {
            return Ok(());
        }

        let (os, mode) = cell;
        let hints = Hints { os: Some(os), mode: Some(mode), ..Hints::default() };
        let read =
            contents(&format!("export.{}", target.extension()), first.text.as_bytes(), hints);
        let back = import(&read.groups[0]).unwrap().document;
        let back = with(
            &Document::parse(&back.to_string(), PresetOrigin::default()).unwrap(),
            &[(Key::To, target.id())],
        );

        let second = export(&back);
        prop_assert_eq!(&second.preset.commands.scripts, &first.preset.commands.scripts);
        prop_assert!(
            first.preset.commands.scripts.is_empty()
                || back.field_text(Key::OnFailure) == document.field_text(Key::OnFailure)
        );
        prop_assert!(!back.to_string().contains("NEEDS YOU"), "{back}");

        if target.is_raw_user_data() {
            prop_assert_eq!(second.text, first.text);
        } else {
            prop_assert_eq!(
                comparable_user_data(&second.text, target, hints),
                comparable_user_data(&first.text, target, hints),
                "{}\n{:?}",
                back,
                second.findings
            );
        }
    }
}
