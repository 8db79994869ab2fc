//! Each file under `tests/fixtures/check` holds cases. A case starts with a line `=== NAME FLAGS`,
//! and marks the line of each error or warning that it should get with `<<< RULE` at its end.
//! A finding with no line is marked on the first.

use std::path::Path;

use super::check;
use crate::eks::Target;
use crate::export::export;
use crate::export::tests::{cells, complete, with};
use crate::finding::{Finding, Severity};
use crate::preset::Key;
use crate::read::{Contents, FileReading, Hints, Reader};
use crate::rules::AskBash;
use crate::system::files::FileReach;

pub fn contents(name: &str, bytes: &[u8], hints: Hints) -> Contents {
    match Reader::new(hints).read(name, None, bytes).unwrap() {
        FileReading::Groups(contents) => contents,
        FileReading::Preset(_) => panic!("{name} is a preset"),
    }
}

fn loud(bytes: &[u8], hints: Hints) -> Vec<Finding> {
    let mut findings = check(&contents("case", bytes, hints), AskBash::InDoubt);
    findings.retain(|finding| finding.severity != Severity::Note);
    findings
}

/// The line, from 1, and the rule.
fn verdict(findings: &[Finding]) -> Vec<(usize, String)> {
    let entry = |finding: &Finding| {
        (
            finding.place().map_or(0, |at| at.line + 1),
            finding.rule.id().to_owned(),
        )
    };
    let mut verdict: Vec<_> = findings.iter().map(entry).collect();
    verdict.sort();
    verdict
}

pub struct Case {
    pub title: String,
    pub text: String,
    pub hints: Hints,
    expected: Vec<(usize, String)>,
}

pub fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/check");
    let files = folder
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
    let case = |written: &str| {
        let (mut lines, mut expected) = (Vec::new(), Vec::new());
        for (number, line) in written.lines().enumerate() {
            let (line, rules) = line.split_once(" <<< ").unwrap_or((line, ""));
            expected.extend(
                rules
                    .split_whitespace()
                    .map(|rule| (number, rule.to_owned())),
            );
            lines.push(line);
        }
        expected.sort();
        let flags = || {
            lines[0]
                .split_once(" @ ")
                .map_or("", |(_, flags)| flags)
                .split(' ')
        };
        let hints = Hints {
            os: flags().find_map(|flag| flag.parse().ok()),
            mode: flags().find_map(|flag| flag.parse().ok()),
            kubernetes: flags().find_map(|flag| flag.parse().ok()),
            reach: FileReach::Repository,
        };
        Case {
            title: lines[0].to_owned(),
            text: lines[1..].join("\n") + "\n",
            hints,
            expected,
        }
    };
    files
        .flat_map(|file| {
            format!("\n{file}")
                .split("\n=== ")
                .skip(1)
                .map(case)
                .collect::<Vec<_>>()
        })
        .collect()
}

#[test]
fn each_case_gets_exactly_its_findings() {
    let wrong = |case: Case| {
        let found = loud(case.text.as_bytes(), case.hints);
        let messages: Vec<_> = found.iter().map(|finding| &finding.message).collect();
        (verdict(&found) != case.expected).then(|| {
            format!(
                "{}\n  wanted {:?}\n  got {:?} {messages:?}",
                case.title,
                case.expected,
                verdict(&found)
            )
        })
    };
    let wrong: Vec<_> = cases().into_iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn files_as_people_save_them_read_the_same() {
    use std::io::Write;

    use crate::syntax::encoding::{base64, base64_lines};
    for case in cases() {
        let (text, windows) = (case.text.as_bytes(), case.text.replace('\n', "\r\n"));
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(text).unwrap();
        let mut forms = vec![
            format!("\u{feff}{windows}").into_bytes(),
            format!("\u{feff}{windows}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            base64_lines(text).replace('\n', "\r\n").into_bytes(),
            format!("\"{}\"\n", base64(text)).into_bytes(),
        ];
        // Elsewhere gzip is a fault of its own.
        let takes_gzip = case.title.contains("self-managed") && !case.title.contains("windows");
        forms.extend(takes_gzip.then(|| base64(gzip.finish().unwrap()).into_bytes()));
        for form in forms {
            assert_eq!(
                verdict(&loud(&form, case.hints)),
                case.expected,
                "{}",
                case.title
            );
        }
    }
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    use std::io::Write;
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    bomb.write_all(&vec![b'a'; 5 << 20]).unwrap();
    let parts = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n".to_owned()
        + &"--b\n\nx\n".repeat(300);
    let inputs = [
        (bomb.finish().unwrap(), "4 MiB"),
        (parts.into_bytes(), "256 parts"),
        (
            format!(
                "apiVersion: eksctl.io/v1alpha5\na: {}{}",
                "[".repeat(70),
                "]".repeat(70)
            )
            .into_bytes(),
            "limit of 64",
        ),
        (
            format!("module \"a\" {{\na = {}\n}}", "[".repeat(70)).into_bytes(),
            "at most 64",
        ),
        (
            format!("module \"a\" {{\na = {}1\n}}", "1+".repeat(100_000)).into_bytes(),
            "operators",
        ),
    ];
    for (bytes, limit) in inputs {
        let refusal = Reader::default()
            .read("big", None, &bytes)
            .err()
            .map(|error| format!("{error:#}"));
        assert!(
            refusal
                .as_ref()
                .is_some_and(|refusal| refusal.contains(limit)),
            "{limit}: {refusal:?}"
        );
    }
}

#[test]
fn every_export_of_ours_passes() {
    let fields = [
        (Key::Pre, "reboot-helper $HOME ${x} %{y} \"é\""),
        (Key::EveryBoot, "echo ${a}"),
        (Key::Post, "echo joined"),
        (Key::Labels, "a=b"),
        (Key::Taints, "t=v:NoSchedule"),
        (Key::MaxPods, "8"),
        (Key::ClusterDnsIp, "169.254.20.10"),
        (
            Key::KubeletArgs,
            "--registry-qps=9 --eviction-hard=memory.available<1Gi",
        ),
        (Key::ContainerdConfig, "[debug]\nlevel = 'warn'"),
        (Key::ProxyUrl, "http://proxy.example.com:3128"),
        (Key::Sysctls, "a.b=1"),
        (Key::BootLabels, "z=echo 1"),
        (Key::Endpoint, ""),
    ];
    let mut wrong = Vec::new();
    for (cell, &target) in
        cells().flat_map(|cell| Target::ALL.iter().map(move |target| (cell, target)))
    {
        let bare = complete(cell, target);
        let adding = |document, field: &(Key, &str)| {
            Some(with(&document, &[*field]))
                .filter(|more| !export(more).has_errors())
                .unwrap_or(document)
        };
        for document in [fields.iter().fold(bare.clone(), adding), bare] {
            let (export, hints) = (
                export(&document),
                Hints {
                    os: Some(cell.0),
                    mode: Some(cell.1),
                    ..Hints::default()
                },
            );
            let read = contents("export", export.text.as_bytes(), hints);
            assert!(
                export.has_errors() || read.groups.len() == 1,
                "{target} {cell:?}"
            );
            let found = [hints, Hints::default()]
                .map(|hints| loud(export.text.as_bytes(), hints))
                .concat();
            wrong.extend(
                found
                    .first()
                    .filter(|_| !export.has_errors())
                    .map(|finding| {
                        format!(
                            "{target} {cell:?}: {} {:?}",
                            finding.message,
                            finding.place().map(|at| at.text())
                        )
                    }),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
